//! Loads, stores, atomics, copies and fences.

use super::super::integer;
use super::operand::{Type, constant, register, word_after};
use super::{Decoded, Decoder};
use crate::isa::{
    ADDRESS_SOURCES, Access, AccessKind, Atomic, Bits, Caching, Class, Compute, Eviction, FetchSize, Format, Operation,
    Permute, Place, Scope, Source, Space,
};
use crate::module::variables::extending_selector;

const EVICTIONS: [(&str, Eviction); 6] = [
    ("EN", Eviction::Normal),
    ("EL", Eviction::Normal),
    ("EF", Eviction::First),
    ("EU", Eviction::Unchanged),
    ("LU", Eviction::NoAllocate),
    ("NA", Eviction::NoAllocate),
];
const FETCH_SIZES: [(&str, FetchSize); 3] =
    [("LTC64B", FetchSize::Burst), ("LTC128B", FetchSize::Line), ("LTC256B", FetchSize::TwoLines)];

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Operation, Class)>> {
    let space = match opcode {
        "LDG" | "STG" | "ATOMG" | "REDG" | "LDGSTS" => Space::Global,
        "LDS" | "STS" | "ATOMS" | "LDSM" | "STSM" => Space::Shared,
        "LDL" | "STL" => Space::Local,
        _ => Space::Generic,
    };
    let access = match opcode {
        "LD" | "LDG" | "LDS" | "LDL" => decoder.load(space)?,
        "ST" | "STG" | "STS" | "STL" => decoder.store(space)?,
        "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" => decoder.atomic(space)?,
        "LDSM" | "STSM" => decoder.matrices()?,
        "LDGSTS" => decoder.copy()?,
        "LDC" => return Ok(Some((Operation::Access(decoder.load_constant()?), Class::Constant))),
        "ULDC" => return Ok(Some((decoder.load_uniform_constant()?, Class::Uniform))),
        "QSPC" => return Ok(Some((Operation::Compute(decoder.query_space()?), Class::Special))),
        "CCTL" if decoder.flag("IVALL") => return Ok(Some((Operation::InvalidateL1, Class::Other))),
        "CCTL" => return decoder.cache_control().map(Some),
        "LDGDEPBAR" => return Ok(Some((Operation::CommitCopies, Class::Other))),
        "MEMBAR" => {
            decoder.accept(&["SC", "ALL"]);
            let (block, device) = (Scope::Block, Scope::Device);
            let scope =
                decoder.required(&[("CTA", block), ("SM", block), ("VC", device), ("GPU", device), ("SYS", device)])?;
            return Ok(Some((Operation::Fence(scope), Class::Other)));
        }
        _ => return Ok(None),
    };
    Ok(Some((Operation::Access(access), Class::Memory)))
}

/// The terms between an address's brackets.
struct Address {
    sources: [Source; ADDRESS_SOURCES],
    shift: u8,
    offset: i32,
}

impl Address {
    /// Reads `R2.X4+UR4+0x10`. Registers hold 64 bits if `wide`, unless marked otherwise.
    fn parse(terms: &str, wide: bool) -> Option<Self> {
        let mut address = Self { sources: [Source::ZERO; _], shift: 0, offset: 0 };
        for term in terms.split('+').map(str::trim_ascii) {
            if let Some(offset) = integer(term) {
                address.offset = i32::try_from(offset).ok()?;
                continue;
            }
            let mut suffixes = term.split('.');
            let (place, mut wide) = (register(suffixes.next()?)?, wide);
            for suffix in suffixes {
                match suffix {
                    "64" | "reuse" => {}
                    "U32" => wide = false,
                    "X4" | "X8" | "X16" => address.shift = suffix[1..].parse::<u8>().ok()?.ilog2() as u8,
                    _ => return None,
                }
            }
            let first = if term.starts_with('U') { 2 } else { 0 };
            for word in 0..=usize::from(wide) {
                address.sources[first + word] = Source::new(word_after(place, word)?);
            }
        }
        Some(address)
    }

    /// Reads an operand, passing over its descriptor, which holds only a cache policy.
    fn bracketed(operand: &str, wide: bool) -> Option<Self> {
        let operand = operand.strip_prefix("desc[").map_or(Some(operand), |rest| Some(rest.split_once(']')?.1))?;
        Self::parse(operand.strip_prefix('[')?.strip_suffix(']')?, wide)
    }
}

fn words(bytes: u8) -> usize {
    bytes.div_ceil(4).into()
}

