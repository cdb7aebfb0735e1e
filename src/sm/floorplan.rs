//! How a unit puts itself into an actor's SMs.

use bevy_ecs::bundle::NoBundleEffect;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;

use crate::engine::{Column, Columns, Inboxes, One, Queue, WorldBuilder};
use crate::model::Model;
use crate::policy::Chosen;
use crate::sm::cycle::Cycle;
use crate::sm::grid::Grid;

/// The SMs of an actor. Fewer would spend more on each cycle's systems, and more would balance threads worse.
pub const SMS_PER_ACTOR: usize = 8;

/// The parts of a cycle, in order. Within one, systems run in the order in which their units are listed.
#[derive(Clone, Copy)]
pub enum Phase {
    /// Blocks get their slots.
    Admit,
    /// An SM that begins another launch empties its caches.
    Flush,
    /// The new warps fetch their first instructions.
    Start,
    /// Replies come in from the L2.
    Receive,
    /// Requests end, and their warps go on.
    WriteBack,
    Issue,
    /// Units work on what has been issued.
    Serve,
}

/// A column holds the first SM's entities, then the second's, and so on.
pub struct Floorplan<'a> {
    pub model: &'a Model,
    pub policies: &'a Chosen,
    /// The device's number for the first.
    pub first_sm: usize,
    pub sms: usize,
    pub world: WorldBuilder<Cycle<'static>>,
}

/// An empty SM has been given a block of another launch than its last.
pub struct NewLaunch {
    pub sm: usize,
    /// Its slot in the device.
    pub launch: usize,
}

/// A unit that each SM has one of, and that starts a launch empty.
pub trait Cache: Component<Mutability = Mutable> + Sized {
    fn new(model: &Model) -> Self;

    /// Gives it its policies, if it has any.
    fn with_policies(self, _policies: &Chosen, _sm: usize) -> Self {
        self
    }

    fn flush(&mut self, model: &Model, grid: &Grid, now: u64);
}

impl<'a> Floorplan<'a> {
    /// For the SMs with these numbers, which have no unit yet.
    pub fn new(policies: &'a Chosen, sms: std::ops::Range<usize>) -> Self {
        Self { model: &policies.model, policies, first_sm: sms.start, sms: sms.len(), world: WorldBuilder::default() }
    }

    /// Gives each SM `count` entities. `make` gets their indices in the actor.
    pub fn add<B: Bundle<Effect: NoBundleEffect>>(&mut self, count: u32, mut make: impl FnMut(&Model, usize) -> B) {
        self.world.spawn((0..self.sms * count as usize).map(|index| make(self.model, index)));
    }

    pub fn add_cache<T: Cache>(&mut self) {
        let Self { policies, first_sm, .. } = *self;
        self.add(1, |model, sm| T::new(model).with_policies(policies, first_sm + sm));
        self.run::<Queue<NewLaunch>, _, _>(Phase::Flush, flush::<T>);
    }

    /// Runs `system` in each cycle in which the inbox `Q` is due.
    pub fn run<Q: Inboxes, M: 'static, F>(&mut self, phase: Phase, system: F)
    where
        F: SystemParamFunction<M, In = Cycle<'static>, Out = (), Param: Columns + 'static>,
    {
        let system = self.world.system(system);
        self.world.run_when::<Q>(system, phase as u32);
    }
}

fn flush<T: Cache>(cycle: Cycle, One(launches): One<Queue<NewLaunch>>, Column(caches): Column<T>) {
    for &NewLaunch { sm, launch } in launches.items() {
        caches[sm].flush(cycle.model(), &cycle.frozen.grids[launch], cycle.now);
    }
}
