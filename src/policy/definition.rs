//! How a policy introduces itself: its name, its model keys, its counters and how it is built.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Listing, Tallies};
use crate::model::Model;

/// A policy of type `P`, ready to be registered with [`Policies`](super::Policies).
#[derive(Debug)]
pub struct Definition<P> {
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    pub(super) keys: &'static [Key],
    pub(super) counters: &'static [Counter],
    pub(super) build: fn(&Setup) -> P,
    pub(super) has_shortcut: bool,
}

impl<P> Definition<P> {
    /// A policy that models choose by `name`. `build` makes an instance for each unit that it serves.
    pub const fn new(name: &'static str, summary: &'static str, build: fn(&Setup) -> P) -> Self {
        Self { name, summary, keys: &[], counters: &[], build, has_shortcut: false }
    }

    /// Gives it model keys, which stand in the table that names it: `scheduler.POLICY.KEY`, `l1.POLICY.KEY` and so on.
    pub const fn with_keys(self, keys: &'static [Key]) -> Self {
        Self { keys, ..self }
    }

    /// Gives it counters, which are named as its keys are.
    pub const fn with_counters(self, counters: &'static [Counter]) -> Self {
        Self { counters, ..self }
    }

    /// Says that a warp policy keeps no state and never leaves a slot unused. The simulator then saves time: it tells
    /// the policy of no event, and does not ask it to choose among one.
    pub(super) const fn that_only_ranks(self) -> Self {
        Self { has_shortcut: true, ..self }
    }

    /// Says that a block policy need not be shown the SMs.
    pub(super) const fn that_observes_nothing(self) -> Self {
        Self { has_shortcut: true, ..self }
    }

    /// Says that the unit does the same by itself, and faster. A test holds the two to the same results.
    pub(super) const fn that_is_built_in(self) -> Self {
        Self { has_shortcut: true, ..self }
    }
}

/// Something that a policy counts. Its sum over all instances is in each launch's results.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub(crate) name: &'static str,
    pub(crate) meaning: &'static str,
}

impl Counter {
    /// A counter for [`Definition::with_counters`] and [`Setup::tally`].
    pub const fn new(name: &'static str, meaning: &'static str) -> Self {
        Self { name, meaning }
    }
}

/// One instance's count for a [`Counter`].
#[derive(Clone, Debug, Default)]
pub struct Tally(Arc<AtomicU64>);

impl Tally {
    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Counts so many more.
    #[inline]
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    pub(super) fn take(&self) -> u64 {
        self.0.swap(0, Ordering::Relaxed)
    }
}

/// A policy's parameter.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub(crate) name: &'static str,
    pub(crate) default: f64,
    pub(crate) meaning: &'static str,
    least: f64,
    most: f64,
    is_whole: bool,
}

impl Key {
    /// A key that takes a whole number in `range`.
    pub const fn integer(name: &'static str, default: u32, range: RangeInclusive<u32>, meaning: &'static str) -> Self {
        let range = *range.start() as f64..=*range.end() as f64;
        Self { is_whole: true, ..Self::number(name, default as f64, range, meaning) }
    }

    /// A key that takes any number in `range`.
    pub const fn number(name: &'static str, default: f64, range: RangeInclusive<f64>, meaning: &'static str) -> Self {
        Self { name, default, meaning, least: *range.start(), most: *range.end(), is_whole: false }
    }

    /// The number in `value`, if the key takes it.
    pub(super) fn read(&self, value: &toml::Value) -> Option<f64> {
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        let fits =
            |number: &f64| (self.least..=self.most).contains(number) && (!self.is_whole || number.fract() == 0.0);
        number.filter(fits)
    }

    /// What it takes, in words.
    pub(super) fn domain(&self) -> String {
        format!("a {} from {} to {}", if self.is_whole { "whole number" } else { "number" }, self.least, self.most)
    }
}

/// What a policy is built from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The SM that a warp policy will serve: the same as `unit`.
    pub sm: usize,
    /// The number of the SM, slice or channel that the instance will serve.
    pub unit: usize,
    /// How many schedulers an SM has.
    pub schedulers: usize,
    /// For a replacement policy: one more than the highest slot of its cache.
    pub slots: usize,
    /// The model's `noise.seed`. A policy that draws random numbers should start from it.
    pub seed: u64,
    model: &'a Model,
    listing: Listing,
    tallies: &'a Tallies,
}

impl<'a> Setup<'a> {
    /// The model's keys for the policy have been checked.
    pub(super) fn new(model: &'a Model, listing: Listing, tallies: &'a Tallies, unit: usize, slots: usize) -> Self {
        let (schedulers, seed) = (model.sm.schedulers as usize, model.noise.seed.into());
        Self { sm: unit, unit, schedulers, slots, seed, model, listing, tallies }
    }

    /// Where the instance counts for one of the policy's counters.
    pub fn tally(&self, counter: Counter) -> Tally {
        self.tallies.open(self.listing.path_of(counter.name))
    }

    pub(super) fn salt(&self) -> u32 {
        self.model.noise.salt(self.unit as u32)
    }

    /// The model's value for one of the policy's keys, or its default.
    pub fn number(&self, key: Key) -> f64 {
        let path = self.listing.path_of(key.name);
        let given = self.model.policy_keys().into_iter().find(|(given, _)| *given == path);
        given.and_then(|(_, value)| key.read(value)).unwrap_or(key.default)
    }

    /// Likewise, for a key made by [`Key::integer`].
    pub fn integer(&self, key: Key) -> u32 {
        self.number(key) as u32
    }
}
