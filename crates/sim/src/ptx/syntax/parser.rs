//! Reads directives, declarations and statements. Debug information is only indexed.

use super::lexer::{Lexer, Token};
use super::{Function, Instruction, Module, Operand, Statement, Variable, describe};
use crate::Error;
use crate::ptx::types::{Space, Type};
use crate::stop::{Stop, fault, unsupported};

const MAX_NESTING: u32 = 100;
const MAX_TARGETS: u64 = 1 << 20;

pub struct Parser<'a> {
    pub lexer: Lexer<'a>,
    depth: u32,
    /// Instructions so far in this function.
    instructions: usize,
    debug: super::Debug<'a>,
}

pub fn parse(text: &str) -> Result<Module<'_>, Error> {
    let mut parser = Parser::at(text, 0);
    parser.module().map_err(|stop| stop.at(describe(text, parser.lexer.offset)))
}

fn flatten<'a>(operand: Operand<'a>, into: &mut Vec<Operand<'a>>) {
    match operand {
        Operand::Vector(items) => items.into_iter().for_each(|item| flatten(item, into)),
        item => into.push(item),
    }
}

impl<'a> Parser<'a> {
    pub fn at(text: &'a str, offset: usize) -> Self {
        Self {
            lexer: Lexer::at(text, offset),
            depth: 0,
            instructions: 0,
            debug: super::Debug::default(),
        }
    }

    /// Passes a `.file` or a `.loc`.
    fn note_line(&mut self, directive: &str) {
        if directive == "loc" { &mut self.debug.locs } else { &mut self.debug.files }
            .push(self.lexer.offset);
        self.lexer.skip_line();
    }

    pub fn nested<T>(&mut self, f: impl FnOnce(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        if self.depth == MAX_NESTING {
            return Err(fault(format!("this is nested more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let result = f(self);
        self.depth -= 1;
        result
    }

    fn module(&mut self) -> Result<Module<'a>, Stop> {
        let mut module = Module::default();
        self.header(&mut module)?;
        let mut is_extern = false;
        while self.lexer.token != Token::End {
            let Token::Dotted(directive) = self.lexer.token else {
                return Err(self.lexer.expected("a directive"));
            };
            match directive {
                "extern" | "visible" | "weak" | "common" => {
                    is_extern |= directive == "extern";
                    self.lexer.advance();
                    continue;
                }
                "file" | "loc" => self.note_line(directive),
                "section" => {
                    self.debug.sections.push(self.lexer.offset);
                    self.skip_past("}")?
                }
                "pragma" => self.skip_past(";")?,
                "alias" => {
                    self.lexer.advance();
                    let [alias, function] = self.list(";", |this| this.lexer.word())?[..] else {
                        return Err(fault("an alias needs two names"));
                    };
                    module.aliases.push((alias, function));
                }
                "entry" | "func" => module.functions.push(self.function()?),
                _ => module.variables.extend(self.variables(is_extern)?),
            }
            is_extern = false;
        }
        module.debug = std::mem::take(&mut self.debug);
        Ok(module)
    }

    fn header(&mut self, module: &mut Module) -> Result<(), Stop> {
        self.directive("version")?;
        self.lexer.advance();
        self.directive("target")?;
        let digits = |name: &str| name.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok();
        loop {
            module.sm = digits(self.lexer.word()?).unwrap_or(0).max(module.sm);
            if !self.lexer.eat(",") {
                break;
            }
        }
        match self.directive("address_size") {
            Ok(()) if self.lexer.token == Token::Number("64") => self.integer().map(drop),
            _ => Err(unsupported("PTX without `.address_size 64`")),
        }
    }

    fn directive(&mut self, name: &str) -> Result<(), Stop> {
        if self.lexer.token != Token::Dotted(name) {
            return Err(self.lexer.expected(&format!("`.{name}`")));
        }
        self.lexer.advance();
        Ok(())
    }

    fn skip_past(&mut self, sign: &str) -> Result<(), Stop> {
        while ![Token::Sign(sign), Token::End].contains(&self.lexer.token) {
            self.lexer.advance();
        }
        self.lexer.expect(sign)
    }

    /// Skips the arguments of `.attribute(.managed)` or `.attribute(.unified(1, 2))`.
    fn skip_attribute(&mut self) -> Result<(), Stop> {
        self.skip_past(")")?;
        self.lexer.eat(")");
        Ok(())
    }

    /// All of a declaration that comes before the name.
    fn storage(&mut self, is_extern: bool) -> Result<Variable<'a>, Stop> {
        let space = match self.lexer.token {
            Token::Dotted(name) => Space::named(name),
            _ => None,
        };
        let mut variable = Variable {
            offset: self.lexer.offset,
            name: "",
            space: space.ok_or_else(|| self.lexer.expected("a declaration"))?,
            ty: None,
            vector: 1,
            align: None,
            elements: 1,
            numbered: None,
            is_extern,
            points_to: None,
            initializer: vec![],
        };
        self.lexer.advance();
        let (mut is_opaque, mut is_pointer) = (false, false);
        while let Some(word) = self.lexer.dotted() {
            match word {
                "align" => match self.integer()? {
                    // After `.ptr` it is the alignment of what the parameter points to.
                    _ if is_pointer => {}
                    align if align.is_power_of_two() && align <= 1 << 24 => {
                        variable.align = Some(align);
                    }
                    align => return Err(fault(format!("{align} is no alignment"))),
                },
                "ptr" => is_pointer = true,
                "v2" => variable.vector = 2,
                "v4" => variable.vector = 4,
                "attribute" => self.skip_attribute()?,
                "texref" | "samplerref" | "surfref" => is_opaque = true,
                _ if is_pointer && Space::named(word).is_some() => {
                    variable.points_to = Space::named(word)
                }
                _ => {
                    let ty =
                        Type::named(word).ok_or_else(|| fault(format!("`.{word}` is no type")));
                    variable.ty = Some(ty?);
                }
            }
        }
        if variable.ty.is_none() && !is_opaque {
            return Err(self.lexer.expected("a type"));
        }
        Ok(variable)
    }

    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>, Stop> {
        variable.name = self.lexer.word()?;
        if self.lexer.eat("<") {
            variable.numbered = Some(self.integer()?);
            self.lexer.expect(">")?;
        }
        while self.lexer.eat("[") {
            let length = self.list("]", Self::integer)?.first().copied().unwrap_or(0);
            variable.elements = variable.elements.saturating_mul(length);
        }
        if self.lexer.eat("=") {
            match variable.ty {
                Some(_) => flatten(self.operand()?, &mut variable.initializer),
                None => self.skip_past("}")?,
            }
            if variable.elements == 0 {
                variable.elements = variable.initializer.len() as u64 / u64::from(variable.vector);
            }
        }
        Ok(variable)
    }

    fn variables(&mut self, is_extern: bool) -> Result<Vec<Variable<'a>>, Stop> {
        let storage = self.storage(is_extern)?;
        self.list(";", |this| this.declarator(storage.clone()))
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'a>>, Stop> {
        if !self.lexer.eat("(") {
            return Ok(vec![]);
        }
        self.list(")", |this| {
            let storage = this.storage(false)?;
            this.declarator(storage)
        })
    }

    fn function(&mut self) -> Result<Function<'a>, Stop> {
        let mut function = Function { offset: self.lexer.offset, ..Function::default() };
        function.is_kernel = self.lexer.dotted() == Some("entry");
        if self.directive("attribute").is_ok() {
            self.skip_attribute()?;
        }
        function.results = self.parameters()?;
        function.name = self.lexer.word()?;
        function.parameters = self.parameters()?;
        while let Some(directive) = self.lexer.dotted() {
            let mut numbers = vec![];
            if directive == "pragma" {
                self.skip_past(";")?;
            }
            while matches!(self.lexer.token, Token::Number(_)) || self.lexer.eat(",") {
                numbers.push(self.integer()?);
            }
            function.directives.push((directive, numbers));
        }
        if !self.lexer.eat(";") {
            self.lexer.expect("{")?;
            self.instructions = 0;
            function.body = Some(self.block()?);
        }
        Ok(function)
    }

    /// What follows an opening brace.
    fn block(&mut self) -> Result<Vec<Statement<'a>>, Stop> {
        let mut block = vec![];
        while !self.lexer.eat("}") {
            match self.lexer.token {
                Token::Sign(";") => drop(self.lexer.advance()),
                Token::Sign("{") => {
                    self.lexer.advance();
                    block.push(Statement::Block(self.nested(Self::block)?));
                }
                Token::Dotted(directive @ ("loc" | "file")) => self.note_line(directive),
                Token::Dotted("pragma") => {
                    self.lexer.advance();
                    if let Token::Text(pragma) = self.lexer.token {
                        block.push(Statement::Pragma(pragma));
                    }
                    self.skip_past(";")?;
                }
                Token::Dotted(_) => {
                    block.extend(self.variables(false)?.into_iter().map(Statement::Variable));
                }
                _ => block.extend(self.label_or_instruction()?),
            }
        }
        Ok(block)
    }

