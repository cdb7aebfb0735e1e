//! The actor of one cluster: its two ports, and the TLB that its SMs share.

use bevy_ecs::prelude::*;

use super::merger::Merger;
use crate::counters::{Counters, MemoryLevel, MemoryQueue};
use crate::engine::{
    Column, CreditReturn, Credits, Handle, Mail, NEVER, Port, SettledWorld, SystemId, TimedQueue, Window, WorldBuilder,
};
use crate::memory::message::{CreditNote, Ticket};
use crate::memory::{AddressMap, Content, Reply, Request, SECTOR_BYTES, ShardActor, Tlb, spread};
use crate::model::Model;

pub struct ClusterActor {
    world: SettledWorld<InMut<'static, Traffic>>,
    systems: [SystemId; 2],
    request_port: Handle<RequestPort>,
    pub traffic: Traffic,
}

/// What comes to a cluster and what leaves it.
pub struct Traffic {
    number: u16,
    window: Window,
    latency: u64,
    /// The first cycle in which a port can go on with what it holds.
    due: u64,
    /// By the SMs' numbers, and then in the order of sending.
    pub requests: Mail<Request>,
    /// By the shards' numbers, likewise.
    replies: Mail<Reply>,
    credits: Mail<CreditNote>,
    /// By SM: its actor.
    actor_of: Vec<u16>,
    pub to_sms: Vec<Mail<Reply>>,
    to_shards: Vec<(Mail<Request>, Mail<CreditNote>)>,
    /// By slice number: its shard, and how much further away than the nearest it is.
    routes: Vec<(u16, u32)>,
    /// By launch slot.
    pub counters: Vec<Counters>,
}

/// It serves in order, so a request without a credit for its slice holds up all others.
#[derive(Component)]
struct RequestPort {
    queue: TimedQueue<Request>,
    port: Port,
    read_ticks: u64,
    /// By slice number.
    credits: Vec<Credits>,
    /// By SM.
    returns: Vec<CreditReturn>,
    tlb: Tlb,
    walker: Port,
    walk_latency: u64,
}

#[derive(Component)]
struct ReplyPort {
    queue: TimedQueue<Reply>,
    port: Port,
    /// By slice number.
    returns: Vec<CreditReturn>,
}

impl ClusterActor {
    pub fn new(model: &Model, map: &AddressMap, number: usize, sms_per_actor: usize) -> Self {
        let (network, sms, slices) = (&model.interconnect, model.sm.count as usize, map.shards * map.slices);
        let requests = RequestPort {
            queue: TimedQueue::default(),
            port: Port::new(network.cluster_write_flits, 1),
            read_ticks: Port::ticks_in(1.0 / network.cluster_reads),
            credits: vec![Credits::new(network.request_credits); slices],
            returns: vec![CreditReturn::new(network.sm_credits); sms],
            tlb: Tlb::new(&model.tlb, model.tlb.cluster_entries),
            walker: Port::new(1.0 / model.tlb.walk_cycles, 1),
            walk_latency: model.tlb.walk_latency,
        };
        let replies = ReplyPort {
            queue: TimedQueue::default(),
            port: Port::new(network.cluster_reply_bytes, SECTOR_BYTES),
            returns: vec![CreditReturn::new(network.reply_credits); slices],
        };
        let mut world = WorldBuilder::default();
        world.spawn([(requests, replies, Merger::new(network))]);
        let systems = [world.system(pass_requests), world.system(pass_replies)];
        let world = world.settle();
        let distance = |slice| spread(slice as u32, number as u32, network.distance_cycles as usize + 1) as u32;
        let traffic = Traffic {
            number: number as u16,
            window: Window { from: 0, until: 0 },
            latency: network.latency,
            due: NEVER,
            requests: Mail::default(),
            replies: Mail::default(),
            credits: Mail::default(),
            actor_of: (0..sms).map(|sm| (sm / sms_per_actor) as u16).collect(),
            to_sms: (0..sms.div_ceil(sms_per_actor)).map(|_| Mail::default()).collect(),
            to_shards: (0..map.shards).map(|_| Default::default()).collect(),
            routes: (0..slices).map(|slice| (map.shard_of(slice).0 as u16, distance(slice))).collect(),
            counters: Vec::new(),
        };
        Self { request_port: world.handle(), world, systems, traffic }
    }

    /// The first cycle in which it has something to do, once it has opened its mail.
    pub fn next_due(&self) -> u64 {
        self.traffic.due
    }

    pub fn unopened_mail(&self) -> usize {
        self.traffic.requests.len() + self.traffic.replies.len() + self.traffic.credits.len()
    }

    pub fn run(&mut self, window: Window) {
        (self.traffic.window, self.traffic.due) = (window, NEVER);
        self.systems.into_iter().for_each(|system| self.world.run(system, &mut self.traffic));
    }

