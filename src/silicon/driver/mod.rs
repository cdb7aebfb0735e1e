//! The part of the CUDA driver API that measuring needs, loaded at run time so that building needs no CUDA.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

use super::measurement::Card;
use crate::files::InputError;
use crate::isa::{Kernel, Parameter, join};

type Handle = *mut c_void;

const DRIVER: &str = "libcuda.so.1";

// Values of `CUdevice_attribute` and `CUfunction_attribute`.
const CLOCK_KHZ: c_int = 13;
const SM_COUNT: c_int = 16;
const MEMORY_CLOCK_KHZ: c_int = 36;
const MEMORY_BUS_BITS: c_int = 37;
const L2_BYTES: c_int = 38;
const THREADS_PER_SM: c_int = 39;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const SHARED_BYTES_PER_SM: c_int = 81;
const REGISTERS_PER_SM: c_int = 82;
const BLOCKS_PER_SM: c_int = 106;
const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;

/// Calls a driver function, whose signature is spelled out as the types of its arguments.
macro_rules! call {
    ($gpu:expr, $name:literal $(, $argument:expr => $type:ty)*) => {{
        // SAFETY: each use gives the signature that cuda.h declares for `$name`, and passes pointers to live
        // values of the sizes that it states; the driver checks handles and device addresses itself.
        let status = unsafe {
            let function = $gpu.library.get::<unsafe extern "system" fn($($type),*) -> c_int>($name);
            function.map(|function| function($($argument),*))
        };
        $gpu.verdict($name, status)
    }};
}

mod textures;

/// The first visible GPU, current on the thread that opened it.
pub struct Gpu {
    library: Library,
    device: c_int,
}

/// A module on the card, unloaded when dropped.
pub struct Module<'gpu> {
    gpu: &'gpu Gpu,
    handle: Handle,
}

/// A kernel of a module.
pub struct Function<'module> {
    gpu: &'module Gpu,
    handle: Handle,
    /// The bytes of each parameter.
    sizes: Vec<usize>,
}

/// Device memory, freed when dropped.
pub struct Allocation<'gpu> {
    gpu: &'gpu Gpu,
    pub address: u64,
}

fn c_string(text: &str) -> Result<CString, InputError> {
    CString::new(text).map_err(|_| InputError::new(format!("{text:?} holds a NUL character")))
}

impl Gpu {
    pub fn open() -> Result<Self, InputError> {
        // SAFETY: the NVIDIA driver's initialisers have no preconditions.
        let library = unsafe { Library::new(DRIVER) }.map_err(|_| {
            InputError::new(format!("measuring needs an NVIDIA GPU, but its driver ({DRIVER}) cannot be loaded"))
        })?;
        let (mut gpu, mut context) = (Self { library, device: 0 }, null_mut());
        call!(gpu, "cuInit", 0 => c_uint)?;
        call!(gpu, "cuDeviceGet", &raw mut gpu.device => *mut c_int, 0 => c_int)?;
        call!(gpu, "cuDevicePrimaryCtxRetain", &mut context => *mut Handle, gpu.device => c_int)?;
        call!(gpu, "cuCtxSetCurrent", context => Handle)?;
        Ok(gpu)
    }

    fn verdict(&self, name: &str, status: Result<c_int, libloading::Error>) -> Result<(), InputError> {
        let status = status
            .map_err(|_| InputError::new(format!("the GPU's driver is older than CUDA 12.4: it lacks {name}")))?;
        if status == 0 {
            return Ok(());
        }
        let mut text = null();
        // SAFETY: the signature is cuda.h's, and on success `text` points to a static C string.
        let meaning = unsafe {
            match self.library.get::<unsafe extern "system" fn(c_int, *mut *const c_char) -> c_int>("cuGetErrorString")
            {
                Ok(describe) if describe(status, &mut text) == 0 => CStr::from_ptr(text).to_string_lossy(),
                _ => "unknown error".into(),
            }
        };
        Err(InputError::new(format!("the GPU's driver reports: {meaning} (error {status} from {name})")))
    }

