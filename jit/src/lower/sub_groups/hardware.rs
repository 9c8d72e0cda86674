//! Turns each sub-group operation into the hardware's own, with the arithmetic for clusters.
//!
//! A reduction or a scan that the hardware lacks is a tree of shuffles. Floats never use a GPU's
//! own reductions, whose order is unspecified.

use petrary_target::layout::Layout;
use petrary_target::target::{CodeFormat, TargetSpec};
use smallvec::smallvec;

use super::emulate::shuffle_source;
use crate::ir::{
    Binary, Builder, Compare, Function, HardwareQuery, Op, ShuffleMode, Signature, SubGroupOp,
    Type, Unary, Value, Values,
};

/// The first PTX architecture with `redux.sync`.
const SM_WITH_REDUCTIONS: u32 = 80;

/// Writes the operations of one kernel.
pub struct WarpWriter<'a> {
    target: &'a TargetSpec,
    /// The widest operation.
    size: u32,
    /// The most lanes that the hardware may run together.
    hardware_size: u32,
    /// The size of the groups as the driver gets them, if it is known.
    group_size: Option<[u32; 3]>,
    /// The number of dimensions in which those groups may have several work-items.
    dimensions: u8,
}

/// The work-items that take part in an operation.
#[derive(Clone, Copy)]
struct Members {
    /// The operand that names them.
    operand: Value,
    /// Whether all the work-items that exist in the sub-group take part.
    are_together: bool,
    /// Whether the sub-group is also known not to be partial.
    are_all: bool,
}

impl<'a> WarpWriter<'a> {
    pub fn new(signature: &Signature, layout: &Layout, size: u32, target: &'a TargetSpec) -> Self {
        let group_size =
            if signature.non_uniform_groups { None } else { signature.required_group_size };
        let hardware_size =
            if target.runs_groups_on_threads() { size } else { target.sub_groups.hardware_size };
        let dimensions = if layout.flat_groups { 1 } else { 3 };
        Self { target, size, hardware_size, group_size, dimensions }
    }

    /// Returns the operand for operations that the whole sub-group reaches, and computes it at the
    /// start of the kernel if necessary.
    pub fn write_entry_members(&self, function: &mut Function) -> Value {
        if !self.target.needs_member_masks() || self.has_no_partial_sub_group() {
            return function.constant(Type::I32, u64::MAX);
        }
        let mut members = None;
        Builder::rewrite(function, &mut |b, _| {
            members.get_or_insert_with(|| self.existing_lanes(b));
            None
        });
        members.expect("a function has an instruction")
    }

    fn has_no_partial_sub_group(&self) -> bool {
        self.group_size.is_some_and(|size| {
            size.into_iter().fold(1, u32::wrapping_mul).is_multiple_of(self.size)
        })
    }

    /// Returns the mask of the warp's lanes that lie within the group.
    fn existing_lanes(&self, b: &mut Builder) -> Value {
        let mut items = b.constant(Type::I32, 1);
        for dimension in 0..self.dimensions {
            let size = self.group_size(b, dimension);
            items = b.binary(Binary::Mul, items, size);
        }
        let linear_id = self.linear_id(b);
        let last_of_warp = b.binary_imm(Binary::Or, linear_id, 31);
        let end_of_warp = b.binary_imm(Binary::Add, last_of_warp, 1);
        let beyond = b.binary(Binary::Sub, end_of_warp, items);
        let missing = b.binary_imm(Binary::SMax, beyond, 0);
        let all = b.constant(Type::I32, u64::MAX);
        b.binary(Binary::UShr, all, missing)
    }

    fn group_size(&self, b: &mut Builder, dimension: u8) -> Value {
        match self.group_size {
            Some(size) => b.constant(Type::I32, size[usize::from(dimension)].into()),
            None => b.value(Op::Hardware(HardwareQuery::GroupSize, dimension), &[], Type::I32),
        }
    }

