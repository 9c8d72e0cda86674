//! Translates one function to Cranelift's IR: its blocks, variables and calls.
//!
//! A scalar bool is a byte that holds 0 or 1. In a vector every lane takes at least 32 bits: a bool
//! fills them, and a narrow integer is extended with zeros.

use cranelift_codegen::ir::{
    self as clif, InstBuilder, StackSlot, StackSlotData, StackSlotKind, TrapCode, Value, types,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{
    FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Switch, Variable,
};
use smallvec::{SmallVec, smallvec};

use crate::back::cpu::lane::{
    LaneBlockId, LaneConstant, LaneFunction, LaneInst, LaneOp, LaneReg, LaneType, Terminator,
    long_lived, word_sources,
};
use crate::ir::FloatFormat;
use crate::ir::{FuncId, Type};

/// One scalar, or the vectors of a wide value.
pub type ClifParts = SmallVec<[Value; 4]>;

const PART_BYTES: u32 = 16;

/// The processor's features, and the number of lanes.
#[derive(Clone, Copy)]
pub struct ClifMachine<'a> {
    pub isa: &'a dyn TargetIsa,
    pub lanes: usize,
    /// Whether the processor has x86's instruction that selects by a mask.
    pub has_blend: bool,
    pub has_fma: bool,
}

/// Translates one function.
pub struct ClifEmitter<'a> {
    pub machine: ClifMachine<'a>,
    pub function: &'a LaneFunction,
    pub out: FunctionBuilder<'a>,
    /// Stack slots in which wide values are taken apart.
    pub buffers: Vec<StackSlot>,
    functions: &'a [LaneFunction],
    regs: Vec<ClifParts>,
    /// The stack slot of each register that [`long_lived`] keeps out of registers.
    spill_slots: Vec<Option<StackSlot>>,
    vars: Vec<SmallVec<[Variable; 4]>>,
    /// Cranelift's block for each of ours; `None` for a block that nothing reaches.
    blocks: Vec<Option<clif::Block>>,
}

pub fn scalar_type(ty: Type) -> clif::Type {
    match ty {
        Type::Bool | Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 | Type::Ptr(_) => types::I64,
        Type::F16 | Type::BF16 => crate::back::narrow_floats_are_widened(),
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

pub fn vector_type(ty: Type) -> clif::Type {
    match ty {
        Type::Bool | Type::I8 | Type::I16 | Type::I32 => types::I32X4,
        Type::I64 | Type::Ptr(_) => types::I64X2,
        Type::F16 | Type::BF16 => crate::back::narrow_floats_are_widened(),
        Type::F32 => types::F32X4,
        Type::F64 => types::F64X2,
    }
}

pub fn lanes_per_vector(ty: Type) -> usize {
    vector_type(ty).lane_count() as usize
}

impl ClifMachine<'_> {
    /// Returns the type of each part of a value.
    pub fn part_types(self, kind: LaneType) -> std::iter::RepeatN<clif::Type> {
        if kind.wide {
            std::iter::repeat_n(vector_type(kind.ty), self.lanes / lanes_per_vector(kind.ty))
        } else {
            std::iter::repeat_n(scalar_type(kind.ty), 1)
        }
    }

    fn signature(self, function: &LaneFunction) -> clif::Signature {
        let convention =
            if function.is_kernel { self.isa.default_call_conv() } else { CallConv::Tail };
        let parts = |kind| self.part_types(kind).map(clif::AbiParam::new);
        let mut signature = clif::Signature::new(convention);
        signature
            .params
            .extend(function.params.iter().flat_map(|&param| parts(function.kind(param))));
        signature.returns.extend(function.results.iter().flat_map(|&kind| parts(kind)));
        signature
    }
}

/// Translates `function` into `into`. `functions` holds its callees.
pub fn translate(
    machine: ClifMachine<'_>,
    functions: &[LaneFunction],
    function: &LaneFunction,
    into: &mut clif::Function,
    context: &mut FunctionBuilderContext,
) {
    into.signature = machine.signature(function);
    let mut out = FunctionBuilder::new(into, context);
    let mut blocks = vec![None; function.blocks.len()];
    let mut pending = vec![LaneBlockId(0)];
    while let Some(id) = pending.pop() {
        if blocks[id.0].is_none() {
            blocks[id.0] = Some(out.create_block());
            pending.extend(function.blocks[id.0].exit.successors());
        }
    }
    let regs = vec![ClifParts::new(); function.regs.len()];
    let vars = vec![SmallVec::new(); function.vars.len()];
    let mut slots = vec![None; function.regs.len()];
    for (index, is_spilled) in long_lived::values_to_spill(function).into_iter().enumerate() {
        if is_spilled {
            let bytes = PART_BYTES * machine.part_types(function.kind(LaneReg(index))).len() as u32;
            let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 4);
            slots[index] = Some(out.create_sized_stack_slot(slot));
        }
    }
    let mut this = ClifEmitter {
        machine,
        function,
        out,
        buffers: Vec::new(),
        functions,
        regs,
        spill_slots: slots,
        vars,
        blocks,
    };
    let entry = this.block(LaneBlockId(0));
    this.out.append_block_params_for_function_params(entry);
    this.distribute(&function.params, ClifParts::from_slice(this.out.block_params(entry)));
    for &id in &function.order {
        if let Some(block) = this.blocks[id.0] {
            this.out.switch_to_block(block);
            if function.blocks[id.0].is_cold {
                this.out.set_cold_block(block);
            }
            for inst in &function.blocks[id.0].insts {
                this.inst(inst);
            }
            this.exit(&function.blocks[id.0].exit);
        }
    }
    this.out.seal_all_blocks();
    this.out.finalize(machine.isa.frontend_config());
}

