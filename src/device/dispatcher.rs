//! Hands blocks to SMs as their resources come free.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::Occupancy;
use super::Placement;
use super::occupancy::block_registers;
use super::streams::{Admitted, Running};
use crate::engine::{NEVER, Port};
use crate::memory::Topology;
use crate::model::Model;
use crate::policy::{BlockPolicy, BlockView, Chosen, Role, SmState};
use crate::sm::{BlockEnd, BlockStart};

/// Block slots, warp slots, registers and bytes of shared memory.
type Resources = [u32; 4];

#[derive(Debug, thiserror::Error)]
#[error("the block policy chose SM {0}, which has no room")]
pub struct NoRoom(usize);

pub struct Dispatcher {
    policy: Box<dyn BlockPolicy>,
    /// Whether the policy is to be shown the SMs.
    pub observes: bool,
    /// It places clusters, which the policy is not asked about.
    placement: Placement,
    port: Port,
    /// By SM.
    clusters: Vec<u16>,
    free: Vec<Resources>,
    resident: Vec<u32>,
    /// Resources that finished blocks give back, in order of time.
    returns: VecDeque<(u64, usize, Resources)>,
    /// For the launch with this number: how many more of its blocks each SM can hold.
    room: Vec<u32>,
    room_is_for: Option<usize>,
    /// The priority of a launch that waits for resources to come back. Only a higher one may pass it.
    stalled: Option<u32>,
    /// Whether it waits by the policy's will.
    is_held: bool,
    starvation_wait: u64,
    /// By cluster.
    partitions: Vec<u8>,
}

fn needs(model: &Model, occupancy: &Occupancy) -> Resources {
    let warps = occupancy.warps_per_block;
    [1, warps, block_registers(model, occupancy.registers, warps), occupancy.shared_bytes]
}

fn capacity(model: &Model) -> Resources {
    [model.sm.max_blocks, model.sm.max_warps, model.registers.per_sm, model.l1.most_shared_bytes()]
}

/// Alone on an SM a launch has the room that its occupancy says, which knows that each scheduler
/// has its own registers.
fn room(model: &Model, free: &Resources, occupancy: &Occupancy) -> u32 {
    let needs = needs(model, occupancy);
    let fit = |resources: &Resources| {
        resources.iter().zip(needs).filter_map(|(has, needs)| has.checked_div(needs)).min().unwrap_or(0)
    };
    fit(free).saturating_sub(fit(&capacity(model)) - occupancy.blocks_per_sm)
}

impl Dispatcher {
    pub fn new(policies: &Chosen) -> Self {
        let model = &policies.model;
        let (free, port) =
            (vec![capacity(model); model.sm.count as usize], Port::new(model.launch.blocks_per_cycle, 1));
        let topology = Topology::new(model);
        Self {
            partitions: topology.ports.iter().map(|&(partition, _)| partition as u8).collect(),
            policy: policies.instance(Role::Block, 0, 0),
            observes: !policies.has_shortcut(Role::Block),
            placement: Placement::new(model),
            port,
            clusters: topology.cluster_of,
            resident: vec![0; free.len()],
            room: vec![0; free.len()],
            free,
            returns: VecDeque::new(),
            room_is_for: None,
            stalled: None,
            is_held: false,
            starvation_wait: policies.starvation_wait(),
        }
    }

    /// Hears of a block's end. Ends come in order of time.
    pub fn block_ended(&mut self, model: &Model, end: BlockEnd, occupancy: &Occupancy) {
        self.returns.push_back((end.cycle + model.launch.successor_latency, end.sm, needs(model, occupancy)));
    }

    /// Shows the policy the SMs. If they are still at work, it is asked again about a block that it holds back.
    pub fn observe(&mut self, now: u64, sms: &[SmState], are_working: bool) {
        self.policy.observe(now, sms);
        self.stalled.take_if(|_| self.is_held && are_working);
    }

    /// The first cycle in which it may start a block.
    pub fn next_due(&self, running: &[Running]) -> u64 {
        let resources = self.returns.front().map_or(NEVER, |&(at, ..)| at);
        let due =
            |launch: &Running| launch.earliest.max(if Some(launch.priority) <= self.stalled { resources } else { 0 });
        let unplaced = running.iter().filter(|launch| launch.dispatched < launch.blocks);
        unplaced.map(due).min().map_or(NEVER, |due| due.max(self.port.free_at()))
    }

