//! Turns one instruction's text into the instruction form.
//!
//! A family's decoder takes the modifiers and operands that it knows. Whatever is left over makes
//! the instruction unsupported, so nothing is ever ignored.

mod bulk;
mod convert;
mod float;
mod flow;
mod integer;
mod mbarrier;
mod memory;
mod operand;
mod texture;
mod warp;
mod warpgroup;

use smallvec::SmallVec;

pub use operand::PREDICATES;

use super::link::Linker;
use super::problems::Undecodable;
use crate::isa::{Class, Compute, Control, DEPENDENCE_COUNTERS, Instruction, Operation};

type Decoded<T = ()> = Result<T, Undecodable>;

/// Opcodes of the uniform datapath that do as the opcode without the `U`.
const UNIFORM: [&str; 16] = [
    "UBMSK", "UBREV", "UF2FP", "UFLO", "UIADD3", "UIMAD", "UISETP", "ULEA", "ULOP3", "UMOV", "UPLOP3", "UPOPC",
    "UPRMT", "USEL", "USGXT", "USHF",
];

struct Decoder<'a, 'b> {
    opcode: &'a str,
    modifiers: SmallVec<[&'a str; 8]>,
    /// The text of the operands that have yet to be read.
    operands: &'a str,
    encoding: [u64; 2],
    /// The operand slot of the next source.
    slot: u8,
    instruction: Instruction,
    linker: &'a mut Linker<'b>,
}

pub fn instruction(text: &str, encoding: [u64; 2], linker: &mut Linker) -> Decoded<Instruction> {
    let without_notes = text.split_once("(*").map_or(text, |(text, _)| text);
    let (guard, text) = without_notes.strip_prefix('@').map_or(("PT", without_notes), first_word);
    let (name, operands) = first_word(text);
    let mut parts = name.split('.');
    let opcode = parts.next().unwrap_or_default();
    let mut instruction = Instruction::new(Operation::Nop, Class::Other);
    instruction.guard = operand::predicate(guard).ok_or_else(|| Undecodable::Guard(guard.into()))?;
    instruction.control = control(encoding[1]);

    let uniform = UNIFORM.contains(&opcode);
    let opcode = &opcode[usize::from(uniform)..];
    let mut decoder = Decoder { opcode, modifiers: parts.collect(), operands, encoding, slot: 0, instruction, linker };
    (decoder.instruction.operation, decoder.instruction.class) = decoder.operation()?;
    if uniform {
        decoder.instruction.class = Class::Uniform;
    }
    decoder.finish()
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    (word, rest.trim_ascii())
}

/// Reads bits 105 to 121 of the encoding.
fn control(high_word: u64) -> Control {
    let field = |bit: u32, width: u32| (high_word >> (bit - 64) & ((1 << width) - 1)) as u8;
    let counter = |bit| Some(field(bit, 3)).filter(|&counter| usize::from(counter) < DEPENDENCE_COUNTERS);
    Control {
        stall: field(105, 4),
        yields: field(109, 1) == 0,
        write_counter: counter(110),
        read_counter: counter(113),
        wait_mask: field(116, 6),
    }
}

/// What an opcode that is not modelled belongs to, where that helps.
fn feature(opcode: &str) -> Option<&'static str> {
    Some(match opcode {
        "TLD4" => "texture gathers",
        "TXD" => "texture lookups by gradient",
        "TXQ" | "TMML" => "texture queries",
        "SUATOM" | "SURED" | "SUQUERY" => "atomics and queries on surfaces",
        _ => return None,
    })
}

impl Decoder<'_, '_> {
    fn operation(&mut self) -> Decoded<(Operation, Class)> {
        type Family<T> = fn(&mut Decoder, &str) -> Decoded<Option<(T, Class)>>;
        let opcode = self.opcode;
        for family in [integer::decode as Family<Compute>, float::decode, convert::decode, warp::decode] {
            if let Some((compute, class)) = family(self, opcode)? {
                return Ok((Operation::Compute(compute), class));
            }
        }
        for family in [
            mbarrier::decode as Family<Operation>,
            memory::decode,
            flow::decode,
            texture::decode,
            warpgroup::decode,
            bulk::decode,
        ] {
            if let Some(decoded) = family(self, opcode)? {
                return Ok(decoded);
            }
        }
        Err(feature(opcode).map_or_else(|| Undecodable::Opcode(opcode.into()), Undecodable::Feature))
    }

    fn finish(mut self) -> Decoded<Instruction> {
        if let Some(&modifier) = self.modifiers.first() {
            return Err(Undecodable::Modifier { opcode: self.opcode.into(), modifier: modifier.into() });
        } else if !self.operands.is_empty() {
            return Err(Undecodable::Operand { opcode: self.opcode.into(), operand: self.operands.into() });
        }
        let written = &mut self.instruction.predicate_destinations;
        while written.last().is_some_and(|predicate| predicate.number == 0) {
            written.pop();
        }
        Ok(self.instruction)
    }

    /// Takes the first modifier to which `meaning` gives one.
    fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.modifiers.iter().enumerate().find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    /// Takes a modifier if it is there.
    fn flag(&mut self, name: &str) -> bool {
        self.take(|modifier| (modifier == name).then_some(())).is_some()
    }

    /// Takes the first modifier that is among `choices`.
    fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|modifier| choices.iter().find(|(name, _)| *name == modifier).map(|&(_, value)| value))
    }

    /// As [`choice`](Self::choice), where the instruction needs one.
    fn required<T: Copy>(&mut self, choices: &[(&str, T)]) -> Decoded<T> {
        self.choice(choices).ok_or_else(|| self.unknown_form())
    }

    /// Takes modifiers that change neither the result nor the timing that Warploom models.
    fn accept(&mut self, names: &[&str]) {
        self.modifiers.retain(|modifier| !names.contains(modifier));
    }

    fn unknown_form(&self) -> Undecodable {
        Undecodable::Form(self.opcode.into())
    }
}
