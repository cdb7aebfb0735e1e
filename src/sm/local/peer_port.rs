//! An SM's end of the network between the SMs of a GPC: accesses and signals leave for other blocks of a cluster, and theirs
//! come in.

use bevy_ecs::component::Component;
use smallvec::SmallVec;

use crate::engine::{Calendar, Column, One, columns};
use crate::sm::completion::{Completion, Completions, Requester};
use crate::sm::cycle::Cycle;
use crate::sm::execute::{BlockContents, BlockName, Cargo, Packet, Signal};
use crate::sm::floorplan::{Floorplan, Phase};
use crate::sm::local::port::SmPort;
use crate::sm::sync::sleepers::Changes;

pub fn install(sms: &mut Floorplan) {
    sms.run::<Calendar<Notice>, _, _>(Phase::Receive, take_notices);
}

/// The packets of an instruction, or a line of a copy. It is answered when all have been.
pub struct PeerRequest {
    pub cycle: u64,
    /// The device's number for its SM.
    pub sm: usize,
    pub packets: SmallVec<[Packet; 1]>,
    pub answer: Answer,
}

#[derive(Clone, Copy)]
pub struct Answer {
    pub requester: Requester,
    pub completion: Completion,
    /// Whether its stream's fences wait for it.
    is_write: bool,
}

/// What comes to an SM.
#[derive(Clone, Copy)]
pub enum Notice {
    Signal(BlockName, Signal),
    Answer(Answer),
}

/// What an actor's SMs have sent in this window.
#[derive(Component, Default)]
pub struct PeerOutbox(pub Vec<PeerRequest>);

columns! {
    pub struct PeerPorts<'w> {
        outbox: One<'w, PeerOutbox>,
        notices: One<'w, Calendar<Notice>>,
    }
}

impl PeerPorts<'_> {
    /// `port` is the SM's to the L2, which keeps the fences.
    pub fn send(
        &mut self,
        cycle: &mut Cycle,
        (requester, completion): (Requester, Completion),
        packets: SmallVec<[Packet; 1]>,
        port: &mut SmPort,
    ) {
        let is_write = packets.iter().any(|packet| !matches!(packet.cargo, Cargo::Nothing | Cargo::Load));
        if is_write {
            port.await_write(requester.stream);
        }
        cycle.launches[usize::from(requester.launch)].requests_in_flight += 1;
        cycle.counters(requester).peer_sectors += packets.iter().map(|packet| u64::from(packet.sectors)).sum::<u64>();
        let (sm, answer) = (cycle.first_sm + usize::from(requester.sm), Answer { requester, completion, is_write });
        self.outbox.0.0.push(PeerRequest { cycle: cycle.now, sm, packets, answer });
    }

    /// Has a block of the same SM take a signal in cycle `at`.
    pub fn signal_own(&mut self, now: u64, at: u64, to: BlockName, signal: Signal) {
        self.notices.0.schedule(now, at, Notice::Signal(to, signal));
    }
}

fn take_notices(
    cycle: Cycle,
    (One(notices), One(changes), One(completions)): (One<Calendar<Notice>>, One<Changes>, One<Completions>),
    (Column(blocks), Column(ports)): (Column<BlockContents>, Column<SmPort>),
) {
    let (now, slots) = (cycle.now, cycle.model().sm.max_blocks as usize);
    notices.turn_to(now);
    while let Some(notice) = notices.pop() {
        match notice {
            // One for a block that has left meanwhile is lost.
            Notice::Signal(to, signal) => {
                let first = (usize::from(to.sm) - cycle.first_sm) * slots;
                if let Some(index) = (first..first + slots).find(|&index| blocks[index].is(to)) {
                    blocks[index].take_signal(signal);
                    changes.push(index.into());
                }
            }
            Notice::Answer(Answer { requester, completion, is_write }) => {
                let launch = &mut cycle.launches[usize::from(requester.launch)];
                launch.requests_in_flight -= 1;
                if is_write {
                    ports[usize::from(requester.sm)].finish_write(&cycle, requester.stream.into(), completions);
                }
                completion.at(now, now, completions);
            }
        }
    }
}
