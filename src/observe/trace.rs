//! A bounded log of what chosen SMs did.

use std::ops::Range;

use super::Recorded;
use crate::counters::Stall;
use crate::isa::Pc;
use crate::sm::probe::{Issue, Unit};

/// Which events a trace keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracing {
    pub sms: Vec<u32>,
    /// In the device's cycles.
    pub cycles: Range<u64>,
    /// Shared equally among the SMs.
    pub max_events: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct TraceEntry {
    pub from: u64,
    pub until: u64,
    pub sm: u32,
    pub block: u64,
    /// The warp's slot; for a block's start or end, the block's.
    pub slot: u32,
    pub kind: TraceKind,
}

#[derive(Clone, Copy, Debug)]
pub enum TraceKind {
    BlockStart,
    BlockEnd,
    Issue(Issue),
    Stall(Stall),
    Conflict { pc: Pc, wavefronts: u32 },
    Work { unit: Unit, pc: Pc },
    BarrierArrive(u32),
    BarrierRelease(u32),
}

pub(super) struct Tracer {
    tracing: Tracing,
    /// How many more events each traced SM may log, over all launches.
    room: Vec<usize>,
}

impl Tracer {
    pub fn new(tracing: Tracing) -> Self {
        let room = vec![tracing.max_events / tracing.sms.len().max(1); tracing.sms.len()];
        Self { tracing, room }
    }

    pub fn add(&mut self, mut event: TraceEntry, recorded: &mut Recorded) {
        let Some(traced) = self.tracing.sms.iter().position(|&sm| sm == event.sm) else { return };
        let Range { start, end } = self.tracing.cycles;
        // Blocks are logged from before the range too, since they may last into it.
        let of_block = matches!(event.kind, TraceKind::BlockStart | TraceKind::BlockEnd);
        if event.from >= end || (event.from < start && event.until <= start && !of_block) {
            return;
        }
        if event.from < start && matches!(event.kind, TraceKind::BlockEnd) {
            let started = recorded.events.iter().rposition(|other| (other.sm, other.block) == (event.sm, event.block));
            self.room[traced] += usize::from(started.map(|place| recorded.events.remove(place)).is_some());
            return;
        }
        (event.from, event.until) = (event.from.max(start), event.until.clamp(start, end));
        if self.room[traced] == 0 {
            recorded.trace_full_at.get_or_insert(event.until);
        } else {
            self.room[traced] -= 1;
            recorded.events.push(event);
        }
    }
}
