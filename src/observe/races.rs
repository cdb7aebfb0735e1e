//! Finds shared-memory races by happens-before: barriers and `mbarrier`s order warps, and `__syncwarp` orders lanes.
//!
//! A race is found whether or not this run's timing let it do harm.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::findings::{Findings, Hazard};
use super::mbarriers::{Copies, Mbarriers};
use super::shadow::{Clock, Epoch, IN_FLIGHT, Order, Role, Use, WORD_BYTES, Word};
use crate::isa::{
    ADDRESS_SOURCES, Access, AccessKind, Atomic, Feature, Flow, Instruction, Kernel, LaneMask, Lanes, Operation, Pc,
    Place, Space, lanes_of,
};
use crate::sm::probe::{BlockPlace, Issue, SharedAccess, SharedState, WarpPlace};

/// So many loads may lie between a compare-and-swap and the one that read its word.
const RECENT_LOADS: usize = 16;

#[derive(Default)]
pub(super) struct Checker {
    blocks: FxHashMap<BlockPlace, Block>,
}

#[derive(Default)]
struct Block {
    kernel: Arc<Kernel>,
    words: Vec<Word>,
    warps: Vec<Warp>,
    barriers: FxHashMap<u32, Barrier>,
    mbarriers: Mbarriers,
    has_compare_and_swap: bool,
    /// A thread that has exited counts as having arrived at every barrier.
    exited: Clock,
    /// Of the arrivals at its cluster's barrier.
    arrived_at_cluster: Clock,
    /// Whether bulk copies or other blocks may write to it. Those writes are not followed.
    has_unseen_writers: bool,
}

#[derive(Default)]
struct Barrier {
    arrived: Clock,
    waiting: Vec<u32>,
}

#[derive(Clone, Default)]
struct Warp {
    order: Order,
    /// The words of its asynchronous copies since the last commit.
    uncommitted: Vec<usize>,
    /// The words of each committed group that it has not waited for, oldest first.
    committed: VecDeque<Vec<usize>>,
    /// The dependence counter that those groups hold.
    copy_counter: u8,
    /// The copies that it has left to an `mbarrier`, for which it may yet wait itself.
    handed_over: Option<Copies>,
    /// Its last loads since a barrier, with their addresses and lanes.
    loads: VecDeque<(Pc, Lanes, LaneMask)>,
}

impl Warp {
    /// Orders what these lanes have done before what any of them does next.
    fn synchronise(&mut self, index: u32, lanes: LaneMask) {
        let epoch = self.order.clock.of(index) + 1;
        self.order.clock.raise(index, epoch);
        lanes_of(lanes).for_each(|lane| self.order.lanes[lane] = self.order.lanes[lane].max(epoch));
    }

    /// Lands all but the newest `keep` groups of copies.
    fn wait_for_copies(&mut self, index: u32, keep: usize, words: &mut [Word]) {
        let landed = self.committed.len().saturating_sub(keep);
        self.handed_over.take_if(|_| landed > 0).into_iter().for_each(|copies| land(copies, words));
        let landed = self.committed.drain(..landed).flatten().collect();
        land(Copies { warp: index, epoch: self.order.clock.of(index), words: landed }, words);
    }

    /// The load with which a lane last read the word at `address`.
    fn last_load(&self, lane: usize, address: u32) -> Option<Pc> {
        let reads_it = |(_, addresses, lanes): &&(Pc, Lanes, LaneMask)| {
            lanes >> lane & 1 == 1 && addresses.0[lane] / WORD_BYTES == address / WORD_BYTES
        };
        self.loads.iter().rev().find(reads_it).map(|&(pc, ..)| pc)
    }
}

fn land(copies: Copies, words: &mut [Word]) {
    for word in copies.words {
        let writes = words[word].writes.iter_mut();
        writes
            .filter(|write| write.warp == copies.warp && write.epoch == IN_FLIGHT)
            .for_each(|copy| copy.epoch = copies.epoch);
    }
}

fn atomic_of(instruction: &Instruction) -> Option<Atomic> {
    if let Operation::Access(Access { kind: AccessKind::Atomic(atomic), .. }) = instruction.operation {
        Some(atomic)
    } else {
        None
    }
}

fn is_arrival(instruction: &Instruction) -> bool {
    matches!(atomic_of(instruction), Some(Atomic::Mbarrier(operation)) if !operation.is_test())
}

/// The lanes of an arrival that stay in their block. Of those on one barrier, the first stands for all.
fn own_lanes(instruction: &Instruction, shared: SharedState) -> LaneMask {
    let may_leave = matches!(instruction.operation, Operation::Access(Access { space: Space::Cluster, .. }));
    if may_leave { shared.lanes } else { LaneMask::MAX }
}

