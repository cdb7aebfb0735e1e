//! `TEX` and `TLD`, and `SULD` and `SUST`.

use super::super::integer;
use super::operand::{register, word_after};
use super::{Decoded, Decoder, Undecodable};
use crate::isa::{Access, AccessKind, Boundary, Caching, Class, Destination, Lookup, Operation, Place, Source, Space};

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Operation, Class)>> {
    if matches!(opcode, "SULD" | "SUST") {
        return Ok(Some((Operation::Access(decoder.surface(opcode == "SUST")?), Class::Memory)));
    } else if !matches!(opcode, "TEX" | "TLD") {
        return Ok(None);
    }
    let lookup = decoder.lookup(opcode == "TEX")?;
    Ok(Some((Operation::Texture(lookup), lookup.class())))
}

/// By shape: which of its coordinates are x, y and z.
type Axes = [Option<usize>; 3];
const TEXTURE_SHAPES: [(&str, Axes); 5] = [
    ("1D", [Some(0), None, None]),
    ("2D", [Some(0), Some(1), None]),
    ("3D", [Some(0), Some(1), Some(2)]),
    ("ARRAY_1D", [Some(1), None, Some(0)]),
    ("ARRAY_2D", [Some(1), Some(2), Some(0)]),
];
const SURFACE_SHAPES: [(&str, Axes); 5] = [
    ("1D", [Some(0), None, None]),
    ("2D", [Some(0), Some(1), None]),
    ("3D", [Some(0), Some(1), Some(2)]),
    ("1D_ARRAY", [Some(0), None, Some(1)]),
    ("2D_ARRAY", [Some(0), Some(1), Some(2)]),
];

impl Decoder<'_, '_> {
    /// Reads `results 2 and 3, results 0 and 1, sources, more sources, handle, shape, channels`.
    fn lookup(&mut self, samples: bool) -> Decoded<Lookup> {
        let operands: Vec<_> = std::mem::take(&mut self.operands).split(',').map(str::trim_ascii).collect();
        if operands.iter().any(|operand| operand.ends_with("CUBE")) {
            return Err(Undecodable::Feature("cubemap textures"));
        }
        let shape =
            |(at, operand): (usize, &&str)| Some((at, TEXTURE_SHAPES.into_iter().find(|(name, _)| name == operand)?));
        let (at, (shape, axes)) = operands.iter().enumerate().find_map(shape).ok_or_else(|| self.unknown_form())?;
        let (dimensions, mask) = (axes.iter().flatten().count(), operands.get(at + 1).unwrap_or(&"0xf"));
        let lookup = match (axes, samples) {
            ([.., None], _) => Lookup::new(samples, dimensions),
            (_, false) => return Err(self.unknown_form()),
            _ if shape == "3D" => Lookup::Volume,
            _ => Lookup::Layer,
        };
        // Without mipmaps every level is the first, so the level is read and not used.
        let has_level = self.required(&[("LL", true), ("LZ", false)])?;
        let (is_bindless, is_split) = (self.flag("B"), self.flag("SCR"));
        self.accept(&["NODEP", "NDV"]);
        let (rest, handle) = match is_bindless {
            true => (&operands[..at], None),
            false => self.handle(&operands[..at]).map(|(rest, handle)| (rest, Some(handle)))?,
        };
        let ([high, low, sources @ ..], Some(mask @ 1..16)) = (rest, integer(mask)) else {
            return Err(self.unknown_form());
        };

        let mut written = 0;
        for channel in 0..4 {
            let wanted = mask >> channel & 1 != 0;
            let place = if wanted { self.word(&[*low, *high], written, 2)? } else { Place::Immediate(0) };
            let destination =
                if let Place::Register(to) = place { Destination::Register(to) } else { Destination::Discard };
            self.instruction.destinations.push(destination);
            written += usize::from(wanted);
        }

        // Coordinates, then handle and level: `.SCR` divides them evenly between the two operands.
        let count = dimensions + usize::from(is_bindless) + usize::from(has_level);
        let word = |index| self.word(sources, index, if is_split { count.div_ceil(2) } else { dimensions });
        let absent = Place::Immediate(if lookup == Lookup::Layer { Lookup::ONLY_ROW } else { 0 });
        let [x, y, z] = axes.map(|axis| axis.map_or(Ok(absent), word));
        let level = if has_level { word(count - 1)? } else { Place::Immediate(0) };
        let places = [handle.map_or_else(|| word(dimensions), Ok)?, x?, y?, z?, level];
        self.instruction.sources.extend(places.map(Source::new));
        Ok(lookup)
    }

