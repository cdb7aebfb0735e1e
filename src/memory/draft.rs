//! What blocks would have done to global memory, had they run in their turn.
//!
//! A thread runs each on its own copies of the lines that it writes. If it has read no word that an earlier block has since
//! changed, those copies are just what it would have written.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{ByteMask, DeviceMemory, GLOBAL_BASE, Journal, LINE_BYTES, Line, LineAccess, Moment, RecentLines, commit};

pub type LineImage = [u8; LINE_BYTES as usize];
/// By line: the words that have changed since the drafts began.
pub type Changed = FxHashMap<Line, u32>;

#[derive(Default)]
pub struct Drafts {
    uses: Vec<LineUse>,
    images: Vec<LineImage>,
    /// The uses of the block that is running.
    index: FxHashMap<Line, usize>,
    /// It has done something whose outcome depends on the order of blocks.
    pub is_spoilt: bool,
}

/// That of one block, or one cluster.
pub struct Draft {
    uses: Range<usize>,
    /// Its changes other than plain stores, such as reductions. They come after those.
    deferred: Option<Box<Journal>>,
}

struct LineUse {
    line: Line,
    /// Words that it has read, that it has read from memory, and that it has deferred a change of.
    read: u32,
    fetched: u32,
    deferred: u32,
    written: ByteMask,
    image: Option<u32>,
    last: Moment,
}

impl Drafts {
    #[inline(always)]
    fn use_of(&mut self, line: Line, when: Moment) -> usize {
        let index = *self.index.entry(line).or_insert_with(|| {
            self.uses.push(LineUse {
                line,
                read: 0,
                fetched: 0,
                deferred: 0,
                written: ByteMask::default(),
                image: None,
                last: when,
            });
            self.uses.len() - 1
        });
        self.uses[index].last = self.uses[index].last.max(when);
        index
    }

    /// Returns the block's own copy of the line, if it has one.
    #[inline(always)]
    pub fn read(&mut self, access: LineAccess, when: Moment) -> Option<&LineImage> {
        let index = self.use_of(access.line, when);
        let used = &mut self.uses[index];
        used.read |= access.bytes.words();
        used.fetched |= access.bytes.words() & !used.written.whole_words();
        self.is_spoilt |= used.deferred != 0;
        used.image.map(|image| &self.images[image as usize])
    }

    /// Returns the copy to write to. `original` starts with the line.
    #[inline(always)]
    pub fn write(&mut self, access: LineAccess, when: Moment, original: &[u8]) -> &mut LineImage {
        let index = self.use_of(access.line, when);
        let used = &mut self.uses[index];
        used.written |= access.bytes;
        self.is_spoilt |= used.deferred != 0;
        let image = *used.image.get_or_insert_with(|| {
            let padded = || std::array::from_fn(|byte| original.get(byte).copied().unwrap_or(0));
            self.images.push(original.first_chunk().copied().unwrap_or_else(padded));
            self.images.len() as u32 - 1
        });
        &mut self.images[image as usize]
    }

    /// Hears of a read that has passed the block's copies by, or of a change that waits in its journal.
    #[inline(never)]
    pub fn note(&mut self, access: LineAccess, writes: bool, when: Moment) {
        if writes {
            let index = self.use_of(access.line, when);
            self.uses[index].deferred |= access.bytes.words();
        } else if self.read(access, when).is_some() {
            self.is_spoilt = true;
        }
    }

    /// The lines that all have used.
    pub fn lines(&self) -> usize {
        self.uses.len()
    }

    /// Ends the block that is running. Its draft is of no use if it is spoilt.
    pub fn close(&mut self, journal: &mut Journal) -> Option<Draft> {
        let uses = self.uses.len() - self.index.len()..self.uses.len();
        let deferred = (!journal.is_empty()).then(|| Box::new(std::mem::take(journal)));
        self.index.clear();
        (!std::mem::take(&mut self.is_spoilt)).then_some(Draft { uses, deferred })
    }

    pub fn clear(&mut self) {
        self.uses.clear();
        self.images.clear();
    }

    pub fn is_stale(&self, draft: &Draft, changed: &Changed) -> bool {
        let is_stale = |used: &LineUse| changed.get(&used.line).is_some_and(|words| words & used.fetched != 0);
        self.uses[draft.uses.clone()].iter().filter(|used| used.fetched != 0).any(is_stale)
    }

    /// Notes a draft's lines as used from a partition.
    pub fn note_lines(&self, draft: &Draft, recent: &mut RecentLines, partition: u8) {
        for used in &self.uses[draft.uses.clone()] {
            recent.note(used.line, [used.read, used.written.words() | used.deferred], partition, used.last);
        }
    }

    pub fn commit(&self, draft: Draft, memory: &mut DeviceMemory, changed: &mut Changed) {
        for used in &self.uses[draft.uses] {
            if let words @ 1.. = used.written.words() | used.deferred {
                *changed.entry(used.line).or_default() |= words;
            }
            if let Some(image) = used.image {
                write_back(used, &self.images[image as usize], memory);
            }
        }
        if let Some(mut journal) = draft.deferred {
            commit(&mut [&mut journal], memory, |_, _| {});
        }
    }
}

#[inline(always)]
fn write_back(&LineUse { line, written, .. }: &LineUse, image: &LineImage, memory: &mut DeviceMemory) {
    let address = GLOBAL_BASE + u64::from(line) * u64::from(LINE_BYTES);
    let ends =
        (0..).zip(written.0).filter(|(_, words)| *words != 0).map(|(place, words)| 4 * words.ilog2() + place + 1);
    let Ok(bytes) = memory.bytes_mut(address, ends.max().unwrap_or(0).into()) else { return };
    let (whole, first) = (written.whole_words(), written.words().trailing_zeros() as usize);
    if whole == written.words() && 4 * (first + whole.count_ones() as usize) == bytes.len() {
        let end = bytes.len();
        return bytes[4 * first..].copy_from_slice(&image[4 * first..end]);
    }
    for (place, words) in written.0.into_iter().enumerate() {
        crate::isa::lanes_of(words).for_each(|word| bytes[4 * word + place] = image[4 * word + place]);
    }
}
