//! Reads and writes operands as lists of words.

use super::build::LOW_HALVES;
use super::form::{Lowered, malformed};
use super::scope::Binding;
use super::{Lowering, Register};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::Type;

impl<'a> Lowering<'a, '_> {
    /// The register, or the one element of a vector register, that an operand names.
    pub fn register(&mut self, operand: &Operand<'a>) -> Option<Register> {
        let &Operand::Name { name, component } = operand else { return None };
        let Binding::Register(register) = self.look_up(name)? else { return None };
        let Some(component) = component else { return Some(register) };
        let index =
            [["x", "r"], ["y", "g"], ["z", "b"], ["w", "a"]].iter().position(|names| names.contains(&component));
        register.elements().nth(index?)
    }

    /// The words of a source. A wider register gives its low part.
    pub fn read(&mut self, operand: &Operand<'a>, of: Type) -> Lowered<Inputs> {
        let mut words = match (operand, self.register(operand)) {
            (_, Some(register)) => register.words().map(Input::new).collect(),
            (Operand::Number(number), _) if of == Type::Pred => {
                Inputs::from_slice(&[if number.bits(of) == 0 { FALSE } else { TRUE }])
            }
            (Operand::Number(number), _) => immediates(number.bits(of)).into_iter().chain([ZERO; 2]).collect(),
            (Operand::Not(inner), _) if of == Type::Pred => Inputs::from_slice(&[self.predicate(inner)?.inverted()]),
            (Operand::Vector(parts), _) => {
                let part = part_type(of, parts.len())?;
                let parts = parts.iter().map(|each| self.read(each, part)).collect::<Lowered<Vec<_>>>()?;
                self.pack(&parts.concat(), part)
            }
            (&Operand::Name { name, component }, _) if self.look_up(name).is_none() => {
                Inputs::from_slice(&self.special_register(name, component)?)
            }
            _ => Inputs::from_slice(&self.address_of(operand)?.1),
        };
        if words.len() < of.words() || words[0].value.is_predicate() != (of == Type::Pred) {
            return malformed(format!("{} cannot be read as `.{}`", describe(operand), of.name()));
        }
        words.truncate(of.words());
        Ok(words)
    }

    /// A source of 32 bits.
    pub fn word(&mut self, operand: &Operand<'a>) -> Lowered<Input> {
        Ok(self.read(operand, Type::B32)?[0])
    }

    pub fn predicate(&mut self, operand: &Operand<'a>) -> Lowered<Input> {
        Ok(self.read(operand, Type::Pred)?[0])
    }

    /// An operand that has to be a number.
    pub fn literal(&mut self, operand: &Operand<'a>) -> Lowered<u32> {
        self.word(operand)?.word().map_or_else(|| malformed("expected a number"), Ok)
    }

    /// An integer source, extended to fill its words.
    pub fn read_extended(&mut self, operand: &Operand<'a>, of: Type) -> Lowered<Inputs> {
        let mut words = self.read(operand, of)?;
        words[0] = self.extend(words[0], of.bits(), of.is_signed());
        Ok(words)
    }

    /// The words of all `operands`, one after another.
    pub fn read_all(&mut self, operands: &[Operand<'a>], of: Type) -> Lowered<Inputs> {
        let mut words = Inputs::new();
        for operand in operands {
            words.extend(self.read(operand, of)?);
        }
        Ok(words)
    }

    /// The words of a source of `count` elements, unpacked.
    pub fn read_vector(&mut self, operand: &Operand<'a>, of: Type, count: usize) -> Lowered<Inputs> {
        match (operand, self.register(operand)) {
            (Operand::Vector(parts), _) if parts.len() == count => self.read_all(parts, of),
            _ if count == 1 => self.read(operand, of),
            (_, Some(register)) if register.is_vector(of, count) => Ok(register.words().map(Input::new).collect()),
            _ => malformed(format!("expected a vector of {count} elements")),
        }
    }

    /// Assigns a result. A wider register gets it extended.
    pub fn write(&mut self, operand: &Operand<'a>, of: Type, words: &[Input]) -> Lowered {
        match (operand, self.register(operand)) {
            (_, Some(register)) if register.holds(of) => {
                let is_wider = register.element.bits() > of.bits() && of != Type::Pred;
                let low = if is_wider { self.extend(words[0], of.bits(), of.is_signed()) } else { words[0] };
                for (index, variable) in register.words().enumerate() {
                    let word = match index {
                        0 => low,
                        _ if index < of.words() => words[index],
                        _ => self.high_word(low, of.is_signed()),
                    };
                    self.copy(variable, word);
                }
                Ok(())
            }
            (Operand::Sink, _) => Ok(()),
            (Operand::Vector(parts), _) => {
                let part = part_type(of, parts.len())?;
                let unpacked = self.unpack(words, part, parts.len());
                self.write_vector(operand, part, &unpacked)
            }
            (&Operand::Name { name, .. }, None) if self.look_up(name).is_none() => {
                malformed(format!("`{name}` is not declared"))
            }
            _ => malformed(format!("{} cannot be written as `.{}`", describe(operand), of.name())),
        }
    }

    /// Assigns the unpacked elements of a vector.
    pub fn write_vector(&mut self, operand: &Operand<'a>, of: Type, words: &[Input]) -> Lowered {
        let count = words.len() / of.words();
        // A source may also be a destination, as in a swap.
        let words: Inputs = words.iter().map(|&word| if count > 1 { self.variable(word) } else { word }).collect();
        match (operand, self.register(operand)) {
            (Operand::Vector(parts), _) if parts.len() == count => {
                parts.iter().zip(words.chunks(of.words())).try_for_each(|(part, words)| self.write(part, of, words))
            }
            _ if count == 1 => self.write(operand, of, &words),
            (_, Some(register)) if register.is_vector(of, count) => {
                register.words().zip(words).for_each(|(variable, word)| self.copy(variable, word));
                Ok(())
            }
            _ => malformed(format!("expected a vector of {count} elements")),
        }
    }

    /// Assigns `first` and, if the operand is `d|p`, the predicate.
    pub fn write_pair(&mut self, operand: &Operand<'a>, of: Type, first: Input, predicate: Input) -> Lowered {
        let Operand::Pair(pair) = operand else { return self.write(operand, of, &[first]) };
        self.write(&pair[0], of, &[first])?;
        self.write(&pair[1], Type::Pred, &[predicate])
    }

    /// Lays elements side by side, as memory holds them.
    pub fn pack(&mut self, elements: &[Input], of: Type) -> Inputs {
        let mut words = Inputs::from_slice(elements);
        for (bytes, selector) in [(1, 0x40), (2, LOW_HALVES)] {
            if of.bytes() <= bytes && words.len() > 1 {
                words = words.chunks_exact(2).map(|pair| self.permute(pair[0], pair[1], selector)).collect();
            }
        }
        words
    }

    /// Takes `count` elements apart.
    pub fn unpack(&mut self, words: &[Input], of: Type, count: usize) -> Inputs {
        if of.bytes() >= 4 {
            return words.into();
        }
        let starts = (0..count as u32).map(|index| index * of.bits());
        starts.map(|bit| self.shift_right(false, words[bit as usize / 32], immediate(bit % 32))).collect()
    }
}

/// The type of each of `count` parts of a value.
fn part_type(whole: Type, count: usize) -> Lowered<Type> {
    if count == 1 {
        return Ok(whole);
    }
    let fits = |part: &Type| count.is_power_of_two() && part.bytes() as usize * count == whole.bytes() as usize;
    let part = [Type::B8, Type::B16, Type::B32, Type::B64].into_iter().find(fits);
    part.map_or_else(|| malformed(format!("`.{}` cannot be split into {count} parts", whole.name())), Ok)
}

fn describe(operand: &Operand) -> String {
    match operand {
        Operand::Name { name, .. } => format!("`{name}`"),
        _ => "an operand".into(),
    }
}
