//! Type layouts: how a Rust type maps to IR values and to a device's memory.

use std::any::TypeId;
use std::rc::Rc;

use petrary_jit::ir::{Number, Space, Type};

/// An array with more scalars than this is a *large array*, which stays in memory.
const MAX_FLAT: u64 = 32;

/// The description of a Rust type, which stands for that type in code that is not generic.
#[derive(Clone)]
pub struct Shape {
    pub(super) id: TypeId,
    pub(super) size: u64,
    pub(super) align: u32,
    /// Whether the type has the same bytes on the host as on a device.
    pub(super) is_native: bool,
    pub(super) kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    /// A number, a `bool` (stored as a byte) or an enum.
    Number(Type, Number),
    Record(Rc<[Field]>),
    Array(Rc<Shape>, u64),
    Slice(Rc<Shape>),
    /// A pointer, followed by a slice's length or else by a `bool` that says whether the pointer is
    /// valid. It is invalid if it was made with an index out of range.
    Reference {
        target: fn() -> Shape,
        is_mutable: bool,
    },
}

pub struct Field {
    pub name: &'static str,
    pub offset: u64,
    pub shape: Shape,
}

/// The part of a type that one IR value represents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaf {
    Number(Type),
    /// A pointer. As a value it may have any space; in memory and at control-flow merges it is
    /// generic.
    Pointer,
    /// A private pointer to a large array, which no other pointer aliases.
    Bulk {
        size: u64,
        align: u32,
    },
}

impl Leaf {
    pub fn ty(self) -> Type {
        match self {
            Self::Number(ty) => ty,
            Self::Pointer => Type::GENERIC,
            Self::Bulk { .. } => Type::Ptr(Space::Private),
        }
    }
}

impl Shape {
    pub(super) fn number<T>(ty: Type, number: Number) -> Self {
        let size = ty.bytes();
        let is_native = ty != Type::Bool;
        Self {
            id: typeid::of::<T>(),
            size: size.into(),
            align: size,
            is_native,
            kind: Kind::Number(ty, number),
        }
    }

    /// Returns the layout of an enum without fields.
    pub fn enumeration<T>(discriminants: &[i64]) -> Self {
        let number = if discriminants.iter().all(|&it| i32::try_from(it).is_ok()) {
            Number::I32
        } else {
            Number::I64
        };
        Self { is_native: false, ..Self::number::<T>(number.ty(), number) }
    }

    /// Returns the layout of a record whose fields lie in order, as in C.
    pub(super) fn record<T>(parts: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let mut end = 0u64;
        let mut align = 1;
        let place = |(name, shape): (_, Self)| {
            let offset = end.next_multiple_of(shape.align.into());
            (end, align) = (offset + shape.size, align.max(shape.align));
            Field { name, offset, shape }
        };
        let kind = Kind::Record(parts.into_iter().map(place).collect());
        Self {
            id: typeid::of::<T>(),
            size: end.next_multiple_of(align.into()),
            align,
            is_native: false,
            kind,
        }
    }

