//! Writes lane IR. Pure instructions are folded, hoisted out of the loops that do not change their
//! operands, and merged with equal ones.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    LaneBlock, LaneBlockId, LaneConstant, LaneFunction, LaneInst, LaneOp, LaneReg, LaneRegs,
    LaneType, LaneVar, Terminator,
};
use crate::ir::{self, Binary, Compare, Conversion, Type, eval};

/// The most instructions that are hoisted out of one loop. More results would not stay in registers
/// anyway.
const HOISTED_LIMIT: usize = 96;

/// Appends instructions to a function, one block at a time.
pub struct LaneBuilder {
    pub function: LaneFunction,
    /// Whether the blocks that start from now on seldom run.
    pub is_cold: bool,
    current: LaneBlockId,
    /// For each open loop, the block that enters it, and the number of instructions that have been
    /// hoisted there.
    preheaders: Vec<(LaneBlockId, usize)>,
    /// For each register, how many loops were open around its definition.
    depths: Vec<usize>,
    constants: FxHashMap<(LaneType, LaneConstant), LaneReg>,
    /// The pure instructions so far, by their block.
    computed: FxHashMap<(LaneBlockId, LaneOp, LaneType), LaneReg>,
    /// The scalars that are known to be another register plus a constant.
    sums: FxHashMap<LaneReg, (LaneReg, i64)>,
    /// The registers that are known to be an extension of another.
    extensions: FxHashMap<LaneReg, LaneReg>,
}

impl LaneBuilder {
    pub fn new() -> Self {
        let function = LaneFunction {
            blocks: vec![LaneBlock::default()],
            order: vec![LaneBlockId(0)],
            ..LaneFunction::default()
        };
        Self {
            function,
            is_cold: false,
            current: LaneBlockId(0),
            preheaders: Vec::new(),
            depths: Vec::new(),
            constants: FxHashMap::default(),
            computed: FxHashMap::default(),
            sums: FxHashMap::default(),
            extensions: FxHashMap::default(),
        }
    }

    pub fn kind(&self, reg: LaneReg) -> LaneType {
        self.function.kind(reg)
    }

    fn reg(&mut self, kind: LaneType, depth: usize) -> LaneReg {
        self.depths.push(depth);
        self.function.new_reg(kind)
    }

    pub fn param(&mut self, kind: LaneType) -> LaneReg {
        let reg = self.reg(kind, 0);
        self.function.params.push(reg);
        reg
    }

    /// Creates an empty block, which is started later.
    pub fn block(&mut self) -> LaneBlockId {
        self.function.blocks.push(LaneBlock::default());
        LaneBlockId(self.function.blocks.len() - 1)
    }

    pub fn current(&self) -> LaneBlockId {
        self.current
    }

    /// Continues in this block, which is laid out next.
    pub fn start(&mut self, block: LaneBlockId) {
        self.function.order.push(block);
        self.function.blocks[block.0].is_cold = self.is_cold;
        self.current = block;
    }

    /// Returns whether the current block is still empty.
    pub fn is_at_start(&self) -> bool {
        self.function.blocks[self.current.0].insts.is_empty()
    }

    /// Marks the current block and the following ones as seldom running.
    pub fn turn_cold(&mut self) {
        self.is_cold = true;
        self.function.blocks[self.current.0].is_cold = true;
    }

    /// Ends the current block.
    pub fn exit(&mut self, exit: Terminator) {
        self.function.blocks[self.current.0].exit = exit;
    }

    /// Branches to `otherwise` if the scalar is zero, and continues in a new block if it is not.
    pub fn unless_zero(&mut self, condition: LaneReg, otherwise: LaneBlockId) {
        let next = self.block();
        self.exit(Terminator::Branch { condition, targets: [next, otherwise] });
        self.start(next);
    }

    /// Jumps to a new block, continues there, and returns it.
    pub fn continue_in_new_block(&mut self) -> LaneBlockId {
        let next = self.block();
        self.exit(Terminator::Jump(next));
        self.start(next);
        next
    }

    /// Continues in the header of a new loop, and returns that block. No register that is defined
    /// in the loop may be used after it.
    pub fn begin_loop(&mut self) -> LaneBlockId {
        self.preheaders.push((self.current, 0));
        self.continue_in_new_block()
    }

