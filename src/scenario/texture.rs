//! A `[textures.NAME]` table: a buffer seen as texels.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::call::shape;
use super::{Array, Element, Flaw, Number};
use crate::memory::texture::{
    AddressMode, BadTexture, Channel, Filter, Image, Layout, MAX_PITCH, MAX_VOLUME, Sampler, Texture,
};
use crate::memory::{GLOBAL_BASE, GLOBAL_BYTES};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextureTable {
    pub buffer: String,
    #[serde(default)]
    pub layout: Layout,
    #[serde(default, deserialize_with = "size")]
    size: Option<[u32; 2]>,
    channels: Option<u32>,
    pitch: Option<u64>,
    #[serde(default)]
    filter: Filter,
    #[serde(default, deserialize_with = "modes")]
    address: Option<[AddressMode; 2]>,
    #[serde(default, alias = "normalized_coordinates")]
    normalised_coordinates: bool,
    #[serde(default, alias = "normalized_reads")]
    normalised_reads: bool,
    border: Option<[Number; 4]>,
}

impl TextureTable {
    /// The texture, with its texels as they lie in a buffer at `address`. An array is a copy of those.
    pub fn over(&self, buffer: &Array, address: u64) -> Texture {
        let (bits, channels) = (8 * buffer.element.bytes() as u32, self.channels.unwrap_or(1));
        let channel = match buffer.element.integers() {
            Some(_) if buffer.element.is_signed_integer() => Channel::Signed(bits),
            Some(_) => Channel::Unsigned(bits),
            None => Channel::Float(bits),
        };
        let whole = u32::try_from(buffer.count / u64::from(channels.max(1))).unwrap_or(u32::MAX);
        let size = self.size.unwrap_or([whole, 1]);
        let mut image =
            Image { layout: self.layout, address, pitch: 0, size, depth: 1, is_layered: false, channel, channels };
        image.pitch = self.pitch.unwrap_or(image.row_bytes());
        let reads_floats = self.normalised_reads || buffer.element.integers().is_none();
        let word =
            |number: Number| if reads_floats { (number.float() as f32).to_bits() } else { number.integer() as u32 };
        let sampler = Sampler {
            filter: self.filter,
            address: self.address.map_or(Default::default(), |[x, y]| [x, y, AddressMode::Clamp]),
            normalised_coordinates: self.normalised_coordinates,
            normalised_reads: self.normalised_reads,
            border: self.border.map_or([0; 4], |colour| colour.map(word)),
        };
        Texture { image, sampler }
    }

    pub(super) fn validate(&self, buffer: &Array) -> Result<(), Flaw> {
        let texture @ Texture { image, .. } = self.over(buffer, 0);
        let verdict = if buffer.element == Element::Bf16 { Err(BadTexture::Format) } else { texture.check() };
        verdict.map_err(|bad| {
            let key = match bad {
                BadTexture::Format if !matches!(image.channels, 1 | 2 | 4) => "channels",
                BadTexture::Format | BadTexture::Alignment => "buffer",
                BadTexture::Size(_) => "size",
                BadTexture::Pitch => "pitch",
                BadTexture::Filter => "filter",
                BadTexture::NormalisedReads => "normalised_reads",
            };
            Flaw::new(&[key], bad)
        })?;
        if image.pitch < image.row_bytes() {
            return Err(Flaw::new(&["pitch"], format!("a row takes {} bytes, more than the pitch", image.row_bytes())));
        }
        let needed = image.pitch.saturating_mul((image.size[1] - 1).into()).saturating_add(image.row_bytes());
        if needed > buffer.bytes() {
            let problem = format!("the texels take {needed} bytes, but `{}` has {}", self.buffer, buffer.bytes());
            return Err(Flaw::new(&["size"], problem));
        }
        let mut integers = self.border.iter().flatten().filter(|_| !texture.reads_floats());
        integers.try_for_each(|&number| buffer.element.admit(number)).map_err(|problem| Flaw::new(&["border"], problem))
    }
}

/// Refuses in a `[texture_objects.HANDLE]` table what no call of the runtime could ask for.
pub(super) fn validate_object(Texture { image, .. }: &Texture) -> Result<(), Flaw> {
    let most_depth = if image.layout == Layout::Array { MAX_VOLUME[2] } else { 1 };
    if !(1..=most_depth).contains(&image.depth) {
        return Err(Flaw::new(&["image", "depth"], format!("expected a depth from 1 to {most_depth}")));
    } else if image.pitch > MAX_PITCH.max(image.row_bytes()) {
        return Err(Flaw::new(&["image", "pitch"], BadTexture::Pitch));
    }
    let is_global = (GLOBAL_BASE..GLOBAL_BASE + GLOBAL_BYTES).contains(&image.address);
    is_global.then_some(()).ok_or_else(|| Flaw::new(&["image", "address"], "no buffer can lie there"))
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[u32; 2]>, D::Error> {
    match shape(deserializer)? {
        [width, height, 1] => Ok(Some([width, height])),
        _ => Err(D::Error::custom("3D textures are not modelled in `[textures]` tables, only in programs")),
    }
}

/// Reads one mode for both axes, or one for each.
fn modes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[AddressMode; 2]>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let modes = if value.is_array() { value.try_into() } else { value.try_into().map(|mode: AddressMode| [mode; 2]) };
    modes.map(Some).map_err(|error| D::Error::custom(error.message()))
}
