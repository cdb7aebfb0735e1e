//! The folder through which a sweep and its workers talk.
//!
//! A point's `NAME.job` asks for it. The worker answers with `NAME.json`, which is kept for later sweeps, or
//! with `NAME.error`, which is not. No answer means that the worker was lost. What a program prints
//! goes to `NAME.log`.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::hash::Hasher;
use super::job::{Job, Subject};
use crate::files::{self, InputError, MIB};
use crate::policy::Policies;
use crate::report::Report;
use crate::report::sweep::{Failure, Run};
use crate::scenario::Scenario;

/// The hidden subcommand that calls [`work`].
pub const WORKER_COMMAND: &str = "sweep-point";
/// The statuses of a program that something else has ended: SIGHUP, SIGINT, SIGKILL, SIGTERM and SIGXCPU.
const KILLED: [u8; 5] = [129, 130, 137, 143, 152];
const MAX_BYTES: u64 = 1024 * MIB;

/// The files of one point.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub job: PathBuf,
}

impl Entry {
    pub fn new(out: &Path, name: &str) -> Self {
        Self { job: out.join("points").join(name).with_extension("job") }
    }

    fn result_path(&self) -> PathBuf {
        self.job.with_extension("json")
    }

    fn error_path(&self) -> PathBuf {
        self.job.with_extension("error")
    }

    /// A file that cannot be read as a result counts as none, and the point runs again.
    pub fn report(&self) -> Option<Report> {
        serde_json::from_slice(&files::read_bytes(&self.result_path(), MAX_BYTES).ok()?).ok()
    }

    pub fn ask(&self, job: &Job) -> Result<(), InputError> {
        fs::remove_file(self.error_path()).ok();
        files::write(&self.job, serde_json::to_vec_pretty(job).map_err(InputError::new)?)
    }

    pub fn answer(&self) -> Option<Run> {
        let refusal = || files::read_text(&self.error_path(), MAX_BYTES).ok().map(Failure::Refused);
        self.report().map(Ok).or_else(|| refusal().map(Err))
    }
}

/// Runs the point in a job file, and answers beside it.
pub fn work(job: &Path, threads: usize, policies: &Arc<Policies>) -> Result<(), InputError> {
    let entry = Entry { job: job.to_owned() };
    if entry.report().is_some() {
        return Ok(());
    }
    let job: Job = serde_json::from_slice(&files::read_bytes(job, MAX_BYTES)?).map_err(InputError::new)?;
    let check = |name: String| match name == files::stem_of(&entry.job) {
        true => Ok(()),
        false => Err(InputError::new("the scenario, its module, its model or the simulator changed during the sweep")),
    };
    let simulate = || match &job.subject {
        Subject::Scenario(path) => {
            let (simulation, model) = job.simulation(Scenario::load(path)?, policies)?;
            check(Hasher::new()?.name(&simulation, &model)?)?;
            simulation.threads(threads).run()
        }
        Subject::Program(benchmark) => {
            let (mut execution, model) = job.execution(benchmark, policies)?;
            let mut hasher = Hasher::new()?;
            let mut name = hasher.name_program(benchmark, &execution, &model)?;
            if let Some(baseline) = &job.sample_of {
                let chosen = Entry { job: entry.job.with_file_name(baseline).with_extension("job") }.report();
                let chosen =
                    chosen.ok_or_else(|| InputError::new("its baseline, which chooses the sample, has no result"))?;
                execution.sampling.given =
                    Some(chosen.launches.into_iter().filter_map(|launch| launch.sampled).collect());
                name = hasher.name_follower(&name, baseline)?;
            }
            check(name)?;
            execution.choices.options.threads = NonZeroUsize::new(threads);
            let log = File::create(entry.job.with_extension("log")).map_err(InputError::new)?;
            Ok(execution.run_with(&|| Box::new(|_| ControlFlow::Continue(())), crate::cuda::Terminal::Log(log))?.0)
        }
    };
    match simulate() {
        Ok(Report { program: Some(program), .. }) if KILLED.contains(&program.exit_status) => {
            Err(InputError::new(format!("the program was killed by signal {}", program.exit_status - 128)))
        }
        Ok(report) => files::write(&entry.result_path(), serde_json::to_vec_pretty(&report).map_err(InputError::new)?),
        Err(error) => files::write(&entry.error_path(), error.to_string()),
    }
}
