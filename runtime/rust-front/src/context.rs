//! The module under construction, and the helpers that emit IR into it.

use std::any::TypeId;
use std::cell::{Cell, RefCell, RefMut};
use std::panic::{self, AssertUnwindSafe};

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{
    Binary, Builder, Compare, Conversion, EntryPoint, FaultKind, Fence, FuncId, Inlining,
    KernelParam, KernelParamKind, MemoryOrder, MemoryScope, Module, Op, Pos, RangeQuery,
    RegionHandle, Signature, Space, Type, Unary, Value, Values, VarId, Variable,
};
use petrary_target::SubGroups;
use rustc_hash::FxHashMap;

use crate::calls::CallArguments;
use crate::calls::blocks::{CapturedBlock, leads_to_block};
use crate::calls::closure::forget_layouts;
use crate::library::print::PrintFormatter;
use crate::types::DeviceType;
use crate::types::layout::LayoutOf;
use crate::uniformity;
use crate::values::handles::{ValueHandle, forget_handles};
use crate::values::operand::OperandBuilder;
use crate::values::raw::zeros;
use crate::values::typed::TypedValue;

/// The state of one lowering. Builders share it by reference, so that the calls that emit operands
/// can nest as the user's expressions do.
pub struct StagingContext {
    module: RefCell<Module>,
    /// The IR builder of the current function.
    builder: RefCell<Builder>,
    /// The scope of a function's body, which is the same in every function.
    outermost_scope: RegionHandle,
    params: RefCell<Vec<KernelParam>>,
    functions: RefCell<FxHashMap<InstanceKey, FunctionInstance>>,
    /// The device functions that are being emitted, innermost last.
    call_stack: RefCell<Vec<TypeId>>,
    /// The child kernels, each with its emitter until that has run. Their emission is deferred,
    /// because a child may call the function that enqueues it.
    children: RefCell<Vec<(TypeId, Option<ChildEmitter>)>>,
    /// The blocks that the kernel has captured.
    pub(crate) blocks: RefCell<Vec<CapturedBlock>>,
    /// Whether the current kernel is a child.
    pub(crate) is_in_child: Cell<bool>,
    /// How many loops of the current function are open.
    pub(crate) loop_depth: Cell<u32>,
    /// The counters of the current function's `for` loops, each with its exclusive upper bound.
    pub(crate) counter_limits: RefCell<FxHashMap<Value, Value>>,
    /// The number of barriers, collectives and calls with barriers that have been emitted.
    pub(crate) barrier_count: Cell<u32>,
    /// Whether captured arrays are copied to private memory. A generic pointer cannot point to the
    /// constant space, where they arrive.
    pub(crate) copies_captures: Cell<bool>,
    /// The size of sub-groups that the kernel and all its children require.
    sub_group_size: Cell<Option<u32>>,
    /// The size of groups that the current kernel requires.
    group_size: Cell<Option<u32>>,
    fault_sites: Cell<u32>,
    /// The first error that was reported.
    error: RefCell<Option<Diagnostic>>,
    formatters: RefCell<Vec<PrintFormatter>>,
}

/// The front end's output.
pub struct LoweredModule {
    pub module: Module,
    /// The host functions that format what the module's `print!`s send.
    pub formatters: Vec<PrintFormatter>,
}

/// Identifies an instance of a device function: the function's type, and the IR types of its
/// arguments, which include address spaces.
type InstanceKey = (TypeId, Vec<Type>);

type ChildEmitter = Box<dyn FnOnce(&StagingContext)>;

#[derive(Clone, Copy)]
struct FunctionInstance {
    function: FuncId,
    has_barrier: bool,
}

/// Ends the lowering with an error, where there is no placeholder to go on with.
pub(crate) fn abort(error: Diagnostic) -> ! {
    panic::resume_unwind(Box::new(error))
}

