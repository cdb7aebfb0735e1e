//! Scenario files: a module, its buffers, its launches and what they must produce.

mod array;
mod call;
mod capture;
mod check;
mod copy;
mod element;
mod fill;
mod npy;
mod run;
mod schedule;
mod tensor_map;
mod texture;

use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

pub use array::Array;
use array::Memory;
use call::Argument;
pub use call::Call;
pub use capture::Archive;
pub use check::{Check, CheckReport};
use copy::CopyTable;
pub use element::{Element, Number};
use tensor_map::TensorMapTable;
pub use texture::TextureTable;

use crate::files::{self, Document, Format, InputError, unknown_name};
use crate::isa::{Kernel, Program};
use crate::memory::texture::Texture;
use crate::model::{DEFAULT_MODEL, Layers, Model, Setting};
use crate::module::{self, Isa};

const MAX_BUFFERS: usize = 4096;
const MAX_BUFFER_BYTES: u64 = 128 << 30;

/// A scenario file, read and validated.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The file's name without its extension.
    pub name: String,
    pub description: String,
    /// The `.cu`, `.ptx`, `.sass` or `.cubin` file.
    pub module: PathBuf,
    pub buffers: IndexMap<String, Array>,
    pub symbols: IndexMap<String, Array>,
    pub textures: IndexMap<String, TextureTable>,
    pub launches: Vec<Call>,
    pub checks: Vec<Check>,
    /// How often its launches and copies run, all of them in turn.
    pub repeat: Option<NonZeroU32>,
    pub document: Document,
    copies: Vec<CopyTable>,
    /// Where the module's `__device__` variables lie among the buffers, if they have no memory of their own.
    globals: Option<u64>,
    /// By handle.
    texture_objects: IndexMap<NonZeroU16, Texture>,
    model: String,
    hardware: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    #[serde(default, rename = "format")]
    _format: Format,
    #[serde(default)]
    description: String,
    model: Option<String>,
    module: String,
    globals: Option<u64>,
    #[serde(default)]
    texture_objects: IndexMap<NonZeroU16, Texture>,
    #[serde(default)]
    hardware: toml::Table,
    #[serde(default)]
    buffers: IndexMap<String, Array>,
    #[serde(default)]
    symbols: IndexMap<String, Array>,
    #[serde(default)]
    textures: IndexMap<String, TextureTable>,
    #[serde(default)]
    tensor_maps: IndexMap<String, TensorMapTable>,
    #[serde(default)]
    launch: Vec<Spanned<Call>>,
    #[serde(default)]
    copy: Vec<Spanned<CopyTable>>,
    repeat: Option<NonZeroU32>,
    #[serde(default)]
    check: Vec<Check>,
}

impl Scenario {
    pub fn load(path: &Path) -> Result<Self, InputError> {
        if module::is_module(path) {
            return Err(InputError::new(format!("{} is a module, not a scenario", path.display()))
                .help("a scenario is a TOML file that names a module and launches it; `warploom new DIR` writes one"));
        }
        let document = Document::read(path)?;
        let file: ScenarioFile = document.parse()?;
        let mut scenario = Self {
            name: files::stem_of(path),
            description: file.description,
            module: document.resolve(&file.module),
            buffers: file.buffers,
            symbols: file.symbols,
            textures: file.textures,
            launches: placed(file.launch, |call| &mut call.position),
            copies: placed(file.copy, |copy| &mut copy.position),
            globals: file.globals,
            texture_objects: file.texture_objects,
            repeat: file.repeat,
            checks: file.check,
            document,
            model: file.model.unwrap_or_else(|| DEFAULT_MODEL.to_owned()),
            hardware: file.hardware,
        };
        scenario.pass_tensor_maps(&file.tensor_maps).map_err(|flaw| scenario.blame(flaw))?;
        scenario.validate().and_then(|()| scenario.read_files()).map_err(|flaw| scenario.blame(flaw))?;
        Ok(scenario)
    }

