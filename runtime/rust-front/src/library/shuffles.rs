//! Moves values of any type between the lanes of a sub-group.
//!
//! The IR leaves a shuffle's result open if its source does not take part. Safe Rust cannot have
//! such a value, which might be no valid `bool` or enum, so the work-item keeps its own.

use petrary_jit::ir::{Binary, Compare, Op, ShuffleMode, SubGroupOp, Type, Unary};
use petrary_jit::ir::{Value, Values, WHOLE_SUB_GROUP};

use crate::context::StagingContext;
use crate::types::layout::LayoutLeaf;
use crate::values::raw::RawValue;

/// Emits the mask of the lanes that take part and whose condition is true.
pub fn ballot_of(cx: &StagingContext, condition: Value) -> Value {
    let ballot = Op::SubGroup { op: SubGroupOp::Ballot, width: WHOLE_SUB_GROUP };
    cx.ir().value(ballot, &[condition], Type::I64)
}

/// Emits the mask of the lanes that take part.
pub fn members(cx: &StagingContext) -> Value {
    let yes = cx.ir().bool(true);
    ballot_of(cx, yes)
}

/// One choice of a source for each lane.
pub struct Shuffle<'a> {
    cx: &'a StagingContext,
    mode: ShuffleMode,
    operand: Value,
    /// Whether the source does not take part.
    is_absent: Value,
}

impl<'a> Shuffle<'a> {
    /// Chooses the source that a `usize` names.
    pub fn new(cx: &'a StagingContext, mode: ShuffleMode, operand: Value) -> Self {
        let members = members(cx);
        let mut ir = cx.ir();
        let operand = match mode {
            ShuffleMode::Index | ShuffleMode::Xor => operand,
            ShuffleMode::Up | ShuffleMode::Down => {
                ir.binary_imm(Binary::UMin, operand, WHOLE_SUB_GROUP.into())
            }
        };
        let operand = ir.resize(operand, Type::I32, false);
        let lane = ir.sub_group_query(SubGroupOp::Lane);
        // A source beyond either end wraps here. That does no harm: the shuffle gives the own
        // value.
        let source = match mode {
            ShuffleMode::Index => operand,
            ShuffleMode::Xor => ir.binary(Binary::Xor, lane, operand),
            ShuffleMode::Up => ir.binary(Binary::Sub, lane, operand),
            ShuffleMode::Down => ir.binary(Binary::Add, lane, operand),
        };
        let size = ir.sub_group_query(SubGroupOp::Size);
        let source = ir.binary(Binary::URem, source, size);
        let is_wide = ir.compare_imm(Compare::Eq, size, WHOLE_SUB_GROUP.into());
        // In a sub-group that is known to be whole, `absent` folds to zero, and the test with it.
        let [narrow, wide] = [Type::I32, Type::I64].map(|ty| {
            let [size, source, members] =
                [size, source, members].map(|it| ir.resize(it, ty, false));
            let [bits, ones] = [ty.bits().into(), u64::MAX].map(|bits| ir.constant(ty, bits));
            let spare_bits = ir.binary(Binary::Sub, bits, size);
            let all = ir.binary(Binary::UShr, ones, spare_bits);
            let absent = ir.binary(Binary::Xor, members, all);
            let lowered = ir.binary(Binary::UShr, absent, source);
            let bit = ir.binary_imm(Binary::And, lowered, 1);
            ir.compare_imm(Compare::Ne, bit, 0)
        });
        Self { cx, mode, operand, is_absent: ir.select(is_wide, wide, narrow) }
    }

    /// Chooses the first lane that takes part.
    pub fn from_first(cx: &'a StagingContext) -> Self {
        let members = members(cx);
        let mut ir = cx.ir();
        let first = ir.unary(Unary::TrailingZeros, members);
        let operand = ir.resize(first, Type::I32, false);
        Self { cx, mode: ShuffleMode::Index, operand, is_absent: ir.bool(false) }
    }

    pub fn apply(&self, RawValue { layout, values }: RawValue) -> Values {
        let shuffle = |((_, leaf), value)| match leaf {
            LayoutLeaf::LargeArray { size, align } => self.large_array(value, size, align),
            _ => self.number(value),
        };
        layout.leaves().into_iter().zip(values).map(shuffle).collect()
    }

    pub fn number(&self, value: Value) -> Value {
        let mut ir = self.cx.ir();
        let found = ir.shuffle(self.mode, WHOLE_SUB_GROUP, value, self.operand);
        ir.select(self.is_absent, value, found)
    }

    /// Emits a loop that shuffles an array into a new one, and returns that.
    fn large_array(&self, array: Value, size: u64, align: u32) -> Value {
        let cx = self.cx;
        let copy = cx.temporary_slot(size, align);
        let unit = match align {
            1 => Type::I8,
            2 => Type::I16,
            _ => Type::I32,
        };
        let zero = cx.ir().int(Type::I64, 0);
        let (label, params) = cx.ir().begin_loop(&[zero]);
        let offset = params[0];
        let is_done = cx.ir().compare_imm(Compare::Eq, offset, size);
        cx.if_then(is_done, || cx.ir().break_to(label, &[]));
        let [from, to] = [array, copy].map(|start| cx.ir().offset(start, offset));
        let own = cx.ir().load(from, unit);
        let found = self.number(own);
        let mut ir = cx.ir();
        ir.store(to, found);
        let next = ir.binary_imm(Binary::Add, offset, unit.bytes().into());
        ir.end_loop(&[next]);
        copy
    }
}
