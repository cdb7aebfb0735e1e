//! Host functions in streams. They run one at a time, on a thread of their own, in no simulated time.

use std::time::{Duration, Instant};

use super::tasks::Task;
use super::{Call, Calls, Needs, Process, succeed};
use crate::cuda::Card;
use crate::cuda::error::{Error, Outcome, require};
use crate::device::{Device, Ticket};

pub const CALLS: Calls = &[
    ("cudaLaunchHostFunc cuLaunchHostFunc", |call, [stream, function, data, ..]| {
        require(function != 0, Error::InvalidValue)?;
        call.submit(stream, Task::Callback { function, data }).and_then(|()| call.await_callbacks())
    }),
    ("cudaStreamAddCallback cuStreamAddCallback", |call, [stream, function, data, ..]| {
        require(function != 0, Error::InvalidValue)?;
        call.queue_callback(stream, function, data, Some(stream)).and_then(|()| call.await_callbacks())
    }),
];

/// The device stands still for so long while a callback runs. One that takes longer may be waiting for it.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Callbacks {
    queued: Vec<Callback>,
    /// Its gate, and when it began.
    running: Option<(Ticket, Instant)>,
    /// The work before the last one that the present call has queued.
    newest: Option<Ticket>,
    pub has_thread: bool,
}

struct Callback {
    /// The work before it.
    ready: Ticket,
    /// Holds up the work after it.
    gate: Ticket,
    function: u64,
    data: u64,
    /// The stream's handle, for the kind of function that is told it and a status.
    stream: Option<u64>,
}

impl Callbacks {
    /// The work at whose end a callback could start.
    pub fn awaited(&self) -> impl Iterator<Item = Ticket> {
        self.queued.iter().filter(|_| self.running.is_none()).map(|callback| callback.ready)
    }

    /// If one is running, when the device goes on without it.
    pub fn overdue_at(&self) -> Option<Instant> {
        self.running.map(|(_, began)| began + GRACE)
    }

    fn gates(&self) -> impl Iterator<Item = Ticket> {
        self.running.map(|(gate, _)| gate).into_iter().chain(self.queued.iter().map(|callback| callback.gate))
    }

    pub fn drop_all(&mut self, device: &mut Device) {
        std::mem::take(self).gates().for_each(|gate| device.open_gate(gate));
    }
}

impl Call<'_, '_> {
    pub(super) fn queue_callback(&mut self, handle: u64, function: u64, data: u64, stream: Option<u64>) -> Outcome {
        let ready = self.mark(handle)?;
        let gate = self.enqueue(handle, |device, stream| Ok(device.close_gate(stream)))?;
        if !std::mem::replace(&mut self.process.callbacks.has_thread, true) {
            self.host.start_callback_thread()?;
        }
        self.process.callbacks.queued.push(Callback { ready, gate, function, data, stream });
        self.process.callbacks.newest = Some(ready);
        Ok(())
    }

    /// Runs the device until the callbacks that this call has queued are due: a program may wait for them without another call.
    pub(super) fn await_callbacks(&mut self) -> Outcome {
        let Some(ready) = self.process.callbacks.newest.take() else { return Ok(()) };
        // It is the callback that hears of a fault.
        self.needs = Needs::Nothing;
        self.wait_a_while(ready, succeed)
    }

    /// The gate of a callback that has yet to return, unless this call has given up on one.
    pub(super) fn pending_callback(&self) -> Option<Ticket> {
        self.process.callbacks.gates().next().filter(|_| !self.gave_up)
    }
}

impl Process {
    /// Starts the callback that has been due for longest, if none is running.
    pub(super) fn start_callback(&mut self, card: &mut Card) {
        let (device, status) = (&self.device, self.device.stopped().map_or(0, |stop| Error::after(stop) as u64));
        let due = self.callbacks.awaited().map(|ready| device.ended_at(ready).or((status != 0).then_some(u64::MAX)));
        let Some((_, index)) = due.zip(0..).filter_map(|(due, index)| Some((due?, index))).min() else { return };
        let Callback { gate, function, data, stream, .. } = self.callbacks.queued.remove(index);
        if card.ends_program() {
            // It may be waiting for this callback, and make no further call.
            self.lifeline.end_process().ok();
        }
        if card.ends_program() || (status != 0 && stream.is_none()) {
            return self.device.open_gate(gate);
        }
        let (lifeline, arguments) =
            (self.lifeline.clone(), stream.map_or([data, 0, 0], |stream| [stream, status, data]));
        card.watch = None;
        self.deliver(&lifeline).and_then(|_| lifeline.invoke(function, arguments)).ok();
        self.callbacks.running = Some((gate, Instant::now()));
    }

    pub fn callback_returned(&mut self) {
        self.callbacks.running.take().into_iter().for_each(|(gate, _)| self.device.open_gate(gate));
        self.is_blocked = false;
    }
}
