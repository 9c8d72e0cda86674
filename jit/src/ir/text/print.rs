//! The printer of the text form.

use std::fmt::{self, Write};

use super::{MAGIC, VERSION};
use crate::ir::{
    Element, EntryPoint, ExportedVariable, FloatFormat, Function, Inlining, Inst, KernelParamKind,
    Label, Module, Op, Pos, Region, Type, Unrolling, Value, Variable, arithmetic_ops,
};

pub fn print(module: &Module) -> String {
    Printer::run(|printer| printer.module(module))
}

/// Prints one function for people to read. The text has no function number, so it does not parse.
pub fn print_function(function: &Function) -> String {
    Printer::run(|printer| {
        printer.out.push_str("function ");
        printer.function(function)
    })
}

/// Displays text in quotes, with `\` before a quote or a backslash, and `\n` for a newline.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    }
}

/// Numbers handles in order of first appearance.
#[derive(Default)]
struct Numbering {
    numbers: rustc_hash::FxHashMap<u32, usize>,
}

impl Numbering {
    fn of(&mut self, handle: u32) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(handle).or_insert(next)
    }
}

struct Printer {
    out: String,
    values: Numbering,
    labels: Numbering,
}

impl Printer {
    fn run(write: impl FnOnce(&mut Self) -> fmt::Result) -> String {
        let mut printer =
            Self { out: String::new(), values: Numbering::default(), labels: Numbering::default() };
        write(&mut printer).expect("writing to a string cannot fail");
        printer.out
    }

    fn module(&mut self, module: &Module) -> fmt::Result {
        writeln!(self.out, "{MAGIC} {VERSION}")?;
        if module.loose_division {
            writeln!(self.out, "loose_division")?;
        }
        if module.common_bytes > 0 {
            writeln!(self.out, "common_bytes {}", module.common_bytes)?;
        }
        module.files.iter().try_for_each(|file| writeln!(self.out, "file {}", Quoted(file)))?;
        module
            .variables
            .iter()
            .enumerate()
            .try_for_each(|(index, variable)| self.variable(index, variable))?;
        for ExportedVariable { name, offset, bytes, element } in &module.exported {
            write!(self.out, "export {} offset {offset} size {bytes} ", Quoted(name))?;
            self.element(*element)?;
            writeln!(self.out)?;
        }
        for (index, function) in module.functions.iter().enumerate() {
            write!(self.out, "\nfunction ${index} ")?;
            self.function(function)?;
        }
        module.kernels.iter().try_for_each(|kernel| self.kernel("kernel", kernel))?;
        module.children.iter().try_for_each(|child| self.kernel("child", child))
    }

    fn variable(&mut self, index: usize, variable: &Variable) -> fmt::Result {
        let size = variable.size.map_or("dynamic".into(), |size| size.to_string());
        let Variable { name, space, align, .. } = variable;
        write!(self.out, "variable @{index} {} {space} size {size} align {align}", Quoted(name))?;
        if !variable.bytes.is_empty() {
            self.out.push_str(" bytes \"");
            variable.bytes.iter().try_for_each(|byte| write!(self.out, "{byte:02x}"))?;
            self.out.push('"');
        }
        for pointer in &variable.pointers {
            write!(
                self.out,
                " pointer {} @{} {}",
                pointer.offset, pointer.target.0, pointer.addend
            )?;
        }
        self.pos(variable.pos)?;
        writeln!(self.out)
    }

