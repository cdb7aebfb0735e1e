//! What timing needs to know of an instruction, worked out once per launch.

use crate::counters::{Pipe, Stall};
use crate::isa::{
    ADDRESS_SOURCES, AccessKind, Atomic, Bulk, Class, Common, Compute, Constants, Control, Destination, Instruction,
    Kernel, Mbarrier, Operation, Place, Predicate, Source, Space,
};
use crate::model::Model;
use crate::sm::cores::collectors::collected_registers;
use crate::sm::cores::pipes::pass_cycles;
use crate::sm::cores::register_file::BankReads;
use crate::sm::front::scheduler::Gate;
use crate::sm::front::scoreboard::Hazards;
use crate::sm::local::request::Transfer;

/// What every instruction needs lies in its first line of the host's, and what arithmetic needs in the next two.
#[repr(C, align(64))]
pub struct Decoded {
    pub needs: Needs,
    pub guard: Predicate,
    pub control: Control,
    pub class: Class,
    /// How many instructions in a row are plain, from it on: arithmetic that needs no more than a turn in its pipe.
    pub plain_run: u8,
    /// Whether a scoreboard or a dependence counter follows its result.
    pub is_tracked: bool,
    /// Whether it has `collected` registers.
    pub is_collected: bool,
    /// Whether it waits for more than its code and the counters in `control`.
    pub waits_for_more: bool,
    /// Whether it has `hazards`.
    is_scoreboarded: bool,
    pub is_load: bool,
    /// Whether it can end a phase of an `mbarrier`.
    pub arrives: bool,
    /// The cycles until its warp may issue again.
    pub stall: u8,
    /// What it takes up in the load/store pipeline: a store brings its data along.
    pub pipeline_entries: u8,
    /// What a warp that waits for its result is said to wait for.
    pub result_stall: Stall,
    /// What a warp that waits at its gate is said to wait for.
    pub throttle: Stall,
    /// It takes the first that is free.
    pub pipes: Option<[Pipe; 2]>,
    /// The bank and offset of a constant operand.
    pub constant: Option<(u8, u16)>,
    /// How long it occupies each of `pipes`.
    pub occupies: [u32; 2],
    pub latency: u32,
    pub blocks_issue: u32,
    /// The cycles that its register reads may take. A slow pipe spreads them over its turn.
    pub read_window: u32,
    pub reads: BankReads,
    pub common: Option<Common>,
    pub transfer: Transfer,
    pub instruction: Instruction,
    /// Under a hardware scoreboard, its registers.
    hazards: Option<Hazards>,
    /// The registers that an operand collector reads for it.
    pub collected: Box<[u16]>,
}

/// What a warp must know of an instruction when it becomes ready to issue it.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// It may issue when either is open.
    pub gates: [Gate; 2],
    /// Registers to warm the host's caches with, ahead of its issue: those of its plain run and the instruction after that.
    pub operands: [u8; 6],
}

impl Decoded {
    #[inline(always)]
    pub fn hazards(&self) -> Option<&Hazards> {
        if self.is_scoreboarded { self.hazards.as_ref() } else { None }
    }

    pub fn all(model: &Model, kernel: &Kernel, constants: &Constants, scoreboard: bool) -> Vec<Self> {
        let mut code =
            Vec::from_iter(kernel.code.iter().map(|each| Self::new(model, kernel, constants, each, scoreboard)));
        let mut following = 0_u8;
        for (pc, decoded) in code.iter_mut().enumerate().rev() {
            following = decoded.plain_run * following.saturating_add(1);
            decoded.plain_run = following;
            decoded.needs.operands = operands(&kernel.code[pc..=pc + usize::from(following)]);
        }
        code
    }

