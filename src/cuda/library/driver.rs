//! The stand-in for `libcuda`, a crate of its own that `build.rs` builds.
//!
//! It knows no call's meaning. It sends each call's name and raw arguments to the simulator, which asks it for whatever they
//! point to.

#[path = "exports.rs"]
mod exports;
#[path = "protocol.rs"]
mod protocol;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::{env, mem, process, ptr, slice, thread};

use protocol::{CALLBACK_THREAD, DRIVER, Header, Kind, SOCKET_VARIABLE, Words, receive, send};

/// What the C library gives a thread.
const CALLBACK_STACK_BYTES: usize = 8 << 20;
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
    fn backtrace(frames: *mut *const c_void, most: i32) -> i32;
    /// The first word of `place` is the path of the address's file.
    fn dladdr(address: *const c_void, place: &mut [*const c_char; 4]) -> i32;
}

fn forward(name: &str, words: &Words) -> u64 {
    send_call(name, DRIVER, words)
}

/// The way in for the runtime's stand-ins.
///
/// # Safety
///
/// `name` and `length` must be those of a `str`.
#[unsafe(no_mangle)]
unsafe extern "C" fn warploom_forward(name: *const u8, length: usize, runtime: u64, words: &Words) -> u64 {
    // SAFETY: the caller vouches for them.
    send_call(unsafe { str::from_utf8_unchecked(slice::from_raw_parts(name, length)) }, runtime, words)
}

fn send_call(name: &str, runtime: u64, words: &Words) -> u64 {
    Process::current().and_then(|process| process.call(name, runtime, words)).unwrap_or_else(|error| {
        eprintln!("warploom: {name} was given a bad host address, or is not under `warploom exec`: {error}");
        process::abort()
    })
}

/// The path of the library or program that has called this one.
fn caller() -> Vec<u8> {
    let mut frames = [ptr::null(); 32];
    // SAFETY: there is room for as many frames, and the loader's paths are C strings that last.
    let paths = unsafe {
        let count = backtrace(frames.as_mut_ptr(), frames.len() as i32) as usize;
        frames[..count].iter().filter_map(|&frame| {
            let mut place = [ptr::null(); 4];
            (dladdr(frame, &mut place) != 0).then(|| CStr::from_ptr(place[0]).to_bytes())
        })
    };
    let paths = Vec::from_iter(paths);
    paths.iter().find(|&path| Some(path) != paths.first()).map(|path| path.to_vec()).unwrap_or_default()
}

/// What a process shares with the simulator. A forked child touches none of its parent's, whose lock may be held.
struct Process {
    id: u32,
    number: u64,
    lifeline: UnixStream,
    idle_connections: Mutex<Vec<UnixStream>>,
    has_used_device: AtomicBool,
}

static THREADS: AtomicU64 = AtomicU64::new(0);
thread_local!(static THREAD: Cell<u64> = Cell::new(THREADS.fetch_add(1, SeqCst)));

fn connect() -> io::Result<UnixStream> {
    UnixStream::connect(env::var_os(SOCKET_VARIABLE).unwrap_or_default())
}

impl Process {
    fn current() -> io::Result<&'static Self> {
        static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
        loop {
            let known = CURRENT.load(SeqCst);
            // SAFETY: what has once been stored there is never freed.
            let parent = match unsafe { known.as_ref() } {
                Some(known) if known.id == process::id() => return Ok(known),
                parent => parent,
            };
            let mut joined = Box::new(Self::join(parent)?);
            if CURRENT.compare_exchange(known, &mut *joined, SeqCst, SeqCst).is_ok() {
                mem::forget(joined);
            }
        }
    }

    fn join(parent: Option<&Self>) -> io::Result<Self> {
        let (id, lifeline) = (process::id(), connect()?);
        let descent = parent.iter().flat_map(|parent| [parent.number, parent.has_used_device.load(SeqCst).into()]);
        send(&lifeline, Kind::Join, [id.into(), 0], &Vec::from_iter(descent.flat_map(u64::to_le_bytes)))?;
        let (number, (idle_connections, has_used_device)) = (receive(&lifeline)?.values[0], Default::default());
        Ok(Self { id, number, lifeline, idle_connections, has_used_device })
    }

    fn call(&'static self, name: &str, runtime: u64, words: &Words) -> io::Result<u64> {
        let idle = || self.idle_connections.lock().unwrap_or_else(PoisonError::into_inner);
        let simulator = idle().pop().map_or_else(connect, Ok)?;
        let bytes = [&runtime.to_le_bytes(), words.map(u64::to_le_bytes).as_flattened(), name.as_bytes()].concat();
        send(&simulator, Kind::Call, [THREAD.get(), self.number], &bytes)?;
        loop {
            let header = receive(&simulator)?;
            match header.kind {
                Kind::Return => {
                    self.has_used_device.fetch_or(header.values[1] != 0, SeqCst);
                    idle().push(simulator);
                    return Ok(header.values[0]);
                }
                Kind::Serve => _ = thread::Builder::new().stack_size(CALLBACK_STACK_BYTES).spawn(|| self.serve())?,
                // SAFETY: the simulator names only memory and functions that the program has passed to a call.
                _ => unsafe { obey(header, &simulator)? },
            }
        }
    }

    fn serve(&self) -> io::Result<()> {
        THREAD.set(CALLBACK_THREAD);
        loop {
            // SAFETY: as in a call.
            unsafe { obey(receive(&self.lifeline)?, &self.lifeline)? }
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
            Kind::Find => answer(exports::address_of(&bytes), &[])?,
            Kind::NameCaller => answer(0, &caller())?,
            Kind::Map => {
                let file = File::options().read(true).write(true).open(&*String::from_utf8_lossy(&bytes))?;
                answer(mmap(address, length, READ_AND_WRITE, SHARED_AT_A_FREE_ADDRESS, file.as_raw_fd(), 0), &[])?
            }
            Kind::Unmap => _ = munmap(address, length),
            // Through C's buffers, so that it keeps its place among what the program prints.
            Kind::Print => _ = fwrite(bytes.as_ptr(), 1, bytes.len(), if address == 1 { stdout } else { stderr }),
            Kind::Invoke => {
                let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
                mem::transmute::<u64, extern "C" fn(u64, u64, u64)>(address)(word(0), word(1), word(2));
                answer(0, &[])?
            }
            Kind::Exit => {
                fflush(ptr::null_mut());
                _exit(0)
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
    Ok(())
}
