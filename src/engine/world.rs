//! A World whose entities are fixed, with the systems that advance it.

use std::mem::offset_of;
use std::ptr::NonNull;

use bevy_ecs::bundle::NoBundleEffect;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::world::WorldId;

use super::column::{Location, settle};
use super::system::{self, Reborrow, System};
use super::{ActiveSet, Calendar, Columns, NEVER, One, Queue};

const STAGES_UNROLLED: usize = 30;

/// What makes a system run: a [`Queue`], a [`Calendar`], an [`ActiveSet`], or either of a pair.
pub trait Inboxes {
    #[doc(hidden)]
    fn inboxes() -> Vec<Inbox>;
}

/// How to spawn an inbox, and to find the cycle in which it is due. Only this file can make one.
pub struct Inbox {
    spawn: fn(&mut World),
    locate: fn(&World) -> NonNull<u8>,
    due_offset: usize,
    /// Whether it can hold work for a later cycle.
    looks_ahead: bool,
}

impl Inbox {
    fn of<T: Component<Mutability = Mutable> + Default>(due_offset: usize, looks_ahead: bool) -> Vec<Self> {
        let locate = |world: &World| Location::<T>::in_world(world).only().cast();
        vec![Self { spawn: One::<T>::spawn_missing, locate, due_offset, looks_ahead }]
    }
}

impl<T: Send + Sync + 'static> Inboxes for Queue<T> {
    fn inboxes() -> Vec<Inbox> {
        Inbox::of::<Self>(offset_of!(Self, due), false)
    }
}

impl<T: Send + Sync + 'static, const CYCLES: usize> Inboxes for Calendar<T, CYCLES> {
    fn inboxes() -> Vec<Inbox> {
        Inbox::of::<Self>(offset_of!(Self, next), true)
    }
}

impl<U: 'static, const WORDS: usize> Inboxes for ActiveSet<U, WORDS> {
    fn inboxes() -> Vec<Inbox> {
        Inbox::of::<Self>(offset_of!(Self, due), true)
    }
}

impl<A: Inboxes, B: Inboxes> Inboxes for (A, B) {
    fn inboxes() -> Vec<Inbox> {
        A::inboxes().into_iter().chain(B::inboxes()).collect()
    }
}

/// Gathers entities and systems that take an `I`.
pub struct WorldBuilder<I: Reborrow> {
    world: World,
    systems: Vec<SetUp<I>>,
    /// Each with its place in the cycle and its system.
    inboxes: Vec<(u32, SystemId, Inbox)>,
    missing: Vec<fn(&mut World)>,
}

type SetUp<I> = Box<dyn FnOnce(&mut World) -> Box<dyn System<I>>>;

#[derive(Clone, Copy)]
pub struct SystemId(usize);

/// It lends out components, but never the World, so nothing can move.
pub struct SettledWorld<I: Reborrow> {
    world: World,
    systems: Vec<Box<dyn System<I>>>,
    /// In their order within a cycle.
    stages: Vec<(Due, Box<[SystemId]>)>,
    /// The inboxes that look ahead, from the last stage to the first.
    timed: Vec<Due>,
}

/// The field of an inbox that says when it is due.
#[derive(Clone, Copy, PartialEq)]
struct Due(NonNull<u64>);

// SAFETY: it is only followed on behalf of the World that lies beside it.
unsafe impl Send for Due {}

/// Finds the `T`s of one World without a search.
pub struct Handle<T>(WorldId, Location<T>);

impl<I: Reborrow> Default for WorldBuilder<I> {
    fn default() -> Self {
        Self { world: World::new(), systems: Vec::new(), inboxes: Vec::new(), missing: Vec::new() }
    }
}

impl<I: Reborrow> WorldBuilder<I> {
    pub fn spawn<B: Bundle<Effect: NoBundleEffect>>(&mut self, entities: impl IntoIterator<Item = B>) {
        self.world.spawn_batch(entities);
    }

    /// Adds a system that runs only when it is asked to.
    pub fn system<M: 'static, F>(&mut self, system: F) -> SystemId
    where
        F: SystemParamFunction<M, In = I, Out = (), Param: Columns + 'static>,
    {
        self.missing.push(F::Param::spawn_missing);
        self.systems.push(Box::new(|world| system::set_up(system, world)));
        SystemId(self.systems.len() - 1)
    }

    /// Runs a system in each cycle in which `Q` is due, after those with a lower `place` and those added earlier.
    pub fn run_when<Q: Inboxes>(&mut self, system: SystemId, place: u32) {
        self.inboxes.extend(Q::inboxes().into_iter().map(|inbox| (place, system, inbox)));
    }

    pub fn settle(self) -> SettledWorld<I> {
        let Self { mut world, systems, mut inboxes, missing } = self;
        missing.into_iter().chain(inboxes.iter().map(|(.., inbox)| inbox.spawn)).for_each(|spawn| spawn(&mut world));
        world.flush();
        // SAFETY: the systems have only columns, and the World is never lent out again.
        let systems = unsafe { settle(&mut world, |world| systems.into_iter().map(|set_up| set_up(world)).collect()) };
        inboxes.sort_by_key(|&(place, ..)| place);
        // SAFETY: the offset is that of a field of the inbox.
        let due = |inbox: &Inbox| Due(unsafe { (inbox.locate)(&world).add(inbox.due_offset) }.cast());
        let stages = inboxes.chunk_by(|first, next| due(&first.2) == due(&next.2));
        let stages = stages.map(|alike| (due(&alike[0].2), alike.iter().map(|&(_, system, _)| system).collect()));
        let timed = inboxes.iter().rev().filter(|(.., inbox)| inbox.looks_ahead).map(|(.., inbox)| due(inbox));
        let (stages, timed) = (stages.collect(), timed.collect());
        SettledWorld { world, systems, stages, timed }
    }
}

