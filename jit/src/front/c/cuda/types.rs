//! The types of C++, and the types of C that stand for them in the tree.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::CudaParser;
use super::declarator::Parameter;
use super::entity::{ClassId, EnumId, TemplateId};
use super::function_pointer::FUNCTION_POINTER;
use crate::builtins::CScalar;
use crate::front::c::types::{CType, QualifiedType};
use crate::ir::Space;

/// A type with its qualifiers. Equal types compare equal. The qualifiers of an array's elements
/// are kept on the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: TypeKind,
    pub is_const: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Number(Arithmetic),
    /// The type of `nullptr`.
    Null,
    Pointer(TypeId),
    Reference(TypeId),
    RvalueReference(TypeId),
    Array(TypeId, Length),
    Class(ClassId),
    Enum(EnumId),
    /// The result's type, followed by those of the parameters.
    Function(ListId),
    /// `auto`, before it is deduced.
    Auto,
    DecltypeAuto,

    /// A parameter of a template, while its argument is being deduced.
    Placeholder(ParameterId),
    /// A template followed by its arguments, of which some hold placeholders.
    Pattern(ListId),
    /// A type that depends on placeholders, and from which nothing can be deduced.
    Dependent,

    /// A list in braces, which is no expression, but can be an argument.
    BracedList(u32),
    /// The name of one or more functions, before a call chooses among them.
    Overloads(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Known(u64),
    Unknown,
    Placeholder(ParameterId),
    Dependent,
}

/// A parameter of a template: the index of the `<` that starts its list, and its place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ParameterId {
    pub header: u32,
    pub index: u32,
}

/// An argument of a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TemplateArgument {
    Type(Type),
    /// The bits of a constant, and its type.
    Value(u64, Type),
    Template(TemplateId),
    /// All the arguments of a parameter pack.
    Pack(ListId),
    /// A parameter that is no type, while its argument is being deduced.
    Placeholder(ParameterId),
    /// A value that depends on placeholders.
    Dependent,
    /// A list of one pattern, which is followed by `...`.
    Expansion(ListId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListId(u32);

/// The arithmetic types, in order of rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arithmetic {
    Bool,
    Char,
    SignedChar,
    UnsignedChar,
    Short,
    UnsignedShort,
    Int,
    Unsigned,
    Long,
    UnsignedLong,
    LongLong,
    UnsignedLongLong,
    Int128,
    UnsignedInt128,
    Half,
    Float,
    Double,
    LongDouble,
}

impl Arithmetic {
    pub fn c_type(self) -> CType {
        CType::scalar(match self {
            Self::Bool => CScalar::Bool,
            Self::Char | Self::SignedChar => CScalar::Char,
            Self::UnsignedChar => CScalar::Uchar,
            Self::Short => CScalar::Short,
            Self::UnsignedShort => CScalar::Ushort,
            Self::Int => CScalar::Int,
            Self::Unsigned => CScalar::Uint,
            Self::Long | Self::LongLong => CScalar::Long,
            Self::UnsignedLong | Self::UnsignedLongLong => CScalar::Ulong,
            Self::Int128 => return CType::Int128 { is_signed: true },
            Self::UnsignedInt128 => return CType::Int128 { is_signed: false },
            Self::Half => CScalar::Half,
            Self::Float => CScalar::Float,
            Self::Double | Self::LongDouble => CScalar::Double,
        })
    }

    pub fn of_scalar(scalar: CScalar) -> Self {
        match scalar {
            CScalar::Bool => Self::Bool,
            CScalar::Char => Self::SignedChar,
            CScalar::Uchar => Self::UnsignedChar,
            CScalar::Short => Self::Short,
            CScalar::Ushort => Self::UnsignedShort,
            CScalar::Int => Self::Int,
            CScalar::Uint => Self::Unsigned,
            CScalar::Long => Self::Long,
            CScalar::Ulong => Self::UnsignedLong,
            CScalar::Half => Self::Half,
            CScalar::Float => Self::Float,
            CScalar::Double => Self::Double,
        }
    }

    pub fn is_float(self) -> bool {
        self >= Self::Half
    }

    /// Applies the integer promotions.
    pub fn promoted(self) -> Self {
        self.max(Self::Int)
    }

    /// Returns the type that the usual arithmetic conversions give.
    pub fn common(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::UnsignedLong, Self::LongLong) => Self::UnsignedLongLong,
            (_, greater) => greater.promoted(),
        }
    }

    /// Returns the value that the bits of an integer of this type stand for.
    pub fn value_of(self, bits: u128) -> i128 {
        match self.c_type() {
            CType::Numbers(scalar, _) if scalar.is_signed() => {
                scalar.ty().signed(bits as u64).into()
            }
            _ => bits.cast_signed(),
        }
    }
}

impl From<TypeKind> for Type {
    fn from(kind: TypeKind) -> Self {
        Self { kind, is_const: false, is_volatile: false }
    }
}

