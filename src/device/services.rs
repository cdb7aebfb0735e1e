//! What kernels ask of the driver: memory from the heap, and launches of other kernels. It is done between windows, in order
//! of cycle, SM and warp.

use std::collections::HashMap;

use super::heap::Heap;
use super::modules::Modules;
use super::streams::{Admitted, Work};
use super::{Engine, Launch, LaunchOptions, ModuleId, Ticket};
use crate::isa::abi::DriverFunction;
use crate::isa::{WARP_SIZE, lanes_of};
use crate::model::Model;
use crate::sm::{DriverCall, Frozen};

/// Values of `cudaError_t`.
const INVALID_CONFIGURATION: u32 = 9;
const INVALID_FUNCTION: u32 = 98;
/// Handles of streams. Lower ones stand for the block's own.
const TAIL_LAUNCH: u64 = 3;
const FIRE_AND_FORGET: u64 = 4;
/// The queues of kernels' streams are numbered from here, apart from the host's. Their numbers are their handles.
const FIRST_QUEUE: usize = 1 << 30;
const PARAMETER_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Services {
    pub heap: Heap,
    /// The launches that can call the driver and have not ended, by their grids' ids.
    parents: HashMap<u64, Parent>,
    /// The launches whose arguments are being written, by where.
    prepared: HashMap<u64, Launch>,
    spare_buffers: Vec<u64>,
    queues: usize,
}

struct Parent {
    ticket: Ticket,
    module: ModuleId,
    stream: usize,
    options: LaunchOptions,
    /// The queue of each block's own stream.
    queues: HashMap<[u32; 3], usize>,
    /// By block, warp and lane.
    errors: HashMap<([u32; 3], u32, usize), u32>,
    children: Vec<Ticket>,
    tails: Vec<Admitted>,
}

impl Parent {
    /// The launch that a call's `words` ask for, with zeros as arguments, or the thread's error.
    fn child(&self, descriptor: u64, words: [u32; 9], modules: &Modules, model: &Model) -> Result<Launch, u32> {
        let [_, _, x, y, z, width, height, depth, shared_bytes] = words;
        let kernel = modules.kernel_described_by(self.module, descriptor).ok_or(INVALID_FUNCTION)?;
        let arguments = kernel.parameters.iter().map(|parameter| vec![0; parameter.size as usize]).collect();
        let (grid, block, module, stream) = ([x, y, z], [width, height, depth], self.module, self.stream);
        let launch = Launch { module, kernel, grid, block, cluster: None, shared_bytes, arguments, stream };
        launch.check(model, LaunchOptions::default()).or(Err(INVALID_CONFIGURATION))?;
        Ok(launch)
    }
}

impl Services {
    pub fn begin(&mut self, ticket: Ticket, Admitted { launch, options, grid_id, .. }: &Admitted) {
        let (queues, errors, children, tails) = Default::default();
        let parent = Parent {
            ticket,
            module: launch.module,
            stream: launch.stream,
            options: *options,
            queues,
            errors,
            children,
            tails,
        };
        self.parents.insert(*grid_id, parent);
    }

    fn new_queue(&mut self) -> usize {
        self.queues += 1;
        FIRST_QUEUE + self.queues
    }
}

impl Engine {
    pub(super) fn serve_calls(&mut self, frozen: &mut Frozen, modules: &Modules) {
        for call in frozen.driver.take_calls() {
            self.shortcuts.repeats.stop_watching();
            self.captured.iter_mut().for_each(|captured| captured.has_called_driver = true);
            let mut answers = [None; WARP_SIZE];
            lanes_of(call.lanes).for_each(|lane| answers[lane] = self.serve(&call, lane, frozen, modules));
            frozen.driver.answer(&call, answers);
        }
    }

