//! The driver's functions that make tensor maps.

use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome};
use crate::cuda::protocol::Words;
use crate::isa::{CHUNK_BYTES, MAX_DIMENSIONS, TensorElement, TensorMap};

pub const CALLS: Calls = &[
    ("cuTensorMapEncodeTiled", |call, words| match call.tensor_map(words)?.and_then(|map| map.encode().ok()) {
        Some(map) => call.host.put(words[0], map),
        None => Err(Error::InvalidValue),
    }),
    ("cuTensorMapReplaceAddress", |call, [map, address, ..]| match address.is_multiple_of(CHUNK_BYTES.into()) {
        true => call.host.put(map, address),
        false => Err(Error::InvalidValue),
    }),
];

impl Call<'_, '_> {
    fn tensor_map(&mut self, words: Words) -> Outcome<Option<TensorMap>> {
        let [_, element, dimensions, address, sizes, strides, extents, steps, codes @ ..] = words;
        let [interleave, swizzle, promotion, fill, ..] = codes.map(|code| code as u32);
        let (Some(element), dimensions @ 1..=MAX_DIMENSIONS, ..=1) =
            (TensorElement::of_driver(element as u32), dimensions as u32 as usize, fill)
        else {
            return Ok(None);
        };
        Ok(Some(TensorMap {
            address,
            element,
            dimensions,
            sizes: self.first_of(sizes, dimensions)?,
            strides: self.first_of(strides, dimensions - 1)?,
            extents: self.first_of(extents, dimensions)?,
            steps: self.first_of(steps, dimensions)?,
            interleave,
            swizzle,
            promotion,
            fills_nan: fill == 1,
        }))
    }

    /// An array of the program's, padded with zeros.
    fn first_of<T: bytemuck::Pod, const N: usize>(&self, address: u64, count: usize) -> Outcome<[T; N]> {
        let mut all = [T::zeroed(); N];
        for (index, value) in (0..).zip(&mut all[..count]) {
            *value = self.host.get(address + index * size_of::<T>() as u64)?;
        }
        Ok(all)
    }
}
