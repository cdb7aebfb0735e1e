//! Each scheduler picks a warp, and has its next instruction executed and dispatched.

use enum_map::Enum;

use crate::counters::{Pipe, Stall};
use crate::isa::{Pc, vectorised};
use crate::memory::Journal;
use crate::model::MAX_SCHEDULERS;
use crate::policy::{View, WarpId, WarpSet};
use crate::sm::cores::collectors::OperandCollectors;
use crate::sm::cores::pipes::{Cores, PIPES};
use crate::sm::cores::register_file::RegisterFile;
use crate::sm::cycle::Cycle;
use crate::sm::decoded::Decoded;
use crate::sm::execute::{Context, Problem};
use crate::sm::fault::{Fault, describe_fault};
use crate::sm::floorplan::{Floorplan, Phase, SMS_PER_ACTOR};
use crate::sm::front::dispatch::BackEnd;
use crate::sm::front::hand_over::{Finisher, Issued};
use crate::sm::front::plain::step_plain;
use crate::sm::front::readiness::{FrontEnd, Status, WarpContext, WarpTimers};
use crate::sm::front::scheduler::{ActiveSchedulers, Gate, SHUT, Scheduler};
use crate::sm::warp::Warp;

pub fn install(sms: &mut Floorplan) {
    const { assert!(SMS_PER_ACTOR * MAX_SCHEDULERS as usize <= ActiveSchedulers::CAPACITY) };
    let (schedulers, warps) = (sms.model.sm.schedulers, sms.model.sm.max_warps);
    sms.add(warps, |model, index| (Warp::new(model, index), Status::VACANT));
    sms.add(schedulers, Scheduler::new);
    sms.add(schedulers, |_, _| RegisterFile::default());
    sms.add(schedulers, |model, _| OperandCollectors::new(&model.registers));
    sms.add(schedulers * PIPES as u32, |model, index| Cores::new(model, Pipe::from_usize(index % PIPES)));
    sms.add(1, |_, _| Journal::default());
    sms.run::<(WarpTimers, ActiveSchedulers), _, _>(Phase::Issue, issue_instructions);
}

fn issue_instructions(mut cycle: Cycle, mut front: FrontEnd, mut back: BackEnd) {
    issue_on_active_schedulers(&mut cycle, &mut front, &mut back);
}

vectorised! {
    fn issue_on_active_schedulers(cycle: &mut Cycle, front: &mut FrontEnd, back: &mut BackEnd) {
        front.wake_warps(cycle);
        for scheduler in front.shared.active_schedulers.0.begin(cycle.now).iter() {
            if let Some(warp) = select(cycle, front, back, scheduler) {
                let mut context = front.context(cycle, warp);
                issue(back, &mut context);
                if context.scheduler.ready.is_empty() {
                    context.shared.active_schedulers.0.deactivate(scheduler);
                }
            }
        }
        front.shared.active_schedulers.0.end(cycle.now);
    }
}

vectorised! {
    fn issue_with_effect(back: &mut BackEnd, mut context: WarpContext, decoded: &Decoded) {
        if execute(back, &mut context, decoded) {
            context.prepare(context.cycle.now + 1);
        }
    }
}

/// Asks the policy for one of a scheduler's eligible warps. A scheduler that has none sleeps until it may.
#[inline(always)]
fn select(cycle: &Cycle, front: &mut FrontEnd, back: &BackEnd, index: usize) -> Option<usize> {
    let (scheduler, now, slots) = (&front.schedulers.0[index], cycle.now, cycle.model().sm.max_warps as usize);
    let ready = scheduler.eligible(now);
    if ready.is_empty() {
        let (chance, active) = (scheduler.next_chance(), &mut *front.shared.active_schedulers.0);
        if chance != now + 1 {
            active.deactivate(index);
            if chance != SHUT {
                active.activate_at(now, chance, index);
            }
        }
        return None;
    }
    let first = scheduler.sm * slots;
    let unasked = front.shared.policies.0[scheduler.sm].0.select_unasked(now, scheduler.number, ready);
    Some(first + unasked.or_else(|| ask_policy(cycle, front, back, index, ready))?)
}

