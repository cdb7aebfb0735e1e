//! Branches, convergence, and a warp's side of block barriers.

use super::paths::{Awaits, Next};
use super::{Context, Effect, FaultKind, Outcome, Threads, distinct, first_lane, problem};
use crate::isa::{
    Barrier, Flow, Instruction, LaneMask, Lanes, Operation, Pc, Place, Source, WARP_SIZE, lanes_of, ones_if,
};

/// The barriers of a block.
pub const BARRIERS: usize = 16;
/// The PTX manual's limit on one sleep.
const LONGEST_SLEEP_NANOSECONDS: u32 = 1_000_000;

fn redirect(latency: u64, diverged: bool) -> Effect {
    if diverged { Effect::Diverge(latency as u32) } else { Effect::Redirect(latency as u32) }
}

impl Threads {
    /// The program counter has already moved on to the next instruction.
    pub(super) fn flow(
        &mut self,
        instruction: &Instruction,
        flow: Flow,
        enabled: LaneMask,
        context: &Context,
    ) -> Outcome {
        let lanes = instruction
            .predicate_sources
            .iter()
            .fold(enabled, |lanes, &predicate| lanes & self.registers.test(predicate));
        if lanes == 0 {
            return Ok(Effect::None);
        }
        let costs = &context.frozen.model.branch;
        match flow {
            Flow::Branch { target } => return Ok(self.branch(lanes, target, context)),
            Flow::BranchIfAny { target } => return Ok(self.branch(self.paths.active, target, context)),
            Flow::BranchOnConvergence { target, converged } => {
                let named = self.source(instruction, 0, context).0[first_lane(lanes)];
                if (named & self.paths.live & !lanes == 0) == converged {
                    return Ok(self.branch(self.paths.active, target, context));
                }
            }
            Flow::Jump { base } => return self.jump(instruction, base, lanes, context),
            Flow::Exit => {
                self.paths.live &= !lanes;
                self.paths.active &= !lanes;
                return self.switch(context);
            }
            Flow::Enrol { barrier } => {
                self.paths.members[usize::from(barrier)] |= lanes;
                self.paths.restored.take_if(|restored| *restored == barrier);
            }
            // The card counts one more instruction wherever a callee has restored the barrier.
            Flow::Reconverge { barrier } if self.paths.restored == Some(barrier) => {
                (self.paths.restored, self.paths.pc) = (None, self.paths.pc - 1);
            }
            Flow::Reconverge { barrier } if self.paths.is_converged() && lanes == self.paths.active => {
                self.paths.members[usize::from(barrier)] = 0;
                return Ok(redirect(costs.reconverge, false));
            }
            Flow::Reconverge { barrier } => {
                self.paths.members[usize::from(barrier)] |= lanes;
                self.paths.park(lanes, self.paths.pc, Awaits::Members(barrier));
                let (pc, effect) = (self.paths.pc, self.switch(context)?);
                let merged = self.paths.pc == pc && matches!(effect, Effect::Redirect(_));
                return Ok(if merged { redirect(costs.reconverge, false) } else { effect });
            }
            // Gathering has parted the groups.
            Flow::Separate => {}
            Flow::Leave { barrier } => self.paths.members[usize::from(barrier)] &= !lanes,
            Flow::Save { barrier, clear } => {
                let members = &mut self.paths.members[usize::from(barrier)];
                let saved = std::mem::replace(members, *members & !ones_if(clear));
                self.write(instruction, &[Lanes([saved; WARP_SIZE])], lanes);
            }
            Flow::Restore { barrier } => {
                self.paths.restored = Some(barrier);
                self.paths.members[usize::from(barrier)] = self.source(instruction, 0, context).0[first_lane(lanes)];
            }
            Flow::Yield => {
                let latency = if self.give_way(context)? { costs.give_way as u32 } else { 0 };
                return Ok(Effect::Yield(latency));
            }
        }
        Ok(Effect::None)
    }

    /// Of two sides the one with fewer lanes runs first, and in a tie the one that falls through.
    fn branch(&mut self, taken: LaneMask, target: Pc, context: &Context) -> Effect {
        let (paths, costs) = (&mut self.paths, &context.frozen.model.branch);
        let staying = paths.active & !taken;
        if staying != 0 && staying.count_ones() <= taken.count_ones() {
            paths.park(taken, target, Awaits::Turn);
            return redirect(costs.diverge, true);
        }
        paths.park(staying, paths.pc, Awaits::Turn);
        paths.pc = target;
        redirect(costs.taken, staying != 0)
    }

    fn jump(&mut self, instruction: &Instruction, base: i64, lanes: LaneMask, context: &Context) -> Outcome {
        let (low, high, before) =
            (self.source(instruction, 0, context), self.source(instruction, 1, context), self.paths.active);
        self.paths.park(before & !lanes, self.paths.pc, Awaits::Turn);
        for (high, lanes) in distinct(&high, lanes) {
            for (low, lanes) in distinct(&low, lanes) {
                let address = (u64::from(high) << 32 | u64::from(low)).wrapping_add_signed(base);
                let Some(target) = context.grid.kernel.instruction_at(address) else {
                    let what = format!("jumps to {address:#x}, where there is no instruction");
                    return problem(FaultKind::IllegalInstruction, lanes, what);
                };
                self.paths.park(lanes, target, Awaits::Turn);
            }
        }
        self.switch(context)?;
        Ok(redirect(context.frozen.model.branch.indirect, self.paths.active != before))
    }

