//! The parser of the text form. Its result must still pass the verifier.

use petrary_target::image::{ImageAccess, ImageField, ImageKind, ImageType};
use petrary_target::pipe::{PipeAccess, PipeType};
use rustc_hash::FxHashMap;

use super::lex::{Lexer, Parsed};
use super::{MAGIC, VERSION};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    AccessFlags, AtomicOp, Binary, Compare, Conversion, Element, EntryPoint, ExportedVariable,
    FaultKind, Fence, FuncId, Function, GroupOp, HardwareQuery, Inlining, Inst, KernelParam,
    KernelParamKind, Label, MemoryOrder, MemoryScope, Module, Number, Op, Pos, QueueRequest,
    RangeQuery, Region, ShuffleMode, Signature, Space, StoredPointer, SubGroupOp, Type, Unary,
    Unrolling, Value, Values, VarId, Variable,
};

/// The deepest nesting that is accepted. Passes recurse over regions, and the text is untrusted.
const MAX_DEPTH: usize = 1024;

pub fn parse(name: &str, text: &str) -> Result<Module, Diagnostic> {
    let lexer = Lexer::new(name, text);
    let mut parser = Parser {
        symbols: symbols(lexer.clone())?,
        lexer,
        function: Function::new(""),
        values: FxHashMap::default(),
        labels: Vec::new(),
    };
    parser.module()
}

