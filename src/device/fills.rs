//! Launches that do nothing but stream whole lines into one large stretch of memory. They run functionally, and take the time
//! that DRAM, or the starting of their blocks, needs for that.

use super::streams::Admitted;
use super::{Origin, Region, Route, Transfer};
use crate::counters::{Counters, Stall};
use crate::isa::{Access, AccessKind, Instruction, Operation, Space};
use crate::memory::{GLOBAL_BASE, LINE_BYTES, SECTOR_BYTES};
use crate::model::Model;
use crate::sm::{Frozen, Grid, Notes, Stores, Untimed};

/// With more instructions for a line, the SMs could set the pace.
const INSTRUCTIONS_FOR_LINE: u64 = 8;
/// What a block may spend before its first store.
const INSTRUCTIONS_TO_BEGIN: u64 = 1 << 12;
/// One line in so many may be a part of one, or be written twice.
const IRREGULAR_ONE_IN: u64 = 100;

/// At least half the L2, and at least 16 MiB.
pub fn is_large(model: &Model, bytes: u64) -> bool {
    bytes >= (u64::from(model.l2.kilobytes) << 9).max(16 << 20)
}

fn only_writes(instruction: &Instruction) -> bool {
    match instruction.operation {
        Operation::Access(Access { kind, space, .. }) => {
            matches!((kind, space), (AccessKind::Store, Space::Global | Space::Generic) | (_, Space::Constant { .. }))
        }
        Operation::Bulk(_) | Operation::Texture(_) | Operation::CallDriver | Operation::Sleep => false,
        _ => true,
    }
}

impl Admitted {
    /// Such a launch reads nothing, so running it twice does no harm.
    pub fn may_be_fill(&self, model: &Model) -> bool {
        self.launch.blocks() >= model.sm.count.into() && self.launch.kernel.code.iter().all(only_writes)
    }
}

/// Runs a launch that may be a fill, until it shows that it is none. Of one that is, returns the counters and what it wrote.
pub fn run(grid: Grid, blocks_per_sm: u32, frozen: &mut Frozen) -> Option<(Counters, Transfer)> {
    let (blocks, line) = (grid.shape.blocks(), u64::from(LINE_BYTES));
    let mut untimed = Untimed::new(&frozen.model, grid, blocks_per_sm, 0, None);
    untimed.notes = Notes::Stores(Stores::default());
    let stores = |untimed: &Untimed| if let Notes::Stores(stores) = untimed.notes { Some(stores) } else { None };
    while !untimed.has_ended() {
        untimed.advance(frozen).ok()?;
        let Stores { whole, partial, .. } = stores(&untimed)?;
        let is_small =
            untimed.executed.blocks > 0 && !is_large(&frozen.model, whole * line * blocks / untimed.executed.blocks);
        let is_busy = untimed.executed.instructions > INSTRUCTIONS_TO_BEGIN + INSTRUCTIONS_FOR_LINE * whole;
        if is_small || is_busy || partial > line + whole / IRREGULAR_ONE_IN {
            return None;
        }
    }
    let Stores { whole, first, last, .. } = stores(&untimed)?;
    let lines = u64::from(last - first) + 1;
    let (model, bytes) =
        (lines.abs_diff(whole) <= whole / IRREGULAR_ONE_IN).then_some((&frozen.model, lines * line))?;
    let active =
        (bytes as f64 / model.dram_bytes_per_cycle()).max(blocks as f64 / model.launch.blocks_per_cycle) as u64;
    let (issued, issue_slots) =
        (untimed.executed.instructions, active * u64::from(model.sm.count * model.sm.schedulers));
    let mut counters = Counters {
        cycles: active + model.launch.overhead,
        active_cycles: active,
        sm_active_cycles: active * u64::from(model.sm.count),
        warp_instructions: issued,
        warp_cycles: issued,
        issue_slots,
        empty_slots: issue_slots.checked_sub(issued)?,
        l2_write_sectors: bytes / u64::from(SECTOR_BYTES),
        dram_write_bytes: bytes,
        ..Counters::default()
    };
    counters.stalls[Stall::Selected] = issued;
    let to = Some(Region { address: GLOBAL_BASE + u64::from(first) * line, pitch: bytes, slice_pitch: 0 });
    Some((
        counters,
        Transfer { from: Origin::Fill([0; 4]), to, extent: [bytes, 1, 1], route: Route::Fill, pageable: false },
    ))
}
