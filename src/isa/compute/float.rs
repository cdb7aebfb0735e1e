//! f32 arithmetic, whose operations f64 has too.

use super::{Combine, Comparison, Format, Operands, Rounding, fused_to_odd, power_of_two};
use crate::isa::{Lanes, Modifier, WARP_SIZE, each_lane, has_lane, lanes_where, ones_if, vectorised};

/// Every source may be negated or made absolute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Float {
    /// `a, b -> d`.
    Add,
    /// `a, b -> d`.
    Multiply,
    /// `a, b, c -> d`, fused.
    MultiplyAdd,
    /// `a, b; p -> d` is the minimum where `p` holds and otherwise the maximum. One NaN is ignored
    /// unless `propagate_nan`. With `xor_sign` the result's sign is that of `a * b` before modifiers.
    MinMax { propagate_nan: bool, xor_sign: bool },
    /// `a, b; [p] -> ; q, [r]`.
    Compare(Comparison, Combine),
    /// `FSET`: `a, b; [p] -> d` is 1.0 if `as_float`, or else all ones, where `Compare` would set `q`.
    Set { comparison: Comparison, combine: Combine, as_float: bool },
    /// `FSEL`: `a, b; p -> d`.
    Select,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub rounding: Rounding,
    /// Subnormal sources and results become zeros of their sign.
    pub flush: bool,
    /// Results are clamped to [0, 1], and NaN becomes 0.
    pub saturate: bool,
    /// A product is multiplied by 2 to this power (`FMUL.M2`, `FMUL.D4`).
    pub scale: i8,
}

pub const SIGN: u32 = 1 << 31;
pub const SINGLE_NAN: u32 = !SIGN;

impl Modifier {
    /// What the modifier does to a word whose top bit is a sign.
    #[inline(always)]
    pub fn on_float(self) -> impl Fn(u32) -> u32 + Copy {
        let (kept, flipped) = (!(u32::from(self.absolute) << 31), u32::from(self.negate) << 31);
        move |word| word & kept ^ flipped
    }
}

impl FloatMode {
    pub const NEAREST: Self = Self { rounding: Rounding::Nearest, flush: false, saturate: false, scale: 0 };

    /// Rounds, flushes and saturates a result.
    #[inline(always)]
    pub fn finish(self, format: Format, value: f64) -> u32 {
        let value = if self.saturate { saturate(value) } else { value };
        let word = format.encode(value, self.rounding);
        // The card rounds at full precision before it flushes, as doubling the value does here.
        let is_tiny = || format.encode(2.0 * value, self.rounding) & format.nan() < 2 << format.fraction_bits();
        if self.flush && is_tiny() { word & format.sign() } else { word }
    }
}

#[inline(always)]
pub(super) fn saturate<T: PartialOrd + From<u8>>(value: T) -> T {
    let floor = if value > T::from(0) { value } else { T::from(0) };
    if floor < T::from(1) { floor } else { T::from(1) }
}

/// The bits of a result, with the card's NaN.
#[inline(always)]
pub fn canonical(value: f32) -> u32 {
    if value.is_nan() { SINGLE_NAN } else { value.to_bits() }
}

/// The minimum or maximum of two words, with -0 below +0.
#[inline(always)]
pub fn min_max(format: Format, a: u32, b: u32, minimum: bool, propagate_nan: bool) -> u32 {
    let rank = |word: u32| (word & format.nan() ^ ones_if(word & format.sign() != 0)).cast_signed();
    let (a_nan, b_nan) = (format.is_nan(a), format.is_nan(b));
    let chosen = if b_nan | !a_nan & ((rank(a) < rank(b)) == minimum) { a } else { b };
    if a_nan & b_nan | propagate_nan & (a_nan | b_nan) { format.nan() } else { chosen }
}

impl Float {
    /// An addition or multiplication as the sources of a multiply-add.
    #[inline(always)]
    pub(super) fn as_fused<T: From<f32>>(self, a: T, b: T, c: T, rounding: Rounding) -> (T, T, T) {
        match self {
            Self::Add => (a, T::from(1.0), b),
            Self::Multiply => (a, b, T::from(if rounding == Rounding::Down { 0.0 } else { -0.0 })),
            _ => (a, b, c),
        }
    }
}

