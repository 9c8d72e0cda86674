//! Selects the instructions of one function: its blocks, variables and calls.
//!
//! A scalar integer or bool is extended with zeros to 64 bits. A scalar float fills a vector,
//! unless there is only one lane, so that it shares the code for wide ones. In a vector every lane
//! takes at least 32 bits: a narrow integer is extended with zeros. For bools, see [`super::mask`].

use regalloc2::{Operand, RegClass};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::SimdLevel;
use super::allocate::RDI;
use super::code::{Action, AddressBase, FlagCondition, X86Address, X86Code, X86Label, X86Operand};
use super::form::form;
use super::live::{self, LiveIn};
use crate::back::cpu::lane::{
    LaneBlockId, LaneConstant, LaneFunction, LaneInst, LaneOp, LaneReg, LaneType, Terminator,
    word_sources,
};
use crate::ir::{self, Compare, FloatFormat, Type};

/// One scalar, or the vectors of a wide value.
pub type X86Parts = SmallVec<[X86Operand; 4]>;

/// Where the value of a register of the lane IR is.
#[derive(Clone)]
enum ValueLocation {
    Parts(X86Parts),
    /// Nowhere: a comparison of scalar integers is repeated at each use, which mostly wants only
    /// the flags.
    Comparison(Compare, Type, [X86Operand; 2]),
}

/// Selects the instructions of one function.
pub struct X86Emitter<'a> {
    pub function: &'a LaneFunction,
    pub lanes: usize,
    pub out: X86Code,
    /// For each register, how many instructions and exits read it.
    pub use_counts: Vec<u32>,
    /// The constants that the current block has loaded into registers.
    pub loaded: FxHashMap<LaneReg, X86Operand>,
    /// The result of the last load, if only arithmetic has come since.
    pub last_load: Option<LaneReg>,
    regs: Vec<ValueLocation>,
    /// For each register that has been written, its block and its operation.
    pub definitions: Vec<Option<(LaneBlockId, &'a LaneOp)>>,
    /// The block that is being written.
    pub block: LaneBlockId,
    /// For each block, the number of loops around it.
    pub depths: Vec<u32>,
    vars: Vec<X86Parts>,
    entrances: Vec<LiveIn>,
    labels: Vec<X86Label>,
    /// For a block whose only predecessor has been written, the values of its variables. Other
    /// blocks get them as parameters.
    inherited: Vec<Option<X86Parts>>,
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
        FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
        FloatFormat::F32 => false,
        FloatFormat::F64 => true,
    }
}

/// Returns the machine instructions of a function, over virtual registers.
pub fn translate(function: &LaneFunction, lanes: usize, level: SimdLevel) -> X86Code {
    let mut out = X86Code::new(level);
    let mut this = X86Emitter {
        function,
        lanes,
        regs: vec![ValueLocation::Parts(X86Parts::new()); function.regs.len()],
        use_counts: live::use_counts(function),
        loaded: FxHashMap::default(),
        last_load: None,
        definitions: vec![None; function.regs.len()],
        block: LaneBlockId(0),
        depths: live::loop_depths(function),
        vars: vec![X86Parts::new(); function.vars.len()],
        entrances: live::live_ins(function),
        labels: function.blocks.iter().map(|_| out.label()).collect(),
        inherited: vec![None; function.blocks.len()],
        is_started: vec![false; function.blocks.len()],
        out,
    };
    this.enter();
    for &id in &function.order {
        if id == LaneBlockId(0) || !this.entrances[id.0].predecessors.is_empty() {
            this.start(id);
            for inst in &function.blocks[id.0].insts {
                this.inst(inst);
                match inst.op {
                    LaneOp::Load { .. } => this.last_load = Some(inst.result()),
                    LaneOp::Arithmetic { .. } => {}
                    _ => this.last_load = None,
                }
                if let [result] = inst.results[..] {
                    this.definitions[result.0] = Some((id, &inst.op));
                }
            }
            this.exit(&function.blocks[id.0].exit);
        }
    }
    this.out.finish()
}

