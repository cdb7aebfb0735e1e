//! The ports that a cluster of SMs shares on its way to and from the L2.

use bevy_ecs::component::Component;

use super::{Line, Port, Purpose, Request, SECTOR_BYTES, SectorMask, prefetch, spread};
use crate::model::Interconnect;

/// How many reads in flight a cluster remembers.
const RECENT_READS: usize = 1024;

#[derive(Component)]
pub struct Cluster {
    requests: Port,
    /// The share of a write flit's time that a read request takes.
    read_cost: f64,
    replies: Port,
    /// The partition of the L2 that it talks to.
    pub partition: usize,
    /// Reads in flight, with when their data leaves the L2. Another SM's read of the same joins in.
    recent: Vec<(Line, SectorMask, u64)>,
}

impl Cluster {
    pub fn new(model: &Interconnect, partition: usize) -> Self {
        Self {
            partition,
            requests: Port::new(model.cluster_write_flits, 1),
            read_cost: model.cluster_write_flits / model.cluster_reads,
            replies: Port::new(model.cluster_reply_bytes, SECTOR_BYTES),
            recent: vec![(0, 0, 0); RECENT_READS],
        }
    }

    /// Reads queue behind writes. Returns when the request's turn begins.
    #[inline]
    pub fn pass_request(&mut self, now: u64, request: &Request) -> u64 {
        self.requests.pass_part(now, if request.is_read() { self.read_cost } else { request.flits().into() })
    }

    /// Returns when the reply's turn begins.
    #[inline(always)]
    pub fn pass_reply(&mut self, now: u64, sectors: u8) -> u64 {
        self.replies.pass(now, sectors.into())
    }

    #[inline(always)]
    pub fn prefetch(&self, request: &Request) {
        prefetch(&self.recent[spread(request.line, 4, RECENT_READS)]);
    }

    /// When a request's reply is ready: with that of an equal read in flight, or else as `serve` says.
    #[inline(always)]
    pub fn merge(&mut self, now: u64, request: &Request, serve: impl FnOnce() -> u64) -> u64 {
        let recent = request.is_read().then(|| &mut self.recent[spread(request.line, 4, RECENT_READS)]);
        if let Some(&mut (line, sectors, ready)) = recent
            && line == request.line
            && request.sectors & !sectors == 0
            && ready > now
        {
            return ready;
        }
        let ready = serve();
        if let Some(recent) = recent {
            *recent = (request.line, request.sectors, ready);
        }
        ready
    }
}

impl Request {
    /// A flit for each sector of data that it carries, and one for a header. Whole sectors need no
    /// byte masks, so their address rides along with them.
    #[inline]
    pub fn flits(&self) -> u32 {
        match self.purpose {
            Purpose::Store => self.sectors.count_ones() + u32::from(self.partial_sectors() != 0),
            Purpose::Atomic => self.sectors.count_ones() + 1,
            Purpose::Load | Purpose::Texture | Purpose::ReadOnly => 1,
        }
    }

    /// The sectors that a store writes only part of.
    #[inline]
    pub fn partial_sectors(&self) -> SectorMask {
        let is_partial = |bytes: u8| (1..SECTOR_BYTES).contains(&bytes.into());
        self.amounts.iter().enumerate().fold(0, |mask, (sector, &bytes)| mask | u8::from(is_partial(bytes)) << sector)
    }
}