#[inline(always)]
pub(super) fn execute(operation: &Float, mode: &FloatMode, operands: &mut Operands) {
    if *mode != FloatMode::default() {
        return execute_in_mode(operation, mode, operands);
    }
    let (on_a, on_b) = (operands.modifier(0).on_float(), operands.modifier(1).on_float());
    let real = f32::from_bits;
    match operation {
        Float::Add => operands.map(|_, [a, b]| canonical(real(on_a(a)) + real(on_b(b)))),
        Float::Multiply => operands.map(|_, [a, b]| canonical(real(on_a(a)) * real(on_b(b)))),
        Float::MultiplyAdd => {
            let on_c = operands.modifier(2).on_float();
            operands.map(|_, [a, b, c]| canonical(real(on_a(a)).mul_add(real(on_b(b)), real(on_c(c)))));
        }
        _ => choose(operation, false, operands),
    }
}

vectorised! {
    fn execute_in_mode(operation: &Float, mode: &FloatMode, operands: &mut Operands) {
        if !matches!(operation, Float::Add | Float::Multiply | Float::MultiplyAdd) {
            return choose(operation, mode.flush, operands);
        }
        let (a, b) = (single(0, mode.flush, operands), single(1, mode.flush, operands));
        let c = single(if *operation == Float::MultiplyAdd { 2 } else { 1 }, mode.flush, operands);
        let terms = |lane: usize| operation.as_fused(a[lane], b[lane], c[lane], mode.rounding);
        if mode.rounding == Rounding::Nearest && mode.scale == 0 {
            let result = Lanes::from_fn(#[inline(always)] |lane| {
                let (a, b, c) = terms(lane);
                let value = a.mul_add(b, c);
                Format::F32.flush_if(mode.flush, canonical(if mode.saturate { saturate(value) } else { value }))
            });
            // The host may have rounded up to the least normal number what the card flushes.
            if lanes_where(|lane| result.0[lane] & !SIGN == f32::MIN_POSITIVE.to_bits()) == 0 {
                return operands.write(0, &result);
            }
        }
        let scale = power_of_two(mode.scale.into());
        let result = Lanes::from_fn(#[inline(always)] |lane| {
            let (a, b, c) = terms(lane);
            mode.finish(Format::F32, fused_to_odd(f64::from(a) * scale, b.into(), c.into(), mode.rounding))
        });
        operands.write(0, &result);
    }
}

/// A source with its modifier.
#[inline(always)]
pub fn single(index: usize, flush: bool, operands: &Operands) -> [f32; WARP_SIZE] {
    let (word, modify) = (operands.word(index), operands.modifier(index).on_float());
    each_lane(|lane| f32::from_bits(Format::F32.flush_if(flush, modify(word.0[lane]))))
}

vectorised! {
    /// The operations that round nothing.
    fn choose(operation: &Float, flush: bool, operands: &mut Operands) {
        let (a, b) = (single(0, flush, operands), single(1, flush, operands));
        let predicate = operands.predicate(0, true);
        let result = match *operation {
            Float::Compare(comparison, combine) => {
                let outcome = comparison.lanes(&a, &b);
                return operands.set_combined(combine, outcome, !outcome);
            }
            Float::Set { comparison, combine, as_float } => {
                let outcome = combine.apply(comparison.lanes(&a, &b), predicate);
                let truth = if as_float { 1.0_f32.to_bits() } else { u32::MAX };
                Lanes::from_fn(|lane| truth & ones_if(has_lane(outcome, lane)))
            }
            Float::MinMax { propagate_nan, xor_sign } => Lanes(operands.each(#[inline(always)] |lane, [raw_a, raw_b]| {
                let minimum = has_lane(predicate, lane);
                let chosen = min_max(Format::F32, a[lane].to_bits(), b[lane].to_bits(), minimum, propagate_nan);
                if xor_sign & (chosen != SINGLE_NAN) { chosen & !SIGN | (raw_a ^ raw_b) & SIGN } else { chosen }
            })),
            _ => Lanes::from_fn(|lane| if has_lane(predicate, lane) { a[lane] } else { b[lane] }.to_bits()),
        };
        operands.write(0, &result);
    }
}
