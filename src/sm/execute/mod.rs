//! Runs a warp's next instruction for its values alone, and says what the timing model must follow up.

mod access;
mod addresses;
mod arrivals;
mod bulk;
mod cluster;
mod copy;
mod driver;
mod effect;
mod exchange;
mod flow;
mod global;
mod matrices;
mod paths;
mod product;
mod remote;
mod routes;
mod run;
mod scratch;
mod spaces;
mod special;
mod stack;
mod surface;
mod texture;
mod tile;
mod waits;

use arrivals::Arrivals;
use bevy_ecs::component::Component;
pub use bulk::CopyWork;
use cluster::Cluster;
pub use cluster::{BlockName, Cargo, ClusterSms, Packet, Signal};
pub use effect::Effect;
use exchange::Exchanged;
pub use flow::BARRIERS;
pub use global::{Global, Hold, Notes, Stores};
use paths::Paths;
pub use remote::RemoteAccess;
pub use routes::Routes;
pub use run::{Seat, Stride, run_warp};
pub use scratch::Scratch;
use stack::Stack;
pub use texture::TextureWork;
pub use waits::{FailedTry, Phase as AwaitedPhase};

use crate::isa::{
    Barrier, Class, Common, Constants, Instruction, LaneMask, Lanes, Operation, PRODUCT_COUNTER, Predicate, Registers,
    Scope, Source, WARP_SIZE, abi, lanes_of, lanes_where,
};
use crate::memory::Journal;
use crate::policy::WarpId;
use crate::sm::frozen::Frozen;
use crate::sm::grid::Grid;

/// The architectural state of a warp.
#[derive(Default)]
#[repr(C)]
pub struct Threads {
    pub paths: Paths,
    pub registers: Registers,
    /// The warp's number in its block.
    pub number: u32,
    /// The block barrier that it is arriving at, or passed last.
    pub barrier: BarrierUse,
    stack: Stack,
    exchanged: Exchanged,
    pub arrivals: Arrivals,
    pub failed_try: Option<FailedTry>,
    /// The groups of warpgroup products that it has committed.
    pub product_groups: u32,
    /// Of each thread, once `setmaxnreg` has changed it.
    register_count: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct BarrierUse {
    pub number: u32,
    /// How many threads it waits for; 0 for the whole block.
    pub threads: u32,
    pub kind: Option<Barrier>,
    /// The lanes that voted true and false in a reduction.
    pub votes: [u32; 2],
    /// The votes of all warps, once the barrier has opened.
    pub outcome: [u32; 2],
}

/// The architectural state of a block.
#[derive(Component, Default)]
pub struct BlockContents {
    pub index: [u32; 3],
    pub shared: Vec<u8>,
    pub name: BlockName,
    pub is_resident: bool,
    /// Only in a launch that has clusters, or code for their barrier.
    pub cluster: Option<Box<Cluster>>,
    /// What its warps have given up, in registers of one thread of each.
    spare_registers: u32,
}

impl BlockContents {
    /// Readies it for a block, whose cluster lies on these SMs.
    pub fn start(&mut self, grid: &Grid, name: BlockName, sms: ClusterSms) {
        self.index = grid.shape.block_index(name.cluster, name.rank.into());
        self.shared.clear();
        self.shared.resize(grid.shape.shared_bytes as usize, 0);
        (self.name, self.is_resident, self.spare_registers) = (name, true, 0);
        self.cluster = grid.has_clusters.then(|| Box::new(Cluster::new(grid, sms)));
    }
}

/// What lies around a warp.
pub struct Context<'a> {
    pub frozen: &'a Frozen,
    pub grid: &'a Grid,
    pub now: u64,
    /// The device's number for its SM.
    pub sm: usize,
    pub slot: WarpId,
    /// Its index in the actor.
    pub warp: usize,
    pub block: &'a mut BlockContents,
    pub journal: &'a mut Journal,
    pub scratch: &'a mut Scratch,
}

/// What a thread did wrong.
pub struct Problem {
    pub kind: FaultKind,
    pub lane: usize,
    pub what: String,
}

