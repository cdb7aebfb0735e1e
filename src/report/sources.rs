//! The source lines that instructions came from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::files::{self, MIB};
use crate::isa::{Kernel, Line, Origin, Pc};

const MAX_SOURCE_BYTES: u64 = 64 * MIB;

/// The source files that a module names, each read once.
pub struct Sources {
    folder: PathBuf,
    files: HashMap<Arc<str>, Vec<String>>,
}

impl Sources {
    /// Relative names are looked for in `folder`.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), files: HashMap::new() }
    }

    /// A file's lines; none if it cannot be read, as when a listing came without its source.
    pub fn file(&mut self, name: &Arc<str>) -> &[String] {
        self.files.entry(name.clone()).or_insert_with(|| {
            let path = [self.folder.join(&**name), PathBuf::from(&**name)].into_iter().find(|path| path.is_file());
            let text = path.and_then(|path| files::read_text(&path, MAX_SOURCE_BYTES).ok()).unwrap_or_default();
            text.lines().map(|line| line.replace('\t', "    ").replace(char::is_control, " ")).collect()
        })
    }

    pub fn text(&mut self, line: &Line) -> String {
        let text = self.file(&line.file).get((line.number as usize).wrapping_sub(1));
        text.map(|text| text.trim().to_owned()).unwrap_or_default()
    }
}

/// An instruction's line in the source or, failing that, in its module.
pub fn line_of(kernel: &Kernel, pc: Pc) -> &Line {
    let origin = &kernel.origins[pc as usize];
    origin.source_line.as_ref().unwrap_or(&origin.module_line)
}

/// The same, as the kernel's author sees it: the line in the kernel, and then those of what was inlined there.
pub fn lines_inward(kernel: &Kernel, pc: Pc) -> Vec<&Line> {
    let inlining = &kernel.origins[pc as usize].inlining;
    if inlining.is_empty() { vec![line_of(kernel, pc)] } else { inlining.iter().rev().collect() }
}

/// An instruction's name with its modifiers, after any guard.
pub fn mnemonic(origin: &Origin) -> &str {
    origin.text.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default()
}

/// A line with its text.
#[derive(Serialize)]
pub struct Quote {
    pub file: String,
    pub line: u32,
    pub source: String,
}

/// A line of a kernel, with those of the functions that were inlined there, the innermost last.
#[derive(Serialize)]
pub struct Chain {
    #[serde(flatten)]
    pub own: Quote,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inlined: Vec<Quote>,
}

impl Sources {
    pub fn chain(&mut self, kernel: &Kernel, pc: Pc) -> Chain {
        let quote = |line: &Line| Quote { file: line.file.to_string(), line: line.number, source: self.text(line) };
        let mut inlined: Vec<Quote> = lines_inward(kernel, pc).into_iter().map(quote).collect();
        Chain { own: inlined.remove(0), inlined }
    }
}
