//! Runs a launch for its values alone, on one host thread.
//!
//! A cluster, which is most often one block, normally runs from start to end before the next. One that does not end within
//! its turn stays resident, as many as the card holds, so that blocks can wait for each other.

mod cluster;

use std::collections::VecDeque;

use self::cluster::{Cluster, State};
use crate::isa::Operation;
use crate::memory::{self, Journal, Line, LineAccess};
use crate::model::Model;
use crate::sm::execute::{Context, Effect, FaultKind, Scratch};
use crate::sm::fault::{describe_fault, describe_lost_access};
use crate::sm::frozen::Frozen;
use crate::sm::grid::Grid;

/// The instructions that a warp runs before it lets others, in case it is waiting for them.
const WARP_TURN: u64 = 1 << 10;
/// The times that a block's warps have their turn before other blocks do.
const BLOCK_TURN: u32 = 64;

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

pub struct Untimed {
    pub grid: Grid,
    capacity: usize,
    start: u64,
    /// A block that has run more instructions would have hit the cycle limit.
    max_instructions: u64,
    journal: Journal,
    scratch: Scratch,
    /// In the order of their next turns.
    resident: VecDeque<Cluster>,
    started: u64,
    pub finished: u64,
    /// The warp instructions that it has run.
    pub instructions: u64,
    /// Counted if the caller sets it.
    pub stores: Option<Stores>,
}

/// The lines of global memory that stores have written whole and in part, and the lowest and the highest of them.
#[derive(Clone, Copy, Default)]
pub struct Stores {
    pub whole: u64,
    pub partial: u64,
    pub first: Line,
    pub last: Line,
}

impl Stores {
    fn add(&mut self, lines: &[LineAccess]) {
        for &LineAccess { line, bytes, .. } in lines {
            self.first = if self.whole + self.partial == 0 { line } else { self.first.min(line) };
            self.last = self.last.max(line);
            *(if bytes.whole_words() == u32::MAX { &mut self.whole } else { &mut self.partial }) += 1;
        }
    }
}

