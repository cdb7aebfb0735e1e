//! Lets reads of a cluster join an equal one that the L2 has yet to answer. One reply then serves them all.
//!
//! Reads meet near the L2. So one joins only if it follows closely, or if the first is overdue, as a miss is.

use bevy_ecs::component::Component;
use smallvec::SmallVec;

use crate::engine::{NEVER, Slots, warm_host_cache};
use crate::memory::message::Ticket;
use crate::memory::{Line, Purpose, Request, SectorMask, spread};
use crate::model::Interconnect;

#[derive(Component, Default)]
pub struct Merger {
    reads: Slots<Read>,
    most_reads: usize,
    most_joiners: usize,
    close_behind: u64,
    /// A hash table of the latest reads. Each leads to its key in `reads`, which may have gone to another since.
    latest: Vec<(Line, u16)>,
}

struct Read {
    line: Line,
    sectors: SectorMask,
    purpose: Purpose,
    /// When it reaches its slice, and when its reply leaves that.
    arrives: u64,
    answered_at: u64,
    joiners: Joiners,
}

/// Each with the first cycle in which a reply of its own could have left the L2.
pub type Joiners = SmallVec<[(Ticket, u64); 1]>;

impl Merger {
    pub fn new(model: &Interconnect) -> Self {
        let (most_reads, most_joiners) = (model.merged_reads as usize, model.merge_width as usize - 1);
        Self {
            reads: Slots::default(),
            most_reads,
            most_joiners,
            close_behind: model.merge_cycles.into(),
            latest: vec![(0, u16::MAX); (2 * most_reads).max(1)],
        }
    }

    #[inline(always)]
    fn place_of(&self, request: &Request) -> usize {
        spread(request.line, request.sectors.into(), self.latest.len())
    }

    /// For a request that is to come.
    #[inline(always)]
    pub fn warm_host_cache(&self, request: &Request) {
        warm_host_cache(self.latest.as_ptr().wrapping_add(self.place_of(request)));
    }

    /// Says whether a read has joined another. If not, it gets an entry for others to join, as long as there is room.
    #[inline(always)]
    pub fn join(&mut self, now: u64, request: &mut Request, arrives: u64) -> bool {
        let &mut Request { line, sectors, purpose, ticket, .. } = request;
        let place = self.place_of(request);
        let latest = &mut self.latest[place];
        if latest.0 == line
            && let Some(read) = self.reads.get_mut(latest.1.into())
            && (read.line, read.sectors, read.purpose) == (line, sectors, purpose)
            && now < read.answered_at
            && (arrives < read.arrives + self.close_behind || now > read.arrives)
            && read.joiners.len() < self.most_joiners
        {
            read.joiners.push((ticket, arrives));
            return true;
        }
        if self.reads.len() < self.most_reads {
            let key = self.reads.insert(Read {
                line,
                sectors,
                purpose,
                arrives,
                answered_at: NEVER,
                joiners: Joiners::new(),
            });
            (*latest, request.ticket.merge_entry) = ((line, key as u16), key as u16 + 1);
        }
        false
    }

    /// Hears when the reply with this ticket leaves the L2.
    #[inline(always)]
    pub fn close(&mut self, ticket: Ticket, at: u64) {
        if let Some(key) = ticket.merge_entry.checked_sub(1) {
            self.reads[key.into()].answered_at = at;
        }
    }

    #[inline(always)]
    pub fn take_joiners(&mut self, ticket: Ticket) -> Joiners {
        ticket.merge_entry.checked_sub(1).map(|key| self.reads.remove(key.into()).joiners).unwrap_or_default()
    }
}
