//! Number formats and rounding.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// Ties go to even.
    #[default]
    Nearest,
    Down,
    Up,
    Zero,
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    E4M3,
    E5M2,
    F16,
    Bf16,
    /// Held as an f32 whose low 13 bits are ignored.
    Tf32,
    F32,
    F64,
}

/// The type of a converted value or of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Integer { bits: u8, signed: bool },
    Float(Format),
}

impl Number {
    #[inline(always)]
    pub fn bits(self) -> u32 {
        match self {
            Self::Integer { bits, .. } => bits.into(),
            Self::Float(format) => format.bits(),
        }
    }
}

impl Rounding {
    /// Rounds a magnitude to a whole number. It has no branches, so that lanes run together.
    #[inline(always)]
    pub fn whole(self, magnitude: f64, negative: bool) -> f64 {
        const UNDER_HALF: f64 = 0.5_f64.next_down();
        let floor = magnitude.floor();
        let odd = (floor * 0.5).floor() != floor * 0.5;
        let directed = if self.truncates(negative) { 1.0 } else { 0.0 };
        let nearest = if odd { UNDER_HALF } else { 0.5 };
        let threshold = if self == Self::Nearest { nearest } else { directed };
        floor + if magnitude - floor > threshold { 1.0 } else { 0.0 }
    }

    #[inline(always)]
    fn truncates(self, negative: bool) -> bool {
        (self == Self::Zero) | (self == Self::Down) & !negative | (self == Self::Up) & negative
    }
}

/// Methods on words are for the formats that fit one, with the value in its low bits.
impl Format {
    /// The bits that a value takes up.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        [8, 8, 16, 16, 32, 32, 64][self as usize]
    }

    /// The bits below the exponent.
    #[inline(always)]
    pub fn fraction_bits(self) -> u32 {
        [3, 2, 10, 7, 23, 23, 52][self as usize]
    }

    /// Those of the fraction's bits that are always zero.
    #[inline(always)]
    fn padding_bits(self) -> u32 {
        if self == Self::Tf32 { 13 } else { 0 }
    }

    #[inline(always)]
    pub fn bias(self) -> i32 {
        [7, 15, 15, 127, 127, 127, 1023][self as usize]
    }

    #[inline(always)]
    pub fn sign(self) -> u32 {
        1_u32.wrapping_shl(self.bits().wrapping_sub(1))
    }

    /// The only NaN that the card's arithmetic produces.
    #[inline(always)]
    pub fn nan(self) -> u32 {
        self.sign().wrapping_sub(1)
    }

    /// The word above the largest finite one. In E4M3, which has no infinity, that is NaN.
    #[inline(always)]
    pub fn infinity(self) -> u32 {
        [0x7f, 0x7c, 0x7c00, 0x7f80, 0x7f80_0000, 0x7f80_0000, 0][self as usize]
    }

    #[inline(always)]
    pub fn largest(self) -> u32 {
        self.infinity().wrapping_sub(1 << (self.padding_bits() % 32))
    }

    #[inline(always)]
    pub fn is_nan(self, word: u32) -> bool {
        word & self.nan() > self.infinity().wrapping_sub((self == Self::E4M3).into())
    }

    /// Turns a subnormal into a zero of its sign if `flush`.
    #[inline(always)]
    pub fn flush_if(self, flush: bool, word: u32) -> u32 {
        if flush & (word & self.infinity() == 0) { word & self.sign() } else { word }
    }

    /// The exact value of a word; a NaN keeps its sign and payload.
    #[inline(always)]
    pub fn decode(self, word: u32) -> f64 {
        let magnitude = (word & self.nan()).wrapping_shr(self.padding_bits()).wrapping_shl(self.padding_bits());
        let aligned = u64::from(magnitude).wrapping_shl(52_u32.wrapping_sub(self.fraction_bits()));
        let finite = f64::from_bits(aligned) * power_of_two(1023_i32.wrapping_sub(self.bias()));
        let bits = if magnitude >= self.infinity() { aligned | f64::INFINITY.to_bits() } else { finite.to_bits() };
        f64::from_bits(bits | u64::from(word & self.sign() != 0) << 63)
    }

    /// The word nearest to `value` in the direction of `rounding`.
    #[inline(always)]
    pub fn encode(self, value: f64, rounding: Rounding) -> u32 {
        let (negative, magnitude) = (value.is_sign_negative(), value.abs());
        let beyond = power_of_two(self.bias().wrapping_add(2));
        let clamped = if magnitude < beyond { magnitude } else { beyond };
        let lowest = 1_i32.wrapping_sub(self.bias());
        let exponent = ((clamped.to_bits() >> 52) as i32).wrapping_sub(1023).max(lowest);
        let precision = self.fraction_bits().wrapping_sub(self.padding_bits());
        let steps = rounding.whole(clamped * power_of_two(precision.cast_signed().wrapping_sub(exponent)), negative);
        let word = exponent.wrapping_sub(lowest).cast_unsigned().wrapping_shl(precision);
        let word = word.wrapping_add(whole_to_word(steps)).wrapping_shl(self.padding_bits());
        let stays_finite = rounding.truncates(negative) & (magnitude != f64::INFINITY);
        let word = word.min(if stays_finite { self.largest() } else { self.infinity() });
        if value.is_nan() {
            self.nan() & u32::MAX << self.padding_bits()
        } else {
            word | if negative { self.sign() } else { 0 }
        }
    }
}

/// For the exponents of normal f64 values.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(u64::from(exponent.wrapping_add(1023).cast_unsigned()) << 52)
}

/// The low word of a whole number under 2^51 in magnitude. Unlike `as`, this vectorises.
#[inline(always)]
pub fn whole_to_word(whole: f64) -> u32 {
    (whole + 1.5 * power_of_two(52)).to_bits() as u32
}

/// `a * b + c` for an exact product, with an odd last bit if the sum is inexact: rounding that to
/// f32 or less, in any direction, equals rounding the exact sum.
#[inline(always)]
pub fn fused_to_odd(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    // Only when rounding down is an exact zero sum negative.
    let mirror = if rounding == Rounding::Down { -1.0 } else { 1.0 };
    let (product, c) = (a * b * mirror, c * mirror);
    let sum = product + c;
    let from_c = sum - product;
    let error = (product - (sum - from_c)) + (c - from_c);
    let truncated = sum.to_bits().wrapping_sub((sum.to_bits() ^ error.to_bits()) >> 63);
    mirror * if error.abs() > 0.0 { f64::from_bits(truncated | 1) } else { sum }
}
