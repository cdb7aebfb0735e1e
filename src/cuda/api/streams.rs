//! Streams and events.

use std::collections::BTreeMap;

use super::capture::CapturedEvent;
use super::contexts::PRIMARY;
use super::tasks::Task;
use super::{Call, Calls, Handler, succeed};
use crate::cuda::error::{Error, Outcome};
use crate::device::{Device, Ticket};

pub const CALLS: Calls = &[
    ("cudaStreamCreate", |call, [out, ..]| call.host.put(out, call.create_stream(0, 0))),
    ("cudaStreamCreateWithFlags cuStreamCreate", |call, [out, flags, ..]| {
        call.host.put(out, call.create_stream(flags as u32, 0))
    }),
    ("cudaStreamCreateWithPriority cuStreamCreateWithPriority", |call, [out, flags, priority, ..]| {
        call.host.put(out, call.create_stream(flags as u32, priority as i32))
    }),
    ("cudaStreamDestroy cuStreamDestroy_v2", |call, [stream, ..]| call.destroy_stream(stream)),
    ("cudaStreamSynchronize cuStreamSynchronize", |call, [stream, ..]| {
        call.mark(stream).and_then(|mark| call.wait(mark, succeed))
    }),
    ("cudaStreamQuery cuStreamQuery", |call, [stream, ..]| {
        call.refuse_if_captured(stream, Error::StreamCaptureUnsupported)?;
        // A program may ask in a loop, and must not fill the queue by that.
        let last = call.stream(stream).map(|stream| call.process.device.last_in(stream.number))?;
        let mark =
            last.filter(|&last| call.process.streams.last_query == Some(last)).map_or_else(|| call.mark(stream), Ok)?;
        call.process.streams.last_query = Some(mark);
        call.wait_a_while(mark, ANSWER_QUERY)
    }),
    ("cudaStreamWaitEvent cuStreamWaitEvent", |call, [stream, event, flags, ..]| {
        match call.event(event)?.captured.clone() {
            _ if flags as u32 == EXTERNAL => call.submit(stream, Task::Await(event)),
            Some(captured) => call.join_capture(stream, captured),
            None => call.await_event(stream, event),
        }
    }),
    ("cuStreamGetCtx", |call, [stream, out, ..]| {
        call.stream(stream).and_then(|_| call.host.put(out, call.context(0).unwrap_or(PRIMARY)))
    }),
    ("cuStreamGetCtx_v2", |call, [stream, out, green, ..]| {
        call.stream(stream)
            .and_then(|_| call.host.put(out, call.context(0).unwrap_or(PRIMARY)))
            .and(call.host.offer(green, 0_u64))
    }),
    ("cuStreamGetGreenCtx", |call, [stream, out, ..]| call.stream(stream).and_then(|_| call.host.put(out, 0_u64))),
    ("cudaStreamGetFlags cuStreamGetFlags", |call, [stream, out, ..]| call.host.put(out, call.stream(stream)?.flags)),
    ("cudaStreamGetId cuStreamGetId", |call, [stream, out, ..]| call.host.put(out, call.stream(stream)?.number as u64)),
    ("cudaStreamGetDevice cuStreamGetDevice", |call, [_, out, ..]| call.host.put(out, 0_i32)),
    ("cudaStreamGetPriority cuStreamGetPriority", |call, [stream, out, ..]| {
        call.host.put(out, call.stream_priority(stream)?)
    }),
    ("cudaDeviceGetStreamPriorityRange cuCtxGetStreamPriorityRange", |call, [least, greatest, ..]| {
        call.host.offer(least, 0_i32)?;
        call.host.offer(greatest, call.clamp_priority(i32::MIN))
    }),
    ("cudaEventCreate", |call, [out, ..]| call.host.put(out, call.create_event(0))),
    ("cudaEventCreateWithFlags cuEventCreate", |call, [out, flags, ..]| {
        call.host.put(out, call.create_event(flags as u32))
    }),
    ("cudaEventDestroy cuEventDestroy_v2", |call, [event, ..]| {
        call.process.streams.events.remove(&event).map(drop).ok_or(Error::InvalidResourceHandle)
    }),
    ("cudaEventRecord cuEventRecord", |call, [event, stream, ..]| call.record(event, stream)),
    ("cudaEventRecordWithFlags cuEventRecordWithFlags", |call, [event, stream, flags, ..]| match flags as u32 {
        EXTERNAL => call.submit(stream, Task::Record(event)),
        _ => call.record(event, stream),
    }),
    ("cudaEventSynchronize cuEventSynchronize", |call, [event, ..]| {
        call.last_record(event)?.map_or(Ok(()), |mark| call.wait(mark, succeed))
    }),
    ("cudaEventQuery cuEventQuery", |call, [event, ..]| {
        call.last_record(event)?.map_or(Ok(()), |mark| call.wait_a_while(mark, ANSWER_QUERY))
    }),
    (
        "cudaEventElapsedTime cudaEventElapsedTime_v2 cuEventElapsedTime cuEventElapsedTime_v2",
        |call, [out, start, end, ..]| call.elapsed_time(out, start, end),
    ),
];

