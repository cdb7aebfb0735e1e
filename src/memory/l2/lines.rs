//! What a slice holds: its tags, and the state of each line's sectors.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;
use rustc_hash::FxHashMap;

use crate::engine::warm_host_cache_for;
use crate::memory::address_map::Place;
use crate::memory::{ByteMask, LINE_BYTES, Line, Replacer, SectorMask, Tags, spread};
use crate::policy::{CacheAccess, Chosen, Role, Way};

const CHUNK: usize = 16;
pub const WHOLE_LINE: SectorMask = 0b1111;

pub struct Lines {
    tags: Tags<CHUNK>,
    replacer: Option<Box<Replacer>>,
    /// By slot.
    pub states: Vec<LineState>,
    /// By slot: the bytes that have been written, of a line with partly written sectors.
    written: FxHashMap<usize, ByteMask>,
    /// The bits of a tag that name the line's home.
    home_bits: u32,
    /// The lines of a set that may be dirty, in 256ths, and those that may have byte masks.
    dirty_share: usize,
    partial_ways: usize,
    /// How often a set spares its oldest line for being dirty, and by set how often it has.
    dirty_chances: u8,
    spared: Vec<u8>,
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(8))]
pub struct LineState {
    pub valid: SectorMask,
    /// Asked for, under the miss register `miss`.
    pub filling: SectorMask,
    pub dirty: SectorMask,
    /// Written in part, and neither valid nor filling.
    pub partial: SectorMask,
    pub miss: u16,
    /// The other partitions that may hold a copy.
    pub sharers: u16,
}

/// A line that has been looked up.
#[derive(Clone, Copy)]
pub struct Found {
    pub set: usize,
    pub slot: usize,
}

/// How a copy, a fill or a functional launch leaves a line.
#[derive(Clone, Copy)]
pub struct Visit {
    pub line: Line,
    pub sectors: SectorMask,
    /// The words that have been written of sectors that are not whole.
    pub partial: u32,
    /// That of the SM which used it, or else its home.
    pub partition: u8,
    pub writes: bool,
    pub evict_first: bool,
}

impl Lines {
    /// Of the slice with this number in the card.
    pub fn new(chosen: &Chosen, slice: usize) -> Self {
        let model = &chosen.model.l2;
        let tags = Tags::new((model.kilobytes * 1024 / LINE_BYTES / model.slices) as usize, model.ways as usize);
        let dirty_share =
            256 * tags.slots_of(0).len() as u64 * u64::from(model.dirty_kilobytes) / u64::from(model.kilobytes.max(1));
        Self {
            states: bytemuck::zeroed_vec(tags.slots()),
            replacer: Replacer::of(chosen, Role::L2Replacement, slice, tags.slots()),
            dirty_chances: model.dirty_chances as u8,
            spared: vec![0; tags.slots() / CHUNK],
            tags,
            written: FxHashMap::default(),
            home_bits: model.partitions.next_power_of_two().ilog2(),
            dirty_share: dirty_share as usize,
            partial_ways: model.partial_ways as usize,
        }
    }

    pub fn clear(&mut self) {
        if self.tags.clear() {
            self.states.fill(LineState::zeroed());
            self.spared.fill(0);
            self.written.clear();
        }
    }

    #[inline(always)]
    fn tag(&self, place: Place) -> u32 {
        place.index << self.home_bits | u32::from(place.home)
    }

    /// Its slice number is left out.
    #[inline(always)]
    fn place_of(&self, tag: u32) -> Place {
        Place { index: tag >> self.home_bits, slice: 0, home: (tag % (1 << self.home_bits)) as u8 }
    }

    #[inline(always)]
    pub fn place_in(&self, slot: usize) -> Place {
        self.place_of(self.tags.line_in(slot))
    }

    #[inline(always)]
    pub fn warm_host_cache(&self, place: Place) {
        let set = self.tags.set_of(place.index);
        self.tags.warm_host_cache(set);
        self.states[self.tags.slots_of(set).start..]
            .first_chunk::<CHUNK>()
            .inspect(|states| warm_host_cache_for(*states));
    }

    /// Whether a load is to go past, as its line is not here and the policy does not want it.
    #[inline(always)]
    pub fn is_bypassed(&mut self, place: Place, access: impl FnOnce() -> CacheAccess) -> bool {
        self.replacer.is_some()
            && self.peek(place).is_none()
            && self.replacer.as_mut().is_some_and(|replacer| !replacer.policy.admits(&access()))
    }

    /// Finds a line or makes room for it. Also returns the line that had to go.
    #[inline(always)]
    pub fn claim(
        &mut self,
        place: Place,
        evict_first: bool,
        access: impl Fn() -> CacheAccess,
    ) -> (Found, Option<(Place, LineState)>) {
        let (set, tag) = (self.tags.set_of(place.index), self.tag(place));
        let (slot, evicted) = if let Some(slot) = self.tags.peek(set, tag) {
            self.tags.touch(slot);
            self.replacer.iter_mut().for_each(|replacer| replacer.policy.hit(&access(), slot));
            (slot, None)
        } else {
            let oldest = self.tags.oldest(set);
            let clean = self.in_place_of(set, oldest);
            let slot = match self.replacer {
                None => clean.unwrap_or(oldest),
                Some(_) => self.insert_by_policy(&access(), set, oldest, clean.is_some()),
            };
            (slot, self.tags.replace(slot, tag).map(|tag| (self.place_of(tag), self.take_state(slot))))
        };
        if evict_first {
            self.tags.demote(slot);
        }
        (Found { set, slot }, evicted)
    }