    fn label_or_instruction(&mut self) -> Result<Option<Statement<'a>>, Stop> {
        let offset = self.lexer.offset;
        let guard = if self.lexer.eat("@") { Some(self.operand()?) } else { None };
        let start = self.lexer.offset;
        let opcode = self.lexer.word().map_err(|_| self.lexer.expected("an instruction"))?;
        if guard.is_none() && self.lexer.eat(":") {
            self.debug.labels.push((opcode, offset));
            return self.labelled(opcode);
        }
        let modifiers = std::iter::from_fn(|| self.lexer.dotted()).collect();
        let mnemonic = &self.lexer.text[start..self.lexer.previous_end];
        let operands = self.list(";", |this| match opcode == "call" && this.lexer.eat("(") {
            true => this.list(")", Self::operand).map(Operand::List),
            false => this.operand(),
        })?;
        self.instructions += 1;
        let instruction = Instruction { offset, guard, mnemonic, opcode, modifiers, operands };
        Ok(Some(Statement::Instruction(instruction)))
    }

    fn labelled(&mut self, label: &'a str) -> Result<Option<Statement<'a>>, Stop> {
        match self.lexer.token {
            // A call checks its arguments against the function that it reaches.
            Token::Dotted("callprototype" | "calltargets") => self.skip_past(";").map(|()| None),
            Token::Dotted("branchtargets") => {
                self.lexer.advance();
                let targets = self.list(";", |this| {
                    let name = this.lexer.word()?;
                    if !this.lexer.eat("<") {
                        return Ok(vec![name.to_owned()]);
                    }
                    let count = this.integer()?.min(MAX_TARGETS);
                    this.lexer.expect(">")?;
                    Ok((0..count).map(|number| format!("{name}{number}")).collect())
                })?;
                Ok(Some(Statement::Targets(label, targets.concat())))
            }
            _ => Ok(Some(Statement::Label(label, self.instructions))),
        }
    }
}
