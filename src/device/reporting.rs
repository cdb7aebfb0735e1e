//! Turns what the actors have counted into a launch's report.

use std::sync::Arc;

use super::streams::Running;
use super::{Engine, LaunchReport, Sampled, Skipped, Ticket};
use crate::counters::{Counters, MemoryQueue, Packed, Scale};
use crate::memory::average_busy_cycles;
use crate::model::Model;
use crate::observe::{Recorded, Recording};

impl Engine {
    /// Gathers a launch's counts into its report.
    pub(super) fn end_launch(&mut self, index: usize, model: &Model) {
        let Running {
            ticket,
            number,
            slot,
            launch,
            occupancy,
            began,
            first_start,
            last_end,
            overtaking_blocks,
            waves,
            ordinal,
            ..
        } = self.streams.end(index);
        let mut counters = Counters::default();
        self.actors.memory_counters().for_each(|counted| counters += &counted[slot]);
        counters.active_cycles = last_end.saturating_sub(first_start);
        counters.cycles = counters.active_cycles + model.launch.overhead;
        counters.issue_slots = counters.active_cycles * u64::from(model.sm.count * model.sm.schedulers);
        let nominal = [first_start.min(last_end), last_end].map(|cycle| self.actors.clocks.memory_cycle(cycle));
        counters.throttled_cycles = (nominal[1] - nominal[0]).saturating_sub(counters.active_cycles);
        if counters.throttled_cycles > 0 {
            // Beyond the SMs, times have been counted in the memory's cycles.
            let (active, all) = (u128::from(counters.active_cycles), u128::from(nominal[1] - nominal[0]));
            let times = counters.queue_cycles.iter_mut().chain(&mut counters.queue_busy_cycles);
            times
                .filter(|(queue, _)| *queue != MemoryQueue::Peers)
                .for_each(|(_, time)| *time = (u128::from(*time) * active / all) as u64);
        }
        counters.overtaking_blocks = overtaking_blocks;

        let mut instructions =
            vec![Counters::default(); if self.options.per_instruction { launch.kernel.code.len() } else { 0 }];
        let (mut conflicts_by_bank, mut recorded) = (vec![0; model.shared.banks as usize], Recorded::default());
        for actor in self.actors.observed() {
            let counted_here = actor.sms.close_counters(slot, &mut conflicts_by_bank);
            counted_here.counters.iter().chain([&counted_here.unplaced]).for_each(|counted| counters += counted);
            instructions.iter_mut().zip(&counted_here.counters).for_each(|(sum, counted)| *sum += counted);
            counters.sm_active_cycles += counted_here.sm_active_cycles;
            if let Some(recorder) = &mut actor.recorder {
                recorded.merge(recorder.take(number));
            }
        }
        counters.wasted_prefetches =
            counters.l1_prefetches.saturating_sub(counters.useful_prefetches + counters.late_prefetches);
        counters.book_empty_slots();
        instructions.iter_mut().chain([&mut counters]).for_each(|counted| average_busy_cycles(counted, model));
        let (mut end, mut skipped) = (last_end, None);
        if let Some((blocks, cycles, executed)) = waves.and_then(|waves| waves.finish(counters.active_cycles)) {
            let more = |more: u64, timed: u64| 1.0 + more as f64 / timed.max(1) as f64;
            let scale =
                Scale { time: more(cycles, counters.active_cycles), work: more(executed, counters.warp_instructions) };
            let timed = counters.active_cycles + counters.throttled_cycles;
            instructions.iter_mut().chain([&mut counters]).for_each(|counted| *counted = counted.scaled(scale));
            conflicts_by_bank.iter_mut().for_each(|count| *count = (*count as f64 * scale.work) as u64);
            counters.cycles = counters.active_cycles + model.launch.overhead;
            (end, skipped) = (end + counters.active_cycles + counters.throttled_cycles - timed, Some(blocks));
        }
        self.end_grid(ticket, end);
        if self.options.recording != Recording::default() {
            let first = *self.first_reports.entry(Arc::as_ptr(&launch.kernel).addr()).or_insert(self.reports.len());
            if let Some((_, first)) = self.reports.get_mut(first) {
                recorded.fold_into(&mut first.recorded, number);
            }
        }
        let report = LaunchReport {
            policy_counters: self.policies.tallies.take(),
            conflicts_by_bank,
            instructions: Packed::new(&mut instructions),
            recorded,
            ..LaunchReport::new(launch, occupancy, began..end, counters, model)
        };
        self.add_report(ticket, ordinal, report, skipped);
    }

    pub(super) fn add_report(
        &mut self,
        ticket: Ticket,
        number: u64,
        mut report: LaunchReport,
        skipped: Option<Skipped>,
    ) {
        if let Some(sampler) = &mut self.sampler {
            report.sampled = Some(Sampled { process: self.options.process, number, weight: 1.0, skipped });
            sampler.note_timed(ticket, &report);
        }
        self.reports.push((ticket, report));
    }
}
