//! The queues and levels by which the memory system's counters are broken down.

use enum_map::Enum;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr};

use super::Counters;

/// A kind of queue beyond the L1, with what serves it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Enum, Serialize, Deserialize, Display, IntoStaticStr, EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryQueue {
    /// An SM's port for requests.
    SmRequests,
    /// An SM's path for misses of its TLB.
    Translations,
    /// A cluster's port for requests.
    ClusterRequests,
    /// An L2 slice's port for requests.
    SliceRequests,
    /// A slice's tags, which also serve the other partitions.
    SliceTags,
    /// A slice's atomic unit.
    Atomics,
    /// A link between the L2's partitions.
    Fabric,
    /// A DRAM channel's reads.
    DramReads,
    /// A DRAM channel's writes.
    DramWrites,
    /// A slice's port for replies.
    SliceReplies,
    /// A cluster's port for replies.
    ClusterReplies,
    /// An SM's port for replies.
    SmReplies,
    /// An SM's port to the other SMs of its GPC.
    Peers,
}

/// The furthest place from which a load's data came.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Enum,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryLevel {
    /// The SM's own cache.
    #[default]
    L1,
    /// The SM's partition of the L2.
    L2,
    /// Another partition.
    FarL2,
    /// Device memory.
    Dram,
}

impl Counters {
    /// Counts a message that has waited so many cycles in a queue, and then takes so many ticks of its server.
    #[inline(always)]
    pub(crate) fn count_passage(&mut self, queue: MemoryQueue, waited: u64, ticks: u64) {
        self.queue_messages[queue] += 1;
        self.queue_cycles[queue] += waited;
        self.queue_busy_cycles[queue] += ticks;
    }
}
