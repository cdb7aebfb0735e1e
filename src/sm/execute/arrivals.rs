//! Arrivals at a barrier in shared memory that wait for the warp's asynchronous copies.

use std::collections::VecDeque;

use super::{Context, Effect, Outcome, Threads};
use crate::isa::{Atomic, Instruction, LaneMask, Lanes, Mbarrier, lanes_of};
use crate::memory::{Words, update};

/// The addresses and lanes of each, oldest first.
#[derive(Default)]
pub struct Arrivals(VecDeque<(Lanes, LaneMask)>);

impl Arrivals {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn apply_oldest(&mut self, operation: Mbarrier, shared: &mut [u8]) {
        if let Some((addresses, lanes)) = self.0.pop_front() {
            update(
                shared,
                &addresses,
                Mbarrier::BYTES,
                lanes,
                (Atomic::Mbarrier(operation), &[]),
                &mut Words::default(),
            );
        }
    }
}

impl Threads {
    pub(super) fn defer_arrival(
        &mut self,
        instruction: &Instruction,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome {
        let terms = (0..instruction.sources.len()).map(|index| self.source(instruction, index, context));
        let add = |sum: Lanes, term: Lanes| Lanes::from_fn(|lane| sum.0[lane].wrapping_add(term.0[lane]));
        let mut addresses = terms.fold(Lanes::default(), add);
        for lane in lanes_of(enabled) {
            addresses.0[lane] = context.check_mbarrier(addresses.0[lane], 1 << lane)?;
        }
        context.scratch.shared_addresses = addresses;
        self.arrivals.0.push_back((addresses, enabled));
        Ok(Effect::CommitCopies)
    }
}
