//! Splits a listing into sections of statements and data.

use std::sync::Arc;

use indexmap::IndexMap;

use super::problems::BadLine;
use super::{SyntaxError, error_at, integer};
use crate::isa::{INSTRUCTION_BYTES, Line};
use crate::module::listing::{INLINING, SHARED_ARRAY, file_and_line};
use crate::module::variables::MAX_INITIALISED_BYTES;

/// Earlier and later targets differ in their calling conventions or their instructions.
const TARGETS: [u32; 5] = [80, 86, 87, 89, 90];
const MAX_SECTION_BYTES: u64 = 1 << 40;

#[derive(Default)]
pub struct Listing<'a> {
    pub target: u32,
    /// Whether it has yet to go through `nvlink`.
    pub relocatable: bool,
    pub sections: IndexMap<&'a str, Section<'a>>,
    pub labels: IndexMap<&'a str, Label, rustc_hash::FxBuildHasher>,
    /// The kernels' names.
    pub entries: Vec<Located<'a>>,
    /// Each symbol with the expression for its size.
    pub sizes: Vec<(&'a str, &'a str)>,
    /// By kernel: what follows its name in each [`SHARED_ARRAY`] comment.
    pub shared_arrays: IndexMap<&'a str, Vec<&'a str>>,
}

#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub text: &'a str,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub struct Label {
    pub section: usize,
    pub offset: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind<'a> {
    Code,
    Global,
    /// With the kernel that it belongs to, or "" if it is the module's.
    Constant(u8, &'a str),
    Shared,
    Attributes(&'a str),
    Ignored,
}

pub struct Section<'a> {
    pub kind: Kind<'a>,
    pub line: u32,
    pub size: u64,
    /// The leading bytes; the rest are zero.
    pub bytes: Vec<u8>,
    pub expressions: Vec<Expression<'a>>,
    pub statements: Vec<Statement<'a>>,
}

/// Data whose value depends on labels.
pub struct Expression<'a> {
    pub source: Located<'a>,
    pub offset: usize,
    pub bytes: usize,
}

pub struct Statement<'a> {
    pub source: Located<'a>,
    pub encoding: [u64; 2],
    pub source_line: Option<Line>,
    pub inlining: Arc<[Line]>,
}

impl<'a> Kind<'a> {
    fn of(name: &'a str) -> Self {
        let mut parts = name.splitn(4, '.').skip(1);
        match [parts.next(), parts.next(), parts.next()].map(Option::unwrap_or_default) {
            ["text", ..] => Self::Code,
            ["nv", "global", _] => Self::Global,
            ["nv" | "nv_debug", "shared", _] => Self::Shared,
            ["nv", "info", owner] => Self::Attributes(owner),
            ["nv", part, owner] => match part.strip_prefix("constant").and_then(|bank| bank.parse().ok()) {
                Some(bank @ 1..32) => Self::Constant(bank, owner),
                _ => Self::Ignored,
            },
            _ => Self::Ignored,
        }
    }
}

#[derive(Default)]
struct Splitter<'a> {
    listing: Listing<'a>,
    initialised_bytes: u64,
    source_line: Option<Line>,
    inlining: Arc<[Line]>,
}

pub fn split(text: &str) -> Result<Listing<'_>, SyntaxError> {
    let mut splitter = Splitter::default();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_ascii).zip(1..);
    let mut lines = lines.filter(|(text, _)| !text.is_empty()).map(|(text, line)| Located { text, line });
    while let Some(line) = lines.next() {
        splitter.line(line, &mut lines).map_err(|problem| error_at(line.line, problem))?;
    }
    if splitter.listing.target == 0 {
        return Err(error_at(1, "this is no `nvdisasm -hex` listing: it names no target"));
    }
    Ok(splitter.listing)
}

impl<'a> Splitter<'a> {
    fn line(&mut self, line: Located<'a>, following: &mut impl Iterator<Item = Located<'a>>) -> Result<(), BadLine> {
        if let Some(comment) = line.text.strip_prefix("//") {
            self.comment(comment);
            return Ok(());
        }
        let without_offset = line.text.strip_prefix("/*").and_then(|rest| rest.split_once("*/"));
        let text = without_offset.map_or(line.text, |(_, rest)| rest.trim_ascii_start());
        if let Some(label) = text.strip_suffix(':') {
            let offset = self.section()?.size;
            let section = self.listing.sections.len() - 1;
            self.listing.labels.insert(label, Label { section, offset });
            Ok(())
        } else if text.starts_with('.') {
            let (directive, arguments) = text.split_once([' ', '\t']).unwrap_or((text, ""));
            self.directive(directive, Located { text: arguments.trim_ascii(), ..line })
        } else {
            self.statement(Located { text, ..line }, following)
        }
    }

    fn comment(&mut self, comment: &'a str) {
        if let Some(calls) = comment.strip_prefix(INLINING) {
            let mut parts = calls.split('"').skip(1);
            let call = || Some(Line { file: parts.next()?.into(), number: parts.next()?.trim().parse().ok()? });
            self.inlining = std::iter::from_fn(call).collect();
        } else if let Some(array) = comment.strip_prefix(SHARED_ARRAY) {
            let (kernel, array) = array.trim().split_once(' ').unwrap_or_default();
            self.listing.shared_arrays.entry(kernel).or_default().push(array);
        } else {
            self.note_source_line(comment);
        }
    }

