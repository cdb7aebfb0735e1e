//! A DRAM channel's controller: its queues of reads and writes, and its data bus.
//!
//! The bus serves one direction at a time, and in it the bank that has been ready for longest. It turns once it has served
//! as many accesses as waited at the last turn, so batches grow with the load. Writes wait until there is a batch of them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bevy_ecs::component::Component;

use super::bank::{Bank, Queued, Scheduler};
use crate::counters::{Counters, MemoryQueue};
use crate::engine::{NEVER, Port, Slots, TimedQueue};
use crate::memory::{SECTOR_BYTES, SectorMask};
use crate::model::Dram;
use crate::policy::{AddressMapping, Chosen, Role};

const BANK_BITS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

/// Some sectors of a line.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub row: u32,
    pub bank: u16,
    /// The slice that asks, by its index in the shard, and what that knows the access by.
    pub slice: u16,
    pub token: u16,
    pub sectors: SectorMask,
    pub launch: u8,
    /// Of the request that caused it.
    pub sm: u16,
    pub stream: u8,
}

#[derive(Component)]
pub struct Channel {
    /// By direction: those that have no place in the queue yet. Their slices hold them meanwhile.
    pub arrivals: [TimedQueue<Access>; 2],
    now: u64,
    queue: Slots<Queued>,
    /// By direction.
    queued: [u32; 2],
    banks: Vec<Bank>,
    mapping: Box<dyn AddressMapping>,
    scheduler: Option<Box<Scheduler>>,
    /// The banks with an access in the bus's direction, as the cycle in which that is ready above their number.
    prepared: BinaryHeap<Reverse<u64>>,
    /// By bank group: when it can begin another access.
    groups: Vec<u64>,
    direction: Direction,
    /// Accesses since the bus was turned, and those that waited then.
    served: u32,
    quota: u32,
    bus: Port,
    /// By direction: what a sector takes of the bus.
    sector_ticks: [u64; 2],
    /// Rows cannot be opened faster than this, whatever their banks.
    activations: Port,
}

impl Channel {
    /// The one with this index in a shard, and this number in the card.
    pub fn new(chosen: &Chosen, index: usize, number: usize) -> Self {
        let (model, dram) = (&chosen.model, &chosen.model.dram);
        let sector_cycles = f64::from(SECTOR_BYTES * dram.channels) / model.dram_bytes_per_cycle();
        Self {
            arrivals: Default::default(),
            now: 0,
            queue: Slots::default(),
            queued: [0; 2],
            banks: (0..dram.banks).map(|number| Bank::new(dram, number)).collect(),
            mapping: chosen.instance(Role::DramMapping, index, 0),
            scheduler: Scheduler::of(chosen, number),
            prepared: BinaryHeap::new(),
            groups: vec![0; dram.bank_groups as usize],
            direction: Direction::Read,
            served: 0,
            quota: 0,
            bus: Port::default(),
            sector_ticks: [1.0, dram.write_cost].map(|cost| Port::ticks_in(sector_cycles * cost)),
            activations: Port::new(1.0 / dram.activate_cycles, 1),
        }
    }

    /// Has a new one begin in this cycle, as it would in cycle 0.
    pub fn begin_at(&mut self, cycle: u64) {
        self.banks.iter_mut().for_each(|bank| bank.delay_refresh(cycle));
    }

    #[inline(always)]
    pub fn bank_of(&self, row: u32) -> u16 {
        let banks = self.banks.len() as u32;
        self.mapping.place(row, banks).min(banks - 1) as u16
    }

    /// Runs the cycles before `until`, and returns the next in which it has work. `done` hears of each read when its data is
    /// on the bus, and of each write when it has a place in the queue.
    #[inline(always)]
    pub fn run(
        &mut self,
        model: &Dram,
        until: u64,
        counters: &mut [Counters],
        mut done: impl FnMut(u64, Direction, Access),
    ) -> u64 {
        self.arrivals.iter_mut().for_each(TimedQueue::sort);
        loop {
            let admission = |direction: Direction, room: u32| {
                if self.queued[direction as usize] < room { self.arrivals[direction as usize].head() } else { NEVER }
            };
            let (read, write) =
                (admission(Direction::Read, model.read_queue), admission(Direction::Write, model.write_queue));
            let ready = self.prepared.peek().map_or(NEVER, |first| first.0 >> BANK_BITS);
            let turns = self.should_turn(model, ready);
            let decision = if turns { 0 } else { ready }.max(self.bus.free_at());
            let now = read.min(write).min(decision).max(self.now);
            if now >= until {
                return now;
            }
            self.now = now;
            if read <= now {
                self.admit(model, Direction::Read, counters);
            } else if write <= now {
                self.admit(model, Direction::Write, counters)
                    .into_iter()
                    .for_each(|access| done(now, Direction::Write, access));
            } else if turns {
                self.turn(model, counters);
            } else if let Some(access) = self.serve(model, counters).filter(|_| self.direction == Direction::Read) {
                done(now, Direction::Read, access);
            }
        }
    }

