//! Launches, and what a program can ask and say of a kernel.

use super::properties::{DEFAULT_SHARED_BYTES, capability, most_block_shared_bytes};
use super::{Call, Calls, accept};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::protocol::Words;
use crate::device::{Launch, Manner, Occupancy};
use crate::isa::{Kernel, WARP_SIZE};
use crate::module::VARIABLE_BANK;

pub const CALLS: Calls = &[
    ("cudaLaunchKernel", |call, words| call.launch_words(words, false)),
    ("__cudaLaunchKernel", |call, words| call.launch_words(words, false)),
    ("cudaLaunchCooperativeKernel", |call, words| call.launch_words(words, true)),
    ("cudaLaunchKernelExC", |call, [configuration, stub, arguments, ..]| {
        call.launch_with_attributes(configuration, stub, arguments)
    }),
    ("cudaFuncGetAttributes", |call, [out, stub, ..]| call.describe_kernel(out, stub)),
    ("cudaFuncSetAttribute", |call, [stub, attribute, value, ..]| {
        call.set_attribute(stub, attribute as u32, value as u32)
    }),
    ("cudaFuncGetName", |call, [out, stub, ..]| {
        let (_, kernel) = call.kernel(stub)?;
        call.host.put(out, call.text(&kernel.name)?)
    }),
    ("cudaFuncSetCacheConfig", accept),
    ("cudaFuncSetSharedMemConfig", accept),
    ("cudaOccupancyMaxActiveBlocksPerMultiprocessor", occupancy),
    ("cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", occupancy),
];

/// Values of `cudaFuncAttribute`.
const MOST_DYNAMIC_SHARED_BYTES: u32 = 8;
const PREFERRED_CARVE_OUT: u32 = 9;
/// Values of `cudaLaunchAttributeID`. The hints are: none, a launch that may begin early, a priority, a carve-out.
const COOPERATIVE: u32 = 2;
const HINTS: [u32; 4] = [0, 6, 8, 14];
const ATTRIBUTE_BYTES: u64 = 72;

#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u64,
    pub stream: u64,
}

impl Configuration {
    /// A `dim3` takes two words.
    pub fn new([grid_xy, grid_z, block_xy, block_z]: [u64; 4], shared_bytes: u64, stream: u64) -> Self {
        let dim3 = |xy: u64, z: u64| [xy as u32, (xy >> 32) as u32, z as u32];
        Self { grid: dim3(grid_xy, grid_z), block: dim3(block_xy, block_z), shared_bytes, stream }
    }
}

fn occupancy(call: &mut Call, [out, stub, threads, dynamic_bytes, ..]: Words) -> Outcome {
    let ((_, kernel), threads) = (call.kernel(stub)?, threads as u32);
    require(threads as i32 > 0, Error::InvalidValue)?;
    let fits = threads <= call.most_threads(&kernel) && dynamic_bytes <= call.most_dynamic_bytes(stub, &kernel).into();
    call.host.put(out, if fits { call.blocks_per_sm(&kernel, threads, dynamic_bytes as u32) } else { 0 })
}

impl Call<'_, '_> {
    fn launch_words(&mut self, words: Words, cooperative: bool) -> Outcome {
        let [stub, grid_xy, grid_z, block_xy, block_z, arguments, shared_bytes, stream, ..] = words;
        let configuration = Configuration::new([grid_xy, grid_z, block_xy, block_z], shared_bytes, stream);
        self.launch(stub, configuration, arguments, cooperative)
    }

    fn launch_with_attributes(&mut self, address: u64, stub: u64, arguments: u64) -> Outcome {
        let [grid, block] = self.host.get(address)?;
        let [shared_bytes, stream, attributes, count] = self.host.get::<[u64; 4]>(address + 24)?;
        let mut cooperative = false;
        for index in 0..u64::from(count as u32) {
            match self.host.get::<[u32; 3]>(attributes + index * ATTRIBUTE_BYTES)? {
                [COOPERATIVE, _, value] => cooperative = value != 0,
                [id, ..] if HINTS.contains(&id) => {}
                [id, ..] => return Err(self.unsupported(&format!("cudaLaunchKernelEx with attribute {id}"))),
            }
        }
        self.launch(stub, Configuration { grid, block, shared_bytes, stream }, arguments, cooperative)
    }

