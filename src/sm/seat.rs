//! A warp with all that surrounds it, looked up once. What a unit does for one warp is a method of this.

use super::agenda::Agenda;
use super::blocks::Block;
use super::ledger::Ledger;
use super::machine::{Sm, Status};
use super::scheduler::Scheduler;
use super::step::Step;
use super::warp::Warp;
use super::{Frozen, Grid};
use crate::counters::Stall;
use crate::isa::Pc;
use crate::policy;

pub struct Seat<'a> {
    pub frozen: &'a Frozen,
    pub grid: &'a Grid,
    pub agenda: &'a mut Agenda,
    pub ledger: &'a mut Ledger,
    pub sm: &'a mut Sm,
    pub scheduler: &'a mut Scheduler,
    /// All of the actor's.
    pub blocks: &'a mut [Block],
    pub status: &'a mut Status,
    pub warp: &'a mut Warp,
}

impl<'a> Seat<'a> {
    /// A copy to call a method on that is not inlined, so that the original can stay in the host's registers.
    #[inline(always)]
    pub fn aside(&mut self) -> Seat<'_> {
        let Self { frozen, grid, agenda, ledger, sm, scheduler, blocks, status, warp } = self;
        Seat { frozen, grid, agenda, ledger, sm, scheduler, blocks, status, warp }
    }

    /// The warp's next instruction.
    #[inline(always)]
    pub fn pc(&self) -> Pc {
        self.warp.threads.paths.pc
    }

    #[inline(always)]
    pub fn step(&self, pc: Pc) -> &'a Step {
        &self.grid.steps[pc as usize]
    }

    /// Keeps the warp from issuing before `until`, and books the added wait under `reason`.
    #[inline(always)]
    pub fn hold(&mut self, reason: Stall, until: u64) {
        let (from, pc) = (self.warp.ready_at, self.pc());
        if until > from {
            (self.warp.ready_at, self.warp.held_by) = (until, reason);
            self.ledger.at(pc).stalls[reason] += until - from;
            if let Some(recorder) = &mut self.agenda.recorder {
                std::hint::cold_path();
                recorder.stall(from, until, self.warp.place, reason);
            }
        }
    }

    /// Keeps the warp from issuing until something resumes it.
    #[inline(always)]
    pub fn block(&mut self, reason: Stall) {
        (self.warp.blocked_on, self.status.stall) = (Some(reason), reason);
    }

    /// Tells the warp's policy of something that happened to it.
    #[inline(always)]
    pub fn notify(&mut self, event: policy::Event) {
        self.sm.policy.observe(self.agenda.now, self.warp.slot, event);
    }
}
