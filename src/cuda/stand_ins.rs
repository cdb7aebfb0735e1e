//! The libraries that stand in for CUDA's, as files for a linker and for a program's loader.

use std::path::{Path, PathBuf};

use crate::files::{self, InputError};

/// By major version of CUDA.
pub const RUNTIMES: [(u32, &[u8]); 2] = [
    (12, include_bytes!(concat!(env!("OUT_DIR"), "/libcudart.so.12"))),
    (13, include_bytes!(concat!(env!("OUT_DIR"), "/libcudart.so.13"))),
];
const DRIVER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libcuda.so.1"));

/// Writes what `-lcuda` and `-cudart shared` need into a folder, and returns the paths.
pub fn write_link_libraries(folder: &Path, version: u32) -> Result<Vec<PathBuf>, InputError> {
    let runtime = RUNTIMES.into_iter().find(|&(known, _)| known == version);
    let (_, runtime) = runtime.ok_or_else(|| InputError::new(format!("CUDA {version} is neither 12 nor 13")))?;
    write(folder, [("libcuda.so".to_owned(), DRIVER), ("libcudart.so".to_owned(), runtime)])
}

/// Writes what a program must have loaded into a folder, and returns the paths. A build that it starts can link `-lcuda` there.
pub fn write_preloads(folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    let runtimes = RUNTIMES.map(|(version, bytes)| (format!("libcudart.so.{version}"), bytes));
    let paths = write(folder, [("libcuda.so.1".to_owned(), DRIVER)].into_iter().chain(runtimes))?;
    // As a link, it is the same library to a program that opens it by this name.
    std::os::unix::fs::symlink("libcuda.so.1", folder.join("libcuda.so")).map_err(InputError::new)?;
    Ok(paths)
}

fn write<'a>(folder: &Path, all: impl IntoIterator<Item = (String, &'a [u8])>) -> Result<Vec<PathBuf>, InputError> {
    if DRIVER.is_empty() {
        return Err(InputError::new("host programs run only on x86-64 Linux"));
    }
    all.into_iter().map(|(name, bytes)| files::write(&folder.join(&name), bytes).map(|()| folder.join(name))).collect()
}
