//! Describes a kernel's parameters, and the variables that it exports, to the host.

use petrary_target::pipe::PipeType;

use super::CModuleLowering;
use crate::front::c::types::{CType, ParameterDecl, RecordId};
use crate::ir::{self, Element, KernelParamKind, Number, Space};

impl CModuleLowering<'_> {
    pub(super) fn kernel_param(&self, param: &ParameterDecl, is_cuda: bool) -> ir::KernelParam {
        let types = &self.program.types;
        let kind = match types.pointee(param.ty.ty) {
            None if param.ty.is_sampler => KernelParamKind::SAMPLER,
            None if let CType::Image(ty) = param.ty.ty => KernelParamKind::image(ty),
            None if let CType::Pipe(_, access) = param.ty.ty => {
                let bytes = types.packet(param.ty.ty).and_then(|packet| types.size(packet.ty));
                KernelParamKind::pipe(PipeType {
                    access,
                    packet_bytes: bytes.map(|bytes| bytes as u32),
                })
            }
            None => KernelParamKind::Value(self.element(param.ty.ty, is_cuda)),
            Some(pointee) => {
                let element = self.element(self.without_arrays(pointee.ty), is_cuda);
                match pointee.space {
                    Some(space @ (Space::Global | Space::Constant)) => {
                        KernelParamKind::Buffer(space, element)
                    }
                    _ => KernelParamKind::Local(element),
                }
            }
        };
        let mut type_name = types.name_as_declared(self.cx, param);
        if is_cuda {
            type_name = as_cuda_writes(&type_name);
        }
        ir::KernelParam { name: self.cx.name(param.name).into_owned(), type_name, kind }
    }

    /// Returns the type of the innermost elements of an array, or any other type itself.
    pub(super) fn without_arrays(&self, mut ty: CType) -> CType {
        while let Some((element, _)) = self.program.types.array(ty) {
            ty = element.ty;
        }
        ty
    }

    pub(super) fn element(&self, ty: CType, is_cuda: bool) -> Element {
        let types = &self.program.types;
        match ty {
            CType::Numbers(element, lanes) => Element::Numbers(element.number(), lanes),
            CType::Record(id) if is_cuda && let Some(numbers) = self.cuda_numbers(id) => numbers,
            _ => Element::Opaque { size: types.size(ty).unwrap_or(0), align: types.align(ty) },
        }
    }

    /// Returns the numbers that a struct of CUDA C holds, if it is a vector type or a 16-bit float.
    fn cuda_numbers(&self, id: RecordId) -> Option<Element> {
        let record = &self.program.types[id];
        let name = self.cx.name(record.name);
        let element = match &*name {
            "__half" => Element::Numbers(Number::F16, 1),
            "__half2" => Element::Numbers(Number::F16, 2),
            "__nv_bfloat16" => Element::Numbers(Number::BF16, 1),
            "__nv_bfloat162" => Element::Numbers(Number::BF16, 2),
            _ => {
                let stem = name.strip_prefix('u').unwrap_or(&name);
                let stem = stem.strip_suffix(['1', '2', '3', '4'])?;
                let known = ["char", "short", "int", "long", "longlong", "float", "double", "dim"];
                let first = record.fields.first()?.ty.ty;
                let CType::Numbers(scalar, 1) = first else { return None };
                if !known.contains(&stem) || record.fields.iter().any(|it| it.ty.ty != first) {
                    return None;
                }
                match record.fields.len() {
                    3 => Element::Triple(scalar.number()),
                    lanes @ (1 | 2 | 4) => Element::Numbers(scalar.number(), lanes as u8),
                    _ => return None,
                }
            }
        };
        // A program may give such a name to a struct of its own.
        (record.size == Some(element.size()) && record.align <= element.align()).then_some(element)
    }
}

/// Respells a type without the words that only OpenCL C has or needs.
fn as_cuda_writes(name: &str) -> String {
    let words = name.split(' ').filter(|word| !matches!(*word, "global" | "generic" | "struct"));
    let name = Vec::from_iter(words).join(" ").replace("*generic", "*").replace("*global", "*");
    name.strip_suffix("*restrict").map_or(name.clone(), |rest| format!("{rest}*__restrict__"))
}
