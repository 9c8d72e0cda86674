//! The SPIR-V front end, for OpenCL's kernels and Vulkan's compute shaders.
//!
//! `binary` cuts modules into instructions, and `index` finds each id's definition, name and
//! decorations. Modules that are linked share one index. `types` and `constants` then read the
//! declarations, and `function` writes IR for what the entry points reach. A declaration that is
//! not understood is an error only where it is used.
//!
//! The input need not be valid. What would make this code go wrong is checked as it is read, and
//! the IR's verifier finds the rest. A position's line is the number of the instruction.

mod binary;
mod constants;
mod function;
mod index;
mod kernels;
mod shaders;
mod specialise;
mod types;
mod variables;

use ::spirv::Op;
use petrary_target::target::TargetSpec;
use rustc_hash::FxHashMap;

pub use self::binary::{Flavour, flavour};
use self::binary::{Id, Instruction};
use self::constants::TypedConstant;
use self::index::ModuleIndex;
use self::shaders::ShaderInputs;
pub use self::specialise::{SpecialisationConstant, specialisation_constants};
use self::types::SharedType;
use super::c::{BuildOptions, Translation, keeps_lines};
use crate::builtins::Library;
use crate::diagnostic::Diagnostic;
use crate::ir::{self, FuncId, Module, VarId};
use crate::observe::stage;

/// The newest version that is read, as its major and minor number.
pub const NEWEST_VERSION: (u8, u8) = (1, 6);

/// The work that any module may cause, and the further work that each of its words may. A unit is
/// about one IR value. Only nested types can make the work grow faster than the module.
const BASE_BUDGET: u64 = 1 << 21;
const BUDGET_PER_WORD: u64 = 256;

type Result<T> = std::result::Result<T, Diagnostic>;

/// Returns an error with this message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(crate::diagnostic::Diagnostic::error(format!($($message)*)));
        }
    };
}
use require;

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::error(message))
}

fn unsupported<T>() -> Result<T> {
    fail("Petrary does not support this instruction")
}

/// A SPIR-V module with its OpenCL build options.
pub struct SpirvInput<'a> {
    pub name: &'a str,
    pub code: &'a [u8],
    pub options: &'a str,
}

