//! Ways into the readers for `cargo fuzz`. Each may refuse its input, but none may panic.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use toml::de::{DeTable, DeValue};

use crate::banks::{self, Banks};
use crate::files::{Document, InputError};
use crate::isa::{Constants, Flow, Kernel, LaneMask, Lanes, Operation, Place, Registers};
use crate::model::Model;
use crate::module::{Code, Embedded, Fatbin, Isa, Target, separate_kernels};
use crate::scenario::Scenario;
use crate::study::Study;

/// Larger buffers take long to fill and show nothing new.
const MAX_FILLED_BYTES: u64 = 8192;
/// What the lanes of a source hold.
const EDGES: [u32; 8] = [0, 1, 32, 0xffff, 0x3f80_3c00, 0x7fff_ffff, 0x8000_0000, u32::MAX];

/// Evaluates an index expression.
pub fn expression(bytes: &[u8]) {
    show(banks::evaluate(&String::from_utf8_lossy(bytes), [16, 2, 1]));
}

/// Reads, optimises and assembles PTX.
pub fn ptx(bytes: &[u8]) {
    module(Isa::Ptx, bytes);
}

/// Reads a SASS listing.
pub fn sass(bytes: &[u8]) {
    module(Isa::Sass, bytes);
}

/// Takes a program's code out of a fat binary, and finds a cubin's kernels.
pub fn fatbin(bytes: &[u8]) {
    for target in [Isa::Sass, Isa::Ptx].into_iter().filter_map(|isa| Target::new(isa, Some(90))) {
        if let Ok(Embedded::Cubin(cubin, _)) = Fatbin(bytes).code(&[], target) {
            Embedded::cubin_size(&cubin);
            separate_kernels(&cubin);
        }
    }
}

/// Reads a CSV file of shared accesses, and takes each through the H100's banks.
pub fn patterns(bytes: &[u8]) {
    static BANKS: LazyLock<Banks> =
        LazyLock::new(|| Banks::new(&Model::load("h100", &[]).expect("it is built in").shared));
    in_folder(&[("patterns.csv", bytes)], |path| {
        banks::read_patterns(path).map(|rows| rows.iter().for_each(|row| _ = row.access.cost(&BANKS)))
    });
}

/// Reads a study, beside a scenario and a program. Nothing is built or run.
pub fn study(bytes: &[u8]) {
    in_folder(&[("study.toml", bytes), ("a.toml", b"module = 'k.ptx'"), ("a.cu", b"")], |path| {
        Study::open(&[path.into()])
    });
}

/// Reads a scenario, fills and checks its buffers and builds its model. What follows a zero byte is `data.npy` and `data.lz4`.
///
/// The module is never loaded, so no compiler starts, and nothing is saved.
pub fn scenario(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let [text, data] = [(); 2].map(|()| parts.next().unwrap_or_default());
    in_folder(&[("scenario.toml", text), ("data.npy", data), ("data.lz4", data)], |path| {
        let scenario = Scenario::load(path)?;
        for (name, buffer) in scenario.buffers.iter().filter(|(_, buffer)| buffer.bytes() <= MAX_FILLED_BYTES) {
            let contents = buffer.contents();
            for check in scenario.checks.iter().filter(|check| check.buffer == *name) {
                check.evaluate(buffer.element, &contents);
            }
        }
        scenario.model_layers(None, &[])?.build()
    });
}

/// Writes some files to a new folder, and has the first read.
fn in_folder<T>(files: &[(&str, &[u8])], read: impl FnOnce(&Path) -> Result<T, InputError>) {
    let folder = tempfile::tempdir().expect("the temporary folder is writable");
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).expect("the temporary folder is writable");
        if names_another_folder(&folder.path().join(name)) {
            return;
        }
    }
    show(read(&folder.path().join(files[0].0)));
}

fn module(isa: Isa, bytes: &[u8]) {
    let code = Code { file: "module".into(), isa, text: String::from_utf8_lossy(bytes).into() };
    show(code.read().map(|program| program.kernels.iter().for_each(|kernel| exercise(kernel))));
}

/// Holds a kernel to what readers guarantee, and runs each of its computations once.
fn exercise(kernel: &Kernel) {
    if kernel.flaw.is_some() || !kernel.unsupported.is_empty() {
        return;
    }
    assert_eq!(kernel.code.len(), kernel.origins.len());
    let (mut registers, constants) = (Registers::default(), Constants::default());
    registers.reset(kernel.registers as usize, kernel.predicates as usize);
    for instruction in &kernel.code {
        registers.test(instruction.guard);
        for (index, source) in instruction.sources.iter().enumerate() {
            if let Place::Register(number) = source.place {
                registers.vector[usize::from(number)] = Lanes::from_fn(|lane| EDGES[(lane >> (index % 3)) % 8]);
            }
        }
        match instruction.operation {
            Operation::Compute(compute) => compute.execute(instruction, &mut registers, &constants, LaneMask::MAX),
            Operation::Flow(Flow::Branch { target }) => assert!((target as usize) < kernel.code.len()),
            _ => {}
        }
    }
}

/// Showing a refusal at its place can go wrong too.
fn show<T>(result: Result<T, InputError>) {
    result.map_err(|error| error.render()).ok();
}

/// Whether any string of a TOML file, taken as a path, would lead out of the file's folder.
fn names_another_folder(path: &Path) -> bool {
    fn leads_out(value: &DeValue) -> bool {
        match value {
            DeValue::String(text) => text.contains(['/', '\\']) || text == "..",
            DeValue::Array(values) => values.iter().any(|value| leads_out(value.get_ref())),
            DeValue::Table(table) => table.values().any(|value| leads_out(value.get_ref())),
            _ => false,
        }
    }
    Document::read(path).is_ok_and(|document| {
        DeTable::parse(&document.text).is_ok_and(|table| leads_out(&DeValue::Table(table.into_inner())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scenario_that_names_another_folder_is_passed_over() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let is_passed_over = |text: &str| fs::write(&file, text).map(|()| names_another_folder(file.path())).unwrap();
        assert!(!is_passed_over("model = 'card.toml' # and/or"));
        for text in
            ["model = '..'", r#"model = "\u002fcard""#, r"a = [{ init.path = '..\data' }]", "\u{feff}model = '/'"]
        {
            assert!(is_passed_over(text), "{text}");
        }
    }
}
