//! The host's pages behind an allocation. They cost what a run touches, not what it allocates.
//!
//! Huge pages take far fewer faults, but one touched byte costs 2 MB. So they go to the first few allocations, and
//! beyond those only to what is written whole.

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut, Range};

use memmap2::{MmapMut, MmapOptions};
use rustix::mm::{MapFlags, ProtFlags, mmap};

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// The most that allocations may hold in huge pages before they are written.
const EAGER_BYTES: usize = 128 << 20;

pub struct Backing {
    bytes: MmapMut,
    pages: Pages,
}

#[derive(Clone, Copy, PartialEq)]
enum Pages {
    Huge,
    Small,
    /// Those of a file that another process maps too.
    Shared,
    /// Those of several files, which other allocations may map too.
    Pieces,
}

impl Backing {
    pub fn new<'a>(size: u64, others: impl Iterator<Item = &'a Self>) -> io::Result<Self> {
        let bytes = MmapOptions::new().len(size as usize).no_reserve_swap().map_anon()?;
        let eager = || others.filter(|other| other.pages == Pages::Huge).map(|other| other.len()).sum::<usize>();
        let is_huge = bytes.len() >= HUGE_PAGE_BYTES && eager() + bytes.len() <= EAGER_BYTES;
        let backing = Self { bytes, pages: if is_huge { Pages::Huge } else { Pages::Small } };
        backing.ask_for(backing.pages, 0..backing.len());
        Ok(backing)
    }

    /// Replaces the contents with a shared mapping of `file` from `offset` on.
    pub fn share(&mut self, file: &File, offset: u64) -> io::Result<()> {
        // SAFETY: the file keeps its size, and any bytes are valid. A program that races with its own kernels gets
        // whichever values, as on a card.
        self.bytes = unsafe { MmapOptions::new().offset(offset).len(self.len()).map_mut(file)? };
        self.pages = Pages::Shared;
        Ok(())
    }

    /// The files, one after the other, each with its size in whole pages.
    pub fn of_pieces(pieces: &[(&File, u64)]) -> io::Result<Self> {
        let size = pieces.iter().map(|&(_, bytes)| bytes as usize).sum();
        let (mut bytes, mut offset) = (MmapOptions::new().len(size).no_reserve_swap().map_anon()?, 0);
        for &(file, length) in pieces {
            let (place, flags) = (bytes[offset..][..length as usize].as_mut_ptr(), MapFlags::SHARED | MapFlags::FIXED);
            // SAFETY: this replaces pages of a mapping that is ours alone, with those of a file that keeps its size.
            unsafe { mmap(place.cast(), length as usize, ProtFlags::READ | ProtFlags::WRITE, flags, file, 0)? };
            offset += length as usize;
        }
        Ok(Self { bytes, pages: Pages::Pieces })
    }

    pub fn is_of_pieces(&self) -> bool {
        self.pages == Pages::Pieces
    }

    /// Whether its bytes can change other than through it.
    pub fn is_shared(&self) -> bool {
        matches!(self.pages, Pages::Shared | Pages::Pieces)
    }

    pub fn part_to_fill(&mut self, range: Range<usize>) -> &mut [u8] {
        self.whole_pages(&range).into_iter().for_each(|pages| self.ask_for(Pages::Huge, pages));
        &mut self.bytes[range]
    }

    pub fn fill_part(&mut self, range: Range<usize>, byte: u8) {
        match self.whole_pages(&range).filter(|pages| byte == 0 && self.give_back(pages.clone())) {
            Some(pages) => {
                [range.start..pages.start, pages.end..range.end].into_iter().for_each(|rest| self.bytes[rest].fill(0))
            }
            None => self.part_to_fill(range).fill(byte),
        }
    }

    /// The part of a range that is whole huge pages, unless the allocation has those already.
    fn whole_pages(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let base = self.as_ptr().addr();
        let (start, end) =
            ((base + range.start).next_multiple_of(HUGE_PAGE_BYTES), (base + range.end) & !(HUGE_PAGE_BYTES - 1));
        (start < end && self.pages != Pages::Huge).then(|| start - base..end - base)
    }
}

#[cfg(target_os = "linux")]
impl Backing {
    fn ask_for(&self, pages: Pages, range: Range<usize>) {
        let advice = if pages == Pages::Huge { memmap2::Advice::HugePage } else { memmap2::Advice::NoHugePage };
        self.bytes.advise_range(advice, range.start, range.len()).ok();
    }

    /// Frees whole pages, which then read as zeros, and says whether that worked.
    fn give_back(&mut self, pages: Range<usize>) -> bool {
        use memmap2::UncheckedAdvice::{DontNeed, Remove};
        self.ask_for(Pages::Small, pages.clone());
        let advice = if self.is_shared() { Remove } else { DontNeed };
        // SAFETY: this is a write of zeros, under an exclusive borrow.
        unsafe { self.bytes.unchecked_advise_range(advice, pages.start, pages.len()).is_ok() }
    }
}

#[cfg(not(target_os = "linux"))]
impl Backing {
    fn ask_for(&self, _: Pages, _: Range<usize>) {}

    fn give_back(&mut self, _: Range<usize>) -> bool {
        false
    }
}

impl Deref for Backing {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Backing {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_with_zeros_clears_its_range_and_no_more() {
        let (size, range) = (EAGER_BYTES + 1, 1000..3 * HUGE_PAGE_BYTES + 7);
        let file = tempfile::tempfile().unwrap();
        file.set_len(size as u64 + 512).unwrap();
        for is_shared in [false, true] {
            let mut backing = Backing::new(size as u64, [].into_iter()).unwrap();
            if is_shared {
                backing.share(&file, 512).unwrap();
            }
            backing.fill_part(0..4 * HUGE_PAGE_BYTES, 9);
            backing.fill_part(range.clone(), 0);
            assert!((0..4 * HUGE_PAGE_BYTES).all(|at| backing[at] == if range.contains(&at) { 0 } else { 9 }));
        }
    }
}
