//! The units that work beside the warps on Hopper. `models/h100.toml` explains each key.

use serde::{Deserialize, Serialize};

use super::range::{delay, latency, positive, share, within};
use crate::isa::abi::MAX_CLUSTER_BLOCKS;

/// Model files of format 1 may lack these tables, and then have the H100's.
pub(super) const OPTIONAL_TABLES: [&str; 5] = ["driver", "warpgroup", "bulk_copy", "mbarrier", "block_clusters"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Warpgroup {
    #[serde(deserialize_with = "positive")]
    pub columns_per_cycle: f64,
    #[serde(deserialize_with = "latency")]
    pub least_cycles: u64,
    #[serde(deserialize_with = "delay")]
    pub latency: u64,
    #[serde(deserialize_with = "delay")]
    pub shared_a_latency: u64,
    #[serde(deserialize_with = "within::<_, 1, 64>")]
    pub queue_entries: u32,
    #[serde(deserialize_with = "delay")]
    pub register_port_cycles: u64,
    #[serde(deserialize_with = "share")]
    pub clock_share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BulkCopyUnit {
    #[serde(deserialize_with = "delay")]
    pub latency: u64,
    #[serde(deserialize_with = "positive")]
    pub copy_cycles: f64,
    #[serde(deserialize_with = "positive")]
    pub line_cycles: f64,
    #[serde(deserialize_with = "within::<_, 1, 1024>")]
    pub queue_entries: u32,
    #[serde(deserialize_with = "latency")]
    pub commit_latency: u64,
    #[serde(deserialize_with = "within::<_, 1, 256>")]
    pub cached_maps: u32,
    #[serde(deserialize_with = "delay")]
    pub map_latency: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MbarrierUnit {
    #[serde(deserialize_with = "latency")]
    pub latency: u64,
    #[serde(deserialize_with = "delay")]
    pub sleep_cycles: u64,
    #[serde(deserialize_with = "latency")]
    pub wake_latency: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockClusters {
    #[serde(deserialize_with = "within::<_, 1, { MAX_CLUSTER_BLOCKS as u32 }>")]
    pub max_size: u32,
    #[serde(deserialize_with = "within::<_, 1, 64>")]
    pub max_blocks: u32,
    pub gpc_sms: Vec<u32>,
    #[serde(deserialize_with = "latency")]
    pub barrier_latency: u64,
    #[serde(deserialize_with = "latency")]
    pub latency: u64,
    #[serde(deserialize_with = "delay")]
    pub signal_latency: u64,
    #[serde(deserialize_with = "positive")]
    pub send_cycles: f64,
    #[serde(deserialize_with = "positive")]
    pub receive_cycles: f64,
    #[serde(deserialize_with = "positive")]
    pub start_cycles: f64,
    #[serde(deserialize_with = "positive")]
    pub acknowledgement_flits: f64,
    #[serde(deserialize_with = "positive")]
    pub gpc_flits: f64,
}

impl BlockClusters {
    /// The shortest time in which one block can affect another.
    pub fn window(&self) -> u64 {
        self.latency.min(self.barrier_latency)
    }
}
