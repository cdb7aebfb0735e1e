//! The counters of a launch, an instruction or a source line.

use std::ops::AddAssign;

use enum_map::EnumMap;
use serde::{Deserialize, Serialize};

use super::{MemoryLevel, MemoryQueue, Pipe, Stall};

/// What a counter means.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// Its name in JSON.
    pub name: &'static str,
    /// What it counts in.
    pub unit: &'static str,
    /// What it counts.
    pub meaning: &'static str,
    /// The Nsight Compute metrics whose sum is its equivalent; `{}` stands for a reason or a pipe.
    pub nsight: &'static [&'static str],
}

impl Declaration {
    /// Its Nsight Compute metrics; in a breakdown, those of one reason or pipe.
    pub(crate) fn metrics(&self, part: Option<&str>) -> impl Iterator<Item = String> {
        self.nsight.iter().map(move |metric| metric.replace("{}", part.unwrap_or_default()))
    }
}

/// A stored result lacks the parts that came after its release.
fn breakdown<'de, D, Key>(deserializer: D) -> Result<EnumMap<Key, u64>, D::Error>
where
    D: serde::Deserializer<'de>,
    Key: enum_map::Enum + Deserialize<'de> + Eq + std::hash::Hash,
{
    let counts = std::collections::HashMap::<Key, u64>::deserialize(deserializer)?;
    Ok(EnumMap::from_fn(|key| counts.get(&key).copied().unwrap_or(0)))
}

