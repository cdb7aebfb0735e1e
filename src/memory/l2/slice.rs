//! A slice's queues, and the pipeline that takes requests from them.

use std::collections::VecDeque;

use bevy_ecs::component::Component;

use super::fabric::{Crossing, FabricLink, FabricMessage};
use super::lines::{Found, Lines, WHOLE_LINE};
use super::misses::{Miss, NO_SLOT, Waiter};
use super::reply_port::ReplyPort;
use crate::counters::{Counters, MemoryLevel, MemoryQueue};
use crate::engine::{CreditReturn, Mail, NEVER, Port, Slots, TimedQueue, warm_host_cache};
use crate::memory::address_map::Place;
use crate::memory::dram::Channel;
use crate::memory::message::CreditNote;
use crate::memory::{AddressMap, Line, MemoryLog, Origin, Purpose, Reply, Request, SECTOR_BYTES, SectorMask, Topology};
use crate::model::Model;
use crate::policy::Chosen;

/// How many requests ahead the host's caches are warmed.
const LOOKAHEAD: usize = 3;

#[derive(Component)]
pub struct Slice {
    /// Its index in the shard, and its partition.
    pub(super) index: u16,
    pub(super) partition: u8,
    /// Its number in the partition.
    pub(super) number: u16,
    /// Of the request that it took last.
    pub(super) origin: Origin,
    now: u64,
    /// The first cycle in which it may have work.
    pub due: u64,
    requests: TimedQueue<Request>,
    forwarded: VecDeque<(u64, Request)>,
    notices: TimedQueue<Notice>,
    input: Port,
    pub(super) pipeline: Port,
    took_forwarded: bool,
    /// What a write with byte masks takes of the pipeline, and one to a sector that the last such write changed.
    partial_write_ticks: u64,
    rewrite_ticks: u64,
    last_partial_write: (Line, SectorMask),
    /// By the cluster's number in the partition.
    returns: Vec<CreditReturn>,
    pub replies: ReplyPort,
    pub lines: Lines,
    pub(super) misses: Slots<Miss>,
    /// What it has sent, and not heard the end of.
    pub(super) dram_reads: u32,
    pub(super) write_backs: u32,
    pub(super) far_requests: u32,
    pub(super) atomic_unit: Port,
    pub(super) last_atomic: (u32, SectorMask),
}

/// What a slice always accepts.
#[derive(Clone, Copy)]
pub enum Notice {
    /// From DRAM, or from a line's home.
    Fill {
        miss: u16,
        sectors: SectorMask,
        level: MemoryLevel,
        is_far: bool,
    },
    /// A write-back has its place in a channel's queue.
    Written,
    Invalidate(Place),
}

/// What lies around the slices of a shard.
pub struct Surroundings<'a> {
    pub model: &'a Model,
    pub map: &'a AddressMap,
    pub topology: &'a Topology,
    /// By the partition that they lead into.
    pub links: &'a mut [FabricLink],
    pub channels: &'a mut [Channel],
    pub to_clusters: &'a mut [(Mail<Reply>, Mail<CreditNote>)],
    pub counters: &'a mut [Counters],
    /// Its events name their launches by slot.
    pub log: &'a mut Option<MemoryLog>,
}

impl Surroundings<'_> {
    #[inline(always)]
    pub(super) fn cluster_of(&self, sm: u16) -> usize {
        self.topology.cluster_of[usize::from(sm)].into()
    }

    #[inline(always)]
    pub(super) fn counters(&mut self, launch: u8) -> &mut Counters {
        &mut self.counters[usize::from(launch)]
    }

    /// The sectors that a miss of `request` asks for.
    #[inline(always)]
    pub(super) fn fetched_for(&self, request: &Request, missing: SectorMask) -> SectorMask {
        if missing != 0 && request.hints.whole_line { WHOLE_LINE } else { whole_bursts(self.model, missing) }
    }
}

/// The sectors that DRAM gives when it is asked for these.
#[inline(always)]
pub fn whole_bursts(model: &Model, sectors: SectorMask) -> SectorMask {
    match model.dram.burst_bytes / SECTOR_BYTES {
        _ if sectors == 0 => 0,
        1 => sectors,
        2 => sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1,
        _ => WHOLE_LINE,
    }
}

