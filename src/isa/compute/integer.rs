//! Integer arithmetic.

use super::{Combine, Comparison, Operands, join};
use crate::isa::{LaneMask, Lanes, Modifier, each_lane, has_lane, lanes_where, ones_if};

/// An addend may be negated, which is `!x + 1` with that 1 counting towards the carry, or inverted.
/// A subtraction's carry is therefore true where nothing was borrowed. An absent carry is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Integer {
    /// `IADD3`: `a, b, c; [carry, carry] -> d; [carried at least 1, carried 2]`.
    Add,
    /// `UIADD3.64`: `a, b, c -> d`, each of two words. All take modifiers.
    AddWide,
    /// `IMAD`: `a, b, c; [carry] -> d` is the low word of `a * b + c + carry`. `b` and `c` take modifiers.
    MultiplyAdd,
    /// `IMAD.WIDE`: `a, b, c low, c high; [carry] -> low, high; [carry]`. `IMAD.HI` discards `low`.
    MultiplyWide { signed: bool },
    /// `LEA`: `a, b; [carry] -> d; [carry]` is `(a << shift) + b + carry`, with `shift` under 32.
    ShiftAdd { shift: u8 },
    /// `LEA.HI`: `a, b, a high; [carry] -> d; [carry]` adds the high word of the shifted 64-bit `a`.
    /// With `sign_extend`, `a high` is left out.
    ShiftAddHigh { shift: u8, sign_extend: bool },
    /// `ISETP`: `a, b; [p, low] -> ; q, [r]`. With `low`, the outcome of the same (unsigned)
    /// comparison of the low words, this compares the high words of 64-bit values.
    Compare { comparison: Comparison, signed: bool, combine: Combine },
    /// `IMNMX`: `a, b; p -> d` is the minimum where `p` holds and otherwise the maximum.
    MinMax { signed: bool },
    /// `IABS`: `a -> d`.
    Absolute,
}

impl Modifier {
    /// The bits that flip in an addend.
    #[inline(always)]
    pub(super) fn flips(self) -> u32 {
        ones_if(self.negate | self.invert)
    }

    /// The word as an integer operation sees it.
    #[inline(always)]
    pub(super) fn on_integer(self, word: u32) -> u32 {
        (word ^ self.flips()).wrapping_add(self.negate.into())
    }

    fn on_wide(self, term: u64) -> u64 {
        (if self.flips() == 0 { term } else { !term }).wrapping_add(self.negate.into())
    }
}

#[inline(always)]
pub(super) fn execute(operation: &Integer, operands: &mut Operands) {
    match *operation {
        Integer::Add => add(operands),
        Integer::AddWide => {
            let [a, b, c] =
                [0, 2, 4].map(|index| operands.wide(index).map(|term| operands.modifier(index).on_wide(term)));
            operands.write_wide(0, &each_lane(|lane| a[lane].wrapping_add(b[lane]).wrapping_add(c[lane])));
        }
        Integer::MultiplyAdd => {
            let (on_b, on_c, carry) = (operands.modifier(1), operands.modifier(2), operands.predicate(0, false));
            operands.map(|lane, [a, b, c]| {
                let product = a.wrapping_mul(on_b.on_integer(b));
                product.wrapping_add(on_c.on_integer(c)).wrapping_add(has_lane(carry, lane).into())
            });
        }
        Integer::MultiplyWide { signed } => multiply_wide(signed, operands),
        Integer::ShiftAdd { shift } => add_to_shifted(&operands.each(|_, [a]| a << (shift % 32)), operands),
        Integer::ShiftAddHigh { shift, sign_extend } => {
            let low = operands.word(0).0;
            let high = if sign_extend { each_lane(|lane| ones_if(low[lane] >> 31 != 0)) } else { operands.word(2).0 };
            let shift = shift % 32;
            add_to_shifted(&each_lane(|lane| high[lane] << shift | low[lane] >> 1 >> (31 - shift)), operands);
        }
        Integer::Compare { comparison, signed, combine } => {
            let outcome = compare(comparison, signed, operands);
            operands.set_combined(combine, outcome, !outcome);
        }
        Integer::MinMax { signed } => {
            let (minimum, bias) = (operands.predicate(0, true), u32::from(signed) << 31);
            operands.map(|lane, [a, b]| if (a ^ bias < b ^ bias) == has_lane(minimum, lane) { a } else { b });
        }
        Integer::Absolute => operands.map(|_, [a]| a.cast_signed().unsigned_abs()),
    }
}

