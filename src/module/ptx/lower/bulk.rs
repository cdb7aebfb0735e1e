//! Bulk and tensor copies, and the editing of tensor maps.

use super::Lowering;
use super::atomic::atomic_operation;
use super::build::{A, B, C};
use super::control::memory_scope;
use super::form::{Form, Lowered, malformed, unsupported};
use super::memory::{Target, cache_hints};
use crate::isa::{
    AccessKind, Atomic, Bulk, BulkCopy, BulkRoute, CHUNK_BYTES, Class, MAX_DIMENSIONS, Operation, TensorElement,
    bulk_source,
};
use crate::module::ptx::routine::{Input, Inputs, Ordering, ZERO, immediate};
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::{StateSpace, Type};

/// The dependence counter that groups of bulk copies hold.
pub const BULK_COUNTER: u8 = 1;

impl<'a> Lowering<'a, '_> {
    pub fn bulk_copy(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["async", "read", "tile", "bulk_group", "mbarrier::complete_tx::bytes", "L2", "noftz"]);
        if form.flag("commit_group") {
            form.operands::<0>()?;
            self.machine(Operation::Bulk(Bulk::Commit), Class::Special, &[]);
            return Ok(());
        } else if form.flag("wait_group") {
            return self.wait_for_groups(BULK_COUNTER, &form.operands::<1>()?[0]);
        }
        let (copy, hints) = (take_copy(form)?, cache_hints(form).1);
        let (_, operands) = form.operands_and::<0>(5 + hints)?;
        let mut operands = operands[..operands.len().saturating_sub(hints)].iter();
        let mut next = || operands.next().map_or_else(|| malformed("this copy lacks an operand"), Ok);
        let (shared, other) = match copy.route {
            BulkRoute::Prefetch => (None, next()?),
            BulkRoute::Store => next().and_then(|other| Ok((Some(next()?), other)))?,
            _ => (Some(next()?), next()?),
        };
        let mut inputs = Inputs::from_elem(ZERO, bulk_source::COORDINATES);
        inputs[bulk_source::SHARED] = shared.map_or(Ok(ZERO), |shared| self.shared_address(shared))?;
        let [low, high] = match other {
            Operand::Address(parts) if copy.dimensions > 0 => {
                let [map, coordinates] = &parts[..] else { return malformed("expected a tensor map and coordinates") };
                inputs.extend(self.read_vector(coordinates, Type::B32, copy.dimensions.into())?);
                self.generic_address(map, None)?
            }
            _ => {
                let size = self.word(next()?)?;
                inputs[bulk_source::SIZE_AND_RANKS] = self.shift_right(false, size, immediate(CHUNK_BYTES.ilog2()));
                self.target(other, Some(StateSpace::Global))?.address
            }
        };
        inputs[bulk_source::OTHER..][..2].copy_from_slice(&[low, high]);
        if !matches!(copy.route, BulkRoute::Store | BulkRoute::Prefetch) {
            inputs[bulk_source::BARRIER] = self.shared_address(next()?)?;
        }
        if copy.route == BulkRoute::Multicast {
            let ranks = self.read(next()?, Type::B16)?[0];
            inputs[bulk_source::SIZE_AND_RANKS] =
                self.pack(&[inputs[bulk_source::SIZE_AND_RANKS], ranks], Type::B16)[0];
        }
        if next().is_ok() {
            return malformed("this copy has an operand too many");
        }
        self.machine(Operation::Bulk(Bulk::Copy(copy)), Class::Special, &inputs);
        Ok(())
    }

    pub fn shared_address(&mut self, operand: &Operand<'a>) -> Lowered<Input> {
        Ok(self.target(operand, Some(StateSpace::Shared))?.address[0])
    }

    /// `prefetch.tensormap`, and the fence that acquires one.
    pub fn touch_map(&mut self, bulk: Bulk, address: &Operand<'a>, space: Option<StateSpace>) -> Lowered {
        let Operand::Address(parts) = address else { return malformed("expected an address in square brackets") };
        let address = parts.first().map_or(Ok([ZERO; 2]), |map| self.generic_address(map, space))?;
        self.machine(Operation::Bulk(bulk), Class::Special, &address);
        Ok(())
    }

    pub fn tensor_map(&mut self, form: &mut Form<'a>) -> Lowered {
        if form.flag("cp_fenceproxy") {
            return self.publish_map(form);
        }
        form.accept(&["replace", "tile", "b1024", "b32", "b64"]);
        let (space, field) = (form.parse(), form.take(|name| Some(name).filter(|name| !name.contains("::"))));
        let (field, ([map, first], rest)) = (form.require(field, "a field")?, form.operands_and(1)?);
        let (map, value) =
            (Target { ordering: Ordering::Strong, ..self.target(map, space)? }, rest.first().unwrap_or(first));
        let axis = if rest.is_empty() { 0 } else { self.literal(first)? };
        if axis as usize >= MAX_DIMENSIONS - usize::from(field == "global_stride") {
            return malformed(format!("a tensor map has no `{field}` of number {axis}"));
        }
        // The word, the first bit and the bits of each part, as `isa/tensor_map.rs` has them.
        let put = |lowering: &mut Self, (word, first, bits): (u32, u32, u32), value: Input| {
            let moved = lowering.shift_left(value, immediate(first));
            lowering.replace_bits(map, word, u32::MAX >> (u32::BITS - bits) << first, moved);
        };
        let words =
            self.read(value, if matches!(field, "global_address" | "global_stride") { Type::B64 } else { Type::B32 })?;
        let less_one = self.add(words[0], immediate(u32::MAX));
        match field {
            "global_address" => (0..2).for_each(|word| put(self, (word, 0, 32), words[word as usize])),
            "rank" => put(self, (2, 4, 3), words[0]),
            "interleave_layout" => put(self, (2, 11, 2), words[0]),
            "swizzle_mode" => put(self, (2, 13, 2), words[0]),
            "fill_mode" => put(self, (2, 15, 1), words[0]),
            "global_dim" => put(self, (8 + axis, 0, 32), less_one),
            "element_stride" => put(self, (13, 3 * axis, 3), less_one),
            "box_dim" => put(self, (13 + axis.div_ceil(4), (axis + 3) % 4 * 8, 8), less_one),
            "global_stride" => {
                let [low, top] = [words[0], words[1]].map(|word| self.shift_right(false, word, immediate(4)));
                let carried = self.shift_left(words[1], immediate(28));
                let low = self.add(low, carried);
                put(self, (3 + axis, 0, 32), low);
                put(self, (7, 4 * axis, 4), top);
            }
            "elemtype" => {
                let element = TensorElement::numbered(self.literal(value)?);
                let element = element.map_or_else(|| unsupported("this `elemtype`"), Ok)?;
                self.replace_bits(map, 2, TensorElement::FIELD, immediate(element.field()));
            }
            other => return unsupported(format_args!("`tensormap.replace.{other}`")),
        }
        Ok(())
    }

    fn replace_bits(&mut self, map: Target, word: u32, mask: u32, mut value: Input) {
        let target = Target { offset: 4 * word as i32, ..map };
        if mask != u32::MAX {
            let old = self.access(AccessKind::Load { signed: false }, target, 4, &[], 1)[0];
            value = self.logic(A & !B | C & B, [old, immediate(mask), value]);
        }
        self.access(AccessKind::Store, target, 4, &[value], 0);
    }

    /// Each lane takes one word from shared to global memory.
    fn publish_map(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"]);
        memory_scope(form);
        let [to, from, _] = form.operands()?;
        let (mut to, mut from) =
            (self.target(to, Some(StateSpace::Global))?, self.target(from, Some(StateSpace::Shared))?);
        let lane = self.lane();
        [to.address, from.address] = [to, from].map(|target| self.add_wide([lane, ZERO], 2, target.address));
        let word = self.access(AccessKind::Load { signed: false }, from, 4, &[], 1);
        self.access(AccessKind::Atomic(Atomic::Exchange), Target { ordering: Ordering::Strong, ..to }, 4, &word, 0);
        Ok(())
    }
}