    pub fn end_loop(&mut self) {
        self.preheaders.pop();
    }

    pub fn var(&mut self, kind: LaneType) -> LaneVar {
        self.function.vars.push(kind);
        LaneVar(self.function.vars.len() - 1)
    }

    pub fn get(&mut self, var: LaneVar) -> LaneReg {
        self.value(LaneOp::Get { var }, self.function.vars[var.0])
    }

    pub fn set(&mut self, var: LaneVar, value: LaneReg) {
        self.effect(LaneOp::Set { var, value });
    }

    /// Appends an instruction to the current block, and returns its results.
    pub fn push(&mut self, op: LaneOp, results: impl IntoIterator<Item = LaneType>) -> LaneRegs {
        let results: LaneRegs =
            results.into_iter().map(|kind| self.reg(kind, self.preheaders.len())).collect();
        self.function.blocks[self.current.0].insts.push(LaneInst { op, results: results.clone() });
        results
    }

    /// Appends an instruction that has one result.
    pub fn value(&mut self, op: LaneOp, kind: LaneType) -> LaneReg {
        self.push(op, [kind])[0]
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, op: LaneOp) {
        self.push(op, []);
    }

    /// Adds an instruction without side effects, as far out of the open loops as it can go, unless
    /// an equal one is there already.
    pub fn pure(&mut self, op: LaneOp, kind: LaneType) -> LaneReg {
        let mut depth = op.operands().map(|operand| self.depths[operand.0]).max().unwrap_or(0);
        let mut key = (self.current, op, kind);
        loop {
            key.0 = self.preheaders.get(depth).map_or(self.current, |preheader| preheader.0);
            if let Some(&known) = self.computed.get(&key) {
                return known;
            }
            match self.preheaders.get_mut(depth) {
                Some((_, HOISTED_LIMIT)) => depth += 1,
                Some((_, hoisted)) => {
                    *hoisted += 1;
                    break;
                }
                None => break,
            }
        }
        let result = self.reg(kind, depth);
        let inst = LaneInst { op: key.1.clone(), results: LaneRegs::from_slice(&[result]) };
        self.function.blocks[key.0.0].insts.push(inst);
        self.computed.insert(key, result);
        result
    }

    /// Returns the constant whose lane `k` holds `first + k * step`.
    fn sequence(&mut self, kind: LaneType, first: u64, step: i64) -> LaneReg {
        let constant = LaneConstant { first: first & kind.ty.mask(), step };
        *self.constants.entry((kind, constant)).or_insert_with(|| {
            self.depths.push(0);
            self.function.regs.push((kind, Some(constant)));
            LaneReg(self.function.regs.len() - 1)
        })
    }

    pub fn constant(&mut self, kind: LaneType, bits: u64) -> LaneReg {
        self.sequence(kind, bits, 0)
    }

    pub fn int(&mut self, ty: Type, value: i64) -> LaneReg {
        self.constant(LaneType::scalar(ty), value as u64)
    }

    /// Adds `k * step` to lane `k`.
    pub fn ramp(&mut self, base: LaneReg, step: i64) -> LaneReg {
        let steps = self.sequence(LaneType::wide(self.kind(base).ty), 0, step);
        self.binary(Binary::Add, base, steps)
    }

    /// Returns a wide value with the scalar in every lane. A wide value is returned as it is.
    pub fn splat(&mut self, value: LaneReg) -> LaneReg {
        let kind = LaneType::wide(self.kind(value).ty);
        match self.function.as_constant(value) {
            _ if self.kind(value).wide => value,
            Some(bits) => self.constant(kind, bits),
            None => self.pure(LaneOp::Splat { scalar: value }, kind),
        }
    }

