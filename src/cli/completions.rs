//! `warploom completions`: a script for a shell.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::output::print;
use super::{Cli, Status};
use crate::files::InputError;

/// Print the script that makes a shell complete commands and flags
#[derive(Args)]
#[command(after_help = "\
Examples:
  warploom completions bash > ~/.local/share/bash-completion/completions/warploom
  warploom completions fish > ~/.config/fish/completions/warploom.fish")]
pub struct Arguments {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Status, InputError> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "warploom", &mut script);
        print(String::from_utf8_lossy(&script))?;
        Ok(Status::Done)
    }
}
