//! Lets the threads in both branches of an `if` meet, as they do on NVIDIA's GPUs since Volta.
//!
//! There, a `__syncwarp` or a shuffle in one branch waits for the same call in the other. In the IR
//! only the work-items at one instruction meet. So the `if` is cut in two, and one call stands
//! between the halves.

use std::mem::take;

use crate::analysis::uniformity::Uniformity;
use crate::ir::{FuncId, Function, Inst, Module, Op, Region, SubGroupOp, Value, ValueMap, Values};

/// The most branches of one chain that meet. Each has at least one of a warp's threads.
const MAX_CHAIN: usize = 32;

/// Cuts the divergent `if`s whose branches have the same calls, and returns whether anything changed.
pub fn run(module: &mut Module) -> bool {
    let mut kernels: Vec<FuncId> = module.entries().map(|entry| entry.function).collect();
    kernels.retain(|&id| {
        module[id].body.any(&mut |inst| {
            matches!(inst.op, Op::If(_))
                && inst.regions.iter().any(|branch| branch.insts.iter().any(is_meeting))
        })
    });
    let mut has_changed = false;
    for id in kernels {
        let varying = Uniformity::without_races(module).divergence(id, &[]).varying;
        let function = &mut module[id];
        let mut body = take(&mut function.body);
        let mut cutter = Cutter {
            function,
            varying,
            renamed: ValueMap::default(),
            chain_length: 0,
            has_changed: false,
        };
        cutter.region(&mut body);
        has_changed |= cutter.has_changed;
        function.body = body;
    }
    has_changed
}

/// Votes are left out: `__activemask` is one, and must see only its own branch.
fn is_meeting(inst: &Inst) -> bool {
    matches!(
        inst.op,
        Op::Barrier(_)
            | Op::SubGroup { op: SubGroupOp::Barrier { .. } | SubGroupOp::Shuffle(_), .. }
    )
}

fn holds_meeting(inst: &Inst) -> bool {
    is_meeting(inst) || inst.regions.iter().any(|region| region.any(&mut is_meeting))
}

/// If one branch of an `if` is empty, and the other has a call and then jumps elsewhere, returns the
/// empty one. The code after the `if` is in effect that branch, as in a chain of `else if`.
fn open_branch(inst: &Inst) -> Option<usize> {
    let Op::If(label) = inst.op else { return None };
    let is_empty =
        |branch: &Region| matches!(&branch.insts[..], [only] if only.op == Op::Break(label));
    let empty = inst.regions.iter().position(is_empty).filter(|_| inst.results.is_empty())?;
    let other = &inst.regions[1 - empty];
    let leaves =
        other.insts.iter().any(is_meeting) && !other.any(&mut |inner| inner.op == Op::Break(label));
    leaves.then_some(empty)
}

struct Cutter<'a> {
    function: &'a mut Function,
    /// By value, whether it differs among the work-items. Values that are newer than the list do.
    varying: Vec<bool>,
    /// For a value from before a cut, the one that stands for it afterwards.
    renamed: ValueMap,
    /// The number of `if`s around the current code that have taken in what followed them.
    chain_length: usize,
    has_changed: bool,
}

