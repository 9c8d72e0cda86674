//! Parses literals, names and the other expressions that have no operator.

use super::CudaParser;
use super::entity::{ClassId, Entity, Variable};
use super::name::Name;
use super::operand::{Category, Operand};
use super::skip::{is_opener, is_type_word};
use super::types::{Arithmetic, Length, Type, TypeKind};
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprKind, FunctionId, VariableDecl};
use crate::front::c::context::Result;
use crate::front::c::literal::{self, NumberLiteral};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::CType;

impl CudaParser<'_> {
    pub(super) fn primary(&mut self) -> Result<Operand> {
        use Keyword::*;
        let token = self.peek();
        let span = token.span();
        let (bits, ty) = match token.kind {
            TokenKind::Number => return self.number(),
            TokenKind::Character => return self.character(),
            TokenKind::String => {
                let bytes = self.string_bytes()?;
                return Ok(self.string_literal(bytes, span));
            }
            TokenKind::OpenParen if let Some(ellipsis) = self.fold_ellipsis() => {
                return self.fold_expression(ellipsis);
            }
            TokenKind::OpenParen if self.ahead(1) == TokenKind::OpenBrace => {
                return self.parenthesized(Self::statement_expression);
            }
            TokenKind::OpenParen => return self.parenthesized(Self::expression),
            TokenKind::OpenBracket => return self.lambda(),
            TokenKind::Keyword(True) => (1, Type::BOOL),
            TokenKind::Keyword(False) => (0, Type::BOOL),
            TokenKind::Keyword(Nullptr) => (0, TypeKind::Null.into()),
            TokenKind::Keyword(GnuNull) => {
                self.advance();
                let zero = self.constant(0, Type::LONG, span);
                self.literal_zeros.insert(zero.expr);
                return Ok(zero);
            }
            TokenKind::Keyword(Noexcept) => {
                self.advance();
                self.parenthesized(|this| this.unevaluated(Self::expression))?;
                return Ok(self.constant(1, Type::BOOL, span));
            }
            TokenKind::Keyword(This) => {
                self.advance();
                let object = self.this_object(span)?;
                return Ok(Operand::of_value(
                    self.address(object)?,
                    self.types.pointer_to(object.ty),
                ));
            }
            TokenKind::Keyword(
                keyword @ (StaticCast | ReinterpretCast | ConstCast | DynamicCast),
            ) => {
                return self.named_cast(keyword);
            }
            TokenKind::Keyword(Throw) => return self.refuse_exceptions(),
            TokenKind::Keyword(New | Delete) => return self.refuse_allocation(),
            TokenKind::ColonColon if matches!(self.ahead(1), TokenKind::Keyword(New | Delete)) => {
                return self.refuse_allocation();
            }
            TokenKind::Keyword(Typeid) => {
                return self.refuse(span, "run-time types", "use a template");
            }
            TokenKind::Keyword(keyword)
                if is_type_word(keyword) || matches!(keyword, Typename | Typeof) =>
            {
                let ty = self.simple_type()?;
                return self.functional_cast(ty, span);
            }
            _ if self.starts_name() => return self.named(),
            _ => return Err(self.c.expected("an expression")),
        };
        self.advance();
        Ok(self.constant(bits, ty, span))
    }

    #[cold]
    pub(super) fn refuse_exceptions<T>(&mut self) -> Result<T> {
        self.refuse(self.peek().span(), "exceptions", "return a status, or use `assert`")
    }

    #[cold]
    fn refuse_allocation<T>(&mut self) -> Result<T> {
        let help = "use an array, or pass a buffer from the host";
        self.refuse_in_any_case(self.peek().span(), "`new` and `delete`", help)
    }

    fn number(&mut self) -> Result<Operand> {
        let token = self.advance();
        let span = token.span();
        // `long long` is as wide as `long` here, and twice as wide in OpenCL C.
        let mut text = self.text(token.symbol).to_vec();
        text.retain(|&byte| byte != b'\'');
        let doubled = text.windows(2).position(|pair| pair.eq_ignore_ascii_case(b"ll"));
        if let Some(at) = doubled {
            text.remove(at);
        }
        let (bits, ty) = match literal::number(&text, CScalar::Double) {
            Ok(NumberLiteral::Float(value, scalar)) => {
                (scalar.encode(value).into(), Arithmetic::of_scalar(scalar))
            }
            Ok(NumberLiteral::Integer(bits, CType::Numbers(scalar, _))) => {
                match (doubled, scalar) {
                    (Some(_), CScalar::Long) => (bits, Arithmetic::LongLong),
                    (Some(_), _) => (bits, Arithmetic::UnsignedLongLong),
                    (None, _) => (bits, Arithmetic::of_scalar(scalar)),
                }
            }
            Ok(NumberLiteral::Integer(bits, _)) if bits <= u64::MAX.into() => {
                (bits, Arithmetic::UnsignedLongLong)
            }
            Ok(NumberLiteral::Integer(..)) => {
                return self.fail_at(token, "{} does not fit in 64 bits");
            }
            Err(_) if text.contains(&b'_') => {
                return self.fail_at(token, "{} is a user-defined literal, which device code does not support; call a function instead");
            }
            Err(message) => return self.fail(span, message),
        };
        let literal = self.constant(bits, Type::number(ty), span);
        if bits == 0 && !ty.is_float() {
            self.literal_zeros.insert(literal.expr);
        }
        Ok(literal)
    }

    fn character(&mut self) -> Result<Operand> {
        self.require_plain_literal()?;
        let token = self.advance();
        self.c.cx.require_decoded(token)?;
        let value = literal::character(self.text(token.symbol))
            .or_else(|message| self.fail(token.span(), message))?;
        let ty = if i8::try_from(value).is_ok() { Arithmetic::Char } else { Arithmetic::Int };
        Ok(self.constant(value.cast_unsigned().into(), Type::number(ty), token.span()))
    }

    fn require_plain_literal(&mut self) -> Result<()> {
        match self.text(self.peek().symbol) {
            [b'"' | b'\'' | b'R', ..] | [b'u', b'8', ..] => Ok(()),
            _ => {
                self.refuse(self.peek().span(), "wide literals", "write a plain one, with escapes")
            }
        }
    }

    /// Parses one string literal, or several adjacent ones.
    pub(super) fn string_bytes(&mut self) -> Result<Vec<u8>> {
        let start = self.c.at;
        while self.is(TokenKind::String) {
            self.require_plain_literal()?;
            self.advance();
        }
        self.c.at = start;
        self.c.string_bytes()
    }

    pub(super) fn string_literal(&mut self, bytes: Vec<u8>, span: SourceSpan) -> Operand {
        let length = Length::Known(bytes.len() as u64 + 1);
        let ty = self.types.array_of(Type::number(Arithmetic::Char).with_const(), length);
        Operand::new(self.c.string_literal(bytes, span), ty, Category::Lvalue)
    }

    pub(super) fn is_string_literal(&self, operand: Operand) -> bool {
        matches!(self.c.program[operand.expr].kind, ExprKind::Variable(id)
            if operand.ty.is_array() && self.c.program[id].name == SymbolId::NONE && self.c.program[id].data.is_some())
    }

    /// Returns the bytes of a string literal, with the zero at their end.
    pub(super) fn string_of(&self, operand: Operand) -> Option<Vec<u8>> {
        let id = self.root_variable(operand.expr).filter(|_| self.is_string_literal(operand))?;
        Some(self.c.program[id].data.as_ref()?.bytes.clone())
    }

    /// Parses an expression that starts with a name.
    fn named(&mut self) -> Result<Operand> {
        let start = self.peek().span();
        let name = self.name()?;
        if let Some(builtin) = self.builtin(&name)? {
            return Ok(builtin);
        }
        match name.entity {
            Some(Entity::Type(ty)) => self.functional_cast(ty, start),
            Some(Entity::Template(template)) if is_opener(self.peek().kind) => {
                let ty = self.deduce_class(template, self.c.at, name.token)?;
                self.functional_cast(ty, start)
            }
            None if self.is(TokenKind::OpenParen)
                && (name.qualifier.is_none() || name.token.symbol == self.special.assign) =>
            {
                Ok(self.overloads_of(&name, None))
            }
            _ => self.name_operand(&name),
        }
    }

    /// Returns the expression for a name that is no type.
    pub(super) fn name_operand(&mut self, name: &Name) -> Result<Operand> {
        let token = name.token;
        let span = token.span();
        match self.declared(name)? {
            Entity::Functions(_) => Ok(self.overloads_of(name, None)),
            Entity::Constant(bits, ty) => Ok(self.constant(bits, ty, span)),
            Entity::Variable(variable) => self.named_variable(variable, token),
            Entity::UnionMember(variable) => {
                let object = self.named_variable(variable, token)?;
                self.field(object, variable.ty.class().expect("it is a union"), token)
            }
            Entity::Field(class) => {
                let object = if self.context.is_unevaluated && !self.is_this_of(class) {
                    let reference = self.types.reference_to(Type::of_class(class));
                    self.unknown_value(reference, span)
                } else {
                    self.this_object(span)?
                };
                self.field(object, class, token)
            }
            Entity::HostVariable(ty) if self.context.is_unevaluated => {
                let reference = self.types.reference_to(ty);
                Ok(Operand {
                    declared_type: Some(self.types.id_of(ty)),
                    ..self.unknown_value(reference, span)
                })
            }
            Entity::HostVariable(_) => {
                let message = format!(
                    "`{}` is a host variable, so device code cannot use it",
                    self.name_text(token.symbol)
                );
                self.fail_with_help(
                    span,
                    message,
                    "declare it `__device__` or `constexpr`, or pass it as an argument",
                )
            }
            Entity::Template(_) => self.fail_at(token, "the template {} needs its arguments"),
            _ => self.fail_at(token, "expected an expression, found {}"),
        }
    }

    fn is_this_of(&mut self, class: ClassId) -> bool {
        let own = self.context.this.and_then(|this| self.types.pointee(this.ty)?.class());
        own.is_some_and(|own| self.path_to_base(own, class).is_some())
    }

    pub(super) fn named_variable(&mut self, variable: Variable, name: Token) -> Result<Operand> {
        let VariableDecl { owner, constant, .. } = self.c.program[variable.id];
        let is_own = owner == self.context.body.as_ref().map(|body| body.id);
        if owner.is_some() && !is_own && !self.context.is_unevaluated {
            return match constant {
                Some(bits) => Ok(self.constant(bits, variable.ty, name.span())),
                None => self
                    .fail_at(name, "{} is a variable of another function; capture it, or pass it"),
            };
        }
        let is_parameter = |owner: FunctionId| {
            !variable.ty.is_reference() && self.c.program[owner].params.contains(&variable.id)
        };
        let is_local_variable =
            owner.is_some_and(|owner| !variable.is_indirect || is_parameter(owner));
        Ok(Operand {
            declared_type: Some(self.types.id_of(self.declared_type(variable))),
            is_local_variable,
            ..self.variable_operand(variable, name.span())
        })
    }
}
