//! The heap from which kernels allocate.

use std::collections::{BTreeMap, HashMap};

use crate::memory::DeviceMemory;

/// What a program gets that sets no limit.
const DEFAULT_BYTES: u64 = 8 << 20;
const ALIGNMENT: u64 = 16;

pub struct Heap {
    pub bytes: u64,
    /// Its memory is allocated at its first use.
    pub(super) start: Option<u64>,
    /// The sizes of the gaps and of the blocks, by their starts.
    gaps: BTreeMap<u64, u64>,
    blocks: HashMap<u64, u64>,
}

impl Default for Heap {
    fn default() -> Self {
        Self { bytes: DEFAULT_BYTES, start: None, gaps: BTreeMap::new(), blocks: HashMap::new() }
    }
}

impl Heap {
    pub fn is_used(&self) -> bool {
        self.start.is_some()
    }

    /// Takes the first gap that is large enough.
    pub(super) fn allocate(&mut self, bytes: u64, memory: &mut DeviceMemory) -> Option<u64> {
        if self.start.is_none() {
            self.gaps.insert(*self.start.insert(memory.allocate("the kernels' heap", self.bytes).ok()?), self.bytes);
        }
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let (start, room) = self.gaps.extract_if(.., |_, room| *room >= bytes).next()?;
        self.gaps.extend((room > bytes).then_some((start + bytes, room - bytes)));
        self.blocks.insert(start, bytes);
        Some(start)
    }

    /// Fails unless a block starts there.
    pub(super) fn free(&mut self, start: u64) -> Option<()> {
        let mut bytes = self.blocks.remove(&start)?;
        bytes += self.gaps.remove(&(start + bytes)).unwrap_or(0);
        match self.gaps.range_mut(..start).next_back() {
            Some((before, room)) if before + *room == start => *room += bytes,
            _ => _ = self.gaps.insert(start, bytes),
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_join_in_any_order() {
        for order in [[0, 1, 2], [0, 2, 1], [2, 1, 0]] {
            let (mut heap, memory) = (Heap { bytes: 96, ..Heap::default() }, &mut DeviceMemory::new(1 << 20));
            let blocks = [17, 32, 20].map(|bytes| heap.allocate(bytes, memory).unwrap());
            assert_eq!((heap.allocate(1, memory), heap.free(blocks[0] + 16)), (None, None));
            order.into_iter().for_each(|index| heap.free(blocks[index]).unwrap());
            assert_eq!(heap.allocate(96, memory), Some(blocks[0]));
        }
    }
}
