//! What bounds a kernel, at which line, and what to try.

use std::collections::BTreeMap;

use serde::Serialize;

use super::kernels::KernelTotal;
use super::metrics::{meaning, ratio};
use super::sources::lines_inward;
use super::style::percent;
use crate::counters::{Counters, Pipe, Stall};
use crate::isa::{Operation, Pc};
use crate::model::Model;

/// A unit that is busy for this share of the active cycles is called the bottleneck.
const SATURATED: f64 = 0.6;
/// Accesses that move this many times the sectors that their lanes could fill are scattered.
const SCATTERED: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Issue,
    Banks,
    Memory,
    Pipe,
    Products,
}

#[derive(Serialize)]
pub struct Unit {
    name: String,
    /// Of the whole card's peak over the active cycles.
    pub busy: f64,
    #[serde(skip)]
    kind: Kind,
}

impl Unit {
    pub fn is_banks(&self) -> bool {
        self.kind == Kind::Banks
    }
}

#[derive(Serialize)]
pub struct Diagnosis {
    verdict: String,
    reason: String,
    /// The stall that the verdict names.
    pub stall: Option<Stall>,
    pub is_of_banks: bool,
    /// An instruction of the worst line, if instructions were counted, and what is wrong at that line.
    #[serde(skip)]
    pub worst: Option<Pc>,
    fault: String,
    remedy: &'static str,
}

/// The busiest first.
pub fn units(kernel: &KernelTotal, model: &Model) -> Vec<Unit> {
    let counters = &kernel.counters;
    let unit = |name: &str, busy, kind| Unit { name: name.to_owned(), busy, kind };
    let per_cycle = |count: u64| ratio(count, counters.active_cycles);
    let bank_cycles = counters.bank_wavefronts() * u64::from(model.shared.wavefront_cycles);
    let mut units = vec![
        unit("instruction issue", ratio(counters.warp_instructions, counters.issue_slots), Kind::Issue),
        unit("shared-memory banks", per_cycle(bank_cycles) / f64::from(model.sm.count), Kind::Banks),
        unit("DRAM bandwidth", counters.dram_bytes_per_cycle() / model.dram_bytes_per_cycle(), Kind::Memory),
    ];
    units.extend(counters.network_and_l2().map(|(name, busy)| unit(name, busy, Kind::Memory)));
    units.extend(counters.pipe_cycles.iter().map(|(pipe, &busy)| {
        let kind = if pipe == Pipe::Tensor && counters.warpgroup_products > 0 { Kind::Products } else { Kind::Pipe };
        unit(&format!("{pipe} pipe{}", kernel.remark_on(pipe)), ratio(busy, counters.issue_slots), kind)
    }));
    units.sort_by(|a, b| b.busy.total_cmp(&a.busy));
    units
}

impl Diagnosis {
    pub fn of(kernel: &KernelTotal, busiest: &Unit) -> Self {
        let (counters, Unit { name, busy, kind }) = (&kernel.counters, busiest);
        let (empty, conflicts) = (
            ratio(counters.empty_slots, counters.issue_slots),
            ratio(counters.bank_conflicts(), counters.bank_wavefronts()),
        );
        let (stall, &lost) = counters.lost_slots.iter().max_by_key(|&(_, lost)| lost).unwrap_or((Stall::Wait, &0));
        let (lost, load) = (
            ratio(lost, counters.issue_slots),
            format!("The busiest unit, {name}, runs at {} of its peak", percent(*busy)),
        );
        let new = |verdict: &str, reason: String, remedy| Self {
            verdict: verdict.to_owned(),
            reason,
            stall: None,
            is_of_banks: false,
            worst: None,
            fault: String::new(),
            remedy,
        };
        let waits_for_banks = lost > empty && matches!(stall, Stall::MioThrottle | Stall::ShortScoreboard);
        if conflicts >= 0.5 && (waits_for_banks || *kind == Kind::Banks && *busy >= SATURATED / 2.0) {
            let reason = format!("{load}, and {} of the banks' wavefronts are conflicts.", percent(conflicts));
            let diagnosis = new("Bound by bank conflicts", reason, "Have the lanes of a warp use different banks.");
            Self { is_of_banks: true, ..diagnosis }.blame(kernel, "bank conflicts", Counters::bank_conflicts)
        } else if *busy >= SATURATED {
            let diagnosis = new(&format!("Bound by {name}"), format!("{load}."), remedy_for_unit(*kind));
            match kind {
                Kind::Issue | Kind::Pipe => diagnosis.blame(kernel, "instructions", |line| line.warp_instructions),
                Kind::Products => diagnosis.blame(kernel, "tensor cycles", |line| line.pipe_cycles[Pipe::Tensor]),
                Kind::Banks => diagnosis.blame(kernel, "wavefronts", Counters::bank_wavefronts),
                Kind::Memory => {
                    diagnosis.blame(kernel, "global sectors", Counters::global_sectors).or_scattering(kernel)
                }
            }
        } else if lost > empty {
            let reason =
                format!("{load}; {} of the issue slots are lost to this stall ({}).", percent(lost), meaning(stall));
            let diagnosis =
                Self { stall: Some(stall), ..new(&format!("Bound by waiting: {stall}"), reason, remedy(stall)) };
            let diagnosis = diagnosis.blame(kernel, &format!("{stall} stalls"), |line| line.stalls[stall]);
            if matches!(stall, Stall::LongScoreboard | Stall::LgThrottle) {
                diagnosis.or_scattering(kernel)
            } else {
                diagnosis
            }
        } else {
            let reason = format!("{load}; in {} of the issue slots the scheduler holds no warp.", percent(empty));
            let remedy = if kernel.launches[0].occupancy.waves > 2.0 {
                "There are blocks enough, but they are short or uneven: give each the same work, and more of it."
            } else {
                "Spread the work over more blocks, or join this kernel with its neighbours."
            };
            new("Too little work to fill the card", reason, remedy).blame(kernel, "stalls", Counters::stalled)
        }
    }

