//! Textures, against what a real H100 computed and timed.

use std::fs;

use serde_json::Value;
use warploom::{Isa, Report, Simulation};

fn open(path: &str) -> Simulation {
    Simulation::open(path).unwrap().threads(1)
}

fn passes(simulation: Simulation) -> Report {
    let report = simulation.run().unwrap();
    let failed: Vec<_> = report.checks.iter().filter(|check| !check.passed).map(|check| &check.buffer).collect();
    assert!(report.passed() && !report.checks.is_empty(), "{failed:?} {:?}", report.stopped);
    report
}

#[test]
fn every_value_has_the_bits_that_the_card_gave() {
    for name in ["addressing", "formats", "rounding"] {
        let simulation = || open(&format!("tests/textures/{name}.toml")).set("sm.count", 2);
        passes(simulation().isa(Isa::Sass));
        passes(simulation().isa(Isa::Ptx));
        // One encodes its operands differently, and the other has a texture cache in place of an L1 and an L2.
        passes(simulation().model("a100"));
        passes(simulation().model("8800gtx"));
    }
}

#[test]
fn a_cache_of_its_own_changes_the_traffic_and_no_value() {
    let run = |bytes| passes(open("scenarios/rotate-image.toml").set("texture.cache_bytes", bytes)).total();
    let (in_l1, tiny) = (run(0), run(256));
    assert_eq!(in_l1.texture_sectors, tiny.texture_sectors);
    assert!((1..=in_l1.texture_sectors - in_l1.texture_hits).contains(&in_l1.l2_read_sectors));
    assert!(tiny.texture_hits < in_l1.texture_hits && tiny.l2_read_sectors > in_l1.l2_read_sectors);
}

#[test]
fn latencies_and_rates_are_near_the_cards() {
    // The card's banks favour these scattered patterns, which the model does not know.
    const APART: [&str; 3] =
        ["fetch rate, a line a lane", "fetch latency, a line a lane", "pitched linear rate down a column"];
    let scenario = "scenarios/micro/texture.toml";
    let card: Value = serde_json::from_str(include_str!("../silicon/h100-micro.json")).unwrap();
    let launches = &fs::read_to_string(scenario).unwrap().parse::<toml::Table>().unwrap()["launch"];
    let (_, buffers) = open(scenario).set("sm.count", 1).run_and_read(&["results"]).unwrap();
    let mut wrong = Vec::new();
    for (slot, launch) in launches.as_array().unwrap().iter().enumerate() {
        let simulated = f64::from(u32::from_le_bytes(buffers[0].as_chunks().0[slot]));
        let measured = card["scenarios"]["texture"]["buffers"]["results"][slot].as_f64().unwrap();
        let label = launch["label"].as_str().unwrap();
        println!("{label}: {simulated} cycles, {measured} on the card");
        wrong.extend(((simulated / measured - 1.0).abs() > 0.15 && !APART.contains(&label)).then_some(label));
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn other_forms_are_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let (scenario, module) = (folder.path().join("s.toml"), fs::canonicalize("tests/textures/refused.cu").unwrap());
    for (kernel, name) in [("cube", "cubemap"), ("gather", "gather"), ("gradient", "grad"), ("surface", "surface")] {
        let launch = format!("{{ kernel = '{kernel}', grid = 1, block = 1, args = [{{ u64 = 1 }}, {{ u64 = 0 }}] }}");
        fs::write(&scenario, format!("module = '{}'\nlaunch = [{launch}]", module.display())).unwrap();
        for isa in [Isa::Sass, Isa::Ptx] {
            let error = Simulation::open(&scenario).unwrap().isa(isa).run().unwrap_err().to_string();
            let mut reasons = error.lines().filter_map(|line| line.rsplit_once("`: "));
            assert!(reasons.any(|(_, reason)| reason.contains(name) && reason.contains("not modelled")), "{error}");
        }
    }
}

#[test]
fn a_handle_of_no_texture_is_a_fault() {
    let folder = tempfile::tempdir().unwrap();
    let (scenario, module) = (folder.path().join("s.toml"), fs::canonicalize("tests/textures/sample.cu").unwrap());
    let rest = "buffers.b = { type = 'u32', count = 4 }
        launch = [{ kernel = 'fetch_1d', grid = 1, block = 1, args = [{ u64 = 7 }, 'b', 'b'] }]";
    fs::write(&scenario, format!("module = '{}'\n{rest}", module.display())).unwrap();
    let stop = Simulation::open(&scenario).unwrap().run().unwrap().stopped.unwrap();
    assert!(stop.message.contains("0x7 is no texture object"), "{}", stop.message);
}
