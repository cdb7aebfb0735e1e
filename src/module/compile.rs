//! Turns `.cu`, `.ptx` and `.cubin` files into listings, with the toolkit only when none is at hand.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::cache::cached;
use super::toolkit::Tool;
use super::{Extension, Isa, MAX_MODULE_BYTES, listing, stamp};
use crate::files::{self, InputError, Scratch, name_of};

/// The folder beside a source that holds its listings.
const LISTINGS: &str = "listings";
/// PTX is written for this architecture at least, so that all cards up to it run the same.
pub(super) const PORTABLE_PTX: u32 = 90;
pub(super) const OUTPUT: &str = "module.out";
const MAKE_RULE: &str = "module.d";

/// What a source is compiled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub(super) isa: Isa,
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

    /// For a host program's code: machine code, unless the card has none or `isa` says otherwise.
    pub fn of_program(isa: Option<Isa>, sass_target: Option<u32>) -> Result<Self, InputError> {
        let isa = isa.unwrap_or(if sass_target.is_some() { Isa::Sass } else { Isa::Ptx });
        Self::new(isa, sass_target).ok_or_else(|| InputError::new("the model runs only PTX"))
    }

    /// Such as `transpose.sm_90.sass`.
    pub(super) fn listing_name(self, source: &Path) -> String {
        format!("{}.sm_{}.{}", files::stem_of(source), self.architecture, self.isa)
    }

    fn listing_path(self, source: &Path) -> PathBuf {
        source.with_file_name(LISTINGS).join(self.listing_name(source))
    }

    pub(super) fn flag(self) -> String {
        format!("-arch=sm_{}", self.architecture)
    }

    pub(super) fn own_flag(self) -> String {
        format!("-arch=sm_{}", with_own_features(self.architecture))
    }

    /// PTX with the features of one architecture alone, such as sm_90a, must be assembled for just that.
    pub(super) fn flag_for(self, ptx: &str) -> String {
        let specific = format!("sm_{}a", self.architecture);
        let mut targets = ptx.lines().filter_map(|line| line.trim_start().strip_prefix(".target"));
        if targets.any(|target| target.contains(&specific)) { self.flag() + "a" } else { self.flag() }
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
    files::claim_input(&path)?;
    let stored = files::read_text(&path, MAX_MODULE_BYTES);
    stored
        .iter()
        .flat_map(|listing| stamp::sources(listing))
        .try_for_each(|header| files::claim_input(&source.with_file_name(header)))?;
    let why = match stored {
        Ok(listing) if is_fresh(&listing) => return Ok(listing),
        Ok(_) => format!("{name} has changed since {} was compiled", path.display()),
        Err(_) if Target { isa: Isa::Ptx, architecture: PORTABLE_PTX }.listing_path(source).is_file() => {
            format!("{name} has no listing {}, so it must be compiled or run with `--isa ptx`", path.display())
        }
        Err(_) => format!("{name} has no listing {} and must be compiled", path.display()),
    };
    let nvcc = Tool::find("nvcc").map_err(|error| error.within(why))?;
    let key = [nvcc.identity(), nvcc_environment(), target.listing_name(source), text];
    // Only the compiler knows every folder in which a header could turn up.
    let is_certain = |listing: &str| is_fresh(listing) && !stamp::asks_for_headers(listing, files::folder_of(source));
    cached(&key.each_ref().map(String::as_bytes), is_certain, || stamped_listing(source, target))
}

/// The variables that change what nvcc makes.
pub(super) fn nvcc_environment() -> String {
    let names = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"];
    names.map(|name| env::var(name).unwrap_or_default()).join("\n")
}

/// The files that make rules depend on, without the toolkit's own, and the folder of those.
pub(super) fn read_rules(rules: &str) -> (Vec<String>, Option<PathBuf>) {
    let names = rules.lines().map(|line| line.split_once(" : ").map_or(line, |(_, first)| first));
    let mut names: Vec<_> =
        names.map(|name| name.trim_end_matches('\\').trim().replace("\\ ", " ").replace("\\#", "#")).collect();
    let runtime = names.iter().map(Path::new).find(|path| path.ends_with("cuda_runtime.h"));
    let toolkit = runtime.and_then(Path::parent).map(Path::to_owned);
    names.retain(|name| !name.is_empty() && !toolkit.as_ref().is_some_and(|root| Path::new(name).starts_with(root)));
    (names, toolkit)
}

/// The SASS listing of a `.ptx` file.
pub fn ptx(source: &Path, target: Target) -> Result<String, InputError> {
    let (ptxas, text) = (Tool::find("ptxas")?, files::read_text(source, MAX_MODULE_BYTES)?);
    let assemble = || {
        let scratch = run_ptxas(&name_of(source), &text, target)?;
        Ok(listing::trim_sass(&disassemble(&scratch, &[])?, scratch.path(), None) + &listing::name_shared_arrays(&text))
    };
    cached(&[&ptxas.identity(), &target.listing_name(source), &text].map(String::as_bytes), |_| true, assemble)
}

