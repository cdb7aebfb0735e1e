//! `warploom calibrate`: a model file from a card's measurement of the microbenchmarks.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::Status;
use super::choices::SimulationArguments;
use super::output::{answer, claim, claim_json, complain, print};
use super::progress::watch;
use crate::device::StopCause;
use crate::files::{self, InputError};
use crate::model::Model;
use crate::policy::Policies;
use crate::silicon::calibrate::{Calibration, Comparison, Failure, Runner, Suite, is_fitted, nearest_model};
use crate::silicon::measurement::Measurements;

/// Fit a model to a card's measurement of the microbenchmarks
#[derive(Args)]
#[command(after_help = "\
It starts from the nearest built-in model, or from --model. Keys given with --set keep their values.
No GPU is needed.

Examples:
  warploom measure scenarios/micro/*.toml --out card.json
  warploom calibrate card.json --out card.toml
  warploom calibrate card.json --compare --model card.toml --only l2,dram")]
pub struct Arguments {
    /// The measurement file, as `warploom measure` writes it
    #[arg(default_value = "tests/silicon/h100-micro.json")]
    measurement: PathBuf,
    /// The folder of the microbenchmarks that were measured
    #[arg(long, value_name = "DIR", default_value = "scenarios/micro")]
    suite: PathBuf,
    /// Take only microbenchmarks whose names hold one of these
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Write the model file here, and print what became of each key in its place
    #[arg(long, value_name = "FILE", conflicts_with = "compare")]
    out: Option<PathBuf>,
    /// Fit nothing, but show card against model for every microbenchmark
    #[arg(long)]
    compare: bool,
    /// Write the comparison as JSON; `-` prints it in place of the table
    #[arg(long, value_name = "FILE", requires = "compare")]
    json: Option<PathBuf>,
    #[command(flatten)]
    simulation: SimulationArguments,
}

impl Arguments {
    pub(super) fn run(self, policies: &Arc<Policies>) -> Result<Status, InputError> {
        match self.fit_or_compare(policies) {
            Ok(()) => Ok(Status::Done),
            Err(Failure::Input(error)) => Err(error),
            Err(Failure::Stopped(stop)) => {
                complain(&InputError::new(&stop));
                Ok(if stop.cause == StopCause::Interrupted { Status::Interrupted } else { Status::KernelStopped })
            }
        }
    }

    fn fit_or_compare(&self, policies: &Arc<Policies>) -> Result<(), Failure> {
        claim([&self.out])?;
        claim_json(&self.json)?;
        let measurements = Measurements::load(&self.measurement)?;
        let base = self.simulation.model.clone().map_or_else(|| nearest_model(&measurements.card), Ok)?;
        let mut runner = Runner { options: self.simulation.choices(policies).options, progress: watch() };
        if self.compare {
            let model = Model::load(&base, &self.simulation.settings)?;
            let comparison = Comparison::run(&self.suite(&measurements, &model)?, &model, &mut runner)?;
            drop(runner);
            return Ok(answer(&comparison, self.json.as_deref(), &comparison)?);
        }
        let mut calibration = Calibration::new(base, &measurements, &self.simulation.settings);
        calibration.fit(&self.suite(&measurements, &calibration.model()?)?, &mut runner)?;
        drop(runner);
        Ok(match &self.out {
            Some(path) => {
                files::write(path, calibration.model_file(&files::stem_of(path))?).and_then(|()| print(calibration))
            }
            None => print(calibration.model_file("calibrated")?),
        }?)
    }

    fn suite(&self, measurements: &Measurements, model: &Model) -> Result<Suite, InputError> {
        let is_named =
            |name: &str| self.only.iter().any(|text| name.to_lowercase().contains(&text.trim().to_lowercase()));
        let wanted = |name: &str| (self.compare || is_fitted(name)) && (self.only.is_empty() || is_named(name));
        let suite = Suite::load(&self.suite, measurements, model, self.simulation.isa, wanted)?;
        match (suite.experiments.is_empty(), self.only.is_empty()) {
            (false, _) => Ok(suite),
            (true, false) => {
                Err(InputError::new(format!("no microbenchmark to run matches `{}`", self.only.join(",")))
                    .help("--compare lists them all"))
            }
            (true, true) => Err(InputError::new(format!(
                "{} holds none of the microbenchmarks in {}",
                self.measurement.display(),
                self.suite.display()
            ))
            .help("measure them with `warploom measure scenarios/micro/*.toml`")),
        }
    }
}