    /// Its own model or the one named, then its `[hardware]`, then `settings`.
    pub fn model_layers(&self, model: Option<&str>, settings: &[Setting]) -> Result<Layers, InputError> {
        let mut layers = match model {
            Some(name) => Layers::open(name, None)?,
            None => Layers::open(&self.model, Some(&self.document))
                .map_err(|error| self.document.blame(&["model"], error))?,
        };
        layers.add_hardware(&self.document, &self.hardware);
        layers.add_settings(settings);
        Ok(layers)
    }

    /// Loads its module for a card.
    pub fn program(&self, model: &Model, isa: Option<Isa>) -> Result<Program, InputError> {
        module::load(&self.module, model.sass_target, isa).map_err(|error| self.document.blame(&["module"], error))
    }

    /// The bytes that its buffers and symbols read from other files.
    pub fn file_contents(&self) -> impl Iterator<Item = &[u8]> {
        self.buffers.values().chain(self.symbols.values()).filter_map(Array::file_contents)
    }

    /// Whether it asks for what only the simulator can give, as a captured one does.
    pub fn is_placed(&self) -> bool {
        self.globals.is_some()
            || !self.texture_objects.is_empty()
            || self.buffers.values().any(|buffer| buffer.address.is_some())
            || self.launches.iter().any(|call| call.cooperative || call.carve_out.is_some())
    }

    /// Whether a launch is given a buffer, itself or through a texture.
    pub fn reaches(&self, call: &Call, buffer: &str) -> bool {
        call.passes(buffer) || self.textures.iter().any(|(name, table)| table.buffer == buffer && call.passes(name))
    }

    fn read_files(&mut self) -> Result<(), Flaw> {
        for (table, arrays) in [("buffers", &mut self.buffers), ("symbols", &mut self.symbols)] {
            for (name, array) in arrays {
                array.read_file(&self.document).map_err(|flaw| flaw.under(table, name))?;
            }
        }
        Ok(())
    }

