//! Launches, and the error codes of those that the card refuses.

use super::functions::percentage;
use super::tasks::Task;
use super::{Call, Calls};
use crate::cuda::RefusedLaunch;
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::protocol::Words;
use crate::device::{BadLaunch, Device, Launch, LaunchOptions, LaunchProblem, Placement};
use crate::isa::{Flow, Kernel, Operation};
use crate::module::short_name;

pub const CALLS: Calls = &[
    ("cudaLaunchKernel __cudaLaunchKernel", |call, words| call.launch_words(words, false)),
    ("cudaLaunchCooperativeKernel", |call, words| call.launch_words(words, true)),
    ("cuLaunchKernel", |call, words| call.launch_extents(words, words[10], false)),
    ("cuLaunchCooperativeKernel", |call, words| call.launch_extents(words, 0, true)),
    ("cudaLaunchKernelExC cuLaunchKernelEx", |call, [configuration, stub, arguments, extra, ..]| {
        let (configuration, wanted) = call.read_configuration(configuration)?;
        call.launch(stub, configuration, [arguments, if call.request.is_of_driver() { extra } else { 0 }], wanted)
    }),
    ("cudaOccupancyMaxActiveClusters cuOccupancyMaxActiveClusters", |call, [out, stub, configuration, ..]| {
        let (configuration, wanted) = call.read_configuration(configuration)?;
        let required = call.kernel(stub)?.1.clusters.required;
        let cluster = wanted.cluster.or(call.required_cluster(stub)).or(required).ok_or(Error::InvalidClusterSize)?;
        let count = call.resident_clusters(stub, configuration, cluster.into_iter().fold(1, u32::saturating_mul))?;
        call.host.put(out, count.ok_or(Error::InvalidClusterSize)?)
    }),
    (
        "cudaOccupancyMaxPotentialClusterSize cuOccupancyMaxPotentialClusterSize",
        |call, [out, stub, configuration, ..]| {
            let (configuration, mut most) = (call.read_configuration(configuration)?.0, 0);
            while call.resident_clusters(stub, configuration, most + 1)?.is_some_and(|count| count > 0) {
                most += 1;
            }
            call.host.put(out, most)
        },
    ),
];

/// Values of `cudaLaunchAttributeID`.
const PADDING: u32 = 0;
const COOPERATIVE: u32 = 2;
const CLUSTER_SIZE: u32 = 4;
const CLUSTER_POLICY: u32 = 5;
const MAY_BEGIN_EARLY: u32 = 6;
const PRIORITY: u32 = 8;
const FENCE_DOMAIN: u32 = 10;
const CARVE_OUT: u32 = 14;
const ATTRIBUTE_BYTES: u64 = 72;
/// The keys of a launch's `extra` list.
const END: u64 = 0;
const BUFFER: u64 = 1;
const BUFFER_BYTES: u64 = 2;

/// A launch that the card has accepted, with the values of its arguments.
#[derive(Clone)]
pub struct KernelCall {
    stub: u64,
    launch: Launch,
    /// Its priority is its stream's, unless it has one.
    options: LaunchOptions,
    priority: Option<i32>,
}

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

/// What a launch asks for beyond its configuration. It overrides what its kernel and its stream have.
#[derive(Default)]
struct LaunchAttributes {
    cooperative: bool,
    priority: Option<i32>,
    carve_out: Option<u32>,
    cluster: Option<[u32; 3]>,
}

impl Call<'_, '_> {
    fn launch_words(&mut self, words: Words, cooperative: bool) -> Outcome {
        let [stub, grid_xy, grid_z, block_xy, block_z, arguments, shared_bytes, stream, ..] = words;
        let configuration = Configuration::new([grid_xy, grid_z, block_xy, block_z], shared_bytes, stream);
        self.launch(
            stub,
            configuration,
            [arguments, 0],
            LaunchAttributes { cooperative, ..LaunchAttributes::default() },
        )
    }

    fn launch_extents(&mut self, words: Words, extra: u64, cooperative: bool) -> Outcome {
        let [stub, _, _, _, _, _, _, _, stream, arguments, ..] = words;
        let [_, x, y, z, width, height, depth, bytes, ..] = words.map(|word| word as u32);
        let configuration =
            Configuration { grid: [x, y, z], block: [width, height, depth], shared_bytes: bytes.into(), stream };
        self.launch(
            stub,
            configuration,
            [arguments, extra],
            LaunchAttributes { cooperative, ..LaunchAttributes::default() },
        )
    }

