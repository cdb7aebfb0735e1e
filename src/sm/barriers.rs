//! Block barriers and named barriers.

use super::agenda::Event;
use super::execute::{BARRIERS, BarrierUse};
use super::machine::{Input, Machine, Units};
use crate::counters::Stall;
use crate::isa::{WARP_SIZE, lanes_of};
use crate::policy::{self, WarpId, WarpSet};

/// A block's barriers.
#[derive(Default)]
#[repr(C)]
pub struct Barriers {
    /// A bit for each at which a warp has arrived.
    in_use: u32,
    each: [Barrier; BARRIERS],
}

#[derive(Clone, Copy, Default)]
pub struct Barrier {
    pub arrived: u32,
    /// The warps that it waits for, if it is not the whole block.
    pub expected: Option<u32>,
    pub waiting: WarpSet,
    /// The warps that arrived without waiting, and how many of them have exited since.
    passers: WarpSet,
    exited: u32,
    pub votes: [u32; 2],
    /// When the barrier unit has taken the last arrival.
    last_arrival: u64,
}

impl Barriers {
    pub fn reset(&mut self) {
        self.in_use().for_each(|number| self.each[number] = Barrier::default());
        self.in_use = 0;
    }

    pub fn get(&self, number: usize) -> &Barrier {
        &self.each[number]
    }

    pub fn in_use(&self) -> impl Iterator<Item = usize> + use<> {
        lanes_of(self.in_use)
    }

    /// Counts a warp, and takes its votes.
    #[inline(always)]
    pub fn arrive(&mut self, warp: WarpId, usage: &mut BarrierUse, at: u64, waits: bool) {
        let (barrier, votes) = (&mut self.each[usage.number as usize], std::mem::take(&mut usage.votes));
        self.in_use |= 1 << usage.number;
        barrier.arrived += 1;
        barrier.expected = (usage.threads != 0).then_some(usage.threads / WARP_SIZE as u32);
        barrier.votes = [barrier.votes[0] + votes[0], barrier.votes[1] + votes[1]];
        barrier.last_arrival = barrier.last_arrival.max(at);
        if waits { barrier.waiting.insert(warp) } else { barrier.passers.insert(warp) }
    }

    /// Hears that a warp has exited, and says whether that may complete a barrier.
    pub fn note_exit(&mut self, warp: WarpId) -> bool {
        self.in_use()
            .for_each(|number| self.each[number].exited += u32::from(self.each[number].passers.contains(warp)));
        self.in_use != 0
    }

    /// Empties a barrier if it is complete, in a block of so many `warps` of which some are still `running`.
    #[inline(always)]
    pub fn try_to_open(&mut self, number: usize, warps: u32, running: u32) -> Option<Barrier> {
        let barrier = &mut self.each[number];
        // A count that names the whole block does not wait for exited warps either.
        let expected = barrier.expected.filter(|&expected| expected != warps).unwrap_or(running + barrier.exited);
        if barrier.arrived < expected.max(1) {
            return None;
        }
        self.in_use &= !(1 << number);
        Some(std::mem::take(barrier))
    }
}

/// Something that may open a barrier of the block of this warp.
#[derive(Clone, Copy)]
pub enum Arrival {
    Warp {
        warp: usize,
        at: u64,
        waits: bool,
    },
    /// An exited warp is no longer waited for.
    Exit {
        warp: usize,
    },
}

/// Counts this cycle's arrivals, and releases the warps of the barriers that they complete.
pub fn resolve_barriers(input: Input, units: Units) {
    let machine = &mut Machine::new(input, units);
    for position in 0..machine.agenda.arrivals.len() {
        match machine.agenda.arrivals[position] {
            Arrival::Warp { warp, at, waits } => machine.count_arrival(warp, at, waits),
            Arrival::Exit { warp } => {
                let numbers = machine.blocks[machine.warps[warp].block].barriers.in_use();
                numbers.for_each(|number| machine.try_to_open(warp, number));
            }
        }
    }
    machine.agenda.arrivals.clear();
}

impl Machine<'_> {
    #[inline(always)]
    fn count_arrival(&mut self, index: usize, at: u64, waits: bool) {
        let mut seat = self.seat(index);
        let (number, warp) = (seat.warp.threads.barrier.number, &mut *seat.warp);
        seat.blocks[warp.block].barriers.arrive(warp.slot, &mut warp.threads.barrier, at, waits);
        if let Some(recorder) = &mut seat.agenda.recorder {
            recorder.barrier_arrive(seat.agenda.now, warp.place, number, waits);
        }
        if waits {
            seat.block(Stall::Barrier);
            seat.notify(policy::Event::BarrierWait);
        }
        self.try_to_open(index, number as usize);
    }

    #[inline(always)]
    fn try_to_open(&mut self, index: usize, number: usize) {
        let (warp, now) = (&self.warps[index], self.agenda.now);
        let (sm, block) = (warp.sm, &mut self.blocks[warp.block]);
        let Some(barrier) = block.barriers.try_to_open(number, block.warps, block.running) else { return };
        if let Some(recorder) = &mut self.agenda.recorder {
            recorder.barrier_release(now, warp.place.block, number as u32);
        }
        let (first, opens) =
            (self.first_warp(sm), barrier.last_arrival.max(now) + self.frozen.model.sm.barrier_latency);
        for slot in barrier.waiting.iter() {
            self.warps[first + slot].threads.barrier.outcome = barrier.votes;
            self.agenda.events.push(opens, Event::Resume((first + slot) as u16));
            self.sms[sm].policy.observe(now, slot, policy::Event::BarrierRelease);
        }
    }
}
