//! Gives a launch the timing and the results of an earlier one that had the same code, arguments, inputs and caches.
//!
//! The first of its kind shows which allocations it touches. From then on their digests are taken before and after, and a
//! launch that finds the same again is not run.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3Default;

use super::streams::Admitted;
use super::{Launch, LaunchOptions, LaunchReport, Ticket};
use crate::isa::{DriverConstant, Instruction, Operation, PARAMETER_BANK, Place, Special};
use crate::memory::DeviceMemory;

/// A digest of so many bytes costs about as much as timing a launch, and as timing one of its warp instructions.
const BYTES_FOR_LAUNCH: u64 = 32 << 20;
const BYTES_FOR_INSTRUCTION: u64 = 1 << 10;
/// A launch that has had new inputs so often in a row is no longer looked at.
const MOST_MISSES: u32 = 8;
const MOST_KINDS: usize = 1 << 14;
const MOST_RUNS: usize = 8;
const MOST_KEPT_BYTES: usize = 256 << 20;

pub type Digest = u128;

pub fn digest(value: impl Hash) -> Digest {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

#[derive(Default)]
pub struct Repeats {
    kinds: HashMap<Digest, Kind>,
    /// Of all runs' outputs.
    kept_bytes: usize,
    watched: Option<Watched>,
}

/// The launches of one kernel with the same shape and arguments.
#[derive(Default)]
struct Kind {
    /// The starts of the allocations that the last one touched, if digests of them are worth their time.
    footprint: Option<Vec<u64>>,
    runs: Vec<Run>,
    misses: u32,
}

struct Run {
    /// Of the caches, if they matter.
    caches: Option<Digest>,
    inputs: Vec<Digest>,
    /// The allocations that it changed, with their starts and digests.
    outputs: Vec<(u64, Digest, Vec<u8>)>,
    report: LaunchReport,
}

/// A launch that runs for real.
struct Watched {
    ticket: Ticket,
    kind: Digest,
    inputs: Option<Vec<Digest>>,
}

/// Whether it can give another answer each time, whatever is in memory.
fn is_unique(instruction: &Instruction, grid_id: Option<u32>) -> bool {
    use Special::{Clock, ClockHigh, Nanoseconds, NanosecondsHigh};
    let is_grid_id =
        |place| matches!(place, Place::Constant { bank: PARAMETER_BANK, offset } if Some(offset.into()) == grid_id);
    matches!(instruction.operation, Operation::ReadSpecial(Clock | ClockHigh | Nanoseconds | NanosecondsHigh))
        || instruction.sources.iter().any(|source| is_grid_id(source.place))
}

impl Admitted {
    /// Of all that the host has said of it.
    pub fn digest(&self) -> Digest {
        let Launch { module, kernel, grid, block, cluster, shared_bytes, arguments, .. } = &self.launch;
        let LaunchOptions { cooperative, carve_out, overhead, .. } = self.options;
        digest((
            module,
            Arc::as_ptr(kernel),
            grid,
            block,
            cluster,
            shared_bytes,
            arguments,
            cooperative,
            carve_out,
            overhead,
        ))
    }

    pub fn can_repeat(&self) -> bool {
        let kernel = &self.launch.kernel;
        let mut constants = DriverConstant::layout(kernel.target);
        let grid_id =
            constants.find(|(_, constant)| matches!(constant, DriverConstant::GridId)).map(|(offset, _)| offset);
        !kernel.code.iter().any(|instruction| is_unique(instruction, grid_id))
    }
}

fn digests(footprint: &[u64], memory: &mut DeviceMemory) -> Option<Vec<Digest>> {
    footprint.iter().map(|&start| memory.digest(start)).collect()
}

impl Repeats {
    /// If the launch is a repeat, writes its results and returns the earlier report. Otherwise it is watched until it ends.
    pub fn replay(
        &mut self,
        ticket: Ticket,
        kind: Digest,
        caches: Digest,
        memory: &mut DeviceMemory,
    ) -> Option<LaunchReport> {
        if self.kinds.len() >= MOST_KINDS || self.kept_bytes > MOST_KEPT_BYTES {
            *self = Self::default();
        }
        let Kind { footprint, runs, misses } = self.kinds.entry(kind).or_default();
        let inputs =
            footprint.as_ref().filter(|_| *misses < MOST_MISSES).and_then(|footprint| digests(footprint, memory));
        let mut alike = runs.iter().filter(|run| Some(&run.inputs) == inputs.as_ref()).peekable();
        *misses = if alike.peek().is_some() { 0 } else { misses.saturating_add(1) };
        if let Some(run) = alike.find(|run| run.caches.is_none_or(|known| known == caches)) {
            run.outputs.iter().for_each(|(start, digest, bytes)| memory.restore(*start, *digest, bytes));
            return Some(run.report.clone());
        }
        memory.take_touched();
        self.watched = Some(Watched { ticket, kind, inputs });
        None
    }

    /// Something has happened that a replay would not do again.
    pub fn stop_watching(&mut self) {
        self.watched = None;
    }

    /// Hears of a launch's end. It is kept if what the `caches` held is known, or does not matter.
    pub fn record(
        &mut self,
        ticket: Ticket,
        report: &LaunchReport,
        caches: Option<Option<Digest>>,
        memory: &mut DeviceMemory,
    ) {
        let Some(Watched { kind, inputs, .. }) = self.watched.take_if(|watched| watched.ticket == ticket) else {
            return;
        };
        let (Kind { footprint, runs, .. }, touched) = (self.kinds.entry(kind).or_default(), memory.take_touched());
        let bytes: u64 = touched.iter().map(|allocation| allocation.end - allocation.start).sum();
        let is_worthwhile = bytes <= BYTES_FOR_LAUNCH + BYTES_FOR_INSTRUCTION * report.counters.warp_instructions;
        let touched = is_worthwhile.then(|| Vec::from_iter(touched.iter().map(|allocation| allocation.start)));
        if std::mem::replace(footprint, touched) != *footprint {
            return runs.clear();
        }
        let (Some(footprint), Some(inputs), Some(caches)) = (footprint, inputs, caches) else { return };
        let Some(after) = digests(footprint, memory) else { return };
        let changed = footprint.iter().zip(after).zip(&inputs).filter(|((_, after), before)| after != *before);
        let changed = Vec::from_iter(
            changed.map(|((&start, digest), _)| (start, digest, memory.bytes_from(start).unwrap_or_default())),
        );
        let bytes: usize = changed.iter().map(|(.., bytes)| bytes.len()).sum();
        if bytes <= MOST_KEPT_BYTES / 2 {
            self.kept_bytes += bytes;
            runs.drain(..(runs.len() + 1).saturating_sub(MOST_RUNS));
            let outputs = changed.into_iter().map(|(start, digest, bytes)| (start, digest, bytes.to_vec())).collect();
            runs.push(Run {
                caches,
                inputs,
                outputs,
                report: LaunchReport { recorded: Default::default(), ..report.clone() },
            });
        }
    }
}
