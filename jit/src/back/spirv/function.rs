//! Writes one function: its values, its calls and its inputs from the launch.

use petrary_target::layout::Layout;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{Decoration, FunctionControl, Op as S, StorageClass};

use super::ModuleGlobals;
use super::assembler::{Assembler, Section, SpirVId};
use super::flow::SpirVFlow;
use crate::analysis::definitions::Definitions;
use crate::analysis::float_bits;
use crate::analysis::pointers::Root;
use crate::diagnostic::Diagnostic;
use crate::ir::{
    FuncId, Function, HardwareQuery, Inlining, Inst, Op, Space, Type, Value, address_and_input_ops,
    arithmetic_ops, control_flow_ops, lowered_ops, memory_ops,
};
use crate::lower::arguments::field_bytes;

pub type SpirVIds = SmallVec<[SpirVId; 8]>;

pub struct SpirVWriter<'a> {
    pub out: &'a mut Assembler,
    pub shared: &'a ModuleGlobals<'a>,
    pub id: FuncId,
    pub function: &'a Function,
    pub flow: SpirVFlow,
    /// The variables of the arrays that only this function uses, by array number.
    pub own_arrays: FxHashMap<usize, SpirVId>,
    /// Whether the current code may run with no active work-item, because all have returned or none
    /// has called the function.
    pub may_have_no_work_items: bool,
    /// The result of [`float_bits::shown`].
    pub shows_bits: Vec<bool>,
    pub definitions: Definitions,
    /// Whether this is a kernel whose groups are flat.
    has_flat_groups: bool,
    values: Vec<SpirVId>,
    /// The variable of the push constants, and the offset of each member.
    arguments: Option<(SpirVId, Vec<u32>)>,
}

/// Writes a function. Returns the variable of a kernel's argument block, if it has one.
pub fn write(
    out: &mut Assembler,
    shared: &ModuleGlobals<'_>,
    id: FuncId,
    layout: Option<&Layout>,
) -> Result<Option<SpirVId>, Diagnostic> {
    let function = &shared.module[id];
    let arguments = layout
        .filter(|layout| !layout.fields.is_empty())
        .map(|layout| declare_arguments(out, layout));
    let flow = SpirVFlow::new(function);
    let values = vec![0; function.value_count()];
    let mut writer = SpirVWriter {
        out,
        shared,
        id,
        function,
        flow,
        own_arrays: FxHashMap::default(),
        may_have_no_work_items: layout.is_none(),
        shows_bits: float_bits::shown(function),
        definitions: Definitions::of(function),
        has_flat_groups: layout.is_some_and(|layout| layout.flat_groups),
        values,
        arguments,
    };
    writer.begin();
    writer.region(&function.body)?;
    writer.out.end_function();
    Ok(writer.arguments.map(|(variable, _)| variable))
}

fn declare_arguments(out: &mut Assembler, layout: &Layout) -> (SpirVId, Vec<u32>) {
    let is_word = |source| field_bytes(source) == 4;
    let types = layout
        .fields
        .iter()
        .map(|field| out.scalar(if is_word(field.source) { Type::I32 } else { Type::I64 }));
    let types: Vec<_> = types.collect();
    let block = out.new_type(S::TypeStruct, &types);
    out.decorate(block, Decoration::Block, &[]);
    for (member, field) in layout.fields.iter().enumerate() {
        out.emit(
            Section::Decorations,
            S::MemberDecorate,
            &[block, member as u32, Decoration::Offset as u32, field.offset],
        );
    }
    let variable = out.variable(Section::Declarations, StorageClass::PushConstant, block);
    (variable, layout.fields.iter().map(|field| field.offset).collect())
}

impl<'a> SpirVWriter<'a> {
    fn begin(&mut self) {
        let function = self.function;
        let params = self.function.params();
        let mut types = vec![self.result_type(&function.results)];
        types.extend(params.iter().map(|&param| self.out.scalar(function.ty(param))));
        let ty = self.out.declare_type(S::TypeFunction, &types);
        let control = if function.inlining == Inlining::Never {
            FunctionControl::DONT_INLINE
        } else {
            FunctionControl::NONE
        };
        self.out.emit(
            Section::Functions,
            S::Function,
            &[types[0], self.shared.functions[self.id.index()], control.bits(), ty],
        );
        for (param, &ty) in params.iter().zip(&types[1..]) {
            self.values[param.index()] =
                self.out.define(Section::Functions, S::FunctionParameter, ty, &[]);
        }
        let entry = self.out.id();
        self.out.emit(Section::Functions, S::Label, &[entry]);
    }

    /// Returns the function's result type, which is a struct for several results.
    fn result_type(&mut self, results: &[Type]) -> SpirVId {
        let types: SpirVIds = results.iter().map(|&ty| self.out.scalar(ty)).collect();
        match types[..] {
            [] => self.out.declare_type(S::TypeVoid, &[]),
            [only] => only,
            _ => self.out.declare_type(S::TypeStruct, &types),
        }
    }

    pub fn get(&mut self, value: Value) -> SpirVId {
        match self.function.as_constant(value) {
            Some(bits) => self.out.constant(self.function.ty(value), bits),
            None => self.values[value.index()],
        }
    }

