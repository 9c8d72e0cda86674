//! Lowers a kernel's own function, which runs one group. It loops over the group's lane groups, and
//! does so once more for each barrier that they meet.
//!
//! A lane group that waits for another, as at a lock, pauses after each try. The next round then
//! resumes only those that wait, so that no lane group passes a barrier early.

use std::mem::offset_of;

use petrary_target::cpu::{GroupCall, ScratchNeeds};

use super::{LaneGroup, LaneLowering, LoweringPlan};
use crate::analysis::waiting::Waiting;
use crate::back::cpu::faults::FaultRecord;
use crate::back::cpu::image::{LoweredKernel, MARGIN};
use crate::back::cpu::lane::{
    self, BarrierEdge, LaneBlockId, LaneBuilder, LaneReg, LaneRegs, LaneType, LaneVar, Terminator,
};
use crate::ir::{Binary, Compare, HardwareQuery, Inst, Label, Op, Type};

/// The point at which a lane group resumes before it has started. [`AT_END`] is that after it has
/// returned, and the barriers have the numbers after that.
const AT_START: i64 = 0;
const AT_END: i64 = 1;

/// The reasons for which lane groups have paused, as bits. In a round for those that wait, the
/// second is also set in the point that a lane group looks for.
const AT_BARRIER: i64 = 1;
const WAITING: i64 = 1 << 30;

/// A place at which a lane group lets the others run.
pub struct Pause {
    edge: BarrierEdge,
    /// The point that is looked for in order to resume there.
    point: i64,
}

/// The state that only a kernel's own function has.
pub struct KernelState<'a> {
    /// The offset of each local variable.
    locals: &'a [u64],
    /// The local id of lane 0.
    local_id: [LaneReg; 3],
    /// The reasons for which lane groups are pausing; `None` if they never do.
    has_paused: Option<LaneVar>,
    waiting_loops: Vec<Label>,
}

