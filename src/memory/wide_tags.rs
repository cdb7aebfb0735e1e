//! The tags of a cache with hundreds of ways, too many to search or to keep in exact order of use.

use std::ops::Range;

use bytemuck::Zeroable;

use super::{Claim, Interleave, Line, common_divisor, spread};
use crate::engine::warm_host_cache;

/// The victim is the least recently used of a few neighbouring ways, from a place in the set that changes each time.
#[derive(Default)]
pub struct WideTags {
    sets: Option<Interleave>,
    ways: usize,
    candidates: usize,
    /// Of candidates, in one set.
    groups: usize,
    /// A hash table. Its links are one more than a slot, so that all zeros is empty.
    buckets: Vec<Bucket>,
    /// By slot: its line, and the next of its bucket.
    entries: Vec<(Line, u32)>,
    last_used: Vec<u32>,
    /// By set: the ways that hold a line.
    filled: Vec<u32>,
    /// Between ways that are filled one after the other, so that neighbours are not all of one age.
    fill_stride: u64,
    clock: u32,
    evictions: u32,
    /// A slot that is likely to be claimed soon, to warm the host's caches for.
    pub coming: usize,
}

/// A link in its low bits. Above that, each line that it has held since it was empty has set a bit, which spares most misses a look at
/// the entries.
#[derive(Clone, Copy, Default, Zeroable)]
struct Bucket(u32);

impl Bucket {
    const LINK: u32 = u32::MAX >> 8;

    #[inline(always)]
    fn mark_of(line: Line) -> u32 {
        (Self::LINK + 1) << (line.wrapping_mul(0x85eb_ca6b) >> 29)
    }

    #[inline(always)]
    fn link(self) -> u32 {
        self.0 & Self::LINK
    }

    #[inline(always)]
    fn with_link(self, link: u32) -> Self {
        Self(if link == 0 { 0 } else { self.0 & !Self::LINK | link })
    }
}

impl WideTags {
    /// The ways that a victim is chosen among are a group's share of all lines, or else a whole set.
    pub fn new(lines: usize, ways: usize, groups: usize) -> Self {
        let sets = (lines / ways).max(1);
        let ways = if ways >= lines { lines.max(1) } else { ways };
        let candidates = lines.div_ceil(groups).clamp(1, ways);
        Self {
            sets: (sets > 1).then(|| Interleave::gentle(sets)),
            ways,
            candidates,
            groups: ways.div_ceil(candidates),
            buckets: bytemuck::zeroed_vec((2 * sets * ways).next_power_of_two()),
            entries: vec![(0, 0); sets * ways],
            last_used: vec![0; sets * ways],
            filled: vec![0; sets],
            fill_stride: (ways as u32 * 5 / 13..)
                .find(|&stride| common_divisor(stride, ways as u32) == 1)
                .unwrap_or(1)
                .into(),
            ..Self::default()
        }
    }

