//! Where each block policy puts blocks.

use proptest::prelude::*;

use super::*;

fn policy(name: &str) -> Box<dyn BlockPolicy> {
    chosen(&format!("block_policy = '{name}'")).instance(Role::Block, 0, 0)
}

/// The SMs that `blocks` go to, until one is held back.
fn place(policy: &mut dyn BlockPolicy, blocks: std::ops::Range<u64>, room: &mut [u32]) -> Vec<usize> {
    let resident = &vec![0; room.len()];
    let (end, clusters) = (blocks.end, &Vec::from_iter((0..room.len() as u16).map(|sm| sm % 2)));
    let place = |block| {
        let view = BlockView { cycle: 0, block, blocks_left: end - block, clusters, room, resident };
        policy.place(&view).inspect(|&sm| room[sm] -= 1)
    };
    blocks.map_while(place).collect()
}

#[test]
fn each_policy_has_its_order() {
    for (name, order) in [
        ("round-robin", [0, 1, 2, 0, 1, 1]),
        ("by-cluster", [0, 2, 1, 0, 1, 1]),
        ("most-free", [1, 1, 0, 1, 0, 1]),
        ("pairs", [0, 0, 1, 1, 1, 1]),
    ] {
        let mut policy = policy(name);
        for _launch in 0..2 {
            assert_eq!(place(&mut *policy, 0..6, &mut [2, 4, 1]), order, "{name}");
        }
    }
}

#[test]
fn pairs_wait_for_room_for_both_once_the_card_has_been_full() {
    let mut policy = policy("pairs");
    assert_eq!(place(&mut *policy, 0..6, &mut [3, 3]), [0, 0, 1, 1, 0, 1]);
    assert!(place(&mut *policy, 6..8, &mut [0, 1]).is_empty());
    assert_eq!(place(&mut *policy, 6..8, &mut [0, 2]), [1, 1]);
}

#[test]
fn dyncta_starts_with_half_and_follows_the_wait_for_memory() {
    let mut policy = policy("dyncta");
    let limit = |policy: &mut dyn BlockPolicy, block| {
        (0..8).find(|&held| {
            policy
                .place(&BlockView {
                    cycle: 0,
                    block,
                    blocks_left: 1,
                    clusters: &[0],
                    room: &[8 - held],
                    resident: &[held],
                })
                .is_none()
        })
    };
    assert_eq!(limit(&mut *policy, 0), Some(4));
    let mut cycle = 0;
    for (stall, expected) in [(Stall::Wait, 5), (Stall::LongScoreboard, 4), (Stall::LgThrottle, 3), (Stall::Barrier, 4)]
    {
        let mut sm = SmState::default();
        (sm.warps[stall], cycle) = (8, cycle + 2048);
        policy.observe(cycle, &[sm]);
        assert_eq!(limit(&mut *policy, 1), Some(expected));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// A grid-wide barrier needs this; so does any block on an empty card.
    #[test]
    fn a_launch_that_fits_is_never_held_back(launches in prop::collection::vec(1..6u32, 1..4), sms in 1..6usize) {
        for name in ["round-robin", "by-cluster", "most-free", "pairs"] {
            let mut policy = policy(name);
            for &capacity in &launches {
                let wave = u64::from(capacity) * sms as u64;
                prop_assert_eq!(place(&mut *policy, 0..wave, &mut vec![capacity; sms]).len() as u64, wave);
                prop_assert_eq!(place(&mut *policy, wave..wave + 1, &mut vec![capacity; sms]).len(), 1);
            }
        }
    }
}