    /// If a set's oldest line is dirty and has a chance left, its oldest clean one.
    #[inline(always)]
    fn in_place_of(&mut self, set: usize, oldest: usize) -> Option<usize> {
        if self.states[oldest].dirty == 0 {
            return None;
        }
        if self.spared[set] == self.dirty_chances {
            self.spared[set] = 0;
            return None;
        }
        self.spared[set] += 1;
        self.excess(set, 0, |state| state.dirty == 0)
    }

    /// The slot for a new line: an empty one, or the policy's choice.
    #[inline(never)]
    fn insert_by_policy(&mut self, access: &CacheAccess, set: usize, oldest: usize, spares_dirty: bool) -> usize {
        let Self { tags, states, replacer: Some(replacer), .. } = self else { return oldest };
        let way = |slot: usize| Some(Way { slot, age: tags.age(slot)?, is_dirty: states[slot].dirty != 0 });
        // Of equally old ways, the tags take the first and the policies the last.
        let ways = tags.slots_of(set).rev().filter_map(way).filter(|way| !(spares_dirty && way.is_dirty));
        let slot = if tags.age(oldest).is_none() { oldest } else { replacer.victim(access, ways) };
        replacer.policy.insert(access, slot);
        slot
    }

    /// This is no use of the line.
    #[inline(always)]
    pub fn peek(&self, place: Place) -> Option<usize> {
        self.tags.peek(self.tags.set_of(place.index), self.tag(place))
    }

    #[inline(always)]
    pub fn remove(&mut self, place: Place) {
        if let Some(slot) = self.peek(place) {
            self.tags.remove(slot);
            self.take_state(slot);
        }
    }

    #[inline(always)]
    fn take_state(&mut self, slot: usize) -> LineState {
        let state = self.states[slot];
        self.complete(slot, WHOLE_LINE);
        self.states[slot] = LineState::zeroed();
        state
    }

    /// Notes that some sectors need their byte masks no longer.
    #[inline(always)]
    pub fn complete(&mut self, slot: usize, sectors: SectorMask) {
        let partial = &mut self.states[slot].partial;
        if *partial != 0 && *partial & !sectors == 0 {
            self.written.remove(&slot);
        }
        *partial &= !sectors;
    }

    /// A sector becomes valid without a read from DRAM once all its bytes are written.
    /// Returns the slot of a line that must give up its byte masks for this one's.
    #[inline(always)]
    pub fn write(&mut self, Found { set, slot }: Found, bytes: ByteMask) -> Option<usize> {
        let state = &mut self.states[slot];
        state.valid |= bytes.whole_sectors();
        let (had_masks, partial) = (state.partial != 0, bytes.sectors() & !(state.valid | state.filling));
        if partial != 0 {
            let written = self.written.entry(slot).or_default();
            *written |= bytes;
            (state.valid, state.partial) = (state.valid | written.whole_sectors(), state.partial | partial);
        }
        let valid = state.valid;
        self.complete(slot, valid);
        (partial != 0 && !had_masks).then(|| self.excess(set, self.partial_ways, |state| state.partial != 0))?
    }

    /// Returns the slot of a line that must be written back, as its set now has too many dirty ones.
    #[inline(always)]
    pub fn mark_dirty(&mut self, Found { set, slot }: Found, sectors: SectorMask) -> Option<usize> {
        let dirty = &mut self.states[slot].dirty;
        let was_clean = std::mem::replace(dirty, *dirty | sectors) == 0;
        let most = (self.dirty_share + spread(set as u32, 6, 256)) / 256;
        was_clean.then(|| self.excess(set, most, |state| state.dirty != 0))?
    }

    /// The least recently used of a set's lines of some kind, if it has more than `most` of them.
    #[inline(always)]
    fn excess(&self, set: usize, most: usize, is_of_kind: impl Fn(&LineState) -> bool) -> Option<usize> {
        let slots = self.tags.slots_of(set);
        let states = &self.states[slots.clone()];
        let mut count = 0;
        for state in states {
            count += usize::from(is_of_kind(state));
        }
        if count <= most {
            return None;
        }
        let mut oldest = u64::MAX;
        for (slot, state) in slots.zip(states) {
            let rank = u64::from(self.tags.last_use(slot)) << u32::BITS | slot as u64;
            oldest = oldest.min(select_unpredictable(is_of_kind(state), rank, u64::MAX));
        }
        Some(oldest as u32 as usize)
    }

    /// Leaves a line here at once. What it pushes out just goes.
    pub fn visit(&mut self, place: Place, visit: Visit) -> Option<(Place, LineState)> {
        let Visit { line, sectors, partial, writes, evict_first, .. } = visit;
        let access = || CacheAccess { line: line.into(), is_write: writes, evict_first, ..CacheAccess::default() };
        let (found, evicted) = self.claim(place, evict_first, access);
        self.complete(found.slot, sectors);
        self.states[found.slot].valid |= sectors;
        if writes {
            let bytes = ByteMask([partial; _]);
            self.write(found, bytes).into_iter().for_each(|slot| self.clean(slot));
            self.mark_dirty(found, sectors | bytes.sectors()).into_iter().for_each(|slot| self.clean(slot));
        }
        evicted
    }

    /// Notes that a line has been made whole where it was written, and written back.
    #[inline(always)]
    pub fn clean(&mut self, slot: usize) {
        let partial = self.states[slot].partial;
        self.complete(slot, WHOLE_LINE);
        let state = &mut self.states[slot];
        (state.valid, state.dirty) = (state.valid | partial, 0);
    }
}
