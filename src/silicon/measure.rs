//! Measures scenarios on a real card: their outputs directly, their cycles and counters under the profiler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::bench::Bench;
use super::checks;
use super::measurement::{Caches, Measured, MeasuredLaunch, Measurements, Metrics, RESULTS};
use super::profiler::{self, CYCLES, Replay, TIMES};
use crate::files::{self, Format, InputError, MIB, unknown_name};
use crate::module::{Tool, build_cubin};
use crate::scenario::{Element, Number, Scenario};

/// The flag by which `warploom measure` starts itself under the profiler.
pub const PLAN_FLAG: &str = "profiled-plan";
const MAX_CUBIN_BYTES: u64 = 256 * MIB;

/// What to measure, and how.
pub struct Request {
    pub scenarios: Vec<PathBuf>,
    pub caches: Caches,
    /// Times and clock readings are medians over this many runs.
    pub runs: usize,
    pub profile: Profile,
    /// Buffers to keep; `*` stands for all.
    pub keep: Vec<String>,
    pub write_checks: bool,
}

/// What the profiler is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Nothing,
    Times,
    TimesAndCounters,
}

/// The runs that the process under the profiler makes.
#[derive(Serialize, Deserialize)]
struct Plan {
    /// Each scenario's file, and its cubin's.
    runs: Vec<(PathBuf, PathBuf)>,
    caches: Option<Caches>,
}

struct Prepared {
    scenario: Scenario,
    file: PathBuf,
    cubin: PathBuf,
}

/// Returns the measurements and, if asked for, `[[check]]` tables for the buffers that the launches changed.
pub fn measure(request: &Request) -> Result<(Measurements, String), InputError> {
    let scenarios = load(request)?;
    let bench = Bench::open()?;
    let ncu = (request.profile != Profile::Nothing).then(|| Tool::find("ncu")).transpose().map_err(|error| {
        error.help("cycles and counters come from Nsight Compute; --no-profiler measures only outputs")
    })?;
    let scratch = files::Scratch::new()?;
    let prepared = prepare(scenarios, bench.card.sass_target, scratch.path())?;

    let (mut scenarios, mut tables) = (IndexMap::new(), String::new());
    for one in &prepared {
        scenarios.insert(one.scenario.name.clone(), outputs(&bench, one, request, &mut tables)?);
    }
    if let Some(ncu) = ncu {
        // The profiler's own flush would also empty the L2 between launches that hand data on.
        let flushable = |one: &&Prepared| request.caches == Caches::Cold && launches_share_nothing(&one.scenario);
        let (alone, in_sequence): (Vec<_>, Vec<_>) = prepared.iter().partition(flushable);
        for (group, caches) in [(alone, None), (in_sequence, Some(request.caches))] {
            if !group.is_empty() {
                let mut launches = profile(&ncu, &group, caches, request, scratch.path())?.into_iter();
                for Prepared { scenario, .. } in group {
                    scenarios[&scenario.name].launches = launches.by_ref().take(scenario.launches.len()).collect();
                }
            }
        }
    }
    Ok((Measurements { format: Format, card: bench.card, caches: request.caches, scenarios }, tables))
}

fn launches_share_nothing(scenario: &Scenario) -> bool {
    let users = |name: &String| scenario.launches.iter().filter(|call| scenario.reaches(call, name)).count();
    scenario.launches.len() == 1 || scenario.symbols.is_empty() && scenario.buffers.keys().all(|name| users(name) <= 1)
}

fn load(request: &Request) -> Result<Vec<Scenario>, InputError> {
    let scenarios = request.scenarios.iter().map(|file| Scenario::load(file)).collect::<Result<Vec<_>, _>>()?;
    for (index, scenario) in scenarios.iter().enumerate() {
        if !scenario.is_sequential() {
            let problem = format!("`{}` cannot be measured: it has copies, streams or repeats", scenario.name);
            return Err(InputError::new(problem));
        } else if scenario.is_placed() {
            let problem = format!(
                "`{}` cannot be measured: it fixes addresses, a carve-out or a cooperative launch",
                scenario.name
            );
            return Err(InputError::new(problem).help("measure the program that it was captured from"));
        }
        if scenarios[..index].iter().any(|earlier| earlier.name == scenario.name) {
            return Err(InputError::new(format!("two scenarios are called `{}`", scenario.name)));
        }
    }
    let buffers = || scenarios.iter().flat_map(|scenario| scenario.buffers.keys());
    match request.keep.iter().find(|&kept| kept != "*" && !buffers().any(|name| name == kept)) {
        Some(missing) => Err(unknown_name("buffer", missing, buffers())),
        None => Ok(scenarios),
    }
}

