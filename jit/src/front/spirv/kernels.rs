//! The entry points of OpenCL's flavour. Each gets an IR function that takes the host's arguments,
//! and calls the entry point's own function.

use ::spirv::{Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op};
use petrary_target::pipe::PipeType;
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::binary::{Id, Instruction};
use super::function::{FunctionTranslator, MemoryPlace};
use super::types::{SharedType, SpirvType, SpirvTypeKind};
use super::{ModuleTranslator, Result, fail, require};
use crate::builtins::{CScalar, image};
use crate::front::c::images;
use crate::ir::{
    Element, EntryPoint, KernelParam, KernelParamKind, Signature, Space, Type, Values,
};

impl<'a> ModuleTranslator<'a> {
    pub(super) fn add_kernels(&mut self) -> Result<()> {
        let index = self.index;
        let mut names = FxHashSet::default();
        for &entry in &index.entry_points {
            self.add_kernel(entry, &mut names).map_err(|error| index.locate(entry, error))?;
        }
        Ok(())
    }

    fn add_kernel(&mut self, entry: Instruction<'a>, names: &mut FxHashSet<String>) -> Result<()> {
        let model = entry.enumerant(0, ExecutionModel::from_u32)?;
        require!(model == ExecutionModel::Kernel, "a `{model:?}` entry point is not a kernel");
        let id = entry.id_at(1)?;
        let params = self.index.parameters(id)?;
        let is_generic = |ty: SharedType| ty.lane_types().eq([Type::GENERIC]);
        // clang makes an entry point of each enqueued block, which no host can launch.
        if params.first().is_some_and(|first| self.ty(first.ty).is_ok_and(is_generic)) {
            return Ok(());
        }
        let non_uniform_groups = !self.options[entry.pos.file as usize].uniform_groups;
        let mut signature =
            Signature { name: entry.string_at(2), non_uniform_groups, ..Signature::default() };
        let is_new = names.insert(signature.name.clone());
        require!(is_new, "`{}` is defined twice", signature.name);
        self.apply_modes(id, &mut signature)?;
        let named = self.wrapped_function(id).and_then(|inner| self.index.parameters(inner).ok());
        let mut function = FunctionTranslator::new(self, &signature.name, entry.pos);
        let mut args = Values::new();
        for (number, &param) in params.iter().enumerate() {
            let index = function.shared.index;
            let inner = named.as_ref().and_then(|named| named.get(number));
            let name = index.name(param.id).or_else(|| index.name(inner?.id));
            let (kind, type_name, values) = function
                .add_kernel_parameter(number as u32, param)
                .map_err(|error| index.locate(param, error))?;
            let name = name.unwrap_or_else(|| number.to_string());
            signature.params.push(KernelParam { name, type_name, kind });
            args.extend(values);
        }
        let function = function.finish_with_call(id, args)?;
        self.module.kernels.push(EntryPoint { signature, function });
        Ok(())
    }

    /// Returns the function that this one only calls. Khronos's translator wraps each kernel so.
    fn wrapped_function(&self, id: Id) -> Option<Id> {
        let [.., label, call, _return] = self.index.function(id).ok()? else { return None };
        let passed = self.index.parameters(id).ok()?.into_iter().map(|param| param.id);
        let only_calls =
            label.op == Op::Label && call.op == Op::FunctionCall && call.ids_from(1).eq(passed);
        if only_calls { call.id_at(0).ok() } else { None }
    }

    /// Puts an entry point's execution modes into its signature, and refuses those that would
    /// change its results.
    pub(super) fn apply_modes(&mut self, function: Id, signature: &mut Signature) -> Result<()> {
        let index = self.index;
        for (mode, inst) in index.modes(function) {
            self.spend(1)?;
            self.apply_mode(mode, inst, signature).map_err(|error| index.locate(inst, error))?;
        }
        Ok(())
    }

    fn apply_mode(
        &self,
        mode: ExecutionMode,
        inst: Instruction<'a>,
        signature: &mut Signature,
    ) -> Result<()> {
        use ExecutionMode::*;
        let size = |dimension| -> Result<u32> {
            let size = match inst.op {
                Op::ExecutionModeId => self.integer(inst.id_at(dimension)?)?,
                _ => inst.word(dimension)?.into(),
            };
            require!((1..=u32::MAX.into()).contains(&size), "{size} is not a valid size");
            Ok(size as u32)
        };
        match mode {
            // A shader's size has been read with its interface.
            LocalSize | LocalSizeId if !self.shaders.interfaces.is_empty() => {}
            LocalSize | LocalSizeId => {
                signature.required_group_size = Some([size(0)?, size(1)?, size(2)?]);
            }
            LocalSizeHint | LocalSizeHintId => {
                let [x, y, z] = [size(0)?, size(1)?, size(2)?];
                signature.hints.push(format!("work_group_size_hint({x},{y},{z})"));
            }
            SubgroupSize => {
                let size = size(0)?;
                require!(
                    [1, 4, 8, 16, 32].contains(&size),
                    "a kernel can require sub-groups of 1, 4, 8, 16 or 32, and not {size}"
                );
                signature.required_sub_group_size = Some(size);
            }
            // These allow something, or ask for what Petrary always does.
            VecTypeHint
            | ContractionOff
            | FPFastMathDefault
            | RoundingModeRTE
            | SignedZeroInfNanPreserve
            | SubgroupUniformControlFlowKHR
            | MaximallyReconvergesKHR
            | MaxWorkgroupSizeINTEL
            | MaxWorkDimINTEL
            | NoGlobalOffsetINTEL
            | NumSIMDWorkitemsINTEL => {}
            // Only `float` may lose its subnormal numbers.
            DenormPreserve if inst.word(0)? != 32 => {}
            _ => return fail(format!("the execution mode `{mode:?}` is not supported")),
        }
        Ok(())
    }

