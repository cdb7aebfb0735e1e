//! The tensor cores' matrix products.

use super::{Format, Number, Operands, Rounding, canonical, extend};
use crate::isa::{Lanes, WARP_SIZE, each_lane, ones_if, vectorised};

/// `HMMA`, `IMMA`, `BMMA`, `QMMA` and `DMMA`: `a..., b..., c... -> d...` is `a * b + c`, where `a` is
/// `rows` by `depth` and `b` is `depth` by 8, in the fragments of PTX's `mma.row.col`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    /// 8 or 16.
    pub rows: u8,
    pub depth: u16,
    pub a: Number,
    pub b: Number,
    /// The type of `c` and `d`.
    pub accumulator: Number,
    /// Integer results saturate.
    pub saturate: bool,
    /// One-bit elements are joined by exclusive or, not multiplied.
    pub xor: bool,
}

/// One element in every lane.
pub(super) type Plane<T> = [T; WARP_SIZE];

/// In every fragment, lane `4 * g + t` holds elements of row (or, in `b`, column) `g`; in `a` and
/// `b` those at the `t`th place along the depth, in `c` columns `2 * t` and `2 * t + 1`.
impl Matrix {
    /// How many source words `a`, `b` and `c` take.
    pub fn words(&self) -> [usize; 3] {
        let (rows, depth) = (u32::from(self.rows), u32::from(self.depth));
        let bits = [rows * depth * self.a.bits(), depth * 8 * self.b.bits(), rows * 8 * self.accumulator.bits()];
        bits.map(|bits| bits as usize / (32 * WARP_SIZE))
    }

    pub(super) fn execute(&self, operands: &mut Operands) {
        match (self.a, self.b) {
            (Number::Float(Format::F64), _) => multiply_doubles(self, operands),
            (Number::Float(a), Number::Float(b)) => multiply_floats(self, [a, b], operands),
            _ => multiply_integers(self, operands),
        }
    }

    /// Eight rows at a time.
    fn bands(&self) -> usize {
        usize::from(self.rows / 8).min(2)
    }
}

/// Adds the four products that one element per lane of `a` and of `b` give each result in a band.
#[inline(always)]
fn accumulate<T: Copy + Default, S: Copy + Default>(
    sums: &mut [Plane<S>; 2],
    a: &Plane<T>,
    b: &Plane<T>,
    multiply_add: impl Fn(T, T, S) -> S,
) {
    for (odd, sums) in sums.iter_mut().enumerate() {
        for step in 0..4 {
            let (a, b) = (each_lane(|lane| a[lane & !3 | step]), each_lane(|lane| b[lane % 4 * 8 + odd * 4 + step]));
            *sums = each_lane(|lane| multiply_add(a[lane], b[lane], sums[lane]));
        }
    }
}

vectorised! {
    fn multiply_floats(matrix: &Matrix, formats: [Format; 2], operands: &mut Operands) {
        match formats {
            // The commonest formats get code of their own.
            [Format::F16, Format::F16] => multiply_in(matrix, [Format::F16; 2], operands),
            _ => multiply_in(matrix, formats, operands),
        }
    }
}

#[inline(always)]
fn multiply_in(matrix: &Matrix, formats: [Format; 2], operands: &mut Operands) {
    let [a_words, b_words, _] = matrix.words();
    let (bands, first_c, packed) = (matrix.bands(), a_words + b_words, matrix.accumulator.bits() == 16);
    let mut sums = [[[0.0; WARP_SIZE]; 2]; 2];
    for (band, sums) in sums[..bands].iter_mut().enumerate() {
        for (odd, sums) in sums.iter_mut().enumerate() {
            *sums = match packed {
                true => elements(Format::F16, &operands.word(first_c + band), odd as u32 * 16),
                false => operands.word(first_c + 2 * band + odd).0.map(f32::from_bits),
            };
        }
    }
    for word in 0..b_words {
        for position in (0..32).step_by(formats[0].bits() as usize) {
            let b = elements(formats[1], &operands.word(a_words + word), position);
            for (band, sums) in sums[..bands].iter_mut().enumerate() {
                let a = elements(formats[0], &operands.word(word * bands + band), position);
                accumulate(sums, &a, &b, f32::mul_add);
            }
        }
    }
    for (band, [even, odd]) in sums[..bands].iter().enumerate() {
        if packed {
            let half = |value: f32| Format::F16.encode(value.into(), Rounding::Nearest);
            operands.write(
                band,
                &Lanes::from_fn(
                    #[inline(always)]
                    |lane| half(even[lane]) | half(odd[lane]) << 16,
                ),
            );
        } else {
            operands.write(2 * band, &Lanes::from_fn(|lane| canonical(even[lane])));
            operands.write(2 * band + 1, &Lanes::from_fn(|lane| canonical(odd[lane])));
        }
    }
}

