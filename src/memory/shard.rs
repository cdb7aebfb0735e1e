//! The actor of one shard: some slices of each partition, the links between them, and the DRAM channels behind them.
//!
//! No answer comes back from a link or a channel in less than a *step* of cycles. So each unit runs a whole step alone.

use bevy_ecs::prelude::*;

use super::address_map::Place;
use super::dram::{Channel, Direction};
use super::l2::{FabricLink, Notice, Slice, Surroundings, Visit};
use super::message::CreditNote;
use super::{AddressMap, MemoryLog, Reply, Request, Topology};
use crate::counters::{Counters, MemoryLevel};
use crate::engine::{Column, Handle, Mail, NEVER, SettledWorld, SystemId, Window, WorldBuilder};
use crate::isa::{lanes_of, vectorised};
use crate::model::Model;
use crate::policy::Chosen;

pub struct ShardActor {
    world: SettledWorld<InMut<'static, Traffic>>,
    open_mail: SystemId,
    systems: [SystemId; 3],
    slices: Handle<Slice>,
    channels: Handle<Channel>,
    pub traffic: Traffic,
}

/// What comes to a shard and what leaves it.
pub struct Traffic {
    number: usize,
    model: Model,
    map: AddressMap,
    topology: Topology,
    step_cycles: u64,
    step: Window,
    /// The first cycle in which a unit can go on with what it holds.
    due: u64,
    /// By the clusters' numbers, and then in the order of sending.
    pub(super) requests: Mail<Request>,
    pub(super) credits: Mail<CreditNote>,
    pub(super) to_clusters: Vec<(Mail<Reply>, Mail<CreditNote>)>,
    /// By launch slot.
    pub counters: Vec<Counters>,
    pub log: Option<MemoryLog>,
}

impl ShardActor {
    pub fn new(chosen: &Chosen, map: &AddressMap, topology: &Topology, number: usize) -> Self {
        let (model, mut world) = (&chosen.model, WorldBuilder::default());
        world.spawn((0..map.partitions * map.slices).map(|index| Slice::new(chosen, map, topology, number, index)));
        world.spawn((0..map.partitions).map(|_| FabricLink::new(&model.l2, map.shards)));
        world.spawn((0..map.channels).map(|index| Channel::new(chosen, index, number * map.channels + index)));
        let systems = [world.system(run_slices), world.system(run_links), world.system(run_channels)];
        let (open_mail, world) = (world.system(open_mail), world.settle());
        let across = if map.partitions > 1 { FabricLink::latency(&model.l2) } else { NEVER };
        let traffic = Traffic {
            number,
            model: model.clone(),
            map: map.clone(),
            topology: topology.clone(),
            step_cycles: model.dram.latency.max(1).min(across).min(model.window()),
            step: Window { from: 0, until: 0 },
            due: NEVER,
            requests: Mail::default(),
            credits: Mail::default(),
            to_clusters: (0..topology.clusters).map(|_| Default::default()).collect(),
            counters: Vec::new(),
            log: None,
        };
        Self { slices: world.handle(), channels: world.handle(), world, open_mail, systems, traffic }
    }

    /// Has a new one begin in this cycle, as it would in cycle 0.
    pub fn begin_at(&mut self, cycle: u64) {
        self.world.column_mut(&self.channels).iter_mut().for_each(|channel| channel.begin_at(cycle));
    }

    pub fn number(&self) -> usize {
        self.traffic.number
    }

    /// The first cycle in which it has something to do.
    pub fn next_due(&self) -> u64 {
        self.traffic.due.min(self.traffic.requests.first_arrival()).min(self.traffic.credits.first_arrival())
    }

    pub fn run(&mut self, window: Window) {
        self.world.run(self.open_mail, &mut self.traffic);
        while let from = self.traffic.due.max(window.from)
            && from < window.until
        {
            let until = window.until.min(from + self.traffic.step_cycles);
            (self.traffic.step, self.traffic.due) = (Window { from, until }, NEVER);
            self.systems.into_iter().for_each(|system| self.world.run(system, &mut self.traffic));
        }
    }

    pub fn empty_caches(&mut self) {
        self.world.column_mut(&self.slices).iter_mut().for_each(|slice| slice.lines.clear());
    }

