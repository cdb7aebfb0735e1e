//! Turns `.cu`, `.ptx` and `.cubin` files into listings, with the toolkit only when none is at hand.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tempfile::TempDir;

use super::cache::cached;
use super::toolkit::Tool;
use super::{Extension, Isa, MAX_MODULE_BYTES, listing, stamp};
use crate::files::{self, InputError, name_of};

/// The folder beside a source that holds its listings.
const LISTINGS: &str = "listings";
/// PTX is written for this architecture at least, so that all cards up to it run the same.
const PORTABLE_PTX: u32 = 90;
const OUTPUT: &str = "module.out";
const MAKE_RULE: &str = "module.d";

/// What a source is compiled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    isa: Isa,
    pub(super) architecture: u32,
}

impl Target {
    /// `None` for SASS on a card that has none.
    pub fn new(isa: Isa, sass_target: Option<u32>) -> Option<Self> {
        let architecture = match isa {
            Isa::Sass => sass_target?,
            Isa::Ptx => sass_target.unwrap_or(0).max(PORTABLE_PTX),
        };
        Some(Self { isa, architecture })
    }

    /// Such as `transpose.sm_90.sass`.
    pub(super) fn listing_name(self, source: &Path) -> String {
        format!("{}.sm_{}.{}", files::stem_of(source), self.architecture, self.isa)
    }

    fn listing_path(self, source: &Path) -> PathBuf {
        source.with_file_name(LISTINGS).join(self.listing_name(source))
    }

    fn flag(self) -> String {
        format!("-arch=sm_{}", self.architecture)
    }
}

/// Compiles a `.cu` file and stores its listing beside it, where it runs without the toolkit.
pub fn write_listing(source: &Path, target: Target) -> Result<PathBuf, InputError> {
    let path = target.listing_path(source);
    files::write(&path, stamped_listing(source, target)?)?;
    Ok(path)
}

/// The listing of a `.cu` file.
pub fn cuda(source: &Path, target: Target) -> Result<String, InputError> {
    let text = files::read_text(source, MAX_MODULE_BYTES)?;
    let name = name_of(source);
    let is_fresh = |listing: &str| stamp::is_fresh(listing, files::folder_of(source), &name);
    let path = target.listing_path(source);
    let why = match files::read_text(&path, MAX_MODULE_BYTES) {
        Ok(listing) if is_fresh(&listing) => return Ok(listing),
        Ok(_) => format!("{name} has changed since {} was compiled", path.display()),
        Err(_) if Target { isa: Isa::Ptx, architecture: PORTABLE_PTX }.listing_path(source).is_file() => {
            format!("{name} has no listing {}, so it must be compiled or run with `--isa ptx`", path.display())
        }
        Err(_) => format!("{name} has no listing {} and must be compiled", path.display()),
    };
    let nvcc = Tool::find("nvcc").map_err(|error| error.within(why))?;
    let flags = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(|name| env::var(name).unwrap_or_default());
    let key = [nvcc.identity(), flags.join("\n"), target.listing_name(source), text];
    cached(&key.each_ref().map(String::as_bytes), is_fresh, || stamped_listing(source, target))
}

/// The SASS listing of a `.ptx` file.
pub fn ptx(source: &Path, target: Target) -> Result<String, InputError> {
    let (ptxas, text) = (Tool::find("ptxas")?, files::read_text(source, MAX_MODULE_BYTES)?);
    let assemble = || {
        let scratch = run_ptxas(&name_of(source), &text, target)?;
        Ok(listing::trim_sass(&disassemble(&scratch)?, scratch.path(), None))
    };
    cached(&[&ptxas.identity(), &target.listing_name(source), &text].map(String::as_bytes), |_| true, assemble)
}

/// The listing of a cubin.
pub fn cubin(bytes: &[u8]) -> Result<String, InputError> {
    let list = || {
        let scratch = scratch_with(OUTPUT, bytes)?;
        Ok(listing::trim_sass(&disassemble(&scratch)?, scratch.path(), None))
    };
    cached(&[Tool::find("nvdisasm")?.identity().as_bytes(), bytes], |_| true, list)
}

/// The listing of a cubin in a program.
pub(super) fn embedded_cubin(bytes: &[u8]) -> Result<String, InputError> {
    let list = || disassemble_embedded(&scratch_with(OUTPUT, bytes)?);
    cached(&[Tool::find("nvdisasm")?.identity().as_bytes(), b"embedded", bytes], |_| true, list)
}

/// The SASS listing of PTX in a program.
pub(super) fn embedded_ptx(ptx: &str, target: Target) -> Result<String, InputError> {
    let assemble = || disassemble_embedded(&run_ptxas("embedded.ptx", ptx, target)?);
    let key = [&Tool::find("ptxas")?.identity(), "embedded", &target.flag(), ptx];
    cached(&key.map(str::as_bytes), |_| true, assemble)
}

