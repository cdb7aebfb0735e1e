//! Instructions of the tensor memory accelerator: bulk and tensor copies.

use super::Atomic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bulk {
    Copy(BulkCopy),
    /// Holds its write counter until the warp's earlier copies have left the SM.
    Commit,
    /// These take the generic address of a tensor map, and put it in the unit's cache or drop it from there.
    PrefetchMap,
    ForgetMap,
}

/// Its sources are those of [`bulk_source`]. SASS makes one copy for the warp, and PTX one for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BulkCopy {
    pub route: BulkRoute,
    /// Those of its tensor; 0 for a run of bytes.
    pub dimensions: u8,
    /// What it does to each element in place of a store, and their bytes. A tensor map has a type of its own.
    pub reduction: Option<(Atomic, u8)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BulkRoute {
    /// From global memory to a block of the cluster.
    Load,
    /// To the same address in several.
    Multicast,
    /// From shared memory to global memory.
    Store,
    /// From shared memory to that of another block.
    Send,
    /// From global memory to the L2.
    Prefetch,
}

/// The places of a copy's sources. Those that it has no use for are zero.
pub mod bulk_source {
    /// The shared address that it writes or, in a store, reads.
    pub const SHARED: usize = 0;
    /// The `mbarrier` that counts the bytes as they land.
    pub const BARRIER: usize = 1;
    /// Two words: the global address, that of the tensor map, or the shared address that it sends from.
    pub const OTHER: usize = 2;
    /// The chunks of a run of bytes in the low half, and the ranks of a multicast in the high half.
    pub const SIZE_AND_RANKS: usize = 4;
    /// One for each dimension, the innermost first.
    pub const COORDINATES: usize = 5;
}
