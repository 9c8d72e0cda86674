//! Tracks each pointer's offset within its object, and tests it at each guard.
//!
//! A pointer gets *companions*: its offset, and also its object and that object's size if it may
//! point into several. An overrun is therefore found even where it lands in a neighbouring object.
//! A pointer that has been through memory or an integer is *untracked*, and [`super::object_table`]
//! finds its object.

use petrary_target::fault::CheckLevel;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::guards::{Guard, Guards};
use super::object_table::ObjectTable;
use super::objects::{CheckedObjects, PointerExtent};
use super::races::{self, RaceDetector};
use super::report::{CheckTable, DANGLING_OFFSET, NO_OBJECT, NULL_OFFSET};
use crate::analysis::definitions::{Definition, Definitions};
use crate::analysis::pointers::{PointerTarget, Pointers, Root};
use crate::ir::{
    Binary, Builder, Compare, Conversion, FaultKind, FuncId, Function, Inst, Module, Op, Space,
    SubGroupOp, Type, Value, Values,
};

/// Returns whether a pointer with these targets may have come from memory or from an integer.
pub fn is_untracked(targets: &[PointerTarget]) -> bool {
    targets.iter().any(|target| target.0 == Root::Escaped)
}

/// Returns the number of companions that a pointer with these targets needs.
fn companion_count(function: FuncId, targets: &[PointerTarget]) -> usize {
    match *targets {
        [] | [(Root::Runtime, _)] => 0,
        _ if is_untracked(targets) => 0,
        [(Root::Param(kernel, _), _)] if kernel != function => 3,
        [_] => 1,
        _ => 3,
    }
}

/// The state that all functions share.
struct TrackingContext {
    pointers: Pointers,
    objects: CheckedObjects,
    table: Option<ObjectTable>,
    detector: Option<RaceDetector>,
    /// For each function, the number of companions of each parameter and of each result.
    interfaces: Vec<[Vec<usize>; 2]>,
}

/// Gives each guard its condition. The kernels from `first_child` on are children.
pub fn add_conditions(
    module: &mut Module,
    guards: &[Guards],
    first_child: usize,
    check_table: &mut CheckTable,
) {
    let pointers = Pointers::of(module);
    let objects = CheckedObjects::of(module);
    let interface = |(id, function): (FuncId, &Function)| {
        let params =
            function.params().iter().map(|&param| companion_count(id, pointers.targets(id, param)));
        let results = (0..function.results.len())
            .map(|index| companion_count(id, pointers.result_targets(module, id, index)));
        [params.collect(), results.collect()]
    };
    let interfaces = (0..).map(FuncId).zip(&module.functions).map(interface).collect();
    let table = ObjectTable::new(module, &pointers, &objects, guards);
    let detector = (module.checks.level == CheckLevel::Races)
        .then(|| RaceDetector::new(module, &objects, guards));
    check_table.shadow = detector.as_ref().map(|detector| detector.shadow);
    let tracking = TrackingContext { pointers, objects, table, detector, interfaces };
    for (id, guards) in (0..).map(FuncId).zip(guards) {
        let kernel = module.kernels.iter().position(|kernel| kernel.function == id);
        let definitions = Definitions::of(&module[id]);
        let mut tracker = ExtentTracker {
            tracking: &tracking,
            id,
            guards,
            definitions,
            companions: FxHashMap::default(),
            receivers: FxHashMap::default(),
            context: None,
            open: Vec::new(),
        };
        tracker.function(&mut module[id], kernel.map(|index| index >= first_child));
    }
    check_table.objects = tracking.objects.described;
}

struct ExtentTracker<'a> {
    tracking: &'a TrackingContext,
    id: FuncId,
    guards: &'a Guards,
    definitions: Definitions,
    companions: FxHashMap<Value, Values>,
    /// By label, the number of companions of each loop parameter and of each result.
    receivers: FxHashMap<crate::ir::Label, [Vec<usize>; 2]>,
    /// The private memory of the race detector and the object table, which kernels pass down.
    context: Option<Value>,
    /// The extents of the guards whose `fault` has not been visited yet.
    open: Vec<PointerExtent>,
}

/// The code that must be inserted after an instruction.
enum PendingCode<'a> {
    Start { is_child: bool },
    Slot(Value),
    Barrier(Op),
    Access(&'a Guard, PointerExtent),
}

