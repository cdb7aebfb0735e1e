//! Moves, integer arithmetic, logic and predicates.

use super::operand::{Type, numbered_predicate, predicate};
use super::{Decoded, Decoder};
use crate::isa::{
    Bits, Class, Combine, Comparison, Compute, Destination, Integer, Modifier, Packed, PackedOperation, Permute, Place,
    Predicates, Shift, lanes_of,
};

/// Where each byte of a word starts.
pub const BYTES: [(&str, u8); 4] = [("B0", 0), ("B1", 8), ("B2", 16), ("B3", 24)];

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Compute, Class)>> {
    let alu = |compute| (compute, Class::Integer);
    Ok(Some(match opcode {
        "MOV" => alu(decoder.simple(Type::Bits, 1).map(|()| Compute::Move)?),
        "SEL" => {
            decoder.simple(Type::Bits, 2)?;
            decoder.predicate_source()?;
            alu(Compute::Select)
        }
        "IADD3" => alu(Compute::Integer(decoder.add()?)),
        "VIADD" => (decoder.add_two()?, Class::IntegerAdd),
        "IMAD" => decoder.multiply_add()?,
        "LEA" => alu(Compute::Integer(decoder.shift_add()?)),
        "ISETP" => (Compute::Integer(decoder.compare_integers()?), Class::Compare),
        "IABS" => alu(decoder.simple(Type::Bits, 1).map(|()| Compute::Integer(Integer::Absolute))?),
        "IMNMX" | "VIMNMX" => alu(decoder.min_max(PackedOperation::MinMax, 2)?),
        "VIMNMX3" => alu(decoder.min_max(PackedOperation::MinMax3, 3)?),
        "VIADDMNMX" => alu(decoder.min_max(PackedOperation::AddMinMax, 3)?),
        "VABSDIFF" | "VABSDIFF4" => alu(Compute::Packed(decoder.difference()?)),
        "IDP" => (Compute::Packed(decoder.dot()?), Class::IntegerMultiply),
        "LOP3" | "SHF" | "PRMT" | "BMSK" | "SGXT" => alu(Compute::Bits(decoder.bits()?)),
        "POPC" | "FLO" | "BREV" => (Compute::Bits(decoder.bits()?), Class::Convert),
        "PLOP3" => (Compute::Predicates(decoder.predicate_logic()?), Class::Compare),
        "P2R" | "R2P" => alu(Compute::Predicates(decoder.predicate_bits(opcode == "P2R", false)?)),
        "UP2UR" | "UR2UP" => (Compute::Predicates(decoder.predicate_bits(opcode == "UP2UR", true)?), Class::Uniform),
        _ => return Ok(None),
    }))
}

impl Decoder<'_, '_> {
    fn carries_in(&mut self, most: usize) {
        if self.flag("X") {
            self.predicate_sources(most);
        }
    }

    fn add(&mut self) -> Decoded<Integer> {
        if self.flag("64") {
            self.destination(2)?;
            return (0..3).try_for_each(|_| self.wide_term()).map(|()| Integer::AddWide);
        }
        self.destination(1)?;
        self.predicate_destinations(2);
        self.sources(Type::Integer, 3)?;
        self.carries_in(2);
        Ok(Integer::Add)
    }

    /// An immediate has 32 bits, and its sign fills the rest.
    fn wide_term(&mut self) -> Decoded {
        let Some(number) = super::super::integer(self.peek()) else { return self.source(Type::Integer, 2) };
        self.source(Type::Bits, 1)?;
        self.push_immediate((number >> 32) as u32);
        Ok(())
    }

    fn add_two(&mut self) -> Decoded<Compute> {
        self.simple(Type::Integer, 2)?;
        if self.flag("16x2") {
            return Ok(Compute::Packed(Packed {
                operation: PackedOperation::Add,
                bits: 16,
                signed: [false; 2],
                relu: false,
            }));
        }
        self.push_immediate(0);
        Ok(Compute::Integer(Integer::Add))
    }

