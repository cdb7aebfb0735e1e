//! How the tests build host programs and run them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::{Ended, Project};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const SHARED: &str = "-cudart shared";

impl Project {
    pub fn copy(&self, source: &str) -> &Self {
        let source = Path::new(ROOT).join(source);
        self.write(source.file_name().unwrap().to_str().unwrap(), std::fs::read(&source).unwrap())
    }

    /// Builds `app` as docs/programs.md says for a toolkit from pip.
    pub fn build(&self, source: &str, flags: &str) -> &Self {
        let libraries = which::which("nvcc").unwrap().canonicalize().unwrap().with_file_name("../lib");
        std::os::unix::fs::symlink(libraries.join("libcudart.so.13"), self.path("libcudart.so")).ok();
        let mut nvcc = Command::new("nvcc");
        nvcc.arg(Path::new(ROOT).join(source))
            .args(flags.split(' '))
            .arg("-L")
            .arg(libraries)
            .arg("-L")
            .arg(self.path(""));
        assert!(nvcc.arg("-o").arg(self.path("app")).status().unwrap().success());
        self
    }

    pub fn build_for_h100(&self, source: &str) -> &Self {
        self.build(source, &format!("-arch=sm_90 {SHARED}"))
    }

    pub fn exec(&self, arguments: &str) -> (Ended, Value) {
        let ended = self.warploom(&format!("exec --threads 1 --json out.json {arguments}"));
        let report = std::fs::read(self.path("out.json")).unwrap_or_else(|_| panic!("no report:\n{}", ended.error));
        std::fs::remove_file(self.path("out.json")).unwrap();
        (ended, serde_json::from_slice(&report).unwrap())
    }
}
