//! What all of a program's processes share: the choices of the run, one clock, and what there is to report.
//!
//! Each process has a device of its own, so that no fault or leftover of one reaches the next.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::process::ExitStatus;

use super::report::note_once;
use super::{ProgramReport, Sampling};
use crate::device::{Caches, Device, DeviceReport, Options, Progress, Refusal, Stop, StopCause, Ticket};
use crate::model::Model;
use crate::module::Isa;
use crate::sm::FaultKind;

pub type Watch = Box<dyn FnMut(Progress) -> ControlFlow<()>>;
/// Makes what follows one wait for the device. The program prints between waits, so no bar may outlast one.
pub type NewWatch<'a> = &'a dyn Fn() -> Watch;

pub struct Card<'a> {
    /// The first fault, unless another stop has ended the program.
    pub stop: Option<Stop>,
    pub program: ProgramReport,
    pub ignored_hints: Vec<String>,
    pub warnings: Vec<String>,
    pub(super) model: &'a Model,
    pub(super) isa: Option<Isa>,
    /// The streams that have been made, the default one included.
    pub(super) streams: usize,
    pub(super) watch: Option<Watch>,
    /// What the devices of the processes that have ended did, by their numbers.
    pub(super) device_reports: BTreeMap<u64, DeviceReport>,
    /// Made before the program starts, so that a model that cannot be built is refused first.
    first_device: Option<Device>,
    options: Options,
    sampling: &'a Sampling,
    new_watch: NewWatch<'a>,
    /// Launches of the kernels that the sampling names.
    named_launches: u64,
    /// Those of the sampling's `first_launches` that have yet to be made.
    awaited_kernels: Vec<String>,
    warp_instructions: u64,
}

impl<'a> Card<'a> {
    pub fn new(
        model: &'a Model,
        options: &'a Options,
        isa: Option<Isa>,
        sampling: &'a Sampling,
        new_watch: NewWatch<'a>,
    ) -> Result<Self, Refusal> {
        // These follow every access.
        let is_watched = options.recording.races
            || options.recording.trace.is_some()
            || options.memory_tap.is_some()
            || options.capturer.is_some();
        let shortcuts = !is_watched && !sampling.time_all && sampling.first_launches.is_empty();
        let options = Options { shortcuts, sample: sampling.sample_of(0), ..options.clone() };
        Ok(Self {
            stop: None,
            program: ProgramReport::default(),
            ignored_hints: Vec::new(),
            warnings: Vec::new(),
            model,
            isa,
            streams: 1,
            watch: None,
            device_reports: BTreeMap::new(),
            first_device: Some(Device::new(model, &options)?),
            options,
            sampling,
            new_watch,
            named_launches: 0,
            awaited_kernels: sampling.first_launches.clone(),
            warp_instructions: 0,
        })
    }

    pub(super) fn new_device(&mut self) -> Result<Device, Refusal> {
        self.first_device.take().map(Ok).unwrap_or_else(|| {
            self.options.process += 1;
            self.options.sample = self.sampling.sample_of(self.options.process);
            Device::new(self.model, &self.options)
        })
    }

    /// Counts a launch, and says whether it is to run without timing.
    pub(super) fn runs_functionally(&mut self, kernel: &str) -> bool {
        let is_named = self.sampling.names(kernel);
        let is_first = self.awaited_kernels.extract_if(.., |awaited| awaited == kernel).count() > 0;
        let is_timed = is_first
            || self.sampling.first_launches.is_empty()
                && is_named
                && self.sampling.launches.0.contains(&self.named_launches);
        self.named_launches += u64::from(is_named);
        self.program.functional_launches += u64::from(!is_timed);
        !is_timed
    }

    /// Whether a launch that is timed may yet come, and would find the caches as earlier ones left them.
    pub(super) fn needs_warm_caches(&self) -> bool {
        self.options.caches == Caches::Warm && self.named_launches < self.sampling.launches.0.end
    }

    /// Runs a process's device as [`Device::run`] does, within the budget and until Ctrl-C, or until `must_pause`.
    pub(super) fn run(
        &mut self,
        device: &mut Device,
        awaited: &[Ticket],
        must_pause: &mut dyn FnMut(Progress) -> bool,
    ) {
        if device.stopped().is_some() {
            return;
        }
        let of_others = self.warp_instructions - device.warp_instructions();
        let (watch, mut cause) = (self.watch.get_or_insert_with(self.new_watch), None);
        let budget = self.sampling.max_instructions.map_or(u64::MAX, Into::into);
        let has_all = |timed: usize| (1..=timed).contains(&self.sampling.first_launches.len());
        let outcome = device.run(awaited, &mut |progress| {
            if of_others + progress.warp_instructions >= budget || has_all(progress.timed_launches) {
                cause = Some(StopCause::Budget);
            } else if watch(progress).is_break() {
                cause = Some(StopCause::Interrupted);
            }
            if cause.is_some() || must_pause(progress) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.warp_instructions = of_others + device.warp_instructions();
        let is_complete = has_all(device.timed_launches());
        let cause = cause.or(is_complete.then_some(StopCause::Budget)).filter(|_| outcome.is_ok());
        let stop = match (outcome, cause.map(|cause| device.abandon(cause, "interrupted"))) {
            (Err(stop), _) => stop,
            (_, Some(stop)) if is_complete => Stop { message: "each kernel has been timed".to_owned(), ..stop },
            (_, Some(stop)) if stop.cause == StopCause::Budget => {
                Stop { message: format!("the budget of {budget} warp instructions is spent"), ..stop }
            }
            (_, Some(stop)) => stop,
            (Ok(()), None) => return,
        };
        if stop.fault == Some(FaultKind::Unmodelled) {
            note_once(&mut self.program.unsupported, stop.message.clone());
        }
        if self.stop.is_none() || (stop.cause != StopCause::Fault && !self.ends_program()) {
            self.stop = Some(stop);
        }
    }

    /// A process hears of its own fault, as on a card. Any other stop ends them all.
    pub(super) fn ends_program(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.cause != StopCause::Fault)
    }

    /// Notes how the program ended, and gives up what its devices did.
    pub fn close(&mut self, status: ExitStatus) -> DeviceReport {
        use std::os::unix::process::ExitStatusExt;
        let status = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        self.program.exit_status = if self.ends_program() { 0 } else { status as u8 };
        let mut all = self.first_device.take().map(|mut unused| unused.take_report()).unwrap_or_default();
        std::mem::take(&mut self.device_reports).into_values().for_each(|done| all.add(done));
        let estimated = all.estimates.iter().flatten().map(|kernel| kernel.launches - kernel.timed);
        self.program.functional_launches += estimated.sum::<u64>();
        all
    }
}
