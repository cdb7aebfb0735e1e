//! Blocks come to an SM, and leave it when their last warp has drained.

use bevy_ecs::component::Component;

use super::agenda::{BlockEnd, BlockStart, Event};
use super::barriers::{Arrival, Barriers};
use super::execute::BlockContents;
use super::machine::{Input, Machine, Units};
use super::recorder::{BlockPlace, WarpPlace};
use super::seat::Seat;
use crate::counters::Stall;
use crate::memory::Port;
use crate::model::Model;
use crate::policy::{self, WarpSet};

/// A block slot.
#[derive(Component, Default)]
#[repr(C)]
pub struct Block {
    pub slots: WarpSet,
    /// Its warps: all, those that have not exited, and those that have not drained.
    pub warps: u32,
    pub running: u32,
    draining: u32,
    pub contents: BlockContents,
    pub barriers: Barriers,
}

/// What an SM holds.
pub struct Residents {
    slots: WarpSet,
    /// The launch that its caches were last reset for.
    launch: Option<usize>,
    arrivals: u64,
    active_since: u64,
    /// Sets up one warp after another.
    launcher: Port,
}

impl Residents {
    pub fn new(model: &Model) -> Self {
        Self {
            slots: WarpSet::default(),
            launch: None,
            arrivals: 0,
            active_since: 0,
            launcher: Port::new(model.launch.warps_per_cycle, 1),
        }
    }
}

/// Starts the blocks that arrive in this cycle. The dispatcher has made sure that they fit.
pub fn start_blocks(input: Input, units: Units) {
    let machine = &mut Machine::new(input, units);
    while let Some(start) = machine.agenda.block_starts.pop() {
        machine.start_block(start);
    }
}

/// Ends every warp where it stands, so that the counts of a stopped run add up.
pub fn abandon_warps(input: Input, units: Units) {
    let machine = &mut Machine::new(input, units);
    for index in 0..machine.warps.len() {
        if machine.warps[index].holds_slot {
            machine.seat(index).abandon();
        }
    }
}

impl Machine<'_> {
    fn start_block(&mut self, start: BlockStart) {
        let (model, grid, now) = (&self.frozen.model, &self.frozen.grids[start.launch], self.agenda.now);
        let (sm_index, max_blocks) = (start.sm - self.agenda.first_sm, model.sm.max_blocks as usize);
        let sm = &mut self.sms[sm_index];
        if sm.residents.slots.is_empty() {
            sm.residents.active_since = now;
            if sm.residents.launch.replace(grid.number) != Some(grid.number) {
                sm.l1.reset(model, grid.shape.carve_out_bytes);
                sm.read_only.reset(model, now);
                sm.texture_unit.invalidate();
            }
        }
        let free = (0..model.sm.max_warps as usize).filter(|&slot| !sm.residents.slots.contains(slot));
        let slots: WarpSet = free.take(grid.shape.warps() as usize).collect();
        sm.residents.slots = sm.residents.slots | slots;

        let blocks = &mut self.blocks[sm_index * max_blocks..][..max_blocks];
        let (block_slot, block) =
            blocks.iter_mut().enumerate().find(|(_, block)| block.slots.is_empty()).expect("the block fits");
        let warps = grid.shape.warps();
        (block.slots, block.warps, block.running, block.draining) = (slots, warps, warps, warps);
        block.barriers.reset();
        block.contents.start(grid, start.block);

        let place = BlockPlace { sm: start.sm as u32, launch: grid.number, block: start.block };
        if let Some(recorder) = &mut self.agenda.recorder {
            recorder.block_start(now, place, block_slot as u32, &grid.kernel);
        }
        for (number, slot) in slots.iter().enumerate() {
            let place = WarpPlace { block: place, slot: slot as u32, index: number as u32 };
            let index = self.first_warp(sm_index) + slot;
            self.warps[index].launch = start.launch;
            self.seat(index).start(block_slot, place);
        }
    }
}

impl Seat<'_> {
    /// Takes in a warp of the block in this slot of the SM.
    fn start(mut self, block: usize, place: WarpPlace) {
        let (model, now, warp) = (&self.frozen.model, self.agenda.now, &mut *self.warp);
        (warp.place, warp.block) = (place, warp.sm * model.sm.max_blocks as usize + block);
        (warp.started_at, warp.ready_at, warp.fetched, warp.holds_slot) = (now, now, 0, true);
        warp.threads.start(self.grid, place.index);
        warp.scoreboard.reset(self.grid.scoreboard_entries);
        (self.status.arrival, self.status.block) = (self.sm.residents.arrivals, block);
        self.sm.residents.arrivals += 1;
        self.scheduler.admit(warp.slot, now);
        let launched = self.sm.residents.launcher.pass(now, 1);
        self.hold(Stall::NoInstruction, launched + model.launch.warp_latency);
        self.notify(policy::Event::Start { block });
        self.prepare(now);
    }

    /// The warp's last lane has exited.
    pub fn exit(mut self) {
        let (block, slot) = (&mut self.blocks[self.warp.block], self.warp.slot);
        self.scheduler.resident.remove(slot);
        self.scheduler.last = None;
        block.running -= 1;
        if block.barriers.note_exit(slot) {
            self.agenda.arrivals.push(Arrival::Exit { warp: self.warp.index.into() });
        }
        self.hold(Stall::Drain, self.agenda.now + self.frozen.model.launch.exit_latency);
        self.agenda.events.push(self.warp.ready_at, Event::Drained(self.warp.index));
        self.status.stall = Stall::Drain;
        self.notify(policy::Event::Exit);
    }

    /// Lets an exited warp go once its results are in.
    pub fn drain(mut self) {
        if self.warp.in_flight == 0 { self.free() } else { self.block(Stall::Drain) }
    }

    fn abandon(mut self) {
        let now = self.agenda.now;
        self.hold(self.warp.blocked_on.unwrap_or(Stall::NotSelected), now);
        let (counters, held_by) = (self.ledger.at(self.pc()), self.warp.held_by);
        // A wait whose end is known has been booked in full.
        let ahead = self.warp.ready_at - now;
        let returned = ahead.min(counters.stalls[held_by]);
        counters.stalls[held_by] -= returned;
        counters.warp_cycles += ahead - returned;
        self.scheduler.lose_slots(now, held_by, counters);
        self.free();
    }

    fn free(self) {
        let (now, counters, place) = (self.agenda.now, self.ledger.at(self.pc()), self.warp.place.block);
        self.warp.holds_slot = false;
        counters.warp_cycles += now - self.warp.started_at;
        self.ledger.occupied_slots += self.scheduler.dismiss(now, counters);

        let (block, residents) = (&mut self.blocks[self.warp.block], &mut self.sm.residents);
        block.draining -= 1;
        if block.draining == 0 {
            residents.slots = residents.slots - std::mem::take(&mut block.slots);
            self.ledger.sm_active_cycles += now - std::mem::replace(&mut residents.active_since, now);
            self.agenda.block_ends.push(BlockEnd { cycle: now, sm: place.sm as usize, launch: self.warp.launch });
            if let Some(recorder) = &mut self.agenda.recorder {
                recorder.block_end(now, place, self.status.block as u32);
            }
        }
    }
}
