//! Modules and libraries that a program loads itself, from a cubin, a fat binary or PTX. A library is a module here.

use std::path::PathBuf;

use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome, require};
use crate::files::{self, InputError};
use crate::module::{Embedded, Fatbin, MAX_MODULE_BYTES};

pub const CALLS: Calls = &[
    ("cuModuleLoadData cuModuleLoadFatBinary", |call, [out, image, ..]| {
        call.context(0).and_then(|_| call.load_image(out, image, Log::default()))
    }),
    ("cuModuleLoadDataEx", |call, [out, image, count, options, values, ..]| {
        call.context(0).and_then(|_| call.load_image(out, image, call.jit_options(count, options, values)?))
    }),
    ("cuLibraryLoadData cudaLibraryLoadData", |call, [out, image, options, values, count, ..]| {
        call.load_image(out, image, call.jit_options(count, options, values)?)
    }),
    ("cuModuleLoad", |call, [out, path, ..]| call.context(0).and_then(|_| call.load_file(out, path, Log::default()))),
    ("cuLibraryLoadFromFile cudaLibraryLoadFromFile", |call, [out, path, options, values, count, ..]| {
        call.load_file(out, path, call.jit_options(count, options, values)?)
    }),
    ("cuModuleUnload cuLibraryUnload cudaLibraryUnload", |call, [module, ..]| call.process.modules.unload(module)),
    ("cuLibraryGetModule", |call, [out, library, ..]| {
        call.load(library, None).map(drop).and(call.host.put(out, library))
    }),
    ("cuModuleGetLoadingMode", |call, [out, ..]| call.host.put(out, LAZY_LOADING)),
    ("cuModuleGetFunction cuLibraryGetKernel cudaLibraryGetKernel", |call, [out, module, name, ..]| {
        call.host.put(out, call.function_named(module, call.host.text(name)?)?)
    }),
    ("cuModuleGetGlobal_v2 cuLibraryGetGlobal cudaLibraryGetGlobal", |call, [out, bytes, module, name, ..]| {
        let variable = call.variable_named(module, &call.host.text(name)?).map_err(Error::for_driver)?;
        call.host.offer(out, variable.start).and(call.host.offer(bytes, variable.end - variable.start))
    }),
    ("cuModuleGetFunctionCount cuLibraryGetKernelCount cudaLibraryGetKernelCount", |call, [out, module, ..]| {
        call.host.put(out, call.load(module, None)?.binary.kernel_names().len() as u32)
    }),
    (
        "cuModuleEnumerateFunctions cuLibraryEnumerateKernels cudaLibraryEnumerateKernels",
        |call, [out, most, module, ..]| {
            let names = call.load(module, None)?.binary.kernel_names().into_iter().take(most as u32 as usize);
            let names = Vec::from_iter(names.map(str::to_owned));
            (0..)
                .zip(names)
                .try_for_each(|(index, name)| call.host.put(out + 8 * index, call.function_named(module, name)?))
        },
    ),
];

const LAZY_LOADING: u32 = 2;
/// A wrapper starts with this word, and then its version: [`LINKED`] if its code was compiled apart.
const WRAPPER: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
const LINKED: u64 = 2;
const FATBIN: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const ELF: [u8; 4] = *b"\x7fELF";
const ELF_HEADER_BYTES: u64 = 64;

/// Values of `CUjit_option`.
const INFO_LOG: u32 = 3;
const INFO_LOG_BYTES: u32 = 4;
const ERROR_LOG: u32 = 5;
const ERROR_LOG_BYTES: u32 = 6;

/// Where a program wants the compiler's complaints.
#[derive(Clone, Copy, Default)]
pub struct Log {
    address: u64,
    bytes: u32,
}

pub fn ptx_text(bytes: &[u8]) -> Outcome<String> {
    let text = String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
    require(text.contains(".version"), Error::InvalidKernelImage).map(|()| text)
}

