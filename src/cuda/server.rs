//! Starts a program and answers its calls until it ends. While calls wait, it runs their devices.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::net::UnixListener;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::api::{Caller, Process};
use super::host::{Host, Identity, Message};
use super::report::HostTiming;
use super::{Card, HostProgram};
use crate::files::{InputError, Scratch};

/// For how long one device runs before another's turn. A pause changes no result.
const TURN: Duration = Duration::from_millis(100);

/// Processes are numbered as they connect: a script may start several.
enum Notice {
    Joined(u64, Identity, Arc<Host>),
    Call(Caller),
    CallbackReturned(u64),
    Left(u64),
    Ended(io::Result<ExitStatus>),
}

/// A program's standard streams.
pub enum Terminal {
    /// This process's.
    Own,
    /// Likewise, but all that it prints goes to standard error.
    Errors,
    /// It gets no input, and all that it prints goes to this file...
    Log(File),
    /// ...or nowhere.
    None,
}

/// Runs `program` on `card`.
pub fn serve(program: &HostProgram, card: &mut Card, terminal: Terminal) -> Result<ExitStatus, InputError> {
    let cannot_run = |error| InputError::new(format!("cannot run {}: {error}", program.file.display()));
    let scratch = private_folder()?;
    let socket = scratch.path().join("socket");
    let mut command = program.command(scratch.path(), &socket, card.model.sass_target)?;
    match terminal {
        Terminal::Own => &mut command,
        Terminal::Errors => command.stdout(io::stderr()),
        Terminal::Log(log) => command.stdin(Stdio::null()).stdout(log.try_clone().map_err(cannot_run)?).stderr(log),
        Terminal::None => command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()),
    };
    let listener = UnixListener::bind(&socket).map_err(cannot_run)?;
    let mut child = command.spawn().map_err(cannot_run)?;

    let (notices, arrived) = unbounded();
    let ended = notices.clone();
    thread::spawn(move || ended.send(Notice::Ended(child.wait())).ok());
    thread::spawn(move || {
        for (number, stream) in (0..).zip(listener.incoming().map_while(Result::ok)) {
            let notices = notices.clone();
            thread::spawn(move || listen(number, Arc::new(Host(stream)), &notices));
        }
    });

    answer_until_the_end(&arrived, card, program.padding)?.map_err(cannot_run)
}

fn answer_until_the_end(
    arrived: &Receiver<Notice>,
    card: &mut Card,
    padding: u32,
) -> Result<io::Result<ExitStatus>, InputError> {
    let mut processes = BTreeMap::<u64, Process>::new();
    loop {
        let notice = match processes.values().filter_map(Process::next_turn).min() {
            Some(due) => arrived.recv_deadline(due).ok(),
            None => Some(arrived.recv().expect("the program's end is always announced")),
        };
        match notice {
            Some(Notice::Joined(number, identity, lifeline)) => {
                let parent = identity.parent.and_then(|(parent, _)| processes.get(&parent));
                let device = card.new_device().map_err(InputError::new)?;
                processes.insert(number, Process::new(identity, lifeline, device, parent, padding));
            }
            Some(Notice::Call(caller)) => {
                if let Some(process) = processes.get_mut(&caller.request.process) {
                    process.answer(card, caller);
                }
                if processes.values().filter(|process| process.has_used_device && !process.is_exiting).count() > 1 {
                    card.program.note_host_timing(HostTiming::Processes);
                }
            }
            Some(Notice::CallbackReturned(number)) => {
                processes.get_mut(&number).into_iter().for_each(Process::callback_returned)
            }
            Some(Notice::Left(number)) => {
                processes.remove(&number).into_iter().for_each(|process| process.leave(card, number))
            }
            Some(Notice::Ended(status)) => {
                processes.into_iter().for_each(|(number, process)| process.leave(card, number));
                return Ok(status);
            }
            None => {}
        }
        for process in
            processes.values_mut().filter(|process| process.next_turn().is_some_and(|due| due <= Instant::now()))
        {
            let end = Instant::now() + TURN;
            process.take_turn(card, &|| !arrived.is_empty() || Instant::now() > end);
        }
    }
}

/// Passes on what a connection brings. While a call is being answered, the socket belongs to whoever answers.
fn listen(number: u64, host: Arc<Host>, notices: &Sender<Notice>) -> Option<()> {
    while let Ok(message) = host.next_message() {
        match message {
            Message::Join(identity) => {
                notices.send(Notice::Joined(number, identity, host.clone())).ok()?;
                host.end_call(number, false).ok();
            }
            Message::Call(request) => {
                let (_answered, done) = bounded(0);
                notices.send(Notice::Call(Caller { host: host.clone(), request, _answered })).ok()?;
                done.recv().ok();
            }
            Message::CallbackReturned => notices.send(Notice::CallbackReturned(number)).ok()?,
        }
    }
    // Only a lifeline's number is a process's.
    notices.send(Notice::Left(number)).ok()
}

fn private_folder() -> Result<Scratch, InputError> {
    let folder = Scratch::new()?;
    if folder.path().to_string_lossy().contains([' ', ':']) {
        let error = InputError::new(format!("libraries cannot be preloaded from {}", folder.path().display()));
        return Err(error.help("set TMPDIR to a path without spaces and colons"));
    }
    Ok(folder)
}
