//! Branches, convergence, barriers and special registers.

use super::operand::{Type, register};
use super::{Decoded, Decoder, Undecodable, first_word};
use crate::isa::{
    Barrier, Class, Compute, DEPENDENCE_COUNTERS, Flow, INSTRUCTION_BYTES, LaneMask, Operation, Pc, Place, Special, abi,
};

const CONVERGENCE_BARRIERS: u16 = 16;

pub fn decode(decoder: &mut Decoder, opcode: &str) -> Decoded<Option<(Operation, Class)>> {
    Ok(Some(match opcode {
        "CALL" if decoder.is_driver_call() => (decoder.call_driver()?, Class::Branch),
        "BRA" | "BRX" | "BRXU" | "CALL" | "RET" | "EXIT" => (Operation::Flow(decoder.branch()?), Class::Branch),
        "BSSY" | "BSYNC" | "BREAK" | "BMOV" | "YIELD" => (Operation::Flow(decoder.convergence()?), Class::Convergence),
        "WARPSYNC" => (decoder.synchronise_warp()?, Class::Convergence),
        "ENDCOLLECTIVE" => {
            decoder.linker.collective = None;
            (Operation::Nop, Class::Convergence)
        }
        "BAR" => (Operation::Barrier(decoder.barrier()?), Class::Barrier),
        "B2R" if decoder.flag("RESULT") => {
            decoder.destination(1)?;
            decoder.predicate_destinations(1);
            (Operation::BarrierResult, Class::Special)
        }
        "DEPBAR" => (decoder.wait_for_counters()?, Class::Other),
        "S2R" | "S2UR" => (decoder.special(1)?, Class::Special),
        "CS2R" => {
            let words = if decoder.flag("32") { 1 } else { 2 };
            (decoder.special(words)?, Class::Clock)
        }
        "LEPC" => (decoder.load_code_address()?, Class::Integer),
        "NANOSLEEP" => (decoder.sleep()?, Class::Other),
        // It signals a profiler, of which there is none.
        "PMTRIG" => (decoder.source(Type::Bits, 1).map(|()| Operation::Nop)?, Class::Other),
        "BPT" if decoder.flag("TRAP") => {
            decoder.next();
            (Operation::Trap, Class::Other)
        }
        // Launches do not overlap, errors are reported at once, and there is one view of memory.
        "NOP" | "ACQBULK" | "PREEXIT" | "ERRBAR" | "CGAERRBAR" => (Operation::Nop, Class::Other),
        "FENCE" if decoder.flag("VIEW") => {
            decoder.accept(&["ASYNC", "S", "G"]);
            (Operation::Nop, Class::Other)
        }
        _ => return Ok(None),
    }))
}

fn convergence_barrier(text: &str) -> Option<u16> {
    text.strip_prefix('B')?.parse().ok().filter(|&barrier| barrier < CONVERGENCE_BARRIERS)
}

fn counter(digits: &str) -> Option<u8> {
    digits.trim_ascii().parse().ok().filter(|&counter| usize::from(counter) < DEPENDENCE_COUNTERS)
}

impl Decoder<'_, '_> {
    fn target(&mut self) -> Decoded<Pc> {
        let text = self.next();
        let value = self.expression(text)?;
        self.linker.target(value).ok_or_else(|| self.unreadable(text))
    }

    fn lane_mask(&mut self) -> Decoded {
        if matches!(self.peek(), "~URZ" | "~RZ") {
            self.next();
            self.push_immediate(LaneMask::MAX);
            return Ok(());
        }
        self.source(Type::Bits, 1)
    }

    fn branch(&mut self) -> Decoded<Flow> {
        self.predicate_sources(1);
        if self.opcode == "EXIT" {
            return Ok(Flow::Exit);
        } else if self.opcode == "BRA" {
            self.accept(&["U"]);
            if self.flag("ANY") {
                return Ok(Flow::BranchIfAny { target: self.target()? });
            }
            let Some(converged) = self.choice(&[("CONV", true), ("DIV", false)]) else {
                return Ok(Flow::Branch { target: self.target()? });
            };
            self.lane_mask()?;
            return Ok(Flow::BranchOnConvergence { target: self.target()?, converged });
        }
        self.accept(&["REL", "NOINC", "NODEC"]);
        let absolute = self.flag("ABS");
        let (first, base) = first_word(self.operands);
        if register(first).is_none() {
            return Ok(Flow::Branch { target: self.target()? });
        }
        self.operands = first;
        self.source(Type::Bits, 2)?;
        if absolute && self.opcode == "CALL" {
            self.linker.include_functions();
        }
        let base = if base.is_empty() { 0 } else { self.expression(base)?.number };
        let origin = if self.opcode.starts_with("BRX") { self.linker.address + INSTRUCTION_BYTES } else { 0 };
        Ok(Flow::Jump { base: base.wrapping_add_unsigned(origin) })
    }

    /// A linked module has no list of such calls, but names the function.
    fn is_driver_call(&self) -> bool {
        self.linker.is_system_call || abi::driver_function(self.peek().trim_matches(['`', '(', ')'])).is_some()
    }

    /// Arguments and the result are where the calling convention has them, from R4 on.
    fn call_driver(&mut self) -> Decoded<Operation> {
        self.accept(&["ABS", "NOINC"]);
        if register(self.peek()).is_some() {
            self.source(Type::Bits, 1)?;
        } else {
            let text = self.next();
            self.push_immediate(self.expression(text)?.number as u32);
        }
        self.operands = "R4, R4";
        self.source(Type::Bits, abi::DRIVER_ARGUMENT_WORDS)?;
        self.destination(2).map(|()| Operation::CallDriver)
    }