impl Block {
    /// Orders a warp after the phases that are over, of any `mbarrier` that these lanes have read.
    fn observe_mbarriers(&mut self, index: u32, lanes: LaneMask, shared: SharedState) {
        let order = &mut self.warps[index as usize].order;
        for lane in lanes_of(lanes) {
            let Some((clock, copies)) = self.mbarriers.observe(shared.memory, shared.addresses.0[lane]) else {
                continue;
            };
            copies.into_iter().for_each(|copies| land(copies, &mut self.words));
            order.clock.join(clock);
            order.lanes[lane] = order.lanes[lane].max(clock.of(index));
        }
    }

    fn arrive_at_mbarriers(&mut self, index: u32, lanes: LaneMask, shared: SharedState, after_copies: bool) {
        let warp = &mut self.warps[index as usize];
        let mut copies = after_copies.then(|| {
            let groups = warp.committed.iter_mut().chain([&mut warp.uncommitted]);
            let copies = Copies {
                warp: index,
                epoch: warp.order.clock.of(index),
                words: groups.flat_map(std::mem::take).collect(),
            };
            warp.handed_over.insert(copies).clone()
        });
        warp.synchronise(index, lanes);
        for lane in lanes_of(lanes) {
            self.mbarriers.arrive(shared.memory, shared.addresses.0[lane], &warp.order.clock, copies.take());
        }
    }
}

fn warp_of(warps: &mut Vec<Warp>, index: u32) -> &mut Warp {
    if warps.len() <= index as usize {
        warps.resize(index as usize + 1, Warp::default());
    }
    &mut warps[index as usize]
}

impl Checker {
    pub fn block_start(&mut self, place: BlockPlace, kernel: &Arc<Kernel>) {
        let block = Block {
            kernel: kernel.clone(),
            has_compare_and_swap: kernel.code.iter().filter_map(atomic_of).any(Atomic::compares),
            has_unseen_writers: kernel.needs(Feature::BulkCopies) || kernel.needs(Feature::Clusters),
            ..Block::default()
        };
        self.blocks.insert(place, block);
    }

    pub fn block_end(&mut self, place: BlockPlace) {
        self.blocks.remove(&place);
    }

    pub fn issue(&mut self, place: WarpPlace, issue: Issue, shared: SharedState) {
        let Some(block) = self.blocks.get_mut(&place.block) else { return };
        let instruction = &block.kernel.code[issue.pc as usize];
        let warp = warp_of(&mut block.warps, place.index);
        if instruction.control.wait_mask >> warp.copy_counter & 1 == 1 {
            warp.wait_for_copies(place.index, 0, &mut block.words);
        }
        if issue.enabled == 0 {
            return;
        }
        // Where the compiler knows that a warp is converged, all that is left of `__syncwarp` is a NOP.
        if instruction.gathers || matches!(instruction.operation, Operation::Nop) {
            warp.synchronise(place.index, issue.enabled);
        }
        match instruction.operation {
            Operation::CommitCopies => {
                warp.copy_counter = instruction.control.write_counter.unwrap_or(0);
                // Counters hold at most 63, so older groups must have landed.
                warp.wait_for_copies(place.index, 63, &mut block.words);
                warp.committed.push_back(std::mem::take(&mut warp.uncommitted));
            }
            Operation::WaitCounters { zero_mask, .. } if zero_mask >> warp.copy_counter & 1 == 1 => {
                warp.wait_for_copies(place.index, 0, &mut block.words);
            }
            Operation::WaitCounters { counter, at_most, .. } if counter == warp.copy_counter => {
                warp.wait_for_copies(place.index, at_most.into(), &mut block.words);
            }
            Operation::Flow(Flow::Exit) => {
                warp.synchronise(place.index, 0);
                lanes_of(issue.enabled).for_each(|lane| warp.order.lanes[lane] = Epoch::MAX);
                block.exited.join(&warp.order.clock);
            }
            Operation::ArriveAtCluster => {
                warp.synchronise(place.index, LaneMask::MAX);
                block.arrived_at_cluster.join(&warp.order.clock);
            }
            // If it has to wait, it hears of the later arrivals then.
            Operation::WaitAtCluster => self.cluster_release(place),
            Operation::ArriveAfterCopies(_) => block.arrive_at_mbarriers(place.index, issue.enabled, shared, true),
            _ if is_arrival(instruction) => {
                block.arrive_at_mbarriers(place.index, issue.enabled & own_lanes(instruction, shared), shared, false)
            }
            Operation::Access(Access { kind: AccessKind::Atomic(Atomic::Mbarrier(_)), .. }) => {
                block.observe_mbarriers(place.index, issue.enabled, shared)
            }
            // Before sm_90, a wait is a loop of plain loads.
            Operation::Access(Access { kind: AccessKind::Load { .. }, .. }) if !block.mbarriers.is_empty() => {
                block.observe_mbarriers(place.index, shared.lanes, shared)
            }
            _ => {}
        }
    }

    pub fn phase_over(&mut self, place: WarpPlace, shared: SharedState) {
        self.blocks
            .get_mut(&place.block)
            .into_iter()
            .for_each(|block| block.observe_mbarriers(place.index, shared.lanes, shared));
    }

