//! The `warploom` program as its users meet it.

mod bad_input;
mod banks;
mod browser;
mod calibrate;
mod cases;
mod copies;
mod driver;
mod habits;
mod hopper;
mod host;
mod inspecting;
mod listings;
mod outputs;
mod programs;
mod python;
mod racecheck;
mod ranking;
mod release;
mod running;
mod sampling;
mod scenarios;
mod shortcuts;
mod signals;
mod validate;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder that `warploom new` has written, with a cache of its own and no toolkit.
struct Project {
    folder: TempDir,
    has_toolkit: bool,
}

struct Ended {
    status: i32,
    out: String,
    error: String,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("mes données ").tempdir().unwrap();
        let project = Self { folder, has_toolkit: false };
        project.warploom("new .").expect(0, &[]);
        project
    }

    fn with_toolkit() -> Self {
        Self { has_toolkit: true, ..Self::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no `{from}`");
        self.write(name, text.replacen(from, to, 1))
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warploom"));
        command.args(arguments.split_whitespace()).current_dir(&self.folder).env("WARPLOOM_CACHE", self.path("cache"));
        command.env("NO_COLOR", "1");
        if !self.has_toolkit {
            command.env("PATH", "").env_remove("CUDA_HOME");
        }
        command
    }

    fn warploom(&self, arguments: &str) -> Ended {
        Ended::from(self.command(arguments).output().unwrap())
    }

    fn run(&self, flags: &str) -> Ended {
        self.warploom(&format!("run scenario.toml {flags}"))
    }

    /// The JSON of a run that passes, without the part that differs from run to run.
    fn result(&self, flags: &str) -> Value {
        let mut json = self.run(&format!("--json - {flags}")).expect(0, &[]).json();
        json["host"].take();
        json
    }

    fn counter(&self, flags: &str, name: &str) -> u64 {
        self.result(flags)["launches"][0][name].as_u64().unwrap()
    }
}

impl From<std::process::Output> for Ended {
    fn from(output: std::process::Output) -> Self {
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), out, error }
    }
}

impl Ended {
    /// Demands this exit status, and these words: on standard error from status 2 on, else on standard output.
    #[track_caller]
    fn expect(self, status: i32, words: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.error);
        let text = if status < 2 { &self.out } else { &self.error };
        for word in words {
            assert!(text.contains(word), "no `{word}` in:\n{text}");
        }
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}
