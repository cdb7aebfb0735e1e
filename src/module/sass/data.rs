//! A module's variables and constant banks.

use super::sections::{Kind, Section};
use super::symbols::{Symbols, Unresolved};
use super::{SyntaxError, error_at};
use crate::isa::{Image, Program, Symbol, abi};
use crate::module::variables::MAX_INITIALISED_BYTES;

/// A program with no kernels yet.
pub fn variables(symbols: &Symbols) -> Result<Program, SyntaxError> {
    let mut program = Program::default();
    for (section, &base) in symbols.listing.sections.values().zip(&symbols.bases) {
        match section.kind {
            Kind::Global => place(&mut program.globals, base, image(section, symbols)?, section.line)?,
            Kind::Constant(bank, "") => _ = program.constants.insert(bank, image(section, symbols)?),
            _ => {}
        }
    }
    program.symbols = objects(symbols)
        .filter_map(|(section, name, offset, size)| {
            let bank = match symbols.listing.sections[section].kind {
                Kind::Global => None,
                Kind::Constant(bank, "") => Some(bank),
                _ => return None,
            };
            Some(Symbol { name: name.into(), bank, offset: symbols.bases[section].saturating_add(offset), size })
        })
        .collect();
    Ok(program)
}

/// The section, name, offset and size of each symbol that lies within its section.
pub fn objects<'a>(symbols: &'a Symbols) -> impl Iterator<Item = (usize, &'a str, u64, u64)> {
    symbols.listing.sizes.iter().filter_map(|&(name, size)| {
        let label = symbols.label(name).ok()?;
        let section = &symbols.listing.sections[label.section];
        let size = (section.kind != Kind::Code).then(|| symbols.evaluate(size).ok())??.number.cast_unsigned();
        (size <= section.size - label.offset).then_some((label.section, name, label.offset, size))
    })
}

/// A section's contents with its expressions filled in. What other modules define stays null.
pub fn image(section: &Section, symbols: &Symbols) -> Result<Image, SyntaxError> {
    if matches!(section.kind, Kind::Constant(..)) && section.size > abi::CONSTANT_BANK_BYTES.into() {
        return Err(error_at(section.line, "a constant bank holds at most 64 KiB"));
    }
    let mut image = Image { size: section.size, bytes: section.bytes.clone(), global_pointers: Vec::new() };
    for expression in &section.expressions {
        let value = match symbols.evaluate(expression.source.text) {
            Ok(value) => value,
            Err(Unresolved::Undefined(_)) => continue,
            Err(problem) => return Err(error_at(expression.source.line, problem)),
        };
        let bytes = &value.number.to_le_bytes()[..expression.bytes];
        image.bytes[expression.offset..][..bytes.len()].copy_from_slice(bytes);
        if value.in_globals && bytes.len() == size_of::<u64>() {
            image.global_pointers.push(expression.offset as u64);
        }
    }
    Ok(image)
}

fn place(globals: &mut Image, base: u64, part: Image, line: u32) -> Result<(), SyntaxError> {
    globals.size = globals.size.max(base.saturating_add(part.size));
    if part.bytes.is_empty() {
        return Ok(());
    } else if base > MAX_INITIALISED_BYTES {
        return Err(error_at(line, "initialised globals must lie within the first 256 MiB"));
    }
    globals.bytes.resize(base as usize, 0);
    globals.bytes.extend(part.bytes);
    globals.global_pointers.extend(part.global_pointers.iter().map(|offset| base + offset));
    Ok(())
}
