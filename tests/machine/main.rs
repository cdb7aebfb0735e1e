//! The simulated machine, driven through the library.

mod faults;
mod generated;
mod hopper;
mod keys;
mod memory_policies;
mod memory_trace;
mod ordering;
mod policies;
mod public_policies;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use warploom::{Report, Simulation, Stall};

/// A scenario in a folder that lasts as long as it does.
struct Scenario {
    simulation: Simulation,
    _folder: TempDir,
}

impl Scenario {
    /// One for a source in `kernels/`.
    fn of(source: &str, text: &str) -> Self {
        let module = fs::canonicalize(format!("tests/machine/kernels/{source}")).unwrap();
        Self::in_folder(tempfile::tempdir().unwrap(), &format!("module = '{}'\n{text}", module.display()))
    }

    fn of_ptx(ptx: &str, text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
        Self::in_folder(folder, &format!("module = 'kernel.ptx'\n{text}"))
    }

    fn in_folder(folder: TempDir, text: &str) -> Self {
        let path = folder.path().join("scenario.toml");
        fs::write(&path, text).unwrap();
        Self { simulation: Simulation::open(path).unwrap().threads(1), _folder: folder }
    }

    fn simulation(&self) -> Simulation {
        self.simulation.clone()
    }
}

fn crowded() -> Simulation {
    Simulation::open("tests/machine/kernels/crowded.toml").unwrap().threads(1)
}

/// The report and the final words of some buffers, of a run that must end well.
#[track_caller]
fn finish<const N: usize>(simulation: &Simulation, buffers: [&str; N]) -> (Report, [Vec<u32>; N]) {
    let (report, bytes) = simulation.run_and_read(&buffers).unwrap();
    assert!(report.passed(), "{report}{:?}", report.stopped);
    assert_accounted_for(&report);
    let words = |index: usize| bytes[index].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    (report, std::array::from_fn(words))
}

#[track_caller]
fn assert_accounted_for(report: &Report) {
    for counters in report.launches.iter().map(|launch| &launch.counters) {
        let used = counters.warp_instructions + counters.lost_slots.values().sum::<u64>();
        assert_eq!(used + counters.empty_slots, counters.issue_slots, "issue slots of\n{report}");
        assert_eq!(counters.stalls.values().sum::<u64>(), counters.warp_cycles, "warp cycles of\n{report}");
        assert_eq!(counters.stalls[Stall::Selected], counters.warp_instructions);
    }
}

/// All of a report that is the same on every run.
fn result(report: &Report) -> Value {
    let mut json = serde_json::to_value(report).unwrap();
    json["host"].take();
    json
}

fn stdout_of(command: &mut Command) -> String {
    let ended = command.output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    String::from_utf8(ended.stdout).unwrap()
}

/// What the program prints. The lists of models, keys and policies come from it, so that new ones get tested.
fn listed(arguments: &str) -> String {
    stdout_of(Command::new(env!("CARGO_BIN_EXE_warploom")).args(arguments.split(' ')))
}

/// A model's keys with their values.
fn keys_of(model: &str) -> Vec<(String, String)> {
    let pair = |line: &str| line.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
    listed(&format!("models {model} --keys")).lines().filter_map(pair).collect()
}

/// The policies that this key can name.
fn policies_for(key: &str) -> Vec<String> {
    let list = listed("policies");
    let section = list.split("\n\n").find(|section| section.contains(&format!("({key})"))).unwrap();
    let names = section.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
