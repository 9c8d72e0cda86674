//! Writes lane IR. Pure instructions are folded, hoisted out of the loops that do not change their
//! operands, and merged with equal ones.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Block, BlockId, Constant, Exit, Function, Inst, Kind, Op, Reg, Regs, Var};
use crate::ir::{self, Binary, Compare, Conversion, Type, eval};

/// The most instructions that are hoisted out of one loop. More results would not stay in registers
/// anyway, and the time for register allocation grows with the square of their number.
const HOISTED_LIMIT: usize = 96;

/// Appends instructions to a function, one block at a time.
pub struct Builder {
    pub function: Function,
    current: BlockId,
    /// For each open loop, the block that enters it, and the number of instructions that have been
    /// hoisted there.
    preheaders: Vec<(BlockId, usize)>,
    /// For each register, how many loops were open around its definition.
    depths: Vec<usize>,
    constants: FxHashMap<(Kind, Constant), Reg>,
    /// The pure instructions so far, by their block.
    computed: FxHashMap<(BlockId, Op, Kind), Reg>,
    /// The scalars that are known to be another register plus a constant.
    sums: FxHashMap<Reg, (Reg, i64)>,
}

impl Builder {
    pub fn new() -> Self {
        let function = Function {
            blocks: vec![Block::default()],
            order: vec![BlockId(0)],
            ..Function::default()
        };
        Self {
            function,
            current: BlockId(0),
            preheaders: Vec::new(),
            depths: Vec::new(),
            constants: FxHashMap::default(),
            computed: FxHashMap::default(),
            sums: FxHashMap::default(),
        }
    }

    pub fn kind(&self, reg: Reg) -> Kind {
        self.function.kind(reg)
    }

    fn reg(&mut self, kind: Kind, depth: usize) -> Reg {
        self.depths.push(depth);
        self.function.new_reg(kind)
    }

    pub fn param(&mut self, kind: Kind) -> Reg {
        let reg = self.reg(kind, 0);
        self.function.params.push(reg);
        reg
    }

