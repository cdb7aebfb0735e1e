//! A function between PTX and machine code: blocks of steps on any number of one-word variables.

use smallvec::SmallVec;

use crate::isa::{Access, AccessKind, Caching, Class, Compute, Flow, Lookup, Modifier, Operation, Space, Special};

pub type Variable = u32;
pub type BlockId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Word(Variable),
    Immediate(u32),
    Constant {
        bank: u8,
        offset: u16,
    },
    /// A word that nothing has written; as an output, one that nothing reads.
    Undefined,
    Predicate(Variable),
    /// As an output, a predicate that nothing reads.
    True,
}

impl Value {
    pub fn variable(self) -> Option<Variable> {
        match self {
            Self::Word(variable) | Self::Predicate(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn is_predicate(self) -> bool {
        matches!(self, Self::Predicate(_) | Self::True)
    }

    /// The same kind of value in another variable.
    pub fn renamed(self, rename: impl FnOnce(Variable) -> Variable) -> Self {
        match self {
            Self::Word(variable) => Self::Word(rename(variable)),
            Self::Predicate(variable) => Self::Predicate(rename(variable)),
            other => other,
        }
    }
}

/// A value as a step reads it. `invert` negates a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub value: Value,
    pub modifier: Modifier,
}

impl Default for Input {
    fn default() -> Self {
        TRUE
    }
}

pub const ZERO: Input = immediate(0);
pub const TRUE: Input = Input::new(Value::True);
pub const FALSE: Input = TRUE.inverted();
pub const UNDEFINED: Input = Input::new(Value::Undefined);

pub const fn immediate(word: u32) -> Input {
    Input::new(Value::Immediate(word))
}

pub fn immediates(value: u64) -> [Input; 2] {
    [immediate(value as u32), immediate((value >> 32) as u32)]
}

impl Input {
    pub const fn new(value: Value) -> Self {
        Self { value, modifier: Modifier { negate: false, absolute: false, invert: false } }
    }

    pub const fn negated(mut self) -> Self {
        self.modifier.negate ^= true;
        self
    }

    pub const fn inverted(mut self) -> Self {
        self.modifier.invert ^= true;
        self
    }

    pub const fn absolute(mut self) -> Self {
        (self.modifier.absolute, self.modifier.negate) = (true, false);
        self
    }

    /// This input with `outer` applied on top of its own modifier.
    pub fn modified(self, outer: Modifier) -> Self {
        let mut input = if outer.absolute { self.absolute() } else { self };
        input.modifier.negate ^= outer.negate;
        input.modifier.invert ^= outer.invert;
        input
    }

    pub fn is_plain(self) -> bool {
        self.modifier == Modifier::default()
    }

    /// The word of an immediate without modifiers.
    pub fn word(self) -> Option<u32> {
        match self.value {
            Value::Immediate(word) if self.is_plain() => Some(word),
            _ => None,
        }
    }

    pub fn variable(self) -> Option<Variable> {
        self.value.variable()
    }
}

pub type Inputs = SmallVec<[Input; 4]>;
pub type Outputs = SmallVec<[Value; 2]>;

#[derive(Clone, Debug)]
pub enum Action {
    /// `Move` also copies predicates.
    Compute(Compute),
    Access(Access, Ordering),
    Texture(Lookup),
    Special(Special),
    /// Any other operation. Nothing that touches memory moves across it.
    Machine(Operation, Class),
    /// `a low, a high, b low, b high -> low, high` is `(a << shift) + b`; two instructions in the end.
    WideAdd {
        shift: u8,
    },
    /// Stands for one instruction of an expansion whose result another step computes in one go.
    /// `serial` ones keep their order, as code between branches does.
    Delay {
        class: Class,
        serial: bool,
    },
    /// Starts the life of a variable that has no value yet. It becomes no instruction.
    Declare,
    /// Receives a function's arguments. This and the next two place their operands as [`slot`] says.
    Enter,
    /// Calls a function by its index in the module, or else through a pointer.
    Call(Option<usize>),
    Return,
}

/// The calling convention: the register in which each word travels.
pub mod slot {
    /// Two words: where an indirect call or a return goes.
    pub const TARGET: usize = 0;
    pub const RETURN_ADDRESS: usize = 2;
    /// A function returns the stack pointer that it was given.
    pub const STACK: usize = 4;
    /// Arguments or results.
    pub const DATA: usize = 5;
}

/// How freely a memory access may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// Of memory that the kernel never writes.
    ReadOnly,
    Plain,
    /// Volatile and atomic accesses stay, and other accesses do not cross them.
    Strong,
}

/// Words and predicates share `inputs` and `outputs`; each kind keeps the order that `isa` gives it.
#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub inputs: Inputs,
    pub outputs: Outputs,
    pub guard: Input,
    /// Bit `i` says that output `i` is still needed in the lanes that the guard turns off.
    pub kept: u32,
    /// The last word is a mask of lanes that must all arrive.
    pub gathers: bool,
    /// A product or sum that PTX allows to become part of a fused multiply-add.
    pub contracts: bool,
    /// An index into the kernel's PTX instructions.
    pub origin: u32,
}

