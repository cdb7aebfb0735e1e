//! A study's points: which are finished already, and gathering the rest from an executor.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::Study;
use super::hash::Hasher;
use super::job::{Job, Subject};
use super::store::Entry;
use crate::files::{self, InputError, unknown_name};
use crate::model::Setting;
use crate::policy::Policies;
use crate::report::sweep::{Failure, Row, Run, Sweep};
use crate::scenario::Scenario;

/// A place where workers run.
pub trait Executor {
    /// Has `program` work on each entry, and calls `finish` once with its index and what came of it.
    fn execute(&self, program: &Path, entries: &[&Entry], finish: &mut dyn FnMut(usize, Run))
    -> Result<(), InputError>;
}

/// A study whose inputs have all been checked.
pub struct Plan {
    sweep: Sweep,
    program: PathBuf,
    /// What is left to simulate, and the runs that it serves: by row, and by configuration and then seed.
    pending: IndexMap<Entry, (Job, Vec<(usize, usize)>)>,
}

impl Plan {
    pub fn new(mut study: Study, out: &Path, policies: &Arc<Policies>) -> Result<Self, InputError> {
        study.name_all(policies);
        let (configurations, settings): (Vec<_>, Vec<_>) = study.configurations()?.into_iter().unzip();
        let seeds = study.seeds();
        let seeded = |plain: Vec<Setting>| seeds.iter().map(move |seed| plain.iter().chain(seed).cloned().collect());
        let settings: Vec<Vec<Setting>> = settings.into_iter().flat_map(seeded).collect();
        let scenarios = load_scenarios(&study.scenarios)?;
        let jobs = |subject: Subject| {
            let Study { max_cycles, caches, skip_checks, .. } = study;
            settings.iter().cloned().map(move |settings| Job {
                subject: subject.clone(),
                settings,
                max_cycles,
                caches,
                skip_checks,
                sample_of: None,
            })
        };
        let mut hasher = Hasher::new()?;
        let (mut rows, mut pending) = (Vec::new(), IndexMap::new());
        let mut add_row = |scenario: &str, points: Vec<(Result<String, InputError>, Job)>| {
            let run = |(place, (name, job)): (usize, (Result<String, InputError>, Job))| {
                let entry = Entry::new(out, &name.map_err(|error| Failure::Refused(error.to_string()))?);
                entry.report().ok_or_else(|| {
                    pending.entry(entry).or_insert((job, Vec::new())).1.push((rows.len(), place));
                    Failure::Lost("it was not run".into())
                })
            };
            let runs = points.into_iter().enumerate().map(run).collect();
            rows.push(Row {
                scenario: scenario.to_owned(),
                runs,
                seeds: seeds.len(),
                weight: study.weights.get(scenario).copied(),
            });
        };
        for scenario in &scenarios {
            let points = jobs(Subject::Scenario(scenario.document.path.clone())).map(|job| {
                let (simulation, model) = job.simulation(scenario.clone(), policies)?;
                Ok((hasher.name(&simulation, &model), job))
            });
            add_row(&scenario.name, points.collect::<Result<_, InputError>>()?);
        }
        for benchmark in &study.programs {
            // A missing input is a mistake in the study. A program that does not compile costs only its points.
            hasher.inputs_of(benchmark)?;
            let points = jobs(Subject::Program(benchmark.clone().into())).map(|job| {
                let (execution, model) = job.execution(benchmark, policies)?;
                Ok((hasher.name_program(benchmark, &execution, &model), job))
            });
            let mut points = points.collect::<Result<Vec<_>, InputError>>()?;
            for run in (0..points.len()).filter(|_| benchmark.sampling.sample.is_some()) {
                let baseline = configurations[run / seeds.len()].baseline * seeds.len();
                if let (Ok(own), Ok(leader)) = (&points[run].0, points[baseline].0.clone())
                    && *own != leader
                {
                    (points[run].0, points[run].1.sample_of) = (hasher.name_follower(own, &leader), Some(leader));
                }
            }
            add_row(&benchmark.name, points);
        }
        if let Some(name) = study.weights.keys().find(|&name| rows.iter().all(|row| row.scenario != *name)) {
            return Err(unknown_name("scenario", name, rows.iter().map(|row| &row.scenario)).within("in the weights"));
        }
        let keys = study.factors.into_iter().map(|factor| factor.key).collect();
        let sweep = Sweep { title: study.name, description: study.description, keys, configurations, rows };
        Ok(Self { sweep, program: hasher.program, pending })
    }

    pub fn points(&self) -> usize {
        self.sweep.rows.iter().map(|row| row.runs.len()).sum()
    }

    /// The points whose results an earlier sweep left.
    pub fn reused(&self) -> usize {
        self.sweep.rows.iter().flat_map(|row| &row.runs).filter(|run| run.is_ok()).count()
    }

    /// The name of each point that is left to simulate.
    pub fn pending(&self) -> Vec<String> {
        let name = |&(row, run): &(usize, usize)| {
            let row = &self.sweep.rows[row];
            let seed = if row.seeds > 1 { format!(", seed {}", run % row.seeds) } else { String::new() };
            self.sweep.point_name(row, run / row.seeds) + &seed
        };
        self.pending.values().map(|(_, places)| name(&places[0])).collect()
    }

    /// Simulates the pending points, and tells `progress` of each by its index among them.
    pub fn run(mut self, executor: &dyn Executor, mut progress: impl FnMut(usize, &Run)) -> Result<Sweep, InputError> {
        self.pending.iter().try_for_each(|(entry, (job, _))| entry.ask(job))?;
        // Those that choose a sample come before those that time it.
        for follows in [false, true] {
            let due = self.pending.iter().enumerate().filter(|(_, (_, (job, _)))| job.sample_of.is_some() == follows);
            let (indices, entries): (Vec<usize>, Vec<&Entry>) = due.map(|(index, (entry, _))| (index, entry)).unzip();
            if entries.is_empty() {
                continue;
            }
            executor.execute(&self.program, &entries, &mut |at, run| {
                progress(indices[at], &run);
                self.pending[indices[at]]
                    .1
                    .iter()
                    .for_each(|&(row, place)| self.sweep.rows[row].runs[place] = run.clone());
            })?;
        }
        self.sweep.fail_refused_launches();
        Ok(self.sweep)
    }
}

/// Loads each file once. Scenarios that would share a name go by their paths.
fn load_scenarios(paths: &[PathBuf]) -> Result<Vec<Scenario>, InputError> {
    let mut files = IndexMap::new();
    for path in paths {
        files.entry(fs::canonicalize(path).unwrap_or_else(|_| path.clone())).or_insert(path);
    }
    let mut namesakes = HashMap::<String, usize>::new();
    files.values().for_each(|path| *namesakes.entry(files::stem_of(path)).or_default() += 1);
    let load = |path: &PathBuf| {
        let mut scenario = Scenario::load(path)?;
        if namesakes[&scenario.name] > 1 {
            scenario.name = path.with_extension("").display().to_string();
        }
        Ok(scenario)
    };
    files.into_values().map(load).collect()
}
