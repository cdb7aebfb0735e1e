//! `warploom exec`: a host program, unmodified, with its kernels simulated.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use super::Status;
use super::choices::SimulationArguments;
use super::inspect::InspectArguments;
use super::output::{claim_json, conclude, is_standard, write_json};
use super::program::{ProgramArguments, SAMPLING, SampleArguments};
use super::progress::watch_program;
use crate::cuda::{Span, Terminal};
use crate::device::StopCause;
use crate::files::InputError;
use crate::policy::Policies;

/// Run a CUDA program, unmodified, and simulate its kernels
#[derive(Args)]
#[command(after_help = "\
Examples:
  warploom exec scenarios/programs/vector_add.cu
  nvcc -arch=sm_90 -cudart shared app.cu -o app && warploom exec --json result.json -- ./app input.txt
  warploom exec -D TILE=32 -I include --nvcc=--use_fast_math app.cu
  warploom exec --kernel 'gemm*' --launches 2..4 -- ./app
  warploom exec --sample --capture launches -- python train.py

The program keeps standard output and the exit status. The summary goes to standard error.")]
pub struct Arguments {
    /// A program built with `nvcc -cudart shared`, a script that starts one, or a .cu file to build
    program: PathBuf,
    /// The program's arguments; put `--` before any that start with a dash
    arguments: Vec<OsString>,
    #[command(flatten)]
    simulation: SimulationArguments,
    /// Write the result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    how: ProgramArguments,
    /// Time nothing: only compute what the kernels compute
    #[arg(long, conflicts_with_all = ["kernels", "launches", "max_instructions", "sample", "bound", "capture"], help_heading = SAMPLING)]
    functional: bool,
    #[command(flatten)]
    sample: SampleArguments,
    /// Write each timed launch as a scenario in this folder, and with --sample a study of them
    #[arg(long, value_name = "DIR", help_heading = SAMPLING)]
    capture: Option<PathBuf>,
    #[command(flatten)]
    inspect: InspectArguments,
}

impl Arguments {
    pub(super) fn run(self, policies: &Arc<Policies>) -> Result<ExitCode, InputError> {
        if is_standard(self.json.as_deref()) {
            return Err(InputError::new("standard output belongs to the program").help("give --json a file"));
        }
        let mut choices = self.simulation.choices(policies);
        self.inspect.request(&mut choices)?;
        claim_json(&self.json)?;
        let mut execution = self.how.execution(self.program, self.arguments, choices)?;
        (execution.sampling.sample, execution.capture) = (self.sample.bound(), self.capture);
        if self.functional {
            execution.sampling.launches = Span(0..0);
        }

        let (report, model) = self.inspect.tapping(|tap| {
            execution.choices.options.memory_tap = tap;
            execution.run_with(&watch_program(), Terminal::Own)
        })?;
        anstream::eprint!("\n{}", report.summary());
        write_json(self.json.as_deref(), &report)?;
        self.inspect.write_files(&report, &model, &mut execution.sources())?;
        let (own, cause) = (conclude(&report), report.stopped.as_ref().map(|stop| stop.cause));
        Ok(match (cause, report.program.map_or(0, |program| program.exit_status)) {
            (Some(StopCause::Deadlock | StopCause::CycleLimit | StopCause::Interrupted), _) => own.into(),
            (_, 0) if report.hazards.is_some_and(|hazards| !hazards.is_empty()) => Status::CheckFailed.into(),
            (_, status) => status.into(),
        })
    }
}