impl Slice {
    /// A shard's slices are numbered partition by partition.
    pub fn new(chosen: &Chosen, map: &AddressMap, topology: &Topology, shard: usize, index: usize) -> Self {
        let (model, partition, number) = (&chosen.model, index / map.slices, index % map.slices * map.shards + shard);
        let (pass, clusters) = (Port::new(1.0 / model.l2.pass_cycles, 1), topology.clusters.div_ceil(map.partitions));
        Self {
            index: index as u16,
            partition: partition as u8,
            number: number as u16,
            origin: Origin::default(),
            now: 0,
            due: NEVER,
            requests: TimedQueue::default(),
            forwarded: VecDeque::new(),
            notices: TimedQueue::default(),
            input: pass,
            pipeline: pass,
            took_forwarded: false,
            partial_write_ticks: Port::ticks_in(model.l2.partial_write_cycles),
            rewrite_ticks: Port::ticks_in(model.l2.partial_write_cycles.max(model.l2.rewrite_cycles.unwrap_or(0.0))),
            last_partial_write: (0, 0),
            returns: vec![CreditReturn::new(model.interconnect.request_credits); clusters],
            replies: ReplyPort::new(model, clusters),
            lines: Lines::new(chosen, partition * map.slices * map.shards + number),
            misses: Slots::default(),
            dram_reads: 0,
            write_backs: 0,
            far_requests: 0,
            atomic_unit: Port::default(),
            last_atomic: (0, 0),
        }
    }

    #[inline(always)]
    pub fn receive_request(&mut self, arrives: u64, request: Request) {
        self.due = self.due.min(arrives);
        self.requests.post(arrives, request);
    }

    #[inline(always)]
    pub fn receive_forwarded(&mut self, arrives: u64, request: Request) {
        self.due = self.due.min(arrives);
        self.forwarded.push_back((arrives, request));
    }

    #[inline(always)]
    pub fn receive_notice(&mut self, arrives: u64, notice: Notice) {
        self.due = self.due.min(arrives);
        self.notices.post(arrives, notice);
    }

    /// Runs the cycles from `from` to `until`. Forwarded requests and those of the clusters take turns.
    #[inline(always)]
    pub fn run(&mut self, from: u64, until: u64, around: &mut Surroundings) {
        let model = &around.model.l2;
        self.requests.sort();
        self.notices.sort();
        self.now = self.now.max(from);
        self.replies.release(around);
        self.warm_host_cache(0..LOOKAHEAD);
        for notice in self.notices.before(until) {
            if let &Notice::Fill { miss, .. } = notice {
                warm_host_cache(self.lines.states.as_ptr().wrapping_add(self.misses[miss.into()].slot as usize));
            }
        }
        loop {
            // A forwarded request never waits for what only another partition can free, so none waits in a circle.
            let has_room = self.dram_reads < model.misses && self.write_backs < model.write_backs;
            let far = self.forwarded.front().filter(|_| has_room).map_or(NEVER, |&(arrives, _)| arrives);
            let near = match has_room && self.far_requests < model.far_requests {
                true => self.requests.head().max(self.input.free_at()).max(self.replies.has_room_at(model.reply_queue)),
                false => NEVER,
            };
            let request = near.min(far).max(self.pipeline.free_at());
            let now = request.min(self.notices.head()).max(self.now);
            if now >= until {
                return self.due = now;
            }
            self.now = now;
            if self.notices.head() <= now
                && let Some((_, notice)) = self.notices.pop()
            {
                self.take_notice(notice, around);
                continue;
            }
            self.took_forwarded = (far <= now) & ((near > now) | !self.took_forwarded);
            if let Some((arrived, request)) =
                if self.took_forwarded { self.forwarded.pop_front() } else { self.requests.pop() }
            {
                self.warm_host_cache(LOOKAHEAD - 1..LOOKAHEAD);
                self.take_request(arrived, &request, self.took_forwarded, around);
            }
        }
    }

    #[inline(always)]
    fn warm_host_cache(&self, places: std::ops::Range<usize>) {
        for place in places {
            let coming = [self.requests.peek(place), self.forwarded.get(place).map(|(_, request)| request)];
            coming.into_iter().flatten().for_each(|request| self.lines.warm_host_cache(request.place));
        }
    }

    #[inline(always)]
    pub(super) fn now(&self) -> u64 {
        self.now
    }

