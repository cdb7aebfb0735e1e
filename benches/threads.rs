//! What threads gain on the workloads that give every SM a block, and what limits that: the parts of each window, timed on one.
//!
//! `cargo bench --bench threads [-- NAME...]`

#[expect(dead_code, reason = "each benchmark uses a part")]
mod common;

use std::time::Duration;

use common::{RUNS, chosen_workloads, geometric_mean, median, run};
use warploom::Simulation;

#[global_allocator]
static AS_IN_THE_PROGRAM: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SMS: u32 = 132;
const THREADS: [usize; 4] = [2, 4, 8, 16];

/// The seconds of a window's parts: the serial one, and each actor's of SMs, of a shard and of a cluster.
type Window = [Vec<f64>; 4];

fn main() {
    println!("workload                serial  memory  imbalance  gain with {THREADS:?} threads");
    let mut gains = Vec::new();
    for name in chosen_workloads().0 {
        if run(&name, 1, &[]).report.launches[0].grid.iter().product::<u32>() < SMS {
            continue;
        }
        let windows = time_windows(&name);
        let sum = |seconds: &dyn Fn(&Window) -> f64| windows.iter().map(seconds).sum::<f64>();
        let part = |part: usize| sum(&|window| window[part].iter().sum());
        let total: f64 = (0..4).map(part).sum();
        let [serial, memory] = [part(0), part(2) + part(3)].map(|seconds| 100.0 * seconds / total);
        let slowest = sum(&|window| window[1].iter().copied().fold(0.0, f64::max));
        let imbalance = slowest / sum(&|window| window[1].iter().sum::<f64>() / window[1].len().max(1) as f64);
        let wall = |threads| median([(); RUNS].map(|()| run(&name, threads, &[]).wall_seconds));
        let (alone, walls) = (wall(1), THREADS.map(wall));
        let gain = gains.push_mut(walls.map(|wall| alone / wall));
        println!("{name:<22} {serial:>6.1}% {memory:>6.1}% {imbalance:>10.2}  {gain:>5.2?}");
    }
    let means = Vec::from_iter((0..THREADS.len()).map(|index| geometric_mean(gains.iter().map(|gain| gain[index]))));
    println!("{:<49}  {means:>5.2?}", "geometric mean");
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
