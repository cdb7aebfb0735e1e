//! The tables that describe an SM's core. `models/h100.toml` explains each key.

use serde::{Deserialize, Serialize};

use super::range::{delay, formerly, latency, positive, some_delay, some_positive, within};
use crate::counters::Pipe;

pub const MAX_SCHEDULERS: u32 = 8;
pub const MAX_WARPS: u32 = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sm {
    #[serde(deserialize_with = "within::<_, 1, 2048>")]
    pub count: u32,
    #[serde(deserialize_with = "within::<_, 1, MAX_SCHEDULERS>")]
    pub schedulers: u32,
    #[serde(deserialize_with = "within::<_, 1, MAX_WARPS>")]
    pub max_warps: u32,
    #[serde(deserialize_with = "within::<_, 1, 64>")]
    pub max_blocks: u32,
    #[serde(deserialize_with = "within::<_, 0, 524_288>")]
    pub stack_bytes: u32,
    pub scoreboard: bool,
    /// A warp's paths never give way to each other, and one path at a barrier stands for the warp.
    pub lock_step: bool,
    #[serde(deserialize_with = "delay")]
    pub guard_latency: u64,
    #[serde(deserialize_with = "latency")]
    pub barrier_latency: u64,
    /// `constant.replay_latency` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "some_delay")]
    pub match_round_latency: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    #[serde(deserialize_with = "within::<_, 128, 1_048_576>")]
    pub l0_bytes: u32,
    #[serde(deserialize_with = "delay")]
    pub l0_miss_latency: u64,
    #[serde(deserialize_with = "within::<_, 1024, 16_777_216>")]
    pub l1_bytes: u32,
    #[serde(deserialize_with = "delay")]
    pub l1_miss_latency: u64,
    #[serde(deserialize_with = "positive")]
    pub line_cycles: f64,
    #[serde(deserialize_with = "within::<_, 1024, 16_777_216>")]
    pub cluster_bytes: u32,
    #[serde(default = "formerly::<8>", deserialize_with = "within::<_, 1, 256>")]
    pub ways: u32,
    #[serde(deserialize_with = "within::<_, 0, 16_777_216>")]
    pub launch_bytes: u32,
    #[serde(deserialize_with = "delay")]
    pub launch_latency: u64,
    #[serde(deserialize_with = "within::<_, 0, 64>")]
    pub prefetch_lines: u32,
    pub perfect: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegisterFile {
    #[serde(deserialize_with = "within::<_, 256, 16_777_216>")]
    pub per_sm: u32,
    #[serde(deserialize_with = "within::<_, 1, 4096>")]
    pub per_thread: u32,
    #[serde(deserialize_with = "within::<_, 1, 65_536>")]
    pub unit: u32,
    /// The warps of a block are rounded up to pairs and given their registers in one piece.
    pub per_block: bool,
    #[serde(deserialize_with = "within::<_, 1, 8>")]
    pub banks: u32,
    #[serde(deserialize_with = "latency")]
    pub read_cycles: u64,
    pub reuse_cache: bool,
    pub conflict_free: bool,
    /// With none, instructions read their sources in a fixed stage of the pipeline.
    #[serde(default, deserialize_with = "within::<_, 0, 64>")]
    pub collectors: u32,
    #[serde(default = "formerly::<1>", deserialize_with = "within::<_, 1, 8>")]
    pub bank_ports: u32,
    #[serde(default = "formerly::<3>", deserialize_with = "within::<_, 1, 8>")]
    pub collector_ports: u32,
    #[serde(default)]
    pub mapping: RegisterMapping,
}

/// Which bank an operand collector finds a register in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RegisterMapping {
    /// By its number.
    #[default]
    Register,
    /// By its number plus its warp's.
    Swizzled,
    /// All of a warp's registers are in one bank.
    Warp,
}

/// An execution pipe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PipeSize {
    /// Over the whole SM.
    #[serde(deserialize_with = "within::<_, 1, 4096>")]
    pub lanes: u32,
    /// Instructions that can wait in front of it. With none, a busy pipe holds up the issue.
    #[serde(default, deserialize_with = "within::<_, 0, 1024>")]
    pub queue: u32,
    /// Whether the schedulers share one such pipe.
    #[serde(default)]
    pub shared: bool,
}

/// How a class of instructions is timed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    /// It takes the first of these that is free.
    pub pipes: Vec<Pipe>,
    /// How many times each lane passes through.
    #[serde(default = "once", deserialize_with = "positive")]
    pub passes: f64,
    /// Further cycles in which its scheduler issues nothing.
    #[serde(default, deserialize_with = "delay")]
    pub blocks_issue: u64,
    #[serde(deserialize_with = "latency")]
    pub latency: u64,
}

fn once() -> f64 {
    1.0
}

/// Multiply-adds that an SM's tensor cores do in a cycle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tensor {
    #[serde(deserialize_with = "positive")]
    pub half: f64,
    /// With f32 sums, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "some_positive")]
    pub half_into_f32: Option<f64>,
    #[serde(deserialize_with = "positive")]
    pub tf32: f64,
    #[serde(deserialize_with = "positive")]
    pub integer: f64,
    #[serde(deserialize_with = "positive")]
    pub double: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    #[serde(deserialize_with = "delay")]
    pub taken: u64,
    #[serde(deserialize_with = "delay")]
    pub indirect: u64,
    #[serde(deserialize_with = "delay")]
    pub diverge: u64,
    #[serde(deserialize_with = "delay")]
    pub switch: u64,
    #[serde(deserialize_with = "delay")]
    pub reconverge: u64,
    #[serde(deserialize_with = "delay")]
    pub give_way: u64,
}
