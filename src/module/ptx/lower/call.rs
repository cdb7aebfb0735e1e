//! Functions: entry, parameters, and calls, which are inlined unless recursive, indirect or too many.

use super::form::{Form, Lowered, Refusal, malformed};
use super::{Binding, Lowering, Register, Scope};
use crate::isa::{Class, Flow, Operation, Parameter, abi};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::{Declaration, Function, Operand};
use crate::module::ptx::types::{StateSpace, Type};

/// Where a kernel's parameters start in constant bank 0, as on sm_90.
const FIRST_PARAMETER: u64 = crate::isa::PARAMETERS_START as u64;
const MAX_PARAMETER_BYTES: u64 = 32_764;
pub const STACK_ALIGNMENT: u32 = 16;
/// Inlining stops at this many open scopes, which bounds the host's stack.
const MAX_INLINING_DEPTH: usize = 64;

/// The function whose statements are being lowered.
pub struct Activation<'a> {
    pub function: &'a Function<'a>,
    pub scopes: Vec<Scope<'a>>,
    /// A block before the body, and the one that `ret` goes to.
    pub prologue: BlockId,
    pub epilogue: BlockId,
    /// The positions of the parameters that the prologue copies to the frame.
    pub spilled: Vec<usize>,
}

impl<'a> Activation<'a> {
    pub fn new(function: &'a Function<'a>) -> Self {
        Self { function, scopes: vec![Scope::default()], prologue: 0, epilogue: 0, spilled: Vec::new() }
    }
}

