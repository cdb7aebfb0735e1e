//! Fills that are timed by formula, and launches that repeat an earlier one.

use serde_json::Value;

use crate::Project;

#[test]
#[ignore = "needs the CUDA toolkit"]
fn shortcuts_change_no_value_and_little_time_and_are_reported() {
    let project = Project::with_toolkit();
    project.build_for_h100("tests/programs/repeats.cu");
    let [(quick, report), (slow, exact)] = ["", "--time-all"].map(|flags| project.exec(&format!("{flags} ./app")));
    let shortcuts = |report: &Value| {
        let launches = report["launches"].as_array().unwrap().iter();
        Vec::from_iter(launches.map(|launch| launch["shortcut"].as_str().unwrap_or("-"))).join(" ")
    };
    // The last has other inputs.
    assert_eq!(shortcuts(&report), "fill - - repeat repeat repeat repeat repeat -");
    assert_eq!(shortcuts(&exact), ["-"; 9].join(" "));
    assert!(quick.error.contains("5 of the timed have the timing of an earlier") && quick.error.contains("by formula"));

    let is_near = |one: f64, other: f64| (one / other - 1.0).abs() < 0.15;
    let [formula, simulated] = [&report, &exact].map(|report| report["launches"][0]["cycles"].as_f64().unwrap());
    assert!(is_near(formula, simulated), "a fill takes {formula} for {simulated}");
    assert_eq!(quick.out.lines().count(), 8);
    for (quick, slow) in quick.out.lines().zip(slow.out.lines()) {
        let [quick, slow] = [quick, slow].map(|line| line.split_once(' ').unwrap());
        assert!(quick.0 == slow.0 && is_near(quick.1.parse().unwrap(), slow.1.parse().unwrap()), "{quick:?} {slow:?}");
    }
}
