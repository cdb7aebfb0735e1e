//! Texture instructions.

use super::Class;

/// How a texture is addressed. Sources: its handle, x, y and z. Destinations: the four channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// By index, in linear memory.
    Element,
    /// By column and row.
    Texel,
    /// By floats, with filtering and address modes. In one dimension y is 0.
    Sample,
    /// Likewise in three dimensions.
    Volume,
    /// As `Sample`, in the layer that the integer z names.
    Layer,
}

impl Lookup {
    /// The y of a layer that has one row: its middle, as a float.
    pub const ONLY_ROW: u32 = 0.5_f32.to_bits();

    pub fn new(by_floats: bool, dimensions: usize) -> Self {
        match (by_floats, dimensions) {
            (true, _) => Self::Sample,
            (false, 1) => Self::Element,
            (false, _) => Self::Texel,
        }
    }

    pub fn samples(self) -> bool {
        !matches!(self, Self::Element | Self::Texel)
    }

    pub fn class(self) -> Class {
        if self == Self::Element { Class::TextureFetch } else { Class::TextureSample }
    }
}
