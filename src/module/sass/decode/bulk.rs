//! Bulk and tensor copies, and the other instructions of clusters.

use super::operand::{Type, register, word_after};
use super::{Decoded, Decoder, Undecodable};
use crate::isa::{
    Access, AccessKind, Atomic, Bulk, BulkCopy, BulkRoute, Caching, Class, Format, MAX_DIMENSIONS, Operation, Source,
    Space, bulk_source,
};

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Operation, Class)>> {
    let bulk = match opcode {
        "UBLKCP" | "UBLKRED" | "UBLKPF" => Bulk::Copy(decoder.bulk_copy()?),
        "UTMALDG" | "UTMASTG" | "UTMAREDG" | "UTMAPF" => Bulk::Copy(decoder.tensor_copy()?),
        "UTMACCTL" => {
            decoder.instruction.sources = decoder.uniform_words(2)?;
            decoder.required(&[("PF", Bulk::PrefetchMap), ("IV", Bulk::ForgetMap)])?
        }
        "UTMACMDFLUSH" => {
            // It has no result, so code waits on the counter for its sources.
            let control = &mut decoder.instruction.control;
            control.write_counter = control.write_counter.or_else(|| control.read_counter.take());
            Bulk::Commit
        }
        "UCGABAR_ARV" => return Ok(Some((Operation::ArriveAtCluster, Class::Barrier))),
        "UCGABAR_WAIT" => return Ok(Some((Operation::WaitAtCluster, Class::Barrier))),
        "STAS" | "REDAS" => return Ok(Some((Operation::Access(decoder.send()?), Class::Memory))),
        _ => return Ok(None),
    };
    Ok(Some((Operation::Bulk(bulk), Class::Special)))
}

impl Decoder<'_, '_> {
    /// Reads `[UR4]`, which stands for so many registers.
    fn uniform_words(&mut self, count: usize) -> Decoded<Vec<Source>> {
        self.parsed(|operand| {
            let first = register(operand.strip_prefix('[')?.strip_suffix(']')?)?;
            (0..count).map(|word| word_after(first, word).map(Source::new)).collect()
        })
    }

    /// Reads the operand with the size and the ranks, if it has one, and passes over a cache policy.
    fn finish_copy(&mut self, shared: &[Source], other: &[Source], has_size_or_ranks: bool) -> Decoded {
        let sources = &mut self.instruction.sources;
        sources.extend(shared);
        sources.resize(bulk_source::OTHER, Source::ZERO);
        sources.extend(other);
        sources.resize(bulk_source::SIZE_AND_RANKS, Source::ZERO);
        if has_size_or_ranks {
            self.source(Type::Bits, 1)?
        } else {
            self.push_immediate(0)
        }
        if self.peek().starts_with("desc[") {
            self.next();
        }
        Ok(())
    }

    fn bulk_copy(&mut self) -> Decoded<BulkCopy> {
        let spaces = [(); 2].map(|()| self.choice(&[("S", 'S'), ("G", 'G'), ("L2", 'L')]));
        let (route, first, second) = match spaces {
            [Some('S'), Some('G')] => {
                (if self.flag("MULTICAST") { BulkRoute::Multicast } else { BulkRoute::Load }, 2, 2)
            }
            [Some('S'), Some('S')] => (BulkRoute::Send, 2, 1),
            [Some('G'), Some('S')] => (BulkRoute::Store, 2, 1),
            [Some('L'), None] => (BulkRoute::Prefetch, 2, 0),
            _ => return Err(self.unknown_form()),
        };
        let (first, second) =
            (self.uniform_words(first)?, if second == 0 { Vec::new() } else { self.uniform_words(second)? });
        match route {
            BulkRoute::Store | BulkRoute::Prefetch => self.finish_copy(&second, &first, true)?,
            _ => self.finish_copy(&first, &second, true)?,
        }
        let reduction = (self.opcode == "UBLKRED").then(|| self.bulk_reduction()).transpose()?;
        Ok(BulkCopy { route, dimensions: 0, reduction })
    }

    fn bulk_reduction(&mut self) -> Decoded<(Atomic, u8)> {
        let Some(format) = self.choice(&[("F16", Format::F16), ("BF16", Format::Bf16)]) else {
            let is_wide = self.flag("U64");
            return self.atomic_operation().map(|(atomic, bytes)| (atomic, if is_wide { 8 } else { bytes }));
        };
        self.accept(&["RN"]);
        let add = Atomic::FloatAdd { format, flush: false };
        Ok((self.required(&[("ADD", add), ("MIN", Atomic::FloatMin(format)), ("MAX", Atomic::FloatMax(format))])?, 2))
    }

    fn tensor_copy(&mut self) -> Decoded<BulkCopy> {
        if self.flag("IM2COL") {
            return Err(Undecodable::Feature("tensor copies in im2col mode"));
        }
        let dimensions =
            self.take(|name| name.strip_suffix('D')?.parse().ok().filter(|count| (1..=MAX_DIMENSIONS).contains(count)));
        let dimensions = dimensions.ok_or_else(|| self.unknown_form())?;
        let opcode = self.opcode;
        let (route, addresses) = match opcode {
            "UTMALDG" => (if self.flag("MULTICAST") { BulkRoute::Multicast } else { BulkRoute::Load }, 2),
            "UTMAPF" if self.flag("L2") => (BulkRoute::Prefetch, 0),
            _ => (BulkRoute::Store, 1),
        };
        let (words, map) = (self.uniform_words(addresses + dimensions)?, self.uniform_words(2)?);
        self.finish_copy(&words[..addresses], &map, route == BulkRoute::Multicast)?;
        self.instruction.sources.extend(&words[addresses..]);
        let reduction = (self.opcode == "UTMAREDG").then(|| self.atomic_operation()).transpose()?;
        Ok(BulkCopy { route, dimensions: dimensions as u8, reduction })
    }

    /// Its address is a pair of registers: where the data goes, and the barrier.
    fn send(&mut self) -> Decoded<Access> {
        let (reduction, bytes) = match self.opcode {
            "STAS" => (None, self.choice(&[("64", 8), ("128", 16)]).unwrap_or(4)),
            _ => self.atomic_operation().map(|(atomic, bytes)| (Some(atomic), bytes))?,
        };
        self.modifiers.push("E");
        let access = self.access(AccessKind::Send(reduction), Space::Cluster, bytes)?;
        self.source(Type::Bits, usize::from(bytes / 4))?;
        let [_, barrier, Source::ZERO, Source::ZERO, ..] = self.instruction.sources[..] else {
            return Err(self.unknown_form());
        };
        self.instruction.sources.push(barrier);
        if access.offset == 0 { Ok(Access { caching: Caching::L1, ..access }) } else { Err(self.unknown_form()) }
    }
}
