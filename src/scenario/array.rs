//! Buffers and symbols, and their initial contents.

use std::io::Read;
use std::sync::Arc;

use lz4_flex::frame::FrameDecoder;
use serde::Deserialize;

use super::{Element, Flaw, Number, fill, npy};
use crate::files::{self, Document, InputError};

pub(super) const MAX_FILE_BYTES: u64 = 1024 * files::MIB;

/// A buffer, or the contents of a module's variable.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Array {
    #[serde(rename = "type")]
    pub element: Element,
    pub count: u64,
    /// Where it lies on the device, if that matters.
    pub address: Option<u64>,
    /// Zeros if there is none.
    pub init: Option<Init>,
    #[serde(default)]
    pub memory: Memory,
    /// The file that gets its final contents.
    pub save: Option<String>,
}

/// Where a buffer is. The host's are there for copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    #[default]
    Device,
    Pinned,
    Pageable,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
#[serde(expecting = "a table such as { kind = \"fill\", value = 1 }")]
pub enum Init {
    Fill {
        value: Number,
    },
    Iota {
        start: Option<Number>,
        step: Option<Number>,
        modulo: Option<Number>,
    },
    Values {
        values: Vec<Number>,
    },
    Random {
        seed: u64,
        min: Number,
        max: Number,
    },
    /// A `.npy` file, or raw little-endian elements, which an `.lz4` file holds compressed.
    File {
        path: String,
        #[serde(skip)]
        bytes: Arc<Vec<u8>>,
    },
}

impl Array {
    pub fn bytes(&self) -> u64 {
        self.count.saturating_mul(self.element.bytes() as u64)
    }

