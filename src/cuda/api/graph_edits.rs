//! Building, changing and reading graphs.

use std::collections::HashMap;

use super::copies::{CopyTask, FillTask};
use super::graph::{Graph, Node};
use super::tasks::Task;
use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::protocol::Words;

pub const CALLS: Calls = &[
    ("cudaGraphCreate cuGraphCreate", |call, [out, flags, ..]| {
        require(flags as u32 == 0, Error::InvalidValue).and_then(|()| call.add_graph(out, Graph::default()))
    }),
    ("cudaGraphClone cuGraphClone", |call, [out, graph, ..]| {
        call.process.graphs.get(graph).cloned().and_then(|graph| call.add_graph(out, graph))
    }),
    ("cudaGraphDestroy cuGraphDestroy", |call, [graph, ..]| call.process.graphs.destroy(graph)),
    ("cudaGraphAddKernelNode cuGraphAddKernelNode cuGraphAddKernelNode_v2", |call, words| call.add_node(words, launch)),
    ("cudaGraphAddMemcpyNode cuGraphAddMemcpyNode", |call, words| call.add_node(words, copy)),
    ("cudaGraphAddMemcpyNode1D", |call, words| call.add_node(words, copy_bytes)),
    ("cudaGraphAddMemsetNode cuGraphAddMemsetNode", |call, words| call.add_node(words, fill)),
    ("cudaGraphAddHostNode cuGraphAddHostNode", |call, words| call.add_node(words, callback)),
    ("cudaGraphAddChildGraphNode cuGraphAddChildGraphNode", |call, words| call.add_node(words, child)),
    ("cudaGraphAddEmptyNode cuGraphAddEmptyNode", |call, words| call.add_node(words, |_, _| Ok(Task::Nothing))),
    ("cudaGraphAddEventRecordNode cuGraphAddEventRecordNode", |call, words| {
        call.add_node(words, |_, [event, ..]| Ok(Task::Record(event)))
    }),
    ("cudaGraphAddEventWaitNode cuGraphAddEventWaitNode", |call, words| {
        call.add_node(words, |_, [event, ..]| Ok(Task::Await(event)))
    }),
    ("cudaGraphKernelNodeSetParams cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2", |call, words| {
        call.set_task(words, launch)
    }),
    ("cudaGraphMemcpyNodeSetParams cuGraphMemcpyNodeSetParams", |call, words| call.set_task(words, copy)),
    ("cudaGraphMemcpyNodeSetParams1D", |call, words| call.set_task(words, copy_bytes)),
    ("cudaGraphMemsetNodeSetParams cuGraphMemsetNodeSetParams", |call, words| call.set_task(words, fill)),
    ("cudaGraphHostNodeSetParams cuGraphHostNodeSetParams", |call, words| call.set_task(words, callback)),
    (
        "cudaGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2",
        |call, words| call.set_runnable_task(words, launch),
    ),
    ("cudaGraphExecMemcpyNodeSetParams cuGraphExecMemcpyNodeSetParams", |call, words| {
        call.set_runnable_task(words, copy)
    }),
    ("cudaGraphExecMemcpyNodeSetParams1D", |call, words| call.set_runnable_task(words, copy_bytes)),
    ("cudaGraphExecMemsetNodeSetParams cuGraphExecMemsetNodeSetParams", |call, words| {
        call.set_runnable_task(words, fill)
    }),
    ("cudaGraphExecHostNodeSetParams cuGraphExecHostNodeSetParams", |call, words| {
        call.set_runnable_task(words, callback)
    }),
    ("cudaGraphNodeSetEnabled cuGraphNodeSetEnabled", |call, [runnable, node, is_enabled, ..]| {
        call.runnable_node(runnable, node).map(|node| node.is_enabled = is_enabled as u32 != 0)
    }),
    ("cudaGraphNodeGetEnabled cuGraphNodeGetEnabled", |call, [runnable, node, out, ..]| {
        call.host.put(out, u32::from(call.runnable_node(runnable, node)?.is_enabled))
    }),
    ("cudaGraphDestroyNode cuGraphDestroyNode", |call, [node, ..]| {
        let graphs = &mut call.process.graphs;
        graphs.owners.get(&node).map_or(Ok(()), |&graph| graphs.require_finished(graph))?;
        let graph = graphs.owner(node)?;
        graph.nodes.shift_remove(&node);
        graph.nodes.values_mut().for_each(|other| other.after.retain(|&before| before != node));
        graphs.owners.remove(&node);
        Ok(())
    }),
    (
        "cudaGraphAddDependencies cudaGraphAddDependencies_v2 cuGraphAddDependencies cuGraphAddDependencies_v2",
        |call, words| {
            call.change_edges(words, |after, from| {
                require(!after.contains(&from), Error::InvalidValue).map(|()| after.push(from))
            })
        },
    ),
    (
        "cudaGraphRemoveDependencies cudaGraphRemoveDependencies_v2 cuGraphRemoveDependencies cuGraphRemoveDependencies_v2",
        |call, words| {
            call.change_edges(words, |after, from| {
                require(after.extract_if(.., |known| *known == from).count() > 0, Error::InvalidValue)
            })
        },
    ),
    ("cudaGraphGetNodes cuGraphGetNodes", |call, [graph, out, count, ..]| {
        call.list_nodes(graph, [out, count], |_| true)
    }),
    ("cudaGraphGetRootNodes cuGraphGetRootNodes", |call, [graph, out, count, ..]| {
        call.list_nodes(graph, [out, count], |node| node.after.is_empty())
    }),
    (
        "cudaGraphGetEdges cudaGraphGetEdges_v2 cuGraphGetEdges cuGraphGetEdges_v2",
        |call, words @ [graph, from, to, ..]| {
            let (starts, ends): (Vec<_>, Vec<_>) = call.process.graphs.get(graph)?.edges().unzip();
            let count = call.after_edge_data(words, 3);
            call.put_list(from, count, &starts).and_then(|()| call.put_list(to, count, &ends))
        },
    ),
    ("cudaGraphNodeGetType cuGraphNodeGetType", |call, [node, out, ..]| {
        call.host.put(out, call.process.graphs.node(node)?.task.kind())
    }),
    (
        "cudaGraphKernelNodeGetParams cuGraphKernelNodeGetParams cuGraphKernelNodeGetParams_v2",
        |call, [node, out, ..]| {
            let Task::Launch(launch) = call.process.graphs.node(node)?.task.clone() else {
                return Err(Error::InvalidValue);
            };
            call.describe_kernel_node(out, &launch)
        },
    ),
];

