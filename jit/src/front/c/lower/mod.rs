//! Lowers the typed tree to IR, for the kernels and everything that they reach.
//!
//! Vectors become one value for each lane. Aggregates stay in memory: a function takes a pointer to
//! a private copy of each, and returns one through a pointer that comes first.

mod cuda;
mod enqueue;
mod expression;
mod graph;
mod launch;
mod lvalue;
mod parameters;
mod statement;
mod switch;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::lvalue::{LvalueAddress, VariableStorage};

use super::ast::{FunctionId, StaticData, TypedAst, VariableId};

use super::context::FrontContext;
use super::kernel_name::normalise_kernel_name;
use super::options::BuildOptions;
use super::source::SourceSpan;
use super::symbol::SymbolId;
use super::types::ParameterDecl;
use crate::builtins::Library;
use crate::front::structurize::JumpTargets;
use crate::ir::{
    self, Builder, EntryPoint, FuncId, Module, Pos, RegionHandle, Space, Type, Values, VarId,
};

/// The state for lowering a whole program.
struct CModuleLowering<'a> {
    cx: &'a mut FrontContext,
    program: &'a TypedAst,
    module: Module,
    library: Library,
    functions: FxHashMap<FunctionId, FuncId>,
    variables: FxHashMap<VariableId, VarId>,
    /// The calls in each source function that was reached, to detect recursion.
    calls: FxHashMap<FunctionId, Vec<(FunctionId, SourceSpan)>>,
    /// The block that each of the module's children runs; `None` for a marker.
    children: Vec<Option<FunctionId>>,
    /// The functions that come from CUDA's device library.
    library_functions: FxHashSet<FuncId>,
    unwritten_functions: Vec<FunctionId>,
    unwritten_variables: Vec<VariableId>,
    /// The file name of the last position, with its index in the module.
    file: Option<(Rc<str>, u32)>,
}

/// The state for lowering one function.
struct CFunctionLowering<'a, 'b> {
    shared: &'b mut CModuleLowering<'a>,
    program: &'a TypedAst,
    function: FunctionId,
    builder: Builder,
    storage: FxHashMap<VariableId, VariableStorage>,
    targets: JumpTargets,
    label_count: u32,
    /// The IR region that holds the slots of the current C block.
    scope: RegionHandle,
    /// The memory in which the function returns an aggregate.
    result: Option<LvalueAddress>,
    /// The old value of the lvalue of the innermost compound assignment.
    previous: Values,
}

/// Lowers a program. The module is complete only if the context has no errors afterwards.
pub fn run(cx: &mut FrontContext, program: &TypedAst) -> Module {
    // Built-in functions that must round correctly ask for this while they are written.
    let loose_division =
        cx.earlier_options.iter().chain([&cx.options]).all(|options| !options.exact_division);
    let mut lowering = CModuleLowering {
        cx,
        program,
        module: Module { loose_division, ..Module::default() },
        library: Library::default(),
        functions: FxHashMap::default(),
        variables: FxHashMap::default(),
        calls: FxHashMap::default(),
        children: Vec::new(),
        library_functions: FxHashSet::default(),
        unwritten_functions: Vec::new(),
        unwritten_variables: Vec::new(),
        file: None,
    };
    let all = (0..program.functions.len() as u32).map(FunctionId);
    let mut kernels: Vec<_> =
        all.filter(|&id| program[id].is_kernel && program[id].body.is_some()).collect();
    if let Some(only) = &lowering.cx.options.cuda.only_kernel {
        let only = normalise_kernel_name(only);
        kernels.retain(|&id| lowering.kernel_name(id) == only);
    }
    lowering.add_exported_variables();
    for &id in &kernels {
        lowering.add_kernel(id);
    }
    while let Some(id) = lowering.unwritten_functions.pop() {
        let function = lowering.lower_function(id, None);
        let index = lowering.functions[&id];
        if function.is_from_library() {
            lowering.library_functions.insert(index);
        }
        lowering.module[index] = function;
    }
    lowering.write_variables();
    let entries: Vec<_> =
        kernels.into_iter().chain(lowering.children.iter().flatten().copied()).collect();
    lowering.check_recursion(&entries);
    if lowering.cx.options.is_cuda() && !lowering.cx.has_errors() {
        lowering.finish_cuda();
    }
    lowering.module
}

