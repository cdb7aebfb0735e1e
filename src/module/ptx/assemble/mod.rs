//! From an optimised routine to a kernel's code.

mod allocate;
mod budget;
mod calls;
mod converge;
mod dependences;
mod divergence;
mod emit;
mod expand;
mod guards;
mod instruction;
mod schedule;

use self::budget::{Budget, RESERVED};
use self::emit::Emitter;
use super::graph::Liveness;
use super::routine::Routine;
use super::syntax::Limits;
use super::unit::Unit;

/// `routines` are those of `unit.linked`.
pub fn assemble(unit: &mut Unit, routines: &mut [Routine], limits: &Limits) {
    let mut emitter = Emitter::new(unit, calls::slots(routines));
    for routine in routines {
        expand::expand_steps(routine);
        guards::guard_short_branches(routine);
        let budget = Budget::of(routine, limits);
        schedule::schedule(routine, budget.registers.saturating_sub(RESERVED), &budget.is_free);
        let need = Liveness::of(routine).peak(routine, &routine.is_predicate) + RESERVED;
        let charged = &mut emitter.unit.kernel.allocated_registers;
        *charged = budget::starting_registers(routine, limits).unwrap_or(need.min(budget.registers)).max(*charged);
        converge::add_reconvergence(routine, &mut emitter.barriers);
        emitter.routine(routine);
    }
    emitter.link();
}
