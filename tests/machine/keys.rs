//! Every key of a model has an effect, and no value of it changes what a kernel computes.

use std::sync::LazyLock;

use serde_json::{Value, json};
use warploom::{InputError, Isa, LaunchReport, Report, Simulation, StopCause};

use crate::{Scenario, assert_accounted_for, crowded, keys_of, listed, result};

/// Keys that describe the card to people, one that gets a warning, and those that only programs meet: see `tests/cli`.
const IDLE: [&str; 7] = [
    "name",
    "description",
    "checked_against",
    "pipes.tensor.lanes",
    "launch.priorities",
    "launch.queue_entries",
    "driver.",
];

/// Settings under which a key may act that does nothing on the card as it is.
const CIRCUMSTANCES: [&[&str]; 4] = [
    &[],
    &[
        "sm.count=5",
        "interconnect.clusters=2",
        "tlb.page_kilobytes=4",
        "tlb.sm_entries=1",
        "scheduler.block_policy=round-robin",
    ],
    &["sm.scoreboard=true", "pipes.cbu.lanes=4", "registers.unit=2048", "registers.collectors=1", "noise.seed=1"],
    &[
        "fetch.launch_bytes=0",
        "fetch.l0_bytes=128",
        "fetch.l1_bytes=1024",
        "l1.kilobytes=228",
        "texture.cache_bytes=2048",
        "dram.channels=1",
        "dram.banks=2",
    ],
];

type Outcome = Result<(Report, Vec<Vec<u8>>), InputError>;

/// The tables of Hopper's asynchronous units, which `hopper.cu` uses and `everything.cu` does not.
const HOPPER_TABLES: [&str; 4] = ["warpgroup.", "bulk_copy.", "mbarrier.", "block_clusters."];

fn is_of_hopper(key: &str) -> bool {
    HOPPER_TABLES.iter().any(|table| key.starts_with(table))
}

fn run(settings: &[&str]) -> Outcome {
    run_on(false, settings)
}

fn run_on(hopper: bool, settings: &[&str]) -> Outcome {
    let name = if hopper { "hopper" } else { "everything" };
    let simulation = Simulation::open(format!("tests/machine/kernels/{name}.toml")).unwrap().threads(1);
    let settings = settings.iter().map(|setting| setting.split_once('=').unwrap());
    settings.fold(simulation, |simulation, (key, value)| simulation.set(key, value)).run_and_read(&["words", "output"])
}

/// What can be seen of a run, or `None` if the model is refused. Demands the right memory of one that ends.
fn observe(hopper: bool, settings: &[&str]) -> Option<Value> {
    static MEMORY: LazyLock<[Vec<Vec<u8>>; 2]> =
        LazyLock::new(|| [false, true].map(|hopper| run_on(hopper, &[]).unwrap().1));
    match run_on(hopper, settings) {
        Ok((report, memory)) => {
            assert_accounted_for(&report);
            match &report.stopped {
                Some(stop) => assert!(stop.cause == StopCause::Fault && stop.message.contains("its stack"), "{stop:?}"),
                None => assert!(memory == MEMORY[usize::from(hopper)], "{settings:?} changes what the kernels compute"),
            }
            let result = result(&report);
            Some(json!([result["launches"], result["copies"]]))
        }
        // A refusal at a line of the scenario means that its launches or buffers do not fit the card.
        Err(error) => error.to_string().contains(".toml:").then(|| error.to_string().into()),
    }
}

/// The ends of a key's range, from the refusal of a value beyond them.
fn extremes(key: &str) -> Vec<String> {
    let range = |beyond| {
        let refusal = run(&[&format!("{key}={beyond}")]).err()?.to_string();
        let (least, most) = refusal.split_once("from ")?.1.split([',', ';']).next()?.split_once(" to ")?;
        Some(vec![least.to_owned(), most.to_owned()])
    };
    ["4000000000", "-1"].into_iter().find_map(range).unwrap_or_default()
}

/// Other values of the same kind.
fn alternatives(key: &str, value: &str) -> Vec<String> {
    match (value.parse::<bool>(), value.parse::<f64>()) {
        (Ok(truth), _) => vec![(!truth).to_string()],
        (_, Ok(0.0)) => vec!["1".to_owned(), "1024".to_owned()],
        (_, Ok(number)) => [number * 2.0, (number / 2.0).floor(), number + 1.0].map(|other| other.to_string()).into(),
        _ if value.starts_with('[') => ["[\"adu\"]", "[\"xu\"]", "[228]", "[1, 4]"].map(str::to_owned).into(),
        // The refusal of an unknown name lists the known ones.
        _ => {
            let refusal = run(&[&format!("{key}=?")]).unwrap_err().to_string();
            refusal.split('`').skip(1).step_by(2).map(str::to_owned).collect()
        }
    }
}

