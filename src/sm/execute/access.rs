//! Memory instructions: where their values come from and go.

use super::matrices::{MATRIX_ROWS, matrices_of_rows, rows_of_matrices};
use super::spaces::{Job, Work};
use super::{Context, Effect, FaultKind, Outcome, Scratch, Threads, first_lane, leaders, problem};
use crate::isa::{
    ADDRESS_SOURCES, Access, AccessKind, Atomic, Instruction, LaneMask, Lanes, Mbarrier, Predicate, Space, WARP_SIZE,
    abi, lanes_where, vectorised,
};
use crate::memory::{Words, split_by_half_warps};
use crate::model::Coalescing;

vectorised! {
    fn load(threads: &mut Threads, instruction: &Instruction, access: Access, enabled: LaneMask, context: &mut Context) -> Outcome<bool> {
        let (addresses, mut values) = (threads.addresses(instruction, access, &context.grid.constants), Words::default());
        let lanes = match access.kind {
            AccessKind::LoadMatrices { .. } => enabled & rows_of(instruction.destinations.len()),
            _ => enabled & threads.wanted(instruction),
        };
        let job = Job { work: Work::Load, bytes: access.bytes, addresses: &addresses, operands: &[] };
        if !perform(threads, access.space, &job, lanes, &mut values, context)? {
            return Ok(false);
        }
        match access.kind {
            AccessKind::LoadMatrices { transpose } => values = matrices_of_rows(&values, transpose),
            _ => extend_sign(access, &mut values),
        }
        threads.write(instruction, &values, enabled);
        Ok(true)
    }
}

vectorised! {
    /// Any access that is no load. Returns false if it must be replayed.
    fn change(threads: &mut Threads, instruction: &Instruction, access: Access, enabled: LaneMask, context: &mut Context) -> Outcome<bool> {
        let (addresses, mut operands) = (threads.addresses(instruction, access, &context.grid.constants), Words::default());
        let data = instruction.sources.len().saturating_sub(ADDRESS_SOURCES).min(operands.len());
        for (word, operand) in operands.iter_mut().enumerate().take(data) {
            *operand = threads.source(instruction, ADDRESS_SOURCES + word, context);
        }
        let (lanes, work) = match access.kind {
            AccessKind::Atomic(atomic) => (enabled, Work::Atomic(atomic, !instruction.destinations.is_empty())),
            AccessKind::StoreMatrices { transpose } => {
                operands = rows_of_matrices(&operands, transpose);
                (enabled & rows_of(data), Work::Store)
            }
            AccessKind::Copy { shared_offset, size_in_address } => {
                let to = Lanes::from_fn(|lane| {
                    operands[0].0[lane].wrapping_add(operands[1].0[lane]).wrapping_add_signed(shared_offset)
                });
                let (reading, sizes) = (enabled & threads.wanted(instruction), (!size_in_address).then_some(&operands[2]));
                return threads.copy(access.bytes, (addresses, reading), sizes, (to, enabled), context);
            }
            AccessKind::Send(reduction) => {
                let (words, work) = (access.bytes as usize / 4, reduction.map_or(Work::Store, |atomic| Work::Atomic(atomic, false)));
                let job = Job { work, bytes: access.bytes, addresses: &addresses, operands: &operands[..words] };
                let barriers = threads.source(instruction, ADDRESS_SOURCES + words, context);
                check_alignment(&job, enabled)?;
                return job.in_peers(enabled, (threads.number, threads.paths.pc - 1), Some(&barriers), context).map(|()| true);
            }
            AccessKind::Prefetch => (enabled, Work::Prefetch),
            _ => (enabled, Work::Store),
        };
        let operands = &operands[..if access.bytes == 16 { operands.len() } else { data }];
        let (job, mut values) = (Job { work, bytes: access.bytes, addresses: &addresses, operands }, Words::default());
        perform(threads, access.space, &job, lanes, &mut values, context)?;
        if let AccessKind::Atomic(atomic) = access.kind {
            if atomic == Atomic::Mbarrier(Mbarrier::Wait) {
                threads.after_wait(instruction, &values[0], context.scratch.shared_lanes, context);
            }
            threads.finish_atomic(instruction, atomic, &values, enabled, context.scratch);
        }
        Ok(true)
    }
}

