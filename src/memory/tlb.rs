//! A translation lookaside buffer. Addresses map to themselves, so it only keeps time.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{LINE_BYTES, Line};
use crate::model;

/// Fully associative; the oldest entry makes way.
pub struct Tlb {
    page_shift: u32,
    entries: usize,
    /// When each page's translation arrives.
    pages: FxHashMap<u32, u64>,
    order: VecDeque<u32>,
    /// The page that was asked for last, which most requests want again.
    last: (u32, u64),
}

impl Tlb {
    pub fn new(model: &model::Tlb, entries: u32) -> Self {
        let (page_shift, (pages, order)) = ((model.page_kilobytes * 1024 / LINE_BYTES).ilog2(), Default::default());
        Self { page_shift, entries: entries as usize, pages, order, last: (u32::MAX, 0) }
    }

    /// When a line's translation is there. `fetch` says so for one that is missing.
    #[inline(always)]
    pub fn translate(&mut self, line: Line, fetch: impl FnOnce() -> u64) -> u64 {
        let page = line >> self.page_shift;
        if page != self.last.0 {
            self.last = match self.pages.entry(page) {
                Entry::Occupied(known) => (page, *known.get()),
                Entry::Vacant(missing) => {
                    self.order.push_back(page);
                    (page, *missing.insert(fetch()))
                }
            };
            if self.order.len() > self.entries {
                self.order.pop_front().map(|oldest| self.pages.remove(&oldest));
            }
        }
        self.last.1
    }

    /// Takes in the pages of these lines, at once.
    pub fn warm(&mut self, lines: &[Line]) {
        lines[lines.len().saturating_sub(self.entries)..].iter().for_each(|&line| _ = self.translate(line, || 0));
    }

    pub fn clear(&mut self) {
        self.pages.clear();
        self.order.clear();
        self.last = (u32::MAX, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_fetched_once_until_it_has_made_way() {
        let mut tlb = Tlb::new(&model::Tlb { page_kilobytes: 4, ..Default::default() }, 2);
        let arrivals = [(0, 10), (31, 11), (32, 12), (0, 13), (64, 14), (32, 15), (0, 16)];
        assert_eq!(arrivals.map(|(line, at)| tlb.translate(line, || at)), [10, 10, 12, 10, 14, 12, 16]);
    }
}
