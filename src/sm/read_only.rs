//! The instruction and constant caches.
//!
//! Behind both lies a cache that a cluster's SMs share, and that a launch fills with the start of its
//! code and with its parameters. Each SM keeps its own copy of that one.

use super::Grid;
use super::agenda::{Agenda, Event, Issued};
use super::cores::Turn;
use super::seat::Seat;
use super::step::Step;
use crate::counters::Stall;
use crate::isa::{INSTRUCTION_BYTES, Pc, abi};
use crate::memory::{Claim, LINE_BYTES, Line, NEVER, Port, Purpose, Request, Tags};
use crate::model::Model;

const CONSTANT_LINE_BYTES: u32 = 64;
const WAYS: usize = 8;

/// A cache that knows when each of its lines arrives: [`NEVER`] while it waits for the L2.
struct Cache {
    tags: Tags<WAYS>,
    arrivals: Vec<u64>,
}

impl Cache {
    fn new(lines: u32) -> Self {
        let tags = Tags::new(lines as usize, WAYS);
        Self { arrivals: vec![0; tags.slots()], tags }
    }

    #[inline(always)]
    fn find(&mut self, line: Line) -> Option<u64> {
        self.tags.find(line).map(|slot| self.arrivals[slot])
    }

    fn insert(&mut self, line: Line, arrives: u64) -> u64 {
        let (Claim::Found(slot) | Claim::Inserted(slot, _)) = self.tags.claim(line);
        self.arrivals[slot] = arrives;
        arrives
    }
}

/// How a constant is read. Each way has its own cache.
#[derive(Clone, Copy)]
enum Path {
    Operand,
    Load,
}

pub struct ReadOnlyCaches {
    /// Instructions: one per scheduler, and one for the SM.
    l0: Vec<Cache>,
    l1: Cache,
    /// Constants as operands, and as `LDC` reads them.
    operands: Cache,
    loads: Cache,
    cluster: Cache,
    /// Brings code from there to the SM.
    code_port: Port,
    /// When what the launch prefetched is there.
    prefetched_at: u64,
    /// Warps, and constant loads with their latencies, that wait for a line from the L2.
    waiting_warps: Vec<(Line, u16)>,
    waiting_loads: Vec<(Line, Issued, u64)>,
}

impl ReadOnlyCaches {
    pub fn new(model: &Model) -> Self {
        let constants = || Cache::new(model.constant.bytes / CONSTANT_LINE_BYTES);
        Self {
            l0: (0..model.sm.schedulers).map(|_| Cache::new(model.fetch.l0_bytes / LINE_BYTES)).collect(),
            l1: Cache::new(model.fetch.l1_bytes / LINE_BYTES),
            operands: constants(),
            loads: constants(),
            cluster: Cache::new(model.fetch.cluster_bytes / LINE_BYTES),
            code_port: Port::new(1.0 / model.fetch.line_cycles, 1),
            prefetched_at: 0,
            waiting_warps: Vec::new(),
            waiting_loads: Vec::new(),
        }
    }

    /// Empties the caches for a launch that begins at `now`.
    pub fn reset(&mut self, model: &Model, now: u64) {
        let caches = self.l0.iter_mut().chain([&mut self.l1, &mut self.operands, &mut self.loads, &mut self.cluster]);
        caches.for_each(|cache| cache.tags.clear());
        self.prefetched_at = now + model.fetch.launch_latency;
    }

    /// Takes a line from the L2.
    pub fn fill(&mut self, agenda: &mut Agenda, line: Line) {
        self.cluster.insert(line, agenda.now);
        for (_, warp) in self.waiting_warps.extract_if(.., |(wanted, _)| *wanted == line) {
            agenda.events.push(agenda.now, Event::Resume(warp));
        }
        for (_, issued, latency) in self.waiting_loads.extract_if(.., |(wanted, ..)| *wanted == line) {
            agenda.events.push(agenda.now + latency, issued.result_written());
        }
    }

    #[inline(always)]
    fn constants(&mut self, path: Path) -> &mut Cache {
        if let Path::Operand = path { &mut self.operands } else { &mut self.loads }
    }
}

/// The line of a constant address, and its number in the constant caches.
fn constant_lines(grid: &Grid, address: u32) -> (Line, u32) {
    let (bank, offset) = (address / abi::CONSTANT_BANK_BYTES, address % abi::CONSTANT_BANK_BYTES);
    let first = grid.bank_lines.get(bank as usize).copied().unwrap_or(grid.code_line);
    (first + offset / LINE_BYTES, first.wrapping_mul(LINE_BYTES / CONSTANT_LINE_BYTES) + offset / CONSTANT_LINE_BYTES)
}

