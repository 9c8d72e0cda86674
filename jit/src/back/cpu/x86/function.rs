//! Selects the instructions of one function: its blocks, variables and calls.
//!
//! A scalar integer or bool is extended with zeros to 64 bits. A scalar float fills a vector, so
//! that it shares the code for wide ones. In a vector every lane takes at least 32 bits: a narrow
//! integer is extended with zeros. For bools, see [`super::mask`].

use regalloc2::{Operand, RegClass};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Level;
use super::allocate::RDI;
use super::code::{Action, Address, Base, Code, Condition, Label, Value};
use super::form::form;
use super::live::{self, Entrance};
use crate::back::cpu::lane::{BlockId, Constant, Exit, Function, Inst, Kind, Op, Reg, long_lived};
use crate::ir::{self, Compare, FloatFormat, Type};

/// One scalar, or the vectors of a wide value.
pub type Parts = SmallVec<[Value; 4]>;

/// Where the value of a register of the lane IR is.
#[derive(Clone)]
enum Held {
    Parts(Parts),
    /// In a stack slot, because it is [`long_lived`].
    AtHome(Address),
    /// Nowhere: a comparison of scalar integers is repeated at each use, which mostly wants only
    /// the flags.
    Comparison(Compare, Type, [Value; 2]),
}

/// Selects the instructions of one function.
pub struct Emitter<'a> {
    pub function: &'a Function,
    pub lanes: usize,
    pub out: Code,
    /// For each register, how many instructions and exits read it.
    pub use_counts: Vec<u32>,
    /// The constants that the current block has loaded into registers.
    pub loaded: FxHashMap<Reg, Value>,
    regs: Vec<Held>,
    /// For each register, whether it is kept on the stack.
    is_far: Vec<bool>,
    vars: Vec<Parts>,
    entrances: Vec<Entrance>,
    labels: Vec<Label>,
    /// For a block whose only predecessor has been written, the values of its variables. Other
    /// blocks get them as parameters.
    inherited: Vec<Option<Parts>>,
    is_started: Vec<bool>,
}

/// Returns the bytes that one lane of this type takes in a vector.
pub fn lane_bytes(ty: Type) -> usize {
    ty.bytes().max(4) as usize
}

/// Whether the type has 64 bits. Instructions that compute with floats ask [`is_double`].
pub fn is_long(ty: Type) -> bool {
    ty.bytes() == 8
}

/// Whether a float type takes the `pd` form of an instruction, as opposed to the `ps` form.
pub fn is_double(ty: Type) -> bool {
    match ty.expect_float() {
        FloatFormat::F32 => false,
        FloatFormat::F64 => true,
    }
}

/// Returns the machine instructions of a function, over virtual registers.
pub fn translate(function: &Function, lanes: usize, level: Level) -> Code {
    let mut out = Code::new(level);
    let mut this = Emitter {
        function,
        lanes,
        regs: vec![Held::Parts(Parts::new()); function.regs.len()],
        use_counts: live::use_counts(function),
        loaded: FxHashMap::default(),
        is_far: long_lived::values(function),
        vars: vec![Parts::new(); function.vars.len()],
        entrances: live::entrances(function),
        labels: function.blocks.iter().map(|_| out.label()).collect(),
        inherited: vec![None; function.blocks.len()],
        is_started: vec![false; function.blocks.len()],
        out,
    };
    this.enter();
    for &id in &function.order {
        if id == BlockId(0) || !this.entrances[id.0].predecessors.is_empty() {
            this.start(id);
            for inst in &function.blocks[id.0].insts {
                this.inst(inst);
            }
            this.exit(&function.blocks[id.0].exit);
        }
    }
    this.out.finish()
}

