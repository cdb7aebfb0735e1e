//! How busy the servers of each kind of queue were.

use super::address_map::partitions_and_shards;
use crate::counters::{Counters, MemoryQueue};
use crate::engine::Port;
use crate::model::Model;

/// Turns the ticks that units have counted in `queue_busy_cycles` into the cycles of one server.
pub fn average_busy_cycles(counters: &mut Counters, model: &Model) {
    use MemoryQueue::*;
    for (queue, ticks) in counters.queue_busy_cycles.iter_mut().filter(|(_, ticks)| **ticks > 0) {
        let servers = match queue {
            SmRequests | Translations | SmReplies | Peers => model.sm.count,
            ClusterRequests | ClusterReplies => model.interconnect.clusters.min(model.sm.count),
            SliceRequests | SliceTags | Atomics | SliceReplies => model.l2.slices,
            Fabric => partitions_and_shards(model).1 * model.l2.partitions,
            DramReads | DramWrites => model.dram.channels,
        };
        *ticks /= Port::TICKS * u64::from(servers);
    }
}
