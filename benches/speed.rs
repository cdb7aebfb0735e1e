//! Whole-process CPU time and peak memory of every workload on one thread, against GPGPU-Sim's.
//!
//! `cargo bench --bench speed [-- [--isa=ptx] NAME...]`

#[expect(dead_code, reason = "each benchmark uses a part")]
mod common;

use std::process::Command;

use common::{RUNS, WORKLOADS, chosen_workloads, flags, geometric_mean, median, read_json, run};

/// The job that `yardstick_seconds` timed beside GPGPU-Sim. It carries those times over to this machine.
const YARDSTICK: &str = "import random, time, zlib
data = bytes(random.Random(0).choices(range(16), k=4 << 20))
start = time.process_time(); zlib.compress(data, 9); print(time.process_time() - start)";

fn main() {
    let (names, flags, baseline) = (chosen_workloads(WORKLOADS), flags(), read_json("tests/silicon/gpgpu-sim.json"));
    println!("workload               instructions    CPU s  million/s  peak MB  × GPGPU-Sim");
    let (mut rates, mut ratios, mut yardsticks) = (Vec::new(), Vec::new(), Vec::new());
    for name in &names {
        let runs = [(); RUNS].map(|()| run(name, 1, &flags));
        let (instructions, megabytes) = (runs[0].report.total().warp_instructions, runs[0].megabytes);
        let seconds = median(runs.map(|run| run.cpu_seconds));
        let rate = instructions as f64 / seconds / 1e6;
        let ratio = baseline["workloads"][name]["cpu_seconds"].as_f64().map(|theirs| theirs / seconds);
        let shown = ratio.map_or("-".to_owned(), |ratio| format!("{ratio:.0}"));
        println!("{name:<22} {instructions:>12} {seconds:>8.3} {rate:>10.2} {megabytes:>8.0} {shown:>12}");
        rates.extend((name != "empty").then_some(rate));
        ratios.extend(ratio);
        yardsticks.extend(ratio.and_then(|_| yardstick()));
    }
    println!("\nGeometric mean: {:.2} million warp instructions a second.", geometric_mean(rates.into_iter()));
    let Some(least) = ratios.iter().copied().reduce(f64::min) else { return };
    let (count, mean) = (ratios.len(), geometric_mean(ratios.into_iter()));
    println!("{mean:.0} times GPGPU-Sim's speed on the {count} workloads that it finished, and at least {least:.0}.");
    if yardsticks.is_empty() {
        return println!("Without python3, that is not corrected for this machine's speed.");
    }
    let slowness = median(yardsticks) / baseline["yardstick_seconds"].as_f64().unwrap();
    let (mean, least) = (mean * slowness, least * slowness);
    println!("{mean:.0} and {least:.0} times, given that zlib takes {slowness:.2} times as long here as it did there.");
}

fn yardstick() -> Option<f64> {
    let output = Command::new("python3").args(["-c", YARDSTICK]).output().ok()?;
    String::from_utf8(output.stdout).ok()?.trim().parse().ok()
}
