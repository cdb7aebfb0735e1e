//! What a program can ask of an address.

use super::contexts::PRIMARY;
use super::memory::Memory;
use super::{Call, Calls, ignore};
use crate::cuda::error::{Error, Outcome, require};

pub const CALLS: Calls = &[
    ("cudaPointerGetAttributes", |call, [out, address, ..]| {
        let kind = call.process.allocations.kind(address);
        let number: u32 = match kind {
            Memory::Pageable => 0,
            Memory::Registered | Memory::Pinned => 1,
            Memory::Device => 2,
            Memory::Managed => 3,
        };
        call.host.put(out, [number, kind.ordinal()]).and_then(|()| call.host.put(out + 8, kind.pointers(address)))
    }),
    ("cuPointerGetAttribute", |call, [out, attribute, address, ..]| {
        let kind = call.process.allocations.kind(address);
        let lacks_pointer = matches!(attribute as u32, DEVICE_POINTER | HOST_POINTER)
            && kind.pointers(address)[(attribute as u32 - DEVICE_POINTER) as usize] == 0;
        require(call.process.allocations.find(address).is_some() && !lacks_pointer, Error::InvalidValue)?;
        call.describe_pointer(out, attribute as u32, address)
    }),
    ("cuPointerGetAttributes", |call, [count, attributes, places, address, ..]| {
        let count = u64::from(count as u32);
        let mut wanted = call.host.list(places, count)?.into_iter().zip(call.host.list(attributes, count)?);
        wanted.try_for_each(|(out, attribute)| call.describe_pointer(out, attribute, address))
    }),
    ("cuPointerSetAttribute", ignore),
    ("cuMemGetAddressRange_v2", |call, [start, bytes, address, ..]| {
        let (range, _) = call.process.allocations.find(address).ok_or(Error::SymbolNotFound)?;
        call.host.offer(start, range.start).and(call.host.offer(bytes, range.end - range.start))
    }),
    ("cudaHostGetDevicePointer cuMemHostGetDevicePointer_v2", |call, [out, address, ..]| {
        match call.process.allocations.kind(address) {
            Memory::Pinned | Memory::Managed => call.host.put(out, address),
            Memory::Registered => Err(call.unsupported("cudaHostGetDevicePointer of memory from cudaHostRegister")),
            Memory::Device | Memory::Pageable => Err(Error::InvalidValue),
        }
    }),
];

/// Values of `CUpointer_attribute`.
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const RANGE_START: u32 = 11;
const RANGE_BYTES: u32 = 12;
const IS_MAPPED: u32 = 13;

impl Memory {
    /// For kernels and for the host, or 0.
    fn pointers(self, address: u64) -> [u64; 2] {
        [self.is_mapped(), self != Self::Device].map(|has| if has { address } else { 0 })
    }

    fn ordinal(self) -> u32 {
        if self == Self::Pageable { (-2_i32).cast_unsigned() } else { 0 }
    }
}

impl Call<'_, '_> {
    fn describe_pointer(&mut self, out: u64, attribute: u32, address: u64) -> Outcome {
        let found = self.process.allocations.find(address);
        let is_known = found.is_some();
        let (range, kind) = found.unwrap_or((0..0, Memory::Pageable));
        match attribute {
            CONTEXT => self.host.put(
                out,
                if is_known { Some(self.current_context()).filter(|&own| own != 0).unwrap_or(PRIMARY) } else { 0 },
            ),
            MEMORY_TYPE => self.host.put(out, u32::from(is_known) + u32::from(!kind.is_on_host())),
            DEVICE_POINTER | HOST_POINTER => {
                self.host.put(out, kind.pointers(address)[(attribute - DEVICE_POINTER) as usize])
            }
            IS_MANAGED => self.host.put(out, u32::from(kind == Memory::Managed)),
            DEVICE_ORDINAL => self.host.put(out, kind.ordinal()),
            BUFFER_ID | RANGE_START => self.host.put(out, range.start),
            RANGE_BYTES => self.host.put(out, range.end - range.start),
            IS_MAPPED => self.host.put(out, u32::from(is_known)),
            _ => Err(self.unsupported(&format!("CUpointer_attribute {attribute}"))),
        }
    }
}
