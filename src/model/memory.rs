//! The tables that describe the way to memory. `models/h100.toml` explains each key.

use serde::{Deserialize, Serialize};

use super::range::{delay, formerly, latency, positive, power_of_two, some_positive, within};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoadStore {
    pub coalescing: Coalescing,
    #[serde(deserialize_with = "within::<_, 1, 1024>")]
    pub queue_entries: u32,
    #[serde(deserialize_with = "within::<_, 1, 1024>")]
    pub pipeline_entries: u32,
    #[serde(deserialize_with = "latency")]
    pub source_latency: u64,
    #[serde(deserialize_with = "latency")]
    pub return_cycles: u64,
    #[serde(deserialize_with = "latency")]
    pub block_fence_latency: u64,
    #[serde(deserialize_with = "latency")]
    pub device_fence_latency: u64,
    #[serde(default)]
    pub fences_travel: bool,
}

/// How the lanes of a global access are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coalescing {
    /// Each sector that a warp touches moves once.
    Sectors,
    /// Only half-warps that access a segment in order, as in compute capability 1.0.
    HalfWarps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct L1 {
    #[serde(deserialize_with = "within::<_, 1, 16_384>")]
    pub kilobytes: u32,
    #[serde(deserialize_with = "within::<_, 0, 16_384>")]
    pub reserved_kilobytes: u32,
    pub carve_outs: Vec<u32>,
    #[serde(deserialize_with = "within::<_, 1, 64>")]
    pub carve_out_headroom: u32,
    #[serde(deserialize_with = "within::<_, 0, 16_384>")]
    pub carve_out_headroom_kilobytes: u32,
    #[serde(deserialize_with = "within::<_, 0, 65_536>")]
    pub reserved_shared_bytes: u32,
    #[serde(deserialize_with = "within::<_, 4, 65_536>")]
    pub shared_unit: u32,
    #[serde(deserialize_with = "within::<_, 1, 131_072>")]
    pub ways: u32,
    #[serde(default = "formerly::<1>", deserialize_with = "within::<_, 1, 131_072>")]
    pub victim_groups: u32,
    #[serde(deserialize_with = "latency")]
    pub latency: u64,
    #[serde(deserialize_with = "positive")]
    pub lines_per_cycle: f64,
    #[serde(default = "formerly::<1>", deserialize_with = "within::<_, 0, 1024>")]
    pub store_address_cycles: u32,
    /// What a copy that bypasses the L1 takes of its SM's port for requests, beside a flit for each line.
    #[serde(default, deserialize_with = "within::<_, 0, 1024>")]
    pub bypassing_copy_flits: u32,
    #[serde(deserialize_with = "within::<_, 1, 65_535>")]
    pub misses: u32,
    #[serde(deserialize_with = "within::<_, 1, 65_535>")]
    pub stores: u32,
    #[serde(default, deserialize_with = "within::<_, 0, 256>")]
    pub write_buffer_lines: u32,
    #[serde(default, deserialize_with = "delay")]
    pub write_buffer_cycles: u64,
    pub perfect: bool,
    #[serde(default = "yes")]
    pub sectored: bool,
    #[serde(default = "yes")]
    pub keeps_stores: bool,
    #[serde(default = "lru")]
    pub replacement: String,
    #[serde(default = "none")]
    pub prefetcher: String,
}

