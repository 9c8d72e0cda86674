//! Describes the code and the machine in `regalloc2`'s terms, so that its checker can verify an
//! allocation. Vector registers are its class `Float`, and mask registers its class `Vector`.

use regalloc2::checker::Checker;
use regalloc2::{Block, Inst, InstRange, MachineEnv, Operand, Output, PRegSet, RegClass, VReg};

use super::SLOT_BYTES;
use super::registers::{CLASSES, allocatable, each, physical};
use crate::back::cpu::x86::SimdLevel;
use crate::back::cpu::x86::code::{Action, X86Code};

fn registers(level: SimdLevel) -> [PRegSet; 3] {
    CLASSES.map(|class| each(allocatable(level, class)).map(physical).collect())
}

fn machine(code: &X86Code) -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: registers(code.level),
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

/// Panics unless each instruction finds its operands where the allocation says.
pub fn check(code: &X86Code, places: &Output) {
    let machine = machine(code);
    let mut checker = Checker::new(code, &machine);
    checker.prepare(places);
    if let Err(errors) = checker.run() {
        panic!("the allocation of registers is wrong: {errors:?}");
    }
}

impl regalloc2::Function for X86Code {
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
            Action::Call(_) => {
                registers(self.level).into_iter().fold(PRegSet::empty(), |all, class| all | class)
            }
            _ => PRegSet::empty(),
        }
    }

    fn num_vregs(&self) -> usize {
        self.reg_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Float { (self.vector_bytes() / SLOT_BYTES) as usize } else { 1 }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
