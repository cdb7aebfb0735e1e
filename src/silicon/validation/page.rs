//! A validation as plots of simulated against measured, and as a web page.

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::{Pair, Row, Validation};
use crate::files::InputError;
use crate::report::chart::{Axis, Chart, Point, Series};

type LabelledPairs<'a> = Vec<(&'a str, Pair<u64>)>;

/// Pairs with a zero have no place on the logarithmic axes.
fn scatter(title: &str, series: Vec<(&str, LabelledPairs)>) -> String {
    let values = series.iter().flat_map(|(_, pairs)| pairs).map(|(_, pair)| pair.measured).filter(|&value| value > 0);
    let diagonal = [values.clone().min(), values.max()].into_iter().flatten().map(|end| (end as f64, end as f64));
    let point = |&(label, pair): &(&str, Pair<u64>)| Point {
        label: label.into(),
        x: pair.measured as f64,
        y: pair.simulated as f64,
    };
    let series: Vec<_> = series.iter().map(|(name, pairs)| Series::new(*name, pairs.iter().map(point))).collect();
    Chart::new(title, Axis::log("measured", 10.0), Axis::log("simulated", 10.0))
        .guide("equal", diagonal)
        .scatter(&series)
}

impl Validation {
    fn pairs(&self, pair: impl Fn(&Row) -> Option<Pair<u64>>) -> Vec<(&str, Pair<u64>)> {
        self.scenarios.iter().filter_map(|row| Some((row.scenario.as_str(), pair(row)?))).collect()
    }

    /// Simulated against measured cycles.
    pub fn svg(&self) -> String {
        scatter(&format!("Cycles, against the {}", self.card), vec![("scenario", self.pairs(|row| Some(row.cycles)))])
    }

    pub fn html(&self) -> Result<String, InputError> {
        let counter =
            |&name: &&str| scatter(name, vec![("scenario", self.pairs(|row| row.counters.get(name).copied()))]);
        let reasons = self.scenarios.iter().take(1).flat_map(|row| row.stalls.keys());
        let stalls = reasons.map(|&reason| (reason, self.pairs(|row| row.stalls.get(reason).copied())));
        let plots = [self.svg(), scatter("Warp cycles by stall reason", stalls.collect())];
        let details = self
            .scenarios
            .iter()
            .map(|row| context!(name => &row.scenario, failure => &row.failure, tables => Serde(row.tables())));
        let page = context!(
            headline => self.headline(),
            plots => Vec::from(plots),
            tables => Serde(self.tables()),
            counter_plots => self.counters.keys().map(counter).collect::<Vec<_>>(),
            details => details.collect::<Vec<_>>(),
        );
        Environment::new().render_named_str("page.html", include_str!("page.html"), page).map_err(InputError::new)
    }
}