    fn launch(&mut self, stub: u64, configuration: Configuration, arguments: u64, cooperative: bool) -> Outcome {
        let (Configuration { grid, block, shared_bytes, stream }, (module, kernel)) =
            (configuration, self.kernel(stub)?);
        require(shared_bytes <= self.most_dynamic_bytes(stub, &kernel).into(), Error::InvalidValue)?;
        let mut values = Vec::new();
        for (index, parameter) in (0..).zip(&kernel.parameters) {
            values.push(self.host.read(self.host.get(arguments + 8 * index)?, parameter.size.into())?);
        }
        let (module, shared_bytes) = (module.id, shared_bytes as u32);
        let launch = Launch { module, kernel, grid, block, shared_bytes, arguments: values, stream: 0 };
        self.check(&launch, cooperative)?;
        let manner = Manner { cooperative, functional: self.card.runs_functionally(&launch.kernel.name) };
        self.enqueue(stream, |device, stream| Ok(device.submit(Launch { stream, ..launch }, manner)?)).map(drop)
    }

    /// Gives the code that a card would for a launch that the device refuses.
    fn check(&mut self, launch: &Launch, cooperative: bool) -> Outcome {
        let (model, threads) = (self.card.model, launch.block.into_iter().fold(1, u32::saturating_mul));
        match launch.check(model) {
            Ok(occupancy) => require(!cooperative || occupancy.waves <= 1.0, Error::CooperativeLaunchTooLarge),
            Err(refusal) if !launch.kernel.unsupported.is_empty() => {
                self.complain(refusal.0);
                Err(Error::NotSupported)
            }
            Err(_) if threads <= model.launch.max_threads && self.blocks_per_sm(&launch.kernel, threads, 0) == 0 => {
                Err(Error::LaunchOutOfResources)
            }
            Err(_) if self.request.version < 13 => Err(Error::InvalidConfiguration),
            Err(_) => Err(Error::InvalidValue),
        }
    }

    fn describe_kernel(&mut self, out: u64, stub: u64) -> Outcome {
        let (module, kernel) = self.kernel(stub)?;
        let constant_bytes = module.program.constants.get(&VARIABLE_BANK).map_or(0, |bank| bank.size);
        self.host.put(out, [kernel.shared_bytes.into(), constant_bytes, u64::from(kernel.stack_bytes)])?;
        let (threads, dynamic_bytes) = (self.most_threads(&kernel), self.most_dynamic_bytes(stub, &kernel));
        let (virtual_version, real_version) = (module.architecture, capability(self.card.model));
        let (caches_in_l1, no_carve_out) = (0, u32::MAX);
        let counts = [
            threads,
            kernel.allocated_registers,
            virtual_version,
            real_version,
            caches_in_l1,
            dynamic_bytes,
            no_carve_out,
        ];
        let no_clusters = [0_u32; 6];
        self.host.write(out + 24, bytemuck::cast_slice(&[&counts[..], &no_clusters].concat()))
    }

    fn set_attribute(&mut self, stub: u64, attribute: u32, value: u32) -> Outcome {
        let (_, kernel) = self.kernel(stub)?;
        match attribute {
            MOST_DYNAMIC_SHARED_BYTES => {
                let most = most_block_shared_bytes(self.card.model).saturating_sub(kernel.shared_bytes);
                require(value <= most, Error::InvalidValue)?;
                self.process.modules.functions.entry(stub).and_modify(|known| known.most_dynamic_bytes = Some(value));
                Ok(())
            }
            PREFERRED_CARVE_OUT => Ok(()),
            _ => Err(self.unsupported(&format!("cudaFuncSetAttribute of attribute {attribute}"))),
        }
    }

    fn most_dynamic_bytes(&self, stub: u64, kernel: &Kernel) -> u32 {
        let default = DEFAULT_SHARED_BYTES.min(most_block_shared_bytes(self.card.model));
        self.process.modules.functions[&stub].most_dynamic_bytes.unwrap_or(default.saturating_sub(kernel.shared_bytes))
    }

    /// The largest block that the kernel's bounds and registers allow.
    fn most_threads(&self, kernel: &Kernel) -> u32 {
        let most = self.card.model.launch.max_threads.min(kernel.max_threads.unwrap_or(u32::MAX));
        let mut sizes = (1..=most.div_ceil(WARP_SIZE as u32)).rev().map(|warps| most.min(warps * WARP_SIZE as u32));
        sizes.find(|&threads| self.blocks_per_sm(kernel, threads, 0) > 0).unwrap_or(0)
    }

    fn blocks_per_sm(&self, kernel: &Kernel, threads: u32, dynamic_bytes: u32) -> u32 {
        Occupancy::of(self.card.model, kernel, 1, threads, dynamic_bytes).blocks_per_sm
    }
}
