//! Applies the launch ABI: gives each kernel's function a prologue that computes its parameters
//! from the hardware's ids and from arguments.
//!
//! Arguments have no location yet. An `argument` instruction names an entry in a list of
//! [`UnplacedArgument`], and [`super::arguments`] places those that survive dead code elimination.

use indexmap::IndexSet;
use petrary_target::device_enqueue::{ChildRecordField, RecordLayout};
use petrary_target::forms::LaneMapping;
use petrary_target::layout::{DYNAMIC_LOCAL_ALIGN, FieldSource, Layout, MemoryRole};
use petrary_target::target::TargetSpec;
use rustc_hash::FxHashMap;

use super::device_enqueue::{ChildRanges, KernelTree};
use super::inputs::LaunchInput;
use super::sub_groups;
use crate::ir::{
    Binary, Builder, Compare, Element, HardwareQuery, Inst, KernelParamKind, Module, Op,
    QueueRequest, RangeQuery, Signature, Space, Type, Value, ValueMap, Values, VarId, Variable,
};
use crate::variant::{OneDispatch, Variant};

/// An argument that has no location yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnplacedArgument {
    Field(FieldSource),
    /// A pointer to all the bytes of the parameter's value.
    Whole(u32),
}

/// The `argument` offset of an unplaced argument is its index times this.
pub const STRIDE: u32 = 8;

/// Writes every kernel's prologue, and returns the arguments that each needs.
pub fn write_prologues(
    module: &mut Module,
    needs: &[Vec<LaunchInput>],
    trees: &[KernelTree],
    layouts: &mut [Layout],
    target: &TargetSpec,
    variant: &Variant,
) -> Vec<IndexSet<UnplacedArgument>> {
    let dynamic_local = module.add_variable(Variable {
        name: "dynamic".into(),
        space: Space::Local,
        size: None,
        align: DYNAMIC_LOCAL_ALIGN,
        bytes: Vec::new(),
        pointers: Vec::new(),
        pos: Default::default(),
    });
    let dispatch = variant.dispatch;
    let runs_on_threads = target.runs_groups_on_threads();
    let kernels =
        module.kernels.iter_mut().zip(layouts).enumerate().map(|(index, (kernel, layout))| {
            let record = trees
                .iter()
                .find_map(|tree| tree.records.get(index.checked_sub(tree.children.start)?));
            // The CPU device masks the lanes of a group of any size, and a guard would hide that
            // the other lanes are all live. Children of different sizes can only be merged with a
            // guard, though.
            layout.guarded = !layout.observes_groups && (!runs_on_threads || record.is_some());
            if layout.guarded
                && let Some(size) = record.and_then(one_group)
            {
                fix_group_size(&mut kernel.signature, layout, size);
                layout.guarded = false;
            }
            if let Some(OneDispatch { group, has_whole_groups }) = dispatch {
                fix_group_size(&mut kernel.signature, layout, group);
                layout.guarded = !has_whole_groups;
            }
            let signature = &kernel.signature;
            let known_size =
                if signature.non_uniform_groups { None } else { signature.required_group_size };
            layout.flat_groups = sub_groups::needs_flat_groups(signature, known_size, target)
                || variant.form.is_some_and(|form| form.mapping == LaneMapping::AcrossRows);
            let function = &mut module.functions[kernel.function.index()];
            let mut params = Some(std::mem::take(&mut function.body.params));
            let mut prologue = Prologue {
                signature: &kernel.signature,
                dynamic_local,
                extends_ids_with_sign: runs_on_threads,
                starts_at_zero: dispatch.is_some(),
                has_one_row: variant.has_one_row,
                flat_groups: layout.flat_groups,
                unflattened_ids: None,
                child: None,
                requested: IndexSet::new(),
                values: ValueMap::default(),
                by_value_pointers: FxHashMap::default(),
            };
            Builder::rewrite(function, &mut |builder, inst| {
                if let Some(params) = params.take() {
                    if let Some(record) = record {
                        prologue.find_record(builder, record);
                    }
                    prologue.write(
                        builder,
                        &params,
                        &needs[kernel.function.index()],
                        layout.guarded,
                    );
                }
                prologue.values.apply(&mut inst.args);
                prologue.read_from_value(builder, inst)
            });
            let requested = prologue.requested;
            // From here on, only the size that the driver gets matters.
            let required_size = &mut kernel.signature.required_group_size;
            *required_size = required_size.map(|size| layout.dispatched_size(size));
            requested
        });
    kernels.collect()
}

