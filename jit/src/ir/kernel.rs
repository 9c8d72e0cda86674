//! Kernels: the functions that a host launches, and the signatures that tell it how to pass
//! arguments.

use petrary_target::image::ImageType;
use petrary_target::pipe::{self, PipeType};
use serde::{Deserialize, Serialize};

use super::{FuncId, Space, Type, named};

#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub signature: Signature,
    /// The kernel's function. It has a parameter of type [`KernelParamKind::ty`] for each of the
    /// signature's, and no results.
    pub function: FuncId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub params: Vec<KernelParam>,
    pub required_group_size: Option<[u32; 3]>,
    /// The size of sub-groups that the source demands.
    #[serde(default)]
    pub required_sub_group_size: Option<u32>,
    /// Whether the last group in a dimension may be smaller than the others.
    pub non_uniform_groups: bool,
    /// The most work-items in a group, if the source sets a limit.
    pub max_group_items: Option<u32>,
    /// Whether the kernel is launched as in CUDA: its range starts at zero, has whole groups, and
    /// has fewer than 2^31 of them in each dimension.
    pub is_cuda: bool,
    /// Whether the source promises that no buffer that the kernel writes overlaps another. The text
    /// form omits it.
    pub restricts_pointers: bool,
    /// Attributes that have no effect, but that a host can query. The text form omits them.
    pub hints: Vec<String>,
}

impl Signature {
    /// Returns whether the last parameter is CUDA's dynamic shared memory, whose size comes with the
    /// range.
    pub fn has_dynamic_shared_memory(&self) -> bool {
        self.is_cuda
            && self.params.last().is_some_and(|last| matches!(last.kind, KernelParamKind::Local(_)))
    }

    /// Returns the parameters for which a launch gives arguments.
    pub fn declared_params(&self) -> &[KernelParam] {
        &self.params[..self.params.len() - usize::from(self.has_dynamic_shared_memory())]
    }
}

/// A variable in the program's data that the host can read and write by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ExportedVariable {
    pub name: String,
    pub offset: u64,
    pub bytes: u64,
    /// The variable's type, or that of its innermost elements if it is an array.
    pub element: Element,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelParam {
    pub name: String,
    /// The type as the source's language writes it, for messages: `global const float *`.
    pub type_name: String,
    pub kind: KernelParamKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KernelParamKind {
    /// A pointer to global or constant memory.
    Buffer(Space, Element),
    /// A pointer to local memory, of a size that the launch chooses.
    Local(Element),
    Value(Element),
}

impl KernelParamKind {
    pub const SAMPLER: Self = Self::Value(Element::Numbers(Number::Sampler, 1));

    pub fn image(ty: ImageType) -> Self {
        Self::Buffer(Space::Global, Element::Pixels(ty))
    }

    pub fn image_type(self) -> Option<ImageType> {
        if let Self::Buffer(_, Element::Pixels(ty)) = self { Some(ty) } else { None }
    }

    pub fn pipe(ty: PipeType) -> Self {
        Self::Buffer(Space::Global, Element::Packets(ty))
    }

    pub fn pipe_type(self) -> Option<PipeType> {
        if let Self::Buffer(_, Element::Packets(ty)) = self { Some(ty) } else { None }
    }

    /// Returns the type of the function's parameter. A vector or struct arrives as a constant
    /// pointer to its bytes.
    pub fn ty(self) -> Type {
        match self {
            Self::Buffer(space, _) => Type::Ptr(space),
            Self::Local(_) => Type::Ptr(Space::Local),
            Self::Value(Element::Numbers(number, 1)) => number.ty(),
            Self::Value(_) => Type::Ptr(Space::Constant),
        }
    }
}

/// The type of a value in memory, as far as a host can check it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    /// A scalar, or a vector with that many lanes.
    Numbers(Number, u8),
    /// Three numbers without padding, as in CUDA's `float3`.
    Triple(Number),
    /// A struct, a union or anything else. `void` has size 0.
    Opaque { size: u64, align: u32 },
    /// The pixels of an image, which is a buffer in global memory. [`super::Op::Image`] gives its
    /// format and its size.
    Pixels(ImageType),
    /// The header and the packets of a pipe, which is a buffer in global memory.
    Packets(PipeType),
}

impl Element {
    /// Returns the type and the count of the numbers in a scalar or a vector.
    pub fn numbers(self) -> Option<(Number, u8)> {
        match self {
            Self::Numbers(number, lanes) => Some((number, lanes)),
            Self::Triple(number) => Some((number, 3)),
            Self::Opaque { .. } | Self::Pixels(_) | Self::Packets(_) => None,
        }
    }

    pub fn size(self) -> u64 {
        match self {
            // A vector of three lanes has the size of one of four.
            Self::Numbers(number, lanes) => {
                u64::from(number.ty().bytes() * u32::from(lanes).next_power_of_two())
            }
            Self::Triple(number) => 3 * u64::from(number.ty().bytes()),
            Self::Opaque { size, .. } => size,
            Self::Pixels(_) | Self::Packets(_) => 0,
        }
    }

    pub fn align(self) -> u32 {
        match self {
            Self::Numbers(..) => self.size() as u32,
            Self::Triple(number) => number.ty().bytes(),
            Self::Opaque { align, .. } => align,
            Self::Pixels(_) => 1,
            Self::Packets(_) => pipe::HEADER_BYTES,
        }
    }
}

named! {
    /// A scalar type as a host sees it, with its signedness.
    pub enum Number {
        I8 = "i8",
        U8 = "u8",
        I16 = "i16",
        U16 = "u16",
        I32 = "i32",
        U32 = "u32",
        I64 = "i64",
        U64 = "u64",
        F16 = "f16",
        F32 = "f32",
        F64 = "f64",
        BF16 = "bf16",
        /// The [code](petrary_target::image::Sampler::code) of a sampler.
        Sampler = "sampler",
    }
}

impl Number {
    pub fn ty(self) -> Type {
        match self {
            Self::I8 | Self::U8 => Type::I8,
            Self::I16 | Self::U16 => Type::I16,
            Self::I32 | Self::U32 | Self::Sampler => Type::I32,
            Self::I64 | Self::U64 => Type::I64,
            Self::F16 => Type::F16,
            Self::BF16 => Type::BF16,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }
}
