//! What threads gain in wall time, on the workloads that give every SM a block.
//!
//! `cargo bench --bench threads [-- [--long | --parts] NAME...]`

#[expect(dead_code, reason = "each benchmark uses a part")]
mod common;

use std::time::Duration;

use common::{RUNS, WORKLOADS, chosen_workloads, flags, geometric_mean, median, run};
use warploom::Simulation;

#[global_allocator]
static AS_IN_THE_PROGRAM: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SMS: u32 = 132;
const THREADS: [usize; 4] = [2, 4, 8, 16];
/// What a long run takes on one thread, at least.
const LONG_SECONDS: f64 = 10.0;

/// The seconds of a window's parts: the serial one, and each actor's of SMs, of a shard and of a cluster.
type Window = [Vec<f64>; 4];

fn main() {
    let fills_card = |name: &String| run(name, 16, &[]).report.launches[0].grid.iter().product::<u32>() >= SMS;
    let shipped = || chosen_workloads(WORKLOADS).into_iter().filter(fills_card);
    match Vec::from_iter(flags().iter().map(String::as_str))[..] {
        [] => print_gains(shipped(), &THREADS, RUNS, 0.0),
        ["--long"] => {
            let names = chosen_workloads("tests/silicon/h100-scheduling.json").into_iter();
            print_gains(names.map(|name| format!("scheduling/h100/{name}")), &THREADS[2..], 1, LONG_SECONDS)
        }
        ["--parts"] => print_parts(shipped()),
        _ => eprintln!("the flags are `--long` and `--parts`"),
    }
}

/// Of those that take at least so many seconds on one thread.
fn print_gains(names: impl Iterator<Item = String>, threads: &[usize], runs: usize, least_seconds: f64) {
    println!("{:<32} seconds  gain with {threads:?} threads", "workload");
    let mut gains = Vec::<Vec<f64>>::new();
    for name in names {
        let wall = |threads| median((0..runs).map(|_| run(&name, threads, &[]).wall_seconds));
        let alone = wall(1);
        if alone >= least_seconds {
            let gain = gains.push_mut(threads.iter().map(|&threads| alone / wall(threads)).collect());
            println!("{name:<32} {alone:>7.2}  {gain:>5.2?}");
        }
    }
    let means = Vec::from_iter((0..threads.len()).map(|index| geometric_mean(gains.iter().map(|gain| gain[index]))));
    println!("{:<40}  {means:>5.2?}", format!("geometric mean of {}", gains.len()));
}

/// What limits the gains: the parts of each window, timed on one thread.
fn print_parts(names: impl Iterator<Item = String>) {
    println!("workload                serial  memory  imbalance");
    for name in names {
        let windows = time_windows(&name);
        let sum = |seconds: &dyn Fn(&Window) -> f64| windows.iter().map(seconds).sum::<f64>();
        let part = |part: usize| sum(&|window| window[part].iter().sum());
        let total: f64 = (0..4).map(part).sum();
        let [serial, memory] = [part(0), part(2) + part(3)].map(|seconds| 100.0 * seconds / total);
        let slowest = sum(&|window| window[1].iter().copied().fold(0.0, f64::max));
        let imbalance = slowest / sum(&|window| window[1].iter().sum::<f64>() / window[1].len().max(1) as f64);
        println!("{name:<22} {serial:>6.1}% {memory:>6.1}% {imbalance:>10.2}");
    }
}

/// Every run has the same windows, so the least time of each part leaves out the host's interruptions.
fn time_windows(name: &str) -> Vec<Window> {
    let simulation = Simulation::open(format!("scenarios/{name}.toml")).unwrap();
    let time = |_| -> Vec<Window> {
        let windows = simulation.time_windows().unwrap().into_iter();
        windows
            .map(|window| {
                [vec![window.serial], window.sms, window.shards, window.clusters]
                    .map(|times| times.iter().map(Duration::as_secs_f64).collect())
            })
            .collect()
    };
    let least = |mut least: Vec<Window>, again: Vec<Window>| {
        least
            .iter_mut()
            .flatten()
            .flatten()
            .zip(again.iter().flatten().flatten())
            .for_each(|(least, &again)| *least = least.min(again));
        least
    };
    (0..RUNS).map(time).reduce(least).unwrap()
}
