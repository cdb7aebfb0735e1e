//! Groups launches by kernel, shape and what they executed, and chooses which to time.
//!
//! An untimed launch leans on the timed ones of its group before and after it, half on each. It takes their cycles, in
//! proportion to a rough cost.

use std::sync::Arc;

use indexmap::IndexMap;

use super::spread::{DEVIATIONS, Spread};
use super::{Sample, SoFar, are_near};
use crate::counters::Counters;
use crate::device::repeats::{Digest, digest};
use crate::device::streams::Admitted;
use crate::device::{LaunchReport, Ticket};
use crate::memory::{Footprint, LINE_BYTES, spread};
use crate::model::Model;
use crate::sm::Executed;

/// The relative deviation of a kernel's launches, until they have shown theirs.
const ASSUMED_DEVIATION: f64 = 0.03;
/// However alike they seem, a kernel's launches go untimed for no more than this share of its cycles so far, nor for more than
/// this many times the root of their number.
const MOST_UNWATCHED: f64 = 0.7;
const GAP_ROOTS: f64 = 6.0;
/// The launches of a kernel that wait in the queue count as done, each at this share of the present one.
const QUEUED_SHARE: f64 = 0.5;
/// The distance up to which a new group borders on an old one.
const NEIGHBOURS: f64 = 0.55;
/// Roughly what a lone warp takes for an instruction. Only the ratios of similar costs matter.
const INSTRUCTION_CYCLES: f64 = 16.0;

/// What a launch executed.
#[derive(Clone, Copy)]
pub struct Profile {
    executed: Executed,
    footprint: Footprint,
    /// The sum of what issue, the L1, DRAM, the start of blocks and latency would each take alone.
    cost: f64,
}

pub struct Sampler {
    pub sample: Sample,
    pub so_far: SoFar,
    /// By kernel and shape of block.
    pub(super) families: IndexMap<Digest, Family>,
    /// The launch that is being timed for its group.
    chosen: Option<(Ticket, Digest, Profile)>,
}

#[derive(Default)]
pub(super) struct Family {
    pub kernel: String,
    pub groups: Vec<Group>,
    pub anchors: Vec<Anchor>,
    pub untimed: u64,
    /// Of the untimed launches that repeated a timed one exactly.
    pub repeated: Counters,
    pub spread: Spread,
    cycles: f64,
    last_group: usize,
}

pub(super) struct Group {
    first: Profile,
    /// Its last timed launch, and the untimed ones since.
    pub anchor: usize,
    pub open: Load,
    /// Of the cycles of each untimed launch.
    pub squares: f64,
    spread: Spread,
}

/// A timed launch, and the untimed ones that lean on it.
pub(super) struct Anchor {
    pub ticket: Ticket,
    pub group: usize,
    pub own: Load,
    pub carried: Load,
    /// Active cycles for each unit of cost, and likewise those that a slower clock adds.
    pub rate: f64,
    throttled_rate: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub cost: f64,
    pub instructions: f64,
}

impl Load {
    pub fn add(&mut self, more: Self, share: f64) {
        (self.cost, self.instructions) = (self.cost + share * more.cost, self.instructions + share * more.instructions);
    }
}

impl Profile {
    pub fn new(executed: Executed, footprint: Footprint, admitted: &Admitted, model: &Model) -> Self {
        let Executed { blocks, instructions, longest_warp, slept, lines } = executed;
        let on_busiest_sm = blocks.div_ceil(model.sm.count.into());
        let waves = on_busiest_sm.div_ceil(admitted.occupancy.blocks_per_sm.into());
        let mean_warp = instructions as f64 / (blocks * u64::from(admitted.occupancy.warps_per_block)) as f64;
        let of_sms = instructions as f64 / f64::from(model.sm.schedulers) + lines as f64;
        let cost = of_sms * on_busiest_sm as f64 / blocks as f64
            + (footprint.lines * u64::from(LINE_BYTES)) as f64 / model.dram_bytes_per_cycle()
            + blocks as f64 / model.launch.blocks_per_cycle
            + INSTRUCTION_CYCLES * (longest_warp as f64 + (waves - 1) as f64 * mean_warp)
            + (slept + model.dram.latency) as f64;
        Self { executed, footprint, cost }
    }