    /// Takes the last two operands, which name a handle in a uniform register or in a constant.
    fn handle<'a, 'b>(&self, operands: &'a [&'b str]) -> Decoded<(&'a [&'b str], Place)> {
        match operands {
            [rest @ .., uniform, "0x0"] if uniform.starts_with("UR") => Ok((rest, self.word(&[*uniform], 0, 1)?)),
            [rest @ .., bank, word] => {
                let (bank, word) = integer(bank).zip(integer(word)).ok_or_else(|| self.unknown_form())?;
                Ok((rest, Place::Constant { bank: bank as u8, offset: (word as u16).wrapping_mul(4) }))
            }
            _ => Err(self.unknown_form()),
        }
    }

    /// Reads `data, [coordinates], handle`, of which a store has the first two the other way round.
    fn surface(&mut self, stores: bool) -> Decoded<Access> {
        let operands: Vec<_> = std::mem::take(&mut self.operands).split(',').map(str::trim_ascii).collect();
        let (axes, _, _) =
            (self.required(&SURFACE_SHAPES)?, self.required(&[("D", ())])?, self.required(&[("BA", ())])?);
        let bytes = self.choice(&[("U8", 1_u8), ("U16", 2), ("64", 8), ("128", 16)]).unwrap_or(4);
        let boundary = self.choice(&[("IGN", Boundary::Zero), ("TRAP", Boundary::Trap)]).unwrap_or(Boundary::Clamp);
        self.accept(&["STRONG", "SM", "GPU", "CTA"]);
        let (rest, handle) = match operands[..] {
            [_, _, register] => (&operands[..2], self.word(&[register], 0, 1)?),
            _ => self.handle(&operands)?,
        };
        let ((&[place, data], true) | (&[data, place], false)) = (rest, stores) else {
            return Err(self.unknown_form());
        };
        let word = |operand: &str, index| self.word(&[operand.trim_matches(['[', ']'])], index, usize::MAX);
        let [x, y, z] = axes.map(|axis| axis.map_or(Ok(Place::Immediate(0)), |index| word(place, index)));
        let data = (0..usize::from(bytes).div_ceil(4)).map(|index| word(data, index)).collect::<Decoded<Vec<_>>>()?;
        self.instruction.sources.extend([x?, y?, z?, handle].map(Source::new));
        for place in data {
            match place {
                _ if stores => self.instruction.sources.push(Source::new(place)),
                Place::Register(to) => self.instruction.destinations.push(Destination::Register(to)),
                _ => self.instruction.destinations.push(Destination::Discard),
            }
        }
        let kind = if stores { AccessKind::Store } else { AccessKind::Load { signed: false } };
        Ok(Access { kind, space: Space::Surface(boundary), bytes, shift: 0, offset: 0, caching: Caching::L1 })
    }

    /// One of the words that two register operands hold, the first `in_first` of them in the first.
    fn word(&self, operands: &[&str], index: usize, in_first: usize) -> Decoded<Place> {
        let (operand, word) = if index < in_first { (0, index) } else { (1, index - in_first) };
        let text = operands.get(operand).copied().unwrap_or_default();
        let first = register(text.trim_end_matches(".reuse"));
        first.and_then(|first| word_after(first, word)).ok_or_else(|| self.unreadable(text))
    }
}
