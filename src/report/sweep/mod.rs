//! The results of a sweep: speed-ups, tables, charts and files.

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
use super::kernels::KernelTotal;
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

    /// The counters that any point's policies have of their own.
    fn policy_counters(&self) -> IndexSet<&String> {
        let launches = self.runs().flat_map(|(_, _, run)| run).flat_map(|report| &report.launches);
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

    /// Under each seed: the baseline's active cycles over the point's, if both timed anything.
    fn speedup_by(&self, row: &Row, column: usize, cycles: impl Fn(&Report) -> Option<u64>) -> Option<Speedup> {
        self.baseline_of(row, column)?;
        let cycles = |run: &Run| cycles(run.as_ref().ok()?).filter(|&cycles| cycles > 0).map(|cycles| cycles as f64);
        let pairs = row.repeats(self.configurations[column].baseline).iter().zip(row.repeats(column));
        pairs.map(|(baseline, own)| Some(cycles(baseline)? / cycles(own)?)).collect::<Option<_>>().map(Speedup::of)
    }

    /// By configuration.
    fn speedups_of(&self, row: &Row) -> Vec<Option<Speedup>> {
        let of_point = |column| self.speedup_by(row, column, |report| Some(report.whole().active_cycles));
        self.with_best_marked(self.columns().map(of_point).collect())
    }

    /// Those of each kernel of a scenario that has several, the longest first.
    fn speedups_by_kernel(&self, row: &Row) -> Vec<(String, Vec<Option<Speedup>>)> {
        let first = self.columns().find_map(|column| row.passed(self.configurations[column].baseline));
        let kernels = first.map(Report::kernels).filter(|kernels| kernels.len() > 1).unwrap_or_default();
        let of_kernel = |kernel: &KernelTotal| {
            let cycles = |report: &Report| {
                let name = &kernel.launches[0].kernel;
                let own = report.launches.iter().filter(|launch| launch.kernel == *name);
                match &report.estimate {
                    Some(estimate) => {
                        Some(estimate.kernels.iter().find(|its| its.kernel == *name)?.counters.active_cycles)
                    }
                    None => Some(own.map(|launch| launch.counters.active_cycles).sum()),
                }
            };
            let speedups = self.columns().map(|column| self.speedup_by(row, column, cycles));
            (kernel.name.to_owned(), self.with_best_marked(speedups.collect()))
        };
        kernels.iter().map(of_kernel).collect()
    }

    /// The models that its runs began from.
    fn models(&self) -> IndexSet<&str> {
        self.runs().flat_map(|(_, _, run)| run).map(|report| report.model.name.as_str()).collect()
    }

    /// The fastest configuration over all scenarios, in a sentence.
    fn best_point(&self) -> Option<String> {
        let (_, speedups) = self.speedups().pop().filter(|_| self.configurations.len() > 1)?;
        let known = speedups.into_iter().enumerate().filter_map(|(column, speedup)| Some((column, speedup?)));
        let (column, best) = known.rev().max_by(|a, b| a.1.value().total_cmp(&b.1.value()))?;
        let doubt = if self.is_repeated() && !best.is_best { ", though its lead is within the noise" } else { "" };
        let (label, speedup, baseline) = (self.label(column), best.value(), self.baseline_label());
        Some(format!("The best is {label}, with a speed-up of {speedup:.3} over {baseline}{doubt}."))
    }

    /// The name and speed-ups of each scenario and then, if there are several, of their weighted total or geometric mean.
    /// The mean is over the scenarios that have a speed-up in every configuration, so that means can be compared.
    fn speedups(&self) -> Vec<(String, Vec<Option<Speedup>>)> {
        let mut speedups: Vec<_> = self.rows.iter().map(|row| (row.scenario.clone(), self.speedups_of(row))).collect();
        let complete: Vec<_> =
            speedups.iter().map(|(_, row)| row).filter(|row| row.iter().all(Option::is_some)).collect();
        let mean = |column: usize| Speedup::mean(&Vec::from_iter(complete.iter().flat_map(|row| &row[column])));
        if self.rows.len() > 1 && self.rows.iter().any(|row| row.weight.is_some()) {
            let totals = self.columns().map(|column| self.weighted_speedup(column));
            speedups.push(("weighted total".to_owned(), self.with_best_marked(totals.collect())));
        } else if self.rows.len() > 1 {
            let some = if complete.len() < self.rows.len() { format!(" of {}", complete.len()) } else { String::new() };
            speedups.push((format!("geometric mean{some}"), self.with_best_marked(self.columns().map(mean).collect())));
        }
        speedups
    }

    /// That of all scenarios' active cycles, each taken as often as its weight says.
    fn weighted_speedup(&self, column: usize) -> Option<Speedup> {
        let total = |column: usize, seed: usize| {
            let cycles = |row: &Row| Some(row.repeats(column)[seed].as_ref().ok()?.whole().active_cycles as f64);
            self.rows.iter().map(|row| Some(row.weight.unwrap_or(1.0) * cycles(row)?)).sum::<Option<f64>>()
        };
        self.rows.iter().try_for_each(|row| self.baseline_of(row, column).map(drop))?;
        let ratio = |seed| Some(total(self.configurations[column].baseline, seed)? / total(column, seed)?);
        (0..self.rows[0].seeds).map(ratio).collect::<Option<_>>().map(Speedup::of)
    }

    /// Whether any point's figures are estimates.
    fn is_sampled(&self) -> bool {
        self.runs().flat_map(|(_, _, run)| run).any(|report| report.estimate.is_some())
    }

    /// Marks each that is significantly ahead of all others with its baseline.
    fn with_best_marked(&self, mut row: Vec<Option<Speedup>>) -> Vec<Option<Speedup>> {
        for column in self.columns() {
            let is_rival = |&other: &usize| {
                other != column && self.configurations[other].baseline == self.configurations[column].baseline
            };
            let mut rivals = self.columns().filter(is_rival).flat_map(|other| &row[other]).peekable();
            let is_best =
                rivals.peek().is_some() && row[column].as_ref().is_some_and(|own| rivals.all(|rival| own.beats(rival)));
            row[column].iter_mut().for_each(|own| own.is_best = is_best);
        }
        row
    }
}
