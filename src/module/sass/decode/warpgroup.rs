//! Warpgroup matrix products, and the registers of warps.

use super::convert::{S32, float_type, integer_type};
use super::operand::{Type, register, word_after};
use super::{Decoded, Decoder};
use crate::isa::{Class, Format, Number, Operation, PRODUCT_COUNTER, Product, Source};

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Operation, Class)>> {
    let operation = match opcode {
        "HGMMA" | "QGMMA" | "IGMMA" | "BGMMA" => Operation::Product(decoder.product()?),
        // A product waits for its warpgroup anyway.
        "WARPGROUP" if decoder.flag("ARRIVE") => Operation::Nop,
        "WARPGROUP" if decoder.flag("DEPBAR") && decoder.flag("LE") => {
            decoder.parsed(|counter| (counter == "gsb0").then_some(()))?;
            Operation::WaitCounters { counter: PRODUCT_COUNTER, at_most: decoder.literal(64)?, zero_mask: 0 }
        }
        "USETMAXREG" => {
            decoder.accept(&["TRY_ALLOC", "DEALLOC", "CTAPOOL"]);
            decoder.predicate_destinations(1);
            let count = decoder.parsed(|count| u16::try_from(super::super::integer(count)?).ok())?;
            return Ok(Some((Operation::SetRegisters(count), Class::Special)));
        }
        _ => return Ok(None),
    };
    Ok(Some((operation, Class::Other)))
}

impl Decoder<'_, '_> {
    /// The types of the sums, of A and of B.
    fn product_types(&mut self) -> Option<[Number; 3]> {
        const BIT: Number = Number::Integer { bits: 1, signed: false };
        Some(match self.opcode {
            "HGMMA" => {
                let (sums, both) =
                    (self.take(float_type)?, self.take(float_type).unwrap_or(Number::Float(Format::F16)));
                [sums, both, both]
            }
            "QGMMA" => [self.take(float_type)?, self.take(float_type)?, self.take(float_type)?],
            "IGMMA" => [S32, self.take(integer_type)?, self.take(integer_type)?],
            _ => (self.flag("AND") && self.flag("POPC")).then_some([S32, BIT, BIT])?,
        })
    }

    fn product(&mut self) -> Decoded<Product> {
        if self.flag("SP") {
            return Err(super::Undecodable::Feature("sparse warpgroup products"));
        }
        let shape = self.take(|name| {
            <[u16; 3]>::try_from(name.split('x').map(|size| size.parse().ok()).collect::<Option<Vec<_>>>()?).ok()
        });
        let (Some([rows, columns, depth]), Some([accumulator, a, b])) = (shape, self.product_types()) else {
            return Err(self.unknown_form());
        };
        let mut product = Product { columns, a, b, accumulator, saturate: self.flag("SAT"), ..Product::COMMIT };
        // The compiler commits an empty group with a product that goes nowhere.
        let is_empty = self.peek() == "RZ";
        self.destination(product.accumulator_words())?;
        product.a_in_registers = !self.peek().starts_with("gdesc");
        if product.a_in_registers {
            self.source(Type::Integer, product.a_words())?;
            product.negated = self.instruction.sources[0].modifier.negate;
        }
        let words = self.parsed(|operand| {
            let (first, suffixes) = operand.strip_prefix("gdesc[")?.split_once(']')?;
            for suffix in suffixes.split('.').skip(1) {
                match suffix {
                    "negA" | "negB" => product.negated ^= true,
                    "tnspA" => product.transposed[0] = true,
                    "tnspB" => product.transposed[1] = true,
                    _ => return None,
                }
            }
            let words: &[usize] = if product.a_in_registers { &[2, 3] } else { &[2, 3, 0, 1] };
            words.iter().map(|&word| word_after(register(first)?, word).map(Source::new)).collect::<Option<Vec<_>>>()
        })?;
        self.instruction.sources.splice(..0, words);
        self.source(Type::Bits, product.accumulator_words())?;
        self.predicate_sources(1);
        product.commits = self.peek() == "gsb0" && !self.next().is_empty();
        match product.exists(rows.into(), depth.into()) {
            true => Ok(Product { columns: if is_empty { 0 } else { columns }, ..product }),
            false => Err(self.unknown_form()),
        }
    }
}
