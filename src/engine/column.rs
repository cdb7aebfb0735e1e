//! Components as plain slices. A query would cost a system more to open, in every cycle, than most systems' work.
//!
//! A column keeps the address of its components, so they must never move. Hence only a [`SettledWorld`](super::SettledWorld)
//! can set one up, and that admits no system with another kind of parameter.

use std::cell::Cell;
use std::ptr::NonNull;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemAccess, SystemMeta, SystemParam, SystemParamValidationError};
use bevy_ecs::world::WorldId;
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;

/// Every `T`, in the order of spawning. All entities with a `T` must have the same components. Changes are not tracked.
pub struct Column<'w, T>(pub &'w mut [T]);

/// The only `T`, such as a queue. It is spawned with its default, if nothing else has spawned it.
pub struct One<'w, T>(pub &'w mut T);

/// The parameters that a system may have: [`Column`]s, [`One`]s, tuples of them, and structs declared with [`columns`].
///
/// # Safety
///
/// Setting up and fetching the parameter must do nothing to the World but what those two do.
pub unsafe trait Columns: SystemParam {
    fn spawn_missing(_: &mut World) {}
}

/// Declares a struct of [`Columns`], for systems to take as one parameter.
macro_rules! columns {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident<$world:lifetime> {
        $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$attribute])*
        #[derive(bevy_ecs::system::SystemParam)]
        $visibility struct $name<$world> {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        // SAFETY: it is derived from its fields, each of which must be `Columns` for this to compile.
        unsafe impl<$world> $crate::engine::Columns for $name<$world> {
            fn spawn_missing(world: &mut bevy_ecs::world::World) {
                $(<$type as $crate::engine::Columns>::spawn_missing(world);)*
            }
        }
    };
}
pub(crate) use columns;

macro_rules! tuples_of_columns {
    () => {};
    ($first:ident $($rest:ident)*) => {
        // SAFETY: a tuple does what its members do.
        unsafe impl<$first: Columns, $($rest: Columns),*> Columns for ($first, $($rest,)*) {
            fn spawn_missing(world: &mut World) {
                $first::spawn_missing(world);
                $($rest::spawn_missing(world);)*
            }
        }
        tuples_of_columns!($($rest)*);
    };
}
tuples_of_columns!(A B C D E F G H I J);

// SAFETY: this is one of the two.
unsafe impl<T: Component<Mutability = Mutable>> Columns for Column<'_, T> {}

// SAFETY: this is the other.
unsafe impl<T: Component<Mutability = Mutable> + Default> Columns for One<'_, T> {
    fn spawn_missing(world: &mut World) {
        if Location::<T>::in_world(world).0.is_empty() {
            world.spawn(T::default());
        }
    }
}

thread_local! {
    /// The World whose systems are being set up, after its last change.
    static SETTLING: Cell<Option<WorldId>> = const { Cell::new(None) };
}

/// Lets columns of `world` be set up during `set_up`.
///
/// # Safety
///
/// Nothing may be spawned, despawned or given another component in `world` from now on.
pub(super) unsafe fn settle<T>(world: &mut World, set_up: impl FnOnce(&mut World) -> T) -> T {
    let before = SETTLING.replace(Some(world.id()));
    let systems = set_up(world);
    SETTLING.set(before);
    systems
}

/// Where a column lies.
pub struct Location<T>(pub(super) NonNull<[T]>);

impl<T: Component> Location<T> {
    pub(super) fn in_world(world: &World) -> Self {
        let id = world.component_id::<T>();
        // SAFETY: `id` is that of `T`.
        let columns = world.storages().tables.iter().filter_map(|table| unsafe { table.get_data_slice_for::<T>(id?) });
        let mut columns = columns.filter(|cells| !cells.is_empty());
        let cells = columns.next().unwrap_or_default();
        assert!(columns.next().is_none(), "all entities with one component have the same others");
        Self(NonNull::slice_from_raw_parts(NonNull::from(cells).cast(), cells.len()))
    }

    fn in_settled(world: &World) -> Self {
        assert_eq!(SETTLING.get(), Some(world.id()), "only the systems of a SettledWorld can have columns");
        Self::in_world(world)
    }

    pub(super) fn only(&self) -> NonNull<T> {
        assert_eq!(self.0.len(), 1, "there must be one {}", std::any::type_name::<T>());
        self.0.cast()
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
        Location::in_settled(world)
    }

    fn init_access(_: &Location<T>, meta: &mut SystemMeta, access: &mut SystemAccess, world: &mut World) {
        Query::<&mut T>::init_access(&Query::<&mut T>::init_state(world), meta, access, world);
    }

    #[inline(always)]
    unsafe fn get_param<'w>(
        state: &mut Location<T>,
        _: &SystemMeta,
        _: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<Column<'w, T>, SystemParamValidationError> {
        // SAFETY: the caller grants the registered access to the system's own World, which is settled.
        Ok(Column(unsafe { state.0.as_mut() }))
    }
}

// SAFETY: as for a column.
unsafe impl<T: Component<Mutability = Mutable>> SystemParam for One<'_, T> {
    type State = Location<T>;
    type Item<'w, 's> = One<'w, T>;

    fn init_state(world: &mut World) -> Location<T> {
        let location = Location::in_settled(world);
        location.only();
        location
    }

    fn init_access(state: &Location<T>, meta: &mut SystemMeta, access: &mut SystemAccess, world: &mut World) {
        Column::<T>::init_access(state, meta, access, world);
    }

    #[inline(always)]
    unsafe fn get_param<'w>(
        state: &mut Location<T>,
        _: &SystemMeta,
        _: UnsafeWorldCell<'w>,
        _: Tick,
    ) -> Result<One<'w, T>, SystemParamValidationError> {
        // SAFETY: as for a column, which was found to hold one.
        Ok(One(unsafe { state.0.cast().as_mut() }))
    }
}
