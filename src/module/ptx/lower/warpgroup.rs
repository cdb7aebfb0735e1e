//! Warpgroup matrix products, and the registers of warps.

use super::Lowering;
use super::form::{Form, Lowered, malformed, unsupported};
use super::matrix::{Shape, element_type};
use crate::isa::{Class, Number, Operation, PRODUCT_COUNTER, Product};
use crate::module::ptx::routine::{Action, FALSE, Inputs, TRUE};
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::Type;

impl<'a> Lowering<'a, '_> {
    pub fn warpgroup(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["sync", "aligned"]);
        let action = form.one_of(&["mma_async", "fence", "commit_group", "wait_group"]);
        let operation = match form.require(action, "an operation such as `.mma_async`")? {
            "mma_async" => return self.warpgroup_product(form),
            "fence" => form.operands::<0>().map(|_| Operation::Nop)?,
            "commit_group" => form.operands::<0>().map(|_| Operation::Product(Product::COMMIT))?,
            _ => return self.wait_for_groups(PRODUCT_COUNTER, &form.operands::<1>()?[0]),
        };
        self.machine(operation, Class::Other, &[]);
        Ok(())
    }

    fn warpgroup_product(&mut self, form: &mut Form<'a>) -> Lowered {
        if form.flag("sp") {
            return unsupported("`wgmma.mma_async.sp`");
        }
        let (shape, saturate, types) =
            (Shape::take(form), form.flag("satfinite"), [(); 3].map(|()| form.take(element_type)));
        let (Some(shape), [Some(accumulator), Some(a), Some(b)]) = (shape, types) else {
            return form.require(None, "a shape and three types");
        };
        if a.bits() == 1 {
            form.accept(&["and", "popc"]);
        }
        let ([sums, first, second, keep], rest) = form.operands_and(4)?;
        let (a_in_registers, columns) = (matches!(first, Operand::Vector(_)), shape.n as u16);
        let mut product =
            Product { columns, a, b, accumulator, a_in_registers, saturate, commits: false, ..Product::COMMIT };
        let numbers = rest.iter().map(|operand| self.literal(operand)).collect::<Lowered<Vec<_>>>()?;
        match (&numbers[..], a, a_in_registers) {
            ([], Number::Integer { .. }, _) | ([_, _], Number::Float(_), _) => {}
            (&[_, _, a, b], _, false) => product.transposed = [a != 0, b != 0],
            (&[_, _, b], _, true) => product.transposed[1] = b != 0,
            _ => return malformed("this `wgmma` has the wrong number of scales and transposes"),
        }
        product.negated = numbers.first() != numbers.get(1);
        if !product.exists(shape.m, shape.k) {
            return unsupported(format_args!("`wgmma.{shape}` with these types"));
        }
        let mut inputs: Inputs = self.read(second, Type::B64)?;
        inputs.extend(if a_in_registers {
            self.read_vector(first, Type::B32, product.a_words())?
        } else {
            self.read(first, Type::B64)?
        });
        inputs.extend(self.read_vector(sums, Type::B32, product.accumulator_words())?);
        inputs.push(match keep {
            Operand::Number(number) => {
                if number.bits(Type::B32) == 0 {
                    FALSE
                } else {
                    TRUE
                }
            }
            _ => self.predicate(keep)?,
        });
        let results = self.step(
            Action::Machine(Operation::Product(product), Class::Other),
            &inputs,
            product.accumulator_words(),
            0,
        );
        self.write_vector(sums, Type::B32, &results)
    }

    /// A warp that grows tries until its block has enough to spare.
    pub fn set_registers(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["sync", "aligned", "u32"]);
        let grows = form.choose(&[("inc", true), ("dec", false)]);
        let grows = form.require(grows, "`.inc` or `.dec`")?;
        let count = self.literal(&form.operands::<1>()?[0])?.min(u16::MAX.into()) as u16;
        let action = Action::Machine(Operation::SetRegisters(count), Class::Special);
        if grows {
            let (again, done) = (self.new_block(), self.new_block());
            self.fall_into(again);
            let has_grown = self.step(action, &[], 0, 1)[0];
            self.end_block_before(has_grown, &[done, again], done);
        } else {
            self.push(action, &[], &[]);
        }
        Ok(())
    }
}
