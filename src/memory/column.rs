//! Components as plain slices. A query would cost a system more to open, in every cycle, than most systems' work.

use std::ptr::NonNull;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{BoxedSystem, SystemAccess, SystemMeta, SystemParam, SystemParamValidationError};
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;

/// A World in which nothing is spawned, despawned or given another component any more, so that nothing moves.
pub struct SettledWorld(World);

/// The system parameter of a [`SettledWorld`]: every `T`, in the order of spawning. All entities with a `T` must
/// have the same components. Changes are not tracked.
pub struct Column<'w, T>(pub &'w mut [T]);

/// Where a column lies.
pub struct Location<T>(NonNull<[T]>);

impl SettledWorld {
    pub fn new(world: World) -> Self {
        Self(world)
    }

    pub fn prepare<I: SystemInput + 'static, M>(&mut self, system: impl IntoSystem<I, (), M>) -> BoxedSystem<I> {
        let mut system = Box::new(IntoSystem::into_system(system));
        system.initialize(&mut self.0);
        system
    }

    /// Commands, which could move components, are never applied.
    #[inline(always)]
    pub fn run<I: SystemInput + 'static>(&mut self, system: &mut BoxedSystem<I>, input: I::Inner<'_>) {
        system.run_without_applying_deferred(input, &mut self.0).expect("columns are always there");
    }

    pub fn column<T: Component<Mutability = Mutable>>(&mut self) -> &mut [T] {
        // SAFETY: the World is borrowed whole for as long as the slice lives.
        unsafe { Location::in_world(&self.0).0.as_mut() }
    }
}

impl<T: Component> Location<T> {
    fn in_world(world: &World) -> Self {
        let id = world.component_id::<T>();
        // SAFETY: `id` is that of `T`.
        let mut columns =
            world.storages().tables.iter().filter_map(|table| unsafe { table.get_data_slice_for::<T>(id?) });
        let cells = columns.next().unwrap_or_default();
        assert!(columns.next().is_none(), "all entities with one component have the same others");
        Self(NonNull::slice_from_raw_parts(NonNull::from(cells).cast(), cells.len()))
    }
}

// SAFETY: it is only followed on behalf of the World, whose components are `Send` and `Sync`.
unsafe impl<T: Component> Send for Location<T> {}
// SAFETY: as above.
unsafe impl<T: Component> Sync for Location<T> {}

// SAFETY: it registers the access of `Query<&mut T>`, and has no other.
unsafe impl<T: Component<Mutability = Mutable>> SystemParam for Column<'_, T> {
    type State = Location<T>;
    type Item<'w, 's> = Column<'w, T>;

    fn init_state(world: &mut World) -> Location<T> {
        Location::in_world(world)
    }

    fn init_access(_: &Location<T>, meta: &mut SystemMeta, access: &mut SystemAccess, world: &mut World) {
        Query::<&mut T>::init_access(&Query::<&mut T>::init_state(world), meta, access, world);
    }

    #[inline(always)]
    unsafe fn get_param<'w>(
        location: &mut Location<T>,
        _: &SystemMeta,
        _: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<Column<'w, T>, SystemParamValidationError> {
        // SAFETY: the caller grants the registered access to the system's own World, which is settled.
        Ok(Column(unsafe { location.0.as_mut() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Component, Debug, PartialEq)]
    struct Number(u32);

    fn world() -> SettledWorld {
        let mut world = World::new();
        world.spawn_batch((0..3).map(Number));
        SettledWorld::new(world)
    }

    #[test]
    fn a_system_sees_components_in_the_order_of_spawning() {
        let mut world = world();
        let mut system = world.prepare(|In(index): In<usize>, Column(numbers): Column<Number>| numbers[index].0 += 10);
        world.run(&mut system, 2);
        assert_eq!(world.column::<Number>(), [Number(0), Number(1), Number(12)]);
    }

    #[test]
    #[should_panic = "B0001"]
    fn a_system_cannot_have_one_column_twice() {
        world().prepare(|_: Column<Number>, _: Column<Number>| {});
    }
}
