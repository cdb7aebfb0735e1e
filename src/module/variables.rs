//! Where both readers keep a module's variables, and how code reads constants.

use crate::files::MIB;
use crate::isa::abi;

/// The constant bank of `__constant__` variables.
pub const VARIABLE_BANK: u8 = 3;
/// The constant bank that holds the addresses of globals.
pub const ADDRESS_BANK: u8 = 4;
/// Initial contents are stored up to their last given byte, so this bounds the host memory that loading takes.
pub const MAX_INITIALISED_BYTES: u64 = 256 * MIB;

/// The generic address of a constant bank.
pub fn constant_window(bank: u8) -> u64 {
    abi::CONSTANT_WINDOW + u64::from(bank) * u64::from(abi::CONSTANT_BANK_BYTES)
}

/// The selector with which permuting a word and a zero extends the word's `bytes` from `first` on.
pub fn extending_selector(first: u32, bytes: u32, signed: bool) -> u32 {
    // Byte 4 is a zero, and 8 more than a byte's own number is its sign.
    let fill = if signed { 8 + first + bytes - 1 } else { 4 };
    (0..4).map(|byte| (if byte < bytes { first + byte } else { fill }) << (4 * byte)).sum()
}
