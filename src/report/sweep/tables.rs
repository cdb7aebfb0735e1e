//! The tables that the terminal and the page both show.

use indicatif::HumanCount;

use super::{Row, Speedup, Speedups, Sweep, status_of};
use crate::report::Table;
use crate::report::metrics::ratio;
use crate::report::style::percent;

/// With more runs than this, and several scenarios, the terminal shows speed-ups only.
const MOST_DETAILED: usize = 24;

fn times(speedup: Option<Speedup>) -> String {
    speedup.map_or_else(|| "–".to_owned(), |speedup| speedup.to_string())
}

impl Sweep {
    /// The terminal's tables, in colour.
    pub fn summary(&self, by_kernel: bool) -> String {
        let mut summary = format!("\nSpeed-up in active cycles over {}\n\n", self.baseline_label());
        if self.rows.len() == 1 || self.runs().count() <= MOST_DETAILED {
            summary += &self.details(&self.rows).to_string();
        }
        if self.rows.len() > 1 {
            summary += &self.speedup_table().to_string();
        }
        if by_kernel {
            summary.extend(self.kernel_tables().map(|table| table.to_string()));
        }
        summary.extend(self.legend().map(|legend| legend + "\n"));
        let seconds =
            self.rows.iter().flat_map(|row| &row.runs).flatten().fold(0.0, |sum, report| sum + report.host.seconds);
        summary + &format!("{}. Together they took {seconds:.1} s to simulate.", self.tally())
    }

    /// What the intervals and stars mean, and which figures are estimates, if there are any.
    pub(super) fn legend(&self) -> Option<String> {
        let repeats = self.rows.first().map(|row| row.seeds).filter(|&seeds| seeds > 1).map(|seeds| {
            format!(
                "Means of {seeds} seeds, with 95% intervals. A * marks the best where it leads all others beyond noise."
            )
        });
        let estimates = self.reports().flat_map(|report| &report.estimate);
        let samples = estimates.map(|estimate| estimate.bound).reduce(f64::max).map(|bound| {
            format!(
                "Sampled programs' figures are estimates, within {} in cycles. Each point times its baseline's sample.",
                percent(bound)
            )
        });
        repeats.into_iter().chain(samples).reduce(|first, second| format!("{first} {second}"))
    }

    pub(super) fn tally(&self) -> String {
        let passed = self.runs().filter(|&(row, column, _)| row.passed(column).is_some()).count();
        format!("{passed} of {} points passed", self.runs().count())
    }

    /// Scenarios by configurations, whichever are more running down the page.
    pub(super) fn speedup_table(&self) -> Table {
        let mut rows = self.grid("", &self.speedups());
        if rows[0].len() > rows.len() {
            rows = (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column].clone()).collect()).collect();
        }
        Table::new(rows.remove(0), rows)
    }

    /// Kernels by configurations, for each scenario that has several.
    pub(super) fn kernel_tables(&self) -> impl Iterator<Item = Table> {
        let grids = self.rows.iter().map(|row| self.grid(&row.scenario, &self.speedups_by_kernel(row)));
        grids.filter(|rows| rows.len() > 1).map(|mut rows| Table::new(rows.remove(0), rows))
    }

    /// With a first row of headings.
    fn grid(&self, corner: &str, speedups: &Speedups) -> Vec<Vec<String>> {
        let header = [corner.to_owned()].into_iter().chain(self.columns().map(|column| self.label(column)));
        let cells =
            |(name, row): &(String, Vec<_>)| [name.clone()].into_iter().chain(row.iter().cloned().map(times)).collect();
        [header.collect()].into_iter().chain(speedups.iter().map(cells)).collect()
    }

    /// A line for each run of these scenarios.
    pub(super) fn details(&self, scenarios: &[Row]) -> Table {
        let measures = ["active cycles", "speed-up", "IPC", "waves", "L1 hits", "bank conflicts", "most slots lost to"];
        let header = ["scenario"].into_iter().chain(self.keys.iter().map(String::as_str)).chain(measures);
        let mut rows = Vec::new();
        for (row, (column, speedup)) in scenarios
            .iter()
            .flat_map(|row| self.speedups_of(row).into_iter().enumerate().map(move |point| (row, point)))
        {
            let mut cells = vec![row.scenario.clone()];
            cells.extend(self.configurations[column].levels.iter().cloned());
            cells.extend(
                Self::measures(row, column, speedup)
                    .map_or_else(|| vec![status_of(row.run(column)).to_owned()], Vec::from),
            );
            rows.push(cells);
        }
        Table { names: 1 + self.keys.len(), ..Table::new(header, rows) }
    }

    fn measures(row: &Row, column: usize, speedup: Option<Speedup>) -> Option<[String; 7]> {
        let report = row.passed(column)?;
        let total = report.whole();
        let (stall, &lost) = total.lost_slots.iter().max_by_key(|&(_, &lost)| lost)?;
        let longest = report.launches.iter().max_by_key(|launch| launch.counters.active_cycles)?;
        Some([
            format!("{}{}", if report.estimate.is_some() { "≈" } else { "" }, HumanCount(total.active_cycles)),
            times(speedup),
            format!("{:.2}", total.ipc()),
            format!("{:.2}", longest.occupancy.waves),
            percent(ratio(total.l1_load_hits, total.l1_load_sectors)),
            HumanCount(total.bank_conflicts()).to_string(),
            format!("{stall} {:>5}", percent(ratio(lost, total.issue_slots))),
        ])
    }
}