impl Cutter<'_> {
    fn region(&mut self, region: &mut Region) {
        let mut rest = take(&mut region.insts).into_iter();
        while let Some(mut inst) = rest.next() {
            let is_divergent = matches!(inst.op, Op::If(_))
                && self.varying.get(inst.args[0].index()) != Some(&false);
            let mut open = None;
            if is_divergent && self.chain_length < MAX_CHAIN {
                open = open_branch(&inst).filter(|_| rest.as_slice().iter().any(holds_meeting));
            }
            if let Some(side) = open {
                inst.regions[side].insts = rest.by_ref().collect();
                self.has_changed = true;
            }
            self.chain_length += usize::from(open.is_some());
            // A cut within a branch brings its call to the top of that branch.
            for inner in &mut inst.regions {
                self.region(inner);
            }
            self.chain_length -= usize::from(open.is_some());
            if is_divergent {
                self.cut_at_meetings(&mut inst, &mut region.insts);
            }
            let pos = inst.pos;
            region.insts.push(inst);
            if open.is_some() {
                region.insts.push(Inst::new(Op::Unreachable, &[], &[], pos));
            }
        }
    }

    /// Returns the indices of a branch's calls, up to where a work-item may leave the `if`.
    fn meetings(choice: &Inst, branch: &Region) -> Vec<usize> {
        let leave = Op::Break(choice.op.label().expect("it is a construct"));
        let stays =
            |inst: &&Inst| !inst.regions.iter().any(|inner| inner.any(&mut |it| it.op == leave));
        let reached = branch.insts.iter().take_while(stays).enumerate();
        reached.filter(|(_, inst)| is_meeting(inst)).map(|(index, _)| index).collect()
    }

    fn are_same_call(&self, [a, b]: [&Inst; 2]) -> bool {
        let types =
            |inst: &Inst| Vec::from_iter(inst.args.iter().map(|&arg| self.function.ty(arg)));
        a.op == b.op && types(a) == types(b)
    }

    /// Moves all that precedes the last common call out of an `if`, and into `out`.
    fn cut_at_meetings(&mut self, choice: &mut Inst, out: &mut Vec<Inst>) {
        let [first, second] = [0, 1].map(|side| Self::meetings(choice, &choice.regions[side]));
        let pairs = first.into_iter().zip(second).map(<[usize; 2]>::from);
        let calls_at =
            |pair: &[usize; 2]| [0, 1].map(|side| &choice.regions[side].insts[pair[side]]);
        let pairs = Vec::from_iter(pairs.take_while(|pair| self.are_same_call(calls_at(pair))));
        if pairs.is_empty() {
            return;
        }
        self.has_changed = true;
        self.renamed = ValueMap::default();
        let mut branches = [0, 1].map(|side| take(&mut choice.regions[side].insts).into_iter());
        let mut taken = [0, 0];
        for pair in pairs {
            let parts = [0, 1].map(|side| {
                let part = branches[side].by_ref().take(pair[side] + 1 - taken[side]);
                self.with_new_names(part.collect())
            });
            taken = pair.map(|index| index + 1);
            self.write_part(choice, parts, out);
        }
        for (region, rest) in choice.regions.iter_mut().zip(branches) {
            region.insts = self.with_new_names(rest.collect());
        }
    }

    fn with_new_names(&self, insts: Vec<Inst>) -> Vec<Inst> {
        let mut region = Region::of(insts);
        region.walk_mut(&mut |inst| self.renamed.apply(&mut inst.args));
        region.insts
    }

    /// Writes an `if` for two parts that end with the same call, and then that call. The `if` gives
    /// the call's operands, and every value of the parts that later code might use.
    fn write_part(&mut self, choice: &Inst, mut parts: [Vec<Inst>; 2], out: &mut Vec<Inst>) {
        let calls = [0, 1].map(|side| parts[side].pop().expect("a part ends with its call"));
        let mut passed = [calls[0].args.clone(), calls[1].args.clone()];
        let mut results: Values = passed[0].iter().map(|&arg| self.value_like(arg)).collect();
        let operands = results.clone();
        for (side, part) in parts.iter_mut().enumerate() {
            out.extend(part.extract_if(.., |inst| matches!(inst.op, Op::Slot { .. })));
            for &value in part.iter().flat_map(|inst| &inst.results) {
                let result = self.value_like(value);
                self.renamed.insert(value, result);
                results.push(result);
                passed[side].push(value);
                passed[1 - side].push(self.function.constant(self.function.ty(value), 0));
            }
        }
        let label = self.function.new_label();
        for (part, passed) in parts.iter_mut().zip(&passed) {
            part.push(Inst::new(Op::Break(label), passed, &[], choice.pos));
        }
        let regions = parts.map(Region::of).into();
        out.push(Inst { regions, ..Inst::new(Op::If(label), &choice.args, &results, choice.pos) });
        let [call, other] = calls;
        for (&from, &to) in other.results.iter().zip(&call.results) {
            self.renamed.insert(from, to);
        }
        out.push(Inst { args: operands, ..call });
    }

    fn value_like(&mut self, value: Value) -> Value {
        self.function.new_value(self.function.ty(value))
    }
}
