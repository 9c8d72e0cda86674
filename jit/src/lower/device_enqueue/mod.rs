//! Lowers device-side enqueue: children become kernels, and each `enqueue` appends a record, as
//! [`petrary_target::device_enqueue`] specifies.

mod append;
mod common_operands;
mod late_loads;
mod ranges;

use std::ops::Range;

use common_operands::CommonOperand;
use late_loads::{LARGE_RECORD_UNITS, RepeatableLoads};
use petrary_target::device_enqueue::{
    ChildKernel, ChildRecordField, MAX_CHILDREN, RecordLayout, UNIT,
};
use petrary_target::layout::Layout;
pub use ranges::ChildRanges;
use rustc_hash::FxHashMap;

use crate::analysis::calls::reached_from;
use crate::analysis::pointers::{Pointers, Root};
use crate::diagnostic::Diagnostic;
use crate::ir::enqueue::operand;
use crate::ir::{
    Builder, Conversion, EntryPoint, FuncId, KernelParamKind, Module, Op, QueueRequest, Space,
    Type, Value, ValueMap,
};
use crate::passes::dead_code;
use crate::passes::extract::extract;

const MAX_RECORD_BYTES: u32 = 1 << 16;

/// A kernel that uses the queue and its children, as indices into the lowered module's kernels.
pub struct KernelTree {
    pub kernel: usize,
    pub children: Range<usize>,
    /// The layout of each child's records.
    pub records: Vec<RecordLayout>,
}

impl KernelTree {
    /// Returns the root, followed by its children.
    pub fn members(&self) -> impl Iterator<Item = usize> + use<> {
        std::iter::once(self.kernel).chain(self.children.clone())
    }

    /// Copies the children's layouts into the root's.
    pub fn attach_children(&self, layouts: &mut [Layout]) {
        let children = self.children.clone().zip(&self.records);
        let children = children.map(|(index, record)| ChildKernel {
            layout: layouts[index].clone(),
            record: record.clone(),
        });
        layouts[self.kernel].children = children.collect();
    }
}

/// Where a child gets one of its captured values from.
#[derive(Clone, Copy)]
enum CaptureLocation {
    /// Every `enqueue` passes this value, so the record leaves it out.
    CommonOperand(CommonOperand),
    /// The value is at this byte of the record.
    At(u32),
    /// The value is the size of local memory, in [`RecordLayout::local_bytes`].
    LocalSize,
}

/// The complete layout of a child's records, including its captures.
struct ChildRecord {
    record: RecordLayout,
    /// The source of each of the child's parameters.
    params: Vec<CaptureLocation>,
}

/// Returns whether the module has any operation on the device-side queue.
pub fn uses_queue(module: &Module) -> bool {
    module.functions.iter().any(|function| {
        function.body.any(&mut |inst| matches!(inst.op, Op::Enqueue(_) | Op::Queue(_)))
    })
}

/// Lowers every `enqueue`, and appends the children to the module's kernels. Returns the kernels
/// that use the queue.
pub fn run(module: &mut Module) -> Result<Vec<KernelTree>, Diagnostic> {
    if !uses_queue(module) {
        return Ok(Vec::new());
    }
    // A child takes its root's parameters, so each root gets its own copy of the functions.
    let parts: Vec<_> =
        (0..module.kernels.len()).map(|kernel| extract(module, &[kernel])).collect();
    let mut trees = Vec::new();
    let mut children = Vec::new();
    module.functions.clear();
    module.children.clear();
    for (index, mut part) in parts.into_iter().enumerate() {
        if uses_queue(&part) {
            let records = lower(&mut part)?;
            let first = module.kernels.len() + children.len();
            trees.push(KernelTree {
                kernel: index,
                children: first..first + records.len(),
                records,
            });
        }
        let first = module.functions.len() as u32;
        for function in &mut part.functions {
            function.body.walk_mut(&mut |inst| {
                if let Op::Call(callee) = &mut inst.op {
                    callee.0 += first;
                }
            });
        }
        let moved = |kernel: EntryPoint| EntryPoint {
            function: FuncId(kernel.function.0 + first),
            ..kernel
        };
        let mut entries = part.kernels.into_iter().chain(part.children).map(moved);
        module.kernels[index] = entries.next().expect("a part has its one kernel");
        children.extend(entries);
        module.functions.extend(part.functions);
    }
    module.kernels.extend(children);
    Ok(trees)
}

