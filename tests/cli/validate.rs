//! `warploom validate`, against measurements made up for the starter scenario.

use serde_json::{Value, json};

use super::Project;

const SMALL_LAUNCH: &str = "[[launch]]\nkernel = 'row_sums'\ngrid = 1\nblock = 128\nargs = ['matrix', 'sums']\n";
const VALIDATE: &str = "validate scenario.toml --against card.json --threads 1";

/// Writes the measurement of a card that took twice the model's cycles, and as many instructions.
fn measure(project: &Project, caches: &str) {
    let launch = |launch: &Value| {
        let (cycles, instructions) = (2 * launch["cycles"].as_u64().unwrap(), &launch["warp_instructions"]);
        let counters = json!({"smsp__inst_executed.sum": instructions});
        json!({"kernel": "row_sums", "cycles": cycles, "cycles_each_run": [cycles], "counters": counters})
    };
    let launches: Value = project.result("")["launches"].as_array().unwrap().iter().map(launch).collect();
    let mut file: Value = serde_json::from_str(include_str!("../silicon/h100.json")).unwrap();
    (file["caches"], file["scenarios"]) = (caches.into(), json!({"scenario": {"launches": launches}}));
    project.write("card.json", file.to_string());
}

#[test]
fn the_error_is_shown_in_every_form_until_the_launches_change() {
    let project = Project::new();
    measure(&project, "cold");
    let words = ["-50.0%", "warp_instructions", "over 1 scenario: mean error 50.0%"];
    project.warploom(&format!("{VALIDATE} --detail --html page.html --svg plot.svg")).expect(0, &words);
    let page = project.read("page.html");
    assert!(page.contains("<td>-50.0%</td>") && page.contains(&project.read("plot.svg")));

    project.write("scenario.toml", project.read("scenario.toml") + SMALL_LAUNCH);
    project.warploom(VALIDATE).expect(2, &["other launches than were measured"]);
}

#[test]
fn warm_caches_are_left_by_a_run_of_the_whole_sequence() {
    let project = Project::new();
    project.write("scenario.toml", project.read("scenario.toml") + SMALL_LAUNCH);
    measure(&project, "warm");
    let validation = project.warploom(&format!("{VALIDATE} --json -")).expect(0, &[]).json();
    let instructions = &validation["scenarios"][0]["counters"]["warp_instructions"];
    assert!(instructions["simulated"].is_u64());
    assert_eq!(instructions["simulated"], instructions["measured"]);
}
