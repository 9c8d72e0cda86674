//! Writes one function: its values, its calls and its inputs from the launch.

use std::collections::BTreeSet;
use std::fmt::Write;

use petrary_target::layout::{BINDING_SHIFT, Layout};

use super::flow::WgslFlow;
use super::memory::{WgslMemory, from_words};
use super::sub_groups::LANE_PARAMETER;
use super::{is_wide, type_name};
use crate::analysis::pointers::Root;
use crate::diagnostic::Diagnostic;
use crate::ir::{
    FloatFormat, FuncId, Function, HardwareQuery, Inst, Module, Op, Space, Type, Value,
    address_and_input_ops, arithmetic_ops, control_flow_ops, lowered_ops, memory_ops,
};

pub struct WgslWriter<'a> {
    pub module: &'a Module,
    pub storage: &'a WgslMemory,
    pub id: FuncId,
    pub function: &'a Function,
    pub flow: WgslFlow<'a>,
    /// The number of open braces.
    pub depth: usize,
    text: String,
}

pub fn write(
    module: &Module,
    storage: &WgslMemory,
    id: FuncId,
    layout: Option<&Layout>,
) -> Result<String, Diagnostic> {
    let function = &module[id];
    let mut writer = WgslWriter {
        module,
        storage,
        id,
        function,
        flow: WgslFlow::of(function),
        depth: 0,
        text: "\n".into(),
    };
    writer.begin(layout);
    writer.region(&function.body, None)?;
    // WGSL cannot tell that the end is never reached.
    if !function.results.is_empty()
        && function.body.insts.last().is_none_or(|last| last.op != Op::Return)
    {
        emit!(writer, "return {}();", writer.result_type());
    }
    writer.close();
    Ok(writer.text)
}

impl<'a> WgslWriter<'a> {
    pub fn line(&mut self, line: &str) {
        _ = writeln!(self.text, "{:1$}{line}", "", 2 * self.depth);
    }

    pub fn open(&mut self, head: &str) {
        emit!(self, "{head} {{");
        self.depth += 1;
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    pub fn refuse(&self, inst: &Inst, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.module.location(inst.pos))
    }

    /// Returns the function's result type, which is a struct for several results.
    fn result_type(&self) -> String {
        if let [only] = self.function.results[..] {
            type_name(only).into()
        } else {
            format!("Results{}", self.id.0)
        }
    }

    fn begin(&mut self, layout: Option<&Layout>) {
        let function = self.function;
        if function.results.len() > 1 {
            let members = function
                .results
                .iter()
                .enumerate()
                .map(|(index, &ty)| format!("r{index}: {}, ", type_name(ty)));
            emit!(self, "struct {} {{ {}}}", self.result_type(), members.collect::<String>());
        }
        if let Some(Layout { entry, flat_groups, .. }) = layout {
            let lane = if *flat_groups { LANE_PARAMETER } else { "" };
            self.line("@compute @workgroup_size(group_x, group_y, group_z)");
            self.open(&format!(
                "fn {entry}(@builtin(local_invocation_id) item: vec3u, @builtin(workgroup_id) \
                 own_group: vec3u{lane})"
            ));
            self.line("group = own_group;");
        } else {
            let params = function
                .params()
                .iter()
                .map(|&param| format!("{}: {}", name(param), type_name(function.ty(param))));
            let result = if function.results.is_empty() {
                String::new()
            } else {
                format!(" -> {}", self.result_type())
            };
            self.open(&format!(
                "fn routine{}({}){result}",
                self.id.0,
                params.collect::<Vec<_>>().join(", ")
            ));
        }
        for declaration in self.storage.own_arrays(self.id) {
            self.line(&declaration);
        }
        if function.label_count() > 0 {
            self.line("var jump = 0u;");
        }
        // Constants get a `let` each. As literals they would be evaluated at compile time, where
        // overflow and infinity are errors.
        let mut constants = BTreeSet::new();
        function.body.walk(&mut |inst| {
            constants
                .extend(inst.args.iter().filter_map(|&arg| Some((arg, function.as_constant(arg)?))))
        });
        for (value, bits) in constants {
            self.define(value, &constant(function.ty(value), bits));
        }
    }

