//! The work that a host puts in streams. None of it runs before the host waits.

use super::streams::{Admitted, Work};
use super::watchdog::Watchdog;
use super::{BadLaunch, Device, Extent, Launch, LaunchOptions, Refusal, Region, Ticket, Transfer};

/// Holds the marks that wait for all other streams.
const ALL_STREAMS: usize = usize::MAX;

impl Device {
    /// Checks a launch and queues it in its stream.
    pub fn launch(&mut self, launch: Launch, options: LaunchOptions) -> Result<Ticket, BadLaunch> {
        let trial = self.engine.options.trials.iter().find(|trial| trial.kernel == launch.kernel.name).cloned();
        let padded = trial.as_ref().map(|trial| Launch {
            shared_bytes: launch.shared_bytes.saturating_add(trial.extra_bytes),
            ..launch.clone()
        });
        let occupancy = padded.as_ref().unwrap_or(&launch).check(&self.frozen().model, options)?;
        let engine = &mut self.engine;
        (engine.submitted_launches, engine.watchdog) = (engine.submitted_launches + 1, Watchdog::default());
        let admitted = Admitted { launch, occupancy, options, trial, grid_id: engine.submitted_launches };
        Ok(engine.streams.queue(admitted.launch.stream, Work::Launch(admitted), None))
    }

    /// Checks a copy or a fill and queues it.
    pub fn transfer(&mut self, stream: usize, transfer: Transfer) -> Result<Ticket, Refusal> {
        transfer.check(&self.frozen().memory)?;
        Ok(self.engine.streams.queue(stream, Work::Transfer(transfer), None))
    }

    pub fn check_region(&mut self, region: Region, extent: Extent) -> Result<(), Refusal> {
        region.check(extent, &self.frozen().memory)
    }

    /// Frees an allocation after a stream's earlier work.
    pub fn free_in_order(&mut self, stream: usize, address: u64) -> Ticket {
        self.engine.streams.queue(stream, Work::Free(address), None)
    }

    /// Calls off such a free, and says whether it was in time.
    pub fn keep_allocation(&mut self, stream: usize, free: Ticket) -> bool {
        self.engine.streams.call_off(stream, free).is_some()
    }

    /// Queues an event: it ends with the stream's earlier work and all of `after`, and holds up what follows.
    pub fn mark(&mut self, stream: usize, after: impl IntoIterator<Item = Ticket>) -> Ticket {
        self.delay(stream, after, 0)
    }

    /// Likewise, but it ends so many cycles later.
    pub fn delay(&mut self, stream: usize, after: impl IntoIterator<Item = Ticket>, cycles: u64) -> Ticket {
        self.engine.streams.queue(stream, Work::Mark(cycles), after)
    }

    /// An event that ends with all that is queued, and holds up nothing.
    pub fn mark_all(&mut self) -> Ticket {
        let last = self.engine.streams.last_of_each();
        self.mark(ALL_STREAMS, last)
    }

    /// Holds up a stream's later work until the host opens the gate that this returns.
    pub fn close_gate(&mut self, stream: usize) -> Ticket {
        let gate = self.engine.streams.new_ticket();
        self.mark(stream, [gate]);
        gate
    }

    /// The host takes no simulated time, so it is as if the gate had always been open.
    pub fn open_gate(&mut self, gate: Ticket) {
        self.engine.streams.finish(gate, 0);
    }

    /// A stream's last work, unless the host has seen it end.
    pub fn last_in(&self, stream: usize) -> Option<Ticket> {
        self.engine.streams.last_in(stream)
    }

    /// If a stream's queue is full, the work that the host must wait for before it goes on.
    pub fn backlog(&self, stream: usize) -> Option<Ticket> {
        self.engine.streams.backlog(stream)
    }
}
