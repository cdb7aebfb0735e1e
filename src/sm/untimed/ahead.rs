//! Runs the coming clusters on several host threads, each as a [`Draft`].
//!
//! The drafts are committed in order. One that has read what an earlier one wrote is run again, and one that cannot be a
//! draft ends the round. So the result is that of one thread.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::cluster::Cluster;
use super::turn::Runner;
use super::{Executed, Pace, Plan, Untimed};
use crate::memory::{Changed, Draft, Drafts};
use crate::sm::execute::{Hold, Notes};
use crate::sm::frozen::Frozen;

/// The instructions of a round for each thread, the fewest that are worth starting one for, and those that it takes at a time.
const ROUND_INSTRUCTIONS: u64 = 1 << 18;
const THREAD_INSTRUCTIONS: u64 = 1 << 14;
const BATCH_INSTRUCTIONS: u64 = 1 << 12;
/// A thread takes no more clusters when its drafts have so many lines.
const MOST_LINES: usize = 1 << 16;
/// How much longer a draft takes than a cluster in its turn.
const DRAFT_SLOWNESS: f64 = 1.15;
const LONGEST_REST: u64 = 1 << 25;

#[derive(Default)]
pub struct Ahead {
    threads: usize,
    workers: Vec<Worker>,
    changed: Changed,
    /// After a round that went badly, clusters run in their turn up to this one, and for longer each time.
    resumes_at: u64,
    pause: u64,
    /// Likewise after a round in which other threads were no help, as on a busy host: the instructions to run without them.
    pub(super) rest: u64,
    last_rest: u64,
}

impl Ahead {
    pub fn for_launch(self, threads: usize) -> Self {
        Self { threads, resumes_at: 0, pause: 0, ..self }
    }

    /// Takes the instructions and the time of this thread's part of a round, and of all of it.
    fn judge(&mut self, own: (u64, Duration), all: (u64, Duration)) {
        let [own, all] = [own, all].map(|(instructions, time)| instructions as f64 / time.as_secs_f64());
        if all > DRAFT_SLOWNESS * own {
            self.last_rest /= 2;
        } else {
            self.last_rest = (2 * self.last_rest).clamp(THREAD_INSTRUCTIONS, LONGEST_REST);
            self.rest = self.last_rest;
        }
    }
}

#[derive(Default)]
#[repr(align(128))]
struct Worker {
    runner: Runner,
    cluster: Cluster,
    drafts: Drafts,
}

type Drafted = (Draft, Executed);

impl Worker {
    fn draft(&mut self, plan: &Plan, frozen: &Frozen, number: u64) -> Option<Drafted> {
        self.cluster.start(&plan.grid, number);
        let mut global = plan.global(Hold::Shared(frozen, &mut self.drafts), Notes::Lines, number);
        let has_ended = matches!(self.runner.take_turn(plan, &mut self.cluster, &mut global), Ok(Pace::Ended));
        let mut executed = Executed::default();
        executed.add_turn(&self.cluster, 0, global.lines);
        let draft = self.drafts.close(&mut self.runner.journal);
        if !has_ended {
            self.runner = Runner::default();
        }
        Some((draft.filter(|_| has_ended)?, executed))
    }

    /// Takes batches from `next` up to `end`. A cluster that cannot be a draft becomes the end.
    fn work(&mut self, plan: &Plan, frozen: &Frozen, [next, end]: &[AtomicU64; 2], batch: u64) -> Vec<(u64, Drafted)> {
        let mut done = Vec::new();
        self.drafts.clear();
        while self.drafts.lines() < MOST_LINES
            && let first = next.fetch_add(batch, Relaxed)
            && first < end.load(Relaxed)
        {
            for number in (first..first + batch).take_while(|&number| number < end.load(Relaxed)) {
                match self.draft(plan, frozen, number) {
                    Some(drafted) => done.push((number, drafted)),
                    None => _ = end.fetch_min(number, Relaxed),
                }
            }
        }
        done
    }
}

