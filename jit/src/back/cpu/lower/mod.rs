//! Lowers the main IR to the lane IR. A value's [`LaneShape`] decides whether it takes a scalar or
//! a vector.

mod all_lanes;
mod atomic;
mod conditions;
mod control;
mod group;
mod memory;
mod packs;
mod prefetch;
mod records;
mod sub_groups;

use control::OpenTarget;
pub use group::lower_kernel;
use rustc_hash::{FxHashMap, FxHashSet};

use super::faults::FaultRecord;
use super::lane::{self, LaneBuilder, LaneReg, LaneRegs, LaneType, LaneVar, Terminator};
use super::packs::Packs;
use super::scratch::ScratchLayout;
use super::shapes::{LaneShape, LaneShapes, register_type, resizes};
use crate::analysis::definitions::Definitions;
use crate::analysis::waiting::Waiting;
use crate::ir::{
    Binary, FuncId, Function, Inst, Label, MemoryScope, Module, Op, Type, Unary, Value,
    arithmetic_ops, control_flow_ops, lowered_ops,
};

/// The facts about a module and its emitter that the lowering of every function needs.
#[derive(Clone, Copy)]
pub struct LoweringPlan<'a> {
    pub module: &'a Module,
    pub shapes: &'a [LaneShapes],
    pub packs: &'a [Packs<'a>],
    /// For each function, the loops that wait for other work-items; or nothing if none does.
    pub waiting_loops: &'a [Vec<(Label, Waiting)>],
    pub scratch: &'a ScratchLayout,
    pub lanes: u32,
    /// The dimension in which the lanes' work-items are neighbours, or `None` if all lanes belong
    /// to one work-item.
    pub dimension: Option<usize>,
    /// Whether an access to a row costs no more with a mask.
    pub has_masks: bool,
    /// Whether the emitter has instructions for the quick inverse square roots.
    pub has_inverse_sqrt: bool,
    pub loads_chunks: bool,
}

impl LoweringPlan<'_> {
    /// Returns the number of work-items that run side by side.
    fn items(&self) -> u32 {
        if self.dimension.is_some() { self.lanes } else { 1 }
    }
}

/// A lowered value. The register is wide if the shape is varying, and otherwise holds the shape's
/// uniform base.
#[derive(Clone, Copy)]
struct ShapedValue {
    shape: LaneShape,
    reg: LaneReg,
}

/// The state of a lane group, which it also passes to the functions that it calls.
#[derive(Clone, Copy)]
struct LaneGroup {
    /// The lanes that are active at this point.
    mask: LaneReg,
    /// The address of the group's local memory.
    local: LaneReg,
    /// The address of the lane group's frame, which starts with its private memory.
    frame: LaneReg,
}

/// Lowers one function.
struct LaneLowering<'a> {
    plan: LoweringPlan<'a>,
    function: &'a Function,
    definitions: Definitions,
    shapes: &'a LaneShapes,
    slots: &'a [u64],
    out: LaneBuilder,
    /// The register of each value that has been lowered.
    regs: Vec<Option<LaneReg>>,
    packs: packs::LoweredPacks<'a>,
    lane_group: LaneGroup,
    /// The instructions that may yet be lowered a second time, for when all lanes are active.
    copying_budget: usize,
    /// The enclosing jump targets, outermost first.
    open: Vec<OpenTarget<'a>>,
    /// Variables that no open construct uses. Reusing them keeps the emitter's tables small.
    spare_vars: FxHashMap<LaneType, Vec<LaneVar>>,
    /// The cache lines that have been prefetched, as an address and a number of lines from it.
    prefetched: FxHashSet<(LaneReg, i32)>,
    /// The state of the group, if this is a kernel's own function.
    group: Option<group::KernelState<'a>>,
    pauses: Vec<group::Pause>,
    fault_record: FaultRecord,
}

/// Lowers a function that is not a kernel. It takes the fields of [`LaneGroup`] before its own
/// parameters.
pub fn lower_function(plan: LoweringPlan<'_>, id: FuncId) -> lane::LaneFunction {
    let mut out = LaneBuilder::new();
    let [mask, local, frame] =
        [Type::I32, Type::I64, Type::I64].map(|ty| out.param(LaneType::scalar(ty)));
    let mask = if plan.items() == 1 { out.int(Type::I32, (1 << plan.lanes) - 1) } else { mask };
    let mut this = LaneLowering::new(plan, id, out, LaneGroup { mask, local, frame });
    for &param in this.function.params() {
        this.regs[param.index()] = Some(this.out.param(this.kind(param)));
    }
    let results = this.body();
    this.out.function.results = results.iter().map(|&reg| this.out.kind(reg)).collect();
    this.out.exit(Terminator::Return(results));
    lane::remove_dead(&mut this.out.function);
    this.out.function
}

