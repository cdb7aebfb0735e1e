//! Keeps pages as they were before a launch wrote them, to take the launch back or to write it down.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::{Allocation, DeviceMemory, Span};
use crate::isa::{WARP_SIZE, lanes_where};
use crate::memory::Addresses;

const PAGE_BYTES: usize = 4096;
/// So many untouched pages part an excerpt from the next, or from its allocation's edge.
const GAP_PAGES: usize = 1024;

/// What has happened to a page since the checkpoint.
const UNTOUCHED: u8 = 0;
const READ: u8 = 1;
const SAVED: u8 = 2;

#[derive(Default)]
pub(super) struct Checkpoint {
    pub is_open: bool,
    pub follows_reads: bool,
    /// Each one's address, and its place in `bytes`.
    saved: Vec<(u64, Range<usize>)>,
    bytes: Vec<u8>,
}

pub(super) struct PageStates(Box<[AtomicU8]>);

/// A part of an allocation, with zeros in place of the pages that were not touched.
pub struct Excerpt {
    pub address: u64,
    pub before: Vec<u8>,
    /// The CRC-32 of what it holds now, if it was written.
    pub after: Option<u32>,
}

impl PageStates {
    pub fn new(bytes: u64) -> Self {
        Self(bytemuck::zeroed_slice_box((bytes as usize).div_ceil(PAGE_BYTES)))
    }

    #[cold]
    pub fn note_read(&self, bytes: Range<usize>) {
        let untouched = self.0[pages_of(bytes)].iter().filter(|state| state.load(Relaxed) == UNTOUCHED);
        untouched.for_each(|state| state.store(READ, Relaxed));
    }
}

fn pages_of(bytes: Range<usize>) -> Range<usize> {
    bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES)
}

impl Span {
    /// Calls `each` with a byte of each page that it touches. An aligned access lies in one.
    #[inline(always)]
    pub(super) fn for_each_page(&self, addresses: &Addresses, mut each: impl FnMut(Range<usize>)) {
        let (mut left, shift) = (self.lanes, (self.range.start as u32).wrapping_sub(self.start));
        while left != 0 {
            let first = addresses.low.0[left.trailing_zeros() as usize % WARP_SIZE];
            let offset = self.range.start + first.wrapping_sub(self.start) as usize;
            each(offset..offset + 1);
            left &= lanes_where(|lane| addresses.low.0[lane].wrapping_add(shift) ^ offset as u32 >= PAGE_BYTES as u32);
        }
    }
}

impl Checkpoint {
    /// Comes before a write to these bytes.
    #[inline(always)]
    pub fn save(&mut self, allocation: &mut Allocation, bytes: Range<usize>) {
        for page in pages_of(bytes) {
            if std::mem::replace(allocation.pages.0[page].get_mut(), SAVED) != SAVED {
                self.copy(allocation, page * PAGE_BYTES);
            }
        }
    }

    #[inline(never)]
    fn copy(&mut self, allocation: &Allocation, offset: usize) {
        let (start, rest) = (self.bytes.len(), &allocation.bytes[offset..]);
        self.bytes.extend_from_slice(&rest[..rest.len().min(PAGE_BYTES)]);
        self.saved.push((allocation.start + offset as u64, start..self.bytes.len()));
    }
}

impl DeviceMemory {
    /// From now on, keeps what is overwritten. [`Self::take_excerpts`] needs reads to be followed too.
    pub fn open_checkpoint(&mut self, follows_reads: bool) {
        (self.checkpoint.is_open, self.checkpoint.follows_reads) = (true, follows_reads);
    }

    /// Lets the writes since the checkpoint stand, or takes them back.
    pub fn close_checkpoint(&mut self, rolls_back: bool) {
        (self.checkpoint.is_open, self.checkpoint.follows_reads) = (false, false);
        let mut saved = std::mem::take(&mut self.checkpoint.saved);
        for (address, place) in saved.drain(..) {
            let Ok(index) = self.find(address, place.len() as u64) else { continue };
            let Allocation { start, bytes, pages, digest, .. } = &mut self.allocations[index];
            let offset = (address - *start) as usize;
            *pages.0[offset / PAGE_BYTES].get_mut() = UNTOUCHED;
            if rolls_back {
                *digest = None;
                bytes[offset..][..place.len()].copy_from_slice(&self.checkpoint.bytes[place]);
            }
        }
        self.checkpoint.saved = saved;
        self.checkpoint.bytes.clear();
    }

