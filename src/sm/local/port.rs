//! An SM's end of the network: requests are translated and leave, replies are sorted by the unit that asked, and writes are
//! acknowledged.

use bevy_ecs::component::Component;

use crate::counters::{MemoryLevel, MemoryQueue};
use crate::engine::{Calendar, Column, Link, Mail, NEVER, One, Port, Queue, columns};
use crate::memory::{Content, Line, Origin, Purpose, READ_ONLY_LINES, Reply, Request, SECTOR_BYTES, Tlb};
use crate::model::Model;
use crate::sm::completion::{Completion, Completions, Requester};
use crate::sm::cycle::Cycle;
use crate::sm::floorplan::{Floorplan, Phase};
use crate::sm::local::request::PendingRequests;

pub fn install(sms: &mut Floorplan) {
    sms.add(1, |model, _| SmPort::new(model));
    sms.add(1, |_, _| Mail::<Request>::default());
    sms.run::<Replies, _, _>(Phase::Receive, receive_replies);
}

/// Fences go to the slices of the first so many lines of code, whose page is translated already.
const FENCE_LINES: Line = 509;

/// By the cycle of their arrival.
pub type Replies = Calendar<Reply>;

/// Data for the L1's miss with this `token`, which is through the port at `arrived_at`.
pub struct DataReply {
    pub sm: usize,
    pub token: u32,
    pub arrived_at: u64,
    pub level: MemoryLevel,
}

/// Likewise for a lookup of the texture unit.
pub struct TexelReply(pub DataReply);

/// Likewise for the bulk copy unit.
pub struct BulkReply(pub DataReply);

/// A line of instructions or constants.
pub struct ReadOnlyReply {
    pub sm: usize,
    pub line: Line,
}

#[derive(Component)]
pub struct SmPort {
    /// Its credits stand for places at the cluster's port.
    requests: Link<Request>,
    replies: Port,
    /// How many more stores and reductions may await their acknowledgement.
    write_credits: u32,
    tlb: Tlb,
    tlb_misses: Port,
    /// By stream: how many writes do.
    writes: [u32; Requester::STREAMS],
    /// By stream: the fence that waits for them, and the cycle before which it does not end.
    fences: Box<[Option<(Completion, u64)>]>,
}

impl SmPort {
    fn new(model: &Model) -> Self {
        Self {
            requests: Link::new(0, Port::new(model.interconnect.sm_request_flits, 1), model.interconnect.sm_credits),
            replies: Port::new(model.interconnect.sm_reply_bytes, SECTOR_BYTES),
            write_credits: model.l1.stores,
            tlb: Tlb::new(&model.tlb, model.tlb.sm_entries),
            tlb_misses: Port::new(1.0 / model.tlb.miss_cycles, 1),
            writes: [0; Requester::STREAMS],
            fences: [None; Requester::STREAMS].into(),
        }
    }

    pub fn tlb(&mut self) -> &mut Tlb {
        &mut self.tlb
    }

    #[inline(always)]
    pub fn can_write(&self) -> bool {
        self.write_credits > 0
    }

    /// If the queue of requests is full, when it is half empty.
    #[inline(always)]
    pub fn congested_until(&self, model: &Model, now: u64) -> Option<u64> {
        let depth = u64::from(model.interconnect.queue_cycles);
        (self.requests.free_at() > now + depth).then(|| self.requests.free_at() - depth / 2)
    }

    /// As [`Self::congested_until`], and never as long as the cluster's port has no place for a request.
    #[inline(always)]
    pub fn closed_until(&self, model: &Model, now: u64) -> Option<u64> {
        if self.requests.has_credit() { self.congested_until(model, now) } else { Some(NEVER) }
    }

    /// Completes a fence once its stream's writes are acknowledged, and no sooner than the window's commit.
    pub fn fence(&mut self, cycle: &Cycle, stream: usize, fence: (Completion, u64), completions: &mut Completions) {
        match self.writes[stream] {
            0 => fence.0.at(cycle.now, fence.1.max(cycle.window_end), completions),
            _ => self.fences[stream] = Some(fence),
        }
    }

    /// When all that it has been given has left.
    pub fn free_at(&self) -> u64 {
        self.requests.free_at()
    }

    /// Has a stream's fences wait for one more write.
    #[inline(always)]
    pub fn await_write(&mut self, stream: u8) {
        self.writes[usize::from(stream)] += 1;
    }

    #[inline(always)]
    pub fn finish_write(&mut self, cycle: &Cycle, stream: usize, completions: &mut Completions) {
        self.writes[stream] -= 1;
        if self.writes[stream] == 0
            && let Some(fence) = self.fences[stream].take()
        {
            self.fence(cycle, stream, fence, completions);
        }
    }
}

columns! {
    /// What a unit needs to ask the L2.
    pub struct Uplinks<'w> {
        pub ports: Column<'w, SmPort>,
        outboxes: Column<'w, Mail<Request>>,
    }
}