impl Type {
    pub const VOID: Self = Self { kind: TypeKind::Void, is_const: false, is_volatile: false };
    pub const BOOL: Self = Self::number(Arithmetic::Bool);
    pub const INT: Self = Self::number(Arithmetic::Int);
    pub const LONG: Self = Self::number(Arithmetic::Long);
    pub const SIZE: Self = Self::number(Arithmetic::UnsignedLong);

    pub const fn number(arithmetic: Arithmetic) -> Self {
        Self { kind: TypeKind::Number(arithmetic), ..Self::VOID }
    }

    pub fn of_class(class: ClassId) -> Self {
        TypeKind::Class(class).into()
    }

    pub fn unqualified(self) -> Self {
        self.kind.into()
    }

    /// Adds the qualifiers of `other`. A reference or a function has none.
    pub fn qualified_like(self, other: Self) -> Self {
        if self.is_reference() || matches!(self.kind, TypeKind::Function(_)) {
            return self;
        }
        Self {
            kind: self.kind,
            is_const: self.is_const | other.is_const,
            is_volatile: self.is_volatile | other.is_volatile,
        }
    }

    pub fn with_const(self) -> Self {
        self.qualified_like(Self { is_const: true, ..Self::VOID })
    }

    /// Returns whether this type has every qualifier of `other`.
    pub fn has_qualifiers_of(self, other: Self) -> bool {
        self.is_const >= other.is_const && self.is_volatile >= other.is_volatile
    }

    pub fn arithmetic(self) -> Option<Arithmetic> {
        if let TypeKind::Number(arithmetic) = self.kind { Some(arithmetic) } else { None }
    }

    pub fn class(self) -> Option<ClassId> {
        if let TypeKind::Class(class) = self.kind { Some(class) } else { None }
    }

    pub fn is_void(self) -> bool {
        self.kind == TypeKind::Void
    }

    pub fn is_integer(self) -> bool {
        self.arithmetic().is_some_and(|arithmetic| !arithmetic.is_float())
    }

    pub fn is_enum(self) -> bool {
        matches!(self.kind, TypeKind::Enum(_))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.kind, TypeKind::Pointer(_))
    }

    pub fn is_array(self) -> bool {
        matches!(self.kind, TypeKind::Array(..))
    }

    pub fn is_function(self) -> bool {
        matches!(self.kind, TypeKind::Function(_))
    }

    pub fn is_reference(self) -> bool {
        matches!(self.kind, TypeKind::Reference(_) | TypeKind::RvalueReference(_))
    }

    pub fn is_scalar(self) -> bool {
        use TypeKind::*;
        matches!(self.kind, Number(_) | Null | Pointer(_) | Enum(_))
    }
}

/// The types and the lists of template arguments that other types refer to.
#[derive(Default)]
pub struct Types {
    /// Each type, whether it depends on placeholders, and how deeply others nest in it.
    types: Vec<(Type, bool, u32)>,
    type_ids: FxHashMap<Type, TypeId>,
    lists: Vec<(Rc<[TemplateArgument]>, bool)>,
    list_ids: FxHashMap<Rc<[TemplateArgument]>, ListId>,
}

impl Types {
    pub fn id_of(&mut self, ty: Type) -> TypeId {
        let entry = (ty, self.is_dependent(ty), self.depth(ty));
        *self.type_ids.entry(ty).or_insert_with(|| {
            self.types.push(entry);
            TypeId(self.types.len() as u32 - 1)
        })
    }

    pub fn get(&self, id: TypeId) -> Type {
        self.types[id.0 as usize].0
    }

    pub fn list_of(&mut self, arguments: &[TemplateArgument]) -> ListId {
        if let Some(&known) = self.list_ids.get(arguments) {
            return known;
        }
        let id = ListId(self.lists.len() as u32);
        let is_dependent = arguments.iter().any(|&it| self.is_dependent_argument(it));
        let arguments: Rc<[TemplateArgument]> = arguments.into();
        self.lists.push((arguments.clone(), is_dependent));
        self.list_ids.insert(arguments, id);
        id
    }

    pub fn list(&self, id: ListId) -> Rc<[TemplateArgument]> {
        self.lists[id.0 as usize].0.clone()
    }

    /// Returns how many pointers, references and arrays lead to the type's base.
    pub fn depth(&self, ty: Type) -> u32 {
        use TypeKind::*;
        match ty.kind {
            Pointer(id) | Reference(id) | RvalueReference(id) | Array(id, _) => {
                self.types[id.0 as usize].2 + 1
            }
            _ => 0,
        }
    }

    /// Returns whether a type holds a placeholder or an `auto`.
    pub fn is_dependent(&self, ty: Type) -> bool {
        use TypeKind::*;
        match ty.kind {
            Auto | DecltypeAuto | Placeholder(_) | Pattern(_) | Dependent => true,
            Array(_, Length::Placeholder(_) | Length::Dependent) => true,
            Pointer(id) | Reference(id) | RvalueReference(id) | Array(id, _) => {
                self.types[id.0 as usize].1
            }
            Function(list) => self.lists[list.0 as usize].1,
            _ => false,
        }
    }

