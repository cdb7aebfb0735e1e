//! Builds a kernel from its section of code and those of the functions that it can reach.

use std::sync::Arc;

use super::attributes::{Attributes, Functions};
use super::problems::Undecodable;
use super::reach::{is_call, reached_directly};
use super::sections::{Kind, Located, Statement};
use super::symbols::{Symbols, Value};
use super::{SyntaxError, data, decode, error_at};
use crate::isa::{
    Access, Class, Destination, Flow, INSTRUCTION_BYTES, Instruction, Kernel, Line, Operation, Origin, Parameter, Pc,
    Place, Program, Segment, SharedArray, Source, Space, UnmodelledConstant, Unsupported, abi,
};
use crate::module::variables::ADDRESS_BANK;

/// From sm_90 on, a kernel's shared section starts with the block's reserve.
const LEADING_RESERVE: u32 = 0x400;

/// What the decoder knows beyond one instruction's text.
pub struct Linker<'a> {
    pub symbols: &'a Symbols<'a>,
    program: &'a mut Program,
    /// The sections linked so far, in the order of the kernel's code.
    linked: Vec<(usize, Segment)>,
    /// The code address of the instruction being decoded.
    pub address: u64,
    /// Whether that instruction calls a function of the driver.
    pub is_system_call: bool,
    /// The mask of the `WARPSYNC.COLLECTIVE` whose exchange is yet to come.
    pub collective: Option<Source>,
}

pub fn kernel(
    entry: Located,
    file: &Arc<str>,
    symbols: &Symbols,
    functions: &Functions,
    program: &mut Program,
) -> Result<Kernel, SyntaxError> {
    let (name, listing) = (entry.text, symbols.listing);
    let label = symbols.label(name).ok().filter(|at| listing.sections[at.section].kind == Kind::Code && at.offset == 0);
    let label = label.ok_or_else(|| error_at(entry.line, format!("kernel `{name}` starts no section of code")))?;
    let attributes = functions.get(name).ok_or_else(|| {
        error_at(entry.line, format!("kernel `{name}` has no `.nv.info` section: make the listing without `-c`"))
    })?;
    let mut kernel = described(name, attributes, symbols)?;
    let origin = |text: &str, number| Origin {
        text: text.split_ascii_whitespace().collect::<Vec<_>>().join(" "),
        module_line: Line { file: file.clone(), number },
        ..Origin::default()
    };

    let mut linker =
        Linker { symbols, program, linked: Vec::new(), address: 0, is_system_call: false, collective: None };
    let (mut refusals, mut registers) = (Vec::new(), Vec::new());
    linker.include(label.section);
    while let Some(&(index, segment)) = linker.linked.get(kernel.segments.len()) {
        kernel.segments.push(segment);
        let Some((section_name, section)) = listing.sections.get_index(index) else { break };
        let function = functions.get(section_name.trim_start_matches(".text."));
        registers.extend(function.map(|function| (segment.first as usize, function.registers)));
        for (Statement { source, encoding, source_line, inlining }, position) in section.statements.iter().zip(0_u32..)
        {
            let (pc, offset) = (kernel.code.len(), u64::from(position) * INSTRUCTION_BYTES);
            let calling = function.filter(|function| function.system_calls.iter().any(|&at| u64::from(at) == offset));
            (linker.address, linker.is_system_call) = (segment.address + offset, calling.is_some());
            refusals.extend(calling.and_then(missing_functions).map(|reason| (pc, reason)));
            let decoded = decode::instruction(source.text, *encoding, &mut linker);
            let decoded = decoded.and_then(|decoded| Ok(check_constants(&kernel, &decoded).map(|()| decoded)?));
            kernel.code.push(decoded.unwrap_or_else(|reason| {
                refusals.push((pc, reason.to_string()));
                Instruction::new(Operation::Unsupported, Class::Other)
            }));
            let (source_line, inlining) = (source_line.clone(), inlining.clone());
            kernel.origins.push(Origin { source_line, inlining, ..origin(source.text, source.line) });
        }
        // Only an edited listing lets a warp run past its function's last instruction.
        kernel.code.push(Instruction::new(Operation::Trap, Class::Other));
        let last_line = section.statements.last().map_or(section.line, |statement| statement.source.line);
        kernel.origins.push(origin("(past the end of the function)", last_line));
    }

    let is_direct = reached_directly(&kernel);
    for (pc, reason) in refusals {
        let origin = kernel.origins[pc].clone();
        let is_deferred = !is_direct[pc] || is_call(&origin);
        (if is_deferred { &mut kernel.deferred } else { &mut kernel.unsupported }).push(Unsupported { origin, reason });
    }
    // A kernel's own count covers what its pointers can lead to.
    let claimed = registers.into_iter().filter(|&(first, _)| is_direct[first]).map(|(_, registers)| registers);
    kernel.allocated_registers = claimed.max().unwrap_or(0);
    count_resources(&mut kernel, &is_direct);
    Ok(kernel)
}