    /// The initial bytes.
    pub fn contents(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes() as usize];
        self.initialise(&mut bytes);
        bytes
    }

    pub fn starts_as_zeros(&self) -> bool {
        match self.init {
            Some(Init::Fill { value }) => self.element.encode(value).into_iter().all(|byte| byte == 0),
            Some(_) => false,
            None => true,
        }
    }

    /// Writes the initial contents over `zeroed`, which is [`Self::bytes`] long.
    pub fn initialise(&self, zeroed: &mut [u8]) {
        let element = self.element;
        match self.init {
            None => {}
            Some(Init::Values { ref values }) => {
                let bytes = values.iter().flat_map(|&value| element.encode(value));
                zeroed.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
            }
            Some(Init::Fill { value }) => fill::constant(element, zeroed, value),
            Some(Init::Iota { start, step, modulo }) => {
                let (start, step) = (start.unwrap_or(Number::Integer(0)), step.unwrap_or(Number::Integer(1)));
                fill::iota(element, zeroed, start, step, modulo);
            }
            Some(Init::Random { seed, min, max }) => fill::random(element, zeroed, seed, min, max),
            Some(Init::File { ref bytes, .. }) => zeroed.copy_from_slice(bytes),
        }
    }

    /// Its initial bytes, if they come from a file.
    pub fn file_contents(&self) -> Option<&[u8]> {
        if let Some(Init::File { bytes, .. }) = &self.init { Some(bytes) } else { None }
    }

    /// Writes `contents` to the file that it is to be saved in, if any.
    pub fn write_file(&self, scenario: &Document, contents: &[u8]) -> Result<(), InputError> {
        let Some(path) = self.save.as_ref().map(|path| scenario.resolve(path)) else { return Ok(()) };
        let header = if npy::is_named(&path) { npy::header(self.element, self.count) } else { Vec::new() };
        files::write_with(&path, |file| file.write_all(&header).and_then(|()| file.write_all(contents)))
    }

    pub(super) fn read_file(&mut self, scenario: &Document) -> Result<(), Flaw> {
        let (expected, count, element) = (self.bytes(), self.count, self.element);
        let Some(Init::File { path, bytes }) = &mut self.init else { return Ok(()) };
        let file = scenario.resolve(path);
        let mut contents =
            files::read_bytes(&file, MAX_FILE_BYTES).map_err(|error| Flaw::of(&["init", "path"], error))?;
        if npy::is_named(&file) {
            let elements = npy::elements(&contents, element);
            contents = elements.map_err(|problem| Flaw::new(&["init", "path"], format!("{path} {problem}")))?;
        }
        if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lz4")) {
            let packed = std::mem::take(&mut contents);
            let read = FrameDecoder::new(&packed[..]).take(expected + 1).read_to_end(&mut contents);
            read.map_err(|error| Flaw::new(&["init", "path"], format!("{path} is no whole LZ4 file: {error}")))?;
        }
        *bytes = Arc::new(contents);
        if bytes.len() as u64 != expected {
            let problem =
                format!("{path} has {} bytes, but {count} elements of {element} take {expected}", bytes.len());
            return Err(Flaw::new(&["init", "path"], problem));
        }
        Ok(())
    }

    pub(super) fn validate(&self) -> Result<(), Flaw> {
        if self.count == 0 {
            return Err(Flaw::new(&["count"], "expected at least one element"));
        }
        let is_integer = self.element.integers().is_some();
        let admit = |keys: &[&str], number| self.element.admit(number).map_err(|problem| Flaw::new(keys, problem));
        match self.init {
            None | Some(Init::File { .. }) => Ok(()),
            Some(Init::Fill { value }) => admit(&["init", "value"], value),
            Some(Init::Values { ref values }) if values.len() as u64 != self.count => {
                Err(Flaw::new(&["init", "values"], format!("{} values, but `count` is {}", values.len(), self.count)))
            }
            Some(Init::Values { ref values }) => values
                .iter()
                .enumerate()
                .try_for_each(|(at, &value)| admit(&["init", "values", &at.to_string()], value)),
            Some(Init::Iota { modulo: Some(modulo), .. }) if modulo.float() <= 0.0 => {
                Err(Flaw::new(&["init", "modulo"], "expected a modulo above 0"))
            }
            Some(Init::Iota { start, step, modulo }) => {
                let given = [("start", start), ("step", step), ("modulo", modulo)];
                match given.iter().find(|(_, number)| is_integer && number.is_some_and(|n| n.whole().is_none())) {
                    Some((key, _)) => Err(Flaw::new(&["init", key], format!("{} takes whole numbers", self.element))),
                    None => Ok(()),
                }
            }
            Some(Init::Random { min, max, .. }) => {
                admit(&["init", "min"], min)?;
                let ordered = if is_integer { min.integer() < max.integer() } else { min.float() <= max.float() };
                if !ordered || !(max.float() - min.float()).is_finite() {
                    return Err(Flaw::new(&["init", "max"], "expected a finite `max` above `min`"));
                }
                // An integer range excludes `max`, which may so lie one past the type.
                admit(&["init", "max"], max.whole().filter(|_| is_integer).map_or(max, |max| Number::Integer(max - 1)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn elements(element: &str, count: u64, init: &str) -> Vec<f64> {
        let array: Array =
            toml::from_str(&format!("type = '{element}'\ncount = {count}\ninit = {{ {init} }}")).unwrap();
        assert!(array.validate().is_ok());
        let contents = array.contents();
        contents.chunks(array.element.bytes()).map(|bytes| array.element.decode(bytes.to_vec()).float()).collect()
    }

    #[test]
    fn random_elements_follow_split_mix() {
        // The reference implementation's first outputs for seed 0.
        let outputs = [0xe220_a839_7b1d_cdaf_u64, 0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f];
        let random = |element, range| elements(element, 3, &format!("kind = 'random', seed = 0, {range}"));
        assert_eq!(random("i16", "min = -500, max = 500"), outputs.map(|x| (x % 1000) as f64 - 500.0));
        assert_eq!(random("u8", "min = 0, max = 256"), outputs.map(|x| (x % 256) as f64));
        assert_eq!(random("f64", "min = 1, max = 3"), outputs.map(|x| 1.0 + (x >> 40) as f64 / 8_388_608.0));
    }

    #[test]
    fn iota_wraps_at_its_modulo_in_both_directions() {
        assert_eq!(elements("i32", 4, "kind = 'iota', start = 1, step = -2, modulo = 5"), [1.0, 4.0, 2.0, 0.0]);
        assert_eq!(elements("i8", 3, "kind = 'iota', step = -3"), [0.0, -3.0, -6.0]);
        assert_eq!(elements("bf16", 4, "kind = 'iota', step = 0.5, modulo = 1.5"), [0.0, 0.5, 1.0, 0.0]);
        assert_eq!(elements("f16", 2000, "kind = 'iota'")[1999], 1999.0);
    }

    #[test]
    fn fills_and_lists_take_either_kind_of_number() {
        assert_eq!(elements("F32", 2, "kind = 'fill', value = 1"), [1.0, 1.0]);
        assert_eq!(elements("i64", 2, "kind = 'values', values = [-7, 2.0]"), [-7.0, 2.0]);
    }
}
