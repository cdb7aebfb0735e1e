//! Builds a model from layers: built-in models, files that extend them, `[hardware]` tables and settings.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use super::asynchronous::OPTIONAL_TABLES;
use super::{Evidence, Invalid, Model, POLICY_TABLES, Setting, Shared, leaves};
use crate::files::{self, Document, Format, InputError};

/// The name and text of each file in `models/`.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("h100", include_str!("../../models/h100.toml")),
    ("rtx4090", include_str!("../../models/rtx4090.toml")),
    ("a100", include_str!("../../models/a100.toml")),
    ("gtx480", include_str!("../../models/gtx480.toml")),
    ("8800gtx", include_str!("../../models/8800gtx.toml")),
];

/// The model used where none is named.
pub const DEFAULT_MODEL: &str = "h100";

const MAX_EXTENDS: usize = 16;
const MAX_KEY_DEPTH: usize = 16;

/// A model's keys in the layers that gave them, so that an error can point at the one to blame.
#[derive(Clone, Debug)]
pub struct Layers {
    layers: Vec<(Origin, Table)>,
}

#[derive(Clone, Debug)]
enum Origin {
    Model(Document),
    Hardware(Document),
    Setting(Setting),
}

#[derive(Deserialize)]
struct ModelFile {
    #[serde(default, rename = "format")]
    _format: Format,
    extends: Option<String>,
    #[serde(flatten)]
    keys: Table,
}

impl Layers {
    /// Opens a built-in model by name, or a model file by a path relative to the file that names it.
    pub fn open(name: &str, named_in: Option<&Document>) -> Result<Self, InputError> {
        let mut layers = Vec::new();
        let mut next = Some(find(name, named_in)?);
        while let Some(document) = next {
            let ModelFile { extends, mut keys, .. } = document.parse()?;
            // A changed card must not pass for the one that it extends.
            keys.entry("name").or_insert_with(|| files::stem_of(&document.path).into());
            keys.entry("checked_against").or_insert_with(|| Evidence::Nothing.to_string().into());
            let base = extends.map(|base| match layers.len() {
                ..MAX_EXTENDS => find(&base, Some(&document)),
                _ => Err(InputError::new(format!("models extend each other in a circle, or over {MAX_EXTENDS} deep"))),
            });
            next = base.transpose().map_err(|error| document.blame(&["extends"], error))?;
            layers.insert(0, (Origin::Model(document), keys));
        }
        if let Some((_, base)) =
            layers.first_mut().filter(|(_, base)| OPTIONAL_TABLES.iter().any(|&name| !base.contains_key(name)))
        {
            let ModelFile { keys, .. } = find(DEFAULT_MODEL, None)?.parse()?;
            let optional = keys.into_iter().filter(|(name, _)| OPTIONAL_TABLES.contains(&name.as_str()));
            optional.for_each(|(name, table)| _ = base.entry(name).or_insert(table));
        }
        Ok(Self { layers })
    }

    /// Lays a scenario's `[hardware]` table on top.
    pub fn add_hardware(&mut self, scenario: &Document, hardware: &Table) {
        self.layers.push((Origin::Hardware(scenario.clone()), hardware.clone()));
    }

    /// Lays settings on top; the last wins.
    pub fn add_settings(&mut self, settings: &[Setting]) {
        for setting in settings {
            let path: Vec<&str> = setting.key.splitn(MAX_KEY_DEPTH, '.').collect();
            let is_text = self.layers.iter().any(|(_, keys)| lookup(keys, &path).is_some_and(Value::is_str));
            let parsed = setting.value.parse::<Value>().ok().filter(|value| value.is_str() || !is_text);
            let value = parsed.unwrap_or_else(|| setting.value.clone().into());
            let entry = |value, key: &&str| Table::from_iter([(key.to_string(), value)]);
            let nested = path[1..].iter().rev().fold(value, |value, key| entry(value, key).into());
            self.layers.push((Origin::Setting(setting.clone()), entry(nested, &path[0])));
        }
    }

    /// Merges the layers and validates the result.
    pub fn build(&self) -> Result<Model, InputError> {
        let mut merged = Table::new();
        self.layers.iter().for_each(|(_, keys)| merge(&mut merged, keys));
        let parameters = self.take_policy_keys(&mut merged);
        let blame = |invalid: Invalid| self.blame(&invalid.key, InputError::new(&invalid));
        merged.get_mut("shared").and_then(Value::as_table_mut).map_or(Ok(()), Shared::complete).map_err(blame)?;
        // TOML has no way to take a key out again.
        merged.retain(|key, value| key != "sass_target" || value.as_bool() != Some(false));
        let model: Model = merged.try_into().map_err(|error| self.explain(&error))?;
        model.validate().map_err(blame)?;
        Ok(Model { parameters, ..model })
    }

