//! `mma`, and the loads, stores and transposes of 8x8 matrices.

use super::Lowering;
use super::form::{Form, Lowered, unsupported};
use super::memory::Target;
use crate::isa::{AccessKind, Collective, Compute, Format, Matrix, Number, Space, WARP_SIZE};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::{StateSpace, Type};

/// The bytes in a row of an 8x8 matrix.
pub const ROW_BYTES: u32 = 16;

/// A product of an `m` by `k` and a `k` by `n` matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

impl Shape {
    pub fn take(form: &mut Form) -> Option<Self> {
        form.take(|name| {
            let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let [m, n, k] = [m, n, k].map(|size| size.parse::<u16>().ok().map(u32::from));
            Some(Self { m: m?, n: n?, k: k? })
        })
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "m{}n{}k{}", self.m, self.n, self.k)
    }
}

pub fn element_type(name: &str) -> Option<Number> {
    let integer = |bits: &str, signed| {
        Some(Number::Integer { bits: bits.parse().ok().filter(|bits: &u8| bits.is_power_of_two())?, signed })
    };
    Some(Number::Float(match name {
        "f16" => Format::F16,
        "bf16" => Format::Bf16,
        "tf32" => Format::Tf32,
        "f32" => Format::F32,
        "f64" => Format::F64,
        "e4m3" => Format::E4M3,
        "e5m2" => Format::E5M2,
        "b1" => return integer("1", false),
        _ => {
            return name
                .strip_prefix('s')
                .map_or_else(|| integer(name.strip_prefix('u')?, false), |bits| integer(bits, true));
        }
    }))
}

/// The words that each lane holds of a matrix of `elements`.
pub fn fragment_words(elements: u32, element: Number) -> usize {
    (elements * element.bits() / 32) as usize / WARP_SIZE
}

/// The type of the registers that hold a fragment.
pub fn register_type(element: Number) -> Type {
    if element.bits() == 64 { Type::F64 } else { Type::B32 }
}

/// Takes the remaining modifiers of a product that the tensor cores do in one instruction.
pub fn tensor_product(form: &mut Form, shape: Shape, [a, b, accumulator]: [Number; 3]) -> Lowered<Matrix> {
    use Format::{F16, F32, F64};
    let (saturate, xor) = (form.flag("satfinite"), form.one_of(&["xor", "and"]) == Some("xor"));
    form.flag("popc");
    let (bits, row_bits) = (a.bits(), shape.k * a.bits());
    let exists = match (a, b, accumulator) {
        (Number::Float(F64), _, _) => {
            a == b && a == accumulator && (shape.k == 4 || shape.m == 16 && matches!(shape.k, 8 | 16))
        }
        (Number::Integer { bits: 1 | 4 | 8, .. }, Number::Integer { .. }, Number::Integer { bits: 32, .. }) => {
            row_bits == 128 || row_bits == 256 && shape.m == 16
        }
        (Number::Float(_), Number::Float(_), Number::Float(F16 | F32)) => {
            shape.m == 16 && matches!(row_bits, 128 | 256)
        }
        _ => false,
    };
    if !exists || bits != b.bits() || shape.n != 8 || !matches!(shape.m, 8 | 16) {
        return unsupported(format_args!("`{}.{shape}` with these types", form.opcode));
    }
    Ok(Matrix { rows: shape.m as u8, depth: shape.k as u16, a, b, accumulator, saturate, xor })
}

impl<'a> Lowering<'a, '_> {
    pub fn read_fragment(&mut self, operand: &Operand<'a>, element: Number, words: usize) -> Lowered<Inputs> {
        let of = register_type(element);
        self.read_vector(operand, of, words / of.words())
    }

    pub fn matrix_product(&mut self, form: &mut Form<'a>) -> Lowered {
        if let Some(sparse) = form.one_of(&["sp", "sp::ordered_metadata"]) {
            return unsupported(format_args!("`mma.{sparse}`"));
        }
        form.accept(&["sync", "aligned", "rn"]);
        let (shape, layouts) = (Shape::take(form), [(); 2].map(|()| form.one_of(&["row", "col"])));
        let [d, a, b, c] = [(); 4].map(|()| form.take(element_type));
        const F16: Option<Number> = Some(Number::Float(Format::F16));
        if let (Some(Shape { m: 8, n: 8, k: 4 }), [Some(of_a), Some(of_b)], F16, F16) = (shape, layouts, a, b) {
            return self.quad_pair_product(form, [of_a, of_b].map(|layout| layout == "row"), [d, c]);
        }
        let (Some(shape), Some(a), Some(b), Some(c), true) =
            (shape, a, b, c, c == d && layouts == [Some("row"), Some("col")])
        else {
            return unsupported("`mma` without a shape, `.row.col` and one type for C and D");
        };
        let matrix = tensor_product(form, shape, [a, b, c])?;
        let (destination, sources) = form.destination_and(3)?;
        let mut inputs = Inputs::new();
        for (source, (elements, element)) in
            sources.iter().zip([(shape.m * shape.k, a), (shape.k * shape.n, b), (shape.m * shape.n, c)])
        {
            inputs.extend(self.read_fragment(source, element, fragment_words(elements, element))?);
        }
        let result =
            self.step(Action::Compute(Compute::Matrix(matrix)), &inputs, fragment_words(shape.m * shape.n, c), 0);
        self.write_vector(destination, register_type(c), &result)
    }

    pub fn move_matrices(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["sync", "aligned", "m8n8", "b16"]);
        let (transpose, count) = (form.flag("trans"), form.choose(&[("x1", 1), ("x2", 2), ("x4", 4)]).unwrap_or(1));
        form.take(|name| (name.parse() == Ok(StateSpace::Shared)).then_some(()));
        let [first, second] = form.operands()?;
        // The low word of a generic address in shared memory is its shared address.
        let mut target =
            |address| Ok(Target { space: Space::Shared, ..self.target(address, Some(StateSpace::Shared))? });
        let words = match form.opcode {
            "stmatrix" => {
                let (target, data) = (target(first)?, self.read_vector(second, Type::B32, count)?);
                self.access(AccessKind::StoreMatrices { transpose }, target, ROW_BYTES, &data, 0);
                return Ok(());
            }
            "ldmatrix" => {
                let target = target(second)?;
                self.access(AccessKind::LoadMatrices { transpose }, target, ROW_BYTES, &[], count)
            }
            _ => {
                let source = self.word(second)?;
                self.step(Action::Compute(Compute::Collective(Collective::Transpose)), &[source], 1, 0)
            }
        };
        self.write_vector(first, Type::B32, &words)
    }
}
