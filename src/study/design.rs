//! What a sweep compares: its factors, their combinations and the baseline of each.

use std::path::PathBuf;
use std::str::FromStr;

use indexmap::{IndexMap, IndexSet};
use strum::VariantArray;

use super::programs::Benchmark;
use crate::device::Caches;
use crate::files::{InputError, unknown_name};
use crate::model::Setting;
use crate::policy::{Policies, Role};
use crate::report::sweep::Configuration;

const MAX_POINTS: usize = 100_000;
const MAX_REPEATS: i64 = 1000;
const SEED: &str = "noise.seed";

/// A sweep as a study file and the command line describe it.
#[derive(Clone, Debug, Default)]
pub struct Study {
    pub name: String,
    pub description: String,
    pub scenarios: Vec<PathBuf>,
    pub programs: Vec<Benchmark>,
    /// By name: how often a scenario or a program counts in their total.
    pub weights: IndexMap<String, f64>,
    /// What all points share.
    pub settings: Vec<Setting>,
    pub factors: Vec<Factor>,
    /// The levels that runs are compared with; the first of every factor if there are none.
    pub baseline: Vec<Setting>,
    pub max_cycles: Option<u64>,
    pub caches: Caches,
    pub skip_checks: bool,
    /// Under how many seeds each point runs; once if `None`.
    pub repeat: Option<Repeat>,
}

/// A number of seeds.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(try_from = "i64")]
pub struct Repeat(pub u32);

impl TryFrom<i64> for Repeat {
    type Error = String;

    fn try_from(seeds: i64) -> Result<Self, String> {
        let fits = (1..=MAX_REPEATS).contains(&seeds);
        fits.then_some(Self(seeds as u32)).ok_or_else(|| format!("must be from 1 to {MAX_REPEATS}, not {seeds}"))
    }
}

impl FromStr for Repeat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse::<i64>().map_err(|_| "expected a number of runs, such as 5")?.try_into()
    }
}

/// Something that a sweep varies.
#[derive(Clone, Debug)]
pub struct Factor {
    pub key: String,
    /// Each level's label, and what it sets.
    pub levels: IndexMap<String, Vec<Setting>>,
}

impl Factor {
    /// A key that takes each of `values`.
    pub fn of(key: &str, values: impl IntoIterator<Item = String>) -> Self {
        let level = |value: String| (value.clone(), vec![Setting { key: key.to_owned(), value }]);
        Self { key: key.to_owned(), levels: values.into_iter().map(level).collect() }
    }

    fn sets(&self, key: &str) -> bool {
        self.levels.values().flatten().any(|setting| setting.key == key)
    }
}

impl FromStr for Factor {
    type Err = &'static str;

    /// Reads `KEY=A,B,C`. A comma inside square brackets belongs to its value.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Setting { key, value } = text.parse().map_err(|_| "expected KEY=A,B,C, such as sm.count=2,4,8")?;
        let mut depth = 0;
        let ends_value = |letter: char| {
            depth += i32::from(letter == '[') - i32::from(letter == ']');
            depth == 0 && matches!(letter, ',' | ';')
        };
        Ok(Self::of(&key, value.split(ends_value).map(str::trim).filter(|value| !value.is_empty()).map(String::from)))
    }
}

impl Study {
    /// Adds factors, each in place of any with its key.
    pub fn vary(&mut self, factors: Vec<Factor>) -> Result<(), InputError> {
        let mut keys = IndexSet::new();
        for factor in factors {
            if !keys.insert(factor.key.clone()) {
                return Err(InputError::new(format!("`{}` is varied twice", factor.key)).help("list its values once"));
            }
            self.settings.retain(|setting| setting.key != factor.key);
            match self.factors.iter_mut().find(|known| known.key == factor.key) {
                Some(known) => *known = factor,
                None => self.factors.push(factor),
            }
        }
        Ok(())
    }

    /// Adds settings, each in place of any with its key. A key that is varied cannot also be set.
    pub fn set(&mut self, settings: Vec<Setting>) -> Result<(), InputError> {
        for setting in settings {
            if self.factors.iter().any(|factor| factor.key == setting.key) {
                let error = InputError::new(format!("`{}` is both set and varied", setting.key));
                return Err(error.help(format!("to run one of its values, use --vary {setting}")));
            }
            self.settings.retain(|known| known.key != setting.key);
            self.settings.push(setting);
        }
        Ok(())
    }

