//! The values of plain instructions: arithmetic that needs no more than a turn in its pipe.
//!
//! Nothing can tell when they are computed. So a run of them is computed when its first issues, while the warp's registers are in the
//! host's caches, and the others are only timed.

use crate::isa::{LaneMask, vectorised};
use crate::memory::DeviceMemory;
use crate::sm::decoded::Decoded;
use crate::sm::execute::Threads;
use crate::sm::front::readiness::WarpContext;
use crate::sm::grid::Grid;

/// Takes a warp past its next instruction, which is plain. Returns the lanes that were enabled, if there is an observer to ask.
#[inline(always)]
pub fn step_plain(WarpContext { cycle, grid, warp, .. }: &mut WarpContext, decoded: &Decoded) -> LaneMask {
    let mut enabled = 0;
    if warp.computed_ahead == 0 {
        let must_wait = cycle.observer.is_some() || grid.has_late_results && warp.in_flight > 0;
        (enabled, warp.computed_ahead) =
            (warp.threads.enabled(decoded.guard), if must_wait { 1 } else { decoded.plain_run });
        compute_run(&mut warp.threads, warp.computed_ahead.into(), grid, &cycle.frozen.memory);
    }
    warp.computed_ahead -= 1;
    warp.threads.paths.pc += 1;
    enabled
}

vectorised! {
    /// Also warms the host's caches for a load that follows.
    fn compute_run(threads: &mut Threads, length: usize, grid: &Grid, memory: &DeviceMemory) {
        let (run, after) = grid.decoded[threads.paths.pc as usize..].split_at(length);
        for decoded in run {
            threads.compute(&decoded.instruction, &decoded.common, threads.enabled(decoded.guard), grid);
        }
        if let Some(next) = after.first().filter(|next| next.is_load)
            && let Some(address) = threads.first_address(&next.instruction)
        {
            memory.warm_host_cache(address);
        }
    }
}
