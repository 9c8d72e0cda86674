//! Parses declaration specifiers: the base type, the qualifiers and the other keywords.

use super::CudaParser;
use super::attribute::Attributes;
use super::entity::{DeclarationFlags, Entity};
use super::operand::{Category, Operand};
use super::skip::is_type_word;
use super::types::{Arithmetic, Type, TypeKind};
use crate::front::c::context::Result;
use crate::front::c::token::{Keyword, TokenKind};

#[derive(Clone, Copy)]
pub struct Specifiers {
    pub ty: Type,
    pub flags: DeclarationFlags,
    pub attributes: Attributes,
}

/// The words of a type seen so far.
#[derive(Default)]
struct TypeWords {
    base: Option<Type>,
    is_signed: Option<bool>,
    is_short: bool,
    longs: u32,
}

impl TypeWords {
    fn has_modifiers(&self) -> bool {
        self.is_signed.is_some() || self.is_short || self.longs > 0
    }

    fn combine(&self) -> Option<Type> {
        use Arithmetic::*;
        if !self.has_modifiers() {
            return self.base;
        }
        let base = self.base.map_or(Some(Int), Type::arithmetic)?;
        let [signed, unsigned] = match (base, self.is_short, self.longs) {
            (Char, false, 0) => [SignedChar, UnsignedChar],
            (Int, true, 0) => [Short, UnsignedShort],
            (Int, false, 0) => [Int, Unsigned],
            (Int, false, 1) => [Long, UnsignedLong],
            (Int, false, 2) => [LongLong, UnsignedLongLong],
            (Int128, false, 0) => [Int128, UnsignedInt128],
            (Double, false, 1) if self.is_signed.is_none() => [LongDouble; 2],
            _ => return None,
        };
        Some(Type::number(if self.is_signed == Some(false) { unsigned } else { signed }))
    }
}

/// Returns the type that a keyword names by itself.
fn named_type(keyword: Keyword) -> Option<Type> {
    Some(Type::number(match keyword {
        Keyword::Void => return Some(Type::VOID),
        Keyword::Auto => return Some(TypeKind::Auto.into()),
        Keyword::Bool => Arithmetic::Bool,
        Keyword::Char => Arithmetic::Char,
        Keyword::Int => Arithmetic::Int,
        Keyword::Int128 => Arithmetic::Int128,
        Keyword::Half => Arithmetic::Half,
        Keyword::Float => Arithmetic::Float,
        Keyword::Double => Arithmetic::Double,
        _ => return None,
    }))
}

