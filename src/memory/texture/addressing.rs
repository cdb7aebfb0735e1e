//! From coordinates to texels and their weights, in the card's fixed point.

use super::{AddressMode, Filter, Layout, Texture};
use crate::isa::Lookup;

/// A weight of one.
pub const WHOLE: i32 = 1 << WEIGHT_BITS;
const WEIGHT_BITS: u32 = 8;
/// Beyond this, coordinates are even whole numbers far outside any image.
const FARTHEST: f32 = (1 << 30) as f32;

/// A column and a row. The rows of slices and layers follow each other.
pub type Texel = [u32; 2];

/// The texels that one lane reads: up to two columns by two rows by two slices.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// The third counts in rows.
    axes: [Axis; 3],
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    /// `None` on the border.
    pair: [Option<u32>; 2],
    /// The weight of the second.
    fraction: i32,
}

impl Footprint {
    /// Each has as many of the taps, one after the other.
    pub fn slices(&self) -> usize {
        1 + usize::from(self.axes[2].fraction != 0)
    }

    /// Each texel, `None` on the border, with its weight. A weight can round to 0.
    #[inline]
    pub fn taps(&self) -> impl Iterator<Item = (Option<Texel>, i32)> {
        let [x, y, z] = self.axes;
        // The weight is split along z, x and y in turn. One part of each split is rounded, so that all still add up to one.
        let split = |weight: i32, fraction: i32| {
            let second = (weight * fraction + WHOLE / 2) / WHOLE;
            [weight - second, second]
        };
        let count = |axis: Axis| 1 + usize::from(axis.fraction != 0);
        (0..count(z)).flat_map(move |slice| {
            let [left, right] = split(split(WHOLE, z.fraction)[slice], x.fraction);
            let ([second, first], right) = (split(left, WHOLE - y.fraction), split(right, y.fraction));
            let weights = [[first, second], right];
            let texel = move |column: usize, row: usize| Some([x.pair[column]?, y.pair[row]? + z.pair[slice]?]);
            (0..count(y))
                .flat_map(move |row| (0..count(x)).map(move |column| (texel(column, row), weights[column][row])))
        })
    }
}

impl Texture {
    /// `None` where the card answers with zeros: an index outside the image, or a lookup that does not suit the layout.
    #[inline]
    pub fn footprint(&self, lookup: Lookup, coordinates: [u32; 3]) -> Option<Footprint> {
        if (lookup == Lookup::Element) != (self.image.layout == Layout::Linear) {
            return None;
        }
        let only = |index| Axis { pair: [Some(index), None], fraction: 0 };
        let locate = |axis: usize| self.locate(axis, f32::from_bits(coordinates[axis]));
        let axis = |axis: usize| match lookup.samples() {
            true => Some(locate(axis)),
            false => (coordinates[axis] < self.image.size[axis]).then_some(only(coordinates[axis])),
        };
        let slices = match lookup {
            Lookup::Volume => locate(2),
            Lookup::Layer => only(coordinates[2].min(self.image.depth - 1)),
            _ => only(0),
        };
        let pair = slices.pair.map(|slice| slice.map(|slice| slice * self.image.slice_rows()));
        Some(Footprint { axes: [axis(0)?, axis(1)?, Axis { pair, ..slices }] })
    }

    #[inline]
    fn locate(&self, axis: usize, coordinate: f32) -> Axis {
        let (size, normalised) =
            (*self.image.size.get(axis).unwrap_or(&self.image.depth), self.sampler.normalised_coordinates);
        // A coordinate is cut to this many bits of fraction before it is scaled.
        let bits = match size {
            ..=8192 => 21,
            8193..=65_536 => 22,
            _ => 23,
        };
        let coordinate = if coordinate.is_subnormal() { 0.0 } else { coordinate.clamp(-FARTHEST, FARTHEST) };
        let fixed = (f64::from(coordinate) * f64::from(1 << bits)).floor() as i64;
        let fixed = i128::from(fixed) * i128::from(if normalised { size } else { 1 });
        let position = match self.sampler.filter {
            Filter::Point => (fixed >> bits << WEIGHT_BITS) as i64,
            // Rounded to the nearest weight, and counted from the texels' centres.
            Filter::Linear => (((fixed >> (bits - WEIGHT_BITS - 1)) + 1) >> 1) as i64 - i64::from(WHOLE / 2),
        };
        let (first, size) = (position >> WEIGHT_BITS, i64::from(size));
        let within = |index: i64| match self.sampler.address[axis] {
            _ if (0..size).contains(&index) => Some(index),
            AddressMode::Border => None,
            AddressMode::Wrap if normalised => Some(index.rem_euclid(size)),
            AddressMode::Mirror if normalised => Some(index.rem_euclid(2 * size).min((!index).rem_euclid(2 * size))),
            _ => Some(index.clamp(0, size - 1)),
        };
        let pair = [first, first + 1].map(|index| within(index).map(|index| index as u32));
        let is_clamped = pair[0] == pair[1] && !(normalised && self.sampler.address[axis] == AddressMode::Mirror);
        Axis { pair, fraction: if is_clamped { 0 } else { position as i32 & (WHOLE - 1) } }
    }
}
