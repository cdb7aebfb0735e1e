//! Things due at future cycles.

use std::collections::BTreeMap;

use super::prefetch;

/// A cycle that never comes.
pub const NEVER: u64 = u64::MAX;
/// The cycles that share a page.
const PAGE_DAYS: usize = u64::BITS as usize;
/// A page that has held more gives its memory back, so that the few in use stay in the host's caches.
const SMALL_PAGE: usize = 64;

/// A timing wheel of `DAYS` cycles. Items due in one cycle come out in the order they went in.
pub struct Calendar<T, const DAYS: usize = 1024> {
    now: u64,
    next: u64,
    /// The first and last item of each cycle's list in its page. Items count from 1, so that a new wheel is all zeros.
    ends: Box<[[u32; 2]; DAYS]>,
    pages: Box<[Page<T>]>,
    pages_in_use: u32,
    spare_pages: Vec<Vec<(T, u32)>>,
    /// What lies beyond the wheel.
    later: BTreeMap<u64, Vec<T>>,
    next_later: u64,
}

/// Items in the order they went in, each with the next of its cycle.
struct Page<T> {
    items: Vec<(T, u32)>,
    /// A bit for each cycle that has any.
    days: u64,
}

impl<T, const DAYS: usize> Default for Calendar<T, DAYS> {
    fn default() -> Self {
        Self {
            now: 0,
            next: NEVER,
            ends: bytemuck::zeroed_box(),
            pages: (0..DAYS / PAGE_DAYS).map(|_| Page { items: Vec::new(), days: 0 }).collect(),
            pages_in_use: 0,
            spare_pages: Vec::new(),
            later: BTreeMap::new(),
            next_later: NEVER,
        }
    }
}

impl<T: Copy, const DAYS: usize> Calendar<T, DAYS> {
    /// How far ahead the wheel goes. A page never holds two turns of it.
    const REACH: u64 = (DAYS - PAGE_DAYS) as u64;

    /// Moves on to `now`, before which nothing may be due.
    #[inline(always)]
    pub fn turn_to(&mut self, now: u64) {
        self.now = now;
        if self.next_later - now < Self::REACH {
            self.bring_closer();
        }
    }

    /// The first cycle in which something is due.
    #[inline(always)]
    pub fn next(&self) -> u64 {
        self.next
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.next <= self.now
    }

    #[inline(always)]
    pub fn push(&mut self, at: u64, item: T) {
        debug_assert!(at >= self.now);
        self.next = self.next.min(at);
        if at - self.now >= Self::REACH {
            return self.push_later(at, item);
        }
        let day = at as usize % DAYS;
        let (page, [first, last]) = (&mut self.pages[day / PAGE_DAYS], &mut self.ends[day]);
        if page.items.is_empty() {
            std::hint::cold_path();
            self.pages_in_use += 1;
            if page.items.capacity() == 0 {
                page.items = self.spare_pages.pop().unwrap_or_default();
            }
        }
        page.items.push((item, 0));
        page.days |= 1 << (day % PAGE_DAYS);
        let number = page.items.len() as u32;
        *(if *first == 0 { first } else { &mut page.items[*last as usize - 1].1 }) = number;
        *last = number;
    }

    /// Takes an item that is due in the present cycle. Call it until there is none.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let day = self.now as usize % DAYS;
        let (page, [first, _]) = (&mut self.pages[day / PAGE_DAYS], &mut self.ends[day]);
        if let Some(&(item, next)) = page.items.get((*first as usize).wrapping_sub(1)) {
            prefetch(page.items.as_ptr().wrapping_add(next as usize).wrapping_sub(1));
            *first = next;
            return Some(item);
        }
        page.days &= !(1 << (day % PAGE_DAYS));
        if page.days == 0 && !page.items.is_empty() {
            self.pages_in_use -= 1;
            page.items.clear();
            if page.items.capacity() > SMALL_PAGE {
                self.spare_pages.push(std::mem::take(&mut page.items));
            }
        }
        self.next = self.find_next();
        None
    }

    /// Turns to the next item and takes it, if it is due before `until`.
    #[inline(always)]
    pub fn pop_before(&mut self, until: u64) -> Option<(u64, T)> {
        loop {
            if let Some(item) = self.pop() {
                return Some((self.now, item));
            } else if self.next >= until {
                return None;
            }
            self.turn_to(self.next);
        }
    }

    #[inline(always)]
    fn find_next(&self) -> u64 {
        let today = self.now as usize % DAYS;
        let (mut word, mut ahead) = (self.pages[today / PAGE_DAYS].days >> (today % PAGE_DAYS), 0);
        while word == 0 {
            ahead += PAGE_DAYS - (today + ahead) % PAGE_DAYS;
            if self.pages_in_use == 0 || ahead >= DAYS {
                return self.next_later;
            }
            word = self.pages[(today + ahead) % DAYS / PAGE_DAYS].days;
        }
        self.now + (ahead as u64) + u64::from(word.trailing_zeros())
    }

    #[cold]
    fn push_later(&mut self, at: u64, item: T) {
        self.later.entry(at).or_default().push(item);
        self.next_later = self.next_later.min(at);
    }

    #[cold]
    fn bring_closer(&mut self) {
        while let Some(earliest) = self.later.first_entry().filter(|entry| entry.key() - self.now < Self::REACH) {
            let (at, items) = earliest.remove_entry();
            items.into_iter().for_each(|item| self.push(at, item));
        }
        self.next_later = self.later.keys().next().copied().unwrap_or(NEVER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_out_by_cycle_then_by_arrival() {
        let mut calendar = Calendar::<_>::default();
        let mut pushed: Vec<(u64, u64)> = (0..500).map(|item| (item * item * 37 % 5000, item)).collect();
        pushed.iter().for_each(|&(at, item)| calendar.push(at, item));
        let mut popped = Vec::new();
        while calendar.next() != NEVER {
            let now = calendar.next();
            calendar.turn_to(now);
            assert!(calendar.is_due());
            popped.extend(std::iter::from_fn(|| calendar.pop()).map(|item| (now, item)));
        }
        pushed.sort();
        assert_eq!(popped, pushed);
    }
}
