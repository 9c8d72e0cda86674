//! Reductions and scans over a group, on targets with sub-groups. Each sub-group combines its own
//! values, and only the totals go through local memory.

use super::{GroupOperationPlan, identity, local_array, neutral_operand};
use crate::analysis::uniformity::{EXCHANGE, GROUP_SCRATCH};
use crate::builtins::sub_group::Cluster;
use crate::builtins::work_item::{group_barrier, group_size};
use crate::builtins::{CScalar, Num};
use crate::ir::{Binary, SubGroupOp};

/// One reduction or scan.
pub struct GroupCombiner<'a> {
    x: Num<'a>,
    op: Binary,
    plan: GroupOperationPlan,
    sub_group: Cluster<'a>,
    lane: Num<'a>,
    /// The sub-group's index in its group.
    index: Num<'a>,
}

impl<'a> GroupCombiner<'a> {
    pub fn new(x: Num<'a>, op: Binary, plan: GroupOperationPlan) -> Self {
        let sub_group = Cluster { writer: x.writer, width: plan.width };
        let index = sub_group.query(SubGroupOp::Index);
        Self { x, op, plan, sub_group, lane: sub_group.lane(), index }
    }

    /// Returns a function that gives the address of each of `count` cells in local memory.
    fn cells(&self, name: &str, count: u32) -> impl Fn(Num<'a>) -> Num<'a> + use<'a> {
        let ty = self.x.ty;
        let cells = local_array(self.x.writer, &format!("{EXCHANGE}.{name}"), ty, count);
        move |index| cells.advance(index.cast(CScalar::Ulong), ty.bytes())
    }

    /// Returns the cells that hold a value for each sub-group.
    fn cell_of_each_sub_group(&self, name: &str) -> impl Fn(Num<'a>) -> Num<'a> + use<'a> {
        self.cells(name, self.plan.group_items.div_ceil(self.plan.width.into()))
    }

    /// Returns the cell from which the whole group reads a reduction's result.
    fn result_cell(&self) -> Num<'a> {
        local_array(self.x.writer, &format!("{GROUP_SCRATCH}.total"), self.x.ty, 1)
    }

    /// Returns the number of sub-groups in the group.
    fn count(&self) -> Num<'a> {
        let width = u32::from(self.plan.width);
        (group_size(self.x.writer).cast(CScalar::Uint) + (width - 1)) / width
    }

    /// Folds `step` over the sub-groups, as many at a time as there are lanes. It gets the index of
    /// this lane's sub-group, which may not exist.
    fn fold_rounds(&self, step: impl Fn(Num<'a>, Num<'a>) -> Num<'a>) -> Num<'a> {
        let width = u32::from(self.plan.width);
        let start = neutral_operand(self.x, self.op);
        if self.plan.group_items <= width * width {
            return step(self.lane, start);
        }
        let count = self.count();
        let round =
            |[first, so_far]: [Num<'a>; 2]| [first + width, step(first + self.lane, so_far)];
        self.x.writer.while_loop([count.like(0), start], |[first, _]| first.lt(count), round)[1]
    }

    /// Returns the value in a cell if it exists, and otherwise the identity.
    fn load_if(&self, exists: Num<'a>, cell: Num<'a>) -> Num<'a> {
        exists.compute_if_true([identity(self.x, self.op)], || [cell.load(self.x.ty)])[0]
    }

    /// Reduces on a GPU: the first sub-group combines the totals of all.
    pub fn reduce(&self) -> Num<'a> {
        let Self { x, op, sub_group, lane, index, .. } = *self;
        let total_of = self.cell_of_each_sub_group("totals");
        let own_total = sub_group.reduce(op, x);
        lane.eq(0).if_true(|| total_of(index).store(own_total));
        group_barrier(x.writer, false);
        index.eq(0).if_true(|| {
            let column = self.fold_rounds(|other, so_far| {
                let combine = || [so_far.binary(op, total_of(other).load(x.ty))];
                other.lt(self.count()).compute_if_true([so_far], combine)[0]
            });
            let total = sub_group.reduce(op, column);
            lane.eq(0).if_true(|| self.result_cell().store(total));
        });
        group_barrier(x.writer, false);
        self.result_cell().load(x.ty)
    }

    /// Scans on a GPU: the first sub-group scans the totals of all but the last, which may be
    /// partial, and whose total nobody needs.
    pub fn exclusive_scan(&self) -> Num<'a> {
        let Self { x, op, sub_group, lane, index, .. } = *self;
        let last_lane = u32::from(self.plan.width) - 1;
        let total_of = self.cell_of_each_sub_group("totals");
        let sum_through = self.cell_of_each_sub_group("sums");
        let inclusive = sub_group.scan(op, x);
        lane.eq(last_lane).if_true(|| total_of(index).store(inclusive));
        group_barrier(x.writer, false);
        index.eq(0).if_true(|| {
            self.fold_rounds(|other, so_far| {
                let is_needed = (other + 1).lt(self.count());
                let totals = sub_group.scan(op, self.load_if(is_needed, total_of(other)));
                let sum = so_far.binary(op, totals);
                is_needed.if_true(|| sum_through(other).store(sum));
                sub_group.broadcast(sum, lane.like(last_lane))
            });
        });
        group_barrier(x.writer, false);
        let before = self.load_if(index.ne(0), sum_through(index - 1));
        before.binary(op, sub_group.before_in_prefix(op, x, inclusive))
    }

    /// Reduces where sub-groups run one after another. Each adds its values to a row of running
    /// totals, and the first to resume after the barrier combines that row for all.
    pub fn reduce_in_order(&self) -> Num<'a> {
        let Self { x, op, sub_group, lane, index, .. } = *self;
        let column = self.cells("columns", self.plan.width.into())(lane);
        let [so_far] = index.ne(0).compute_if_true([x], || [column.load(x.ty).binary(op, x)]);
        column.store(so_far);
        group_barrier(x.writer, false);
        index.eq(0).if_true(|| self.result_cell().store(sub_group.reduce(op, column.load(x.ty))));
        self.result_cell().load(x.ty)
    }

    /// Scans where sub-groups run one after another, and hand on a running total. The barrier keeps
    /// the first from starting another scan before the last has finished this one.
    pub fn exclusive_scan_in_order(&self) -> Num<'a> {
        let Self { x, op, sub_group, lane, index, .. } = *self;
        let running_total = self.cells("running", 1)(lane.like(0));
        let before = self.load_if(index.ne(0), running_total);
        let inclusive = sub_group.scan(op, x);
        let own_total = sub_group.broadcast(inclusive, lane.like(u32::from(self.plan.width) - 1));
        running_total.store(before.binary(op, own_total));
        let result = before.binary(op, sub_group.before_in_prefix(op, x, inclusive));
        group_barrier(x.writer, false);
        result
    }
}