    /// Applies an operation of the main IR. The result is wide if any operand is.
    pub fn arithmetic(&mut self, op: ir::Op, args: &[LaneReg], ty: Type) -> LaneReg {
        let kind = LaneType { ty, wide: args.iter().any(|&arg| self.kind(arg).wide) };
        let constants: Option<SmallVec<[u64; 3]>> =
            args.iter().map(|&arg| self.function.as_constant(arg)).collect();
        if let Some(bits) =
            constants.and_then(|bits| eval::evaluate(&op, self.kind(args[0]).ty, ty, &bits))
        {
            return self.constant(kind, bits);
        }
        if op == ir::Op::Convert(Conversion::Bits)
            && let Some(loaded) = self.retype_last_load(args[0], kind)
        {
            return loaded;
        }
        let is_shift = matches!(op, ir::Op::Binary { op, .. } if super::is_shift(op));
        let mut args = LaneRegs::from(args);
        for (index, arg) in args.iter_mut().enumerate() {
            if kind.wide && !(is_shift && index == 1) {
                *arg = self.splat(*arg);
            }
        }
        let is_sum = op == ir::Op::binary(Binary::Add) && !kind.wide;
        let sum = match args[..] {
            [rest, term] if is_sum => {
                self.function.as_constant(term).map(|term| (rest, ty.signed(term)))
            }
            _ => None,
        };
        let result = self.pure(LaneOp::Arithmetic { op, args }, kind);
        if let Some(sum) = sum {
            self.sums.insert(result, sum);
        }
        result
    }

    /// If the last instruction loads this scalar, makes it load another type of the same size. That
    /// spares a move between a general register and a vector register.
    fn retype_last_load(&mut self, value: LaneReg, kind: LaneType) -> Option<LaneReg> {
        let last = self.function.blocks[self.current.0].insts.last()?;
        if kind.wide || !matches!(last.op, LaneOp::Load { .. }) || last.result() != value {
            return None;
        }
        let load = self.function.blocks[self.current.0].insts.pop()?.op;
        let loaded = self.value(load, kind);
        let op = ir::Op::Convert(Conversion::Bits);
        self.function.blocks[self.current.0].insts.push(LaneInst {
            op: LaneOp::Arithmetic { op, args: LaneRegs::from_slice(&[loaded]) },
            results: LaneRegs::from_slice(&[value]),
        });
        Some(loaded)
    }

    /// Splits a scalar into another register and a constant, whose sum it is.
    pub fn split_constant(&self, value: LaneReg) -> (LaneReg, i64) {
        self.sums.get(&value).copied().unwrap_or((value, 0))
    }

    pub fn compare(&mut self, op: Compare, a: LaneReg, b: LaneReg) -> LaneReg {
        self.arithmetic(ir::Op::Compare(op), &[a, b], Type::Bool)
    }

    pub fn compare_imm(&mut self, op: Compare, a: LaneReg, b: i64) -> LaneReg {
        let b = self.int(self.kind(a).ty, b);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: LaneReg, a: LaneReg, b: LaneReg) -> LaneReg {
        match self.function.as_constant(condition) {
            Some(bit) if self.kind(a) == self.kind(b) && !self.kind(condition).wide => {
                [b, a][bit as usize]
            }
            _ => self.arithmetic(ir::Op::Select, &[condition, a, b], self.kind(a).ty),
        }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, value: LaneReg, to: Type, signed: bool) -> LaneReg {
        let conversion = match self.kind(value).ty {
            from if from == to => return value,
            _ if let Some(&narrow) = self.extensions.get(&value)
                && self.kind(narrow).ty == to =>
            {
                return narrow;
            }
            from if from.bits() > to.bits() => match self.split_constant(value) {
                (_, 0) => Conversion::Truncate,
                (rest, term) => {
                    let rest = self.resize(rest, to, signed);
                    return self.binary_imm(Binary::Add, rest, term);
                }
            },
            _ if signed => Conversion::SignExtend,
            _ => Conversion::ZeroExtend,
        };
        let result = self.arithmetic(ir::Op::Convert(conversion), &[value], to);
        if conversion != Conversion::Truncate && !self.function.is_constant(result) {
            self.extensions.insert(result, value);
        }
        result
    }

    /// Reinterprets an integer as a float of its width, or the reverse. A value that has the type
    /// already is returned as it is.
    pub fn bitcast(&mut self, value: LaneReg, to: Type) -> LaneReg {
        if self.kind(value).ty == to {
            value
        } else {
            self.arithmetic(ir::Op::Convert(Conversion::Bits), &[value], to)
        }
    }

    /// Returns a scalar with a bit for each lane in which the condition holds.
    pub fn bits_of(&mut self, condition: LaneReg) -> LaneReg {
        let condition = self.splat(condition);
        self.pure(LaneOp::ToBits { condition }, LaneType::scalar(Type::I32))
    }
}
