//! Instruction fetch: an L0 cache for each scheduler, an L1 for the SM, and a stream buffer that runs ahead of them.
//!
//! A launch brings the start of its code to the cluster's cache unasked.

use std::ops::Range;

use bevy_ecs::component::Component;

use crate::engine::{Column, One, Port, Queue, columns};
use crate::isa::{INSTRUCTION_BYTES, Pc};
use crate::memory::{LINE_BYTES, Line};
use crate::model::Model;
use crate::sm::completion::{Completion, Requester};
use crate::sm::cycle::Cycle;
use crate::sm::floorplan::{Cache, Floorplan, Phase};
use crate::sm::grid::Grid;
use crate::sm::local::cluster_cache::ClusterCaches;
use crate::sm::local::read_only::ReadOnlyCache;

pub fn install(sms: &mut Floorplan) {
    sms.add_cache::<InstructionCaches>();
    sms.run::<Queue<ReadAhead>, _, _>(Phase::Serve, read_ahead);
}

const INSTRUCTIONS_PER_LINE: u32 = LINE_BYTES / INSTRUCTION_BYTES as u32;

#[derive(Component)]
pub struct InstructionCaches {
    l0: Vec<ReadOnlyCache>,
    l1: ReadOnlyCache,
    /// Brings code from the cluster's cache.
    fill_port: Port,
    /// When the code that the launch brings is there.
    launch_code_at: u64,
}

/// The lines that follow a miss, for the stream buffer to ask for.
pub struct ReadAhead(Requester, Range<Line>);

/// A warp's request for the instruction at its requester's `pc`.
#[derive(Clone, Copy)]
pub struct Fetch {
    pub requester: Requester,
    /// When the warp wants it.
    pub at: u64,
    /// Whether its line follows the one that the warp fetched last.
    pub is_sequential: bool,
    /// If the line has to come from the L2, this says when it has.
    pub retry: Completion,
}

/// Which line of its kernel holds an instruction.
#[inline(always)]
pub fn line_number(pc: Pc) -> u32 {
    pc / INSTRUCTIONS_PER_LINE
}

impl Cache for InstructionCaches {
    fn new(model: &Model) -> Self {
        let cache = |bytes: u32| ReadOnlyCache::new(bytes / LINE_BYTES, model.fetch.ways);
        Self {
            l0: (0..model.sm.schedulers).map(|_| cache(model.fetch.l0_bytes)).collect(),
            l1: cache(model.fetch.l1_bytes),
            fill_port: Port::new(1.0 / model.fetch.line_cycles, 1),
            launch_code_at: 0,
        }
    }

    fn flush(&mut self, model: &Model, _: &Grid, now: u64) {
        self.l0.iter_mut().chain([&mut self.l1]).for_each(ReadOnlyCache::clear);
        self.launch_code_at = now + model.fetch.launch_latency;
    }
}

columns! {
    pub struct FetchUnits<'w> {
        caches: Column<'w, InstructionCaches>,
        stream_buffers: One<'w, Queue<ReadAhead>>,
    }
}

