//! No command writes over its input, or works for a file that it cannot write.

use crate::Project;

#[test]
fn an_output_that_names_an_input_is_refused() {
    let project = Project::new();
    project.write("card.toml", "extends = 'h100'").write("script", "echo ran").write("data.csv", "op,bytes\n");
    project.copy("tests/release/0c842c0/measurement.json");
    std::os::unix::fs::symlink("scenario.toml", project.path("link")).unwrap();
    for (line, input) in [
        ("run scenario.toml --json scenario.toml", "scenario.toml"),
        ("run scenario.toml --json listings/../link", "scenario.toml"),
        ("run scenario.toml --html kernel.cu", "kernel.cu"),
        ("run scenario.toml --trace listings/kernel.sm_90.sass", "listings/kernel.sm_90.sass"),
        ("run scenario.toml --model card.toml --json ./card.toml", "card.toml"),
        ("exec --json script /bin/sh script", "script"),
        ("exec --json kernel.cu kernel.cu", "kernel.cu"),
        ("banks scenario.toml --json scenario.toml", "scenario.toml"),
        ("banks data.csv --json data.csv", "data.csv"),
        ("measure scenario.toml --out scenario.toml", "scenario.toml"),
        ("calibrate measurement.json --out measurement.json", "measurement.json"),
        ("validate scenario.toml --against measurement.json --svg measurement.json", "measurement.json"),
    ] {
        let before = project.read(input);
        assert_eq!(project.warploom(line).expect(2, &["is an input"]).out, "", "{line}");
        assert_eq!(project.read(input), before);
    }
    project.run("--json same --html same").expect(2, &["two outputs"]);
    project.run("--html - --trace -").expect(2, &["two outputs"]);
    project
        .edit("scenario.toml", "[buffers.sums]", "[buffers.sums]\nsave = 'kernel.cu'")
        .run("")
        .expect(2, &["is an input"]);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_run() {
    let project = Project::new();
    for flags in ["--json listings", "--json new/", "--html kernel.cu/page.html", "--trace /proc/trace.json"] {
        assert_eq!(project.run(flags).expect(2, &["cannot write"]).out, "", "{flags}");
    }
    assert_eq!(project.warploom("exec --json listings /bin/echo ran").expect(2, &["cannot write"]).out, "");
    project.warploom("sweep scenario.toml --out kernel.cu").expect(2, &["cannot write"]);
    project.run("--json new/folder/result.json --html /dev/null --trace /dev/null").expect(0, &[]);
    project.run("--json new/folder/result.json").expect(0, &[]);
}
