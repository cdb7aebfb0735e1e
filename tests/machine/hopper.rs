//! Warpgroup products, bulk copies and clusters: their values, their counts, and what is said of their misuse.

use warploom::{Isa, Simulation, Stall, StopCause};

use crate::faults::Source;
use crate::{Scenario, finish, result};

const SOURCE: Source = Source {
    name: "hopper.cu",
    text: include_str!("kernels/hopper.cu"),
    launch: "grid = 2, block = 128, args = ['data']",
};
const BLOCKS: usize = 12;

fn units() -> Simulation {
    Simulation::open("tests/machine/kernels/hopper.toml").unwrap().threads(1)
}

#[test]
fn products_of_copied_tiles_are_right_as_sass_and_as_ptx() {
    let [sass, ptx] = [Isa::Sass, Isa::Ptx].map(|isa| finish(&units().isa(isa), ["bytes", "output", "words"]).1);
    assert!(sass == ptx);
    let [bytes, output, _] = sass;
    let byte = |index: usize| i32::from((bytes[index / 4] >> (index % 4 * 8)) as i8);
    for (index, &sum) in output.iter().enumerate() {
        let (row, column) = (index / 32, index % 32);
        let product: i32 = (0..32).map(|k| byte(row * 32 + k) * byte(column * 2048 + 16 + k)).sum();
        assert_eq!(sum.cast_signed(), 8 * product, "row {row}, column {column}");
    }
}

#[test]
fn the_units_count_their_work() {
    let (counters, blocks) = (finish(&units(), []).0.total(), BLOCKS as u64);
    assert_eq!(counters.warpgroup_products, 12 * blocks);
    assert_eq!(counters.product_wavefronts, (8 * (16 + 8) + 4 * 2) * blocks);
    assert_eq!((counters.product_bank_conflicts, counters.array_product_cycles), (0, counters.product_wavefronts));
    assert_eq!(counters.bulk_copies, (2 + 1 + 16) * blocks + blocks / 2);
    assert_eq!(counters.bulk_load_bytes, 2048 * blocks + 1024 * blocks / 2, "a multicast reads once");
    assert_eq!(counters.bulk_store_bytes, 512 * blocks);
    assert_eq!(counters.peer_sectors, (16 + 16) * blocks + 32 * blocks / 2);
    assert_eq!(counters.tensor_map_misses, 4 + 2, "each SM fetches the maps that it uses once");
    assert!(counters.mbarrier_sleeps > 0 && counters.cluster_waits > 0 && counters.stalls[Stall::Gmma] > 0);
    let share = counters.active_cycles as f64 / (counters.active_cycles + counters.throttled_cycles) as f64;
    assert!((share - 0.92).abs() < 0.002, "{share}");
}

#[test]
fn the_operands_of_products_conflict_in_fewer_banks() {
    let [usual, narrow] = [32, 16].map(|banks| finish(&units().set("shared.banks", banks), []).0.total());
    assert_eq!(narrow.product_wavefronts, 2 * usual.product_wavefronts);
    assert_eq!(narrow.product_bank_conflicts, usual.product_wavefronts);
    assert!(narrow.product_operand_cycles > usual.product_operand_cycles && narrow.cycles > usual.cycles);
}

#[test]
fn clusters_that_span_actors_give_the_same_on_any_number_of_threads() {
    let wide = units().set("sm.count", 24).set("interconnect.clusters", 1).set("interconnect.tpc_sms", 4);
    let [one, three] = [1, 3].map(|threads| finish(&wide.clone().threads(threads), ["words"]));
    assert_eq!(result(&one.0), result(&three.0));
    assert!(one.1 == three.1 && one.1 == finish(&units(), ["words"]).1);
}

#[test]
fn barriers_of_clusters_and_of_bytes_order_a_block_for_the_race_checker() {
    for isa in [Isa::Sass, Isa::Ptx] {
        let report = units().isa(isa).racecheck().run().unwrap();
        assert!(report.hazards.as_ref().is_some_and(Vec::is_empty), "{report}");
    }
}

#[test]
fn a_barrier_whose_bytes_never_arrive_is_a_deadlock() {
    SOURCE.stops("bytes_never_arrive", StopCause::Deadlock, &["lacks 0 arrivals and 48 bytes"]);
    SOURCE.stops("registers_never_come", StopCause::Deadlock, &["64 more registers"]);
}

#[test]
fn a_loop_that_counts_its_tries_is_no_deadlock() {
    let text = "buffers.data = { type = 'i32', count = 32 }
        launch = [{ kernel = 'gives_up', grid = 1, block = 32, args = ['data'] }]";
    let (report, [tries]) = finish(&Scenario::of("hopper.cu", text).simulation(), ["data"]);
    assert_eq!((tries[0], report.total().mbarrier_timeouts), (20, 20));
}

#[test]
fn misuse_is_a_fault_with_its_line() {
    SOURCE.stops("block_has_exited", StopCause::Fault, &["rank 1 of its cluster, a block that has exited"]);
    SOURCE.stops("no_such_rank", StopCause::Fault, &["rank 2", "ranks 0 to 1"]);
    SOURCE.stops("bad_matrix_descriptor", StopCause::Fault, &["bad matrix descriptor: B", "16 and 8192"]);
    SOURCE.stops("bad_tensor_map", StopCause::Fault, &["bad tensor map", "a row of its box has 1 bytes"]);
    SOURCE.stops("copy_past_the_end", StopCause::Fault, &["out of bounds", "of `data`"]);
}

#[test]
fn impossible_clusters_and_tensor_maps_are_refused_by_cause() {
    let original = include_str!("kernels/hopper.toml").replace("module = \"hopper.cu\"", "");
    let module = std::fs::canonicalize("tests/machine/kernels/hopper.cu").unwrap();
    for (from, to, cause) in [
        ("cluster = 2", "cluster = 5", "no whole number"),
        ("cluster = 2", "cluster = 3", "no GPC has as many SMs"),
        ("cluster = 2", "cluster = [1, 17]", "1 to 16 blocks"),
        ("[hardware]", "[hardware]\nlacks = ['bulk-copies']", "bulk-copies: `UTMALDG"),
        ("[32, 1024], box = [32, 32]", "[32, 1024], box = [24, 32]", "no multiple of 16"),
        ("[32, 1024], box = [32, 32]", "[32, 1024], box = [64, 32]", "its swizzle spans 32"),
        ("[32, 1024], box = [32, 32]", "[32, 1024], box = [32]", "`box` needs 2 numbers"),
        ("[32, 1024]", "[32, 4096]", "takes 131072 bytes"),
        ("[2048]", "[2040]", "a stride of 2040 bytes"),
        ("swizzle = 32", "swizzle = 48", "one of [0, 32, 64, 128]"),
        ("buffer = \"bytes\"", "buffer = \"byte\"", "did you mean `bytes`"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (path, text) = (folder.path().join("bad.toml"), original.replacen(from, to, 1));
        std::fs::write(&path, format!("module = '{}'\n{text}", module.display())).unwrap();
        let refusal = Simulation::open(path).and_then(|simulation| simulation.run()).unwrap_err();
        assert!(format!("{refusal:?}{refusal}").contains(cause), "{to}: {refusal}");
    }
}

#[test]
fn a_block_without_a_cluster_can_copy_to_itself() {
    let text = "buffers.data = { type = 'i32', count = 32 }
        launch = [{ kernel = 'sends_to_itself', grid = 1, block = 32, args = ['data'] }]";
    let (_, [data]) = finish(&Scenario::of("hopper.cu", text).simulation(), ["data"]);
    assert_eq!(data, Vec::from_iter(1..=32));
}