    pub fn slots(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.clock) != 0 {
            self.buckets.fill(Bucket::default());
            self.filled.fill(0);
            self.evictions = 0;
        }
    }

    /// Neighbouring lines have neighbouring buckets, which share the host's cache lines. A product alone would crowd some strides
    /// into few buckets.
    #[inline(always)]
    fn bucket(&self, line: Line) -> usize {
        let product = (line >> 4).wrapping_mul(0x9e37_79b1);
        let start = (product ^ product >> 15).wrapping_mul(0x85eb_ca6b) >> 14;
        line.wrapping_add(start) as usize & self.buckets.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn warm_host_cache(&self, line: Line) {
        warm_host_cache(self.buckets.as_ptr().wrapping_add(self.bucket(line)));
    }

    /// This is no use of the line.
    #[inline(always)]
    pub fn peek(&self, line: Line) -> Option<usize> {
        let mut link =
            self.buckets.get(self.bucket(line)).filter(|bucket| bucket.0 & Bucket::mark_of(line) != 0)?.link();
        loop {
            let slot = (link as usize).checked_sub(1)?;
            let (held, next) = self.entries[slot];
            if held == line {
                return Some(slot);
            }
            link = next;
        }
    }

    /// Marks a slot as used just now.
    #[inline(always)]
    pub fn touch(&mut self, slot: usize) {
        self.clock = self.clock.wrapping_add(1).max(1);
        self.last_used[slot] = self.clock;
    }

    /// Marks a slot as used as long ago as half of its set.
    pub fn demote(&mut self, slot: usize) {
        self.last_used[slot] = self.clock.wrapping_sub(self.slots() as u32 / 2);
    }

    /// Finds `line`, which is no use of it, or gives it a slot.
    #[inline(always)]
    pub fn claim(&mut self, line: Line) -> Claim {
        self.claim_by(line, Self::oldest)
    }

    /// Likewise, with a victim that `choose` picks among some slots.
    #[inline(always)]
    pub fn claim_by(&mut self, line: Line, choose: impl FnOnce(&Self, Range<usize>) -> usize) -> Claim {
        if let Some(slot) = self.peek(line) {
            return Claim::Found(slot);
        }
        let set = self.sets.map_or(0, |sets| sets.deal(line).0);
        let (first, filled) = (set * self.ways, self.filled[set] as usize);
        let (slot, evicted) = if filled < self.ways {
            self.filled[set] += 1;
            let slot = (filled as u64 * self.fill_stride % self.ways as u64) as usize;
            let after_next = slot + 2 * self.fill_stride as usize;
            self.expect_claim(first + after_next.checked_sub(self.ways).unwrap_or(after_next));
            (first + slot, None)
        } else {
            let candidates = self.candidates(first);
            let slot = choose(self, candidates);
            (slot, Some(self.unlink(slot)))
        };
        let index = self.bucket(line);
        let bucket = &mut self.buckets[index];
        self.entries[slot] = (line, bucket.link());
        *bucket = Bucket(bucket.0 | Bucket::mark_of(line)).with_link(slot as u32 + 1);
        self.touch(slot);
        Claim::Inserted(slot, evicted)
    }

    /// The cache's accesses since a slot's last use.
    pub fn age(&self, slot: usize) -> u32 {
        self.clock.wrapping_sub(self.last_used[slot])
    }

    #[inline(always)]
    fn candidates(&mut self, first: usize) -> Range<usize> {
        self.evictions = self.evictions.wrapping_add(1);
        let groups = self.groups;
        let from = first + (spread(self.evictions, 5, groups) * self.candidates).min(self.ways - self.candidates);
        let coming = first + spread(self.evictions.wrapping_add(1), 5, groups) * self.candidates;
        self.expect_claim(coming);
        from..from + self.candidates
    }

    #[inline(always)]
    fn expect_claim(&mut self, slot: usize) {
        self.coming = slot;
        warm_host_cache(self.last_used.as_ptr().wrapping_add(slot));
        warm_host_cache(self.entries.as_ptr().wrapping_add(slot));
    }

    #[inline(always)]
    fn oldest(&self, slots: Range<usize>) -> usize {
        let mut oldest = 0;
        for (way, &used) in (0..).zip(&self.last_used[slots.clone()]) {
            oldest = oldest.max(u64::from(self.clock.wrapping_sub(used)) << u32::BITS | way);
        }
        slots.start + oldest as u32 as usize
    }

    #[inline(always)]
    fn unlink(&mut self, slot: usize) -> Line {
        let ((line, next), own) = (self.entries[slot], slot as u32 + 1);
        let bucket = self.bucket(line);
        let mut first = self.buckets[bucket].link();
        let mut link = &mut first;
        while *link != own {
            let ahead = *link as usize - 1;
            link = &mut self.entries[ahead].1;
        }
        *link = next;
        self.buckets[bucket] = self.buckets[bucket].with_link(first);
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a walk's lines that miss, once it has gone round.
    fn misses(mut tags: WideTags, lines: Line, stride: Line) -> f64 {
        let mut missed = |line| match tags.claim(line) {
            Claim::Found(slot) => {
                tags.touch(slot);
                false
            }
            Claim::Inserted(..) => true,
        };
        let rounds = [(); 6].map(|()| (0..lines).filter(|line| missed(line * stride)).count());
        rounds[1..].iter().sum::<usize>() as f64 / f64::from(5 * lines)
    }

    #[test]
    fn with_all_ways_as_candidates_a_walk_that_just_overflows_always_misses() {
        assert_eq!([64, 65].map(|lines| misses(WideTags::new(64, 64, 1), lines, 1)), [0.0, 1.0]);
    }

    /// The shares are those of an H100 whose L1 has 936 lines.
    #[test]
    fn with_a_few_it_misses_more_the_longer_it_is_as_on_the_card() {
        for (lines, on_card) in [(922, 0.0), (952, 0.055), (992, 0.19), (1091, 0.5), (1240, 0.8), (1488, 1.0)] {
            for stride in [1, 32, 512] {
                let missed = misses(WideTags::new(936, 2048, 256), lines, stride);
                assert!((missed - on_card).abs() < 0.13, "{lines} lines, {stride} apart: {missed}");
            }
        }
    }
}