    #[inline(always)]
    fn take_request(&mut self, mut arrived: u64, request: &Request, is_far: bool, around: &mut Surroundings) {
        let (now, launch) = (self.now, request.ticket.launch);
        if !is_far {
            let (flits, cluster) = (request.flits.into(), around.cluster_of(request.ticket.sm));
            around.counters(launch).count_passage(MemoryQueue::SliceRequests, now - arrived, self.input.ticks(flits));
            arrived = self.input.pass(now, flits);
            if let Some(batch) = self.returns[around.topology.ports[cluster].1].free_place() {
                let note = CreditNote { cluster: cluster as u16, slice: request.place.slice, batch };
                around.to_clusters[cluster].1.post(now, note);
            }
        }
        let ticks = match request.purpose {
            Purpose::Store if u32::from(request.flits) > request.sectors.count_ones() => {
                let (line, sectors) = std::mem::replace(&mut self.last_partial_write, (request.line, request.sectors));
                let is_rewrite = line == request.line && sectors & request.sectors != 0;
                around.counters(launch).l2_rewrites += u64::from(is_rewrite);
                if is_rewrite { self.rewrite_ticks } else { self.partial_write_ticks }
            }
            Purpose::Atomic(work) => self.pipeline.ticks(work.rounds.into()),
            _ => self.pipeline.ticks(1),
        };
        let turn = self.pipeline.take_turn(now, ticks);
        around.counters(launch).count_passage(MemoryQueue::SliceTags, turn - arrived, ticks);
        if request.purpose == Purpose::Fence {
            return self.replies.send(now, request.reply(), around);
        }
        self.origin = request.origin;
        if around.log.is_some() && !is_far {
            self.log_request(request, around);
        }
        if around.model.l2.kilobytes == 0 {
            return self.pass_to_dram(request, around);
        }
        if request.purpose == Purpose::Store && !is_far {
            around.counters(launch).l2_write_sectors += u64::from(request.sectors.count_ones());
        }
        let is_home = request.place.home == self.partition;
        match request.purpose {
            Purpose::Load | Purpose::Texture | Purpose::Bulk | Purpose::ReadOnly => self.read(request, is_far, around),
            Purpose::Store if is_home => self.write(request, is_far, around),
            Purpose::Atomic(work) if is_home => self.update(request, work, is_far, around),
            Purpose::Prefetch if is_home => self.prefetch(request, is_far, around),
            Purpose::Store | Purpose::Atomic(_) | Purpose::Prefetch | Purpose::Fence => self.forward(request, around),
        }
    }

    /// Fetches a read's sectors for it alone.
    #[cold]
    fn bypass(&mut self, request: &Request, is_far: bool, around: &mut Surroundings) {
        if !is_far && request.purpose != Purpose::ReadOnly {
            around.counters(request.ticket.launch).l2_read_sectors += u64::from(request.sectors.count_ones());
        }
        let sectors = if is_far { request.sectors } else { around.fetched_for(request, request.sectors) };
        let miss = self.open_miss(NO_SLOT, sectors, Some(Waiter::of(request, is_far)));
        self.ask_below(request, miss, sectors, around);
    }

    #[inline(always)]
    fn read(&mut self, request: &Request, is_far: bool, around: &mut Surroundings) {
        let now = self.now;
        if self.lines.is_bypassed(request.place, || request.for_policy(now)) {
            return self.bypass(request, is_far, around);
        }
        let Found { slot, .. } = self.claim(request, around);
        let state = &mut self.lines.states[slot];
        let missing = request.sectors & !(state.valid | state.filling);
        if is_far {
            state.sharers |= 1 << request.ticket.sm;
        } else if request.purpose != Purpose::ReadOnly {
            let counters = around.counters(request.ticket.launch);
            counters.l2_read_sectors += u64::from(request.sectors.count_ones());
            counters.l2_read_hits += u64::from((request.sectors & !missing).count_ones());
        }
        self.fetch(slot, request, if is_far { missing } else { around.fetched_for(request, missing) }, around);
        self.answer_when_valid(slot, Waiter::of(request, is_far), around);
    }

    /// Sends a request that the line's home must see. A store updates the copy here, and an atomic drops it.
    #[inline(always)]
    fn forward(&mut self, request: &Request, around: &mut Surroundings) {
        if let (Purpose::Store, whole @ 1..) = (request.purpose, request.bytes.whole_sectors()) {
            let Found { slot, .. } = self.claim(request, around);
            self.lines.states[slot].valid |= whole;
        } else if let Purpose::Atomic(_) = request.purpose {
            self.lines.remove(request.place);
        }
        let miss = self.open_miss(NO_SLOT, request.sectors, Some(Waiter::of(request, false)));
        self.ask_home(*request, miss, around);
    }

    /// Sends so many flits to the slice of its own number in another partition.
    #[inline(always)]
    pub(super) fn cross(
        &self,
        at: u64,
        partition: usize,
        (launch, flits): (u8, u8),
        message: FabricMessage,
        around: &mut Surroundings,
    ) {
        let to = (usize::from(self.index) + partition * around.map.slices
            - usize::from(self.partition) * around.map.slices) as u16;
        around.links[partition].queue.post(at, Crossing { to, launch, flits, message });
    }

    #[inline(always)]
    fn take_notice(&mut self, notice: Notice, around: &mut Surroundings) {
        match notice {
            Notice::Fill { miss, sectors, level, is_far } => {
                *if is_far { &mut self.far_requests } else { &mut self.dram_reads } -= 1;
                self.fill(miss, sectors, level, around);
            }
            Notice::Written => self.write_backs -= 1,
            Notice::Invalidate(place) => {
                self.pipeline.pass(self.now, 1);
                self.lines.remove(place);
            }
        }
    }
}
