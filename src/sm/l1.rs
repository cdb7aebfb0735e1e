//! The sectored, write-through L1 data cache.
//!
//! A warp's loads that miss return in order. Hits, and other warps' loads, pass them by.

use slab::Slab;
use smallvec::SmallVec;

use super::agenda::Agenda;
use super::load_store::Entry;
use super::machine::Sm;
use super::seat::Seat;
use super::transfer::{Transfer, TransferKind};
use crate::isa::{Caching, lanes_of};
use crate::memory::{
    Claim, LINE_BYTES, Line, LineAccess, NEVER, Port, Purpose, Request, SECTORS, SectorMask, Tags, prefetch,
};
use crate::model::Model;
use crate::policy::{self, WarpSet};

/// How many lines ahead of the look-ups the host's caches are readied.
pub const LOOKAHEAD: usize = 4;
/// A key that nothing has.
const NONE: u32 = u32::MAX;

pub struct L1 {
    tags: Tags<4>,
    lines: Vec<LineState>,
    /// In lines; `None` before the first launch.
    capacity: Option<u32>,
    tag_port: Port,
    misses: Slab<Miss>,
    /// Each miss holds a line for its data to land in.
    most_misses: usize,
    waiting: Slab<Waiting>,
    /// The key of the pipeline's head, if it has missed.
    head: Option<u32>,
    /// By warp slot: the keys of its oldest and its youngest load in `waiting`.
    ends: [[u32; 2]; WarpSet::CAPACITY],
}

#[derive(Clone, Copy, Default)]
struct LineState {
    /// Sectors that are here or on their way.
    valid: SectorMask,
    /// Those that are on their way, and the miss that brings each.
    filling: SectorMask,
    misses: [u16; SECTORS],
    /// The slot of the warp that brought it in.
    owner: u8,
}

/// A request whose data has not come back.
struct Miss {
    slot: u32,
    /// The load that made it, and those that joined it.
    first: u32,
    others: SmallVec<[u32; 4]>,
}

/// A load or atomic that waits for the L2.
struct Waiting {
    entry: Entry,
    /// The key of its warp's next.
    next: u32,
    queue: u8,
    warp_slot: u8,
    /// Its misses that have not come back, and one more while its lines are being looked up.
    awaited: u16,
    /// When the last reply has come through the SM's port.
    arrived_at: u64,
}

impl L1 {
    pub fn new(model: &Model) -> Self {
        Self {
            tags: Tags::new(0, 1),
            lines: Vec::new(),
            capacity: None,
            tag_port: Port::new(model.l1.lines_per_cycle, 1),
            misses: Slab::new(),
            waiting: Slab::new(),
            most_misses: 0,
            ends: [[NONE; 2]; WarpSet::CAPACITY],
            head: None,
        }
    }

    /// Empties the cache, and gives it what shared memory leaves of the array.
    pub fn reset(&mut self, model: &Model, carve_out_bytes: u32) {
        let kilobytes = model.l1.kilobytes.saturating_sub(model.l1.reserved_kilobytes);
        let capacity = (kilobytes * 1024).saturating_sub(carve_out_bytes) / LINE_BYTES;
        self.most_misses = if capacity == 0 { model.l1.misses } else { capacity.min(model.l1.misses) } as usize;
        if self.capacity.replace(capacity) == Some(capacity) {
            return self.invalidate();
        }
        self.tags = Tags::new(capacity as usize, model.l1.ways as usize);
        self.lines = vec![LineState::default(); self.tags.slots()];
    }

    pub fn invalidate(&mut self) {
        self.tags.clear();
    }

    /// Says which of `sectors` the texture unit must fetch, and takes them as present from now on.
    pub fn claim_texels(&mut self, line: Line, sectors: SectorMask) -> SectorMask {
        if !self.caches() {
            return sectors;
        }
        let (slot, state) = match self.tags.claim(line) {
            Claim::Found(slot) => (slot, self.lines[slot]),
            Claim::Inserted(slot, _) => (slot, LineState::default()),
        };
        self.lines[slot] = LineState { valid: state.valid | sectors, ..state };
        sectors & !state.valid
    }

    fn caches(&self) -> bool {
        self.capacity != Some(0)
    }

    /// Readies the host's caches for a look-up that is to come.
    #[inline(always)]
    pub fn prefetch(&self, line: Line) {
        let set = self.tags.set_of(line);
        self.tags.prefetch(set);
        for way in [0, 3] {
            prefetch(self.lines.as_ptr().wrapping_add(self.tags.slot(set, way)));
        }
    }

