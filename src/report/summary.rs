//! The summary that fits one screen.

use std::fmt::{self, Write};

use anstyle::Style;
use indicatif::{HumanBytes, HumanCount};

use super::kernels::KernelTotal;
use super::metrics::{meaning, ratio};
use super::style::{BOLD, DIM, GREEN, RED, YELLOW, conflicts_in, counted, duration, percent, row, shape};
use super::{ModelReport, Report};
use crate::counters::{Counters, Stall};
use crate::device::{LaunchReport, Shortcut};

const BAR_WIDTH: usize = 20;
const STALLS_SHOWN: usize = 5;
const HINTS_SHOWN: usize = 6;
const FAILURES_SHOWN: usize = 5;
/// Stall reasons and pipes below this share are not named.
const NOTABLE: f64 = 0.005;
/// Shared accesses lose some cycles to the L1 in most kernels.
const NOTABLE_LOSS: f64 = 0.2;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", anstream::adapter::strip_str(&self.summary()))
    }
}

impl Report {
    /// The summary, in colour.
    pub(crate) fn summary(&self) -> String {
        fmt::from_fn(|out| self.write_summary(out)).to_string()
    }

    fn write_summary(&self, out: &mut impl Write) -> fmt::Result {
        let model = &self.model;
        write!(out, "{BOLD}{}{BOLD:#} on {BOLD}{}{BOLD:#}", self.scenario, model.name)?;
        writeln!(out, ": {} at {} MHz, policy {}", counted(model.sms.into(), "SM"), model.clock_mhz, model.policy)?;
        if !model.changes.is_empty() {
            writeln!(out, "{DIM}with {}{DIM:#}", model.changes.join(", "))?;
        }
        let kernels = self.kernels();
        if kernels.len() > 1 || self.estimate.is_some() && !kernels.is_empty() {
            self.write_kernel_table(out, &kernels)?;
        }
        // A fill that is timed by formula has no more to show.
        let is_simulated =
            |kernel: &&KernelTotal| kernel.launches.iter().any(|launch| launch.shortcut != Some(Shortcut::Fill));
        if let Some(longest) = kernels.iter().find(is_simulated) {
            longest.write_overview(out, model)?;
            issue_slots(out, &longest.counters)?;
            units(out, longest, model, self.program.is_some())?;
            for (name, count) in super::policy_counters(longest.launches.iter().copied()) {
                row(out, "Policy", format_args!("{name}: {}", HumanCount(count)))?;
            }
            longest.write_worst_lines(out)?;
        }
        self.write_whole_run(out)?;
        if !self.ignored_hints.is_empty() {
            writeln!(out, "\n{BOLD}Hints that have no effect{BOLD:#}")?;
            self.ignored_hints.iter().take(HINTS_SHOWN).try_for_each(|hint| writeln!(out, "  {hint}"))?;
            if let more @ 1.. = self.ignored_hints.len().saturating_sub(HINTS_SHOWN) {
                writeln!(out, "  and {more} more, which the JSON lists")?;
            }
        }
        if !self.printed.is_empty() {
            writeln!(out, "\n{BOLD}Printed{BOLD:#}\n{}", self.printed.trim_end())?;
        }
        writeln!(out)?;
        self.hazards.iter().try_for_each(|hazards| super::hazards::write(out, hazards))?;
        self.write_checks(out)?;
        let functional = self.program.as_ref().map_or(0, |program| program.functional_instructions);
        let simulated = self.launches.iter().filter(|launch| launch.shortcut.is_none());
        let rate = (simulated.map(LaunchReport::timed_instructions).sum::<u64>() + functional) as f64
            / self.host.seconds
            / 1e6;
        let (seconds, threads) = (self.host.seconds, counted(self.host.threads as u64, "thread"));
        writeln!(
            out,
            "{DIM}Simulated in {seconds:.2} s on {threads}: {rate:.2} million warp instructions a second{DIM:#}"
        )
    }

    fn write_checks(&self, out: &mut impl Write) -> fmt::Result {
        let failed: Vec<_> = self.checks.iter().filter(|check| !check.passed).collect();
        if let Some(stop) = self.stopped.as_ref().filter(|_| self.failure().is_none()) {
            return writeln!(out, "{YELLOW}Ended early{YELLOW:#}: {}", stop.message);
        } else if self.stopped.is_some() {
            return writeln!(out, "{RED}Stopped early{RED:#}: the figures above are partial, and nothing was checked");
        }
        for check in failed.iter().take(FAILURES_SHOWN) {
            writeln!(out, "{RED}FAILED{RED:#} {}: {}", check.buffer, check.difference.as_deref().unwrap_or_default())?;
        }
        let checks = counted(self.checks.len() as u64, "check");
        match failed.len() {
            _ if self.checks.is_empty() => Ok(()),
            0 => writeln!(out, "{GREEN}{checks} passed{GREEN:#}"),
            failures => writeln!(out, "{RED}{failures} of {checks} failed{RED:#}"),
        }
    }
}

