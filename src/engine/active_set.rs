//! The units of one kind that have work, now or at a known cycle. The others cost nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::marker::PhantomData;

use bevy_ecs::component::Component;
use bitvec::array::BitArray;

use super::NEVER;

const WORD_BITS: usize = u64::BITS as usize;
/// The wheel has a set for each of so many cycles.
const HORIZON: usize = u64::BITS as usize;

/// Holds up to `64 * WORDS` units of type `U`, by their indices.
///
/// Their system calls [`Self::begin`] before it looks at them, and [`Self::end`] when it is done.
#[derive(Component)]
#[repr(C, align(64))]
pub struct ActiveSet<U, const WORDS: usize = 1> {
    /// These two come first, so that no set straddles lines of the host's.
    wheel: [Units<WORDS>; HORIZON],
    active: Units<WORDS>,
    pub(super) due: u64,
    /// A bit for each set of the wheel that is not empty.
    occupied: u64,
    /// The first of `beyond`.
    next_beyond: u64,
    beyond: BinaryHeap<Reverse<(u64, usize)>>,
    unit: PhantomData<fn(U)>,
}

/// Iterates from the lowest index up.
#[derive(Clone, Copy)]
pub struct Units<const WORDS: usize>(BitArray<[u64; WORDS]>);

impl<const WORDS: usize> Units<WORDS> {
    const NONE: Self = Self(BitArray::ZERO);

    #[inline(always)]
    fn word_of(&mut self, index: usize) -> (&mut u64, u64) {
        (&mut self.0.data[index / WORD_BITS % WORDS], 1 << (index % WORD_BITS))
    }

    #[inline(always)]
    fn insert(&mut self, index: usize) {
        let (word, bit) = self.word_of(index);
        *word |= bit;
    }

    /// A bit for each word that has any.
    #[inline(always)]
    fn summary(&self) -> u64 {
        (0..WORDS).fold(0, |summary, word| summary | u64::from(self.0.data[word] != 0) << word)
    }

    /// One loop with one branch, which `iter_ones` is not.
    #[inline(always)]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        let mut summary = self.summary();
        std::iter::from_fn(move || {
            let number = (summary != 0).then(|| summary.trailing_zeros() as usize % WORDS)?;
            let word = &mut self.0.data[number];
            let index = number * WORD_BITS + word.trailing_zeros() as usize;
            *word &= word.wrapping_sub(1);
            summary &= !(u64::from(*word == 0) << number);
            Some(index)
        })
    }
}

impl<U, const WORDS: usize> Default for ActiveSet<U, WORDS> {
    fn default() -> Self {
        let (active, wheel, beyond) = (Units::NONE, [Units::NONE; HORIZON], BinaryHeap::new());
        Self { due: NEVER, occupied: 0, next_beyond: NEVER, active, beyond, wheel, unit: PhantomData }
    }
}

impl<U, const WORDS: usize> ActiveSet<U, WORDS> {
    pub const CAPACITY: usize = WORDS * WORD_BITS;

    /// It stays active until it is deactivated or taken.
    #[inline(always)]
    pub fn activate(&mut self, index: usize) {
        self.active.insert(index);
        self.due = 0;
    }

    /// `at` must be after `now`.
    #[inline(always)]
    pub fn activate_at(&mut self, now: u64, at: u64, index: usize) {
        self.due = self.due.min(at);
        if at - now >= HORIZON as u64 {
            return self.activate_later(at, index);
        }
        self.occupied |= 1 << (at as usize % HORIZON);
        self.wheel[at as usize % HORIZON].insert(index);
    }

    #[inline(always)]
    pub fn deactivate(&mut self, index: usize) {
        let (word, bit) = self.active.word_of(index);
        *word &= !bit;
    }

    #[inline(always)]
    pub fn is_due(&self, now: u64) -> bool {
        self.due <= now
    }

    /// Activates those whose cycle has come, and returns all that are active.
    #[inline(always)]
    pub fn begin(&mut self, now: u64) -> Units<WORDS> {
        self.occupied &= !(1 << (now as usize % HORIZON));
        let woken = std::mem::replace(&mut self.wheel[now as usize % HORIZON], Units::NONE);
        (0..WORDS).for_each(|word| self.active.0.data[word] |= woken.0.data[word]);
        if self.next_beyond <= now {
            self.begin_those_from_beyond(now);
        }
        self.active
    }

    /// As [`Self::begin`], and deactivates them.
    #[inline(always)]
    pub fn begin_once(&mut self, now: u64) -> Units<WORDS> {
        self.begin(now);
        std::mem::replace(&mut self.active, Units::NONE)
    }

    /// Works out when the system must run again.
    #[inline(always)]
    pub fn end(&mut self, now: u64) {
        let ahead = self.occupied.rotate_right(now as u32).trailing_zeros();
        let on_wheel = if self.occupied == 0 { NEVER } else { now + u64::from(ahead) };
        self.due = if self.active.summary() == 0 { on_wheel.min(self.next_beyond) } else { now + 1 };
    }

    #[cold]
    fn activate_later(&mut self, at: u64, index: usize) {
        self.beyond.push(Reverse((at, index)));
        self.next_beyond = self.next_beyond.min(at);
    }

    #[cold]
    fn begin_those_from_beyond(&mut self, now: u64) {
        while let Some(&Reverse((_, index))) = self.beyond.peek().filter(|next| next.0.0 <= now) {
            self.beyond.pop();
            self.active.insert(index);
        }
        self.next_beyond = self.beyond.peek().map_or(NEVER, |next| next.0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_wakes_in_its_cycle_near_or_far_and_in_no_other() {
        let mut set = ActiveSet::<(), 3>::default();
        let mut alarms = vec![(1001, 130), (1001, 3), (1063, 64), (1064, 65), (1500, 0), (9000, 191)];
        alarms.iter().for_each(|&(at, unit)| set.activate_at(1000, at, unit));
        let mut woken = Vec::new();
        while set.due != NEVER {
            let now = set.due;
            woken.extend(set.begin_once(now).iter().map(|unit| (now, unit)));
            set.end(now);
        }
        alarms.sort();
        assert_eq!(woken, alarms);
    }

    #[test]
    fn an_active_unit_is_due_in_every_cycle_until_it_is_deactivated() {
        let mut set = ActiveSet::<()>::default();
        set.activate(5);
        assert!(set.is_due(7) && set.begin(7).iter().eq([5]));
        set.end(7);
        assert!(!set.is_due(7) && set.is_due(8) && set.begin(8).iter().eq([5]));
        set.deactivate(5);
        set.end(8);
        assert_eq!(set.due, NEVER);
    }
}
