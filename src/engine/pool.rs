//! Actors, and the host threads that run them. An actor travels to one over a channel, and comes back after the window.

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError, unbounded};
use rustix::time::{ClockId, clock_gettime};

use super::account::Account;

/// How long a thread looks for work before it sleeps. Waking it takes about as long as an actor's window.
const PATIENCE: Duration = Duration::from_micros(500);

/// Cycles that actors run without hearing from each other. So it is no longer than the quickest message takes.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub from: u64,
    pub until: u64,
}

/// A part of the machine that has its state to itself.
pub trait Actor: Send {
    /// What all can read during a window.
    type Shared: Sync;

    fn run(&mut self, shared: &Self::Shared, window: Window);
}

struct Job<A> {
    number: usize,
    actor: A,
    window: Window,
    took: Duration,
}

/// The calling thread is its first worker. The others end when this is dropped.
pub struct WorkerPool<'a, A: Actor> {
    shared: &'a A::Shared,
    /// By worker. An actor always goes to the same, whose caches hold it, but an idle worker takes from any.
    senders: Vec<Sender<Job<A>>>,
    queues: Vec<Receiver<Job<A>>>,
    done: Receiver<thread::Result<Job<A>>>,
    /// By actor: what its last window took. The slowest start first, so that none is left to finish alone.
    took: Vec<Duration>,
    account: Account,
}

impl<A: Actor> Job<A> {
    fn run(mut self, shared: &A::Shared) -> Self {
        let start = cpu_time();
        self.actor.run(shared, self.window);
        Self { took: cpu_time() - start, ..self }
    }
}

impl<'a, A: Actor + 'a> WorkerPool<'a, A> {
    /// For actors whose numbers are below `actors`.
    pub fn new<'scope>(scope: &'scope Scope<'scope, 'a>, shared: &'a A::Shared, workers: usize, actors: usize) -> Self {
        let ((senders, queues), (finished, done)): ((_, Vec<Receiver<Job<A>>>), _) =
            ((0..workers).map(|_| unbounded()).unzip(), unbounded());
        for own in 1..workers {
            let (queues, finished) = (queues.clone(), finished.clone());
            scope.spawn(move || {
                while let Some(job) = receive(&queues[own], || find_job(&queues, own)) {
                    // A panic is passed on, so that the caller does not wait for ever.
                    finished.send(catch_unwind(AssertUnwindSafe(|| job.run(shared)))).ok();
                }
            });
        }
        Self { shared, senders, queues, done, took: vec![Duration::ZERO; actors], account: Account::default() }
    }

    /// Sends numbered actors off on a window. Unless they are to `spread`, this thread will run all.
    pub fn start(&mut self, window: Window, mut actors: Vec<(usize, A)>, spread: bool) -> Away<'_, 'a, A> {
        let mut sent = None;
        if spread
            && self.senders.len() > 1
            && actors.len() > 1
            && let now = Instant::now()
            && self.account.allows_threads(now)
        {
            sent = Some((actors.len(), now));
            actors.sort_unstable_by_key(|&(number, _)| Reverse(self.took[number]));
            for (number, actor) in actors.drain(..) {
                let job = Job { number, actor, window, took: Duration::ZERO };
                self.senders[(number + 1) % self.senders.len()].send(job).expect("the pool holds the receivers");
            }
        }
        Away { pool: self, window, kept: actors, sent }
    }
}

/// Actors that have yet to come back from a window.
#[must_use]
pub struct Away<'p, 'a, A: Actor> {
    pool: &'p mut WorkerPool<'a, A>,
    window: Window,
    kept: Vec<(usize, A)>,
    /// How many the workers were sent, and when.
    sent: Option<(usize, Instant)>,
}

impl<A: Actor> Away<'_, '_, A> {
    /// Helps to run them, and hands each back as it ends.
    pub fn finish(self, mut take_back: impl FnMut(usize, A)) {
        let Self { pool: WorkerPool { shared, queues, done, took, account, .. }, window, kept, sent } = self;
        for (number, mut actor) in kept {
            actor.run(shared, window);
            take_back(number, actor);
        }
        let (Some((sent, start)), mut work) = (sent, Duration::ZERO) else { return };
        for _ in 0..sent {
            let ended = receive(done, || find_job(queues, 0).map(|job| Ok(job.run(shared))));
            let job = ended.expect("a worker has the job").unwrap_or_else(|panic| resume_unwind(panic));
            (took[job.number], work) = (job.took, work + job.took);
            take_back(job.number, job.actor);
        }
        account.book(work, start..Instant::now());
    }
}

/// Of this thread.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn find_job<J>(queues: &[Receiver<J>], own: usize) -> Option<J> {
    queues[own..].iter().chain(&queues[..own]).find_map(|queue| queue.try_recv().ok())
}

/// Waits for a message from `channel` or `elsewhere`, or for the channel to close.
fn receive<T>(channel: &Receiver<T>, elsewhere: impl Fn() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match channel.try_recv().or_else(|error| elsewhere().ok_or(error)) {
            // Another process may need the core, or the thread that is awaited.
            Err(TryRecvError::Empty) => thread::yield_now(),
            outcome => return outcome.ok(),
        }
    }
    channel.recv().ok()
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use super::*;

    struct Sum(u64);

    impl Actor for Sum {
        type Shared = RwLock<u64>;

        fn run(&mut self, rate: &RwLock<u64>, window: Window) {
            self.0 += *rate.read().unwrap() * (window.until - window.from);
        }
    }

    #[test]
    fn every_actor_runs_each_window_once_on_any_number_of_workers() {
        for workers in [1, 3] {
            let (rate, mut actors) =
                (RwLock::new(1), Vec::from_iter((0..5).map(|number| (number, Sum(number as u64)))));
            thread::scope(|scope| {
                let mut pool = WorkerPool::new(scope, &rate, workers, actors.len());
                for from in [0, 10] {
                    let away = pool.start(Window { from, until: from + 10 }, std::mem::take(&mut actors), true);
                    away.finish(|number, actor| actors.push((number, actor)));
                    *rate.write().unwrap() = 2;
                }
            });
            assert!(actors.len() == 5 && actors.iter().all(|(number, sum)| sum.0 == *number as u64 + 30));
        }
    }
}
