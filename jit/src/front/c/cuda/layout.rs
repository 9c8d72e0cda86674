//! Lays out classes as the Itanium C++ ABI does, which host compilers follow too.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::CudaParser;
use super::attribute::Attributes;
use super::bit_field::BitField;
use super::class::Class;
use super::declarator::{Declarator, Position};
use super::entity::{ClassId, Declaration, Progress, ScopeId};
use super::types::{Length, Type, TypeKind};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, TokenKind};
use crate::front::c::types::RecordField;
use crate::front::stack::with_stack;

const MAX_OBJECT_BYTES: u64 = 1 << 40;

#[derive(Clone, Copy)]
pub struct Field {
    /// The name, unless this is a base or an anonymous struct or union.
    pub name: SymbolId,
    pub ty: Type,
    pub offset: u64,
    pub is_mutable: bool,
    /// The index of the default member initializer, and the scope that it is parsed in.
    pub initializer: Option<(usize, ScopeId)>,
    /// If the member is a bit-field, `ty` and `offset` are those of the unit that holds it.
    pub bit_field: Option<BitField>,
}

/// Which operations on a class need no code but a copy of its bytes.
#[derive(Clone, Copy)]
pub struct Trivial {
    pub construction: bool,
    pub copy: bool,
    pub assignment: bool,
    pub destruction: bool,
}

impl Trivial {
    pub const ALL: Self =
        Self { construction: true, copy: true, assignment: true, destruction: true };

    fn and(self, other: Self) -> Self {
        Self {
            construction: self.construction && other.construction,
            copy: self.copy && other.copy,
            assignment: self.assignment && other.assignment,
            destruction: self.destruction && other.destruction,
        }
    }
}

pub struct Layout {
    /// The bases, and then the data members.
    pub parts: Vec<Field>,
    pub base_count: usize,
    /// The data members by name, with those of anonymous structs and unions.
    pub members: FxHashMap<SymbolId, Field>,
    pub size: u64,
    /// The size without the padding at the end, which a derived class may use.
    pub data_size: u64,
    pub align: u32,
    pub trivial: Trivial,
    /// Whether braces initialise the members, rather than call a constructor.
    pub is_aggregate: bool,
    /// Whether some member, at any depth, may change in a `const` object.
    pub has_mutable: bool,
    /// Whether the class is as C would have it, which keeps derived classes out of its padding.
    is_plain: bool,
}

/// A base or a data member before it has its place.
pub struct Part {
    pub field: Field,
    pub span: SourceSpan,
    pub attributes: Attributes,
}

