//! The arithmetic of a warpgroup product, bit for bit as an H100's tensor cores do it.
//!
//! They line up an element's products and its old sum at the largest exponent among them, cut each off after a fixed number
//! of bits, add them exactly, and cut off the result.

use super::matrix::{Plane, elements};
use super::{Format, Number, Rounding, power_of_two};
use crate::isa::{DEPTH_WORDS, Lanes, Product, WARP_ROWS, each_lane, lanes_where, vectorised};

/// Up to 32 rows of `a` or columns of `b`, one in each lane, word by word along the depth.
pub type Strip = [Lanes; DEPTH_WORDS];
/// By row: the sums of the columns of a strip, one in each lane.
pub type Sums = [Lanes; WARP_ROWS];

/// The most elements along the depth that are not single bits.
const MAX_DEPTH: usize = 4 * DEPTH_WORDS;
/// Exponents that stand for zero, and for infinities and NaNs. No sum of two can be taken for a real one.
const ZERO: i16 = -1000;
const NOT_FINITE: i16 = 4000;
/// With the largest exponent in this range, no term that counts leaves the normal f32 values.
const MODERATE: std::ops::RangeInclusive<i16> = -100..=100;

/// A strip's elements by their place along the depth.
pub struct Factors {
    values: [Plane<f32>; MAX_DEPTH],
    exponents: [Plane<i16>; MAX_DEPTH],
    words: Strip,
}

impl Default for Factors {
    fn default() -> Self {
        Self { values: [[0.0; _]; _], exponents: [[0; _]; _], words: Strip::default() }
    }
}

