//! Bulk and tensor copies. Their values move at issue; their barriers hear of that when the copy unit is done.

use std::sync::Arc;

use smallvec::SmallVec;

use super::cluster::{BlockName, Signal};
use super::remote::RemoteChange;
use super::spaces::{Job, Work};
use super::tile::{Run, Tile, box_span, runs_of_box};
use super::{Context, Effect, FaultKind, Outcome, Threads, first_lane, problem, unmodelled};
use crate::isa::{
    Atomic, Bulk, BulkCopy, BulkRoute, CHUNK_BYTES, Format, Instruction, LaneMask, Lanes, Mbarrier, Pc, Rounding,
    TensorMap, TensorMapWords, WARP_SIZE, abi, bulk_source, join, lanes_of,
};
use crate::memory::{Addresses, ByteMask, LINE_BYTES, Line, Words};

/// What a tensor copy needs of its shared address.
const BOX_ALIGNMENT: u32 = 128;
/// Every two bytes of what is filled with NaN.
const NAN_FILL: u16 = 0x7ff7;

/// What the copy unit must do for an instruction of one thread.
#[derive(Default)]
pub struct CopyWork {
    /// The generic address of its tensor map.
    pub map: Option<u64>,
    /// In global memory, in the order of its rows.
    pub lines: Vec<(Line, ByteMask)>,
    /// In shared memory.
    pub bytes: u32,
    pub reduction: Option<Atomic>,
    /// How many sectors the L2 is to fetch at a time, by the driver's `CUtensorMapL2promotion`.
    pub promotion: u32,
    /// For each block that it writes to.
    pub signals: SmallVec<[(BlockName, Signal); 1]>,
}

/// One thread's copy.
struct Copier<'a, 'b> {
    context: &'a mut Context<'b>,
    warp: u32,
    pc: Pc,
    lane: LaneMask,
    sources: SmallVec<[u32; 10]>,
    work: CopyWork,
    /// It has met an atomic that is not committed yet.
    must_replay: bool,
}

impl Threads {
    #[inline(never)]
    pub(super) fn copy_in_bulk(
        &mut self,
        instruction: &Instruction,
        bulk: Bulk,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome {
        let is_uniform = context.grid.kernel.target.is_some() || bulk == Bulk::Commit;
        context.scratch.copies.clear();
        for lane in lanes_of(if is_uniform { 1 << first_lane(enabled) } else { enabled }) {
            let sources =
                (0..instruction.sources.len()).map(|index| self.source(instruction, index, context).0[lane]).collect();
            let (pc, work) = (self.paths.pc - 1, CopyWork::default());
            let mut copier =
                Copier { context, warp: self.number, pc, lane: 1 << lane, sources, work, must_replay: false };
            match bulk {
                Bulk::Copy(copy) => copier.copy(copy)?,
                Bulk::PrefetchMap | Bulk::ForgetMap => {
                    copier.work.map = Some(join(copier.sources[0], copier.sources[1]))
                }
                Bulk::Commit => {}
            }
            if copier.must_replay {
                self.paths.pc -= 1;
                return Ok(Effect::Replay);
            }
            let work = copier.work;
            context.scratch.copies.push(work);
        }
        Ok(Effect::Bulk)
    }
}

/// The parts of a run that lie in one line each.
fn by_lines(run: Run) -> impl Iterator<Item = Run> {
    let mut rest = run;
    std::iter::from_fn(move || {
        let bytes = rest.bytes.min((u64::from(LINE_BYTES) - rest.address % u64::from(LINE_BYTES)) as usize);
        let part = Run { bytes, ..rest };
        rest = Run {
            address: rest.address.wrapping_add(bytes as u64),
            start: rest.start + bytes,
            bytes: rest.bytes - bytes,
        };
        (bytes > 0).then_some(part)
    })
}

impl Copier<'_, '_> {
    fn copy(&mut self, copy: BulkCopy) -> Outcome<()> {
        let other = join(self.sources[bulk_source::OTHER], self.sources[bulk_source::OTHER + 1]);
        let map = if copy.dimensions == 0 { None } else { self.read_map(other, copy)? };
        if self.must_replay {
            return Ok(());
        }
        let (mut tile, mut runs) = match &map {
            Some(map) => self.lay_out_box(map, copy)?,
            None => self.lay_out_bytes(other, copy)?,
        };
        (self.work.bytes, self.work.reduction) = (tile.bytes.len() as u32, tile.reduction.map(|(atomic, _)| atomic));
        match copy.route {
            BulkRoute::Prefetch => {
                runs.retain(|run| self.context.frozen.memory.bytes(run.address, run.bytes as u64).is_ok())
            }
            BulkRoute::Store => {
                tile.read_from(&self.context.block.shared);
                self.write_global(&tile, &runs)?;
            }
            BulkRoute::Send => {
                let from = self.check_shared(other as u32, tile.bytes.len() as u64, CHUNK_BYTES)?;
                let bytes = &self.context.block.shared[from as usize..][..tile.bytes.len()];
                tile.bytes.copy_from_slice(bytes);
                return self.land(tile, copy.route);
            }
            BulkRoute::Load | BulkRoute::Multicast => {
                runs.iter().try_for_each(|&run| self.read_global(run, &mut tile.bytes))?;
                if map.is_some_and(|map| map.element.is_tf32) {
                    runs.iter().for_each(|run| round_to_tf32(&mut tile.bytes[run.start..][..run.bytes]));
                }
                self.land(tile, copy.route)?;
            }
        }
        self.work.lines.extend(runs.into_iter().flat_map(by_lines).map(|Run { address, bytes, .. }| {
            let start = address as u32 % LINE_BYTES;
            ((address / u64::from(LINE_BYTES)) as Line, ByteMask::between(start, start + bytes as u32))
        }));
        Ok(())
    }

