//! What the benchmarks of whole processes share.

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use serde_json::Value;
use wait4::Wait4;
use warploom::Report;

/// How often everything is timed.
pub const RUNS: usize = 3;
/// The measurements that list the shipped workloads.
pub const WORKLOADS: &str = "tests/silicon/h100.json";

/// One run of the program.
pub struct Run {
    pub report: Report,
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub megabytes: f64,
}

/// The flags among the arguments.
pub fn flags() -> Vec<String> {
    env::args().filter(|argument| argument.starts_with("--") && argument != "--bench").collect()
}

/// Of the scenarios in a file of measurements, those that the arguments name in part, or else all.
pub fn chosen_workloads(measurements: &str) -> Vec<String> {
    let wanted = Vec::from_iter(env::args().skip(1).filter(|argument| !argument.starts_with("--")));
    let card = read_json(measurements);
    let names = card["scenarios"].as_object().unwrap().keys();
    names.filter(|name| wanted.is_empty() || wanted.iter().any(|part| name.contains(part))).cloned().collect()
}

pub fn run(name: &str, threads: usize, flags: &[String]) -> Run {
    let result = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_warploom"));
    command.args(["run", &format!("scenarios/{name}.toml"), &format!("--threads={threads}"), "--json"]);
    let start = Instant::now();
    let ended = command.arg(result.path()).args(flags).stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
    let wall_seconds = start.elapsed().as_secs_f64();
    assert!(ended.status.success(), "{name}: {}", ended.status);
    Run {
        report: serde_json::from_slice(&fs::read(result.path()).unwrap()).unwrap(),
        cpu_seconds: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        wall_seconds,
        megabytes: ended.rusage.maxrss as f64 / 1e6,
    }
}

pub fn read_json(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}
