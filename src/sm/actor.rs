//! An actor: a World of a few SMs, and the systems that advance it cycle by cycle.

use bevy_ecs::prelude::*;
use bevy_ecs::system::BoxedSystem;
use enum_map::Enum;

use super::Frozen;
use super::agenda::{Agenda, Busy};
use super::alarms::MOST_WARPS;
use super::barriers::resolve_barriers;
use super::blocks::{Block, Residents, abandon_warps, start_blocks};
use super::cores::{Cores, PIPES};
use super::fault::{Whereabouts, find_warps};
use super::issue::issue_instructions;
use super::l1::L1;
use super::ledger::Ledger;
use super::link::{Link, file_replies, receive_replies};
use super::load_store::{LoadStoreUnit, serve_load_store_units};
use super::machine::{Input, Sm, Status};
use super::read_only::ReadOnlyCaches;
use super::readiness::wake_warps;
use super::recorder::Recorder;
use super::register_file::RegisterFile;
use super::scheduler::Scheduler;
use super::shared_banks::{SharedBank, resolve_bank_conflicts};
use super::texture_unit::TextureUnit;
use super::warp::Warp;
use crate::counters::{Pipe, Stall};
use crate::isa::Class;
use crate::memory::{Journal, Mail, Reply, SettledWorld, Update};
use crate::model::{MAX_SCHEDULERS, Model};
use crate::policy::{Guarded, WarpSet};

/// The systems in their order within a cycle, each with the test of whether it has work.
const STAGES: [Stage; 7] = [
    Stage(|world| world.prepare(start_blocks), |agenda| agenda.block_starts.is_due()),
    Stage(|world| world.prepare(receive_replies), |agenda| agenda.replies.is_due()),
    Stage(|world| world.prepare(wake_warps), |agenda| agenda.events.is_due()),
    Stage(
        |world| world.prepare(issue_instructions),
        |agenda| !(agenda.woken.is_empty() && agenda.schedulers.is_empty()),
    ),
    Stage(|world| world.prepare(resolve_bank_conflicts), |agenda| !agenda.shared_accesses.is_empty()),
    Stage(|world| world.prepare(serve_load_store_units), |agenda| !agenda.load_store_units.is_empty()),
    Stage(|world| world.prepare(resolve_barriers), |agenda| !agenda.arrivals.is_empty()),
];

