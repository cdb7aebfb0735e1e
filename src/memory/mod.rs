//! Device memory: its contents, and the time that it takes to reach them.
//!
//! A request goes from its SM through `network` to a slice of the `l2`, and perhaps on to `dram`. `address_map` says which.

mod address;
mod address_map;
mod backing;
mod byte_mask;
mod coalescer;
mod contents;
mod draft;
mod dram;
mod event;
mod half_warps;
mod journal;
mod l2;
mod message;
mod network;
mod recent;
mod replacer;
mod shard;
mod tags;
#[cfg(test)]
mod test_bench;
#[cfg(test)]
mod tests;
pub mod texture;
mod tlb;
mod transfer;
mod utilisation;
mod wide_tags;

pub use address::*;
pub use address_map::{AddressMap, Place};
pub use byte_mask::{ByteMask, sectors_of_words};
pub use coalescer::{LineAccess, coalesce};
pub use contents::{BadAddress, BadAllocation, DeviceMemory, Excerpt};
pub use draft::{Changed, Draft, Drafts};
pub use event::{MemoryEvent, MemoryLog, MemoryOperation, MemoryTrace, TraceLevel};
pub use half_warps::split_by_half_warps;
pub use journal::{Change, Journal, Update, commit};
use l2::whole_bursts;
pub use l2::{Visit, WHOLE_LINE};
pub use message::{AtomicWork, Content, Hints, Origin, Purpose, Reply, Request};
pub use network::{ClusterActor, Topology};
pub use recent::{Footprint, Moment, RecentLines};
pub use replacer::Replacer;
pub use shard::ShardActor;
pub use tags::{Claim, Tags};
pub use tlb::Tlb;
pub use transfer::{Words, gather, scatter, update};
pub use utilisation::average_busy_cycles;
pub use wide_tags::WideTags;
