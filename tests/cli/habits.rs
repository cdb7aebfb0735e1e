//! What ordinary programs do: none of it may hang, be lost without a word, or fill the host.

use std::process::Stdio;
use std::sync::LazyLock;
use std::{fs, os};

use serde_json::json;
use wait4::Wait4;

use crate::Project;
use crate::host::SHARED;

const SOURCE: &str = "tests/programs/habits.cu";

/// A project whose `app` is built from that source.
fn project() -> Project {
    static APP: LazyLock<Vec<u8>> =
        LazyLock::new(|| fs::read(Project::with_toolkit().build_for_h100(SOURCE).path("app")).unwrap());
    let project = Project::with_toolkit();
    fs::set_permissions(project.write("app", &*APP).path("app"), os::unix::fs::PermissionsExt::from_mode(0o700))
        .unwrap();
    project
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_program_ends_though_its_kernel_spins_but_other_work_is_finished() {
    let project = project();
    for flags in ["", "--functional"] {
        let (ended, report) = project.exec(&format!("{flags} ./app leave"));
        assert!(ended.expect(0, &[]).error.contains("`spin` was still running") && report["stopped"].is_null());
    }
    let (_, report) = project.exec("./app leave-early");
    assert_eq!((&report["launches"][0]["l1_requests"], &report["warnings"]), (&json!(500), &json!(null)));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_budget_ends_a_program_that_never_waits() {
    let (ended, report) = project().exec("--max-instructions 1000 ./app never-wait");
    assert_eq!((ended.status, &report["stopped"]["cause"]), (0, &json!("budget")));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_fault_stays_in_its_process() {
    let (ended, report) = project().write("script", "./app fault; ./app fine").exec("sh script");
    assert_eq!(ended.out, "cudaErrorIllegalAddress\ncudaSuccess\n");
    let [first, second] = [0, 1].map(|launch| &report["launches"][launch]);
    assert!(report["stopped"]["cause"] == "fault" && first["end_cycle"].as_u64() <= second["start_cycle"].as_u64());
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_call_that_is_not_modelled_fails_only_where_it_is_reached() {
    let project = project();
    for flags in ["", "--isa ptx", "--functional"] {
        assert_eq!(project.exec(&format!("{flags} ./app unreached")).0.out, "cudaSuccess\n");
        let (ended, report) = project.exec(&format!("{flags} ./app reached"));
        assert_eq!(ended.out, "cudaErrorNotSupported\n");
        assert!(
            report["program"]["unsupported"][0].as_str().unwrap().contains("cudaGraphSetConditional"),
            "{}",
            ended.error
        );
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn ignored_hints_and_lost_output_are_reported() {
    let project = project();
    for (isa, hint) in [("sass", "`RML2` in `stream`"), ("ptx", "`discard` in `stream`")] {
        let (ended, report) = project.exec(&format!("--isa {isa} ./app hints"));
        assert!(
            report["ignored_hints"] == json!(["cudaLimitDevRuntimePendingLaunchCount", hint])
                && ended.error.contains(hint),
            "{}",
            ended.error
        );
    }
    assert!(project.exec("./app fine").1["ignored_hints"].is_null());
    let (ended, _) = project.exec("./app chatter");
    assert!(ended.out.ends_with(" 99\ncudaSuccess\n") && ended.error.contains("the oldest 480000 bytes were lost"));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_refused_launch_is_named_and_fails_its_point_unless_the_baseline_lost_it_too() {
    let project = project();
    let (ended, report) = project.exec("--set launch.max_threads=512 ./app unchecked");
    assert!(
        ["1 timed, 0 functional, 3 refused", "1 to 512 threads", "2 launches were refused"]
            .iter()
            .all(|words| ended.error.contains(words)),
        "{}",
        ended.error
    );
    let refused = &report["program"]["refused_launches"];
    assert_eq!((&refused[0]["block"], &refused[1]["count"]), (&json!([1024, 1, 1]), &json!(2)));

    project.write("study.toml", "programs.app.command = ['./app', 'unchecked']");
    let sweep = |levels: &str, status| {
        let ended = project
            .warploom(&format!("sweep study.toml --vary launch.max_threads={levels} --out out"))
            .expect(status, &[]);
        (ended.error, project.read("out/results.csv"))
    };
    let (said, results) = sweep("1024,2048,512", 2);
    assert!(said.contains("a launch was refused: kernel `store` cannot run in blocks"), "{said}");
    assert!(
        results.contains(",1,ok,store\n") && results.ends_with(",,refused,\n") && results.lines().count() == 6,
        "{results}"
    );
    let (said, results) = sweep("512,1024", 0);
    assert!(said.contains("its baseline lost a launch") && results.ends_with(",,ok,store\n"), "{said}{results}");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn memory_grows_with_what_a_program_touches() {
    let project = project();
    for arguments in ["./app sparse", "./app zeros", "./app uploads", "--lines --json /dev/null ./app many"] {
        let mut command = project.command(&format!("exec --threads 1 {arguments}"));
        let ended = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap().wait4().unwrap();
        assert!(ended.status.success() && ended.rusage.maxrss < 250_000_000, "{arguments}: {ended:?}");
    }
}

/// The versions are those that an H100 gives.
#[test]
#[ignore = "needs the CUDA toolkit"]
fn ptx_for_sm_90a_runs_and_tells_its_version() {
    let project = Project::with_toolkit();
    project.build(SOURCE, &format!("-gencode arch=compute_90a,code=compute_90a {SHARED}"));
    for flags in ["", "--isa ptx"] {
        assert_eq!(project.exec(&format!("{flags} ./app version")).0.out, "90 90 cudaSuccess\n");
    }
}

const SIZED: &str = r#"
    #include <cstdio>
    #include "size.h"
    __global__ void idle() {}
    int main() { idle<<<BLOCKS * FACTOR, 1>>>(); puts(WORDS); }"#;

fn sized_project() -> Project {
    let project = Project::with_toolkit();
    fs::create_dir(project.path("my headers")).unwrap();
    project.write("app.cu", SIZED).write("my headers/size.h", "#define BLOCKS 2");
    project
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_compiler_takes_flags() {
    let project = sized_project();
    let mut command = project.command("exec --json out.json -D FACTOR=3 --nvcc=-rdc=true --nvcc -arch=sm_80 app.cu");
    crate::Ended::from(command.args(["-I", "my headers", r#"-DWORDS="a; b & c""#]).output().unwrap())
        .expect(0, &["a; b & c\n"]);
    assert!(project.read("out.json").replace([' ', '\n'], "").contains(r#""grid":[6,1,1]"#));
    project.warploom("exec -DWORDS=$(id) app.cu").expect(2, &["to a shell"]);
    project.warploom("exec /bin/sh -DX").expect(2, &["no .cu file", "put `--`"]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_sweep_runs_a_program_again_when_its_header_changes() {
    let project = sized_project();
    project.write(
        "study.toml",
        r#"programs.app = { command = ["app.cu"], nvcc = ["-I", "my headers", "-DFACTOR=1", '-DWORDS=""'] }"#,
    );
    let simulated = || project.warploom("sweep study.toml --out out").expect(0, &[]).error.contains("1 to simulate");
    assert!(simulated() && !simulated());
    project.write("my headers/size.h", "#define BLOCKS 3");
    assert!(simulated());
}
