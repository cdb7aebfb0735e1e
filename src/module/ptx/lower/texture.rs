//! `tex`, `suld` and `sust`.

use super::Lowering;
use super::form::{Form, Lowered, malformed, unsupported};
use super::memory::{WIDEST_ACCESS, vector_length};
use crate::isa::{Access, AccessKind, Boundary, Caching, Lookup, Space};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::Type;

const OTHER_SHAPES: [(&str, &str); 4] =
    [("cube", "cubemap"), ("acube", "cubemap"), ("2dms", "multisample"), ("a2dms", "multisample")];

/// By shape: which of its coordinates are x, y and z, and whether z is a layer.
type Shape = ([Option<usize>; 3], bool);
const SHAPES: [(&str, Shape); 5] = [
    ("1d", ([Some(0), None, None], false)),
    ("2d", ([Some(0), Some(1), None], false)),
    ("3d", ([Some(0), Some(1), Some(2)], false)),
    ("a1d", ([Some(1), None, Some(0)], true)),
    ("a2d", ([Some(1), Some(2), Some(0)], true)),
];

impl<'a> Lowering<'a, '_> {
    pub fn texture(&mut self, form: &mut Form<'a>) -> Lowered {
        if let Some(shape) = form.choose(&OTHER_SHAPES) {
            return unsupported(format_args!("a {shape} texture"));
        }
        // Without mipmaps every level is the first, so the level is not read.
        let has_level = form.one_of(&["base", "level"]) == Some("level");
        let (shape, four) = (form.choose(&SHAPES), form.flag("v4").then_some(()));
        let result = form.type_among(&[Type::U32, Type::S32, Type::F32])?;
        let by = form.type_among(&[Type::S32, Type::F32])?;
        let shape @ (axes, is_layered) = form.require(four.and(shape), "a geometry and `.v4`")?;
        let ([destination, address], further) = form.operands_and(3)?;
        if further.len() > usize::from(has_level) {
            return unsupported("an offset or a depth comparison in `tex`");
        } else if matches!(destination, Operand::Pair(_)) {
            return unsupported("the residency predicate of `tex`");
        }
        let lookup = match (axes, by) {
            ([.., None], _) => Lookup::new(by == Type::F32, axes.iter().flatten().count()),
            (_, Type::S32) => return unsupported("a 3D or layered texture with integer coordinates"),
            _ if is_layered => Lookup::Layer,
            _ => Lookup::Volume,
        };
        let mut inputs = self.place_in_image(address, shape, by)?;
        if is_layered && axes[1].is_none() {
            inputs[2] = immediate(Lookup::ONLY_ROW);
        }
        let channels = self.step(Action::Texture(lookup), &inputs, 4, 0);
        self.write_vector(destination, result, &channels)
    }

    pub fn surface(&mut self, form: &mut Form<'a>) -> Lowered {
        let (is_raw, shape, count) = (form.flag("b").then_some(()), form.choose(&SHAPES), vector_length(form));
        form.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
        let boundary = form.choose(&[("clamp", Boundary::Clamp), ("zero", Boundary::Zero), ("trap", Boundary::Trap)]);
        let of = form.type_among(&[Type::B8, Type::B16, Type::B32, Type::B64])?;
        let (shape, boundary) =
            form.require(is_raw.and(shape.zip(boundary)), "`.b`, a geometry and a boundary mode")?;
        let (stores, bytes) = (form.opcode == "sust", of.bytes() * count as u32);
        if bytes > WIDEST_ACCESS {
            return form.refuse_type(of);
        }
        let ((true, [address, data]) | (false, [data, address])) = (stores, form.operands()?);
        let [handle, x, y, z] = self.place_in_image(address, shape, Type::S32)?;
        let kind = if stores { AccessKind::Store } else { AccessKind::Load { signed: false } };
        let access = Access {
            kind,
            space: Space::Surface(boundary),
            bytes: bytes as u8,
            shift: 0,
            offset: 0,
            caching: Caching::L1,
        };
        let action = Action::Access(access, Ordering::Strong);
        if stores {
            let values = self.read_vector(data, of, count)?;
            let words = self.pack(&values, of);
            self.step(action, &[&[x, y, z, handle], &words[..]].concat(), 0, 0);
            return Ok(());
        }
        let words = self.step(action, &[x, y, z, handle], bytes.div_ceil(4) as usize, 0);
        let values = self.unpack(&words, of, count);
        self.write_vector(data, of, &values)
    }

    /// The handle, x, y and z of `[handle, coordinates]`.
    fn place_in_image(&mut self, address: &Operand<'a>, (axes, is_layered): Shape, by: Type) -> Lowered<[Input; 4]> {
        let (handle, coordinates) = match address {
            Operand::Address(parts) if parts.len() == 3 => return unsupported("a separate sampler in `tex`"),
            Operand::Address(parts) if parts.len() == 2 => (self.read(&parts[0], Type::B64)?[0], &parts[1]),
            _ => return malformed("expected `[texture, coordinates]`"),
        };
        let (mut inputs, count) = ([handle, ZERO, ZERO, ZERO], axes.iter().flatten().count());
        for (input, index) in inputs[1..].iter_mut().zip(axes).filter_map(|(input, index)| Some((input, index?))) {
            let by = if is_layered && index == 0 { Type::U32 } else { by };
            *input = match coordinates {
                Operand::Vector(parts) if parts.len() >= count => self.read(&parts[index], by)?[0],
                other => self.read_vector(other, by, count)?[index],
            };
        }
        Ok(inputs)
    }
}
