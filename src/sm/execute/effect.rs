//! What the timing model must follow up.

/// What an instruction asks of the timing model, beyond a turn in its pipe. It is a pair of words, which the host keeps
/// in its registers.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Effect {
    None,
    /// The next instruction is elsewhere, and takes so many cycles to find.
    Redirect(u32),
    /// Likewise, and the warp's lanes have parted.
    Diverge(u32),
    /// Likewise, and the warp has offered to let others run.
    Yield(u32),
    /// Its addresses are in the [`Scratch`](super::Scratch).
    Transfer,
    /// Its lines and its work are there.
    Texture,
    /// A constant load of so many distinct addresses, which are in the [`Scratch`](super::Scratch).
    Constants(u32),
    /// A match among so many distinct values.
    Rounds(u32),
    CommitCopies,
    /// Its descriptors are in the [`Scratch`](super::Scratch).
    Product,
    /// Likewise its copies.
    Bulk,
    /// So many of its warpgroup's groups of products must be done, counted from the first.
    AwaitProducts(u32),
    /// It has packets for other blocks there, and perhaps addresses of its own SM's too.
    Remote,
    /// A `try_wait` has failed, and sleeps for the phase that is noted there.
    AwaitPhase,
    /// Its cluster's barrier is closed.
    WaitAtCluster,
    /// The whole warp has reached [its barrier](super::Threads::barrier).
    WaitAtBarrier,
    /// It has, and goes on.
    PassBarrier,
    BlockFence,
    DeviceFence,
    InvalidateL1,
    /// For so many cycles.
    Sleep(u32),
    /// There may be packets in the [`Scratch`](super::Scratch) that tell its cluster.
    Finished,
    /// It reads what an atomic of this window changes. Nothing happened: issue it again afterwards.
    Replay,
}

impl Effect {
    /// How many times the instruction passes through its pipe. None, if it does not issue.
    #[inline(always)]
    pub fn passes(self) -> Option<u32> {
        match self {
            Self::Replay => None,
            Self::Constants(passes) | Self::Rounds(passes) => Some(passes),
            Self::None
            | Self::Redirect(_)
            | Self::Diverge(_)
            | Self::Yield(_)
            | Self::Transfer
            | Self::Texture
            | Self::CommitCopies
            | Self::Product
            | Self::Bulk
            | Self::AwaitProducts(_)
            | Self::Remote
            | Self::AwaitPhase
            | Self::WaitAtCluster
            | Self::WaitAtBarrier
            | Self::PassBarrier
            | Self::BlockFence
            | Self::DeviceFence
            | Self::InvalidateL1
            | Self::Sleep(_)
            | Self::Finished => Some(1),
        }
    }
}