    fn attribute(&self, attribute: c_int) -> Result<u32, InputError> {
        let mut value = 0;
        call!(self, "cuDeviceGetAttribute", &mut value => *mut c_uint, attribute => c_int, self.device => c_int)?;
        Ok(value)
    }

    pub fn card(&self) -> Result<Card, InputError> {
        let mut name = [0_u8; 256];
        call!(self, "cuDeviceGetName", name.as_mut_ptr() => *mut u8, 255 => c_int, self.device => c_int)?;
        Ok(Card {
            name: String::from_utf8_lossy(&name).trim_end_matches('\0').into(),
            sass_target: 10 * self.attribute(CAPABILITY_MAJOR)? + self.attribute(CAPABILITY_MINOR)?,
            sm_count: self.attribute(SM_COUNT)?,
            l2_bytes: self.attribute(L2_BYTES)?.into(),
            clock_mhz: self.attribute(CLOCK_KHZ)? / 1000,
            memory_clock_mhz: self.attribute(MEMORY_CLOCK_KHZ)? / 1000,
            memory_bus_bits: self.attribute(MEMORY_BUS_BITS)?,
            warps_per_sm: self.attribute(THREADS_PER_SM)? / 32,
            blocks_per_sm: self.attribute(BLOCKS_PER_SM)?,
            registers_per_sm: self.attribute(REGISTERS_PER_SM)?,
            shared_bytes_per_sm: self.attribute(SHARED_BYTES_PER_SM)?,
        })
    }

    /// Loads a cubin, or PTX that ends in a NUL.
    pub fn load(&self, image: &[u8]) -> Result<Module<'_>, InputError> {
        let mut handle = null_mut();
        call!(self, "cuModuleLoadData", &mut handle => *mut Handle, image.as_ptr() => *const u8)?;
        Ok(Module { gpu: self, handle })
    }

    pub fn allocate(&self, bytes: usize) -> Result<Allocation<'_>, InputError> {
        let mut address = 0;
        call!(self, "cuMemAlloc_v2", &mut address => *mut u64, bytes.max(1) => usize)?;
        Ok(Allocation { gpu: self, address })
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), InputError> {
        call!(self, "cuMemcpyHtoD_v2", address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize)
    }

    pub fn zero(&self, address: u64, length: usize) -> Result<(), InputError> {
        call!(self, "cuMemsetD8_v2", address => u64, 0 => u8, length => usize)
    }

    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>, InputError> {
        let mut bytes = vec![0; length];
        call!(self, "cuMemcpyDtoH_v2", bytes.as_mut_ptr() => *mut u8, address => u64, length => usize)?;
        Ok(bytes)
    }

    pub fn synchronize(&self) -> Result<(), InputError> {
        call!(self, "cuCtxSynchronize")
    }

    /// Runs `launches` to their end as the only kernels that a profiler sees.
    pub fn profiled(&self, launches: impl FnOnce() -> Result<(), InputError>) -> Result<(), InputError> {
        self.synchronize()?;
        call!(self, "cuProfilerStart")?;
        launches()?;
        self.synchronize()?;
        call!(self, "cuProfilerStop")
    }
}

