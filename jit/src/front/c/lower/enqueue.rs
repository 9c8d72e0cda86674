//! Lowers device-side enqueue. Each enqueued block gets a child kernel, whose parameters are the
//! scalars of the block's captures.

use smallvec::smallvec;

use super::{CFunctionLowering, CModuleLowering};
use crate::front::c::ast::{ExprId, FunctionId};
use crate::front::c::context::FrontContext;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::types::{CType, TypeTable};
use crate::front::enqueue::{
    self, CapturedScalar, ChildKernel, EnqueueEvents, MAX_CAPTURED_BYTES, write_enqueue,
};
use crate::ir::enqueue::operand;
use crate::ir::{Type, Value, Values};

/// Appends the scalars of a value of type `ty` at `offset` to `found`.
pub(super) fn collect_scalars(
    cx: &FrontContext,
    types: &TypeTable,
    ty: CType,
    name: SymbolId,
    offset: u64,
    found: &mut Vec<CapturedScalar>,
) {
    let mut add_scalars = |ty: Type, count: u64| {
        found.extend((0..count).map(|index| CapturedScalar {
            name: cx.name(name).into_owned(),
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
                collect_scalars(cx, types, field.ty.ty, name, offset + field.offset, found);
            }
        }
        _ if let Some((element, length)) = types.array(ty) => {
            let size = types.size(element.ty).unwrap_or(0);
            let length = if size > 0 { length.unwrap_or(0) } else { 0 };
            for index in 0..length {
                collect_scalars(cx, types, element.ty, name, offset + index * size, found);
            }
        }
        CType::Image(_) => found.extend((0..ty.lanes()).map(|index| {
            let (ty, within) = types.lane(ty, index);
            CapturedScalar { name: cx.name(name).into_owned(), offset: offset + within, ty }
        })),
        _ if ty == CType::BOOL => add_scalars(Type::I8, 1),
        _ => add_scalars(types.lane_type(ty), ty.lanes() as u64),
    }
}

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
        let mut child = ChildKernel::new(self.pos(span));
        if let Some((function, captures)) = block {
            let types = &self.program.types;
            let size = types.size(captures).unwrap_or(1);
            let mut args = vec![child.add_record(size, types.align(captures), scalars)];
            for local in &types[self.program[function].signature].params {
                args.push(child.add_local(self.cx.name(local.name).into_owned()));
            }
            child.builder.call(self.function(function, span), &args, &[]);
        }
        let options =
            self.cx.options_of(function.map_or(0, |function| self.program[function].unit));
        self.children.push(function);
        child.finish(&mut self.module, !options.uniform_groups)
    }
}

impl CFunctionLowering<'_, '_> {
    /// Lowers an [`Enqueue`](crate::front::c::ast::ExprKind::Enqueue), and returns its status.
    pub(super) fn enqueue(&mut self, args: &[ExprId], span: SourceSpan) -> Value {
        let is_debug = self.options().debug;
        let (&event_args, child_args) = args.split_first_chunk().expect("the parser gives four");
        let [queue, wait_count, wait_list, returned] = event_args.map(|arg| self.value(arg));
        let mut range_operands: Values = smallvec![self.builder.int(Type::I64, 0); operand::EVENT];
        let mut operands = Values::new();
        let mut captures = Vec::new();
        let mut block = None;
        if let [range, value, ref sizes @ ..] = *child_args {
            range_operands = self.values(range);
            let ty = self.program.ty(value);
            let types = &self.program.types;
            let lvalue = self.address(value);
            match types.size(ty).unwrap_or(0) {
                0..=MAX_CAPTURED_BYTES => {
                    collect_scalars(self.shared.cx, types, ty, SymbolId::NONE, 0, &mut captures)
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
                operands.push(scalar.load(&mut self.builder, lvalue.pointer, lvalue.align));
            }
            operands.extend(sizes.iter().map(|&size| self.value(size)));
            block = types.block(ty).map(|function| (function, ty));
        }
        let child = self.shared.child_kernel(block, &captures, span);
        self.set_position(span);
        let events = EnqueueEvents { queue, wait_count, wait_list, returned };
        write_enqueue(&mut self.builder, child, &range_operands, events, &operands, is_debug)
    }

    pub(super) fn child_group_items(&mut self) -> Value {
        enqueue::group_items(&mut self.builder)
    }

    pub(super) fn child_sub_group_size(&mut self) -> Value {
        self.builder.sub_group_query(crate::ir::SubGroupOp::DefaultSize)
    }

    pub(super) fn child_sub_groups(&mut self, range: ExprId) -> Value {
        let range = self.values(range);
        enqueue::count_sub_groups(&mut self.builder, &range)
    }
}
