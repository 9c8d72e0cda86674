//! The module that a block is being written into.

use std::any::TypeId;
use std::cell::{Cell, RefCell, RefMut};

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{
    Builder, FaultKind, FuncId, Inlining, Kernel, Module, Op, Param, ParamKind, Pos, Range, Signature, Type, Value,
    Values,
};
use rustc_hash::FxHashMap;

use super::runaway::Faults;
use super::value::{Staged, Val};

/// It is shared, so that the calls which write operands can nest as the user's expressions do.
pub struct Context {
    module: RefCell<Module>,
    /// Of the function that is being written.
    builder: RefCell<Builder>,
    params: RefCell<Vec<Param>>,
    /// Device functions, by their type and whether they count faults; `None` while one is being written.
    functions: RefCell<FxHashMap<(TypeId, bool), Option<Instance>>>,
    pub(super) faults: Faults,
    sites: Cell<u32>,
    error: RefCell<Option<Diagnostic>>,
}

#[derive(Clone, Copy)]
struct Instance {
    function: FuncId,
    adds_faults: bool,
}

impl Context {
    pub(super) fn for_kernel() -> Self {
        Self {
            module: RefCell::default(),
            builder: RefCell::new(Builder::new("block", &[], &[])),
            params: RefCell::default(),
            functions: RefCell::default(),
            faults: Faults::default(),
            sites: Cell::new(0),
            error: RefCell::default(),
        }
    }

    pub(super) fn finish(self) -> Result<Module, Diagnostic> {
        if let Some(error) = self.error.into_inner() {
            return Err(error);
        }
        let mut module = self.module.into_inner();
        let function = module.add_function(self.builder.into_inner().finish());
        let params = self.params.into_inner();
        let signature = Signature { name: "block".into(), params, required_group_size: None, non_uniform_groups: true };
        module.kernels.push(Kernel { signature, function });
        Ok(module)
    }

    pub(super) fn ir(&self) -> RefMut<'_, Builder> {
        self.builder.borrow_mut()
    }

    /// Sets the position of what is written next.
    pub fn at(&self, file: &str, line: u32, column: u32) -> &Self {
        self.ir().pos = Pos { file: self.module.borrow_mut().file(file), line, column };
        self
    }

    /// Returns its index and its value.
    pub(super) fn add_param(&self, name: &str, type_name: String, kind: ParamKind) -> (u32, Value) {
        let mut params = self.params.borrow_mut();
        params.push(Param { name: name.into(), type_name, kind });
        (params.len() as u32 - 1, self.ir().add_param(kind.ty()))
    }

    pub(super) fn global_id(&self) -> [Val<usize>; 3] {
        [0, 1, 2].map(|dimension| Val::new(self.ir().value(Op::Range(Range::GlobalId, dimension), &[], Type::I64)))
    }

    pub(super) fn fault(&self, kind: FaultKind, operands: [Value; 2]) {
        self.ir().effect(Op::Fault { kind, site: self.sites.replace(self.sites.get() + 1) }, &operands);
        self.faults.add(&mut self.ir(), None);
    }

    pub(super) fn fault_if(&self, condition: Value, kind: FaultKind) {
        self.ir().begin_if(condition);
        let zero = self.ir().int(Type::I64, 0);
        self.fault(kind, [zero; 2]);
        self.ir().end(&[]);
    }

    fn refuse(&self, message: String) {
        let location = self.module.borrow().location(self.ir().pos);
        self.error.borrow_mut().get_or_insert(Diagnostic::error(message).at(location));
    }

    /// Calls a function of the built-in library, whose result has the type of its first operand.
    pub(super) fn call_builtin(&self, name: &str, operands: &[Value]) -> Value {
        let types: Vec<_> = operands.iter().map(|&operand| self.ir().ty(operand)).collect();
        let function = petrary_jit::builtins::import(&mut self.module.borrow_mut(), name, &types);
        let Some(function) = function else {
            self.refuse(format!("the built-in library has no `{name}` for {}", types[0]));
            return operands[0];
        };
        self.ir().call(function, operands, &types[..1])[0]
    }

    /// Calls a device function, which `body` writes unless this instance of it is there already.
    pub fn call<A: Staged, R: Staged, F: Fn(&Self, A) -> R>(
        &self,
        name: &str,
        inlining: Inlining,
        args: A,
        body: F,
    ) -> R {
        let is_counting = self.faults.is_counting();
        let id = (typeid::of::<F>(), is_counting);
        let results = [R::types(), Vec::from_iter(is_counting.then_some(Type::I32))].concat();
        let known = self.functions.borrow().get(&id).copied();
        let instance = match known {
            Some(Some(instance)) => instance,
            Some(None) => {
                self.refuse(format!("`{name}` calls itself, and devices have no recursion"));
                return R::zeros(&mut self.ir());
            }
            None => {
                self.functions.borrow_mut().insert(id, None);
                let mut builder = Builder::new(name, &A::types(), &results);
                let params = A::from_values(&mut (0..).map(|index| builder.param(index)));
                builder.function.inlining = inlining;
                let instance = self.write_function(builder, is_counting, || body(self, params).values());
                self.functions.borrow_mut().insert(id, Some(instance));
                instance
            }
        };
        let mut results = self.ir().call(instance.function, &args.values(), &results).into_iter();
        let result = R::from_values(&mut results);
        if instance.adds_faults {
            self.faults.add(&mut self.ir(), results.next());
        }
        result
    }

    /// One that is counting returns the count of its faults last.
    fn write_function(&self, builder: Builder, is_counting: bool, body: impl FnOnce() -> Values) -> Instance {
        let (caller, callers_faults) = (self.builder.replace(builder), self.faults.replace(Faults::default()));
        let watch = is_counting.then(|| self.faults.watch(&mut self.ir()));
        let mut results = body();
        let count = watch.and_then(|watch| self.faults.count(&mut self.ir(), watch));
        results.extend(is_counting.then(|| count.unwrap_or_else(|| self.ir().int(Type::I32, 0))));
        self.ir().ret(&results);
        self.faults.replace(callers_faults);
        let function = self.module.borrow_mut().add_function(self.builder.replace(caller).finish());
        Instance { function, adds_faults: count.is_some() }
    }
}