impl<'a> LaneLowering<'a> {
    fn new(plan: LoweringPlan<'a>, id: FuncId, out: LaneBuilder, live: LaneGroup) -> Self {
        let function = &plan.module[id];
        Self {
            plan,
            function,
            definitions: Definitions::of(function),
            shapes: &plan.shapes[id.index()],
            slots: &plan.scratch.slots[id.index()],
            out,
            regs: vec![None; function.value_count()],
            packs: packs::LoweredPacks::new(&plan.packs[id.index()]),
            lane_group: live,
            copying_budget: all_lanes::COPYING_BUDGET,
            open: Vec::new(),
            spare_vars: FxHashMap::default(),
            prefetched: FxHashSet::default(),
            group: None,
            pauses: Vec::new(),
            fault_record: FaultRecord::default(),
        }
    }

    fn ty(&self, value: Value) -> Type {
        register_type(self.function.ty(value))
    }

    fn kind(&self, value: Value) -> LaneType {
        LaneType { ty: self.ty(value), wide: self.shapes.of(value) == LaneShape::Varying }
    }

    /// Returns the type for a value that differs between work-items in an unknown way.
    fn varying(&self, ty: Type) -> LaneType {
        LaneType { ty, wide: self.plan.items() > 1 }
    }

    /// Returns the mask with every lane active.
    fn all_lanes(&self) -> i64 {
        (1 << self.plan.lanes) - 1
    }

    /// Whether all lanes are known at compile time to be active.
    fn are_all_active(&self) -> bool {
        self.out.function.as_constant(self.lane_group.mask) == Some(self.all_lanes() as u64)
    }

    /// Selects `value` in the active lanes, and `others` in the rest.
    fn select_active_lanes(&mut self, value: LaneReg, others: LaneReg) -> LaneReg {
        if self.are_all_active() {
            return self.out.splat(value);
        }
        let live = self.out.pure(
            lane::LaneOp::FromBits { bits: self.lane_group.mask },
            LaneType::wide(Type::Bool),
        );
        self.out.select(live, value, others)
    }

    fn shaped(&mut self, value: Value) -> ShapedValue {
        let reg = match self.function.as_constant(value) {
            Some(bits) => self.out.constant(LaneType::scalar(self.ty(value)), bits),
            None if let Some(reg) = self.unpacked(value) => reg,
            None => self.regs[value.index()].expect("verified to be in scope"),
        };
        ShapedValue { shape: self.shapes.of(value), reg }
    }

    /// Returns a register with the value itself: scalar if the value is uniform, and otherwise
    /// wide.
    fn materialize(&mut self, value: Value) -> LaneReg {
        let form = self.shaped(value);
        self.expand(form)
    }

    fn expand(&mut self, ShapedValue { shape, reg }: ShapedValue) -> LaneReg {
        match shape {
            LaneShape::Uniform | LaneShape::Varying => reg,
            LaneShape::Strided(stride) => self.out.ramp(reg, stride),
            LaneShape::Indexed { index, signed, scale } => {
                let index = self.materialize(index);
                self.scaled_sum(reg, index, signed, scale)
            }
        }
    }

    /// Returns `base + scale * index`, in the type of the base.
    fn scaled_sum(&mut self, base: LaneReg, index: LaneReg, signed: bool, scale: i64) -> LaneReg {
        let index = self.out.resize(index, self.out.kind(base).ty, signed);
        let scaled = self.out.binary_imm(Binary::Mul, index, scale);
        self.out.binary(Binary::Add, base, scaled)
    }

    /// Returns the value for a parameter or result of this type, whose shape is either varying or
    /// the value's own.
    fn as_argument(&mut self, value: Value, kind: LaneType) -> LaneReg {
        if kind.wide {
            let whole = self.materialize(value);
            self.out.splat(whole)
        } else {
            self.shaped(value).reg
        }
    }

    /// Truncates a value, and keeps what it can of the value's shape.
    fn truncate(&mut self, value: Value, to: Type) -> ShapedValue {
        let form = self.shaped(value);
        let shape = self.shapes.truncated(self.function, value, to);
        let mut reg = self.out.resize(form.reg, to, false);
        if let LaneShape::Indexed { index, signed, scale } = form.shape {
            let index = if shape == LaneShape::Varying {
                self.materialize(index)
            } else {
                self.shaped(index).reg
            };
            reg = self.scaled_sum(reg, index, signed, scale);
        }
        ShapedValue { shape, reg }
    }