/// Tries the extremes of these keys, and demands that some value of each changes a run or that all are refused.
fn each_has_an_effect(hopper: bool, chosen: impl Fn(&str) -> bool) {
    let unchanged = CIRCUMSTANCES.map(|settings| observe(hopper, settings));
    let is_idle = |(key, value): &(String, String)| {
        let changed = |circumstance: usize, value: &String| {
            let setting = format!("{key}={value}");
            observe(hopper, &[CIRCUMSTANCES[circumstance], &[&setting]].concat())
                .map(|seen| Some(seen) != unchanged[circumstance])
        };
        let mut values = extremes(key);
        values.retain(|extreme| extreme != value);
        if values.iter().map(|extreme| changed(0, extreme)).collect::<Vec<_>>().contains(&Some(true)) {
            return false;
        }
        values.extend(alternatives(key, value).into_iter().filter(|other| other != value));
        let trials = (0..CIRCUMSTANCES.len()).rev().flat_map(|index| values.iter().map(move |value| (index, value)));
        let mut accepted = trials.filter_map(|(circumstance, value)| changed(circumstance, value)).peekable();
        accepted.peek().is_some() && !accepted.any(|changed| changed)
    };
    let keys =
        keys_of("h100").into_iter().filter(|(key, _)| chosen(key) && !IDLE.iter().any(|idle| key.starts_with(idle)));
    let idle: Vec<String> = keys.filter(is_idle).map(|(key, _)| key).collect();
    assert!(idle.is_empty(), "no effect under any of the CIRCUMSTANCES: {idle:?}");
}

#[test]
fn each_key_of_an_instruction_class_has_an_effect() {
    each_has_an_effect(false, |key| key.starts_with("instructions."));
}

#[test]
fn each_other_key_has_an_effect() {
    each_has_an_effect(false, |key| !key.starts_with("instructions.") && !is_of_hopper(key));
}

#[test]
fn each_key_of_hoppers_units_has_an_effect() {
    each_has_an_effect(true, is_of_hopper);
}

#[test]
fn each_key_of_a_policy_has_an_effect() {
    let list = listed("policies");
    let words = Vec::from_iter(list.split_whitespace());
    let keys = Vec::from_iter(words.windows(2).filter(|pair| pair[1] == "=").map(|pair| pair[0]));
    assert!(keys.contains(&"scheduler.ccws.throttle") && keys.contains(&"l1.stride.distance"));
    for key in keys {
        // The guard against starvation acts on a policy that holds warps back.
        let policy = key.split('.').nth(1).unwrap().replace("starvation", "limit");
        let roles = ["scheduler.policy", "scheduler.block_policy", "l1.replacement", "l1.prefetcher"];
        let chosen = roles.map(|role| {
            crowded().set(role, &policy).set("scheduler.starvation.wait", 500).set("scheduler.dyncta.period", 500)
        });
        let counted =
            |value| chosen.iter().find_map(|chosen| chosen.clone().set(key, &value).run().ok()).unwrap().total();
        let seen: Vec<_> = extremes(key).into_iter().map(counted).collect();
        assert!(seen[0] != seen[1], "{key} has no effect");
    }
}

#[test]
fn odd_geometries_work() {
    for settings in [
        ["sm.count=1", "dram.channels=3", "shared.banks=17"].as_slice(),
        &["sm.count=17", "dram.channels=24", "dram.banks=5", "interconnect.clusters=7"],
        &["sm.schedulers=3", "sm.max_warps=11", "registers.banks=3", "l1.ways=3"],
        &["l2.partitions=3", "l2.slices=9", "l2.ways=7", "dram.row_bytes=384"],
    ] {
        assert!(observe(false, settings).is_some_and(|launches| launches.is_array()), "{settings:?}");
        assert!(observe(true, settings).is_some(), "{settings:?}");
    }
}

#[test]
fn a_latency_that_sass_has_built_in_gets_a_warning() {
    let text = "buffers.words = { type = 'u32', count = 64 }
        launch = [{ kernel = 'pipes', grid = 1, block = 32, args = ['words', { u32 = 0 }] }]";
    let scenario = Scenario::of("everything.cu", text);
    let usual = scenario.simulation().set("sm.count", 1);
    let slow = |class: &str| usual.clone().set(format!("instructions.{class}.latency"), 90);
    let [usual, fixed, counted, scoreboard, ptx] = [
        usual.clone(),
        slow("float"),
        slow("transcendental"),
        slow("float").set("sm.scoreboard", true),
        slow("float").isa(Isa::Ptx),
    ]
    .map(|simulation| simulation.run().unwrap());
    assert!(fixed.warnings[0].contains("`instructions.float.latency`") && fixed.warnings[0].contains("sm.scoreboard"));
    assert_eq!(fixed.total(), usual.total());
    assert!(run(&["pipes.tensor.lanes=8"]).unwrap().0.warnings[0].contains("the keys under `tensor`"));
    assert!([usual, counted, scoreboard, ptx].iter().all(|report| report.warnings.is_empty()));
}

#[test]
fn slots_are_booked_once_and_to_a_launch_that_is_running() {
    let booked = |launch: &LaunchReport| launch.counters.issue_slots - launch.counters.empty_slots;
    let control = &run(&["launch.concurrent=1"]).unwrap().0.launches[1];
    assert_eq!(booked(control), control.counters.warp_cycles, "two warps, each alone on its scheduler");

    let launches = run(&[]).unwrap().0.launches;
    assert!(launches[2].start_cycle < launches[0].end_cycle, "they overlap");
    let cycles = launches.iter().map(|launch| launch.end_cycle).max().unwrap();
    assert!(launches.iter().map(booked).sum::<u64>() <= cycles * 2 * 4);
}
