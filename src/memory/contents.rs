//! The contents of global memory.

mod checkpoint;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::take;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::xxh3_128;

pub use self::checkpoint::Excerpt;
use self::checkpoint::{Checkpoint, PageStates};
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
    /// The end of each allocation and of each reservation, by its start.
    taken: BTreeMap<u64, u64>,
    free_bytes: u64,
    checkpoint: Checkpoint,
}

struct Allocation {
    name: String,
    start: u64,
    end: u64,
    bytes: Backing,
    /// Whether anything has read or written it since [`DeviceMemory::take_touched`].
    is_touched: AtomicBool,
    /// Of its contents, if that has been taken since they were last written.
    digest: Option<u128>,
    /// Since the checkpoint.
    pages: PageStates,
    is_read_whole: AtomicBool,
}

/// The lanes of an access that fall in one stretch of one allocation.
pub struct Span {
    allocation: usize,
    range: Range<usize>,
    /// The low word of its first address.
    start: u32,
    pub lanes: LaneMask,
}

impl Span {
    #[inline(always)]
    pub fn offsets(&self, addresses: &Addresses) -> Lanes {
        Lanes::from_fn(|lane| addresses.low.0[lane].wrapping_sub(self.start))
    }

    #[inline(always)]
    pub fn offset_of(&self, addresses: &Addresses, lane: usize) -> u32 {
        addresses.low.0[lane % WARP_SIZE].wrapping_sub(self.start)
    }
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
    #[error(
        "`{0}` must start at a multiple of {SMALL_ALIGNMENT}, and lie between {GLOBAL_BASE:#x} and {end:#x}",
        end = GLOBAL_BASE + GLOBAL_BYTES
    )]
    Misplaced(String),
    #[error("`{0}` overlaps another buffer")]
    Overlapping(String),
    #[error("the host cannot share it: {0}")]
    Unshareable(ErrorKind),
    #[error(transparent)]
    Unknown(#[from] BadAddress),
}

impl DeviceMemory {
    pub fn new(capacity: u64) -> Self {
        Self {
            allocations: Vec::new(),
            taken: BTreeMap::new(),
            free_bytes: capacity,
            checkpoint: Checkpoint::default(),
        }
    }

    pub fn allocate(&mut self, name: &str, size: u64) -> Result<u64, BadAllocation> {
        let alignment = if size >= PAGE_BYTES / 2 { PAGE_BYTES } else { SMALL_ALIGNMENT };
        let start = self.find_room(size, alignment).filter(|_| size <= self.free_bytes);
        self.allocate_in(name, start, size)
    }

    /// At an address of the caller's choice, where no other may be.
    pub fn allocate_at(&mut self, name: &str, start: u64, size: u64) -> Result<u64, BadAllocation> {
        let end = start.saturating_add(size);
        let is_valid =
            start >= GLOBAL_BASE && end <= GLOBAL_BASE + GLOBAL_BYTES && start.is_multiple_of(SMALL_ALIGNMENT);
        if !is_valid {
            return Err(BadAllocation::Misplaced(name.to_owned()));
        } else if self.taken.range(..end).next_back().is_some_and(|(_, &taken)| taken > start) {
            return Err(BadAllocation::Overlapping(name.to_owned()));
        }
        self.allocate_in(name, (size <= self.free_bytes).then_some(start), size)
    }

    fn allocate_in(&mut self, name: &str, room: Option<u64>, size: u64) -> Result<u64, BadAllocation> {
        let start =
            room.ok_or_else(|| BadAllocation::CardIsFull { name: name.to_owned(), size, free: self.free_bytes })?;
        self.insert(
            name,
            start,
            Backing::new(size, self.allocations.iter().map(|allocation| &allocation.bytes)),
            size,
        )?;
        self.taken.insert(start, start + size);
        self.free_bytes -= size;
        Ok(start)
    }

    /// The end comes first, so that a freed buffer's addresses stay invalid for as long as possible.
    fn find_room(&self, size: u64, alignment: u64) -> Option<u64> {
        let limits = [GLOBAL_BASE + GLOBAL_BYTES].into_iter().chain(self.taken.keys().rev().copied());
        let firsts = self.taken.values().rev().map(|end| end + GUARD_BYTES).chain([GLOBAL_BASE]);
        let fits = |(first, limit): (u64, u64)| {
            first
                .checked_next_multiple_of(alignment)
                .filter(|start| start.saturating_add(size).saturating_add(GUARD_BYTES) <= limit)
        };
        firsts.zip(limits).find_map(fits)
    }

    fn insert(&mut self, name: &str, start: u64, bytes: io::Result<Backing>, size: u64) -> Result<(), BadAllocation> {
        let bytes =
            bytes.map_err(|error| BadAllocation::HostIsFull { name: name.to_owned(), size, cause: error.kind() })?;
        let index = self.last_starting_by(start).wrapping_add(1);
        self.allocations.insert(
            index,
            Allocation {
                name: name.to_owned(),
                start,
                end: start + size,
                bytes,
                is_touched: false.into(),
                digest: None,
                pages: PageStates::new(size),
                is_read_whole: false.into(),
            },
        );
        Ok(())
    }

    /// Sets addresses aside for [`Self::map_pieces`].
    pub fn reserve(&mut self, size: u64, alignment: u64) -> Option<u64> {
        self.find_room(size, alignment).inspect(|&start| _ = self.taken.insert(start, start + size))
    }

    pub fn release(&mut self, reservation: u64) {
        self.taken.remove(&reservation);
    }

