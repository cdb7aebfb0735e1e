//! What compiled code expects of the driver: its functions, and where the address windows lie.

/// What a kernel can call without defining it, or in place of what the device's runtime library defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::FromRepr)]
pub enum DriverFunction {
    #[strum(serialize = "vprintf")]
    Print = 1,
    #[strum(serialize = "__assertfail")]
    FailAssertion,
    #[strum(serialize = "malloc")]
    Allocate,
    #[strum(serialize = "free")]
    Free,
    #[strum(serialize = "__cudaCDP2GetParameterBufferV2")]
    PrepareLaunch,
    #[strum(serialize = "__cudaCDP2LaunchDeviceV2", serialize = "__cudaCDP2LaunchDeviceV2_ptsz")]
    Launch,
    #[strum(serialize = "__cudaCDP2GetLastError")]
    TakeLastError,
    #[strum(serialize = "__cudaCDP2PeekAtLastError")]
    PeekAtLastError,
    #[strum(serialize = "__cudaCDP2StreamCreateWithFlags")]
    CreateStream,
    #[strum(serialize = "__cudaCDP2StreamDestroy")]
    DestroyStream,
}

/// The most that any of them takes.
pub const DRIVER_ARGUMENT_WORDS: usize = 9;
const DRIVER_SPACING: u32 = 0x10;

/// Its address, where no code lies.
pub fn driver_function(name: &str) -> Option<u32> {
    name.parse().ok().map(|function: DriverFunction| function as u32 * DRIVER_SPACING)
}

impl DriverFunction {
    pub fn at(address: u32) -> Option<Self> {
        Self::from_repr((address / DRIVER_SPACING) as usize).filter(|_| address.is_multiple_of(DRIVER_SPACING))
    }
}

/// What code holds as a kernel's address, to launch it by.
pub fn kernel_descriptor(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes())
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