impl Due {
    /// # Safety
    ///
    /// Its World must be borrowed, and nothing borrowed from it.
    #[inline(always)]
    unsafe fn cycle(&self) -> u64 {
        // SAFETY: the field is a `u64` that does not move, and the caller rules out any borrow of it.
        unsafe { self.0.read() }
    }
}

impl<I: Reborrow> SettledWorld<I> {
    #[inline(always)]
    pub fn run(&mut self, system: SystemId, mut input: I::Inner<'_>) {
        // SAFETY: the systems were set up for this World.
        unsafe { self.systems[system.0].run(&mut input, &mut self.world) }
    }

    /// Runs each system that has work in cycle `now`. Neighbours with one inbox run together.
    #[inline(always)]
    pub fn step(&mut self, now: u64, input: &mut I::Inner<'_>) {
        let Self { world, systems, stages, .. } = self;
        let mut run = |alike: &[SystemId]| {
            for system in alike {
                // SAFETY: the systems were set up for this World.
                unsafe { systems[system.0].run(input, world) };
            }
        };
        // Unrolled, so that the host predicts each stage's branch on its own.
        for chunk in stages.chunks(STAGES_UNROLLED) {
            for place in 0..STAGES_UNROLLED {
                let Some((due, alike)) = chunk.get(place) else { return };
                // SAFETY: no system is running.
                if unsafe { due.cycle() } <= now {
                    run(alike);
                }
            }
        }
    }

    /// The first cycle from `earliest` on in which a calendar or an active set is due.
    #[inline(always)]
    pub fn next_due(&self, earliest: u64) -> u64 {
        let mut first = NEVER;
        for due in &self.timed {
            // SAFETY: all that lends a component out mutably borrows `self` mutably.
            first = first.min(unsafe { due.cycle() });
            if first <= earliest {
                return earliest;
            }
        }
        first
    }

    pub fn handle<T: Component<Mutability = Mutable>>(&self) -> Handle<T> {
        Handle(self.world.id(), Location::in_world(&self.world))
    }

    #[inline(always)]
    pub fn column<T>(&self, handle: &Handle<T>) -> &[T] {
        assert!(handle.0 == self.world.id(), "the handle is another World's");
        // SAFETY: the column is this World's, which is borrowed for as long as the slice lives.
        unsafe { handle.1.0.as_ref() }
    }

    #[inline(always)]
    pub fn column_mut<T>(&mut self, handle: &Handle<T>) -> &mut [T] {
        assert!(handle.0 == self.world.id(), "the handle is another World's");
        // SAFETY: likewise, and the borrow is exclusive.
        unsafe { &mut *handle.1.0.as_ptr() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Column;

    #[derive(Component, Debug, PartialEq)]
    struct Number(u64);

    impl Reborrow for In<u64> {
        fn reborrow(now: &mut u64) -> u64 {
            *now
        }
    }

    fn builder() -> WorldBuilder<In<u64>> {
        let mut builder = WorldBuilder::default();
        builder.spawn((0..3).map(Number));
        builder
    }

    fn pass_on(In(now): In<u64>, One(timed): One<Calendar<usize>>, One(queue): One<Queue<usize>>) {
        timed.turn_to(now);
        std::iter::from_fn(|| timed.pop()).for_each(|index| queue.push(index));
    }

    fn stamp(In(now): In<u64>, One(queue): One<Queue<usize>>, Column(numbers): Column<Number>) {
        queue.drain().for_each(|index| numbers[index].0 = now);
    }

    #[test]
    fn systems_run_in_their_order_when_their_inboxes_are_due() {
        let mut builder = builder();
        let [second, first] = [builder.system(stamp), builder.system(pass_on)];
        builder.run_when::<Queue<usize>>(second, 1);
        builder.run_when::<Calendar<usize>>(first, 0);
        let mut world = Box::new(builder.settle());
        let (timed, numbers) = (world.handle::<Calendar<usize>>(), world.handle::<Number>());
        [(5000, 0), (70, 2)].into_iter().for_each(|(at, index)| world.column_mut(&timed)[0].push(at, index));
        let cycles = std::thread::scope(|scope| {
            let step =
                || Some(world.next_due(0)).filter(|&now| now != NEVER).inspect(|&now| world.step(now, &mut { now }));
            scope.spawn(|| Vec::from_iter(std::iter::from_fn(step))).join().unwrap()
        });
        assert_eq!(cycles, [70, 5000]);
        assert_eq!(world.column(&numbers), [Number(5000), Number(1), Number(70)]);
    }

    #[test]
    #[should_panic = "B0001"]
    fn a_system_cannot_have_one_column_twice() {
        let mut builder = builder();
        builder.system(|_: In<u64>, _: Column<Number>, _: Column<Number>| {});
        builder.settle();
    }

    #[test]
    #[should_panic = "only the systems of a SettledWorld"]
    fn a_world_that_can_change_has_no_columns() {
        system::set_up(|_: In<u64>, _: Column<Number>| {}, &mut World::new());
    }

    #[test]
    #[should_panic = "another World's"]
    fn a_handle_opens_only_its_own_world() {
        let handle = builder().settle().handle::<Number>();
        builder().settle().column(&handle);
    }
}
