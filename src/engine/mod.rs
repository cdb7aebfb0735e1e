//! What any cycle-level simulator needs. Nothing here knows of a GPU.
//!
//! A machine is split into [`Actor`]s, which a [`WorkerPool`] runs one [`Window`] at a time and which exchange [`Mail`]
//! between windows. An actor is a [`SettledWorld`]: units are components, and each has a system that runs in the cycles in
//! which its inbox is due. An inbox is a [`Queue`], a [`Calendar`] or an [`ActiveSet`].
//! Units that no signal can cross in less than some cycles run that long alone instead, each through its [`TimedQueue`]s.

mod account;
mod active_set;
mod calendar;
mod column;
mod credits;
mod host_cache;
mod link;
mod mail;
mod pool;
mod port;
mod queue;
mod slots;
mod system;
mod timed_queue;
mod world;

pub use active_set::ActiveSet;
pub use calendar::Calendar;
pub(crate) use column::columns;
pub use column::{Column, Columns, One};
pub use credits::{CreditReturn, Credits};
pub use host_cache::{warm_host_cache, warm_host_cache_for};
pub use link::Link;
pub use mail::Mail;
pub use pool::{Actor, Window, WorkerPool};
pub use port::Port;
pub use queue::Queue;
pub use slots::Slots;
pub use system::Reborrow;
pub use timed_queue::TimedQueue;
pub use world::{Handle, Inboxes, SettledWorld, SystemId, WorldBuilder};

/// A cycle that never comes.
pub const NEVER: u64 = u64::MAX;
