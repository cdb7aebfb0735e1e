//! A host program, and how it is started on the stand-in runtime.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use memchr::memmem;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};

use super::protocol::SOCKET_VARIABLE;
use super::stand_ins::{RUNTIMES, write_link_libraries, write_preloads};
use crate::files::{self, InputError, MIB};
use crate::module::{self, ProgramSource};

const MAX_PROGRAM_BYTES: u64 = 4096 * MIB;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostProgram {
    /// An executable or a `.cu` file. A path is relative to `directory`.
    pub file: PathBuf,
    pub arguments: Vec<OsString>,
    /// Where it runs.
    pub directory: PathBuf,
    /// Added to the simulator's own.
    pub environment: BTreeMap<String, String>,
    /// Bytes on each side of its device allocations that kernels may touch.
    pub padding: u32,
    /// More arguments for nvcc, if it is a `.cu` file.
    #[serde(default)]
    pub nvcc: Vec<String>,
}

impl HostProgram {
    /// The source file, or the executable as a shell would find it.
    pub fn path(&self) -> Result<PathBuf, InputError> {
        let (file, beside) = (self.file.display(), self.directory.join(&self.file));
        let found = match path::absolute(&self.directory) {
            Ok(directory) if self.is_source() => Some(directory.join(&self.file)).filter(|path| path.is_file()),
            Ok(directory) => which::which_in(&self.file, self.variable("PATH"), directory).ok(),
            Err(_) => None,
        };
        found.ok_or_else(|| match beside.is_file() {
            true if self.file.components().count() == 1 => {
                InputError::new(format!("`{file}` is not on PATH")).help(format!("name it as ./{file}"))
            }
            true => InputError::new(format!("{} is neither executable nor a .cu file", beside.display())),
            false => InputError::new(format!("cannot find the program {}", beside.display())),
        })
    }

    /// An environment variable: its own, or else the simulator's.
    fn variable(&self, name: &str) -> Option<OsString> {
        self.environment.get(name).map(OsString::from).or_else(|| env::var_os(name))
    }

    fn is_source(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
    }

    /// What it is built from, if it is a `.cu` file.
    pub fn source(&self, sass_target: Option<u32>) -> Result<Option<ProgramSource<'_>>, InputError> {
        let (file, arguments, directory) = (self.path()?, &self.nvcc[..], &self.directory);
        match arguments.first() {
            _ if self.is_source() => Ok(Some(ProgramSource { file, arguments, directory, sass_target })),
            Some(flag) => {
                Err(InputError::new(format!("`{flag}` is for nvcc, but {} is no .cu file", self.file.display()))
                    .help("put `--` before the program's own arguments"))
            }
            None => Ok(None),
        }
    }

    /// For several runs: if it is a `.cu` file, builds it into `scratch` and becomes the executable.
    pub fn build_once(&mut self, scratch: &Path, sass_target: Option<u32>) -> Result<(), InputError> {
        files::claim_input(&self.path()?)?;
        if let Some(source) = self.source(sass_target)? {
            (self.file, self.nvcc) = (build(&source, scratch)?, Vec::new());
        }
        Ok(())
    }

    /// The command that runs it against the simulator at `socket`. What that needs is left in `scratch`.
    pub(super) fn command(&self, scratch: &Path, socket: &Path, target: Option<u32>) -> Result<Command, InputError> {
        let (libraries, mut preloaded) = (scratch.join("lib"), OsString::new());
        write_preloads(&libraries)?.iter().for_each(|path| preloaded.extend([path.as_os_str(), ":".as_ref()]));
        files::claim_input(&self.path()?)?;
        let executable = self.source(target)?.map_or_else(|| self.path(), |source| build(&source, scratch))?;
        check_runtime(&executable)?;
        let mut command = Command::new(executable);
        command.arg0(&self.file).args(&self.arguments).current_dir(&self.directory).envs(&self.environment);
        // A preloaded library wins over a path that is built into the program.
        preloaded.extend(self.variable("LD_PRELOAD"));
        command.env("LD_PRELOAD", preloaded).env(SOCKET_VARIABLE, socket);
        // Triton looks for the driver's file, and links with it.
        for name in ["LD_LIBRARY_PATH", "LIBRARY_PATH"] {
            let mut paths = OsString::from(&libraries);
            if let Some(later) = self.variable(name).filter(|later| !later.is_empty()) {
                paths.push(":");
                paths.push(later);
            }
            command.env(name, paths);
        }
        // PyTorch counts devices by this, before it asks the runtime.
        command.env("CUDA_VISIBLE_DEVICES", "0");
        Ok(command)
    }
}

/// Links against the stand-ins, since a toolkit from pip has neither `libcudart.so` nor `libcuda.so`.
fn build(source: &ProgramSource, scratch: &Path) -> Result<PathBuf, InputError> {
    let executable = scratch.join("bin").join(files::stem_of(&source.file));
    write_link_libraries(scratch, module::toolkit_version()?)?;
    fs::create_dir(files::folder_of(&executable)).map_err(InputError::new)?;
    source.build(scratch, &executable)?;
    Ok(executable)
}

/// Refuses an executable that has kernels but would not call the stand-in.
fn check_runtime(executable: &Path) -> Result<(), InputError> {
    let bytes = files::read_bytes(executable, MAX_PROGRAM_BYTES)?;
    let has = |text: &str| memmem::find(&bytes, text.as_bytes()).is_some();
    let is_served = RUNTIMES.iter().any(|(version, _)| has(&format!("\0libcudart.so.{version}\0")));
    // nvcc links the static runtime into any program, but one that only calls the driver has no use for it.
    let starts_driver = |file: ElfFile64| file.dynamic_symbols().any(|symbol| symbol.name() == Ok("cuInit"));
    if is_served || ElfFile64::parse(&*bytes).map_or(true, starts_driver) || !has("\0.nv_fatbin\0") {
        return Ok(());
    }
    let (name, is_shared) = (executable.display(), has("\0libcudart.so."));
    Err(match is_shared {
        true => InputError::new(format!("{name} needs a runtime other than CUDA 12's or 13's"))
            .help("rebuild it with one of those and `nvcc -cudart shared`"),
        false => InputError::new(format!("{name} is linked with the static CUDA runtime, which cannot be replaced"))
            .help("rebuild it with `nvcc -cudart shared`, or with CMake's -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared"),
    })
}
