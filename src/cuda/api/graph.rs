//! Graphs of tasks.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::capture::Capture;
use super::tasks::Task;
use crate::cuda::error::{Error, Outcome, require};
use crate::device::Ticket;

/// All are known by their handles.
#[derive(Default)]
pub struct Graphs {
    pub editable: HashMap<u64, Graph>,
    /// By node: its graph.
    pub owners: HashMap<u64, u64>,
    pub runnable: HashMap<u64, Runnable>,
    /// By the graph that each fills.
    pub captures: IndexMap<u64, Capture>,
    /// Streams for the branches of launched graphs.
    pub side_streams: Vec<u64>,
}

#[derive(Clone, Default)]
pub struct Graph {
    /// In the order in which they were added.
    pub nodes: IndexMap<u64, Node>,
}

#[derive(Clone)]
pub struct Node {
    pub task: Task,
    pub after: Vec<u64>,
    pub is_enabled: bool,
}

/// An instantiated graph, whose nodes have the handles of those that it was made from.
pub struct Runnable {
    pub graph: Graph,
    /// The end of its last launch, which the next one follows.
    pub last: Option<Ticket>,
}

impl Graph {
    pub fn edges(&self) -> impl Iterator<Item = (u64, u64)> {
        self.nodes.iter().flat_map(|(&to, node)| node.after.iter().map(move |&from| (from, to)))
    }

    /// Each node after all that it depends on, unless there is a cycle.
    pub fn in_order(&self) -> Option<Vec<u64>> {
        let (mut order, mut followers) = (Vec::new(), HashMap::<u64, Vec<u64>>::new());
        self.edges().for_each(|(from, to)| followers.entry(from).or_default().push(to));
        let mut awaited: HashMap<_, _> = self.nodes.iter().map(|(&handle, node)| (handle, node.after.len())).collect();
        order.extend(self.nodes.keys().filter(|handle| awaited[handle] == 0));
        for done in 0..self.nodes.len() {
            for follower in followers.remove(order.get(done)?).unwrap_or_default() {
                let left = awaited.get_mut(&follower).expect("every edge leads to a node");
                *left -= 1;
                if *left == 0 {
                    order.push(follower);
                }
            }
        }
        Some(order)
    }

    /// Each node's dependencies, by their places.
    pub fn shape(&self) -> Vec<Vec<Option<usize>>> {
        self.nodes
            .values()
            .map(|node| node.after.iter().map(|before| self.nodes.get_index_of(before)).collect())
            .collect()
    }
}

impl Graphs {
    pub fn get(&mut self, graph: u64) -> Outcome<&mut Graph> {
        self.editable.get_mut(&graph).ok_or(Error::InvalidValue)
    }

    pub fn owner(&mut self, node: u64) -> Outcome<&mut Graph> {
        self.get(*self.owners.get(&node).ok_or(Error::InvalidValue)?)
    }

    pub fn node(&mut self, node: u64) -> Outcome<&mut Node> {
        self.owner(node)?.nodes.get_mut(&node).ok_or(Error::InvalidValue)
    }

    pub fn runnable(&mut self, handle: u64) -> Outcome<&mut Runnable> {
        self.runnable.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn add(&mut self, graph: u64, handle: u64, after: Vec<u64>, task: Task) -> Outcome {
        let nodes = &mut self.get(graph)?.nodes;
        let mut seen = HashSet::new();
        require(after.iter().all(|before| nodes.contains_key(before) && seen.insert(before)), Error::InvalidValue)?;
        nodes.insert(handle, Node { task, after, is_enabled: true });
        self.owners.insert(handle, graph);
        Ok(())
    }

    /// A graph that a capture still fills can only grow.
    pub fn require_finished(&self, graph: u64) -> Outcome {
        require(!self.captures.contains_key(&graph), Error::IllegalState)
    }

    pub fn destroy(&mut self, graph: u64) -> Outcome {
        self.require_finished(graph)?;
        let graph = self.editable.remove(&graph).ok_or(Error::InvalidValue)?;
        graph.nodes.keys().for_each(|node| _ = self.owners.remove(node));
        Ok(())
    }
}
