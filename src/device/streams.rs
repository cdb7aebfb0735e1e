//! Work on its way from a stream's queue to its end.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use bitvec::prelude::*;
use smallvec::SmallVec;

use super::sampling::Waves;
use super::{Launch, LaunchOptions, Occupancy, Transfer};
use crate::engine::NEVER;
use crate::isa::{Kernel, Operation};
use crate::model::Model;

/// All streams together hold this many full queues.
const QUEUES: usize = 32;
/// A host that has filled a queue waits for room for this many.
const REFILL_ENTRIES: usize = 32;

/// Names a piece of work that has been put in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(usize);

pub enum Work {
    Launch(Admitted),
    Transfer(Transfer),
    /// Frees the allocation at this address, in no time.
    Free(u64),
    /// Ends a launch that has waited for its children.
    End(Ticket),
    /// Takes so many cycles: none for an event, or a wait for one.
    Mark(u64),
}

/// A launch that fits the card.
pub struct Admitted {
    pub launch: Launch,
    pub occupancy: Occupancy,
    pub options: LaunchOptions,
    pub trial: Option<Arc<crate::banks::Trial>>,
    /// Counts the device's launches from 1, functional ones too.
    pub grid_id: u64,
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
    /// Oldest first.
    pub running: Vec<Running>,
    /// The cycle at which the host asks for work: the end of the last that it waited for.
    pub host_cycle: u64,
    pub latest_end: u64,
    /// How many timed launches have begun.
    pub launches: usize,
    /// How much all queues hold.
    queued: usize,
    queue_entries: usize,
    /// A bit for each launch that can be on the card at once, set while its slot is taken.
    slots: BitVec,
    /// Whether a launch keeps all other work from beginning.
    is_serial: bool,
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
    pub priority: u32,
    pub is_cooperative: bool,
    pub has_products: bool,
    pub began: u64,
    /// When its first block can start, and when it did.
    pub earliest: u64,
    pub first_start: u64,
    pub last_end: u64,
    pub blocks: u64,
    pub dispatched: u64,
    pub finished: u64,
    pub overtaking_blocks: u64,
    /// Under sampling.
    pub waves: Option<Waves>,
    /// Counts the device's launches, timed or not.
    pub ordinal: u64,
}

impl Streams {
    pub fn new(model: &Model, is_serial: bool) -> Self {
        let slots = bitvec![0; model.launch.concurrent as usize];
        Self { queue_entries: model.launch.queue_entries as usize, slots, is_serial, ..Self::default() }
    }

    pub fn new_ticket(&mut self) -> Ticket {
        self.ends.push(NEVER);
        Ticket(self.ends.len() - 1)
    }

    pub fn queue(&mut self, stream: usize, work: Work, after: impl IntoIterator<Item = Ticket>) -> Ticket {
        let ticket = self.new_ticket();
        self.queued += 1;
        let after = after.into_iter().chain(self.last.insert(stream, ticket)).collect();
        self.queues.entry(stream).or_default().push_back(Queued { ticket, work, asked_at: self.host_cycle, after });
        ticket
    }

    /// The last work of a stream, unless the host has seen it end.
    pub fn last_in(&self, stream: usize) -> Option<Ticket> {
        self.last.get(&stream).copied().filter(|ticket| self.ends[ticket.0] > self.host_cycle)
    }

    /// A ticket for the last work of each stream that the host has not seen end.
    pub fn last_of_each(&mut self) -> Vec<Ticket> {
        self.last.retain(|_, ticket| self.ends[ticket.0] > self.host_cycle);
        self.last.values().copied().collect()
    }

    /// The end of some work, once it is known.
    pub fn end_of(&self, ticket: Ticket) -> Option<u64> {
        Some(self.ends[ticket.0]).filter(|&end| end != NEVER)
    }

    /// If the host has filled a stream's queue, or all queues, the work that it must wait for.
    pub fn backlog(&self, stream: usize) -> Option<Ticket> {
        let queue = self.queues.get(&stream)?;
        let is_full = queue.len() > self.queue_entries || self.queued > QUEUES * self.queue_entries;
        queue.get(REFILL_ENTRIES).or(queue.back()).filter(|_| is_full).map(|queued| queued.ticket)
    }