    /// Replaces the level `all` of a policy's key with every policy.
    pub(super) fn name_all(&mut self, policies: &Policies) {
        for factor in self.factors.iter_mut().filter(|factor| factor.levels.contains_key("all")) {
            let Some(&role) = Role::VARIANTS.iter().find(|role| role.key() == factor.key) else { continue };
            let named = factor.levels.keys().filter(|&label| label != "all").cloned();
            *factor =
                Factor::of(&factor.key, named.chain(policies.listings(role).map(|listing| listing.name.to_owned())));
        }
    }

    /// What each run of a point adds to its settings. The first is not perturbed.
    pub(super) fn seeds(&self) -> Vec<Option<Setting>> {
        let seed = |seed: u32| (seed > 0).then(|| Setting { key: SEED.into(), value: seed.to_string() });
        (0..self.repeat.map_or(1, |repeat| repeat.0)).map(seed).collect()
    }

    /// Every combination of levels with its settings, the last factor changing fastest.
    pub(super) fn configurations(&self) -> Result<Vec<(Configuration, Vec<Setting>)>, InputError> {
        self.check_factors()?;
        let baseline = self.baseline_levels()?;
        let sizes: Vec<usize> = self.factors.iter().map(|factor| factor.levels.len()).collect();
        let configuration = |number: usize| {
            let (mut levels, mut settings, mut compared_with) = (Vec::new(), self.settings.clone(), 0);
            for (at, factor) in self.factors.iter().enumerate() {
                let stride: usize = sizes[at + 1..].iter().product();
                let level = number / stride % sizes[at];
                compared_with += stride * baseline[at].unwrap_or(level);
                levels.extend(factor.levels.keys().nth(level).cloned());
                settings.extend_from_slice(&factor.levels[level]);
            }
            (Configuration { levels, baseline: compared_with }, settings)
        };
        Ok((0..sizes.iter().product()).map(configuration).collect())
    }

    fn check_factors(&self) -> Result<(), InputError> {
        let mut points = (self.scenarios.len() + self.programs.len()) * self.seeds().len();
        let has_seed = self.settings.iter().any(|setting| setting.key == SEED)
            || self.factors.iter().any(|factor| factor.sets(SEED));
        if has_seed && self.seeds().len() > 1 {
            return Err(InputError::new(format!("`{SEED}` cannot be given in a sweep that repeats, which sets it")));
        }
        for factor in &self.factors {
            points = points.saturating_mul(factor.levels.len());
            if factor.levels.is_empty() {
                return Err(InputError::new(format!("`{}` is varied over no values", factor.key)));
            }
            if self.factors.iter().any(|other| other.key != factor.key && other.sets(&factor.key)) {
                return Err(InputError::new(format!("`{}` is varied, and a variant sets it too", factor.key)));
            }
        }
        match points {
            ..=MAX_POINTS => Ok(()),
            _ => Err(InputError::new(format!("the sweep has more than the limit of {MAX_POINTS} points"))),
        }
    }

    /// For each factor, the baseline's level, or `None` where a run is compared at its own level.
    fn baseline_levels(&self) -> Result<Vec<Option<usize>>, InputError> {
        let mut levels = vec![self.baseline.is_empty().then_some(0); self.factors.len()];
        for Setting { key, value } in &self.baseline {
            let in_baseline = |error: InputError| error.within("in the baseline");
            let keys = self.factors.iter().map(|factor| &factor.key);
            let at = keys.clone().position(|known| known == key);
            let at = at.ok_or_else(|| in_baseline(unknown_name("varied key", key, keys)))?;
            let labels = self.factors[at].levels.keys();
            let level = labels.clone().position(|label| label.eq_ignore_ascii_case(value));
            levels[at] =
                Some(level.ok_or_else(|| in_baseline(unknown_name(&format!("`{key}` value"), value, labels)))?);
        }
        Ok(levels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn baselines(baseline: &[&str]) -> Vec<usize> {
        let factors = ["a=1,2", "b=x,y,z"].map(|text| text.parse().unwrap()).into();
        let study = Study {
            factors,
            baseline: baseline.iter().map(|text| text.parse().unwrap()).collect(),
            ..Study::default()
        };
        study.configurations().unwrap().iter().map(|(configuration, _)| configuration.baseline).collect()
    }

    #[test]
    fn factors_that_the_baseline_leaves_out_are_compared_level_by_level() {
        assert_eq!(baselines(&[]), [0; 6]);
        assert_eq!(baselines(&["b=y"]), [1, 1, 1, 4, 4, 4]);
        assert_eq!(baselines(&["a=2", "b=x"]), [3; 6]);
    }

    #[test]
    fn values_are_split_as_people_type_them() {
        let factor: Factor = " key = a, [1, 2] ;b,,a,".parse().unwrap();
        assert_eq!(factor.key, "key");
        assert!(factor.levels.keys().eq(["a", "[1, 2]", "b"]));
    }
}
