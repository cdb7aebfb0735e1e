//! Takes a warp from one instruction to the moment when it could issue the next.
//!
//! Nothing polls. A warp whose wait has a known end is woken then, and one whose wait has none is blocked until a
//! completion resumes it.

use crate::counters::{Counters, Stall};
use crate::engine::{ActiveSet, Column, NEVER, One, columns, warm_host_cache};
use crate::isa::{Lanes, Operation, Pc};
use crate::policy::{self, WarpSet};
use crate::sm::completion::Completion;
use crate::sm::cycle::Cycle;
use crate::sm::decoded::Decoded;
use crate::sm::floorplan::SMS_PER_ACTOR;
use crate::sm::front::fetch::{Fetch, FetchUnits, line_number};
use crate::sm::front::scheduler::{ActiveSchedulers, Gate, Policy, Scheduler};
use crate::sm::front::scoreboard::QUEUED_PRODUCTS;
use crate::sm::grid::Grid;
use crate::sm::local::cluster_cache::ClusterCaches;
use crate::sm::local::constant::ConstantCaches;
use crate::sm::probe::Activity;
use crate::sm::warp::Warp;

/// A warp slot as policies see it.
pub type Status = policy::Warp;

/// The warps that wait for nothing but a known cycle.
pub type WarpTimers = ActiveSet<Warp, { SMS_PER_ACTOR * WarpSet::CAPACITY / u64::BITS as usize }>;

columns! {
    /// The warps, and all that it takes to make one ready.
    pub struct FrontEnd<'w> {
        pub warps: Column<'w, Warp>,
        pub statuses: Column<'w, Status>,
        pub schedulers: Column<'w, Scheduler>,
        pub shared: SharedByWarps<'w>,
    }
}

columns! {
    pub struct SharedByWarps<'w> {
        pub timers: One<'w, WarpTimers>,
        pub active_schedulers: One<'w, ActiveSchedulers>,
        pub policies: Column<'w, Policy>,
        fetch: FetchUnits<'w>,
        constants: Column<'w, ConstantCaches>,
        pub cluster_caches: ClusterCaches<'w>,
    }
}

/// One warp with its scheduler and its launch, looked up once.
pub struct WarpContext<'a, 'c, 'w> {
    pub cycle: &'a mut Cycle<'c>,
    pub grid: &'c Grid,
    pub warp: &'a mut Warp,
    pub status: &'a mut Status,
    pub scheduler: &'a mut Scheduler,
    pub shared: &'a mut SharedByWarps<'w>,
}

