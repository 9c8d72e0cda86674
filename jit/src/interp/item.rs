//! One work-item, which runs on its own call stack until it must wait for others.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::memory::from_bytes;
use super::{Machine, ReportedFault};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    AtomicOp, Conversion, Function, Inst, Label, Op, PrintKind, Region, Space, SubGroupOp, Type,
    Value, arithmetic_ops, control_flow_ops, eval,
};
use crate::print;

type Bits = SmallVec<[u64; 8]>;

pub struct WorkItem<'a> {
    group: [u64; 3],
    local_id: [u64; 3],
    linear_id: u64,
    /// The barrier or collective operation at which the work-item waits for others.
    awaited: Option<&'a Inst>,
    calls: Vec<CallFrame<'a>>,
    /// The open regions of all calls, innermost last.
    cursors: Vec<RegionCursor<'a>>,
    /// The addresses of the live slots.
    slots: Vec<u64>,
}

struct CallFrame<'a> {
    function: &'a Function,
    values: Vec<u64>,
}

struct RegionCursor<'a> {
    /// The construct or call that entered the region, or `None` for the kernel's body.
    owner: Option<&'a Inst>,
    region: &'a Region,
    /// The number of earlier iterations, if the region is a loop's.
    iteration: u64,
    /// The index of the next instruction.
    next: usize,
    /// The number of slots that were live when the region was entered.
    first_slot: usize,
}

impl<'a> WorkItem<'a> {
    pub fn new(
        kernel: &'a Function,
        params: &[u64],
        group: [u64; 3],
        local_id: [u64; 3],
        linear_id: u64,
    ) -> Self {
        let mut item = Self {
            group,
            local_id,
            linear_id,
            awaited: None,
            calls: Vec::new(),
            cursors: Vec::new(),
            slots: Vec::new(),
        };
        item.call(None, kernel, params);
        item
    }

    /// Returns whether both work-items wait at the same instruction, through the same calls.
    pub fn is_at_same_barrier(&self, other: &Self) -> bool {
        let position = |cursor: &RegionCursor<'_>| (std::ptr::from_ref(cursor.region), cursor.next);
        self.cursors.iter().map(position).eq(other.cursors.iter().map(position))
    }

