//! An instruction's modifiers and operands, as its handler takes them.

use std::str::FromStr;

use crate::isa::Rounding;
use crate::module::SyntaxError;
use crate::module::ptx::syntax::{Instruction, Operand};
use crate::module::ptx::types::Type;

/// Why an instruction was not lowered.
pub enum Refusal {
    /// It is not PTX as far as the reader knows, which ends the lowering of its kernel.
    Malformed(String),
    /// It is not modelled, which fails the launch of the kernels that hold it.
    Unsupported(String),
    /// It calls a function that the module lacks, which fails only a thread that gets there.
    Undefined(String),
    /// It names something whose definition has this error.
    Flawed(SyntaxError),
}

pub type Lowered<T = ()> = Result<T, Refusal>;

pub fn malformed<T>(message: impl Into<String>) -> Lowered<T> {
    Err(Refusal::Malformed(message.into()))
}

pub fn unsupported<T>(what: impl std::fmt::Display) -> Lowered<T> {
    Err(Refusal::Unsupported(format!("{what} is not modelled")))
}

/// A handler takes the modifiers that it knows and then the operands; what is left is refused.
pub struct Form<'a> {
    pub opcode: &'a str,
    modifiers: smallvec::SmallVec<[&'a str; 4]>,
    operands: &'a [Operand<'a>],
}

impl<'a> Form<'a> {
    pub fn new(instruction: &'a Instruction<'a>) -> Self {
        Self {
            opcode: instruction.opcode,
            modifiers: instruction.modifiers[..].into(),
            operands: &instruction.operands,
        }
    }

    /// Takes the first modifier that `recognise` knows.
    pub fn take<T>(&mut self, recognise: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self.modifiers.iter().enumerate().find_map(|(at, name)| Some((at, recognise(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|modifier| (modifier == name).then_some(())).is_some()
    }

    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|modifier| choices.iter().find(|(name, _)| *name == modifier).map(|&(_, choice)| choice))
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|modifier| names.contains(&modifier).then_some(modifier))
    }

    /// Takes modifiers that change nothing that is modelled.
    pub fn accept(&mut self, names: &[&str]) {
        self.modifiers.retain(|modifier| !names.contains(modifier));
    }

    pub fn parse<T: FromStr>(&mut self) -> Option<T> {
        self.take(|modifier| modifier.parse().ok())
    }

    pub fn rounding(&mut self) -> Option<Rounding> {
        self.choose(&[("rn", Rounding::Nearest), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)])
    }

    /// Takes the next type.
    pub fn data_type(&mut self) -> Lowered<Type> {
        let found = self.parse();
        self.require(found, "a type")
    }

    /// Takes the next type, which must be one of `allowed`.
    pub fn type_among(&mut self, allowed: &[Type]) -> Lowered<Type> {
        let found = self.data_type()?;
        if allowed.contains(&found) { Ok(found) } else { self.refuse_type(found) }
    }

    pub fn refuse_type<T>(&self, of: Type) -> Lowered<T> {
        unsupported(format_args!("`{}.{}`", self.opcode, of.name()))
    }

    /// A missing modifier may be one that is unknown here, which is then refused by name.
    pub fn require<T>(&self, found: Option<T>, what: &str) -> Lowered<T> {
        found.map_or_else(|| self.finish().and_then(|()| malformed(format!("`{}` needs {what}", self.opcode))), Ok)
    }

    /// Refuses the modifiers that are left.
    pub fn finish(&self) -> Lowered {
        match self.modifiers[..] {
            [] => Ok(()),
            _ => unsupported(format_args!("`.{}` on `{}`", self.modifiers.join("."), self.opcode)),
        }
    }

    pub fn operands<const N: usize>(&self) -> Lowered<&'a [Operand<'a>; N]> {
        self.operands_and(0).map(|(required, _)| required)
    }

    /// `N` operands, and up to `optional` more.
    pub fn operands_and<const N: usize>(&self, optional: usize) -> Lowered<(&'a [Operand<'a>; N], &'a [Operand<'a>])> {
        self.finish()?;
        match self.operands.split_first_chunk() {
            Some((required, rest)) if rest.len() <= optional => Ok((required, rest)),
            _ => {
                let range = if optional == 0 { N.to_string() } else { format!("{N} to {}", N + optional) };
                malformed(format!("this `{}` takes {range} operands, not {}", self.opcode, self.operands.len()))
            }
        }
    }

    /// The destination and exactly `count` sources.
    pub fn destination_and(&self, count: usize) -> Lowered<(&'a Operand<'a>, &'a [Operand<'a>])> {
        self.finish()?;
        match self.operands {
            [destination, sources @ ..] if sources.len() == count => Ok((destination, sources)),
            all => malformed(format!("this `{}` takes {} operands, not {}", self.opcode, count + 1, all.len())),
        }
    }

    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }
}
