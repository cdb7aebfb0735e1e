//! The device's actors, the mail between them, and the host threads that run them.
//!
//! An actor travels to a worker over a channel with its mail, and comes back with what it has sent.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::RwLock;
use std::thread::{self, Scope};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{Options, UNPOISONED};
use crate::memory::{self, MemoryActor, NEVER};
use crate::model::Model;
use crate::sm::recorder::Recorder;
use crate::sm::{Frozen, SmActor};

const AT_HOME: &str = "actors are away only during a window";

pub struct Actors {
    pub threads: usize,
    sms: Vec<Option<Box<SmActor>>>,
    memory: Option<Box<MemoryActor>>,
}

enum Actor {
    Sms(usize, Box<SmActor>),
    Memory(Box<MemoryActor>),
}

/// An actor, with the cycles that it is to run.
struct Job(Actor, u64, u64);

/// The worker threads. They end when this is dropped.
pub struct Crew<'a> {
    frozen: &'a RwLock<Frozen>,
    jobs: (Sender<Job>, Receiver<Job>),
    done: Receiver<thread::Result<Actor>>,
    workers: usize,
}

impl Job {
    fn run(self, frozen: &RwLock<Frozen>) -> Actor {
        let Job(mut actor, from, until) = self;
        match &mut actor {
            Actor::Sms(_, actor) => actor.run(&frozen.read().expect(UNPOISONED), from, until),
            Actor::Memory(actor) => actor.run(from, until),
        }
        actor
    }
}

impl<'a> Crew<'a> {
    /// The calling thread works too, and counts among `threads`.
    pub fn hire<'scope>(scope: &'scope Scope<'scope, 'a>, frozen: &'a RwLock<Frozen>, threads: usize) -> Self {
        let (jobs, (finished, done)) = (unbounded::<Job>(), unbounded());
        for _ in 1..threads {
            let (jobs, finished) = (jobs.1.clone(), finished.clone());
            // A panic, as in a user's policy, is passed on so that the caller does not wait for ever.
            scope.spawn(move || {
                jobs.iter().try_for_each(|job| finished.send(catch_unwind(AssertUnwindSafe(|| job.run(frozen))))).ok()
            });
        }
        Self { frozen, jobs, done, workers: threads - 1 }
    }
}

impl Actors {
    pub fn new(model: &Model, options: &Options) -> Result<Self, String> {
        let count = model.sm.count as usize;
        let actor = |first: usize| {
            let policies = (first..count.min(first + SmActor::SMS)).map(|sm| options.policies.warp_policy(model, sm));
            Ok(Some(Box::new(SmActor::new(
                model,
                first,
                policies.collect::<Result<_, String>>()?,
                Recorder::new(&options.recording),
            ))))
        };
        let sms: Vec<_> = (0..count).step_by(SmActor::SMS).map(actor).collect::<Result<_, String>>()?;
        let threads = options.threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        Ok(Self {
            threads: threads.min(sms.len() + 1),
            sms,
            memory: Some(Box::new(MemoryActor::new(model, SmActor::SMS))),
        })
    }

    pub fn sms(&mut self) -> impl Iterator<Item = &mut SmActor> {
        self.sms.iter_mut().flatten().map(|actor| &mut **actor)
    }

    pub fn owner(&mut self, sm: usize) -> &mut SmActor {
        self.sms[sm / SmActor::SMS].as_mut().expect(AT_HOME)
    }

    pub fn memory(&mut self) -> &mut MemoryActor {
        self.memory.as_mut().expect(AT_HOME)
    }

    /// The first cycle in which any actor has something to do.
    pub fn next_due(&mut self) -> u64 {
        self.sms().map(|actor| actor.next_due()).min().unwrap_or(NEVER).min(self.memory().next_due())
    }

    /// Runs the actors that have something to do in a window.
    pub fn run(&mut self, crew: &Crew, from: u64, until: u64) {
        let memory = self.memory.take_if(|actor| actor.has_work_before(until)).map(Actor::Memory);
        let sms = self.sms.iter_mut().enumerate().filter_map(|(index, actor)| {
            actor.take_if(|actor| actor.next_due() < until).map(|actor| Actor::Sms(index, actor))
        });
        let mut jobs: Vec<_> = memory.into_iter().chain(sms).map(|actor| Job(actor, from, until)).collect();
        let mut away = 0;
        if crew.workers > 0 && jobs.len() > 1 {
            away = jobs.len() - 1;
            jobs.drain(1..).for_each(|job| crew.jobs.0.send(job).expect("the crew holds the receiver"));
        }
        jobs.into_iter().for_each(|job| self.take_back(job.run(crew.frozen)));
        for _ in 0..away {
            let actor = match crew.jobs.1.try_recv() {
                Ok(job) => job.run(crew.frozen),
                Err(_) => crew.done.recv().expect("a worker has the job").unwrap_or_else(|panic| resume_unwind(panic)),
            };
            self.take_back(actor);
        }
    }

    fn take_back(&mut self, actor: Actor) {
        match actor {
            Actor::Sms(index, actor) => self.sms[index] = Some(actor),
            Actor::Memory(actor) => self.memory = Some(actor),
        }
    }

    /// Commits the window's stores and atomics, and delivers its mail, all in a fixed order.
    pub fn exchange(&mut self, frozen: &mut Frozen) {
        let mut updates = Vec::new();
        let mut journals: Vec<_> = self.sms().flat_map(SmActor::journals).collect();
        memory::commit(&mut journals, &mut frozen.memory, |sm, update| updates.push((sm, update)));
        for (sm, update) in &updates {
            self.owner(*sm).deliver(frozen, update);
        }
        let traffic = &mut self.memory.as_mut().expect(AT_HOME).traffic;
        for (index, actor) in self.sms.iter_mut().flatten().enumerate() {
            traffic.outboxes[index].deliver_to(&mut actor.inbox);
            actor.agenda.requests.deliver_to(&mut traffic.inboxes[index]);
        }
    }
}
