//! Follows each pointer's place within its object, and tests that at each guard.
//!
//! A pointer is accompanied by its offset, and also by its object and that one's size if it may
//! lead to several. So an overrun is found even where it lands in a neighbour. A pointer that has
//! been in memory or an integer has lost that company, and is left to [`super::search`].

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::CheckLevel;
use super::guards::{Guard, Guards};
use super::legend::{DANGLING_OFFSET, Home, NO_OBJECT, NULL_OFFSET, Object};
use super::races::{self, Watcher};
use super::search::Table;
use crate::analysis::definitions::{Definition, Definitions};
use crate::analysis::pointers::{Pointers, Root, Target};
use crate::ir::{
    Binary, Builder, Compare, Conversion, FaultKind, FuncId, Function, Inst, Module, Op, ParamKind,
    Space, Type, Value, Values,
};
use crate::layout::DYNAMIC_LOCAL_ALIGN;

/// All three are i64s.
#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: Value,
    pub size: Value,
    pub object: Value,
}

/// Every parameter, variable and slot, by its number in the legend.
#[derive(Default)]
pub struct Objects {
    pub roots: IndexSet<Root>,
    pub described: Vec<Object>,
    aligns: Vec<u32>,
}

impl Objects {
    fn of(module: &Module) -> Self {
        let mut all = Self::default();
        let mut add = |root, name: &str, space, home, align| {
            all.roots.insert(root);
            all.described.push(Object { name: name.into(), space, home });
            all.aligns.push(align);
        };
        for kernel in &module.kernels {
            for (index, param) in (0..).zip(&kernel.signature.params) {
                let (home, align) = match param.kind {
                    ParamKind::Buffer(_, element) => (Home::Param(index), element.align()),
                    ParamKind::Local(_) => (Home::Param(index), DYNAMIC_LOCAL_ALIGN),
                    ParamKind::Value(element) => (Home::Bytes(element.size()), element.align()),
                };
                if let Some(space) = param.kind.ty().space() {
                    add(Root::Param(kernel.function, index), &param.name, space, home, align);
                }
            }
        }
        for (id, variable) in (0..).map(crate::ir::VarId).zip(&module.variables) {
            let home = Home::Bytes(variable.size.unwrap_or(0));
            add(Root::Variable(id), &variable.name, variable.space, home, variable.align);
        }
        let names: FxHashMap<_, _> =
            module.slot_names.iter().map(|(pos, name)| (pos, &name[..])).collect();
        for (id, function) in (0..).map(FuncId).zip(&module.functions) {
            function.body.walk(&mut |inst| {
                if let Op::Slot { size, align } = inst.op {
                    let name = names.get(&inst.pos).copied().unwrap_or_default();
                    add(
                        Root::Slot(id, inst.result()),
                        name,
                        Space::Private,
                        Home::Bytes(size),
                        align,
                    );
                }
            });
        }
        all
    }

    pub fn number(&self, root: Root) -> usize {
        self.roots.get_index_of(&root).expect("every object is listed")
    }

    /// The size of a parameter is known only in its kernel's own function.
    pub fn start_of(&self, b: &mut Builder, root: Root) -> Extent {
        let number = self.number(root);
        let size = match self.described[number].home {
            Home::Param(index) => b.value(Op::BufferSize(index), &[], Type::I64),
            Home::Bytes(bytes) => b.constant(Type::I64, bytes),
        };
        Extent {
            offset: b.constant(Type::I64, 0),
            size,
            object: b.constant(Type::I64, number as u64),
        }
    }
}

pub fn is_lost(targets: &[Target]) -> bool {
    targets.iter().any(|target| target.0 == Root::Escaped)
}

/// How many of an extent's values accompany a pointer with these targets.
fn width(function: FuncId, targets: &[Target]) -> usize {
    match *targets {
        [] | [(Root::Runtime, _)] => 0,
        _ if is_lost(targets) => 0,
        [(Root::Param(kernel, _), _)] if kernel != function => 3,
        [_] => 1,
        _ => 3,
    }
}

