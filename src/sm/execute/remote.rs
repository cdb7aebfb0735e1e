//! Accesses to the shared memory of other blocks. Like global stores, they are made at the window's end, in one order.

use std::sync::Arc;

use super::cluster::{BlockName, Cargo, Packet, Signal};
use super::spaces::{Job, Work};
use super::tile::Tile;
use super::{BlockContents, Context, FaultKind, Outcome, Problem, Threads, distinct, first_lane, problem};
use crate::isa::{AccessKind, Atomic, Instruction, LaneMask, Lanes, Mbarrier, Operation, Pc, abi, lanes_of};
use crate::memory::{Addresses, LINE_BYTES, SECTOR_BYTES, Words};

pub struct RemoteAccess {
    pub cycle: u64,
    /// The warp that makes it: its SM, its index in its actor, and its block with its number there.
    pub sm: usize,
    pub warp: usize,
    pub thread: ([u32; 3], u32),
    pub pc: Pc,
    pub lanes: LaneMask,
    pub to: BlockName,
    change: RemoteChange,
}

pub(super) enum RemoteChange {
    /// Only a signal follows.
    Nothing,
    Lanes {
        work: Work,
        bytes: u8,
        offsets: Box<Lanes>,
        operands: Vec<Lanes>,
    },
    Tile(Arc<Tile>),
}

impl RemoteAccess {
    /// Returns what it has read, if its warp wants that.
    pub fn apply(&self, block: &mut BlockContents) -> Option<Words> {
        match self.change {
            RemoteChange::Nothing => {}
            RemoteChange::Tile(ref tile) => tile.write_to(&mut block.shared),
            RemoteChange::Lanes { work, bytes, ref offsets, ref operands } => {
                let (job, mut values) =
                    (Job { work, bytes, addresses: &Addresses::default(), operands }, Words::default());
                job.apply(&mut block.shared, offsets, self.lanes, &mut values);
                return matches!(work, Work::Load | Work::Atomic(_, true)).then_some(values);
            }
        }
        None
    }

    pub fn finds_no_block(&self) -> Problem {
        let what =
            format!("accesses the shared memory of rank {} of its cluster, a block that has exited", self.to.rank);
        Problem { kind: FaultKind::Other, lane: first_lane(self.lanes), what }
    }
}

impl Context<'_> {
    pub(super) fn access_peer(
        &mut self,
        to: BlockName,
        (number, pc): (u32, Pc),
        lanes: LaneMask,
        change: RemoteChange,
    ) {
        let (cycle, thread) = (self.now, (self.block.index, number));
        self.scratch.remote.push(RemoteAccess { cycle, sm: self.sm, warp: self.warp, thread, pc, lanes, to, change });
    }

    /// The offset of an `mbarrier` in its block.
    pub(super) fn check_mbarrier(&self, address: u32, lanes: LaneMask) -> Outcome<u32> {
        let (offset, bytes) = (address % abi::WINDOW_BYTES as u32, u32::from(Mbarrier::BYTES));
        match (offset.is_multiple_of(bytes), offset + bytes <= self.block.shared.len() as u32) {
            (true, true) => Ok(offset),
            (is_aligned, _) => problem(
                if is_aligned { FaultKind::IllegalAddress } else { FaultKind::Misaligned },
                lanes,
                format!("arrives at shared address {offset:#x}, which is misaligned or out of bounds"),
            ),
        }
    }
}

impl Job<'_> {
    /// Sends the lanes to the blocks that their addresses name. With `barriers`, those count the bytes. `maker` is the warp's
    /// number and the instruction.
    #[inline(never)]
    pub fn in_peers(
        &self,
        lanes: LaneMask,
        maker: (u32, Pc),
        barriers: Option<&Lanes>,
        context: &mut Context,
    ) -> Outcome<()> {
        let offsets = self.shared_offsets(lanes, context)?;
        let cargo = match self.work {
            Work::Load => Cargo::Load,
            Work::Store => Cargo::Store,
            Work::Atomic(..) => Cargo::Atomic,
            Work::Prefetch => return Ok(()),
        };
        for (rank, lanes) in distinct(&self.ranks(), lanes) {
            let to = context.peer(rank, lanes)?;
            let packet = |lanes: LaneMask, signal| {
                let [lines, sectors] =
                    [LINE_BYTES, SECTOR_BYTES].map(|bytes| Lanes(offsets.0.map(|offset| offset / bytes)));
                let lines =
                    distinct(&lines, lanes).filter(|(_, lanes)| cargo != Cargo::Atomic || !lanes.is_power_of_two());
                Packet {
                    to,
                    cargo,
                    lines: lines.count() as u8,
                    sectors: distinct(&sectors, lanes).count() as u8,
                    signal,
                }
            };
            if let Work::Atomic(Atomic::Mbarrier(operation), _) = self.work {
                for lane in lanes_of(lanes) {
                    let operand = self.operands.first().map_or(0, |operand| operand.0[lane]);
                    let signal = Signal::Mbarrier { address: offsets.0[lane], operation, operand };
                    context.scratch.packets.push(packet(1 << lane, Some(signal)));
                }
                context.access_peer(to, maker, lanes, RemoteChange::Nothing);
                continue;
            }
            for (barrier, lanes) in distinct(barriers.unwrap_or(&Lanes::default()), lanes) {
                let (operation, operand) = (Mbarrier::COUNT_BYTES, lanes.count_ones() * u32::from(self.bytes));
                let address = barriers.map(|_| context.check_mbarrier(barrier, lanes)).transpose()?;
                context
                    .scratch
                    .packets
                    .push(packet(lanes, address.map(|address| Signal::Mbarrier { address, operation, operand })));
            }
            let Self { work, bytes, operands, .. } = *self;
            context.access_peer(
                to,
                maker,
                lanes,
                RemoteChange::Lanes { work, bytes, offsets: offsets.into(), operands: operands.into() },
            );
        }
        Ok(())
    }
}

impl Threads {
    /// Writes what a remote load or atomic has found.
    pub fn finish_remote(&mut self, instruction: &Instruction, mut values: Words, lanes: LaneMask) {
        let Operation::Access(access) = instruction.operation else { return };
        match access.kind {
            AccessKind::Atomic(atomic) => self.report_success(instruction, atomic, &values, lanes),
            _ => super::access::extend_sign(access, &mut values),
        }
        self.write(instruction, &values, lanes);
    }
}
