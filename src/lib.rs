//! A cycle-level simulator of CUDA GPUs that runs real compiled kernels without a GPU.
//!
//! A [`Simulation`] runs a scenario file on a model of a card and gives a [`Report`]:
//!
//! ```
//! use warploom::Simulation;
//!
//! let report = Simulation::open("scenarios/transpose-tiled.toml")?.set("scheduler.policy", "gto").run()?;
//! assert!(report.passed());
//!
//! // Each of the 131,072 column reads is a 32-way bank conflict.
//! assert_eq!(report.launches[0].counters.shared_bank_conflicts, 131_072 * 31);
//! println!("{report}");
//! # Ok::<(), warploom::InputError>(())
//! ```
//!
//! A policy of your own goes into [`Policies`]; [`cli::main`] then gives it the whole command line.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks, clippy::allow_attributes_without_reason)]

mod banks;
pub mod cli;
mod counters;
mod cuda;
mod device;
mod engine;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod isa;
mod memory;
mod model;
mod module;
mod observe;
mod policy;
mod report;
mod run;
mod scenario;
mod signals;
mod silicon;
mod sm;
mod study;

pub use counters::{Counters, Declaration, InstructionReport, LineReport, MemoryLevel, MemoryQueue, Pipe, Stall};
pub use cuda::{ProgramReport, RefusedLaunch};
pub use device::{
    CopyReport, Estimate, KernelEstimate, LaunchReport, Limit, Occupancy, Route, Sampled, Shortcut, Skipped, StopCause,
};
pub use files::InputError;
pub use isa::Class;
pub use memory::{MemoryEvent, MemoryOperation, MemoryTrace, TraceLevel};
pub use module::Isa;
pub use observe::Hazard;
pub use policy::{
    AddressMapping, BankView, BlockPolicy, BlockView, CacheAccess, Counter, Definition, DramAccess, DramScheduler,
    Event, Key, Load, MemoryState, Policies, Prefetcher, ReplacementPolicy, Setup, SmState, Tally, View, Warp, WarpId,
    WarpPolicy, WarpSet, Way,
};
pub use report::{HazardAccess, HazardReport, HostReport, ModelReport, Report, StopReport};
pub use run::{Execution, Simulation};
pub use scenario::CheckReport;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/own-memory-policy.md")]
struct MemoryPolicyPage;
