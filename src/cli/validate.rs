//! `warploom validate`: the model against a card's stored measurements.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::Status;
use super::choices::SimulationArguments;
use super::output::{answer, claim, claim_json, complain};
use super::progress::watch;
use crate::files::{self, InputError};
use crate::policy::Policies;
use crate::silicon::measurement::Measurements;
use crate::silicon::program;
use crate::silicon::validation::{self, Grouping, Row, Validation};

/// Compare the model with stored measurements of a real GPU
#[derive(Args)]
#[command(after_help = "\
The defaults suit a checkout of Warploom's repository. No GPU is needed.

Examples:
  warploom validate --html validation.html
  warploom validate --only transpose --detail
  warploom validate mine/ --against card.json --model mine.toml
  warploom validate ./app --against app.json")]
pub struct Arguments {
    /// Scenario files or programs, or folders in which to take those that were measured
    #[arg(default_value = "scenarios")]
    scenarios: Vec<PathBuf>,
    /// The measurement file, as `warploom measure` writes it
    #[arg(long, value_name = "FILE", default_value = "tests/silicon/h100.json")]
    against: PathBuf,
    /// Take only scenarios whose names hold one of these
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Show each scenario's counters and stall reasons side by side
    #[arg(long)]
    detail: bool,
    #[command(flatten)]
    simulation: SimulationArguments,
    /// Write the comparison as JSON; `-` prints it in place of the tables
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a page with the tables, and plots of simulated against measured
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the plot of simulated against measured cycles
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Arguments {
    pub(super) fn run(self, policies: &Arc<Policies>) -> Result<Status, InputError> {
        let measurements = Measurements::load(&self.against).map_err(|error| {
            error.help("run this in a checkout of Warploom, or give --against a file that `warploom measure` wrote")
        })?;
        claim_json(&self.json)?;
        claim([&self.html, &self.svg])?;
        let grouping = Grouping::beside(&self.against)?;
        let (mut rows, mut status) = (Vec::new(), Status::Done);
        let chosen = self.chosen(&measurements)?;
        chosen.iter().try_for_each(|file| files::claim_input(file))?;
        for file in chosen {
            if let Some(measured) =
                measurements.scenarios.get(&files::stem_of(&file)).filter(|one| one.arguments.is_some())
            {
                let report = program::simulate(&file, measured, self.simulation.choices(policies), &watch)?;
                if Status::of(&report) == Status::Interrupted {
                    status = Status::Interrupted;
                    break;
                }
                rows.extend(Row::of_kernels(&report, measured));
                status =
                    if rows.iter().all(|row| row.failure.is_none()) { status } else { status.max(Status::CheckFailed) };
                continue;
            }
            let mut simulation = self.simulation.open(&file, policies)?;
            let measured = measurements.of(&simulation.scenario)?;
            validation::match_caches(&mut simulation.scenario, measurements.caches);
            let report = simulation.run_with(&mut watch())?.report;
            status = status.max(Status::of(&report));
            if status == Status::Interrupted {
                break;
            }
            rows.push(Row::new(&report, measured, &grouping));
        }
        self.show(&Validation::new(&measurements, rows, &grouping))?;
        Ok(status)
    }

    fn chosen(&self, measurements: &Measurements) -> Result<Vec<PathBuf>, InputError> {
        let mut chosen = validation::measured_scenarios(&self.scenarios, measurements)?;
        if chosen.is_empty() {
            return Err(InputError::new(format!("{} has cycles for none of these scenarios", self.against.display())));
        }
        let holds =
            |file: &PathBuf, text: &String| files::stem_of(file).to_lowercase().contains(&text.trim().to_lowercase());
        if let Some(text) = self.only.iter().find(|text| !chosen.iter().any(|file| holds(file, text))) {
            return Err(files::unknown_name("scenario", text, chosen.iter().map(|file| files::stem_of(file))));
        }
        chosen.retain(|file| self.only.is_empty() || self.only.iter().any(|text| holds(file, text)));
        Ok(chosen)
    }

    fn show(&self, validation: &Validation) -> Result<(), InputError> {
        let details = validation.scenarios.iter().filter(|_| self.detail).flat_map(Row::tables);
        let text: String = details.map(|table| table.to_string()).chain([validation.to_string()]).collect();
        answer(text, self.json.as_deref(), validation)?;
        for row in &validation.scenarios {
            if let Some(failure) = &row.failure {
                complain(&InputError::new(failure).within(&row.scenario));
            }
        }

        self.html.iter().try_for_each(|path| files::write(path, validation.html()?))?;
        self.svg.iter().try_for_each(|path| files::write(path, validation.svg()))
    }
}
