//! Sub-group operations that the hardware has no part in, or only a part: those on one work-item,
//! and those that are wider than its own sub-groups.
//!
//! A wide operation is reached by the whole group, whose work-items exchange values through local
//! memory between two barriers.

use smallvec::smallvec;

use crate::analysis::uniformity::EXCHANGE;
use crate::ir::{
    Binary, Builder, Compare, Fence, MemoryOrder, MemoryScope, Module, Op, Pos, RangeQuery,
    ShuffleMode, Space, SubGroupOp, Type, Value, Values, VarId, Variable,
};

/// Writes the operations of one kernel.
pub struct Emulator {
    hardware_size: u32,
    group_items: u32,
    /// The local array with a word for each work-item, once an operation has needed it.
    words: Option<VarId>,
}

/// A work-item's place in its group.
#[derive(Clone, Copy)]
struct GroupPosition {
    linear_id: Value,
    items: Value,
}

impl GroupPosition {
    fn write(b: &mut Builder) -> Self {
        let mut query = |query, dimension| {
            let wide = b.value(Op::Range(query, dimension), &[], Type::I64);
            b.resize(wide, Type::I32, false)
        };
        let ids = [0, 1, 2].map(|dimension| query(RangeQuery::LocalId, dimension));
        let sizes = [0, 1, 2].map(|dimension| query(RangeQuery::LocalSize, dimension));
        let mut linear_id = ids[2];
        let mut items = sizes[2];
        for dimension in [1, 0] {
            let row_start = b.binary(Binary::Mul, linear_id, sizes[dimension]);
            linear_id = b.binary(Binary::Add, row_start, ids[dimension]);
            items = b.binary(Binary::Mul, items, sizes[dimension]);
        }
        Self { linear_id, items }
    }
}

fn group_barrier(b: &mut Builder, global: bool) {
    let order = MemoryOrder::AcquireRelease;
    b.effect(Op::Barrier(Fence { order, scope: MemoryScope::Group, local: true, global }), &[]);
}

/// Returns the index of the work-item that a shuffle reads from, as [`ShuffleMode::source`] does.
pub fn shuffle_source(
    b: &mut Builder,
    mode: ShuffleMode,
    index: Value,
    operand: Value,
    width: u32,
) -> Value {
    let last = u64::from(width - 1);
    let lane = b.binary_imm(Binary::And, index, last);
    let (room, step) = match mode {
        ShuffleMode::Index => {
            let first = b.binary_imm(Binary::And, index, !last);
            let source = b.binary_imm(Binary::And, operand, last);
            return b.binary(Binary::Or, first, source);
        }
        ShuffleMode::Xor => {
            let bits = b.binary_imm(Binary::And, operand, last);
            return b.binary(Binary::Xor, index, bits);
        }
        ShuffleMode::Up => (lane, Binary::Sub),
        ShuffleMode::Down => (b.binary_imm(Binary::Xor, lane, last), Binary::Add),
    };
    let fits = b.compare(Compare::ULe, operand, room);
    let moved = b.binary(step, index, operand);
    b.select(fits, moved, index)
}

impl Emulator {
    pub fn new(hardware_size: u32, group_items: u32) -> Self {
        Self { hardware_size, group_items, words: None }
    }

