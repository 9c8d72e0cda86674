//! Type layouts: how a Rust type maps to IR values and to a device's memory.

use std::alloc::Layout;
use std::any::TypeId;
use std::rc::Rc;

use petrary_jit::ir::{Number, Space, Type};

use crate::calls::closure::CallKind;
use crate::types::enums::Variant;
use crate::values::operand::OperandType;
use crate::values::projection::Overload;

/// An array with more scalars than this is a *large array*, which stays in memory.
const MAX_SCALARISED_ARRAY: u64 = 32;

/// The description of a Rust type, which stands for that type in code that is not generic.
#[derive(Clone)]
pub struct TypeLayout {
    pub(crate) id: TypeId,
    pub(crate) size: u64,
    pub(crate) align: u32,
    /// Whether the type has the same bytes on the host as on a device.
    pub(crate) has_host_layout: bool,
    pub(crate) kind: LayoutKind,
    /// How a value of the type is called, if it can be.
    pub(crate) call: Option<CallKind>,
    /// The type's impl of `Deref`, if it has `#[device]`.
    pub(crate) deref: Option<fn() -> Overload>,
    /// The variants of an enum without fields, or of the enum whose discriminant this is.
    pub(crate) own_variants: &'static [Variant],
}

/// Returns the layout of some type.
pub type LayoutOf = fn() -> TypeLayout;

#[derive(Clone)]
pub enum LayoutKind {
    /// A number, a `bool` (stored as a byte) or an enum without fields.
    Number(Type, Number),
    /// A 128-bit integer, which is two i64s.
    Int128 {
        is_signed: bool,
    },
    /// A struct, a tuple, a closure, or an [enum with fields](super::enums).
    Record(Rc<[FieldLayout]>),
    Array(Rc<TypeLayout>, u64),
    Slice(Rc<TypeLayout>),
    /// A pointer, followed by a slice's length or else by a `bool` that says whether the pointer is
    /// valid. It is invalid if it was made with an index out of range.
    Reference {
        target: Referent,
        is_mutable: bool,
    },
}

/// The type that a reference points to.
#[derive(Clone)]
pub enum Referent {
    /// The layout is made on demand, since a type may hold references to itself.
    Lazy(fn() -> TypeLayout),
    Known(Rc<TypeLayout>),
}

impl Referent {
    pub(crate) fn layout(&self) -> TypeLayout {
        match self {
            Self::Lazy(layout) => layout(),
            Self::Known(layout) => (**layout).clone(),
        }
    }
}

pub struct FieldLayout {
    pub name: &'static str,
    pub offset: u64,
    pub layout: TypeLayout,
}

/// The part of a type that one IR value represents.
#[derive(Clone, Copy, PartialEq)]
pub enum LayoutLeaf {
    Number(Type),
    /// The discriminant of an enum that a buffer can hold, where memory may have any number.
    Discriminant(Type, &'static [Variant]),
    /// A pointer. As a value it may have any space; in memory and at control-flow merges it is
    /// generic.
    Pointer,
    /// A private pointer to a large array, which no other pointer aliases.
    LargeArray {
        size: u64,
        align: u32,
    },
}

impl LayoutLeaf {
    pub fn ty(self) -> Type {
        match self {
            Self::Number(ty) | Self::Discriminant(ty, _) => ty,
            Self::Pointer => Type::GENERIC,
            Self::LargeArray { .. } => Type::Ptr(Space::Private),
        }
    }
}

impl TypeLayout {
    fn new(id: TypeId, size: u64, align: u32, has_host_layout: bool, kind: LayoutKind) -> Self {
        Self { id, size, align, has_host_layout, kind, call: None, deref: None, own_variants: &[] }
    }

    pub(crate) fn number<T>(ty: Type, number: Number) -> Self {
        let size = ty.bytes();
        Self::new(typeid::of::<T>(), size.into(), size, true, LayoutKind::Number(ty, number))
    }

    pub(crate) fn int128<T>(is_signed: bool) -> Self {
        let kind = LayoutKind::Int128 { is_signed };
        Self::new(typeid::of::<T>(), size_of::<T>() as u64, align_of::<T>() as u32, true, kind)
    }

    /// Returns the layout of a record whose fields lie in order, as in C.
    pub(crate) fn record<T>(parts: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::record_of(typeid::of::<T>(), &mut parts.into_iter())
    }

