//! What an SM tells whoever watches it. An observer only reads, so it changes no result; without one this costs a test.
//!
//! Cycles are the device's, SMs are numbered across the card, and a launch's number is its place among all of the device's.

use std::ops::Range;
use std::sync::Arc;

use crate::banks::{Cost, Kind, Sources};
use crate::counters::{Pipe, Stall};
use crate::isa::{Kernel, LaneMask, Lanes, Pc, Registers};
use crate::memory::MemoryEvent;

pub trait Observer {
    /// Each SM's activities come in the order in which they happen, but for stalls, which may come late.
    fn observe(&mut self, cycle: u64, activity: Activity);
}

pub enum Activity<'a> {
    /// Comes before all else of the block. `slot` is its block slot in the SM.
    BlockStart {
        block: BlockPlace,
        slot: u32,
        kernel: &'a Arc<Kernel>,
    },
    BlockEnd {
        block: BlockPlace,
        slot: u32,
    },
    /// Comes before the instruction's shared access or arrival at a barrier.
    Issue {
        warp: WarpPlace,
        issue: Issue,
        shared: SharedState<'a>,
    },
    /// The warp does not issue in these cycles.
    Stall {
        warp: WarpPlace,
        reason: Stall,
        cycles: Range<u64>,
    },
    SharedAccess {
        warp: WarpPlace,
        access: SharedAccess<'a>,
    },
    /// A unit has worked on an instruction by itself. This comes at the end.
    Work {
        unit: Unit,
        warp: WarpPlace,
        pc: Pc,
        cycles: Range<u64>,
    },
    /// A warp that slept in `try_wait` has seen its phase end.
    PhaseOver {
        warp: WarpPlace,
        shared: SharedState<'a>,
    },
    /// One that waited at its cluster's barrier goes on.
    ClusterRelease {
        warp: WarpPlace,
    },
    /// The L1 has looked a line up.
    Line(MemoryEvent),
    /// The warp `waits` there unless the instruction only arrives.
    BarrierArrival {
        warp: WarpPlace,
        barrier: u32,
        waits: bool,
    },
    /// Once for all of its warps, after the last one's arrival.
    BarrierRelease {
        block: BlockPlace,
        barrier: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unit {
    Warpgroup,
    BulkCopy,
}

/// A block on its SM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockPlace {
    pub sm: u32,
    pub launch: usize,
    /// Its linear index in the grid.
    pub block: u64,
}

/// A warp on its SM.
#[derive(Clone, Copy, Debug, Default)]
pub struct WarpPlace {
    pub block: BlockPlace,
    /// Its warp slot in the SM.
    pub slot: u32,
    /// Its number in the block.
    pub index: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Issue {
    pub pc: Pc,
    /// The active lanes whose guard is true.
    pub enabled: LaneMask,
    pub scheduler: u32,
    pub pipe: Option<Pipe>,
    pub pipe_cycles: u32,
}

/// A shared access, or the shared side of an asynchronous copy, as it was given to `Banks::cost`.
#[derive(Clone, Copy)]
pub struct SharedAccess<'a> {
    pub pc: Pc,
    pub kind: Kind,
    pub writes: bool,
    pub bytes: u32,
    /// Within the block's shared memory.
    pub addresses: &'a Lanes,
    pub enabled: LaneMask,
    pub sources: Sources,
    pub cost: &'a Cost,
    /// The warp's, from which a store's data is read.
    pub registers: &'a Registers,
}

/// A block's shared memory just after an instruction, and where its last shared access went.
#[derive(Clone, Copy)]
pub struct SharedState<'a> {
    pub memory: &'a [u8],
    pub addresses: &'a Lanes,
    pub lanes: LaneMask,
}
