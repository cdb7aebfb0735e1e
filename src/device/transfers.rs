//! Copies and fills: the bytes that they move, and their time on the host link.
//!
//! They take no bandwidth from kernels. `caches` has what they leave in the L2.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Refusal, Ticket};
use crate::memory::DeviceMemory;
use crate::model::Model;

/// Bytes in a row, rows in a slice, and slices.
pub type Extent = [u64; 3];

/// Where rows and slices lie in memory.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Region {
    pub address: u64,
    pub pitch: u64,
    pub slice_pitch: u64,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Memory(Region),
    /// The host's, with no gaps between rows.
    Bytes(Vec<u8>),
    /// Each row starts with these bytes, and repeats them.
    Fill([u8; 4]),
}

/// A copy or a fill. Its route sets only its time, since pinned memory is also among the device's addresses.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub from: Origin,
    /// Without one, the bytes are kept for [`Device::take_download`](super::Device::take_download).
    pub to: Option<Region>,
    pub extent: Extent,
    pub route: Route,
    /// The driver must stage the host's side through pinned memory.
    pub pageable: bool,
}

/// The way that a copy takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Route {
    /// Over the host link.
    #[strum(to_string = "copy to device")]
    ToDevice,
    /// Over the host link.
    #[strum(to_string = "copy to host")]
    ToHost,
    /// From DRAM to DRAM.
    #[strum(to_string = "copy within device")]
    WithinDevice,
    /// In no time, as all that the host does.
    #[strum(to_string = "copy within host")]
    WithinHost,
    /// One value into DRAM, over and over.
    #[strum(to_string = "fill")]
    Fill,
}

/// What a copy or a fill did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CopyReport {
    /// The way that it took.
    pub route: Route,
    /// Its size.
    pub bytes: u64,
    /// Its stream: 0 is the default one, and others count up as they are made.
    pub stream: usize,
    /// The device's cycle at which its copy engine took it.
    pub start_cycle: u64,
    /// From then to its end.
    pub cycles: u64,
}

#[derive(Default)]
pub struct CopyEngines {
    /// When each of the link's engines is free, and last the device's own.
    free_at: [u64; 3],
    /// Until when the bandwidth that both directions share is spoken for.
    duplex_free_at: u64,
    pub downloads: BTreeMap<Ticket, Vec<u8>>,
    pub reports: Vec<CopyReport>,
}

impl Region {
    /// From its first byte to its last.
    pub fn bounds(self, [width, rows, slices]: Extent) -> Range<u64> {
        let before_last = |count: u64, pitch: u64| count.saturating_sub(1).saturating_mul(pitch);
        let parts = [width, before_last(rows, self.pitch), before_last(slices, self.slice_pitch)];
        self.address..parts.into_iter().fold(self.address, u64::saturating_add)
    }

    /// Its rows; one range for a slice that has no gaps.
    pub fn runs(self, [width, rows, slices]: Extent) -> impl Iterator<Item = Range<u64>> + Clone {
        let (width, rows) = if self.pitch == width { (width.saturating_mul(rows), 1) } else { (width, rows) };
        let start = move |slice: u64, row: u64| self.bounds([0, row + 1, slice + 1]).end;
        let starts = (0..slices).flat_map(move |slice| (0..rows).map(move |row| start(slice, row)));
        starts.map(move |start| start..start.saturating_add(width))
    }

    /// Refuses a region that is not within one allocation.
    pub(super) fn check(self, extent: Extent, memory: &DeviceMemory) -> Result<(), Refusal> {
        within(memory, self.bounds(extent)).map(drop)
    }
}

fn within(memory: &DeviceMemory, range: Range<u64>) -> Result<&[u8], Refusal> {
    Ok(memory.bytes(range.start, range.end - range.start)?)
}

impl Transfer {
    /// What it reads of the device's memory.
    pub(super) fn source(&self) -> Option<Region> {
        if let Origin::Memory(from) = self.from { Some(from) } else { None }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.extent.into_iter().fold(1, u64::saturating_mul)
    }

