//! A card, as its model file describes it. `models/h100.toml` explains each key.

use enum_map::EnumMap;
use serde::{Deserialize, Serialize};

use super::range::{delay, formerly, latency, positive, within};
use super::{
    BlockClusters, Branch, BulkCopyUnit, Constant, Dram, Fetch, HostLink, Interconnect, L1, L2, LoadStore,
    MbarrierUnit, Noise, PipeSize, RegisterFile, Scheduler, Shared, Sm, Tensor, TextureUnit, Timing, Tlb, Warpgroup,
};
use crate::counters::Pipe;
use crate::isa::{Class, Feature};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub name: String,
    pub description: String,
    pub checked_against: Evidence,
    /// The SASS that it runs, such as 90. Without one, or with `false`, it runs PTX only.
    pub sass_target: Option<u32>,
    /// A kernel that needs one of these is refused.
    #[serde(default)]
    pub lacks: Vec<Feature>,
    #[serde(deserialize_with = "positive")]
    pub clock_mhz: f64,
    pub launch: Launching,
    pub driver: DriverCosts,
    pub sm: Sm,
    pub scheduler: Scheduler,
    pub fetch: Fetch,
    pub registers: RegisterFile,
    pub pipes: EnumMap<Pipe, PipeSize>,
    pub instructions: EnumMap<Class, Timing>,
    pub tensor: Tensor,
    pub warpgroup: Warpgroup,
    pub bulk_copy: BulkCopyUnit,
    pub mbarrier: MbarrierUnit,
    pub block_clusters: BlockClusters,
    pub branch: Branch,
    pub load_store: LoadStore,
    pub shared: Shared,
    pub l1: L1,
    pub constant: Constant,
    pub texture: TextureUnit,
    #[serde(default)]
    pub tlb: Tlb,
    pub interconnect: Interconnect,
    pub l2: L2,
    pub dram: Dram,
    pub link: HostLink,
    #[serde(default)]
    pub noise: Noise,
    /// The keys of policies in tables other than `scheduler`, by table and policy.
    #[serde(skip_deserializing, skip_serializing_if = "toml::Table::is_empty")]
    pub parameters: toml::Table,
}

/// What a model's results have been compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Evidence {
    Silicon,
    Publications,
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launching {
    #[serde(deserialize_with = "delay")]
    pub overhead: u64,
    #[serde(deserialize_with = "delay")]
    pub stream_overhead: u64,
    #[serde(deserialize_with = "positive")]
    pub blocks_per_cycle: f64,
    #[serde(deserialize_with = "positive")]
    pub warps_per_cycle: f64,
    #[serde(deserialize_with = "delay")]
    pub warp_latency: u64,
    #[serde(deserialize_with = "latency")]
    pub successor_latency: u64,
    #[serde(deserialize_with = "delay")]
    pub exit_latency: u64,
    #[serde(deserialize_with = "within::<_, 1, 2048>")]
    pub max_threads: u32,
    pub max_grid: [u32; 3],
    #[serde(default = "formerly::<1>", deserialize_with = "within::<_, 1, 64>")]
    pub priorities: u32,
    #[serde(default = "formerly::<128>", deserialize_with = "within::<_, 1, 256>")]
    pub concurrent: u32,
    #[serde(default = "formerly::<1024>", deserialize_with = "within::<_, 1, 65_536>")]
    pub queue_entries: u32,
}

/// What the driver's services to programs and kernels take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DriverCosts {
    #[serde(deserialize_with = "delay")]
    pub graph_latency: u64,
    #[serde(deserialize_with = "delay")]
    pub node_overhead: u64,
    #[serde(deserialize_with = "delay")]
    pub child_overhead: u64,
    #[serde(deserialize_with = "delay")]
    pub child_call_cycles: u64,
    #[serde(deserialize_with = "delay")]
    pub allocate_cycles: u64,
    #[serde(deserialize_with = "delay")]
    pub allocate_lane_cycles: u64,
    #[serde(deserialize_with = "delay")]
    pub free_cycles: u64,
    #[serde(deserialize_with = "delay")]
    pub free_lane_cycles: u64,
}

impl Model {
    /// What each further distinct value adds to a `match`.
    pub fn match_round_latency(&self) -> u64 {
        self.sm.match_round_latency.unwrap_or(self.constant.replay_latency)
    }

    /// The most bytes that DRAM can move in an SM cycle.
    pub fn dram_bytes_per_cycle(&self) -> f64 {
        self.dram.gigabytes_per_second * 1e3 / self.clock_mhz
    }

    /// The shortest time in which one actor can affect another.
    pub fn window(&self) -> u64 {
        self.interconnect.latency.min(self.launch.successor_latency)
    }
}
