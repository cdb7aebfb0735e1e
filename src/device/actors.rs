//! The device's actors, and the mail between them.

use std::num::NonZeroUsize;
use std::sync::RwLock;
use std::thread::{self, Scope};

use super::clocks::Clocks;
use super::peer_network::PeerNetwork;
use super::stopwatch::{Part, Stopwatch};
use super::{Options, Stop, UNPOISONED};
use crate::counters::Counters;
use crate::engine::{self, NEVER, Window, WorkerPool};
use crate::memory::{self, AddressMap, ClusterActor, MemoryEvent, MemoryLog, Place, ShardActor, Tlb, Topology, Visit};
use crate::observe::Recorder;
use crate::policy::Chosen;
use crate::sm::describe_lost_access;
use crate::sm::probe::Observer;
use crate::sm::{Frozen, SmActor};

const AT_HOME: &str = "actors are away only during a window";
/// SMs are split until each worker has so many actors of them, which evens out their loads, or until an actor has so few.
const ACTORS_PER_WORKER: usize = 2;
const FEWEST_SMS: usize = 2;
/// With fewer messages in all, the clusters take less time than handing them to other threads would.
const MESSAGES_WORTH_THREADS: usize = 400;

/// Some SMs, with what watches them.
pub struct Observed {
    pub sms: SmActor,
    pub recorder: Option<Recorder>,
}

pub enum Actor {
    Sms(Box<Observed>),
    /// These come with their own window, in the memory's cycles.
    Cluster(Box<ClusterActor>, Window),
    Shard(Box<ShardActor>, Window),
}

pub struct Actors {
    /// Those that were asked for, and those that are used: more than the host has cores would only take turns.
    pub threads: usize,
    pub workers: usize,
    sms_per_actor: usize,
    topology: Topology,
    sms: Vec<Option<Box<Observed>>>,
    clusters: Vec<Option<Box<ClusterActor>>>,
    shards: Vec<Option<Box<ShardActor>>>,
    peers: PeerNetwork,
    issued_before: u64,
    /// In every other window, so that one thread begins with the actors that the host's caches still hold.
    runs_backwards: bool,
    pub clocks: Clocks,
    /// Under [`Options::time_windows`].
    pub stopwatch: Option<Stopwatch>,
}

fn observer(recorder: &mut Option<Recorder>) -> Option<&mut (dyn Observer + 'static)> {
    recorder.as_mut().map(|recorder| recorder as _)
}

fn memory_log(options: &Options) -> Option<MemoryLog> {
    options.memory_tap.as_ref().map(|tap| MemoryLog::new(&tap.wanted))
}

fn sms_per_actor(sms: usize, workers: usize, options: &Options) -> usize {
    match options.sms_per_actor {
        Some(given) => given.get(),
        // Each actor's recorder has limits of its own, which must not follow the threads.
        None if Recorder::new(&options.recording, memory_log(options)).is_some() => SmActor::SMS,
        None => (sms / (workers * ACTORS_PER_WORKER)).clamp(FEWEST_SMS, SmActor::SMS),
    }
}

fn at_home<T>(actors: &mut [Option<Box<T>>]) -> impl Iterator<Item = &mut T> {
    actors.iter_mut().map(|actor| &mut **actor.as_mut().expect(AT_HOME))
}

/// Takes the actors that `has_work` picks, numbered from `first`.
fn take_busy<T>(
    actors: &mut [Option<Box<T>>],
    first: usize,
    wrap: impl Fn(Box<T>) -> Actor,
    has_work: impl Fn(&T) -> bool,
) -> impl Iterator<Item = (usize, Actor)> {
    (first..)
        .zip(actors)
        .filter_map(move |(number, actor)| Some((number, wrap(actor.take_if(|actor| has_work(actor))?))))
}

impl engine::Actor for Actor {
    type Shared = RwLock<Frozen>;

