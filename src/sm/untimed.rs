//! Runs a launch for its values alone, on one host thread.
//!
//! A block normally runs from start to end before the next. One that does not end within its turn stays resident, as
//! many as the card holds, so that blocks can wait for each other.

use std::ops::ControlFlow;

use super::barriers::Barriers;
use super::execute::{BlockContents, Context, Effect, Scratch, Threads};
use super::fault::{describe_fault, locate};
use super::{Frozen, Grid};
use crate::isa::Operation;
use crate::memory::{self, Journal};

/// The instructions that a warp runs before it lets others, in case it is waiting for them.
const WARP_TURN: u64 = 1 << 10;
/// The times that a block's warps have their turn before other blocks do.
const BLOCK_TURN: u32 = 64;

pub enum Halt {
    Fault(String),
    Deadlock(String),
    Limit(String),
    Interrupted,
}

pub struct Untimed<'a> {
    frozen: &'a mut Frozen,
    grid: &'a Grid,
    capacity: usize,
    start: u64,
    /// A block that has run more instructions would have hit the cycle limit.
    max_instructions: u64,
    journal: Journal,
    scratch: Scratch,
    /// The warp instructions that it has run.
    pub instructions: u64,
}

#[derive(Default)]
struct Block {
    /// Its place among the resident blocks.
    seat: usize,
    contents: BlockContents,
    warps: Vec<(Threads, State)>,
    barriers: Barriers,
    running: u32,
    instructions: u64,
    slept: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ready,
    AtBarrier,
    Finished,
}

impl<'a> Untimed<'a> {
    /// A launch that begins in cycle `start`. Its clocks count each block's instructions from then on.
    pub fn new(
        frozen: &'a mut Frozen,
        grid: &'a Grid,
        blocks_per_sm: u32,
        start: u64,
        max_cycles: Option<u64>,
    ) -> Self {
        let (sm, (journal, scratch)) = (&frozen.model.sm, Default::default());
        let max_instructions = max_cycles.map_or(u64::MAX, |cycles| cycles.saturating_mul(sm.schedulers.into()));
        Self {
            capacity: (blocks_per_sm * sm.count) as usize,
            frozen,
            grid,
            start,
            max_instructions,
            journal,
            scratch,
            instructions: 0,
        }
    }

