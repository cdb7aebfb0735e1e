//! Counters of work that was not timed, from those of work that was.

use super::{Counters, Stall};

/// How many times as long some work takes as some other, and how many times as much it executes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    pub time: f64,
    pub work: f64,
}

impl Counters {
    /// The caller mends `cycles`, part of which is a fixed cost.
    pub(crate) fn scaled(&self, Scale { time, work }: Scale) -> Self {
        let mut scaled = self.clone();
        scaled.scale_by_unit(|unit| if unit.ends_with("cycles") || unit == "slots" { time } else { work });
        scaled.stalls[Stall::Selected] = scaled.warp_instructions;
        scaled.warp_cycles = if self.warp_cycles == 0 { 0 } else { scaled.stalls.values().sum() };
        scaled.book_empty_slots();
        scaled
    }

    /// Those that were neither used nor lost.
    pub(crate) fn book_empty_slots(&mut self) {
        self.empty_slots =
            self.issue_slots.saturating_sub(self.warp_instructions + self.lost_slots.values().sum::<u64>());
    }
}
