//! Divergence analysis: how values differ from lane to lane, and where lanes diverge and
//! reconverge.
//!
//! A shape describes only the lanes that are active where the value is defined. So the counter of a
//! loop that lanes leave one by one is still uniform, though the values that they take out of the
//! loop are not.

use crate::ir::{
    Binary, Conversion, Function, HardwareQuery, Inst, Label, Module, Op, Region, ShuffleMode,
    Space, SubGroupOp, Type, Value, Variance,
};

/// How a value differs from lane to lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneShape {
    /// All lanes hold the same.
    Uniform,
    /// Lane `k` holds a uniform base plus `k` times this, wrapped to the type.
    Strided(i64),
    /// A 64-bit value that is a uniform base plus `scale` times `index`, which is extended first.
    /// This shape keeps addresses out of vector registers.
    Indexed { index: Value, signed: bool, scale: i64 },
    /// Nothing is known.
    Varying,
}

/// How the ids of the lanes' work-items differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaneIds {
    /// They count up in this dimension of one group.
    Along(u8),
    /// In any way, those of their groups too.
    Any,
    /// Not at all: the lanes belong to one work-item.
    None,
}

/// The target of a jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JumpDestination {
    End(Label),
    NextRound(Label),
    Return,
}

/// How lanes diverge around a jump target.
#[derive(Clone, Copy, Default)]
pub struct Divergence {
    /// Whether lanes may arrive at the target at different times, and wait there for each other.
    pub reconverges: bool,
    /// Whether some of the lanes that enter the construct may jump past the target, while others
    /// arrive.
    pub leaks: bool,
}

/// The arguments that jumps have passed for a loop's parameter or a construct's result.
#[derive(Clone, Copy, PartialEq)]
enum JumpArguments {
    Nothing,
    Once(Value),
    Several,
}

/// The result of the analysis for one function.
pub struct LaneShapes {
    values: Vec<Option<LaneShape>>,
    given: Vec<JumpArguments>,
    divergence: Vec<Divergence>,
    /// The values that are a work-item's id within its group or its dispatch. They never wrap.
    ids: Vec<Value>,
}

/// Returns the type that holds a value in a register. Local and private pointers are offsets into a
/// worker's scratch memory.
pub fn register_type(ty: Type) -> Type {
    match ty {
        Type::Ptr(Space::Local | Space::Private) => Type::I32,
        Type::Ptr(_) => Type::I64,
        other => other,
    }
}

/// If a conversion only truncates or extends an integer or a pointer, returns whether it extends
/// the sign.
pub fn resizes(conversion: Conversion, from: Type) -> Option<bool> {
    use Conversion::*;
    let is_resize = matches!(conversion, Truncate | ZeroExtend | SignExtend | PtrToInt | IntToPtr);
    (is_resize && from != Type::Bool).then_some(conversion == SignExtend)
}

/// Returns the shapes of each function for a single lane, where every value is uniform.
pub fn all_uniform(module: &Module) -> Vec<LaneShapes> {
    let blank = |function: &Function| LaneShapes {
        values: vec![None; function.value_count()],
        given: vec![JumpArguments::Nothing; function.value_count()],
        divergence: vec![Divergence::default(); 2 * function.label_count() + 1],
        ids: Vec::new(),
    };
    module.functions.iter().map(blank).collect()
}

/// Returns the shapes of each function for more than one lane. `lanes` is their number, if the
/// module has operations on all of them.
pub fn analyse(module: &Module, lane_ids: LaneIds, lanes: Option<u32>) -> Vec<LaneShapes> {
    let mut all = all_uniform(module);
    for (index, function) in module.functions.iter().enumerate().rev() {
        let (callees, rest) = all.split_at_mut(index);
        let shapes = &mut rest[0];
        let open = vec![EnclosingTarget {
            place: JumpDestination::Return,
            receivers: &[],
            has_waiting: false,
        }];
        ShapeAnalysis {
            function,
            shapes,
            lane_ids,
            sub_group_size: lanes,
            open,
            group_starts: Vec::new(),
            changes: 0,
        }
        .region(&function.body);
        function.body.walk(&mut |inst| {
            if let Op::Call(callee) = inst.op {
                for (&param, &arg) in module[callee].params().iter().zip(&inst.args) {
                    callees[callee.index()].join(param, shapes.of(arg).out_of_scope());
                }
            }
        });
    }
    all
}

