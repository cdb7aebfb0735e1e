//! Tensor maps: the 128 bytes that describe a tensor and the box that a copy moves. Kernels edit them with plain stores, so
//! the layout is the hardware's.

use std::array;

use super::{Atomic, CHUNK_BYTES, Format, Number};

pub const MAX_DIMENSIONS: usize = 5;
const MAX_BOX: u32 = 256;
const MAX_STEP: u32 = 8;
const FIRST_EXTENT_BYTE: usize = 55;
const STRIDE_BITS: u32 = 40;

pub type TensorMapWords = [u32; 32];

/// Arrays go from the innermost dimension outwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorMap {
    pub address: u64,
    pub element: TensorElement,
    pub dimensions: usize,
    pub sizes: [u64; MAX_DIMENSIONS],
    /// In bytes, from the second dimension on.
    pub strides: [u64; MAX_DIMENSIONS - 1],
    pub extents: [u32; MAX_DIMENSIONS],
    /// A copy takes one element of its box in so many.
    pub steps: [u32; MAX_DIMENSIONS],
    /// These three are the values of the driver's enumerations.
    pub interleave: u32,
    pub swizzle: u32,
    pub promotion: u32,
    /// What lies outside the tensor is read as NaN, not as zero.
    pub fills_nan: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorElement {
    /// Its place in [`TYPES`].
    code: u32,
    /// An f32 is rounded to tf32 as it is loaded.
    pub is_tf32: bool,
}

const fn integer(bits: u8, signed: bool) -> Number {
    Number::Integer { bits, signed }
}

const FLUSHING_F32: u32 = 8;
const TYPES: [Number; 11] = [
    integer(8, false),
    integer(16, false),
    integer(32, false),
    integer(32, true),
    integer(64, false),
    integer(64, true),
    Number::Float(Format::F16),
    Number::Float(Format::F32),
    Number::Float(Format::F32),
    Number::Float(Format::F64),
    Number::Float(Format::Bf16),
];

impl TensorElement {
    /// The bits of the third word of a map that hold it.
    pub const FIELD: u32 = 0xf << 7 | 1 << 16;

    /// By the number that `tensormap.replace` gives it.
    pub fn numbered(number: u32) -> Option<Self> {
        let (code, is_tf32) = if number >= TYPES.len() as u32 { (number - 4, true) } else { (number, false) };
        (number <= 12).then_some(Self { code, is_tf32 })
    }

    /// By its `CUtensorMapDataType`, which has three of them in another order.
    pub fn of_driver(number: u32) -> Option<Self> {
        Self::numbered(if (8..=10).contains(&number) { [9, 10, FLUSHING_F32][number as usize - 8] } else { number })
    }

    /// One that moves values of a type unchanged.
    pub fn holding(number: Number) -> Option<Self> {
        let same = TYPES.iter().position(|&known| known == number);
        Self::numbered(same.or_else(|| TYPES.iter().position(|known| known.bits() == number.bits()))? as u32)
    }

    pub fn field(self) -> u32 {
        self.code << 7 | u32::from(self.is_tf32) << 16
    }

    pub fn number(self) -> Number {
        TYPES[self.code as usize]
    }

    pub fn bytes(self) -> u32 {
        self.number().bits() / 8
    }

    pub fn flushes(self) -> bool {
        self.code == FLUSHING_F32
    }