    fn linear_id(&self, b: &mut Builder) -> Value {
        let mut linear_id = b.constant(Type::I32, 0);
        for dimension in (0..self.dimensions).rev() {
            if self.group_size.is_none_or(|size| size[usize::from(dimension)] > 1) {
                let size = self.group_size(b, dimension);
                let id = b.value(Op::Hardware(HardwareQuery::LocalId, dimension), &[], Type::I32);
                let row_start = b.binary(Binary::Mul, linear_id, size);
                linear_id = b.binary(Binary::Add, row_start, id);
            }
        }
        linear_id
    }

    /// Replaces every sub-group operation. On a GPU, each convergent one ends in its members.
    pub fn write_operations(&self, function: &mut Function, entry_members: Value) {
        Builder::rewrite(function, &mut |b, inst| {
            let Op::SubGroup { op, width } = inst.op else { return None };
            let is_tracked = op.is_convergent() && !self.target.runs_groups_on_threads();
            let operand = if is_tracked { inst.args.pop()? } else { entry_members };
            let are_together = is_tracked && operand == entry_members;
            let are_all = are_together && self.has_no_partial_sub_group();
            let members = Members { operand, are_together, are_all };
            Some(self.operation(b, op, width.into(), &inst.args, members))
        });
    }

    fn operation(
        &self,
        b: &mut Builder,
        op: SubGroupOp,
        width: u32,
        args: &[Value],
        members: Members,
    ) -> Values {
        smallvec![match op {
            SubGroupOp::Lane => {
                let lane = self.lane(b);
                self.modulo(b, lane, width)
            }
            SubGroupOp::Index => {
                let mut linear_id = self.linear_id(b);
                if self.target.runs_groups_on_threads() && width == self.size {
                    // In this form, the CPU's back end sees that all lanes agree.
                    let lane = self.lane(b);
                    linear_id = b.binary(Binary::Sub, linear_id, lane);
                }
                b.binary_imm(Binary::UDiv, linear_id, width.into())
            }
            SubGroupOp::Ballot => {
                let bits = self.cluster_ballot(b, args[0], width, members);
                b.resize(bits, Type::I64, false)
            }
            SubGroupOp::Shuffle(mode) => self.shuffle(b, (mode, width), args[0], args[1], members),
            SubGroupOp::Reduce(combine) | SubGroupOp::Scan(combine) => {
                if self.has_instruction(op, combine, b.ty(args[0]), width) {
                    let warp = Op::Warp { op, width: width as u8 };
                    b.value(warp, &[args[0], members.operand], b.ty(args[0]))
                } else {
                    let is_scan = matches!(op, SubGroupOp::Scan(_));
                    self.tree(b, ShuffleTree { combine, is_scan, width }, args[0], members)
                }
            }
            SubGroupOp::Barrier { .. } => {
                b.effect(self.whole(op), &[members.operand]);
                return Values::new();
            }
            SubGroupOp::Size | SubGroupOp::DefaultSize => unreachable!("sizes become constants"),
        }]
    }

    fn has_instruction(&self, op: SubGroupOp, combine: Binary, ty: Type, width: u32) -> bool {
        let is_reduction = matches!(op, SubGroupOp::Reduce(_));
        let is_whole = width == self.hardware_size;
        match &self.target.format {
            CodeFormat::Cpu(_) => true,
            _ if ty != Type::I32 => false,
            &CodeFormat::Ptx { sm } => {
                sm >= SM_WITH_REDUCTIONS && is_reduction && is_whole && combine != Binary::Mul
            }
            CodeFormat::SpirV(spirv) => spirv.sub_group_arithmetic && (is_reduction || is_whole),
            CodeFormat::OpenClC | CodeFormat::Wgsl(_) => false,
        }
    }

    /// Returns the operation on the whole of the hardware's sub-group.
    fn whole(&self, op: SubGroupOp) -> Op {
        Op::Warp { op, width: self.hardware_size as u8 }
    }

