//! A `[tensor_maps.NAME]` table: a buffer seen as a tensor, and the box that a copy of it moves.

use serde::Deserialize;

use super::{Array, Element, Flaw};
use crate::isa::{BadTensorMap, Format, MAX_DIMENSIONS, Number, TensorElement, TensorMap, TensorMapWords};

/// Lists go from the innermost dimension outwards.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorMapTable {
    pub buffer: String,
    size: Vec<u64>,
    #[serde(rename = "box")]
    extents: Vec<u32>,
    /// In bytes, from the second dimension on.
    strides: Option<Vec<u64>>,
    steps: Option<Vec<u32>>,
    /// In bytes.
    #[serde(default)]
    swizzle: u32,
    #[serde(default)]
    promotion: u32,
    #[serde(default)]
    nan_fill: bool,
}

fn number_of(element: Element) -> Number {
    match element {
        Element::F16 => Number::Float(Format::F16),
        Element::Bf16 => Number::Float(Format::Bf16),
        Element::F32 => Number::Float(Format::F32),
        Element::F64 => Number::Float(Format::F64),
        _ => Number::Integer { bits: 8 * element.bytes() as u8, signed: element.is_signed_integer() },
    }
}

/// The `count` numbers of a key, padded.
fn listed<T: Copy + Default, const N: usize>(key: &str, given: &[T], count: usize) -> Result<[T; N], Flaw> {
    if given.len() != count {
        return Err(Flaw::new(&[key], format!("`{key}` needs {count} numbers for this `size`, not {}", given.len())));
    }
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or_default()))
}

/// The place of a key's value among the sizes that it can have.
fn code(key: &str, bytes: u32, sizes: [u32; 4]) -> Result<u32, Flaw> {
    let code = (0..).zip(sizes).find(|&(_, size)| size == bytes);
    code.map(|(code, _)| code)
        .ok_or_else(|| Flaw::new(&[key], format!("`{key}` is one of {sizes:?} bytes, not {bytes}")))
}

impl TensorMapTable {
    /// The map, but for its address.
    pub(super) fn encode(&self, buffer: &Array) -> Result<TensorMapWords, Flaw> {
        let (dimensions, bytes) = (self.size.len(), buffer.element.bytes() as u64);
        if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
            return Err(Flaw::new(
                &["size"],
                format!("a tensor has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}"),
            ));
        }
        let dense = (1..dimensions)
            .map(|axis| self.size[..axis].iter().fold(bytes, |stride, &size| stride.saturating_mul(size)));
        let map = TensorMap {
            address: 0,
            element: TensorElement::holding(number_of(buffer.element)).expect("there is a type of every size"),
            dimensions,
            sizes: listed("size", &self.size, dimensions)?,
            strides: listed("strides", &self.strides.clone().unwrap_or_else(|| dense.collect()), dimensions - 1)?,
            extents: listed("box", &self.extents, dimensions)?,
            steps: self.steps.as_ref().map_or(Ok([1; _]), |steps| listed("steps", steps, dimensions))?,
            interleave: 0,
            swizzle: code("swizzle", self.swizzle, [0, 32, 64, 128])?,
            promotion: code("promotion", self.promotion, [0, 64, 128, 256])?,
            fills_nan: self.nan_fill,
        };
        let words =
            map.encode().map_err(|bad| Flaw::new(&[self.key_of(bad)], format!("no such tensor map exists: {bad}")))?;
        let strides = [bytes].into_iter().chain(map.strides);
        let needed = self
            .size
            .iter()
            .zip(strides)
            .fold(bytes, |end, (size, stride)| end.saturating_add(stride.saturating_mul(size - 1)));
        if needed > buffer.bytes() {
            let problem = format!("the tensor takes {needed} bytes, but `{}` has {}", self.buffer, buffer.bytes());
            return Err(Flaw::new(&["size"], problem));
        }
        Ok(words)
    }

    fn key_of(&self, bad: BadTensorMap) -> &'static str {
        match bad {
            BadTensorMap::Stride(_) if self.strides.is_some() => "strides",
            BadTensorMap::Extent | BadTensorMap::Row(_) | BadTensorMap::Swizzle { .. } => "box",
            BadTensorMap::Step => "steps",
            BadTensorMap::Fill => "nan_fill",
            _ => "size",
        }
    }
}