/// Checks the form of modules that will be linked with others later.
pub fn check(inputs: &[SpirvInput<'_>], target: &TargetSpec) -> Result<()> {
    with_index(inputs, target, |_, _| Ok(()))
}

/// Links modules and translates them. `inputs` must not be empty.
pub fn translate(inputs: &[SpirvInput<'_>], target: &TargetSpec) -> Result<Translation> {
    with_index(inputs, target, |index, options| {
        let write = |shaders| ModuleTranslator::new(index, options, shaders).run();
        let mut module = stage("write IR", || {
            if index.flavour == Flavour::Kernel {
                return write(ShaderInputs::default());
            }
            let [input] = inputs else { return fail("Vulkan's shaders cannot be linked") };
            let shaders = ShaderInputs::read(input, index)?;
            // If a type depends on the group size, the launch cannot choose that size.
            let fixed = shaders.with_fixed_groups();
            write(shaders).or_else(|error| fixed.map_or(Err(error), write))
        })?;
        module.files = inputs.iter().map(|input| input.name.into()).collect();
        module.keeps_lines = options.iter().any(|options| keeps_lines(options, target));
        module.loose_division = options.iter().all(|options| !options.exact_division);
        module.checks = options.iter().fold(module.checks, |all, options| all.and(options.checks));
        verify(&module)
            .map_err(|invalid| index.locate_at(invalid.pos, Diagnostic::error(invalid.message)))?;
        Ok(Translation { module, warnings: Vec::new() })
    })
}

/// Runs the IR's verifier, which recurses over nested constructs, with enough stack.
fn verify(module: &Module) -> std::result::Result<(), ir::VerifyError> {
    const BYTES_PER_LEVEL: usize = 8 << 10;
    let depth = module.functions.iter().map(|function| function.body.depth()).max();
    let bytes = (16 + depth.unwrap_or(0)) * BYTES_PER_LEVEL;
    stacker::maybe_grow(bytes, bytes, || ir::verify(module).map(drop))
}

/// Parses the modules and their options, and passes both to `work`.
fn with_index<T>(
    inputs: &[SpirvInput<'_>],
    target: &TargetSpec,
    work: impl FnOnce(&ModuleIndex<'_>, &[BuildOptions]) -> Result<T>,
) -> Result<T> {
    let options = inputs.iter().map(|input| BuildOptions::parse(input.options, target));
    let options = options.collect::<Result<Vec<_>>>()?;
    let words = inputs.iter().map(|input| binary::words(input.name, input.code));
    let words = words.collect::<Result<Vec<_>>>()?;
    let names = Vec::from_iter(inputs.iter().map(|input| input.name));
    let index = stage("check", || ModuleIndex::new(&names, &words))?;
    work(&index, &options)
}

/// The state for translating a whole program.
struct ModuleTranslator<'a> {
    index: &'a ModuleIndex<'a>,
    /// The build options of each SPIR-V module.
    options: &'a [BuildOptions],
    shaders: ShaderInputs,
    module: Module,
    library: Library,
    types: FxHashMap<Id, Result<SharedType>>,
    constants: FxHashMap<Id, Result<TypedConstant>>,
    functions: FxHashMap<Id, FuncId>,
    /// The IR variable of each module-scope variable, and of each constant array or struct.
    variables: FxHashMap<Id, VarId>,
    /// The index of each child kernel, by its function and the type of its captures.
    children: FxHashMap<Option<(Id, Id)>, u32>,
    unwritten_functions: Vec<Id>,
    unwritten_variables: Vec<Id>,
    /// The work that may still be done.
    budget: u64,
}

impl<'a> ModuleTranslator<'a> {
    fn new(index: &'a ModuleIndex<'a>, options: &'a [BuildOptions], shaders: ShaderInputs) -> Self {
        Self {
            index,
            options,
            shaders,
            module: Module::default(),
            library: Library::default(),
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            functions: FxHashMap::default(),
            variables: FxHashMap::default(),
            children: FxHashMap::default(),
            unwritten_functions: Vec::new(),
            unwritten_variables: Vec::new(),
            budget: BASE_BUDGET + BUDGET_PER_WORD * index.word_count,
        }
    }

    fn run(mut self) -> Result<Module> {
        let index = self.index;
        for &inst in &index.declarations {
            self.declare(inst);
        }
        match index.flavour {
            Flavour::Kernel => self.add_kernels()?,
            Flavour::Shader => self.add_shaders()?,
        }
        while let Some(id) = self.unwritten_functions.pop() {
            let function = function::translate(&mut self, id)?;
            self.module[self.functions[&id]] = function;
        }
        while let Some(id) = self.unwritten_variables.pop() {
            let inst = index.definition(id)?;
            self.write_variable(inst).map_err(|error| index.locate(inst, error))?;
        }
        Ok(self.module)
    }

    /// Reads a type or a constant, and keeps any error for its first use.
    fn declare(&mut self, inst: Instruction<'a>) {
        let locate = |error| self.index.locate(inst, error);
        match inst.op {
            Op::Variable | Op::ExtInst => {}
            Op::TypeForwardPointer => {
                let pointer = inst.id_at(0).and_then(|id| self.index.definition(id));
                if let Some(pointer) = pointer.ok().filter(|it| it.op == Op::TypePointer) {
                    self.declare(pointer);
                }
            }
            _ if inst.ty.is_none() => {
                let ty = self.read_type(inst).map_err(locate);
                self.types.insert(inst.id, ty);
            }
            _ => {
                let constant = self.read_constant(inst);
                let constant = constant.map_err(|error| self.index.locate(inst, error));
                self.constants.insert(inst.id, constant);
            }
        }
    }

    /// Returns the IR function for a SPIR-V function, which is queued for writing on first use.
    fn function(&mut self, id: Id) -> Result<FuncId> {
        let id = self.index.resolve_import(id)?;
        self.index.function(id)?;
        Ok(*self.functions.entry(id).or_insert_with(|| {
            self.unwritten_functions.push(id);
            self.module.add_function(ir::Function::new(""))
        }))
    }

    fn spend(&mut self, work: u64) -> Result<()> {
        let rest = self.budget.checked_sub(work);
        self.budget = rest.unwrap_or(0);
        require!(rest.is_some(), "the module expands to too much code or data");
        Ok(())
    }
}
