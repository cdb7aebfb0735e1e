//! What an instruction does, by the part of the machine that does it.

use super::{Access, Bulk, Compute, Lookup, Mbarrier, Pc, Product};

#[derive(Clone, Debug)]
#[repr(u8)]
pub enum Operation {
    Nop,
    /// A function of the warp's registers alone, shuffles, votes and matrix products included.
    Compute(Compute),
    /// Writes one word, or two for a 64-bit value.
    ReadSpecial(Special),
    Access(Access),
    Texture(Lookup),
    Product(Product),
    Bulk(Bulk),
    Flow(Flow),
    /// Sources: the barrier's number, then its thread count (0: the whole block).
    /// A reduction takes the first predicate source.
    Barrier(Barrier),
    /// Writes the outcome of the warp's last barrier reduction: the count to the destination, the
    /// truth of `All` or `Any` to the predicate destination, whichever are given.
    BarrierResult,
    /// The two halves of the barrier of a block's cluster.
    ArriveAtCluster,
    WaitAtCluster,
    /// `setmaxnreg`: gives each thread so many registers, from or to its block's pool. The predicate destination says whether
    /// the pool had enough.
    SetRegisters(u16),
    /// Waits until the warp's earlier stores and atomics are visible in the scope.
    Fence(Scope),
    /// Drops the SM's cached global lines, as an acquire does.
    InvalidateL1,
    /// Holds its write counter until the warp's earlier asynchronous copies have landed.
    CommitCopies,
    /// Once those copies have landed, each lane updates the barrier at the shared address that is the
    /// sum of the sources.
    ArriveAfterCopies(Mbarrier),
    /// Waits until `counter` is at most `at_most` and the counters in `zero_mask` are 0.
    WaitCounters {
        counter: u8,
        at_most: u8,
        zero_mask: u8,
    },
    /// Source: nanoseconds.
    Sleep,
    /// Sources: the [function](super::abi::driver_function), then the words of its arguments. Writes two words.
    CallDriver,
    Trap,
    /// Stands for an instruction that its [`Kernel`](super::Kernel) lists as unsupported or deferred.
    Unsupported,
}

/// Lanes take part where the guard and every predicate source are true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Also a direct call: the caller has put the return address in registers.
    Branch {
        target: Pc,
    },
    /// Taken by all active lanes if any takes part: loops over a warp's different handles or addresses.
    BranchIfAny {
        target: Pc,
    },
    /// Taken by all active lanes if those that take part include (`converged`) or fail to include
    /// (otherwise) every live lane of the mask in the first source.
    BranchOnConvergence {
        target: Pc,
        converged: bool,
    },
    /// Each lane goes to code address `base` plus its one- or two-word source: returns, jump
    /// tables and indirect calls. See [`Kernel::instruction_at`](super::Kernel::instruction_at).
    Jump {
        base: i64,
    },
    Exit,
    /// `BSSY`: the lanes become the members of a convergence barrier.
    Enrol {
        barrier: u16,
    },
    /// `BSYNC`: waits for the barrier's other members.
    Reconverge {
        barrier: u16,
    },
    /// `WARPSYNC.EXCLUSIVE` and `.COLLECTIVE`: lanes go on apart from those whose source, a lane mask, differs.
    Separate,
    /// `BREAK`: the lanes cease to be members.
    Leave {
        barrier: u16,
    },
    /// `BMOV`: writes the member mask to the destination.
    Save {
        barrier: u16,
        clear: bool,
    },
    /// `BMOV`: sets the member mask from the source.
    Restore {
        barrier: u16,
    },
    /// Lets another path of the warp run; convergence barriers stop waiting for these lanes.
    Yield,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Block,
    Device,
}

/// A special register. Axes are 0, 1 and 2 for x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadIndex(u8),
    BlockIndex(u8),
    ClusterIndex(u8),
    IndexInCluster(u8),
    /// The block's number in its cluster.
    Rank,
    Lane,
    /// The warp's slot in its SM.
    Warp,
    Sm,
    /// The warp's slot in bits 8 to 14 and the SM in bits 20 to 28, as `SR_VIRTID` has them.
    VirtualId,
    LanesEqual,
    LanesBelow,
    LanesUpTo,
    LanesAbove,
    LanesFrom,
    /// The block's shared memory in bytes, the reserve included.
    SharedBytes,
    Clock,
    ClockHigh,
    Nanoseconds,
    NanosecondsHigh,
    /// A register whose value the decoder knows, such as `SR_SWINHI`.
    Fixed(u32),
}