    fn run(&mut self, frozen: &RwLock<Frozen>, window: Window) {
        match self {
            Self::Sms(actor) => actor.sms.run(&frozen.read().expect(UNPOISONED), window, observer(&mut actor.recorder)),
            Self::Cluster(actor, window) => actor.run(*window),
            Self::Shard(actor, window) => actor.run(*window),
        }
    }
}

impl Actors {
    pub fn new(frozen: &Frozen, policies: &Chosen, options: &Options) -> Self {
        let (model, topology) = (&frozen.model, Topology::new(&frozen.model));
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = options.threads.map_or(cores, NonZeroUsize::get);
        let sms_per_actor = sms_per_actor(model.sm.count as usize, threads.min(cores), options);
        let actor = |first: usize| {
            let sms = SmActor::new(policies, first..(first + sms_per_actor).min(model.sm.count as usize));
            Some(Box::new(Observed { sms, recorder: Recorder::new(&options.recording, memory_log(options)) }))
        };
        let sms: Vec<_> = (0..model.sm.count as usize).step_by(sms_per_actor).map(actor).collect();
        let threads = threads.min(sms.len() + frozen.address_map.shards);
        let mut actors = Self {
            threads,
            workers: threads.min(cores),
            sms_per_actor,
            sms,
            clusters: Vec::new(),
            shards: Vec::new(),
            peers: PeerNetwork::new(model, &topology),
            issued_before: 0,
            runs_backwards: false,
            clocks: Clocks::default(),
            topology,
            stopwatch: options.time_windows.then(Stopwatch::default),
        };
        actors.build_memory(frozen, policies, options);
        actors
    }

    /// Builds the clusters and the shards, as from the epoch on.
    fn build_memory(&mut self, frozen: &Frozen, policies: &Chosen, options: &Options) {
        let (model, map) = (&frozen.model, &frozen.address_map);
        let cluster = |number| Some(Box::new(ClusterActor::new(model, map, number, self.sms_per_actor)));
        self.clusters = (0..self.topology.clusters).map(cluster).collect();
        self.shards.clear();
        for number in 0..map.shards {
            let mut shard = ShardActor::new(policies, map, &self.topology, number);
            shard.traffic.log = memory_log(options);
            shard.begin_at(self.clocks.memory_cycle(frozen.epoch));
            self.shards.push(Some(Box::new(shard)));
        }
    }

    /// Puts new units in the place of those that have been used.
    pub fn renew(&mut self, frozen: &Frozen, policies: &Chosen, options: &Options) {
        let (count, each) = (frozen.model.sm.count as usize, self.sms_per_actor);
        for (first, actor) in
            (0..).step_by(each).zip(at_home(&mut self.sms)).filter(|(_, actor)| actor.sms.issued() > 0)
        {
            self.issued_before += actor.sms.issued();
            actor.sms = SmActor::new(policies, first..count.min(first + each));
        }
        self.peers = PeerNetwork::new(&frozen.model, &self.topology);
        self.build_memory(frozen, policies, options);
        // Those of unused SMs may have been warmed.
        self.tlbs().for_each(Tlb::clear);
    }

    /// The warp instructions that the device has ever issued.
    pub fn issued(&mut self) -> u64 {
        self.issued_before + self.sms().map(|actor| actor.issued()).sum::<u64>()
    }

    pub fn observed(&mut self) -> impl Iterator<Item = &mut Observed> {
        at_home(&mut self.sms)
    }

    pub fn sms(&mut self) -> impl Iterator<Item = &mut SmActor> {
        self.observed().map(|actor| &mut actor.sms)
    }

    pub fn owner(&mut self, sm: usize) -> &mut SmActor {
        &mut self.sms[sm / self.sms_per_actor].as_mut().expect(AT_HOME).sms
    }

    /// Leaves a line in the L2 at once.
    pub fn visit_l2(&mut self, map: &AddressMap, place: Place, visit: Visit) {
        self.shards[map.shard_of(place.slice.into()).0].as_mut().expect(AT_HOME).visit(place, visit);
    }

