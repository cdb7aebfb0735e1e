//! Hands an issued instruction to a unit that works beside the warps, or puts its warp to sleep.

use crate::counters::Stall;
use crate::engine::columns;
use crate::isa::{Bulk, Operation, PRODUCT_COUNTER, Pc};
use crate::policy::Event;
use crate::sm::completion::{Completion, Completions};
use crate::sm::cores::warpgroup::Sequencers;
use crate::sm::execute::Scratch;
use crate::sm::front::readiness::WarpContext;
use crate::sm::front::scoreboard::QUEUED_PRODUCTS;
use crate::sm::local::bulk_copy::{Command, CopyUnits};
use crate::sm::local::peer_port::PeerPorts;
use crate::sm::sync::sleepers::{Sleep, SleepQueues};

columns! {
    pub struct AsynchronousUnits<'w> {
        sequencers: Sequencers<'w>,
        copy_units: CopyUnits<'w>,
        peers: PeerPorts<'w>,
        sleepers: SleepQueues<'w>,
    }
}

/// Each takes what `execute` has left in the scratch for the instruction at `pc`.
impl AsynchronousUnits<'_> {
    #[inline(never)]
    pub fn start_product(&mut self, context: &mut WarpContext, pc: Pc, scratch: &Scratch) {
        let Operation::Product(product) = context.decoded(pc).instruction.operation else { return };
        let (warp, descriptors) = (&mut *context.warp, scratch.product.as_ref().map(|product| product.descriptors));
        warp.in_flight += 1;
        warp.counts.hold(QUEUED_PRODUCTS, Stall::Gmma);
        if product.commits {
            warp.counts.hold(PRODUCT_COUNTER, Stall::Gmma);
        }
        self.sequencers.push(warp, warp.requester(pc), product, descriptors.unwrap_or_default());
    }

    #[inline(never)]
    pub fn start_copies(
        &mut self,
        context: &mut WarpContext,
        pc: Pc,
        scratch: &mut Scratch,
        completions: &mut Completions,
    ) {
        let (Operation::Bulk(bulk), index) = (&context.decoded(pc).instruction.operation, context.warp.index) else {
            return;
        };
        let (requester, warp, issued_at) = (context.warp.requester(pc).apart(), context.warp.place, context.cycle.now);
        let ([read, written], copies) =
            ([Completion::SourcesRead(index, pc), Completion::ResultWritten(index, pc)], scratch.copies.len());
        for (number, work) in (1..).zip(scratch.copies.drain(..)) {
            let (accepted, completion) = match bulk {
                Bulk::Commit => ([read, Completion::Nothing], written),
                _ if number == copies => ([read, written], Completion::Nothing),
                _ => ([Completion::Nothing; 2], Completion::Nothing),
            };
            let command = Command { requester, warp, bulk: *bulk, work, accepted, completion, issued_at };
            self.copy_units.push(context.cycle, command, completions);
        }
    }

    #[inline(never)]
    pub fn send(&mut self, context: &mut WarpContext, pc: Pc, completion: Completion, scratch: &mut Scratch) {
        let (warp, packets) = (&*context.warp, scratch.packets.drain(..).collect());
        let port = &mut context.shared.cluster_caches.uplinks.ports.0[warp.sm];
        self.peers.send(context.cycle, (warp.requester(pc), completion), packets, port);
    }

    /// The warp goes on until it needs the result.
    #[inline(never)]
    pub fn await_phase(&mut self, context: &mut WarpContext, pc: Pc, scratch: &mut Scratch) {
        let Some(phase) = scratch.sleeps_for.take() else { return };
        let (now, cycles) = (context.cycle.now, context.cycle.model().mbarrier.sleep_cycles);
        context.counters(pc).mbarrier_sleeps += 1;
        self.sleepers.push(now, context.warp, Sleep::Mbarrier { pc, phase, until: now + cycles });
    }

    #[inline(never)]
    pub fn await_cluster(&mut self, context: &mut WarpContext, pc: Pc) {
        context.counters(pc).cluster_waits += 1;
        context.block(Stall::Barrier);
        context.notify(Event::BarrierWait);
        self.sleepers.push(context.cycle.now, context.warp, Sleep::Cluster);
    }
}
