//! Runs a warp of a functional launch from instruction to instruction, until one needs its block or its cluster.
//!
//! The commonest forms take a short route, which leaves nothing for a timing model. Whatever is unusual about one, such as
//! a fault, sends it the full way.

use std::ops::Range;

use super::access::extend_sign;
use super::global::{Global, Hold};
use super::routes::{Routes, Way};
use super::{BlockContents, Context, Effect, Outcome, Scratch, Threads};
use crate::isa::{
    ADDRESS_SOURCES, Access, AccessKind, Common, Destination, Instruction, LaneMask, Lanes, Operation, Pc, Predicate,
    Space, WARP_SIZE, abi, lanes_where, vectorised,
};
use crate::memory::{self, Journal, Words, gather, scatter};
use crate::policy::WarpId;
use crate::sm::frozen::Frozen;
use crate::sm::grid::Grid;

/// What lies around the warp.
pub struct Seat<'a> {
    pub grid: &'a Grid,
    pub routes: &'a Routes,
    /// Its clock, less the instructions that it has run.
    pub origin: u64,
    pub sm: usize,
    pub slot: WarpId,
    pub warp: usize,
    pub block: &'a mut BlockContents,
    pub journal: &'a mut Journal,
    pub scratch: &'a mut Scratch,
}

/// How far a warp has come.
pub struct Stride {
    /// The instructions that it has run, and the last of them.
    pub steps: u64,
    pub pc: Pc,
    pub outcome: Outcome,
}

impl Seat<'_> {
    /// For the instruction that follows so many.
    #[inline(always)]
    fn context<'a>(&'a mut self, frozen: &'a Frozen, steps: u64) -> Context<'a> {
        let Self { grid, origin, sm, slot, warp, .. } = *self;
        let now = origin.wrapping_add(steps);
        Context { frozen, grid, now, sm, slot, warp, block: self.block, journal: self.journal, scratch: self.scratch }
    }
}

vectorised! {
    /// Takes a warp through some steps, or a few more. It stops with no effect after those.
    pub fn run_warp(threads: &mut Threads, seat: &mut Seat, global: &mut Global, steps: Range<u64>) -> Stride {
        let (grid, Routes { ways, commons }, mut next, mut step) = (seat.grid, seat.routes, threads.paths.pc, steps.start);
        while step < steps.end {
            let (pc, turn, &(guard, ref way)) = (next, step, &ways[next as usize]);
            let enabled = threads.paths.active & if guard == Predicate::TRUE { LaneMask::MAX } else { threads.registers.test(guard) };
            (next, step) = (next + 1, step + 1);
            let instruction = || &grid.kernel.code[pc as usize];
            match *way {
                _ if enabled == 0 && !matches!(way, Way::Full) => {}
                Way::Common { first, count } => {
                    Common::execute_all(&commons[first as usize..][..count as usize], &mut threads.registers, &grid.constants, enabled);
                    (next, step) = (pc + count, turn + u64::from(count));
                }
                Way::Compute if let Operation::Compute(compute) = &instruction().operation => {
                    compute.execute(instruction(), &mut threads.registers, &grid.constants, enabled)
                }
                Way::Plain(ref access) if move_values(threads, instruction(), access, (enabled, turn), seat, global) => {}
                Way::ThreadIndex { axis, to } => {
                    let indices = &grid.thread_indices[threads.number as usize][usize::from(axis)];
                    threads.registers.write(Destination::Register(to), indices, enabled);
                }
                Way::BlockIndex { axis, to } => {
                    threads.registers.write(to, &Lanes([seat.block.index[usize::from(axis)]; WARP_SIZE]), enabled)
                }
                Way::Branch(target) if enabled == threads.paths.active => next = target,
                Way::Exit if enabled == threads.paths.live => {
                    (threads.paths.pc, threads.paths.live, threads.paths.active) = (pc, 0, 0);
                    return Stride { steps: step, pc, outcome: Ok(Effect::Finished) };
                }
                _ => {
                    threads.paths.pc = pc;
                    match run_in_full(threads, instruction(), (enabled, turn), seat, global) {
                        Ok(effect) if !needs_others(effect) => next = threads.paths.pc,
                        outcome => return Stride { steps: step, pc, outcome },
                    }
                }
            }
        }
        threads.paths.pc = next;
        Stride { steps: step, pc: next, outcome: Ok(Effect::None) }
    }
}

#[inline(always)]
fn needs_others(effect: Effect) -> bool {
    use Effect::*;
    !matches!(
        effect,
        None | Redirect(_)
            | Diverge(_)
            | Transfer
            | Texture
            | Constants(_)
            | Rounds(_)
            | Product
            | BlockFence
            | DeviceFence
    )
}

