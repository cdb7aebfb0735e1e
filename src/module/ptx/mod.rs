//! Reads PTX and assembles it much as ptxas would. `docs/ptx.md` describes the result.
//!
//! [`parser`] makes a syntax tree, [`lower`] turns each function into a [`routine`] of machine
//! operations, [`optimise`] folds them, and [`assemble`] orders them and gives them registers.

mod assemble;
mod graph;
mod lower;
mod optimise;
mod parser;
mod routine;
mod shared_arrays;
mod syntax;
mod types;
mod unit;
mod variables;

use std::sync::Arc;

pub use self::shared_arrays::shared_arrays;
use self::unit::{Files, Site, Unit};
use self::variables::Layout;
use super::SyntaxError;
use crate::isa::{Kernel, Program};

/// Code that has none of these cannot learn or use a block's rank.
const CLUSTER_WORDS: [&str; 4] = ["::cluster", "mapa.", "getctarank.", ".async.bulk"];

pub fn read(file: &str, text: &str) -> Result<Program, SyntaxError> {
    let names_clusters = CLUSTER_WORDS.into_iter().any(|word| text.contains(word));
    let module = syntax::Module { names_clusters, ..parser::parse(text)? };
    let mut program = Program::default();
    let (layout, files) = (Layout::new(&module, &mut program)?, Files::new(file, &module));
    let flawed = |name: &str, error: &SyntaxError| {
        let flaw = Some(error.clone().at(file, text));
        Kernel { name: name.into(), flaw, ..Kernel::default() }
    };
    for (index, function) in module.functions.iter().enumerate() {
        if function.is_kernel && function.body.is_some() {
            let built = build(Unit::new(&module, &layout, &files, index));
            program.kernels.push(Arc::new(built.unwrap_or_else(|error| flawed(function.name, &error))));
        }
    }
    let unread = module.flawed.iter().filter(|flawed| flawed.is_kernel);
    program.kernels.extend(unread.map(|kernel| Arc::new(flawed(kernel.name, &kernel.error))));
    Ok(program)
}

/// Builds a kernel, with every function that it can reach.
fn build(mut unit: Unit) -> Result<Kernel, SyntaxError> {
    let (functions, mut lowered) = (&unit.module.functions, Vec::new());
    while let Some(&index) = unit.linked.get_index(lowered.len()) {
        lowered.push(lower::lower(&mut unit, &functions[index])?);
        if lowered.len() == unit.linked.len() {
            unit.link_indirect_targets();
        }
    }
    let entry = &functions[unit.linked[0]];
    if let Some(directive) = entry.limits.refused {
        let site = unit.add_site(Site { text: directive, line: entry.line, location: None });
        unit.refuse(site, format!("`.{directive}` is not modelled"), false);
    }
    let kernel = &mut unit.kernel;
    (kernel.name, kernel.clusters) = (entry.name.into(), entry.limits.clusters);
    (kernel.max_threads, kernel.required_block) = (entry.limits.max_threads, entry.limits.required_block);
    kernel.shared_bytes = kernel.shared_bytes.next_multiple_of(unit.dynamic_alignment);
    if kernel.unsupported.is_empty() {
        let mut routines: Vec<_> =
            lowered.into_iter().map(|routine| routine.with_dynamic_shared_at(kernel.shared_bytes)).collect();
        routines.iter_mut().for_each(optimise::optimise);
        assemble::assemble(&mut unit, &mut routines, &entry.limits);
    }
    Ok(unit.finish())
}
