//! Things due at future cycles.

use std::collections::BTreeMap;

use super::prefetch;

/// A cycle that never comes.
pub const NEVER: u64 = u64::MAX;
const WORD: usize = u64::BITS as usize;

/// A timing wheel of `DAYS` cycles. Items due in one cycle come out in the order they went in.
///
/// The cycles' lists share one pool of nodes, so that the few in use stay in the host's cache.
pub struct Calendar<T, const DAYS: usize = 1024> {
    now: u64,
    next: u64,
    /// The first and last node of each cycle's list. Nodes count from 1, so that a new wheel is all zeros.
    ends: Box<[[u32; 2]; DAYS]>,
    /// A bit for each cycle that has a list.
    occupied: Box<[u64]>,
    nodes: Vec<(T, u32)>,
    free: u32,
    /// What lies beyond the wheel.
    later: BTreeMap<u64, Vec<T>>,
    next_later: u64,
}

impl<T, const DAYS: usize> Default for Calendar<T, DAYS> {
    fn default() -> Self {
        Self {
            now: 0,
            next: NEVER,
            ends: bytemuck::zeroed_box(),
            occupied: bytemuck::zeroed_slice_box(DAYS / WORD),
            nodes: Vec::new(),
            free: 0,
            later: BTreeMap::new(),
            next_later: NEVER,
        }
    }
}

impl<T: Copy, const DAYS: usize> Calendar<T, DAYS> {
    /// Moves on to `now`, before which nothing may be due.
    #[inline(always)]
    pub fn turn_to(&mut self, now: u64) {
        self.now = now;
        if self.next_later - now < DAYS as u64 {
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
        if at - self.now >= DAYS as u64 {
            return self.push_later(at, item);
        }
        let mut node = self.free;
        if let Some(spare) = self.nodes.get_mut((node as usize).wrapping_sub(1)) {
            self.free = std::mem::replace(spare, (item, 0)).1;
        } else {
            node = self.add_node(item);
        }
        let day = at as usize % DAYS;
        let [first, last] = &mut self.ends[day];
        if *first == 0 {
            *first = node;
            self.occupied[day / WORD] |= 1 << (day % WORD);
        } else {
            self.nodes[*last as usize - 1].1 = node;
        }
        *last = node;
    }

    /// Takes an item that is due in the present cycle. Call it until there is none.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let day = self.now as usize % DAYS;
        let first = self.ends[day][0];
        let Some((item, next)) = self.nodes.get_mut((first as usize).wrapping_sub(1)) else {
            self.occupied[day / WORD] &= !(1 << (day % WORD));
            self.next = self.find_next();
            return None;
        };
        let (item, next) = (*item, std::mem::replace(next, self.free));
        (self.ends[day][0], self.free) = (next, first);
        prefetch(self.nodes.as_ptr().wrapping_add(next as usize).wrapping_sub(1));
        Some(item)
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
        let (mut word, mut ahead) = (self.occupied[today / WORD] >> (today % WORD), 0);
        while word == 0 {
            ahead += WORD - (today + ahead) % WORD;
            if ahead >= DAYS {
                return self.next_later;
            }
            word = self.occupied[(today + ahead) % DAYS / WORD];
        }
        self.now + (ahead as u64) + u64::from(word.trailing_zeros())
    }

    #[cold]
    fn add_node(&mut self, item: T) -> u32 {
        self.nodes.push((item, 0));
        self.nodes.len() as u32
    }

    #[cold]
    fn push_later(&mut self, at: u64, item: T) {
        self.later.entry(at).or_default().push(item);
        self.next_later = self.next_later.min(at);
    }

    #[cold]
    fn bring_closer(&mut self) {
        while let Some(earliest) = self.later.first_entry().filter(|entry| entry.key() - self.now < DAYS as u64) {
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
