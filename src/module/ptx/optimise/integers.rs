//! Rules for integer sums and products: what makes `IADD3`, `IMAD`, `IMAD.WIDE` and `LEA`.

use super::fold::{Folded, Folder};
use crate::isa::{Compute, Integer, join};
use crate::module::ptx::lower::word_shift;
use crate::module::ptx::routine::*;

pub const ADD: Compute = Compute::Integer(Integer::Add);
pub const MULTIPLY_ADD: Compute = Compute::Integer(Integer::MultiplyAdd);

pub fn shift_add(shift: u32) -> Compute {
    Compute::Integer(Integer::ShiftAdd { shift: shift as u8 })
}

/// Addends as those that are not immediates, and the sum of those that are.
#[derive(Clone, Default)]
pub struct Sum {
    pub terms: Inputs,
    pub constant: u32,
}

impl Sum {
    pub fn of(addends: impl IntoIterator<Item = Input>) -> Self {
        let mut sum = Self::default();
        for addend in addends {
            match addend.value {
                Value::Immediate(word) if addend.modifier.negate => sum.constant = sum.constant.wrapping_sub(word),
                Value::Immediate(word) => sum.constant = sum.constant.wrapping_add(word),
                _ => sum.terms.push(addend),
            }
        }
        sum
    }

    fn addends(&self) -> Inputs {
        self.terms.iter().copied().chain((self.constant != 0).then(|| immediate(self.constant))).collect()
    }

    /// The inputs of one addition, if it has room for them.
    pub fn inputs(&self) -> Option<Inputs> {
        let mut addends = Some(self.addends()).filter(|addends| addends.len() <= 3)?;
        addends.resize(3, ZERO);
        Some(addends)
    }
}

/// The value of two immediate words.
fn wide_constant([low, high]: [Input; 2]) -> Option<u64> {
    let (Value::Immediate(low_word), Value::Immediate(high_word)) = (low.value, high.value) else { return None };
    let value = join(low_word, high_word);
    Some(if low.modifier.negate { value.wrapping_neg() } else { value })
}

fn wide_add(shift: u8, a: [Input; 2], b: [Input; 2]) -> Option<Folded> {
    Some(Folded::Step(Action::WideAdd { shift }, [a, b].concat().into()))
}

