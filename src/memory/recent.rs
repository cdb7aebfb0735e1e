//! The lines that functional launches have used, and when. They go through the L2 only if a timed launch follows.

use super::{Line, SectorMask, Visit, WHOLE_LINE, sectors_of_words, whole_bursts};
use crate::model::Model;

const PAGE_LINES: usize = 512;

/// The low bits of a slot, of which the first are its valid sectors. The rest is a [`Moment`].
const SECTORS: u64 = WHOLE_LINE as u64;
const WRITTEN: u64 = 1 << 4;
const BY_KERNEL: u64 = 1 << 5;
const LASTING: u64 = (1 << 6) - 1;
const EVICT_FIRST: u64 = 1 << 6;

/// Orders uses as a card would make them, though blocks run one after the other here.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u64);

impl Moment {
    /// So many waves of blocks later.
    pub fn after_waves(self, waves: u64) -> Self {
        Self(self.0.wrapping_add(waves << 32))
    }

    /// When a warp of this wave has run so many instructions.
    #[inline(always)]
    pub fn at_step(self, instructions: u64) -> Self {
        Self(self.0 | instructions.min((1 << 24) - 1) << 8)
    }
}

#[derive(Default)]
pub struct RecentLines {
    partitions: usize,
    /// By the sectors that a read wants: those that it brings.
    bursts: [SectorMask; 16],
    /// By a page's number: one more than its place in `pages`, or 0.
    places: Vec<u32>,
    pages: Vec<Page>,
    /// The places of those that have a slot in use.
    in_use: Vec<usize>,
    /// By page and line.
    pasts: Vec<Past>,
    /// Likewise, and by the partition that used it.
    slots: Vec<u64>,
    /// When the present launch began, and the first moment after it.
    start: Moment,
    end: Moment,
    pub footprint: Footprint,
    /// What its slots held before, if it may be taken back.
    overwritten: Vec<(usize, u64)>,
    is_tentative: bool,
}

struct Page {
    first: Line,
    is_in_use: bool,
}

/// Of a line, since the program began: the words that were written, and the sectors that were read or wholly written.
#[derive(Clone, Copy, Default)]
struct Past {
    words: u32,
    sectors: SectorMask,
}

impl Past {
    fn partial_words(self) -> u32 {
        u32::from_le_bytes(self.words.to_le_bytes().map(|sector| if sector == u8::MAX { 0 } else { sector }))
    }
}

/// Of one launch.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    /// A line counts once for each partition that used it.
    pub lines: u64,
    /// Those that no functional launch has used before.
    pub new_sectors: u64,
}

/// What has been used, the oldest first.
pub struct Uses {
    pub lines: Vec<Visit>,
    /// A line of each page that a kernel has had translated.
    pub pages: Vec<Line>,
}

