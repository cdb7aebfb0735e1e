//! Which part of memory bounds a kernel, and how long its loads take.

use super::metrics::ratio;
use super::style::percent;
use crate::counters::{Counters, MemoryLevel, MemoryQueue};

/// Servers that are this busy on average have queues in front of them.
const SATURATED: f64 = 0.7;
/// With less busy servers, a mean wait of this many cycles shows that a few of them get most of the work.
const LONG_WAIT: f64 = 100.0;

fn name(queue: MemoryQueue) -> &'static str {
    use MemoryQueue::*;
    match queue {
        SmRequests => "the SMs' ports for requests",
        Translations => "the SMs' TLB misses",
        ClusterRequests => "the clusters' ports for requests",
        SliceRequests => "the L2's ports for requests",
        SliceTags => "the L2's tags",
        Atomics => "the L2's atomic units",
        Fabric => "the links between the L2's partitions",
        DramReads | DramWrites => "DRAM's buses",
        SliceReplies => "the L2's ports for replies",
        ClusterReplies => "the clusters' ports for replies",
        Peers => "the SMs' ports to each other",
        SmReplies => "the SMs' ports for replies",
    }
}

fn is_dram(queue: MemoryQueue) -> bool {
    matches!(queue, MemoryQueue::DramReads | MemoryQueue::DramWrites)
}

impl Counters {
    fn utilisation(&self, queue: MemoryQueue) -> f64 {
        let busy = &self.queue_busy_cycles;
        let cycles =
            if is_dram(queue) { busy[MemoryQueue::DramReads] + busy[MemoryQueue::DramWrites] } else { busy[queue] };
        ratio(cycles, self.active_cycles).min(1.0)
    }

    /// The busiest part between the SMs and DRAM, with its share of the active cycles.
    pub(super) fn network_and_l2(&self) -> Option<(&'static str, f64)> {
        let between = self.queue_messages.iter().filter(|&(queue, _)| !is_dram(queue));
        between.map(|(queue, _)| (name(queue), self.utilisation(queue))).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// In a few words, unless nothing left the SMs.
    pub(super) fn memory_bound(&self) -> Option<String> {
        let used = || self.queue_messages.iter().filter(|&(_, &messages)| messages > 0).map(|(queue, _)| queue);
        let busiest = used().max_by(|&a, &b| self.utilisation(a).total_cmp(&self.utilisation(b)))?;
        let (busy, wait) =
            (percent(self.utilisation(busiest)), |queue| ratio(self.queue_cycles[queue], self.queue_messages[queue]));
        // Waits back up towards the SMs, so the last long one is at the cause. DRAM's are long whenever it turns its bus.
        let crowded = used().rfind(|&queue| wait(queue) >= LONG_WAIT && !is_dram(queue));
        Some(match crowded {
            _ if self.utilisation(busiest) >= SATURATED => format!("bound by {}, {busy} busy", name(busiest)),
            Some(queue) => format!("bound by a few of {}: a request waits {:.0} cycles", name(queue), wait(queue)),
            None => format!("no part is saturated; {} are {busy} busy", name(busiest)),
        })
    }

    /// The share of loads that each level served, with their mean latency.
    pub(super) fn load_latencies(&self) -> Option<String> {
        let describe = |(level, &loads): (MemoryLevel, &u64)| {
            let name = match level {
                MemoryLevel::L1 => "L1",
                MemoryLevel::L2 => "L2",
                MemoryLevel::FarL2 => "far L2",
                MemoryLevel::Dram => "DRAM",
            };
            let share = 100.0 * ratio(loads, self.loads.values().sum());
            (share >= 0.5).then(|| format!("{share:.0}% {name} in {:.0}", ratio(self.load_cycles[level], loads)))
        };
        self.loads.iter().filter_map(describe).reduce(|all, one| format!("{all}, {one}")).map(|all| all + " cycles")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_is_a_saturated_part_or_else_the_furthest_crowded_one() {
        let mut counters = Counters { active_cycles: 1000, ..Counters::default() };
        assert_eq!(counters.memory_bound(), None);
        counters.count_passage(MemoryQueue::DramReads, 500, 400);
        assert_eq!(counters.memory_bound().unwrap(), "no part is saturated; DRAM's buses are 40.0% busy");
        counters.count_passage(MemoryQueue::ClusterRequests, 900, 1);
        counters.count_passage(MemoryQueue::SliceRequests, 300, 10);
        assert!(counters.memory_bound().unwrap().starts_with("bound by a few of the L2's ports for requests"));
        counters.count_passage(MemoryQueue::DramWrites, 0, 450);
        assert_eq!(counters.memory_bound().unwrap(), "bound by DRAM's buses, 85.0% busy");
    }
}
