//! Runs the coming clusters on several host threads, each as a [`Draft`].
//!
//! The drafts are committed in order. One that has read what an earlier one wrote is run again, and one that cannot be a
//! draft ends the round. So the result is that of one thread.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::memory::{Changed, Draft, Drafts};
use crate::sm::execute::{Hold, Notes};
use crate::sm::frozen::Frozen;
use crate::sm::untimed::cluster::Cluster;
use crate::sm::untimed::executed::Executed;
use crate::sm::untimed::plan::Plan;
use crate::sm::untimed::turn::{Pace, Runner};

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

#[derive(Default)]
#[repr(align(128))]
struct Worker {
    runner: Runner,
    cluster: Cluster,
    drafts: Drafts,
}

/// Of a launch whose clusters all take the one seat.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub plan: &'a Plan,
    pub seat: usize,
    pub notes: Notes,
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

    /// Runs a round of the `waiting` blocks, if that promises a gain, and says whether any has ended.
    pub(super) fn run(
        &mut self,
        round: Round,
        waiting: &mut Range<u64>,
        total: &mut Executed,
        frozen: &mut Frozen,
    ) -> bool {
        let Round { plan, seat, .. } = round;
        let size = u64::from(plan.grid.shape.cluster_blocks());
        let first = waiting.start / size;
        if self.threads < 2 || first < self.resumes_at || self.rest > 0 {
            return false;
        }
        let each = (total.instructions * size / total.blocks).max(1);
        let count = (waiting.end / size - first).min(self.threads as u64 * ROUND_INSTRUCTIONS.div_ceil(each));
        let threads = (count * each / THREAD_INSTRUCTIONS).min(count).min(self.threads as u64) as usize;
        if threads < 2 {
            return false;
        }
        self.workers.resize_with(threads.max(self.workers.len()), Worker::default);
        self.workers.iter_mut().for_each(|worker| worker.cluster.seat = seat);
        let range = [first, first + count].map(AtomicU64::new);
        let work = |worker: &mut Worker| worker.work(plan, frozen, &range, BATCH_INSTRUCTIONS.div_ceil(each));
        let (own, others) = self.workers[..threads].split_at_mut(1);
        let (start, before, mut own_time) = (Instant::now(), total.instructions, Duration::ZERO);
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
        let (ended, repeated) = self.commit(round, drafted, (waiting, total), frozen);

        let was_cut_short = range[1].load(Relaxed) < first + count;
        if was_cut_short || repeated > ended / 2 {
            self.pause = (2 * self.pause).max(count);
            self.resumes_at = first + ended + self.pause;
        } else {
            self.judge((own, own_time), (total.instructions - before, start.elapsed()));
        }
        ended > 0
    }

    /// Returns how many clusters have ended, and how many of them ran twice.
    fn commit(
        &mut self,
        Round { plan, notes, .. }: Round,
        drafted: Vec<(usize, (u64, Drafted))>,
        (waiting, total): (&mut Range<u64>, &mut Executed),
        frozen: &mut Frozen,
    ) -> (u64, u64) {
        let Self { workers, changed, .. } = self;
        let (size, mut ended, mut repeated) = (u64::from(plan.grid.shape.cluster_blocks()), 0, 0);
        changed.clear();
        for (worker, (number, (mut draft, mut executed))) in drafted {
            let worker = &mut workers[worker];
            if number * size != waiting.start {
                break;
            } else if worker.drafts.is_stale(&draft, changed) {
                let Some(again) = worker.draft(plan, frozen, number) else { break };
                ((draft, executed), repeated) = (again, repeated + 1);
            }
            if let Notes::Lines = notes {
                let partition = plan.partition_of(number, frozen);
                worker.drafts.note_lines(&draft, &mut frozen.recent, partition);
            }
            worker.drafts.commit(draft, &mut frozen.memory, changed);
            total.add(executed);
            (waiting.start, ended) = (waiting.start + size, ended + 1);
        }
        (ended, repeated)
    }
}
