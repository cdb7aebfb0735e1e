//! A run's conflicting shared arrays, the lines at fault, and better layouts.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;
use serde::Serialize;

use crate::banks::{Advice, Banks, Layout, Patterns, Proposal, advise};
use crate::device::{LaunchReport, Occupancy};
use crate::files::Format;
use crate::model::Model;
use crate::module::source_name;
use crate::report::Report;
use crate::report::kernels::KernelTotal;
use crate::report::metrics::ways;
use crate::report::sources::{Sources, line_of};
use crate::report::style::{BOLD, DIM, GREEN, YELLOW, counted, place, shortened};

const LINES_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct BankAdvice {
    format: Format,
    scenario: String,
    model: String,
    kernels: Vec<KernelAdvice>,
}

#[derive(Serialize)]
struct KernelAdvice {
    kernel: String,
    shared_wavefronts: u64,
    shared_bank_conflicts: u64,
    arrays: Vec<ArrayAdvice>,
}

#[derive(Serialize)]
pub struct ArrayAdvice {
    #[serde(flatten)]
    pub advice: Advice,
    /// The lines that conflict in it, the worst first.
    lines: Vec<GuiltyLine>,
    blocks_per_sm: u32,
    /// For each proposal, the blocks that an SM could then hold.
    blocks_per_sm_after: Vec<u32>,
}

#[derive(Serialize)]
struct GuiltyLine {
    file: String,
    line: u32,
    source: String,
    wavefronts: u64,
    conflicts: u64,
}

impl KernelTotal<'_> {
    pub fn advice(&self, model: &Model, patterns: &Patterns, sources: &mut Sources) -> Vec<ArrayAdvice> {
        let launch = self.launches[0];
        let explain = |mut advice: Advice| {
            advice.name = advice.name.map(|names| names.split(", ").map(array_name).collect::<Vec<_>>().join(", "));
            let mut by_line = BTreeMap::<_, (u64, u64)>::new();
            for pc in &advice.sites {
                let (site, (wavefronts, conflicts)) =
                    (&patterns.sites[pc], by_line.entry(line_of(&launch.code, *pc)).or_default());
                *wavefronts += site.wavefronts;
                *conflicts += site.conflicts;
            }
            by_line.retain(|_, (_, conflicts)| *conflicts > 0);
            let lines = by_line.into_iter().map(|(line, (wavefronts, conflicts))| GuiltyLine {
                file: line.file.to_string(),
                line: line.number,
                source: sources.text(line),
                wavefronts,
                conflicts,
            });
            let mut lines: Vec<GuiltyLine> = lines.collect();
            lines.sort_by_key(|line| std::cmp::Reverse(line.conflicts));
            let after = advice.proposals.iter().map(|proposal| blocks_per_sm_with(model, launch, proposal.extra_bytes));
            ArrayAdvice {
                blocks_per_sm: launch.occupancy.blocks_per_sm,
                blocks_per_sm_after: after.collect(),
                lines,
                advice,
            }
        };
        advise(&Banks::new(&model.shared), &launch.code, patterns).into_iter().map(explain).collect()
    }
}

fn blocks_per_sm_with(model: &Model, launch: &LaunchReport, extra_bytes: u32) -> u32 {
    let threads = launch.block.iter().product();
    Occupancy::of(model, &launch.code, 1, threads, launch.dynamic_shared_bytes + extra_bytes).blocks_per_sm
}

/// A static array's symbol names the function that holds it too.
fn array_name(symbol: &str) -> String {
    let name = cpp_demangle::Symbol::new(symbol).ok().and_then(|symbol| symbol.demangle().ok());
    name.as_deref().unwrap_or(symbol).rsplit("::").next().unwrap_or(symbol).to_owned()
}

impl BankAdvice {
    pub fn new(report: &Report, model: &Model, sources: &mut Sources) -> Self {
        let kernels = report.kernels().into_iter().map(|kernel| KernelAdvice {
            kernel: kernel.launches[0].kernel.clone(),
            shared_wavefronts: kernel.counters.shared_wavefronts,
            shared_bank_conflicts: kernel.counters.shared_bank_conflicts,
            arrays: kernel.advice(model, &kernel.patterns(), sources),
        });
        Self {
            format: Format,
            scenario: report.scenario.clone(),
            model: model.name.clone(),
            kernels: kernels.collect(),
        }
    }
}

impl ArrayAdvice {
    pub fn title(&self) -> String {
        let Advice { name, offset, bytes, .. } = &self.advice;
        let bytes = counted((*bytes).into(), "byte");
        name.as_ref()
            .map_or_else(|| format!("The {bytes} at shared offset {offset}"), |name| format!("{name} ({bytes})"))
    }

    /// Each proposal, with what it does and what it costs, in words.
    pub fn proposals(&self) -> impl Iterator<Item = (&Proposal, String, String)> {
        self.advice.proposals.iter().zip(&self.blocks_per_sm_after).map(|(proposal, &after)| {
            let element = self.advice.element_bytes;
            let action = match proposal.layout {
                Layout::Padding { every_bytes, pad_bytes } => {
                    format!("pad rows of {} to {}", every_bytes / element, (every_bytes + pad_bytes) / element)
                }
                Layout::Swizzle { .. } => "swizzle".to_owned(),
            };
            let occupancy = match self.blocks_per_sm {
                before if after < before => format!("{after} blocks per SM in place of {before}"),
                _ => "no occupancy lost".to_owned(),
            };
            (proposal, action, format!("{}, {occupancy}", counted(proposal.extra_bytes.into(), "extra byte")))
        })
    }
}

fn conflicts_in(conflicts: u64, wavefronts: u64) -> String {
    let style = if conflicts > 0 { YELLOW } else { GREEN };
    format!("{style}{}{style:#} in {}", counted(conflicts, "conflict"), counted(wavefronts, "wavefront"))
}

impl fmt::Display for BankAdvice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for kernel in &self.kernels {
            let total = conflicts_in(kernel.shared_bank_conflicts, kernel.shared_wavefronts);
            writeln!(out, "{BOLD}{}{BOLD:#} on {}: {total}", source_name(&kernel.kernel), self.model)?;
            kernel.arrays.iter().try_for_each(|array| write!(out, "\n{array}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for ArrayAdvice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let advice = &self.advice;
        writeln!(out, "{BOLD}{}{BOLD:#}: {}", self.title(), conflicts_in(advice.conflicts, advice.wavefronts))?;
        for line in self.lines.iter().take(LINES_SHOWN) {
            let (place, source) = (place(&line.file, line.line), shortened(&line.source));
            let (conflicts, ways) = (HumanCount(line.conflicts), ways(line.wavefronts, line.conflicts));
            writeln!(out, "  {place}  {conflicts} conflicts, {ways:.1}-way  {DIM}{source}{DIM:#}")?;
        }
        if advice.proposals.is_empty() {
            return writeln!(out, "  No padding or swizzle removes a tenth of them.");
        }
        let basis = if advice.sampled { " (estimated from a sample of the accesses)" } else { "" };
        writeln!(out, "  Put its {}-byte element i at{basis}:", advice.element_bytes)?;
        for (proposal, action, price) in self.proposals() {
            let outcome = conflicts_in(proposal.conflicts, proposal.wavefronts);
            writeln!(out, "    {BOLD}{:<22}{BOLD:#} {action}: {outcome}; {price}", proposal.index)?;
        }
        Ok(())
    }
}
