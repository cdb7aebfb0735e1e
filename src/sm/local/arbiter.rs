//! The arbiter of the data array, which holds both shared memory and the L1's lines, and its paths back to the schedulers.
//!
//! It serves its clients in the order in which they ask. A grant is known at once, so it needs no system.

use bevy_ecs::component::Component;

use crate::banks::Kind;
use crate::engine::{Column, columns};
use crate::model::MAX_SCHEDULERS;
use crate::sm::completion::Requester;
use crate::sm::cycle::Cycle;
use crate::sm::floorplan::Floorplan;
use crate::sm::local::banks::{Bank, BankDemand, BankSet, count_conflicts};
use crate::sm::local::request::{Request, TransferKind};

pub fn install(sms: &mut Floorplan) {
    sms.add(1, |_, _| Arbiter::default());
}

#[derive(Clone, Copy)]
pub enum Client {
    /// Shared accesses, and exchanges between lanes.
    LoadStore,
    AsynchronousCopy,
    /// Hits, misses on their way out, and their data.
    L1,
    /// The operands of warpgroup products.
    Product,
}

#[derive(Component, Default)]
pub struct Arbiter {
    /// When the last pass that uses every bank is over. Banks with conflicts go on after that.
    free_at: u64,
    /// The banks that may still be at it.
    replaying: BankSet,
    /// Under `shared.fill_port`: when the port that shared stores and bypassing copies write through is free.
    written_at: u64,
    /// By scheduler: when the path that returns results to it is free.
    return_free_at: [u64; MAX_SCHEDULERS as usize],
}

/// A turn at the array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    pub start: u64,
    pub end: u64,
    /// When the client may ask again.
    pub next: u64,
}

impl Arbiter {
    /// Returns the first cycle from `earliest` on in which the needed banks are free, and takes those that conflict.
    #[inline(always)]
    fn await_banks(&mut self, banks: &mut [Bank], earliest: u64, demand: &BankDemand) -> u64 {
        let (replaying, needed) = (self.replaying.bits(), demand.needed.bits());
        let mut start = earliest;
        BankSet::of(replaying & needed).for_each(|bank| start = start.max(banks[bank].replays_until));
        demand.conflicted.for_each(|bank| banks[bank].replays_until = start + u64::from(demand.cycles));
        self.replaying = BankSet::of(replaying & !needed | demand.conflicted.bits());
        start
    }
}

impl BankDemand {
    fn consecutive(cycle: &Cycle, bytes: u32) -> Self {
        let model = &cycle.model().shared;
        Self::whole(bytes.div_ceil(cycle.frozen.shared_banks.stripe_bytes() * model.ports) * model.wavefront_cycles)
    }

    /// Every bank, for so many cycles.
    #[inline(always)]
    pub fn whole(cycles: u32) -> Self {
        Self { cycles, replay_cycles: 0, conflicted: BankSet::of(0), needed: BankSet::ALL }
    }
}

columns! {
    pub struct DataArrays<'w> {
        arbiters: Column<'w, Arbiter>,
        banks: Column<'w, Bank>,
    }
}

