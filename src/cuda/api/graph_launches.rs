//! Instantiating and launching graphs. A launch puts each chain of nodes in a stream of its own.

use std::collections::HashMap;

use super::graph::{Graph, Runnable};
use super::streams::NON_BLOCKING;
use super::tasks::Task;
use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome, require};

pub const CALLS: Calls = &[
    (
        "cudaGraphInstantiate cudaGraphInstantiateWithFlags cuGraphInstantiateWithFlags cuGraphInstantiate_v2",
        |call, [out, graph, ..]| call.instantiate(out, graph),
    ),
    ("cudaGraphInstantiateWithParams cuGraphInstantiateWithParams", |call, [out, graph, wishes, ..]| {
        call.instantiate(out, graph).and_then(|()| call.host.put(wishes + 16, [0_u32; 3]))
    }),
    ("cudaGraphExecDestroy cuGraphExecDestroy", |call, [runnable, ..]| {
        call.process.graphs.runnable.remove(&runnable).map(drop).ok_or(Error::InvalidValue)
    }),
    ("cudaGraphUpload cuGraphUpload", |call, [runnable, ..]| call.process.graphs.runnable(runnable).map(drop)),
    ("cudaGraphLaunch cuGraphLaunch", |call, [runnable, stream, ..]| call.launch_graph(runnable, stream)),
    ("cudaGraphExecUpdate cuGraphExecUpdate_v2", |call, [runnable, graph, out, ..]| {
        let new = call.process.graphs.get(graph)?.clone();
        let outcome = update(&mut call.process.graphs.runnable(runnable)?.graph, new);
        call.host.put(out, [outcome, 0, 0]).and(require(outcome == UPDATED, Error::GraphExecUpdateFailure))
    }),
];

/// Values of `cudaGraphExecUpdateResult`.
const UPDATED: u64 = 0;
const OTHER_SHAPE: u64 = 2;
const OTHER_KIND: u64 = 3;

fn update(graph: &mut Graph, new: Graph) -> u64 {
    if graph.shape() != new.shape() {
        return OTHER_SHAPE;
    } else if graph.nodes.values().zip(new.nodes.values()).any(|(old, new)| old.task.kind() != new.task.kind()) {
        return OTHER_KIND;
    }
    graph.nodes.values_mut().zip(new.nodes.into_values()).for_each(|(node, new)| node.task = new.task);
    UPDATED
}

impl Call<'_, '_> {
    fn instantiate(&mut self, out: u64, graph: u64) -> Outcome {
        let graph = self.process.graphs.get(graph)?.clone();
        let handle = graph.in_order().map(|_| self.new_handle()).ok_or(Error::InvalidValue)?;
        self.process.graphs.runnable.insert(handle, Runnable { graph, last: None });
        self.host.put(out, handle)
    }

    fn launch_graph(&mut self, handle: u64, stream: u64) -> Outcome {
        let Runnable { graph, last } = self.process.graphs.runnable(handle)?;
        let (task, last, latency) = (Task::Graph(graph.clone()), *last, self.card.model.driver.graph_latency);
        self.enqueue(stream, |device, stream| Ok(device.delay(stream, last, latency)))?;
        self.queue(stream, &task, true)?;
        self.process.graphs.runnable(handle)?.last = Some(self.mark(stream)?);
        self.await_callbacks()
    }

    /// The first chain is in `stream`, which also waits for the others' ends.
    pub(super) fn queue_graph(&mut self, stream: u64, graph: &Graph) -> Outcome {
        // Each chain's stream and last node, and each node's end.
        let (start, mut chains, mut ends) = (self.mark(stream)?, Vec::<(u64, u64)>::new(), HashMap::new());
        for handle in graph.in_order().ok_or(Error::InvalidValue)? {
            let node = &graph.nodes[&handle];
            let chain = chains.iter().position(|(_, last)| node.after.contains(last)).unwrap_or(chains.len());
            if chain == chains.len() {
                let known = if chain == 0 { Some(stream) } else { self.process.graphs.side_streams.pop() };
                chains.push((known.unwrap_or_else(|| self.create_stream(NON_BLOCKING, 0)), handle));
            }
            let (own, after) = (chains[chain].0, node.after.iter().map(|before| ends[before]).chain([start]));
            self.enqueue(own, |device, stream| Ok(device.mark(stream, after)))?;
            if node.is_enabled {
                self.queue(own, &node.task, true)?;
            }
            ends.insert(handle, self.mark(own)?);
            chains[chain].1 = handle;
        }
        self.process.graphs.side_streams.extend(chains.iter().skip(1).rev().map(|&(side, _)| side));
        self.enqueue(stream, |device, stream| Ok(device.mark(stream, chains.iter().map(|(_, last)| ends[last]))))
            .map(drop)
    }
}