/// Lowers the other queue operations. It runs after the analysis of what kernels write, which must
/// see where profiling times go.
pub fn lower_requests(module: &mut Module) {
    for function in &mut module.functions {
        Builder::rewrite(function, &mut |builder, inst| {
            let Op::Queue(request) = inst.op else { return None };
            append::request(builder, request, &inst.args)
        });
    }
}

/// Lowers a module with one kernel, and returns the layout of each child's records.
fn lower(module: &mut Module) -> Result<Vec<RecordLayout>, Diagnostic> {
    if module.children.len() > MAX_CHILDREN {
        return Err(Diagnostic::error(format!(
            "a kernel may enqueue at most {MAX_CHILDREN} different blocks"
        )));
    }
    make_captures_global(module)?;
    let common = common_operands::of(module);
    let has_events =
        common.iter().any(|common| common[operand::EVENT] != Some(CommonOperand::Constant(0)));
    let child_record = |(child, common): (&EntryPoint, &Vec<_>)| {
        ChildRecord::of(module, child, common, has_events)
    };
    let child_records =
        module.children.iter().zip(&common).map(child_record).collect::<Result<Vec<_>, _>>()?;
    let has_large_record =
        child_records.iter().any(|child| child.record.units > LARGE_RECORD_UNITS);
    for function in &mut module.functions {
        let mut loads = has_large_record.then(|| RepeatableLoads::new(function));
        Builder::rewrite(function, &mut |builder, inst| {
            let mut status = None;
            if let Op::Enqueue(child) = inst.op {
                let child_record = &child_records[child as usize];
                status =
                    Some(append::child(builder, child, child_record, &inst.args, loads.as_ref()));
            }
            if let Some(loads) = &mut loads {
                loads.advance(&builder.function, inst);
            }
            status
        });
        if has_large_record {
            // Otherwise the repeated loads would be merged with the first ones again.
            dead_code::run(function);
        }
    }
    for (index, child_record) in child_records.iter().enumerate() {
        receive(module, index, child_record);
    }
    Ok(child_records.into_iter().map(|child_record| child_record.record).collect())
}

/// Converts captured pointers to global ones, and refuses those to private or local memory, which
/// is gone when the child runs.
fn make_captures_global(module: &mut Module) -> Result<(), Diagnostic> {
    let pointers = Pointers::of(module);
    for id in reached_from(module, module.entries().map(|entry| entry.function)) {
        let mut refusal = None;
        module[id].body.walk(&mut |inst| {
            let Op::Enqueue(child) = inst.op else { return };
            let params = &module.children[child as usize].signature.params;
            for (&capture, param) in inst.args[operand::ARGUMENTS..].iter().zip(params) {
                let is_typed = module[id].ty(capture) != Type::GENERIC;
                let is_unreachable = |&&(root, space): &&(Root, Space)| {
                    matches!(space, Space::Private | Space::Local)
                        && (is_typed || root != Root::Escaped)
                };
                if let Some((_, space)) = pointers.targets(id, capture).iter().find(is_unreachable)
                {
                    refusal.get_or_insert((param.name.clone(), *space, inst.pos));
                }
            }
        });
        if let Some((name, space, pos)) = refusal {
            let message = if module.is_cuda() {
                let owner =
                    if space == Space::Local { "shared memory" } else { "a local variable" };
                format!("the argument `{name}` of this launch points to {owner}")
            } else {
                format!("the enqueued block captures `{name}`, which points to {space} memory")
            };
            let help = "a child cannot reach its parent's memory; capture the values, or keep them \
                        in a buffer";
            return Err(Diagnostic::error(message).at(module.location(pos)).with_help(help));
        }
        Builder::rewrite(&mut module[id], &mut |builder, inst| {
            let Op::Enqueue(_) = inst.op else { return None };
            for capture in &mut inst.args[operand::ARGUMENTS..] {
                *capture = match builder.ty(*capture).space() {
                    Some(Space::Generic) => {
                        builder.convert(Conversion::Space, *capture, Type::Ptr(Space::Global))
                    }
                    Some(Space::Private | Space::Local) => {
                        builder.constant(Type::Ptr(Space::Global), 0)
                    }
                    _ => *capture,
                };
            }
            None
        });
    }
    Ok(())
}

/// Returns the type in which a record holds a value. Narrow values take a word, which every device
/// can store without atomics.
fn held_type(ty: Type) -> Type {
    if ty.bytes() < 4 { Type::I32 } else { ty }
}

