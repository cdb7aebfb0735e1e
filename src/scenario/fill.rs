//! Makes a buffer's initial elements as fast as memory takes them.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use multiversion::multiversion;

use super::{Element, Number};

/// Elements are made this many at a time: few enough to stay in the host's L1 until they are stored.
const CHUNK: usize = 1024;

pub fn constant(element: Element, out: &mut [u8], value: Number) {
    let pattern = element.encode(value).collect::<Vec<_>>().repeat(CHUNK);
    out.chunks_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(&pattern[..chunk.len()]));
}

pub fn iota(element: Element, out: &mut [u8], start: Number, step: Number, modulo: Option<Number>) {
    if element.integers().is_none() {
        let (start, step, modulo) = (start.float(), step.float(), modulo.map(Number::float));
        let value = |index| start + index as f64 * step;
        return store_floats(element, out, |index| {
            modulo.map_or(value(index), |modulo| value(index).rem_euclid(modulo))
        });
    }
    let modulo = modulo.map_or(1 << 64, Number::integer);
    let (mut next, step) = (start.integer().rem_euclid(modulo), step.integer().rem_euclid(modulo));
    store_integers(element, out, |_| {
        let value = next;
        next += if next + step < modulo { step } else { step - modulo };
        value as u64
    });
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx512bw", "x86_64+avx2"))]
pub fn random(element: Element, out: &mut [u8], seed: u64, min: Number, max: Number) {
    if element.integers().is_none() {
        let (min, width) = (min.float(), max.float() - min.float());
        let fraction = |index| f64::from((split_mix(seed, index) >> 40) as i32);
        return store_floats(element, out, |index| min + width * fraction(index) / f64::from(1 << 24));
    }
    let (min, width) = (min.integer() as u64, (max.integer() - min.integer()) as u64);
    let mask = width.wrapping_sub(1);
    if width & mask == 0 {
        store_integers(element, out, |index| min.wrapping_add(split_mix(seed, index) & mask));
    } else {
        store_integers(element, out, |index| min.wrapping_add(split_mix(seed, index) % width));
    }
}

/// Output `index + 1` of SplitMix64, which needs none of the earlier ones and so vectorises.
#[inline(always)]
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

#[inline(always)]
fn store<const BYTES: usize>(out: &mut [u8], mut element: impl FnMut(u64) -> [u8; BYTES]) {
    for (index, place) in out.as_chunks_mut().0.iter_mut().enumerate() {
        *place = element(index as u64);
    }
}

#[inline(always)]
fn store_integers(element: Element, out: &mut [u8], mut value: impl FnMut(u64) -> u64) {
    match element.bytes() {
        1 => store(out, |index| (value(index) as u8).to_le_bytes()),
        2 => store(out, |index| (value(index) as u16).to_le_bytes()),
        4 => store(out, |index| (value(index) as u32).to_le_bytes()),
        _ => store(out, |index| value(index).to_le_bytes()),
    }
}

#[inline(always)]
fn store_floats(element: Element, out: &mut [u8], value: impl Fn(u64) -> f64) {
    match element {
        Element::F64 => store(out, |index| value(index).to_le_bytes()),
        Element::F32 => store(out, |index| (value(index) as f32).to_le_bytes()),
        Element::Bf16 => store(out, |index| bf16::from_f32(value(index) as f32).to_le_bytes()),
        _ => {
            // Only whole slices are converted to f16 with vector instructions.
            let (mut singles, mut halves) = ([0.0; CHUNK], [f16::ZERO; CHUNK]);
            for (first, chunk) in (0..).step_by(CHUNK).zip(out.chunks_mut(2 * CHUNK)) {
                for (at, single) in singles.iter_mut().enumerate() {
                    *single = value(first + at as u64) as f32;
                }
                halves.convert_from_f32_slice(&singles);
                store(chunk, |at| halves[at as usize].to_le_bytes());
            }
        }
    }
}
