//! The reasons and pipes by which counters are broken down.

use enum_map::Enum;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr};

/// What a resident warp does in a cycle, under Nsight Compute's names.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Enum, Serialize, Deserialize, Display, IntoStaticStr, EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Stall {
    /// Issues an instruction.
    Selected,
    /// Could issue, but the scheduler chose otherwise.
    NotSelected,
    /// Waits out a fixed latency.
    #[default]
    Wait,
    /// Waits for global, local or texture data, for a bulk copy, or at an `mbarrier`.
    LongScoreboard,
    /// Waits for shared memory, a constant load, a shuffle or an SFU.
    ShortScoreboard,
    /// Waits for its arithmetic pipe.
    MathPipeThrottle,
    /// Waits for room in the queue to shared memory and the SFUs.
    MioThrottle,
    /// Waits for room in the queue of global and local accesses.
    LgThrottle,
    /// Waits for room in the queue to the texture unit.
    TexThrottle,
    /// Waits for other warps at a barrier.
    Barrier,
    /// Waits at a fence.
    Membar,
    /// Waits for a branch's target.
    BranchResolving,
    /// Waits for the instruction cache or, unless `fetch.perfect` is set, for its own start.
    NoInstruction,
    /// Waits for a constant operand that missed its cache.
    ImcMiss,
    /// Held back by a register-bank conflict, or by an instruction that takes several cycles to issue.
    DispatchStall,
    /// Has exited, and waits for its memory accesses to finish.
    Drain,
    /// Sleeps.
    Sleeping,
    /// Waits for its warpgroup's matrix products, or for room in their queue. Nsight Compute books most of that as `barrier`.
    Gmma,
}

/// An execution pipe of one scheduler.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Enum, Serialize, Deserialize, Display, IntoStaticStr, EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Pipe {
    /// The INT cores.
    Alu,
    /// The FP32 cores that also multiply integers.
    FmaHeavy,
    /// The FP32 cores that do nothing else.
    FmaLite,
    /// The FP64 cores.
    Fp64,
    /// The SFUs.
    Xu,
    /// The tensor cores.
    Tensor,
    /// The uniform datapath.
    Uniform,
    /// The load/store unit.
    Lsu,
    /// The unit for constant loads, special registers and barriers.
    Adu,
    /// The unit for branches and convergence.
    Cbu,
    /// The texture unit's addressing.
    Tex,
}
