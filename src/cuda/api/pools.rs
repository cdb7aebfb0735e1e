//! Allocations in stream order, and the pools that they come from. A pool only counts: all take from the device's memory.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::device::check_device;
use super::memory::Memory;
use super::tasks::Task;
use super::{Call, Calls, Process, ignore};
use crate::cuda::error::{Error, Outcome, require};
use crate::device::{Device, Ticket};

pub const CALLS: Calls = &[
    ("cudaMallocAsync cuMemAllocAsync", |call, [out, bytes, stream, ..]| {
        call.allocate_in_order(out, bytes, call.process.pools.current, stream)
    }),
    ("cudaMallocFromPoolAsync cuMemAllocFromPoolAsync", |call, [out, bytes, pool, stream, ..]| {
        call.allocate_in_order(out, bytes, pool, stream)
    }),
    ("cudaFreeAsync cuMemFreeAsync", |call, [address, stream, ..]| call.free_in_order(address, stream)),
    ("cudaDeviceGetDefaultMemPool cuDeviceGetDefaultMemPool", |call, [out, device, ..]| {
        check_device(device).and_then(|()| call.host.put(out, DEFAULT_POOL))
    }),
    ("cudaDeviceGetMemPool cuDeviceGetMemPool", |call, [out, device, ..]| {
        check_device(device).and_then(|()| call.host.put(out, call.process.pools.current))
    }),
    ("cudaMemGetMemPool cuMemGetMemPool", |call, [out, location, ..]| {
        call.require_device(location).and_then(|()| call.host.put(out, call.process.pools.current))
    }),
    ("cudaDeviceSetMemPool cuDeviceSetMemPool", |call, [device, pool, ..]| {
        check_device(device).and(call.pool(pool).map(drop)).map(|()| call.process.pools.current = pool)
    }),
    ("cudaMemPoolCreate cuMemPoolCreate", |call, [out, properties, ..]| {
        let handle = call.require_device(properties + 8).map(|()| call.new_handle())?;
        call.process.pools.all.insert(handle, NEW_POOL);
        call.host.put(out, handle)
    }),
    ("cudaMemPoolDestroy cuMemPoolDestroy", |call, [pool, ..]| {
        let pools = &mut call.process.pools;
        require(pool != DEFAULT_POOL && pools.all.remove(&pool).is_some(), Error::InvalidValue)?;
        pools.current = if pools.current == pool { DEFAULT_POOL } else { pools.current };
        Ok(())
    }),
    ("cudaMemPoolGetAttribute cuMemPoolGetAttribute", |call, [pool, attribute, out, ..]| {
        let value = call.pool_attribute(pool, attribute)?.to_le_bytes();
        call.host.write(out, &value[..attribute_bytes(attribute)])
    }),
    ("cudaMemPoolSetAttribute cuMemPoolSetAttribute", |call, words @ [pool, attribute, value, ..]| {
        let bytes = call.host.read(value, attribute_bytes(attribute) as u64)?;
        *call.pool_attribute(pool, attribute)? = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        ignore(call, words)
    }),
    ("cudaMemPoolTrimTo cuMemPoolTrimTo cudaMemPoolSetAccess cuMemPoolSetAccess", ignore),
];

const DEFAULT_POOL: u64 = 1;
/// A value of `CUmemLocationType`.
const ON_DEVICE: u32 = 1;

/// By `CUmemPool_attribute` less one: three switches, the threshold, and then the bytes reserved and the bytes used, each
/// with its peak.
type Pool = [u64; 8];
const NEW_POOL: Pool = [1, 1, 1, 0, 0, 0, 0, 0];
const SWITCHES: u32 = 3;
const AMOUNTS: [usize; 2] = [4, 6];

pub struct Pools {
    all: HashMap<u64, Pool>,
    current: u64,
    /// By the start of an allocation: its pool and its bytes.
    owners: HashMap<u64, (u64, u64)>,
    /// What `cudaFreeAsync` has queued, oldest first.
    freeing: VecDeque<Freeing>,
}

struct Freeing {
    ticket: Ticket,
    stream: usize,
    range: Range<u64>,
}