    fn convergence(&mut self) -> Decoded<Flow> {
        self.predicate_sources(1);
        self.accept(&["32"]);
        if self.opcode == "YIELD" {
            return Ok(Flow::Yield);
        } else if self.opcode == "BMOV" && convergence_barrier(self.peek()).is_none() {
            self.destination(1)?;
            return Ok(Flow::Save { barrier: self.parsed(convergence_barrier)?, clear: self.flag("CLEAR") });
        }
        let barrier = self.parsed(convergence_barrier)?;
        Ok(match self.opcode {
            "BSSY" => self.target().map(|_| Flow::Enrol { barrier })?,
            "BSYNC" => Flow::Reconverge { barrier },
            "BREAK" => Flow::Leave { barrier },
            _ => self.source(Type::Bits, 1).map(|()| Flow::Restore { barrier })?,
        })
    }

    fn synchronise_warp(&mut self) -> Decoded<Operation> {
        if self.flag("ALL") {
            self.push_immediate(LaneMask::MAX);
        } else {
            self.lane_mask()?;
        }
        let is_collective = self.flag("COLLECTIVE");
        if is_collective {
            self.target()?;
            self.linker.collective = self.instruction.sources.last().copied();
        }
        self.instruction.gathers = true;
        Ok(if self.flag("EXCLUSIVE") || is_collective { Operation::Flow(Flow::Separate) } else { Operation::Nop })
    }

    fn barrier(&mut self) -> Decoded<Barrier> {
        self.accept(&["DEFER_BLOCKING"]);
        let reduces = self.flag("RED");
        let barrier = if reduces {
            self.required(&[("POPC", Barrier::Count), ("AND", Barrier::All), ("OR", Barrier::Any)])?
        } else {
            self.required(&[("SYNC", Barrier::Sync), ("ARV", Barrier::Arrive)])?
        };
        self.source(Type::Bits, 1)?;
        if matches!(self.instruction.sources[0].place, Place::Immediate(16..)) {
            return Err(Undecodable::Barrier);
        }
        if self.peek().is_empty() || self.peek().contains('P') {
            self.push_immediate(0);
        } else {
            self.source(Type::Bits, 1)?;
        }
        if reduces {
            self.predicate_source()?;
        }
        Ok(barrier)
    }

    fn sleep(&mut self) -> Decoded<Operation> {
        self.source(Type::Bits, 1)?;
        // This time only limits a wait for a barrier, which the code goes on to poll.
        if self.flag("SYNCS") {
            self.instruction.sources[0].place = Place::Immediate(0);
        }
        Ok(Operation::Sleep)
    }

    fn wait_for_counters(&mut self) -> Decoded<Operation> {
        let (counter_number, at_most) = match self.flag("LE") {
            true => (self.parsed(|text| counter(text.strip_prefix("SB")?))?, self.literal(64)?),
            false => (0, u8::MAX),
        };
        let mut zero_mask = 0;
        while !self.operands.is_empty() {
            zero_mask |= 1 << self.parsed(|text| counter(text.trim_matches(['{', '}'])))?;
        }
        Ok(Operation::WaitCounters { counter: counter_number, at_most, zero_mask })
    }

    fn special(&mut self, words: usize) -> Decoded<Operation> {
        self.destination(words)?;
        if self.peek() == "SRZ" {
            self.next();
            (0..words).for_each(|_| self.push_immediate(0));
            return Ok(Operation::Compute(Compute::Move));
        }
        self.parsed(|name| special(name.strip_prefix("SR_")?)).map(Operation::ReadSpecial)
    }

    fn load_code_address(&mut self) -> Decoded<Operation> {
        self.destination(2)?;
        let address = match self.next() {
            "" => self.linker.address,
            label => self.expression(label)?.number.cast_unsigned(),
        };
        self.push_immediate(address as u32);
        self.push_immediate((address >> 32) as u32);
        Ok(Operation::Compute(Compute::Move))
    }
}

fn special(name: &str) -> Option<Special> {
    /// Only sm_90 code reads its warps per SM from a register.
    const WARP_SLOTS: u32 = 64;
    let axis = |axis: &str| ["X", "Y", "Z"].iter().position(|&known| known == axis).map(|axis| axis as u8);
    Some(match name.split_once('.').unwrap_or((name, "")) {
        ("TID", name) => Special::ThreadIndex(axis(name)?),
        ("CTAID", name) => Special::BlockIndex(axis(name)?),
        ("LANEID", "") => Special::Lane,
        ("VIRTID", "") => Special::VirtualId,
        ("VIRTUALSMID", "") => Special::Sm,
        ("VIRTCFG", "") => Special::Fixed(WARP_SLOTS << 8),
        ("EQMASK", "") => Special::LanesEqual,
        ("LTMASK", "") => Special::LanesBelow,
        ("LEMASK", "") => Special::LanesUpTo,
        ("GTMASK", "") => Special::LanesAbove,
        ("GEMASK", "") => Special::LanesFrom,
        ("SMEMSZ", "") => Special::SharedBytes,
        ("CLOCKLO", "") => Special::Clock,
        ("CLOCKHI", "") => Special::ClockHigh,
        ("GLOBALTIMERLO", "") => Special::Nanoseconds,
        ("GLOBALTIMERHI", "") => Special::NanosecondsHigh,
        ("SWINHI", "") => Special::Fixed((abi::SHARED_WINDOW >> 32) as u32),
        ("CgaCtaId", "") => Special::Rank,
        // The lowest address of the stack.
        ("LMEMHIOFF", "") => Special::Fixed(0),
        _ => return None,
    })
}
