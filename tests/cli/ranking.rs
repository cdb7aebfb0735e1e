//! A program with several kernels: their names, their ranking, and the advice on each.

use serde_json::{Value, json};

use crate::Project;
use crate::host::SHARED;

const SOURCE: &str = "tests/programs/conflicts.cu";
const FLIP: &str = "flip<tiling_policy_with_a_long_name<float, 32, 32>, float>";

fn fields(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn advice_names_arrays_follows_inlining_and_gains_what_the_edit_does() {
    let project = Project::with_toolkit();
    project.copy(SOURCE);
    for isa in ["ptx", "sass"] {
        let ended = project.warploom(&format!("banks conflicts.cu -D PAD=0 --set sm.count=4 --isa {isa} --json -"));
        assert_eq!(ended.error, "no error\n");
        let kernels = ended.expect(0, &[]).json()["kernels"].take();
        assert_eq!(fields(&kernels, "name"), json!([FLIP, "spread", "clear", "clear #2"]));
        let (tile, pool) = (&kernels[0]["arrays"][0], &kernels[1]["arrays"][0]);
        assert_eq!(json!([tile["name"], tile["offset"], tile["bytes"]]), json!(["tile", 128, 4096]));
        assert_eq!(json!([pool["name"], pool["dynamic_offset"]]), json!(["pool", 0]));
        assert_eq!(
            json!([tile["lines"][0]["line"], fields(&tile["lines"][0]["inlined"], "line")]),
            json!([21, [11, 10]])
        );

        let (_, padded) = project.exec(&format!("conflicts.cu -D PAD=1 --set sm.count=4 --isa {isa}"));
        let gain = kernels[0]["cycles"].as_f64().unwrap() / padded["launches"][262]["cycles"].as_f64().unwrap();
        assert_eq!(
            json!([tile["proposals"][0]["index"], tile["speedups"][0]["simulated"]]),
            json!(["i + i / 32", true])
        );
        assert!(
            gain > 1.5 && (tile["speedups"][0]["speedup"].as_f64().unwrap() / gain - 1.0).abs() < 0.03,
            "{gain}: {tile}"
        );
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_bare_binary_is_told_the_flags_that_bring_names_and_lines() {
    let project = Project::with_toolkit();
    project.build(SOURCE, &format!("{SHARED} -DPAD=0 -gencode arch=compute_90,code=sm_90"));
    let words = ["at shared offset 128", "`-arch=sm_90`", "`-lineinfo`", "an estimate"];
    let ended = project.warploom("banks --set sm.count=4 --trials 0 -- ./app fail").expect(1, &words);
    assert!(ended.error.contains("exited with 1"), "{}", ended.error);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_page_ranks_every_kernel_under_its_authors_name() {
    let project = Project::with_toolkit();
    project.build(SOURCE, &format!("{SHARED} -DPAD=0 -arch=sm_90 -lineinfo"));
    let (_, report) = project.exec("--set sm.count=4 --html r.html -- ./app fail");
    assert_eq!(report["launches"][262]["name"], FLIP);
    let page = project.read("r.html");
    let ranking = page.split("id=\"kernels\"").nth(1).unwrap().split("</section>").next().unwrap();
    let places = [">clear<", ">flip&lt;", ">spread<", ">clear #2<"].map(|name| ranking.find(name).unwrap());
    assert!(places.is_sorted() && ranking.contains("Bound by bank conflicts <small>conflicts.cu:21"), "{ranking}");
    for words in ["exit status 1", "flip&lt;library::detail::", "through conflicts.cu:10", "pad rows of 32 to 33"] {
        assert!(page.contains(words), "{words}");
    }
    // Three of the kernels first run after the launches whose timelines are all kept.
    assert_eq!(page.matches("Blocks on SMs <").count(), 4);
    assert!(
        ["#4477aa", "#ee6677", "#228833", "#ccbb44"]
            .iter()
            .all(|colour| page.contains(&format!("<rect fill=\"{colour}")))
    );

    let (ended, _) = project.exec("--set sm.count=4 --full-names --max-instructions 3000 --html r.html -- ./app");
    assert!(ended.error.contains("flip<library::detail::") && project.read("r.html").contains("stopped early"));

    project.write("study.toml", "programs.app.command = ['./app']\nvary.'shared.banks' = [32, 33]\nset.'sm.count' = 4");
    let printed = project.warploom("sweep study.toml --by-kernel --out out").expect(0, &["clear #2"]).out;
    let gain: f64 =
        printed.lines().find(|line| line.contains(FLIP)).unwrap().split(' ').next_back().unwrap().parse().unwrap();
    assert!(gain > 2.0 && project.read("out/report.html").contains("Speed-up by kernel: app"), "{printed}");
    assert!(project.read("out/results.csv").contains(&format!(",ok,\"{FLIP}\"")));
}
