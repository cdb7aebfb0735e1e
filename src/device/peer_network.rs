//! The network between the SMs of a GPC, through which the blocks of a cluster reach each other.
//!
//! All of its latency lies behind its ports, and is no less than a window. So it runs between windows.

use std::collections::BTreeMap;

use crate::counters::{Counters, MemoryQueue};
use crate::engine::{NEVER, Port};
use crate::memory::Topology;
use crate::model::{BlockClusters, Model};
use crate::sm::{Cargo, Notice, Packet, PeerRequest};

pub struct PeerNetwork {
    model: BlockClusters,
    /// By SM: its ports out and in, and its GPC.
    sms: Vec<(Port, Port, u16)>,
    gpcs: Vec<Port>,
    /// Requests that have arrived and are to be answered, by that cycle and in the order of their sending.
    arrived: BTreeMap<(u64, u64), PeerRequest>,
    sent: u64,
    /// By launch slot.
    pub counters: Vec<Counters>,
}

impl PeerNetwork {
    pub fn new(model: &Model, topology: &Topology) -> Self {
        Self {
            model: model.block_clusters.clone(),
            sms: topology.cluster_of.iter().map(|&gpc| (Port::default(), Port::default(), gpc)).collect(),
            gpcs: vec![Port::default(); topology.clusters],
            arrived: BTreeMap::new(),
            sent: 0,
            counters: Vec::new(),
        }
    }

    pub fn next_due(&self) -> u64 {
        self.arrived.keys().next().map_or(NEVER, |&(cycle, _)| cycle)
    }

    /// Runs a window, given its requests. `notify` gets an SM, a cycle and what comes then.
    pub fn run(&mut self, mut requests: Vec<PeerRequest>, until: u64, mut notify: impl FnMut(usize, u64, Notice)) {
        requests.sort_by_key(|request| (request.cycle, request.sm));
        for request in requests {
            self.answer_before(request.cycle, &mut notify);
            let mut last = request.cycle + self.model.window();
            for packet in &request.packets {
                let (to, [flits, _]) = (usize::from(packet.to.sm), self.flits(packet));
                let arrives = self.carry(&request, request.cycle, [request.sm, to], flits);
                let delay = if packet.cargo == Cargo::Nothing { 0 } else { self.model.signal_latency };
                packet
                    .signal
                    .into_iter()
                    .for_each(|signal| notify(to, arrives + delay, Notice::Signal(packet.to, signal)));
                last = last.max(arrives);
            }
            self.sent += 1;
            self.arrived.insert((last, self.sent), request);
        }
        self.answer_before(until, &mut notify);
    }

    fn answer_before(&mut self, until: u64, notify: &mut impl FnMut(usize, u64, Notice)) {
        while let Some(first) = self.arrived.first_entry().filter(|first| first.key().0 < until) {
            let ((now, _), request) = first.remove_entry();
            let mut last = now + self.model.window();
            for packet in &request.packets {
                let [_, flits] = self.flits(packet);
                last = last.max(self.carry(&request, now, [packet.to.sm.into(), request.sm], flits));
            }
            notify(request.sm, last, Notice::Answer(request.answer));
        }
    }

    /// Those of a packet and of its answer.
    fn flits(&self, packet: &Packet) -> [f64; 2] {
        let (lines, sectors, acknowledgement) =
            (f64::from(packet.lines), f64::from(packet.sectors), self.model.acknowledgement_flits);
        match packet.cargo {
            Cargo::Nothing => [0.0; 2],
            Cargo::Load => [lines, sectors],
            Cargo::Store => [sectors, sectors * acknowledgement],
            Cargo::Atomic => [lines + sectors, sectors],
        }
    }

    /// Takes flits through the ports between two SMs, all at once, and returns when they are there.
    fn carry(&mut self, request: &PeerRequest, now: u64, [from, to]: [usize; 2], flits: f64) -> u64 {
        if flits == 0.0 {
            return now + self.model.barrier_latency;
        }
        let (ticks, gpc) = (Port::ticks_in(flits * self.model.send_cycles), usize::from(self.sms[from].2));
        let turn = self.sms[from].0.take_turn(now, ticks);
        self.sms[to].1.take_turn(now, Port::ticks_in(flits * self.model.receive_cycles));
        self.gpcs[gpc].take_turn(now, Port::ticks_in(flits / self.model.gpc_flits));
        self.counters[usize::from(request.answer.requester.launch)].count_passage(
            MemoryQueue::Peers,
            turn - now,
            ticks,
        );
        self.sms[from].0.free_at().max(self.sms[to].1.free_at()).max(self.gpcs[gpc].free_at()) + self.model.latency
    }
}
