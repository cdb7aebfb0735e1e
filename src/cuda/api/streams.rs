//! Streams and events.
//!
//! The host takes no simulated time, and the device runs only while the host waits. So a query waits too, and
//! finds its work done, as it would on a host that was slow enough.

use std::collections::BTreeMap;

use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::host::Ending;
use crate::device::{Device, Ticket};

pub const CALLS: Calls = &[
    ("cudaStreamCreate", |call, [out, ..]| call.host.put(out, call.create_stream(0))),
    ("cudaStreamCreateWithFlags", |call, [out, flags, ..]| call.host.put(out, call.create_stream(flags as u32))),
    ("cudaStreamCreateWithPriority", |call, [out, flags, ..]| call.host.put(out, call.create_stream(flags as u32))),
    ("cudaStreamDestroy", |call, [stream, ..]| call.destroy_stream(stream)),
    ("cudaStreamSynchronize", |call, [stream, ..]| call.wait_for_stream(stream)),
    ("cudaStreamQuery", |call, [stream, ..]| call.wait_for_stream(stream)),
    ("cudaStreamWaitEvent", |call, [stream, event, ..]| {
        let recorded = call.event(event)?.recorded;
        call.enqueue(stream, |device, stream| Ok(device.mark(stream, recorded))).map(drop)
    }),
    ("cudaStreamGetFlags", |call, [stream, out, ..]| call.host.put(out, call.stream(stream)?.flags)),
    ("cudaStreamGetId", |call, [stream, out, ..]| call.host.put(out, call.stream(stream)?.number as u64)),
    ("cudaStreamGetDevice", |call, [_, out, ..]| call.host.put(out, 0_i32)),
    ("cudaStreamIsCapturing", |call, [_, out, ..]| call.host.put(out, 0_i32)),
    // A card without priorities has the one priority 0, to which CUDA clamps all others.
    ("cudaStreamGetPriority", |call, [_, out, ..]| call.host.put(out, 0_i32)),
    ("cudaDeviceGetStreamPriorityRange", |call, [least, greatest, ..]| {
        [least, greatest].into_iter().filter(|&out| out != 0).try_for_each(|out| call.host.put(out, 0_i32))
    }),
    ("cudaLaunchHostFunc", |call, [stream, function, data, ..]| call.call_back(stream, function, [data, 0, 0])),
    ("cudaStreamAddCallback", |call, [stream, function, data, ..]| call.call_back(stream, function, [stream, 0, data])),
    ("cudaEventCreate", |call, [out, ..]| call.host.put(out, call.create_event(0))),
    ("cudaEventCreateWithFlags", |call, [out, flags, ..]| call.host.put(out, call.create_event(flags as u32))),
    ("cudaEventDestroy", |call, [event, ..]| {
        call.process.streams.events.remove(&event).map(drop).ok_or(Error::InvalidResourceHandle)
    }),
    ("cudaEventRecord", |call, [event, stream, ..]| call.record(event, stream)),
    ("cudaEventRecordWithFlags", |call, [event, stream, ..]| call.record(event, stream)),
    ("cudaEventSynchronize", |call, [event, ..]| call.wait_for_event(event).map(drop)),
    ("cudaEventQuery", |call, [event, ..]| call.wait_for_event(event).map(drop)),
    ("cudaEventElapsedTime", |call, [out, start, end, ..]| call.host.put(out, call.milliseconds(start, end)?)),
    ("cudaEventElapsedTime_v2", |call, [out, start, end, ..]| call.host.put(out, call.milliseconds(start, end)?)),
];

/// The handles of the default streams. Null stands for one or the other, as the program was compiled.
const LEGACY_HANDLE: u64 = 1;
const PER_THREAD_HANDLE: u64 = 2;
const FIRST_HANDLE: u64 = 0x1000;
const LEGACY: Stream = Stream { number: 0, flags: 0 };
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

#[derive(Default)]
pub struct Streams {
    streams: BTreeMap<u64, Stream>,
    events: BTreeMap<u64, Event>,
    handles: u64,
    /// The last work of blocking streams that have been destroyed, which the legacy stream has yet to wait for.
    orphans: Vec<Ticket>,
}

#[derive(Clone, Copy)]
struct Stream {
    /// What the device knows it by.
    number: usize,
    flags: u32,
}

struct Event {
    flags: u32,
    recorded: Option<Ticket>,
}

impl Streams {
    fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        FIRST_HANDLE + self.handles
    }
}

