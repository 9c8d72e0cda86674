//! C types and their layout.

use petrary_target::image::ImageType;
use petrary_target::pipe::PipeAccess;
use rustc_hash::FxHashMap;

use super::ast::FunctionId;
use super::context::FrontContext;
use super::source::SourceSpan;
use super::symbol::SymbolId;
use crate::builtins::{BuiltinType, CScalar, PipeOperand, image};
use crate::ir::{self, Space};

/// An unqualified C type. Equal types compare equal, except those of functions and blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CType {
    Void,
    /// A scalar, or a vector with that many lanes. Only the results of comparisons are vectors of
    /// bools.
    Numbers(CScalar, u8),
    /// `long long` or `unsigned long long`. It is no [`CScalar`], since it has no vectors and no
    /// built-in functions.
    Int128 {
        is_signed: bool,
    },
    Pointer(DerivedId),
    Array(DerivedId),
    /// An image, whose lanes are [`image::VALUE_TYPES`].
    Image(ImageType),
    /// A pipe, whose one lane is a global pointer. It is derived from the type of its packets.
    Pipe(DerivedId, PipeAccess),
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

impl CType {
    pub const BOOL: Self = Self::scalar(CScalar::Bool);
    pub const INT: Self = Self::scalar(CScalar::Int);
    pub const LONG: Self = Self::scalar(CScalar::Long);

    pub const fn scalar(scalar: CScalar) -> Self {
        Self::Numbers(scalar, 1)
    }

    /// Returns the integer type of 1, 2, 4, 8 or 16 bytes.
    pub fn integer(bytes: u32, is_signed: bool) -> Self {
        match bytes {
            16 => Self::Int128 { is_signed },
            _ => Self::scalar(CScalar::integer(bytes, is_signed)),
        }
    }

    pub fn numbers(self) -> Option<(CScalar, u8)> {
        match self {
            Self::Numbers(element, lanes) => Some((element, lanes)),
            _ => None,
        }
    }

    /// Returns whether this is a scalar integer type, including `bool`.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Numbers(scalar, 1) if !scalar.is_float()) || self.is_int128()
    }

    pub fn is_int128(self) -> bool {
        matches!(self, Self::Int128 { .. })
    }

    /// Returns whether this is an integer or floating-point type, and no vector.
    pub fn is_scalar_number(self) -> bool {
        matches!(self, Self::Numbers(_, 1) | Self::Int128 { .. })
    }

    /// Returns the number of a vector's lanes, and 1 for any other type.
    pub fn vector_lanes(self) -> u8 {
        self.numbers().map_or(1, |(_, lanes)| lanes)
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Numbers(_, 2..))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    /// Returns whether this is an image or a pipe, which only a parameter can be.
    pub fn is_only_for_parameters(self) -> bool {
        matches!(self, Self::Image(_) | Self::Pipe(..))
    }

    /// Returns whether this is an array, struct or union, whose values live in memory.
    pub fn is_aggregate(self) -> bool {
        matches!(self, Self::Array(_) | Self::Record(_))
    }

    /// Returns the number of IR values that hold a value of this type.
    pub fn lanes(self) -> usize {
        match self {
            Self::Numbers(_, lanes) => lanes.into(),
            Self::Int128 { .. } => 2,
            Self::Pointer(_) | Self::Pipe(..) => 1,
            Self::Image(_) => image::VALUE_TYPES.len(),
            _ => 0,
        }
    }
}

/// A type with its qualifiers. The qualifiers of an array's elements are kept on the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QualifiedType {
    pub ty: CType,
    /// The address space, which is always known for objects and pointees.
    pub space: Option<Space>,
    pub is_const: bool,
    pub is_volatile: bool,
    /// Whether the type is `sampler_t`, which is otherwise a `uint`.
    pub is_sampler: bool,
    /// The base-2 logarithm of an alignment that overrides the type's own.
    pub align: Option<u8>,
}

