//! Arrive-and-wait barriers in shared memory.

use super::Lowering;
use super::build::DIFFERENT;
use super::control::memory_scope;
use super::form::{Form, Lowered};
use super::memory::Target;
use crate::isa::{AccessKind, Amount, Atomic, Class, Mbarrier, Operation, Scope, Space};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::{StateSpace, Type};

const NONE: Amount = Amount::Fixed(0);
/// Where the barrier's low word holds the expected arrivals, and its high word the pending ones.
const COUNT_SHIFTS: [u32; 2] = [1, 11];
const COUNT_MASK: u32 = (1 << 20) - 1;

fn arrival(arrivals: Amount, bytes: Amount, drops: bool) -> Mbarrier {
    Mbarrier::Arrive { arrivals, bytes, drops }
}

/// Takes the modifiers that all operations have. Says whether it orders memory beyond its block.
fn take_common(form: &mut Form) -> bool {
    let is_relaxed = form.flag("relaxed");
    form.accept(&["release", "acquire", "shared", "shared::cta", "shared::cluster", "noComplete", "b64"]);
    memory_scope(form) == Some(Scope::Device) && !is_relaxed
}

impl<'a> Lowering<'a, '_> {
    pub fn mbarrier(&mut self, form: &mut Form<'a>) -> Lowered {
        let is_far = take_common(form);
        let action = form.one_of(&[
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "expect_tx",
            "complete_tx",
            "test_wait",
            "try_wait",
        ]);
        match form.require(action, "an operation such as `.arrive`")? {
            "init" => {
                let [barrier, count] = form.operands()?;
                let (barrier, count) = (self.barrier_word(barrier)?, self.word(count)?);
                let negated = self.add(ZERO, count.negated());
                let negated = self.mask(negated, COUNT_MASK);
                let words = COUNT_SHIFTS.map(|shift| self.shift_left(negated, immediate(shift)));
                self.access(AccessKind::Store, barrier, 8, &words, 0);
            }
            "inval" => {
                let barrier = self.barrier_word(&form.operands::<1>()?[0])?;
                self.access(AccessKind::Store, barrier, 8, &[ZERO; 2], 0);
            }
            action @ ("expect_tx" | "complete_tx") => {
                let [barrier, bytes] = form.operands()?;
                let (barrier, bytes) = (self.barrier_word(barrier)?, self.word(bytes)?);
                let change = if action == "expect_tx" { Amount::Operand } else { Amount::MinusOperand };
                self.update(barrier, arrival(NONE, change, false), bytes);
            }
            action @ ("test_wait" | "try_wait") => {
                let by_parity = form.flag("parity");
                let ([destination, barrier, phase], _) = form.operands_and(1)?;
                let (barrier, words) =
                    (self.barrier_word(barrier)?, self.read(phase, if by_parity { Type::B32 } else { Type::B64 })?);
                let phase = if by_parity { self.shift_left(words[0], immediate(31)) } else { words[1] };
                let outcome =
                    self.update(barrier, if action == "try_wait" { Mbarrier::Wait } else { Mbarrier::Test }, phase)[0];
                let is_over = self.compare(DIFFERENT, false, outcome, ZERO);
                self.write(destination, Type::Pred, &[is_over])?;
                if is_far {
                    self.when(is_over, |lowering| lowering.acquire(Scope::Device));
                }
            }
            action => {
                let (expects_bytes, drops) = (form.flag("expect_tx"), action == "arrive_drop");
                let ([state, barrier], amount) = form.operands_and(1)?;
                let (barrier, amount) =
                    (self.barrier_word(barrier)?, amount.first().map_or(Ok(immediate(1)), |each| self.word(each))?);
                let (arrivals, bytes) =
                    if expects_bytes { (Amount::Fixed(1), Amount::Operand) } else { (Amount::Operand, NONE) };
                if is_far {
                    self.release(Scope::Device);
                }
                let old = self.update(barrier, arrival(arrivals, bytes, drops), amount);
                self.write(state, Type::B64, &old)?;
            }
        }
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`.
    pub fn arrive_after_copies(&mut self, form: &mut Form<'a>) -> Lowered {
        take_common(form);
        form.flag("async");
        form.flag("arrive");
        let is_expected = form.flag("noinc");
        let barrier = self.barrier_word(&form.operands::<1>()?[0])?;
        if !is_expected {
            self.update(barrier, arrival(Amount::Fixed(-1), NONE, false), ZERO);
        }
        self.machine(
            Operation::ArriveAfterCopies(arrival(Amount::Fixed(1), NONE, false)),
            Class::Other,
            &barrier.address[..1],
        );
        Ok(())
    }

    /// The low word of a generic address in shared memory is its shared address.
    fn barrier_word(&mut self, address: &Operand<'a>) -> Lowered<Target> {
        Ok(Target {
            space: Space::Shared,
            ordering: Ordering::Strong,
            ..self.target(address, Some(StateSpace::Shared))?
        })
    }

    fn update(&mut self, barrier: Target, operation: Mbarrier, operand: Input) -> Inputs {
        let space =
            if self.unit.module.names_clusters && !operation.is_test() { Space::Cluster } else { Space::Shared };
        self.access(
            AccessKind::Atomic(Atomic::Mbarrier(operation)),
            Target { space, ..barrier },
            8,
            &[operand, ZERO],
            2,
        )
    }
}
