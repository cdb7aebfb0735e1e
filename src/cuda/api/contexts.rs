//! The driver's contexts. All of a process's share its one device, with its memory, streams and modules.

use std::collections::BTreeMap;

use super::device::check_device;
use super::{Call, Calls, Needs, succeed};
use crate::cuda::error::{Error, Outcome, require};

pub const QUESTIONS: Calls = &[
    ("cuInit", |_, [flags, ..]| require(flags as u32 == 0, Error::InvalidValue)),
    ("cuCtxGetCurrent", |call, [out, ..]| call.host.put(out, call.current_context())),
    ("cuCtxSetCurrent", |call, [context, ..]| {
        call.thread().contexts.pop();
        if context == 0 { Ok(()) } else { call.push_context(context) }
    }),
    ("cuCtxPushCurrent_v2", |call, [context, ..]| call.push_context(context)),
    ("cuCtxPopCurrent_v2", |call, [out, ..]| {
        call.host.offer(out, call.thread().contexts.pop().ok_or(Error::DeviceUninitialized)?)
    }),
    ("cuCtxGetDevice", |call, [out, ..]| call.context(0).and_then(|_| call.host.put(out, 0_i32))),
    ("cuCtxGetDevice_v2", |call, [out, context, ..]| call.context(context).and_then(|_| call.host.put(out, 0_i32))),
    ("cuCtxGetId", |call, [context, out, ..]| call.host.put(out, call.context(context)?)),
    ("cuCtxGetApiVersion", |call, [context, out, ..]| {
        call.context(context).and_then(|_| call.host.put(out, API_VERSION))
    }),
    ("cuCtxGetFlags", |call, [out, ..]| {
        call.host.put(out, call.context(0).map(|context| call.process.contexts.flags(context))?)
    }),
    ("cuDevicePrimaryCtxGetState", |call, [device, flags, active, ..]| {
        check_device(device)?;
        call.host.put(flags, call.process.settings.flags)?;
        call.host.put(active, u32::from(call.process.contexts.retained > 0))
    }),
    ("cuDevicePrimaryCtxRetain", |call, [out, device, ..]| {
        check_device(device)?;
        call.process.contexts.retained += 1;
        call.host.put(out, PRIMARY)
    }),
    ("cuDevicePrimaryCtxSetFlags_v2", |call, [device, flags, ..]| {
        check_device(device).map(|()| call.process.settings.flags = flags as u32)
    }),
    ("cuDevicePrimaryCtxRelease_v2", |call, [device, ..]| {
        let contexts = check_device(device).map(|()| &mut call.process.contexts)?;
        contexts.retained = contexts.retained.checked_sub(1).ok_or(Error::DeviceUninitialized)?;
        call.reset_if_unused()
    }),
    ("cuDevicePrimaryCtxReset_v2", |call, [device, ..]| check_device(device).and_then(|()| call.reset())),
    ("cuCtxDestroy_v2", |call, [context, ..]| {
        call.process.contexts.own.remove(&context).ok_or(Error::DeviceUninitialized)?;
        call.thread().contexts.pop_if(|current| *current == context);
        call.reset_if_unused()
    }),
];

pub const CALLS: Calls = &[
    ("cuCtxCreate_v2", |call, [out, flags, device, ..]| call.create_context(out, flags, device)),
    ("cuCtxCreate_v3", |call, [out, _, affinities, flags, device, ..]| match affinities as u32 {
        0 => call.create_context(out, flags, device),
        _ => Err(call.unsupported("a context with an execution affinity")),
    }),
    ("cuCtxCreate_v4", |call, [out, wishes, flags, device, ..]| {
        match call.host.list::<u64>(wishes, 3 * wishes.min(1))?[..] {
            [] => call.create_context(out, flags, device),
            [_, affinities, 0] if affinities as u32 == 0 => call.create_context(out, flags, device),
            _ => Err(call.unsupported("a context with an execution affinity, or for graphics")),
        }
    }),
    ("cuCtxSynchronize", |call, _| call.context(0).and_then(|_| call.synchronise())),
    ("cuCtxSynchronize_v2", |call, [context, ..]| call.context(context).and_then(|_| call.synchronise())),
    ("cudaDeviceSynchronize cudaThreadSynchronize", |call, _| call.synchronise()),
];

pub const PRIMARY: u64 = 0x100;
const API_VERSION: u32 = 3020;

#[derive(Default)]
pub struct Contexts {
    /// How many hold the primary one, and whether the runtime is among them.
    retained: u64,
    has_runtime: bool,
    /// The flags of the others.
    own: BTreeMap<u64, u32>,
}

impl Contexts {
    fn flags(&self, context: u64) -> u32 {
        self.own.get(&context).copied().unwrap_or(0)
    }
}

impl Call<'_, '_> {
    /// The runtime starts the driver by itself, and takes the primary context once it needs one.
    pub(super) fn start_driver(&mut self) -> Outcome {
        if self.request.is_of_driver() {
            self.process.has_used_device |= self.request.name == "cuInit";
            return require(self.process.has_used_device, Error::InitializationError);
        }
        self.process.has_used_device = true;
        if self.needs == Needs::Device {
            self.take_primary_context();
        }
        Ok(())
    }

    pub(super) fn take_primary_context(&mut self) {
        let contexts = &mut self.process.contexts;
        contexts.retained += u64::from(!std::mem::replace(&mut contexts.has_runtime, true));
        if self.current_context() == 0 {
            self.thread().contexts.push(PRIMARY);
        }
    }

    /// Or 0.
    pub(super) fn current_context(&mut self) -> u64 {
        self.thread().contexts.last().copied().unwrap_or(0)
    }

    /// Checks a context's handle, of which 0 stands for the current one.
    pub(super) fn context(&mut self, handle: u64) -> Outcome<u64> {
        let handle = if handle == 0 { self.current_context() } else { handle };
        require(handle == PRIMARY || self.process.contexts.own.contains_key(&handle), Error::DeviceUninitialized)?;
        Ok(handle)
    }

    fn push_context(&mut self, handle: u64) -> Outcome {
        require(handle != 0, Error::InvalidValue)?;
        self.context(handle).map(|handle| self.thread().contexts.push(handle))
    }

    fn create_context(&mut self, out: u64, flags: u64, device: u64) -> Outcome {
        let handle = check_device(device).map(|()| self.new_handle())?;
        self.process.contexts.own.insert(handle, flags as u32);
        self.thread().contexts.push(handle);
        self.host.put(out, handle)
    }

    fn synchronise(&mut self) -> Outcome {
        self.refuse_while_capturing(true)?;
        self.wait_for_all(succeed)
    }

    /// What a context made lasts until the last is gone.
    fn reset_if_unused(&mut self) -> Outcome {
        let Contexts { retained, own, .. } = &self.process.contexts;
        if *retained == 0 && own.is_empty() { self.reset() } else { Ok(()) }
    }
}
