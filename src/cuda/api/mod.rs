//! What each call of the runtime and of the driver does.
//!
//! Every file has a table of calls. A row has the names of all calls that take the same arguments; one that has no row is named
//! and fails.

mod callbacks;
mod capture;
mod contexts;
mod copies;
mod device;
mod entry_points;
mod functions;
mod graph;
mod graph_edits;
mod graph_launches;
mod images;
mod launches;
mod linker;
mod memory;
mod modules;
mod pointers;
mod pools;
mod process;
mod properties;
mod ranges;
mod streams;
mod tasks;
mod tensor_maps;
mod textures;
mod waits;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use process::{Caller, Process};
use waits::Wait;

use super::Card;
use super::error::{Error, Outcome, require};
use super::host::{Host, Output, Request};
use super::protocol::{CALLBACK_THREAD, Words};
use super::report::{HostTiming, note_once};

const FIRST_HANDLE: u64 = 0x1000;

type Handler = fn(&mut Call, Words) -> Outcome;
type Calls = &'static [(&'static str, Handler)];

/// What a call cannot do without.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// It works after a kernel's fault, and in a process that was forked from one with a device.
    Nothing,
    /// It only asks, so a callback may make it.
    Runtime,
    Device,
}

const TABLES: &[(Calls, Needs)] = &[
    (device::ERROR_CALLS, Needs::Nothing),
    (entry_points::CALLS, Needs::Nothing),
    (modules::COMPILER_CALLS, Needs::Nothing),
    (contexts::QUESTIONS, Needs::Runtime),
    (device::QUESTIONS, Needs::Runtime),
    (tensor_maps::CALLS, Needs::Runtime),
    (callbacks::CALLS, Needs::Device),
    (capture::CALLS, Needs::Device),
    (contexts::CALLS, Needs::Device),
    (copies::CALLS, Needs::Device),
    (device::CALLS, Needs::Device),
    (functions::CALLS, Needs::Device),
    (graph_edits::CALLS, Needs::Device),
    (graph_launches::CALLS, Needs::Device),
    (images::CALLS, Needs::Device),
    (launches::CALLS, Needs::Device),
    (linker::CALLS, Needs::Device),
    (memory::CALLS, Needs::Device),
    (modules::CALLS, Needs::Device),
    (pointers::CALLS, Needs::Device),
    (pools::CALLS, Needs::Device),
    (ranges::CALLS, Needs::Device),
    (streams::CALLS, Needs::Device),
    (textures::CALLS, Needs::Device),
];

fn rows() -> impl Iterator<Item = (&'static str, (Handler, Needs))> {
    let rows =
        TABLES.iter().flat_map(|&(table, needs)| table.iter().map(move |&(names, handler)| (names, handler, needs)));
    rows.flat_map(|(names, handler, needs)| names.split_whitespace().map(move |name| (name, (handler, needs))))
}

static HANDLERS: LazyLock<HashMap<&str, (Handler, Needs)>> = LazyLock::new(|| rows().collect());

#[derive(Default)]
struct Thread {
    last_error: Option<Error>,
    /// What `<<<>>>` has said of launches to come.
    configurations: Vec<launches::Configuration>,
    /// The handle of its own default stream, once it has used it.
    stream: Option<u64>,
    /// The current one last.
    contexts: Vec<u64>,
    capture_mode: u32,
}

/// A call that is being answered.
struct Call<'a, 'card> {
    card: &'a mut Card<'card>,
    process: &'a mut Process,
    host: &'a Host,
    request: &'a Request,
    handler: Handler,
    needs: Needs,
    /// It has waited, and what it waited for has not ended.
    gave_up: bool,
    /// How it goes on if it succeeds.
    ending: Ending,
}

enum Ending {
    Return(u64),
    Wait(Wait),
}

impl Request {
    /// Without the suffix that asks for a default stream for each thread.
    fn function(&self) -> &str {
        self.name.trim_end_matches("_ptsz").trim_end_matches("_ptds")
    }

