//! The components of an actor's SMs, as the slices that systems work on.

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;

use super::Frozen;
use super::agenda::Agenda;
use super::blocks::{Block, Residents};
use super::execute::Scratch;
use super::l1::L1;
use super::ledger::Ledger;
use super::link::Link;
use super::load_store::LoadStoreUnit;
use super::read_only::ReadOnlyCaches;
use super::scheduler::Scheduler;
use super::seat::Seat;
use super::texture_unit::TextureUnit;
use super::warp::Warp;
use crate::memory::{Column, Journal};
use crate::policy::{self, Guarded};

/// What an SM has one of.
#[derive(Component)]
pub struct Sm {
    pub policy: Guarded,
    pub residents: Residents,
    pub read_only: ReadOnlyCaches,
    pub load_store: LoadStoreUnit,
    pub l1: L1,
    pub texture_unit: TextureUnit,
    pub link: Link,
    pub journal: Journal,
    pub scratch: Scratch,
}

/// A warp slot as policies see it.
pub type Status = policy::Warp;

/// What every per-cycle system is given. Ledgers go by launch slot.
pub type Input<'a> = (InRef<'a, Frozen>, InMut<'a, Agenda>, InMut<'a, [Ledger]>);

/// The entities that all systems use.
#[derive(SystemParam)]
pub struct Units<'w> {
    sms: Column<'w, Sm>,
    schedulers: Column<'w, Scheduler>,
    blocks: Column<'w, Block>,
    warps: Column<'w, Warp>,
    statuses: Column<'w, Status>,
}

/// Each slice of components holds the first SM's, then the second's, and so on.
pub struct Machine<'a> {
    pub frozen: &'a Frozen,
    pub agenda: &'a mut Agenda,
    pub ledgers: &'a mut [Ledger],
    pub sms: &'a mut [Sm],
    pub schedulers: &'a mut [Scheduler],
    pub blocks: &'a mut [Block],
    pub warps: &'a mut [Warp],
    pub statuses: &'a mut [Status],
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub fn new((InRef(frozen), InMut(agenda), InMut(ledgers)): Input<'a>, units: Units<'a>) -> Self {
        let Units { sms, schedulers, blocks, warps, statuses } = units;
        let (sms, schedulers, blocks, warps, statuses) = (sms.0, schedulers.0, blocks.0, warps.0, statuses.0);
        Self { frozen, agenda, ledgers, sms, schedulers, blocks, warps, statuses }
    }

    /// The index of an SM's first warp.
    #[inline(always)]
    pub fn first_warp(&self, sm: usize) -> usize {
        sm * self.frozen.model.sm.max_warps as usize
    }

    /// The warp slot with this index, which must have held a warp.
    #[inline(always)]
    pub fn seat(&mut self, index: usize) -> Seat<'_> {
        let warp = &mut self.warps[index];
        Seat {
            frozen: self.frozen,
            grid: &self.frozen.grids[warp.launch],
            agenda: self.agenda,
            ledger: &mut self.ledgers[warp.launch],
            sm: &mut self.sms[warp.sm],
            scheduler: &mut self.schedulers[warp.scheduler],
            blocks: self.blocks,
            status: &mut self.statuses[index],
            warp,
        }
    }
}
