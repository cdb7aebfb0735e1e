//! Parses PTX text into its syntax tree.

mod declarations;
mod expressions;
mod header;
mod operands;
mod recovery;
mod tokens;

use rustc_hash::FxHashMap;
use tokens::{Cursor, Kind, Parsed, Token};

use super::syntax::{Declaration, Function, Instruction, Limits, Location, Module, Operand, Statement};

pub fn parse(text: &str) -> Parsed<Module<'_>> {
    let mut parser =
        Parser { module: Module::default(), location: None, latest_at: FxHashMap::default(), instructions: 0 };
    let mut cursor = Cursor::new(text);
    while cursor.next.kind != Kind::End {
        let start = cursor.clone();
        if let Err(error) = parser.directive(&mut cursor) {
            cursor = start;
            parser.module.flawed.extend(cursor.pass_over_definition(error)?);
        }
    }
    Ok(parser.module)
}

struct Parser<'a> {
    module: Module<'a>,
    location: Option<u32>,
    /// The latest location with each file, line and column, by which `inlined_at` names it.
    latest_at: FxHashMap<[u32; 3], u32>,
    /// How many the current function has so far.
    instructions: usize,
}

impl<'a> Parser<'a> {
    fn directive(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let external = cursor.accept(".extern");
        while cursor.accept(".visible") || cursor.accept(".weak") || cursor.accept(".common") {}
        if let Some(space) = cursor.keyword() {
            self.module.variables.extend(cursor.declarations(space, external)?);
            return Ok(());
        }
        let unknown = cursor.expected("a directive such as `.version` or `.entry`");
        match cursor.advance().text {
            ".version" => cursor.version()?,
            ".target" => cursor.target()?,
            ".address_size" if cursor.accept("64") => {}
            ".address_size" => return Err(cursor.error("only `.address_size 64` is supported".into())),
            ".file" => self.file(cursor)?,
            ".loc" => self.location(cursor)?,
            ".pragma" => cursor.skip_past(";")?,
            ".section" => cursor.skip_past("}")?,
            ".alias" => {
                let alias = cursor.name()?;
                cursor.expect(",")?;
                self.module.aliases.push((alias, cursor.name()?));
                cursor.expect(";")?;
            }
            ".entry" => self.function(cursor, true)?,
            ".func" => self.function(cursor, false)?,
            _ => return Err(unknown),
        }
        Ok(())
    }

    fn file(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let number = cursor.count()?;
        let mut name = cursor.take(Kind::Text, "a file name in quotes")?;
        // LLVM may give the directory first.
        if cursor.next.kind == Kind::Text {
            name = cursor.advance().text;
        }
        self.module.files.insert(number, name.trim_matches('"'));
        while cursor.accept(",") {
            cursor.integer()?;
        }
        Ok(())
    }

    fn location(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let place = |cursor: &mut Cursor| Ok([cursor.count()?, cursor.count()?, cursor.count()?]);
        let (own @ [file, line, _], mut caller) = (place(cursor)?, None);
        if cursor.at(",") {
            while cursor.continues_line() {
                if cursor.advance().text == "inlined_at" {
                    caller = self.latest_at.get(&place(cursor)?).copied();
                }
            }
        }
        // Line 0 marks code that belongs to no line in particular.
        if line != 0 {
            let index = self.module.locations.len() as u32;
            self.module.locations.push(Location { file, line, caller });
            self.latest_at.insert(own, index);
            self.location = Some(index);
        }
        Ok(())
    }

    fn function(&mut self, cursor: &mut Cursor<'a>, is_kernel: bool) -> Parsed<()> {
        if cursor.accept(".attribute") {
            cursor.attribute()?;
        }
        let results = parameters(cursor)?;
        let line = cursor.next.line;
        let name = cursor.name()?;
        let parameters = parameters(cursor)?;
        let limits = limits(cursor)?;
        (self.location, self.instructions) = (None, 0);
        let body = if cursor.accept(";") {
            None
        } else {
            cursor.expect("{")?;
            Some(self.scope(cursor)?)
        };
        let length = self.instructions;
        self.module.functions.push(Function { name, line, is_kernel, results, parameters, limits, body, length });
        Ok(())
    }

