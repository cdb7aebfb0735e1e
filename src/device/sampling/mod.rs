//! Times a sample of a program's launches, and of a huge launch's waves, and estimates the rest.
//!
//! A launch is first rehearsed: it runs functionally from a checkpoint. `groups` sees what it executed, and says whether it is
//! to be taken back and timed. `waves` decides within a timed launch, and `estimate` adds all up.

mod estimate;
mod groups;
mod spread;
mod waves;

pub use estimate::{Estimate, KernelEstimate};
pub use groups::{Profile, Sampler};
use serde::{Deserialize, Serialize};
pub use waves::{Mark, Waves};

/// How a device samples.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The relative error of all cycles to aim for, at 95% confidence.
    pub bound: f64,
    /// The launches that another run has timed, if this one is to time the same.
    pub given: Option<Vec<Sampled>>,
}

/// A timed launch's place in a sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampled {
    /// Counts the program's processes from 0.
    pub process: usize,
    /// Counts its process's launches from 0, timed or not.
    pub number: u64,
    /// How many launches like it it stands for, itself included.
    pub weight: f64,
    /// If only some of its waves were timed, the others. Its counters are then estimates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<Skipped>,
}

/// The blocks of a timed launch that ran functionally.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The blocks of a wave.
    pub wave: u64,
    /// Of each stretch: its first block, and the first after it.
    pub stretches: Vec<[u64; 2]>,
    /// The relative error of the launch's active cycles, at 95% confidence.
    pub bound: f64,
}

/// How far sampling has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct SoFar {
    pub launches: u64,
    pub timed: u64,
    pub cycles: f64,
}

impl Sample {
    /// What the other run did with a launch, if there is one: `None` within if it did not time it.
    fn given_for(&self, number: u64) -> Option<Option<&Sampled>> {
        let given = self.given.as_ref()?;
        Some(given.binary_search_by_key(&number, |sampled| sampled.number).ok().map(|index| &given[index]))
    }
}

/// Whether two amounts are near enough for one to be estimated from the other. Below `slack` all are.
fn are_near(first: f64, second: f64, slack: f64) -> bool {
    const NEAR: f64 = 1.5;
    first.max(second) + slack <= NEAR * (first.min(second) + slack)
}
