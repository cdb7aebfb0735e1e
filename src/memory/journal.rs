//! An SM's global stores and atomics of the present window.
//!
//! Memory is frozen while actors run. An SM reads it through its own journal, and all journals are
//! committed at the window's end in one order, so that no value depends on the host's threads.

use std::ops::Range;

use bevy_ecs::component::Component;
use bitvec::prelude::*;

use super::{Addresses, DeviceMemory, LINE_BYTES, Line, LineAccess, Words, gather, scatter, spread, update};
use crate::engine::warm_host_cache_for;
use crate::isa::{Atomic, LaneMask, Lanes, Pc, lanes_of, vectorised};

const FILTER_BITS: usize = 4096;
/// How many changes ahead of the commit the host's caches are warmed.
const LOOKAHEAD: usize = 4;

#[derive(Component, Default)]
pub struct Journal {
    changes: Vec<(Change, Range<usize>)>,
    /// Of each change.
    cycles: Vec<u64>,
    data: Vec<Lanes>,
    /// Each line that a change touches, with the change's index and its lanes there.
    lines: Vec<(Line, u32, LaneMask)>,
    /// Rules out most lines without a search.
    filter: BitArr!(for FILTER_BITS, in usize),
}

/// A warp's store or atomic, whose addresses have been checked.
pub struct Change {
    pub addresses: Addresses,
    pub enabled: LaneMask,
    pub bytes: u8,
    pub atomic: Option<Atomic>,
    /// The warp (by its index in its actor) and instruction that want the old values.
    pub reply_to: Option<(usize, Pc)>,
}

/// The old values that an atomic found.
pub struct Update {
    pub warp: usize,
    pub pc: Pc,
    pub enabled: LaneMask,
    pub values: Words,
}

impl Journal {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn len(&self) -> usize {
        self.changes.len()
    }

    #[inline(always)]
    pub fn record(&mut self, cycle: u64, change: Change, data: &[Lanes], lines: &[LineAccess]) {
        for access in lines {
            self.lines.push((access.line, self.changes.len() as u32, access.lanes));
            self.filter.set(spread(access.line, 0, FILTER_BITS), true);
        }
        self.changes.push((change, self.data.len()..self.data.len() + data.len()));
        self.cycles.push(cycle);
        self.data.extend_from_slice(data);
    }

    /// Lays the SM's own stores over `values`, which a load read from frozen memory. Returns false
    /// if the load overlaps an atomic, whose outcome is unknown until the commit.
    #[inline]
    pub fn overlay(&self, addresses: &Addresses, bytes: u8, lines: &[LineAccess], values: &mut Words) -> bool {
        let mut suspects = lines.iter().filter(|access| self.filter[spread(access.line, 0, FILTER_BITS)]);
        self.is_empty() || suspects.all(|access| self.overlay_line(addresses, bytes, access, values))
    }

    /// Likewise for a run of bytes within one line.
    #[inline]
    pub fn overlay_bytes(&self, address: u64, bytes: &mut [u8]) -> bool {
        let (line, start) = ((address / u64::from(LINE_BYTES)) as Line, address as usize % LINE_BYTES as usize);
        if self.is_empty() || !self.filter[spread(line, 0, FILTER_BITS)] {
            return true;
        }
        let (mut image, part) = ([0; LINE_BYTES as usize], start..start + bytes.len());
        image[part.clone()].copy_from_slice(bytes);
        let is_known = self.replay(line, &mut image, u128::MAX >> (LINE_BYTES as usize - bytes.len()) << start);
        bytes.copy_from_slice(&image[part]);
        is_known
    }

    fn overlay_line(&self, addresses: &Addresses, bytes: u8, access: &LineAccess, values: &mut Words) -> bool {
        if self.lines.iter().all(|(line, ..)| *line != access.line) {
            return true;
        }
        let (mut image, offsets) = ([0; LINE_BYTES as usize], addresses.within_lines());
        scatter(&mut image, &offsets, bytes, access.lanes, values);
        let is_known = self.replay(access.line, &mut image, covered(&offsets, bytes, access.lanes));
        gather(&image, &offsets, bytes, access.lanes, values);
        is_known
    }