impl Step {
    pub fn new(action: Action, inputs: &[Input], outputs: &[Value], origin: u32) -> Self {
        let (inputs, outputs) = (SmallVec::from_slice(inputs), SmallVec::from_slice(outputs));
        Self { action, inputs, outputs, guard: TRUE, kept: 0, gathers: false, contracts: false, origin }
    }

    pub fn copy(to: Value, from: Input, origin: u32) -> Self {
        Self::new(Action::Compute(Compute::Move), &[from], &[to], origin)
    }

    pub fn flow(flow: Flow, origin: u32) -> Self {
        let branches = matches!(flow, Flow::Exit | Flow::Branch { .. } | Flow::Jump { .. });
        let class = if branches { Class::Branch } else { Class::Convergence };
        Self::new(Action::Machine(Operation::Flow(flow), class), &[], &[], origin)
    }

    /// Stores `word` to local memory, or loads it from there.
    pub fn local(kind: AccessKind, base: Input, offset: usize, word: Value, origin: u32) -> Self {
        let access =
            Access { kind, space: Space::Local, bytes: 4, shift: 0, offset: offset as i32, caching: Caching::L1 };
        let mut step = Self::new(Action::Access(access, Ordering::Plain), &[base, ZERO, ZERO, ZERO], &[], origin);
        if is_load(access) {
            step.outputs.push(word)
        } else {
            step.inputs.push(Input::new(word))
        }
        step
    }

    pub fn compute(&self) -> Option<Compute> {
        if let Action::Compute(compute) = self.action { Some(compute) } else { None }
    }

    /// The variables whose values it needs.
    pub fn reads(&self) -> impl Iterator<Item = Variable> {
        let kept = self.outputs.iter().take(32).enumerate().filter(|(index, _)| self.kept >> index & 1 != 0);
        let inputs = self.inputs.iter().chain([&self.guard]).map(|input| input.value);
        inputs.chain(kept.map(|(_, &output)| output)).filter_map(Value::variable)
    }

    pub fn writes(&self) -> impl Iterator<Item = Variable> {
        self.outputs.iter().filter_map(|output| output.variable())
    }

    /// Whether its outputs depend on nothing but the thread and its own inputs.
    pub fn is_pure(&self) -> bool {
        use Special::{Clock, ClockHigh, Nanoseconds, NanosecondsHigh};
        match self.action {
            Action::Compute(compute) => !matches!(compute, Compute::Collective(_) | Compute::Matrix(_)),
            Action::Special(special) => !matches!(special, Clock | ClockHigh | Nanoseconds | NanosecondsHigh),
            Action::WideAdd { .. } | Action::Delay { .. } => true,
            _ => false,
        }
    }

    pub fn is_exit(&self) -> bool {
        matches!(self.action, Action::Machine(Operation::Flow(Flow::Exit), _))
    }

