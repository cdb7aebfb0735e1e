//! Compares simulations with what a card measured.

mod page;
mod text;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use text::side_by_side;

use super::measurement::{Caches, Measured, Measurements};
use crate::counters::Counters;
use crate::files::{self, Document, Format, InputError};
use crate::module::source_name;
use crate::report::Report;
use crate::scenario::Scenario;

/// The file, beside a measurement file, that holds its [`Grouping`].
const GROUPING_FILE: &str = "validation.toml";
/// A counter's error is relative to at least this share of its median over the scenarios that count any, so that a stray
/// count beside next to nothing does not swamp the mean.
const COUNTER_FLOOR: f64 = 0.1;
const KERNEL_NAME_WIDTH: usize = 48;

/// How the scenarios of a measurement file relate to each other.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grouping {
    #[serde(rename = "format")]
    _format: Format,
    /// Shown, but left out of the means.
    apart: Vec<String>,
    /// Ways to do one job; speed-ups are over the first.
    families: IndexMap<String, Vec<String>>,
}

impl Grouping {
    pub fn beside(measurement_file: &Path) -> Result<Self, InputError> {
        let path = files::folder_of(measurement_file).join(GROUPING_FILE);
        if path.exists() { Document::read(&path)?.parse() } else { Ok(Self::default()) }
    }
}

/// A figure from both sides.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Pair<T> {
    pub measured: T,
    pub simulated: T,
}

impl Pair<u64> {
    pub fn error(self) -> f64 {
        (self.simulated as f64 - self.measured as f64) / self.measured.max(1) as f64
    }
}

/// One scenario.
#[derive(Debug, Serialize)]
pub struct Row {
    pub scenario: String,
    /// Why the simulation does not count as right, if it does not.
    pub failure: Option<String>,
    pub in_means: bool,
    pub cycles: Pair<u64>,
    /// Simulated over measured cycles, less one.
    pub error: f64,
    /// The share of warp cycles that the two sides give to different stall reasons.
    pub stall_mismatch: f64,
    pub counters: IndexMap<&'static str, Pair<u64>>,
    pub stalls: IndexMap<&'static str, Pair<u64>>,
    pub host_seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct SpeedUp {
    pub family: String,
    pub scenario: String,
    pub over: String,
    #[serde(flatten)]
    pub ratio: Pair<f64>,
    pub error: f64,
}

/// Absolute errors over the scenarios.
#[derive(Debug, Serialize)]
pub struct Errors {
    pub count: usize,
    pub mean: f64,
    pub worst: f64,
    pub worst_scenario: String,
}

#[derive(Debug, Serialize)]
pub struct Validation {
    format: Format,
    pub card: String,
    pub cycles: Option<Errors>,
    pub stall_mismatch: Option<Errors>,
    pub counters: IndexMap<&'static str, Errors>,
    pub speed_ups: Vec<SpeedUp>,
    pub scenarios: Vec<Row>,
}

/// The files among `paths`, and in those that are folders, for which there are measured cycles.
pub fn measured_scenarios(paths: &[PathBuf], measurements: &Measurements) -> Result<Vec<PathBuf>, InputError> {
    let timed = || measurements.scenarios.iter().filter(|(_, measured)| measured.cycles() > 0).map(|(name, _)| name);
    let extension = |name: &String| if measurements.scenarios[name].arguments.is_some() { "" } else { ".toml" };
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(
                timed().map(|name| path.join(format!("{name}{}", extension(name)))).filter(|file| file.is_file()),
            );
        } else if timed().any(|name| *name == files::stem_of(path)) {
            files.push(path.clone());
        } else if path.exists() {
            return Err(files::unknown_name("timed scenario", &files::stem_of(path), timed()));
        } else {
            return Err(InputError::new(format!("there is no scenario or folder {}", path.display())));
        }
    }
    Ok(files)
}

/// Makes a scenario do what the card did: with warm caches, its launches run twice.
pub fn match_caches(scenario: &mut Scenario, caches: Caches) {
    if caches == Caches::Warm {
        scenario.repeat = NonZeroU32::new(2);
        scenario.checks.clear();
    }
}

impl Row {
    /// Compares the last launches of `report` with as many measured ones.
    pub fn new(report: &Report, measured: &Measured, grouping: &Grouping) -> Self {
        let mut total = Counters::default();
        report.launches.iter().rev().take(measured.launches.len()).for_each(|launch| total += &launch.counters);
        let failed_check =
            report.checks.iter().find_map(|check| Some(format!("`{}`: {}", check.buffer, check.difference.as_ref()?)));
        Self {
            failure: report.stopped.as_ref().map(|stop| stop.message.clone()).or(failed_check),
            in_means: report.stopped.is_none() && !grouping.apart.contains(&report.scenario),
            ..Self::compare(report.scenario.clone(), &total, measured, report.host.seconds)
        }
    }

