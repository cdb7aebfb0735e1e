//! Texture objects: where their texels lie, and how they are read.
//!
//! The arithmetic reproduces an H100's answers, which `tests/textures` replays.

mod addressing;
mod filtering;

use serde::{Deserialize, Serialize};

pub use addressing::{Footprint, Texel};

use super::{LINE_BYTES, Line, SECTOR_BYTES};

/// In the caches, a line of an array is a tile of this many bytes by rows, and a sector is a quarter of that.
pub const TILE: [u32; 2] = [32, 4];
/// CUDA's limits in texels, and its alignments in bytes.
pub const MAX_LINEAR: [u32; 2] = [1 << 28, 1];
pub const MAX_PITCHED: [u32; 2] = [131_072, 65_000];
pub const MAX_ARRAY: [u32; 2] = [131_072, 65_536];
pub const MAX_VOLUME: [u32; 3] = [16_384; 3];
pub const MAX_LAYERED: [u32; 3] = [32_768, 32_768, 2048];
pub const MAX_PITCH: u64 = 2_097_120;
const ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u64 = 32;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Texture {
    pub image: Image,
    pub sampler: Sampler,
}

/// Rows of texels in device memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub layout: Layout,
    pub address: u64,
    /// Bytes from one row to the next.
    pub pitch: u64,
    /// Width and height in texels.
    pub size: [u32; 2],
    /// The slices or layers of an array; otherwise 1.
    pub depth: u32,
    pub is_layered: bool,
    pub channel: Channel,
    pub channels: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// One row, which can only be fetched by index.
    #[default]
    Linear,
    Pitched,
    /// Stored by rows too, but cached by tiles.
    Array,
}

/// One component of a texel, with its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sampler {
    pub filter: Filter,
    pub address: [AddressMode; 3],
    /// Coordinates run from 0 to 1, not to the size.
    pub normalised_coordinates: bool,
    /// Integers are read as floats from 0 or -1 to 1.
    pub normalised_reads: bool,
    /// The bits of four floats, or integers if it reads integers.
    pub border: [u32; 4],
}

/// Numbered as CUDA has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    #[default]
    Point,
    Linear,
}

/// What lies outside the image. Numbered as CUDA has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[serde(rename_all = "lowercase")]
pub enum AddressMode {
    Wrap,
    #[default]
    Clamp,
    Mirror,
    Border,
}

/// Why the card would refuse a texture.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BadTexture {
    #[error("a texel has 1, 2 or 4 channels of u8, i8, u16, i16, u32, i32, f16 or f32")]
    Format,
    #[error("in this layout a texture has from 1 by 1 to {} by {} texels", .0[0], .0[1])]
    Size([u32; 2]),
    #[error("the pitch must be a multiple of {PITCH_ALIGNMENT} bytes, and at most {MAX_PITCH}")]
    Pitch,
    #[error("the texels must start at a multiple of {ALIGNMENT} bytes")]
    Alignment,
    #[error("linear filtering needs floats, or integers with normalised reads")]
    Filter,
    #[error("only integers of 8 or 16 bits can be read normalised")]
    NormalisedReads,
}

fn require(holds: bool, otherwise: BadTexture) -> Result<(), BadTexture> {
    holds.then_some(()).ok_or(otherwise)
}

impl Channel {
    pub fn bits(self) -> u32 {
        let (Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits)) = self;
        bits
    }
}

impl Image {
    /// An array that has no address yet.
    pub fn array(channel: Channel, channels: u32, size: [u32; 2]) -> Self {
        let image =
            Self { layout: Layout::Array, address: 0, pitch: 0, size, depth: 1, is_layered: false, channel, channels };
        Self { pitch: image.row_bytes().next_multiple_of(TILE[0].into()), ..image }
    }

    /// What an array takes up, in whole tiles.
    pub fn array_bytes(&self) -> u64 {
        self.pitch * u64::from(self.slice_rows()) * u64::from(self.depth)
    }

    #[inline]
    pub fn slice_rows(&self) -> u32 {
        self.size[1].next_multiple_of(TILE[1])
    }

