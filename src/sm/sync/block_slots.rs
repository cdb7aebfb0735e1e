//! Blocks come to an SM, and leave it when their last warp has drained.

use bevy_ecs::component::Component;

use crate::counters::Stall;
use crate::engine::{Calendar, Column, One, Port, Queue, columns};
use crate::model::Model;
use crate::policy::{self, WarpSet};
use crate::sm::completion::{Completion, Completions};
use crate::sm::cycle::Cycle;
use crate::sm::execute::{BlockContents, BlockName, ClusterSms};
use crate::sm::floorplan::{Floorplan, NewLaunch, Phase};
use crate::sm::front::readiness::{FrontEnd, WarpContext};
use crate::sm::probe::{Activity, BlockPlace, WarpPlace};
use crate::sm::sync::barriers::{Arrival, Barriers};
use crate::sm::sync::sleepers::Changes;

pub fn install(sms: &mut Floorplan) {
    sms.add(sms.model.sm.max_blocks, |_, _| (Block::default(), BlockContents::default()));
    sms.add(1, |model, _| WarpSlots::new(Port::new(model.launch.warps_per_cycle, 1)));
    sms.run::<Calendar<BlockStart>, _, _>(Phase::Admit, admit_blocks);
    sms.run::<Queue<Admitted>, _, _>(Phase::Start, start_warps);
}

#[derive(Clone, Copy, Debug)]
pub struct BlockStart {
    pub sm: usize,
    pub launch: usize,
    /// Its cluster's linear index among the grid's, its rank there, and where all of them go.
    pub cluster: u64,
    pub rank: u8,
    pub sms: ClusterSms,
}

#[derive(Clone, Copy, Debug)]
pub struct BlockEnd {
    pub cycle: u64,
    pub sm: usize,
    pub launch: usize,
}

/// Those of this window, for the dispatcher.
#[derive(Component, Default)]
pub struct BlockEnds(pub Vec<BlockEnd>);

/// A block that has been given the block slot with this index in the actor.
struct Admitted(BlockStart, usize);

/// A block slot.
#[derive(Component, Default)]
pub struct Block {
    warps: WarpSet,
    /// How many of them have not drained.
    draining: u32,
}

/// Those of an SM.
#[derive(Component)]
pub struct WarpSlots {
    taken: WarpSet,
    /// The launch that its caches were last emptied for.
    launch: Option<usize>,
    /// That of its latest block.
    latest_launch: Option<usize>,
    arrivals: u64,
    active_since: u64,
    /// Sets up one warp after another.
    launcher: Port,
}

impl WarpSlots {
    fn new(launcher: Port) -> Self {
        Self { taken: WarpSet::default(), launch: None, latest_launch: None, arrivals: 0, active_since: 0, launcher }
    }
}

columns! {
    pub struct BlockSlots<'w> {
        pub contents: Column<'w, BlockContents>,
        blocks: Column<'w, Block>,
        barriers: Column<'w, Barriers>,
        warp_slots: Column<'w, WarpSlots>,
        ends: One<'w, BlockEnds>,
        pub changes: One<'w, Changes>,
    }
}

/// Gives the blocks that arrive in this cycle their slots. The dispatcher has made sure that they fit.
fn admit_blocks(
    cycle: Cycle,
    One(starts): One<Calendar<BlockStart>>,
    slots: BlockSlots,
    (One(admitted), One(new_launches)): (One<Queue<Admitted>>, One<Queue<NewLaunch>>),
) {
    let (max_warps, max_blocks) = (cycle.model().sm.max_warps as usize, cycle.model().sm.max_blocks as usize);
    starts.turn_to(cycle.now);
    while let Some(start) = starts.pop() {
        let (sm, grid) = (start.sm - cycle.first_sm, &cycle.frozen.grids[start.launch]);
        let warp_slots = &mut slots.warp_slots.0[sm];
        if warp_slots.taken.is_empty() {
            warp_slots.active_since = cycle.now;
            if warp_slots.launch.replace(grid.number) != Some(grid.number) {
                new_launches.push(NewLaunch { sm, launch: start.launch });
            }
        }
        let free = (0..max_warps).filter(|&slot| !warp_slots.taken.contains(slot));
        let warps: WarpSet = free.take(grid.shape.warps() as usize).collect();
        warp_slots.taken = warp_slots.taken | warps;

        let index = (sm * max_blocks..(sm + 1) * max_blocks).find(|&index| slots.blocks.0[index].warps.is_empty());
        let index = index.expect("the block fits");
        slots.blocks.0[index] = Block { warps, draining: grid.shape.warps() };
        slots.barriers.0[index].reset(grid.shape.warps());
        let name =
            BlockName { sm: start.sm as u16, rank: start.rank, launch: grid.number as u32, cluster: start.cluster };
        slots.contents.0[index].start(grid, name, start.sms);
        admitted.push(Admitted(start, index));
    }
}

