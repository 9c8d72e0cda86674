//! C types and their layout.

use rustc_hash::FxHashMap;

use super::ast::FunctionId;
use super::context::Context;
use super::source::Span;
use super::symbol::Symbol;
use crate::builtins::{Form, Scalar};
use crate::ir::{self, Space};

/// An unqualified C type. Equal types compare equal, except those of functions and blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    /// A scalar, or a vector with that many lanes. Only the results of comparisons are vectors of
    /// bools.
    Numbers(Scalar, u8),
    Pointer(DerivedId),
    Array(DerivedId),
    Record(RecordId),
    Function(SignatureId),
    /// The declared type of a block. A block's value has the type of the record of its captures.
    Block(SignatureId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DerivedId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SignatureId(pub u32);

impl Ty {
    pub const BOOL: Self = Self::scalar(Scalar::Bool);
    pub const INT: Self = Self::scalar(Scalar::Int);
    pub const LONG: Self = Self::scalar(Scalar::Long);

    pub const fn scalar(scalar: Scalar) -> Self {
        Self::Numbers(scalar, 1)
    }

    pub fn numbers(self) -> Option<(Scalar, u8)> {
        match self {
            Self::Numbers(element, lanes) => Some((element, lanes)),
            _ => None,
        }
    }

    /// Returns whether this is a scalar integer type, including `bool`.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Numbers(scalar, 1) if !scalar.is_float())
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Numbers(_, 2..))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    /// Returns whether this is an array, struct or union, whose values live in memory.
    pub fn is_aggregate(self) -> bool {
        matches!(self, Self::Array(_) | Self::Record(_))
    }

    /// Returns the number of IR values that hold a value of this type.
    pub fn lanes(self) -> usize {
        match self {
            Self::Numbers(_, lanes) => lanes.into(),
            Self::Pointer(_) => 1,
            _ => 0,
        }
    }
}

/// A type with its qualifiers. The qualifiers of an array's elements are kept on the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Qualified {
    pub ty: Ty,
    /// The address space, which is always known for objects and pointees.
    pub space: Option<Space>,
    pub is_const: bool,
    pub is_volatile: bool,
    /// The base-2 logarithm of an alignment that overrides the type's own.
    pub align: Option<u8>,
}

impl From<Ty> for Qualified {
    fn from(ty: Ty) -> Self {
        Self { ty, space: None, is_const: false, is_volatile: false, align: None }
    }
}

impl Qualified {
    pub fn within(self, space: Space) -> Self {
        Self { space: Some(space), ..self }
    }

    /// Returns the type of a member or element, which inherits this type's qualifiers.
    pub fn part(self, part: Self) -> Self {
        Self {
            space: self.space,
            is_const: self.is_const | part.is_const,
            is_volatile: self.is_volatile | part.is_volatile,
            ..part
        }
    }

    /// Spells the qualifiers, each followed by a space.
    fn qualifiers(self) -> String {
        let space = self.space.filter(|&space| space != Space::Private).map(Space::name);
        let words =
            [space, self.is_const.then_some("const"), self.is_volatile.then_some("volatile")];
        words.into_iter().flatten().flat_map(|word| [word, " "]).collect()
    }

    pub fn is_read_only(self) -> bool {
        self.is_const || self.space == Some(Space::Constant)
    }
}

/// A pointer or array type.
struct Derived {
    of: Qualified,
    length: Option<u64>,
    depth: u32,
}

/// A struct or union, or the captures of a block.
pub struct Record {
    pub name: Symbol,
    pub is_union: bool,
    pub fields: Vec<Field>,
    /// For each member's name, the index of the field that is the member or anonymously contains
    /// it.
    pub members: FxHashMap<Symbol, usize>,
    /// The size in bytes, or `None` until the record is defined.
    pub size: Option<u64>,
    pub align: u32,
    pub depth: u32,
    /// The block whose captures the record holds.
    pub block: Option<FunctionId>,
    /// A variable in local memory that the block uses, if there is one.
    pub local_variable: Option<Symbol>,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: Symbol,
    pub ty: Qualified,
    pub offset: u64,
}

