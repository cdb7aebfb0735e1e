//! Actors, time windows, block dispatch, the network between SMs, and streams.

mod actors;
mod admission;
mod allocation;
mod caches;
mod capture;
mod clocks;
mod command_processor;
mod console;
mod dispatcher;
mod fills;
mod functional;
mod heap;
mod launch;
mod modules;
mod occupancy;
mod peer_network;
mod placement;
mod repeats;
mod reporting;
mod sampling;
mod services;
mod shortcuts;
mod stop;
mod stopwatch;
mod streams;
mod submission;
mod textures;
mod transfers;
mod watchdog;
mod windows;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Arc, RwLock};

use actors::Actors;
pub use admission::{BadLaunch, LaunchProblem};
pub use caches::Caches;
pub use capture::{Captured, Capturer};
pub use console::Console;
use dispatcher::Dispatcher;
use functional::Functional;
use heap::Heap;
pub use launch::{Launch, LaunchOptions, LaunchReport, Shortcut};
pub use modules::ModuleId;
use modules::Modules;
pub use occupancy::{Limit, Occupancy};
pub use placement::Placement;
use sampling::Sampler;
pub use sampling::{Estimate, KernelEstimate, Sample, Sampled, Skipped, SoFar};
use services::Services;
use shortcuts::Shortcuts;
pub use stop::{Stop, StopCause};
pub use stopwatch::WindowTimes;
use streams::Streams;
pub use streams::Ticket;
use transfers::CopyEngines;
pub use transfers::{CopyReport, Extent, Origin, Region, Route, Transfer};
use watchdog::Watchdog;

use crate::banks::Trial;
use crate::memory::{BadAddress, BadAllocation};
use crate::model::{Invalid, Model};
use crate::observe::{MemoryTap, Recording};
use crate::policy::{Chosen, Policies};
use crate::sm::{Ahead, Frozen};

/// How a device is simulated. Only `caches`, `shortcuts`, `sample`, `capturer` and `trials` change a simulated result.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub caches: Caches,
    /// Times large fills by formula, and repeated launches once.
    pub shortcuts: bool,
    pub sample: Option<Sample>,
    /// With one, launches run one at a time.
    pub capturer: Option<Capturer>,
    /// Which of a program's devices this is.
    pub process: usize,
    /// At most one for a kernel.
    pub trials: Vec<Arc<Trial>>,
    /// Up to the usual number.
    pub sms_per_actor: Option<NonZeroUsize>,
    /// Host threads; all cores if `None`.
    pub threads: Option<NonZeroUsize>,
    /// Stops a launch that has been active for this many cycles.
    pub max_cycles: Option<u64>,
    /// Keeps counters for each instruction.
    pub per_instruction: bool,
    /// Times every actor in every window, which takes one thread.
    pub time_windows: bool,
    pub recording: Recording,
    pub memory_tap: Option<MemoryTap>,
    pub policies: Arc<Policies>,
}

/// A request that the device cannot meet.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Model(#[from] Invalid),
    #[error(transparent)]
    Allocation(#[from] BadAllocation),
    #[error(transparent)]
    Address(#[from] BadAddress),
    #[error("no allocation starts at {0:#x}")]
    NotAllocated(u64),
    #[error("a copy of {wanted} bytes is given {given}")]
    CopySize { wanted: u64, given: usize },
}

/// How far the launches in flight have come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub kernel: &'a str,
    pub cycle: u64,
    pub blocks_finished: u64,
    pub blocks: u64,
    pub warp_instructions: u64,
    /// Those that have ended since the last report.
    pub timed_launches: usize,
    /// No block has ended for so long that the kernels may be waiting for the host.
    pub is_stuck: bool,
    pub sampled: Option<SoFar>,
}

/// Called after each window of cycles. A break leaves the device as it is, ready to go on.
pub type Watch<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// What there is to report of a device.
#[derive(Default)]
pub struct DeviceReport {
    /// In launch order; after a [`Stop`], partial ones too.
    pub launches: Vec<LaunchReport>,
    /// In the order in which they became ready.
    pub copies: Vec<CopyReport>,
    /// Under sampling. A kernel may have several.
    pub estimates: Option<Vec<KernelEstimate>>,
    /// The bytes that kernels printed and that did not fit.
    pub lost_output: u64,
    /// The host threads that it ran on.
    pub threads: usize,
}

impl DeviceReport {
    pub fn add(&mut self, mut later: Self) {
        if self.launches.is_empty() {
            std::mem::swap(&mut self.launches, &mut later.launches);
        }
        self.launches.extend(later.launches);
        self.copies.extend(later.copies);
        later.estimates.into_iter().for_each(|more| self.estimates.get_or_insert_default().extend(more));
        (self.lost_output, self.threads) = (self.lost_output + later.lost_output, later.threads);
    }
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
    policies: Chosen,
    copies: CopyEngines,
    functional: Vec<Functional>,
    /// Goes from one of those to the next.
    ahead: Ahead,
    shortcuts: Shortcuts,
    sampler: Option<Sampler>,
    captured: Option<Captured>,
    services: Services,
    console: Console,
    watchdog: Watchdog,
    submitted_launches: u64,
    warp_instructions: u64,
    functional_instructions: u64,
    reports: Vec<(Ticket, LaunchReport)>,
    /// By the address of a kernel: which of those is its first.
    first_reports: HashMap<usize, usize>,
    /// As on a card, nothing runs after a fault.
    stopped: Option<Stop>,
}

const UNPOISONED: &str = "a panic in an actor ends the process";

