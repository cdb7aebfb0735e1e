//! The figures that reports derive from counters.

use crate::counters::{Counters, Stall};

impl Counters {
    /// Warp instructions for each cycle in which an SM held a block.
    pub(super) fn ipc(&self) -> f64 {
        ratio(self.warp_instructions, self.sm_active_cycles)
    }

    pub(super) fn active_lanes(&self) -> f64 {
        ratio(self.thread_instructions, self.warp_instructions)
    }

    /// The share of an SM's warp slots that were in use while it held a block.
    pub(super) fn occupancy(&self, max_warps: u32) -> f64 {
        ratio(self.warp_cycles, self.sm_active_cycles * u64::from(max_warps))
    }

    pub(super) fn dram_bytes(&self) -> u64 {
        self.dram_read_bytes + self.dram_write_bytes
    }

    /// Cycles that warps spent at an instruction or a line without issuing it.
    pub(super) fn stalled(&self) -> u64 {
        self.stalls.values().sum::<u64>() - self.stalls[Stall::Selected]
    }

    pub(super) fn main_stall(&self) -> Option<Stall> {
        let stalls = self.stalls.iter().filter(|&(stall, &cycles)| stall != Stall::Selected && cycles > 0);
        stalls.max_by_key(|&(_, cycles)| cycles).map(|(stall, _)| stall)
    }

    pub(super) fn l1_sectors(&self) -> u64 {
        self.l1_load_sectors + self.l1_store_sectors + self.l1_atomic_sectors
    }

    /// Those of accesses and of bulk copies.
    pub(super) fn global_sectors(&self) -> u64 {
        self.l1_sectors() + (self.bulk_load_bytes + self.bulk_store_bytes) / u64::from(crate::memory::SECTOR_BYTES)
    }

    pub(super) fn microseconds(&self, clock_mhz: f64) -> f64 {
        (self.cycles + self.throttled_cycles) as f64 / clock_mhz
    }

    /// DRAM's bytes for each active cycle of the model's clock.
    pub(super) fn dram_bytes_per_cycle(&self) -> f64 {
        ratio(self.dram_bytes(), self.active_cycles + self.throttled_cycles)
    }

    /// Global and local sectors for each access.
    pub(super) fn sectors_per_request(&self) -> f64 {
        ratio(self.l1_sectors(), self.l1_requests)
    }

    /// Of shared accesses, asynchronous copies, warpgroup products and `mbarrier`s together.
    pub(super) fn bank_wavefronts(&self) -> u64 {
        self.shared_wavefronts + self.copy_wavefronts + self.product_wavefronts + self.mbarrier_wavefronts
    }

    pub(super) fn bank_conflicts(&self) -> u64 {
        self.shared_bank_conflicts + self.copy_bank_conflicts + self.product_bank_conflicts
    }
}

pub fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Wavefronts over the fewest that the accesses could have taken.
pub fn ways(wavefronts: u64, conflicts: u64) -> f64 {
    ratio(wavefronts, wavefronts - conflicts)
}

/// A stall reason's meaning, short enough for the margin.
pub fn meaning(stall: Stall) -> &'static str {
    match stall {
        Stall::Selected => "useful work",
        Stall::NotSelected => "ready, but not chosen",
        Stall::Wait => "fixed instruction latency",
        Stall::LongScoreboard => "global data, mbarriers",
        Stall::ShortScoreboard => "shared data, shuffles, SFUs",
        Stall::MathPipeThrottle => "an arithmetic pipe is busy",
        Stall::MioThrottle => "the shared queue is full",
        Stall::LgThrottle => "the global queue is full",
        Stall::TexThrottle => "the texture queue is full",
        Stall::Barrier => "other warps of the block",
        Stall::Membar => "a memory fence",
        Stall::BranchResolving => "a branch's target",
        Stall::NoInstruction => "instruction fetch, start-up",
        Stall::ImcMiss => "a constant cache miss",
        Stall::DispatchStall => "register banks, slow issue",
        Stall::Gmma => "warpgroup matrix products",
        Stall::Drain => "stores finishing after exit",
        Stall::Sleeping => "a sleep",
    }
}