/// Compiles each module once, several at a time.
fn prepare(scenarios: Vec<Scenario>, target: u32, scratch: &Path) -> Result<Vec<Prepared>, InputError> {
    let modules: IndexMap<_, _> = scenarios.iter().map(|scenario| (scenario.module.clone(), scenario)).collect();
    let cubin = |module: &PathBuf| scratch.join(format!("{}.cubin", modules.get_index_of(module).unwrap_or_default()));
    let build = |scenario: &Scenario| {
        let built = build_cubin(&scenario.module, target);
        files::write(&cubin(&scenario.module), built.map_err(|error| scenario.document.blame(&["module"], error))?)
    };
    for batch in modules.values().collect::<Vec<_>>().chunks(thread::available_parallelism().map_or(1, usize::from)) {
        thread::scope(|scope| {
            let builds: Vec<_> = batch.iter().map(|scenario| scope.spawn(|| build(scenario))).collect();
            builds.into_iter().try_for_each(|build| build.join().expect("compiling does not panic"))
        })?;
    }
    let cubins: Vec<_> = scenarios.iter().map(|scenario| cubin(&scenario.module)).collect();
    let prepared = |(scenario, cubin): (Scenario, _)| {
        Ok(Prepared { file: std::path::absolute(&scenario.document.path).map_err(InputError::new)?, scenario, cubin })
    };
    scenarios.into_iter().zip(cubins).map(prepared).collect()
}

/// Judges the checks on one run and keeps buffers from later ones, by which time the card has left its idle clocks.
fn outputs(bench: &Bench, prepared: &Prepared, request: &Request, tables: &mut String) -> Result<Measured, InputError> {
    let (scenario, cubin) = (&prepared.scenario, files::read_bytes(&prepared.cubin, MAX_CUBIN_BYTES)?);
    let run = |caches| bench.run(scenario, &cubin, caches).map_err(|error| scenario.document.blame(&["launch"], error));
    let (mut measured, buffers) = (Measured::default(), run(None)?);
    for check in &scenario.checks {
        measured.checks.push(check.evaluate(scenario.buffers[&check.buffer].element, &buffers.read(&check.buffer)?));
    }
    if request.write_checks {
        *tables += &format!("# {}\n\n", scenario.name);
        for (name, buffer) in &scenario.buffers {
            let bytes = buffers.read(name)?;
            if bytes != buffer.contents() {
                *tables += &(checks::table(name, buffer.element, &bytes) + "\n");
            }
        }
    }
    drop(buffers);

    let is_kept = |name: &&String| *name == RESULTS || request.keep.iter().any(|kept| kept == *name || kept == "*");
    let mut kept: IndexMap<_, Vec<_>> =
        scenario.buffers.keys().filter(is_kept).map(|name| (name, Vec::new())).collect();
    for _ in 0..if scenario.buffers.contains_key(RESULTS) { request.runs } else { kept.len().min(1) } {
        let buffers = run(Some(request.caches))?;
        for (&name, runs) in kept.iter_mut().filter(|(name, runs)| runs.is_empty() || **name == RESULTS) {
            runs.push(buffers.read(name)?);
        }
    }
    let medians =
        |(name, runs): (&String, Vec<_>)| (name.clone(), median_elements(scenario.buffers[name].element, &runs));
    measured.buffers = kept.into_iter().map(medians).collect();
    Ok(measured)
}

/// Each element's median over several runs' contents of a buffer.
fn median_elements(element: Element, runs: &[Vec<u8>]) -> Vec<Option<serde_json::Number>> {
    let at = |offset: usize| {
        let mut values: Vec<_> = runs.iter().map(|bytes| element.decode(bytes[offset..].iter().copied())).collect();
        values.sort_by(|a, b| a.float().total_cmp(&b.float()));
        match values[values.len() / 2] {
            Number::Integer(integer) => serde_json::Number::from_i128(integer),
            Number::Float(float) => serde_json::Number::from_f64(float),
        }
    };
    (0..runs[0].len()).step_by(element.bytes()).map(at).collect()
}