macro_rules! declare_counters {
    (
        totals { $(#[doc = $meaning:literal] $name:ident: $unit:literal $nsight:expr,)* }
        breakdowns { $(#[doc = $map_meaning:literal] $map:ident[$key:ty]: $map_unit:literal $map_nsight:expr,)* }
    ) => {
        /// What happened in a launch, or at one of its instructions or source lines.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Counters {
            $(#[doc = $meaning] pub $name: u64,)*
            $(#[doc = $map_meaning] #[serde(deserialize_with = "breakdown")] pub $map: EnumMap<$key, u64>,)*
        }

        impl Counters {
            /// Every counter's declaration.
            pub const DECLARATIONS: &[Declaration] = &[
                $(Declaration { name: stringify!($name), unit: $unit, meaning: $meaning.trim_ascii(), nsight: &$nsight },)*
                $(Declaration { name: stringify!($map), unit: $map_unit, meaning: $map_meaning.trim_ascii(), nsight: &$map_nsight },)*
            ];

            /// Every value, with its declaration and, in a breakdown, its reason or pipe.
            pub fn values(&self) -> Vec<(&'static Declaration, Option<&'static str>, u64)> {
                let groups: Vec<Vec<(Option<&'static str>, u64)>> = vec![
                    $(vec![(None, self.$name)],)*
                    $(self.$map.iter().map(|(key, &value)| (Some(key.into()), value)).collect(),)*
                ];
                let declared = Self::DECLARATIONS.iter().zip(groups);
                declared.flat_map(|(declaration, group)| group.into_iter().map(move |(key, value)| (declaration, key, value))).collect()
            }

            /// Multiplies each value by the factor of its unit.
            pub(super) fn scale_by_unit(&mut self, factor: impl Fn(&str) -> f64) {
                let scale = |value: &mut u64, unit| *value = (*value as f64 * factor(unit)).round() as u64;
                $(scale(&mut self.$name, $unit);)*
                $(self.$map.values_mut().for_each(|value| scale(value, $map_unit));)*
            }

            /// Every value, in a fixed order.
            pub(super) fn cells(&mut self) -> impl Iterator<Item = &mut u64> {
                [$(&mut self.$name,)*].into_iter()$(.chain(self.$map.values_mut()))*
            }
        }

        impl AddAssign<&Counters> for Counters {
            fn add_assign(&mut self, other: &Counters) {
                $(self.$name += other.$name;)*
                $(for (key, value) in &other.$map {
                    self.$map[key] += value;
                })*
            }
        }
    };
}

declare_counters! {
    totals {
        /// SM clock cycles, the fixed cost of a launch included.
        cycles: "cycles" ["gpc__cycles_elapsed.max"],
        /// From the first block's start to the last one's end.
        active_cycles: "cycles" ["sm__cycles_active.max"],
        /// Instructions issued, also those whose predicate is false in every lane.
        warp_instructions: "instructions" ["smsp__inst_executed.sum"],
        /// Active lanes of the instructions issued, whatever their predicate.
        thread_instructions: "instructions" ["smsp__thread_inst_executed.sum"],
        /// Passes through the banks by shared accesses that have an enabled lane.
        shared_wavefronts: "wavefronts" [
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum",
        ],
        /// Shared wavefronts beyond the first of each lane group.
        shared_bank_conflicts: "wavefronts" [
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_atom.sum",
        ],
        /// Shared accesses that have an enabled lane.
        shared_requests: "instructions" [],
        /// Passes through the banks by the writes of asynchronous copies, which the three counters above leave out.
        copy_wavefronts: "wavefronts" [],
        /// Those beyond the first of each lane group or, for a copy that bypasses the L1, of each line.
        copy_bank_conflicts: "wavefronts" [],
        /// Cycles that instructions waited for a register bank's read port.
        register_bank_conflicts: "cycles" [],
        /// Cycles that instructions spent in operand collectors.
        collector_cycles: "cycles" [],
        /// Those of them in which they waited for a register bank.
        collector_conflicts: "cycles" [],
        /// Cycles in which a scheduler had no free collector.
        collector_stalls: "cycles" [],
        /// Register reads that the reuse cache served.
        register_reuse_hits: "reads" [],
        /// Branches that split a warp.
        divergent_branches: "instructions" [],
        /// Global and local accesses that have an enabled lane.
        l1_requests: "instructions" [],
        /// Sectors that global and local loads asked of the L1.
        l1_load_sectors: "sectors" [
            "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
            "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",
        ],
        /// Load sectors that were in the L1 or already on their way.
        l1_load_hits: "sectors" [
            "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum",
            "l1tex__t_sectors_pipe_lsu_mem_local_op_ld_lookup_hit.sum",
        ],
        /// Sectors that global and local stores wrote.
        l1_store_sectors: "sectors" [
            "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
            "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",
        ],
        /// Sectors that global atomics touched.
        l1_atomic_sectors: "sectors" [],
        /// Times that the L1 stopped a request for want of an MSHR, a write credit or room at the SM's port.
        l1_stalls: "stalls" [],
        /// Lines that the L1's prefetcher fetched: useful, late or wasted.
        l1_prefetches: "lines" [],
        /// Those that had come when a load first asked.
        useful_prefetches: "lines" [],
        /// Those that were still on their way then.
        late_prefetches: "lines" [],
        /// Those that no load asked for before they were evicted or the launch ended.
        wasted_prefetches: "lines" [],
        /// Further lines that it named, for which the L1 had no MSHR or its port no room.
        dropped_prefetches: "lines" [],
        /// Store sectors that joined an earlier store's in the write buffer.
        merged_write_sectors: "sectors" [],
        /// Lines that a store emptied, since an earlier load had yet to read them.
        l1_lines_replaced: "lines" [],
        /// Requests whose page was in the TLB of neither their SM nor their cluster.
        page_walks: "requests" [],
        /// Times that a load was held until its SM's own atomic had been performed.
        replayed_loads: "instructions" [],
        /// Cycles that the data array gave to shared accesses and shuffles.
        array_shared_cycles: "cycles" [],
        /// Cycles that it gave to the data of asynchronous copies.
        array_copy_cycles: "cycles" [],
        /// Cycles that it gave to the L1.
        array_l1_cycles: "cycles" [],
        /// Cycles that shared accesses and shuffles waited for it while the L1 or a copy had it.
        shared_lost_cycles: "cycles" [],
        /// Sectors that texture lookups asked of their cache.
        texture_sectors: "sectors" [],
        /// Texture sectors that were in the cache or already on their way.
        texture_hits: "sectors" [],
        /// Passes through the texture unit's data stage.
        texture_wavefronts: "wavefronts" ["l1tex__data_pipe_tex_wavefronts.sum"],
        /// Constant reads that missed the SM's first-level constant cache.
        constant_misses: "lines" [],
        /// Addresses of constant loads beyond each one's first.
        constant_replays: "addresses" [],
        /// Distinct values that `match` instructions went through.
        match_rounds: "values" [],
        /// Fetches that missed a scheduler's instruction cache.
        l0_instruction_misses: "lines" [],
        /// Fetches that missed the SM's instruction cache.
        instruction_misses: "lines" [],
        /// Lines of code and constants that a cluster's cache asked of the L2.
        cluster_cache_misses: "lines" [],
        /// Sectors whose read joined an equal one of their cluster, and never reached the L2.
        merged_read_sectors: "sectors" [],
        /// Sectors that the SMs read from the L2.
        l2_read_sectors: "sectors" ["lts__t_sectors_srcunit_tex_op_read.sum"],
        /// Read sectors that were in the SM's own L2 partition or already on their way.
        l2_read_hits: "sectors" ["lts__t_sectors_srcunit_tex_op_read_lookup_hit.sum"],
        /// Sectors that the SMs wrote to the L2.
        l2_write_sectors: "sectors" ["lts__t_sectors_srcunit_tex_op_write.sum"],
        /// Sectors that crossed between L2 partitions.
        l2_fabric_sectors: "sectors" [],
        /// Lines that a partition told another to drop, as they were written or evicted.
        l2_invalidations: "lines" [],
        /// Partly written sectors whose other bytes were read from DRAM to free their byte masks.
        l2_partial_fills: "sectors" [],
        /// Writes of part of a sector that a slice's last such write had changed too.
        l2_rewrites: "writes" [],
        /// Lines that prefetch instructions and hints asked the L2 to fetch.
        l2_prefetches: "lines" [],
        /// Bytes read from DRAM.
        dram_read_bytes: "bytes" ["dram__bytes_read.sum"],
        /// Bytes written to DRAM.
        dram_write_bytes: "bytes" ["dram__bytes_write.sum"],
        /// DRAM accesses that had to open a row.
        dram_row_misses: "accesses" [],
        /// Times that a channel turned from reading to writing.
        dram_write_batches: "batches" [],
        /// Cycles that rows waited to be opened while their banks were refreshed.
        dram_refresh_cycles: "cycles" [],
        /// Resident warps, summed over cycles. The stall reasons add up to it.
        warp_cycles: "warp cycles" ["smsp__warps_active.sum"],
        /// Cycles in which an SM held a block, summed over SMs.
        sm_active_cycles: "cycles" [],
        /// Issue slots of all schedulers during the active cycles: issued, lost or empty.
        issue_slots: "slots" [],
        /// Issue slots of schedulers that held no warp, and those that an overlapping launch used or lost.
        empty_slots: "slots" [],
        /// Blocks that started while an older launch of a lower priority still had blocks to place.
        overtaking_blocks: "blocks" [],
        /// Matrix products of whole warpgroups.
        warpgroup_products: "products" [],
        /// Passes through the banks for their operands, which `shared_wavefronts` leaves out.
        product_wavefronts: "wavefronts" ["l1tex__data_pipe_lsu_wavefronts_mem_shared_op_gmma.sum"],
        /// Those beyond the first of each core matrix.
        product_bank_conflicts: "wavefronts" [],
        /// Cycles that the data array gave to them.
        array_product_cycles: "cycles" [],
        /// Cycles that the tensor cores of an SM waited for them.
        product_operand_cycles: "cycles" [],
        /// Cycles that arithmetic pipes lost to the products' use of the register ports.
        product_port_cycles: "cycles" [],
        /// Cycles of `clock_mhz` that a launch took beyond `cycles`, since warpgroup products slowed the SMs' clock.
        throttled_cycles: "cycles" [],
        /// Bulk and tensor copies.
        bulk_copies: "copies" [],
        /// Bytes that they read of global memory; a multicast reads them once.
        bulk_load_bytes: "bytes" [],
        /// Bytes that they wrote or reduced there.
        bulk_store_bytes: "bytes" [],
        /// From their issue until they have landed or left the SM, summed.
        bulk_copy_cycles: "cycles" [],
        /// Tensor maps that the copy unit had to fetch.
        tensor_map_misses: "maps" [],
        /// Passes through the banks by arrivals and waits, which `shared_wavefronts` leaves out.
        mbarrier_wavefronts: "wavefronts" [],
        /// Times that a warp slept in `try_wait`.
        mbarrier_sleeps: "sleeps" [],
        /// Those of them in which it gave up.
        mbarrier_timeouts: "sleeps" [],
        /// Times that a warp had to wait at its cluster's barrier.
        cluster_waits: "waits" [],
        /// Sectors that accesses and copies moved to or from other blocks' shared memory, those of multicasts included.
        peer_sectors: "sectors" [],
    }
    breakdowns {
        /// What resident warps did, summed over cycles.
        stalls[Stall]: "warp cycles" ["smsp__warps_issue_stalled_{}.sum"],
        /// Slots in which a scheduler held warps and issued none, by what held up the warp that issued next.
        lost_slots[Stall]: "slots" [],
        /// Cycles that each pipe was busy, summed over schedulers.
        pipe_cycles[Pipe]: "cycles" [],
        /// Global and local loads, by the furthest level that any of their data came from.
        loads[MemoryLevel]: "instructions" [],
        /// From their look-up in the L1 to their result, summed.
        load_cycles[MemoryLevel]: "cycles" [],
        /// Messages that passed through the queues of each kind.
        queue_messages[MemoryQueue]: "messages" [],
        /// Their waits there, summed. Over `active_cycles` it is how many waited at a time.
        queue_cycles[MemoryQueue]: "cycles" [],
        /// Cycles that the server of one such queue was busy, on average.
        queue_busy_cycles[MemoryQueue]: "cycles" [],
    }
}