/// Lowers the kernel with this index, and returns it with the memory that it needs.
pub fn lower_kernel(
    plan: LoweringPlan<'_>,
    index: usize,
    fault_record: FaultRecord,
) -> (lane::LaneFunction, LoweredKernel) {
    let id = plan.module.kernels[index].function;
    let mut out = LaneBuilder::new();
    let record = out.param(LaneType::scalar(Type::I64));
    let load = |out: &mut LaneBuilder, base, offset: usize, ty| {
        out.value(lane::LaneOp::Load { address: base, offset: offset as i32 }, LaneType::scalar(ty))
    };
    let [arguments, local, frames, frame_bytes] = [
        offset_of!(GroupCall, arguments),
        offset_of!(GroupCall, local),
        offset_of!(GroupCall, frames),
        offset_of!(GroupCall, frame_bytes),
    ]
    .map(|offset| load(&mut out, record, offset, Type::I64));
    let signature = &plan.module.kernels[index].signature;
    let known_size =
        if signature.non_uniform_groups { None } else { signature.required_group_size };
    let size = match known_size {
        Some(known) => known.map(|items| out.int(Type::I32, items.into())),
        None => [0, 4, 8].map(|offset| {
            load(&mut out, record, offset_of!(GroupCall, group_size) + offset, Type::I32)
        }),
    };
    let steps = [0, 1, 2].map(|d| if plan.dimension == Some(d) { plan.lanes } else { 1 });
    // The dimensions, from that of the innermost loop on.
    let mut nesting = [0, 1, 2];
    nesting[..=plan.dimension.unwrap_or(0)].rotate_right(1);
    let waiting_loops = plan.waiting_loops.get(id.index()).into_iter().flatten();
    let waiting_loops =
        Vec::from_iter(waiting_loops.filter(|it| it.1 == Waiting::Waits).map(|it| it.0));
    let may_wait = !waiting_loops.is_empty();
    let repeats = [0, 1, 2]
        .map(|dimension| known_size.is_none_or(|known| known[dimension] > steps[dimension]));
    // The values that the driver passes are loaded ahead of the loops.
    let mut launch_values = Vec::new();
    let mut has_barriers = may_wait;
    plan.module[id].body.walk(&mut |inst| {
        let reg = match inst.op {
            Op::Argument(offset) => load(
                &mut out,
                arguments,
                offset as usize,
                super::register_type(plan.module[id].ty(inst.result())),
            ),
            Op::Hardware(HardwareQuery::GroupSize, dimension) => size[usize::from(dimension)],
            Op::Hardware(HardwareQuery::GroupId, dimension) => load(
                &mut out,
                record,
                offset_of!(GroupCall, group_id) + 4 * usize::from(dimension),
                Type::I32,
            ),
            Op::Barrier(_) => {
                has_barriers = true;
                return;
            }
            _ => return,
        };
        launch_values.push((inst.result(), reg));
    });

    // The loops over the group: one round for each barrier, and in it one loop for each dimension.
    let [x, y, z, started, has_paused, resumed] =
        [(); 6].map(|()| out.var(LaneType::scalar(Type::I32)));
    let position = [x, y, z];
    let next_frame = out.var(LaneType::scalar(Type::I64));
    let zero = out.int(Type::I32, 0);
    out.set(started, zero);
    out.set(has_paused, zero);
    out.set(resumed, zero);
    let round = out.continue_in_new_block();
    out.set(next_frame, frames);
    let mut local_id = [zero; 3];
    let mut headers = [round; 3];
    for dimension in nesting.into_iter().rev() {
        out.set(position[dimension], zero);
        headers[dimension] = out.begin_loop();
        if repeats[dimension] {
            local_id[dimension] = out.get(position[dimension]);
        }
    }
    let header = headers[nesting[0]];
    let frame = if has_barriers { out.get(next_frame) } else { frames };
    let mask = match plan.dimension {
        Some(dimension) => first_lanes(&mut out, local_id[dimension], size[dimension], plan.lanes),
        None => out.int(Type::I32, (1 << plan.lanes) - 1),
    };
    let resume_at = has_barriers.then(|| {
        let stored = load(&mut out, frame, 0, Type::I32);
        let started = out.get(started);
        let point = out.binary(Binary::And, stored, started);
        let resumed = if may_wait { out.get(resumed) } else { zero };
        out.binary(Binary::Or, point, resumed)
    });
    let body = out.continue_in_new_block();

    let mut this = LaneLowering::new(plan, id, out, LaneGroup { mask, local, frame });
    for (value, reg) in launch_values {
        this.define(value, reg);
    }
    let locals = &plan.scratch.locals[index];
    this.group = Some(KernelState {
        locals,
        local_id,
        has_paused: has_barriers.then_some(has_paused),
        waiting_loops,
    });
    this.fault_record = fault_record;
    this.body();
    if has_barriers {
        this.resume_at(AT_END);
    }
    let LaneLowering { mut out, pauses, .. } = this;

    let latch = out.continue_in_new_block();
    if has_barriers {
        let following = out.binary(Binary::Add, frame, frame_bytes);
        out.set(next_frame, following);
    }
    for dimension in nesting {
        if repeats[dimension] {
            let moved = out.binary_imm(Binary::Add, local_id[dimension], steps[dimension].into());
            out.set(position[dimension], moved);
            let is_inside = out.compare(Compare::ULt, moved, size[dimension]);
            again_if(&mut out, is_inside, headers[dimension]);
        }
        out.end_loop();
    }
    if has_barriers {
        let another_round = out.get(has_paused);
        let all_bits = out.int(Type::I32, -1);
        out.set(started, all_bits);
        out.set(has_paused, zero);
        if may_wait {
            // Those at a barrier stay there until none waits.
            let waiting = out.binary_imm(Binary::And, another_round, WAITING);
            out.set(resumed, waiting);
            let at_barrier = out.binary_imm(Binary::And, another_round, AT_BARRIER);
            let some_wait = out.compare(Compare::Ne, waiting, zero);
            let still_paused = out.select(some_wait, at_barrier, zero);
            out.set(has_paused, still_paused);
        }
        again_if(&mut out, another_round, round);
    }
    out.exit(Terminator::Return(LaneRegs::new()));

    let mut function = lane::LaneFunction { is_kernel: true, ..out.function };
    let mut frame_bytes = (plan.scratch.private_bytes * u64::from(plan.items())) as u32;
    if let Some(resume_at) = resume_at {
        function.blocks[header.0].exit =
            Terminator::Switch { selector: resume_at, cases: Vec::new(), default: body };
        lane::remove_dead(&mut function);
        frame_bytes = lane::save_across_barriers(
            &mut function,
            &Vec::from_iter(pauses.iter().map(|pause| pause.edge)),
            body,
            frame,
            frame_bytes,
            plan.lanes,
        );
        let resumes = pauses.iter().map(|pause| (pause.point as u64, pause.edge.resume));
        let cases = [(AT_START as u64, body)].into_iter().chain(resumes).collect();
        function.blocks[header.0].exit =
            Terminator::Switch { selector: resume_at, cases, default: latch };
        for pause in &pauses {
            function.blocks[pause.edge.from.0].exit = Terminator::Jump(latch);
        }
    } else {
        lane::remove_dead(&mut function);
    }
    let scratch = ScratchNeeds {
        local_bytes: (plan.scratch.local_bytes[index] + MARGIN) as u32,
        frame_bytes: frame_bytes.next_multiple_of(64),
        items_per_frame: if has_barriers { steps } else { [0; 3] },
    };
    (function, LoweredKernel { function: id, scratch })
}

