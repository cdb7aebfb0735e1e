//! Study files.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use toml::{Table, Value};

use super::job::MODEL;
use super::programs::ProgramTable;
use super::{Factor, Repeat, Study};
use crate::device::Caches;
use crate::files::{self, Document, Format, InputError};
use crate::model::{self, Setting, leaves};
use crate::module;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StudyFile {
    #[serde(default, rename = "format")]
    _format: Format,
    #[serde(default)]
    description: String,
    #[serde(default)]
    scenarios: Vec<String>,
    #[serde(default)]
    programs: IndexMap<String, ProgramTable>,
    #[serde(default)]
    weights: IndexMap<String, f64>,
    models: Option<Vec<String>>,
    #[serde(default)]
    set: Table,
    #[serde(default)]
    variants: IndexMap<String, Table>,
    #[serde(default)]
    vary: Table,
    #[serde(default)]
    baseline: Table,
    max_cycles: Option<u64>,
    #[serde(default)]
    caches: Caches,
    #[serde(default)]
    skip_checks: bool,
    repeat: Option<Repeat>,
}

impl Study {
    /// The study in a file, or one of scenario files with nothing varied yet.
    pub fn open(paths: &[PathBuf]) -> Result<Self, InputError> {
        for path in paths.iter().filter(|path| !module::is_module(path)) {
            let document = Document::read(path)?;
            match (is_study(&document)?, paths.len()) {
                (true, 1) => return Self::read(&document),
                (true, _) => {
                    let error = InputError::new(format!("{} is a study, and must be the only file", path.display()));
                    return Err(error.help("list the other scenarios in it"));
                }
                (false, _) => {}
            }
        }
        Ok(Self { name: "Sweep".into(), scenarios: paths.to_vec(), ..Self::default() })
    }

    fn read(document: &Document) -> Result<Self, InputError> {
        let file: StudyFile = document.parse()?;
        if let Some((name, _)) = file.weights.iter().find(|&(_, &weight)| !(weight > 0.0 && weight.is_finite())) {
            return Err(document.blame(&["weights", name], InputError::new("expected a weight above 0")));
        }
        let mut study = Self {
            weights: file.weights,
            name: files::stem_of(&document.path),
            description: file.description,
            baseline: leaves(&file.baseline),
            max_cycles: file.max_cycles,
            caches: file.caches,
            skip_checks: file.skip_checks,
            repeat: file.repeat,
            ..Self::default()
        };
        for (index, pattern) in file.scenarios.iter().enumerate() {
            let found = find_scenarios(document, pattern);
            study.scenarios.extend(found.map_err(|error| document.blame(&["scenarios", &index.to_string()], error))?);
        }
        study.programs =
            file.programs.into_iter().map(|(name, table)| table.read(name, document)).collect::<Result<_, _>>()?;
        if study.scenarios.is_empty() && study.programs.is_empty() {
            return Err(
                document.blame(&["scenarios"], InputError::new("a study needs at least one scenario or program"))
            );
        }

        let mut factors = Vec::from_iter(file.models.map(|models| Factor::of(MODEL, models)));
        if !file.variants.is_empty() {
            let levels = file.variants.iter().map(|(name, keys)| (name.clone(), leaves(keys))).collect();
            factors.push(Factor { key: "variant".into(), levels });
        }
        add_factors(&mut factors, "", &file.vary);
        study.vary(factors).map_err(|error| document.blame_key(&["vary"], error))?;
        study.set(leaves(&file.set)).map_err(|error| document.blame_key(&["set"], error))?;

        let varied = study.factors.iter_mut().flat_map(|factor| factor.levels.values_mut().flatten());
        for Setting { value, .. } in varied.chain(&mut study.settings).filter(|setting| setting.key == MODEL) {
            let found = model::find(value, Some(document)).map_err(|error| document.blame_key(&["models"], error))?;
            if found.path == document.resolve(value) {
                *value = found.path.to_string_lossy().into_owned();
            }
        }
        Ok(study)
    }
}

/// Anything that does not look like a scenario counts, so that a misspelt `scenarios` gets a study's message.
fn is_study(document: &Document) -> Result<bool, InputError> {
    let keys: Table = document.parse()?;
    Ok(!["module", "launch", "buffers"].iter().any(|&key| keys.contains_key(key)))
}

/// A file, or the scenarios that match a pattern, in the order of their names.
fn find_scenarios(study: &Document, pattern: &str) -> Result<Vec<PathBuf>, InputError> {
    let path = study.resolve(pattern);
    if path.is_file() {
        return Ok(vec![path]);
    }
    let folder = glob::Pattern::escape(&files::folder_of(&study.path).to_string_lossy());
    let pattern_path = Path::new(&folder).join(pattern.replace('\\', "/"));
    let mut found = Vec::new();
    for path in glob::glob(&pattern_path.to_string_lossy()).map_err(InputError::new)? {
        let path = path.map_err(InputError::new)?;
        if !is_study(&Document::read(&path)?)? {
            found.push(path);
        }
    }
    if found.is_empty() { Err(InputError::new(format!("no scenario matches {}", path.display()))) } else { Ok(found) }
}

fn add_factors(factors: &mut Vec<Factor>, prefix: &str, table: &Table) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    for (key, value) in table {
        let key = format!("{prefix}{key}");
        match value {
            Value::Table(table) => add_factors(factors, &format!("{key}."), table),
            Value::Array(values) => factors.push(Factor::of(&key, values.iter().map(text))),
            value => factors.push(Factor::of(&key, [text(value)])),
        }
    }
}
