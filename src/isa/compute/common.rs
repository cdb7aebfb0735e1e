//! The commonest arithmetic, decoded once more for a launch.
//!
//! An operation spends most of its time on finding out which operands it has. Each form here calls the same code with operands
//! that the compiler knows, which leaves little but the vector instructions.

use super::{Bits, Combine, Comparison, Compute, Float, FloatMode, Integer, Operands, Shift, bits, float, integer};
use crate::isa::{
    Constants, Destination, Instruction, LaneMask, Lanes, Modifier, Operation, Place, Predicate, Registers, Source,
    UNIFORM_REGISTERS, WARP_SIZE, vectorised,
};

#[derive(Clone, Copy)]
pub struct Common {
    form: Form,
    to: [u16; 2],
    words: [Word; 4],
    modifiers: [Modifier; 3],
    /// What a comparison is combined with.
    given: Predicate,
}

/// None has predicates, but for the comparisons. Only those that say so have modifiers.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Form {
    Move,
    /// Of two words that are the same in all lanes.
    MovePair,
    /// Of one word or two, that are the same in all lanes.
    MoveToUniform,
    Add,
    ModifiedAdd,
    MultiplyAdd,
    ModifiedMultiplyAdd,
    UnsignedMultiplyHigh,
    SignedMultiplyWide,
    UnsignedMultiplyWide,
    ShiftAdd(u8),
    Compare(Comparison, bool, Combine),
    Logic(u8),
    Shift(Shift),
    ModifiedFloatAdd,
    ModifiedFloatMultiply,
    FloatMultiplyAdd,
    ModifiedFloatMultiplyAdd,
}

/// A vector register, or else a uniform one under a mask, with a fixed value laid over it.
#[derive(Clone, Copy, Default)]
struct Word {
    is_vector: bool,
    number: u16,
    mask: u32,
    fixed: u32,
}

impl Word {
    fn of(place: Place, constants: &Constants) -> Self {
        match place {
            Place::Register(number) => Self { is_vector: true, number, ..Self::default() },
            Place::Uniform(number) => Self { number: number.into(), mask: u32::MAX, ..Self::default() },
            Place::Immediate(fixed) => Self { fixed, ..Self::default() },
            Place::Constant { bank, offset } => Self { fixed: constants.word(bank, offset), ..Self::default() },
        }
    }

    #[inline(always)]
    fn scalar(self, registers: &Registers) -> u32 {
        registers.uniform[usize::from(self.number) % UNIFORM_REGISTERS] & self.mask | self.fixed
    }

    #[inline(always)]
    fn source(self, modifier: Modifier, registers: &Registers) -> Source {
        let place =
            if self.is_vector { Place::Register(self.number) } else { Place::Immediate(self.scalar(registers)) };
        Source { modifier, ..Source::new(place) }
    }
}

impl Form {
    fn of(compute: Compute, instruction: &Instruction) -> Option<Self> {
        let Instruction { sources, destinations, predicate_sources: given, predicate_destinations: set, .. } =
            instruction;
        let is_plain = sources.iter().all(|source| source.modifier == Modifier::default());
        let is_same = |source: &Source| !matches!(source.place, Place::Register(_));
        Some(match (compute, &destinations[..]) {
            (Compute::Integer(Integer::Compare { comparison, signed, combine }), []) => {
                let is_alone = matches!(
                    set[..],
                    [Predicate { uniform: false, .. }]
                        | [Predicate { uniform: false, .. }, Predicate { number: 0, .. }]
                );
                (is_alone && given.len() < 2).then_some(Self::Compare(comparison, signed, combine))?
            }
            _ if !set.is_empty() => return None,
            (Compute::Bits(Bits::Logic { table }), [Destination::Register(_)]) => Self::Logic(table),
            _ if !given.is_empty() => return None,
            (Compute::Move, [Destination::Register(_), Destination::Register(_)]) => {
                sources.iter().all(is_same).then_some(Self::MovePair)?
            }
            (Compute::Move, [Destination::Uniform(_)] | [Destination::Uniform(_), Destination::Uniform(_)]) => {
                sources.iter().all(is_same).then_some(Self::MoveToUniform)?
            }
            (
                Compute::Integer(Integer::MultiplyWide { signed }),
                [Destination::Register(_), Destination::Register(_)],
            ) if is_plain => {
                if signed {
                    Self::SignedMultiplyWide
                } else {
                    Self::UnsignedMultiplyWide
                }
            }
            (
                Compute::Integer(Integer::MultiplyWide { signed: false }),
                [Destination::Discard, Destination::Register(_)],
            ) if is_plain => Self::UnsignedMultiplyHigh,
            (_, [Destination::Register(_)]) => match (compute, is_plain) {
                (Compute::Move, _) => Self::Move,
                (Compute::Integer(Integer::Add), true) => Self::Add,
                (Compute::Integer(Integer::Add), false) => Self::ModifiedAdd,
                (Compute::Integer(Integer::MultiplyAdd), true) => Self::MultiplyAdd,
                (Compute::Integer(Integer::MultiplyAdd), false) => Self::ModifiedMultiplyAdd,
                (Compute::Integer(Integer::ShiftAdd { shift }), true) => Self::ShiftAdd(shift),
                (Compute::Bits(Bits::Shift(shift)), _) => Self::Shift(shift),
                (Compute::Float(_, mode), _) if mode != FloatMode::default() => return None,
                (Compute::Float(Float::Add, _), _) => Self::ModifiedFloatAdd,
                (Compute::Float(Float::Multiply, _), _) => Self::ModifiedFloatMultiply,
                (Compute::Float(Float::MultiplyAdd, _), true) => Self::FloatMultiplyAdd,
                (Compute::Float(Float::MultiplyAdd, _), false) => Self::ModifiedFloatMultiplyAdd,
                _ => return None,
            },
            _ => return None,
        })
    }
}

