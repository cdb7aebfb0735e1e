//! Logic, shifts and bit counts.

use super::{Operands, join};
use crate::isa::{Lanes, Space, abi, lanes_where, ones_if};

/// Where a position or width is 32 or more, `wrap` takes it modulo 32; otherwise it is 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Bits {
    /// `LOP3`: `a, b, c; [p] -> d; [d != 0 || p]`. `table` is the function of 0xf0, 0xcc and 0xaa.
    /// No modifiers.
    Logic { table: u8 },
    /// `SHF`: `low, amount, high -> d`.
    Shift(Shift),
    /// `PRMT`: `a, selector, b -> d`.
    Permute(Permute),
    /// `POPC`: `a -> d`; `a` may be inverted.
    Count,
    /// `FLO`: `a -> d` is the position of the highest bit that is set (or, if `signed`, that differs
    /// from the sign), or -1. `from_top` gives 31 minus that position. `a` may be inverted.
    FindLeading { signed: bool, from_top: bool },
    /// `BREV`: `a -> d`.
    Reverse,
    /// `BMSK`: `position, width -> d`.
    Mask { wrap: bool },
    /// `SGXT`: `a, width -> d` extends the low bits of `a`.
    Extend { signed: bool, wrap: bool },
    /// `QSPC`: `low, high, offset, rank -> d; [p]` says whether a generic address lies in a space (`d`: 1 or 0), for
    /// the block of that rank.
    InSpace(Space),
}

/// A shift of the 64-bit value `high:low`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shift {
    pub left: bool,
    /// A right shift brings in copies of the sign.
    pub signed: bool,
    /// The amount is limited to 64, not 32.
    pub wide: bool,
    /// The amount is taken modulo its limit, not clamped to it.
    pub wrap: bool,
    /// The result is the high word, not the low one.
    pub high: bool,
}

/// How a selector picks bytes from `b:a`; the modes of PTX's `prmt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Permute {
    Nibbles,
    Forward,
    Backward,
    ReplicateByte,
    ClampLeft,
    ClampRight,
    ReplicateHalf,
}

#[inline(always)]
pub(super) fn execute(operation: &Bits, operands: &mut Operands) {
    match *operation {
        Bits::Logic { table } => {
            let result = Lanes(operands.each(
                #[inline(always)]
                |_, [a, b, c]| look_up(table, a, b, c),
            ));
            if operands.writes_predicates() {
                operands.set(0, lanes_where(|lane| result.0[lane] != 0) | operands.predicate(0, false));
            }
            operands.write(0, &result);
        }
        Bits::Shift(shift) if shift.left => operands.map(|_, [low, amount, high]| shift.left(low, amount, high)),
        Bits::Shift(shift) => operands.map(|_, [low, amount, high]| shift.right(low, amount, high)),
        Bits::Permute(Permute::Nibbles) => operands.map(|_, [a, selector, b]| permute(a, selector, b)),
        Bits::Count => {
            let flips = operands.modifier(0).flips();
            operands.map(|_, [a]| (a ^ flips).count_ones());
        }
        _ => execute_rare(*operation, operands),
    }
}

#[inline(never)]
fn execute_rare(operation: Bits, operands: &mut Operands) {
    let limit = |amount: u32, wrap: bool| if wrap { amount % 32 } else { amount.min(32) };
    match operation {
        Bits::Permute(mode) => operands.map(|_, [a, selector, b]| permute(a, mode.nibbles(selector), b)),
        Bits::FindLeading { signed, from_top } => {
            let flips = operands.modifier(0).flips();
            operands.map(|_, [a]| {
                let word = a ^ flips;
                let position = (word ^ ones_if(signed && word >> 31 != 0)).checked_ilog2();
                position.map_or(u32::MAX, |position| if from_top { 31 - position } else { position })
            });
        }
        Bits::Reverse => operands.map(|_, [a]| a.reverse_bits()),
        Bits::Mask { wrap } => operands.map(|_, [position, width]| {
            (!u32::MAX.unbounded_shl(limit(width, wrap))).unbounded_shl(limit(position, wrap))
        }),
        Bits::Extend { signed, wrap } => operands.map(|_, [a, width]| extend(a, limit(width, wrap), signed) as u32),
        Bits::InSpace(space) => {
            let inside = operands.each(|_, [low, high, offset, rank]| {
                lies_in(space, join(low, high).wrapping_add_signed(offset.cast_signed().into()), rank)
            });
            operands.set(0, lanes_where(|lane| inside[lane]));
            operands.write(0, &Lanes::from_fn(|lane| inside[lane].into()));
        }
        Bits::Logic { .. } | Bits::Shift(_) | Bits::Count => unreachable!("these are vectorised"),
    }
}

