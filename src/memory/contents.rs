//! The contents of global memory.

use std::fmt;
use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;

use super::backing::Backing;
use super::{Addresses, GLOBAL_BASE, GLOBAL_BYTES};
use crate::engine::warm_host_cache;
use crate::isa::{LaneMask, Lanes, WARP_SIZE, lanes_where};

/// The driver aligns large allocations to a page and small ones to 512 bytes.
const PAGE_BYTES: u64 = 2 << 20;
const SMALL_ALIGNMENT: u64 = 512;
/// Unmapped bytes after each allocation, so that an overrun faults instead of landing in the next.
const GUARD_BYTES: u64 = 16 << 10;

/// Allocations in address order. The host backs only the pages that get touched.
pub struct DeviceMemory {
    allocations: Vec<Allocation>,
    free_bytes: u64,
}

struct Allocation {
    name: String,
    start: u64,
    end: u64,
    bytes: Backing,
}

/// The lanes of an access that fall in one stretch of one allocation.
pub struct Span {
    allocation: usize,
    range: Range<usize>,
    pub offsets: Lanes,
    pub lanes: LaneMask,
}

/// An address outside every allocation.
#[derive(Clone, Debug)]
pub struct BadAddress {
    pub address: u64,
    nearest: Option<(String, Range<u64>)>,
}

impl std::error::Error for BadAddress {}

#[derive(Clone, Debug, thiserror::Error)]
pub enum BadAllocation {
    #[error("`{name}` needs {size} bytes, and the card has {free} free")]
    CardIsFull { name: String, size: u64, free: u64 },
    #[error("the host cannot map the {size} bytes of `{name}`: {cause}")]
    HostIsFull { name: String, size: u64, cause: ErrorKind },
    #[error("the host cannot share it: {0}")]
    Unshareable(ErrorKind),
    #[error(transparent)]
    Unknown(#[from] BadAddress),
}

impl DeviceMemory {
    pub fn new(capacity: u64) -> Self {
        Self { allocations: Vec::new(), free_bytes: capacity }
    }

    pub fn allocate(&mut self, name: &str, size: u64) -> Result<u64, BadAllocation> {
        let alignment = if size >= PAGE_BYTES / 2 { PAGE_BYTES } else { SMALL_ALIGNMENT };
        let after = |index: usize| match index.checked_sub(1) {
            Some(previous) => (self.allocations[previous].end + GUARD_BYTES).next_multiple_of(alignment),
            None => GLOBAL_BASE,
        };
        let fits = |&index: &usize| {
            let limit = self.allocations.get(index).map_or(GLOBAL_BASE + GLOBAL_BYTES, |next| next.start);
            size <= self.free_bytes && after(index) + size + GUARD_BYTES <= limit
        };
        // The end comes first, so that a freed buffer's addresses stay invalid for as long as possible.
        let index = (0..=self.allocations.len()).rev().find(fits);
        let index =
            index.ok_or_else(|| BadAllocation::CardIsFull { name: name.to_owned(), size, free: self.free_bytes })?;
        let bytes = Backing::new(size, self.allocations.iter().map(|allocation| &allocation.bytes));
        let bytes =
            bytes.map_err(|error| BadAllocation::HostIsFull { name: name.to_owned(), size, cause: error.kind() })?;
        let start = after(index);
        self.allocations.insert(index, Allocation { name: name.to_owned(), start, end: start + size, bytes });
        self.free_bytes -= size;
        Ok(start)
    }

    /// Frees the allocation that starts at `address`, if there is one.
    pub fn free(&mut self, address: u64) -> Option<()> {
        let index = self.allocations.binary_search_by_key(&address, |allocation| allocation.start).ok()?;
        self.free_bytes += self.allocations.remove(index).bytes.len() as u64;
        Some(())
    }

    pub fn free_bytes(&self) -> u64 {
        self.free_bytes
    }

    /// Replaces the contents of the allocation at `address` with a shared mapping of `file` from `offset` on.
    pub fn back_with(&mut self, address: u64, file: &File, offset: u64) -> Result<(), BadAllocation> {
        let index = self.find(address, 0)?;
        self.allocations[index].bytes.share(file, offset).map_err(|error| BadAllocation::Unshareable(error.kind()))
    }

    #[inline]
    pub fn bytes(&self, address: u64, size: u64) -> Result<&[u8], BadAddress> {
        let allocation = &self.allocations[self.find(address, size)?];
        Ok(&allocation.bytes[(address - allocation.start) as usize..][..size as usize])
    }

