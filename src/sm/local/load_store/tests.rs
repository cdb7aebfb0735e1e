//! The load/store unit with the memories behind it, and no warps.

use super::*;
use crate::engine::Calendar;
use crate::isa::Lanes;
use crate::memory::ByteMask;
use crate::sm::local::banks::Bank;
use crate::sm::local::{arbiter, banks, l1, write_buffer};
use crate::sm::test_bench::{Bench, NO_WARP, ROUND_TRIP, token};

const LATENCY: u32 = 20;

#[derive(Clone, Copy)]
enum Work {
    /// A load by 32 lanes from this shared word on, so many words apart.
    Shared {
        first: u32,
        stride: u32,
    },
    /// A load of eight lines, which miss.
    GlobalLoad,
    GlobalStore,
    Fence,
}

/// Its token, its scheduler, and when its operands are read.
#[derive(Clone, Copy)]
struct Order(u16, u8, u64, Work);

#[derive(Component, Default)]
struct Filled(Vec<u16>);

const ONE_WAVEFRONT: Work = Work::Shared { first: 0, stride: 1 };

fn drive(mut cycle: Cycle, One(orders): One<Calendar<Order>>, mut queues: LoadStoreQueues, One(filled): One<Filled>) {
    orders.turn_to(cycle.now);
    while let Some(Order(number, scheduler, read_at, work)) = orders.pop() {
        let (mut scratch, mut transfer) = (Scratch::default(), Transfer::EXCHANGE);
        match work {
            Work::Shared { first, stride } => {
                (scratch.shared_addresses, scratch.shared_lanes) =
                    (Lanes::from_fn(|lane| 4 * (first + stride * lane as u32)), u32::MAX);
            }
            Work::GlobalLoad => {
                scratch.lines.extend((0..8).map(|line| LineAccess { line, lanes: 1, bytes: ByteMask::of(0, 4) }));
            }
            Work::GlobalStore => {
                scratch.lines.push(LineAccess { line: 1, lanes: 1, bytes: ByteMask::of(0, 4) });
                (transfer.kind, transfer.results) = (TransferKind::Store, 0);
            }
            Work::Fence => transfer = Transfer::FENCE,
        }
        let (requester, operands) =
            (Requester { scheduler, ..NO_WARP }, Operands { read_at, completion: token(100 + number), entries: 1 });
        let request = NewRequest {
            requester,
            transfer,
            completion: token(number),
            latency: LATENCY,
            operands,
            addresses: Some(&scratch),
        };
        filled.0.extend(queues.push(&mut cycle, request).then_some(number));
    }
}

/// All are queued in cycle 0. Returns when each has ended, and when its operands were released.
fn run(settings: &[&str], orders: &[(u8, u64, Work)]) -> (Bench, Vec<u64>, Vec<u64>) {
    let driver = |sms: &mut Floorplan| {
        sms.add(sms.model.sm.schedulers, Scheduler::new);
        sms.run::<Calendar<Order>, _, _>(Phase::Issue, drive);
    };
    let mut bench =
        Bench::new(settings, &[driver, banks::install, arbiter::install, l1::install, write_buffer::install, install]);
    bench.all::<Bank>().iter_mut().for_each(|bank| bank.conflicts.push(0));
    for (number, &(scheduler, read_at, work)) in (0..).zip(orders) {
        bench.one::<Calendar<Order>>().push(0, Order(number, scheduler, read_at, work));
    }
    let completed = bench.run(10_000);
    let when = |number| completed.iter().find(|&&(_, completion)| completion == token(number)).unwrap().0;
    let [ends, releases] = [0, 100].map(|first| (first..first + orders.len() as u16).map(when).collect());
    (bench, ends, releases)
}

#[test]
fn the_request_whose_operands_are_read_first_goes_first_and_one_goes_in_a_cycle() {
    let (_, ends, releases) = run(&[], &[(0, 5, ONE_WAVEFRONT), (1, 2, ONE_WAVEFRONT), (2, 2, ONE_WAVEFRONT)]);
    assert_eq!((ends, releases), (vec![25, 22, 23], vec![11, 8, 9]));
}

#[test]
fn a_bank_conflict_holds_up_all_that_follows() {
    let (mut bench, ends, _) = run(&[], &[(0, 0, Work::Shared { first: 3, stride: 32 }), (1, 0, ONE_WAVEFRONT)]);
    // Each of the 32 wavefronts takes two cycles on its way back.
    assert_eq!(ends, [62 + 20, 32 + 20]);
    assert_eq!((bench.all::<Bank>()[3].replays_until, bench.all::<Bank>()[4].replays_until), (32, 0));
    assert_eq!((bench.counters().shared_bank_conflicts, bench.counters().array_shared_cycles), (31, 33));
    assert_eq!(bench.counters().shared_lost_cycles, 0);
}

#[test]
fn a_shared_access_loses_the_cycles_in_which_a_returning_load_has_the_array() {
    let losses = (ROUND_TRIP - 4..ROUND_TRIP + 16).map(|read_at| {
        let (mut bench, ends, _) = run(&[], &[(0, 0, Work::GlobalLoad), (1, read_at, ONE_WAVEFRONT)]);
        let counters = bench.counters();
        assert_eq!((counters.shared_lost_cycles, counters.shared_bank_conflicts), (ends[1] - read_at - 20, 0));
        counters.shared_lost_cycles
    });
    assert_eq!(losses.max(), Some(8));
}

#[test]
fn with_independent_banks_only_an_access_to_the_same_bank_waits() {
    let orders = [(0, 3, 32), (1, 4, 0), (2, 3, 0)]
        .map(|(scheduler, first, stride)| (scheduler, 0, Work::Shared { first, stride }));
    assert_eq!(run(&["shared.independent_banks=true"], &orders).1, [62 + 20, 1 + 20, 32 + 20]);
}

#[test]
fn a_full_pipeline_keeps_operands_in_their_registers() {
    let orders = [(0, 0, Work::Shared { first: 0, stride: 32 }), (0, 0, ONE_WAVEFRONT), (0, 0, ONE_WAVEFRONT)];
    assert_eq!(run(&[], &orders).2, [6, 7, 8]);
    assert_eq!(run(&["load_store.pipeline_entries=1"], &orders).2, [6, 7, 33 + 6]);
}

#[test]
fn only_its_own_schedulers_requests_fill_a_queue() {
    let (mut bench, ..) =
        run(&["load_store.queue_entries=2"], &[0, 1, 0].map(|scheduler| (scheduler, 9, ONE_WAVEFRONT)));
    assert_eq!(bench.one::<Filled>().0, [2]);
}

#[test]
fn a_fence_waits_until_earlier_writes_are_acknowledged() {
    let stays = "load_store.fences_travel=false";
    assert_eq!(run(&[stays], &[(0, 0, Work::Fence)]).1, [20]);
    assert_eq!(run(&[], &[(0, 0, Work::Fence)]).1, [ROUND_TRIP + 1]);
    let after_store = |setting| run(&[stays, setting], &[(0, 0, Work::GlobalStore), (0, 0, Work::Fence)]).1[1];
    assert_eq!(after_store("l1.write_buffer_lines=0"), ROUND_TRIP + 1);
    assert_eq!(after_store("l1.write_buffer_cycles=100"), ROUND_TRIP + 3 + 100);
}
