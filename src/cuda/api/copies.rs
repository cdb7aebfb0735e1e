//! Copies and fills, of one to three dimensions and by symbol.

use super::memory::Memory;
use super::tasks::Task;
use super::{Call, Calls, Process, succeed};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::host::Host;
use crate::device::{Extent, Origin, Region, Route, Ticket, Transfer};

pub const CALLS: Calls = &[
    ("cudaMemcpy", |call, [to, from, bytes, kind, ..]| call.copy_bytes(to, from, bytes, kind, None)),
    ("cudaMemcpyAsync", |call, [to, from, bytes, kind, stream, ..]| {
        call.copy_bytes(to, from, bytes, kind, Some(stream))
    }),
    ("cudaMemcpy2D", |call, [to, to_pitch, from, from_pitch, width, height, kind, ..]| {
        call.copy(rows(to, to_pitch), rows(from, from_pitch), [width, height, 1], kind, None)
    }),
    ("cudaMemcpy2DAsync", |call, [to, to_pitch, from, from_pitch, width, height, kind, stream, ..]| {
        call.copy(rows(to, to_pitch), rows(from, from_pitch), [width, height, 1], kind, Some(stream))
    }),
    ("cudaMemcpy3D cuMemcpy3D_v2", |call, [parameters, ..]| {
        call.read_volume(parameters).and_then(|copy| call.perform_copy(copy, None))
    }),
    ("cudaMemcpy3DAsync cuMemcpy3DAsync_v2", |call, [parameters, stream, ..]| {
        call.read_volume(parameters).and_then(|copy| call.perform_copy(copy, Some(stream)))
    }),
    ("cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2", |call, [parameters, ..]| call.copy_rectangle(parameters, None)),
    ("cuMemcpy2DAsync_v2", |call, [parameters, stream, ..]| call.copy_rectangle(parameters, Some(stream))),
    ("cuMemcpy cuMemcpyHtoD_v2 cuMemcpyDtoH_v2 cuMemcpyDtoD_v2", |call, [to, from, bytes, ..]| {
        call.copy_bytes(to, from, bytes, call.named_direction(), None)
    }),
    (
        "cuMemcpyAsync cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2",
        |call, [to, from, bytes, stream, ..]| call.copy_bytes(to, from, bytes, call.named_direction(), Some(stream)),
    ),
    ("cudaMemcpyToSymbol", |call, [symbol, from, bytes, offset, kind, ..]| {
        let to = call.place_in_symbol(symbol, offset, bytes, kind, TO_DEVICE)?;
        call.copy_bytes(to, from, bytes, kind, None)
    }),
    ("cudaMemcpyToSymbolAsync", |call, [symbol, from, bytes, offset, kind, stream, ..]| {
        let to = call.place_in_symbol(symbol, offset, bytes, kind, TO_DEVICE)?;
        call.copy_bytes(to, from, bytes, kind, Some(stream))
    }),
    ("cudaMemcpyFromSymbol", |call, [to, symbol, bytes, offset, kind, ..]| {
        let from = call.place_in_symbol(symbol, offset, bytes, kind, TO_HOST)?;
        call.copy_bytes(to, from, bytes, kind, None)
    }),
    ("cudaMemcpyFromSymbolAsync", |call, [to, symbol, bytes, offset, kind, stream, ..]| {
        let from = call.place_in_symbol(symbol, offset, bytes, kind, TO_HOST)?;
        call.copy_bytes(to, from, bytes, kind, Some(stream))
    }),
    ("cudaMemset cuMemsetD8_v2 cuMemsetD16_v2 cuMemsetD32_v2", |call, [to, value, count, ..]| {
        call.fill_elements([to, u64::MAX], value, [count, 1], None)
    }),
    ("cudaMemsetAsync cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async", |call, [to, value, count, stream, ..]| {
        call.fill_elements([to, u64::MAX], value, [count, 1], Some(stream))
    }),
    (
        "cudaMemset2D cuMemsetD2D8_v2 cuMemsetD2D16_v2 cuMemsetD2D32_v2",
        |call, [to, pitch, value, width, height, ..]| call.fill_elements([to, pitch], value, [width, height], None),
    ),
    (
        "cudaMemset2DAsync cuMemsetD2D8Async cuMemsetD2D16Async cuMemsetD2D32Async",
        |call, [to, pitch, value, width, height, stream, ..]| {
            call.fill_elements([to, pitch], value, [width, height], Some(stream))
        },
    ),
    ("cudaMemset3D", |call, [byte, _, _, _, _, _, to, pitch, _, rows, width, height, depth, ..]| {
        call.fill(
            FillTask {
                to: volume([to, pitch, 0, rows], [0; 3]),
                pattern: [byte as u8; 4],
                extent: [width, height, depth],
            },
            None,
        )
    }),
    ("cudaMemset3DAsync", |call, [byte, stream, _, _, _, _, to, pitch, _, rows, width, height, depth, ..]| {
        let to = volume([to, pitch, 0, rows], [0; 3]);
        call.fill(FillTask { to, pattern: [byte as u8; 4], extent: [width, height, depth] }, Some(stream))
    }),
    ("cuStreamWriteValue32 cuStreamWriteValue32_v2", |call, [stream, to, value, ..]| {
        call.fill(FillTask::of_elements([to, u64::MAX], value, 4, [1, 1])?, Some(stream))
    }),
];

