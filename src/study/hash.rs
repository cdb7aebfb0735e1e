//! The hash of all that a point's result depends on, under which it is stored.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::programs::Benchmark;
use crate::files::{self, InputError, MIB};
use crate::model::Model;
use crate::module::Code;
use crate::run::{Choices, Execution, Simulation};

const MAX_INPUT_BYTES: u64 = 4096 * MIB;

/// Names each point by a hash of its inputs and of this program.
pub struct Hasher {
    pub program: PathBuf,
    build: Sha256,
    /// The hashes of a scenario's text, code and data, which many points share.
    files: HashMap<Compilation, Result<Vec<u8>, InputError>>,
}

/// A file, a SASS target, and an instruction set or a program's name.
type Compilation = (PathBuf, Option<u32>, Option<String>);

impl Hasher {
    pub fn new() -> Result<Self, InputError> {
        let cannot_read = |error| InputError::new(format!("cannot read this program's own file: {error}"));
        let program = std::env::current_exe().map_err(cannot_read)?;
        // Every worker reads the whole program, and SHA-256 of it would take longer than a small point.
        let code = fs::read(&program).map_err(cannot_read)?;
        let build = Sha256::new_with_prefix(format!("{} {}", code.len(), crc32fast::hash(&code)));
        Ok(Self { program, build, files: HashMap::new() })
    }

    /// Compiles the module if need be, since it is the compiled code that counts.
    pub fn name(&mut self, simulation: &Simulation, model: &Model) -> Result<String, InputError> {
        let Simulation { scenario, choices: Choices { isa, options, .. } } = simulation;
        let compilation = (scenario.document.path.clone(), model.sass_target, isa.map(|isa| isa.to_string()));
        let files = self.files.entry(compilation).or_insert_with(|| {
            let code = Code::of(&scenario.module, model.sass_target, *isa)?;
            let contents = [scenario.document.text.as_bytes(), code.text.as_bytes()].into_iter();
            Ok(contents.chain(scenario.file_contents()).flat_map(Sha256::digest).collect())
        });
        let shapes: Vec<_> = scenario.launches.iter().map(|call| (call.grid, call.block, call.shared_bytes)).collect();
        let inputs = (files.clone()?, model, shapes, scenario.checks.len(), options.max_cycles, options.caches);
        self.digest(inputs)
    }

    /// A program is known by its file, its headers and the inputs that the study lists, and not by what else it reads.
    pub fn name_program(
        &mut self,
        benchmark: &Benchmark,
        run: &Execution,
        model: &Model,
    ) -> Result<String, InputError> {
        let mut contents = self.inputs_of(benchmark)?;
        if let Some(source) = benchmark.program.source(model.sass_target)? {
            let hash = self.files.entry((source.file.clone(), model.sass_target, Some(benchmark.name.clone())));
            contents.push(hash.or_insert_with(|| source.fingerprint().map(Into::into)).clone()?);
        }
        self.digest((
            contents,
            benchmark,
            model,
            run.choices.isa,
            run.choices.options.max_cycles,
            run.choices.options.caches,
        ))
    }

    /// The name of a point that times another's sample.
    pub fn name_follower(&self, own: &str, baseline: &str) -> Result<String, InputError> {
        self.digest((own, baseline))
    }

    /// The hashes of a program's file and of the inputs that its study lists.
    pub fn inputs_of(&mut self, benchmark: &Benchmark) -> Result<Vec<Vec<u8>>, InputError> {
        let hash = |path: PathBuf| {
            let read = || Ok(Sha256::digest(files::read_bytes(&path, MAX_INPUT_BYTES)?).to_vec());
            self.files.entry((path.clone(), None, None)).or_insert_with(read).clone()
        };
        benchmark.inputs.iter().cloned().chain([benchmark.program.path()?]).map(hash).collect()
    }

    fn digest(&self, inputs: impl Serialize) -> Result<String, InputError> {
        let digest = self.build.clone().chain_update(serde_json::to_vec(&inputs).map_err(InputError::new)?).finalize();
        Ok(hex::encode(&digest[..16]))
    }
}