/// The listing of a cubin.
pub fn cubin(bytes: &[u8]) -> Result<String, InputError> {
    let list = || {
        let scratch = scratch_with(OUTPUT, bytes)?;
        Ok(listing::trim_sass(&disassemble(&scratch, &[])?, scratch.path(), None))
    };
    cached(&[Tool::find("nvdisasm")?.identity().as_bytes(), bytes], |_| true, list)
}

/// nvcc hands paths to a shell, which would act on some letters.
pub(super) fn check_path(source: &Path) -> Result<(), InputError> {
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
pub(super) fn run_ptxas(name: &str, ptx: &str, target: Target) -> Result<Scratch, InputError> {
    let scratch = scratch_with(name, ptx.as_bytes())?;
    let flags = [&target.flag_for(ptx), "-lineinfo", "-o", OUTPUT];
    Tool::find("ptxas")?.run(scratch.path(), |command| command.args(flags).arg(format!("./{name}")))?;
    Ok(scratch)
}

/// An architecture's name to nvcc. Hopper's warpgroup instructions are only in sm_90a.
pub(super) fn with_own_features(architecture: u32) -> String {
    format!("{architecture}{}", if architecture == 90 { "a" } else { "" })
}

/// Leaves [`OUTPUT`], [`MAKE_RULE`] and the PTX in a new folder.
fn run_nvcc(folder: &Path, name: &str, target: Target) -> Result<Scratch, InputError> {
    check_path(&folder.join(name))?;
    let scratch = Scratch::new()?;
    Tool::find("nvcc")?.run(folder, |command| {
        command.args([
            if target.isa == Isa::Ptx { "-ptx" } else { "-cubin" },
            &target.own_flag(),
            "-lineinfo",
            "-x",
            "cu",
        ]);
        command.args(["-MMD", "-MT", "module", "-MF"]).arg(scratch.path().join(MAKE_RULE));
        command.args(["-keep", "-keep-dir"]).arg(scratch.path()).arg("-o").arg(scratch.path().join(OUTPUT));
        command.arg(if name.starts_with('-') { format!("./{name}") } else { name.to_owned() })
    })?;
    Ok(scratch)
}

fn stamped_listing(source: &Path, target: Target) -> Result<String, InputError> {
    let (folder, name) = (source_folder(source)?, name_of(source));
    let before = files::read_text(source, MAX_MODULE_BYTES)?;
    let scratch = run_nvcc(&folder, &name, target)?;

    let (mut sources, toolkit) = read_rules(&files::read_text(&scratch.path().join(MAKE_RULE), MAX_MODULE_BYTES)?);
    sources.splice(..sources.len().min(1), [name]);
    let toolkit = toolkit.as_deref();
    let stamp = stamp::of(&folder, &sources)?;
    if before != files::read_text(source, MAX_MODULE_BYTES)? {
        return Err(InputError::new(format!("{} changed while it was being compiled", source.display())));
    }
    let code = match target.isa {
        Isa::Ptx => {
            let ptx = files::read_text(&scratch.path().join(OUTPUT), MAX_MODULE_BYTES)?;
            listing::trim_ptx(&listing::unescaped(&ptx), &folder, toolkit)
        }
        Isa::Sass => {
            let kept = fs::read_dir(scratch.path()).map_err(InputError::new)?.flatten().map(|file| file.path());
            let ptx = kept.filter(|path| Extension::of(path) == Some(Extension::Ptx)).min();
            let ptx = ptx.map(|path| files::read_text(&path, MAX_MODULE_BYTES)).transpose()?.unwrap_or_default();
            listing::trim_sass(&disassemble(&scratch, &[])?, &folder, toolkit) + &listing::name_shared_arrays(&ptx)
        }
    };
    Ok(stamp + &code)
}

/// The untrimmed listing of the [`OUTPUT`] in a folder.
pub(super) fn disassemble(scratch: &Scratch, flags: &[&str]) -> Result<String, InputError> {
    let listing =
        Tool::find("nvdisasm")?.run(scratch.path(), |command| command.args(flags).args(["-hex", "-gi", OUTPUT]))?;
    Ok(listing::unescaped(&listing))
}

pub(super) fn scratch_with(name: &str, contents: &[u8]) -> Result<Scratch, InputError> {
    let scratch = Scratch::new()?;
    files::write(&scratch.path().join(name), contents).map(|()| scratch)
}

pub(super) fn source_folder(source: &Path) -> Result<PathBuf, InputError> {
    fs::canonicalize(files::folder_of(source))
        .map_err(|error| InputError::new(format!("cannot read {}: {error}", source.display())))
}
