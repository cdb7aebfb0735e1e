//! Takes a warp from one instruction to the moment when it could issue the next.

use super::agenda::{Agenda, Event, Issued};
use super::alarms::Alarm;
use super::machine::{Input, Machine, Status, Units};
use super::scheduler::{Gate, Scheduler};
use super::seat::Seat;
use super::step::Step;
use super::warp::Warp;
use crate::counters::Stall;
use crate::isa::{Lanes, Operation, Pc};
use crate::memory::{NEVER, prefetch};

/// Handles the events that are due: results arrive and waits end.
pub fn wake_warps(input: Input, units: Units) {
    let machine = &mut Machine::new(input, units);
    while let Some(event) = machine.agenda.events.pop() {
        match event {
            Event::Alarm(Alarm::Warp(warp)) => machine.end_wait(warp.into()),
            Event::Alarm(Alarm::Scheduler(scheduler)) => machine.agenda.schedulers.insert(scheduler.into()),
            Event::Alarm(Alarm::LoadStoreUnit(sm)) => machine.agenda.load_store_units.insert(sm.into()),
            Event::Resume(warp) => machine.resume(warp.into()),
            Event::Drained(warp) => machine.seat(warp.into()).drain(),
            Event::SourcesRead(warp, pc) => machine.sources_read(warp.into(), pc),
            Event::ResultWritten(warp, pc) => machine.result_written(warp.into(), pc),
        }
    }
}

impl Machine<'_> {
    /// Stall counts stand still while a register conflict holds up the scheduler's pipeline.
    #[inline(always)]
    pub fn end_wait(&mut self, index: usize) {
        let (warp, now) = (&mut self.warps[index], self.agenda.now);
        let scheduler = &mut self.schedulers[warp.scheduler];
        let lost = scheduler.blocked_cycles - warp.blocked_reading;
        if lost == 0 || warp.held_by != Stall::Wait {
            return make_ready(warp, &mut self.statuses[index], scheduler, self.agenda, now);
        }
        let mut seat = self.seat(index);
        seat.hold(Stall::Wait, now + lost);
        seat.wait();
    }

    /// Books the time for which a warp was blocked, and looks again at what it needs.
    #[inline(never)]
    fn resume(&mut self, index: usize) {
        let (now, mut seat) = (self.agenda.now, self.seat(index));
        let Some(reason) = seat.warp.blocked_on.take() else { return };
        seat.hold(reason, now);
        if reason == Stall::Drain { seat.aside().drain() } else { seat.prepare(now) }
    }

    #[inline(always)]
    fn sources_read(&mut self, index: usize, pc: Pc) {
        let warp = &mut self.warps[index];
        if let Some(counter) = self.frozen.grids[warp.launch].steps[pc as usize].control.read_counter {
            warp.counts.release(counter);
        }
        self.recheck(index);
    }

    #[inline(always)]
    fn result_written(&mut self, index: usize, pc: Pc) {
        let (warp, now) = (&mut self.warps[index], self.agenda.now);
        let step = &self.frozen.grids[warp.launch].steps[pc as usize];
        warp.in_flight -= 1;
        if let Some(counter) = step.control.write_counter {
            warp.counts.release(counter);
        }
        if let Some(hazards) = &step.hazards {
            warp.scoreboard.write(hazards, now, step.result_stall);
        }
        if step.is_copy {
            warp.copies.land();
            self.seat(index).finish_copy_groups(now);
        }
        self.recheck(index);
    }

    #[inline(always)]
    fn recheck(&mut self, index: usize) {
        if let Some(Stall::LongScoreboard | Stall::ShortScoreboard | Stall::Drain) = self.warps[index].blocked_on {
            self.resume(index);
        }
    }
}

impl Seat<'_> {
    /// Works out what the warp's next instruction waits for. `earliest` is the next cycle in which
    /// its scheduler chooses.
    #[inline(always)]
    pub fn prepare(&mut self, earliest: u64) {
        match self.await_operands() {
            Err(reason) => self.block(reason),
            Ok(()) if self.warp.ready_at > earliest => self.wait(),
            Ok(()) => make_ready(self.warp, self.status, self.scheduler, self.agenda, earliest),
        }
    }

    #[inline(always)]
    fn wait(&mut self) {
        (self.status.stall, self.warp.blocked_reading) = (self.warp.held_by, self.scheduler.blocked_cycles);
        self.agenda.set_alarm(self.warp.ready_at, Alarm::Warp(self.warp.index));
    }

    /// Holds the warp for every wait whose end is known, and fails at the first whose end is not.
    #[inline(always)]
    fn await_operands(&mut self) -> Result<(), Stall> {
        self.fetch()?;
        let step = self.step(self.pc());
        (self.status.next, self.status.next_is_load, self.warp.needs) = (step.class, step.is_load, step.needs);
        if step.waits_for_more { self.await_more(step) } else { self.warp.counts.check(step.control.wait_mask) }
    }

    #[inline(always)]
    fn await_more(&mut self, step: &Step) -> Result<(), Stall> {
        let mut counters = step.control.wait_mask;
        if let Operation::WaitCounters { counter, at_most, zero_mask } = step.instruction.operation {
            counters |= zero_mask | self.warp.counts.above(counter, at_most);
        }
        self.warp.counts.check(counters)?;
        if let Some(hazards) = &step.hazards {
            match self.warp.scoreboard.clears(hazards, self.frozen.model.sm.guard_latency) {
                (NEVER, reason) => return Err(reason),
                (at, reason) => self.hold(reason, at),
            }
        }
        match step.constant {
            Some((bank, offset)) => self.read_constant_operand(bank, offset),
            None => Ok(()),
        }
    }

    pub fn finish_copy_groups(self, at: u64) {
        while let Some(pc) = self.warp.copies.landed_group() {
            if let Operation::ArriveAfterCopies(operation) = self.step(pc).instruction.operation {
                self.warp.threads.arrivals.apply_oldest(operation, &mut self.blocks[self.warp.block].contents.shared);
            }
            self.agenda.events.push(at, Issued { warp: self.warp.index, pc }.result_written());
        }
    }
}

#[inline(always)]
fn make_ready(warp: &mut Warp, status: &mut Status, scheduler: &mut Scheduler, agenda: &mut Agenda, at: u64) {
    let (needs, registers) = (warp.needs, &warp.threads.registers);
    prefetch(registers.predicates.as_ptr());
    for number in needs.operands {
        let register = registers.vector.as_ptr().wrapping_add(number.into());
        prefetch(register);
        prefetch(register.wrapping_byte_add(size_of::<Lanes>() / 2));
    }
    scheduler.make_ready(warp.slot, needs.gates);
    warp.gate_readings = [scheduler.closed_cycles(needs.gates[0], at), scheduler.closed_cycles(Gate::DISPATCH, at)];
    status.stall = Stall::NotSelected;
    agenda.schedulers.insert(warp.scheduler);
}
