//! The rule against the card, against the Programming Guide's examples, and its shortcuts against itself.

use proptest::prelude::*;

use super::*;
use crate::isa::Lanes;
use crate::model::{Model, Shared};
use crate::policy::Policies;

static H100: std::sync::LazyLock<Model> = std::sync::LazyLock::new(|| Model::load("h100", &[]).unwrap());

pub(super) fn banks(keys: &str) -> Banks {
    let mut table = keys.parse().unwrap();
    Shared::complete(&mut table).unwrap();
    let model = Model { shared: table.try_into().unwrap(), ..H100.clone() };
    model.shared.validate().unwrap();
    Banks::new(&Policies::default().choose(&model).unwrap().model.shared)
}

fn wavefronts(keys: &str, bytes: u32, index: impl Fn(u32) -> u32) -> u32 {
    let addresses = Lanes(std::array::from_fn(|lane| index(lane as u32) * bytes));
    banks(keys).cost(Kind::Load, bytes, &addresses, u32::MAX).wavefronts
}

#[test]
fn every_pattern_measured_on_the_h100_is_reproduced() {
    let banks = banks("");
    let rows = read_patterns("tests/silicon/banks/h100.csv".as_ref()).unwrap();
    assert_eq!(rows.len(), 1700);
    for row in rows {
        let cost = row.access.cost(&banks);
        let measured = row.measured.map(|count| count.unwrap().round() as u32);
        assert_eq!([cost.wavefronts, cost.conflicts, cost.cycles], measured, "line {}", row.line);
    }
}

#[test]
fn presets_follow_the_programming_guide() {
    let (cc1, cc2) = ("preset = 'cc1'", "preset = 'cc2'");
    assert_eq!(wavefronts(cc1, 4, |lane| lane), 2);
    assert_eq!(wavefronts(cc1, 4, |_| 7), 2);
    assert_eq!(wavefronts(cc1, 4, |lane| lane * 16), 32);
    assert_eq!(wavefronts(cc1, 1, |lane| lane), 8, "bytes of one word conflict");
    assert_eq!(wavefronts(cc1, 8, |lane| lane), 8, "two requests, each with a two-way conflict");
    assert_eq!(wavefronts(cc2, 1, |lane| lane), 1);
    assert_eq!(wavefronts(cc2, 8, |lane| lane), 2);
    assert_eq!(wavefronts(cc2, 16, |lane| lane), 8);
    let (four, eight) = ("preset = 'cc3-4byte'", "preset = 'cc3-8byte'");
    assert_eq!(wavefronts(eight, 8, |lane| lane), 1);
    assert_eq!(wavefronts(eight, 4, |lane| lane * 32), 16);
    assert_eq!(wavefronts(four, 4, |lane| lane % 2 * 32), 1, "words 0 and 32 share a row");
    assert_eq!(wavefronts(four, 4, |lane| 32 + lane % 2 * 32), 2, "words 32 and 64 do not");
}

#[test]
fn each_key_changes_the_cost() {
    let column = |keys| wavefronts(keys, 4, |lane| lane * 32);
    assert_eq!(column(""), 32);
    assert_eq!(column("banks = 17"), 2);
    assert_eq!(column("banks = 128"), 8);
    assert_eq!(column("ports = 3"), 11);
    assert_eq!(column("mapping = 'xor'"), 1);
    assert_eq!(column("conflict_free = true"), 1);
    assert_eq!(wavefronts("broadcast = 'none'", 4, |_| 0), 32);
    assert_eq!(wavefronts("group_lanes = 4", 4, |lane| lane), 8);
    assert_eq!(wavefronts("paired_loads = false", 8, |_| 0), 2);
    assert_eq!(wavefronts("preset = 'cc1'\ngroup_lanes = 32", 4, |_| 0), 1);
}

#[test]
fn a_copy_takes_no_more_from_narrow_banks_than_they_can_serve() {
    let addresses = Lanes(std::array::from_fn(|lane| lane as u32 * 16));
    let copy = WarpAccess::new(Kind::Copy, 16, &addresses, u32::MAX, Sources::of(16, &addresses, u32::MAX));
    for (keys, row_bytes) in [("", 128), ("banks = 2", 8), ("banks = 1\nbank_bytes = 1", 1)] {
        assert_eq!(copy.cost(&banks(keys)).wavefronts, 32 * 16 / row_bytes, "{keys}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn shortcuts_agree_with_the_full_rule(
        keys in prop::sample::select(&["", "banks = 16", "banks = 64", "banks = 2", "bank_bytes = 8", "preset = 'cc1'"][..]),
        kind in prop::sample::select(&[Kind::Load, Kind::Store, Kind::Atomic][..]),
        width in 0..5u32,
        (base, stride) in (0..5000u32, -130..130i32),
        noise in prop::array::uniform32(0..4096u32),
        noise_range in prop::sample::select(&[1, 1, 2, 64, 4096u32][..]),
        enabled in prop_oneof![Just(u32::MAX), any::<u32>(), (0..32u32).prop_map(|idle| u32::MAX >> idle)],
    ) {
        let banks = banks(keys);
        let index = |lane: usize| (5000 + base).wrapping_add_signed(stride * lane as i32) + noise[lane] % noise_range;
        let addresses = Lanes(std::array::from_fn(|lane| index(lane) << width));
        let cost = banks.cost(kind, 1 << width, &addresses, enabled);
        let touches = banks.touches(kind, 1 << width, &addresses, enabled);
        prop_assert_eq!(cost.wavefronts, touches.iter().map(|touch| touch.pass + 1).max().unwrap_or(0));
        prop_assert_eq!(cost.conflicts == 0, cost.conflicted_banks == 0);
        prop_assert!(touches.iter().fold(cost.conflicted_banks, |rest, touch| rest & !(1 << touch.bank)) == 0);
    }
}
