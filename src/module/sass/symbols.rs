//! Gives labels their addresses, and evaluates expressions of them.

use super::integer;
use super::sections::{Kind, Label, Listing};
use crate::isa::abi;
use crate::module::variables::constant_window;

/// Each section of code has a range of code addresses of its own, this far apart.
const CODE_SPACING: u64 = 1 << 32;
const GLOBAL_ALIGNMENT: u64 = 1024;
const MAX_NESTING: usize = 16;

pub struct Symbols<'a> {
    pub listing: &'a Listing<'a>,
    /// Each section's address in its own space.
    pub bases: Vec<u64>,
}

/// The value of an expression.
#[derive(Clone, Copy, Default)]
pub struct Value {
    pub number: i64,
    /// The address of the module's globals has yet to be added.
    pub in_globals: bool,
    /// The section that it points into.
    pub section: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unresolved {
    #[error("`{0}` is not defined in this module")]
    Undefined(String),
    #[error("`{0}` has no address until the module is linked with nvlink")]
    Unlinked(String),
    #[error("cannot read the expression `{0}`")]
    Malformed(String),
}

impl<'a> Symbols<'a> {
    pub fn lay_out(listing: &'a Listing<'a>) -> Self {
        let mut bases = vec![0; listing.sections.len()];
        let mut globals: Vec<_> = listing.sections.values().zip(&mut bases).zip(1..).collect();
        // Zeroed globals go last, where they need not be stored.
        globals.sort_by_key(|((section, _), _)| section.bytes.is_empty());
        let mut end = 0_u64;
        for ((section, base), number) in globals {
            match section.kind {
                Kind::Code => *base = number * CODE_SPACING,
                Kind::Global => {
                    (*base, end) = (end, end.saturating_add(section.size.next_multiple_of(GLOBAL_ALIGNMENT)))
                }
                _ => {}
            }
        }
        Self { listing, bases }
    }

    pub fn evaluate(&self, expression: &str) -> Result<Value, Unresolved> {
        let mut rest = expression.trim_ascii();
        let value = self.sum(&mut rest, MAX_NESTING)?;
        if rest.is_empty() { Ok(value) } else { Err(Unresolved::Malformed(expression.into())) }
    }

    fn sum(&self, rest: &mut &str, nesting: usize) -> Result<Value, Unresolved> {
        let mut total = self.term(rest, nesting)?;
        loop {
            if take(rest, "+") {
                let term = self.term(rest, nesting)?;
                let (in_globals, section) = (total.in_globals || term.in_globals, total.section.or(term.section));
                total = Value { number: total.number.wrapping_add(term.number), in_globals, section };
            } else if take(rest, "-") {
                let term = self.term(rest, nesting)?;
                let number = total.number.wrapping_sub(term.number);
                total = Value { number, ..if term.section.is_some() { Value::default() } else { total } };
            } else {
                return Ok(total);
            }
        }
    }

    fn term(&self, rest: &mut &str, nesting: usize) -> Result<Value, Unresolved> {
        let negative = take(rest, "-");
        let end = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && !"_.$@".contains(letter));
        let word;
        (word, *rest) = rest.split_at(end.unwrap_or(rest.len()));
        let malformed = || Unresolved::Malformed(word.into());
        let value = if take(rest, "(") {
            let inner = self.sum(rest, nesting.checked_sub(1).ok_or_else(malformed)?)?;
            self.apply(word, inner).filter(|_| take(rest, ")")).ok_or_else(malformed)?
        } else if let Some(number) = integer(word) {
            Value { number, ..Value::default() }
        } else if let Some(name) = word.strip_suffix("@srel") {
            Value { number: self.label(name)?.offset.cast_signed(), ..Value::default() }
        } else {
            self.address(word)?
        };
        Ok(if negative { Value { number: value.number.wrapping_neg(), ..Value::default() } } else { value })
    }

    /// A relocation's function: the address that code and data would hold.
    fn apply(&self, function: &str, value: Value) -> Option<Value> {
        let window = match (function, value.section.map(|section| self.listing.sections[section].kind)) {
            ("fun@R_CUDA_G64", Some(Kind::Constant(bank, _))) => constant_window(bank),
            ("fun@R_CUDA_FUNC_DESC_64" | "fun@fdesc", Some(Kind::Code)) => {
                let name = self.listing.sections.get_index(value.section?)?.0.trim_start_matches(".text.");
                return Some(Value { number: abi::kernel_descriptor(name).cast_signed(), ..Value::default() });
            }
            ("" | "fun@R_CUDA_G64" | "fun@R_CUDA_FUNC_DESC_64" | "fun@unified" | "index@", _) => 0,
            _ => return None,
        };
        Some(Value { number: value.number.wrapping_add_unsigned(window), ..value })
    }

    pub fn label(&self, name: &str) -> Result<Label, Unresolved> {
        self.listing.labels.get(name).copied().ok_or_else(|| Unresolved::Undefined(name.into()))
    }

    fn address(&self, name: &str) -> Result<Value, Unresolved> {
        // Function pointers are plain code addresses here, so their table has no offset.
        if name == "__UFT_OFFSET" {
            return Ok(Value::default());
        } else if let Some(function) = abi::driver_function(name) {
            return Ok(Value { number: function.into(), ..Value::default() });
        }
        let Label { section, offset } = self.label(name)?;
        let kind = self.listing.sections[section].kind;
        if kind == Kind::Shared && self.listing.relocatable {
            return Err(Unresolved::Unlinked(name.into()));
        }
        let number = self.bases[section].wrapping_add(offset).cast_signed();
        Ok(Value { number, in_globals: kind == Kind::Global, section: Some(section) })
    }
}

/// Steps over `token` if it comes next.
fn take(rest: &mut &str, token: &str) -> bool {
    rest.trim_ascii_start().strip_prefix(token).map(|after| *rest = after.trim_ascii_start()).is_some()
}
