//! Chrome trace JSON: a process for each SM, with tracks for its blocks, barriers, pipes and warps.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde_json::{Value, json};

use super::Report;
use super::sources::{line_of, mnemonic};
use super::streams::Spell;
use super::style::place;
use crate::device::LaunchReport;
use crate::isa::Pc;
use crate::observe::{TraceEntry, TraceKind};
use crate::sm::probe::Unit;

/// Above the numbers of all tracks of SMs.
const FIRST_STREAM_TRACK: usize = 1 << 24;

/// A row of an SM, in the order shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Track {
    Block {
        slot: u32,
    },
    Barrier {
        slot: u32,
        barrier: u32,
    },
    Conflicts,
    /// Work that overlaps goes in several rows.
    Unit {
        unit: Unit,
        row: usize,
    },
    Pipe {
        scheduler: u32,
        pipe: &'static str,
    },
    Warp {
        slot: u32,
    },
}

impl Track {
    fn name(self) -> String {
        match self {
            Self::Block { slot } => format!("block slot {slot}"),
            Self::Barrier { slot, barrier } => format!("block slot {slot}, barrier {barrier}"),
            Self::Conflicts => "shared bank conflicts".to_owned(),
            Self::Unit { unit: Unit::Warpgroup, .. } => "warpgroup products".to_owned(),
            Self::Unit { unit: Unit::BulkCopy, row } => format!("bulk copies, row {row}"),
            Self::Pipe { scheduler, pipe } => format!("scheduler {scheduler}, {pipe} pipe"),
            Self::Warp { slot } => format!("warp slot {slot}"),
        }
    }
}

struct Slice<'a> {
    from: u64,
    until: u64,
    launch: &'a LaunchReport,
    event: &'a TraceEntry,
}

impl Report {
    /// Writes the recorded events. One cycle is shown as one microsecond.
    pub(crate) fn write_trace(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut tracks = BTreeMap::<(u32, Track), Vec<Slice>>::new();
        for launch in &self.launches {
            lay_out(launch, |track, slice| tracks.entry((slice.event.sm, track)).or_default().push(slice));
        }
        let about = json!({"format": 1, "scenario": self.scenario, "time_unit": "1 µs is one SM cycle", "full_at_cycle": self.trace_full_at()});
        write!(out, r#"{{"otherData":{about},"traceEvents":["#)?;
        let mut separator = "";
        let mut emit = |event: Value| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));
        self.stream_events().into_iter().try_for_each(&mut emit)?;
        let mut named_sm = None;
        for (tid, ((sm, track), mut slices)) in (1..).zip(tracks) {
            // Viewers treat process 0 as the idle task.
            let pid = sm + 1;
            let metadata = |name, args| json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args});
            if named_sm.replace(sm) != Some(sm) {
                emit(metadata("process_name", json!({"name": format!("SM {sm}")})))?;
            }
            emit(metadata("thread_name", json!({"name": track.name()})))?;
            emit(metadata("thread_sort_index", json!({"sort_index": tid})))?;
            slices.sort_by_key(|slice| (slice.from, slice.until));
            for (index, slice) in slices.iter().enumerate() {
                // The slices of a track must not overlap, though a queue takes work before its last is done.
                let until = slices.get(index + 1).map_or(slice.until, |next| slice.until.min(next.from));
                let (category, name, args) = slice.describe(track);
                let (ts, dur) = (slice.from, until.saturating_sub(slice.from));
                emit(
                    json!({"ph": "X", "cat": category, "name": name, "ts": ts, "dur": dur, "pid": pid, "tid": tid, "args": args}),
                )?;
            }
        }
        writeln!(out, "\n]}}")
    }

    /// A process with a track for each stream, shown above the SMs.
    fn stream_events(&self) -> Vec<Value> {
        if !self.has_streams() {
            return Vec::new();
        }
        let pid = self.model.sms + 1;
        let metadata = |name, tid, args| json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args});
        let mut events = vec![
            metadata("process_name", 0, json!({"name": "Streams"})),
            metadata("process_sort_index", 0, json!({"sort_index": -1})),
        ];
        for (stream, spells) in self.spells() {
            let tid = FIRST_STREAM_TRACK + stream;
            events.push(metadata("thread_name", tid, json!({"name": format!("stream {stream}")})));
            events.extend(spells.into_iter().map(|Spell { name, route, from, until, is_estimated, .. }| {
                let name = if is_estimated { name + " (estimated)" } else { name };
                let category = if route.is_some() { "copy" } else { "kernel" };
                json!({"ph": "X", "cat": category, "name": name, "ts": from, "dur": until - from, "pid": pid, "tid": tid})
            }));
        }
        events
    }

    pub(crate) fn traced_an_instruction(&self) -> bool {
        let mut events = self.launches.iter().flat_map(|launch| &launch.recorded.events);
        events.any(|event| matches!(event.kind, TraceKind::Issue(_)))
    }

    /// The cycle from which the trace lacks events for want of room.
    pub(crate) fn trace_full_at(&self) -> Option<u64> {
        self.launches.iter().filter_map(|launch| launch.recorded.trace_full_at).min()
    }
}

