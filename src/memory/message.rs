//! What SMs and the L2 send each other.

use super::{L2Place, Line, SECTORS, SectorMask};

/// Why an SM makes a request; its reply is routed by this too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Load,
    Store,
    Atomic,
    Texture,
    /// Instructions and constants.
    ReadOnly,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub line: Line,
    pub place: L2Place,
    /// Whatever the SM needs to recognise the reply.
    pub token: u32,
    pub sm: u16,
    /// The slot of the launch that it is counted under.
    pub launch: u8,
    pub purpose: Purpose,
    pub sectors: SectorMask,
    /// By sector: the bytes that a store writes.
    pub amounts: [u8; SECTORS],
    /// Of an atomic: the most lanes on one address.
    pub rounds: u8,
    pub is_float: bool,
    pub returns_data: bool,
}

impl Request {
    /// A request for data, which the SM's link has yet to address.
    #[inline]
    pub fn read(purpose: Purpose, line: Line, sectors: SectorMask, token: u32) -> Self {
        Self {
            line,
            place: L2Place::default(),
            token,
            sm: 0,
            launch: 0,
            purpose,
            sectors,
            amounts: [0; SECTORS],
            rounds: 0,
            is_float: false,
            returns_data: true,
        }
    }

    #[inline]
    pub fn is_read(&self) -> bool {
        matches!(self.purpose, Purpose::Load | Purpose::Texture | Purpose::ReadOnly)
    }

    /// What it is answered with.
    #[inline(always)]
    pub fn content(&self) -> Content {
        match self.purpose {
            _ if !self.returns_data => Content::Acknowledgement,
            Purpose::ReadOnly => Content::ReadOnly,
            Purpose::Texture => Content::Texels(self.sectors.count_ones() as u8),
            _ => Content::Data(self.sectors.count_ones() as u8),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reply {
    /// The request's token and launch.
    pub token: u32,
    pub launch: u8,
    /// By its index in its actor.
    pub sm: u8,
    pub content: Content,
}

/// What a reply carries, and how many sectors of it.
#[derive(Clone, Copy, Debug)]
pub enum Content {
    Acknowledgement,
    Data(u8),
    Texels(u8),
    /// A whole line of instructions or constants.
    ReadOnly,
}
