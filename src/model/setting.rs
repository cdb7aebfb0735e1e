//! A model's keys by their dotted paths.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

/// A `KEY=VALUE` that changes one key of a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    /// A dotted path.
    pub key: String,
    /// A TOML value; a string needs no quotes.
    pub value: String,
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, such as sm.count=2")?;
        Ok(Self { key: key.trim().to_owned(), value: value.trim().to_owned() })
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.key, self.value)
    }
}

/// Every value of a table under its dotted key.
pub fn leaves(table: &Table) -> Vec<Setting> {
    let under = |(key, value): (&String, &Value)| match value {
        Value::Table(table) => {
            leaves(table).into_iter().map(|leaf| Setting { key: format!("{key}.{}", leaf.key), ..leaf }).collect()
        }
        Value::String(text) => vec![Setting { key: key.clone(), value: text.clone() }],
        _ => vec![Setting { key: key.clone(), value: value.to_string() }],
    };
    table.iter().flat_map(under).collect()
}