impl<'a> ExtentTracker<'a> {
    /// Rewrites one function. `is_child` is `None` unless it is a kernel's function.
    fn function(&mut self, function: &mut Function, is_child: Option<bool>) {
        let tracking = self.tracking;
        let [params, results] = &self.tracking.interfaces[self.id.index()];
        if is_child.is_none() {
            let mut all = std::mem::take(&mut function.body.params);
            self.define_companions(function, &mut all, params);
            self.context = (tracking.context_bytes() > 0)
                .then(|| function.new_value(Type::Ptr(Space::Private)));
            function.body.params = all.into_iter().chain(self.context).collect();
            function.results.extend(std::iter::repeat_n(Type::I64, results.iter().sum()));
        }
        let mut pending = is_child.map(|is_child| PendingCode::Start { is_child });
        Builder::rewrite(function, &mut |b, inst| {
            if let Some(pending) = pending.take() {
                self.write_pending(b, pending);
            }
            pending = self.inst(b, inst);
            None
        });
    }

    fn write_pending(&mut self, b: &mut Builder, pending: PendingCode<'_>) {
        let TrackingContext { objects, table, detector, .. } = self.tracking;
        if let (PendingCode::Start { .. }, size @ 1..) = (&pending, self.tracking.context_bytes()) {
            let context = *self.context.insert(b.slot(size, 8));
            b.effect(Op::Zero { size, align: 8 }, &[context]);
        }
        let Some(context) = self.context else { return };
        match pending {
            PendingCode::Start { is_child } => {
                if let Some(table) = table {
                    table.enter_kernel(b, context, objects, self.id);
                }
                if !is_child && let Some(detector) = detector {
                    detector.start(b, context);
                }
            }
            PendingCode::Slot(slot) => {
                if let Some(table) = table {
                    table.enter(b, context, objects, Root::Slot(self.id, slot), slot);
                }
            }
            PendingCode::Barrier(op) => {
                if let Some(detector) = detector {
                    detector.pass_barrier(b, context, &op);
                }
            }
            PendingCode::Access(guard, extent) => {
                let place_of = |b: &mut Builder, pointer| self.place_of(b, pointer);
                if let Some(detector) = detector {
                    detector.record_access(b, context, guard, extent, place_of);
                }
            }
        }
    }

