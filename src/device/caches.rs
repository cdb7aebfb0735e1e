//! What the caches hold when a launch begins, and what copies, fills and functional launches leave in the L2.

use std::ops::Range;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::actors::Actors;
use super::dispatcher::Dispatcher;
use super::modules::Modules;
use super::{Engine, Route, Transfer};
use crate::memory::{LINE_BYTES, Line, Visit, WHOLE_LINE};
use crate::model::Model;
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

/// After so many lines, no earlier one could still be in the L2.
fn most_lines(model: &Model) -> u64 {
    u64::from(model.l2.kilobytes) * 1024 / u64::from(LINE_BYTES) * 5 / 4
}

/// Takes a transfer's lines through the L2, at once or behind those of functional launches. Those of the host link are the
/// first to be evicted again.
pub fn pass_through_l2(transfer: &Transfer, frozen: &mut Frozen, actors: &mut Actors) {
    let (most, must_queue) = (most_lines(&frozen.model), !frozen.recent.is_empty());
    frozen.recent.begin(1, false);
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
            let place = frozen.address_map.locate(line);
            let visit = Visit { line, sectors: WHOLE_LINE, partial: 0, partition: place.home, writes, evict_first };
            if must_queue {
                frozen.recent.note_visit(visit)
            } else {
                actors.visit_l2(&frozen.address_map, place, visit)
            }
        }
    }
}

impl Engine {
    /// Comes before a timed launch, whose first block can start in cycle `earliest`.
    pub(super) fn prepare_caches(&mut self, earliest: u64, frozen: &mut Frozen, modules: &mut Modules) {
        if self.options.caches == Caches::Warm {
            return self.warm_caches(frozen);
        }
        frozen.recent.clear();
        let epoch = earliest.max(self.now).saturating_sub(frozen.model.launch.stream_overhead);
        // On new units, a launch takes just as long as it would as the first.
        if self.streams.running.is_empty() && epoch > 0 {
            frozen.epoch = epoch;
            self.actors.renew(frozen, &self.policies, &self.options);
            self.dispatcher = Dispatcher::new(&self.policies);
            self.policies.tallies.forget_dropped();
            modules.forget_lines();
        } else {
            self.actors.empty_caches();
        }
    }

    /// Leaves in the L2 and the TLBs what functional launches would have.
    pub(super) fn warm_caches(&mut self, frozen: &mut Frozen) {
        if frozen.recent.is_empty() {
            return;
        }
        let uses = frozen.recent.take(most_lines(&frozen.model) as usize);
        let map = &frozen.address_map;
        uses.lines.into_iter().for_each(|visit| self.actors.visit_l2(map, map.locate(visit.line), visit));
        let page_lines = frozen.model.tlb.page_kilobytes * 1024 / LINE_BYTES;
        let newest_first = IndexSet::<Line>::from_iter(uses.pages.iter().rev().map(|line| line - line % page_lines));
        let pages = Vec::from_iter(newest_first.into_iter().rev());
        self.actors.tlbs().for_each(|tlb| tlb.warm(&pages));
    }
}
