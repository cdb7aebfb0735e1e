//! Conversions between number types.

use super::{FloatMode, Format, Number, Operands, QUIET_DOUBLE, Rounding, SIGN, extend, single, whole_to_word};
use crate::isa::{Lanes, WARP_SIZE, each_lane, lanes_where, ones_if, vectorised};

/// `F2F`, `F2I`, `I2F`, `I2I` and `FRND`: `a -> d`, either being two words if 64 bits wide.
/// A float source may be negated or made absolute. Integer results saturate and fill their word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convert {
    pub from: Number,
    pub to: Number,
    /// `flush` applies to f32 values alone.
    pub mode: FloatMode,
    /// Rounds a float to a whole number (`FRND`).
    pub integral: bool,
    /// The bit at which a source narrower than a word starts.
    pub position: u8,
}

/// `F2FP`, `F2IP` and `I2IP`: two conversions into one word.
///
/// From 32-bit values, `a, b, [c] -> d` puts `b` lowest, `a` above it, and fills the rest with the
/// low bits of `c`; to tf32 it converts `b` alone. From narrower values, `a -> d` converts the two
/// lowest in `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pack {
    pub from: Number,
    pub to: Number,
    pub rounding: Rounding,
    /// Negative results become 0.
    pub relu: bool,
    /// Infinite results become the largest finite value.
    pub finite: bool,
    /// Takes the high half of `c`, or of a narrow `a`, for the low one.
    pub high: bool,
}

type Values = [f64; WARP_SIZE];

vectorised! {
    pub(super) fn convert(conversion: &Convert, operands: &mut Operands) {
        let Convert { from, to, mode, integral, position } = *conversion;
        let is_plain = mode == FloatMode::NEAREST && !integral && position == 0;
        let mut values = match from {
            Number::Integer { bits: 64, signed } => return convert_long(conversion, signed, operands),
            Number::Integer { bits: 32, signed }
                if to == Number::Float(Format::F32) && !mode.saturate && (signed && is_plain || is_exact_as_float(signed, &operands.word(0))) =>
            {
                return operands.map(|_, [a]| (a.cast_signed() as f32).to_bits());
            }
            // Each division of integers has one.
            Number::Float(Format::F32) if let (Number::Integer { bits: 32, signed }, Rounding::Zero) = (to, mode.rounding) => {
                let (values, least) = (single(0, false, operands), if signed { f64::from(i32::MIN) } else { 0.0 });
                let word = |value: f32| whole_to_word(f64::from(value.trunc()).max(least).min(least + f64::from(u32::MAX)));
                return operands.write(0, &Lanes::from_fn(|lane| word(values[lane]) & ones_if(!values[lane].is_nan())));
            }
            // Code that has a double literal among floats is full of these two.
            Number::Float(Format::F64) if is_plain && to == Number::Float(Format::F32) && has_no_nan(&operands.double(0)) => {
                let values = operands.double(0);
                return operands.write(0, &Lanes::from_fn(|lane| (values[lane] as f32).to_bits()));
            }
            Number::Float(Format::F32) if is_plain && to == Number::Float(Format::F64) && has_no_nan(&single(0, false, operands)) => {
                let values = single(0, false, operands);
                return operands.write_wide(0, &each_lane(|lane| f64::from(values[lane]).to_bits()));
            }
            Number::Float(Format::F64) => operands.double(0),
            _ => read(from, 0, position.into(), mode.flush, operands),
        };
        if integral {
            values = whole(&values, mode.rounding);
        }
        write(conversion, &values, operands);
    }
}

/// Whether no lane's integer needs rounding.
#[inline(always)]
fn is_exact_as_float(signed: bool, words: &Lanes) -> bool {
    const EXACT: u32 = 1 << f32::MANTISSA_DIGITS;
    let bias = if signed { EXACT } else { 0 };
    lanes_where(|lane| words.0[lane].wrapping_add(bias) > EXACT + bias) == 0
}

#[inline(always)]
fn has_no_nan<T: PartialOrd>(values: &[T; WARP_SIZE]) -> bool {
    lanes_where(|lane| values[lane].partial_cmp(&values[lane]).is_none()) == 0
}

/// A 64-bit integer does not fit an f64, so it is rounded on the way in.
#[inline(never)]
fn convert_long(conversion: &Convert, signed: bool, operands: &mut Operands) {
    let source = operands.wide(0).map(|word| if signed { i128::from(word.cast_signed()) } else { word.into() });
    if let Number::Integer { bits: 64, signed } = conversion.to {
        let (least, most) = if signed { (i64::MIN.into(), i64::MAX.into()) } else { (0, u64::MAX.into()) };
        return operands.write_wide(0, &source.map(|value| value.clamp(least, most) as u64));
    }
    let values = source.map(|value| {
        let magnitude = value.unsigned_abs() as u64;
        let lost_bits = 11_u32.saturating_sub(magnitude.leading_zeros());
        let (kept, lost) = (magnitude >> lost_bits, magnitude & ((1 << lost_bits) - 1));
        let step = f64::from(1 << lost_bits);
        let steps = if conversion.to == Number::Float(Format::F64) {
            let tail = (kept & 1) as f64 + lost as f64 / step;
            (kept & !1) + conversion.mode.rounding.whole(tail, value < 0) as u64
        } else {
            kept | u64::from(lost != 0)
        };
        steps as f64 * if value < 0 { -step } else { step }
    });
    write(conversion, &values, operands);
}

