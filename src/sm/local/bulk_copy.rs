//! The bulk copy unit, or tensor memory accelerator. It takes copies in order, and sends each line by line through the SM's
//! ports without waiting for replies. Its data passes the L1 by.

use std::collections::VecDeque;

use bevy_ecs::component::Component;
use smallvec::smallvec;

use crate::engine::{ActiveSet, Column, NEVER, One, Port, Queue, Slots, columns};
use crate::isa::{Atomic, Bulk, BulkRoute, abi};
use crate::memory::{AtomicWork, ByteMask, Hints, LINE_BYTES, Line, Purpose, Request, SECTOR_BYTES};
use crate::model::Model;
use crate::sm::completion::{Completion, Completions, Requester};
use crate::sm::cycle::Cycle;
use crate::sm::execute::{Cargo, CopyWork, Packet};
use crate::sm::floorplan::{Floorplan, NewLaunch, Phase};
use crate::sm::local::arbiter::DataArrays;
use crate::sm::local::peer_port::PeerPorts;
use crate::sm::local::port::{BulkReply, DataReply, Uplinks};
use crate::sm::probe::{Activity, Unit, WarpPlace};

pub fn install(sms: &mut Floorplan) {
    sms.add(1, |model, _| CopyUnit::new(model));
    sms.run::<Queue<NewLaunch>, _, _>(Phase::Flush, forget_maps);
    sms.run::<(Queue<BulkReply>, ActiveSet<CopyUnit>), _, _>(Phase::Serve, run_copies);
}

/// Marks the token of a request for a tensor map. Others name their copy, with their sectors below.
const MAP_TOKEN: u32 = 1 << 31;
const SECTOR_BITS: u32 = 3;
/// Values of a map's promotion.
const PROMOTES_LINES: u32 = 2;
/// How soon it looks again at a port that has no credit.
const RETRY_CYCLES: u64 = 8;

/// An instruction of one thread.
pub struct Command {
    pub requester: Requester,
    pub warp: WarpPlace,
    pub bulk: Bulk,
    pub work: CopyWork,
    /// Who is told once it has a place in the queue, and once it is done.
    pub accepted: [Completion; 2],
    pub completion: Completion,
    pub issued_at: u64,
}

impl Command {
    fn accept(&self, cycle: &Cycle, completions: &mut Completions) {
        let at = cycle.now + cycle.model().load_store.source_latency.max(1);
        self.accepted.into_iter().for_each(|completion| completion.at(cycle.now, at, completions));
    }
}

#[derive(Component)]
pub struct CopyUnit {
    /// Those that have begun and not landed, with the replies that each awaits. The first of `queue` is one of them.
    commands: Slots<(Command, u32)>,
    queue: VecDeque<usize>,
    /// The lines that the first of the queue has sent, once it has its turn.
    sent: Option<usize>,
    starter: Port,
    line_port: Port,
    /// The addresses of tensor maps and when each is there, the least recently used first.
    maps: VecDeque<(u64, u64)>,
    /// When the last data that it has been given is in shared memory.
    landed_at: u64,
    due: u64,
}

columns! {
    /// The way in.
    pub struct CopyUnits<'w> {
        all: Column<'w, CopyUnit>,
        active: One<'w, ActiveSet<CopyUnit>>,
    }
}

impl CopyUnits<'_> {
    pub fn push(&mut self, cycle: &mut Cycle, command: Command, completions: &mut Completions) {
        let sm = usize::from(command.requester.sm);
        cycle.launches[usize::from(command.requester.launch)].requests_in_flight += 1;
        let unit = &mut self.all.0[sm];
        if unit.queue.len() < cycle.model().bulk_copy.queue_entries as usize {
            command.accept(cycle, completions);
        }
        unit.queue.push_back(unit.commands.insert((command, 1)));
        self.active.0.activate(sm);
    }
}

columns! {
    struct Around<'w> {
        arrays: DataArrays<'w>,
        uplinks: Uplinks<'w>,
        peers: PeerPorts<'w>,
        completions: One<'w, Completions>,
    }
}

impl CopyUnit {
    fn new(model: &Model) -> Self {
        Self {
            commands: Slots::default(),
            queue: VecDeque::new(),
            sent: None,
            starter: Port::new(1.0 / model.bulk_copy.copy_cycles, 1),
            line_port: Port::new(1.0 / model.bulk_copy.line_cycles, 1),
            maps: VecDeque::new(),
            landed_at: 0,
            due: 0,
        }
    }

