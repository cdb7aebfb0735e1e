//! Special registers: indices, lane masks and clocks.

use super::{Context, Effect, Threads};
use crate::isa::{Instruction, LaneMask, Lanes, Special, WARP_SIZE};

impl Threads {
    #[inline(always)]
    pub(super) fn read_special(
        &mut self,
        instruction: &Instruction,
        special: Special,
        enabled: LaneMask,
        context: &Context,
    ) -> Effect {
        let by_lane = |value: fn(u32) -> u32| Lanes::from_fn(|lane| value(lane as u32));
        let nanoseconds = || (context.now as f64 * 1e3 / context.frozen.model.clock_mhz) as u64;
        let in_clusters = |axis: u8| {
            let (index, size) = (context.block.index[usize::from(axis)], context.grid.shape.cluster[usize::from(axis)]);
            (index / size, index % size)
        };
        let (mut high, grid) = (0, context.grid);
        let mut same = |value: u64| {
            high = (value >> 32) as u32;
            Lanes([value as u32; WARP_SIZE])
        };
        let value = match special {
            Special::ThreadIndex(axis) => grid.thread_indices[self.number as usize][usize::from(axis)],
            Special::BlockIndex(axis) => same(context.block.index[usize::from(axis)].into()),
            Special::ClusterIndex(axis) => same(in_clusters(axis).0.into()),
            Special::IndexInCluster(axis) => same(in_clusters(axis).1.into()),
            Special::Rank => same(context.block.name.rank.into()),
            Special::Lane => by_lane(|lane| lane),
            Special::Warp => same(context.slot as u64),
            Special::Sm => same(context.sm as u64),
            Special::VirtualId => same((context.sm << 20 | context.slot << 8) as u64),
            Special::LanesEqual => by_lane(|lane| 1 << lane),
            Special::LanesBelow => by_lane(|lane| !(u32::MAX << lane)),
            Special::LanesUpTo => by_lane(|lane| !(u32::MAX << lane << 1)),
            Special::LanesAbove => by_lane(|lane| u32::MAX << lane << 1),
            Special::LanesFrom => by_lane(|lane| u32::MAX << lane),
            Special::SharedBytes => same(context.grid.shape.shared_bytes.into()),
            Special::Clock => same(context.now),
            Special::ClockHigh => same(context.now >> 32),
            Special::Nanoseconds => same(nanoseconds()),
            Special::NanosecondsHigh => same(nanoseconds() >> 32),
            Special::Fixed(value) => same(value.into()),
        };
        self.write(instruction, &[value, Lanes([high; WARP_SIZE])], enabled);
        Effect::None
    }
}
