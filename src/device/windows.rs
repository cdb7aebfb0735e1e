//! The main loop: actors run a window of cycles alone, then hear from each other.

use std::hash::Hasher;
use std::ops::ControlFlow;
use std::sync::RwLock;

use super::functional::Functional;
use super::modules::Modules;
use super::streams::Running;
use super::watchdog::Watchdog;
use super::{Engine, Progress, Stop, StopCause, Ticket, UNPOISONED, Watch};
use crate::engine::{NEVER, Window};
use crate::model::Model;
use crate::sm::{Frozen, SmActor};

use rustc_hash::FxHasher;

const DEADLOCK: &str = "deadlock: no warp can go on";
const WAIT_CHECK_CYCLES: u64 = 1 << 14;

impl Engine {
    /// Runs until the end of any `awaited` work is known, `watch` breaks in, or all that is left waits for the host.
    pub fn run(
        &mut self,
        awaited: &[Ticket],
        frozen: &RwLock<Frozen>,
        modules: &mut Modules,
        watch: Watch,
    ) -> Result<(), Stop> {
        std::thread::scope(|scope| {
            let mut pool = None;
            loop {
                let window = self.open_window(awaited, &mut frozen.write().expect(UNPOISONED), modules, watch)?;
                let Some(window) = window else { return Ok(()) };
                let pool = pool.get_or_insert_with(|| self.actors.pool(scope, frozen));
                self.actors.run(pool, frozen, window);
                self.now = window.until;
                if self.close_window(&mut frozen.write().expect(UNPOISONED), modules, watch)?.is_break() {
                    return Ok(());
                }
            }
        })
    }

    /// Ends the launches in flight where they are, each with a report. Nothing runs afterwards.
    pub fn abandon(&mut self, frozen: &Frozen, stop: Stop) {
        self.actors.abandon(frozen, self.now);
        while !self.streams.running.is_empty() {
            self.streams.running[0].last_end = self.now;
            self.end_launch(0, &frozen.model);
        }
        self.stopped = Some(stop);
    }

    /// Finds the next window in which anything happens, and starts its launches and blocks.
    fn open_window(
        &mut self,
        awaited: &[Ticket],
        frozen: &mut Frozen,
        modules: &mut Modules,
        watch: Watch,
    ) -> Result<Option<Window>, Stop> {
        let from = loop {
            if self.begin_ready(frozen, modules, watch)?.is_break()
                || awaited.iter().any(|&ticket| self.streams.end_of(ticket).is_some())
            {
                return Ok(None);
            }
            self.functional.iter_mut().for_each(|launch| launch.is_set_aside = false);
            let due = self.actors.next_due().min(self.dispatcher.next_due(&self.streams.running)).max(self.now);
            match self.streams.next_ready() {
                ready if ready <= due && ready != NEVER => self.now = ready,
                _ if due != NEVER => break due,
                _ if self.functional.iter().any(Functional::is_skip) => {}
                _ if !self.streams.running.is_empty() => break due,
                _ if self.functional.is_empty() => return Ok(None),
                _ => {}
            }
        };
        if from == NEVER {
            return Err(self.stop(frozen, StopCause::Deadlock, DEADLOCK.to_owned()));
        }
        let limit =
            |launch: &Running| launch.first_start.min(from).saturating_add(self.options.max_cycles.unwrap_or(NEVER));
        if let Some(launch) =
            self.streams.running.iter().find(|launch| launch.finished < launch.blocks && limit(launch) <= from)
        {
            let headline = format!(
                "kernel `{}` is still running at the limit of {} cycles",
                crate::module::short_name(&launch.launch.kernel.name),
                self.options.max_cycles.unwrap_or(NEVER)
            );
            self.now = limit(launch).max(self.now);
            return Err(self.stop(frozen, StopCause::CycleLimit, headline));
        }
        let until = from + self.set_clock(frozen, from);
        let actors = &mut self.actors;
        let started = self.dispatcher.dispatch(&frozen.model, &mut self.streams.running, from, until, |at, start| {
            actors.owner(start.sm).start_block(at, start);
        });
        started.map_err(|bad| Stop::new(StopCause::Fault, bad.to_string()))?;
        Ok(Some(Window { from, until }))
    }

    /// Sets the SMs' clock for the running launches, and returns the shortest time in which one actor can affect another.
    fn set_clock(&mut self, frozen: &Frozen, now: u64) -> u64 {
        let (model, running) = (&frozen.model, &self.streams.running);
        let share = if running.iter().any(|launch| launch.has_products) { model.warpgroup.clock_share } else { 1.0 };
        let cycles = self.actors.clocks.set_share(now, share, model.window());
        let has_clusters = running.iter().any(|launch| frozen.grids[launch.slot].has_clusters);
        if has_clusters { cycles.min(model.block_clusters.window()) } else { cycles }
    }

