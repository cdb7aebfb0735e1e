//! Programs of which only a part is timed, and launches that are captured.

use serde_json::Value;

use crate::{Ended, Project};

const SMALL: &str = "--set sm.count=8";

fn project() -> Project {
    let project = Project::with_toolkit();
    project.build_for_h100("tests/programs/phases.cu");
    project
}

/// The program's checksum, the time between its events, and the report.
fn exec(project: &Project, arguments: &str) -> (String, f64, Value) {
    let (ended, report) = project.exec(arguments);
    let printed = ended.expect(0, &[]).out;
    let (checksum, time) = printed.trim().split_once(' ').unwrap();
    (checksum.to_owned(), time.parse().unwrap(), report)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn sum<'a>(all: impl IntoIterator<Item = &'a Value>, field: &str) -> f64 {
    all.into_iter().map(|one| one[field].as_f64().unwrap()).sum()
}

fn error(estimate: &Value, truth: f64) -> f64 {
    (estimate.as_f64().unwrap() / truth - 1.0).abs()
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_sample_gives_the_whole_within_its_bound() {
    let project = project();
    let (checksum, time, full) = exec(&project, &format!("{SMALL} ./app loop"));
    let (sampled_checksum, sampled_time, sampled) =
        exec(&project, &format!("{SMALL} --sample --html page.html ./app loop"));
    let (all, estimate) = (list(&full["launches"]), &sampled["estimate"]);
    let (timed, bound) = (list(&sampled["launches"]), estimate["bound"].as_f64().unwrap());
    assert!(sampled_checksum == checksum && (sampled_time / time - 1.0).abs() < 0.03, "{sampled_time} for {time}");
    assert!(bound <= 0.03 && error(&estimate["cycles"], sum(all, "cycles")) <= bound, "{}", estimate["cycles"]);
    assert!(timed.len() < all.len() / 8 && estimate["launches"] == all.len(), "{}", timed.len());
    assert_eq!(sampled["program"]["functional_launches"], all.len() - timed.len());
    assert!(error(&estimate["counters"]["warp_instructions"], sum(all, "warp_instructions")) < 1e-4);
    for kernel in list(&estimate["kernels"]) {
        let own = all.iter().filter(|launch| launch["name"] == kernel["name"]);
        assert!(error(&kernel["cycles"], sum(own, "cycles")) < 0.03, "{}", kernel["name"]);
    }
    assert!(project.read("page.html").contains("Kernels, estimated"));

    let (.., closer) = exec(&project, &format!("{SMALL} --bound 0.5% ./app loop"));
    assert!(list(&closer["launches"]).len() > timed.len() && closer["estimate"]["bound"].as_f64() < Some(bound));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_huge_launch_is_estimated_from_some_of_its_waves() {
    let project = project();
    let (checksum, time, full) = exec(&project, &format!("{SMALL} ./app huge"));
    let (ended, sampled) = project.exec(&format!("{SMALL} --sample ./app huge"));
    assert!(ended.out.starts_with(&checksum) && ended.error.contains("estimated from some of their waves"));
    let (truth, launch) = (&full["launches"][0], &sampled["launches"][0]);
    assert!(error(&launch["cycles"], truth["cycles"].as_f64().unwrap()) < 0.03, "{}", launch["cycles"]);
    assert!(error(&ended.out[9..].trim().parse::<f64>().unwrap().into(), time) < 0.03, "{}", ended.out);
    assert_eq!(launch["warp_instructions"], truth["warp_instructions"]);
    let skipped = list(&launch["sampled"]["skipped"]["stretches"]).iter();
    assert!(skipped.map(|stretch| stretch[1].as_u64().unwrap() - stretch[0].as_u64().unwrap()).sum::<u64>() > 2048);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_launch_that_is_timed_alone_finds_the_caches_warm() {
    let project = project();
    let cycles = |flags: &str, index: usize| {
        exec(&project, &format!("{flags} ./app loop")).2["launches"][index]["active_cycles"].clone()
    };
    let truth = cycles("--launches ..8", 7).as_f64().unwrap();
    let [warm, cold] =
        ["warm", "cold"].map(|caches| error(&cycles(&format!("--launches 7..8 --caches {caches}"), 0), truth));
    assert!(warm < 0.03 && cold > 0.1, "{warm} {cold}");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn untimed_launches_give_the_same_on_any_number_of_threads() {
    let project = project();
    for arguments in
        ["--functional ./app race", "--launches 5.. ./app race", "--sample ./app loop", "--sample ./app huge"]
    {
        let [one, three] = [1, 3].map(|threads| {
            let printed = project
                .warploom(&format!("exec {SMALL} --threads {threads} --json out.json {arguments}"))
                .expect(0, &[])
                .out;
            let mut report: Value = serde_json::from_str(&project.read("out.json")).unwrap();
            report["host"] = printed.into();
            report
        });
        assert!(one == three, "{arguments}");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_captured_launch_passes_its_checks_and_takes_the_same_cycles() {
    let project = project();
    for (folder, flags) in [("plain", ""), ("small", SMALL), ("portable", "--isa ptx")] {
        let (.., uncaptured) = exec(&project, &format!("--caches cold {flags} ./app reach"));
        let (.., report) = exec(&project, &format!("--caches cold --capture {folder} {flags} ./app reach"));
        assert_eq!(report["warnings"][0], "a launch of `hoard` was not captured: it uses the heap or launches kernels");
        for (launch, uncaptured) in list(&report["launches"])[..3].iter().zip(list(&uncaptured["launches"])) {
            let scenario = format!("{folder}/{}.toml", launch["captured"].as_str().unwrap());
            let mut without_toolkit = project.command(&format!("run {scenario} --threads 1 --json -"));
            let again = Ended::from(without_toolkit.env("PATH", "").env_remove("CUDA_HOME").output().unwrap())
                .expect(0, &[])
                .json();
            assert!(!list(&again["checks"]).is_empty() && launch["cycles"] == uncaptured["cycles"]);
            assert_eq!(again["launches"][0]["cycles"], launch["cycles"], "{scenario}");
        }
        let files = glob::glob(&format!("{}/**/*.*", project.path(folder).display())).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 1 << 20);
    }
    project.warploom("exec --capture plain ./app reach").expect(2, &["holds scenarios already"]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_sweep_times_the_baselines_sample_and_a_captured_one_by_its_weights() {
    let project = project();
    project.write("full.toml", "caches = 'cold'\nvary.sm.count = [8, 4]\nprograms.app.command = ['./app', 'loop']");
    exec(&project, &format!("{SMALL} --caches cold --sample --capture captured ./app loop"));
    let speedup = |arguments: &str, row: &str| {
        let printed = project.warploom(&format!("sweep {arguments}")).expect(0, &[]).out;
        let line = printed.lines().rfind(|line| line.trim_start().starts_with(row)).unwrap();
        line.split_whitespace().filter_map(|word| word.parse::<f64>().ok()).find(|&value| value < 1.0).unwrap()
    };
    let truth = speedup("full.toml --out full", "app");
    let sampled = speedup("full.toml --sample --out sampled", "app");
    let weighted = speedup("captured/study.toml --vary sm.count=8,4 --out weighted", "weighted total");
    assert!([sampled, weighted].iter().all(|found| (found / truth - 1.0).abs() < 0.03), "{sampled} {weighted} {truth}");

    let points = glob::glob(project.path("sampled/points/*.json").to_str().unwrap()).unwrap();
    let samples = Vec::from_iter(points.map(|point| {
        let report: Value = serde_json::from_slice(&std::fs::read(point.unwrap()).unwrap()).unwrap();
        Vec::from_iter(list(&report["launches"]).iter().map(|launch| launch["sampled"]["number"].clone()))
    }));
    assert!(samples.len() == 2 && samples[0] == samples[1]);
    assert!(project.read("sampled/results.csv").lines().next().unwrap().ends_with(",weight,estimated"));
    assert!(project.warploom("sweep full.toml --sample --out sampled").error.contains("2 finished earlier"));
}

#[test]
fn bad_addresses_weights_and_bounds_are_refused() {
    let project = Project::new();
    let scenario = project.read("scenario.toml");
    let with = |buffers: &str| project.write("bad.toml", format!("{scenario}\n{buffers}")).warploom("run bad.toml");
    let buffer = |name: &str, rest: &str| format!("[buffers.{name}]\ntype = 'u8'\ncount = 1000\n{rest}\n");
    with(&buffer("a", "address = 0x200000000100")).expect(2, &["multiple of 512"]);
    with(&(buffer("a", "address = 0x200000000200") + &buffer("b", "address = 0x200000000000")))
        .expect(2, &["overlaps"]);
    project.write("a.lz4", "plain text");
    with(&buffer("a", "init = { kind = 'file', path = 'a.lz4' }")).expect(2, &["no whole LZ4 file"]);
    for (weights, message) in [("scenario = 0", "above 0"), ("scenery = 1", "in the weights")] {
        project.write("study.toml", format!("scenarios = ['scenario.toml']\nweights.{weights}"));
        project.warploom("sweep study.toml --out out").expect(2, &[message]);
    }
    project.warploom("exec --bound 0 /bin/true").expect(2, &["from 0.1 to 50"]);
    project.warploom("sweep scenario.toml --sample --out out").expect(2, &["only programs are sampled"]);
}