/// Makes a task of the arguments that follow those that say where it goes.
type Reader = fn(&mut Call, [u64; 4]) -> Outcome<Task>;

fn launch(call: &mut Call, [parameters, ..]: [u64; 4]) -> Outcome<Task> {
    call.read_kernel_node(parameters).map(Task::Launch)
}

fn copy(call: &mut Call, [parameters, ..]: [u64; 4]) -> Outcome<Task> {
    call.read_volume(parameters).and_then(|copy| call.check_copy(copy).map(|()| Task::Copy(copy)))
}

fn copy_bytes(call: &mut Call, [to, from, bytes, kind]: [u64; 4]) -> Outcome<Task> {
    let copy = CopyTask::of_bytes(to, from, bytes, kind);
    call.check_copy(copy).map(|()| Task::Copy(copy))
}

fn fill(call: &mut Call, [parameters, ..]: [u64; 4]) -> Outcome<Task> {
    let [to, pitch, element, width, height] = call.host.get::<[u64; 5]>(parameters)?;
    FillTask::of_elements([to, if height > 1 { pitch } else { u64::MAX }], element, element >> 32, [width, height])
        .map(Task::Fill)
}

fn callback(call: &mut Call, [parameters, ..]: [u64; 4]) -> Outcome<Task> {
    let [function, data] = call.host.get(parameters)?;
    require(function != 0, Error::InvalidValue).map(|()| Task::Callback { function, data })
}

