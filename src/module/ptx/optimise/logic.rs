//! Rules for logic and shifts: what makes `LOP3`, and comparisons that take a predicate.

use super::fold::{Folded, Folder};
use super::integers::shift_add;
use crate::isa::{AccessKind, Bits, Combine, Compute, Float, Integer, Predicates, look_up};
use crate::module::ptx::lower::{A, B, C, word_shift};
use crate::module::ptx::routine::*;

const COLUMNS: [u8; 3] = [A, B, C];

pub fn table_of(compute: Compute) -> Option<u8> {
    match compute {
        Compute::Bits(Bits::Logic { table }) | Compute::Predicates(Predicates::Logic { tables: [table, _] }) => {
            Some(table)
        }
        _ => None,
    }
}

fn flipped_if(flips: bool, column: u8) -> u8 {
    if flips { !column } else { column }
}

fn apply(table: u8, columns: &[u8]) -> u8 {
    look_up(table, columns[0].into(), columns[1].into(), columns[2].into()) as u8
}

/// An input's column in a truth table over `leaves`, to which it is added if there is room.
fn column(input: Input, leaves: &mut Inputs) -> Option<u8> {
    let leaf = Input::new(input.value);
    let column = match input.value {
        Value::Immediate(0) => 0,
        Value::Immediate(u32::MAX) | Value::True => u8::MAX,
        _ => {
            leaves.extend((!leaves.contains(&leaf)).then_some(leaf));
            *COLUMNS.get(leaves.iter().position(|&each| each == leaf)?)?
        }
    };
    Some(flipped_if(input.modifier.invert, column))
}

impl Folder<'_> {
    pub fn logic(&self, table: u8, inputs: [Input; 3]) -> Option<Folded> {
        let is_predicate = inputs[0].value.is_predicate();
        let (table_now, mut leaves) = (0..=3).find_map(|absorbed| self.truth_table(table, inputs, absorbed))?;
        let leaf =
            |wanted: u8| COLUMNS.iter().zip(&leaves).find(|(column, _)| **column == wanted).map(|(_, &leaf)| leaf);
        match (table_now, &leaves[..]) {
            (0, _) => return Folded::value(if is_predicate { FALSE } else { ZERO }),
            (u8::MAX, _) => return Folded::value(if is_predicate { TRUE } else { immediate(u32::MAX) }),
            _ if let Some(only) = leaf(table_now) => return Folded::value(only),
            _ if is_predicate && let Some(only) = leaf(!table_now) => return Folded::value(only.inverted()),
            (_, &[a, b]) if is_predicate => {
                let combined =
                    self.combined(table_now, [(b, B), (a, A)]).or_else(|| self.combined(table_now, [(a, A), (b, B)]));
                if combined.is_some() {
                    return combined;
                }
            }
            (_, &[a, mask]) if table_now == A & B && mask.word().is_some_and(|mask| self.bits.get(a) & !mask == 0) => {
                return Folded::value(a);
            }
            _ => {}
        }
        leaves.resize(3, if is_predicate { TRUE } else { ZERO });
        let compute = match is_predicate {
            true => Compute::Predicates(Predicates::Logic { tables: [table_now, 0] }),
            false => Compute::Bits(Bits::Logic { table: table_now }),
        };
        Folded::compute(compute, &leaves).filter(|_| (table_now, &leaves[..]) != (table, &inputs))
    }

    /// The same function over distinct inputs, with the logic behind input `absorbed` (if any) taken in.
    fn truth_table(&self, table: u8, inputs: [Input; 3], absorbed: usize) -> Option<(u8, Inputs)> {
        let (mut leaves, mut columns) = (Inputs::new(), [0; 3]);
        for (index, input) in inputs.into_iter().enumerate() {
            columns[index] = if index == absorbed {
                let (compute, inner) = self.computed(input)?;
                let inner_table = table_of(compute).filter(|&table| table == !A || self.is_private(input))?;
                let inner = inner.iter().map(|&each| column(each, &mut leaves)).collect::<Option<Vec<_>>>()?;
                flipped_if(input.modifier.invert, apply(inner_table, &inner))
            } else {
                column(input, &mut leaves)?
            };
        }
        Some((apply(table, &columns), leaves))
    }

    /// A comparison that joins its own outcome with the other predicate.
    fn combined(&self, table: u8, [(outcome, own), (other, others)]: [(Input, u8); 2]) -> Option<Folded> {
        let (mut compare, inputs) = self.computed(outcome).filter(|_| self.is_private(outcome))?;
        let (Compute::Integer(Integer::Compare { combine, .. })
        | Compute::Float(Float::Compare(_, combine), _)
        | Compute::Double(Float::Compare(_, combine), _)) = &mut compare
        else {
            return None;
        };
        let joined = inputs.iter().position(|input| input.value.is_predicate());
        let joined = joined.filter(|&index| inputs[index] == TRUE && *combine == Combine::And)?;
        let signs = [(false, false), (false, true), (true, false), (true, true)];
        let mut ways =
            [Combine::And, Combine::Or, Combine::Xor].into_iter().flat_map(|way| signs.map(|signs| (way, signs)));
        let (way, (is_opposite, inverts)) = ways.find(|&(way, (is_opposite, inverts))| {
            way.apply(flipped_if(is_opposite, own).into(), flipped_if(inverts, others).into()) == u32::from(table)
        })?;
        let mut inputs = Inputs::from_slice(inputs);
        (*combine, inputs[joined]) = (way, if inverts { other.inverted() } else { other });
        Some(if is_opposite { Folded::Opposite } else { Folded::Step }(Action::Compute(compare), inputs))
    }

    pub fn bit_operation(&self, operation: Bits, inputs: &[Input]) -> Option<Folded> {
        match (operation, inputs) {
            (Bits::Shift(shift), &[low, ZERO, high]) => Folded::value(if shift.high { high } else { low }),
            (Bits::Shift(_), &[a, amount, _]) if Compute::Bits(operation) == word_shift(true, false) => {
                Folded::compute(shift_add(amount.word().filter(|&amount| amount < 32)?), &[a, ZERO])
            }
            (Bits::Extend { signed, wrap: false }, &[a, width]) => {
                let width = width.word().filter(|width| (1..32).contains(width))?;
                let is_short = self.bits.get(a) >> (width - u32::from(signed)) == 0;
                Folded::value(a).filter(|_| is_short || signed && self.signed_width(a).is_some_and(|own| own <= width))
            }
            _ => None,
        }
    }

    /// The bits from which a word was sign-extended.
    fn signed_width(&self, word: Input) -> Option<u32> {
        let step = self.definition(word)?;
        match step.action {
            Action::Access(access, _) if matches!(access.kind, AccessKind::Load { signed: true }) => {
                Some(u32::from(access.bytes) * 8)
            }
            Action::Compute(Compute::Bits(Bits::Extend { signed: true, wrap: false })) => step.inputs[1].word(),
            _ => None,
        }
    }
}
