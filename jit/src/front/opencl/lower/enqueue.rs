//! Lowers device-side enqueue. Each enqueued block gets a child kernel, whose parameters are the
//! scalars of the block's captures.

use smallvec::smallvec;

use super::{CFunctionLowering, CModuleLowering};
use crate::front::opencl::ast::{ExprId, FunctionId};
use crate::front::opencl::source::SourceSpan;
use crate::front::opencl::symbol::SymbolId;
use crate::front::opencl::types::{CType, TypeTable};
use crate::ir::enqueue::{operand, status};
use crate::ir::{
    AccessFlags, Binary, Builder, Compare, Conversion, Element, EntryPoint, KernelParam,
    KernelParamKind, Number, Op, QueueRequest, Signature, Space, Type, Value, Values,
};

const MAX_CAPTURED_BYTES: u64 = 1 << 14;

/// A scalar within a record of captures, with the name of the variable that it belongs to.
struct CapturedScalar {
    name: SymbolId,
    offset: u64,
    ty: Type,
}

/// Appends the scalars of a value of type `ty` at `offset` to `found`.
fn collect_scalars(
    types: &TypeTable,
    ty: CType,
    name: SymbolId,
    offset: u64,
    found: &mut Vec<CapturedScalar>,
) {
    let mut add_scalars = |ty: Type, count: u64| {
        found.extend((0..count).map(|index| CapturedScalar {
            name,
            offset: offset + index * u64::from(ty.bytes()),
            ty,
        }));
    };
    match ty {
        CType::Record(id) if types[id].is_union => {
            let word = Type::int_of_bytes(types[id].align).unwrap_or(Type::I64);
            add_scalars(word, types[id].size.unwrap_or(0) / u64::from(word.bytes()));
        }
        CType::Record(id) => {
            for field in &types[id].fields {
                let name = if types[id].block.is_some() { field.name } else { name };
                collect_scalars(types, field.ty.ty, name, offset + field.offset, found);
            }
        }
        _ if let Some((element, length)) = types.array(ty) => {
            let size = types.size(element.ty).unwrap_or(0);
            let length = if size > 0 { length.unwrap_or(0) } else { 0 };
            for index in 0..length {
                collect_scalars(types, element.ty, name, offset + index * size, found);
            }
        }
        CType::Image(_) => found.extend((0..ty.lanes()).map(|index| {
            let (ty, within) = types.lane(ty, index);
            CapturedScalar { name, offset: offset + within, ty }
        })),
        _ if ty == CType::BOOL => add_scalars(Type::I8, 1),
        _ => add_scalars(types.lane_type(ty), ty.lanes() as u64),
    }
}

impl CapturedScalar {
    /// Returns the scalar's address within `record`, and how to access it.
    fn address_in(&self, builder: &mut Builder, record: Value, align: u32) -> (Value, AccessFlags) {
        let align = align.min(1 << self.offset.trailing_zeros().min(30));
        (builder.offset_imm(record, self.offset as i64), AccessFlags::aligned(align))
    }

    fn kind(&self) -> KernelParamKind {
        let number = |ty| Number::ALL.iter().find(|number| number.ty() == ty);
        match number(self.ty) {
            Some(&number) => KernelParamKind::Value(Element::Numbers(number, 1)),
            None if self.ty == Type::Ptr(Space::Constant) => {
                KernelParamKind::Buffer(Space::Constant, BYTES)
            }
            None => KernelParamKind::Buffer(Space::Global, BYTES),
        }
    }
}

const BYTES: Element = Element::Opaque { size: 0, align: 1 };

impl CModuleLowering<'_> {
    /// Returns the index of the child kernel for a block, and writes the kernel on first use. A
    /// marker is a child with no block.
    fn child_kernel(
        &mut self,
        block: Option<(FunctionId, CType)>,
        scalars: &[CapturedScalar],
        span: SourceSpan,
    ) -> u32 {
        let function = block.map(|(function, _)| function);
        if let Some(known) = self.children.iter().position(|&known| known == function) {
            return known as u32;
        }
        let mut builder = Builder::new("child", &[], &[]);
        let mut params = Vec::new();
        builder.pos = self.pos(span);
        builder.function.pos = builder.pos;
        if let Some((function, captures)) = block {
            let types = &self.program.types;
            let align = types.align(captures);
            let mut args: Values =
                smallvec![builder.slot(types.size(captures).unwrap_or(1), align)];
            let mut add = |builder: &mut Builder, name: SymbolId, kind: KernelParamKind| {
                params.push(KernelParam {
                    name: self.cx.name(name).into_owned(),
                    type_name: kind.ty().to_string(),
                    kind,
                });
                builder.add_param(kind.ty())
            };
            for scalar in scalars {
                let mut value = add(&mut builder, scalar.name, scalar.kind());
                if scalar.ty == Type::GENERIC {
                    value = builder.convert(Conversion::Space, value, scalar.ty);
                }
                let (lvalue, access) = scalar.address_in(&mut builder, args[0], align);
                builder.effect(Op::Store(access), &[lvalue, value]);
            }
            let locals = &types[self.program[function].signature].params;
            args.extend(
                locals
                    .iter()
                    .map(|local| add(&mut builder, local.name, KernelParamKind::Local(BYTES))),
            );
            builder.call(self.function(function, span), &args, &[]);
        }
        let options =
            self.cx.options_of(function.map_or(0, |function| self.program[function].unit));
        let name = format!("child {}", self.children.len());
        let non_uniform_groups = !options.uniform_groups;
        let signature = Signature { name, params, non_uniform_groups, ..Signature::default() };
        let child = EntryPoint { signature, function: self.module.add_function(builder.finish()) };
        self.module.children.push(child);
        self.children.push(function);
        self.children.len() as u32 - 1
    }
}