fn child(call: &mut Call, [graph, ..]: [u64; 4]) -> Outcome<Task> {
    call.process.graphs.get(graph).cloned().map(Task::Graph)
}

fn replace_task(node: &mut Node, task: Task) -> Outcome {
    require(node.task.kind() == task.kind(), Error::InvalidValue).map(|()| node.task = task)
}

impl Call<'_, '_> {
    /// Its nodes get handles of their own.
    fn add_graph(&mut self, out: u64, graph: Graph) -> Outcome {
        let handle = self.new_handle();
        let renamed: HashMap<_, _> = graph.nodes.keys().map(|&old| (old, self.new_handle())).collect();
        let rename = |(old, node): (u64, Node)| {
            (renamed[&old], Node { after: node.after.iter().map(|before| renamed[before]).collect(), ..node })
        };
        self.process.graphs.owners.extend(renamed.values().map(|&node| (node, handle)));
        self.process.graphs.editable.insert(handle, Graph { nodes: graph.nodes.into_iter().map(rename).collect() });
        self.host.put(out, handle)
    }

    fn add_node(&mut self, [out, graph, after, count, a, b, c, d, ..]: Words, read: Reader) -> Outcome {
        let (task, after, node) = (read(self, [a, b, c, d])?, self.host.list(after, count)?, self.new_handle());
        self.process.graphs.add(graph, node, after, task).and_then(|()| self.host.put(out, node))
    }

    fn set_task(&mut self, [node, a, b, c, d, ..]: Words, read: Reader) -> Outcome {
        read(self, [a, b, c, d]).and_then(|task| replace_task(self.process.graphs.node(node)?, task))
    }

    fn set_runnable_task(&mut self, [runnable, node, a, b, c, d, ..]: Words, read: Reader) -> Outcome {
        read(self, [a, b, c, d]).and_then(|task| replace_task(self.runnable_node(runnable, node)?, task))
    }

    fn runnable_node(&mut self, runnable: u64, node: u64) -> Outcome<&mut Node> {
        self.process.graphs.runnable(runnable)?.graph.nodes.get_mut(&node).ok_or(Error::InvalidValue)
    }

    /// Later versions of a call have the kinds of its edges at `place`, and the argument that stood there after them.
    fn after_edge_data(&self, words: Words, place: usize) -> u64 {
        words[place + usize::from(self.request.name.ends_with("_v2") || self.request.runtime >= Some(13))]
    }

    fn change_edges(
        &mut self,
        words @ [graph, from, to, ..]: Words,
        change: fn(&mut Vec<u64>, u64) -> Outcome,
    ) -> Outcome {
        let count = self.after_edge_data(words, 3);
        let (from, to, graph) =
            (self.host.list(from, count)?, self.host.list::<u64>(to, count)?, self.process.graphs.get(graph)?);
        from.into_iter().zip(to).try_for_each(|(from, to)| {
            require(graph.nodes.contains_key(&from) && from != to, Error::InvalidValue)?;
            change(&mut graph.nodes.get_mut(&to).ok_or(Error::InvalidValue)?.after, from)
        })
    }

    fn list_nodes(&mut self, graph: u64, [out, count]: [u64; 2], is_wanted: fn(&Node) -> bool) -> Outcome {
        let nodes = self.process.graphs.get(graph)?.nodes.iter();
        let handles = Vec::from_iter(nodes.filter(|(_, node)| is_wanted(node)).map(|(&handle, _)| handle));
        self.put_list(out, count, &handles)
    }

    /// `count` holds the room at `out`, and is given how many there are, or how many fit.
    fn put_list(&self, out: u64, count: u64, handles: &[u64]) -> Outcome {
        let fitting = if out == 0 { handles } else { &handles[..handles.len().min(self.host.get(count)?)] };
        if out != 0 {
            self.host.write(out, bytemuck::cast_slice(fitting))?;
        }
        self.host.put(count, fitting.len())
    }
}
