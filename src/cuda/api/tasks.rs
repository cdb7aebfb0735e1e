//! Work that a stream does at once, or that a graph keeps for later.

use super::Call;
use super::copies::{CopyTask, FillTask};
use super::graph::Graph;
use super::launches::KernelCall;
use crate::cuda::error::Outcome;

#[derive(Clone)]
pub enum Task {
    Launch(KernelCall),
    Copy(CopyTask),
    Fill(FillTask),
    Callback {
        function: u64,
        data: u64,
    },
    Graph(Graph),
    Nothing,
    /// Of the event with this handle.
    Await(u64),
    Record(u64),
    /// The memory has been allocated, and stays so.
    Allocate,
    Free,
}

impl Task {
    /// Its `cudaGraphNodeType`.
    pub fn kind(&self) -> u32 {
        match self {
            Self::Launch(_) => 0,
            Self::Copy(_) => 1,
            Self::Fill(_) => 2,
            Self::Callback { .. } => 3,
            Self::Graph(_) => 4,
            Self::Nothing => 5,
            Self::Await(_) => 6,
            Self::Record(_) => 7,
            Self::Allocate => 10,
            Self::Free => 11,
        }
    }
}

impl Call<'_, '_> {
    /// Adds a task to the graph that its stream captures, or else queues it.
    pub(super) fn submit(&mut self, stream: u64, task: Task) -> Outcome {
        if self.capture(stream, &task)? { Ok(()) } else { self.queue(stream, &task, false) }
    }

    pub(super) fn queue(&mut self, stream: u64, task: &Task, is_in_graph: bool) -> Outcome {
        match *task {
            Task::Launch(ref call) => self.queue_launch(stream, call, is_in_graph),
            Task::Copy(copy) => self.queue_copy(stream, copy).map(drop),
            Task::Fill(fill) => self.queue_fill(stream, fill).map(drop),
            Task::Callback { function, data } => self.queue_callback(stream, function, data, None),
            Task::Graph(ref graph) => self.queue_graph(stream, graph),
            Task::Await(event) => self.await_event(stream, event),
            Task::Record(event) => self.record(event, stream),
            Task::Nothing | Task::Allocate | Task::Free => Ok(()),
        }
    }
}