    /// Tells `progress` how many blocks have finished, after each turn.
    pub fn run(&mut self, progress: &mut dyn FnMut(u64) -> ControlFlow<()>) -> Result<(), Halt> {
        let (mut waiting, mut finished, mut seats) = (0..self.grid.shape.blocks(), 0, Vec::<Block>::new());
        while finished < self.grid.shape.blocks() {
            for seat in 0..self.capacity {
                if seat == seats.len() && waiting.is_empty() {
                    break;
                } else if seat == seats.len() {
                    seats.push(Block { seat, ..Block::default() });
                }
                let block = &mut seats[seat];
                while block.running > 0 || waiting.next().map(|index| block.start(self.grid, index)).is_some() {
                    self.take_turn(block)?;
                    finished += u64::from(block.running == 0);
                    progress(finished).continue_value().ok_or(Halt::Interrupted)?;
                    if block.running > 0 {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, block: &mut Block) -> Result<(), Halt> {
        for _ in 0..BLOCK_TURN {
            let (before, mut gives_way) = (block.instructions, false);
            for warp in 0..block.warps.len() {
                if block.warps[warp].1 == State::Ready {
                    gives_way |= self.run_warp(block, warp)?;
                }
            }
            self.instructions += block.instructions - before;
            if block.running == 0 {
                break;
            } else if block.instructions == before {
                return Err(Halt::Deadlock(format!("deadlock: no warp can go on in {}", self.whereabouts(block))));
            } else if block.instructions > self.max_instructions {
                return Err(Halt::Limit(format!("past the cycle limit in {}", self.whereabouts(block))));
            } else if gives_way {
                break;
            }
        }
        Ok(())
    }

    /// Says whether the warp seems to be polling memory.
    fn run_warp(&mut self, block: &mut Block, warp: usize) -> Result<bool, Halt> {
        let (grid, (threads, state)) = (self.grid, &mut block.warps[warp]);
        let sms = self.frozen.model.sm.count as usize;
        let (sm, slot) = (block.seat % sms, block.seat / sms * grid.shape.warps() as usize + warp);
        let mut has_yielded = false;
        for _ in 0..WARP_TURN {
            let (pc, now) = (threads.paths.pc, self.start + block.instructions + block.slept);
            let instruction = &grid.kernel.code[pc as usize];
            let (frozen, journal, scratch) = (&*self.frozen, &mut self.journal, &mut self.scratch);
            let context = Context { frozen, grid, now, sm, slot, warp, block: &mut block.contents, journal, scratch };
            block.instructions += 1;
            match threads.execute(instruction, threads.enabled(instruction), context) {
                Ok(Effect::Transfer) if !self.journal.is_empty() => {
                    memory::commit(&mut [&mut self.journal], &mut self.frozen.memory, |_, update| {
                        threads.write(instruction, &update.values, update.enabled)
                    })
                }
                Ok(effect @ (Effect::WaitAtBarrier | Effect::PassBarrier)) => {
                    let waits = matches!(effect, Effect::WaitAtBarrier);
                    let number = threads.barrier.number as usize;
                    block.barriers.arrive(warp, &mut threads.barrier, now, waits);
                    *state = if waits { State::AtBarrier } else { State::Ready };
                    block.try_to_open(number);
                    return Ok(false);
                }
                Ok(Effect::Finished) => {
                    (*state, block.running) = (State::Finished, block.running - 1);
                    block.barriers.note_exit(warp);
                    block.barriers.in_use().for_each(|number| block.try_to_open(number));
                    return Ok(false);
                }
                // Copies land at once.
                Ok(Effect::CommitCopies) => {
                    if let Operation::ArriveAfterCopies(operation) = instruction.operation {
                        threads.arrivals.apply_oldest(operation, &mut block.contents.shared);
                    }
                }
                Ok(Effect::Sleep(cycles)) => {
                    block.slept += u64::from(cycles);
                    return Ok(true);
                }
                Ok(Effect::InvalidateL1) => return Ok(true),
                Ok(Effect::Yield(_)) => has_yielded = true,
                Ok(_) => {}
                Err(problem) => {
                    return Err(Halt::Fault(describe_fault(grid, block.contents.index, warp as u32, pc, &problem)));
                }
            }
        }
        Ok(has_yielded)
    }

    fn whereabouts(&self, block: &Block) -> String {
        let (kernel, index) = (&self.grid.kernel, block.contents.index);
        let warps = block.warps.iter().filter(|(_, state)| *state != State::Finished);
        let place = |(threads, state): &(Threads, State)| {
            format!(
                "\n  warp {} at {}",
                threads.number,
                locate(kernel, threads.paths.pc - u32::from(*state != State::Ready))
            )
        };
        format!("block {index:?} of `{}`, which runs functionally{}", kernel.name, String::from_iter(warps.map(place)))
    }
}

impl Block {
    fn start(&mut self, grid: &Grid, index: u64) {
        (self.running, self.instructions, self.slept) = (grid.shape.warps(), 0, 0);
        self.barriers.reset();
        self.contents.start(grid, index);
        self.warps.resize_with(self.running as usize, Default::default);
        for (number, (threads, state)) in (0..).zip(&mut self.warps) {
            threads.start(grid, number);
            *state = State::Ready;
        }
    }

    #[inline]
    fn try_to_open(&mut self, number: usize) {
        let Some(barrier) = self.barriers.try_to_open(number, self.warps.len() as u32, self.running) else { return };
        for warp in barrier.waiting.iter() {
            let (threads, state) = &mut self.warps[warp];
            (threads.barrier.outcome, *state) = (barrier.votes, State::Ready);
        }
    }
}
