//! Policies on the whole simulator, and in a crate of a user's own.

use std::process::Command;

use warploom::{
    BlockPolicy, BlockView, Counter, Definition, Event, Isa, Policies, Report, Simulation, SmState, Stall, Tally, View,
    WarpId, WarpPolicy,
};

use crate::{Scenario, stdout_of};

fn waiting() -> Simulation {
    Simulation::open("tests/machine/kernels/waiting.toml").unwrap().threads(1).max_cycles(2_000_000)
}

#[test]
fn no_policy_starves_a_lock_or_a_barrier() {
    for (varied, points) in [("scheduler.policy=all", 24), ("scheduler.block_policy=all", 10)] {
        let out = tempfile::tempdir().unwrap();
        let mut sweep = Command::new(env!("CARGO_BIN_EXE_warploom"));
        sweep.args(["sweep", "tests/machine/kernels/waiting.toml", "--vary", varied, "--vary", "isa=sass,ptx"]);
        let summary = stdout_of(sweep.args(["--max-cycles", "2000000", "--out"]).arg(out.path()));
        assert!(summary.contains(&format!("{points} of {points} points passed")), "{summary}");
    }
}

#[test]
fn even_a_policy_that_never_issues_cannot_hang_a_kernel() {
    struct Never;
    impl WarpPolicy for Never {
        fn select(&mut self, _: &View) -> Option<WarpId> {
            None
        }
    }
    let policies = Policies::default().with_warp_policy(Definition::new("never", "", |_| Never));
    let simulation = waiting().policies(policies).set("scheduler.policy", "never").isa(Isa::Sass);
    assert!(simulation.set("scheduler.starvation.wait", 2000).run().unwrap().passed());
}

#[test]
fn limiting_and_ccws_stop_an_l1_from_thrashing() {
    let misses = |policy: &str| {
        let report: Report = Simulation::open("tests/machine/kernels/thrashing.toml")
            .unwrap()
            .set("scheduler.policy", policy)
            .run()
            .unwrap();
        report.total().l1_load_sectors - report.total().l1_load_hits
    };
    let unlimited = misses("lrr");
    assert!(misses("limit") * 4 < unlimited);
    assert!(misses("ccws") * 3 < unlimited * 2);
}

#[test]
fn the_how_to_shows_code_that_gets_the_whole_command_line() {
    assert!(include_str!("../../docs/own-policy.md").contains(include_str!("../../docs/own-policy/main.rs")));

    let own = |arguments: &[&str]| {
        stdout_of(Command::new(env!("CARGO")).args(["run", "--quiet", "--example", "own-policy", "--"]).args(arguments))
    };
    assert!(own(&["policies"]).contains("scheduler.loads-first.rest = 200"));
    let out = tempfile::tempdir().unwrap();
    let varied = ["--vary", "scheduler.policy=gto,loads-first", "--vary", "scheduler.loads-first.rest=0,200"];
    own(&[&["sweep", "tests/machine/kernels/thrashing.toml", "--out", out.path().to_str().unwrap()], &varied[..]]
        .concat());
    let mut results = csv::Reader::from_path(out.path().join("results.csv")).unwrap();
    let cycles: Vec<String> = results.records().map(|record| record.unwrap()[4].to_owned()).collect();
    assert_eq!(cycles[0], cycles[1], "gto has no use for the key");
    assert!(cycles[2] != cycles[0] && cycles[3] != cycles[2], "{cycles:?}");
}

