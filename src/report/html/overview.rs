//! A kernel's issue slots, the load on each unit, and its roofline.

use serde_json::{Value, json};

use crate::counters::Stall;
use crate::isa::WARP_SIZE;
use crate::memory;
use crate::model::Model;
use crate::report::chart::{Axis, Chart, Point, Series};
use crate::report::diagnosis::units;
use crate::report::kernels::KernelTotal;
use crate::report::metrics::{meaning, ratio};

const ROWS_SHOWN: usize = 6;
const SECTOR_BYTES: u64 = memory::SECTOR_BYTES as u64;

pub fn figures(kernel: &KernelTotal, model: &Model) -> Value {
    let (counters, units) = (&kernel.counters, units(kernel, model));
    let mut lost: Vec<(Stall, f64)> =
        counters.lost_slots.iter().map(|(stall, &slots)| (stall, ratio(slots, counters.issue_slots))).collect();
    lost.retain(|&(_, share)| share > 0.0);
    lost.sort_by(|a, b| b.1.total_cmp(&a.1));

    let slot = |name: &str, share: f64, kind: &str, meaning: &str| json!({"name": name, "share": share, "kind": kind, "meaning": meaning});
    let mut slots =
        vec![slot("issued", ratio(counters.warp_instructions, counters.issue_slots), "good", meaning(Stall::Selected))];
    let (shown, rest) = lost.split_at(lost.len().min(ROWS_SHOWN - 2));
    slots.extend(shown.iter().map(|&(stall, share)| slot(stall.into(), share, "lost", meaning(stall))));
    slots.extend(
        rest.iter().map(|(_, share)| *share).reduce(|a, b| a + b).map(|share| slot("other stalls", share, "lost", "")),
    );
    slots.push(slot("empty", ratio(counters.empty_slots, counters.issue_slots), "idle", "no warp to issue from"));

    json!({
        "slots": slots,
        "units": units[..units.len().min(ROWS_SHOWN + 1)],
        "ipc": counters.ipc(),
        "lanes": counters.active_lanes(),
        "occupancy": counters.occupancy(model.sm.max_warps),
        "gigabytes_per_second": counters.dram_bytes_per_cycle() * model.clock_mhz / 1e3,
        "l1_hits": ratio(counters.l1_load_hits, counters.l1_load_sectors),
        "l2_hits": ratio(counters.l2_read_hits, counters.l2_read_sectors),
        "memory_bound": counters.memory_bound(),
        "asynchronous": counters.asynchronous_units(),
        "load_latencies": counters.load_latencies(),
        "levels": [
            [counters.l1_load_sectors * SECTOR_BYTES, (counters.l1_store_sectors + counters.l1_atomic_sectors) * SECTOR_BYTES],
            [counters.l2_read_sectors * SECTOR_BYTES, counters.l2_write_sectors * SECTOR_BYTES],
            [counters.dram_read_bytes, counters.dram_write_bytes],
        ],
    })
}

/// Thread instructions stand in for operations, so that integer kernels have a place too.
pub fn roofline(kernel: &KernelTotal, model: &Model) -> String {
    let (counters, gigahertz) = (&kernel.counters, model.clock_mhz / 1e3);
    let peak = f64::from(model.sm.count * model.sm.schedulers) * WARP_SIZE as f64 * gigahertz;
    let bandwidth = model.dram_bytes_per_cycle() * gigahertz;
    let x = ratio(counters.thread_instructions, counters.dram_bytes());
    let y = ratio(counters.thread_instructions, counters.active_cycles) * gigahertz;
    let ridge = peak / bandwidth;
    // The roof spans whole decades, as the axis does.
    let left = 10_f64.powf(x.clamp(ridge / 1e6, ridge / 8.0).log10().floor());
    let right = 10_f64.powf(x.max(ridge * 8.0).log10().ceil());
    let (across, up) =
        (Axis::log("Thread instructions per DRAM byte", 10.0), Axis::log("Billion thread instructions a second", 10.0));
    Chart::new("Instruction roofline", across, up)
        .narrow()
        .guide(format!("DRAM, {bandwidth:.0} GB/s"), [(left, left * bandwidth), (ridge, peak)])
        .guide("issue rate", [(ridge, peak), (right, peak)])
        .scatter(&[Series::new("", [Point { label: kernel.name.to_owned(), x, y }])])
}
