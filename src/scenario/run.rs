//! Runs a scenario on a simulated device.

use std::ops::ControlFlow;

use indexmap::IndexMap;

use super::schedule::Step;
use super::{Array, Call, CheckReport, Flaw, Scenario};
use crate::device::{Device, DeviceReport, Launch, LaunchOptions, ModuleId, Progress, Refusal, Stop};
use crate::files::{self, InputError};
use crate::isa::Program;
use crate::memory::texture::{Image, Layout};
use crate::module::find_named;

/// What came of running a scenario.
pub struct Outcome {
    pub done: DeviceReport,
    /// Empty if the run was stopped.
    pub checks: Vec<CheckReport>,
    pub stop: Option<Stop>,
    /// The device address of each buffer, and the handle of each texture.
    pub addresses: IndexMap<String, u64>,
}

impl Scenario {
    /// Fills the buffers, runs the launches and evaluates the checks.
    pub fn run(
        &self,
        device: &mut Device,
        program: &Program,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Outcome, InputError> {
        let addresses = self.queue(device, program).map_err(|flaw| self.blame(flaw))?;
        let stop = device.synchronize(progress).err();
        let mut checks = Vec::new();
        for check in self.checks.iter().filter(|_| stop.is_none()) {
            let buffer = &self.buffers[&check.buffer];
            let bytes = device.memory(addresses[&check.buffer], buffer.bytes()).map_err(InputError::new)?;
            checks.push(check.evaluate(buffer.element, bytes));
        }
        Ok(Outcome { done: device.take_report(), checks, stop, addresses })
    }

    /// Refuses the files to save buffers in, if they cannot be written or are inputs.
    pub fn claim_outputs(&self) -> Result<(), InputError> {
        self.buffers.iter().filter_map(|(name, buffer)| Some((name, buffer.save.as_ref()?))).try_for_each(
            |(name, path)| {
                files::claim_output(&self.document.resolve(path))
                    .map_err(|error| self.document.blame(&["buffers", name, "save"], error))
            },
        )
    }

    /// Writes the buffers that are to be saved.
    pub fn save(&self, device: &mut Device, addresses: &IndexMap<String, u64>) -> Result<(), InputError> {
        self.buffers.iter().try_for_each(|(name, buffer)| {
            let contents = device.memory(addresses[name], buffer.bytes()).map_err(InputError::new)?;
            let written = buffer.write_file(&self.document, contents);
            written.map_err(|error| self.document.blame(&["buffers", name, "save"], error))
        })
    }

    fn queue(&self, device: &mut Device, program: &Program) -> Result<IndexMap<String, u64>, Flaw> {
        let mut addresses = IndexMap::new();
        let (placed, others): (Vec<_>, _) = self.buffers.iter().partition(|(_, buffer)| buffer.address.is_some());
        for (name, buffer) in placed.into_iter().chain(others) {
            let (address, key) = match buffer.address {
                Some(address) => (device.allocate_at(name, address, buffer.bytes()), "address"),
                None => (device.allocate(name, buffer.bytes()), "count"),
            };
            addresses.insert(name.clone(), address.map_err(|refusal| Flaw::new(&["buffers", name, key], refusal))?);
        }
        for (handle, &texture) in &self.texture_objects {
            let placed = device.place_texture(handle.get().into(), texture);
            placed.map_err(|bad| Flaw::new(&["texture_objects", &handle.to_string()], bad))?;
        }
        // Where the bytes start of all that a copy can name.
        let (mut arrays, mut starts) = (Vec::new(), IndexMap::new());
        for (name, table) in &self.textures {
            let blame = |problem: &dyn ToString| Flaw::new(&["textures", name], problem.to_string());
            let mut texture = table.over(&self.buffers[&table.buffer], addresses[&table.buffer]);
            if let source @ Image { layout: Layout::Array, channel, channels, size, .. } = texture.image {
                let array = device.allocate_array(name, Image::array(channel, channels, size));
                texture.image = array.map_err(|refusal| blame(&refusal))?;
                arrays.push((source, texture.image));
                starts.insert(name.as_str(), texture.image.address);
            }
            addresses.insert(name.clone(), device.create_texture(texture).map_err(|bad| blame(&bad))?);
        }
        let module = device.load_over(program, self.globals).map_err(|refusal| Flaw::new(&["module"], refusal))?;
        for (name, array) in &self.symbols {
            let address =
                fill_symbol(device, program, module, name, array).map_err(|flaw| flaw.under("symbols", name))?;
            starts.insert(name.as_str(), address);
        }
        starts.extend(self.buffers.keys().map(|name| (name.as_str(), addresses[name])));
        self.schedule(device, |device, step, stream| match step {
            Step::Launch(index) => launch(device, program, module, &self.launches[index], stream, &addresses),
            Step::Copy(index) => {
                Ok(device.transfer(stream, self.copies[index].transfer(self, |name| starts[name])?).map(drop)?)
            }
        })?;
        // Filling comes last, so that no mistake in the file has to wait for it.
        for (name, buffer) in self.buffers.iter().filter(|(_, buffer)| !buffer.starts_as_zeros()) {
            buffer.initialise(device.memory_to_fill(addresses[name], buffer.bytes())?);
        }
        arrays.iter().try_for_each(|(source, array)| fill_array(device, source, array))?;
        Ok(addresses)
    }
}

fn fill_array(device: &mut Device, source: &Image, array: &Image) -> Result<(), Refusal> {
    (0..array.size[1]).try_for_each(|row| {
        let texels = device.memory(source.address + source.offset([0, row]), source.row_bytes())?.to_vec();
        device.memory(array.address + array.offset([0, row]), array.row_bytes()).map(|row| row.copy_from_slice(&texels))
    })
}

fn launch(
    device: &mut Device,
    program: &Program,
    module: ModuleId,
    call: &Call,
    stream: usize,
    addresses: &IndexMap<String, u64>,
) -> Result<(), Flaw> {
    let kernel = call.find_kernel(program)?.clone();
    let arguments = call.arguments(|name| addresses[name]);
    let Call { grid, block, cluster, shared_bytes, cooperative, carve_out, workspace, .. } = *call;
    workspace.into_iter().for_each(|address| device.place_workspace(stream, address));
    let launch = Launch { module, kernel, grid, block, cluster, shared_bytes, arguments, stream };
    device
        .launch(launch, LaunchOptions { cooperative, carve_out, ..LaunchOptions::default() })
        .map(drop)
        .map_err(|bad| Flaw::new(&[], bad))
}

/// Returns its address.
fn fill_symbol(
    device: &mut Device,
    program: &Program,
    module: ModuleId,
    name: &str,
    array: &Array,
) -> Result<u64, Flaw> {
    let symbol = find_named("variable", name, &program.symbols, |symbol| &symbol.name);
    let symbol = symbol.map_err(|error| Flaw::of(&[], error))?;
    if array.bytes() > symbol.size {
        return Err(Flaw::new(
            &["count"],
            format!("{} bytes do not fit `{name}`, which has {}", array.bytes(), symbol.size),
        ));
    }
    let contents = array.contents();
    device.symbol(module, symbol)?[..contents.len()].copy_from_slice(&contents);
    Ok(device.symbol_address(module, symbol))
}

impl From<Refusal> for Flaw {
    fn from(refusal: Refusal) -> Self {
        Self::new(&[], refusal)
    }
}
