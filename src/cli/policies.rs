//! `warploom policies`: the scheduling policies and their keys.

use std::fmt::{self, Write};

use clap::Args;

use super::Status;
use super::output::print;
use crate::files::InputError;
use crate::policy::{Listing, Policies, STARVATION};
use crate::report::{BOLD, DIM};

/// List the warp and block scheduling policies, with their keys
#[derive(Args)]
#[command(after_help = "\
Examples:
  warploom policies
  warploom run scenarios/kmeans-thrashing.toml --set scheduler.policy=limit --set scheduler.limit.warps=3")]
pub struct Arguments {}

impl Arguments {
    pub(super) fn run(self, policies: &Policies) -> Result<Status, InputError> {
        print(fmt::from_fn(|out| {
            list(out, "Warp policies (scheduler.policy)", policies.warp_listings())?;
            list(out, "\nBlock policies (scheduler.block_policy)", policies.block_listings())?;
            list(out, "\nShared keys", [STARVATION].into_iter())
        }))?;
        Ok(Status::Done)
    }
}

fn list(out: &mut impl Write, heading: &str, listings: impl Iterator<Item = Listing>) -> fmt::Result {
    writeln!(out, "{BOLD}{heading}{BOLD:#}")?;
    for listing in listings {
        writeln!(out, "  {BOLD}{:<14}{BOLD:#} {}", listing.name, listing.summary)?;
        for (path, key) in listing.keys() {
            writeln!(out, "  {:<14}   {path} = {}  {DIM}{}{DIM:#}", "", key.default, key.meaning)?;
        }
    }
    Ok(())
}