    /// Warps that try again and again keep the device busy, so their deadlock has to be looked for.
    fn check_for_endless_waits(&mut self, frozen: &Frozen) -> Result<(), Stop> {
        let Model { mbarrier, sm, block_clusters, .. } = &frozen.model;
        // What would end a wait can be on its way for this long.
        let patience =
            WAIT_CHECK_CYCLES + 2 * (mbarrier.sleep_cycles + sm.barrier_latency + block_clusters.signal_latency);
        let (since, known) = *self.watchdog.last_check.get_or_insert((self.now, None));
        if self.now - since < patience {
            return Ok(());
        }
        let mut state = FxHasher::default();
        let state = self.actors.sms().all(|actor| actor.only_waits(since, &mut state)).then(|| state.finish());
        self.watchdog.last_check = Some((self.now, state));
        match state == known && state.is_some_and(|state| state != FxHasher::default().finish()) {
            true => Err(self.stop(frozen, StopCause::Deadlock, DEADLOCK.to_owned())),
            false => Ok(()),
        }
    }

    fn close_window(&mut self, frozen: &mut Frozen, modules: &Modules, watch: Watch) -> Result<ControlFlow<()>, Stop> {
        if self.console.collect(frozen) {
            self.shortcuts.repeats.stop_watching();
        }
        self.serve_calls(frozen, modules);
        self.options.memory_tap.iter().for_each(|tap| tap.send(self.actors.take_memory_events(frozen)));
        if self.dispatcher.observes {
            let mut states = Vec::new();
            self.actors.sms().for_each(|actor| actor.sample(frozen, self.now, &mut states));
            self.dispatcher.observe(self.now, &states, self.actors.next_due() != NEVER);
        }
        let before = self.warp_instructions;
        self.warp_instructions = self.actors.issued();
        self.watchdog.instructions += self.warp_instructions - before;
        self.watchdog.windows += 1;
        if let Some(fault) = self.actors.sms().filter_map(SmActor::take_fault).min() {
            return Err(Stop::fault(fault.kind, fault.message));
        }
        self.actors.serve_peers(frozen, self.now)?;
        let mut ends: Vec<_> = self.actors.sms().flat_map(SmActor::take_block_ends).collect();
        ends.sort_by_key(|end| (end.cycle, end.sm));
        for end in ends {
            if let Some(launch) = self.streams.running.iter_mut().find(|launch| launch.slot == end.launch) {
                (launch.finished, launch.last_end) = (launch.finished + 1, end.cycle);
                self.dispatcher.block_ended(&frozen.model, end, &launch.occupancy);
            }
            self.watchdog = Watchdog::default();
        }
        while let Some(index) = self.streams.running.iter().position(|launch| {
            launch.finished == launch.blocks
                && self.actors.sms().all(|actor| actor.launches[launch.slot].requests_in_flight == 0)
        }) {
            // A launch lasts until its last write has landed.
            let launch = &mut self.streams.running[index];
            let acknowledged = self.actors.sms().map(|actor| actor.launches[launch.slot].last_acknowledgement);
            launch.last_end = acknowledged.fold(launch.last_end, u64::max);
            self.end_launch(index, &frozen.model);
            self.note_end(frozen);
            self.end_capture(frozen);
            // Copies that follow are timed by the clock that is left.
            self.set_clock(frozen, self.now);
        }
        self.check_for_endless_waits(frozen)?;
        self.begin_skip(frozen);
        let Some(launch) = self.streams.running.first() else { return Ok(ControlFlow::Continue(())) };
        Ok(watch(self.progress(&launch.launch.kernel.name, launch.finished, launch.blocks)))
    }

    pub(super) fn progress<'a>(&self, kernel: &'a str, blocks_finished: u64, blocks: u64) -> Progress<'a> {
        Progress {
            kernel,
            cycle: self.now,
            blocks_finished,
            blocks,
            warp_instructions: self.warp_instructions,
            timed_launches: self.reports.len(),
            is_stuck: self.watchdog.is_stuck(),
            sampled: self.sampler.as_ref().map(|sampler| sampler.so_far),
        }
    }

    pub fn stop(&mut self, frozen: &Frozen, cause: StopCause, headline: String) -> Stop {
        let warps: Vec<_> = self.actors.sms().flat_map(|actor| actor.warp_locations(frozen)).collect();
        Stop::with_warps(cause, headline, &warps)
    }
}