    /// What a reduction, named as for unsigned integers, means for it.
    pub fn reduction(self, named: Atomic) -> Option<Atomic> {
        Some(match (named, self.number()) {
            (_, Number::Integer { bits: ..32, .. }) => return None,
            (Atomic::Add, Number::Float(format)) => Atomic::FloatAdd { format, flush: self.flushes() },
            (Atomic::Min { .. }, Number::Float(format)) if format.bits() == 16 => Atomic::FloatMin(format),
            (Atomic::Max { .. }, Number::Float(format)) if format.bits() == 16 => Atomic::FloatMax(format),
            (_, Number::Float(_)) => return None,
            (Atomic::Min { .. }, Number::Integer { signed, .. }) => Atomic::Min { signed },
            (Atomic::Max { .. }, Number::Integer { signed, .. }) => Atomic::Max { signed },
            _ => named,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BadTensorMap {
    #[error("it has {0} dimensions, and not 1 to {MAX_DIMENSIONS}")]
    Dimensions(usize),
    #[error("its element type, interleave, swizzle or promotion is unknown")]
    Code,
    #[error("its address is not a multiple of {CHUNK_BYTES}")]
    Address,
    #[error("a size is not from 1 to 2^32")]
    Size,
    #[error("a stride of {0} bytes is not a multiple of {CHUNK_BYTES} below 2^{STRIDE_BITS}")]
    Stride(u64),
    #[error("an extent of its box is not from 1 to {MAX_BOX}")]
    Extent,
    #[error("an element stride is not from 1 to {MAX_STEP}")]
    Step,
    #[error("a row of its box has {0} bytes, which is no multiple of {CHUNK_BYTES}")]
    Row(u32),
    #[error("a row of its box has {row} bytes, and its swizzle spans {swizzle}")]
    Swizzle { row: u32, swizzle: u32 },
    #[error("it fills with NaN, and its elements are integers")]
    Fill,
}

impl TensorMap {
    pub const ALIGNMENT: usize = 64;

    /// The bytes of a swizzled row; one chunk without a swizzle.
    pub fn swizzle_bytes(&self) -> u32 {
        CHUNK_BYTES << self.swizzle
    }

    pub fn row_bytes(&self) -> u32 {
        self.extents[0] * self.element.bytes()
    }

    /// Refuses what `cuTensorMapEncodeTiled` refuses.
    pub fn check(&self) -> Result<(), BadTensorMap> {
        let (dimensions, require) = (self.dimensions, |holds: bool, bad| if holds { Ok(()) } else { Err(bad) });
        let fewest = if self.interleave == 0 { 1 } else { 3 };
        require((fewest..=MAX_DIMENSIONS).contains(&dimensions), BadTensorMap::Dimensions(dimensions))?;
        require(self.interleave < 3 && self.swizzle < 4 && self.promotion < 4, BadTensorMap::Code)?;
        require(self.address.is_multiple_of(CHUNK_BYTES.into()), BadTensorMap::Address)?;
        for axis in 0..dimensions {
            require((1..=1 << 32).contains(&self.sizes[axis]), BadTensorMap::Size)?;
            require((1..=MAX_BOX).contains(&self.extents[axis]), BadTensorMap::Extent)?;
            require((1..=MAX_STEP).contains(&self.steps[axis]), BadTensorMap::Step)?;
        }
        for &stride in &self.strides[..dimensions - 1] {
            require(
                stride.is_multiple_of(CHUNK_BYTES.into()) && stride >> STRIDE_BITS == 0,
                BadTensorMap::Stride(stride),
            )?;
        }
        let (row, swizzle) = (self.row_bytes(), self.swizzle_bytes());
        require(self.interleave != 0 || row.is_multiple_of(CHUNK_BYTES), BadTensorMap::Row(row))?;
        require(self.interleave != 0 || self.swizzle == 0 || row <= swizzle, BadTensorMap::Swizzle { row, swizzle })?;
        require(!self.fills_nan || matches!(self.element.number(), Number::Float(_)), BadTensorMap::Fill)
    }

    /// As an H100's driver writes it.
    pub fn encode(&self) -> Result<TensorMapWords, BadTensorMap> {
        self.check()?;
        let mut words = TensorMapWords::default();
        [words[0], words[1]] = [self.address as u32, (self.address >> 32) as u32];
        words[2] = (self.dimensions as u32 - 1) << 4
            | self.element.field()
            | self.interleave << 11
            | self.swizzle << 13
            | u32::from(self.fills_nan) << 15
            | self.promotion << 17;
        for (axis, stride) in self.strides[..self.dimensions - 1].iter().enumerate() {
            words[3 + axis] = (stride >> 4) as u32;
            words[7] |= ((stride >> 36) as u32) << (4 * axis);
        }
        words[16] = self.element.bytes();
        for axis in 0..self.dimensions {
            words[8 + axis] = (self.sizes[axis] - 1) as u32;
            words[13] |= (self.steps[axis] - 1) << (3 * axis);
            let byte = FIRST_EXTENT_BYTE + axis;
            words[byte / 4] |= (self.extents[axis] - 1) << (byte % 4 * 8);
            words[16] = words[16].wrapping_mul(self.extents[axis] / self.steps[axis]);
        }
        words[18] = if self.swizzle == 0 { CHUNK_BYTES } else { 8 * self.swizzle_bytes() };
        Ok(words)
    }

    pub fn decode(words: &TensorMapWords) -> Result<Self, BadTensorMap> {
        let field = |word: usize, first: usize, bits: u32| words[word] >> first & ((1 << bits) - 1);
        let code = Some(field(2, 7, 4)).filter(|&code| code < TYPES.len() as u32).ok_or(BadTensorMap::Code)?;
        let map = Self {
            address: u64::from(words[1]) << 32 | u64::from(words[0]),
            element: TensorElement { code, is_tf32: field(2, 16, 1) == 1 },
            dimensions: field(2, 4, 3) as usize + 1,
            sizes: array::from_fn(|axis| u64::from(words[8 + axis]) + 1),
            strides: array::from_fn(|axis| u64::from(words[3 + axis]) << 4 | u64::from(field(7, 4 * axis, 4)) << 36),
            extents: array::from_fn(|axis| FIRST_EXTENT_BYTE + axis).map(|byte| field(byte / 4, byte % 4 * 8, 8) + 1),
            steps: array::from_fn(|axis| field(13, 3 * axis, 3) + 1),
            interleave: field(2, 11, 2),
            swizzle: field(2, 13, 2),
            promotion: field(2, 17, 2),
            fills_nan: field(2, 15, 1) == 1,
        };
        map.check().map(|()| map)
    }
}
