//! The lines that functional launches have used, and when. They go through the L2 only if a timed launch follows.

use super::{Line, SectorMask, Visit};

const PAGE_LINES: usize = 512;

/// The low bits of a slot, above its sectors. The rest is a [`Moment`].
const SECTORS: u64 = 0b1111;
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
    /// By page: one more than its place in `pages`, or 0.
    places: Vec<u32>,
    /// The first line of each page in use.
    pages: Vec<Line>,
    /// By page, line and the partition that used it.
    slots: Vec<u64>,
    /// When the present launch began, and the first moment after it.
    start: Moment,
    end: Moment,
    /// The slots that it has used.
    pub footprint: u64,
    /// What they held before, if it may be taken back.
    overwritten: Option<Vec<(usize, u64)>>,
}

/// What has been used, the oldest first.
pub struct Uses {
    pub lines: Vec<Visit>,
    /// A line of each page that a kernel has had translated.
    pub pages: Vec<Line>,
}

impl RecentLines {
    pub fn new(partitions: usize) -> Self {
        Self { partitions, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Begins a launch or a transfer, and returns the moment of its first wave.
    pub fn begin(&mut self, waves: u64, is_tentative: bool) -> Moment {
        (self.start, self.footprint) = (self.end.after_waves(1), 0);
        (self.end, self.overwritten) = (self.start.after_waves(waves), is_tentative.then(Vec::new));
        self.start
    }

    /// Forgets the present launch, which began as a tentative one.
    pub fn roll_back(&mut self) {
        for (slot, old) in self.overwritten.take().into_iter().flatten().rev() {
            self.slots[slot] = old;
        }
    }

    /// Notes a kernel's use of some sectors.
    #[inline(always)]
    pub fn note(&mut self, line: Line, sectors: SectorMask, writes: bool, partition: u8, when: Moment) {
        self.mark(line, partition, when.0 | BY_KERNEL | u64::from(sectors) | (u64::from(writes) * WRITTEN));
    }

    /// Notes a transfer's use of a line, at its home.
    pub fn note_visit(&mut self, Visit { line, writes, evict_first, partition, .. }: Visit) {
        let flags = (u64::from(writes) * WRITTEN) | (u64::from(evict_first) * EVICT_FIRST);
        self.mark(line, partition, self.start.0 | SECTORS | flags);
    }

    #[inline(always)]
    fn mark(&mut self, line: Line, partition: u8, mut new: u64) {
        let (page, within) = (line as usize / PAGE_LINES, line as usize % PAGE_LINES);
        let place = match self.places.get(page) {
            Some(&place @ 1..) => place as usize - 1,
            _ => self.add_page(page),
        };
        let first = (place * PAGE_LINES + within) * self.partitions;
        let own = first + usize::from(partition);
        if new & WRITTEN != 0 {
            // A write recalls the other partitions' copies.
            for other in (first..first + self.partitions).filter(|&other| other != own) {
                if let old @ 1.. = std::mem::take(&mut self.slots[other]) {
                    self.overwritten.iter_mut().for_each(|log| log.push((other, old)));
                    new |= old & LASTING;
                }
            }
        }
        let old = self.slots[own];
        if old < self.start.0 {
            self.footprint += 1;
            self.overwritten.iter_mut().for_each(|log| log.push((own, old)));
        }
        self.slots[own] = old.max(new) | (old | new) & LASTING;
    }

    #[cold]
    fn add_page(&mut self, page: usize) -> usize {
        if self.places.is_empty() {
            self.places = vec![0; Line::MAX as usize / PAGE_LINES + 1];
        }
        self.pages.push((page * PAGE_LINES) as Line);
        self.places[page] = self.pages.len() as u32;
        self.slots.resize(self.pages.len() * PAGE_LINES * self.partitions, 0);
        self.pages.len() - 1
    }

    pub fn clear(&mut self) {
        self.pages.drain(..).for_each(|first| self.places[first as usize / PAGE_LINES] = 0);
        self.slots.clear();
        self.overwritten = None;
    }

    /// Empties it, and returns the last `most` uses.
    pub fn take(&mut self, most: usize) -> Uses {
        let (mut uses, mut pages) = (Vec::new(), Vec::new());
        for (&first, page) in self.pages.iter().zip(self.slots.chunks(PAGE_LINES * self.partitions)) {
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
                uses.select_nth_unstable(3 * most);
                uses.drain(..3 * most);
            }
        }
        self.clear();
        uses.sort_unstable();
        pages.sort_unstable();
        let visit = |&(_, _, line, partition, flags): &(u64, bool, Line, u8, u8)| {
            let has = |flag: u64| u64::from(flags) & flag != 0;
            Visit {
                line,
                sectors: flags & SECTORS as u8,
                partition,
                writes: has(WRITTEN),
                evict_first: has(EVICT_FIRST),
            }
        };
        let lines = uses[uses.len().saturating_sub(most)..].iter().map(visit).collect();
        Uses { lines, pages: pages.into_iter().map(|(_, first)| first).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(recent: &mut RecentLines, most: usize) -> Vec<(Line, u8, SectorMask, bool)> {
        recent.take(most).lines.iter().map(|visit| (visit.line, visit.partition, visit.sectors, visit.writes)).collect()
    }

    #[test]
    fn uses_come_back_in_the_order_of_a_card_and_only_the_last() {
        let mut recent = RecentLines::new(2);
        let start = recent.begin(2, false);
        for (line, wave, step) in [(1, 0, 0), (2, 0, 9), (3, 0, 5), (4, 1, 0), (1, 0, 7)] {
            recent.note(line, 1 << wave, false, 0, start.after_waves(wave).at_step(step));
        }
        assert_eq!(recent.footprint, 4);
        assert_eq!(taken(&mut recent, 3), [(1, 0, 1, false), (2, 0, 1, false), (4, 0, 2, false)]);
        assert!(recent.is_empty());
    }

    #[test]
    fn a_write_recalls_earlier_copies_unless_it_is_taken_back() {
        for (rolls_back, left) in [(false, (7, 1, 0b11, true)), (true, (7, 0, 0b01, false))] {
            let mut recent = RecentLines::new(2);
            for (partition, writes) in [(0, false), (1, true)] {
                let start = recent.begin(1, true);
                recent.note(7, 1 << partition, writes, partition, start);
            }
            if rolls_back {
                recent.roll_back();
            }
            assert_eq!(taken(&mut recent, 9), [left]);
        }
    }
}