impl CFunctionLowering<'_, '_> {
    fn options(&self) -> &BuildOptions {
        self.shared.cx.options_of(self.program[self.function].unit)
    }
}

impl CModuleLowering<'_> {
    /// Returns the spelling of a name, or `anonymous` if the name is empty.
    fn name_or(&self, name: SymbolId, anonymous: &str) -> String {
        if name == SymbolId::NONE { anonymous.into() } else { self.cx.name(name).into_owned() }
    }

    fn kernel_name(&self, id: FunctionId) -> String {
        normalise_kernel_name(&self.cx.name(self.program[id].name))
    }

    /// Returns the position of a span. Code from CUDA's device library has none, so that it takes
    /// the position of its call when it is inlined.
    fn pos(&mut self, span: SourceSpan) -> Pos {
        let position = self.cx.sources.resolve_position(span.start);
        if position.file.starts_with("<cuda>") {
            return Pos::default();
        }
        let file = match &self.file {
            Some((name, number)) if Rc::ptr_eq(name, position.file) => *number,
            _ => {
                let number = self.module.file(position.file);
                self.file = Some((position.file.clone(), number));
                number
            }
        };
        Pos { file, line: position.line, column: position.column }
    }

    fn add_kernel(&mut self, id: FunctionId) {
        let source = &self.program[id];
        let options = self.cx.options_of(source.unit);
        let is_cuda = options.is_cuda();
        let params = &self.program.types[source.signature].params;
        let is_unrestricted =
            |param: &ParameterDecl| param.ty.ty.is_pointer() && !param.is_restrict;
        let signature = ir::Signature {
            name: self.kernel_name(id),
            params: params.iter().map(|param| self.kernel_param(param, is_cuda)).collect(),
            is_cuda,
            max_group_items: source.max_group_items,
            restricts_pointers: is_cuda && !params.iter().any(is_unrestricted),
            required_group_size: source.group_size,
            required_sub_group_size: source.sub_group_size,
            non_uniform_groups: options.is_version_2() && !options.uniform_groups,
            hints: source.hints.clone(),
        };
        let function = self.lower_function(id, Some(&signature));
        let function = self.module.add_function(function);
        self.module.kernels.push(EntryPoint { signature, function });
    }

    /// Returns the IR types of a function's results.
    fn result_types(&self, id: FunctionId) -> smallvec::SmallVec<[Type; 4]> {
        let result = self.program.types[self.program[id].signature].result;
        smallvec::smallvec![self.program.types.lane_type(result); result.lanes()]
    }

    /// Lowers a function for calls, or as a kernel's entry point if `entry` has its signature.
    fn lower_function(&mut self, id: FunctionId, entry: Option<&ir::Signature>) -> ir::Function {
        let program = self.program;
        let source = &self.program[id];
        let name = self.name_or(source.name, "block");
        let mut builder = Builder::new(name, &[], &self.result_types(id));
        builder.pos = self.pos(source.span);
        builder.function.pos = builder.pos;
        builder.function.inlining = source.inlining;
        let result_type = program.types[source.signature].result;
        let mut result = None;
        if result_type.is_aggregate() {
            let pointer = builder.add_param(Type::Ptr(Space::Private));
            result = Some(LvalueAddress::new(pointer, program.types.align(result_type)));
        }
        let mut writer = CFunctionLowering {
            shared: self,
            program,
            function: id,
            scope: builder.scope(),
            builder,
            storage: FxHashMap::default(),
            targets: JumpTargets::default(),
            label_count: program.label_count,
            result,
            previous: Values::new(),
        };
        for (index, &param) in source.params.iter().enumerate() {
            writer.add_parameter(param, entry.map(|signature| signature.params[index].kind));
        }
        if let Some(body) = source.body {
            writer.statement(body);
        }
        writer.builder.finish()
    }

    /// Records a call, and returns the IR function to call.
    fn callee(&mut self, caller: FunctionId, id: FunctionId, span: SourceSpan) -> FuncId {
        self.calls.entry(caller).or_default().push((id, span));
        self.function(id, span)
    }

    /// Returns the IR function for a source function, which is queued for lowering on first use.
    fn function(&mut self, id: FunctionId, span: SourceSpan) -> FuncId {
        *self.functions.entry(id).or_insert_with(|| {
            match self.program[id].body {
                Some(_) => self.unwritten_functions.push(id),
                None => {
                    let name = self.cx.name(self.program[id].name);
                    let message = format!("`{name}` is declared, but never defined");
                    self.cx.error(span, message);
                }
            }
            self.module.add_function(ir::Function::new(""))
        })
    }

    /// Returns the IR variable for a constant, global or local variable, and adds it on first use.
    fn variable(&mut self, id: VariableId) -> VarId {
        if let Some(&known) = self.variables.get(&id) {
            return known;
        }
        let source = &self.program[id];
        if source.data.is_none() {
            self.cx.error(
                source.span,
                format!("`{}` is declared, but never defined", self.cx.name(source.name)),
            );
        }
        let variable = self.new_variable(id, source.ty.space.unwrap_or(Space::Constant));
        self.variables.insert(id, variable);
        self.unwritten_variables.push(id);
        variable
    }

    fn new_variable(&mut self, like: VariableId, space: Space) -> VarId {
        let source = &self.program[like];
        let types = &self.program.types;
        let name = self.name_or(source.name, "literal");
        let size = types.size(source.ty.ty).unwrap_or(0).max(1);
        let align = crate::front::object_align(
            space,
            size,
            types.align(source.ty).max(types.align(source.ty.ty)),
        );
        let pos = self.pos(source.span);
        self.module.add_variable(ir::Variable {
            name,
            space,
            size: Some(size),
            align,
            bytes: Vec::new(),
            pointers: Vec::new(),
            pos,
        })
    }

    /// Sets the initial data of the variables that have been added, and of those that they point to.
    fn write_variables(&mut self) {
        while let Some(id) = self.unwritten_variables.pop() {
            let data = self.program[id].data.clone().unwrap_or_default();
            self.set_data(self.variables[&id], data);
        }
    }

    /// Sets the initial data of an IR variable.
    fn set_data(&mut self, variable: VarId, StaticData { mut bytes, bases }: StaticData) {
        let stored = |(offset, base): (u64, VariableId)| {
            let addend = bytes[offset as usize..]
                .first_chunk_mut()
                .map_or(0, |word| i64::from_le_bytes(std::mem::take(word)));
            ir::StoredPointer { offset, target: self.variable(base), addend }
        };
        let pointers = bases.into_iter().map(stored).collect();
        let variable = &mut self.module.variables[variable.index()];
        variable.bytes = bytes;
        variable.pointers = pointers;
    }

    fn check_recursion(&mut self, kernels: &[FunctionId]) {
        // For each function seen so far, whether it is still on the call path.
        let mut is_open = FxHashMap::default();
        for &kernel in kernels {
            let mut path = vec![(kernel, 0)];
            while let Some((caller, next)) = path.pop() {
                let call = self.calls.get(&caller).and_then(|calls| calls.get(next));
                is_open.insert(caller, call.is_some());
                let Some(&(callee, span)) = call else { continue };
                path.push((caller, next + 1));
                match is_open.get(&callee) {
                    None => path.push((callee, 0)),
                    Some(false) => {}
                    Some(true) => {
                        let message = format!(
                            "this call makes `{}` recursive",
                            self.cx.name(self.program[callee].name)
                        );
                        let cause = if self.cx.options.is_cuda() {
                            "Petrary's kernels have no recursion, since most devices have no stack"
                        } else {
                            "OpenCL C has no recursion"
                        };
                        let help =
                            format!("{cause}; use a loop, with a stack of your own if need be");
                        self.cx.error_with_help(span, message, help);
                        return;
                    }
                }
            }
        }
    }
}
