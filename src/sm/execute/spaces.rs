//! Loads, stores and atomics in each memory space, with the checks that stop a bad access.

use super::stack::{Stack, depth};
use super::{Context, FaultKind, Outcome, distinct, first_lane, problem, unmodelled};
use crate::isa::{Atomic, LaneMask, Lanes, Pc, WARP_SIZE, abi, lanes_where};
use crate::memory::{Addresses, Change, LOCAL_LINES, READ_ONLY_LINES, Words, coalesce, gather, scatter, update};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Load,
    Store,
    /// With whether the old values are wanted.
    Atomic(Atomic, bool),
    Prefetch,
}

/// An aligned access.
pub struct Job<'a> {
    pub work: Work,
    pub bytes: u8,
    pub addresses: &'a Addresses,
    pub operands: &'a [Lanes],
}

impl Job<'_> {
    pub fn describe(&self) -> String {
        let verb = match self.work {
            Work::Load | Work::Prefetch => "reads",
            Work::Store => "writes",
            Work::Atomic(..) => "updates",
        };
        format!("{verb} {} bytes", self.bytes)
    }

    /// Returns false if a load overlaps an atomic that is not committed yet.
    #[inline(always)]
    pub fn in_global(&self, mut lanes: LaneMask, pc: Pc, values: &mut Words, context: &mut Context) -> Outcome<bool> {
        let (memory, scratch) = (&context.frozen.memory, &mut *context.scratch);
        let mut left = lanes;
        while left != 0 {
            match memory.span(self.addresses, self.bytes, left) {
                Ok(span) => {
                    if self.work == Work::Load {
                        gather(memory.read(&span), &span.offsets(self.addresses), self.bytes, span.lanes, values);
                    }
                    left &= !span.lanes;
                }
                Err(_) if self.work == Work::Prefetch => {
                    lanes &= !(1 << first_lane(left));
                    left &= lanes;
                }
                Err(bad) => {
                    return problem(
                        FaultKind::IllegalAddress,
                        left,
                        format!("{} out of bounds: {bad}", self.describe()),
                    );
                }
            }
        }
        (scratch.global_addresses, scratch.global_lanes) = (self.addresses.low, lanes);
        let first = scratch.lines.len();
        self.addresses.coalesce(self.bytes, lanes, |access| scratch.lines.push(access));
        let lines = &scratch.lines[first..];
        let (atomic, reply_to) = match self.work {
            Work::Load => return Ok(context.journal.overlay(self.addresses, self.bytes, lines, values)),
            Work::Prefetch => return Ok(true),
            Work::Store => (None, None),
            Work::Atomic(atomic, wanted) => {
                scratch.rounds =
                    distinct(&self.addresses.low, lanes).fold(0, |most, (_, same)| most.max(same.count_ones() as u8));
                (Some(atomic), wanted.then_some((context.warp, pc)))
            }
        };
        let change = Change { addresses: *self.addresses, enabled: lanes, bytes: self.bytes, atomic, reply_to };
        context.journal.record(context.now, change, self.operands, lines);
        Ok(true)
    }

    #[inline(always)]
    pub fn in_shared(&self, lanes: LaneMask, values: &mut Words, context: &mut Context) -> Outcome<()> {
        let offsets = self.shared_offsets(lanes, context)?;
        self.apply(&mut context.block.shared, &offsets, lanes, values);
        (context.scratch.shared_addresses, context.scratch.shared_lanes) = (offsets, lanes);
        Ok(())
    }

    /// The ranks of the blocks that shared addresses name.
    #[inline(always)]
    pub fn ranks(&self) -> Lanes {
        Lanes::from_fn(|lane| self.addresses.low.0[lane] / abi::WINDOW_BYTES as u32)
    }

    #[inline(always)]
    pub fn shared_offsets(&self, lanes: LaneMask, context: &Context) -> Outcome<Lanes> {
        let (size, offsets) = (context.block.shared.len() as u32, self.window_offsets());
        let outside = lanes & lanes_where(|lane| offsets.0[lane] + u32::from(self.bytes) > size);
        if outside != 0 {
            let address = self.addresses.low.0[first_lane(outside)];
            return problem(
                FaultKind::IllegalAddress,
                outside,
                format!(
                    "{} out of bounds: shared address {address:#x} is outside the block's {size} bytes",
                    self.describe()
                ),
            );
        }
        Ok(offsets)
    }

    #[inline(always)]
    pub fn in_local(
        &self,
        lanes: LaneMask,
        stack: &mut Stack,
        values: &mut Words,
        context: &mut Context,
    ) -> Outcome<()> {
        let (addresses, limit) = (self.window_offsets(), context.grid.stack_bytes);
        let outside = lanes & lanes_where(|lane| depth(addresses.0[lane]) >= limit);
        if outside != 0 {
            let (address, access) = (addresses.0[first_lane(outside)], self.describe());
            return problem(
                FaultKind::IllegalAddress,
                outside,
                match address.checked_sub(abi::STACK_TOP) {
                    Some(beyond) => {
                        format!("{access} out of bounds: local address {address:#x} is {beyond} bytes above its stack")
                    }
                    None => format!(
                        "overflows its stack of {limit} bytes, which `sm.stack_bytes` enlarges: it {access} at local address {address:#x}"
                    ),
                },
            );
        }
        let (memory, offsets) = stack.locate(&addresses, lanes);
        self.apply(memory, &offsets, lanes, values);

        // In the caches, a line holds one word of each thread of a warp.
        let warp = (context.sm * context.frozen.model.sm.max_warps as usize + context.slot) as u32;
        let first = warp.wrapping_mul(limit / 4) % (READ_ONLY_LINES - LOCAL_LINES - limit) + LOCAL_LINES;
        for word in 0..u32::from(self.bytes.div_ceil(4)) {
            let lines = Lanes::from_fn(|lane| first.wrapping_add(depth(addresses.0[lane] + 4 * word) / 4));
            coalesce(
                &lines,
                &Lanes::from_fn(|lane| 4 * lane as u32 + addresses.0[lane] % 4),
                self.bytes.min(4),
                lanes,
                |access| context.scratch.lines.push(access),
            );
        }
        Ok(())
    }

    #[inline(always)]
    pub fn in_constant(&self, lanes: LaneMask, bank: u8, values: &mut Words, context: &mut Context) -> Outcome<()> {
        if !matches!(self.work, Work::Load | Work::Prefetch) {
            return problem(
                FaultKind::Other,
                lanes,
                format!("{} of constant memory, which is read-only", self.describe()),
            );
        }
        for (offset, same) in distinct(&self.addresses.low, lanes) {
            let address = offset.wrapping_add(u32::from(bank) * abi::CONSTANT_BANK_BYTES) % abi::WINDOW_BYTES as u32;
            let bank = (address / abi::CONSTANT_BANK_BYTES) as u8;
            if let Err(reason) = context.grid.kernel.check_constant(bank, address % abi::CONSTANT_BANK_BYTES) {
                return unmodelled(same, &reason.to_string());
            }
            for (word, value) in values.iter_mut().enumerate().take(self.bytes.div_ceil(4).into()) {
                let read = context.grid.constants.word(bank, (address & !3) as u16 + 4 * word as u16);
                let read = read >> (address % 4 * 8) & u32::MAX >> (32 - 8 * self.bytes.min(4));
                value.set(&Lanes([read; WARP_SIZE]), same);
            }
            context.scratch.constants.push(address);
        }
        Ok(())
    }

    #[inline(always)]
    fn window_offsets(&self) -> Lanes {
        Lanes::from_fn(|lane| self.addresses.low.0[lane] % abi::WINDOW_BYTES as u32)
    }

    #[inline(always)]
    pub fn apply(&self, memory: &mut [u8], offsets: &Lanes, lanes: LaneMask, values: &mut Words) {
        match self.work {
            Work::Load => gather(memory, offsets, self.bytes, lanes, values),
            Work::Store => scatter(memory, offsets, self.bytes, lanes, self.operands),
            Work::Atomic(atomic, _) => update(memory, offsets, self.bytes, lanes, (atomic, self.operands), values),
            Work::Prefetch => {}
        }
    }
}