impl LaneShape {
    fn strided(stride: i64, ty: Type) -> Self {
        match ty.signed(stride as u64) {
            0 => Self::Uniform,
            stride => Self::Strided(stride),
        }
    }

    fn plus(self, other: Self, ty: Type) -> Self {
        match (self, other) {
            (Self::Uniform, shape) | (shape, Self::Uniform) => shape,
            (Self::Strided(a), Self::Strided(b)) => Self::strided(a.wrapping_add(b), ty),
            _ => Self::Varying,
        }
    }

    fn times(self, factor: i64, ty: Type) -> Self {
        match self {
            Self::Strided(stride) => Self::strided(stride.wrapping_mul(factor), ty),
            Self::Indexed { index, signed, scale } => {
                Self::Indexed { index, signed, scale: scale.wrapping_mul(factor) }
            }
            other => other,
        }
    }

    /// Returns the shape for a place where an index may not be in scope.
    fn out_of_scope(self) -> Self {
        if matches!(self, Self::Indexed { .. }) { Self::Varying } else { self }
    }
}

impl JumpDestination {
    fn index(self) -> usize {
        match self {
            Self::Return => 0,
            Self::End(label) => 2 * label.index() + 1,
            Self::NextRound(label) => 2 * label.index() + 2,
        }
    }
}

impl LaneShapes {
    pub fn of(&self, value: Value) -> LaneShape {
        self.values[value.index()].unwrap_or(LaneShape::Uniform)
    }

    /// Returns the bytes from one lane's pointer to the next, if that is the same for all lanes
    /// unless an index wraps.
    pub fn stride(&self, pointer: Value) -> Option<i64> {
        match self.of(pointer) {
            LaneShape::Uniform => Some(0),
            LaneShape::Strided(stride) => Some(stride),
            LaneShape::Indexed { index, scale, .. }
                if let LaneShape::Strided(step) = self.of(index) =>
            {
                step.checked_mul(scale)
            }
            _ => None,
        }
    }

    pub fn is_id(&self, value: Value) -> bool {
        self.ids.contains(&value)
    }

    pub fn divergence(&self, place: JumpDestination) -> Divergence {
        self.divergence[place.index()]
    }

    /// Whether reconverging lanes may bring different values for this parameter or result, or one
    /// value from different iterations.
    pub fn is_mixed(&self, receiver: Value) -> bool {
        self.given[receiver.index()] == JumpArguments::Several
    }

    /// Returns the shape of a value's low bits.
    pub fn truncated(&self, function: &Function, value: Value, to: Type) -> LaneShape {
        match self.of(value) {
            LaneShape::Strided(stride) => LaneShape::strided(stride, to),
            LaneShape::Indexed { index, scale, .. } => match self.of(index) {
                LaneShape::Strided(stride)
                    if register_type(function.ty(index)).bits() >= to.bits() =>
                {
                    LaneShape::strided(stride.wrapping_mul(scale), to)
                }
                _ => LaneShape::Varying,
            },
            other => other,
        }
    }

    /// Merges another shape into a value's. Returns whether the value had a shape, and that has
    /// changed.
    fn join(&mut self, value: Value, shape: LaneShape) -> bool {
        let known = self.values[value.index()].get_or_insert(shape);
        if *known == shape || *known == LaneShape::Varying {
            return false;
        }
        *known = LaneShape::Varying;
        true
    }
}

/// A jump target whose construct is being analysed.
struct EnclosingTarget<'a> {
    place: JumpDestination,
    receivers: &'a [Value],
    /// Whether lanes may be waiting at this target, or for another region of its construct, at this
    /// point of the walk.
    has_waiting: bool,
}

struct ShapeAnalysis<'a> {
    function: &'a Function,
    shapes: &'a mut LaneShapes,
    lane_ids: LaneIds,
    /// The number of lanes, if the module uses sub-groups.
    sub_group_size: Option<u32>,
    open: Vec<EnclosingTarget<'a>>,
    /// The values that are a group's id, or a uniform multiple of it.
    group_starts: Vec<Value>,
    /// Counts the findings that make a loop need another walk.
    changes: usize,
}