macro_rules! plain_accesses {
    ($($name:ident: $work:expr, $space:expr;)*) => {$(
        vectorised! {
            fn $name(threads: &mut Threads, instruction: &Instruction, access: &Access, enabled: LaneMask, context: &mut Context) -> Outcome<bool> {
                match access.bytes {
                    4 => threads.move_values(instruction, Access { space: $space, bytes: 4, ..*access }, $work, enabled, context),
                    _ => threads.move_values(instruction, Access { space: $space, ..*access }, $work, enabled, context),
                }
            }
        }
    )*};
}

// The commonest get code of their own.
plain_accesses! {
    load_global: Work::Load, Space::Global;
    load_shared: Work::Load, Space::Shared;
    store_global: Work::Store, Space::Global;
    store_shared: Work::Store, Space::Shared;
}

vectorised! {
    pub(super) fn perform(threads: &mut Threads, space: Space, job: &Job, lanes: LaneMask, values: &mut Words, context: &mut Context) -> Outcome<bool> {
        threads.perform(space, job, lanes, values, context)
    }
}

#[inline(always)]
fn check_alignment(job: &Job, lanes: LaneMask) -> Outcome<()> {
    let misaligned = lanes & lanes_where(|lane| job.addresses.low.0[lane] & (u32::from(job.bytes) - 1) != 0);
    if misaligned == 0 || job.work == Work::Prefetch {
        return Ok(());
    }
    let address = job.addresses.of(first_lane(misaligned));
    problem(FaultKind::Misaligned, misaligned, format!("{}: address {address:#x} is misaligned", job.describe()))
}

#[inline(always)]
pub(super) fn extend_sign(access: Access, values: &mut Words) {
    if matches!(access.kind, AccessKind::Load { signed: true }) && access.bytes < 4 {
        let unused = 32 - 8 * u32::from(access.bytes);
        values[0] = Lanes::from_fn(|lane| ((values[0].0[lane] << unused) as i32 >> unused) as u32);
    }
}

/// The lanes that give the addresses of the rows of so many matrices.
#[inline(always)]
fn rows_of(matrices: usize) -> LaneMask {
    LaneMask::MAX >> WARP_SIZE.saturating_sub(matrices * MATRIX_ROWS).min(WARP_SIZE - 1)
}

impl Threads {
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        instruction: &Instruction,
        access: &Access,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome {
        let scratch = &mut *context.scratch;
        scratch.lines.clear();
        scratch.constants.clear();
        (scratch.global_lanes, scratch.shared_lanes) = (0, 0);
        if enabled != 0 {
            let is_done = match (access.kind, access.space) {
                (AccessKind::Load { .. }, Space::Global) => load_global(self, instruction, access, enabled, context),
                (AccessKind::Load { .. }, Space::Shared) => load_shared(self, instruction, access, enabled, context),
                (AccessKind::Store, Space::Global) => store_global(self, instruction, access, enabled, context),
                (AccessKind::Store, Space::Shared) => store_shared(self, instruction, access, enabled, context),
                (_, Space::Surface(boundary)) => {
                    self.access_surface(instruction, (*access, boundary), enabled, context)
                }
                (AccessKind::Load { .. } | AccessKind::LoadMatrices { .. }, _) => {
                    load(self, instruction, *access, enabled, context)
                }
                _ => change(self, instruction, *access, enabled, context),
            }?;
            if !is_done {
                self.paths.pc -= 1;
                return Ok(Effect::Replay);
            }
            if !context.scratch.packets.is_empty() {
                return Ok(Effect::Remote);
            } else if context.scratch.sleeps_for.is_some() {
                return Ok(Effect::AwaitPhase);
            }
            if context.frozen.model.load_store.coalescing == Coalescing::HalfWarps {
                let Scratch { lines, global_addresses, global_lanes, .. } = &mut *context.scratch;
                split_by_half_warps(lines, global_addresses, *global_lanes, access.bytes);
            }
        }
        Ok(match access.space {
            Space::Constant { .. } => Effect::Constants(context.scratch.constants.len().max(1) as u32),
            _ => Effect::Transfer,
        })
    }

