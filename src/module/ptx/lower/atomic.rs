//! `atom` and `red`.

use super::Lowering;
use super::build::EQUAL;
use super::control::memory_scope;
use super::float::{float_operation, format_of};
use super::form::{Form, Lowered};
use super::memory::{Target, cache_hints, vector_length};
use crate::isa::{AccessKind, Atomic, Caching, Float, Format, Scope, Space};
use crate::module::ptx::routine::*;
use crate::module::ptx::types::Type;

/// The most that one atomic operation changes.
const WIDEST_ATOMIC: u32 = 8;

/// Those that a warp's reduction has too, and those that only memory has.
pub const REDUCTIONS: &[&str] = &["add", "min", "max", "and", "or", "xor"];
const UPDATES: &[&str] = &["inc", "dec", "exch", "cas"];

/// Takes the operation of an atomic.
pub fn atomic_operation(form: &mut Form, of: Type) -> Lowered<Atomic> {
    let name = form.one_of(REDUCTIONS).or_else(|| form.one_of(UPDATES));
    operation_named(name, form, of)
}

pub fn operation_named(name: Option<&str>, form: &Form, of: Type) -> Lowered<Atomic> {
    Ok(match (form.require(name, "an operation such as `.add`")?, format_of(of)) {
        ("add", Some(format)) => Atomic::FloatAdd { format, flush: format == Format::F32 },
        ("min", Some(format)) => Atomic::FloatMin(format),
        ("max", Some(format)) => Atomic::FloatMax(format),
        ("add", None) => Atomic::Add,
        ("min", None) => Atomic::Min { signed: of.is_signed() },
        ("max", None) => Atomic::Max { signed: of.is_signed() },
        ("inc" | "dec" | "and" | "or" | "xor", Some(_)) => return form.refuse_type(of),
        ("inc", _) => Atomic::Increment,
        ("dec", _) => Atomic::Decrement,
        ("and", _) => Atomic::And,
        ("or", _) => Atomic::Or,
        ("xor", _) => Atomic::Xor,
        ("exch", _) => Atomic::Exchange,
        _ => Atomic::CompareAndSwap,
    })
}

impl<'a> Lowering<'a, '_> {
    pub fn atomic(&mut self, form: &mut Form<'a>) -> Lowered {
        let semantics = form.one_of(&["relaxed", "acquire", "release", "acq_rel"]);
        let scope = memory_scope(form).unwrap_or(Scope::Device);
        let (space, count, (_, policies), of) =
            (form.parse(), vector_length(form), cache_hints(form), form.data_type()?);
        form.flag("noftz");
        let operation = atomic_operation(form, of)?;
        if !(2..=WIDEST_ATOMIC).contains(&of.bytes()) || operation.compares() && count > 1 {
            return form.refuse_type(of);
        }
        let returns = form.opcode == "atom";
        let (first, rest) =
            form.destination_and(1 + usize::from(returns) + usize::from(operation.compares()) + policies)?;
        let (address, sources) = if returns { (&rest[0], &rest[1..]) } else { (first, rest) };
        let target = Target { caching: Caching::L2, ordering: Ordering::Strong, ..self.target(address, space)? };
        let values = self.read_vector(&sources[usize::from(operation.compares())], of, count)?;
        let operand = self.pack(&values, of);
        let compared = if operation.compares() { self.read(&sources[0], of)? } else { Inputs::new() };
        if matches!(semantics, Some("release" | "acq_rel")) {
            self.release(scope);
        }
        let is_sum = matches!(operation, Atomic::Add | Atomic::FloatAdd { .. });
        let old = if target.space == Space::Shared && is_sum && count == 1 && (of.words() == 2 || of == Type::F32) {
            self.add_by_retrying(target, of, &operand)
        } else {
            let bytes = (of.bytes() * count as u32).min(WIDEST_ATOMIC);
            let pieces = operand.chunks(bytes.div_ceil(4) as usize).zip((0..).step_by(bytes as usize));
            let access = |(data, offset): (&[Input], i32)| {
                let kind = AccessKind::Atomic(operation);
                self.access(kind, Target { offset, ..target }, bytes, &[data, &compared].concat(), data.len())
            };
            pieces.flat_map(access).collect()
        };
        if matches!(semantics, Some("acquire" | "acq_rel")) {
            self.acquire(scope);
        }
        let values = self.unpack(&old, of, count);
        if returns { self.write_vector(first, of, &values) } else { Ok(()) }
    }

    /// Shared memory adds only 32-bit integers itself; other sums are a compare-and-store loop.
    fn add_by_retrying(&mut self, target: Target, of: Type, operand: &[Input]) -> Inputs {
        let (again, done) = (self.new_block(), self.new_block());
        self.fall_into(again);
        let plain = Target { ordering: Ordering::Plain, ..target };
        let old = self.access(AccessKind::Load { signed: false }, plain, of.bytes(), &[], of.words());
        let sum = if of.is_integer() {
            self.sum(&old, operand, false)
        } else {
            let add = float_operation(Float::Add, of, Default::default());
            self.step(Action::Compute(add), &[operand, &old].concat(), of.words(), 0)
        };
        let data = [&sum[..], &old].concat();
        let stored = self.access(AccessKind::Atomic(Atomic::CompareAndStore), plain, of.bytes(), &data, of.words());
        let failed = self.compare(EQUAL, false, stored[0], ZERO);
        self.end_block_before(failed, &[again, done], done);
        old
    }
}
