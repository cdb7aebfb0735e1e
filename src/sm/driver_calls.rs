//! The calls that warps leave for the driver, which answers them between windows.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::isa::abi::{DRIVER_ARGUMENT_WORDS, DriverFunction};
use crate::isa::{LaneMask, Lanes, WARP_SIZE};

/// By lane: the result, unless the call was a misuse.
pub type Answers = [Option<u64>; WARP_SIZE];

#[derive(Clone, Copy)]
pub struct DriverCall {
    pub cycle: u64,
    pub sm: usize,
    /// The id of its grid.
    pub grid: u64,
    pub block: [u32; 3],
    pub warp: u32,
    pub lanes: LaneMask,
    pub function: DriverFunction,
    pub arguments: [Lanes; DRIVER_ARGUMENT_WORDS],
}

#[derive(Default)]
pub struct DriverCalls(Mutex<Mailbox>);

#[derive(Default)]
struct Mailbox {
    calls: Vec<DriverCall>,
    /// By grid, block, warp and lanes: nothing while the call waits.
    answers: HashMap<(u64, [u32; 3], u32, LaneMask), Option<Answers>>,
}

impl DriverCall {
    fn caller(&self) -> (u64, [u32; 3], u32, LaneMask) {
        (self.grid, self.block, self.warp, self.lanes)
    }
}

impl DriverCalls {
    fn open(&self) -> MutexGuard<'_, Mailbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A warp makes its call again until this has the answers.
    pub fn ask(&self, call: DriverCall) -> Option<Answers> {
        let mut mailbox = self.open();
        match mailbox.answers.insert(call.caller(), None) {
            Some(Some(answers)) => return mailbox.answers.remove(&call.caller()).and(Some(answers)),
            Some(None) => {}
            None => mailbox.calls.push(call),
        }
        None
    }

    pub fn take_calls(&self) -> Vec<DriverCall> {
        let mut calls = std::mem::take(&mut self.open().calls);
        calls.sort_by_key(|call| (call.cycle, call.sm, call.caller()));
        calls
    }

    /// Drops the calls that wait, and says whether there were any.
    pub fn forget(&mut self) -> bool {
        let Mailbox { calls, answers } = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        answers.clear();
        calls.drain(..).count() > 0
    }

    pub fn answer(&self, call: &DriverCall, answers: Answers) {
        self.open().answers.insert(call.caller(), Some(answers));
    }
}
