//! What commands print: answers on standard output, and warnings and errors on standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use annotate_snippets::{Group, Level, Renderer};
use serde::Serialize;

use super::Status;
use crate::files::{self, InputError};
use crate::report::Report;

/// Whether a file's name is `-`, which stands for standard output.
pub fn is_standard(file: Option<&Path>) -> bool {
    file == Some(Path::new("-"))
}

/// Prints `text`, and writes `value` to the `json` file if there is one. With `-`, the JSON takes the text's place.
pub fn answer(text: impl Display, json: Option<&Path>, value: &impl Serialize) -> Result<(), InputError> {
    if !is_standard(json) {
        print(text)?;
    }
    write_json(json, value)
}

pub fn write_json(file: Option<&Path>, value: &impl Serialize) -> Result<(), InputError> {
    let Some(path) = file else { return Ok(()) };
    let fill = |out: &mut dyn Write| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out).and_then(|()| out.flush())
    };
    if is_standard(file) {
        printed(fill(&mut BufWriter::new(io::stdout().lock())))
    } else {
        files::write_with(path, fill)
    }
}

/// Refuses, before any work, the files that could not be written or would replace an input.
pub fn claim<'a>(outputs: impl IntoIterator<Item = &'a Option<PathBuf>>) -> Result<(), InputError> {
    outputs.into_iter().flatten().try_for_each(|path| files::claim_output(path))
}

/// Likewise for JSON, which may go to standard output.
pub fn claim_json(file: &Option<PathBuf>) -> Result<(), InputError> {
    claim(Some(file).filter(|file| !is_standard(file.as_deref())))
}

/// Gives a run's warnings, and why it was stopped, if it was.
pub fn conclude(report: &Report) -> Status {
    report.warnings.iter().for_each(warn);
    if let Some(stop) = report.failure() {
        complain(&InputError::new(&stop.message));
    }
    Status::of(report)
}

/// Prints on standard output, without colour unless that is a terminal. A reader that has left is no error.
pub fn print(text: impl Display) -> Result<(), InputError> {
    printed(write!(anstream::stdout().lock(), "{text}"))
}

fn printed(outcome: io::Result<()>) -> Result<(), InputError> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(InputError::new(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}

/// Prints an error on standard error.
pub fn complain(error: &InputError) {
    anstream::eprintln!("{}", error.render());
}

pub fn warn(warning: impl AsRef<str>) {
    let title = Level::WARNING.primary_title(warning.as_ref());
    anstream::eprintln!("{}", Renderer::styled().render(&[Group::with_title(title)]));
}