impl From<CType> for QualifiedType {
    fn from(ty: CType) -> Self {
        Self {
            ty,
            space: None,
            is_const: false,
            is_volatile: false,
            is_sampler: false,
            align: None,
        }
    }
}

impl QualifiedType {
    pub fn in_space(self, space: Space) -> Self {
        Self { space: Some(space), ..self }
    }

    /// Returns the type of a member or element, which inherits this type's qualifiers.
    pub fn qualify_part(self, part: Self) -> Self {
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

/// A pointer, array or pipe type.
struct Derived {
    of: QualifiedType,
    length: Option<u64>,
    depth: u32,
}

/// A struct or union, or the captures of a block.
pub struct RecordType {
    pub name: SymbolId,
    pub is_union: bool,
    pub fields: Vec<RecordField>,
    /// For each member's name, the index of the field that is the member or anonymously contains
    /// it.
    pub members: FxHashMap<SymbolId, usize>,
    /// The size in bytes, or `None` until the record is defined.
    pub size: Option<u64>,
    pub align: u32,
    pub depth: u32,
    /// The block whose captures the record holds.
    pub block: Option<FunctionId>,
    /// A variable in local memory that the block uses, if there is one.
    pub local_variable: Option<SymbolId>,
}

#[derive(Clone, Copy)]
pub struct RecordField {
    pub name: SymbolId,
    pub ty: QualifiedType,
    pub offset: u64,
}

pub struct CSignature {
    pub result: CType,
    pub params: Vec<ParameterDecl>,
}

#[derive(Clone, Copy)]
pub struct ParameterDecl {
    pub name: SymbolId,
    pub span: SourceSpan,
    pub ty: QualifiedType,
    /// The name of the parameter's type or pointee as spelled in the source, if it was given by
    /// name.
    pub spelling: Option<[SymbolId; 2]>,
    pub is_restrict: bool,
}

#[derive(Default)]
pub struct TypeTable {
    derived: Vec<Derived>,
    derived_ids: FxHashMap<(QualifiedType, Option<u64>), DerivedId>,
    pub records: Vec<RecordType>,
    pub signatures: Vec<CSignature>,
}

impl TypeTable {
    fn derive(&mut self, of: QualifiedType, length: Option<u64>) -> DerivedId {
        let depth = self.depth(of.ty) + 1;
        *self.derived_ids.entry((of, length)).or_insert_with(|| {
            self.derived.push(Derived { of, length, depth });
            DerivedId(self.derived.len() as u32 - 1)
        })
    }

    pub fn pointer_to(&mut self, pointee: QualifiedType) -> CType {
        CType::Pointer(self.derive(pointee, None))
    }

    pub fn array_of(&mut self, element: QualifiedType, length: Option<u64>) -> QualifiedType {
        let bare = QualifiedType { align: element.align, ..element.ty.into() };
        QualifiedType { ty: CType::Array(self.derive(bare, length)), align: None, ..element }
    }

    pub fn pipe_of(&mut self, packet: QualifiedType) -> CType {
        let bare = QualifiedType { align: packet.align, ..packet.ty.into() };
        CType::Pipe(self.derive(bare, None), PipeAccess::ReadOnly)
    }

    /// Returns the type of a pipe's packets.
    pub fn packet(&self, ty: CType) -> Option<QualifiedType> {
        match ty {
            CType::Pipe(id, _) => Some(self.derived[id.0 as usize].of),
            _ => None,
        }
    }

    pub fn pointee(&self, ty: CType) -> Option<QualifiedType> {
        match ty {
            CType::Pointer(id) => Some(self.derived[id.0 as usize].of),
            _ => None,
        }
    }

    /// Returns an array type's element type, and its length if that is known.
    pub fn array(&self, ty: CType) -> Option<(QualifiedType, Option<u64>)> {
        match ty {
            CType::Array(id) => {
                Some((self.derived[id.0 as usize].of, self.derived[id.0 as usize].length))
            }
            _ => None,
        }
    }

    pub fn new_record(&mut self, name: SymbolId, is_union: bool) -> RecordId {
        self.records.push(RecordType {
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
    pub fn block(&self, ty: CType) -> Option<FunctionId> {
        match ty {
            CType::Record(id) => self[id].block,
            _ => None,
        }
    }

    /// Returns the indices of the fields that lead to a member, through any anonymous ones.
    pub fn member_path(&self, record: RecordId, name: SymbolId) -> Option<Vec<usize>> {
        let index = *self[record].members.get(&name)?;
        match self[record].fields[index] {
            RecordField {
                name: SymbolId::NONE,
                ty: QualifiedType { ty: CType::Record(inner), .. },
                ..
            } => Some([vec![index], self.member_path(inner, name)?].concat()),
            _ => Some(vec![index]),
        }
    }

    /// Returns how deeply other types nest in this one.
    pub fn depth(&self, ty: CType) -> u32 {
        match ty {
            CType::Pointer(id) | CType::Array(id) => self.derived[id.0 as usize].depth,
            CType::Record(id) => self[id].depth,
            _ => 0,
        }
    }

    /// Returns the size in bytes, or `None` for an incomplete type.
    pub fn size(&self, ty: CType) -> Option<u64> {
        match ty {
            CType::Numbers(element, lanes) => {
                Some(u64::from(element.bytes() * u32::from(lanes).next_power_of_two()))
            }
            CType::Int128 { .. } => Some(16),
            CType::Pointer(_) | CType::Pipe(..) => Some(8),
            CType::Image(_) => Some(self.lane(ty, ty.lanes() - 1).1 + 4),
            CType::Record(id) => self[id].size,
            _ => self
                .array(ty)
                .and_then(|(element, length)| Some(self.size(element.ty)?.saturating_mul(length?))),
        }
    }

    pub fn align(&self, ty: impl Into<QualifiedType>) -> u32 {
        match ty.into() {
            QualifiedType { align: Some(power), .. } => 1 << power,
            QualifiedType { ty: CType::Record(id), .. } => self[id].align,
            QualifiedType { ty, .. } if let Some((element, _)) = self.array(ty) => {
                self.align(element)
            }
            QualifiedType { ty, .. } => self.size(ty).unwrap_or(1) as u32,
        }
    }

    /// Returns the IR type of each lane of a value. For an aggregate, it is the type of a pointer
    /// to a copy.
    pub fn lane_type(&self, ty: CType) -> ir::Type {
        match ty {
            CType::Numbers(element, _) => element.ty(),
            CType::Int128 { .. } => ir::Type::I64,
            CType::Pipe(..) => ir::Type::Ptr(Space::Global),
            _ => ir::Type::Ptr(
                self.pointee(ty).and_then(|pointee| pointee.space).unwrap_or(Space::Private),
            ),
        }
    }

    /// Returns the IR type of one lane of a value, and its offset in memory. Only an image has
    /// lanes of different types.
    pub fn lane(&self, ty: CType, index: usize) -> (ir::Type, u64) {
        if let CType::Image(_) = ty {
            let before = image::VALUE_TYPES[..index].iter().map(|ty| u64::from(ty.bytes()));
            return (image::VALUE_TYPES[index], before.sum());
        }
        let lane_type = self.lane_type(ty);
        (lane_type, index as u64 * u64::from(lane_type.bytes()))
    }

    pub fn builtin_type(&self, ty: CType) -> BuiltinType {
        match (ty, self.pointee(ty)) {
            (CType::Numbers(element, lanes), _) => BuiltinType::Numbers(element, lanes),
            (_, Some(QualifiedType { ty, space: Some(space), is_const, .. })) => {
                BuiltinType::Pointer { space, to: ty.numbers(), is_const }
            }
            (CType::Image(ty), _) => BuiltinType::Image(ty),
            (CType::Pipe(_, access), _) if let Some(packet) = self.packet(ty) => {
                let bytes = self.size(packet.ty).unwrap_or(0) as u32;
                BuiltinType::Pipe(PipeOperand::new(access, bytes, self.align(packet)))
            }
            _ => BuiltinType::Other,
        }
    }

    pub fn have_same_parameters(&self, a: SignatureId, b: SignatureId) -> bool {
        let types = |id: SignatureId| self[id].params.iter().map(|param| param.ty.ty);
        types(a).eq(types(b))
    }

    /// Spells the type as C does.
    pub fn name(&self, cx: &FrontContext, ty: impl Into<QualifiedType>) -> String {
        self.name_around(cx, ty.into(), String::new())
    }

    /// Spells a parameter's type with the name that its declaration used.
    pub fn name_as_declared(&self, cx: &FrontContext, param: &ParameterDecl) -> String {
        let spelled = param
            .spelling
            .map(|[tag, name]| format!("{} {}", cx.name(tag), cx.name(name)).trim().to_owned());
        let name = match (spelled, self.pointee(param.ty.ty)) {
            (Some(spelled), Some(pointee)) => format!("{}{spelled} *", pointee.qualifiers()),
            (Some(spelled), None) if let CType::Image(ty) = param.ty.ty => {
                format!("{} {spelled}", ty.access.name())
            }
            (Some(spelled), None) if let CType::Pipe(_, access) = param.ty.ty => {
                format!("{} pipe {spelled}", access.name())
            }
            (Some(spelled), None) => spelled,
            (None, _) => self.name(cx, param.ty.ty),
        };
        if param.is_restrict && name.ends_with('*') { name + "restrict" } else { name }
    }

    fn name_around(&self, cx: &FrontContext, qualified: QualifiedType, inner: String) -> String {
        let qualifiers = qualified.qualifiers();
        let base = match qualified.ty {
            CType::Pointer(id) => {
                return self.name_around(
                    cx,
                    self.derived[id.0 as usize].of,
                    format!("*{qualifiers}{inner}"),
                );
            }
            CType::Array(id) => {
                let Derived { of, length, .. } = self.derived[id.0 as usize];
                let inner = if inner.starts_with('*') { format!("({inner})") } else { inner };
                let length = length.map_or(String::new(), |length| length.to_string());
                return self.name_around(
                    cx,
                    qualified.qualify_part(of),
                    format!("{inner}[{length}]"),
                );
            }
            CType::Void => "void".into(),
            CType::Numbers(element, 1) => element.name().into(),
            CType::Numbers(element, lanes) => format!("{}{lanes}", element.name()),
            CType::Int128 { is_signed: true } => "long long".into(),
            CType::Int128 { is_signed: false } => "unsigned long long".into(),
            CType::Image(ty) => super::images::type_name(ty),
            CType::Pipe(id, access) => {
                format!("{} pipe {}", access.name(), self.name(cx, self.derived[id.0 as usize].of))
            }
            CType::Function(_) => "function".into(),
            CType::Record(id) if self[id].block.is_none() => {
                format!(
                    "{} {}",
                    if self[id].is_union { "union" } else { "struct" },
                    cx.name(self[id].name)
                )
            }
            CType::Record(_) | CType::Block(_) => "block".into(),
        };
        format!("{qualifiers}{} {inner}", base.trim_end()).trim_end().to_owned()
    }
}

impl std::ops::Index<RecordId> for TypeTable {
    type Output = RecordType;

    fn index(&self, id: RecordId) -> &RecordType {
        &self.records[id.0 as usize]
    }
}

impl std::ops::IndexMut<RecordId> for TypeTable {
    fn index_mut(&mut self, id: RecordId) -> &mut RecordType {
        &mut self.records[id.0 as usize]
    }
}

impl std::ops::Index<SignatureId> for TypeTable {
    type Output = CSignature;

    fn index(&self, id: SignatureId) -> &CSignature {
        &self.signatures[id.0 as usize]
    }
}
