//! A system, ready to be run with no more than a call.
//!
//! `bevy_ecs` counts a change tick for each run, with an atomic that waits for all the host's outstanding stores. Columns
//! track no changes, so their systems are run without that.

use std::marker::PhantomData;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemMeta, SystemParam, SystemState};

use super::Columns;

/// An input that each system of a cycle gets in turn.
pub trait Reborrow: SystemInput + 'static {
    fn reborrow<'a>(input: &'a mut Self::Inner<'_>) -> Self::Inner<'a>;
}

impl<T> Reborrow for InMut<'static, T> {
    #[inline(always)]
    fn reborrow<'a>(input: &'a mut &mut T) -> &'a mut T {
        input
    }
}

pub(super) trait System<I: Reborrow>: Send {
    /// # Safety
    ///
    /// `world` must be the one that it was set up for.
    unsafe fn run(&mut self, input: &mut I::Inner<'_>, world: &mut World);
}

/// A function with the places of its parameters.
struct Bound<M, F: SystemParamFunction<M, Param: 'static>> {
    function: F,
    state: SystemState<F::Param>,
    meta: SystemMeta,
    marker: PhantomData<fn(M)>,
}

/// Panics if two of its parameters are one column.
pub(super) fn set_up<M: 'static, F>(function: F, world: &mut World) -> Box<dyn System<F::In>>
where
    F: SystemParamFunction<M, In: Reborrow, Out = (), Param: Columns + 'static>,
{
    let state = SystemState::new(world);
    Box::new(Bound { function, meta: state.meta().clone(), state, marker: PhantomData })
}

impl<M, F: SystemParamFunction<M, In: Reborrow, Out = (), Param: Columns + 'static>> System<F::In> for Bound<M, F> {
    unsafe fn run(&mut self, input: &mut <F::In as SystemInput>::Inner<'_>, world: &mut World) {
        // SAFETY: the state is only read, and is that of `world`, which is borrowed whole.
        let columns = unsafe {
            F::Param::get_param(self.state.param_state_mut(), &self.meta, world.as_unsafe_world_cell(), Tick::new(0))
        };
        self.function.run(F::In::reborrow(input), columns.expect("columns are always there"));
    }
}
