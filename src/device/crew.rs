//! The host threads that run actors. An actor travels to one over a channel, and comes back after the window.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::RwLock;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError, unbounded};

use super::UNPOISONED;
use crate::memory::MemoryActor;
use crate::sm::{Frozen, SmActor};

/// How long a thread looks for work before it sleeps. Waking it takes about as long as an actor's window.
const PATIENCE: Duration = Duration::from_micros(500);

pub enum Actor {
    Memory(Box<MemoryActor>),
    Sms(usize, Box<SmActor>),
}

/// An actor, with the cycles that it is to run.
pub struct Job {
    pub actor: Actor,
    pub from: u64,
    pub until: u64,
}

/// The calling thread is the first of them. The others end when this is dropped.
pub struct Crew<'a> {
    frozen: &'a RwLock<Frozen>,
    /// By thread. An actor always goes to the same, whose caches hold it, but an idle thread takes from any.
    queues: (Vec<Sender<Job>>, Vec<Receiver<Job>>),
    done: Receiver<thread::Result<Actor>>,
}

impl Job {
    pub fn run(self, frozen: &RwLock<Frozen>) -> Actor {
        let Job { mut actor, from, until } = self;
        match &mut actor {
            Actor::Memory(actor) => actor.run(from, until),
            Actor::Sms(_, actor) => actor.run(&frozen.read().expect(UNPOISONED), from, until),
        }
        actor
    }
}

impl<'a> Crew<'a> {
    pub fn hire<'scope>(scope: &'scope Scope<'scope, 'a>, frozen: &'a RwLock<Frozen>, threads: usize) -> Self {
        let (queues, (finished, done)): ((_, Vec<_>), _) = ((0..threads).map(|_| unbounded()).unzip(), unbounded());
        for own in 1..threads {
            let (queues, finished) = (queues.1.clone(), finished.clone());
            scope.spawn(move || {
                while let Some(job) = receive(&queues[own], || find_job(&queues, own)) {
                    // A panic, as in a user's policy, is passed on so that the caller does not wait for ever.
                    finished.send(catch_unwind(AssertUnwindSafe(|| job.run(frozen)))).ok();
                }
            });
        }
        Self { frozen, queues, done }
    }

    /// Runs the jobs, and hands each actor back.
    pub fn run(&self, jobs: &mut Vec<Job>, mut take_back: impl FnMut(Actor)) {
        let (senders, queues) = &self.queues;
        if senders.len() == 1 || jobs.len() == 1 {
            return jobs.drain(..).for_each(|job| take_back(job.run(self.frozen)));
        }
        let mut away = jobs.len();
        for job in jobs.drain(..) {
            let number = if let Actor::Sms(index, _) = job.actor { index + 1 } else { 0 };
            senders[number % senders.len()].send(job).expect("the crew holds the receivers");
        }
        while let Some(job) = find_job(queues, 0) {
            take_back(job.run(self.frozen));
            away -= 1;
        }
        for _ in 0..away {
            let done = receive(&self.done, || None);
            take_back(done.expect("a thread has the job").unwrap_or_else(|panic| resume_unwind(panic)));
        }
    }
}

fn find_job(queues: &[Receiver<Job>], own: usize) -> Option<Job> {
    queues[own..].iter().chain(&queues[..own]).find_map(|queue| queue.try_recv().ok())
}

/// Waits for a message from `channel` or `elsewhere`, or for the channel to close.
fn receive<T>(channel: &Receiver<T>, elsewhere: impl Fn() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match channel.try_recv().or_else(|error| elsewhere().ok_or(error)) {
            // There may be more threads than cores.
            Err(TryRecvError::Empty) => thread::yield_now(),
            outcome => return outcome.ok(),
        }
    }
    channel.recv().ok()
}
