//! `warploom banks`, and the probe that measured the card's banks.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use serde_json::{Value, json};

use super::Project;

const MEASURED: &str = include_str!("../silicon/banks/h100.csv");

fn cost(project: &Project, arguments: &str) -> [u64; 3] {
    let answer = project.warploom(&format!("banks {arguments} --json -")).expect(0, &[]).json();
    ["wavefronts", "conflicts", "cycles"].map(|measure| answer[measure].as_u64().unwrap())
}

/// The advice on a shipped scenario's worst array.
fn worst_array(scenario: &str) -> Value {
    let project = Project::new();
    let mut command = project.command("banks --trials 0 --json -");
    let ended = super::Ended::from(command.arg(fs::canonicalize(scenario).unwrap()).output().unwrap());
    ended.expect(0, &[]).json()["kernels"][0]["arrays"][0].take()
}

/// The start of a scenario for a probe of `tests/silicon/banks`, with these fields of a pattern file in `offsets`.
pub fn probe_scenario<'a>(probe: &str, fields: impl Iterator<Item = &'a str>) -> String {
    let offsets: Vec<&str> = fields.flat_map(|field| field.split(' ')).collect();
    format!(
        "module = '{}'
         buffers.out = {{ type = 'u32', count = 2 }}
         buffers.offsets = {{ type = 'i32', count = {}, init = {{ kind = 'values', values = [{}] }} }}\n",
        fs::canonicalize("tests/silicon/banks").unwrap().join(probe).display(),
        offsets.len(),
        offsets.join(",")
    )
}

#[test]
fn an_expression_is_answered_for_any_access_and_model() {
    let project = Project::new();
    assert_eq!(cost(&project, "lane*33"), [1, 0, 1]);
    assert_eq!(cost(&project, "lane*32 --active lane<5"), [5, 4, 5]);
    assert_eq!(cost(&project, "lane/2 --bytes 16"), [2, 0, 2]);
    assert_eq!(cost(&project, "lane/2 --bytes 16 --access store"), [4, 0, 4]);
    assert_eq!(cost(&project, "lane*8 --access ldmatrix --matrices 2"), [16, 14, 16]);
    assert_eq!(cost(&project, "0 --access atomic"), [32, 31, 32]);
    assert_eq!(cost(&project, "threadIdx.x*16+threadIdx.y --block 16,16"), [8, 7, 8]);
    assert_eq!(cost(&project, "lane*32 --set shared.mapping=XOR"), [1, 0, 1]);
    assert_eq!(cost(&project, "lane*32 --set shared.preset=CC1"), [32, 30, 64]);
    assert_eq!(cost(&project, "lane*32 --set shared.preset=cc1 --set shared.banks=31"), [2, 0, 4]);
}

#[test]
fn the_picture_marks_the_banks_that_conflict() {
    let rows = ["   0       0      X · ·", "   1       4      · o ·", "   2     128      X · ·"];
    Project::new().warploom("banks lane+lane/2*30 --active lane<3").expect(0, &rows);
}

#[test]
fn impossible_accesses_and_banks_are_refused() {
    let project = Project::new();
    for (arguments, words) in [
        ("lane-1", "lane 0 is at byte -4"),
        ("lane --bytes 3", "1, 2, 4, 8 or 16"),
        ("lane --matrices 2", "--access ldmatrix"),
        ("lane --set shared.banks=129", "`shared.banks` must be from 1 to 128"),
        ("lane --set shared.bank_bytes=3", "a power of two"),
        ("lane --set shared.banks=17 --set shared.mapping=xor", "`shared.mapping`"),
        ("lane --set shared.mapping=xr --set shared.banks=8", "in `shared.mapping=xr`"),
        ("lane --set shared.preset=cc4", "cc3-4byte"),
        ("scenario.toml --bytes 8", "for an expression"),
    ] {
        project.warploom(&format!("banks {arguments}")).expect(2, &[words]);
    }
}

