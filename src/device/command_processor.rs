//! The command processor: it begins the work that streams have ready, and runs functional launches.

use std::ops::ControlFlow;

use super::caches::Caches;
use super::modules::Modules;
use super::streams::{Admitted, Queued, Work};
use super::watchdog::Watchdog;
use super::{Engine, Occupancy, Progress, Refusal, Stop, Ticket, Watch};
use crate::counters::Counters;
use crate::sm::{Frozen, Grid, Pace, Shape, Untimed};

/// After so many instructions of polling with no block ending, a functional launch lets other work go on.
const POLLING_INSTRUCTIONS: u64 = 1 << 20;

/// A functional launch that has begun. It ends in the cycle in which it was ready.
pub struct Functional {
    ticket: Ticket,
    ready: u64,
    untimed: Untimed,
    polled: u64,
    /// It has had its turn before the coming window.
    pub is_set_aside: bool,
}

impl Functional {
    pub fn kernel(&self) -> &str {
        &self.untimed.grid.kernel.name
    }
}

impl Engine {
    /// Begins all that is free to by now, unless `watch` breaks in. Only timed launches then need the actors.
    pub fn begin_ready(
        &mut self,
        frozen: &mut Frozen,
        modules: &mut Modules,
        watch: Watch,
    ) -> Result<ControlFlow<()>, Stop> {
        loop {
            while let Some(index) = self.functional.iter().position(|launch| !launch.is_set_aside) {
                let flow = self.advance_functional(index, frozen, watch)?;
                self.serve_calls(frozen, modules);
                if flow.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            let Some((Queued { ticket, work, .. }, stream, ready)) = self.streams.take_ready(self.now) else {
                return Ok(ControlFlow::Continue(()));
            };
            match work {
                Work::Mark(cycles) => self.streams.finish(ticket, ready + cycles),
                Work::End(parent) => [ticket, parent].into_iter().for_each(|ticket| self.streams.finish(ticket, ready)),
                Work::Free(address) => {
                    frozen.memory.free(address);
                    self.streams.finish(ticket, ready);
                }
                Work::Transfer(transfer) => {
                    self.cache_transfer(&transfer, stream, frozen);
                    let end = self.copies.run((ticket, stream, transfer), ready, &frozen.model, &mut frozen.memory)?;
                    self.streams.finish(ticket, end);
                }
                Work::Launch(admitted) if admitted.options.functional => {
                    self.shortcuts.repeats.stop_watching();
                    self.services.begin(ticket, &admitted);
                    let (grid, blocks_per_sm) =
                        (grid_of(&admitted, 0, frozen, modules)?, admitted.occupancy.blocks_per_sm);
                    let untimed = Untimed::new(&frozen.model, grid, blocks_per_sm, self.now, self.options.max_cycles);
                    self.functional.push(Functional { ticket, ready, untimed, polled: 0, is_set_aside: false });
                }
                Work::Launch(admitted)
                    if self.take_shortcut((ticket, stream, ready), &admitted, frozen, modules)? => {}
                Work::Launch(admitted) => {
                    self.services.begin(ticket, &admitted);
                    let grid = grid_of(&admitted, self.streams.launches, frozen, modules)?;
                    let entries = if self.options.per_instruction { grid.kernel.code.len() } else { 1 };
                    let slot = self.streams.begin(ticket, admitted, ready, frozen.model.launch.stream_overhead);
                    self.open_counters(slot, entries);
                    if self.options.caches == Caches::Cold {
                        self.actors.empty_caches();
                    }
                    match frozen.grids.get_mut(slot) {
                        Some(old) => *old = grid,
                        None => frozen.grids.push(grid),
                    }
                }
            }
        }
    }

    fn open_counters(&mut self, slot: usize, entries: usize) {
        self.actors.sms().for_each(|actor| actor.open_counters(slot, entries));
        for counters in self.actors.memory_counters() {
            counters.resize(counters.len().max(slot + 1), Counters::default());
            // Write-backs that outlast a launch count for none.
            counters[slot] = Counters::default();
        }
    }

    /// Gives one block of a functional launch a turn.
    fn advance_functional(&mut self, index: usize, frozen: &mut Frozen, watch: Watch) -> Result<ControlFlow<()>, Stop> {
        let Functional { untimed, polled, is_set_aside, .. } = &mut self.functional[index];
        let before = untimed.instructions;
        let (pace, ran) = (untimed.advance(frozen), untimed.instructions - before);
        self.functional_instructions += ran;
        self.watchdog.instructions += ran;
        self.watchdog.windows += u64::from(*polled > POLLING_INSTRUCTIONS);
        self.console.collect(frozen);
        match pace? {
            Pace::Ended => (*polled, self.watchdog) = (0, Watchdog::default()),
            Pace::Polling => (*polled, *is_set_aside) = (*polled + ran, *polled > POLLING_INSTRUCTIONS),
            Pace::Running => {}
        }
        let flow = watch(Progress {
            kernel: &untimed.grid.kernel.name,
            cycle: self.now,
            blocks_finished: untimed.finished,
            blocks: untimed.grid.shape.blocks(),
            warp_instructions: self.warp_instructions,
            timed_launches: self.reports.len(),
            is_stuck: self.watchdog.is_stuck(),
        });
        if untimed.has_ended() {
            let Functional { ticket, ready, .. } = self.functional.remove(index);
            self.end_grid(ticket, ready);
        }
        Ok(flow)
    }
}

pub fn grid_of(
    admitted: &Admitted,
    number: usize,
    frozen: &mut Frozen,
    modules: &mut Modules,
) -> Result<Grid, Refusal> {
    let (launch, Occupancy { shared_bytes, carve_out_bytes, .. }) = (&admitted.launch, admitted.occupancy);
    let shape = Shape {
        grid: launch.grid,
        block: launch.block,
        cluster: launch.clusters().unwrap_or([1; 3]),
        shared_bytes,
        carve_out_bytes,
    };
    let constants = modules.constants(admitted, &frozen.model, &mut frozen.memory)?;
    let mut grid = Grid::new(&frozen.model, number, launch.kernel.clone(), shape, constants);
    (grid.code_line, grid.bank_lines) = modules.lines(launch, grid.constants.banks.len());
    (grid.id, grid.trial) = (admitted.grid_id, admitted.trial.clone());
    Ok(grid)
}