    /// Fails if the thread has misused it.
    fn serve(&mut self, call: &DriverCall, lane: usize, frozen: &mut Frozen, modules: &Modules) -> Option<u64> {
        let (words, thread) = (call.arguments.map(|word| word.0[lane]), (call.block, call.warp, lane));
        let [first, second] = [0, 2].map(|low| u64::from(words[low]) | u64::from(words[low + 1]) << 32);
        let (services, memory) = (&mut self.services, &mut frozen.memory);
        let parent = services.parents.get_mut(&call.grid)?;
        match call.function {
            DriverFunction::Allocate => Some(services.heap.allocate(first, memory).unwrap_or(0)),
            DriverFunction::Free if first == 0 => Some(0),
            DriverFunction::Free => services.heap.free(first).map(|()| 0),
            DriverFunction::PrepareLaunch => {
                let launch = parent.child(first, words, modules, &frozen.model);
                let Ok(launch) = launch.map_err(|error| parent.errors.insert(thread, error)) else { return Some(0) };
                let buffer = services
                    .spare_buffers
                    .pop()
                    .or_else(|| memory.allocate("a launch's arguments", PARAMETER_BYTES).ok())?;
                services.prepared.insert(buffer, launch);
                Some(buffer)
            }
            DriverFunction::Launch => self.launch_child(call, [first, second], frozen).map(|()| 0),
            DriverFunction::TakeLastError => Some(parent.errors.remove(&thread).unwrap_or(0).into()),
            DriverFunction::PeekAtLastError => Some(parent.errors.get(&thread).copied().unwrap_or(0).into()),
            DriverFunction::CreateStream => Some(services.new_queue() as u64),
            DriverFunction::DestroyStream | DriverFunction::Print | DriverFunction::FailAssertion => Some(0),
        }
    }

    fn launch_child(&mut self, call: &DriverCall, [buffer, stream]: [u64; 2], frozen: &Frozen) -> Option<()> {
        let (mut launch, new_queue) = (self.services.prepared.remove(&buffer)?, self.services.new_queue());
        self.services.spare_buffers.push(buffer);
        let (parent, packed) = (self.services.parents.get_mut(&call.grid)?, frozen.memory.bytes_from(buffer)?);
        launch.arguments =
            launch.kernel.packed_parameters().map(|place| packed.get(place).map(Vec::from)).collect::<Option<_>>()?;
        let overhead = Some(frozen.model.driver.child_overhead);
        let options = LaunchOptions { cooperative: false, carve_out: None, overhead, ..parent.options };
        self.submitted_launches += 1;
        let occupancy = launch.check(&frozen.model, options).ok()?;
        let admitted = Admitted { launch, occupancy, options, trial: None, grid_id: self.submitted_launches };
        let queue = match stream {
            TAIL_LAUNCH => {
                parent.tails.push(admitted);
                return Some(());
            }
            FIRE_AND_FORGET => new_queue,
            ..TAIL_LAUNCH => *parent.queues.entry(call.block).or_insert(new_queue),
            _ => Some(stream as usize).filter(|queue| (FIRST_QUEUE..new_queue).contains(queue))?,
        };
        let asked = self.streams.new_ticket();
        let call_cycles = if options.functional { 0 } else { frozen.model.driver.child_call_cycles };
        self.streams.finish(asked, self.now + call_cycles);
        parent.children.push(self.streams.queue(queue, Work::Launch(admitted), [asked]));
        Some(())
    }

    /// Hears that a launch's own blocks have ended. Its stream goes on once its children have too, and then its tail launches.
    pub(super) fn end_grid(&mut self, ticket: Ticket, cycle: u64) {
        let parent = self.services.parents.extract_if(|_, parent| parent.ticket == ticket).next();
        let Some((_, Parent { children, tails, .. })) =
            parent.filter(|(_, parent)| parent.children.len() + parent.tails.len() > 0)
        else {
            return self.streams.finish(ticket, cycle);
        };
        let (queue, own) = (self.services.new_queue(), self.streams.new_ticket());
        self.streams.finish(own, cycle);
        self.streams.queue(queue, Work::Mark(0), children.into_iter().chain([own]));
        tails
            .into_iter()
            .map(Work::Launch)
            .chain([Work::End(ticket)])
            .for_each(|work| _ = self.streams.queue(queue, work, None));
    }
}