impl Device {
    pub fn new(model: &Model, options: &Options) -> Result<Self, Refusal> {
        let policies = options.policies.choose(model)?;
        let frozen = Frozen::new(&policies);
        let engine = Engine {
            options: options.clone(),
            now: 0,
            actors: Actors::new(&frozen, &policies, options),
            streams: Streams::new(model, options.capturer.is_some()),
            dispatcher: Dispatcher::new(&policies),
            policies,
            copies: CopyEngines::default(),
            functional: Vec::new(),
            ahead: Ahead::default(),
            shortcuts: Shortcuts::default(),
            sampler: options.sample.clone().map(Sampler::new),
            captured: None,
            services: Services::default(),
            console: Console::default(),
            watchdog: Watchdog::default(),
            submitted_launches: 0,
            warp_instructions: 0,
            functional_instructions: 0,
            reports: Vec::new(),
            first_reports: HashMap::new(),
            stopped: None,
        };
        Ok(Self { frozen: RwLock::new(frozen), modules: Modules::default(), engine })
    }

    /// Runs everything queued. A break of `watch` interrupts it for good.
    pub fn synchronize(&mut self, watch: Watch) -> Result<(), Stop> {
        let ticket = self.mark_all();
        self.run(&[ticket], watch)?;
        if self.ended_at(ticket).is_none() {
            return Err(self.abandon(StopCause::Interrupted, "interrupted"));
        }
        self.catch_up(self.engine.streams.latest_end);
        Ok(())
    }

    /// Runs until the end of any `awaited` work is known, `watch` breaks in, or all that is left is behind a gate.
    pub fn run(&mut self, awaited: &[Ticket], watch: Watch) -> Result<(), Stop> {
        if self.engine.stopped.is_none()
            && let Err(stop) = self.engine.run(awaited, &self.frozen, &mut self.modules, watch)
        {
            self.engine.abandon(self.frozen.get_mut().expect(UNPOISONED), stop);
        }
        self.stopped().cloned().map_or(Ok(()), Err)
    }

    /// Stops it for good. The result says where the warps were.
    pub fn abandon(&mut self, cause: StopCause, headline: &str) -> Stop {
        let frozen = self.frozen.get_mut().expect(UNPOISONED);
        let stop = self.engine.stop(frozen, cause, headline.to_owned());
        self.engine.abandon(frozen, stop.clone());
        stop
    }

    pub fn stopped(&self) -> Option<&Stop> {
        self.engine.stopped.as_ref()
    }

    /// The kernel of a launch that has begun and not ended.
    pub fn running_kernel(&self) -> Option<&str> {
        let timed = self.engine.streams.running.first().map(|running| running.launch.kernel.name.as_str());
        timed.or(self.engine.functional.first().map(Functional::kernel))
    }

    /// The cycle at which some work ended, once that is known.
    pub fn ended_at(&self, ticket: Ticket) -> Option<u64> {
        self.engine.streams.end_of(ticket)
    }

    /// The time at a cycle, in cycles of the model's `clock_mhz`.
    pub fn nominal_cycle(&self, cycle: u64) -> u64 {
        self.engine.actors.clocks.memory_cycle(cycle)
    }

    /// The first cycle that has not been simulated.
    pub fn now(&self) -> u64 {
        self.engine.now
    }

    /// The cycle at which the host's last wait ended. New work begins no sooner.
    pub fn host_cycle(&self) -> u64 {
        self.engine.streams.host_cycle
    }

    /// Notes that the host has waited until this cycle.
    pub fn catch_up(&mut self, cycle: u64) {
        self.engine.streams.host_cycle = self.host_cycle().max(cycle);
    }

    /// Those that have ended since the last report.
    pub fn timed_launches(&self) -> usize {
        self.engine.reports.len()
    }

    /// The warp instructions of all timed launches.
    pub fn warp_instructions(&self) -> u64 {
        self.engine.warp_instructions
    }

    /// The warp instructions of all functional launches.
    pub fn functional_instructions(&self) -> u64 {
        self.engine.functional_instructions
    }

    /// The bytes of a copy that names no place for them, once it has run.
    pub fn take_download(&mut self, ticket: Ticket) -> Option<Vec<u8>> {
        self.engine.copies.downloads.remove(&ticket)
    }

    pub fn heap(&mut self) -> &mut Heap {
        &mut self.engine.services.heap
    }

    pub fn reset_heap(&mut self) {
        std::mem::take(self.heap()).start.into_iter().for_each(|start| _ = self.free(start));
    }

    pub fn console(&mut self) -> &mut Console {
        &mut self.engine.console
    }

    /// What it has done since the last call.
    pub fn take_report(&mut self) -> DeviceReport {
        let (overhead, engine) = (self.frozen().model.launch.overhead, &mut self.engine);
        engine.first_reports.clear();
        engine.reports.sort_by_key(|(ticket, _)| *ticket);
        DeviceReport {
            estimates: engine.sampler.as_mut().map(|sampler| sampler.finish(&mut engine.reports, overhead)),
            launches: std::mem::take(&mut engine.reports).into_iter().map(|(_, report)| report).collect(),
            copies: std::mem::take(&mut engine.copies.reports),
            lost_output: std::mem::take(&mut engine.console.lost),
            threads: engine.actors.threads,
        }
    }

    pub fn take_window_times(&mut self) -> Vec<WindowTimes> {
        self.engine.actors.stopwatch.take().unwrap_or_default().windows
    }

    fn frozen(&mut self) -> &mut Frozen {
        self.frozen.get_mut().expect(UNPOISONED)
    }
}
