//! Bad input exits with status 2, and is shown at its place with what was expected.

use super::Project;

/// Each case edits the starter scenario; the message must quote the edited line and hold the words.
#[track_caller]
fn refuses(cases: &[(&str, &str, &str)]) {
    for (from, to, words) in cases {
        let project = Project::new();
        let before = project.read("scenario.toml");
        let line = before[..before.find(from).unwrap()].matches('\n').count() + 1;
        project.edit("scenario.toml", from, to).run("").expect(2, &[&format!("scenario.toml:{line}:"), words]);
    }
}

#[test]
fn a_misspelt_name_gets_the_nearest_valid_one() {
    refuses(&[
        ("description", "descripton", "did you mean `description`?"),
        ("block =", "blocks =", "did you mean `block`?"),
        ("\"h100\"", "\"h10\"", "did you mean `h100`?"),
        ("sm.count", "sm.cuont", "did you mean `count`?"),
        ("sm.count = 4", "scheduler.policy = 'gtoo'", "`gto`"),
        ("\"f32\"", "\"f322\"", "did you mean `f32`?"),
        ("\"iota\"", "\"itoa\"", "did you mean `iota`?"),
        ("modulo", "modulus", "did you mean `modulo`?"),
        ("\"row_sums\"", "\"rowsums\"", "did you mean `row_sums`?"),
        ("[\"matrix\",", "[\"matrx\",", "did you mean `matrix`?"),
        ("buffer = \"sums\"", "buffer = \"sum\"", "did you mean `sums`?"),
    ]);
}

#[test]
fn a_wrong_value_is_told_what_was_expected() {
    refuses(&[
        ("format = 1", "format = 2\nnovelty = 1", "reads format 1"),
        ("\"kernel.cu\"", "\"missing.cu\"", "cannot read missing.cu"),
        ("\"kernel.cu\"", "\"kernel.c\"", "is no .cu, .ptx, .sass or .cubin file"),
        ("sm.count = 4", "sm.count = 0", "sm.count"),
        ("sm.count = 4", "sm.count =\u{a0}4", "no-break space"),
        ("format = 1", "```toml", "Markdown fence"),
        ("sm.count = 4", "sm.count = 'many'", "expected a whole number"),
        ("count = 4096", "count = 0", "at least one element"),
        ("modulo = 7", "modulo = 0", "above 0"),
        ("\"iota\", modulo = 7", "\"fill\", value = 1e39", "too large for f32"),
        ("\"iota\", modulo = 7", "\"values\", values = [1]", "1 values, but `count` is 131072"),
        ("\"iota\", modulo = 7", "\"random\", seed = 1, min = 2, max = 1", "`max` above `min`"),
        ("\"iota\", modulo = 7", "\"file\", path = \"kernel.cu\"", "131072 elements of f32 take 524288"),
        ("grid = [32]", "grid = [32, 0]", "each at least 1"),
        ("grid = [32]", "grid = [1, 1, 1, 1]", "one to three numbers"),
        (", \"sums\"]", "]", "takes 2 arguments, not 1"),
        (", \"sums\"]", ", { i32 = 1 }]", "argument 2 has 4 bytes, but `row_sums` takes 8"),
        (", \"sums\"]", ", 7]", "such as { i32 = 1024 }"),
        (", \"sums\"]", ", { u8 = 256 }]", "from 0 to 255"),
        ("96, 98]", "96, 98, 1]", "element 5115, but `sums` has 4096"),
    ]);
}

#[test]
fn a_launch_that_does_not_fit_the_card_is_refused_at_the_launch() {
    Project::new().edit("scenario.toml", "[128]", "[2048]").run("").expect(2, &["[[launch]]", "1024"]);
}

#[test]
fn a_bad_setting_is_named() {
    let project = Project::new();
    project.run("--set sm.cuont=2").expect(2, &["sm.cuont=2", "did you mean `count`?"]);
    project.run("--set sm.count=-1").expect(2, &["sm.count=-1", "expected a whole number"]);
    project.run("--set policy=gto").expect(2, &["did you mean `scheduler.policy`?"]);
    project.run("--set sm.count").expect(2, &["KEY=VALUE"]);
    project.run("--model h10").expect(2, &["did you mean `h100`?"]);
}

#[test]
fn a_bad_model_file_is_shown_at_its_own_line() {
    let project = Project::new();
    project.edit("scenario.toml", "\"h100\"", "\"card.toml\"");
    project
        .write("card.toml", "extends = 'h100'\n[shared]\nbnaks = 16")
        .run("")
        .expect(2, &["card.toml:3:", "`banks`"]);
    project.write("card.toml", "extends = 'card.toml'").run("").expect(2, &["card.toml:1:", "circle"]);
    project.write("card.toml", "clock_mhz = 1000").run("").expect(2, &["missing key", "extends"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    refuses(&[
        ("count = 131072", "count = 9000000000000000000", "limit of 128 GiB"),
        ("[32]", &"[".repeat(10_000), "recurs"),
    ]);
    let project = Project::new();
    project.run("--set sm.count=2048 --set l1.kilobytes=16384").expect(2, &["sm.count", "4 GiB of caches"]);
    let buffers: String = (0..4096).map(|index| format!("[buffers.b{index}]\ntype = 'u8'\ncount = 1\n")).collect();
    project.write("scenario.toml", project.read("scenario.toml") + &buffers).run("").expect(2, &["4096 buffers"]);
    project.write("scenario.toml", vec![b'\n'; 17 << 20]).run("").expect(2, &["limit of 16 MiB"]);
}

#[test]
fn a_module_in_place_of_a_scenario_is_explained() {
    Project::new().warploom("run kernel.cu").expect(2, &["is a module, not a scenario"]);
}

#[test]
fn new_overwrites_nothing() {
    let project = Project::new();
    project.write("kernel.cu", "mine").warploom("new .").expect(2, &["exists already"]);
    assert_eq!(project.read("kernel.cu"), "mine");
}
