//! The result of a run, as JSON and for people.

mod asynchronous;
pub mod banks;
pub mod chart;
mod diagnosis;
mod hazards;
mod hints;
mod html;
mod kernels;
mod lines;
mod memory;
mod metrics;
mod ranking;
#[cfg(test)]
mod reference;
mod sources;
mod streams;
mod style;
mod summary;
pub mod sweep;
mod table;
mod trace;
mod warnings;
mod whole_run;

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use hazards::{HazardAccess, HazardReport};
pub use sources::Sources;
pub use style::{BOLD, DIM, counted, percent};
pub use table::Table;

use crate::counters::Counters;
use crate::cuda::ProgramReport;
use crate::device::{CopyReport, DeviceReport, Estimate, LaunchReport, Options, Stop, StopCause};
use crate::files::Format;
use crate::model::{Model, Setting};
use crate::module::{short_name, source_name};
use crate::scenario::CheckReport;

/// The result of a run. It serialises as the JSON result, and displays as the summary.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    format: Format,
    /// The name of the scenario or program.
    pub scenario: String,
    /// What the scenario says of itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The card that it ran on.
    pub model: ModelReport,
    /// What each launch did, in launch order.
    #[serde(serialize_with = "lines::serialize_with_lines", deserialize_with = "kernels::deserialize_named")]
    pub launches: Vec<LaunchReport>,
    /// Under `--sample`, what the launches would add up to if all were timed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// What each copy and fill did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<CopyReport>,
    /// What the host program did, if one drove the device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramReport>,
    /// What a scenario's kernels printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub printed: String,
    /// The scenario's checks; none if the run was stopped.
    pub checks: Vec<CheckReport>,
    /// With `--racecheck`, the shared-memory hazards that were found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hazards: Option<Vec<HazardReport>>,
    /// Hints in the program and in its kernels that were accepted and have no effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored_hints: Vec<String>,
    /// What may mislead in this run, such as a setting that had no effect, and what to do about it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why the run ended early, if it did. The launches then hold what had happened so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopReport>,
    /// The only part that differs from run to run.
    pub host: HostReport,
}

/// What it takes to read a report's counters.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelReport {
    /// The model's name.
    pub name: String,
    /// The keys that the scenario and the settings changed, each as `KEY=VALUE`.
    pub changes: Vec<String>,
    /// The warp scheduling policy.
    pub policy: String,
    /// The SM clock.
    pub clock_mhz: f64,
    /// Streaming multiprocessors.
    pub sms: u32,
    /// Warps that an SM can hold.
    pub max_warps: u32,
    /// The most that DRAM can move in an SM cycle.
    pub dram_bytes_per_cycle: f64,
    /// The data caches that it lacks, of `L1` and `L2`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent_caches: Vec<String>,
}

/// Why a run ended early.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StopReport {
    /// The kind of stop.
    pub cause: StopCause,
    /// What happened, and where the kernel was.
    pub message: String,
}

/// What the simulation cost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostReport {
    /// Wall-clock time.
    pub seconds: f64,
    /// Threads that it ran on.
    pub threads: usize,
}

impl Report {
    /// A report without checks.
    pub(crate) fn new(
        name: &str,
        model: ModelReport,
        done: DeviceReport,
        stop: Option<Stop>,
        elapsed: Duration,
    ) -> Self {
        let DeviceReport { mut launches, copies, estimates, lost_output, threads } = done;
        let mut estimate = estimates.map(Estimate::of);
        kernels::name_kernels(&mut launches, estimate.as_mut(), short_name);
        let stopped = stop.map(|stop| StopReport { cause: stop.cause, message: stop.message });
        Self {
            format: Format,
            scenario: name.to_owned(),
            description: String::new(),
            model,
            launches,
            estimate,
            copies,
            program: None,
            printed: String::new(),
            checks: Vec::new(),
            hazards: None,
            ignored_hints: Vec::new(),
            warnings: Vec::from_iter(warnings::of_lost_output(lost_output)),
            stopped,
            host: HostReport { seconds: elapsed.as_secs_f64(), threads },
        }
    }

    /// Leaves no kernel's name shortened.
    pub(crate) fn use_full_names(&mut self) {
        kernels::name_kernels(&mut self.launches, self.estimate.as_mut(), source_name);
    }

    /// Ties what the device counted and recorded under these options to source lines.
    pub(crate) fn attribute(&mut self, options: &Options, sources: &mut Sources) {
        self.read_sources(sources);
        self.ignored_hints.extend(hints::in_code(&self.launches));
        self.hazards = options.recording.races.then(|| hazards::collect(&self.launches, sources));
    }

    /// Why the run was stopped, unless it was by its budget.
    pub(crate) fn failure(&self) -> Option<&StopReport> {
        self.stopped.as_ref().filter(|stop| stop.cause != StopCause::Budget)
    }

    /// Whether the run reached its end or its budget, every check passed, no hazard was found, and its program,
    /// if it has one, succeeded with no unsupported call.
    pub fn passed(&self) -> bool {
        self.failure().is_none()
            && self.program.as_ref().is_none_or(|program| program.exit_status == 0 && program.unsupported.is_empty())
            && self.checks.iter().all(|check| check.passed)
            && self.hazards.as_ref().is_none_or(Vec::is_empty)
    }

    /// The counters of all launches, added up.
    pub fn total(&self) -> Counters {
        total(&self.launches)
    }

    /// Those of the whole run: the estimate, if there is one.
    fn whole(&self) -> Counters {
        self.estimate.as_ref().map_or_else(|| self.total(), |estimate| estimate.counters.clone())
    }

    /// The counters that the policies have of their own, added up.
    pub fn policy_counters(&self) -> IndexMap<&str, u64> {
        policy_counters(&self.launches)
    }
}

fn policy_counters<'a>(launches: impl IntoIterator<Item = &'a LaunchReport>) -> IndexMap<&'a str, u64> {
    let mut sums = IndexMap::new();
    for (name, count) in launches.into_iter().flat_map(|launch| &launch.policy_counters) {
        *sums.entry(name.as_str()).or_default() += count;
    }
    sums
}

fn total<'a>(launches: impl IntoIterator<Item = &'a LaunchReport>) -> Counters {
    let mut total = Counters::default();
    launches.into_iter().for_each(|launch| total += &launch.counters);
    total
}

impl ModelReport {
    pub(crate) fn new(model: &Model, changes: &[Setting]) -> Self {
        let absent = [("L1", model.l1.carve_outs == [model.l1.kilobytes]), ("L2", model.l2.kilobytes == 0)];
        Self {
            name: model.name.clone(),
            changes: changes.iter().map(Setting::to_string).collect(),
            policy: model.scheduler.policy.clone(),
            clock_mhz: model.clock_mhz,
            sms: model.sm.count,
            max_warps: model.sm.max_warps,
            dram_bytes_per_cycle: model.dram_bytes_per_cycle(),
            absent_caches: absent
                .into_iter()
                .filter(|&(_, is_absent)| is_absent)
                .map(|(name, _)| name.into())
                .collect(),
        }
    }

    /// So many cycles of its clock, with their unit.
    fn time(&self, cycles: u64) -> String {
        style::duration(cycles as f64 / self.clock_mhz)
    }

    fn has_cache(&self, name: &str) -> bool {
        !self.absent_caches.iter().any(|absent| absent == name)
    }
}