impl CudaParser<'_> {
    /// Returns the index after the type's first word or name, if a type starts here.
    pub(super) fn peek_type(&mut self) -> Result<Option<usize>> {
        use Keyword::*;
        match self.peek().kind {
            TokenKind::Keyword(
                Const | Volatile | Class | Struct | Union | Enum | Typename | Typeof,
            ) => Ok(Some(self.c.at + 1)),
            TokenKind::Keyword(keyword) if is_type_word(keyword) => Ok(Some(self.c.at + 1)),
            TokenKind::Identifier if self.text(self.peek().symbol) == b"__underlying_type" => {
                Ok(Some(self.after(self.c.at + 1)))
            }
            _ => Ok(self.peek_type_name()?.map(|(_, end)| end)),
        }
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        self.specifiers_until(None)
    }

    /// Parses specifiers. If the index knows their `end`, they may lack a type, as a constructor's
    /// do.
    pub(super) fn specifiers_until(&mut self, end: Option<usize>) -> Result<Specifiers> {
        let span = self.peek().span();
        let mut flags = DeclarationFlags::default();
        let mut attributes = Attributes::default();
        let mut qualifiers = Type::VOID;
        let mut words = TypeWords::default();
        loop {
            self.qualifiers(&mut qualifiers, &mut attributes)?;
            match self.peek().kind {
                _ if end == Some(self.c.at) => break,
                TokenKind::Keyword(keyword) if flags.add(keyword) => {}
                TokenKind::String if flags.is_extern => {}
                TokenKind::Keyword(Keyword::Signed) => words.is_signed = Some(true),
                TokenKind::Keyword(Keyword::Unsigned) => words.is_signed = Some(false),
                TokenKind::Keyword(Keyword::Short) => words.is_short = true,
                TokenKind::Keyword(Keyword::Long) => words.longs += 1,
                _ if words.base.is_some() => break,
                TokenKind::Keyword(keyword) if let Some(ty) = named_type(keyword) => {
                    words.base = Some(ty);
                }
                _ if words.has_modifiers() => break,
                _ => {
                    words.base = Some(self.base_type()?);
                    continue;
                }
            }
            self.advance();
        }
        let ty = match words.combine() {
            Some(ty) => ty.qualified_like(qualifiers),
            None if words.has_modifiers() => {
                return self.fail(self.c.span_from(span), "invalid combination of type specifiers");
            }
            None => Type::VOID,
        };
        Ok(Specifiers { ty, flags, attributes })
    }

    /// Parses any qualifiers and attributes at the current position.
    pub(super) fn qualifiers(&mut self, ty: &mut Type, attributes: &mut Attributes) -> Result<()> {
        loop {
            self.attributes(attributes)?;
            match self.peek().kind {
                TokenKind::Keyword(Keyword::Const) => ty.is_const = true,
                TokenKind::Keyword(Keyword::Volatile) => ty.is_volatile = true,
                TokenKind::Keyword(Keyword::Restrict) => attributes.is_restrict = true,
                _ => return Ok(()),
            }
            self.advance();
        }
    }

    /// Parses a type that is one word or one name, as before the `(` of `float(x)`.
    pub(super) fn simple_type(&mut self) -> Result<Type> {
        let end = self.c.at + 1;
        match self.peek().kind {
            TokenKind::Keyword(keyword) if is_type_word(keyword) => {
                Ok(self.specifiers_until(Some(end))?.ty)
            }
            _ => self.base_type(),
        }
    }

    fn base_type(&mut self) -> Result<Type> {
        let token = self.peek();
        match token.kind {
            TokenKind::Keyword(Keyword::Class | Keyword::Struct | Keyword::Union) => {
                return self.class_specifier();
            }
            TokenKind::Keyword(Keyword::Enum) => return self.enum_specifier(),
            TokenKind::Keyword(Keyword::Typeof) => {
                self.advance();
                return self.parenthesized(Self::type_or_expression);
            }
            TokenKind::Identifier if self.text(token.symbol) == b"__underlying_type" => {
                self.advance();
                return match self.parenthesized(Self::type_id)? {
                    Type { kind: TypeKind::Enum(id), .. } => {
                        Ok(Type::number(self.entities[id].underlying))
                    }
                    ty if self.types.is_dependent(ty) => Ok(TypeKind::Dependent.into()),
                    ty => self.fail_with_type(token.span(), "{} is not an enum", ty),
                };
            }
            _ => self.eat_keyword(Keyword::Typename),
        };
        if !self.starts_name() {
            return Err(self.c.expected("a type"));
        }
        let name = self.name()?;
        match self.declared(&name)? {
            Entity::Type(ty) => Ok(ty),
            Entity::Template(template)
                if self.is(TokenKind::Identifier) && self.context.body.is_some() =>
            {
                self.deduce_class_from_initializer(template, name.token)
            }
            Entity::Template(_) => self.fail_at(name.token, "the template {} needs its arguments"),
            _ => self.fail_at(name.token, "{} is not a type"),
        }
    }

    /// Parses a type, or an expression of which only the type matters.
    pub(super) fn type_or_expression(&mut self) -> Result<Type> {
        match self.try_type_id()? {
            Some(ty) => Ok(ty),
            None => Ok(self.unevaluated(Self::expression)?.ty),
        }
    }

    /// Parses `decltype(...)`.
    pub(super) fn decltype(&mut self) -> Result<Type> {
        self.advance();
        if self.is(TokenKind::OpenParen) && self.scope().has_placeholders {
            self.skip();
            return Ok(TypeKind::Dependent.into());
        }
        self.parenthesized(|this| {
            if this.eat_keyword(Keyword::Auto) {
                return Ok(TypeKind::DecltypeAuto.into());
            }
            let operand = this.unevaluated(Self::expression)?;
            this.decltype_of(operand)
        })
    }

    /// Returns the `decltype` of the expression that was just parsed.
    pub(super) fn decltype_of(&mut self, operand: Operand) -> Result<Type> {
        if let TypeKind::Overloads(_) = operand.ty.kind {
            let pointer = self.unevaluated(|this| this.value(operand))?;
            return Ok(self.types.pointee(pointer.ty).unwrap_or(pointer.ty));
        }
        let is_name = self.kind_at(self.c.at - 1) == TokenKind::Identifier;
        Ok(match (operand.declared_type, operand.category) {
            (Some(declared), _) if is_name => self.types.get(declared),
            (_, Category::Lvalue) => self.types.reference_to(operand.ty),
            (_, Category::Xvalue) => self.types.rvalue_reference_to(operand.ty),
            _ => operand.ty,
        })
    }
}