#[test]
fn a_file_of_measurements_scores_the_model() {
    let project = Project::new();
    project.write("h100.csv", MEASURED).warploom("banks h100.csv").expect(0, &["conflicts   1,700 of 1,700"]);
    project.warploom("banks h100.csv --set shared.preset=cc2").expect(1, &["886 of 1,700", "32, not 16"]);
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_gives_the_same_score() {
    let project = Project::new();
    let offsets = format!("0, 128{}", ", -1".repeat(30));
    let rows = ["\u{feff}My patterns;;;", ";;;", "Op; Index ;Offsets;Cycles", "LOAD_4;lane * 4;;4,02", ";;;"];
    project.write("p.csv", format!("{}\r\nstore_4;;{offsets};2\r\n\r\n", rows.join("\r\n")));
    let answer = project.warploom("banks p.csv --json -").expect(0, &[]).json();
    assert_eq!(answer["score"], json!({"cycles": {"measured": 2, "matched": 2}}));

    project.write("p.csv", "op,offsets\n\nload_4,0 4 8\n").warploom("banks p.csv").expect(2, &["p.csv:3", "found 3"]);
    project.write("p.csv", format!("op,offsets\nload_4,{offsets}")).warploom("banks p.csv").expect(2, &["quotes"]);
    project.write("p.csv", "load_4,lane\n").warploom("banks p.csv").expect(2, &["no header row"]);
}

#[test]
fn the_advisor_finds_the_padding_and_the_swizzle_of_a_transpose() {
    let array = worst_array("scenarios/transpose-tiled.toml");
    let guilty = &array["lines"][0];
    assert_eq!(json!([array["bytes"], guilty["line"], guilty["inlined"][0]["line"]]), json!([4096, 54, 31]));
    let proposals = array["proposals"].as_array().unwrap().iter();
    let found: Value =
        proposals.map(|found| json!([found["index"], found["conflicts"], found["extra_bytes"]])).collect();
    assert_eq!(found, json!([["i + i / 32", 0, 128], ["i ^ ((i >> 5) & 31)", 0, 0]]));
}

#[test]
fn the_advisor_removes_most_conflicts_of_a_scan() {
    let array = worst_array("scenarios/scan-unpadded.toml");
    // Its first steps move pairs of words, which no layout may part, and so some conflicts stay.
    assert!(array["proposals"][0]["conflicts"].as_u64().unwrap() * 8 < array["conflicts"].as_u64().unwrap(), "{array}");
    assert_eq!(
        json!([array["name"], array["parted"]["index"], array["parted"]["conflicts"]]),
        json!(["tree", "i + i / 32", 0])
    );
}

#[test]
fn the_advisor_says_when_padding_costs_a_block() {
    // Thirteen blocks of 17 KiB fit in 228 KiB; with 2 KiB more each, twelve do.
    Project::new().warploom("banks scenario.toml").expect(0, &["kernel.cu:17", "12 blocks per SM in place of 13"]);
}

#[test]
fn a_speed_up_is_simulated_or_called_an_estimate() {
    let project = Project::new();
    let advice = project.warploom("banks scenario.toml --trials 1 --json -").expect(0, &[]).json();
    let [padding, swizzle] = [0, 1].map(|proposal| &advice["kernels"][0]["arrays"][0]["speedups"][proposal]);
    assert_eq!(json!([padding["simulated"], swizzle["simulated"]]), json!([true, false]));
    let ideal =
        project.counter("", "cycles") as f64 / project.counter("--set shared.conflict_free=true", "cycles") as f64;
    assert!((padding["speedup"].as_f64().unwrap() / ideal - 1.0).abs() < 0.02, "{padding} against {ideal}");
    project
        .warploom("banks scenario.toml --trials 1")
        .expect(0, &["tile (16,384 bytes)", ", simulated", ", an estimate"]);
}

#[test]
fn what_is_no_program_takes_none_of_a_programs_arguments() {
    let project = Project::new();
    project.warploom("banks lane * 32").expect(2, &["put an expression in quotes"]);
    project.warploom("banks scenario.toml -D X").expect(2, &["are for a program"]);
    project.warploom("banks --sample -- ./app").expect(2, &["has no flag `--sample`"]);
    project.warploom("banks -- ./missing").expect(2, &["cannot find the program"]);
    project.warploom("banks -- -lane+99").expect(0, &["1 wavefront"]);
}

#[test]
fn the_probe_run_as_a_kernel_gives_every_measured_count() {
    let rows: Vec<Vec<&str>> = MEASURED.lines().skip(1).map(|row| row.split(',').collect()).collect();
    let mut scenario = probe_scenario("probe.cu", rows.iter().map(|row| row[5])) + "hardware.sm.count = 1\n";
    for (pattern, row) in rows.iter().enumerate() {
        let arguments = format!("'offsets', {{ i32 = {pattern} }}, {{ i32 = 1 }}, {{ i32 = 0 }}, 'out'");
        writeln!(scenario, "[[launch]]\nkernel = '{}'\ngrid = 1\nblock = 32\nargs = [{arguments}]", row[0]).unwrap();
    }
    let result = Project::new().write("scenario.toml", scenario).result("--threads 1");
    let launches = result["launches"].as_array().unwrap();
    assert_eq!(launches.len(), 1700);
    let mut wrong = BTreeMap::<&str, u32>::new();
    for (row, launch) in rows.iter().zip(launches) {
        // One round of the probe is eight accesses.
        let measured = [row[2], row[3]].map(|count| json!(8 * count.parse::<u64>().unwrap()));
        if [&launch["shared_wavefronts"], &launch["shared_bank_conflicts"]] != measured.each_ref() {
            *wrong.entry(row[0]).or_default() += 1;
        }
    }
    assert_eq!(wrong, BTreeMap::new());
}