#[inline(never)]
fn ask_policy(cycle: &Cycle, front: &mut FrontEnd, back: &BackEnd, index: usize, ready: WarpSet) -> Option<WarpId> {
    let (&Scheduler { sm, number, resident, last, .. }, slots) =
        (&front.schedulers.0[index], cycle.model().sm.max_warps as usize);
    let (policy, warps) = (&mut front.shared.policies.0[sm].0, &front.statuses.0[sm * slots..][..slots]);
    let mut view = View {
        cycle: cycle.now,
        scheduler: number,
        ready,
        resident,
        last,
        warps,
        misses: &[],
        memory: Default::default(),
    };
    if !policy.only_ranks() {
        let is_port_full = front.shared.cluster_caches.uplinks.is_closed(cycle, sm);
        (view.memory, view.misses) = back.load_store.state(cycle.model(), sm, number, is_port_full);
    }
    policy.select(&view)
}

/// Splits the time for which a warp has been ready among what kept it from issuing.
#[inline(always)]
fn book_ready_time(context: &mut WarpContext, decoded: &Decoded) {
    let (now, [gate, other]) = (context.cycle.now, decoded.needs.gates);
    let waited = now - context.warp.ready_at;
    if waited == 0 {
        return;
    }
    let ([at_gate, at_dispatch], scheduler) = (context.warp.gate_readings, &*context.scheduler);
    let dispatch = (scheduler.closed_cycles(Gate::DISPATCH, now) - at_dispatch).min(waited);
    let throttled = if gate == other { scheduler.closed_cycles(gate, now).saturating_sub(at_gate) } else { 0 };
    let throttled = throttled.min(waited - dispatch);
    context.hold(Stall::NotSelected, now - throttled - dispatch);
    context.hold(Stall::DispatchStall, now - throttled);
    context.hold(decoded.throttle, now);
}

#[inline(always)]
fn issue(back: &mut BackEnd, context: &mut WarpContext) {
    let (pc, lanes) = (context.warp.pc(), context.warp.threads.paths.active);
    let decoded = context.decoded(pc);
    context.scheduler.take(context.warp.slot, decoded.needs.gates);
    book_ready_time(context, decoded);
    if decoded.plain_run == 0 {
        return issue_with_effect(back, context.reborrow(), decoded);
    }
    let enabled = step_plain(context, decoded);
    let turn = back.dispatch(context, pc, decoded, [lanes, enabled], 1);
    if decoded.is_tracked {
        back.await_result(context, &Issued { pc, decoded, turn }, Finisher::Pipe);
    }
    context.prepare(context.cycle.now + 1);
}

/// Runs any instruction, hands it to its unit, and says whether the warp goes on to another.
#[inline(always)]
fn execute(back: &mut BackEnd, context: &mut WarpContext, decoded: &Decoded) -> bool {
    let (warp, cycle) = (&mut *context.warp, &*context.cycle);
    let (pc, lanes, enabled) = (warp.pc(), warp.threads.paths.active, warp.threads.enabled(decoded.guard));
    let around = Context {
        frozen: cycle.frozen,
        grid: context.grid,
        now: cycle.now,
        sm: cycle.first_sm + warp.sm,
        slot: warp.slot,
        warp: warp.index.into(),
        block: &mut back.blocks.contents.0[warp.block],
        journal: &mut back.journals.0[warp.sm],
        scratch: back.scratch.0,
    };
    let effect = match warp.threads.execute(&decoded.instruction, enabled, around) {
        Ok(effect) => effect,
        Err(problem) => {
            fault(back, context.reborrow(), pc, &problem);
            return false;
        }
    };
    let Some(passes) = effect.passes() else {
        context.counters(pc).replayed_loads += 1;
        context.hold(Stall::LongScoreboard, context.cycle.window_end);
        return true;
    };
    let issued = &Issued { pc, decoded, turn: back.dispatch(context, pc, decoded, [lanes, enabled], passes) };
    back.hand_over(context, issued, effect);
    back.go_on(context, issued, effect)
}

/// The warp issues no more. All others end the window, so that what they have done does not depend on their actors.
#[cold]
fn fault(back: &mut BackEnd, context: WarpContext, pc: Pc, problem: &Problem) {
    let (place, block) = (context.warp.place, back.blocks.contents.0[context.warp.block].index);
    back.scratch.0.forget_instruction();
    back.log.0.fault.get_or_insert_with(|| {
        let message = describe_fault(context.grid, block, place.index, pc, problem);
        Fault { cycle: context.cycle.now, sm: place.block.sm, message, kind: problem.kind }
    });
}
