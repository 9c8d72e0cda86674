//! Wraps each access in a *guard*: an `if` whose other branch reports a fault. [`super::extents`]
//! then supplies the condition.

use rustc_hash::FxHashMap;

use super::report::{AccessVerb, CheckSite, CheckTable};
use crate::analysis::definitions::Definitions;
use crate::analysis::pointers::{Pointers, Root};
use crate::analysis::uniformity::is_exchange_memory;
use crate::ir::{
    AtomicOp, Effect, FaultKind, FuncId, Function, Inst, Label, Module, Op, Pos, QueueRequest,
    Region, Space, Type, Value, Values, arithmetic_ops, collective_ops, control_flow_ops,
    launch_query_ops,
};

/// A function's guards, by the label of their `if`.
pub type Guards = FxHashMap<Label, Guard>;

/// One access in the source. The lanes of a vector are its parts, and are skipped together.
pub struct Guard {
    pub site: u32,
    pub pointer: Value,
    pub verb: AccessVerb,
    pub bytes: u64,
    pub align: u32,
    pub parts: Vec<GuardPart>,
}

#[derive(Clone, Copy)]
pub struct GuardPart {
    /// The offset from the guard's pointer.
    pub offset: u64,
    pub bytes: u64,
    pub kind: GuardedAccessMode,
    pub stored: StoredValue,
}

/// The stored value, by which the race detector tells stores apart.
#[derive(Clone, Copy)]
pub enum StoredValue {
    Unknown,
    Zeros,
    /// The value itself, or the source of a copy.
    Value(Value),
}

#[derive(Clone, Copy, PartialEq)]
pub enum GuardedAccessMode {
    Plain,
    Volatile,
    Atomic,
}

/// Wraps every access, and returns each function's guards.
pub fn wrap_accesses(module: &mut Module, check_table: &mut CheckTable) -> Vec<Guards> {
    let pointers = Pointers::of(module);
    let is_exchange: Vec<bool> = module.variables.iter().map(is_exchange_memory).collect();
    let wrap = |(id, function): (FuncId, &mut Function)| {
        let definitions = Definitions::of(function);
        let pos = function.pos;
        let mut body = std::mem::take(&mut function.body);
        let mut inserter = GuardInserter {
            id,
            function,
            pointers: &pointers,
            is_exchange: &is_exchange,
            definitions,
            check_table,
            guards: Guards::default(),
            pos,
        };
        inserter.region(&mut body);
        inserter.function.body = body;
        inserter.guards
    };
    (0..).map(FuncId).zip(&mut module.functions).map(wrap).collect()
}

struct GuardInserter<'a> {
    id: FuncId,
    function: &'a mut Function,
    pointers: &'a Pointers,
    /// By variable, whether collective operations exchange values through it. Their accesses need
    /// no check, and on the CPU they rely on an order that the race detector does not know.
    is_exchange: &'a [bool],
    definitions: Definitions,
    check_table: &'a mut CheckTable,
    guards: Guards,
    /// The last position that was seen. Built-in functions have none of their own.
    pos: Pos,
}

