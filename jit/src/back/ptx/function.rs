//! Writes one function: its signature, its registers and its calls.

use std::fmt::{self, Write};

use petrary_target::layout::Layout;

use super::lines::LineDirectives;
use super::registers::{PtxOperand, PtxRegister, RegisterClass, moved_as};
use super::shared::SharedMemory;
use crate::analysis::definitions::Definitions;
use crate::analysis::float_bits;
use crate::ir::{FuncId, Function, Inst, Module, Type, Value};

const MAX_BLOCK_THREADS: u64 = 1024;

/// The distance between results in the array that returns them. A PTX function has at most one
/// result.
const RESULT_STRIDE: usize = 8;

/// What holds for all functions of a module.
#[derive(Clone, Copy)]
pub struct WriterOptions {
    pub sm: u32,
    /// Whether the workaround in [`super::bit_tests`] is needed.
    pub hides_bit_tests: bool,
}

pub struct PtxWriter<'a> {
    pub function: &'a Function,
    pub sm: u32,
    pub hides_bit_tests: bool,
    pub shared: SharedMemory,
    pub declarations: String,
    pub code: String,
    pub lines: LineDirectives,
    pub definitions: Definitions,
    /// The result of [`float_bits::shown`].
    pub shows_bits: Vec<bool>,
    /// The construct of each label that has been opened.
    pub constructs: Vec<Option<&'a Inst>>,
    /// The number of PTX labels so far.
    pub ptx_labels: usize,
    registers: Vec<Option<PtxRegister>>,
    register_counts: [u32; RegisterClass::ALL.len()],
}

/// Writes a function. `layout` is given if it is a kernel's.
pub fn write(
    out: &mut String,
    module: &Module,
    id: FuncId,
    layout: Option<&Layout>,
    options: WriterOptions,
) {
    let function = &module[id];
    let mut writer = PtxWriter::new(module, function, options);
    writer.lines.move_to(function.pos);
    let signature = match layout {
        Some(layout) => writer.entry_signature(layout),
        None => writer.signature(id),
    };
    writer.region(&function.body, None);
    _ = write!(out, "\n{signature}\n{{\n");
    for (class, count) in
        RegisterClass::ALL.into_iter().zip(writer.register_counts).filter(|&(_, count)| count > 0)
    {
        _ = writeln!(out, "\t.reg .{} {}<{count}>;", class.type_name(), class.prefix());
    }
    out.extend([&writer.shared.declarations, &writer.declarations, &writer.code, "}\n"]);
}

/// Returns the PTX type of a parameter. A bool or a 16-bit float is passed as a word.
fn passed_as(ty: Type) -> &'static str {
    if RegisterClass::of(ty) == RegisterClass::Bits64 { "b64" } else { "b32" }
}

fn results_declaration(name: &str, count: usize) -> String {
    format!(".param .align {RESULT_STRIDE} .b8 {name}[{}]", count * RESULT_STRIDE)
}

impl<'a> PtxWriter<'a> {
    fn new(module: &Module, function: &'a Function, options: WriterOptions) -> Self {
        Self {
            function,
            sm: options.sm,
            hides_bit_tests: options.hides_bit_tests,
            shared: SharedMemory::of(module, function),
            declarations: String::new(),
            code: String::new(),
            lines: LineDirectives::new(module),
            definitions: Definitions::of(function),
            shows_bits: float_bits::shown(function),
            constructs: vec![None; function.label_count()],
            ptx_labels: 2 * function.label_count(),
            registers: vec![None; function.value_count()],
            register_counts: Default::default(),
        }
    }

    fn entry_signature(&self, layout: &Layout) -> String {
        let mut text = self.shared.request(&layout.entry);
        _ = write!(text, ".visible .entry {}(", layout.entry);
        if layout.argument_bytes > 0 {
            _ = write!(text, ".param .align 8 .b8 $arguments[{}]", layout.argument_bytes);
        }
        text.push(')');
        // `.reqntid` is not used, since the last group may be smaller.
        if let Some([x, y, z]) = layout.required_group_size
            && (u64::from(x) * u64::from(y)).saturating_mul(z.into()) <= MAX_BLOCK_THREADS
        {
            _ = write!(text, "\n.maxntid {x}, {y}, {z}");
        } else if let Some(items) = layout.max_group_items
            && u64::from(items) <= MAX_BLOCK_THREADS
        {
            _ = write!(text, "\n.maxntid {items}, 1, 1");
        }
        text
    }

