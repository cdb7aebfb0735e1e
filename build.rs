//! Builds the stand-ins for the CUDA driver and for each version of the runtime, for the binary to embed.

#[path = "src/cuda/library/entry_points.rs"]
mod entry_points;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const LIBRARY: &str = "src/cuda/library";

fn main() {
    println!("cargo::rerun-if-changed={LIBRARY}");
    // Code that is compiled with a default stream for each thread calls the names with a suffix.
    let calls = include_str!("src/cuda/library/runtime.txt").split_whitespace();
    let runtime = calls.flat_map(|call| ["", "_ptsz", "_ptds"].map(|suffix| [call, suffix].concat())).collect();
    for version in ["12", "13"] {
        build("runtime", &format!("libcudart.so.{version}"), &runtime, Some(version));
    }
    let symbols = |entry: entry_points::EntryPoint| Vec::from_iter(entry.symbols(false).chain(entry.symbols(true)));
    build("driver", "libcuda.so.1", &entry_points::all().flat_map(symbols).map(|(_, symbol)| symbol).collect(), None);
}

fn build(stem: &str, name: &str, functions: &BTreeSet<String>, runtime_version: Option<&str>) {
    let variable = |name| env::var(name).expect("Cargo sets it");
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let (library, exports) = (out.join(name), out.join(format!("{stem}.rs")));
    if target != "x86_64-unknown-linux-gnu" {
        return fs::write(library, []).expect("OUT_DIR is writable");
    }
    let list = Vec::from_iter(functions.iter().map(String::as_str)).join(" ");
    fs::write(&exports, format!("export! {{ {list} }}")).expect("OUT_DIR is writable");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--target", &target]);
    rustc.args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols", &format!("-Clink-arg=-Wl,-soname,{name}")]);
    if let Some(version) = runtime_version {
        // Programs ask for symbols whose version is the library's name, which only GNU ld can give them.
        rustc
            .args(["-Clinker-features=-lld", "-Clink-arg=-Wl,--default-symver", "-Clto"])
            .env("RUNTIME_VERSION", version);
    }
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.env("EXPORTS", exports).arg(format!("{LIBRARY}/{stem}.rs")).arg("-o").arg(library);
    assert!(rustc.status().is_ok_and(|status| status.success()), "cannot build {name}");
}