    fn multiply_add(&mut self) -> Decoded<(Compute, Class)> {
        // These name special cases of the operands.
        self.accept(&["MOV", "IADD", "SHL"]);
        let signed = !self.flag("U32");
        if let Some(high) = self.choice(&[("WIDE", false), ("HI", true)]) {
            self.instruction.destinations.extend(high.then_some(Destination::Discard));
            self.destination(if high { 1 } else { 2 })?;
            self.predicate_destinations(1);
            self.sources(Type::Bits, 2)?;
            self.source(Type::Integer, 2)?;
            self.carries_in(1);
            return Ok((Compute::Integer(Integer::MultiplyWide { signed }), Class::WideMultiply));
        }
        self.destination(1)?;
        self.source(Type::Bits, 1)?;
        self.sources(Type::Integer, 2)?;
        self.carries_in(1);
        let moves = self.instruction.predicate_sources.is_empty() && self.adds_to_zero_product();
        Ok((if moves { Compute::Move } else { Compute::Integer(Integer::MultiplyAdd) }, Class::IntegerMultiply))
    }

    /// Whether a multiply-add merely copies its third source; if so, that is all that it keeps.
    pub fn adds_to_zero_product(&mut self) -> bool {
        let sources = &mut self.instruction.sources;
        let is_copy = sources[..2].iter().all(|source| source.place == Place::Immediate(0))
            && sources[2].modifier == Modifier::default();
        if is_copy {
            sources.drain(..2);
        }
        is_copy
    }

    fn shift_add(&mut self) -> Decoded<Integer> {
        let high = self.flag("HI");
        let sign_extend = high && self.flag("SX32");
        self.destination(1)?;
        self.predicate_destinations(1);
        self.sources(Type::Integer, 2)?;
        if high && !sign_extend {
            self.source(Type::Bits, 1)?;
        }
        let shift = self.literal(32)?;
        self.carries_in(1);
        if self.instruction.sources[..2].iter().all(|source| source.modifier.negate) {
            return Err(self.unknown_form());
        }
        Ok(if high { Integer::ShiftAddHigh { shift, sign_extend } } else { Integer::ShiftAdd { shift } })
    }

    pub fn combine(&mut self) -> Decoded<Combine> {
        self.required(&[("AND", Combine::And), ("OR", Combine::Or), ("XOR", Combine::Xor)])
    }

    pub fn comparison(&mut self) -> Decoded<(Comparison, Combine)> {
        Ok((self.take(Comparison::named).ok_or_else(|| self.unknown_form())?, self.combine()?))
    }

    fn compare_integers(&mut self) -> Decoded<Integer> {
        let (comparison, combine) = self.comparison()?;
        self.predicate_destinations(2);
        self.sources(Type::Bits, 2)?;
        self.predicate_source()?;
        if self.flag("EX") {
            self.predicate_source()?;
        }
        Ok(Integer::Compare { comparison, signed: !self.flag("U32"), combine })
    }

    fn min_max(&mut self, operation: PackedOperation, sources: usize) -> Decoded<Compute> {
        let types = [("U32", (32, false)), ("S16x2", (16, true)), ("U16x2", (16, false))];
        let ((bits, signed), relu) = (self.choice(&types).unwrap_or((32, true)), self.flag("RELU"));
        self.destination(1)?;
        self.predicate_destinations(if sources == 2 { 2 } else { 0 });
        self.sources(if operation == PackedOperation::AddMinMax { Type::Integer } else { Type::Bits }, sources)?;
        self.predicate_source()?;
        Ok(match (sources, bits, relu, self.instruction.predicate_destinations.len()) {
            (2, 32, false, 0) => Compute::Integer(Integer::MinMax { signed }),
            _ => Compute::Packed(Packed { operation, bits, signed: [signed; 2], relu }),
        })
    }

    fn difference(&mut self) -> Decoded<Packed> {
        self.simple(Type::Bits, 3)?;
        let (bits, unsigned) = if self.opcode == "VABSDIFF" { (32, "U32") } else { (8, "U8") };
        let sums = bits == 32 || self.flag("ACC");
        let operation = if sums { PackedOperation::SumOfDifferences } else { PackedOperation::Difference };
        Ok(Packed { operation, bits, signed: [!self.flag(unsigned); 2], relu: false })
    }

