//! A run's conflicting shared arrays, the lines at fault, better layouts and what they gain.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::banks::{Advice, Banks, Patterns, Proposal, Trial, advise};
use crate::counters::Counters;
use crate::device::Occupancy;
use crate::files::Format;
use crate::isa::Kernel;
use crate::model::Model;
use crate::report::kernels::KernelTotal;
use crate::report::metrics::ratio;
use crate::report::sources::{Chain, Sources, lines_inward};
use crate::report::{Report, diagnosis};

/// Races may change a kernel's accesses by this share; beyond it, a repeated run has not done the same work.
const SAME_WORK: f64 = 0.05;

#[derive(Serialize)]
pub struct BankAdvice {
    format: Format,
    scenario: String,
    pub(super) model: String,
    /// Those with the most conflicts first.
    pub(super) kernels: Vec<KernelAdvice>,
}

#[derive(Serialize)]
pub(super) struct KernelAdvice {
    kernel: String,
    pub name: String,
    pub launches: usize,
    pub cycles: u64,
    shared_wavefronts: u64,
    shared_bank_conflicts: u64,
    copy_wavefronts: u64,
    copy_bank_conflicts: u64,
    product_wavefronts: u64,
    product_bank_conflicts: u64,
    pub arrays: Vec<ArrayAdvice>,
    #[serde(skip)]
    pub counters: Counters,
    #[serde(skip)]
    pub code: Arc<Kernel>,
}

#[derive(Serialize)]
pub struct ArrayAdvice {
    #[serde(flatten)]
    pub advice: Advice,
    /// The lines that conflict in it, the worst first.
    pub(super) lines: Vec<GuiltyLine>,
    pub(super) blocks_per_sm: u32,
    /// For each proposal, the blocks that an SM could then hold...
    pub(super) blocks_per_sm_after: Vec<u32>,
    /// ...and the kernel's cycles over those that it would then take.
    pub(super) speedups: Vec<Gain>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Gain {
    pub speedup: f64,
    /// If not, it is an estimate.
    pub simulated: bool,
}

#[derive(Serialize)]
pub(super) struct GuiltyLine {
    #[serde(flatten)]
    pub chain: Chain,
    pub wavefronts: u64,
    pub conflicts: u64,
}

impl KernelTotal<'_> {
    pub fn advice(&self, model: &Model, patterns: &Patterns, sources: &mut Sources) -> Vec<ArrayAdvice> {
        let launch = self.launches[0];
        let blocks_per_sm_with = |&Proposal { extra_bytes, .. }: &Proposal| {
            let (threads, bytes) = (launch.block.iter().product(), launch.dynamic_shared_bytes + extra_bytes);
            Occupancy::of(model, &launch.code, 1, threads, bytes).blocks_per_sm
        };
        let explain = |advice: Advice| ArrayAdvice {
            lines: guilty_lines(&launch.code, &advice, patterns, sources),
            blocks_per_sm: launch.occupancy.blocks_per_sm,
            blocks_per_sm_after: advice.proposals.iter().map(blocks_per_sm_with).collect(),
            speedups: advice
                .proposals
                .iter()
                .map(|proposal| self.estimate(model, advice.conflicts - proposal.conflicts))
                .collect(),
            advice,
        };
        advise(&Banks::new(&model.shared), &launch.code, patterns).into_iter().map(explain).collect()
    }

    /// As if each conflict saved were a pass less for its SM to wait, until another unit is always busy.
    fn estimate(&self, model: &Model, conflicts_saved: u64) -> Gain {
        let (cycles, active) = (self.counters.cycles.max(1) as f64, self.counters.active_cycles as f64);
        let saved = ratio(conflicts_saved * u64::from(model.shared.wavefront_cycles), self.counters.sm_active_cycles);
        let others = diagnosis::units(self, model).into_iter().find(|unit| !unit.is_banks());
        let saved = saved.min(1.0 - others.map_or(0.0, |unit| unit.busy)).clamp(0.0, 0.99);
        Gain { speedup: cycles / (cycles - saved * active), simulated: false }
    }
}

