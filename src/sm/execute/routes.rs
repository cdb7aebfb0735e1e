//! The way that each instruction of a functional launch takes, worked out once.

use crate::isa::{
    Access, AccessKind, Common, Compute, Destination, Flow, Instruction, Operation, Pc, Place, Predicate, Source,
    Space, Special,
};
use crate::sm::grid::Grid;

pub struct Routes {
    /// By instruction: its guard, and its way if that holds in any lane.
    pub(super) ways: Vec<(Predicate, Way)>,
    pub(super) commons: Vec<Common>,
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Way {
    /// It and those after it that have no guard either, by their places among the commons.
    Common {
        first: u32,
        count: u32,
    },
    Compute,
    /// A load or a store, of global or shared memory.
    Plain(Access),
    ThreadIndex {
        axis: u8,
        to: u16,
    },
    BlockIndex {
        axis: u8,
        to: Destination,
    },
    Branch(Pc),
    Exit,
    /// Even if the guard holds in no lane.
    Full,
}

impl Routes {
    pub fn new(grid: &Grid) -> Self {
        let (mut ways, mut commons) = (Vec::new(), Vec::new());
        for (pc, instruction) in grid.kernel.code.iter().enumerate() {
            let moved = as_move(instruction, grid);
            let way = match Common::of(moved.as_ref().unwrap_or(instruction), &grid.constants) {
                // Only the full way sees a warp run past the end.
                _ if instruction.gathers || pc + 1 == grid.kernel.code.len() => Way::Full,
                Some(common) => {
                    commons.push(common);
                    Way::Common { first: commons.len() as u32 - 1, count: 1 }
                }
                None => Way::of(instruction, grid),
            };
            ways.push((instruction.guard, way));
        }
        let mut following = 0;
        for (guard, way) in ways.iter_mut().rev() {
            following = match (*guard, way) {
                (Predicate::TRUE, Way::Common { count, .. }) => {
                    *count += following;
                    *count
                }
                _ => 0,
            };
        }
        Self { ways, commons }
    }
}

impl Way {
    fn of(instruction: &Instruction, grid: &Grid) -> Self {
        let is_unconditional = instruction.predicate_sources.is_empty();
        match (&instruction.operation, &instruction.destinations[..]) {
            (Operation::Compute(_), _) => Self::Compute,
            (&Operation::ReadSpecial(Special::ThreadIndex(axis)), &[Destination::Register(to)]) => {
                Self::ThreadIndex { axis, to }
            }
            (&Operation::ReadSpecial(Special::BlockIndex(axis)), &[to]) => Self::BlockIndex { axis, to },
            (&Operation::Flow(Flow::Branch { target }), _) if is_unconditional => Self::Branch(target),
            (Operation::Flow(Flow::Exit), _) if is_unconditional && !grid.has_clusters => Self::Exit,
            (
                &Operation::Access(access @ Access { kind: AccessKind::Load { .. } | AccessKind::Store, space, .. }),
                _,
            ) => match space {
                Space::Global | Space::Generic | Space::Shared => Self::Plain(access),
                _ => Self::Full,
            },
            _ => Self::Full,
        }
    }
}

/// A load from a fixed place in the constant banks, as a move from there.
fn as_move(instruction: &Instruction, grid: &Grid) -> Option<Instruction> {
    let Operation::Access(Access {
        kind: AccessKind::Load { .. },
        space: Space::Constant { bank },
        bytes: bytes @ (4 | 8),
        offset,
        ..
    }) = instruction.operation
    else {
        return None;
    };
    let offset = u16::try_from(offset).ok().filter(|offset| offset.is_multiple_of(bytes.into()))?;
    grid.kernel.check_constant(bank, offset.into()).ok()?;
    let sources = (0..bytes.into())
        .step_by(4)
        .map(|byte: u16| Source::new(Place::Constant { bank, offset: offset + byte }))
        .collect();
    let is_fixed = instruction.sources.iter().all(|source| source.place == Place::Immediate(0));
    is_fixed.then(|| Instruction { operation: Operation::Compute(Compute::Move), sources, ..instruction.clone() })
}