/// Does nothing and returns false, if the access is not an ordinary one. Accesses of one word get code of their own.
#[inline(always)]
fn move_values(
    threads: &mut Threads,
    instruction: &Instruction,
    access: &Access,
    turn: (LaneMask, u64),
    seat: &mut Seat,
    global: &mut Global,
) -> bool {
    match (access.bytes, access.kind, access.space) {
        (4, AccessKind::Store, _) => store_word(threads, instruction, access, turn, seat, global),
        (4, _, Space::Shared) => load_shared_word(threads, instruction, access, turn, seat, global),
        (4, ..) => load_global_word(threads, instruction, access, turn, seat, global),
        _ => move_any(threads, instruction, access, turn, seat, global),
    }
}

macro_rules! specialised {
    ($($name:ident { $($field:ident: $value:expr),* })*) => {$(
        vectorised! {
            fn $name(threads: &mut Threads, instruction: &Instruction, access: &Access, turn: (LaneMask, u64), seat: &mut Seat, global: &mut Global) -> bool {
                move_in_line(threads, instruction, Access { $($field: $value,)* ..*access }, turn, seat, global)
            }
        }
    )*};
}

specialised! {
    store_word { bytes: 4, kind: AccessKind::Store }
    load_shared_word { bytes: 4, kind: AccessKind::Load { signed: false }, space: Space::Shared }
    load_global_word { bytes: 4, kind: AccessKind::Load { signed: false }, space: Space::Global }
    move_any {}
}

#[inline(always)]
fn move_in_line(
    threads: &mut Threads,
    instruction: &Instruction,
    access: Access,
    turn: (LaneMask, u64),
    seat: &mut Seat,
    global: &mut Global,
) -> bool {
    let (access @ Access { bytes, space, .. }, (enabled, step), constants) = (access, turn, &seat.grid.constants);
    let (is_store, addresses) =
        (matches!(access.kind, AccessKind::Store), threads.addresses(instruction, access, constants));
    let lanes = if is_store { enabled } else { enabled & threads.wanted(instruction) };
    if lanes == 0 || lanes & lanes_where(|lane| addresses.low.0[lane] & (u32::from(bytes) - 1) != 0) != 0 {
        return false;
    }
    let mut values = Words::default();
    if is_store {
        for (word, value) in values.iter_mut().enumerate().take(bytes.div_ceil(4).into()) {
            *value = threads.read(instruction, ADDRESS_SOURCES + word, constants);
        }
    }
    if space == Space::Shared {
        let (shared, offsets) =
            (&mut seat.block.shared, Lanes::from_fn(|lane| addresses.low.0[lane] % abi::WINDOW_BYTES as u32));
        if lanes & lanes_where(|lane| offsets.0[lane] + u32::from(bytes) > shared.len() as u32) != 0 {
            return false;
        } else if is_store {
            scatter(shared, &offsets, bytes, lanes, &values);
        } else {
            gather(shared, &offsets, bytes, lanes, &mut values);
        }
    } else if is_store {
        return global.store(&addresses, bytes, lanes, step, &values).is_some();
    } else if global.load(&addresses, bytes, lanes, step, &mut values).is_some() {
        global.may_be_waiting |= access.caching.skips_l1;
    } else {
        return false;
    }
    if !is_store {
        extend_sign(access, &mut values);
        threads.write(instruction, &values[..bytes.div_ceil(4).into()], enabled);
    }
    true
}

vectorised! {
    fn run_in_full(threads: &mut Threads, instruction: &Instruction, turn: (LaneMask, u64), seat: &mut Seat, global: &mut Global) -> Outcome {
        let (enabled, step) = turn;
        // The driver cannot take a call back, and an array's lines are not where its texels are.
        let needs_turn = matches!(instruction.operation, Operation::CallDriver | Operation::Access(Access { space: Space::Surface(_), .. }));
        if needs_turn && enabled != 0 && global.spoil() {
            return Ok(Effect::Replay);
        }
        let changes = seat.journal.len();
        seat.scratch.lines.clear();
        let effect = threads.execute(instruction, enabled, seat.context(global.frozen(), step))?;
        let (writes, is_bulk) = (seat.journal.len() > changes, matches!(effect, Effect::Bulk));
        if let Operation::Access(Access { kind, caching, .. }) = instruction.operation {
            let fetches = matches!(kind, AccessKind::Atomic(_)) && !instruction.destinations.is_empty();
            global.may_be_waiting |= fetches || caching.skips_l1 && matches!(kind, AccessKind::Load { .. });
            if fetches && writes && global.spoil() {
                return Ok(Effect::Replay);
            }
        }
        if is_bulk || !seat.scratch.lines.is_empty() {
            global.note_lines(seat.scratch, is_bulk, writes, step);
        }
        if writes && let Hold::Sole(frozen) = &mut global.hold {
            memory::commit(&mut [seat.journal], &mut frozen.memory, |_, update| threads.write(instruction, &update.values, update.enabled));
        }
        Ok(effect)
    }
}
