//! The tags of a cache of instructions or constants, which knows when each of its lines arrives.

use crate::memory::{Claim, Line, Tags};

pub struct ReadOnlyCache {
    tags: Tags<8>,
    arrivals: Vec<u64>,
    latest_arrival: u64,
}

impl ReadOnlyCache {
    pub fn new(lines: u32, ways: u32) -> Self {
        let tags = Tags::new(lines as usize, ways as usize);
        Self { arrivals: vec![0; tags.slots()], tags, latest_arrival: 0 }
    }

    pub fn clear(&mut self) {
        self.tags.clear();
    }

    /// When the line is there, if it has been asked for.
    #[inline(always)]
    pub fn find(&mut self, line: Line) -> Option<u64> {
        self.tags.find(line).map(|slot| self.arrivals[slot])
    }

    /// Likewise, but no sooner than `at`. That spares most hits a look at their line's arrival.
    #[inline(always)]
    pub fn find_from(&mut self, line: Line, at: u64) -> Option<u64> {
        self.tags.find(line).map(|slot| if self.latest_arrival <= at { at } else { self.arrivals[slot].max(at) })
    }

    /// Returns `arrives`.
    pub fn insert(&mut self, line: Line, arrives: u64) -> u64 {
        let (Claim::Found(slot) | Claim::Inserted(slot, _)) = self.tags.claim(line);
        (self.arrivals[slot], self.latest_arrival) = (arrives, self.latest_arrival.max(arrives));
        arrives
    }
}