    fn new(model: &Model, kernel: &Kernel, constants: &Constants, instruction: &Instruction, scoreboard: bool) -> Self {
        let (class, timing) = (instruction.class, &model.instructions[instruction.class]);
        let pipes = timing.pipes.first().zip(timing.pipes.last()).map(|(&first, &last)| [first, last]);
        let matrix_cycles = matrix_cycles(model, instruction);
        let registers =
            |sources: &[Source]| sources.iter().filter(|source| matches!(source.place, Place::Register(_))).count();
        let occupies = |pipe: Pipe| {
            // The load/store unit takes its operands one register at a time.
            let passes =
                timing.passes * if pipe == Pipe::Lsu { registers(&instruction.sources).max(1) as f64 } else { 1.0 };
            (matrix_cycles.unwrap_or(pass_cycles(model, pipe)) * passes).ceil() as u32
        };
        let access = if let Operation::Access(access) = &instruction.operation { Some(access) } else { None };
        let is_far = access.is_some_and(|access| {
            matches!(access.space, Space::Global | Space::Local | Space::Generic | Space::Surface(_))
        });
        let is_queued = pipes.is_some_and(|[pipe, _]| pipe == Pipe::Lsu || model.pipes[pipe].queue > 0);
        let mbarrier = access.and_then(|access| match access.kind {
            AccessKind::Atomic(Atomic::Mbarrier(operation)) => Some(operation),
            _ => None,
        });
        // A product's registers are read by the tensor cores, in their own time.
        let is_product = matches!(instruction.operation, Operation::Product(_));
        let control = if scoreboard { scoreboard_control(instruction, timing.latency) } else { instruction.control };
        let occupies = pipes.map_or([0; 2], |pipes| pipes.map(occupies));
        let constant = instruction.sources.iter().find_map(|source| match source.place {
            Place::Constant { bank, offset } => Some((bank, offset)),
            _ => None,
        });
        let counts_down = class == Class::Other && matches!(instruction.operation, Operation::WaitCounters { .. });
        let collected = collected_registers(&model.registers, instruction).filter(|_| !is_product);
        let is_plain = matches!(instruction.operation, Operation::Compute(_))
            && !(instruction.gathers || class == Class::Match || timing.pipes.contains(&Pipe::Lsu))
            && !kernel.code.last().is_some_and(|last| std::ptr::eq(last, instruction));
        Self {
            class,
            guard: instruction.guard,
            is_scoreboarded: scoreboard,
            is_collected: collected.is_some(),
            collected: collected.unwrap_or_default(),
            plain_run: is_plain.into(),
            needs: Needs { gates: pipes.map_or([Gate::OPEN; 2], |pipes| pipes.map(Gate::of)), ..Needs::default() },
            control,
            is_tracked: scoreboard || control.read_counter.is_some() || control.write_counter.is_some(),
            waits_for_more: scoreboard || counts_down || is_product || constant.is_some(),
            stall: control.stall.max(1 + u8::from(control.yields)),
            pipes,
            occupies,
            latency: mbarrier.map_or(timing.latency, |_| model.mbarrier.latency) as u32
                + matrix_cycles.unwrap_or(0.0) as u32,
            result_stall: match instruction.operation {
                _ if is_far || mbarrier == Some(Mbarrier::Wait) => Stall::LongScoreboard,
                Operation::CommitCopies | Operation::Bulk(Bulk::Commit) | Operation::Texture(_) => {
                    Stall::LongScoreboard
                }
                _ if is_queued || !scoreboard => Stall::ShortScoreboard,
                _ => Stall::Wait,
            },
            throttle: match (is_far, is_queued) {
                _ if timing.pipes == [Pipe::Tex] => Stall::TexThrottle,
                (true, _) => Stall::LgThrottle,
                (false, true) => Stall::MioThrottle,
                (false, false) => Stall::MathPipeThrottle,
            },
            blocks_issue: timing.blocks_issue as u32,
            pipeline_entries: instruction.sources.get(ADDRESS_SOURCES..).map_or(1, registers).max(1) as u8,
            is_load: is_far
                && access
                    .is_some_and(|access| matches!(access.kind, AccessKind::Load { .. } | AccessKind::Copy { .. })),
            arrives: mbarrier.is_some_and(|operation| !operation.is_test()),
            constant,
            read_window: occupies[0].max(model.registers.read_cycles as u32),
            transfer: Transfer::of(instruction),
            common: Common::of(instruction, constants),
            instruction: instruction.clone(),
            hazards: scoreboard.then(|| Hazards::new(kernel, instruction)),
            // PTX has no register numbers of its own, and queued instructions read when a port is idle.
            reads: if kernel.target.is_none() || is_queued || is_product || model.registers.collectors > 0 {
                BankReads::default()
            } else {
                BankReads::new(&model.registers, instruction)
            },
        }
    }
}

/// The first registers that these instructions touch, padded with the first of them. Being hints, their numbers may wrap.
fn operands<const COUNT: usize>(instructions: &[Instruction]) -> [u8; COUNT] {
    let touched = instructions.iter().flat_map(|instruction| {
        let read = instruction.sources.iter().filter_map(|source| match source.place {
            Place::Register(number) => Some(number),
            _ => None,
        });
        read.chain(instruction.destinations.iter().filter_map(|&destination| match destination {
            Destination::Register(number) => Some(number),
            _ => None,
        }))
    });
    let mut touched = touched.map(|number| number as u8);
    let mut operands = [touched.next().unwrap_or(0); COUNT];
    for place in 1..COUNT {
        operands[place] = touched.find(|number| !operands.contains(number)).unwrap_or(operands[0]);
    }
    operands
}

/// How long a matrix product occupies one scheduler's tensor cores.
fn matrix_cycles(model: &Model, instruction: &Instruction) -> Option<f64> {
    let Operation::Compute(compute) = &instruction.operation else { return None };
    let rate = match instruction.class {
        Class::MatrixHalf => match compute {
            Compute::Matrix(matrix) if matrix.accumulator.bits() == 32 => model.tensor.half_into_f32,
            _ => None,
        }
        .unwrap_or(model.tensor.half),
        Class::MatrixTf32 => model.tensor.tf32,
        Class::MatrixInteger => model.tensor.integer,
        Class::MatrixDouble => model.tensor.double,
        _ => return None,
    };
    Some(f64::from(compute.multiply_adds() * model.sm.schedulers) / rate)
}

/// Under a scoreboard only control flow holds up the next instruction, and only copies use a counter.
fn scoreboard_control(instruction: &Instruction, latency: u64) -> Control {
    match instruction.operation {
        Operation::Flow(_) | Operation::Barrier(_) => {
            Control { stall: latency.min(u8::MAX.into()) as u8, ..Control::default() }
        }
        Operation::CommitCopies | Operation::Bulk(Bulk::Commit) => {
            Control { write_counter: instruction.control.write_counter, ..Control::default() }
        }
        _ => Control::default(),
    }
}
