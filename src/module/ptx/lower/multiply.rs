//! Integer products.

use super::Lowering;
use super::build::{A, B};
use super::form::{Form, Lowered};
use crate::isa::{Bits, Compute, Integer, Shift};
use crate::module::ptx::routine::*;
use crate::module::ptx::types::Type;

impl<'a> Lowering<'a, '_> {
    pub fn integer_product(&mut self, form: &mut Form<'a>, of: Type) -> Lowered {
        let part = form.one_of(&["lo", "hi", "wide"]);
        let (gives_carry, saturates) = (form.flag("cc"), of == Type::S32 && form.flag("sat"));
        let part = form.require(part, "`.lo`, `.hi` or `.wide`")?;
        let (adds, takes_carry, is_24) =
            (form.opcode.starts_with("mad"), form.opcode == "madc", form.opcode.ends_with("24"));
        let result_type = match (part, of.bits()) {
            (_, bits) if is_24 && (bits != 32 || part == "wide") => return form.refuse_type(of),
            ("wide", 16) => Type::B32,
            ("wide", 32) => Type::B64,
            ("wide", _) => return form.refuse_type(of),
            _ => of,
        };
        let (destination, sources) = form.destination_and(2 + usize::from(adds))?;
        let (mut a, mut b) = (self.read(&sources[0], of)?, self.read(&sources[1], of)?);
        if is_24 || part != "lo" {
            for factor in [&mut a[0], &mut b[0]] {
                *factor = self.extend(*factor, if is_24 { 24 } else { of.bits() }, of.is_signed());
            }
        }
        let nothing = Inputs::from_elem(ZERO, result_type.words());
        let addend = sources.get(2).map_or(Ok(nothing.clone()), |c| self.read(c, result_type))?;
        let result = if takes_carry || gives_carry || saturates || part == "hi" {
            let product = match part {
                "hi" => self.high_product(of, is_24, &a, &b),
                _ => self.low_product(of.is_signed(), &a, &b, &nothing),
            };
            match (saturates, takes_carry || gives_carry) {
                (true, _) => Inputs::from_slice(&[self.saturating_sum(product[0], addend[0], false)]),
                (_, true) => self.carrying_sum(&product, &addend, false, takes_carry, gives_carry),
                _ => self.sum(&product, &addend, false),
            }
        } else {
            self.low_product(of.is_signed(), &a, &b, &addend)
        };
        self.write(destination, result_type, &result)
    }

    /// As many words of `a * b + c` as `c` has.
    fn low_product(&mut self, signed: bool, a: &[Input], b: &[Input], c: &[Input]) -> Inputs {
        match (a, c) {
            ([_], &[c]) => Inputs::from_slice(&[self.multiply_add(a[0], b[0], c)]),
            ([_], _) => Inputs::from_slice(&self.multiply_wide(signed, a[0], b[0], [c[0], c[1]])),
            _ => {
                let [low, high] = self.multiply_wide(false, a[0], b[0], [c[0], c[1]]);
                let high = self.multiply_add(a[1], b[0], high);
                Inputs::from_slice(&[low, self.multiply_add(a[0], b[1], high)])
            }
        }
    }

    fn high_product(&mut self, of: Type, is_24: bool, a: &[Input], b: &[Input]) -> Inputs {
        if of.words() == 2 {
            return self.high_product_of_pairs(of.is_signed(), a, b);
        }
        let word = if of.bits() < 32 {
            let product = self.multiply_add(a[0], b[0], ZERO);
            self.shift_right(of.is_signed(), product, immediate(of.bits()))
        } else {
            let [low, high] = self.multiply_wide(of.is_signed(), a[0], b[0], [ZERO; 2]);
            let funnel = Shift { left: false, signed: false, wide: false, wrap: false, high: false };
            if is_24 { self.compute(Compute::Bits(Bits::Shift(funnel)), &[low, immediate(16), high]) } else { high }
        };
        Inputs::from_slice(&[word])
    }

    fn high_product_of_pairs(&mut self, signed: bool, a: &[Input], b: &[Input]) -> Inputs {
        let [_, carried] = self.multiply_wide(false, a[0], b[0], [ZERO; 2]);
        let [low, high] = self.multiply_wide(false, a[1], b[0], [carried, ZERO]);
        let multiply = Action::Compute(Compute::Integer(Integer::MultiplyWide { signed: false }));
        let middle = self.step(multiply, &[a[0], b[1], low, high], 2, 1);
        let overflow = self.select(middle[2], immediate(1), ZERO);
        let mut product = Inputs::from_slice(&self.multiply_wide(false, a[1], b[1], [middle[1], overflow]));
        // Read as unsigned, a negative factor is 2^64 too large.
        for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| signed) {
            let sign = self.high_word(factor[1], true);
            let excess = [0, 1].map(|word| self.logic(A & B, [other[word], sign, ZERO]));
            product = self.sum(&product, &excess, true);
        }
        product
    }
}
