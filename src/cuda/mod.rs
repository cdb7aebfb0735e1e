//! Drives a device from a host program, which runs as a process of its own on stand-ins for the CUDA driver and runtime.
//!
//! `library` has those. They forward every call, and `api` gives each its meaning.

mod api;
mod card;
#[path = "library/entry_points.rs"]
mod entry_points;
mod error;
mod host;
// Never compiled here: `build.rs` builds them. This only lets `cargo fmt` find them.
#[cfg(any())]
mod library {
    mod driver;
    mod exports;
    mod runtime;
}
mod program;
#[path = "library/protocol.rs"]
mod protocol;
mod report;
mod sampling;
mod server;
mod stand_ins;

pub use card::{Card, NewWatch, Watch};
pub use program::HostProgram;
pub use report::{ProgramReport, RefusedLaunch};
pub use sampling::{Bound, Sampling, Span};
pub use server::{Terminal, serve};
pub use stand_ins::write_link_libraries;