    /// From a `cudaKernelNodeParams`, with which the driver's starts too.
    pub(super) fn read_kernel_node(&mut self, address: u64) -> Outcome<KernelCall> {
        let ([stub, _, _, _, bytes, arguments, extra], [grid, block]) =
            (self.host.get::<[u64; 7]>(address)?, self.host.get(address + 8)?);
        // Its second version can name a library's kernel instead.
        let stub = if stub == 0 && self.request.name.ends_with("_v2") { self.host.get(address + 56)? } else { stub };
        let configuration = Configuration { grid, block, shared_bytes: (bytes as u32).into(), stream: 0 };
        self.prepare(stub, configuration, [arguments, extra], LaunchAttributes::default())
    }

    pub(super) fn describe_kernel_node(&mut self, out: u64, KernelCall { stub, launch, .. }: &KernelCall) -> Outcome {
        let places = launch.arguments.iter().map(|value| self.host.keep(value)).collect::<Outcome<Vec<_>>>()?;
        self.host.put(
            out,
            [*stub, 0, 0, 0, launch.shared_bytes.into(), self.host.keep(bytemuck::cast_slice(&places))?, 0],
        )?;
        self.host.put(out + 8, [launch.grid, launch.block])
    }

    /// From a list of their addresses, or from the one buffer that the list `extra` names.
    fn read_arguments(&self, kernel: &Kernel, [addresses, mut extra]: [u64; 2]) -> Outcome<Vec<Vec<u8>>> {
        if extra == 0 {
            let places = self.host.list(addresses, kernel.parameters.len() as u64)?.into_iter().zip(&kernel.parameters);
            return places.map(|(address, parameter)| self.host.read(address, parameter.size.into())).collect();
        }
        require(addresses == 0, Error::InvalidValue)?;
        let (mut buffer, mut bytes) = (0, 0);
        loop {
            match self.host.get(extra)? {
                END => break,
                BUFFER => buffer = self.host.get(extra + 8)?,
                BUFFER_BYTES => bytes = self.host.get(self.host.get(extra + 8)?)?,
                _ => return Err(Error::InvalidValue),
            }
            extra += 16;
        }
        let needed = kernel.packed_parameters().last().map_or(0, |last| last.end as u64);
        let packed = self.host.list(buffer, needed.min(bytes))?;
        kernel
            .packed_parameters()
            .map(|place| packed.get(place).map(Vec::from).ok_or(Error::LaunchOutOfResources))
            .collect()
    }

    fn read_configuration(&mut self, address: u64) -> Outcome<(Configuration, LaunchAttributes)> {
        let [grid, block] = self.host.get(address)?;
        let [shared_bytes, stream, attributes, count] = self.host.get::<[u64; 4]>(address + 24)?;
        let shared_bytes = if self.request.is_of_driver() { (shared_bytes as u32).into() } else { shared_bytes };
        let mut wanted = LaunchAttributes::default();
        for index in 0..u64::from(count as u32) {
            let attribute = attributes + index * ATTRIBUTE_BYTES;
            match self.host.get::<[u32; 3]>(attribute)? {
                [PADDING, ..] | [MAY_BEGIN_EARLY | CLUSTER_POLICY | FENCE_DOMAIN, _, 0] => {}
                [CLUSTER_SIZE, ..] => wanted.cluster = Some(self.host.get(attribute + 8)?),
                [CLUSTER_POLICY, ..] => self.ignore("cudaLaunchAttributeClusterSchedulingPolicyPreference")?,
                [COOPERATIVE, _, value] => wanted.cooperative = value != 0,
                [MAY_BEGIN_EARLY, ..] => self.ignore("cudaLaunchAttributeProgrammaticStreamSerialization")?,
                [PRIORITY, _, value] => wanted.priority = Some(value as i32),
                [CARVE_OUT, _, value] => wanted.carve_out = percentage(value)?,
                [id, ..] => return Err(self.unsupported(&format!("cudaLaunchKernelEx with attribute {id}"))),
            }
        }
        Ok((Configuration { grid, block, shared_bytes, stream }, wanted))
    }

    /// How many clusters of a size the card holds at once, unless the kernel may not have that size.
    fn resident_clusters(&mut self, stub: u64, configuration: Configuration, size: u32) -> Outcome<Option<u32>> {
        let ((_, kernel), model) = (self.kernel(stub)?, self.card.model);
        let (threads, bytes) =
            (configuration.block.into_iter().fold(1, u32::saturating_mul), configuration.shared_bytes);
        let blocks_per_sm = self.resident_blocks(stub, threads, bytes)?.min(model.block_clusters.max_blocks);
        let is_allowed = (1..=self.largest_cluster(stub, &kernel)).contains(&size);
        Ok(is_allowed.then(|| Placement::new(model).capacity(size, blocks_per_sm)))
    }