fn take_copy(form: &mut Form) -> Lowered<BulkCopy> {
    let dimensions = form.choose(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]);
    let dimensions = if form.flag("tensor") { form.require(dimensions, "a number of dimensions")? } else { 0 };
    let is_global = |space: Option<StateSpace>| space.map(|space| space == StateSpace::Global);
    let route = match [form.parse(), form.parse()].map(is_global) {
        [Some(true), None] if form.flag("prefetch") => BulkRoute::Prefetch,
        [Some(false), Some(true)] if form.flag("multicast::cluster") => BulkRoute::Multicast,
        [Some(false), Some(true)] => BulkRoute::Load,
        [Some(true), Some(false)] => BulkRoute::Store,
        [Some(false), Some(false)] if dimensions == 0 => BulkRoute::Send,
        _ => return form.require(None, "a destination and a source, such as `.shared::cluster.global`"),
    };
    if !(matches!(route, BulkRoute::Store | BulkRoute::Send) && form.flag("reduce")) {
        return Ok(BulkCopy { route, dimensions, reduction: None });
    }
    let of = if dimensions == 0 { form.data_type()? } else { Type::U32 };
    if !(2..=8).contains(&of.bytes()) {
        return form.refuse_type(of);
    }
    let atomic = match atomic_operation(form, of)? {
        Atomic::FloatAdd { format, .. } => Atomic::FloatAdd { format, flush: false },
        other => other,
    };
    Ok(BulkCopy { route, dimensions, reduction: Some((atomic, of.bytes() as u8)) })
}