impl Common {
    pub fn of(instruction: &Instruction, constants: &Constants) -> Option<Self> {
        let Operation::Compute(compute) = instruction.operation else { return None };
        let form = Form::of(compute, instruction)?;
        let number = |destination: &Destination| match *destination {
            Destination::Register(number) => number,
            Destination::Uniform(number) => number.into(),
            Destination::Discard => 0,
        };
        let predicate = instruction.predicate_destinations.first().map_or(0, |predicate| predicate.number);
        let to =
            [instruction.destinations.first(), instruction.destinations.last()].map(|to| to.map_or(predicate, number));
        let source = |index: usize| instruction.sources.get(index).copied().unwrap_or(Source::ZERO);
        let mut words = std::array::from_fn(|index| Word::of(source(index).place, constants));
        if let (Form::MoveToUniform, 1) = (form, instruction.destinations.len()) {
            words[1] = words[0];
        }
        let given = instruction.predicate_sources.first().copied().unwrap_or(Predicate::TRUE);
        Some(Self { form, to, words, given, modifiers: std::array::from_fn(|index| source(index).modifier) })
    }

    /// Runs several in a row, out of line.
    #[inline(always)]
    pub fn execute_all(run: &[Self], registers: &mut Registers, constants: &Constants, enabled: LaneMask) {
        execute_all(run, registers, constants, enabled);
    }

    /// Runs it in the `enabled` lanes, of which there is at least one.
    #[inline(always)]
    pub fn execute(&self, registers: &mut Registers, constants: &Constants, enabled: LaneMask) {
        const NONE: [Modifier; 3] = [Source::ZERO.modifier; 3];
        const MODE: FloatMode = FloatMode::NEAREST;
        let [low, high] = [Destination::Register(self.to[0]), Destination::Register(self.to[1])];
        macro_rules! run {
            ($family:ident($($operation:expr),*), $modifiers:expr, $to:expr $(, $given:expr => $set:expr)?) => {{
                let ([a, b, c, d], modifiers) = (self.words, $modifiers);
                let sources = [
                    a.source(modifiers[0], registers),
                    b.source(modifiers[1], registers),
                    c.source(modifiers[2], registers),
                    d.source(NONE[0], registers),
                ];
                $family::execute($(&$operation,)* &mut Operands::of(&sources, &$to, [&[$($given)?], &[$($set)?]], registers, constants, enabled))
            }};
        }
        match self.form {
            Form::Move if self.words[0].is_vector => {
                let value = registers.vector[usize::from(self.words[0].number)];
                registers.write(low, &value, enabled);
            }
            Form::Move => registers.write(low, &Lanes([self.words[0].scalar(registers); WARP_SIZE]), enabled),
            Form::MovePair => {
                registers.write(low, &Lanes([self.words[0].scalar(registers); WARP_SIZE]), enabled);
                registers.write(high, &Lanes([self.words[1].scalar(registers); WARP_SIZE]), enabled);
            }
            Form::MoveToUniform => {
                let values = [self.words[0].scalar(registers), self.words[1].scalar(registers)];
                registers.uniform[usize::from(self.to[0]) % UNIFORM_REGISTERS] = values[0];
                registers.uniform[usize::from(self.to[1]) % UNIFORM_REGISTERS] = values[1];
            }
            Form::Add => run!(integer(Integer::Add), NONE, [low]),
            Form::ModifiedAdd => run!(integer(Integer::Add), self.modifiers, [low]),
            Form::MultiplyAdd => run!(integer(Integer::MultiplyAdd), NONE, [low]),
            Form::ModifiedMultiplyAdd => run!(integer(Integer::MultiplyAdd), self.modifiers, [low]),
            Form::UnsignedMultiplyHigh => {
                run!(integer(Integer::MultiplyWide { signed: false }), NONE, [Destination::Discard, high])
            }
            Form::SignedMultiplyWide => run!(integer(Integer::MultiplyWide { signed: true }), NONE, [low, high]),
            Form::UnsignedMultiplyWide => run!(integer(Integer::MultiplyWide { signed: false }), NONE, [low, high]),
            Form::ShiftAdd(shift) => run!(integer(Integer::ShiftAdd { shift }), NONE, [low]),
            Form::Compare(comparison, signed, combine) => {
                let to = Predicate { number: self.to[0], ..Predicate::TRUE };
                run!(integer(Integer::Compare { comparison, signed, combine }), NONE, [], self.given => to)
            }
            Form::Logic(table) => run!(bits(Bits::Logic { table }), NONE, [low]),
            Form::Shift(shift) => run!(bits(Bits::Shift(shift)), NONE, [low]),
            Form::ModifiedFloatAdd => run!(float(Float::Add, MODE), self.modifiers, [low]),
            Form::ModifiedFloatMultiply => run!(float(Float::Multiply, MODE), self.modifiers, [low]),
            Form::FloatMultiplyAdd => run!(float(Float::MultiplyAdd, MODE), NONE, [low]),
            Form::ModifiedFloatMultiplyAdd => run!(float(Float::MultiplyAdd, MODE), self.modifiers, [low]),
        }
    }
}

vectorised! {
    fn execute_all(run: &[Common], registers: &mut Registers, constants: &Constants, enabled: LaneMask) {
        for common in run {
            common.execute(registers, constants, enabled);
        }
    }
}