    /// Carries on after some lanes have stopped.
    fn switch(&mut self, context: &Context) -> Outcome {
        let running = self.paths.active != 0;
        match self.paths.switch() {
            Next::Runs if running => Ok(Effect::None),
            Next::Runs => Ok(redirect(context.frozen.model.branch.switch, false)),
            Next::AtBarrier => Ok(self.at_barrier()),
            Next::Finished => {
                // The warp drains at its exit, not at what follows it.
                self.paths.pc -= 1;
                Ok(Effect::Finished)
            }
            Next::Deadlocked => problem(
                FaultKind::Other,
                self.paths.live,
                "is in a deadlock: some lanes of its warp wait for others that wait at a block barrier".to_owned(),
            ),
            Next::GatheredApart(lanes) => self.exchange_apart(lanes, context).and_then(|()| self.switch(context)),
        }
    }

    /// Lets another path run, and says whether one does.
    fn give_way(&mut self, context: &Context) -> Outcome<bool> {
        if context.frozen.model.sm.lock_step {
            return Ok(false);
        }
        let lanes = self.paths.active;
        self.paths.park(lanes, self.paths.pc, Awaits::TurnAfterYield);
        self.switch(context)?;
        Ok(self.paths.active != lanes)
    }

    /// The live lanes that a mask source names and that are not running.
    fn absent(&self, instruction: &Instruction, source: usize, lanes: LaneMask, context: &Context) -> LaneMask {
        if self.paths.is_converged() {
            return 0;
        }
        let masks = self.source(instruction, source, context);
        lanes_of(lanes).fold(0, |named, lane| named | masks.0[lane]) & self.paths.live & !self.paths.active
    }

    /// Parks the running path if lanes that the instruction names are missing. One that does more than
    /// gather runs again once they are there.
    pub(super) fn gather(
        &mut self,
        instruction: &Instruction,
        enabled: LaneMask,
        context: &Context,
    ) -> Outcome<Option<Effect>> {
        if self.take_exchanged(instruction, enabled) {
            return Ok(Some(Effect::None));
        }
        let (mask, separates) = (
            instruction.sources.len().wrapping_sub(1),
            matches!(instruction.operation, Operation::Flow(Flow::Separate)),
        );
        if separates {
            for (_, group) in distinct(&self.source(instruction, mask, context), enabled).skip(1) {
                self.paths.park(group, self.paths.pc - 1, Awaits::Turn);
            }
        }
        let absent = self.absent(instruction, mask, enabled & self.paths.active, context);
        if absent == 0 {
            return Ok(None);
        }
        let together = !separates && !matches!(instruction.operation, Operation::Nop);
        let awaits = Awaits::Lanes { mask: absent | self.paths.active, together };
        self.paths.park(self.paths.active, self.paths.pc - Pc::from(together), awaits);
        self.switch(context).map(Some)
    }

    pub(super) fn sleep(&mut self, instruction: &Instruction, enabled: LaneMask, context: &Context) -> Outcome {
        let times = self.source(instruction, 0, context);
        let nanoseconds = lanes_of(enabled).map(|lane| times.0[lane]).fold(LONGEST_SLEEP_NANOSECONDS, u32::min);
        // While another path of the warp runs, the warp does not sleep.
        let cycles =
            if self.give_way(context)? { 0.0 } else { f64::from(nanoseconds) * context.frozen.model.clock_mhz / 1e3 };
        Ok(Effect::Sleep(cycles as u32))
    }

    pub(super) fn reach_barrier(
        &mut self,
        instruction: &Instruction,
        kind: Barrier,
        enabled: LaneMask,
        context: &Context,
    ) -> Outcome {
        let word = |source: usize| {
            let place = instruction.sources.get(source).unwrap_or(&Source::ZERO).place;
            self.registers.word(place, &context.grid.constants, first_lane(enabled))
        };
        let (mut number, mut threads) = (word(0), word(1));
        // SASS names one register twice when it has packed both values into it.
        if let [first, second] = instruction.sources.as_slice()
            && context.grid.kernel.target.is_some()
            && matches!(first.place, Place::Register(_))
        {
            (number, threads) =
                (number % BARRIERS as u32, if first.place == second.place { threads >> 16 } else { threads });
        }
        if number as usize >= BARRIERS || !threads.is_multiple_of(WARP_SIZE as u32) {
            return problem(
                FaultKind::IllegalInstruction,
                enabled,
                format!("names barrier {number} for {threads} threads; there are {BARRIERS}, for whole warps"),
            );
        }
        let barrier = &mut self.barrier;
        (barrier.number, barrier.threads, barrier.kind) = (number, threads, Some(kind));
        if let Some(&vote) = instruction.predicate_sources.first() {
            let ayes = self.registers.test(vote);
            barrier.votes[0] += (enabled & ayes).count_ones();
            barrier.votes[1] += (enabled & !ayes).count_ones();
        }
        if self.paths.is_converged() || context.frozen.model.sm.lock_step {
            return Ok(self.at_barrier());
        }
        self.paths.park(self.paths.active, self.paths.pc, Awaits::Barrier);
        self.switch(context)
    }

    fn at_barrier(&self) -> Effect {
        if self.barrier.kind == Some(Barrier::Arrive) { Effect::PassBarrier } else { Effect::WaitAtBarrier }
    }

    pub(super) fn read_barrier_result(&mut self, instruction: &Instruction, enabled: LaneMask) -> Effect {
        let [ayes, noes] = self.barrier.outcome;
        let truth = if self.barrier.kind == Some(Barrier::All) { noes == 0 } else { ayes != 0 };
        self.write(instruction, &[Lanes([ayes; WARP_SIZE])], enabled);
        for &predicate in &instruction.predicate_destinations {
            self.registers.set(predicate, ones_if(truth), enabled);
        }
        Effect::None
    }
}
