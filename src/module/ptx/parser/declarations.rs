//! Parses variable declarations and their initialisers.

use super::tokens::{Cursor, Parsed};
use crate::module::ptx::syntax::{Declaration, Initial, Number};
use crate::module::ptx::types::{StateSpace, Type};

/// No card holds a larger variable, and sizes below this cannot overflow.
const MAX_VARIABLE_BYTES: u64 = 1 << 40;
const MAX_ALIGNMENT: u32 = 1 << 24;

impl<'a> Cursor<'a> {
    /// What follows a state space, up to and with the semicolon.
    pub fn declarations(&mut self, space: StateSpace, external: bool) -> Parsed<Vec<Declaration<'a>>> {
        let shape = Declaration { external, ..self.shape(space)? };
        let declarations = self.separated(|cursor| cursor.declarator(shape.clone()))?;
        self.expect(";")?;
        Ok(declarations)
    }

    pub fn parameter(&mut self) -> Parsed<Declaration<'a>> {
        let Some(space @ (StateSpace::Param | StateSpace::Reg)) = self.keyword() else {
            return Err(self.expected("`.param` or `.reg`"));
        };
        let shape = self.shape(space)?;
        self.declarator(shape)
    }

    /// The type and attributes that the names of one declaration share.
    fn shape(&mut self, space: StateSpace) -> Parsed<Declaration<'a>> {
        let (mut element, mut vector, mut alignment, mut is_pointer) = (None, 1, 1, false);
        while let Some(word) = self.dotted() {
            let unknown = self.expected("a type");
            self.advance();
            match word {
                "align" => {
                    let bytes = self.count()?;
                    if !bytes.is_power_of_two() || bytes > MAX_ALIGNMENT {
                        return Err(self.error(format!("alignment {bytes} is not a power of two up to 2^24")));
                    }
                    // After `.ptr` it describes what is pointed to.
                    alignment = if is_pointer { alignment } else { bytes };
                }
                "v2" => vector = 2,
                "v4" => vector = 4,
                "v8" => vector = 8,
                "ptr" => is_pointer = true,
                "attribute" => self.attribute()?,
                _ if is_pointer && word.parse::<StateSpace>().is_ok() => {}
                _ => element = Some(word.parse::<Type>().map_err(|_| unknown)?),
            }
        }
        let element = element.ok_or_else(|| self.expected("a type"))?;
        let bytes = element.bytes() * vector;
        Ok(Declaration {
            name: "",
            position: 0,
            line: 0,
            space,
            element,
            vector,
            bytes: bytes.into(),
            alignment: alignment.max(bytes).into(),
            range: None,
            external: false,
            initial: Vec::new(),
        })
    }

    /// Skips what follows `.attribute`: all memory is managed here.
    pub fn attribute(&mut self) -> Parsed<()> {
        self.expect("(")?;
        let has_arguments = self.at(".unified");
        self.skip_past(")")?;
        if has_arguments { self.expect(")") } else { Ok(()) }
    }

    fn declarator(&mut self, mut declaration: Declaration<'a>) -> Parsed<Declaration<'a>> {
        (declaration.position, declaration.line) = (self.next.position, self.next.line);
        declaration.name = self.name()?;
        if self.accept("<") {
            if !matches!(declaration.space, StateSpace::Reg | StateSpace::Param) {
                return Err(self.error("a range of names is modelled only for `.reg` and `.param`".into()));
            }
            declaration.range = Some(self.count()?);
            self.expect(">")?;
        }
        let mut lengths = Vec::new();
        while self.accept("[") {
            lengths.push(if self.at("]") { 0 } else { self.integer()? as u64 });
            self.expect("]")?;
        }
        if declaration.vector > 1 {
            lengths.push(declaration.vector.into());
        }
        let element_bytes = u64::from(declaration.element.bytes());
        let size = |lengths: &[u64]| lengths.iter().fold(element_bytes, |size, &length| size.saturating_mul(length));
        if self.accept("=") {
            if matches!(declaration.element, Type::Texref | Type::Samplerref | Type::Surfref) {
                self.skip_past("}")?;
            } else {
                let given = self.initialiser(&lengths, 0, &mut declaration.initial)?;
                if let Some(unstated @ 0) = lengths.first_mut() {
                    *unstated = given;
                }
            }
        }
        declaration.bytes = size(&lengths);
        let name = declaration.name;
        if declaration.bytes > MAX_VARIABLE_BYTES {
            return Err(self.error(format!("`{name}` is larger than 2^40 bytes")));
        }
        if declaration.initial.iter().any(|&(index, _)| index >= declaration.bytes / element_bytes) {
            return Err(self.error(format!("`{name}` has more initial values than elements")));
        }
        Ok(declaration)
    }

    /// Reads the values from element `first` on, and returns how many items the outer braces held.
    fn initialiser(&mut self, lengths: &[u64], first: u64, values: &mut Vec<(u64, Initial<'a>)>) -> Parsed<u64> {
        if !self.accept("{") {
            values.push((first, self.initial()?));
            return Ok(1);
        }
        let inner = lengths.get(1..).unwrap_or_default();
        let row = inner.iter().fold(1, |row: u64, &length| row.saturating_mul(length));
        let mut next = first;
        let items = self.list("}", |cursor| {
            let step = if cursor.at("{") { row } else { 1 };
            cursor.initialiser(inner, next, values)?;
            next = next.saturating_add(step);
            Ok(())
        })?;
        Ok(items.len() as u64)
    }

    fn initial(&mut self) -> Parsed<Initial<'a>> {
        if self.at_name() {
            return self.initial_address(None);
        }
        let number = self.expression()?;
        let (Number::Integer(mask), true) = (number, self.accept("(")) else { return Ok(Initial::Number(number)) };
        // `0xff00(x)` is the second byte of `x`.
        let byte = mask.trailing_zeros() / 8 % 8;
        let masked = if self.at_name() {
            self.initial_address(Some(byte))?
        } else {
            Initial::Number(Number::Integer(self.integer()? >> (8 * byte) & 0xff))
        };
        self.expect(")")?;
        Ok(masked)
    }

    fn initial_address(&mut self, byte: Option<u32>) -> Parsed<Initial<'a>> {
        let mut name = self.name()?;
        let generic = name == "generic" && self.accept("(");
        if generic {
            name = self.name()?;
            self.expect(")")?;
        }
        let offset = if self.at("+") || self.at("-") { self.integer()? } else { 0 };
        Ok(Initial::Address { name, offset, generic, byte })
    }
}
