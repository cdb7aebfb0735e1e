//! Waits that a warp makes by trying again: for the phase of an `mbarrier`, and for registers.

use std::hash::{Hash, Hasher};

use super::{BlockContents, Context, Effect, FaultKind, Outcome, Threads, first_lane, problem};
use crate::isa::{ADDRESS_SOURCES, Instruction, LaneMask, Lanes, Mbarrier, Pc, WARP_SIZE, lanes_where, ones_if};

/// Registers are given out in multiples of this.
const REGISTER_UNIT: u32 = 8;

/// A warp's last try, which failed.
#[derive(Clone, Copy)]
pub struct FailedTry {
    pub cycle: u64,
    pub pc: Pc,
    pub wanted: Wanted,
}

#[derive(Clone, Copy)]
pub enum Wanted {
    Phase(Phase),
    Registers(u32),
}

/// The end of a phase of the barrier at `address`, which `operand` names for some lanes.
#[derive(Clone, Copy)]
pub struct Phase {
    pub address: u32,
    operand: u32,
    pub lanes: LaneMask,
}

impl Phase {
    pub fn is_over(self, block: &BlockContents) -> bool {
        Mbarrier::has_moved_on(block.mbarrier(self.address), self.operand.into())
    }
}

impl Wanted {
    pub fn describe(self, block: &BlockContents) -> String {
        match self {
            Self::Phase(Phase { address, .. }) => {
                let (arrivals, bytes) = Mbarrier::lacking(block.mbarrier(address));
                format!(
                    "at the mbarrier at shared address {address:#x}, which lacks {arrivals} arrivals and {bytes} bytes,"
                )
            }
            Self::Registers(more) => {
                format!(
                    "waiting for {more} more registers a thread, of which its block has {} to spare,",
                    block.spare_registers
                )
            }
        }
    }
}

impl Threads {
    /// Follows a `try_wait` whose results are `outcomes`. Only a whole warp that waits for one thing can sleep.
    #[inline(never)]
    pub(super) fn after_wait(
        &mut self,
        instruction: &Instruction,
        outcomes: &Lanes,
        lanes: LaneMask,
        context: &mut Context,
    ) {
        let (failed, addresses) =
            (lanes & lanes_where(|lane| outcomes.0[lane] == 0), &context.scratch.shared_addresses);
        let (operands, first) = (self.source(instruction, ADDRESS_SOURCES, context), first_lane(failed));
        let phase = Phase { address: addresses.0[first], operand: operands.0[first], lanes };
        // Lanes that fail at one barrier all wait for its current phase, whatever else their operands hold.
        let alike = lanes_where(|lane| addresses.0[lane] == phase.address);
        self.failed_try = (failed != 0).then_some(FailedTry {
            cycle: context.now,
            pc: self.paths.pc - 1,
            wanted: Wanted::Phase(phase),
        });
        let can_sleep = self.paths.is_converged() && context.frozen.model.mbarrier.sleep_cycles > 0;
        context.scratch.sleeps_for = (can_sleep && failed & alike == lanes).then_some(phase);
    }

    /// Makes a `try_wait` succeed after all.
    pub fn wake(&mut self, instruction: &Instruction, phase: Phase) {
        self.failed_try = None;
        self.write(instruction, &[Lanes([1; WARP_SIZE])], phase.lanes);
        for &predicate in &instruction.predicate_destinations {
            self.registers.set(predicate, LaneMask::MAX, phase.lanes);
        }
    }

    pub(super) fn set_registers(
        &mut self,
        instruction: &Instruction,
        count: u32,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome {
        let has =
            self.register_count.unwrap_or(context.grid.kernel.allocated_registers.next_multiple_of(REGISTER_UNIT));
        let spare = (context.block.spare_registers + has).checked_sub(count);
        if spare.is_none() && instruction.predicate_destinations.is_empty() {
            return problem(
                FaultKind::IllegalInstruction,
                enabled,
                format!("shrinks to {count} registers, and has {has}"),
            );
        }
        self.failed_try = spare.is_none().then(|| FailedTry {
            cycle: context.now,
            pc: self.paths.pc - 1,
            wanted: Wanted::Registers(count - has),
        });
        if let Some(spare) = spare {
            (context.block.spare_registers, self.register_count) = (spare, Some(count));
        }
        for &predicate in &instruction.predicate_destinations {
            self.registers.set(predicate, ones_if(spare.is_some()), enabled);
        }
        Ok(Effect::None)
    }

    /// A loop of tries that counts them, or watches the clock, changes this.
    pub fn hash_registers(&self, hasher: &mut impl Hasher) {
        self.registers.vector.iter().for_each(|register| register.0.hash(hasher));
        self.registers.uniform.hash(hasher);
    }
}
