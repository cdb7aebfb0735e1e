//! Memory instructions.

use super::Atomic;

/// How many sources make an address: base low and high, then index low and high (zero if absent).
pub const ADDRESS_SOURCES: usize = 4;

/// A memory instruction. Its first [`ADDRESS_SOURCES`] sources give `(base << shift) + index + offset`,
/// of which only global and generic accesses use the high word. Data follows.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub kind: AccessKind,
    pub space: Space,
    /// Per lane: 1, 2, 4, 8 or 16. A matrix row is 16.
    pub bytes: u8,
    pub shift: u8,
    pub offset: i32,
    pub caching: Caching,
}

#[derive(Clone, Copy, Debug)]
pub enum AccessKind {
    /// `signed` extends a value narrower than a word. Lanes whose first predicate source (if any)
    /// is false read zero.
    Load {
        signed: bool,
    },
    Store,
    /// Data: the operand, then the value to compare with if there is one. The old value goes to the
    /// destinations; a reduction has none. Predicate destinations become true, but for
    /// [`Atomic::reports_success`].
    Atomic(Atomic),
    /// One destination per 8x8 matrix.
    LoadMatrices {
        transpose: bool,
    },
    /// One data source per 8x8 matrix.
    StoreMatrices {
        transpose: bool,
    },
    /// From global memory to the shared address `data[0] + data[1] + shared_offset`. `data[2]` bytes
    /// are read (none where the first predicate source, if any, is false) and the rest are zero.
    /// With `size_in_address`, the address's low bits hold the number of zero bytes instead.
    Copy {
        shared_offset: i32,
        size_in_address: bool,
    },
    /// `st.async` and `red.async`: a store or a reduction in a block of the cluster, whose bytes an `mbarrier` there counts.
    /// The barrier's address follows the data.
    Send(Option<Atomic>),
    /// Brings the line to its home in the L2, as an H100 does for either level. Never faults.
    Prefetch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Shared,
    /// The shared memory of any block of the cluster: see [`abi`](super::abi).
    Cluster,
    Local,
    /// The address may run over into later banks.
    Constant {
        bank: u8,
    },
    /// Each lane's address picks its space: see [`abi`](super::abi).
    Generic,
    /// In place of an address it has a byte in a row, a row, a slice or layer, and the surface's handle.
    Surface(Boundary),
}

/// What an access outside its surface does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Boundary {
    Clamp,
    /// A load gives zeros, and a store is dropped.
    Zero,
    Trap,
}

/// An access's cache operator and hints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caching {
    /// Whether it is a load that only the L2 may serve: a volatile, device-scope or cache-global one.
    pub skips_l1: bool,
    pub eviction: Eviction,
    pub fetch: FetchSize,
}

/// How readily the caches give a line up again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// An H100 treats `evict_last` so too.
    Normal,
    /// Streaming: the line is the first to go.
    First,
    /// It is no use of the line in the L1.
    Unchanged,
    /// As `First` in the L2, and the L1 does not take the line at all.
    NoAllocate,
}

/// What the L2 fetches on a miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchSize {
    Burst,
    Line,
    TwoLines,
}

impl Caching {
    pub const L1: Self = Self { skips_l1: false, eviction: Eviction::Normal, fetch: FetchSize::Burst };
    pub const L2: Self = Self { skips_l1: true, ..Self::L1 };
}
