//! A module of a host program. Libraries have cubins of hundreds of kernels, so a large one is read kernel by kernel.

use std::sync::Arc;

use indexmap::IndexMap;
use object::elf::{ET_EXEC, FileHeader64, STT_FUNC};
use object::read::elf::{ElfFile64, FileHeader, Sym};
use object::{Endianness, Object, ObjectSection};
use sha2::{Digest, Sha256};

use super::variables::ADDRESS_BANK;
use super::{Code, Isa, Target, embedded};
use crate::files::InputError;
use crate::isa::{Kernel, Program};

/// `nvdisasm` takes about a second for a cubin of this size.
const MOST_WHOLE_BYTES: usize = 512 << 10;
/// In a symbol's `st_other`.
const IS_KERNEL: u8 = 0x10;

/// Code as a program holds it.
pub enum Embedded {
    /// With the PTX that it was made from, or nothing.
    Cubin(Vec<u8>, String),
    Ptx(String),
    /// PTX files that were compiled apart.
    Units(Vec<String>),
}

pub struct Binary {
    /// Its variables, and the kernels that have been read.
    pub program: Program,
    /// The virtual architecture that its source was compiled for, such as 90.
    pub architecture: u32,
    large: Option<Large>,
}

struct Large {
    cubin: Vec<u8>,
    digest: Vec<u8>,
    ptx: String,
    file: String,
    /// The number of each one's symbol.
    kernels: IndexMap<String, usize>,
}

impl Embedded {
    /// The size of the cubin that starts with these bytes, if one does.
    pub fn cubin_size(start: &[u8]) -> Option<u64> {
        let header = FileHeader64::<Endianness>::parse(start).ok()?;
        let order = header.endian().ok()?;
        let end = |first: u64, count: u16, bytes: u16| first.saturating_add(u64::from(count) * u64::from(bytes));
        let sections = end(header.e_shoff(order), header.e_shnum(order), header.e_shentsize(order));
        Some(sections.max(end(header.e_phoff(order), header.e_phnum(order), header.e_phentsize(order))))
    }

    fn architecture(&self) -> Option<u32> {
        let of_ptx = |ptx: &String| {
            let name = ptx.lines().find_map(|line| line.trim_start().strip_prefix(".target"))?;
            name.split_once('_')?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
        };
        match self {
            Self::Cubin(cubin, _) => virtual_architecture(cubin),
            Self::Ptx(ptx) => of_ptx(ptx),
            Self::Units(units) => units.iter().filter_map(of_ptx).min(),
        }
    }
}

/// A cubin says it in a note or, before CUDA 13, in the third byte of its ELF flags.
pub(super) fn virtual_architecture(cubin: &[u8]) -> Option<u32> {
    const NOTE: &[u8] = b"\x0c\0\0\0\x08\0\0\0\xe8\x03\0\0NVIDIA Corp\0";
    const ABI_VERSION: usize = 8;
    const FLAGS: usize = 48;
    let place = match cubin.get(ABI_VERSION)? {
        ..8 => FLAGS + 2,
        _ => memchr::memmem::find(cubin, NOTE)? + NOTE.len() + size_of::<u16>(),
    };
    cubin.get(place).map(|&architecture| architecture.into())
}

/// A cubin's kernels, unless they share functions that have sections of their own.
pub fn separate_kernels(cubin: &[u8]) -> Option<IndexMap<String, usize>> {
    let file = ElfFile64::<Endianness>::parse(cubin).ok()?;
    let (order, table) = (file.endian(), file.elf_symbol_table());
    let entries =
        table.enumerate().filter(|(_, symbol)| symbol.st_type() == STT_FUNC && symbol.st_other().0 & IS_KERNEL != 0);
    let named =
        |(number, symbol)| Some((str::from_utf8(table.symbol_name(order, symbol).ok()?).ok()?.to_owned(), number));
    let kernels: IndexMap<_, _> =
        entries.map(|(number, symbol)| (number.0, symbol)).map(named).collect::<Option<_>>()?;
    let code = file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".text.")));
    (file.elf_header().e_type(order) == ET_EXEC && kernels.len() > 1 && code.count() == kernels.len())
        .then_some(kernels)
}

fn read(file: &str, isa: Isa, text: Result<String, InputError>) -> Result<Program, InputError> {
    let text = text.map_err(|error| error.within("without `--isa ptx`, a program's code goes through the toolkit"))?;
    Code { file: file.to_owned(), isa, text }.read()
}

impl Binary {
    /// Of a large cubin, this reads only the kernel that is `wanted` first, or else any one, for the variables beside it.
    pub fn read(code: Embedded, target: Target, wanted: Option<&str>) -> Result<Self, InputError> {
        let (architecture, isa) = (code.architecture().unwrap_or(target.architecture), target.isa);
        let file = format!("embedded.sm_{architecture}.{isa}");
        let text = match (code, isa) {
            (Embedded::Ptx(ptx), Isa::Ptx) => Ok(ptx),
            (Embedded::Ptx(ptx), _) => embedded::ptx(&ptx, target),
            (Embedded::Units(mut units), Isa::Ptx) if units.len() == 1 => Ok(units.remove(0)),
            (Embedded::Units(_), Isa::Ptx) => {
                return Err(InputError::new("PTX that is linked from several files runs only as SASS"));
            }
            (Embedded::Units(units), _) => embedded::linked_ptx(&units, target),
            (Embedded::Cubin(..), Isa::Ptx) => {
                return Err(InputError::new("a cubin is machine code, and holds no PTX"));
            }
            (Embedded::Cubin(cubin, ptx), _) => {
                match (cubin.len() > MOST_WHOLE_BYTES).then(|| separate_kernels(&cubin)) {
                    Some(Some(kernels)) => {
                        let first = wanted.and_then(|name| kernels.get_index_of(name)).unwrap_or(0);
                        let large = Large { digest: Sha256::digest(&cubin).to_vec(), cubin, ptx, file, kernels };
                        return Ok(Self { program: large.read(first)?, architecture, large: Some(large) });
                    }
                    _ => embedded::cubin(&cubin, &ptx),
                }
            }
        };
        Ok(Self { program: read(&file, isa, text)?, architecture, large: None })
    }

    pub fn kernel_names(&self) -> Vec<&str> {
        match &self.large {
            Some(large) => large.kernels.keys().map(String::as_str).collect(),
            None => self.program.kernels.iter().map(|kernel| kernel.name.as_str()).collect(),
        }
    }

    pub fn kernel(&mut self, name: &str) -> Result<Option<Arc<Kernel>>, InputError> {
        let find = |program: &Program| program.kernels.iter().find(|kernel| kernel.name == name).cloned();
        if find(&self.program).is_none()
            && let Some(large) = &self.large
            && let Some(index) = large.kernels.get_index_of(name)
        {
            self.program.kernels.extend(large.read(index)?.kernels);
        }
        Ok(find(&self.program))
    }
}

impl Large {
    /// The module with one of its kernels.
    fn read(&self, index: usize) -> Result<Program, InputError> {
        let (name, &symbol) = self.kernels.get_index(index).expect("there are several kernels");
        let text = embedded::one_kernel((&self.cubin, &self.digest), &self.ptx, (name, symbol));
        let mut program = read(&self.file, Isa::Sass, text)?;
        // Reading a kernel can add to that bank.
        let addresses = program.constants.get(&ADDRESS_BANK).map(|bank| (ADDRESS_BANK, bank.clone()));
        program.kernels.iter_mut().for_each(|kernel| Arc::make_mut(kernel).constants.extend(addresses.clone()));
        Ok(program)
    }
}