#[test]
fn a_warp_policy_sees_memory_as_its_events_and_the_counters_have_it() {
    const NAMES: [&str; 5] = ["hits", "misses", "fills", "all_mshrs_used", "queue_full"];
    struct Watcher {
        tallies: [Tally; 5],
        /// By warp: the places of its loads, and the lines that it awaits.
        loads: Vec<(Vec<u32>, Vec<u64>)>,
    }
    impl WarpPolicy for Watcher {
        fn select(&mut self, view: &View) -> Option<WarpId> {
            let (warp, memory) = (view.greedy_then_oldest(view.ready)?, view.memory);
            assert!(view.resident.iter().all(|warp| view.misses[warp] as usize == self.loads[warp].1.len()));
            assert_eq!((view.misses.iter().sum::<u32>(), view.warps[warp].active_lanes), (memory.mshrs_used, u32::MAX));
            self.loads[warp].0.extend(view.warps[warp].next_is_load.then_some(view.warps[warp].pc));
            self.tallies[3].add((memory.mshrs_used == memory.mshrs).into());
            self.tallies[4].add((memory.queue_used == memory.queue_entries).into());
            Some(warp)
        }

        fn observe(&mut self, _: u64, warp: WarpId, event: Event) {
            let (loads, awaited) = &mut self.loads[warp];
            let (kind, pc) = match event {
                Event::L1Hit { pc, .. } => (0, pc),
                Event::L1Miss { line, pc, .. } => {
                    awaited.push(line);
                    (1, pc)
                }
                Event::L1Fill { line, pc, .. } => {
                    awaited.remove(awaited.iter().position(|&known| known == line).unwrap());
                    (2, pc)
                }
                _ => return,
            };
            assert!(loads.iter().rev().any(|&load| load == pc));
            self.tallies[kind].add(1);
        }
    }
    let watcher = Definition::new("watcher", "", |setup| Watcher {
        tallies: NAMES.map(|name| setup.tally(Counter::new(name, ""))),
        loads: vec![Default::default(); 64],
    });
    let simulation = Simulation::open("tests/machine/kernels/thrashing.toml").unwrap().set("l1.misses", 16);
    let simulation = simulation.set("scheduler.policy", "watcher").set("scheduler.starvation.wait", 4_000_000_000_u32);
    let report = simulation.policies(Policies::default().with_warp_policy(watcher)).run().unwrap();
    let [hits, misses, fills, saturated, queued] =
        NAMES.map(|name| report.policy_counters()[&*format!("scheduler.watcher.{name}")]);
    assert_eq!((hits + misses, fills), (report.total().loads.values().sum(), misses));
    assert!(hits > 0 && saturated > 0 && queued > 0);
}

#[test]
fn a_block_policy_sees_stalls_and_misses_and_holds_blocks_back_until_it_has_seen_enough() {
    #[derive(Default)]
    struct Cautious([Tally; 3], bool);
    impl BlockPolicy for Cautious {
        fn place(&mut self, view: &BlockView) -> Option<usize> {
            self.0[2].add((view.resident[0] == 1 && self.1).into());
            (view.resident[0] == 0 || self.1).then_some(0)
        }

        fn observe(&mut self, _: u64, sms: &[SmState]) {
            self.0[0].add(sms[0].l1_misses.into());
            self.0[1].add(sms[0].warps[Stall::LongScoreboard].into());
            self.1 |= sms[0].mshrs_used > 0;
        }
    }
    let cautious = Definition::new("cautious", "", |setup| {
        Cautious(["misses", "waiting", "joined"].map(|name| setup.tally(Counter::new(name, ""))), false)
    });
    let text = "hardware.sm.count = 1
        buffers.words = { type = 'u32', count = 8192 }
        buffers.totals = { type = 'u32', count = 512 }
        launch = [{ kernel = 'pathfinder', grid = 2, block = 256, args = ['words', 'totals', { i32 = 16 }] }]";
    let scenario = Scenario::of("../../../scenarios/scheduling/kernels.cu", text);
    let simulation = scenario.simulation().policies(Policies::default().with_block_policy(cautious));
    let report = simulation.set("scheduler.block_policy", "cautious").run().unwrap();
    let counted = Vec::from_iter(report.policy_counters().into_values());
    assert!(counted[0] == 256 && counted[1] > 0 && counted[2] == 1, "{counted:?}");
}