    /// A load or a store. Returns false if it must be replayed.
    #[inline(always)]
    fn move_values(
        &mut self,
        instruction: &Instruction,
        access: Access,
        work: Work,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome<bool> {
        let (addresses, words) =
            (self.addresses(instruction, access, &context.grid.constants), access.bytes.div_ceil(4).into());
        let (mut values, job) =
            (Words::default(), Job { work, bytes: access.bytes, addresses: &addresses, operands: &[] });
        if work == Work::Store {
            for (word, value) in values.iter_mut().enumerate().take(words) {
                *value = self.source(instruction, ADDRESS_SOURCES + word, context);
            }
            return self.perform(
                access.space,
                &Job { operands: &values[..words], ..job },
                enabled,
                &mut Words::default(),
                context,
            );
        }
        let is_done = self.perform(access.space, &job, enabled & self.wanted(instruction), &mut values, context)?;
        if is_done {
            extend_sign(access, &mut values);
            self.write(instruction, &values, enabled);
        }
        Ok(is_done)
    }

    /// The lanes that read memory; the others of a load or copy get zeros.
    #[inline(always)]
    pub(super) fn wanted(&self, instruction: &Instruction) -> LaneMask {
        self.registers.test(*instruction.predicate_sources.first().unwrap_or(&Predicate::TRUE))
    }

    #[inline(always)]
    pub(super) fn report_success(
        &mut self,
        instruction: &Instruction,
        atomic: Atomic,
        values: &Words,
        lanes: LaneMask,
    ) {
        let succeeded =
            if atomic.reports_success() { lanes_where(|lane| values[0].0[lane] != 0) } else { LaneMask::MAX };
        for &predicate in &instruction.predicate_destinations {
            self.registers.set(predicate, succeeded, lanes);
        }
    }

    #[inline(always)]
    fn finish_atomic(
        &mut self,
        instruction: &Instruction,
        atomic: Atomic,
        values: &Words,
        enabled: LaneMask,
        scratch: &mut Scratch,
    ) {
        self.report_success(instruction, atomic, values, enabled);
        if atomic.merges_lanes() {
            scratch.shared_lanes = leaders(&scratch.shared_addresses, scratch.shared_lanes);
        }
        self.write(instruction, values, enabled);
    }

    /// Does `job` in whichever spaces its lanes address. Returns false if it must be replayed.
    #[inline(always)]
    fn perform(
        &mut self,
        space: Space,
        job: &Job,
        lanes: LaneMask,
        values: &mut Words,
        context: &mut Context,
    ) -> Outcome<bool> {
        check_alignment(job, lanes)?;
        let spans =
            |window: u64, bytes| lanes & lanes_where(|lane| job.addresses.of(lane).wrapping_sub(window) < bytes);
        let within = |window: u64| spans(window, abi::WINDOW_BYTES);
        let (shared, local, constant, bank) = match space {
            Space::Global | Space::Surface(_) => (0, 0, 0, 0),
            Space::Shared | Space::Cluster => (lanes, 0, 0, 0),
            Space::Local => (0, lanes, 0, 0),
            Space::Constant { bank } => (0, 0, lanes, bank),
            Space::Generic => (
                spans(abi::SHARED_WINDOW, abi::CLUSTER_WINDOW_BYTES),
                within(abi::LOCAL_WINDOW),
                within(abi::CONSTANT_WINDOW),
                0,
            ),
        };
        let global = lanes & !(shared | local | constant);
        if global != 0 && !job.in_global(global, self.paths.pc - 1, values, context)? {
            return Ok(false);
        }
        let (ranks, own) = (job.ranks(), u32::from(context.block.name.rank));
        let remote =
            if shared == 0 || space == Space::Shared { 0 } else { shared & lanes_where(|lane| ranks.0[lane] != own) };
        if remote != 0 {
            job.in_peers(remote, (self.number, self.paths.pc - 1), None, context)?;
        }
        if shared != remote {
            job.in_shared(shared & !remote, values, context)?;
        }
        if local != 0 {
            job.in_local(local, &mut self.stack, values, context)?;
        }
        if constant != 0 {
            job.in_constant(constant, bank, values, context)?;
        }
        Ok(true)
    }
}