impl Seat<'_> {
    /// Holds the warp until its next instruction is fetched.
    #[inline(always)]
    pub fn fetch(&mut self) -> Result<(), Stall> {
        let number = self.pc() / (LINE_BYTES / INSTRUCTION_BYTES as u32);
        if self.warp.fetched != number + 1 {
            let arrives = match self.sm.read_only.l0[self.scheduler.number].find(self.grid.code_line + number) {
                _ if self.frozen.model.fetch.perfect => 0,
                Some(arrives) => arrives,
                None => self.aside().fill_l0(number)?,
            };
            self.warp.fetched = number + 1;
            self.hold(Stall::NoInstruction, arrives);
        }
        Ok(())
    }

    /// Returns when the line of code with this number is there.
    #[inline(never)]
    fn fill_l0(mut self, number: u32) -> Result<u64, Stall> {
        let (model, now, line) = (&self.frozen.model.fetch, self.warp.ready_at, self.grid.code_line + number);
        // A stream buffer runs ahead of straight-line code and hides the caches' latencies.
        let streams = u64::from(self.warp.fetched == number && number > 0);
        let in_l1 = match self.sm.read_only.l1.find(line) {
            Some(arrives) => arrives,
            None => {
                let in_cluster = self.code_in_cluster(number)?;
                self.ledger.at(self.pc()).instruction_misses += 1;
                let (caches, lead) = (&mut self.sm.read_only, f64::from(model.prefetch_lines) * model.line_cycles);
                let asked = now.saturating_sub(lead as u64 * streams).max(in_cluster);
                caches.l1.insert(line, caches.code_port.pass(asked, 1) + model.l1_miss_latency)
            }
        };
        let arrives = in_l1.max(now) + model.l0_miss_latency * (1 - streams);
        Ok(self.sm.read_only.l0[self.scheduler.number].insert(line, arrives))
    }

    fn code_in_cluster(&mut self, number: u32) -> Result<u64, Stall> {
        let (model, first) = (&self.frozen.model.fetch, self.grid.code_line);
        let prefetched = model.launch_bytes / LINE_BYTES;
        let end = (self.grid.steps.len() as u64 * INSTRUCTION_BYTES).div_ceil(LINE_BYTES.into()) as u32;
        let arrives =
            if number < prefetched { self.sm.read_only.prefetched_at } else { self.in_cluster(first + number) };
        for ahead in prefetched.max(number + 1)..end.min(number + 1 + model.prefetch_lines) {
            self.in_cluster(first + ahead);
        }
        if arrives == NEVER {
            self.sm.read_only.waiting_warps.push((first + number, self.warp.index));
            return Err(Stall::NoInstruction);
        }
        Ok(arrives)
    }

    /// When a line is in the cluster's cache. A miss asks the L2 for it.
    fn in_cluster(&mut self, line: Line) -> u64 {
        self.sm.read_only.cluster.find(line).unwrap_or_else(|| {
            self.send(self.agenda.now, Request::read(Purpose::ReadOnly, line, 0b1111, line));
            self.sm.read_only.cluster.insert(line, NEVER)
        })
    }

    /// When a constant that the instruction at `pc` reads is in its cache, or else the line that the L2 has to send.
    #[inline(always)]
    fn constant(&mut self, path: Path, pc: Pc, address: u32, from: u64) -> Result<u64, Line> {
        match self.sm.read_only.constants(path).find(constant_lines(self.grid, address).1) {
            Some(arrives) => Ok(arrives),
            None => self.aside().fill_constant(path, pc, address, from),
        }
    }

    #[cold]
    fn fill_constant(mut self, path: Path, pc: Pc, address: u32, from: u64) -> Result<u64, Line> {
        let (line, key) = constant_lines(self.grid, address);
        // Bank 0 comes with the launch. The others come in pairs of lines.
        if address >= abi::CONSTANT_BANK_BYTES && [line, line ^ 1].map(|line| self.in_cluster(line))[0] == NEVER {
            return Err(line);
        }
        self.ledger.at(pc).constant_misses += 1;
        Ok(self.sm.read_only.constants(path).insert(key, from + self.frozen.model.constant.miss_latency))
    }

    /// Holds the warp until the constant operand of its next instruction is at hand.
    #[inline(always)]
    pub fn read_constant_operand(&mut self, bank: u8, offset: u16) -> Result<(), Stall> {
        let address = u32::from(bank) * abi::CONSTANT_BANK_BYTES + u32::from(offset);
        match self.constant(Path::Operand, self.pc(), address, self.warp.ready_at) {
            Ok(arrives) => self.hold(Stall::ImcMiss, arrives),
            Err(line) => {
                self.sm.read_only.waiting_warps.push((line, self.warp.index));
                return Err(Stall::ImcMiss);
            }
        }
        Ok(())
    }

    /// Times a constant load, whose addresses are in the SM's scratch.
    #[inline(always)]
    pub fn load_constants(&mut self, issued: Issued, step: &Step, turn: Turn) {
        let (model, count) = (&self.frozen.model.constant, self.sm.scratch.constants.len());
        let latency = u64::from(step.latency) + count.saturating_sub(1) as u64 * model.replay_latency;
        let (mut ready, mut missing) = (turn.start, None);
        for position in 0..count {
            match self.constant(Path::Load, issued.pc, self.sm.scratch.constants[position], turn.start) {
                Ok(arrives) => ready = ready.max(arrives),
                Err(line) => missing = Some(line),
            }
        }
        match missing {
            Some(line) => self.sm.read_only.waiting_loads.push((line, issued, latency + model.miss_latency)),
            None => self.agenda.events.push(ready + latency, issued.result_written()),
        }
    }
}
