//! A function: its signature, scopes, registers and labels.

use rustc_hash::FxHashMap;

use super::module::{Globals, ModuleVariable};
use super::special::SpecialRegister;
use super::tokens::{Declaration, Tokens};
use super::types::FundamentalType;
use super::{AddressSpan, CallSlot, DecodedFunction, RegisterIndex, Space, check, decode, invalid};
use crate::error::Result;
use crate::machine::limits;

/// What a name in a function stands for.
#[derive(Clone, Copy)]
pub enum Symbol {
    Register(RegisterIndex, FundamentalType),
    /// A special register such as `%tid.x`. Only `mov` and `cvt` may read it.
    Special(RegisterIndex),
    /// A variable, with the register that holds its address.
    Variable(RegisterIndex, Space),
    /// A `.param` variable in the frame.
    Parameter(CallSlot),
}

#[derive(Default)]
struct NameScope<'a> {
    names: FxHashMap<&'a str, Symbol>,
    /// Declarations such as `%r<100>`: the first register, the count and the type.
    register_ranges: FxHashMap<&'a str, (RegisterIndex, u32, FundamentalType)>,
}

const UNPLACED: usize = usize::MAX;

pub struct Body<'a, 'm> {
    pub globals: &'m mut Globals<'a>,
    pub function: DecodedFunction,
    pub branch_targets: FxHashMap<&'a str, Vec<usize>>,
    scopes: Vec<NameScope<'a>>,
    labels: FxHashMap<&'a str, usize>,
    constants: FxHashMap<u64, RegisterIndex>,
}

impl<'a, 'm> Body<'a, 'm> {
    pub fn new(globals: &'m mut Globals<'a>, is_entry: bool) -> Self {
        Self {
            globals,
            function: DecodedFunction {
                is_entry,
                max_threads: limits::BLOCK_THREADS,
                ..DecodedFunction::default()
            },
            branch_targets: FxHashMap::default(),
            scopes: vec![NameScope::default()],
            labels: FxHashMap::default(),
            constants: FxHashMap::default(),
        }
    }

    /// Reads up to the body, and returns the function's name.
    pub fn signature(&mut self, tokens: &mut Tokens<'a>) -> Result<&'a str> {
        if !self.function.is_entry && tokens.eat("(") {
            self.function.results = tokens.list(")", |tokens| self.parameter(tokens))?;
        }
        let name = tokens.identifier()?;
        self.function.name = name.to_owned();
        if tokens.eat("(") {
            if self.function.is_entry {
                tokens.list(")", |tokens| self.entry_parameter(tokens))?;
            } else {
                self.function.parameters = tokens.list(")", |tokens| self.parameter(tokens))?;
            }
        }
        while let directive @ (".maxntid" | ".reqntid") = tokens.peek() {
            tokens.take();
            let mut size = [1; 3];
            for (dimension, size) in size.iter_mut().enumerate() {
                if dimension == 0 || tokens.eat(",") {
                    *size = u32::from(tokens.integer()? as u16);
                }
            }
            self.function.max_threads =
                size.map(u64::from).iter().product::<u64>().min(limits::BLOCK_THREADS);
            self.function.required_block = (directive == ".reqntid").then_some(size);
        }
        Ok(name)
    }

    fn entry_parameter(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        tokens.expect(".param")?;
        let declaration = tokens.declaration()?;
        let end = self.function.entry_parameters.last().map_or(0, |last| last.end());
        let span = AddressSpan {
            address: end.next_multiple_of(declaration.alignment),
            bytes: declaration.bytes()?,
        };
        check!(
            span.end() <= limits::PARAMETER_BYTES,
            "the parameters exceed {} bytes",
            limits::PARAMETER_BYTES
        );
        self.function.entry_parameters.push(span);
        let address = self.constant(span.address);
        self.define(declaration.name, Symbol::Variable(address, Space::Param))
    }

    fn parameter(&mut self, tokens: &mut Tokens<'a>) -> Result<CallSlot> {
        if tokens.eat(".reg") {
            let ty = tokens.ty()?;
            check!(ty.bits >= 32, "a parameter register has at least 32 bits");
            let register = self.register(ty);
            self.define(tokens.identifier()?, Symbol::Register(register, ty))?;
            return Ok(CallSlot { register, bytes: ty.bytes(), in_memory: false });
        }
        tokens.expect(".param")?;
        let declaration = tokens.declaration()?;
        let passed = CallSlot {
            register: self.local(&declaration)?,
            bytes: declaration.bytes()?,
            in_memory: true,
        };
        self.define(declaration.name, Symbol::Parameter(passed))?;
        Ok(passed)
    }

    pub fn finish(mut self, tokens: &mut Tokens<'a>) -> Result<DecodedFunction> {
        tokens.expect("{")?;
        while !self.scopes.is_empty() {
            self.statement(tokens)?;
        }
        let unplaced =
            self.labels.iter().filter(|&(_, &label)| self.function.labels[label] == UNPLACED);
        if let Some((name, _)) = unplaced.min() {
            return invalid(format!("unknown label `{name}`"));
        }
        self.function.is_defined = true;
        Ok(self.function)
    }

    fn statement(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        if tokens.peek() == ".param" {
            self.parameter(tokens)?;
            return tokens.expect(";");
        }
        match tokens.take() {
            "{" => self.scopes.push(NameScope::default()),
            "}" => drop(self.scopes.pop()),
            ".reg" => {
                let ty = tokens.ty()?;
                tokens.list(";", |tokens| self.declare_registers(tokens, ty))?;
            }
            space @ (".local" | ".shared") => {
                let declaration = tokens.declaration()?;
                let symbol = if space == ".local" {
                    Symbol::Variable(self.local(&declaration)?, Space::Local)
                } else {
                    let variable = self.globals.shared_variable(&declaration, false)?;
                    self.variable(variable)
                };
                self.define(declaration.name, symbol)?;
                tokens.expect(";")?;
            }
            ".loc" => {
                let [file, _line, _column] =
                    [tokens.integer()?, tokens.integer()?, tokens.integer()?];
                self.globals.named_files.insert(file);
            }
            ".pragma" => drop(tokens.list(";", |tokens| Ok(tokens.take()))?),
            "@" => {
                let wanted = !tokens.eat("!");
                let guard = Some((tokens.identifier()?, wanted));
                decode::instruction(self, guard, tokens.take(), tokens)?;
            }
            name if tokens.eat(":") => {
                if tokens.eat(".branchtargets") {
                    let labels = tokens.list(";", |tokens| Ok(self.label(tokens.identifier()?)))?;
                    check!(
                        self.branch_targets.insert(name, labels).is_none(),
                        "`{name}` is defined twice"
                    );
                } else {
                    let label = self.label(name);
                    check!(self.function.labels[label] == UNPLACED, "`{name}` is defined twice");
                    self.function.labels[label] = self.function.code.len();
                }
            }
            "" => return invalid("the function does not end"),
            opcode => decode::instruction(self, None, opcode, tokens)?,
        }
        Ok(())
    }

    fn declare_registers(&mut self, tokens: &mut Tokens<'a>, ty: FundamentalType) -> Result<()> {
        let name = tokens.identifier()?;
        if !tokens.eat("<") {
            let register = self.register(ty);
            return self.define(name, Symbol::Register(register, ty));
        }
        let count = tokens.integer()?;
        check!((1..1 << 24).contains(&count), "{count} is no valid number of registers");
        let range = (self.function.registers.len() as RegisterIndex, count as u32, ty);
        for _ in 0..count {
            self.register(ty);
        }
        check!(
            self.scope().register_ranges.insert(name, range).is_none(),
            "`{name}` is defined twice"
        );
        tokens.expect(">")
    }

    fn scope(&mut self) -> &mut NameScope<'a> {
        self.scopes.last_mut().expect("statements are inside the function")
    }