vectorised! {
    /// The exact values of a source of at most 32 bits.
    fn read(from: Number, index: usize, position: u32, flush: bool, operands: &Operands) -> Values {
        let word = operands.word(index).0;
        match from {
            Number::Integer { bits, signed } => {
                let bias = if signed { 0.0 } else { -f64::from(i32::MIN) };
                each_lane(|lane| {
                    let value = extend(word[lane].wrapping_shr(position), bits.into(), signed) as u32;
                    f64::from((value ^ if signed { 0 } else { SIGN }).cast_signed()) + bias
                })
            }
            Number::Float(format) => {
                let (modify, unused) = (operands.modifier(index).on_float(), 32 - format.bits());
                let flush = flush && format == Format::F32;
                each_lane(#[inline(always)] |lane| {
                    let word = modify(word[lane].wrapping_shr(position).wrapping_shl(unused)).wrapping_shr(unused);
                    format.decode(format.flush_if(flush, word))
                })
            }
        }
    }
}

vectorised! {
    fn whole(values: &Values, rounding: Rounding) -> Values {
        each_lane(#[inline(always)] |lane| {
            let value = values[lane];
            if value.is_nan() { value } else { rounding.whole(value.abs(), value < 0.0).copysign(value) }
        })
    }
}

fn write(conversion: &Convert, values: &Values, operands: &mut Operands) {
    let Convert { from, to, mode, .. } = *conversion;
    match to {
        Number::Float(Format::F64) => {
            let bits = |value: f64| match value {
                _ if mode.saturate => super::saturate(value).to_bits(),
                _ if value.is_nan() => value.to_bits() | QUIET_DOUBLE,
                _ => value.to_bits(),
            };
            operands.write_wide(0, &each_lane(|lane| bits(values[lane])));
        }
        Number::Integer { bits: 64, signed } => {
            let bits = |value: f64| match value {
                _ if value.is_nan() => 1 << 63,
                _ if signed => (value as i64).cast_unsigned(),
                _ => value as u64,
            };
            operands.write_wide(0, &whole(values, mode.rounding).map(bits));
        }
        _ => {
            let mut words = narrow(to, mode, values);
            if from == Number::Float(Format::F64) {
                for (word, value) in words.0.iter_mut().zip(values).filter(|(_, value)| value.is_nan()) {
                    *word = from_double_nan(to, mode, value.to_bits());
                }
            }
            operands.write(0, &words);
        }
    }
}

/// Unlike other NaNs, an f64's keeps its sign and the top of its payload.
fn from_double_nan(to: Number, mode: FloatMode, nan: u64) -> u32 {
    match to {
        Number::Integer { bits, signed } => extend(1 << (bits - 1), bits.into(), signed) as u32,
        Number::Float(_) if mode.saturate => 0,
        Number::Float(format) => {
            let payload = ((nan | QUIET_DOUBLE) << 12 >> (64 - format.fraction_bits())) as u32;
            format.infinity() | payload | if nan >> 63 == 0 { 0 } else { format.sign() }
        }
    }
}

vectorised! {
    /// Values as a type of at most 32 bits.
    fn narrow(to: Number, mode: FloatMode, values: &Values) -> Lanes {
        match to {
            Number::Float(format) => {
                let mode = FloatMode { flush: mode.flush && format == Format::F32, ..mode };
                Lanes::from_fn(#[inline(always)] |lane| mode.finish(format, values[lane]))
            }
            Number::Integer { bits, signed } => {
                let range = super::power_of_two(bits.into());
                let least = if signed { -range / 2.0 } else { 0.0 };
                let (values, most) = (whole(values, mode.rounding), least + range - 1.0);
                Lanes::from_fn(|lane| if values[lane].is_nan() { 0 } else { whole_to_word(values[lane].max(least).min(most)) })
            }
        }
    }
}

vectorised! {
    pub(super) fn pack(pack: &Pack, operands: &mut Operands) {
        let (from_bits, to_bits) = (pack.from.bits(), pack.to.bits());
        let half = if pack.high { 16 } else { 0 };
        let parts = if from_bits == 32 { [(1, 0), (0, 0)] } else { [(0, half), (0, half + from_bits)] };
        let mut result = Lanes::default();
        if from_bits == 32 && to_bits < 16 && operands.source_count() > 2 {
            result = Lanes(operands.each(|_, [_, _, c]| c >> half << (2 * to_bits)));
        }
        for ((index, position), shift) in parts.into_iter().zip([0, to_bits]).filter(|(_, shift)| *shift < 32) {
            let mut values = read(pack.from, index, position, false, operands);
            let most = match pack.to {
                Number::Float(format) if pack.finite => format.decode(format.largest()),
                _ => f64::INFINITY,
            };
            for value in &mut values {
                let limited = if value.abs() > most { most.copysign(*value) } else { *value };
                *value = if pack.relu & (limited <= 0.0) { 0.0 } else { limited };
            }
            let words = narrow(pack.to, FloatMode { rounding: pack.rounding, ..FloatMode::default() }, &values);
            let kept = u32::MAX >> (32 - to_bits);
            result = Lanes::from_fn(|lane| result.0[lane] | (words.0[lane] & kept).wrapping_shl(shift));
        }
        operands.write(0, &result);
    }
}
