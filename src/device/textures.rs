//! Texture objects, and the arrays that they may read.

use super::{Device, Refusal};
use crate::memory::texture::{BadTexture, Image, Texture};

impl Device {
    /// Returns the handle by which kernels know it.
    pub fn create_texture(&mut self, texture: Texture) -> Result<u64, BadTexture> {
        texture.check()?;
        let textures = &mut self.frozen().textures;
        textures.push(texture);
        Ok(textures.len() as u64)
    }

    /// Gives one a handle of the caller's choice, from 1 on. Lower ones that are free become the same.
    pub fn place_texture(&mut self, handle: usize, texture: Texture) -> Result<(), BadTexture> {
        texture.check()?;
        let textures = &mut self.frozen().textures;
        textures.resize(textures.len().max(handle), texture);
        textures[handle - 1] = texture;
        Ok(())
    }

    /// Gives an array, which has been checked, its zeroed memory.
    pub fn allocate_array(&mut self, name: &str, array: Image) -> Result<Image, Refusal> {
        Ok(Image { address: self.allocate(name, array.array_bytes())?, ..array })
    }
}
