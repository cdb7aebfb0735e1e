//! A loaded module: kernels, variables and their initial contents.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Instruction, Pc};
use crate::files::InputError;

/// Code addresses advance by this much per instruction, in lowered PTX too.
pub const INSTRUCTION_BYTES: u64 = 16;

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub kernels: Vec<Arc<Kernel>>,
    /// Every `__device__` variable, laid out in one allocation.
    pub globals: Image,
    /// The constant banks that all kernels share, by number: 3 holds `__constant__` variables and
    /// 4 the addresses of globals.
    pub constants: BTreeMap<u8, Image>,
    pub symbols: Vec<Symbol>,
}

/// The initial contents of a stretch of memory.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub size: u64,
    /// The leading bytes; the rest are zero.
    pub bytes: Vec<u8>,
    /// Offsets of 64-bit words within `bytes` to which the loader adds the address of [`Program::globals`].
    pub global_pointers: Vec<u64>,
}

/// A variable that the host can fill or read.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    /// Its constant bank, or `None` in [`Program::globals`].
    pub bank: Option<u8>,
    pub offset: u64,
    pub size: u64,
}

/// A kernel, linked with every function that it can reach. It starts at instruction 0.
///
/// Readers guarantee that operands lie within `registers`, `predicates` and
/// `convergence_barriers`, that branch targets lie within `code`, and that each instruction has the
/// operands that its operation takes.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub name: String,
    /// The SASS target, such as 90. PTX has none, nor control bits.
    pub target: Option<u32>,
    pub code: Vec<Instruction>,
    /// One per instruction.
    pub origins: Vec<Origin>,
    /// The listing or the PTX that it was read from.
    pub module_text: Arc<str>,
    pub segments: Vec<Segment>,
    /// Why it could not be read, in which case it has nothing but its name.
    pub flaw: Option<InputError>,
    /// What is refused at launch.
    pub unsupported: Vec<Unsupported>,
    /// What is refused only when a thread gets there: calls of functions that the module lacks, and all in
    /// functions that only a pointer can lead to.
    pub deferred: Vec<Unsupported>,
    pub parameters: Vec<Parameter>,
    /// Constant banks of its own, such as bank 2 with its jump tables.
    pub constants: BTreeMap<u8, Image>,
    /// Registers that the code names.
    pub registers: u32,
    /// Registers per thread that count against occupancy.
    pub allocated_registers: u32,
    /// Predicates that the code names, number 0 included.
    pub predicates: u32,
    pub convergence_barriers: u32,
    /// The shared address of the first user byte: 0x400 on sm_90, where the reserve comes first.
    pub shared_base: u32,
    /// Static shared memory, without the reserve, padded to where dynamic shared memory starts.
    pub shared_bytes: u32,
    /// The static shared arrays, if the module names them.
    pub shared_arrays: Vec<SharedArray>,
    /// Likewise, the `extern` ones, which all start after the static ones.
    pub dynamic_shared_arrays: Vec<String>,
    /// The stack that a thread is known to need; recursion may need more.
    pub stack_bytes: u32,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub clusters: ClusterLimits,
}

impl Kernel {
    /// Why a thread cannot run an instruction that is among the deferred ones.
    pub fn refusal_at(&self, pc: Pc) -> &str {
        let deferred = self.deferred.iter().find(|deferred| deferred.origin == self.origins[pc as usize]);
        deferred.map_or("it is not modelled", |deferred| &deferred.reason)
    }

    /// Where each parameter lies in one buffer of all.
    pub fn packed_parameters(&self) -> impl Iterator<Item = Range<usize>> {
        let first = self.parameters.iter().map(|parameter| parameter.offset).min().unwrap_or(0);
        self.parameters.iter().map(move |at| (at.offset - first) as usize..(at.offset - first + at.size) as usize)
    }

    /// The instruction at a code address, which is what registers and jump tables hold.
    pub fn instruction_at(&self, address: u64) -> Option<Pc> {
        self.segments.iter().find_map(|segment| {
            let offset = address.checked_sub(segment.address)?;
            let index = offset / INSTRUCTION_BYTES;
            (offset % INSTRUCTION_BYTES == 0 && index < u64::from(segment.length)).then(|| segment.first + index as Pc)
        })
    }
}

/// What a kernel demands of the clusters that it is launched in.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClusterLimits {
    pub required: Option<[u32; 3]>,
    /// A launch must have some.
    pub are_needed: bool,
    pub max_blocks: Option<u32>,
}

/// A run of a kernel's instructions at consecutive code addresses.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub address: u64,
    pub first: Pc,
    pub length: u32,
}

/// A kernel parameter's place in constant bank 0.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

#[derive(Clone, Debug)]
pub struct SharedArray {
    pub name: String,
    pub address: u32,
    pub size: u32,
}

/// Where an instruction came from, for reports and faults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// As the listing or the PTX has it.
    pub text: String,
    /// Its line in the listing or the PTX.
    pub module_line: Line,
    /// Its line in the CUDA source, if the module has line information.
    pub source_line: Option<Line>,
    /// If it was inlined: its line in the innermost function, and then that of each call on the way out.
    pub inlining: Arc<[Line]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub file: Arc<str>,
    pub number: u32,
}

/// An instruction that Warploom does not model.
#[derive(Clone, Debug)]
pub struct Unsupported {
    pub origin: Origin,
    pub reason: String,
}