impl Call<'_, '_> {
    /// Takes the logs of a list of options. The code is compiled as by default, whatever the others say.
    pub(super) fn jit_options(&self, count: u64, options: u64, values: u64) -> Outcome<Log> {
        let count = u64::from(count as u32);
        let (options, values) = (self.host.list::<u32>(options, count)?, self.host.list::<u64>(values, count)?);
        let value = |wanted| options.iter().position(|&option| option == wanted).map_or(0, |index| values[index]);
        let [notes, errors] = [[INFO_LOG, INFO_LOG_BYTES], [ERROR_LOG, ERROR_LOG_BYTES]]
            .map(|[address, bytes]| Log { address: value(address), bytes: value(bytes) as u32 });
        self.write_log(notes, "").and(self.write_log(errors, "")).map(|()| errors)
    }

    fn write_log(&self, log: Log, text: &str) -> Outcome {
        if log.address == 0 || log.bytes == 0 { Ok(()) } else { self.host.write_text(log.address, log.bytes, text) }
    }

    /// The code behind a wrapper, which is what nvcc registers.
    pub(super) fn wrapped_code(&mut self, wrapper: u64) -> Outcome<Embedded> {
        let ([version, fatbin, mut list], mut units) = (self.host.get::<[u64; 3]>(wrapper)?, Vec::new());
        while version >> 32 == LINKED
            && let unit @ 1.. = self.host.get(list)?
        {
            units.push(self.read_fatbin(unit)?);
            list += 8;
        }
        self.choose_code(&self.read_fatbin(fatbin)?, &units)
    }

    /// A file that the program names.
    pub(super) fn read_file(&self, path: u64) -> Outcome<Vec<u8>> {
        let folder = PathBuf::from(format!("/proc/{}/cwd", self.process.identity.id));
        files::read_bytes(&folder.join(self.host.text(path)?), MAX_MODULE_BYTES).map_err(|_| Error::FileNotFound)
    }

    fn read_fatbin(&self, address: u64) -> Outcome<Vec<u8>> {
        self.host.read(address, Fatbin::size(self.host.get(address)?))
    }

    fn choose_code(&mut self, fatbin: &[u8], units: &[Vec<u8>]) -> Outcome<Embedded> {
        self.target().and_then(|target| Fatbin(fatbin).code(units, target)).map_err(|error| self.cannot_read(error))
    }

    fn load_image(&mut self, out: u64, image: u64, log: Log) -> Outcome {
        let bytes = match self.host.get(image)? {
            WRAPPER => return self.wrapped_code(image).and_then(|code| self.load_code(out, code, log)),
            FATBIN => self.read_fatbin(image)?,
            ELF => {
                let size = Embedded::cubin_size(&self.host.read(image, ELF_HEADER_BYTES)?);
                self.host
                    .read(image, size.filter(|&size| size <= MAX_MODULE_BYTES).ok_or(Error::InvalidKernelImage)?)?
            }
            _ => self.host.text(image)?.into_bytes(),
        };
        self.load_bytes(out, bytes, log)
    }

    fn load_file(&mut self, out: u64, path: u64, log: Log) -> Outcome {
        self.load_bytes(out, self.read_file(path)?, log)
    }

    fn load_bytes(&mut self, out: u64, bytes: Vec<u8>, log: Log) -> Outcome {
        let code = match bytes.first_chunk() {
            Some(&FATBIN) => self.choose_code(&bytes, &[])?,
            Some(&ELF) => Embedded::Cubin(bytes, String::new()),
            _ => Embedded::Ptx(ptx_text(&bytes)?),
        };
        self.load_code(out, code, log)
    }

    fn load_code(&mut self, out: u64, code: Embedded, log: Log) -> Outcome {
        let is_ptx = matches!(code, Embedded::Ptx(_));
        let binary = self.read_code(code, None).map_err(|error| match is_ptx {
            true => self.cannot_compile(error, log, Error::InvalidPtx),
            false => self.cannot_read(error),
        })?;
        self.host.put(out, self.add_module(binary)?)
    }

    /// The program may have no log, and the cause may be a missing toolkit, so it is said aloud too.
    pub(super) fn cannot_compile(&mut self, error: InputError, log: Log, code: Error) -> Error {
        self.write_log(log, &error.to_string()).ok();
        self.complain(error.to_string());
        code
    }
}
