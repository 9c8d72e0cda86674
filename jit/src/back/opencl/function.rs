//! Writes one function: its signature, the names and types of its values, and its calls.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use petrary_target::layout::Layout;

use super::flow::OpenClFlow;
use super::prelude::{PreludeNeeds, SHORT_NULL, is_global};
use crate::analysis::definitions::Definitions;
use crate::analysis::float_bits;
use crate::ir::{FuncId, Function, Inst, Module, Op, Space, Type, Value};

pub struct OpenClWriter<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub needs: PreludeNeeds,
    pub flow: OpenClFlow<'a>,
    pub definitions: Definitions,
    /// By value, whether it is part of an address and never wraps.
    pub is_index: Vec<bool>,
    /// The result of [`float_bits::shown`].
    pub shows_bits: Vec<bool>,
    /// The number of open braces.
    pub depth: usize,
    id: FuncId,
    is_kernel: bool,
    out: &'a mut String,
}

/// Displays a value as an operand.
#[derive(Clone, Copy)]
pub struct OpenClOperand {
    value: Value,
    ty: Type,
    constant: Option<u64>,
    pointer_integers: bool,
}

impl fmt::Display for OpenClOperand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(bits) = self.constant else { return write!(f, "v{}", self.value.0) };
        match self.ty {
            Type::Bool => write!(f, "{}", bits != 0),
            Type::I8 | Type::I16 | Type::I32 => write!(f, "{bits}U"),
            Type::I64 => write!(f, "{bits}UL"),
            Type::BF16 => crate::back::narrow_floats_are_widened(),
            Type::F16 => write!(f, "as_half((ushort){bits:#x}U)"),
            Type::F32 => write!(f, "as_float({bits:#x}U)"),
            Type::F64 => write!(f, "as_double({bits:#x}UL)"),
            ty @ Type::Ptr(_) if !is_global(ty) => {
                write!(f, "(({})(size_t){SHORT_NULL})", native_type(ty))
            }
            Type::Ptr(_) if self.pointer_integers => f.write_str("_point(0, 0)"),
            Type::Ptr(_) => f.write_str("((global uchar *)0)"),
        }
    }
}

pub fn qualifier(space: Space) -> &'static str {
    match space {
        Space::Private => "private",
        Space::Local => "local",
        Space::Global | Space::Constant => "global",
        Space::Generic => unreachable!("generic pointers have been lowered"),
    }
}

pub fn native_type(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::I8 => "uchar",
        Type::I16 => "ushort",
        Type::I32 => "uint",
        Type::I64 => "ulong",
        Type::BF16 => crate::back::narrow_floats_are_widened(),
        Type::F16 => "half",
        Type::F32 => "float",
        Type::F64 => "double",
        Type::Ptr(Space::Private) => "private uchar *",
        Type::Ptr(Space::Local) => "local uchar *",
        Type::Ptr(_) => "global uchar *",
    }
}

/// Returns the signed type of an integer's width.
pub fn signed_type(ty: Type) -> &'static str {
    &native_type(ty)[1..]
}

/// Writes a function. `layout` is given if it is a kernel's.
pub fn write(
    out: &mut String,
    module: &Module,
    id: FuncId,
    layout: Option<&Layout>,
    needs: PreludeNeeds,
) {
    let function = &module[id];
    out.push('\n');
    let flow = OpenClFlow::of(function);
    let is_kernel = layout.is_some();
    let definitions = Definitions::of(function);
    let is_index = super::arithmetic::indices(function, &definitions);
    let mut writer = OpenClWriter {
        module,
        function,
        needs,
        flow,
        definitions,
        is_index,
        shows_bits: float_bits::shown(function),
        depth: 0,
        id,
        is_kernel,
        out,
    };
    match layout {
        Some(layout) => writer.open_kernel(layout),
        None => writer.open_function(),
    }
    writer.body();
    writer.close();
}