fn fix_group_size(signature: &mut Signature, layout: &mut Layout, size: [u32; 3]) {
    signature.required_group_size = Some(size);
    signature.non_uniform_groups = false;
    layout.required_group_size = Some(size);
}

/// Returns a child's size, if it is constant and fits in one group on every device.
fn one_group(record: &RecordLayout) -> Option<[u32; 3]> {
    let [
        ChildRecordField::Known(items @ 1..=128),
        ChildRecordField::Known(1),
        ChildRecordField::Known(1),
    ] = record.size
    else {
        return None;
    };
    Some([items as u32, 1, 1])
}

struct Prologue<'a> {
    signature: &'a Signature,
    dynamic_local: VarId,
    extends_ids_with_sign: bool,
    /// Whether the launch is one dispatch, whose ids need no offset.
    starts_at_zero: bool,
    /// Whether all groups are known to have one row.
    has_one_row: bool,
    /// Whether the hardware sees each group as one row.
    flat_groups: bool,
    /// The local ids within such a group, once they have been computed.
    unflattened_ids: Option<[Value; 3]>,
    child: Option<ChildRanges<'a>>,
    requested: IndexSet<UnplacedArgument>,
    /// The replacement of each parameter.
    values: ValueMap,
    /// The pointers into vectors and structs that are passed by value, each with its parameter and
    /// offset.
    by_value_pointers: FxHashMap<Value, (u32, u64)>,
}

impl<'a> Prologue<'a> {
    fn find_record(&mut self, builder: &mut Builder, record_layout: &'a RecordLayout) {
        let queue =
            self.field(builder, FieldSource::Address(MemoryRole::Queue), Type::Ptr(Space::Global));
        let [table, mask] =
            [FieldSource::Table, FieldSource::TableMask].map(|source| self.number(builder, source));
        self.child = Some(ChildRanges::new(builder, record_layout, queue, table, mask));
    }

    fn write(
        &mut self,
        builder: &mut Builder,
        params: &[Value],
        inputs: &[LaunchInput],
        guarded: bool,
    ) {
        if guarded {
            let is_beyond = self.is_beyond(builder);
            builder.begin_if(is_beyond);
            builder.ret(&[]);
            builder.end(&[]);
        }
        let (declared, hidden) = params.split_at(self.signature.params.len());
        for (index, &param) in declared.iter().enumerate() {
            let value = self.param(builder, index as u32);
            self.values.insert(param, value);
        }
        for (&param, &input) in hidden.iter().zip(inputs) {
            let ty = builder.ty(param);
            let value = match input {
                LaunchInput::Range(range, dimension) => self.range(builder, range, dimension),
                LaunchInput::BufferSize(index) => {
                    self.number(builder, FieldSource::BufferSize(index))
                }
                LaunchInput::Image(index, field) => {
                    self.field(builder, FieldSource::Image(index, field), ty)
                }
                LaunchInput::Local(id) => builder.value(Op::Address(id), &[], ty),
                LaunchInput::Data(_) => {
                    self.field(builder, FieldSource::Address(MemoryRole::Data), ty)
                }
                LaunchInput::MovedData(_) => {
                    let data = self.field(builder, FieldSource::Address(MemoryRole::Data), ty);
                    let distance = self.number(builder, FieldSource::DataShift);
                    builder.offset(data, distance)
                }
                LaunchInput::Faults => {
                    self.field(builder, FieldSource::Address(MemoryRole::Faults), ty)
                }
                LaunchInput::Shadow => {
                    self.field(builder, FieldSource::Address(MemoryRole::Shadow), ty)
                }
                LaunchInput::SvmTable => {
                    self.field(builder, FieldSource::Address(MemoryRole::SvmTable), ty)
                }
                LaunchInput::Output => {
                    self.field(builder, FieldSource::Address(MemoryRole::Output), ty)
                }
                LaunchInput::Queue(QueueRequest::Record) if let Some(child) = &self.child => {
                    child.record
                }
                LaunchInput::Queue(QueueRequest::Scope) => self.scope(builder),
                LaunchInput::Queue(_) => {
                    self.field(builder, FieldSource::Address(MemoryRole::Queue), ty)
                }
            };
            self.values.insert(param, value);
        }
    }

