//! Types, with their layouts in memory.
//!
//! A value of most types is a short list of IR values, its *lanes*. An array or a struct is an
//! *aggregate*, and stays in memory. Kernels lay types out as OpenCL C does. Shaders give offsets
//! and strides wherever the host can see them, and elsewhere their scalars are packed.

use std::rc::Rc;

use ::spirv::{AccessQualifier, Decoration, Dim, Op, StorageClass};
use petrary_target::image::{ImageAccess, ImageType};
use petrary_target::pipe::PipeAccess;
use smallvec::SmallVec;

use super::binary::{Flavour, Id, Instruction};
use super::{ModuleTranslator, Result, fail, require, unsupported};
use crate::builtins::image;
use crate::diagnostic::Diagnostic;
use crate::front::c::images;
use crate::ir::{Space, Type};

/// The limit that SPIR-V sets on the nesting of structs, applied to all types.
const MAX_DEPTH: u32 = 255;
const MAX_BYTES: u64 = 1 << 40;
const MAX_LANES: u64 = 16;

pub type SharedType = Rc<SpirvType>;

pub struct SpirvType {
    /// The declaration. Types that differ only in the layout of their matrices share one.
    pub id: Id,
    pub kind: SpirvTypeKind,
    pub size: u64,
    pub align: u32,
    /// The offset and the type of each lane. An aggregate has none.
    pub lanes: SmallVec<[(u64, Type); 4]>,
    depth: u32,
}

pub enum SpirvTypeKind {
    /// `void`, an opaque struct, or a function.
    NoValue,
    Scalar,
    /// A vector, a matrix or an array. An array whose length the buffer decides has a count of 0.
    Sequence {
        element: SharedType,
        count: u64,
        stride: u64,
    },
    Struct(Vec<StructMember>),
    Pointer {
        pointee: Id,
        stride: Option<u64>,
    },
    Image(ImageType),
    /// An image, followed by a sampler.
    SampledImage(ImageType),
    Sampler,
    Pipe(PipeAccess),
    /// An event, a queue, or a reservation in a pipe.
    Handle,
}

#[derive(Clone)]
pub struct StructMember {
    pub ty: SharedType,
    pub offset: u64,
    pub is_volatile: bool,
}

impl SpirvType {
    pub fn is_aggregate(&self) -> bool {
        self.lanes.is_empty() && !matches!(self.kind, SpirvTypeKind::NoValue)
    }

    pub fn lane_types(&self) -> impl Iterator<Item = Type> {
        self.lanes.iter().map(|&(_, ty)| ty)
    }

    /// Returns the type of the first lane.
    pub fn scalar(&self) -> Result<Type> {
        match self.lanes.first() {
            Some(&(_, ty)) => Ok(ty),
            None => fail(format!("the type {} is not a number, a vector or a pointer", self.id)),
        }
    }

    /// Returns the types of the IR values that hold a value. An aggregate is passed by pointer.
    pub fn value_types(&self) -> SmallVec<[Type; 4]> {
        let pointer = self.is_aggregate().then_some(Type::Ptr(Space::Private));
        self.lane_types().chain(pointer).collect()
    }

    pub fn member_count(&self) -> u64 {
        match &self.kind {
            SpirvTypeKind::Sequence { count, .. } => *count,
            SpirvTypeKind::Struct(members) => members.len() as u64,
            _ => 0,
        }
    }

    /// Returns a member of a struct, or an element of a sequence.
    pub fn member(&self, index: u64) -> Result<StructMember> {
        require!(index < self.member_count(), "the type {} has no member {index}", self.id);
        Ok(match &self.kind {
            SpirvTypeKind::Struct(members) => members[index as usize].clone(),
            SpirvTypeKind::Sequence { element, stride, .. } => {
                StructMember { ty: element.clone(), offset: index * stride, is_volatile: false }
            }
            _ => unreachable!("only structs and sequences have members"),
        })
    }

