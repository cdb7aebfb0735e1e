//! What a block policy sees and decides.

pub(super) mod by_cluster;
pub(super) mod dyncta;
pub(super) mod most_free;
pub(super) mod pairs;
pub(super) mod round_robin;

use enum_map::EnumMap;

use super::{Counter, Definition, Key, Tally};
use crate::counters::Stall;

/// Chooses the SM for each block.
pub trait BlockPolicy: Send + Sync {
    /// Picks an SM that has room. `None` holds the block back until another one finishes or the policy has observed the SMs
    /// again, so it is no answer while the card is empty. The simulator overrules a hold that could hang the launch.
    fn place(&mut self, view: &BlockView) -> Option<usize>;

    /// Sees how each SM stands in `cycle`. That happens every `interconnect.latency` cycles or so, while any has work.
    fn observe(&mut self, _cycle: u64, _sms: &[SmState]) {}
}

/// The choice of an SM for one block. At least one SM has room.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BlockView<'a> {
    /// The present cycle.
    pub cycle: u64,
    /// The block's linear index in its grid.
    pub block: u64,
    /// How many its launch has yet to start, this one included.
    pub blocks_left: u64,
    /// Which cluster of the network, or GPC, each SM is in.
    pub clusters: &'a [u16],
    /// How many more such blocks each SM can hold.
    pub room: &'a [u32],
    /// How many blocks, of any launch, each SM holds.
    pub resident: &'a [u32],
}

/// An SM at one moment.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SmState {
    /// Its warps that have not exited, by what they wait for.
    pub warps: EnumMap<Stall, u32>,
    /// The lines that its L1 has asked of the L2 since it was last observed.
    pub l1_misses: u32,
    /// Those that it still awaits.
    pub mshrs_used: u32,
}
