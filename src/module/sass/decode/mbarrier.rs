//! Arrive-and-wait barriers in shared memory.

use super::operand::Type;
use super::{Decoded, Decoder};
use crate::isa::Amount::{self, Fixed, MinusOperand, Operand};
use crate::isa::{Access, AccessKind, Atomic, Class, Mbarrier, Operation, Space};

/// `A` gives the arrivals and `T` the bytes to expect: a number, the register, or (`X`) its negative.
const AMOUNTS: [(&str, (Amount, Amount)); 5] = [
    ("A1T0", (Fixed(1), Fixed(0))),
    ("ART0", (Operand, Fixed(0))),
    ("A0T1", (Fixed(0), Fixed(1))),
    ("A0TR", (Fixed(0), Operand)),
    ("A0TX", (Fixed(0), MinusOperand)),
];

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Operation, Class)>> {
    let access = match opcode {
        "ATOMS" if decoder.flag("ARRIVE") => {
            decoder.destination(2)?;
            decoder.update_barrier(Mbarrier::Count)?
        }
        "SYNCS" if decoder.flag("ARRIVE") => {
            let (arrivals, bytes) = decoder.choice(&AMOUNTS).unwrap_or((Fixed(1), Operand));
            let drops = decoder.flag("OPTOUT");
            decoder.destination(2)?;
            decoder.update_barrier(Mbarrier::Arrive { arrivals, bytes, drops })?
        }
        "SYNCS" if decoder.flag("PHASECHK") => {
            let operation = if decoder.flag("TRYWAIT") { Mbarrier::Wait } else { Mbarrier::Test };
            decoder.predicate_destinations(1);
            decoder.update_barrier(operation)?
        }
        "SYNCS" if decoder.flag("EXCH") && decoder.flag("64") => {
            decoder.parsed(|old| (old == "URZ").then_some(()))?;
            let access = decoder.access(AccessKind::Store, Space::Shared, Mbarrier::BYTES)?;
            decoder.source(Type::Bits, 2)?;
            access
        }
        // An invalid barrier's contents are undefined, so they may as well stay.
        "SYNCS" if decoder.flag("CCTL") && decoder.flag("IV") => {
            decoder.access(AccessKind::Store, Space::Shared, Mbarrier::BYTES)?;
            return Ok(Some((Operation::Nop, Class::Other)));
        }
        "ARRIVES" if decoder.flag("LDGSTSBAR") => return Ok(Some((decoder.arrive_after_copies()?, Class::Other))),
        _ => return Ok(None),
    };
    Ok(Some((Operation::Access(access), Class::Memory)))
}

impl Decoder<'_, '_> {
    fn update_barrier(&mut self, operation: Mbarrier) -> Decoded<Access> {
        self.accept(&["64", "TRANS64"]);
        // Only an arrival that returns nothing can be in another block.
        let space = if self.flag("RED") { Space::Cluster } else { Space::Shared };
        let access = self.access(AccessKind::Atomic(Atomic::Mbarrier(operation)), space, Mbarrier::BYTES)?;
        if operation != Mbarrier::Count {
            self.source(Type::Bits, 1)?;
        }
        Ok(access)
    }

    fn arrive_after_copies(&mut self) -> Decoded<Operation> {
        self.accept(&["64"]);
        let amounts = self.choice(&[("ARVCNT", (Fixed(1), Fixed(0))), ("TRANSCNT", (Fixed(0), Fixed(-1)))]);
        let arrive = |(arrivals, bytes)| Mbarrier::Arrive { arrivals, bytes, drops: false };
        let access = self.access(AccessKind::Store, Space::Shared, Mbarrier::BYTES)?;
        self.push_immediate(access.offset.cast_unsigned());
        let operation = Operation::ArriveAfterCopies(amounts.map_or(Mbarrier::Count, arrive));
        if access.shift == 0 { Ok(operation) } else { Err(self.unknown_form()) }
    }
}