/// What all functions share.
struct Plan {
    pointers: Pointers,
    objects: Objects,
    table: Option<Table>,
    watcher: Option<Watcher>,
    /// For each function, the widths of its parameters and of its results.
    interfaces: Vec<[Vec<usize>; 2]>,
}

pub fn test_in(module: &mut Module, guards: &[Guards], first_child: usize) {
    let pointers = Pointers::of(module);
    let objects = Objects::of(module);
    let interface = |(id, function): (FuncId, &Function)| {
        let params = function.params().iter().map(|&param| width(id, pointers.targets(id, param)));
        let results = (0..function.results.len())
            .map(|index| width(id, pointers.result_targets(module, id, index)));
        [params.collect(), results.collect()]
    };
    let interfaces = (0..).map(FuncId).zip(&module.functions).map(interface).collect();
    let table = Table::new(module, &pointers, &objects, guards);
    let watcher =
        (module.checks.level == CheckLevel::Races).then(|| Watcher::new(module, &objects, guards));
    let plan = Plan { pointers, objects, table, watcher, interfaces };
    for (id, guards) in (0..).map(FuncId).zip(guards) {
        let kernel = module.kernels.iter().position(|kernel| kernel.function == id);
        let (company, receivers, context) = Default::default();
        let definitions = Definitions::of(&module[id]);
        let mut follower = Follower {
            plan: &plan,
            id,
            guards,
            definitions,
            company,
            receivers,
            context,
            open: Vec::new(),
        };
        follower.function(&mut module[id], kernel.map(|index| index >= first_child));
    }
    module.legend.objects = plan.objects.described;
}

struct Follower<'a> {
    plan: &'a Plan,
    id: FuncId,
    guards: &'a Guards,
    definitions: Definitions,
    company: FxHashMap<Value, Values>,
    /// By label, the widths of a loop's parameters and of a construct's results.
    receivers: FxHashMap<crate::ir::Label, [Vec<usize>; 2]>,
    /// Private memory for the watcher and the table, which kernels hand down.
    context: Option<Value>,
    /// The guards whose faults are still to come.
    open: Vec<Extent>,
}

/// What must follow an instruction.
enum Sequel<'a> {
    Start { is_child: bool },
    Slot(Value),
    Barrier(crate::ir::Fence),
    Access(&'a Guard, Extent),
}

impl<'a> Follower<'a> {
    /// `is_child` is `None` unless the function is a kernel's.
    fn function(&mut self, function: &mut Function, is_child: Option<bool>) {
        let plan = self.plan;
        let [params, results] = &self.plan.interfaces[self.id.index()];
        if is_child.is_none() {
            let mut all = std::mem::take(&mut function.body.params);
            self.accompany(function, &mut all, params);
            self.context =
                (plan.context_bytes() > 0).then(|| function.new_value(Type::Ptr(Space::Private)));
            function.body.params = all.into_iter().chain(self.context).collect();
            function.results.extend(std::iter::repeat_n(Type::I64, results.iter().sum()));
        }
        let mut sequel = is_child.map(|is_child| Sequel::Start { is_child });
        Builder::rewrite(function, &mut |b, inst| {
            sequel.take().into_iter().for_each(|sequel| self.conclude(b, sequel));
            sequel = self.inst(b, inst);
            None
        });
    }

