//! What a bulk copy moves: rows of shared memory, and the runs of global memory that they stand for.

use crate::isa::{Atomic, CHUNK_BYTES, MAX_DIMENSIONS, TensorMap, swizzle};

const CHUNK: usize = CHUNK_BYTES as usize;

/// Rows in shared memory.
pub struct Tile {
    pub address: u32,
    row_bytes: u32,
    /// A swizzled row takes the whole width of its swizzle.
    swizzle_bytes: u32,
    /// The rows, one after another.
    pub bytes: Vec<u8>,
    /// How they are joined with what they are written over, and the bytes of an element.
    pub reduction: Option<(Atomic, u8)>,
}

/// Consecutive bytes of global memory, and their place among a tile's.
#[derive(Clone, Copy)]
pub struct Run {
    pub address: u64,
    pub start: usize,
    pub bytes: usize,
}

impl Tile {
    pub fn linear(address: u32, bytes: u32, reduction: Option<(Atomic, u8)>) -> Self {
        Self { address, row_bytes: bytes, swizzle_bytes: CHUNK_BYTES, bytes: vec![0; bytes as usize], reduction }
    }

    /// An empty one for the box of a map, which must have been found to [fit](box_span).
    pub fn of_box(address: u32, map: &TensorMap) -> Self {
        let (row_bytes, swizzle_bytes) = (map.row_bytes(), map.swizzle_bytes());
        let bytes = vec![0; (rows(map) * u64::from(row_bytes)) as usize];
        Self { address, row_bytes, swizzle_bytes, bytes, reduction: None }
    }

    /// The shared address of each chunk.
    fn places(&self) -> impl Iterator<Item = usize> + use<> {
        let &Self { address: mut row, row_bytes, swizzle_bytes, .. } = self;
        let mut along = 0;
        std::iter::repeat_with(move || {
            if along == row_bytes {
                (row, along) = (row + row_bytes.max(swizzle_bytes), 0);
            }
            along += CHUNK_BYTES;
            swizzle(row + along - CHUNK_BYTES, swizzle_bytes, 0) as usize
        })
    }

    pub fn read_from(&mut self, shared: &[u8]) {
        let places = self.places();
        for (chunk, place) in self.bytes.as_chunks_mut::<CHUNK>().0.iter_mut().zip(places) {
            chunk.copy_from_slice(&shared[place..][..CHUNK]);
        }
    }

    pub fn write_to(&self, shared: &mut [u8]) {
        for (chunk, place) in self.bytes.as_chunks::<CHUNK>().0.iter().zip(self.places()) {
            let to = &mut shared[place..][..CHUNK];
            let Some((atomic, bytes)) = self.reduction else {
                to.copy_from_slice(chunk);
                continue;
            };
            let value = |element: &[u8]| element.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            for (old, operand) in to.chunks_mut(bytes.into()).zip(chunk.chunks(bytes.into())) {
                let new = atomic.apply(value(old), value(operand), 0, bytes);
                old.copy_from_slice(&new.to_le_bytes()[..bytes.into()]);
            }
        }
    }
}

/// How many elements a box takes along an outer dimension. The innermost has no steps.
fn taken(map: &TensorMap, axis: usize) -> u32 {
    map.extents[axis].div_ceil(map.steps[axis])
}

fn rows(map: &TensorMap) -> u64 {
    (1..map.dimensions).map(|axis| u64::from(taken(map, axis))).product()
}

/// The shared memory that a box spans.
pub fn box_span(map: &TensorMap) -> u64 {
    rows(map) * u64::from(map.row_bytes().max(map.swizzle_bytes()))
}

/// The parts of the rows of a box that lie within its tensor.
pub fn runs_of_box(map: &TensorMap, corner: [i32; MAX_DIMENSIONS]) -> impl Iterator<Item = Run> {
    let (element, left) = (i64::from(map.element.bytes()), i64::from(corner[0]));
    let (first, end) = (left.max(0), (left + i64::from(map.extents[0])).min(map.sizes[0] as i64));
    (0..if first < end { rows(map) as u32 } else { 0 }).filter_map(move |row| {
        let (mut address, mut rest) = (map.address.wrapping_add((first * element) as u64), row);
        for (axis, &first) in (1..map.dimensions).zip(&corner[1..]) {
            let along = i64::from(first) + i64::from(rest % taken(map, axis) * map.steps[axis]);
            let along = u64::try_from(along).ok().filter(|&along| along < map.sizes[axis])?;
            (address, rest) =
                (address.wrapping_add(along.wrapping_mul(map.strides[axis - 1])), rest / taken(map, axis));
        }
        let start = (row * map.row_bytes()) as usize + ((first - left) * element) as usize;
        Some(Run { address, start, bytes: ((end - first) * element) as usize })
    })
}
