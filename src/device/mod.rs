//! Actors, time windows, block dispatch and streams: the library's front door.

mod actors;
mod beginning;
mod console;
mod crew;
mod dispatcher;
mod launch;
mod modules;
mod occupancy;
mod stop;
mod stopwatch;
mod streams;
mod textures;
mod transfers;
mod windows;

use std::fs::File;
use std::num::NonZeroUsize;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, RwLock};

use actors::Actors;
use console::Console;
use dispatcher::Dispatcher;
pub use launch::{Launch, LaunchReport, Manner};
pub use modules::ModuleId;
use modules::Modules;
pub use occupancy::{Limit, Occupancy};
pub use stop::{Stop, StopCause};
pub use stopwatch::WindowTimes;
pub use streams::Ticket;
use streams::{Streams, Work};
use transfers::CopyEngines;
pub use transfers::{CopyReport, Extent, Origin, Region, Route, Transfer};

use crate::isa::{Program, Symbol};
use crate::memory::BadAddress;
use crate::model::Model;
use crate::policy::Policies;
use crate::sm::Frozen;
use crate::sm::recorder::Recording;

/// How a device is simulated. None of it changes a simulated result.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Host threads; all cores if `None`.
    pub threads: Option<NonZeroUsize>,
    /// Stops a launch that has been active for this many cycles.
    pub max_cycles: Option<u64>,
    /// Keeps counters for each instruction.
    pub per_instruction: bool,
    /// Times every actor in every window, which takes one thread.
    pub time_windows: bool,
    pub recording: Recording,
    pub policies: Arc<Policies>,
}

/// A request that the device cannot meet.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl From<BadAddress> for Refusal {
    fn from(bad: BadAddress) -> Self {
        Self(bad.to_string())
    }
}

/// How far the launches in flight have come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub kernel: &'a str,
    pub cycle: u64,
    pub blocks_finished: u64,
    pub blocks: u64,
    pub warp_instructions: u64,
}

/// A simulated card.
pub struct Device {
    /// Read by the actors during a window, and changed between windows.
    frozen: RwLock<Frozen>,
    modules: Modules,
    engine: Engine,
}

/// What moves time on.
struct Engine {
    options: Options,
    /// The first cycle that has not been simulated.
    now: u64,
    actors: Actors,
    streams: Streams,
    dispatcher: Dispatcher,
    copies: CopyEngines,
    printed: Console,
    functional_instructions: u64,
    reports: Vec<(Ticket, LaunchReport)>,
    /// As on a card, nothing runs after a fault.
    stopped: Option<Stop>,
}

const UNPOISONED: &str = "a panic in an actor ends the process";

impl Device {
    pub fn new(model: &Model, options: &Options) -> Result<Self, Refusal> {
        let engine = Engine {
            options: options.clone(),
            now: 0,
            actors: Actors::new(model, options).map_err(Refusal)?,
            streams: Streams::default(),
            dispatcher: Dispatcher::new(model, options.policies.block_policy(model).map_err(Refusal)?),
            copies: CopyEngines::default(),
            printed: Console::default(),
            functional_instructions: 0,
            reports: Vec::new(),
            stopped: None,
        };
        Ok(Self { frozen: RwLock::new(Frozen::new(model)), modules: Modules::default(), engine })
    }

