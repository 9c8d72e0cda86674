//! Memory accesses. A work-item writes only its own locations, and counters whose updates commute.

use petrary_jit::ir::{
    AtomicOp, Binary, Builder, Compare, Conversion, Fence, MemoryOrder, MemoryScope, Op, Space,
    Type, Value,
};

use super::{Generator, INTS, Known, SHARED, TABLE};

pub const TABLE_BYTES: u64 = 64;
pub const PRIVATE_BYTES: u64 = 64;
pub const COUNTER_BYTES: u64 = 2 * 32 * COUNTED.len() as u64;

const COUNTED: [AtomicOp; 8] = {
    use AtomicOp::*;
    [Add, And, Or, Xor, UMin, UMax, SMin, SMax]
};

/// The bytes that a work-item has in each row. The first row holds the digests, and the last runs
/// backwards.
const ROWS: [u64; 7] = [8, 1, 2, 4, 8, 16, 24];

pub fn input_bytes(items: u64) -> u64 {
    8 * (3 * items + 400)
}

pub fn rows_bytes(items: u64) -> u64 {
    ROWS.iter().sum::<u64>() * items.next_multiple_of(8)
}

/// The local memory, which has eight bytes for each work-item.
#[derive(Clone, Copy)]
pub struct Group {
    shared: Value,
    item: Value,
    items: u64,
    own: Value,
}

impl Group {
    pub fn new(out: &mut Builder, item: Value, items: u64) -> Self {
        let shared = out.value(Op::Address(SHARED), &[], Type::Ptr(Space::Local));
        let own = element(out, shared, item, 8, false);
        let first = out.resize(item, Type::I64, false);
        out.store(own, first);
        Self { shared, item, items, own }
    }
}

pub fn element(out: &mut Builder, base: Value, index: Value, bytes: u64, signed: bool) -> Value {
    let index = out.resize(index, Type::I64, signed);
    let offset = out.binary_imm(Binary::Mul, index, bytes);
    out.offset(base, offset)
}

