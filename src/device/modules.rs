//! Loaded modules: their variables, and the constant banks that a launch starts with.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use super::occupancy::reserved_bytes;
use super::streams::Admitted;
use super::{Launch, Refusal};
use crate::isa::{Constants, DriverConstant, INSTRUCTION_BYTES, Image, Kernel, PARAMETERS_START, Program, Symbol, abi};
use crate::memory::{DeviceMemory, LINE_BYTES, Line, READ_ONLY_LINES};
use crate::model::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(usize);

#[derive(Default)]
pub struct Modules {
    loaded: Vec<Module>,
    /// Where each kernel's code and each constant bank lies in the caches' address space.
    places: BTreeMap<(ModuleId, String), Line>,
    lines_placed: u32,
    /// By stream, the word on which a cooperative launch builds its grid-wide barrier.
    workspaces: BTreeMap<usize, u64>,
}

/// Constant banks lie in device memory too, where copies reach them.
struct Module {
    globals: Range<u64>,
    banks: BTreeMap<u8, Range<u64>>,
    /// Those that its kernels can launch.
    kernels: Vec<Arc<Kernel>>,
}

const WORKSPACE_BYTES: u64 = 8;
/// What an H100's driver says that it uses of a block's reserved shared memory.
const RESERVE_IN_USE: u32 = 0x120;

fn contents<'a>(memory: &'a mut DeviceMemory, range: &Range<u64>) -> Result<&'a mut [u8], Refusal> {
    if range.is_empty() {
        return Ok(&mut []);
    }
    Ok(memory.bytes_mut(range.start, range.end - range.start)?)
}

/// Writes an image's leading bytes, with its pointers to the module's `globals`.
fn write_image(image: &Image, globals: u64, to: &mut [u8]) {
    to.iter_mut().zip(&image.bytes).for_each(|(to, &byte)| *to = byte);
    for &offset in &image.global_pointers {
        if let Some(word) = to.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut) {
            *word = u64::from_le_bytes(*word).wrapping_add(globals).to_le_bytes();
        }
    }
}

fn bank_bytes(image: &Image) -> u64 {
    image.size.min(abi::CONSTANT_BANK_BYTES.into()).next_multiple_of(4)
}

fn bank(image: &Image, globals: u64) -> Vec<u8> {
    let mut bytes = vec![0; bank_bytes(image) as usize];
    write_image(image, globals, &mut bytes);
    bytes
}

/// Code divides by multiplying with this and rounding down.
fn reciprocal_at_least(divisor: u32) -> f32 {
    let nearest = 1.0 / divisor as f32;
    if f64::from(nearest) * f64::from(divisor) < 1.0 { nearest.next_up() } else { nearest }
}

fn words_of(constant: DriverConstant, admitted: &Admitted, model: &Model, workspace: u64) -> Vec<u32> {
    use DriverConstant::*;
    let (launch, kernel) = (&admitted.launch, &admitted.launch.kernel);
    let wide = |value: u64| vec![value as u32, (value >> 32) as u32];
    let (reserve, own) = (reserved_bytes(model, kernel), kernel.shared_bytes + launch.shared_bytes);
    let reserve_start = if kernel.shared_base > 0 { 0 } else { admitted.occupancy.shared_bytes - reserve };
    let cluster = launch.clusters().unwrap_or([1; 3]);
    match constant {
        BlockSize => launch.block.into(),
        GridSize => launch.grid.into(),
        HasClusters => vec![launch.clusters().is_some().into()],
        ClusterSize => cluster.into(),
        ClusterSizeReciprocal => cluster.map(|size| reciprocal_at_least(size).to_bits()).into(),
        ClusterBlocks => vec![launch.cluster_blocks()],
        GridSizeInClusters => launch.grid.iter().zip(cluster).map(|(blocks, size)| blocks / size).collect(),
        SharedWindow => wide(abi::SHARED_WINDOW),
        LocalWindow => wide(abi::LOCAL_WINDOW),
        ConstantWindow(bank) => wide(abi::CONSTANT_WINDOW + u64::from(u32::from(bank) * abi::CONSTANT_BANK_BYTES)),
        StackPointer => vec![abi::STACK_TOP],
        DynamicSharedBytes => vec![launch.shared_bytes],
        ReservedSharedBytes => vec![reserve],
        AllSharedBytes => vec![reserve + own],
        ReserveStart => vec![reserve_start],
        ReserveEnd => vec![reserve_start + RESERVE_IN_USE],
        GridId => wide(admitted.grid_id),
        IsCooperative => vec![admitted.options.cooperative.into()],
        Workspace => wide(workspace.rotate_left(32)),
        SmCount => vec![model.sm.count],
        Parameters => wide(abi::CONSTANT_WINDOW + u64::from(PARAMETERS_START)),
        Graph => wide(0),
        Fixed(words) => words.into(),
    }
}

impl Modules {
    /// Its `__device__` variables get memory and values of their own, unless they lie `at` some address already.
    pub fn load(&mut self, program: &Program, at: Option<u64>, memory: &mut DeviceMemory) -> Result<ModuleId, Refusal> {
        let mut place = |name: &str, size: u64| match size {
            0 => Ok(0..0),
            _ => memory.allocate(name, size).map(|start| start..start + size),
        };
        let globals = at.map_or_else(|| place("the module's variables", program.globals.size), |at| Ok(at..at))?;
        let banks =
            program.constants.iter().map(|(&number, image)| Ok((number, place("constants", bank_bytes(image))?)));
        self.loaded.push(Module {
            globals,
            kernels: program.kernels.clone(),
            banks: banks.collect::<Result<_, Refusal>>()?,
        });
        let id = ModuleId(self.loaded.len() - 1);
        self.lay_out(id, program, memory, |_| {}).map(|()| id)
    }

