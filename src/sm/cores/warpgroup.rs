//! The sequencer of warpgroup products. It takes one when all four warps have issued it, and runs the SM's products in that
//! order: their operands through the arbiter, and their columns through the warps' tensor cores.

use std::collections::VecDeque;

use bevy_ecs::component::Component;
use enum_map::Enum;
use smallvec::SmallVec;

use crate::banks::{Kind, Sources};
use crate::counters::Pipe;
use crate::engine::{ActiveSet, Column, One, columns};
use crate::isa::{CHUNK_BYTES, CORE_ROWS, LaneMask, MatrixDescriptor, Product, WARP_ROWS, WARP_SIZE, WARPGROUP_WARPS};
use crate::sm::completion::{Completion, Completions, Requester};
use crate::sm::cores::pipes::{Cores, PIPES};
use crate::sm::cycle::Cycle;
use crate::sm::floorplan::{Floorplan, Phase};
use crate::sm::local::arbiter::{Client, DataArrays};
use crate::sm::local::banks::BankDemand;
use crate::sm::probe::{Activity, SharedAccess, Unit};
use crate::sm::warp::Warp;

pub fn install(sms: &mut Floorplan) {
    sms.add(1, |_, _| Sequencer::default());
    sms.run::<ActiveSet<Sequencer>, _, _>(Phase::Serve, run_products);
}

const ARITHMETIC: [Pipe; 5] = [Pipe::Alu, Pipe::FmaHeavy, Pipe::FmaLite, Pipe::Fp64, Pipe::Xu];

#[derive(Component, Default)]
pub struct Sequencer {
    /// Those that some of their warps have yet to issue, oldest first.
    gathering: Vec<Job>,
    queue: VecDeque<Job>,
    /// How far the first of the queue has come.
    progress: Option<Progress>,
    /// When it can take its next step.
    due: u64,
}

struct Job {
    requester: Requester,
    /// Its block slot, and its warpgroup there.
    group: (usize, u32),
    /// By their indices in the actor.
    warps: SmallVec<[u16; WARPGROUP_WARPS as usize]>,
    product: Product,
    descriptors: [Option<MatrixDescriptor>; 2],
}

/// Operands are read in steps of two groups of rows or columns, which are spread over the product's time.
struct Progress {
    began: u64,
    /// When the tensor cores would be done with it, were the operands all there.
    multiplied_at: u64,
    steps_taken: u32,
}

impl Job {
    /// How many groups of eight rows or columns it reads of each operand.
    fn groups(&self) -> [u32; 2] {
        let sizes = [WARPGROUP_WARPS * WARP_ROWS as u32, self.product.columns.into()];
        [0, 1].map(|operand| self.descriptors[operand].map_or(0, |_| sizes[operand] / CORE_ROWS))
    }

    fn steps(&self) -> u32 {
        self.groups().into_iter().map(|groups| groups.div_ceil(2)).sum()
    }

    fn tell_warps(&self, now: u64, at: u64, completion: impl Fn(u16) -> Completion, completions: &mut Completions) {
        self.warps.iter().for_each(|&warp| completion(warp).at(now, at, completions));
    }
}

columns! {
    /// The way in.
    pub struct Sequencers<'w> {
        all: Column<'w, Sequencer>,
        active: One<'w, ActiveSet<Sequencer>>,
    }
}

impl Sequencers<'_> {
    /// Takes a warp's part of a product.
    pub fn push(
        &mut self,
        warp: &Warp,
        requester: Requester,
        product: Product,
        descriptors: [Option<MatrixDescriptor>; 2],
    ) {
        let (Sequencer { gathering, queue, .. }, group) =
            (&mut self.all.0[warp.sm], (warp.block, warp.place.index / WARPGROUP_WARPS));
        let place = gathering.iter().position(|job| job.group == group && !job.warps.contains(&warp.index));
        let place = place.unwrap_or_else(|| {
            gathering.push(Job { requester, group, warps: SmallVec::new(), product, descriptors });
            gathering.len() - 1
        });
        gathering[place].warps.push(warp.index);
        if gathering[place].warps.len() == WARPGROUP_WARPS as usize {
            queue.push_back(gathering.remove(place));
            self.active.0.activate(warp.sm);
        }
    }
}

columns! {
    struct Around<'w> {
        arrays: DataArrays<'w>,
        cores: Column<'w, Cores>,
        warps: Column<'w, Warp>,
        completions: One<'w, Completions>,
    }
}

