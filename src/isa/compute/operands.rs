//! An instruction's view of the registers while it executes.

use std::mem::MaybeUninit;

use super::Combine;
use crate::isa::{
    Constants, Destination, Instruction, LaneMask, Lanes, Modifier, Predicate, Registers, Source, WARP_SIZE, each_lane,
    ones_if,
};

/// Reads sources and writes destinations by their index in the instruction.
pub struct Operands<'a> {
    sources: &'a [Source],
    destinations: &'a [Destination],
    predicate_sources: &'a [Predicate],
    predicate_destinations: &'a [Predicate],
    registers: &'a mut Registers,
    constants: &'a Constants,
    pub enabled: LaneMask,
}

impl<'a> Operands<'a> {
    #[inline(always)]
    pub fn new(
        instruction: &'a Instruction,
        registers: &'a mut Registers,
        constants: &'a Constants,
        enabled: LaneMask,
    ) -> Self {
        let Instruction { sources, destinations, predicate_sources, predicate_destinations, .. } = instruction;
        Self::of(sources, destinations, [predicate_sources, predicate_destinations], registers, constants, enabled)
    }

    #[inline(always)]
    pub fn of(
        sources: &'a [Source],
        destinations: &'a [Destination],
        [predicate_sources, predicate_destinations]: [&'a [Predicate]; 2],
        registers: &'a mut Registers,
        constants: &'a Constants,
        enabled: LaneMask,
    ) -> Self {
        Self { sources, destinations, predicate_sources, predicate_destinations, registers, constants, enabled }
    }

    #[inline(always)]
    pub fn source_count(&self) -> usize {
        self.sources.len()
    }

    #[inline(always)]
    pub fn destination_count(&self) -> usize {
        self.destinations.len()
    }

    #[inline(always)]
    pub fn writes_predicates(&self) -> bool {
        !self.predicate_destinations.is_empty()
    }

    #[inline(always)]
    pub fn modifier(&self, index: usize) -> Modifier {
        self.sources[index].modifier
    }

    /// A source without its modifier.
    #[inline(always)]
    pub fn word(&self, index: usize) -> Lanes {
        self.registers.read(self.sources[index].place, self.constants)
    }

    /// The first sources without their modifiers, uncopied; `spare` comes from [`spare`].
    #[inline(always)]
    pub fn words<'s, const N: usize>(&'s self, spare: &'s mut [MaybeUninit<Lanes>; N]) -> [&'s [u32; WARP_SIZE]; N] {
        let sources = &self.sources[..N];
        let mut words = [&[0; WARP_SIZE]; N];
        for (index, spare) in spare.iter_mut().enumerate() {
            words[index] = &self.registers.borrow(sources[index].place, self.constants, spare).0;
        }
        words
    }

    /// A function of each lane's number and its first `N` source words, without their modifiers.
    #[inline(always)]
    pub fn each<const N: usize, T: Copy + Default>(&self, function: impl Fn(usize, [u32; N]) -> T) -> [T; WARP_SIZE] {
        let mut spare = spare();
        let sources = self.words::<N>(&mut spare);
        let mut results = [T::default(); WARP_SIZE];
        for (lane, result) in results.iter_mut().enumerate() {
            let mut words = [0; N];
            for index in 0..N {
                words[index] = sources[index][lane];
            }
            *result = function(lane, words);
        }
        results
    }

    /// Writes [`each`](Self::each) to the first destination.
    #[inline(always)]
    pub fn map<const N: usize>(&mut self, function: impl Fn(usize, [u32; N]) -> u32) {
        let result = Lanes(self.each(function));
        self.write(0, &result);
    }

    /// The sources at `index` and after it as one value, without modifiers.
    #[inline(always)]
    pub fn wide(&self, index: usize) -> [u64; WARP_SIZE] {
        let (low, high) = (self.word(index), self.word(index + 1));
        each_lane(|lane| join(low.0[lane], high.0[lane]))
    }

    /// The sources at `index` and after it as an f64, with their modifier.
    #[inline(always)]
    pub fn double(&self, index: usize) -> [f64; WARP_SIZE] {
        let (low, high, sign) = (self.word(index), self.word(index + 1), self.modifier(index).on_float());
        each_lane(|lane| f64::from_bits(join(low.0[lane], sign(high.0[lane]))))
    }

    /// The lanes in which a predicate source holds; all or none, by `absent`, if it is left off.
    #[inline(always)]
    pub fn predicate(&self, index: usize, absent: bool) -> LaneMask {
        match self.predicate_sources.get(index) {
            Some(&predicate) => self.registers.test(predicate),
            None => ones_if(absent),
        }
    }

    #[inline(always)]
    pub fn write(&mut self, index: usize, value: &Lanes) {
        self.registers.write(self.destinations[index], value, self.enabled);
    }

    /// Writes the destinations at `index` and after it.
    #[inline(always)]
    pub fn write_wide(&mut self, index: usize, value: &[u64; WARP_SIZE]) {
        self.write(index, &Lanes::from_fn(|lane| value[lane] as u32));
        self.write(index + 1, &Lanes::from_fn(|lane| (value[lane] >> 32) as u32));
    }

    /// Writes a predicate destination, unless it is left off.
    #[inline(always)]
    pub fn set(&mut self, index: usize, value: LaneMask) {
        if let Some(&predicate) = self.predicate_destinations.get(index) {
            self.registers.set(predicate, value, self.enabled);
        }
    }

    /// Joins two outcomes with the first predicate source and writes them.
    #[inline(always)]
    pub fn set_combined(&mut self, combine: Combine, first: LaneMask, second: LaneMask) {
        let other = self.predicate(0, true);
        self.set(0, combine.apply(first, other));
        self.set(1, combine.apply(second, other));
    }
}

/// Room for sources that are not registers.
#[inline(always)]
pub fn spare<const N: usize>() -> [MaybeUninit<Lanes>; N] {
    [const { MaybeUninit::uninit() }; N]
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
