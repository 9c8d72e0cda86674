//! The module under construction, and the helpers that emit IR into it.

use std::any::TypeId;
use std::cell::{Cell, RefCell, RefMut};

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{
    Binary, Builder, Compare, FaultKind, Fence, FuncId, Inlining, Kernel, MemoryScope, Module, Op,
    Order, Param, ParamKind, Pos, Range, Scope, Signature, Space, Type, Unary, Value, Values,
    VarId, Variable,
};
use rustc_hash::FxHashMap;

use super::function::Arguments;
use super::item::{Item, zeros};
use super::shape::Shape;
use super::types::Staged;
use super::uniformity;
use super::value::Val;

/// The state of one lowering. Builders share it by reference, so that the calls that emit operands
/// can nest as the user's expressions do.
pub struct Context {
    module: RefCell<Module>,
    /// The IR builder of the current function.
    builder: RefCell<Builder>,
    /// The scope of a function's body, which is the same in every function.
    outermost: Scope,
    params: RefCell<Vec<Param>>,
    functions: RefCell<FxHashMap<InstanceKey, Instance>>,
    /// The device functions that are being emitted, innermost last.
    open: RefCell<Vec<TypeId>>,
    /// The child kernels, each with its emitter until that has run. Their emission is deferred,
    /// because a child may call the function that enqueues it.
    children: RefCell<Vec<(TypeId, Option<WriteChild>)>>,
    /// How many loops of the current function are open.
    pub(super) loops: Cell<u32>,
    /// The counters of the current function's `for` loops, each with its exclusive upper bound.
    pub(super) limits: RefCell<FxHashMap<Value, Value>>,
    /// The number of barriers, collectives and calls with barriers that have been emitted.
    pub(super) barriers: Cell<u32>,
    /// Whether captured arrays are copied to private memory. A generic pointer cannot point to the
    /// constant space, where they arrive.
    pub(super) copies_captures: Cell<bool>,
    sites: Cell<u32>,
    error: RefCell<Option<Diagnostic>>,
}

/// Identifies an instance of a device function: the function's type, and the IR types of its
/// arguments, which include address spaces.
type InstanceKey = (TypeId, Vec<Type>);

type WriteChild = Box<dyn FnOnce(&Context)>;

#[derive(Clone, Copy)]
struct Instance {
    function: FuncId,
    has_barrier: bool,
}

impl Context {
    /// Builds the module of the kernel that `emit` emits, with its children.
    pub(super) fn module(name: &str, write: &dyn Fn(&Self)) -> Result<Module, Diagnostic> {
        let mut cx = Self::new(name, false);
        write(&cx);
        if cx.copies_captures.get() {
            cx = Self::new(name, true);
            write(&cx);
        }
        let kernel = cx.end_kernel(name);
        cx.module.borrow_mut().kernels.push(kernel);
        for write in (0..).map_while(|index| {
            cx.children.borrow_mut().get_mut(index).and_then(|(_, write)| write.take())
        }) {
            write(&cx);
            let child = cx.end_kernel("child");
            cx.module.borrow_mut().children.push(child);
        }
        if let Some(error) = cx.error.into_inner() {
            return Err(error);
        }
        let module = cx.module.into_inner();
        if cx.barriers.get() > 0 {
            uniformity::check(&module)?;
        }
        Ok(module)
    }

    fn new(name: &str, copies_captures: bool) -> Self {
        let builder = Builder::new(name, &[], &[]);
        Self {
            module: RefCell::default(),
            outermost: builder.scope(),
            builder: builder.into(),
            params: RefCell::default(),
            functions: RefCell::default(),
            open: RefCell::default(),
            children: RefCell::default(),
            loops: Cell::new(0),
            limits: RefCell::default(),
            barriers: Cell::new(0),
            copies_captures: copies_captures.into(),
            sites: Cell::new(0),
            error: RefCell::default(),
        }
    }

    /// Finishes the current kernel, and starts an empty function for the next child.
    fn end_kernel(&self, name: &str) -> Kernel {
        let mut module = self.module.borrow_mut();
        let function =
            module.add_function(self.builder.replace(Builder::new("child", &[], &[])).finish());
        let params = self.params.take();
        self.limits.take();
        let signature = Signature {
            name: name.into(),
            params,
            non_uniform_groups: true,
            ..Signature::default()
        };
        Kernel { signature, function }
    }

    /// Returns the index of the child with this closure type, and registers the child if it is new.
    pub(super) fn child(&self, id: TypeId, write: WriteChild) -> usize {
        let mut children = self.children.borrow_mut();
        children.iter().position(|(known, _)| *known == id).unwrap_or_else(|| {
            children.push((id, Some(write)));
            children.len() - 1
        })
    }

