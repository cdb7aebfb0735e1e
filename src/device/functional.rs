//! Launches, and parts of launches, that run for their values alone.

use std::ops::{ControlFlow, Range};

use super::command_processor::{Ready, grid_of};
use super::modules::Modules;
use super::sampling::{Mark, Profile};
use super::streams::Admitted;
use super::watchdog::Watchdog;
use super::{Engine, Refusal, Stop, Ticket, Watch};
use crate::engine::NEVER;
use crate::sm::{Frozen, Grid, Pace, Untimed};

/// After so many instructions of polling with no block ending, a functional launch lets other work go on.
const POLLING_INSTRUCTIONS: u64 = 1 << 20;
/// Short blocks are shown to the watch only so often.
const WATCHED_INSTRUCTIONS: u64 = 1 << 13;

pub struct Functional {
    ticket: Ticket,
    purpose: Purpose,
    untimed: Untimed,
    polled: u64,
    /// It has had its turn before the coming window.
    pub is_set_aside: bool,
}

enum Purpose {
    /// It ends in this cycle, in which it was ready.
    Values(u64),
    /// The sampler is to say whether it stands, or is taken back and timed.
    Rehearsal(Ready, Box<Admitted>),
    /// Some waves of a timed launch, whose other blocks could start from this cycle on.
    Skip(u64),
}

impl Functional {
    pub fn kernel(&self) -> &str {
        &self.untimed.plan.grid.kernel.name
    }

    pub fn is_skip(&self) -> bool {
        matches!(self.purpose, Purpose::Skip(_))
    }
}

impl Engine {
    pub(super) fn begin_functional(
        &mut self,
        ready: Ready,
        admitted: Admitted,
        frozen: &mut Frozen,
        modules: &mut Modules,
    ) -> Result<(), Refusal> {
        self.shortcuts.repeats.stop_watching();
        self.services.begin(ready.ticket, &admitted);
        let mut untimed = self.whole_launch(&admitted, frozen, modules)?;
        if admitted.options.warms_caches {
            self.settle_fills(frozen);
            self.shortcuts.note_cache_use(admitted.digest());
            untimed.note_lines(frozen, self.dispatcher.first_partitions(&frozen.model, &admitted), false);
        }
        self.add_functional(ready.ticket, Purpose::Values(ready.cycle), untimed);
        Ok(())
    }

    pub(super) fn begin_rehearsal(
        &mut self,
        ready: Ready,
        admitted: Admitted,
        frozen: &mut Frozen,
        modules: &mut Modules,
    ) -> Result<(), Refusal> {
        let mut untimed = self.whole_launch(&admitted, frozen, modules)?;
        untimed.note_lines(frozen, self.dispatcher.first_partitions(&frozen.model, &admitted), true);
        frozen.memory.open_checkpoint(false);
        self.add_functional(ready.ticket, Purpose::Rehearsal(ready, admitted.into()), untimed);
        Ok(())
    }

    /// After a window: lets a timed launch that has the card to itself pass over some waves, if they are due.
    pub(super) fn begin_skip(&mut self, frozen: &mut Frozen) {
        let ([launch], []) = (&mut self.streams.running[..], &self.functional[..]) else { return };
        let now = Mark { cycle: self.now, finished: launch.finished, instructions: self.warp_instructions };
        let Some(blocks) = launch.waves.as_mut().and_then(|waves| waves.observe(now, launch.dispatched)) else {
            return;
        };
        let (ticket, earliest) = (launch.ticket, std::mem::replace(&mut launch.earliest, NEVER));
        let (grid, blocks_per_sm) = (frozen.grids[launch.slot].clone(), launch.occupancy.blocks_per_sm);
        let mut untimed = self.untimed(grid, blocks_per_sm, frozen);
        untimed.note_lines(frozen, Vec::new(), false);
        untimed.waiting = blocks;
        self.shortcuts.repeats.stop_watching();
        self.add_functional(ticket, Purpose::Skip(earliest), untimed);
    }

    fn whole_launch(
        &mut self,
        admitted: &Admitted,
        frozen: &mut Frozen,
        modules: &mut Modules,
    ) -> Result<Untimed, Refusal> {
        Ok(self.untimed(grid_of(admitted, 0, frozen, modules)?, admitted.occupancy.blocks_per_sm, frozen))
    }

    fn untimed(&mut self, grid: Grid, blocks_per_sm: u32, frozen: &Frozen) -> Untimed {
        let mut untimed = Untimed::new(&frozen.model, grid, blocks_per_sm, self.now, self.options.max_cycles);
        untimed.ahead = std::mem::take(&mut self.ahead).for_launch(self.actors.workers);
        untimed
    }

