//! What only a line's home does: it keeps what is written, performs atomics, talks to DRAM and recalls copies.

use super::fabric::FabricMessage;
use super::lines::{Found, LineState, WHOLE_LINE};
use super::misses::{NO_SLOT, Waiter};
use super::{Notice, Slice, Surroundings};
use crate::engine::Port;
use crate::isa::lanes_of;
use crate::memory::address_map::Place;
use crate::memory::dram::{Access, Direction};
use crate::memory::{AtomicWork, Purpose, Request, SECTOR_BYTES, SectorMask};

impl Slice {
    /// Finds a request's line, or makes room for it. No partition keeps a copy of a line that its home has dropped.
    #[inline(always)]
    pub(super) fn claim(&mut self, request: &Request, around: &mut Surroundings) -> Found {
        let now = self.now();
        let (found, evicted) = self.lines.claim(request.place, request.hints.evict_first, || request.for_policy(now));
        if let Some((place, state)) = evicted {
            self.write_back(place, state, request.ticket.launch, around);
            self.recall(place, state.sharers, request.ticket.launch, around);
        }
        found
    }

    #[inline(always)]
    pub(super) fn write(&mut self, request: &Request, is_far: bool, around: &mut Surroundings) {
        let (found, launch) = (self.claim(request, around), request.ticket.launch);
        if let Some(slot) = self.lines.write(found, request.bytes) {
            let (place, partial) = (self.lines.place_in(slot), self.lines.states[slot].partial);
            around.counters(launch).l2_partial_fills += u64::from(partial.count_ones());
            self.fetch(slot, &Request { place, ..*request }, partial, around);
            self.clean(slot, launch, around);
        }
        let writer = if is_far { 1 << request.ticket.sm } else { 0 };
        self.change(found, request, writer, around);
        self.answer(Waiter::of(request, is_far), around);
    }

    /// Atomics on one sector follow each other at the latency of the adder.
    #[inline(always)]
    pub(super) fn update(&mut self, request: &Request, work: AtomicWork, is_far: bool, around: &mut Surroundings) {
        let (model, found) = (&around.model.l2, self.claim(request, around));
        let (line, sectors) = std::mem::replace(&mut self.last_atomic, (request.line, request.sectors));
        let chained =
            work.rounds - u8::from(work.rounds == 1 && (line != request.line || sectors & request.sectors == 0));
        let round = if work.is_float { Some(model.float_atomic_cycles) } else { model.integer_atomic_cycles };
        let chain_cycles = f64::from(chained) * round.unwrap_or(0.0);
        let atomic_ticks = Port::ticks_in((f64::from(work.passes) * model.atomic_cycles).max(chain_cycles));

        let missing = request.sectors & !self.lines.states[found.slot].valid;
        self.fetch(found.slot, request, if is_far { missing } else { around.fetched_for(request, missing) }, around);
        self.change(found, request, 0, around);
        let atomic_ticks = atomic_ticks.min(u32::MAX.into()) as u32;
        self.answer_when_valid(found.slot, Waiter { atomic_ticks, ..Waiter::of(request, is_far) }, around);
    }

    pub(super) fn prefetch(&mut self, request: &Request, is_far: bool, around: &mut Surroundings) {
        let Found { slot, .. } = self.claim(request, around);
        around.counters(request.ticket.launch).l2_prefetches += 1;
        self.fetch(slot, request, WHOLE_LINE, around);
        self.answer(Waiter::of(request, is_far), around);
    }

    /// Serves a request on a card that has no L2. Byte masks let a store write part of a burst.
    #[cold]
    pub(super) fn pass_to_dram(&mut self, request: &Request, around: &mut Surroundings) {
        let (sectors, waiter) = (around.fetched_for(request, request.sectors), Waiter::of(request, false));
        if let Purpose::Store | Purpose::Atomic(_) = request.purpose {
            self.write_dram(request.place, sectors, request.ticket.launch, around);
        }
        if let Purpose::Store | Purpose::Prefetch = request.purpose {
            return self.answer(waiter, around);
        }
        let miss = self.open_miss(NO_SLOT, sectors, Some(waiter));
        self.read_dram(request.place, (miss, sectors), request.ticket.launch, around);
    }

    /// Marks a request's sectors as dirty, and recalls all copies but that of the partitions in `kept`.
    #[inline(always)]
    fn change(&mut self, found: Found, request: &Request, kept: u16, around: &mut Surroundings) {
        let (launch, sharers) = (request.ticket.launch, &mut self.lines.states[found.slot].sharers);
        let stale = std::mem::replace(sharers, kept) & !kept;
        self.recall(request.place, stale, launch, around);
        if let Some(slot) = self.lines.mark_dirty(found, request.sectors) {
            self.clean(slot, launch, around);
        }
    }

    /// Writes a line back, and keeps it.
    #[inline(always)]
    fn clean(&mut self, slot: usize, launch: u8, around: &mut Surroundings) {
        let state = self.lines.states[slot];
        self.write_back(self.lines.place_in(slot), state, launch, around);
        self.lines.clean(slot);
    }

    #[inline(always)]
    fn recall(&mut self, place: Place, sharers: u16, launch: u8, around: &mut Surroundings) {
        for partition in lanes_of(sharers.into()) {
            around.counters(launch).l2_invalidations += 1;
            self.cross(self.now(), partition, (launch, 0), FabricMessage::Notice(Notice::Invalidate(place)), around);
        }
    }

    /// DRAM first has to give the rest of any sector that is written only in part.
    #[inline(always)]
    fn write_back(&mut self, place: Place, state: LineState, launch: u8, around: &mut Surroundings) {
        if state.partial != 0 {
            around.counters(launch).l2_partial_fills += u64::from(state.partial.count_ones());
            let miss = self.open_miss(NO_SLOT, state.partial, None);
            self.read_dram(place, (miss, state.partial), launch, around);
        }
        if state.dirty != 0 {
            self.write_dram(place, state.dirty, launch, around);
        }
    }

    #[inline(always)]
    pub(super) fn read_dram(&mut self, place: Place, miss: (u16, SectorMask), launch: u8, around: &mut Surroundings) {
        self.dram_reads += 1;
        around.counters(launch).dram_read_bytes += u64::from(miss.1.count_ones() * SECTOR_BYTES);
        self.ask_dram(Direction::Read, place, miss, launch, around);
    }

    /// It is counted now, since it may wait for a batch until its launch has ended.
    #[inline(always)]
    fn write_dram(&mut self, place: Place, sectors: SectorMask, launch: u8, around: &mut Surroundings) {
        self.write_backs += 1;
        around.counters(launch).dram_write_bytes += u64::from(sectors.count_ones() * SECTOR_BYTES);
        self.ask_dram(Direction::Write, place, (0, sectors), launch, around);
    }

    #[inline(always)]
    fn ask_dram(
        &self,
        direction: Direction,
        place: Place,
        (token, sectors): (u16, SectorMask),
        launch: u8,
        around: &mut Surroundings,
    ) {
        let row = around.map.row_of(self.index.into(), place.index);
        let (channel, origin) = (&mut around.channels[usize::from(row.channel)], self.origin);
        let (row, bank, slice) = (row.number, channel.bank_of(row.number), self.index);
        let access = Access { row, bank, slice, token, sectors, launch, sm: origin.sm, stream: origin.stream };
        channel.arrivals[direction as usize].post(self.now(), access);
        if around.log.is_some() {
            self.log_dram(direction, place, sectors, launch, around);
        }
    }
}
