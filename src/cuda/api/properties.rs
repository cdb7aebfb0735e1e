//! A model as `cudaDeviceProp` and `cudaDeviceGetAttribute` describe it.

use Field::*;

use crate::isa::{Feature, WARP_SIZE, abi};
use crate::memory::texture::{MAX_ARRAY, MAX_LAYERED, MAX_LINEAR, MAX_PITCH, MAX_PITCHED, MAX_VOLUME};
use crate::model::Model;

/// What a block may use without asking for more.
pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
pub const PITCH_ALIGNMENT: u64 = 512;
/// Attributes that are no members of the structure.
const VIRTUAL_MEMORY: u32 = 102;
const TENSOR_MAPS: u32 = 127;
const LAST_ATTRIBUTE: u32 = 147;
/// A card without machine code of its own is of the first generation.
const FIRST_CAPABILITY: u32 = 10;
/// Models have no bus width or memory clock. Programs are told a pair that gives the bandwidth.
const CHANNEL_BITS: u32 = 128;

/// A member of `cudaDeviceProp`, with its number in `cudaDeviceAttr` and its value.
enum Field {
    Int(u32, u32),
    Size(u32, u64),
    /// An `int` that CUDA 13 dropped from the structure.
    Dropped(u32, u32),
    /// A run of `int`s that say that something is absent.
    Zeros(usize),
}

/// The most shared memory that a block can ask for.
pub fn most_block_shared_bytes(model: &Model) -> u32 {
    model.l1.most_shared_bytes().saturating_sub(model.l1.reserved_shared_bytes)
}

pub fn memory_bytes(model: &Model) -> u64 {
    u64::from(model.dram.megabytes) << 20
}

pub fn name(model: &Model) -> String {
    format!("{} (Warploom)", model.description)
}

pub fn capability(model: &Model) -> u32 {
    model.sass_target.unwrap_or(FIRST_CAPABILITY)
}

