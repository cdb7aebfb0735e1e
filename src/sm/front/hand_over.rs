//! Hands a dispatched instruction to the unit that finishes it, and says whether its warp goes on.

use crate::counters::{Pipe, Stall};
use crate::engine::NEVER;
use crate::isa::{Class, Pc};
use crate::policy;
use crate::sm::completion::Completion;
use crate::sm::cores::pipes::Turn;
use crate::sm::decoded::Decoded;
use crate::sm::execute::Effect;
use crate::sm::front::dispatch::BackEnd;
use crate::sm::front::readiness::WarpContext;
use crate::sm::front::scheduler::{Gate, SHUT};
use crate::sm::front::writeback::finish_copy_groups;
use crate::sm::local::constant::ConstantLoad;
use crate::sm::local::load_store::{LoadStoreQueues, NewRequest, Operands};
use crate::sm::local::request::Transfer;
use crate::sm::local::texture::Lookup;
use crate::sm::sync::barriers::Arrival;

/// An instruction that has been given its turn in a pipe.
#[derive(Clone, Copy)]
pub struct Issued<'a> {
    pub pc: Pc,
    pub decoded: &'a Decoded,
    pub turn: Turn,
}

/// Who says when an instruction's result is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Finisher {
    /// Its latency is fixed.
    Pipe,
    Unit,
    /// A unit that also says when it has read the operands.
    Queue,
}