    pub fn all(&mut self, values: &[Value]) -> SpirVIds {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn set(&mut self, value: Value, id: SpirVId) {
        self.values[value.index()] = id;
    }

    /// Emits an instruction with a scalar result.
    pub fn op(&mut self, op: S, ty: Type, operands: &[u32]) -> SpirVId {
        let ty = self.out.scalar(ty);
        self.out.define(Section::Body, op, ty, operands)
    }

    /// Emits an instruction whose right operand is a constant of the result's type.
    pub fn op_imm(&mut self, op: S, ty: Type, a: SpirVId, bits: u64) -> SpirVId {
        let b = self.out.constant(ty, bits);
        self.op(op, ty, &[a, b])
    }

    /// Emits an instruction without a result.
    pub fn emit(&mut self, op: S, operands: &[u32]) {
        self.out.emit(Section::Body, op, operands);
    }

    /// Emits a pointer to a member or an element.
    pub fn access(
        &mut self,
        class: StorageClass,
        ty: Type,
        composite: SpirVId,
        index: SpirVId,
    ) -> SpirVId {
        let ty = self.out.scalar(ty);
        let pointer = self.out.pointer(class, ty);
        self.out.define(Section::Body, S::AccessChain, pointer, &[composite, index])
    }

    pub fn refuse(&self, inst: &Inst, message: String) -> Diagnostic {
        Diagnostic::error(message).at(self.shared.module.location(inst.pos))
    }

    pub fn inst(&mut self, inst: &'a Inst) -> Result<(), Diagnostic> {
        match inst.op {
            Op::Return => {
                self.may_have_no_work_items = true;
                self.ret(inst);
            }
            #[expect(unreachable_patterns, reason = "`return` is matched above")]
            control_flow_ops!() => return self.control(inst),
            memory_ops!() => {
                return self.memory(inst);
            }
            Op::Call(callee) => self.call(callee, inst),
            Op::Warp { op, width } => self.sub_group(op, width, inst),
            arithmetic_ops!() | lowered_ops!() | address_and_input_ops!() => {
                let id = self.input(inst).or_else(|| self.arithmetic(inst));
                let unknown = || {
                    self.refuse(
                        inst,
                        format!("internal error: {:?} reached the SPIR-V writer", inst.op),
                    )
                };
                self.set(inst.result(), id.ok_or_else(unknown)?);
            }
        }
        Ok(())
    }

    fn input(&mut self, inst: &Inst) -> Option<SpirVId> {
        let shared = self.shared;
        let ty = self.function.ty(inst.result());
        Some(match inst.op {
            Op::Slot { .. } => self
                .out
                .word(shared.arrays.address(Root::Slot(self.id, inst.result()), Space::Private)),
            Op::Address(variable) => {
                self.out.word(shared.arrays.address(Root::Variable(variable), Space::Local))
            }
            Op::Hardware(HardwareQuery::GroupSize, dimension) => {
                shared.group_size[usize::from(dimension)]
            }
            Op::Hardware(what, dimension) => {
                let vector =
                    if what == HardwareQuery::LocalId { shared.local_id } else { shared.group_id };
                let index = self.out.word(dimension.into());
                let pointer = self.access(StorageClass::Input, ty, vector, index);
                let id = self.op(S::Load, ty, &[pointer]);
                let is_flat = self.has_flat_groups && what == HardwareQuery::LocalId;
                if is_flat && dimension == 0 { self.flat_local_id(id) } else { id }
            }
            Op::Argument(offset) => {
                let (block, member) = self.arguments.as_ref().and_then(|(block, offsets)| {
                    Some((*block, offsets.binary_search(&offset).ok()?))
                })?;
                let index = self.out.word(member as u32);
                let pointer = self.access(StorageClass::PushConstant, ty.as_int(), block, index);
                let bits = self.op(S::Load, ty.as_int(), &[pointer]);
                self.reinterpret(bits, ty.as_int(), ty)
            }
            _ => return None,
        })
    }

    fn call(&mut self, callee: FuncId, inst: &Inst) {
        let mut operands = self.all(&inst.args);
        operands.insert(0, self.shared.functions[callee.index()]);
        let ty = self.result_type(&self.shared.module[callee].results);
        let returned = self.out.define(Section::Body, S::FunctionCall, ty, &operands);
        for (index, &result) in inst.results.iter().enumerate() {
            let ty = self.function.ty(result);
            let id = if inst.results.len() == 1 {
                returned
            } else {
                self.op(S::CompositeExtract, ty, &[returned, index as u32])
            };
            self.set(result, id);
        }
    }

    fn ret(&mut self, inst: &Inst) {
        match &self.all(&inst.args)[..] {
            [] => self.emit(S::Return, &[]),
            &[only] => self.emit(S::ReturnValue, &[only]),
            several => {
                let ty = self.result_type(&self.function.results);
                let all = self.out.define(Section::Body, S::CompositeConstruct, ty, several);
                self.emit(S::ReturnValue, &[all]);
            }
        }
    }
}
