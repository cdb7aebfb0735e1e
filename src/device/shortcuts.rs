//! Takes the shortcuts of `fills` and `repeats`, and keeps track of what the caches would hold without them.

use std::collections::HashMap;

use super::caches::{Caches, pass_through_l2};
use super::command_processor::{Ready, grid_of};
use super::modules::Modules;
use super::repeats::{Digest, Repeats, digest};
use super::streams::Admitted;
use super::{Engine, LaunchReport, Refusal, Route, Shortcut, Ticket, Transfer, fills};
use crate::model::Model;
use crate::sm::Frozen;

/// Earlier work counts as gone from the caches.
const MOST_HISTORY: usize = 256;

#[derive(Default)]
pub struct Shortcuts {
    pub repeats: Repeats,
    /// Of all work, and of that which has really been through the caches.
    wanted: History,
    actual: History,
    /// The fills since the last launch, which the caches get only if real work follows.
    owed: Vec<Transfer>,
    /// What each kind of launch that is a fill writes.
    fills: HashMap<Digest, Transfer>,
    /// What the caches held when the last real launch began, if that was what they should.
    held: Option<Digest>,
}

/// Stands for what caches hold: each piece of work once, by its last use, since a fill as large as the L2.
#[derive(Default, PartialEq, Hash)]
struct History(Vec<Digest>);

impl History {
    fn add(&mut self, work: Digest) {
        self.0.retain(|&earlier| earlier != work);
        self.0.drain(..(self.0.len() + 1).saturating_sub(MOST_HISTORY));
        self.0.push(work);
    }

    fn add_transfer(&mut self, transfer: &Transfer, model: &Model) {
        if transfer.route == Route::Fill && transfer.bytes() >= u64::from(model.l2.kilobytes) << 10 {
            self.0.clear();
        }
        self.add(digest((transfer.route, transfer.source(), transfer.to, transfer.extent)));
    }
}

impl Shortcuts {
    /// Hears that the lines of a launch of this `kind` go through the caches.
    pub fn note_cache_use(&mut self, kind: Digest) {
        self.wanted.add(kind);
        // If they were apart, this launch is not kept, and the next finds the caches near enough.
        self.actual.0.clone_from(&self.wanted.0);
    }
}

impl Engine {
    /// Whether the work that has just left a stream has the card to itself.
    fn can_take_shortcut(&self, stream: usize) -> bool {
        self.options.shortcuts && self.functional.is_empty() && self.streams.is_idle_but_for(stream)
    }

    /// Takes a transfer's lines through the L2, or leaves those of a large fill for later.
    pub(super) fn cache_transfer(&mut self, transfer: &Transfer, stream: usize, frozen: &mut Frozen) {
        self.shortcuts.repeats.stop_watching();
        if transfer.route == Route::Fill
            && fills::is_large(&frozen.model, transfer.bytes())
            && self.can_take_shortcut(stream)
        {
            return self.owe(transfer.clone(), &frozen.model);
        }
        self.settle_fills(frozen);
        pass_through_l2(transfer, frozen, &mut self.actors);
        [&mut self.shortcuts.wanted, &mut self.shortcuts.actual]
            .into_iter()
            .for_each(|history| history.add_transfer(transfer, &frozen.model));
    }

    fn owe(&mut self, fill: Transfer, model: &Model) {
        let Shortcuts { wanted, owed, .. } = &mut self.shortcuts;
        wanted.add_transfer(&fill, model);
        owed.drain(..(owed.len() + 1).saturating_sub(wanted.0.len()));
        owed.push(fill);
    }

    pub(super) fn settle_fills(&mut self, frozen: &mut Frozen) {
        for fill in self.shortcuts.owed.drain(..) {
            pass_through_l2(&fill, frozen, &mut self.actors);
            self.shortcuts.actual.add_transfer(&fill, &frozen.model);
        }
    }

