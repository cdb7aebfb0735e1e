//! Operations across the enabled lanes of a warp.

use super::Operands;
use crate::isa::{Atomic, Lanes, WARP_SIZE, lanes_of, lanes_where, ones_if, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// `SHFL`: `value, lane, segment mask << 8 | clamp -> d; [in range]`.
    Shuffle(Shuffle),
    /// `VOTE`: `; p -> ballot; [outcome]`.
    Vote(Vote),
    /// `MATCH.ANY`: `a, [a high if wide] -> d` is the mask of the lanes with the same value.
    MatchAny { wide: bool },
    /// `MATCH.ALL`: `a, [a high if wide] -> d; [p]` is the enabled mask if all agree, otherwise 0.
    MatchAll { wide: bool },
    /// `REDUX`: `a -> d`, by one of the integer operations of atomics.
    Reduce(Atomic),
    /// `MOVM`: `a -> d` transposes an 8x8 matrix of 16-bit elements.
    Transpose,
    /// `ELECT`: `; [p] -> lane; [chosen]` picks the lowest lane in which `p` holds.
    Elect,
    /// `R2UR`: `a; [p] -> d; [a != d || p]`, where `d` is the lowest lane's `a`.
    First,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Butterfly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vote {
    All,
    Any,
    Equal,
}

impl Collective {
    pub(super) fn execute(self, operands: &mut Operands) {
        let enabled = operands.enabled;
        let values = |wide: bool| if wide { operands.wide(0) } else { operands.word(0).0.map(u64::from) };
        let (result, holds) = match self {
            Self::Shuffle(mode) => return shuffle(mode, operands),
            Self::Vote(vote) => {
                let ballot = operands.predicate(0, true) & enabled;
                let outcome = match vote {
                    Vote::All => ballot == enabled,
                    Vote::Any => ballot != 0,
                    Vote::Equal => ballot == enabled || ballot == 0,
                };
                (ballot, ones_if(outcome))
            }
            Self::MatchAny { wide } => {
                let values = values(wide);
                return operands.map(|own, []| lanes_where(|lane| values[lane] == values[own]) & enabled);
            }
            Self::MatchAll { wide } => {
                let values = values(wide);
                let first = values[enabled.trailing_zeros() as usize % WARP_SIZE];
                let agree = ones_if(lanes_of(enabled).all(|lane| values[lane] == first));
                (enabled & agree, agree)
            }
            Self::Reduce(operation) => {
                let values = values(false);
                let total = lanes_of(enabled).map(|lane| values[lane]).reduce(|a, b| operation.apply(a, b, 0, 4));
                (total.unwrap_or(0) as u32, 0)
            }
            Self::Transpose => {
                let word = operands.word(0).0;
                let element = |row: usize, column: usize| word[row * 4 + column / 2] >> (column % 2 * 16) & 0xffff;
                return operands
                    .map(|lane, []| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16);
            }
            Self::First => {
                let word = operands.word(0).0;
                let first = word[enabled.trailing_zeros() as usize % WARP_SIZE];
                (first, lanes_where(|lane| word[lane] != first) | operands.predicate(0, false))
            }
            Self::Elect => {
                let candidates = operands.predicate(0, true) & enabled;
                (candidates.trailing_zeros(), candidates & candidates.wrapping_neg())
            }
        };
        operands.write(0, &Lanes([result; WARP_SIZE]));
        operands.set(0, holds);
    }
}

vectorised! {
    fn shuffle(mode: Shuffle, operands: &mut Operands) {
        // As masks, since a choice among the modes would keep the lanes from being vectorised.
        let [is_index, is_up, is_down, is_butterfly] =
            [Shuffle::Index, Shuffle::Up, Shuffle::Down, Shuffle::Butterfly].map(|each| -i32::from(mode == each));
        let partners = operands.each(#[inline(always)] |own, [_, lane, bounds]| {
            let (own, lane, segment) = (own as i32, lane.cast_signed() & 31, bounds.cast_signed() >> 8 & 31);
            let limit = own & segment | bounds.cast_signed() & 31 & !segment;
            let partner = is_index & (own & segment | lane & !segment)
                | is_up & own.wrapping_sub(lane)
                | is_down & own.wrapping_add(lane)
                | is_butterfly & (own ^ lane);
            if partner ^ is_up <= limit ^ is_up { partner } else { !own }
        });
        let value = operands.word(0).0;
        let source = |lane: usize| (partners[lane] ^ partners[lane] >> 31) as usize % WARP_SIZE;
        operands.write(0, &Lanes::from_fn(|lane| value[source(lane)]));
        operands.set(0, lanes_where(|lane| partners[lane] >= 0));
    }
}