    /// Leaves a line at its home and in its user's partition, for work that takes no time here.
    pub fn visit(&mut self, place: Place, visit: Visit) {
        let (map, slices) = (&self.traffic.map, self.world.column_mut(&self.slices));
        let index = |partition: usize| partition * map.slices + map.shard_of(place.slice.into()).1;
        let home = &mut slices[index(place.home.into())].lines;
        let evicted = home.visit(place, visit).map(|(place, state)| (place, state.sharers));
        let kept = 1 << visit.partition;
        let written = home.peek(place).filter(|_| visit.writes).map(|slot| {
            let sharers = &mut home.states[slot].sharers;
            (place, std::mem::replace(sharers, *sharers & kept) & !kept)
        });
        for (place, sharers) in evicted.into_iter().chain(written) {
            lanes_of(sharers.into()).for_each(|partition| slices[index(partition)].lines.remove(place));
        }
        let home = &mut slices[index(place.home.into())].lines;
        if let Some(slot) = home.peek(place).filter(|_| visit.partition != place.home) {
            home.states[slot].sharers |= 1 << visit.partition;
            let copies = &mut slices[index(visit.partition.into())].lines;
            // It may push out a line whose home is there.
            if let Some((place, state)) = copies.visit(place, Visit { writes: false, ..visit }) {
                lanes_of(state.sharers.into()).for_each(|partition| slices[index(partition)].lines.remove(place));
            }
        }
    }
}

fn open_mail(InMut(traffic): InMut<Traffic>, Column(slices): Column<Slice>) {
    let Traffic { map, topology, requests, credits, due, .. } = traffic;
    *due = requests.first_arrival().min(credits.first_arrival()).min(*due);
    let index = |cluster: u16, slice: u16| {
        let (partition, number) = topology.ports[usize::from(cluster)];
        (partition * map.slices + map.shard_of(slice.into()).1, number)
    };
    for (arrives, request) in requests.drain() {
        let (index, _) = index(topology.cluster_of[usize::from(request.ticket.sm)], request.place.slice);
        slices[index].receive_request(arrives, request);
    }
    for (arrives, CreditNote { cluster, slice, batch }) in credits.drain() {
        let (index, number) = index(cluster, slice);
        slices[index].replies.credits[number].give_back(arrives, batch);
        slices[index].due = slices[index].due.min(arrives);
    }
}

fn run_slices(
    InMut(traffic): InMut<Traffic>,
    (Column(slices), Column(links), Column(channels)): (Column<Slice>, Column<FabricLink>, Column<Channel>),
) {
    let Traffic { model, map, topology, to_clusters, counters, log, step, .. } = traffic;
    run_busy_slices(
        slices,
        *step,
        &mut Surroundings { model, map, topology, links, channels, to_clusters, counters, log },
    );
}

vectorised! {
    fn run_busy_slices(slices: &mut [Slice], step: Window, around: &mut Surroundings) {
        for slice in slices.iter_mut().filter(|slice| slice.due < step.until) {
            slice.run(step.from, step.until, around);
        }
    }
}

fn run_links(InMut(traffic): InMut<Traffic>, Column(links): Column<FabricLink>, Column(slices): Column<Slice>) {
    for link in links {
        traffic.due = traffic.due.min(link.run(&traffic.model.l2, traffic.step.until, slices, &mut traffic.counters));
    }
}

fn run_channels(InMut(traffic): InMut<Traffic>, Column(channels): Column<Channel>, Column(slices): Column<Slice>) {
    let Traffic { model, counters, step, step_cycles, due, .. } = traffic;
    for channel in channels {
        let next = channel.run(&model.dram, step.until, counters, |now, direction, access| {
            let (slice, miss, sectors) = (&mut slices[usize::from(access.slice)], access.token, access.sectors);
            match direction {
                Direction::Read => {
                    let fill = Notice::Fill { miss, sectors, level: MemoryLevel::Dram, is_far: false };
                    slice.receive_notice(now + model.dram.latency.max(1), fill);
                }
                Direction::Write => slice.receive_notice(now + *step_cycles, Notice::Written),
            }
        });
        *due = next.min(*due);
    }
    *due = slices.iter().map(|slice| slice.due).fold(*due, u64::min);
}