    fn conclude(&mut self, b: &mut Builder, sequel: Sequel<'_>) {
        let Plan { objects, table, watcher, .. } = self.plan;
        if let (Sequel::Start { .. }, size @ 1..) = (&sequel, self.plan.context_bytes()) {
            let context = *self.context.insert(b.slot(size, 8));
            b.effect(Op::Zero { size, align: 8 }, &[context]);
        }
        let Some(context) = self.context else { return };
        match sequel {
            Sequel::Start { is_child } => {
                table.iter().for_each(|table| table.enter_kernel(b, context, objects, self.id));
                watcher.iter().filter(|_| !is_child).for_each(|watcher| watcher.start(b, context));
            }
            Sequel::Slot(slot) => {
                table.iter().for_each(|table| {
                    table.enter(b, context, objects, Root::Slot(self.id, slot), slot)
                });
            }
            Sequel::Barrier(fence) => {
                watcher.iter().for_each(|_| races::pass_barrier(b, context, fence))
            }
            Sequel::Access(guard, extent) => {
                let place_of = |b: &mut Builder, pointer| self.place_of(b, pointer);
                watcher
                    .iter()
                    .for_each(|watcher| watcher.note(b, context, guard, extent, place_of));
            }
        }
    }

    fn inst(&mut self, b: &mut Builder, inst: &mut Inst) -> Option<Sequel<'a>> {
        let plan = self.plan;
        let mut sequel = None;
        match inst.op {
            Op::Slot { .. } => return Some(Sequel::Slot(inst.result())),
            Op::Barrier(fence) => return Some(Sequel::Barrier(fence)),
            Op::Offset | Op::Select | Op::Convert(Conversion::Space) => self.derive(b, inst),
            Op::Fault { kind: FaultKind::Check, .. } if inst.args.is_empty() => {
                let Extent { offset, size, object } = self.open.pop().expect("it is a guard's");
                inst.args.extend([object, offset, size]);
            }
            Op::Call(callee) => {
                let [params, results] = &plan.interfaces[callee.index()];
                self.pass(b, &mut inst.args, params);
                inst.args.extend(self.context);
                self.accompany(&mut b.function, &mut inst.results, results);
            }
            Op::Return => {
                self.hand_back(b, &mut inst.args);
                plan.table
                    .iter()
                    .zip(self.context)
                    .for_each(|(table, context)| table.leave(b, context, self.id));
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
            let is_shared = |target: &Target| matches!(target.1, Space::Global | Space::Local);
            sequel = self
                .targets(guard.pointer)
                .iter()
                .any(is_shared)
                .then_some(Sequel::Access(guard, extent));
        }
        let widths =
            |values: &Values| values.iter().map(|&value| self.width(value)).collect::<Vec<_>>();
        let params = widths(&inst.regions[0].params);
        let results = widths(&inst.results);
        self.pass(b, &mut inst.args, &params);
        self.accompany(&mut b.function, &mut inst.regions[0].params, &params);
        self.accompany(&mut b.function, &mut inst.results, &results);
        self.receivers.insert(label, [params, results]);
        sequel
    }

