//! Builds the CUDA runtime's stand-in, once for each version, for the binary to embed.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const LIBRARY: &str = "src/cuda/library";

fn main() {
    println!("cargo::rerun-if-changed={LIBRARY}");
    let variable = |name| env::var(name).expect("Cargo sets it");
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));

    // Code that is compiled with a default stream for each thread calls the names with a suffix.
    let calls = fs::read_to_string(format!("{LIBRARY}/calls.txt")).expect("the list of calls is readable");
    let names = calls.split_whitespace().flat_map(|call| ["", "_ptsz", "_ptds"].map(|suffix| [call, suffix].concat()));
    fs::write(out.join("exports.rs"), format!("export! {{ {} }}", names.collect::<Vec<_>>().join(" ")))
        .expect("OUT_DIR is writable");

    // The runtime's stand-in has the driver's functions too, so a program that asks for the driver needs only its name.
    let empty = out.join("empty.rs");
    fs::write(&empty, "#![no_std] #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }")
        .expect("OUT_DIR is writable");
    let runtime = PathBuf::from(format!("{LIBRARY}/lib.rs"));
    for (stem, version, source) in [("cudart", "12", &runtime), ("cudart", "13", &runtime), ("cuda", "1", &empty)] {
        let name = format!("lib{stem}.so.{version}");
        if target != "x86_64-unknown-linux-gnu" {
            fs::write(out.join(name), []).expect("OUT_DIR is writable");
            continue;
        }
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args(["--edition=2024", "--crate-type=cdylib", "--crate-name", stem, "--target", &target]);
        rustc.args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols"]);
        // Programs ask for symbols whose version is the library's name, which only GNU ld can give them.
        rustc.args(["-Clinker-features=-lld", &format!("-Clink-arg=-Wl,-soname,{name},--default-symver")]);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.env("RUNTIME_VERSION", version).arg(source).arg("-o").arg(out.join(&name));
        assert!(rustc.status().is_ok_and(|status| status.success()), "cannot build {name}");
    }
}
