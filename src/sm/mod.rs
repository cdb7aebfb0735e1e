//! The streaming multiprocessor. `docs/architecture.md` draws it, with a box for each file.
//!
//! `execute` computes values, at issue. The units decide only when a warp may go on. `actor` lists them.
//!
//! A global load goes from `front/issue` through `front/dispatch`, `local/load_store`, `local/l1` and `local/port` to the
//! L2. Its data comes back through `local/port`, `local/l1` and `local/arbiter`, and `front/writeback` lets its
//! warp use it.

mod actor;
mod completion;
mod cores;
mod counters;
mod cycle;
mod decoded;
mod driver_calls;
mod execute;
mod fault;
mod floorplan;
mod front;
mod frozen;
mod grid;
mod local;
pub mod probe;
mod sync;
#[cfg(test)]
mod test_bench;
mod untimed;
mod warp;

pub use actor::SmActor;
pub use driver_calls::DriverCall;
pub use execute::{Cargo, ClusterSms, FaultKind, Notes, Packet, Stores};
pub use fault::{WarpLocation, describe_lost_access};
pub use frozen::Frozen;
pub use grid::{Grid, Shape, coordinates};
pub use local::peer_port::{Notice, PeerRequest};
pub use sync::block_slots::{BlockEnd, BlockStart};
pub use untimed::{Ahead, Executed, Halt, Pace, Untimed};
