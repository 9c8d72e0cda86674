//! Lays out a function and writes its bytes: first its constants, then its usual blocks, then the
//! cold ones.
//!
//! From `rsp` up, a frame holds the temporary area, the spill slots, padding,
//! `rbp`, the return address and the caller's temporary area.

use iced_x86::{Code as Opcode, Encoder, IcedError, Instruction, MemoryOperand, OpKind, Register};
use regalloc2::{Allocation, Block, Edit, InstOrEdit, Output, RegClass};

use super::SimdLevel;
use super::allocate::SLOT_BYTES;
use super::code::{
    Action, AddressBase, FlagCondition, Prefix, X86Address, X86Code, X86Operand, aligned,
};
use super::form::{InstructionForm, OperandSlot};
use crate::back::cpu::image::TextSection;

/// The callee-saved registers that a kernel must preserve for the driver, besides `rbp`.
const CALLEE_SAVED: [Register; 5] =
    [Register::RBX, Register::R12, Register::R13, Register::R14, Register::R15];

/// The stack that the return address, `rbp`, [`CALLEE_SAVED`] and padding take.
const FRAME_OVERHEAD: u32 = 128;

const PAGE: usize = 4096;
const FETCHED_BYTES: usize = 32;
const TRAP: u8 = 0xcc;

type EncodeResult = Result<(), IcedError>;

/// Encodes the instructions of one function.
struct X86Encoder {
    encoder: Encoder,
    level: SimdLevel,
    /// The offset of the next instruction in the text.
    position: usize,
    /// The offset of the function's constants in the text.
    constants: usize,
    /// The offset from `rsp` of the spill slots.
    spills: i32,
    /// Where each jump ends, and the block that it leads to.
    jumps: Vec<(usize, usize)>,
}

/// Appends a function to the text. `places` is the result of register allocation.
pub fn append(
    text: &mut TextSection,
    code: &X86Code,
    places: &Output,
    is_kernel: bool,
) -> EncodeResult {
    let constants = text.code.len().next_multiple_of(64);
    text.code.resize(constants, TRAP);
    text.code.extend(&code.constants);
    let entry = text.code.len().next_multiple_of(64);
    text.code.resize(entry, TRAP);
    let level = code.level;
    let align = code.vector_bytes();
    let spills = aligned(code.temporary_bytes, align);
    let frame_bytes = aligned(spills + places.num_spillslots as i32 * SLOT_BYTES, align);
    let mut this = X86Encoder {
        encoder: Encoder::new(64),
        level,
        position: entry,
        constants,
        spills,
        jumps: Vec::new(),
    };
    this.enter(frame_bytes, align, is_kernel)?;

    let targets = jump_targets(code, places);
    let mut order: Vec<usize> =
        (0..code.blocks.len()).filter(|&block| targets[block] == block).collect();
    order.sort_by_key(|&block| code.blocks[block].is_cold);
    let mut starts = vec![0; code.blocks.len()];
    let mut callee_bytes = 0;
    for (index, &block) in order.iter().enumerate() {
        if code.blocks[block].successors.iter().any(|to| targets[to.index()] == block) {
            this.align_loop();
        }
        starts[block] = this.position;
        let successor = |index: usize| targets[code.blocks[block].successors[index].index()];
        let next = order.get(index + 1).copied();
        for step in places.block_insts_and_edits(code, Block::new(block)) {
            let inst = match step {
                InstOrEdit::Inst(inst) => inst,
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    this.copy(from, to)?;
                    continue;
                }
            };
            match code.insts[inst.index()].action {
                Action::Plain { form, ref args, prefix } => {
                    this.plain(form, args, prefix, places.inst_allocs(inst))?
                }
                Action::Enter => {}
                Action::Call(callee) => {
                    callee_bytes = callee_bytes.max(text.stack_bytes[callee.index()]);
                    this.put(Instruction::with_branch(
                        Opcode::Call_rel32_64,
                        text.offsets[callee.index()].into(),
                    )?)?;
                }
                Action::Jump(_) => this.go_on(successor(0), next)?,
                Action::Branch(condition) => {
                    let is_negated = Some(successor(0)) == next;
                    this.jump(
                        conditional_jumps(condition)[usize::from(is_negated)],
                        successor(is_negated.into()),
                    )?;
                    this.go_on(successor((!is_negated).into()), next)?;
                }
                Action::Return => this.leave(is_kernel)?,
                Action::Trap => this.put(Instruction::with(Opcode::Ud2))?,
            }
        }
    }
    text.code.extend(this.encoder.take_buffer());
    for (end, block) in this.jumps {
        text.code[end - 4..end]
            .copy_from_slice(&(starts[block].wrapping_sub(end) as u32).to_le_bytes());
    }
    text.offsets.push(entry as u32);
    text.stack_bytes.push(callee_bytes.saturating_add(frame_bytes as u32 + FRAME_OVERHEAD));
    Ok(())
}