fn guilty_lines(code: &Kernel, advice: &Advice, patterns: &Patterns, sources: &mut Sources) -> Vec<GuiltyLine> {
    let mut lines = BTreeMap::new();
    for &pc in &advice.sites {
        let new = || GuiltyLine { chain: sources.chain(code, pc), wavefronts: 0, conflicts: 0 };
        let (line, site) = (lines.entry(lines_inward(code, pc)).or_insert_with(new), &patterns.sites[&pc]);
        line.wavefronts += site.wavefronts;
        line.conflicts += site.conflicts;
    }
    let mut lines: Vec<GuiltyLine> = lines.into_values().filter(|line| line.conflicts > 0).collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.conflicts));
    lines
}

impl BankAdvice {
    pub fn new(report: &Report, model: &Model, sources: &mut Sources) -> Self {
        let advised = report.kernels().into_iter().map(|kernel| KernelAdvice {
            kernel: kernel.launches[0].kernel.clone(),
            name: kernel.name.to_owned(),
            launches: kernel.launches.len(),
            cycles: kernel.counters.cycles,
            shared_wavefronts: kernel.counters.shared_wavefronts,
            shared_bank_conflicts: kernel.counters.shared_bank_conflicts,
            copy_wavefronts: kernel.counters.copy_wavefronts,
            copy_bank_conflicts: kernel.counters.copy_bank_conflicts,
            product_wavefronts: kernel.counters.product_wavefronts,
            product_bank_conflicts: kernel.counters.product_bank_conflicts,
            arrays: kernel.advice(model, &kernel.patterns(), sources),
            code: kernel.launches[0].code.clone(),
            counters: kernel.counters,
        });
        let mut kernels: Vec<_> = advised.collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.counters.bank_conflicts()));
        Self { format: Format, scenario: report.scenario.clone(), model: model.name.clone(), kernels }
    }

    /// Has up to `runs` runs repeated, each with one more proposal of every kernel in place, and takes their speed-ups.
    /// A kernel that is then launched otherwise keeps its estimate.
    pub fn simulate<E>(
        &mut self,
        runs: usize,
        mut run: impl FnMut(Vec<Arc<Trial>>) -> Result<Report, E>,
    ) -> Result<(), E> {
        for round in 0..runs {
            let mut tried = Vec::new();
            for KernelAdvice { kernel, launches, counters, arrays, code, .. } in &mut self.kernels {
                let proposals =
                    arrays.iter_mut().flat_map(|ArrayAdvice { advice, blocks_per_sm_after, speedups, .. }| {
                        let trials = advice.proposals.iter().map(|proposal| advice.trial(code, proposal));
                        trials.zip(speedups).zip(&*blocks_per_sm_after).filter(|&(_, &blocks)| blocks > 0)
                    });
                let next = proposals.map(|((trial, gain), _)| (Arc::new(trial), gain, &*kernel, *launches, &*counters));
                tried.extend(next.skip(round).take(1));
            }
            if tried.is_empty() {
                break;
            }
            let report = run(tried.iter().map(|(trial, ..)| trial.clone()).collect())?;
            let totals = report.kernels();
            for (_, gain, kernel, launches, before) in tried {
                let is_same_work = |after: &&KernelTotal| {
                    let change = ratio(
                        after.counters.l1_requests + after.counters.shared_requests,
                        before.l1_requests + before.shared_requests,
                    );
                    after.launches[0].kernel == *kernel
                        && after.launches.len() == launches
                        && (change - 1.0).abs() <= SAME_WORK
                };
                if let Some(after) = totals.iter().find(is_same_work) {
                    *gain = Gain { speedup: ratio(before.cycles, after.counters.cycles), simulated: true };
                }
            }
        }
        Ok(())
    }
}