impl<'a> ShapeAnalysis<'a> {
    fn region(&mut self, region: &'a Region) {
        for inst in &region.insts {
            match inst.op {
                Op::If(label) | Op::Switch { label, .. } | Op::Block(label) => {
                    let parts = inst
                        .args
                        .first()
                        .is_some_and(|&selector| self.shapes.of(selector) != LaneShape::Uniform);
                    self.shapes.divergence[JumpDestination::End(label).index()].reconverges |=
                        parts;
                    self.open.push(EnclosingTarget {
                        place: JumpDestination::End(label),
                        receivers: &inst.results,
                        has_waiting: parts,
                    });
                    for region in &inst.regions {
                        self.region(region);
                    }
                    self.close();
                }
                Op::Loop(label) => self.repeat(label, inst),
                Op::Break(label) => self.jump(JumpDestination::End(label), &inst.args),
                Op::Continue(label) => self.jump(JumpDestination::NextRound(label), &inst.args),
                Op::Return => self.jump(JumpDestination::Return, &[]),
                _ => {
                    for result in &inst.results {
                        self.shapes.values[result.index()] = Some(self.result(inst));
                    }
                }
            }
        }
    }

    /// Walks a loop until its shapes stop changing.
    fn repeat(&mut self, label: Label, inst: &'a Inst) {
        let body = &inst.regions[0];
        for (&param, &first) in body.params.iter().zip(&inst.args) {
            self.shapes.join(param, self.shapes.of(first));
        }
        loop {
            let before = self.changes;
            let has_waiting = self.shapes.divergence(JumpDestination::NextRound(label)).leaks;
            self.open.push(EnclosingTarget {
                place: JumpDestination::End(label),
                receivers: &inst.results,
                has_waiting,
            });
            self.open.push(EnclosingTarget {
                place: JumpDestination::NextRound(label),
                receivers: &body.params,
                has_waiting: false,
            });
            self.region(body);
            self.close();
            self.close();
            if self.changes == before {
                break;
            }
        }
    }

    /// Closes the innermost target. Values that reconverging lanes mix become varying.
    fn close(&mut self) {
        let EnclosingTarget { place, receivers, .. } = self.open.pop().expect("a place is open");
        if self.shapes.divergence(place).reconverges {
            for &receiver in receivers {
                if self.shapes.is_mixed(receiver) {
                    let before = self.shapes.values[receiver.index()].replace(LaneShape::Varying);
                    self.changes += usize::from(
                        matches!(place, JumpDestination::NextRound(_))
                            && before != Some(LaneShape::Varying),
                    );
                }
            }
        }
    }

    fn jump(&mut self, to: JumpDestination, args: &[Value]) {
        let depth =
            self.open.iter().rposition(|open| open.place == to).expect("verified to be enclosed");
        let mut leaves_others = false;
        let mut repeats = false;
        for passed in self.open[depth + 1..].iter().rev() {
            leaves_others |= passed.has_waiting;
            let divergence = &mut self.shapes.divergence[passed.place.index()];
            let is_loop = matches!(passed.place, JumpDestination::NextRound(_));
            self.changes += usize::from(is_loop && leaves_others && !divergence.leaks);
            divergence.leaks |= leaves_others;
            repeats |= is_loop && divergence.leaks;
        }
        self.open[depth].has_waiting |= leaves_others;
        self.shapes.divergence[to.index()].reconverges |= leaves_others;
        for (&receiver, &arg) in self.open[depth].receivers.iter().zip(args) {
            let given = &mut self.shapes.given[receiver.index()];
            let is_same =
                !repeats && [JumpArguments::Nothing, JumpArguments::Once(arg)].contains(given);
            *given = if is_same { JumpArguments::Once(arg) } else { JumpArguments::Several };
            let shape = self.shapes.of(arg);
            if let JumpDestination::NextRound(_) = to {
                let has_changed = self.shapes.join(receiver, shape);
                self.changes += usize::from(has_changed);
            } else {
                self.shapes.join(receiver, shape.out_of_scope());
            }
        }
    }

