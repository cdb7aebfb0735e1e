//! A sweep's charts: speed-up bars, stall breakdowns, sensitivity curves and the policies' counters.

use std::fs;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::{Row, Speedup, Speedups, Sweep};
use crate::counters::{Counters, Stall};
use crate::files::{self, InputError};
use crate::report::chart::{Axis, Chart, Margin, Series};
use crate::report::metrics::ratio;

/// About as many bars as fit the width of a page.
const BARS_IN_A_CHART: usize = 110;
/// More series than this cannot be told apart by colour.
const MOST_SERIES: usize = 18;
/// Values that span this factor get a logarithmic axis.
const WIDE_RANGE: f64 = 8.0;
const KINDS: [&str; 4] = ["speedup-", "stalls-", "sensitivity-", "counter-"];

pub struct Figure {
    /// Its file's name, without the extension.
    pub name: String,
    pub svg: String,
}

pub struct Figures {
    pub speedups: Vec<Figure>,
    pub kernels: Vec<Figure>,
    /// One for each scenario.
    pub stalls: Vec<Figure>,
    pub sensitivities: Vec<Figure>,
    pub counters: Vec<Figure>,
}

impl Figures {
    /// Writes each chart, and removes those of an earlier sweep that this one has not replaced.
    pub fn write(&self, folder: &Path) -> Result<(), InputError> {
        let mut written = IndexSet::new();
        for figure in
            [&self.speedups, &self.kernels, &self.stalls, &self.sensitivities, &self.counters].into_iter().flatten()
        {
            let name: String = figure
                .name
                .chars()
                .take(200)
                .map(|letter| if letter.is_alphanumeric() { letter } else { '-' })
                .collect();
            let mut names =
                (1..).map(|copy| if copy == 1 { format!("{name}.svg") } else { format!("{name}-{copy}.svg") });
            let name = names.find(|name| written.insert(name.clone())).unwrap_or_default();
            files::write(&folder.join(name), &figure.svg)?;
        }
        for file in fs::read_dir(folder).map_err(InputError::new)?.flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if name.ends_with(".svg") && KINDS.iter().any(|kind| name.starts_with(kind)) && !written.contains(&name) {
                fs::remove_file(file.path()).map_err(InputError::new)?;
            }
        }
        Ok(())
    }
}

fn margin(speedup: Option<&Speedup>) -> Margin {
    Margin { interval: speedup.and_then(Speedup::interval), is_marked: speedup.is_some_and(|speedup| speedup.is_best) }
}

fn bars<'a>(name: &str, speedups: impl Iterator<Item = &'a Option<Speedup>> + Clone) -> Series<f64> {
    let heights = speedups.clone().map(|speedup| speedup.as_ref().map_or(f64::NAN, Speedup::value));
    Series::new(name, heights).with_margins(speedups.map(|speedup| margin(speedup.as_ref())))
}

impl Sweep {
    pub(super) fn figures(&self) -> Figures {
        let speedups = self.speedups();
        Figures {
            speedups: self.speedup_bars(&speedups),
            kernels: self.rows.iter().filter_map(|row| self.kernel_bars(row)).collect(),
            stalls: self.rows.iter().map(|row| self.stall_breakdown(row)).collect(),
            sensitivities: (0..self.keys.len()).flat_map(|factor| self.sensitivity(factor, &speedups)).collect(),
            counters: self
                .policy_counters()
                .into_iter()
                .map(|name| self.policy_counter(name))
                .chain(self.prefetches())
                .collect(),
        }
    }

    fn labels(&self) -> Vec<String> {
        self.columns().map(|column| self.label(column)).collect()
    }

    /// First the mean, or the only scenario, by configuration; then the scenarios side by side.
    fn speedup_bars(&self, speedups: &Speedups) -> Vec<Figure> {
        let chart = |title: &str| Chart::new(title, Axis::linear(""), self.speedup_axis());
        let colours = self.columns().filter(|_| self.configurations.len() <= MOST_SERIES);
        let alone = |(name, row): &(String, Vec<_>)| Figure {
            name: format!("speedup-{name}"),
            svg: chart(&format!("Speed-up: {name}"))
                .grouped_bars(&self.labels(), &[bars("", row.iter()).coloured(colours.clone())]),
        };
        let mut figures = Vec::from_iter(speedups.last().map(alone));
        let compared = self.compared();
        if compared.len() > MOST_SERIES {
            figures.extend(speedups[..speedups.len() - 1].iter().map(alone));
        } else if self.rows.len() > 1 && !compared.is_empty() {
            let charts = (speedups.len() * (compared.len() + 1)).div_ceil(BARS_IN_A_CHART);
            for (number, part) in (1..).zip(speedups.chunks(speedups.len().div_ceil(charts))) {
                let svg = self.side_by_side("Speed-up by scenario", part);
                figures.push(Figure { name: format!("speedup-scenarios-{number}"), svg });
            }
        }
        figures
    }

    /// The configurations that are no baseline.
    fn compared(&self) -> Vec<usize> {
        self.columns().filter(|&column| self.configurations[column].baseline != column).collect()
    }

    fn speedup_axis(&self) -> Axis {
        Axis::around(format!("Speed-up over {}", self.baseline_label()), 1.0)
    }

    fn side_by_side(&self, title: &str, speedups: &Speedups) -> String {
        let names: Vec<String> = speedups.iter().map(|(name, _)| name.clone()).collect();
        let series =
            |column| bars(&self.label(column), speedups.iter().map(|(_, row)| &row[column])).coloured([column]);
        let chart = Chart::new(title, Axis::linear(""), self.speedup_axis());
        chart.grouped_bars(&names, &Vec::from_iter(self.compared().into_iter().map(series)))
    }

