//! A scheduler's register banks, their read ports and the reuse cache. Values are kept by the warps.

use bevy_ecs::component::Component;
use wide::u16x8;

use crate::counters::Counters;
use crate::isa::{Instruction, Place, ones_if};
use crate::model;

const MAX_BANKS: usize = 8;
const SLOTS: usize = 4;

/// What an instruction reads from the banks.
#[derive(Default)]
pub struct BankReads {
    /// By bank, if the reuse cache has none of them.
    words: u16x8,
    /// All ones for those banks.
    banks: u16x8,
    /// A bit for each entry of the reuse cache that it looks at, and for each that it fills.
    entries: u32,
    kept: u32,
    slots: Box<[SlotReads; SLOTS]>,
}

/// What one operand slot reads, by bank.
#[derive(Default)]
struct SlotReads {
    registers: u16x8,
    words: u16x8,
}

/// The words that one operand slot reads from one bank.
struct BankRead {
    register: u16,
    bank: u8,
    slot: u8,
    words: u8,
    keep: bool,
}

impl BankReads {
    pub fn new(model: &model::RegisterFile, instruction: &Instruction) -> Self {
        let mut reads: Vec<BankRead> = Vec::new();
        for (index, source) in instruction.sources.iter().enumerate().filter(|_| !model.conflict_free) {
            let Place::Register(register) = source.place else { continue };
            if instruction.sources[..index].iter().any(|earlier| earlier.place == source.place) {
                continue;
            }
            let (bank, slot) = ((u32::from(register) % model.banks) as u8, source.slot);
            match reads.iter_mut().find(|read| (read.bank, read.slot) == (bank, slot)) {
                Some(read) => read.words += 1,
                None => {
                    reads.push(BankRead { register, bank, slot, words: 1, keep: source.reuse && model.reuse_cache })
                }
            }
        }
        Self::of(reads)
    }

    fn of(each: Vec<BankRead>) -> Self {
        let mut reads = Self::default();
        for BankRead { register, bank, slot, words, keep } in each {
            let (bank, slot) = (usize::from(bank), usize::from(slot) % SLOTS);
            reads.words.as_mut_array()[bank] += u16::from(words);
            reads.banks.as_mut_array()[bank] = u16::MAX;
            reads.slots[slot].registers.as_mut_array()[bank] = register;
            reads.slots[slot].words.as_mut_array()[bank] = words.into();
            reads.entries |= 1 << (slot * MAX_BANKS + bank);
            reads.kept |= u32::from(keep) << (slot * MAX_BANKS + bank);
        }
        reads
    }
}

#[derive(Component, Default)]
#[repr(C, align(64))]
pub struct RegisterFile {
    /// By bank: for how long after the last read its port is booked.
    backlog: u16x8,
    last_read: u64,
    last_warp: usize,
    /// The entries of the reuse cache that hold a register. A switch of warps empties it.
    filled: u32,
    /// By slot and bank.
    reuse_cache: [u16x8; SLOTS],
}

impl RegisterFile {
    /// Books the read ports, and returns by how many cycles the reads overrun the `window` that the
    /// pipeline allows them.
    #[inline(always)]
    pub fn read(&mut self, now: u64, warp: usize, reads: &BankReads, window: u64, counters: &mut Counters) -> u64 {
        self.filled &= ones_if(std::mem::replace(&mut self.last_warp, warp) == warp);
        let uses_cache = self.filled & reads.entries | reads.kept != 0;
        let words = if uses_cache { self.reuse(reads, counters) } else { reads.words };
        let passed = (now - std::mem::replace(&mut self.last_read, now)).min(u16::MAX.into()) as u16;
        self.backlog = self.backlog.saturating_sub(u16x8::splat(passed)).saturating_add(words);
        let longest = (self.backlog & reads.banks).to_array().into_iter().fold(0, u16::max);
        u64::from(longest).saturating_sub(window)
    }

    /// Goes through the reuse cache, and returns the words that are left to read from each bank.
    #[inline(always)]
    fn reuse(&mut self, reads: &BankReads, counters: &mut Counters) -> u16x8 {
        let (mut words, bits) = (reads.words, u16x8::from_array([1, 2, 4, 8, 16, 32, 64, 128]));
        let (candidates, mut hits) = (self.filled & reads.entries, 0);
        for (slot, (read, cached)) in reads.slots.iter().zip(&mut self.reuse_cache).enumerate() {
            let is_filled = (u16x8::splat((candidates >> (slot * MAX_BANKS)) as u16) & bits).simd_eq(bits);
            let (hit, is_unread) = (is_filled & cached.simd_eq(read.registers), read.words.simd_eq(u16x8::splat(0)));
            *cached = *cached & is_unread | read.registers;
            words -= read.words & hit;
            hits += hit.to_bitmask().count_ones();
        }
        self.filled = self.filled & !reads.entries | reads.kept;
        counters.register_reuse_hits += u64::from(hits);
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cycles that 100 back-to-back instructions with these sources take.
    fn cycles(sources: &[(u16, bool)]) -> u64 {
        let read = |(slot, &(register, keep)): (usize, &(u16, bool))| BankRead {
            register,
            bank: register as u8 % 2,
            slot: slot as u8,
            words: 1,
            keep,
        };
        let (reads, mut file) =
            (BankReads::of(sources.iter().enumerate().map(read).collect()), RegisterFile::default());
        (0..100).fold(0, |now, _| now + 1 + file.read(now, 0, &reads, 3, &mut Counters::default()))
    }

    #[test]
    fn each_further_source_in_a_bank_costs_a_cycle_unless_it_is_reused() {
        assert_eq!(cycles(&[(2, false), (3, false)]), 100);
        assert_eq!(cycles(&[(2, false), (4, false), (3, false)]), 198);
        assert_eq!(cycles(&[(2, false), (4, false), (6, false)]), 298);
        assert_eq!(cycles(&[(2, true), (4, true), (6, false)]), 100);
    }
}