    /// Emits the test of whether the work-item lies beyond the range.
    fn is_beyond(&mut self, builder: &mut Builder) -> Value {
        if self.child.is_none() {
            let item = self.item(builder, 0);
            let items = self.number(builder, FieldSource::DispatchItems);
            let items = builder.resize(items, Type::I32, false);
            return builder.compare(Compare::ULe, items, item);
        }
        // Everything but the last comparison is uniform for the group.
        let size = self.range(builder, RangeQuery::GlobalSize, 0);
        let before = self.items_before_group(builder, 0);
        let left = builder.binary(Binary::Sub, size, before);
        let left = builder.binary_imm(Binary::UMin, left, i32::MAX as u64);
        let left = builder.resize(left, Type::I32, false);
        let local_id = self.local_id(builder, 0);
        builder.compare(Compare::SLe, left, local_id)
    }

    fn scope(&self, builder: &mut Builder) -> Value {
        let Some(child) = &self.child else { return builder.int(Type::I64, 0) };
        let [own, inherited] = [child.record_layout.event, child.record_layout.scope]
            .map(|slot| child.read(builder, slot));
        let has_none = builder.compare_imm(Compare::Eq, own, 0);
        builder.select(has_none, inherited, own)
    }

    fn items_before_group(&mut self, builder: &mut Builder, d: u8) -> Value {
        let [group, size] = [RangeQuery::GroupId, RangeQuery::EnqueuedLocalSize]
            .map(|range| self.range(builder, range, d));
        builder.binary(Binary::Mul, group, size)
    }

    /// Emits a range query of a child. Returns `None` where a child answers it like any kernel.
    fn range_of_child(&mut self, builder: &mut Builder, range: RangeQuery, d: u8) -> Option<Value> {
        let child = self.child.as_ref()?;
        let index = usize::from(d);
        let is_flat = child.record_layout.size[index] == ChildRecordField::Known(1);
        Some(match range {
            RangeQuery::Dimensions => child.read(builder, child.record_layout.dimensions),
            RangeQuery::GlobalSize => child.read(builder, child.record_layout.size[index]),
            RangeQuery::GlobalOffset => child.read(builder, child.record_layout.offset[index]),
            RangeQuery::GroupId if is_flat || self.required(d).is_some() => {
                builder.int(Type::I64, 0)
            }
            RangeQuery::LocalId if is_flat && d > 0 => builder.int(Type::I64, 0),
            RangeQuery::GroupId => {
                let within_dispatch = builder.resize(child.groups[index], Type::I64, false);
                let first = self.number(builder, FieldSource::FirstGroup(d));
                builder.binary(Binary::Add, first, within_dispatch)
            }
            RangeQuery::GlobalId => {
                let offset = child.read(builder, child.record_layout.offset[index]);
                let before = self.items_before_group(builder, d);
                let first = builder.binary(Binary::Add, offset, before);
                let local_id = self.range(builder, RangeQuery::LocalId, d);
                builder.binary(Binary::Add, first, local_id)
            }
            RangeQuery::GroupCount => {
                let [size, group] = [RangeQuery::GlobalSize, RangeQuery::EnqueuedLocalSize]
                    .map(|range| self.range(builder, range, d));
                let last = builder.binary_imm(Binary::Sub, size, 1);
                let last = builder.binary(Binary::UDiv, last, group);
                builder.binary_imm(Binary::Add, last, 1)
            }
            RangeQuery::LocalId | RangeQuery::LocalSize | RangeQuery::EnqueuedLocalSize => {
                return None;
            }
        })
    }

    fn param(&mut self, builder: &mut Builder, index: u32) -> Value {
        let kind = self.signature.params[index as usize].kind;
        match kind {
            KernelParamKind::Buffer(..) => {
                self.field(builder, FieldSource::Address(MemoryRole::Param(index)), kind.ty())
            }
            KernelParamKind::Local(_) => {
                let start = builder.value(Op::Address(self.dynamic_local), &[], kind.ty());
                let offset = self.number(builder, FieldSource::LocalOffset(index));
                builder.offset(start, offset)
            }
            KernelParamKind::Value(Element::Numbers(_, 1)) => {
                self.scalar(builder, index, 0, kind.ty())
            }
            KernelParamKind::Value(_) => {
                let pointer =
                    self.request_argument(builder, UnplacedArgument::Whole(index), kind.ty());
                self.by_value_pointers.insert(pointer, (index, 0));
                pointer
            }
        }
    }

