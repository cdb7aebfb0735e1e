//! Fat binaries: the machine code and PTX, for one architecture or several, that nvcc embeds in a program.

use std::io::Read;
use std::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable};

use super::binary::virtual_architecture;
use super::{Embedded, Isa, MAX_MODULE_BYTES, Target};
use crate::files::InputError;

const MAGIC: u32 = 0xba55_ed50;
const PTX: u16 = 1;
const CUBIN: u16 = 2;
/// It uses the features of one architecture alone, as sm_90a does.
const SPECIFIC: u64 = 0x10_0000;
const LZ4: u64 = 0x2000;
const ZSTANDARD: u64 = 0x8000;

/// The bytes of a fat binary.
#[derive(Clone, Copy)]
pub struct Fatbin<'a>(pub &'a [u8]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: u32,
    _version: u16,
    header_bytes: u16,
    image_bytes: u64,
}

/// What stands before each image.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    kind: u16,
    _version: u16,
    header_bytes: u32,
    padded_bytes: u64,
    compressed_bytes: u32,
    _options: [u32; 2],
    architecture: u32,
    _name: [u32; 2],
    flags: u64,
    _obfuscation: u64,
    plain_bytes: u64,
}

struct Image<'a> {
    entry: Entry,
    stored: &'a [u8],
}

impl<'a> Fatbin<'a> {
    /// The size of the fat binary that starts with these bytes.
    pub fn size(start: [u8; size_of::<Header>()]) -> u64 {
        let header: Header = bytemuck::cast(start);
        if header.magic == MAGIC { header.image_bytes.saturating_add(header.header_bytes.into()) } else { 0 }
    }

    /// The code that a card runs. As the driver does, this takes machine code of the card's generation, and otherwise the
    /// newest PTX that is not too new. Code that was linked from `units` has its PTX there.
    pub fn code(self, units: &[Vec<u8>], target: Target) -> Result<Embedded, InputError> {
        let generation = target.architecture / 10 * 10..=target.architecture;
        if target.isa == Isa::Sass
            && let Some((cubin, architecture)) = self.newest(CUBIN, generation)?
        {
            let version = virtual_architecture(&cubin).unwrap_or(architecture);
            let ptx = self.newest(PTX, version..=version).ok().flatten().map(|(ptx, _)| text_of(&ptx));
            return Ok(Embedded::Cubin(cubin, ptx.unwrap_or_default()));
        }
        let ptx_of = |holder: Fatbin| {
            let ptx = holder.newest(PTX, 0..=target.architecture)?.map(|(ptx, _)| text_of(&ptx));
            ptx.ok_or_else(|| {
                let wanted = if target.isa == Isa::Sass { "machine code or PTX" } else { "PTX" };
                InputError::new(format!("the program has no {wanted} for sm_{}", target.architecture))
                    .help(format!("rebuild it with `nvcc -arch=sm_{}`", target.architecture))
            })
        };
        match units {
            [] => ptx_of(self).map(Embedded::Ptx),
            _ => units.iter().map(|unit| ptx_of(Fatbin(unit))).collect::<Result<_, _>>().map(Embedded::Units),
        }
    }

    /// The bytes and the architecture of the best image of a kind.
    fn newest(self, kind: u16, architectures: RangeInclusive<u32>) -> Result<Option<(Vec<u8>, u32)>, InputError> {
        let mut images = self.images().ok_or_else(|| InputError::new("the program's fat binary cannot be read"))?;
        images.retain(|Image { entry, .. }| entry.kind == kind && architectures.contains(&entry.architecture));
        let best = images.iter().max_by_key(|Image { entry, .. }| (entry.architecture, entry.flags & SPECIFIC));
        let unpack = |image: &Image| {
            let bytes = image.unpack().ok_or_else(|| InputError::new("the program's code cannot be decompressed"))?;
            Ok((bytes, image.entry.architecture))
        };
        best.map(unpack).transpose()
    }

    fn images(self) -> Option<Vec<Image<'a>>> {
        let header: Header = bytemuck::pod_read_unaligned(self.0.get(..size_of::<Header>())?);
        let (mut rest, mut images) = (self.0.get(header.header_bytes.into()..)?, Vec::new());
        while !rest.is_empty() {
            let entry: Entry = bytemuck::pod_read_unaligned(rest.get(..size_of::<Entry>())?);
            let stored;
            let start = size_of::<Entry>().max(entry.header_bytes as usize);
            (stored, rest) = rest.get(start..)?.split_at_checked(entry.padded_bytes as usize)?;
            images.push(Image { entry, stored });
        }
        Some(images)
    }
}

fn text_of(ptx: &[u8]) -> String {
    String::from_utf8_lossy(ptx).trim_end_matches('\0').to_owned()
}

impl Image<'_> {
    fn unpack(&self) -> Option<Vec<u8>> {
        let Entry { flags, compressed_bytes, plain_bytes, .. } = self.entry;
        if flags & (LZ4 | ZSTANDARD) == 0 {
            return Some(self.stored.to_vec());
        }
        let compressed = self.stored.get(..compressed_bytes as usize).filter(|_| plain_bytes <= MAX_MODULE_BYTES)?;
        if flags & LZ4 != 0 {
            return lz4_flex::block::decompress(compressed, plain_bytes as usize).ok();
        }
        let (decoder, mut bytes) = (ruzstd::decoding::StreamingDecoder::new(compressed).ok()?, Vec::new());
        decoder.take(plain_bytes).read_to_end(&mut bytes).ok().map(|_| bytes)
    }
}
