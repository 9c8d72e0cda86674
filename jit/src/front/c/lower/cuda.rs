//! What only CUDA C needs from lowering: the variables that the host can name, dynamic shared
//! memory, warps of 32, and positions for the faults of the device library.

use rustc_hash::FxHashSet;

use super::CModuleLowering;
use crate::analysis::calls::{bottom_up, transitively_holds};
use crate::data::{self, ProgramData};
use crate::ir::{
    Builder, Element, ExportedVariable, FuncId, KernelParam, KernelParamKind, Module, Op, Pos,
    Space, Type, Values, VarId, WARP_SIZE,
};

/// Stands for every `extern __shared__` array, until [`pass_shared_memory`] replaces it.
pub const DYNAMIC_SHARED: VarId = VarId(u32::MAX);

impl CModuleLowering<'_> {
    /// Adds the variables that the host can name, and all that their initial values point to. They
    /// come first in the program's data, and so lie alike whichever kernels are compiled.
    pub(super) fn add_exported_variables(&mut self) {
        let program = self.program;
        let ids = Vec::from_iter(program.exported.iter().map(|&(_, id)| self.variable(id)));
        self.write_variables();
        // Data that is too large is reported when the whole of it is laid out.
        let Ok(offsets) = ProgramData::offsets(&self.module) else { return };
        for ((name, source), id) in program.exported.iter().zip(ids) {
            let ty = program[*source].ty.ty;
            self.module.exported.push(ExportedVariable {
                name: name.clone(),
                offset: offsets[id.index()],
                bytes: program.types.size(ty).unwrap_or(0),
                element: self.element(self.without_arrays(ty), true),
            });
        }
        let last = self.module.variables.last().zip(offsets.last());
        self.module.common_bytes = last.map_or(0, |(last, offset)| offset + data::bytes(last));
    }

    /// Completes a module of CUDA C, which must have no recursion.
    pub(super) fn finish_cuda(&mut self) {
        let module = &mut self.module;
        place_library_faults(module, &self.library_functions);
        super::launch::pass_last_error(module);
        pass_shared_memory(module);
        let uses_warps = transitively_holds(module, |inst| matches!(inst.op, Op::SubGroup { .. }));
        for entry in module.entries_mut() {
            entry.signature.is_cuda = true;
            if uses_warps[entry.function.index()] {
                entry.signature.required_sub_group_size = Some(WARP_SIZE);
            }
        }
    }
}

/// Gives every function that reaches dynamic shared memory a last parameter that points to it.
fn pass_shared_memory(module: &mut Module) {
    let is_user = transitively_holds(module, |inst| inst.op == Op::Address(DYNAMIC_SHARED));
    let mut parameters = vec![None; module.functions.len()];
    let Module { functions, kernels, children, .. } = module;
    for entry in kernels.iter_mut().chain(children) {
        let index = entry.function.index();
        let params = &mut entry.signature.params;
        if params.last().is_some_and(|last| matches!(last.kind, KernelParamKind::Local(_))) {
            // A child takes the memory that its launch asks for.
            parameters[index] = functions[index].params().last().copied();
        } else if is_user[index] {
            params.push(KernelParam {
                name: "extern __shared__".into(),
                type_name: "dynamic shared memory".into(),
                kind: KernelParamKind::Local(Element::Opaque { size: 0, align: 1 }),
            });
        }
    }
    for (index, function) in functions.iter_mut().enumerate().filter(|(index, _)| is_user[*index]) {
        let memory = parameters[index].unwrap_or_else(|| {
            let added = function.new_value(Type::Ptr(Space::Local));
            function.body.params.push(added);
            added
        });
        Builder::rewrite(function, &mut |_, inst| match inst.op {
            Op::Address(DYNAMIC_SHARED) => Some(Values::from_slice(&[memory])),
            Op::Call(callee) if is_user[callee.index()] => {
                inst.args.push(memory);
                None
            }
            _ => None,
        });
    }
}

/// Gives each call of a library function that can fault, such as `assert`'s, a copy of that function
/// with the position of the call. Then numbers the faults, so that each reports its own position.
fn place_library_faults(module: &mut Module, library: &FxHashSet<FuncId>) {
    let mut needs_copy = vec![false; module.functions.len()];
    for id in bottom_up(module).into_iter().filter(|id| library.contains(id)) {
        needs_copy[id.index()] = module[id].body.any(&mut |inst| match inst.op {
            Op::Fault { kind, .. } => !kind.is_for_checked_kernels(),
            Op::Call(callee) => needs_copy[callee.index()],
            _ => false,
        });
    }
    if needs_copy.contains(&true) {
        for id in (0..needs_copy.len()).map(FuncId::new).filter(|id| !needs_copy[id.index()]) {
            copy_callees(module, id, &needs_copy);
        }
    }
    let mut sites = 0..;
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            if let Op::Fault { kind, site } = &mut inst.op
                && !kind.is_for_checked_kernels()
            {
                *site = sites.next().expect("the range has no end");
            }
        });
    }
}

fn copy_callees(module: &mut Module, caller: FuncId, needs_copy: &[bool]) {
    let mut body = std::mem::take(&mut module[caller].body);
    body.walk_mut(&mut |inst| {
        if let Op::Call(callee) = &mut inst.op
            && needs_copy[callee.index()]
        {
            *callee = copy_at(module, *callee, inst.pos);
            copy_callees(module, *callee, needs_copy);
        }
    });
    module[caller].body = body;
}

fn copy_at(module: &mut Module, original: FuncId, pos: Pos) -> FuncId {
    let mut copy = module[original].clone();
    copy.body.walk_mut(&mut |inst| inst.pos = pos);
    module.add_function(copy)
}
