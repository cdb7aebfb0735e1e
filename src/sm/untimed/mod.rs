//! Runs a launch for its values alone.
//!
//! A cluster, which is most often one block, normally runs from start to end before the next. One that does not end within
//! its turn stays resident, as many as the card holds, so that blocks can wait for each other. More host threads only get to
//! the same result sooner (`ahead`).

mod ahead;
mod cluster;
mod turn;

use std::collections::VecDeque;
use std::ops::Range;

pub use self::ahead::Ahead;
use self::cluster::Cluster;
use self::turn::Runner;
use crate::memory::{Footprint, Moment, spread};
use crate::model::Model;
use crate::sm::execute::{FaultKind, Global, Hold, Notes, Routes};
use crate::sm::frozen::Frozen;
use crate::sm::grid::Grid;

pub enum Halt {
    Fault(FaultKind, String),
    Deadlock(String),
    Limit(String),
}

/// How a block's turn ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Ended,
    Running,
    /// It seems to be waiting for a change in memory.
    Polling,
}

/// What blocks have executed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executed {
    pub blocks: u64,
    pub instructions: u64,
    /// Those of the busiest warp.
    pub longest_warp: u64,
    /// The cycles that the sleepiest cluster has slept.
    pub slept: u64,
    /// Of global memory, for each access anew. They are counted under [`Notes::Lines`].
    pub lines: u64,
}

/// What all host threads know of the launch.
pub struct Plan {
    pub grid: Grid,
    routes: Routes,
    sms: usize,
    /// The clusters that the card holds.
    capacity: usize,
    start: u64,
    /// A block that has run more instructions would have hit the cycle limit.
    max_instructions: u64,
    first_wave: Moment,
    /// The partition of each of the first clusters. Later ones go wherever there is room.
    partitions: Vec<u8>,
}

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

impl Executed {
    /// Adds a cluster's turn, which began after so many of its instructions.
    fn add_turn(&mut self, cluster: &Cluster, before: u64, lines: u64) {
        let blocks = if cluster.has_ended() { cluster.blocks.len() as u64 } else { 0 };
        let (instructions, longest_warp) = (cluster.instructions - before, cluster.longest_warp());
        self.add(Self { blocks, instructions, longest_warp, slept: cluster.slept, lines });
    }

    pub fn add(&mut self, more: Self) {
        self.blocks += more.blocks;
        self.instructions += more.instructions;
        self.lines += more.lines;
        (self.longest_warp, self.slept) = (self.longest_warp.max(more.longest_warp), self.slept.max(more.slept));
    }
}

impl Plan {
    fn global<'a>(&self, hold: Hold<'a>, notes: Notes, cluster: u64) -> Global<'a> {
        let wave = self.first_wave.after_waves(cluster / self.capacity as u64);
        let mut global = Global { hold, notes, partition: 0, wave, lines: 0, may_be_waiting: false };
        global.partition = self.partition_of(cluster, global.frozen());
        global
    }

    fn partition_of(&self, cluster: u64, frozen: &Frozen) -> u8 {
        let anywhere = || spread(cluster as u32, self.grid.id as u32, frozen.address_map.partitions) as u8;
        self.partitions.get(cluster as usize).copied().unwrap_or_else(anywhere)
    }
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
        if seat_is_free && self.resident.len() == 1 && self.run_ahead(frozen) {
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
