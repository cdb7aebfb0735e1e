//! Writes a program's launches as scenarios, which share their code and their data.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use lz4_flex::frame::FrameEncoder;
use toml::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::MAX_BUFFERS;
use super::array::MAX_FILE_BYTES;
use crate::device::{Captured, Launch, LaunchReport};
use crate::files::{self, InputError};
use crate::isa::{Access, AccessKind, Instruction, Kernel, Operation, Space, Symbol};
use crate::memory::Excerpt;
use crate::model::{BUILT_IN, Model};
use crate::module::{Code, short_name};

const STUDY: &str = "study.toml";
const MODEL: &str = "data/model.toml";
const MOST_NAME_LETTERS: usize = 48;

/// A folder of captured launches.
pub struct Archive {
    folder: PathBuf,
    program: String,
    /// A built-in one's name, or its file.
    model: String,
    /// By the address of a kernel, which is kept so that no other gets it.
    modules: HashMap<usize, (Arc<Kernel>, String, Vec<Symbol>)>,
    has_atomics: bool,
    /// Of the launches that were left out.
    pub warnings: IndexSet<String>,
    /// Nothing more is written after a file could not be.
    pub failure: Option<InputError>,
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// A part of a file's name.
fn plain_name(kernel: &Kernel) -> String {
    let name = short_name(&kernel.name);
    let words =
        name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty());
    String::from_iter(Vec::from_iter(words).join("-").chars().take(MOST_NAME_LETTERS)).trim_end_matches('-').to_owned()
}

fn buffer_name(index: usize) -> String {
    format!("buffer{index}")
}

/// As a scenario spells it: a buffer's name, a number, or the words of a struct.
fn argument(bytes: &[u8], memory: &[Excerpt]) -> String {
    match *bytes {
        [byte] => format!("{{ u8 = {byte} }}"),
        [low, high] => format!("{{ u16 = {} }}", u16::from_le_bytes([low, high])),
        _ if let Ok(word) = bytes.try_into() => format!("{{ i32 = {} }}", i32::from_le_bytes(word)),
        _ if let Ok(value) = bytes.try_into().map(i64::from_le_bytes) => {
            match memory.iter().position(|excerpt| excerpt.address as i64 == value) {
                Some(index) => quoted(&buffer_name(index)),
                None if value > i32::MAX.into() => format!("{{ u64 = {value:#x} }}"),
                None => format!("{{ i64 = {value} }}"),
            }
        }
        _ => {
            let members = bytes.chunks(1 << bytes.len().trailing_zeros().min(3));
            format!("[{}]", Vec::from_iter(members.map(|member| argument(member, memory))).join(", "))
        }
    }
}

/// Whether its results may depend on the order of warps.
fn is_atomic(instruction: &Instruction) -> bool {
    match instruction.operation {
        Operation::Access(Access { kind: AccessKind::Atomic(_), space, .. }) => {
            space != Space::Shared || !instruction.destinations.is_empty()
        }
        _ => false,
    }
}

