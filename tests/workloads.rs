//! Every shipped workload, against what the real H100 computed and counted.

#[path = "common/builds.rs"]
mod builds;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use builds::Build;
use serde_json::Value;
use warploom::{Isa, Report, Simulation, Stall};

fn run(name: &str, threads: usize) -> Report {
    Simulation::open(format!("scenarios/{name}.toml")).unwrap().threads(threads).run().unwrap()
}

/// What a measurement file has for each scenario.
fn scenarios_in(measurement: &str) -> Value {
    serde_json::from_str::<Value>(measurement).unwrap()["scenarios"].take()
}

fn card() -> Value {
    scenarios_in(include_str!("silicon/h100.json"))
}

/// A workload's report. It runs once, however many tests ask.
fn report(name: &str) -> &'static Report {
    static REPORTS: LazyLock<HashMap<String, OnceLock<Report>>> =
        LazyLock::new(|| card().as_object().unwrap().keys().map(|name| (name.clone(), OnceLock::new())).collect());
    REPORTS[name].get_or_init(|| run(name, 1))
}

fn matches_the_card(name: &str) {
    let report = report(name);
    assert!(report.passed(), "{report}{:?}", report.stopped);
    assert_eq!(report.checks.is_empty(), name == "empty");

    let counters = report.total();
    let measured = card()[name]["launches"][0]["counters"]["smsp__inst_executed.sum"].as_u64().unwrap();
    let simulated = counters.warp_instructions;
    assert!(
        simulated.abs_diff(measured) * 100 <= measured,
        "{simulated} warp instructions, but {measured} on the card"
    );

    let lost: u64 = counters.lost_slots.values().sum();
    assert_eq!(counters.issue_slots, counters.active_cycles * 132 * 4, "a slot per scheduler and cycle");
    assert_eq!(simulated + lost + counters.empty_slots, counters.issue_slots, "every slot is accounted for");
    assert_eq!(counters.stalls.values().sum::<u64>(), counters.warp_cycles, "every warp cycle is accounted for");
    assert_eq!(counters.stalls[Stall::Selected], simulated);
}

macro_rules! workloads {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            matches_the_card(&stringify!($name).replace('_', "-"));
        })*

        #[test]
        fn every_measured_workload_is_tested() {
            let tested = [$(stringify!($name).replace('_', "-")),*];
            assert_eq!(card().as_object().unwrap().keys().find(|name| !tested.contains(name)), None);
        }
    };
}

workloads! {
    bitonic_sort black_scholes convolution dgemm_tiled empty gemm_mma gemm_wmma histogram kmeans_resident
    kmeans_thrashing local_stack mandelbrot nbody pointer_chase producer_consumer random_gather rotate_image reduce_divergent
    reduce_sequential reduce_shuffle reduce_strided scan_padded scan_unpadded sgemm_naive sgemm_register_tiled
    sgemm_tiled softmax spmv_ell stencil stream_triad strided_copy transpose_naive transpose_padded
    transpose_swizzled transpose_tiled vector_add
}

const ONE_OF_EACH_KIND: [&str; 6] =
    ["black-scholes", "gemm-wmma", "histogram", "local-stack", "producer-consumer", "reduce-shuffle"];

/// Values do not depend on timing, so this leaves out the costly memory system.
fn run_for_values(simulation: Simulation) -> Report {
    simulation.set("sm.count", 4).set("l1.perfect", true).threads(1).run().unwrap()
}

/// `warploom validate --isa ptx` runs them all.
#[test]
fn workloads_pass_as_ptx() {
    for name in ONE_OF_EACH_KIND {
        let report = run_for_values(Simulation::open(format!("scenarios/{name}.toml")).unwrap().isa(Isa::Ptx));
        assert!(report.passed(), "{report}{:?}", report.stopped);

        let measured = card()[name]["launches"][0]["counters"]["smsp__inst_executed.sum"].as_f64().unwrap();
        let ratio = report.total().warp_instructions as f64 / measured;
        assert!((0.4..1.3).contains(&ratio), "{name}: {ratio:.2} times the card's instructions");
    }
}

