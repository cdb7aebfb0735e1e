//! An SM's end of the interconnect: requests leave, replies arrive and writes are acknowledged.

use super::agenda::{Agenda, Event};
use super::machine::{Input, Machine, Sm, Units};
use super::seat::Seat;
use crate::memory::{Content, Mail, Port, Reply, Request, SECTOR_BYTES};
use crate::model::Model;

pub struct Link {
    requests: Port,
    replies: Port,
    /// Stores and reductions that the L2 has not acknowledged.
    writes: u32,
    /// The same by warp slot, with whether the warp waits at a fence for them.
    writes_by_warp: Vec<(u32, bool)>,
}

impl Link {
    pub fn new(model: &Model) -> Self {
        Self {
            requests: Port::new(model.interconnect.sm_request_flits, 1),
            replies: Port::new(model.interconnect.sm_reply_bytes, SECTOR_BYTES),
            writes: 0,
            writes_by_warp: vec![(0, false); model.sm.max_warps as usize],
        }
    }

    /// Whether it has no credit left for another write.
    #[inline]
    pub fn is_full(&self, model: &Model) -> bool {
        self.writes >= model.l1.stores
    }

    /// If the queue of requests is full, when it is half empty.
    #[inline]
    pub fn congested_until(&self, model: &Model, now: u64) -> Option<u64> {
        let depth = u64::from(model.interconnect.queue_cycles);
        (self.requests.free_at() > now + depth).then(|| self.requests.free_at() - depth / 2)
    }

    /// Returns when a reply's data is through the port.
    #[inline(always)]
    fn receive(&mut self, now: u64, sectors: u8) -> u64 {
        self.replies.pass(now, sectors.into());
        self.replies.free_at()
    }

    /// Counts off a write of the warp in `slot`, and says whether that waits at a fence.
    #[inline(always)]
    fn acknowledge(&mut self, slot: usize) -> bool {
        let (writes, fenced) = &mut self.writes_by_warp[slot];
        (self.writes, *writes) = (self.writes - 1, *writes - 1);
        *fenced
    }
}

/// Opens the mail at the start of a window.
pub fn file_replies(inbox: &mut Mail<Reply>, agenda: &mut Agenda, sms: &[Sm]) {
    for (arrives, reply) in inbox.drain() {
        if let Content::Data(_) = reply.content {
            sms[usize::from(reply.sm)].l1.prefetch_fill(reply.token);
        }
        agenda.replies.push(arrives, reply);
    }
}

/// Takes the L2's replies that arrive in this cycle.
pub fn receive_replies(input: Input, units: Units) {
    let machine = &mut Machine::new(input, units);
    while let Some(Reply { token, sm, launch, content }) = machine.agenda.replies.pop() {
        let (model, now, agenda) = (&machine.frozen.model, machine.agenda.now, &mut *machine.agenda);
        let (index, ledger) = (usize::from(sm), &mut machine.ledgers[usize::from(launch)]);
        let sm = &mut machine.sms[index];
        ledger.requests_in_flight -= 1;
        match content {
            Content::ReadOnly => sm.read_only.fill(agenda, token),
            Content::Texels(sectors) => {
                let arrived_at = sm.link.receive(now, sectors);
                sm.texture_unit.fill(model, agenda, token, arrived_at);
            }
            Content::Data(sectors) => {
                if sm.l1.is_full() {
                    agenda.load_store_units.insert(index);
                }
                let arrived_at = sm.link.receive(now, sectors);
                sm.fill_l1(model, agenda, token, arrived_at);
            }
            Content::Acknowledgement => {
                if sm.link.is_full(model) {
                    agenda.load_store_units.insert(index);
                }
                ledger.last_acknowledgement = now;
                if sm.link.acknowledge(token as usize) {
                    machine.seat(machine.first_warp(index) + token as usize).await_acknowledgements();
                }
            }
        }
    }
}

impl Seat<'_> {
    /// Sends a request on behalf of the warp.
    #[inline(always)]
    pub fn send(&mut self, at: u64, request: Request) {
        let leaves = self.sm.link.requests.pass(at, request.flits());
        let (sm, launch) = ((self.agenda.first_sm + self.warp.sm) as u16, self.warp.launch as u8);
        let request = Request { sm, launch, place: self.frozen.l2_map.locate(request.line), ..request };
        self.ledger.requests_in_flight += 1;
        self.agenda.requests.post(leaves + self.frozen.model.interconnect.latency, request);
    }

    /// Sends a request whose reply is a bare acknowledgement.
    #[inline(always)]
    pub fn send_write(&mut self, at: u64, request: Request) {
        self.sm.link.writes += 1;
        self.sm.link.writes_by_warp[self.warp.slot].0 += 1;
        self.send(at, Request { returns_data: false, token: self.warp.slot as u32, ..request });
    }

    /// Ends the warp's fence once its writes are acknowledged, and no sooner than the window's commit.
    pub fn await_acknowledgements(self) {
        let (writes, fenced) = &mut self.sm.link.writes_by_warp[self.warp.slot];
        *fenced = *writes != 0;
        if !*fenced {
            let done = self.warp.ready_at + self.frozen.model.load_store.device_fence_latency;
            self.agenda.events.push(done.max(self.agenda.window_end), Event::Resume(self.warp.index));
        }
    }
}