    /// Returns whether a value of one type may stand for one of the other.
    pub fn matches(&self, other: &Self) -> bool {
        self.id == other.id || (!self.lanes.is_empty() && self.lane_types().eq(other.lane_types()))
    }
}

/// Returns the address space of a storage class.
pub fn space_of(class: StorageClass) -> Result<Space> {
    use StorageClass::*;
    Ok(match class {
        // Each work-item has its own copy of its inputs and of the push constants.
        Function | Private | Input | PushConstant => Space::Private,
        Workgroup => Space::Local,
        CrossWorkgroup | StorageBuffer | Uniform | PhysicalStorageBuffer => Space::Global,
        DeviceOnlyALTERA | HostOnlyALTERA => Space::Global,
        UniformConstant => Space::Constant,
        Generic => Space::Generic,
        _ => return fail(format!("the storage class `{class:?}` is not supported")),
    })
}

fn checked_size(size: Option<u64>) -> Result<u64> {
    let too_large = || Diagnostic::error("the type is too large");
    size.filter(|&size| size <= MAX_BYTES).ok_or_else(too_large)
}

impl<'a> ModuleTranslator<'a> {
    pub(super) fn ty(&self, id: Id) -> Result<SharedType> {
        self.types.get(&id).cloned().unwrap_or_else(|| fail(format!("{id} is not a type")))
    }

    pub(super) fn pointee(&self, pointer: &SpirvType) -> Result<SharedType> {
        match pointer.kind {
            SpirvTypeKind::Pointer { pointee, .. } => self.ty(pointee),
            _ => fail(format!("the type {} is not a pointer", pointer.id)),
        }
    }

    /// Returns the type that a lane has in memory.
    pub(super) fn stored_type(&self, lane: Type) -> Type {
        match (lane, self.index.flavour) {
            (Type::Bool, Flavour::Kernel) => Type::I8,
            (Type::Bool, Flavour::Shader) => Type::I32,
            _ => lane,
        }
    }

    pub(super) fn read_type(&mut self, inst: Instruction<'a>) -> Result<SharedType> {
        use SpirvTypeKind::*;
        let of_lanes = |kind, lanes: &[Type]| self.of_lanes(inst.id, kind, lanes);
        let ty = match (inst.op, inst.words) {
            (Op::TypeVoid | Op::TypeOpaque | Op::TypeFunction, _) => of_lanes(NoValue, &[]),
            (Op::TypeBool, _) => of_lanes(Scalar, &[Type::Bool]),
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => {
                let lane = Type::int_of_bytes(bits / 8).expect("the width was matched");
                of_lanes(Scalar, &[lane])
            }
            (Op::TypeFloat, [16]) => of_lanes(Scalar, &[Type::F16]),
            (Op::TypeFloat, [32]) => of_lanes(Scalar, &[Type::F32]),
            (Op::TypeFloat, [64]) => of_lanes(Scalar, &[Type::F64]),
            (Op::TypeInt | Op::TypeFloat, _) => return fail("such numbers are not supported"),
            (Op::TypePointer, _) => {
                let space = space_of(inst.enumerant(0, StorageClass::from_u32)?)?;
                let stride = self.index.literal((inst.id, None), Decoration::ArrayStride);
                let kind = Pointer { pointee: inst.id_at(1)?, stride: stride.map(u64::from) };
                of_lanes(kind, &[Type::Ptr(space)])
            }
            (Op::TypeEvent | Op::TypeDeviceEvent | Op::TypeQueue | Op::TypeReserveId, _) => {
                of_lanes(Handle, &[Type::I64])
            }
            (Op::TypePipe, _) => {
                let access = match inst.enumerant(0, AccessQualifier::from_u32)? {
                    AccessQualifier::ReadOnly => PipeAccess::ReadOnly,
                    AccessQualifier::WriteOnly => PipeAccess::WriteOnly,
                    AccessQualifier::ReadWrite => {
                        return fail("a pipe is read or written, and never both");
                    }
                };
                of_lanes(Pipe(access), &[Type::Ptr(Space::Global)])
            }
            (Op::TypeSampler, _) => of_lanes(Sampler, &[Type::I32]),
            (Op::TypeImage, _) => of_lanes(Image(read_image_type(inst)?), &image::VALUE_TYPES),
            (Op::TypeSampledImage, _) => {
                let Image(image) = self.ty(inst.id_at(0)?)?.kind else {
                    return fail("its operand is not an image type");
                };
                of_lanes(SampledImage(image), &[&image::VALUE_TYPES[..], &[Type::I32]].concat())
            }
            (Op::TypeVector | Op::TypeMatrix, _) => self.read_vector_or_matrix(inst)?,
            (Op::TypeArray | Op::TypeRuntimeArray, _) => self.read_array(inst)?,
            (Op::TypeStruct, _) => self.read_struct(inst)?,
            _ => return unsupported(),
        };
        require!(ty.depth <= MAX_DEPTH, "types nest more than {MAX_DEPTH} deep");
        Ok(Rc::new(ty))
    }

