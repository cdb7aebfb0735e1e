//! What a program can ask and say of a kernel.

use super::properties::{DEFAULT_SHARED_BYTES, capability, most_block_shared_bytes};
use super::{Call, Calls, ignore};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::protocol::Words;
use crate::device::Occupancy;
use crate::isa::{Feature, Kernel, WARP_SIZE};
use crate::module::VARIABLE_BANK;

pub const CALLS: Calls = &[
    ("cudaFuncGetAttributes", |call, [out, stub, ..]| call.describe_kernel(out, stub)),
    ("cudaFuncSetAttribute", |call, [stub, attribute, value, ..]| {
        call.set_attribute(stub, attribute as u32, value as u32)
    }),
    ("cudaFuncGetName", |call, [out, stub, ..]| {
        let (_, kernel) = call.kernel(stub)?;
        call.host.put(out, call.text(&kernel.name)?)
    }),
    ("cudaFuncSetCacheConfig", |call, [stub, preference, ..]| {
        call.kernel(stub)?;
        cache_preference(preference).map(|preference| call.attributes(stub).cache_preference = preference)
    }),
    ("cudaFuncSetSharedMemConfig", ignore),
    ("cudaOccupancyMaxActiveBlocksPerMultiprocessor", occupancy),
    ("cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", occupancy),
];

/// Values of `cudaFuncAttribute`.
const MOST_DYNAMIC_SHARED_BYTES: u32 = 8;
const PREFERRED_CARVE_OUT: u32 = 9;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const ALLOWS_LARGE_CLUSTERS: u32 = 14;
const CLUSTER_POLICY: u32 = 15;
/// The most blocks in a cluster that every card with clusters allows.
const PORTABLE_CLUSTER_BLOCKS: u32 = 8;
/// The carve-out that each value of `cudaFuncCache` stands for: no preference, shared memory, L1, equal parts.
const CACHE_PREFERENCES: [Option<u32>; 4] = [None, Some(100), Some(0), Some(50)];
const NO_CARVE_OUT: u32 = u32::MAX;

/// What the program has said of a kernel.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    most_dynamic_bytes: Option<u32>,
    carve_out: Option<u32>,
    cache_preference: u32,
    /// All zeros if it has not said.
    cluster: [u32; 3],
    allows_large_clusters: bool,
}

pub fn cache_preference(value: u64) -> Outcome<u32> {
    require((value as u32 as usize) < CACHE_PREFERENCES.len(), Error::InvalidValue).map(|()| value as u32)
}

pub fn percentage(value: u32) -> Outcome<Option<u32>> {
    require(value <= 100 || value == NO_CARVE_OUT, Error::InvalidValue)?;
    Ok((value != NO_CARVE_OUT).then_some(value))
}

fn occupancy(call: &mut Call, [out, stub, threads, dynamic_bytes, ..]: Words) -> Outcome {
    let blocks = call.resident_blocks(stub, threads as u32, dynamic_bytes)?;
    call.host.put(out, blocks)
}

impl Call<'_, '_> {
    /// On one SM.
    pub(super) fn resident_blocks(&mut self, stub: u64, threads: u32, dynamic_bytes: u64) -> Outcome<u32> {
        let ((_, kernel), model) = (self.kernel(stub)?, self.card.model);
        require(threads as i32 > 0, Error::InvalidValue)?;
        if threads > self.most_threads(&kernel) || dynamic_bytes > self.most_dynamic_bytes(stub, &kernel).into() {
            return Ok(0);
        }
        let usual = Occupancy::of(model, &kernel, 1, threads, dynamic_bytes as u32);
        Ok(self.carve_out(stub).map_or(usual, |percent| usual.preferring(model, percent, None)).blocks_per_sm)
    }

    pub(super) fn required_cluster(&mut self, stub: u64) -> Option<[u32; 3]> {
        Some(self.attributes(stub).cluster).filter(|&cluster| cluster != [0; 3])
    }

    /// In blocks.
    pub(super) fn largest_cluster(&mut self, stub: u64, kernel: &Kernel) -> u32 {
        let (model, allows_large) = (self.card.model, self.attributes(stub).allows_large_clusters);
        let limits = [(!allows_large).then_some(PORTABLE_CLUSTER_BLOCKS), kernel.clusters.max_blocks];
        let most = if model.lacks.contains(&Feature::Clusters) { 0 } else { model.block_clusters.max_size };
        limits.into_iter().flatten().fold(most, u32::min)
    }