impl Around<'_> {
    fn begin(&mut self, cycle: &mut Cycle, job: &Job) -> Progress {
        let (model, now) = (&cycle.model().warpgroup, cycle.now);
        job.tell_warps(now, now + 1, Completion::ProductBegun, self.completions.0);
        let mut multiplied_at = now;
        if job.product.columns > 0 {
            let cycles = (f64::from(job.product.columns) / model.columns_per_cycle).ceil() as u32;
            for &warp in &job.warps {
                let cores =
                    &mut self.cores.0[self.warps.0[usize::from(warp)].scheduler * PIPES + Pipe::Tensor.into_usize()];
                multiplied_at = multiplied_at.max(cores.take(now, cycles) + u64::from(cycles));
            }
            self.contest_ports(cycle, job, multiplied_at);
            let counters = cycle.counters(job.requester);
            counters.pipe_cycles[Pipe::Tensor] += u64::from(cycles * WARPGROUP_WARPS);
            counters.warpgroup_products += 1;
        }
        Progress { began: now, multiplied_at, steps_taken: 0 }
    }

    /// The sums are read and written through the ports that feed the arithmetic pipes.
    fn contest_ports(&mut self, cycle: &mut Cycle, job: &Job, until: u64) {
        for &warp in &job.warps {
            let pipes = &mut self.cores.0[self.warps.0[usize::from(warp)].scheduler * PIPES..];
            let lost = ARITHMETIC.map(|pipe| pipes[pipe.into_usize()].contest_until(until));
            cycle.counters(job.requester).product_port_cycles += lost.into_iter().sum::<u64>();
        }
    }

    /// Returns when the array is done with this step.
    fn read_operands(&mut self, cycle: &mut Cycle, job: &Job, step: u32) -> u64 {
        let (groups, from) = (job.groups(), job.requester);
        let (operand, pair) = step.checked_sub(groups[0] / 2).map_or((0, step), |pair| (1, pair));
        let addresses = &job.descriptors[operand].map(|descriptor| descriptor.chunks(pair)).unwrap_or_default();
        let enabled = if 2 * pair + 1 == groups[operand] { LaneMask::MAX >> (WARP_SIZE / 2) } else { LaneMask::MAX };
        let (kind, bytes) = (Kind::Matrix, CHUNK_BYTES);
        let cost = &cycle.frozen.shared_banks.cost(kind, bytes, addresses, enabled);
        let counters = cycle.counters(from);
        counters.product_wavefronts += u64::from(cost.wavefronts);
        counters.product_bank_conflicts += u64::from(cost.conflicts);
        cycle.report(|| {
            let (warp, sources) = (&self.warps.0[usize::from(job.warps[0])], Sources::default());
            let (pc, registers) = (from.pc, &warp.threads.registers);
            let access = SharedAccess { pc, kind, writes: false, bytes, addresses, enabled, sources, cost, registers };
            Activity::SharedAccess { warp: warp.place, access }
        });
        self.arrays.count_conflicts(cycle, from, cost.conflicted_banks);
        let cycles = cost.wavefronts * cycle.model().shared.wavefront_cycles;
        self.arrays.grant(cycle, Client::Product, from, BankDemand::whole(cycles)).end
    }

    /// Returns when the next product can begin.
    fn finish(
        &mut self,
        cycle: &mut Cycle,
        job: &Job,
        Progress { began, multiplied_at, .. }: Progress,
        read_at: u64,
    ) -> u64 {
        let (model, ends) = (&cycle.model().warpgroup, multiplied_at.max(read_at));
        let [a, b] = job.descriptors.map(|descriptor| descriptor.is_some());
        // The tensor cores begin on the first columns of B, while the others are still being read.
        let earliest = multiplied_at + if a { model.shared_a_latency } else { 0 };
        let done = earliest.max(read_at) + model.latency;
        let commits = job.product.commits;
        job.tell_warps(
            cycle.now,
            done.max(cycle.now + 1),
            |warp| Completion::ProductDone(warp, commits),
            self.completions.0,
        );
        if !b {
            return cycle.now;
        }
        cycle.counters(job.requester).product_operand_cycles += ends - multiplied_at;
        let (warp, pc) = (self.warps.0[usize::from(job.warps[0])].place, job.requester.pc);
        cycle.report(|| Activity::Work { unit: Unit::Warpgroup, warp, pc, cycles: began..ends });
        ends.max(began + model.least_cycles)
    }
}

impl Sequencer {
    fn step(&mut self, cycle: &mut Cycle, around: &mut Around) {
        let Some(job) = self.queue.front() else { return };
        let (mut progress, steps) = (self.progress.take().unwrap_or_else(|| around.begin(cycle, job)), job.steps());
        let read_at = if steps == 0 { cycle.now } else { around.read_operands(cycle, job, progress.steps_taken) };
        progress.steps_taken += 1;
        if progress.steps_taken < steps {
            let paced = (progress.multiplied_at - progress.began) * u64::from(progress.steps_taken) / u64::from(steps);
            // Other clients of the array get only the gaps that it can spare.
            self.due = if progress.began + paced <= read_at { cycle.now } else { progress.began + paced };
            self.progress = Some(progress);
        } else {
            self.due = around.finish(cycle, job, progress, read_at);
            self.queue.pop_front();
        }
    }
}

fn run_products(mut cycle: Cycle, Sequencers { all, active }: Sequencers, mut around: Around) {
    let now = cycle.now;
    for sm in active.0.begin_once(now).iter() {
        let sequencer = &mut all.0[sm];
        while sequencer.due <= now && !sequencer.queue.is_empty() {
            sequencer.step(&mut cycle, &mut around);
        }
        if !sequencer.queue.is_empty() {
            active.0.activate_at(now, sequencer.due, sm);
        }
    }
    active.0.end(now);
}