impl Module<'_> {
    pub fn function(&self, name: &str) -> Result<Function<'_>, InputError> {
        let (mut handle, name) = (null_mut(), c_string(name)?);
        call!(self.gpu, "cuModuleGetFunction", &mut handle => *mut Handle, self.handle => Handle, name.as_ptr() => *const c_char)?;
        let size_of = |index| {
            let (mut offset, mut size) = (0, 0);
            call!(self.gpu, "cuFuncGetParamInfo", handle => Handle, index => usize, &mut offset => *mut usize, &mut size => *mut usize)
                .ok()
                .map(|()| size)
        };
        Ok(Function { gpu: self.gpu, handle, sizes: (0..).map_while(size_of).collect() })
    }

    /// The name and the parameter sizes of each kernel.
    pub fn signatures(&self) -> Result<Vec<Kernel>, InputError> {
        let mut count = 0;
        call!(self.gpu, "cuModuleGetFunctionCount", &mut count => *mut c_uint, self.handle => Handle)?;
        let mut handles = vec![null_mut(); count as usize];
        call!(self.gpu, "cuModuleEnumerateFunctions", handles.as_mut_ptr() => *mut Handle, count => c_uint, self.handle => Handle)?;
        let signature = |handle| {
            let mut name = null();
            call!(self.gpu, "cuFuncGetName", &mut name => *mut *const c_char, handle => Handle)?;
            // SAFETY: the driver has pointed `name` at a C string that lives as long as the module.
            let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
            let sizes = self.function(&name)?.sizes.into_iter();
            let parameters = sizes.map(|size| Parameter { offset: 0, size: size as u32 }).collect();
            Ok(Kernel { name, parameters, ..Kernel::default() })
        };
        handles.into_iter().map(signature).collect()
    }

    /// The address and size of a `__device__` or `__constant__` variable.
    pub fn symbol(&self, name: &str) -> Result<(u64, usize), InputError> {
        let (mut address, mut bytes, name) = (0, 0, c_string(name)?);
        call!(
            self.gpu, "cuModuleGetGlobal_v2", &mut address => *mut u64, &mut bytes => *mut usize,
            self.handle => Handle, name.as_ptr() => *const c_char
        )?;
        Ok((address, bytes))
    }
}

impl Function<'_> {
    /// Lets launches ask for more dynamic shared memory than the 48 KiB that needs no asking.
    pub fn allow_shared_bytes(&self, bytes: u32) -> Result<(), InputError> {
        if bytes <= 48 << 10 {
            return Ok(());
        }
        call!(self.gpu, "cuFuncSetAttribute", self.handle => Handle, MAX_DYNAMIC_SHARED_BYTES => c_int, bytes => c_uint)
    }

    /// Queues a launch with the bytes of each argument.
    pub fn launch(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        cluster: Option<[u32; 3]>,
        shared_bytes: u32,
        arguments: &[Vec<u8>],
    ) -> Result<(), InputError> {
        // The driver reads as many bytes as the kernel declares.
        assert!(self.sizes.iter().copied().eq(arguments.iter().map(Vec::len)), "arguments are checked before a launch");
        let pointers: Vec<_> = arguments.iter().map(Vec::as_ptr).collect();
        if let Some([x, y, z]) = cluster {
            const ALLOWS_LARGE_CLUSTERS: c_uint = 14;
            const CLUSTER_SIZE: u64 = 4;
            call!(self.gpu, "cuFuncSetAttribute", self.handle => Handle, ALLOWS_LARGE_CLUSTERS => c_uint, 1 => c_uint)?;
            // A `CUlaunchAttribute` and a `CUlaunchConfig`.
            let attribute = [CLUSTER_SIZE, join(x, y), z.into(), 0, 0, 0, 0, 0, 0];
            let sizes =
                [join(grid[0], grid[1]), join(grid[2], block[0]), join(block[1], block[2]), shared_bytes.into()];
            let configuration = [&sizes[..], &[0, attribute.as_ptr().expose_provenance() as u64, 1]].concat();
            return call!(
                self.gpu, "cuLaunchKernelEx", configuration.as_ptr() => *const u64, self.handle => Handle,
                pointers.as_ptr() => *const *const u8, null() => *const Handle
            );
        }
        call!(
            self.gpu, "cuLaunchKernel", self.handle => Handle,
            grid[0] => c_uint, grid[1] => c_uint, grid[2] => c_uint,
            block[0] => c_uint, block[1] => c_uint, block[2] => c_uint,
            shared_bytes => c_uint, null_mut() => Handle, pointers.as_ptr() => *const *const u8, null() => *const Handle
        )
    }
}

// Releasing fails only after a fault, which has been reported already.
impl Drop for Module<'_> {
    fn drop(&mut self) {
        call!(self.gpu, "cuModuleUnload", self.handle => Handle).ok();
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        call!(self.gpu, "cuMemFree_v2", self.address => u64).ok();
    }
}