    /// A table within one that names policies holds a policy's keys, unless it stands where the model has a value.
    fn take_policy_keys(&self, merged: &mut Table) -> Table {
        let mut taken = Table::new();
        for name in POLICY_TABLES {
            let Some(Value::Table(table)) = merged.get_mut(name) else { continue };
            let is_policy = |(key, value): &(String, Value)| {
                value.is_table() && lookup(&self.layers[0].1, &[name, key]).is_none_or(Value::is_table)
            };
            let policies: Table;
            (policies, *table) = std::mem::take(table).into_iter().partition(is_policy);
            taken.extend((!policies.is_empty()).then(|| (name.to_owned(), policies.into())));
        }
        taken
    }

    /// Puts serde's complaint into a user's words, at its place.
    fn explain(&self, complaint: &toml::de::Error) -> InputError {
        let (message, shown) = (complaint.message(), complaint.to_string());
        let quoted = |text: &str| text.split('`').nth(1).map(str::to_owned);
        // It names its table or key only in print, after the message.
        let place = shown.strip_prefix(message).and_then(quoted);
        let unknown = message.strip_prefix("unknown field").and_then(quoted);
        let key = &Vec::from_iter(place.into_iter().chain(unknown)).join(".");
        let mut error = Document::explain(message);
        if message.starts_with("missing field") {
            error = error.help("a model file gives every key, or starts with a line such as extends = \"h100\"");
            error = if key.is_empty() { error } else { error.within(format_args!("in [{key}]")) };
        } else if message.starts_with("unknown field") {
            // The right key in the wrong table, such as `policy` for `scheduler.policy`.
            let ending = format!(".{}", key.rsplit('.').next().unwrap_or(key));
            let known = self.layers.iter().take(1).flat_map(|(_, base)| leaves(base)).map(|leaf| leaf.key);
            let elsewhere: Vec<_> = known.filter(|known| known != key && known.ends_with(&ending)).collect();
            if let [meant] = &elsewhere[..] {
                error = error.help(format!("did you mean `{meant}`?"));
            }
        }
        self.blame(key, error)
    }

    /// Points `error` at the topmost layer that gives the dotted `key`.
    pub fn blame(&self, key: &str, error: InputError) -> InputError {
        let path: Vec<&str> = key.split('[').next().unwrap_or(key).split('.').collect();
        let giver = self.layers.iter().rev().find(|(_, keys)| lookup(keys, &path).is_some());
        match giver.map(|(origin, _)| origin) {
            Some(Origin::Model(document)) => document.blame_key(&path, error),
            Some(Origin::Hardware(document)) => document.blame_key(&[&["hardware"], &path[..]].concat(), error),
            Some(Origin::Setting(setting)) => error.within(format_args!("in `{setting}`")),
            None => error,
        }
    }

    /// What `[hardware]` and the settings changed, with the values that won.
    pub fn changes(&self) -> Vec<Setting> {
        let mut merged = Table::new();
        let changed = self.layers.iter().filter(|(origin, _)| !matches!(origin, Origin::Model(_)));
        changed.for_each(|(_, keys)| merge(&mut merged, keys));
        leaves(&merged)
    }
}

impl Model {
    /// Loads a built-in model by name or a model file by path, with some keys changed.
    pub fn load(name: &str, settings: &[Setting]) -> Result<Self, InputError> {
        let mut layers = Layers::open(name, None)?;
        layers.add_settings(settings);
        layers.build()
    }
}

/// The text of a built-in model or a model file.
pub fn find(name: &str, named_in: Option<&Document>) -> Result<Document, InputError> {
    if let Some((name, text)) = BUILT_IN.iter().find(|(built_in, _)| built_in.eq_ignore_ascii_case(name.trim())) {
        return Ok(Document { path: format!("models/{name}.toml").into(), text: (*text).to_owned() });
    }
    let path = named_in.map_or_else(|| PathBuf::from(name), |document| document.resolve(name));
    if Path::new(name).extension().is_some() || path.is_file() {
        return Document::read(&path);
    }
    Err(files::unknown_name("model", name, BUILT_IN.iter().map(|(name, _)| name)))
}

fn lookup<'a>(table: &'a Table, path: &[&str]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}

fn merge(base: &mut Table, changes: &Table) {
    for (key, change) in changes {
        match (base.get_mut(key), change) {
            // A preset starts its table afresh: the keys beneath would otherwise hide it.
            (Some(Value::Table(base)), Value::Table(changes)) if !changes.contains_key("preset") => {
                merge(base, changes)
            }
            _ => drop(base.insert(key.clone(), change.clone())),
        }
    }
}
