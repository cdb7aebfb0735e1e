//! Every counter, declared once with its unit, meaning and Nsight Compute name.

mod declared;
mod memory;
mod packed;
mod placed;
mod scaling;
mod stall;

pub use declared::{Counters, Declaration};
pub use memory::{MemoryLevel, MemoryQueue};
pub use packed::Packed;
pub use placed::{InstructionReport, LineReport};
pub use scaling::Scale;
pub use stall::{Pipe, Stall};