pub struct Signature {
    pub result: Ty,
    pub params: Vec<Parameter>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: Symbol,
    pub span: Span,
    pub ty: Qualified,
    /// The name of the parameter's type or pointee as spelled in the source, if it was given by
    /// name.
    pub spelling: Option<[Symbol; 2]>,
    pub is_restrict: bool,
}

#[derive(Default)]
pub struct Types {
    derived: Vec<Derived>,
    derived_ids: FxHashMap<(Qualified, Option<u64>), DerivedId>,
    pub records: Vec<Record>,
    pub signatures: Vec<Signature>,
}

impl Types {
    fn derive(&mut self, of: Qualified, length: Option<u64>) -> DerivedId {
        let depth = self.depth(of.ty) + 1;
        *self.derived_ids.entry((of, length)).or_insert_with(|| {
            self.derived.push(Derived { of, length, depth });
            DerivedId(self.derived.len() as u32 - 1)
        })
    }

    pub fn pointer_to(&mut self, pointee: Qualified) -> Ty {
        Ty::Pointer(self.derive(pointee, None))
    }

    pub fn array_of(&mut self, element: Qualified, length: Option<u64>) -> Qualified {
        let bare = Qualified { align: element.align, ..element.ty.into() };
        Qualified { ty: Ty::Array(self.derive(bare, length)), align: None, ..element }
    }

    pub fn pointee(&self, ty: Ty) -> Option<Qualified> {
        match ty {
            Ty::Pointer(id) => Some(self.derived[id.0 as usize].of),
            _ => None,
        }
    }

    /// Returns an array type's element type, and its length if that is known.
    pub fn array(&self, ty: Ty) -> Option<(Qualified, Option<u64>)> {
        match ty {
            Ty::Array(id) => {
                Some((self.derived[id.0 as usize].of, self.derived[id.0 as usize].length))
            }
            _ => None,
        }
    }

    pub fn new_record(&mut self, name: Symbol, is_union: bool) -> RecordId {
        self.records.push(Record {
            name,
            is_union,
            fields: Vec::new(),
            members: FxHashMap::default(),
            size: None,
            align: 1,
            depth: 1,
            block: None,
            local_variable: None,
        });
        RecordId(self.records.len() as u32 - 1)
    }

    /// Returns the block's function, if `ty` is the type of a block's value.
    pub fn block(&self, ty: Ty) -> Option<FunctionId> {
        match ty {
            Ty::Record(id) => self[id].block,
            _ => None,
        }
    }

    /// Returns the indices of the fields that lead to a member, through any anonymous ones.
    pub fn member_path(&self, record: RecordId, name: Symbol) -> Option<Vec<usize>> {
        let index = *self[record].members.get(&name)?;
        match self[record].fields[index] {
            Field { name: Symbol::NONE, ty: Qualified { ty: Ty::Record(inner), .. }, .. } => {
                Some([vec![index], self.member_path(inner, name)?].concat())
            }
            _ => Some(vec![index]),
        }
    }

    /// Returns how deeply other types nest in this one.
    pub fn depth(&self, ty: Ty) -> u32 {
        match ty {
            Ty::Pointer(id) | Ty::Array(id) => self.derived[id.0 as usize].depth,
            Ty::Record(id) => self[id].depth,
            _ => 0,
        }
    }

    /// Returns the size in bytes, or `None` for an incomplete type.
    pub fn size(&self, ty: Ty) -> Option<u64> {
        match ty {
            Ty::Numbers(element, lanes) => {
                Some(u64::from(element.bytes() * u32::from(lanes).next_power_of_two()))
            }
            Ty::Pointer(_) => Some(8),
            Ty::Record(id) => self[id].size,
            _ => self
                .array(ty)
                .and_then(|(element, length)| Some(self.size(element.ty)?.saturating_mul(length?))),
        }
    }