    fn signature(&mut self, id: FuncId) -> String {
        let mut params = Vec::new();
        for (index, &param) in self.function.params().iter().enumerate() {
            params.push(format!(".param .{} $parameter{index}", passed_as(self.ty(param))));
        }
        self.receive(self.function.params(), |index| format!("$parameter{index}"));
        let results = match self.function.results.len() {
            0 => String::new(),
            count => format!("({}) ", results_declaration("$results", count)),
        };
        format!(".func {results}$function{}({})", id.0, params.join(", "))
    }

    pub fn statement(&mut self, text: fmt::Arguments<'_>) {
        self.lines.write(&mut self.code);
        _ = writeln!(self.code, "\t{text};");
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn temporary(&mut self, class: RegisterClass) -> PtxRegister {
        let count = &mut self.register_counts[class as usize];
        *count += 1;
        PtxRegister { class, number: *count - 1 }
    }

    /// Returns the register that holds a value. A constant is moved into a new one.
    pub fn register(&mut self, value: Value) -> PtxRegister {
        if let Some(register) = self.registers[value.index()] {
            return register;
        }
        let ty = self.ty(value);
        let register = self.temporary(RegisterClass::of(ty));
        match self.function.as_constant(value) {
            Some(bits) => {
                emit!(self, "mov.{} {register}, {}", moved_as(ty), PtxOperand::Literal(ty, bits))
            }
            None => self.registers[value.index()] = Some(register),
        }
        register
    }

    pub fn operand(&mut self, value: Value) -> PtxOperand {
        match self.function.as_constant(value) {
            Some(bits) if self.ty(value) != Type::Bool => PtxOperand::Literal(self.ty(value), bits),
            _ => PtxOperand::Register(self.register(value)),
        }
    }

    /// Defines a value as sharing another's register.
    pub fn alias(&mut self, value: Value, of: Value) {
        self.registers[value.index()] = Some(self.register(of));
    }

    /// Returns a register that can be passed to or from a function, which needs at least 32 bits.
    fn passable(&mut self, value: Value) -> PtxRegister {
        let register = self.register(value);
        if register.class.bits() >= 32 {
            return register;
        }
        let word = self.temporary(RegisterClass::Bits32);
        match register.class {
            RegisterClass::Predicate => emit!(self, "selp.b32 {word}, 1, 0, {register}"),
            _ => emit!(self, "cvt.u32.u16 {word}, {register}"),
        }
        word
    }

    /// Loads parameters or results. All loads come first, as PTX requires after a call.
    fn receive(&mut self, values: &[Value], place: impl Fn(usize) -> String) {
        let mut narrow = Vec::new();
        for (index, &value) in values.iter().enumerate() {
            let mut register = self.register(value);
            if register.class.bits() < 32 {
                let word = self.temporary(RegisterClass::Bits32);
                narrow.push((register, word));
                register = word;
            }
            emit!(self, "ld.param.{} {register}, [{}]", register.class.type_name(), place(index));
        }
        for (register, word) in narrow {
            match register.class {
                RegisterClass::Predicate => emit!(self, "setp.ne.b32 {register}, {word}, 0"),
                _ => emit!(self, "cvt.u16.u32 {register}, {word}"),
            }
        }
    }

    pub fn call(&mut self, callee: FuncId, inst: &Inst) {
        // Only the arguments' stores may come between the first of them and the call.
        let args: Vec<_> = inst.args.iter().map(|&arg| self.passable(arg)).collect();
        self.code.push_str("\t{\n");
        let mut names = Vec::new();
        for (index, arg) in args.into_iter().enumerate() {
            emit!(self, ".param .{} $argument{index}", arg.class.type_name());
            emit!(self, "st.param.{} [$argument{index}], {arg}", arg.class.type_name());
            names.push(format!("$argument{index}"));
        }
        let mut results = "";
        if !inst.results.is_empty() {
            emit!(self, "{}", results_declaration("$returned", inst.results.len()));
            results = "($returned), ";
        }
        emit!(self, "call {results}$function{}, ({})", callee.0, names.join(", "));
        self.receive(&inst.results, |index| format!("$returned+{}", index * RESULT_STRIDE));
        self.code.push_str("\t}\n");
    }

    pub fn ret(&mut self, values: &[Value]) {
        let registers: Vec<_> = values.iter().map(|&value| self.passable(value)).collect();
        for (index, register) in registers.into_iter().enumerate() {
            emit!(
                self,
                "st.param.{} [$results+{}], {register}",
                register.class.type_name(),
                index * RESULT_STRIDE
            );
        }
        emit!(self, "ret");
    }
}
