//! What names mean: registers, variables, labels and the parameters of calls.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::form::{Lowered, Refusal, malformed, unsupported};
use crate::isa::{AccessKind, abi};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::{Declaration, Operand};
use crate::module::ptx::types::{StateSpace, Type};
use crate::module::ptx::variables::{Global, function_address};
use crate::module::variables::ADDRESS_BANK;

/// What a thread's stack and a call's parameters may hold.
const MAX_FRAME_BYTES: u64 = 512 << 10;
const MAX_CALL_PARAMETER_BYTES: u64 = 16 << 10;
/// The longest number within a range such as `%r<100>`.
const MAX_RANGE_DIGITS: usize = 10;
/// Room for a million instructions. Without a limit, a few calls with large parameters could fill any host.
const MAX_VARIABLES: usize = 1 << 22;

/// Consecutive variables that hold a register, or a parameter of a call.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    first: Variable,
    pub element: Type,
    count: u32,
}

impl Register {
    pub fn elements(self) -> impl Iterator<Item = Self> {
        let words = self.element.words() as u32;
        (0..self.count).map(move |index| Self { first: self.first + index * words, count: 1, ..self })
    }

    pub fn words(self) -> impl ExactSizeIterator<Item = Value> {
        let kind = if self.element == Type::Pred { Value::Predicate } else { Value::Word };
        (self.first..self.first + self.count * self.element.words() as u32).map(kind)
    }

    pub fn holds(self, of: Type) -> bool {
        self.count == 1 && self.element.words() >= of.words() && (self.element == Type::Pred) == (of == Type::Pred)
    }

    pub fn is_vector(self, of: Type, count: usize) -> bool {
        self.count as usize == count && Self { count: 1, ..self }.holds(of) && self.element.words() == of.words()
    }
}

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Register(Register),
    /// A parameter of a function or of a call, which lives in registers.
    CallParameter(Register, &'a Declaration<'a>),
    /// A kernel parameter and its offset in the constant bank.
    KernelParameter(u32, &'a Declaration<'a>),
    Variable(&'a Declaration<'a>),
    Function(usize),
    Label(BlockId),
    Targets(&'a [&'a str]),
}

#[derive(Default)]
pub struct Scope<'a> {
    pub names: FxHashMap<&'a str, Binding<'a>>,
    /// Declarations such as `%r<100>`, whose registers are made when first named.
    ranges: FxHashMap<&'a str, &'a Declaration<'a>>,
}

