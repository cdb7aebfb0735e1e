//! Reads SASS listings and PTX into the instruction form, and calls the toolkit.

mod binary;
mod cache;
mod compile;
mod embedded;
mod fatbin;
mod listing;
mod names;
mod program;
mod ptx;
mod sass;
mod stamp;
mod toolkit;
mod variables;

use std::path::Path;
use std::sync::Arc;

#[cfg(any(fuzzing, test))]
pub use binary::separate_kernels;
pub use binary::{Binary, Embedded};
pub use compile::{Target, build_cubin, write_listing};
pub use embedded::{LinkInput, assemble_unit, link};
pub use fatbin::Fatbin;
pub use names::{find_named, short_name, source_name, spellings, variable_name};
pub use program::{ProgramSource, toolkit_version};
pub use toolkit::Tool;
pub use variables::VARIABLE_BANK;

use crate::files::{self, InputError, MIB};
use crate::isa::{Kernel, Program};

pub const MAX_MODULE_BYTES: u64 = 256 * MIB;

/// The instruction set that a module runs as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Isa {
    /// Machine code, timed by its control bits.
    Sass,
    /// PTX, timed by a hardware scoreboard.
    Ptx,
}

/// What is wrong at a line of a listing or of PTX.
#[derive(Clone, Debug)]
pub struct SyntaxError {
    pub line: u32,
    pub message: String,
}

impl SyntaxError {
    fn at(self, file: &str, text: &str) -> InputError {
        InputError::new(self.message).at_line(file, text, self.line as usize)
    }
}

/// A module as the text that is run. It holds all that a result depends on, included headers too.
#[derive(Clone, Debug)]
pub struct Code {
    /// The name under which messages and reports show it.
    pub file: String,
    pub isa: Isa,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
enum Extension {
    Cu,
    Cubin,
    Ptx,
    Sass,
}

impl Extension {
    fn of(path: &Path) -> Option<Self> {
        path.extension()?.to_str()?.parse().ok()
    }
}

/// Whether a part of an instruction's name, in SASS or PTX, is a hint that the machine does not act on.
pub fn is_idle_hint(part: &str) -> bool {
    ["PREEXIT", "launch_dependents", "RML2", "DML2", "discard", "applypriority", "L2::cache_hint"].contains(&part)
        || part.starts_with("L2::evict")
}

/// Whether a file is named as a module is.
pub fn is_module(path: &Path) -> bool {
    Extension::of(path).is_some()
}

/// Loads a `.cu`, `.cubin`, `.sass` or `.ptx` file for a card with the given SASS target.
pub fn load(path: &Path, sass_target: Option<u32>, isa: Option<Isa>) -> Result<Program, InputError> {
    Code::of(path, sass_target, isa)?.read()
}

impl Code {
    /// The text of a module, from its file, its listing, the cache or the toolkit.
    pub fn of(path: &Path, sass_target: Option<u32>, isa: Option<Isa>) -> Result<Self, InputError> {
        let refuse = |problem: &str| InputError::new(format!("{} {problem}", path.display()));
        let extension = Extension::of(path).ok_or_else(|| refuse("is no .cu, .ptx, .sass or .cubin file"))?;
        let isa = isa.unwrap_or(match (extension, sass_target) {
            (Extension::Ptx, _) | (Extension::Cu, None) => Isa::Ptx,
            _ => Isa::Sass,
        });
        let target =
            Target::new(isa, sass_target).ok_or_else(|| refuse("cannot run as SASS: the model runs only PTX"))?;
        let own_name = files::name_of(path);
        let (file, text) = match (extension, isa) {
            (Extension::Sass, Isa::Sass) | (Extension::Ptx, Isa::Ptx) => {
                (own_name, files::read_text(path, MAX_MODULE_BYTES)?)
            }
            (Extension::Sass | Extension::Cubin, Isa::Ptx) => return Err(refuse("is machine code, and holds no PTX")),
            (Extension::Cu, _) => (target.listing_name(path), compile::cuda(path, target)?),
            (Extension::Ptx, Isa::Sass) => (target.listing_name(path), compile::ptx(path, target)?),
            (Extension::Cubin, Isa::Sass) => (own_name, compile::cubin(&files::read_bytes(path, MAX_MODULE_BYTES)?)?),
        };
        Ok(Self { file, isa, text })
    }

    /// Reads it into the instruction form.
    pub fn read(&self) -> Result<Program, InputError> {
        let read = match self.isa {
            Isa::Sass => sass::read,
            Isa::Ptx => ptx::read,
        };
        let mut program = read(&self.file, &self.text).map_err(|error| error.at(&self.file, &self.text))?;
        let text = Arc::<str>::from(self.text.as_str());
        program.kernels.iter_mut().for_each(|kernel| Arc::make_mut(kernel).module_text = text.clone());
        Ok(program)
    }

    /// The module of a kernel that has been read, without its other kernels if that changes nothing for this one.
    pub fn around(kernel: &Kernel) -> Self {
        let isa = if kernel.target.is_some() { Isa::Sass } else { Isa::Ptx };
        let [whole, alone] =
            [kernel.module_text.to_string(), listing::with_one_kernel(&kernel.module_text, &kernel.name)]
                .map(|text| Self { file: format!("module.{isa}"), isa, text });
        // A function's address, which memory may hold, depends on the code before it.
        let has_pointers = kernel.segments.len() > 1 || !kernel.deferred.is_empty();
        let is_same = |program: Program| {
            program.kernels.iter().any(|other| other.name == kernel.name && other.code.len() == kernel.code.len())
        };
        if isa == Isa::Sass && !has_pointers && alone.read().is_ok_and(is_same) { alone } else { whole }
    }
}