    /// Makes the stores to a line in its `image`. Returns false if an atomic touches a byte that is `wanted`.
    fn replay(&self, line: Line, image: &mut [u8], wanted: u128) -> bool {
        for &(_, index, lanes) in self.lines.iter().filter(|(changed, ..)| *changed == line) {
            let (change, data) = &self.changes[index as usize];
            let changed = change.addresses.within_lines();
            if change.atomic.is_none() {
                scatter(image, &changed, change.bytes, lanes, &self.data[data.clone()]);
            } else if covered(&changed, change.bytes, lanes) & wanted != 0 {
                return false;
            }
        }
        true
    }

    fn clear(&mut self) {
        if !self.is_empty() {
            self.changes.clear();
            self.cycles.clear();
            self.data.clear();
            self.lines.clear();
            self.filter = BitArray::ZERO;
        }
    }
}

/// A bit for each byte of a line that some lanes access.
fn covered(offsets: &Lanes, bytes: u8, lanes: LaneMask) -> u128 {
    lanes_of(lanes).fold(0, |mask, lane| mask | ((1 << bytes) - 1) << offsets.0[lane])
}

/// Applies and empties the journals of all SMs, in order of cycle, SM and issue. `reply` gets each
/// atomic's old values with its journal's index.
pub fn commit(journals: &mut [&mut Journal], memory: &mut DeviceMemory, mut reply: impl FnMut(usize, Update)) {
    let entries = journals.iter().enumerate().flat_map(|(sm, journal)| {
        journal.cycles.iter().enumerate().map(move |(index, &cycle)| (cycle, sm as u32, index as u32))
    });
    let mut order: Vec<_> = entries.collect();
    order.sort_by_key(|&(cycle, ..)| cycle);
    apply(journals, &order, memory, &mut reply);
    journals.iter_mut().for_each(|journal| journal.clear());
}

vectorised! {
    fn apply(journals: &[&mut Journal], order: &[(u64, u32, u32)], memory: &mut DeviceMemory, reply: &mut dyn FnMut(usize, Update)) {
        let entry = |&(_, sm, index): &(u64, u32, u32)| (&journals[sm as usize].changes[index as usize], &journals[sm as usize].data);
        for (position, next) in order.iter().enumerate() {
            if let Some((coming, _)) = order.get(position + 2 * LOOKAHEAD).map(entry) {
                warm_host_cache_for(coming);
            }
            if let Some(((coming, words), data)) = order.get(position + LOOKAHEAD).map(entry) {
                data[words.clone()].iter().for_each(warm_host_cache_for);
                memory.warm_host_cache(coming.addresses.of(0));
            }
            let ((change, words), data) = entry(next);
            let data = &data[words.clone()];
            if let Some(atomic) = change.atomic {
                let mut values = Words::default();
                for_each_span(change, memory, |bytes, offsets, lanes| {
                    update(bytes, offsets, change.bytes, lanes, (atomic, data), &mut values);
                });
                if let Some((warp, pc)) = change.reply_to {
                    reply(next.1 as usize, Update { warp, pc, enabled: change.enabled, values });
                }
            } else {
                for_each_span(change, memory, #[inline(always)] |bytes, offsets, lanes| {
                    scatter(bytes, offsets, change.bytes, lanes, data);
                });
            }
        }
    }
}

#[inline(always)]
fn for_each_span(change: &Change, memory: &mut DeviceMemory, mut apply: impl FnMut(&mut [u8], &Lanes, LaneMask)) {
    let mut left = change.enabled;
    while left != 0
        && let Ok(span) = memory.span(&change.addresses, change.bytes, left)
    {
        apply(memory.write(&span, &change.addresses), &span.offsets(&change.addresses), span.lanes);
        left &= !span.lanes;
    }
}
