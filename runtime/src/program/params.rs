//! Reflection on a kernel and its parameters, for programs that learn their arguments at run time.

use petrary_jit::ir::{self, Element, Number};
use petrary_target::image::ImageType;
use petrary_target::pipe::PipeType;

/// A kernel's attributes, and the limits on its launches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The most work-items in one work-group of this kernel.
    pub group_items: u32,
    /// The size that `reqd_work_group_size` demands.
    pub required_group_size: Option<[u32; 3]>,
    /// The size of the kernel's sub-groups. The last of a group may be smaller. It is 0 for code
    /// from another compiler, where it is unknown.
    pub sub_group_size: u32,
    /// The size that `intel_reqd_sub_group_size` demands.
    pub required_sub_group_size: Option<u32>,
    /// Whether the group size need not divide the range.
    pub non_uniform_groups: bool,
    /// The bytes of local memory that the kernel declares.
    pub local_bytes: u64,
    /// The attributes `work_group_size_hint` and `vec_type_hint`, without spaces.
    pub hints: Vec<String>,
    /// Whether the kernel was built with checks, through an option or `PETRARY_CHECK`.
    pub is_checked: bool,
}

/// A parameter of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Param {
    /// The parameter's name in the source.
    pub name: String,
    /// The type as the source writes it, such as `global const float *`.
    pub type_name: String,
    /// The kind of argument that the parameter takes.
    pub kind: ParamKind,
    /// The scalar type of the value, or of each element behind the pointer. It is `None` for a
    /// struct, a union or `void`.
    pub number: Option<NumberType>,
    /// The number of scalars in one value, which is more than 1 for a vector.
    pub lanes: usize,
    /// The size of one value.
    pub bytes: usize,
    /// Whether an integer may be signed or unsigned, as in the SPIR-V of OpenCL. `number` is then
    /// only a guess.
    pub is_signless: bool,
    /// The type of the image, if the parameter takes one.
    pub image: Option<ImageType>,
    /// The type of the pipe, if the parameter takes one.
    pub pipe: Option<PipeType>,
}

/// A `__device__` or `__constant__` variable of a program in CUDA C.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VariableInfo {
    /// The variable's name in the source, with its namespaces.
    pub name: String,
    /// The scalar type of the variable, or of its elements. It is `None` for a struct or a pointer.
    pub number: Option<NumberType>,
    /// The number of scalars in one value, which is more than 1 for a vector.
    pub lanes: usize,
    /// The size of one value.
    pub bytes: usize,
    /// The number of values, which is more than 1 for an array.
    pub len: usize,
}

/// The kind of argument that a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// A [`Buffer`](crate::Buffer).
    Buffer,
    /// A [`Local`](crate::Local).
    Local,
    /// A [`Plain`](crate::Plain) value.
    Value,
    /// An [`Image`](crate::image::Image).
    Image,
    /// A [`Sampler`](crate::image::Sampler).
    Sampler,
    /// A [`Pipe`](crate::pipe::Pipe).
    Pipe,
}

/// A scalar type, by its name in Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NumberType {
    /// `char` in OpenCL C.
    I8,
    /// `uchar` in OpenCL C.
    U8,
    /// `short` in OpenCL C.
    I16,
    /// `ushort` in OpenCL C.
    U16,
    /// `int` in OpenCL C.
    I32,
    /// `uint` in OpenCL C.
    U32,
    /// `long` in OpenCL C.
    I64,
    /// `ulong` in OpenCL C.
    U64,
    /// `half` in OpenCL C.
    F16,
    /// `float` in OpenCL C.
    F32,
    /// `double` in OpenCL C.
    F64,
    /// bfloat16, which OpenCL C lacks.
    BF16,
}

impl Param {
    pub(crate) fn of(param: &ir::KernelParam, is_signless: bool) -> Self {
        let (kind, element) = match param.kind {
            ir::KernelParamKind::Buffer(_, pixels @ Element::Pixels(_)) => {
                (ParamKind::Image, pixels)
            }
            ir::KernelParamKind::Buffer(_, packets @ Element::Packets(_)) => {
                (ParamKind::Pipe, packets)
            }
            ir::KernelParamKind::Value(sampler @ Element::Numbers(Number::Sampler, _)) => {
                (ParamKind::Sampler, sampler)
            }
            ir::KernelParamKind::Buffer(_, element) => (ParamKind::Buffer, element),
            ir::KernelParamKind::Local(element) => (ParamKind::Local, element),
            ir::KernelParamKind::Value(element) => (ParamKind::Value, element),
        };
        let (number, lanes) = number_and_lanes(element);
        let name = param.name.clone();
        let type_name = param.type_name.clone();
        let image = param.kind.image_type();
        Self {
            name,
            type_name,
            kind,
            number,
            lanes,
            bytes: element.size() as usize,
            is_signless,
            image,
            pipe: param.kind.pipe_type(),
        }
    }
}

impl VariableInfo {
    pub(crate) fn of(variable: &ir::ExportedVariable) -> Self {
        let (number, lanes) = number_and_lanes(variable.element);
        let bytes = variable.element.size() as usize;
        let len = (variable.bytes as usize).checked_div(bytes).unwrap_or(0);
        Self { name: variable.name.clone(), number, lanes, bytes, len }
    }
}

fn number_and_lanes(element: Element) -> (Option<NumberType>, usize) {
    element.numbers().map_or((None, 1), |(number, lanes)| (NumberType::of(number), lanes.into()))
}

impl NumberType {
    pub(super) fn of(number: Number) -> Option<Self> {
        Some(match number {
            Number::I8 => Self::I8,
            Number::U8 => Self::U8,
            Number::I16 => Self::I16,
            Number::U16 => Self::U16,
            Number::I32 => Self::I32,
            Number::U32 => Self::U32,
            Number::I64 => Self::I64,
            Number::U64 => Self::U64,
            Number::F16 => Self::F16,
            Number::F32 => Self::F32,
            Number::F64 => Self::F64,
            Number::BF16 => Self::BF16,
            Number::Sampler => return None,
        })
    }
}