    /// Likewise for the data of a miss.
    #[inline(always)]
    pub fn prefetch_fill(&self, miss: u32) {
        prefetch(self.lines.as_ptr().wrapping_add(self.misses[miss as usize].slot as usize));
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.misses.len() >= self.most_misses
    }
}

impl Seat<'_> {
    /// Looks up the lines of the pipeline's head, which is this warp's. Returns when the next may follow or,
    /// if it has to stop short, when to carry on; a reply wakes the unit too.
    #[inline(always)]
    pub fn access_l1(&mut self, entry: &Entry, transfer: Transfer) -> Result<u64, u64> {
        let (model, now, queue) = (&self.frozen.model, self.agenda.now, self.scheduler.number);
        for taken in entry.lines_taken..entry.lines {
            let Sm { l1, load_store, link, .. } = self.sm;
            let full = if transfer.is_answered() { l1.is_full() } else { link.is_full(model) };
            if let Some(retry_at) = if full { Some(NEVER) } else { link.congested_until(model, now) } {
                load_store.queue(queue).entries[0].lines_taken = taken;
                return Err(retry_at);
            }
            let Some(access) = load_store.queue(queue).lines.pop_front() else { break };
            if let Some(coming) = load_store.queue(queue).lines.get(LOOKAHEAD - 1) {
                l1.prefetch(coming.line);
            }
            let at = l1.tag_port.pass(now, 1);
            match transfer.kind {
                TransferKind::Load | TransferKind::Prefetch => self.load_line(entry, transfer, access, at),
                TransferKind::Store => self.store_line(entry, transfer, access, at),
                TransferKind::Atomic => self.aside().update_line(entry, transfer, access, at),
            }
        }
        let Sm { l1, load_store, .. } = self.sm;
        let tags_free_at = l1.tag_port.free_at();
        if let Some(key) = l1.head.take() {
            // A miss passes through the data array empty, and holds up no later miss there.
            load_store.use_array(now, (f64::from(entry.lines) / model.l1.lines_per_cycle).ceil() as u64);
            self.sm.count_arrival_of_data(model, self.agenda, key, now);
            return Ok(tags_free_at);
        }
        let done = load_store.read_out(model, queue, now, entry).max(tags_free_at.saturating_sub(1));
        entry.finish(model, self.agenda, done + model.l1.latency);
        Ok(tags_free_at.max(load_store.array_free_at))
    }

    #[inline(always)]
    fn load_line(&mut self, entry: &Entry, transfer: Transfer, access: LineAccess, at: u64) {
        let sectors = access.sectors();
        let is_cached = transfer.caching == Caching::L1 && self.sm.l1.caches();
        let slot = if is_cached { self.claim_line(access.line) } else { NONE as usize };
        let state = self.sm.l1.lines.get(slot).copied().unwrap_or_default();
        let missing = if self.frozen.model.l1.perfect { 0 } else { sectors & !state.valid };
        let counters = self.ledger.at(entry.issued.pc);
        counters.l1_load_sectors += u64::from(sectors.count_ones());
        counters.l1_load_hits += u64::from((sectors & !missing).count_ones());

        let mut joined = None;
        for miss in lanes_of((sectors & state.filling).into()).map(|sector| state.misses[sector % SECTORS]) {
            if joined.replace(miss) != Some(miss) {
                let key = self.await_miss(entry);
                self.sm.l1.misses[miss.into()].others.push(key);
            }
        }
        if missing != 0 {
            let miss = self.start_miss(entry, slot as u32);
            if let Some(line) = self.sm.l1.lines.get_mut(slot) {
                let misses =
                    std::array::from_fn(
                        |sector| if missing >> sector & 1 != 0 { miss as u16 } else { state.misses[sector] },
                    );
                *line = LineState { valid: state.valid | missing, filling: state.filling | missing, misses, ..state };
            }
            self.send(at, Request::read(Purpose::Load, access.line, missing, miss));
            self.notify(policy::Event::L1Miss { line: access.line.into() });
        }
    }

    /// A store goes to the L2, and leaves a copy here.
    #[inline(always)]
    fn store_line(&mut self, entry: &Entry, transfer: Transfer, access: LineAccess, at: u64) {
        let sectors = access.sectors();
        self.ledger.at(entry.issued.pc).l1_store_sectors += u64::from(sectors.count_ones());
        if self.sm.l1.caches() {
            let slot = self.claim_line(access.line);
            self.sm.l1.lines[slot].valid |= sectors;
        }
        let amounts = access.lanes_per_sector.map(|lanes| lanes.saturating_mul(transfer.bytes_per_line));
        self.send_write(at, Request { amounts, ..Request::read(Purpose::Store, access.line, sectors, 0) });
    }

    /// An atomic is performed at the L2, and drops the copy here.
    fn update_line(mut self, entry: &Entry, transfer: Transfer, access: LineAccess, at: u64) {
        let (sectors, l1) = (access.sectors(), &mut self.sm.l1);
        self.ledger.at(entry.issued.pc).l1_atomic_sectors += u64::from(sectors.count_ones());
        if let Some(slot) = l1.tags.find(access.line) {
            l1.lines[slot] = LineState::default();
        }
        let (rounds, is_float) = (entry.rounds.min(access.lanes.count_ones() as u8), transfer.is_float);
        let request = Request { rounds, is_float, ..Request::read(Purpose::Atomic, access.line, sectors, 0) };
        if transfer.is_answered() {
            let token = self.start_miss(entry, NONE);
            self.send(at, Request { token, ..request });
        } else {
            self.send_write(at, request);
        }
    }

    /// Finds a line's slot, evicting another line if need be.
    #[inline(always)]
    fn claim_line(&mut self, line: Line) -> usize {
        let Sm { l1, policy, .. } = self.sm;
        let (slot, evicted) = match l1.tags.claim(line) {
            Claim::Found(slot) => return slot,
            Claim::Inserted(slot, evicted) => (slot, evicted),
        };
        let state = &mut l1.lines[slot];
        if let Some(line) = evicted {
            policy.observe(self.agenda.now, state.owner.into(), policy::Event::L1Eviction { line: line.into() });
        }
        *state = LineState { owner: self.warp.slot as u8, ..LineState::default() };
        slot
    }

    /// Makes the pipeline's head wait for one more miss, and returns its key.
    #[inline(always)]
    fn await_miss(&mut self, &entry: &Entry) -> u32 {
        let L1 { waiting, head, ends, .. } = &mut self.sm.l1;
        if let Some(key) = *head {
            waiting[key as usize].awaited += 1;
            return key;
        }
        let (queue, warp_slot) = (self.scheduler.number as u8, self.warp.slot as u8);
        let key = waiting.insert(Waiting { entry, next: NONE, queue, warp_slot, awaited: 2, arrived_at: 0 }) as u32;
        match &mut ends[self.warp.slot] {
            both @ [NONE, _] => *both = [key; 2],
            [_, youngest] => waiting[std::mem::replace(youngest, key) as usize].next = key,
        }
        *head.insert(key)
    }

    #[inline(always)]
    fn start_miss(&mut self, entry: &Entry, slot: u32) -> u32 {
        let first = self.await_miss(entry);
        self.sm.l1.misses.insert(Miss { slot, first, others: SmallVec::new() }) as u32
    }
}

