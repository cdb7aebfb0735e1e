//! What all of a program's launches would add up to, and how sure that is.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Sampler;
use super::groups::Family;
use super::spread::DEVIATIONS;
use crate::counters::{Counters, Scale};
use crate::device::{LaunchReport, Ticket};

/// A timed launch finds the caches nearly as timed ones would have left them. This much of an error is common to all.
const WARMING_DEVIATION: f64 = 0.005;

/// What a sampled program's launches would add up to if all were timed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Their cycles.
    pub cycles: u64,
    /// The relative error of those, at 95% confidence.
    pub bound: f64,
    /// How many there are, timed or not.
    pub launches: u64,
    /// All their counters.
    pub counters: Counters,
    /// The same by kernel.
    pub kernels: Vec<KernelEstimate>,
}

/// What one kernel's launches would add up to if all were timed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelEstimate {
    /// The kernel's name in its module.
    pub kernel: String,
    /// Its name as its author wrote it.
    pub name: String,
    /// Their cycles.
    pub cycles: u64,
    /// The relative error of those, at 95% confidence.
    pub bound: f64,
    /// How many there are, timed or not.
    pub launches: u64,
    /// How many were timed.
    pub timed: u64,
    /// All their counters.
    pub counters: Counters,
    /// Of the choice of launches. It is independent of other kernels'.
    #[serde(skip)]
    variance: f64,
    /// What the caches and the choice of waves may add to that, to all launches alike.
    #[serde(skip)]
    common_deviation: f64,
}

fn bound(variance: f64, common_deviation: f64, cycles: u64) -> f64 {
    DEVIATIONS * (variance + common_deviation.powi(2)).sqrt() / cycles.max(1) as f64
}

impl Estimate {
    /// Of parts, of which a kernel may have several.
    pub(crate) fn of(parts: impl IntoIterator<Item = KernelEstimate>) -> Self {
        let mut kernels = IndexMap::<String, KernelEstimate>::new();
        let mut all = KernelEstimate::default();
        for part in parts {
            let new = || KernelEstimate { kernel: part.kernel.clone(), ..KernelEstimate::default() };
            kernels.entry(part.kernel.clone()).or_insert_with(new).add(&part);
            all.add(&part);
        }
        let KernelEstimate { cycles, bound, launches, counters, .. } = all;
        Self { cycles, bound, launches, counters, kernels: kernels.into_values().collect() }
    }
}

impl KernelEstimate {
    fn add(&mut self, part: &Self) {
        self.counters += &part.counters;
        (self.launches, self.timed) = (self.launches + part.launches, self.timed + part.timed);
        (self.variance, self.common_deviation) =
            (self.variance + part.variance, self.common_deviation + part.common_deviation);
        self.cycles = self.counters.cycles;
        self.bound = bound(self.variance, self.common_deviation, self.cycles);
    }

    fn of_timed(launch: &LaunchReport) -> Self {
        let (kernel, counters) = (launch.kernel.clone(), launch.counters.clone());
        let common_deviation = launch.sampled.as_ref().map_or(0.0, |sampled| {
            let bound = sampled.skipped.as_ref().map_or(0.0, |skipped| skipped.bound);
            sampled.weight * counters.active_cycles as f64 * bound / DEVIATIONS
        });
        Self { kernel, launches: 1, timed: 1, counters, common_deviation, ..Self::default() }
    }

    /// Of a family's untimed launches. It gives each timed one its weight.
    fn of_untimed(mut family: Family, reports: &mut [(Ticket, LaunchReport)], overhead: u64) -> Self {
        let (mut counters, mut variance) = (Counters::default(), 0.0);
        for (index, group) in family.groups.iter().enumerate() {
            variance += group.squares * family.variance_of(index);
            family.anchors[group.anchor].carried.add(group.open, 1.0);
        }
        for anchor in &family.anchors {
            let Ok(index) = reports.binary_search_by_key(&anchor.ticket, |(ticket, _)| *ticket) else { continue };
            let (report, (own, carried)) = (&mut reports[index].1, (anchor.own, anchor.carried));
            let scale = Scale { time: carried.cost / own.cost, work: carried.instructions / own.instructions };
            counters += &report.counters.scaled(scale);
            variance += (carried.cost * anchor.rate).powi(2) * family.variance_of(anchor.group);
            report.sampled.iter_mut().for_each(|sampled| sampled.weight += scale.time);
        }
        variance *= family.spread.doubt();
        counters += &family.repeated;
        counters.cycles = counters.active_cycles + overhead * family.untimed;
        let common_deviation = WARMING_DEVIATION * counters.active_cycles as f64;
        Self {
            kernel: family.kernel,
            launches: family.untimed,
            counters,
            variance,
            common_deviation,
            ..Self::default()
        }
    }
}

impl Sampler {
    /// The parts of the estimate, from the reports in order of their tickets. Each launch has a fixed `overhead`.
    pub fn finish(&mut self, reports: &mut [(Ticket, LaunchReport)], overhead: u64) -> Vec<KernelEstimate> {
        let families = std::mem::take(&mut self.families).into_values().filter(|family| family.untimed > 0);
        let untimed = Vec::from_iter(families.map(|family| KernelEstimate::of_untimed(family, reports, overhead)));
        Estimate::of(reports.iter().map(|(_, launch)| KernelEstimate::of_timed(launch)).chain(untimed)).kernels
    }
}
