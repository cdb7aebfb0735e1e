//! Recorders: they read what an actor's SMs report through `sm/probe`, and change nothing.

mod findings;
mod mbarriers;
mod memory_tap;
mod races;
mod shadow;
mod timeline;
mod trace;

use std::sync::Arc;

pub use findings::{Finding, Findings, Hazard};
pub use memory_tap::MemoryTap;
pub use timeline::{BlockSpan, Timeline};
pub use trace::{TraceEntry, TraceKind, Tracing};

use crate::banks::{Kind, Patterns, WarpAccess};
use crate::counters::Stall;
use crate::isa::{Kernel, lanes_of};
use crate::memory::{MemoryEvent, MemoryLog, MemoryOperation, TraceLevel};
use crate::sm::probe::{Activity, BlockPlace, Issue, Observer, SharedAccess, SharedState, WarpPlace};

/// After this many launches only a kernel's first keeps its timeline, so that memory stays bounded.
const DETAILED_LAUNCHES: usize = 256;

/// What to record. The default is nothing, which costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recording {
    /// Stalls and blocks over time.
    pub timeline: bool,
    /// The addresses of shared accesses.
    pub patterns: bool,
    /// Shared-memory races and reads of what was never written.
    pub races: bool,
    /// Every event of some SMs.
    pub trace: Option<Tracing>,
}

/// What was recorded of one launch.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub timeline: Timeline,
    pub patterns: Patterns,
    pub findings: Findings,
    pub events: Vec<TraceEntry>,
    /// The cycle of the first event that the trace had no room for.
    pub trace_full_at: Option<u64>,
}

impl Recorded {
    /// Adds another actor's record. Actors are merged in their fixed order.
    pub fn merge(&mut self, other: Recorded) {
        self.timeline.merge(other.timeline);
        self.patterns.merge(other.patterns);
        self.findings.merge(other.findings);
        self.events.extend(other.events);
        self.trace_full_at = self.trace_full_at.into_iter().chain(other.trace_full_at).min();
    }

    /// Gives the patterns of the launch with this `number` to its kernel's `first` launch.
    pub fn fold_into(&mut self, first: &mut Recorded, number: usize) {
        first.patterns.merge(std::mem::take(&mut self.patterns));
        if number >= DETAILED_LAUNCHES {
            self.timeline = Timeline::default();
        }
    }
}

/// The tracers of one actor.
pub struct Recorder {
    recording: Recording,
    /// The launches in flight, which are few.
    launches: Vec<(usize, Recorded)>,
    tracer: Option<trace::Tracer>,
    checker: Option<races::Checker>,
    pub memory: Option<MemoryLog>,
}

impl Observer for Recorder {
    fn observe(&mut self, cycle: u64, activity: Activity) {
        match activity {
            Activity::BlockStart { block, slot, kernel } => self.block_start(cycle, block, slot, kernel),
            Activity::BlockEnd { block, slot } => self.block_end(cycle, block, slot),
            Activity::Issue { warp, issue, shared } => self.issue(cycle, warp, issue, shared),
            Activity::Stall { warp, reason, cycles } => self.stall(cycles.start, cycles.end, warp, reason),
            Activity::SharedAccess { warp, access } => self.shared_access(cycle, warp, access),
            Activity::Work { unit, warp, pc, cycles } => {
                self.trace(cycles.start, cycles.end, warp.block, warp.slot, TraceKind::Work { unit, pc })
            }
            Activity::PhaseOver { warp, shared } => {
                self.checker.iter_mut().for_each(|checker| checker.phase_over(warp, shared))
            }
            Activity::ClusterRelease { warp } => {
                self.checker.iter_mut().for_each(|checker| checker.cluster_release(warp))
            }
            Activity::Line(event) => self.memory.iter_mut().for_each(|log| log.add(event)),
            Activity::BarrierArrival { warp, barrier, waits } => self.barrier_arrive(cycle, warp, barrier, waits),
            Activity::BarrierRelease { block, barrier } => self.barrier_release(cycle, block, barrier),
        }
    }
}

impl Recorder {
    /// `None` if there is nothing to record.
    pub fn new(recording: &Recording, memory: Option<MemoryLog>) -> Option<Self> {
        (*recording != Recording::default() || memory.is_some()).then(|| Self {
            memory,
            recording: recording.clone(),
            launches: Vec::new(),
            tracer: recording.trace.clone().map(trace::Tracer::new),
            checker: recording.races.then(races::Checker::default),
        })
    }

    fn block_start(&mut self, cycle: u64, block: BlockPlace, slot: u32, kernel: &Arc<Kernel>) {
        if let Some(timeline) = self.timeline(block.launch) {
            timeline.block_start(cycle, block, slot);
        }
        if let Some(checker) = &mut self.checker {
            checker.block_start(block, kernel);
        }
        self.trace(cycle, cycle, block, slot, TraceKind::BlockStart);
    }

