//! An actor: a few SMs, and what the device can do with them between windows.

use std::ops::Range;

use crate::counters::Stall;
use crate::engine::{Calendar, Handle, Mail, Reborrow, SettledWorld, SystemId, Window};
use crate::memory::{Journal, Reply, Request, Update, Words};
use crate::policy::{self, Chosen, SmState};
use crate::sm::cores::warpgroup;
use crate::sm::counters::LaunchCounters;
use crate::sm::cycle::Cycle;
use crate::sm::execute::{BlockContents, RemoteAccess, Scratch};
use crate::sm::fault::{Fault, WarpLocation};
use crate::sm::floorplan::{Floorplan, SMS_PER_ACTOR};
use crate::sm::front::dispatch::IssueLog;
use crate::sm::front::scheduler::{Policy, Scheduler};
use crate::sm::front::{fetch, issue, writeback};
use crate::sm::frozen::Frozen;
use crate::sm::local::banks::{self, Bank};
use crate::sm::local::bulk_copy;
use crate::sm::local::peer_port::{self, Notice, PeerOutbox, PeerRequest};
use crate::sm::local::{arbiter, cluster_cache, constant, l1, load_store, port, texture, write_buffer};
use crate::sm::probe::Observer;
use crate::sm::sync::barriers::{self, Barriers};
use crate::sm::sync::block_slots::{self, BlockEnd, BlockEnds, BlockStart};
use crate::sm::sync::sleepers;
use crate::sm::warp::Warp;

/// The units of an SM. Each spawns its own entities, and says when its system runs.
const UNITS: &[fn(&mut Floorplan)] = &[
    block_slots::install,
    port::install,
    cluster_cache::install,
    writeback::install,
    issue::install,
    fetch::install,
    constant::install,
    texture::install,
    banks::install,
    arbiter::install,
    l1::install,
    load_store::install,
    write_buffer::install,
    barriers::install,
    peer_port::install,
    warpgroup::install,
    bulk_copy::install,
    sleepers::install,
];

pub struct SmActor {
    /// By launch slot.
    pub launches: Vec<LaunchCounters>,
    first_sm: usize,
    /// The cycle after the last that it has run.
    resumes_at: u64,
    world: SettledWorld<Cycle<'static>>,
    file_replies: SystemId,
    abandon_warps: SystemId,
    outside: Outside,
}

/// What the device reaches between windows.
struct Outside {
    replies: Handle<Mail<Reply>>,
    requests: Handle<Mail<Request>>,
    block_starts: Handle<Calendar<BlockStart>>,
    block_ends: Handle<BlockEnds>,
    log: Handle<IssueLog>,
    journals: Handle<Journal>,
    ports: Handle<port::SmPort>,
    warps: Handle<Warp>,
    statuses: Handle<policy::Warp>,
    schedulers: Handle<Scheduler>,
    l1s: Handle<l1::L1>,
    banks: Handle<Bank>,
    blocks: (Handle<BlockContents>, Handle<Barriers>),
    scratch: Handle<Scratch>,
    peers: (Handle<PeerOutbox>, Handle<Calendar<Notice>>),
}

impl SmActor {
    pub const SMS: usize = SMS_PER_ACTOR;

    /// An actor of the SMs with these numbers.
    pub fn new(policies: &Chosen, numbers: Range<usize>) -> Self {
        let (first_sm, mut sms) = (numbers.start, Floorplan::new(policies, numbers.clone()));
        sms.world.spawn(numbers.map(|sm| Policy(policies.warp_policy(sm))));
        UNITS.iter().for_each(|install| install(&mut sms));
        let (file_replies, abandon_warps) =
            (sms.world.system(l1::file_replies), sms.world.system(block_slots::abandon_warps));
        let world = sms.world.settle();
        let outside = Outside {
            replies: world.handle(),
            requests: world.handle(),
            block_starts: world.handle(),
            block_ends: world.handle(),
            log: world.handle(),
            journals: world.handle(),
            ports: world.handle(),
            warps: world.handle(),
            statuses: world.handle(),
            schedulers: world.handle(),
            l1s: world.handle(),
            banks: world.handle(),
            blocks: (world.handle(), world.handle()),
            scratch: world.handle(),
            peers: (world.handle(), world.handle()),
        };
        Self { launches: Vec::new(), first_sm, resumes_at: 0, world, file_replies, abandon_warps, outside }
    }

