//! The stand-in for `libcudart`, a crate of its own that `build.rs` builds. Its calls go through the driver's stand-in, so
//! that both reach one device. `runtime.txt` lists every function of CUDA 12 and 13, so that any program links.
#![no_std]

#[path = "exports.rs"]
mod exports;

use core::ffi::{c_char, c_void};

#[link(name = "c")]
unsafe extern "C" {
    fn dlsym(library: *const c_void, name: *const c_char) -> Option<Forward>;
    safe fn abort() -> !;
}

type Forward = unsafe extern "C" fn(*const u8, usize, u64, &[u64; 16]) -> u64;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

fn forward(name: &str, words: &[u64; 16]) -> u64 {
    let version = env!("RUNTIME_VERSION").parse().unwrap_or_default();
    // SAFETY: the driver's stand-in defines that function so. It is looked up, since a program that is linked with this
    // library need not be with that.
    unsafe {
        let forward = dlsym(core::ptr::null(), c"warploom_forward".as_ptr()).unwrap_or_else(|| abort());
        forward(name.as_ptr(), name.len(), version, words)
    }
}