impl Untimed {
    /// Runs a round of clusters in the one seat, if that promises a gain, and says whether any has ended.
    pub(super) fn run_ahead(&mut self, frozen: &mut Frozen) -> bool {
        let (plan, ahead, seat) = (&self.plan, &mut self.ahead, self.resident[0].seat);
        let size = u64::from(plan.grid.shape.cluster_blocks());
        let first = self.waiting.start / size;
        if ahead.threads < 2 || first < ahead.resumes_at || ahead.rest > 0 {
            return false;
        }
        let each = (self.executed.instructions * size / self.executed.blocks).max(1);
        let count = (self.waiting.end / size - first).min(ahead.threads as u64 * ROUND_INSTRUCTIONS.div_ceil(each));
        let threads = (count * each / THREAD_INSTRUCTIONS).min(count).min(ahead.threads as u64) as usize;
        if threads < 2 {
            return false;
        }
        ahead.workers.resize_with(threads.max(ahead.workers.len()), Worker::default);
        ahead.workers.iter_mut().for_each(|worker| worker.cluster.seat = seat);
        let range = [first, first + count].map(AtomicU64::new);
        let work = |worker: &mut Worker| worker.work(plan, frozen, &range, BATCH_INSTRUCTIONS.div_ceil(each));
        let (own, others) = ahead.workers[..threads].split_at_mut(1);
        let (start, before, mut own_time) = (Instant::now(), self.executed.instructions, Duration::ZERO);
        let done = thread::scope(|scope| {
            let others = Vec::from_iter(others.iter_mut().map(|worker| scope.spawn(|| work(worker))));
            let joined =
                others.into_iter().map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            let (begun, done) = (Instant::now(), work(&mut own[0]));
            own_time = begun.elapsed();
            Vec::from_iter([done].into_iter().chain(joined))
        });
        let own = done[0].iter().map(|(_, (_, executed))| executed.instructions).sum();
        let drafted =
            done.into_iter().enumerate().flat_map(|(worker, done)| done.into_iter().map(move |one| (worker, one)));
        let mut drafted = Vec::from_iter(drafted);
        drafted.sort_by_key(|(_, (number, _))| *number);
        let (ended, repeated) = self.commit(drafted, frozen);

        let was_cut_short = range[1].load(Relaxed) < first + count;
        if was_cut_short || repeated > ended / 2 {
            self.ahead.pause = (2 * self.ahead.pause).max(count);
            self.ahead.resumes_at = first + ended + self.ahead.pause;
        } else {
            self.ahead.judge((own, own_time), (self.executed.instructions - before, start.elapsed()));
        }
        ended > 0
    }

    /// Returns how many clusters have ended, and how many of them ran twice.
    fn commit(&mut self, drafted: Vec<(usize, (u64, Drafted))>, frozen: &mut Frozen) -> (u64, u64) {
        let (Ahead { workers, changed, .. }, plan) = (&mut self.ahead, &self.plan);
        let (size, mut ended, mut repeated) = (u64::from(plan.grid.shape.cluster_blocks()), 0, 0);
        changed.clear();
        for (worker, (number, (mut draft, mut executed))) in drafted {
            let worker = &mut workers[worker];
            if number * size != self.waiting.start {
                break;
            } else if worker.drafts.is_stale(&draft, changed) {
                let Some(again) = worker.draft(plan, frozen, number) else { break };
                ((draft, executed), repeated) = (again, repeated + 1);
            }
            if let Notes::Lines = self.notes {
                let partition = plan.partition_of(number, frozen);
                worker.drafts.note_lines(&draft, &mut frozen.recent, partition);
            }
            worker.drafts.commit(draft, &mut frozen.memory, changed);
            self.executed.add(executed);
            (self.waiting.start, ended) = (self.waiting.start + size, ended + 1);
        }
        (ended, repeated)
    }
}