    fn lay_out_bytes(&self, address: u64, copy: BulkCopy) -> Outcome<(Tile, Vec<Run>)> {
        let bytes = (self.sources[bulk_source::SIZE_AND_RANKS] & 0xffff) * CHUNK_BYTES;
        if !address.is_multiple_of(CHUNK_BYTES.into()) {
            let what = format!("copies {bytes} bytes: address {address:#x} is misaligned");
            return problem(FaultKind::Misaligned, self.lane, what);
        }
        let tile = Tile::linear(self.own_side(copy, bytes.into(), CHUNK_BYTES)?, bytes, copy.reduction);
        Ok((tile, vec![Run { address, start: 0, bytes: bytes as usize }]))
    }

    fn lay_out_box(&mut self, map: &TensorMap, copy: BulkCopy) -> Outcome<(Tile, Vec<Run>)> {
        let coordinate =
            |axis| self.sources.get(bulk_source::COORDINATES + axis).map_or(0, |word: &u32| word.cast_signed());
        let corner: [i32; _] = std::array::from_fn(coordinate);
        if i64::from(corner[0]) * i64::from(map.element.bytes()) % i64::from(CHUNK_BYTES) != 0 {
            let what = format!(
                "copies a box from element {} of its rows, which is no multiple of {CHUNK_BYTES} bytes",
                corner[0]
            );
            return problem(FaultKind::IllegalInstruction, self.lane, what);
        }
        let mut tile = Tile::of_box(self.own_side(copy, box_span(map), BOX_ALIGNMENT)?, map);
        if map.fills_nan {
            tile.bytes.as_chunks_mut().0.fill(NAN_FILL.to_le_bytes());
        }
        if let Some((named, _)) = copy.reduction {
            let Some(atomic) = map.element.reduction(named) else {
                let what = "has a bad tensor map: there is no such reduction of its elements".to_owned();
                return problem(FaultKind::IllegalInstruction, self.lane, what);
            };
            tile.reduction = Some((atomic, map.element.bytes() as u8));
        }
        self.work.promotion = map.promotion;
        // A store cannot end within a chunk, and so writes beyond a row of the tensor that does.
        let unit = if copy.route == BulkRoute::Store { CHUNK_BYTES as usize } else { 1 };
        Ok((tile, runs_of_box(map, corner).map(|run| Run { bytes: run.bytes.next_multiple_of(unit), ..run }).collect()))
    }

    /// A prefetch has no place in shared memory, and is only held to a size that could have one.
    fn own_side(&self, copy: BulkCopy, bytes: u64, alignment: u32) -> Outcome<u32> {
        match copy.route {
            BulkRoute::Prefetch if bytes < abi::WINDOW_BYTES => Ok(0),
            _ => self.check_shared(self.sources[bulk_source::SHARED], bytes, alignment),
        }
    }

    /// Returns the offset in its block.
    fn check_shared(&self, address: u32, bytes: u64, alignment: u32) -> Outcome<u32> {
        let (offset, size) = (address % abi::WINDOW_BYTES as u32, self.context.block.shared.len());
        if !offset.is_multiple_of(alignment) {
            let what = format!(
                "copies {bytes} bytes: shared address {offset:#x} is misaligned, and needs a multiple of {alignment}"
            );
            problem(FaultKind::Misaligned, self.lane, what)
        } else if u64::from(offset) + bytes > size as u64 {
            let what = format!(
                "copies {bytes} bytes out of bounds: from shared address {offset:#x} on they leave the block's {size} bytes"
            );
            problem(FaultKind::IllegalAddress, self.lane, what)
        } else {
            Ok(offset)
        }
    }

