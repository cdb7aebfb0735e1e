//! What each stream did when: launches and copies on the device's one clock.

use std::collections::BTreeMap;

use indicatif::HumanBytes;
use serde::Serialize;

use super::Report;
use crate::device::Route;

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
    pub(super) fn overlap(&self) -> Option<String> {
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
        let parts = [
            (hidden > 0).then(|| {
                format!("kernels ran during {} of the {} of copying", self.model.time(hidden), self.model.time(copying))
            }),
            (concurrent > 0).then(|| format!("several kernels ran at once for {}", self.model.time(concurrent))),
        ];
        parts.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
    }
}
