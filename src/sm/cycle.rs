//! What every system of an SM is given.

use bevy_ecs::system::SystemInput;

use crate::counters::Counters;
use crate::engine::Reborrow;
use crate::model::Model;
use crate::sm::completion::Requester;
use crate::sm::counters::LaunchCounters;
use crate::sm::frozen::Frozen;
use crate::sm::probe::{Activity, Observer};

/// The present cycle, what stays the same in it, and where counts and observations go.
pub struct Cycle<'a> {
    pub now: u64,
    /// When this window's stores and atomics are committed.
    pub window_end: u64,
    /// The device's number for the actor's first SM.
    pub first_sm: usize,
    pub frozen: &'a Frozen,
    /// By launch slot.
    pub launches: &'a mut [LaunchCounters],
    pub observer: Option<&'a mut (dyn Observer + 'static)>,
}

impl<'a> Cycle<'a> {
    #[inline(always)]
    pub fn model(&self) -> &'a Model {
        &self.frozen.model
    }

    #[inline(always)]
    pub fn counters(&mut self, of: Requester) -> &mut Counters {
        self.launches[usize::from(of.launch)].at(of.pc)
    }

    /// Tells the observer, if there is one. A long `activity` should be inlined, or what it borrows cannot stay in the host's registers.
    #[inline(always)]
    pub fn report<'b>(&mut self, activity: impl FnOnce() -> Activity<'b>) {
        if let Some(observer) = &mut self.observer {
            std::hint::cold_path();
            observer.observe(self.now, activity());
        }
    }
}

impl SystemInput for Cycle<'_> {
    type Param<'i> = Cycle<'i>;
    type Inner<'i> = Cycle<'i>;

    #[inline(always)]
    fn wrap(cycle: Self::Inner<'_>) -> Self::Param<'_> {
        cycle
    }
}

impl Reborrow for Cycle<'static> {
    #[inline(always)]
    fn reborrow<'a>(cycle: &'a mut Cycle<'_>) -> Cycle<'a> {
        Cycle { launches: cycle.launches, observer: cycle.observer.as_deref_mut(), ..*cycle }
    }
}
