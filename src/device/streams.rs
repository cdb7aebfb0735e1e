//! Work on its way from a stream's queue to its end.

use std::collections::{BTreeMap, VecDeque};

use smallvec::SmallVec;

use super::{Launch, Manner, Occupancy, Transfer};
use crate::memory::NEVER;

/// How many launches can be on the card at once.
const MAX_RUNNING: usize = 128;

/// Names a piece of work that has been put in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(usize);

pub enum Work {
    Launch(Launch, Occupancy, Manner),
    Transfer(Transfer),
    /// Takes no time: an event, or a wait for one.
    Mark,
}

pub struct Queued {
    pub ticket: Ticket,
    pub work: Work,
    asked_at: u64,
    /// What must end first, the work before it in its stream included.
    after: SmallVec<[Ticket; 2]>,
}

#[derive(Default)]
pub struct Streams {
    /// Those that hold anything, by number.
    queues: BTreeMap<usize, VecDeque<Queued>>,
    last: BTreeMap<usize, Ticket>,
    /// By ticket: [`NEVER`] until it is known. A copy's end is known from its start.
    ends: Vec<u64>,
    /// Oldest first, which is also their priority for SMs.
    pub running: Vec<Running>,
    /// The cycle at which the host asks for work: the end of the last that it waited for.
    pub host_cycle: u64,
    latest_end: u64,
    launches: usize,
}

/// A launch that has left its stream's queue.
pub struct Running {
    pub ticket: Ticket,
    /// How many launches began before it.
    pub number: usize,
    /// What the actors know it by. Slots are reused.
    pub slot: usize,
    pub launch: Launch,
    pub occupancy: Occupancy,
    pub began: u64,
    /// When its first block can start, and when it did.
    pub earliest: u64,
    pub first_start: u64,
    pub last_end: u64,
    pub blocks: u64,
    pub dispatched: u64,
    pub finished: u64,
}

impl Streams {
    pub fn queue(&mut self, stream: usize, work: Work, after: impl IntoIterator<Item = Ticket>) -> Ticket {
        let ticket = Ticket(self.ends.len());
        self.ends.push(NEVER);
        let after = after.into_iter().chain(self.last.insert(stream, ticket)).collect();
        self.queues.entry(stream).or_default().push_back(Queued { ticket, work, asked_at: self.host_cycle, after });
        ticket
    }

    /// The last work of a stream, unless the host has seen it end.
    pub fn last_in(&self, stream: usize) -> Option<Ticket> {
        self.last.get(&stream).copied().filter(|ticket| self.ends[ticket.0] > self.host_cycle)
    }

    /// The end of some work, or of all, once it is known.
    pub fn end_of(&self, work: Option<Ticket>) -> Option<u64> {
        match work {
            Some(ticket) => Some(self.ends[ticket.0]).filter(|&end| end != NEVER),
            None => (self.queues.is_empty() && self.running.is_empty()).then_some(self.latest_end),
        }
    }

    /// The first cycle in which queued work is known to be free to begin.
    pub fn next_ready(&self) -> u64 {
        self.first_in_line().map_or(NEVER, |(cycle, ..)| cycle)
    }

    /// Takes the work that has been ready for longest at cycle `now`, with its stream and since when.
    pub fn take_ready(&mut self, now: u64) -> Option<(Queued, usize, u64)> {
        let (ready, _, stream) = self.first_in_line().filter(|&(ready, ..)| ready <= now)?;
        let queue = self.queues.get_mut(&stream)?;
        let queued = queue.pop_front()?;
        if queue.is_empty() {
            self.queues.remove(&stream);
        }
        Some((queued, stream, ready))
    }

    fn first_in_line(&self) -> Option<(u64, Ticket, usize)> {
        let heads = self.queues.iter().filter_map(|(&stream, queue)| Some((stream, queue.front()?)));
        let has_room = |head: &Queued| self.running.len() < MAX_RUNNING || !matches!(head.work, Work::Launch(..));
        let ready = |head: &Queued| head.after.iter().map(|before| self.ends[before.0]).fold(head.asked_at, u64::max);
        heads.filter(|(_, head)| has_room(head)).map(|(stream, head)| (ready(head), head.ticket, stream)).min()
    }

    /// Puts a launch on the card in cycle `began`. Its first block comes `overhead` later.
    pub fn begin(
        &mut self,
        ticket: Ticket,
        launch: Launch,
        occupancy: Occupancy,
        began: u64,
        overhead: u64,
    ) -> &Running {
        let slot = (0..MAX_RUNNING).find(|&slot| self.running.iter().all(|running| running.slot != slot));
        self.running.push(Running {
            ticket,
            number: self.launches,
            slot: slot.expect("a launch leaves its queue only when there is room"),
            blocks: launch.blocks(),
            launch,
            occupancy,
            began,
            earliest: began + overhead,
            first_start: NEVER,
            last_end: 0,
            dispatched: 0,
            finished: 0,
        });
        self.launches += 1;
        &self.running[self.running.len() - 1]
    }

    /// Takes a launch off the card.
    pub fn end(&mut self, index: usize) -> Running {
        let running = self.running.remove(index);
        self.finish(running.ticket, running.last_end);
        running
    }

    pub fn finish(&mut self, ticket: Ticket, cycle: u64) {
        (self.ends[ticket.0], self.latest_end) = (cycle, self.latest_end.max(cycle));
    }
}
