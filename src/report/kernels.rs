//! A run's launches, added up by kernel.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};

use super::lines::with_lines;
use super::style::counted;
use super::{Report, total};
use crate::banks::Patterns;
use crate::counters::{Counters, LineReport, Pipe};
use crate::device::{Estimate, KernelEstimate, LaunchReport, Limit};
use crate::isa::{Class, Instruction, Operation, Pc};
use crate::module::short_name;

/// All timed launches of one kernel.
pub struct KernelTotal<'a> {
    pub name: &'a str,
    pub launches: Vec<&'a LaunchReport>,
    pub counters: Counters,
    /// Of those and the untimed ones.
    pub estimate: Option<&'a KernelEstimate>,
}

/// Gives each launch its kernel's `name`. Kernels that would share one, as overloads do, are numbered from the second on.
pub(super) fn name_kernels(
    launches: &mut [LaunchReport],
    estimate: Option<&mut Estimate>,
    name_of: fn(&str) -> String,
) {
    let (mut names, mut bearers) = (HashMap::<String, String>::new(), HashMap::<String, u32>::new());
    for launch in launches {
        let new = || {
            let name = name_of(&launch.kernel);
            let number = *bearers.entry(name.clone()).and_modify(|number| *number += 1).or_insert(1);
            if number == 1 { name } else { format!("{name} #{number}") }
        };
        launch.name = names.entry(launch.kernel.clone()).or_insert_with(new).clone();
    }
    for kernel in estimate.into_iter().flat_map(|estimate| &mut estimate.kernels) {
        kernel.name = names.get(&kernel.kernel).cloned().unwrap_or_else(|| name_of(&kernel.kernel));
    }
}

/// Older results have no names.
pub(super) fn deserialize_named<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<LaunchReport>, D::Error> {
    let mut launches = Vec::<LaunchReport>::deserialize(deserializer)?;
    if launches.iter().any(|launch| launch.name.is_empty()) {
        name_kernels(&mut launches, None, short_name);
    }
    Ok(launches)
}

impl Report {
    /// The launches by kernel, the longest first.
    pub(super) fn kernels(&self) -> Vec<KernelTotal<'_>> {
        let mut by_name = IndexMap::<&str, Vec<_>>::new();
        self.launches.iter().for_each(|launch| by_name.entry(&launch.name).or_default().push(launch));
        let totalled = by_name.into_iter().map(|(name, launches)| KernelTotal {
            name,
            estimate: self.estimate.iter().flat_map(|estimate| &estimate.kernels).find(|kernel| kernel.name == name),
            counters: total(launches.iter().copied()),
            launches,
        });
        let mut kernels: Vec<_> = totalled.collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.whole().cycles));
        kernels
    }
}

impl KernelTotal<'_> {
    /// The counters of all its launches: the estimate, if there is one.
    pub fn whole(&self) -> &Counters {
        self.estimate.map_or(&self.counters, |estimate| &estimate.counters)
    }

    /// Its launches, timed or not.
    pub fn count(&self) -> u64 {
        self.estimate.map_or(self.launches.len() as u64, |estimate| estimate.launches)
    }

    /// What `counters` are of, unless that is one whole launch or all of its own.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.launches.iter().any(|launch| launch.is_estimated()) {
            true => Some("timed launches only, estimated from some of their waves"),
            false => (self.count() > self.launches.len() as u64).then_some("timed launches only"),
        }
    }

    /// The lines of all its launches, added up, in order.
    pub fn lines(&self) -> Vec<LineReport> {
        let mut lines = BTreeMap::<(String, u32), LineReport>::new();
        for line in self.launches.iter().flat_map(|launch| with_lines(launch).into_owned().lines) {
            let total = lines.entry((line.file.clone(), line.line));
            total.and_modify(|total| total.counters += &line.counters).or_insert(line);
        }
        lines.into_values().collect()
    }

    /// Likewise, its instructions.
    pub fn instructions(&self) -> BTreeMap<Pc, Counters> {
        let mut instructions = BTreeMap::<Pc, Counters>::new();
        for (pc, counters) in self.launches_of_its_code().flat_map(|launch| launch.instructions.unpack()) {
            *instructions.entry(pc).or_default() += &counters;
        }
        instructions
    }

    /// What to add to a pipe's name, where its use would surprise.
    pub fn remark_on(&self, pipe: Pipe) -> &'static str {
        use Class::*;
        let multiplies = |instruction: &Instruction| {
            matches!(instruction.class, MatrixHalf | MatrixTf32 | MatrixInteger | MatrixDouble)
                || matches!(instruction.operation, Operation::Product(_))
        };
        let code = &self.launches[0].code.code;
        let is_borrowed = pipe == Pipe::Tensor && !code.is_empty() && !code.iter().any(multiplies);
        if is_borrowed { " (half-precision moves and arithmetic)" } else { "" }
    }

    /// The shared accesses of all its launches.
    pub fn patterns(&self) -> Patterns {
        let mut patterns = Patterns::default();
        self.launches_of_its_code().for_each(|launch| patterns.merge(launch.recorded.patterns.clone()));
        patterns
    }

    /// Two modules may each have a kernel of this name; instructions are those of the first launch's.
    fn launches_of_its_code(&self) -> impl Iterator<Item = &LaunchReport> {
        self.launches.iter().copied().filter(|launch| Arc::ptr_eq(&launch.code, &self.launches[0].code))
    }
}

impl LaunchReport {
    /// Whether only some of its waves were timed.
    pub(super) fn is_estimated(&self) -> bool {
        self.sampled.as_ref().is_some_and(|sampled| sampled.skipped.is_some())
    }

    /// Roughly, if some waves were not timed.
    pub(super) fn timed_instructions(&self) -> u64 {
        let stretches = self.sampled.iter().flat_map(|sampled| &sampled.skipped).flat_map(|skipped| &skipped.stretches);
        let skipped: u64 = stretches.map(|[first, end]| end - first).sum();
        let blocks: f64 = self.grid.into_iter().map(f64::from).product();
        (self.counters.warp_instructions as f64 * (1.0 - skipped as f64 / blocks)) as u64
    }

    /// What keeps more of its warps from an SM, on a card that has so many.
    pub(super) fn occupancy_limit(&self, sms: u32) -> String {
        let (occupancy, blocks) = (&self.occupancy, self.grid.iter().map(|&size| u64::from(size)).product::<u64>());
        match occupancy.limit {
            _ if blocks.div_ceil(sms.into()) < occupancy.blocks_per_sm.into() => {
                format!("the grid ({} for {})", counted(blocks, "block"), counted(sms.into(), "SM"))
            }
            Limit::Warps => "warp slots".to_owned(),
            Limit::Blocks => "block slots".to_owned(),
            Limit::Registers => format!("registers ({} a thread)", occupancy.registers),
            Limit::SharedMemory => {
                format!("shared memory ({} a block)", indicatif::HumanBytes(occupancy.shared_bytes.into()))
            }
        }
    }
}
