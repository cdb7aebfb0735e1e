//! Runs a scenario on a real card.

use std::sync::Arc;

use indexmap::IndexMap;

use super::driver::{Allocation, Gpu};
use super::measurement::{Caches, Card};
use crate::files::InputError;
use crate::isa::Program;
use crate::scenario::Scenario;

/// Reads one word of each sector, so that the L2 is left with clean lines that no scenario uses.
const EVICTION_PTX: &str = "\
.version 6.0
.target sm_50
.address_size 64
.entry evict(.param .u64 filler) {
    .reg .b32 index, thread, word;
    .reg .b64 address;
    mov.u32 index, %ctaid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 index, index, 1024, thread;
    ld.param.u64 address, [filler];
    mad.wide.u32 address, index, 32, address;
    ld.volatile.global.u32 word, [address];
    ret;
}\0";
const EVICTED_PER_BLOCK: u64 = 1024 * 32;
/// Replacement is not strictly by age, so one L2's worth of filler would leave lines behind.
const FILLER_PER_L2_BYTE: u64 = 4;

/// An open card.
pub struct Bench {
    gpu: Gpu,
    pub card: Card,
}

/// The buffers of a run that has ended.
pub struct Buffers<'bench> {
    gpu: &'bench Gpu,
    allocations: IndexMap<&'bench str, (Allocation<'bench>, usize)>,
}

impl Buffers<'_> {
    pub fn read(&self, name: &str) -> Result<Vec<u8>, InputError> {
        let (allocation, bytes) = &self.allocations[name];
        self.gpu.read(allocation.address, *bytes)
    }
}

impl Bench {
    pub fn open() -> Result<Self, InputError> {
        let gpu = Gpu::open()?;
        Ok(Self { card: gpu.card()?, gpu })
    }

    /// Runs the scenario from fresh buffers, its launches back to back. With `None`, the caches are left to the
    /// profiler.
    pub fn run<'a>(
        &'a self,
        scenario: &'a Scenario,
        cubin: &[u8],
        caches: Option<Caches>,
    ) -> Result<Buffers<'a>, InputError> {
        let (gpu, module) = (&self.gpu, self.gpu.load(cubin)?);
        let mut allocations = IndexMap::new();
        for (name, buffer) in &scenario.buffers {
            let (allocation, bytes) = (gpu.allocate(buffer.bytes() as usize)?, buffer.bytes() as usize);
            match buffer.init {
                Some(_) => gpu.write(allocation.address, &buffer.contents())?,
                None => gpu.zero(allocation.address, bytes)?,
            }
            allocations.insert(name.as_str(), (allocation, bytes));
        }
        for (name, array) in &scenario.symbols {
            let blame = |error| scenario.document.blame(&["symbols", name], error);
            let (address, size) = module.symbol(name).map_err(blame)?;
            if array.bytes() > size as u64 {
                return Err(blame(InputError::new(format!("`{name}` has only {size} bytes"))));
            }
            gpu.write(address, &array.contents())?;
        }
        let mut addresses: IndexMap<_, _> = allocations.iter().map(|(&name, (held, _))| (name, held.address)).collect();
        let mut textures = Vec::new();
        for (name, table) in &scenario.textures {
            let texture = gpu.texture(&table.over(&scenario.buffers[&table.buffer], addresses[table.buffer.as_str()]));
            let texture = texture.map_err(|error| scenario.document.blame(&["textures", name], error))?;
            addresses.insert(name, textures.push_mut(texture).handle);
        }

        let program =
            Program { kernels: module.signatures()?.into_iter().map(Arc::new).collect(), ..Program::default() };
        let mut launches = Vec::new();
        for (index, call) in scenario.launches.iter().enumerate() {
            let function = module.function(&scenario.kernel_of(index, &program)?.name)?;
            launches.push((function, call, call.arguments(|name| addresses[name])));
        }
        let launch_all = || {
            launches.iter().enumerate().try_for_each(|(index, (function, call, arguments))| {
                (function.allow_shared_bytes(call.shared_bytes))
                    .and_then(|()| function.launch(call.grid, call.block, call.cluster, call.shared_bytes, arguments))
                    .map_err(|error| scenario.document.blame(&["launch", &index.to_string()], error))
            })
        };
        match caches {
            Some(Caches::Cold) => self.with_cold_caches(|| gpu.profiled(launch_all))?,
            Some(Caches::Warm) => launch_all().and_then(|()| gpu.profiled(launch_all))?,
            None => gpu.profiled(launch_all)?,
        }
        Ok(Buffers { gpu, allocations })
    }

    fn with_cold_caches(&self, run: impl FnOnce() -> Result<(), InputError>) -> Result<(), InputError> {
        let blocks = FILLER_PER_L2_BYTE * self.card.l2_bytes / EVICTED_PER_BLOCK;
        let filler = self.gpu.allocate((blocks * EVICTED_PER_BLOCK) as usize)?;
        let module = self.gpu.load(EVICTION_PTX.as_bytes())?;
        module.function("evict")?.launch(
            [blocks as u32, 1, 1],
            [1024, 1, 1],
            None,
            0,
            &[filler.address.to_le_bytes().into()],
        )?;
        run()
    }
}
