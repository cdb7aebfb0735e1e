//! What each stream did when: launches and copies on the device's one clock.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;
use serde_json::{Value, json};

use super::Report;
use super::chart::colour;
use super::kernels::KernelTotal;
use super::style::{BOLD, RED, counted, duration, row};
use crate::device::{LaunchReport, Route, Shortcut};

/// The page draws no more, so that it stays small.
const STREAMS_DRAWN: usize = 32;
const SPELLS_DRAWN: usize = 2000;

/// A launch from its first block's start to its end, or a copy.
#[derive(Serialize)]
pub(super) struct Spell {
    pub name: String,
    /// None for a launch.
    pub route: Option<Route>,
    /// When a launch was taken from its stream. Its fixed cost, and any wait for room, lie between that and `from`.
    began: u64,
    pub from: u64,
    pub until: u64,
    /// Whether only some of its waves were timed.
    pub is_estimated: bool,
}

impl Report {
    /// By stream, in order of time.
    pub(super) fn spells(&self) -> BTreeMap<usize, Vec<Spell>> {
        let mut streams = BTreeMap::<usize, Vec<Spell>>::new();
        for launch in &self.launches {
            let (from, until) = (launch.end_cycle.saturating_sub(launch.counters.active_cycles), launch.end_cycle);
            let spell = Spell {
                name: launch.name.clone(),
                route: None,
                began: launch.start_cycle.min(from),
                from,
                until,
                is_estimated: launch.is_estimated(),
            };
            streams.entry(launch.stream).or_default().push(spell);
        }
        for copy in &self.copies {
            let (name, from) = (format!("{}, {}", copy.route, HumanBytes(copy.bytes)), copy.start_cycle);
            let spell = Spell {
                name,
                route: Some(copy.route),
                began: from,
                from,
                until: from + copy.cycles,
                is_estimated: false,
            };
            streams.entry(copy.stream).or_default().push(spell);
        }
        streams.values_mut().for_each(|spells| spells.sort_by_key(|spell| spell.from));
        streams
    }

    /// Whether there is more to see than launches in a row.
    pub(super) fn has_streams(&self) -> bool {
        !self.copies.is_empty() || self.launches.iter().any(|launch| launch.stream != 0)
    }

    /// What ran side by side, in words. Copies beside each other save no time that anyone asks about.
    fn overlap(&self) -> Option<String> {
        let spells = self.spells().into_values().flatten();
        let edges =
            spells.flat_map(|spell| [(spell.from, 1), (spell.until, -1)].map(|edge| (edge, spell.route.is_some())));
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable();
        let (mut kernels, mut copies, mut copying, mut hidden, mut concurrent) = (0, 0, 0, 0, 0);
        for (&((from, change), is_copy), &((until, _), _)) in edges.iter().zip(edges.iter().skip(1)) {
            *(if is_copy { &mut copies } else { &mut kernels }) += change;
            let cycles_if = |holds: bool| if holds { until - from } else { 0 };
            copying += cycles_if(copies > 0);
            hidden += cycles_if(copies > 0 && kernels > 0);
            concurrent += cycles_if(kernels > 1);
        }
        let time = |cycles: u64| duration(cycles as f64 / self.model.clock_mhz);
        let parts = [
            (hidden > 0).then(|| format!("kernels ran during {} of the {} of copying", time(hidden), time(copying))),
            (concurrent > 0).then(|| format!("several kernels ran at once for {}", time(concurrent))),
        ];
        parts.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
    }

