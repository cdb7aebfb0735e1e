//! What the L1 holds: its tags, and the state of each line's sectors and words.

use crate::engine::warm_host_cache;
use crate::isa::Eviction;
use crate::memory::{Claim, Line, LineAccess, Replacer, SECTORS, SectorMask, WideTags, sectors_of_words};
use crate::model;
use crate::policy::{CacheAccess, Way};

#[derive(Default)]
pub struct Lines {
    tags: WideTags,
    /// By slot.
    pub states: Vec<LineState>,
    pub replacer: Option<Box<Replacer>>,
}

#[derive(Clone, Copy, Default)]
pub struct LineState {
    /// Sectors that are here or on their way.
    pub valid: SectorMask,
    /// Those that are on their way, and the MSHR of each.
    pub filling: SectorMask,
    /// The stream that brought it in.
    pub owner: u8,
    /// Whether the prefetcher did, and no load has asked for it since.
    pub is_prefetched: bool,
    pub mshrs: [u16; SECTORS],
    /// The serial number of the last load that missed it.
    pub reader: u16,
    /// Whole words that stores have left, in any sector.
    pub words: u32,
}

impl LineState {
    /// The sectors that a load must ask for.
    #[inline(always)]
    pub fn missing(&self, access: &LineAccess) -> SectorMask {
        sectors_of_words(access.bytes.words() & !self.words) & !self.valid
    }

    #[inline(always)]
    pub fn await_sectors(&mut self, sectors: SectorMask, mshr: u16) {
        self.mshrs = std::array::from_fn(|sector| if sectors >> sector & 1 != 0 { mshr } else { self.mshrs[sector] });
        (self.valid, self.filling) = (self.valid | sectors, self.filling | sectors);
    }

    #[inline(always)]
    pub fn store(&mut self, access: &LineAccess) {
        self.words |= access.bytes.whole_words();
        self.valid |= sectors_of_words(!self.words) ^ 0b1111;
    }

    #[inline(always)]
    pub fn start_afresh(&mut self) {
        *self = Self { owner: self.owner, ..Self::default() };
    }
}

impl Lines {
    /// Makes it empty, with room for so many lines.
    pub fn resize(&mut self, model: &model::L1, lines: u32) {
        let (ways, groups) = (model.ways as usize, model.victim_groups as usize);
        self.tags = if lines == 0 { WideTags::default() } else { WideTags::new(lines as usize, ways, groups) };
        self.states = vec![LineState::default(); self.tags.slots()];
    }

    #[inline(always)]
    pub fn holds(&self, line: Line) -> bool {
        self.tags.peek(line).is_some()
    }

    pub fn clear(&mut self) {
        self.tags.clear();
    }

    #[inline(always)]
    pub fn warm_host_cache(&self, line: Line) {
        self.tags.warm_host_cache(line);
    }

    #[inline(always)]
    pub fn warm_host_cache_for_slot(&self, slot: u32) {
        warm_host_cache(self.states.as_ptr().wrapping_add(slot as usize));
    }

    /// Drops all that it has of a line.
    #[inline(always)]
    pub fn forget(&mut self, line: Line) {
        self.tags.peek(line).into_iter().for_each(|slot| self.states[slot] = LineState::default());
    }

    /// The slot of a line, which `owner` brings in unless `eviction` or the policy forbids that. `evicted` hears of the line that had to go,
    /// with its owner.
    #[inline(always)]
    pub fn claim(
        &mut self,
        line: Line,
        eviction: Eviction,
        owner: u8,
        access: impl FnOnce() -> CacheAccess,
        evicted: impl FnOnce(Line, u8),
    ) -> Option<usize> {
        if eviction == Eviction::NoAllocate || self.states.is_empty() {
            return self.tags.peek(line);
        }
        let claim = match &mut self.replacer {
            None => self.tags.claim(line),
            Some(replacer) => claim_by_policy(&mut self.tags, replacer, &access())?,
        };
        let (slot, old) = match claim {
            Claim::Found(slot) if eviction == Eviction::Normal => return Some(slot).inspect(|_| self.tags.touch(slot)),
            Claim::Found(slot) => return Some(slot),
            Claim::Inserted(slot, old) => (slot, old),
        };
        self.warm_host_cache_for_slot(self.tags.coming as u32);
        if eviction != Eviction::Normal {
            self.tags.demote(slot);
        }
        let state = std::mem::replace(&mut self.states[slot], LineState { owner, ..LineState::default() });
        if let Some(old) = old {
            evicted(old, state.owner);
        }
        Some(slot)
    }
}

#[inline(never)]
fn claim_by_policy(tags: &mut WideTags, replacer: &mut Replacer, access: &CacheAccess) -> Option<Claim> {
    let line = access.line as Line;
    if !access.is_write && tags.peek(line).is_none() && !replacer.policy.admits(access) {
        return None;
    }
    let claim = tags.claim_by(line, |tags, slots| {
        replacer.victim(access, slots.map(|slot| Way { slot, age: tags.age(slot), is_dirty: false }))
    });
    match claim {
        Claim::Found(slot) => replacer.policy.hit(access, slot),
        Claim::Inserted(slot, _) => replacer.policy.insert(access, slot),
    }
    Some(claim)
}
