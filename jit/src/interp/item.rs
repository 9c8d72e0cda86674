//! One work-item, which runs from barrier to barrier on its own call stack.

use smallvec::SmallVec;

use super::memory::from_bytes;
use super::{Machine, ReportedFault};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    AtomicOp, Conversion, Function, Inst, Label, Op, Pos, PrintKind, Region, Space, Type, Value,
    arithmetic_ops, control_flow_ops, eval,
};
use crate::print;

type Bits = SmallVec<[u64; 8]>;

pub enum StopReason {
    Barrier(Pos),
    Finished,
}

pub struct WorkItem<'a> {
    group: [u64; 3],
    local_id: [u64; 3],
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
    /// The index of the next instruction.
    next: usize,
    /// The number of slots that were live when the region was entered.
    first_slot: usize,
}

impl<'a> WorkItem<'a> {
    pub fn new(kernel: &'a Function, params: &[u64], group: [u64; 3], local_id: [u64; 3]) -> Self {
        let mut item =
            Self { group, local_id, calls: Vec::new(), cursors: Vec::new(), slots: Vec::new() };
        item.call(None, kernel, params);
        item
    }

    /// Returns whether both work-items wait at the same instruction, through the same calls.
    pub fn is_at_same_barrier(&self, other: &Self) -> bool {
        let position = |cursor: &RegionCursor<'_>| (std::ptr::from_ref(cursor.region), cursor.next);
        self.cursors.iter().map(position).eq(other.cursors.iter().map(position))
    }

    /// Runs the work-item to its next barrier or to its end.
    pub fn resume(&mut self, machine: &mut Machine<'a>) -> Result<StopReason, Diagnostic> {
        while let Some(cursor) = self.cursors.last_mut() {
            let inst = &cursor.region.insts[cursor.next];
            cursor.next += 1;
            if let Op::Barrier(_) = inst.op {
                return Ok(StopReason::Barrier(inst.pos));
            }
            self.step(machine, inst).map_err(|message| {
                let message = format!(
                    "{message}, in work-item {:?} of group {:?}",
                    self.local_id, self.group
                );
                Diagnostic::error(message).at(machine.module.location(inst.pos))
            })?;
        }
        Ok(StopReason::Finished)
    }

    fn step(&mut self, machine: &mut Machine<'a>, inst: &'a Inst) -> Result<(), String> {
        machine.launch.fuel =
            machine.launch.fuel.checked_sub(1).ok_or("the launch ran out of fuel")?;
        let call = self.calls.last().expect("a call is running");
        let read = |&arg: &Value| {
            call.function.as_constant(arg).unwrap_or_else(|| call.values[arg.index()])
        };
        let args: Bits = inst.args.iter().map(read).collect();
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
                let construct = self.leave_construct(machine, label);
                self.enter(Some(construct), &construct.regions[0], &args);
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
            Op::BufferSize(param) => {
                let pointer =
                    machine.params.get(param as usize).ok_or("the kernel has no such parameter")?;
                memory.object(*pointer).len() as u64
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
            Op::Hardware(..) | Op::Argument(_) | Op::Binding(_) | Op::Record(_) | Op::MayFault => {
                return Err("lowered code cannot be interpreted".into());
            }
            arithmetic_ops!() => eval::evaluate(&inst.op, arg_type(0), result_type(), args)
                .expect("arithmetic evaluates"),
            control_flow_ops!() | Op::Call(_) | Op::Barrier(_) => {
                unreachable!("`step` and `resume` run `{}`", inst.op.name())
            }
        })
    }

    fn call(&mut self, owner: Option<&'a Inst>, function: &'a Function, args: &[u64]) {
        self.calls.push(CallFrame { function, values: vec![0; function.value_count()] });
        self.enter(owner, &function.body, args);
    }

    fn enter(&mut self, owner: Option<&'a Inst>, region: &'a Region, args: &[u64]) {
        self.cursors.push(RegionCursor { owner, region, next: 0, first_slot: self.slots.len() });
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
