//! `warploom banks`: the bank conflicts of an index expression, a file of patterns, a scenario or a program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::Status;
use super::choices::SimulationArguments;
use super::output::{answer, claim_json, conclude, warn};
use super::program::ProgramArguments;
use super::progress::watch;
use crate::banks::{Banks, Operation, WarpAccess, evaluate, read_patterns};
use crate::cuda::Terminal;
use crate::files::{InputError, Scratch};
use crate::isa::WARP_SIZE;
use crate::model::Model;
use crate::module;
use crate::policy::Policies;
use crate::report::banks::{AccessReport, BankAdvice, PatternScores};
use crate::report::{Report, Sources};
use crate::run::Choices;

/// Show an access's bank conflicts, score a file of patterns, or advise on the shared arrays of a scenario or program
#[derive(Args)]
#[command(after_help = "\
Examples:
  warploom banks 'lane * 32'
  warploom banks '(lane % 8) * 64 + lane / 8' --access store --bytes 16 --set shared.preset=cc2
  warploom banks tests/silicon/banks/h100.csv
  warploom banks scenarios/transpose-tiled.toml
  warploom banks app.cu
  warploom banks --json advice.json -- ./app input.txt

What a program prints goes to standard error.")]
pub struct Arguments {
    /// Each lane's element index in C, of `lane` or `threadIdx`; a .csv of patterns; a .toml scenario; or a program,
    /// as `exec` takes it
    #[arg(value_name = "EXPRESSION|FILE", allow_hyphen_values = true)]
    input: String,
    /// A program's arguments; put `--` before any that start with a dash
    arguments: Vec<OsString>,
    #[command(flatten)]
    simulation: SimulationArguments,
    /// Write the answer as JSON; `-` prints it in place of the text
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Run the scenario or program up to this many more times, to simulate the advised layouts
    #[arg(long, value_name = "N", default_value_t = 4)]
    trials: usize,
    /// Do not shorten the names of kernels
    #[arg(long)]
    full_names: bool,
    #[command(flatten)]
    program: ProgramArguments,
    #[command(flatten)]
    expression: ExpressionArguments,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Expression,
    Patterns,
    Scenario,
    Program,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "For an expression")]
struct ExpressionArguments {
    /// What the lanes do [default: load]
    #[arg(long, ignore_case = true, visible_alias = "kind")]
    access: Option<Verb>,
    /// The width of an element and of each lane's access: 1, 2, 4, 8 or 16 [default: 4; a matrix row and copy-cg have 16]
    #[arg(long, value_name = "N", visible_alias = "width")]
    bytes: Option<u32>,
    /// The matrices of an ldmatrix or stmatrix: 1, 2 or 4 [default: 4]
    #[arg(long, value_name = "N")]
    matrices: Option<u32>,
    /// The element of global memory that each lane of a copy reads [default: lane]
    #[arg(long, value_name = "EXPRESSION")]
    from: Option<String>,
    /// Which lanes take part, such as `lane < 16` [default: all]
    #[arg(long, value_name = "EXPRESSION")]
    active: Option<String>,
    /// The block whose first warp gives `threadIdx` [default: 32]
    #[arg(long, value_name = "X,Y", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=1024))]
    block: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
enum Verb {
    Load,
    Store,
    Atomic,
    Ldmatrix,
    Stmatrix,
    #[value(aliases = ["copy-ca", "cp.async.ca"])]
    Copy,
    #[value(alias = "cp.async.cg")]
    #[strum(serialize = "copy_cg")]
    CopyCg,
}

impl Input {
    fn of(text: &str) -> Self {
        let path = Path::new(text);
        let has_extension =
            |wanted: &str| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
        if has_extension("cu") {
            Self::Program
        } else if has_extension("toml") || module::is_module(path) {
            Self::Scenario
        } else if ["csv", "tsv", "txt"].into_iter().any(has_extension) {
            Self::Patterns
        } else if evaluate(text, [WARP_SIZE as u32; 3]).is_ok() {
            Self::Expression
        } else if text.starts_with('.') || which::which(text).is_ok() || path.is_relative() && path.is_file() {
            Self::Program
        } else if path.is_absolute() {
            Self::Patterns
        } else {
            Self::Expression
        }
    }
}

impl Arguments {
    pub(super) fn run(mut self, policies: &Arc<Policies>) -> Result<Status, InputError> {
        let (path, input) = (PathBuf::from(&self.input), Input::of(&self.input));
        self.check_flags(input)?;
        claim_json(&self.json)?;
        let choices = self.simulation.choices(policies);
        match input {
            Input::Expression => {
                let model = choices.build_own_model()?.0;
                let picture =
                    AccessReport::new(&model.name, &Banks::new(&model.shared), &self.expression.access(&self.input)?);
                answer(&picture, self.json.as_deref(), &picture).map(|()| Status::Done)
            }
            Input::Patterns => {
                let model = choices.build_own_model()?.0;
                let scores = PatternScores::new(&model.name, &Banks::new(&model.shared), read_patterns(&path)?);
                answer(&scores, self.json.as_deref(), &scores)?;
                Ok(if scores.all_match() { Status::Done } else { Status::CheckFailed })
            }
            Input::Scenario => {
                let mut simulation = self.simulation.open(&path, policies)?;
                self.advise(choices, simulation.sources(), |choices| {
                    simulation.choices = choices;
                    simulation.run_with(&mut watch()).map(|finished| (finished.report, finished.model))
                })
            }
            Input::Program => {
                let (flags, arguments) = (std::mem::take(&mut self.program), std::mem::take(&mut self.arguments));
                let (mut execution, scratch) = (flags.execution(path, arguments, choices.clone())?, Scratch::new()?);
                execution.program.build_once(scratch.path(), choices.build_own_model()?.0.sass_target)?;
                self.advise(choices, execution.sources(), |choices| {
                    let terminal = if choices.options.trials.is_empty() { Terminal::Errors } else { Terminal::None };
                    execution.choices = choices;
                    execution.run_with(&watch, terminal)
                })
            }
        }
    }