/// Names the functions that a caller wants of the driver and Warploom lacks. A register says which one a call means.
fn missing_functions(caller: &Attributes) -> Option<String> {
    let missing: Vec<_> = caller.externs.iter().copied().filter(|name| abi::driver_function(name).is_none()).collect();
    (!missing.is_empty()).then(|| format!("calls to the driver are not modelled ({})", missing.join(", ")))
}

/// Checks the constants whose addresses the instruction holds. Others are checked as they are read.
fn check_constants(kernel: &Kernel, instruction: &Instruction) -> Result<(), UnmodelledConstant> {
    if let Operation::Access(Access { space: Space::Constant { bank }, offset, bytes, .. }) = instruction.operation
        && instruction.sources.iter().all(|source| source.place == Place::Immediate(0))
    {
        return (0..bytes.into()).step_by(4).try_for_each(|byte| kernel.check_constant(bank, offset as u32 + byte));
    }
    instruction.sources.iter().try_for_each(|source| match source.place {
        Place::Constant { bank, offset } => kernel.check_constant(bank, offset.into()),
        _ => Ok(()),
    })
}

/// A kernel with everything but its code.
fn described(name: &str, attributes: &Attributes, symbols: &Symbols) -> Result<Kernel, SyntaxError> {
    let listing = symbols.listing;
    let base = attributes.parameter_base;
    let mut kernel = Kernel {
        name: name.into(),
        target: Some(listing.target),
        parameters: attributes.parameters.values().map(|at| Parameter { offset: base + at.offset, ..*at }).collect(),
        predicates: decode::PREDICATES.into(),
        shared_base: if listing.target >= 90 { LEADING_RESERVE } else { 0 },
        stack_bytes: attributes.stack_bytes,
        max_threads: attributes.max_threads,
        required_block: attributes.required_block,
        clusters: attributes.clusters,
        ..Kernel::default()
    };
    for section in listing.sections.values() {
        if let Kind::Constant(bank, owner) = section.kind
            && owner == name
        {
            kernel.constants.insert(bank, data::image(section, symbols)?);
        }
    }
    if let Some((index, _, section)) = listing.sections.get_full(&*format!(".nv.shared.{name}")) {
        if section.size > abi::WINDOW_BYTES {
            return Err(error_at(section.line, "shared memory cannot exceed 16 MiB"));
        }
        kernel.shared_bytes = (section.size as u32).saturating_sub(kernel.shared_base);
        let arrays = data::objects(symbols).filter(|&(section, ..)| section == index);
        kernel.shared_arrays = arrays
            .map(|(_, name, address, size)| SharedArray {
                name: name.into(),
                address: address as u32,
                size: size as u32,
            })
            .collect();
    }
    name_shared_arrays(&mut kernel, listing.shared_arrays.get(name).map_or(&[], Vec::as_slice));
    Ok(kernel)
}

/// Takes the names that the PTX had, unless the arrays do not add up to what the machine code reserves.
fn name_shared_arrays(kernel: &mut Kernel, comments: &[&str]) {
    let placed = comments.iter().filter_map(|comment| {
        let [name, offset, size] = comment.split(' ').collect::<Vec<_>>()[..] else { return None };
        let address = kernel.shared_base.checked_add(offset.parse().ok()?)?;
        Some(SharedArray { name: name.into(), address, size: size.parse().ok()? })
    });
    let arrays: Vec<SharedArray> = placed.collect();
    let end = arrays.iter().map(|array| array.address.saturating_add(array.size)).fold(kernel.shared_base, u32::max);
    kernel.dynamic_shared_arrays =
        comments.iter().filter(|comment| !comment.contains(' ')).map(|&name| name.into()).collect();
    // The rest is padding up to the alignment of dynamic shared memory.
    let reserved = kernel.shared_base + kernel.shared_bytes;
    let is_same = reserved.checked_sub(end).is_some_and(|rest| rest < 1 << reserved.trailing_zeros().min(10));
    if is_same && kernel.shared_arrays.is_empty() {
        kernel.shared_arrays = arrays;
    }
}

