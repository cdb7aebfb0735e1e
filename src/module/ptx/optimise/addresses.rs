//! Rules for memory accesses: constant parts of addresses, known spaces, and parameters as operands.

use super::fold::{Folded, Folder};
use super::integers::{ADD, MULTIPLY_ADD, Sum};
use crate::isa::{ADDRESS_SOURCES, Access, AccessKind, Atomic, Bits, Compute, Integer, Space, abi};
use crate::module::ptx::lower::{A, B, PERMUTE};
use crate::module::ptx::routine::*;
use crate::module::variables::extending_selector;

/// An instruction holds a signed offset of 24 bits.
const OFFSETS: std::ops::Range<i64> = -(1 << 23)..1 << 23;
/// How many steps behind an address are searched for constants.
const SEARCH_DEPTH: u32 = 4;

impl Folder<'_> {
    pub fn access(&mut self, step: &Step, mut access: Access, ordering: Ordering) -> Option<Folded> {
        let mut inputs = step.inputs.clone();
        match (access.space, access.kind, inputs[0].word()) {
            (Space::Surface(_), ..) => return None,
            (Space::Constant { bank }, AccessKind::Load { signed }, Some(address)) => {
                return constant_operands(bank, address.wrapping_add_signed(access.offset), access.bytes, signed);
            }
            // Lanes that count on one word are served together.
            (Space::Shared, AccessKind::Atomic(Atomic::Add), _)
                if inputs[ADDRESS_SOURCES..] == [immediate(1)] && step.writes().next().is_none() =>
            {
                access.kind = AccessKind::Atomic(Atomic::Count);
            }
            (Space::Generic, ..) if let Some(space) = self.window(inputs[1]) => {
                let may_be_remote = space == Space::Shared && self.routine.reaches_peers;
                (access.space, inputs[1]) = (if may_be_remote { Space::Cluster } else { space }, ZERO)
            }
            (Space::Global | Space::Generic, ..)
                if let Some((base, offset)) = self.wide_offset([inputs[0], inputs[1]]) =>
            {
                access.offset = added(access.offset, offset as i64)?;
                inputs[..2].copy_from_slice(&base);
            }
            (_, AccessKind::Copy { shared_offset, size_in_address }, _) => {
                let (base, offset) = self.split(inputs[ADDRESS_SOURCES], SEARCH_DEPTH)?;
                access.kind =
                    AccessKind::Copy { shared_offset: added(shared_offset, (offset as i32).into())?, size_in_address };
                inputs[ADDRESS_SOURCES] = base;
            }
            (Space::Global | Space::Generic, ..) => return None,
            (_, _, Some(address @ 1..)) => {
                (inputs[0], access.offset) = (ZERO, access.offset.wrapping_add_unsigned(address))
            }
            _ => {
                let (base, offset) = self.split(inputs[0], SEARCH_DEPTH)?;
                (inputs[0], access.offset) = (base, access.offset.wrapping_add_unsigned(offset));
            }
        }
        Some(Folded::Step(Action::Access(access, ordering), inputs))
    }

    /// The space of a generic address with this high word, if it is a `cvta`'s plus some indices.
    fn window(&self, mut high: Input) -> Option<Space> {
        for _ in 0..SEARCH_DEPTH {
            let Some(step) = self.definition(high).filter(|step| step.outputs.get(1) == Some(&high.value)) else {
                break;
            };
            high = match step.action {
                Action::WideAdd { shift: 0 } if step.inputs[3].word().and_then(window_at).is_none() => step.inputs[1],
                Action::WideAdd { .. } | Action::Compute(Compute::Integer(Integer::MultiplyWide { .. })) => {
                    step.inputs[3]
                }
                _ => return None,
            };
        }
        window_at(high.word()?)
    }

    /// A word as another plus a constant, if that takes no more instructions. Addresses that differ
    /// only in their constants then share the rest.
    fn split(&mut self, word: Input, depth: u32) -> Option<(Input, u32)> {
        let (compute, inputs) = self.computed(word).filter(|_| depth > 0 && word.is_plain())?;
        let (mut inputs, is_private) = (Inputs::from_slice(inputs), self.is_private(word));
        let scales: &[u32] = match (compute, &inputs[..]) {
            (Compute::Bits(Bits::Logic { table }), &[base, bits, _]) if table == A | B => {
                return Some((base, bits.word().filter(|bits| self.bits.get(base) & bits == 0)?));
            }
            (ADD, &[base, offset, ZERO])
                if base.is_plain()
                    && let Some(offset) = offset.word() =>
            {
                return Some((base, offset));
            }
            _ if !is_private => return None,
            (ADD, [_, _, _]) => &[1, 1, 1],
            (Compute::Integer(Integer::ShiftAdd { shift }), [_, _]) => &[1 << shift, 1],
            (MULTIPLY_ADD, [_, factor, _]) => &[factor.word().unwrap_or(0), 0, 1],
            _ => return None,
        };
        let mut offset = 0_u32;
        for (input, &scale) in inputs.iter_mut().zip(scales).filter(|(_, scale)| **scale != 0) {
            let constant = Sum::of([*input]).constant;
            let part = if constant != 0 { Some((ZERO, constant)) } else { self.split(*input, depth - 1) };
            if let Some((rest, constant)) = part {
                (*input, offset) = (rest, offset.wrapping_add(constant.wrapping_mul(scale)));
            }
        }
        (offset != 0).then(|| (self.insert::<1>(compute, &inputs)[0], offset))
    }
}

fn window_at(high: u32) -> Option<Space> {
    match u64::from(high) << 32 {
        abi::SHARED_WINDOW => Some(Space::Shared),
        abi::LOCAL_WINDOW => Some(Space::Local),
        _ => None,
    }
}

fn added(offset: i32, more: i64) -> Option<i32> {
    more.checked_add(offset.into()).filter(|sum| OFFSETS.contains(sum)).map(|sum| sum as i32)
}

/// Instructions read a constant at a known address themselves. A bad address is left to fault.
fn constant_operands(bank: u8, address: u32, bytes: u8, signed: bool) -> Option<Folded> {
    let (address, bytes) =
        (u16::try_from(address).ok().filter(|address| address % u16::from(bytes) == 0)?, u16::from(bytes));
    let word = |offset: u16| Input::new(Value::Constant { bank, offset });
    if bytes >= 4 {
        return Some(Folded::Values((0..bytes / 4).map(|index| word(address + 4 * index)).collect()));
    }
    let first = address % 4;
    let selector = extending_selector(first.into(), bytes.into(), signed);
    Folded::compute(PERMUTE, &[word(address - first), immediate(selector), ZERO])
}
