//! Loads, stores, prefetches and address conversions.

use super::control::memory_scope;
use super::form::{Form, Lowered, malformed};
use super::{Binding, Lowering};
use crate::isa::{
    Access, AccessKind, Bits, Bulk, Caching, Class, Compute, Eviction, FetchSize, Operation, PARAMETER_BANK, Scope,
    Space, abi,
};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::{StateSpace, Type};
use crate::module::variables::{VARIABLE_BANK, constant_window};

/// The most that one access moves for a lane.
pub const WIDEST_ACCESS: u32 = 16;
/// Where an access goes.
#[derive(Clone, Copy)]
pub struct Target {
    pub space: Space,
    pub address: [Input; 2],
    pub offset: i32,
    pub caching: Caching,
    pub ordering: Ordering,
}

pub fn vector_length(form: &mut Form) -> usize {
    form.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

/// Takes the hints on eviction and prefetching. Also returns how many operands they add.
pub fn cache_hints(form: &mut Form) -> (Caching, usize) {
    let policies = usize::from(form.flag("L2::cache_hint"));
    let eviction = form.choose(&[
        ("cs", Eviction::First),
        ("L1::evict_first", Eviction::First),
        ("L1::evict_unchanged", Eviction::Unchanged),
        ("lu", Eviction::NoAllocate),
        ("L1::no_allocate", Eviction::NoAllocate),
    ]);
    let fetch = form.choose(&[("L2::128B", FetchSize::Line), ("L2::256B", FetchSize::TwoLines)]);
    while form.take(|name| (name.starts_with("L1::") || name.starts_with("L2::")).then_some(())).is_some() {}
    let (eviction, fetch) = (eviction.unwrap_or(Eviction::Normal), fetch.unwrap_or(FetchSize::Burst));
    (Caching { skips_l1: false, eviction, fetch }, policies)
}

/// The generic address at which a space starts.
fn window(space: Space) -> u64 {
    match space {
        Space::Shared | Space::Cluster => abi::SHARED_WINDOW,
        Space::Local => abi::LOCAL_WINDOW,
        Space::Constant { bank } => constant_window(bank),
        Space::Global | Space::Generic | Space::Surface(_) => 0,
    }
}

/// The modifiers that loads and stores share.
struct Transfer {
    space: Option<StateSpace>,
    of: Type,
    count: usize,
    /// The scope of an acquire or a release.
    fence: Option<Scope>,
    caching: Caching,
    ordering: Ordering,
    policies: usize,
}

impl Transfer {
    fn take(form: &mut Form) -> Lowered<Self> {
        let semantics =
            form.one_of(&["weak", "volatile", "relaxed", "acquire", "release"]).filter(|&name| name != "weak");
        form.flag("mmio");
        let scope = memory_scope(form).unwrap_or(Scope::Device);
        let skips_l1 = matches!(form.one_of(&["ca", "cg", "cv", "wb", "wt"]), Some("cg" | "cv"));
        let ordering = match semantics {
            Some(_) => Ordering::Strong,
            None if form.flag("nc") || form.opcode == "ldu" => Ordering::ReadOnly,
            None => Ordering::Plain,
        };
        let (space, count, (hints, policies), of) =
            (form.parse(), vector_length(form), cache_hints(form), form.data_type()?);
        if of == Type::Pred {
            return form.refuse_type(of);
        }
        let caching = Caching { skips_l1: skips_l1 || semantics.is_some() && scope == Scope::Device, ..hints };
        let fence = matches!(semantics, Some("acquire" | "release")).then_some(scope);
        Ok(Self { space, of, count, fence, caching, ordering, policies })
    }

    fn bytes(&self) -> u32 {
        self.of.bytes() * self.count as u32
    }
}

impl<'a> Lowering<'a, '_> {
    fn machine_space(&self, space: Option<StateSpace>) -> Space {
        match space {
            Some(StateSpace::Global) => Space::Global,
            Some(StateSpace::Shared) => Space::Shared,
            Some(StateSpace::Cluster) => Space::Cluster,
            Some(StateSpace::Const) => Space::Constant { bank: VARIABLE_BANK },
            Some(StateSpace::Param) if self.activation.function.is_kernel => Space::Constant { bank: PARAMETER_BANK },
            Some(StateSpace::Param | StateSpace::Local) => Space::Local,
            Some(StateSpace::Reg) | None => Space::Generic,
        }
    }

    /// What `[address]` means in an instruction that names `space`, or none.
    pub fn target(&mut self, operand: &Operand<'a>, space: Option<StateSpace>) -> Lowered<Target> {
        let inner = match operand {
            Operand::Address(parts) if parts.len() == 1 => &parts[0],
            Operand::Element(..) => operand,
            _ => return malformed("expected an address in square brackets"),
        };
        let (own_space, mut address) = self.address_of(inner)?;
        let space = self.machine_space(own_space.or(space));
        if !matches!(space, Space::Global | Space::Generic) {
            address[1] = ZERO;
        }
        let ordering = if matches!(space, Space::Constant { .. }) { Ordering::ReadOnly } else { Ordering::Plain };
        Ok(Target { space, address, offset: 0, caching: Caching::L1, ordering })
    }

    /// Appends an access and returns the `words` that it gives.
    pub fn access(&mut self, kind: AccessKind, target: Target, bytes: u32, data: &[Input], words: usize) -> Inputs {
        let Target { space, address: [low, high], offset, caching, ordering } = target;
        let access = Access { kind, space, bytes: bytes as u8, shift: 0, offset, caching };
        self.step(Action::Access(access, ordering), &[&[low, high, ZERO, ZERO], data].concat(), words, 0)
    }

    /// The targets of the accesses that a transfer takes, and the bytes of each.
    fn pieces(&mut self, address: &Operand<'a>, transfer: &Transfer) -> Lowered<(Vec<Target>, u32)> {
        let mut target = Target { caching: transfer.caching, ..self.target(address, transfer.space)? };
        if target.ordering == Ordering::Plain {
            target.ordering = transfer.ordering;
        }
        let bytes = transfer.bytes().min(WIDEST_ACCESS);
        Ok((
            (0..transfer.bytes() / bytes).map(|piece| Target { offset: (piece * bytes) as i32, ..target }).collect(),
            bytes,
        ))
    }

    /// The words and the byte offset, if the address is within a parameter that lives in registers.
    fn call_parameter(&mut self, address: &Operand<'a>, transfer: &Transfer) -> Lowered<Option<(Vec<Value>, u32)>> {
        let (base, offset) = match address {
            Operand::Address(parts) => match &parts[..] {
                [Operand::Offset(base, offset)] => (&**base, *offset),
                [base] => (base, 0),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let Some(Binding::CallParameter(register, declaration)) = self.named_by(base) else { return Ok(None) };
        let room = 4 * register.words().len() as i64 - i64::from(transfer.bytes());
        if !(0..=room).contains(&offset) || offset % i64::from(transfer.of.bytes().min(4)) != 0 {
            return malformed(format!("offset {offset} is misaligned or outside `{}`", declaration.name));
        }
        Ok(Some((register.words().collect(), offset as u32)))
    }

    pub fn load(&mut self, form: &mut Form<'a>) -> Lowered {
        let transfer = Transfer::take(form)?;
        let Transfer { of, count, .. } = transfer;
        let ([destination, address], _) = form.operands_and(transfer.policies)?;
        if let Some((words, offset)) = self.call_parameter(address, &transfer)? {
            let values = self.parameter_values(offset, of, count, |index| Input::new(words[index as usize]));
            return self.write_vector(destination, of, &values);
        }
        let (targets, bytes) = self.pieces(address, &transfer)?;
        let kind = AccessKind::Load { signed: of.is_signed() && count == 1 };
        let words: Inputs = targets
            .into_iter()
            .flat_map(|target| self.access(kind, target, bytes, &[], bytes.div_ceil(4) as usize))
            .collect();
        if let Some(scope) = transfer.fence {
            self.acquire(scope);
        }
        let values = self.unpack(&words, of, count);
        self.write_vector(destination, of, &values)
    }

    pub fn store(&mut self, form: &mut Form<'a>) -> Lowered {
        let transfer = Transfer::take(form)?;
        let ([address, source], _) = form.operands_and(transfer.policies)?;
        let values = self.read_vector(source, transfer.of, transfer.count)?;
        if let Some((words, offset)) = self.call_parameter(address, &transfer)? {
            self.set_parameter_values(&words, offset, transfer.of, &values);
            return Ok(());
        }
        let words = self.pack(&values, transfer.of);
        let (targets, bytes) = self.pieces(address, &transfer)?;
        if let Some(scope) = transfer.fence {
            self.release(scope);
        }
        for (target, data) in targets.into_iter().zip(words.chunks(bytes.div_ceil(4) as usize)) {
            if matches!(target.space, Space::Constant { .. }) {
                return malformed("constants and a kernel's parameters cannot be written");
            }
            self.access(AccessKind::Store, target, bytes, data, 0);
        }
        Ok(())
    }

    pub fn convert_address(&mut self, form: &mut Form<'a>) -> Lowered {
        let (to_space, space, of) = (form.flag("to"), form.parse(), form.type_among(&[Type::U64])?);
        let space = form.require(space, "a state space")?;
        let [destination, source] = form.operands()?;
        let [low, high] = self.address_of(source)?.1;
        let result = match window(self.machine_space(Some(space))) {
            0 => [low, high],
            start if to_space => [self.add(low, immediate(start as u32).negated()), ZERO],
            start => [self.add(low, immediate(start as u32)), immediates(start)[1]],
        };
        self.write(destination, of, &result)
    }

    /// Of a variable, or of what a register points to in `space`.
    pub fn generic_address(&mut self, operand: &Operand<'a>, space: Option<StateSpace>) -> Lowered<[Input; 2]> {
        let (own_space, [low, high]) = self.address_of(operand)?;
        Ok(match window(self.machine_space(own_space.or(space))) {
            0 => [low, high],
            start => [self.add(low, immediate(start as u32)), immediates(start)[1]],
        })
    }

    pub fn test_space(&mut self, form: &mut Form<'a>) -> Lowered {
        let space = form.parse();
        let space = self.machine_space(Some(form.require(space, "a state space")?));
        let [destination, address] = form.operands()?;
        let [low, high] = self.address_of(address)?.1;
        let rank = if self.unit.module.names_clusters { self.rank() } else { ZERO };
        let outcome =
            self.step(Action::Compute(Compute::Bits(Bits::InSpace(space))), &[low, high, ZERO, rank], 1, 1)[1];
        self.write(destination, Type::Pred, &[outcome])
    }

    pub fn prefetch(&mut self, form: &mut Form<'a>) -> Lowered {
        let (space, _) = (form.parse(), form.one_of(&["L1", "L2"]));
        cache_hints(form);
        let is_map = form.flag("tensormap");
        let [address] = form.operands()?;
        if is_map {
            return self.touch_map(Bulk::PrefetchMap, address, space);
        }
        let target = self.target(address, space)?;
        self.access(AccessKind::Prefetch, target, 1, &[], 0);
        Ok(())
    }

    /// Hints on a line. A discard leaves its bytes undetermined, so they may as well stay as they are.
    pub fn discard(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["global", "L2", "L2::evict_normal"]);
        form.operands::<2>()?;
        self.machine(Operation::Nop, Class::Other, &[]);
        Ok(())
    }

    /// A policy is an opaque hint, so any value will do.
    pub fn create_policy(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["fractional", "range", "cvt", "global", "L2", "b64"]);
        cache_hints(form);
        let ([destination], _) = form.operands_and(3)?;
        self.write(destination, Type::B64, &[ZERO; 2])
    }
}