/// Returns the mask of the lanes from `first` on that lie within a row of `size` work-items.
fn first_lanes(out: &mut LaneBuilder, first: LaneReg, size: LaneReg, lanes: u32) -> LaneReg {
    let all = out.int(Type::I32, (1 << lanes) - 1);
    if out.function.as_constant(size).is_some_and(|size| size % u64::from(lanes) == 0) {
        return all;
    }
    let last_whole = out.binary_imm(Binary::Sub, size, lanes.into());
    let is_whole = out.compare(Compare::SLe, first, last_whole);
    let one = out.int(Type::I32, 1);
    let rest = out.binary_imm(Binary::URem, size, lanes.into());
    let beyond = out.binary(Binary::Shl, one, rest);
    let some = out.binary(Binary::Sub, beyond, one);
    out.select(is_whole, all, some)
}

/// Jumps back to a loop's header if the condition holds, and otherwise continues after the loop.
fn again_if(out: &mut LaneBuilder, condition: LaneReg, header: LaneBlockId) {
    let otherwise = out.block();
    out.exit(Terminator::Branch { condition, targets: [header, otherwise] });
    out.start(otherwise);
}

impl LaneLowering<'_> {
    pub(super) fn has_barriers(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.has_paused.is_some())
    }

    /// Lowers an instruction that asks for an argument, an id, or a local variable's address.
    pub(super) fn launch_value(&mut self, inst: &Inst) -> LaneReg {
        let group = self.group.as_ref().expect("only kernels' functions ask about the launch");
        match inst.op {
            Op::Address(variable) => self.out.int(Type::I32, group.locals[variable.index()] as i64),
            Op::Hardware(HardwareQuery::LocalId, dimension) => {
                group.local_id[usize::from(dimension)]
            }
            _ => self.shaped(inst.result()).reg,
        }
    }

    /// Returns whether the instruction is a barrier, or a loop that pauses.
    pub(super) fn pauses_at(&self, inst: &Inst) -> bool {
        match (&inst.op, &self.group) {
            (Op::Loop(label), Some(group)) => group.waiting_loops.contains(label),
            (op, _) => matches!(op, Op::Barrier(_)),
        }
    }

    pub(super) fn pause_at_barrier(&mut self) {
        self.pause(AT_BARRIER);
    }

    /// Ends an iteration of a loop that waits.
    pub(super) fn let_others_run(&mut self) {
        self.pause(WAITING);
    }

    /// The lane group notes where it will resume, and the next one runs.
    fn pause(&mut self, reason: i64) {
        let group = self.group.as_ref().expect("only kernels pause");
        let has_paused = group.has_paused.expect("the kernel is known to pause");
        let mut reasons = self.out.int(Type::I32, reason);
        if !group.waiting_loops.is_empty() {
            let others = self.out.get(has_paused);
            reasons = self.out.binary(Binary::Or, others, reasons);
        }
        self.out.set(has_paused, reasons);
        let point = AT_END + 1 + self.pauses.len() as i64;
        self.resume_at(point);
        let edge =
            BarrierEdge { from: self.out.current(), resume: self.out.continue_in_new_block() };
        self.pauses.push(Pause { edge, point: point | reason & WAITING });
    }

    /// Stores in the frame the point at which the lane group will resume.
    fn resume_at(&mut self, point: i64) {
        let point = self.out.int(Type::I32, point);
        self.out.effect(lane::LaneOp::Store {
            address: self.lane_group.frame,
            offset: 0,
            value: point,
        });
    }
}