impl KernelTotal<'_> {
    fn write_overview(&self, out: &mut impl Write, model: &ModelReport) -> fmt::Result {
        let Some(launch) = self.launches.iter().max_by_key(|launch| launch.counters.cycles) else { return Ok(()) };
        let (counters, occupancy) = (&self.counters, &launch.occupancy);
        let repeats = match self.launches.len() {
            1 => String::new(),
            launches => format!("{launches} launches added up; the longest has "),
        };
        let (name, grid, block) = (&self.name, shape(launch.grid), shape(launch.block));
        let cluster = launch.cluster.map(|cluster| format!(", cluster {}", shape(cluster))).unwrap_or_default();
        writeln!(out, "\n{BOLD}{name}{BOLD:#}  {repeats}grid {grid}, block {block}{cluster}")?;
        self.caveat().into_iter().try_for_each(|caveat| row(out, "Sample", caveat))?;

        let (cycles, active) = (HumanCount(counters.cycles), HumanCount(counters.active_cycles));
        let time = duration(counters.microseconds(model.clock_mhz));
        row(out, "Cycles", format_args!("{BOLD}{cycles}{BOLD:#} ({time}): {active} active, and the rest to launch"))?;

        let issued = HumanCount(counters.warp_instructions);
        let (ipc, lanes) = (counters.ipc(), counters.active_lanes());
        row(out, "Instructions", format_args!("{issued}; IPC {ipc:.2} per active SM; {lanes:.1} of 32 lanes active"))?;

        let achieved = percent(counters.occupancy(model.max_warps));
        let possible =
            percent(ratio((occupancy.blocks_per_sm * occupancy.warps_per_block).into(), model.max_warps.into()));
        let limit = launch.occupancy_limit(model.sms);
        row(out, "Occupancy", format_args!("{achieved} achieved of {possible} possible, limited by {limit}"))?;
        let blocks = counted(occupancy.blocks_per_sm.into(), "block");
        row(out, "Waves", format_args!("{:.2}, at {blocks} per SM", occupancy.waves))
    }
}

/// Every issue slot, as used, lost for a reason or empty; beside it, how the warps spent their cycles.
fn issue_slots(out: &mut impl Write, counters: &Counters) -> fmt::Result {
    let slots = counters.issue_slots;
    let line = |out: &mut dyn Write, style: Style, name: &str, count: u64, warp_cycles: Option<u64>, meaning: &str| {
        let share = ratio(count, slots);
        let of_warps = warp_cycles.map(|cycles| percent(ratio(cycles, counters.warp_cycles))).unwrap_or_default();
        let (bar, share) = (bar(share), percent(share));
        writeln!(out, "  {name:<18} {style}{bar:<BAR_WIDTH$}{style:#} {share:>6} {of_warps:>6}  {DIM}{meaning}{DIM:#}")
    };
    writeln!(out, "\n{BOLD}{:<41}{BOLD:#} {DIM}{:>6} {:>6}{DIM:#}", "Where the cycles went", "slots", "warps")?;
    line(
        out,
        GREEN,
        "issued",
        counters.warp_instructions,
        Some(counters.stalls[Stall::Selected]),
        meaning(Stall::Selected),
    )?;

    let mut reasons: Vec<Stall> = counters.lost_slots.iter().map(|(stall, _)| stall).collect();
    let weight =
        |stall| ratio(counters.lost_slots[stall], slots).max(ratio(counters.stalls[stall], counters.warp_cycles));
    reasons.retain(|&stall| stall != Stall::Selected && weight(stall) > 0.0);
    reasons.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
    let notable = reasons.iter().take(STALLS_SHOWN).filter(|&&stall| weight(stall) >= NOTABLE).count();
    let (shown, rest) = reasons.split_at_mut(notable);
    shown.sort_by_key(|&stall| std::cmp::Reverse(counters.lost_slots[stall]));
    for &mut stall in shown {
        line(out, YELLOW, stall.into(), counters.lost_slots[stall], Some(counters.stalls[stall]), meaning(stall))?;
    }
    if !rest.is_empty() {
        let [lost, stalled] =
            [&counters.lost_slots, &counters.stalls].map(|by| rest.iter().map(|&stall| by[stall]).sum());
        line(out, YELLOW, "other stalls", lost, Some(stalled), "")?;
    }
    line(out, DIM, "empty", counters.empty_slots, None, "the scheduler holds no warp")
}

