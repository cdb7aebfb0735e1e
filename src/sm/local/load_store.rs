//! The load/store unit: each scheduler's queue, and the one pipeline into shared memory and the L1.

use std::collections::VecDeque;

use bevy_ecs::component::Component;

use crate::banks::{Kind, Sources};
use crate::counters::Pipe;
use crate::engine::{Column, NEVER, One, Queue, columns, warm_host_cache_for};
use crate::isa::vectorised;
use crate::memory::LineAccess;
use crate::model::{MAX_SCHEDULERS, Model};
use crate::policy::MemoryState;
use crate::sm::completion::{Completion, Completions, Requester};
use crate::sm::cycle::Cycle;
use crate::sm::execute::Scratch;
use crate::sm::floorplan::{Floorplan, Phase};
use crate::sm::front::scheduler::{ActiveSchedulers, Gate, Scheduler};
use crate::sm::frozen::Frozen;
use crate::sm::local::arbiter::Client;
use crate::sm::local::banks::{BankDemand, BankDemands, SharedAccess};
use crate::sm::local::l1::{L1, LOOKAHEAD, Progress, Surroundings};
use crate::sm::local::request::{PendingRequests, Request, Transfer, TransferKind};

pub fn install(sms: &mut Floorplan) {
    sms.add(1, |model, _| LoadStoreUnit::new(model));
    sms.run::<PendingRequests, _, _>(Phase::Serve, serve_requests);
}

const QUEUES: usize = MAX_SCHEDULERS as usize;

#[derive(Component)]
#[repr(C, align(64))]
pub struct LoadStoreUnit {
    /// Each queue's first entry that is not in the pipeline, as its `read_at` above the queue's number.
    heads: [u64; QUEUES],
    /// The least of `heads`.
    first_head: u64,
    /// The pipeline's entries in order, each as the number of the queue that still stores it.
    pipeline: VecDeque<u8>,
    /// What is left of `load_store.pipeline_entries`. The last entry may overdraw it.
    room: i64,
    /// When the pipeline can begin its next entry.
    accepts_at: u64,
    /// When the unit is next woken, if that is known.
    wakes_at: u64,
    /// One per scheduler.
    queues: [SchedulerQueue; QUEUES],
}

/// The first `admitted` entries have had their registers read.
#[derive(Default)]
struct SchedulerQueue {
    entries: VecDeque<Entry>,
    lines: VecDeque<LineAccess>,
    admitted: usize,
}

/// With its [`Operands`] spelled out, it fits one line of the host's.
#[repr(align(64))]
struct Entry {
    request: Request,
    read_at: u64,
    operands_read: Completion,
    pipeline_entries: u8,
    /// Whether its demand on the banks has yet to be taken from them.
    has_shared_lanes: bool,
}

/// How a request gets its address and its data.
#[derive(Clone, Copy)]
pub struct Operands {
    /// When they can have been read, and who is told once they have.
    pub read_at: u64,
    pub completion: Completion,
    /// What they take up in the pipeline: a store brings its data along.
    pub entries: u8,
}

/// A request as its maker knows it.
pub struct NewRequest<'a> {
    pub requester: Requester,
    pub transfer: Transfer,
    pub completion: Completion,
    pub latency: u32,
    pub operands: Operands,
    /// Where its lanes point, unless it touches no memory.
    pub addresses: Option<&'a Scratch>,
}

impl SchedulerQueue {
    #[inline(always)]
    fn warm_host_cache(&self, place: usize) {
        self.entries.get(place).into_iter().for_each(warm_host_cache_for);
    }
}

impl Entry {
    #[inline(always)]
    fn rank(&self, queue: usize) -> u64 {
        self.read_at * QUEUES as u64 + queue as u64
    }
}

/// For how many cycles a global or local access occupies the data array.
#[inline(always)]
fn line_cycles(frozen: &Frozen, addresses: &Scratch, transfer: Transfer) -> u16 {
    let (bytes, lanes) = (transfer.bytes.into(), addresses.global_lanes);
    let wavefronts = match addresses.lines.len() as u32 {
        1 if bytes <= 4 => 1,
        // The banks count a copy's reads with its writes.
        _ if transfer.banks.is_copy() => 1,
        lines if lanes == 0 => lines,
        _ => frozen.l1_banks.cost(Kind::Load, bytes, &addresses.global_addresses, lanes).wavefronts,
    };
    (wavefronts + if transfer.kind == TransferKind::Store { frozen.model.l1.store_address_cycles } else { 0 }) as u16
}

