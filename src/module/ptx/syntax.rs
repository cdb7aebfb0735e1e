//! The syntax tree of a PTX module. It borrows its names from the text.

use rustc_hash::FxHashMap;

use super::types::{StateSpace, Type};
use crate::isa::ClusterLimits;
use crate::module::SyntaxError;

#[derive(Debug, Default)]
pub struct Module<'a> {
    pub variables: Vec<Declaration<'a>>,
    pub functions: Vec<Function<'a>>,
    /// Pairs of an `.alias` and the function that it stands for.
    pub aliases: Vec<(&'a str, &'a str)>,
    /// Source files by their `.file` number.
    pub files: FxHashMap<u32, &'a str>,
    pub locations: Vec<Location>,
    pub flawed: Vec<Flawed<'a>>,
    /// Whether any of its code may tell one block's shared memory from another's.
    pub names_clusters: bool,
}

/// What a `.loc` says.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub file: u32,
    pub line: u32,
    /// The earlier location of the call, if the code was inlined.
    pub caller: Option<u32>,
}

/// A function or a variable whose definition could not be read.
#[derive(Debug)]
pub struct Flawed<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub error: SyntaxError,
}

/// One declared variable, or a numbered range of registers.
#[derive(Clone, Debug)]
pub struct Declaration<'a> {
    pub name: &'a str,
    /// Where its name stands in the text, which tells it from others of that name.
    pub position: usize,
    pub line: u32,
    pub space: StateSpace,
    pub element: Type,
    /// 2 for `.v2` and so on; otherwise 1.
    pub vector: u32,
    /// The size of the whole variable. An array of unstated length has none.
    pub bytes: u64,
    pub alignment: u64,
    /// The `N` of `%r<N>`.
    pub range: Option<u32>,
    pub external: bool,
    /// Initial values, each with its element's index.
    pub initial: Vec<(u64, Initial<'a>)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Initial<'a> {
    Number(Number),
    /// The address of a variable or function. With `byte`, only that byte of it.
    Address {
        name: &'a str,
        offset: i64,
        generic: bool,
        byte: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    /// The bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

impl Number {
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(value) => value,
        }
    }

    /// The bits of this number as a value of a type.
    pub fn bits(self, of: Type) -> u64 {
        match (self, of) {
            (_, Type::F64) => self.as_f64().to_bits(),
            (Self::Integer(value), Type::F32) => (value as f32).to_bits().into(),
            (Self::Integer(value), _) => value as u64,
            (_, Type::F16) => half::f16::from_f64(self.as_f64()).to_bits().into(),
            (_, Type::Bf16) => half::bf16::from_f64(self.as_f64()).to_bits().into(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Double(value), _) if of.bytes() == 8 => value.to_bits(),
            (Self::Double(value), _) => (value as f32).to_bits().into(),
        }
    }
}

#[derive(Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub line: u32,
    pub is_kernel: bool,
    pub results: Vec<Declaration<'a>>,
    pub parameters: Vec<Declaration<'a>>,
    pub limits: Limits<'a>,
    /// A prototype has none.
    pub body: Option<Vec<Statement<'a>>>,
    /// The instructions in the body, nested ones included.
    pub length: usize,
}

/// A kernel's performance-tuning directives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits<'a> {
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub max_registers: Option<u32>,
    pub min_blocks: Option<u32>,
    pub clusters: ClusterLimits,
    /// A directive that is not modelled.
    pub refused: Option<&'a str>,
}

#[derive(Debug)]
pub enum Statement<'a> {
    Scope(Vec<Statement<'a>>),
    Declare(Declaration<'a>),
    Label {
        name: &'a str,
        line: u32,
    },
    /// `name: .branchtargets ...`.
    Targets {
        name: &'a str,
        labels: Vec<&'a str>,
    },
    /// `.pragma "nounroll"`.
    NoUnroll,
    Instruction(Instruction<'a>),
}

#[derive(Debug)]
pub struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    /// Without their dots.
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
    pub text: &'a str,
    pub line: u32,
    /// The last `.loc`, among the module's locations.
    pub location: Option<u32>,
}

#[derive(Debug)]
pub enum Operand<'a> {
    Number(Number),
    /// A register, variable, label or function; `component` is the `x` of `%tid.x`.
    Name {
        name: &'a str,
        component: Option<&'a str>,
    },
    /// `name+4`.
    Offset(Box<Operand<'a>>, i64),
    /// `array[4]`.
    Element(&'a str, i64),
    /// `!p`.
    Not(Box<Operand<'a>>),
    /// `-r`, which only video instructions take.
    Minus,
    /// `[a]`. Only textures and tensors have several parts.
    Address(Vec<Operand<'a>>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `(a, b)` in a call.
    List(Vec<Operand<'a>>),
    /// `a|b`.
    Pair(Box<[Operand<'a>; 2]>),
    /// `_`.
    Sink,
}
