//! What the runtime and the driver keep for one process, from its first call to its end.

use std::collections::HashMap;
use std::sync::Arc;

use crossbeam_channel::Sender;

use super::callbacks::Callbacks;
use super::waits::Wait;
use super::{
    Call, Ending, Handler, Needs, Thread, contexts, copies, device, graph, linker, memory, modules, pools, ranges,
    streams, textures,
};
use crate::cuda::Card;
use crate::cuda::error::Outcome;
use crate::cuda::host::{Host, Identity, Output, Request};
use crate::device::{Device, StopCause, Ticket};
use crate::module::short_name;

pub struct Process {
    pub has_used_device: bool,
    /// Its last call was one of those that end a program.
    pub is_exiting: bool,
    pub(super) identity: Identity,
    pub(super) lifeline: Arc<Host>,
    pub(super) device: Device,
    pub(super) handles: u64,
    pub(super) contexts: contexts::Contexts,
    pub(super) linkers: linker::Linkers,
    pub(super) pools: pools::Pools,
    pub(super) ranges: ranges::Ranges,
    pub(super) graphs: graph::Graphs,
    pub(super) modules: modules::Modules,
    pub(super) allocations: memory::Allocations,
    pub(super) downloads: Vec<copies::Download>,
    /// The copies that hold bytes of its pageable memory, and how many.
    pub(super) staged: Vec<(Ticket, u64)>,
    pub(super) streams: streams::Streams,
    pub(super) callbacks: Callbacks,
    pub(super) textures: textures::Textures,
    pub(super) settings: device::Settings,
    pub(super) threads: HashMap<u64, Thread>,
    /// The first that used the device.
    pub(super) first_thread: Option<u64>,
    /// The addresses of the strings that it has been given.
    pub(super) texts: HashMap<String, u64>,
    pub(super) waiting: Vec<(Caller, Wait)>,
    /// All that its device has left to do is behind a callback that is running.
    pub(super) is_blocked: bool,
    /// It has launched a kernel with a loop that waits.
    pub(super) may_poll: bool,
}

/// A thread that is in a call.
pub struct Caller {
    pub host: Arc<Host>,
    pub request: Box<Request>,
    /// Dropping this says that the call is answered.
    pub _answered: Sender<()>,
}

impl Process {
    /// A forked child knows the kernels and variables that its `parent` had registered.
    pub fn new(identity: Identity, lifeline: Arc<Host>, device: Device, parent: Option<&Self>, padding: u32) -> Self {
        Self {
            has_used_device: false,
            is_exiting: false,
            identity,
            lifeline,
            device,
            handles: 0,
            contexts: Default::default(),
            linkers: Default::default(),
            pools: Default::default(),
            ranges: Default::default(),
            graphs: Default::default(),
            modules: parent.map(|parent| parent.modules.as_registered()).unwrap_or_default(),
            allocations: memory::Allocations::new(padding),
            downloads: Vec::new(),
            staged: Vec::new(),
            streams: Default::default(),
            callbacks: Default::default(),
            textures: Default::default(),
            settings: Default::default(),
            threads: HashMap::new(),
            first_thread: None,
            texts: HashMap::new(),
            waiting: Vec::new(),
            is_blocked: false,
            may_poll: false,
        }
    }

    pub fn answer(&mut self, card: &mut Card, caller: Caller) {
        card.program.calls += 1;
        // Its work comes after all that earlier processes have waited for.
        self.device.catch_up(card.program.cycles);
        (self.is_blocked, self.is_exiting) = (false, false);
        let (handler, needs) = caller.request.handler();
        self.go_on(card, caller, (handler, needs), false);
    }

    /// Runs a call's handler, or that for what follows its wait.
    pub(super) fn go_on(&mut self, card: &mut Card, caller: Caller, (handler, needs): (Handler, Needs), gave_up: bool) {
        card.watch = None;
        let (host, request, ending) = (&*caller.host, &*caller.request, Ending::Return(0));
        let mut call = Call { card, process: self, host, request, handler, needs, gave_up, ending };
        match call.perform() {
            Err(error) if request.is_of_driver() => call.ending = Ending::Return(error.for_driver() as u64),
            Err(error) => (call.thread().last_error, call.ending) = (Some(error), Ending::Return(error as u64)),
            Ok(()) => {}
        }
        // If the process has gone, its lifeline says so next.
        match call.ending {
            _ if call.card.ends_program() => _ = host.end_process(),
            Ending::Return(value) => {
                _ = host.end_call(value, self.has_used_device || self.identity.parent.is_some_and(|(_, had)| had))
            }
            Ending::Wait(wait) => self.waiting.push((caller, wait)),
        }
    }

    /// Hands the program what its kernels have printed and its copies have fetched, and says whether there was any.
    pub(super) fn deliver(&mut self, host: &Host) -> Outcome<bool> {
        let printed = self.device.console().take();
        if !printed.is_empty() {
            host.print(Output::Standard, &printed)?;
        }
        let waiting = self.downloads.len();
        self.deliver_downloads(host).map(|()| !printed.is_empty() || self.downloads.len() < waiting)
    }

    /// Finishes its work, but for kernels that seem to wait for it.
    pub fn leave(mut self, card: &mut Card, number: u64) {
        self.callbacks.drop_all(&mut self.device);
        let (all, device) = (self.device.mark_all(), &mut self.device);
        if !card.ends_program() {
            card.run(device, &[all], &mut |progress| progress.is_stuck);
        }
        card.watch = None;
        if let Some(kernel) = device.running_kernel().filter(|_| device.stopped().is_none()).map(short_name) {
            card.warnings.push(format!("`{kernel}` was still running when its process ended, and was cut short"));
            device.abandon(StopCause::Interrupted, "");
        }
        card.program.cycles = card.program.cycles.max(device.ended_at(all).unwrap_or(device.now()));
        card.program.functional_instructions += device.functional_instructions();
        card.device_reports.insert(number, device.take_report());
    }
}
