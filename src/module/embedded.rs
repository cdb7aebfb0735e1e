//! Has the toolkit list, assemble and link the code that a host program holds.

use super::cache::cached;
use super::compile::{OUTPUT, disassemble, run_ptxas, scratch_with};
use super::toolkit::Tool;
use super::{MAX_MODULE_BYTES, Target, listing};
use crate::files::{self, InputError, Scratch};

/// What a linker takes.
pub enum LinkInput {
    Ptx(String),
    /// With the extension by which `nvlink` knows its kind.
    Binary(Vec<u8>, &'static str),
}

/// The listing of a cubin, with the names in the `ptx` beside it.
pub fn cubin(bytes: &[u8], ptx: &str) -> Result<String, InputError> {
    let list = || Ok(trimmed_listing(&scratch_with(OUTPUT, bytes)?, &[])? + &listing::name_shared_arrays(ptx));
    cached(&[Tool::find("nvdisasm")?.identity().as_bytes(), b"embedded", bytes, ptx.as_bytes()], |_| true, list)
}

/// Likewise, with the code of only the kernel that has this name and symbol.
pub fn one_kernel(
    (bytes, digest): (&[u8], &[u8]),
    ptx: &str,
    (name, symbol): (&str, usize),
) -> Result<String, InputError> {
    let list = || {
        let all = trimmed_listing(&scratch_with(OUTPUT, bytes)?, &["-fun", &symbol.to_string()])?;
        Ok(listing::without_other_kernels(&all, name) + &listing::name_shared_arrays(ptx))
    };
    cached(&[Tool::find("nvdisasm")?.identity().as_bytes(), b"one kernel", digest, name.as_bytes()], |_| true, list)
}

/// The SASS listing of PTX.
pub fn ptx(ptx: &str, target: Target) -> Result<String, InputError> {
    let assemble =
        || Ok(trimmed_listing(&run_ptxas("embedded.ptx", ptx, target)?, &[])? + &listing::name_shared_arrays(ptx));
    let key = [&Tool::find("ptxas")?.identity(), "embedded", &target.flag(), ptx];
    cached(&key.map(str::as_bytes), |_| true, assemble)
}

/// The SASS listing of PTX files that were compiled apart.
pub fn linked_ptx(units: &[String], target: Target) -> Result<String, InputError> {
    let list =
        || trimmed_listing(&run_nvlink(&Vec::from_iter(units.iter().cloned().map(LinkInput::Ptx)), target)?, &[]);
    let key = [Tool::find("ptxas")?.identity(), "linked".to_owned(), target.flag()];
    cached(&Vec::from_iter(key.iter().chain(units).map(String::as_bytes)), |_| true, list)
}

/// Assembles PTX into a cubin that has yet to be linked.
pub fn assemble_unit(ptx: &str, target: Target) -> Result<Vec<u8>, InputError> {
    let (scratch, flags) = (scratch_with("unit.ptx", ptx.as_bytes())?, ["-lineinfo", "-c", "-o", OUTPUT, "unit.ptx"]);
    Tool::find("ptxas")?.run(scratch.path(), |command| command.arg(target.flag_for(ptx)).args(flags))?;
    files::read_bytes(&scratch.path().join(OUTPUT), MAX_MODULE_BYTES)
}

pub fn link(inputs: &[LinkInput], target: Target) -> Result<Vec<u8>, InputError> {
    files::read_bytes(&run_nvlink(inputs, target)?.path().join(OUTPUT), MAX_MODULE_BYTES)
}

/// Leaves [`OUTPUT`] in a new folder.
fn run_nvlink(inputs: &[LinkInput], target: Target) -> Result<Scratch, InputError> {
    let (scratch, mut names) = (Scratch::new()?, Vec::new());
    for (number, input) in inputs.iter().enumerate() {
        let (bytes, extension) = match input {
            LinkInput::Ptx(ptx) => (&assemble_unit(ptx, target)?, "cubin"),
            LinkInput::Binary(bytes, extension) => (bytes, *extension),
        };
        files::write(&scratch.path().join(names.push_mut(format!("unit{number}.{extension}"))), bytes)?;
    }
    Tool::find("nvlink")?
        .run(scratch.path(), |command| command.args([&target.own_flag(), "-o", OUTPUT]).args(names))?;
    Ok(scratch)
}

/// A program's sources keep their full paths.
fn trimmed_listing(scratch: &Scratch, flags: &[&str]) -> Result<String, InputError> {
    let listing = disassemble(scratch, flags)?;
    Ok(listing::trim_sass(&listing, "".as_ref(), listing::toolkit_headers(&listing)))
}