    /// Gives none if it must be replayed.
    fn read_map(&mut self, address: u64, copy: BulkCopy) -> Outcome<Option<TensorMap>> {
        let (mut words, lane) = (TensorMapWords::default(), self.lane);
        let bad = |why: &dyn std::fmt::Display| {
            problem(FaultKind::IllegalInstruction, lane, format!("has a bad tensor map at {address:#x}: {why}"))
        };
        if !address.is_multiple_of(TensorMap::ALIGNMENT as u64) {
            return bad(&format_args!("it is not aligned to {} bytes", TensorMap::ALIGNMENT));
        } else if let offset @ ..abi::WINDOW_BYTES = address.wrapping_sub(abi::CONSTANT_WINDOW) {
            let (bank, first) = ((offset / u64::from(abi::CONSTANT_BANK_BYTES)) as u8, offset as u16);
            words =
                std::array::from_fn(|word| self.context.grid.constants.word(bank, first.wrapping_add(4 * word as u16)));
        } else if self.context.frozen.memory.bytes(address, size_of_val(&words) as u64).is_err() {
            return bad(&"it is not in global or constant memory, nor a `__grid_constant__` parameter");
        } else {
            self.read_global(
                Run { address, start: 0, bytes: size_of_val(&words) },
                bytemuck::bytes_of_mut(&mut words),
            )?;
        }
        self.work.map = Some(address);
        match TensorMap::decode(&words) {
            _ if self.must_replay => Ok(None),
            Err(why) => bad(&why),
            Ok(map) if map.dimensions != usize::from(copy.dimensions) => {
                bad(&format_args!("it has {} dimensions, and the copy {}", map.dimensions, copy.dimensions))
            }
            Ok(map) if map.interleave != 0 => unmodelled(lane, "interleaved tensors"),
            Ok(map) => Ok(Some(map)),
        }
    }

    fn read_global(&mut self, run: Run, to: &mut [u8]) -> Outcome<()> {
        if run.bytes == 0 {
            return Ok(());
        }
        let bytes = self.context.frozen.memory.bytes(run.address, run.bytes as u64).or_else(|bad| {
            problem(FaultKind::IllegalAddress, self.lane, format!("copies {} bytes out of bounds: {bad}", run.bytes))
        })?;
        to[run.start..][..run.bytes].copy_from_slice(bytes);
        for Run { address, start, bytes } in by_lines(run).take_while(|_| !self.context.journal.is_empty()) {
            self.must_replay |= !self.context.journal.overlay_bytes(address, &mut to[start..][..bytes]);
        }
        Ok(())
    }

    /// Writes as a warp would: whole chunks, but single elements in a reduction of integers.
    fn write_global(&mut self, tile: &Tile, runs: &[Run]) -> Outcome<()> {
        let (work, bytes) = match tile.reduction {
            None => (Work::Store, CHUNK_BYTES as usize),
            Some((atomic @ (Atomic::FloatAdd { .. } | Atomic::FloatMin(_) | Atomic::FloatMax(_)), _)) => {
                (Work::Atomic(atomic, false), CHUNK_BYTES as usize)
            }
            Some((atomic, bytes)) => (Work::Atomic(atomic, false), bytes.into()),
        };
        let offsets = |&run: &Run| {
            (0..run.bytes).step_by(bytes).map(move |at| (run.address.wrapping_add(at as u64), run.start + at))
        };
        for pieces in Vec::from_iter(runs.iter().flat_map(offsets)).chunks(WARP_SIZE) {
            let (mut addresses, mut values) = (Addresses::default(), Words::default());
            for (lane, &(address, start)) in pieces.iter().enumerate() {
                (addresses.low.0[lane], addresses.high.0[lane]) = (address as u32, (address >> 32) as u32);
                let mut words = [0_u32; 4];
                bytemuck::bytes_of_mut(&mut words)[..bytes].copy_from_slice(&tile.bytes[start..][..bytes]);
                values.iter_mut().zip(words).for_each(|(value, word): (&mut Lanes, _)| value.0[lane] = word);
            }
            let job = Job { work, bytes: bytes as u8, addresses: &addresses, operands: &values[..bytes.div_ceil(4)] };
            self.context.scratch.lines.clear();
            let written = job.in_global(
                LaneMask::MAX >> (WARP_SIZE - pieces.len()),
                self.pc,
                &mut Words::default(),
                self.context,
            );
            written.or_else(|bad| problem(bad.kind, self.lane, bad.what))?;
        }
        Ok(())
    }

    /// Writes a tile to the shared memory of each block that it is for.
    fn land(&mut self, tile: Tile, route: BulkRoute) -> Outcome<()> {
        let ranks = match route {
            BulkRoute::Multicast => self.sources[bulk_source::SIZE_AND_RANKS] >> 16,
            _ => {
                1 << ((self.sources[bulk_source::SHARED] / abi::WINDOW_BYTES as u32) as usize % abi::MAX_CLUSTER_BLOCKS)
            }
        };
        let address = self.context.check_mbarrier(self.sources[bulk_source::BARRIER], self.lane)?;
        let signal = Signal::Mbarrier { address, operation: Mbarrier::COUNT_BYTES, operand: self.work.bytes };
        let tile = Arc::new(tile);
        for rank in lanes_of(ranks).filter(|_| !self.must_replay) {
            let to = self.context.peer(rank as u32, self.lane)?;
            if to == self.context.block.name {
                tile.write_to(&mut self.context.block.shared);
            } else {
                self.context.access_peer(to, (self.warp, self.pc), self.lane, RemoteChange::Tile(tile.clone()));
            }
            self.work.signals.push((to, signal));
        }
        Ok(())
    }
}

fn round_to_tf32(bytes: &mut [u8]) {
    for word in bytes.as_chunks_mut().0 {
        *word = Format::Tf32.encode(f32::from_le_bytes(*word).into(), Rounding::Nearest).to_le_bytes();
    }
}
