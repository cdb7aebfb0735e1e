//! What a host does with device memory and with modules' variables. None of it takes simulated time.

use std::fs::File;
use std::ops::Range;

use super::{Device, ModuleId, Refusal, UNPOISONED};
use crate::isa::{Program, Symbol};

impl Device {
    /// Allocates zeroed device memory, named for fault messages, and returns its address.
    pub fn allocate(&mut self, name: &str, bytes: u64) -> Result<u64, Refusal> {
        self.frozen().memory.allocate(name, bytes).map_err(Into::into)
    }

    /// Likewise, at an address of the caller's choice.
    pub fn allocate_at(&mut self, name: &str, address: u64, bytes: u64) -> Result<u64, Refusal> {
        self.frozen().memory.allocate_at(name, address, bytes).map_err(Into::into)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Refusal> {
        self.frozen().memory.free(address).ok_or(Refusal::NotAllocated(address))
    }

    /// Sets addresses aside, with no memory behind them.
    pub fn reserve(&mut self, bytes: u64, alignment: u64) -> Option<u64> {
        self.frozen().memory.reserve(bytes, alignment)
    }

    pub fn release(&mut self, reservation: u64) {
        self.frozen().memory.release(reservation);
    }

    /// Puts files behind runs of a reservation's addresses, in place of all that was there.
    pub fn map_pieces<'a>(
        &mut self,
        reservation: u64,
        runs: impl Iterator<Item = (u64, &'a [(&'a File, u64)])>,
    ) -> Result<(), Refusal> {
        Ok(self.frozen().memory.map_pieces(reservation, runs)?)
    }

    pub fn free_bytes(&mut self) -> u64 {
        self.frozen().memory.free_bytes()
    }

    /// Makes a file, from `offset` on, the contents of the allocation at `address`, for another process to map.
    pub fn back_with(&mut self, address: u64, file: &File, offset: u64) -> Result<(), Refusal> {
        self.frozen().memory.back_with(address, file, offset).map_err(Into::into)
    }

    /// Device memory within one allocation. Touching it takes no simulated time.
    pub fn memory(&mut self, address: u64, bytes: u64) -> Result<&mut [u8], Refusal> {
        Ok(self.frozen().memory.bytes_mut(address, bytes)?)
    }

    /// Likewise, for a caller that writes all of it.
    pub fn memory_to_fill(&mut self, address: u64, bytes: u64) -> Result<&mut [u8], Refusal> {
        Ok(self.frozen().memory.bytes_to_fill(address, bytes)?)
    }

    /// Places a module's variables.
    pub fn load(&mut self, program: &Program) -> Result<ModuleId, Refusal> {
        self.load_over(program, None)
    }

    /// Likewise, unless its `__device__` variables lie at some address already.
    pub fn load_over(&mut self, program: &Program, globals: Option<u64>) -> Result<ModuleId, Refusal> {
        self.modules.load(program, globals, &mut self.frozen.get_mut().expect(UNPOISONED).memory)
    }

    /// Has a stream's cooperative launches build their barrier at this address.
    pub fn place_workspace(&mut self, stream: usize, address: u64) {
        self.modules.place_workspace(stream, address);
    }

    /// Gives a module's variables their initial values again.
    pub fn initialise(&mut self, module: ModuleId, program: &Program) -> Result<(), Refusal> {
        self.modules.initialise(module, program, &mut self.frozen.get_mut().expect(UNPOISONED).memory)
    }

    /// The allocation that holds a module's `__device__` variables.
    pub fn globals(&self, module: ModuleId) -> Range<u64> {
        self.modules.globals(module)
    }

    /// The address of a `__device__` or `__constant__` variable.
    pub fn symbol_address(&self, module: ModuleId, symbol: &Symbol) -> u64 {
        self.modules.symbol_address(module, symbol)
    }

    /// The contents of such a variable.
    pub fn symbol(&mut self, module: ModuleId, symbol: &Symbol) -> Result<&mut [u8], Refusal> {
        self.memory(self.symbol_address(module, symbol), symbol.size)
    }
}
