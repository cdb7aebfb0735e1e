//! From the bits of texels to what a lookup returns.

use half::f16;
use smallvec::SmallVec;

use super::addressing::WHOLE;
use super::{Channel, Filter, Footprint, Texture};
use crate::isa::Lookup;

/// A channel's bits, and their weight.
type Tap = (u32, i32);

/// A float on its way to fixed point keeps this many bits below the result's last.
const GUARD_BITS: u32 = 4;

impl Texture {
    /// One channel of a lookup's result. `None` if `texels` ends too soon.
    #[inline]
    pub fn read(&self, texels: &[u8], lookup: Lookup, footprint: &Footprint, channel: usize) -> Option<u32> {
        let bytes = self.image.channel.bits() as usize / 8;
        let mut taps = SmallVec::<[Tap; 8]>::new();
        for (texel, weight) in footprint.taps() {
            let bits = match texel {
                None => self.border(channel),
                Some(texel) => {
                    let stored = texels.get(self.image.offset(texel) as usize + channel * bytes..)?.get(..bytes)?;
                    stored.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte))
                }
            };
            taps.push((bits, weight));
        }
        let filters = lookup.samples() && self.sampler.filter == Filter::Linear;
        Some(if filters { self.blend(&taps, footprint.slices()).to_bits() } else { self.convert(taps[0].0) })
    }

    #[inline]
    fn convert(&self, bits: u32) -> u32 {
        match self.image.channel {
            Channel::Float(16) => f16::from_bits(bits as u16).to_f32().to_bits(),
            channel if self.sampler.normalised_reads => channel.normalise(channel.integer(bits)).to_bits(),
            channel => channel.integer(bits) as u32,
        }
    }

    #[inline]
    fn blend(&self, taps: &[Tap], slices: usize) -> f32 {
        let channel = self.image.channel;
        let sum = || taps.iter().map(|&(bits, weight)| channel.integer(bits) * weight).sum::<i32>();
        // Integers are blended to 16 bits.
        let rounded = |sum: i32| (sum + WHOLE / 2).div_euclid(WHOLE);
        match channel {
            Channel::Float(16) => {
                let value = |bits: u32| f16::from_bits(bits as u16).to_f32();
                blend_floats((taps, slices), value, f16::MANTISSA_DIGITS, f16::MIN_POSITIVE.to_f32())
            }
            Channel::Float(_) => {
                let flush = |value: f32| if value.is_subnormal() { 0.0_f32.copysign(value) } else { value };
                flush(blend_floats((taps, slices), |bits| flush(f32::from_bits(bits)), f32::MANTISSA_DIGITS, 0.0))
            }
            Channel::Unsigned(8) => Channel::Unsigned(16).normalise(rounded(sum() * 257)),
            Channel::Signed(8) => {
                // Shifts stand in for a product with 32767 / (127 * 256).
                let sum = sum();
                Channel::Signed(16).normalise(sum + (((sum >> 4) + (sum >> 12) + 4) >> 3))
            }
            _ => channel.normalise(rounded(sum())),
        }
    }

    /// The border's colour, as a texel would hold it.
    fn border(&self, channel: usize) -> u32 {
        let (bits, kind) = (self.sampler.border[channel], self.image.channel);
        let colour = f32::from_bits(bits);
        match kind {
            Channel::Float(16) => {
                let nearest = f16::from_f32(colour);
                u32::from(nearest.to_bits()) - u32::from(nearest.to_f32().abs() > colour.abs())
            }
            _ if self.sampler.normalised_reads => {
                let lowest = if matches!(kind, Channel::Signed(_)) { -1.0 } else { 0.0 };
                let (colour, largest) = (f64::from(colour.clamp(lowest, 1.0)), f64::from(kind.largest()));
                let steps = (largest + 1.0) * f64::from(1 << GUARD_BITS);
                let cut = (colour.abs() * steps).floor() / steps;
                (cut * largest - 0.5).ceil().copysign(colour) as i32 as u32
            }
            _ => bits,
        }
    }
}

impl Channel {
    /// The low bits of a word, extended.
    #[inline]
    fn integer(self, word: u32) -> i32 {
        let unused = 32 - self.bits();
        if let Self::Signed(_) = self { (word << unused) as i32 >> unused } else { (word << unused >> unused) as i32 }
    }

    #[inline]
    fn largest(self) -> f32 {
        ((1 << (self.bits() - u32::from(matches!(self, Self::Signed(_))))) - 1) as f32
    }

    #[inline]
    fn normalise(self, integer: i32) -> f32 {
        (integer as f32 / self.largest()).max(-1.0)
    }
}

/// The card blends floats in fixed point, and rounds to the texels' own precision with ties away from zero.
/// Below `smallest_normal` that precision is absolute.
#[inline]
fn blend_floats((taps, slices): (&[Tap], usize), value: impl Fn(u32) -> f32, digits: u32, smallest_normal: f32) -> f32 {
    let values = taps.iter().map(|&(bits, weight)| (f64::from(value(bits)), f64::from(weight)));
    let infinite: f64 = values.clone().map(|(value, _)| value).filter(|value| !value.is_finite()).sum();
    if infinite != 0.0 {
        let nan = f32::from_bits(i32::MAX as u32 & u32::MAX << (f32::MANTISSA_DIGITS - digits));
        return if infinite.is_nan() { nan } else { infinite as f32 };
    }
    let last_place = |of: f64, digits: u32| {
        let magnitude = of.abs().max(smallest_normal.into()).max(f64::from(f32::MIN_POSITIVE) / 2.0);
        f64::from_bits(magnitude.to_bits() & f64::INFINITY.to_bits()) / f64::from(1 << (digits - 1))
    };
    let (mut sums, each) = ([(0.0, 0.0); 2], taps.len() / slices);
    for (slice, (sum, step)) in sums.iter_mut().enumerate().take(slices) {
        let values = values.clone().skip(slice * each).take(each);
        let largest =
            values.clone().filter(|&(_, weight)| weight > 0.0).fold(0.0, |most, (value, _)| value.abs().max(most));
        let unit = last_place(largest, digits + GUARD_BITS);
        *step = unit / f64::from(WHOLE);
        *sum = values.map(|(value, weight)| (value / unit).trunc() * weight).sum::<f64>() * *step;
    }
    // The finer slice is cut to the coarser one's steps.
    let step = sums[0].1.max(sums[1].1);
    let sum: f64 = sums[..slices].iter().map(|(sum, _)| (sum / step).floor() * step).sum();
    let unit = last_place(sum, digits);
    ((sum / unit).round() * unit) as f32
}