impl<'w> FrontEnd<'w> {
    /// The warp slot with this index, which must have held a warp.
    #[inline(always)]
    pub fn context<'a, 'c>(&'a mut self, cycle: &'a mut Cycle<'c>, index: usize) -> WarpContext<'a, 'c, 'w> {
        let warp = &mut self.warps.0[index];
        let (grid, scheduler) = (&cycle.frozen.grids[warp.launch], &mut self.schedulers.0[warp.scheduler]);
        WarpContext { cycle, grid, warp, status: &mut self.statuses.0[index], scheduler, shared: &mut self.shared }
    }

    /// Readies the warps whose timers run out in this cycle.
    #[inline(always)]
    pub fn wake_warps(&mut self, cycle: &mut Cycle) {
        let now = cycle.now;
        if !self.shared.timers.0.is_due(now) {
            return;
        }
        for index in self.shared.timers.0.begin_once(now).iter() {
            let warp = &mut self.warps.0[index];
            let scheduler = &mut self.schedulers.0[warp.scheduler];
            // Stall counts stand still while a register conflict holds up the scheduler's pipeline.
            let lost = scheduler.blocked_cycles - warp.blocked_reading;
            if lost == 0 || warp.held_by != Stall::Wait {
                make_ready(warp, &mut self.statuses.0[index], scheduler, self.shared.active_schedulers.0, now);
            } else {
                let mut context = self.context(cycle, index);
                context.hold(Stall::Wait, now + lost);
                context.set_timer();
            }
        }
        self.shared.timers.0.end(now);
    }
}

impl<'c, 'w> WarpContext<'_, 'c, 'w> {
    /// A copy for a function that is not inlined, so that the original can stay in the host's registers.
    #[inline(always)]
    pub fn reborrow(&mut self) -> WarpContext<'_, 'c, 'w> {
        let Self { cycle, grid, warp, status, scheduler, shared } = self;
        WarpContext { cycle, grid, warp, status, scheduler, shared }
    }

    #[inline(always)]
    pub fn decoded(&self, pc: Pc) -> &'c Decoded {
        &self.grid.decoded[pc as usize]
    }

    #[inline(always)]
    pub fn counters(&mut self, pc: Pc) -> &mut Counters {
        self.cycle.launches[self.warp.launch].at(pc)
    }

    /// Keeps the warp from issuing before `until`, and books the added wait under `reason`.
    #[inline(always)]
    pub fn hold(&mut self, reason: Stall, until: u64) {
        let from = self.warp.ready_at;
        if until > from {
            (self.warp.ready_at, self.warp.held_by) = (until, reason);
            self.counters(self.warp.pc()).stalls[reason] += until - from;
            self.cycle.report(|| Activity::Stall { warp: self.warp.place, reason, cycles: from..until });
        }
    }

    /// Keeps the warp from issuing until something resumes it.
    #[inline(always)]
    pub fn block(&mut self, reason: Stall) {
        (self.warp.blocked_on, self.status.stall) = (Some(reason), reason);
    }

    /// Tells the warp's policy of something that happened to it.
    #[inline(always)]
    pub fn notify(&mut self, event: policy::Event) {
        self.shared.policies.0[self.warp.sm].0.observe(self.cycle.now, self.warp.slot, event);
    }

    /// Works out what the warp's next instruction waits for. `earliest` is the next cycle in which its scheduler chooses.
    #[inline(always)]
    pub fn prepare(&mut self, earliest: u64) {
        match self.await_operands() {
            Err(reason) => self.block(reason),
            Ok(()) if self.warp.ready_at > earliest => self.set_timer(),
            Ok(()) => make_ready(self.warp, self.status, self.scheduler, self.shared.active_schedulers.0, earliest),
        }
    }

    #[inline(always)]
    fn set_timer(&mut self) {
        (self.status.stall, self.warp.blocked_reading) = (self.warp.held_by, self.scheduler.blocked_cycles);
        self.shared.timers.0.activate_at(self.cycle.now, self.warp.ready_at, self.warp.index.into());
    }

    /// Holds the warp for every wait whose end is known, and fails at the first whose end is not.
    #[inline(always)]
    fn await_operands(&mut self) -> Result<(), Stall> {
        (self.status.pc, self.status.active_lanes) = (self.warp.pc(), self.warp.threads.paths.active);
        self.await_instruction()?;
        let next = self.decoded(self.warp.pc());
        (self.status.next, self.status.next_is_load, self.warp.needs) = (next.class, next.is_load, next.needs);
        if next.waits_for_more { self.await_more(next) } else { self.warp.counts.check(next.control.wait_mask) }
    }

    #[inline(always)]
    fn await_instruction(&mut self) -> Result<(), Stall> {
        let (warp, line) = (&*self.warp, line_number(self.warp.pc()));
        if warp.fetched != line + 1 {
            let (requester, retry) = (warp.requester(warp.pc()), Completion::Resume(warp.index));
            let fetch = Fetch { requester, at: warp.ready_at, is_sequential: warp.fetched == line && line > 0, retry };
            let arrives = self.shared.fetch.fetch(self.cycle, self.grid, fetch, &mut self.shared.cluster_caches);
            self.hold(Stall::NoInstruction, arrives.ok_or(Stall::NoInstruction)?);
            self.warp.fetched = line + 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn await_more(&mut self, next: &Decoded) -> Result<(), Stall> {
        let mut counters = next.control.wait_mask;
        if let Operation::WaitCounters { counter, at_most, zero_mask } = next.instruction.operation {
            counters |= zero_mask | self.warp.counts.above(counter, at_most);
        } else if let Operation::Product(_) = next.instruction.operation {
            counters |= self.warp.counts.above(QUEUED_PRODUCTS, self.cycle.model().warpgroup.queue_entries as u8 - 1);
        }
        self.warp.counts.check(counters)?;
        if let Some(hazards) = next.hazards() {
            match self.warp.scoreboard.clears(hazards, self.cycle.model().sm.guard_latency) {
                (NEVER, reason) => return Err(reason),
                (at, reason) => self.hold(reason, at),
            }
        }
        if let Some(place) = next.constant {
            let (warp, SharedByWarps { constants, cluster_caches, .. }) = (&*self.warp, &mut *self.shared);
            let asker = (warp.requester(warp.pc()), Completion::Resume(warp.index));
            let arrives =
                constants.0[warp.sm].read_operand(self.cycle, self.grid, asker, (place, warp.ready_at), cluster_caches);
            self.hold(Stall::ImcMiss, arrives.ok_or(Stall::ImcMiss)?);
        }
        Ok(())
    }
}

#[inline(always)]
fn make_ready(warp: &mut Warp, status: &mut Status, scheduler: &mut Scheduler, active: &mut ActiveSchedulers, at: u64) {
    let needs = warp.needs;
    if warp.computed_ahead == 0 {
        let registers = &warp.threads.registers;
        warm_host_cache(registers.predicates.as_ptr());
        for number in needs.operands {
            let register = registers.vector.as_ptr().wrapping_add(number.into());
            warm_host_cache(register);
            warm_host_cache(register.wrapping_byte_add(size_of::<Lanes>() / 2));
        }
    }
    scheduler.make_ready(warp.slot, needs.gates);
    warp.gate_readings = [scheduler.closed_cycles(needs.gates[0], at), scheduler.closed_cycles(Gate::DISPATCH, at)];
    status.stall = Stall::NotSelected;
    active.activate(warp.scheduler);
}
