//! Counters by source line, and the lines that cost the most.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use indicatif::HumanCount;

use super::kernels::KernelTotal;
use super::metrics::{ratio, ways};
use super::sources::{Sources, line_of};
use super::style::{BOLD, DIM, YELLOW, percent, place, shortened};
use crate::counters::{Counters, InstructionReport, LineReport};
use crate::device::LaunchReport;
use crate::isa::Line;

const LINES_SHOWN: usize = 5;

/// Fills in a launch's lines from the counters of its instructions.
pub(super) fn attribute(launch: &mut LaunchReport, sources: &mut Sources) {
    let mut lines = BTreeMap::<&Line, Counters>::new();
    for (index, counters) in (0..).zip(&launch.instructions).filter(|(_, counters)| **counters != Counters::default()) {
        let line = line_of(&launch.code, index);
        *lines.entry(line).or_default() += counters;
        launch.executed.push(InstructionReport {
            index,
            text: launch.code.origins[index as usize].text.clone(),
            file: line.file.to_string(),
            line: line.number,
            counters: counters.clone(),
        });
    }
    let report = |(line, counters): (&Line, _)| LineReport {
        file: line.file.to_string(),
        line: line.number,
        source: sources.text(line),
        counters,
    };
    launch.lines = lines.into_iter().map(report).collect();
}

impl KernelTotal<'_> {
    pub(super) fn write_worst_lines(&self, out: &mut impl Write) -> fmt::Result {
        let lines = self.lines();
        let all_stalled = lines.iter().map(|line| line.counters.stalled()).sum();
        write_worst(out, "Lines at which warps wait", &lines, Counters::stalled, |counters| {
            let reason: &str = counters.main_stall().map_or("", Into::into);
            format!("{:>6} {reason:<18}", percent(ratio(counters.stalled(), all_stalled)))
        })?;
        write_worst(
            out,
            "Lines with bank conflicts",
            &lines,
            |counters| counters.shared_bank_conflicts,
            |counters| {
                let ways = ways(counters.shared_wavefronts, counters.shared_bank_conflicts);
                format!(
                    "{YELLOW}{:>11}{YELLOW:#} {:<13}",
                    HumanCount(counters.shared_bank_conflicts).to_string(),
                    format!("{ways:.1}-way")
                )
            },
        )?;
        // No full warp of 16-byte accesses needs more than 16 sectors.
        let scattered =
            |counters: &Counters| ((counters.sectors_per_request() - 16.0) * counters.l1_requests as f64) as u64;
        write_worst(out, "Lines with scattered global accesses", &lines, scattered, |counters| {
            format!("{:>6.1} {:<18}", counters.sectors_per_request(), "sectors a request")
        })
    }
}

fn write_worst(
    out: &mut impl Write,
    title: &str,
    lines: &[LineReport],
    badness: impl Fn(&Counters) -> u64,
    figures: impl Fn(&Counters) -> String,
) -> fmt::Result {
    let mut worst: Vec<&LineReport> = lines.iter().filter(|line| badness(&line.counters) > 0).collect();
    worst.sort_by_key(|line| std::cmp::Reverse(badness(&line.counters)));
    worst.truncate(LINES_SHOWN);
    let Some(width) = worst.iter().map(|line| place(&line.file, line.line).chars().count()).max() else {
        return Ok(());
    };
    writeln!(out, "\n{BOLD}{title}{BOLD:#}")?;
    worst.iter().try_for_each(|line| {
        let (place, source) = (place(&line.file, line.line), shortened(&line.source));
        writeln!(out, "  {place:<width$} {} {DIM}{source}{DIM:#}", figures(&line.counters))
    })
}
