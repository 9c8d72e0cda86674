//! Translates one function. [`FunctionTranslator::instruction`] leads to the file for each kind of
//! instruction.

mod arithmetic;
mod atomics;
mod built_in_variables;
mod composites;
mod conversions;
mod enqueue;
mod flow;
mod glsl_std;
mod groups;
mod images;
mod library;
mod matrices;
mod memory;
mod opencl_std;
mod pipes;
mod pointer_bits;
mod values;

use ::spirv::{FunctionParameterAttribute, Op};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::memory::MemoryPlace;
use self::pointer_bits::PointerBits;
use self::values::{LocalValue, SpirvValue};
use super::binary::{Id, Instruction};
use super::{ModuleTranslator, Result, fail, require, unsupported};
use crate::front::c::BuildOptions;
use crate::front::stack::with_stack;
use crate::front::structurize::tidy;
use crate::ir::{Builder, FuncId, Function, Pos, RegionHandle, Space, Type, Value, Values};

/// The state for translating one function.
pub(super) struct FunctionTranslator<'t, 'a> {
    pub shared: &'t mut ModuleTranslator<'a>,
    pub builder: Builder,
    /// The function's body, which holds all slots.
    root: RegionHandle,
    locals: FxHashMap<Id, LocalValue>,
    /// The ids that are used outside the basic block that defines them.
    crossing: FxHashSet<Id>,
    pointer_bits: FxHashMap<Id, PointerBits>,
    /// A number for the run of instructions that is being written. An IR value is visible in its
    /// own run, and those of run 0 are visible everywhere.
    run: u32,
    /// How many deferred constants are being computed.
    deferred_depth: u32,
    /// The memory in which the function returns an aggregate.
    result: Option<MemoryPlace>,
    /// The parameters for the variables that shaders pass to every function.
    passed: Values,
    /// The size of each of a shader's buffers, by its variable.
    buffer_sizes: FxHashMap<Id, Value>,
}

/// Translates the function with this id.
pub(super) fn translate(shared: &mut ModuleTranslator<'_>, id: Id) -> Result<Function> {
    let index = shared.index;
    let instructions = index.function(id)?;
    let header = instructions[0];
    let name = index.name(id).unwrap_or_else(|| id.to_string());
    let mut function = FunctionTranslator::new(shared, &name, header.pos);
    let written = function.add_parameters(header).and_then(|()| function.write_body(instructions));
    written.map_err(|error| index.locate(header, error))?;
    let mut function = function.builder.finish();
    with_stack(|| tidy(&mut function));
    Ok(function)
}

/// Translates an operation on constants to a function of its own, and returns that with the lanes
/// of the result.
pub(super) fn translate_constant<'a>(
    shared: &mut ModuleTranslator<'a>,
    inst: Instruction<'a>,
) -> Result<(Function, Values)> {
    let mut function = FunctionTranslator::new(shared, "", inst.pos);
    function.instruction(inst)?;
    let Some(result) = function.locals.remove(&inst.id) else { return fail("it has no value") };
    require!(!result.value.ty.is_aggregate(), "such a constant is not supported");
    Ok((function.builder.finish(), result.value.values))
}

impl<'t, 'a> FunctionTranslator<'t, 'a> {
    pub fn new(shared: &'t mut ModuleTranslator<'a>, name: &str, pos: Pos) -> Self {
        let mut builder = Builder::new(name, &[], &[]);
        builder.pos = pos;
        builder.function.pos = pos;
        Self {
            shared,
            root: builder.scope(),
            builder,
            locals: FxHashMap::default(),
            crossing: FxHashSet::default(),
            pointer_bits: FxHashMap::default(),
            run: 0,
            deferred_depth: 0,
            result: None,
            passed: Values::new(),
            buffer_sizes: FxHashMap::default(),
        }
    }

    /// Ends a kernel's function with a call, and adds it to the module.
    pub fn finish_with_call(mut self, callee: Id, args: Values) -> Result<FuncId> {
        self.shared.spend(args.len() as u64)?;
        let callee = self.shared.function(callee)?;
        self.builder.call(callee, &args, &[]);
        Ok(self.shared.module.add_function(self.builder.finish()))
    }

    fn options(&self) -> &BuildOptions {
        &self.shared.options[self.builder.pos.file as usize]
    }

