//! What the blocks of a functional launch have executed.

use crate::sm::untimed::cluster::Cluster;

#[derive(Clone, Copy, Debug, Default)]
pub struct Executed {
    pub blocks: u64,
    pub instructions: u64,
    /// Those of the busiest warp.
    pub longest_warp: u64,
    /// The cycles that the sleepiest cluster has slept.
    pub slept: u64,
    /// Of global memory, for each access anew. They are counted if the launch notes its lines.
    pub lines: u64,
}

impl Executed {
    /// Adds a cluster's turn, which began after so many of its instructions.
    pub(super) fn add_turn(&mut self, cluster: &Cluster, before: u64, lines: u64) {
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