    fn check_flags(&self, input: Input) -> Result<(), InputError> {
        if input != Input::Expression && self.expression != ExpressionArguments::default() {
            Err(InputError::new(
                "--access, --bytes, --matrices, --from, --active and --block are for an expression, not a file",
            ))
        } else if input == Input::Program {
            Ok(())
        } else if self.input.starts_with("--") && !self.arguments.is_empty() {
            Err(InputError::new(format!("`banks` has no flag `{}`", self.input)))
        } else if let Some(argument) = self.arguments.first() {
            let problem = format!("`{}` is no program, and so takes no argument `{}`", self.input, argument.display());
            Err(InputError::new(problem).help("put an expression in quotes"))
        } else if self.program != ProgramArguments::default() {
            Err(InputError::new(
                "-D, -I, --nvcc, --padding, --kernel, --launches, --max-instructions and --time-all are for a program",
            ))
        } else {
            Ok(())
        }
    }

    fn advise(
        &self,
        choices: Choices,
        mut sources: Sources,
        mut run: impl FnMut(Choices) -> Result<(Report, Model), InputError>,
    ) -> Result<Status, InputError> {
        let mut recording = Choices { full_names: self.full_names, ..choices.clone() };
        recording.options.recording.patterns = true;
        let (report, model) = run(recording)?;
        let mut advice = BankAdvice::new(&report, &model, &mut sources);
        advice.simulate(if report.stopped.is_none() { self.trials } else { 0 }, |trials| {
            let mut tried = choices.clone();
            tried.options.trials = trials;
            run(tried).map(|(report, _)| report)
        })?;
        answer(&advice, self.json.as_deref(), &advice)?;
        for check in report.checks.iter().filter(|check| !check.passed) {
            eprintln!("The check of {} failed; `warploom run` shows how.", check.buffer);
        }
        if let Some(program) = report.program.as_ref().filter(|program| program.exit_status != 0) {
            warn(format!("the program exited with {}", program.exit_status));
        }
        Ok(conclude(&report))
    }
}

impl ExpressionArguments {
    fn access(&self, index: &str) -> Result<WarpAccess, InputError> {
        let verb = self.access.unwrap_or(Verb::Load);
        let size = match (verb, self.bytes, self.matrices) {
            (Verb::Ldmatrix | Verb::Stmatrix, None | Some(16), matrices) => matrices,
            (Verb::Ldmatrix | Verb::Stmatrix, ..) => return Err(InputError::new("a matrix row is always 16 bytes")),
            (Verb::CopyCg, None, None) => Some(16),
            (_, bytes, None) => bytes,
            _ => return Err(InputError::new("--matrices is for --access ldmatrix or stmatrix")),
        };
        let operation: Operation =
            format!("{verb}_{}", size.unwrap_or(4)).to_lowercase().parse().map_err(InputError::new)?;
        let extent = |axis: usize, default: u32| self.block.get(axis).copied().unwrap_or(default);
        let block = [extent(0, WARP_SIZE as u32), extent(1, WARP_SIZE as u32), 1];
        let active = evaluate(self.active.as_deref().unwrap_or("1"), block)?;
        let access_at = |index: &str| {
            let indices = evaluate(index, block)?;
            operation.at_indices(&std::array::from_fn(|lane| (active[lane] != 0).then_some(indices[lane])))
        };
        let access = access_at(index)?;
        self.from.iter().try_fold(access, |access, from| access.reading(&access_at(from)?))
    }
}