    /// The statements after an opening brace, and the closing one.
    fn scope(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        while !cursor.accept("}") {
            let external = cursor.accept(".extern");
            if cursor.accept("{") {
                statements.push(Statement::Scope(cursor.nested(|cursor| self.scope(cursor))?));
            } else if let Some(space) = cursor.keyword() {
                statements.extend(cursor.declarations(space, external)?.into_iter().map(Statement::Declare));
            } else if cursor.accept(".loc") {
                self.location(cursor)?;
            } else if cursor.accept(".file") {
                self.file(cursor)?;
            } else if cursor.accept(".pragma") {
                statements.extend(cursor.at("\"nounroll\"").then_some(Statement::NoUnroll));
                cursor.skip_past(";")?;
            } else if !cursor.accept(";") {
                statements.extend(self.labelled_or_instruction(cursor)?);
            }
        }
        Ok(statements)
    }

    fn labelled_or_instruction(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Option<Statement<'a>>> {
        let Token { position, line, .. } = cursor.next;
        let mut guard = None;
        if cursor.accept("@") {
            let negated = cursor.accept("!");
            let predicate = Operand::Name { name: cursor.name()?, component: None };
            guard = Some(if negated { Operand::Not(Box::new(predicate)) } else { predicate });
        }
        let opcode = cursor.take(Kind::Name, "an instruction, a declaration or `}`")?;
        if guard.is_none() && cursor.accept(":") {
            return labelled(cursor, opcode, line);
        }
        let mut modifiers = Vec::new();
        while let Some(modifier) = cursor.dotted() {
            modifiers.push(modifier);
            cursor.advance();
        }
        let operands =
            if cursor.at(";") { Vec::new() } else { cursor.separated(|cursor| cursor.operand(opcode == "call"))? };
        let text = cursor.text_since(position);
        cursor.expect(";")?;
        self.instructions += 1;
        let location = self.location;
        Ok(Some(Statement::Instruction(Instruction { guard, opcode, modifiers, operands, text, line, location })))
    }
}

/// What follows `name:`.
fn labelled<'a>(cursor: &mut Cursor<'a>, name: &'a str, line: u32) -> Parsed<Option<Statement<'a>>> {
    if cursor.accept(".branchtargets") {
        return Ok(Some(Statement::Targets { name, labels: cursor.list(";", Cursor::name)? }));
    }
    // A call's own operands say all that these do.
    if cursor.accept(".callprototype") || cursor.accept(".calltargets") {
        return cursor.skip_past(";").map(|()| None);
    }
    Ok(Some(Statement::Label { name, line }))
}

fn parameters<'a>(cursor: &mut Cursor<'a>) -> Parsed<Vec<Declaration<'a>>> {
    if cursor.accept("(") { cursor.list(")", Cursor::parameter) } else { Ok(Vec::new()) }
}

fn limits<'a>(cursor: &mut Cursor<'a>) -> Parsed<Limits<'a>> {
    let mut limits = Limits::default();
    while let Some(directive) = cursor.dotted() {
        let unknown = cursor.expected("`{` or a directive such as `.maxntid`");
        cursor.advance();
        let numbers = if cursor.next.kind == Kind::Integer { cursor.separated(Cursor::count)? } else { Vec::new() };
        let axes = [0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1));
        match directive {
            "maxntid" => limits.max_threads = Some(axes.into_iter().fold(1, u32::saturating_mul)),
            "reqntid" => limits.required_block = Some(axes),
            "maxnreg" => limits.max_registers = Some(axes[0]),
            "minnctapersm" | "maxnctapersm" => limits.min_blocks = Some(axes[0]),
            "reqnctapercluster" => limits.clusters.required = Some(axes),
            "explicitcluster" => limits.clusters.are_needed = true,
            "maxclusterrank" => limits.clusters.max_blocks = Some(axes[0]),
            "blocksareclusters" => limits.refused = Some(directive),
            "noreturn" | "abi_preserve" | "abi_preserve_control" => {}
            "pragma" => cursor.skip_past(";")?,
            _ => return Err(unknown),
        }
    }
    Ok(limits)
}
