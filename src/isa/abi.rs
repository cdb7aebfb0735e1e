//! What compiled code expects of the driver: its functions, and where the address windows lie.

/// The addresses of the driver's functions, where no code lies.
pub const PRINTF: u32 = 0x10;
pub const ASSERT_FAIL: u32 = 0x20;

pub fn driver_function(name: &str) -> Option<u32> {
    match name {
        "vprintf" => Some(PRINTF),
        "__assertfail" => Some(ASSERT_FAIL),
        _ => None,
    }
}

/// Generic addresses in a window of this size mean shared, local or constant memory.
pub const WINDOW_BYTES: u64 = 1 << 24;
pub const SHARED_WINDOW: u64 = 0x7ffe_0000_0000;
/// The blocks of a cluster have one such window each, by rank. So a shared address has its block's rank in its top byte.
pub const MAX_CLUSTER_BLOCKS: usize = 16;
pub const CLUSTER_WINDOW_BYTES: u64 = WINDOW_BYTES * MAX_CLUSTER_BLOCKS as u64;
/// Code cannot name the last uniform register, so it holds that rank for the instructions that need it.
pub const RANK_REGISTER: u8 = 63;
pub const LOCAL_WINDOW: u64 = 0x7ffd_0000_0000;
/// Bank `b` starts at `CONSTANT_WINDOW + b * CONSTANT_BANK_BYTES`.
pub const CONSTANT_WINDOW: u64 = 0x7ffc_0000_0000;
pub const CONSTANT_BANK_BYTES: u32 = 1 << 16;
/// The local address above a thread's stack, which grows down.
pub const STACK_TOP: u32 = 0x00ff_fc00;
