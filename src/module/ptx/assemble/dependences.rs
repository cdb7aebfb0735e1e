//! The order that a block's steps must keep, and how long each takes as far as the assembler knows.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::isa::{Access, AccessKind, Class, Compute, Operation, PRODUCT_COUNTER, Space};
use crate::module::ptx::routine::*;

/// No step moves up by more than this many places.
pub const WINDOW: usize = 256;
/// A guard is read this much earlier than an operand.
const GUARD_LATENCY: u32 = 8;

/// One value of a variable.
#[derive(Default)]
pub struct Life {
    writer: Option<usize>,
    /// In order, each once.
    pub readers: Vec<usize>,
    /// It takes a register, and the block's last reader frees that.
    pub ends_here: bool,
}

#[derive(Default)]
pub struct Node {
    /// The steps that must come later, and by how many cycles.
    pub followers: SmallVec<[(usize, u32); 4]>,
    pub leaders: u32,
    /// Indices of lives.
    pub reads: SmallVec<[usize; 4]>,
    /// The registers that its results take.
    pub results: i32,
}

pub struct Dependences {
    pub nodes: Vec<Node>,
    pub lives: Vec<Life>,
}

/// Only the proportions matter: they rank the steps, and the model does the timing.
pub fn latency(step: &Step) -> u32 {
    match (&step.action, step.class()) {
        (Action::Declare, _) => 0,
        (Action::Texture(_), _) => 300,
        (
            Action::Access(Access { space: Space::Global | Space::Generic | Space::Local | Space::Surface(_), .. }, _),
            _,
        ) => 300,
        (_, Class::Memory | Class::Constant | Class::Shuffle | Class::Match | Class::Reduce | Class::Special) => 30,
        (_, Class::MatrixHalf | Class::MatrixTf32 | Class::MatrixInteger | Class::MatrixDouble) => 30,
        (_, Class::Transcendental | Class::Convert | Class::WideConvert) => 20,
        (_, Class::Double | Class::Vote) => 10,
        _ => 5,
    }
}

impl Dependences {
    /// `leaving` is what is live after the block, in order.
    pub fn of(steps: &[Step], leaving: &[Variable], is_free: &[bool]) -> Self {
        let mut graph = Self { nodes: steps.iter().map(|_| Node::default()).collect(), lives: Vec::new() };
        let (mut current, mut ordered) = (FxHashMap::<Variable, usize>::default(), Vec::new());
        let (mut last_fixed, mut last_serial) = (None, None);
        for (index, step) in steps.iter().enumerate() {
            for variable in step.reads() {
                let life = *current.entry(variable).or_insert_with(|| graph.begin(None, is_free[variable as usize]));
                if let Some(writer) = graph.lives[life].writer {
                    let early = if step.guard.variable() == Some(variable) { GUARD_LATENCY } else { 0 };
                    graph.order(writer, index, latency(&steps[writer]) + early);
                }
                if !graph.nodes[index].reads.contains(&life) {
                    graph.nodes[index].reads.push(life);
                    graph.lives[life].readers.push(index);
                }
            }
            for variable in step.writes() {
                let life = graph.begin(Some(index), is_free[variable as usize]);
                graph.nodes[index].results += i32::from(graph.lives[life].ends_here);
                if let Some(old) = current.insert(variable, life) {
                    let earlier: Vec<_> =
                        graph.lives[old].readers.iter().copied().chain(graph.lives[old].writer).collect();
                    earlier.into_iter().filter(|&other| other != index).for_each(|other| graph.order(other, index, 0));
                }
            }
            if let Action::Delay { serial: true, .. } = step.action {
                last_serial.replace(index).inspect(|&previous| graph.order(previous, index, 0));
            }
            last_fixed.inspect(|&fixed| graph.order(fixed, index, 0));
            if is_fixed(step) {
                (last_fixed.replace(index).unwrap_or(0)..index).for_each(|other| graph.order(other, index, 0));
            } else if !step.is_pure() {
                // A rewritten base is the same variable but another address, which the order of its
                // readers and its writer already keeps apart.
                for &other in ordered.iter().rev().take_while(|&&other| other + WINDOW >= index) {
                    if conflict(&steps[other], step) {
                        graph.order(other, index, 0);
                    }
                }
                ordered.push(index);
            }
        }
        for life in leaving.iter().filter_map(|variable| current.get(variable)) {
            graph.lives[*life].ends_here = false;
        }
        graph
    }

    fn begin(&mut self, writer: Option<usize>, is_free: bool) -> usize {
        self.lives.push(Life { writer, readers: Vec::new(), ends_here: !is_free });
        self.lives.len() - 1
    }

    fn order(&mut self, first: usize, second: usize, cycles: u32) {
        self.nodes[first].followers.push((second, cycles));
        self.nodes[second].leaders += 1;
    }
}

/// Nothing moves across a call, a wait for warpgroup products, or the reading of a clock.
fn is_fixed(step: &Step) -> bool {
    matches!(step.action, Action::Enter | Action::Call(_) | Action::Return)
        || matches!(step.action, Action::Special(_)) && !step.is_pure()
        || matches!(step.action, Action::Machine(Operation::WaitCounters { counter: PRODUCT_COUNTER, .. }, _))
        || step.is_exit()
}

/// Whether two steps that are not pure must keep their order.
fn conflict(first: &Step, second: &Step) -> bool {
    match (&first.action, &second.action) {
        (Action::Declare, _) | (_, Action::Declare) => false,
        (Action::Access(_, Ordering::ReadOnly), Action::Access(..))
        | (Action::Access(..), Action::Access(_, Ordering::ReadOnly)) => false,
        (Action::Access(_, Ordering::Strong), Action::Access(..))
        | (Action::Access(..), Action::Access(_, Ordering::Strong)) => true,
        (&Action::Access(a, _), &Action::Access(b, _)) => {
            let is_copy = |access: Access| matches!(access.kind, AccessKind::Copy { .. });
            let reach = |access: Access| i64::from(access.offset)..i64::from(access.offset) + i64::from(access.bytes);
            let is_apart = a.space == b.space
                && first.inputs[..2] == second.inputs[..2]
                && !(is_copy(a) || is_copy(b))
                && (reach(a).end <= reach(b).start || reach(b).end <= reach(a).start);

            // Stores keep their order wherever they go, as they leave through one queue.
            !is_load(a) && !is_load(b)
                || !(is_load(a) && is_load(b) || is_apart) && (first.touches(b.space) || second.touches(a.space))
        }
        (Action::Machine(..), Action::Compute(Compute::Matrix(_)))
        | (Action::Compute(Compute::Matrix(_)), Action::Machine(..)) => false,
        (Action::Machine(..), _) | (_, Action::Machine(..)) => true,
        _ => first.gathers && second.gathers,
    }
}
