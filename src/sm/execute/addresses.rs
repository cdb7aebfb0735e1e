//! The addresses that an access's operands add up to.

use super::{Threads, first_lane};
use crate::isa::{Access, Constants, Instruction, Lanes, Operation, Place, Space, ones_if};
use crate::memory::Addresses;

impl Threads {
    /// Where an access through a pair of registers and an offset points in the first active lane.
    #[inline(always)]
    pub fn first_address(&self, instruction: &Instruction) -> Option<u64> {
        let (Operation::Access(access), [low, high, ..]) = (&instruction.operation, &instruction.sources[..]) else {
            return None;
        };
        let [Place::Register(low), Place::Register(high)] = [low.place, high.place] else { return None };
        let word = |number: u16| u64::from(self.registers.vector[usize::from(number)].0[first_lane(self.paths.active)]);
        Some((word(high) << 32 | word(low)).wrapping_add_signed(access.offset.into()))
    }

    #[inline(always)]
    pub(super) fn addresses(&self, instruction: &Instruction, access: Access, constants: &Constants) -> Addresses {
        let (shift, offset) = (u32::from(access.shift) % u32::BITS, access.offset.cast_unsigned());
        // Most are a pair of registers and an offset.
        if let ([low, high, first, second, ..], 0, Space::Global | Space::Generic) =
            (&instruction.sources[..], shift, access.space)
            && let [Place::Register(low), Place::Register(high), Place::Immediate(0), Place::Immediate(0)] =
                [low.place, high.place, first.place, second.place]
        {
            let (base, high) = (&self.registers.vector[usize::from(low)], &self.registers.vector[usize::from(high)]);
            let (low, sign) = (Lanes::from_fn(|lane| base.0[lane].wrapping_add(offset)), ones_if(access.offset < 0));
            let high =
                Lanes::from_fn(|lane| high.0[lane].wrapping_add((low.0[lane] < offset).into()).wrapping_add(sign));
            return Addresses { low, high };
        }
        let (base, index) = (self.read(instruction, 0, constants), self.read(instruction, 2, constants));
        let indexed = Lanes::from_fn(|lane| (base.0[lane] << shift).wrapping_add(index.0[lane]));
        let low = Lanes::from_fn(|lane| indexed.0[lane].wrapping_add(offset));
        if !matches!(access.space, Space::Global | Space::Generic) {
            return Addresses { low, high: Lanes::default() };
        }
        // Words with carries take half the vector instructions of 64-bit sums.
        let (base_high, index_high) = (self.read(instruction, 1, constants), self.read(instruction, 3, constants));
        let high = Lanes::from_fn(|lane| {
            let carries = u32::from(indexed.0[lane] < index.0[lane]).wrapping_add((low.0[lane] < offset).into());
            let shifted = base_high.0[lane] << shift | base.0[lane] >> 1 >> (31 - shift);
            shifted.wrapping_add(index_high.0[lane]).wrapping_add(carries).wrapping_add(ones_if(access.offset < 0))
        });
        Addresses { low, high }
    }
}