    /// Says whether a launch that is ready has been dealt with. If not, the caches are ready for it.
    pub(super) fn take_shortcut(
        &mut self,
        Ready { ticket, stream, cycle }: Ready,
        admitted: &Admitted,
        frozen: &mut Frozen,
        modules: &mut Modules,
    ) -> Result<bool, Refusal> {
        if !self.options.shortcuts {
            return Ok(false);
        }
        self.shortcuts.repeats.stop_watching();
        let (kind, is_cold) = (admitted.digest(), self.options.caches == Caches::Cold);
        let caches = if is_cold { 0 } else { digest(&self.shortcuts.wanted) };
        if self.can_take_shortcut(stream) && admitted.trial.is_none() && admitted.can_repeat() {
            let mut report = self.shortcuts.repeats.replay(ticket, kind, caches, &mut frozen.memory);
            let is_repeat = report.is_some();
            if !is_repeat && admitted.may_be_fill(&frozen.model) {
                report = self.run_as_fill(ticket, admitted, frozen, modules)?;
            }
            if let Some(report) = report {
                self.report_shortcut((ticket, cycle), admitted, report, is_repeat, &frozen.model);
                return Ok(true);
            }
        }
        self.settle_fills(frozen);
        self.shortcuts.held = (is_cold || self.shortcuts.wanted == self.shortcuts.actual).then_some(caches);
        self.shortcuts.note_cache_use(kind);
        Ok(false)
    }

    fn run_as_fill(
        &mut self,
        ticket: Ticket,
        admitted: &Admitted,
        frozen: &mut Frozen,
        modules: &mut Modules,
    ) -> Result<Option<LaunchReport>, Refusal> {
        let grid = grid_of(admitted, 0, frozen, modules)?;
        let Some((counters, fill)) = fills::run(grid, admitted.occupancy.blocks_per_sm, frozen) else {
            return Ok(None);
        };
        self.functional_instructions += counters.warp_instructions;
        let cycles = 0..admitted.overhead(&frozen.model) + counters.active_cycles;
        let report = LaunchReport::new(admitted.launch.clone(), admitted.occupancy, cycles, counters, &frozen.model);
        let report = LaunchReport { shortcut: Some(Shortcut::Fill), ..report };
        self.shortcuts.fills.insert(admitted.digest(), fill);
        self.shortcuts.repeats.record(ticket, &report, Some(None), &mut frozen.memory);
        Ok(Some(report))
    }

    /// Ends a launch with an earlier report, moved to the cycle in which it is `ready`.
    fn report_shortcut(
        &mut self,
        (ticket, ready): (Ticket, u64),
        admitted: &Admitted,
        mut report: LaunchReport,
        is_repeat: bool,
        model: &Model,
    ) {
        let kind = admitted.digest();
        match self.shortcuts.fills.get(&kind).filter(|_| report.shortcut.is_some()) {
            Some(fill) => self.owe(fill.clone(), model),
            None => {
                self.shortcuts.owed.clear();
                self.shortcuts.wanted.add(kind);
                report.shortcut = Some(Shortcut::Repeat);
            }
        }
        // The SMs' clock stays as it is, so the time that a slower one took is added.
        let end = ready + (report.end_cycle - report.start_cycle) + report.counters.throttled_cycles;
        (report.start_cycle, report.end_cycle, report.stream) = (ready, end, admitted.launch.stream);
        self.streams.finish(ticket, end);
        match &mut self.sampler {
            Some(sampler) if is_repeat => sampler.note_repeat(admitted, &report.counters),
            _ => {
                self.streams.launches += 1;
                self.add_report(ticket, admitted.number(), report, None);
            }
        }
    }

    /// Hears of the end of a launch that has run for real, whose report is the last.
    pub(super) fn note_end(&mut self, frozen: &mut Frozen) {
        if let Some((ticket, report)) = self.reports.last() {
            self.shortcuts.repeats.record(*ticket, report, self.shortcuts.held.map(Some), &mut frozen.memory);
        }
    }
}