/// Numbers the variables and functions in advance, since they may be used before they are defined.
fn symbols(mut lexer: Lexer<'_>) -> Parsed<FxHashMap<&str, u32>> {
    let mut symbols = FxHashMap::default();
    let mut variables = 0;
    let mut functions = 0;
    loop {
        let count = match lexer.advance() {
            "" => return Ok(symbols),
            "variable" => &mut variables,
            "function" => &mut functions,
            _ => continue,
        };
        let previous = symbols.insert(lexer.peek(), *count);
        if previous.is_some() {
            return Err(lexer.error(format!("`{}` is defined twice", lexer.peek())));
        }
        *count += 1;
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    symbols: FxHashMap<&'a str, u32>,
    function: Function,
    values: FxHashMap<&'a str, Value>,
    /// The labels of the enclosing constructs.
    labels: Vec<(&'a str, Label)>,
}

impl<'a> Parser<'a> {
    fn module(&mut self) -> Parsed<Module> {
        self.lexer.expect(MAGIC)?;
        let known =
            |token: &str| token.parse().ok().filter(|version| (1..=VERSION).contains(version));
        self.lexer.take(&format!("a version up to {VERSION}"), known)?;
        let mut module =
            Module { loose_division: self.lexer.accept("loose_division"), ..Module::default() };
        if self.lexer.accept("common_bytes") {
            module.common_bytes = self.lexer.number()?;
        }
        while !self.lexer.peek().is_empty() {
            if self.lexer.accept("file") {
                module.files.push(self.lexer.text()?);
            } else if self.lexer.accept("variable") {
                module.variables.push(self.variable()?);
            } else if self.lexer.accept("export") {
                module.exported.push(self.export()?);
            } else if self.lexer.accept("function") {
                module.functions.push(self.function()?);
            } else if self.lexer.accept("kernel") {
                module.kernels.push(self.kernel()?);
            } else if self.lexer.accept("child") {
                module.children.push(self.kernel()?);
            } else {
                return Err(self
                    .lexer
                    .expected("`file`, `variable`, `export`, `function`, `kernel` or `child`"));
            }
        }
        super::upgrade::accept_halves_as_bits(&mut module);
        Ok(module)
    }

    /// Parses the symbol of a definition, and returns its display name, which defaults to the
    /// symbol.
    fn name(&mut self, sigil: char) -> Parsed<String> {
        let symbol = self
            .lexer
            .take(&format!("a name after `{sigil}`"), |token| token.strip_prefix(sigil))?;
        if self.lexer.at_text() { self.lexer.text() } else { Ok(symbol.to_owned()) }
    }

    fn symbol(&mut self, sigil: char, what: &str) -> Parsed<u32> {
        self.lexer.take(what, |token| {
            if token.starts_with(sigil) { self.symbols.get(token).copied() } else { None }
        })
    }

    fn variable(&mut self) -> Parsed<Variable> {
        let name = self.name('@')?;
        let space = self.lexer.take("an address space", Space::from_name)?;
        self.lexer.expect("size")?;
        let size = if self.lexer.accept("dynamic") { None } else { Some(self.lexer.number()?) };
        self.lexer.expect("align")?;
        let align = self.lexer.number()?;
        let bytes = if self.lexer.accept("bytes") {
            self.lexer.take("pairs of hex digits", hex)?
        } else {
            Vec::new()
        };
        let mut pointers = Vec::new();
        while self.lexer.accept("pointer") {
            let offset = self.lexer.number()?;
            let target = VarId(self.symbol('@', "a variable")?);
            pointers.push(StoredPointer { offset, target, addend: self.lexer.number()? });
        }
        Ok(Variable { name, space, size, align, bytes, pointers, pos: self.pos()? })
    }

    fn export(&mut self) -> Parsed<ExportedVariable> {
        let name = self.lexer.text()?;
        self.lexer.expect("offset")?;
        let offset = self.lexer.number()?;
        self.lexer.expect("size")?;
        Ok(ExportedVariable { name, offset, bytes: self.lexer.number()?, element: self.element()? })
    }

    fn kernel(&mut self) -> Parsed<EntryPoint> {
        let name = self.lexer.text()?;
        let function = FuncId(self.symbol('$', "a function")?);
        self.lexer.expect("(")?;
        let params = self.list(")", Self::param)?;
        let mut required_group_size = None;
        if self.lexer.accept("group_size") {
            required_group_size =
                Some([self.lexer.number()?, self.lexer.number()?, self.lexer.number()?]);
        }
        let mut required_sub_group_size = None;
        if self.lexer.accept("sub_group_size") {
            required_sub_group_size = Some(self.lexer.number()?);
        }
        let mut max_group_items = None;
        if self.lexer.accept("max_group_items") {
            max_group_items = Some(self.lexer.number()?);
        }
        let is_cuda = self.lexer.accept("cuda");
        let non_uniform_groups = self.lexer.accept("non_uniform");
        let signature = Signature {
            name,
            params,
            required_group_size,
            required_sub_group_size,
            non_uniform_groups,
            max_group_items,
            is_cuda,
            ..Signature::default()
        };
        Ok(EntryPoint { signature, function })
    }

    fn param(&mut self) -> Parsed<KernelParam> {
        let name = self.lexer.text()?;
        let type_name = self.lexer.text()?;
        let kind = if self.lexer.accept("value") {
            KernelParamKind::Value(self.element()?)
        } else {
            match self.lexer.take("`value` or an address space", Space::from_name)? {
                Space::Local => KernelParamKind::Local(self.element()?),
                space => KernelParamKind::Buffer(space, self.element()?),
            }
        };
        Ok(KernelParam { name, type_name, kind })
    }

    fn element(&mut self) -> Parsed<Element> {
        let element = if self.lexer.accept("opaque") {
            self.lexer.expect("[")?;
            Element::Opaque { size: self.lexer.number()?, align: self.lexer.number()? }
        } else if self.lexer.accept("triple") {
            self.lexer.expect("[")?;
            Element::Triple(self.lexer.take("the type of an element", Number::from_name)?)
        } else if self.lexer.accept("packets") {
            self.lexer.expect("[")?;
            let access = self.lexer.take("a pipe's access", PipeAccess::from_name)?;
            let packet_bytes =
                if self.lexer.accept("any") { None } else { Some(self.lexer.number()?) };
            Element::Packets(PipeType { access, packet_bytes })
        } else if self.lexer.accept("pixels") {
            self.lexer.expect("[")?;
            let access = self.lexer.take("an image's access", |word| {
                ImageAccess::ALL.iter().copied().find(|access| access.name() == word)
            })?;
            let kind = self.lexer.take("a kind of image", |word| {
                ImageKind::ALL.iter().copied().find(|kind| kind.name() == word)
            })?;
            Element::Pixels(ImageType { kind, access, is_depth: self.lexer.accept("depth") })
        } else {
            let number = self.lexer.take("the type of an element", Number::from_name)?;
            if !self.lexer.accept("[") {
                return Ok(Element::Numbers(number, 1));
            }
            Element::Numbers(number, self.lexer.number()?)
        };
        self.lexer.expect("]").map(|()| element)
    }

    fn function(&mut self) -> Parsed<Function> {
        self.function = Function::new(self.name('$')?);
        self.values.clear();
        self.lexer.expect("(")?;
        let params = self.definitions(")")?;
        if self.lexer.accept("->") {
            self.lexer.expect("(")?;
            self.function.results = self.list(")", Self::ty)?;
        }
        if let Some(inlining) = Inlining::from_name(self.lexer.peek()) {
            self.lexer.advance();
            self.function.inlining = inlining;
        }
        self.function.pos = self.pos()?;
        self.lexer.expect("{")?;
        self.function.body = Region { params, insts: self.insts()? };
        Ok(std::mem::replace(&mut self.function, Function::new("")))
    }

    /// Parses instructions up to and including the closing brace.
    fn insts(&mut self) -> Parsed<Vec<Inst>> {
        let mut insts = Vec::new();
        while !self.lexer.accept("}") {
            let depth = self.labels.len();
            self.head(&mut insts)?;
            let inst = insts.last_mut().expect("just pushed");
            while self.labels.len() > depth && self.lexer.accept("{") {
                let params =
                    if self.lexer.accept("|") { self.definitions("|")? } else { Values::new() };
                inst.regions.push(Region { params, insts: self.insts()? });
            }
            self.labels.truncate(depth);
            inst.pos = self.pos()?;
        }
        Ok(insts)
    }

    /// Parses an instruction without its regions. It is separate from [`Self::insts`] to keep the
    /// recursive stack frame small.
    #[inline(never)]
    fn head(&mut self, insts: &mut Vec<Inst>) -> Parsed<()> {
        let results =
            if self.lexer.peek().starts_with('%') { self.definitions("=")? } else { Values::new() };
        let op = self.op()?;
        self.lexer.expect("(")?;
        let args = self.list(")", Self::operand)?;
        let unrolling = if let Op::Loop(_) = op { self.unrolling()? } else { Unrolling::Auto };
        insts.push(Inst { unrolling, ..Inst::new(op, &args, &results, Pos::default()) });
        Ok(())
    }

    fn unrolling(&mut self) -> Parsed<Unrolling> {
        if !self.lexer.accept("unroll") {
            return Ok(Unrolling::Auto);
        }
        if self.lexer.peek() == "{" {
            return Ok(Unrolling::Fully);
        }
        self.lexer.number().map(Unrolling::by)
    }

    fn op(&mut self) -> Parsed<Op> {
        let at_name = self.lexer.clone();
        let name = self.lexer.advance();
        let has_attributes = self.lexer.accept("[");
        let op = match name {
            "fma" => Op::Fma,
            "mul_add" => Op::MulAdd,
            _ if let Some(op) = crate::ir::Quick::from_name(name) => Op::Quick(op),
            "select" => Op::Select,
            "offset" => Op::Offset,
            "slot" => Op::Slot { size: self.lexer.number()?, align: self.lexer.number()? },
            "copy" => Op::Copy { size: self.lexer.number()?, align: self.lexer.number()? },
            "zero" => Op::Zero { size: self.lexer.number()?, align: self.lexer.number()? },
            "address" => Op::Address(VarId(self.symbol('@', "a variable")?)),
            "load" => Op::Load(self.access()?),
            "store" => Op::Store(self.access()?),
            "atomic" => {
                let op = self.lexer.take("an atomic operation", AtomicOp::from_name)?;
                let (order, scope) = self.ordering()?;
                Op::Atomic { op, order, scope }
            }
            "fence" => Op::Fence(self.fence()?),
            "barrier" => Op::Barrier(self.fence()?),
            "sub_group" => Op::SubGroup { op: self.sub_group_op()?, width: self.lexer.number()? },
            "warp" => Op::Warp { op: self.sub_group_op()?, width: self.lexer.number()? },
            "work_group" => Op::Group {
                op: self.lexer.take("an operation on a group", GroupOp::from_name)?,
                combine: self.combining_op()?,
            },
            "buffer_size" => Op::BufferSize(self.lexer.number()?),
            "image" => Op::Image(
                self.lexer.number()?,
                self.lexer.take("a field of an image", |word| {
                    ImageField::ALL.into_iter().find(|field| field.name() == word)
                })?,
            ),
            "fault" => Op::Fault {
                kind: self.lexer.take("a fault", FaultKind::from_name)?,
                site: self.lexer.number()?,
            },
            "may_fault" => Op::MayFault,
            "print" => Op::Print,
            "enqueue" => Op::Enqueue(self.lexer.number()?),
            "argument" => Op::Argument(self.lexer.number()?),
            "binding" => Op::Binding(self.lexer.number()?),
            "call" => Op::Call(FuncId(self.symbol('$', "a function")?)),
            "if" => Op::If(self.new_label()?),
            "loop" => Op::Loop(self.new_label()?),
            "block" => Op::Block(self.new_label()?),
            "switch" => Op::Switch { label: self.new_label()?, cases: self.cases()? },
            "break" => Op::Break(self.label()?),
            "continue" => Op::Continue(self.label()?),
            "return" => Op::Return,
            "unreachable" => Op::Unreachable,
            _ if let Some(op) = Unary::from_name(name) => Op::Unary(op),
            _ if let Some(op) = Binary::from_name(name) => {
                Op::Binary { op, no_wrap: self.lexer.accept("no_wrap") }
            }
            _ if let Some(op) = Compare::from_name(name) => Op::Compare(op),
            _ if let Some(conversion) = Conversion::from_name(name) => Op::Convert(conversion),
            _ if let Some(record) = crate::ir::CheckMemory::from_name(name) => Op::Record(record),
            _ if let Some(has) = crate::ir::TargetFeature::from_name(name) => Op::TargetHas(has),
            _ if let Some(request) = QueueRequest::from_name(name) => Op::Queue(request),
            _ if let Some(range) = RangeQuery::from_name(name) => {
                Op::Range(range, self.lexer.number()?)
            }
            _ if let Some(hardware) = HardwareQuery::from_name(name) => {
                Op::Hardware(hardware, self.lexer.number()?)
            }
            _ => return Err(at_name.expected("an instruction")),
        };
        if has_attributes {
            self.lexer.expect("]")?;
        }
        Ok(op)
    }

    fn sub_group_op(&mut self) -> Parsed<SubGroupOp> {
        let at_name = self.lexer.clone();
        Ok(match self.lexer.advance() {
            "size" => SubGroupOp::Size,
            "default_size" => SubGroupOp::DefaultSize,
            "lane" => SubGroupOp::Lane,
            "index" => SubGroupOp::Index,
            "ballot" => SubGroupOp::Ballot,
            "shuffle" => SubGroupOp::Shuffle(self.lexer.take("a mode", ShuffleMode::from_name)?),
            "reduce" => SubGroupOp::Reduce(self.combining_op()?),
            "scan" => SubGroupOp::Scan(self.combining_op()?),
            "barrier" => SubGroupOp::Barrier { global: self.lexer.accept("global") },
            _ => return Err(at_name.expected("an operation on a sub-group")),
        })
    }

    fn combining_op(&mut self) -> Parsed<Binary> {
        self.lexer.take("a binary operation", Binary::from_name)
    }

    fn access(&mut self) -> Parsed<AccessFlags> {
        Ok(AccessFlags {
            align: self.lexer.number()?,
            volatile: self.lexer.accept("volatile"),
            unchanging: self.lexer.accept("unchanging"),
        })
    }

    fn ordering(&mut self) -> Parsed<(MemoryOrder, MemoryScope)> {
        Ok((
            self.lexer.take("an order", MemoryOrder::from_name)?,
            self.lexer.take("a scope", MemoryScope::from_name)?,
        ))
    }

    fn fence(&mut self) -> Parsed<Fence> {
        let (order, scope) = self.ordering()?;
        Ok(Fence {
            order,
            scope,
            local: self.lexer.accept("local"),
            global: self.lexer.accept("global"),
        })
    }

    fn cases(&mut self) -> Parsed<Box<[(u64, u32)]>> {
        let mut cases = Vec::new();
        while self.lexer.peek() != "]" {
            let value = self.lexer.number()?;
            self.lexer.expect(":")?;
            cases.push((value, self.lexer.number()?));
        }
        Ok(cases.into())
    }

    fn new_label(&mut self) -> Parsed<Label> {
        if self.labels.len() == MAX_DEPTH {
            return Err(self
                .lexer
                .error(format!("constructs nest deeper than the limit of {MAX_DEPTH}")));
        }
        let name = self.lexer.take("a label", |token| token.strip_prefix('^').and(Some(token)))?;
        let label = self.function.new_label();
        self.labels.push((name, label));
        Ok(label)
    }

    fn label(&mut self) -> Parsed<Label> {
        let find =
            |token| self.labels.iter().rfind(|&&(name, _)| name == token).map(|&(_, label)| label);
        self.lexer.take("an enclosing label", find)
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.lexer.take("a type", Type::from_name)
    }

    fn definitions(&mut self, close: &str) -> Parsed<Values> {
        let values = self.list(close, |this| {
            let name = this
                .lexer
                .take("a name after `%`", |token| token.strip_prefix('%').and(Some(token)))?;
            this.lexer.expect(":")?;
            let ty = this.ty()?;
            let value = this.function.new_value(ty);
            this.values.insert(name, value);
            Ok(value)
        })?;
        Ok(values.into())
    }

    fn operand(&mut self) -> Parsed<Value> {
        if self.lexer.peek().starts_with('%') {
            return self
                .lexer
                .take("a value that is defined", |token| self.values.get(token).copied());
        }
        let at_literal = self.lexer.clone();
        let literal = self.lexer.advance();
        if let Ok(truth) = literal.parse::<bool>() {
            return Ok(self.function.constant(Type::Bool, u64::from(truth)));
        }
        self.lexer.expect(":")?;
        let ty = self.ty()?;
        let bits = constant(literal, ty)
            .ok_or_else(|| at_literal.expected(&format!("a constant of type {ty}")))?;
        Ok(self.function.constant(ty, bits))
    }

    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.lexer.accept(close) {
            if !items.is_empty() {
                self.lexer.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn pos(&mut self) -> Parsed<Pos> {
        if !self.lexer.accept("!") {
            return Ok(Pos::default());
        }
        let file = self.lexer.number()?;
        let [line, column] =
            [(); 2].map(|()| self.lexer.expect(":").and_then(|()| self.lexer.number()));
        Ok(Pos { file, line: line?, column: column? })
    }
}

fn constant(literal: &str, ty: Type) -> Option<u64> {
    if let Some(digits) = literal.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= ty.mask());
    }
    match ty {
        Type::Ptr(_) => (literal == "null").then_some(0),
        Type::F32 => literal.parse::<f32>().ok().map(|value| u64::from(value.to_bits())),
        Type::F16 | Type::BF16 | Type::F64 => {
            literal.parse::<f64>().ok().map(|value| ty.expect_float().encode(value))
        }
        Type::Bool | Type::I8 | Type::I16 | Type::I32 | Type::I64 => {
            let either_sign = -(1_i128 << (ty.bits() - 1))..=i128::from(ty.mask());
            literal
                .parse::<i128>()
                .ok()
                .filter(|value| either_sign.contains(value))
                .map(|value| value as u64)
        }
    }
}

fn hex(token: &str) -> Option<Vec<u8>> {
    let digits = token.strip_prefix('"')?.strip_suffix('"')?;
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok())
        .collect()
}