    /// Whether it can read, write or order memory of a space.
    pub fn touches(&self, space: Space) -> bool {
        match self.action {
            Action::Access(Access { kind: AccessKind::Copy { .. }, .. }, _) if space == Space::Shared => true,
            Action::Access(access, ordering) => {
                let is_shared = |space| matches!(space, Space::Shared | Space::Cluster);
                let overlaps =
                    [space, Space::Generic].contains(&access.space) || is_shared(space) && is_shared(access.space);
                ordering == Ordering::Strong || overlaps
            }
            _ => self.has_effect() && self.compute().is_none(),
        }
    }

    /// Whether it matters even if nothing reads its outputs.
    pub fn has_effect(&self) -> bool {
        match self.action {
            Action::Access(access, ordering) => ordering == Ordering::Strong || !is_load(access),
            Action::Machine(..) | Action::Enter | Action::Call(_) | Action::Return => true,
            _ => self.gathers,
        }
    }
}

pub fn is_load(access: Access) -> bool {
    matches!(access.kind, AccessKind::Load { .. } | AccessKind::LoadMatrices { .. })
}

/// In single-assignment form, a variable that takes its value from the block that came before.
#[derive(Clone, Debug)]
pub struct Phi {
    pub output: Value,
    pub inputs: Vec<(BlockId, Input)>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub steps: Vec<Step>,
    /// Picks the successor: a true predicate the first of two, a word by its index.
    pub selector: Input,
    /// None if the last step ends the thread or the function.
    pub successors: SmallVec<[BlockId; 2]>,
    /// The origin of the branch at its end.
    pub origin: u32,
    /// Blocks are laid out by rank; even ranks are in the PTX, odd ones lie between.
    pub rank: u32,
    /// It holds `.pragma "nounroll"`.
    pub stays_rolled: bool,
}

impl Block {
    pub fn go_to(&mut self, successor: BlockId) {
        (self.selector, self.successors) = (TRUE, SmallVec::from_slice(&[successor]));
    }

    pub fn is_two_way(&self) -> bool {
        self.successors.len() == 2 && self.selector.value.is_predicate()
    }

    pub fn is_only_exit(&self) -> bool {
        matches!(&self.steps[..], [only] if only.is_exit())
    }

    pub fn distinct_successors(&self) -> SmallVec<[BlockId; 2]> {
        let mut successors = self.successors.clone();
        successors.sort_unstable();
        successors.dedup();
        successors
    }

    /// Everything that it reads, for renaming.
    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Input> {
        let phis = self.phis.iter_mut().flat_map(|phi| &mut phi.inputs).map(|(_, input)| input);
        let steps = self.steps.iter_mut().flat_map(|step| step.inputs.iter_mut().chain([&mut step.guard]));
        phis.chain(steps).chain([&mut self.selector])
    }
}

/// It starts at block 0, to which nothing branches.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    pub blocks: Vec<Block>,
    /// For each variable, whether it is a predicate.
    pub is_predicate: Vec<bool>,
    /// The local memory of one activation.
    pub stack_bytes: u32,
    /// Whether a generic address in the shared window may be another block's.
    pub reaches_peers: bool,
}

impl Routine {
    pub fn variables(&self) -> usize {
        self.is_predicate.len()
    }

    pub fn new_value(&mut self, is_predicate: bool) -> Value {
        self.is_predicate.push(is_predicate);
        self.value(self.variables() as Variable - 1)
    }

    pub fn value(&self, variable: Variable) -> Value {
        if self.is_predicate[variable as usize] { Value::Predicate(variable) } else { Value::Word(variable) }
    }

    pub fn new_block(&mut self, rank: u32, origin: u32) -> BlockId {
        self.blocks.push(Block { origin, rank, ..Block::default() });
        self.blocks.len() - 1
    }

    /// Puts one new block on the edges from `sources` to `target`, which has no phis.
    pub fn interpose(&mut self, sources: &[BlockId], target: BlockId) -> BlockId {
        let rank = self.blocks[target].rank.saturating_sub(1) | 1;
        let between = self.new_block(rank, self.blocks[sources[0]].origin);
        self.blocks[between].go_to(target);
        for &source in sources {
            let edges = self.blocks[source].successors.iter_mut();
            edges.filter(|successor| **successor == target).for_each(|successor| *successor = between);
        }
        between
    }
}
