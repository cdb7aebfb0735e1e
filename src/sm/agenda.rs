//! What an actor's systems share besides components: the clock, future events and the outbox.

use super::Fault;
use super::alarms::{Alarm, Alarms, WarpList};
use super::barriers::Arrival;
use super::recorder::Recorder;
use super::shared_banks::SharedAccess;
use crate::isa::Pc;
use crate::memory::{Calendar, Mail, Reply, Request};

/// Replies to a backlog of writes are known this far ahead.
const REPLY_DAYS: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub struct BlockStart {
    pub sm: usize,
    pub launch: usize,
    /// The block's linear index in its grid.
    pub block: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct BlockEnd {
    pub cycle: u64,
    pub sm: usize,
    pub launch: usize,
}

/// An instruction in flight, by its warp's index in the actor.
#[derive(Clone, Copy, Debug)]
pub struct Issued {
    pub warp: u16,
    pub pc: Pc,
}

/// Warps are named by their index in the actor.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// An alarm that was too far off for [`Alarms`].
    Alarm(Alarm),
    /// What blocked a warp is over.
    Resume(u16),
    /// An exited warp has left the pipeline.
    Drained(u16),
    SourcesRead(u16, Pc),
    ResultWritten(u16, Pc),
}

impl Issued {
    #[inline(always)]
    pub fn sources_read(self) -> Event {
        Event::SourcesRead(self.warp, self.pc)
    }

    #[inline(always)]
    pub fn result_written(self) -> Event {
        Event::ResultWritten(self.warp, self.pc)
    }
}

/// The schedulers or load/store units of an actor that have work in this cycle.
#[derive(Clone, Copy, Default)]
pub struct Busy(u64);

impl Busy {
    pub const CAPACITY: usize = u64::BITS as usize;

    #[inline(always)]
    pub fn insert(&mut self, index: usize) {
        self.0 |= 1 << (index % Self::CAPACITY);
    }

    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        self.0 &= !(1 << (index % Self::CAPACITY));
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Its members as they are now, lowest first.
    #[inline(always)]
    pub fn members(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let index = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
            self.0 &= self.0.wrapping_sub(1);
            index
        })
    }
}

#[derive(Default)]
pub struct Agenda {
    pub now: u64,
    pub window_end: u64,
    /// The device's number for the actor's first SM.
    pub first_sm: usize,
    pub events: Calendar<Event>,
    pub replies: Calendar<Reply, REPLY_DAYS>,
    pub block_starts: Calendar<BlockStart>,
    alarms: Alarms,
    /// The warps whose alarms ring in this cycle.
    pub woken: WarpList,
    pub schedulers: Busy,
    pub load_store_units: Busy,
    /// Issued in this cycle, for the systems that follow.
    pub shared_accesses: Vec<SharedAccess>,
    pub arrivals: Vec<Arrival>,
    pub recorder: Option<Recorder>,
    pub requests: Mail<Request>,
    pub block_ends: Vec<BlockEnd>,
    pub issued: u64,
    pub fault: Option<Fault>,
}

impl Agenda {
    pub fn new(first_sm: usize, recorder: Option<Recorder>) -> Self {
        Self { first_sm, recorder, ..Self::default() }
    }

    #[inline(always)]
    pub fn turn_to(&mut self, now: u64) {
        self.now = now;
        self.events.turn_to(now);
        self.replies.turn_to(now);
        self.block_starts.turn_to(now);
        let ringing = self.alarms.take(now);
        self.woken = ringing.warps;
        self.schedulers.0 |= ringing.schedulers.0;
        self.load_store_units.0 |= ringing.load_store_units.0;
    }

    /// The first cycle after the present one in which anything happens.
    #[inline(always)]
    pub fn next_due(&self) -> u64 {
        if self.schedulers.is_empty() && self.load_store_units.is_empty() {
            self.alarms.next(self.now).min(self.events.next()).min(self.replies.next()).min(self.block_starts.next())
        } else {
            self.now + 1
        }
    }

    /// `at` must be after the present cycle.
    #[inline(always)]
    pub fn set_alarm(&mut self, at: u64, alarm: Alarm) {
        if at - self.now <= Alarms::REACH { self.alarms.set(at, alarm) } else { self.set_far_alarm(at, alarm) }
    }

    #[cold]
    fn set_far_alarm(&mut self, at: u64, alarm: Alarm) {
        self.events.push(at, Event::Alarm(alarm));
    }

    #[inline(always)]
    pub fn pop_woken(&mut self) -> Option<usize> {
        self.alarms.pop_warp(&mut self.woken)
    }
}
