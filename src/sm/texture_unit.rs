//! The texture unit behind its pipe, which has worked out the addresses.
//!
//! It returns strictly in order, so a lookup whose texels are still on their way waits behind the one that missed.

use std::collections::VecDeque;

use super::agenda::{Agenda, Issued};
use super::cores::Turn;
use super::execute::TextureWork;
use super::machine::Sm;
use super::seat::Seat;
use super::step::Step;
use crate::memory::{Claim, LINE_BYTES, Line, Port, Purpose, Request, SectorMask, Tags};
use crate::model::Model;

const WAYS: usize = 8;

pub struct TextureUnit {
    /// Without one, the L1 is its cache.
    cache: Option<Cache>,
    waiting: VecDeque<Waiting>,
    /// How many lookups have left `waiting`. A miss carries its lookup's number.
    returned: u32,
    data: Port,
    /// When the path back to each scheduler is free.
    return_free_at: Vec<u64>,
}

struct Cache {
    tags: Tags<WAYS>,
    valid: Vec<SectorMask>,
}

struct Waiting {
    issued: Issued,
    scheduler: usize,
    wavefronts: u16,
    misses: u32,
    ready_at: u64,
    latency: u64,
}

impl TextureUnit {
    pub fn new(model: &Model) -> Self {
        let lines = model.texture.cache_bytes.div_ceil(LINE_BYTES) as usize;
        let tags = (lines > 0).then(|| Tags::new(lines, WAYS));
        Self {
            cache: tags.map(|tags| Cache { valid: vec![0; tags.slots()], tags }),
            waiting: VecDeque::new(),
            returned: 0,
            data: Port::new(model.texture.wavefronts_per_cycle, 1),
            return_free_at: vec![0; model.sm.schedulers as usize],
        }
    }

    pub fn invalidate(&mut self) {
        self.cache.iter_mut().for_each(|cache| cache.tags.clear());
    }

    /// Takes the data of a miss of the lookup with this number, which is through the SM's port at `arrived_at`.
    pub fn fill(&mut self, model: &Model, agenda: &mut Agenda, number: u32, arrived_at: u64) {
        let lookup = &mut self.waiting[number.wrapping_sub(self.returned) as usize];
        (lookup.misses, lookup.ready_at) = (lookup.misses - 1, lookup.ready_at.max(arrived_at));
        self.return_texels(model, agenda);
    }

    fn return_texels(&mut self, model: &Model, agenda: &mut Agenda) {
        while let Some(lookup) = self.waiting.pop_front_if(|lookup| lookup.misses == 0) {
            self.returned = self.returned.wrapping_add(1);
            let start = self.data.pass(lookup.ready_at, lookup.wavefronts.into());
            let free_at = &mut self.return_free_at[lookup.scheduler];
            let returning = u64::from(lookup.wavefronts) * model.texture.return_cycles;
            *free_at = (start.max(*free_at) + returning).max(self.data.free_at());
            agenda.events.push(*free_at + lookup.latency, lookup.issued.result_written());
        }
    }
}

impl Cache {
    /// Says which of `sectors` are missing, and takes them as present from now on.
    fn claim(&mut self, line: Line, sectors: SectorMask) -> SectorMask {
        let (slot, valid) = match self.tags.claim(line) {
            Claim::Found(slot) => (slot, self.valid[slot]),
            Claim::Inserted(slot, _) => (slot, 0),
        };
        self.valid[slot] = valid | sectors;
        sectors & !valid
    }
}

impl Seat<'_> {
    /// Times a lookup, whose lines are in the SM's scratch.
    #[inline(never)]
    pub fn look_up_texels(mut self, issued: Issued, step: &Step, turn: Turn, work: TextureWork) {
        let (model, unit) = (&self.frozen.model, &self.sm.texture_unit);
        let (number, mut misses) = (unit.returned.wrapping_add(unit.waiting.len() as u32), 0);
        for position in 0..self.sm.scratch.lines.len() {
            let Sm { texture_unit, l1, scratch, .. } = self.sm;
            let (line, sectors) = (scratch.lines[position].line, scratch.lines[position].sectors());
            let missing = match &mut texture_unit.cache {
                _ if model.l1.perfect => 0,
                Some(cache) => cache.claim(line, sectors),
                None => l1.claim_texels(line, sectors),
            };
            let counters = self.ledger.at(issued.pc);
            counters.texture_sectors += u64::from(sectors.count_ones());
            counters.texture_hits += u64::from((sectors & !missing).count_ones());
            if missing != 0 {
                self.send(self.agenda.now, Request::read(Purpose::Texture, line, missing, number));
                misses += 1;
            }
        }
        self.ledger.at(issued.pc).texture_wavefronts += u64::from(work.wavefronts);
        let latency = u64::from(step.latency)
            + u64::from(work.filters) * model.texture.filter_latency
            + u64::from(work.channels.saturating_sub(1)) * model.texture.channel_latency;
        let (scheduler, wavefronts, unit) = (self.scheduler.number, work.wavefronts, &mut self.sm.texture_unit);
        unit.waiting.push_back(Waiting { issued, scheduler, wavefronts, misses, ready_at: turn.start, latency });
        unit.return_texels(model, self.agenda);
    }
}