    /// Returns a type whose lanes follow each other. The first must be the widest.
    fn of_lanes(&self, id: Id, kind: SpirvTypeKind, lanes: &[Type]) -> SpirvType {
        let mut ty = SpirvType { id, kind, size: 0, align: 1, lanes: SmallVec::new(), depth: 0 };
        for &lane in lanes {
            let bytes = self.stored_type(lane).bytes();
            ty.lanes.push((ty.size, lane));
            ty.size += u64::from(bytes);
            ty.align = ty.align.max(bytes);
        }
        ty
    }

    fn read_vector_or_matrix(&self, inst: Instruction<'a>) -> Result<SpirvType> {
        let element = self.ty(inst.id_at(0)?)?;
        let count = u64::from(inst.word(1)?);
        let is_vector = inst.op == Op::TypeVector;
        let fits = match element.kind {
            SpirvTypeKind::Scalar => is_vector && count <= MAX_LANES,
            SpirvTypeKind::Sequence { .. } => {
                let is_column = element.depth == 1 && (2..=4).contains(&element.lanes.len());
                !is_vector && is_column && count <= 4
            }
            _ => false,
        };
        require!(fits && count >= 2, "such a vector or matrix is not supported");
        let mut ty = sequence(inst.id, &element, count, element.size, true)?;
        if is_vector && self.index.flavour == Flavour::Kernel {
            ty.size = ty.size.next_power_of_two();
            ty.align = ty.size as u32;
        }
        Ok(ty)
    }

    fn read_array(&mut self, inst: Instruction<'a>) -> Result<SpirvType> {
        let element = self.ty(inst.id_at(0)?)?;
        require!(!matches!(element.kind, SpirvTypeKind::NoValue), "its elements have no size");
        let count = if inst.op == Op::TypeArray { self.integer(inst.id_at(1)?)? } else { 0 };
        let natural = element.size.next_multiple_of(element.align.into());
        let given = self.index.literal((inst.id, None), Decoration::ArrayStride);
        sequence(inst.id, &element, count, given.map_or(natural, u64::from), false)
    }