    /// Replaces a load from a fixed offset in a by-value parameter with an argument of its own.
    fn read_from_value(&mut self, builder: &mut Builder, inst: &Inst) -> Option<Values> {
        let &(param, offset) = self.by_value_pointers.get(inst.args.first()?)?;
        let KernelParamKind::Value(element) = self.signature.params[param as usize].kind else {
            return None;
        };
        match inst.op {
            Op::Offset => {
                let offset = offset.wrapping_add(builder.function.as_constant(inst.args[1])?);
                self.by_value_pointers.insert(inst.result(), (param, offset));
                None
            }
            Op::Load(_) => {
                let ty = builder.ty(inst.result());
                let offset = u32::try_from(offset).ok()?;
                let is_inside = u64::from(offset) + u64::from(ty.bytes()) <= element.size();
                is_inside.then(|| Values::from_slice(&[self.scalar(builder, param, offset, ty)]))
            }
            _ => None,
        }
    }

    fn scalar(&mut self, builder: &mut Builder, param: u32, offset: u32, ty: Type) -> Value {
        let source = FieldSource::Bytes { param, offset, size: ty.bytes() };
        if ty.bytes() < 4 {
            let word = self.field(builder, source, Type::I32);
            let bits = builder.resize(word, ty.as_int(), false);
            return builder.reinterpret(bits, ty);
        }
        let value = self.field(builder, source, if ty.is_ptr() { Type::I64 } else { ty });
        builder.reinterpret(value, ty)
    }

    fn range(&mut self, builder: &mut Builder, range: RangeQuery, d: u8) -> Value {
        if let Some(value) = self.range_of_child(builder, range, d) {
            return value;
        }
        let (first, within_dispatch) = match range {
            RangeQuery::GlobalId => (Some(FieldSource::FirstItem(d)), self.item(builder, d)),
            RangeQuery::GroupId => {
                (Some(FieldSource::FirstGroup(d)), hardware(builder, HardwareQuery::GroupId, d))
            }
            RangeQuery::LocalId => (None, self.local_id(builder, d)),
            RangeQuery::LocalSize => (None, self.group_size(builder, d)),
            RangeQuery::EnqueuedLocalSize if let Some(size) = self.required(d) => {
                return builder.int(Type::I64, size.into());
            }
            RangeQuery::EnqueuedLocalSize => {
                return self.number(builder, FieldSource::EnqueuedLocalSize(d));
            }
            RangeQuery::GlobalSize => return self.number(builder, FieldSource::GlobalSize(d)),
            RangeQuery::GroupCount => return self.number(builder, FieldSource::GroupCount(d)),
            RangeQuery::GlobalOffset => return self.number(builder, FieldSource::GlobalOffset(d)),
            RangeQuery::Dimensions => return self.number(builder, FieldSource::Dimensions),
        };
        // Both extensions are correct. Only the signed one lets the CPU back end carry `no_wrap`
        // into addresses.
        let wide = builder.resize(within_dispatch, Type::I64, self.extends_ids_with_sign);
        match first {
            Some(first) if !self.starts_at_zero => {
                let first = self.number(builder, first);
                builder.binary(Binary::Add, first, wide)
            }
            _ => wide,
        }
    }

    /// Emits the work-item's index within the dispatch, which has fewer than 2^31 in each
    /// dimension.
    fn item(&mut self, builder: &mut Builder, d: u8) -> Value {
        let group = hardware(builder, HardwareQuery::GroupId, d);
        let size = self.group_size(builder, d);
        let first =
            builder.value(Op::Binary { op: Binary::Mul, no_wrap: true }, &[group, size], Type::I32);
        let local_id = self.local_id(builder, d);
        builder.value(Op::Binary { op: Binary::Add, no_wrap: true }, &[first, local_id], Type::I32)
    }

    fn required(&self, d: u8) -> Option<u32> {
        self.signature.required_group_size.map(|size| size[usize::from(d)])
    }