impl StagingContext {
    /// Builds the module of the kernel that `emit` emits, with its children.
    pub(crate) fn build_module(
        name: &str,
        emit: &dyn Fn(&Self),
    ) -> Result<LoweredModule, Diagnostic> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| Self::stage(name, emit)));
        forget_layouts();
        forget_handles();
        outcome.unwrap_or_else(|payload| match payload.downcast::<Diagnostic>() {
            Ok(error) => Err(*error),
            Err(other) => panic::resume_unwind(other),
        })
    }

    fn stage(name: &str, emit: &dyn Fn(&Self)) -> Result<LoweredModule, Diagnostic> {
        let mut cx = Self::new(name, false);
        emit(&cx);
        if cx.copies_captures.get() {
            cx = Self::new(name, true);
            emit(&cx);
        }
        let kernel = cx.end_kernel(name);
        cx.module.borrow_mut().kernels.push(kernel);
        cx.is_in_child.set(true);
        // Emitting a child may register more children.
        for index in 0.. {
            let Some(emit_child) = cx.take_child_emitter(index) else { break };
            emit_child(&cx);
            let child = cx.end_kernel("child");
            cx.module.borrow_mut().children.push(child);
        }
        if let Some(error) = cx.error.into_inner() {
            return Err(error);
        }
        let mut module = cx.module.into_inner();
        for entry in module.entries_mut() {
            entry.signature.required_sub_group_size = cx.sub_group_size.get();
        }
        if cx.barrier_count.get() > 0 {
            uniformity::check(&module)?;
        }
        Ok(LoweredModule { module, formatters: cx.formatters.into_inner() })
    }

    fn take_child_emitter(&self, index: usize) -> Option<ChildEmitter> {
        let mut children = self.children.borrow_mut();
        let (_, emitter) = children.get_mut(index)?;
        emitter.take()
    }

    fn new(name: &str, copies_captures: bool) -> Self {
        let builder = Builder::new(name, &[], &[]);
        Self {
            module: RefCell::default(),
            outermost_scope: builder.scope(),
            builder: builder.into(),
            params: RefCell::default(),
            functions: RefCell::default(),
            call_stack: RefCell::default(),
            children: RefCell::default(),
            blocks: RefCell::default(),
            is_in_child: Cell::new(false),
            loop_depth: Cell::new(0),
            counter_limits: RefCell::default(),
            barrier_count: Cell::new(0),
            copies_captures: copies_captures.into(),
            sub_group_size: Cell::new(None),
            group_size: Cell::new(None),
            fault_sites: Cell::new(0),
            error: RefCell::default(),
            formatters: RefCell::default(),
        }
    }

    /// Finishes the current kernel, and starts an empty function for the next child.
    fn end_kernel(&self, name: &str) -> EntryPoint {
        let mut module = self.module.borrow_mut();
        let function =
            module.add_function(self.builder.replace(Builder::new("child", &[], &[])).finish());
        let params = self.params.take();
        self.counter_limits.take();
        let group_size = self.group_size.take();
        let signature = Signature {
            name: name.into(),
            params,
            required_group_size: group_size.map(|size| [size, 1, 1]),
            non_uniform_groups: group_size.is_none(),
            ..Signature::default()
        };
        EntryPoint { signature, function }
    }

    /// Returns the index of the child with this closure type, and registers the child if it is new.
    pub(crate) fn register_child(&self, id: TypeId, emitter: ChildEmitter) -> usize {
        let mut children = self.children.borrow_mut();
        if let Some(index) = children.iter().position(|(known, _)| *known == id) {
            return index;
        }
        children.push((id, Some(emitter)));
        children.len() - 1
    }

    pub(crate) fn require_group_size(&self, size: Value) {
        let size = self.as_constant(size).and_then(|size| u32::try_from(size).ok());
        let is_in_child = !self.module.borrow().kernels.is_empty();
        match (size, self.group_size.replace(size)) {
            _ if is_in_child => {
                self.report_error("a child gets the size of its groups from `enqueue_in_groups`")
            }
            (None | Some(0), _) => self.report_error(
                "the size of a group must be a literal, a `const` or a `Constant`, and at least 1",
            ),
            (Some(size), Some(earlier)) if size != earlier => self.report_error(format!(
                "this requires groups of {size}, and earlier code requires {earlier}"
            )),
            _ => {}
        }
    }

    pub(crate) fn require_sub_group_size(&self, size: Value) {
        let given = self.ir().function.as_constant(size);
        let size = SubGroups::REQUIRED_SIZES.into_iter().find(|&size| given == Some(size.into()));
        match (size, self.sub_group_size.replace(size)) {
            (None, _) => self.report_error(
                "the size of a sub-group must be 1, 4, 8, 16 or 32, as a literal or a `const`",
            ),
            (Some(size), Some(earlier)) if size != earlier => self.report_error(format!(
                "this requires sub-groups of {size}, and earlier code requires {earlier}"
            )),
            _ => {}
        }
    }

    pub(crate) fn add_formatter(&self, formatter: PrintFormatter) {
        self.formatters.borrow_mut().push(formatter);
    }

    /// Borrows the IR builder. Most other methods do too, so drop the borrow before calling them.
    pub(crate) fn ir(&self) -> RefMut<'_, Builder> {
        self.builder.borrow_mut()
    }

    /// Lends the module and the IR builder to code that may add functions.
    pub(crate) fn with_module<T>(&self, work: impl FnOnce(&mut Module, &mut Builder) -> T) -> T {
        work(&mut self.module.borrow_mut(), &mut self.ir())
    }

    /// Like [`StagingContext::ir`], for arithmetic on numbers of any width.
    pub(crate) fn operands(&self) -> OperandBuilder<'_> {
        OperandBuilder(self.ir())
    }

    /// Sets the source position of the instructions that follow.
    pub fn at(&self, file: &str, line: u32, column: u32) -> &Self {
        self.ir().pos = Pos { file: self.module.borrow_mut().file(file), line, column };
        self
    }

    /// Emits the body of a callee, and then returns to the caller's position.
    pub(crate) fn keeping_position<T>(&self, emit: impl FnOnce() -> T) -> T {
        let pos = self.ir().pos;
        let result = emit();
        self.ir().pos = pos;
        result
    }

    /// Inlines a built-in function that is written as device code.
    pub fn inline_built_in<R>(
        &self,
        mut arguments: CallArguments,
        body: impl Fn(&Self, &mut CallArguments) -> TypedValue<R>,
    ) -> Values {
        body(self, &mut arguments).handle.values()
    }

    /// Adds a kernel parameter, and returns its index and its value.
    pub(crate) fn add_param(
        &self,
        name: &str,
        type_name: String,
        kind: KernelParamKind,
    ) -> (u32, Value) {
        let mut params = self.params.borrow_mut();
        params.push(KernelParam { name: name.into(), type_name, kind });
        (params.len() as u32 - 1, self.ir().add_param(kind.ty()))
    }

    /// Emits a work-item function, such as the global id, for all three dimensions.
    pub(crate) fn range(&self, query: RangeQuery) -> [Value; 3] {
        [0, 1, 2].map(|dimension| self.ir().value(Op::Range(query, dimension), &[], Type::I64))
    }

    pub(crate) fn as_constant(&self, value: Value) -> Option<u64> {
        self.ir().function.as_constant(value)
    }

    /// Returns a constant `usize`.
    pub(crate) fn usize(&self, size: u64) -> Value {
        self.ir().constant(Type::I64, size)
    }

    /// Emits `a < b` for unsigned integers.
    pub(crate) fn less(&self, a: Value, b: Value) -> Value {
        self.ir().compare(Compare::ULt, a, b)
    }

    /// Returns whether the `usize` `a` is a loop counter that stays below `b`. Such an index needs
    /// no bounds check.
    pub(crate) fn is_known_less(&self, a: Value, b: Value) -> bool {
        let is_within = |&end: &Value| {
            end == b
                || self.as_constant(end).zip(self.as_constant(b)).is_some_and(|(end, b)| end <= b)
        };
        self.counter_limits.borrow().get(&a).is_some_and(is_within)
    }

    pub(crate) fn not(&self, a: Value) -> Value {
        self.ir().unary(Unary::Not, a)
    }

    /// Allocates a stack slot that lives as long as the function.
    pub(crate) fn temporary_slot(&self, size: u64, align: u32) -> Value {
        self.ir().slot_in(self.outermost_scope, size.max(1), align)
    }

    /// Returns a pointer to a read-only variable with these bytes. Equal variables are shared.
    pub(crate) fn constant_data(&self, space: Space, bytes: Vec<u8>, align: u32) -> Value {
        let size = bytes.len() as u64;
        let is_same =
            |other: &Variable| (other.space, other.align, &other.bytes) == (space, align, &bytes);
        let found = self.module.borrow().variables.iter().position(is_same);
        match found {
            Some(index) => self.ir().value(Op::Address(VarId::new(index)), &[], Type::Ptr(space)),
            None => self.add_variable("constant", space, size, align, bytes),
        }
    }

    /// Adds a module variable, and returns a pointer to it.
    pub(crate) fn add_variable(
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
    pub(crate) fn request_capture_copies(&self) -> Value {
        self.copies_captures.set(true);
        self.ir().constant(Type::GENERIC, 0)
    }

    pub(crate) fn barrier(&self) {
        let fence = Fence {
            order: MemoryOrder::AcquireRelease,
            scope: MemoryScope::Group,
            local: true,
            global: true,
        };
        self.ir().effect(Op::Barrier(fence), &[]);
        self.barrier_count.update(|count| count + 1);
    }

    pub(crate) fn if_then(&self, condition: Value, then: impl FnOnce()) {
        self.ir().begin_if(condition);
        then();
        self.ir().end(&[]);
    }

    /// Emits a loop over `0..end`.
    pub(crate) fn count_to(&self, end: Value, body: impl FnOnce(Value)) {
        self.counted_loop(self.usize(0), end, self.usize(1), body);
    }

    /// Emits a loop over `(start..end).step_by(step)`.
    pub(crate) fn counted_loop(
        &self,
        start: Value,
        end: Value,
        step: Value,
        body: impl FnOnce(Value),
    ) {
        let (label, index) = self.ir().begin_loop(&[start]);
        self.if_then(self.not(self.less(index[0], end)), || self.ir().break_to(label, &[]));
        body(index[0]);
        let next = self.ir().binary(Binary::Add, index[0], step);
        self.ir().end_loop(&[next]);
    }

    /// Emits a fault, which is the device's form of a panic.
    pub(crate) fn fault(&self, kind: FaultKind, operands: [Value; 2]) {
        let site = self.fault_sites.get();
        self.fault_sites.set(site + 1);
        self.ir().effect(Op::Fault { kind, site }, &operands);
    }

    pub(crate) fn fault_if(&self, condition: Value, kind: FaultKind) {
        self.if_then(condition, || self.fault(kind, [self.usize(0); 2]));
    }

    pub fn panic(&self) {
        self.fault(FaultKind::Panic, [self.usize(0); 2]);
    }

    pub fn assert(&self, condition: TypedValue<bool>) {
        self.fault_if(self.not(condition.condition()), FaultKind::Panic);
    }

    /// Records a compile error at the current position, unless there is one already. Emission goes
    /// on, and its result is discarded.
    pub(crate) fn report_error(&self, message: impl Into<String>) {
        let location = self.module.borrow().location(self.ir().pos);
        self.error.borrow_mut().get_or_insert(Diagnostic::error(message.into()).at(location));
    }

    /// Like [`StagingContext::report_error`], but ends the lowering.
    pub(crate) fn abort(&self, message: String) -> ! {
        self.report_error(message);
        abort(self.error.take().expect("it was just reported"))
    }

    /// Calls a function of the built-in library. The result has the type of the first operand, or
    /// is an `i32` if there is none. For 16-bit floats it is computed in `f32`, and then rounded.
    pub(crate) fn call_builtin(&self, name: &str, operands: &[Value]) -> Value {
        let mut ir = self.ir();
        let result_type = operands.first().map_or(Type::I32, |&first| ir.ty(first));
        let widen = |&operand: &Value| match ir.ty(operand) {
            ty if ty.is_narrow_float() => ir.convert(Conversion::FloatResize, operand, Type::F32),
            _ => operand,
        };
        let operands: Values = operands.iter().map(widen).collect();
        drop(ir);
        let result = self.call_builtin_exactly(name, &operands);
        self.ir().convert(Conversion::FloatResize, result, result_type)
    }

    /// Calls the overload of a built-in function for exactly the operands' types.
    fn call_builtin_exactly(&self, name: &str, operands: &[Value]) -> Value {
        let types: Vec<_> = operands.iter().map(|&operand| self.ir().ty(operand)).collect();
        let result = types.first().copied().unwrap_or(Type::I32);
        let function = petrary_jit::builtins::import(&mut self.module.borrow_mut(), name, &types);
        let Some(function) = function else {
            self.report_error(format!("the built-in library has no `{name}` for {result}"));
            return self.ir().constant(result, 0);
        };
        self.ir().call(function, operands, &[result])[0]
    }

    /// Returns whether the current code is in a device function, which may be called more than
    /// once.
    pub(crate) fn may_repeat(&self) -> bool {
        !self.call_stack.borrow().is_empty()
    }

    /// Calls a device function. `body` emits the function, unless this instance already exists.
    pub fn call<R: DeviceType, F: Fn(&Self, &mut CallArguments) -> TypedValue<R>>(
        &self,
        name: &str,
        inlining: Inlining,
        arguments: CallArguments,
        body: F,
    ) -> Values {
        let body = |arguments: &mut CallArguments| body(self, arguments).handle;
        self.call_untyped(typeid::of::<F>(), name, inlining, arguments, R::device_layout, &body)
    }

    fn call_untyped(
        &self,
        id: TypeId,
        name: &str,
        inlining: Inlining,
        arguments: CallArguments,
        result: LayoutOf,
        body: &dyn Fn(&mut CallArguments) -> ValueHandle,
    ) -> Values {
        let arguments = Vec::from_iter(arguments.0);
        let result = &result();
        if self.call_stack.borrow().contains(&id) {
            self.report_error(format!("`{name}` calls itself, and devices have no recursion"));
            return zeros(self, result);
        }
        let body = |arguments| {
            self.call_stack.borrow_mut().push(id);
            let results =
                self.keeping_position(|| body(&mut CallArguments::new(arguments)).values());
            self.call_stack.borrow_mut().pop();
            results
        };
        // A pointer that outlives the call may point to the function's own stack slots, which a
        // real call would free. Such a function is inlined.
        if result.contains_reference()
            || result.contains_large_array()
            || arguments.iter().any(|argument| argument.layout.can_store_reference())
            || arguments.iter().any(|argument| leads_to_block(&argument.layout))
        {
            return body(arguments);
        }
        let values: Values =
            arguments.iter().flat_map(|argument| &argument.values).copied().collect();
        let key = (id, Vec::from_iter(values.iter().map(|&value| self.ir().ty(value))));
        let results = Vec::from_iter(result.leaves().into_iter().map(|(_, leaf)| leaf.ty()));
        let existing = self.functions.borrow().get(&key).copied();
        let instance = match existing {
            Some(instance) => instance,
            None => {
                let mut builder = Builder::new(name, &key.1, &results);
                builder.function.inlining = inlining;
                let mut params = (0..).map(|index| builder.param(index));
                let mut arguments = arguments;
                for argument in &mut arguments {
                    argument.values = params.by_ref().take(argument.values.len()).collect();
                }
                self.emit_function(builder, || body(arguments))
            }
        };
        let results = self.ir().call(instance.function, &values, &results);
        self.barrier_count.update(|count| count + u32::from(instance.has_barrier));
        self.functions.borrow_mut().insert(key, instance);
        results
    }

    /// Emits a function with `builder`, and then returns to the caller's builder and state.
    fn emit_function(&self, builder: Builder, body: impl FnOnce() -> Values) -> FunctionInstance {
        let caller = self.builder.replace(builder);
        let loop_depth = self.loop_depth.take();
        let counter_limits = self.counter_limits.take();
        let barrier_count = self.barrier_count.get();
        let results = body();
        self.ir().ret(&results);
        self.loop_depth.set(loop_depth);
        self.counter_limits.replace(counter_limits);
        let function = self.module.borrow_mut().add_function(self.builder.replace(caller).finish());
        FunctionInstance { function, has_barrier: self.barrier_count.get() != barrier_count }
    }
}