impl DataArrays<'_> {
    /// Books the first turn from now on in which the banks that `demand` needs are free.
    #[inline(always)]
    pub fn grant(&mut self, cycle: &mut Cycle, client: Client, from: Requester, demand: BankDemand) -> Grant {
        let (model, sm) = (&cycle.model().shared, usize::from(from.sm));
        let arbiter = &mut self.arbiters.0[sm];
        let mut start = arbiter.free_at.max(cycle.now);
        let waited = start - cycle.now;
        if arbiter.replaying.bits() | demand.conflicted.bits() != 0 {
            start = arbiter.await_banks(&mut self.banks.0[sm * model.banks as usize..], start, &demand);
        }
        let end = start + u64::from(demand.cycles);
        arbiter.free_at = end - u64::from(demand.replay_cycles);

        let counters = cycle.counters(from);
        *match client {
            Client::LoadStore => {
                // The unit asks only once its own last turn is over, so any wait is for another client's.
                counters.shared_lost_cycles += waited;
                &mut counters.array_shared_cycles
            }
            Client::AsynchronousCopy => &mut counters.array_copy_cycles,
            Client::Product => &mut counters.array_product_cycles,
            Client::L1 => &mut counters.array_l1_cycles,
        } += u64::from(demand.cycles);
        Grant { start, end, next: if model.independent_banks { arbiter.free_at } else { end } }
    }

    /// Counts an access that has conflicted in some banks.
    pub fn count_conflicts(&mut self, cycle: &Cycle, from: Requester, conflicted_banks: u128) {
        let banks = &mut self.banks.0[usize::from(from.sm) * cycle.model().shared.banks as usize..];
        count_conflicts(banks, from, conflicted_banks);
    }

    /// Reads consecutive bytes for a bulk copy, and returns when that begins.
    pub fn read_for_copy(&mut self, cycle: &mut Cycle, from: Requester, bytes: u32) -> u64 {
        self.grant(cycle, Client::AsynchronousCopy, from, BankDemand::consecutive(cycle, bytes)).start
    }

    /// Writes them, and returns when that is over.
    pub fn write_for_copy(&mut self, cycle: &mut Cycle, from: Requester, bytes: u32) -> u64 {
        let demand = BankDemand::consecutive(cycle, bytes);
        match cycle.model().shared.fill_port {
            true => self.fill(cycle, from, demand).end,
            false => self.grant(cycle, Client::AsynchronousCopy, from, demand).end,
        }
    }

    /// A turn at the write port alone, beside whatever reads the array.
    fn fill(&mut self, cycle: &mut Cycle, from: Requester, demand: BankDemand) -> Grant {
        let written_at = &mut self.arbiters.0[usize::from(from.sm)].written_at;
        let start = cycle.now.max(*written_at);
        *written_at = start + u64::from(demand.cycles);
        cycle.counters(from).array_copy_cycles += u64::from(demand.cycles);
        Grant { start, end: *written_at, next: cycle.now + 1 }
    }

    /// A turn at both the array and its write port.
    #[inline(always)]
    fn store(&mut self, cycle: &mut Cycle, from: Requester, demand: BankDemand) -> Grant {
        let arbiter = &mut self.arbiters.0[usize::from(from.sm)];
        arbiter.free_at = arbiter.free_at.max(arbiter.written_at);
        let grant = self.grant(cycle, Client::LoadStore, from, demand);
        self.arbiters.0[usize::from(from.sm)].written_at = grant.next;
        grant
    }

    /// Takes a request through the array and its result back to its scheduler. Also returns when the last part leaves.
    #[inline(always)]
    pub fn read_out(
        &mut self,
        cycle: &mut Cycle,
        client: Client,
        request: &Request,
        demand: BankDemand,
    ) -> (Grant, u64) {
        let (client, from) =
            (if request.transfer.banks.is_copy() { Client::AsynchronousCopy } else { client }, request.requester);
        let has_fill_port = cycle.model().shared.fill_port;
        let grant = match (client, request.transfer.kind) {
            _ if has_fill_port && request.transfer.banks == Kind::BypassingCopy => self.fill(cycle, from, demand),
            (Client::LoadStore, TransferKind::Store | TransferKind::Atomic) if has_fill_port => {
                self.store(cycle, from, demand)
            }
            _ => self.grant(cycle, client, from, demand),
        };
        let return_cycles = cycle.model().load_store.return_cycles;
        let Some(further_words) = request.transfer.results.checked_sub(1) else { return (grant, grant.end - 1) };
        let free_at = &mut self.arbiters.0[usize::from(from.sm)].return_free_at
            [usize::from(from.scheduler) % MAX_SCHEDULERS as usize];
        *free_at = grant.start.max(*free_at) + u64::from(demand.cycles) * return_cycles;
        (grant, *free_at - return_cycles + u64::from(further_words))
    }
}
