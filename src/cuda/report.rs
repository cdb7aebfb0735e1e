//! What a host program did, beyond its launches and copies.

use serde::{Deserialize, Serialize};

/// What a host program did, beyond its launches and copies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProgramReport {
    /// As a shell has it: 128 plus the number of the signal, if one ended it.
    pub exit_status: u8,
    /// Calls of the CUDA runtime and driver.
    pub calls: u64,
    /// The device's cycle at which the last of its work ended.
    pub cycles: u64,
    /// Launches that ran without timing, and are not among the report's launches.
    pub functional_launches: u64,
    /// Their warp instructions.
    pub functional_instructions: u64,
    /// The calls and kernels that failed because Warploom does not support them.
    pub unsupported: Vec<String>,
    /// The launches that the modelled card refused. The program got an error code, and nothing ran.
    #[serde(default)]
    pub refused_launches: Vec<RefusedLaunch>,
    /// Why the host's own timing may have changed the results. If empty, every run gives the same.
    #[serde(default)]
    pub host_timing: Vec<String>,
}

/// Launches of one kernel and shape that the modelled card refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RefusedLaunch {
    /// The kernel's name.
    pub kernel: String,
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads per block in x, y and z.
    pub block: [u32; 3],
    /// The shared memory that it asked for, beyond the kernel's own.
    pub dynamic_shared_bytes: u64,
    /// The name of the error code that the program got.
    pub error: String,
    /// What is wrong with it.
    pub reason: String,
    /// How often it was tried.
    pub count: u64,
}

impl RefusedLaunch {
    pub(crate) fn is_same_launch(&self, other: &Self) -> bool {
        (&self.kernel, self.grid, self.block, self.dynamic_shared_bytes)
            == (&other.kernel, other.grid, other.block, other.dynamic_shared_bytes)
    }
}

/// Ways in which the host's own timing gets into a run.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum HostTiming {
    #[strum(to_string = "several threads of a process use the device")]
    Threads,
    #[strum(to_string = "several processes use the device side by side")]
    Processes,
    #[strum(to_string = "the device went on while a callback ran, or while the host did")]
    Callback,
    #[strum(to_string = "a kernel may poll host memory that another thread can write")]
    Polling,
}

impl ProgramReport {
    /// Further kinds are not listed.
    const MAX_REFUSED: usize = 1000;

    pub(super) fn note_refusal(&mut self, refused: RefusedLaunch) {
        match self.refused_launches.iter().position(|known| known.is_same_launch(&refused)) {
            Some(index) => self.refused_launches[index].count += 1,
            None if self.refused_launches.len() < Self::MAX_REFUSED => self.refused_launches.push(refused),
            None => {}
        }
    }

    pub(super) fn note_host_timing(&mut self, cause: HostTiming) {
        note_once(&mut self.host_timing, cause.to_string());
    }
}

/// Says whether it is new.
pub(super) fn note_once(notes: &mut Vec<String>, note: String) -> bool {
    let is_new = !notes.contains(&note);
    notes.extend(is_new.then_some(note));
    is_new
}
