//! The driver API, graphs, kernels' heap and children, and surfaces, against what an H100 answers.

use crate::Project;
use crate::host::SHARED;

const ROUTES: [&str; 3] = ["", "--functional", "--isa ptx"];

/// Demands that a higher value of each key of `[driver]` makes `app` slower.
fn assert_slowed_by(project: &Project, keys: &[&str]) {
    let cycles = |flags: &str| project.exec(&format!("{flags} ./app")).1["program"]["cycles"].as_u64().unwrap();
    let usual = cycles("");
    for key in keys {
        assert!(cycles(&format!("--set driver.{key}=20000")) > usual, "{key}");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_driver_answers_as_an_h100s_does() {
    let project = Project::with_toolkit();
    project.warploom("stubs .").expect(0, &["libcuda.so"]);
    project.build("tests/programs/driver.cu", &format!("-arch=sm_90 {SHARED} -lcuda -ldl"));
    for flags in ["", "--functional"] {
        let printed = ["", "fault"].map(|argument| project.exec(&format!("{flags} ./app {argument}")).0.out).concat();
        assert_eq!(printed, include_str!("../programs/driver.txt"), "with `{flags}`");
    }
}

#[test]
fn stubs_are_only_for_known_toolkits() {
    let project = Project::new();
    project.warploom("stubs lib --cuda 12").expect(0, &["libcudart.so"]);
    assert!(std::fs::read(project.path("lib/libcuda.so")).unwrap().starts_with(b"\x7fELF"));
    project.warploom("stubs lib --cuda 11").expect(2, &["11"]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn graphs_act_as_on_an_h100() {
    let project = Project::with_toolkit();
    project.build_for_h100("tests/programs/graphs.cu");
    for flags in ROUTES {
        let printed = project.exec(&format!("{flags} ./app")).0.out;
        assert_eq!(printed, include_str!("../programs/graphs.txt"), "with `{flags}`");
    }
    assert_slowed_by(&project, &["graph_latency", "node_overhead"]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn kernels_allocate_and_launch_as_on_an_h100() {
    let project = Project::with_toolkit();
    project.build("tests/programs/children.cu", &format!("-arch=sm_90 {SHARED} -rdc=true -lcudadevrt"));
    for flags in ["", "--functional"] {
        let printed = project.exec(&format!("{flags} ./app")).0.out;
        assert_eq!(printed, include_str!("../programs/children.txt"), "with `{flags}`");
    }
    assert_slowed_by(&project, &["child_overhead", "child_call_cycles"]);
    assert_slowed_by(&project, &["allocate_cycles", "allocate_lane_cycles", "free_cycles", "free_lane_cycles"]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn surfaces_volumes_and_layers_act_as_on_an_h100() {
    let project = Project::with_toolkit();
    project.build_for_h100("tests/programs/volumes.cu");
    for flags in ROUTES {
        let printed = ["", "fault"].map(|argument| project.exec(&format!("{flags} ./app {argument}")).0.out).concat();
        // These checksums are of filtered volumes of floats, whose last bit is sometimes not the card's.
        let is_exact = |line: &&str| !(1..4).any(|mode| line.contains(&format!("floats {mode}, shape 0")));
        let [printed, card] = [&printed, include_str!("../programs/volumes.txt")]
            .map(|text| Vec::from_iter(text.lines().filter(is_exact)));
        assert_eq!(printed, card, "with `{flags}`");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_static_runtime_is_refused_by_name_at_its_first_call() {
    let project = Project::with_toolkit();
    let (ended, report) =
        project.build("tests/programs/steps.cu", "-arch=sm_90").write("script", "./app").exec("sh script");
    assert!(ended.error.contains("app needs the driver's undocumented interfaces"), "{}", ended.error);
    assert!(report["program"]["unsupported"][0].as_str().unwrap().contains("-cudart shared"));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn of_a_large_module_only_kernels_that_are_launched_are_read_and_only_once() {
    let source = "
        __device__ int large[1 << 18] = {1};
        __global__ void first() { large[1] = 1; }
        __global__ void second() { large[2] = 2; }
        int main(int count, char**) { (count > 1 ? second : first)<<<1, 1>>>(); }";
    let project = Project::with_toolkit();
    project.write("app.cu", source).build_for_h100(project.path("app.cu").to_str().unwrap());
    let cached_after = |arguments, kernel: &str| {
        assert_eq!(project.exec(arguments).1["launches"][0]["name"], kernel);
        glob::glob(&format!("{}/**/*", project.path("cache").display())).unwrap().count()
    };
    let one = cached_after("./app", "first");
    assert_eq!(cached_after("./app", "first"), one);
    assert_eq!(cached_after("./app other", "second"), one + 1);
}
