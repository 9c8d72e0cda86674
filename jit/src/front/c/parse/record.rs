//! Parses structs, unions and enums.

use rustc_hash::FxHashMap;

use super::attribute::Attributes;
use super::scope::{NameKind, Namespace};
use super::{CParser, NestingKind};
use crate::builtins::CScalar;
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::{CType, QualifiedType, RecordField, RecordId};
use crate::ir::Space;

struct Member {
    name: Token,
    ty: QualifiedType,
    attributes: Attributes,
}

impl CParser<'_> {
    /// Parses the keyword, any attributes and any tag. Returns the tag with its existing
    /// declaration, if it has one.
    fn tag(&mut self, attributes: &mut Attributes) -> Result<(Token, Option<NameKind>)> {
        let keyword = self.advance();
        self.attributes(attributes)?;
        if self.is(TokenKind::OpenBrace) {
            return Ok((Token { symbol: SymbolId::NONE, ..keyword }, None));
        }
        let name = self.expect(TokenKind::Identifier)?;
        let meaning = if self.is(TokenKind::OpenBrace) || self.is(TokenKind::Semicolon) {
            self.scopes.innermost(name.symbol, Namespace::Tags)
        } else {
            let visible = self.scopes.tag(name.symbol);
            matches!(visible, NameKind::Tag(_)).then_some(visible)
        };
        Ok((name, meaning))
    }

    pub(super) fn record(&mut self) -> Result<CType> {
        let is_union = self.is(TokenKind::Keyword(Keyword::Union));
        let mut attributes = Attributes::default();
        let (name, meaning) = self.tag(&mut attributes)?;
        let id = match meaning {
            Some(NameKind::Tag(CType::Record(id)))
                if self.program.types[id].is_union == is_union =>
            {
                id
            }
            Some(_) => return self.fail_at(name, "{} is the tag of another kind of type"),
            None => self.program.types.new_record(name.symbol, is_union),
        };
        if meaning.is_none() {
            self.scopes.bind(name.symbol, Namespace::Tags, NameKind::Tag(CType::Record(id)));
        }
        if self.is(TokenKind::OpenBrace) {
            self.apply_pragmas();
            let pack = self.pack;
            let members =
                self.enclosed(TokenKind::OpenBrace, NestingKind::Declarations, Self::members)?;
            self.attributes(&mut attributes)?;
            if self.program.types[id].size.is_some() {
                return self.fail_at(name, "{} is already defined");
            }
            self.lay_out(id, &members, attributes, pack)?;
            self.check_limits(CType::Record(id), name.span())?;
        }
        Ok(CType::Record(id))
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        while !self.is(TokenKind::CloseBrace) {
            if self.eat(TokenKind::Semicolon) {
                continue;
            }
            if self.static_assertion()? {
                continue;
            }
            let first = self.peek();
            let records = self.program.types.records.len();
            let specifiers = self.specifiers()?;
            if self.eat(TokenKind::Semicolon) {
                // An anonymous struct or union is a member, though it has no declarator.
                if let CType::Record(id) = specifiers.ty.ty
                    && id.0 as usize >= records
                    && self.program.types[id].name == SymbolId::NONE
                {
                    let name = Token { symbol: SymbolId::NONE, ..first };
                    members.push(Member {
                        name,
                        ty: specifiers.ty,
                        attributes: specifiers.attributes,
                    });
                }
                continue;
            }
            loop {
                let declarator = self.named_declarator(&specifiers)?;
                if self.is(TokenKind::Colon) {
                    return self.fail(self.peek().span(), "OpenCL C has no bit-fields");
                }
                if declarator.ty.space.is_some_and(|space| space != Space::Private) {
                    return self.fail_at(
                        declarator.name,
                        "the member {} cannot have an address space of its own",
                    );
                }
                members.push(Member {
                    name: declarator.name,
                    ty: declarator.ty,
                    attributes: declarator.attributes,
                });
                if !self.eat(TokenKind::Comma) {
                    break;
                }
            }
            if !self.is(TokenKind::CloseBrace) {
                self.expect(TokenKind::Semicolon)?;
            }
        }
        Ok(members)
    }

    /// Assigns the members' offsets, and completes the record's type.
    fn lay_out(
        &mut self,
        id: RecordId,
        members: &[Member],
        whole: Attributes,
        pack: Option<u32>,
    ) -> Result<()> {
        let mut end = 0u64;
        let mut fields = Vec::new();
        let mut names = FxHashMap::default();
        for (index, &Member { name, ty, attributes }) in members.iter().enumerate() {
            let own: Vec<SymbolId> = match ty.ty {
                CType::Record(inner) if name.symbol == SymbolId::NONE => {
                    self.program.types[inner].members.keys().copied().collect()
                }
                _ => vec![name.symbol],
            };
            for symbol in own {
                let earlier = names.insert(symbol, index);
                if earlier.is_some() {
                    return self.fail(
                        name.span(),
                        format!("there is already a member named `{}`", self.cx.name(symbol)),
                    );
                }
            }
            let is_flexible = index + 1 == members.len()
                && matches!(self.program.types.array(ty.ty), Some((_, None)));
            let size = if is_flexible { 0 } else { self.size_of(ty.ty, name.span())? };
            let types = &mut self.program.types;
            let natural = if whole.is_packed || attributes.is_packed { 1 } else { types.align(ty) };
            let align = natural.max(attributes.align.unwrap_or(1)).min(pack.unwrap_or(u32::MAX));
            let depth = types.depth(ty.ty) + 1;
            let record = &mut types[id];
            let offset = if record.is_union { 0 } else { end.next_multiple_of(align.into()) };
            end = end.max(offset + size).min(1 << 62);
            fields.push(RecordField { name: name.symbol, ty, offset });
            record.align = record.align.max(align);
            record.depth = record.depth.max(depth);
        }
        let record = &mut self.program.types[id];
        record.fields = fields;
        record.members = names;
        record.align = record.align.max(whole.align.unwrap_or(1));
        record.size = Some(end.next_multiple_of(record.align.into()));
        Ok(())
    }

    pub(super) fn size_of(&mut self, ty: CType, span: SourceSpan) -> Result<u64> {
        if ty.is_only_for_parameters() {
            return self.fail_with_type(
                span,
                "{} can only be the type of a function's parameter",
                ty,
            );
        }
        self.size_of_variable(ty, span)
    }

    /// Like [`Self::size_of`], for a variable that may be a parameter, and so an image or a pipe.
    pub(super) fn size_of_variable(&mut self, ty: CType, span: SourceSpan) -> Result<u64> {
        match self.program.types.size(ty) {
            Some(size) => Ok(size),
            None => self.fail_with_type(span, "the size of {} is not known", ty),
        }
    }

    pub(super) fn enumeration(&mut self) -> Result<CType> {
        let mut attributes = Attributes::default();
        let (name, meaning) = self.tag(&mut attributes)?;
        match meaning {
            Some(NameKind::Tag(CType::Record(_))) => {
                return self.fail_at(name, "{} is the tag of another kind of type");
            }
            Some(NameKind::Tag(ty)) if !self.is(TokenKind::OpenBrace) => return Ok(ty),
            Some(_) if name.symbol != SymbolId::NONE => {
                return self.fail_at(name, "{} is already defined");
            }
            _ if !self.is(TokenKind::OpenBrace) => return Ok(CType::scalar(CScalar::Uint)),
            _ => {}
        }
        let (least, greatest) =
            self.enclosed(TokenKind::OpenBrace, NestingKind::Declarations, Self::enumerators)?;
        self.attributes(&mut attributes)?;
        let sizes = [1, 2, 4, 8].into_iter().filter(|&bytes| bytes >= 4 || attributes.is_packed);
        let holding = sizes
            .map(|bytes| CScalar::integer(bytes, least < 0))
            .find(|&ty| can_hold(ty, least) && can_hold(ty, greatest));
        let ty = CType::scalar(holding.unwrap_or(CScalar::Long));
        self.scopes.bind(name.symbol, Namespace::Tags, NameKind::Tag(ty));
        Ok(ty)
    }

    /// Parses and declares the enumerators. Returns the least and the greatest of their values and
    /// zero.
    fn enumerators(&mut self) -> Result<(i128, i128)> {
        let mut least = 0;
        let mut greatest = 0;
        let mut next = 0;
        loop {
            let name = self.expect(TokenKind::Identifier)?;
            self.attributes(&mut Attributes::default())?;
            let value = if self.eat(TokenKind::Assign) { self.integer_constant()? } else { next };
            let types = [CScalar::Int, CScalar::Uint, CScalar::Long, CScalar::Ulong];
            let Some(ty) = types.into_iter().find(|&ty| can_hold(ty, value)) else {
                return self.fail_at(name, "the value of {} does not fit in 64 bits");
            };
            self.declare(name, NameKind::Enumerator(value as u64, ty))?;
            least = least.min(value);
            greatest = greatest.max(value);
            next = value + 1;
            let has_comma = self.eat(TokenKind::Comma);
            if !has_comma || self.is(TokenKind::CloseBrace) {
                return Ok((least, greatest));
            }
        }
    }
}

fn can_hold(ty: CScalar, value: i128) -> bool {
    (ty.range().0..=ty.range().1).contains(&value)
}
