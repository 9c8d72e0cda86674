//! Describes the code and the registers to `regalloc2`. Vectors are its class `Float`.

use regalloc2::{
    Algorithm, Block, Inst, InstRange, MachineEnv, Operand, Output, PReg, PRegSet, RegAllocError, RegClass,
    RegallocOptions, VReg,
};

use super::code::{Action, Code, VECTOR_BYTES};

pub const RAX: PReg = PReg::new(0, RegClass::Int);
pub const RDX: PReg = PReg::new(2, RegClass::Int);
pub const RDI: PReg = PReg::new(7, RegClass::Int);
pub const YMM15: PReg = PReg::new(15, RegClass::Float);

pub const SLOT_BYTES: i32 = 8;

/// All but `rsp` and `rbp`.
fn registers(class: RegClass) -> PRegSet {
    (0..16)
        .filter(|number| class == RegClass::Float || ![4, 5].contains(number))
        .map(|number| PReg::new(number, class))
        .collect()
}

pub fn run(code: &Code) -> Result<Output, RegAllocError> {
    let machine = MachineEnv {
        preferred_regs_by_class: [registers(RegClass::Int), registers(RegClass::Float), PRegSet::empty()],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options =
        RegallocOptions { verbose_log: false, validate_ssa: cfg!(debug_assertions), algorithm: Algorithm::Ion };
    regalloc2::run(code, &machine, &options)
}

impl regalloc2::Function for Code {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.blocks[block.index()].insts;
        InstRange::new(Inst::new(insts.start), Inst::new(insts.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(self.insts[inst.index()].action, Action::Return | Action::Trap)
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.insts[inst.index()].action, Action::Jump(_) | Action::Branch(_))
    }

    fn branch_blockparams(&self, _: Block, inst: Inst, _: usize) -> &[VReg] {
        if let Action::Jump(args) = &self.insts[inst.index()].action { args } else { &[] }
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        match self.insts[inst.index()].action {
            Action::Call(_) => registers(RegClass::Int) | registers(RegClass::Float),
            _ => PRegSet::empty(),
        }
    }

    fn num_vregs(&self) -> usize {
        self.reg_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { (VECTOR_BYTES / SLOT_BYTES) as usize }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