    fn inst(&mut self, b: &mut Builder, inst: &mut Inst) -> Option<PendingCode<'a>> {
        let tracking = self.tracking;
        let mut pending = None;
        match inst.op {
            Op::Slot { .. } => return Some(PendingCode::Slot(inst.result())),
            Op::Barrier(_) | Op::SubGroup { op: SubGroupOp::Barrier { .. }, .. } => {
                return Some(PendingCode::Barrier(inst.op.clone()));
            }
            Op::Offset | Op::Select | Op::Convert(Conversion::Space) => self.derive(b, inst),
            Op::Fault { kind: FaultKind::Check, .. } if inst.args.is_empty() => {
                let PointerExtent { offset, size, object } =
                    self.open.pop().expect("it is a guard's");
                inst.args.extend([object, offset, size]);
            }
            Op::Call(callee) => {
                let [params, results] = &tracking.interfaces[callee.index()];
                self.pass(b, &mut inst.args, params);
                inst.args.extend(self.context);
                self.define_companions(&mut b.function, &mut inst.results, results);
            }
            Op::Return => {
                self.return_companions(b, &mut inst.args);
                if let (Some(table), Some(context)) = (&tracking.table, self.context) {
                    table.leave(b, context, self.id);
                }
            }
            Op::Continue(label) => self.pass(b, &mut inst.args, &self.receivers[&label][0]),
            Op::Break(label) => self.pass(b, &mut inst.args, &self.receivers[&label][1]),
            _ => {}
        }
        let label = inst.op.label()?;
        if let Some(guard) = self.guards.get(&label) {
            let (holds, extent) = self.test(b, guard);
            inst.args[0] = holds;
            self.open.push(extent);
            let is_shared =
                |target: &PointerTarget| matches!(target.1, Space::Global | Space::Local);
            pending = self
                .targets(guard.pointer)
                .iter()
                .any(is_shared)
                .then_some(PendingCode::Access(guard, extent));
        }
        let companion_counts = |values: &Values| {
            values.iter().map(|&value| self.companion_count(value)).collect::<Vec<_>>()
        };
        let params = companion_counts(&inst.regions[0].params);
        let results = companion_counts(&inst.results);
        self.pass(b, &mut inst.args, &params);
        self.define_companions(&mut b.function, &mut inst.regions[0].params, &params);
        self.define_companions(&mut b.function, &mut inst.results, &results);
        self.receivers.insert(label, [params, results]);
        pending
    }

    fn targets(&self, value: Value) -> &'a [PointerTarget] {
        self.tracking.pointers.targets(self.id, value)
    }

    fn companion_count(&self, value: Value) -> usize {
        companion_count(self.id, self.targets(value))
    }

    /// Appends new values to a list of definitions, as the companions of those that it has.
    fn define_companions(
        &mut self,
        function: &mut Function,
        values: &mut Values,
        companion_counts: &[usize],
    ) {
        for (index, &companion_count) in
            companion_counts.iter().enumerate().filter(|(_, companion_count)| **companion_count > 0)
        {
            let companions: Values =
                (0..companion_count).map(|_| function.new_value(Type::I64)).collect();
            values.extend_from_slice(&companions);
            self.companions.insert(values[index], companions);
        }
    }

    /// Appends the companions of the operands to them.
    fn pass(&self, b: &mut Builder, args: &mut Values, companion_counts: &[usize]) {
        for (index, &companion_count) in companion_counts.iter().enumerate() {
            let companions = self.companions_of(b, args[index], companion_count);
            args.extend(companions);
        }
    }

    fn companions_of(&self, b: &mut Builder, pointer: Value, companion_count: usize) -> Values {
        if companion_count == 0 {
            return Values::new();
        }
        let PointerExtent { offset, size, object } = self.extent(b, pointer);
        Values::from_slice(&[offset, size, object][..companion_count])
    }

    fn extent(&self, b: &mut Builder, pointer: Value) -> PointerExtent {
        match (
            self.companions.get(&pointer).map_or(&[][..], |companions| companions),
            self.targets(pointer),
        ) {
            (&[offset, size, object], _) => PointerExtent { offset, size, object },
            (&[offset], &[(root, _)]) => {
                PointerExtent { offset, ..self.tracking.objects.start_of(b, root) }
            }
            (_, &[(root, _)]) => self.tracking.objects.start_of(b, root),
            _ => {
                let [offset, size, object] =
                    [NULL_OFFSET, 0, NO_OBJECT].map(|bits| b.constant(Type::I64, bits));
                PointerExtent { offset, size, object }
            }
        }
    }

    /// Returns an integer that identifies where a pointer points. `ptr_to_int` would not do,
    /// because it makes the object escape.
    fn place_of(&self, b: &mut Builder, pointer: Value) -> Value {
        if self.companion_count(pointer) == 0 {
            return b.constant(Type::I64, 0);
        }
        let PointerExtent { offset, object, .. } = self.extent(b, pointer);
        let high = b.binary_imm(Binary::Shl, object, 40);
        b.binary(Binary::Add, high, offset)
    }

    /// Appends the companions of a function's results. Pointers to its own slots are marked as
    /// dangling.
    fn return_companions(&self, b: &mut Builder, results: &mut Values) {
        for (index, &companion_count) in self.tracking.interfaces[self.id.index()][1]
            .iter()
            .enumerate()
            .filter(|(_, it)| **it > 0)
        {
            let PointerExtent { mut offset, size, object } = self.extent(b, results[index]);
            for &(root, _) in self.targets(results[index]) {
                if matches!(root, Root::Slot(owner, _) if owner == self.id) {
                    let is_own = b.compare_imm(
                        Compare::Eq,
                        object,
                        self.tracking.objects.number(root) as u64,
                    );
                    let moved = b.binary_imm(Binary::Add, offset, DANGLING_OFFSET);
                    offset = b.select(is_own, moved, offset);
                }
            }
            results.extend_from_slice(&[offset, size, object][..companion_count]);
        }
    }

    /// Computes the companions of the result of an `offset`, a `select` or a `space_cast`.
    fn derive(&mut self, b: &mut Builder, inst: &Inst) {
        let result = inst.result();
        let companion_count = self.companion_count(result);
        if companion_count == 0 {
            return;
        }
        let companions = if inst.op == Op::Select {
            let [first, second] =
                [1, 2].map(|index| self.companions_of(b, inst.args[index], companion_count));
            first
                .into_iter()
                .zip(second)
                .map(|(first, second)| b.select(inst.args[0], first, second))
                .collect()
        } else {
            let mut companions = self.companions_of(b, inst.args[0], companion_count);
            if inst.op == Op::Offset {
                companions[0] = b.binary(Binary::Add, companions[0], inst.args[1]);
            } else if self.targets(inst.args[0]) != self.targets(result) {
                let cast = b.convert(Conversion::Space, inst.args[0], b.ty(result));
                let is_null = b.compare_imm(Compare::Eq, cast, 0);
                let null = b.constant(Type::I64, NULL_OFFSET);
                companions[0] = b.select(is_null, null, companions[0]);
            }
            companions
        };
        self.companions.insert(result, companions);
    }

    /// Emits the test of whether an access is in range and aligned. Returns it with the pointer's
    /// extent.
    fn test(&self, b: &mut Builder, guard: &Guard) -> (Value, PointerExtent) {
        let TrackingContext { objects, table, .. } = self.tracking;
        let targets = self.targets(guard.pointer);
        let extent = match (table, self.context) {
            (Some(table), Some(context)) if is_untracked(targets) => {
                table.find(b, context, guard.pointer, guard.bytes)
            }
            _ => self.extent(b, guard.pointer),
        };
        let room = b.binary_imm(Binary::UMax, extent.size, guard.bytes - 1);
        let starts = b.binary_imm(Binary::Sub, room, guard.bytes - 1);
        let narrow = self.test_index(b, guard.pointer, starts);
        let mut tests: Values =
            smallvec![narrow.unwrap_or_else(|| b.compare(Compare::ULt, extent.offset, starts))];
        if guard.align > 1 {
            let starts_aligned =
                |&(root, _): &PointerTarget| objects.aligns[objects.number(root)] >= guard.align;
            let bits = if !is_untracked(targets) && targets.iter().all(starts_aligned) {
                extent.offset
            } else {
                b.convert(Conversion::PtrToInt, guard.pointer, Type::I64)
            };
            let excess = b.binary_imm(Binary::And, bits, u64::from(guard.align) - 1);
            tests.push(b.compare_imm(Compare::Eq, excess, 0));
        }
        (
            tests
                .into_iter()
                .reduce(|all, test| b.binary(Binary::And, all, test))
                .expect("there is one"),
            extent,
        )
    }

    /// If the pointer is `&object[index]` or a member of that, emits a 32-bit test of whether its
    /// offset is below `limit`.
    fn test_index(&self, b: &mut Builder, pointer: Value, limit: Value) -> Option<Value> {
        let (element, member) = self.definitions.base_and_offset(&b.function, pointer);
        let &Definition { op: Op::Offset, args: [start, bytes, _] } =
            self.definitions.get(element)?
        else {
            return None;
        };
        let (wide, shift) = match self.definitions.binary(bytes, Binary::Shl) {
            Some([wide, shift]) => {
                (wide, b.function.as_constant(shift).filter(|&shift| shift < 30)?)
            }
            None => (bytes, 0),
        };
        let &Definition { op: Op::Convert(extension), args: [index, ..] } =
            self.definitions.get(wide)?
        else {
            return None;
        };
        let member = u64::try_from(member).ok().filter(|member| member >> shift == 0)?;
        let is_simple = self.companion_count(start) == 1
            && !self.companions.contains_key(&start)
            && b.ty(index) == Type::I32;
        let most = match extension {
            Conversion::SignExtend if is_simple => 1 << 31,
            Conversion::ZeroExtend if is_simple => u32::MAX.into(),
            _ => return None,
        };
        let rounded = b.binary_imm(Binary::Add, limit, (1 << shift) - 1 - member);
        let count = b.binary_imm(Binary::UShr, rounded, shift);
        let bounded = b.binary_imm(Binary::UMin, count, most);
        let narrow = b.resize(bounded, Type::I32, false);
        let is_below = b.compare(Compare::ULt, index, narrow);
        if extension == Conversion::SignExtend {
            return Some(is_below);
        }
        let all_are = b.compare(Compare::Ne, count, bounded);
        Some(b.binary(Binary::Or, is_below, all_are))
    }
}

impl TrackingContext {
    fn context_bytes(&self) -> u64 {
        match (&self.table, &self.detector) {
            (Some(table), _) => table.end(),
            (None, Some(_)) => races::CONTEXT_BYTES,
            (None, None) => 0,
        }
    }
}