    /// Of each cluster and shard, and of the network between SMs: its counters by launch slot.
    pub fn memory_counters(&mut self) -> impl Iterator<Item = &mut Vec<Counters>> {
        let clusters = at_home(&mut self.clusters).map(|actor| &mut actor.traffic.counters);
        clusters
            .chain(at_home(&mut self.shards).map(|actor| &mut actor.traffic.counters))
            .chain([&mut self.peers.counters])
    }

    /// Those of the last window.
    pub fn take_memory_events(&mut self, frozen: &Frozen) -> Vec<MemoryEvent> {
        let logs = at_home(&mut self.sms).filter_map(|actor| actor.recorder.as_mut()?.memory.as_mut());
        let beyond =
            at_home(&mut self.shards).flat_map(|shard| &mut shard.traffic.log).flat_map(|log| log.events.drain(..));
        let numbered = beyond.map(|event| MemoryEvent {
            launch: frozen.grids[event.launch].number,
            cycle: self.clocks.sm_cycle(event.cycle),
            ..event
        });
        logs.flat_map(|log| log.events.drain(..)).chain(numbered).collect()
    }

    /// Empties the L2 and the TLBs, and writes nothing back.
    pub fn empty_caches(&mut self) {
        self.tlbs().for_each(Tlb::clear);
        at_home(&mut self.shards).for_each(ShardActor::empty_caches);
    }

    pub fn tlbs(&mut self) -> impl Iterator<Item = &mut Tlb> {
        let of_sms = at_home(&mut self.sms).flat_map(|actor| actor.sms.tlbs());
        of_sms.chain(at_home(&mut self.clusters).map(ClusterActor::tlb))
    }

    /// The first cycle in which any actor has something to do.
    pub fn next_due(&mut self) -> u64 {
        let sms = at_home(&mut self.sms).map(|actor| actor.sms.next_due());
        let clusters = at_home(&mut self.clusters).map(|actor| actor.next_due());
        let memory = clusters.chain(at_home(&mut self.shards).map(|actor| actor.next_due())).fold(NEVER, u64::min);
        let memory = if memory == NEVER { NEVER } else { self.clocks.sm_cycle(memory) };
        sms.fold(memory.min(self.peers.next_due()), u64::min)
    }