    pub(crate) fn record_of(
        id: TypeId,
        parts: &mut dyn Iterator<Item = (&'static str, Self)>,
    ) -> Self {
        let mut end = 0u64;
        let mut align = 1;
        let mut fields = Vec::new();
        for (name, layout) in parts {
            let offset = end.next_multiple_of(layout.align.into());
            end = offset + layout.size;
            align = align.max(layout.align);
            fields.push(FieldLayout { name, offset, layout });
        }
        let size = end.next_multiple_of(align.into());
        Self::new(id, size, align, false, LayoutKind::Record(fields.into()))
    }

    /// Returns the layout of a struct, given each field's name, layout and offset on the host. The
    /// host's offsets are kept if a device can use them.
    pub fn structure<T>(parts: &[(&'static str, LayoutOf, usize)]) -> Self {
        const { assert!(!std::mem::needs_drop::<T>(), "a device cannot run this type's `Drop`") };
        Self::structure_of(typeid::of::<T>(), Layout::new::<T>(), parts)
    }

    fn structure_of(id: TypeId, host: Layout, parts: &[(&'static str, LayoutOf, usize)]) -> Self {
        let mut fields = Vec::new();
        for &(name, layout, offset) in parts {
            fields.push(FieldLayout { name, offset: offset as u64, layout: layout() });
        }
        let in_order =
            Self::record_of(id, &mut fields.iter().map(|field| (field.name, field.layout.clone())));
        let fits = |field: &FieldLayout| {
            field.layout.has_host_layout && field.offset.is_multiple_of(field.layout.align.into())
        };
        if !fields.iter().all(fits) || host.align() < in_order.align as usize {
            return in_order;
        }
        let kind = LayoutKind::Record(fields.into());
        Self { size: host.size() as u64, has_host_layout: true, kind, ..in_order }
    }

    /// Adds the type's impl of `Deref`, if it has one.
    pub fn with_deref(self, deref: Option<fn() -> Overload>) -> Self {
        Self { deref, ..self }
    }

    pub(crate) fn array<T>(element: Self, len: u64) -> Self {
        let Self { size, align, has_host_layout, .. } = element;
        let kind = LayoutKind::Array(element.into(), len);
        Self::new(typeid::of::<T>(), size * len, align, has_host_layout, kind)
    }

    pub(crate) fn slice<T: ?Sized>(element: Self) -> Self {
        let Self { align, has_host_layout, .. } = element;
        Self::new(typeid::of::<T>(), 0, align, has_host_layout, LayoutKind::Slice(element.into()))
    }

    pub fn reference<T>(target: LayoutOf, is_mutable: bool) -> Self {
        let kind = LayoutKind::Reference { target: Referent::Lazy(target), is_mutable };
        Self::new(typeid::of::<T>(), 16, 8, false, kind)
    }

    /// Returns the layout of a mutable reference that has no Rust type.
    pub(crate) fn reference_to(target: Self) -> Self {
        let kind =
            LayoutKind::Reference { target: Referent::Known(target.into()), is_mutable: true };
        Self { kind, ..Self::reference::<()>(|| Self::record::<()>([]), true) }
    }

    /// If the type is a reference, returns the layout of its target, and whether that is mutable.
    pub(crate) fn referent(&self) -> Option<(Self, bool)> {
        let LayoutKind::Reference { target, is_mutable } = &self.kind else { return None };
        Some((target.layout(), *is_mutable))
    }

    /// Returns the layout of the type behind any references.
    pub(crate) fn behind_references(&self) -> Self {
        self.referent().map_or_else(|| self.clone(), |(target, _)| target.behind_references())
    }

    pub(crate) fn is_signed(&self) -> bool {
        matches!(
            self.kind,
            LayoutKind::Number(_, Number::I8 | Number::I16 | Number::I32 | Number::I64)
                | LayoutKind::Int128 { is_signed: true }
        )
    }

    /// Returns the type of a number, a `bool` or an enum as an operand.
    pub(crate) fn operand_type(&self) -> Option<OperandType> {
        match self.kind {
            LayoutKind::Number(ty, _) => Some(ty.into()),
            LayoutKind::Int128 { .. } => Some(OperandType::Int128),
            _ => None,
        }
    }

    pub(crate) fn fields(&self) -> &[FieldLayout] {
        if let LayoutKind::Record(fields) = &self.kind { fields } else { &[] }
    }

    pub(crate) fn element(&self) -> Option<&Self> {
        if let LayoutKind::Array(element, _) | LayoutKind::Slice(element) = &self.kind {
            Some(element)
        } else {
            None
        }
    }

    /// Returns whether the type or any of its parts passes the test.
    pub(crate) fn contains(&self, test: fn(&Self) -> bool) -> bool {
        test(self)
            || self.element().is_some_and(|element| element.contains(test))
            || self.fields().iter().any(|field| field.layout.contains(test))
    }

    pub(crate) fn contains_array(&self) -> bool {
        self.contains(|part| matches!(part.kind, LayoutKind::Array(..)))
    }

    pub(crate) fn contains_reference(&self) -> bool {
        self.contains(|part| matches!(part.kind, LayoutKind::Reference { .. }))
    }

    /// Returns whether the type contains a mutable reference through which another reference can be
    /// stored.
    pub(crate) fn can_store_reference(&self) -> bool {
        self.contains(|part| {
            part.referent()
                .is_some_and(|(target, is_mutable)| is_mutable && target.contains_reference())
        })
    }

    pub(crate) fn is_large_array(&self) -> bool {
        let LayoutKind::Array(element, len) = &self.kind else { return false };
        len.saturating_mul(element.scalar_count().max(1)) > MAX_SCALARISED_ARRAY
    }

    pub(crate) fn contains_large_array(&self) -> bool {
        self.contains(Self::is_large_array)
    }

    /// Returns how many numbers and pointers the type holds.
    pub(crate) fn scalar_count(&self) -> u64 {
        match &self.kind {
            LayoutKind::Number(..) => 1,
            LayoutKind::Record(fields) => {
                fields.iter().map(|field| field.layout.scalar_count()).sum()
            }
            LayoutKind::Array(element, len) => element.scalar_count().saturating_mul(*len),
            LayoutKind::Slice(_) => 0,
            LayoutKind::Int128 { .. } | LayoutKind::Reference { .. } => 2,
        }
    }

    /// Returns the leaves that represent the type as IR values, each with its offset in memory.
    pub(crate) fn leaves(&self) -> Vec<(u64, LayoutLeaf)> {
        let mut leaves = Vec::new();
        self.add_leaves(0, true, &mut leaves);
        leaves
    }

    /// Like [`TypeLayout::leaves`], but splits large arrays into scalars too.
    pub(crate) fn scalars(&self) -> Vec<(u64, LayoutLeaf)> {
        let mut scalars = Vec::new();
        self.add_leaves(0, false, &mut scalars);
        scalars
    }

    fn add_leaves(&self, base: u64, keeps_large_arrays: bool, to: &mut Vec<(u64, LayoutLeaf)>) {
        match &self.kind {
            LayoutKind::Number(ty, _) if self.has_host_layout && !self.own_variants.is_empty() => {
                to.push((base, LayoutLeaf::Discriminant(*ty, self.own_variants)))
            }
            LayoutKind::Number(ty, _) => to.push((base, LayoutLeaf::Number(*ty))),
            LayoutKind::Int128 { .. } => {
                to.extend([base, base + 8].map(|offset| (offset, LayoutLeaf::Number(Type::I64))))
            }
            LayoutKind::Record(fields) => {
                for field in fields.iter() {
                    field.layout.add_leaves(base + field.offset, keeps_large_arrays, to);
                }
            }
            _ if keeps_large_arrays && self.is_large_array() => {
                to.push((base, LayoutLeaf::LargeArray { size: self.size, align: self.align }))
            }
            LayoutKind::Array(element, len) => {
                for index in 0..*len {
                    element.add_leaves(base + index * element.size, keeps_large_arrays, to);
                }
            }
            LayoutKind::Slice(_) => {}
            LayoutKind::Reference { target, .. } => {
                let second = if matches!(target.layout().kind, LayoutKind::Slice(_)) {
                    Type::I64
                } else {
                    Type::Bool
                };
                to.extend([(base, LayoutLeaf::Pointer), (base + 8, LayoutLeaf::Number(second))]);
            }
        }
    }

    /// Returns a value's bytes on a device, given the bits of its scalars.
    pub(crate) fn bytes(&self, scalars: &[u64]) -> Vec<u8> {
        let mut bytes = vec![0; self.size as usize];
        for ((offset, leaf), bits) in self.scalars().into_iter().zip(scalars) {
            let width = leaf.ty().bytes() as usize;
            // Variants may overlap, and all but the value's own are zeros.
            for (byte, own) in bytes[offset as usize..][..width].iter_mut().zip(bits.to_le_bytes())
            {
                *byte |= own;
            }
        }
        bytes
    }
}
