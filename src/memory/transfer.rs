//! Moves values between 32 lanes and a stretch of bytes. Callers have checked bounds and alignment.

use crate::isa::{Atomic, LaneMask, Lanes, WARP_SIZE, lanes_of};

/// The value of an access in every lane: one word for up to 4 bytes, four for 16.
pub type Words = [Lanes; 4];

const HALF: usize = WARP_SIZE / 2;

/// Reads `bytes` at each enabled lane's offset, zero-extended. Other lanes keep their values.
#[inline(always)]
pub fn gather(memory: &[u8], offsets: &Lanes, bytes: u8, enabled: LaneMask, values: &mut Words) {
    if bytes < 4 {
        for lane in lanes_of(enabled) {
            values[0].0[lane] = read(memory, offsets.0[lane] as usize, bytes) as u32;
        }
        return;
    }
    match bytes {
        _ if enabled == 0 => {}
        4 => gather_words::<1>(memory, offsets, enabled, values),
        8 => gather_words::<2>(memory, offsets, enabled, values),
        _ => gather_words::<4>(memory, offsets, enabled, values),
    }
}

#[inline(always)]
fn gather_words<const COUNT: usize>(memory: &[u8], offsets: &Lanes, enabled: LaneMask, values: &mut Words) {
    let (elements, _) = memory.as_chunks::<4>().0.as_chunks::<COUNT>();
    // An idle lane reads what an enabled one does, so that the loops have no branch.
    let stand_in = offsets.0[enabled.trailing_zeros() as usize % WARP_SIZE];
    let mut offsets = *offsets;
    if enabled != LaneMask::MAX {
        offsets.blend(&Lanes([stand_in; WARP_SIZE]), !enabled);
    }
    let (bytes, mut read) = (4 * COUNT as u32, [[[0; 4]; COUNT]; WARP_SIZE]);
    let indices = Lanes::from_fn(|lane| offsets.0[lane] / bytes);
    if has_stride(&indices.0, 0) {
        for (value, word) in values.iter_mut().zip(elements[indices.0[0] as usize]) {
            value.set(&Lanes([u32::from_le_bytes(word); WARP_SIZE]), enabled);
        }
        return;
    }
    // The rows of many blocks are half a warp wide.
    for (read, indices) in read.as_chunks_mut::<HALF>().0.iter_mut().zip(indices.0.as_chunks::<HALF>().0) {
        let first = indices[0] as usize;
        if has_stride(indices, 1) {
            read.copy_from_slice(&elements[first..first + HALF]);
        } else if has_stride(indices, 0) {
            *read = [elements[first]; HALF];
        } else {
            read.iter_mut().zip(indices).for_each(|(element, &index)| *element = elements[index as usize]);
        }
    }
    for (word, value) in values.iter_mut().enumerate().take(COUNT) {
        value.set(&Lanes::from_fn(|lane| u32::from_le_bytes(read[lane][word])), enabled);
    }
}

/// Whether each lane's offset is `stride` above that of the lane before.
#[inline(always)]
fn has_stride<const LANES: usize>(offsets: &[u32; LANES], stride: u32) -> bool {
    let mut strays = 0;
    for lane in 0..LANES {
        strays |= offsets[lane] ^ offsets[0].wrapping_add(stride * lane as u32);
    }
    strays == 0
}

/// Writes `bytes` at each enabled lane's offset. The highest lane on an address wins.
#[inline(always)]
pub fn scatter(memory: &mut [u8], offsets: &Lanes, bytes: u8, enabled: LaneMask, values: &[Lanes]) {
    if bytes < 4 {
        for lane in lanes_of(enabled) {
            write(memory, offsets.0[lane] as usize, bytes, values[0].0[lane].into());
        }
        return;
    }
    match bytes {
        4 => scatter_words::<1>(memory, offsets, enabled, values),
        8 => scatter_words::<2>(memory, offsets, enabled, values),
        _ => scatter_words::<4>(memory, offsets, enabled, values),
    }
}

#[inline(always)]
fn scatter_words<const COUNT: usize>(memory: &mut [u8], offsets: &Lanes, enabled: LaneMask, values: &[Lanes]) {
    let (elements, _) = memory.as_chunks_mut::<4>().0.as_chunks_mut::<COUNT>();
    let (bytes, values) = (4 * COUNT as u32, &values[..COUNT]);
    let write = |element: &mut [[u8; 4]; COUNT], lane: usize| {
        for (word, value) in element.iter_mut().zip(values) {
            *word = value.0[lane].to_le_bytes();
        }
    };
    for (half, offsets) in offsets.0.as_chunks::<HALF>().0.iter().enumerate() {
        let lanes = enabled >> (half * HALF) & 0xffff;
        if lanes == 0xffff && has_stride(offsets, bytes) {
            let row = &mut elements[(offsets[0] / bytes) as usize..][..HALF];
            for (lane, element) in row.iter_mut().enumerate() {
                write(element, half * HALF + lane);
            }
        } else {
            for lane in lanes_of(lanes) {
                write(&mut elements[(offsets[lane % HALF] / bytes) as usize], half * HALF + lane);
            }
        }
    }
}

/// Applies an atomic lane by lane, lowest first. `operands` are the words of the operand, then those
/// of the value to compare with.
pub fn update(
    memory: &mut [u8],
    offsets: &Lanes,
    bytes: u8,
    enabled: LaneMask,
    atomic: (Atomic, &[Lanes]),
    results: &mut Words,
) {
    match bytes {
        // The commonest width gets code of its own.
        4 => update_lanes(memory, offsets, 4, enabled, atomic, results),
        _ => update_lanes(memory, offsets, bytes, enabled, atomic, results),
    }
}

#[inline(always)]
fn update_lanes(
    memory: &mut [u8],
    offsets: &Lanes,
    bytes: u8,
    enabled: LaneMask,
    (atomic, operands): (Atomic, &[Lanes]),
    results: &mut Words,
) {
    let (words, width) = (usize::from(bytes.div_ceil(4)), bytes.min(8));
    // Sixteen bytes are a vector, whose halves are independent.
    for first in (0..words).step_by(2) {
        let value = |first: usize, lane: usize| {
            let word =
                |index: usize| operands.get(first + index).filter(|_| index < words).map_or(0, |word| word.0[lane]);
            (u64::from(word(1)) << 32 | u64::from(word(0))) & u64::MAX >> (64 - 8 * u32::from(width))
        };
        for lane in lanes_of(enabled) {
            let at = offsets.0[lane] as usize + 4 * first;
            let (old, operand, compare) = (read(memory, at, width), value(first, lane), value(words, lane));
            write(memory, at, width, atomic.apply(old, operand, compare, width));
            let result = atomic.result(old, operand, compare);
            results[first].0[lane] = result as u32;
            if width == 8 {
                results[first + 1].0[lane] = (result >> 32) as u32;
            }
        }
    }
}

#[inline(always)]
fn read(memory: &[u8], at: usize, bytes: u8) -> u64 {
    if let (4, Some(word)) = (bytes, memory[at..].first_chunk()) {
        return u32::from_le_bytes(*word).into();
    }
    memory[at..][..usize::from(bytes.min(8))].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

#[inline(always)]
fn write(memory: &mut [u8], at: usize, bytes: u8, value: u64) {
    if let (4, Some(word)) = (bytes, memory[at..].first_chunk_mut()) {
        *word = (value as u32).to_le_bytes();
        return;
    }
    memory[at..][..usize::from(bytes.min(8))].iter_mut().zip(value.to_le_bytes()).for_each(|(to, byte)| *to = byte);
}