#[inline(always)]
fn add(operands: &mut Operands) {
    let [on_a, on_b, on_c] = [operands.modifier(0), operands.modifier(1), operands.modifier(2)];
    let ones = u32::from(on_a.negate) + u32::from(on_b.negate) + u32::from(on_c.negate);
    let (first, second) = (operands.predicate(0, false), operands.predicate(1, false));
    let carried_in = |lane| ones.wrapping_add(has_lane(first, lane).into()).wrapping_add(has_lane(second, lane).into());
    let sum = Lanes(operands.each(|lane, [a, b, c]| {
        (a ^ on_a.flips()).wrapping_add(b ^ on_b.flips()).wrapping_add(c ^ on_c.flips()).wrapping_add(carried_in(lane))
    }));
    if operands.writes_predicates() {
        // A sum of the top bits cannot overflow, and falls short of the true one by less than the margin.
        let carries = operands.each(|lane, [a, b, c]| {
            let top = ((a ^ on_a.flips()) >> 8).wrapping_add((b ^ on_b.flips()) >> 8);
            top.wrapping_add((c ^ on_c.flips()) >> 8).wrapping_add(0x100).wrapping_sub(sum.0[lane] >> 8) >> 24
        });
        operands.set(0, lanes_where(|lane| carries[lane] >= 1));
        operands.set(1, lanes_where(|lane| carries[lane] >= 2));
    }
    operands.write(0, &sum);
}

#[inline(always)]
fn multiply_wide(signed: bool, operands: &mut Operands) {
    let (on_c, carry) = (operands.modifier(2), operands.predicate(0, false));
    let product = if signed {
        operands.each(|_, [a, b]| i64::from(a.cast_signed()).wrapping_mul(b.cast_signed().into()).cast_unsigned())
    } else {
        operands.each(|_, [a, b]| u64::from(a).wrapping_mul(b.into()))
    };
    let addend = operands.each(|_, [_, _, low, high]| join(low ^ on_c.flips(), high ^ on_c.flips()));
    let carry = carry | ones_if(on_c.negate);
    let sum = each_lane(|lane| product[lane].wrapping_add(addend[lane]).wrapping_add(has_lane(carry, lane).into()));
    if operands.writes_predicates() {
        let carried = |lane: usize| (product[lane] & addend[lane] | (product[lane] | addend[lane]) & !sum[lane]) >> 63;
        operands.set(0, lanes_where(|lane| carried(lane) != 0));
    }
    operands.write_wide(0, &sum);
}

/// The modifier of `a` applies after the shift.
#[inline(always)]
fn add_to_shifted(shifted: &[u32; 32], operands: &mut Operands) {
    let (on_a, on_b) = (operands.modifier(0), operands.modifier(1));
    let carry = operands.predicate(0, false) | ones_if(on_a.negate | on_b.negate);
    let other = operands.word(1).0;
    let addends = |lane: usize| (shifted[lane] ^ on_a.flips(), other[lane] ^ on_b.flips());
    let sum = Lanes::from_fn(|lane| {
        let (a, b) = addends(lane);
        a.wrapping_add(b).wrapping_add(has_lane(carry, lane).into())
    });
    if operands.writes_predicates() {
        let carried = lanes_where(|lane| {
            let (a, b) = addends(lane);
            (a & b | (a | b) & !sum.0[lane]) >> 31 != 0
        });
        operands.set(0, carried);
    }
    operands.write(0, &sum);
}

#[inline(always)]
fn compare(comparison: Comparison, signed: bool, operands: &Operands) -> LaneMask {
    let mut spare = super::spare();
    let [a, b] = operands.words(&mut spare);
    let bias = u32::from(signed) << 31;
    let less = lanes_where(|lane| a[lane] ^ bias < b[lane] ^ bias);
    let equal = lanes_where(|lane| a[lane] == b[lane]);
    let if_equal = operands.predicate(1, comparison.equal);
    less & ones_if(comparison.less) | equal & if_equal | !(less | equal) & ones_if(comparison.greater)
}
