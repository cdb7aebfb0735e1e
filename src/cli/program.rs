//! The flags of every command that runs a host program.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::Args;

use crate::cuda::{Bound, HostProgram, Sampling, Span};
use crate::files::{self, InputError};
use crate::run::{Choices, Execution};

const BUILDING: &str = "Building a .cu file";
pub const SAMPLING: &str = "Long programs";

#[derive(Args, Default, PartialEq)]
pub struct ProgramArguments {
    /// Let kernels touch this many bytes around each cudaMalloc, as a card happens to, instead of faulting
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    padding: u32,
    /// Define a macro; may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = BUILDING)]
    macros: Vec<String>,
    /// Look for headers in this folder too; may be repeated
    #[arg(short = 'I', value_name = "DIR", help_heading = BUILDING)]
    includes: Vec<String>,
    /// Any other argument for nvcc, such as --nvcc=-G or --nvcc=more.cu; may be repeated
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, help_heading = BUILDING)]
    nvcc: Vec<String>,
    /// Time only this kernel, and run the others functionally; `*` is a wildcard; may be repeated
    #[arg(long = "kernel", value_name = "NAME", help_heading = SAMPLING)]
    kernels: Vec<String>,
    /// Time only these launches, counted from 0 among the kernels to time; either end may be left out
    #[arg(long, value_name = "FROM..TO", default_value = "..", help_heading = SAMPLING)]
    launches: Span,
    /// End the program, with a report, after this many timed warp instructions
    #[arg(long, value_name = "N", help_heading = SAMPLING)]
    max_instructions: Option<NonZeroU64>,
    /// Simulate the cycles of large fills and of repeated launches too
    #[arg(long, help_heading = SAMPLING)]
    time_all: bool,
}

#[derive(Args)]
pub struct SampleArguments {
    /// Time a sample of a program's launches, and estimate the whole with an error bound
    #[arg(long, help_heading = SAMPLING)]
    sample: bool,
    /// Sample until the error bound, at 95% confidence, is this small [default: 3]
    #[arg(long, value_name = "PERCENT", help_heading = SAMPLING)]
    bound: Option<Bound>,
}

impl SampleArguments {
    pub fn bound(&self) -> Option<Bound> {
        self.bound.or(self.sample.then(Bound::default))
    }
}

impl ProgramArguments {
    pub fn execution(self, file: PathBuf, arguments: Vec<OsString>, choices: Choices) -> Result<Execution, InputError> {
        let Self { padding, macros, includes, nvcc, kernels, launches, max_instructions, time_all } = self;
        arguments.iter().try_for_each(|argument| files::claim_input(argument.as_ref()))?;
        let macros = macros.iter().map(|definition| format!("-D{definition}"));
        let nvcc = macros.chain(includes.iter().map(|folder| format!("-I{folder}"))).chain(nvcc).collect();
        let sampling = Sampling { kernels, launches, max_instructions, time_all, ..Sampling::default() };
        let plain = Execution::of(file);
        Ok(Execution { program: HostProgram { arguments, padding, nvcc, ..plain.program }, sampling, choices, ..plain })
    }
}
