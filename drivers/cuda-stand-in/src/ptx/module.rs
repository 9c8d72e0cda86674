//! The top level of a module: its header, variables and functions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Body;
use super::tokens::{Declaration, ParsedOperand, Tokens};
use super::{
    AddressSpan, CallSlot, DYNAMIC_SHARED_ADDRESS, DecodedFunction, DecodedModule, SharedVariable,
    Space, check, invalid,
};
use crate::error::Result;
use crate::machine::{Heap, Owner, limits};

#[derive(Clone, Copy)]
pub struct ModuleVariable {
    pub space: Space,
    pub address: u64,
    /// The variable's index among the module's static shared variables, if it is one.
    pub shared: Option<usize>,
}

/// The module as far as it has been read.
#[derive(Default)]
pub struct Globals<'a> {
    pub module: DecodedModule,
    pub variables: FxHashMap<&'a str, ModuleVariable>,
    pub functions: FxHashMap<&'a str, usize>,
    /// The numbers that `.loc` has named, and those that `.file` has defined.
    pub named_files: FxHashSet<u64>,
    files: FxHashSet<u64>,
    constants_end: u64,
}

/// Decodes a module, and allocates its global variables.
pub fn parse(text: &str, heap: &mut Heap) -> Result<DecodedModule> {
    let mut tokens = Tokens::new(text);
    let mut globals = Globals::default();
    match header(&mut tokens, &mut globals.module).and_then(|()| globals.items(&mut tokens, heap)) {
        Ok(()) => Ok(globals.module),
        Err(error) => {
            globals.module.free_globals(heap)?;
            Err(error.code.because(format!("line {}: {}", tokens.line, error.reason)))
        }
    }
}

fn header(tokens: &mut Tokens<'_>, module: &mut DecodedModule) -> Result<()> {
    tokens.expect(".version")?;
    let version = tokens.take();
    let &[major @ b'3'..=b'9', b'.', minor @ b'0'..=b'9'] = version.as_bytes() else {
        return invalid(format!("unknown version `{version}`"));
    };
    module.version = u64::from(10 * (major - b'0') + (minor - b'0'));
    tokens.expect(".target")?;
    let target = tokens.take();
    let sm = target.strip_prefix("sm_").and_then(|sm| sm.parse::<u64>().ok());
    let Some(sm) = sm.filter(|&sm| sm <= limits::sm()) else {
        return invalid(format!("this device cannot run code for `{target}`"));
    };
    module.target_sm = sm;
    tokens.expect(".address_size")?;
    tokens.expect("64")
}

impl<'a> Globals<'a> {
    fn items(&mut self, tokens: &mut Tokens<'a>, heap: &mut Heap) -> Result<()> {
        while !tokens.peek().is_empty() {
            let external = tokens.eat(".extern");
            let _ = external || tokens.eat(".visible") || tokens.eat(".weak");
            match tokens.take() {
                ".entry" => self.function(tokens, true)?,
                ".func" => self.function(tokens, false)?,
                ".shared" => {
                    let declaration = tokens.declaration()?;
                    let variable = self.shared_variable(&declaration, external)?;
                    self.define(declaration.name, variable)?;
                    tokens.expect(";")?;
                }
                ".global" if !external => self.data(tokens, Space::Global, heap)?,
                ".const" if !external => self.data(tokens, Space::Const, heap)?,
                ".file" => {
                    let number = tokens.integer()?;
                    let name = tokens.take();
                    check!(
                        name.len() > 1 && name.starts_with('"'),
                        "expected a file's name, found `{name}`"
                    );
                    check!(self.files.insert(number), "file {number} is defined twice");
                }
                other => return invalid(format!("unknown directive `{other}`")),
            }
        }
        check!(
            self.named_files.is_subset(&self.files),
            "a `.loc` names a file that is not defined"
        );
        for (index, function) in self.module.functions.iter().enumerate() {
            for callee in function.callees.iter().map(|&callee| &self.module.functions[callee]) {
                check!(callee.is_defined, "`{}` is called but never defined", callee.name);
            }
            let bytes = if function.is_entry { self.module.static_shared_bytes(index) } else { 0 };
            check!(
                bytes <= limits::STATIC_SHARED_BYTES,
                "`{}` uses too much shared data: {bytes}",
                function.name
            );
        }
        Ok(())
    }

    fn define(&mut self, name: &'a str, variable: ModuleVariable) -> Result<()> {
        let is_new =
            !self.functions.contains_key(name) && self.variables.insert(name, variable).is_none();
        check!(is_new, "`{name}` is defined twice");
        Ok(())
    }