impl Uplinks<'_> {
    /// Whether an SM's port takes no request in this cycle.
    pub fn is_closed(&self, cycle: &Cycle, sm: usize) -> bool {
        self.ports.0[sm].closed_until(cycle.model(), cycle.now).is_some()
    }

    /// Keeps the port from other requests for so many flits' time.
    pub fn occupy(&mut self, cycle: &mut Cycle, from: Requester, flits: u32) {
        let requests = &mut self.ports.0[usize::from(from.sm)].requests;
        requests.occupy(cycle.now, flits);
        cycle.counters(from).queue_busy_cycles[MemoryQueue::SmRequests] += requests.ticks(flits);
    }

    /// Sends a request for data that is ready in cycle `at`.
    #[inline(always)]
    pub fn send(&mut self, cycle: &mut Cycle, from: Requester, at: u64, request: Request) {
        cycle.launches[usize::from(from.launch)].requests_in_flight += 1;
        self.transmit(cycle, from, at, request);
    }

    /// Sends one whose reply is a bare acknowledgement.
    #[inline(always)]
    pub fn send_write(&mut self, cycle: &mut Cycle, from: Requester, at: u64, request: Request) {
        self.begin_write(cycle, from);
        self.end_write(cycle, from, at, request);
    }

    /// Has a fence wait for a trip to some slice, as for a write.
    #[inline(never)]
    pub fn send_fence(&mut self, cycle: &mut Cycle, from: Requester) {
        if cycle.model().load_store.fences_travel && self.ports.0[usize::from(from.sm)].can_write() {
            let line = READ_ONLY_LINES + (cycle.now - cycle.frozen.epoch) as Line % FENCE_LINES;
            self.send_write(cycle, from, cycle.now, Request::new(Purpose::Fence, line, 0, 0));
        }
    }

    /// Counts a write that is sent later. The port must have a credit for it.
    #[inline(always)]
    pub fn begin_write(&mut self, cycle: &mut Cycle, from: Requester) {
        let port = &mut self.ports.0[usize::from(from.sm)];
        port.write_credits -= 1;
        port.await_write(from.stream);
        cycle.launches[usize::from(from.launch)].requests_in_flight += 1;
    }

    #[inline(always)]
    pub fn end_write(&mut self, cycle: &mut Cycle, from: Requester, at: u64, mut request: Request) {
        request.ticket.token = from.stream.into();
        self.transmit(cycle, from, at, request);
    }

    /// Requests stay in order, so one that misses the TLB holds up those behind it.
    #[inline(always)]
    fn transmit(&mut self, cycle: &mut Cycle, from: Requester, mut at: u64, mut request: Request) {
        let (sm, flits) = (usize::from(from.sm), request.flits.into());
        (request.ticket.sm, request.ticket.launch) = ((cycle.first_sm + sm) as u16, from.launch);
        request.origin = Origin { pc: from.pc, sm: request.ticket.sm, stream: from.stream };
        request.place = cycle.frozen.address_map.locate(request.line);
        let (port, counters) = (&mut self.ports.0[sm], cycle.counters(from));
        port.tlb.translate(request.line, || {
            let turn = port.tlb_misses.pass(at, 1);
            counters.count_passage(MemoryQueue::Translations, turn - at, port.tlb_misses.ticks(1));
            (at, request.hints.needs_translation) = (turn, true);
            turn
        });
        let turn = port.requests.send(at, flits, request, &mut self.outboxes.0[sm]);
        counters.count_passage(MemoryQueue::SmRequests, turn - at, port.requests.ticks(flits));
    }
}

columns! {
    struct Recipients<'w> {
        l1: One<'w, Queue<DataReply>>,
        texture: One<'w, Queue<TexelReply>>,
        bulk_copy: One<'w, Queue<BulkReply>>,
        cluster_cache: One<'w, Queue<ReadOnlyReply>>,
        load_store: One<'w, PendingRequests>,
        completions: One<'w, Completions>,
    }
}

fn receive_replies(cycle: Cycle, One(replies): One<Replies>, Column(ports): Column<SmPort>, to: Recipients) {
    replies.turn_to(cycle.now);
    while let Some(Reply { ticket, content, level, .. }) = replies.pop() {
        let (sm, token) = (usize::from(ticket.sm) - cycle.first_sm, ticket.token);
        let (port, launch) = (&mut ports[sm], &mut cycle.launches[usize::from(ticket.launch)]);
        launch.requests_in_flight -= u64::from(content != Content::Credits);
        let mut data = |sectors: u8| {
            let (turn, ticks) = (port.replies.pass(cycle.now, sectors.into()), port.replies.ticks(sectors.into()));
            launch.unplaced.count_passage(MemoryQueue::SmReplies, turn - cycle.now, ticks);
            DataReply { sm, token, arrived_at: port.replies.free_at(), level }
        };
        match content {
            Content::Data(sectors) => to.l1.0.push(data(sectors)),
            Content::Texels(sectors) => to.texture.0.push(TexelReply(data(sectors))),
            Content::Bulk(sectors) => to.bulk_copy.0.push(BulkReply(data(sectors))),
            Content::ReadOnly => to.cluster_cache.0.push(ReadOnlyReply { sm, line: token }),
            Content::Acknowledgement => {
                launch.last_acknowledgement = cycle.now;
                if !port.can_write() {
                    to.load_store.0.activate(sm);
                }
                port.write_credits += 1;
                port.finish_write(&cycle, token as usize, to.completions.0);
            }
            Content::Credits => {
                if !port.requests.has_credit() {
                    to.load_store.0.activate(sm);
                }
                port.requests.return_credits(token);
            }
        }
    }
}