    /// Orders two work-items by their progress. They are equal if they are at the same instruction
    /// in the same iterations, and a work-item never moves to an earlier position.
    pub fn compare_position(&self, other: &WorkItem<'_>) -> Ordering {
        let position = |cursor: &RegionCursor<'_>| {
            (std::ptr::from_ref(cursor.region), cursor.iteration, cursor.next)
        };
        self.cursors.iter().map(position).cmp(other.cursors.iter().map(position))
    }

    /// Returns the instruction at which the work-item waits, or `None` once it has ended.
    pub fn awaited(&self) -> Option<&'a Inst> {
        self.awaited
    }

    /// Returns the type of the awaited instruction's first operand, or bool if it has none.
    pub fn awaited_type(&self) -> Type {
        let function = self.calls.last().expect("a call is running").function;
        let first = self.awaited.and_then(|inst| inst.args.first());
        first.map_or(Type::Bool, |&first| function.ty(first))
    }

    /// Returns the operands of the awaited instruction, padded with zeros.
    pub fn awaited_operands(&self) -> [u64; 2] {
        let args = self.awaited.map_or(&[][..], |inst| &inst.args);
        [0, 1].map(|index| args.get(index).map_or(0, |&arg| self.read(arg)))
    }

    /// Sets the result of the awaited instruction.
    pub fn receive(&mut self, result: u64) {
        let inst = self.awaited.expect("the work-item waits");
        self.assign(&inst.results, &[result]);
    }

    fn read(&self, value: Value) -> u64 {
        let call = self.calls.last().expect("a call is running");
        call.function.as_constant(value).unwrap_or_else(|| call.values[value.index()])
    }

    /// Runs the work-item until it must wait for others, or to its end.
    pub fn resume(&mut self, machine: &mut Machine<'a>) -> Result<(), Diagnostic> {
        self.awaited = None;
        while let Some(cursor) = self.cursors.last_mut() {
            let inst = &cursor.region.insts[cursor.next];
            cursor.next += 1;
            if inst.op.properties().is_convergent && !matches!(inst.op, Op::Warp { .. }) {
                self.awaited = Some(inst);
                break;
            }
            self.step(machine, inst).map_err(|message| {
                let message = format!(
                    "{message}, in work-item {:?} of group {:?}",
                    self.local_id, self.group
                );
                Diagnostic::error(message).at(machine.module.location(inst.pos))
            })?;
        }
        Ok(())
    }

    fn step(&mut self, machine: &mut Machine<'a>, inst: &'a Inst) -> Result<(), String> {
        machine.launch.fuel =
            machine.launch.fuel.checked_sub(1).ok_or("the launch ran out of fuel")?;
        let args: Bits = inst.args.iter().map(|&arg| self.read(arg)).collect();
        match inst.op {
            Op::If(_) => self.enter(Some(inst), &inst.regions[usize::from(args[0] == 0)], &[]),
            Op::Switch { ref cases, .. } => {
                let case = cases.iter().find(|&&(value, _)| value == args[0]);
                self.enter(
                    Some(inst),
                    &inst.regions[case.map_or(inst.regions.len() - 1, |case| case.1 as usize)],
                    &[],
                );
            }
            Op::Loop(_) | Op::Block(_) => self.enter(Some(inst), &inst.regions[0], &args),
            Op::Call(callee) => self.call(Some(inst), &machine.module[callee], &args),
            Op::Break(label) => {
                let construct = self.leave_construct(machine, label);
                self.assign(&construct.results, &args);
            }
            Op::Continue(label) => {
                let is_loop = |cursor: &&RegionCursor<'_>| {
                    cursor.owner.is_some_and(|owner| owner.op == Op::Loop(label))
                };
                let ended = self.cursors.iter().rfind(is_loop).expect("verified to be enclosed");
                let iteration = ended.iteration + 1;
                let construct = self.leave_construct(machine, label);
                self.enter(Some(construct), &construct.regions[0], &args);
                self.cursors.last_mut().expect("the loop was entered").iteration = iteration;
            }
            Op::Return => {
                let call = self.leave(machine, None);
                self.calls.pop();
                if let Some(call) = call {
                    self.assign(&call.results, &args);
                }
            }
            Op::Unreachable => return Err("`unreachable` was reached".into()),
            _ => {
                let result = self.compute(machine, inst, &args)?;
                self.assign(&inst.results, &[result]);
            }
        }
        Ok(())
    }

    /// Runs an instruction that is not control flow. Returns its result, or 0 if it has none.
    fn compute(
        &mut self,
        machine: &mut Machine<'a>,
        inst: &Inst,
        args: &[u64],
    ) -> Result<u64, String> {
        let function = self.calls.last().expect("a call is running").function;
        let arg_type = |index: usize| function.ty(inst.args[index]);
        let space = |index| arg_type(index).space().expect("verified to be a pointer");
        let result_type = || function.ty(inst.result());
        let memory = &mut machine.memory;
        Ok(match inst.op {
            Op::Offset => args[0].wrapping_add(args[1]),
            Op::Convert(Conversion::Space) => {
                let to = result_type().space();
                if to == Some(Space::Generic) || to == memory.space(args[0]) { args[0] } else { 0 }
            }
            Op::Slot { size, .. } => {
                let slot = memory.allocate(Space::Private, size)?;
                self.slots.push(slot);
                slot
            }
            Op::Address(variable) => machine.variables[variable.index()],
            Op::Load(access) => from_bytes(memory.access(
                args[0],
                space(0),
                result_type().bytes().into(),
                access.align,
            )?),
            Op::Store(access) => write(
                memory.access(args[0], space(0), arg_type(1).bytes().into(), access.align)?,
                args[1],
            ),
            Op::Copy { size, align } => {
                let bytes = memory.access(args[1], space(1), size, align)?.to_vec();
                memory.access(args[0], space(0), size, align)?.copy_from_slice(&bytes);
                0
            }
            Op::Zero { size, align } => write(memory.access(args[0], space(0), size, align)?, 0),
            Op::Atomic { op, .. } => {
                let ty = if op == AtomicOp::Store { arg_type(1) } else { result_type() };
                let bytes = memory.access(args[0], space(0), ty.bytes().into(), ty.bytes())?;
                let before = from_bytes(bytes);
                write(bytes, atomic(op, ty, before, &args[1..]));
                before
            }
            Op::Fence(_) | Op::TargetHas(_) => 0,
            Op::Range(range, dimension) => {
                machine.launch.query(range, dimension.into(), self.group, self.local_id)
            }
            Op::SubGroup { op, width } => {
                let size = u64::from(machine.sub_group_size.min(width.into()));
                match op {
                    SubGroupOp::Size => size,
                    SubGroupOp::DefaultSize => machine.launch.sub_group_size.into(),
                    SubGroupOp::Lane => self.linear_id % size,
                    SubGroupOp::Index => self.linear_id / size,
                    _ => unreachable!("the work-item waits at `{op}`"),
                }
            }
            Op::BufferSize(param) => {
                let pointer =
                    machine.params.get(param as usize).ok_or("the kernel has no such parameter")?;
                memory.object(*pointer).len() as u64
            }
            Op::Image(param, field) => {
                let fields = machine.images.get(&param).ok_or("the kernel has no such image")?;
                fields[field as usize].into()
            }
            Op::Fault { kind, site } => {
                machine.outcome.fault.get_or_insert(ReportedFault {
                    kind,
                    site,
                    operands: [args[0], args[1]],
                });
                0
            }
            Op::Print if arg_type(0) == Type::I64 => {
                let number = machine.string_pieces.count() + 1;
                machine.string_pieces.add(number, args[0], args[1]);
                number
            }
            Op::Print => {
                let kind =
                    |index| PrintKind::of(arg_type(index)).expect("verified to be printable");
                let read = |(index, &bits)| {
                    kind(index).read(bits, |pointer| memory.constant_bytes(pointer))
                };
                let values: Vec<_> = args.iter().enumerate().map(read).collect();
                machine.string_pieces.format(&values, print::format, &mut machine.outcome.printed);
                0
            }
            Op::Enqueue(child) => {
                machine.enqueue(child, args, space(crate::ir::enqueue::operand::WAIT_LIST))?
            }
            Op::Queue(request) => machine.request(request, args)?,
            Op::Hardware(..)
            | Op::Warp { .. }
            | Op::Argument(_)
            | Op::Binding(_)
            | Op::Record(_)
            | Op::MayFault => {
                return Err("lowered code cannot be interpreted".into());
            }
            arithmetic_ops!() => eval::evaluate(&inst.op, arg_type(0), result_type(), args)
                .expect("arithmetic evaluates"),
            control_flow_ops!() | Op::Call(_) | Op::Barrier(_) | Op::Group { .. } => {
                unreachable!("`step` and `resume` run `{}`", inst.op.name())
            }
        })
    }

    fn call(&mut self, owner: Option<&'a Inst>, function: &'a Function, args: &[u64]) {
        self.calls.push(CallFrame { function, values: vec![0; function.value_count()] });
        self.enter(owner, &function.body, args);
    }

    fn enter(&mut self, owner: Option<&'a Inst>, region: &'a Region, args: &[u64]) {
        self.cursors.push(RegionCursor {
            owner,
            region,
            iteration: 0,
            next: 0,
            first_slot: self.slots.len(),
        });
        self.assign(&region.params, args);
    }

    fn leave_construct(&mut self, machine: &mut Machine<'a>, label: Label) -> &'a Inst {
        self.leave(machine, Some(label)).expect("verified to be enclosed")
    }

    /// Leaves regions up to and including the one with this label, or the function's body for
    /// `None`. Returns that region's owner.
    fn leave(&mut self, machine: &mut Machine<'a>, label: Option<Label>) -> Option<&'a Inst> {
        loop {
            let cursor = self.cursors.pop()?;
            for slot in self.slots.drain(cursor.first_slot..) {
                machine.memory.free(slot);
            }
            if cursor.owner.and_then(|owner| owner.op.label()) == label {
                return cursor.owner;
            }
        }
    }

    fn assign(&mut self, values: &[Value], bits: &[u64]) {
        let call = self.calls.last_mut().expect("a call is running");
        for (value, &bits) in values.iter().zip(bits) {
            call.values[value.index()] = bits;
        }
    }
}

/// Fills the bytes with the value followed by zeros. Returns 0, the result of an instruction that
/// has none.
fn write(bytes: &mut [u8], bits: u64) -> u64 {
    let value = bits.to_le_bytes().into_iter().chain(std::iter::repeat(0));
    for (byte, value) in bytes.iter_mut().zip(value) {
        *byte = value;
    }
    0
}

/// Returns what memory holds after an atomic operation.
fn atomic(op: AtomicOp, ty: Type, before: u64, operands: &[u64]) -> u64 {
    match (op.binary(), operands) {
        (Some(binary), _) => eval::binary(binary, ty, before, operands[0]),
        (None, &[new]) => new,
        (None, &[expected, new]) if before == expected => new,
        (None, _) => before,
    }
}
