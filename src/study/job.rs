//! One point of a sweep: how its settings become a run.

use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::programs::Benchmark;
use crate::device::{Caches, Options};
use crate::files::{InputError, unknown_name};
use crate::model::{Model, Setting};
use crate::module::Isa;
use crate::policy::Policies;
use crate::run::{Choices, Execution, Simulation};
use crate::scenario::{Call, Scenario};

pub const MODEL: &str = "model";
pub const ISA: &str = "isa";
const GRID: &str = "launch.grid";
const BLOCK: &str = "launch.block";
const SHARED_BYTES: &str = "launch.shared_bytes";

/// What a worker needs to run a point. Paths are relative to the folder that the sweep was started in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub subject: Subject,
    /// Keys of the model, and the few above that are not. The last wins.
    pub settings: Vec<Setting>,
    pub max_cycles: Option<u64>,
    #[serde(default)]
    pub caches: Caches,
    pub skip_checks: bool,
    /// The name of the point whose sample it is to time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_of: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Subject {
    Scenario(PathBuf),
    Program(Box<Benchmark>),
}

impl Job {
    /// What its settings choose, and those of them that reshape launches.
    fn choices(&self, policies: &Arc<Policies>) -> Result<(Choices, Vec<&Setting>), InputError> {
        let options = Options {
            policies: policies.clone(),
            caches: self.caches,
            max_cycles: self.max_cycles,
            ..Options::default()
        };
        let (mut choices, mut shapes) = (Choices { options, ..Choices::default() }, Vec::new());
        for setting in &self.settings {
            match setting.key.as_str() {
                MODEL => choices.model = Some(setting.value.clone()),
                ISA => choices.isa = Some(isa_named(&setting.value)?),
                GRID | BLOCK | SHARED_BYTES => shapes.push(setting),
                _ => choices.settings.push(setting.clone()),
            }
        }
        Ok((choices, shapes))
    }

    /// The execution of its program, with the model that it will run on.
    pub fn execution(&self, benchmark: &Benchmark, policies: &Arc<Policies>) -> Result<(Execution, Model), InputError> {
        let Benchmark { name, program, sampling, .. } = benchmark.clone();
        let (choices, shapes) = self.choices(policies)?;
        if let Some(Setting { key, .. }) = shapes.first() {
            return Err(InputError::new(format!("`{key}` cannot be set for the program `{name}`")));
        }
        let execution = Execution { name, program, sampling, choices, capture: None };
        execution.choices.build_own_model().map(|(model, _)| (execution, model))
    }

    /// The simulation of its scenario, with the model that it will run on.
    pub fn simulation(
        &self,
        mut scenario: Scenario,
        policies: &Arc<Policies>,
    ) -> Result<(Simulation, Model), InputError> {
        let (choices, shapes) = self.choices(policies)?;
        reshape(&mut scenario.launches, &shapes)?;
        if self.skip_checks {
            scenario.checks.clear();
        }
        let simulation = Simulation { scenario, choices };
        simulation.build_model().map(|(model, _)| (simulation, model))
    }
}

fn reshape(launches: &mut [Call], shapes: &[&Setting]) -> Result<(), InputError> {
    let (mut grid, mut block, mut shared_bytes) = (None, None, None);
    for setting @ Setting { key, value } in shapes {
        let refuse = |expected: &str| InputError::new(format!("in `{setting}`: expected {expected}"));
        let shape = || extents(value).ok_or_else(|| refuse("one to three numbers, such as 256 or 32x8"));
        match key.as_str() {
            GRID => grid = Some(shape()?),
            BLOCK => block = Some(shape()?),
            _ => shared_bytes = Some(value.parse().map_err(|_| refuse("a number of bytes"))?),
        }
    }
    for call in launches {
        call.grid = grid.or(block.map(|block| grid_with_same_threads(call, block))).unwrap_or(call.grid);
        call.block = block.unwrap_or(call.block);
        call.shared_bytes = shared_bytes.unwrap_or(call.shared_bytes);
    }
    Ok(())
}

fn isa_named(name: &str) -> Result<Isa, InputError> {
    Isa::from_str(name, true).map_err(|_| unknown_name(ISA, name, Isa::value_variants().iter().map(Isa::to_string)))
}

/// Reads `256`, `32x8` or `[32, 8]`.
fn extents(text: &str) -> Option<[u32; 3]> {
    let mut given = text.trim_matches(['[', ']']).split(['x', 'X', '×', ',']);
    let mut next = || given.next().map_or(Some(1), |extent| extent.trim().parse().ok().filter(|&extent| extent > 0));
    let shape = [next()?, next()?, next()?];
    given.next().is_none().then_some(shape)
}

fn grid_with_same_threads(call: &Call, block: [u32; 3]) -> [u32; 3] {
    std::array::from_fn(|axis| {
        let threads = u64::from(call.grid[axis]) * u64::from(call.block[axis]);
        threads.div_ceil(block[axis].into()).try_into().unwrap_or(u32::MAX)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_are_read_in_each_usual_form() {
        for text in ["32x8", "32 X 8", "32×8", "[32, 8]", "32x8x1"] {
            assert_eq!(extents(text), Some([32, 8, 1]), "{text}");
        }
        for text in ["", "0", "32x", "1x2x3x4", "-1", "wide"] {
            assert_eq!(extents(text), None, "{text}");
        }
    }
}
