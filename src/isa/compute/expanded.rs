//! PTX instructions that the card runs as whole routines, computed here in one go.

use rustc_apfloat::Float as _;
use rustc_apfloat::ieee::Double;

use super::{FloatMode, Format, Operands, Rounding, canonical, power_of_two, single, with_card_nan};
use crate::isa::{each_lane, vectorised};

/// A `wide` value is two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expanded {
    /// `a, b -> d`. A divisor of 0 gives all ones.
    IntegerDivide { signed: bool, wide: bool, remainder: bool },
    /// `a, b -> d`, correctly rounded.
    Divide { wide: bool, mode: FloatMode },
    /// `a -> d`, correctly rounded.
    Root { wide: bool, mode: FloatMode },
    /// `a -> d` on f64 values.
    ReciprocalRoot,
    /// `fns`: `mask, base, count -> d` is the position of the `count`th set bit from `base`, or -1.
    FindNthBit,
}

vectorised! {
    pub(super) fn execute(operation: &Expanded, operands: &mut Operands) {
        let real = f32::from_bits;
        match *operation {
            Expanded::Divide { wide: false, mode } if mode == FloatMode::default() => {
                operands.map(|_, [a, b]| canonical(real(a) / real(b)));
            }
            Expanded::Root { wide: false, mode } if mode == FloatMode::default() => {
                operands.map(|_, [a]| canonical(real(a).sqrt()));
            }
            _ => execute_rare(*operation, operands),
        }
    }
}

#[inline(never)]
fn execute_rare(operation: Expanded, operands: &mut Operands) {
    match operation {
        Expanded::IntegerDivide { signed, wide: false, remainder } => operands.map(|_, [a, b]| {
            let [a, b] = [a, b].map(|word| if signed { word.cast_signed() as u64 } else { word.into() });
            divide_integers(a, b, signed, remainder) as u32
        }),
        Expanded::IntegerDivide { signed, remainder, .. } => {
            let (a, b) = (operands.wide(0), operands.wide(2));
            operands.write_wide(0, &each_lane(|lane| divide_integers(a[lane], b[lane], signed, remainder)));
        }
        // An inexact f32 quotient or root is never so near an f32 that its f64 rounds differently.
        Expanded::Divide { wide: false, mode } => {
            let (a, b) = (single(0, mode.flush, operands), single(1, mode.flush, operands));
            operands.map(|lane, []| mode.finish(Format::F32, f64::from(a[lane]) / f64::from(b[lane])));
        }
        Expanded::Root { wide: false, mode } => {
            let a = single(0, mode.flush, operands);
            operands.map(|lane, []| mode.finish(Format::F32, f64::from(a[lane]).sqrt()));
        }
        Expanded::Divide { mode, .. } => {
            let (a, b) = (operands.double(0), operands.double(2));
            let quotient = |lane: usize| with_card_nan(divide(a[lane], b[lane], mode.rounding), &[a[lane], b[lane]]);
            operands.write_wide(0, &each_lane(quotient));
        }
        Expanded::Root { mode, .. } => {
            operands.write_wide(0, &operands.double(0).map(|a| with_card_nan(root(a, mode.rounding), &[a])));
        }
        Expanded::ReciprocalRoot => {
            operands.write_wide(0, &operands.double(0).map(|a| with_card_nan(1.0 / a.sqrt(), &[a])));
        }
        Expanded::FindNthBit => operands.map(|_, [mask, base, count]| {
            let is_set = |position: &u32| mask >> position & 1 != 0;
            let found = match count.cast_signed() {
                _ if base >= 32 => None,
                0 => Some(base).filter(is_set),
                1.. => (base..32).filter(is_set).nth(count as usize - 1),
                _ => (0..=base).rev().filter(is_set).nth(!count as usize),
            };
            found.unwrap_or(u32::MAX)
        }),
    }
}

fn divide_integers(a: u64, b: u64, signed: bool, remainder: bool) -> u64 {
    match (signed, remainder) {
        _ if b == 0 => u64::MAX,
        (false, false) => a / b,
        (false, true) => a % b,
        (true, false) => a.cast_signed().wrapping_div(b.cast_signed()).cast_unsigned(),
        (true, true) => a.cast_signed().wrapping_rem(b.cast_signed()).cast_unsigned(),
    }
}

fn divide(a: f64, b: f64, rounding: Rounding) -> f64 {
    let Some(round) = rounding.directed() else { return a / b };
    let [a, b] = [a, b].map(|value| Double::from_bits(value.to_bits().into()));
    f64::from_bits(a.div_r(b, round).value.to_bits() as u64)
}

fn root(a: f64, rounding: Rounding) -> f64 {
    // Scaling a small number up keeps the error of its root's square from underflowing.
    let (nearest, scale) = (a.sqrt(), if a < 1.0 { power_of_two(200) } else { 1.0 });
    let excess = (nearest * scale).mul_add(nearest * scale, -a * scale * scale);
    match rounding {
        Rounding::Up if excess < 0.0 => nearest.next_up(),
        Rounding::Down | Rounding::Zero if excess > 0.0 => nearest.next_down(),
        _ => nearest,
    }
}
