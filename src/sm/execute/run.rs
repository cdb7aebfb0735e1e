//! Runs a warp of a functional launch from instruction to instruction, until one needs its block or its cluster.
//!
//! The commonest forms take a short route, which leaves nothing for a timing model. Whatever is unusual about one, such as
//! a fault, sends it the full way.

use super::access::extend_sign;
use super::global::{Global, Hold};
use super::{BlockContents, Context, Effect, Outcome, Scratch, Threads};
use crate::isa::{
    ADDRESS_SOURCES, Access, AccessKind, Flow, Instruction, LaneMask, Lanes, Operation, Pc, Place, Space, WARP_SIZE,
    abi, lanes_where, vectorised,
};
use crate::memory::{self, Journal, Words, gather, scatter};
use crate::policy::WarpId;
use crate::sm::frozen::Frozen;
use crate::sm::grid::Grid;

/// The way that an instruction takes.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Route {
    Compute,
    /// A load or a store, of global or shared memory.
    Plain(Access),
    /// A load from a fixed place in the constant banks.
    Constants([u32; 2]),
    Branch(Pc),
    Special,
    Flow,
    Full,
}

/// What lies around the warp.
pub struct Seat<'a> {
    pub grid: &'a Grid,
    pub routes: &'a [Route],
    /// Its clock, and the instructions that it has run.
    pub now: u64,
    pub steps: u64,
    /// The last of those.
    pub pc: Pc,
    pub sm: usize,
    pub slot: WarpId,
    pub warp: usize,
    pub block: &'a mut BlockContents,
    pub journal: &'a mut Journal,
    pub scratch: &'a mut Scratch,
}

impl Route {
    /// By instruction.
    pub fn all(grid: &Grid) -> Vec<Self> {
        let mut routes = Vec::from_iter(grid.kernel.code.iter().map(|instruction| Self::of(instruction, grid)));
        // Only the full way sees a warp run past the end.
        routes.last_mut().into_iter().for_each(|last| *last = Self::Full);
        routes
    }

    fn of(instruction: &Instruction, grid: &Grid) -> Self {
        match instruction.operation {
            _ if instruction.gathers => Self::Full,
            Operation::Compute(_) => Self::Compute,
            Operation::ReadSpecial(_) => Self::Special,
            Operation::Flow(Flow::Branch { target }) if instruction.predicate_sources.is_empty() => {
                Self::Branch(target)
            }
            Operation::Flow(Flow::Exit | Flow::Enrol { .. } | Flow::Reconverge { .. }) if !grid.has_clusters => {
                Self::Flow
            }
            Operation::Access(access @ Access { kind: AccessKind::Load { .. } | AccessKind::Store, space, .. }) => {
                match space {
                    Space::Global | Space::Generic | Space::Shared => Self::Plain(access),
                    _ => fixed_constants(instruction, access, grid).map_or(Self::Full, Self::Constants),
                }
            }
            _ => Self::Full,
        }
    }
}

fn fixed_constants(instruction: &Instruction, access: Access, grid: &Grid) -> Option<[u32; 2]> {
    let Access { kind: AccessKind::Load { .. }, space: Space::Constant { bank }, bytes: 4 | 8, .. } = access else {
        return None;
    };
    let offset = u16::try_from(access.offset).ok().filter(|offset| offset.is_multiple_of(access.bytes.into()))?;
    grid.kernel.check_constant(bank, offset.into()).ok()?;
    let is_fixed = instruction.sources.iter().all(|source| source.place == Place::Immediate(0));
    (is_fixed && instruction.predicate_sources.is_empty())
        .then(|| [0, 4].map(|word| grid.constants.word(bank, offset.wrapping_add(word))))
}

impl Seat<'_> {
    #[inline(always)]
    fn context<'a>(&'a mut self, frozen: &'a Frozen) -> Context<'a> {
        let Self { grid, now, steps, sm, slot, warp, .. } = *self;
        let now = now.wrapping_add(steps - 1);
        Context { frozen, grid, now, sm, slot, warp, block: self.block, journal: self.journal, scratch: self.scratch }
    }
}