impl Archive {
    /// Refuses a folder that holds scenarios, since old and new ones would be mixed.
    pub fn create(folder: &Path, program: &str, model: &Model) -> Result<Self, InputError> {
        let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        if entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "toml")) {
            return Err(InputError::new(format!("{} holds scenarios already", folder.display()))
                .help("capture into a new folder"));
        }
        files::claim_output(&folder.join(STUDY))?;
        let is_built_in = BUILT_IN.iter().any(|(name, _)| *name == model.name)
            && Model::load(&model.name, &[]).is_ok_and(|known| known == *model);
        if !is_built_in {
            files::write(&folder.join(MODEL), toml::to_string(model).map_err(InputError::new)?)?;
        }
        Ok(Self {
            folder: folder.to_owned(),
            program: program.to_owned(),
            model: if is_built_in { model.name.clone() } else { MODEL.to_owned() },
            modules: HashMap::new(),
            has_atomics: false,
            warnings: IndexSet::new(),
            failure: None,
        })
    }

    /// Returns the scenario's name, unless it could not be written.
    pub fn add(&mut self, captured: &Captured) -> Option<String> {
        let is_large = |excerpt: &Excerpt| excerpt.before.len() as u64 > MAX_FILE_BYTES / 100 * 99;
        let obstacle = match captured {
            _ if self.failure.is_some() => return None,
            Captured { has_called_driver: true, .. } => "it uses the heap or launches kernels",
            Captured { memory, .. } if memory.len() > MAX_BUFFERS => "it touches too many allocations",
            Captured { memory, .. } if memory.iter().any(is_large) => {
                "it touches more of one allocation than a file may hold"
            }
            Captured { textures, .. } if textures.iter().any(|(handle, _)| *handle > u16::MAX.into()) => {
                "a texture's handle is too high"
            }
            _ => return self.write_scenario(captured).map_err(|error| self.failure = Some(error)).ok(),
        };
        self.warnings
            .insert(format!("a launch of `{}` was not captured: {obstacle}", short_name(&captured.launch.kernel.name)));
        None
    }

    fn write_scenario(&mut self, captured: &Captured) -> Result<String, InputError> {
        let Captured { process, number, launch: Launch { kernel, .. }, globals, memory, .. } = captured;
        let (module, symbols) = self.module_of(kernel)?;
        let description = format!("Launch {number} of {}: {}", self.program, short_name(&kernel.name));
        let mut text = format!(
            "description = {}\nmodel = {}\nmodule = {}\n",
            quoted(&description),
            quoted(&self.model),
            quoted(&module)
        );
        text.extend((!globals.is_empty()).then(|| format!("globals = {:#x}\n", globals.start)));
        for (index, Excerpt { address, before, .. }) in memory.iter().enumerate() {
            text += &format!("\n[buffers.{}]\naddress = {address:#x}\n{}", buffer_name(index), self.array(before)?);
        }
        for Symbol { name, bank, offset, size } in &symbols {
            let bank = bank.and_then(|bank| captured.constants.banks.get(usize::from(bank)));
            if let Some(bytes @ [_, ..]) = bank.and_then(|bank| bank.get(*offset as usize..(offset + size) as usize)) {
                text += &format!("\n[symbols.{}]\n{}", quoted(name), self.array(bytes)?);
            }
        }
        for (handle, texture) in &captured.textures {
            let [image, sampler] = [Value::try_from(texture.image), Value::try_from(texture.sampler)]
                .map(|part| part.map_err(InputError::new));
            text += &format!("\n[texture_objects.{handle}]\nimage = {}\nsampler = {}\n", image?, sampler?);
        }
        write_launch(&mut text, captured).map_err(InputError::new)?;
        let process = if *process == 0 { String::new() } else { format!("p{process}-") };
        let name = format!("{process}{number:05}-{}", plain_name(kernel));
        self.has_atomics |= kernel.code.iter().any(is_atomic);
        files::write(&self.folder.join(format!("{name}.toml")), text).map(|()| name)
    }

    /// The file of a kernel's code, and its module's variables.
    fn module_of(&mut self, kernel: &Arc<Kernel>) -> Result<(String, Vec<Symbol>), InputError> {
        let key = Arc::as_ptr(kernel).addr();
        if !self.modules.contains_key(&key) {
            let code = Code::around(kernel);
            let file = format!("data/{}-{:08x}.{}", plain_name(kernel), xxh3_64(code.text.as_bytes()) as u32, code.isa);
            files::write(&self.folder.join(&file), &code.text)?;
            self.modules.insert(key, (kernel.clone(), file, code.read()?.symbols));
        }
        let (_, file, symbols) = &self.modules[&key];
        Ok((file.clone(), symbols.clone()))
    }

    /// The keys of a buffer or a symbol with these contents, which get a file unless they are zeros or have one.
    fn array(&self, bytes: &[u8]) -> Result<String, InputError> {
        let keys = format!("type = \"u8\"\ncount = {}\n", bytes.len());
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(keys);
        }
        let file = format!("data/{:032x}.lz4", xxh3_128(bytes));
        if !self.folder.join(&file).exists() {
            files::write_with(&self.folder.join(&file), |out| {
                let mut encoder = FrameEncoder::new(out);
                encoder.write_all(bytes)?;
                Ok(encoder.try_finish()?)
            })?;
        }
        Ok(format!("{keys}init = {{ kind = \"file\", path = \"{file}\" }}\n"))
    }

    /// Writes the study of those launches of a sample that were captured, if any were.
    pub fn write_study(&self, launches: &[LaunchReport]) -> Result<(), InputError> {
        let weighted =
            launches.iter().filter_map(|launch| Some((launch.captured.as_ref()?, launch.sampled.as_ref()?.weight)));
        if weighted.clone().next().is_none() {
            return Ok(());
        }
        let mut text = format!("description = {}\n", quoted(&format!("A sample of the launches of {}", self.program)));
        if self.has_atomics {
            text += "skip_checks = true  # With atomics, results may depend on the order of warps.\n";
        }
        text += "scenarios = [\n";
        text.extend(weighted.clone().map(|(name, _)| format!("    \"{name}.toml\",\n")));
        text += "]\n\n[weights]  # How many launches each stands for\n";
        text.extend(weighted.map(|(name, weight)| format!("\"{name}\" = {weight:.4}\n")));
        files::write(&self.folder.join(STUDY), text)
    }
}

/// Its `[[launch]]`, and a check of each buffer that it wrote.
fn write_launch(text: &mut String, Captured { launch, options, workspace, memory, .. }: &Captured) -> std::fmt::Result {
    let Launch { kernel, grid, block, cluster, shared_bytes, arguments, .. } = launch;
    writeln!(text, "\n[[launch]]\nkernel = {}\ngrid = {grid:?}\nblock = {block:?}", quoted(&kernel.name))?;
    text.extend(cluster.map(|cluster| format!("cluster = {cluster:?}\n")));
    text.extend((*shared_bytes > 0).then(|| format!("shared_bytes = {shared_bytes}\n")));
    text.extend(options.carve_out.map(|percent| format!("carve_out = {percent}\n")));
    text.extend(workspace.map(|address| format!("cooperative = true\nworkspace = {address:#x}\n")));
    writeln!(text, "args = [{}]", Vec::from_iter(arguments.iter().map(|bytes| argument(bytes, memory))).join(", "))?;
    let mut written =
        memory.iter().enumerate().filter_map(|(index, excerpt)| Some((buffer_name(index), excerpt.after?)));
    written.try_for_each(|(name, crc)| writeln!(text, "\n[[check]]\nbuffer = \"{name}\"\ncrc32 = {crc:#010x}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Call;

    #[test]
    fn arguments_of_any_size_are_read_back_as_they_were() {
        let memory = [Excerpt { address: 1 << 45, before: Vec::new(), after: None }];
        let counted =
            [1, 2, 3, 4, 6, 8, 12, 128].map(|size| Vec::from_iter((0..size).map(|byte: u8| byte.wrapping_mul(97))));
        let arguments = [&counted[..], &[vec![0xff; 8], (1_u64 << 45).to_le_bytes().repeat(2)]].concat();
        let spelt = Vec::from_iter(arguments.iter().map(|bytes| argument(bytes, &memory))).join(", ");
        let call: Call = toml::from_str(&format!("kernel = 'k'\ngrid = 1\nblock = 1\nargs = [{spelt}]")).unwrap();
        assert!(call.arguments(|_| 1 << 45) == arguments && call.passes("buffer0"));
    }
}