    /// Returns the work-item's index in the hardware's sub-group.
    fn lane(&self, b: &mut Builder) -> Value {
        b.value(self.whole(SubGroupOp::Lane), &[], Type::I32)
    }

    /// Returns the index within its cluster of one of the hardware's lanes.
    fn modulo(&self, b: &mut Builder, lane: Value, width: u32) -> Value {
        if width == self.hardware_size {
            lane
        } else {
            b.binary_imm(Binary::URem, lane, width.into())
        }
    }

    /// Returns the ballot of the work-item's cluster, in an i32 if that has room.
    fn cluster_ballot(&self, b: &mut Builder, vote: Value, width: u32, members: Members) -> Value {
        let type_for = |lanes: u32| if lanes > 32 { Type::I64 } else { Type::I32 };
        let all = u64::MAX >> (64 - width);
        let is_true = b.function.as_constant(vote) == Some(1);
        if is_true && members.are_all {
            return b.constant(type_for(width), all);
        }
        let ty = type_for(self.hardware_size);
        let bits = if is_true && self.target.needs_member_masks() {
            members.operand
        } else {
            b.value(self.whole(SubGroupOp::Ballot), &[vote, members.operand], ty)
        };
        if width == self.hardware_size {
            return bits;
        }
        let lane = self.lane(b);
        let first = b.binary_imm(Binary::And, lane, !u64::from(width - 1));
        let first = b.resize(first, ty, false);
        let lowered = b.binary(Binary::UShr, bits, first);
        let lowered = b.resize(lowered, type_for(width), false);
        b.binary_imm(Binary::And, lowered, all)
    }

    /// Writes a shuffle of a number of any type.
    fn shuffle(
        &self,
        b: &mut Builder,
        (mode, width): (ShuffleMode, u32),
        value: Value,
        operand: Value,
        members: Members,
    ) -> Value {
        let is_constant = b.function.as_constant(operand).is_some();
        let has_clusters = self.target.needs_member_masks()
            || (self.target.runs_groups_on_threads() && is_constant);
        let in_mode = SubGroupOp::Shuffle(mode);
        let (op, operand) = match mode {
            ShuffleMode::Up | ShuffleMode::Down if has_clusters => {
                // The instruction reads only the low bits of the distance.
                let is_near = b.compare_imm(Compare::ULt, operand, width.into());
                let zero = b.constant(Type::I32, 0);
                (Op::Warp { op: in_mode, width: width as u8 }, b.select(is_near, operand, zero))
            }
            _ if has_clusters => {
                let operand = b.binary_imm(Binary::URem, operand, width.into());
                (Op::Warp { op: in_mode, width: width as u8 }, operand)
            }
            ShuffleMode::Xor if is_constant => {
                (self.whole(in_mode), b.binary_imm(Binary::URem, operand, width.into()))
            }
            ShuffleMode::Index if width == self.hardware_size => {
                (self.whole(in_mode), b.binary_imm(Binary::URem, operand, width.into()))
            }
            _ => {
                let lane = self.lane(b);
                let source = shuffle_source(b, mode, lane, operand, width);
                (self.whole(SubGroupOp::Shuffle(ShuffleMode::Index)), source)
            }
        };
        b.map_words(value, |b, word| {
            b.value(op.clone(), &[word, operand, members.operand], Type::I32)
        })
    }

    /// Writes a reduction or a scan: the short form if all lanes take part, and otherwise the
    /// general one. Both give the same bits.
    fn tree(&self, b: &mut Builder, tree: ShuffleTree, value: Value, members: Members) -> Value {
        // A scan reads only lower lanes, which a partial sub-group has too.
        if members.are_all || (tree.is_scan && members.are_together) {
            return self.full_tree(b, tree, value, members);
        }
        let yes = b.bool(true);
        let present = self.cluster_ballot(b, yes, tree.width, members);
        // A warp's clusters share one mask, so all of them must take the same branch.
        let (tested, lanes) = if self.target.needs_member_masks() {
            (members.operand, self.hardware_size)
        } else {
            (present, tree.width)
        };
        let is_full = b.compare_imm(Compare::Eq, tested, u64::MAX >> (64 - lanes));
        b.begin_if(is_full);
        let all = Members { operand: b.constant(Type::I32, u64::MAX), ..members };
        let short = self.full_tree(b, tree, value, all);
        b.begin_else(&[short]);
        let general = self.sparse_tree(b, tree, value, present, members);
        b.end(&[general])[0]
    }

