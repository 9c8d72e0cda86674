//! Machine instructions over virtual registers, in SSA form.
//!
//! The flags are not an operand. An instruction that sets them is written just before the one that
//! reads them, and the allocator can put only moves between the two, which keep the flags.

use regalloc2::{Block, Operand, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::form::{InstructionForm, OperandSlot, form};
use super::{SimdLevel, avx512_forms};
use crate::ir::FuncId;

/// Rounds up to a multiple of a power of two.
pub fn aligned(bytes: i32, align: i32) -> i32 {
    (bytes + align - 1) & -align
}

/// An operand of a machine instruction.
#[derive(Clone, Copy, Debug)]
pub enum X86Operand {
    Reg(VReg),
    Int(i64),
    /// A constant for a mask register.
    Mask(u16),
    /// An operand in memory. Where an instruction wants a register, only a constant vector may
    /// stand, which is then loaded.
    At(X86Address),
}

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub struct X86Address {
    pub base: AddressBase,
    /// The index register, and its scale.
    pub index: Option<(VReg, u8)>,
    pub offset: i32,
}

/// What a memory operand's offset counts from.
#[derive(Clone, Copy, Debug)]
pub enum AddressBase {
    Reg(VReg),
    /// A temporary area on the stack, for one instruction of the lane IR: to take values apart in,
    /// or to exchange them with a callee.
    Temporaries,
    /// The caller's temporary area, which holds this function's arguments and results.
    CallersTemporaries,
    /// The function's constant vectors.
    Constants,
}

impl X86Address {
    pub fn of(base: AddressBase, offset: i32) -> Self {
        Self { base, index: None, offset }
    }

    pub fn plus(self, bytes: i32) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// A condition that the flags can show after a comparison.
#[derive(Clone, Copy, Debug)]
pub enum FlagCondition {
    Equal,
    NotEqual,
    Below,
    BelowOrEqual,
    Above,
    AboveOrEqual,
    Less,
    LessOrEqual,
}

/// A modifier of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    None,
    Lock,
    /// Works only on the lanes of a mask register, which is the first implicit operand.
    Masked,
    /// As `Masked`, and the other lanes become zero.
    Zeroing,
    /// Zeroes the destination first. With AVX-512 the instruction is masked as well.
    Gather,
}

/// What a machine instruction does.
pub enum Action {
    /// An ordinary instruction. The registers in `args` are its first operands, in order.
    Plain {
        form: &'static InstructionForm,
        args: SmallVec<[X86Operand; 4]>,
        prefix: Prefix,
    },
    /// Defines the kernel's argument.
    Enter,
    /// Calls a function, which preserves no register.
    Call(FuncId),
    /// Jumps to the only successor, with arguments for its parameters.
    Jump(Vec<VReg>),
    /// Branches to the first successor if the condition holds, and otherwise to the second.
    Branch(FlagCondition),
    Return,
    Trap,
}

/// A machine instruction, with its registers as the allocator sees them.
pub struct X86Inst {
    pub action: Action,
    pub operands: SmallVec<[Operand; 4]>,
    /// Whether the instruction is only there for its first operand, which it writes.
    is_pure: bool,
}

/// A block that may not have been started yet.
#[derive(Clone, Copy)]
pub struct X86Label(usize);

#[derive(Default)]
pub struct BlockData {
    pub insts: std::ops::Range<usize>,
    pub params: Vec<VReg>,
    pub predecessors: SmallVec<[Block; 2]>,
    pub successors: SmallVec<[Block; 2]>,
    pub is_cold: bool,
}

/// The machine instructions of one function, as they are being written.
#[derive(Default)]
pub struct X86Code {
    pub level: SimdLevel,
    pub insts: Vec<X86Inst>,
    pub blocks: Vec<BlockData>,
    pub constants: Vec<u8>,
    pub reg_count: usize,
    pub temporary_bytes: i32,
    /// Whether the blocks that start from now on seldom run.
    pub is_cold: bool,
    constant_offsets: FxHashMap<[u8; 64], i32>,
    labels: Vec<Option<Block>>,
    edges: Vec<(Block, X86Label)>,
}

impl X86Code {
    pub fn new(level: SimdLevel) -> Self {
        Self { level, ..Self::default() }
    }

    pub fn vector_bytes(&self) -> i32 {
        if self.level == SimdLevel::Avx512 { 64 } else { 32 }
    }

    /// Returns the AVX-512 counterpart of an AVX2 instruction, if this code is for AVX-512.
    fn at_level(&self, form: &'static InstructionForm) -> &'static InstructionForm {
        if form.is_avx2 && self.level == SimdLevel::Avx512 {
            avx512_forms::counterpart(form)
        } else {
            form
        }
    }

    /// Returns a new virtual register.
    pub fn fresh(&mut self, class: RegClass) -> VReg {
        self.reg_count += 1;
        VReg::new(self.reg_count - 1, class)
    }

    /// Returns a constant vector with lanes of `bytes` each, whose bits `lane` gives.
    pub fn constant(&mut self, bytes: usize, lane: impl Fn(usize) -> u64) -> X86Operand {
        let mut vector = [0; 64];
        let length = self.vector_bytes() as usize;
        for (index, chunk) in vector[..length].chunks_exact_mut(bytes).enumerate() {
            chunk.copy_from_slice(&lane(index).to_le_bytes()[..bytes]);
        }
        let offset = *self.constant_offsets.entry(vector).or_insert_with(|| {
            self.constants.extend(&vector[..length]);
            (self.constants.len() - length) as i32
        });
        X86Operand::At(X86Address::of(AddressBase::Constants, offset))
    }

    /// Returns the first eight bytes, if the value is a constant vector.
    pub fn constant_bits(&self, value: X86Operand) -> Option<u64> {
        let X86Operand::At(X86Address { base: AddressBase::Constants, offset, .. }) = value else {
            return None;
        };
        self.constants[offset as usize..].first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Returns the lanes, which have `bytes` each, if the value is a constant vector.
    pub fn constant_lanes(&self, value: X86Operand, bytes: usize) -> Option<Vec<u64>> {
        let X86Operand::At(X86Address { base: AddressBase::Constants, offset, .. }) = value else {
            return None;
        };
        let vector = &self.constants[offset as usize..][..self.vector_bytes() as usize];
        let number = |lane: &[u8]| lane.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Some(vector.chunks(bytes).map(number).collect())
    }

    /// Returns the address of some bytes in the temporary area, which grows to hold them.
    pub fn temporary(&mut self, offset: i32, bytes: i32) -> X86Address {
        self.temporary_bytes = self.temporary_bytes.max(offset + bytes);
        X86Address::of(AddressBase::Temporaries, offset)
    }

    /// Returns a register with the value, and loads it if it is not in one.
    pub fn in_register(&mut self, value: X86Operand) -> VReg {
        let form = match value {
            X86Operand::Reg(reg) => return reg,
            X86Operand::Int(int) => {
                form!(u32::try_from(int).is_ok() => Mov_r32_imm32, Mov_r64_imm64)
            }
            X86Operand::Mask(bits) => {
                let mask = self.op(form!(VEX_Kmovw_kr_r32), &[X86Operand::Int(bits.into())]);
                return self.in_register(mask);
            }
            X86Operand::At(_) => form!(VEX_Vmovups_ymm_ymmm256),
        };
        let loaded = self.op(form, &[value]);
        self.in_register(loaded)
    }

    fn result_of(&mut self, form: &'static InstructionForm) -> VReg {
        self.fresh(self.at_level(form).slots[0].map_or(RegClass::Int, OperandSlot::class))
    }

    /// Appends an instruction that writes its first operand and reads `args`, and returns its
    /// result.
    pub fn op(&mut self, form: &'static InstructionForm, args: &[X86Operand]) -> X86Operand {
        let result = self.result_of(form);
        self.push(form, Some(Operand::reg_def(result)), args, &[], Prefix::None);
        self.newest().is_pure = true;
        X86Operand::Reg(result)
    }

    /// Appends an instruction that reads and writes its first operand, which starts as a copy of
    /// `first`.
    pub fn update(
        &mut self,
        form: &'static InstructionForm,
        first: X86Operand,
        args: &[X86Operand],
    ) -> X86Operand {
        let first = self.in_register(first);
        let result = self.result_of(form);
        self.push(
            form,
            Some(Operand::reg_def(result)),
            args,
            &[Operand::reg_use(first)],
            Prefix::None,
        );
        let inst = self.newest();
        inst.operands[0] = Operand::reg_reuse_def(result, inst.operands.len() - 1);
        inst.is_pure = true;
        X86Operand::Reg(result)
    }

    fn newest(&mut self) -> &mut X86Inst {
        self.insts.last_mut().expect("an instruction has just been pushed")
    }

    /// Appends an instruction that writes no register.
    pub fn effect(&mut self, form: &'static InstructionForm, args: &[X86Operand]) {
        self.push(form, None, args, &[], Prefix::None);
    }

    /// As [`Self::op`], under a mask register.
    pub fn masked_op(
        &mut self,
        form: &'static InstructionForm,
        prefix: Prefix,
        mask: X86Operand,
        args: &[X86Operand],
    ) -> X86Operand {
        let mask = self.in_register(mask);
        let result = self.result_of(form);
        self.push(form, Some(Operand::reg_def(result)), args, &[Operand::reg_use(mask)], prefix);
        X86Operand::Reg(result)
    }

    /// Appends an instruction. `result` is its first operand, and `args` follow. The `unnamed`
    /// operands are implicit: they come last, and have no part in the encoding.
    pub fn push(
        &mut self,
        form: &'static InstructionForm,
        result: Option<Operand>,
        args: &[X86Operand],
        unnamed: &[Operand],
        prefix: Prefix,
    ) {
        let form = self.at_level(form);
        let mut operands: SmallVec<_> = result.into_iter().collect();
        let mut all: SmallVec<[X86Operand; 4]> =
            result.iter().map(|result| X86Operand::Reg(result.vreg())).collect();
        debug_assert_eq!(form.slots.iter().flatten().count(), all.len() + args.len(), "{form:?}");
        for (&arg, &slot) in args.iter().zip(form.slots[all.len()..].iter().flatten()) {
            all.push(match (arg, slot) {
                (X86Operand::Int(_), OperandSlot::Immediate(_)) => arg,
                (
                    X86Operand::At(address),
                    OperandSlot::Memory { .. } | OperandSlot::Register { or_memory: true, .. },
                ) => {
                    if let AddressBase::Reg(base) = address.base {
                        operands.push(Operand::reg_use(base));
                    }
                    operands.extend(address.index.map(|(index, _)| Operand::reg_use(index)));
                    arg
                }
                _ => {
                    let reg = self.in_register(arg);
                    assert_eq!(reg.class(), slot.class(), "{form:?}");
                    // A value that has been spilled can be read where it lies.
                    let may_be_spilled = result.is_some()
                        && reg.class() != RegClass::Vector
                        && matches!(slot, OperandSlot::Register { or_memory: true, .. });
                    let constraint = if may_be_spilled {
                        OperandConstraint::Any
                    } else {
                        OperandConstraint::Reg
                    };
                    operands.push(Operand::new(
                        reg,
                        constraint,
                        OperandKind::Use,
                        OperandPos::Early,
                    ));
                    X86Operand::Reg(reg)
                }
            });
        }
        operands.extend_from_slice(unnamed);
        let action = Action::Plain { form, args: all, prefix };
        self.insts.push(X86Inst { action, operands, is_pure: false });
    }

    /// Pins the last register that the newest instruction reads to a physical register.
    pub fn fix_last_arg(&mut self, place: PReg) {
        let operands = self.insts.last_mut().into_iter().flat_map(|inst| &mut inst.operands);
        let last = operands
            .rev()
            .find(|operand| operand.kind() == OperandKind::Use)
            .expect("it reads a register");
        *last = Operand::reg_fixed_use(last.vreg(), place);
    }

    /// Appends an instruction that is not an ordinary one.
    pub fn act(&mut self, action: Action, operands: &[Operand]) {
        self.insts.push(X86Inst { action, operands: operands.into(), is_pure: false });
    }

    pub fn label(&mut self) -> X86Label {
        self.labels.push(None);
        X86Label(self.labels.len() - 1)
    }

    /// Starts the label's block, and returns its parameters.
    pub fn start(
        &mut self,
        label: X86Label,
        params: impl IntoIterator<Item = RegClass>,
    ) -> Vec<X86Operand> {
        self.labels[label.0] = Some(Block::new(self.blocks.len()));
        let params: Vec<VReg> = params.into_iter().map(|class| self.fresh(class)).collect();
        let values = params.iter().copied().map(X86Operand::Reg).collect();
        let insts = self.insts.len()..self.insts.len();
        self.blocks.push(BlockData {
            insts,
            params,
            is_cold: self.is_cold,
            ..BlockData::default()
        });
        values
    }

    /// Ends the block. A branch must be the only way to its successors, since the allocator needs a
    /// place for moves on each edge.
    pub fn end(&mut self, action: Action, successors: &[X86Label]) {
        self.act(action, &[]);
        let block = Block::new(self.blocks.len() - 1);
        self.blocks[block.index()].insts.end = self.insts.len();
        self.edges.extend(successors.iter().map(|&label| (block, label)));
    }

    pub fn jump(&mut self, to: X86Label, args: &[X86Operand]) {
        let args = args.iter().map(|&arg| self.in_register(arg)).collect();
        self.end(Action::Jump(args), &[to]);
    }

    /// Branches, and continues where the condition holds. Returns the label of the other side.
    pub fn when(&mut self, condition: FlagCondition) -> X86Label {
        let [yes, no] = [self.label(), self.label()];
        self.end(Action::Branch(condition), &[yes, no]);
        self.start(yes, []);
        no
    }

    /// Jumps if the condition holds, and otherwise continues.
    pub fn jump_if(&mut self, condition: FlagCondition, to: X86Label, args: &[X86Operand]) {
        let otherwise = self.when(condition);
        self.jump(to, args);
        self.start(otherwise, []);
    }

    /// Links the blocks, now that all labels have been started.
    pub fn finish(mut self) -> Self {
        for (from, label) in std::mem::take(&mut self.edges) {
            let to = self.labels[label.0].expect("every label that is reached is started");
            self.blocks[from.index()].successors.push(to);
            self.blocks[to.index()].predecessors.push(from);
        }
        self.remove_dead();
        self
    }

    /// Removes the pure instructions whose results nothing reads.
    fn remove_dead(&mut self) {
        let mut is_read = vec![false; self.reg_count];
        let mut is_kept = vec![true; self.insts.len()];
        for (inst, is_kept) in self.insts.iter().zip(&mut is_kept).rev() {
            *is_kept = !inst.is_pure || is_read[inst.operands[0].vreg().vreg()];
            if *is_kept {
                for value in inst.inputs() {
                    is_read[value.vreg()] = true;
                }
            }
        }
        let mut end = 0;
        for block in &mut self.blocks {
            let start = end;
            end += is_kept[block.insts.clone()].iter().filter(|&&is_kept| is_kept).count();
            block.insts = start..end;
        }
        let mut is_kept = is_kept.into_iter();
        self.insts.retain(|_| is_kept.next() == Some(true));
    }
}

impl X86Inst {
    /// Returns the registers that the instruction reads, or passes to a block.
    pub fn inputs(&self) -> impl Iterator<Item = VReg> {
        let uses = self.operands.iter().filter(|operand| operand.kind() == OperandKind::Use);
        let passed: &[VReg] = if let Action::Jump(args) = &self.action { args } else { &[] };
        uses.map(|operand| operand.vreg()).chain(passed.iter().copied())
    }
}