    fn kernel(
        &mut self,
        word: &str,
        EntryPoint { signature, function }: &EntryPoint,
    ) -> fmt::Result {
        write!(self.out, "\n{word} {} ${}(", Quoted(&signature.name), function.0)?;
        self.list(&signature.params, |this, param| {
            let (kind, element) = match param.kind {
                KernelParamKind::Buffer(space, element) => (space.name(), element),
                KernelParamKind::Local(element) => ("local", element),
                KernelParamKind::Value(element) => ("value", element),
            };
            write!(this.out, "{} {} {kind} ", Quoted(&param.name), Quoted(&param.type_name))?;
            this.element(element)
        })?;
        self.out.push(')');
        if let Some([x, y, z]) = signature.required_group_size {
            write!(self.out, " group_size {x} {y} {z}")?;
        }
        if let Some(size) = signature.required_sub_group_size {
            write!(self.out, " sub_group_size {size}")?;
        }
        if let Some(items) = signature.max_group_items {
            write!(self.out, " max_group_items {items}")?;
        }
        if signature.is_cuda {
            self.out.push_str(" cuda");
        }
        writeln!(self.out, "{}", if signature.non_uniform_groups { " non_uniform" } else { "" })
    }

    fn element(&mut self, element: Element) -> fmt::Result {
        match element {
            Element::Numbers(number, 1) => write!(self.out, "{number}"),
            Element::Numbers(number, lanes) => write!(self.out, "{number}[{lanes}]"),
            Element::Triple(number) => write!(self.out, "triple[{number}]"),
            Element::Opaque { size, align } => write!(self.out, "opaque[{size} {align}]"),
            Element::Packets(ty) => {
                let bytes = ty.packet_bytes.map_or("any".into(), |bytes| bytes.to_string());
                write!(self.out, "packets[{} {bytes}]", ty.access.name())
            }
            Element::Pixels(ty) => {
                let depth = if ty.is_depth { " depth" } else { "" };
                write!(self.out, "pixels[{} {}{depth}]", ty.access.name(), ty.kind.name())
            }
        }
    }

    fn function(&mut self, function: &Function) -> fmt::Result {
        self.values = Numbering::default();
        self.labels = Numbering::default();
        write!(self.out, "{}(", Quoted(&function.name))?;
        self.definitions(function, function.params())?;
        self.out.push(')');
        if !function.results.is_empty() {
            self.out.push_str(" -> (");
            self.list(&function.results, |this, ty| write!(this.out, "{ty}"))?;
            self.out.push(')');
        }
        if function.inlining != Inlining::Auto {
            write!(self.out, " {}", function.inlining)?;
        }
        self.pos(function.pos)?;
        self.out.push_str(" {\n");
        self.insts(function, &function.body, 1)?;
        writeln!(self.out, "}}")
    }

    fn insts(&mut self, function: &Function, region: &Region, depth: usize) -> fmt::Result {
        for inst in &region.insts {
            write!(self.out, "{:1$}", "", depth * 2)?;
            self.head(function, inst)?;
            for region in &inst.regions {
                self.out.push_str(" {");
                if !region.params.is_empty() {
                    self.out.push_str(" |");
                    self.definitions(function, &region.params)?;
                    self.out.push('|');
                }
                self.out.push('\n');
                self.insts(function, region, depth + 1)?;
                write!(self.out, "{:1$}}}", "", depth * 2)?;
            }
            self.pos(inst.pos)?;
            self.out.push('\n');
        }
        Ok(())
    }

    fn head(&mut self, function: &Function, inst: &Inst) -> fmt::Result {
        if !inst.results.is_empty() {
            self.definitions(function, &inst.results)?;
            self.out.push_str(" = ");
        }
        self.out.push_str(inst.op.name());
        self.attributes(&inst.op)?;
        self.out.push('(');
        self.list(&inst.args, |this, &arg| this.operand(function, arg))?;
        self.out.push(')');
        match inst.unrolling {
            Unrolling::Fully if let Op::Loop(_) = inst.op => write!(self.out, " unroll"),
            Unrolling::By(count) if let Op::Loop(_) = inst.op => {
                write!(self.out, " unroll {count}")
            }
            _ => Ok(()),
        }
    }

