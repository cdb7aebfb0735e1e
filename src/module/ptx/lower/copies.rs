//! `cp.async`, and waiting for groups of asynchronous work.

use super::Lowering;
use super::form::{Form, Lowered};
use super::memory::{Target, cache_hints};
use crate::isa::{AccessKind, Caching, Class, Operation};
use crate::module::ptx::routine::{Inputs, ZERO};
use crate::module::ptx::syntax::{Number, Operand};
use crate::module::ptx::types::StateSpace;

/// The dependence counter that groups of asynchronous copies hold.
pub const COPY_COUNTER: u8 = 0;

impl<'a> Lowering<'a, '_> {
    pub fn asynchronous_copy(&mut self, form: &mut Form<'a>) -> Lowered {
        match form.one_of(&["bulk", "mbarrier"]) {
            Some("bulk") => return self.bulk_copy(form),
            Some(_) => return self.arrive_after_copies(form),
            None => {}
        }
        form.flag("async");
        let Some(action) = form.one_of(&["commit_group", "wait_group", "wait_all"]) else {
            return self.start_copy(form);
        };
        let ([], pending) = form.operands_and(usize::from(action == "wait_group"))?;
        if action != "wait_group" {
            self.machine(Operation::CommitCopies, Class::Other, &[]);
        }
        match (action, pending) {
            ("commit_group", _) => Ok(()),
            (_, pending) => {
                self.wait_for_groups(COPY_COUNTER, pending.first().unwrap_or(&Operand::Number(Number::Integer(0))))
            }
        }
    }

    fn start_copy(&mut self, form: &mut Form<'a>) -> Lowered {
        let skips_l1 = form.choose(&[("ca", false), ("cg", true)]);
        let (to_space, from_space, (hints, policies)) = (form.parse(), form.parse(), cache_hints(form));
        let is_to_shared = (to_space, from_space) == (Some(StateSpace::Shared), Some(StateSpace::Global));
        let skips_l1 = form.require(skips_l1.filter(|_| is_to_shared), "`.ca.shared.global` or `.cg.shared.global`")?;
        let ([to, from, size], rest) = form.operands_and(1 + policies)?;
        let (to, from) = (
            self.target(to, to_space)?,
            Target { caching: Caching { skips_l1, ..hints }, ..self.target(from, from_space)? },
        );
        let size = self.word(size)?;
        let bytes = form.require(size.word().filter(|bytes| [4, 8, 16].contains(bytes)), "a size of 4, 8 or 16")?;
        let mut data = Inputs::from_slice(&[to.address[0], ZERO, size]);
        if let Some(extra) = rest.first().filter(|_| rest.len() > policies) {
            match self.predicate(extra) {
                Ok(ignores_source) if !matches!(extra, Operand::Number(_)) => data.push(ignores_source.inverted()),
                _ => data[2] = self.word(extra)?,
            }
        }
        self.access(AccessKind::Copy { shared_offset: 0, size_in_address: false }, from, bytes, &data, 0);
        Ok(())
    }

    pub fn wait_for_groups(&mut self, counter: u8, pending: &Operand<'a>) -> Lowered {
        let at_most = self.literal(pending)?.min(u8::MAX.into()) as u8;
        self.machine(Operation::WaitCounters { counter, at_most, zero_mask: 0 }, Class::Other, &[]);
        Ok(())
    }
}