vectorised! {
    /// Stops with no effect once the warp has run `until` instructions.
    pub fn run_warp(threads: &mut Threads, seat: &mut Seat, global: &mut Global, until: u64) -> Outcome {
        let (grid, routes) = (seat.grid, seat.routes);
        let code = &grid.kernel.code[..routes.len()];
        while seat.steps < until {
            let pc = threads.paths.pc;
            let (route, instruction) = (&routes[pc as usize], &code[pc as usize]);
            let enabled = threads.enabled(instruction);
            (seat.steps, threads.paths.pc) = (seat.steps + 1, pc + 1);
            match (route, &instruction.operation) {
                (Route::Compute | Route::Plain(_) | Route::Constants(_) | Route::Branch(_) | Route::Flow, _) if enabled == 0 => {}
                (Route::Compute, Operation::Compute(compute)) => {
                    compute.execute_in_line(instruction, &mut threads.registers, &grid.constants, enabled)
                }
                (&Route::Plain(access), _) if move_values(threads, instruction, access, enabled, seat, global) => {}
                (&Route::Constants([low, high]), _) => {
                    threads.write(instruction, &[Lanes([low; WARP_SIZE]), Lanes([high; WARP_SIZE])], enabled)
                }
                (&Route::Branch(target), _) if enabled == threads.paths.active => threads.paths.pc = target,
                (Route::Special, &Operation::ReadSpecial(special)) if enabled != 0 => {
                    threads.read_special(instruction, special, enabled, &seat.context(global.frozen()));
                }
                (Route::Flow | Route::Branch(_), &Operation::Flow(flow)) => {
                    seat.pc = pc;
                    let effect = threads.flow(instruction, flow, enabled, &seat.context(global.frozen()))?;
                    if needs_others(effect) || threads.paths.pc as usize >= code.len() {
                        return threads.check_end(effect, grid);
                    }
                }
                _ => {
                    (seat.pc, threads.paths.pc) = (pc, pc);
                    let effect = run_in_full(threads, instruction, enabled, seat, global)?;
                    if needs_others(effect) {
                        return Ok(effect);
                    }
                }
            }
        }
        Ok(Effect::None)
    }
}

#[inline(always)]
fn needs_others(effect: Effect) -> bool {
    use Effect::*;
    !matches!(
        effect,
        None | Redirect(_) | Diverge(_) | Transfer | Texture(_) | Constants(_) | Rounds(_) | Product | Fence(_)
    )
}

vectorised! {
    /// Does nothing and returns false, if the access is not an ordinary one.
    fn move_values(threads: &mut Threads, instruction: &Instruction, access: Access, enabled: LaneMask, seat: &mut Seat, global: &mut Global) -> bool {
        let (Access { bytes, space, .. }, constants) = (access, &seat.grid.constants);
        let (is_store, addresses) = (matches!(access.kind, AccessKind::Store), threads.addresses(instruction, access, constants));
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
            let (shared, offsets) = (&mut seat.block.shared, Lanes::from_fn(|lane| addresses.low.0[lane] % abi::WINDOW_BYTES as u32));
            if lanes & lanes_where(|lane| offsets.0[lane] + u32::from(bytes) > shared.len() as u32) != 0 {
                return false;
            } else if is_store {
                scatter(shared, &offsets, bytes, lanes, &values);
            } else {
                gather(shared, &offsets, bytes, lanes, &mut values);
            }
        } else if is_store {
            return global.store(&addresses, bytes, lanes, seat.steps, &values).is_some();
        } else if global.load(&addresses, bytes, lanes, seat.steps, &mut values).is_some() {
            global.may_be_waiting |= access.caching.skips_l1;
        } else {
            return false;
        }
        if !is_store {
            extend_sign(access, &mut values);
            threads.write(instruction, &values, enabled);
        }
        true
    }
}

vectorised! {
    fn run_in_full(threads: &mut Threads, instruction: &Instruction, enabled: LaneMask, seat: &mut Seat, global: &mut Global) -> Outcome {
        // The driver cannot take a call back, and an array's lines are not where its texels are.
        let needs_turn = matches!(instruction.operation, Operation::CallDriver | Operation::Access(Access { space: Space::Surface(_), .. }));
        if needs_turn && enabled != 0 && global.spoil() {
            return Ok(Effect::Replay);
        }
        let changes = seat.journal.len();
        seat.scratch.lines.clear();
        let effect = threads.execute(instruction, enabled, seat.context(global.frozen()))?;
        let (writes, is_bulk) = (seat.journal.len() > changes, matches!(effect, Effect::Bulk));
        if let Operation::Access(Access { kind, caching, .. }) = instruction.operation {
            let fetches = matches!(kind, AccessKind::Atomic(_)) && !instruction.destinations.is_empty();
            global.may_be_waiting |= fetches || caching.skips_l1 && matches!(kind, AccessKind::Load { .. });
            if fetches && writes && global.spoil() {
                return Ok(Effect::Replay);
            }
        }
        if is_bulk || !seat.scratch.lines.is_empty() {
            global.note_lines(seat.scratch, is_bulk, writes, seat.steps);
        }
        if writes && let Hold::Sole(frozen) = &mut global.hold {
            memory::commit(&mut [seat.journal], &mut frozen.memory, |_, update| threads.write(instruction, &update.values, update.enabled));
        }
        Ok(effect)
    }
}