    /// The longest kernels of a scenario that has several.
    fn kernel_bars(&self, row: &Row) -> Option<Figure> {
        let (speedups, series) = (self.speedups_by_kernel(row), self.compared().len());
        let shown = &speedups[..speedups.len().min(BARS_IN_A_CHART / (series + 1)).min(MOST_SERIES)];
        (!shown.is_empty() && (1..=MOST_SERIES).contains(&series)).then(|| Figure {
            name: format!("speedup-kernels-{}", row.scenario),
            svg: self.side_by_side(&format!("Speed-up by kernel: {}", row.scenario), shown),
        })
    }

    /// A policy's own counter in the configurations that have it.
    fn policy_counter(&self, name: &str) -> Figure {
        let count = |row: &Row, column: usize| row.passed(column)?.policy_counters().get(name).copied();
        let counting = self.columns().filter(|&column| self.rows.iter().any(|row| count(row, column).is_some()));
        let series = |column| {
            Series::new(
                self.label(column),
                self.rows.iter().map(|row| count(row, column).map_or(f64::NAN, |count| count as f64)),
            )
            .coloured([column])
        };
        let scenarios = Vec::from_iter(self.rows.iter().map(|row| row.scenario.clone()));
        let chart = Chart::new(name, Axis::linear(""), Axis::linear("Count"));
        Figure {
            name: format!("counter-{name}"),
            svg: chart.grouped_bars(&scenarios, &Vec::from_iter(counting.map(series))),
        }
    }

    /// What came of each configuration's prefetches in all scenarios, if it made any.
    fn prefetches(&self) -> Option<Figure> {
        let totals = |column| self.rows.iter().filter_map(move |row| row.passed(column)).map(|report| report.whole());
        let series = |name: &str, count: fn(Counters) -> u64| {
            Series::new(name, self.columns().map(|column| totals(column).map(count).sum::<u64>() as f64))
        };
        self.columns().flat_map(totals).find(|total| total.l1_prefetches > 0)?;
        let parts = [
            series("useful", |total| total.useful_prefetches),
            series("late", |total| total.late_prefetches),
            series("wasted", |total| total.wasted_prefetches),
        ];
        let chart = Chart::new("Prefetches", Axis::linear(""), Axis::linear("Lines"));
        Some(Figure { name: "counter-prefetches".into(), svg: chart.stacked_bars(&self.labels(), &parts) })
    }

    /// Each run's active cycles, divided as its issue slots were.
    fn stall_breakdown(&self, row: &Row) -> Figure {
        let totals: Vec<Counters> =
            self.columns().map(|column| row.passed(column).map(|report| report.whole()).unwrap_or_default()).collect();
        let series = |name: &str, slots: &dyn Fn(&Counters) -> u64| {
            Series::new(
                name,
                totals.iter().map(|total| total.active_cycles as f64 * ratio(slots(total), total.issue_slots)),
            )
        };
        let by_stall = |(stall, _): (Stall, u64)| match stall {
            Stall::Selected => series("issued", &|total| total.warp_instructions),
            _ => series(stall.into(), &|total| total.lost_slots[stall]),
        };
        let mut parts: Vec<_> = Counters::default().lost_slots.into_iter().map(by_stall).collect();
        parts.push(series("no warp", &|total| total.empty_slots));
        let chart = Chart::new(
            format!("Where the cycles went: {}", row.scenario),
            Axis::linear(""),
            Axis::linear("Active cycles"),
        );
        Figure { name: format!("stalls-{}", row.scenario), svg: chart.stacked_bars(&self.labels(), &parts) }
    }

    /// Speed-up against a factor whose levels are numbers. Each setting of the other factors is a line; if there
    /// is only one, the scenarios share a chart.
    fn sensitivity(&self, factor: usize, speedups: &Speedups) -> Vec<Figure> {
        let mut lines = IndexMap::<String, Vec<(f64, usize)>>::new();
        for (column, configuration) in self.configurations.iter().enumerate() {
            let Ok(level) = configuration.levels[factor].replace('_', "").parse() else { return Vec::new() };
            lines.entry(self.label_without(column, Some(factor))).or_default().push((level, column));
        }
        lines.values_mut().for_each(|line| line.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let [(least, _), .., (most, _)] = lines[0][..] else { return Vec::new() };

        let key = &self.keys[factor];
        let x = if least > 0.0 && most / least >= WIDE_RANGE { Axis::log(key, 2.0) } else { Axis::around(key, least) };
        let (x, y) = (x.ticked_at(lines[0].iter().map(|&(level, _)| level)), self.speedup_axis());
        let curve = |name: &str, line: &[(f64, usize)], row: &[Option<Speedup>]| {
            let points = line.iter().filter_map(|&(level, column)| Some((level, row[column].as_ref()?)));
            let series = Series::new(name, points.clone().map(|(level, speedup)| (level, speedup.value())));
            series.with_margins(points.map(|(_, speedup)| margin(Some(speedup))))
        };
        let figure = |subject: String, curves: Vec<_>| Figure {
            name: format!("sensitivity-{}", subject.replace(": ", "-")),
            svg: Chart::new(format!("Sensitivity to {subject}"), x.clone(), y.clone()).lines(&curves),
        };
        if lines.len() == 1 && speedups.len() <= MOST_SERIES {
            return vec![figure(key.clone(), speedups.iter().map(|(name, row)| curve(name, &lines[0], row)).collect())];
        }
        let of_scenario = |(name, row): &(String, Vec<_>)| {
            figure(format!("{key}: {name}"), lines.iter().map(|(label, line)| curve(label, line, row)).collect())
        };
        speedups.iter().map(of_scenario).collect()
    }
}