#[deny(clippy::wildcard_enum_match_arm, reason = "a new effect must not compile until it is handled")]
impl BackEnd<'_> {
    /// Gives an instruction to the unit that will finish it, if it needs one.
    #[inline(always)]
    pub fn hand_over(&mut self, context: &mut WarpContext, issued: &Issued, effect: Effect) {
        let (&Issued { pc, decoded, ref turn }, now, index) = (issued, context.cycle.now, context.warp.index);
        let (completion, start, latency) = (Completion::ResultWritten(index, pc), turn.start, decoded.latency.into());
        match effect {
            Effect::Transfer => {
                self.await_result(
                    context,
                    issued,
                    if turn.pipe == Some(Pipe::Lsu) { Finisher::Queue } else { Finisher::Unit },
                );
                let completion =
                    if decoded.transfer.banks.is_copy() { Completion::CopyLanded(index, pc) } else { completion };
                if decoded.transfer.banks.is_copy() {
                    context.warp.copies.start();
                }
                if decoded.arrives {
                    self.blocks.changes.0.push(context.warp.block.into());
                }
                self.queue_access(context, issued, (decoded.transfer, completion), true);
            }
            Effect::Product => {
                self.await_result(context, issued, Finisher::Pipe);
                self.asynchronous.start_product(context, pc, self.scratch.0);
            }
            Effect::Bulk => {
                self.await_result(context, issued, Finisher::Queue);
                self.asynchronous.start_copies(context, pc, self.scratch.0, self.completions.0);
            }
            Effect::Remote => self.send_to_peers(context.reborrow(), issued),
            Effect::AwaitPhase => {
                self.await_result(context, issued, Finisher::Unit);
                self.asynchronous.await_phase(context, pc, self.scratch.0);
            }
            Effect::Texture => {
                self.await_result(context, issued, Finisher::Unit);
                let (requester, lines, work) =
                    (context.warp.requester(pc), self.scratch.0.lines[..].into(), self.scratch.0.texture);
                self.texture_lookups.0.push(Lookup { requester, completion, lines, work, start, latency });
            }
            Effect::Constants(_) => {
                self.await_result(context, issued, Finisher::Unit);
                let (requester, addresses) = (context.warp.requester(pc), self.scratch.0.constants[..].into());
                self.constant_loads.0.push(ConstantLoad { requester, completion, addresses, start, latency });
            }
            Effect::Rounds(rounds) => {
                context.counters(pc).match_rounds += u64::from(rounds);
                let start = start + u64::from(rounds - 1) * context.cycle.model().match_round_latency();
                self.await_result(context, &Issued { turn: Turn { start, ..*turn }, ..*issued }, Finisher::Pipe);
            }
            Effect::CommitCopies => {
                self.await_result(context, issued, Finisher::Unit);
                context.warp.copies.commit(pc);
                finish_copy_groups(
                    context.warp,
                    context.grid,
                    &mut self.blocks,
                    [now, now + latency],
                    self.completions.0,
                );
            }
            Effect::None
            | Effect::Redirect(_)
            | Effect::Diverge(_)
            | Effect::Yield(_)
            | Effect::AwaitProducts(_)
            | Effect::WaitAtBarrier
            | Effect::WaitAtCluster
            | Effect::PassBarrier
            | Effect::BlockFence
            | Effect::DeviceFence
            | Effect::InvalidateL1
            | Effect::Sleep(_)
            | Effect::Finished
            | Effect::Replay => {
                if turn.pipe != Some(Pipe::Lsu) {
                    return self.await_result(context, issued, Finisher::Pipe);
                }
                // Shuffles and the like take a pass through the shared-memory crossbar.
                self.await_result(context, issued, Finisher::Queue);
                self.queue_access(context, issued, (Transfer::EXCHANGE, completion), false);
            }
        }
    }

    /// Sends the warp to a barrier, a fence or its end, or else says that it goes on.
    #[inline(always)]
    pub fn go_on(
        &mut self,
        context: &mut WarpContext,
        issued @ &Issued { pc, ref turn, .. }: &Issued,
        effect: Effect,
    ) -> bool {
        match effect {
            Effect::Redirect(latency) => context.hold(Stall::BranchResolving, turn.start + u64::from(latency)),
            Effect::Diverge(latency) => {
                context.hold(Stall::BranchResolving, turn.start + u64::from(latency));
                context.counters(pc).divergent_branches += 1;
            }
            Effect::Yield(latency) => {
                context.hold(Stall::BranchResolving, turn.start + u64::from(latency));
                context.notify(policy::Event::Yield);
            }
            Effect::Sleep(cycles) => {
                context.hold(Stall::Sleeping, context.cycle.now + u64::from(cycles));
                context.notify(policy::Event::Yield);
            }
            Effect::InvalidateL1 => self.load_store.l1s.0[context.warp.sm].invalidate(),
            Effect::WaitAtBarrier | Effect::PassBarrier => {
                let waits = matches!(effect, Effect::WaitAtBarrier);
                self.barrier_arrivals.0.push(Arrival::Warp { warp: context.warp.index.into(), at: turn.start, waits });
                return !waits;
            }
            Effect::BlockFence | Effect::DeviceFence => {
                self.fence(context.reborrow(), issued, matches!(effect, Effect::BlockFence));
                return false;
            }
            Effect::WaitAtCluster => {
                self.asynchronous.await_cluster(context, pc);
                return false;
            }
            Effect::Finished => {
                if !self.scratch.0.packets.is_empty() {
                    self.asynchronous.send(context, pc, Completion::Nothing, self.scratch.0);
                }
                self.blocks.exit(context.reborrow(), self.barrier_arrivals.0, self.completions.0);
                return false;
            }
            Effect::None
            | Effect::Transfer
            | Effect::Texture
            | Effect::Constants(_)
            | Effect::Rounds(_)
            | Effect::CommitCopies
            | Effect::Product
            | Effect::Bulk
            | Effect::AwaitProducts(_)
            | Effect::Remote
            | Effect::AwaitPhase
            | Effect::Replay => {}
        }
        true
    }

    /// Marks the instruction's results as outstanding.
    #[inline(always)]
    pub fn await_result(
        &mut self,
        context: &mut WarpContext,
        &Issued { pc, decoded, ref turn }: &Issued,
        finisher: Finisher,
    ) {
        let (warp, now, written) = (&mut *context.warp, context.cycle.now, turn.start + u64::from(decoded.latency));
        if let Some(hazards) = decoded.hazards() {
            warp.scoreboard.write(
                hazards,
                if finisher == Finisher::Pipe { written } else { NEVER },
                decoded.result_stall,
            );
        }
        let (read_counter, write_counter) = (decoded.control.read_counter, decoded.control.write_counter);
        if finisher == Finisher::Pipe && read_counter.is_none() && write_counter.is_none() {
            return;
        }
        warp.in_flight += 1;
        read_counter.inspect(|&counter| warp.counts.hold(counter, decoded.result_stall));
        write_counter.inspect(|&counter| warp.counts.hold(counter, decoded.result_stall));
        if read_counter.is_some() && finisher != Finisher::Queue {
            let read = turn.start + context.cycle.model().load_store.source_latency;
            Completion::SourcesRead(warp.index, pc).at(now, read.min(written), self.completions.0);
        }
        if finisher == Finisher::Pipe {
            Completion::ResultWritten(warp.index, pc).at(now, written, self.completions.0);
        }
    }

    #[inline(always)]
    fn queue_access(
        &mut self,
        context: &mut WarpContext,
        &Issued { pc, decoded, ref turn }: &Issued,
        (transfer, completion): (Transfer, Completion),
        has_addresses: bool,
    ) {
        let warp = &*context.warp;
        let reports_read = decoded.control.read_counter.is_some() && turn.pipe == Some(Pipe::Lsu);
        let sources_read = if reports_read { Completion::SourcesRead(warp.index, pc) } else { Completion::Nothing };
        let operands = Operands { read_at: turn.end(), completion: sources_read, entries: decoded.pipeline_entries };
        let (requester, latency, addresses) =
            (warp.requester(pc), decoded.latency, has_addresses.then_some(&*self.scratch.0));
        queue(
            context,
            &mut self.load_store,
            NewRequest { requester, transfer, completion, latency, operands, addresses },
        );
    }

    /// The network finishes the instruction. Lanes that stay within the SM take their turn there too.
    #[inline(never)]
    fn send_to_peers(&mut self, mut context: WarpContext, issued @ &Issued { pc, decoded, .. }: &Issued) {
        let (context, instruction) = (&mut context, &decoded.instruction);
        let is_answered = !instruction.destinations.is_empty() || !instruction.predicate_destinations.is_empty();
        self.await_result(context, issued, if is_answered { Finisher::Unit } else { Finisher::Pipe });
        let completion =
            if is_answered { Completion::ResultWritten(context.warp.index, pc) } else { Completion::Nothing };
        self.asynchronous.send(context, pc, completion, self.scratch.0);
        if decoded.class == Class::Memory && (self.scratch.0.shared_lanes != 0 || !self.scratch.0.lines.is_empty()) {
            self.blocks.changes.0.push(context.warp.block.into());
            let read_already = Issued { turn: Turn { pipe: None, ..issued.turn }, ..*issued };
            self.queue_access(context, &read_already, (decoded.transfer, Completion::Nothing), true);
        }
    }

    fn fence(&mut self, mut context: WarpContext, &Issued { pc, decoded, .. }: &Issued, is_of_block: bool) {
        let (model, now, completion) =
            (&context.cycle.model().load_store, context.cycle.now, Completion::Resume(context.warp.index));
        context.block(Stall::Membar);
        if is_of_block {
            return completion.at(now, now + model.block_fence_latency, self.completions.0);
        }
        let (requester, latency) =
            (context.warp.requester(pc), (context.warp.ready_at - now + model.device_fence_latency) as u32);
        let operands = Operands { read_at: now, completion: Completion::Nothing, entries: decoded.pipeline_entries };
        let request =
            NewRequest { requester, transfer: Transfer::FENCE, completion, latency, operands, addresses: None };
        queue(&mut context, &mut self.load_store, request);
    }
}

/// A full queue closes its gate, until the unit opens it.
#[inline(always)]
fn queue(context: &mut WarpContext, load_store: &mut LoadStoreQueues, request: NewRequest) {
    if load_store.push(context.cycle, request) {
        context.scheduler.close(Gate::of(Pipe::Lsu), context.cycle.now + 1, SHUT);
    }
}