    /// One for each kernel of a program.
    pub fn of_kernels(report: &Report, measured: &Measured) -> impl Iterator<Item = Self> {
        let stop = report.failure();
        measured.launches.iter().map(move |launch| {
            let name = format!("{}: {:.KERNEL_NAME_WIDTH$}", report.scenario, source_name(&launch.kernel));
            let timed = report.launches.iter().find(|timed| timed.kernel == launch.kernel);
            let status = report.program.as_ref().map_or(0, |program| program.exit_status);
            let never =
                || format!("the program ended with status {status} and had not launched it; `exec` shows its output");
            let failure = stop.map(|stop| stop.message.clone()).or(timed.is_none().then(never));
            let counters = timed.map(|timed| timed.counters.clone()).unwrap_or_default();
            let measured = Measured { launches: vec![launch.clone()], ..Measured::default() };
            Self {
                in_means: failure.is_none(),
                failure,
                ..Self::compare(name, &counters, &measured, report.host.seconds)
            }
        })
    }

    fn compare(scenario: String, total: &Counters, measured: &Measured, host_seconds: f64) -> Self {
        let (mut counters, mut stalls) = (IndexMap::new(), IndexMap::new());
        for (declaration, key, simulated) in total.values().into_iter().filter(|(one, ..)| !one.nsight.is_empty()) {
            let mut metrics = declaration.metrics(key).map(|name| measured.metric(&name));
            let Some(measured) = metrics.try_fold(0, |sum: u64, metric| sum.checked_add(metric?)) else { continue };
            match key {
                None => counters.insert(declaration.name, Pair { measured, simulated }),
                Some(reason) => stalls.insert(reason, Pair { measured, simulated }),
            };
        }
        counters.shift_remove("cycles");
        let cycles = Pair { measured: measured.cycles(), simulated: total.cycles };
        let mut row = Self {
            scenario,
            failure: None,
            in_means: true,
            cycles,
            error: cycles.error(),
            stall_mismatch: 0.0,
            counters,
            stalls,
            host_seconds,
        };
        row.stall_mismatch =
            row.stall_shares().map(|(_, share)| (share.simulated - share.measured).abs()).sum::<f64>() / 2.0;
        row
    }

    /// Each stall reason's share of the warp cycles.
    fn stall_shares(&self) -> impl Iterator<Item = (&'static str, Pair<f64>)> {
        let sum =
            |side: fn(&Pair<u64>) -> u64| self.stalls.values().map(|pair| side(pair) as f64).sum::<f64>().max(1.0);
        let (measured, simulated) = (sum(|pair| pair.measured), sum(|pair| pair.simulated));
        let share = move |pair: &Pair<u64>| Pair {
            measured: pair.measured as f64 / measured,
            simulated: pair.simulated as f64 / simulated,
        };
        self.stalls.iter().map(move |(&reason, pair)| (reason, share(pair)))
    }
}

impl Errors {
    fn over(rows: &[Row], error: impl Fn(&Row) -> Option<f64>) -> Option<Self> {
        let counted = rows.iter().filter(|row| row.in_means);
        let errors: Vec<_> = counted.filter_map(|row| Some((error(row)?.abs(), &row.scenario))).collect();
        let &(worst, scenario) = errors.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let mean = errors.iter().map(|(error, _)| error).sum::<f64>() / errors.len() as f64;
        Some(Self { count: errors.len(), mean, worst, worst_scenario: scenario.clone() })
    }

    /// Over the scenarios in which either side counted anything.
    fn of_counter(rows: &[Row], name: &str) -> Option<Self> {
        let counts = rows.iter().filter_map(|row| Some(row.counters.get(name)?.measured));
        let mut counts: Vec<_> = counts.filter(|&count| count > 0).collect();
        counts.sort_unstable();
        let median = counts.get(counts.len() / 2).copied().unwrap_or(0);
        Self::over(rows, |row| {
            let &Pair { measured, simulated } = row.counters.get(name)?;
            let scale = (measured as f64).max(COUNTER_FLOOR * median as f64).max(1.0);
            (measured.max(simulated) > 0).then(|| measured.abs_diff(simulated) as f64 / scale)
        })
    }
}

impl Validation {
    pub fn new(measurements: &Measurements, rows: Vec<Row>, grouping: &Grouping) -> Self {
        let mut speed_ups = Vec::new();
        for (family, members) in &grouping.families {
            let mut members =
                members.iter().filter_map(|name| rows.iter().find(|row| row.scenario == *name && row.in_means));
            let Some(first) = members.next() else { continue };
            for row in members {
                let measured = first.cycles.measured as f64 / row.cycles.measured as f64;
                let simulated = first.cycles.simulated as f64 / row.cycles.simulated as f64;
                speed_ups.push(SpeedUp {
                    family: family.clone(),
                    scenario: row.scenario.clone(),
                    over: first.scenario.clone(),
                    ratio: Pair { measured, simulated },
                    error: simulated / measured - 1.0,
                });
            }
        }
        let names = Counters::DECLARATIONS.iter().map(|declaration| declaration.name);
        Self {
            format: Format,
            card: measurements.card.name.clone(),
            cycles: Errors::over(&rows, |row| Some(row.error)),
            stall_mismatch: Errors::over(&rows, |row| (!row.stalls.is_empty()).then_some(row.stall_mismatch)),
            counters: names.filter_map(|name| Some((name, Errors::of_counter(&rows, name)?))).collect(),
            speed_ups,
            scenarios: rows,
        }
    }
}
