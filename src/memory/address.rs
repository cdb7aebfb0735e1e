//! Addresses of 32 lanes, cache lines, and where each kind of memory lies in the caches' address space.

use crate::isa::Lanes;
pub use crate::policy::spread;

pub const SECTOR_BYTES: u32 = 32;
pub const SECTORS: usize = 4;
pub const LINE_BYTES: u32 = SECTOR_BYTES * SECTORS as u32;

/// The virtual address of the first allocation. It is clear of what a host process maps.
pub const GLOBAL_BASE: u64 = 0x2000_0000_0000;
/// The most global memory that a model may have: the lower half of the lines.
pub const GLOBAL_BYTES: u64 = 1 << 38;
/// Threads' stacks, interleaved by word, start here.
pub const LOCAL_LINES: Line = 1 << 31;
/// Code and constant banks start here.
pub const READ_ONLY_LINES: Line = 15 << 28;

/// A physical address over [`LINE_BYTES`].
pub type Line = u32;
/// One bit per sector of a line.
pub type SectorMask = u8;

/// A 64-bit address in every lane, split in words as registers hold it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addresses {
    pub low: Lanes,
    pub high: Lanes,
}

impl Addresses {
    #[inline(always)]
    pub fn of(&self, lane: usize) -> u64 {
        u64::from(self.high.0[lane]) << 32 | u64::from(self.low.0[lane])
    }

    /// The lines of global addresses.
    #[inline(always)]
    pub fn lines(&self) -> Lanes {
        let shift = LINE_BYTES.ilog2();
        Lanes::from_fn(|lane| self.high.0[lane] << (32 - shift) | self.low.0[lane] >> shift)
    }

    /// Their offsets in those.
    #[inline(always)]
    pub fn within_lines(&self) -> Lanes {
        Lanes::from_fn(|lane| self.low.0[lane] % LINE_BYTES)
    }
}

pub fn common_divisor(first: u32, second: u32) -> u32 {
    if second == 0 { first } else { common_divisor(second, first % second) }
}

/// Deals values out to choices as address hashes do: any aligned run of as many values as there are
/// choices takes each once, and strides are scattered by starting each run elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Interleave {
    choices: u32,
    /// How many of the choices a run may start at.
    starts: u32,
    salt: u32,
    /// Multiplying by this divides by `choices`, several times faster.
    reciprocal: u64,
}

impl Interleave {
    pub fn new(choices: usize, salt: u32) -> Self {
        let reciprocal = (1_u64 << 63).div_ceil(choices as u64);
        Self { choices: choices as u32, starts: choices as u32, salt, reciprocal }
    }

    /// Starts runs only as far apart as it takes to scatter strides of powers of two, so that an
    /// unaligned run is dealt out almost evenly too.
    pub fn gentle(choices: usize) -> Self {
        Self { starts: (1 << choices.trailing_zeros()).max(16).min(choices as u32), ..Self::new(choices, 0) }
    }

    /// The choice for `value`, and which run it is in.
    #[inline(always)]
    pub fn deal(&self, value: u32) -> (usize, u32) {
        let run = ((u128::from(self.reciprocal) * u128::from(2 * u64::from(value))) >> u64::BITS) as u32;
        let choice = value - run * self.choices + spread(run, self.salt, self.starts as usize) as u32;
        (if choice >= self.choices { choice - self.choices } else { choice } as usize, run)
    }
}
