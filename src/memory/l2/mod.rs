//! The sliced, sectored, write-back L2.
//!
//! Every line has a home partition, which alone talks to DRAM and performs atomics. An SM talks only to its own partition,
//! which keeps copies of far lines and forwards misses and writes over the fabric.

mod fabric;
mod home;
mod lines;
mod log;
mod misses;
mod reply_port;
mod slice;

pub use fabric::FabricLink;
pub use lines::Visit;
pub use lines::WHOLE_LINE;
pub use slice::whole_bursts;
pub use slice::{Notice, Slice, Surroundings};