    fn targets(&self, value: Value) -> &'a [Target] {
        self.plan.pointers.targets(self.id, value)
    }

    fn width(&self, value: Value) -> usize {
        width(self.id, self.targets(value))
    }

    /// Adds definitions for the company of those that are there.
    fn accompany(&mut self, function: &mut Function, values: &mut Values, widths: &[usize]) {
        for (index, &width) in widths.iter().enumerate().filter(|(_, width)| **width > 0) {
            let company: Values = (0..width).map(|_| function.new_value(Type::I64)).collect();
            values.extend_from_slice(&company);
            self.company.insert(values[index], company);
        }
    }

    fn pass(&self, b: &mut Builder, args: &mut Values, widths: &[usize]) {
        for (index, &width) in widths.iter().enumerate() {
            let company = self.company_of(b, args[index], width);
            args.extend(company);
        }
    }

    fn company_of(&self, b: &mut Builder, pointer: Value, width: usize) -> Values {
        if width == 0 {
            return Values::new();
        }
        let Extent { offset, size, object } = self.extent(b, pointer);
        Values::from_slice(&[offset, size, object][..width])
    }

    fn extent(&self, b: &mut Builder, pointer: Value) -> Extent {
        match (self.company.get(&pointer).map_or(&[][..], |company| company), self.targets(pointer))
        {
            (&[offset, size, object], _) => Extent { offset, size, object },
            (&[offset], &[(root, _)]) => Extent { offset, ..self.plan.objects.start_of(b, root) },
            (_, &[(root, _)]) => self.plan.objects.start_of(b, root),
            _ => {
                let [offset, size, object] =
                    [NULL_OFFSET, 0, NO_OBJECT].map(|bits| b.constant(Type::I64, bits));
                Extent { offset, size, object }
            }
        }
    }

    /// Its integer would not serve: taking that makes its object one that may be reached through
    /// any other.
    fn place_of(&self, b: &mut Builder, pointer: Value) -> Value {
        if self.width(pointer) == 0 {
            return b.constant(Type::I64, 0);
        }
        let Extent { offset, object, .. } = self.extent(b, pointer);
        let high = b.binary_imm(Binary::Shl, object, 40);
        b.binary(Binary::Add, high, offset)
    }

    /// Adds the company of a function's results. Its own slots end with it.
    fn hand_back(&self, b: &mut Builder, results: &mut Values) {
        for (index, &width) in
            self.plan.interfaces[self.id.index()][1].iter().enumerate().filter(|(_, it)| **it > 0)
        {
            let Extent { mut offset, size, object } = self.extent(b, results[index]);
            for &(root, _) in self.targets(results[index]) {
                if matches!(root, Root::Slot(owner, _) if owner == self.id) {
                    let is_own =
                        b.compare_imm(Compare::Eq, object, self.plan.objects.number(root) as u64);
                    let moved = b.binary_imm(Binary::Add, offset, DANGLING_OFFSET);
                    offset = b.select(is_own, moved, offset);
                }
            }
            results.extend_from_slice(&[offset, size, object][..width]);
        }
    }

    fn derive(&mut self, b: &mut Builder, inst: &Inst) {
        let (result, width @ 1..) = (inst.result(), self.width(inst.result())) else { return };
        let company = if inst.op == Op::Select {
            let [first, second] = [1, 2].map(|index| self.company_of(b, inst.args[index], width));
            first
                .into_iter()
                .zip(second)
                .map(|(first, second)| b.select(inst.args[0], first, second))
                .collect()
        } else {
            let mut company = self.company_of(b, inst.args[0], width);
            if inst.op == Op::Offset {
                company[0] = b.binary(Binary::Add, company[0], inst.args[1]);
            } else if self.targets(inst.args[0]) != self.targets(result) {
                let cast = b.convert(Conversion::Space, inst.args[0], b.ty(result));
                let is_null = b.compare_imm(Compare::Eq, cast, 0);
                let null = b.constant(Type::I64, NULL_OFFSET);
                company[0] = b.select(is_null, null, company[0]);
            }
            company
        };
        self.company.insert(result, company);
    }

    /// Whether the access is in range and aligned.
    fn test(&self, b: &mut Builder, guard: &Guard) -> (Value, Extent) {
        let Plan { objects, table, .. } = self.plan;
        let targets = self.targets(guard.pointer);
        let extent = match (table, self.context) {
            (Some(table), Some(context)) if is_lost(targets) => {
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
                |&(root, _): &Target| objects.aligns[objects.number(root)] >= guard.align;
            let bits = if !is_lost(targets) && targets.iter().all(starts_aligned) {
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

    /// Whether the offset is below `limit`, in 32 bits, if the pointer is `&object[index]` or a
    /// member of that.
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
        let is_plain = self.width(start) == 1
            && !self.company.contains_key(&start)
            && b.ty(index) == Type::I32;
        let most = match extension {
            Conversion::SignExtend if is_plain => 1 << 31,
            Conversion::ZeroExtend if is_plain => u32::MAX.into(),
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

impl Plan {
    fn context_bytes(&self) -> u64 {
        self.table
            .as_ref()
            .map(Table::end)
            .or(self.watcher.as_ref().map(|_| races::CONTEXT_BYTES))
            .unwrap_or(0)
    }
}
