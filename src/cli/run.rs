//! `warploom run`: one scenario, its summary and its result files.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::Status;
use super::choices::SimulationArguments;
use super::inspect::InspectArguments;
use super::output::{answer, claim_json, conclude};
use super::progress::watch;
use crate::files::InputError;
use crate::policy::Policies;
use crate::run::Finished;

/// Run a scenario and show where the cycles went
#[derive(Args)]
#[command(after_help = "\
Examples:
  warploom run scenarios/transpose-tiled.toml
  warploom run scenarios/sgemm-tiled.toml --set scheduler.policy=lrr --set sm.count=16 --json result.json")]
pub struct Arguments {
    /// The scenario file
    scenario: PathBuf,
    #[command(flatten)]
    simulation: SimulationArguments,
    /// Write the result as JSON; `-` prints it in place of the summary
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    inspect: InspectArguments,
}

impl Arguments {
    pub(super) fn run(self, policies: &Arc<Policies>) -> Result<Status, InputError> {
        let mut simulation = self.simulation.open(&self.scenario, policies)?;
        self.inspect.request(&mut simulation.choices)?;
        claim_json(&self.json)?;
        simulation.scenario.claim_outputs()?;
        let Finished { report, model, mut device, addresses } = self.inspect.tapping(|tap| {
            simulation.choices.options.memory_tap = tap;
            simulation.run_with(&mut watch())
        })?;
        answer(report.summary(), self.json.as_deref(), &report)?;
        self.inspect.write_files(&report, &model, &mut simulation.sources())?;
        if report.stopped.is_none() {
            simulation.scenario.save(&mut device, &addresses)?;
        }
        Ok(conclude(&report))
    }
}
