//! The timeline of a run's streams.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::report::Report;
use crate::report::chart::colour;
use crate::report::kernels::KernelTotal;

/// The page draws no more, so that it stays small.
const STREAMS_DRAWN: usize = 32;
const SPELLS_DRAWN: usize = 2000;

/// Each of the `kernels` has its colour. Null if the run needs no timeline.
pub fn figures(report: &Report, kernels: &[KernelTotal]) -> Value {
    let mut streams: Vec<_> = report.spells().into_iter().take(STREAMS_DRAWN).collect();
    let mut starts: Vec<u64> = streams.iter().flat_map(|(_, spells)| spells).map(|spell| spell.from).collect();
    starts.sort_unstable();
    let cut = starts.get(SPELLS_DRAWN).copied();
    streams.iter_mut().for_each(|(_, spells)| spells.retain(|spell| cut.is_none_or(|cut| spell.from < cut)));
    let end = streams.iter().flat_map(|(_, spells)| spells).map(|spell| spell.until).max();
    let Some(end) = end.filter(|_| report.has_streams() || kernels.len() > 1) else { return Value::Null };
    let colours: BTreeMap<_, _> =
        kernels.iter().enumerate().map(|(rank, kernel)| (kernel.name, colour(rank))).collect();
    json!({"streams": streams, "end": end.max(1), "time": report.model.time(end), "overlap": report.overlap(), "cut": cut, "colours": colours})
}