    /// When a tensor map is there: [`NEVER`] while the L2 has yet to answer.
    fn look_up_map(&mut self, cycle: &mut Cycle, key: usize, address: u64, uplinks: &mut Uplinks) -> u64 {
        let (model, (command, awaited)) = (&cycle.model().bulk_copy, &mut self.commands[key]);
        let known = self.maps.iter().position(|&(known, _)| known == address).and_then(|place| self.maps.remove(place));
        let arrives = known.map(|(_, arrives)| arrives).unwrap_or_else(|| {
            cycle.counters(command.requester).tensor_map_misses += 1;
            if address.wrapping_sub(abi::CONSTANT_WINDOW) < abi::WINDOW_BYTES
                || cycle.frozen.memory.bytes(address, 1).is_err()
            {
                return cycle.now + model.map_latency;
            }
            let (line, token) = ((address / u64::from(LINE_BYTES)) as Line, MAP_TOKEN | (key as u32) << SECTOR_BITS);
            uplinks.send(cycle, command.requester, cycle.now, Request::new(Purpose::Bulk, line, 0b1111, token));
            *awaited += 1;
            NEVER
        });
        self.maps.drain(..(self.maps.len() + 1).saturating_sub(model.cached_maps as usize));
        self.maps.push_back((address, arrives));
        arrives
    }

    /// Gives the first command its turn, or says until when it has to wait.
    fn begin(&mut self, cycle: &mut Cycle, key: usize, uplinks: &mut Uplinks) -> Result<(), u64> {
        let (now, Command { bulk, work: CopyWork { map, .. }, issued_at, .. }) = (cycle.now, &self.commands[key].0);
        let (bulk, map, ready) = (*bulk, *map, issued_at + cycle.model().bulk_copy.latency);
        let reach = |at: u64| if at > now { Err(at) } else { Ok(()) };
        reach(ready)?;
        match (bulk, map) {
            (Bulk::Copy(_), _) => {
                reach(self.starter.free_at())?;
                map.map_or(Ok(()), |address| reach(self.look_up_map(cycle, key, address, uplinks)))?;
                self.starter.pass(now, 1);
            }
            (Bulk::PrefetchMap, Some(address)) => _ = self.look_up_map(cycle, key, address, uplinks),
            (_, forgotten) => self.maps.retain(|&(address, _)| Some(address) != forgotten),
        }
        Ok(())
    }

    /// Sends what it can in this cycle, and says when it can go on.
    fn advance(&mut self, cycle: &mut Cycle, around: &mut Around) -> Result<(), u64> {
        while let Some(&key) = self.queue.front() {
            if self.sent.is_none() {
                self.begin(cycle, key, &mut around.uplinks)?;
            }
            while let sent = *self.sent.get_or_insert(0)
                && self.send_line(cycle, key, sent, around)?
            {
                self.sent = Some(sent + 1);
            }
            (_, self.sent) = (self.queue.pop_front(), None);
            if let Some(&next) = self.queue.get(cycle.model().bulk_copy.queue_entries as usize - 1) {
                self.commands[next].0.accept(cycle, around.completions.0);
            }
            self.release(cycle, key, around);
        }
        Ok(())
    }

    /// Says whether the command has a line of this number.
    fn send_line(&mut self, cycle: &mut Cycle, key: usize, number: usize, around: &mut Around) -> Result<bool, u64> {
        let (model, now, (command, awaited)) = (cycle.model(), cycle.now, &mut self.commands[key]);
        let (Bulk::Copy(copy), from, work) = (command.bulk, command.requester, &command.work) else { return Ok(false) };
        let lines = if copy.route == BulkRoute::Send {
            work.bytes.div_ceil(LINE_BYTES).max(1) as usize
        } else {
            work.lines.len()
        };
        if number == lines {
            return Ok(false);
        } else if self.line_port.free_at() > now {
            return Err(self.line_port.free_at());
        }
        let port = &mut around.uplinks.ports.0[usize::from(from.sm)];
        if copy.route == BulkRoute::Send {
            let bytes = (work.bytes - number as u32 * LINE_BYTES).min(LINE_BYTES);
            let ((to, signal), sectors) = (work.signals[0], bytes.div_ceil(SECTOR_BYTES));
            let signal = (number + 1 == lines).then_some(signal);
            let packet = Packet { to, cargo: Cargo::Store, lines: 0, sectors: sectors as u8, signal };
            around.peers.send(cycle, (from, Completion::Nothing), smallvec![packet], port);
            around.arrays.read_for_copy(cycle, from, bytes);
            self.line_port.take_turn(now, Port::ticks_in(f64::from(sectors) * model.block_clusters.send_cycles));
            return Ok(true);
        }
        let is_read = matches!(copy.route, BulkRoute::Load | BulkRoute::Multicast);
        match port.closed_until(model, now).or((!is_read && !port.can_write()).then_some(NEVER)) {
            Some(NEVER) => return Err(now + RETRY_CYCLES),
            Some(until) => return Err(until),
            None => {}
        }
        let ((line, bytes), hints) =
            (work.lines[number], Hints { whole_line: work.promotion >= PROMOTES_LINES, ..Hints::default() });
        let (sectors, count) = (bytes.sectors(), bytes.0.into_iter().map(u32::count_ones).sum::<u32>());
        let whole = bytes.whole_sectors();
        self.line_port.pass(now, (sectors & !whole).count_ones() + u32::from(whole != 0));
        if is_read {
            let token = (key as u32) << SECTOR_BITS | sectors.count_ones();
            around.uplinks.send(
                cycle,
                from,
                now,
                Request { hints, ..Request::new(Purpose::Bulk, line, sectors, token) },
            );
            cycle.counters(from).bulk_load_bytes += u64::from(count);
            *awaited += 1;
        } else if copy.route == BulkRoute::Prefetch {
            around.uplinks.send_write(cycle, from, now, Request::new(Purpose::Prefetch, line, sectors, 0));
        } else {
            let read_at = around.arrays.read_for_copy(cycle, from, count);
            around.uplinks.send_write(cycle, from, read_at, write_of(line, bytes, work.reduction));
            cycle.counters(from).bulk_store_bytes += u64::from(count);
        }
        Ok(true)
    }

