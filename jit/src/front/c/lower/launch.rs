//! Lowers CUDA's `<<< >>>` in device code to device-side enqueue, and gives each thread its last
//! error. `cuda/library/launch.cuh` has the rest.

use super::enqueue::collect_scalars;
use super::{CFunctionLowering, CModuleLowering};
use crate::analysis::calls::transitively_holds;
use crate::builtins::LAST_ERROR;
use crate::front::c::ast::{ExprId, FunctionId};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::types::CType;
use crate::front::enqueue::{CapturedScalar, ChildKernel, MAX_CAPTURED_BYTES};
use crate::ir::{Builder, Compare, FaultKind, Module, Op, QueueRequest, Space, Type, Values};

/// The members of the library's `__Launch`, each of which is 64 bits wide.
const CONFIGURATION_WORDS: usize = 9;

impl CModuleLowering<'_> {
    fn scalars_of(&self, ty: CType, name: SymbolId) -> Vec<CapturedScalar> {
        let mut scalars = Vec::new();
        collect_scalars(self.cx, &self.program.types, ty, name, 0, &mut scalars);
        scalars
    }

    /// Returns the index of the child that calls a kernel, and writes the child on first use.
    fn launched_child(&mut self, kernel: FunctionId, span: SourceSpan) -> u32 {
        if let Some(known) = self.children.iter().position(|&known| known == Some(kernel)) {
            return known as u32;
        }
        let types = &self.program.types;
        let mut child = ChildKernel::new(self.pos(span));
        let mut args = Values::new();
        for param in &types[self.program[kernel].signature].params {
            let ty = param.ty.ty;
            let size = types.size(ty).unwrap_or(0).max(1);
            let record = child.add_record(size, types.align(ty), &self.scalars_of(ty, param.name));
            if ty.is_aggregate() {
                args.push(record);
                continue;
            }
            for scalar in self.scalars_of(ty, param.name) {
                args.push(scalar.load(&mut child.builder, record, types.align(ty)));
            }
        }
        child.add_local("extern __shared__".into());
        child.builder.call(self.function(kernel, span), &args, &[]);
        self.children.push(Some(kernel));
        child.finish(&mut self.module, false)
    }
}

impl CFunctionLowering<'_, '_> {
    /// Lowers a [`Launch`](crate::front::c::ast::ExprKind::Launch).
    pub(super) fn launch(&mut self, kernel: FunctionId, operands: &[ExprId], span: SourceSpan) {
        let types = &self.program.types;
        let params = &types[self.program[kernel].signature].params;
        let bytes: u64 = params.iter().filter_map(|param| types.size(param.ty.ty)).sum();
        if bytes > MAX_CAPTURED_BYTES {
            let message = format!(
                "the arguments of this launch take {bytes} bytes, and the limit is \
                 {MAX_CAPTURED_BYTES}"
            );
            self.shared.cx.error_with_help(span, message, "pass a pointer to the data");
            return;
        }
        let configuration = self.address(operands[0]).pointer;
        let words: [_; CONFIGURATION_WORDS] = std::array::from_fn(|index| {
            let place = self.builder.offset_imm(configuration, 8 * index as i64);
            self.builder.load(place, Type::I64)
        });
        let [is_valid, ref sizes @ .., shared_bytes, stream] = words;
        let mut arguments = Values::new();
        for (param, &arg) in params.iter().zip(&operands[1..]) {
            // A pointer stays generic, so that one to the parent's own memory can be refused.
            let ty = self.program.ty(arg);
            let copy = self.slot(ty);
            self.evaluate_into(copy, arg);
            for scalar in self.shared.scalars_of(ty, param.name) {
                arguments.push(scalar.load(&mut self.builder, copy.pointer, copy.align));
            }
        }
        arguments.push(shared_bytes);
        let child = self.shared.launched_child(kernel, span);

        self.set_position(span);
        let b = &mut self.builder;
        let is_valid = b.compare_imm(Compare::Ne, is_valid, 0);
        b.begin_if(is_valid);
        let [zero, dimensions] = [0, 3].map(|number| b.int(Type::I64, number));
        let event = b.value(Op::Queue(QueueRequest::NewEvent), &[], Type::I64);
        let wait_list = b.slot(8, 8);
        b.store(wait_list, stream);
        let waits = [event, b.int(Type::I32, 1), wait_list];
        let all = [&[dimensions, zero, zero, zero][..], sizes, &waits, &arguments].concat();
        let status = b.value(Op::Enqueue(child), &all, Type::I32);
        // CUDA would have run this child, so the program cannot be expected to check for this.
        let has_failed = b.compare_imm(Compare::Ne, status, 0);
        b.begin_if(has_failed);
        let status = b.resize(status, Type::I64, true);
        b.effect(Op::Fault { kind: FaultKind::NotEnqueued, site: 0 }, &[status, zero]);
        b.end(&[]);
        b.end(&[]);
    }
}

/// Gives each kernel that reaches [`LAST_ERROR`] a slot for it, and passes its address down.
pub(super) fn pass_last_error(module: &mut Module) {
    let is_user = transitively_holds(module, |inst| inst.op == Op::Address(LAST_ERROR));
    let mut is_entry = vec![false; is_user.len()];
    for entry in module.entries() {
        is_entry[entry.function.index()] = true;
    }
    for (index, function) in module.functions.iter_mut().enumerate() {
        if !is_user[index] {
            continue;
        }
        let mut address = None;
        if !is_entry[index] {
            let added = function.new_value(Type::Ptr(Space::Private));
            function.body.params.push(added);
            address = Some(added);
        }
        // A kernel's slot comes before its first instruction.
        let new_slot = |builder: &mut Builder| {
            let slot = builder.slot(4, 4);
            let success = builder.int(Type::I32, 0);
            builder.store(slot, success);
            slot
        };
        Builder::rewrite(function, &mut |builder, inst| {
            let address = *address.get_or_insert_with(|| new_slot(builder));
            match inst.op {
                Op::Address(LAST_ERROR) => Some(Values::from_slice(&[address])),
                Op::Call(callee) if is_user[callee.index()] => {
                    inst.args.push(address);
                    None
                }
                _ => None,
            }
        });
    }
}