    pub(super) fn has_attribute(&self, param: Id, attribute: FunctionParameterAttribute) -> bool {
        let mut all = self.index.decorations((param, None), Decoration::FuncParamAttr);
        all.any(|decoration| decoration.words == [attribute as u32])
    }
}

/// Returns a type as the host sees it, with its name. SPIR-V's integers have no sign, so they get
/// the given one.
fn describe(ty: &SpirvType, is_signed: bool) -> (Element, String) {
    let is_numbers = matches!(ty.kind, SpirvTypeKind::Scalar | SpirvTypeKind::Sequence { .. });
    let scalar = ty.scalar().ok().and_then(CScalar::from_ir);
    match (scalar, ty.lanes.len() as u8) {
        (Some(scalar), lanes @ (1..=4 | 8 | 16)) if is_numbers && scalar != CScalar::Bool => {
            let scalar = if is_signed || scalar.is_float() { scalar } else { scalar.unsigned() };
            let count = if lanes > 1 { lanes.to_string() } else { String::new() };
            (Element::Numbers(scalar.number(), lanes), format!("{}{count}", scalar.name()))
        }
        _ => {
            let name = if ty.size == 0 { "void" } else { "struct" };
            (Element::Opaque { size: ty.size, align: ty.align }, name.into())
        }
    }
}

impl<'a> FunctionTranslator<'_, 'a> {
    /// Adds a parameter to a kernel. Returns its kind, the name of its type, and the values that
    /// the entry point's function gets for it.
    fn add_kernel_parameter(
        &mut self,
        number: u32,
        param: Instruction<'a>,
    ) -> Result<(KernelParamKind, String, Values)> {
        let ty = self.shared.ty(param.ty)?;
        let has = |attribute| self.shared.has_attribute(param.id, attribute);
        let is_signed = !has(FunctionParameterAttribute::Zext);
        let (kind, name) = match ty.kind {
            SpirvTypeKind::Image(image) => {
                (KernelParamKind::image(image), images::type_name(image))
            }
            SpirvTypeKind::Pipe(access) => {
                let kind = KernelParamKind::pipe(PipeType { access, packet_bytes: None });
                (kind, format!("{} pipe void", access.name()))
            }
            SpirvTypeKind::Sampler => (KernelParamKind::SAMPLER, "sampler_t".into()),
            SpirvTypeKind::Pointer { .. } if has(FunctionParameterAttribute::ByVal) => {
                return self.add_copied_parameter(&self.shared.pointee(&ty)?, true);
            }
            SpirvTypeKind::Pointer { .. } => self.pointer_parameter(&ty)?,
            SpirvTypeKind::Scalar if ty.scalar()? != Type::Bool => {
                let (element, name) = describe(&ty, is_signed);
                (KernelParamKind::Value(element), name)
            }
            SpirvTypeKind::Handle => (
                KernelParamKind::Value(Element::Numbers(CScalar::Ulong.number(), 1)),
                "queue_t".into(),
            ),
            SpirvTypeKind::Sequence { .. } | SpirvTypeKind::Struct(_) => {
                return self.add_copied_parameter(&ty, ty.is_aggregate());
            }
            _ => return fail("a kernel cannot take a parameter of this type"),
        };
        let value = self.builder.add_param(kind.ty());
        let values = match ty.kind {
            SpirvTypeKind::Image(_) => image::param_values(&mut self.builder, number, value),
            _ => smallvec![value],
        };
        Ok((kind, name, values))
    }

    fn pointer_parameter(&self, ty: &SpirvType) -> Result<(KernelParamKind, String)> {
        let mut pointee = self.shared.pointee(ty)?;
        while let SpirvTypeKind::Sequence { element, .. } = &pointee.kind
            && pointee.is_aggregate()
        {
            pointee = element.clone();
        }
        let (mut element, name) = describe(&pointee, true);
        // Compilers write `void *` as a pointer to bytes, which must accept any buffer.
        if pointee.lane_types().eq([Type::I8]) {
            element = Element::Opaque { size: 1, align: 1 };
        }
        let (kind, space) = match ty.scalar()?.space() {
            Some(space @ (Space::Global | Space::Constant)) => {
                (KernelParamKind::Buffer(space, element), space)
            }
            Some(Space::Local) => (KernelParamKind::Local(element), Space::Local),
            _ => return fail("a kernel's pointer must be to global, constant or local memory"),
        };
        Ok((kind, format!("{space} {name} *")))
    }

    /// Adds a parameter for a vector or a struct, whose bytes arrive in constant memory. It is
    /// passed on as a pointer to a private copy, or else as lanes.
    fn add_copied_parameter(
        &mut self,
        ty: &SharedType,
        is_passed_by_pointer: bool,
    ) -> Result<(KernelParamKind, String, Values)> {
        require!(ty.size > 0, "a kernel cannot take a parameter without a size");
        let (mut element, name) = describe(ty, true);
        if is_passed_by_pointer {
            element = Element::Opaque { size: ty.size, align: ty.align };
        }
        let kind = KernelParamKind::Value(element);
        let given = MemoryPlace::new(self.builder.add_param(kind.ty()), ty);
        let values = if is_passed_by_pointer {
            smallvec![self.copy_to_slot(&given, ty)?.pointer]
        } else {
            self.load(&given, ty)?
        };
        Ok((kind, name, values))
    }
}