/// CUDA does not keep `NotReady` as the last error.
const ANSWER_QUERY: Handler = |call, _| call.returns(if call.gave_up { Error::NotReady as u64 } else { 0 });

/// The handles of the default streams. Null stands for one or the other, as the program was compiled.
const LEGACY_HANDLE: u64 = 1;
const PER_THREAD_HANDLE: u64 = 2;
const LEGACY: Stream = Stream { number: 0, flags: 0, priority: 0 };
pub const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;
/// In a capture, a record or a wait with this flag becomes a node.
const EXTERNAL: u32 = 1;

#[derive(Default)]
pub struct Streams {
    streams: BTreeMap<u64, Stream>,
    events: BTreeMap<u64, CudaEvent>,
    /// The last work of blocking streams that have been destroyed, which the legacy stream has yet to wait for.
    orphans: Vec<Ticket>,
    last_query: Option<Ticket>,
}

#[derive(Clone, Copy)]
struct Stream {
    /// What the device knows it by.
    number: usize,
    flags: u32,
    /// As CUDA counts: from 0 down to the most urgent.
    priority: i32,
}

struct CudaEvent {
    flags: u32,
    recorded: Option<Ticket>,
    /// If its last record was in a capture.
    captured: Option<CapturedEvent>,
}

impl Stream {
    /// Whether it takes turns with the legacy stream.
    fn is_blocking(self) -> bool {
        self.flags & NON_BLOCKING == 0
    }
}

impl Call<'_, '_> {
    /// Has `add` put work in a stream, after all that CUDA's rules for the legacy stream put before it.
    /// If that fills the queue, the call waits for room.
    pub(super) fn enqueue(
        &mut self,
        handle: u64,
        add: impl FnOnce(&mut Device, usize) -> Outcome<Ticket>,
    ) -> Outcome<Ticket> {
        self.refuse_if_captured(handle, Error::StreamCaptureUnsupported)?;
        let stream = self.stream(handle)?;
        let (device, all) = (&mut self.process.device, &mut self.process.streams);
        let before: Vec<Ticket> = if stream.number == LEGACY.number {
            let blocking = all.streams.values().filter(|other| other.is_blocking());
            blocking.filter_map(|other| device.last_in(other.number)).chain(all.orphans.drain(..)).collect()
        } else {
            device.last_in(LEGACY.number).filter(|_| stream.is_blocking()).into_iter().collect()
        };
        if !before.is_empty() {
            device.mark(stream.number, before);
        }
        let ticket = add(device, stream.number)?;
        device.backlog(stream.number).map_or(Ok(()), |backlog| self.wait(backlog, succeed)).map(|()| ticket)
    }

    pub(super) fn stream_number(&mut self, handle: u64) -> Outcome<usize> {
        Ok(self.stream(handle)?.number)
    }

    pub(super) fn is_blocking(&mut self, handle: u64) -> Outcome<bool> {
        Ok(self.stream(handle)?.is_blocking())
    }

