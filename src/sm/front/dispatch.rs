//! Takes an issued instruction through the register banks and into a pipe.

use bevy_ecs::component::Component;

use crate::counters::{Pipe, Stall};
use crate::engine::{Column, One, Queue, columns};
use crate::isa::{LaneMask, Pc};
use crate::memory::Journal;
use crate::policy;
use crate::sm::completion::Completions;
use crate::sm::cores::collectors::OperandCollectors;
use crate::sm::cores::pipes::{Cores, Turn};
use crate::sm::cores::register_file::RegisterFile;
use crate::sm::decoded::Decoded;
use crate::sm::execute::Scratch;
use crate::sm::fault::Fault;
use crate::sm::front::asynchronous::AsynchronousUnits;
use crate::sm::front::readiness::WarpContext;
use crate::sm::front::scheduler::{Gate, Scheduler};
use crate::sm::local::constant::ConstantLoad;
use crate::sm::local::load_store::LoadStoreQueues;
use crate::sm::local::texture::Lookup;
use crate::sm::probe::{Activity, Issue, SharedState};
use crate::sm::sync::barriers::Arrival;
use crate::sm::sync::block_slots::BlockSlots;

/// What the device asks after each window.
#[derive(Component, Default)]
pub struct IssueLog {
    pub instructions: u64,
    pub fault: Option<Fault>,
}

columns! {
    /// Where an instruction can go.
    pub struct BackEnd<'w> {
        register_files: Column<'w, RegisterFile>,
        collectors: Column<'w, OperandCollectors>,
        cores: Column<'w, Cores>,
        pub load_store: LoadStoreQueues<'w>,
        pub constant_loads: One<'w, Queue<ConstantLoad>>,
        pub texture_lookups: One<'w, Queue<Lookup>>,
        pub barrier_arrivals: One<'w, Queue<Arrival>>,
        pub asynchronous: AsynchronousUnits<'w>,
        pub blocks: BlockSlots<'w>,
        pub completions: One<'w, Completions>,
        /// What `execute` writes: each SM's global stores, and the addresses of the last access.
        pub journals: Column<'w, Journal>,
        pub scratch: One<'w, Scratch>,
        pub log: One<'w, IssueLog>,
    }
}

impl BackEnd<'_> {
    /// Uses up the issue slot, reads the registers and enters a pipe `passes` times.
    #[inline(always)]
    pub fn dispatch(
        &mut self,
        context: &mut WarpContext,
        pc: Pc,
        decoded: &Decoded,
        [lanes, enabled]: [LaneMask; 2],
        passes: u32,
    ) -> Turn {
        let WarpContext { cycle, warp, scheduler, .. } = context;
        let (now, model, counters) = (cycle.now, cycle.model(), cycle.launches[warp.launch].at(pc));
        counters.warp_instructions += 1;
        counters.thread_instructions += u64::from(lanes.count_ones());
        counters.stalls[Stall::Selected] += 1;
        scheduler.use_slot(now, warp.held_by, counters);
        (scheduler.last, warp.ready_at) = (Some(warp.slot), now + 1);
        self.log.0.instructions += 1;

        let conflict = self.register_files.0[warp.scheduler].read(
            now,
            warp.slot,
            &decoded.reads,
            decoded.read_window.into(),
            counters,
        );
        let blocked = conflict.max(decoded.blocks_issue.into());
        if blocked > 0 {
            counters.register_bank_conflicts += conflict;
            scheduler.close(Gate::DISPATCH, now + 1, now + 1 + blocked);
            scheduler.blocked_cycles += blocked;
        }
        let turn = if decoded.is_collected {
            let (collectors, number) =
                (&mut self.collectors.0[warp.scheduler], warp.slot / model.sm.schedulers as usize);
            let wait = collectors.read(&model.registers, now, number, &decoded.collected, counters);
            let turn = self.enter_pipe(scheduler, decoded, [now, now + wait], wait, passes);
            let free_at = self.collectors.0[warp.scheduler].occupy(now, turn.start, counters);
            scheduler.close(Gate::DISPATCH, now + 1, free_at.max(now + 1 + blocked));
            turn
        } else {
            self.enter_pipe(scheduler, decoded, [now, now + conflict], 0, passes)
        };
        if let Some(pipe) = turn.pipe {
            counters.pipe_cycles[pipe] += u64::from(turn.cycles);
        }
        let reason = if decoded.stall > 1 { Stall::Wait } else { Stall::DispatchStall };
        context.hold(reason, now + blocked + u64::from(decoded.stall));
        context.cycle.report(
            #[inline(always)]
            || {
                let (warp, scratch) = (&*context.warp, &*self.scratch.0);
                let (memory, addresses) = (&self.blocks.contents.0[warp.block].shared, &scratch.shared_addresses);
                let issue = Issue {
                    pc,
                    enabled,
                    scheduler: warp.scheduler_number.into(),
                    pipe: turn.pipe,
                    pipe_cycles: turn.cycles,
                };
                Activity::Issue {
                    warp: warp.place,
                    issue,
                    shared: SharedState { memory, addresses, lanes: scratch.shared_lanes },
                }
            },
        );
        context.notify(policy::Event::Issue(decoded.class));
        turn
    }

    /// Takes the first of its pipes that is open at `now`, from cycle `from` on. Its wait in a collector keeps no other from
    /// being issued.
    #[inline(always)]
    fn enter_pipe(
        &mut self,
        scheduler: &mut Scheduler,
        decoded: &Decoded,
        [now, from]: [u64; 2],
        collecting: u64,
        passes: u32,
    ) -> Turn {
        let Some(pipes) = &decoded.pipes else { return Turn { pipe: None, start: from, cycles: 0 } };
        let choice = usize::from(!scheduler.is_open(decoded.needs.gates[0], now));
        let (pipe, gate, cycles) = (pipes[choice], decoded.needs.gates[choice], decoded.occupies[choice] * passes);
        let cores = &mut self.cores.0[scheduler.cores_behind(gate)];
        let start = cores.take(from, cycles);
        // The load/store unit's queue opens and closes its own gate.
        if pipe != Pipe::Lsu {
            scheduler.close(gate, now + 1, cores.accept_at().saturating_sub(collecting));
        }
        Turn { pipe: Some(pipe), start, cycles }
    }
}
