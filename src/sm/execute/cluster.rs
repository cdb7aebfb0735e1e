//! A block's place in its cluster, the cluster's barrier, and the signals that blocks send each other.

use super::{BlockContents, Context, Effect, FaultKind, Outcome, Threads, problem};
use crate::isa::abi::MAX_CLUSTER_BLOCKS;
use crate::isa::{LaneMask, Mbarrier};
use crate::model::MAX_WARPS;
use crate::sm::grid::Grid;

/// By rank: the SM of each block of a cluster.
pub type ClusterSms = [u16; MAX_CLUSTER_BLOCKS];

/// Tells a block from all others that the device has ever run. Without clusters each is one of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockName {
    pub sm: u16,
    pub rank: u8,
    /// Its launch's number.
    pub launch: u32,
    pub cluster: u64,
}

/// The phases of a cluster's barrier at which each has arrived. One that has exited has arrived at all.
pub struct Cluster {
    pub sms: ClusterSms,
    warps: [u32; MAX_WARPS as usize],
    /// As far as this block has heard.
    blocks: [u32; MAX_CLUSTER_BLOCKS],
    /// What it has told the others.
    announced: u32,
}

/// What takes effect in a block at the cycle of its arrival, since warps there may be waiting for it.
#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Mbarrier {
        address: u32,
        operation: Mbarrier,
        operand: u32,
    },
    /// The block of a rank has arrived at so many phases of the cluster's barrier.
    Arrived {
        rank: u8,
        phases: u32,
    },
}

/// What an instruction sends to one block of its cluster.
#[derive(Clone, Copy, Debug)]
pub struct Packet {
    pub to: BlockName,
    pub cargo: Cargo,
    /// Those that need a header. An atomic of one lane has room in its own.
    pub lines: u8,
    pub sectors: u8,
    pub signal: Option<Signal>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cargo {
    /// It has only its signal, which takes no turn at a port.
    Nothing,
    Load,
    Store,
    Atomic,
}

impl Packet {
    pub fn of_signal(to: BlockName, signal: Signal) -> Self {
        Self { to, cargo: Cargo::Nothing, lines: 0, sectors: 0, signal: Some(signal) }
    }
}

impl Cluster {
    pub fn new(grid: &Grid, sms: ClusterSms) -> Self {
        let absent = |count: u32| move |index: usize| if index < count as usize { 0 } else { u32::MAX };
        let (warps, blocks) = (absent(grid.shape.warps()), absent(grid.shape.cluster_blocks()));
        Self { sms, warps: std::array::from_fn(warps), blocks: std::array::from_fn(blocks), announced: 0 }
    }

    /// The blocks for which a warp of this one has to wait.
    pub fn awaited_by(&self, warp: u32) -> usize {
        self.blocks.iter().filter(|&&phases| phases < self.warps[warp as usize]).count()
    }
}

impl BlockContents {
    pub fn is(&self, name: BlockName) -> bool {
        self.is_resident && self.name == name
    }

    pub fn peer(&self, rank: u32) -> BlockName {
        let sm = self.cluster.as_ref().map_or(self.name.sm, |cluster| cluster.sms[rank as usize]);
        BlockName { sm, rank: rank as u8, ..self.name }
    }

    /// Its maker has checked a barrier's address.
    pub fn take_signal(&mut self, signal: Signal) {
        match signal {
            Signal::Mbarrier { address, operation, operand } => {
                let word = operation.apply(self.mbarrier(address), operand.into());
                self.shared[address as usize..][..Mbarrier::BYTES.into()].copy_from_slice(&word.to_le_bytes());
            }
            Signal::Arrived { rank, phases } => {
                self.cluster.iter_mut().for_each(|cluster| cluster.blocks[usize::from(rank)] = phases);
            }
        }
    }

    pub fn mbarrier(&self, address: u32) -> u64 {
        bytemuck::pod_read_unaligned(&self.shared[address as usize..][..Mbarrier::BYTES.into()])
    }

    pub fn is_cluster_barrier_open(&self, warp: u32) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| cluster.awaited_by(warp) == 0)
    }
}

impl Threads {
    /// The last warp of a block tells all blocks.
    #[inline(never)]
    pub(super) fn arrive_at_cluster(&self, exits: bool, context: &mut Context) {
        let Some(cluster) = &mut context.block.cluster else { return };
        let own = &mut cluster.warps[self.number as usize];
        *own = if exits { u32::MAX } else { own.saturating_add(1) };
        let phases = cluster.warps.into_iter().fold(u32::MAX, u32::min);
        if std::mem::replace(&mut cluster.announced, phases) < phases {
            let (block, signal) = (&*context.block, Signal::Arrived { rank: context.block.name.rank, phases });
            let ranks = 0..context.grid.shape.cluster_blocks();
            context.scratch.packets.extend(ranks.map(|rank| Packet::of_signal(block.peer(rank), signal)));
        }
    }

    pub(super) fn wait_at_cluster(&self, context: &Context) -> Effect {
        if context.block.is_cluster_barrier_open(self.number) { Effect::None } else { Effect::WaitAtCluster }
    }
}

impl Context<'_> {
    /// The block of a rank that `lanes` have named.
    pub(super) fn peer(&self, rank: u32, lanes: LaneMask) -> Outcome<BlockName> {
        match self.grid.shape.cluster_blocks() {
            blocks if rank < blocks => Ok(self.block.peer(rank)),
            blocks => {
                let what =
                    format!("names the shared memory of rank {rank}, and its cluster has ranks 0 to {}", blocks - 1);
                problem(FaultKind::IllegalAddress, lanes, what)
            }
        }
    }
}
