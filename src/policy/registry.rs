//! Policies by name.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{
    AddressMapping, BlockPolicy, Counter, Definition, DramScheduler, Key, Prefetcher, ReplacementPolicy, Role, Setup,
    WarpPolicy, block, dram, mapping, prefetch, replacement, warp,
};

impl Default for Policies {
    /// The built-in policies.
    fn default() -> Self {
        Self { entries: Vec::new() }
            .with_warp_policy(warp::lrr::DEFINITION)
            .with_warp_policy(warp::gto::DEFINITION)
            .with_warp_policy(warp::oldest::DEFINITION)
            .with_warp_policy(warp::cggty::DEFINITION)
            .with_warp_policy(warp::two_level::DEFINITION)
            .with_warp_policy(warp::limit::DEFINITION)
            .with_warp_policy(warp::ccws::DEFINITION)
            .with_warp_policy(warp::daws::DEFINITION)
            .with_warp_policy(warp::mascar::DEFINITION)
            .with_warp_policy(warp::criticality::DEFINITION)
            .with_warp_policy(warp::barrier_aware::DEFINITION)
            .with_warp_policy(warp::random::DEFINITION)
            .with_block_policy(block::round_robin::DEFINITION)
            .with_block_policy(block::most_free::DEFINITION)
            .with_block_policy(block::by_cluster::DEFINITION)
            .with_block_policy(block::pairs::DEFINITION)
            .with_block_policy(block::dyncta::DEFINITION)
            .with_replacement_policy(replacement::lru::DEFINITION)
            .with_replacement_policy(replacement::fifo::DEFINITION)
            .with_replacement_policy(replacement::random::DEFINITION)
            .with_replacement_policy(replacement::srrip::DEFINITION)
            .with_replacement_policy(replacement::pc_bypass::DEFINITION)
            .with_prefetcher(prefetch::none::DEFINITION)
            .with_prefetcher(prefetch::next_line::DEFINITION)
            .with_prefetcher(prefetch::stride::DEFINITION)
            .with_prefetcher(prefetch::inter_warp::DEFINITION)
            .with_dram_scheduler(dram::fcfs::DEFINITION)
            .with_dram_scheduler(dram::fr_fcfs::DEFINITION)
            .with_dram_scheduler(dram::fr_fcfs_cap::DEFINITION)
            .with_address_mapping(mapping::modulo::DEFINITION)
            .with_address_mapping(mapping::xor::DEFINITION)
            .with_address_mapping(mapping::skew::DEFINITION)
            .with_address_mapping(mapping::rotate::DEFINITION)
            .with(&[Role::DramMapping], mapping::hash::DEFINITION, |hash| Box::new(hash) as Box<dyn AddressMapping>)
    }
}

/// The policies that a model may name. One that is added takes the place of any of its kind and name.
#[derive(Clone)]
pub struct Policies {
    entries: Vec<Entry>,
}

/// A policy in one role, or the protection from starvation that warp policies share.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    pub role: Role,
    pub name: &'static str,
    pub summary: &'static str,
    pub keys: &'static [Key],
    pub counters: &'static [Counter],
}

impl Listing {
    /// The dotted path of one of its keys or counters.
    pub fn path_of(self, name: &str) -> String {
        format!("{}.{}.{name}", self.role.table(), self.name)
    }

    pub fn keys(self) -> impl Iterator<Item = (String, &'static Key)> {
        self.keys.iter().map(move |key| (self.path_of(key.name), key))
    }
}

/// Makes a `Box` of the role's trait.
type Builder = Arc<dyn Fn(&Setup) -> Box<dyn Any> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Entry {
    pub listing: Listing,
    pub has_shortcut: bool,
    pub build: Builder,
}

impl Policies {
    /// Adds a choice for `scheduler.policy`. Each SM gets an instance.
    pub fn with_warp_policy<P: WarpPolicy + 'static>(self, definition: Definition<P>) -> Self {
        self.with(&[Role::Warp], definition, |policy| Box::new(policy) as Box<dyn WarpPolicy>)
    }

    /// Adds a choice for `scheduler.block_policy`. The card gets one instance.
    pub fn with_block_policy<P: BlockPolicy + 'static>(self, definition: Definition<P>) -> Self {
        self.with(&[Role::Block], definition, |policy| Box::new(policy) as Box<dyn BlockPolicy>)
    }

    /// Adds a choice for `l1.replacement` and `l2.replacement`. Each L1, or each slice of the L2, gets an instance.
    pub fn with_replacement_policy<P: ReplacementPolicy + 'static>(self, definition: Definition<P>) -> Self {
        let roles = [Role::L1Replacement, Role::L2Replacement];
        self.with(&roles, definition, |policy| Box::new(policy) as Box<dyn ReplacementPolicy>)
    }

    /// Adds a choice for `l1.prefetcher`. Each L1 gets an instance.
    pub fn with_prefetcher<P: Prefetcher + 'static>(self, definition: Definition<P>) -> Self {
        self.with(&[Role::Prefetcher], definition, |policy| Box::new(policy) as Box<dyn Prefetcher>)
    }

    /// Adds a choice for `dram.scheduler`. Each channel gets an instance.
    pub fn with_dram_scheduler<P: DramScheduler + 'static>(self, definition: Definition<P>) -> Self {
        self.with(&[Role::DramScheduler], definition, |policy| Box::new(policy) as Box<dyn DramScheduler>)
    }

    /// Adds a choice for `l2.mapping`, `dram.mapping` and `shared.mapping`.
    pub fn with_address_mapping<P: AddressMapping + 'static>(self, definition: Definition<P>) -> Self {
        let roles = [Role::L2Mapping, Role::DramMapping, Role::BankMapping];
        self.with(&roles, definition, |policy| Box::new(policy) as Box<dyn AddressMapping>)
    }

    fn with<P: 'static, B: 'static>(mut self, roles: &[Role], definition: Definition<P>, boxed: fn(P) -> B) -> Self {
        let Definition { name, summary, keys, counters, build, has_shortcut } = definition;
        self.entries.retain(|entry| entry.listing.name != name || !roles.contains(&entry.listing.role));
        for &role in roles {
            let listing = Listing { role, name, summary, keys, counters };
            let build: Builder = Arc::new(move |setup| Box::new(boxed(build(setup))));
            self.entries.push(Entry { listing, has_shortcut, build });
        }
        self
    }

    pub(super) fn entries(&self, role: Role) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.listing.role == role)
    }

    pub(crate) fn listings(&self, role: Role) -> impl Iterator<Item = Listing> {
        self.entries(role).map(|entry| entry.listing)
    }

    /// Every policy's keys, by their dotted paths.
    pub(crate) fn keys(&self) -> impl Iterator<Item = (String, &'static Key)> {
        self.entries.iter().map(|entry| entry.listing).chain([warp::STARVATION]).flat_map(Listing::keys)
    }
}

impl fmt::Debug for Policies {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.entries.iter().map(|entry| entry.listing.name)).finish()
    }
}