    pub(super) fn stream_priority(&mut self, handle: u64) -> Outcome<i32> {
        Ok(self.stream(handle)?.priority)
    }

    pub(super) fn clamp_priority(&self, priority: i32) -> i32 {
        priority.clamp(1 - self.card.model.launch.priorities as i32, 0)
    }

    pub(super) fn mark(&mut self, handle: u64) -> Outcome<Ticket> {
        self.enqueue(handle, |device, stream| Ok(device.mark(stream, None)))
    }

    fn stream(&mut self, handle: u64) -> Outcome<Stream> {
        let handle = match handle {
            0 if !self.request.has_stream_per_thread() => return Ok(LEGACY),
            LEGACY_HANDLE => return Ok(LEGACY),
            0 | PER_THREAD_HANDLE => {
                let own = self.thread().stream.unwrap_or_else(|| self.create_stream(0, 0));
                *self.thread().stream.insert(own)
            }
            _ => handle,
        };
        self.process.streams.streams.get(&handle).copied().ok_or(Error::InvalidResourceHandle)
    }

    pub(super) fn create_stream(&mut self, flags: u32, priority: i32) -> u64 {
        let (handle, priority) = (self.new_handle(), self.clamp_priority(priority));
        self.process.streams.streams.insert(handle, Stream { number: self.card.streams, flags, priority });
        self.card.streams += 1;
        handle
    }

    fn destroy_stream(&mut self, handle: u64) -> Outcome {
        let all = &mut self.process.streams;
        let stream = all.streams.remove(&handle).ok_or(Error::InvalidResourceHandle)?;
        all.orphans.extend(self.process.device.last_in(stream.number).filter(|_| stream.is_blocking()));
        Ok(())
    }

    fn create_event(&mut self, flags: u32) -> u64 {
        let handle = self.new_handle();
        self.process.streams.events.insert(handle, CudaEvent { flags, recorded: None, captured: None });
        handle
    }

    fn event(&mut self, handle: u64) -> Outcome<&mut CudaEvent> {
        self.process.streams.events.get_mut(&handle).ok_or(Error::InvalidResourceHandle)
    }

    pub(super) fn record(&mut self, event: u64, stream: u64) -> Outcome {
        // A bad handle must queue nothing.
        self.event(event)?;
        self.event(event)?.captured = self.capture_event(stream)?;
        if self.event(event)?.captured.is_none() {
            self.event(event)?.recorded = Some(self.mark(stream)?);
        }
        Ok(())
    }

    /// For a host that asks about an event.
    fn last_record(&mut self, event: u64) -> Outcome<Option<Ticket>> {
        self.event(event)?.captured.clone().map_or(Ok(()), |captured| self.refuse_captured_event(&captured))?;
        Ok(self.event(event)?.recorded)
    }

    pub(super) fn await_event(&mut self, stream: u64, event: u64) -> Outcome {
        let Some(recorded) = self.event(event)?.recorded else { return self.stream(stream).map(drop) };
        self.refuse_if_captured(stream, Error::StreamCaptureIsolation)?;
        self.enqueue(stream, |device, stream| Ok(device.mark(stream, [recorded]))).map(drop)
    }

    fn elapsed_time(&mut self, out: u64, start: u64, end: u64) -> Outcome {
        let mut mark = |event| {
            let &mut CudaEvent { flags, recorded, .. } = self.event(event)?;
            recorded.filter(|_| flags & DISABLE_TIMING == 0).ok_or(Error::InvalidResourceHandle)
        };
        let marks = [mark(end)?, mark(start)?];
        match marks.into_iter().find(|&mark| !self.has_seen(mark)) {
            Some(_) if self.gave_up => self.returns(Error::NotReady as u64),
            Some(mark) => self.wait_a_while(mark, self.handler),
            None => {
                let [end, start] = marks.map(|mark| {
                    self.process.device.nominal_cycle(self.process.device.ended_at(mark).unwrap_or_default()) as f64
                });
                self.host.put(out, ((end - start) / self.card.model.clock_mhz / 1e3) as f32)
            }
        }
    }
}
