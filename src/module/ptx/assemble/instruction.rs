//! A step as a machine instruction, in the timing class of the SASS that ptxas picks for it.

use crate::isa::*;
use crate::module::ptx::lower::{BULK_COUNTER, COPY_COUNTER};
use crate::module::ptx::routine::{Action, Input, Step, Value, Variable};

impl Step {
    /// `number` gives each variable's register or predicate.
    pub fn instruction(&self, number: impl Fn(Variable) -> u16) -> Instruction {
        let operation = match self.action {
            Action::Compute(compute) => Operation::Compute(compute),
            Action::Access(access, _) => Operation::Access(access),
            Action::Texture(lookup) => Operation::Texture(lookup),
            Action::Special(special) => Operation::ReadSpecial(special),
            Action::Machine(ref operation, _) => operation.clone(),
            _ => Operation::Nop,
        };
        let predicate = |Input { value, modifier }| Predicate {
            number: Value::variable(value).map_or(0, &number),
            negated: modifier.invert,
            uniform: false,
        };
        let mut instruction = Instruction::new(operation, self.class());
        (instruction.guard, instruction.gathers) = (predicate(self.guard), self.gathers);
        for &input in &self.inputs {
            let place = match input.value {
                Value::Predicate(_) | Value::True => {
                    instruction.predicate_sources.push(predicate(input));
                    continue;
                }
                Value::Word(variable) => Place::Register(number(variable)),
                Value::Immediate(word) => Place::Immediate(word),
                Value::Constant { bank, offset } => Place::Constant { bank, offset },
                Value::Undefined => Place::Immediate(0),
            };
            instruction.sources.push(Source { modifier: input.modifier, ..Source::new(place) });
        }
        for &output in &self.outputs {
            match output {
                Value::Predicate(_) | Value::True => {
                    instruction.predicate_destinations.push(predicate(Input::new(output)))
                }
                Value::Word(variable) => instruction.destinations.push(Destination::Register(number(variable))),
                _ => instruction.destinations.push(Destination::Discard),
            }
        }
        match instruction.operation {
            Operation::CommitCopies => instruction.control.write_counter = Some(COPY_COUNTER),
            Operation::Bulk(Bulk::Commit) => instruction.control.write_counter = Some(BULK_COUNTER),
            // With no result to wait for, an atomic is a reduction.
            Operation::Access(Access { kind: AccessKind::Atomic(_), .. }) if self.writes().next().is_none() => {
                instruction.destinations.clear();
            }
            _ => {}
        }
        instruction
    }

    pub fn class(&self) -> Class {
        match self.action {
            Action::Compute(compute) => class_of(compute),
            Action::Access(Access { space: Space::Constant { .. }, .. }, _) => Class::Constant,
            Action::Access(..) => Class::Memory,
            Action::Texture(lookup) => lookup.class(),
            Action::Special(_) if self.is_pure() => Class::Special,
            Action::Special(_) => Class::Clock,
            Action::Machine(_, class) | Action::Delay { class, .. } => class,
            _ => Class::Other,
        }
    }

    /// Whether the multiplier's pipe could do it as well as the integer pipe: a move, a shift or a sum of two.
    pub fn suits_either_pipe(&self) -> bool {
        match self.compute() {
            Some(Compute::Move) => true,
            Some(Compute::Integer(Integer::Add)) => self.outputs.len() == 1 && self.inputs[2].word() == Some(0),
            Some(Compute::Integer(Integer::ShiftAdd { .. })) => self.outputs.len() == 1,
            _ => false,
        }
    }
}

fn class_of(compute: Compute) -> Class {
    const F32: Number = Number::Float(Format::F32);
    match compute {
        Compute::Integer(Integer::MultiplyAdd) => Class::IntegerMultiply,
        Compute::Packed(Packed { operation: PackedOperation::Dot { .. }, .. }) => Class::IntegerMultiply,
        Compute::Integer(Integer::MultiplyWide { .. }) => Class::WideMultiply,
        Compute::Integer(Integer::Compare { .. }) | Compute::Predicates(_) => Class::Compare,
        Compute::Bits(Bits::Count | Bits::FindLeading { .. } | Bits::Reverse) => Class::Convert,
        Compute::Bits(Bits::InSpace(_)) => Class::Special,
        Compute::Float(Float::Add | Float::Multiply | Float::MultiplyAdd, _) => Class::Float,
        Compute::Float(Float::Compare(..) | Float::Set { .. }, _) => Class::Compare,
        Compute::Half(Half { operation: Float::MinMax { .. }, .. }) => Class::Integer,
        Compute::Half(_) => Class::Half,
        Compute::Double(..) | Compute::Prefer { .. } => Class::Double,
        Compute::Transcendental(_) => Class::Transcendental,
        Compute::Convert(Convert { from, to, .. }) if from.bits().max(to.bits()) == 64 => Class::WideConvert,
        Compute::Convert(Convert { from: Number::Integer { bits: 32, .. }, to: F32, mode, .. })
            if matches!(mode.rounding, Rounding::Nearest | Rounding::Zero) =>
        {
            Class::Pack
        }
        Compute::Convert(_) => Class::Convert,
        Compute::Pack(_) => Class::Pack,
        Compute::Collective(Collective::Shuffle(_) | Collective::Transpose) => Class::Shuffle,
        Compute::Collective(Collective::MatchAny { .. } | Collective::MatchAll { .. }) => Class::Match,
        Compute::Collective(Collective::Reduce(_)) => Class::Reduce,
        Compute::Collective(_) => Class::Vote,
        Compute::Matrix(matrix) => match matrix.a.bits() {
            64 => Class::MatrixDouble,
            32 => Class::MatrixTf32,
            16 => Class::MatrixHalf,
            _ => Class::MatrixInteger,
        },
        Compute::Expanded(Expanded::Divide { wide: false, .. } | Expanded::Root { wide: false, .. }) => Class::Float,
        Compute::Expanded(Expanded::Divide { .. } | Expanded::Root { .. } | Expanded::ReciprocalRoot) => Class::Double,
        _ => Class::Integer,
    }
}
