//! The command line: arguments and exit status.

mod banks;
mod calibrate;
mod choices;
mod compile;
mod completions;
mod exec;
mod inspect;
mod measure;
mod models;
mod new;
mod output;
mod policies;
mod program;
mod progress;
mod run;
mod stubs;
mod sweep;
mod validate;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};

use crate::device::StopCause;
use crate::files::InputError;
use crate::policy::Policies;
use crate::report::Report;
use crate::signals;

const AFTER_HELP: &str = "\
Example:
  warploom new demo && warploom run demo/scenario.toml

Exit status: 0 done, 1 a check failed, 2 bad input, 3 the kernel faulted, deadlocked or hit the cycle limit.";

/// A cycle-level simulator of CUDA GPUs that runs real compiled kernels without a GPU.
#[derive(Parser)]
#[command(name = "warploom", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Exec(exec::Arguments),
    Sweep(sweep::Arguments),
    SweepPoint(sweep::PointArguments),
    Policies(policies::Arguments),
    Banks(banks::Arguments),
    Models(models::Arguments),
    New(new::Arguments),
    Validate(validate::Arguments),
    Calibrate(calibrate::Arguments),
    Measure(measure::Arguments),
    Compile(compile::Arguments),
    Stubs(stubs::Arguments),
    Completions(completions::Arguments),
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done = 0,
    CheckFailed = 1,
    BadInput = 2,
    KernelStopped = 3,
    /// What shells report for Ctrl-C.
    Interrupted = 130,
}

impl Status {
    fn of(report: &Report) -> Self {
        match report.stopped.as_ref().map(|stop| stop.cause) {
            Some(StopCause::Interrupted) => Self::Interrupted,
            None | Some(StopCause::Budget) if report.passed() => Self::Done,
            None | Some(StopCause::Budget) => Self::CheckFailed,
            Some(_) => Self::KernelStopped,
        }
    }
}

/// Runs the whole `warploom` command line on the process's arguments, with these policies to choose from.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     warploom::cli::main(warploom::Policies::default())
/// }
/// ```
pub fn main(policies: Policies) -> ExitCode {
    let command = Cli::parse().command;
    signals::listen(matches!(command, Command::Run(_) | Command::Exec(_)));
    let outcome = perform(command, Arc::new(policies));
    signals::settle();
    match (outcome, signals::exit_status()) {
        (Ok(status), Some(by_signal)) if status == Status::Interrupted.into() => by_signal.into(),
        (Ok(status), _) => status,
        // A tool that the signal has ended is no bad input.
        (Err(_), Some(by_signal)) => by_signal.into(),
        (Err(error), None) => {
            output::complain(&error);
            Status::BadInput.into()
        }
    }
}

fn perform(command: Command, policies: Arc<Policies>) -> Result<ExitCode, InputError> {
    let status = match command {
        Command::Run(arguments) => arguments.run(&policies),
        Command::Exec(arguments) => return arguments.run(&policies),
        Command::Sweep(arguments) => arguments.run(&policies),
        Command::SweepPoint(arguments) => arguments.run(&policies),
        Command::Policies(arguments) => arguments.run(&policies),
        Command::Banks(arguments) => arguments.run(&policies),
        Command::Models(arguments) => arguments.run(),
        Command::New(arguments) => arguments.run(),
        Command::Validate(arguments) => arguments.run(&policies),
        Command::Measure(arguments) => arguments.run(),
        Command::Calibrate(arguments) => arguments.run(&policies),
        Command::Compile(arguments) => arguments.run(),
        Command::Stubs(arguments) => arguments.run(),
        Command::Completions(arguments) => arguments.run(),
    };
    status.map(Into::into)
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_a_summary_and_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let (name, help) = (command.get_name(), command.clone().render_long_help().to_string());
            assert!(command.get_about().is_some(), "{name} has no summary");
            assert!(help.contains("Example") && help.contains(&format!("  warploom {name}")), "{name} has no example");
        }
    }
}