    fn read_struct(&mut self, inst: Instruction<'a>) -> Result<SpirvType> {
        let index = self.index;
        let is_packed = index.has(inst.id, Decoration::CPacked);
        let mut whole = self.of_lanes(inst.id, SpirvTypeKind::NoValue, &[]);
        let mut members = Vec::new();
        let mut has_offsets = false;
        for (number, id) in (0..).zip(inst.ids_from(0)) {
            let subject = (inst.id, Some(number));
            let mut ty = self.ty(id)?;
            require!(!matches!(ty.kind, SpirvTypeKind::NoValue), "member {number} has no size");
            if let Some(stride) = index.literal(subject, Decoration::MatrixStride) {
                let is_row_major = index.decorations(subject, Decoration::RowMajor).count() > 0;
                self.spend(ty.depth.into())?;
                ty = with_matrix_layout(&ty, stride.into(), is_row_major)?;
            }
            let align = if is_packed { 1 } else { ty.align };
            let given = index.literal(subject, Decoration::Offset).map(u64::from);
            let offset = given.unwrap_or(whole.size.next_multiple_of(align.into()));
            has_offsets |= given.is_some();
            whole.size = whole.size.max(checked_size(offset.checked_add(ty.size))?);
            whole.align = whole.align.max(align);
            whole.depth = whole.depth.max(ty.depth + 1);
            members.push(StructMember { ty, offset, is_volatile: index.is_volatile(subject) });
        }
        // With given offsets, another value may lie directly after the last member.
        if !has_offsets {
            whole.size = whole.size.next_multiple_of(whole.align.into());
        }
        Ok(SpirvType { kind: SpirvTypeKind::Struct(members), ..whole })
    }
}

/// Returns a vector or a matrix if `has_lanes`, and otherwise an array.
fn sequence(
    id: Id,
    element: &SharedType,
    count: u64,
    stride: u64,
    has_lanes: bool,
) -> Result<SpirvType> {
    let mut size = 0;
    if count > 0 {
        let last = checked_size((count - 1).checked_mul(stride))?;
        size = checked_size(Some(last + element.size))?;
    }
    let mut lanes = SmallVec::new();
    if has_lanes {
        for index in 0..count {
            lanes.extend(element.lanes.iter().map(|&(offset, ty)| (index * stride + offset, ty)));
        }
    }
    let kind = SpirvTypeKind::Sequence { element: element.clone(), count, stride };
    Ok(SpirvType { id, kind, size, align: element.align, lanes, depth: element.depth + 1 })
}

/// Returns a matrix, or an array of them, in which `stride` separates the columns or the rows.
fn with_matrix_layout(ty: &SharedType, stride: u64, is_row_major: bool) -> Result<SharedType> {
    let SpirvTypeKind::Sequence { element, count, stride: own_stride } = &ty.kind else {
        return Ok(ty.clone());
    };
    let changed = match &element.kind {
        _ if ty.is_aggregate() => {
            let element = with_matrix_layout(element, stride, is_row_major)?;
            sequence(ty.id, &element, *count, *own_stride, false)?
        }
        SpirvTypeKind::Sequence { element: scalar, count: rows, .. } => {
            let [down, across] =
                if is_row_major { [stride, scalar.size] } else { [scalar.size, stride] };
            let column = Rc::new(sequence(element.id, scalar, *rows, down, true)?);
            sequence(ty.id, &column, *count, across, true)?
        }
        _ => return Ok(ty.clone()),
    };
    Ok(Rc::new(changed))
}

fn read_image_type(inst: Instruction<'_>) -> Result<ImageType> {
    let &[_, _, depth, is_array, is_multisampled, _, _, access] = inst.words else {
        return fail("only OpenCL's images are supported");
    };
    let dimensions = match inst.enumerant(1, Dim::from_u32)? {
        Dim::Dim1D => "1d",
        Dim::Dim2D => "2d",
        Dim::Dim3D => "3d",
        Dim::DimBuffer => "1d_buffer",
        _ => "",
    };
    let array = if is_array != 0 { "_array" } else { "" };
    let depth = if depth == 1 { "_depth" } else { "" };
    let named = images::named_type(&format!("image{dimensions}{array}{depth}_t"));
    let Some(ty) = named.filter(|_| is_multisampled == 0) else {
        return fail("such an image is not supported");
    };
    let access = match AccessQualifier::from_u32(access) {
        Some(AccessQualifier::WriteOnly) => ImageAccess::WriteOnly,
        Some(AccessQualifier::ReadWrite) => ImageAccess::ReadWrite,
        _ => ImageAccess::ReadOnly,
    };
    Ok(ImageType { access, ..ty })
}
