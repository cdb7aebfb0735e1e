//! A scheduler's execution pipes: INT, FP32, FP64 and tensor cores, SFUs and the rest.

use bevy_ecs::component::Component;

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
    /// Until then a warpgroup product shares the register ports with them, and each turn is so much longer.
    contested_until: u64,
    penalty: u32,
    /// What that has cost, since it was last asked.
    lost_cycles: u32,
}

/// How long one pass of a warp occupies a pipe.
pub fn pass_cycles(model: &Model, pipe: Pipe) -> f64 {
    let size = &model.pipes[pipe];
    f64::from(WARP_SIZE as u32 * if size.shared { 1 } else { model.sm.schedulers }) / f64::from(size.lanes)
}

impl Cores {
    pub fn new(model: &Model, pipe: Pipe) -> Self {
        Self {
            backlog: u64::from(model.pipes[pipe].queue) * pass_cycles(model, pipe).ceil() as u64,
            free_at: 0,
            contested_until: 0,
            penalty: model.warpgroup.register_port_cycles as u32,
            lost_cycles: 0,
        }
    }

    /// Takes an instruction for so many cycles, from cycle `from` on, and returns when its turn starts.
    #[inline(always)]
    pub fn take(&mut self, from: u64, cycles: u32) -> u64 {
        let start = self.free_at.max(from);
        self.free_at = start + u64::from(cycles);
        if start < self.contested_until {
            std::hint::cold_path();
            self.free_at += u64::from(self.penalty);
            self.lost_cycles += self.penalty;
        }
        start
    }

    /// Returns the cycles that they have lost since the last call.
    pub fn contest_until(&mut self, until: u64) -> u64 {
        self.contested_until = until;
        std::mem::take(&mut self.lost_cycles).into()
    }

    /// When the next instruction can be issued to them.
    #[inline(always)]
    pub fn accept_at(&self) -> u64 {
        self.free_at.saturating_sub(self.backlog)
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
    pub fn end(&self) -> u64 {
        self.start + u64::from(self.cycles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pipe_with_a_queue_accepts_an_instruction_while_it_is_busy() {
        let model = Model::load("h100", &[]).unwrap();
        let (mut integer, mut special) = (Cores::new(&model, Pipe::Alu), Cores::new(&model, Pipe::Xu));
        assert_eq!((integer.take(100, 2), integer.accept_at()), (100, 102));
        assert_eq!([100, 101, 102].map(|now| special.take(now, 8)), [100, 108, 116]);
        assert_eq!(special.accept_at(), 108);
    }
}
