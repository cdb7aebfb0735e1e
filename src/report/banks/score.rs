//! A model's costs for a file of patterns, against the file's measurements if it has any.

use std::fmt;

use indexmap::IndexMap;
use indicatif::HumanCount;
use serde::Serialize;

use crate::banks::{Banks, MEASURES, PatternRow};
use crate::files::Format;
use crate::report::metrics::ratio;
use crate::report::style::{BOLD, DIM, GREEN, RED, counted, percent};

const MISMATCHES_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct PatternScores {
    format: Format,
    model: String,
    /// For each measure that the file has.
    score: IndexMap<&'static str, Score>,
    patterns: Vec<Pattern>,
}

#[derive(Default, Serialize)]
struct Score {
    measured: u64,
    matched: u64,
}

#[derive(Serialize)]
struct Pattern {
    line: usize,
    op: String,
    name: String,
    #[serde(flatten)]
    modelled: IndexMap<&'static str, u32>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    measured: IndexMap<&'static str, f64>,
}

impl Pattern {
    /// A timing carries a little overhead, so measurements are rounded.
    fn matches(&self, measure: &str) -> bool {
        self.measured.get(measure).is_none_or(|count| count.round() == f64::from(self.modelled[measure]))
    }
}

impl PatternScores {
    pub fn new(model: &str, banks: &Banks, rows: Vec<PatternRow>) -> Self {
        let pattern = |PatternRow { line, op, name, access, measured }| {
            let cost = access.cost(banks);
            let modelled = MEASURES.into_iter().zip([cost.wavefronts, cost.conflicts, cost.cycles]).collect();
            let measured = MEASURES.into_iter().zip(measured).filter_map(|(measure, count)| Some((measure, count?)));
            Pattern { line, op, name, modelled, measured: measured.collect() }
        };
        let patterns: Vec<Pattern> = rows.into_iter().map(pattern).collect();
        let mut score = IndexMap::<_, Score>::new();
        for pattern in &patterns {
            for &measure in pattern.measured.keys() {
                let score = score.entry(measure).or_default();
                score.measured += 1;
                score.matched += u64::from(pattern.matches(measure));
            }
        }
        Self { format: Format, model: model.to_owned(), score, patterns }
    }

    pub fn all_match(&self) -> bool {
        self.score.values().all(|score| score.matched == score.measured)
    }
}

/// Lists the patterns that have no measurement, and the first that differ from theirs.
impl fmt::Display for PatternScores {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{BOLD}{}{BOLD:#} on {}", counted(self.patterns.len() as u64, "pattern"), self.model)?;
        let differs = |pattern: &&Pattern| !MEASURES.iter().all(|measure| pattern.matches(measure));
        let unmeasured = self.patterns.iter().filter(|pattern| pattern.measured.is_empty());
        for (index, pattern) in
            unmeasured.chain(self.patterns.iter().filter(differs).take(MISMATCHES_SHOWN)).enumerate()
        {
            if index == 0 {
                let [wavefronts, conflicts, cycles] = MEASURES;
                writeln!(out, "\n{DIM}{:>6}  {:<13}{wavefronts:>14}{conflicts:>14}{cycles:>14}{DIM:#}", "line", "op")?;
            }
            write!(out, "{:>6}  {:<13}", pattern.line, pattern.op)?;
            for (measure, count) in &pattern.modelled {
                match pattern.measured.get(measure).filter(|_| !pattern.matches(measure)) {
                    Some(measured) => write!(out, "{RED}{:>14}{RED:#}", format!("{count}, not {measured:.0}"))?,
                    None => write!(out, "{count:>14}")?,
                }
            }
            writeln!(out, "  {}", pattern.name.replace(char::is_control, " "))?;
        }
        for (index, (measure, &Score { measured, matched })) in self.score.iter().enumerate() {
            let (style, share) = (if matched == measured { GREEN } else { RED }, percent(ratio(matched, measured)));
            let (gap, matched, measured) =
                (if index == 0 { "\n" } else { "" }, HumanCount(matched), HumanCount(measured));
            writeln!(out, "{gap}  {measure:<11} {style}{matched} of {measured}{style:#} as measured ({share})")?;
        }
        Ok(())
    }
}
