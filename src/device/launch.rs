//! A launch as it is asked for, and what it reports.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{ModuleId, Occupancy, Sampled};
use crate::counters::{Counters, InstructionReport, LineReport, Packed};
use crate::isa::Kernel;
use crate::model::Model;
use crate::observe::Recorded;

/// A kernel launch.
#[derive(Clone, Debug)]
pub struct Launch {
    pub module: ModuleId,
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// In blocks, unless it has none or leaves them to its kernel.
    pub cluster: Option<[u32; 3]>,
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The little-endian bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
    /// Launches in one stream run in order; those in different streams may share SMs.
    pub stream: usize,
}

/// How a launch runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchOptions {
    /// Its blocks may wait for each other at a grid-wide barrier.
    pub cooperative: bool,
    /// It computes its values in no simulated time, and leaves no report.
    pub functional: bool,
    /// A functional one leaves its lines in the caches, for a timed one to come.
    pub warms_caches: bool,
    /// Its blocks go before those of launches with a lower one.
    pub priority: u32,
    /// The carve-out that it prefers, as a percentage of the largest.
    pub carve_out: Option<u32>,
    /// From its beginning to its first block, if that is not as in a stream.
    pub overhead: Option<u64>,
}

/// What a launch did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaunchReport {
    /// The kernel's name in its module.
    pub kernel: String,
    /// Its name as its author wrote it. A long one is shortened, and kernels that then read alike are numbered.
    #[serde(default)]
    pub name: String,
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads per block in x, y and z.
    pub block: [u32; 3],
    /// Blocks per cluster in x, y and z, if it has clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<[u32; 3]>,
    /// Its stream: 0 is the default one, and others count up as they are made.
    #[serde(default)]
    pub stream: usize,
    /// The shared memory that the launch gave each block, beyond the kernel's own.
    pub dynamic_shared_bytes: u32,
    /// The device's cycle at which the launch began.
    pub start_cycle: u64,
    /// The device's cycle at which it ended.
    #[serde(default)]
    pub end_cycle: u64,
    /// How it was timed, if not cycle by cycle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortcut: Option<Shortcut>,
    /// Under `--sample`, what it stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled: Option<Sampled>,
    /// Under `--capture`, the name of its scenario.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub captured: Option<String>,
    /// What happened.
    #[serde(flatten)]
    pub counters: Counters,
    /// What the model's policies counted of their own, by names such as `l1.pc-bypass.bypasses`. Where launches overlap,
    /// each has all since the last one ended.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub policy_counters: IndexMap<String, u64>,
    /// How many blocks fit an SM, and why no more.
    pub occupancy: Occupancy,
    /// Accesses in which each shared bank conflicted, over all SMs.
    pub conflicts_by_bank: Vec<u64>,
    /// With `--lines`, the counters of each source line that ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineReport>,
    /// With `--lines`, the counters of each instruction that ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub executed: Vec<InstructionReport>,
    /// With [`Options::per_instruction`](super::Options::per_instruction), each instruction's counters.
    #[serde(skip)]
    pub(crate) instructions: Packed,
    /// And then the text of each one's source line, which all launches of the kernel share.
    #[serde(skip)]
    pub(crate) source_texts: Arc<[String]>,
    #[serde(skip)]
    pub(crate) code: Arc<Kernel>,
    #[serde(skip)]
    pub(crate) recorded: Recorded,
}

/// A way to time a launch without simulating its cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shortcut {
    /// It only fills a large stretch of memory, which is timed by formula.
    Fill,
    /// It has the counters of an earlier launch with the same code, arguments, inputs and caches.
    Repeat,
}

impl LaunchReport {
    /// With nothing recorded.
    pub(super) fn new(
        launch: Launch,
        occupancy: Occupancy,
        cycles: Range<u64>,
        counters: Counters,
        model: &Model,
    ) -> Self {
        Self {
            kernel: launch.kernel.name.clone(),
            name: String::new(),
            grid: launch.grid,
            block: launch.block,
            cluster: launch.clusters(),
            stream: launch.stream,
            dynamic_shared_bytes: launch.shared_bytes,
            start_cycle: cycles.start,
            end_cycle: cycles.end,
            shortcut: None,
            sampled: None,
            captured: None,
            counters,
            policy_counters: IndexMap::new(),
            occupancy,
            conflicts_by_bank: vec![0; model.shared.banks as usize],
            lines: Vec::new(),
            executed: Vec::new(),
            instructions: Packed::default(),
            source_texts: Arc::default(),
            code: launch.kernel,
            recorded: Recorded::default(),
        }
    }
}

impl Launch {
    pub fn clusters(&self) -> Option<[u32; 3]> {
        self.cluster.or(self.kernel.clusters.required)
    }

    /// The blocks in a cluster.
    pub fn cluster_blocks(&self) -> u32 {
        self.clusters().into_iter().flatten().fold(1, u32::saturating_mul)
    }

    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&size| u64::from(size)).product()
    }
}
