//! Appends steps and blocks to the routine being lowered.

use super::Lowering;
use crate::isa::{Bits, Class, Combine, Comparison, Compute, Integer, Operation, Permute, Predicates, Shift, Special};
use crate::module::ptx::routine::*;

/// The columns of a three-input truth table.
pub const A: u8 = 0xf0;
pub const B: u8 = 0xcc;
pub const C: u8 = 0xaa;

pub const LESS: Comparison = Comparison { less: true, equal: false, greater: false, unordered: false };
pub const EQUAL: Comparison = Comparison { less: false, equal: true, ..LESS };
pub const GREATER: Comparison = Comparison { less: false, greater: true, ..LESS };
pub const DIFFERENT: Comparison = Comparison { greater: true, ..LESS };
pub const AT_LEAST: Comparison = Comparison { equal: true, ..GREATER };

/// A shift of one word, which is then the low word for a left shift and the high word for a right one.
pub const fn word_shift(left: bool, signed: bool) -> Compute {
    Compute::Bits(Bits::Shift(Shift { left, signed, wide: false, wrap: false, high: !left }))
}

pub const PERMUTE: Compute = Compute::Bits(Bits::Permute(Permute::Nibbles));
/// The selector that joins the low halves of two words.
pub const LOW_HALVES: u32 = 0x5410;

pub fn single(value: f32) -> Input {
    immediate(value.to_bits())
}

impl Lowering<'_, '_> {
    pub fn push(&mut self, action: Action, inputs: &[Input], outputs: &[Value]) -> &mut Step {
        self.routine.blocks[self.block].steps.push_mut(Step::new(action, inputs, outputs, self.origin))
    }

    /// Appends a step with new outputs, the words first, and returns them.
    pub fn step(&mut self, action: Action, inputs: &[Input], words: usize, predicates: usize) -> Inputs {
        let outputs: Outputs = (0..words + predicates).map(|index| self.routine.new_value(index >= words)).collect();
        self.push(action, inputs, &outputs);
        outputs.into_iter().map(Input::new).collect()
    }

    pub fn last_step(&mut self) -> &mut Step {
        self.routine.blocks[self.block].steps.last_mut().expect("a step was just appended")
    }

    pub fn machine(&mut self, operation: Operation, class: Class, inputs: &[Input]) -> &mut Step {
        self.push(Action::Machine(operation, class), inputs, &[])
    }

    pub fn copy(&mut self, to: Value, from: Input) {
        self.push(Action::Compute(Compute::Move), &[from], &[to]);
    }

    /// A new variable that may be assigned again.
    pub fn variable(&mut self, initial: Input) -> Input {
        self.compute(Compute::Move, &[initial])
    }

    pub fn compute(&mut self, compute: Compute, inputs: &[Input]) -> Input {
        self.step(Action::Compute(compute), inputs, 1, 0)[0]
    }

    pub fn compute_wide(&mut self, compute: Compute, inputs: &[Input]) -> [Input; 2] {
        let words = self.step(Action::Compute(compute), inputs, 2, 0);
        [words[0], words[1]]
    }

    pub fn test(&mut self, compute: Compute, inputs: &[Input]) -> Input {
        self.step(Action::Compute(compute), inputs, 0, 1)[0]
    }

    /// A special register of one word.
    pub fn special(&mut self, special: Special) -> Input {
        self.step(Action::Special(special), &[], 1, 0)[0]
    }

    pub fn add(&mut self, a: Input, b: Input) -> Input {
        self.compute(Compute::Integer(Integer::Add), &[a, b, ZERO])
    }

    pub fn multiply_add(&mut self, a: Input, b: Input, c: Input) -> Input {
        self.compute(Compute::Integer(Integer::MultiplyAdd), &[a, b, c])
    }

    pub fn multiply_wide(&mut self, signed: bool, a: Input, b: Input, c: [Input; 2]) -> [Input; 2] {
        self.compute_wide(Compute::Integer(Integer::MultiplyWide { signed }), &[a, b, c[0], c[1]])
    }

    /// `(a << shift) + b`.
    pub fn add_wide(&mut self, a: [Input; 2], shift: u8, b: [Input; 2]) -> [Input; 2] {
        let words = self.step(Action::WideAdd { shift }, &[a[0], a[1], b[0], b[1]], 2, 0);
        [words[0], words[1]]
    }