    fn launch(
        &mut self,
        stub: u64,
        configuration: Configuration,
        arguments: [u64; 2],
        wanted: LaunchAttributes,
    ) -> Outcome {
        let call = self.prepare(stub, configuration, arguments, wanted)?;
        self.submit(configuration.stream, Task::Launch(call))
    }

    fn prepare(
        &mut self,
        stub: u64,
        configuration: Configuration,
        arguments: [u64; 2],
        wanted: LaunchAttributes,
    ) -> Outcome<KernelCall> {
        let (Configuration { grid, block, shared_bytes, .. }, (module, kernel)) = (configuration, self.kernel(stub)?);
        let allowed = self.most_dynamic_bytes(stub, &kernel);
        if shared_bytes > allowed.into() {
            let reason = format!(
                "kernel `{}` asks for {shared_bytes} bytes of dynamic shared memory, and is allowed {allowed}",
                short_name(&kernel.name)
            );
            return Err(self.refuse(&kernel.name, configuration, Error::InvalidValue, reason));
        }
        let (values, shared_bytes) = (self.read_arguments(&kernel, arguments)?, shared_bytes as u32);
        let cluster = wanted.cluster.or(self.required_cluster(stub));
        let launch = Launch { module, kernel, grid, block, cluster, shared_bytes, arguments: values, stream: 0 };
        let most = self.largest_cluster(stub, &launch.kernel);
        if launch.cluster_blocks() > most.max(1) {
            let name = short_name(&launch.kernel.name);
            let reason = format!(
                "kernel `{name}` asks for clusters of {} blocks, and is allowed {most}",
                launch.cluster_blocks()
            );
            return Err(self.refuse(&launch.kernel.name, configuration, Error::InvalidClusterSize, reason));
        }
        let carve_out = wanted.carve_out.or(self.carve_out(stub));
        let options = LaunchOptions { cooperative: wanted.cooperative, carve_out, ..LaunchOptions::default() };
        launch.check(self.card.model, options).map_err(|bad| self.explain(&launch.kernel.name, configuration, bad))?;
        Ok(KernelCall { stub, launch, options, priority: wanted.priority })
    }

    pub(super) fn queue_launch(&mut self, stream: u64, call: &KernelCall, is_in_graph: bool) -> Outcome {
        self.refuse_if_captured(stream, Error::StreamCaptureUnsupported)?;
        let (launch, priority) = (call.launch.clone(), call.priority.unwrap_or(self.stream_priority(stream)?));
        let options = LaunchOptions {
            functional: self.card.runs_functionally(&launch.kernel.name),
            warms_caches: self.card.needs_warm_caches(),
            priority: self.clamp_priority(priority).unsigned_abs(),
            overhead: is_in_graph.then_some(self.card.model.driver.node_overhead),
            ..call.options
        };
        let mut operations = launch.kernel.code.iter().map(|instruction| &instruction.operation);
        self.process.may_poll |=
            operations.any(|operation| matches!(operation, Operation::Sleep | Operation::Flow(Flow::Yield)));
        let add = |device: &mut Device, stream| {
            device.launch(Launch { stream, ..launch }, options).map_err(|_| Error::Unknown)
        };
        self.enqueue(stream, add).map(drop)
    }

    /// Gives the code that a card would.
    fn explain(&mut self, kernel: &str, configuration: Configuration, bad: BadLaunch) -> Error {
        let error = match bad.problem {
            LaunchProblem::Unreadable(_) | LaunchProblem::NoCode | LaunchProblem::Unmodelled(_) => {
                self.complain(bad.to_string());
                return Error::NotSupported;
            }
            LaunchProblem::Lacking { .. } => Error::NoKernelImageForDevice,
            LaunchProblem::Configuration(_) if self.request.runtime == Some(12) => Error::InvalidConfiguration,
            LaunchProblem::Configuration(_) => Error::InvalidValue,
            LaunchProblem::Cluster { .. } => Error::InvalidClusterSize,
            LaunchProblem::Resources(_) => Error::LaunchOutOfResources,
            LaunchProblem::TooLarge => Error::CooperativeLaunchTooLarge,
        };
        self.refuse(kernel, configuration, error, bad.to_string())
    }

    /// Many programs never look at a launch's error code, so the report does.
    fn refuse(&mut self, kernel: &str, configuration: Configuration, code: Error, reason: String) -> Error {
        let (Configuration { grid, block, shared_bytes: dynamic_shared_bytes, .. }, [error, _]) =
            (configuration, Error::describe(code as u32));
        let refused =
            RefusedLaunch { kernel: kernel.to_owned(), grid, block, dynamic_shared_bytes, error, reason, count: 1 };
        self.card.program.note_refusal(refused);
        code
    }
}
