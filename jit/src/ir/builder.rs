//! The IR builder, for front ends and lowerings. Constructs are written with flat begin and end
//! calls.

use std::mem::take;

use super::{
    AccessFlags, AtomicOp, Binary, Compare, Conversion, Effect, FuncId, Function, Inst, Label,
    MemoryOrder, MemoryScope, Op, Pos, Region, Space, Type, Unary, Unrolling, Value, ValueMap,
    Values,
};

/// Appends instructions to a function. Code after a terminator is dropped until its region ends, so
/// callers need not track what is reachable.
pub struct Builder {
    pub function: Function,
    /// The source position that new instructions get.
    pub pos: Pos,
    /// The function's body, then the current region of each open construct.
    regions: Vec<OpenRegion>,
    constructs: Vec<OpenConstruct>,
}

/// Names a region that is still open, so that slots can be added to it.
#[derive(Clone, Copy, Debug)]
pub struct RegionHandle(usize);

struct OpenRegion {
    region: Region,
    reachable: bool,
}

struct OpenConstruct {
    inst: Inst,
    /// The types that the first `break` passes, whether it is reachable or not.
    result_types: Option<Vec<Type>>,
    /// Whether a reachable `break` leaves the construct.
    is_left: bool,
    /// For a switch, each case value with the index of its region.
    cases: Vec<(u64, u32)>,
    /// For a switch, the index of the default region.
    default: Option<usize>,
}

impl Builder {
    pub fn new(name: impl Into<String>, params: &[Type], results: &[Type]) -> Self {
        let mut function = Function::new(name);
        function.results = results.to_vec();
        let params = params.iter().map(|&ty| function.new_value(ty)).collect();
        Self::around(function, params)
    }

    fn around(function: Function, params: Values) -> Self {
        let body = OpenRegion { region: Region { params, insts: Vec::new() }, reachable: true };
        Self { function, pos: Pos::default(), regions: vec![body], constructs: Vec::new() }
    }

    /// Ends the function. If its end is reachable, it returns there, with zeros for any results.
    pub fn finish(mut self) -> Function {
        assert!(self.constructs.is_empty(), "a construct is still open");
        let zeros: Values =
            self.function.results.clone().into_iter().map(|ty| self.constant(ty, 0)).collect();
        self.ret(&zeros);
        self.function.body = take(&mut self.regions[0].region);
        self.function
    }

    /// Rewrites a function by calling `lower` on every instruction in order, with its operands
    /// already replaced. `lower` may write code, which goes before the instruction, and may change
    /// the instruction. If it returns values, they replace the results and the instruction is
    /// deleted. A construct is visited before its contents.
    pub fn rewrite(
        function: &mut Function,
        lower: &mut impl FnMut(&mut Builder, &mut Inst) -> Option<Values>,
    ) {
        let mut body = take(&mut function.body);
        let mut builder =
            Self::around(std::mem::replace(function, Function::new("")), body.params.clone());
        builder.rewrite_region(&mut body, &mut ValueMap::default(), lower);
        *function = builder.function;
        function.body = body;
    }

    /// Rewrites one region of the function that is being built, as [`Builder::rewrite`] does.
    pub fn rewrite_within(
        &mut self,
        region: &mut Region,
        lower: &mut impl FnMut(&mut Builder, &mut Inst) -> Option<Values>,
    ) {
        self.rewrite_region(region, &mut ValueMap::default(), lower);
    }

    fn rewrite_region(
        &mut self,
        region: &mut Region,
        map: &mut ValueMap,
        lower: &mut impl FnMut(&mut Builder, &mut Inst) -> Option<Values>,
    ) {
        self.open(Values::new(), true);
        self.current().insts.reserve(region.insts.len());
        for mut inst in take(&mut region.insts) {
            map.apply(&mut inst.args);
            self.pos = inst.pos;
            if let Some(values) = lower(self, &mut inst) {
                for (&result, value) in inst.results.iter().zip(values) {
                    map.insert(result, value);
                }
            } else {
                for region in &mut inst.regions {
                    self.rewrite_region(region, map, lower);
                }
                self.push(inst);
            }
        }
        region.insts = self.close().insts;
    }

    pub fn param(&self, index: usize) -> Value {
        self.regions[0].region.params[index]
    }

    pub fn param_count(&self) -> usize {
        self.regions[0].region.params.len()
    }

    /// Appends a parameter to the function, and returns it.
    pub fn add_param(&mut self, ty: Type) -> Value {
        let value = self.function.new_value(ty);
        self.regions[0].region.params.push(value);
        value
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn is_reachable(&self) -> bool {
        self.regions.last().is_some_and(|open| open.reachable)
    }

    /// Returns the number of open constructs.
    pub fn depth(&self) -> usize {
        self.constructs.len()
    }

    fn current(&mut self) -> &mut Region {
        &mut self.regions.last_mut().expect("the body is open").region
    }

    /// Appends an instruction, unless the current position is unreachable.
    pub fn push(&mut self, inst: Inst) {
        let open = self.regions.last_mut().expect("the body is open");
        if open.reachable {
            open.reachable = inst.op.effect() != Effect::Terminator;
            open.region.insts.push(inst);
        }
    }

    /// Appends an instruction with one result.
    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let result = self.function.new_value(ty);
        self.push(Inst::new(op, args, &[result], self.pos));
        result
    }

