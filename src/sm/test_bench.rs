//! One SM with only some of its units, for their tests. It stands in for the warps and for the L2.

use std::sync::Arc;

use bevy_ecs::component::{Component, Mutable};

use crate::counters::Counters;
use crate::engine::{Mail, One, Queue, SettledWorld};
use crate::isa::{Class, Constants, Instruction, Kernel, Operation};
use crate::memory::{Content, READ_ONLY_LINES, Reply, Request};
use crate::policy::Chosen;
use crate::sm::completion::{Completion, Completions, Requester};
use crate::sm::counters::LaunchCounters;
use crate::sm::cycle::Cycle;
use crate::sm::floorplan::{Floorplan, NewLaunch, Phase};
use crate::sm::front::scheduler::Policy;
use crate::sm::frozen::Frozen;
use crate::sm::grid::{Grid, Shape};
use crate::sm::local::port::{self, Replies};

/// From a request's leaving the SM's port to its reply's arrival.
pub const ROUND_TRIP: u64 = 300;
/// A client that is no warp.
pub const NO_WARP: Requester =
    Requester { sm: 0, launch: 0, scheduler: 0, stream: Requester::STREAMS as u8 - 1, pc: 0 };

pub struct Bench {
    /// All that has gone to the L2.
    pub requests: Vec<Request>,
    world: SettledWorld<Cycle<'static>>,
    frozen: Frozen,
    launches: [LaunchCounters; 1],
    now: u64,
}

#[derive(Component, Default)]
struct Completed(Vec<(u64, Completion)>);

/// A completion that a test can know again.
pub fn token(number: u16) -> Completion {
    Completion::Resume(number)
}

fn note_completions(cycle: Cycle, One(completions): One<Completions>, One(log): One<Completed>) {
    completions.turn_to(cycle.now);
    log.0.extend(std::iter::from_fn(|| completions.pop()).map(|completion| (cycle.now, completion)));
}

fn end_flush(_: Cycle, One(launches): One<Queue<NewLaunch>>) {
    launches.clear();
}

impl Bench {
    /// An H100's SM with its port and these units, on which a long kernel begins in cycle 0.
    pub fn new(settings: &[&str], units: &[fn(&mut Floorplan)]) -> Self {
        let policies = Chosen::on_h100(settings);
        let mut sms = Floorplan::new(&policies, 0..1);
        sms.add(1, |_, _| Policy(policies.warp_policy(0)));
        sms.run::<Completions, _, _>(Phase::WriteBack, note_completions);
        sms.run::<Queue<NewLaunch>, _, _>(Phase::Start, end_flush);
        port::install(&mut sms);
        units.iter().for_each(|install| install(&mut sms));

        let kernel = Kernel { code: vec![Instruction::new(Operation::Nop, Class::Other); 1024], ..Kernel::default() };
        let shape = Shape { grid: [1; 3], block: [1; 3], cluster: [1; 3], shared_bytes: 0, carve_out_bytes: 0 };
        let mut grid =
            Grid::new(&policies.model, 0, Arc::new(kernel), shape, Constants::default()).timed(&policies.model);
        (grid.code_line, grid.bank_lines) =
            (READ_ONLY_LINES, (1..=4).map(|bank| READ_ONLY_LINES + 1024 * bank).collect());
        let frozen = Frozen { grids: vec![grid], ..Frozen::new(&policies) };
        let mut bench = Self {
            requests: Vec::new(),
            world: sms.world.settle(),
            frozen,
            launches: [LaunchCounters::new(1)],
            now: 0,
        };
        bench.one::<Queue<NewLaunch>>().push(NewLaunch { sm: 0, launch: 0 });
        bench
    }

    pub fn all<T: Component<Mutability = Mutable>>(&mut self) -> &mut [T] {
        self.world.column_mut(&self.world.handle())
    }

    pub fn one<T: Component<Mutability = Mutable>>(&mut self) -> &mut T {
        &mut self.all()[0]
    }

    pub fn counters(&mut self) -> &Counters {
        self.launches[0].at(0)
    }

    /// Runs the cycles before `until`, and returns what has been completed in them.
    pub fn run(&mut self, until: u64) -> Vec<(u64, Completion)> {
        // What a test has put in a queue names no cycle.
        let mut now = self.now;
        while now < until {
            let (frozen, launches) = (&self.frozen, &mut self.launches[..]);
            self.world
                .step(now, &mut Cycle { now, window_end: now + 1, first_sm: 0, frozen, launches, observer: None });
            for (leaves, request) in Vec::from_iter(self.one::<Mail<Request>>().drain()) {
                let credit = Reply { content: Content::Credits, ..Request::new(request.purpose, 0, 0, 1).reply() };
                self.one::<Replies>().schedule(now, leaves + ROUND_TRIP, request.reply());
                self.one::<Replies>().schedule(now, leaves + ROUND_TRIP, credit);
                self.requests.push(request);
            }
            now = self.world.next_due(now + 1);
        }
        self.now = until;
        std::mem::take(&mut self.one::<Completed>().0)
    }
}
