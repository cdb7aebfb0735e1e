//! The driver's functions that a program of the runtime needs: those that make tensor maps.

use super::{Call, Calls, succeed};
use crate::cuda::error::{Error, Outcome};
use crate::cuda::protocol::Words;
use crate::isa::{CHUNK_BYTES, MAX_DIMENSIONS, TensorElement, TensorMap};

pub const CALLS: Calls = &[
    ("cudaGetDriverEntryPoint", |call, [name, out, _, status, ..]| call.find_function(name, out, status)),
    ("cudaGetDriverEntryPointByVersion", |call, [name, out, _, _, status, ..]| call.find_function(name, out, status)),
    ("cuInit", succeed),
    ("cuTensorMapEncodeTiled", |call, words| match call.tensor_map(words)?.and_then(|map| map.encode().ok()) {
        Some(map) => call.host.put(words[0], map),
        None => call.returns(Error::InvalidValue as u64),
    }),
    ("cuTensorMapReplaceAddress", |call, [map, address, ..]| match address.is_multiple_of(CHUNK_BYTES.into()) {
        true => call.host.put(map, address),
        false => call.returns(Error::InvalidValue as u64),
    }),
];

/// Values of `cudaDriverEntryPointQueryResult`.
const FOUND: u32 = 0;
const NOT_FOUND: u32 = 1;

impl Call<'_, '_> {
    fn find_function(&mut self, name: u64, out: u64, status: u64) -> Outcome {
        let name = self.host.text(name)?;
        let address = if name.starts_with("cuda") { 0 } else { self.host.find(&name)? };
        if address == 0 {
            self.complain(format!("the driver's {name} is not supported"));
        }
        if status != 0 {
            self.host.put(status, if address == 0 { NOT_FOUND } else { FOUND })?;
        }
        self.host.put(out, address)
    }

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
