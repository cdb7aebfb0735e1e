//! The command processor: it begins the work that streams have ready.

use std::ops::ControlFlow;

use super::modules::Modules;
use super::sampling::Waves;
use super::streams::{Admitted, Queued, Work};
use super::{Engine, Occupancy, Placement, Refusal, Stop, Ticket, Watch};
use crate::counters::Counters;
use crate::model::Model;
use crate::sm::{Frozen, Grid, Shape};

/// Work that has left its stream, and since when it was free to.
#[derive(Clone, Copy)]
pub struct Ready {
    pub ticket: Ticket,
    pub stream: usize,
    pub cycle: u64,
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
                let flow = self.advance_functional(index, frozen, modules, watch)?;
                self.serve_calls(frozen, modules);
                if flow.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            let Some((Queued { ticket, work, .. }, stream, cycle)) = self.streams.take_ready(self.now) else {
                return Ok(ControlFlow::Continue(()));
            };
            let ready = Ready { ticket, stream, cycle };
            match work {
                Work::Mark(cycles) => self.streams.finish(ticket, cycle + cycles),
                Work::End(parent) => [ticket, parent].into_iter().for_each(|ticket| self.streams.finish(ticket, cycle)),
                Work::Free(address) => {
                    frozen.memory.free(address);
                    self.streams.finish(ticket, cycle);
                }
                Work::Transfer(transfer) => {
                    self.cache_transfer(&transfer, stream, frozen);
                    let end = self.copies.run((ticket, stream, transfer), cycle, &frozen.model, &mut frozen.memory)?;
                    self.streams.finish(ticket, end);
                }
                Work::Launch(admitted) if admitted.options.functional => {
                    self.begin_functional(ready, admitted, frozen, modules)?
                }
                Work::Launch(admitted) if self.take_shortcut(ready, &admitted, frozen, modules)? => {}
                Work::Launch(admitted) if self.may_go_untimed(&admitted, stream) => {
                    self.begin_rehearsal(ready, admitted, frozen, modules)?
                }
                Work::Launch(admitted) => self.begin_timed(ready, admitted, frozen, modules)?,
            }
        }
    }

    /// Launches that share the card slow each other, so they are always timed.
    fn may_go_untimed(&mut self, admitted: &Admitted, stream: usize) -> bool {
        self.sampler.as_mut().is_some_and(|sampler| !sampler.is_first(admitted))
            && self.functional.is_empty()
            && self.streams.would_run_alone(stream)
    }

    pub(super) fn begin_timed(
        &mut self,
        ready: Ready,
        admitted: Admitted,
        frozen: &mut Frozen,
        modules: &mut Modules,
    ) -> Result<(), Refusal> {
        self.services.begin(ready.ticket, &admitted);
        let earliest = ready.cycle + admitted.overhead(&frozen.model);
        self.prepare_caches(earliest, frozen, modules);
        let grid = grid_of(&admitted, self.streams.launches, frozen, modules)?.timed(&frozen.model);
        self.begin_capture(&admitted, &grid, frozen, modules);
        let waves = self.sampler.as_ref().map(|sampler| {
            Waves::new(&sampler.sample, admitted.number(), admitted.launch.blocks(), admitted.wave(&frozen.model))
        });
        let entries = if self.options.per_instruction { grid.kernel.code.len() } else { 1 };
        let slot = self.streams.begin(ready.ticket, admitted, ready.cycle..earliest, waves);
        self.open_counters(slot, entries);
        match frozen.grids.get_mut(slot) {
            Some(old) => *old = grid,
            None => frozen.grids.push(grid),
        }
        Ok(())
    }

    fn open_counters(&mut self, slot: usize, entries: usize) {
        self.actors.sms().for_each(|actor| actor.open_counters(slot, entries));
        for counters in self.actors.memory_counters() {
            counters.resize(counters.len().max(slot + 1), Counters::default());
            // Write-backs that outlast a launch count for none.
            counters[slot] = Counters::default();
        }
    }
}

impl Admitted {
    /// Counts the device's launches from 0.
    pub fn number(&self) -> u64 {
        self.grid_id - 1
    }

    /// From its beginning to its first block.
    pub fn overhead(&self, model: &Model) -> u64 {
        self.options.overhead.unwrap_or(model.launch.stream_overhead)
    }

    /// How many of its blocks the card holds.
    pub fn wave(&self, model: &Model) -> u64 {
        let (size, blocks_per_sm) = (self.launch.cluster_blocks(), self.occupancy.blocks_per_sm);
        let in_clusters = |_| Placement::new(model).capacity(size, blocks_per_sm).max(1) * size;
        self.launch.clusters().map_or(blocks_per_sm * model.sm.count, in_clusters).into()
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
