//! Conversions.

use super::integer::BYTES;
use super::operand::Type;
use super::{Decoded, Decoder};
use crate::isa::{Class, Compute, Convert, FloatMode, Format, Number, Pack, Place, Rounding};

const HALVES: [(&str, u8); 2] = [("H0", 0), ("H1", 16)];
const F16: Number = Number::Float(Format::F16);
const F32: Number = Number::Float(Format::F32);
pub const S32: Number = Number::Integer { bits: 32, signed: true };

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Compute, Class)>> {
    Ok(Some(match opcode {
        "F2F" | "F2I" | "I2F" | "FRND" => {
            let conversion = decoder.convert()?;
            let wide = conversion.from.bits().max(conversion.to.bits()) == 64;
            (Compute::Convert(conversion), if wide { Class::WideConvert } else { Class::Convert })
        }
        "I2FP" | "I2I" => (Compute::Convert(decoder.convert()?), Class::Pack),
        "F2FP" => (Compute::Pack(decoder.pack_floats()?), Class::Pack),
        "F2IP" | "I2IP" => (Compute::Pack(decoder.pack_integers()?), Class::Pack),
        _ => return Ok(None),
    }))
}

pub fn float_type(name: &str) -> Option<Number> {
    use Format::*;
    let names =
        [("E4M3", E4M3), ("E5M2", E5M2), ("F16", F16), ("BF16", Bf16), ("TF32", Tf32), ("F32", F32), ("F64", F64)];
    names.iter().find(|(known, _)| *known == name).map(|&(_, format)| Number::Float(format))
}

pub fn integer_type(name: &str) -> Option<Number> {
    let bits = name.strip_prefix(['S', 'U'])?.parse().ok().filter(|bits| [2, 4, 8, 16, 32, 64].contains(bits))?;
    Some(Number::Integer { bits, signed: name.starts_with('S') })
}

impl Decoder<'_, '_> {
    /// Reads a source of at most 16 bits, and gives the bit at which it starts.
    pub fn narrow_source(&mut self, format: Format) -> Decoded<u8> {
        if self.peek().parse::<f64>().is_ok() {
            let value = self.parsed(|text| text.parse().ok())?;
            self.push_immediate(format.encode(value, Rounding::Nearest));
            return Ok(0);
        }
        Ok(self.suffixed_source(Type::Float(format), 1, &HALVES)?.unwrap_or(0))
    }

    /// Takes the next type of a kind, which is 32 bits wide unless named.
    fn number(&mut self, float: bool) -> Number {
        if float { self.take(float_type).unwrap_or(F32) } else { self.take(integer_type).unwrap_or(S32) }
    }

    fn convert(&mut self) -> Decoded<Convert> {
        let integral = self.opcode == "FRND";
        let to = self.number(integral || self.opcode[2..].starts_with('F'));
        let from = if integral { to } else { self.number(self.opcode.starts_with('F')) };
        // The compiler asks for NaN to become zero exactly where the conversion's types imply it.
        self.accept(&["NTZ"]);
        let saturate = self.flag("SAT");
        if self.opcode == "I2I" && !saturate {
            return Err(self.unknown_form());
        }
        let mode = FloatMode { rounding: self.rounding(), flush: self.flag("FTZ"), saturate, scale: 0 };
        self.destination(to.bits().div_ceil(32) as usize)?;
        self.slot = 1;
        let words = from.bits().div_ceil(32) as usize;
        let position = match from {
            Number::Float(format) if format.bits() <= 16 => self.narrow_source(format)?,
            Number::Float(format) => self.source(Type::Float(format), words).map(|()| 0)?,
            Number::Integer { bits, .. } => {
                let parts: &[_] = if bits == 8 {
                    &BYTES
                } else if bits == 16 {
                    &HALVES
                } else {
                    &[]
                };
                self.suffixed_source(Type::Bits, words, parts)?.unwrap_or(0)
            }
        };
        Ok(Convert { from, to, mode, integral, position })
    }

    fn pack_floats(&mut self) -> Decoded<Pack> {
        let (to, from) = (self.take(float_type).unwrap_or(F16), self.number(true));
        let (rounding, relu, finite) = (self.rounding(), self.flag("RELU"), self.flag("SATFINITE"));
        let mut pack = Pack { from, to, rounding, relu, finite, high: false };
        let (reads_a, reads_c) = self.required(&[
            ("PACK_AB", (true, false)),
            ("PACK_AB_MERGE_C", (true, true)),
            ("PACK_B", (false, false)),
            ("MERGE_C", (false, true)),
            ("UNPACK_B", (false, false)),
            ("UNPACK_B_MERGE_C", (false, true)),
        ])?;
        let Number::Float(format) = from else { return Err(self.unknown_form()) };
        self.destination(1)?;
        self.slot = u8::from(!reads_a);
        match (from.bits(), to.bits(), reads_a) {
            (32, ..=32, true) => self.sources(Type::Float(format), 2)?,
            (32, ..=32, false) => {
                self.push_immediate(0);
                self.source(Type::Float(format), 1)?;
            }
            (8, 16, false) => pack.high = self.narrow_source(format)? == 16,
            (16, 8, false) => self.source(Type::Float(format), 1)?,
            _ => return Err(self.unknown_form()),
        }
        if reads_c {
            pack.high |= self.suffixed_source(Type::Bits, 1, &HALVES)? == Some(16);
            let merges_zero = self.instruction.sources.last().is_some_and(|c| c.place == Place::Immediate(0));
            if !merges_zero && !reads_a {
                return Err(self.unknown_form());
            }
        }
        Ok(pack)
    }

    fn pack_integers(&mut self) -> Decoded<Pack> {
        let from_float = self.opcode == "F2IP";
        let (to, from) = (self.number(false), self.number(from_float));
        if to.bits() > 16 || from.bits() != 32 || !self.flag(if from_float { "NTZ" } else { "SAT" }) {
            return Err(self.unknown_form());
        }
        self.simple(if from_float { Type::Float(Format::F32) } else { Type::Bits }, 2)?;
        let high = self.suffixed_source(Type::Bits, 1, &HALVES)? == Some(16);
        Ok(Pack { from, to, rounding: self.rounding(), relu: self.flag("RELU"), finite: false, high })
    }
}
