//! How many blocks of a launch fit an SM.

use serde::{Deserialize, Serialize};

use crate::isa::{Kernel, WARP_SIZE};
use crate::model::Model;

/// How many blocks of a launch fit an SM, and why no more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// Blocks that an SM holds at once.
    pub blocks_per_sm: u32,
    /// The resource that runs out first.
    pub limit: Limit,
    /// Warps in a block.
    pub warps_per_block: u32,
    /// Registers per thread.
    pub registers: u32,
    /// A block's shared memory: static, dynamic and reserved, rounded up to the allocation unit.
    pub shared_bytes: u32,
    /// The part of the L1 array that is set aside as shared memory.
    pub carve_out_bytes: u32,
    /// The grid's blocks over those that the card holds at once.
    pub waves: f64,
}

/// A resource that limits occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// Warp slots.
    Warps,
    /// Block slots.
    Blocks,
    /// The register file.
    Registers,
    /// Shared memory.
    SharedMemory,
}

impl Occupancy {
    /// The occupancy of `blocks` blocks of `threads` threads, each with `dynamic_bytes` of shared memory.
    pub(crate) fn of(model: &Model, kernel: &Kernel, blocks: u64, threads: u32, dynamic_bytes: u32) -> Self {
        let (sm, l1) = (&model.sm, &model.l1);
        let warps_per_block = threads.div_ceil(WARP_SIZE as u32).max(1);
        let registers = thread_registers(model, kernel);
        let shared_bytes = reserved_bytes(model, kernel)
            .saturating_add(kernel.shared_bytes)
            .saturating_add(dynamic_bytes)
            .min(1 << 30)
            .next_multiple_of(l1.shared_unit);
        let limits = [
            (sm.max_warps / warps_per_block, Limit::Warps),
            (blocks_in_registers(model, registers, warps_per_block), Limit::Registers),
            (l1.most_shared_bytes().checked_div(shared_bytes).unwrap_or(u32::MAX), Limit::SharedMemory),
            (sm.max_blocks, Limit::Blocks),
        ];
        let (blocks_per_sm, limit) = limits.into_iter().min_by_key(|&(blocks, _)| blocks).unwrap_or(limits[0]);

        // The driver leaves room for more blocks than can be resident, as far as that is cheap.
        let roomy = (blocks_per_sm * l1.carve_out_headroom).min(sm.max_blocks).saturating_mul(shared_bytes);
        let wanted = (blocks_per_sm * shared_bytes).max(roomy.min(l1.carve_out_headroom_kilobytes * 1024));
        Self {
            blocks_per_sm,
            limit,
            warps_per_block,
            registers,
            shared_bytes,
            carve_out_bytes: carve_out_for(model, wanted),
            waves: blocks as f64 / f64::from(blocks_per_sm * sm.count),
        }
    }

    /// Of `blocks` blocks in clusters of `size`. It has infinitely many waves if none fits.
    pub(crate) fn in_clusters(self, model: &Model, blocks: u64, size: u32) -> Self {
        let blocks_per_sm = self.blocks_per_sm.min(model.block_clusters.max_blocks);
        let resident = super::Placement::new(model).capacity(size, blocks_per_sm) * size;
        let limit = if blocks_per_sm < self.blocks_per_sm { Limit::Blocks } else { self.limit };
        Self { blocks_per_sm, limit, waves: blocks as f64 / f64::from(resident), ..self }
    }

    /// With the carve-out that an H100's driver picks when a program prefers `percent` of the largest.
    ///
    /// A launch gets room for as many blocks as the preference holds of their `own_bytes`, that is without the reserve.
    /// The driver's occupancy calculator leaves that out, and gives `None` here.
    pub(crate) fn preferring(self, model: &Model, percent: u32, own_bytes: Option<u32>) -> Self {
        let preferred = model.l1.most_shared_bytes() * percent / 100;
        let blocks = own_bytes.map_or(1, |own| preferred.checked_div(own).unwrap_or(u32::MAX).max(1));
        let carve_out_bytes = carve_out_for(model, preferred.max(blocks.min(self.blocks_per_sm) * self.shared_bytes));
        match carve_out_bytes.checked_div(self.shared_bytes).filter(|&fit| fit < self.blocks_per_sm) {
            Some(blocks_per_sm) => {
                let waves = self.waves * f64::from(self.blocks_per_sm) / f64::from(blocks_per_sm);
                Self { blocks_per_sm, limit: Limit::SharedMemory, carve_out_bytes, waves, ..self }
            }
            None => Self { carve_out_bytes, ..self },
        }
    }
}

/// The smallest that holds so many bytes.
fn carve_out_for(model: &Model, wanted: u32) -> u32 {
    let mut sizes = model.l1.carve_outs.iter().map(|kilobytes| kilobytes * 1024);
    sizes.find(|&bytes| bytes >= wanted).unwrap_or(model.l1.most_shared_bytes())
}

/// The shared memory that the driver keeps in each block.
pub(super) fn reserved_bytes(model: &Model, kernel: &Kernel) -> u32 {
    model.l1.reserved_shared_bytes.max(kernel.shared_base)
}

/// The registers that count against a thread. Without SASS, those that its ABI keeps back do not.
pub(super) fn thread_registers(model: &Model, kernel: &Kernel) -> u32 {
    kernel.allocated_registers.min(if model.sass_target.is_some() { u32::MAX } else { kernel.registers })
}

/// The registers that a block of `warps` is given.
pub(super) fn block_registers(model: &Model, per_thread: u32, warps: u32) -> u32 {
    let (per_warp, file) = (per_thread.max(1) * WARP_SIZE as u32, &model.registers);
    if file.per_block {
        (per_warp * warps.next_multiple_of(2)).next_multiple_of(file.unit)
    } else {
        per_warp.next_multiple_of(file.unit) * warps
    }
}

fn blocks_in_registers(model: &Model, per_thread: u32, warps: u32) -> u32 {
    let (file, schedulers) = (&model.registers, model.sm.schedulers);
    if file.per_block {
        return file.per_sm / block_registers(model, per_thread, warps);
    }
    // Each scheduler has its own share of the registers.
    file.per_sm / schedulers / block_registers(model, per_thread, 1) * schedulers / warps
}
