//! Host programs in a study.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::cuda::{Bound, HostProgram, Sampling, Span};
use crate::files::{Document, InputError};

/// A `[programs.NAME]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramTable {
    command: Vec<String>,
    directory: Option<String>,
    #[serde(default)]
    environment: BTreeMap<String, String>,
    #[serde(default)]
    padding: u32,
    #[serde(default)]
    nvcc: Vec<String>,
    #[serde(default)]
    inputs: Vec<PathBuf>,
    #[serde(default)]
    kernels: Vec<String>,
    #[serde(default)]
    launches: Span,
    max_instructions: Option<NonZeroU64>,
    #[serde(default)]
    time_all: bool,
    #[serde(default)]
    sample: bool,
    bound: Option<Bound>,
}

/// A program, with all that a study says of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Benchmark {
    pub name: String,
    pub program: HostProgram,
    pub sampling: Sampling,
    /// The files, besides the program's own, whose change makes its results stale.
    pub inputs: Vec<PathBuf>,
}

impl ProgramTable {
    pub fn read(self, name: String, study: &Document) -> Result<Benchmark, InputError> {
        let Self {
            command,
            directory,
            environment,
            padding,
            nvcc,
            inputs,
            kernels,
            launches,
            max_instructions,
            time_all,
            sample,
            bound,
        } = self;
        let sample = bound.or(sample.then(Bound::default));
        let blame = |error| study.blame(&["programs", &name, "command"], error);
        let (file, arguments) = command.split_first().ok_or_else(|| blame(InputError::new("the command is empty")))?;
        let directory = study.resolve(directory.as_deref().unwrap_or("."));
        let inputs = inputs.iter().map(|input| directory.join(input)).collect();
        let arguments = arguments.iter().map(Into::into).collect();
        let program = HostProgram { file: file.into(), arguments, directory, environment, padding, nvcc };
        program.source(None).map_err(blame)?;
        Ok(Benchmark {
            name,
            program,
            sampling: Sampling { kernels, launches, max_instructions, time_all, sample, ..Sampling::default() },
            inputs,
        })
    }
}
