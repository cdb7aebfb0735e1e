//! The single instruction form that the machine runs, and what each operation does to 32 lanes.

pub mod abi;
mod access;
mod atomic;
mod bulk;
mod class;
mod compute;
mod driver_constants;
mod feature;
mod instruction;
mod lanes;
mod mbarrier;
mod operand;
mod operation;
mod program;
mod registers;
mod tensor_map;
mod texture;
mod warpgroup;

pub use access::*;
pub use atomic::*;
pub use bulk::*;
pub use class::*;
pub use compute::*;
pub use driver_constants::{DriverConstant, PARAMETER_BANK, PARAMETERS_START, UnmodelledConstant};
pub use feature::Feature;
pub use instruction::*;
pub use lanes::*;
pub use mbarrier::*;
pub use operand::*;
pub use operation::*;
pub use program::*;
pub use registers::*;
pub use tensor_map::*;
pub use texture::*;
pub use warpgroup::*;