impl RecentLines {
    pub fn new(model: &Model, partitions: usize) -> Self {
        Self {
            partitions,
            bursts: std::array::from_fn(|sectors| whole_bursts(model, sectors as u8)),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.in_use.is_empty()
    }

    /// Begins a launch or a transfer, and returns the moment of its first wave.
    pub fn begin(&mut self, waves: u64, is_tentative: bool) -> Moment {
        (self.start, self.footprint) = (self.end.after_waves(1), Footprint::default());
        (self.end, self.is_tentative) = (self.start.after_waves(waves), is_tentative);
        self.overwritten.clear();
        self.start
    }

    /// Forgets the uses of the present launch, which began as a tentative one.
    pub fn roll_back(&mut self) {
        self.overwritten.drain(..).rev().for_each(|(slot, old)| self.slots[slot] = old);
    }

    /// Notes that a kernel has read some words of a line, and written some.
    #[inline(always)]
    pub fn note(&mut self, line: Line, [read, written]: [u32; 2], partition: u8, when: Moment) {
        let index = self.index_of(line);
        let past = &mut self.pasts[index];
        past.words |= written;
        let valid = self.bursts[usize::from(sectors_of_words(read))]
            | sectors_of_words(written) & !sectors_of_words(!past.words);
        self.footprint.new_sectors += u64::from((valid & !past.sectors).count_ones());
        past.sectors |= valid;
        self.mark(index, partition, when.0 | BY_KERNEL | u64::from(valid) | (u64::from(written != 0) * WRITTEN));
    }

    /// Notes a transfer's use of a line, at its home.
    pub fn note_visit(&mut self, Visit { line, writes, evict_first, partition, .. }: Visit) {
        let (index, flags) =
            (self.index_of(line), (u64::from(writes) * WRITTEN) | (u64::from(evict_first) * EVICT_FIRST));
        self.mark(index, partition, self.start.0 | SECTORS | flags);
    }

    #[inline(always)]
    fn index_of(&mut self, line: Line) -> usize {
        let place = match self.places.get(line as usize / PAGE_LINES) {
            Some(&place @ 1..) => place as usize - 1,
            _ => self.add_page(line as usize / PAGE_LINES),
        };
        place * PAGE_LINES + line as usize % PAGE_LINES
    }

    #[inline(always)]
    fn mark(&mut self, index: usize, partition: u8, mut new: u64) {
        let first = index * self.partitions;
        let own = first + usize::from(partition);
        // A write recalls the other partitions' copies.
        for other in first..if new & WRITTEN == 0 { first } else { first + self.partitions } {
            if other != own && self.slots[other] != 0 {
                self.log(other);
                new |= std::mem::take(&mut self.slots[other]) & LASTING;
            }
        }
        let old = self.slots[own];
        if old < self.start.0 {
            self.footprint.lines += 1;
            self.log(own);
            if old == 0 && !std::mem::replace(&mut self.pages[index / PAGE_LINES].is_in_use, true) {
                self.in_use.push(index / PAGE_LINES);
            }
        }
        self.slots[own] = old.max(new) | (old | new) & LASTING;
    }

    #[inline(always)]
    fn log(&mut self, slot: usize) {
        if self.is_tentative {
            self.overwritten.push((slot, self.slots[slot]));
        }
    }

    #[cold]
    fn add_page(&mut self, number: usize) -> usize {
        if self.places.is_empty() {
            self.places = vec![0; Line::MAX as usize / PAGE_LINES + 1];
        }
        self.pages.push(Page { first: (number * PAGE_LINES) as Line, is_in_use: false });
        self.places[number] = self.pages.len() as u32;
        self.pasts.resize(self.pages.len() * PAGE_LINES, Past::default());
        self.slots.resize(self.pasts.len() * self.partitions, 0);
        self.pages.len() - 1
    }

    /// Forgets all uses.
    pub fn clear(&mut self) {
        for place in self.in_use.drain(..) {
            self.pages[place].is_in_use = false;
            self.slots[place * PAGE_LINES * self.partitions..][..PAGE_LINES * self.partitions].fill(0);
        }
        self.overwritten.clear();
    }

    /// Empties it, and returns the last `most` uses.
    pub fn take(&mut self, most: usize) -> Uses {
        let (mut uses, mut pages) = (Vec::new(), Vec::new());
        for &place in &self.in_use {
            let (first, size) = (self.pages[place].first, PAGE_LINES * self.partitions);
            let page = &self.slots[place * size..][..size];
            pages.extend(page.iter().filter(|&slot| slot & BY_KERNEL != 0).max().map(|&last| (last, first)));
            for (within, slots) in page.chunks(self.partitions).enumerate() {
                // All copies that are left were made after the last write, so that comes first.
                let written = slots.iter().fold(0, |written, slot| written | slot & WRITTEN);
                let used = (0_u8..).zip(slots).filter(|(_, slot)| **slot != 0);
                let earliest = used.clone().min_by_key(|(_, slot)| **slot).map(|(partition, _)| partition);
                uses.extend(used.map(|(partition, slot)| {
                    let slot = slot & !WRITTEN | if Some(partition) == earliest { written } else { 0 };
                    (slot >> 8, slot & WRITTEN == 0, first + within as Line, partition, slot as u8)
                }));
            }
            if uses.len() > 4 * most {
                let surplus = uses.len() - most;
                uses.select_nth_unstable(surplus - 1);
                uses.drain(..surplus);
            }
        }
        uses.sort_unstable();
        pages.sort_unstable();
        let visit = |&(_, _, line, partition, flags): &(u64, bool, Line, u8, u8)| {
            let index = self.index_of(line);
            let has = |flag: u64| u64::from(flags) & flag != 0;
            Visit {
                line,
                sectors: flags & SECTORS as u8,
                partial: self.pasts[index].partial_words(),
                partition,
                writes: has(WRITTEN),
                evict_first: has(EVICT_FIRST),
            }
        };
        let lines = uses[uses.len().saturating_sub(most)..].iter().map(visit).collect();
        self.clear();
        Uses { lines, pages: pages.into_iter().map(|(_, first)| first).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECTOR: u32 = 0xff;

    fn of_h100() -> RecentLines {
        RecentLines::new(&Model::load("h100", &[]).unwrap(), 2)
    }

    fn taken(recent: &mut RecentLines, most: usize) -> Vec<(Line, u8, SectorMask, bool)> {
        recent.take(most).lines.iter().map(|visit| (visit.line, visit.partition, visit.sectors, visit.writes)).collect()
    }

    #[test]
    fn uses_come_back_in_the_order_of_a_card_and_only_the_last() {
        let mut recent = of_h100();
        let start = recent.begin(2, false);
        for (line, wave, step) in [(1, 0, 0), (2, 0, 9), (3, 0, 5), (4, 1, 0), (1, 0, 7)] {
            recent.note(line, [1 << (16 * wave), 0], 0, start.after_waves(wave).at_step(step));
        }
        assert_eq!((recent.footprint.lines, recent.footprint.new_sectors), (4, 8));
        assert_eq!(taken(&mut recent, 3), [(1, 0, 0b0011, false), (2, 0, 0b0011, false), (4, 0, 0b1100, false)]);
        assert!(recent.is_empty());
    }

    #[test]
    fn a_write_recalls_earlier_copies_unless_it_is_taken_back() {
        for (rolls_back, left) in [(false, (7, 1, 0b0111, true)), (true, (7, 0, 0b0011, false))] {
            let mut recent = of_h100();
            for (partition, words) in [(0, [1, 0]), (1, [0, SECTOR << 16])] {
                let start = recent.begin(1, true);
                recent.note(7, words, partition, start);
            }
            if rolls_back {
                recent.roll_back();
            }
            assert_eq!(taken(&mut recent, 9), [left]);
        }
    }

    #[test]
    fn a_sector_is_valid_only_once_all_of_it_is_written() {
        let mut recent = of_h100();
        for (words, sectors) in [(SECTOR >> 1, 0), (SECTOR << 1, 0b0001)] {
            let start = recent.begin(1, false);
            recent.note(7, [0, words], 0, start);
            assert_eq!(taken(&mut recent, 9), [(7, 0, sectors, true)]);
        }
    }
}
