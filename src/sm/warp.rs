//! A warp slot.

use bevy_ecs::component::Component;

use super::dependences::{Copies, Counts, Scoreboard};
use super::execute::Threads;
use super::recorder::WarpPlace;
use super::step::Needs;
use crate::counters::Stall;
use crate::model::Model;
use crate::policy::WarpId;

/// The fields that every instruction touches lie together at its start, to spare the host's caches.
#[derive(Component, Default)]
#[repr(C, align(64))]
pub struct Warp {
    /// Its SM and scheduler, by their indices in the actor.
    pub sm: usize,
    pub scheduler: usize,
    pub slot: WarpId,
    /// Its launch's slot in the device.
    pub launch: usize,
    /// The first cycle in which it could issue. All before is accounted for.
    pub ready_at: u64,
    /// The closed cycles of its gate and of the dispatch gate when it became ready.
    pub gate_readings: [u64; 2],
    /// Its scheduler's blocked cycles when it began to wait.
    pub blocked_reading: u64,
    /// Of its next instruction.
    pub needs: Needs,
    /// One more than the line of code that it has fetched.
    pub fetched: u32,
    /// Instructions whose results are outstanding. The slot is not freed before they are in.
    pub in_flight: u32,
    /// Its own index in the actor.
    pub index: u16,
    /// What held it until `ready_at`.
    pub held_by: Stall,
    /// What it waits for, where the end of the wait is not known yet.
    pub blocked_on: Option<Stall>,
    pub counts: Counts,
    pub threads: Threads,
    /// Its block slot's index in the actor.
    pub block: usize,
    pub scoreboard: Scoreboard,
    pub copies: Copies,
    pub place: WarpPlace,
    pub started_at: u64,
    pub holds_slot: bool,
}

impl Warp {
    pub fn new(model: &Model, index: usize) -> Self {
        let (slots, schedulers) = (model.sm.max_warps as usize, model.sm.schedulers as usize);
        let (sm, slot) = (index / slots, index % slots);
        Self { sm, scheduler: sm * schedulers + slot % schedulers, slot, index: index as u16, ..Self::default() }
    }
}
