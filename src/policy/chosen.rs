//! The policies that one model names: their check, their instances, and what those count.

use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use strum::VariantArray;

use super::registry::Entry;
use super::{AddressMapping, Guarded, Listing, Policies, Role, STARVATION, Setup, Tally};
use crate::files::unknown_name;
use crate::model::{Invalid, Model};

/// The runs of units on which a mapping is tried before it is used.
const RUNS_TRIED: [u32; 8] = [0, 1, 2, 3, 31, 1000, 4097, 65_537];

pub struct Chosen {
    /// With its table of banks filled in.
    pub model: Model,
    /// In the order of the roles.
    entries: Vec<Entry>,
    pub tallies: Tallies,
}

/// The counters that instances have asked for, by their dotted paths.
#[derive(Debug, Default)]
pub struct Tallies(Mutex<Vec<(String, Tally)>>);

impl Tallies {
    pub(super) fn open(&self, path: String) -> Tally {
        let tally = Tally::default();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((path, tally.clone()));
        tally
    }

    /// Closes those of the instances that are gone.
    pub fn forget_dropped(&mut self) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).retain(|(_, tally)| tally.is_shared());
    }

    /// What all instances have counted since the last call.
    pub fn take(&mut self) -> IndexMap<String, u64> {
        let mut sums = IndexMap::new();
        for (path, tally) in self.0.get_mut().unwrap_or_else(PoisonError::into_inner) {
            *sums.entry(path.clone()).or_default() += tally.take();
        }
        // Every run has the guard against starvation, and few meet it.
        let guard = STARVATION.path_of("");
        sums.retain(|path, &mut count| count > 0 || !path.starts_with(&guard));
        sums
    }
}

impl Policies {
    /// Refuses a model with an unknown policy, a mapping that loses places, or a bad key of any policy, chosen or not.
    pub(crate) fn choose(&self, model: &Model) -> Result<Chosen, Invalid> {
        self.check_keys(model)?;
        let entries = Role::VARIANTS.iter().map(|&role| self.find(role, model).cloned()).collect::<Result<_, _>>()?;
        let mut chosen = Chosen { model: model.clone(), entries, tallies: Tallies::default() };
        for places in [model.l2.partitions, model.l2.slices / model.l2.partitions] {
            chosen.check_mapping(Role::L2Mapping, places, RUNS_TRIED)?;
        }
        if chosen.entries[Role::BankMapping as usize].listing.name != "modulo" {
            chosen.tabulate_banks()?;
        }
        Ok(chosen)
    }

    /// Letter case and separators do not matter.
    fn find(&self, role: Role, model: &Model) -> Result<&Entry, Invalid> {
        let (name, plain) = (role.named_in(model), |name: &str| name.trim().to_lowercase().replace(['_', ' '], "-"));
        self.entries(role).find(|entry| plain(entry.listing.name) == plain(name)).ok_or_else(|| {
            let names = self.listings(role).map(|listing| listing.name);
            Invalid { key: role.key().into(), problem: format!("names an {}", unknown_name("policy", name, names)) }
        })
    }

    fn check_keys(&self, model: &Model) -> Result<(), Invalid> {
        for (path, value) in model.policy_keys() {
            let problem = match self.keys().find(|(known, _)| *known == path) {
                Some((_, key)) => key.read(value).is_none().then(|| format!("must be {}, not {value}", key.domain())),
                None => {
                    // The table that all share would make any key look near.
                    let (table, name) = path.split_once('.').unwrap_or_default();
                    let roles = Role::VARIANTS.iter().map(|role| role.key().to_owned());
                    let known = self.keys().map(|(known, _)| known).chain(roles);
                    let known =
                        known.filter_map(|known| Some(known.strip_prefix(table)?.strip_prefix('.')?.to_owned()));
                    Some(format!("sets an {}", unknown_name("key", name, known)))
                }
            };
            if let Some(problem) = problem {
                return Err(Invalid { key: path, problem });
            }
        }
        Ok(())
    }
}

impl Chosen {
    /// An instance of the role's trait `T` for the unit with this number, which has so many slots if it is a cache.
    pub fn instance<T: ?Sized + 'static>(&self, role: Role, unit: usize, slots: usize) -> Box<T> {
        let entry = &self.entries[role as usize];
        *(entry.build)(&self.setup(entry.listing, unit, slots)).downcast().expect("a role has one trait")
    }

    /// Whether the role's unit has a faster way to the same result than asking an instance.
    pub fn has_shortcut(&self, role: Role) -> bool {
        self.entries[role as usize].has_shortcut
    }

    /// An instance, unless the unit can do without.
    pub fn unless_built_in<T: ?Sized + 'static>(&self, role: Role, unit: usize, slots: usize) -> Option<Box<T>> {
        (!self.has_shortcut(role)).then(|| self.instance(role, unit, slots))
    }

    pub fn warp_policy(&self, sm: usize) -> Guarded {
        Guarded::new(self.instance(Role::Warp, sm, 0), self.has_shortcut(Role::Warp), &self.setup(STARVATION, sm, 0))
    }

    /// For how long any policy may keep a warp or a block waiting.
    pub fn starvation_wait(&self) -> u64 {
        self.setup(STARVATION, 0, 0).integer(super::warp::WAIT).into()
    }

    fn setup(&self, listing: Listing, unit: usize, slots: usize) -> Setup<'_> {
        Setup::new(&self.model, listing, &self.tallies, unit, slots)
    }

    /// Two units of a run in one place would be taken for one.
    fn check_mapping(&self, role: Role, places: u32, runs: impl IntoIterator<Item = u32>) -> Result<(), Invalid> {
        let mapping = self.instance::<dyn AddressMapping>(role, 0, 0);
        for first in runs.into_iter().map(|run| run * places) {
            let mut taken = Vec::from_iter((first..first + places).map(|unit| mapping.place(unit, places)));
            taken.sort_unstable();
            if !taken.into_iter().eq(0..places) {
                let last = first + places - 1;
                let problem =
                    format!("names a mapping that does not give units {first} to {last} a place each, of {places}");
                return Err(Invalid { key: role.key().into(), problem });
            }
        }
        Ok(())
    }

    fn tabulate_banks(&mut self) -> Result<(), Invalid> {
        let (banks, unit_bytes) = (self.model.shared.banks, self.model.shared.interleave_bytes());
        let rows = (self.model.l1.kilobytes.max(256) * 1024 / unit_bytes).div_ceil(banks);
        self.check_mapping(Role::BankMapping, banks, 0..rows)?;
        let mapping = self.instance::<dyn AddressMapping>(Role::BankMapping, 0, 0);
        self.model.shared.bank_of_unit = Some((0..rows * banks).map(|unit| mapping.place(unit, banks) as u8).collect());
        Ok(())
    }
}

/// The built-in policies on a changed H100, for tests.
#[cfg(test)]
impl Chosen {
    pub fn on_h100(settings: &[&str]) -> Self {
        let settings = Vec::from_iter(settings.iter().map(|setting| setting.parse().unwrap()));
        Policies::default().choose(&Model::load("h100", &settings).unwrap()).unwrap()
    }
}