    /// Starts blocks from cycle `from` up to `until`. A launch waits until those of a higher priority, and older
    /// ones of its own, have placed all theirs.
    pub fn dispatch(
        &mut self,
        model: &Model,
        running: &mut [Running],
        from: u64,
        until: u64,
        mut start: impl FnMut(u64, BlockStart),
    ) -> Result<(), NoRoom> {
        while let now = self.next_due(running).max(from)
            && now < until
            && let wants_sm = (|launch: &&mut Running| launch.dispatched < launch.blocks && launch.earliest <= now)
            && let Some(oldest) = running.iter_mut().find(wants_sm).map(|launch| launch.priority)
            && let Some(launch) = running.iter_mut().filter(wants_sm).min_by_key(|launch| Reverse(launch.priority))
        {
            let occupancy = &launch.occupancy;
            if self.room_is_for.replace(launch.number) != Some(launch.number) {
                self.room = self.free.iter().map(|free| room(model, free, occupancy)).collect();
            }
            while let Some((_, sm, returned)) = self.returns.pop_front_if(|(at, ..)| *at <= now) {
                self.free[sm].iter_mut().zip(returned).for_each(|(free, returned)| *free += returned);
                self.resident[sm] -= 1;
                self.room[sm] = room(model, &self.free[sm], occupancy);
            }
            let size = launch.launch.cluster_blocks();
            self.is_held = false;
            let choice = match launch.launch.clusters() {
                Some(_) => self.placement.place(size as usize, launch.dispatched == 0, &self.room),
                None => self.ask_policy(model, launch, now)?.map(|sm| [sm as u16; _]),
            };
            self.stalled = choice.is_none().then_some(launch.priority);
            let Some(sms) = choice else { continue };
            for (rank, sm) in (0..size as u8).zip(sms.map(usize::from)) {
                self.free[sm].iter_mut().zip(needs(model, occupancy)).for_each(|(free, needs)| *free -= needs);
                self.room[sm] -= 1;
                self.resident[sm] += 1;
                start(
                    now,
                    BlockStart { sm, launch: launch.slot, cluster: launch.dispatched / u64::from(size), rank, sms },
                );
            }
            self.port.pass(now, size);
            if launch.launch.clusters().is_some() {
                self.port.take_turn(now, Port::ticks_in(model.block_clusters.start_cycles));
            }
            launch.first_start = launch.first_start.min(now);
            launch.dispatched += u64::from(size);
            launch.overtaking_blocks += u64::from(size) * u64::from(launch.priority > oldest);
        }
        Ok(())
    }

    /// The partitions in which a launch's first wave would run on an empty card, as far as the policy can be asked.
    pub fn first_partitions(&mut self, model: &Model, admitted: &Admitted) -> Vec<u8> {
        let (blocks, sms) = (admitted.launch.blocks(), model.sm.count as usize);
        let (mut room, mut resident) = (vec![admitted.occupancy.blocks_per_sm; sms], vec![0; sms]);
        let place = |block| {
            let (clusters, blocks_left) = (&self.clusters, blocks - block);
            let sm = self.policy.place(&BlockView {
                cycle: 0,
                block,
                blocks_left,
                clusters,
                room: &room,
                resident: &resident,
            })?;
            (room[sm], resident[sm]) = (room.get(sm)?.checked_sub(1)?, resident[sm] + 1);
            Some(self.partitions[usize::from(clusters[sm])])
        };
        // A policy that keeps track of the SMs must not hear of blocks that never come.
        let can_ask = !self.observes && admitted.launch.clusters().is_none();
        (0..blocks.min(admitted.wave(model))).take_while(|_| can_ask).map_while(place).collect()
    }

    /// The SM for a launch's next block.
    fn ask_policy(&mut self, model: &Model, launch: &Running, now: u64) -> Result<Option<usize>, NoRoom> {
        let view = BlockView {
            cycle: now,
            block: launch.dispatched,
            blocks_left: launch.blocks - launch.dispatched,
            clusters: &self.clusters,
            room: &self.room,
            resident: &self.resident,
        };
        // The blocks of a launch that fits the card may be waiting for each other.
        let fits = launch.blocks <= u64::from(launch.occupancy.blocks_per_sm * model.sm.count);
        let is_starved = launch.is_cooperative || fits && now >= launch.earliest + self.starvation_wait;
        let roomy = self.room.iter().position(|&room| room > 0);
        let choice = roomy.and_then(|sm| self.policy.place(&view).or(is_starved.then_some(sm)));
        self.is_held = roomy.is_some() && choice.is_none();
        match choice {
            Some(sm) if self.room.get(sm).is_none_or(|&room| room == 0) => Err(NoRoom(sm)),
            _ => Ok(choice),
        }
    }
}
