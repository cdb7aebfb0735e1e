//! The one device: choosing, asking and resetting it, its limits, and the last error.

use super::entry_points::DRIVER_VERSION;
use super::{Call, Calls, functions, ignore, properties};
use crate::cuda::error::{Error, Outcome, require};

pub const ERROR_CALLS: Calls = &[
    ("cudaGetLastError", |call, _| {
        let error = call.thread().last_error.take();
        call.returns(error.map_or(0, |error| error as u64))
    }),
    ("cudaPeekAtLastError", |call, _| call.thread().last_error.map_or(Ok(()), Err)),
    ("cudaGetErrorName", |call, [code, ..]| call.describe_error(code, 0)),
    ("cudaGetErrorString", |call, [code, ..]| call.describe_error(code, 1)),
    ("cuGetErrorName", |call, [code, out, ..]| call.describe_driver_error(code, out, 0)),
    ("cuGetErrorString", |call, [code, out, ..]| call.describe_driver_error(code, out, 1)),
    ("cuDriverGetVersion", |call, [out, ..]| call.host.put(out, DRIVER_VERSION)),
    ("cudaDeviceReset cudaThreadExit", |call, _| call.reset()),
];

pub const QUESTIONS: Calls = &[
    ("cudaGetDeviceCount cuDeviceGetCount", |call, [out, ..]| call.host.put(out, 1_i32)),
    ("cudaGetDevice cudaChooseDevice", |call, [out, ..]| call.host.put(out, 0_i32)),
    ("cudaSetDevice cudaInitDevice", |call, [device, ..]| check_device(device).map(|()| call.take_primary_context())),
    ("cuDeviceGet", |call, [out, device, ..]| check_device(device).and_then(|()| call.host.put(out, 0_i32))),
    ("cuDeviceGetName", |call, [out, room, device, ..]| {
        check_device(device).and_then(|()| call.host.write_text(out, room as u32, &properties::name(call.card.model)))
    }),
    ("cuDeviceGetUuid cuDeviceGetUuid_v2", |call, [out, device, ..]| {
        check_device(device).and_then(|()| call.host.put(out, [0_u8; 16]))
    }),
    ("cuDeviceTotalMem_v2", |call, [out, device, ..]| {
        check_device(device).and_then(|()| call.host.put(out, properties::memory_bytes(call.card.model)))
    }),
    ("cuDeviceComputeCapability", |call, [major, minor, device, ..]| {
        let capability = check_device(device).map(|()| properties::capability(call.card.model))?;
        call.host.put(major, capability / 10).and(call.host.put(minor, capability % 10))
    }),
    ("cudaDeviceGetPCIBusId cuDeviceGetPCIBusId", |call, [out, room, device, ..]| {
        check_device(device).and_then(|()| call.host.write_text(out, room as u32, "0000:00:00.0"))
    }),
    ("cudaDriverGetVersion cudaRuntimeGetVersion", |call, [out, ..]| {
        call.host.put(out, call.request.runtime.unwrap_or_default() as i32 * 1000)
    }),
    ("cudaDeviceCanAccessPeer cuDeviceCanAccessPeer", |call, [out, device, peer, ..]| {
        check_device(device).and(check_device(peer))?;
        call.host.put(out, 0_i32)
    }),
    ("cudaGetDeviceProperties cudaGetDeviceProperties_v2", |call, [out, device, ..]| call.describe_device(out, device)),
    ("cudaDeviceGetAttribute cuDeviceGetAttribute", |call, [out, attribute, device, ..]| {
        check_device(device)?;
        call.host.put(out, properties::attribute(call.card.model, attribute as u32).ok_or(Error::InvalidValue)?)
    }),
];

pub const CALLS: Calls = &[
    ("cudaSetDeviceFlags", |call, [flags, ..]| {
        call.process.settings.flags = flags as u32;
        Ok(())
    }),
    ("cudaGetDeviceFlags", |call, [out, ..]| call.host.put(out, call.process.settings.flags | MAPS_HOST_MEMORY)),
    ("cudaDeviceGetLimit cuCtxGetLimit", |call, [out, limit, ..]| call.host.put(out, call.limit(limit as u32)?)),
    ("cudaDeviceSetLimit cuCtxSetLimit", |call, [limit, value, ..]| call.set_limit(limit as u32, value)),
    ("cudaDeviceGetCacheConfig cuCtxGetCacheConfig", |call, [out, ..]| {
        call.host.put(out, call.process.settings.cache_preference)
    }),
    ("cudaDeviceSetCacheConfig cudaThreadSetCacheConfig cuCtxSetCacheConfig", |call, [preference, ..]| {
        call.prefer_cache(preference)
    }),
    ("cudaDeviceSetSharedMemConfig cuCtxSetSharedMemConfig", ignore),
    ("cudaProfilerStart cudaProfilerStop cuProfilerStart cuProfilerStop", ignore),
];