    /// A function of three words, or of three predicates.
    pub fn logic(&mut self, table: u8, inputs: [Input; 3]) -> Input {
        if inputs[0].value.is_predicate() {
            self.test(Compute::Predicates(Predicates::Logic { tables: [table, 0] }), &inputs)
        } else {
            self.compute(Compute::Bits(Bits::Logic { table }), &inputs)
        }
    }

    pub fn mask(&mut self, a: Input, mask: u32) -> Input {
        self.logic(A & B, [a, immediate(mask), ZERO])
    }

    pub fn shift_left(&mut self, a: Input, amount: Input) -> Input {
        self.compute(word_shift(true, false), &[a, amount, ZERO])
    }

    pub fn shift_right(&mut self, signed: bool, a: Input, amount: Input) -> Input {
        self.compute(word_shift(false, signed), &[ZERO, amount, a])
    }

    pub fn permute(&mut self, a: Input, b: Input, selector: u32) -> Input {
        self.compute(PERMUTE, &[a, immediate(selector), b])
    }

    /// Fills a word from its low `bits`. The rest of a narrow value's register is otherwise arbitrary.
    pub fn extend(&mut self, a: Input, bits: u32, signed: bool) -> Input {
        match (bits, signed) {
            (32.., _) => a,
            (_, false) => self.mask(a, (1 << bits) - 1),
            (_, true) => self.compute(Compute::Bits(Bits::Extend { signed, wrap: false }), &[a, immediate(bits)]),
        }
    }

    /// The high word of `a` as a 64-bit value.
    pub fn high_word(&mut self, a: Input, signed: bool) -> Input {
        if signed { self.shift_right(true, a, immediate(31)) } else { ZERO }
    }

    pub fn compare(&mut self, comparison: Comparison, signed: bool, a: Input, b: Input) -> Input {
        self.test(Compute::Integer(Integer::Compare { comparison, signed, combine: Combine::And }), &[a, b, TRUE])
    }

    /// Compares integers of one or two words.
    pub fn compare_words(&mut self, comparison: Comparison, signed: bool, a: &[Input], b: &[Input]) -> Input {
        let low = self.compare(comparison, signed && a.len() == 1, a[0], b[0]);
        let compare = Compute::Integer(Integer::Compare { comparison, signed, combine: Combine::And });
        if a.len() == 1 { low } else { self.test(compare, &[a[1], b[1], TRUE, low]) }
    }

    pub fn select(&mut self, condition: Input, a: Input, b: Input) -> Input {
        self.compute(Compute::Select, &[a, b, condition])
    }

    pub fn select_words(&mut self, condition: Input, a: &[Input], b: &[Input]) -> Inputs {
        a.iter().zip(b).map(|(&a, &b)| self.select(condition, a, b)).collect()
    }

    pub fn new_block(&mut self) -> BlockId {
        self.routine.new_block(0, self.origin)
    }

    /// Ends the current block; what follows is unreachable until a label.
    pub fn end_block(&mut self, selector: Input, successors: &[BlockId]) {
        let next = self.new_block();
        self.end_block_before(selector, successors, next);
    }

    /// Ends the current block and lays `next` out after it.
    pub fn end_block_before(&mut self, selector: Input, successors: &[BlockId], next: BlockId) {
        let block = &mut self.routine.blocks[self.block];
        (block.selector, block.successors, block.origin) = (selector, successors.into(), self.origin);
        self.routine.blocks[next].rank = block.rank + 2;
        self.block = next;
    }

    pub fn fall_into(&mut self, next: BlockId) {
        self.end_block_before(TRUE, &[next], next);
    }

    /// Branches around what `body` appends. A later pass turns short branches into guards.
    pub fn when<T>(&mut self, condition: Input, body: impl FnOnce(&mut Self) -> T) -> T {
        let (inside, after) = (self.new_block(), self.new_block());
        self.end_block_before(condition, &[inside, after], inside);
        let result = body(self);
        self.fall_into(after);
        result
    }

    /// `a`, or what `change` makes of it where `condition` holds.
    pub fn changed_when(&mut self, condition: Input, a: Input, change: impl FnOnce(&mut Self) -> Input) -> Input {
        let result = self.variable(a);
        self.when(condition, |lowering| {
            let changed = change(lowering);
            lowering.copy(result.value, changed);
        });
        result
    }
}