/// Returns for each block the block that a jump to it should go to: itself, or its final successor
/// if it only jumps.
fn jump_targets(code: &X86Code, places: &Output) -> Vec<usize> {
    let mut targets: Vec<usize> = (0..code.blocks.len()).collect();
    let last = |targets: &[usize], mut block: usize| {
        while targets[block] != block {
            block = targets[block];
        }
        block
    };
    for (index, block) in code.blocks.iter().enumerate().skip(1).rev() {
        if let [to] = block.successors[..]
            && places.block_insts_and_edits(code, Block::new(index)).nth(1).is_none()
        {
            targets[index] = last(&targets, to.index());
        }
    }
    (0..targets.len()).map(|block| last(&targets, block)).collect()
}

/// Returns the jump that is taken if the condition holds, and the one that is taken if it does not.
fn conditional_jumps(condition: FlagCondition) -> [Opcode; 2] {
    match condition {
        FlagCondition::Equal => [Opcode::Je_rel32_64, Opcode::Jne_rel32_64],
        FlagCondition::NotEqual => [Opcode::Jne_rel32_64, Opcode::Je_rel32_64],
        FlagCondition::Below => [Opcode::Jb_rel32_64, Opcode::Jae_rel32_64],
        FlagCondition::BelowOrEqual => [Opcode::Jbe_rel32_64, Opcode::Ja_rel32_64],
        FlagCondition::Above => [Opcode::Ja_rel32_64, Opcode::Jbe_rel32_64],
        FlagCondition::AboveOrEqual => [Opcode::Jae_rel32_64, Opcode::Jb_rel32_64],
        FlagCondition::Less => [Opcode::Jl_rel32_64, Opcode::Jge_rel32_64],
        FlagCondition::LessOrEqual => [Opcode::Jle_rel32_64, Opcode::Jg_rel32_64],
    }
}

/// Returns the allocated register, in the size of `first`.
fn sized(first: Register, place: Allocation) -> Register {
    let number = place.as_reg().expect("a register was asked for").hw_enc() as u32;
    // `ah` to `bh` lie between `bl` and `spl`.
    first + if first == Register::AL && number >= 4 { number + 4 } else { number }
}

fn on_stack(offset: i32) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RSP, offset.into())
}

impl X86Encoder {
    fn put(&mut self, instruction: Instruction) -> EncodeResult {
        self.position += self.encoder.encode(&instruction, self.position as u64)?;
        Ok(())
    }

    /// Pads with no-ops to the start of a loop. A short loop is quickest if the processor fetches
    /// it in one piece.
    fn align_loop(&mut self) {
        const NOP: [u8; 4] = [0x66, 0x66, 0x66, 0x90];
        let start = self.position.next_multiple_of(FETCHED_BYTES);
        // Any suffix of `NOP` is a shorter no-op.
        for at in self.position..start {
            self.encoder.write_u8(NOP[at % NOP.len()]);
        }
        self.position = start;
    }

    /// Writes the function's prologue.
    fn enter(&mut self, frame_bytes: i32, align: i32, is_kernel: bool) -> EncodeResult {
        let saved: &[Register] = if is_kernel { &CALLEE_SAVED } else { &[] };
        for &register in saved.iter().chain(&[Register::RBP]) {
            self.put(Instruction::with1(Opcode::Push_r64, register)?)?;
        }
        self.put(Instruction::with2(Opcode::Mov_r64_rm64, Register::RBP, Register::RSP)?)?;
        self.put(Instruction::with2(Opcode::And_rm64_imm8, Register::RSP, -align)?)?;
        self.put(Instruction::with2(Opcode::Sub_rm64_imm32, Register::RSP, frame_bytes)?)?;
        // Touching each page from the top down keeps a large frame from reaching past the stack's
        // guard page.
        for offset in (0..frame_bytes).step_by(PAGE).rev() {
            self.put(Instruction::with2(Opcode::Mov_rm32_r32, on_stack(offset), Register::EAX)?)?;
        }
        Ok(())
    }

    /// Writes the function's epilogue.
    fn leave(&mut self, is_kernel: bool) -> EncodeResult {
        self.put(Instruction::with(Opcode::Leaveq))?;
        if is_kernel {
            for register in CALLEE_SAVED.into_iter().rev() {
                self.put(Instruction::with1(Opcode::Pop_r64, register)?)?;
            }
            self.put(Instruction::with(Opcode::VEX_Vzeroupper))?;
        }
        self.put(Instruction::with(Opcode::Retnq))
    }

    fn jump(&mut self, opcode: Opcode, block: usize) -> EncodeResult {
        self.put(Instruction::with_branch(opcode, self.position as u64)?)?;
        self.jumps.push((self.position, block));
        Ok(())
    }

    /// Jumps to a block, unless that is the next one.
    fn go_on(&mut self, block: usize, next: Option<usize>) -> EncodeResult {
        if Some(block) == next { Ok(()) } else { self.jump(Opcode::Jmp_rel32_64, block) }
    }

    fn spilled(&self, place: Allocation) -> Option<MemoryOperand> {
        place.as_stack().map(|slot| on_stack(self.spills + slot.index() as i32 * SLOT_BYTES))
    }

