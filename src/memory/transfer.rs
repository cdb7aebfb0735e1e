//! Moves values between 32 lanes and a stretch of bytes. Callers have checked bounds and alignment.

use crate::isa::{Atomic, LaneMask, Lanes, WARP_SIZE, lanes_of, lanes_where};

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
    let (bytes, mut read) = (4 * COUNT as u32, [[[0; 4]; COUNT]; WARP_SIZE]);
    let Rows { starts, in_row, at_start } = Rows::of(offsets, bytes, enabled);
    if at_start == enabled && starts[0] == starts[1] {
        for (value, word) in values.iter_mut().zip(elements[(starts[0] / bytes) as usize]) {
            value.set(&Lanes([u32::from_le_bytes(word); WARP_SIZE]), enabled);
        }
        return;
    }
    for (half, read) in read.as_chunks_mut::<HALF>().0.iter_mut().enumerate() {
        let (lanes, start) = (enabled & (0xffff << (half * HALF)), (starts[half] / bytes) as usize);
        let row = start.wrapping_sub(lanes.trailing_zeros() as usize % HALF);
        if lanes & !in_row == 0
            && let Some(row) = elements.get(row..).and_then(<[_]>::first_chunk)
        {
            *read = *row;
        } else if lanes & !at_start == 0 {
            *read = [elements[start]; HALF];
        } else if lanes == 0xffff << (half * HALF) {
            let offsets = &std::hint::black_box(offsets).0[half * HALF..][..HALF];
            read.iter_mut().zip(offsets).for_each(|(element, &offset)| *element = elements[(offset / bytes) as usize]);
        } else {
            lanes_of(lanes).for_each(|lane| read[lane % HALF] = elements[(offsets.0[lane] / bytes) as usize]);
        }
    }
    for (word, value) in values.iter_mut().enumerate().take(COUNT) {
        value.set(&Lanes::from_fn(|lane| u32::from_le_bytes(read[lane][word])), enabled);
    }
}

/// The pattern of each half of a warp, since the rows of many blocks are that wide.
struct Rows {
    /// The offset of its first enabled lane, or else of the other half's.
    starts: [u32; 2],
    /// The enabled lanes whose elements follow that one's in a row, and those that have the same.
    in_row: LaneMask,
    at_start: LaneMask,
}

impl Rows {
    #[inline(always)]
    fn of(offsets: &Lanes, bytes: u32, enabled: LaneMask) -> Self {
        let firsts = [
            enabled.trailing_zeros(),
            (enabled.rotate_right(HALF as u32).trailing_zeros() + HALF as u32) % WARP_SIZE as u32,
        ];
        let starts = [offsets.0[firsts[0] as usize % WARP_SIZE], offsets.0[firsts[1] as usize]];
        let origins = [starts[0].wrapping_sub(firsts[0] * bytes), starts[1].wrapping_sub(firsts[1] * bytes)];
        let in_row = lanes_where(|lane| offsets.0[lane].wrapping_sub(lane as u32 * bytes) == origins[lane / HALF]);
        let at_start = lanes_where(|lane| offsets.0[lane] == starts[lane / HALF]);
        Self { starts, in_row: in_row & enabled, at_start: at_start & enabled }
    }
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
    let Rows { starts, in_row, .. } = Rows::of(offsets, bytes, enabled);
    for (half, start) in starts.into_iter().enumerate() {
        let all = 0xffff << (half * HALF);
        if in_row & all == all {
            for (lane, element) in elements[(start / bytes) as usize..][..HALF].iter_mut().enumerate() {
                write(element, half * HALF + lane);
            }
        } else {
            lanes_of(enabled & all).for_each(|lane| write(&mut elements[(offsets.0[lane] / bytes) as usize], lane));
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
    match (bytes, atomic.0) {
        // The commonest get code of their own.
        (4, Atomic::Add) => update_lanes(memory, offsets, 4, enabled, (Atomic::Add, atomic.1), results),
        (4, Atomic::Count) => update_lanes(memory, offsets, 4, enabled, (Atomic::Count, atomic.1), results),
        (4, _) => update_lanes(memory, offsets, 4, enabled, atomic, results),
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
