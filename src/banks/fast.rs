//! Branch-light shortcuts to a lane group's cost, for plain geometries.
//!
//! An aligned access covers one whole *slot*: a bank, or as many adjacent banks as it is wide.
//! Lanes conflict exactly when they want different rows of a slot.

use super::rule::{GroupCost, Kind};
use crate::isa::{LaneMask, each_lane, has_lane, lanes_of, lanes_where};
use crate::model::{Broadcast, Shared};

const MAX_SLOTS: usize = 32;

/// The slots of one access width.
#[derive(Clone, Copy, Debug)]
struct Slots {
    /// From a byte address to its word: its row, then its slot.
    word_shift: u32,
    count: u32,
    banks_each: u32,
    merges_lanes: bool,
}

/// By the logarithm of the access width; `None` where only the full rule will do.
#[derive(Clone, Debug)]
pub(super) struct Shortcuts([Option<Slots>; 5]);

impl Shortcuts {
    pub fn new(shared: &Shared) -> Self {
        let plain = shared.banks.is_power_of_two()
            && shared.bank_of_unit.is_none()
            && shared.ports == 1
            && shared.interleave_bytes() == shared.bank_bytes
            && !shared.conflict_free;
        Self(std::array::from_fn(|width| {
            let bytes = 1 << width;
            let word_bytes = shared.bank_bytes.max(bytes);
            let banks_each = word_bytes / shared.bank_bytes;
            let count = shared.banks / banks_each;
            let merges_lanes = shared.broadcast == Broadcast::EveryWord;
            let fits = bytes <= shared.widest_access_bytes && (1..=MAX_SLOTS as u32).contains(&count);
            (plain && fits).then_some(Slots {
                word_shift: word_bytes.trailing_zeros(),
                count,
                banks_each,
                merges_lanes,
            })
        }))
    }

    /// The cost of a group with at least one enabled lane, if a shortcut finds it.
    #[inline(always)]
    pub fn cost(&self, kind: Kind, bytes: u32, addresses: &[u32], enabled: LaneMask) -> Option<GroupCost> {
        let slots = self.0.get(bytes.trailing_zeros() as usize)?.as_ref()?;
        let (passes, conflicted) = match addresses.len() {
            32 => slots.cost::<32>(kind, addresses.first_chunk()?, enabled),
            16 => slots.cost::<16>(kind, addresses.first_chunk()?, enabled),
            8 => slots.cost::<8>(kind, addresses.first_chunk()?, enabled),
            _ => None,
        }?;
        Some((passes, slots.banks_of(conflicted)))
    }
}

impl Slots {
    /// The passes, and the slots that conflicted.
    #[inline(always)]
    fn cost<const LANES: usize>(&self, kind: Kind, addresses: &[u32; LANES], enabled: LaneMask) -> Option<(u32, u32)> {
        // An idle lane copies an enabled one, which changes nothing and keeps the loops free of branches.
        let stand_in = addresses[enabled.trailing_zeros() as usize % LANES];
        let mut words = [0; LANES];
        let mut touched = 0u32;
        for (lane, (word, &address)) in words.iter_mut().zip(addresses).enumerate() {
            *word = (if has_lane(enabled, lane) { address } else { stand_in }) >> self.word_shift;
            touched |= 1u32.wrapping_shl(*word & (self.count - 1));
        }
        let (lanes, slots) = (enabled.count_ones(), touched.count_ones());
        if slots == lanes {
            return Some((1, 0));
        }
        if kind == Kind::Atomic || !self.merges_lanes {
            return (kind == Kind::Atomic).then(|| self.count_lanes(&words, enabled));
        }
        if enabled & enabled.wrapping_add(1) == 0 {
            match stride(&words, lanes) {
                Some(0) => return Some((1, 0)),
                // A constant stride visits a power of two of slots in turn.
                Some(_) if lanes >= 2 * slots => return Some(((lanes + slots - 1) >> slots.trailing_zeros(), touched)),
                _ => {}
            }
        }
        if (enabled & !repeats(&words, enabled)).count_ones() == slots {
            return Some((1, 0));
        }
        self.count_rows(&words)
    }

    /// Gathers each slot's rows in a bit set, if they lie close enough together for one.
    #[inline(always)]
    fn count_rows(&self, words: &[u32]) -> Option<(u32, u32)> {
        let lowest = words.iter().fold(u32::MAX, |lowest, &word| lowest.min(word));
        let highest = words.iter().fold(0, |highest, &word| highest.max(word));
        let row_shift = self.count.trailing_zeros();
        if (highest - lowest) >> row_shift >= u64::BITS {
            return None;
        }
        let mut rows = [0u64; MAX_SLOTS];
        for &word in words {
            rows[(word & (self.count - 1)) as usize % MAX_SLOTS] |= 1u64.wrapping_shl((word - lowest) >> row_shift);
        }
        Some(fullest(&each_lane(|slot| rows[slot].count_ones())))
    }

    /// For atomics, whose lanes never share a pass.
    #[inline(always)]
    fn count_lanes(&self, words: &[u32], enabled: LaneMask) -> (u32, u32) {
        let mut lanes = [0; MAX_SLOTS];
        for (lane, &word) in words.iter().enumerate() {
            lanes[(word & (self.count - 1)) as usize % MAX_SLOTS] += enabled >> lane & 1;
        }
        fullest(&lanes)
    }

    #[inline(always)]
    fn banks_of(&self, slots: u32) -> u128 {
        if slots == 0 || self.banks_each == 1 {
            return slots.into();
        }
        let one_slot = (1u128 << self.banks_each) - 1;
        lanes_of(slots).fold(0, |banks, slot| banks | one_slot << (slot as u32 * self.banks_each))
    }
}

/// The step from word to word, if it is the same throughout the first `lanes`.
#[inline(always)]
fn stride<const LANES: usize>(words: &[u32; LANES], lanes: u32) -> Option<u32> {
    // If the compiler sees that two lanes cannot stray, it reads the others unaligned, which stalls the host.
    let (first, stride) = std::hint::black_box((words[0], words[1].wrapping_sub(words[0])));
    let mut strays = 0;
    for (lane, &word) in (0..LANES as u32).zip(words) {
        let stray = word ^ first.wrapping_add(stride.wrapping_mul(lane));
        strays |= if lane < lanes { stray } else { 0 };
    }
    (strays == 0).then_some(stride)
}

/// Lanes that want the word of the enabled lane 1, 8 or 16 below: how tiled kernels broadcast.
#[inline(always)]
fn repeats<const LANES: usize>(words: &[u32; LANES], enabled: LaneMask) -> LaneMask {
    repeats_at::<LANES, 1>(words, enabled)
        | repeats_at::<LANES, 8>(words, enabled)
        | repeats_at::<LANES, 16>(words, enabled)
}

#[inline(always)]
fn repeats_at<const LANES: usize, const DISTANCE: usize>(words: &[u32; LANES], enabled: LaneMask) -> LaneMask {
    let equal = lanes_where(|lane| words[lane % LANES] == words[lane.wrapping_sub(DISTANCE) % LANES]);
    equal & enabled << DISTANCE
}

/// The longest queue at any slot, and the slots whose queue is longer than one.
#[inline(always)]
fn fullest(queues: &[u32; MAX_SLOTS]) -> (u32, u32) {
    (queues.iter().fold(0, |longest, &queue| longest.max(queue)), lanes_where(|slot| queues[slot] > 1))
}
