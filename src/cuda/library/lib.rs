//! The stand-in for `libcudart`, a crate of its own that `build.rs` builds.
//!
//! It knows no call's meaning. It sends each call's name and raw arguments to the simulator, which asks it for
//! whatever they point to. `calls.txt` lists every function of CUDA 12 and 13, so that any program links.

mod protocol;

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, mem, process, ptr, slice};

use protocol::{Header, Kind, SOCKET_VARIABLE, Words, receive, send};

/// What CUDA answers in a process that was forked after its first call.
const INITIALIZATION_ERROR: u64 = 3;
const READ_AND_WRITE: i32 = 0x3;
const SHARED_AT_A_FREE_ADDRESS: i32 = 0x10_0001;

unsafe extern "C" {
    static stdout: *mut c_void;
    static stderr: *mut c_void;
    fn fwrite(bytes: *const u8, size: usize, count: usize, file: *mut c_void) -> usize;
    fn fflush(file: *mut c_void) -> i32;
    fn mmap(address: u64, length: u64, protection: i32, flags: i32, descriptor: i32, offset: i64) -> u64;
    fn munmap(address: u64, length: u64) -> i32;
    fn _exit(status: i32) -> !;
}

/// Passed by value, this is the top of the caller's stack, whatever the function's real arguments.
#[repr(C)]
struct Stack([u64; 10]);

macro_rules! export {
    ($($name:ident)*) => {$(
        // SAFETY: these are the names of the CUDA runtime, which this library is there to replace.
        #[unsafe(no_mangle)]
        extern "C" fn $name(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, stack: Stack) -> u64 {
            forward(stringify!($name), [a, b, c, d, e, f], &stack)
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

#[inline(never)]
fn forward(name: &str, registers: [u64; 6], stack: &Stack) -> u64 {
    let words: Words = std::array::from_fn(|index| *registers.get(index).unwrap_or_else(|| &stack.0[index - 6]));
    call(name, words).unwrap_or_else(|error| {
        eprintln!("warploom: {name} was given a bad host address, or lost the simulator: {error}");
        process::abort()
    })
}

fn call(name: &str, words: Words) -> io::Result<u64> {
    static OWNER: OnceLock<u32> = OnceLock::new();
    static SIMULATOR: Mutex<Option<UnixStream>> = Mutex::new(None);
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static THREAD: u64 = THREADS.fetch_add(1, Ordering::Relaxed));

    if *OWNER.get_or_init(process::id) != process::id() {
        return Ok(INITIALIZATION_ERROR);
    }
    let mut lock = SIMULATOR.lock().unwrap_or_else(PoisonError::into_inner);
    let simulator = match &mut *lock {
        Some(simulator) => simulator,
        none => none.insert(UnixStream::connect(env::var_os(SOCKET_VARIABLE).unwrap_or_default())?),
    };
    let caller = [THREAD.with(|&thread| thread), env!("RUNTIME_VERSION").parse().unwrap_or_default()];
    send(&*simulator, Kind::Call, caller, &[words.map(u64::to_le_bytes).as_flattened(), name.as_bytes()].concat())?;
    loop {
        let header = receive(&*simulator)?;
        match header.kind {
            Kind::Return => return Ok(header.values[0]),
            Kind::Invoke => {
                let mut arguments = [[0; 8]; 3];
                simulator.read_exact(arguments.as_flattened_mut())?;
                let [a, b, c] = arguments.map(u64::from_le_bytes);
                drop(lock);
                // SAFETY: the program gave this function as a callback of at most these arguments.
                unsafe { mem::transmute::<u64, extern "C" fn(u64, u64, u64)>(header.values[0])(a, b, c) };
                return Ok(0);
            }
            // SAFETY: the simulator names only memory that the program passed to this call or an earlier one.
            _ => unsafe { obey(header, simulator)? },
        }
    }
}

/// # Safety
///
/// The addresses in `header` must be valid for what its kind does with them.
unsafe fn obey(header: Header, mut simulator: &UnixStream) -> io::Result<()> {
    let [address, length] = header.values;
    if header.kind == Kind::Write {
        // SAFETY: the caller vouches for the address and the length.
        return simulator.read_exact(unsafe { slice::from_raw_parts_mut(address as *mut u8, header.length) });
    }
    let bytes = header.bytes(simulator)?;
    let answer = |value: u64, bytes: &[u8]| send(simulator, Kind::Answer, [value, 0], bytes);
    // SAFETY: likewise; the C functions are declared as the C library has them.
    unsafe {
        match header.kind {
            Kind::Read => answer(0, slice::from_raw_parts(address as *const u8, length as usize))?,
            Kind::ReadText => answer(0, CStr::from_ptr(address as *const _).to_bytes())?,
            Kind::Keep => answer(bytes.leak().as_ptr() as u64, &[])?,
            Kind::Map => {
                let file = File::options().read(true).write(true).open(&*String::from_utf8_lossy(&bytes))?;
                answer(mmap(address, length, READ_AND_WRITE, SHARED_AT_A_FREE_ADDRESS, file.as_raw_fd(), 0), &[])?
            }
            Kind::Unmap => _ = munmap(address, length),
            // Through C's buffers, so that it keeps its place among what the program prints.
            Kind::Print => _ = fwrite(bytes.as_ptr(), 1, bytes.len(), if address == 1 { stdout } else { stderr }),
            Kind::Exit => {
                fflush(ptr::null_mut());
                _exit(0)
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
    Ok(())
}