impl L1 {
    /// The largest part of it that can be shared memory.
    pub fn most_shared_bytes(&self) -> u32 {
        self.carve_outs.last().map_or(0, |kilobytes| kilobytes * 1024)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    #[serde(deserialize_with = "within::<_, 64, 1_048_576>")]
    pub bytes: u32,
    #[serde(default = "formerly::<8>", deserialize_with = "within::<_, 1, 256>")]
    pub ways: u32,
    #[serde(default = "formerly::<64>", deserialize_with = "power_of_two::<_, 16, 128>")]
    pub line_bytes: u32,
    #[serde(default = "formerly::<256>", deserialize_with = "power_of_two::<_, 128, 4096>")]
    pub fill_bytes: u32,
    #[serde(deserialize_with = "delay")]
    pub miss_latency: u64,
    #[serde(deserialize_with = "delay")]
    pub replay_latency: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interconnect {
    #[serde(deserialize_with = "latency")]
    pub latency: u64,
    #[serde(deserialize_with = "within::<_, 1, 2048>")]
    pub clusters: u32,
    /// It holds only where it agrees with `clusters` and `sm.count`.
    #[serde(default)]
    pub cluster_sms: Vec<u32>,
    #[serde(default = "formerly::<1>", deserialize_with = "within::<_, 1, 16>")]
    pub tpc_sms: u32,
    #[serde(deserialize_with = "positive")]
    pub sm_request_flits: f64,
    #[serde(deserialize_with = "positive")]
    pub sm_reply_bytes: f64,
    #[serde(deserialize_with = "positive")]
    pub cluster_write_flits: f64,
    #[serde(deserialize_with = "positive")]
    pub cluster_reads: f64,
    #[serde(deserialize_with = "positive")]
    pub cluster_reply_bytes: f64,
    #[serde(deserialize_with = "within::<_, 1, 65_535>")]
    pub queue_cycles: u32,
    #[serde(default = "formerly::<1024>", deserialize_with = "within::<_, 0, 8192>")]
    pub merged_reads: u32,
    #[serde(default = "formerly::<4>", deserialize_with = "within::<_, 1, 64>")]
    pub merge_width: u32,
    #[serde(default = "formerly::<1_000_000>", deserialize_with = "within::<_, 0, 1_000_000>")]
    pub merge_cycles: u32,
    #[serde(default, deserialize_with = "delay")]
    pub distance_cycles: u64,
    #[serde(default = "formerly::<256>", deserialize_with = "within::<_, 1, 65_535>")]
    pub sm_credits: u32,
    #[serde(default = "formerly::<128>", deserialize_with = "within::<_, 1, 65_535>")]
    pub request_credits: u32,
    #[serde(default = "formerly::<128>", deserialize_with = "within::<_, 1, 65_535>")]
    pub reply_credits: u32,
}

/// A model file without this table translates in no time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Tlb {
    #[serde(deserialize_with = "power_of_two::<_, 4, 1_048_576>")]
    pub page_kilobytes: u32,
    #[serde(deserialize_with = "within::<_, 1, 65_536>")]
    pub sm_entries: u32,
    #[serde(deserialize_with = "positive")]
    pub miss_cycles: f64,
    #[serde(deserialize_with = "within::<_, 1, 16_777_216>")]
    pub cluster_entries: u32,
    #[serde(deserialize_with = "delay")]
    pub walk_latency: u64,
    #[serde(deserialize_with = "positive")]
    pub walk_cycles: f64,
}

impl Default for Tlb {
    fn default() -> Self {
        let (miss_cycles, walk_cycles) = (0.001, 0.001);
        Self {
            page_kilobytes: 2048,
            sm_entries: 64,
            miss_cycles,
            cluster_entries: 65_536,
            walk_latency: 0,
            walk_cycles,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct L2 {
    /// With none, every request goes to DRAM.
    #[serde(deserialize_with = "within::<_, 0, 1_048_576>")]
    pub kilobytes: u32,
    #[serde(deserialize_with = "within::<_, 1, 16>")]
    pub partitions: u32,
    #[serde(deserialize_with = "within::<_, 1, 1024>")]
    pub slices: u32,
    #[serde(default = "formerly::<4096>", deserialize_with = "power_of_two::<_, 128, 1_048_576>")]
    pub home_bytes: u32,
    #[serde(default = "formerly::<512>", deserialize_with = "power_of_two::<_, 128, 1_048_576>")]
    pub slice_bytes: u32,
    #[serde(deserialize_with = "within::<_, 1, 256>")]
    pub ways: u32,
    #[serde(deserialize_with = "delay")]
    pub latency: u64,
    #[serde(deserialize_with = "within::<_, 1, 1_048_576>")]
    pub dirty_kilobytes: u32,
    #[serde(default, deserialize_with = "within::<_, 0, 255>")]
    pub dirty_chances: u32,
    #[serde(default = "formerly::<256>", deserialize_with = "within::<_, 1, 256>")]
    pub partial_ways: u32,
    #[serde(default = "formerly::<256>", deserialize_with = "within::<_, 1, 16_384>")]
    pub misses: u32,
    #[serde(default = "formerly::<256>", deserialize_with = "within::<_, 1, 16_384>")]
    pub far_requests: u32,
    #[serde(default = "formerly::<64>", deserialize_with = "within::<_, 1, 16_384>")]
    pub write_backs: u32,
    #[serde(default = "formerly::<32>", deserialize_with = "within::<_, 1, 16_384>")]
    pub reply_queue: u32,
    #[serde(default = "formerly::<10>", deserialize_with = "within::<_, 1, 1024>")]
    pub shards: u32,
    #[serde(deserialize_with = "positive")]
    pub pass_cycles: f64,
    #[serde(deserialize_with = "positive")]
    pub partial_write_cycles: f64,
    #[serde(default, deserialize_with = "some_positive", skip_serializing_if = "Option::is_none")]
    pub rewrite_cycles: Option<f64>,
    #[serde(deserialize_with = "positive")]
    pub atomic_cycles: f64,
    #[serde(deserialize_with = "positive")]
    pub float_atomic_cycles: f64,
    #[serde(default, deserialize_with = "some_positive", skip_serializing_if = "Option::is_none")]
    pub integer_atomic_cycles: Option<f64>,
    #[serde(deserialize_with = "delay")]
    pub fabric_latency: u64,
    #[serde(deserialize_with = "positive")]
    pub fabric_bytes: f64,
    #[serde(default = "lru")]
    pub replacement: String,
    #[serde(default = "rotate")]
    pub mapping: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dram {
    #[serde(deserialize_with = "within::<_, 1, 262_144>")]
    pub megabytes: u32,
    #[serde(deserialize_with = "positive")]
    pub gigabytes_per_second: f64,
    #[serde(deserialize_with = "within::<_, 1, 1024>")]
    pub channels: u32,
    #[serde(deserialize_with = "within::<_, 1, 1024>")]
    pub banks: u32,
    #[serde(deserialize_with = "within::<_, 128, 1_048_576>")]
    pub row_bytes: u32,
    #[serde(deserialize_with = "within::<_, 32, 128>")]
    pub burst_bytes: u32,
    #[serde(deserialize_with = "delay")]
    pub latency: u64,
    #[serde(deserialize_with = "delay")]
    pub row_miss_latency: u64,
    #[serde(deserialize_with = "delay")]
    pub row_cycle: u64,
    #[serde(deserialize_with = "delay")]
    pub row_idle_cycles: u64,
    #[serde(deserialize_with = "positive")]
    pub activate_cycles: f64,
    #[serde(deserialize_with = "positive")]
    pub write_cost: f64,
    #[serde(deserialize_with = "latency")]
    pub refresh_interval: u64,
    #[serde(deserialize_with = "delay")]
    pub refresh_cycles: u64,
    #[serde(deserialize_with = "within::<_, 1, 1024>")]
    pub refresh_groups: u32,
    #[serde(default = "formerly::<16>", deserialize_with = "within::<_, 1, 1024>")]
    pub bank_groups: u32,
    #[serde(default = "formerly::<1>", deserialize_with = "within::<_, 1, 16>")]
    pub same_group_cost: u32,
    #[serde(default = "formerly::<128>", deserialize_with = "within::<_, 1, 16_384>")]
    pub read_queue: u32,
    #[serde(default = "formerly::<128>", deserialize_with = "within::<_, 1, 16_384>")]
    pub write_queue: u32,
    #[serde(default = "formerly::<16>", deserialize_with = "within::<_, 1, 16_384>")]
    pub write_batch: u32,
    #[serde(default = "formerly::<16>", deserialize_with = "within::<_, 1, 65_535>")]
    pub row_hit_cap: u32,
    #[serde(default, deserialize_with = "delay")]
    pub read_to_write: u64,
    #[serde(default, deserialize_with = "delay")]
    pub write_to_read: u64,
    #[serde(default = "capped")]
    pub scheduler: String,
    #[serde(default = "hash")]
    pub mapping: String,
}

// For model files that lack these keys.

fn yes() -> bool {
    true
}

fn lru() -> String {
    "lru".into()
}

fn none() -> String {
    "none".into()
}

fn rotate() -> String {
    "rotate".into()
}

fn hash() -> String {
    "hash".into()
}

fn capped() -> String {
    "fr-fcfs-cap".into()
}