    /// Writes an operation on clusters of `width`, and returns its results.
    pub fn write(
        &mut self,
        module: &mut Module,
        b: &mut Builder,
        op: SubGroupOp,
        width: u32,
        args: &[Value],
    ) -> Values {
        let position = GroupPosition::write(b);
        let result = match op {
            SubGroupOp::Lane => b.binary_imm(Binary::URem, position.linear_id, width.into()),
            SubGroupOp::Index => b.binary_imm(Binary::UDiv, position.linear_id, width.into()),
            SubGroupOp::Barrier { global } => {
                if width > 1 {
                    group_barrier(b, global);
                }
                return Values::new();
            }
            SubGroupOp::Ballot => {
                let ty = if width > 32 { Type::I64 } else { Type::I32 };
                let lane = b.binary_imm(Binary::URem, position.linear_id, width.into());
                let [bit, lane] = [args[0], lane].map(|value| b.resize(value, ty, false));
                let own = b.binary(Binary::Shl, bit, lane);
                let all = self.write(module, b, SubGroupOp::Reduce(Binary::Or), width, &[own]);
                b.resize(all[0], Type::I64, false)
            }
            _ if width == 1 => args[0],
            SubGroupOp::Shuffle(mode) => {
                let source = shuffle_source(b, mode, position.linear_id, args[1], width);
                self.exchange(module, b, position, args[0], source)
            }
            SubGroupOp::Reduce(combine) | SubGroupOp::Scan(combine) => {
                self.tree(module, b, position, (op, combine), width, args[0])
            }
            SubGroupOp::Size | SubGroupOp::DefaultSize => unreachable!("sizes become constants"),
        };
        smallvec![result]
    }

    /// Writes a reduction or a scan. The hardware does the lower levels of the tree. At each higher
    /// level, a work-item takes the total of the neighbouring block from that block's last one.
    fn tree(
        &mut self,
        module: &mut Module,
        b: &mut Builder,
        position: GroupPosition,
        (op, combine): (SubGroupOp, Binary),
        width: u32,
        mut value: Value,
    ) -> Value {
        if self.hardware_size > 1 {
            let within_hardware = Op::SubGroup { op, width: self.hardware_size as u8 };
            value = b.value(within_hardware, &[value], b.ty(value));
        }
        let first_block = b.constant(Type::I32, self.hardware_size.into());
        let (label, params) = b.begin_loop(&[value, first_block]);
        let [value, block] = [params[0], params[1]];
        let neighbour = b.binary(Binary::Xor, position.linear_id, block);
        let within_block = b.binary_imm(Binary::Sub, block, 1);
        let last = b.binary(Binary::Or, neighbour, within_block);
        // A reduction leaves its total in every work-item of a block, and the first always exists.
        let (source, limit) = match op {
            SubGroupOp::Scan(_) => (last, position.linear_id),
            _ => (b.binary(Binary::Xor, last, within_block), position.items),
        };
        let other = self.exchange(module, b, position, value, source);
        let counts = b.compare(Compare::ULt, source, limit);
        let combined = b.binary(combine, value, other);
        let value = b.select(counts, combined, value);
        let is_last = b.compare_imm(Compare::Eq, block, (width / 2).into());
        b.begin_if(is_last);
        b.break_to(label, &[value]);
        b.end(&[]);
        let next_block = b.binary_imm(Binary::Shl, block, 1);
        b.end_loop(&[value, next_block])[0]
    }

    /// Returns the value of the work-item whose linear id is `source`, or any value if there is
    /// none.
    fn exchange(
        &mut self,
        module: &mut Module,
        b: &mut Builder,
        position: GroupPosition,
        value: Value,
        source: Value,
    ) -> Value {
        let variable = *self.words.get_or_insert_with(|| {
            module.add_variable(Variable {
                name: EXCHANGE.into(),
                space: Space::Local,
                size: Some(4 * u64::from(self.group_items)),
                align: 4,
                bytes: Vec::new(),
                pointers: Vec::new(),
                pos: Pos::default(),
            })
        });
        let words = b.value(Op::Address(variable), &[], Type::Ptr(Space::Local));
        let source = b.binary_imm(Binary::UMin, source, (self.group_items - 1).into());
        let [own, other] = [position.linear_id, source].map(|index| {
            let index = b.resize(index, Type::I64, false);
            let bytes = b.binary_imm(Binary::Shl, index, 2);
            b.offset(words, bytes)
        });
        b.map_words(value, |b, word| {
            b.store(own, word);
            group_barrier(b, false);
            let found = b.load(other, Type::I32);
            group_barrier(b, false);
            found
        })
    }
}
