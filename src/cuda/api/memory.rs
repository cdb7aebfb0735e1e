//! Device, pinned and managed memory. The last two lie at one address in the program and on the device.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use super::properties::{PITCH_ALIGNMENT, memory_bytes};
use super::{Call, Calls, ignore};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::host::PAGE_BYTES;
use crate::memory::{GLOBAL_BASE, GLOBAL_BYTES};

pub const CALLS: Calls = &[
    ("cudaMalloc cuMemAlloc_v2", |call, [out, bytes, ..]| call.allocate(out, bytes, Memory::Device)),
    ("cudaMallocHost cudaHostAlloc cuMemAllocHost_v2 cuMemHostAlloc", |call, [out, bytes, ..]| {
        call.allocate(out, bytes, Memory::Pinned)
    }),
    ("cudaMallocManaged cuMemAllocManaged", |call, [out, bytes, ..]| call.allocate(out, bytes, Memory::Managed)),
    ("cudaMallocPitch cuMemAllocPitch_v2", |call, [out, pitch, width, height, element, ..]| {
        require(!call.request.is_of_driver() || [4, 8, 16].contains(&(element as u32)), Error::InvalidValue)?;
        let padded = call.allocate_rows(out, width, height)?;
        call.host.put(pitch, padded)
    }),
    ("cudaMalloc3D", |call, [out, _, _, _, _, _, width, height, depth, ..]| {
        let pitch = call.allocate_rows(out, width, height.saturating_mul(depth))?;
        call.host.put(out + 8, [pitch, width, height])
    }),
    ("cudaFree cuMemFree_v2", |call, [address, ..]| call.free_when_idle(address, false)),
    ("cudaFreeHost cuMemFreeHost", |call, [address, ..]| call.free_when_idle(address, true)),
    ("cudaHostRegister cuMemHostRegister_v2", |call, [address, bytes, ..]| call.register(address, bytes)),
    ("cudaHostUnregister cuMemHostUnregister", |call, [address, ..]| {
        require(
            call.process.allocations.starting(address) == Some(Memory::Registered),
            Error::HostMemoryNotRegistered,
        )?;
        call.wait_for_all(|call, [address, ..]| call.forget(address))
    }),
    ("cudaMemGetInfo cuMemGetInfo_v2", |call, [free, total, ..]| {
        call.host.put(free, call.free_bytes())?;
        call.host.put(total, memory_bytes(call.card.model))
    }),
    // Managed memory is always where it is needed.
    ("cudaMemAdvise cudaMemAdvise_v2 cuMemAdvise cuMemAdvise_v2", ignore),
    ("cudaMemPrefetchAsync cudaMemPrefetchAsync_v2 cuMemPrefetchAsync cuMemPrefetchAsync_v2", ignore),
    ("cudaStreamAttachMemAsync cuStreamAttachMemAsync", ignore),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    Managed,
    Pinned,
    /// The program's own, but copied as fast as pinned memory.
    Registered,
    Pageable,
}

impl Memory {
    /// Whether the device has its bytes, so that kernels can reach them.
    pub fn is_mapped(self) -> bool {
        matches!(self, Self::Device | Self::Managed | Self::Pinned)
    }

    pub fn is_on_host(self) -> bool {
        !matches!(self, Self::Device | Self::Managed)
    }
}

#[derive(Default)]
pub struct Allocations {
    /// The end and kind of each, by its start.
    known: BTreeMap<u64, (u64, Memory)>,
    made: usize,
    /// What the device allocates before and after device memory.
    padding: u64,
}

impl Allocations {
    pub fn new(padding: u32) -> Self {
        Self { padding: u64::from(padding).next_multiple_of(PITCH_ALIGNMENT), ..Self::default() }
    }

    pub fn padding(&self, kind: Memory) -> u64 {
        if kind == Memory::Device { self.padding } else { 0 }
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<(Range<u64>, Memory)> {
        let (&start, &(end, kind)) = self.known.range(..=address).next_back()?;
        (address < end).then_some((start..end, kind))
    }

    pub fn kind(&self, address: u64) -> Memory {
        match self.find(address) {
            Some((_, kind)) => kind,
            None if address.wrapping_sub(GLOBAL_BASE) < GLOBAL_BYTES => Memory::Device,
            None => Memory::Pageable,
        }
    }

    pub fn note(&mut self, range: Range<u64>, kind: Memory) {
        self.known.insert(range.start, (range.end, kind));
    }

    pub fn remove(&mut self, address: u64) {
        self.known.remove(&address);
    }

    pub fn remove_within(&mut self, range: Range<u64>) {
        self.known.retain(|start, _| !range.contains(start));
    }

    /// The kind of the allocation that starts at `address`.
    fn starting(&self, address: u64) -> Option<Memory> {
        self.known.get(&address).map(|&(_, kind)| kind)
    }

    /// Whether kernels can reach any memory of the host's.
    pub fn shares_memory(&self) -> bool {
        self.known.values().any(|(_, kind)| matches!(kind, Memory::Pinned | Memory::Managed))
    }
}

impl Call<'_, '_> {
    pub(super) fn free_bytes(&mut self) -> u64 {
        self.process.device.free_bytes().saturating_sub(self.process.ranges.bytes())
    }