    pub fn align(&self, ty: impl Into<Qualified>) -> u32 {
        match ty.into() {
            Qualified { align: Some(power), .. } => 1 << power,
            Qualified { ty: Ty::Record(id), .. } => self[id].align,
            Qualified { ty, .. } if let Some((element, _)) = self.array(ty) => self.align(element),
            Qualified { ty, .. } => self.size(ty).unwrap_or(1) as u32,
        }
    }

    /// Returns the IR type of each lane of a value. For an aggregate, it is the type of a pointer
    /// to a copy.
    pub fn lane_type(&self, ty: Ty) -> ir::Type {
        match ty {
            Ty::Numbers(element, _) => element.ty(),
            _ => ir::Type::Ptr(
                self.pointee(ty).and_then(|pointee| pointee.space).unwrap_or(Space::Private),
            ),
        }
    }

    pub fn form(&self, ty: Ty) -> Form {
        match (ty, self.pointee(ty)) {
            (Ty::Numbers(element, lanes), _) => Form::Numbers(element, lanes),
            (_, Some(Qualified { ty, space: Some(space), is_const, .. })) => {
                Form::Pointer { space, to: ty.numbers(), is_const }
            }
            _ => Form::Other,
        }
    }

    pub fn takes_the_same(&self, a: SignatureId, b: SignatureId) -> bool {
        let types = |id: SignatureId| self[id].params.iter().map(|param| param.ty.ty);
        types(a).eq(types(b))
    }

    /// Spells the type as C does.
    pub fn name(&self, cx: &Context, ty: impl Into<Qualified>) -> String {
        self.name_around(cx, ty.into(), String::new())
    }

    /// Spells a parameter's type with the name that its declaration used.
    pub fn name_as_declared(&self, cx: &Context, param: &Parameter) -> String {
        let spelled = param
            .spelling
            .map(|[tag, name]| format!("{} {}", cx.name(tag), cx.name(name)).trim().to_owned());
        let name = match (spelled, self.pointee(param.ty.ty)) {
            (Some(spelled), Some(pointee)) => format!("{}{spelled} *", pointee.qualifiers()),
            (Some(spelled), None) => spelled,
            (None, _) => self.name(cx, param.ty.ty),
        };
        if param.is_restrict && name.ends_with('*') { name + "restrict" } else { name }
    }

    fn name_around(&self, cx: &Context, qualified: Qualified, inner: String) -> String {
        let qualifiers = qualified.qualifiers();
        let base = match qualified.ty {
            Ty::Pointer(id) => {
                return self.name_around(
                    cx,
                    self.derived[id.0 as usize].of,
                    format!("*{qualifiers}{inner}"),
                );
            }
            Ty::Array(id) => {
                let Derived { of, length, .. } = self.derived[id.0 as usize];
                let inner = if inner.starts_with('*') { format!("({inner})") } else { inner };
                let length = length.map_or(String::new(), |length| length.to_string());
                return self.name_around(cx, qualified.part(of), format!("{inner}[{length}]"));
            }
            Ty::Void => "void".into(),
            Ty::Numbers(element, 1) => element.name().into(),
            Ty::Numbers(element, lanes) => format!("{}{lanes}", element.name()),
            Ty::Function(_) => "function".into(),
            Ty::Record(id) if self[id].block.is_none() => {
                format!(
                    "{} {}",
                    if self[id].is_union { "union" } else { "struct" },
                    cx.name(self[id].name)
                )
            }
            Ty::Record(_) | Ty::Block(_) => "block".into(),
        };
        format!("{qualifiers}{} {inner}", base.trim_end()).trim_end().to_owned()
    }
}

impl std::ops::Index<RecordId> for Types {
    type Output = Record;

    fn index(&self, id: RecordId) -> &Record {
        &self.records[id.0 as usize]
    }
}

impl std::ops::IndexMut<RecordId> for Types {
    fn index_mut(&mut self, id: RecordId) -> &mut Record {
        &mut self.records[id.0 as usize]
    }
}

impl std::ops::Index<SignatureId> for Types {
    type Output = Signature;

    fn index(&self, id: SignatureId) -> &Signature {
        &self.signatures[id.0 as usize]
    }
}