columns! {
    /// The way in.
    pub struct LoadStoreQueues<'w> {
        units: Column<'w, LoadStoreUnit>,
        pending: One<'w, PendingRequests>,
        banks: One<'w, Queue<SharedAccess>>,
        pub l1s: Column<'w, L1>,
    }
}

impl LoadStoreQueues<'_> {
    /// What a warp policy sees of them from one scheduler, with each warp's misses.
    pub fn state(&self, model: &Model, sm: usize, scheduler: usize, is_port_full: bool) -> (MemoryState, &[u32]) {
        let (queue, l1) = (&self.units.0[sm].queues[scheduler % QUEUES], &self.l1s.0[sm]);
        let (queue_used, queue_entries) =
            ((queue.entries.len() - queue.admitted) as u32, model.load_store.queue_entries);
        (MemoryState { queue_used, queue_entries, is_port_full, ..l1.state() }, l1.misses_by_warp())
    }

    /// Queues a request, and says whether its scheduler's queue is full now.
    #[inline(always)]
    pub fn push(&mut self, cycle: &mut Cycle, new: NewRequest) -> bool {
        let NewRequest { requester, transfer, completion, latency, operands, addresses } = new;
        let (sm, number) = (usize::from(requester.sm), usize::from(requester.scheduler) % QUEUES);
        let unit = &mut self.units.0[sm];
        let queue = &mut unit.queues[number];
        let mut request = Request { requester, transfer, completion, latency, lines: 0, rounds: 0, array_cycles: 1 };
        if let Some(addresses) = addresses.filter(|addresses| !addresses.lines.is_empty()) {
            (request.lines, request.rounds) = (addresses.lines.len() as u8, addresses.rounds);
            request.array_cycles = line_cycles(cycle.frozen, addresses, transfer);
            for &access in &addresses.lines {
                if queue.lines.len() < LOOKAHEAD {
                    self.l1s.0[sm].warm_host_cache(access.line);
                }
                queue.lines.push_back(access);
            }
            cycle.counters(requester).l1_requests += 1;
        }
        let shared = addresses.filter(|addresses| addresses.shared_lanes != 0);
        if let Some(&Scratch {
            shared_addresses: addresses,
            shared_lanes: enabled,
            ref global_addresses,
            global_lanes,
            ..
        }) = shared
        {
            let sources = transfer
                .banks
                .is_copy()
                .then(|| Sources::of(transfer.bytes.into(), global_addresses, global_lanes & enabled));
            self.banks.0.push(SharedAccess {
                requester,
                transfer,
                addresses,
                enabled,
                sources: sources.unwrap_or_default(),
            });
        }
        let Operands { read_at, completion: operands_read, entries: pipeline_entries } = operands;
        let entry = Entry { request, read_at, operands_read, pipeline_entries, has_shared_lanes: shared.is_some() };
        let waiting = queue.entries.len() + 1 - queue.admitted;
        if waiting == 1 {
            (unit.heads[number], unit.first_head) = (entry.rank(number), unit.first_head.min(entry.rank(number)));
        }
        queue.entries.push_back(entry);
        self.pending.0.activate(sm);
        waiting >= cycle.model().load_store.queue_entries as usize
    }
}

columns! {
    /// What lies behind the pipeline.
    struct Memories<'w> {
        l1s: Column<'w, L1>,
        bank_demands: Column<'w, BankDemands>,
        around: Surroundings<'w>,
    }
}

impl LoadStoreUnit {
    fn new(model: &Model) -> Self {
        Self {
            heads: [NEVER; QUEUES],
            first_head: NEVER,
            pipeline: VecDeque::new(),
            room: model.load_store.pipeline_entries.into(),
            accepts_at: 0,
            wakes_at: 0,
            queues: Default::default(),
        }
    }

    /// When the entry that has waited longest can enter the pipeline.
    #[inline(always)]
    fn next_admission(&self) -> u64 {
        if self.first_head == NEVER || self.room <= 0 { NEVER } else { self.first_head / QUEUES as u64 }
    }

