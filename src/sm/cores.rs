//! A scheduler's execution pipes: INT, FP32, FP64 and tensor cores, SFUs and the rest.

use bevy_ecs::component::Component;

use super::scheduler::Scheduler;
use super::step::Step;
use crate::counters::Pipe;
use crate::isa::WARP_SIZE;
use crate::model::Model;

/// Each scheduler has this many [`Cores`].
pub const PIPES: usize = enum_map::enum_len::<Pipe>();

/// The lanes of one pipe of one scheduler.
#[derive(Component)]
pub struct Cores {
    /// How many cycles of work can wait in front of them.
    backlog: u64,
    free_at: u64,
}

/// How long one pass of a warp occupies a pipe.
pub fn pass_cycles(model: &Model, pipe: Pipe) -> f64 {
    let size = &model.pipes[pipe];
    f64::from(WARP_SIZE as u32 * if size.shared { 1 } else { model.sm.schedulers }) / f64::from(size.lanes)
}

impl Cores {
    pub fn new(model: &Model, pipe: Pipe) -> Self {
        Self { backlog: u64::from(model.pipes[pipe].queue) * pass_cycles(model, pipe).ceil() as u64, free_at: 0 }
    }
}

/// An instruction's turn in a pipe.
#[derive(Clone, Copy)]
pub struct Turn {
    pub pipe: Option<Pipe>,
    pub start: u64,
    pub cycles: u32,
}

impl Turn {
    #[inline]
    pub fn end(self) -> u64 {
        self.start + u64::from(self.cycles)
    }
}

impl Scheduler {
    /// Sends `step`, which issues at `now`, down a pipe `passes` times, from cycle `from` on.
    #[inline(always)]
    pub fn occupy_pipe(&mut self, cores: &mut [Cores], step: &Step, [now, from]: [u64; 2], passes: u32) -> Turn {
        let Some(pipes) = &step.pipes else { return Turn { pipe: None, start: from, cycles: 0 } };
        let choice = usize::from(!self.is_open(step.needs.gates[0], now));
        let (pipe, gate, cycles) = (pipes[choice], step.needs.gates[choice], step.occupies[choice] * passes);
        let cores = &mut cores[self.cores_behind(gate)];
        let start = cores.free_at.max(from);
        cores.free_at = start + u64::from(cycles);
        // The load/store unit's queue opens and closes its own gate.
        if pipe != Pipe::Lsu {
            self.close(gate, now + 1, cores.free_at.saturating_sub(cores.backlog));
        }
        Turn { pipe: Some(pipe), start, cycles }
    }
}