fn start_warps(
    mut cycle: Cycle,
    (One(admitted), One(new_launches)): (One<Queue<Admitted>>, One<Queue<NewLaunch>>),
    slots: BlockSlots,
    mut front: FrontEnd,
) {
    let (model, now) = (cycle.model(), cycle.now);
    new_launches.clear();
    for Admitted(start, index) in admitted.drain() {
        let (sm, grid) = (start.sm - cycle.first_sm, &cycle.frozen.grids[start.launch]);
        let (block, block_slot) = (
            BlockPlace {
                sm: start.sm as u32,
                launch: grid.number,
                block: grid.shape.linear_index(slots.contents.0[index].index),
            },
            index % model.sm.max_blocks as usize,
        );
        cycle.report(|| Activity::BlockStart { block, slot: block_slot as u32, kernel: &grid.kernel });
        if slots.warp_slots.0[sm].latest_launch.replace(grid.number) != Some(grid.number) {
            book_lost_slots(&mut cycle, &mut front, sm);
        }
        for (number, slot) in (0..).zip(slots.blocks.0[index].warps.iter()) {
            let (warp_index, warp_slots) = (sm * model.sm.max_warps as usize + slot, &mut slots.warp_slots.0[sm]);
            let warp = &mut front.warps.0[warp_index];
            (warp.launch, warp.block, warp.place) =
                (start.launch, index, WarpPlace { block, slot: slot as u32, index: number });
            (warp.started_at, warp.ready_at, warp.fetched, warp.holds_slot) = (now, now, 0, true);
            warp.threads.start(grid, number, start.rank);
            warp.scoreboard.reset(grid.scoreboard_entries);

            let mut context = front.context(&mut cycle, warp_index);
            (context.status.arrival, context.status.block) = (warp_slots.arrivals, block_slot);
            warp_slots.arrivals += 1;
            context.scheduler.admit(slot, now);
            // Nsight Compute books a warp's start as a wait for its first instruction.
            context.hold(
                if model.fetch.perfect { Stall::Wait } else { Stall::NoInstruction },
                warp_slots.launcher.pass(now, 1) + model.launch.warp_latency + noise(model, block.block, number),
            );
            context.notify(policy::Event::Start { block: block_slot });
            context.prepare(now);
        }
    }
}

/// By how much a warp of a block starts late under the model's seed.
fn noise(Model { noise, .. }: &Model, block: u64, warp: u32) -> u64 {
    let choices = if noise.seed == 0 { 1 } else { noise.start_cycles + 1 };
    policy::spread(block as u32, noise.salt(warp), choices as usize) as u64
}

/// Slots are lost to the warp that issues next. One of a launch that only begins now must not get those of earlier cycles.
#[cold]
fn book_lost_slots(cycle: &mut Cycle, front: &mut FrontEnd, sm: usize) {
    let (now, max_warps) = (cycle.now, cycle.model().sm.max_warps as usize);
    for index in sm * max_warps..(sm + 1) * max_warps {
        if front.warps.0[index].holds_slot {
            let WarpContext { cycle, warp, scheduler, .. } = front.context(cycle, index);
            let counters = cycle.launches[warp.launch].at(warp.pc());
            scheduler.lose_slots(now, warp.blocked_on.unwrap_or(warp.held_by), counters);
        }
    }
}

/// Ends every warp where it stands, so that the counts of a stopped run add up.
pub fn abandon_warps(mut cycle: Cycle, mut slots: BlockSlots, mut front: FrontEnd) {
    let now = cycle.now;
    for index in 0..front.warps.0.len() {
        if !front.warps.0[index].holds_slot {
            continue;
        }
        let mut context = front.context(&mut cycle, index);
        context.hold(context.warp.blocked_on.unwrap_or(Stall::NotSelected), now);
        let (counters, held_by) =
            (context.cycle.launches[context.warp.launch].at(context.warp.pc()), context.warp.held_by);
        // A wait whose end is known has been booked in full.
        let ahead = context.warp.ready_at - now;
        let returned = ahead.min(counters.stalls[held_by]);
        counters.stalls[held_by] -= returned;
        counters.warp_cycles += ahead - returned;
        context.scheduler.lose_slots(now, held_by, counters);
        slots.free(context);
    }
}

impl BlockSlots<'_> {
    /// A warp's last lane has exited.
    pub fn exit(&mut self, mut context: WarpContext, arrivals: &mut Queue<Arrival>, completions: &mut Completions) {
        let (now, index) = (context.cycle.now, context.warp.index);
        context.scheduler.resident.remove(context.warp.slot);
        context.scheduler.last = None;
        if self.barriers.0[context.warp.block].note_exit(context.warp.slot) {
            arrivals.push(Arrival::Exit { warp: index.into() });
        }
        context.hold(Stall::Drain, now + context.cycle.model().launch.exit_latency);
        Completion::Drained(index).at(now, context.warp.ready_at, completions);
        context.status.stall = Stall::Drain;
        context.notify(policy::Event::Exit);
    }

    /// Lets an exited warp go once its results are in.
    pub fn drain(&mut self, mut context: WarpContext) {
        if context.warp.in_flight == 0 { self.free(context) } else { context.block(Stall::Drain) }
    }

    fn free(&mut self, WarpContext { cycle, warp, status, scheduler, .. }: WarpContext) {
        let (now, launch, place) = (cycle.now, &mut cycle.launches[warp.launch], warp.place.block);
        let counters = launch.at(warp.pc());
        warp.holds_slot = false;
        counters.warp_cycles += now - warp.started_at;
        scheduler.dismiss(now, counters);

        let (block, warp_slots) = (&mut self.blocks.0[warp.block], &mut self.warp_slots.0[warp.sm]);
        block.draining -= 1;
        if block.draining == 0 {
            warp_slots.taken = warp_slots.taken - std::mem::take(&mut block.warps);
            self.contents.0[warp.block].is_resident = false;
            launch.sm_active_cycles += now - std::mem::replace(&mut warp_slots.active_since, now);
            self.ends.0.0.push(BlockEnd { cycle: now, sm: place.sm as usize, launch: warp.launch });
            cycle.report(|| Activity::BlockEnd { block: place, slot: status.block as u32 });
        }
    }
}
