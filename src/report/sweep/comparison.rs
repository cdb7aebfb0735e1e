//! Each point against its baseline: the speed-ups of scenarios, of kernels and of all together.

use super::{Row, Run, Speedup, Sweep};
use crate::report::Report;
use crate::report::kernels::KernelTotal;

impl Sweep {
    /// Under each seed: the baseline's active cycles over the point's, if both timed anything.
    pub(super) fn speedup_by(
        &self,
        row: &Row,
        column: usize,
        cycles: impl Fn(&Report) -> Option<u64>,
    ) -> Option<Speedup> {
        if !self.is_comparable(row, column) {
            return None;
        }
        let cycles = |run: &Run| cycles(run.as_ref().ok()?).filter(|&cycles| cycles > 0).map(|cycles| cycles as f64);
        let pairs = row.repeats(self.configurations[column].baseline).iter().zip(row.repeats(column));
        pairs.map(|(baseline, own)| Some(cycles(baseline)? / cycles(own)?)).collect::<Option<_>>().map(Speedup::of)
    }

    /// By configuration.
    pub(super) fn speedups_of(&self, row: &Row) -> Vec<Option<Speedup>> {
        let of_point = |column| self.speedup_by(row, column, |report| Some(report.whole().active_cycles));
        self.with_best_marked(self.columns().map(of_point).collect())
    }

    /// Those of each kernel of a scenario that has several, the longest first.
    pub(super) fn speedups_by_kernel(&self, row: &Row) -> Vec<(String, Vec<Option<Speedup>>)> {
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

    /// The fastest configuration over all scenarios, in a sentence.
    pub(super) fn best_point(&self) -> Option<String> {
        let (_, speedups) = self.speedups().pop().filter(|_| self.configurations.len() > 1)?;
        let known = speedups.into_iter().enumerate().filter_map(|(column, speedup)| Some((column, speedup?)));
        let (column, best) = known.rev().max_by(|a, b| a.1.value().total_cmp(&b.1.value()))?;
        let doubt = if self.is_repeated() && !best.is_best { ", though its lead is within the noise" } else { "" };
        let (label, speedup, baseline) = (self.label(column), best.value(), self.baseline_label());
        Some(format!("The best is {label}, with a speed-up of {speedup:.3} over {baseline}{doubt}."))
    }

    /// The name and speed-ups of each scenario and then, if there are several, of their weighted total or geometric mean.
    /// The mean is over the scenarios that have a speed-up in every configuration, so that means can be compared.
    pub(super) fn speedups(&self) -> Vec<(String, Vec<Option<Speedup>>)> {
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
        if !self.rows.iter().all(|row| self.is_comparable(row, column)) {
            return None;
        }
        let ratio = |seed| Some(total(self.configurations[column].baseline, seed)? / total(column, seed)?);
        (0..self.rows[0].seeds).map(ratio).collect::<Option<_>>().map(Speedup::of)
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
