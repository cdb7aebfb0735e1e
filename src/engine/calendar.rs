//! Things due at future cycles.

use std::collections::BTreeMap;

use bevy_ecs::component::Component;

use super::{NEVER, warm_host_cache};

/// The cycles that share a page.
const PAGE_CYCLES: usize = u64::BITS as usize;
/// A page that has held more gives its memory back, so that the few in use stay in the host's caches.
const SMALL_PAGE: usize = 64;

/// A timing wheel of `CYCLES` cycles. Items due in one cycle come out in the order they went in.
#[derive(Component)]
pub struct Calendar<T, const CYCLES: usize = 1024> {
    now: u64,
    pub(super) next: u64,
    /// The first and last item of each cycle's list in its page. Items count from 1, so that a new wheel is all zeros.
    ends: Box<[[u32; 2]; CYCLES]>,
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
    occupied: u64,
}

impl<T, const CYCLES: usize> Default for Calendar<T, CYCLES> {
    fn default() -> Self {
        Self {
            now: 0,
            next: NEVER,
            ends: bytemuck::zeroed_box(),
            pages: (0..CYCLES / PAGE_CYCLES).map(|_| Page { items: Vec::new(), occupied: 0 }).collect(),
            pages_in_use: 0,
            spare_pages: Vec::new(),
            later: BTreeMap::new(),
            next_later: NEVER,
        }
    }
}

impl<T: Copy, const CYCLES: usize> Calendar<T, CYCLES> {
    /// How far ahead the wheel goes. A page never holds two turns of it.
    const REACH: u64 = (CYCLES - PAGE_CYCLES) as u64;

    /// Moves on to `now`, before which nothing may be due.
    #[inline(always)]
    pub fn turn_to(&mut self, now: u64) {
        self.now = now;
        if self.next_later - now < Self::REACH {
            self.bring_closer();
        }
    }

    /// As [`Self::push`], in cycle `now`.
    #[inline(always)]
    pub fn schedule(&mut self, now: u64, at: u64, item: T) {
        self.turn_to(now);
        self.push(at, item);
    }

    #[inline(always)]
    pub fn push(&mut self, at: u64, item: T) {
        debug_assert!(at >= self.now);
        self.next = self.next.min(at);
        if at - self.now >= Self::REACH {
            return self.push_later(at, item);
        }
        let bucket = at as usize % CYCLES;
        let (page, [first, last]) = (&mut self.pages[bucket / PAGE_CYCLES], &mut self.ends[bucket]);
        if page.items.is_empty() {
            std::hint::cold_path();
            self.pages_in_use += 1;
            if page.items.capacity() == 0 {
                page.items = self.spare_pages.pop().unwrap_or_default();
            }
        }
        page.items.push((item, 0));
        page.occupied |= 1 << (bucket % PAGE_CYCLES);
        let number = page.items.len() as u32;
        *(if *first == 0 { first } else { &mut page.items[*last as usize - 1].1 }) = number;
        *last = number;
    }

    /// Takes an item that is due in the present cycle. Call it until there is none.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let bucket = self.now as usize % CYCLES;
        let (page, [first, _]) = (&mut self.pages[bucket / PAGE_CYCLES], &mut self.ends[bucket]);
        if let Some(&(item, next)) = page.items.get((*first as usize).wrapping_sub(1)) {
            warm_host_cache(page.items.as_ptr().wrapping_add(next as usize).wrapping_sub(1));
            *first = next;
            return Some(item);
        }
        page.occupied &= !(1 << (bucket % PAGE_CYCLES));
        if page.occupied == 0 && !page.items.is_empty() {
            self.pages_in_use -= 1;
            page.items.clear();
            if page.items.capacity() > SMALL_PAGE {
                self.spare_pages.push(std::mem::take(&mut page.items));
            }
        }
        self.next = self.find_next();
        None
    }

    /// What is due in the next cycle so far.
    #[inline(always)]
    pub fn coming(&self) -> impl Iterator<Item = T> {
        let bucket = (self.now + 1) as usize % CYCLES;
        let (items, [mut next, _]) = (&self.pages[bucket / PAGE_CYCLES].items, self.ends[bucket]);
        std::iter::from_fn(move || {
            let item;
            (item, next) = *items.get((next as usize).wrapping_sub(1))?;
            Some(item)
        })
    }

    #[inline(always)]
    fn find_next(&self) -> u64 {
        let present = self.now as usize % CYCLES;
        let (mut word, mut ahead) = (self.pages[present / PAGE_CYCLES].occupied >> (present % PAGE_CYCLES), 0);
        while word == 0 {
            ahead += PAGE_CYCLES - (present + ahead) % PAGE_CYCLES;
            if self.pages_in_use == 0 || ahead >= CYCLES {
                return self.next_later;
            }
            word = self.pages[(present + ahead) % CYCLES / PAGE_CYCLES].occupied;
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
    fn the_next_cycles_items_can_be_seen_without_taking_them() {
        let mut calendar = Calendar::<_>::default();
        [(64, 'a'), (63, 'b'), (65, 'c'), (64, 'd')].into_iter().for_each(|(at, item)| calendar.push(at, item));
        calendar.turn_to(63);
        assert_eq!((String::from_iter(calendar.coming()), calendar.pop()), ("ad".to_owned(), Some('b')));
    }

    #[test]
    fn items_come_out_by_cycle_then_by_arrival() {
        let mut calendar = Calendar::<_>::default();
        let mut pushed: Vec<(u64, u64)> = (0..100).map(|item| (item * item * 37 % 5000, item)).collect();
        pushed.iter().for_each(|&(at, item)| calendar.push(at, item));
        let mut popped = Vec::new();
        while calendar.next != NEVER {
            let now = calendar.next;
            calendar.turn_to(now);
            popped.extend(std::iter::from_fn(|| calendar.pop()).map(|item| (now, item)));
        }
        pushed.sort();
        assert_eq!(popped, pushed);
    }
}