    pub fn define(&mut self, value: Value, expression: &str) {
        emit!(self, "let {} = {expression};", name(value));
    }

    pub fn inst(&mut self, inst: &'a Inst) -> Result<(), Diagnostic> {
        match inst.op {
            memory_ops!() => self.memory(inst),
            Op::Call(callee) => self.call(callee, inst),
            Op::Warp { op, .. } => self.sub_group(op, inst),
            Op::Return if inst.args.len() > 1 => {
                emit!(self, "return {}({});", self.result_type(), list(&inst.args))
            }
            Op::Return => emit!(self, "return {};", list(&inst.args)),
            // `region` writes constructs and jumps, and `unreachable` needs no code.
            #[expect(unreachable_patterns, reason = "`return` is matched above")]
            control_flow_ops!() => {}
            arithmetic_ops!() | lowered_ops!() | address_and_input_ops!() => {
                let unknown = || {
                    self.refuse(
                        inst,
                        format!("internal error: {:?} reached the WGSL writer", inst.op),
                    )
                };
                let expression =
                    self.input(inst).or_else(|| self.arithmetic(inst)).ok_or_else(unknown)?;
                self.define(inst.result(), &expression);
            }
        }
        Ok(())
    }

    fn input(&self, inst: &Inst) -> Option<String> {
        let arrays = &self.storage.arrays;
        let ty = self.function.ty(inst.result());
        let axis = |dimension: u8| ["x", "y", "z"][usize::from(dimension)];
        Some(match inst.op {
            Op::Slot { .. } => {
                format!("{}u", arrays.address(Root::Slot(self.id, inst.result()), Space::Private))
            }
            Op::Address(variable) => {
                format!("{}u", arrays.address(Root::Variable(variable), Space::Local))
            }
            Op::Binding(number) => constant(ty, (u64::from(number) + 1) << BINDING_SHIFT),
            Op::Hardware(HardwareQuery::LocalId, dimension) => format!("item.{}", axis(dimension)),
            Op::Hardware(HardwareQuery::GroupId, dimension) => format!("group.{}", axis(dimension)),
            Op::Hardware(HardwareQuery::GroupSize, dimension) => {
                format!("group_{}", axis(dimension))
            }
            Op::Argument(offset) => {
                let words = &"xyzw"[offset as usize % 16 / 4..][..ty.bytes() as usize / 4];
                from_words(ty, &format!("arguments[{}].{words}", 1 + offset / 16))
            }
            _ => return None,
        })
    }

    fn call(&mut self, callee: FuncId, inst: &Inst) {
        let call = format!("routine{}({})", callee.0, list(&inst.args));
        match inst.results[..] {
            [] => emit!(self, "{call};"),
            [only] => self.define(only, &call),
            [first, ..] => {
                emit!(self, "let all{} = {call};", first.0);
                for (index, &result) in (0..).zip(&inst.results) {
                    self.define(result, &format!("all{}.r{index}", first.0));
                }
            }
        }
    }
}

pub fn name(value: Value) -> String {
    format!("v{}", value.0)
}

fn list(values: &[Value]) -> String {
    values.iter().copied().map(name).collect::<Vec<_>>().join(", ")
}

fn constant(ty: Type, bits: u64) -> String {
    match ty.float_format() {
        Some(format) => float_constant(format, bits),
        None if ty == Type::Bool => (bits != 0).to_string(),
        None if is_wide(ty) => format!("vec2u({}u, {}u)", bits as u32, bits >> 32),
        None => format!("{bits}u"),
    }
}

/// Returns the expression for a float. Only normal numbers are literals: a driver that saw a zero
/// or an infinity would simplify it like any other number.
fn float_constant(format: FloatFormat, bits: u64) -> String {
    let number = format.decode(bits);
    match format {
        FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
        FloatFormat::F32 if (number as f32).is_normal() => format!("{number:e}f"),
        FloatFormat::F64 if number.is_normal() => format!("{number:e}lf"),
        FloatFormat::F32 => format!("bitcast<f32>({bits:#x}u | arguments[0].x)"),
        FloatFormat::F64 => format!("bits_to_f64({} | arguments[0].xy)", constant(Type::I64, bits)),
    }
}