    /// Borrows the IR builder. Most other methods do too, so drop the borrow before calling them.
    pub(super) fn ir(&self) -> RefMut<'_, Builder> {
        self.builder.borrow_mut()
    }

    /// Sets the source position of the instructions that follow.
    pub fn at(&self, file: &str, line: u32, column: u32) -> &Self {
        self.ir().pos = Pos { file: self.module.borrow_mut().file(file), line, column };
        self
    }

    /// Adds a kernel parameter, and returns its index and its value.
    pub(super) fn add_param(&self, name: &str, type_name: String, kind: ParamKind) -> (u32, Value) {
        let mut params = self.params.borrow_mut();
        params.push(Param { name: name.into(), type_name, kind });
        (params.len() as u32 - 1, self.ir().add_param(kind.ty()))
    }

    /// Emits a work-item function, such as the global id, for all three dimensions.
    pub(super) fn range(&self, what: Range) -> [Value; 3] {
        [0, 1, 2].map(|dimension| self.ir().value(Op::Range(what, dimension), &[], Type::I64))
    }

    pub(super) fn known(&self, value: Value) -> Option<u64> {
        self.ir().function.as_constant(value)
    }

    /// Returns a constant `usize`.
    pub(super) fn size(&self, size: u64) -> Value {
        self.ir().constant(Type::I64, size)
    }

    /// Emits `a < b` for unsigned integers.
    pub(super) fn less(&self, a: Value, b: Value) -> Value {
        self.ir().compare(Compare::ULt, a, b)
    }

    /// Returns whether the `usize` `a` is a loop counter that stays below `b`. Such an index needs
    /// no bounds check.
    pub(super) fn is_surely_less(&self, a: Value, b: Value) -> bool {
        let is_within = |&end: &Value| {
            end == b || self.known(end).zip(self.known(b)).is_some_and(|(end, b)| end <= b)
        };
        self.limits.borrow().get(&a).is_some_and(is_within)
    }

    pub(super) fn not(&self, a: Value) -> Value {
        self.ir().unary(Unary::Not, a)
    }

    /// Allocates a stack slot that lives as long as the function.
    pub(super) fn temporary(&self, size: u64, align: u32) -> Value {
        self.ir().slot_in(self.outermost, size.max(1), align)
    }

    /// Returns a pointer to a read-only variable with these bytes. Equal variables are shared.
    pub(super) fn data(&self, space: Space, bytes: Vec<u8>, align: u32) -> Value {
        let size = bytes.len() as u64;
        let is_same = |it: &Variable| (it.space, it.align, &it.bytes) == (space, align, &bytes);
        let found = self.module.borrow().variables.iter().position(is_same);
        match found {
            Some(index) => self.ir().value(Op::Address(VarId::new(index)), &[], Type::Ptr(space)),
            None => self.variable("constant", space, size, align, bytes),
        }
    }

    /// Adds a module variable, and returns a pointer to it.
    pub(super) fn variable(
        &self,
        name: &str,
        space: Space,
        size: u64,
        align: u32,
        bytes: Vec<u8>,
    ) -> Value {
        let name = name.into();
        let size = Some(size.max(1));
        let pos = self.ir().pos;
        let variable = Variable { name, space, size, align, bytes, pointers: Vec::new(), pos };
        let id = self.module.borrow_mut().add_variable(variable);
        self.ir().value(Op::Address(id), &[], Type::Ptr(space))
    }

    /// Asks for the kernel to be emitted again with private copies of its captures. Returns a
    /// placeholder pointer for the current attempt.
    pub(super) fn borrows_capture(&self) -> Value {
        self.copies_captures.set(true);
        self.ir().constant(Type::GENERIC, 0)
    }

    pub(super) fn barrier(&self) {
        let fence = Fence {
            order: Order::AcquireRelease,
            scope: MemoryScope::Group,
            local: true,
            global: true,
        };
        self.ir().effect(Op::Barrier(fence), &[]);
        self.barriers.update(|count| count + 1);
    }

    pub(super) fn when(&self, condition: Value, then: impl FnOnce()) {
        self.ir().begin_if(condition);
        then();
        self.ir().end(&[]);
    }

    /// Emits a loop over `0..end`.
    pub(super) fn count_to(&self, end: Value, round: impl FnOnce(Value)) {
        self.count(self.size(0), end, self.size(1), round);
    }

    /// Emits a loop over `(start..end).step_by(step)`.
    pub(super) fn count(&self, start: Value, end: Value, step: Value, round: impl FnOnce(Value)) {
        let (label, index) = self.ir().begin_loop(&[start]);
        self.when(self.not(self.less(index[0], end)), || self.ir().break_to(label, &[]));
        round(index[0]);
        let next = self.ir().binary(Binary::Add, index[0], step);
        self.ir().end_loop(&[next]);
    }

    /// Emits a fault, which is the device's form of a panic.
    pub(super) fn fault(&self, kind: FaultKind, operands: [Value; 2]) {
        self.ir()
            .effect(Op::Fault { kind, site: self.sites.replace(self.sites.get() + 1) }, &operands);
    }

    pub(super) fn fault_if(&self, condition: Value, kind: FaultKind) {
        self.when(condition, || self.fault(kind, [self.size(0); 2]));
    }

    pub fn panic(&self) {
        self.fault(FaultKind::Panic, [self.size(0); 2]);
    }

    pub fn assert(&self, condition: Val<bool>) {
        self.fault_if(self.not(condition.values[0]), FaultKind::Panic);
    }

    /// Records a compile error at the current position, unless there is one already. Emission goes
    /// on, and its result is discarded.
    pub(super) fn refuse(&self, message: impl Into<String>) {
        let location = self.module.borrow().location(self.ir().pos);
        self.error.borrow_mut().get_or_insert(Diagnostic::error(message.into()).at(location));
    }

    /// Calls a function of the built-in library. The result has the type of the first operand, or
    /// is an `i32` if there is none.
    pub(super) fn call_builtin(&self, name: &str, operands: &[Value]) -> Value {
        let types: Vec<_> = operands.iter().map(|&operand| self.ir().ty(operand)).collect();
        let result = types.first().copied().unwrap_or(Type::I32);
        let function = petrary_jit::builtins::import(&mut self.module.borrow_mut(), name, &types);
        let Some(function) = function else {
            self.refuse(format!("the built-in library has no `{name}` for {result}"));
            return self.ir().constant(result, 0);
        };
        self.ir().call(function, operands, &[result])[0]
    }

    /// Returns whether the current code is in a device function, which may be called more than
    /// once.
    pub(super) fn may_repeat(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    /// Calls a device function. `body` emits the function, unless this instance already exists.
    pub fn call<R: Staged, F: Fn(&Self, Arguments) -> Val<R>>(
        &self,
        name: &str,
        inlining: Inlining,
        arguments: Arguments,
        body: F,
    ) -> Values {
        let body = |items| body(self, Arguments::of(items)).values;
        self.call_any(
            typeid::of::<F>(),
            name,
            inlining,
            arguments.0.collect(),
            &R::device_shape(),
            &body,
        )
    }

    fn call_any(
        &self,
        id: TypeId,
        name: &str,
        inlining: Inlining,
        arguments: Vec<Item>,
        result: &Shape,
        body: &dyn Fn(Vec<Item>) -> Values,
    ) -> Values {
        if self.open.borrow().contains(&id) {
            self.refuse(format!("`{name}` calls itself, and devices have no recursion"));
            return zeros(self, result);
        }
        let body = |arguments| {
            self.open.borrow_mut().push(id);
            let results = body(arguments);
            self.open.borrow_mut().pop();
            results
        };
        // A result may point to the function's own stack slots, which a real call would free. Such
        // a function is inlined.
        if result.holds_reference()
            || result.holds_bulk()
            || arguments.iter().any(|it| it.shape.can_keep_reference())
        {
            return body(arguments);
        }
        let values: Values = arguments.iter().flat_map(|item| &item.values).copied().collect();
        let key = (id, Vec::from_iter(values.iter().map(|&value| self.ir().ty(value))));
        let results = Vec::from_iter(result.leaves().into_iter().map(|(_, leaf)| leaf.ty()));
        let known = self.functions.borrow().get(&key).copied();
        let instance = known.unwrap_or_else(|| {
            let mut builder = Builder::new(name, &key.1, &results);
            builder.function.inlining = inlining;
            let mut params = (0..).map(|index| builder.param(index));
            let as_param = |item: Item| Item {
                values: params.by_ref().take(item.values.len()).collect(),
                ..item
            };
            let arguments = arguments.into_iter().map(as_param).collect();
            self.write_function(builder, || body(arguments))
        });
        let results = self.ir().call(instance.function, &values, &results);
        self.barriers.update(|count| count + u32::from(instance.has_barrier));
        self.functions.borrow_mut().insert(key, instance);
        results
    }

    /// Emits a function with `builder`, and then returns to the caller's builder and state.
    fn write_function(&self, builder: Builder, body: impl FnOnce() -> Values) -> Instance {
        let caller = self.builder.replace(builder);
        let loops = self.loops.take();
        let limits = self.limits.take();
        let barriers = self.barriers.get();
        let results = body();
        self.ir().ret(&results);
        self.loops.set(loops);
        self.limits.replace(limits);
        let function = self.module.borrow_mut().add_function(self.builder.replace(caller).finish());
        Instance { function, has_barrier: self.barriers.get() != barriers }
    }
}