    /// Finds the line with the most of something. One that is inlined in several places counts for each on its own.
    fn blame(self, kernel: &KernelTotal, what: &str, count: impl Fn(&Counters) -> u64) -> Self {
        let mut lines = BTreeMap::<_, (u64, Pc)>::new();
        for (pc, counters) in kernel.instructions() {
            lines.entry(lines_inward(&kernel.launches[0].code, pc)).or_insert((0, pc)).0 += count(&counters);
        }
        let all = lines.values().map(|(count, _)| count).sum();
        let Some((most, pc)) = lines.into_values().max().filter(|&(most, _)| most > 0) else { return self };
        Self { worst: Some(pc), fault: format!("{} of the {what}", percent(ratio(most, all))), ..self }
    }

    /// Blames scattered accesses instead, if they move most of the kernel's sectors.
    fn or_scattering(self, kernel: &KernelTotal) -> Self {
        let code = &kernel.launches[0].code.code;
        let excess = |pc: Pc, counters: &Counters| {
            let Operation::Access(access) = code[pc as usize].operation else { return 0 };
            // A full warp fills as many sectors as a lane has bytes.
            let needed = counters.l1_requests * u64::from(access.bytes);
            if counters.l1_sectors() as f64 > SCATTERED * needed as f64 { counters.l1_sectors() - needed } else { 0 }
        };
        let instructions = kernel.instructions();
        let all: u64 = instructions.iter().map(|(&pc, counters)| excess(pc, counters)).sum();
        let worst = instructions.iter().max_by_key(|&(&pc, counters)| excess(pc, counters));
        let Some((&pc, counters)) = worst.filter(|_| all * 2 > kernel.counters.l1_sectors()) else { return self };
        Self {
            worst: Some(pc),
            fault: format!("scattered accesses, of {:.1} sectors a request", counters.sectors_per_request()),
            remedy: "Have neighbouring lanes touch neighbouring addresses, by way of shared memory if need be.",
            ..self
        }
    }
}

fn remedy_for_unit(kind: Kind) -> &'static str {
    match kind {
        Kind::Issue => "Run fewer instructions: hoist work out of loops, and use wider accesses.",
        Kind::Banks => "Keep what is read again in registers, and use wider accesses.",
        Kind::Memory => "Move fewer bytes: reuse them from registers or shared memory, or narrow their type.",
        Kind::Products => {
            "Multiply a narrower type, and overlap a tile's first loads and last stores with other tiles."
        }
        Kind::Pipe => "Use fewer or cheaper operations of this pipe, such as floats in place of doubles.",
    }
}

fn remedy(stall: Stall) -> &'static str {
    use Stall::*;
    match stall {
        LongScoreboard => "Have more loads in flight before the first is used, in each thread or in more warps.",
        LgThrottle | MioThrottle | TexThrottle => "Make fewer and wider accesses.",
        Barrier => "Give the warps of a block equal work, or use smaller blocks.",
        Membar => "Use fewer fences, or those of a narrower scope.",
        BranchResolving => "Unroll short loops, and keep the lanes of a warp on one path.",
        NoInstruction | ImcMiss | Drain => "Give each warp more to do, and keep its code and constants small.",
        MathPipeThrottle => remedy_for_unit(Kind::Pipe),
        Sleeping => "Sleep less.",
        Gmma => "Keep a group of products in flight while the warps do other work, or give the SM a second warpgroup.",
        Selected | NotSelected | Wait | ShortScoreboard | DispatchStall => {
            "Give each thread independent work to overlap, or have more warps on an SM."
        }
    }
}
