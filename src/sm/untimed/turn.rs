//! A cluster's turn: its warps run one after the other, each until it must wait.

use crate::isa::Operation;
use crate::memory::Journal;
use crate::sm::execute::{Effect, FaultKind, Global, Scratch, Seat, Stride, run_warp};
use crate::sm::fault::{describe_fault, describe_lost_access};
use crate::sm::untimed::cluster::{Cluster, State};
use crate::sm::untimed::plan::Plan;

/// The instructions that a warp runs before it lets others, in case it is waiting for them.
const WARP_TURN: u64 = 1 << 10;
/// Other clusters get a turn after so many rounds in which warps may have waited for them, or after so many instructions.
const WAITING_ROUNDS: u32 = 64;
const CLUSTER_TURN: u64 = 1 << 23;

pub enum Halt {
    Fault(FaultKind, String),
    Deadlock(String),
    Limit(String),
}

/// How a block's turn ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Ended,
    Running,
    /// It seems to be waiting for a change in memory.
    Polling,
}

/// What a host thread needs to run clusters.
#[derive(Default)]
pub struct Runner {
    pub journal: Journal,
    scratch: Scratch,
}

impl Runner {
    pub fn take_turn(&mut self, plan: &Plan, cluster: &mut Cluster, global: &mut Global) -> Result<Pace, Halt> {
        let whereabouts = |cluster: &Cluster| cluster.whereabouts(&plan.grid.kernel);
        let deadlock =
            |cluster| Err(Halt::Deadlock(format!("deadlock: no warp can go on in {}", whereabouts(cluster))));
        let (first, mut before, mut waiting_rounds) = (cluster.instructions, 0, 0);
        while waiting_rounds < WAITING_ROUNDS && cluster.instructions - first < CLUSTER_TURN {
            let mut gives_way = false;
            before = cluster.instructions;
            for rank in 0..cluster.blocks.len() {
                for warp in 0..cluster.blocks[rank].warps.len() {
                    if cluster.blocks[rank].can_run(warp) {
                        gives_way |= self.run_warp(plan, cluster, (rank, warp), global)?;
                    }
                }
            }
            waiting_rounds += u32::from(std::mem::take(&mut global.may_be_waiting));
            if cluster.has_ended() {
                return Ok(Pace::Ended);
            } else if cluster.instructions == before {
                return deadlock(cluster);
            } else if cluster.instructions / cluster.blocks.len() as u64 > plan.max_instructions {
                return Err(Halt::Limit(format!("past the cycle limit in {}", whereabouts(cluster))));
            } else if gives_way {
                return Ok(Pace::Polling);
            }
        }
        let state = cluster.waiting_state(plan.start + before + cluster.slept);
        if std::mem::replace(&mut cluster.waiting_state, state) == state && state.is_some() {
            return deadlock(cluster);
        }
        Ok(Pace::Running)
    }

