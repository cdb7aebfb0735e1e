//! Some of the bytes of a line.

use std::array;
use std::ops::BitOrAssign;

use super::{LINE_BYTES, SECTOR_BYTES, SectorMask};

pub const WORD_BYTES: u32 = 4;

/// For each place in a word, a bit for each word of the line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteMask(pub [u32; WORD_BYTES as usize]);

/// The sectors that hold any of some words.
#[inline(always)]
pub fn sectors_of_words(words: u32) -> SectorMask {
    words.to_le_bytes().into_iter().enumerate().fold(0, |mask, (sector, bits)| mask | u8::from(bits != 0) << sector)
}

impl ByteMask {
    /// An aligned power of two of bytes, at any address with these low bits.
    #[inline(always)]
    pub fn of(offset: u32, bytes: u32) -> Self {
        let words = u32::MAX >> (u32::BITS - bytes.div_ceil(WORD_BYTES)) << (offset % LINE_BYTES / WORD_BYTES);
        Self(array::from_fn(|place| if (place as u32).wrapping_sub(offset % WORD_BYTES) < bytes { words } else { 0 }))
    }

    /// The bytes from `start` up to `end`.
    #[inline(always)]
    pub fn between(start: u32, end: u32) -> Self {
        let before = |byte: u32, place: u32| !u32::MAX.unbounded_shl((byte + WORD_BYTES - 1 - place) / WORD_BYTES);
        Self(array::from_fn(|place| before(end, place as u32) & !before(start, place as u32)))
    }

    #[inline(always)]
    pub fn of_sector(sector: u32) -> Self {
        Self::of(sector * SECTOR_BYTES, SECTOR_BYTES)
    }

    /// Those with any of their bytes in it.
    #[inline(always)]
    pub fn words(self) -> u32 {
        self.0.into_iter().fold(0, |all, words| all | words)
    }

    #[inline(always)]
    pub fn whole_words(self) -> u32 {
        self.0.into_iter().fold(u32::MAX, |all, words| all & words)
    }

    #[inline(always)]
    pub fn sectors(self) -> SectorMask {
        sectors_of_words(self.words())
    }

    #[inline(always)]
    pub fn whole_sectors(self) -> SectorMask {
        sectors_of_words(!self.whole_words()) ^ 0b1111
    }
}

impl BitOrAssign for ByteMask {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 = array::from_fn(|place| self.0[place] | other.0[place]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sector_is_whole_once_each_of_its_bytes_is_in_however_often_others_are() {
        let mut mask = ByteMask::default();
        (32..63).chain(32..63).for_each(|offset| mask |= ByteMask::of(offset, 1));
        assert_eq!((mask.sectors(), mask.whole_sectors(), mask.whole_words()), (0b0010, 0, 0x7f00));
        mask |= ByteMask::of(62, 2);
        assert_eq!(mask, ByteMask::of_sector(1));
        assert_eq!(ByteMask::of(0, 128).whole_sectors(), 0b1111);
    }
}
