//! A warp's architectural registers and a launch's constant banks.

use std::mem::MaybeUninit;

use super::{Destination, LaneMask, Lanes, Place, Predicate, WARP_SIZE, ones_if};

pub const UNIFORM_REGISTERS: usize = 64;
const NEAR_PREDICATES: usize = 16;

#[derive(Clone, Debug)]
#[repr(C)]
pub struct Registers {
    pub vector: Vec<Lanes>,
    pub predicates: [LaneMask; NEAR_PREDICATES],
    pub uniform: [u32; UNIFORM_REGISTERS],
    /// PTX can need more than a card has.
    further_predicates: Vec<LaneMask>,
}

impl Default for Registers {
    fn default() -> Self {
        Self { vector: Vec::new(), predicates: [0; _], uniform: [0; _], further_predicates: Vec::new() }
    }
}

impl Registers {
    /// Readies the registers for a new warp. As on a card, the vector ones keep what the last one left.
    pub fn reset(&mut self, registers: usize, predicates: usize) {
        // A size that is a power of two would put one register of all warps in the same few sets of the host's caches.
        self.vector.reserve_exact((registers | 1).saturating_sub(self.vector.len()));
        self.vector.resize(registers, Lanes::default());
        self.predicates.fill(0);
        self.further_predicates.clear();
        self.further_predicates.resize(predicates.saturating_sub(NEAR_PREDICATES), 0);
        self.predicates[0] = LaneMask::MAX;
        self.uniform.fill(0);
    }

    #[inline(always)]
    pub fn read(&self, place: Place, constants: &Constants) -> Lanes {
        *self.borrow(place, constants, &mut MaybeUninit::uninit())
    }

    /// As [`read`](Self::read), without copying a register: other words are spread over `spare`.
    #[inline(always)]
    pub fn borrow<'a>(&'a self, place: Place, constants: &Constants, spare: &'a mut MaybeUninit<Lanes>) -> &'a Lanes {
        let word = match place {
            Place::Register(number) => return &self.vector[usize::from(number)],
            Place::Immediate(word) => word,
            _ => self.rarer_word(place, constants),
        };
        spare.write(Lanes([word; WARP_SIZE]))
    }

    /// What one lane reads.
    #[inline(always)]
    pub fn word(&self, place: Place, constants: &Constants, lane: usize) -> u32 {
        match place {
            Place::Register(number) => self.vector[usize::from(number)].0[lane],
            Place::Immediate(word) => word,
            _ => self.rarer_word(place, constants),
        }
    }

    /// Kept apart, so that the commoner places take two tests in place of a jump table.
    #[inline(never)]
    fn rarer_word(&self, place: Place, constants: &Constants) -> u32 {
        match place {
            Place::Uniform(number) => self.uniform[usize::from(number) % UNIFORM_REGISTERS],
            Place::Constant { bank, offset } => constants.word(bank, offset),
            Place::Register(_) | Place::Immediate(_) => unreachable!("these are read in line"),
        }
    }

    #[inline(always)]
    pub fn write(&mut self, destination: Destination, value: &Lanes, enabled: LaneMask) {
        match destination {
            Destination::Discard => {}
            Destination::Register(number) => self.vector[usize::from(number)].set(value, enabled),
            Destination::Uniform(number) => {
                self.uniform[usize::from(number) % UNIFORM_REGISTERS] =
                    value.0[enabled.trailing_zeros() as usize % WARP_SIZE];
            }
        }
    }

    /// The lanes in which `predicate` is true.
    #[inline(always)]
    pub fn test(&self, predicate: Predicate) -> LaneMask {
        let number = usize::from(predicate.number);
        let lanes = self.predicates.get(number).unwrap_or_else(|| &self.further_predicates[number - NEAR_PREDICATES]);
        lanes ^ ones_if(predicate.negated)
    }

    #[inline(always)]
    pub fn set(&mut self, predicate: Predicate, value: LaneMask, enabled: LaneMask) {
        if predicate.number == 0 {
            return;
        }
        let number = usize::from(predicate.number);
        let register =
            self.predicates.get_mut(number).unwrap_or_else(|| &mut self.further_predicates[number - NEAR_PREDICATES]);
        *register = if predicate.uniform {
            (value.wrapping_shr(enabled.trailing_zeros()) & 1).wrapping_neg()
        } else {
            *register & !enabled | value & enabled
        };
    }
}

/// The constant banks of a launch, by number.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    pub banks: Vec<Vec<u8>>,
}

impl Constants {
    /// A word of a bank; zero past its end, as on the card.
    #[inline(always)]
    pub fn word(&self, bank: u8, offset: u16) -> u32 {
        let bytes = self.banks.get(usize::from(bank)).and_then(|bank| bank.get(usize::from(offset)..)?.first_chunk());
        bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes))
    }
}