impl X86Emitter<'_> {
    pub fn is_avx512(&self) -> bool {
        self.out.level == SimdLevel::Avx512
    }

    /// Returns the number of lanes of this type in one vector.
    pub fn lanes_per_vector(&self, ty: Type) -> usize {
        self.out.vector_bytes() as usize / lane_bytes(ty)
    }

    pub fn part_count(&self, kind: LaneType) -> usize {
        if kind.wide { self.lanes.div_ceil(self.lanes_per_vector(kind.ty)) } else { 1 }
    }

    /// Returns the register class of each part of a value.
    pub fn classes(&self, kind: LaneType) -> std::iter::RepeatN<RegClass> {
        let class = match kind {
            LaneType { ty, wide: true } if self.is_in_mask_registers(ty) => RegClass::Vector,
            _ if kind.wide || kind.ty.is_float() => RegClass::Float,
            _ => RegClass::Int,
        };
        std::iter::repeat_n(class, self.part_count(kind))
    }

    /// Returns a constant vector with these bits in every lane.
    pub fn filled(&mut self, ty: Type, bits: u64) -> X86Operand {
        self.out.constant(lane_bytes(ty), |_| bits)
    }

    pub fn constant(
        &mut self,
        kind: LaneType,
        LaneConstant { first, step }: LaneConstant,
    ) -> X86Parts {
        if !kind.wide && !kind.ty.is_float() {
            return smallvec![X86Operand::Int(first as i64)];
        }
        if kind.ty == Type::Bool {
            return self.spread_mask(X86Operand::Int(-(first as i64)));
        }
        if step == 0 {
            return smallvec![self.filled(kind.ty, first); self.part_count(kind)];
        }
        let at = |lane: usize| {
            first.wrapping_add_signed(step.wrapping_mul(lane as i64)) & kind.ty.mask()
        };
        let bytes = lane_bytes(kind.ty);
        let each = self.lanes_per_vector(kind.ty);
        (0..self.part_count(kind))
            .map(|part| self.out.constant(bytes, |lane| at(part * each + lane)))
            .collect()
    }

    /// Returns the parts of a register's value.
    pub fn parts(&mut self, reg: LaneReg) -> X86Parts {
        match (self.function.regs[reg.0], &self.regs[reg.0]) {
            ((kind, Some(constant)), _) => self.constant(kind, constant),
            (_, ValueLocation::Parts(parts)) => parts.clone(),
            (_, ValueLocation::Comparison(..)) => {
                let condition = self.test(reg);
                smallvec![self.flag(condition)]
            }
        }
    }

    fn define(&mut self, reg: LaneReg, mut parts: X86Parts) {
        // Four words that become longs fill only the first of the two parts that eight would.
        parts.truncate(self.part_count(self.function.kind(reg)));
        self.regs[reg.0] = ValueLocation::Parts(parts);
    }

    /// Returns the value of a scalar register, or the first part of a wide one.
    pub fn one(&mut self, reg: LaneReg) -> X86Operand {
        self.parts(reg)[0]
    }

    /// Sets the flags from a scalar, and returns the condition that holds if the scalar is not
    /// zero.
    pub fn test(&mut self, reg: LaneReg) -> FlagCondition {
        if let ValueLocation::Comparison(op, ty, [a, b]) = self.regs[reg.0] {
            return self.compare(op, ty, a, b);
        }
        if let Some(condition) = self.test_order_of_floats(reg) {
            return condition;
        }
        let value = self.one(reg);
        self.out.effect(form!(Test_rm64_r64), &[value, value]);
        FlagCondition::NotEqual
    }

    /// Writes the entry block, which receives the parameters.
    fn enter(&mut self) {
        let function = self.function;
        let entry = self.out.label();
        self.out.start(entry, []);
        if function.is_kernel {
            let record = self.out.fresh(RegClass::Int);
            self.out.act(Action::Enter, &[Operand::reg_fixed_def(record, RDI)]);
            self.define(function.params[0], smallvec![X86Operand::Reg(record)]);
        } else {
            self.receive(AddressBase::CallersTemporaries, &function.params);
        }
        // These variables are read before they are set on some path of the graph, so they start as
        // zero.
        for var in self.entrances[0].vars.clone() {
            self.vars[var.0] =
                self.constant(function.vars[var.0], LaneConstant { first: 0, step: 0 });
        }
        self.go_to(LaneBlockId(0));
    }

    /// Returns the address of each argument or result of a call.
    fn passed_at(&mut self, base: AddressBase, regs: &[LaneReg]) -> Vec<(LaneReg, X86Address)> {
        let mut end = 0;
        let place = |&reg: &LaneReg| {
            let address = X86Address::of(base, end);
            end += self.part_count(self.function.kind(reg)) as i32 * self.out.vector_bytes();
            (reg, address)
        };
        let places = regs.iter().map(place).collect();
        if let AddressBase::Temporaries = base {
            self.out.temporary(0, end);
        }
        places
    }

    /// Stores the arguments or results of a call.
    fn pass(&mut self, base: AddressBase, regs: &[LaneReg]) {
        for (reg, address) in self.passed_at(base, regs) {
            let parts = self.parts(reg);
            self.store(address, self.function.kind(reg), &parts);
        }
    }

    /// Loads the arguments or results of a call.
    fn receive(&mut self, base: AddressBase, regs: &[LaneReg]) {
        for (reg, address) in self.passed_at(base, regs) {
            let parts = self.load(address, self.function.kind(reg));
            self.define(reg, parts);
        }
    }

    fn inst(&mut self, inst: &LaneInst) {
        let function = self.function;
        let type_of = |reg| function.kind(reg).ty;
        let parts = match inst.op {
            LaneOp::Arithmetic { ref op, ref args } => self.arithmetic(op, args, inst.result()),
            LaneOp::Splat { scalar } => {
                let value = self.one(scalar);
                let count = self.part_count(function.kind(inst.result()));
                smallvec![self.splat(value, type_of(scalar)); count]
            }
            LaneOp::FirstLane { vector } => {
                let first_part = self.one(vector);
                smallvec![self.first_lane(first_part, type_of(vector))]
            }
            LaneOp::Permute { vector, ref sources } => {
                let parts = self.parts(vector);
                let mut sources = word_sources(sources, type_of(vector));
                sources.extend(sources.len()..self.lanes_per_vector(Type::I32));
                self.permute(&parts, &sources)
            }
            LaneOp::Shuffle { vector, sources } => {
                let parts = self.parts(vector);
                let from = self.parts(sources);
                if function.kind(sources).wide {
                    from.into_iter().map(|sources| self.shuffle(&parts, sources)).collect()
                } else {
                    smallvec![self.word_at(&parts, from[0])]
                }
            }
            LaneOp::ToBits { condition } => {
                let masks = self.parts(condition);
                smallvec![self.pack_mask(&masks)]
            }
            LaneOp::FromBits { bits } => {
                let bits = self.one(bits);
                self.spread_mask(bits)
            }
            LaneOp::Unzip { a, b, odd } => {
                let both = [self.parts(a), self.parts(b)].concat();
                self.unzip(type_of(a), &both, odd)
            }
            LaneOp::Zip { a, b } => {
                let ty = type_of(a);
                let a = self.parts(a);
                let b = self.parts(b);
                let both: Vec<X86Operand> =
                    a.iter().zip(b).flat_map(|(&a, b)| self.zip(ty, a, b)).collect();
                for (&reg, parts) in inst.results.iter().zip(both.chunks(a.len())) {
                    self.define(reg, parts.into());
                }
                return;
            }
            LaneOp::LoadChunks { lanes } => {
                let elements = self.load_chunks(lanes, type_of(inst.result()));
                for (&reg, parts) in inst.results.iter().zip(elements) {
                    self.define(reg, parts);
                }
                return;
            }
            LaneOp::Get { var } => self.vars[var.0].clone(),
            LaneOp::Set { var, value } => {
                self.vars[var.0] = self.parts(value);
                return;
            }
            LaneOp::Call { callee, ref args } => {
                self.pass(AddressBase::Temporaries, args);
                self.out.act(Action::Call(callee), &[]);
                return self.receive(AddressBase::Temporaries, &inst.results);
            }
            _ => self.access(inst),
        };
        // A comparison that is left to its uses has no parts, nor has an atomic that nothing reads.
        if !parts.is_empty() {
            self.define(inst.result(), parts);
        }
    }

    fn arithmetic(&mut self, op: &ir::Op, args: &[LaneReg], result: LaneReg) -> X86Parts {
        let from = self.function.kind(args[0]).ty;
        let kind = self.function.kind(result);
        match (op, args) {
            (&ir::Op::Binary { op, .. }, &[a, b])
                if let Some(parts) = self.combined(op, [a, b], kind) =>
            {
                parts
            }
            _ if kind.wide => self.wide_arithmetic(op, args, kind.ty),
            (&ir::Op::Compare(op), &[a, b]) if !from.is_float() => {
                self.regs[result.0] =
                    ValueLocation::Comparison(op, from, [self.one(a), self.one(b)]);
                X86Parts::new()
            }
            (ir::Op::Select, &[condition, a, b])
                if let Some(chosen) = self.select_by_floats([condition, a, b], kind.ty) =>
            {
                smallvec![chosen]
            }
            (ir::Op::Select, &[condition, a, b]) if !kind.ty.is_float() => {
                let a = self.one(a);
                let b = self.one(b);
                let condition = self.test(condition);
                smallvec![self.select(condition, a, b)]
            }
            _ => {
                let values: X86Parts = args.iter().map(|&arg| self.one(arg)).collect();
                smallvec![self.scalar_arithmetic(op, &values, from, kind.ty)]
            }
        }
    }

    /// Starts a block, and gives its variables their values.
    fn start(&mut self, id: LaneBlockId) {
        self.block = id;
        self.loaded.clear();
        self.last_load = None;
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
    fn hand_over(&mut self, to: LaneBlockId) -> Option<X86Parts> {
        let LiveIn { predecessors, vars } = &self.entrances[to.0];
        let values = vars.iter().flat_map(|var| self.vars[var.0].iter().copied()).collect();
        // A loop's value that lived on after the loop could not be overwritten within it.
        let leaves_loop = self.depths[to.0] < self.depths[self.block.0];
        if predecessors.len() > 1 || self.is_started[to.0] || leaves_loop {
            return Some(values);
        }
        self.inherited[to.0] = Some(values);
        None
    }

    fn go_to(&mut self, to: LaneBlockId) {
        let args = self.hand_over(to).unwrap_or_default();
        self.out.jump(self.labels[to.0], &args);
    }

    fn branch(&mut self, condition: FlagCondition, both: [LaneBlockId; 2]) {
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
    fn switch(
        &mut self,
        selector: X86Operand,
        ty: Type,
        cases: &[(u64, LaneBlockId)],
        default: X86Label,
    ) {
        if cases.len() > 4 {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let is_lower =
                self.compare(Compare::ULt, ty, selector, X86Operand::Int(upper[0].0 as i64));
            let otherwise = self.out.when(is_lower);
            self.switch(selector, ty, lower, default);
            self.out.start(otherwise, []);
            return self.switch(selector, ty, upper, default);
        }
        for &(value, to) in cases {
            let matches = self.compare(Compare::Eq, ty, selector, X86Operand::Int(value as i64));
            let otherwise = self.out.when(matches);
            self.go_to(to);
            self.out.start(otherwise, []);
        }
        self.out.jump(default, &[]);
    }

    fn exit(&mut self, exit: &Terminator) {
        match *exit {
            Terminator::Jump(to) => self.go_to(to),
            Terminator::Branch { condition, targets } => {
                let condition = self.test(condition);
                self.branch(condition, targets);
            }
            Terminator::Switch { selector, ref cases, default } => {
                let value = self.one(selector);
                let unmatched = self.out.label();
                let mut cases = cases.clone();
                cases.sort_unstable_by_key(|case| case.0);
                self.switch(value, self.function.kind(selector).ty, &cases, unmatched);
                self.out.start(unmatched, []);
                self.go_to(default);
            }
            Terminator::Return(ref regs) => {
                self.pass(AddressBase::CallersTemporaries, regs);
                self.out.end(Action::Return, &[]);
            }
            Terminator::Unreachable => self.out.end(Action::Trap, &[]),
        }
    }
}
