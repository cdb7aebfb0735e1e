//! `cvt`.

use super::Lowering;
use super::build::{LESS, single};
use super::float::{NEGATIVE_ZERO, float_operation, format_of};
use super::form::{Form, Lowered, unsupported};
use crate::isa::{Combine, Compute, Convert, Float, FloatMode, Format, Half, Number, Pack, Rounding, Swizzle};
use crate::module::ptx::routine::*;
use crate::module::ptx::types::Type;

const WHOLE_ROUNDINGS: [(&str, Rounding); 4] =
    [("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];
/// The lowest bit of a tf32 within an f32.
const TF32_UNIT: u32 = 1 << 13;

fn number_of(of: Type) -> Number {
    format_of(of).map_or(Number::Integer { bits: of.bits() as u8, signed: of.is_signed() }, Number::Float)
}

/// The least and the greatest value of an integer type.
fn range(of: Type) -> (i128, i128) {
    if of.is_signed() { (-1 << (of.bits() - 1), (1 << (of.bits() - 1)) - 1) } else { (0, (1 << of.bits()) - 1) }
}

impl<'a> Lowering<'a, '_> {
    pub fn convert(&mut self, form: &mut Form<'a>) -> Lowered {
        use Type::{Bf16, Bf16x2, E4m3x2, E5m2x2, F16, F16x2, F32, F64, Tf32};
        if form.flag("pack") {
            return self.pack_integers(form);
        }
        let (to, from) = (form.data_type()?, form.data_type()?);
        let whole = form.choose(&WHOLE_ROUNDINGS);
        let rounding = whole.or_else(|| form.rounding()).unwrap_or_default();
        let mut mode = FloatMode { rounding, flush: form.flag("ftz"), saturate: form.flag("sat"), scale: 0 };
        let is_scalar = |of: Type| of.is_integer() || matches!(of, F16 | Bf16 | F32 | F64);
        match (to, from) {
            (Tf32, F32) if form.flag("rna") => return self.round_to_tf32(form),
            (Bf16, F32) if mode.flush => {}
            // The card ignores `.ftz` here.
            (F16 | Bf16, F32) if !matches!(rounding, Rounding::Nearest | Rounding::Zero) => mode.flush = false,
            (F16 | Bf16 | F16x2 | Bf16x2 | Tf32 | E4m3x2 | E5m2x2, F32)
            | (E4m3x2 | E5m2x2, F16x2)
            | (F16x2, E4m3x2 | E5m2x2) => {
                return self.pack_floats(form, to, from, mode);
            }
            _ if is_scalar(to) && is_scalar(from) => {}
            _ => return unsupported(format_args!("`cvt.{}.{}`", to.name(), from.name())),
        }
        let [destination, a] = form.operands()?;
        let a = self.read(a, from)?;
        let result = if to.is_integer() && from.is_integer() {
            self.resize_integer(to, from, mode.saturate, a)
        } else {
            self.convert_number(to, from, mode, whole.is_some(), &a)
        };
        self.write(destination, to, &result)
    }

    fn resize_integer(&mut self, to: Type, from: Type, saturates: bool, mut words: Inputs) -> Inputs {
        if saturates || to.bits() > from.bits() {
            words[0] = self.extend(words[0], from.bits(), from.is_signed());
        }
        let ((least, greatest), (from_least, from_greatest)) = (range(to), range(from));
        for (exceeds, bound, is_minimum) in
            [(from_least < least, least, FALSE), (from_greatest > greatest, greatest, TRUE)]
        {
            if saturates && exceeds {
                words = self.extreme(is_minimum, from.is_signed(), &words, &immediates(bound as u64)[..words.len()]);
            }
        }
        if words.len() < to.words() {
            let high = self.high_word(words[0], from.is_signed());
            words.push(high);
        }
        words
    }

    pub fn convert_number(&mut self, to: Type, from: Type, mode: FloatMode, is_whole: bool, a: &[Input]) -> Inputs {
        let (saturate, mode) = (mode.saturate && !to.is_integer(), FloatMode { saturate: false, ..mode });
        let word = |word| Inputs::from_slice(&[word]);
        let result = match (to, from) {
            (Type::F32, Type::F32) if !is_whole && (mode.flush || saturate) => {
                let zero = if saturate { ZERO } else { NEGATIVE_ZERO };
                return word(self.compute(Compute::Float(Float::Add, FloatMode { saturate, ..mode }), &[a[0], zero]));
            }
            _ if to == from && !is_whole => a.into(),
            (Type::F32, Type::Bf16) if !mode.flush => word(self.shift_left(a[0], immediate(16))),
            (Type::F32, Type::F16) => {
                let widen = Half { widen: true, swizzles: [Swizzle::Low; 3], ..Half::new(Float::Add, Format::F16) };
                word(self.compute(Compute::Half(widen), &[a[0], NEGATIVE_ZERO]))
            }
            (Type::F64, Type::F32) if mode.flush => {
                let flushed = self.compute(Compute::Float(Float::Multiply, mode), &[a[0], single(1.0)]);
                self.convert_number(to, from, FloatMode { flush: false, ..mode }, false, &[flushed])
            }
            _ => {
                let integral = is_whole && !to.is_integer();
                let convert = Convert { from: number_of(from), to: number_of(to), mode, integral, position: 0 };
                self.step(Action::Compute(Compute::Convert(convert)), a, to.words(), 0)
            }
        };
        if saturate { self.saturated(to, &result) } else { result }
    }

    /// A float clamped to [0, 1].
    fn saturated(&mut self, of: Type, a: &[Input]) -> Inputs {
        if of != Type::F64 {
            let add = float_operation(Float::Add, of, FloatMode { saturate: true, ..Default::default() });
            return Inputs::from_slice(&[
                self.compute(add, &[a[0], if of == Type::F32 { ZERO } else { NEGATIVE_ZERO }])
            ]);
        }
        let extreme = Compute::Double(Float::MinMax { propagate_nan: false, xor_sign: false }, Rounding::Nearest);
        let [low, high] = self.compute_wide(extreme, &[a[0], a[1], ZERO, ZERO, FALSE]);
        let one = immediates(1f64.to_bits());
        Inputs::from_slice(&self.compute_wide(extreme, &[low, high, one[0], one[1], TRUE]))
    }

    fn pack_floats(&mut self, form: &mut Form<'a>, to: Type, from: Type, mode: FloatMode) -> Lowered {
        let (relu, finite) = (form.flag("relu"), form.flag("satfinite"));
        let is_pair = from == Type::F32 && !matches!(to, Type::F16 | Type::Bf16 | Type::Tf32);
        let (destination, sources) = form.destination_and(1 + usize::from(is_pair))?;
        let mut inputs = self.read_all(sources, from)?;
        if from == Type::F32 && !is_pair {
            inputs.insert(0, ZERO);
        }
        let pack =
            Pack { from: number_of(from), to: number_of(to), rounding: mode.rounding, relu, finite, high: false };
        let packed = [self.compute(Compute::Pack(pack), &inputs)];
        let result = if mode.saturate { self.saturated(to, &packed) } else { Inputs::from_slice(&packed) };
        self.write(destination, to, &result)
    }

    /// Ties go away from zero, for which the card has no instruction.
    fn round_to_tf32(&mut self, form: &mut Form<'a>) -> Lowered {
        let stays_finite = form.flag("satfinite");
        let [destination, a] = form.operands()?;
        let a = self.read(a, Type::F32)?[0];
        let is_finite = |lowering: &mut Self, value: Input| {
            let compare = Compute::Float(Float::Compare(LESS, Combine::And), Default::default());
            lowering.test(compare, &[value.absolute(), single(f32::INFINITY), TRUE])
        };
        let rounds = is_finite(self, a);
        let biased = self.changed_when(rounds, a, |lowering| lowering.add(a, immediate(TF32_UNIT / 2)));
        let mut result = self.mask(biased, TF32_UNIT.wrapping_neg());
        if stays_finite {
            let overflowed = is_finite(self, result).inverted();
            result =
                self.changed_when(overflowed, result, |lowering| lowering.add(result, immediate(TF32_UNIT).negated()));
        }
        self.write(destination, Type::Tf32, &[result])
    }

    fn pack_integers(&mut self, form: &mut Form<'a>) -> Lowered {
        let to = form.take(super::matrix::element_type).filter(|to| matches!(to, Number::Integer { bits: 2..=16, .. }));
        form.flag("sat");
        form.flag("s32");
        let has_rest = form.flag("b32");
        let to = form.require(to, "a type such as `.u8`")?;
        let (destination, sources) = form.destination_and(2 + usize::from(has_rest))?;
        let inputs = self.read_all(sources, Type::B32)?;
        let pack = Pack {
            from: number_of(Type::S32),
            to,
            rounding: Rounding::Nearest,
            relu: false,
            finite: false,
            high: false,
        };
        let result = self.compute(Compute::Pack(pack), &inputs);
        self.write(destination, Type::B32, &[result])
    }
}
