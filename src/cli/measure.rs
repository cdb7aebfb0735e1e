//! `warploom measure`: scenarios or a program on a real GPU.

use std::path::PathBuf;

use clap::Args;

use super::Status;
use super::output::{answer, claim_json, complain, is_standard};
use crate::files::InputError;
use crate::silicon::measure::{self, PLAN_FLAG, Profile, Request};
use crate::silicon::measurement::{Caches, Measurements};
use crate::silicon::program;

/// Run scenarios or a program on a real GPU and record their cycles, counters and outputs
#[derive(Args)]
#[command(after_help = "\
It uses the first GPU in CUDA_VISIBLE_DEVICES, and needs nvcc and Nsight Compute (ncu).

Examples:
  warploom measure scenarios/*.toml --out card.json
  warploom measure mine.toml --no-profiler --checks
  warploom measure --out app.json -- ./app input.txt")]
pub struct Arguments {
    /// The scenario files
    #[arg(required_unless_present_any = ["plan", "program"])]
    scenarios: Vec<PathBuf>,
    /// A program and its arguments; the first launch of each kernel is measured, with cold caches
    #[arg(last = true)]
    program: Vec<String>,
    /// Write the measurement file here; `-` prints it in place of the summary
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Keep what that file holds of other scenarios and programs
    #[arg(long, requires = "out")]
    add: bool,
    /// What the caches hold at each scenario's first launch
    #[arg(long, default_value = "cold", ignore_case = true)]
    caches: Caches,
    /// Runs of each scenario; times and the buffer `results` are medians over them
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: u16,
    /// Do without Nsight Compute: no cycles or counters, only checks and kept buffers
    #[arg(long)]
    no_profiler: bool,
    /// Take only cycles and times from the profiler, which is much quicker
    #[arg(long)]
    no_counters: bool,
    /// Keep this buffer's contents in the file, or with '*' all; may be repeated. `results` is always kept
    #[arg(long, value_name = "BUFFER")]
    keep: Vec<String>,
    /// Print `[[check]]` tables for the buffers that the launches change, in place of the summary
    #[arg(long)]
    checks: bool,
    #[arg(long = PLAN_FLAG, hide = true, exclusive = true)]
    plan: Option<PathBuf>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Status, InputError> {
        if let Some(plan) = &self.plan {
            return measure::follow_plan(plan).map(|()| Status::Done);
        }
        if is_standard(self.out.as_deref()) && self.checks {
            return Err(InputError::new("--checks and `--out -` cannot both have standard output"));
        }
        claim_json(&self.out)?;
        let profile = match (self.no_profiler, self.no_counters) {
            (true, _) => Profile::Nothing,
            (_, true) => Profile::Times,
            _ => Profile::TimesAndCounters,
        };
        let mut request = Request {
            scenarios: self.scenarios,
            caches: self.caches,
            runs: self.runs.into(),
            profile,
            keep: self.keep,
            write_checks: self.checks,
        };
        let earlier = self.out.as_deref().filter(|out| self.add && out.is_file());
        let earlier = earlier.map(Measurements::load_to_add_to).transpose()?;
        if earlier.as_ref().is_some_and(|earlier| earlier.caches != self.caches) {
            return Err(InputError::new("the file to add to was measured with other --caches"));
        }
        let (mut measurements, tables) = match self.program.split_first() {
            // Scenarios may follow `--` too.
            Some((first, _)) if first.to_lowercase().ends_with(".toml") || !request.scenarios.is_empty() => {
                request.scenarios.extend(self.program.iter().map(PathBuf::from));
                measure::measure(&request)?
            }
            Some(_) if self.caches == Caches::Warm || self.no_profiler || self.checks || !request.keep.is_empty() => {
                return Err(InputError::new("`--caches warm`, --no-profiler, --keep and --checks are for scenarios"));
            }
            Some((file, arguments)) => (program::measure(file.as_ref(), arguments, &request)?, String::new()),
            None => measure::measure(&request)?,
        };
        let text = if self.checks { tables } else { measurements.to_string() };
        if let Some(earlier) = earlier {
            measurements.scenarios = earlier.scenarios.into_iter().chain(measurements.scenarios).collect();
        }
        answer(text, self.out.as_deref(), &measurements)?;
        let mut status = Status::Done;
        for (name, measured) in &measurements.scenarios {
            for check in &measured.checks {
                let Some(difference) = &check.difference else { continue };
                let problem = format!("`{}` fails its check on the card: {difference}", check.buffer);
                complain(&InputError::new(problem).within(name));
                status = Status::CheckFailed;
            }
        }
        Ok(status)
    }
}