    pub fn initialise(&self, id: ModuleId, program: &Program, memory: &mut DeviceMemory) -> Result<(), Refusal> {
        self.lay_out(id, program, memory, |bytes| bytes.fill(0))
    }

    fn lay_out(
        &self,
        id: ModuleId,
        program: &Program,
        memory: &mut DeviceMemory,
        clear: fn(&mut [u8]),
    ) -> Result<(), Refusal> {
        let Module { globals, banks, .. } = &self.loaded[id.0];
        for (image, range) in program.constants.values().zip(banks.values()).chain([(&program.globals, globals)]) {
            let bytes = contents(memory, range)?;
            clear(bytes);
            write_image(image, globals.start, bytes);
        }
        Ok(())
    }

    pub fn kernel_described_by(&self, id: ModuleId, descriptor: u64) -> Option<Arc<Kernel>> {
        self.loaded[id.0].kernels.iter().find(|kernel| abi::kernel_descriptor(&kernel.name) == descriptor).cloned()
    }

    pub fn globals(&self, id: ModuleId) -> Range<u64> {
        self.loaded[id.0].globals.clone()
    }

    pub fn symbol_address(&self, id: ModuleId, symbol: &Symbol) -> u64 {
        let module = &self.loaded[id.0];
        let home = symbol.bank.map_or(Some(&module.globals), |bank| module.banks.get(&bank));
        home.map_or(0, |home| home.start.saturating_add(symbol.offset))
    }

    /// The banks as they are now, with the launch's sizes and arguments in bank 0.
    pub fn constants(
        &mut self,
        admitted: &Admitted,
        model: &Model,
        memory: &mut DeviceMemory,
    ) -> Result<Constants, Refusal> {
        let launch = &admitted.launch;
        let workspace = if admitted.options.cooperative { self.workspace(launch.stream, memory)? } else { 0 };
        let module = &self.loaded[launch.module.0];
        let shared = module.banks.iter().map(|(&number, range)| {
            Ok((
                number,
                if range.is_empty() {
                    Vec::new()
                } else {
                    memory.bytes(range.start, range.end - range.start)?.to_vec()
                },
            ))
        });
        let shared: Vec<_> = shared.collect::<Result<_, Refusal>>()?;
        let own = launch.kernel.constants.iter().map(|(&number, image)| (number, bank(image, module.globals.start)));
        let mut banks = vec![Vec::new()];
        for (number, bytes) in shared.into_iter().chain(own) {
            banks.resize(banks.len().max(usize::from(number) + 1), Vec::new());
            banks[usize::from(number)] = bytes;
        }
        let mut put = |offset: u32, bytes: &[u8]| {
            let (bank, end) = (&mut banks[0], offset as usize + bytes.len());
            bank.resize(bank.len().max(end.next_multiple_of(4)), 0);
            bank[offset as usize..end].copy_from_slice(bytes);
        };
        for (offset, constant) in DriverConstant::layout(launch.kernel.target) {
            put(offset, bytemuck::cast_slice(&words_of(constant, admitted, model, workspace)));
        }
        launch
            .kernel
            .parameters
            .iter()
            .zip(&launch.arguments)
            .for_each(|(parameter, bytes)| put(parameter.offset, bytes));
        Ok(Constants { banks })
    }

    pub fn workspace_of(&self, stream: usize) -> Option<u64> {
        self.workspaces.get(&stream).copied()
    }

    pub fn place_workspace(&mut self, stream: usize, address: u64) {
        self.workspaces.insert(stream, address);
    }

    /// Code and constants then lie as they would for a first launch.
    pub fn forget_lines(&mut self) {
        (self.places, self.lines_placed) = Default::default();
    }

    fn workspace(&mut self, stream: usize, memory: &mut DeviceMemory) -> Result<u64, Refusal> {
        Ok(match self.workspaces.entry(stream) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(memory.allocate("a grid's barrier", WORKSPACE_BYTES)?),
        })
    }

    /// The first lines of a launch's code and of its `banks` constant banks. They stay the same from
    /// launch to launch, so that the L2 can keep them.
    pub fn lines(&mut self, launch: &Launch, banks: usize) -> (Line, Vec<Line>) {
        let mut place = |name: String, bytes: u64| {
            *self.places.entry((launch.module, name)).or_insert_with(|| {
                // Far more room than any program fills, and wrapping round only aliases cache lines.
                let line = READ_ONLY_LINES + self.lines_placed % (1 << 27);
                self.lines_placed =
                    self.lines_placed.wrapping_add((bytes.div_ceil(LINE_BYTES.into()) as u32).next_multiple_of(2));
                line
            })
        };
        let kernel = &launch.kernel;
        let code = place(kernel.name.clone(), kernel.code.len() as u64 * INSTRUCTION_BYTES);
        let owner =
            |bank: usize| if bank == 0 || kernel.constants.contains_key(&(bank as u8)) { &kernel.name } else { "" };
        (
            code,
            (0..banks)
                .map(|bank| place(format!("{} bank {bank}", owner(bank)), abi::CONSTANT_BANK_BYTES.into()))
                .collect(),
        )
    }
}