    /// Takes what a shard has sent it in this window.
    pub fn collect_from(&mut self, shard: &mut ShardActor) {
        let (replies, credits) = &mut shard.traffic.to_clusters[usize::from(self.traffic.number)];
        replies.deliver_to(&mut self.traffic.replies);
        credits.deliver_to(&mut self.traffic.credits);
    }

    /// Hands a shard what is for it.
    pub fn deliver_to(&mut self, shard: &mut ShardActor) {
        let (requests, credits) = &mut self.traffic.to_shards[shard.number()];
        requests.deliver_to(&mut shard.traffic.requests);
        credits.deliver_to(&mut shard.traffic.credits);
    }

    pub fn tlb(&mut self) -> &mut Tlb {
        &mut self.world.column_mut(&self.request_port)[0].tlb
    }
}

impl Traffic {
    #[inline(always)]
    fn send_to_sm(&mut self, leaves: u64, reply: Reply) {
        self.to_sms[usize::from(self.actor_of[usize::from(reply.ticket.sm)])].post(leaves + self.latency, reply);
    }
}

impl RequestPort {
    /// Lets the first request through in cycle `now`.
    #[inline(always)]
    fn pass(&mut self, now: u64, (arrived, mut request): (u64, Request), merger: &mut Merger, traffic: &mut Traffic) {
        let (Ticket { sm, launch, .. }, slice) = (request.ticket, usize::from(request.place.slice));
        if let Some(token) = self.returns[usize::from(sm)].free_place() {
            let ticket = Ticket { token, sm, launch, merge_entry: 0 };
            traffic.send_to_sm(now, Reply { ticket, slice: 0, content: Content::Credits, level: MemoryLevel::L1 });
        }
        let ticks = if request.is_read() { self.read_ticks } else { self.port.ticks(request.flits.into()) };
        let counters = &mut traffic.counters[usize::from(launch)];
        counters.count_passage(MemoryQueue::ClusterRequests, self.port.take_turn(now, ticks) - arrived, ticks);

        // A request waits for its page aside, and lets others by.
        let mut leaves = now;
        if request.hints.needs_translation {
            leaves = now.max(self.tlb.translate(request.line, || {
                counters.page_walks += 1;
                self.walker.pass(now, 1) + self.walk_latency
            }));
        }
        let (shard, distance) = traffic.routes[slice];
        let arrives = leaves + traffic.latency + u64::from(distance);
        if request.is_read() && merger.join(now, &mut request, arrives) {
            counters.merged_read_sectors += u64::from(request.sectors.count_ones());
        } else {
            self.credits[slice].spend();
            traffic.to_shards[usize::from(shard)].0.post(arrives, request);
        }
    }
}

fn pass_requests(
    InMut(traffic): InMut<Traffic>,
    (Column(ports), Column(mergers)): (Column<RequestPort>, Column<Merger>),
    Column(reply_ports): Column<ReplyPort>,
) {
    let (port, merger) = (&mut ports[0], &mut mergers[0]);
    for (leaves, reply) in traffic.replies.drain() {
        merger.close(reply.ticket, leaves);
        reply_ports[0].queue.post(leaves, reply);
    }
    traffic.credits.drain().for_each(|(at, note)| port.credits[usize::from(note.slice)].give_back(at, note.batch));
    for (arrives, request) in traffic.requests.drain() {
        merger.warm_host_cache(&request);
        port.queue.post(arrives, request);
    }
    port.queue.sort();
    while let Some(request) = port.queue.peek(0) {
        let credit = port.credits[usize::from(request.place.slice)].available_at();
        let now = port.queue.head().max(port.port.free_at()).max(credit);
        if now >= traffic.window.until {
            return traffic.due = now;
        }
        port.queue.pop().into_iter().for_each(
            #[inline(always)]
            |first| port.pass(now, first, merger, traffic),
        );
    }
}

fn pass_replies(InMut(traffic): InMut<Traffic>, Column(ports): Column<ReplyPort>, Column(mergers): Column<Merger>) {
    let ReplyPort { queue, port, returns } = &mut ports[0];
    queue.sort();
    while let now = queue.head().max(port.free_at())
        && now < traffic.window.until
        && let Some((arrived, reply)) = queue.pop()
    {
        traffic.send_to_sm(now, reply);
        let sectors @ 1.. = reply.content.sectors() else { continue };
        let counters = &mut traffic.counters[usize::from(reply.ticket.launch)];
        counters.count_passage(MemoryQueue::ClusterReplies, port.pass(now, sectors) - arrived, port.ticks(sectors));
        for (ticket, earliest) in mergers[0].take_joiners(reply.ticket) {
            traffic.send_to_sm(now.max(earliest), Reply { ticket, ..reply });
        }
        if let Some(batch) = returns[usize::from(reply.slice)].free_place() {
            let (shard, _) = traffic.routes[usize::from(reply.slice)];
            let note = CreditNote { cluster: traffic.number, slice: reply.slice, batch };
            traffic.to_shards[usize::from(shard)].1.post(now + traffic.latency, note);
        }
    }
    traffic.due = traffic.due.min(queue.head().max(port.free_at()));
}
