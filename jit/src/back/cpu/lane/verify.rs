//! Checks that a function keeps the rules of the lane IR. A broken rule is a bug in the lowering,
//! which an emitter might turn into wrong code without a word.

use super::dominators::Dominators;
use super::{
    CHUNK_BYTES, LaneAddresses, LaneBlockId, LaneFunction, LaneInst, LaneOp, LaneReg, LaneType,
    Terminator, VectorAccess, is_shift,
};
use crate::ir::{self, AtomicOp, Type};

/// A broken rule, in words.
type LaneVerifyResult = Result<(), String>;

const MASK: LaneType = LaneType { ty: Type::I32, wide: false };
const ADDRESS: LaneType = LaneType { ty: Type::I64, wide: false };

/// Checks one function. `earlier` holds the functions that it may call.
pub fn verify(function: &LaneFunction, earlier: &[LaneFunction]) -> LaneVerifyResult {
    let dominators = Dominators::of(function);
    let mut verifier =
        LaneVerifier { function, earlier, dominators, defined_in: vec![None; function.regs.len()] };
    verifier.check_order()?;
    for &param in &function.params {
        verifier.define(param, LaneBlockId(0))?;
    }
    for &id in &function.order {
        // The emitters leave out the blocks that nothing reaches.
        if verifier.dominators.is_reached(id) {
            verifier.check_block(id).map_err(|rule| format!("block {}: {rule}", id.0))?;
        }
    }
    Ok(())
}

fn require(holds: bool, rule: &str) -> LaneVerifyResult {
    if holds { Ok(()) } else { Err(rule.into()) }
}

struct LaneVerifier<'a> {
    function: &'a LaneFunction,
    earlier: &'a [LaneFunction],
    dominators: Dominators,
    /// For each register whose definition has been passed, the block of that.
    defined_in: Vec<Option<LaneBlockId>>,
}

