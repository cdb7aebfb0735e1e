//! The summary's table of kernels.

use std::fmt::{self, Write};

use indicatif::HumanCount;

use super::Report;
use super::kernels::KernelTotal;
use super::metrics::ratio;
use super::style::{BOLD, DIM, percent};

/// A longer name pushes its figures to the right.
const NAME_WIDTH: usize = 64;
const KERNELS_SHOWN: usize = 20;

impl Report {
    pub(super) fn write_kernel_table(&self, out: &mut impl Write, kernels: &[KernelTotal]) -> fmt::Result {
        let width = kernels.iter().map(|kernel| kernel.name.chars().count()).fold(36, usize::max).min(NAME_WIDTH);
        let (all_cycles, is_sampled) = (self.whole().cycles, self.estimate.is_some());
        let line = |out: &mut dyn Write, name: &str, kernels: &[KernelTotal], bound: Option<f64>| {
            let launches = HumanCount(kernels.iter().map(KernelTotal::count).sum()).to_string();
            let cycles = kernels.iter().map(|kernel| kernel.whole().cycles).sum();
            let (share, cycles) = (percent(ratio(cycles, all_cycles)), HumanCount(cycles).to_string());
            write!(out, "  {name:<width$} {launches:>8} {cycles:>15} {share:>7}")?;
            if is_sampled {
                let timed: usize = kernels.iter().map(|kernel| kernel.launches.len()).sum();
                write!(
                    out,
                    " {:>7} {timed:>6}",
                    bound.map(|bound| format!("±{}", percent(bound))).unwrap_or_default()
                )?;
            }
            writeln!(out)
        };
        let (title, more) =
            if is_sampled { ("Kernels, estimated", "           bound  timed") } else { ("Kernels", "") };
        writeln!(out, "\n{BOLD}{title:<width$}{BOLD:#}   {DIM}{:>8} {:>15}{more}{DIM:#}", "launches", "cycles")?;
        let (shown, others) = kernels.split_at(kernels.len().min(KERNELS_SHOWN));
        for kernel in shown {
            line(out, kernel.name, std::slice::from_ref(kernel), kernel.estimate.map(|estimate| estimate.bound))?;
        }
        if !others.is_empty() {
            line(out, &format!("{} more", others.len()), others, None)?;
        }
        line(out, "all", kernels, self.estimate.as_ref().map(|estimate| estimate.bound))
    }
}