    /// The address of the `bytes` that are nearest to a byte of a row of a slice, and whether they are just there.
    pub fn nearest_bytes(&self, mut place: [i32; 3], bytes: u32) -> (u64, bool) {
        // A layer has no sign.
        place[2] = if self.is_layered && place[2] < 0 { i32::MAX } else { place[2] };
        let last = [(self.row_bytes() as u32 / bytes).saturating_sub(1) * bytes, self.size[1] - 1, self.depth - 1];
        let nearest @ [x, y, z] = std::array::from_fn(|axis| place[axis].clamp(0, last[axis].cast_signed()));
        let row = z.cast_unsigned() * self.slice_rows() + y.cast_unsigned();
        (self.address + self.offset([0, row]) + x as u64, nearest == place)
    }

    #[inline]
    pub fn texel_bytes(&self) -> u32 {
        (self.channel.bits() / 8).saturating_mul(self.channels)
    }

    pub fn row_bytes(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.texel_bytes())
    }

    /// Where a texel's bytes are, counted from the first.
    #[inline]
    pub fn offset(&self, [x, y]: Texel) -> u64 {
        u64::from(y) * self.pitch + u64::from(x) * u64::from(self.texel_bytes())
    }

    /// The line and the sector in which the caches keep a texel.
    #[inline]
    pub fn sector(&self, texel @ [x, y]: Texel) -> (Line, u32) {
        let [width, height] = TILE;
        let offset = if self.layout == Layout::Array {
            let column = x * self.texel_bytes();
            let quarter = y % height / (height / 2) * 2 + column % width / (width / 2);
            u64::from(y - y % height) * self.pitch + u64::from(column / width * LINE_BYTES + quarter * SECTOR_BYTES)
        } else {
            self.offset(texel)
        };
        let address = self.address + offset;
        ((address / u64::from(LINE_BYTES)) as Line, address as u32 % LINE_BYTES / SECTOR_BYTES)
    }

    pub fn check(&self) -> Result<(), BadTexture> {
        let is_known = matches!(self.channel.bits(), 8 | 16 | 32) && self.channel != Channel::Float(8);
        require(is_known && matches!(self.channels, 1 | 2 | 4), BadTexture::Format)?;
        let most = match self.layout {
            Layout::Linear => MAX_LINEAR,
            Layout::Pitched => MAX_PITCHED,
            Layout::Array => MAX_ARRAY,
        };
        require((0..2).all(|axis| (1..=most[axis]).contains(&self.size[axis])), BadTexture::Size(most))?;
        let is_allowed = self.pitch.is_multiple_of(PITCH_ALIGNMENT) && self.pitch <= MAX_PITCH;
        require(is_allowed || self.layout != Layout::Pitched, BadTexture::Pitch)?;
        require(self.address.is_multiple_of(ALIGNMENT), BadTexture::Alignment)
    }
}

impl Texture {
    pub fn check(&self) -> Result<(), BadTexture> {
        self.image.check()?;
        let can_normalise = matches!(self.image.channel, Channel::Unsigned(8 | 16) | Channel::Signed(8 | 16));
        require(can_normalise || !self.sampler.normalised_reads, BadTexture::NormalisedReads)?;
        require(self.reads_floats() || self.sampler.filter == Filter::Point, BadTexture::Filter)
    }

    pub fn reads_floats(&self) -> bool {
        self.sampler.normalised_reads || matches!(self.image.channel, Channel::Float(_))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn each_sector_of_an_array_holds_two_rows_and_lies_within_it() {
        let image = Image::array(Channel::Float(32), 1, [20, 6]);
        let mut texels = HashMap::<_, Vec<_>>::new();
        for texel in (0..6).flat_map(|y| (0..20).map(move |x| [x, y])) {
            texels.entry(image.sector(texel)).or_default().push(texel);
        }
        assert!(texels.iter().all(|((line, _), all)| all.len() == 8 && u64::from(line * 128) < image.array_bytes()));
        assert_eq!(texels[&(1, 2)], [[8, 2], [9, 2], [10, 2], [11, 2], [8, 3], [9, 3], [10, 3], [11, 3]]);
    }
}
