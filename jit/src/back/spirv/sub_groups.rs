//! Writes the operations on a sub-group.

use spirv::{Capability, GroupOperation, MemorySemantics as Semantics, Op as S, Scope};

use super::assembler::{Section, SpirVId};
use super::function::SpirVWriter;
use crate::ir::{Binary, Inst, ShuffleMode, SubGroupOp, Type};

/// What a module with sub-group operations has declared for them.
pub struct SubGroupGlobals {
    pub size: u32,
    /// The variable that holds the sub-group's index in its group.
    pub index: SpirVId,
}

impl SpirVWriter<'_> {
    pub fn sub_group(&mut self, op: SubGroupOp, width: u8, inst: &Inst) {
        let scope = self.out.word(Scope::Subgroup as u32);
        let args = self.all(&inst.args);
        let id = match op {
            SubGroupOp::Lane => self.lane(),
            SubGroupOp::Ballot => self.ballot(scope, args[0], self.function.ty(inst.result())),
            SubGroupOp::Shuffle(mode) => {
                self.out.require(Capability::GroupNonUniformShuffle);
                let instruction = match mode {
                    ShuffleMode::Index => S::GroupNonUniformShuffle,
                    ShuffleMode::Xor => S::GroupNonUniformShuffleXor,
                    ShuffleMode::Up | ShuffleMode::Down => unreachable!("SPIR-V gets no `{op}`"),
                };
                self.op(instruction, Type::I32, &[scope, args[0], args[1]])
            }
            SubGroupOp::Reduce(combine) if u32::from(width) < self.sub_groups().size => {
                self.out.require(Capability::GroupNonUniformClustered);
                let clustered = GroupOperation::ClusteredReduce as u32;
                let width = self.out.word(width.into());
                self.combine(combine, &[scope, clustered, args[0], width])
            }
            SubGroupOp::Reduce(combine) => {
                self.combine(combine, &[scope, GroupOperation::Reduce as u32, args[0]])
            }
            SubGroupOp::Scan(combine) => {
                self.combine(combine, &[scope, GroupOperation::InclusiveScan as u32, args[0]])
            }
            SubGroupOp::Barrier { global } => return self.sub_group_barrier(scope, global),
            SubGroupOp::Size | SubGroupOp::DefaultSize | SubGroupOp::Index => {
                unreachable!("`{op}` has been lowered")
            }
        };
        self.set(inst.result(), id);
    }

    /// Returns the local id in a flat group, given the driver's. Vulkan does not say how ids map to
    /// sub-groups. Where all sub-groups are full, the id is therefore made from the lane.
    pub fn flat_local_id(&mut self, drivers_id: SpirVId) -> SpirVId {
        let &SubGroupGlobals { size, index } = self.sub_groups();
        let index = self.op(S::Load, Type::I32, &[index]);
        let first = self.op_imm(S::IMul, Type::I32, index, size.into());
        let lane = self.lane();
        let from_lane = self.op(S::IAdd, Type::I32, &[first, lane]);
        let rest = self.op_imm(S::UMod, Type::I32, self.shared.group_size[0], size.into());
        let zero = self.out.word(0);
        let are_full = self.op(S::IEqual, Type::Bool, &[rest, zero]);
        self.op(S::Select, Type::I32, &[are_full, from_lane, drivers_id])
    }

    fn sub_groups(&self) -> &SubGroupGlobals {
        self.shared.sub_groups.as_ref().expect("the kernel uses sub-groups")
    }

    pub fn lane(&mut self) -> SpirVId {
        let variable = self.shared.lane.expect("the lane is declared");
        self.op(S::Load, Type::I32, &[variable])
    }

    fn ballot(&mut self, scope: SpirVId, vote: SpirVId, ty: Type) -> SpirVId {
        self.out.require(Capability::GroupNonUniformBallot);
        let word = self.out.scalar(Type::I32);
        let four = self.out.declare_type(S::TypeVector, &[word, 4]);
        let words = self.out.define(Section::Body, S::GroupNonUniformBallot, four, &[scope, vote]);
        if ty == Type::I32 {
            return self.op(S::CompositeExtract, ty, &[words, 0]);
        }
        let two = self.out.declare_type(S::TypeVector, &[word, 2]);
        let low = self.out.define(Section::Body, S::VectorShuffle, two, &[words, words, 0, 1]);
        self.op(S::Bitcast, ty, &[low])
    }

    fn combine(&mut self, combine: Binary, operands: &[u32]) -> SpirVId {
        self.out.require(Capability::GroupNonUniformArithmetic);
        let instruction = match combine {
            Binary::Add => S::GroupNonUniformIAdd,
            Binary::Mul => S::GroupNonUniformIMul,
            Binary::UMin => S::GroupNonUniformUMin,
            Binary::UMax => S::GroupNonUniformUMax,
            Binary::SMin => S::GroupNonUniformSMin,
            Binary::SMax => S::GroupNonUniformSMax,
            Binary::And => S::GroupNonUniformBitwiseAnd,
            Binary::Or => S::GroupNonUniformBitwiseOr,
            Binary::Xor => S::GroupNonUniformBitwiseXor,
            _ => unreachable!("`{combine}` is made of shuffles"),
        };
        self.op(instruction, Type::I32, operands)
    }

    fn sub_group_barrier(&mut self, scope: SpirVId, global: bool) {
        let mut semantics = Semantics::ACQUIRE_RELEASE
            | Semantics::MAKE_AVAILABLE
            | Semantics::MAKE_VISIBLE
            | Semantics::WORKGROUP_MEMORY;
        semantics.set(Semantics::UNIFORM_MEMORY, global);
        let semantics = self.out.word(semantics.bits());
        // lavapipe counts any control barrier as one of the group's, and so loses step if only some
        // sub-groups reach it. Its lanes always run together.
        if self.shared.target.lavapipe {
            self.emit(S::MemoryBarrier, &[scope, semantics]);
        } else {
            self.emit(S::ControlBarrier, &[scope, scope, semantics]);
        }
    }
}
