//! Global memory as a functional launch reaches it: at once, or through a draft while other threads run other blocks.

use super::Scratch;
use crate::engine::warm_host_cache;
use crate::isa::LaneMask;
use crate::memory::{
    Addresses, ByteMask, Drafts, LINE_BYTES, LOCAL_LINES, Line, LineAccess, Moment, Words, gather, scatter,
};
use crate::sm::frozen::Frozen;

pub enum Hold<'a> {
    Sole(&'a mut Frozen),
    Shared(&'a Frozen, &'a mut Drafts),
}

/// What is kept of the lines that a launch uses.
#[derive(Clone, Copy)]
pub enum Notes {
    Nothing,
    /// Their number, and each one in [`Frozen::recent`].
    Lines,
    Stores(Stores),
}

/// The lines that stores have written whole and in part, and the lowest and the highest of them.
#[derive(Clone, Copy, Default)]
pub struct Stores {
    pub whole: u64,
    pub partial: u64,
    pub first: Line,
    pub last: Line,
}

/// For one turn of a cluster.
pub struct Global<'a> {
    pub hold: Hold<'a>,
    pub notes: Notes,
    /// Where and when the cluster would run on a card.
    pub partition: u8,
    pub wave: Moment,
    /// The lines of each access, added up.
    pub lines: u64,
    /// It has made an access with which blocks can wait for each other.
    pub may_be_waiting: bool,
}

impl Stores {
    fn add(&mut self, LineAccess { line, bytes, .. }: LineAccess) {
        self.first = if self.whole + self.partial == 0 { line } else { self.first.min(line) };
        self.last = self.last.max(line);
        *(if bytes.whole_words() == u32::MAX { &mut self.whole } else { &mut self.partial }) += 1;
    }
}

impl Global<'_> {
    #[inline(always)]
    pub fn frozen(&self) -> &Frozen {
        match &self.hold {
            Hold::Sole(frozen) => frozen,
            Hold::Shared(frozen, _) => frozen,
        }
    }

    /// Gives up the draft, if this is one, and says whether it is.
    pub fn spoil(&mut self) -> bool {
        let Hold::Shared(_, drafts) = &mut self.hold else { return false };
        drafts.is_spoilt = true;
        true
    }

    /// Does nothing and fails, unless all lanes are in one allocation. `step` counts the warp's instructions.
    #[inline(always)]
    pub(super) fn load(
        &mut self,
        addresses: &Addresses,
        bytes: u8,
        lanes: LaneMask,
        step: u64,
        values: &mut Words,
    ) -> Option<()> {
        let memory = &self.frozen().memory;
        let span = memory.span(addresses, bytes, lanes).ok().filter(|span| span.lanes == lanes)?;
        gather(memory.read(&span), &span.offsets(addresses), bytes, lanes, values);
        // The next block most often goes on where this one's rows end.
        for lane in [lanes.trailing_zeros() as usize, lanes.ilog2() as usize] {
            let offset = span.offset_of(addresses, lane).wrapping_add(LINE_BYTES);
            warm_host_cache(memory.read(&span).as_ptr().wrapping_add(offset as usize));
        }
        if let Hold::Shared(_, drafts) = &mut self.hold {
            addresses.coalesce(
                bytes,
                lanes,
                #[inline(always)]
                |access| {
                    self.lines += 1;
                    if let Some(image) = drafts.read(access, self.wave.at_step(step)) {
                        gather(image, &addresses.within_lines(), bytes, access.lanes, values);
                    }
                },
            );
        } else if let Notes::Lines = self.notes {
            addresses.coalesce(
                bytes,
                lanes,
                #[inline(always)]
                |access| self.note(access, false, step),
            );
        }
        Some(())
    }

    /// Likewise.
    #[inline(always)]
    pub(super) fn store(
        &mut self,
        addresses: &Addresses,
        bytes: u8,
        lanes: LaneMask,
        step: u64,
        values: &Words,
    ) -> Option<()> {
        let span = self.frozen().memory.span(addresses, bytes, lanes).ok().filter(|span| span.lanes == lanes)?;
        match &mut self.hold {
            Hold::Sole(frozen) => {
                scatter(frozen.memory.write(&span, addresses), &span.offsets(addresses), bytes, lanes, values);
                if !matches!(self.notes, Notes::Nothing) {
                    addresses.coalesce(
                        bytes,
                        lanes,
                        #[inline(always)]
                        |access| self.note(access, true, step),
                    );
                }
            }
            Hold::Shared(frozen, drafts) => {
                addresses.coalesce(
                    bytes,
                    lanes,
                    #[inline(always)]
                    |access| {
                        self.lines += 1;
                        let start =
                            span.offset_of(addresses, access.lanes.trailing_zeros() as usize) & !(LINE_BYTES - 1);
                        let image =
                            drafts.write(access, self.wave.at_step(step), &frozen.memory.read(&span)[start as usize..]);
                        scatter(image, &addresses.within_lines(), bytes, access.lanes, values);
                    },
                );
            }
        }
        Some(())
    }

    /// Hears of the lines of an instruction that has read memory itself, or has left its change in a journal.
    pub(super) fn note_lines(&mut self, scratch: &Scratch, is_bulk: bool, writes: bool, step: u64) {
        let whole = |line, bytes| LineAccess { line, lanes: 0, bytes };
        if is_bulk {
            for copy in &scratch.copies {
                let map = copy.map.map(|address| (address / u64::from(LINE_BYTES)) as Line);
                map.into_iter().for_each(|line| self.note(whole(line, ByteMask::of(0, LINE_BYTES)), false, step));
                copy.lines.iter().for_each(|&(line, bytes)| self.note(whole(line, bytes), writes, step));
            }
        } else {
            let global = scratch.lines.iter().filter(|access| access.line < LOCAL_LINES);
            global.for_each(|&access| self.note(access, writes, step));
        }
    }

    #[inline(always)]
    fn note(&mut self, access: LineAccess, writes: bool, step: u64) {
        let when = self.wave.at_step(step);
        self.lines += 1;
        match (&mut self.hold, &mut self.notes) {
            (Hold::Sole(frozen), Notes::Lines) => {
                let words = access.bytes.words();
                frozen.recent.note(access.line, if writes { [0, words] } else { [words, 0] }, self.partition, when)
            }
            (Hold::Sole(_), Notes::Stores(stores)) if writes => stores.add(access),
            (Hold::Sole(_), _) => {}
            (Hold::Shared(_, drafts), _) => drafts.note(access, writes, when),
        }
    }
}