impl Decoder<'_, '_> {
    /// The bytes per lane, and whether they are signed.
    fn width(&mut self) -> (u8, bool) {
        let narrow = [("U8", (1, false)), ("S8", (1, true)), ("U16", (2, false)), ("S16", (2, true))];
        let wide = [("32", (4, false)), ("64", (8, false)), ("128", (16, false))];
        self.choice(&narrow).or_else(|| self.choice(&wide)).unwrap_or((4, false))
    }

    /// Reads the address operand and the modifiers that every access may have.
    pub fn access(&mut self, kind: AccessKind, space: Space, bytes: u8) -> Decoded<Access> {
        let wide = self.flag("E");
        let address = self.parsed(|operand| Address::bracketed(operand, wide))?;
        self.accept(&["CONSTANT", "STRONG", "CTA", "SM"]);
        let caching = Caching {
            skips_l1: self.choice(&[("GPU", true), ("SYS", true), ("BYPASS", true)]).unwrap_or(false),
            eviction: self.choice(&EVICTIONS).unwrap_or(Eviction::Normal),
            fetch: self.choice(&FETCH_SIZES).unwrap_or(FetchSize::Burst),
        };
        Ok(Access { caching, ..self.access_at(address, kind, space, bytes) })
    }

    fn access_at(&mut self, address: Address, kind: AccessKind, space: Space, bytes: u8) -> Access {
        self.instruction.sources.extend(address.sources);
        self.slot = 1;
        Access { kind, space, bytes, shift: address.shift, offset: address.offset, caching: Caching::L1 }
    }

    fn load(&mut self, space: Space) -> Decoded<Access> {
        let (bytes, signed) = self.width();
        self.destination(words(bytes))?;
        let access = self.access(AccessKind::Load { signed }, space, bytes)?;
        self.predicate_sources(1);
        Ok(access)
    }

    fn store(&mut self, space: Space) -> Decoded<Access> {
        let (bytes, _) = self.width();
        let access = self.access(AccessKind::Store, space, bytes)?;
        self.source(Type::Bits, words(bytes))?;
        Ok(access)
    }

    fn load_constant(&mut self) -> Decoded<Access> {
        let (bytes, signed) = self.width();
        self.destination(words(bytes))?;
        let (bank, address) = self.parsed(|operand| {
            let (bank, terms, _) = constant(operand).filter(|(.., rest)| rest.is_empty())?;
            Some((bank, Address::parse(terms, false)?))
        })?;
        let mut access = self.access_at(address, AccessKind::Load { signed }, Space::Constant { bank }, bytes);
        // The upper half of a bank is printed as negative offsets.
        if self.instruction.sources.iter().all(|source| source.place == Place::Immediate(0)) {
            access.offset &= 0xffff;
        }
        Ok(access)
    }

    /// At a fixed address, this is a move from a constant operand.
    fn load_uniform_constant(&mut self) -> Decoded<Operation> {
        let access = self.load_constant()?;
        let fixed = self.instruction.sources.iter().all(|source| source.place == Place::Immediate(0));
        let (Space::Constant { bank }, AccessKind::Load { signed }, true, ..=8) =
            (access.space, access.kind, fixed, access.bytes)
        else {
            return Ok(Operation::Access(access));
        };
        let offset = access.offset as u16;
        let word =
            |index: usize| Source::new(Place::Constant { bank, offset: (offset & !3).wrapping_add(4 * index as u16) });
        self.instruction.sources = (0..words(access.bytes)).map(word).collect();
        if access.bytes >= 4 {
            return Ok(Operation::Compute(Compute::Move));
        }
        self.push_immediate(extending_selector((offset % 4).into(), access.bytes.into(), signed));
        self.push_immediate(0);
        Ok(Operation::Compute(Compute::Bits(Bits::Permute(Permute::Nibbles))))
    }

    fn atomic(&mut self, space: Space) -> Decoded<Access> {
        let (operation, bytes) = self.atomic_operation()?;
        if self.opcode.starts_with("ATOM") {
            self.predicate_destinations(1);
            self.destination(words(bytes))?;
        }
        let access = self.access(AccessKind::Atomic(operation), space, bytes)?;
        if operation == Atomic::Count {
            self.push_immediate(1);
        } else {
            (0..=u8::from(operation.compares())).try_for_each(|_| self.source(Type::Bits, words(bytes)))?;
        }
        // The listing has the value to compare with first.
        self.instruction.sources[ADDRESS_SOURCES..].rotate_right(words(bytes));
        Ok(access)
    }