    pub fn is_dependent_argument(&self, argument: TemplateArgument) -> bool {
        use TemplateArgument::*;
        match argument {
            Type(ty) => self.is_dependent(ty),
            Value(..) | Template(_) => false,
            Pack(list) => self.lists[list.0 as usize].1,
            Placeholder(_) | Dependent | Expansion(_) => true,
        }
    }

    pub fn pointer_to(&mut self, pointee: Type) -> Type {
        TypeKind::Pointer(self.id_of(pointee)).into()
    }

    /// Returns `ty &`. A reference to a reference collapses.
    pub fn reference_to(&mut self, ty: Type) -> Type {
        TypeKind::Reference(self.id_of(self.referred(ty))).into()
    }

    pub fn rvalue_reference_to(&mut self, ty: Type) -> Type {
        if ty.is_reference() { ty } else { TypeKind::RvalueReference(self.id_of(ty)).into() }
    }

    pub fn array_of(&mut self, element: Type, length: Length) -> Type {
        Type { kind: TypeKind::Array(self.id_of(element.unqualified()), length), ..element }
    }

    pub fn function(&mut self, result: Type, params: &[Parameter]) -> Type {
        let mut types = vec![TemplateArgument::Type(result)];
        for param in params {
            let ty = TemplateArgument::Type(param.ty.unqualified());
            let is_pattern = param.is_in_pack && self.is_dependent(param.ty);
            types.push(if is_pattern {
                TemplateArgument::Expansion(self.list_of(&[ty]))
            } else {
                ty
            });
        }
        TypeKind::Function(self.list_of(&types)).into()
    }

    /// Returns the types of a function's result and of its parameters.
    pub fn signature(&self, ty: Type) -> Option<(Type, Vec<Type>)> {
        let TypeKind::Function(list) = ty.kind else { return None };
        let list = self.list(list);
        let mut types = list.iter().filter_map(|argument| match argument {
            &TemplateArgument::Type(ty) => Some(ty),
            _ => None,
        });
        Some((types.next()?, types.collect()))
    }

    pub fn pointee(&self, ty: Type) -> Option<Type> {
        if let TypeKind::Pointer(id) = ty.kind { Some(self.get(id)) } else { None }
    }

    /// Returns the type that a reference refers to, and any other type as it is.
    pub fn referred(&self, ty: Type) -> Type {
        match ty.kind {
            TypeKind::Reference(id) | TypeKind::RvalueReference(id) => self.get(id),
            _ => ty,
        }
    }

    /// Returns the type of an array's elements, and its length.
    pub fn array(&self, ty: Type) -> Option<(Type, Length)> {
        let TypeKind::Array(id, length) = ty.kind else { return None };
        Some((self.get(id).qualified_like(ty), length))
    }

    /// Returns the innermost elements of an array, and their number. Any other type is one element.
    pub fn elements(&self, mut ty: Type) -> (Type, u64) {
        let mut count = 1u64;
        while let Some((element, length)) = self.array(ty) {
            count =
                if let Length::Known(length) = length { count.saturating_mul(length) } else { 0 };
            ty = element;
        }
        (ty, count)
    }

    /// Returns the type of a value that is passed by copy.
    pub fn decayed(&mut self, ty: Type) -> Type {
        match self.array(ty) {
            Some((element, _)) => self.pointer_to(element),
            None if ty.is_function() => self.pointer_to(ty),
            None => ty.unqualified(),
        }
    }
}

impl CudaParser<'_> {
    /// Returns the type of C that holds values of `ty`.
    pub(super) fn c_type(&mut self, ty: Type) -> CType {
        match ty.kind {
            TypeKind::Number(arithmetic) => arithmetic.c_type(),
            TypeKind::Enum(id) => self.entities[id].underlying.c_type(),
            TypeKind::Class(id) => CType::Record(self.entities[id].record),
            TypeKind::Null => self.c_pointer_to(Type::VOID),
            TypeKind::Pointer(id) | TypeKind::Reference(id) | TypeKind::RvalueReference(id) => {
                self.c_pointer_to(self.types.get(id))
            }
            TypeKind::Array(id, length) => {
                let element = self.c_type(self.types.get(id));
                let length = if let Length::Known(length) = length { Some(length) } else { None };
                self.c.program.types.array_of(element.into(), length).ty
            }
            _ => CType::Void,
        }
    }

    pub(super) fn c_pointer_to(&mut self, pointee: Type) -> CType {
        if pointee.is_function() {
            return FUNCTION_POINTER;
        }
        let pointee = self.c_object_type(pointee, Space::Generic);
        self.c.program.types.pointer_to(pointee)
    }

    /// Returns the type of C for an object. It is never `const`, since C++'s own rules check that.
    pub(super) fn c_object_type(&mut self, ty: Type, space: Space) -> QualifiedType {
        QualifiedType { is_volatile: ty.is_volatile, ..self.c_type(ty).into() }.in_space(space)
    }

    /// Returns the arithmetic type that values of `ty` convert to by themselves.
    pub(super) fn as_arithmetic(&self, ty: Type) -> Option<Arithmetic> {
        match ty.kind {
            TypeKind::Enum(id) if !self.entities[id].is_scoped => Some(self.entities[id].promoted),
            _ => ty.arithmetic(),
        }
    }
}
