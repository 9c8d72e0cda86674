//! Parses declarators: the pointers, arrays, parameters and name that follow the specifiers.

use super::CudaParser;
use super::attribute::Attributes;
use super::entity::{ClassId, Declaration, DeclarationFlags, Progress};
use super::skip::is_terminator;
use super::specifier::Specifiers;
use super::types::{Length, TemplateArgument, Type};
use crate::front::c::context::{MAX_NESTING, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};

/// Where a declarator stands, which decides what a `(` after its name means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// It starts parameters.
    Parameter,
    /// It starts a constructor's arguments.
    Variable,
    /// It starts parameters if it can.
    Block,
    /// There is no name.
    TypeId,
}

pub struct Declarator {
    /// The declared name. In an abstract declarator, its symbol is [`SymbolId::NONE`].
    pub name: Token,
    pub ty: Type,
    /// The attributes, including those of the specifiers.
    pub attributes: Attributes,
    /// The parameters and what follows them, if this declares a function.
    pub function: Option<FunctionSuffix>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: Token,
    /// The type, with the qualifiers that the parameter has within the function.
    pub ty: Type,
    /// The index of the default argument.
    pub default: Option<usize>,
    pub is_restrict: bool,
    /// Whether this is an element of a pack, or the pattern for a pack's elements.
    pub is_in_pack: bool,
}

#[derive(Clone, Default)]
pub struct FunctionSuffix {
    pub params: Vec<Parameter>,
    /// The names of the packs among the parameters, which may have no elements.
    pub packs: Vec<SymbolId>,
    /// Whether the parameters end in C's `...`.
    pub is_variadic: bool,
    pub object: ObjectQualifiers,
    pub trailing_result: Option<Type>,
}

/// The qualifiers of the object that a member function is called on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ObjectQualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    /// The `&` or `&&` after the parameters.
    pub reference: Option<TokenKind>,
}

impl ObjectQualifiers {
    pub fn applied_to(self, class: ClassId) -> Type {
        Type { is_const: self.is_const, is_volatile: self.is_volatile, ..Type::of_class(class) }
    }
}

/// One step that derives a type from another.
enum Derivation {
    /// A pointer, with its own qualifiers on a `void`.
    Pointer(Type),
    Reference,
    RvalueReference,
    Array(Length),
    Function(FunctionSuffix),
}