    pub fn atomic_operation(&mut self) -> Decoded<(Atomic, u8)> {
        use Atomic::*;
        use Format::*;
        let floats = [
            ("F32", (F32, 4)),
            ("F32x2", (F32, 8)),
            ("F32x4", (F32, 16)),
            ("F64", (F64, 8)),
            ("F16x2", (F16, 4)),
            ("F16x4", (F16, 8)),
            ("F16x8", (F16, 16)),
            ("BF16x2", (Bf16, 4)),
            ("BF16x4", (Bf16, 8)),
            ("BF16x8", (Bf16, 16)),
        ];
        if let Some((format, bytes)) = self.choice(&floats) {
            self.accept(&["RN"]);
            let operations = [
                ("ADD", FloatAdd { format, flush: self.flag("FTZ") }),
                ("MIN", FloatMin(format)),
                ("MAX", FloatMax(format)),
            ];
            return Ok((self.required(&operations[..if format.bits() == 16 { 3 } else { 1 }])?, bytes));
        }
        let types = [("32", (4, false)), ("S32", (4, true)), ("64", (8, false)), ("S64", (8, true))];
        let (bytes, signed) = self.choice(&types).unwrap_or((4, false));
        let increment = if self.flag("POPC") { Count } else { Increment };
        self.accept(&["SPIN"]);
        let operation = self.required(&[
            ("ADD", Add),
            ("MIN", Min { signed }),
            ("MAX", Max { signed }),
            ("INC", increment),
            ("DEC", Decrement),
            ("AND", And),
            ("OR", Or),
            ("XOR", Xor),
            ("EXCH", Exchange),
            ("CAS", CompareAndSwap),
            ("CAST", CompareAndStore),
        ])?;
        if operation == Count && bytes != 4 { Err(self.unknown_form()) } else { Ok((operation, bytes)) }
    }

    fn matrices(&mut self) -> Decoded<Access> {
        const ROW_BYTES: u8 = 16;
        self.accept(&["16"]);
        let transpose = self.required(&[("M88", false), ("MT88", true)])?;
        let count = self.choice(&[("2", 2), ("4", 4)]).unwrap_or(1);
        if self.opcode == "LDSM" {
            self.destination(count)?;
            return self.access(AccessKind::LoadMatrices { transpose }, Space::Shared, ROW_BYTES);
        }
        let access = self.access(AccessKind::StoreMatrices { transpose }, Space::Shared, ROW_BYTES)?;
        self.source(Type::Bits, count)?;
        Ok(access)
    }

    fn copy(&mut self) -> Decoded<Access> {
        let bytes = self.choice(&[("64", 8), ("128", 16)]).unwrap_or(4);
        let shared = self.parsed(|operand| Address::bracketed(operand, false).filter(|address| address.shift == 0))?;
        let kind = AccessKind::Copy { shared_offset: shared.offset, size_in_address: self.flag("ZFILL") };
        let access = self.access(kind, Space::Global, bytes)?;
        self.instruction.sources.extend([0, 2].map(|index| Source { slot: 1, ..shared.sources[index] }));
        self.push_immediate(bytes.into());
        self.predicate_sources(1);
        Ok(access)
    }

    fn cache_control(&mut self) -> Decoded<(Operation, Class)> {
        let prefetches = self.required(&[("PF1", true), ("PF2", true), ("RML2", false), ("DML2", false)])?;
        let access = self.access(AccessKind::Prefetch, Space::Generic, 1)?;
        // A discarded line's contents are undefined, so they may as well stay.
        Ok(if prefetches { (Operation::Access(access), Class::Memory) } else { (Operation::Nop, Class::Other) })
    }

    fn query_space(&mut self) -> Decoded<Compute> {
        self.accept(&["E"]);
        self.predicate_destinations(1);
        self.destination(1)?;
        let (pointer, offset) = self.parsed(|operand| match Address::bracketed(operand, true)? {
            Address { sources: [low, high, Source::ZERO, _] | [Source::ZERO, _, low, high], shift: 0, offset } => {
                Some(([low, high], offset))
            }
            _ => None,
        })?;
        self.instruction.sources.extend(pointer);
        self.push_immediate(offset.cast_unsigned());
        self.instruction.sources.push(Source::new(Place::Uniform(crate::isa::abi::RANK_REGISTER)));
        let spaces = [("G", Space::Global), ("L", Space::Local), ("S", Space::Shared), ("D", Space::Cluster)];
        Ok(Compute::Bits(Bits::InSpace(self.required(&spaces)?)))
    }
}
