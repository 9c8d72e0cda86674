//! The part of device-side enqueue that front ends share: a child kernel takes the scalars of a
//! record of captures, and puts the record together again.

use crate::analysis::slots::align_at;
use crate::ir::enqueue::{operand, status};
use crate::ir::{
    AccessFlags, Binary, Builder, Compare, Conversion, Element, EntryPoint, KernelParam,
    KernelParamKind, Module, Number, Op, Pos, QueueRequest, Signature, Space, SubGroupOp, Type,
    Value,
};

pub const MAX_CAPTURED_BYTES: u64 = 1 << 14;

const BYTES: Element = Element::Opaque { size: 0, align: 1 };

/// A scalar within a record of captures, with the name of the variable that it belongs to.
pub struct CapturedScalar {
    pub name: String,
    pub offset: u64,
    pub ty: Type,
}

impl CapturedScalar {
    /// Returns the scalar's address within `record`, and how to access it.
    fn address_in(&self, builder: &mut Builder, record: Value, align: u32) -> (Value, AccessFlags) {
        let access = AccessFlags::aligned(align_at(align, self.offset));
        (builder.offset_imm(record, self.offset as i64), access)
    }

    /// Loads the scalar from a record of this alignment.
    pub fn load(&self, builder: &mut Builder, record: Value, align: u32) -> Value {
        let (pointer, access) = self.address_in(builder, record, align);
        builder.value(Op::Load(access), &[pointer], self.ty)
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

/// A child kernel that is being written.
pub struct ChildKernel {
    pub builder: Builder,
    params: Vec<KernelParam>,
}

impl ChildKernel {
    pub fn new(pos: Pos) -> Self {
        let mut builder = Builder::new("child", &[], &[]);
        builder.pos = pos;
        builder.function.pos = pos;
        Self { builder, params: Vec::new() }
    }

    fn add_param(&mut self, name: String, kind: KernelParamKind) -> Value {
        self.params.push(KernelParam { name, type_name: kind.ty().to_string(), kind });
        self.builder.add_param(kind.ty())
    }

    /// Adds a parameter for each scalar, and returns a slot that holds them as a record.
    pub fn add_record(&mut self, size: u64, align: u32, scalars: &[CapturedScalar]) -> Value {
        let record = self.builder.slot(size, align);
        for scalar in scalars {
            let mut value = self.add_param(scalar.name.clone(), scalar.kind());
            if scalar.ty == Type::GENERIC {
                value = self.builder.convert(Conversion::Space, value, scalar.ty);
            }
            let (pointer, access) = scalar.address_in(&mut self.builder, record, align);
            self.builder.effect(Op::Store(access), &[pointer, value]);
        }
        record
    }

    /// Adds a parameter for local memory.
    pub fn add_local(&mut self, name: String) -> Value {
        self.add_param(name, KernelParamKind::Local(BYTES))
    }

    /// Adds the child to the module, and returns its index.
    pub fn finish(self, module: &mut Module, non_uniform_groups: bool) -> u32 {
        let index = module.children.len();
        let name = format!("child {index}");
        let signature =
            Signature { name, params: self.params, non_uniform_groups, ..Signature::default() };
        let function = module.add_function(self.builder.finish());
        module.children.push(EntryPoint { signature, function });
        index as u32
    }
}

/// The queue of an `enqueue_kernel`, and its arguments about events.
#[derive(Clone, Copy)]
pub struct EnqueueEvents {
    pub queue: Value,
    pub wait_count: Value,
    pub wait_list: Value,
    /// The pointer at which to store the child's event, which may be null.
    pub returned: Value,
}

/// Writes OpenCL's `enqueue_kernel`, and returns its status. `range` has the operands before
/// [`operand::EVENT`]. `is_debug` says that the program is built with `-g`.
pub fn write_enqueue(
    b: &mut Builder,
    child: u32,
    range: &[Value],
    EnqueueEvents { queue, wait_count, wait_list, returned }: EnqueueEvents,
    args: &[Value],
    is_debug: bool,
) -> Value {
    let none = b.int(Type::I64, 0);
    let wants_event = b.function.as_constant(returned) != Some(0);
    let event =
        if wants_event { b.value(Op::Queue(QueueRequest::NewEvent), &[], Type::I64) } else { none };
    let operands = [&range[..operand::EVENT], &[event, wait_count, wait_list], args].concat();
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

/// Returns the most work-items in a group of a child, as an i32.
pub fn group_items(b: &mut Builder) -> Value {
    let items = b.value(Op::Queue(QueueRequest::GroupItems), &[], Type::I64);
    b.resize(items, Type::I32, false)
}

/// Returns the number of sub-groups in a group of this range, or in the largest group if the range
/// leaves that open.
pub fn count_sub_groups(b: &mut Builder, range: &[Value]) -> Value {
    let most = group_items(b);
    let size = b.sub_group_query(SubGroupOp::DefaultSize);
    let [x, y, z] = [0, 1, 2].map(|d| b.resize(range[operand::GROUP + d], Type::I32, false));
    let area = b.binary(Binary::Mul, x, y);
    let given = b.binary(Binary::Mul, area, z);
    let is_free = b.compare_imm(Compare::Eq, x, 0);
    let items = b.select(is_free, most, given);
    let last = b.binary_imm(Binary::Sub, items, 1);
    let last_sub_group = b.binary(Binary::UDiv, last, size);
    b.binary_imm(Binary::Add, last_sub_group, 1)
}