    fn has_stream_per_thread(&self) -> bool {
        self.function() != self.name
    }

    fn is_of_driver(&self) -> bool {
        self.runtime.is_none()
    }

    fn handler(&self) -> (Handler, Needs) {
        let unknown: Handler = |call, _| Err(call.unsupported(call.request.function()));
        HANDLERS.get(self.function()).copied().unwrap_or((unknown, Needs::Nothing))
    }
}

impl Call<'_, '_> {
    fn perform(&mut self) -> Outcome {
        if self.needs != Needs::Nothing {
            require(
                self.process.identity.parent.is_none_or(|(_, had_device)| !had_device),
                Error::InitializationError,
            )?;
            self.start_driver()?;
        }
        if self.needs == Needs::Device {
            self.claim_device()?;
        }
        let hears_of_faults =
            self.needs == Needs::Device || self.needs == Needs::Runtime && !self.request.is_of_driver();
        match self.process.device.stopped().filter(|_| hears_of_faults).map(Error::after) {
            // The program must not hear of a fault before its callbacks have.
            Some(error) => self.pending_callback().map_or(Err(error), |gate| self.wait_a_while(gate, self.handler)),
            None => (self.handler)(self, self.request.words),
        }
    }

    /// A callback may not use the device, as it could end up waiting for itself.
    fn claim_device(&mut self) -> Outcome {
        require(self.request.thread != CALLBACK_THREAD, Error::NotPermitted)?;
        if *self.process.first_thread.get_or_insert(self.request.thread) != self.request.thread {
            self.card.program.note_host_timing(HostTiming::Threads);
        }
        Ok(())
    }

    fn thread(&mut self) -> &mut Thread {
        self.process.threads.entry(self.request.thread).or_default()
    }

    /// For a value that is no error, or is not to be remembered as one.
    fn returns(&mut self, value: u64) -> Outcome {
        self.ending = Ending::Return(value);
        Ok(())
    }

    /// The address in the program of a string that lives for ever.
    fn text(&mut self, text: &str) -> Outcome<u64> {
        if !self.process.texts.contains_key(text) {
            self.process.texts.insert(text.to_owned(), self.host.keep(text.as_bytes())?);
        }
        Ok(self.process.texts[text])
    }

    /// For a stream, an event, a module and the like. It is no address of the program's.
    fn new_handle(&mut self) -> u64 {
        self.process.handles += 1;
        FIRST_HANDLE + self.process.handles
    }

    /// Names a call, or a use of one, that Warploom does not support.
    fn unsupported(&mut self, what: &str) -> Error {
        self.complain(format!("{what} is not supported"));
        Error::NotSupported
    }

    /// Says once, among the program's own errors, what Warploom cannot do for it.
    fn complain(&mut self, message: String) {
        let line = format!("warploom: {message}\n");
        if note_once(&mut self.card.program.unsupported, message) {
            self.host.print(Output::Errors, line.as_bytes()).ok();
        }
    }

    /// Lists a hint that has no effect in the report.
    fn ignore(&mut self, hint: &str) -> Outcome {
        note_once(&mut self.card.ignored_hints, hint.to_owned());
        Ok(())
    }
}

fn succeed(_: &mut Call, _: Words) -> Outcome {
    Ok(())
}

/// For calls that CUDA itself is free to ignore.
fn ignore(call: &mut Call, _: Words) -> Outcome {
    call.ignore(call.request.function().trim_end_matches("_v2"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_handled_call_is_exported_and_has_one_row() {
        let driver = crate::cuda::entry_points::all().flat_map(|entry| Vec::from_iter(entry.symbols(false)));
        let runtime = include_str!("../library/runtime.txt").split_whitespace().map(str::to_owned);
        let exported = Vec::from_iter(driver.map(|(_, symbol)| symbol).chain(runtime));
        assert_eq!(Vec::from_iter(HANDLERS.keys().filter(|name| !exported.contains(&name.to_string()))), [&""; 0]);
        assert_eq!(HANDLERS.len(), rows().count());
    }
}
