//! f64 arithmetic.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float as _, Round};

use super::{Combine, Float, Operands, Rounding};
use crate::isa::{WARP_SIZE, each_lane, has_lane, lanes_where, vectorised};

/// The bit that makes a NaN quiet.
pub const QUIET_DOUBLE: u64 = 1 << 51;
/// The result of an invalid operation on numbers.
pub const DOUBLE_NAN: u64 = 0xfff8_0000_0000_0000;

vectorised! {
    pub(super) fn execute(operation: &Float, rounding: Rounding, operands: &mut Operands) {
        let (a, b) = (operands.double(0), operands.double(2));
        let result = match *operation {
            Float::Add => each_lane(|lane| a[lane] + b[lane]),
            Float::Multiply => each_lane(|lane| a[lane] * b[lane]),
            Float::MultiplyAdd => {
                let c = operands.double(4);
                each_lane(|lane| a[lane].mul_add(b[lane], c[lane]))
            }
            Float::Compare(comparison, combine) => {
                let outcome = comparison.lanes(&a, &b);
                return operands.set_combined(combine, outcome, !outcome);
            }
            _ => return execute_rare(*operation, rounding, operands),
        };
        if rounding != Rounding::Nearest || lanes_where(|lane| result[lane].is_nan()) & operands.enabled != 0 {
            return execute_rare(*operation, rounding, operands);
        }
        operands.write_wide(0, &each_lane(|lane| result[lane].to_bits()));
    }
}

#[inline(never)]
fn execute_rare(operation: Float, rounding: Rounding, operands: &mut Operands) {
    let (a, b) = (operands.double(0), operands.double(2));
    let predicate = operands.predicate(0, true);
    let result: [u64; WARP_SIZE] = match operation {
        Float::Add | Float::Multiply | Float::MultiplyAdd => {
            let c = if operation == Float::MultiplyAdd { operands.double(4) } else { [0.0; _] };
            each_lane(|lane| {
                let (x, y, z) = operation.as_fused(a[lane], b[lane], c[lane], rounding);
                with_card_nan(fused(x, y, z, rounding), &[b[lane], c[lane], a[lane]])
            })
        }
        Float::MinMax { .. } => each_lane(|lane| {
            let chosen = if prefers_first(a[lane], b[lane], has_lane(predicate, lane)) { a[lane] } else { b[lane] };
            with_card_nan(chosen, &[b[lane]])
        }),
        Float::Set { comparison, combine, as_float } => {
            let outcome = combine.apply(comparison.lanes(&a, &b), predicate);
            let truth = if as_float { 1.0_f32.to_bits() } else { u32::MAX };
            return operands.map(|lane, []| if has_lane(outcome, lane) { truth } else { 0 });
        }
        _ => each_lane(|lane| if has_lane(predicate, lane) { a[lane] } else { b[lane] }.to_bits()),
    };
    operands.write_wide(0, &result);
}

pub(super) fn prefer(minimum: bool, combine: Combine, operands: &mut Operands) {
    let (a, b) = (operands.double(0), operands.double(2));
    let first = lanes_where(|lane| prefers_first(a[lane], b[lane], minimum));
    operands.set_combined(combine, first, lanes_where(|lane| a[lane].is_nan() && b[lane].is_nan()));
}

/// Whether `a` is the minimum (or the maximum), ignoring one NaN.
fn prefers_first(a: f64, b: f64, minimum: bool) -> bool {
    !a.is_nan() && (b.is_nan() || a.total_cmp(&b).is_lt() == minimum)
}

fn fused(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    let Some(round) = rounding.directed() else { return a.mul_add(b, c) };
    let [a, b, c] = [a, b, c].map(|value| Double::from_bits(value.to_bits().into()));
    f64::from_bits(a.mul_add_r(b, c, round).value.to_bits() as u64)
}

impl Rounding {
    /// `None` where the host's own arithmetic will do.
    pub(super) fn directed(self) -> Option<Round> {
        match self {
            Self::Nearest => None,
            Self::Down => Some(Round::TowardNegative),
            Self::Up => Some(Round::TowardPositive),
            Self::Zero => Some(Round::TowardZero),
        }
    }
}

/// The bits of a result. A NaN is the first NaN among `sources`, made quiet.
pub fn with_card_nan(result: f64, sources: &[f64]) -> u64 {
    if !result.is_nan() {
        return result.to_bits();
    }
    sources.iter().find(|source| source.is_nan()).map_or(DOUBLE_NAN, |source| source.to_bits() | QUIET_DOUBLE)
}

/// The sum of two values in memory.
pub fn double_sum(old: u64, operand: u64) -> u64 {
    let (old, operand) = (f64::from_bits(old), f64::from_bits(operand));
    with_card_nan(old + operand, &[operand, old])
}