    /// Appends an instruction with no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.push(Inst::new(op, args, &[], self.pos));
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(ty, value as u64)
    }

    /// Returns the constant of the float type `ty` that is nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, ty.expect_float().encode(value))
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, u64::from(value))
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.value(Op::Unary(op), &[a], self.ty(a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.value(Op::binary(op), &[a, b], self.ty(a))
    }

    /// Appends `op(a, bits)`, where the constant has the type of `a`.
    pub fn binary_imm(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.value(Op::Compare(op), &[a, b], Type::Bool)
    }

    /// Appends a comparison of `a` with a constant of its type.
    pub fn compare_imm(&mut self, op: Compare, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.value(Op::Select, &[condition, if_true, if_false], self.ty(if_true))
    }

    /// Converts a value, unless it has the type `to` already.
    pub fn convert(&mut self, conversion: Conversion, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.value(Op::Convert(conversion), &[value], to) }
    }

    /// Truncates or extends an integer, or extends a bool with zeros.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let conversion = match self.ty(value) {
            from if from.bits() > to.bits() => Conversion::Truncate,
            from if signed && from != Type::Bool => Conversion::SignExtend,
            _ => Conversion::ZeroExtend,
        };
        self.convert(conversion, value, to)
    }

    /// Reinterprets a value's bits as another type of the same size, as a store and a load would.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        if from == to {
            return value;
        }
        let bits = self.convert(
            if from.is_ptr() { Conversion::PtrToInt } else { Conversion::Bits },
            value,
            to.as_int(),
        );
        self.convert(if to.is_ptr() { Conversion::IntToPtr } else { Conversion::Bits }, bits, to)
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.value(Op::Offset, &[pointer, bytes], self.ty(pointer))
    }

    pub fn offset_imm(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.int(Type::I64, bytes);
        self.offset(pointer, bytes)
    }

    /// Appends a naturally aligned load.
    pub fn load(&mut self, pointer: Value, ty: Type) -> Value {
        self.value(Op::Load(AccessFlags::aligned(ty.bytes())), &[pointer], ty)
    }

    /// Appends a naturally aligned store.
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.effect(Op::Store(AccessFlags::aligned(self.ty(value).bytes())), &[pointer, value]);
    }

    /// Appends a relaxed atomic on an i32, with the scope of the device.
    pub fn relaxed_atomic(&mut self, op: AtomicOp, args: &[Value]) -> Value {
        let op = Op::Atomic { op, order: MemoryOrder::Relaxed, scope: MemoryScope::Device };
        self.value(op, args, Type::I32)
    }

    /// Returns a handle to the current region.
    pub fn scope(&self) -> RegionHandle {
        RegionHandle(self.regions.len() - 1)
    }

    pub fn slot(&mut self, size: u64, align: u32) -> Value {
        self.slot_in(self.scope(), size, align)
    }

    /// Adds a slot that lives as long as an enclosing region. A narrower region makes less work for
    /// the passes.
    pub fn slot_in(&mut self, scope: RegionHandle, size: u64, align: u32) -> Value {
        let result = self.function.new_value(Type::Ptr(Space::Private));
        let open = &mut self.regions[scope.0];
        if open.reachable {
            open.region.insts.push(Inst::new(Op::Slot { size, align }, &[], &[result], self.pos));
        }
        result
    }

    pub fn call(&mut self, callee: FuncId, args: &[Value], results: &[Type]) -> Values {
        let results: Values = results.iter().map(|&ty| self.function.new_value(ty)).collect();
        self.push(Inst::new(Op::Call(callee), args, &results, self.pos));
        results
    }

    pub fn ret(&mut self, values: &[Value]) {
        self.effect(Op::Return, values);
    }

    /// Appends a `break` from a construct that this builder has open.
    pub fn break_to(&mut self, label: Label, values: &[Value]) {
        let reachable = self.is_reachable();
        let construct =
            self.constructs.iter_mut().rfind(|open| open.inst.op.label() == Some(label));
        let construct = construct.expect("the label is open");
        construct.is_left |= reachable;
        // An unreachable end of a region often passes no values, so a later break may set the
        // types.
        if construct.result_types.as_ref().is_none_or(Vec::is_empty) {
            construct.result_types =
                Some(values.iter().map(|&value| self.function.ty(value)).collect());
        }
        self.effect(Op::Break(label), values);
    }

    pub fn continue_to(&mut self, label: Label, values: &[Value]) {
        self.effect(Op::Continue(label), values);
    }

    /// Opens an `if`. [`Builder::end`] closes it, after a [`Builder::begin_else`] if it has
    /// results.
    pub fn begin_if(&mut self, condition: Value) -> Label {
        let label = self.begin(Op::If, &[condition]);
        self.open(Values::new(), self.is_reachable());
        label
    }

    /// Ends the first region of an `if`, with `values` as the results.
    pub fn begin_else(&mut self, values: &[Value]) {
        self.leave_region(values);
        self.open(Values::new(), self.is_reachable());
    }

    /// Opens a block, which [`Builder::end`] closes.
    pub fn begin_block(&mut self) -> Label {
        let label = self.begin(Op::Block, &[]);
        self.open(Values::new(), self.is_reachable());
        label
    }

    /// Opens a loop, and returns its label and its parameters. [`Builder::end_loop`] closes it.
    pub fn begin_loop(&mut self, first: &[Value]) -> (Label, Values) {
        let label = self.begin(Op::Loop, first);
        let params: Values =
            first.iter().map(|&value| self.function.new_value(self.function.ty(value))).collect();
        self.open(params.clone(), self.is_reachable());
        (label, params)
    }

    /// Gives the innermost construct, which is a loop, a hint on unrolling.
    pub fn hint_unrolling(&mut self, unrolling: Unrolling) {
        self.innermost().inst.unrolling = unrolling;
    }

    /// Closes a loop with a `continue` that passes `next`, and returns the loop's results.
    pub fn end_loop(&mut self, next: &[Value]) -> Values {
        let label = self.innermost_label();
        self.continue_to(label, next);
        self.end(&[])
    }

    /// Opens a switch and its first region, which is the default region if `first` is `None`.
    /// [`Builder::end`] closes the switch.
    pub fn begin_switch(&mut self, selector: Value, first: Option<&[u64]>) -> Label {
        let label = self.begin(|label| Op::Switch { label, cases: Box::default() }, &[selector]);
        self.open_case(first);
        label
    }

    /// Ends a region of a switch, with `values` as the results, and opens the next. A switch
    /// without results needs no default region.
    pub fn begin_case(&mut self, values: &[Value], cases: Option<&[u64]>) {
        self.leave_region(values);
        self.open_case(cases);
    }

    /// Ends the innermost construct, with `values` as the results of its last region, and returns
    /// its results.
    pub fn end(&mut self, values: &[Value]) -> Values {
        self.leave_region(values);
        let open = self.innermost();
        let lacks_region = match open.inst.op {
            Op::If(_) => open.inst.regions.len() == 1,
            Op::Switch { .. } => open.default.is_none(),
            _ => false,
        };
        if lacks_region {
            self.open_case(None);
            self.leave_region(&[]);
        }
        let mut open = self.constructs.pop().expect("a construct is open");
        if let (Op::Switch { cases, .. }, Some(default)) = (&mut open.inst.op, open.default) {
            open.inst.regions[default..].rotate_left(1);
            *cases = open
                .cases
                .iter()
                .map(|&(value, arm)| (value, arm - u32::from(arm as usize > default)))
                .collect();
        }
        let results: Values =
            open.result_types.iter().flatten().map(|&ty| self.function.new_value(ty)).collect();
        open.inst.results = results.clone();
        self.push(open.inst);
        if !open.is_left {
            self.effect(Op::Unreachable, &[]);
        }
        results
    }

    fn begin(&mut self, op: impl FnOnce(Label) -> Op, args: &[Value]) -> Label {
        let label = self.function.new_label();
        let inst = Inst::new(op(label), args, &[], self.pos);
        let construct = OpenConstruct {
            inst,
            result_types: None,
            is_left: false,
            cases: Vec::new(),
            default: None,
        };
        self.constructs.push(construct);
        label
    }

    fn innermost(&mut self) -> &mut OpenConstruct {
        self.constructs.last_mut().expect("a construct is open")
    }

    fn innermost_label(&mut self) -> Label {
        self.innermost().inst.op.label().expect("constructs have labels")
    }

    fn open(&mut self, params: Values, reachable: bool) {
        self.regions.push(OpenRegion { region: Region { params, insts: Vec::new() }, reachable });
    }

    fn close(&mut self) -> Region {
        self.regions.pop().expect("a region is open").region
    }

    fn open_case(&mut self, cases: Option<&[u64]>) {
        let open = self.constructs.last_mut().expect("a construct is open");
        let arm = open.inst.regions.len();
        let mask = self.function.ty(open.inst.args[0]).mask();
        match cases {
            Some(cases) => open.cases.extend(cases.iter().map(|value| (value & mask, arm as u32))),
            None => open.default = Some(arm),
        }
        self.open(Values::new(), self.is_reachable());
    }

    fn leave_region(&mut self, values: &[Value]) {
        let label = self.innermost_label();
        self.break_to(label, values);
        let region = self.close();
        self.innermost().inst.regions.push(region);
    }
}