/// Sizes the kernel by what its code names, whatever its attributes claim.
fn count_resources(kernel: &mut Kernel, is_direct: &[bool]) {
    // With `setmaxnreg`, some warps use more than a block starts with.
    let moves_registers =
        kernel.code.iter().any(|instruction| matches!(instruction.operation, Operation::SetRegisters(_)));
    for (instruction, &is_direct) in kernel.code.iter().zip(is_direct) {
        let read = instruction.sources.iter().filter_map(|source| match source.place {
            Place::Register(number) => Some(number),
            _ => None,
        });
        let written = instruction.destinations.iter().filter_map(|destination| match *destination {
            Destination::Register(number) => Some(number),
            _ => None,
        });
        let named = read.chain(written).max().map_or(0, |number| u32::from(number) + 1);
        kernel.registers = kernel.registers.max(named);
        kernel.allocated_registers =
            kernel.allocated_registers.max(if is_direct && !moves_registers { named } else { 0 });
        if let Operation::Flow(
            Flow::Enrol { barrier }
            | Flow::Reconverge { barrier }
            | Flow::Leave { barrier }
            | Flow::Save { barrier, .. }
            | Flow::Restore { barrier },
        ) = instruction.operation
        {
            kernel.convergence_barriers = kernel.convergence_barriers.max(u32::from(barrier) + 1);
        }
    }
}

impl Linker<'_> {
    /// Adds a section of code to the kernel unless it is there already.
    fn include(&mut self, section: usize) -> Segment {
        if let Some(&(_, segment)) = self.linked.iter().find(|(linked, _)| *linked == section) {
            return segment;
        }
        let first = self.linked.last().map_or(0, |(_, last)| last.first + last.length);
        let length = self.symbols.listing.sections[section].statements.len() as u32 + 1;
        let segment = Segment { address: self.symbols.bases[section], first, length };
        self.linked.push((section, segment));
        segment
    }

    /// Links every function that has a section of its own, since a pointer may lead to any.
    pub fn include_functions(&mut self) {
        let listing = self.symbols.listing;
        for (index, (name, section)) in listing.sections.iter().enumerate() {
            let is_kernel = || listing.entries.iter().any(|entry| name.strip_prefix(".text.") == Some(entry.text));
            if section.kind == Kind::Code && !is_kernel() {
                self.include(index);
            }
        }
    }

    /// The instruction that a branch to `value` reaches.
    pub fn target(&mut self, value: Value) -> Option<Pc> {
        let section = value.section.filter(|&section| self.symbols.listing.sections[section].kind == Kind::Code)?;
        let segment = self.include(section);
        let index = value.number.cast_unsigned().checked_sub(segment.address)? / INSTRUCTION_BYTES;
        (index < segment.length.into()).then(|| segment.first + index as Pc)
    }

    /// The low or high word of an address. That of a global is not known yet, so it becomes a constant.
    pub fn address_word(&mut self, value: Value, high: bool) -> Result<Place, Undecodable> {
        if !value.in_globals {
            return Ok(Place::Immediate((value.number >> if high { 32 } else { 0 }) as u32));
        }
        let (bank, bytes) = (self.program.constants.entry(ADDRESS_BANK).or_default(), value.number.to_le_bytes());
        let known = bank.global_pointers.iter().copied().find(|&at| bank.bytes[at as usize..].starts_with(&bytes));
        let offset = known.unwrap_or(bank.size.next_multiple_of(8));
        let word = u16::try_from(offset + if high { 4 } else { 0 }).map_err(|_| Undecodable::TooManyAddresses)?;
        if known.is_none() {
            bank.bytes.resize(offset as usize, 0);
            bank.bytes.extend(bytes);
            bank.size = offset + 8;
            bank.global_pointers.push(offset);
        }
        Ok(Place::Constant { bank: ADDRESS_BANK, offset: word })
    }
}