    /// Keeps the allocation that some work was to free, if that has not begun.
    pub fn call_off(&mut self, stream: usize, ticket: Ticket) -> Option<()> {
        let queue = self.queues.get_mut(&stream)?;
        let index = queue.binary_search_by_key(&ticket, |queued| queued.ticket).ok()?;
        queue[index].work = Work::Mark(0);
        Some(())
    }

    /// Whether no launch is running, and no other stream holds work that takes the card.
    pub fn is_idle_but_for(&self, stream: usize) -> bool {
        let mut others = self.queues.iter().filter(|(number, _)| **number != stream).flat_map(|(_, queue)| queue);
        self.running.is_empty() && others.all(|queued| !matches!(queued.work, Work::Launch(_) | Work::Transfer(_)))
    }

    /// Whether no other launch could run beside one that has just left this stream.
    pub fn would_run_alone(&self, stream: usize) -> bool {
        let others = || self.queues.iter().filter(|(number, _)| **number != stream).map(|(_, queue)| queue);
        let are_held = || others().filter_map(VecDeque::front).all(|head| self.ready_at(head) == NEVER);
        let have_none = || others().flatten().all(|queued| !matches!(queued.work, Work::Launch(_)));
        self.running.is_empty() && (self.is_serial || are_held() || have_none())
    }

    /// How many launches of a kernel wait to be timed in a stream.
    pub fn queued_launches(&self, stream: usize, kernel: &Arc<Kernel>) -> usize {
        let is_of_kernel = |queued: &&Queued| matches!(&queued.work, Work::Launch(Admitted { launch, options, .. }) if Arc::ptr_eq(&launch.kernel, kernel) && !options.functional);
        self.queues.get(&stream).into_iter().flatten().filter(is_of_kernel).count()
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
        self.queued -= 1;
        if queue.is_empty() {
            self.queues.remove(&stream);
        }
        Some((queued, stream, ready))
    }

    fn first_in_line(&self) -> Option<(u64, Ticket, usize)> {
        let heads = self.queues.iter().filter_map(|(&stream, queue)| Some((stream, queue.front()?)));
        let has_room = |head: &Queued| match head.work {
            Work::Mark(_) | Work::End(_) => true,
            _ if self.is_serial => self.running.is_empty(),
            Work::Launch(_) => self.running.len() < self.slots.len(),
            Work::Transfer(_) | Work::Free(_) => true,
        };
        heads.filter(|(_, head)| has_room(head)).map(|(stream, head)| (self.ready_at(head), head.ticket, stream)).min()
    }

    fn ready_at(&self, head: &Queued) -> u64 {
        head.after.iter().map(|before| self.ends[before.0]).fold(head.asked_at, u64::max)
    }

    /// Puts a launch on the card, and returns its slot. Its first block comes after the cycles of `overhead`.
    pub fn begin(&mut self, ticket: Ticket, admitted: Admitted, overhead: Range<u64>, waves: Option<Waves>) -> usize {
        let slot = self.slots.first_zero().expect("a launch leaves its queue only when there is room");
        self.slots.set(slot, true);
        self.running.push(Running {
            ticket,
            number: self.launches,
            ordinal: admitted.number(),
            slot,
            blocks: admitted.launch.blocks(),
            has_products: admitted
                .launch
                .kernel
                .code
                .iter()
                .any(|instruction| matches!(instruction.operation, Operation::Product(_))),
            launch: admitted.launch,
            occupancy: admitted.occupancy,
            priority: admitted.options.priority,
            is_cooperative: admitted.options.cooperative,
            began: overhead.start,
            earliest: overhead.end,
            waves,
            first_start: NEVER,
            last_end: 0,
            dispatched: 0,
            finished: 0,
            overtaking_blocks: 0,
        });
        self.launches += 1;
        slot
    }

    /// Takes a launch off the card.
    pub fn end(&mut self, index: usize) -> Running {
        let running = self.running.remove(index);
        self.slots.set(running.slot, false);
        running
    }

    pub fn finish(&mut self, ticket: Ticket, cycle: u64) {
        (self.ends[ticket.0], self.latest_end) = (cycle, self.latest_end.max(cycle));
    }
}
