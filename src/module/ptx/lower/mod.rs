//! Turns a function's statements into a [`Routine`], choosing the operations that ptxas would.

mod approximate;
mod atomic;
mod bits;
mod build;
mod bulk;
mod call;
mod cluster;
mod compare;
mod control;
mod convert;
mod copies;
mod divide;
mod fields;
mod float;
mod form;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod multiply;
mod operands;
mod quad_pairs;
mod scope;
mod special;
mod texture;
mod warp;
mod warpgroup;
mod wmma;

use rustc_hash::FxHashMap;

pub use self::build::{A, B, C, GREATER, PERMUTE, word_shift};
pub use self::bulk::BULK_COUNTER;
use self::call::Activation;
pub use self::call::STACK_ALIGNMENT;
pub use self::copies::COPY_COUNTER;
pub use self::float::NEGATIVE_ZERO;
use self::form::{Form, Refusal};
pub use self::form::{Lowered, unsupported};
use self::scope::{Binding, Register, Scope};
use super::routine::*;
use super::syntax::{Function, Instruction, Operand, Statement};
use super::types::Type;
use super::unit::{Site, Unit};
use crate::isa::{Class, Operation};
use crate::module::SyntaxError;

/// A routine that has yet to learn where dynamic shared memory starts.
pub struct Unlinked {
    routine: Routine,
    dynamic_shared: Value,
}

impl Unlinked {
    pub fn with_dynamic_shared_at(mut self, address: u32) -> Routine {
        self.routine.blocks[0].steps.push(Step::copy(self.dynamic_shared, immediate(address), 0));
        self.routine
    }
}

pub fn lower<'a>(unit: &mut Unit<'a>, function: &'a Function<'a>) -> Result<Unlinked, SyntaxError> {
    let origin = unit.add_site(Site { text: function.name, line: function.line, location: None });
    let mut routine = Routine { reaches_peers: unit.module.names_clusters, ..Routine::default() };
    let block = routine.new_block(0, origin);
    let [frame, stack, dynamic_shared] = [(); 3].map(|()| Input::new(routine.new_value(false)));
    let carry = Input::new(routine.new_value(true));
    let mut lowering = Lowering {
        unit,
        routine,
        block,
        origin,
        activation: Activation::new(function),
        callers: Vec::new(),
        depth: 0,
        frame,
        frame_offsets: FxHashMap::default(),
        frame_alignment: 1,
        stack,
        dynamic_shared,
        carry,
    };
    match lowering.function() {
        Ok(()) => Ok(Unlinked { routine: lowering.routine, dynamic_shared: dynamic_shared.value }),
        Err(Refusal::Flawed(error)) => Err(error),
        Err(Refusal::Malformed(message) | Refusal::Unsupported(message) | Refusal::Undefined(message)) => {
            Err(SyntaxError { line: lowering.unit.sites[lowering.origin as usize].line, message })
        }
    }
}

struct Lowering<'a, 'u> {
    unit: &'u mut Unit<'a>,
    routine: Routine,
    /// The block and the origin of the next step.
    block: BlockId,
    origin: u32,
    activation: Activation<'a>,
    /// The functions into which the current one is being inlined.
    callers: Vec<&'a Function<'a>>,
    /// The scopes that are open, in those functions too.
    depth: usize,
    /// The local address of the frame's first byte.
    frame: Input,
    /// By the position of their declaration.
    frame_offsets: FxHashMap<usize, u32>,
    frame_alignment: u32,
    /// The lowest local address in use, which `alloca` moves.
    stack: Input,
    dynamic_shared: Input,
    /// PTX's condition code. After a subtraction it is true where nothing was borrowed, as in SASS.
    carry: Input,
}