    /// Adds the pointer for an aggregate result, the function's own parameters, and the variables
    /// that shaders pass.
    fn add_parameters(&mut self, header: Instruction<'a>) -> Result<()> {
        let index = self.shared.index;
        let result = self.shared.ty(header.ty)?;
        self.builder.function.results = result.lane_types().collect();
        if result.is_aggregate() {
            let pointer = self.builder.add_param(Type::Ptr(Space::Private));
            self.result = Some(MemoryPlace::new(pointer, &result));
        }
        for param in index.parameters(header.id)? {
            self.add_parameter(param).map_err(|error| index.locate(param, error))?;
        }
        self.shared.spend(self.shared.shaders.passed.len() as u64)?;
        for (variable, is_buffer) in self.shared.shaders.passed.clone() {
            let space = if is_buffer { Space::Global } else { Space::Private };
            let pointer = self.builder.add_param(Type::Ptr(space));
            self.passed.push(pointer);
            if is_buffer {
                let size = self.builder.add_param(Type::I64);
                self.passed.push(size);
                self.buffer_sizes.insert(variable, size);
            }
            let inst = index.definition(variable)?;
            let mut place =
                MemoryPlace::new(pointer, &self.shared.pointee(&*self.shared.ty(inst.ty)?)?);
            place.is_volatile = index.is_volatile((variable, None));
            self.define_pointer(inst, place)?;
        }
        Ok(())
    }

    fn add_parameter(&mut self, param: Instruction<'a>) -> Result<()> {
        let ty = self.shared.ty(param.ty)?;
        let mut values: Values =
            ty.value_types().into_iter().map(|ty| self.builder.add_param(ty)).collect();
        // The callee may change its copy of such a struct.
        if self.shared.has_attribute(param.id, FunctionParameterAttribute::ByVal) {
            let pointee = self.shared.pointee(&ty)?;
            let mut given = MemoryPlace::new(values[0], &pointee);
            given.align = given.align.min(self.shared.alignment(param.id, &pointee));
            let copy = self.allocate(&pointee, self.shared.alignment(param.id, &pointee));
            self.copy(&copy, &given)?;
            values[0] = copy.pointer;
        }
        self.define(param, values)
    }

    fn call(&mut self, inst: Instruction<'a>) -> Result<()> {
        let callee = self.shared.function(inst.id_at(0)?)?;
        let ty = self.shared.ty(inst.ty)?;
        let result = ty.is_aggregate().then(|| self.allocate(&ty, ty.align).pointer);
        let mut args = Values::from_iter(result);
        for id in inst.ids_from(1) {
            let value = self.value(id)?;
            args.extend(self.in_private_memory(value)?);
        }
        args.extend_from_slice(&self.passed);
        self.shared.spend(args.len() as u64)?;
        let results = self.builder.call(callee, &args, &Vec::from_iter(ty.lane_types()));
        self.define(inst, result.into_iter().chain(results).collect())
    }

    /// Returns the IR values to pass for a value. A constant aggregate is copied.
    fn in_private_memory(&mut self, value: SpirvValue) -> Result<Values> {
        if value.ty.is_aggregate() && self.builder.ty(value.values[0]) != Type::Ptr(Space::Private)
        {
            let copy = self.copy_to_slot(&value.memory(), &value.ty)?;
            return Ok(Values::from_slice(&[copy.pointer]));
        }
        Ok(value.values)
    }

    /// Translates an instruction that neither begins nor ends a basic block.
    fn instruction(&mut self, inst: Instruction<'a>) -> Result<()> {
        type Translate<'t, 'a> =
            fn(&mut FunctionTranslator<'t, 'a>, Instruction<'a>) -> Result<bool>;
        // Each of these returns whether the instruction is one of its own.
        let kinds: [Translate<'t, 'a>; 10] = [
            Self::try_memory,
            Self::try_arithmetic,
            Self::try_conversion,
            Self::try_composite,
            Self::try_matrix,
            Self::try_atomic,
            Self::try_group,
            Self::try_image,
            Self::try_enqueue,
            Self::try_pipe,
        ];
        match inst.op {
            _ if self.shared.index.has_no_effect(inst) => {}
            Op::SelectionMerge | Op::LoopMerge | Op::LoopControlINTEL => {}
            Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => {}
            Op::FunctionCall => self.call(inst)?,
            Op::ExtInst => match &*self.shared.index.definition(inst.id_at(0)?)?.string_at(0) {
                "OpenCL.std" => self.opencl_std(inst)?,
                "GLSL.std.450" => self.glsl_std(inst)?,
                name => return fail(format!("the instruction set `{name}` is not supported")),
            },
            _ => {
                for translate in kinds {
                    if translate(self, inst)? {
                        return Ok(());
                    }
                }
                return unsupported();
            }
        }
        Ok(())
    }
}