    /// Writes the levels of a tree in which every lane that is read takes part. At each level, a
    /// block of lanes is combined with its neighbour.
    fn full_tree(
        &self,
        b: &mut Builder,
        tree: ShuffleTree,
        mut value: Value,
        members: Members,
    ) -> Value {
        for block in (0..tree.width.ilog2()).map(|level| 1 << level) {
            if !tree.is_scan {
                let bit = b.constant(Type::I32, block.into());
                let other = self.shuffle(b, (ShuffleMode::Xor, tree.width), value, bit, members);
                value = b.binary(tree.combine, value, other);
                continue;
            }
            // The last lane of the lower block has that block's total.
            let last = b.constant(Type::I32, (block - 1).into());
            let lower = self.shuffle(b, (ShuffleMode::Index, 2 * block), value, last, members);
            let lane = self.lane(b);
            let bit = b.binary_imm(Binary::And, lane, block.into());
            let is_upper = b.compare_imm(Compare::Ne, bit, 0);
            let combined = b.binary(tree.combine, value, lower);
            value = b.select(is_upper, combined, value);
        }
        value
    }

    /// Writes a loop over the levels of a tree, for any mask `present` of the cluster's lanes. A
    /// block's total comes from its last lane that takes part, and an empty block is skipped.
    fn sparse_tree(
        &self,
        b: &mut Builder,
        tree: ShuffleTree,
        value: Value,
        present: Value,
        members: Members,
    ) -> Value {
        let mask_type = b.ty(present);
        let lane = self.lane(b);
        let lane = self.modulo(b, lane, tree.width);
        let one = b.constant(Type::I32, 1);
        let (label, params) = b.begin_loop(&[value, one]);
        let [value, block] = [params[0], params[1]];
        let within_block = b.binary_imm(Binary::Sub, block, 1);
        let neighbour = b.binary(Binary::Xor, lane, block);
        let last = b.binary(Binary::Or, neighbour, within_block);
        // With the neighbouring block's last lane at the top, leading zeros count its absent lanes.
        let above = b.binary_imm(Binary::Xor, last, (mask_type.bits() - 1).into());
        let above = b.resize(above, mask_type, false);
        let at_top = b.binary(Binary::Shl, present, above);
        let absent = b.unary(Unary::LeadingZeros, at_top);
        let absent = b.resize(absent, Type::I32, false);
        let mut counts = b.compare(Compare::ULt, absent, block);
        if tree.is_scan {
            let is_lower = b.compare(Compare::ULt, last, lane);
            counts = b.binary(Binary::And, counts, is_lower);
        }
        let source = b.binary(Binary::Sub, last, absent);
        let source = b.select(counts, source, lane);
        let other = self.shuffle(b, (ShuffleMode::Index, tree.width), value, source, members);
        let combined = b.binary(tree.combine, value, other);
        let value = b.select(counts, combined, value);
        let is_last = b.compare_imm(Compare::Eq, block, (tree.width / 2).into());
        b.begin_if(is_last);
        b.break_to(label, &[value]);
        b.end(&[]);
        let next_block = b.binary_imm(Binary::Shl, block, 1);
        b.end_loop(&[value, next_block])[0]
    }
}

/// A reduction or a scan that is made of shuffles.
#[derive(Clone, Copy)]
struct ShuffleTree {
    combine: Binary,
    is_scan: bool,
    width: u32,
}