    /// Creates an empty block, which is started later.
    pub fn block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        BlockId(self.function.blocks.len() - 1)
    }

    pub fn current(&self) -> BlockId {
        self.current
    }

    /// Continues in this block, which is laid out next.
    pub fn start(&mut self, block: BlockId) {
        self.function.order.push(block);
        self.current = block;
    }

    /// Ends the current block.
    pub fn exit(&mut self, exit: Exit) {
        self.function.blocks[self.current.0].exit = exit;
    }

    /// Branches to `otherwise` if the scalar is zero, and continues in a new block if it is not.
    pub fn unless_zero(&mut self, condition: Reg, otherwise: BlockId) {
        let next = self.block();
        self.exit(Exit::Branch { condition, targets: [next, otherwise] });
        self.start(next);
    }

    /// Jumps to a new block, continues there, and returns it.
    pub fn follow(&mut self) -> BlockId {
        let next = self.block();
        self.exit(Exit::Jump(next));
        self.start(next);
        next
    }

    /// Continues in the header of a new loop, and returns that block. No register that is defined
    /// in the loop may be used after it.
    pub fn begin_loop(&mut self) -> BlockId {
        self.preheaders.push((self.current, 0));
        self.follow()
    }

    pub fn end_loop(&mut self) {
        self.preheaders.pop();
    }

    pub fn var(&mut self, kind: Kind) -> Var {
        self.function.vars.push(kind);
        Var(self.function.vars.len() - 1)
    }

    pub fn get(&mut self, var: Var) -> Reg {
        self.value(Op::Get { var }, self.function.vars[var.0])
    }

    pub fn set(&mut self, var: Var, value: Reg) {
        self.effect(Op::Set { var, value });
    }

    /// Appends an instruction to the current block, and returns its results.
    pub fn push(&mut self, op: Op, results: impl IntoIterator<Item = Kind>) -> Regs {
        let results: Regs =
            results.into_iter().map(|kind| self.reg(kind, self.preheaders.len())).collect();
        self.function.blocks[self.current.0].insts.push(Inst { op, results: results.clone() });
        results
    }

    /// Appends an instruction that has one result.
    pub fn value(&mut self, op: Op, kind: Kind) -> Reg {
        self.push(op, [kind])[0]
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, op: Op) {
        self.push(op, []);
    }

    /// Adds an instruction without side effects, as far out of the open loops as it can go, unless
    /// an equal one is there already.
    pub fn pure(&mut self, op: Op, kind: Kind) -> Reg {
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
        let inst = Inst { op: key.1.clone(), results: Regs::from_slice(&[result]) };
        self.function.blocks[key.0.0].insts.push(inst);
        self.computed.insert(key, result);
        result
    }

    /// Returns the constant whose lane `k` holds `first + k * step`.
    fn sequence(&mut self, kind: Kind, first: u64, step: i64) -> Reg {
        let constant = Constant { first: first & kind.ty.mask(), step };
        *self.constants.entry((kind, constant)).or_insert_with(|| {
            self.depths.push(0);
            self.function.regs.push((kind, Some(constant)));
            Reg(self.function.regs.len() - 1)
        })
    }

    pub fn constant(&mut self, kind: Kind, bits: u64) -> Reg {
        self.sequence(kind, bits, 0)
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Reg {
        self.constant(Kind::scalar(ty), value as u64)
    }

    /// Adds `k * step` to lane `k`.
    pub fn ramp(&mut self, base: Reg, step: i64) -> Reg {
        let steps = self.sequence(Kind::wide(self.kind(base).ty), 0, step);
        self.binary(Binary::Add, base, steps)
    }

    /// Returns a wide value with the scalar in every lane. A wide value is returned as it is.
    pub fn splat(&mut self, value: Reg) -> Reg {
        let kind = Kind::wide(self.kind(value).ty);
        match self.function.as_constant(value) {
            _ if self.kind(value).wide => value,
            Some(bits) => self.constant(kind, bits),
            None => self.pure(Op::Splat { scalar: value }, kind),
        }
    }

    /// Applies an operation of the main IR. The result is wide if any operand is.
    pub fn arithmetic(&mut self, op: ir::Op, args: &[Reg], ty: Type) -> Reg {
        let kind = Kind { ty, wide: args.iter().any(|&arg| self.kind(arg).wide) };
        let constants: Option<SmallVec<[u64; 3]>> =
            args.iter().map(|&arg| self.function.as_constant(arg)).collect();
        if let Some(bits) =
            constants.and_then(|bits| eval::evaluate(&op, self.kind(args[0]).ty, ty, &bits))
        {
            return self.constant(kind, bits);
        }
        let is_shift = matches!(op, ir::Op::Binary { op, .. } if super::is_shift(op));
        let mut args = Regs::from(args);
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
        let result = self.pure(Op::Arithmetic { op, args }, kind);
        if let Some(sum) = sum {
            self.sums.insert(result, sum);
        }
        result
    }

    /// Splits a scalar into another register and a constant, whose sum it is.
    pub fn split(&self, value: Reg) -> (Reg, i64) {
        self.sums.get(&value).copied().unwrap_or((value, 0))
    }

    pub fn compare(&mut self, op: Compare, a: Reg, b: Reg) -> Reg {
        self.arithmetic(ir::Op::Compare(op), &[a, b], Type::Bool)
    }

    pub fn compare_imm(&mut self, op: Compare, a: Reg, b: i64) -> Reg {
        let b = self.int(self.kind(a).ty, b);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Reg, a: Reg, b: Reg) -> Reg {
        match self.function.as_constant(condition) {
            Some(bit) if self.kind(a) == self.kind(b) && !self.kind(condition).wide => {
                [b, a][bit as usize]
            }
            _ => self.arithmetic(ir::Op::Select, &[condition, a, b], self.kind(a).ty),
        }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, value: Reg, to: Type, signed: bool) -> Reg {
        let conversion = match self.kind(value).ty {
            from if from == to => return value,
            from if from.bits() > to.bits() => match self.split(value) {
                (_, 0) => Conversion::Truncate,
                (rest, term) => {
                    let rest = self.resize(rest, to, signed);
                    return self.binary_imm(Binary::Add, rest, term);
                }
            },
            _ if signed => Conversion::SignExtend,
            _ => Conversion::ZeroExtend,
        };
        self.arithmetic(ir::Op::Convert(conversion), &[value], to)
    }

    /// Reinterprets an integer as a float of its width, or the reverse. A value that has the type
    /// already is returned as it is.
    pub fn bitcast(&mut self, value: Reg, to: Type) -> Reg {
        if self.kind(value).ty == to {
            value
        } else {
            self.arithmetic(ir::Op::Convert(Conversion::Bits), &[value], to)
        }
    }

    /// Returns a scalar with a bit for each lane in which the condition holds.
    pub fn bits_of(&mut self, condition: Reg) -> Reg {
        let condition = self.splat(condition);
        self.pure(Op::ToBits { condition }, Kind::scalar(Type::I32))
    }
}
