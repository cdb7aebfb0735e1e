//! An H100's order: blocks are spread over the SMs as in turn, but those that start together go to one cluster after another.
//! So neighbouring blocks, which often read the same lines, share the port that merges equal reads.

use std::cmp::Reverse;

use super::round_robin::RoundRobin;
use super::{BlockPolicy, BlockView, Definition};

pub const DEFINITION: Definition<ByCluster> =
    Definition::new("by-cluster", "A block for each SM that has room, with consecutive ones in one cluster", |_| {
        ByCluster::default()
    })
    .that_observes_nothing();

#[derive(Default)]
pub struct ByCluster {
    dealer: RoundRobin,
    /// The SMs that are still to get a block in this round, the next one last.
    round: Vec<usize>,
}

impl BlockPolicy for ByCluster {
    fn place(&mut self, view: &BlockView) -> Option<usize> {
        // Another launch may have taken the room.
        if view.block == 0 || self.round.last().is_none_or(|&sm| view.room[sm] == 0) {
            let blocks = view.blocks_left.min(view.room.iter().filter(|&&room| room > 0).count() as u64);
            self.round.clear();
            self.round.extend(
                (view.block..view.block + blocks).map_while(|block| self.dealer.deal(&BlockView { block, ..*view }, 1)),
            );
            self.round.sort_unstable_by_key(|&sm| Reverse((view.clusters[sm], sm)));
        }
        self.round.pop()
    }
}
