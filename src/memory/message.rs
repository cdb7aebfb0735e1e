//! What SMs and the L2 send each other.

use super::address_map::Place;
use super::{ByteMask, Line, SECTORS, SectorMask};
use crate::counters::MemoryLevel;
use crate::policy::{CacheAccess, WarpId, WarpSet};

/// Why an SM makes a request; its reply is routed by this too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Load,
    Texture,
    /// A read of the bulk copy unit.
    Bulk,
    /// Instructions and constants.
    ReadOnly,
    Store,
    Atomic(AtomicWork),
    Prefetch,
    /// It only passes through the queues to a slice, and back.
    Fence,
}

/// What the lanes of an atomic ask of one line. Those on one address go in separate rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtomicWork {
    pub rounds: u8,
    /// Sectors that go through the atomic unit, in all rounds.
    pub passes: u8,
    pub is_float: bool,
    pub returns_data: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub line: Line,
    pub place: Place,
    /// Of a store.
    pub bytes: ByteMask,
    pub ticket: Ticket,
    pub purpose: Purpose,
    pub sectors: SectorMask,
    /// What it takes of a port on its way to the L2.
    pub flits: u8,
    pub hints: Hints,
    pub origin: Origin,
}

/// Who has made a request, for policies and traces. It is packed, so that a request and its time fit one line of the host's.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed)]
pub struct Origin {
    pub pc: u32,
    pub sm: u16,
    pub stream: u8,
}

impl Origin {
    #[inline(always)]
    pub fn warp(self) -> Option<WarpId> {
        Some(self.stream.into()).filter(|&slot| slot < WarpSet::CAPACITY)
    }
}

/// What a request takes along for its reply.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ticket {
    /// Whatever the SM needs to recognise the reply.
    pub token: u32,
    pub sm: u16,
    /// One more than the cluster's entry for the reads that have joined it.
    pub merge_entry: u16,
    /// The slot of the launch that it is counted under.
    pub launch: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub evict_first: bool,
    /// A miss fetches the whole line.
    pub whole_line: bool,
    /// The SM's TLB has missed.
    pub needs_translation: bool,
}

const _: () = assert!(size_of::<(u64, Request)>() <= 64);

impl Request {
    /// A request that the SM's port has yet to address.
    #[inline(always)]
    pub fn new(purpose: Purpose, line: Line, sectors: SectorMask, token: u32) -> Self {
        let (place, bytes, hints, origin) = Default::default();
        Self {
            line,
            place,
            bytes,
            ticket: Ticket { token, ..Ticket::default() },
            purpose,
            sectors,
            flits: 1,
            hints,
            origin,
        }
    }

    /// It has a flit for each sector, and one for byte masks unless all sectors are whole.
    #[inline(always)]
    pub fn store(line: Line, bytes: ByteMask) -> Self {
        let sectors = bytes.sectors();
        let flits = sectors.count_ones() as u8 + u8::from(sectors != bytes.whole_sectors());
        Self { bytes, flits, ..Self::new(Purpose::Store, line, sectors, 0) }
    }

    #[inline(always)]
    pub fn is_read(&self) -> bool {
        matches!(self.purpose, Purpose::Load | Purpose::Texture | Purpose::Bulk | Purpose::ReadOnly)
    }

    /// As a replacement policy sees it.
    pub fn for_policy(&self, cycle: u64) -> CacheAccess {
        CacheAccess {
            cycle,
            line: self.line.into(),
            sm: self.origin.sm.into(),
            warp: self.origin.warp(),
            pc: self.origin.pc,
            is_write: matches!(self.purpose, Purpose::Store | Purpose::Atomic(_)),
            is_prefetch: self.purpose == Purpose::Prefetch,
            evict_first: self.hints.evict_first,
        }
    }

    /// Its reply, if the nearest slice serves it.
    #[inline(always)]
    pub fn reply(&self) -> Reply {
        let content = match self.purpose {
            Purpose::Load | Purpose::Atomic(AtomicWork { returns_data: true, .. }) => {
                Content::Data(self.sectors.count_ones() as u8)
            }
            Purpose::Texture => Content::Texels(self.sectors.count_ones() as u8),
            Purpose::Bulk => Content::Bulk(self.sectors.count_ones() as u8),
            Purpose::ReadOnly => Content::ReadOnly,
            Purpose::Store | Purpose::Atomic(_) | Purpose::Prefetch | Purpose::Fence => Content::Acknowledgement,
        };
        Reply { ticket: self.ticket, slice: self.place.slice, content, level: MemoryLevel::L2 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reply {
    pub ticket: Ticket,
    /// That sends it, by its number in the SM's partition.
    pub slice: u16,
    pub content: Content,
    pub level: MemoryLevel,
}

/// What a reply carries, and how many sectors of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Acknowledgement,
    Data(u8),
    Texels(u8),
    Bulk(u8),
    /// A whole line of instructions or constants.
    ReadOnly,
    /// As many credits as its token says, from the SM's cluster.
    Credits,
}

impl Content {
    /// One without any rides along with other replies, and takes no turn at a port.
    #[inline(always)]
    pub fn sectors(self) -> u32 {
        match self {
            Self::Acknowledgement | Self::Credits => 0,
            Self::Data(sectors) | Self::Texels(sectors) | Self::Bulk(sectors) => sectors.into(),
            Self::ReadOnly => SECTORS as u32,
        }
    }
}

/// Credits that a slice returns to a cluster, or a cluster to a slice.
#[derive(Clone, Copy, Debug)]
pub struct CreditNote {
    pub cluster: u16,
    /// By its number in the cluster's partition.
    pub slice: u16,
    pub batch: u32,
}