fn passes_when_built(name: &str, build: Build) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let mut scenario: toml::Table = fs::read_to_string(format!("scenarios/{name}.toml")).unwrap().parse().unwrap();
    let cubin = build.cubin(&Path::new("scenarios").join(scenario["module"].as_str().unwrap()), folder.path());
    scenario["module"] = cubin.to_str().unwrap().into();
    fs::write(folder.path().join("built.toml"), scenario.to_string()).unwrap();
    let report = run_for_values(Simulation::open(folder.path().join("built.toml")).unwrap());
    println!("{name} {build:?}: {:?} {:?}", report.checks, report.stopped);
    report.passed()
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn workloads_pass_in_other_builds() {
    let (card, builds) = (card(), [Build::Debug, Build::Unoptimised, Build::Relocatable]);
    let mut runs: Vec<_> = ONE_OF_EACH_KIND.into_iter().zip(builds.into_iter().rev().cycle()).collect();
    if builds::is_exhaustive() {
        runs = card.as_object().unwrap().keys().flat_map(|name| builds.map(|build| (&name[..], build))).collect();
    }
    runs.retain(|&(name, build)| !passes_when_built(name, build));
    assert!(runs.is_empty(), "{runs:?} failed");
}

/// The bounds are the figures of docs/validation.md, rounded up. Lower them when the model gains.
fn assert_errors_within(card: &Value, cycles: impl Fn(&str) -> u64, bounds: [f64; 2]) {
    let error = |(name, measured): (&String, &Value)| {
        let launches = measured["launches"].as_array().unwrap().iter();
        (cycles(name) as f64 / launches.map(|launch| launch["cycles"].as_f64().unwrap()).sum::<f64>() - 1.0).abs()
    };
    let errors: Vec<f64> = card.as_object().unwrap().iter().filter(|(name, _)| *name != "empty").map(error).collect();
    let (mean, worst) = (errors.iter().sum::<f64>() / errors.len() as f64, errors.iter().copied().fold(0.0, f64::max));
    assert!(mean <= bounds[0] && worst <= bounds[1], "mean {mean:.4}, worst {worst:.4}");
}

fn cycles_in(folder: &str) -> impl Fn(&str) -> u64 {
    move |name| {
        let report = run(&format!("{folder}/{name}"), 1);
        assert!(report.passed() && !report.checks.is_empty(), "{report}");
        report.total().cycles
    }
}

#[test]
fn the_cycle_error_has_not_risen() {
    assert_errors_within(&card(), |name| report(name).total().cycles, [0.038, 0.15]);
}

#[test]
fn the_cycle_error_on_held_out_kernels_has_not_risen() {
    let card = scenarios_in(include_str!("silicon/h100-held-out.json"));
    assert_eq!(card.as_object().unwrap().len(), 30);
    assert_errors_within(&card, cycles_in("held-out"), [0.036, 0.11]);
}

/// The three longest are left to `warploom validate`.
#[test]
fn the_cycle_error_on_memory_bound_kernels_has_not_risen() {
    let mut card = scenarios_in(include_str!("silicon/h100-memory.json"));
    card.as_object_mut().unwrap().retain(|name, _| !["box-filter", "copy-words", "row-recurrence"].contains(&&**name));
    assert_errors_within(&card, cycles_in("memory"), [0.041, 0.1]);
}

/// The two longest are left to `warploom validate`.
#[test]
fn the_cycle_error_on_the_scheduling_suite_has_not_risen() {
    let mut card = scenarios_in(include_str!("silicon/h100-scheduling.json"));
    card.as_object_mut().unwrap().retain(|name, _| !["inverted-index", "kmeans"].contains(&&**name));
    assert_errors_within(&card, cycles_in("scheduling/h100"), [0.071, 0.281]);
}

#[test]
fn the_cycle_error_on_hoppers_scenarios_has_not_risen() {
    let card = scenarios_in(include_str!("silicon/h100-hopper-scenarios.json"));
    assert_errors_within(&card, cycles_in("hopper"), [0.03, 0.09]);
}

#[test]
fn results_do_not_depend_on_the_thread_count() {
    // Atomics across SMs with barriers and bank conflicts, and plain streaming.
    for name in ["histogram", "vector-add"] {
        let [one, two, five] = [1, 2, 5].map(|threads| {
            let mut json = serde_json::to_value(run(name, threads)).unwrap();
            assert_eq!(json["host"].take()["threads"], threads);
            json
        });
        assert_eq!(one, two, "{name}");
        assert_eq!(one, five, "{name}");
    }
}

/// The race checker is slow on a whole card, and a workload's blocks are alike.
#[test]
fn the_first_blocks_of_each_have_no_shared_memory_hazard() {
    for name in card().as_object().unwrap().keys() {
        let simulation = Simulation::open(format!("scenarios/{name}.toml")).unwrap().threads(1);
        let report = simulation.set("sm.count", 1).max_cycles(30_000).racecheck().run().unwrap();
        assert!(report.hazards.as_ref().is_some_and(Vec::is_empty), "{report}");
    }
}
