//! Finding the driver's functions by name and version, and refusing its undocumented ones.

use std::path::Path;

use super::{Call, Calls};
use crate::cuda::entry_points;
use crate::cuda::error::{Error, Outcome, require};
use crate::files::name_of;

/// The driver is that of CUDA 13.0.
pub const DRIVER_VERSION: u32 = 13_000;

pub const CALLS: Calls = &[
    ("cuGetProcAddress", |call, [name, out, version, flags, ..]| {
        require(call.find_function([name, out, version, flags, 0])?, Error::SymbolNotFound)
    }),
    ("cuGetProcAddress_v2 cudaGetDriverEntryPointByVersion", |call, [name, out, version, flags, status, ..]| {
        call.find_function([name, out, version, flags, status]).map(drop)
    }),
    ("cudaGetDriverEntryPoint", |call, [name, out, flags, status, ..]| {
        // The newest of its major version.
        let version = call.request.runtime.unwrap_or_default() * 1000 + 990;
        call.find_function([name, out, version.min(DRIVER_VERSION.into()), flags, status]).map(drop)
    }),
    ("cuGetExportTable cudaGetExportTable", |call, _| {
        let caller = name_of(Path::new(&call.host.caller()?));
        if !COMPILERS.iter().any(|compiler| caller.starts_with(compiler)) {
            call.complain(format!(
                "{caller} needs the driver's undocumented interfaces, which are not modelled; {}",
                advice(&caller)
            ));
        }
        Err(Error::NotSupported)
    }),
];

/// Values of `CUdriverProcAddress_flags`, and of `CUdriverProcAddressQueryResult`.
const DEFAULT_STREAM: u64 = 0;
const PER_THREAD_STREAM: u64 = 2;
const FOUND: u32 = 0;
const UNKNOWN: u32 = 1;
const TOO_NEW: u32 = 2;

/// These only look for the driver's cache, and work without it.
const COMPILERS: [&str; 3] = ["libnvJitLink", "libnvrtc", "libnvvm"];

fn advice(library: &str) -> &'static str {
    match library {
        _ if library.starts_with("libcublas") => {
            "in place of cuBLAS, use CUTLASS or Triton's matrix products, which `torch.compile` gives with \
             options={'max_autotune_gemm': True, 'max_autotune_gemm_backends': 'TRITON', 'shape_padding': False}"
        }
        _ if library.starts_with("libcudnn") => {
            "in place of cuDNN, use PyTorch's own kernels, with `torch.backends.cudnn.enabled = False` and \
             `torch.backends.cuda.enable_cudnn_sdp(False)`"
        }
        _ => {
            "it has the static CUDA runtime, as closed libraries and CuPy do. Code that is built with `-cudart shared` runs, \
              and so do PyTorch's own kernels, Triton and Numba"
        }
    }
}

impl Call<'_, '_> {
    /// Says whether there is one.
    fn find_function(&mut self, [name, out, version, flags, status]: [u64; 5]) -> Outcome<bool> {
        require(flags <= PER_THREAD_STREAM && version as u32 <= DRIVER_VERSION, Error::InvalidValue)?;
        let name = self.host.text(name)?;
        let per_thread = flags == PER_THREAD_STREAM || flags == DEFAULT_STREAM && self.request.has_stream_per_thread();
        let entry = entry_points::all().find(|entry| entry.name == name);
        let old_enough =
            entry.iter().flat_map(|entry| entry.symbols(per_thread)).filter(|&(since, _)| since <= version as u32);
        let address = old_enough.last().map_or(Ok(0), |(_, symbol)| self.host.find(&symbol))?;
        self.host.put(out, address)?;
        self.host.offer(status, if address != 0 { FOUND } else { entry.map_or(UNKNOWN, |_| TOO_NEW) })?;
        Ok(address != 0)
    }
}