    fn add_functional(&mut self, ticket: Ticket, purpose: Purpose, untimed: Untimed) {
        self.functional.push(Functional { ticket, purpose, untimed, polled: 0, is_set_aside: false });
    }

    /// Gives one block of a functional launch a turn, or several.
    pub(super) fn advance_functional(
        &mut self,
        index: usize,
        frozen: &mut Frozen,
        modules: &mut Modules,
        watch: Watch,
    ) -> Result<ControlFlow<()>, Stop> {
        let Functional { untimed, polled, is_set_aside, purpose, .. } = &mut self.functional[index];
        let before = untimed.executed.instructions;
        let (pace, ran) = (untimed.advance(frozen), untimed.executed.instructions - before);
        self.functional_instructions += ran;
        self.watchdog.instructions += ran;
        self.watchdog.windows += u64::from(*polled > POLLING_INSTRUCTIONS);
        match pace {
            Ok(Pace::Ended) => (*polled, self.watchdog) = (0, Watchdog::default()),
            Ok(Pace::Polling) => (*polled, *is_set_aside) = (*polled + ran, *polled > POLLING_INSTRUCTIONS),
            Ok(Pace::Running) | Err(_) => {}
        }
        if let Purpose::Rehearsal(_, admitted) = purpose {
            // Its own blocks are all that a cooperative launch is likely to wait for.
            let waits_for_others =
                std::mem::take(is_set_aside) && !admitted.options.cooperative || self.watchdog.is_stuck();
            if frozen.forget_calls() || pace.is_err() || waits_for_others {
                return self.end_functional(index, false, frozen, modules).map(ControlFlow::Continue);
            }
        }
        self.console.collect(frozen);
        let untimed = &self.functional[index].untimed;
        if pace? == Pace::Ended
            && before / WATCHED_INSTRUCTIONS == (before + ran) / WATCHED_INSTRUCTIONS
            && !untimed.has_ended()
        {
            return Ok(ControlFlow::Continue(()));
        }
        let Untimed { plan, executed, .. } = untimed;
        let flow = watch(self.progress(&plan.grid.kernel.name, executed.blocks, plan.grid.shape.blocks()));
        if untimed.has_ended() {
            match self.next_wave(index) {
                Some(blocks) => self.functional[index].untimed.waiting = blocks,
                None => self.end_functional(index, true, frozen, modules)?,
            }
        }
        Ok(flow)
    }

    fn next_wave(&mut self, index: usize) -> Option<Range<u64>> {
        let Functional { ticket, untimed, .. } = &self.functional[index];
        self.streams.running.iter_mut().find(|launch| launch.ticket == *ticket)?.waves.as_mut()?.go_on(untimed.executed)
    }

    fn end_functional(
        &mut self,
        index: usize,
        is_whole: bool,
        frozen: &mut Frozen,
        modules: &mut Modules,
    ) -> Result<(), Stop> {
        let Functional { ticket, purpose, untimed: Untimed { executed, ahead, .. }, .. } =
            self.functional.remove(index);
        self.ahead = ahead;
        match purpose {
            Purpose::Values(ready) => self.end_grid(ticket, ready),
            Purpose::Rehearsal(ready, admitted) => {
                let estimate = self.sampler.as_mut().filter(|_| is_whole).and_then(|sampler| {
                    let profile = Profile::new(executed, frozen.recent.footprint, &admitted, &frozen.model);
                    let queued = self.streams.queued_launches(ready.stream, &admitted.launch.kernel);
                    sampler.estimate(ticket, &admitted, (profile, queued), &frozen.model)
                });
                frozen.memory.close_checkpoint(estimate.is_none());
                let Some(cycles) = estimate else {
                    frozen.recent.roll_back();
                    (self.functional_instructions, self.watchdog) =
                        (self.functional_instructions - executed.instructions, Watchdog::default());
                    return Ok(self.begin_timed(ready, *admitted, frozen, modules)?);
                };
                self.shortcuts.repeats.stop_watching();
                self.streams.finish(ticket, ready.cycle + admitted.overhead(&frozen.model) + cycles);
            }
            Purpose::Skip(earliest) => {
                if let Some(launch) = self.streams.running.iter_mut().find(|launch| launch.ticket == ticket) {
                    launch.waves.iter_mut().for_each(|waves| waves.end_skip());
                    (launch.dispatched, launch.finished) =
                        (launch.dispatched + executed.blocks, launch.finished + executed.blocks);
                    launch.earliest = earliest;
                }
                self.warm_caches(frozen);
            }
        }
        Ok(())
    }
}