    /// It serves an access between turns, so that neither direction can starve the other.
    #[inline(always)]
    fn should_turn(&self, model: &Dram, ready: u64) -> bool {
        let [reads, writes] = self.queued;
        let is_stuck = || ready > self.now.max(self.bus.free_at()) + model.row_miss_latency + model.row_cycle;
        let is_wanted = match self.direction {
            Direction::Read => writes >= model.write_batch.min(model.write_queue),
            Direction::Write => reads > 0,
        };
        is_wanted && (ready == NEVER || self.served > 0 && (self.served >= self.quota || is_stuck()))
    }

    #[inline(always)]
    fn admit(&mut self, model: &Dram, direction: Direction, counters: &mut [Counters]) -> Option<Access> {
        let (arrived, access) = self.arrivals[direction as usize].pop()?;
        let (number, bank) = (access.bank.into(), &mut self.banks[usize::from(access.bank)]);
        let was_idle = !bank.has_waiting(direction);
        bank.push(&mut self.queue, direction, arrived, access);
        self.queued[direction as usize] += 1;
        if was_idle && direction == self.direction {
            self.prepare(model, self.now, number, counters);
        }
        Some(access)
    }

    #[inline(always)]
    fn prepare(&mut self, model: &Dram, from: u64, number: usize, counters: &mut [Counters]) {
        let bank = &mut self.banks[number];
        let waiting = (&mut self.queue, self.direction);
        let opened = bank.prepare(model, from, waiting, self.scheduler.as_deref_mut(), &mut self.activations, counters);
        let ready = opened.max(self.groups[usize::from(bank.group)]).max(self.now);
        self.prepared.push(Reverse(ready << BANK_BITS | number as u64));
    }

    fn turn(&mut self, model: &Dram, counters: &mut [Counters]) {
        let cycles;
        (self.direction, cycles) = match self.direction {
            Direction::Read => (Direction::Write, model.read_to_write),
            Direction::Write => (Direction::Read, model.write_to_read),
        };
        // The time counts from the last access, so a bus that has been idle turns at once.
        self.bus.take_turn(0, cycles * Port::TICKS);
        self.prepared.clear();
        (self.served, self.quota) = (0, self.queued[self.direction as usize]);
        // The controller has seen the turn coming, and begun to open rows.
        let foreseen = self.now.saturating_sub(model.row_miss_latency);
        for number in 0..self.banks.len() {
            if self.banks[number].has_waiting(self.direction) {
                self.prepare(model, foreseen, number, counters);
            }
        }
    }

    /// Gives the bus to the first bank, unless another of its group has just had it.
    #[inline(always)]
    fn serve(&mut self, model: &Dram, counters: &mut [Counters]) -> Option<Access> {
        let (now, direction, number) = (self.now, self.direction, self.prepared.pop()?.0 % (1 << BANK_BITS));
        let bank = &mut self.banks[number as usize];
        let group = &mut self.groups[usize::from(bank.group)];
        if *group > now {
            self.prepared.push(Reverse(*group << BANK_BITS | number));
            return None;
        }
        let Queued { access, arrived, .. } = bank.serve(model, now, &mut self.queue, direction);
        let ticks = self.sector_ticks[direction as usize] * u64::from(access.sectors.count_ones());
        self.bus.take_turn(now, ticks);
        *group = now + ticks * u64::from(model.same_group_cost) / Port::TICKS;
        self.queued[direction as usize] -= 1;

        let counted = &mut counters[usize::from(access.launch)];
        if direction == Direction::Read {
            counted.count_passage(MemoryQueue::DramReads, now - arrived, ticks);
        } else {
            counted.dram_write_batches += u64::from(self.served == 0);
            counted.count_passage(MemoryQueue::DramWrites, now - arrived, ticks);
        }
        self.served = self.served.saturating_add(1);
        if bank.has_waiting(direction) {
            self.prepare(model, now, number as usize, counters);
        }
        Some(access)
    }
}
