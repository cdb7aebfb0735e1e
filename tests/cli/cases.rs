//! Small programs that each stand for a kind of fault, against what they print on an H100.

use std::collections::BTreeMap;
use std::fs;

use crate::Project;
use crate::host::SHARED;

/// A program's `// flags:` are for nvcc, and its `// exec:` for Warploom.
#[test]
#[ignore = "needs the CUDA toolkit"]
fn each_case_prints_what_the_card_prints() {
    let answers: BTreeMap<String, String> = serde_json::from_str(include_str!("../programs/cases/h100.json")).unwrap();
    assert_eq!(answers.len() + 1, fs::read_dir("tests/programs/cases").unwrap().count());
    for (name, answer) in answers {
        let (project, path) = (Project::with_toolkit(), format!("tests/programs/cases/{name}.cu"));
        let source = fs::read_to_string(&path).unwrap();
        let line = |start| source.lines().find_map(|line| line.strip_prefix(start)).unwrap_or_default();
        project.build(&path, &format!("{} {SHARED}", line("// flags: ")));
        let (ended, report) = project.exec(&format!("{} ./app", line("// exec: ")));
        assert_eq!((ended.status, &ended.out), (0, &answer), "{name}: {}", ended.error);
        assert_eq!(report["program"]["host_timing"][0].is_string(), name == "two_threads", "{name}");
        if name == "stream_priority" {
            assert_eq!(report["launches"][2]["overtaking_blocks"], 1);
            project.exec("--set launch.priorities=1 ./app").0.expect(1, &["priorities 0..0"]);
        } else if name == "two_threads" {
            assert_eq!(project.exec("--functional ./app").0.out, answer);
        }
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn settings_callbacks_and_queries_act_as_on_an_h100() {
    let project = Project::with_toolkit();
    project.build_for_h100("tests/programs/settings.cu");
    for flags in ["", "--functional"] {
        let runs = ["", "fault", "jump"].map(|argument| project.exec(&format!("{flags} ./app {argument}")));
        let printed: String = runs.iter().map(|(ended, _)| &ended.out[..]).collect();
        // A functional launch has no caches to time.
        let compared = |text: &str| {
            Vec::from_iter(
                text.lines().filter(|line| flags.is_empty() || !line.contains("the L1 is")).map(String::from),
            )
        };
        assert_eq!(compared(&printed), compared(include_str!("../programs/settings.txt")), "with `{flags}`");
        assert!(runs[0].0.error.contains("results may differ from run to run"), "a callback waited for the host");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn callbacks_that_do_not_wait_leave_every_run_the_same() {
    let source = r#"
        #include <unistd.h>
        __global__ void add(int* cells) { atomicAdd(cells + threadIdx.x, 1); }
        int main() {
            int* cells;
            cudaStream_t streams[3];
            cudaMalloc(&cells, 4096);
            for (auto& stream : streams) cudaStreamCreate(&stream);
            for (int step = 0; step < 30; step++) {
                add<<<1 + step, 256, 0, streams[step % 3]>>>(cells);
                if (step % 2) cudaLaunchHostFunc(streams[step % 3], [](void*) { usleep(getpid() % 7 * 300); }, nullptr);
                usleep((getpid() + step) % 5 * 300);
            }
        }"#;
    let project = Project::with_toolkit();
    project.write("app.cu", source).build_for_h100(project.path("app.cu").to_str().unwrap());
    let runs =
        [(); 4].map(|()| project.exec("./app").1).map(|report| [report["launches"].clone(), report["program"].clone()]);
    assert!(runs.iter().all(|run| *run == runs[0] && run[0][29].is_object() && run[1]["host_timing"][0].is_null()));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn each_of_many_threads_finds_its_copy_done_when_its_wait_ends() {
    let source = r#"
        #include <atomic>
        #include <cstdio>
        #include <thread>
        __global__ void add(int* sum) { atomicAdd(sum, 1); }
        std::atomic<int> right, callbacks;
        void work() {
            for (int round = 0; round < 100; round++) {
                int *sum, fetched = 0;
                cudaMallocAsync(&sum, 4, 0), cudaMemsetAsync(sum, 0, 4), add<<<1, 32>>>(sum);
                if (round % 4 == 0) cudaLaunchHostFunc(0, [](void*) { callbacks++; }, nullptr);
                cudaMemcpy(&fetched, sum, 4, cudaMemcpyDeviceToHost);
                right += fetched == 32;
                cudaFreeAsync(sum, 0);
            }
        }
        int main() {
            std::thread threads[8];
            for (auto& thread : threads) thread = std::thread(work);
            for (auto& thread : threads) thread.join();
            printf("%d %d", +right, +callbacks);
        }"#;
    let project = Project::with_toolkit();
    assert_eq!(
        project.write("app.cu", source).exec("--functional --nvcc=--default-stream=per-thread app.cu").0.out,
        "800 200"
    );
}
