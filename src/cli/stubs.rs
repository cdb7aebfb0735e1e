//! `warploom stubs`: the libraries that a build needs on a machine with no driver.

use std::path::PathBuf;

use clap::Args;

use super::Status;
use super::output::print;
use crate::cuda::write_link_libraries;
use crate::files::InputError;

/// Write libcuda.so and libcudart.so into a folder, for a build that links with them
#[derive(Args)]
#[command(after_help = "\
Example:
  warploom stubs lib && nvcc -cudart shared app.cu -Llib -lcuda -o app && warploom exec ./app")]
pub struct Arguments {
    /// It is made if it is missing
    folder: PathBuf,
    /// The major version of the toolkit that builds
    #[arg(long, value_name = "12|13", default_value_t = 13)]
    cuda: u32,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Status, InputError> {
        for path in write_link_libraries(&self.folder, self.cuda)? {
            print(format_args!("{}\n", path.display()))?;
        }
        Ok(Status::Done)
    }
}
