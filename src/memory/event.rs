//! What a memory trace is made of, and which part of it is wanted.

use std::ops::Range;

use serde::Serialize;

use super::{GLOBAL_BASE, LINE_BYTES, Line, Purpose, SECTOR_BYTES, SectorMask};
use crate::policy::WarpId;

/// Where a memory trace is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TraceLevel {
    /// Each lane of a shared access, as it issues
    Shared,
    /// Each line of a global or local access, as the L1 looks it up
    L1,
    /// Each request, as a slice of the L2 takes it from its SM
    L2,
    /// Each read and write-back, as the L2 hands it to a channel
    Dram,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryOperation {
    /// Reads data.
    Load,
    /// Writes data.
    Store,
    /// Reads, changes and writes it.
    Atomic,
    /// Fetches it ahead of its use.
    Prefetch,
    /// Reads texels.
    Texture,
    /// Reads code or constants.
    ReadOnly,
}

/// One row of a memory trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemoryEvent {
    /// The device's cycle.
    pub cycle: u64,
    /// Its launch's place among the timed ones, from 0.
    pub launch: usize,
    /// Where it was seen.
    pub level: TraceLevel,
    /// The SM that asks. A write-back has that of the request which caused it, and likewise its `warp` and `pc`.
    pub sm: usize,
    /// The slot of the warp that asks, if one does.
    pub warp: Option<WarpId>,
    /// Its instruction's place in the kernel's code.
    pub pc: u32,
    /// What it does.
    pub operation: MemoryOperation,
    /// In shared memory the lane's offset in its block's; elsewhere the address of the line.
    pub address: u64,
    /// The lane's width, or the size of the sectors.
    pub bytes: u32,
    /// Beyond shared memory: a bit for each sector of the line.
    pub sectors: Option<u8>,
    /// In shared memory the lane; in the L1 the first that touches the line.
    pub lane: Option<u8>,
    /// Of a read in a cache: whether all its sectors were there or on their way.
    pub hit: Option<bool>,
}

impl MemoryEvent {
    pub(crate) const COLUMNS: [&str; 12] =
        ["cycle", "launch", "level", "sm", "warp", "pc", "operation", "address", "bytes", "sectors", "lane", "hit"];

    /// One for some sectors of a line, from nowhere yet.
    pub(crate) fn of_line(
        cycle: u64,
        level: TraceLevel,
        operation: MemoryOperation,
        line: Line,
        sectors: SectorMask,
    ) -> Self {
        let (address, bytes) =
            (GLOBAL_BASE + u64::from(line) * u64::from(LINE_BYTES), sectors.count_ones() * SECTOR_BYTES);
        let (launch, sm, warp, pc, lane, hit) = Default::default();
        Self { cycle, launch, level, sm, warp, pc, operation, address, bytes, sectors: Some(sectors), lane, hit }
    }
}

impl From<Purpose> for MemoryOperation {
    fn from(purpose: Purpose) -> Self {
        match purpose {
            Purpose::Load | Purpose::Bulk => Self::Load,
            Purpose::Texture => Self::Texture,
            Purpose::ReadOnly => Self::ReadOnly,
            Purpose::Store | Purpose::Fence => Self::Store,
            Purpose::Atomic(_) => Self::Atomic,
            Purpose::Prefetch => Self::Prefetch,
        }
    }
}

/// Which memory events are wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct MemoryTrace {
    levels: Vec<TraceLevel>,
    sms: Vec<usize>,
    cycles: Range<u64>,
}

impl MemoryTrace {
    /// All at these levels.
    pub fn of(levels: impl IntoIterator<Item = TraceLevel>) -> Self {
        Self { levels: levels.into_iter().collect(), sms: Vec::new(), cycles: 0..u64::MAX }
    }

    /// Only those of these SMs, if there are any.
    pub fn sms(self, sms: impl IntoIterator<Item = usize>) -> Self {
        Self { sms: sms.into_iter().collect(), ..self }
    }

    /// Only those in these cycles of the device.
    pub fn cycles(self, cycles: Range<u64>) -> Self {
        Self { cycles, ..self }
    }

    pub(crate) fn wants(&self, level: TraceLevel, sm: usize, cycle: u64) -> bool {
        self.levels.contains(&level) && self.cycles.contains(&cycle) && (self.sms.is_empty() || self.sms.contains(&sm))
    }
}

/// One actor's events in the present window.
pub struct MemoryLog {
    pub wanted: MemoryTrace,
    pub events: Vec<MemoryEvent>,
}

impl MemoryLog {
    pub fn new(wanted: &MemoryTrace) -> Self {
        Self { wanted: wanted.clone(), events: Vec::new() }
    }

    pub fn add(&mut self, event: MemoryEvent) {
        self.events.extend(self.wanted.wants(event.level, event.sm, event.cycle).then_some(event));
    }
}