    fn allocate(&mut self, out: u64, bytes: u64, kind: Memory) -> Outcome {
        self.context(0).and_then(|_| self.refuse_while_capturing(false))?;
        require(bytes > 0 || !self.request.is_of_driver() || kind == Memory::Pinned, Error::InvalidValue)?;
        self.allocate_now(out, bytes, kind).map(drop)
    }

    /// Returns the address, which is 0 if the call has to wait for memory that a stream is to free.
    pub(super) fn allocate_now(&mut self, out: u64, bytes: u64, kind: Memory) -> Outcome<u64> {
        self.host.put(out, 0_u64)?;
        if bytes == 0 {
            return Ok(0);
        }
        self.process.allocations.made += 1;
        let name = format!("{} #{}", self.request.name, self.process.allocations.made);
        let padding = self.process.allocations.padding(kind);
        let start = self.process.device.allocate(&name, bytes.saturating_add(2 * padding));
        let Ok(address) = start.map(|start| start + padding) else {
            let ticket = self.process.pools.pending_free(&self.process.device).ok_or(Error::MemoryAllocation)?;
            return self.wait(ticket, self.handler).map(|()| 0);
        };
        if kind != Memory::Device {
            self.share(address..address + bytes, false).inspect_err(|_| _ = self.process.device.free(address))?;
        }
        self.process.allocations.note(address..address + bytes, kind);
        self.host.put(out, address).map(|()| address)
    }

    /// Returns the pitch.
    fn allocate_rows(&mut self, out: u64, width: u64, rows: u64) -> Outcome<u64> {
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::MemoryAllocation)?;
        self.allocate(out, pitch.saturating_mul(rows), Memory::Device).map(|()| pitch)
    }

    /// Maps a whole allocation of the device into the program, at the same address.
    pub(super) fn share(&mut self, allocation: Range<u64>, keep_contents: bool) -> Outcome {
        let (lead, bytes) = (allocation.start % PAGE_BYTES, allocation.end - allocation.start);
        let file = memory_file(lead + bytes).map_err(|_| Error::MemoryAllocation)?;
        let device = &mut self.process.device;
        let contents = if keep_contents { device.memory(allocation.start, bytes)?.to_vec() } else { Vec::new() };
        device.back_with(allocation.start, &file, lead).map_err(|_| Error::MemoryAllocation)?;
        device.memory(allocation.start, contents.len() as u64)?.copy_from_slice(&contents);
        self.host.map(allocation, &format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()))
    }

    fn free_when_idle(&mut self, address: u64, pinned: bool) -> Outcome {
        match self.process.allocations.starting(address) {
            Some(kind) if kind.is_mapped() && pinned == (kind == Memory::Pinned) => {
                self.wait_for_all(|call, [address, ..]| call.forget(address))
            }
            _ => require(address == 0, Error::InvalidValue),
        }
    }

    pub(super) fn free_all(&mut self) -> Outcome {
        let addresses: Vec<u64> = self.process.allocations.known.keys().copied().collect();
        addresses.into_iter().try_for_each(|address| self.forget(address))
    }

    fn forget(&mut self, address: u64) -> Outcome {
        self.process.pools.take_back(address);
        match self.process.allocations.known.remove(&address) {
            Some((_, Memory::Device)) => Ok(self.process.device.free(address - self.process.allocations.padding)?),
            Some((end, Memory::Managed | Memory::Pinned)) => {
                self.process.device.free(address)?;
                self.host.unmap(address..end)
            }
            _ => Ok(()),
        }
    }

    fn register(&mut self, address: u64, bytes: u64) -> Outcome {
        let (allocations, end) = (&mut self.process.allocations, address.saturating_add(bytes));
        require(address != 0 && bytes != 0, Error::InvalidValue)?;
        let is_free =
            allocations.kind(address) == Memory::Pageable && allocations.known.range(address..end).count() == 0;
        require(is_free, Error::HostMemoryAlreadyRegistered)?;
        allocations.note(address..end, Memory::Registered);
        Ok(())
    }
}

/// A file of zeros that lives in memory, with no limit but the host's.
pub fn memory_file(bytes: u64) -> std::io::Result<File> {
    #[cfg(target_os = "linux")]
    let file = File::from(rustix::fs::memfd_create("warploom", rustix::fs::MemfdFlags::CLOEXEC)?);
    #[cfg(not(target_os = "linux"))]
    let file = tempfile::tempfile()?;
    file.set_len(bytes).map(|()| file)
}