    /// The first cycle in which it has something to do.
    pub fn next_due(&self) -> u64 {
        self.world.next_due(self.resumes_at).min(self.world.column(&self.outside.replies)[0].first_arrival())
    }

    /// Runs a window, skipping the cycles in which nothing happens.
    pub fn run(&mut self, frozen: &Frozen, window: Window, observer: Option<&mut (dyn Observer + 'static)>) {
        let Self { world, launches, .. } = self;
        let mut cycle = Cycle {
            now: window.from,
            window_end: window.until,
            first_sm: self.first_sm,
            frozen,
            launches,
            observer: observer.map(|observer| observer as _),
        };
        world.run(self.file_replies, Cycle::reborrow(&mut cycle));
        while cycle.now < window.until {
            world.step(cycle.now, &mut cycle);
            self.resumes_at = cycle.now + 1;
            cycle.now = world.next_due(self.resumes_at);
        }
    }

    /// Closes the books of a run that stops in cycle `now`.
    pub fn abandon(&mut self, frozen: &Frozen, now: u64, observer: Option<&mut (dyn Observer + 'static)>) {
        let (first_sm, launches) = (self.first_sm, &mut self.launches[..]);
        self.world.run(
            self.abandon_warps,
            Cycle {
                now,
                window_end: now,
                first_sm,
                frozen,
                launches,
                observer: observer.map(|observer| observer as _),
            },
        );
    }

    /// Has a block arrive in cycle `at` of the coming window.
    pub fn start_block(&mut self, at: u64, start: BlockStart) {
        self.world.column_mut(&self.outside.block_starts)[0].push(at, start);
    }

    pub fn take_block_ends(&mut self) -> impl Iterator<Item = BlockEnd> {
        self.world.column_mut(&self.outside.block_ends)[0].0.drain(..)
    }

    /// By SM: what it has sent in this window.
    pub fn requests(&mut self) -> &mut [Mail<Request>] {
        self.world.column_mut(&self.outside.requests)
    }

    pub fn replies(&mut self) -> &mut Mail<Reply> {
        &mut self.world.column_mut(&self.outside.replies)[0]
    }

    /// They alone outlast a launch: the caches start each one empty.
    pub fn tlbs(&mut self) -> impl Iterator<Item = &mut crate::memory::Tlb> {
        self.world.column_mut(&self.outside.ports).iter_mut().map(port::SmPort::tlb)
    }

    /// The warp instructions that it has ever issued.
    pub fn issued(&self) -> u64 {
        self.world.column(&self.outside.log)[0].instructions
    }

    pub fn take_fault(&mut self) -> Option<Fault> {
        self.world.column_mut(&self.outside.log)[0].fault.take()
    }

    pub fn journals(&mut self) -> impl Iterator<Item = &mut Journal> {
        self.world.column_mut(&self.outside.journals).iter_mut()
    }

    /// Writes the old values that a global atomic found. Its warp is still waiting for the L2's reply.
    pub fn deliver(&mut self, frozen: &Frozen, update: &Update) {
        let warp = &mut self.world.column_mut(&self.outside.warps)[update.warp];
        let instruction = &frozen.grids[warp.launch].kernel.code[update.pc as usize];
        warp.threads.write(instruction, &update.values, update.enabled);
    }

    /// What its SMs have sent to other blocks in this window.
    pub fn take_peer_traffic(&mut self, accesses: &mut Vec<RemoteAccess>, requests: &mut Vec<PeerRequest>) {
        accesses.append(&mut self.world.column_mut(&self.outside.scratch)[0].remote);
        requests.append(&mut self.world.column_mut(&self.outside.peers.0)[0].0);
    }

    /// Has a notice arrive in cycle `at`, which is beyond the window.
    pub fn notify(&mut self, at: u64, notice: Notice) {
        self.world.column_mut(&self.outside.peers.1)[0].push(at, notice);
    }

    /// The block that an access is for, unless it has exited.
    pub fn target_of(&mut self, frozen: &Frozen, access: &RemoteAccess) -> Option<&mut BlockContents> {
        let slots = frozen.model.sm.max_blocks as usize;
        let blocks =
            &mut self.world.column_mut(&self.outside.blocks.0)[(usize::from(access.to.sm) - self.first_sm) * slots..];
        blocks[..slots].iter_mut().find(|block| block.is(access.to))
    }

    /// Writes what an access has read. Its warp is still waiting for the answer.
    pub fn finish_remote(&mut self, frozen: &Frozen, access: &RemoteAccess, values: Words) {
        let warp = &mut self.world.column_mut(&self.outside.warps)[access.warp];
        warp.threads.finish_remote(&frozen.grids[warp.launch].kernel.code[access.pc as usize], values, access.lanes);
    }

    /// Some SMs wait for ever if none of their warps does anything but try again, and nothing changes for them. Adds their
    /// registers to `state`, or returns false if a warp has done more since cycle `since`.
    pub fn only_waits(&self, since: u64, state: &mut impl std::hash::Hasher) -> bool {
        let mut running = self.world.column(&self.outside.warps).iter().filter(|warp| warp.threads.paths.live != 0);
        self.launches.iter().all(|launch| launch.requests_in_flight == 0)
            && running.all(|warp| {
                let is_held = warp.blocked_on == Some(Stall::Barrier) && warp.ready_at < since;
                let waits = is_held || warp.threads.failed_try.is_some_and(|failed| failed.cycle >= since);
                waits.then(|| warp.threads.hash_registers(state)).is_some()
            })
    }

    /// Prepares to count a launch: once, or once for each of its instructions.
    pub fn open_counters(&mut self, launch: usize, entries: usize) {
        if self.launches.len() <= launch {
            self.launches.resize_with(launch + 1, LaunchCounters::default);
            self.world.column_mut(&self.outside.banks).iter_mut().for_each(|bank| bank.conflicts.resize(launch + 1, 0));
        }
        self.launches[launch] = LaunchCounters::new(entries);
    }

    /// Takes a launch's counts, and adds its conflicts in each bank to `conflicts_by_bank`.
    pub fn close_counters(&mut self, launch: usize, conflicts_by_bank: &mut [u64]) -> LaunchCounters {
        for (index, bank) in self.world.column_mut(&self.outside.banks).iter_mut().enumerate() {
            conflicts_by_bank[index % conflicts_by_bank.len()] += std::mem::take(&mut bank.conflicts[launch]);
        }
        std::mem::take(&mut self.launches[launch])
    }

    /// Adds how each SM stands in cycle `now`, for a block policy.
    pub fn sample(&mut self, frozen: &Frozen, now: u64, states: &mut Vec<SmState>) {
        let (first, Self { world, outside, .. }) = (states.len(), self);
        for l1 in world.column_mut(&outside.l1s) {
            let (l1_misses, mshrs_used) = (l1.take_miss_count(), l1.mshrs_used());
            states.push(SmState { l1_misses, mshrs_used, ..SmState::default() });
        }
        let (warps, statuses) = (world.column(&outside.warps), world.column(&outside.statuses));
        for scheduler in world.column(&outside.schedulers) {
            let eligible = scheduler.eligible(now);
            for slot in scheduler.resident.iter() {
                let index = scheduler.sm * frozen.model.sm.max_warps as usize + slot;
                let (warp, stall) = (&warps[index], statuses[index].stall);
                let is_throttled = stall == Stall::NotSelected && !eligible.contains(slot);
                let stall =
                    if is_throttled { frozen.grids[warp.launch].decoded[warp.pc() as usize].throttle } else { stall };
                states[first + scheduler.sm].warps[stall] += 1;
            }
        }
    }

    /// Where each warp that has not exited is.
    pub fn warp_locations(&self, frozen: &Frozen) -> Vec<WarpLocation> {
        let (contents, barriers) =
            (self.world.column(&self.outside.blocks.0), self.world.column(&self.outside.blocks.1));
        let running = self.world.column(&self.outside.warps).iter().filter(|warp| warp.threads.paths.live != 0);
        running.map(|warp| WarpLocation::of(frozen, warp, &contents[warp.block], &barriers[warp.block])).collect()
    }
}