    fn receive(&mut self, cycle: &mut Cycle, reply: &DataReply, around: &mut Around) {
        let key = ((reply.token & !MAP_TOKEN) >> SECTOR_BITS) as usize;
        let command = &self.commands[key].0;
        if reply.token & MAP_TOKEN == 0 {
            let bytes = reply.token % (1 << SECTOR_BITS) * SECTOR_BYTES;
            let written_at = around.arrays.write_for_copy(cycle, command.requester, bytes);
            self.landed_at = written_at.max(reply.arrived_at);
        } else {
            let wanted = self.maps.iter_mut().filter(|(address, _)| Some(*address) == command.work.map);
            wanted.for_each(|(_, arrives)| *arrives = reply.arrived_at);
            self.due = 0;
        }
        self.release(cycle, key, around);
    }

    /// Counts one of the things that a command awaits. After the last, its barriers or its warp hear of it.
    fn release(&mut self, cycle: &mut Cycle, key: usize, around: &mut Around) {
        self.commands[key].1 -= 1;
        if self.commands[key].1 > 0 {
            return;
        }
        let (Command { requester, warp, bulk, work, completion, issued_at, .. }, _) = self.commands.remove(key);
        let (now, port) = (cycle.now, &mut around.uplinks.ports.0[usize::from(requester.sm)]);
        let left_at = port.free_at().max(now);
        cycle.launches[usize::from(requester.launch)].requests_in_flight -= 1;
        completion.at(now, left_at + cycle.model().bulk_copy.commit_latency, around.completions.0);
        let Bulk::Copy(copy) = bulk else { return };
        let done = if copy.route == BulkRoute::Store { left_at } else { self.landed_at.max(now + 1) };
        for &(to, signal) in work.signals.iter().filter(|_| copy.route != BulkRoute::Send) {
            if u32::from(to.sm) == warp.block.sm {
                around.peers.signal_own(now, done, to, signal);
            } else {
                // The reply itself has gone to all of the SMs.
                around.peers.send(
                    cycle,
                    (requester, Completion::Nothing),
                    smallvec![Packet::of_signal(to, signal)],
                    port,
                );
                cycle.counters(requester).peer_sectors += u64::from(work.bytes.div_ceil(SECTOR_BYTES));
            }
        }
        let counters = cycle.counters(requester);
        counters.bulk_copies += 1;
        counters.bulk_copy_cycles += done - issued_at;
        cycle.report(|| Activity::Work { unit: Unit::BulkCopy, warp, pc: requester.pc, cycles: issued_at..done });
    }
}

fn write_of(line: Line, bytes: ByteMask, reduction: Option<Atomic>) -> Request {
    let store = Request::store(line, bytes);
    let Some(atomic) = reduction else { return store };
    let (passes, is_float) = (store.sectors.count_ones() as u8, matches!(atomic, Atomic::FloatAdd { .. }));
    Request {
        purpose: Purpose::Atomic(AtomicWork { rounds: 1, passes, is_float, returns_data: false }),
        flits: passes + 1,
        ..store
    }
}

fn forget_maps(_: Cycle, One(launches): One<Queue<NewLaunch>>, Column(units): Column<CopyUnit>) {
    launches.items().iter().for_each(|launch| units[launch.sm].maps.retain(|&(_, arrives)| arrives == NEVER));
}

fn run_copies(
    mut cycle: Cycle,
    One(replies): One<Queue<BulkReply>>,
    CopyUnits { all, active }: CopyUnits,
    mut around: Around,
) {
    let now = cycle.now;
    for BulkReply(reply) in replies.drain() {
        all.0[reply.sm].receive(&mut cycle, &reply, &mut around);
        if reply.token & MAP_TOKEN != 0 {
            active.0.activate(reply.sm);
        }
    }
    for sm in active.0.begin_once(now).iter() {
        let unit = &mut all.0[sm];
        if unit.due <= now
            && let Err(due) = unit.advance(&mut cycle, &mut around)
        {
            unit.due = due;
            if due != NEVER {
                active.0.activate_at(now, due, sm);
            }
        }
    }
    active.0.end(now);
}
