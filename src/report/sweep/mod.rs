//! The results of a sweep: speed-ups, tables, charts and files.

mod comparison;
mod figures;
mod page;
mod refusals;
mod speedup;
mod tables;
mod tidy;

use std::path::Path;

use indexmap::IndexSet;
use speedup::Speedup;

use super::Report;
use crate::device::StopCause;
use crate::files::{self, InputError};

/// Scenarios by configurations.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub title: String,
    pub description: String,
    /// What is varied.
    pub keys: Vec<String>,
    pub configurations: Vec<Configuration>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub struct Configuration {
    /// The value of each varied key.
    pub levels: Vec<String>,
    /// The configuration that it is compared with.
    pub baseline: usize,
}

/// A scenario, and its runs in each configuration.
#[derive(Clone, Debug)]
pub struct Row {
    pub scenario: String,
    /// By configuration, and then by seed.
    pub runs: Vec<Run>,
    pub seeds: usize,
    /// How often it counts in the total, if the study says.
    pub weight: Option<f64>,
}

/// Of scenarios or kernels: each one's name, and its speed-up in each configuration.
type Speedups = [(String, Vec<Option<Speedup>>)];

pub type Run = Result<Report, Failure>;

/// Why a point has no report.
#[derive(Clone, Debug)]
pub enum Failure {
    /// Its module or launch does not suit its model.
    Refused(String),
    /// Its process or job ended without an answer.
    Lost(String),
}

/// One word for how a run ended.
pub fn status_of(run: &Run) -> &'static str {
    match run {
        Ok(report) => match report.failure().map(|stop| stop.cause) {
            None if report.passed() => "ok",
            None => "check_failed",
            Some(StopCause::Deadlock) => "deadlock",
            Some(StopCause::CycleLimit) => "cycle_limit",
            Some(_) => "fault",
        },
        Err(Failure::Refused(_)) => "refused",
        Err(Failure::Lost(_)) => "lost",
    }
}

/// What went wrong in a run, if anything did.
pub fn problem_of(run: &Run) -> Option<String> {
    let report = match run {
        Ok(report) => report,
        Err(Failure::Refused(message) | Failure::Lost(message)) => return Some(message.clone()),
    };
    let failed_check = || {
        let check = report.checks.iter().find(|check| !check.passed)?;
        Some(format!("the check of `{}` failed: {}", check.buffer, check.difference.as_deref().unwrap_or_default()))
    };
    let failed_program = || {
        let program = report.program.as_ref()?;
        let status = (program.exit_status != 0).then(|| format!("the program exited with {}", program.exit_status));
        program.unsupported.first().cloned().or(status)
    };
    report.failure().map(|stop| stop.message.clone()).or_else(failed_check).or_else(failed_program)
}

impl Row {
    fn repeats(&self, column: usize) -> &[Run] {
        &self.runs[column * self.seeds..][..self.seeds]
    }

    /// The run that stands for a point: the first to have failed, or else the one that is not perturbed.
    fn run(&self, column: usize) -> &Run {
        let repeats = self.repeats(column);
        repeats.iter().find(|run| !run.as_ref().is_ok_and(Report::passed)).unwrap_or(&repeats[0])
    }

    /// One that ended with the right output: only those are compared.
    fn passed(&self, column: usize) -> Option<&Report> {
        self.run(column).as_ref().ok().filter(|report| report.passed())
    }
}

impl Sweep {
    /// Every point's run, with its row and the number of its configuration.
    pub fn runs(&self) -> impl Iterator<Item = (&Row, usize, &Run)> + Clone {
        let columns = self.columns();
        self.rows.iter().flat_map(move |row| columns.clone().map(move |column| (row, column, row.run(column))))
    }

    /// Those of the points that have one.
    fn reports(&self) -> impl Iterator<Item = &Report> {
        self.runs().flat_map(|(_, _, run)| run)
    }

    /// The counters that any point's policies have of their own.
    fn policy_counters(&self) -> IndexSet<&String> {
        let launches = self.reports().flat_map(|report| &report.launches);
        launches.flat_map(|launch| launch.policy_counters.keys()).collect()
    }

    pub fn point_name(&self, row: &Row, column: usize) -> String {
        format!("{} ({})", row.scenario, self.label(column))
    }

    /// Writes `results.csv`, `report.html` and `charts/*.svg`.
    pub fn write_files(&self, out: &Path) -> Result<(), InputError> {
        files::write_with(&out.join("results.csv"), |file| self.write_csv(file))?;
        let figures = self.figures();
        figures.write(&out.join("charts"))?;
        files::write(&out.join("report.html"), self.page(figures).map_err(InputError::new)?)
    }

    fn columns(&self) -> std::ops::Range<usize> {
        0..self.configurations.len()
    }

    fn label(&self, column: usize) -> String {
        Some(self.label_without(column, None)).filter(|label| !label.is_empty()).unwrap_or_else(|| "default".into())
    }

    /// A configuration's levels but for one factor's. A name speaks for itself; a number needs its key.
    fn label_without(&self, column: usize, factor: Option<usize>) -> String {
        let levels = self.keys.iter().zip(&self.configurations[column].levels).enumerate();
        let parts = levels.filter(|&(at, _)| Some(at) != factor).map(|(_, (key, level))| {
            let is_name = level.contains(|letter: char| letter.is_alphabetic() && letter != 'x')
                && level.parse::<bool>().is_err();
            if is_name { level.clone() } else { format!("{}={level}", key.trim_start_matches("scheduler.")) }
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    /// The levels that all baselines share, such as `lrr`.
    fn baseline_label(&self) -> String {
        let first = self.configurations[0].baseline;
        let level = |column: usize, at: usize| &self.configurations[column].levels[at];
        let is_shared =
            |&at: &usize| self.configurations.iter().all(|other| level(other.baseline, at) == level(first, at));
        match (0..self.keys.len()).filter(is_shared).collect::<Vec<_>>() {
            shared if shared.len() == self.keys.len() => self.label(first),
            shared => shared
                .iter()
                .map(|&at| format!("{}={}", self.keys[at], level(first, at)))
                .collect::<Vec<_>>()
                .join(", "),
        }
    }

    fn is_repeated(&self) -> bool {
        self.rows.iter().any(|row| row.seeds > 1)
    }

    /// The models that its runs began from.
    fn models(&self) -> IndexSet<&str> {
        self.reports().map(|report| report.model.name.as_str()).collect()
    }

    /// Whether any point's figures are estimates.
    fn is_sampled(&self) -> bool {
        self.reports().any(|report| report.estimate.is_some())
    }
}
