//! Register allocation: describes the code and the machine to `regalloc2`. Vector registers are its
//! class `Float`, and mask registers its class `Vector`.

use regalloc2::{
    Algorithm, Block, Inst, InstRange, MachineEnv, Operand, Output, PReg, PRegSet, RegAllocError,
    RegClass, RegallocOptions, VReg,
};

use super::SimdLevel;
use super::code::{Action, X86Code};

pub const RAX: PReg = PReg::new(0, RegClass::Int);
pub const RDX: PReg = PReg::new(2, RegClass::Int);
pub const RDI: PReg = PReg::new(7, RegClass::Int);
pub const YMM15: PReg = PReg::new(15, RegClass::Float);
pub const K7: PReg = PReg::new(7, RegClass::Vector);

pub const SLOT_BYTES: i32 = 8;

/// Returns the allocatable registers of each class. `rsp` and `rbp` are reserved, and `k0` cannot
/// mask.
fn registers(level: SimdLevel) -> [PRegSet; 3] {
    let (vectors, masks) = if level == SimdLevel::Avx512 { (0..32, 1..8) } else { (0..16, 0..0) };
    [
        (0..4).chain(6..16).map(|number| PReg::new(number, RegClass::Int)).collect(),
        vectors.map(|number| PReg::new(number, RegClass::Float)).collect(),
        masks.map(|number| PReg::new(number, RegClass::Vector)).collect(),
    ]
}

pub fn run(code: &X86Code) -> Result<Output, RegAllocError> {
    let machine = MachineEnv {
        preferred_regs_by_class: registers(code.level),
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions {
        verbose_log: false,
        validate_ssa: cfg!(debug_assertions),
        algorithm: Algorithm::Ion,
    };
    regalloc2::run(code, &machine, &options)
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
