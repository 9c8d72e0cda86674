//! Lowers accesses to the adjacent fields of a record, such as a `float4` or a `uchar4`.
//!
//! Narrow fields are packed into words. If the lanes' records lie side by side, they are accessed
//! as whole rows, and shuffles sort the words into fields. Scattered records are loaded in
//! chunks of 16 bytes.

use super::LaneLowering;
use super::memory::PointerLanes;
use crate::back::cpu::lane::{CHUNK_BYTES, LaneOp, LaneReg, LaneType, Terminator};
use crate::back::cpu::shapes::LaneShape;
use crate::back::vectors::{MergedAccess, VectorCandidate, merge_accesses_where};
use crate::ir::{self, Binary, Compare, Inst, Region, Space, Type};

/// The most units of one record. More would not stay in registers.
const MAX_UNITS: u32 = 8;

/// The pieces in which a record is accessed: words, or its fields if those are longer, or the whole
/// record if it is shorter.
#[derive(Clone, Copy)]
struct Units {
    ty: Type,
    count: usize,
}

impl<'a> LaneLowering<'a> {
    /// Finds the accesses of a region that can be merged.
    pub(super) fn steps(&self, region: &'a Region) -> Vec<MergedAccess<'a>> {
        let fits = |first: &VectorCandidate, count: u32| {
            let pointer = region.insts[first.index].args[0];
            let bytes = count * first.bytes;
            let is_row = self.shapes.stride(pointer) == Some(bytes.into())
                && bytes <= MAX_UNITS * first.bytes.max(4);
            // Where each field forms a row, as in a stencil, the rows are quicker to load.
            let is_chunk = self.plan.loads_chunks
                && bytes == CHUNK_BYTES
                && self.shapes.stride(pointer) != Some(first.bytes.into())
                && matches!(region.insts[first.index].op, ir::Op::Load(_));
            self.plan.items() > 1
                && first.space != Space::Private
                && self.shapes.of(pointer) != LaneShape::Uniform
                && (bytes <= 4 || is_row || is_chunk)
        };
        merge_accesses_where(self.function, &self.definitions, region, &fits)
    }

    /// Makes the accesses to all the fields, in the place of `inst`, which is one of them.
    pub(super) fn record(&mut self, inst: &Inst, fields: &[&Inst]) {
        let field_bytes = self.function.accessed_type(inst).bytes();
        let position =
            fields.iter().position(|&field| std::ptr::eq(field, inst)).expect("it is one of them");
        let located = self.locate(inst.args[0]);
        let located = self.moved(located, -(position as i64) * i64::from(field_bytes));
        self.prefetch(located);
        let bytes = field_bytes * fields.len() as u32;
        let [field_ty, ty] = [field_bytes, field_bytes.max(bytes.min(4))]
            .map(|bytes| Type::int_of_bytes(bytes).expect("sizes are powers of two"));
        let units = Units { ty, count: (bytes / ty.bytes()) as usize };
        let shares = fields.chunks(fields.len() / units.count);
        let shifts = (0..).step_by(field_ty.bits() as usize);
        if let ir::Op::Load(_) = inst.op {
            for (share, unit) in shares.zip(self.load_units(located, units)) {
                for (field, shift) in share.iter().zip(shifts.clone()) {
                    let lowered = self.out.binary_imm(Binary::UShr, unit, shift);
                    let held = self.ty(field.result());
                    let bits = self.out.resize(lowered, held.as_int(), false);
                    let value = self.out.bitcast(bits, held);
                    self.define(field.result(), value);
                }
            }
        } else {
            let pack = |share: &[&Inst]| {
                let zero = self.out.int(ty, 0);
                let unit = share.iter().zip(shifts.clone()).fold(zero, |unit, (field, shift)| {
                    let value = self.materialize(field.args[1]);
                    let bits = self.out.bitcast(value, self.ty(field.args[1]).as_int());
                    let widened = self.out.resize(bits, ty, false);
                    let placed = self.out.binary_imm(Binary::Shl, widened, shift);
                    self.out.binary(Binary::Or, unit, placed)
                });
                self.out.splat(unit)
            };
            let values: Vec<LaneReg> = shares.map(pack).collect();
            self.store_units(located, units, &values);
        }
    }

    /// Returns the addresses that lie this many bytes further on.
    fn moved(&mut self, mut located: PointerLanes, bytes: i64) -> PointerLanes {
        located.base = self.out.binary_imm(Binary::Add, located.base, bytes);
        located
    }

    fn each_unit(&mut self, located: PointerLanes, units: Units) -> Vec<PointerLanes> {
        (0..units.count as i64)
            .map(|unit| self.moved(located, unit * i64::from(units.ty.bytes())))
            .collect()
    }

    /// Returns the address of lane 0 and the stride, if there are several units and the records lie
    /// side by side.
    fn row_of_records(&mut self, located: PointerLanes, units: Units) -> Option<(LaneReg, i32)> {
        self.certain_row(located)
            .filter(|row| units.count > 1 && row.1 == units.count as i32 * units.ty.bytes() as i32)
    }

    /// Returns the register and the offset of each of the rows that the records fill.
    fn rows(&self, first: LaneReg, units: Units) -> impl Iterator<Item = (LaneReg, i32)> + use<> {
        let (base, offset) = self.split_offset(first);
        (offset..)
            .step_by((self.plan.lanes * units.ty.bytes()) as usize)
            .map(move |at| (base, at))
            .take(units.count)
    }

    fn load_units(&mut self, located: PointerLanes, units: Units) -> Vec<LaneReg> {
        let places = self.each_unit(located, units);
        let kind = LaneType::wide(units.ty);
        let Some((first, stride)) = self.row_of_records(located, units) else {
            return self.load_scattered(places, units);
        };
        let always = self.out.int(Type::Bool, 1);
        let is_readable = match (self.is_short(stride.into()), located.is_scratch) {
            (true, true) => always,
            (true, false) => self.if_mapped(always, first, stride.into(), stride as u32),
            (false, _) => self.test_all_active(),
        };
        let in_rows = |this: &mut Self| {
            let stride = units.ty.bytes() as i32;
            let rows = this.rows(first, units);
            let load = |(address, offset)| {
                this.out.value(LaneOp::LoadRow { address, offset, stride }, kind)
            };
            let mut rows: Vec<LaneReg> = rows.map(load).collect();
            for _ in 0..units.count.ilog2() {
                let pairs = [false, true]
                    .into_iter()
                    .flat_map(|odd| rows.chunks(2).map(move |pair| (odd, pair)));
                let unzip = |(odd, pair): (bool, &[LaneReg])| {
                    this.out.pure(LaneOp::Unzip { a: pair[0], b: pair[1], odd }, kind)
                };
                rows = pairs.map(unzip).collect();
            }
            rows
        };
        self.branch_likely(is_readable, in_rows, |this| {
            let gather = |place| {
                let access = this.irregular(place, stride);
                this.out.value(LaneOp::Gather { access }, kind)
            };
            places.into_iter().map(gather).collect()
        })
    }

    fn load_scattered(&mut self, places: Vec<PointerLanes>, units: Units) -> Vec<LaneReg> {
        let chunks = match self.certain_row(places[0]) {
            _ if !self.plan.loads_chunks
                || units.count as u32 * units.ty.bytes() != CHUNK_BYTES =>
            {
                None
            }
            Some((first, stride)) => Some(self.row(first, stride.into())),
            None => Some(places[0]).filter(|located| self.out.kind(located.index).wide),
        };
        let one_by_one =
            |this: &mut Self| places.iter().map(|&place| this.gather(place, units.ty)).collect();
        let Some(chunks) = chunks else { return one_by_one(self) };
        let in_chunks = |this: &mut Self| {
            let lanes = this.active_addresses(chunks);
            let kinds = std::iter::repeat_n(LaneType::wide(units.ty), units.count);
            this.out.push(LaneOp::LoadChunks { lanes }, kinds).to_vec()
        };
        let is_whole = self.test_all_active();
        self.branch_likely(is_whole, in_chunks, one_by_one)
    }

    fn store_units(&mut self, located: PointerLanes, units: Units, values: &[LaneReg]) {
        let places = self.each_unit(located, units).into_iter().zip(values.iter().copied());
        let Some((first, stride)) = self.row_of_records(located, units) else {
            for (place, value) in places {
                self.scatter(place, value);
            }
            return;
        };
        let in_rows = |this: &mut Self| {
            let mut rows = values.to_vec();
            for _ in 0..units.count.ilog2() {
                let (lower, upper) = rows.split_at(units.count / 2);
                let zip = |(&a, &b): (&LaneReg, &LaneReg)| {
                    this.out.push(LaneOp::Zip { a, b }, [LaneType::wide(units.ty); 2])
                };
                rows = lower.iter().zip(upper).flat_map(zip).collect();
            }
            for ((address, offset), value) in this.rows(first, units).zip(rows) {
                this.out.effect(LaneOp::StoreRow { address, offset, value });
            }
            Vec::new()
        };
        let is_whole = self.test_all_active();
        self.branch_likely(is_whole, in_rows, |this| {
            for (place, value) in places {
                let access = this.irregular(place, stride);
                this.out.effect(LaneOp::Scatter { access, value });
            }
            Vec::new()
        });
    }

    /// Returns a bool that says at run time whether all lanes are active.
    pub(super) fn test_all_active(&mut self) -> LaneReg {
        self.out.compare_imm(Compare::Eq, self.lane_group.mask, self.all_lanes())
    }

    /// Branches on a condition that mostly holds, and returns the results of whichever side ran.
    fn branch_likely(
        &mut self,
        condition: LaneReg,
        usual: impl FnOnce(&mut Self) -> Vec<LaneReg>,
        otherwise: impl FnOnce(&mut Self) -> Vec<LaneReg>,
    ) -> Vec<LaneReg> {
        if let Some(holds) = self.out.function.as_constant(condition) {
            return if holds != 0 { usual(self) } else { otherwise(self) };
        }
        let unusual = self.out.block();
        let after = self.out.block();
        self.out.unless_zero(condition, unusual);
        let values = usual(self);
        let vars: Vec<_> = values.iter().map(|&value| self.out.var(self.out.kind(value))).collect();
        let leave = |this: &mut Self, values: Vec<LaneReg>| {
            for (&var, value) in vars.iter().zip(values) {
                this.out.set(var, value);
            }
            this.out.exit(Terminator::Jump(after));
        };
        leave(self, values);
        self.out.start(unusual);
        let was_cold = self.out.is_cold;
        self.out.turn_cold();
        let values = otherwise(self);
        leave(self, values);
        self.out.is_cold = was_cold;
        self.out.start(after);
        vars.iter().map(|&var| self.out.get(var)).collect()
    }
}
