//! The miss status holding registers (MSHRs), and the loads and atomics that wait for them.
//!
//! A stream's loads that miss return in order. Hits, and other streams' loads, pass them by.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::counters::MemoryLevel;
use crate::engine::{NEVER, Slots};
use crate::memory::Line;
use crate::sm::completion::Requester;
use crate::sm::local::request::Request;

/// A key that nothing has.
pub const NONE: u32 = u32::MAX;
/// A load counts as done once so many later ones have missed.
const REMEMBERED_LOADS: usize = 256;

pub struct Misses {
    mshrs: Slots<Mshr>,
    waiting: Slots<Waiting>,
    /// The key of the request that is being looked up, if any of its lines has missed.
    current: Option<u32>,
    /// Counts the requests that have missed. None has the number 0.
    serial: u16,
    /// Those whose data is all there, in the order in which they get the data array.
    returning: VecDeque<u32>,
    /// By stream: the keys of its oldest and its youngest request that is not returning yet.
    ends: [[u32; 2]; Requester::STREAMS],
    /// By serial number: when the request has its result.
    read_at: [u64; REMEMBERED_LOADS],
}

struct Mshr {
    slot: u32,
    line: Line,
    /// The request that made it, unless the prefetcher did, and those that joined it.
    first: u32,
    others: SmallVec<[u32; 4]>,
}

pub struct Waiting {
    pub request: Request,
    pub looked_up_at: u64,
    /// When the first and the last reply have come through the SM's port, and the furthest place from which any has.
    pub first_arrived_at: u64,
    pub arrived_at: u64,
    pub level: MemoryLevel,
    /// The key of its stream's next.
    next: u32,
    /// Its misses that have not come back, and one more while its lines are being looked up.
    awaited: u16,
    pub serial: u16,
}

impl Default for Misses {
    fn default() -> Self {
        let (mshrs, waiting, returning) = Default::default();
        let (ends, read_at) = ([[NONE; 2]; Requester::STREAMS], [0; REMEMBERED_LOADS]);
        Self { mshrs, waiting, current: None, serial: 0, returning, ends, read_at }
    }
}

impl Misses {
    #[inline(always)]
    pub fn in_flight(&self) -> usize {
        self.mshrs.len()
    }

    /// That of the latest request to miss.
    #[inline(always)]
    pub fn serial(&self) -> u16 {
        self.serial
    }

    #[inline(always)]
    pub fn has_yet_to_read(&self, serial: u16, now: u64) -> bool {
        serial != 0
            && usize::from(self.serial.wrapping_sub(serial)) < REMEMBERED_LOADS
            && self.read_at[usize::from(serial) % REMEMBERED_LOADS] > now
    }

    #[inline(always)]
    pub fn note_read(&mut self, serial: u16, at: u64) {
        if usize::from(self.serial.wrapping_sub(serial)) < REMEMBERED_LOADS {
            self.read_at[usize::from(serial) % REMEMBERED_LOADS] = at;
        }
    }

    /// Warms the host's caches for an MSHR's reply, and returns the slot that it fills.
    #[inline(always)]
    pub fn expect_reply(&self, mshr: u32) -> u32 {
        let Mshr { slot, first, .. } = self.mshrs[mshr as usize];
        self.waiting.warm_host_cache(first as usize);
        slot
    }

    /// Gives the request that is being looked up a new MSHR.
    #[inline(always)]
    pub fn start(&mut self, now: u64, request: &Request, slot: u32, line: Line) -> u32 {
        let first = self.await_one_more(now, request);
        self.mshrs.insert(Mshr { slot, line, first, others: SmallVec::new() }) as u32
    }

    /// An MSHR for which no request waits yet.
    pub fn start_prefetch(&mut self, slot: u32, line: Line) -> u32 {
        self.mshrs.insert(Mshr { slot, line, first: NONE, others: SmallVec::new() }) as u32
    }

    /// The request that made an MSHR, and its line.
    pub fn maker_of(&self, mshr: u32) -> Option<(&Request, Line)> {
        let Mshr { line, first, .. } = self.mshrs[mshr as usize];
        Some((&self.waiting.get(first as usize)?.request, line))
    }

    #[inline(always)]
    pub fn join(&mut self, now: u64, request: &Request, mshr: u16) {
        let key = self.await_one_more(now, request);
        self.mshrs[mshr.into()].others.push(key);
    }

    /// Ends a request's look-up, and says whether it has missed.
    #[inline(always)]
    pub fn end_look_up(&mut self, now: u64) -> bool {
        self.current.take().inspect(|&key| self.count_arrival(key, now, MemoryLevel::L1)).is_some()
    }

    /// Frees an MSHR whose data is through the port at `at`, and returns its slot.
    #[inline(always)]
    pub fn finish(&mut self, mshr: u32, at: u64, level: MemoryLevel) -> u32 {
        let Mshr { slot, first, others, .. } = self.mshrs.remove(mshr as usize);
        if first != NONE {
            self.count_arrival(first, at, level);
        }
        others.iter().for_each(|&key| self.count_arrival(key, at, level));
        slot
    }

    #[inline(always)]
    pub fn has_returning(&self) -> bool {
        !self.returning.is_empty()
    }

    #[inline(always)]
    pub fn take_returning(&mut self) -> Option<Waiting> {
        Some(self.waiting.remove(self.returning.pop_front()? as usize))
    }

    #[inline(always)]
    fn await_one_more(&mut self, now: u64, &request: &Request) -> u32 {
        if let Some(key) = self.current {
            self.waiting[key as usize].awaited += 1;
            return key;
        }
        self.serial = self.serial.wrapping_add(1).max(1);
        self.note_read(self.serial, NEVER);
        let (serial, level) = (self.serial, MemoryLevel::L1);
        let key = self.waiting.insert(Waiting {
            request,
            looked_up_at: now,
            first_arrived_at: NEVER,
            arrived_at: 0,
            level,
            next: NONE,
            awaited: 2,
            serial,
        }) as u32;
        match &mut self.ends[usize::from(request.requester.stream)] {
            both @ [NONE, _] => *both = [key; 2],
            [_, youngest] => self.waiting[std::mem::replace(youngest, key) as usize].next = key,
        }
        *self.current.insert(key)
    }

    #[inline(always)]
    fn count_arrival(&mut self, key: u32, at: u64, level: MemoryLevel) {
        let load = &mut self.waiting[key as usize];
        (load.awaited, load.arrived_at, load.level) =
            (load.awaited - 1, load.arrived_at.max(at), load.level.max(level));
        if level != MemoryLevel::L1 {
            load.first_arrived_at = load.first_arrived_at.min(at);
        }
        if load.awaited > 0 {
            return;
        }
        let ([oldest, _], mut arrived_at) = (&mut self.ends[usize::from(load.request.requester.stream)], 0);
        while let Some(load @ Waiting { awaited: 0, .. }) = self.waiting.get_mut(*oldest as usize) {
            load.arrived_at = load.arrived_at.max(arrived_at);
            arrived_at = load.arrived_at;
            self.returning.push_back(std::mem::replace(oldest, load.next));
        }
    }
}
