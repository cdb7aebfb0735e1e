//! What atomics do to a value in memory.

use super::{FloatMode, Format, Mbarrier, Rounding, double_sum, fused_to_odd, min_max};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    /// Adds 1, whatever the operand (`ATOMS.POPC.INC`).
    Count,
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    /// `old >= operand ? 0 : old + 1`.
    Increment,
    /// `old == 0 || old > operand ? operand : old - 1`.
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
    /// `ATOMS.CAST.SPIN`: a compare-and-swap that reports whether it stored.
    CompareAndStore,
    /// On each value of the format that the access holds. `flush` zeroes subnormals.
    FloatAdd {
        format: Format,
        flush: bool,
    },
    FloatMin(Format),
    FloatMax(Format),
    Mbarrier(Mbarrier),
}

impl Atomic {
    /// The value that memory holds afterwards. All values are zero-extended from `bytes`.
    #[inline(always)]
    pub fn apply(self, old: u64, operand: u64, compare: u64, bytes: u8) -> u64 {
        let bits = u32::from(bytes.min(8)) * 8;
        let less = |signed: bool| {
            let sign = u64::from(signed) << (bits - 1);
            operand ^ sign < old ^ sign
        };
        let take_if = |condition: bool| if condition { operand } else { old };
        let value = match self {
            Self::Add => old.wrapping_add(operand),
            Self::Count => old.wrapping_add(1),
            Self::Min { signed } => take_if(less(signed)),
            Self::Max { signed } => take_if(!less(signed)),
            Self::Increment if old >= operand => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > operand => operand,
            Self::Decrement => old - 1,
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
            Self::Exchange => operand,
            Self::CompareAndSwap | Self::CompareAndStore => take_if(old == compare),
            Self::FloatAdd { format: Format::F64, .. } => double_sum(old, operand),
            Self::FloatAdd { format, flush } => each_part(format, bits, old, operand, |a, b| {
                let mode = FloatMode { flush, ..FloatMode::default() };
                let [a, b] = [a, b].map(|part| format.decode(format.flush_if(flush, part)));
                mode.finish(format, fused_to_odd(a, 1.0, b, Rounding::Nearest))
            }),
            Self::FloatMin(format) | Self::FloatMax(format) => each_part(format, bits, old, operand, |a, b| {
                min_max(format, a, b, matches!(self, Self::FloatMin(_)), false)
            }),
            Self::Mbarrier(operation) => operation.apply(old, operand),
        };
        value & (u64::MAX >> (64 - bits))
    }

    /// What the instruction returns.
    #[inline(always)]
    pub fn result(self, old: u64, operand: u64, compare: u64) -> u64 {
        match self {
            Self::CompareAndStore => u64::from(old == compare),
            Self::Mbarrier(Mbarrier::Test | Mbarrier::Wait) => Mbarrier::has_moved_on(old, operand).into(),
            _ => old,
        }
    }

    /// Whether a value to compare with follows the operand.
    pub fn compares(self) -> bool {
        matches!(self, Self::CompareAndSwap | Self::CompareAndStore)
    }

    /// Whether the result is 1 or 0 for a comparison that held or failed, not the old value.
    pub fn reports_success(self) -> bool {
        matches!(self, Self::CompareAndStore | Self::Mbarrier(Mbarrier::Test | Mbarrier::Wait))
    }

    /// Whether shared memory serves all lanes on one word in a single pass (`ATOMS.POPC.INC`).
    pub fn merges_lanes(self) -> bool {
        matches!(self, Self::Count | Self::Mbarrier(_))
    }
}

/// Joins the values of a format that two words of `bits` hold side by side.
fn each_part(format: Format, bits: u32, old: u64, operand: u64, join: impl Fn(u32, u32) -> u32) -> u64 {
    let part = |word: u64, position: u32| (word >> position) as u32 & (u32::MAX >> (32 - format.bits().min(32)));
    let positions = (0..bits).step_by(format.bits() as usize);
    positions.fold(0, |word, position| word | u64::from(join(part(old, position), part(operand, position))) << position)
}