    fn define(&mut self, name: &'a str, symbol: Symbol) -> Result<()> {
        check!(self.scope().names.insert(name, symbol).is_none(), "`{name}` is defined twice");
        Ok(())
    }

    /// Adds a register that starts with garbage.
    pub fn register(&mut self, ty: FundamentalType) -> RegisterIndex {
        let registers = &mut self.function.registers;
        registers.push(
            (registers.len() as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17)
                & ty.mask(),
        );
        registers.len() as RegisterIndex - 1
    }

    pub fn constant(&mut self, value: u64) -> RegisterIndex {
        *self.constants.entry(value).or_insert_with(|| {
            self.function.registers.push(value);
            self.function.registers.len() as RegisterIndex - 1
        })
    }

    fn local(&mut self, declaration: &Declaration<'_>) -> Result<RegisterIndex> {
        let span = AddressSpan {
            address: declaration.place_after(self.function.frame_bytes),
            bytes: declaration.bytes()?,
        };
        check!(
            span.bytes <= limits::LOCAL_BYTES,
            "`{}` is too large for local memory",
            declaration.name
        );
        let register = self.register(FundamentalType::U64);
        self.function.locals.push((register, span));
        self.function.frame_bytes = span.end();
        Ok(register)
    }

    fn variable(&mut self, variable: ModuleVariable) -> Symbol {
        self.function.shared_variables.extend(variable.shared);
        Symbol::Variable(self.constant(variable.address), variable.space)
    }

    pub fn label(&mut self, name: &'a str) -> usize {
        *self.labels.entry(name).or_insert_with(|| {
            self.function.labels.push(UNPLACED);
            self.function.labels.len() - 1
        })
    }

    pub fn symbol(&mut self, name: &str) -> Result<Symbol> {
        let (prefix, digits) =
            name.split_at(name.trim_end_matches(|last: char| last.is_ascii_digit()).len());
        for scope in self.scopes.iter().rev() {
            if let Some(&symbol) = scope.names.get(name) {
                return Ok(symbol);
            }
            if let (Some(&(first, count, ty)), Ok(index)) =
                (scope.register_ranges.get(prefix), digits.parse::<u32>())
                && index < count
            {
                return Ok(Symbol::Register(first + index, ty));
            }
        }
        if let Some(&variable) = self.globals.variables.get(name) {
            return Ok(self.variable(variable));
        }
        let special = self.special(name).map(Symbol::Special);
        special.map_or_else(|| invalid(format!("unknown name `{name}`")), Ok)
    }

    /// Adds a register that holds the special register with this name, if there is one.
    pub fn special(&mut self, name: &str) -> Option<RegisterIndex> {
        let special = SpecialRegister::named(name)?;
        let register = self.register(FundamentalType::U32);
        self.function.special_registers.push((register, special));
        Some(register)
    }
}
