//! Makes constants of some of a kernel's values, and gives each function that is passed one a copy
//! in which it is a constant too. A variant folds away the choices of image functions in this way.

use rustc_hash::FxHashMap;

use super::extract::drop_unreachable;
use super::inline::BarrierInlining;
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Module, Op, Value};

/// The bits of some values of one function.
pub type KnownValues = FxHashMap<Value, u64>;

/// The most values that all copies may have. Calls beyond that keep their general callees.
const BUDGET: usize = 1 << 18;

/// Specialises a module's only kernel, and optimises the module again.
pub fn run(module: &mut Module, known: &KnownValues) -> Result<(), Diagnostic> {
    let mut specialiser = Specialiser { copies: FxHashMap::default(), budget: BUDGET };
    let mut unfinished = vec![(module.kernels[0].function, known.clone())];
    while let Some((id, known)) = unfinished.pop() {
        specialiser.substitute(module, id, &known, &mut unfinished);
    }
    // This also puts callees before their callers again.
    drop_unreachable(module);
    // Calls that hold a barrier have been inlined already, if the target needs that.
    super::optimise_extracted(module, BarrierInlining::MayBeCalled)
}

struct Specialiser {
    /// The copy of each function for these bits of its parameters.
    copies: FxHashMap<(FuncId, Vec<Option<u64>>), FuncId>,
    budget: usize,
}

impl Specialiser {
    /// Replaces the known values in a function. New copies of callees are added to `unfinished`.
    fn substitute(
        &mut self,
        module: &mut Module,
        id: FuncId,
        known: &KnownValues,
        unfinished: &mut Vec<(FuncId, KnownValues)>,
    ) {
        let mut body = std::mem::take(&mut module[id].body);
        body.walk_mut(&mut |inst| {
            if !inst.args.iter().any(|arg| known.contains_key(arg)) {
                return;
            }
            if let Op::Call(callee) = &mut inst.op {
                let bits = inst.args.iter().map(|arg| known.get(arg).copied()).collect();
                *callee = self.copy(module, *callee, bits, unfinished);
            }
            for arg in &mut inst.args {
                if let Some(&bits) = known.get(arg) {
                    let ty = module[id].ty(*arg);
                    *arg = module[id].constant(ty, bits);
                }
            }
        });
        module[id].body = body;
    }

    /// Returns the function to call in place of `general`, given the bits of some arguments.
    fn copy(
        &mut self,
        module: &mut Module,
        general: FuncId,
        bits: Vec<Option<u64>>,
        unfinished: &mut Vec<(FuncId, KnownValues)>,
    ) -> FuncId {
        let key = (general, bits);
        if let Some(&copy) = self.copies.get(&key) {
            return copy;
        }
        let Some(rest) = self.budget.checked_sub(module[general].value_count()) else {
            return general;
        };
        self.budget = rest;
        let mut function = module[general].clone();
        // The copy of an image function is small, since it loses its choices.
        function.inline_if_builtin();
        let params = function.params().iter().zip(&key.1);
        let known = params.filter_map(|(&param, &bits)| Some((param, bits?))).collect();
        let copy = module.add_function(function);
        unfinished.push((copy, known));
        self.copies.insert(key, copy);
        copy
    }
}
