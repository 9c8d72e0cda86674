//! Finds the work-items that take part in each sub-group operation, and appends their mask to its
//! operands. The control flow must be in the form that [`super::reconverge`] leaves.
//!
//! PTX needs the exact mask, which a ballot gives at each divergent branch. Its `activemask` would
//! not do, since lanes that belong together may run apart. Other targets only learn where the whole
//! sub-group is together: there the operand is the mask from the kernel's entry, and elsewhere 0.

use std::mem::take;

use petrary_target::target::TargetSpec;

use super::reconverge::early_exit;
use super::{constructs_with_operations, is_convergent};
use crate::analysis::uniformity::GroupDivergence;
use crate::ir::{Binary, Function, Inst, Op, Region, SubGroupOp, Type, Value};

pub fn track(
    function: &mut Function,
    divergence: &GroupDivergence,
    entry_members: Value,
    target: &TargetSpec,
) {
    let holds = constructs_with_operations(function);
    let mut body = take(&mut function.body);
    let is_exact = target.needs_member_masks();
    MemberTracker { function, divergence, holds, is_exact }.region(&mut body, entry_members, false);
    function.body = body;
}

struct MemberTracker<'a> {
    function: &'a mut Function,
    divergence: &'a GroupDivergence,
    /// By label, whether the construct holds a sub-group operation.
    holds: Vec<bool>,
    /// Whether the masks are computed.
    is_exact: bool,
}

impl MemberTracker<'_> {
    /// Rewrites a region that these members enter. If `carries_mask`, it is the body of a loop
    /// whose last parameter is the mask.
    fn region(&mut self, region: &mut Region, mut members: Value, carries_mask: bool) {
        for mut inst in take(&mut region.insts) {
            if is_convergent(&inst) {
                inst.args.push(members);
            } else if inst.op.label().is_some() {
                members = self.construct(&mut inst, members, &mut region.insts);
            } else if carries_mask && let Op::Continue(_) = inst.op {
                inst.args.push(members);
            }
            region.insts.push(inst);
        }
    }

    /// Rewrites a construct, appends the code that must precede it to `out`, and returns the
    /// members that go on after it.
    fn construct(&mut self, inst: &mut Inst, members: Value, out: &mut Vec<Inst>) -> Value {
        let label = inst.op.label().expect("constructs have labels");
        let holds = self.holds[label.index()];
        match inst.op {
            // The conditions that staging has added are newer than the analysis.
            Op::If(_) if self.divergence.varying.get(inst.args[0].index()) != Some(&false) => {
                let staying = early_exit(inst);
                if !holds && staying.is_none() {
                    return members;
                }
                let branches = self.split(members, inst, out);
                if holds {
                    for (region, members) in inst.regions.iter_mut().zip(branches) {
                        self.region(region, members, false);
                    }
                }
                return staying.map_or(members, |index| branches[index]);
            }
            _ if !holds => {}
            Op::Loop(_) if self.divergence.divergent_loops[label.index()] => {
                let body = &mut inst.regions[0];
                let repeats = body.insts.last().is_some_and(|last| last.op == Op::Continue(label));
                if !repeats {
                    self.region(body, members, false);
                } else if self.is_exact {
                    let remaining = self.function.new_value(Type::I32);
                    inst.args.push(members);
                    body.params.push(remaining);
                    self.region(body, remaining, true);
                } else {
                    let unknown = self.function.constant(Type::I32, 0);
                    self.region(body, unknown, false);
                }
            }
            _ => {
                for region in &mut inst.regions {
                    self.region(region, members, false);
                }
            }
        }
        members
    }

    /// Returns the members of both branches of a divergent `if`.
    fn split(&mut self, members: Value, choice: &Inst, out: &mut Vec<Inst>) -> [Value; 2] {
        if !self.is_exact {
            return [self.function.constant(Type::I32, 0); 2];
        }
        let [taken, other] = [(); 2].map(|()| self.function.new_value(Type::I32));
        let ballot = Op::Warp { op: SubGroupOp::Ballot, width: 32 };
        out.push(Inst::new(ballot, &[choice.args[0], members], &[taken], choice.pos));
        out.push(Inst::new(Op::binary(Binary::Xor), &[members, taken], &[other], choice.pos));
        [taken, other]
    }
}