#[inline(always)]
pub(super) fn elements(format: Format, word: &Lanes, position: u32) -> Plane<f32> {
    let (to_top, to_fraction) = (32 - format.bits() - position, 23 - format.fraction_bits());
    let scale = f32::from_bits((254 - format.bias()).cast_unsigned() << 23);
    let kept = if format == Format::Tf32 { format.nan() & !0x1fff } else { format.nan() };
    let infinity = format.infinity().cast_signed();
    each_lane(
        #[inline(always)]
        |lane| {
            let magnitude = word.0[lane].wrapping_shr(position) & kept;
            let aligned = magnitude.wrapping_shl(to_fraction);
            let finite = (f32::from_bits(aligned) * scale).to_bits();
            let beyond = ones_if(magnitude.cast_signed() >= infinity);
            let bits = (aligned | f32::INFINITY.to_bits()) & beyond | finite & !beyond;
            f32::from_bits(bits | word.0[lane].wrapping_shl(to_top) & super::SIGN)
        },
    )
}

vectorised! {
    fn multiply_doubles(matrix: &Matrix, operands: &mut Operands) {
        let [a_words, b_words, _] = matrix.words();
        let (bands, first_c) = (matrix.bands(), a_words + b_words);
        let mut sums = [[[0.0; WARP_SIZE]; 2]; 2];
        for (band, sums) in sums[..bands].iter_mut().enumerate() {
            *sums = [operands.double(first_c + 4 * band), operands.double(first_c + 4 * band + 2)];
            for word in (0..b_words).step_by(2) {
                let (a, b) = (operands.double(word * bands + 2 * band), operands.double(a_words + word));
                accumulate(sums, &a, &b, f64::mul_add);
            }
        }
        for (index, sums) in sums[..bands].as_flattened().iter().enumerate() {
            let bits = |value: f64| if value.is_nan() { super::DOUBLE_NAN } else { value.to_bits() };
            operands.write_wide(2 * index, &each_lane(|lane| bits(sums[lane])));
        }
    }
}

vectorised! {
    fn multiply_integers(matrix: &Matrix, operands: &mut Operands) {
        let [a_words, b_words, _] = matrix.words();
        let (bands, bits) = (matrix.bands(), matrix.a.bits());
        let elements = |number: Number, word: &Lanes, position: u32| {
            let signed = matches!(number, Number::Integer { signed: true, .. });
            each_lane(|lane| extend(word.0[lane].wrapping_shr(position), bits, signed) as i32)
        };
        let mut sums = [[[0_i32; WARP_SIZE]; 2]; 2];
        for (band, sums) in sums[..bands].iter_mut().enumerate() {
            for word in 0..b_words {
                let (a, b) = (operands.word(word * bands + band), operands.word(a_words + word));
                if bits == 1 {
                    count_bits(matrix.xor, sums, &a, &b);
                    continue;
                }
                for position in (0..32).step_by(bits as usize) {
                    let (a, b) = (elements(matrix.a, &a, position), elements(matrix.b, &b, position));
                    accumulate(sums, &a, &b, |a, b, sum| sum.wrapping_add(a.wrapping_mul(b)));
                }
            }
        }
        let sums = sums[..bands].as_flattened_mut();
        for (index, sums) in sums.iter_mut().enumerate() {
            for (sum, c) in sums.iter_mut().zip(operands.word(a_words + b_words + index).0) {
                *sum = if matrix.saturate { sum.saturating_add(c.cast_signed()) } else { sum.wrapping_add(c.cast_signed()) };
            }
        }
        for (index, sums) in sums.iter().enumerate() {
            operands.write(index, &Lanes::from_fn(|lane| sums[lane].cast_unsigned()));
        }
    }
}

#[inline(never)]
fn count_bits(xor: bool, sums: &mut [Plane<i32>; 2], a: &Lanes, b: &Lanes) {
    accumulate(sums, &a.0, &b.0, |a, b, sum| sum + if xor { a ^ b } else { a & b }.count_ones().cast_signed());
}
