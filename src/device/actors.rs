//! The device's actors, and the mail between them.

use std::num::NonZeroUsize;
use std::thread;

use super::Options;
use super::crew::{Actor, Crew, Job};
use super::stopwatch::Stopwatch;
use crate::memory::{self, MemoryActor, NEVER};
use crate::model::Model;
use crate::sm::recorder::Recorder;
use crate::sm::{Frozen, SmActor};

const AT_HOME: &str = "actors are away only during a window";

pub struct Actors {
    pub threads: usize,
    sms: Vec<Option<Box<SmActor>>>,
    memory: Option<Box<MemoryActor>>,
    /// Under [`Options::time_windows`].
    pub stopwatch: Option<Stopwatch>,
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
            stopwatch: options.time_windows.then(Stopwatch::default),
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
        let mut jobs: Vec<_> = memory.into_iter().chain(sms).map(|actor| Job { actor, from, until }).collect();
        self.stopwatch.iter_mut().for_each(Stopwatch::start_window);
        crew.run(&mut jobs, |actor| {
            self.stopwatch.iter_mut().for_each(|stopwatch| stopwatch.note_return(&actor));
            match actor {
                Actor::Memory(actor) => self.memory = Some(actor),
                Actor::Sms(index, actor) => self.sms[index] = Some(actor),
            }
        });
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