impl CudaParser<'_> {
    /// Parses a type, as in a cast.
    pub(super) fn type_id(&mut self) -> Result<Type> {
        let specifiers = self.specifiers()?;
        Ok(self.declarator(&specifiers, Position::TypeId)?.ty)
    }

    /// Parses a type if that is all there is before the next comma or closing bracket.
    pub(super) fn try_type_id(&mut self) -> Result<Option<Type>> {
        let is_typename = self.is_keyword(Keyword::Typename);
        let Some(end) = self.peek_type()? else { return Ok(None) };
        // `T(x)`, `T{x}` and `typename A::T(x)` start expressions.
        if !is_typename && !matches!(self.kind_at(end), TokenKind::OpenParen | TokenKind::OpenBrace)
        {
            return self.type_id().map(Some);
        }
        let start = self.c.at;
        if is_typename {
            self.base_type_is_valid()?;
        }
        let ty = self.quietly(Self::type_id);
        let next = self.peek().kind;
        let is_whole = is_terminator(next)
            || matches!(next, TokenKind::Comma | TokenKind::Greater | TokenKind::Ellipsis);
        // In a cast or a `sizeof`, `T()` is a value rather than the type of a function.
        if ty.is_some_and(|ty| is_whole && (self.context.in_angles || !ty.is_function())) {
            return Ok(ty);
        }
        self.c.at = start;
        Ok(None)
    }

    /// Reports any error in the type's name at the current token. The position stays.
    fn base_type_is_valid(&mut self) -> Result<()> {
        let start = self.c.at;
        self.simple_type()?;
        self.c.at = start;
        Ok(())
    }

    /// Parses the type in the name of a conversion function.
    pub(super) fn conversion_type(&mut self) -> Result<Type> {
        let mut specifiers = self.specifiers()?;
        let span = self.peek().span();
        for derivation in self.pointer_derivations(&mut specifiers.attributes)? {
            specifiers.ty = self.derive(specifiers.ty, derivation, span)?;
        }
        Ok(specifiers.ty)
    }

    /// Parses the specifiers and the declarator of an indexed declaration, from its first token.
    pub(super) fn indexed_declarator(
        &mut self,
        declaration: &Declaration,
        position: Position,
    ) -> Result<(Specifiers, Declarator)> {
        let mut specifiers = self.specifiers_until(Some(declaration.specifiers.end))?;
        if self.c.at != declaration.specifiers.end {
            return Err(self.c.expected("a name"));
        }
        specifiers.flags = declaration.flags;
        if declaration.name.symbol == self.special.conversion {
            self.c.at = declaration.name.last + 1;
            specifiers.ty = self.conversion_type()?;
        }
        self.c.at = declaration.declarator;
        let declarator = self.declarator(&specifiers, position)?;
        Ok((specifiers, declarator))
    }

    pub(super) fn declarator(
        &mut self,
        specifiers: &Specifiers,
        position: Position,
    ) -> Result<Declarator> {
        let mut declarator = Declarator {
            name: Token { kind: TokenKind::Identifier, symbol: SymbolId::NONE, ..self.peek() },
            ty: specifiers.ty,
            attributes: specifiers.attributes,
            function: None,
        };
        let derivations = self.derivations(&mut declarator, position)?;
        if let Some(Derivation::Function(suffix)) = derivations.last() {
            declarator.function = Some(suffix.clone());
        }
        for derivation in derivations {
            declarator.ty = self.derive(declarator.ty, derivation, declarator.name.span())?;
        }
        Ok(declarator)
    }

    fn pointer_derivations(&mut self, attributes: &mut Attributes) -> Result<Vec<Derivation>> {
        let mut derivations = Vec::new();
        loop {
            let mut own = Type::VOID;
            let mark = self.peek().kind;
            match mark {
                TokenKind::Star | TokenKind::Amp | TokenKind::AmpAmp => self.advance(),
                // The index has noted an execution space that follows a `*`.
                TokenKind::Keyword(keyword) if DeclarationFlags::default().add(keyword) => {
                    self.advance()
                }
                _ => return Ok(derivations),
            };
            self.qualifiers(&mut own, attributes)?;
            derivations.extend(match mark {
                TokenKind::Star => Some(Derivation::Pointer(own)),
                TokenKind::Amp => Some(Derivation::Reference),
                TokenKind::AmpAmp => Some(Derivation::RvalueReference),
                _ => None,
            });
        }
    }

    /// Parses the derivations, and returns them in the order in which they apply to the base type.
    fn derivations(
        &mut self,
        declarator: &mut Declarator,
        position: Position,
    ) -> Result<Vec<Derivation>> {
        self.attributes(&mut declarator.attributes)?;
        let mut derivations = self.pointer_derivations(&mut declarator.attributes)?;
        if position == Position::Parameter && self.context.pack_index.is_some() {
            self.eat(TokenKind::Ellipsis);
        }
        let mut inner = Vec::new();
        let mut follows_name = false;
        let starts_name = matches!(
            self.peek().kind,
            TokenKind::Identifier
                | TokenKind::ColonColon
                | TokenKind::Tilde
                | TokenKind::Keyword(Keyword::Operator)
        );
        if starts_name && position != Position::TypeId {
            let name = self.skip_name();
            let token = self.c.tokens[name.last];
            if name.symbol == SymbolId::NONE && token.kind == TokenKind::Star {
                return self.refuse_member_pointer(token.span());
            }
            declarator.name = Token { kind: TokenKind::Identifier, symbol: name.symbol, ..token };
            follows_name = true;
        } else if self.starts_inner_declarator(position)? {
            inner = self.parenthesized(|this| this.derivations(declarator, position))?;
        }
        let pointers = derivations.len();
        loop {
            self.attributes(&mut declarator.attributes)?;
            let derivation = match (self.peek().kind, position) {
                (TokenKind::OpenBracket, _) => {
                    Derivation::Array(self.enclosed(TokenKind::OpenBracket, Self::array_length)?)
                }
                (TokenKind::OpenParen, Position::Variable) if follows_name => break,
                (TokenKind::OpenParen, Position::Block) if follows_name => {
                    let Some(suffix) = self.try_function_suffix()? else { break };
                    Derivation::Function(suffix)
                }
                (TokenKind::OpenParen, _) => {
                    Derivation::Function(self.function_suffix(&mut declarator.attributes)?)
                }
                _ => break,
            };
            derivations.push(derivation);
        }
        derivations[pointers..].reverse();
        derivations.extend(inner);
        Ok(derivations)
    }

    /// Returns whether the current token is a `(` around a part of the declarator.
    fn starts_inner_declarator(&mut self, position: Position) -> Result<bool> {
        if !self.is(TokenKind::OpenParen) {
            return Ok(false);
        }
        match self.ahead(1) {
            TokenKind::Star | TokenKind::Amp | TokenKind::AmpAmp => Ok(true),
            TokenKind::Identifier if position != Position::TypeId => {
                self.advance();
                let is_type = self.peek_type()?.is_some();
                self.c.at -= 1;
                Ok(!is_type || self.ahead(2) == TokenKind::ColonColon)
            }
            _ => Ok(false),
        }
    }

    fn array_length(&mut self) -> Result<Length> {
        if self.is(TokenKind::CloseBracket) {
            return Ok(Length::Unknown);
        }
        match self.dependent_value() {
            Some(TemplateArgument::Placeholder(parameter)) => {
                return Ok(Length::Placeholder(parameter));
            }
            Some(_) => return Ok(Length::Dependent),
            None => {}
        }
        let span = self.peek().span();
        match u64::try_from(self.integer_constant()?) {
            Ok(length) => Ok(Length::Known(length)),
            Err(_) => self.fail(span, "the length of an array cannot be negative"),
        }
    }

    /// Parses the parameters of a function that a block declares, unless they are arguments.
    fn try_function_suffix(&mut self) -> Result<Option<FunctionSuffix>> {
        self.advance();
        let is_pack = self.ends_with_ellipsis().is_some();
        let may_be_parameters =
            self.is(TokenKind::CloseParen) || !is_pack && self.peek_type()?.is_some();
        self.c.at -= 1;
        if !may_be_parameters {
            return Ok(None);
        }
        Ok(self.quietly(|this| this.function_suffix(&mut Attributes::default())))
    }

    /// Parses a function's parameters, its qualifiers and any result after `->`.
    pub(super) fn function_suffix(
        &mut self,
        attributes: &mut Attributes,
    ) -> Result<FunctionSuffix> {
        let mut suffix = FunctionSuffix::default();
        if self.is(TokenKind::OpenParen) {
            suffix = self.parameters()?;
        }
        let mut object = Type::VOID;
        loop {
            self.qualifiers(&mut object, attributes)?;
            let token = self.peek();
            match token.kind {
                TokenKind::Amp | TokenKind::AmpAmp => suffix.object.reference = Some(token.kind),
                TokenKind::Keyword(
                    Keyword::Noexcept
                    | Keyword::Throw
                    | Keyword::Mutable
                    | Keyword::Constexpr
                    | Keyword::Device
                    | Keyword::Host,
                ) => {}
                _ => break,
            }
            self.advance();
            self.skip_group(TokenKind::OpenParen);
        }
        suffix.object.is_const = object.is_const;
        suffix.object.is_volatile = object.is_volatile;
        if self.eat(TokenKind::Arrow) {
            let result = self.with_parameters_in_scope(&suffix, Self::type_id)?;
            suffix.trailing_result = Some(result);
        }
        Ok(suffix)
    }

    pub(super) fn parameters(&mut self) -> Result<FunctionSuffix> {
        let mut suffix = FunctionSuffix::default();
        self.parenthesized(|this| {
            if this.is_keyword(Keyword::Void) && this.ahead(1) == TokenKind::CloseParen {
                this.advance();
            }
            while !this.is(TokenKind::CloseParen) {
                if this.eat(TokenKind::Ellipsis) {
                    suffix.is_variadic = true;
                    break;
                }
                this.parameter_or_pack(&mut suffix)?;
                if !this.eat(TokenKind::Comma) && !this.is(TokenKind::Ellipsis) {
                    break;
                }
            }
            Ok(())
        })?;
        Ok(suffix)
    }

    fn parameter_or_pack(&mut self, suffix: &mut FunctionSuffix) -> Result<()> {
        let Some((ellipsis, end)) = self.parameter_pack_ellipsis() else {
            let parameter = self.parameter(suffix)?;
            suffix.params.push(parameter);
            return Ok(());
        };
        let name = self.c.tokens[ellipsis + 1];
        if name.kind == TokenKind::Identifier {
            suffix.packs.push(name.symbol);
        }
        let elements = self.expand(self.c.at..ellipsis, |this| this.parameter(suffix))?;
        suffix.params.extend(elements.into_iter().map(|it| Parameter { is_in_pack: true, ..it }));
        self.c.at = end;
        Ok(())
    }

    fn parameter(&mut self, earlier: &FunctionSuffix) -> Result<Parameter> {
        let end = self.end_of_item(self.c.at, false);
        let is_decltype = |token: &Token| token.kind == TokenKind::Keyword(Keyword::Decltype);
        let specifiers = if self.c.tokens[self.c.at..end].iter().any(is_decltype) {
            self.with_parameters_in_scope(earlier, Self::specifiers)?
        } else {
            self.specifiers()?
        };
        let Declarator { name, mut ty, attributes, .. } =
            self.declarator(&specifiers, Position::Parameter)?;
        if ty.is_void() {
            return self.fail(name.span(), "a parameter cannot be `void`");
        }
        if ty.is_array() || ty.is_function() {
            ty = self.types.decayed(ty);
        }
        let mut default = None;
        if self.eat(TokenKind::Assign) {
            default = Some(self.c.at);
            self.skip_item();
        }
        Ok(Parameter { name, ty, default, is_restrict: attributes.is_restrict, is_in_pack: false })
    }

    fn derive(&mut self, base: Type, derivation: Derivation, span: SourceSpan) -> Result<Type> {
        if self.types.depth(base) > MAX_NESTING {
            return Err(self.c.cx.too_deep(span, "types"));
        }
        Ok(match derivation {
            Derivation::Pointer(_) | Derivation::Array(_) if base.is_reference() => {
                return self.fail(span, "a reference cannot be pointed to, or put in an array");
            }
            Derivation::Reference | Derivation::RvalueReference | Derivation::Array(_)
                if base.is_void() =>
            {
                return self.fail(span, "there are no references to `void`, and no arrays of it");
            }
            Derivation::Array(_) if base.is_function() => {
                return self.fail(span, "there are no arrays of functions");
            }
            Derivation::Function(_) if base.is_array() || base.is_function() => {
                return self.fail(span, "a function cannot return an array or a function");
            }
            Derivation::Pointer(own) => self.types.pointer_to(base).qualified_like(own),
            Derivation::Reference => self.types.reference_to(base),
            Derivation::RvalueReference => self.types.rvalue_reference_to(base),
            Derivation::Array(length) => self.types.array_of(base, length),
            Derivation::Function(suffix) => {
                self.types.function(suffix.trailing_result.unwrap_or(base), &suffix.params)
            }
        })
    }

    /// Returns the type that a `typedef` names. An alignment on it goes to its class.
    pub(super) fn typedef_type(&mut self, declarator: &Declarator) -> Result<Type> {
        let span = declarator.name.span();
        let Some(align) = declarator.attributes.align else { return Ok(declarator.ty) };
        if let Some(class) = declarator.ty.class()
            && matches!(self.entities[class].layout, Progress::Pending)
        {
            self.entities[class].least_align = align;
        } else if align != self.align_of(declarator.ty, span)? {
            let help = "put the alignment on the variable, the member or the struct";
            // An overload that names the typedef must not just drop out.
            return self.unmuted_if(true, |this| {
                this.refuse(span, "typedefs that change an alignment", help)
            });
        }
        Ok(declarator.ty)
    }
}