impl Sm {
    /// Takes the data of a miss, which is through the SM's port at `arrived_at`.
    #[inline(always)]
    pub fn fill_l1(&mut self, model: &Model, agenda: &mut Agenda, miss: u32, arrived_at: u64) {
        let Miss { slot, first, others } = self.l1.misses.remove(miss as usize);
        // The slot may have gone to another line meanwhile, whose sectors name other misses.
        if let Some(state) = self.l1.lines.get_mut(slot as usize) {
            let brought = |sector: usize| u8::from(u32::from(state.misses[sector]) == miss) << sector;
            state.filling &= !(0..SECTORS).fold(0, |mask, sector| mask | brought(sector));
        }
        self.count_arrival_of_data(model, agenda, first, arrived_at);
        others.iter().for_each(|&key| self.count_arrival_of_data(model, agenda, key, arrived_at));
    }

    #[inline(always)]
    fn count_arrival_of_data(&mut self, model: &Model, agenda: &mut Agenda, key: u32, arrived_at: u64) {
        let load = &mut self.l1.waiting[key as usize];
        (load.awaited, load.arrived_at) = (load.awaited - 1, load.arrived_at.max(arrived_at));
        if load.awaited == 0 {
            let warp_slot = load.warp_slot.into();
            self.return_loads(model, agenda, warp_slot);
        }
    }

    /// Returns a warp's oldest loads, as far as all their data has arrived.
    fn return_loads(&mut self, model: &Model, agenda: &mut Agenda, warp_slot: usize) {
        let (Self { l1, load_store, .. }, mut returned_at) = (self, 0);
        let [oldest, _] = &mut l1.ends[warp_slot];
        while let Some(load @ Waiting { awaited: 0, entry, .. }) = l1.waiting.get(*oldest as usize) {
            let read_out = load_store.read_out(model, load.queue.into(), agenda.now, entry);
            returned_at = read_out.max(load.arrived_at).max(returned_at);
            entry.finish(model, agenda, returned_at + model.l1.latency);
            *oldest = l1.waiting.remove(*oldest as usize).next;
        }
    }
}