    /// Allocates zeroed device memory, named for fault messages, and returns its address.
    pub fn allocate(&mut self, name: &str, bytes: u64) -> Result<u64, Refusal> {
        self.frozen().memory.allocate(name, bytes).map_err(Refusal)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Refusal> {
        self.frozen().memory.free(address).ok_or_else(|| Refusal(format!("no allocation starts at {address:#x}")))
    }

    pub fn free_bytes(&mut self) -> u64 {
        self.frozen().memory.free_bytes()
    }

    /// Makes a file, from `offset` on, the contents of the allocation at `address`, for another process to map.
    pub fn back_with(&mut self, address: u64, file: &File, offset: u64) -> Result<(), Refusal> {
        self.frozen().memory.back_with(address, file, offset).map_err(Refusal)
    }

    /// Device memory within one allocation. Touching it takes no simulated time.
    pub fn memory(&mut self, address: u64, bytes: u64) -> Result<&mut [u8], Refusal> {
        Ok(self.frozen().memory.bytes_mut(address, bytes)?)
    }

    /// Places a module's variables.
    pub fn load(&mut self, program: &Program) -> Result<ModuleId, Refusal> {
        self.modules.load(program, &mut self.frozen.get_mut().expect(UNPOISONED).memory)
    }

    /// Gives a module's variables their initial values again.
    pub fn initialise(&mut self, module: ModuleId, program: &Program) -> Result<(), Refusal> {
        self.modules.initialise(module, program, &mut self.frozen.get_mut().expect(UNPOISONED).memory)
    }

    /// The allocation that holds a module's `__device__` variables.
    pub fn globals(&self, module: ModuleId) -> Range<u64> {
        self.modules.globals(module)
    }

    /// The address of a `__device__` or `__constant__` variable.
    pub fn symbol_address(&self, module: ModuleId, symbol: &Symbol) -> u64 {
        self.modules.symbol_address(module, symbol)
    }

    /// The contents of such a variable.
    pub fn symbol(&mut self, module: ModuleId, symbol: &Symbol) -> Result<&mut [u8], Refusal> {
        self.memory(self.symbol_address(module, symbol), symbol.size)
    }

    /// Checks a launch and queues it in its stream.
    pub fn launch(&mut self, launch: Launch) -> Result<(), Refusal> {
        self.submit(launch, Manner::default()).map(drop)
    }

    pub fn submit(&mut self, launch: Launch, manner: Manner) -> Result<Ticket, Refusal> {
        let occupancy = launch.check(&self.frozen().model)?;
        if manner.cooperative && occupancy.waves > 1.0 {
            return Err(Refusal(format!("the blocks of `{}` do not all fit the card at once", launch.kernel.name)));
        }
        Ok(self.engine.streams.queue(launch.stream, Work::Launch(launch, occupancy, manner), None))
    }

    /// Checks a copy or a fill and queues it.
    pub fn transfer(&mut self, stream: usize, transfer: Transfer) -> Result<Ticket, Refusal> {
        transfer.check(&mut self.frozen().memory)?;
        Ok(self.engine.streams.queue(stream, Work::Transfer(transfer), None))
    }

    pub fn check_region(&mut self, region: Region, extent: Extent) -> Result<(), Refusal> {
        region.check(extent, &mut self.frozen().memory)
    }

    /// Queues an event: it ends with the stream's earlier work and all of `after`, and holds up what follows.
    pub fn mark(&mut self, stream: usize, after: impl IntoIterator<Item = Ticket>) -> Ticket {
        self.engine.streams.queue(stream, Work::Mark, after)
    }

    /// A stream's last work, unless the host has seen it end.
    pub fn last_in(&self, stream: usize) -> Option<Ticket> {
        self.engine.streams.last_in(stream)
    }

    /// Runs everything queued, calling `progress` after each window of cycles.
    pub fn synchronize(&mut self, progress: &mut dyn FnMut(Progress) -> ControlFlow<()>) -> Result<(), Stop> {
        self.wait(None, progress)
    }

    /// Runs until some work has ended, or all. Other launches stay where they are.
    pub fn wait(
        &mut self,
        awaited: Option<Ticket>,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Stop> {
        let engine = &mut self.engine;
        if engine.stopped.is_none() {
            engine.stopped = engine.run(awaited, &self.frozen, &mut self.modules, progress).err();
            let end = engine.streams.end_of(awaited).unwrap_or(engine.now);
            engine.streams.host_cycle = engine.streams.host_cycle.max(end);
        }
        engine.stopped.clone().map_or(Ok(()), Err)
    }

    /// The cycle at which some work ended, once that is known.
    pub fn ended_at(&self, ticket: Ticket) -> Option<u64> {
        self.engine.streams.end_of(Some(ticket))
    }

    /// The cycle at which the host's last wait ended. New work begins no sooner.
    pub fn host_cycle(&self) -> u64 {
        self.engine.streams.host_cycle
    }

    /// The warp instructions of all functional launches.
    pub fn functional_instructions(&self) -> u64 {
        self.engine.functional_instructions
    }

    /// The bytes of a copy that names no place for them, once it has run.
    pub fn take_download(&mut self, ticket: Ticket) -> Option<Vec<u8>> {
        self.engine.copies.downloads.remove(&ticket)
    }

    /// What kernels have printed since the last call.
    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.engine.printed.0)
    }

    /// The copies and fills since the last call, in the order in which they became ready.
    pub fn take_copy_reports(&mut self) -> Vec<CopyReport> {
        std::mem::take(&mut self.engine.copies.reports)
    }

    /// The reports since the last call, in launch order; after a [`Stop`], partial ones too.
    pub fn take_reports(&mut self) -> Vec<LaunchReport> {
        self.engine.reports.sort_by_key(|(ticket, _)| *ticket);
        self.engine.reports.drain(..).map(|(_, report)| report).collect()
    }

    pub fn take_window_times(&mut self) -> Vec<WindowTimes> {
        self.engine.actors.stopwatch.take().unwrap_or_default().windows
    }

    /// The host threads that it runs on.
    pub fn threads(&self) -> usize {
        self.engine.actors.threads
    }

    fn frozen(&mut self) -> &mut Frozen {
        self.frozen.get_mut().expect(UNPOISONED)
    }
}