impl Generator<'_> {
    pub fn generic(&mut self, pointer: Value) -> Value {
        self.out.convert(Conversion::Space, pointer, Type::Ptr(Space::Generic))
    }

    fn stored_type(&mut self) -> Type {
        Some(self.some_type()).filter(|&ty| ty != Type::Bool).unwrap_or(Type::I32)
    }

    fn load(&mut self, pointer: Value, ty: Type) {
        let loaded = self.out.load(pointer, ty);
        let value = self.tame(loaded);
        self.keep(Known { value, is_uniform: false });
    }

    /// Returns a pointer to a random element within `bytes`, which is a power of two.
    fn within(&mut self, base: Value, bytes: u64, ty: Type) -> Value {
        let index_type = self.pick(&INTS);
        let is_uniform = self.rng.bool();
        let size = u64::from(ty.bytes());
        let index = self.operand(index_type, is_uniform).value;
        let index = self.out.binary_imm(Binary::And, index, bytes / size - 1);
        element(&mut self.out, base, index, size, self.rng.bool())
    }

    pub fn access(&mut self) {
        let ty = self.stored_type();
        match self.rng.u32(..13) {
            0 => {
                let table = self.out.value(Op::Address(TABLE), &[], Type::Ptr(Space::Constant));
                let pointer = self.within(table, TABLE_BYTES, ty);
                self.load(pointer, ty);
            }
            1..4 => {
                let pointer = self.in_input(ty);
                self.load(pointer, ty);
            }
            4 => self.count(),
            5 => self.own_atomic(),
            7 => self.guarded(ty),
            6 => {
                let [to, from] = [(); 2].map(|()| self.own_place(ty));
                self.out
                    .effect(Op::Copy { size: ty.bytes().into(), align: ty.bytes() }, &[to, from]);
            }
            _ => {
                let pointer = self.own_place(ty);
                let value = self.operand(ty, false).value;
                let pointer = if self.rng.bool() { pointer } else { self.own_place(ty) };
                if self.rng.bool() {
                    self.out.store(pointer, value)
                } else {
                    self.load(pointer, ty)
                }
            }
        }
    }

    /// Writes an access that work-items skip if their index is out of range, however far.
    fn guarded(&mut self, ty: Type) {
        let size = u64::from(ty.bytes());
        let index_type = self.pick(&[Type::I32, Type::I64]);
        let (base, bytes, is_own) = match (self.rng.u32(..4), self.group) {
            (0, _) => (self.context.private, PRIVATE_BYTES, true),
            (1, Some(group)) => (group.own, 8, true),
            (2, _) => (self.in_rows(ty), size, true),
            _ => (self.context.input, 256, false),
        };
        let index = if self.rng.bool() {
            self.operand(index_type, false).value
        } else {
            let item = self.out.resize(self.context.item, index_type, false);
            let first = self.rng.u64(..8);
            let step = self.pick(&[1, 2, 1 << 10, 1 << 28]);
            let moved = self.out.binary_imm(Binary::Sub, item, first);
            self.out.binary_imm(Binary::Mul, moved, step)
        };
        let is_inside = self.out.compare_imm(Compare::ULt, index, bytes / size);
        let scope = self.known.len();
        self.out.begin_if(is_inside);
        let pointer = element(&mut self.out, base, index, size, self.rng.bool());
        let value = self.operand(ty, false).value;
        if is_own && self.rng.bool() {
            self.out.store(pointer, value)
        } else {
            self.load(pointer, ty)
        }
        self.known.truncate(scope);
        self.out.end(&[]);
    }

    fn in_input(&mut self, ty: Type) -> Value {
        let size = u64::from(ty.bytes());
        let item = self.context.item;
        let signed = self.rng.bool();
        let middle = self.out.offset_imm(self.context.input, 128 * size as i64);
        let shift = self.operand(Type::I32, true).value;
        let shift = self.out.binary_imm(Binary::And, shift, 15);
        let (index, signed) = match self.rng.u32(..7) {
            0 => return self.within(middle, 128, ty),
            1 => (self.out.binary_imm(Binary::Mul, item, self.rng.u64(2..4)), signed),
            2 => (self.out.binary(Binary::Sub, item, shift), true),
            5 => {
                let last = self.out.int(Type::I32, self.items as i64);
                (self.out.binary(Binary::Sub, last, item), signed)
            }
            3 => (self.out.binary(Binary::SMax, item, shift), signed),
            4 => {
                // A narrow index, which wraps between neighbours.
                let moved = self.out.binary_imm(Binary::Add, item, self.rng.u64(..2) * 128 + 120);
                let narrow = self.out.resize(moved, Type::I8, false);
                return element(&mut self.out, middle, narrow, size, signed);
            }
            _ => (self.out.binary(Binary::Add, item, shift), signed),
        };
        element(&mut self.out, middle, index, size, signed)
    }

    /// Returns a pointer to memory that no other work-item accesses meanwhile.
    fn own_place(&mut self, ty: Type) -> Value {
        match (self.rng.u32(..9), self.group) {
            (0..3, _) => self.within(self.context.private, PRIVATE_BYTES, ty),
            (3, _) => {
                let [a, b] =
                    [(); 2].map(|()| self.own_place(ty)).map(|pointer| self.generic(pointer));
                let condition = self.condition(false).value;
                self.out.select(condition, a, b)
            }
            (4, _) => {
                let pointer = self.own_place(ty);
                let slot = self.out.slot(16, 8);
                let second = self.out.offset_imm(slot, 8);
                for place in [slot, second] {
                    self.out.store(place, pointer);
                }
                let place = self.within(slot, 16, Type::I64);
                self.out.load(place, self.out.ty(pointer))
            }
            (5, Some(group)) => self.within(group.own, 8, ty),
            _ => self.in_rows(ty),
        }
    }

    fn in_rows(&mut self, ty: Type) -> Value {
        let size = u64::from(ty.bytes());
        let row =
            if self.rng.bool() { size.ilog2() as usize + 1 } else { self.rng.usize(4..ROWS.len()) };
        let start = ROWS[..row].iter().sum::<u64>() * self.items.next_multiple_of(8)
            + size * self.rng.u64(..ROWS[row] / size);
        let base = self.out.offset_imm(self.context.rows, start as i64);
        let mut index = self.context.item;
        if row == ROWS.len() - 1 {
            let last = self.out.int(Type::I32, self.items as i64 - 1);
            index = self.out.binary(Binary::Sub, last, index);
        }
        element(&mut self.out, base, index, ROWS[row], self.rng.bool())
    }

    fn atomic_type(&mut self) -> Type {
        if self.features.atomics64 && self.one_in(3) { Type::I64 } else { Type::I32 }
    }

    fn count(&mut self) {
        let which = self.rng.usize(..COUNTED.len());
        let ty = self.atomic_type();
        let counters = self.out.offset_imm(
            self.context.counters,
            32 * (2 * which as i64 + i64::from(ty == Type::I64)),
        );
        let pointer = self.within(counters, 32, ty);
        let is_uniform = self.one_in(3);
        let operand = self.operand(ty, is_uniform).value;
        let op = Op::Atomic {
            op: COUNTED[which],
            order: MemoryOrder::Relaxed,
            scope: MemoryScope::Device,
        };
        self.out.value(op, &[pointer, operand], ty);
    }

    fn own_atomic(&mut self) {
        let is_local = self.group.is_some() && self.rng.bool();
        let (pointer, ty, scope) = match self.group {
            Some(group) if is_local => (group.own, Type::I32, MemoryScope::Group),
            _ => {
                let ty = self.atomic_type();
                (self.in_rows(ty), ty, MemoryScope::Device)
            }
        };
        let ty = self.pick(&[ty, ty, ty, Type::I16, Type::F16, Type::BF16, Type::F32]);
        let ty =
            if ty == Type::I64 && self.features.f64 && self.rng.bool() { Type::F64 } else { ty };
        let op =
            self.pick(&Vec::from_iter(AtomicOp::ALL.iter().copied().filter(|op| op.takes(ty))));
        self.tame_in_memory(pointer, ty);
        let mut args = vec![pointer];
        if op == AtomicOp::CompareExchange {
            let held = self.out.load(pointer, ty);
            let other = self.operand(ty, false);
            let is_met = self.condition(false);
            args.push(self.out.select(is_met.value, held, other.value));
        }
        if op != AtomicOp::Load {
            args.push(self.operand(ty, false).value);
        }
        let atomic = Op::Atomic { op, order: MemoryOrder::Relaxed, scope };
        if op == AtomicOp::Store {
            return self.out.effect(atomic, &args);
        }
        let value = self.out.value(atomic, &args, ty);
        self.tame_in_memory(pointer, ty);
        self.keep(Known { value, is_uniform: false });
    }

    /// Replaces a float in memory, if it is one on which devices may differ.
    fn tame_in_memory(&mut self, pointer: Value, ty: Type) {
        if ty.is_float() {
            let held = self.out.load(pointer, ty);
            let tame = self.tame(held);
            self.out.store(pointer, tame);
        }
    }

    /// Between two barriers, each work-item reads what another has written.
    pub fn exchange(&mut self) {
        let Some(Group { shared, item, items, own }) = self.group else { return };
        let barrier = Op::Barrier(Fence {
            order: MemoryOrder::AcquireRelease,
            scope: MemoryScope::Group,
            local: true,
            global: false,
        });
        let ty = self.stored_type();
        let value = self.operand(ty, false).value;
        self.out.store(own, value);
        self.out.effect(barrier.clone(), &[]);
        // As an array of this type, the memory has at least one element for each work-item.
        let other = if self.rng.bool() { item } else { self.operand(Type::I32, false).value };
        let other =
            if other == item { item } else { self.out.binary_imm(Binary::URem, other, items) };
        let pointer = element(&mut self.out, shared, other, ty.bytes().into(), self.rng.bool());
        self.load(pointer, ty);
        self.out.effect(barrier, &[]);
    }
}
