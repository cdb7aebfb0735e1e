//! Warp and block scheduling policies, one file each.

mod barrier_aware;
mod block;
mod ccws;
mod cggty;
mod criticality;
mod definition;
mod gto;
mod interface;
mod limit;
mod lrr;
mod most_free;
mod oldest;
mod pairs;
mod random;
mod registry;
mod round_robin;
mod starvation;
#[cfg(test)]
mod tests;
mod two_level;
mod warp_set;

pub use block::{BlockPolicy, BlockView};
pub use definition::{Definition, Key, Setup};
pub use interface::{Event, View, Warp, WarpId, WarpPolicy};
pub use registry::{Listing, Policies};
pub use starvation::{Guarded, STARVATION};
pub use warp_set::WarpSet;
