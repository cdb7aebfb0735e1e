//! What the `.nv.info` sections say about each function.

use std::collections::BTreeMap;

use super::sections::{Kind, Section};
use super::symbols::Symbols;
use super::{SyntaxError, data, error_at};
use crate::isa::{ClusterLimits, Parameter, abi};

/// A record starts with its format, from 1 to this, and its code. This format's record goes on for a given length.
const WITH_PAYLOAD: u8 = 4;

// The codes, which listings name EIATTR_*.
const MAX_THREADS: u8 = 0x05;
const PARAM_CBANK: u8 = 0x0a;
const EXTERNS: u8 = 0x0f;
const REQNTID: u8 = 0x10;
const MIN_STACK_SIZE: u8 = 0x12;
const KPARAM_INFO: u8 = 0x17;
const REGCOUNT: u8 = 0x2f;
const CTA_PER_CLUSTER: u8 = 0x3d;
const EXPLICIT_CLUSTER: u8 = 0x3e;
const MAX_CLUSTER_RANK: u8 = 0x3f;
const KPARAM_INFO_V2: u8 = 0x45;
const SYSCALL_OFFSETS: u8 = 0x46;

#[derive(Default)]
pub struct Attributes<'a> {
    pub registers: u32,
    pub stack_bytes: u32,
    pub parameter_base: u32,
    /// By position, with offsets from the base.
    pub parameters: BTreeMap<u32, Parameter>,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub clusters: ClusterLimits,
    /// The driver's functions that it calls, and the offsets of those calls.
    pub externs: Vec<&'a str>,
    pub system_calls: Vec<u32>,
}

/// Each function's attributes, by its name.
pub type Functions<'a> = BTreeMap<&'a str, Attributes<'a>>;

pub fn read<'a>(symbols: &Symbols<'a>) -> Result<Functions<'a>, SyntaxError> {
    let mut functions = Functions::new();
    for section in symbols.listing.sections.values() {
        let Kind::Attributes(owner) = section.kind else { continue };
        let bytes = data::image(section, symbols)?.bytes;
        let mut offset = 0;
        while let Some(&[format, code, low, high]) = bytes.get(offset..).and_then(<[u8]>::first_chunk) {
            let length = match format {
                1..WITH_PAYLOAD => 0,
                WITH_PAYLOAD => u16::from_le_bytes([low, high]).into(),
                _ => {
                    return Err(error_at(
                        section.line,
                        format!("no attribute starts at byte {offset} of this section"),
                    ));
                }
            };
            let payload = bytes[offset + 4..].iter().copied().chain(std::iter::repeat(0)).take(length);
            let payload: Vec<u8> = payload.collect();
            let words: Vec<u32> = payload.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
            let names = symbols_named(section, offset + 4, length);
            let function = if owner.is_empty() { names.first().copied().unwrap_or_default() } else { owner };
            functions.entry(function).or_default().record(code, &words, names);
            offset += 4 + length.next_multiple_of(4);
        }
        let attributes = functions.entry(owner).or_default();
        let end = |parameter: &Parameter| attributes.parameter_base + parameter.offset + parameter.size;
        if attributes.parameters.values().any(|parameter| end(parameter) > abi::CONSTANT_BANK_BYTES) {
            return Err(error_at(section.line, "a parameter lies beyond the 64 KiB of its constant bank"));
        }
    }
    Ok(functions)
}

/// The symbols whose indices lie in a stretch of a section.
fn symbols_named<'a>(section: &Section<'a>, start: usize, length: usize) -> Vec<&'a str> {
    let later = &section.expressions[section.expressions.partition_point(|expression| expression.offset < start)..];
    let within = later.iter().take_while(|expression| expression.offset < start + length);
    within.filter_map(|expression| expression.source.text.strip_prefix("index@(")?.strip_suffix(')')).collect()
}

impl<'a> Attributes<'a> {
    fn record(&mut self, code: u8, words: &[u32], names: Vec<&'a str>) {
        match (code, words) {
            (REGCOUNT, &[_, registers]) => self.registers = registers,
            // Recursion makes the size unknown, which is written as all ones.
            (MIN_STACK_SIZE, &[_, bytes]) if bytes != u32::MAX => self.stack_bytes = bytes,
            (PARAM_CBANK, &[_, place]) => self.parameter_base = place & 0xffff,
            (KPARAM_INFO | KPARAM_INFO_V2, &[_, place, size]) => {
                let size = if code == KPARAM_INFO { size >> 18 } else { size & 0xffff };
                self.parameters.insert(place & 0xffff, Parameter { offset: place >> 16, size });
            }
            (MAX_THREADS, &[x, y, z]) => self.max_threads = Some(x.saturating_mul(y).saturating_mul(z)),
            (REQNTID, &[x, y, z]) => self.required_block = Some([x, y, z]),
            (CTA_PER_CLUSTER, &[x, y, z]) => self.clusters.required = Some([x, y, z]),
            (EXPLICIT_CLUSTER, _) => self.clusters.are_needed = true,
            (MAX_CLUSTER_RANK, &[blocks]) => self.clusters.max_blocks = Some(blocks),
            (EXTERNS, _) => self.externs = names,
            (SYSCALL_OFFSETS, _) => self.system_calls = words.to_vec(),
            _ => {}
        }
    }
}