    pub fn cluster_release(&mut self, place: WarpPlace) {
        let Some(block) = self.blocks.get_mut(&place.block) else { return };
        let clock = &mut warp_of(&mut block.warps, place.index).order.clock;
        clock.join(&block.arrived_at_cluster);
        clock.join(&block.exited);
    }

    pub fn barrier_arrive(&mut self, place: WarpPlace, barrier: u32, waits: bool) {
        let Some(block) = self.blocks.get_mut(&place.block) else { return };
        let (warp, barrier) = (warp_of(&mut block.warps, place.index), block.barriers.entry(barrier).or_default());
        warp.synchronise(place.index, LaneMask::MAX);
        warp.loads.clear();
        barrier.arrived.join(&warp.order.clock);
        barrier.waiting.extend(waits.then_some(place.index));
    }

    pub fn barrier_release(&mut self, place: BlockPlace, barrier: u32) {
        let Some(block) = self.blocks.get_mut(&place) else { return };
        let Barrier { mut arrived, waiting } = block.barriers.remove(&barrier).unwrap_or_default();
        arrived.join(&block.exited);
        waiting.into_iter().for_each(|warp| block.warps[warp as usize].order.clock.join(&arrived));
    }

    pub fn access(&mut self, place: WarpPlace, access: &SharedAccess, findings: &mut Findings) {
        let Some(block) = self.blocks.get_mut(&place.block) else { return };
        let instruction = &block.kernel.code[access.pc as usize];
        let Operation::Access(operation) = instruction.operation else { return };
        let warp = warp_of(&mut block.warps, place.index);
        let copies = matches!(operation.kind, AccessKind::Copy { .. });
        // An arrival has begun a new epoch, but is itself among what it announces.
        let epoch =
            if copies { IN_FLIGHT } else { warp.order.clock.of(place.index) - u32::from(is_arrival(instruction)) };
        if block.has_compare_and_swap && matches!(operation.kind, AccessKind::Load { .. }) {
            warp.loads.drain(..warp.loads.len().saturating_sub(RECENT_LOADS));
            warp.loads.push_back((access.pc, *access.addresses, access.enabled));
        }
        for lane in lanes_of(access.enabled) {
            let address = access.addresses.0[lane];
            match operation.kind {
                AccessKind::Atomic(atomic) if atomic.compares() => {
                    findings.guesses.extend(warp.last_load(lane, address))
                }
                AccessKind::Store if !block.mbarriers.is_empty() => block.mbarriers.forget(address),
                _ => {}
            }
            let bytes = ((1 << access.bytes.min(WORD_BYTES)) - 1) << (address % WORD_BYTES);
            let mut now = Use { role: Role::Read, pc: access.pc, warp: place.index, lanes: 1 << lane, epoch, bytes };
            let first = (address / WORD_BYTES) as usize;
            let words = first..first + access.bytes.div_ceil(WORD_BYTES) as usize;
            if block.words.len() < words.end {
                block.words.resize(words.end, Word::default());
            }
            // Compilers widen loads over bytes that they then ignore, so one written byte is enough.
            let blank = block.words[words.clone()].iter().all(|word| word.written & bytes == 0);
            for word in words {
                now.role = match operation.kind {
                    AccessKind::Store => {
                        let data = stored(instruction, access, lane, word - first);
                        Role::Write(data.map(|data| data << (address % WORD_BYTES * 8)))
                    }
                    AccessKind::StoreMatrices { .. } | AccessKind::Copy { .. } => Role::Write(None),
                    AccessKind::Atomic(_) => Role::Atomic,
                    _ => Role::Read,
                };
                block.words[word].add(now, &warp.order, block.has_compare_and_swap, |earlier| {
                    findings.note(hazard(earlier, &now), place.block, address, earlier, &now);
                });
                if copies && !warp.uncommitted.ends_with(&[word]) && warp.uncommitted.len() < block.words.len() * 2 {
                    warp.uncommitted.push(word);
                }
            }
            if blank && !block.has_unseen_writers && !matches!(now.role, Role::Write(_)) {
                findings.note(Hazard::NeverWritten, place.block, address, &now, &now);
            }
        }
    }
}

fn hazard(earlier: &Use, later: &Use) -> Hazard {
    match (earlier.role, later.role) {
        _ if earlier.epoch == IN_FLIGHT => Hazard::CopyInFlight,
        (Role::Read, _) => Hazard::WriteAfterRead,
        (_, Role::Read) => Hazard::ReadAfterWrite,
        _ => Hazard::WriteAfterWrite,
    }
}

/// A word of a store's data, unless it comes from constant memory.
fn stored(instruction: &Instruction, access: &SharedAccess, lane: usize, word: usize) -> Option<u32> {
    match instruction.sources.get(ADDRESS_SOURCES + word)?.place {
        Place::Register(register) => Some(access.registers.vector[usize::from(register)].0[lane]),
        Place::Uniform(register) => Some(access.registers.uniform[usize::from(register)]),
        Place::Immediate(value) => Some(value),
        Place::Constant { .. } => None,
    }
}