/// Every launch of the group, in order.
fn profile(
    ncu: &Tool,
    group: &[&Prepared],
    caches: Option<Caches>,
    request: &Request,
    scratch: &Path,
) -> Result<Vec<MeasuredLaunch>, InputError> {
    let calls: Vec<_> = group.iter().flat_map(|one| &one.scenario.launches).collect();
    let rows = |metrics: &[String], runs: usize| {
        let round = group.iter().map(|one| (one.file.clone(), one.cubin.clone()));
        let plan = Plan { runs: round.cycle().take(runs * group.len()).collect(), caches };
        let plan_file = scratch.join("plan.json");
        files::write(&plan_file, serde_json::to_vec(&plan).map_err(InputError::new)?)?;
        let mut command = Command::new(std::env::current_exe().map_err(InputError::new)?);
        command.args(["measure", &format!("--{PLAN_FLAG}")]).arg(plan_file);
        let replay = if caches.is_some() { Replay::Application } else { Replay::FlushedKernel };
        let rows = profiler::profile(ncu, &command, replay, metrics, scratch)?;
        if rows.len() != runs * calls.len() {
            return Err(InputError::new(format!(
                "the profiler saw {} launches, not {}",
                rows.len(),
                runs * calls.len()
            )));
        }
        Ok(Vec::from_iter(rows.into_iter().map(|(_, metrics)| metrics)))
    };
    let times = rows(&TIMES.map(String::from), request.runs)?;
    let counters = match request.profile {
        Profile::TimesAndCounters => rows(&profiler::counter_metrics(), 1)?,
        _ => vec![Metrics::new(); calls.len()],
    };
    let launch = |(index, counters)| {
        let own_times: Vec<_> = times.iter().skip(index).step_by(calls.len()).collect();
        summarise(&calls[index].kernel, &own_times, counters)
    };
    counters.into_iter().enumerate().map(launch).collect()
}

pub(super) fn summarise(kernel: &str, runs: &[&Metrics], others: Metrics) -> Result<MeasuredLaunch, InputError> {
    let each_run = |metric: &str| runs.iter().map(|run| run.get(metric).copied()).collect::<Option<Vec<_>>>();
    let median = |mut values: Vec<u64>| {
        values.sort_unstable();
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    };
    let cycles_each_run = each_run(CYCLES).ok_or_else(|| InputError::new(format!("the profiler gave no {CYCLES}")))?;
    let times = TIMES.iter().filter_map(|&metric| Some((metric.to_owned(), median(each_run(metric)?))));
    let counters: Metrics = times.chain(others).collect();
    Ok(MeasuredLaunch { kernel: kernel.into(), cycles: counters[CYCLES], cycles_each_run, counters })
}

/// What the process under the profiler does.
pub fn follow_plan(file: &Path) -> Result<(), InputError> {
    let plan: Plan = serde_json::from_str(&files::read_text(file, 256 * MIB)?).map_err(InputError::new)?;
    let bench = Bench::open()?;
    plan.runs.iter().try_for_each(|(scenario, cubin)| {
        bench.run(&Scenario::load(scenario)?, &files::read_bytes(cubin, MAX_CUBIN_BYTES)?, plan.caches).map(drop)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_elements_are_medians_each_on_its_own() {
        let medians = median_elements(Element::I8, &[vec![9, 255], vec![1, 3], vec![2, 254]]);
        assert_eq!(medians, [Some(2.into()), Some((-1).into())]);
    }

    #[test]
    fn times_are_medians_and_other_counters_stay_as_counted() {
        let runs = [900, 500, 510].map(|cycles| Metrics::from([(CYCLES.into(), cycles)]));
        let launch = summarise("copy", &runs.each_ref(), Metrics::from([("dram__bytes_read.sum".into(), 64)])).unwrap();
        assert_eq!((launch.cycles, launch.cycles_each_run), (510, vec![900, 500, 510]));
        assert_eq!(launch.counters["dram__bytes_read.sum"], 64);
    }
}
