//! The warps that sleep in `try_wait` or at their cluster's barrier, until something changes in their block.

use bevy_ecs::component::Component;

use crate::engine::{Calendar, Column, One, Queue, columns};
use crate::isa::{Lanes, Pc, WARP_SIZE};
use crate::policy::Event;
use crate::sm::completion::{Completion, Completions};
use crate::sm::cycle::Cycle;
use crate::sm::execute::{AwaitedPhase, BlockContents};
use crate::sm::floorplan::{Floorplan, Phase};
use crate::sm::front::scheduler::Policy;
use crate::sm::probe::{Activity, SharedState};
use crate::sm::warp::Warp;

pub fn install(sms: &mut Floorplan) {
    sms.add(sms.model.sm.max_blocks, |_, _| Sleepers::default());
    sms.run::<(Changes, Calendar<Alarm>), _, _>(Phase::Serve, wake_sleepers);
}

/// A block slot, by its index in the actor, in which a barrier has changed.
pub struct Change(usize);
pub type Changes = Queue<Change>;

impl From<usize> for Change {
    fn from(block: usize) -> Self {
        Self(block)
    }
}

/// A block slot whose first sleeper may be due to give up.
#[derive(Clone, Copy)]
pub struct Alarm(usize);

/// Those of a block slot, oldest first.
#[derive(Component, Default)]
pub struct Sleepers {
    all: Vec<(u16, Sleep)>,
    has_alarm: bool,
}

#[derive(Clone, Copy)]
pub enum Sleep {
    Mbarrier { pc: Pc, phase: AwaitedPhase, until: u64 },
    Cluster,
}

columns! {
    /// The way in.
    pub struct SleepQueues<'w> {
        blocks: Column<'w, Sleepers>,
        alarms: One<'w, Calendar<Alarm>>,
    }
}

impl SleepQueues<'_> {
    pub fn push(&mut self, now: u64, warp: &Warp, sleep: Sleep) {
        self.blocks.0[warp.block].all.push((warp.index, sleep));
        self.set_alarm(now, warp.block);
    }

    /// Most sleeps end early, so one alarm serves a block's.
    fn set_alarm(&mut self, now: u64, block: usize) {
        let Sleepers { all, has_alarm } = &mut self.blocks.0[block];
        let deadline =
            |&(_, sleep): &(u16, Sleep)| if let Sleep::Mbarrier { until, .. } = sleep { Some(until) } else { None };
        if !*has_alarm && let Some(until) = all.iter().find_map(deadline) {
            *has_alarm = true;
            self.alarms.0.schedule(now, until, Alarm(block));
        }
    }
}

columns! {
    struct Around<'w> {
        blocks: Column<'w, BlockContents>,
        warps: Column<'w, Warp>,
        policies: Column<'w, Policy>,
        completions: One<'w, Completions>,
    }
}

impl Around<'_> {
    /// Says whether the sleep is over.
    fn try_to_wake(&mut self, cycle: &mut Cycle, (index, sleep): (u16, Sleep)) -> bool {
        let (now, warp) = (cycle.now, &mut self.warps.0[usize::from(index)]);
        let block = &self.blocks.0[warp.block];
        match sleep {
            Sleep::Mbarrier { pc, phase, .. } if phase.is_over(block) => {
                warp.threads.wake(&cycle.frozen.grids[warp.launch].kernel.code[pc as usize], phase);
                let addresses = &Lanes([phase.address; WARP_SIZE]);
                let shared = SharedState { memory: &block.shared, addresses, lanes: phase.lanes };
                cycle.report(|| Activity::PhaseOver { warp: warp.place, shared });
                Completion::ResultWritten(index, pc).at(
                    now,
                    now + cycle.model().mbarrier.wake_latency,
                    self.completions.0,
                );
            }
            Sleep::Mbarrier { pc, until, .. } if until <= now => {
                cycle.counters(warp.requester(pc)).mbarrier_timeouts += 1;
                Completion::ResultWritten(index, pc).at(now, now + cycle.model().mbarrier.latency, self.completions.0);
            }
            Sleep::Cluster if block.is_cluster_barrier_open(warp.threads.number) => {
                self.policies.0[warp.sm].0.observe(now, warp.slot, Event::BarrierRelease);
                cycle.report(|| Activity::ClusterRelease { warp: warp.place });
                Completion::Resume(index).at(now, now + 1, self.completions.0);
            }
            Sleep::Mbarrier { .. } | Sleep::Cluster => return false,
        }
        true
    }
}

fn wake_sleepers(mut cycle: Cycle, One(changes): One<Changes>, mut queues: SleepQueues, mut around: Around) {
    let now = cycle.now;
    queues.alarms.0.turn_to(now);
    while let Some(Alarm(block)) = queues.alarms.0.pop() {
        queues.blocks.0[block].has_alarm = false;
        changes.push(Change(block));
    }
    for Change(block) in changes.drain() {
        queues.blocks.0[block].all.retain(|&sleeper| !around.try_to_wake(&mut cycle, sleeper));
        queues.set_alarm(now, block);
    }
}
