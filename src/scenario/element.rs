//! The types of buffer elements and arguments, and numbers as files give them.

use std::fmt;
use std::ops::RangeInclusive;

use half::{bf16, f16};
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

/// The type of a buffer's elements or of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Element {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

/// A number that an element cannot hold.
#[derive(Debug, thiserror::Error)]
pub enum Misfit {
    #[error("{number} is no {element}: expected a whole number from {} to {}", .range.start(), .range.end())]
    Integer { number: Number, element: Element, range: RangeInclusive<i128> },
    #[error("{number} is too large for {element}")]
    Float { number: Number, element: Element },
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The values of an integer type.
    pub fn integers(self) -> Option<RangeInclusive<i128>> {
        let count = 1i128 << (8 * self.bytes());
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some(0..=count - 1),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some(-count / 2..=count / 2 - 1),
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => None,
        }
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Refuses a number that the type cannot hold.
    pub fn admit(self, number: Number) -> Result<(), Misfit> {
        match self.integers() {
            Some(range) if !number.whole().is_some_and(|whole| range.contains(&whole)) => {
                Err(Misfit::Integer { number, element: self, range })
            }
            None if number.float().is_finite() && !self.round(number).float().is_finite() => {
                Err(Misfit::Float { number, element: self })
            }
            _ => Ok(()),
        }
    }

    /// The little-endian bytes of a number of this type.
    pub fn encode(self, number: Number) -> impl Iterator<Item = u8> {
        let single = number.float() as f32;
        let bits = match self {
            Self::F16 => f16::from_f32(single).to_bits().into(),
            Self::Bf16 => bf16::from_f32(single).to_bits().into(),
            Self::F32 => single.to_bits().into(),
            Self::F64 => number.float().to_bits(),
            _ => number.integer() as u64,
        };
        bits.to_le_bytes().into_iter().take(self.bytes())
    }

    /// The number of this type that `bytes` start with.
    pub fn decode(self, bytes: impl IntoIterator<Item = u8>) -> Number {
        let placed = bytes.into_iter().take(self.bytes()).enumerate().map(|(at, byte)| u64::from(byte) << (8 * at));
        let bits: u64 = placed.sum();
        let unused = 64 - 8 * self.bytes();
        match self {
            Self::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Number::Float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Number::Integer(bits.into()),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Number::Integer(((bits << unused) as i64 >> unused).into()),
        }
    }

    /// The nearest number of this type.
    pub fn round(self, number: Number) -> Number {
        self.decode(self.encode(number))
    }
}

impl<'de> Deserialize<'de> for Element {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        name.trim().parse().map_err(|_| de::Error::unknown_variant(&name, <Self as strum::VariantNames>::VARIANTS))
    }
}

/// A number before it has a type. Integers are kept exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    pub fn integer(self) -> i128 {
        match self {
            Self::Integer(integer) => integer,
            Self::Float(float) => float as i128,
        }
    }

    /// Its value if it has no fraction and at most 64 bits.
    pub fn whole(self) -> Option<i128> {
        (self.float().fract() == 0.0 && self.integer().unsigned_abs() <= 1 << 64).then(|| self.integer())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(out, "{integer}"),
            Self::Float(float) => write!(out, "{float:?}"),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyNumber;
        impl Visitor<'_> for AnyNumber {
            type Value = Number;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a number")
            }
            fn visit_i64<E>(self, value: i64) -> Result<Number, E> {
                Ok(Number::Integer(value.into()))
            }
            fn visit_u64<E>(self, value: u64) -> Result<Number, E> {
                Ok(Number::Integer(value.into()))
            }
            fn visit_f64<E>(self, value: f64) -> Result<Number, E> {
                Ok(Number::Float(value))
            }
        }
        deserializer.deserialize_any(AnyNumber)
    }
}
