//! Virtual memory: ranges of addresses, pieces of the device's memory, and mappings of the one to the other.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::memory::{Memory, memory_file};
use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome, require};

pub const CALLS: Calls = &[
    ("cuMemGetAllocationGranularity", |call, [out, ..]| call.host.put(out, GRANULARITY)),
    ("cuMemCreate", |call, [out, bytes, properties, ..]| {
        check_size(bytes).and_then(|()| call.require_device(properties + 8))?;
        require(bytes <= call.free_bytes(), Error::MemoryAllocation)?;
        let (file, handle) = (memory_file(bytes).map_err(|_| Error::MemoryAllocation)?, call.new_handle());
        call.process.ranges.pieces.insert(handle, Piece { file: file.into(), bytes });
        call.host.put(out, handle)
    }),
    ("cuMemRelease", |call, [piece, ..]| {
        call.process.ranges.pieces.remove(&piece).map(drop).ok_or(Error::InvalidValue)
    }),
    ("cuMemAddressReserve", |call, [out, bytes, alignment, ..]| {
        check_size(bytes).and(require(alignment.count_ones() <= 1, Error::InvalidValue))?;
        let start = call.process.device.reserve(bytes, alignment.max(GRANULARITY)).ok_or(Error::MemoryAllocation)?;
        call.process.ranges.reserved.insert(start, start + bytes);
        call.host.put(out, start)
    }),
    ("cuMemAddressFree", |call, [start, bytes, ..]| {
        let (ranges, end) = (&mut call.process.ranges, start.saturating_add(bytes));
        require(
            ranges.reserved.get(&start) == Some(&end) && ranges.mappings.range(start..end).count() == 0,
            Error::InvalidValue,
        )?;
        ranges.reserved.remove(&start);
        call.process.device.release(start);
        Ok(())
    }),
    ("cuMemMap", |call, [start, bytes, offset, piece, ..]| {
        let (ranges, end) = (&mut call.process.ranges, start.saturating_add(bytes));
        let piece = ranges.pieces.get(&piece).cloned().ok_or(Error::InvalidValue)?;
        let is_free =
            ranges.mappings.range(..end).next_back().is_none_or(|(first, before)| first + before.piece.bytes <= start);
        let is_reserved = ranges.reservation(start).is_some_and(|reserved| end <= reserved.end);
        require(is_free && is_reserved && start.is_multiple_of(GRANULARITY), Error::InvalidValue)?;
        require(offset == 0 && bytes == piece.bytes, Error::NotSupported)?;
        ranges.mappings.insert(start, Mapping { piece, access: 0 });
        Ok(())
    }),
    ("cuMemSetAccess", |call, [start, bytes, wishes, count, ..]| {
        require(count == 1, Error::InvalidValue).and_then(|()| call.require_device(wishes))?;
        call.whole_mappings(start, bytes)?;
        call.wait_for_all(|call, [start, bytes, wishes, ..]| {
            let access = call.host.get::<u32>(wishes + 8)?.into();
            call.process
                .ranges
                .mappings
                .range_mut(start..start + bytes)
                .for_each(|(_, mapping)| mapping.access = access);
            call.remap(start)
        })
    }),
    ("cuMemGetAccess", |call, [out, _, address, ..]| {
        let before = call.process.ranges.mappings.range(..=address).next_back();
        let mapping =
            before.filter(|(start, mapping)| address - *start < mapping.piece.bytes).ok_or(Error::InvalidValue)?.1;
        call.host.put(out, mapping.access)
    }),
    ("cuMemUnmap", |call, [start, bytes, ..]| {
        call.whole_mappings(start, bytes)?;
        call.wait_for_all(|call, [start, bytes, ..]| {
            call.process.ranges.mappings.retain(|first, _| !(start..start + bytes).contains(first));
            call.remap(start)
        })
    }),
];

const GRANULARITY: u64 = 2 << 20;

#[derive(Default)]
pub struct Ranges {
    /// The end of each, by its start.
    reserved: BTreeMap<u64, u64>,
    pieces: HashMap<u64, Piece>,
    /// By their starts.
    mappings: BTreeMap<u64, Mapping>,
}

/// It lasts while it has a handle or a mapping.
#[derive(Clone)]
struct Piece {
    file: Arc<File>,
    bytes: u64,
}

struct Mapping {
    piece: Piece,
    /// Kernels reach it unless this is 0. Writes to what is read-only are not refused.
    access: u64,
}

fn check_size(bytes: u64) -> Outcome {
    require(bytes > 0 && bytes.is_multiple_of(GRANULARITY), Error::InvalidValue)
}

impl Ranges {
    /// The device's memory that they hold.
    pub fn bytes(&self) -> u64 {
        let pieces = self.pieces.values().chain(self.mappings.values().map(|mapping| &mapping.piece));
        pieces.map(|piece| (Arc::as_ptr(&piece.file), piece.bytes)).collect::<HashMap<_, _>>().into_values().sum()
    }

    fn reservation(&self, address: u64) -> Option<Range<u64>> {
        self.reserved.range(..=address).next_back().map(|(&start, &end)| start..end).filter(|range| address < range.end)
    }
}

impl Call<'_, '_> {
    /// Demands that mappings fill a range exactly.
    fn whole_mappings(&self, start: u64, bytes: u64) -> Outcome {
        let end = start.saturating_add(bytes);
        let mut within = self.process.ranges.mappings.range(start..end);
        let reached =
            within.try_fold(start, |next, (&first, mapping)| (first == next).then_some(first + mapping.piece.bytes));
        require(bytes > 0 && reached == Some(end), Error::InvalidValue)
    }

    /// Gives the device one allocation for each run of accessible mappings in the reservation around an address.
    fn remap(&mut self, address: u64) -> Outcome {
        let (ranges, mut runs) = (&self.process.ranges, Vec::<(Range<u64>, Vec<(&File, u64)>)>::new());
        let reserved = ranges.reservation(address).ok_or(Error::InvalidValue)?;
        for (&start, Mapping { piece, .. }) in
            ranges.mappings.range(reserved.clone()).filter(|(_, mapping)| mapping.access != 0)
        {
            if runs.last().is_none_or(|(run, _)| run.end != start) {
                runs.push((start..start, Vec::new()));
            }
            if let Some((run, pieces)) = runs.last_mut() {
                run.end += piece.bytes;
                pieces.push((&piece.file, piece.bytes));
            }
        }
        self.process.allocations.remove_within(reserved.clone());
        runs.iter().for_each(|(run, _)| self.process.allocations.note(run.clone(), Memory::Device));
        let runs = runs.iter().map(|(run, pieces)| (run.start, &pieces[..]));
        self.process.device.map_pieces(reserved.start, runs).map_err(|_| Error::MemoryAllocation)
    }
}