    /// Of a kernel that is known to exist.
    fn attributes(&mut self, stub: u64) -> &mut Attributes {
        &mut self.process.modules.functions.get_mut(&stub).expect("the kernel has been looked up").attributes
    }

    /// The percentage of the largest carve-out that the program prefers for a kernel.
    pub(super) fn carve_out(&mut self, stub: u64) -> Option<u32> {
        let Attributes { carve_out, cache_preference, .. } = *self.attributes(stub);
        let preferences = [cache_preference, self.process.settings.cache_preference];
        carve_out.or(preferences.into_iter().find_map(|preference| CACHE_PREFERENCES[preference as usize]))
    }

    fn describe_kernel(&mut self, out: u64, stub: u64) -> Outcome {
        let (module, kernel) = self.kernel(stub)?;
        let constant_bytes = module.program.constants.get(&VARIABLE_BANK).map_or(0, |bank| bank.size);
        self.host.put(out, [kernel.shared_bytes.into(), constant_bytes, u64::from(kernel.stack_bytes)])?;
        let (threads, dynamic_bytes) = (self.most_threads(&kernel), self.most_dynamic_bytes(stub, &kernel));
        let (virtual_version, real_version) = (module.architecture, capability(self.card.model));
        let (caches_in_l1, carve_out) = (0, self.attributes(stub).carve_out.unwrap_or(NO_CARVE_OUT));
        let counts = [
            threads,
            kernel.allocated_registers,
            virtual_version,
            real_version,
            caches_in_l1,
            dynamic_bytes,
            carve_out,
        ];
        let Attributes { cluster, allows_large_clusters, .. } = *self.attributes(stub);
        let [width, height, depth] = kernel.clusters.required.unwrap_or(cluster);
        let clusters = [kernel.clusters.are_needed.into(), width, height, depth, 0, allows_large_clusters.into()];
        self.host.write(out + 24, bytemuck::cast_slice(&[&counts[..], &clusters].concat()))
    }

    fn set_attribute(&mut self, stub: u64, attribute: u32, value: u32) -> Outcome {
        let (_, kernel) = self.kernel(stub)?;
        match attribute {
            MOST_DYNAMIC_SHARED_BYTES => {
                let most = most_block_shared_bytes(self.card.model).saturating_sub(kernel.shared_bytes);
                require(value <= most, Error::InvalidValue)?;
                self.attributes(stub).most_dynamic_bytes = Some(value);
                Ok(())
            }
            PREFERRED_CARVE_OUT => percentage(value).map(|percent| self.attributes(stub).carve_out = percent),
            CLUSTER_WIDTH..=CLUSTER_DEPTH => {
                require(kernel.clusters.required.is_none(), Error::NotPermitted)?;
                self.attributes(stub).cluster[(attribute - CLUSTER_WIDTH) as usize] = value;
                Ok(())
            }
            ALLOWS_LARGE_CLUSTERS => {
                self.attributes(stub).allows_large_clusters = value != 0;
                Ok(())
            }
            CLUSTER_POLICY => self.ignore("cudaFuncAttributeClusterSchedulingPolicyPreference"),
            _ => Err(self.unsupported(&format!("cudaFuncSetAttribute of attribute {attribute}"))),
        }
    }

    pub(super) fn most_dynamic_bytes(&mut self, stub: u64, kernel: &Kernel) -> u32 {
        let default = DEFAULT_SHARED_BYTES.min(most_block_shared_bytes(self.card.model));
        self.attributes(stub).most_dynamic_bytes.unwrap_or(default.saturating_sub(kernel.shared_bytes))
    }

    /// The largest block that the kernel's bounds and registers allow.
    fn most_threads(&self, kernel: &Kernel) -> u32 {
        let most = self.card.model.launch.max_threads.min(kernel.max_threads.unwrap_or(u32::MAX));
        let mut sizes = (1..=most.div_ceil(WARP_SIZE as u32)).rev().map(|warps| most.min(warps * WARP_SIZE as u32));
        sizes.find(|&threads| Occupancy::of(self.card.model, kernel, 1, threads, 0).blocks_per_sm > 0).unwrap_or(0)
    }
}