    /// Returns the shape of an instruction's result.
    fn result(&mut self, inst: &Inst) -> LaneShape {
        let function = self.function;
        let args = &inst.args[..];
        let ty = register_type(function.ty(inst.result()));
        self.note_id(inst);
        let are_items = self.lane_ids != LaneIds::None;
        match inst.op {
            Op::Hardware(HardwareQuery::LocalId, d) if self.lane_ids == LaneIds::Along(d) => {
                LaneShape::Strided(1)
            }
            Op::Hardware(HardwareQuery::LocalId | HardwareQuery::GroupId, _)
                if self.lane_ids == LaneIds::Any =>
            {
                LaneShape::Varying
            }
            Op::Warp { op, width } => self.of_sub_group(op, width, args),
            _ if matches!(inst.op.properties().variance, Variance::Varying | Variance::Callee) => {
                if are_items {
                    LaneShape::Varying
                } else {
                    LaneShape::Uniform
                }
            }
            Op::Load(_) if are_items && function.ty(args[0]) == Type::Ptr(Space::Private) => {
                LaneShape::Varying
            }
            _ if args.iter().all(|&arg| self.shapes.of(arg) == LaneShape::Uniform) => {
                LaneShape::Uniform
            }
            Op::Offset if ty == Type::I32 => {
                self.shapes.of(args[0]).plus(self.shapes.truncated(function, args[1], ty), ty)
            }
            Op::Offset | Op::Binary { op: Binary::Add, .. } => {
                self.term(args[0]).plus(self.term(args[1]), ty)
            }
            Op::Binary { op: Binary::Sub, .. } => {
                self.term(args[0]).plus(self.term(args[1]).times(-1, ty), ty)
            }
            Op::Binary { op, .. } => {
                match (op, function.as_constant(args[0]), function.as_constant(args[1])) {
                    (Binary::Mul, Some(factor), _) => self.term(args[1]).times(factor as i64, ty),
                    (Binary::Mul, _, Some(factor)) => self.term(args[0]).times(factor as i64, ty),
                    (Binary::Shl, _, Some(count)) => {
                        self.term(args[0]).times(1 << (count % u64::from(ty.bits())), ty)
                    }
                    _ => LaneShape::Varying,
                }
            }
            Op::Convert(conversion) => {
                match (
                    resizes(conversion, function.ty(args[0])),
                    register_type(function.ty(args[0])),
                ) {
                    (Some(_), from) if from == ty => self.shapes.of(args[0]),
                    (Some(_), from) if from.bits() > ty.bits() => {
                        self.shapes.truncated(function, args[0], ty)
                    }
                    (Some(_), _) if self.shapes.ids.contains(&args[0]) => LaneShape::Strided(1),
                    (Some(signed), _) if ty == Type::I64 => {
                        LaneShape::Indexed { index: args[0], signed, scale: 1 }
                    }
                    _ => LaneShape::Varying,
                }
            }
            _ => LaneShape::Varying,
        }
    }

    /// Returns the shape of a sub-group operation's result.
    fn of_sub_group(&self, op: SubGroupOp, width: u8, args: &[Value]) -> LaneShape {
        let is_uniform = |index: usize| self.shapes.of(args[index]) == LaneShape::Uniform;
        let is_whole = self.sub_group_size == Some(width.into());
        match op {
            SubGroupOp::Lane => LaneShape::Strided(1),
            SubGroupOp::Ballot => LaneShape::Uniform,
            SubGroupOp::Reduce(_) if is_whole => LaneShape::Uniform,
            SubGroupOp::Shuffle(_) if is_uniform(0) => LaneShape::Uniform,
            SubGroupOp::Shuffle(ShuffleMode::Index) if is_whole && is_uniform(1) => {
                LaneShape::Uniform
            }
            _ => LaneShape::Varying,
        }
    }

    /// Finds `group_id * size + local_id`, so that a global id is strided in 64 bits too.
    fn note_id(&mut self, inst: &Inst) {
        let is_among = |ids: &[Value]| inst.args.iter().any(|arg| ids.contains(arg));
        match inst.op {
            Op::Hardware(HardwareQuery::LocalId, d) if self.lane_ids == LaneIds::Along(d) => {
                self.shapes.ids.push(inst.result())
            }
            Op::Hardware(HardwareQuery::GroupId, d) if self.lane_ids == LaneIds::Along(d) => {
                self.group_starts.push(inst.result())
            }
            Op::Binary { op: Binary::Mul | Binary::Shl, no_wrap: true }
                if is_among(&self.group_starts)
                    && inst.args.iter().all(|&arg| self.shapes.of(arg) == LaneShape::Uniform) =>
            {
                self.group_starts.push(inst.result());
            }
            Op::Binary { op: Binary::Add, no_wrap: true }
                if is_among(&self.group_starts) && is_among(&self.shapes.ids) =>
            {
                self.shapes.ids.push(inst.result());
            }
            _ => {}
        }
    }

    /// Returns the shape of a value as a term of a sum, where any 64-bit value can serve as an
    /// index.
    fn term(&self, value: Value) -> LaneShape {
        match self.shapes.of(value) {
            LaneShape::Varying if register_type(self.function.ty(value)) == Type::I64 => {
                LaneShape::Indexed { index: value, signed: false, scale: 1 }
            }
            shape => shape,
        }
    }
}
