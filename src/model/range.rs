//! Limits on single values, which serde reports at the key that breaks them.

use std::fmt::Display;

use serde::de::{Deserialize, Deserializer, Error};

fn checked<'de, D, T>(deserializer: D, low: T, high: T) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + PartialOrd + Display,
{
    let value = T::deserialize(deserializer)?;
    if low <= value && value <= high {
        Ok(value)
    } else {
        Err(D::Error::custom(format!("must be from {low} to {high}, not {value}")))
    }
}

pub fn within<'de, D: Deserializer<'de>, const LOW: u32, const HIGH: u32>(deserializer: D) -> Result<u32, D::Error> {
    checked(deserializer, LOW, HIGH)
}

pub fn power_of_two<'de, D: Deserializer<'de>, const LOW: u32, const HIGH: u32>(
    deserializer: D,
) -> Result<u32, D::Error> {
    let value = u32::deserialize(deserializer)?;
    let fits = (LOW..=HIGH).contains(&value) && value.is_power_of_two();
    fits.then_some(value)
        .ok_or_else(|| D::Error::custom(format!("must be a power of two from {LOW} to {HIGH}, not {value}")))
}

/// The value that a key had before it was one, for the model files that lack it.
pub fn formerly<const VALUE: u32>() -> u32 {
    VALUE
}

/// A time in SM cycles, which may be none.
pub fn delay<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    checked(deserializer, 0, 1_000_000)
}

/// A time in SM cycles, of at least one.
pub fn latency<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    checked(deserializer, 1, 1_000_000)
}

/// A rate, or a cost that may be a fraction of a cycle.
pub fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    checked(deserializer, 0.001, 1e6)
}

/// A part of something, of at least a half.
pub fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    checked(deserializer, 0.5, 1.0)
}

pub fn some_delay<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    delay(deserializer).map(Some)
}

pub fn some_positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    positive(deserializer).map(Some)
}
