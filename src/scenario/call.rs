//! A `[[launch]]` table: a kernel, its shape and its arguments.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use super::schedule::{Step, Turn};
use super::{Element, Flaw, Number};
use crate::files::InputError;
use crate::isa::{Kernel, Program, TensorMap, TensorMapWords};
use crate::module::find_named;

/// A launch as a scenario asks for it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Tells launches of one kernel apart; `calibrate` knows each microbenchmark by it.
    pub label: Option<String>,
    pub kernel: String,
    #[serde(deserialize_with = "shape")]
    pub grid: [u32; 3],
    #[serde(deserialize_with = "shape")]
    pub block: [u32; 3],
    #[serde(default, deserialize_with = "some_shape")]
    pub cluster: Option<[u32; 3]>,
    /// Dynamic shared memory.
    #[serde(default)]
    pub shared_bytes: u32,
    /// As a percentage of the largest.
    pub carve_out: Option<u32>,
    #[serde(default)]
    pub cooperative: bool,
    /// The address of the word on which a cooperative launch builds its barrier, if that matters.
    pub workspace: Option<u64>,
    #[serde(default)]
    pub args: Vec<Argument>,
    #[serde(default)]
    stream: u32,
    #[serde(default)]
    wait: Vec<String>,
    record: Option<String>,
    repeat: Option<NonZeroU32>,
    #[serde(skip)]
    pub(super) position: usize,
}

#[derive(Clone, Debug)]
pub enum Argument {
    /// The address of the buffer, or the handle of the texture, of this name.
    Named(String),
    Value(Element, Number),
    /// One of the buffer of this name, whose address it lacks.
    TensorMap(String, TensorMapWords),
    /// Members, each aligned as in C.
    Struct(Vec<Argument>),
}

impl Argument {
    /// Its little-endian bytes, and its alignment.
    fn encode(&self, address: &dyn Fn(&str) -> u64) -> (Vec<u8>, usize) {
        match self {
            Self::Named(name) => (address(name).to_le_bytes().to_vec(), size_of::<u64>()),
            Self::Value(element, number) => (element.encode(*number).collect(), element.bytes()),
            Self::TensorMap(buffer, words) => {
                let rest = words[2..].iter().flat_map(|word| word.to_le_bytes());
                (address(buffer).to_le_bytes().into_iter().chain(rest).collect(), TensorMap::ALIGNMENT)
            }
            Self::Struct(members) => {
                let (mut bytes, mut strictest) = (Vec::new(), 1);
                for (member, alignment) in members.iter().map(|member| member.encode(address)) {
                    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
                    bytes.extend(member);
                    strictest = alignment.max(strictest);
                }
                bytes.resize(bytes.len().next_multiple_of(strictest), 0);
                (bytes, strictest)
            }
        }
    }

    pub(super) fn substitute(&mut self, name: &str, meaning: &Self) {
        match self {
            Self::Named(own) if own == name => *self = meaning.clone(),
            Self::Struct(members) => members.iter_mut().for_each(|member| member.substitute(name, meaning)),
            _ => {}
        }
    }

    /// The buffers and textures in it.
    pub(super) fn names(&self) -> Vec<&String> {
        match self {
            Self::Named(name) | Self::TensorMap(name, _) => vec![name],
            Self::Value(..) => Vec::new(),
            Self::Struct(members) => members.iter().flat_map(Self::names).collect(),
        }
    }
}

impl Call {
    pub(super) fn turn(&self, index: usize) -> Turn<'_> {
        let Self { position, stream, ref wait, ref record, repeat, .. } = *self;
        Turn { step: Step::Launch(index), position, stream, wait, record: record.as_ref(), repeat }
    }

    /// The little-endian bytes of each argument, given what each name stands for.
    pub fn arguments(&self, address: impl Fn(&str) -> u64) -> Vec<Vec<u8>> {
        self.args.iter().map(|argument| argument.encode(&address).0).collect()
    }

    /// Whether this buffer or texture is among its arguments.
    pub(crate) fn passes(&self, name: &str) -> bool {
        self.args.iter().flat_map(Argument::names).any(|passed| passed == name)
    }

    /// Finds the kernel, and refuses arguments that do not match its parameters.
    pub(super) fn find_kernel<'a>(&self, program: &'a Program) -> Result<&'a Arc<Kernel>, Flaw> {
        let kernel = find_named("kernel", &self.kernel, &program.kernels, |kernel| &kernel.name)
            .map_err(|error| Flaw::of(&["kernel"], error))?;
        if let Some(flaw) = &kernel.flaw {
            return Err(Flaw::of(&["kernel"], flaw.clone()));
        }
        let sizes: Vec<usize> = kernel.parameters.iter().map(|parameter| parameter.size as usize).collect();
        if sizes.len() != self.args.len() {
            let error = format!("`{}` takes {} arguments, not {}", self.kernel, sizes.len(), self.args.len());
            let help = format!("its parameters have these sizes in bytes: {sizes:?}");
            return Err(Flaw::of(&["args"], InputError::new(error).help(help)));
        }
        let given = self.arguments(|_| 0);
        match (0..sizes.len()).find(|&at| given[at].len() != sizes[at]) {
            None => Ok(kernel),
            Some(at) => Err(Flaw::new(
                &["args", &at.to_string()],
                format!("argument {} has {} bytes, but `{}` takes {}", at + 1, given[at].len(), self.kernel, sizes[at]),
            )),
        }
    }
}

fn some_shape<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[u32; 3]>, D::Error> {
    shape(deserializer).map(Some)
}

/// Reads one to three extents, or a bare one.
pub fn shape<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[u32; 3], D::Error> {
    struct Extents;
    impl<'de> Visitor<'de> for Extents {
        type Value = Vec<u32>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("one to three whole numbers, such as 256 or [32, 8]")
        }
        fn visit_i64<E: de::Error>(self, extent: i64) -> Result<Vec<u32>, E> {
            Ok(vec![extent.try_into().map_err(|_| E::invalid_value(de::Unexpected::Signed(extent), &self))?])
        }
        fn visit_seq<A: SeqAccess<'de>>(self, extents: A) -> Result<Vec<u32>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(extents))
        }
    }
    let extents = deserializer.deserialize_any(Extents)?;
    if !(1..=3).contains(&extents.len()) || extents.contains(&0) {
        return Err(de::Error::custom("expected one to three numbers, each at least 1"));
    }
    Ok(std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1)))
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyArgument;
        impl<'de> Visitor<'de> for AnyArgument {
            type Value = Argument;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a name, a value with its type such as { i32 = 1024 }, or a list of a struct's members")
            }
            fn visit_str<E>(self, name: &str) -> Result<Argument, E> {
                Ok(Argument::Named(name.to_owned()))
            }
            fn visit_seq<A: SeqAccess<'de>>(self, members: A) -> Result<Argument, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(members)).map(Argument::Struct)
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Argument, A::Error> {
                let (Some((element, number)), None) = (map.next_entry::<Element, _>()?, map.next_key::<String>()?)
                else {
                    return Err(de::Error::custom("expected one type and its value, such as { i32 = 1024 }"));
                };
                element.admit(number).map_err(de::Error::custom)?;
                Ok(Argument::Value(element, number))
            }
        }
        deserializer.deserialize_any(AnyArgument)
    }
}