/// The values of `cudaMemcpyKind`, but for 0: within the host.
pub(super) const TO_DEVICE: u32 = 1;
pub(super) const TO_HOST: u32 = 2;
const WITHIN_DEVICE: u32 = 3;
const INFERRED: u32 = 4;
/// Values of `CUmemorytype`.
const ON_HOST: u32 = 1;
const IN_ARRAY: u32 = 3;
/// The most pageable memory that queued copies may hold. Beyond that, a copy waits.
const MAX_STAGED_BYTES: u64 = 128 << 20;

/// A copy whose bytes the program has yet to be given.
pub struct Download {
    ticket: Ticket,
    to: Region,
    extent: Extent,
}

#[derive(Clone, Copy)]
pub struct CopyTask {
    to: Region,
    from: Region,
    extent: Extent,
    kind: u32,
}

#[derive(Clone, Copy)]
pub struct FillTask {
    to: Region,
    pattern: [u8; 4],
    extent: Extent,
}

impl CopyTask {
    pub fn of_bytes(to: u64, from: u64, bytes: u64, kind: u64) -> Self {
        Self { to: rows(to, bytes), from: rows(from, bytes), extent: [bytes, 1, 1], kind: kind as u32 }
    }
}

impl FillTask {
    /// Rows of elements that have the low `bytes` of `value`.
    pub fn of_elements([to, pitch]: [u64; 2], value: u64, bytes: u64, [width, height]: [u64; 2]) -> Outcome<Self> {
        require([1, 2, 4].contains(&bytes) && to.is_multiple_of(bytes), Error::InvalidValue)?;
        let pattern = std::array::from_fn(|place| value.to_le_bytes()[place % bytes as usize]);
        Ok(Self { to: rows(to, pitch), pattern, extent: [width.saturating_mul(bytes), height, 1] })
    }
}

pub(super) fn rows(address: u64, pitch: u64) -> Region {
    Region { address, pitch, slice_pitch: 0 }
}

/// For a copy of which one side is known to be on the device.
pub(super) fn check_direction(kind: u64, direction: u32) -> Outcome {
    require([direction, WITHIN_DEVICE, INFERRED].contains(&(kind as u32)), Error::InvalidMemcpyDirection)
}

/// From a `cudaPitchedPtr` and a `cudaPos`.
fn volume([address, pitch, _, rows]: [u64; 4], [x, y, z]: [u64; 3]) -> Region {
    let slice_pitch = pitch.saturating_mul(rows);
    let address =
        [x, y.saturating_mul(pitch), z.saturating_mul(slice_pitch)].into_iter().fold(address, u64::saturating_add);
    Region { address, pitch, slice_pitch }
}

/// Calls without a stream are synchronous.
impl Call<'_, '_> {
    fn copy_bytes(&mut self, to: u64, from: u64, bytes: u64, kind: u64, stream: Option<u64>) -> Outcome {
        self.perform_copy(CopyTask::of_bytes(to, from, bytes, kind), stream)
    }

    /// The driver's calls have the direction in their names.
    fn named_direction(&self) -> u64 {
        let mut directions = [("HtoD", TO_DEVICE), ("DtoH", TO_HOST), ("DtoD", WITHIN_DEVICE)].into_iter();
        directions.find(|(name, _)| self.request.name.contains(name)).map_or(INFERRED, |(_, kind)| kind).into()
    }

    /// One side of a `CUDA_MEMCPY2D` or `CUDA_MEMCPY3D`.
    fn side(
        &mut self,
        [kind, host, device, array]: [u64; 4],
        [pitch, rows]: [u64; 2],
        place: [u64; 3],
        extent: Extent,
    ) -> Outcome<Region> {
        let pitch = if extent[1] <= 1 && extent[2] <= 1 { pitch.max(extent[0]) } else { pitch };
        match kind as u32 {
            IN_ARRAY => self.place_in_volume(array, place, extent),
            kind => Ok(volume([if kind == ON_HOST { host } else { device }, pitch, 0, rows], place)),
        }
    }

