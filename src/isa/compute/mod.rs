//! Operations that are functions of a warp's registers.
//!
//! Each operation lists its operands as `sources; predicate sources -> destinations; predicate
//! destinations`, one name per word. Those in brackets may be left off the end of their list, and
//! sources beyond those named are ignored. Everything is read before anything is written. A 64-bit
//! source carries its modifier on both words.

mod bits;
mod common;
mod compare;
mod convert;
mod double;
mod expanded;
mod float;
mod half;
mod integer;
mod matrix;
mod number;
mod operands;
mod packed;
mod transcendental;
mod warp;
mod warpgroup;

pub use self::half::*;
pub use bits::*;
pub use common::Common;
pub use compare::*;
pub use convert::*;
pub use double::*;
pub use expanded::*;
pub use float::*;
pub use integer::*;
pub use matrix::*;
pub use number::*;
pub use operands::*;
pub use packed::*;
pub use transcendental::*;
pub use warp::*;
pub use warpgroup::*;

use super::{Constants, Instruction, LaneMask, Registers, has_lane, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Compute {
    /// `a, [b] -> d, [e]`: copies one word for each destination, without modifiers.
    Move,
    /// `SEL`: `a, b; p -> d` is `a` where `p` holds and otherwise `b`, without modifiers.
    Select,
    Integer(Integer),
    Packed(Packed),
    Bits(Bits),
    Predicates(Predicates),
    /// f32 arithmetic.
    Float(Float, FloatMode),
    /// f64 arithmetic, in which each value is two words.
    Double(Float, Rounding),
    /// `DSETP.MIN` and `DSETP.MAX` on f64 values: `a, b; [p] -> ; a is the one, [both are NaN]`.
    Prefer {
        minimum: bool,
        combine: Combine,
    },
    Half(Half),
    Transcendental(Transcendental),
    Convert(Convert),
    Pack(Pack),
    Collective(Collective),
    Matrix(Matrix),
    Expanded(Expanded),
}

impl Compute {
    /// Runs `instruction` in the `enabled` lanes, of which there is at least one.
    #[inline]
    pub fn execute(
        &self,
        instruction: &Instruction,
        registers: &mut Registers,
        constants: &Constants,
        enabled: LaneMask,
    ) {
        run(self, instruction, registers, constants, enabled);
    }

    /// The multiply-adds of a matrix product, which set its time on the tensor cores; otherwise 0.
    pub fn multiply_adds(&self) -> u32 {
        match self {
            Self::Matrix(matrix) => u32::from(matrix.rows) * 8 * u32::from(matrix.depth),
            _ => 0,
        }
    }
}

vectorised! {
    /// The commonest families are inlined here; the others choose their vector instructions themselves.
    fn run(
        compute: &Compute,
        instruction: &Instruction,
        registers: &mut Registers,
        constants: &Constants,
        enabled: LaneMask,
    ) {
        let operands = &mut Operands::new(instruction, registers, constants, enabled);
        match compute {
            Compute::Move => copy(operands),
            Compute::Select => select(operands),
            Compute::Integer(operation) => integer::execute(operation, operands),
            Compute::Packed(operation) => operation.execute(operands),
            Compute::Bits(operation) => bits::execute(operation, operands),
            Compute::Predicates(operation) => operation.execute(operands),
            Compute::Float(operation, mode) => float::execute(operation, mode, operands),
            Compute::Double(operation, rounding) => double::execute(operation, *rounding, operands),
            Compute::Prefer { minimum, combine } => double::prefer(*minimum, *combine, operands),
            Compute::Half(operation) => self::half::execute(operation, operands),
            Compute::Transcendental(operation) => transcendental::execute(operation, operands),
            Compute::Convert(operation) => convert::convert(operation, operands),
            Compute::Pack(operation) => convert::pack(operation, operands),
            Compute::Collective(operation) => operation.execute(operands),
            Compute::Matrix(operation) => operation.execute(operands),
            Compute::Expanded(operation) => expanded::execute(operation, operands),
        }
    }
}

#[inline(always)]
fn copy(operands: &mut Operands) {
    if operands.destination_count() == 1 {
        let word = operands.word(0);
        operands.write(0, &word);
    } else {
        let (low, high) = (operands.word(0), operands.word(1));
        operands.write(0, &low);
        operands.write(1, &high);
    }
}

#[inline(always)]
fn select(operands: &mut Operands) {
    let chosen = operands.predicate(0, true);
    operands.map(|lane, [a, b]| if has_lane(chosen, lane) { a } else { b });
}
