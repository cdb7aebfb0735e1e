//! Card against model, one microbenchmark a row.

use std::fmt;

use serde::Serialize;

use super::suite::{Failure, Runner, Suite};
use crate::files::Format;
use crate::model::Model;
use crate::report::Table;
use crate::silicon::validation::{Pair, side_by_side};

/// The summary counts the rows whose error is within this.
const CLOSE: f64 = 0.05;

#[derive(Serialize)]
pub struct Comparison {
    format: Format,
    microbenchmarks: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    cycles: Pair<u64>,
    error: f64,
}

impl Comparison {
    pub fn run(suite: &Suite, model: &Model, runner: &mut Runner) -> Result<Self, Failure> {
        let mut microbenchmarks = Vec::new();
        for experiment in &suite.experiments {
            let cycles = Pair { measured: experiment.measured, simulated: suite.simulate(experiment, model, runner)? };
            microbenchmarks.push(Row { name: experiment.name.clone(), cycles, error: cycles.error() });
        }
        Ok(Self { format: Format, microbenchmarks })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rows = &self.microbenchmarks;
        let cells = rows.iter().map(|row| side_by_side(&row.name, row.cycles));
        write!(out, "{}", Table::new(["microbenchmark", "card", "model", "error"], cells))?;
        let errors = || rows.iter().map(|row| row.error.abs());
        let close = errors().filter(|&error| error <= CLOSE).count();
        let mean = 100.0 * errors().sum::<f64>() / rows.len() as f64;
        writeln!(out, "{close} of {} within {}%; mean error {mean:.1}%", rows.len(), 100.0 * CLOSE)
    }
}