    fn block_end(&mut self, cycle: u64, block: BlockPlace, slot: u32) {
        if let Some(timeline) = self.timeline(block.launch) {
            timeline.block_end(cycle, block, slot);
        }
        if let Some(checker) = &mut self.checker {
            checker.block_end(block);
        }
        self.trace(cycle, cycle, block, slot, TraceKind::BlockEnd);
    }

    fn issue(&mut self, cycle: u64, warp: WarpPlace, issue: Issue, shared: SharedState) {
        if let Some(timeline) = self.timeline(warp.block.launch) {
            timeline.add(cycle, cycle + 1, Stall::Selected);
        }
        if let Some(checker) = &mut self.checker {
            checker.issue(warp, issue, shared);
        }
        self.trace(cycle, cycle + 1, warp.block, warp.slot, TraceKind::Issue(issue));
    }

    fn stall(&mut self, from: u64, until: u64, warp: WarpPlace, reason: Stall) {
        if from >= until || reason == Stall::Selected {
            return;
        }
        if let Some(timeline) = self.timeline(warp.block.launch) {
            timeline.add(from, until, reason);
        }
        self.trace(from, until, warp.block, warp.slot, TraceKind::Stall(reason));
    }

    fn shared_access(&mut self, cycle: u64, warp: WarpPlace, access: SharedAccess) {
        if access.enabled == 0 {
            return;
        }
        if let Some(log) =
            self.memory.as_mut().filter(|log| log.wanted.wants(TraceLevel::Shared, warp.block.sm as usize, cycle))
        {
            log.events.extend(lanes_of(access.enabled).map(|lane| lane_event(cycle, warp, &access, lane)));
        }
        let recorded = record_of(&mut self.launches, warp.block.launch);
        if self.recording.patterns {
            let pattern = WarpAccess::new(access.kind, access.bytes, access.addresses, access.enabled, access.sources);
            recorded.patterns.add(access.pc, pattern, *access.cost);
        }
        if let Some(checker) = &mut self.checker {
            checker.access(warp, &access, &mut recorded.findings);
        }
        if access.cost.conflicts > 0 {
            let kind = TraceKind::Conflict { pc: access.pc, wavefronts: access.cost.wavefronts };
            self.trace(cycle, cycle, warp.block, warp.slot, kind);
        }
    }

    fn barrier_arrive(&mut self, cycle: u64, warp: WarpPlace, barrier: u32, waits: bool) {
        if let Some(checker) = &mut self.checker {
            checker.barrier_arrive(warp, barrier, waits);
        }
        self.trace(cycle, cycle, warp.block, warp.slot, TraceKind::BarrierArrive(barrier));
    }

    fn barrier_release(&mut self, cycle: u64, block: BlockPlace, barrier: u32) {
        if let Some(checker) = &mut self.checker {
            checker.barrier_release(block, barrier);
        }
        self.trace(cycle, cycle, block, 0, TraceKind::BarrierRelease(barrier));
    }

    /// This actor's record of a launch that has ended or been stopped.
    pub fn take(&mut self, launch: usize) -> Recorded {
        let place = self.launches.iter().position(|(number, _)| *number == launch);
        place.map(|place| self.launches.swap_remove(place).1).unwrap_or_default()
    }

    fn timeline(&mut self, launch: usize) -> Option<&mut Timeline> {
        self.recording.timeline.then(|| &mut record_of(&mut self.launches, launch).timeline)
    }

    fn trace(&mut self, from: u64, until: u64, block: BlockPlace, slot: u32, kind: TraceKind) {
        if let Some(tracer) = &mut self.tracer {
            let event = TraceEntry { from, until, sm: block.sm, block: block.block, slot, kind };
            tracer.add(event, record_of(&mut self.launches, block.launch));
        }
    }
}

fn lane_event(cycle: u64, warp: WarpPlace, access: &SharedAccess, lane: usize) -> MemoryEvent {
    MemoryEvent {
        cycle,
        launch: warp.block.launch,
        level: TraceLevel::Shared,
        sm: warp.block.sm as usize,
        warp: Some(warp.slot as usize),
        pc: access.pc,
        operation: match access.kind {
            Kind::Atomic => MemoryOperation::Atomic,
            _ if access.writes => MemoryOperation::Store,
            _ => MemoryOperation::Load,
        },
        address: access.addresses.0[lane].into(),
        bytes: access.bytes,
        sectors: None,
        lane: Some(lane as u8),
        hit: None,
    }
}

fn record_of(launches: &mut Vec<(usize, Recorded)>, launch: usize) -> &mut Recorded {
    let place = launches.iter().position(|(number, _)| *number == launch).unwrap_or_else(|| {
        launches.push((launch, Recorded::default()));
        launches.len() - 1
    });
    &mut launches[place].1
}
