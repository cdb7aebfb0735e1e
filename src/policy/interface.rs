//! What a warp policy sees and decides.

use bevy_ecs::component::Component;

use super::WarpSet;
use crate::counters::Stall;
use crate::isa::Class;

/// A warp's slot in its SM. Scheduler `s` of `n` owns the slots with `slot % n == s`.
pub type WarpId = usize;

/// Chooses which warp issues. One instance serves all the schedulers of an SM.
pub trait WarpPolicy: Send + Sync {
    /// Picks one of [`View::ready`], which is never empty. `None` leaves the slot unused, and the
    /// policy is asked again in the next cycle.
    ///
    /// The simulator overrules a choice that would starve a warp, so learn what issued from [`Event::Issue`].
    fn select(&mut self, view: &View) -> Option<WarpId>;

    /// Hears of something that happened to a warp in `cycle`.
    fn observe(&mut self, _cycle: u64, _warp: WarpId, _event: Event) {}
}

/// One scheduler's choice in one cycle.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct View<'a> {
    /// The present cycle.
    pub cycle: u64,
    /// Which of the SM's schedulers asks.
    pub scheduler: usize,
    /// Its warps that can issue now.
    pub ready: WarpSet,
    /// Its warps that have not exited.
    pub resident: WarpSet,
    /// The warp that it issued last, unless that has exited.
    pub last: Option<WarpId>,
    /// Every warp slot of the SM.
    pub warps: &'a [Warp],
}

impl View<'_> {
    /// The warp of `warps` that came to the SM first.
    #[inline]
    pub fn oldest(&self, warps: WarpSet) -> Option<WarpId> {
        warps.iter().min_by_key(|&warp| self.warps[warp].arrival)
    }

    /// The warp that issued last, if it is among `warps`.
    #[inline]
    pub fn greedy(&self, warps: WarpSet) -> Option<WarpId> {
        self.last.filter(|&warp| warps.contains(warp))
    }

    /// The warp that issued last if it is among `warps`, and otherwise their oldest.
    #[inline]
    pub fn greedy_then_oldest(&self, warps: WarpSet) -> Option<WarpId> {
        self.greedy(warps).or_else(|| self.oldest(warps))
    }
}

/// What a policy may know of a warp.
#[derive(Clone, Copy, Debug, Component)]
#[non_exhaustive]
pub struct Warp {
    /// How many warps came to the SM before it: the oldest has the lowest.
    pub arrival: u64,
    /// Its block's slot in the SM.
    pub block: usize,
    /// The class of its next instruction.
    pub next: Class,
    /// Whether its next instruction reads global or local memory.
    pub next_is_load: bool,
    /// What it waits for; [`Stall::NotSelected`] once only the scheduler or a busy pipe holds it.
    pub stall: Stall,
}

/// Something that happened to a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// It arrived, as part of the block in this slot.
    #[non_exhaustive]
    Start {
        /// Its block's slot in the SM.
        block: usize,
    },
    /// It issued an instruction.
    Issue(Class),
    /// Its load missed this line in the L1.
    #[non_exhaustive]
    L1Miss {
        /// The address over the line size.
        line: u64,
    },
    /// The L1 evicted a line that it had brought in.
    #[non_exhaustive]
    L1Eviction {
        /// The address over the line size.
        line: u64,
    },
    /// It began to wait at a block barrier.
    BarrierWait,
    /// Its barrier let it go.
    BarrierRelease,
    /// It yielded or went to sleep, as a spinning warp does.
    Yield,
    /// Its last lane exited.
    Exit,
}
