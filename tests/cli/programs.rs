//! Host programs under `warploom exec`, and in studies.

use serde_json::Value;

use crate::Project;
use crate::host::SHARED;

fn kernels(report: &Value) -> Vec<&str> {
    report["launches"].as_array().unwrap().iter().map(|launch| launch["kernel"].as_str().unwrap()).collect()
}

#[test]
fn a_program_keeps_its_output_and_exit_status() {
    let project = Project::new();
    project.write("script", "echo own words; exit 42");
    let (ended, report) = project.exec("-- /bin/sh script");
    assert_eq!((ended.status, &ended.out[..]), (42, "own words\n"));
    assert!(ended.error.contains("-cudart shared"), "{}", ended.error);
    assert_eq!(report["program"]["exit_status"], 42);
    project.warploom("exec ./missing").expect(2, &["cannot find the program"]);
    project.warploom("exec --json - /bin/sh").expect(2, &["standard output belongs to the program"]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_runtime_answers_as_an_h100_does() {
    let project = Project::with_toolkit();
    project.build_for_h100("tests/programs/api.cu");
    for flags in ["", "--functional", "--isa ptx"] {
        let mut printed = project.exec(&format!("{flags} ./app")).0.expect(0, &[]).out;
        for fault in ["illegal", "misaligned", "trap", "assert"] {
            let (ended, report) = project.exec(&format!("{flags} ./app {fault}"));
            assert_eq!(report["stopped"]["cause"], "fault");
            printed += &ended.expect(7, &["faulted"]).out;
        }
        assert_eq!(printed, include_str!("../programs/api.txt"), "with `{flags}`");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn arrays_and_texture_objects_answer_as_on_an_h100() {
    let project = Project::with_toolkit();
    project.build_for_h100("tests/programs/textures.cu");
    for flags in ["", "--functional", "--isa ptx"] {
        let printed = project.exec(&format!("{flags} ./app")).0.expect(0, &[]).out;
        assert_eq!(printed, include_str!("../programs/textures.txt"), "with `{flags}`");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn sampling_changes_what_is_timed_and_nothing_else() {
    let project = Project::with_toolkit();
    // For an older card, so that its compressed PTX is assembled.
    project.build("tests/programs/steps.cu", &format!("-arch=sm_75 -compress-mode=size {SHARED}"));
    let (all, report) = project.exec("./app");
    assert_eq!(kernels(&report).len(), 6);
    for (flags, timed) in [("--functional", 0), ("--kernel mix", 3), ("--kernel m* --launches 1..2", 1)] {
        let (ended, report) = project.exec(&format!("{flags} ./app"));
        assert_eq!((ended.status, &ended.out), (0, &all.out), "with `{flags}`");
        assert_eq!(kernels(&report), vec!["_Z3mixPj"; timed]);
        assert_eq!(report["program"]["functional_launches"], 6 - timed);
    }
    let (ended, report) = project.exec("--max-instructions 20000 ./app endless");
    assert_eq!((ended.status, &ended.out, &report["stopped"]["cause"]), (0, &all.out, &"budget".into()));

    let (ended, report) = project.exec("./app unsupported");
    assert!(
        ended.out.ends_with("cudaErrorNotSupported\n") && ended.error.contains("cudaIpcGetMemHandle is not supported")
    );
    assert_eq!(report["program"]["unsupported"][0], "cudaIpcGetMemHandle is not supported");
    let (ended, report) = project.exec("./app crash");
    assert_eq!((ended.status, kernels(&report).len()), (134, 6));
    assert_eq!(project.exec("./app fork").0.status, 0);
    project.write("twice", "./app && ./app");
    assert_eq!(project.exec("sh twice").0.out, all.out.repeat(2));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_study_runs_programs_beside_scenarios() {
    let project = Project::with_toolkit();
    project
        .build("tests/programs/steps.cu", &format!("-arch=sm_90 -compress-mode=speed -Xfatbin -compress-all {SHARED}"));
    let study = r#"
        scenarios = ["scenario.toml"]
        vary.scheduler.policy = ["gto", "lrr"]
        programs.steps = { command = ["./app"], environment.GREETING = "hello", kernels = ["mix"] }
        programs.crash = { command = ["./app", "crash"] }"#;
    project.write("study.toml", study).warploom("sweep study.toml --threads 1 --out out");
    let results = project.read("out/results.csv");
    let rows =
        |start: &str, word: &str| results.lines().filter(|row| row.starts_with(start) && row.contains(word)).count();
    assert!(
        rows("steps,", ",ok") >= 2 && rows("crash,", "check_failed") >= 2 && rows("steps,", "chain") == 0,
        "{results}"
    );
    let logs = glob::glob(project.path("out/points/*.log").to_str().unwrap()).unwrap();
    assert_eq!(logs.filter(|log| std::fs::read_to_string(log.as_ref().unwrap()).unwrap().contains("hello")).count(), 2);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_static_runtime_is_refused_with_the_cure() {
    let project = Project::with_toolkit();
    project.build("tests/programs/steps.cu", "-arch=sm_90");
    project.warploom("exec ./app").expect(2, &["static CUDA runtime", "-cudart shared"]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn two_streams_overlap_in_events_trace_and_page() {
    let project = Project::with_toolkit();
    project.copy("scenarios/programs/two_streams.cu");
    let (ended, _) = project.exec("--trace trace.json --trace-events 10 --html page.html two_streams.cu");
    let ended = ended.expect(0, &[]);
    let times: Vec<f64> = ended.out.lines().map(|line| line.split(' ').nth(2).unwrap().parse().unwrap()).collect();
    assert!(
        times[1] < 0.7 * times[0] && ended.error.contains("Overlap       kernels ran during"),
        "{}{}",
        ended.out,
        ended.error
    );

    let trace: Value = serde_json::from_str(&project.read("trace.json")).unwrap();
    let spans = |category: &'static str| {
        let events = trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["cat"] == category);
        events.map(|event| ["ts", "dur"].map(|key| event[key].as_u64().unwrap())).map(|[at, long]| at..at + long)
    };
    let overlaps = |a, b| spans(a).any(|one| spans(b).any(|other| one != other && one.contains(&other.start)));
    assert!(overlaps("kernel", "copy") && overlaps("kernel", "kernel"));
    assert_eq!(project.read("page.html").matches(r#"height="3" x="#).count(), 8);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn groups_of_one_warp_reduce_apart() {
    let source = r#"
        #include <cstdio>
        __global__ void sum() {
            unsigned total = __reduce_add_sync(__match_any_sync(~0u, threadIdx.x % 3), threadIdx.x);
            if (threadIdx.x < 3) printf("%u ", total);
        }
        int main() { sum<<<1, 32>>>(); }"#;
    let project = Project::with_toolkit();
    assert_eq!(project.write("groups.cu", source).exec("groups.cu").0.out, "165 176 155 ");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn barriers_open_in_a_functional_launch_when_they_do_in_a_timed_one() {
    let source = r#"
        #include <cstdio>
        __device__ int input = 5;
        __global__ void arrive_after_copy() {
            __shared__ unsigned long long gate;
            __shared__ int cell;
            unsigned at = __cvta_generic_to_shared(&gate), to = __cvta_generic_to_shared(&cell), open = 0;
            asm volatile("mbarrier.init.shared.b64 [%0], 1; cp.async.ca.shared.global [%1], [%2], 4;"
                         "cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(at), "r"(to), "l"(&input) : "memory");
            for (int turn = 0; !open && turn < 1000; turn++)
                asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                             : "=r"(open) : "r"(at) : "memory");
            printf("%d ", open ? cell : -1);
        }
        __global__ void arrive_and_exit() {
            __shared__ volatile int cell;
            if (threadIdx.x < 32) {
                asm volatile("bar.arrive 1, 96;");
                return;
            }
            if (threadIdx.x == 64) for (int step = 0; step <= 200; step++) __nanosleep(1), cell = step;
            asm volatile("bar.sync 1, 96;" ::: "memory");
            if (threadIdx.x == 32) printf("%d", cell);
        }
        int main() { arrive_after_copy<<<1, 1>>>(); arrive_and_exit<<<1, 96>>>(); }"#;
    let project = Project::with_toolkit();
    project.write("gates.cu", source);
    for flags in ["", "--functional"] {
        assert_eq!(project.exec(&format!("--set sm.count=1 {flags} gates.cu")).0.out, "5 200", "{flags}");
    }
}