    /// Writes a move that the allocator has asked for.
    fn copy(&mut self, from: Allocation, to: Allocation) -> EncodeResult {
        let register = from.as_reg().or(to.as_reg()).expect("no move is within the stack");
        let (first, load, store) = match register.class() {
            RegClass::Int => (Register::RAX, Opcode::Mov_r64_rm64, Opcode::Mov_rm64_r64),
            RegClass::Vector => (Register::K0, Opcode::VEX_Kmovw_kr_km16, Opcode::VEX_Kmovw_m16_kr),
            RegClass::Float if self.level == SimdLevel::Avx512 => (
                Register::ZMM0,
                Opcode::EVEX_Vmovaps_zmm_k1z_zmmm512,
                Opcode::EVEX_Vmovaps_zmmm512_k1z_zmm,
            ),
            RegClass::Float => {
                (Register::YMM0, Opcode::VEX_Vmovaps_ymm_ymmm256, Opcode::VEX_Vmovaps_ymmm256_ymm)
            }
        };
        self.put(match (self.spilled(from), self.spilled(to)) {
            (Some(from), _) => Instruction::with2(load, sized(first, to), from),
            (_, Some(to)) => Instruction::with2(store, to, sized(first, from)),
            _ => Instruction::with2(load, sized(first, to), sized(first, from)),
        }?)
    }

    /// Encodes a memory operand. `next` gives the allocation of each of its registers.
    fn memory(
        &self,
        address: X86Address,
        slot: OperandSlot,
        next: &mut impl FnMut() -> Allocation,
    ) -> MemoryOperand {
        let (base, start) = match address.base {
            AddressBase::Reg(_) => (sized(Register::RAX, next()), 0),
            AddressBase::Temporaries => (Register::RSP, 0),
            AddressBase::CallersTemporaries => (Register::RBP, 16),
            AddressBase::Constants => (Register::RIP, self.constants as i64),
        };
        let first_index = if let OperandSlot::Memory { first_index } = slot {
            first_index
        } else {
            Register::RAX
        };
        let (index, scale) = address
            .index
            .map_or((Register::None, 1), |(_, scale)| (sized(first_index, next()), scale));
        let offset = start + i64::from(address.offset);
        // As a base, `r13` needs a displacement, with which `lea` takes twice as long.
        let is_plain_sum =
            scale == 1 && offset == 0 && (Register::RAX..=Register::R15).contains(&index);
        let [base, index] =
            if is_plain_sum && base == Register::R13 { [index, base] } else { [base, index] };
        MemoryOperand::with_base_index_scale_displ_size(
            base,
            index,
            scale.into(),
            offset,
            (offset != 0).into(),
        )
    }

    /// Encodes an ordinary instruction.
    fn plain(
        &mut self,
        form: &InstructionForm,
        args: &[X86Operand],
        prefix: Prefix,
        places: &[Allocation],
    ) -> EncodeResult {
        let is_avx512 = self.level == SimdLevel::Avx512;
        if prefix == Prefix::Gather {
            let result = sized(Register::XMM0, places[0]);
            let xor = if is_avx512 {
                Opcode::EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32
            } else {
                Opcode::VEX_Vpxor_xmm_xmm_xmmm128
            };
            self.put(Instruction::with3(xor, result, result, result)?)?;
        }
        let mut instruction = Instruction::default();
        instruction.set_code(form.code);
        instruction.set_has_lock_prefix(prefix == Prefix::Lock);
        let mut places = places.iter();
        let mut next = || *places.next().expect("each register is an operand");
        for ((position, &arg), &slot) in (0..).zip(args).zip(form.slots.iter().flatten()) {
            let memory = match (arg, slot) {
                (X86Operand::At(address), _) => self.memory(address, slot, &mut next),
                (X86Operand::Int(int), OperandSlot::Immediate(kind)) => {
                    instruction.set_op_kind(position, kind);
                    instruction.set_immediate_i64(position, int);
                    continue;
                }
                (_, OperandSlot::Register { first, .. }) => {
                    let place = next();
                    let Some(memory) = self.spilled(place) else {
                        instruction.set_op_register(position, sized(first, place));
                        continue;
                    };
                    memory
                }
                _ => unreachable!("{arg:?} does not fit {form:?}"),
            };
            instruction.set_op_kind(position, OpKind::Memory);
            instruction.set_memory_base(memory.base);
            instruction.set_memory_index(memory.index);
            instruction.set_memory_index_scale(memory.scale);
            instruction.set_memory_displacement64(memory.displacement as u64);
            instruction.set_memory_displ_size(if memory.base == Register::RIP {
                8
            } else {
                memory.displ_size
            });
        }
        if is_avx512 && matches!(prefix, Prefix::Masked | Prefix::Zeroing | Prefix::Gather) {
            instruction.set_op_mask(sized(Register::K0, next()));
            instruction.set_zeroing_masking(prefix == Prefix::Zeroing);
        }
        self.put(instruction)
    }
}
