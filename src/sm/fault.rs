//! Says where a kernel went wrong, or where its warps are.

use crate::counters::Stall;
use crate::isa::{Kernel, Operation, Pc, WARP_SIZE};
use crate::sm::execute::{BlockContents, FaultKind, Problem, RemoteAccess, Threads};
use crate::sm::frozen::Frozen;
use crate::sm::grid::{Grid, coordinates};
use crate::sm::sync::barriers::Barriers;
use crate::sm::warp::Warp;

/// Of several faults in a window, the least is the one reported.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub cycle: u64,
    pub sm: u32,
    pub message: String,
    pub kind: FaultKind,
}

/// Where one warp is.
pub struct WarpLocation {
    /// The kernel, the instruction and what the warp waits for there.
    pub place: String,
    pub block: [u32; 3],
    pub warp: u32,
}

pub(super) fn locate(kernel: &Kernel, pc: Pc) -> String {
    let Some(origin) = kernel.origins.get(pc as usize) else { return "its end".to_owned() };
    let listed = format!("{}:{}: {}", origin.module_line.file, origin.module_line.number, origin.text);
    let Some(line) = &origin.source_line else { return listed };
    let call = origin.inlining.last().filter(|&call| call != line);
    let caller = call.map(|call| format!("{}:{} through ", call.file, call.number)).unwrap_or_default();
    format!("{caller}{}:{} ({listed})", line.file, line.number)
}

pub(super) fn describe_fault(grid: &Grid, block: [u32; 3], warp: u32, pc: Pc, problem: &Problem) -> String {
    let thread = coordinates(u64::from(warp) * WARP_SIZE as u64 + problem.lane as u64, grid.shape.block);
    let (name, place) = (crate::module::short_name(&grid.kernel.name), locate(&grid.kernel, pc));
    format!("kernel `{name}` faulted: thread {thread:?} of block {block:?} {}\n  at {place}", problem.what)
}

pub fn describe_lost_access(grid: &Grid, access: &RemoteAccess) -> (FaultKind, String) {
    let (problem, (block, warp)) = (access.finds_no_block(), access.thread);
    (problem.kind, describe_fault(grid, block, warp, access.pc, &problem))
}

/// What a warp that is at no block barrier waits for, if it is known to.
pub(super) fn describe_wait(threads: &Threads, block: &BlockContents, is_at_cluster: bool) -> Option<String> {
    match &block.cluster {
        Some(cluster) if is_at_cluster => {
            Some(format!("at its cluster's barrier, which lacks {} blocks,", cluster.awaited_by(threads.number)))
        }
        _ => threads.failed_try.map(|failed| failed.wanted.describe(block)),
    }
}

impl WarpLocation {
    pub(super) fn of(frozen: &Frozen, warp: &Warp, block: &BlockContents, barriers: &Barriers) -> Self {
        let (kernel, mut pc) = (&frozen.grids[warp.launch].kernel, warp.threads.paths.pc);
        let is_held = warp.blocked_on == Some(Stall::Barrier);
        let is_at_cluster = is_held && matches!(kernel.code[pc as usize - 1].operation, Operation::WaitAtCluster);
        pc -= u32::from(is_held);
        let doing = if is_held && !is_at_cluster {
            let number = warp.threads.barrier.number;
            let barrier = barriers.get(number as usize);
            format!(
                "at barrier {number}, where {} of {} warps have arrived,",
                barrier.arrived,
                barrier.expected.unwrap_or(barriers.running)
            )
        } else if let Some(wait) = describe_wait(&warp.threads, block, is_at_cluster) {
            pc = warp.threads.failed_try.filter(|_| !is_held).map_or(pc, |failed| failed.pc);
            wait
        } else if warp.blocked_on == Some(Stall::Gmma) {
            "waiting for a product of its warpgroup".to_owned()
        } else {
            "running".to_owned()
        };
        Self {
            place: format!("{doing} in `{}` at {}", crate::module::short_name(&kernel.name), locate(kernel, pc)),
            block: block.index,
            warp: warp.place.index,
        }
    }
}