    fn load(&self) -> Load {
        Load { cost: self.cost, instructions: self.executed.instructions as f64 }
    }

    /// Each measure, with the amount of it that makes no difference.
    fn measures(&self) -> [(f64, f64); 7] {
        let Executed { blocks, instructions, longest_warp, slept, lines } = self.executed;
        let Footprint { lines: distinct, new_sectors } = self.footprint;
        [
            (blocks, 8),
            (instructions, 1000),
            (longest_warp, 16),
            (slept, 1000),
            (lines, 200),
            (distinct, 200),
            (new_sectors, 200 + distinct / 32),
        ]
        .map(|(amount, slack)| (amount as f64, slack as f64))
    }

    fn is_near(&self, other: &Self) -> bool {
        self.measures().into_iter().zip(other.measures()).all(|((own, slack), (its, _))| are_near(own, its, slack))
    }

    fn distance(&self, other: &Self) -> f64 {
        let apart = |((own, slack), (its, _)): ((f64, f64), (f64, f64))| ((own + slack) / (its + slack)).ln().abs();
        self.measures().into_iter().zip(other.measures()).map(apart).fold(0.0, f64::max)
    }
}

impl Family {
    fn nearest(&self, profile: &Profile) -> Option<usize> {
        let distances = self.groups.iter().map(|group| group.first.distance(profile)).enumerate();
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    fn group_of(&self, profile: &Profile) -> Option<usize> {
        self.nearest(profile).filter(|&group| self.groups[group].first.is_near(profile))
    }

    /// A few launches can agree by luck, so no group counts as steadier than its family.
    pub fn variance_of(&self, group: usize) -> f64 {
        let pooled = self.spread.variance(ASSUMED_DEVIATION.powi(2));
        self.groups[group].spread.variance(pooled).max(pooled)
    }

    /// Shares a group's open launches between its anchor and a later one.
    fn close(&mut self, group: usize, later: usize) {
        let (open, earlier) = (std::mem::take(&mut self.groups[group].open), self.groups[group].anchor);
        [earlier, later].into_iter().for_each(|anchor| self.anchors[anchor].carried.add(open, 0.5));
    }
}

impl Admitted {
    fn family(&self) -> Digest {
        let launch = &self.launch;
        digest((Arc::as_ptr(&launch.kernel), launch.block, launch.cluster, launch.shared_bytes, self.options.carve_out))
    }
}

impl Sampler {
    pub fn new(sample: Sample) -> Self {
        Self { sample, so_far: SoFar::default(), families: IndexMap::new(), chosen: None }
    }

    /// Notes a launch's family, and says whether it is the first of that. Such a one finds its code and often its data in no
    /// cache, so it is timed, and stands for no other.
    pub fn is_first(&mut self, admitted: &Admitted) -> bool {
        let before = self.families.len();
        self.family(admitted);
        self.families.len() > before
    }

    fn family(&mut self, admitted: &Admitted) -> &mut Family {
        let new = || Family { kernel: admitted.launch.kernel.name.clone(), ..Family::default() };
        self.families.entry(admitted.family()).or_insert_with(new)
    }

    /// Returns the cycles of a rehearsed launch from its first block on, unless it is to be timed. So many more
    /// of its kernel are `queued`.
    pub fn estimate(
        &mut self,
        ticket: Ticket,
        admitted: &Admitted,
        (profile, queued): (Profile, usize),
        model: &Model,
    ) -> Option<u64> {
        let Some(group) = self.untimed_group(admitted, &profile, QUEUED_SHARE * queued as f64) else {
            self.chosen = Some((ticket, admitted.family(), profile));
            return None;
        };
        let family = self.family(admitted);
        let Anchor { rate, throttled_rate, .. } = family.anchors[family.groups[group].anchor];
        let cycles = rate * profile.cost;
        family.groups[group].open.add(profile.load(), 1.0);
        family.groups[group].squares += cycles * cycles;
        (family.untimed, family.cycles, family.last_group) = (family.untimed + 1, family.cycles + cycles, group);
        self.count(cycles + model.launch.overhead as f64);
        Some((cycles + throttled_rate * profile.cost) as u64)
    }