    fn copy_rectangle(&mut self, parameters: u64, stream: Option<u64>) -> Outcome {
        let ([from, to], [width, height]) =
            (self.host.get::<[[u64; 7]; 2]>(parameters)?, self.host.get(parameters + 112)?);
        let extent = [width, height, 1];
        let [from, to] = [from, to].map(|[x, y, memory @ .., pitch]| self.side(memory, [pitch, 0], [x, y, 0], extent));
        self.copy(to?, from?, extent, INFERRED.into(), stream)
    }

    /// From a `cudaMemcpy3DParms`, or the driver's `CUDA_MEMCPY3D`.
    pub(super) fn read_volume(&mut self, parameters: u64) -> Outcome<CopyTask> {
        if self.request.is_of_driver() {
            let ([from, to], extent) = (self.host.get::<[[u64; 11]; 2]>(parameters)?, self.host.get(parameters + 176)?);
            let [from, to] = [from, to]
                .map(|[x, y, z, _, memory @ .., _, pitch, rows]| self.side(memory, [pitch, rows], [x, y, z], extent));
            return Ok(CopyTask { to: to?, from: from?, extent, kind: INFERRED });
        }
        let ([from, to], [width, height, depth, kind]) =
            (self.host.get::<[[u64; 8]; 2]>(parameters)?, self.host.get::<[u64; 4]>(parameters + 128)?);
        // With an array on either side, the width counts its texels.
        let texel = self.element_bytes(from[0])?.max(self.element_bytes(to[0])?);
        let width = width.saturating_mul(texel);
        let [from, to] = [from, to].map(|[array, x, y, z, pointer @ ..]| match array {
            0 => Ok(volume(pointer, [x, y, z])),
            _ => self.place_in_volume(array, [x.saturating_mul(texel), y, z], [width, height, depth]),
        });
        Ok(CopyTask { to: to?, from: from?, extent: [width, height, depth], kind: kind as u32 })
    }

    fn place_in_symbol(&mut self, symbol: u64, offset: u64, bytes: u64, kind: u64, direction: u32) -> Outcome<u64> {
        let variable = self.variable(symbol)?;
        require(offset.saturating_add(bytes) <= variable.end - variable.start, Error::InvalidValue)?;
        check_direction(kind, direction)?;
        Ok(variable.start + offset)
    }

    pub(super) fn copy(&mut self, to: Region, from: Region, extent: Extent, kind: u64, stream: Option<u64>) -> Outcome {
        self.perform_copy(CopyTask { to, from, extent, kind: kind as u32 }, stream)
    }

    pub(super) fn check_copy(&mut self, CopyTask { to, from, extent, kind }: CopyTask) -> Outcome {
        require(kind <= INFERRED, Error::InvalidMemcpyDirection)?;
        require(extent[0] <= to.pitch.min(from.pitch), Error::InvalidPitchValue)?;
        if extent.contains(&0) {
            return Ok(());
        }
        let [target, source] = [to, from].map(|region| self.process.allocations.kind(region.address));
        require(
            to.address != 0 && (target.is_mapped() || !matches!(kind, TO_DEVICE | WITHIN_DEVICE)),
            Error::InvalidValue,
        )?;
        require(source.is_mapped() || !matches!(kind, TO_HOST | WITHIN_DEVICE), Error::InvalidValue)?;
        // Before the host's bytes are read, so that a copy that is too long fails instead of reading past them.
        Ok(if target.is_mapped() { self.process.device.check_region(to, extent) } else { Ok(()) }?)
    }

    fn perform_copy(&mut self, copy @ CopyTask { to, from, extent, .. }: CopyTask, stream: Option<u64>) -> Outcome {
        self.check_copy(copy)?;
        if extent.contains(&0) || stream.map_or(Ok(false), |stream| self.capture(stream, &Task::Copy(copy)))? {
            return Ok(());
        }
        let [target, source] = [to, from].map(|region| self.process.allocations.kind(region.address));
        // The program's own memory is read now, so whatever is still to write it comes first.
        if let Some(download) = self.process.download_into(from, extent).filter(|_| !source.is_mapped()) {
            return self.wait(download, self.handler);
        } else if let Some(gate) = self.pending_callback().filter(|_| !source.is_mapped()) {
            return self.wait_a_while(gate, self.handler);
        }
        let ticket = self.queue_copy(stream.unwrap_or(0), copy)?;
        let staged = if source == Memory::Pageable { extent.iter().product() } else { 0 };
        let blocks = self.stage(ticket, staged) || (stream.is_none() && [source, target] != [Memory::Device; 2]);
        if blocks || target == Memory::Pageable { self.wait(ticket, succeed) } else { Ok(()) }
    }