impl<'a> Lowering<'a, '_> {
    pub fn bind(&mut self, name: &'a str, binding: Binding<'a>) -> Option<Binding<'a>> {
        self.activation.scopes.last_mut()?.names.insert(name, binding)
    }

    pub fn declare(&mut self, declaration: &'a Declaration<'a>) -> Lowered {
        if self.routine.variables() > MAX_VARIABLES {
            return malformed(format!("with its calls inlined, a function passes the limit of {MAX_VARIABLES} values"));
        }
        let binding = match (declaration.space, self.activation.scopes.last_mut()) {
            (_, Some(scope)) if declaration.range.is_some() => {
                scope.ranges.insert(declaration.name, declaration);
                return Ok(());
            }
            _ => self.binding(declaration)?,
        };
        self.bind(declaration.name, binding);
        Ok(())
    }

    fn binding(&mut self, declaration: &'a Declaration<'a>) -> Lowered<Binding<'a>> {
        Ok(match declaration.space {
            StateSpace::Reg => Binding::Register(self.new_register(declaration.element, declaration.vector)),
            StateSpace::Param if declaration.bytes > MAX_CALL_PARAMETER_BYTES => {
                return malformed(format!("parameter `{}` is larger than 16 KB", declaration.name));
            }
            StateSpace::Param => {
                Binding::CallParameter(self.new_register(Type::B32, declaration.bytes.div_ceil(4) as u32), declaration)
            }
            _ => Binding::Variable(declaration),
        })
    }

    fn new_register(&mut self, element: Type, count: u32) -> Register {
        let register = Register { first: self.routine.variables() as Variable, element, count };
        for _ in register.words() {
            self.routine.new_value(element == Type::Pred);
        }
        register
    }

    pub fn look_up(&mut self, name: &'a str) -> Option<Binding<'a>> {
        let digits = name.bytes().rev().take(MAX_RANGE_DIGITS).take_while(u8::is_ascii_digit).count();
        for (depth, scope) in self.activation.scopes.iter().enumerate().rev() {
            if let Some(&binding) = scope.names.get(name) {
                return Some(binding);
            }
            let in_range = |split| {
                let (stem, number) = name.split_at(split);
                scope.ranges.get(stem).copied().filter(|range| number.parse().is_ok_and(|n| Some(n) < range.range))
            };
            if let Some(range) = (name.len() - digits..name.len()).find_map(in_range) {
                let binding = self.binding(range).ok()?;
                self.activation.scopes[depth].names.insert(name, binding);
                return Some(binding);
            }
        }
        self.unit.layout.names.get(name).map(|global| match *global {
            Global::Variable(declaration) => Binding::Variable(declaration),
            Global::Function(index) => Binding::Function(index),
        })
    }

    /// Fails if an operand names a function or a variable whose definition has an error.
    pub fn check_names(&self, operands: &[Operand<'a>]) -> Lowered {
        let flaws = &self.unit.layout.flaws;
        operands.iter().filter(|_| !flaws.is_empty()).try_for_each(|operand| match operand {
            Operand::Name { name, .. } | Operand::Element(name, _) => {
                flaws.get(name).map_or(Ok(()), |error| Err(Refusal::Flawed(error.clone())))
            }
            Operand::Offset(inner, _) => self.check_names(std::slice::from_ref(inner)),
            Operand::Address(parts) | Operand::Vector(parts) | Operand::List(parts) => self.check_names(parts),
            _ => Ok(()),
        })
    }

    /// What an operand means, if it is a name.
    pub fn named_by(&mut self, operand: &Operand<'a>) -> Option<Binding<'a>> {
        if let Operand::Name { name, .. } = *operand { self.look_up(name) } else { None }
    }

    /// The address that an operand stands for, and its state space if a variable gives it one.
    pub fn address_of(&mut self, operand: &Operand<'a>) -> Lowered<(Option<StateSpace>, [Input; 2])> {
        let (name, index) = match *operand {
            Operand::Number(number) => return Ok((None, immediates(number.bits(Type::U64)))),
            Operand::Offset(ref base, offset) => {
                let (space, base) = self.address_of(base)?;
                return Ok((space, self.add_wide(base, 0, immediates(offset as u64))));
            }
            Operand::Name { name, component: None } => (name, 0),
            Operand::Element(name, index) => (name, index),
            Operand::Name { name, component: Some(part) } => return unsupported(format_args!("`{name}.{part}`")),
            _ => return malformed("expected a register, a variable or a number"),
        };
        let (space, base, declaration) = match self.look_up(name) {
            Some(Binding::Register(register)) if register.holds(Type::B32) && index == 0 => {
                let mut words = register.words().map(Input::new);
                return Ok((None, [(); 2].map(|()| words.next().unwrap_or(ZERO))));
            }
            Some(Binding::Function(function)) if self.unit.module.functions[function].is_kernel => {
                return Ok((None, immediates(abi::kernel_descriptor(name))));
            }
            Some(Binding::Function(function)) => {
                self.unit.take_address(function);
                return Ok((None, immediates(function_address(function))));
            }
            Some(Binding::KernelParameter(offset, declaration)) => {
                (StateSpace::Param, immediates(offset.into()), declaration)
            }
            Some(Binding::CallParameter(register, declaration)) => {
                (StateSpace::Local, self.spilled_parameter(register, declaration)?, declaration)
            }
            Some(Binding::Variable(declaration)) => {
                (declaration.space, self.variable_address(declaration)?, declaration)
            }
            Some(_) => return malformed(format!("`{name}` is not a value")),
            None => return malformed(format!("`{name}` is not declared")),
        };
        let offset = index.wrapping_mul((declaration.element.bytes() * declaration.vector).into());
        Ok((Some(space), if offset == 0 { base } else { self.add_wide(base, 0, immediates(offset as u64)) }))
    }

    fn variable_address(&mut self, variable: &'a Declaration<'a>) -> Lowered<[Input; 2]> {
        let offset = self.unit.layout.offsets.get(&variable.position).map(|&offset| immediates(offset));
        match (variable.space, offset) {
            _ if matches!(variable.element, Type::Texref | Type::Samplerref | Type::Surfref) => {
                unsupported(format_args!("`.{}` `{}`", variable.element.name(), variable.name))
            }
            (StateSpace::Global, Some(offset)) => {
                let base = [0, 4].map(|offset| Input::new(Value::Constant { bank: ADDRESS_BANK, offset }));
                Ok(self.add_wide(base, 0, offset))
            }
            (_, Some(offset)) => Ok(offset),
            (StateSpace::Shared, _) if variable.external => {
                self.unit.dynamic_alignment = self.unit.dynamic_alignment.max(variable.alignment.max(16) as u32);
                let named = &mut self.unit.kernel.dynamic_shared_arrays;
                named.extend((!named.iter().any(|name| name == variable.name)).then(|| variable.name.into()));
                Ok([self.in_own_block(self.dynamic_shared), ZERO])
            }
            (StateSpace::Shared, _) => {
                self.unit.shared_address(variable).map(|offset| [self.in_own_block(immediate(offset)), ZERO])
            }
            (StateSpace::Local, _) => Ok([self.local_address(variable)?, ZERO]),
            _ => unsupported(format_args!("linking with another module (for `{}`)", variable.name)),
        }
    }

    fn local_address(&mut self, variable: &Declaration) -> Lowered<Input> {
        let known = self.frame_offsets.get(&variable.position).copied();
        let offset = known.unwrap_or(self.routine.stack_bytes.next_multiple_of(variable.alignment.max(4) as u32));
        if known.is_none() {
            if u64::from(offset) + variable.bytes > MAX_FRAME_BYTES {
                return unsupported(format_args!("more than 512 KB of local memory (with `{}`)", variable.name));
            }
            self.routine.stack_bytes = offset + (variable.bytes as u32).next_multiple_of(4);
            self.frame_alignment = self.frame_alignment.max(variable.alignment as u32);
            self.frame_offsets.insert(variable.position, offset);
        }
        Ok(self.add(self.frame, immediate(offset)))
    }

    /// A parameter whose address is taken is copied to the frame when the function starts.
    fn spilled_parameter(&mut self, register: Register, parameter: &'a Declaration<'a>) -> Lowered<[Input; 2]> {
        if !self.activation.function.parameters.iter().any(|each| each.position == parameter.position) {
            return unsupported(format_args!("the address of a result or argument (`{}`)", parameter.name));
        }
        let resume = std::mem::replace(&mut self.block, self.activation.prologue);
        let placed = self.local_address(parameter);
        if let Ok(address) = placed
            && !self.activation.spilled.contains(&parameter.position)
        {
            self.activation.spilled.push(parameter.position);
            for (index, word) in register.words().enumerate() {
                self.routine.blocks[self.block].steps.push(Step::local(
                    AccessKind::Store,
                    address,
                    4 * index,
                    word,
                    self.origin,
                ));
            }
        }
        self.block = resume;
        Ok([placed?, ZERO])
    }
}
