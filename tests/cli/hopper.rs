//! Programs that use Hopper's asynchronous units, against what a real H100 printed and counted.

use std::fs;

use serde_json::Value;

use crate::Project;

const FLAGS: &str = "-cudart shared -O2 -gencode arch=compute_90a,code=[sm_90a,compute_90a]";

/// Each prints a checksum for each of its cases.
fn prints_the_cards_checksums(name: &str) {
    let (project, path) = (Project::with_toolkit(), format!("tests/differential/hopper/{name}"));
    project.build(&format!("{path}.cu"), FLAGS);
    let card = fs::read_to_string(format!("{path}.txt")).unwrap();
    for route in ["--isa sass", "--isa ptx", "--functional"] {
        let (ended, _) = project.exec(&format!("{route} ./app"));
        let wrong = Vec::from_iter(card.lines().filter(|case| !ended.out.contains(case)));
        assert!(wrong.is_empty() && ended.status == 0, "{route}: {wrong:#?}\n{}", ended.error);
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn warpgroup_products_are_the_cards_bit_for_bit() {
    prints_the_cards_checksums("products");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn bulk_and_tensor_copies_are_the_cards() {
    prints_the_cards_checksums("copies");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn clusters_do_as_on_the_card() {
    prints_the_cards_checksums("clusters");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn tensor_maps_are_encoded_and_refused_as_by_the_driver() {
    let (project, path) = (Project::with_toolkit(), "tests/silicon/hopper/probes/tensor_map");
    let (ended, _) = project.build(&format!("{path}.cu"), FLAGS).exec("./app");
    let card = fs::read_to_string(format!("{path}.txt")).unwrap();
    assert_eq!(Vec::from_iter(ended.out.lines().map(str::trim_end)), Vec::from_iter(card.lines().map(str::trim_end)));
}

/// The bounds are the figures of docs/validation.md, rounded up.
#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_programs_print_the_cards_output_and_their_cycle_error_has_not_risen() {
    let card: Value = serde_json::from_str(include_str!("../silicon/h100-hopper.json")).unwrap();
    let error = |(name, measured): (&String, &Value)| {
        let source = format!("{}/tests/silicon/hopper/{name}.cu", env!("CARGO_MANIFEST_DIR"));
        let (ended, report) = Project::with_toolkit().exec(&format!("--caches cold {source}"));
        let printed = ended.expect(0, &[name]).out;
        assert!(include_str!("../silicon/hopper/outputs.txt").contains(&printed), "{printed}");
        let [simulated, measured] = [&report, measured].map(|result| result["launches"][0]["cycles"].as_f64().unwrap());
        (simulated / measured - 1.0).abs()
    };
    let errors = Vec::from_iter(card["scenarios"].as_object().unwrap().iter().map(error));
    let (mean, worst) = (errors.iter().sum::<f64>() / errors.len() as f64, errors.iter().copied().fold(0.0, f64::max));
    assert!(errors.len() == 17 && mean <= 0.05 && worst <= 0.15, "mean {mean:.4} of {errors:.3?}");
}

#[test]
fn the_summary_the_page_and_the_trace_show_the_units() {
    let (project, scenario) =
        (Project::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/machine/kernels/hopper.toml"));
    let lines = ["cluster 2", "144 products", "Bulk copies", "between blocks"];
    project.warploom(&format!("run {scenario} --trace trace.json --html page.html")).expect(0, &lines);
    let (trace, page) = (project.read("trace.json"), project.read("page.html"));
    assert!(
        ["warpgroup products", "bulk copies, row 1", "IGMMA", "UTMALDG", "gmma"]
            .iter()
            .all(|name| trace.contains(name))
    );
    assert!(lines[1..].iter().all(|line| page.contains(line)));
}