impl<'a> Lowering<'a, '_> {
    fn scope(&mut self, statements: &'a [Statement<'a>]) -> Lowered {
        self.activation.scopes.push(Scope::default());
        self.depth += 1;
        for statement in statements {
            match *statement {
                Statement::Label { name, line } => {
                    let block = self.new_block();
                    if self.bind(name, Binding::Label(block)).is_some() {
                        self.origin = self.unit.add_site(Site { text: name, line, location: None });
                        return form::malformed(format!("label `{name}` is defined twice"));
                    }
                }
                Statement::Targets { name, ref labels } => _ = self.bind(name, Binding::Targets(labels)),
                _ => {}
            }
        }
        for statement in statements {
            match statement {
                Statement::Scope(inner) => self.scope(inner)?,
                Statement::Declare(declaration) => self.declare(declaration)?,
                Statement::Label { name, .. } => {
                    let block = self.label(name)?;
                    self.fall_into(block);
                }
                Statement::Targets { .. } => {}
                Statement::NoUnroll => self.routine.blocks[self.block].stays_rolled = true,
                Statement::Instruction(instruction) => self.instruction(instruction)?,
            }
        }
        self.depth -= 1;
        self.activation.scopes.pop();
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Lowered {
        let &Instruction { text, line, location, .. } = instruction;
        self.origin = self.unit.add_site(Site { text, line, location });
        let form = &mut Form::new(instruction);
        match &instruction.guard {
            None => self.lower_or_refuse(form, &instruction.operands),
            Some(guard) => {
                let guard = self.predicate(guard)?;
                self.when(guard, |lowering| lowering.lower_or_refuse(form, &instruction.operands))
            }
        }
    }

    fn lower_or_refuse(&mut self, form: &mut Form<'a>, operands: &[Operand<'a>]) -> Lowered {
        let (reason, is_deferred) = match self.check_names(operands).and_then(|()| self.dispatch(form)) {
            Err(Refusal::Unsupported(reason)) => (reason, self.unit.is_indirect),
            Err(Refusal::Undefined(reason)) => (reason, true),
            other => return other,
        };
        self.unit.refuse(self.origin, reason, is_deferred);
        self.machine(Operation::Unsupported, Class::Other, &[]);
        Ok(())
    }

    fn dispatch(&mut self, form: &mut Form<'a>) -> Lowered {
        if matches!(form.opcode, "st" | "red") && form.flag("async") {
            return self.send(form);
        }
        match form.opcode {
            "mov" => self.mov(form),
            "add" | "sub" | "addc" | "subc" | "mul" | "mad" | "madc" | "mul24" | "mad24" | "fma" | "div" | "rem"
            | "abs" | "neg" | "min" | "max" => self.arithmetic(form),
            "sad" | "vabsdiff" | "vabsdiff2" | "vabsdiff4" => self.absolute_difference(form),
            "dp2a" | "dp4a" => self.dot_product(form),
            "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => self.function_of_one(form),
            "copysign" => self.copy_sign(form),
            "testp" => self.classify(form),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" => self.bitwise(form),
            "shl" | "shr" => self.shift(form),
            "shf" | "prmt" | "bmsk" | "szext" | "fns" => self.bit_operation(form),
            "popc" | "clz" | "bfind" | "brev" => self.bit_count(form),
            "bfe" => self.extract_field(form),
            "bfi" => self.insert_field(form),
            "setp" => self.set_predicate(form),
            "set" => self.set(form),
            "selp" | "slct" => self.selection(form),
            "cvt" => self.convert(form),
            "ld" | "ldu" => self.load(form),
            "st" => self.store(form),
            "cvta" => self.convert_address(form),
            "isspacep" => self.test_space(form),
            "prefetch" | "prefetchu" => self.prefetch(form),
            "discard" | "applypriority" => self.discard(form),
            "createpolicy" => self.create_policy(form),
            "cp" => self.asynchronous_copy(form),
            "tex" => self.texture(form),
            "suld" | "sust" => self.surface(form),
            "tld4" => unsupported("the texture gather `tld4`"),
            "txq" => unsupported("the texture query `txq`"),
            "sured" | "suq" => unsupported(format_args!("the surface access `{}`", form.opcode)),
            "atom" | "red" => self.atomic(form),
            "fence" | "membar" => self.fence(form),
            "bar" | "barrier" => self.barrier(form),
            "mbarrier" => self.mbarrier(form),
            "shfl" => self.shuffle(form),
            "vote" | "activemask" | "elect" => self.vote(form),
            "match" => self.match_lanes(form),
            "redux" => self.reduce(form),
            "mma" => self.matrix_product(form),
            "ldmatrix" | "stmatrix" | "movmatrix" => self.move_matrices(form),
            "wgmma" => self.warpgroup(form),
            "setmaxnreg" => self.set_registers(form),
            "tensormap" => self.tensor_map(form),
            "mapa" | "getctarank" => self.map_address(form),
            "wmma" => self.wmma(form),
            "call" => self.call(form),
            "alloca" | "stacksave" | "stackrestore" => self.move_stack(form),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "pmevent" | "griddepcontrol" => {
                self.control(form)
            }
            other => unsupported(format_args!("`{other}`")),
        }
    }

    fn arithmetic(&mut self, form: &mut Form<'a>) -> Lowered {
        match (form.data_type()?, form.opcode) {
            (of @ (Type::F32 | Type::F64), "div") => self.float_divide(form, of),
            (of, _) if of.is_half() || matches!(of, Type::F32 | Type::F64) => self.float_arithmetic(form, of),
            (of @ (Type::U16x2 | Type::S16x2), "add" | "min" | "max") => self.packed_arithmetic(form, of),
            (of, _) if !of.is_integer() => form.refuse_type(of),
            (of, "add" | "sub" | "addc" | "subc") => self.integer_sum(form, of),
            (of, "div" | "rem") => self.integer_divide(form, of),
            (of, "abs" | "neg") => self.integer_sign(form, of),
            (of, "min" | "max") => self.integer_extreme(form, of),
            (of, "fma") => form.refuse_type(of),
            (of, _) => self.integer_product(form, of),
        }
    }

    fn mov(&mut self, form: &mut Form<'a>) -> Lowered {
        let (count, of) = (memory::vector_length(form), form.data_type()?);
        let [destination, source] = form.operands()?;
        let words = self.read_vector(source, of, count)?;
        self.write_vector(destination, of, &words)
    }
}