    /// The page's timeline, in which each of the `kernels` has its colour; null if it needs none.
    pub(super) fn timeline(&self, kernels: &[KernelTotal]) -> Value {
        let mut streams: Vec<_> = self.spells().into_iter().take(STREAMS_DRAWN).collect();
        let mut starts: Vec<u64> = streams.iter().flat_map(|(_, spells)| spells).map(|spell| spell.from).collect();
        starts.sort_unstable();
        let cut = starts.get(SPELLS_DRAWN).copied();
        streams.iter_mut().for_each(|(_, spells)| spells.retain(|spell| cut.is_none_or(|cut| spell.from < cut)));
        let end = streams.iter().flat_map(|(_, spells)| spells).map(|spell| spell.until).max();
        let Some(end) = end.filter(|_| self.has_streams() || kernels.len() > 1) else { return Value::Null };
        let time = |cycles: u64| duration(cycles as f64 / self.model.clock_mhz);
        let colours: BTreeMap<_, _> =
            kernels.iter().enumerate().map(|(rank, kernel)| (kernel.name, colour(rank))).collect();
        json!({"streams": streams, "end": end.max(1), "time": time(end), "overlap": self.overlap(), "cut": cut, "colours": colours})
    }

    /// The summary's lines on a program and on copies.
    pub(super) fn write_streams(&self, out: &mut impl Write) -> fmt::Result {
        let time = |cycles: u64| duration(cycles as f64 / self.model.clock_mhz);
        if self.program.is_some() || self.has_streams() {
            writeln!(out, "\n{BOLD}Whole run{BOLD:#}")?;
        }
        if let Some(program) = &self.program {
            let (cycles, calls) = (program.cycles, counted(program.calls, "call"));
            row(out, "Program", format_args!("exit status {} after {calls} of the runtime", program.exit_status))?;
            let about = if self.estimate.is_some() { "about " } else { "" };
            row(
                out,
                "Cycles",
                format_args!("{about}{} ({}), with none for the host's own work", HumanCount(cycles), time(cycles)),
            )?;
            let (timed, functional) = (HumanCount(self.launches.len() as u64), HumanCount(program.functional_launches));
            let refused = match program.refused_launches.iter().map(|refused| refused.count).sum() {
                0 => String::new(),
                count => format!(", {RED}{} refused{RED:#}", HumanCount(count)),
            };
            row(out, "Launches", format_args!("{timed} timed, {functional} functional{refused}"))?;
            let shortcuts = [
                (Shortcut::Repeat, "have the timing of an earlier, equal one"),
                (Shortcut::Fill, "only fill memory, and are timed by formula"),
            ];
            for (shortcut, meaning) in shortcuts {
                if let count @ 1.. = self.launches.iter().filter(|launch| launch.shortcut == Some(shortcut)).count() {
                    row(out, "", format_args!("{} of the timed {meaning}", HumanCount(count as u64)))?;
                }
            }
            let count = |is_so: fn(&&LaunchReport) -> bool| self.launches.iter().filter(is_so).count() as u64;
            if let count @ 1.. = count(|launch| launch.is_estimated()) {
                row(
                    out,
                    "",
                    format_args!("{} of the timed are estimated from some of their waves", HumanCount(count)),
                )?;
            }
            if let count @ 1.. = count(|launch| launch.captured.is_some()) {
                row(out, "Captured", counted(count, "scenario"))?;
            }
            if program.calls == 0 {
                row(out, "", "nothing called the runtime: was the program built with `nvcc -cudart shared`?")?;
            }
            for message in &program.unsupported {
                row(out, "Failed", format_args!("{RED}{}{RED:#}", message.lines().next().unwrap_or_default()))?;
            }
        }
        let mut routes = BTreeMap::<Route, [u64; 3]>::new();
        for copy in &self.copies {
            let [count, bytes, cycles] = routes.entry(copy.route).or_default();
            (*count, *bytes, *cycles) = (*count + 1, *bytes + copy.bytes, *cycles + copy.cycles);
        }
        for (index, (route, [count, bytes, cycles])) in routes.into_iter().enumerate() {
            let (label, count, bytes) =
                (if index == 0 { "Transfers" } else { "" }, HumanCount(count), HumanBytes(bytes));
            row(out, label, format_args!("{count} × {route}: {bytes} in {}", time(cycles)))?;
        }
        self.overlap().into_iter().try_for_each(|overlap| row(out, "Overlap", overlap))
    }
}