fn attribute_bytes(attribute: u64) -> usize {
    if attribute as u32 <= SWITCHES { size_of::<u32>() } else { size_of::<u64>() }
}

impl Default for Pools {
    fn default() -> Self {
        let (owners, freeing) = Default::default();
        Self { all: [(DEFAULT_POOL, NEW_POOL)].into(), current: DEFAULT_POOL, owners, freeing }
    }
}

impl Pools {
    /// Work that will give memory back.
    pub fn pending_free(&self, device: &Device) -> Option<Ticket> {
        self.freeing.iter().map(|freeing| freeing.ticket).find(|&ticket| device.ended_at(ticket).is_none())
    }

    pub fn take_back(&mut self, address: u64) {
        self.owners.remove(&address).into_iter().for_each(|(pool, bytes)| self.count(pool, -bytes.cast_signed()));
    }

    fn count(&mut self, pool: u64, bytes: i64) {
        let Some(pool) = self.all.get_mut(&pool) else { return };
        for amount in AMOUNTS {
            pool[amount] = pool[amount].saturating_add_signed(bytes);
            pool[amount + 1] = pool[amount + 1].max(pool[amount]);
        }
    }
}

impl Call<'_, '_> {
    /// Checks the `CUmemLocation` at an address.
    pub(super) fn require_device(&mut self, location: u64) -> Outcome {
        match self.host.get::<[u32; 2]>(location)? {
            [ON_DEVICE, device] => check_device(device.into()),
            _ => Err(self.unsupported(&format!("{} of the host's memory", self.request.function()))),
        }
    }

    fn pool(&mut self, handle: u64) -> Outcome<&mut Pool> {
        self.process.pools.all.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    fn pool_attribute(&mut self, handle: u64, attribute: u64) -> Outcome<&mut u64> {
        self.pool(handle)?.get_mut((attribute as u32).wrapping_sub(1) as usize).ok_or(Error::InvalidValue)
    }

    /// As a pool does, this takes over memory of the same size that the stream is still to free.
    fn allocate_in_order(&mut self, out: u64, bytes: u64, pool: u64, handle: u64) -> Outcome {
        self.pool(pool)?;
        let (is_captured, stream) = (self.capture(handle, &Task::Allocate)?, self.stream_number(handle)?);
        let Process { allocations, device, pools, .. } = &mut *self.process;
        let suits = |freeing: &Freeing| freeing.stream == stream && freeing.range.end - freeing.range.start == bytes;
        let freeing = pools.freeing.iter().rposition(suits).filter(|_| !is_captured);
        let address = match freeing.and_then(|index| pools.freeing.remove(index)) {
            Some(Freeing { ticket, range, .. }) if device.keep_allocation(stream, ticket) => {
                allocations.note(range.clone(), Memory::Device);
                self.host.put(out, range.start).map(|()| range.start)?
            }
            _ => self.allocate_now(out, bytes, Memory::Device)?,
        };
        if address != 0 {
            self.process.pools.owners.insert(address, (pool, bytes));
            self.process.pools.count(pool, bytes.cast_signed());
        }
        Ok(())
    }

    /// A graph keeps its allocations, since it may be launched again.
    fn free_in_order(&mut self, address: u64, handle: u64) -> Outcome {
        let allocations = &self.process.allocations;
        let (range, start) = match allocations.find(address).filter(|(range, _)| range.start == address) {
            Some((range, Memory::Device)) => (range, address - allocations.padding(Memory::Device)),
            Some((_, Memory::Managed)) => return Err(Error::NotSupported),
            _ => return require(address == 0, Error::InvalidValue),
        };
        if self.capture(handle, &Task::Free)? {
            return Ok(());
        }
        let stream = self.stream_number(handle)?;
        let ticket = self.enqueue(handle, |device, stream| Ok(device.free_in_order(stream, start)))?;
        let Process { allocations, device, pools, .. } = &mut *self.process;
        while pools.freeing.pop_front_if(|freeing| device.ended_at(freeing.ticket).is_some()).is_some() {}
        allocations.remove(address);
        pools.take_back(address);
        pools.freeing.push_back(Freeing { ticket, stream, range });
        Ok(())
    }
}
