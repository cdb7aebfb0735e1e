//! The shared-memory banks.

use bevy_ecs::prelude::*;
use smallvec::SmallVec;

use super::agenda::Issued;
use super::machine::{Input, Machine, Units};
use super::recorder;
use crate::banks::{Cost, Kind};
use crate::isa::{LaneMask, Lanes};
use crate::memory::Column;

#[derive(Component, Default)]
pub struct SharedBank {
    /// By launch slot: the accesses that this bank made replay.
    pub conflicts: SmallVec<[u64; 2]>,
}

/// A shared access that was issued in this cycle.
pub struct SharedAccess {
    pub issued: Issued,
    pub kind: Kind,
    pub bytes: u8,
    pub addresses: Lanes,
    pub enabled: LaneMask,
    /// Its place in its scheduler's load/store queue.
    pub position: usize,
}

/// Works out for how long each new access will occupy the banks.
pub fn resolve_bank_conflicts(input: Input, units: Units, Column(banks): Column<SharedBank>) {
    let Machine { frozen, agenda, ledgers, sms, schedulers, warps, .. } = Machine::new(input, units);
    let count = frozen.shared_banks.count() as usize;
    for access in &agenda.shared_accesses {
        let (warp, pc) = (&warps[usize::from(access.issued.warp)], access.issued.pc);
        let &SharedAccess { kind, ref addresses, enabled, .. } = access;
        let mut cost = frozen.shared_banks.cost(kind, access.bytes.into(), addresses, enabled);
        let queue = sms[warp.sm].load_store.queue(schedulers[warp.scheduler].number);
        queue.entries[access.position].bank_cycles = cost.cycles.min(u16::MAX.into()) as u16;

        // Nsight Compute does not count an asynchronous copy as a shared access.
        if frozen.grids[warp.launch].steps[pc as usize].is_copy {
            cost = Cost::default();
        }
        let counters = ledgers[warp.launch].at(pc);
        counters.shared_requests += u64::from(cost.wavefronts != 0);
        counters.shared_wavefronts += u64::from(cost.wavefronts);
        counters.shared_bank_conflicts += u64::from(cost.conflicts);
        let mut conflicted = cost.conflicted_banks;
        while conflicted != 0 {
            banks[warp.sm * count + conflicted.trailing_zeros() as usize].conflicts[warp.launch] += 1;
            conflicted &= conflicted - 1;
        }
        if let Some(recorder) = &mut agenda.recorder {
            let (bytes, registers) = (access.bytes.into(), &warp.threads.registers);
            recorder.shared_access(
                agenda.now,
                warp.place,
                recorder::SharedAccess { pc, kind, bytes, addresses, enabled, cost: &cost, registers },
            );
        }
    }
    agenda.shared_accesses.clear();
}