    pub fn pool<'scope, 'a>(
        &self,
        scope: &'scope Scope<'scope, 'a>,
        frozen: &'a RwLock<Frozen>,
    ) -> WorkerPool<'a, Actor> {
        WorkerPool::new(scope, frozen, self.workers, self.sms.len() + self.shards.len() + self.clusters.len())
    }

    /// Runs a window: first the SMs and the shards, and then the clusters, on what those have sent, beside the commit. All mail goes in
    /// the order of the hardware's numbers, so no result depends on the actors.
    pub fn run(&mut self, pool: &mut WorkerPool<Actor>, frozen: &RwLock<Frozen>, window: Window) {
        let (first_shard, memory) = (self.sms.len(), self.clocks.memory_window(window));
        let sms = take_busy(&mut self.sms, 0, Actor::Sms, |actor| actor.sms.next_due() < window.until);
        let shards = take_busy(
            &mut self.shards,
            first_shard,
            |actor| Actor::Shard(actor, memory),
            |actor| actor.next_due() < memory.until,
        );
        let mut busy = Vec::from_iter(sms.chain(shards));
        self.runs_backwards ^= true;
        if self.runs_backwards {
            busy.reverse();
        }
        self.stopwatch.iter_mut().for_each(Stopwatch::start_window);
        pool.start(window, busy, true).finish(|number, actor| self.take_back(number, actor));

        let outboxes = at_home(&mut self.sms).flat_map(|actor| actor.sms.requests());
        for (outbox, &cluster) in outboxes.zip(&self.topology.cluster_of) {
            if self.clocks.differ() {
                outbox.retime(|cycle| self.clocks.memory_cycle(cycle));
            }
            outbox.deliver_to(&mut self.clusters[usize::from(cluster)].as_mut().expect(AT_HOME).traffic.requests);
        }
        let mut messages = 0;
        for cluster in at_home(&mut self.clusters) {
            at_home(&mut self.shards).for_each(|shard| cluster.collect_from(shard));
            messages += cluster.unopened_mail();
        }
        let has_work = |actor: &ClusterActor| actor.unopened_mail() > 0 || actor.next_due() < memory.until;
        let busy = take_busy(
            &mut self.clusters,
            first_shard + self.shards.len(),
            |actor| Actor::Cluster(actor, memory),
            has_work,
        )
        .collect();
        let clusters = pool.start(window, busy, messages >= MESSAGES_WORTH_THREADS);
        self.commit(&mut frozen.write().expect(UNPOISONED));
        self.stopwatch.iter_mut().for_each(|stopwatch| stopwatch.note(Part::Serial));
        clusters.finish(|number, actor| self.take_back(number, actor));

        for cluster in at_home(&mut self.clusters) {
            at_home(&mut self.shards).for_each(|shard| cluster.deliver_to(shard));
            if self.clocks.differ() {
                cluster
                    .traffic
                    .to_sms
                    .iter_mut()
                    .for_each(|replies| replies.retime(|cycle| self.clocks.sm_cycle(cycle)));
            }
            let replies = cluster.traffic.to_sms.iter_mut().zip(at_home(&mut self.sms));
            replies.for_each(|(replies, actor)| replies.deliver_to(actor.sms.replies()));
        }
    }

    fn take_back(&mut self, number: usize, actor: Actor) {
        let part = match actor {
            Actor::Sms(_) => Part::Sms,
            Actor::Cluster(..) => Part::Cluster,
            Actor::Shard(..) => Part::Shard,
        };
        self.stopwatch.iter_mut().for_each(|stopwatch| stopwatch.note(part));
        match actor {
            Actor::Sms(actor) => self.sms[number] = Some(actor),
            Actor::Cluster(actor, _) => self.clusters[number - self.sms.len() - self.shards.len()] = Some(actor),
            Actor::Shard(actor, _) => self.shards[number - self.sms.len()] = Some(actor),
        }
    }

    /// Ends every warp where it stands in cycle `now`.
    pub fn abandon(&mut self, frozen: &Frozen, now: u64) {
        self.observed().for_each(|actor| actor.sms.abandon(frozen, now, observer(&mut actor.recorder)));
    }

    /// Makes a window's accesses to other blocks, in a fixed order, and runs the network that times them.
    pub fn serve_peers(&mut self, frozen: &Frozen, until: u64) -> Result<(), Stop> {
        let (mut accesses, mut requests) = (Vec::new(), Vec::new());
        self.sms().for_each(|actor| actor.take_peer_traffic(&mut accesses, &mut requests));
        accesses.sort_by_key(|access| (access.cycle, access.sm));
        for access in &accesses {
            let Some(block) = self.owner(access.to.sm.into()).target_of(frozen, access) else {
                let grid = frozen.grids.iter().find(|grid| grid.number == access.to.launch as usize);
                let (kind, message) = describe_lost_access(grid.expect("its launch is running"), access);
                return Err(Stop::fault(kind, message));
            };
            if let Some(values) = access.apply(block) {
                self.owner(access.sm).finish_remote(frozen, access, values);
            }
        }
        let Self { peers, sms, sms_per_actor, .. } = self;
        peers.run(requests, until, |sm, at, notice| {
            sms[sm / *sms_per_actor].as_mut().expect(AT_HOME).sms.notify(at, notice)
        });
        Ok(())
    }

    /// Commits the window's stores and atomics, in a fixed order.
    fn commit(&mut self, frozen: &mut Frozen) {
        let mut updates = Vec::new();
        let mut journals: Vec<_> = self.sms().flat_map(SmActor::journals).collect();
        memory::commit(&mut journals, &mut frozen.memory, |sm, update| updates.push((sm, update)));
        for (sm, update) in &updates {
            self.owner(*sm).deliver(frozen, update);
        }
    }
}
