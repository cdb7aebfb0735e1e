//! `results.csv`: a row for each launch of each point.

use std::io::{self, Write};

use super::{Sweep, status_of};
use crate::counters::Counters;

impl Sweep {
    /// A point that did not run to its end, or timed no launch, has one row, with its status and no numbers.
    pub(super) fn write_csv(&self, file: &mut dyn Write) -> io::Result<()> {
        let counters = Counters::default().values().into_iter().map(|(declaration, part, _)| match part {
            Some(part) => format!("{}_{part}", declaration.name),
            None => declaration.name.to_owned(),
        });
        let mut header = vec!["scenario".to_owned(), "kernel".to_owned()];
        header.extend(self.keys.iter().cloned().chain(counters));
        header.extend(["launch", "blocks_per_sm", "waves", "speedup", "status"].map(String::from));
        let status = header.len() - 1;
        header.extend(["speedup_low", "speedup_high"].map(String::from).into_iter().filter(|_| self.is_repeated()));
        header.push("name".to_owned());
        let own_counters = self.policy_counters();
        header.extend(own_counters.iter().map(|name| as_text(name)));
        let is_weighted = self.is_sampled() || self.rows.iter().any(|row| row.weight.is_some());
        header.extend(["weight", "estimated"].map(String::from).into_iter().filter(|_| is_weighted));
        let mut csv = csv::Writer::from_writer(file);
        csv.write_record(&header)?;

        for (row, column, run) in self.runs() {
            let configuration = &self.configurations[column];
            let mut write = |kernel: &str, numbers: Vec<String>, later: Vec<String>| {
                let names = [&row.scenario, kernel].into_iter().chain(configuration.levels.iter().map(String::as_str));
                let mut record: Vec<String> = names.map(as_text).chain(numbers).collect();
                record.resize(status, String::new());
                record.extend([status_of(run).to_owned()].into_iter().chain(later));
                record.resize(header.len(), String::new());
                csv.write_record(record)
            };
            let Some(report) =
                run.as_ref().ok().filter(|report| report.failure().is_none() && !report.launches.is_empty())
            else {
                write("", Vec::new(), Vec::new())?;
                continue;
            };
            for (index, launch) in report.launches.iter().enumerate() {
                let speedup =
                    self.speedup_by(row, column, |report| Some(report.launches.get(index)?.counters.active_cycles));
                let mut numbers: Vec<_> =
                    launch.counters.values().iter().map(|(_, _, value)| value.to_string()).collect();
                numbers.extend([
                    index.to_string(),
                    launch.occupancy.blocks_per_sm.to_string(),
                    launch.occupancy.waves.to_string(),
                ]);
                numbers.extend(speedup.as_ref().map(|speedup| speedup.value().to_string()));
                let interval = speedup.and_then(|speedup| speedup.interval());
                let ends = interval.map_or_else(Default::default, |(low, high)| [low, high].map(|end| end.to_string()));
                let own = own_counters
                    .iter()
                    .map(|&name| launch.policy_counters.get(name).map(u64::to_string).unwrap_or_default());
                let later = ends.into_iter().filter(|_| self.is_repeated()).chain([as_text(&launch.name)]).chain(own);
                let weight = row.weight.unwrap_or(1.0) * launch.sampled.as_ref().map_or(1.0, |sampled| sampled.weight);
                let weighting =
                    [weight.to_string(), launch.is_estimated().to_string()].into_iter().filter(|_| is_weighted);
                write(&launch.kernel, numbers, later.chain(weighting).collect())?;
            }
        }
        csv.flush()
    }
}

/// Keeps a spreadsheet from running a name as a formula.
fn as_text(name: &str) -> String {
    let is_formula = name.starts_with(['=', '+', '-', '@', '\t', '\r']) && name.parse::<f64>().is_err();
    if is_formula { format!("'{name}") } else { name.to_owned() }
}