fn banks(out: &mut impl Write, counters: &Counters, is_program: bool) -> fmt::Result {
    if counters.shared_wavefronts > 0 {
        let each = ratio(counters.shared_wavefronts, counters.shared_requests);
        let conflicts = conflicts_in(counters.shared_bank_conflicts, "bank conflict", counters.shared_wavefronts);
        row(out, "Shared", format_args!("{conflicts}, {each:.1} per access"))?;
    }
    let lost = ratio(counters.shared_lost_cycles, counters.sm_active_cycles);
    if lost >= NOTABLE_LOSS {
        row(
            out,
            "Data array",
            format_args!("global data keeps shared accesses out for {} of the time", percent(lost)),
        )?;
    }
    if counters.copy_wavefronts > 0 {
        row(out, "cp.async", conflicts_in(counters.copy_bank_conflicts, "bank conflict", counters.copy_wavefronts))?;
    }
    if counters.bank_conflicts() > 0 {
        let input = if is_program { "-- PROGRAM" } else { "SCENARIO" };
        row(out, "", format_args!("{DIM}`warploom banks {input}` names the lines and a better layout{DIM:#}"))?;
    }
    Ok(())
}

fn units(out: &mut impl Write, kernel: &KernelTotal, model: &ModelReport, is_program: bool) -> fmt::Result {
    let counters = &kernel.counters;
    writeln!(out, "\n{BOLD}Units{BOLD:#}")?;
    let shares = counters.pipe_cycles.iter().map(|(pipe, &busy)| (pipe, ratio(busy, counters.issue_slots)));
    let mut pipes: Vec<_> = shares.filter(|&(_, share)| share >= NOTABLE).collect();
    pipes.sort_by(|a, b| b.1.total_cmp(&a.1));
    let busiest =
        pipes.iter().take(5).map(|&(pipe, share)| format!("{pipe} {}{}", percent(share), kernel.remark_on(pipe)));
    let busiest = busiest.reduce(|list, pipe| format!("{list}, {pipe}"));
    row(out, "Pipes busy", busiest.unwrap_or_else(|| format!("all under {}", percent(NOTABLE))))?;

    counters.asynchronous_units().into_iter().try_for_each(|(unit, work)| row(out, unit, work))?;
    banks(out, counters, is_program)?;
    let (waits, reuses) = (HumanCount(counters.register_bank_conflicts), HumanCount(counters.register_reuse_hits));
    if counters.collector_cycles == 0 {
        row(out, "Registers", format_args!("{waits} cycles of bank conflicts, {reuses} reuse hits"))?;
    } else {
        let (waits, stalls) = (HumanCount(counters.collector_conflicts), HumanCount(counters.collector_stalls));
        row(out, "Collectors", format_args!("{waits} cycles of bank conflicts, {stalls} with none free"))?;
    }
    let caches = [
        ("L1", counters.l1_load_hits, counters.l1_load_sectors, counters.l1_store_sectors),
        ("L2", counters.l2_read_hits, counters.l2_read_sectors, counters.l2_write_sectors),
    ];
    for (cache, hits, read, written) in
        caches.into_iter().filter(|&(cache, _, read, written)| model.has_cache(cache) && read + written > 0)
    {
        let (rate, read, written) = (percent(ratio(hits, read)), counted(read, "sector"), HumanCount(written));
        row(out, cache, format_args!("{rate} hits in {read} read, {written} written"))?;
    }
    if counters.l1_prefetches > 0 {
        let [useful, late, wasted] = [counters.useful_prefetches, counters.late_prefetches, counters.wasted_prefetches]
            .map(|lines| percent(ratio(lines, counters.l1_prefetches)));
        let lines = counted(counters.l1_prefetches, "line");
        row(out, "Prefetches", format_args!("{lines}: {useful} useful, {late} late, {wasted} wasted"))?;
    }
    let per_cycle = counters.dram_bytes_per_cycle();
    let (rate, of_peak) = (per_cycle * model.clock_mhz / 1e3, percent(per_cycle / model.dram_bytes_per_cycle));
    let (read, written) = (HumanBytes(counters.dram_read_bytes), HumanBytes(counters.dram_write_bytes));
    row(out, "DRAM", format_args!("{read} read, {written} written; {rate:.0} GB/s while active, {of_peak} of peak"))?;
    counters.load_latencies().into_iter().try_for_each(|latencies| row(out, "Loads", latencies))?;
    counters.memory_bound().into_iter().try_for_each(|bound| row(out, "Memory", bound))
}

fn bar(share: f64) -> String {
    let eighths = (share.min(1.0) * (8 * BAR_WIDTH) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