/// The faults that a card tells apart, and one that only Warploom has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    IllegalAddress,
    Misaligned,
    IllegalInstruction,
    Assertion,
    Other,
    Unmodelled,
}

pub type Outcome<T = Effect> = Result<T, Box<Problem>>;

#[cold]
fn problem<T>(kind: FaultKind, lanes: LaneMask, what: String) -> Outcome<T> {
    Err(Box::new(Problem { kind, lane: first_lane(lanes), what }))
}

#[cold]
fn unmodelled<T>(lanes: LaneMask, reason: &str) -> Outcome<T> {
    problem(FaultKind::Unmodelled, lanes, format!("reaches what Warploom does not model: {reason}"))
}

#[inline(always)]
fn first_lane(lanes: LaneMask) -> usize {
    lanes.trailing_zeros() as usize % WARP_SIZE
}

impl Threads {
    pub fn start(&mut self, grid: &Grid, number: u32, rank: u8) {
        let (kernel, threads) = (&grid.kernel, grid.shape.threads() - number * WARP_SIZE as u32);
        self.paths.start(LaneMask::MAX >> (WARP_SIZE as u32).saturating_sub(threads), kernel.convergence_barriers);
        self.registers.reset(kernel.registers as usize, kernel.predicates as usize);
        self.registers.uniform[usize::from(abi::RANK_REGISTER)] = rank.into();
        (self.failed_try, self.register_count, self.product_groups) = (None, None, 0);
        self.stack.clear();
        self.exchanged.clear();
        self.arrivals.clear();
        (self.number, self.barrier) = (number, BarrierUse::default());
    }

    /// The active lanes in which the instruction's guard is true.
    #[inline(always)]
    pub fn enabled(&self, guard: Predicate) -> LaneMask {
        self.paths.active & self.registers.test(guard)
    }

    /// Computes the results of an instruction that is a function of registers alone. The warp stays where it is.
    #[inline(always)]
    pub fn compute(&mut self, instruction: &Instruction, common: &Option<Common>, enabled: LaneMask, grid: &Grid) {
        match (common, &instruction.operation) {
            _ if enabled == 0 => {}
            (Some(common), _) => common.execute(&mut self.registers, &grid.constants, enabled),
            (_, Operation::Compute(compute)) => {
                compute.execute(instruction, &mut self.registers, &grid.constants, enabled)
            }
            _ => {}
        }
    }

    /// Runs any instruction.
    #[inline(always)]
    pub fn execute(&mut self, instruction: &Instruction, enabled: LaneMask, mut context: Context) -> Outcome {
        self.paths.pc += 1;
        let effect = self.perform_operation(instruction, enabled, &mut context)?;
        if self.paths.pc as usize >= context.grid.kernel.code.len() && !matches!(effect, Effect::Finished) {
            let what = "runs past the end of the kernel's code".to_owned();
            return problem(FaultKind::IllegalInstruction, self.paths.active, what);
        }
        if context.grid.has_clusters && matches!(effect, Effect::Finished) {
            self.arrive_at_cluster(true, &mut context);
        }
        Ok(effect)
    }

