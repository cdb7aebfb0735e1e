//! Wake-ups in the near future. Their order within a cycle does not matter, which makes them cheaper than events.

use super::agenda::Busy;
use crate::memory::NEVER;

const DAYS: usize = u64::BITS as usize;
/// The most warp slots of an actor.
pub const MOST_WARPS: usize = 512;

#[derive(Clone, Copy, Debug)]
pub enum Alarm {
    /// A warp has waited out all that its next instruction needs.
    Warp(u16),
    /// A gate of this scheduler opens.
    Scheduler(u16),
    /// The load/store unit of this SM can go on.
    LoadStoreUnit(u16),
}

pub struct Alarms {
    /// A bit for each of `days` that has an alarm.
    occupied: u64,
    days: [Day; DAYS],
    /// By warp: the next in its day's list. A warp has one alarm at most.
    next_warp: [WarpList; MOST_WARPS],
}

/// The alarms of one cycle.
#[derive(Clone, Copy, Default)]
pub struct Day {
    pub warps: WarpList,
    pub schedulers: Busy,
    pub load_store_units: Busy,
}

/// One more than its first warp.
#[derive(Clone, Copy, Default)]
pub struct WarpList(u16);

impl WarpList {
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Default for Alarms {
    fn default() -> Self {
        Self { occupied: 0, days: [Day::default(); DAYS], next_warp: [WarpList(0); MOST_WARPS] }
    }
}

impl Alarms {
    /// How many cycles ahead an alarm can be set.
    pub const REACH: u64 = DAYS as u64 - 1;

    #[inline(always)]
    pub fn set(&mut self, at: u64, alarm: Alarm) {
        let day = &mut self.days[at as usize % DAYS];
        self.occupied |= 1 << (at as usize % DAYS);
        match alarm {
            Alarm::Warp(warp) => {
                self.next_warp[usize::from(warp) % MOST_WARPS] = std::mem::replace(&mut day.warps, WarpList(warp + 1));
            }
            Alarm::Scheduler(scheduler) => day.schedulers.insert(scheduler.into()),
            Alarm::LoadStoreUnit(sm) => day.load_store_units.insert(sm.into()),
        }
    }

    #[inline(always)]
    pub fn take(&mut self, now: u64) -> Day {
        self.occupied &= !(1 << (now as usize % DAYS));
        std::mem::take(&mut self.days[now as usize % DAYS])
    }

    #[inline(always)]
    pub fn pop_warp(&self, list: &mut WarpList) -> Option<usize> {
        let warp = usize::from(list.0.checked_sub(1)?);
        *list = self.next_warp[warp % MOST_WARPS];
        Some(warp)
    }

    /// The first cycle after `now` that has an alarm.
    #[inline(always)]
    pub fn next(&self, now: u64) -> u64 {
        if self.occupied == 0 {
            NEVER
        } else {
            now + u64::from(self.occupied.rotate_right(now as u32).trailing_zeros())
        }
    }
}