impl CudaParser<'_> {
    /// Returns the size of a type, and lays out any class that it holds.
    pub(super) fn size_of(&mut self, ty: Type, span: SourceSpan) -> Result<u64> {
        let (element, count) = self.types.elements(ty);
        let size = match element.kind {
            _ if matches!(ty.kind, TypeKind::Array(_, Length::Unknown)) => None,
            TypeKind::Class(class) => Some(self.layout(class, span)?.size),
            _ => {
                let element = self.c_type(element);
                self.c.program.types.size(element)
            }
        };
        match size.map(|size| size.saturating_mul(count)) {
            Some(size @ ..=MAX_OBJECT_BYTES) => Ok(size),
            Some(_) => self.fail(
                span,
                format!("this type exceeds the size limit of {MAX_OBJECT_BYTES} bytes"),
            ),
            None => self.fail_with_type(span, "the size of {} is not known", ty),
        }
    }

    pub(super) fn align_of(&mut self, ty: Type, span: SourceSpan) -> Result<u32> {
        let (element, _) = self.types.elements(ty);
        self.size_of(element, span)?;
        let element = self.c_type(element);
        Ok(self.c.program.types.align(element))
    }

    pub(super) fn trivial(&mut self, ty: Type, span: SourceSpan) -> Result<Trivial> {
        match self.types.elements(ty).0.class() {
            Some(class) => Ok(self.layout(class, span)?.trivial),
            None => Ok(Trivial::ALL),
        }
    }

    /// Returns whether functions take and return a type by address, since its bytes alone are not
    /// a copy of it.
    pub(super) fn is_passed_by_address(&mut self, ty: Type, span: SourceSpan) -> Result<bool> {
        let trivial = self.trivial(ty, span)?;
        Ok(!trivial.copy || !trivial.destruction)
    }

    pub(super) fn layout(&mut self, class: ClassId, span: SourceSpan) -> Result<Rc<Layout>> {
        match &self.entities[class].layout {
            Progress::Done(layout) => return Ok(layout.clone()),
            Progress::Failed => return Err(Reported),
            Progress::Started => {
                return self.fail_with_type(span, "{} is not complete here", Type::of_class(class));
            }
            Progress::Pending => {}
        }
        let scope = self.open_class(class, span)?;
        self.entities[class].layout = Progress::Started;
        let result = self.parts_of(class, scope).and_then(|parts| self.lay_out(class, &parts));
        self.entities[class].layout = self.progress_after(&result);
        let checked = result.and_then(|layout| {
            for at in std::mem::take(&mut self.entities[class].assertions) {
                // A failed assertion is an error even while an overload is only being tried.
                let was_muted = std::mem::take(&mut self.c.cx.is_muted);
                let outcome = self.lenient_static_assertion(at, scope);
                self.c.cx.is_muted = was_muted;
                outcome?;
            }
            Ok(layout)
        });
        if checked.is_err() {
            self.note_class_use(class, span);
        }
        checked
    }

    fn parts_of(&mut self, class: ClassId, scope: ScopeId) -> Result<Vec<Part>> {
        if let Some(at) = self.entities[class].first_virtual {
            let help = "choose the function with a template or a `switch`";
            return self.refuse(self.c.tokens[at].span(), "virtual functions", help);
        }
        let span = self.c.tokens[self.entities[class].members.end].span();
        let mut parts = Vec::new();
        for base in &self.entities[class].bases {
            let field = Field::unnamed(Type::of_class(base.class));
            parts.push(Part { field, span, attributes: Attributes::default() });
        }
        for id in self.entities[class].fields.clone() {
            let declaration = self.entities[id].clone();
            let start = declaration.specifiers.start;
            parts.push(self.parse_at(start, scope, |this| this.data_member(&declaration))?);
        }
        Ok(parts)
    }

    fn data_member(&mut self, declaration: &Declaration) -> Result<Part> {
        let (_, Declarator { name, ty, attributes, .. }) =
            self.indexed_declarator(declaration, Position::Parameter)?;
        let is_mutable = declaration.flags.is_mutable;
        let mut field = Field { name: name.symbol, is_mutable, ..Field::unnamed(ty) };
        if self.eat(TokenKind::Colon) {
            self.bit_field(&mut field, name.span())?;
        }
        field.initializer = match self.peek().kind {
            TokenKind::Assign | TokenKind::OpenBrace => Some((self.c.at, self.context.scope)),
            TokenKind::Semicolon | TokenKind::Comma => None,

            _ => return Err(self.c.expected("`;`")),
        };

        Ok(Part { field, span: name.span(), attributes })
    }

    /// Gives the parts of a class their offsets, and completes the class's record.
    pub(super) fn lay_out(&mut self, id: ClassId, parts: &[Part]) -> Result<Rc<Layout>> {
        let class = &self.entities[id];
        let Class { is_union, attributes: whole, record, .. } = *class;
        let pack = self.pragmas.pack_at(class.members.start).unwrap_or(u32::MAX);
        let mut layout = Layout {
            parts: Vec::new(),
            base_count: class.bases.len(),
            members: FxHashMap::default(),
            size: 0,
            data_size: 0,
            align: whole.align.unwrap_or(1).max(class.least_align),
            trivial: Trivial::ALL,
            is_aggregate: class.captures.is_none(),
            has_mutable: parts.iter().any(|part| part.field.is_mutable),
            is_plain: class.bases.is_empty() && !self.has_private_fields(id),
        };
        // Two objects of the same empty class must not have the same address.
        let mut empty_at_start = Vec::new();
        // The bits that a bit-field has left free in the last byte.
        let mut spare_bits = 0;
        for (index, &Part { mut field, span, attributes }) in parts.iter().enumerate() {
            let is_flexible = index + 1 == parts.len()
                && matches!(field.ty.kind, TypeKind::Array(_, Length::Unknown));
            let size = if is_flexible { 0 } else { self.size_of(field.ty, span)? };
            let natural = if whole.is_packed || attributes.is_packed {
                1
            } else {
                self.align_of(field.ty, span)?
            };
            let align = natural.max(attributes.align.unwrap_or(1)).min(pack);
            if field.bit_field.is_some() {
                if u64::from(align) < size {
                    return self.refuse(
                        span,
                        "bit-fields in packed structs",
                        "use shifts and masks",
                    );
                }
                place_bit_field(&mut layout, &mut field, size, is_union, &mut spare_bits);
                continue;
            }
            spare_bits = 0;
            let mut used = size;
            if let Some(class) = self.types.elements(field.ty).0.class() {
                let inner = self.layout(class, span)?;
                layout.trivial = layout.trivial.and(inner.trivial);
                layout.is_plain &= inner.is_plain;
                layout.has_mutable |= inner.has_mutable;
                if index < layout.base_count {
                    used = inner.data_size;
                }
            }
            if !is_union && (used > 0 || index >= layout.base_count) {
                field.offset = layout.data_size.next_multiple_of(align.into());
            }
            if field.offset == 0 && !is_union {
                let own = self.empty_classes_at_start(field.ty, span)?;
                if own.iter().any(|class| empty_at_start.contains(class)) {
                    field.offset = layout.data_size.max(1).next_multiple_of(align.into());
                } else {
                    empty_at_start.extend(own);
                }
            }
            if used > 0 {
                layout.data_size =
                    layout.data_size.max(field.offset + used).min(MAX_OBJECT_BYTES + 1);
            }
            layout.size = layout.size.max(field.offset + if used > 0 { used } else { size });
            layout.align = layout.align.max(align);
            layout.trivial.construction &= field.initializer.is_none();
            layout.is_plain &= field.initializer.is_none() && !field.ty.is_reference();
            if index >= layout.base_count && self.entities[id].captures.is_none() {
                self.name_members(&mut layout, field, span)?;
            }
            layout.parts.push(field);
        }
        layout.size = layout.size.max(1).next_multiple_of(layout.align.into());
        self.apply_special_members(id, &mut layout)?;
        if layout.is_plain && layout.data_size > 0 {
            layout.data_size = layout.size;
        }
        let c_field = |field: &Field| RecordField {
            name: field.name,
            ty: self.c_type(field.ty).into(),
            offset: field.offset,
        };
        let fields = layout.parts.iter().map(c_field).collect();
        let record = &mut self.c.program.types[record];
        record.fields = fields;
        record.is_union = is_union;
        record.size = Some(layout.size);
        record.align = layout.align;
        Ok(layout.into())
    }

    fn name_members(&mut self, layout: &mut Layout, field: Field, span: SourceSpan) -> Result<()> {
        match field.ty.class() {
            Some(anonymous) if field.name == SymbolId::NONE => {
                for (&name, inner) in &self.layout(anonymous, span)?.members {
                    layout
                        .members
                        .insert(name, Field { offset: field.offset + inner.offset, ..*inner });
                }
            }
            _ if field.name != SymbolId::NONE
                && layout.members.insert(field.name, field).is_some() =>
            {
                let name = self.name_text(field.name);
                return self.fail(span, format!("there is already a member named `{name}`"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the empty classes that have an object at the first byte of a `ty`.
    fn empty_classes_at_start(&mut self, ty: Type, span: SourceSpan) -> Result<Vec<ClassId>> {
        let Some(class) = self.types.elements(ty).0.class() else { return Ok(Vec::new()) };
        self.spend(1)?;
        let layout = self.layout(class, span)?;
        let mut found = Vec::from_iter((layout.data_size == 0).then_some(class));
        for part in layout.parts.iter().filter(|part| part.offset == 0) {
            found.extend(with_stack(|| self.empty_classes_at_start(part.ty, span))?);
        }
        Ok(found)
    }

    /// Returns whether a data member is private or protected. That changes only the layout of
    /// derived classes, since access is not checked.
    fn has_private_fields(&self, class: ClassId) -> bool {
        let Class { head: Some(head), ref members, ref fields, .. } = self.entities[class] else {
            return false;
        };
        let mut is_private = self.kind_at(head) == TokenKind::Keyword(Keyword::Class);
        let mut at = members.start;
        fields.iter().any(|&field| {
            while at < self.entities[field].declarator {
                if self.kind_at(at) == TokenKind::Keyword(Keyword::AccessLabel) {
                    is_private = self.text(self.c.tokens[at].symbol) != b"public";
                }
                at = self.after(at);
            }
            is_private
        })
    }

    /// Notes what the constructors, the destructor and the assignment operators change.
    fn apply_special_members(&mut self, class: ClassId, layout: &mut Layout) -> Result<()> {
        let own = self.special_members(class)?;
        layout.trivial = layout.trivial.and(own.trivial);
        layout.is_aggregate &= !own.has_constructor && !self.entities[class].inherits_constructors;
        layout.is_plain &= layout.is_aggregate && own.trivial.assignment && !own.has_destructor;
        Ok(())
    }

    /// Returns the offset of `base` in `derived`, if it is that class or one of its bases.
    pub(super) fn base_offset(
        &mut self,
        derived: ClassId,
        base: ClassId,
        span: SourceSpan,
    ) -> Result<Option<u64>> {
        let Some(path) = self.path_to_base(derived, base) else { return Ok(None) };
        let mut offset = 0;
        let mut outer = derived;
        for inner in path {
            let layout = self.layout(outer, span)?;
            offset += layout
                .parts
                .iter()
                .find(|part| part.ty.class() == Some(inner))
                .map_or(0, |part| part.offset);
            outer = inner;
        }
        Ok(Some(offset))
    }
}

impl Field {
    pub fn unnamed(ty: Type) -> Self {
        Self {
            name: SymbolId::NONE,
            ty,
            offset: 0,
            is_mutable: false,
            initializer: None,
            bit_field: None,
        }
    }

    /// Returns the type of the values that initialise the member.
    pub fn value_type(self) -> Type {
        self.bit_field.map_or(self.ty, |field| field.ty)
    }
}

/// Puts a bit-field in the first unit of `size` bytes that has room for it.
fn place_bit_field(
    layout: &mut Layout,
    field: &mut Field,
    size: u64,
    is_union: bool,
    spare_bits: &mut u64,
) {
    let bits = field.bit_field.as_mut().expect("it is a bit-field");
    let width = u64::from(bits.width);
    let unit = 8 * size;
    let mut start = if is_union { 0 } else { 8 * layout.data_size - *spare_bits };
    if width == 0 || start % unit + width > unit {
        start = start.next_multiple_of(unit);
    }
    bits.shift = (start % unit) as u32;
    field.offset = start / unit * size;
    let end = start + width;
    layout.data_size = layout.data_size.max(end.div_ceil(8));
    layout.size = layout.size.max(layout.data_size);
    *spare_bits = end.next_multiple_of(8) - end;
    // A bit-field without a name is only padding.
    if field.name != SymbolId::NONE {
        layout.align = layout.align.max(size as u32);
        layout.trivial.construction &= field.initializer.is_none();
        layout.members.insert(field.name, *field);
        layout.parts.push(*field);
    }
}