    fn untimed_group(&self, admitted: &Admitted, profile: &Profile, coming: f64) -> Option<usize> {
        let family = self.families.get(&admitted.family())?;
        if let Some(given) = self.sample.given_for(admitted.number()) {
            return family.group_of(profile).or(family.nearest(profile)).filter(|_| given.is_none());
        }
        let group = family.group_of(profile)?;
        let Group { anchor, open, .. } = &family.groups[group];
        let ahead = coming * profile.cost * family.anchors[*anchor].rate;
        let (own, all) = (family.cycles + ahead, self.so_far.cycles + ahead);
        // Uneven gaps keep the sample out of step with the program's loops.
        let jitter = 0.8 + spread(*anchor as u32, 1, 256) as f64 / 640.0;
        let leaning = (open.cost + profile.cost) * family.anchors[*anchor].rate * jitter;
        // If each anchor keeps to this, their variances add up to no more than the bound allows.
        let variance = family.variance_of(group);
        let doubt = if variance > ASSUMED_DEVIATION.powi(2) { family.spread.doubt() } else { 1.0 };
        let is_sure = leaning * variance * doubt <= (self.sample.bound / DEVIATIONS).powi(2) * all;
        let unwatched = MOST_UNWATCHED.min(GAP_ROOTS / (family.untimed as f64 + coming).sqrt());
        let is_watched = leaning <= (unwatched * own).max(self.sample.bound * all);
        (is_sure && is_watched).then_some(group)
    }

    /// Hears of a launch that has an earlier one's counters.
    pub fn note_repeat(&mut self, admitted: &Admitted, counters: &Counters) {
        let family = self.family(admitted);
        (family.untimed, family.cycles) = (family.untimed + 1, family.cycles + counters.active_cycles as f64);
        family.repeated += counters;
        self.count(counters.cycles as f64);
    }

    /// Hears of the end of any timed launch.
    pub fn note_timed(&mut self, ticket: Ticket, report: &LaunchReport) {
        let Counters { cycles, active_cycles, throttled_cycles, .. } = report.counters;
        self.count(cycles as f64);
        self.so_far.timed += 1;
        let Some((_, family, profile)) = self.chosen.take_if(|(chosen, ..)| *chosen == ticket) else { return };
        let family = &mut self.families[&family];
        let [rate, throttled_rate] =
            [active_cycles.max(1), throttled_cycles].map(|cycles| cycles as f64 / profile.cost);
        let (known, anchor) = (family.group_of(&profile), family.anchors.len());
        let group = known.unwrap_or(family.groups.len());
        let (own, carried) = (profile.load(), Load::default());
        family.anchors.push(Anchor { ticket, group, own, carried, rate, throttled_rate });
        // A launch that has drifted out of a group is the last word on that too.
        let is_next = |&last: &usize| {
            family
                .groups
                .get(last)
                .is_some_and(|last| last.open.cost > 0.0 && last.first.distance(&profile) < NEIGHBOURS)
        };
        if let Some(before) = known.or(Some(family.last_group).filter(is_next)) {
            let ratio = rate / family.anchors[family.groups[before].anchor].rate;
            let between = family.groups[before].open.cost / profile.cost;
            family.groups[before].spread.add(ratio, between);
            family.spread.add(ratio, between);
            family.close(before, anchor);
        }
        match known {
            Some(known) => family.groups[known].anchor = anchor,
            None => family.groups.push(Group {
                first: profile,
                anchor,
                open: Load::default(),
                squares: 0.0,
                spread: Spread::default(),
            }),
        }
        (family.cycles, family.last_group) = (family.cycles + active_cycles as f64, group);
    }

    fn count(&mut self, cycles: f64) {
        (self.so_far.launches, self.so_far.cycles) = (self.so_far.launches + 1, self.so_far.cycles + cycles);
    }
}
