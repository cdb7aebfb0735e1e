//! Turns a card's measurement of the microbenchmark suite into a model file.
//!
//! No formula turns a reading into a number. Each key is searched for the value at which the simulator gives the
//! card's reading, so the loop, the clock reads and every other overhead are the same on both sides.

mod comparison;
mod file;
mod keys;
mod search;
mod suite;

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;

pub use comparison::Comparison;
use file::ModelFile;
use keys::{FITS, Fit, Scale};
use search::{TOLERANCE, search};
use suite::Experiment;
pub use suite::{Failure, Runner, Suite};

use super::measurement::{Card, Measurements};
use super::validation::{Pair, side_by_side};
use crate::files::InputError;
use crate::model::{BUILT_IN, Model, Setting, leaves};
use crate::report::Table;

/// Keys act on each other's microbenchmarks, so all are fitted again after a change, up to this often.
const MAX_SWEEPS: usize = 3;
/// A key is tried within this many doublings of its first value.
const MAX_DOUBLINGS: i64 = 3;
/// A fit that stays further off than this shows that the key is not what differs, so the key is left alone.
const MAX_ERROR: f64 = 0.10;

/// A model in the making: the one that it starts from, and what differs.
pub struct Calibration {
    base: String,
    /// What the card says of itself, then the user's settings. Later ones win.
    given: Vec<(Setting, &'static str)>,
    /// By key.
    fitted: IndexMap<&'static str, Fitted>,
}

struct Fitted {
    fit: &'static Fit,
    before: f64,
    value: f64,
    cycles: Pair<u64>,
}

/// The built-in model closest to a card in compute capability, then in size.
pub fn nearest_model(card: &Card) -> Result<String, InputError> {
    let mut models = BTreeMap::new();
    for &(name, _) in BUILT_IN {
        let model = Model::load(name, &[])?;
        let generations = model.sass_target.unwrap_or(0).abs_diff(card.sass_target);
        models.insert((generations, model.sm.count.abs_diff(card.sm_count as _)), name);
    }
    Ok(models.into_values().next().expect("there are built-in models").to_owned())
}

/// Whether some key is fitted to the microbenchmark of this name.
pub fn is_fitted(name: &str) -> bool {
    FITS.iter().any(|fit| fit.microbenchmark == name)
}

impl Calibration {
    pub fn new(base: String, measurements: &Measurements, settings: &[Setting]) -> Self {
        let card = &measurements.card;
        let from_driver = [
            setting("description", &card.name),
            setting("sass_target", card.sass_target),
            setting("sm.count", card.sm_count),
            setting("sm.max_warps", card.warps_per_sm),
            setting("sm.max_blocks", card.blocks_per_sm),
            setting("registers.per_sm", card.registers_per_sm),
            setting("l2.kilobytes", card.l2_bytes >> 10),
        ];
        let clock = (setting("clock_mhz", clock_mhz(measurements).unwrap_or(card.clock_mhz.into())), "profiler");
        let given = from_driver.into_iter().map(|setting| (setting, "driver")).chain([clock]);
        let given = given.chain(settings.iter().map(|setting| (setting.clone(), "given"))).collect();
        Self { base, given, fitted: IndexMap::new() }
    }

    /// Every change to the base, with its source. A key that no value fits is not changed.
    fn changes(&self) -> impl Iterator<Item = (Setting, &'static str)> {
        let fitted = self.fitted.values().filter(|fitted| fitted.fits());
        let fitted = fitted.map(|Fitted { fit, value, .. }| (setting(fit.key, value), fit.microbenchmark));
        self.given.iter().cloned().chain(fitted)
    }

    pub fn model(&self) -> Result<Model, InputError> {
        self.model_with([])
    }

    fn model_with(&self, trial: impl IntoIterator<Item = Setting>) -> Result<Model, InputError> {
        Model::load(&self.base, &self.changes().map(|(setting, _)| setting).chain(trial).collect::<Vec<_>>())
    }

    /// The base's text, with the changes made.
    pub fn model_file(&self, name: &str) -> Result<String, InputError> {
        let mut file = ModelFile::copy_of(&self.base, name)?;
        self.changes().for_each(|(setting, source)| file.set(&setting, source));
        Ok(file.text())
    }