impl ChildRecord {
    fn of(
        module: &Module,
        child: &EntryPoint,
        common: &[Option<CommonOperand>],
        has_events: bool,
    ) -> Result<Self, Diagnostic> {
        let mut units = 1;
        let mut slot = |common: Option<CommonOperand>| match common {
            Some(CommonOperand::Constant(bits)) => ChildRecordField::Known(bits),
            _ => {
                units += 1;
                ChildRecordField::Stored(units - 1)
            }
        };
        let mut three = |first: usize| [0, 1, 2].map(|d| slot(common[first + d]));
        let [offset, size, group] =
            [operand::OFFSET, operand::SIZE, operand::GROUP].map(&mut three);
        let dimensions = slot(common[operand::DIMENSIONS]);
        let event = slot(common[operand::EVENT]);
        let scope = slot((!has_events).then_some(CommonOperand::Constant(0)));
        let params = || child.signature.params.iter().zip(&common[operand::ARGUMENTS..]);
        let is_local = |kind| matches!(kind, KernelParamKind::Local(_));
        let local_bytes = params()
            .filter(|(param, _)| is_local(param.kind))
            .map(|(_, &common)| slot(common))
            .collect();

        // The first unit has a word to spare.
        let mut spare_word = Some(4);
        let mut end = units * UNIT;
        let hold = |(param, common): (&crate::ir::KernelParam, &Option<CommonOperand>)| {
            if is_local(param.kind) {
                return CaptureLocation::LocalSize;
            }
            if let Some(common) = *common {
                return CaptureLocation::CommonOperand(common);
            }
            if held_type(param.kind.ty()).bytes() == 4 {
                if let Some(word) = spare_word.take() {
                    return CaptureLocation::At(word);
                }
                spare_word = Some(end + 4);
            }
            end += UNIT;
            CaptureLocation::At(end - UNIT)
        };
        let params = params().map(hold).collect();
        if end > MAX_RECORD_BYTES {
            let message = format!(
                "the enqueued block captures {end} bytes, and the limit is {MAX_RECORD_BYTES}"
            );
            return Err(Diagnostic::error(message).at(module.location(module[child.function].pos)));
        }
        let units = end / UNIT;
        let non_uniform_groups = child.signature.non_uniform_groups;
        let record = RecordLayout {
            units,
            dimensions,
            offset,
            size,
            group,
            event,
            scope,
            local_bytes,
            non_uniform_groups,
        };
        Ok(Self { record, params })
    }
}

/// Gives a child its root's parameters, and makes it read its captures from those and from its
/// record.
fn receive(module: &mut Module, index: usize, child_record: &ChildRecord) {
    let EntryPoint { signature, function } = &mut module.children[index];
    let function = &mut module.functions[function.index()];
    let own = std::mem::replace(&mut signature.params, module.kernels[0].signature.params.clone());
    let inherited =
        signature.params.iter().map(|param| function.new_value(param.kind.ty())).collect();
    let captures = std::mem::replace(&mut function.body.params, inherited);
    let mut pending = Vec::new();
    let mut late_offsets = FxHashMap::default();
    for ((param, &value), &held) in own.into_iter().zip(&captures).zip(&child_record.params) {
        if let KernelParamKind::Local(_) = param.kind {
            signature.params.push(param);
            function.body.params.push(value);
        } else if let CaptureLocation::At(offset) = held
            && child_record.record.units > LARGE_RECORD_UNITS
        {
            late_offsets.insert(value, offset);
        } else {
            pending.push((value, held));
        }
    }
    let mut values = ValueMap::default();
    Builder::rewrite(function, &mut |builder, inst| {
        for (capture, held) in pending.drain(..) {
            let ty = builder.ty(capture);
            let value = match held {
                CaptureLocation::CommonOperand(CommonOperand::Constant(bits)) => {
                    builder.constant(ty, bits)
                }
                CaptureLocation::CommonOperand(CommonOperand::Param(index)) => builder.param(index),
                CaptureLocation::LocalSize => capture,
                CaptureLocation::At(offset) => load_capture(builder, offset, ty),
            };
            values.insert(capture, value);
        }
        for arg in &mut inst.args {
            if let Some(&offset) = late_offsets.get(arg) {
                *arg = load_capture(builder, offset, builder.ty(*arg));
            }
        }
        values.apply(&mut inst.args);
        None
    });
}

/// Loads a capture from the running child's record.
fn load_capture(builder: &mut Builder, offset: u32, ty: Type) -> Value {
    let record = builder.value(Op::Queue(QueueRequest::Record), &[], Type::Ptr(Space::Global));
    let place = builder.offset_imm(record, offset.into());
    let loaded = builder.load(place, held_type(ty));
    if ty == held_type(ty) {
        loaded
    } else {
        let bits = builder.resize(loaded, ty.as_int(), false);
        builder.reinterpret(bits, ty)
    }
}
