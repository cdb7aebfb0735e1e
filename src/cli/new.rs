//! `warploom new`: a kernel and a scenario to start from.

use std::path::PathBuf;

use clap::Args;

use super::Status;
use super::output::print;
use crate::files::{self, InputError};

macro_rules! starter_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../scenarios/starter/", $name)))),*] };
}

const STARTER: [(&str, &str); 4] =
    starter_files!["scenario.toml", "kernel.cu", "listings/kernel.sm_90.sass", "listings/kernel.sm_90.ptx"];

/// Write a kernel and a scenario to start from
#[derive(Args)]
#[command(after_help = "\
Example:
  warploom new demo && warploom run demo/scenario.toml")]
pub struct Arguments {
    /// The folder to write into; it is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Status, InputError> {
        let starter = STARTER.map(|(name, text)| (self.folder.join(name), text));
        if let Some((taken, _)) = starter.iter().find(|(path, _)| path.exists()) {
            return Err(InputError::new(format!("{} exists already", taken.display())).help("name another folder"));
        }
        starter.iter().try_for_each(|(path, text)| files::write(path, text))?;
        let (scenario, kernel) = (starter[0].0.display(), starter[1].0.display());
        print(format_args!(
            "Wrote {kernel} and {scenario}; `warploom run` takes the latter.\n\
             It runs as it is. Once you edit the kernel, it needs the CUDA toolkit, and says how to install that.\n"
        ))?;
        Ok(Status::Done)
    }
}