impl<'a> Lowering<'a, '_> {
    /// Lowers the outermost function.
    pub fn function(&mut self) -> Lowered {
        let function = self.activation.function;
        let first = self.new_block();
        self.fall_into(first);
        if function.is_kernel {
            self.kernel_parameters(&function.parameters)?;
            self.body()?;
            self.exit();
            self.open_frame(immediate(abi::STACK_TOP));
            return Ok(());
        }
        let parameters = self.declare_all(&function.parameters)?;
        let results = self.declare_all(&function.results)?;
        self.body()?;
        let [low, high, stack] = [(); 3].map(|()| self.routine.new_value(false));
        let mut returned = vec![low, high, Value::Undefined, Value::Undefined, stack];
        returned.extend(results.iter().flat_map(|result| result.words()));
        self.push(Action::Return, &returned.into_iter().map(Input::new).collect::<Inputs>(), &[]);
        let mut received = vec![Value::Undefined, Value::Undefined, low, high, stack];
        received.extend(parameters.iter().flat_map(|parameter| parameter.words()));
        self.block = 0;
        self.push(Action::Enter, &[], &received);
        self.open_frame(Input::new(stack));
        Ok(())
    }

    pub fn exit(&mut self) {
        self.routine.blocks[self.block].steps.push(Step::flow(Flow::Exit, self.origin));
    }

    fn kernel_parameters(&mut self, parameters: &'a [Declaration<'a>]) -> Lowered {
        let mut end: u64 = 0;
        for parameter in parameters {
            let start = (FIRST_PARAMETER + end).next_multiple_of(parameter.alignment) - FIRST_PARAMETER;
            end = start + parameter.bytes;
            if end > MAX_PARAMETER_BYTES {
                return malformed(format!("the parameters take more than {MAX_PARAMETER_BYTES} bytes"));
            }
            let offset = (FIRST_PARAMETER + start) as u32;
            self.unit.kernel.parameters.push(Parameter { offset, size: parameter.bytes as u32 });
            self.bind(parameter.name, Binding::KernelParameter(offset, parameter));
        }
        Ok(())
    }

    /// Reserves the frame below `top` in the first block, now that its size is known.
    fn open_frame(&mut self, top: Input) {
        self.block = 0;
        self.routine.stack_bytes = self.routine.stack_bytes.next_multiple_of(STACK_ALIGNMENT);
        let mut frame = self.add(top, immediate(self.routine.stack_bytes.wrapping_neg()));
        if self.frame_alignment > STACK_ALIGNMENT {
            frame = self.mask(frame, self.frame_alignment.wrapping_neg());
            self.routine.stack_bytes += self.frame_alignment;
        }
        self.copy(self.frame.value, frame);
        self.copy(self.stack.value, frame);
    }

    fn declare_all(&mut self, declarations: &'a [Declaration<'a>]) -> Lowered<Vec<Register>> {
        let declare = |declaration: &'a Declaration<'a>| {
            self.declare(declaration)?;
            match self.look_up(declaration.name) {
                Some(Binding::Register(register) | Binding::CallParameter(register, _))
                    if register.element != Type::Pred =>
                {
                    Ok(register)
                }
                _ => malformed(format!("`{}` cannot be a parameter", declaration.name)),
            }
        };
        declarations.iter().map(declare).collect()
    }

    fn body(&mut self) -> Lowered {
        let (first, epilogue) = (self.new_block(), self.new_block());
        (self.activation.prologue, self.activation.epilogue) = (self.block, epilogue);
        self.fall_into(first);
        self.scope(self.activation.function.body.as_deref().unwrap_or_default())?;
        self.fall_into(epilogue);
        Ok(())
    }

    pub fn call(&mut self, form: &mut Form<'a>) -> Lowered {
        form.flag("uni");
        let ([first], rest) = form.operands_and(3)?;
        let (results, target, rest) = match (first, rest) {
            (Operand::List(results), [target, rest @ ..]) => (&results[..], target, rest),
            _ => (&[][..], first, rest),
        };
        let arguments = if let Some(Operand::List(arguments)) = rest.first() { &arguments[..] } else { &[] };
        let results = results.iter().map(|result| self.passed_register(result)).collect::<Lowered<Vec<_>>>()?;
        let Some(Binding::Function(index)) = self.named_by(target) else {
            let pointer = self.read(target, Type::U64)?;
            let arguments = arguments.iter().map(|each| self.argument(each, None)).collect::<Lowered<Vec<_>>>()?;
            self.unit.call_indirectly(arguments.len(), results.len());
            self.real_call(None, [pointer[0], pointer[1]], &arguments, &results);
            return Ok(());
        };
        let callee = &self.unit.module.functions[index];
        if let Some(function) = abi::driver_function(callee.name).filter(|_| callee.body.is_none()) {
            return self.call_driver(function, arguments.iter().zip(&callee.parameters), &results);
        } else if callee.body.is_none() || callee.is_kernel {
            let reason = format!("a call to `{}`, which the module does not define, is not modelled", callee.name);
            return Err(Refusal::Undefined(reason));
        }
        if (arguments.len(), results.len()) != (callee.parameters.len(), callee.results.len()) {
            let (name, parameters, results) = (callee.name, callee.parameters.len(), callee.results.len());
            return malformed(format!("`{name}` takes {parameters} arguments and gives {results} results"));
        }
        let arguments = arguments.iter().zip(&callee.parameters).map(|(each, to)| self.argument(each, Some(to)));
        let arguments = arguments.collect::<Lowered<Vec<_>>>()?;
        let is_recursive = self.callers.iter().chain([&self.activation.function]).any(|each| each.name == callee.name);
        if is_recursive || self.depth > MAX_INLINING_DEPTH || callee.length >= self.unit.inlining_budget {
            self.unit.linked.insert(index);
            self.real_call(Some(index), [UNDEFINED; 2], &arguments, &results);
            return Ok(());
        }
        self.unit.inlining_budget -= callee.length + 1;
        self.inline(callee, &arguments, &results)
    }

    fn call_driver(
        &mut self,
        function: u32,
        arguments: impl Iterator<Item = (&'a Operand<'a>, &'a Declaration<'a>)>,
        results: &[Register],
    ) -> Lowered {
        let mut inputs = vec![immediate(function)];
        for (argument, parameter) in arguments {
            // As in registers, a pointer starts at an even word.
            inputs.extend((parameter.alignment >= 8 && inputs.len() % 2 == 0).then_some(ZERO));
            inputs.extend(self.argument(argument, Some(parameter))?);
        }
        inputs.truncate(1 + abi::DRIVER_ARGUMENT_WORDS);
        let answer = self.step(Action::Machine(Operation::CallDriver, Class::Branch), &inputs, 2, 0);
        results
            .iter()
            .flat_map(|register| register.words())
            .zip(answer)
            .for_each(|(word, answer)| self.copy(word, answer));
        Ok(())
    }

    fn passed_register(&mut self, operand: &Operand<'a>) -> Lowered<Register> {
        match self.named_by(operand) {
            Some(Binding::CallParameter(register, _) | Binding::Register(register))
                if register.element != Type::Pred =>
            {
                Ok(register)
            }
            _ => malformed("a call passes registers and `.param` variables"),
        }
    }

    /// The words of an argument, as many as `parameter` has if that is known.
    fn argument(&mut self, operand: &Operand<'a>, parameter: Option<&Declaration>) -> Lowered<Inputs> {
        let mut words = match self.passed_register(operand) {
            Ok(register) => register.words().map(Input::new).collect(),
            Err(_) => self.read(operand, parameter.map_or(Type::B32, |parameter| parameter.element))?,
        };
        if let Some(parameter) = parameter.filter(|parameter| parameter.space == StateSpace::Param) {
            words.resize(parameter.bytes.div_ceil(4).min(MAX_PARAMETER_BYTES) as usize, UNDEFINED);
        }
        Ok(words)
    }

    fn inline(&mut self, callee: &'a Function<'a>, arguments: &[Inputs], results: &[Register]) -> Lowered {
        let caller = std::mem::replace(&mut self.activation, Activation::new(callee));
        self.callers.push(caller.function);
        let stack = self.variable(self.stack);
        for (parameter, words) in self.declare_all(&callee.parameters)?.into_iter().zip(arguments) {
            parameter.words().zip(words).for_each(|(variable, &word)| self.copy(variable, word));
        }
        let returned = self.declare_all(&callee.results)?;
        self.body()?;
        for (result, returned) in results.iter().zip(returned) {
            result.words().zip(returned.words()).for_each(|(variable, word)| self.copy(variable, Input::new(word)));
        }
        self.copy(self.stack.value, stack);
        self.callers.pop();
        self.activation = caller;
        Ok(())
    }

    fn real_call(&mut self, callee: Option<usize>, pointer: [Input; 2], arguments: &[Inputs], results: &[Register]) {
        let mut inputs = vec![pointer[0], pointer[1], UNDEFINED, UNDEFINED, self.stack];
        inputs.extend(arguments.concat());
        let mut outputs = vec![Value::Undefined; slot::DATA];
        outputs.extend(results.iter().flat_map(|result| result.words()));
        self.push(Action::Call(callee), &inputs, &outputs);
    }

    pub fn move_stack(&mut self, form: &mut Form<'a>) -> Lowered {
        let of = form.type_among(&[Type::U32, Type::U64])?;
        if form.opcode == "stackrestore" {
            let [saved] = form.operands()?;
            let saved = self.word(saved)?;
            self.copy(self.stack.value, saved);
            return Ok(());
        }
        let ([destination], rest) = form.operands_and(if form.opcode == "alloca" { 2 } else { 0 })?;
        if let Some(&[size, ref alignment @ ..]) = Some(&self.read_all(rest, Type::B32)?[..]) {
            let alignment = alignment.first().and_then(|each| each.word()).unwrap_or(0).max(STACK_ALIGNMENT);
            let lowered = self.add(self.stack, size.negated());
            let aligned = self.mask(lowered, alignment.wrapping_neg());
            self.copy(self.stack.value, aligned);
        }
        self.write(destination, of, &[self.stack, ZERO])
    }

    /// Reads `count` values from byte `offset` of a parameter whose words `word_at` gives.
    pub fn parameter_values(&mut self, offset: u32, of: Type, count: usize, word_at: impl Fn(u32) -> Input) -> Inputs {
        let starts = (offset..offset + of.bytes() * count as u32).step_by(of.bytes().min(4) as usize);
        starts.map(|byte| self.shift_right(false, word_at(byte / 4), immediate(byte % 4 * 8))).collect()
    }

    /// Writes unpacked values from byte `offset` of a parameter's `words` on.
    pub fn set_parameter_values(&mut self, words: &[Value], offset: u32, of: Type, values: &[Input]) {
        let bytes = of.bytes().min(4);
        for (byte, &value) in (offset..).step_by(bytes as usize).zip(values) {
            let word = words[byte as usize / 4];
            let source_of = |index: u32| match index.checked_sub(byte % 4) {
                Some(within) if within < bytes => 4 + within,
                _ => index,
            };
            let selector = (0..4).map(|index| source_of(index) << (4 * index)).sum();
            let merged = if bytes == 4 { value } else { self.permute(Input::new(word), value, selector) };
            self.copy(word, merged);
        }
    }
}