impl FetchUnits<'_> {
    /// When the warp can have the instruction, unless the request has to be made again.
    #[inline(always)]
    pub fn fetch(&mut self, cycle: &mut Cycle, grid: &Grid, fetch: Fetch, below: &mut ClusterCaches) -> Option<u64> {
        let Requester { sm, scheduler, pc, .. } = fetch.requester;
        let l0 = &mut self.caches.0[usize::from(sm)].l0[usize::from(scheduler)];
        match l0.find_from(grid.code_line + line_number(pc), fetch.at) {
            _ if cycle.model().fetch.perfect => Some(0),
            Some(arrives) => Some(arrives),
            None => self.fill_l0(cycle, grid, fetch, below),
        }
    }

    #[inline(never)]
    fn fill_l0(&mut self, cycle: &mut Cycle, grid: &Grid, fetch: Fetch, below: &mut ClusterCaches) -> Option<u64> {
        let (model, from, sm) = (&cycle.model().fetch, fetch.requester, usize::from(fetch.requester.sm));
        // The stream buffer runs ahead of straight-line code, and hides the caches' latencies.
        let (line, streams) = (grid.code_line + line_number(from.pc), u64::from(fetch.is_sequential));
        let in_l1 = match self.caches.0[sm].l1.find(line) {
            Some(arrives) => arrives,
            None => {
                let in_cluster = self.ask_cluster(cycle, grid, fetch, below)?;
                cycle.counters(from).instruction_misses += 1;
                let (caches, lead) = (&mut self.caches.0[sm], f64::from(model.prefetch_lines) * model.line_cycles);
                let asked = fetch.at.saturating_sub(lead as u64 * streams).max(in_cluster);
                caches.l1.insert(line, caches.fill_port.pass(asked, 1) + model.l1_miss_latency)
            }
        };
        cycle.counters(from).l0_instruction_misses += 1;
        let arrives = in_l1.max(fetch.at) + model.l0_miss_latency * (1 - streams);
        Some(self.caches.0[sm].l0[usize::from(from.scheduler)].insert(line, arrives))
    }

    fn ask_cluster(&mut self, cycle: &mut Cycle, grid: &Grid, fetch: Fetch, below: &mut ClusterCaches) -> Option<u64> {
        let (model, from, first) = (&cycle.model().fetch, fetch.requester, grid.code_line);
        let (number, brought) = (line_number(from.pc), model.launch_bytes / LINE_BYTES);
        let end = (grid.decoded.len() as u32).div_ceil(INSTRUCTIONS_PER_LINE).min(number + 1 + model.prefetch_lines);
        let ahead = first + brought.max(number + 1)..first + end;
        if !ahead.is_empty() {
            self.stream_buffers.0.push(ReadAhead(from, ahead));
        }
        if number < brought {
            return Some(self.caches.0[usize::from(from.sm)].launch_code_at);
        }
        let arrived = below.look_up(cycle, from, first + number);
        if arrived.is_none() {
            below.await_line(from, first + number, fetch.retry, 0);
        }
        arrived
    }
}

fn read_ahead(mut cycle: Cycle, One(wanted): One<Queue<ReadAhead>>, mut below: ClusterCaches) {
    for ReadAhead(from, lines) in wanted.drain() {
        lines.for_each(|line| _ = below.look_up(&mut cycle, from, line));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Calendar;
    use crate::sm::local::cluster_cache;
    use crate::sm::test_bench::{Bench, NO_WARP, ROUND_TRIP, token};

    #[derive(Component, Default)]
    struct Arrivals(Vec<Option<u64>>);

    fn drive(
        mut cycle: Cycle,
        One(orders): One<Calendar<Fetch>>,
        mut units: FetchUnits,
        mut below: ClusterCaches,
        One(log): One<Arrivals>,
    ) {
        let grid = &cycle.frozen.grids[0];
        orders.turn_to(cycle.now);
        log.0.extend(std::iter::from_fn(|| orders.pop()).map(|fetch| units.fetch(&mut cycle, grid, fetch, &mut below)));
    }

    /// Each order is a cycle, a scheduler, an instruction, and whether it is sequential.
    fn bench(settings: &[&str], orders: &[(u64, u8, Pc, bool)]) -> Bench {
        let mut bench = Bench::new(
            settings,
            &[install, cluster_cache::install, |sms| sms.run::<Calendar<Fetch>, _, _>(Phase::Issue, drive)],
        );
        for &(at, scheduler, pc, is_sequential) in orders {
            let requester = Requester { scheduler, pc, ..NO_WARP };
            bench.one::<Calendar<Fetch>>().push(at, Fetch { requester, at, is_sequential, retry: token(1) });
        }
        bench
    }

    #[test]
    fn each_level_adds_its_latency_unless_the_code_is_straight() {
        let mut bench = bench(
            &[],
            &[
                (0, 0, 0, false),
                (100, 0, 3, false),
                (1000, 0, 7, false),
                (1000, 1, 0, false),
                (2000, 0, 8, true),
                (3000, 0, 80, false),
            ],
        );
        bench.run(5000);
        assert_eq!(bench.one::<Arrivals>().0, [400 + 35 + 10, 445, 1000, 1000 + 10, 2000, 3000 + 35 + 10].map(Some));
        assert_eq!(
            (bench.counters().l0_instruction_misses, bench.counters().instruction_misses, bench.requests.len()),
            (4, 3, 0)
        );
    }

    #[test]
    fn code_that_the_launch_has_not_brought_comes_from_the_l2_with_the_lines_that_follow() {
        let mut bench =
            bench(&["fetch.launch_bytes=0", "fetch.prefetch_lines=2"], &[(0, 0, 0, false), (1000, 0, 16, false)]);
        assert_eq!(bench.run(5000), [(ROUND_TRIP, token(1))]);
        assert_eq!(bench.one::<Arrivals>().0, [None, Some(1000 + 35 + 10)]);
        assert_eq!((bench.requests.len(), bench.counters().cluster_cache_misses), (5, 5));
    }
}
