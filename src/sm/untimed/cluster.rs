//! The state of a cluster that runs functionally, and what its warps wait for.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use crate::isa::{Kernel, WARPGROUP_WARPS};
use crate::sm::execute::{BlockContents, BlockName, Threads};
use crate::sm::fault::{describe_wait, locate};
use crate::sm::grid::Grid;
use crate::sm::sync::barriers::Barriers;

#[derive(Default)]
pub struct Cluster {
    /// Its place among the resident ones.
    pub seat: usize,
    /// By rank.
    pub blocks: Vec<Block>,
    pub number: u64,
    pub instructions: u64,
    pub slept: u64,
    /// A hash of its registers at the end of its last turn, if its warps did nothing but wait then.
    pub waiting_state: Option<u64>,
}

#[derive(Default)]
pub struct Block {
    pub contents: BlockContents,
    pub warps: Vec<(Threads, State)>,
    /// By warp: the instructions that it has run.
    pub steps: Vec<u64>,
    pub barriers: Barriers,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Ready,
    AtBarrier,
    AtCluster,
    /// Until its whole warpgroup has committed so many groups. Only then may it reuse their operands.
    AwaitingProducts(u32),
    Finished,
}

impl Cluster {
    pub fn start(&mut self, grid: &Grid, number: u64) {
        (self.number, self.instructions, self.slept, self.waiting_state) = (number, 0, 0, None);
        self.blocks.resize_with(grid.shape.cluster_blocks() as usize, Block::default);
        for (rank, block) in (0..).zip(&mut self.blocks) {
            block.start(grid, BlockName { rank, cluster: number, ..BlockName::default() });
        }
    }

    pub fn has_ended(&self) -> bool {
        self.blocks.iter().all(|block| block.barriers.running == 0)
    }

    /// The instructions of its busiest warp.
    pub fn longest_warp(&self) -> u64 {
        self.blocks.iter().flat_map(|block| &block.steps).copied().max().unwrap_or(0)
    }

    /// A hash of the registers, if each warp that can run has tried something in vain from `since` on.
    pub fn waiting_state(&self, since: u64) -> Option<u64> {
        let mut hasher = FxHasher::default();
        for block in &self.blocks {
            for (threads, _) in block.warps.iter().filter(|(threads, _)| block.is_free(threads.number as usize)) {
                threads.failed_try.filter(|failed| failed.cycle >= since)?;
                threads.hash_registers(&mut hasher);
            }
        }
        Some(hasher.finish())
    }

    pub fn whereabouts(&self, kernel: &Kernel) -> String {
        let name = crate::module::short_name(&kernel.name);
        let of_block = |Block { contents, warps, .. }: &Block| {
            let place = |(threads, state): &(Threads, State)| {
                let wait = match state {
                    State::AtBarrier | State::AwaitingProducts(_) => None,
                    _ => describe_wait(threads, contents, *state == State::AtCluster),
                };
                let pc = match (state, threads.failed_try) {
                    (State::Ready, failed) => failed.map_or(threads.paths.pc, |failed| failed.pc),
                    _ => threads.paths.pc - 1,
                };
                format!(
                    "\n  warp {} {}at {}",
                    threads.number,
                    wait.map(|wait| wait + " ").unwrap_or_default(),
                    locate(kernel, pc)
                )
            };
            let places = String::from_iter(warps.iter().filter(|(_, state)| *state != State::Finished).map(place));
            format!("block {:?} of `{name}`, which runs functionally{places}", contents.index)
        };
        Vec::from_iter(self.blocks.iter().filter(|block| block.contents.is_resident).map(of_block)).join("\nand ")
    }
}

impl Block {
    fn start(&mut self, grid: &Grid, name: BlockName) {
        self.barriers.reset(grid.shape.warps());
        self.contents.start(grid, name, Default::default());
        self.warps.resize_with(grid.shape.warps() as usize, Default::default);
        for (number, (threads, state)) in (0..).zip(&mut self.warps) {
            threads.start(grid, number, name.rank);
            // What the last warp left would depend on the host thread.
            bytemuck::fill_zeroes(&mut threads.registers.vector);
            *state = State::Ready;
        }
        self.steps.clear();
        self.steps.resize(self.warps.len(), 0);
    }

    /// Whether the warp waits for nothing, or for what has happened since.
    #[inline]
    fn is_free(&self, warp: usize) -> bool {
        const WARPS: usize = WARPGROUP_WARPS as usize;
        match self.warps[warp].1 {
            State::Ready => true,
            State::AtCluster => self.contents.is_cluster_barrier_open(warp as u32),
            State::AwaitingProducts(groups) => self.warps[warp / WARPS * WARPS..]
                .iter()
                .take(WARPS)
                .all(|(threads, _)| threads.product_groups >= groups),
            State::AtBarrier | State::Finished => false,
        }
    }

    /// Ends the warp's wait, if it is over.
    #[inline]
    pub fn can_run(&mut self, warp: usize) -> bool {
        let is_free = self.is_free(warp);
        if is_free {
            self.warps[warp].1 = State::Ready;
        }
        is_free
    }

    #[inline]
    pub fn try_to_open(&mut self, number: usize) {
        let Some(barrier) = self.barriers.try_to_open(number) else { return };
        for warp in barrier.waiting.iter() {
            let (threads, state) = &mut self.warps[warp];
            (threads.barrier.outcome, *state) = (barrier.votes, State::Ready);
        }
    }
}
