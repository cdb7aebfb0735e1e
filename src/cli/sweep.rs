//! `warploom sweep`: many runs, compared.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::Status;
use super::choices::SimulationArguments;
use super::output::{complain, print, warn};
use super::program::SampleArguments;
use super::progress::watch_points;
use crate::files::{self, InputError};
use crate::model::Setting;
use crate::policy::Policies;
use crate::report::sweep::{Failure, Run, Sweep, problem_of};
use crate::study::{self, Executor, Factor, Local, Plan, Repeat, Slurm, Study};

/// Failures past this many are left to the report.
const FAILURES_SHOWN: usize = 8;

/// Run scenarios under every combination of some settings, and compare them
#[derive(Args)]
#[command(after_help = "\
Examples:
  warploom sweep scenarios/stencil.toml scenarios/softmax.toml --vary scheduler.policy=lrr,gto,ccws --out results
  warploom sweep scenarios/stream-triad.toml --vary sm.count=16,32,64 --vary launch.block=128,512 --out results
  warploom sweep scenarios/studies/policies.toml --executor slurm --sbatch=--partition=cpu --out results

Finished points are kept in the output folder: run the command again to resume or extend a sweep.")]
pub struct Arguments {
    /// Scenario files, or one study file
    #[arg(required = true, value_name = "SCENARIO|STUDY")]
    files: Vec<PathBuf>,
    /// Try each value of a model key, or of model, isa, launch.grid, launch.block or launch.shared_bytes; may be repeated
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Factor>,
    /// Compare each run with the one that has this value instead; may be repeated [default: the first of all values]
    #[arg(long, value_name = "KEY=VALUE")]
    baseline: Vec<Setting>,
    /// Run each point under this many timing seeds, and give each speed-up a 95% interval
    #[arg(long, value_name = "N")]
    repeat: Option<Repeat>,
    /// Also print each kernel's speed-ups, as the page shows them
    #[arg(long)]
    by_kernel: bool,
    /// The folder for results.csv, report.html, the charts and the finished points
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    simulation: SimulationArguments,
    #[command(flatten)]
    sample: SampleArguments,
    /// Ignore the scenarios' checks, as when a launch shape changes the output
    #[arg(long)]
    skip_checks: bool,
    /// Where the points run
    #[arg(long, default_value = "local", ignore_case = true)]
    executor: Place,
    /// An option for sbatch, such as --sbatch=--time=10; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// List the points that are left to simulate, and stop
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Place {
    /// This machine's cores
    Local,
    /// Job arrays on a Slurm cluster that shares this machine's files
    Slurm,
}

/// Run one point of a sweep, as its executors do
#[derive(Args)]
#[command(hide = true, after_help = "Example:\n  warploom sweep-point results/points/NAME.job")]
pub struct PointArguments {
    /// The point's job file
    job: PathBuf,
    /// Host threads
    #[arg(long, value_name = "N", default_value = "1")]
    threads: usize,
}

impl PointArguments {
    pub(super) fn run(self, policies: &Arc<Policies>) -> Result<Status, InputError> {
        study::work(&self.job, self.threads, policies).map(|()| Status::Done)
    }
}

impl Arguments {
    pub(super) fn run(self, policies: &Arc<Policies>) -> Result<Status, InputError> {
        let executor = self.executor()?;
        let plan = Plan::new(self.study()?, &self.out, policies)?;
        let pending = plan.pending();
        let outline =
            format!("{} points: {} finished earlier, {} to simulate", plan.points(), plan.reused(), pending.len());
        anstream::eprintln!("{outline}");
        if self.dry_run {
            return pending.iter().try_for_each(|point| print(format_args!("{point}\n"))).map(|()| Status::Done);
        }
        let [table, page] = ["results.csv", "report.html"].map(|name| self.out.join(name));
        [&table, &page].into_iter().try_for_each(|path| files::claim_output(path))?;
        let sweep = plan.run(&*executor, watch_points(&pending))?;
        sweep.write_files(&self.out)?;
        print(sweep.summary(self.by_kernel))?;
        print(format_args!("\nWrote {} and {}\n", table.display(), page.display()))?;
        Ok(conclude(&sweep))
    }

    fn study(&self) -> Result<Study, InputError> {
        let SimulationArguments { model, settings, isa, max_cycles, caches, .. } = &self.simulation;
        let mut study = Study::open(&self.files)?;
        study.vary(self.vary.clone())?;
        let flags = [(study::MODEL, model.clone()), (study::ISA, isa.map(|isa| isa.to_string()))];
        let flags = flags.into_iter().filter_map(|(key, value)| Some(Setting { key: key.into(), value: value? }));
        study.set(flags.chain(settings.iter().cloned()).collect())?;
        if !self.baseline.is_empty() {
            study.baseline = self.baseline.clone();
        }
        study.caches = caches.unwrap_or(study.caches);
        study.max_cycles = max_cycles.or(study.max_cycles);
        study.repeat = self.repeat.or(study.repeat);
        study.skip_checks |= self.skip_checks;
        if let bound @ Some(_) = self.sample.bound() {
            if study.programs.is_empty() {
                return Err(InputError::new("only programs are sampled, and this sweep has none")
                    .help("list them in a study, as [programs.NAME]"));
            }
            study.programs.iter_mut().for_each(|benchmark| benchmark.sampling.sample = bound);
        }
        Ok(study)
    }

    fn executor(&self) -> Result<Box<dyn Executor>, InputError> {
        let threads = self.simulation.threads;
        match self.executor {
            Place::Local if self.sbatch.is_empty() => Ok(Box::new(Local { threads })),
            Place::Local => Err(InputError::new("--sbatch needs --executor slurm")),
            Place::Slurm => {
                let cores = threads.map(|threads| format!("--cpus-per-task={threads}"));
                Ok(Box::new(Slurm {
                    out: self.out.clone(),
                    options: cores.into_iter().chain(self.sbatch.clone()).collect(),
                }))
            }
        }
    }
}

/// Says on standard error what failed, and gives the worst status.
fn conclude(sweep: &Sweep) -> Status {
    let warnings = sweep.runs().flat_map(|(_, _, run)| run).flat_map(|report| &report.warnings);
    BTreeSet::from_iter(warnings).into_iter().for_each(warn);
    sweep.incomparable().for_each(warn);
    let failures =
        sweep.runs().filter_map(|(row, column, run)| Some((sweep.point_name(row, column), problem_of(run)?)));
    for (point, problem) in failures.clone().take(FAILURES_SHOWN) {
        complain(&InputError::new(problem).within(point));
    }
    if let more @ 1.. = failures.skip(FAILURES_SHOWN).count() {
        anstream::eprintln!("The report lists {more} more that failed.");
    }
    let status = |run: &Run| match run {
        Ok(report) => Status::of(report),
        Err(Failure::Refused(_)) => Status::BadInput,
        Err(Failure::Lost(_)) => Status::KernelStopped,
    };
    sweep.runs().map(|(_, _, run)| status(run)).max().unwrap_or(Status::Done)
}