    pub(super) fn check(&self, memory: &DeviceMemory) -> Result<(), Refusal> {
        match &self.from {
            Origin::Memory(from) => from.check(self.extent, memory)?,
            Origin::Bytes(bytes) if bytes.len() as u64 != self.bytes() => {
                return Err(Refusal::CopySize { wanted: self.bytes(), given: bytes.len() });
            }
            Origin::Bytes(_) | Origin::Fill(_) => {}
        }
        self.to.map_or(Ok(()), |to| to.check(self.extent, memory))
    }

    /// Moves the bytes, and returns those that are for the host.
    fn perform(self, memory: &mut DeviceMemory) -> Result<Option<Vec<u8>>, Refusal> {
        let (size, mut bytes) = (self.bytes() as usize, Vec::new());
        match (self.from, self.to) {
            (Origin::Fill(pattern), Some(to)) => {
                to.runs(self.extent).try_for_each(|run| memory.fill(run.start, run.end - run.start, pattern))?;
                return Ok(None);
            }
            (Origin::Fill(pattern), None) => bytes.extend(pattern.into_iter().cycle().take(size)),
            (Origin::Bytes(given), _) => bytes = given,
            (Origin::Memory(from), _) => from
                .runs(self.extent)
                .try_for_each(|run| within(memory, run).map(|run| bytes.extend_from_slice(run)))?,
        }
        let (Some(to), mut rest) = (self.to, &bytes[..]) else { return Ok(Some(bytes)) };
        for run in to.runs(self.extent) {
            let run = memory.bytes_to_fill(run.start, run.end - run.start)?;
            run.copy_from_slice(&rest[..run.len()]);
            rest = &rest[run.len()..];
        }
        Ok(None)
    }
}

impl CopyEngines {
    /// Carries out a transfer that is free to begin in cycle `ready`, and returns the cycle of its end.
    pub fn run(
        &mut self,
        (ticket, stream, transfer): (Ticket, usize, Transfer),
        ready: u64,
        model: &Model,
        memory: &mut DeviceMemory,
    ) -> Result<u64, Refusal> {
        let Range { start, end } = self.book(&transfer, ready, model);
        let (route, bytes) = (transfer.route, transfer.bytes());
        self.reports.push(CopyReport { route, bytes, stream, start_cycle: start, cycles: end - start });
        self.downloads.extend(transfer.perform(memory)?.map(|bytes| (ticket, bytes)));
        Ok(end)
    }

    /// Each engine serves one transfer at a time, in the order in which they become ready.
    fn book(&mut self, transfer: &Transfer, ready: u64, model: &Model) -> Range<u64> {
        let (link, dram) = (&model.link, model.dram.gigabytes_per_second);
        let at =
            |gigabytes_per_second: f64| (transfer.bytes() as f64 * model.clock_mhz / gigabytes_per_second / 1e3) as u64;
        let (engine, cycles) = match (transfer.route, transfer.pageable) {
            (Route::WithinHost, _) => return ready..ready,
            (Route::WithinDevice, _) => (None, link.device_latency + at(dram / 2.0)),
            (Route::Fill, _) => (None, link.device_latency + at(dram)),
            (Route::ToDevice, true) => (Some(0), link.pageable_latency + at(link.pageable_to_device)),
            (Route::ToHost, true) => (Some(1), link.pageable_latency + at(link.pageable_to_host)),
            (Route::ToDevice, false) => (Some(0), link.latency + at(link.gigabytes_per_second)),
            (Route::ToHost, false) => (Some(1), link.latency + at(link.gigabytes_per_second)),
        };
        let free_at = &mut self.free_at[engine.map_or(2, |engine: u32| engine % link.copy_engines) as usize];
        let start = ready.max(*free_at);
        *free_at = start + cycles;
        if engine.is_some() {
            self.duplex_free_at = self.duplex_free_at.max(start) + at(link.duplex_gigabytes_per_second);
            *free_at = self.duplex_free_at.max(*free_at);
        }
        start..*free_at
    }
}