    pub fn bytes_mut(&mut self, address: u64, size: u64) -> Result<&mut [u8], BadAddress> {
        self.locate(address, size).map(|(bytes, range)| &mut bytes[range])
    }

    /// For a caller that writes them all.
    pub fn bytes_to_fill(&mut self, address: u64, size: u64) -> Result<&mut [u8], BadAddress> {
        self.locate(address, size).map(|(bytes, range)| bytes.part_to_fill(range))
    }

    pub fn fill(&mut self, address: u64, size: u64, byte: u8) -> Result<(), BadAddress> {
        self.locate(address, size).map(|(bytes, range)| bytes.fill_part(range, byte))
    }

    fn locate(&mut self, address: u64, size: u64) -> Result<(&mut Backing, Range<usize>), BadAddress> {
        let index = self.find(address, size)?;
        let Allocation { start, bytes, .. } = &mut self.allocations[index];
        Ok((bytes, (address - *start) as usize..(address - *start + size) as usize))
    }

    /// From `address` to the end of its allocation.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let allocation = &self.allocations[self.find(address, 0).ok()?];
        Some(&allocation.bytes[(address - allocation.start) as usize..])
    }

    /// Warms the host's caches for a row of words at `address`, which need not be valid.
    #[inline(always)]
    pub fn warm_host_cache(&self, address: u64) {
        if let Some(allocation) = self.allocations.get(self.last_starting_by(address)) {
            let row = allocation.bytes.as_ptr().wrapping_add((address - allocation.start) as usize);
            warm_host_cache(row);
            warm_host_cache(row.wrapping_add(64));
        }
    }

    /// The span of the lowest of `lanes`, each of which accesses `bytes`.
    #[inline(always)]
    pub fn span(&self, addresses: &Addresses, bytes: u8, lanes: LaneMask) -> Result<Span, BadAddress> {
        let address = addresses.of(lanes.trailing_zeros() as usize % WARP_SIZE);
        let index = self.find(address, bytes.into())?;
        let allocation = &self.allocations[index];
        // A span keeps to one value of the high word, so that offsets are 32-bit arithmetic.
        let start = allocation.start.max(address & !0xffff_ffff);
        let end = allocation.end.min((address | 0xffff_ffff) + 1);
        let last = (end - start).saturating_sub(bytes.into()) as u32;
        let offsets = Lanes::from_fn(|lane| addresses.low.0[lane].wrapping_sub(start as u32));
        let inside = lanes_where(|lane| (offsets.0[lane] <= last) & (addresses.high.0[lane] == (address >> 32) as u32));
        let range = (start - allocation.start) as usize..(end - allocation.start) as usize;
        Ok(Span { allocation: index, range, offsets, lanes: lanes & inside })
    }

    #[inline(always)]
    pub fn read(&self, span: &Span) -> &[u8] {
        &self.allocations[span.allocation].bytes[span.range.clone()]
    }

    #[inline(always)]
    pub fn write(&mut self, span: &Span) -> &mut [u8] {
        &mut self.allocations[span.allocation].bytes[span.range.clone()]
    }

    #[inline(always)]
    fn find(&self, address: u64, size: u64) -> Result<usize, BadAddress> {
        let index = self.last_starting_by(address);
        match self.allocations.get(index) {
            Some(allocation) if address.saturating_add(size) <= allocation.end => Ok(index),
            _ => Err(self.bad_address(address)),
        }
    }

    #[inline(always)]
    fn last_starting_by(&self, address: u64) -> usize {
        self.allocations.partition_point(|allocation| allocation.start <= address).wrapping_sub(1)
    }

    #[cold]
    fn bad_address(&self, address: u64) -> BadAddress {
        let distance = |allocation: &&Allocation| {
            allocation.start.saturating_sub(address) + address.saturating_sub(allocation.end)
        };
        let nearest = self.allocations.iter().min_by_key(distance).filter(|nearest| distance(nearest) < GLOBAL_BYTES);
        BadAddress { address, nearest: nearest.map(|nearest| (nearest.name.clone(), nearest.start..nearest.end)) }
    }
}

impl fmt::Display for BadAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let address = self.address;
        let Some((name, range)) = &self.nearest else {
            return write!(formatter, "address {address:#x} is in no buffer");
        };
        let place = match address {
            _ if address < range.start => format!("is {} bytes before the start", range.start - address),
            _ if address >= range.end => format!("is {} bytes past the end", address - range.end),
            _ => format!("leaves only {} bytes to the end", range.end - address),
        };
        write!(formatter, "address {address:#x} {place} of `{name}` ({} bytes)", range.end - range.start)
    }
}
