//! `warploom calibrate`, on the H100's stored measurement.

use std::fs;
use std::os::unix::fs::symlink;

use super::Project;

/// A project in which the suite and its measurement lie where the command looks for them.
fn with_suite() -> Project {
    let project = Project::new();
    for folder in ["scenarios", "tests"] {
        symlink(fs::canonicalize(folder).unwrap(), project.path(folder)).unwrap();
    }
    project
}

fn value(project: &Project, model: &str, key: &str) -> String {
    let keys = project.warploom(&format!("models {model} --keys")).expect(0, &[]).out;
    keys.lines().find_map(|line| line.strip_prefix(&format!("{key}="))).unwrap().into()
}

#[test]
fn wrong_numbers_are_fitted_back_to_the_cards() {
    let project = with_suite();
    let wrong = "extends = \"h100\"\npipes.xu.lanes = 8\ninstructions.double.latency = 13\nl1.latency = 50 # Mine\n";
    fs::create_dir(project.path("other")).unwrap();
    project.write("wrong.toml", wrong);
    let calibrate = "calibrate --model wrong.toml --only special,double,l1: --threads 1 --out other/card.toml";
    project.warploom(calibrate).expect(0, &["l1.latency", "l1: load latency"]);
    for key in ["pipes.xu.lanes", "instructions.double.latency", "l1.latency"] {
        assert_eq!(value(&project, "other/card.toml", key), value(&project, "h100", key), "{key}");
    }
    assert!(project.read("other/card.toml").contains("# Mine [l1: load latency]"));
    project.run("--model other/card.toml").expect(0, &["card"]);
}

#[test]
fn a_given_key_keeps_its_value() {
    let project = with_suite();
    let file = project.warploom("calibrate --only l1: --set l1.latency=50 --threads 1").expect(0, &["[given]"]).out;
    project.write("card.toml", file);
    assert_eq!(value(&project, "card.toml", "l1.latency"), "50");
}

#[test]
fn the_comparison_shows_a_slower_model_as_slower() {
    let project = with_suite();
    let reading = |flags: &str| {
        let json =
            project.warploom(&format!("calibrate --compare --only FENCE --json - {flags}")).expect(0, &[]).json();
        let row = &json["microbenchmarks"][0];
        assert_eq!(row["name"], "control: block fence");
        (row["measured"].as_u64().unwrap(), row["simulated"].as_u64().unwrap())
    };
    let fence = |cycles: u32| reading(&format!("--set load_store.block_fence_latency={cycles}"));
    let ((card, quick), (same_card, slow)) = (fence(100), fence(110));
    assert_eq!((card, slow - quick), (same_card, 256 * 10));
}

#[test]
fn the_h100_model_matches_its_cores_microbenchmarks() {
    let compare = "calibrate --compare --only control:,pipes:,registers:,shared:,l1:,tensor: --threads 1 --json -";
    let json = with_suite().warploom(compare).expect(0, &[]).json();
    let rows = json["microbenchmarks"].as_array().unwrap();
    let mean = rows.iter().map(|row| row["error"].as_f64().unwrap().abs()).sum::<f64>() / rows.len() as f64;
    assert!(mean < 0.05, "mean error {mean}");
}

#[test]
fn what_cannot_be_calibrated_is_refused() {
    let project = with_suite();
    project.warploom("calibrate --only quantum").expect(2, &["no microbenchmark", "quantum"]);
    project.warploom("calibrate tests/silicon/h100.json").expect(2, &["holds none of the microbenchmarks"]);
    project.warploom("calibrate scenario.toml").expect(2, &["no measurement file"]);
    project.write("old.json", project.read("tests/silicon/h100-micro.json").replace("\"loop\"", "\"gone\""));
    project.warploom("calibrate old.json").expect(2, &["control.toml has other launches", "measure it again"]);
}