    fn dot(&mut self) -> Decoded<Packed> {
        self.simple(Type::Bits, 3)?;
        let bits = self.required(&[("4A", 8), ("2A", 16)])?;
        let first_byte = if bits == 16 { self.required(&[("LO", 0), ("HI", 2)])? } else { 0 };
        let signs = [("S8", true), ("U8", false), ("S16", true), ("U16", false)];
        let signed = [self.required(&signs)?, self.required(&signs)?];
        Ok(Packed { operation: PackedOperation::Dot { first_byte }, bits, signed, relu: false })
    }

    fn bits(&mut self) -> Decoded<Bits> {
        let (kind, sources, operation) = match self.opcode {
            "LOP3" => return self.logic(),
            "SHF" => {
                let left = self.required(&[("L", true), ("R", false)])?;
                let types =
                    [("U32", (false, false)), ("S32", (true, false)), ("U64", (false, true)), ("S64", (true, true))];
                let (signed, wide) = self.required(&types)?;
                (Type::Bits, 3, Bits::Shift(Shift { left, signed, wide, wrap: self.flag("W"), high: self.flag("HI") }))
            }
            "PRMT" => {
                use Permute::*;
                let mode = self.choice(&[
                    ("F4E", Forward),
                    ("B4E", Backward),
                    ("RC8", ReplicateByte),
                    ("ECL", ClampLeft),
                    ("ECR", ClampRight),
                    ("RC16", ReplicateHalf),
                ]);
                (Type::Bits, 3, Bits::Permute(mode.unwrap_or(Nibbles)))
            }
            "BMSK" => (Type::Bits, 2, Bits::Mask { wrap: self.flag("W") }),
            "SGXT" => (Type::Bits, 2, Bits::Extend { signed: !self.flag("U32"), wrap: self.flag("W") }),
            "POPC" => (Type::Integer, 1, Bits::Count),
            "FLO" => (Type::Integer, 1, Bits::FindLeading { signed: !self.flag("U32"), from_top: self.flag("SH") }),
            _ => (Type::Bits, 1, Bits::Reverse),
        };
        self.simple(kind, sources)?;
        if self.instruction.sources[0].modifier.negate { Err(self.unknown_form()) } else { Ok(operation) }
    }

    fn logic(&mut self) -> Decoded<Bits> {
        self.accept(&["LUT"]);
        self.predicate_destinations(1);
        self.simple(Type::Bits, 3)?;
        let table = self.literal(256)?;
        self.predicate_sources(1);
        Ok(Bits::Logic { table })
    }

    fn predicate_logic(&mut self) -> Decoded<Predicates> {
        self.accept(&["LUT"]);
        self.predicate_destinations(2);
        let mut signs = 0;
        for input in 0..3 {
            if predicate(self.peek()).is_some() {
                self.predicate_source()?;
            } else {
                self.slot = input;
                signs |=
                    self.suffixed_source(Type::Bits, 1, &[("SIGN", 1 << input)])?.ok_or_else(|| self.unknown_form())?;
            }
        }
        let tables = [self.literal(256)?, self.literal(256)?];
        Ok(if signs == 0 { Predicates::Logic { tables } } else { Predicates::LogicOfSigns { tables, signs } })
    }

    /// Moves predicates to or from the bits of a byte.
    fn predicate_bits(&mut self, to_register: bool, uniform: bool) -> Decoded<Predicates> {
        if to_register {
            self.destination(1)?;
        }
        self.parsed(|text| text.ends_with("PR").then_some(()))?;
        let position = self.suffixed_source(Type::Bits, 1, &BYTES)?.or_else(|| self.choice(&BYTES)).unwrap_or(0);
        let chosen = u32::from(self.literal(256)? & 0x7f);
        let predicates = lanes_of(chosen).filter_map(|index| numbered_predicate(index as u16, uniform));
        let mask = chosen << position;
        if to_register {
            self.instruction.predicate_sources.extend(predicates);
            Ok(Predicates::ToRegister { mask })
        } else {
            self.instruction.predicate_destinations.extend(predicates);
            Ok(Predicates::FromRegister { mask })
        }
    }
}
