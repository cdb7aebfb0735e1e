//! `warploom compile`: the listings that let a `.cu` module run without the toolkit.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Status;
use super::output::print;
use crate::files::InputError;
use crate::model::{BUILT_IN, Model};
use crate::module::{self, Isa, Target};

/// Store the SASS and PTX of CUDA sources beside them, so that they run without the toolkit
#[derive(Args)]
#[command(after_help = "\
Examples:
  warploom compile scenarios/*.cu
  warploom compile kernel.cu --model h100 --isa sass")]
pub struct Arguments {
    /// The .cu files; the listings go into a folder `listings` beside each
    #[arg(required = true)]
    sources: Vec<PathBuf>,
    /// Compile for this model; may be repeated [default: every built-in model]
    #[arg(long = "model", value_name = "NAME|FILE")]
    models: Vec<String>,
    /// Write only this kind of listing
    #[arg(long, ignore_case = true)]
    isa: Option<Isa>,
}

impl Arguments {
    pub(super) fn run(mut self) -> Result<Status, InputError> {
        if self.models.is_empty() {
            self.models = BUILT_IN.iter().map(|&(name, _)| name.to_owned()).collect();
        }
        let mut targets = Vec::new();
        for name in &self.models {
            let sass_target = Model::load(name, &[])?.sass_target;
            let isas = Isa::value_variants().iter().filter(|&&isa| self.isa.is_none_or(|only| only == isa));
            for target in isas.filter_map(|&isa| Target::new(isa, sass_target)) {
                if !targets.contains(&target) {
                    targets.push(target);
                }
            }
        }
        if targets.is_empty() {
            return Err(InputError::new("there is no SASS for a model that runs only PTX"));
        }
        for source in &self.sources {
            for &target in &targets {
                print(format_args!("{}\n", module::write_listing(source, target)?.display()))?;
            }
        }
        Ok(Status::Done)
    }
}
