//! How many registers ptxas would let a kernel have.

use crate::isa::{Compute, Operation, Special, WARP_SIZE};
use crate::module::ptx::graph::Liveness;
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Limits;

/// The most registers per thread at each occupancy of an SM with 64 K of them. ptxas aims for one of these.
const STEPS: [u32; 11] = [32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255];
const REGISTERS_PER_SM: u32 = 1 << 16;
/// The stack pointer, and the two that every kernel is charged beyond those it names.
pub const RESERVED: u32 = 3;

pub struct Budget {
    pub registers: u32,
    /// The variables that do not count against it.
    pub is_free: Vec<bool>,
}

impl Budget {
    /// The first step that the routine fits, if need be without the values that ptxas can keep elsewhere.
    pub fn of(routine: &Routine, limits: &Limits) -> Self {
        let liveness = Liveness::of(routine);
        let with = |is_free: Vec<bool>| {
            let need = with_headroom(liveness.peak(routine, &is_free) + RESERVED);
            Self { registers: STEPS.into_iter().find(|&step| step >= need).unwrap_or(u32::MAX), is_free }
        };
        let (full, lean) = (with(routine.is_predicate.clone()), with(dispensable(routine, &liveness)));
        let budget = if lean.registers < full.registers { lean } else { full };
        Self { registers: budget.registers.min(limit(limits)), ..budget }
    }
}

/// A kernel that moves registers among its warps starts with all that it may have.
pub fn starting_registers(routine: &Routine, limits: &Limits) -> Option<u32> {
    let mut steps = routine.blocks.iter().flat_map(|block| &block.steps);
    steps.any(|step| matches!(step.action, Action::Machine(Operation::SetRegisters(_), _))).then(|| limit(limits))
}

/// ptxas squeezes a kernel to stay at 32 or at 128 registers. Between them it leaves room for loads in flight.
fn with_headroom(need: u32) -> u32 {
    if (33..128).contains(&need) { (need + need / 8).min(128) } else { need }
}

/// What the directives leave a thread. Where ptxas would spill to stay within it, values stay in registers.
fn limit(limits: &Limits) -> u32 {
    let required = limits.required_block.map(|axes| axes.into_iter().fold(1, u32::saturating_mul));
    let warps = limits.max_threads.or(required).unwrap_or(1).div_ceil(WARP_SIZE as u32);
    let resident = warps.saturating_mul(limits.min_blocks.unwrap_or(1)).max(1);
    let by_threads = REGISTERS_PER_SM / WARP_SIZE as u32 / resident;
    let fitting = STEPS.into_iter().rfind(|&step| step <= by_threads).unwrap_or(STEPS[0]);
    limits.max_registers.map_or(fitting, |most| most.clamp(1, fitting))
}

/// Predicates, long-lived values that fit a uniform register, and values that one instruction makes again
/// from another that is kept in their stead.
fn dispensable(routine: &Routine, liveness: &Liveness) -> Vec<bool> {
    let steps = || routine.blocks.iter().flat_map(|block| &block.steps);
    let (mut is_long_lived, mut writers) = (vec![false; routine.variables()], vec![0_u32; routine.variables()]);
    liveness.entering.iter().flatten().for_each(|&variable| is_long_lived[variable as usize] = true);
    steps().flat_map(Step::writes).for_each(|variable| writers[variable as usize] += 1);

    let (mut is_free, mut changed) = (vec![true; routine.variables()], true);
    while std::mem::take(&mut changed) {
        for step in steps() {
            if !is_integer(step) || step.reads().any(|variable| !is_free[variable as usize]) {
                step.writes().for_each(|variable| changed |= std::mem::take(&mut is_free[variable as usize]));
            }
        }
    }
    for (variable, is_free) in is_free.iter_mut().enumerate() {
        *is_free = routine.is_predicate[variable] || *is_free && is_long_lived[variable];
    }
    let mut is_kept = is_long_lived;
    for step in steps().filter(|step| is_integer(step)) {
        let mut reads = step.reads().map(|variable| variable as usize);
        if let (Some(source), None, &[Value::Word(result)]) = (reads.next(), reads.next(), &step.outputs[..])
            && [source, result as usize].map(|variable| writers[variable]) == [1, 1]
        {
            is_free[result as usize] |= std::mem::replace(&mut is_kept[source], true);
        }
    }
    is_free
}

fn is_integer(step: &Step) -> bool {
    matches!(step.action, Action::Special(Special::BlockIndex(_)))
        || matches!(step.compute(), Some(Compute::Integer(_) | Compute::Bits(_) | Compute::Move))
}