impl LaneVerifier<'_> {
    /// Checks that the entry comes first, and that each reachable block is laid out once.
    fn check_order(&self) -> LaneVerifyResult {
        require(self.function.order.first() == Some(&LaneBlockId(0)), "the entry is not first")?;
        let mut counts = vec![0; self.function.blocks.len()];
        for id in &self.function.order {
            counts[id.0] += 1;
        }
        for (index, count) in counts.into_iter().enumerate() {
            if count != 1 && self.dominators.is_reached(LaneBlockId(index)) {
                return Err(format!("block {index} is laid out {count} times"));
            }
        }
        Ok(())
    }

    fn check_block(&mut self, id: LaneBlockId) -> LaneVerifyResult {
        let block = &self.function.blocks[id.0];
        for inst in &block.insts {
            self.check_inst(inst, id).map_err(|rule| format!("{inst:?}: {rule}"))?;
        }
        self.check_exit(&block.exit, id).map_err(|rule| format!("{:?}: {rule}", block.exit))
    }

    fn define(&mut self, reg: LaneReg, block: LaneBlockId) -> LaneVerifyResult {
        let is_new = self.defined_in[reg.0].is_none() && !self.function.is_constant(reg);
        self.defined_in[reg.0] = Some(block);
        require(is_new, "a register is defined twice")
    }

    fn check_use(&self, reg: LaneReg, block: LaneBlockId) -> LaneVerifyResult {
        let dominates = |definition| self.dominators.dominates(definition, block);
        let is_defined =
            self.function.is_constant(reg) || self.defined_in[reg.0].is_some_and(dominates);
        require(is_defined, "an operand's definition does not dominate its use")
    }

    fn expect(&self, reg: LaneReg, kind: LaneType) -> LaneVerifyResult {
        let found = self.function.kind(reg);
        if found == kind { Ok(()) } else { Err(format!("{reg:?} is {found:?}, not {kind:?}")) }
    }

    fn expect_all(
        &self,
        regs: &[LaneReg],
        kinds: impl ExactSizeIterator<Item = LaneType>,
    ) -> LaneVerifyResult {
        require(regs.len() == kinds.len(), "the number of values is wrong")?;
        regs.iter().zip(kinds).try_for_each(|(&reg, kind)| self.expect(reg, kind))
    }

    fn expect_wide(&self, reg: LaneReg) -> LaneVerifyResult {
        self.expect(reg, LaneType::wide(self.function.kind(reg).ty))
    }

    fn check_inst(&mut self, inst: &LaneInst, block: LaneBlockId) -> LaneVerifyResult {
        for operand in inst.op.operands() {
            self.check_use(operand, block)?;
        }
        require(inst.results.len() == self.result_count(inst)?, "wrong number of results")?;
        self.check_kinds(inst)?;
        for &result in &inst.results {
            require(!self.function.kind(result).ty.is_ptr(), "a result is a pointer")?;
            self.define(result, block)?;
        }
        Ok(())
    }

    fn result_count(&self, inst: &LaneInst) -> Result<usize, String> {
        Ok(match inst.op {
            LaneOp::Set { .. }
            | LaneOp::Store { .. }
            | LaneOp::StoreRow { .. }
            | LaneOp::Scatter { .. }
            | LaneOp::Atomic { op: AtomicOp::Store, .. }
            | LaneOp::Prefetch { .. }
            | LaneOp::Fence => 0,
            LaneOp::Zip { .. } => 2,
            LaneOp::LoadChunks { .. } => {
                (CHUNK_BYTES / self.function.kind(inst.result()).ty.bytes()) as usize
            }
            LaneOp::Call { callee, .. } => {
                let callee = self.earlier.get(callee.index()).ok_or("the callee is not earlier")?;
                callee.results.len()
            }
            _ => 1,
        })
    }

    /// Checks the types and widths of an instruction's operands and results.
    fn check_kinds(&self, inst: &LaneInst) -> LaneVerifyResult {
        let function = self.function;
        match inst.op {
            LaneOp::Arithmetic { ref op, ref args } => {
                self.check_arithmetic(op, args, inst.result())
            }
            LaneOp::Splat { scalar } => {
                self.expect_wide(inst.result())?;
                self.expect(scalar, LaneType::scalar(function.kind(inst.result()).ty))
            }
            LaneOp::FirstLane { vector } => {
                let ty = function.kind(vector).ty;
                require(matches!(ty, Type::I32 | Type::I64), "the lanes are not i32 or i64")?;
                self.expect_wide(vector)?;
                self.expect(inst.result(), LaneType::scalar(ty))
            }
            LaneOp::Permute { vector, .. } => {
                let kind = function.kind(vector);
                require(kind.ty.bytes() >= 4, "the lanes have fewer than 32 bits")?;
                self.expect_wide(vector)?;
                self.expect(inst.result(), kind)
            }
            LaneOp::Shuffle { vector, sources } => {
                let kind = LaneType { ty: Type::I32, wide: function.kind(sources).wide };
                self.expect(vector, LaneType::wide(Type::I32))?;
                self.expect_all(&[sources, inst.result()], [kind; 2].into_iter())
            }
            LaneOp::ToBits { condition } => {
                self.expect(condition, LaneType::wide(Type::Bool))?;
                self.expect(inst.result(), MASK)
            }
            LaneOp::FromBits { bits } => {
                self.expect(bits, MASK)?;
                self.expect(inst.result(), LaneType::wide(Type::Bool))
            }
            LaneOp::Unzip { a, b, .. } | LaneOp::Zip { a, b } => {
                let kind = LaneType::wide(function.kind(a).ty);
                require(kind.ty.bytes() >= 4, "the lanes have fewer than 32 bits")?;
                [a, b].iter().chain(&inst.results).try_for_each(|&reg| self.expect(reg, kind))
            }
            LaneOp::Get { var } => self.expect(inst.result(), function.vars[var.0]),
            LaneOp::Set { var, value } => self.expect(value, function.vars[var.0]),
            LaneOp::Load { address, .. }
            | LaneOp::Store { address, .. }
            | LaneOp::Prefetch { address, .. } => self.expect(address, ADDRESS),
            LaneOp::LoadRow { address, .. } => {
                self.expect(address, ADDRESS)?;
                self.expect_wide(inst.result())
            }
            LaneOp::StoreRow { address, value, .. } => {
                self.expect(address, ADDRESS)?;
                self.expect_wide(value)
            }
            LaneOp::LoadChunks { lanes } => {
                self.check_addresses(lanes)?;
                let kind = LaneType::wide(function.kind(inst.result()).ty);
                inst.results.iter().try_for_each(|&reg| self.expect(reg, kind))
            }
            LaneOp::Gather { access } => self.check_access(access, inst.result()),
            LaneOp::Scatter { access, value } => self.check_access(access, value),
            LaneOp::Atomic { lanes, ref operands, .. } => {
                self.check_addresses(lanes)?;
                let values = || operands.iter().chain(&inst.results);
                let ty = values().map(|&reg| function.kind(reg).ty).next();
                let is_alike = values().all(|&reg| Some(function.kind(reg).ty) == ty);
                require(is_alike, "the values of an atomic differ in type")
            }
            LaneOp::Fence => Ok(()),
            LaneOp::Call { callee, ref args } => {
                let callee = &self.earlier[callee.index()];
                self.expect_all(args, callee.params.iter().map(|&param| callee.kind(param)))?;
                self.expect_all(&inst.results, callee.results.iter().copied())
            }
        }
    }

    fn check_arithmetic(&self, op: &ir::Op, args: &[LaneReg], result: LaneReg) -> LaneVerifyResult {
        let kind = self.function.kind(result);
        let like_result = |ty| LaneType { ty, wide: kind.wide };
        let type_of = |reg| self.function.kind(reg).ty;
        match (op, args) {
            (ir::Op::Unary(_) | ir::Op::Quick(_), &[a]) => self.expect(a, kind),
            (&ir::Op::Binary { op, .. }, &[a, count]) if is_shift(op) => {
                require(kind.wide || !self.function.kind(count).wide, "only the count is wide")?;
                self.expect(a, kind)
            }
            (ir::Op::Binary { .. }, _) => self.expect_all(args, [kind; 2].into_iter()),
            (ir::Op::Fma | ir::Op::MulAdd, _) => self.expect_all(args, [kind; 3].into_iter()),
            (ir::Op::Compare(_), &[a, _]) => {
                self.expect(result, like_result(Type::Bool))?;
                self.expect_all(args, [like_result(type_of(a)); 2].into_iter())
            }
            (ir::Op::Convert(_), &[a]) => self.expect(a, like_result(type_of(a))),
            (ir::Op::Select, _) => {
                self.expect_all(args, [like_result(Type::Bool), kind, kind].into_iter())
            }
            _ => Err("this is no arithmetic with so many operands".into()),
        }
    }

    fn check_addresses(&self, lanes: LaneAddresses) -> LaneVerifyResult {
        self.expect(lanes.mask, MASK)?;
        require(self.function.as_constant(lanes.mask) != Some(0), "the mask is empty")?;
        self.expect(lanes.base, ADDRESS)?;
        require(self.function.kind(lanes.index).ty.is_int(), "the index is no integer")
    }

    /// Checks a gather or a scatter, and the value that it loads or stores.
    fn check_access(&self, access: VectorAccess, value: LaneReg) -> LaneVerifyResult {
        self.check_addresses(access.lanes)?;
        self.expect(access.is_regular, LaneType::scalar(Type::Bool))?;
        self.expect(access.first, ADDRESS)?;
        self.expect_wide(value)
    }

    fn check_exit(&self, exit: &Terminator, block: LaneBlockId) -> LaneVerifyResult {
        for &operand in exit.args() {
            self.check_use(operand, block)?;
        }
        match exit {
            Terminator::Branch { condition: scalar, .. }
            | Terminator::Switch { selector: scalar, .. } => {
                let kind = self.function.kind(*scalar);
                require(!kind.wide && !kind.ty.is_float(), "a branch needs a scalar integer")
            }
            Terminator::Return(values) => {
                self.expect_all(values, self.function.results.iter().copied())
            }
            Terminator::Jump(_) | Terminator::Unreachable => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Indexing, LaneBuilder, LaneRegs};
    use super::*;

    /// Verifies a function that takes an address, and returns after `write`.
    fn verdict(write: impl FnOnce(&mut LaneBuilder, LaneReg)) -> LaneVerifyResult {
        let mut out = LaneBuilder::new();
        let address = out.param(ADDRESS);
        write(&mut out, address);
        out.exit(Terminator::Return(LaneRegs::new()));
        verify(&out.function, &[])
    }

    #[track_caller]
    fn assert_refused(verdict: LaneVerifyResult, rule: &str) {
        let message = verdict.unwrap_err();
        assert!(message.contains(rule), "{message}");
    }

    #[test]
    fn a_value_of_one_branch_cannot_be_used_after_the_branches_meet() {
        let store = |is_within_branch: bool| {
            verdict(|out, address| {
                let after = out.block();
                out.unless_zero(address, after);
                let value = out.value(LaneOp::Load { address, offset: 0 }, MASK);
                if is_within_branch {
                    out.effect(LaneOp::Store { address, offset: 4, value });
                }
                out.exit(Terminator::Jump(after));
                out.start(after);
                if !is_within_branch {
                    out.effect(LaneOp::Store { address, offset: 4, value });
                }
            })
        };
        assert_eq!(store(true), Ok(()));
        assert_refused(store(false), "does not dominate");
    }

    #[test]
    fn a_gather_whose_operands_are_mixed_up_is_refused() {
        let gather = |change: fn(&mut VectorAccess)| {
            verdict(|out, address| {
                let indexing = Indexing { scale: 4, step: 1, signed: false };
                let mask = out.int(Type::I32, 1);
                let lanes = LaneAddresses { mask, base: address, index: mask, indexing };
                let is_regular = out.int(Type::Bool, 0);
                let mut access =
                    VectorAccess { lanes, is_regular, first: address, stride: 4, is_row: true };
                change(&mut access);
                out.value(LaneOp::Gather { access }, LaneType::wide(Type::F32));
            })
        };
        assert_eq!(gather(|_| {}), Ok(()));
        assert_refused(gather(|access| access.first = access.is_regular), "not LaneType { ty: I64");
        assert_refused(gather(|access| access.lanes.mask = access.first), "not LaneType { ty: I32");
    }

    #[test]
    fn broken_structure_is_refused() {
        let twice = verdict(|out, address| {
            out.value(LaneOp::Load { address, offset: 0 }, MASK);
            let insts = &mut out.function.blocks[0].insts;
            insts.push(insts[0].clone());
        });
        assert_refused(twice, "defined twice");
        let never_started = verdict(|out, address| {
            let lost = out.block();
            out.unless_zero(address, lost);
        });
        assert_refused(never_started, "laid out 0 times");
        let wide_branch = verdict(|out, address| {
            let condition = out.splat(address);
            out.unless_zero(condition, out.current());
        });
        assert_refused(wide_branch, "needs a scalar");
    }
}
