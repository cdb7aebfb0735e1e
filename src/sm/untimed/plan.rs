//! What all host threads know of a functional launch.

use crate::memory::{Moment, spread};
use crate::sm::execute::{Global, Hold, Notes, Routes};
use crate::sm::frozen::Frozen;
use crate::sm::grid::Grid;

pub struct Plan {
    pub grid: Grid,
    pub(super) routes: Routes,
    pub(super) sms: usize,
    /// The clusters that the card holds.
    pub(super) capacity: usize,
    pub(super) start: u64,
    /// A block that has run more instructions would have hit the cycle limit.
    pub(super) max_instructions: u64,
    pub(super) first_wave: Moment,
    /// The partition of each of the first clusters. Later ones go wherever there is room.
    pub(super) partitions: Vec<u8>,
}

impl Plan {
    pub(super) fn global<'a>(&self, hold: Hold<'a>, notes: Notes, cluster: u64) -> Global<'a> {
        let wave = self.first_wave.after_waves(cluster / self.capacity as u64);
        let mut global = Global { hold, notes, partition: 0, wave, lines: 0, may_be_waiting: false };
        global.partition = self.partition_of(cluster, global.frozen());
        global
    }

    pub(super) fn partition_of(&self, cluster: u64, frozen: &Frozen) -> u8 {
        let anywhere = || spread(cluster as u32, self.grid.id as u32, frozen.address_map.partitions) as u8;
        self.partitions.get(cluster as usize).copied().unwrap_or_else(anywhere)
    }
}
