//! Turns the addresses of 32 lanes into the lines and sectors that they touch.

use super::byte_mask::WORD_BYTES;
use super::{Addresses, ByteMask, LINE_BYTES, Line, SectorMask};
use crate::isa::{LaneMask, Lanes, WARP_SIZE, has_lane, lanes_where, ones_if};

/// One line of a warp's access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineAccess {
    pub line: Line,
    /// The lanes that touch it.
    pub lanes: LaneMask,
    pub bytes: ByteMask,
}

impl LineAccess {
    #[inline(always)]
    pub fn sectors(&self) -> SectorMask {
        self.bytes.sectors()
    }
}

#[inline(always)]
fn union(words: &Lanes, lanes: LaneMask) -> u32 {
    let mut all = 0;
    for lane in 0..WARP_SIZE {
        all |= words.0[lane] & ones_if(has_lane(lanes, lane));
    }
    all
}

/// Calls `each` for every line, in the order of their first lanes. Only the low bits of `offsets`
/// matter. An aligned access never straddles a sector.
#[inline(always)]
pub fn coalesce(lines: &Lanes, offsets: &Lanes, bytes: u8, enabled: LaneMask, mut each: impl FnMut(LineAccess)) {
    let (bytes, mut left) = (u32::from(bytes), enabled);
    let first_words = ByteMask::of(0, bytes).words();
    let words = Lanes::from_fn(|lane| first_words << (offsets.0[lane] % LINE_BYTES / WORD_BYTES));
    while left != 0 {
        let first = left.trailing_zeros() as usize % WARP_SIZE;
        let lanes = left & lanes_where(|lane| lines.0[lane] == lines.0[first]);
        let mask = if bytes < WORD_BYTES {
            let mut places = [0; _];
            for (place, words_there) in (0_u32..).zip(&mut places) {
                *words_there =
                    union(&words, lanes & lanes_where(|lane| place.wrapping_sub(offsets.0[lane] % WORD_BYTES) < bytes));
            }
            places
        } else {
            [if lanes == 1 << first { words.0[first] } else { union(&words, lanes) }; _]
        };
        each(LineAccess { line: lines.0[first], lanes, bytes: ByteMask(mask) });
        left &= !lanes;
    }
}

impl Addresses {
    /// [`coalesce`], for global addresses.
    #[inline(always)]
    pub fn coalesce(&self, bytes: u8, enabled: LaneMask, each: impl FnMut(LineAccess)) {
        coalesce(&self.lines(), &self.low, bytes, enabled, each);
    }
}

#[cfg(test)]
mod tests {
    use std::array;

    use super::*;

    #[test]
    fn a_misaligned_row_of_words_takes_five_sectors_of_two_lines() {
        let offsets = Lanes(array::from_fn(|lane| 4 + 4 * lane as u32));
        let mut found = Vec::new();
        coalesce(&Lanes(offsets.0.map(|offset| offset / 128)), &offsets, 4, LaneMask::MAX, |access| found.push(access));
        let found: Vec<_> = found.iter().map(|access| (access.line, access.bytes.whole_words())).collect();
        assert_eq!(found, [(0, !1), (1, 1)]);
    }
}