impl Emitter<'_> {
    pub fn is_avx512(&self) -> bool {
        self.out.level == Level::Avx512
    }

    /// Returns the number of lanes of this type in one vector.
    pub fn each(&self, ty: Type) -> usize {
        self.out.vector_bytes() as usize / lane_bytes(ty)
    }

    pub fn part_count(&self, kind: Kind) -> usize {
        if kind.wide { self.lanes / self.each(kind.ty) } else { 1 }
    }

    /// Returns the register class of each part of a value.
    pub fn classes(&self, kind: Kind) -> std::iter::RepeatN<RegClass> {
        let class = match kind {
            Kind { ty, wide: true } if self.is_in_mask_registers(ty) => RegClass::Vector,
            _ if kind.wide || kind.ty.is_float() => RegClass::Float,
            _ => RegClass::Int,
        };
        std::iter::repeat_n(class, self.part_count(kind))
    }

    /// Returns a constant vector with these bits in every lane.
    pub fn filled(&mut self, ty: Type, bits: u64) -> Value {
        self.out.constant(lane_bytes(ty), |_| bits)
    }

    pub fn constant(&mut self, kind: Kind, Constant { first, step }: Constant) -> Parts {
        if !kind.wide && !kind.ty.is_float() {
            return smallvec![Value::Int(first as i64)];
        }
        if kind.ty == Type::Bool {
            return self.spread_mask(Value::Int(-(first as i64)));
        }
        if step == 0 {
            return smallvec![self.filled(kind.ty, first); self.part_count(kind)];
        }
        let at = |lane: usize| {
            first.wrapping_add_signed(step.wrapping_mul(lane as i64)) & kind.ty.mask()
        };
        let bytes = lane_bytes(kind.ty);
        let each = self.each(kind.ty);
        (0..self.part_count(kind))
            .map(|part| self.out.constant(bytes, |lane| at(part * each + lane)))
            .collect()
    }

    /// Returns the parts of a register's value.
    pub fn parts(&mut self, reg: Reg) -> Parts {
        match (self.function.regs[reg.0], &self.regs[reg.0]) {
            ((kind, Some(constant)), _) => self.constant(kind, constant),
            (_, Held::Parts(parts)) => parts.clone(),
            ((kind, _), &Held::AtHome(address)) => self.load(address, kind),
            (_, Held::Comparison(..)) => {
                let condition = self.test(reg);
                smallvec![self.flag(condition)]
            }
        }
    }

    fn define(&mut self, reg: Reg, parts: Parts) {
        self.regs[reg.0] = if self.is_far[reg.0] {
            let kind = self.function.kind(reg);
            let home = self.out.home(kind.image_bytes(self.lanes as u32) as i32);
            self.store(home, kind, &parts);
            Held::AtHome(home)
        } else {
            Held::Parts(parts)
        };
    }

    /// Returns the value of a scalar register, or the first part of a wide one.
    pub fn one(&mut self, reg: Reg) -> Value {
        self.parts(reg)[0]
    }

    /// Sets the flags from a scalar, and returns the condition that holds if the scalar is not
    /// zero.
    pub fn test(&mut self, reg: Reg) -> Condition {
        if let Held::Comparison(op, ty, [a, b]) = self.regs[reg.0] {
            return self.compare(op, ty, a, b);
        }
        let value = self.one(reg);
        self.out.effect(form!(Test_rm64_r64), &[value, value]);
        Condition::NotEqual
    }

    /// Writes the entry block, which receives the parameters.
    fn enter(&mut self) {
        let function = self.function;
        let entry = self.out.label();
        self.out.start(entry, []);
        if function.is_kernel {
            let record = self.out.fresh(RegClass::Int);
            self.out.act(Action::Enter, &[Operand::reg_fixed_def(record, RDI)]);
            self.define(function.params[0], smallvec![Value::Reg(record)]);
        } else {
            self.receive(Base::CallersRoom, &function.params);
        }
        // These variables are read before they are set on some path of the graph, so they start as
        // zero.
        for var in self.entrances[0].vars.clone() {
            self.vars[var.0] = self.constant(function.vars[var.0], Constant { first: 0, step: 0 });
        }
        self.go_to(BlockId(0));
    }

    /// Returns the address of each argument or result of a call.
    fn passed_at(&mut self, base: Base, regs: &[Reg]) -> Vec<(Reg, Address)> {
        let mut end = 0;
        let place = |&reg: &Reg| {
            let address = Address::of(base, end);
            end += self.part_count(self.function.kind(reg)) as i32 * self.out.vector_bytes();
            (reg, address)
        };
        let places = regs.iter().map(place).collect();
        if let Base::Room = base {
            self.out.room(0, end);
        }
        places
    }

    /// Stores the arguments or results of a call.
    fn pass(&mut self, base: Base, regs: &[Reg]) {
        for (reg, address) in self.passed_at(base, regs) {
            let parts = self.parts(reg);
            self.store(address, self.function.kind(reg), &parts);
        }
    }

    /// Loads the arguments or results of a call.
    fn receive(&mut self, base: Base, regs: &[Reg]) {
        for (reg, address) in self.passed_at(base, regs) {
            let parts = self.load(address, self.function.kind(reg));
            self.define(reg, parts);
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let function = self.function;
        let type_of = |reg| function.kind(reg).ty;
        let parts = match inst.op {
            Op::Arithmetic { ref op, ref args } => self.arithmetic(op, args, inst.result()),
            Op::Splat { scalar } => {
                let value = self.one(scalar);
                let count = self.part_count(function.kind(inst.result()));
                smallvec![self.splat(value, type_of(scalar)); count]
            }
            Op::FirstLane { vector } => {
                let first_part = self.one(vector);
                smallvec![self.first_lane(first_part, type_of(vector))]
            }
            Op::ToBits { condition } => {
                let masks = self.parts(condition);
                smallvec![self.pack_mask(&masks)]
            }
            Op::FromBits { bits } => {
                let bits = self.one(bits);
                self.spread_mask(bits)
            }
            Op::Unzip { a, b, odd } => {
                let both = [self.parts(a), self.parts(b)].concat();
                self.unzip(type_of(a), &both, odd)
            }
            Op::Zip { a, b } => {
                let ty = type_of(a);
                let a = self.parts(a);
                let b = self.parts(b);
                let both: Vec<Value> =
                    a.iter().zip(b).flat_map(|(&a, b)| self.zip(ty, a, b)).collect();
                for (&reg, parts) in inst.results.iter().zip(both.chunks(a.len())) {
                    self.define(reg, parts.into());
                }
                return;
            }
            Op::Get { var } => self.vars[var.0].clone(),
            Op::Set { var, value } => {
                self.vars[var.0] = self.parts(value);
                return;
            }
            Op::Call { callee, ref args } => {
                self.pass(Base::Room, args);
                self.out.act(Action::Call(callee), &[]);
                return self.receive(Base::Room, &inst.results);
            }
            _ => self.access(inst),
        };
        // A comparison that is left to its uses has no parts, nor has an atomic that nothing reads.
        if !parts.is_empty() {
            self.define(inst.result(), parts);
        }
    }

    fn arithmetic(&mut self, op: &ir::Op, args: &[Reg], result: Reg) -> Parts {
        let from = self.function.kind(args[0]).ty;
        let kind = self.function.kind(result);
        match (op, args) {
            _ if kind.wide => self.wide_arithmetic(op, args, kind.ty),
            (&ir::Op::Compare(op), &[a, b]) if !from.is_float() => {
                self.regs[result.0] = Held::Comparison(op, from, [self.one(a), self.one(b)]);
                if self.is_far[result.0] { self.parts(result) } else { Parts::new() }
            }
            (ir::Op::Select, &[condition, a, b]) if !kind.ty.is_float() => {
                let a = self.one(a);
                let b = self.one(b);
                let condition = self.test(condition);
                smallvec![self.select(condition, a, b)]
            }
            _ => {
                let values: Parts = args.iter().map(|&arg| self.one(arg)).collect();
                smallvec![self.scalar_arithmetic(op, &values, from, kind.ty)]
            }
        }
    }

    /// Starts a block, and gives its variables their values.
    fn start(&mut self, id: BlockId) {
        self.loaded.clear();
        self.is_started[id.0] = true;
        self.out.is_cold = self.function.blocks[id.0].is_cold;
        let vars = &self.entrances[id.0].vars;
        let kinds = &self.function.vars;
        let inherited = self.inherited[id.0].take();
        let params: Vec<_> = match inherited {
            Some(_) => Vec::new(),
            None => vars.iter().flat_map(|var| self.classes(kinds[var.0])).collect(),
        };
        let mut values = self
            .out
            .start(self.labels[id.0], params)
            .into_iter()
            .chain(inherited.into_iter().flatten());
        for var in vars {
            self.vars[var.0] = values.by_ref().take(self.part_count(kinds[var.0])).collect();
        }
    }

    /// Hands the variables to a block, and returns the arguments for its parameters, if it has any.
    fn hand_over(&mut self, to: BlockId) -> Option<Parts> {
        let Entrance { predecessors, vars } = &self.entrances[to.0];
        let values = vars.iter().flat_map(|var| self.vars[var.0].iter().copied()).collect();
        if predecessors.len() > 1 || self.is_started[to.0] {
            return Some(values);
        }
        self.inherited[to.0] = Some(values);
        None
    }

    fn go_to(&mut self, to: BlockId) {
        let args = self.hand_over(to).unwrap_or_default();
        self.out.jump(self.labels[to.0], &args);
    }

    fn branch(&mut self, condition: Condition, both: [BlockId; 2]) {
        let edges = both.map(|to| match self.hand_over(to) {
            Some(args) => (self.out.label(), Some((to, args))),
            None => (self.labels[to.0], None),
        });
        self.out.end(Action::Branch(condition), &[edges[0].0, edges[1].0]);
        for (label, edge) in edges {
            if let Some((to, args)) = edge {
                self.out.start(label, []);
                self.out.jump(self.labels[to.0], &args);
            }
        }
    }

    /// Writes a binary search over the sorted cases.
    fn switch(&mut self, selector: Value, ty: Type, cases: &[(u64, BlockId)], default: Label) {
        if cases.len() > 4 {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let is_lower = self.compare(Compare::ULt, ty, selector, Value::Int(upper[0].0 as i64));
            let otherwise = self.out.when(is_lower);
            self.switch(selector, ty, lower, default);
            self.out.start(otherwise, []);
            return self.switch(selector, ty, upper, default);
        }
        for &(value, to) in cases {
            let matches = self.compare(Compare::Eq, ty, selector, Value::Int(value as i64));
            let otherwise = self.out.when(matches);
            self.go_to(to);
            self.out.start(otherwise, []);
        }
        self.out.jump(default, &[]);
    }

    fn exit(&mut self, exit: &Exit) {
        match *exit {
            Exit::Jump(to) => self.go_to(to),
            Exit::Branch { condition, targets } => {
                let condition = self.test(condition);
                self.branch(condition, targets);
            }
            Exit::Switch { selector, ref cases, default } => {
                let value = self.one(selector);
                let unmatched = self.out.label();
                let mut cases = cases.clone();
                cases.sort_unstable_by_key(|case| case.0);
                self.switch(value, self.function.kind(selector).ty, &cases, unmatched);
                self.out.start(unmatched, []);
                self.go_to(default);
            }
            Exit::Return(ref regs) => {
                self.pass(Base::CallersRoom, regs);
                self.out.end(Action::Return, &[]);
            }
            Exit::Unreachable => self.out.end(Action::Trap, &[]),
        }
    }
}
