//! Runs a launch for its values alone.
//!
//! A cluster, which is most often one block, normally runs from start to end before the next. One that does not end within
//! its turn stays resident, as many as the card holds, so that blocks can wait for each other. More host threads only get to
//! the same result sooner (`ahead`).

mod ahead;
mod cluster;
mod executed;
mod plan;
mod turn;

use std::collections::VecDeque;
use std::ops::Range;

pub use self::ahead::Ahead;
use self::ahead::Round;
use self::cluster::Cluster;
pub use self::executed::Executed;
use self::plan::Plan;
use self::turn::Runner;
pub use self::turn::{Halt, Pace};
use crate::memory::{Footprint, Moment};
use crate::model::Model;
use crate::sm::execute::{Hold, Notes, Routes};
use crate::sm::frozen::Frozen;
use crate::sm::grid::Grid;

pub struct Untimed {
    pub plan: Plan,
    /// The blocks that are still to start, in whole clusters.
    pub waiting: Range<u64>,
    pub executed: Executed,
    pub notes: Notes,
    runner: Runner,
    pub ahead: Ahead,
    /// In the order of their next turns.
    resident: VecDeque<Cluster>,
}

impl Untimed {
    /// A launch that begins in cycle `start`. Its clocks count each block's instructions from then on.
    pub fn new(model: &Model, grid: Grid, blocks_per_sm: u32, start: u64, max_cycles: Option<u64>) -> Self {
        let (sm, waiting, (executed, runner, ahead, resident)) =
            (&model.sm, 0..grid.shape.blocks(), Default::default());
        let plan = Plan {
            routes: Routes::new(&grid),
            sms: sm.count as usize,
            capacity: (blocks_per_sm * sm.count).div_ceil(grid.shape.cluster_blocks()) as usize,
            grid,
            start,
            max_instructions: max_cycles.map_or(u64::MAX, |cycles| cycles.saturating_mul(sm.schedulers.into())),
            first_wave: Moment::default(),
            partitions: Vec::new(),
        };
        Self { plan, waiting, executed, notes: Notes::Nothing, runner, ahead, resident }
    }

    /// Has it leave its lines, and those of its code, in [`Frozen::recent`]. Its first clusters would run in these partitions.
    pub fn note_lines(&mut self, frozen: &mut Frozen, partitions: Vec<u8>, is_tentative: bool) {
        let plan = &mut self.plan;
        let start = frozen.recent.begin(plan.grid.shape.blocks().div_ceil(plan.capacity as u64), is_tentative);
        (self.notes, plan.first_wave, plan.partitions) = (Notes::Lines, start, partitions);
        let last = start.after_waves(plan.grid.shape.blocks().saturating_sub(1) / plan.capacity as u64);
        for line in plan.grid.read_only_lines() {
            for partition in 0..frozen.address_map.partitions as u8 {
                frozen.recent.note(line, [u32::MAX, 0], partition, last);
            }
        }
        frozen.recent.footprint = Footprint::default();
    }

    pub fn has_ended(&self) -> bool {
        self.waiting.is_empty() && self.resident.iter().all(Cluster::has_ended)
    }

    /// Gives the next cluster its turn, or several theirs. One that ends leaves its seat, and the next turn, to a new one.
    pub fn advance(&mut self, frozen: &mut Frozen) -> Result<Pace, Halt> {
        let seat_is_free = self.resident.front().is_some_and(Cluster::has_ended);
        let round = |seat| Round { plan: &self.plan, seat, notes: self.notes };
        if seat_is_free
            && self.resident.len() == 1
            && self.ahead.run(round(self.resident[0].seat), &mut self.waiting, &mut self.executed, frozen)
        {
            return Ok(Pace::Ended);
        } else if !self.waiting.is_empty() && !seat_is_free && self.resident.len() < self.plan.capacity {
            self.resident.push_front(Cluster { seat: self.resident.len(), ..Cluster::default() });
        }
        let Some(cluster) = self.resident.front_mut() else { return Ok(Pace::Ended) };
        if cluster.has_ended() {
            let size = u64::from(self.plan.grid.shape.cluster_blocks());
            cluster.start(&self.plan.grid, self.waiting.start / size);
            self.waiting.start += size;
        }
        let (before, mut global) =
            (cluster.instructions, self.plan.global(Hold::Sole(frozen), self.notes, cluster.number));
        let pace = self.runner.take_turn(&self.plan, cluster, &mut global);
        self.executed.add_turn(cluster, before, global.lines);
        self.notes = global.notes;
        self.ahead.rest = self.ahead.rest.saturating_sub(cluster.instructions - before);
        match pace {
            Ok(Pace::Ended) if self.waiting.is_empty() && self.resident.len() > 1 => _ = self.resident.pop_front(),
            Ok(Pace::Running | Pace::Polling) => self.resident.rotate_left(1),
            _ => {}
        }
        pace
    }
}