impl Stream {
    /// Whether it takes turns with the legacy stream.
    fn is_blocking(self) -> bool {
        self.flags & NON_BLOCKING == 0
    }
}

impl Call<'_, '_> {
    /// Has `add` put work in a stream, after all that CUDA's rules for the legacy stream put before it.
    pub(super) fn enqueue(
        &mut self,
        handle: u64,
        add: impl FnOnce(&mut Device, usize) -> Outcome<Ticket>,
    ) -> Outcome<Ticket> {
        let stream = self.stream(handle)?;
        let (device, all) = (&mut self.card.device, &mut self.process.streams);
        let before: Vec<Ticket> = if stream.number == LEGACY.number {
            let blocking = all.streams.values().filter(|other| other.is_blocking());
            blocking.filter_map(|other| device.last_in(other.number)).chain(all.orphans.drain(..)).collect()
        } else {
            device.last_in(LEGACY.number).filter(|_| stream.is_blocking()).into_iter().collect()
        };
        if !before.is_empty() {
            device.mark(stream.number, before);
        }
        add(device, stream.number)
    }

    pub(super) fn wait_for_stream(&mut self, handle: u64) -> Outcome {
        let ticket = self.mark(handle)?;
        self.wait(Some(ticket))
    }

    fn mark(&mut self, handle: u64) -> Outcome<Ticket> {
        self.enqueue(handle, |device, stream| Ok(device.mark(stream, None)))
    }

    fn stream(&mut self, handle: u64) -> Outcome<Stream> {
        let is_per_thread = self.request.name.ends_with("_ptsz") || self.request.name.ends_with("_ptds");
        let handle = match handle {
            0 if !is_per_thread => return Ok(LEGACY),
            LEGACY_HANDLE => return Ok(LEGACY),
            0 | PER_THREAD_HANDLE => {
                let own = self.thread().stream.unwrap_or_else(|| self.create_stream(0));
                *self.thread().stream.insert(own)
            }
            _ => handle,
        };
        self.process.streams.streams.get(&handle).copied().ok_or(Error::InvalidResourceHandle)
    }

    fn create_stream(&mut self, flags: u32) -> u64 {
        let handle = self.process.streams.new_handle();
        self.process.streams.streams.insert(handle, Stream { number: self.card.streams, flags });
        self.card.streams += 1;
        handle
    }

    fn destroy_stream(&mut self, handle: u64) -> Outcome {
        let all = &mut self.process.streams;
        let stream = all.streams.remove(&handle).ok_or(Error::InvalidResourceHandle)?;
        all.orphans.extend(self.card.device.last_in(stream.number).filter(|_| stream.is_blocking()));
        Ok(())
    }

    /// Runs it at once: a program may wait for its callback without another call of the runtime.
    fn call_back(&mut self, stream: u64, function: u64, arguments: [u64; 3]) -> Outcome {
        require(function != 0, Error::InvalidValue)?;
        self.wait_for_stream(stream)?;
        self.ending = Ending::Invoke(function, arguments);
        Ok(())
    }

    fn create_event(&mut self, flags: u32) -> u64 {
        let handle = self.process.streams.new_handle();
        self.process.streams.events.insert(handle, Event { flags, recorded: None });
        handle
    }

    fn event(&mut self, handle: u64) -> Outcome<&mut Event> {
        self.process.streams.events.get_mut(&handle).ok_or(Error::InvalidResourceHandle)
    }

    fn record(&mut self, event: u64, stream: u64) -> Outcome {
        // A bad handle must queue nothing.
        self.event(event)?;
        self.event(event)?.recorded = Some(self.mark(stream)?);
        Ok(())
    }

    /// The cycle at which it happened, if it has been recorded.
    fn wait_for_event(&mut self, event: u64) -> Outcome<Option<u64>> {
        let Some(ticket) = self.event(event)?.recorded else { return Ok(None) };
        self.wait(Some(ticket))?;
        Ok(self.card.device.ended_at(ticket))
    }

    fn milliseconds(&mut self, start: u64, end: u64) -> Outcome<f32> {
        let mut cycle = |event| {
            require(self.event(event)?.flags & DISABLE_TIMING == 0, Error::InvalidResourceHandle)?;
            self.wait_for_event(event)?.ok_or(Error::InvalidResourceHandle)
        };
        let cycles = cycle(end)? as f64 - cycle(start)? as f64;
        Ok((cycles / self.card.model.clock_mhz / 1e3) as f32)
    }
}
