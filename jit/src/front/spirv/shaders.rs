//! The entry points of Vulkan's flavour.
//!
//! A shader has the parameters that it has on a `vulkan` device, which [`foreign`] reads. Its
//! buffers, push constants and `Private` variables lie outside its functions, and the IR has no
//! such variables. So every function takes a pointer to each, after its own parameters.

use ::spirv::{Decoration, ExecutionModel, Op, StorageClass};
use petrary_target::layout::FieldSource;
use rustc_hash::FxHashMap;

use super::binary::{Id, Instruction};
use super::function::{FunctionTranslator, MemoryPlace};
use super::index::ModuleIndex;
use super::{ModuleTranslator, Result, SpirvInput};
use crate::diagnostic::Diagnostic;
use crate::front::foreign::{self, Interface};
use crate::ir::{self, Element, EntryPoint, KernelParamKind, Space, Type, Value, Values};

/// What the shaders of a module take. A module of kernels has none of it.
#[derive(Clone, Default)]
pub struct ShaderInputs {
    /// The interface of each compute shader, in the order of the entry points.
    pub interfaces: Vec<Interface>,
    /// The variables that every function is passed, each with whether it is a buffer. A buffer's
    /// pointer is followed by its size.
    pub passed: Vec<(Id, bool)>,
    /// The dimension of the group size that each of these specialisation constants gives. The
    /// launch chooses their values.
    group_dimensions: FxHashMap<u32, u8>,
}

impl ShaderInputs {
    pub fn read(input: &SpirvInput<'_>, index: &ModuleIndex<'_>) -> Result<Self> {
        let interfaces = foreign::shader_interfaces(input.code).map_err(|problem| {
            Diagnostic::error(format!("cannot use the SPIR-V of {}: {problem}", input.name))
        })?;
        let mut passed = Vec::new();
        for inst in index.declarations.iter().filter(|inst| inst.op == Op::Variable) {
            match inst.enumerant(0, StorageClass::from_u32)? {
                StorageClass::Uniform | StorageClass::StorageBuffer => passed.push((inst.id, true)),
                StorageClass::Private | StorageClass::PushConstant => passed.push((inst.id, false)),
                _ => {}
            }
        }
        let sizes = interfaces.iter().filter_map(|interface| interface.group_size);
        let dimensions = sizes.flat_map(|size| size.into_iter().zip(0..));
        let group_dimensions =
            dimensions.filter_map(|((_, id), dimension)| Some((id?, dimension))).collect();
        Ok(Self { interfaces, passed, group_dimensions })
    }

    /// Returns the inputs with each group size fixed at the module's own, if a launch could choose
    /// any.
    pub fn with_fixed_groups(&self) -> Option<Self> {
        let fixed = || Self { group_dimensions: FxHashMap::default(), ..self.clone() };
        (!self.group_dimensions.is_empty()).then(fixed)
    }
}

impl<'a> ModuleTranslator<'a> {
    /// Returns the dimension of the group size that a constant stands for, if the launch sets it.
    pub(super) fn group_dimension(&self, constant: Id) -> Option<u8> {
        let id = self.index.literal((constant, None), Decoration::SpecId)?;
        self.shaders.group_dimensions.get(&id).copied()
    }

    pub(super) fn add_shaders(&mut self) -> Result<()> {
        let index = self.index;
        let is_compute =
            |entry: &&Instruction<'a>| entry.words[0] == ExecutionModel::GLCompute as u32;
        let entries = index.entry_points.iter().filter(is_compute);
        for (&entry, interface) in entries.zip(self.shaders.interfaces.clone()) {
            self.add_shader(entry, &interface).map_err(|error| index.locate(entry, error))?;
        }
        Ok(())
    }

    fn add_shader(&mut self, entry: Instruction<'a>, interface: &Interface) -> Result<()> {
        let id = entry.id_at(1)?;
        let mut signature = interface.signature.clone();
        self.apply_modes(id, &mut signature)?;
        if let Some(size) = interface.group_size {
            let is_chosen = |(_, id): (u32, Option<u32>)| {
                id.is_some_and(|id| self.shaders.group_dimensions.contains_key(&id))
            };
            if !size.into_iter().any(is_chosen) {
                signature.required_group_size = Some(size.map(|(size, _)| size));
            }
        }
        let index = self.index;
        let passed = self.shaders.passed.clone();
        let mut function = FunctionTranslator::new(self, &signature.name, entry.pos);
        for param in &signature.params {
            function.builder.add_param(param.kind.ty());
        }
        let mut args = Values::new();
        for (variable, is_buffer) in passed {
            let inst = index.definition(variable)?;
            if is_buffer {
                args.extend(function.bind_buffer(variable, interface));
            } else {
                let pointer = function.private_variable(inst, interface);
                args.push(pointer.map_err(|error| index.locate(inst, error))?);
            }
        }
        let function = function.finish_with_call(id, args)?;
        self.module.kernels.push(EntryPoint { signature, function });
        Ok(())
    }
}

impl<'a> FunctionTranslator<'_, 'a> {
    /// Returns the pointer and the size of a buffer. They are zero if only other shaders use it.
    fn bind_buffer(&mut self, variable: Id, interface: &Interface) -> [Value; 2] {
        let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|kind| self.shared.index.literal((variable, None), kind));
        let builder = &mut self.builder;
        let found = interface
            .descriptors
            .binary_search_by_key(&(set.unwrap_or(0), binding), |&(set, binding, _)| {
                (set, Some(binding))
            });
        match found {
            Ok(param) => {
                let size = builder.value(ir::Op::BufferSize(param as u32), &[], Type::I64);
                [builder.param(param), size]
            }
            Err(_) => [Type::Ptr(Space::Global), Type::I64].map(|ty| builder.constant(ty, 0)),
        }
    }

    /// Allocates a `Private` variable or the push constants, and gives them their values.
    fn private_variable(&mut self, inst: Instruction<'a>, interface: &Interface) -> Result<Value> {
        let place = self.allocate_variable(inst)?;
        if inst.word(0)? != StorageClass::PushConstant as u32 {
            return Ok(place.pointer);
        }
        for field in &interface.layout.fields {
            let FieldSource::Bytes { param, size, .. } = field.source else { continue };
            self.shared.spend(1)?;
            // Another shader's push constants may be smaller, and padding may lie beyond the type.
            let size = u64::from(size).min(place.ty.size.saturating_sub(field.offset.into()));
            let given = self.builder.param(param as usize);
            let MemoryPlace { pointer, align, .. } =
                self.part(&place, &place.ty, field.offset.into());
            match interface.signature.params[param as usize].kind {
                _ if size == 0 => {}
                KernelParamKind::Value(Element::Numbers(_, 1)) | KernelParamKind::Buffer(..) => {
                    // A number that does not fit belongs to another shader's block.
                    if size < u64::from(self.builder.ty(given).bytes()) {
                        continue;
                    }
                    let access = ir::AccessFlags::aligned(align);
                    self.builder.effect(ir::Op::Store(access), &[pointer, given]);
                }
                KernelParamKind::Value(element) | KernelParamKind::Local(element) => {
                    let align = align.min(element.align());
                    self.builder.effect(ir::Op::Copy { size, align }, &[pointer, given]);
                }
            }
        }
        Ok(place.pointer)
    }
}