    /// Admits that entry, and returns the number of its queue if that was full.
    #[inline(always)]
    fn admit(&mut self, cycle: &Cycle, completions: &mut Completions) -> Option<usize> {
        let (model, number) = (&cycle.model().load_store, self.first_head as usize % QUEUES);
        let queue = &mut self.queues[number];
        let (entry, waiting) = (&queue.entries[queue.admitted], queue.entries.len() - queue.admitted);
        entry.operands_read.at(cycle.now, cycle.now + model.source_latency, completions);
        self.room -= i64::from(entry.pipeline_entries);
        self.pipeline.push_back(number as u8);
        queue.admitted += 1;
        queue.warm_host_cache(queue.admitted + 1);
        let head = queue.entries.get(queue.admitted).map_or(NEVER, |entry| entry.rank(number));
        // The host would stall on reading all heads just after writing one.
        let others = self.heads.map(|other| if other == self.first_head { NEVER } else { other });
        (self.heads[number], self.first_head) = (head, others.into_iter().fold(head, u64::min));
        (waiting == model.queue_entries as usize).then_some(number)
    }

    /// Serves the head of the pipeline as far as it can, and returns when to look again.
    #[inline(always)]
    fn serve_head(&mut self, cycle: &mut Cycle, sm: usize, memories: &mut Memories) -> u64 {
        let (model, now, Memories { l1s, bank_demands, around }) = (cycle.model(), cycle.now, memories);
        let Some(number) = self.pipeline.front().map(|&number| usize::from(number) % QUEUES) else { return NEVER };
        if self.accepts_at > now {
            return self.accepts_at;
        }
        let queue = &mut self.queues[number];
        let Entry { request, read_at, pipeline_entries, has_shared_lanes, .. } = &mut queue.entries[0];
        let mut demand = || {
            let demands = std::mem::take(has_shared_lanes)
                .then(|| &mut bank_demands.0[sm * model.sm.schedulers as usize + number]);
            demands.and_then(|demands| demands.0.pop_front())
        };
        self.accepts_at = if request.lines > 0 {
            request.array_cycles = request.array_cycles.max(demand().map_or(1, |demand| demand.cycles as u16));
            match l1s.0[sm].look_up(cycle, request, &mut queue.lines, around) {
                Progress::Done { next } => next.max(now + 1),
                Progress::Stalled { until } => return until,
            }
        } else if request.transfer.kind == TransferKind::Fence {
            let fence = (request.completion, *read_at + u64::from(request.latency));
            around.uplinks.send_fence(cycle, request.requester);
            around.uplinks.ports.0[sm].fence(cycle, request.requester.stream.into(), fence, around.completions.0);
            now + 1
        } else {
            let (grant, left) =
                around.arrays.read_out(cycle, Client::LoadStore, request, demand().unwrap_or(BankDemand::whole(1)));
            request.complete(model, now, left + u64::from(request.latency), around.completions.0);
            grant.next
        };
        self.room += i64::from(*pipeline_entries);
        self.pipeline.pop_front();
        queue.entries.pop_front();
        queue.admitted -= 1;
        queue.warm_host_cache(0);
        if self.pipeline.is_empty() { NEVER } else { self.accepts_at }
    }
}

columns! {
    /// A queue that has room again opens its scheduler's gate.
    struct Schedulers<'w> {
        all: Column<'w, Scheduler>,
        active: One<'w, ActiveSchedulers>,
    }
}

/// Moves requests from the schedulers' queues into the pipeline, and serves the pipeline's head.
fn serve_requests(
    mut cycle: Cycle,
    One(pending): One<PendingRequests>,
    Column(units): Column<LoadStoreUnit>,
    mut memories: Memories,
    mut schedulers: Schedulers,
) {
    serve_busy_units(&mut cycle, pending, units, &mut memories, &mut schedulers);
}

vectorised! {
    fn serve_busy_units(cycle: &mut Cycle, pending: &mut PendingRequests, units: &mut [LoadStoreUnit], memories: &mut Memories, schedulers: &mut Schedulers) {
        let now = cycle.now;
        for sm in pending.begin_once(now).iter() {
            let unit = &mut units[sm];
            if unit.next_admission() <= now && let Some(queue) = unit.admit(cycle, memories.around.completions.0) {
                let scheduler = sm * cycle.model().sm.schedulers as usize + queue;
                schedulers.all.0[scheduler].open(Gate::of(Pipe::Lsu), now + 1);
                schedulers.active.0.activate(scheduler);
            }
            let next = unit.serve_head(cycle, sm, memories).min(unit.next_admission());
            if next <= now + 1 {
                pending.activate(sm);
            } else if next != NEVER && next != unit.wakes_at {
                unit.wakes_at = next;
                pending.activate_at(now, next, sm);
            }
        }
        pending.end(now);
    }
}

#[cfg(test)]
mod tests;