    #[inline(always)]
    fn perform_operation(&mut self, instruction: &Instruction, enabled: LaneMask, context: &mut Context) -> Outcome {
        if instruction.gathers
            && let Some(effect) = self.gather(instruction, enabled, context)?
        {
            return Ok(effect);
        }
        Ok(match instruction.operation {
            Operation::Access(ref access) => return self.access(instruction, access, enabled, context),
            Operation::Flow(flow) => return self.flow(instruction, flow, enabled, context),
            _ if enabled == 0 => Effect::None,
            Operation::Compute(compute) => {
                let rounds = self.rounds(instruction, enabled, context);
                // Lanes that name different masks vote apart. A shuffle names its partner itself.
                let votes = instruction.gathers && instruction.class != Class::Shuffle;
                let masks =
                    self.source(instruction, if votes { instruction.sources.len() - 1 } else { usize::MAX }, context);
                for (_, lanes) in distinct(&masks, enabled) {
                    compute.execute(instruction, &mut self.registers, &context.grid.constants, lanes);
                }
                rounds
            }
            Operation::Texture(lookup) => return self.look_up(instruction, lookup, enabled, context),
            Operation::Product(ref product) => return self.multiply(instruction, product, enabled, context),
            Operation::Bulk(bulk) => return self.copy_in_bulk(instruction, bulk, enabled, context),
            Operation::ArriveAtCluster => {
                self.arrive_at_cluster(false, context);
                if context.scratch.packets.is_empty() { Effect::None } else { Effect::Remote }
            }
            Operation::WaitAtCluster => self.wait_at_cluster(context),
            Operation::SetRegisters(count) => return self.set_registers(instruction, count.into(), enabled, context),
            Operation::WaitCounters { counter: PRODUCT_COUNTER, at_most, .. } => {
                Effect::AwaitProducts(self.product_groups.saturating_sub(at_most.into()))
            }
            Operation::Nop | Operation::WaitCounters { .. } => Effect::None,
            Operation::ReadSpecial(special) => self.read_special(instruction, special, enabled, context),
            Operation::Barrier(kind) => return self.reach_barrier(instruction, kind, enabled, context),
            Operation::BarrierResult => self.read_barrier_result(instruction, enabled),
            Operation::Fence(Scope::Block) => Effect::BlockFence,
            Operation::Fence(_) => Effect::DeviceFence,
            Operation::InvalidateL1 => Effect::InvalidateL1,
            Operation::CommitCopies => Effect::CommitCopies,
            Operation::ArriveAfterCopies(_) => return self.defer_arrival(instruction, enabled, context),
            Operation::Sleep => return self.sleep(instruction, enabled, context),
            Operation::CallDriver => return self.call_driver(instruction, enabled, context),
            Operation::Trap => return problem(FaultKind::Other, enabled, "traps".to_owned()),
            Operation::Unsupported => return unmodelled(enabled, context.grid.kernel.refusal_at(self.paths.pc - 1)),
        })
    }

    /// The hardware matches one distinct value at a time.
    fn rounds(&self, instruction: &Instruction, enabled: LaneMask, context: &Context) -> Effect {
        if instruction.class != Class::Match {
            return Effect::None;
        }
        Effect::Rounds(distinct(&self.source(instruction, 0, context), enabled).count() as u32)
    }

    /// A source in every lane; zero if the instruction has none such.
    #[inline(always)]
    fn source(&self, instruction: &Instruction, index: usize, context: &Context) -> Lanes {
        self.read(instruction, index, &context.grid.constants)
    }

    #[inline(always)]
    fn read(&self, instruction: &Instruction, index: usize, constants: &Constants) -> Lanes {
        self.registers.read(instruction.sources.get(index).unwrap_or(&Source::ZERO).place, constants)
    }

    /// Writes as many of `values` as the instruction has destinations.
    #[inline(always)]
    pub fn write(&mut self, instruction: &Instruction, values: &[Lanes], enabled: LaneMask) {
        for (&destination, value) in instruction.destinations.iter().zip(values) {
            self.registers.write(destination, value, enabled);
        }
    }
}

/// The first of `lanes` to hold each distinct value.
#[inline(always)]
fn leaders(values: &Lanes, lanes: LaneMask) -> LaneMask {
    let mut followers = 0;
    for leader in lanes_of(lanes) {
        followers |= !1 << leader
            & lanes_where(
                #[inline(always)]
                |lane| values.0[lane] == values.0[leader % WARP_SIZE],
            );
    }
    lanes & !followers
}

/// Each distinct value among `lanes`, with the lanes that hold it.
#[inline(always)]
fn distinct(values: &Lanes, lanes: LaneMask) -> impl Iterator<Item = (u32, LaneMask)> {
    let mut left = lanes;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let value = values.0[lanes_of(left).next()?];
            let same = left
                & lanes_where(
                    #[inline(always)]
                    |lane| values.0[lane] == value,
                );
            left &= !same;
            Some((value, same))
        },
    )
}
