//! The JIT linker, which is the toolkit's `ptxas` and `nvlink`.

use std::collections::HashMap;

use super::images::{Log, ptx_text};
use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome};
use crate::files::InputError;
use crate::module::{self, Isa, LinkInput, Target};

pub const CALLS: Calls = &[
    ("cuLinkCreate_v2", |call, [count, options, values, out, ..]| {
        let (log, handle) = (call.jit_options(count, options, values)?, call.new_handle());
        call.process.linkers.insert(handle, Linker { log, inputs: Vec::new() });
        call.host.put(out, handle)
    }),
    ("cuLinkAddData_v2", |call, [linker, kind, data, bytes, ..]| {
        call.add_input(linker, kind, call.host.read(data, bytes)?)
    }),
    ("cuLinkAddFile_v2", |call, [linker, kind, path, ..]| call.add_input(linker, kind, call.read_file(path)?)),
    ("cuLinkComplete", |call, [linker, out, bytes, ..]| {
        let (target, Linker { log, inputs }) = (call.machine_target(), call.linker(linker)?);
        let (log, cubin) = (*log, target.and_then(|target| module::link(inputs, target)));
        let cubin = cubin.map_err(|error| call.cannot_compile(error, log, Error::Unknown))?;
        call.host.put(out, call.host.keep(&cubin)?).and(call.host.offer(bytes, cubin.len() as u64))
    }),
    ("cuLinkDestroy", |call, [linker, ..]| {
        call.process.linkers.remove(&linker).map(drop).ok_or(Error::InvalidResourceHandle)
    }),
];

/// By `CUjitInputType`.
const EXTENSIONS: [&str; 5] = ["cubin", "ptx", "fatbin", "o", "a"];

pub type Linkers = HashMap<u64, Linker>;

pub struct Linker {
    log: Log,
    inputs: Vec<LinkInput>,
}

impl Call<'_, '_> {
    fn linker(&mut self, handle: u64) -> Outcome<&mut Linker> {
        self.process.linkers.get_mut(&handle).ok_or(Error::InvalidResourceHandle)
    }

    fn machine_target(&self) -> Result<Target, InputError> {
        Target::of_program(Some(Isa::Sass), self.card.model.sass_target)
    }

    fn add_input(&mut self, handle: u64, kind: u64, bytes: Vec<u8>) -> Outcome {
        let log = self.linker(handle)?.log;
        let input = match EXTENSIONS.get(kind as u32 as usize) {
            Some(&"ptx") => {
                let ptx = ptx_text(&bytes)?;
                let cubin = self.machine_target().and_then(|target| module::assemble_unit(&ptx, target));
                LinkInput::Binary(cubin.map_err(|error| self.cannot_compile(error, log, Error::InvalidPtx))?, "cubin")
            }
            Some(extension) => LinkInput::Binary(bytes, extension),
            None => return Err(self.unsupported(&format!("linking an input of CUjitInputType {}", kind as u32))),
        };
        self.linker(handle).map(|linker| linker.inputs.push(input))
    }
}