impl CFunctionLowering<'_, '_> {
    /// Lowers an [`Enqueue`](crate::front::opencl::ast::ExprKind::Enqueue), and returns its status.
    pub(super) fn enqueue(&mut self, args: &[ExprId], span: SourceSpan) -> Value {
        let is_debug = self.options().debug;
        let (&event_args, child_args) = args.split_first_chunk().expect("the parser gives four");
        let [queue, count, list, returned] = event_args.map(|arg| self.value(arg));
        let none = self.builder.int(Type::I64, 0);
        let mut operands: Values = smallvec![none; operand::ARGUMENTS];
        let mut captures = Vec::new();
        let mut block = None;
        if let [range, value, ref sizes @ ..] = *child_args {
            operands[..operand::EVENT].copy_from_slice(&self.values(range)[..operand::EVENT]);
            let ty = self.program.ty(value);
            let types = &self.program.types;
            let lvalue = self.address(value);
            match types.size(ty).unwrap_or(0) {
                0..=MAX_CAPTURED_BYTES => {
                    collect_scalars(types, ty, SymbolId::NONE, 0, &mut captures)
                }
                size => {
                    let limit = MAX_CAPTURED_BYTES;
                    self.shared.cx.error(
                        span,
                        format!(
                            "the enqueued block captures {size} bytes, and the limit is {limit}"
                        ),
                    );
                }
            }
            for scalar in &captures {
                let (lvalue, access) =
                    scalar.address_in(&mut self.builder, lvalue.pointer, lvalue.align);
                operands.push(self.builder.value(Op::Load(access), &[lvalue], scalar.ty));
            }
            operands.extend(sizes.iter().map(|&size| self.value(size)));
            block = types.block(ty).map(|function| (function, ty));
        }
        let child = self.shared.child_kernel(block, &captures, span);
        self.set_position(span);

        let b = &mut self.builder;
        let wants_event = b.function.as_constant(returned) != Some(0);
        let event = if wants_event {
            b.value(Op::Queue(QueueRequest::NewEvent), &[], Type::I64)
        } else {
            none
        };
        operands[operand::EVENT..operand::ARGUMENTS].copy_from_slice(&[event, count, list]);
        let has_queue = b.compare(Compare::Ne, queue, none);
        let no_queue = b.int(Type::I32, status::INVALID_QUEUE);
        b.begin_if(has_queue);
        let outcome = b.value(Op::Enqueue(child), &operands, Type::I32);
        b.begin_else(&[outcome]);
        let outcome = b.end(&[no_queue])[0];
        let has_succeeded = b.compare_imm(Compare::Eq, outcome, 0);
        if wants_event {
            let has_place = b.compare_imm(Compare::Ne, returned, 0);
            let is_returned = b.binary(Binary::And, has_succeeded, has_place);
            b.begin_if(is_returned);
            b.store(returned, event);
            b.end(&[]);
        }
        // The specification gives the reason for a failure only under `-g`.
        let failure = if is_debug { outcome } else { b.int(Type::I32, status::FAILURE) };
        b.select(has_succeeded, outcome, failure)
    }

    pub(super) fn child_group_items(&mut self) -> Value {
        let items = self.builder.value(Op::Queue(QueueRequest::GroupItems), &[], Type::I64);
        self.builder.resize(items, Type::I32, false)
    }

    pub(super) fn child_sub_group_size(&mut self) -> Value {
        self.builder.sub_group_query(crate::ir::SubGroupOp::DefaultSize)
    }

    /// Returns the number of sub-groups in a group of this range, or in the largest group if the
    /// range leaves that open.
    pub(super) fn child_sub_groups(&mut self, range: ExprId) -> Value {
        let range = self.values(range);
        let most = self.child_group_items();
        let size = self.child_sub_group_size();
        let b = &mut self.builder;
        let [x, y, z] = [0, 1, 2].map(|d| b.resize(range[operand::GROUP + d], Type::I32, false));
        let area = b.binary(Binary::Mul, x, y);
        let given = b.binary(Binary::Mul, area, z);
        let is_free = b.compare_imm(Compare::Eq, x, 0);
        let items = b.select(is_free, most, given);
        let last = b.binary_imm(Binary::Sub, items, 1);
        let last_sub_group = b.binary(Binary::UDiv, last, size);
        b.binary_imm(Binary::Add, last_sub_group, 1)
    }
}