    fn attributes(&mut self, op: &Op) -> fmt::Result {
        let flag = |is_set, word| if is_set { word } else { "" };
        let mut label = |label: &Label| self.labels.of(label.0);
        let out = &mut self.out;
        match op {
            Op::Binary { no_wrap: true, .. } => write!(out, "[no_wrap]"),
            Op::Slot { size, align } | Op::Copy { size, align } | Op::Zero { size, align } => {
                write!(out, "[{size} {align}]")
            }
            Op::Address(variable) => write!(out, "[@{}]", variable.0),
            Op::Load(access) | Op::Store(access) => {
                write!(
                    out,
                    "[{}{}{}]",
                    access.align,
                    flag(access.volatile, " volatile"),
                    flag(access.unchanging, " unchanging")
                )
            }
            Op::Atomic { op, order, scope } => write!(out, "[{op} {order} {scope}]"),
            Op::Fence(fence) | Op::Barrier(fence) => {
                write!(
                    out,
                    "[{} {}{}{}]",
                    fence.order,
                    fence.scope,
                    flag(fence.local, " local"),
                    flag(fence.global, " global")
                )
            }
            Op::SubGroup { op, width } | Op::Warp { op, width } => write!(out, "[{op} {width}]"),
            Op::Group { op, combine } => write!(out, "[{op} {combine}]"),
            Op::Range(_, dimension) | Op::Hardware(_, dimension) => write!(out, "[{dimension}]"),
            Op::Enqueue(number)
            | Op::BufferSize(number)
            | Op::Argument(number)
            | Op::Binding(number) => {
                write!(out, "[{number}]")
            }
            Op::Image(param, field) => write!(out, "[{param} {}]", field.name()),
            Op::Fault { kind, site } => write!(out, "[{kind} {site}]"),
            Op::Call(callee) => write!(out, "[${}]", callee.0),
            Op::If(name)
            | Op::Loop(name)
            | Op::Block(name)
            | Op::Break(name)
            | Op::Continue(name) => {
                write!(out, "[^{}]", label(name))
            }
            Op::Switch { label: name, cases } => {
                write!(out, "[^{}", label(name))?;
                cases.iter().try_for_each(|(value, arm)| write!(out, " {value}:{arm}"))?;
                out.write_char(']')
            }
            arithmetic_ops!()
            | Op::Offset
            | Op::Print
            | Op::Queue(_)
            | Op::Record(_)
            | Op::MayFault
            | Op::TargetHas(_)
            | Op::Return
            | Op::Unreachable => Ok(()),
        }
    }

    fn operand(&mut self, function: &Function, value: Value) -> fmt::Result {
        let ty = function.ty(value);
        let Some(bits) = function.as_constant(value) else {
            return write!(self.out, "%{}", self.values.of(value.0));
        };
        match ty.float_format() {
            None if ty == Type::Bool => write!(self.out, "{}", bits != 0),
            None if ty.is_int() => write!(self.out, "{}:{ty}", ty.signed(bits)),
            None if bits == 0 => write!(self.out, "null:{ty}"),
            None => write!(self.out, "{bits:#x}:{ty}"),
            Some(format) if !format.decode(bits).is_finite() => write!(self.out, "{bits:#x}:{ty}"),
            Some(FloatFormat::F32) => write!(self.out, "{:?}:{ty}", f32::from_bits(bits as u32)),
            Some(format @ (FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F64)) => {
                write!(self.out, "{:?}:{ty}", format.decode(bits))
            }
        }
    }

    fn definitions(&mut self, function: &Function, values: &[Value]) -> fmt::Result {
        self.list(values, |this, &value| {
            write!(this.out, "%{}: {}", this.values.of(value.0), function.ty(value))
        })
    }

    fn list<T>(
        &mut self,
        items: &[T],
        mut each: impl FnMut(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.out.push_str(", ");
            }
            each(self, item)?;
        }
        Ok(())
    }

    fn pos(&mut self, Pos { file, line, column }: Pos) -> fmt::Result {
        if line != 0 { write!(self.out, " !{file}:{line}:{column}") } else { Ok(()) }
    }
}