    /// Says whether the warp seems to be polling memory.
    fn run_warp(
        &mut self,
        plan: &Plan,
        cluster: &mut Cluster,
        (rank, warp): (usize, usize),
        global: &mut Global,
    ) -> Result<bool, Halt> {
        let (Plan { grid, routes, .. }, place) = (plan, cluster.seat * cluster.blocks.len() + rank);
        let (sm, slot) = if place < plan.sms {
            (place, warp)
        } else {
            (place % plan.sms, place / plan.sms * cluster.blocks[rank].warps.len() + warp)
        };
        let (until, mut has_yielded) = (cluster.blocks[rank].steps[warp] + WARP_TURN, false);
        loop {
            let block = &mut cluster.blocks[rank];
            let ((threads, state), steps) = (&mut block.warps[warp], block.steps[warp]);
            let origin = (plan.start + cluster.instructions + cluster.slept).wrapping_sub(steps);
            let Self { journal, scratch } = self;
            let mut seat = Seat { grid, routes, origin, sm, slot, warp, block: &mut block.contents, journal, scratch };
            let Stride { steps: reached, pc, outcome } = run_warp(threads, &mut seat, global, steps..until);
            (cluster.instructions, block.steps[warp]) = (cluster.instructions + reached - steps, reached);
            let effect = outcome.map_err(|problem| {
                Halt::Fault(problem.kind, describe_fault(grid, block.contents.index, warp as u32, pc, &problem))
            })?;
            global.may_be_waiting |= matches!(effect, Effect::AwaitPhase | Effect::Yield(_));
            match effect {
                Effect::WaitAtBarrier | Effect::PassBarrier => {
                    let waits = matches!(effect, Effect::WaitAtBarrier);
                    let number = threads.barrier.number as usize;
                    block.barriers.arrive(warp, &mut threads.barrier, 0, waits);
                    *state = if waits { State::AtBarrier } else { State::Ready };
                    block.try_to_open(number);
                    return Ok(false);
                }
                Effect::WaitAtCluster => {
                    *state = State::AtCluster;
                    return Ok(false);
                }
                Effect::AwaitProducts(groups) => {
                    *state = State::AwaitingProducts(groups);
                    if !block.can_run(warp) {
                        return Ok(false);
                    }
                }
                Effect::Finished => {
                    *state = State::Finished;
                    block.barriers.note_exit(warp);
                    block.barriers.in_use().for_each(|number| block.try_to_open(number));
                    block.contents.is_resident = block.barriers.running > 0;
                    return if grid.has_clusters { self.deliver(plan, cluster, (rank, warp)) } else { Ok(()) }
                        .map(|()| false);
                }
                // Copies land at once.
                Effect::CommitCopies => {
                    if let Operation::ArriveAfterCopies(operation) = grid.kernel.code[pc as usize].operation {
                        threads.arrivals.apply_oldest(operation, &mut block.contents.shared);
                    }
                }
                Effect::Bulk | Effect::Remote => self.deliver(plan, cluster, (rank, warp))?,
                Effect::AwaitPhase => {
                    self.scratch.sleeps_for = None;
                    return Ok(false);
                }
                Effect::Sleep(cycles) => {
                    cluster.slept += u64::from(cycles);
                    return Ok(true);
                }
                Effect::InvalidateL1 | Effect::Replay => return Ok(true),
                // A path that waits for its own cluster is not polling memory.
                Effect::Yield(_) if threads.failed_try.is_some() => return Ok(false),
                Effect::Yield(_) => has_yielded = true,
                Effect::None
                | Effect::Redirect(_)
                | Effect::Diverge(_)
                | Effect::Transfer
                | Effect::Texture
                | Effect::Constants(_)
                | Effect::Rounds(_)
                | Effect::Product
                | Effect::BlockFence
                | Effect::DeviceFence => return Ok(has_yielded),
            }
        }
    }

    /// Takes what a warp's instruction has for the blocks of its cluster there, at once.
    fn deliver(&mut self, plan: &Plan, cluster: &mut Cluster, (rank, warp): (usize, usize)) -> Result<(), Halt> {
        let Scratch { remote, packets, copies, .. } = &mut self.scratch;
        for access in remote.drain(..) {
            let target = &mut cluster.blocks[usize::from(access.to.rank)].contents;
            if !target.is_resident {
                let (kind, message) = describe_lost_access(&plan.grid, &access);
                return Err(Halt::Fault(kind, message));
            } else if let Some(values) = access.apply(target) {
                let instruction = &plan.grid.kernel.code[access.pc as usize];
                cluster.blocks[rank].warps[warp].0.finish_remote(instruction, values, access.lanes);
            }
        }
        let sent = packets.drain(..).filter_map(|packet| Some((packet.to, packet.signal?)));
        for (to, signal) in sent.chain(copies.drain(..).flat_map(|copy| copy.signals)) {
            cluster.blocks[usize::from(to.rank)].contents.take_signal(signal);
        }
        Ok(())
    }
}