    /// With `-gi`, inlined code has several such lines; the last, which stands, is the outermost.
    fn note_source_line(&mut self, comment: &str) {
        let Some((file, number)) = file_and_line(comment) else { return };
        self.inlining = Arc::default();
        let same_file = self.source_line.take().map(|line| line.file).filter(|last| **last == *file);
        let number = number.parse().ok();
        self.source_line = number.map(|number| Line { file: same_file.unwrap_or_else(|| Arc::from(file)), number });
    }

    fn section(&mut self) -> Result<&mut Section<'a>, BadLine> {
        let last = self.listing.sections.last_mut().map(|(_, section)| section);
        last.ok_or(BadLine::NoSection)
    }

    fn statement(
        &mut self,
        line: Located<'a>,
        following: &mut impl Iterator<Item = Located<'a>>,
    ) -> Result<(), BadLine> {
        let (source_line, inlining) = (self.source_line.clone(), self.inlining.clone());
        let section = self.section()?;
        let parts = line.text.split_once(';').filter(|_| section.kind == Kind::Code);
        let (text, comment) =
            parts.ok_or(BadLine::Expected("a directive, a label or an instruction of a `.text` section"))?;
        let word = |comment: &str| {
            integer(comment.trim_ascii().strip_prefix("/*")?.strip_suffix("*/")?.trim_ascii()).map(i64::cast_unsigned)
        };
        let (Some(low), Some(high)) = (word(comment), following.next().and_then(|next| word(next.text))) else {
            return Err(BadLine::NoEncoding);
        };
        let source = Located { text: text.trim_ascii_end(), ..line };
        section.statements.push(Statement { source, encoding: [low, high], source_line, inlining });
        section.size += INSTRUCTION_BYTES;
        Ok(())
    }

    fn directive(&mut self, directive: &str, arguments: Located<'a>) -> Result<(), BadLine> {
        let (first, rest) = arguments.text.split_once(',').unwrap_or((arguments.text, ""));
        match directive {
            ".target" | ".headerflags" => return self.target(arguments.text),
            ".elftype" => self.listing.relocatable = first.contains("ET_REL"),
            ".section" => return self.open_section(first, arguments.line),
            ".other" if rest.contains("STO_CUDA_ENTRY") => {
                self.listing.entries.push(Located { text: first, ..arguments })
            }
            ".size" => self.listing.sizes.push((first, rest)),
            ".other" | ".type" | ".global" | ".weak" | ".local" => {}
            ".sectionflags" | ".sectioninfo" | ".sectionentsize" => {}
            _ if self.section()?.kind == Kind::Ignored => {}
            ".align" | ".zero" => return self.pad(directive == ".align", first),
            ".byte" => return self.data(1, arguments),
            ".short" => return self.data(2, arguments),
            ".word" => return self.data(4, arguments),
            ".dword" => return self.data(8, arguments),
            _ => return Err(BadLine::Directive(directive.into())),
        }
        Ok(())
    }

    /// Toolkit 12 names the target among its header flags.
    fn target(&mut self, text: &str) -> Result<(), BadLine> {
        let Some((_, digits)) = text.split_once("sm_").or_else(|| text.split_once("EF_CUDA_SM")) else { return Ok(()) };
        let digits = digits.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
        let target = digits.parse().ok().filter(|target| TARGETS.contains(target));
        self.listing.target = target.ok_or_else(|| BadLine::Target(digits.into()))?;
        Ok(())
    }

    fn open_section(&mut self, name: &'a str, line: u32) -> Result<(), BadLine> {
        let (bytes, expressions, statements) = Default::default();
        let section = Section { kind: Kind::of(name), line, size: 0, bytes, expressions, statements };
        (self.source_line, self.inlining) = Default::default();
        match self.listing.sections.insert(name, section) {
            Some(_) => Err(BadLine::SecondSection(name.into())),
            None => Ok(()),
        }
    }

    fn pad(&mut self, align: bool, amount: &str) -> Result<(), BadLine> {
        let section = self.section()?;
        if section.kind == Kind::Code {
            return Ok(());
        }
        let size = integer(amount).map(i64::cast_unsigned).and_then(|amount| match align {
            true => section.size.checked_next_multiple_of(amount),
            false => section.size.checked_add(amount),
        });
        section.size =
            size.filter(|&size| size <= MAX_SECTION_BYTES).ok_or(BadLine::Expected("a size of at most 1 TiB"))?;
        Ok(())
    }

    fn data(&mut self, bytes: usize, values: Located<'a>) -> Result<(), BadLine> {
        let room = MAX_INITIALISED_BYTES.saturating_sub(self.initialised_bytes);
        let section = self.section()?;
        let held = section.bytes.len() as u64;
        if section.kind == Kind::Code {
            return Err(BadLine::Expected("an instruction, not data"));
        } else if section.size - held > room {
            return Err(BadLine::TooMuchData);
        }
        section.bytes.resize(section.size as usize, 0);
        for text in values.text.split(',').map(str::trim_ascii) {
            let value = integer(text).unwrap_or_else(|| {
                let source = Located { text, ..values };
                section.expressions.push(Expression { source, offset: section.bytes.len(), bytes });
                0
            });
            section.bytes.extend(&value.to_le_bytes()[..bytes]);
        }
        section.size = section.bytes.len() as u64;
        self.initialised_bytes += section.size - held;
        Ok(())
    }
}