vectorised! {
    pub fn unpack_factors(factors: &mut Factors, strip: &Strip, number: Number, negated: bool) {
        match number {
            // The commonest formats get code of their own.
            Number::Float(Format::F16) => unpack_floats(factors, strip, Format::F16, negated),
            Number::Float(Format::Bf16) => unpack_floats(factors, strip, Format::Bf16, negated),
            Number::Float(Format::E4M3) => unpack_floats(factors, strip, Format::E4M3, negated),
            Number::Float(format) => unpack_floats(factors, strip, format, negated),
            Number::Integer { bits: 1, .. } => factors.words = *strip,
            Number::Integer { signed, .. } => {
                let mask = if signed { -1 } else { 0xff };
                for (place, values) in factors.values.iter_mut().enumerate() {
                    let (word, above) = (&strip[place / 4], 24 - place % 4 * 8);
                    *values = each_lane(#[inline(always)] |lane| ((word.0[lane] << above).cast_signed() >> 24 & mask) as f32);
                }
            }
        }
    }
}

#[inline(always)]
fn unpack_floats(factors: &mut Factors, strip: &Strip, format: Format, negated: bool) {
    let (in_word, sign) = ((u32::BITS / format.bits()) as usize, if negated { -1.0 } else { 1.0 });
    for (index, word) in strip.iter().enumerate() {
        for part in 0..in_word {
            let values = elements(format, word, part as u32 * format.bits());
            factors.exponents[index * in_word + part] = exponents(format, &values);
            factors.values[index * in_word + part] = each_lane(|lane| values[lane] * sign);
        }
    }
}

/// A subnormal value has that of the least normal one.
#[inline(always)]
fn exponents(format: Format, values: &Plane<f32>) -> Plane<i16> {
    let least = 1 - format.bias();
    each_lane(
        #[inline(always)]
        |lane| {
            let magnitude = (values[lane].to_bits() & !super::SIGN).cast_signed();
            let exponent = (magnitude >> 23).wrapping_sub(127).max(least);
            (if magnitude == 0 {
                ZERO.into()
            } else if exponent == 128 {
                NOT_FINITE.into()
            } else {
                exponent
            }) as i16
        },
    )
}

vectorised! {
    /// Adds a warp's rows times a strip of columns to `sums`, each of which is in the low bits of its word.
    pub fn multiply_strip(product: &Product, a: &Factors, b: &Factors, sums: &mut Sums) {
        for (row, sums) in sums.iter_mut().enumerate() {
            *sums = match (product.accumulator, product.a.bits()) {
                (Number::Float(format), 8) => float_sums::<32, 13>(format, (a, row), b, sums),
                (Number::Float(format), 16) => float_sums::<16, 25>(format, (a, row), b, sums),
                (Number::Float(format), _) => float_sums::<8, 25>(format, (a, row), b, sums),
                (_, 1) => bit_sums((a, row), b, sums),
                _ => byte_sums(product.saturate, (a, row), b, sums),
            };
        }
    }
}

/// Terms keep `KEPT` bits below the largest exponent.
#[inline(always)]
fn float_sums<const DEPTH: usize, const KEPT: i32>(
    format: Format,
    (a, row): (&Factors, usize),
    b: &Factors,
    old: &Lanes,
) -> Lanes {
    let old = if format == Format::F32 {
        each_lane(|lane| f32::from_bits(old.0[lane]))
    } else {
        elements(Format::F16, old, 0)
    };
    let mut largest = exponents(format, &old);
    for place in 0..DEPTH {
        largest = each_lane(
            #[inline(always)]
            |lane| largest[lane].max(a.exponents[place][row].wrapping_add(b.exponents[place][lane])),
        );
    }
    let largest = each_lane(
        #[inline(always)]
        |lane| if largest[lane] < ZERO / 2 { 0 } else { largest[lane] },
    );
    let is_moderate = lanes_where(
        #[inline(always)]
        |lane| !MODERATE.contains(&largest[lane]),
    ) == 0;
    let units = each_lane(
        #[inline(always)]
        |lane| i32::from(largest[lane]).wrapping_sub(KEPT),
    );
    let whole = match is_moderate {
        true => moderate_terms::<DEPTH>((a, row), b, &old, &units),
        false => any_terms(DEPTH, (a, row), b, &old, &units),
    };
    let exact = each_lane(
        #[inline(always)]
        |lane| whole[lane] * power_of_two(units[lane].min(u8::MAX.into())),
    );
    let kept = each_lane(
        #[inline(always)]
        |lane| f64::from_bits(exact[lane].to_bits() & u64::MAX << (52 - KEPT.min(23))),
    );
    match format {
        Format::F32 if is_moderate => Lanes::from_fn(
            #[inline(always)]
            |lane| (kept[lane] as f32).to_bits(),
        ),
        Format::F32 => extreme_results(&kept),
        _ => Lanes::from_fn(
            #[inline(always)]
            |lane| Format::F16.encode(exact[lane], Rounding::Nearest),
        ),
    }
}

/// The sum of the terms, each cut off to a whole number of units, which are given as exponents.
#[inline(always)]
fn moderate_terms<const DEPTH: usize>(
    (a, row): (&Factors, usize),
    b: &Factors,
    old: &Plane<f32>,
    units: &Plane<i32>,
) -> Plane<f64> {
    let scale = each_lane(
        #[inline(always)]
        |lane| f32::from_bits(127_i32.wrapping_sub(units[lane]).cast_unsigned() << 23),
    );
    // SAFETY: a term is finite and less than four times the power of its exponent, so it has fewer than 2^27 units.
    let whole = |term: f32, lane: usize| unsafe { (term * scale[lane]).to_int_unchecked::<i32>() };
    // All the products fit a word, but not with the old sum.
    let mut sums = [0_i32; _];
    for place in 0..DEPTH {
        sums = each_lane(
            #[inline(always)]
            |lane| sums[lane].wrapping_add(whole(a.values[place][row] * b.values[place][lane], lane)),
        );
    }
    each_lane(
        #[inline(always)]
        |lane| f64::from(sums[lane]) + f64::from(whole(old[lane], lane)),
    )
}

#[inline(never)]
fn any_terms(
    depth: usize,
    (a, row): (&Factors, usize),
    b: &Factors,
    old: &Plane<f32>,
    units: &Plane<i32>,
) -> Plane<f64> {
    each_lane(|lane| {
        let scale = power_of_two(-units[lane].min(u8::MAX.into()));
        let products = (0..depth).map(|place| f64::from(a.values[place][row]) * f64::from(b.values[place][lane]));
        products.chain([old[lane].into()]).fold(0.0, |sum, term| sum + (term * scale).trunc())
    })
}

#[inline(never)]
fn extreme_results(values: &Plane<f64>) -> Lanes {
    Lanes::from_fn(|lane| {
        let overflows = values[lane].abs() > f32::MAX.into();
        Format::F32.encode(values[lane], if overflows { Rounding::Nearest } else { Rounding::Zero })
    })
}

/// An f32 holds the sum of 32 products of bytes exactly.
#[inline(always)]
fn byte_sums(saturate: bool, (a, row): (&Factors, usize), b: &Factors, old: &Lanes) -> Lanes {
    let mut sums = [0.0_f32; _];
    for place in 0..MAX_DEPTH {
        sums = each_lane(
            #[inline(always)]
            |lane| sums[lane] + a.values[place][row] * b.values[place][lane],
        );
    }
    Lanes::from_fn(
        #[inline(always)]
        |lane| {
            let (old, sum) = (old.0[lane].cast_signed(), super::whole_to_word(sums[lane].into()).cast_signed());
            (if saturate { old.saturating_add(sum) } else { old.wrapping_add(sum) }).cast_unsigned()
        },
    )
}

#[inline(never)]
fn bit_sums((a, row): (&Factors, usize), b: &Factors, old: &Lanes) -> Lanes {
    let common = |lane: usize| a.words.iter().zip(&b.words).map(move |(a, b)| (a.0[row] & b.0[lane]).count_ones());
    Lanes::from_fn(|lane| common(lane).fold(old.0[lane], u32::wrapping_add))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::WARP_SIZE;

    /// Words whose halves are finite in either 16-bit format, and far apart in size.
    fn strip(seed: u32) -> Strip {
        let word =
            |place: usize| (place as u32 + seed).wrapping_mul(0x9E37_79B1).rotate_left(13).wrapping_mul(0x85EB_CA6B);
        std::array::from_fn(|index| Lanes::from_fn(|lane| word(index * WARP_SIZE + lane) & 0x9FFF_9FFF | 0x2000_2000))
    }

    #[test]
    fn the_vector_sums_equal_those_of_any_terms() {
        let mut factors = [Factors::default(), Factors::default()];
        for (seed, format) in (0..40).zip([Format::F16, Format::Bf16].into_iter().cycle()) {
            for (side, factors) in (0..).zip(&mut factors) {
                unpack_factors(factors, &strip(1000 * seed + 500 * side), Number::Float(format), seed % 3 == side);
            }
            let ([a, b], row) = (&factors, seed as usize % WARP_ROWS);
            let old = each_lane(|lane| a.values[1][lane] * b.values[2][lane]);
            let of_old = exponents(Format::F32, &old);
            let largest =
                |lane| (0..16).map(|k| a.exponents[k][row] + b.exponents[k][lane]).fold(of_old[lane], i16::max);
            assert!((0..WARP_SIZE).all(|lane| MODERATE.contains(&largest(lane))));
            let units = each_lane(|lane| i32::from(largest(lane)) - 25);
            assert_eq!(moderate_terms::<16>((a, row), b, &old, &units), any_terms(16, (a, row), b, &old, &units));
        }
    }
}