impl OpenClWriter<'_> {
    pub fn line(&mut self, text: fmt::Arguments<'_>) {
        self.out.extend(std::iter::repeat_n(' ', self.depth));
        _ = writeln!(self.out, "{text}");
    }

    pub fn open(&mut self, head: fmt::Arguments<'_>) {
        emit!(self, "{head} {{");
        self.depth += 1;
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        emit!(self, "}}");
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// Returns whether values of the type are `_pointer` structs.
    pub fn carries_bits(&self, ty: Type) -> bool {
        self.needs.pointer_integers && is_global(ty)
    }

    pub fn type_name(&self, ty: Type) -> &'static str {
        if self.carries_bits(ty) { "_pointer" } else { native_type(ty) }
    }

    pub fn name(&self, value: Value) -> OpenClOperand {
        let ty = self.ty(value);
        let constant = self.function.as_constant(value);
        OpenClOperand { value, ty, constant, pointer_integers: self.needs.pointer_integers }
    }

    pub fn define(&mut self, value: Value, expression: fmt::Arguments<'_>) {
        emit!(self, "{} = {expression};", self.name(value));
    }

    /// Declares an instruction's variables at the top of the function. Clang routes a jump out of a
    /// block with variables through a switch, and a nest of those takes minutes to compile.
    pub fn declare(&mut self, inst: &Inst) {
        let params = inst.regions.iter().flat_map(|region| &region.params);
        for &value in inst.results.iter().chain(params) {
            emit!(self, "{} {};", self.type_name(self.ty(value)), self.name(value));
        }
        match (&inst.op, &inst.results[..]) {
            (&Op::Slot { size, align }, [Value(number)]) => {
                emit!(self, "uchar s{number}[{}] __attribute__((aligned({align})));", size.max(1));
            }
            (&Op::Call(callee), [Value(first), _, ..]) => {
                emit!(self, "{} results{first};", self.result_type(callee))
            }
            _ => {}
        }
    }

    /// Returns the expression for the table of bindings.
    pub fn bindings(&self) -> &'static str {
        if self.is_kernel { "&bindings" } else { "bindings" }
    }

    fn open_kernel(&mut self, layout: &Layout) {
        let mut params: Vec<_> =
            (0..layout.bindings.len()).map(|index| format!("global uchar *b{index}")).collect();
        if layout.argument_bytes > 0 {
            let ty = format!("_arguments{}", self.id.0);
            emit!(self, "typedef struct {{ ulong words[{}]; }} {ty};", layout.argument_bytes / 8);
            params.push(format!("{ty} arguments"));
        }
        if layout.dynamic_local {
            // Drivers align local memory for the type that it is declared with.
            params.push("local ulong16 *dynamic".into());
        }
        // Without this attribute, compilers may use more registers than such a group can have, and
        // AMD's allows only 256 work-items.
        if let Some([x, y, z]) = layout.required_dispatched_size() {
            emit!(
                self,
                "#ifndef _any_group_size\n__attribute__((reqd_work_group_size({x}, {y}, \
                 {z})))\n#endif"
            );
        }
        let kernel = self.module.kernels.iter().find(|kernel| kernel.function == self.id);
        if let Some(size) = kernel.and_then(|kernel| kernel.signature.required_sub_group_size) {
            emit!(self, "__attribute__((intel_reqd_sub_group_size({size})))");
        }
        self.open(format_args!("kernel void {}({})", layout.entry, parameter_list(&params)));
        let mut variables = BTreeSet::new();
        self.function.body.walk(&mut |inst| {
            if let Op::Address(id) = inst.op {
                variables.insert(id);
            }
        });
        for &id in &variables {
            if let (Some(size), align) = (self.module[id].size, self.module[id].align) {
                emit!(
                    self,
                    "local uchar l{}[{}] __attribute__((aligned({align})));",
                    id.0,
                    size.max(1)
                );
            }
        }
        // PoCL forwards a work-item's store to a local variable past barriers, unless the address
        // seems to escape.
        for id in variables.into_iter().filter(|&id| self.module[id].size.is_some()) {
            emit!(
                self,
                "if (get_work_dim() == 0) *(volatile local uchar *)l{0} = (size_t)l{0};",
                id.0
            );
        }
        if self.needs.pointer_integers {
            let all: String =
                (0..layout.bindings.len()).map(|index| format!(", b{index}")).collect();
            emit!(self, "_bindings bindings = {{{{0{all}}}}};");
        }
    }

    fn open_function(&mut self) {
        if self.function.results.len() > 1 {
            let field = |(index, &ty)| format!(" {} r{index};", self.type_name(ty));
            let fields: String = self.function.results.iter().enumerate().map(field).collect();
            emit!(self, "typedef struct {{{fields} }} {};", self.result_type(self.id));
        }
        let declared = |&param| format!("{} {}", self.type_name(self.ty(param)), self.name(param));
        let mut params: Vec<_> = self.function.params().iter().map(declared).collect();
        if self.needs.pointer_integers {
            params.push("const _bindings *bindings".into());
        }
        let result = self.result_type(self.id);
        let number = self.id.0;
        // Clang moves the address of a local variable into a static function, where PoCL shares it
        // among all groups.
        let linkage = if self.module.variables.is_empty() { "static " } else { "" };
        self.open(format_args!("{linkage}{result} _function{number}({})", parameter_list(&params)));
    }

    fn result_type(&self, id: FuncId) -> String {
        match self.module[id].results[..] {
            [] => "void".into(),
            [ty] => self.type_name(ty).into(),
            _ => format!("_results{}", id.0),
        }
    }

    fn names(&self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.name(value).to_string()).collect()
    }

    pub fn call(&mut self, callee: FuncId, inst: &Inst) {
        let mut args = self.names(&inst.args);
        if self.needs.pointer_integers {
            args.push(self.bindings().into());
        }
        let call = format!("_function{}({})", callee.0, args.join(", "));
        match inst.results[..] {
            [] => emit!(self, "{call};"),
            [result] => self.define(result, format_args!("{call}")),
            [Value(first), ..] => {
                emit!(self, "results{first} = {call};");
                for (index, &result) in inst.results.iter().enumerate() {
                    self.define(result, format_args!("results{first}.r{index}"));
                }
            }
        }
    }

    pub fn ret(&mut self, values: &[Value]) {
        match *values {
            [] => emit!(self, "return;"),
            [value] => emit!(self, "return {};", self.name(value)),
            _ => {
                let ty = self.result_type(self.id);
                let values = self.names(values).join(", ");
                emit!(self, "return ({ty}){{{values}}};");
            }
        }
    }

    /// Writes a `return` at an unreachable position.
    pub fn write_unreachable_return(&mut self) {
        if self.function.results.is_empty() {
            return self.ret(&[]);
        }
        let ty = self.result_type(self.id);
        emit!(self, "return ({ty}){{0}};");
    }
}

fn parameter_list(params: &[String]) -> String {
    if params.is_empty() { "void".into() } else { params.join(", ") }
}