    /// Fits every key whose microbenchmark is in `suite`, except those that were given.
    pub fn fit(&mut self, suite: &Suite, runner: &mut Runner) -> Result<(), Failure> {
        let is_free = |fit: &&Fit| self.given.iter().all(|(setting, _)| setting.key != fit.key);
        let experiment = |fit: &Fit| suite.experiments.iter().find(|one| one.name == fit.microbenchmark);
        let fits: Vec<_> = FITS.iter().filter(is_free).filter_map(|fit| Some((fit, experiment(fit)?))).collect();
        let mut unchanged = 0;
        for &(fit, experiment) in fits.iter().cycle().take(MAX_SWEEPS * fits.len()) {
            unchanged = if self.fit_key(fit, experiment, suite, runner)? { 1 } else { unchanged + 1 };
            if unchanged == fits.len() {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether the key's value changed.
    fn fit_key(
        &mut self,
        fit: &'static Fit,
        experiment: &Experiment,
        suite: &Suite,
        runner: &mut Runner,
    ) -> Result<bool, Failure> {
        let present = value_of(&self.model()?, fit.key)?;
        let (start, range) = match fit.scale {
            Scale::Doubling => (0, -MAX_DOUBLINGS..=MAX_DOUBLINGS),
            Scale::Fractions(parts) => {
                let start = (present * parts).round() as i64;
                (start, start >> MAX_DOUBLINGS..=start.max(1) << MAX_DOUBLINGS)
            }
        };
        let value = |number: i64| match fit.scale {
            _ if number == start => present,
            Scale::Doubling => present * (number as f64).exp2(),
            Scale::Fractions(parts) => number as f64 / parts,
        };
        let mut readings = BTreeMap::new();
        let best = search(start, range, |number| {
            let scoreboard = fit.needs_scoreboard.then(|| setting("sm.scoreboard", true));
            let trial = scoreboard.into_iter().chain([setting(fit.key, value(number))]);
            let Ok(model) = self.model_with(trial) else { return Ok(None) };
            let cycles = Pair { measured: experiment.measured, simulated: suite.simulate(experiment, &model, runner)? };
            readings.insert(number, cycles);
            Ok::<_, Failure>(Some(cycles.error()))
        })?;

        // A key that hardly acts on the reading would otherwise run far off for the sake of a few cycles.
        let error = |number: i64| readings[&number].error().abs();
        let chosen = if error(best) <= MAX_ERROR.min(error(start) - TOLERANCE) { best } else { start };
        let before = self.fitted.get(fit.key).map_or(present, |earlier| earlier.before);
        self.fitted.insert(fit.key, Fitted { fit, before, value: value(chosen), cycles: readings[&chosen] });
        Ok(chosen != start)
    }
}

impl Fitted {
    fn fits(&self) -> bool {
        self.cycles.error().abs() <= MAX_ERROR
    }
}

fn setting(key: &str, value: impl ToString) -> Setting {
    Setting { key: key.into(), value: value.to_string() }
}

fn value_of(model: &Model, key: &str) -> Result<f64, InputError> {
    let values = leaves(&toml::Table::try_from(model).map_err(InputError::new)?);
    let value = values.into_iter().find(|leaf| leaf.key == key).and_then(|leaf| leaf.value.parse().ok());
    value.ok_or_else(|| InputError::new(format!("the model has no number `{key}`")))
}

/// The SM clock during the longest launch, which is timed most exactly.
fn clock_mhz(measurements: &Measurements) -> Option<u64> {
    let launches = measurements.scenarios.values().flat_map(|measured| &measured.launches);
    let longest = launches.max_by_key(|launch| launch.cycles)?;
    let nanoseconds = *longest.counters.get(super::profiler::NANOSECONDS).filter(|&&time| time > 0)?;
    Some((1000.0 * longest.cycles as f64 / nanoseconds as f64).round() as u64)
}

/// What became of each key.
impl fmt::Display for Calibration {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let row = |fitted @ Fitted { fit, before, value, cycles }: &Fitted| {
            let after = if fitted.fits() { value.to_string() } else { "none fits".into() };
            [vec![fit.key.into(), before.to_string(), after], side_by_side(fit.microbenchmark, *cycles)].concat()
        };
        let headings = ["key", "before", "after", "microbenchmark", "card", "model", "error"];
        write!(out, "{}", Table::new(headings, self.fitted.values().map(row)))?;
        let fitting = self.fitted.values().filter(|fitted| fitted.fits()).count();
        writeln!(out, "Fitted {fitting} of {} keys; all others are as in {}.", self.fitted.len(), self.base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_h100_file_names_the_microbenchmark_of_every_fitted_key() {
        let mut file = ModelFile::copy_of("h100", "h100").unwrap();
        let (before, model) = (file.text(), Model::load("h100", &[]).unwrap());
        FITS.iter().for_each(|fit| file.set(&setting(fit.key, value_of(&model, fit.key).unwrap()), fit.microbenchmark));
        file.text().lines().zip(before.lines()).for_each(|(wanted, found)| assert_eq!(found, wanted));
    }
}