/// The major version of CUDA that nvcc belongs to.
pub fn toolkit_version() -> Result<u32, InputError> {
    let about = Tool::find("nvcc")?.run(Path::new("."), |command| command.arg("--version"))?;
    let version = about.split_once("release ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
    version.ok_or_else(|| InputError::new("`nvcc --version` names no release"))
}

/// Builds a host program against the `libcudart.so` in the folder `runtime`.
pub fn build_program(source: &Path, sass_target: Option<u32>, runtime: &Path, to: &Path) -> Result<(), InputError> {
    let (nvcc, folder) = (Tool::find("nvcc")?, source_folder(source)?);
    let (source, architecture) = (folder.join(name_of(source)), sass_target.unwrap_or(PORTABLE_PTX));
    check_path(&source)?;
    nvcc.run(&folder, |command| {
        command.args([&format!("-arch=sm_{architecture}"), "-lineinfo", "-O2", "-cudart", "shared", "-x", "cu"]);
        command.arg("-L").arg(runtime).arg("-L").arg(nvcc.libraries()).arg("-o").arg(to).arg(&source)
    })?;
    Ok(())
}

/// nvcc hands paths to a shell, which would act on some letters.
fn check_path(source: &Path) -> Result<(), InputError> {
    if source.to_string_lossy().contains(['$', '`', '"', '\n']) {
        return Err(InputError::new(format!("nvcc cannot compile {}: its path has $, ` or \"", name_of(source))));
    }
    Ok(())
}

/// A module as a cubin for a real card, built as it is for the simulator.
pub fn build_cubin(path: &Path, architecture: u32) -> Result<Vec<u8>, InputError> {
    let target = Target { isa: Isa::Sass, architecture };
    let scratch = match Extension::of(path) {
        Some(Extension::Cubin) => return files::read_bytes(path, MAX_MODULE_BYTES),
        Some(Extension::Cu) => run_nvcc(&source_folder(path)?, &name_of(path), target)?,
        Some(Extension::Ptx) => run_ptxas(&name_of(path), &files::read_text(path, MAX_MODULE_BYTES)?, target)?,
        _ => return Err(InputError::new(format!("a card runs .cu, .ptx and .cubin files, not {}", path.display()))),
    };
    files::read_bytes(&scratch.path().join(OUTPUT), MAX_MODULE_BYTES)
}

/// Leaves [`OUTPUT`] in a new folder.
fn run_ptxas(name: &str, ptx: &str, target: Target) -> Result<TempDir, InputError> {
    let scratch = scratch_with(name, ptx.as_bytes())?;
    let flags = [&target.flag(), "-lineinfo", "-o", OUTPUT];
    Tool::find("ptxas")?.run(scratch.path(), |command| command.args(flags).arg(format!("./{name}")))?;
    Ok(scratch)
}

/// Leaves [`OUTPUT`] and [`MAKE_RULE`] in a new folder.
fn run_nvcc(folder: &Path, name: &str, target: Target) -> Result<TempDir, InputError> {
    check_path(&folder.join(name))?;
    let scratch = scratch()?;
    Tool::find("nvcc")?.run(folder, |command| {
        command.args([if target.isa == Isa::Ptx { "-ptx" } else { "-cubin" }, &target.flag(), "-lineinfo", "-x", "cu"]);
        command.args(["-MMD", "-MT", "module", "-MF"]).arg(scratch.path().join(MAKE_RULE));
        command.arg("-o").arg(scratch.path().join(OUTPUT));
        command.arg(if name.starts_with('-') { format!("./{name}") } else { name.to_owned() })
    })?;
    Ok(scratch)
}

fn stamped_listing(source: &Path, target: Target) -> Result<String, InputError> {
    let (folder, name) = (source_folder(source)?, name_of(source));
    let before = stamp::of(&folder, &[&name])?;
    let scratch = run_nvcc(&folder, &name, target)?;

    let rule = files::read_text(&scratch.path().join(MAKE_RULE), MAX_MODULE_BYTES)?.replace("\\ ", " ");
    let headers: Vec<&str> = rule.lines().skip(1).map(|line| line.trim_end_matches('\\').trim()).collect();
    let toolkit = headers.iter().map(Path::new).find(|path| path.ends_with("cuda_runtime.h")).and_then(Path::parent);
    let is_users = |path: &&str| !path.is_empty() && !toolkit.is_some_and(|root| Path::new(path).starts_with(root));
    let sources: Vec<&str> = [&name[..]].into_iter().chain(headers.iter().copied().filter(is_users)).collect();
    let stamp = stamp::of(&folder, &sources)?;
    if !stamp.starts_with(&before) {
        return Err(InputError::new(format!("{} changed while it was being compiled", source.display())));
    }
    let code = match target.isa {
        Isa::Ptx => {
            listing::trim_ptx(&files::read_text(&scratch.path().join(OUTPUT), MAX_MODULE_BYTES)?, &folder, toolkit)
        }
        Isa::Sass => listing::trim_sass(&disassemble(&scratch)?, &folder, toolkit),
    };
    Ok(stamp + &code)
}

/// The untrimmed listing of the [`OUTPUT`] in a folder.
fn disassemble(scratch: &TempDir) -> Result<String, InputError> {
    Tool::find("nvdisasm")?.run(scratch.path(), |command| command.args(["-hex", "-gi", OUTPUT]))
}

/// A program's sources keep their full paths.
fn disassemble_embedded(scratch: &TempDir) -> Result<String, InputError> {
    let listing = disassemble(scratch)?;
    Ok(listing::trim_sass(&listing, Path::new(""), listing::toolkit_headers(&listing)))
}

fn scratch_with(name: &str, contents: &[u8]) -> Result<TempDir, InputError> {
    let scratch = scratch()?;
    files::write(&scratch.path().join(name), contents).map(|()| scratch)
}

fn scratch() -> Result<TempDir, InputError> {
    tempfile::tempdir().map_err(|error| InputError::new(format!("cannot make a temporary folder: {error}")))
}

fn source_folder(source: &Path) -> Result<PathBuf, InputError> {
    fs::canonicalize(files::folder_of(source))
        .map_err(|error| InputError::new(format!("cannot read {}: {error}", source.display())))
}
