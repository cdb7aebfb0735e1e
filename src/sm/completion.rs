//! Who has made a request, and what is to happen when it is done. Units know no more of warps than this.

use crate::engine::Calendar;
use crate::isa::Pc;
use crate::policy::{WarpId, WarpSet};

/// Where a request comes from, and what it is counted under.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requester {
    /// By its index in the actor.
    pub sm: u8,
    /// Its launch's slot in the device.
    pub launch: u8,
    /// The number in the SM of the scheduler whose queue and return path it uses.
    pub scheduler: u8,
    /// Requests of one stream stay in order. The first streams are the warp slots, and the rest are for other clients.
    pub stream: u8,
    pub pc: Pc,
}

impl Requester {
    pub const STREAMS: usize = WarpSet::CAPACITY + 1;

    /// The same, for a request that does not keep the order of its warp's others.
    pub fn apart(self) -> Self {
        Self { stream: WarpSet::CAPACITY as u8, ..self }
    }

    /// Its slot in the SM, if it is a warp.
    #[inline(always)]
    pub fn warp_slot(self) -> Option<WarpId> {
        Some(self.stream.into()).filter(|&slot| slot < WarpSet::CAPACITY)
    }
}

/// A token that travels with a request. Warps are named by their index in the actor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Completion {
    Nothing,
    /// What blocked a warp is over.
    Resume(u16),
    /// An exited warp has left the pipeline.
    Drained(u16),
    /// These release the dependence counters or scoreboard entries of an instruction.
    SourcesRead(u16, Pc),
    ResultWritten(u16, Pc),
    /// As a result, and it counts towards the warp's group of asynchronous copies.
    CopyLanded(u16, Pc),
    /// A warpgroup product has left its queue, or is done and perhaps ends a group.
    ProductBegun(u16),
    ProductDone(u16, bool),
}

/// The tokens of requests whose ends are known, by cycle. `front/writeback` takes them.
pub type Completions = Calendar<Completion>;

impl Completion {
    #[inline(always)]
    pub fn warp(self) -> Option<usize> {
        match self {
            Self::Nothing => None,
            Self::Resume(warp)
            | Self::Drained(warp)
            | Self::SourcesRead(warp, _)
            | Self::ResultWritten(warp, _)
            | Self::CopyLanded(warp, _)
            | Self::ProductBegun(warp)
            | Self::ProductDone(warp, _) => Some(warp.into()),
        }
    }

    /// Says in cycle `now` that its request is done at `at`.
    #[inline(always)]
    pub fn at(self, now: u64, at: u64, completions: &mut Completions) {
        if self != Self::Nothing {
            completions.schedule(now, at, self);
        }
    }
}
