//! Integer arithmetic on parts of a word, and the three-way minima of dynamic programming.

use super::{Operands, extend};
use crate::isa::{Lanes, has_lane, lanes_where, vectorised};

/// Integer arithmetic on the `bits`-wide parts of a word: 8, 16 or 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packed {
    pub operation: PackedOperation,
    pub bits: u8,
    /// Whether the parts of `a` and of `b` are signed. `c` is as `a`.
    pub signed: [bool; 2],
    /// Negative results become 0.
    pub relu: bool,
}

/// Minima are taken where `p` holds, otherwise maxima.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PackedOperation {
    /// `VIADD.16x2`: `a, b -> d`.
    Add,
    /// `VIMNMX`: `a, b; p -> d; [a was chosen in the low part, in the high part]`.
    MinMax,
    /// `VIMNMX3`: `a, b, c; p -> d`.
    MinMax3,
    /// `VIADDMNMX`: `a, b, c; p -> d` chooses between `a + b` and `c`.
    AddMinMax,
    /// `VABSDIFF4`: `a, b -> d` is `|a - b|` in each part.
    Difference,
    /// `VABSDIFF`, `VABSDIFF4.ACC`: `a, b, c -> d` is `c` plus the sum of `|a - b|` over the parts.
    SumOfDifferences,
    /// `IDP`: `a, b, c -> d` is `c` plus the products of the parts of `a` with as many bytes of `b`,
    /// from `first_byte` on.
    Dot { first_byte: u8 },
}

impl Packed {
    pub(super) fn execute(self, operands: &mut Operands) {
        use PackedOperation::*;
        if self.bits == 32 && self.signed[0] == self.signed[1] && matches!(self.operation, MinMax3 | AddMinMax) {
            return choose_among_words(self, operands);
        }
        let has_c = !matches!(self.operation, Add | MinMax | Difference);
        let word = |index| {
            let (word, modifier) = (operands.word(index), operands.modifier(index));
            let bits = u32::from(self.bits);
            Lanes::from_fn(|lane| {
                gather(bits, (0..32 / bits).map(|index| modifier.on_integer(word.0[lane] >> (index * bits))))
            })
        };
        let (a, b, c) = (word(0).0, word(1).0, if has_c { word(2).0 } else { [0; _] });
        let minimum = operands.predicate(0, true);
        if self.operation == MinMax {
            for index in 0..2 {
                let a_chosen = lanes_where(|lane| {
                    let (a, b) = (self.part(a[lane], 0, index), self.part(b[lane], 1, index));
                    a == b || (a < b) == has_lane(minimum, lane)
                });
                operands.set(index as usize, a_chosen);
            }
        }
        operands.write(0, &Lanes::from_fn(|lane| self.apply([a[lane], b[lane], c[lane]], has_lane(minimum, lane))));
    }

    /// A part of the word of operand 0 (`a` or `c`) or 1 (`b`).
    fn part(self, word: u32, operand: usize, index: u32) -> i64 {
        extend(word.wrapping_shr(index * u32::from(self.bits)), self.bits.into(), self.signed[operand])
    }

    fn apply(self, [a, b, c]: [u32; 3], minimum: bool) -> u32 {
        use PackedOperation::*;
        let bits = u32::from(self.bits);
        let choose = |x: i64, y: i64| if minimum { x.min(y) } else { x.max(y) };
        let parts = (0..32 / bits).map(|index| {
            let (x, y, z) = (self.part(a, 0, index), self.part(b, 1, index), self.part(c, 0, index));
            let value = match self.operation {
                Add => x + y,
                MinMax => choose(x, y),
                MinMax3 => choose(choose(x, y), z),
                AddMinMax => choose(self.part((x + y) as u32, 0, 0), z),
                Difference | SumOfDifferences => (x - y).abs(),
                Dot { first_byte } => {
                    x * extend(b.wrapping_shr(8 * (u32::from(first_byte) + index)), 8, self.signed[1])
                }
            };
            (if self.relu { value.max(0) } else { value }) as u32
        });
        match self.operation {
            SumOfDifferences | Dot { .. } => parts.fold(c, u32::wrapping_add),
            _ => gather(bits, parts),
        }
    }
}

vectorised! {
    /// The compiler makes these of any minimum of three, and of any that has a sum in it.
    fn choose_among_words(packed: Packed, operands: &mut Operands) {
        let (on_a, on_b, on_c) = (operands.modifier(0), operands.modifier(1), operands.modifier(2));
        let (minimum, bias) = (operands.predicate(0, true), u32::from(packed.signed[0]) << 31);
        let (adds, least) = (packed.operation == PackedOperation::AddMinMax, if packed.relu { bias } else { 0 });
        operands.map(#[inline(always)] |lane, [a, b, c]| {
            let choose = |x: u32, y: u32| if (x < y) == has_lane(minimum, lane) { x } else { y };
            let (a, b, c) = (on_a.on_integer(a), on_b.on_integer(b), on_c.on_integer(c));
            let first = if adds { a.wrapping_add(b) ^ bias } else { choose(a ^ bias, b ^ bias) };
            choose(first, c ^ bias).max(least) ^ bias
        });
    }
}

/// The word made of the low `bits` of each part, lowest first.
fn gather(bits: u32, parts: impl Iterator<Item = u32>) -> u32 {
    parts.zip(0..).fold(0, |word, (part, index)| word | (part & u32::MAX >> (32 - bits)) << (index * bits))
}
