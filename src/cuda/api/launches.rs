//! Launches, and the error codes of those that the card refuses.

use super::functions::percentage;
use super::{Call, Calls};
use crate::cuda::RefusedLaunch;
use crate::cuda::error::{Error, Outcome};
use crate::cuda::protocol::Words;
use crate::device::{BadLaunch, Device, Launch, LaunchOptions, LaunchProblem, Placement};
use crate::isa::{Flow, Operation};

pub const CALLS: Calls = &[
    ("cudaLaunchKernel", |call, words| call.launch_words(words, false)),
    ("__cudaLaunchKernel", |call, words| call.launch_words(words, false)),
    ("cudaLaunchCooperativeKernel", |call, words| call.launch_words(words, true)),
    ("cudaLaunchKernelExC", |call, [configuration, stub, arguments, ..]| {
        let (configuration, wanted) = call.read_configuration(configuration)?;
        call.launch(stub, configuration, arguments, wanted)
    }),
    ("cudaOccupancyMaxActiveClusters", |call, [out, stub, configuration, ..]| {
        let (configuration, wanted) = call.read_configuration(configuration)?;
        let required = call.kernel(stub)?.1.clusters.required;
        let cluster = wanted.cluster.or(call.required_cluster(stub)).or(required).ok_or(Error::InvalidClusterSize)?;
        let count = call.resident_clusters(stub, configuration, cluster.into_iter().fold(1, u32::saturating_mul))?;
        call.host.put(out, count.ok_or(Error::InvalidClusterSize)?)
    }),
    ("cudaOccupancyMaxPotentialClusterSize", |call, [out, stub, configuration, ..]| {
        let (configuration, mut most) = (call.read_configuration(configuration)?.0, 0);
        while call.resident_clusters(stub, configuration, most + 1)?.is_some_and(|count| count > 0) {
            most += 1;
        }
        call.host.put(out, most)
    }),
];

/// Values of `cudaLaunchAttributeID`.
const PADDING: u32 = 0;
const COOPERATIVE: u32 = 2;
const CLUSTER_SIZE: u32 = 4;
const CLUSTER_POLICY: u32 = 5;
const MAY_BEGIN_EARLY: u32 = 6;
const PRIORITY: u32 = 8;
const CARVE_OUT: u32 = 14;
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
        self.launch(stub, configuration, arguments, LaunchAttributes { cooperative, ..LaunchAttributes::default() })
    }

    fn read_configuration(&mut self, address: u64) -> Outcome<(Configuration, LaunchAttributes)> {
        let [grid, block] = self.host.get(address)?;
        let [shared_bytes, stream, attributes, count] = self.host.get::<[u64; 4]>(address + 24)?;
        let mut wanted = LaunchAttributes::default();
        for index in 0..u64::from(count as u32) {
            let attribute = attributes + index * ATTRIBUTE_BYTES;
            match self.host.get::<[u32; 3]>(attribute)? {
                [PADDING, ..] | [MAY_BEGIN_EARLY | CLUSTER_POLICY, _, 0] => {}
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

    fn launch(&mut self, stub: u64, configuration: Configuration, arguments: u64, wanted: LaunchAttributes) -> Outcome {
        let (Configuration { grid, block, shared_bytes, stream }, (module, kernel)) =
            (configuration, self.kernel(stub)?);
        let allowed = self.most_dynamic_bytes(stub, &kernel);
        if shared_bytes > allowed.into() {
            let reason = format!(
                "kernel `{}` asks for {shared_bytes} bytes of dynamic shared memory, and is allowed {allowed}",
                crate::module::short_name(&kernel.name)
            );
            return Err(self.refuse(&kernel.name, configuration, Error::InvalidValue, reason));
        }
        let mut values = Vec::new();
        for (index, parameter) in (0..).zip(&kernel.parameters) {
            values.push(self.host.read(self.host.get(arguments + 8 * index)?, parameter.size.into())?);
        }
        let (module, shared_bytes) = (module.id, shared_bytes as u32);
        let cluster = wanted.cluster.or(self.required_cluster(stub));
        let launch = Launch { module, kernel, grid, block, cluster, shared_bytes, arguments: values, stream: 0 };
        if let most = self.largest_cluster(stub, &launch.kernel)
            && launch.cluster_blocks() > most.max(1)
        {
            let name = crate::module::short_name(&launch.kernel.name);
            let reason = format!(
                "kernel `{name}` asks for clusters of {} blocks, and is allowed {most}",
                launch.cluster_blocks()
            );
            return Err(self.refuse(&launch.kernel.name, configuration, Error::InvalidClusterSize, reason));
        }
        let priority = wanted.priority.unwrap_or(self.stream_priority(stream)?);
        let mut options = LaunchOptions {
            cooperative: wanted.cooperative,
            functional: false,
            priority: self.clamp_priority(priority).unsigned_abs(),
            carve_out: wanted.carve_out.or(self.carve_out(stub)),
        };
        launch.check(self.card.model, options).map_err(|bad| self.explain(&launch.kernel.name, configuration, bad))?;
        options.functional = self.card.runs_functionally(&launch.kernel.name);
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
            LaunchProblem::Configuration(_) if self.process.identity.version < 13 => Error::InvalidConfiguration,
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