/// A three-input truth table, applied to each bit.
#[inline(always)]
pub fn look_up(table: u8, a: u32, b: u32, c: u32) -> u32 {
    let pick = |selector: u32, set: u32, clear: u32| clear ^ (set ^ clear) & selector;
    let row = |index: u8| ones_if(table >> index & 1 != 0);
    let by_c = |index: u8| pick(c, row(index | 1), row(index));
    pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)))
}

/// The low `bits` (at most 32) of a word as a number.
#[inline(always)]
pub fn extend(word: u32, bits: u32, signed: bool) -> i64 {
    let range = 1_i64.wrapping_shl(bits);
    let sign = if signed { range >> 1 } else { 0 };
    (i64::from(word) & range.wrapping_sub(1) ^ sign).wrapping_sub(sign)
}

impl Shift {
    #[inline(always)]
    fn amount(self, amount: u32) -> u32 {
        let limit = if self.wide { 64 } else { 32 };
        (amount & if self.wrap { limit - 1 } else { u32::MAX }).min(limit)
    }

    #[inline(always)]
    fn left(self, low: u32, amount: u32, high: u32) -> u32 {
        let (amount, wanted) = (self.amount(amount), ones_if(self.high));
        funnel(low & wanted, high & wanted | low & !wanted, 32_u32.wrapping_sub(amount))
    }

    #[inline(always)]
    fn right(self, low: u32, amount: u32, high: u32) -> u32 {
        let fill = ones_if(self.signed & (high >> 31 != 0));
        funnel(low ^ fill, high ^ fill, self.amount(amount).wrapping_add(if self.high { 32 } else { 0 })) ^ fill
    }
}

/// The 32 bits of `high:low` from bit `start` on, with zeros on either side; `start` may be negative.
#[inline(always)]
fn funnel(low: u32, high: u32, start: u32) -> u32 {
    let from = |word: u32, start: u32| word.unbounded_shr(start) | word.unbounded_shl(start.wrapping_neg());
    from(low, start) | from(high, start.wrapping_sub(32))
}

#[inline(always)]
fn permute(a: u32, selector: u32, b: u32) -> u32 {
    let byte = |position: u32| {
        let nibble = selector >> (position / 2);
        let byte = (if nibble & 4 == 0 { a } else { b }) >> ((nibble & 3) << 3) & 0xff;
        (if nibble & 8 == 0 { byte } else { ones_if(byte >= 0x80) & 0xff }) << position
    };
    byte(0) | byte(8) | byte(16) | byte(24)
}

impl Permute {
    /// The selector that does the same in the mode `Nibbles`.
    fn nibbles(self, selector: u32) -> u32 {
        let choices = match self {
            Self::Nibbles => return selector,
            Self::Forward => [0x3210, 0x4321, 0x5432, 0x6543],
            Self::Backward => [0x5670, 0x6701, 0x7012, 0x0123],
            Self::ReplicateByte => [0x0000, 0x1111, 0x2222, 0x3333],
            Self::ClampLeft => [0x3210, 0x3211, 0x3222, 0x3333],
            Self::ClampRight => [0x0000, 0x1110, 0x2210, 0x3210],
            Self::ReplicateHalf => [0x1010, 0x3232, 0x1010, 0x3232],
        };
        choices[selector as usize % 4]
    }
}

fn lies_in(space: Space, address: u64, rank: u32) -> bool {
    let within = |window: u64| address.wrapping_sub(window) < abi::WINDOW_BYTES;
    match space {
        Space::Shared => within(abi::SHARED_WINDOW + u64::from(rank) * abi::WINDOW_BYTES),
        Space::Cluster => address.wrapping_sub(abi::SHARED_WINDOW) < abi::CLUSTER_WINDOW_BYTES,
        Space::Local => within(abi::LOCAL_WINDOW),
        Space::Constant { .. } => within(abi::CONSTANT_WINDOW),
        Space::Global => !lies_in(Space::Cluster, address, rank) && !within(abi::LOCAL_WINDOW),
        Space::Generic => true,
        Space::Surface(_) => false,
    }
}
