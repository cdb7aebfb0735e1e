//! Each scheduler's register banks, operand collectors and execution pipes.

pub mod collectors;
pub mod pipes;
pub mod register_file;
pub mod warpgroup;