    pub fn shared_variable(
        &mut self,
        declaration: &Declaration<'_>,
        external: bool,
    ) -> Result<ModuleVariable> {
        if external {
            check!(declaration.elements.is_none(), "dynamic shared memory has no size");
            self.module.dynamic_alignment =
                self.module.dynamic_alignment.max(declaration.alignment);
            let address = self.module.dynamic_shared_address();
            return Ok(ModuleVariable { space: Space::Shared, address, shared: None });
        }
        let shared = &mut self.module.shared;
        let address = declaration.place_after(shared.last().map_or(0, |last| last.span.end()));
        let span = AddressSpan { address, bytes: declaration.bytes()? };
        check!(span.end() < DYNAMIC_SHARED_ADDRESS, "the module has too much shared data");
        shared.push(SharedVariable { span, alignment: declaration.alignment });
        Ok(ModuleVariable { space: Space::Shared, address, shared: Some(shared.len() - 1) })
    }

    fn data(&mut self, tokens: &mut Tokens<'a>, space: Space, heap: &mut Heap) -> Result<()> {
        let mut declaration = tokens.declaration()?;
        let values = match tokens.eat("=").then(|| tokens.operand()).transpose()? {
            None => Vec::new(),
            Some(ParsedOperand::Vector(values)) => values,
            Some(value) => vec![value],
        };
        tokens.expect(";")?;
        let elements = *declaration.elements.get_or_insert(values.len() as u64);
        check!(values.len() as u64 <= elements, "`{}` has too many initialisers", declaration.name);
        let bytes = declaration.bytes()?;
        let mut contents = Vec::new();
        for value in &values {
            contents.extend(
                &self.initialiser(value, &declaration)?.to_le_bytes()
                    [..declaration.ty.bytes() as usize],
            );
        }
        let (address, memory) = if space == Space::Const {
            check!(
                self.module.constants.total_bytes() + bytes <= limits::CONSTANT_BYTES,
                "too much constant data"
            );
            let span = AddressSpan { address: declaration.place_after(self.constants_end), bytes };
            self.constants_end = span.end();
            (span.address, self.module.constants.add(span))
        } else {
            let address = heap.allocate(bytes, Owner::Module)?;
            self.module.globals.push(address);
            (address, heap.bytes(address, bytes).expect("just allocated"))
        };
        memory.fill(0);
        memory[..contents.len()].copy_from_slice(&contents);
        self.define(declaration.name, ModuleVariable { space, address, shared: None })
    }

    fn initialiser(&self, value: &ParsedOperand<'_>, declaration: &Declaration<'_>) -> Result<u64> {
        let (ParsedOperand::Name(name, offset) | ParsedOperand::Generic(name, offset)) = *value
        else {
            return value.literal(declaration.ty);
        };
        check!(declaration.ty.bits == 64, "an address has 64 bits");
        let Some(variable) =
            self.variables.get(name).filter(|variable| variable.space != Space::Shared)
        else {
            return invalid(format!("`{name}` is no global or constant variable"));
        };
        let window =
            if matches!(value, ParsedOperand::Generic(..)) { variable.space.window() } else { 0 };
        Ok((window + variable.address).wrapping_add(offset))
    }

    fn function(&mut self, tokens: &mut Tokens<'a>, is_entry: bool) -> Result<()> {
        let mut body = Body::new(self, is_entry);
        let name = body.signature(tokens)?;
        let DecodedFunction { parameters, results, .. } = &body.function;
        let parameters = parameters.clone();
        let results = results.clone();
        let prototype = DecodedFunction {
            name: name.to_owned(),
            is_entry,
            parameters,
            results,
            ..DecodedFunction::default()
        };
        let index = body.globals.declare(name, prototype)?;
        if !tokens.eat(";") {
            let function = body.finish(tokens)?;
            check!(!self.module.functions[index].is_defined, "`{name}` is defined twice");
            self.module.functions[index] = function;
        }
        Ok(())
    }

    fn declare(&mut self, name: &'a str, prototype: DecodedFunction) -> Result<usize> {
        check!(!self.variables.contains_key(name), "`{name}` is defined twice");
        let functions = &mut self.module.functions;
        let index = *self.functions.entry(name).or_insert(functions.len());
        match functions.get(index) {
            Some(earlier) => check!(
                same_sizes(&earlier.parameters, &prototype.parameters)
                    && same_sizes(&earlier.results, &prototype.results),
                "`{name}` does not match its declaration"
            ),
            None => functions.push(prototype),
        }
        Ok(index)
    }
}

pub fn same_sizes(a: &[CallSlot], b: &[CallSlot]) -> bool {
    a.iter().map(|passed| passed.bytes).eq(b.iter().map(|passed| passed.bytes))
}