    /// Returns the layout of a struct, given each field's name, layout and offset on the host. The
    /// host's offsets are kept if a device can use them.
    pub fn structure<T>(parts: &[(&'static str, Self, usize)]) -> Self {
        const { assert!(!std::mem::needs_drop::<T>(), "a device cannot run this type's `Drop`") };
        let own = Self::record::<T>(parts.iter().map(|(name, shape, _)| (*name, shape.clone())));
        let fits = |(_, shape, offset): &(_, Self, usize)| {
            shape.is_native && offset % shape.align as usize == 0
        };
        if !parts.iter().all(fits) || align_of::<T>() < own.align as usize {
            return own;
        }
        let field = |(name, shape, offset): &(&'static str, Self, usize)| Field {
            name,
            offset: *offset as u64,
            shape: shape.clone(),
        };
        let kind = Kind::Record(parts.iter().map(field).collect());
        Self { size: size_of::<T>() as u64, is_native: true, kind, ..own }
    }

    pub(super) fn array<T>(element: Self, len: u64) -> Self {
        let Self { size, align, is_native, .. } = element;
        Self {
            id: typeid::of::<T>(),
            size: size * len,
            align,
            is_native,
            kind: Kind::Array(element.into(), len),
        }
    }

    pub(super) fn slice<T: ?Sized>(element: Self) -> Self {
        let Self { align, is_native, .. } = element;
        Self { id: typeid::of::<T>(), size: 0, align, is_native, kind: Kind::Slice(element.into()) }
    }

    pub(super) fn reference<T>(target: fn() -> Self, is_mutable: bool) -> Self {
        let kind = Kind::Reference { target, is_mutable };
        Self { id: typeid::of::<T>(), size: 16, align: 8, is_native: false, kind }
    }

    /// Sign-extends the bits of a number of this type.
    pub fn signed(&self, bits: u64) -> i64 {
        if let Kind::Number(ty, _) = self.kind { ty.signed(bits) } else { 0 }
    }

    pub(super) fn is_signed(&self) -> bool {
        matches!(self.kind, Kind::Number(_, Number::I8 | Number::I16 | Number::I32 | Number::I64))
    }

    pub(super) fn fields(&self) -> &[Field] {
        if let Kind::Record(fields) = &self.kind { fields } else { &[] }
    }

    pub(super) fn element(&self) -> Option<&Self> {
        if let Kind::Array(element, _) | Kind::Slice(element) = &self.kind {
            Some(element)
        } else {
            None
        }
    }

    /// Returns whether the type or any of its parts passes the test.
    pub(super) fn holds(&self, test: fn(&Self) -> bool) -> bool {
        test(self)
            || self
                .element()
                .into_iter()
                .chain(self.fields().iter().map(|field| &field.shape))
                .any(|it| it.holds(test))
    }

    pub(super) fn holds_array(&self) -> bool {
        self.holds(|part| matches!(part.kind, Kind::Array(..)))
    }

    pub(super) fn holds_reference(&self) -> bool {
        self.holds(|part| matches!(part.kind, Kind::Reference { .. }))
    }

    /// Returns whether the type contains a mutable reference through which another reference can be
    /// stored.
    pub(super) fn can_keep_reference(&self) -> bool {
        self.holds(
            |part| matches!(part.kind, Kind::Reference { target, is_mutable: true } if target().holds_reference()),
        )
    }

    pub(super) fn is_bulk(&self) -> bool {
        matches!(&self.kind, Kind::Array(element, len) if len.saturating_mul(element.numbers().max(1)) > MAX_FLAT)
    }

    pub(super) fn holds_bulk(&self) -> bool {
        self.holds(Self::is_bulk)
    }

    /// Returns how many numbers and pointers the type holds.
    pub(super) fn numbers(&self) -> u64 {
        match &self.kind {
            Kind::Number(..) => 1,
            Kind::Record(fields) => fields.iter().map(|field| field.shape.numbers()).sum(),
            Kind::Array(element, len) => element.numbers().saturating_mul(*len),
            Kind::Slice(_) => 0,
            Kind::Reference { .. } => 2,
        }
    }

    /// Returns the leaves that represent the type as IR values, each with its offset in memory.
    pub(super) fn leaves(&self) -> Vec<(u64, Leaf)> {
        let mut leaves = Vec::new();
        self.add_leaves(0, true, &mut leaves);
        leaves
    }

    /// Like [`TypeLayout::leaves`], but splits large arrays into scalars too.
    pub(super) fn atoms(&self) -> Vec<(u64, Leaf)> {
        let mut atoms = Vec::new();
        self.add_leaves(0, false, &mut atoms);
        atoms
    }

    fn add_leaves(&self, at: u64, keeps_bulk: bool, to: &mut Vec<(u64, Leaf)>) {
        match &self.kind {
            Kind::Number(ty, _) => to.push((at, Leaf::Number(*ty))),
            Kind::Record(fields) => {
                fields.iter().for_each(|it| it.shape.add_leaves(at + it.offset, keeps_bulk, to))
            }
            _ if keeps_bulk && self.is_bulk() => {
                to.push((at, Leaf::Bulk { size: self.size, align: self.align }))
            }
            Kind::Array(element, len) => {
                (0..*len).for_each(|k| element.add_leaves(at + k * element.size, keeps_bulk, to))
            }
            Kind::Slice(_) => {}
            Kind::Reference { target, .. } => {
                let second =
                    if matches!(target().kind, Kind::Slice(_)) { Type::I64 } else { Type::Bool };
                to.extend([(at, Leaf::Pointer), (at + 8, Leaf::Number(second))]);
            }
        }
    }

    /// Returns a value's bytes on a device, given the bits of its scalars.
    pub(super) fn bytes(&self, atoms: &[u64]) -> Vec<u8> {
        let mut bytes = vec![0; self.size as usize];
        for ((offset, leaf), bits) in self.atoms().into_iter().zip(atoms) {
            let width = leaf.ty().bytes() as usize;
            bytes[offset as usize..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
        }
        bytes
    }
}