/// Turns a launch's events into slices on tracks.
fn lay_out<'a>(launch: &'a LaunchReport, mut add: impl FnMut(Track, Slice<'a>)) {
    let events = &launch.recorded.events;
    let last_cycle = events.iter().map(|event| event.until).max().unwrap_or(0);
    let mut blocks = BTreeMap::<u64, &TraceEntry>::new();
    let mut first_arrivals = HashMap::<(u64, u32), u64>::new();
    let mut rows_end = HashMap::<(u32, Unit), Vec<u64>>::new();
    let slice = |event, from, until| Slice { from, until, launch, event };
    for event in events {
        let TraceEntry { from, until, slot, block, .. } = *event;
        match event.kind {
            TraceKind::BlockStart => drop(blocks.insert(block, event)),
            TraceKind::BlockEnd => {
                if let Some(start) = blocks.remove(&block).filter(|start| start.from < until) {
                    add(Track::Block { slot }, slice(start, start.from, until));
                }
            }
            TraceKind::Issue(issue) => {
                add(Track::Warp { slot }, slice(event, from, until));
                if let Some(pipe) = issue.pipe {
                    let track = Track::Pipe { scheduler: issue.scheduler, pipe: pipe.into() };
                    add(track, slice(event, from, from + u64::from(issue.pipe_cycles)));
                }
            }
            TraceKind::Stall(_) => add(Track::Warp { slot }, slice(event, from, until)),
            TraceKind::Conflict { wavefronts, .. } => {
                add(Track::Conflicts, slice(event, from, from + u64::from(wavefronts)))
            }
            TraceKind::Work { unit, .. } => {
                let ends = rows_end.entry((event.sm, unit)).or_default();
                let row = ends.iter().position(|&end| end <= from).unwrap_or(ends.len());
                ends.resize(ends.len().max(row + 1), 0);
                ends[row] = until;
                add(Track::Unit { unit, row }, slice(event, from, until));
            }
            TraceKind::BarrierArrive(barrier) => drop(first_arrivals.entry((block, barrier)).or_insert(from)),
            TraceKind::BarrierRelease(barrier) => {
                let slot = blocks.get(&block).map_or(0, |start| start.slot);
                let first_arrival = first_arrivals.remove(&(block, barrier)).unwrap_or(from);
                add(Track::Barrier { slot, barrier }, slice(event, first_arrival, until + 1));
            }
        }
    }
    for start in blocks.into_values() {
        add(Track::Block { slot: start.slot }, slice(start, start.from, last_cycle));
    }
}

impl Slice<'_> {
    /// Its category, name and arguments.
    fn describe(&self, track: Track) -> (&'static str, String, Value) {
        let (kernel, block) = (&self.launch.code, self.event.block);
        let text = |pc: Pc| kernel.origins[pc as usize].text.as_str();
        let line = |pc: Pc| place(&line_of(kernel, pc).file, line_of(kernel, pc).number);
        let opcode = |pc: Pc| mnemonic(&kernel.origins[pc as usize]).trim_end_matches(';').to_owned();
        match self.event.kind {
            TraceKind::Work { pc, .. } => {
                ("unit", opcode(pc), json!({"text": text(pc), "line": line(pc), "block": block}))
            }
            TraceKind::Issue(issue) => {
                let opcode = opcode(issue.pc);
                if let Track::Pipe { .. } = track {
                    return ("pipe", opcode, json!({"warp_slot": self.event.slot}));
                }
                let lanes = issue.enabled.count_ones();
                (
                    "instruction",
                    opcode,
                    json!({"text": text(issue.pc), "line": line(issue.pc), "lanes": lanes, "block": block}),
                )
            }
            TraceKind::Stall(reason) => ("stall", reason.to_string(), json!({})),
            TraceKind::Conflict { pc, wavefronts } => (
                "conflict",
                format!("{wavefronts} wavefronts"),
                json!({"text": text(pc), "line": line(pc), "warp_slot": self.event.slot}),
            ),
            TraceKind::BarrierArrive(barrier) | TraceKind::BarrierRelease(barrier) => {
                ("barrier", format!("barrier {barrier}"), json!({"block": block}))
            }
            TraceKind::BlockStart | TraceKind::BlockEnd => {
                ("block", format!("block {block}"), json!({"kernel": self.launch.name}))
            }
        }
    }
}