    /// The kernel of one of its launches, if the arguments suit it.
    pub fn kernel_of<'a>(&self, launch: usize, program: &'a Program) -> Result<&'a Kernel, InputError> {
        Ok(self.launches[launch].find_kernel(program).map_err(|flaw| self.blame(flaw.under("launch", launch)))?)
    }

    /// Puts each map in the place of the arguments that name it.
    fn pass_tensor_maps(&mut self, tables: &IndexMap<String, TensorMapTable>) -> Result<(), Flaw> {
        for (name, table) in tables {
            if self.buffers.contains_key(name) || self.textures.contains_key(name) {
                return Err(Flaw::new(&["tensor_maps", name], format!("a buffer or a texture is called `{name}` too")));
            }
            let words = self.on_device(&["buffer"], &table.buffer).and_then(|buffer| table.encode(buffer));
            let map = Argument::TensorMap(table.buffer.clone(), words.map_err(|flaw| flaw.under("tensor_maps", name))?);
            self.launches
                .iter_mut()
                .flat_map(|call| &mut call.args)
                .for_each(|argument| argument.substitute(name, &map));
        }
        Ok(())
    }

    /// The buffer that the value at `keys` names.
    fn buffer(&self, keys: &[&str], name: &String) -> Result<&Array, Flaw> {
        self.buffers.get(name).ok_or_else(|| Flaw::of(keys, unknown_name("buffer", name, self.buffers.keys())))
    }

    fn on_device(&self, keys: &[&str], name: &String) -> Result<&Array, Flaw> {
        match self.buffer(keys, name)? {
            found if found.memory == Memory::Device => Ok(found),
            _ => {
                Err(Flaw::new(keys, format!("`{name}` is in the host's memory: [[copy]] it to a buffer on the device")))
            }
        }
    }

    fn validate(&self) -> Result<(), Flaw> {
        if let Some((name, _)) = self.buffers.get_index(MAX_BUFFERS) {
            return Err(Flaw::new(&["buffers", name], format!("more than the limit of {MAX_BUFFERS} buffers")));
        }
        let is_buffer =
            |array: &Array| array.save.is_some() || array.address.is_some() || array.memory != Memory::Device;
        if let Some((name, _)) = self.symbols.iter().find(|(_, symbol)| is_buffer(symbol)) {
            return Err(Flaw::new(&["symbols", name], "only a buffer takes `save`, `address` or `memory`"));
        }
        let mut total = 0u64;
        for (table, arrays) in [("buffers", &self.buffers), ("symbols", &self.symbols)] {
            for (name, array) in arrays {
                array.validate().map_err(|flaw| flaw.under(table, name))?;
                total = total.saturating_add(array.bytes());
                if total > MAX_BUFFER_BYTES {
                    let problem = format!("the buffers hold more than the limit of {} GiB", MAX_BUFFER_BYTES >> 30);
                    return Err(Flaw::new(&[table, name, "count"], problem));
                }
            }
        }
        if self.launches.is_empty() {
            return Err(Flaw::new(&["launch"], "a scenario needs at least one [[launch]]"));
        }
        for (name, table) in &self.textures {
            if self.buffers.contains_key(name) {
                return Err(Flaw::new(&["textures", name], format!("a buffer is called `{name}` too")));
            }
            let validated = self.on_device(&["buffer"], &table.buffer).and_then(|buffer| table.validate(buffer));
            validated.map_err(|flaw| flaw.under("textures", name))?;
        }
        for (handle, object) in &self.texture_objects {
            texture::validate_object(object).map_err(|flaw| flaw.under("texture_objects", handle))?;
        }
        for (index, call) in self.launches.iter().enumerate() {
            if call.carve_out > Some(100) {
                return Err(Flaw::new(&["carve_out"], "expected a percentage from 0 to 100").under("launch", index));
            }
            for (at, argument) in call.args.iter().enumerate() {
                for name in argument.names().into_iter().filter(|&name| !self.textures.contains_key(name)) {
                    self.on_device(&["args", &at.to_string()], name).map_err(|flaw| flaw.under("launch", index))?;
                }
            }
        }
        for (index, copy) in self.copies.iter().enumerate() {
            copy.transfer(self, |_| 0).map_err(|flaw| flaw.under("copy", index))?;
        }
        self.validate_schedule()?;
        self.checks.iter().enumerate().try_for_each(|(index, check)| {
            let validated = self.buffer(&["buffer"], &check.buffer).and_then(|buffer| check.validate(buffer));
            validated.map_err(|flaw| flaw.under("check", index))
        })
    }

    fn blame(&self, flaw: Flaw) -> InputError {
        self.document.blame(&flaw.keys.iter().map(String::as_str).collect::<Vec<_>>(), flaw.error)
    }
}

/// Tells each table where it starts in the file, since TOML keeps no order between launches and copies.
fn placed<T>(tables: Vec<Spanned<T>>, position: fn(&mut T) -> &mut usize) -> Vec<T> {
    let place = |mut table: Spanned<T>| {
        *position(table.get_mut()) = table.span().start;
        table.into_inner()
    };
    tables.into_iter().map(place).collect()
}

/// An error, and the keys that lead to its place in the file.
struct Flaw {
    keys: Vec<String>,
    error: InputError,
}

impl Flaw {
    fn new(keys: &[&str], problem: impl ToString) -> Self {
        Self::of(keys, InputError::new(problem))
    }

    fn of(keys: &[&str], error: InputError) -> Self {
        Self { keys: keys.iter().map(|&key| key.to_owned()).collect(), error }
    }

    fn under(mut self, table: &str, entry: impl ToString) -> Self {
        self.keys.splice(..0, [table.to_owned(), entry.to_string()]);
        self
    }
}
