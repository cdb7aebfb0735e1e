//! Unrolls short counted loops that load, as ptxas does, so that the loads of several iterations overlap.

use crate::isa::{Combine, Comparison, Compute, Integer};
use crate::module::ptx::lower::GREATER;
use crate::module::ptx::routine::*;

const COPIES: usize = 4;
const MAX_BODY: usize = 48;
const MAX_STRIDE: i32 = 1 << 20;

/// A loop goes on while `counter`, after it has gained `stride`, stands in `comparison` to `bound`.
struct Count {
    counter: Input,
    stride: i32,
    bound: Input,
    comparison: Comparison,
    signed: bool,
}

/// Says whether it found any. The routine must have no phis.
pub fn unroll_loops(routine: &mut Routine) -> bool {
    let (predecessors, mut found) = (routine.predecessors(), false);
    for (id, sources) in predecessors.iter().enumerate() {
        let block = &routine.blocks[id];
        let loads = |step: &Step| matches!(step.action, Action::Access(access, _) if is_load(access));
        let is_ordinary = |step: &Step| {
            step.is_pure() || matches!(step.action, Action::Access(_, Ordering::Plain | Ordering::ReadOnly))
        };
        let is_worth_it =
            block.steps.len() <= MAX_BODY && block.steps.iter().any(loads) && block.steps.iter().all(is_ordinary);
        if !is_worth_it || block.stays_rolled || !block.is_two_way() || !block.successors.contains(&id) {
            continue;
        }
        if let Some(count) = Count::of(block, (block.successors[0] == id) != block.selector.modifier.invert) {
            let entries: Vec<_> = sources.iter().copied().filter(|&source| source != id).collect();
            unroll(routine, id, &entries, &count);
            found = true;
        }
    }
    found
}

impl Count {
    /// `repeats` is the value of the block's predicate that leads back to it.
    fn of(block: &Block, repeats: bool) -> Option<Self> {
        let writers =
            |value: Value| block.steps.iter().enumerate().filter(move |(_, step)| step.outputs.contains(&value));
        let only_writer = |value| writers(value).next().filter(|_| writers(value).count() == 1);
        let (tested_at, test) = only_writer(block.selector.value).filter(|(_, step)| step.outputs.len() == 1)?;
        let (Compute::Integer(Integer::Compare { comparison, signed, combine: Combine::And }), &[counter, bound, TRUE]) =
            (test.compute()?, &test.inputs[..])
        else {
            return None;
        };
        let (_, update) =
            only_writer(counter.value).filter(|&(at, _)| at < tested_at && writers(bound.value).count() == 0)?;
        let (Compute::Integer(Integer::Add), &[previous, stride, ZERO]) = (update.compute()?, &update.inputs[..])
        else {
            return None;
        };
        let stride = Some(stride.word()?.cast_signed()).filter(|stride| (-MAX_STRIDE..MAX_STRIDE).contains(stride))?;
        let [less, equal, greater] =
            [comparison.less, comparison.equal, comparison.greater].map(|holds| holds == repeats);
        let comparison = Comparison { less, equal, greater, unordered: false };
        let goes_on_short_of_bound = if stride > 0 { less } else { greater };
        (previous == counter && stride != 0 && goes_on_short_of_bound).then_some(Self {
            counter,
            stride,
            bound,
            comparison,
            signed,
        })
    }

    /// Ends `block` with a branch to the first of `successors` if all copies of the body are sure to run.
    fn branch(&self, routine: &mut Routine, block: BlockId, successors: [BlockId; 2]) {
        let [left, goes_on, suffice] =
            [false, true, true].map(|is_predicate| Input::new(routine.new_value(is_predicate)));
        let (from, to) = if self.stride > 0 { (self.counter, self.bound) } else { (self.bound, self.counter) };
        let compare = |comparison, signed| Integer::Compare { comparison, signed, combine: Combine::And };
        let needed = immediate((COPIES as u32 - 1) * self.stride.unsigned_abs());
        // A loop that ends only on its bound cannot have passed it.
        let is_short = if self.comparison.less && self.comparison.greater { TRUE } else { goes_on };
        let block = &mut routine.blocks[block];
        for (operation, inputs, output) in [
            (Integer::Add, [to, from.negated(), ZERO], left),
            (compare(self.comparison, self.signed), [self.counter, self.bound, TRUE], goes_on),
            (compare(GREATER, true), [left, needed, is_short], suffice),
        ] {
            block.steps.push(Step::new(
                Action::Compute(Compute::Integer(operation)),
                &inputs,
                &[output.value],
                block.origin,
            ));
        }
        (block.selector, block.successors) = (suffice, successors.into());
    }
}

/// Puts a loop of copies before the loop `id`, which is left with the last few iterations.
fn unroll(routine: &mut Routine, id: BlockId, entries: &[BlockId], count: &Count) {
    let (original, entry) = (routine.blocks[id].clone(), routine.interpose(entries, id));
    let [copies, after] = [(); 2].map(|()| routine.new_block(routine.blocks[entry].rank, original.origin));
    routine.blocks[copies].steps = original.steps.iter().cycle().take(COPIES * original.steps.len()).cloned().collect();
    (routine.blocks[after].selector, routine.blocks[after].successors) = (original.selector, original.successors);
    count.branch(routine, entry, [copies, id]);
    count.branch(routine, copies, [copies, after]);
}
