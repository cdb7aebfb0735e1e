//! One run of a host program, from its command to its report.

use std::fs::File;
use std::time::Instant;

use super::Choices;
use crate::cuda::{self, Card, HostProgram, NewWatch, Sampling};
use crate::device::Device;
use crate::files::InputError;
use crate::model::{DEFAULT_MODEL, Layers, Model};
use crate::report::{HostReport, ModelReport, Report, Sources};

/// A program and the way to run it.
#[derive(Clone, Debug)]
pub struct Execution {
    pub name: String,
    pub program: HostProgram,
    pub sampling: Sampling,
    pub choices: Choices,
}

impl Execution {
    pub fn build_model(&self) -> Result<(Model, ModelReport), InputError> {
        let mut layers = Layers::open(self.choices.model.as_deref().unwrap_or(DEFAULT_MODEL), None)?;
        layers.add_settings(&self.choices.settings);
        self.choices.build(&layers)
    }

    pub fn sources(&self) -> Sources {
        Sources::new(&self.program.directory)
    }

    /// With a `log`, what the program prints goes there.
    pub fn run(&self, watch: NewWatch, log: Option<File>) -> Result<(Report, Model), InputError> {
        let start = Instant::now();
        let (model, described) = self.build_model()?;
        let device = Device::new(&model, &self.choices.options).map_err(InputError::new)?;
        let mut card = Card::new(device, &model, self.choices.isa, &self.sampling, watch);
        let status = cuda::serve(&self.program, &mut card, log)?;
        let (program, Card { mut device, stop, .. }) = (card.report(status), card);
        let host = HostReport::new(start.elapsed(), device.threads());
        let mut report = Report::new(&self.name, described, device.take_reports(), stop, host);
        report.program = Some(program);
        if report.launches.is_empty() && report.stopped.is_none() && !self.sampling.kernels.is_empty() {
            report.warnings.push(format!("no launch of `{}` was timed", self.sampling.kernels.join("` or `")));
        }
        self.choices.complete(&mut report, &mut device, &model, self.sources());
        Ok((report, model))
    }
}