    /// Returns whether every group has a single work-item along this dimension.
    fn is_single(&self, d: u8) -> bool {
        self.required(d) == Some(1) || (self.has_one_row && d > 0)
    }

    /// Returns whether the hardware's local ids and group size differ from the kernel's.
    fn is_flattened(&self) -> bool {
        self.flat_groups && !(self.is_single(1) && self.is_single(2))
    }

    fn local_id(&mut self, builder: &mut Builder, d: u8) -> Value {
        if self.is_single(d) {
            return builder.int(Type::I32, 0);
        }
        if !self.is_flattened() {
            return hardware(builder, HardwareQuery::LocalId, d);
        }
        let ids = self.unflattened_ids.unwrap_or_else(|| self.unflatten(builder));
        self.unflattened_ids.insert(ids)[usize::from(d)]
    }

    /// Emits the local ids from the index in a flat group.
    fn unflatten(&mut self, builder: &mut Builder) -> [Value; 3] {
        let index = hardware(builder, HardwareQuery::LocalId, 0);
        let [width, height] = [0, 1].map(|d| self.group_size(builder, d));
        // Divisions by a size that is not constant are slow, and most groups have one row.
        let has_rows = match builder.function.as_constant(width) {
            Some(_) => builder.bool(true),
            None => {
                let items = hardware(builder, HardwareQuery::GroupSize, 0);
                builder.compare(Compare::Ne, width, items)
            }
        };
        builder.begin_if(has_rows);
        let mut divide = |dividend, divisor| {
            let quotient = builder.binary(Binary::UDiv, dividend, divisor);
            let multiple = builder.binary(Binary::Mul, quotient, divisor);
            (quotient, builder.binary(Binary::Sub, dividend, multiple))
        };
        let (row, x) = divide(index, width);
        let (z, y) = if self.is_single(2) { (row, row) } else { divide(row, height) };
        builder.begin_else(&[x, y, z]);
        let zero = builder.int(Type::I32, 0);
        let ids = builder.end(&[index, zero, zero]);
        [ids[0], ids[1], ids[2]]
    }

    fn group_size(&mut self, builder: &mut Builder, d: u8) -> Value {
        if self.is_single(d) {
            return builder.int(Type::I32, 1);
        }
        match self.required(d) {
            Some(size) if !self.signature.non_uniform_groups => builder.int(Type::I32, size.into()),
            _ if self.is_flattened() => {
                let size = self.number(builder, FieldSource::LocalSize(d));
                builder.resize(size, Type::I32, false)
            }
            _ => hardware(builder, HardwareQuery::GroupSize, d),
        }
    }

    fn number(&mut self, builder: &mut Builder, source: FieldSource) -> Value {
        self.field(builder, source, Type::I64)
    }

    fn field(&mut self, builder: &mut Builder, source: FieldSource, ty: Type) -> Value {
        self.request_argument(builder, UnplacedArgument::Field(source), ty)
    }

    fn request_argument(
        &mut self,
        builder: &mut Builder,
        requested: UnplacedArgument,
        ty: Type,
    ) -> Value {
        let (index, _) = self.requested.insert_full(requested);
        builder.value(Op::Argument(index as u32 * STRIDE), &[], ty)
    }
}

fn hardware(builder: &mut Builder, what: HardwareQuery, dimension: u8) -> Value {
    builder.value(Op::Hardware(what, dimension), &[], Type::I32)
}

/// Deletes the variables whose address is no longer taken, which include all those in the program's
/// data.
pub fn drop_unused_variables(module: &mut Module, layouts: &mut [Layout]) {
    let all = std::mem::take(&mut module.variables);
    let mut used = IndexSet::new();
    for (kernel, layout) in module.kernels.iter().zip(layouts) {
        module.functions[kernel.function.index()].body.walk_mut(&mut |inst| {
            if let Op::Address(id) = &mut inst.op {
                layout.dynamic_local |= all[id.index()].size.is_none();
                *id = VarId::new(used.insert_full(*id).0);
            }
        });
    }
    let keep = |id: VarId| Variable {
        size: all[id.index()].size.map(|size| size.max(1)),
        ..all[id.index()].clone()
    };
    module.variables = used.into_iter().map(keep).collect();
}
