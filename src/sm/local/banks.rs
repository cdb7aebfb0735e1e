//! The shared-memory banks, and the logic that works out which of them an access must pass through more than once.

use std::collections::VecDeque;

use bevy_ecs::component::Component;
use bitvec::prelude::*;
use smallvec::SmallVec;

use crate::banks::{Banks, Cost, Sources, WarpAccess};
use crate::engine::{Column, One, Queue};
use crate::isa::{LaneMask, Lanes};
use crate::model::MAX_BANKS;
use crate::sm::completion::Requester;
use crate::sm::cycle::Cycle;
use crate::sm::floorplan::{Floorplan, Phase};
use crate::sm::local::request::{Transfer, TransferKind};
use crate::sm::probe::{self, Activity};
use crate::sm::warp::Warp;

pub fn install(sms: &mut Floorplan) {
    sms.add(sms.model.shared.banks, |_, _| Bank::default());
    sms.add(sms.model.sm.schedulers, |_, _| BankDemands::default());
    sms.run::<Queue<SharedAccess>, _, _>(Phase::Serve, resolve_bank_conflicts);
}

#[derive(Component, Default)]
pub struct Bank {
    /// When it has served the last access that conflicted in it.
    pub replays_until: u64,
    /// By launch slot: how many accesses have.
    pub conflicts: SmallVec<[u64; 2]>,
}

/// Some of an SM's banks.
#[derive(Clone, Copy, Default)]
pub struct BankSet(BitArr!(for MAX_BANKS as usize, in u64));

impl BankSet {
    pub const ALL: Self = Self::of(u128::MAX);

    #[inline(always)]
    pub const fn of(bits: u128) -> Self {
        Self(BitArray { data: [bits as u64, (bits >> u64::BITS) as u64], ..BitArray::ZERO })
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        u128::from(self.0.data[0]) | u128::from(self.0.data[1]) << u64::BITS
    }

    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        for (first, mut bits) in (0..).step_by(u64::BITS as usize).zip(self.0.data) {
            while bits != 0 {
                visit(first + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
}

/// The shared lanes of a request that has just entered its scheduler's load/store queue.
pub struct SharedAccess {
    pub requester: Requester,
    pub transfer: Transfer,
    pub addresses: Lanes,
    pub enabled: LaneMask,
    /// Of a copy.
    pub sources: Sources,
}

/// What an access asks of the banks.
#[derive(Clone, Copy)]
pub struct BankDemand {
    /// How long it takes, and for how many of those cycles only the `conflicted` banks are at work.
    pub cycles: u32,
    pub replay_cycles: u32,
    pub conflicted: BankSet,
    /// The banks that must be free for it to begin.
    pub needed: BankSet,
}

/// Those of one scheduler's queue, in its order.
#[derive(Component, Default)]
pub struct BankDemands(pub VecDeque<BankDemand>);

fn demand_of(cycle: &Cycle, rule: &Banks, access: &SharedAccess, addresses: &Lanes, cost: &Cost) -> BankDemand {
    let (model, Transfer { banks: kind, bytes, .. }) = (&cycle.model().shared, access.transfer);
    let cycles = cost.cycles.min(u16::MAX.into());
    let replay_cycles =
        if cost.conflicted_banks == 0 { 0 } else { (cost.conflicts * model.wavefront_cycles).min(cycles - 1) };
    let mut needed = BankSet::ALL;
    if model.independent_banks {
        needed = BankSet::default();
        rule.touches(kind, bytes.into(), addresses, access.enabled)
            .iter()
            .for_each(|touch| needed.0.set(touch.bank.into(), true));
    }
    BankDemand { cycles, replay_cycles, conflicted: BankSet::of(cost.conflicted_banks), needed }
}

/// Counts an access that has conflicted in some of its SM's banks.
#[inline(always)]
pub fn count_conflicts(banks: &mut [Bank], from: Requester, conflicted: u128) {
    BankSet::of(conflicted).for_each(|bank| banks[bank].conflicts[usize::from(from.launch)] += 1);
}

/// It reads the warps only to tell an observer.
fn resolve_bank_conflicts(
    mut cycle: Cycle,
    One(accesses): One<Queue<SharedAccess>>,
    (Column(banks), Column(demands)): (Column<Bank>, Column<BankDemands>),
    Column(warps): Column<Warp>,
) {
    let (model, rule) = (cycle.model(), &cycle.frozen.shared_banks);
    for access @ &SharedAccess { requester, transfer, ref addresses, enabled, sources } in accesses.items() {
        let (sm, kind, bytes) = (usize::from(requester.sm), transfer.banks, transfer.bytes.into());
        let trial = cycle.frozen.grids[usize::from(requester.launch)].trial.as_ref();
        let moved = trial.and_then(|trial| trial.moved(requester.pc, addresses));
        let addresses = moved.as_ref().unwrap_or(addresses);
        let cost = if kind.is_copy() {
            WarpAccess::new(kind, bytes, addresses, enabled, sources).cost(rule)
        } else {
            rule.cost(kind, bytes, addresses, enabled)
        };
        let queue = sm * model.sm.schedulers as usize + usize::from(requester.scheduler);
        demands[queue].0.push_back(demand_of(&cycle, rule, access, addresses, &cost));

        let counters = cycle.counters(requester);
        // Nsight Compute does not count an asynchronous copy, or the use of an `mbarrier`, as a shared access.
        if kind.is_copy() {
            counters.copy_wavefronts += u64::from(cost.wavefronts);
            counters.copy_bank_conflicts += u64::from(cost.conflicts);
        } else if transfer.is_mbarrier {
            counters.mbarrier_wavefronts += u64::from(cost.wavefronts);
        } else {
            counters.shared_requests += u64::from(cost.wavefronts != 0);
            counters.shared_wavefronts += u64::from(cost.wavefronts);
            counters.shared_bank_conflicts += u64::from(cost.conflicts);
        }
        count_conflicts(&mut banks[sm * model.shared.banks as usize..], requester, cost.conflicted_banks);
        if let Some(slot) = requester.warp_slot() {
            cycle.report(
                #[inline(always)]
                || {
                    let warp = &warps[sm * model.sm.max_warps as usize + slot];
                    let (pc, cost, registers) = (requester.pc, &cost, &warp.threads.registers);
                    let writes = kind.is_copy() || transfer.kind != TransferKind::Load;
                    let access =
                        probe::SharedAccess { pc, kind, writes, bytes, addresses, enabled, sources, cost, registers };
                    Activity::SharedAccess { warp: warp.place, access }
                },
            );
        }
    }
    accesses.clear();
}