    /// Closes the checkpoint, and returns all that has been touched since.
    pub fn take_excerpts(&mut self) -> Vec<Excerpt> {
        let (mut excerpts, Checkpoint { saved, bytes, .. }) = (Vec::new(), &mut self.checkpoint);
        saved.sort_unstable_by_key(|(address, _)| *address);
        for allocation in &mut self.allocations {
            let states = allocation.pages.0.iter_mut().map(AtomicU8::get_mut).enumerate();
            let touched = states.filter(|(_, state)| **state != UNTOUCHED);
            let touched = Vec::from_iter(touched.map(|(page, _)| page));
            touched.iter().for_each(|&page| *allocation.pages.0[page].get_mut() = UNTOUCHED);
            *allocation.is_read_whole.get_mut() = false;
            for pages in touched.chunk_by(|page, next| next - page <= GAP_PAGES) {
                let mut excerpt = allocation.excerpt(pages);
                let [first, end] = [0, excerpt.before.len() as u64]
                    .map(|offset| saved.partition_point(|(address, _)| *address < excerpt.address + offset));
                excerpt.after = (first < end).then(|| crc32fast::hash(&excerpt.before));
                for (address, place) in &saved[first..end] {
                    let page = &mut excerpt.before[(address - excerpt.address) as usize..][..place.len()];
                    page.copy_from_slice(&bytes[place.clone()]);
                }
                excerpts.push(excerpt);
            }
        }
        self.close_checkpoint(false);
        excerpts
    }
}

impl Allocation {
    /// With these pages as they are now.
    fn excerpt(&self, pages: &[usize]) -> Excerpt {
        let (first, end, all) = (pages[0], pages[pages.len() - 1] + 1, self.pages.0.len());
        let start = if first < GAP_PAGES { 0 } else { first * PAGE_BYTES };
        let end = if all - end < GAP_PAGES { self.bytes.len() } else { end * PAGE_BYTES };
        let mut before = vec![0; end - start];
        for page in pages.iter().map(|page| page * PAGE_BYTES..end.min((page + 1) * PAGE_BYTES)) {
            before[page.start - start..page.end - start].copy_from_slice(&self.bytes[page]);
        }
        Excerpt { address: self.start + start as u64, before, after: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAR: u64 = (2 * GAP_PAGES * PAGE_BYTES) as u64;

    /// All ones, but for two bytes that have been written since the checkpoint. One more has been read, far off.
    fn touched(follows_reads: bool) -> (DeviceMemory, u64) {
        let mut memory = DeviceMemory::new(1 << 30);
        let start = memory.allocate("a", 2 * FAR).unwrap();
        memory.fill(start, 2 * FAR, [1; 4]).unwrap();
        memory.open_checkpoint(follows_reads);
        (2..4).for_each(|value| memory.bytes_mut(start + 8191, 2).unwrap().fill(value));
        memory.bytes(start + FAR, 1).unwrap();
        (memory, start)
    }

    #[test]
    fn writes_can_be_taken_back() {
        for (rolls_back, value) in [(true, 1), (false, 3)] {
            let (mut memory, start) = touched(false);
            memory.close_checkpoint(rolls_back);
            assert_eq!(memory.bytes(start + 8190, 4).unwrap(), [1, value, value, 1]);
        }
    }

    #[test]
    fn excerpts_hold_only_the_pages_that_were_touched() {
        let (mut memory, start) = touched(true);
        let [written, read] = &memory.take_excerpts()[..] else { panic!("the gap parts them") };
        let mut contents = [[0; PAGE_BYTES], [1; PAGE_BYTES], [1; PAGE_BYTES]].concat();
        assert!(written.address == start && written.before == contents);
        contents[8191..8193].fill(3);
        assert_eq!(written.after, Some(crc32fast::hash(&contents)));
        assert!((read.address, read.after) == (start + FAR, None) && read.before == [1; PAGE_BYTES]);
        assert!(memory.take_excerpts().is_empty());
    }
}