    fn define(&mut self, value: Value, reg: LaneReg) {
        let reg =
            if self.shapes.of(value) == LaneShape::Varying { self.out.splat(reg) } else { reg };
        debug_assert_eq!(self.out.kind(reg), self.kind(value));
        self.regs[value.index()] = Some(reg);
    }

    /// Lowers an instruction that is neither a construct nor a terminator.
    fn simple(&mut self, inst: &Inst) {
        let reg = match inst.op {
            Op::Slot { .. } => self.out.int(Type::I32, self.slots[inst.result().index()] as i64),
            Op::Address(_) | Op::Argument(_) | Op::Hardware(..) => self.launch_value(inst),
            Op::Load(_) => self.load(inst.args[0], inst.result()),
            Op::Store(_) if self.store_in_run(inst) => return,
            Op::Store(_) => return self.store(inst.args[0], inst.args[1]),
            Op::Atomic { op, .. } => return self.atomic(op, inst),
            Op::Fence(fence) | Op::Barrier(fence) => {
                // One thread runs all of a group in order, so only other groups need a fence.
                if fence.scope == MemoryScope::Device && fence.global {
                    self.out.effect(lane::LaneOp::Fence);
                }
                if let Op::Barrier(_) = inst.op {
                    self.pause_at_barrier();
                }
                return;
            }
            Op::Warp { op, width } => return self.sub_group(op, width.into(), inst),
            Op::Call(callee) => return self.call(callee, inst),
            arithmetic_ops!() | Op::Offset => self.arithmetic(inst),
            control_flow_ops!() | lowered_ops!() | Op::Binding(_) => {
                unreachable!("`{}` is lowered elsewhere", inst.op.name())
            }
        };
        self.define(inst.result(), reg);
        self.complete_pack(inst.result());
    }

    /// If an instruction only truncates or extends, returns whether it extends the sign.
    fn resizes(&self, inst: &Inst) -> Option<bool> {
        let Op::Convert(conversion) = inst.op else { return None };
        resizes(conversion, self.function.ty(inst.args[0]))
    }

    fn arithmetic(&mut self, inst: &Inst) -> LaneReg {
        let ty = self.ty(inst.result());
        let shape = self.shapes.of(inst.result());
        let resize = self.resizes(inst);
        let mut args = LaneRegs::new();
        for &arg in &inst.args {
            let is_cut =
                (resize.is_some() || inst.op == Op::Offset) && self.ty(arg).bits() > ty.bits();
            let form = if is_cut { self.truncate(arg, ty) } else { self.shaped(arg) };
            args.push(match (shape, form.shape) {
                (LaneShape::Varying, _) => self.expand(form),
                // An operand that becomes the index has no part in the base.
                (LaneShape::Indexed { index, .. }, _) if index == arg => {
                    self.out.int(self.ty(arg), 0)
                }
                _ => form.reg,
            });
        }
        self.apply(inst, &args)
    }

    /// Applies an instruction's operation to these operands.
    fn apply(&mut self, inst: &Inst, args: &[LaneReg]) -> LaneReg {
        let ty = self.ty(inst.result());
        match (&inst.op, self.resizes(inst)) {
            (_, Some(signed)) => self.out.resize(args[0], ty, signed),
            (Op::Offset, _) => self.out.binary(Binary::Add, args[0], args[1]),
            (&Op::Binary { op, .. }, _) => self.out.binary(op, args[0], args[1]),
            (Op::Quick(_), _) if !self.plan.has_inverse_sqrt => {
                let one = self.out.constant(LaneType::scalar(ty), 1f32.to_bits().into());
                let root = self.out.arithmetic(Op::Unary(Unary::Sqrt), args, ty);
                self.out.arithmetic(Op::binary(Binary::FDiv), &[one, root], ty)
            }
            (op, _) => self.out.arithmetic(op.clone(), args, ty),
        }
    }

    fn call(&mut self, callee: FuncId, inst: &Inst) {
        let mut args = LaneRegs::from_slice(&[
            self.lane_group.mask,
            self.lane_group.local,
            self.lane_group.frame,
        ]);
        for (&arg, &param) in inst.args.iter().zip(self.plan.module[callee].params()) {
            let wide = self.plan.shapes[callee.index()].of(param) == LaneShape::Varying;
            args.push(self.as_argument(arg, LaneType { ty: self.ty(arg), wide }));
        }
        let kinds: Vec<LaneType> = inst.results.iter().map(|&result| self.kind(result)).collect();
        let regs = self.out.push(lane::LaneOp::Call { callee, args }, kinds);
        for (&result, reg) in inst.results.iter().zip(regs) {
            self.define(result, reg);
        }
    }
}
