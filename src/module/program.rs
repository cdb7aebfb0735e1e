//! Builds a host program from a `.cu` file.

use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use super::compile::{PORTABLE_PTX, check_path, nvcc_environment, read_rules, source_folder, with_own_features};
use super::toolkit::Tool;
use super::{MAX_MODULE_BYTES, stamp};
use crate::files::{self, InputError, name_of};

/// With any of these, the user has chosen the architecture.
const ARCHITECTURE_FLAGS: [&str; 4] = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];

pub struct ProgramSource<'a> {
    pub file: PathBuf,
    /// More arguments for nvcc, and the folder to which their paths are relative.
    pub arguments: &'a [String],
    pub directory: &'a Path,
    pub sass_target: Option<u32>,
}

fn about_nvcc() -> Result<String, InputError> {
    Tool::find("nvcc")?.run(Path::new("."), |command| command.arg("--version"))
}

/// The major version of CUDA that nvcc belongs to.
pub fn toolkit_version() -> Result<u32, InputError> {
    let about = about_nvcc()?;
    let version = about.split_once("release ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
    version.ok_or_else(|| InputError::new("`nvcc --version` names no release"))
}

impl ProgramSource<'_> {
    /// Links against the `libcudart.so` and `libcuda.so` in the folder `runtime`.
    pub fn build(&self, runtime: &Path, to: &Path) -> Result<(), InputError> {
        let libraries = Tool::find("nvcc")?.libraries();
        self.run_nvcc(|nvcc| {
            nvcc.args(["-cudart", "shared", "-lcuda", "-L"]).arg(runtime).arg("-L").arg(libraries).arg("-o").arg(to)
        })
        .map(drop)
    }

    /// Text that changes with the compiler, with any source and with any header that they include.
    pub fn fingerprint(&self) -> Result<String, InputError> {
        let (sources, _) = read_rules(&self.run_nvcc(|nvcc| nvcc.arg("-MM"))?);
        let mut fingerprint = [about_nvcc()?, nvcc_environment(), stamp::of(self.directory, &sources)?].join("\n");
        // Such as objects and archives, which are in no make rule.
        for file in self.arguments.iter().map(|argument| self.directory.join(argument)).filter(|path| path.is_file()) {
            fingerprint += &hex::encode(Sha256::digest(files::read_bytes(&file, MAX_MODULE_BYTES)?));
        }
        Ok(fingerprint)
    }

    fn run_nvcc(&self, add: impl FnOnce(&mut Command) -> &mut Command) -> Result<String, InputError> {
        let source = source_folder(&self.file)?.join(name_of(&self.file));
        check_path(&source)?;
        if let Some(argument) = self.arguments.iter().find(|argument| argument.contains(['$', '`', '\n'])) {
            return Err(InputError::new(format!(
                "nvcc would hand `{argument}` to a shell: it has $, ` or a line break"
            )));
        }
        let is_chosen =
            self.arguments.iter().any(|given| ARCHITECTURE_FLAGS.iter().any(|flag| given.starts_with(flag)));
        let name = with_own_features(self.sass_target.unwrap_or(PORTABLE_PTX));
        let architecture = ["sm", "compute"].map(|code| format!("-gencode=arch=compute_{name},code={code}_{name}"));
        let architecture = architecture.into_iter().filter(|_| !is_chosen);
        // The language would apply to object files too.
        let language = (source.extension() != Some("cu".as_ref())).then_some("-x=cu");
        Tool::find("nvcc")?.run(self.directory, |nvcc| {
            add(nvcc.args(architecture).args(["-lineinfo", "-O2"]).args(language)).arg(&source).args(self.arguments)
        })
    }
}
