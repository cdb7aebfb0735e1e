//! A bank: the accesses that wait for it, and the row that it holds open.

use super::{Access, Direction};
use crate::counters::Counters;
use crate::engine::{Port, Slots};
use crate::memory::Origin;
use crate::model::Dram;
use crate::policy::{BankView, Chosen, DramAccess, DramScheduler, Role};

const NONE: u16 = u16::MAX;

/// An access in its channel's queue.
pub struct Queued {
    pub access: Access,
    pub arrived: u64,
    /// The key of the next for its bank.
    next: u16,
}

/// A channel's policy, where that is not the one that its banks have built in.
pub struct Scheduler {
    policy: Box<dyn DramScheduler>,
    waiting: Vec<DramAccess>,
}

impl Scheduler {
    pub fn of(chosen: &Chosen, channel: usize) -> Option<Box<Self>> {
        chosen
            .unless_built_in(Role::DramScheduler, channel, 0)
            .map(|policy| Box::new(Self { policy, waiting: Vec::new() }))
    }
}

#[derive(Clone)]
pub struct Bank {
    pub group: u16,
    /// By direction: the keys of its oldest and its youngest access.
    waiting: [[u16; 2]; 2],
    open_row: Option<u32>,
    /// How many accesses have had that row while an older one waited for another.
    overtakings: u32,
    opened_at: u64,
    /// When the controller gives up on the open row.
    closes_at: u64,
    /// When its next refresh begins, or the one that it is in.
    refresh_at: u64,
}

impl Bank {
    pub fn new(model: &Dram, number: u32) -> Self {
        let group = number % model.bank_groups;
        let refresh_at =
            model.refresh_interval * u64::from(number % model.refresh_groups) / u64::from(model.refresh_groups);
        let waiting = [[NONE; 2]; 2];
        Self { group: group as u16, waiting, open_row: None, overtakings: 0, opened_at: 0, closes_at: 0, refresh_at }
    }

    pub fn delay_refresh(&mut self, cycles: u64) {
        self.refresh_at += cycles;
    }

    #[inline(always)]
    pub fn has_waiting(&self, direction: Direction) -> bool {
        self.waiting[direction as usize][0] != NONE
    }

    #[inline(always)]
    pub fn push(&mut self, queue: &mut Slots<Queued>, direction: Direction, arrived: u64, access: Access) {
        let key = queue.insert(Queued { access, arrived, next: NONE }) as u16;
        match &mut self.waiting[direction as usize] {
            both @ [NONE, _] => *both = [key; 2],
            [_, youngest] => queue[std::mem::replace(youngest, key).into()].next = key,
        }
    }

    /// Puts the next access first, and opens its row. Returns when it can be served. One must be waiting.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        model: &Dram,
        now: u64,
        (queue, direction): (&mut Slots<Queued>, Direction),
        scheduler: Option<&mut Scheduler>,
        activations: &mut Port,
        counters: &mut [Counters],
    ) -> u64 {
        // A refresh closes the row.
        let refreshed = self.refresh_end(model, now);
        let open_row = self.open_row.filter(|_| now <= self.closes_at && (refreshed == now || self.opened_at > now));
        let (oldest, is_capped) =
            (queue[self.waiting[direction as usize][0].into()].access, self.overtakings >= model.row_hit_cap);
        if let Some(scheduler) = scheduler {
            let (bank, is_writing) = (oldest.bank.into(), direction == Direction::Write);
            self.ask(
                scheduler,
                queue,
                direction,
                BankView { cycle: now, bank, is_writing, open_row, is_capped, waiting: &[] },
            );
        } else if let Some(row) = open_row.filter(|&row| row != oldest.row && !is_capped) {
            self.promote(queue, direction, |access| access.row == row);
        }
        let next = queue[self.waiting[direction as usize][0].into()].access;
        if open_row == Some(next.row) {
            self.overtakings += u32::from(next.row != oldest.row);
            return self.opened_at;
        }
        let earliest =
            activations.pass(now, 1).max((self.opened_at + model.row_cycle).saturating_sub(model.row_miss_latency));
        let (start, counters) = (self.refresh_end(model, earliest), &mut counters[usize::from(next.launch)]);
        counters.dram_row_misses += 1;
        counters.dram_refresh_cycles += start - earliest;
        (self.open_row, self.overtakings) = (Some(next.row), 0);
        self.opened_at = start + model.row_miss_latency;
        self.closes_at = self.opened_at + model.row_idle_cycles;
        self.opened_at
    }

    /// Takes the access that was prepared.
    #[inline(always)]
    pub fn serve(&mut self, model: &Dram, now: u64, queue: &mut Slots<Queued>, direction: Direction) -> Queued {
        let oldest = &mut self.waiting[direction as usize][0];
        let queued = queue.remove((*oldest).into());
        (*oldest, self.closes_at) = (queued.next, now + model.row_idle_cycles);
        queued
    }

    #[inline(never)]
    fn ask(&mut self, scheduler: &mut Scheduler, queue: &mut Slots<Queued>, direction: Direction, view: BankView) {
        let oldest = queue.get(self.waiting[direction as usize][0].into());
        scheduler.waiting.clear();
        for &Queued { access: Access { row, sm, stream, .. }, arrived, .. } in
            std::iter::successors(oldest, |queued| queue.get(queued.next.into()))
        {
            scheduler.waiting.push(DramAccess {
                row,
                arrived,
                sm: sm.into(),
                warp: Origin { pc: 0, sm, stream }.warp(),
            });
        }
        let choice = scheduler.policy.select(&BankView { waiting: &scheduler.waiting, ..view });
        assert!(choice < scheduler.waiting.len(), "the DRAM scheduler chose access {choice}, which is not waiting");
        if choice > 0 {
            let mut places = 1..;
            self.promote(queue, direction, |_| places.next() == Some(choice));
        }
    }

    /// Moves the first access behind the oldest that `is_wanted` to the front, if there is one.
    #[inline(always)]
    fn promote(&mut self, queue: &mut Slots<Queued>, direction: Direction, mut is_wanted: impl FnMut(&Access) -> bool) {
        let [oldest, youngest] = &mut self.waiting[direction as usize];
        let mut before = *oldest;
        while let key = queue[before.into()].next
            && key != NONE
        {
            if is_wanted(&queue[key.into()].access) {
                queue[before.into()].next = std::mem::replace(&mut queue[key.into()].next, *oldest);
                (*oldest, *youngest) = (key, if *youngest == key { before } else { *youngest });
                return;
            }
            before = key;
        }
    }

    /// When the refresh that it is in at `now` ends, or else `now`.
    #[inline(always)]
    fn refresh_end(&mut self, model: &Dram, now: u64) -> u64 {
        if now >= self.refresh_at + model.refresh_cycles {
            self.refresh_at +=
                ((now - self.refresh_at - model.refresh_cycles) / model.refresh_interval + 1) * model.refresh_interval;
        }
        if now < self.refresh_at { now } else { self.refresh_at + model.refresh_cycles }
    }
}
