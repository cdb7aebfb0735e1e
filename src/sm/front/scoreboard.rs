//! What a warp's next instruction waits for: dependence counters in SASS, or a hardware scoreboard.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use smallvec::SmallVec;

use crate::counters::Stall;
use crate::engine::NEVER;
use crate::isa::{
    Destination, Instruction, Kernel, Operation, PRODUCT_COUNTER, Pc, Place, Predicate, UNIFORM_REGISTERS,
};

/// Held by a warp's products that have not begun.
pub const QUEUED_PRODUCTS: u8 = 7;

/// The dependence counters that SASS names.
#[derive(Default)]
pub struct DependenceCounters {
    counts: [u16; 8],
    /// The counters that are not zero.
    busy: u8,
    /// The counters that something slow holds.
    long: u8,
}

/// By entry: when it is written, and what waiting for that is called.
#[derive(Default)]
pub struct Scoreboard(Vec<(u64, Stall)>);

/// Asynchronous copies.
#[derive(Default)]
pub struct CopyGroups {
    started: u32,
    landed: u32,
    /// Each committed group: how many copies precede its end, and its commit.
    groups: VecDeque<(u32, Pc)>,
}

impl DependenceCounters {
    #[inline]
    pub fn hold(&mut self, counter: u8, reason: Stall) {
        let count = &mut self.counts[usize::from(counter) % 8];
        *count = count.wrapping_add(1);
        self.busy |= 1 << counter;
        self.long |= u8::from(reason == Stall::LongScoreboard) << counter;
    }

    #[inline]
    pub fn release(&mut self, counter: u8) {
        let count = &mut self.counts[usize::from(counter) % 8];
        *count = count.wrapping_sub(1);
        self.busy &= !(u8::from(*count == 0) << counter);
        self.long &= self.busy;
    }

    /// Fails with the reason to wait, unless the counters in `mask` are all zero.
    #[inline(always)]
    pub fn check(&self, mask: u8) -> Result<(), Stall> {
        match (self.busy & mask, self.long & mask) {
            (0, _) => Ok(()),
            (busy, _) if busy >> PRODUCT_COUNTER != 0 => Err(Stall::Gmma),
            (_, 0) => Err(Stall::ShortScoreboard),
            _ => Err(Stall::LongScoreboard),
        }
    }

    /// The mask of `counter` if it exceeds `at_most`.
    pub fn above(&self, counter: u8, at_most: u8) -> u8 {
        u8::from(self.counts[usize::from(counter) % 8] > at_most.into()) << (counter % 8)
    }
}

impl Scoreboard {
    pub fn reset(&mut self, entries: usize) {
        self.0.clear();
        self.0.resize(entries, (0, Stall::Wait));
    }

    /// Notes when an instruction's results are written: [`NEVER`] while that is unknown.
    #[inline]
    pub fn write(&mut self, hazards: &Hazards, at: u64, reason: Stall) {
        hazards.entries[hazards.reads..].iter().for_each(|&entry| self.0[entry as usize] = (at, reason));
    }

    /// When the scoreboard lets an instruction go, and what it waits for last. A result of fixed
    /// latency may be overwritten early, since the pipes keep such writes in order.
    #[inline(always)]
    pub fn clears(&self, hazards: &Hazards, guard_latency: u64) -> (u64, Stall) {
        let (written, reason) = self.0[hazards.guard as usize];
        let mut last = (if hazards.guard == 0 { 0 } else { written.saturating_add(guard_latency) }, reason);
        for (position, &entry) in hazards.entries.iter().enumerate() {
            let (at, reason) = self.0[entry as usize];
            let is_awaited = (position < hazards.reads) | (at == NEVER) | (reason != Stall::Wait);
            last = select_unpredictable(is_awaited & (at > last.0), (at, reason), last);
        }
        last
    }
}

impl CopyGroups {
    pub fn start(&mut self) {
        self.started = self.started.wrapping_add(1);
    }

    pub fn land(&mut self) {
        self.landed = self.landed.wrapping_add(1);
    }

    pub fn commit(&mut self, commit: Pc) {
        self.groups.push_back((self.started, commit));
    }

    /// The commit of the oldest group, if all its copies have landed.
    pub fn landed_group(&mut self) -> Option<Pc> {
        let landed = self.landed;
        self.groups.pop_front_if(|(end, _)| landed.wrapping_sub(*end) as i32 >= 0).map(|(_, commit)| commit)
    }
}

/// An instruction's registers, numbered as a scoreboard has them: predicates, uniform, then vector.
pub struct Hazards {
    pub guard: u32,
    /// Those that it reads, then those that it writes.
    pub entries: SmallVec<[u32; 8]>,
    pub reads: usize,
}

impl Hazards {
    pub fn scoreboard_entries(kernel: &Kernel) -> usize {
        kernel.predicates.max(1) as usize + UNIFORM_REGISTERS + kernel.registers as usize
    }

    pub fn new(kernel: &Kernel, instruction: &Instruction) -> Self {
        let uniform = |number: u8| kernel.predicates.max(1) + u32::from(number) % UNIFORM_REGISTERS as u32;
        let vector = |number: u16| uniform(0) + UNIFORM_REGISTERS as u32 + u32::from(number);
        let predicate = |predicate: &Predicate| (predicate.number != 0).then_some(u32::from(predicate.number));
        let reads = instruction.sources.iter().filter_map(|source| match source.place {
            Place::Register(number) => Some(vector(number)),
            Place::Uniform(number) => Some(uniform(number)),
            Place::Immediate(_) | Place::Constant { .. } => None,
        });
        let writes = instruction.destinations.iter().filter_map(|&destination| match destination {
            Destination::Register(number) => Some(vector(number)),
            Destination::Uniform(number) => Some(uniform(number)),
            Destination::Discard => None,
        });
        let mut entries: SmallVec<_> =
            reads.chain(instruction.predicate_sources.iter().filter_map(predicate)).collect();
        let reads = entries.len();
        // Only a wait for its group tells that a product is done.
        let writes = writes.filter(|_| !matches!(instruction.operation, Operation::Product(_)));
        entries.extend(writes.chain(instruction.predicate_destinations.iter().filter_map(predicate)));
        Self { guard: instruction.guard.number.into(), entries, reads }
    }
}