impl GuardInserter<'_> {
    fn region(&mut self, region: &mut Region) {
        let mut rest = std::mem::take(&mut region.insts).into_iter().peekable();
        while let Some(mut inst) = rest.next() {
            if inst.pos.line != 0 {
                self.pos = inst.pos;
            }
            for inner in &mut inst.regions {
                self.region(inner);
            }
            let mut guards = self.guards_of(&inst);
            let mut run = vec![inst];
            while let [guard] = &mut guards[..]
                && let Some(next) = rest.peek()
            {
                let is_needed_first = |arg| run.iter().any(|access| access.results.contains(arg));
                if next.op.effect() == Effect::Pure && !next.args.iter().any(is_needed_first) {
                    region.insts.extend(rest.next());
                    continue;
                }
                let is_next_lane = self.extends(guard, &run[0], next);
                if !is_next_lane {
                    break;
                }
                run.extend(rest.next());
            }
            region
                .insts
                .extend(guards.into_iter().fold(run, |run, guard| vec![self.wrap(run, guard)]));
        }
    }

    /// Returns a guard for each access that an instruction makes.
    fn guards_of(&self, inst: &Inst) -> Vec<Guard> {
        let guard = |operand: usize, verb, bytes, align, kind, stored| {
            let parts = vec![GuardPart { offset: 0, bytes, kind, stored }];
            Guard { site: 0, pointer: inst.args[operand], verb, bytes, align, parts }
        };
        let scalar = || self.function.accessed_type(inst).bytes();
        let mut guards = match inst.op {
            Op::Load(access) | Op::Store(access) => {
                let stored = inst.args.get(1).copied();
                let kind = if access.volatile {
                    GuardedAccessMode::Volatile
                } else {
                    GuardedAccessMode::Plain
                };
                let (verb, stored) = stored
                    .map_or((AccessVerb::Read, StoredValue::Unknown), |it| {
                        (AccessVerb::Write, StoredValue::Value(it))
                    });
                vec![guard(0, verb, scalar().into(), access.align, kind, stored)]
            }
            Op::Atomic { op, .. } => {
                let verb = match op {
                    AtomicOp::Load => AccessVerb::Read,
                    AtomicOp::Store => AccessVerb::Write,
                    _ => AccessVerb::Update,
                };
                vec![guard(
                    0,
                    verb,
                    scalar().into(),
                    scalar(),
                    GuardedAccessMode::Atomic,
                    StoredValue::Unknown,
                )]
            }
            Op::Copy { size, align } | Op::Zero { size, align } => {
                let stored =
                    match inst.args.get(1).map(|&source| (source, self.function.ty(source))) {
                        None => StoredValue::Zeros,
                        Some((source, Type::Ptr(Space::Global | Space::Constant))) => {
                            StoredValue::Value(source)
                        }
                        Some(_) => StoredValue::Unknown,
                    };
                let verbs = [AccessVerb::Write, AccessVerb::Read]
                    .into_iter()
                    .take(inst.args.len())
                    .enumerate();
                verbs
                    .map(|(operand, verb)| {
                        guard(operand, verb, size, align, GuardedAccessMode::Plain, stored)
                    })
                    .collect()
            }
            Op::Queue(QueueRequest::Profile) => {
                vec![guard(
                    1,
                    AccessVerb::Write,
                    16,
                    8,
                    GuardedAccessMode::Atomic,
                    StoredValue::Unknown,
                )]
            }
            arithmetic_ops!()
            | control_flow_ops!()
            | launch_query_ops!()
            | Op::Offset
            | Op::Slot { .. }
            | Op::Address(_)
            | Op::Fence(_)
            | Op::Barrier(_)
            | collective_ops!()
            | Op::Fault { .. }
            | Op::Print
            | Op::Enqueue(_)
            | Op::Queue(_)
            | Op::Call(_) => Vec::new(),
        };
        guards.retain(|guard| {
            let is_ours = match self.pointers.targets(self.id, guard.pointer) {
                [(Root::Runtime, _)] => true,
                [(Root::Variable(id), _)] => self.is_exchange[id.index()],
                _ => false,
            };
            guard.bytes > 0 && !is_ours
        });
        guards
    }

    /// Adds `next` to the guard if it accesses the next lane of the same vector, and returns
    /// whether it did.
    fn extends(&self, guard: &mut Guard, first: &Inst, next: &Inst) -> bool {
        let ((Op::Load(_), Op::Load(_)) | (Op::Store(_), Op::Store(_))) = (&first.op, &next.op)
        else {
            return false;
        };
        if next.pos != first.pos {
            return false;
        }
        let Some(own) = self.guards_of(next).pop() else { return false };
        let [(base, start), (own_base, own_start)] = [guard.pointer, own.pointer]
            .map(|pointer| self.definitions.base_and_offset(self.function, pointer));
        let Ok(offset) = u64::try_from(i64::from(own_start) - i64::from(start)) else {
            return false;
        };
        let follows = base == own_base && offset == guard.bytes && offset < 128;
        let fits = follows && own.align <= guard.align && offset % u64::from(own.align) == 0;
        if fits {
            guard.bytes = offset + own.bytes;
            guard.parts.push(GuardPart { offset, ..own.parts[0] });
        }
        fits
    }

    /// Returns the `if` that holds the accesses in `run`. Skipped loads give zeros.
    fn wrap(&mut self, mut run: Vec<Inst>, guard: Guard) -> Inst {
        let function = &mut *self.function;
        let pos = self.pos;
        let label = function.new_label();
        let mut results = Values::new();
        let mut given = vec![];
        let mut zeros = vec![];
        for result in run.iter_mut().flat_map(|inst| &mut inst.results) {
            let ty = function.ty(*result);
            results.push(std::mem::replace(result, function.new_value(ty)));
            given.push(*result);
            zeros.push(function.constant(ty, 0));
        }
        let site = self.check_table.add_site(
            pos,
            CheckSite::Access { verb: guard.verb, bytes: guard.bytes, align: guard.align },
        );
        self.guards.insert(label, Guard { site, ..guard });
        run.push(Inst::new(Op::Break(label), &given, &[], pos));
        let fault = Inst::new(Op::Fault { kind: FaultKind::Check, site }, &[], &[], pos);
        let otherwise = vec![fault, Inst::new(Op::Break(label), &zeros, &[], pos)];
        let choice = Inst::new(Op::If(label), &[function.constant(Type::Bool, 1)], &results, pos);
        Inst { regions: vec![Region::of(run), Region::of(otherwise)], ..choice }
    }
}