const MAPS_HOST_MEMORY: u32 = 8;
const STACK_LIMIT: u32 = 0;
const PRINTF_LIMIT: u32 = 1;
const HEAP_LIMIT: u32 = 2;
const PENDING_LAUNCH_LIMIT: u32 = 4;
const DEFAULT_PENDING_LAUNCHES: u64 = 2048;
/// As an H100's driver has them.
const LEAST_PRINTF_BYTES: u64 = 512 << 10;
const PRINTF_UNIT: u64 = 256;

#[derive(Default)]
pub struct Settings {
    pub flags: u32,
    pending_launches: Option<u64>,
    pub cache_preference: u32,
}

pub fn check_device(device: u64) -> Outcome {
    require(device as u32 == 0, Error::InvalidDevice)
}

impl Call<'_, '_> {
    fn describe_error(&mut self, code: u64, form: usize) -> Outcome {
        let address = self.text(&Error::describe(code as u32)[form])?;
        self.returns(address)
    }

    fn describe_driver_error(&mut self, code: u64, out: u64, form: usize) -> Outcome {
        let address = Error::describe_for_driver(code as u32).map_or(Ok(0), |texts| self.text(&texts[form]))?;
        self.host.put(out, address).and(require(address != 0, Error::InvalidValue))
    }

    fn describe_device(&mut self, out: u64, device: u64) -> Outcome {
        check_device(device)?;
        self.host.write(out, &properties::structure(self.card.model, self.request.runtime.unwrap_or_default()))
    }

    fn prefer_cache(&mut self, preference: u64) -> Outcome {
        functions::cache_preference(preference).map(|preference| self.process.settings.cache_preference = preference)
    }

    fn limit(&mut self, limit: u32) -> Outcome<u64> {
        match limit {
            STACK_LIMIT => Ok(self.card.model.sm.stack_bytes.into()),
            PRINTF_LIMIT => Ok(self.process.device.console().capacity),
            HEAP_LIMIT => Ok(self.process.device.heap().bytes),
            PENDING_LAUNCH_LIMIT => Ok(self.process.settings.pending_launches.unwrap_or(DEFAULT_PENDING_LAUNCHES)),
            _ => Err(Error::UnsupportedLimit),
        }
    }

    fn set_limit(&mut self, limit: u32, value: u64) -> Outcome {
        match limit {
            STACK_LIMIT if value <= self.limit(limit)? => Ok(()),
            STACK_LIMIT => {
                Err(self.unsupported(&format!("a stack of {value} bytes without `--set sm.stack_bytes={value}`")))
            }
            PRINTF_LIMIT => self.wait_for_all(|call, [_, bytes, ..]| {
                let console = call.process.device.console();
                require(!console.is_used, Error::InvalidValue)?;
                console.capacity =
                    bytes.max(LEAST_PRINTF_BYTES).checked_next_multiple_of(PRINTF_UNIT).ok_or(Error::InvalidValue)?;
                Ok(())
            }),
            HEAP_LIMIT => self.wait_for_all(|call, [_, bytes, ..]| {
                let heap = call.process.device.heap();
                require(!heap.is_used(), Error::InvalidValue).map(|()| heap.bytes = bytes)
            }),
            PENDING_LAUNCH_LIMIT => {
                self.process.settings.pending_launches = Some(value);
                self.ignore("cudaLimitDevRuntimePendingLaunchCount")
            }
            _ => Err(self.unsupported(&format!("cudaDeviceSetLimit of limit {limit}"))),
        }
    }

    /// A device that has faulted stays so.
    pub(super) fn reset(&mut self) -> Outcome {
        self.claim_device()?;
        self.wait_for_all(|call, _| {
            if call.process.device.stopped().is_some() {
                return Ok(());
            }
            call.free_all()?;
            let process = &mut *call.process;
            std::mem::take(&mut process.textures).release(&mut process.device);
            process.device.console().reset();
            process.device.reset_heap();
            (process.streams, process.settings, process.pools, process.graphs) = Default::default();
            process.threads.values_mut().for_each(|thread| (thread.last_error, thread.stream) = (None, None));
            call.reset_modules()
        })
    }
}
