//! Warpgroup matrix products (`wgmma`), and the descriptors of their operands in shared memory.

use super::{Format, Number, WARP_SIZE};

/// The consecutive warps of a block that share a product.
pub const WARPGROUP_WARPS: u32 = 4;
/// The rows of a product that each of them holds.
pub const WARP_ROWS: usize = 16;
/// The depth of every product, in words of its operands.
pub const DEPTH_WORDS: usize = 8;
const MAX_COLUMNS: u16 = 256;
/// The dependence counter that committed groups of products hold: `gsb0`.
pub const PRODUCT_COUNTER: u8 = 6;
/// Shared memory is read and swizzled in pieces of this size.
pub const CHUNK_BYTES: u32 = 16;
/// A core matrix has so many rows, of one chunk each.
pub const CORE_ROWS: u32 = 8;

/// `b low, b high, a..., c...; [keep] -> d...` is `a * b + c`, without `c` where `keep` is false.
///
/// `b` is a [`MatrixDescriptor`], and `a` is one too or four registers. The registers hold fragments as for `mma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    /// With none, it only commits.
    pub columns: u16,
    pub a: Number,
    pub b: Number,
    pub accumulator: Number,
    pub a_in_registers: bool,
    /// For `a` and `b`: whether the depth runs down the rows of its core matrices.
    pub transposed: [bool; 2],
    pub negated: bool,
    pub saturate: bool,
    /// It ends a group, which holds [`PRODUCT_COUNTER`] until it is done.
    pub commits: bool,
}

impl Product {
    pub const COMMIT: Self = Self {
        columns: 0,
        a: Number::Float(Format::F16),
        b: Number::Float(Format::F16),
        accumulator: Number::Float(Format::F16),
        a_in_registers: false,
        transposed: [false; 2],
        negated: false,
        saturate: false,
        commits: true,
    };

    /// Whether the tensor cores have it, as a product of `rows` by `depth` times `depth` by its columns.
    pub fn exists(&self, rows: u32, depth: u32) -> bool {
        use Format::*;
        let has_types = match (self.a, self.b, self.accumulator) {
            (Number::Float(a), Number::Float(b), Number::Float(sum)) => matches!(
                (a, b, sum),
                (F16, F16, F16 | F32) | (Bf16, Bf16, F32) | (Tf32, Tf32, F32) | (E4M3 | E5M2, E4M3 | E5M2, F16 | F32)
            ),
            (Number::Integer { bits: a @ (1 | 8), .. }, Number::Integer { bits: b, .. }, sum) => {
                a == b && !self.negated && sum == Number::Integer { bits: 32, signed: true }
            }
            _ => false,
        };
        has_types
            && rows == WARPGROUP_WARPS * WARP_ROWS as u32
            && depth * self.a.bits() == DEPTH_WORDS as u32 * u32::BITS
            && (1..=MAX_COLUMNS).contains(&self.columns)
            && self.columns.is_multiple_of(CORE_ROWS as u16)
            && (self.transposed == [false; 2] || self.a.bits() == 16)
    }

    pub fn a_words(&self) -> usize {
        if self.a_in_registers { WARP_ROWS * DEPTH_WORDS / WARP_SIZE } else { 2 }
    }

    pub fn accumulator_words(&self) -> usize {
        WARP_ROWS * usize::from(self.columns) * self.accumulator.bits() as usize / (32 * WARP_SIZE)
    }
}

/// Where a byte of shared memory goes when rows of `width` bytes are swizzled, in a pattern that starts at line `first`.
#[inline(always)]
pub fn swizzle(address: u32, width: u32, first: u32) -> u32 {
    address ^ ((address >> 7).wrapping_sub(first).wrapping_mul(CHUNK_BYTES) & (width - CHUNK_BYTES))
}

/// An operand in shared memory: two core matrices deep, and one wide for every eight rows or columns of the result.
#[derive(Clone, Copy, Debug)]
pub struct MatrixDescriptor {
    pub start: u32,
    pub leading: u32,
    pub stride: u32,
    /// Of a swizzled row; one chunk if there is no swizzle.
    width: u32,
    base_offset: u32,
    transposed: bool,
}

impl MatrixDescriptor {
    pub fn new([low, high]: [u32; 2], transposed: bool) -> Self {
        let bytes = |field: u32| (field & 0x3fff) * CHUNK_BYTES;
        Self {
            start: bytes(low),
            leading: bytes(low >> 16),
            stride: bytes(high),
            width: [CHUNK_BYTES, 128, 64, 32][(high >> 30) as usize],
            base_offset: high >> 17 & 7,
            transposed,
        }
    }

    /// The address of a row of the core matrix that is the `group`th across, in the first or second `half` of the depth.
    #[inline(always)]
    pub fn chunk(&self, group: u32, half: u32, row: u32) -> u32 {
        let (Self { leading, stride, width, .. }, across) = (*self, group * CHUNK_BYTES);
        let matrix = match (width, self.transposed) {
            (CHUNK_BYTES, _) => group * stride + half * leading,
            (_, false) => group * stride + half * CHUNK_BYTES,
            (_, true) => (across >> width.ilog2()) * leading + (across & (width - 1)) + half * stride,
        };
        swizzle(self.start + matrix + row * width, width, self.base_offset)
    }

    /// The rows of a pair of neighbouring groups, as the lanes of an `ldmatrix` would name them.
    pub fn chunks(&self, pair: u32) -> super::Lanes {
        super::Lanes::from_fn(|lane| {
            let (matrix, row) = (lane as u32 / CORE_ROWS, lane as u32 % CORE_ROWS);
            self.chunk(2 * pair + matrix / 2, matrix % 2, row)
        })
    }
}