/// The members in order, from `totalGlobalMem` to the last that is not zero.
#[rustfmt::skip] // One row for each member.
fn fields(model: &Model) -> Vec<Field> {
    let Model { sm, l1, l2, dram, link, .. } = model;
    let (threads, registers, shared) = (model.launch.max_threads, model.registers.per_sm, most_block_shared_bytes(model));
    let (grid, bus_bits) = (model.launch.max_grid, dram.channels * CHANNEL_BITS);
    let memory_kilohertz = dram.gigabytes_per_second * 1e6 * 8.0 / 2.0 / f64::from(bus_bits);
    let ([width, height, depth], [across, down, layers]) = (MAX_VOLUME, MAX_LAYERED);
    vec![
        Size(0, memory_bytes(model)),                                // totalGlobalMem
        Size(8, shared.min(DEFAULT_SHARED_BYTES).into()),            // sharedMemPerBlock
        Int(12, registers),                                          // regsPerBlock
        Int(10, WARP_SIZE as u32),                                   // warpSize
        Size(11, i32::MAX as u64),                                   // memPitch
        Int(1, threads),                                             // maxThreadsPerBlock
        Int(2, threads), Int(3, threads), Int(4, 64),                // maxThreadsDim
        Int(5, grid[0]), Int(6, grid[1]), Int(7, grid[2]),           // maxGridSize
        Dropped(13, (model.clock_mhz * 1e3) as u32),                 // clockRate
        Size(9, abi::CONSTANT_BANK_BYTES.into()),                    // totalConstMem
        Int(75, capability(model) / 10),                             // major
        Int(76, capability(model) % 10),                             // minor
        Size(14, PITCH_ALIGNMENT),                                   // textureAlignment
        Size(51, 32),                                                // texturePitchAlignment
        Dropped(15, 1),                                              // deviceOverlap
        Int(16, sm.count),                                           // multiProcessorCount
        Dropped(17, 0),                                              // kernelExecTimeoutEnabled
        Int(18, 0),                                                  // integrated
        Int(19, 1),                                                  // canMapHostMemory
        Dropped(20, 0),                                              // computeMode
        Int(21, MAX_ARRAY[0]), Zeros(1), Dropped(69, MAX_LINEAR[0]), // maxTexture1D to maxTexture1DLinear
        Int(22, MAX_ARRAY[0]), Int(23, MAX_ARRAY[1]), Zeros(2),      // maxTexture2D, maxTexture2DMipmap
        Int(70, MAX_PITCHED[0]), Int(71, MAX_PITCHED[1]),            // maxTexture2DLinear
        Int(72, MAX_PITCH as u32),
        Zeros(2),                                                    // maxTexture2DGather
        Int(24, width), Int(25, height), Int(26, depth), Zeros(4),   // maxTexture3D to maxTextureCubemap
        Int(42, across), Int(43, layers),                            // maxTexture1DLayered
        Int(27, across), Int(28, down), Int(29, layers), Zeros(2),   // maxTexture2DLayered, maxTextureCubemapLayered
        Int(55, across),                                             // maxSurface1D
        Int(56, MAX_ARRAY[0]), Int(57, MAX_ARRAY[1]),                // maxSurface2D
        Int(58, width), Int(59, height), Int(60, depth),             // maxSurface3D
        Int(61, across), Int(62, layers),                            // maxSurface1DLayered
        Int(63, across), Int(64, down), Int(65, layers), Zeros(3),   // maxSurface2DLayered to maxSurfaceCubemapLayered
        Size(30, PITCH_ALIGNMENT),                                   // surfaceAlignment
        Int(31, 1),                                                  // concurrentKernels
        Zeros(5),                                                    // ECCEnabled to tccDriver
        Int(40, link.copy_engines),                                  // asyncEngineCount
        Int(41, 1),                                                  // unifiedAddressing
        Dropped(36, memory_kilohertz as u32),                        // memoryClockRate
        Int(37, bus_bits),                                           // memoryBusWidth
        Int(38, l2.kilobytes.saturating_mul(1024)),                  // l2CacheSize
        Int(108, 0),                                                 // persistingL2CacheMaxSize
        Int(39, sm.max_warps * WARP_SIZE as u32),                    // maxThreadsPerMultiProcessor
        Int(78, (model.launch.priorities > 1).into()),               // streamPrioritiesSupported
        Int(79, 1), Int(80, 1),                                      // globalL1CacheSupported, localL1CacheSupported
        Size(81, l1.most_shared_bytes().into()),                     // sharedMemPerMultiprocessor
        Int(82, registers),                                          // regsPerMultiprocessor
        Int(83, 1),                                                  // managedMemory
        Zeros(3),                                                    // isMultiGpuBoard to hostNativeAtomicSupported
        Dropped(87, 0),                                              // singleToDoublePrecisionPerfRatio
        Int(88, 0),                                                  // pageableMemoryAccess
        Int(89, 1),                                                  // concurrentManagedAccess
        Zeros(2),                                                    // computePreemptionSupported, canUseHostPointer...
        Int(95, 1),                                                  // cooperativeLaunch
        Dropped(96, 0),                                              // cooperativeMultiDeviceLaunch
        Size(97, shared.into()),                                     // sharedMemPerBlockOptin
        Zeros(2),                                                    // pageableMemoryAccessUses..., directManagedMem...
        Int(106, sm.max_blocks),                                     // maxBlocksPerMultiProcessor
        Int(109, 0),                                                 // accessPolicyMaxWindowSize
        Size(111, l1.reserved_shared_bytes.into()),                  // reservedSharedMemPerBlock
        Int(99, 1),                                                  // hostRegisterSupported
        Zeros(3),                                                    // sparseCudaArray... to timelineSemaphore...
        Int(115, 1),                                                 // memoryPoolsSupported
        Zeros(5),                                                    // gpuDirectRDMASupported to deferredMappingCuda...
        Zeros(1),                                                    // ipcEventSupported
        Int(120, (!model.lacks.contains(&Feature::Clusters)).into()), // clusterLaunch
    ]
}

pub fn attribute(model: &Model, number: u32) -> Option<u32> {
    let value = fields(model).into_iter().find_map(|field| match field {
        Int(known, value) | Dropped(known, value) if known == number => Some(value),
        Size(known, value) if known == number => Some(value as u32),
        _ => None,
    });
    let value = value.or(match number {
        VIRTUAL_MEMORY => Some(1),
        TENSOR_MAPS => Some((!model.lacks.contains(&Feature::BulkCopies)).into()),
        _ => None,
    });
    (1..=LAST_ATTRIBUTE).contains(&number).then_some(value.unwrap_or(0))
}

/// The bytes of a `cudaDeviceProp` in a major version of CUDA.
pub fn structure(model: &Model, version: u64) -> Vec<u8> {
    const NAME_BYTES: usize = 256;
    const IDENTIFIER_BYTES: usize = 28;
    let mut bytes = name(model).into_bytes();
    bytes.truncate(NAME_BYTES - 1);
    bytes.resize(NAME_BYTES + IDENTIFIER_BYTES, 0);
    for field in fields(model) {
        match field {
            Dropped(..) if version > 12 => {}
            Int(_, value) | Dropped(_, value) => bytes.extend(value.to_le_bytes()),
            Size(_, value) => {
                bytes.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
                bytes.extend(value.to_le_bytes());
            }
            Zeros(count) => bytes.resize(bytes.len() + count * size_of::<u32>(), 0),
        }
    }
    bytes.resize(if version > 12 { 1008 } else { 1032 }, 0);
    bytes
}
