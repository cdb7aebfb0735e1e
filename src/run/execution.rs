//! One run of a host program, from its command to its report.

use std::ffi::OsString;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::choices::{Choices, choosing_methods};
use crate::cuda::{self, Bound, Card, HostProgram, NewWatch, Sampling, Span, Terminal};
use crate::device::{Capturer, Options};
use crate::files::{self, InputError};
use crate::model::Model;
use crate::report::{Report, Sources};
use crate::scenario::Archive;

/// A host program and the way to run it: the library's form of `warploom exec`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Execution {
    pub(crate) name: String,
    pub(crate) program: HostProgram,
    pub(crate) sampling: Sampling,
    pub(crate) choices: Choices,
    /// The folder that gets a scenario for each timed launch.
    pub(crate) capture: Option<PathBuf>,
}

impl Execution {
    /// Of a program built with `nvcc -cudart shared`, a script that starts one, or a `.cu` file to build.
    pub fn of(program: impl Into<PathBuf>) -> Self {
        let program = HostProgram {
            file: program.into(),
            arguments: Vec::new(),
            directory: ".".into(),
            environment: Default::default(),
            padding: 0,
            nvcc: Vec::new(),
        };
        let name = files::stem_of(&program.file);
        Self { name, program, sampling: Sampling::default(), choices: Choices::default(), capture: None }
    }

    /// Adds to the program's arguments.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.program.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Times only this kernel and the others so named, as `--kernel` does.
    pub fn kernel(mut self, name: impl Into<String>) -> Self {
        self.sampling.kernels.push(name.into());
        self
    }

    /// Times only these launches, as `--launches` does.
    pub fn launches(mut self, launches: Range<u64>) -> Self {
        self.sampling.launches = Span(launches);
        self
    }

    /// Times a sample of the launches and gives [`Report::estimate`], as `--sample` does.
    pub fn sample(mut self) -> Self {
        self.sampling.sample = Some(Bound::default());
        self
    }

    /// Writes each timed launch as a scenario in this folder, as `--capture` does.
    pub fn capture(mut self, folder: impl Into<PathBuf>) -> Self {
        self.capture = Some(folder.into());
        self
    }

    choosing_methods!();

    /// Runs it with this process's standard streams. A program that fails is no error: see [`Report::passed`].
    pub fn run(&self) -> Result<Report, InputError> {
        Ok(self.run_with(&|| Box::new(|_| ControlFlow::Continue(())), Terminal::Own)?.0.fill_in_lines())
    }

    pub(crate) fn sources(&self) -> Sources {
        Sources::new(&self.program.directory)
    }

    pub(crate) fn run_with(&self, watch: NewWatch, terminal: Terminal) -> Result<(Report, Model), InputError> {
        let start = Instant::now();
        let (model, described) = self.choices.build_own_model()?;
        let archive = self.capture.as_ref().map(|folder| Archive::create(folder, &self.name, &model)).transpose()?;
        let archive = archive.map(|archive| Arc::new(Mutex::new(archive)));
        let capturer =
            archive.clone().map(|archive| Capturer(Arc::new(move |launch| archive.lock().ok()?.add(&launch))));
        let options = Options { capturer, ..self.choices.options.clone() };
        let card = Card::new(&model, &options, self.choices.isa, &self.sampling, watch);
        let mut card = card.map_err(InputError::new)?;
        let status = cuda::serve(&self.program, &mut card, terminal)?;
        let (done, Card { stop, program, ignored_hints, warnings, .. }) = (card.close(status), card);
        let mut report = Report::new(&self.name, described, done, stop, start.elapsed());
        report.ignored_hints = ignored_hints;
        report.warnings.extend(warnings);
        report.add_program(program);
        if report.launches.is_empty() && report.stopped.is_none() && !self.sampling.kernels.is_empty() {
            report.warnings.push(format!("no launch of `{}` was timed", self.sampling.kernels.join("` or `")));
        }
        if let Some(Ok(mut archive)) = archive.as_ref().map(|archive| archive.lock()) {
            archive.failure.take().map_or_else(|| archive.write_study(&report.launches), Err)?;
            report.warnings.extend(archive.warnings.drain(..));
        }
        self.choices.complete(&mut report, &model, self.sources());
        Ok((report, model))
    }
}