impl Untimed {
    /// A launch that begins in cycle `start`. Its clocks count each block's instructions from then on.
    pub fn new(model: &Model, grid: Grid, blocks_per_sm: u32, start: u64, max_cycles: Option<u64>) -> Self {
        let (sm, (journal, scratch, resident)) = (&model.sm, Default::default());
        Self {
            capacity: (blocks_per_sm * sm.count).div_ceil(grid.shape.cluster_blocks()) as usize,
            grid,
            start,
            max_instructions: max_cycles.map_or(u64::MAX, |cycles| cycles.saturating_mul(sm.schedulers.into())),
            journal,
            scratch,
            resident,
            started: 0,
            finished: 0,
            instructions: 0,
            stores: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.finished == self.grid.shape.blocks()
    }

    /// Gives the next cluster its turn. One that ends leaves its seat, and the next turn, to a new one.
    pub fn advance(&mut self, frozen: &mut Frozen) -> Result<Pace, Halt> {
        let (has_more, size) = (self.started < self.grid.shape.blocks(), u64::from(self.grid.shape.cluster_blocks()));
        let seat_is_free = self.resident.front().is_some_and(Cluster::has_ended);
        if has_more && !seat_is_free && self.resident.len() < self.capacity {
            self.resident.push_front(Cluster { seat: self.resident.len(), ..Cluster::default() });
        }
        let Some(mut cluster) = self.resident.pop_front() else { return Ok(Pace::Ended) };
        if cluster.has_ended() {
            cluster.start(&self.grid, self.started / size);
            self.started += size;
        }
        let pace = self.take_turn(&mut cluster, frozen)?;
        self.finished += size * u64::from(pace == Pace::Ended);
        match pace {
            Pace::Ended if self.started < self.grid.shape.blocks() => self.resident.push_front(cluster),
            Pace::Ended => {}
            Pace::Running | Pace::Polling => self.resident.push_back(cluster),
        }
        Ok(pace)
    }

    fn take_turn(&mut self, cluster: &mut Cluster, frozen: &mut Frozen) -> Result<Pace, Halt> {
        let deadlock = |whereabouts| Err(Halt::Deadlock(format!("deadlock: no warp can go on in {whereabouts}")));
        let mut before = 0;
        for _ in 0..BLOCK_TURN {
            let mut gives_way = false;
            before = cluster.instructions;
            for rank in 0..cluster.blocks.len() {
                for warp in 0..cluster.blocks[rank].warps.len() {
                    if cluster.blocks[rank].can_run(warp) {
                        gives_way |= self.run_warp(cluster, (rank, warp), frozen)?;
                    }
                }
            }
            self.instructions += cluster.instructions - before;
            if cluster.has_ended() {
                return Ok(Pace::Ended);
            } else if cluster.instructions == before {
                return deadlock(cluster.whereabouts(&self.grid.kernel));
            } else if cluster.instructions / cluster.blocks.len() as u64 > self.max_instructions {
                return Err(Halt::Limit(format!("past the cycle limit in {}", cluster.whereabouts(&self.grid.kernel))));
            } else if gives_way {
                return Ok(Pace::Polling);
            }
        }
        let state = cluster.waiting_state(self.start + before + cluster.slept);
        if std::mem::replace(&mut cluster.waiting_state, state) == state && state.is_some() {
            return deadlock(cluster.whereabouts(&self.grid.kernel));
        }
        Ok(Pace::Running)
    }

    /// Says whether the warp seems to be polling memory.
    fn run_warp(
        &mut self,
        cluster: &mut Cluster,
        (rank, warp): (usize, usize),
        frozen: &mut Frozen,
    ) -> Result<bool, Halt> {
        let (sms, seat) = (frozen.model.sm.count as usize, cluster.seat * cluster.blocks.len() + rank);
        let (sm, slot) = (seat % sms, seat / sms * self.grid.shape.warps() as usize + warp);
        let mut has_yielded = false;
        for _ in 0..WARP_TURN {
            let (grid, block) = (&self.grid, &mut cluster.blocks[rank]);
            let (threads, state) = &mut block.warps[warp];
            let (pc, now) = (threads.paths.pc, self.start + cluster.instructions + cluster.slept);
            let instruction = &grid.kernel.code[pc as usize];
            let (journal, scratch) = (&mut self.journal, &mut self.scratch);
            let context = Context { frozen, grid, now, sm, slot, warp, block: &mut block.contents, journal, scratch };
            cluster.instructions += 1;
            let effect = threads.execute(instruction, threads.enabled(instruction), context).map_err(|problem| {
                Halt::Fault(problem.kind, describe_fault(grid, block.contents.index, warp as u32, pc, &problem))
            })?;
            if matches!(effect, Effect::Transfer | Effect::Bulk | Effect::Remote | Effect::Sleep(_))
                && !self.journal.is_empty()
            {
                self.stores.iter_mut().for_each(|stores| stores.add(&self.scratch.lines));
                memory::commit(&mut [&mut self.journal], &mut frozen.memory, |_, update| {
                    threads.write(instruction, &update.values, update.enabled)
                })
            }
            match effect {
                Effect::WaitAtBarrier | Effect::PassBarrier => {
                    let waits = matches!(effect, Effect::WaitAtBarrier);
                    let number = threads.barrier.number as usize;
                    block.barriers.arrive(warp, &mut threads.barrier, now, waits);
                    *state = if waits { State::AtBarrier } else { State::Ready };
                    block.try_to_open(number);
                    return Ok(false);
                }
                Effect::WaitAtCluster => {
                    *state = State::AtCluster;
                    return Ok(false);
                }
                Effect::Finished => {
                    *state = State::Finished;
                    block.barriers.note_exit(warp);
                    block.barriers.in_use().for_each(|number| block.try_to_open(number));
                    block.contents.is_resident = block.barriers.running > 0;
                    return self.deliver(cluster, (rank, warp)).map(|()| false);
                }
                // Copies land at once.
                Effect::CommitCopies => {
                    if let Operation::ArriveAfterCopies(operation) = instruction.operation {
                        threads.arrivals.apply_oldest(operation, &mut block.contents.shared);
                    }
                }
                Effect::Bulk | Effect::Remote => self.deliver(cluster, (rank, warp))?,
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
                | Effect::Texture(_)
                | Effect::Constants(_)
                | Effect::Rounds(_)
                | Effect::Product
                | Effect::Fence(_) => {}
            }
        }
        Ok(has_yielded)
    }

    /// Takes what a warp's instruction has for the blocks of its cluster there, at once.
    fn deliver(&mut self, cluster: &mut Cluster, (rank, warp): (usize, usize)) -> Result<(), Halt> {
        let Scratch { remote, packets, copies, .. } = &mut self.scratch;
        for access in remote.drain(..) {
            let target = &mut cluster.blocks[usize::from(access.to.rank)].contents;
            if !target.is_resident {
                let (kind, message) = describe_lost_access(&self.grid, &access);
                return Err(Halt::Fault(kind, message));
            } else if let Some(values) = access.apply(target) {
                let instruction = &self.grid.kernel.code[access.pc as usize];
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
