//! What the caches hold when a launch begins, and what copies and fills leave in the L2.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::actors::Actors;
use super::{Route, Transfer};
use crate::memory::{LINE_BYTES, Line, Visit};
use crate::sm::Frozen;

/// What the L2 and the TLBs hold when a timed launch begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Caches {
    /// Nothing, as under Nsight Compute
    Cold,
    /// What earlier launches and copies left
    #[default]
    Warm,
}

/// The last `most` lines of some runs of bytes.
fn last_lines(runs: impl Iterator<Item = Range<u64>> + Clone, most: u64) -> impl Iterator<Item = Line> {
    let lines = runs.map(|run| run.start / u64::from(LINE_BYTES)..run.end.div_ceil(LINE_BYTES.into()));
    let mut skipped = lines.clone().map(|run| run.end - run.start).sum::<u64>().saturating_sub(most);
    lines.flat_map(move |run| {
        let here = skipped.min(run.end - run.start);
        skipped -= here;
        (run.start + here..run.end).map(|line| line as Line)
    })
}

/// Takes a transfer's lines through the L2, at once. Those of the host link are the first to be evicted again.
pub fn pass_through_l2(transfer: &Transfer, frozen: &Frozen, actors: &mut Actors) {
    // No earlier line could still be there.
    let (most, map) =
        (u64::from(frozen.model.l2.kilobytes) * 1024 / u64::from(LINE_BYTES) * 5 / 4, &frozen.address_map);
    let (from, to) = (transfer.source(), transfer.to);
    let (from, to, evict_first) = match transfer.route {
        Route::ToDevice => (None, to, true),
        Route::ToHost => (from, None, true),
        Route::WithinDevice | Route::Fill => (from, to, false),
        Route::WithinHost => return,
    };
    let [mut read, mut written] =
        [from, to].map(|side| side.into_iter().flat_map(|side| last_lines(side.runs(transfer.extent), most)));
    while let pair = [read.next(), written.next()]
        && pair != [None; 2]
    {
        for (line, writes) in pair.into_iter().zip([false, true]).filter_map(|(line, writes)| Some((line?, writes))) {
            let place = map.locate(line);
            actors.shard(map.shard_of(place.slice.into()).0).visit(place, Visit { line, writes, evict_first });
        }
    }
}
