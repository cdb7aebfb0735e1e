//! Exchanges between lanes, and matrix products.

use super::convert::{S32, float_type, integer_type};
use super::operand::{Type, predicate};
use super::{Decoded, Decoder};
use crate::isa::{Atomic, Class, Collective, Compute, Format, Matrix, Number, Shuffle, Vote};

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Compute, Class)>> {
    let (collective, class) = match opcode {
        "HMMA" | "QMMA" | "IMMA" | "BMMA" | "DMMA" => return decoder.matrix().map(Some),
        "R2UR" => return Ok(Some((Compute::Collective(decoder.first_lane()?), Class::ToUniform))),
        "SHFL" => (decoder.shuffle()?, Class::Shuffle),
        "VOTE" => (decoder.vote()?, Class::Vote),
        "VOTEU" => (decoder.vote()?, Class::ToUniform),
        "MATCH" => (decoder.match_lanes()?, Class::Match),
        "REDUX" => (decoder.reduce()?, Class::Reduce),
        "MOVM" => {
            decoder.accept(&["16", "MT88"]);
            decoder.simple(Type::Bits, 1)?;
            (Collective::Transpose, Class::Shuffle)
        }
        "ELECT" => {
            decoder.predicate_destinations(1);
            decoder.destination(1)?;
            decoder.predicate_sources(1);
            (Collective::Elect, Class::ToUniform)
        }
        _ => return Ok(None),
    };
    if let Some(mask) = decoder.linker.collective.take() {
        decoder.instruction.sources.push(mask);
        decoder.instruction.gathers = true;
    }
    Ok(Some((Compute::Collective(collective), class)))
}

impl Decoder<'_, '_> {
    fn first_lane(&mut self) -> Decoded<Collective> {
        self.predicate_destinations(1);
        if self.flag("OR") {
            self.instruction.predicate_sources.clone_from(&self.instruction.predicate_destinations);
        }
        self.destination(1)?;
        self.source(Type::Bits, 1)?;
        Ok(Collective::First)
    }

    fn shuffle(&mut self) -> Decoded<Collective> {
        use Shuffle::*;
        self.predicate_destinations(1);
        self.simple(Type::Bits, 3)?;
        self.required(&[("IDX", Index), ("UP", Up), ("DOWN", Down), ("BFLY", Butterfly)]).map(Collective::Shuffle)
    }

    fn vote(&mut self) -> Decoded<Collective> {
        match predicate(self.peek()) {
            Some(_) => self.instruction.destinations.push(crate::isa::Destination::Discard),
            None => self.destination(1)?,
        }
        self.predicate_destinations(1);
        self.predicate_source()?;
        self.required(&[("ALL", Vote::All), ("ANY", Vote::Any), ("EQ", Vote::Equal)]).map(Collective::Vote)
    }

    fn match_lanes(&mut self) -> Decoded<Collective> {
        let (all, wide) = (self.required(&[("ALL", true), ("ANY", false)])?, self.flag("U64"));
        self.predicate_destinations(all.into());
        self.destination(1)?;
        self.source(Type::Bits, 1 + usize::from(wide))?;
        Ok(if all { Collective::MatchAll { wide } } else { Collective::MatchAny { wide } })
    }

    fn reduce(&mut self) -> Decoded<Collective> {
        use Atomic::*;
        self.destination(1)?;
        self.source(Type::Bits, 1)?;
        let signed = self.flag("S32");
        let operations = [("SUM", Add), ("MIN", Min { signed }), ("MAX", Max { signed }), ("OR", Or), ("XOR", Xor)];
        Ok(Collective::Reduce(self.choice(&operations).unwrap_or(And)))
    }

    fn matrix(&mut self) -> Decoded<(Compute, Class)> {
        let (rows, depth) = self.take(shape).ok_or_else(|| self.unknown_form())?;
        let float = |format| Some(Number::Float(format));
        let (accumulator, a, b) = match self.opcode {
            "HMMA" => {
                let (accumulator, a) = (self.take(float_type), self.take(float_type).or(float(Format::F16)));
                (accumulator, a, a)
            }
            "QMMA" => (self.take(float_type), self.take(float_type), self.take(float_type)),
            "DMMA" => (float(Format::F64), float(Format::F64), float(Format::F64)),
            "IMMA" => (Some(S32), self.take(integer_type), self.take(integer_type)),
            _ => {
                let bit = self.flag("POPC").then_some(Number::Integer { bits: 1, signed: false });
                (Some(S32), bit, bit)
            }
        };
        let (Some(accumulator), Some(a), Some(b)) = (accumulator, a, b) else { return Err(self.unknown_form()) };
        let class = match (self.opcode, accumulator, a.bits()) {
            ("DMMA", ..) => Class::MatrixDouble,
            (_, S32 | Number::Float(Format::F16 | Format::F32), ..=8) => Class::MatrixInteger,
            (_, Number::Float(Format::F16 | Format::F32), 16) => Class::MatrixHalf,
            (_, Number::Float(Format::F32), 32) => Class::MatrixTf32,
            _ => return Err(self.unknown_form()),
        };
        let xor = a.bits() == 1 && self.required(&[("AND", false), ("XOR", true)])?;
        let matrix = Matrix { rows, depth, a, b, accumulator, saturate: accumulator == S32 && self.flag("SAT"), xor };
        if a.bits() != b.bits() || !(u32::from(depth) * a.bits()).is_multiple_of(128.max(4 * a.bits())) {
            return Err(self.unknown_form());
        }
        let words = matrix.words();
        self.destination(words[2])?;
        for words in words {
            let kind = if class == Class::MatrixDouble { Type::Float(Format::F64) } else { Type::Bits };
            self.suffixed_source(kind, words, &[("ROW", ()), ("COL", ())])?;
        }
        Ok((Compute::Matrix(matrix), class))
    }
}

/// The rows and the depth of `16816` or `16x8x16`.
fn shape(name: &str) -> Option<(u8, u16)> {
    let prefixes = [("16x8x", 16), ("8x8x", 8), ("168", 16), ("88", 8)];
    let (rows, depth) = prefixes.iter().find_map(|&(prefix, rows)| Some((rows, name.strip_prefix(prefix)?)))?;
    Some((rows, depth.parse().ok().filter(|depth: &u16| depth.is_power_of_two() && *depth <= 256)?))
}