    /// Replaces a reservation's allocations. Each has its start, and the files and sizes of the pieces that it is made of.
    pub fn map_pieces<'a>(
        &mut self,
        reservation: u64,
        runs: impl Iterator<Item = (u64, &'a [(&'a File, u64)])>,
    ) -> Result<(), BadAllocation> {
        let reserved = reservation..self.taken.get(&reservation).copied().unwrap_or(reservation);
        self.allocations.retain(|allocation| !reserved.contains(&allocation.start));
        runs.into_iter().try_for_each(|(start, pieces)| {
            self.insert(
                "a mapped range",
                start,
                Backing::of_pieces(pieces),
                pieces.iter().map(|(_, bytes)| bytes).sum(),
            )
        })
    }

    /// Frees the allocation that starts at `address`, if there is one.
    pub fn free(&mut self, address: u64) -> Option<()> {
        let index = self.allocations.binary_search_by_key(&address, |allocation| allocation.start).ok()?;
        let bytes = self.allocations.remove(index).bytes;
        // Mapped pieces are their maker's to count.
        if !bytes.is_of_pieces() {
            self.free_bytes += bytes.len() as u64;
            self.taken.remove(&address);
        }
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
        let range = (address - allocation.start) as usize..(address - allocation.start + size) as usize;
        if self.checkpoint.follows_reads {
            allocation.pages.note_read(range.clone());
        }
        Ok(&allocation.bytes[range])
    }

    pub fn bytes_mut(&mut self, address: u64, size: u64) -> Result<&mut [u8], BadAddress> {
        self.locate(address, size).map(|(bytes, range)| &mut bytes[range])
    }

    /// For a caller that writes them all.
    pub fn bytes_to_fill(&mut self, address: u64, size: u64) -> Result<&mut [u8], BadAddress> {
        self.locate(address, size).map(|(bytes, range)| bytes.part_to_fill(range))
    }

    pub fn fill(&mut self, address: u64, size: u64, pattern: [u8; 4]) -> Result<(), BadAddress> {
        self.locate(address, size).map(|(bytes, range)| match pattern == [pattern[0]; 4] {
            true => bytes.fill_part(range, pattern[0]),
            false => {
                bytes.part_to_fill(range).chunks_mut(4).for_each(|word| word.copy_from_slice(&pattern[..word.len()]))
            }
        })
    }

    fn locate(&mut self, address: u64, size: u64) -> Result<(&mut Backing, Range<usize>), BadAddress> {
        let index = self.find(address, size)?;
        let allocation = &mut self.allocations[index];
        let range = (address - allocation.start) as usize..(address - allocation.start + size) as usize;
        if self.checkpoint.is_open {
            self.checkpoint.save(allocation, range.clone());
        }
        allocation.digest = None;
        Ok((&mut allocation.bytes, range))
    }

    /// From `address` to the end of its allocation.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let allocation = &self.allocations[self.find(address, 0).ok()?];
        if self.checkpoint.follows_reads && !allocation.is_read_whole.swap(true, Relaxed) {
            allocation.pages.note_read(0..allocation.bytes.len());
        }
        Some(&allocation.bytes[(address - allocation.start) as usize..])
    }

    /// The allocations that have been read or written since the last call.
    pub fn take_touched(&mut self) -> Vec<Range<u64>> {
        let touched = |allocation: &mut Allocation| {
            take(allocation.is_touched.get_mut()).then_some(allocation.start..allocation.end)
        };
        self.allocations.iter_mut().filter_map(touched).collect()
    }

    /// Of the allocation that starts here, unless others can write it too.
    pub fn digest(&mut self, address: u64) -> Option<u128> {
        let index = self.last_starting_by(address);
        let Allocation { bytes, digest, .. } =
            self.allocations.get_mut(index).filter(|allocation| allocation.start == address)?;
        (!bytes.is_shared()).then(|| *digest.get_or_insert_with(|| xxh3_128(bytes)))
    }

    /// Gives an allocation contents whose digest is known.
    pub fn restore(&mut self, address: u64, digest: u128, contents: &[u8]) {
        let index = self.last_starting_by(address);
        self.allocations[index].bytes.copy_from_slice(contents);
        self.allocations[index].digest = Some(digest);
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
        let is_near = |lane: usize| addresses.low.0[lane].wrapping_sub(start as u32) <= last;
        let inside = lanes_where(|lane| is_near(lane) & (addresses.high.0[lane] == (address >> 32) as u32));
        let range = (start - allocation.start) as usize..(end - allocation.start) as usize;
        let span = Span { allocation: index, range, start: start as u32, lanes: lanes & inside };
        if self.checkpoint.follows_reads {
            span.for_each_page(addresses, |bytes| allocation.pages.note_read(bytes));
        }
        Ok(span)
    }

    #[inline(always)]
    pub fn read(&self, span: &Span) -> &[u8] {
        &self.allocations[span.allocation].bytes[span.range.clone()]
    }

    #[inline(always)]
    pub fn write(&mut self, span: &Span, addresses: &Addresses) -> &mut [u8] {
        let allocation = &mut self.allocations[span.allocation];
        if self.checkpoint.is_open {
            span.for_each_page(
                addresses,
                #[inline(always)]
                |bytes| self.checkpoint.save(allocation, bytes),
            );
        }
        allocation.digest = None;
        &mut allocation.bytes[span.range.clone()]
    }

    #[inline(always)]
    fn find(&self, address: u64, size: u64) -> Result<usize, BadAddress> {
        let index = self.last_starting_by(address);
        match self.allocations.get(index) {
            Some(allocation) if address.saturating_add(size) <= allocation.end => {
                // Threads that only read the flag keep their copies of its line.
                if !allocation.is_touched.load(Relaxed) {
                    allocation.is_touched.store(true, Relaxed);
                }
                Ok(index)
            }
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
