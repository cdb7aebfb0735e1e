//! A warp slot.

use std::mem::offset_of;

use bevy_ecs::component::Component;

use crate::counters::Stall;
use crate::engine::warm_host_cache;
use crate::isa::Pc;
use crate::model::Model;
use crate::policy::WarpId;
use crate::sm::completion::Requester;
use crate::sm::decoded::Needs;
use crate::sm::execute::Threads;
use crate::sm::front::scoreboard::{CopyGroups, DependenceCounters, Scoreboard};
use crate::sm::probe::WarpPlace;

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
    /// Its block slot's index in the actor.
    pub block: usize,
    /// Of its next instruction.
    pub needs: Needs,
    /// One more than the line of code that it has fetched.
    pub fetched: u32,
    /// Instructions whose results are outstanding. The slot is not freed before they are in.
    pub in_flight: u32,
    /// Its own index in the actor.
    pub index: u16,
    /// Its scheduler's number in the SM.
    pub scheduler_number: u8,
    /// Its coming instructions whose results are in its registers already.
    pub computed_ahead: u8,
    /// What held it until `ready_at`.
    pub held_by: Stall,
    /// What it waits for, where the end of the wait is not known yet.
    pub blocked_on: Option<Stall>,
    pub counts: DependenceCounters,
    pub threads: Threads,
    pub scoreboard: Scoreboard,
    pub copies: CopyGroups,
    pub place: WarpPlace,
    pub started_at: u64,
    pub holds_slot: bool,
}

impl Warp {
    pub fn new(model: &Model, index: usize) -> Self {
        let (slots, schedulers) = (model.sm.max_warps as usize, model.sm.schedulers as usize);
        let (sm, slot) = (index / slots, index % slots);
        let (scheduler, scheduler_number) = (sm * schedulers + slot % schedulers, (slot % schedulers) as u8);
        Self { sm, scheduler, scheduler_number, slot, index: index as u16, ..Self::default() }
    }

    /// Starts loading the fields that every instruction touches.
    #[inline(always)]
    pub fn warm_host_cache(&self) {
        for offset in (0..offset_of!(Self, threads.registers.uniform)).step_by(align_of::<Self>()) {
            warm_host_cache(std::ptr::from_ref(self).wrapping_byte_add(offset));
        }
    }

    /// Its next instruction.
    #[inline(always)]
    pub fn pc(&self) -> Pc {
        self.threads.paths.pc
    }

    /// For a request of the instruction at `pc`.
    #[inline(always)]
    pub fn requester(&self, pc: Pc) -> Requester {
        Requester {
            sm: self.sm as u8,
            launch: self.launch as u8,
            scheduler: self.scheduler_number,
            stream: self.slot as u8,
            pc,
        }
    }
}