    pub(super) fn queue_copy(&mut self, stream: u64, CopyTask { to, from, extent, .. }: CopyTask) -> Outcome<Ticket> {
        let [target, source] = [to, from].map(|region| self.process.allocations.kind(region.address));
        let route = match (source.is_on_host(), target.is_on_host()) {
            (true, true) => Route::WithinHost,
            (true, false) => Route::ToDevice,
            (false, true) => Route::ToHost,
            (false, false) => Route::WithinDevice,
        };
        let from = if source.is_mapped() { Origin::Memory(from) } else { Origin::Bytes(self.upload(from, extent)?) };
        let pageable = source == Memory::Pageable || target == Memory::Pageable;
        let transfer = Transfer { from, to: target.is_mapped().then_some(to), extent, route, pageable };
        let ticket = self.enqueue(stream, |device, stream| Ok(device.transfer(stream, transfer)?))?;
        self.process.downloads.extend((!target.is_mapped()).then_some(Download { ticket, to, extent }));
        Ok(ticket)
    }

    /// The driver's calls have the bits of an element in their names.
    fn fill_elements(&mut self, place: [u64; 2], value: u64, extent: [u64; 2], stream: Option<u64>) -> Outcome {
        let size = [("D16", 2), ("D32", 4)].into_iter().find(|(name, _)| self.request.name.contains(name));
        self.fill(FillTask::of_elements(place, value, size.map_or(1, |(_, bytes)| bytes), extent)?, stream)
    }

    fn fill(&mut self, fill @ FillTask { to, extent, .. }: FillTask, stream: Option<u64>) -> Outcome {
        require(extent[0] <= to.pitch, Error::InvalidValue)?;
        if extent.contains(&0) || stream.map_or(Ok(false), |stream| self.capture(stream, &Task::Fill(fill)))? {
            return Ok(());
        }
        let (ticket, target) = (self.queue_fill(stream.unwrap_or(0), fill)?, self.process.allocations.kind(to.address));
        if stream.is_none() && target != Memory::Device { self.wait(ticket, succeed) } else { Ok(()) }
    }

    pub(super) fn queue_fill(&mut self, stream: u64, FillTask { to, pattern, extent }: FillTask) -> Outcome<Ticket> {
        let route = if self.process.allocations.kind(to.address).is_on_host() { Route::ToHost } else { Route::Fill };
        let transfer = Transfer { from: Origin::Fill(pattern), to: Some(to), extent, route, pageable: false };
        self.enqueue(stream, |device, stream| Ok(device.transfer(stream, transfer)?))
    }

    /// Notes the bytes that a copy holds until it runs, and says whether there are too many such.
    fn stage(&mut self, ticket: Ticket, bytes: u64) -> bool {
        let Process { staged, device, .. } = &mut *self.process;
        staged.retain(|&(ticket, _)| device.ended_at(ticket).is_none());
        staged.extend((bytes > 0).then_some((ticket, bytes)));
        bytes > 0 && staged.iter().map(|(_, bytes)| bytes).sum::<u64>() > MAX_STAGED_BYTES
    }

    /// Reads the program's own memory.
    fn upload(&mut self, from: Region, extent: Extent) -> Outcome<Vec<u8>> {
        let mut runs = from.runs(extent).map(|run| self.host.read(run.start, run.end - run.start));
        let mut bytes = runs.next().unwrap_or(Ok(Vec::new()))?;
        runs.try_for_each(|run| run.map(|run| bytes.extend(run))).map(|()| bytes)
    }
}

impl Process {
    /// A copy that is still to write some of a region.
    fn download_into(&self, region: Region, extent: Extent) -> Option<Ticket> {
        let read = region.bounds(extent);
        let overlaps = |download: &&Download| {
            let written = download.to.bounds(download.extent);
            written.start < read.end && read.start < written.end
        };
        self.downloads.iter().find(overlaps).map(|download| download.ticket)
    }

    pub(super) fn deliver_downloads(&mut self, host: &Host) -> Outcome {
        for download in std::mem::take(&mut self.downloads) {
            let Some(bytes) = self.device.take_download(download.ticket) else {
                self.downloads.push(download);
                continue;
            };
            let mut rest = &bytes[..];
            for run in download.to.runs(download.extent) {
                host.write(run.start, rest.split_off(..(run.end - run.start) as usize).unwrap_or_default())?;
            }
        }
        Ok(())
    }
}