impl<'a> ClifEmitter<'a> {
    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.out.ins()
    }

    pub fn type_of(&self, value: Value) -> clif::Type {
        self.out.func.dfg.value_type(value)
    }

    fn block(&self, id: LaneBlockId) -> clif::Block {
        self.blocks[id.0].expect("the block is reached")
    }

    /// Returns the parts of a register's value. A constant is created at each use, so that it takes
    /// no register meanwhile.
    pub fn parts(&mut self, reg: LaneReg) -> ClifParts {
        if let Some(slot) = self.spill_slots[reg.0] {
            let types = self
                .machine
                .part_types(self.function.kind(reg))
                .zip((0..).step_by(PART_BYTES as usize));
            return types
                .map(|(ty, offset)| self.ins().stack_load(types::I64, ty, slot, offset))
                .collect();
        }
        let (kind, Some(LaneConstant { first, step })) = self.function.regs[reg.0] else {
            return self.regs[reg.0].clone();
        };
        let ty = vector_type(kind.ty);
        let count = self.machine.part_types(kind).len();
        if !kind.wide {
            use clif::immediates::{Ieee32, Ieee64};
            return smallvec![match kind.ty.float_format() {
                Some(FloatFormat::F16 | FloatFormat::BF16) =>
                    crate::back::narrow_floats_are_widened(),
                Some(FloatFormat::F32) => self.ins().f32const(Ieee32::with_bits(first as u32)),
                Some(FloatFormat::F64) => self.ins().f64const(Ieee64::with_bits(first)),
                None => self.int(scalar_type(kind.ty), first as i64),
            }];
        }
        match kind.ty {
            Type::Bool => smallvec![self.int(ty, -(first as i64)); count],
            _ if step == 0 => smallvec![self.vector_of(ty, |_| first); count],
            _ => {
                let at = |lane: usize| {
                    first.wrapping_add_signed(step.wrapping_mul(lane as i64)) & kind.ty.mask()
                };
                let each = lanes_per_vector(kind.ty);
                (0..count).map(|part| self.vector_of(ty, |lane| at(part * each + lane))).collect()
            }
        }
    }

    /// Returns the value of a scalar register.
    pub fn one(&mut self, reg: LaneReg) -> Value {
        self.parts(reg)[0]
    }

    /// Returns a constant scalar, or a vector with the constant in every lane.
    pub fn int(&mut self, ty: clif::Type, value: i64) -> Value {
        if ty.is_vector() {
            self.vector_of(ty, |_| value as u64)
        } else {
            self.ins().iconst(ty, value & (u64::MAX >> (64 - ty.bits())) as i64)
        }
    }

    /// Returns a constant vector, with the bits that `lane` gives for each lane.
    pub fn vector_of(&mut self, ty: clif::Type, lane: impl Fn(usize) -> u64) -> Value {
        let mut bytes = [0; 16];
        for (index, chunk) in bytes.chunks_mut(ty.lane_type().bytes() as usize).enumerate() {
            chunk.copy_from_slice(&lane(index).to_le_bytes()[..chunk.len()]);
        }
        let constant = self.out.func.dfg.constants.insert(bytes[..].into());
        self.ins().vconst(ty, constant)
    }

    /// Returns the parts of all these registers, in order.
    fn flattened(&mut self, regs: &[LaneReg]) -> ClifParts {
        regs.iter().flat_map(|&reg| self.parts(reg)).collect()
    }

    /// Defines each register with its share of the parts.
    fn distribute(&mut self, regs: &[LaneReg], values: ClifParts) {
        let mut values = values.into_iter();
        for &reg in regs {
            self.regs[reg.0] = values
                .by_ref()
                .take(self.machine.part_types(self.function.kind(reg)).len())
                .collect();
            if let Some(slot) = self.spill_slots[reg.0] {
                for (part, offset) in std::mem::take(&mut self.regs[reg.0])
                    .into_iter()
                    .zip((0..).step_by(PART_BYTES as usize))
                {
                    self.ins().stack_store(types::I64, part, slot, offset);
                }
            }
        }
    }

    fn variables(&mut self, index: usize) -> SmallVec<[Variable; 4]> {
        if self.vars[index].is_empty() {
            let types = self.machine.part_types(self.function.vars[index]);
            self.vars[index] = types.map(|ty| self.out.declare_var(ty)).collect();
        }
        self.vars[index].clone()
    }

    fn inst(&mut self, inst: &LaneInst) {
        let function = self.function;
        let kind = || function.kind(inst.result());
        let results = match inst.op {
            LaneOp::Arithmetic { ref op, ref args } if kind().wide => {
                self.wide_arithmetic(op, args, kind().ty)
            }
            LaneOp::Arithmetic { ref op, ref args } => {
                let operands = self.flattened(args);
                smallvec![self.scalar_arithmetic(op, args, &operands, kind().ty)]
            }
            LaneOp::Splat { scalar } => {
                let value = self.one(scalar);
                self.splat(value, kind().ty)
            }
            LaneOp::FirstLane { vector } => {
                let parts = self.parts(vector);
                smallvec![self.lane(&parts, kind().ty, 0)]
            }
            LaneOp::Permute { vector, ref sources } => {
                let parts = self.parts(vector);
                let sources = word_sources(sources, kind().ty);
                sources.chunks(4).map(|sources| self.permute(&parts, sources)).collect()
            }
            LaneOp::Shuffle { vector, sources } => self.shuffle(vector, sources),
            LaneOp::ToBits { condition } => smallvec![self.pack_mask(condition)],
            LaneOp::FromBits { bits } => self.spread_mask(bits),
            LaneOp::Unzip { a, b, odd } => {
                let both = self.flattened(&[a, b]);
                both.chunks(2).map(|pair| self.unzip(pair, kind().ty, odd)).collect()
            }
            LaneOp::Zip { a, b } => {
                let a = self.parts(a);
                let b = self.parts(b);
                a.iter().zip(b).flat_map(|(&a, b)| self.interleave(a, b, kind().ty)).collect()
            }
            LaneOp::Get { var } => {
                self.variables(var.0).into_iter().map(|part| self.out.use_var(part)).collect()
            }
            LaneOp::Set { var, value } => {
                for (part, value) in self.variables(var.0).into_iter().zip(self.parts(value)) {
                    self.out.def_var(part, value);
                }
                return;
            }
            LaneOp::Call { callee, ref args } => self.call(callee, args),
            _ => self.access(inst),
        };
        self.distribute(&inst.results, results);
    }

    fn call(&mut self, callee: FuncId, args: &[LaneReg]) -> ClifParts {
        let signature =
            self.out.import_signature(self.machine.signature(&self.functions[callee.index()]));
        let name =
            self.out.func.declare_imported_user_function(clif::UserExternalName::new(0, callee.0));
        let name = clif::ExternalName::user(name);
        let callee = self.out.import_function(clif::ExtFuncData {
            name,
            signature,
            colocated: true,
            patchable: false,
        });
        let args = self.flattened(args);
        let call = self.ins().call(callee, &args);
        ClifParts::from_slice(self.out.inst_results(call))
    }

    fn exit(&mut self, exit: &Terminator) {
        match *exit {
            Terminator::Jump(to) => {
                let to = self.block(to);
                self.ins().jump(to, &[]);
            }
            Terminator::Branch { condition, targets: [yes, no] } => {
                let condition = self.one(condition);
                let yes = self.block(yes);
                let no = self.block(no);
                self.ins().brif(condition, yes, &[], no, &[]);
            }
            Terminator::Switch { selector, ref cases, default } => {
                let mut switch = Switch::new();
                for &(value, to) in cases {
                    switch.set_entry(value.into(), self.block(to));
                }
                let selector = self.one(selector);
                let default = self.block(default);
                switch.emit(&mut self.out, selector, default);
            }
            Terminator::Return(ref regs) => {
                let values = self.flattened(regs);
                self.ins().return_(&values);
            }
            Terminator::Unreachable => {
                self.ins().trap(TrapCode::unwrap_user(1));
            }
        }
    }
}
