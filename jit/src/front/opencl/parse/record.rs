//! Parses structs, unions and enums.

use rustc_hash::FxHashMap;

use super::attribute::Attributes;
use super::scope::{Meaning, Namespace};
use super::{Nest, Parser};
use crate::builtins::Scalar;
use crate::front::opencl::context::Result;
use crate::front::opencl::source::Span;
use crate::front::opencl::symbol::Symbol;
use crate::front::opencl::token::{Keyword, Kind, Token};
use crate::front::opencl::types::{Field, Qualified, RecordId, Ty};
use crate::ir::Space;

struct Member {
    name: Token,
    ty: Qualified,
    attributes: Attributes,
}

impl Parser<'_> {
    /// Parses the keyword, any attributes and any tag. Returns the tag with its existing
    /// declaration, if it has one.
    fn tag(&mut self, attributes: &mut Attributes) -> Result<(Token, Option<Meaning>)> {
        let keyword = self.advance();
        self.attributes(attributes)?;
        if self.is(Kind::OpenBrace) {
            return Ok((Token { symbol: Symbol::NONE, ..keyword }, None));
        }
        let name = self.expect(Kind::Identifier)?;
        let meaning = if self.is(Kind::OpenBrace) || self.is(Kind::Semicolon) {
            self.scopes.innermost(name.symbol, Namespace::Tags)
        } else {
            let visible = self.scopes.tag(name.symbol);
            matches!(visible, Meaning::Tag(_)).then_some(visible)
        };
        Ok((name, meaning))
    }

    pub(super) fn record(&mut self) -> Result<Ty> {
        let is_union = self.is(Kind::Keyword(Keyword::Union));
        let mut attributes = Attributes::default();
        let (name, meaning) = self.tag(&mut attributes)?;
        let id = match meaning {
            Some(Meaning::Tag(Ty::Record(id))) if self.program.types[id].is_union == is_union => id,
            Some(_) => return self.fail_at(name, "{} is the tag of another kind of type"),
            None => self.program.types.new_record(name.symbol, is_union),
        };
        if meaning.is_none() {
            self.scopes.bind(name.symbol, Namespace::Tags, Meaning::Tag(Ty::Record(id)));
        }
        if self.is(Kind::OpenBrace) {
            self.apply_pragmas();
            let pack = self.pack;
            let members = self.enclosed(Kind::OpenBrace, Nest::Declarations, Self::members)?;
            self.attributes(&mut attributes)?;
            if self.program.types[id].size.is_some() {
                return self.fail_at(name, "{} is already defined");
            }
            self.lay_out(id, &members, attributes, pack)?;
            self.check_limits(Ty::Record(id), name.span())?;
        }
        Ok(Ty::Record(id))
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        while !self.is(Kind::CloseBrace) {
            if self.eat(Kind::Semicolon) {
                continue;
            }
            if self.static_assertion()? {
                continue;
            }
            let first = self.peek();
            let records = self.program.types.records.len();
            let specifiers = self.specifiers()?;
            if self.eat(Kind::Semicolon) {
                // An anonymous struct or union is a member, though it has no declarator.
                if let Ty::Record(id) = specifiers.ty.ty
                    && id.0 as usize >= records
                    && self.program.types[id].name == Symbol::NONE
                {
                    let name = Token { symbol: Symbol::NONE, ..first };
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
                if self.is(Kind::Colon) {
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
                if !self.eat(Kind::Comma) {
                    break;
                }
            }
            if !self.is(Kind::CloseBrace) {
                self.expect(Kind::Semicolon)?;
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
            let own: Vec<Symbol> = match ty.ty {
                Ty::Record(inner) if name.symbol == Symbol::NONE => {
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
            fields.push(Field { name: name.symbol, ty, offset });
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

    pub(super) fn size_of(&mut self, ty: Ty, span: Span) -> Result<u64> {
        match self.program.types.size(ty) {
            Some(size) => Ok(size),
            None => self.fail_about(span, "the size of {} is not known", ty),
        }
    }

    pub(super) fn enumeration(&mut self) -> Result<Ty> {
        let mut attributes = Attributes::default();
        let (name, meaning) = self.tag(&mut attributes)?;
        match meaning {
            Some(Meaning::Tag(Ty::Record(_))) => {
                return self.fail_at(name, "{} is the tag of another kind of type");
            }
            Some(Meaning::Tag(ty)) if !self.is(Kind::OpenBrace) => return Ok(ty),
            Some(_) if name.symbol != Symbol::NONE => {
                return self.fail_at(name, "{} is already defined");
            }
            _ if !self.is(Kind::OpenBrace) => return Ok(Ty::scalar(Scalar::Uint)),
            _ => {}
        }
        let (least, greatest) =
            self.enclosed(Kind::OpenBrace, Nest::Declarations, Self::enumerators)?;
        self.attributes(&mut attributes)?;
        let sizes = [1, 2, 4, 8].into_iter().filter(|&bytes| bytes >= 4 || attributes.is_packed);
        let holding = sizes
            .map(|bytes| Scalar::integer(bytes, least < 0))
            .find(|&ty| holds(ty, least) && holds(ty, greatest));
        let ty = Ty::scalar(holding.unwrap_or(Scalar::Long));
        self.scopes.bind(name.symbol, Namespace::Tags, Meaning::Tag(ty));
        Ok(ty)
    }

    /// Parses and declares the enumerators. Returns the least and the greatest of their values and
    /// zero.
    fn enumerators(&mut self) -> Result<(i128, i128)> {
        let mut least = 0;
        let mut greatest = 0;
        let mut next = 0;
        loop {
            let name = self.expect(Kind::Identifier)?;
            self.attributes(&mut Attributes::default())?;
            let value = if self.eat(Kind::Assign) { self.integer_constant()? } else { next };
            let ty =
                [Scalar::Int, Scalar::Uint, Scalar::Long].into_iter().find(|&ty| holds(ty, value));
            self.declare(name, Meaning::Enumerator(value as u64, ty.unwrap_or(Scalar::Ulong)))?;
            least = least.min(value);
            greatest = greatest.max(value);
            next = value + 1;
            let has_comma = self.eat(Kind::Comma);
            if !has_comma || self.is(Kind::CloseBrace) {
                return Ok((least, greatest));
            }
        }
    }
}

fn holds(ty: Scalar, value: i128) -> bool {
    (ty.range().0..=ty.range().1).contains(&value)
}
