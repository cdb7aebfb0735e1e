//! What a program can ask and say of a kernel.

use super::properties::{DEFAULT_SHARED_BYTES, capability, most_block_shared_bytes};
use super::{Call, Calls, ignore};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::protocol::Words;
use crate::device::Occupancy;
use crate::isa::{Feature, Kernel, WARP_SIZE};
use crate::module::{Binary, VARIABLE_BANK};

pub const CALLS: Calls = &[
    ("cudaFuncGetAttributes", |call, [out, stub, ..]| {
        let [threads, shared, constant, local, rest @ ..] = call.describe_kernel(stub)?;
        call.host.put(out, [shared, constant, local].map(u64::from))?;
        call.host.write(out + 24, bytemuck::cast_slice(&[&[threads][..], &rest[..10], &[rest[11], rest[10]]].concat()))
    }),
    ("cuFuncGetAttribute cuKernelGetAttribute", |call, [out, attribute, stub, ..]| {
        call.host.put(out, *call.describe_kernel(stub)?.get(attribute as u32 as usize).ok_or(Error::InvalidValue)?)
    }),
    (
        "cudaFuncSetAttribute cuFuncSetAttribute cudaKernelSetAttributeForDevice",
        |call, [stub, attribute, value, ..]| call.set_attribute(stub, attribute as u32, value as u32),
    ),
    ("cuKernelSetAttribute", |call, [attribute, value, stub, ..]| {
        call.set_attribute(stub, attribute as u32, value as u32)
    }),
    ("cudaFuncGetName cuFuncGetName cuKernelGetName", |call, [out, stub, ..]| {
        let name = call.function(stub)?.name.clone();
        call.host.put(out, call.text(&name)?)
    }),
    ("cudaFuncGetParamInfo cuFuncGetParamInfo cuKernelGetParamInfo", |call, [stub, index, offset, bytes, ..]| {
        let place = call.kernel(stub)?.1.packed_parameters().nth(index as usize).ok_or(Error::InvalidValue)?;
        call.host.put(offset, place.start).and(call.host.offer(bytes, place.len()))
    }),
    ("cuFuncLoad", |call, [stub, ..]| call.kernel(stub).map(drop)),
    ("cuFuncIsLoaded", |call, [out, stub, ..]| call.kernel(stub).and_then(|_| call.host.put(out, 1_u32))),
    ("cudaFuncSetCacheConfig cuFuncSetCacheConfig cuKernelSetCacheConfig", |call, [stub, preference, ..]| {
        call.kernel(stub)?;
        cache_preference(preference).map(|preference| call.attributes(stub).cache_preference = preference)
    }),
    ("cudaFuncSetSharedMemConfig cuFuncSetSharedMemConfig", ignore),
    ("cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", occupancy),
    ("cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", occupancy),
    ("cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags", fullest_block),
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

/// Whole warps, and at last `most` itself.
fn block_sizes(most: u32) -> impl DoubleEndedIterator<Item = u32> {
    (1..=most.div_ceil(WARP_SIZE as u32)).map(move |warps| most.min(warps * WARP_SIZE as u32))
}

fn occupancy(call: &mut Call, [out, stub, threads, dynamic_bytes, ..]: Words) -> Outcome {
    let blocks = call.resident_blocks(stub, threads as u32, dynamic_bytes)?;
    call.host.put(out, blocks)
}

/// The largest block that keeps the most threads on an SM, and the grid that fills the card with those.
fn fullest_block(call: &mut Call, [grid, block, stub, sizer, dynamic_bytes, limit, ..]: Words) -> Outcome {
    if sizer != 0 {
        return Err(call.unsupported("cuOccupancyMaxPotentialBlockSize with a function that sizes shared memory"));
    }
    let (kernel, mut best) = (call.kernel(stub)?.1, (0, 0, 0));
    let most = call.most_threads(&kernel).min(Some(limit as u32).filter(|&limit| limit > 0).unwrap_or(u32::MAX));
    for threads in block_sizes(most) {
        let blocks = call.resident_blocks(stub, threads, dynamic_bytes)?;
        best = best.max((blocks * threads, threads, blocks));
    }
    call.host.put(grid, best.2 * call.card.model.sm.count).and(call.host.put(block, best.1))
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
        &mut self.function(stub).expect("the kernel has been looked up").attributes
    }

    /// The percentage of the largest carve-out that the program prefers for a kernel.
    pub(super) fn carve_out(&mut self, stub: u64) -> Option<u32> {
        let Attributes { carve_out, cache_preference, .. } = *self.attributes(stub);
        let preferences = [cache_preference, self.process.settings.cache_preference];
        carve_out.or(preferences.into_iter().find_map(|preference| CACHE_PREFERENCES[preference as usize]))
    }

    /// By `CUfunction_attribute`.
    fn describe_kernel(&mut self, stub: u64) -> Outcome<[u32; 16]> {
        let ((_, kernel), module) = (self.kernel(stub)?, self.function(stub)?.module);
        let Binary { program, architecture, .. } = &self.load(module, None)?.binary;
        let (constant_bytes, architecture) =
            (program.constants.get(&VARIABLE_BANK).map_or(0, |bank| bank.size), *architecture);
        let Attributes { cluster, allows_large_clusters, carve_out, .. } = *self.attributes(stub);
        let ([width, height, depth], caches_in_l1, cluster_policy) =
            (kernel.clusters.required.unwrap_or(cluster), 0, 0);
        Ok([
            self.most_threads(&kernel),
            kernel.shared_bytes,
            constant_bytes as u32,
            kernel.stack_bytes,
            kernel.allocated_registers,
            architecture,
            capability(self.card.model),
            caches_in_l1,
            self.most_dynamic_bytes(stub, &kernel),
            carve_out.unwrap_or(NO_CARVE_OUT),
            kernel.clusters.are_needed.into(),
            width,
            height,
            depth,
            allows_large_clusters.into(),
            cluster_policy,
        ])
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
            _ => Err(Error::InvalidValue),
        }
    }

    pub(super) fn most_dynamic_bytes(&mut self, stub: u64, kernel: &Kernel) -> u32 {
        let default = DEFAULT_SHARED_BYTES.min(most_block_shared_bytes(self.card.model));
        self.attributes(stub).most_dynamic_bytes.unwrap_or(default.saturating_sub(kernel.shared_bytes))
    }

    /// The largest block that the kernel's bounds and registers allow.
    fn most_threads(&self, kernel: &Kernel) -> u32 {
        let most = self.card.model.launch.max_threads.min(kernel.max_threads.unwrap_or(u32::MAX));
        let fits = |&threads: &u32| Occupancy::of(self.card.model, kernel, 1, threads, 0).blocks_per_sm > 0;
        block_sizes(most).rfind(fits).unwrap_or(0)
    }
}
