//! One run of a scenario, from its file to its report.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use indexmap::IndexMap;

use super::choices::{Choices, choosing_methods};
use crate::device::{Device, Progress, WindowTimes};
use crate::files::{self, InputError, unknown_name};
use crate::model::Model;
use crate::report::{ModelReport, Report, Sources};
use crate::scenario::Scenario;

/// A scenario and the way to run it: the library's form of `warploom run`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulation {
    pub(crate) scenario: Scenario,
    pub(crate) choices: Choices,
}

/// A run that has ended, with all that it ran on.
pub struct Finished {
    pub report: Report,
    pub model: Model,
    pub device: Device,
    /// The device address of each buffer.
    pub addresses: IndexMap<String, u64>,
}

impl Simulation {
    /// Reads and validates a scenario file.
    pub fn open(scenario: impl AsRef<Path>) -> Result<Self, InputError> {
        Ok(Self { scenario: Scenario::load(scenario.as_ref())?, choices: Choices::default() })
    }

    choosing_methods!();

    /// Runs it. A failed check or a kernel's fault is no error: see [`Report::passed`].
    pub fn run(&self) -> Result<Report, InputError> {
        Ok(self.run_with(&mut |_| ControlFlow::Continue(()))?.report.fill_in_lines())
    }

    /// Runs it, and also gives the final little-endian bytes of the buffers with these names.
    pub fn run_and_read(&self, buffers: &[&str]) -> Result<(Report, Vec<Vec<u8>>), InputError> {
        let known = &self.scenario.buffers;
        if let Some(name) = buffers.iter().find(|&&name| !known.contains_key(name)) {
            return Err(unknown_name("buffer", name, known.keys()));
        }
        let Finished { report, mut device, addresses, .. } = self.run_with(&mut |_| ControlFlow::Continue(()))?;
        let read = |&name: &&str| device.memory(addresses[name], known[name].bytes()).map(|bytes| bytes.to_vec());
        Ok((report.fill_in_lines(), buffers.iter().map(read).collect::<Result<_, _>>().map_err(InputError::new)?))
    }

    /// Runs it on one thread, and times every actor in every window. This serves the benchmarks, and may change.
    #[doc(hidden)]
    pub fn time_windows(&self) -> Result<Vec<WindowTimes>, InputError> {
        let mut timed = self.clone().threads(1);
        timed.choices.options.time_windows = true;
        Ok(timed.run_with(&mut |_| ControlFlow::Continue(()))?.device.take_window_times())
    }

    pub(crate) fn build_model(&self) -> Result<(Model, ModelReport), InputError> {
        self.choices.build(&self.scenario.model_layers(self.choices.model.as_deref(), &self.choices.settings)?)
    }

    pub(crate) fn sources(&self) -> Sources {
        Sources::new(files::folder_of(&self.scenario.module))
    }

    pub(crate) fn run_with(
        &self,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Finished, InputError> {
        let start = Instant::now();
        let (model, described) = self.build_model()?;
        let mut device = Device::new(&model, &self.choices.options).map_err(InputError::new)?;
        let program = self.scenario.program(&model, self.choices.isa)?;
        let outcome = self.scenario.run(&mut device, &program, progress)?;
        let mut report = Report::new(&self.scenario.name, described, outcome.done, outcome.stop, start.elapsed());
        report.printed = String::from_utf8_lossy(&device.console().take()).into_owned();
        (report.description, report.checks) = (self.scenario.description.clone(), outcome.checks);
        self.choices.complete(&mut report, &model, self.sources());
        Ok(Finished { report, model, device, addresses: outcome.addresses })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_do_not_depend_on_how_sms_are_grouped_into_actors() {
        for name in ["everything", "faulting"] {
            let results = [0, 1, 3].map(|sms_per_actor| {
                let simulation = Simulation::open(format!("tests/machine/kernels/{name}.toml")).unwrap();
                let mut simulation = simulation.set("sm.count", 6).set("interconnect.clusters", 2).threads(1);
                simulation.choices.options.sms_per_actor = std::num::NonZeroUsize::new(sms_per_actor);
                let report = simulation.run().unwrap();
                assert_eq!(report.stopped.is_some(), name == "faulting");
                serde_json::to_value((report.launches, report.stopped)).unwrap()
            });
            assert!(results[0] == results[1] && results[0] == results[2], "{name}");
        }
    }
}
