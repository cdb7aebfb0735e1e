//! One pre-decoded instruction, from SASS or from PTX.

use super::{Class, Destination, Operation, Predicate, Source};

/// An instruction's index in its kernel's code.
pub type Pc = u32;

/// The four lists hold everything that an instruction reads and writes besides its guard, so that
/// scoreboards, register banks and the register allocator need not know the operation.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub operation: Operation,
    pub class: Class,
    pub guard: Predicate,
    pub sources: Vec<Source>,
    pub destinations: Vec<Destination>,
    pub predicate_sources: Vec<Predicate>,
    pub predicate_destinations: Vec<Predicate>,
    /// The last source is a mask of lanes that must all arrive (or have exited) before it runs.
    pub gathers: bool,
    pub control: Control,
}

impl Instruction {
    /// An unguarded instruction with no operands yet.
    pub fn new(operation: Operation, class: Class) -> Self {
        Self {
            operation,
            class,
            guard: Predicate::TRUE,
            sources: Vec::new(),
            destinations: Vec::new(),
            predicate_sources: Vec::new(),
            predicate_destinations: Vec::new(),
            gathers: false,
            control: Control::default(),
        }
    }
}

/// How many dependence counters a warp has.
pub const DEPENDENCE_COUNTERS: usize = 6;

/// The compiler's scheduling orders. A hardware scoreboard ignores them, but for the write counter
/// of [`Operation::CommitCopies`] and of [`Bulk::Commit`](super::Bulk::Commit).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Control {
    /// Cycles until the warp may issue again.
    pub stall: u8,
    /// Bars the warp from the next cycle (bit 109 clear).
    pub yields: bool,
    /// The counter that is held until the result is written.
    pub write_counter: Option<u8>,
    /// The counter that is held until the sources are read.
    pub read_counter: Option<u8>,
    /// The counters that must be 0 before this instruction issues.
    pub wait_mask: u8,
}