struct Stage(fn(&mut SettledWorld) -> BoxedSystem<Input<'static>>, fn(&Agenda) -> bool);

pub struct SmActor {
    world: SettledWorld,
    systems: [BoxedSystem<Input<'static>>; STAGES.len()],
    pub agenda: Agenda,
    pub inbox: Mail<Reply>,
    /// By launch slot.
    pub ledgers: Vec<Ledger>,
}

const _: () = assert!(SmActor::SMS * MAX_SCHEDULERS as usize <= Busy::CAPACITY);
const _: () = assert!(SmActor::SMS * WarpSet::CAPACITY <= MOST_WARPS);

impl SmActor {
    /// The SMs of an actor. Fewer would spend more on each cycle's systems, and more would balance threads worse.
    pub const SMS: usize = 8;

    /// An actor with one SM for each of `policies`.
    pub fn new(model: &Model, first_sm: usize, policies: Vec<Guarded>, recorder: Option<Recorder>) -> Self {
        let mut world = World::new();
        spawn_sms(&mut world, model, policies);
        let mut world = SettledWorld::new(world);
        let systems = STAGES.map(|Stage(prepare, _)| prepare(&mut world));
        Self { world, systems, agenda: Agenda::new(first_sm, recorder), inbox: Mail::default(), ledgers: Vec::new() }
    }

    /// The first cycle in which it has something to do.
    pub fn next_due(&self) -> u64 {
        self.agenda.next_due().min(self.inbox.first_arrival())
    }

    /// Runs the cycles from `from` up to `until`, skipping those in which nothing happens.
    pub fn run(&mut self, frozen: &Frozen, from: u64, until: u64) {
        let Self { world, systems, agenda, inbox, ledgers } = self;
        agenda.replies.turn_to(from);
        file_replies(inbox, agenda, world.column());
        agenda.window_end = until;
        let mut now = from;
        while now < until && agenda.fault.is_none() {
            agenda.turn_to(now);
            for (Stage(_, has_work), system) in STAGES.iter().zip(&mut *systems) {
                if has_work(agenda) {
                    world.run(system, (frozen, &mut *agenda, &mut ledgers[..]));
                }
            }
            now = agenda.next_due();
        }
    }

    /// Closes the books of a run that stops in cycle `now`.
    pub fn abandon(&mut self, frozen: &Frozen, now: u64) {
        self.agenda.now = now;
        let mut system = self.world.prepare(abandon_warps);
        self.world.run(&mut system, (frozen, &mut self.agenda, &mut self.ledgers[..]));
    }

    pub fn journals(&mut self) -> impl Iterator<Item = &mut Journal> {
        self.world.column::<Sm>().iter_mut().map(|sm| &mut sm.journal)
    }

    /// Writes the old values that a global atomic found. Its warp is still waiting for the L2's reply.
    pub fn deliver(&mut self, frozen: &Frozen, update: &Update) {
        let warp = &mut self.world.column::<Warp>()[update.warp];
        let instruction = &frozen.grids[warp.launch].kernel.code[update.pc as usize];
        warp.threads.write(instruction, &update.values, update.enabled);
    }

    /// Prepares to count a launch: once, or once for each of its instructions.
    pub fn open_ledger(&mut self, launch: usize, entries: usize) {
        if self.ledgers.len() <= launch {
            self.ledgers.resize_with(launch + 1, Ledger::default);
            self.world.column::<SharedBank>().iter_mut().for_each(|bank| bank.conflicts.resize(launch + 1, 0));
        }
        self.ledgers[launch] = Ledger::new(entries);
    }

    /// Takes a launch's counts, and adds its conflicts in each bank to `conflicts_by_bank`.
    pub fn close_ledger(&mut self, launch: usize, conflicts_by_bank: &mut [u64]) -> Ledger {
        for (index, bank) in self.world.column::<SharedBank>().iter_mut().enumerate() {
            conflicts_by_bank[index % conflicts_by_bank.len()] += std::mem::take(&mut bank.conflicts[launch]);
        }
        std::mem::take(&mut self.ledgers[launch])
    }

    /// Where each warp that has not exited is.
    pub fn whereabouts(&mut self, frozen: &Frozen) -> Vec<Whereabouts> {
        let mut found = Vec::new();
        let mut system = self.world.prepare(find_warps);
        self.world.run(&mut system, (frozen, &mut found));
        found
    }
}

fn spawn_sms(world: &mut World, model: &Model, policies: Vec<Guarded>) {
    let each_sm = |units: u32| 0..policies.len() * units as usize;
    world.spawn_batch(each_sm(model.sm.schedulers).map(|index| Scheduler::new(model, index)));
    world.spawn_batch(each_sm(model.sm.schedulers).map(|_| RegisterFile::default()));
    let pipes = each_sm(model.sm.schedulers * PIPES as u32).map(|index| Pipe::from_usize(index % PIPES));
    world.spawn_batch(pipes.map(|pipe| Cores::new(model, pipe)));
    world.spawn_batch(each_sm(model.shared.banks).map(|_| SharedBank::default()));
    world.spawn_batch(each_sm(model.sm.max_blocks).map(|_| Block::default()));
    let status = Status { arrival: 0, block: 0, next: Class::Other, next_is_load: false, stall: Stall::Drain };
    world.spawn_batch(each_sm(model.sm.max_warps).map(|index| (Warp::new(model, index), status)));
    world.spawn_batch(policies.into_iter().map(|policy| Sm {
        policy,
        residents: Residents::new(model),
        read_only: ReadOnlyCaches::new(model),
        load_store: LoadStoreUnit::new(model),
        l1: L1::new(model),
        texture_unit: TextureUnit::new(model),
        link: Link::new(model),
        journal: Journal::default(),
        scratch: Default::default(),
    }));
}
