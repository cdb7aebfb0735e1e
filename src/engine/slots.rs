//! The entries of a unit's table, such as its miss registers, which messages name by key.

use std::ops::{Index, IndexMut};

use super::{warm_host_cache, warm_host_cache_for};

const TAKEN: &str = "a key is used only while it has an entry";

/// The key that was freed last is given out first. Unlike a plain slab, it warms the host's caches for the next.
pub struct Slots<T> {
    entries: Vec<Option<T>>,
    free: Vec<u32>,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slots<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len() - self.free.len()
    }

    #[inline(always)]
    pub fn insert(&mut self, entry: T) -> usize {
        let key = self.free.pop().map_or_else(|| self.grow(), |key| key as usize);
        if let [.., coming, _] = self.free[..] {
            self.warm_host_cache(coming as usize);
        }
        self.entries[key] = Some(entry);
        key
    }

    #[cold]
    fn grow(&mut self) -> usize {
        self.entries.push(None);
        self.entries.len() - 1
    }

    #[inline(always)]
    pub fn remove(&mut self, key: usize) -> T {
        self.free.push(key as u32);
        self.entries[key].take().expect(TAKEN)
    }

    #[inline(always)]
    pub fn get(&self, key: usize) -> Option<&T> {
        self.entries.get(key)?.as_ref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: usize) -> Option<&mut T> {
        self.entries.get_mut(key)?.as_mut()
    }

    /// `key` need not have an entry.
    #[inline(always)]
    pub fn warm_host_cache(&self, key: usize) {
        if let Some(entry) = self.entries.get(key) {
            warm_host_cache_for(entry);
            warm_host_cache(std::ptr::from_ref(entry).wrapping_byte_add(size_of_val(entry) - 1));
        }
    }
}

impl<T> Index<usize> for Slots<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, key: usize) -> &T {
        self.entries[key].as_ref().expect(TAKEN)
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    #[inline(always)]
    fn index_mut(&mut self, key: usize) -> &mut T {
        self.entries[key].as_mut().expect(TAKEN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_that_was_freed_last_is_given_out_first() {
        let mut slots = Slots::default();
        assert_eq!(['a', 'b', 'c'].map(|entry| slots.insert(entry)), [0, 1, 2]);
        assert_eq!((slots.remove(0), slots.remove(2), slots.len(), slots.get(2)), ('a', 'c', 1, None));
        assert_eq!(['d', 'e', 'f'].map(|entry| slots.insert(entry)), [2, 0, 3]);
        assert_eq!((slots[0], slots[1], slots.len()), ('e', 'b', 4));
    }
}