impl Folder<'_> {
    /// An operation that gives no predicate.
    pub fn integer(&mut self, operation: Integer, inputs: &[Input]) -> Option<Folded> {
        match (operation, inputs) {
            (Integer::Add, [_, _, _]) => self.sum(inputs),
            (Integer::MultiplyAdd, &[a, b, c]) => match (a.word(), b.word()) {
                (Some(_), None) if b.is_plain() => Folded::compute(MULTIPLY_ADD, &[b, a, c]),
                (_, Some(0)) => Folded::compute(ADD, &[c, ZERO, ZERO]),
                (_, Some(factor)) if factor.is_power_of_two() => Folded::compute(shift_add(factor.ilog2()), &[a, c]),
                _ => None,
            },
            (Integer::ShiftAdd { shift: 0 }, &[a, b]) => Folded::compute(ADD, &[a, b, ZERO]),
            (Integer::ShiftAdd { shift }, &[a, b]) => match (a.word(), self.computed(a)) {
                (Some(word), _) => Folded::compute(ADD, &[b, immediate(word << shift), ZERO]),
                (_, Some((Compute::Integer(Integer::ShiftAdd { shift: first }), &[inner, ZERO])))
                    if shift + first < 32 && self.is_private(a) =>
                {
                    Folded::compute(shift_add((shift + first).into()), &[inner, b])
                }
                _ => None,
            },
            (Integer::MultiplyWide { .. }, &[a, b, low, high]) if a == ZERO || b == ZERO => {
                Some(Folded::Values(Inputs::from_slice(&[low, high])))
            }
            // A constant that is added last can become an address's offset.
            (Integer::MultiplyWide { .. }, &[a, b, low, high]) if self.is_private(low) => {
                let (base, offset) = self.wide_offset([low, high])?;
                wide_add(0, self.insert(Compute::Integer(operation), &[a, b, base[0], base[1]]), immediates(offset))
            }
            _ => None,
        }
    }

    /// The addends of the sum without carries that gives an input, with its sign.
    pub fn addends(&self, input: Input) -> Option<Sum> {
        let (ADD, addends @ [_, _, _]) = self.computed(input)? else { return None };
        Some(Sum::of(addends.iter().map(|addend| addend.modified(input.modifier))))
    }

    fn sum(&self, inputs: &[Input]) -> Option<Folded> {
        let sum = Sum::of(inputs.iter().copied());
        match sum.addends()[..] {
            [only] if only.is_plain() => return Folded::value(only),
            [a, b] if let Some(fused) = self.product_plus(a, b).or_else(|| self.product_plus(b, a)) => {
                return Some(fused);
            }
            _ => {}
        }
        let flattened = sum.terms.iter().enumerate().find_map(|(index, &term)| {
            let is_free = |inner: &Sum| inner.terms.len() == 1 && (sum.terms.len() == 1 || inner.constant == 0);
            let inner = self.addends(term).filter(|inner| is_free(inner) || self.is_private(term))?;
            let terms = [&sum.terms[..index], &inner.terms, &sum.terms[index + 1..]].concat().into();
            Sum { terms, constant: sum.constant.wrapping_add(inner.constant) }.inputs()
        });
        Folded::compute(ADD, &flattened.or(sum.inputs()).filter(|tidied| tidied[..] != *inputs)?)
    }

    fn product_plus(&self, product: Input, addend: Input) -> Option<Folded> {
        match self.computed(product)? {
            (MULTIPLY_ADD, &[a, b, ZERO])
                if self.is_private(product) || b.variable().is_none() && self.is_near(product) =>
            {
                Folded::compute(MULTIPLY_ADD, &[a, b.modified(product.modifier), addend])
            }
            (shift @ Compute::Integer(Integer::ShiftAdd { .. }), &[a, ZERO])
                if product.is_plain() && self.is_near(product) =>
            {
                Folded::compute(shift, &[a, addend])
            }
            _ => None,
        }
    }

    /// The step whose two outputs are exactly these words.
    fn wide_definition(&self, words: [Input; 2]) -> Option<&Step> {
        self.definition(words[0]).filter(|step| words[0].is_plain() && step.outputs[..] == words.map(|word| word.value))
    }

    /// A 64-bit value as another plus a constant.
    pub fn wide_offset(&self, words: [Input; 2]) -> Option<([Input; 2], u64)> {
        let step = self.wide_definition(words).filter(|step| matches!(step.action, Action::WideAdd { shift: 0 }))?;
        Some(([step.inputs[0], step.inputs[1]], wide_constant([step.inputs[2], step.inputs[3]])?))
    }

    /// `(a << shift) + b`, in which only `b` may be negated.
    pub fn wide_sum(&self, shift: u8, [a_low, a_high, b_low, b_high]: [Input; 4]) -> Option<Folded> {
        let (a, b) = ([a_low, a_high], [b_low, b_high]);
        match (wide_constant(a).map(|a| a << shift), wide_constant(b)) {
            (Some(a), Some(b)) => Some(Folded::Values(Inputs::from_slice(&immediates(a.wrapping_add(b))))),
            (Some(a), None) if b_low.is_plain() => wide_add(0, b, immediates(a)),
            (_, Some(constant)) if !b_low.is_plain() => wide_add(shift, a, immediates(constant)),
            (_, Some(0)) if shift == 0 => Some(Folded::Values(Inputs::from_slice(&a))),
            (_, Some(constant)) if shift == 0 => {
                let (base, offset) = self.wide_offset(a)?;
                wide_add(0, base, immediates(offset.wrapping_add(constant)))
            }
            _ if !b_low.is_plain() => None,
            _ if shift == 0 => self.wide_product_plus(a, b).or_else(|| self.wide_product_plus(b, a)),
            _ => self.extended_plus(a, shift, b),
        }
    }

    fn wide_product_plus(&self, product: [Input; 2], addend: [Input; 2]) -> Option<Folded> {
        match self.wide_definition(product).map(|step| (&step.action, &step.inputs[..])) {
            Some((&Action::WideAdd { shift }, &[low, high, ZERO, ZERO])) => wide_add(shift, [low, high], addend),
            Some((
                &Action::Compute(multiply @ Compute::Integer(Integer::MultiplyWide { .. })),
                &[a, b, ZERO, ZERO],
            )) => Folded::compute(multiply, &[a, b, addend[0], addend[1]]),
            _ => None,
        }
    }

    /// A shifted 32-bit index is a product.
    fn extended_plus(&self, [low, high]: [Input; 2], shift: u8, addend: [Input; 2]) -> Option<Folded> {
        let signed = self.computed(high) == Some((word_shift(false, true), &[ZERO, immediate(31), low]));
        let multiply = Compute::Integer(Integer::MultiplyWide { signed });
        Folded::compute(multiply, &[low, immediate(1 << shift), addend[0], addend[1]])
            .filter(|_| shift < 31 && (signed || high == ZERO))
    }
}
