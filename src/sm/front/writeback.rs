//! Takes the completions that are due: results are written, and the warps that waited for them go on.

use crate::counters::Stall;
use crate::engine::{One, warm_host_cache};
use crate::isa::{Operation, PRODUCT_COUNTER, Pc};
use crate::sm::completion::{Completion, Completions};
use crate::sm::cycle::Cycle;
use crate::sm::floorplan::{Floorplan, Phase};
use crate::sm::front::readiness::FrontEnd;
use crate::sm::front::scoreboard::QUEUED_PRODUCTS;
use crate::sm::grid::Grid;
use crate::sm::sync::block_slots::BlockSlots;
use crate::sm::warp::Warp;

pub fn install(sms: &mut Floorplan) {
    sms.run::<Completions, _, _>(Phase::WriteBack, write_back);
}

fn write_back(mut cycle: Cycle, One(completions): One<Completions>, mut front: FrontEnd, mut blocks: BlockSlots) {
    let (now, grids) = (cycle.now, &cycle.frozen.grids);
    completions.turn_to(now);
    for index in completions.coming().filter_map(Completion::warp) {
        front.warps.0[index].warm_host_cache();
        warm_host_cache(&raw const front.statuses.0[index]);
    }
    while let Some(completion) = completions.pop() {
        let index = match completion {
            Completion::Nothing => continue,
            Completion::Resume(index) => {
                resume(&mut cycle, &mut front, &mut blocks, index.into());
                continue;
            }
            Completion::Drained(index) => {
                blocks.drain(front.context(&mut cycle, index.into()));
                continue;
            }
            Completion::SourcesRead(index, pc) => {
                let warp = &mut front.warps.0[usize::from(index)];
                grids[warp.launch].decoded[pc as usize]
                    .control
                    .read_counter
                    .inspect(|&counter| warp.counts.release(counter));
                index
            }
            Completion::ResultWritten(index, pc) => {
                write_result(&mut front.warps.0[usize::from(index)], grids, pc, now);
                index
            }
            Completion::CopyLanded(index, pc) => {
                let warp = &mut front.warps.0[usize::from(index)];
                write_result(warp, grids, pc, now);
                warp.copies.land();
                finish_copy_groups(warp, &grids[warp.launch], &mut blocks, [now; 2], completions);
                index
            }
            Completion::ProductBegun(index) => {
                front.warps.0[usize::from(index)].counts.release(QUEUED_PRODUCTS);
                index
            }
            Completion::ProductDone(index, ends_group) => {
                let warp = &mut front.warps.0[usize::from(index)];
                warp.in_flight -= 1;
                if ends_group {
                    warp.counts.release(PRODUCT_COUNTER);
                }
                index
            }
        };
        if let Some(Stall::LongScoreboard | Stall::ShortScoreboard | Stall::Gmma | Stall::Drain) =
            front.warps.0[usize::from(index)].blocked_on
        {
            resume(&mut cycle, &mut front, &mut blocks, index.into());
        }
    }
}

#[inline(always)]
fn write_result(warp: &mut Warp, grids: &[Grid], pc: Pc, now: u64) {
    let decoded = &grids[warp.launch].decoded[pc as usize];
    warp.in_flight -= 1;
    if let Some(counter) = decoded.control.write_counter {
        warp.counts.release(counter);
    }
    if let Some(hazards) = decoded.hazards() {
        warp.scoreboard.write(hazards, now, decoded.result_stall);
    }
}

/// Books the time for which a warp was blocked, and looks again at what it needs.
#[inline(never)]
fn resume(cycle: &mut Cycle, front: &mut FrontEnd, blocks: &mut BlockSlots, index: usize) {
    let (now, mut context) = (cycle.now, front.context(cycle, index));
    let Some(reason) = context.warp.blocked_on.take() else { return };
    context.hold(reason, now);
    if reason == Stall::Drain { blocks.drain(context.reborrow()) } else { context.prepare(now) }
}

/// Completes at `at` each commit whose copies have all landed by `now`, and makes the arrivals that waited for them.
pub fn finish_copy_groups(
    warp: &mut Warp,
    grid: &Grid,
    blocks: &mut BlockSlots,
    [now, at]: [u64; 2],
    completions: &mut Completions,
) {
    while let Some(pc) = warp.copies.landed_group() {
        if let Operation::ArriveAfterCopies(operation) = grid.decoded[pc as usize].instruction.operation {
            warp.threads.arrivals.apply_oldest(operation, &mut blocks.contents.0[warp.block].shared);
            blocks.changes.0.push(warp.block.into());
        }
        Completion::ResultWritten(warp.index, pc).at(now, at, completions);
    }
}
