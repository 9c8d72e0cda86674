//! Parses declarators: the pointers, arrays, parameters and name that follow the specifiers.

use smallvec::SmallVec;

use super::attribute::Attributes;
use super::specifier::Specifiers;
use super::{CParser, NestingKind};
use crate::builtins::CScalar;
use crate::front::c::context::{MAX_NESTING, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::{CSignature, CType, ParameterDecl, QualifiedType, SignatureId};
use crate::ir::Space;

const MAX_OBJECT_BYTES: u64 = 1 << 40;

pub struct Declarator {
    /// The declared name. In an abstract declarator, its symbol is [`SymbolId::NONE`].
    pub name: Token,
    pub ty: QualifiedType,
    /// The attributes, including those of the specifiers.
    pub attributes: Attributes,
}

/// One step that derives a type from another. `Pointer` holds the pointer's own qualifiers, on a
/// `void`.
enum Derivation {
    Pointer(QualifiedType),
    Block,
    Array(Option<u64>),
    Function(Vec<ParameterDecl>),
}

type Derivations = SmallVec<[Derivation; 2]>;

impl CParser<'_> {
    pub(super) fn named_declarator(&mut self, specifiers: &Specifiers) -> Result<Declarator> {
        let declarator = self.declarator(specifiers)?;
        if declarator.name.symbol == SymbolId::NONE {
            return Err(self.expected("a name"));
        }
        Ok(declarator)
    }

    /// Parses a type name, as in a cast.
    pub(super) fn abstract_type(&mut self) -> Result<QualifiedType> {
        let specifiers = self.specifiers()?;
        let declarator = self.declarator(&specifiers)?;
        if declarator.name.symbol != SymbolId::NONE {
            return self.fail_at(declarator.name, "expected the end of the type, found {}");
        }
        Ok(declarator.ty)
    }

    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Result<Declarator> {
        let name = Token { symbol: SymbolId::NONE, ..self.peek() };
        let mut declarator =
            Declarator { name, ty: specifiers.ty, attributes: specifiers.attributes };
        let derivations = self.derivations(&mut declarator)?;
        let span = declarator.name.span();
        if let Some(lanes) = declarator.attributes.vector_lanes {
            declarator.ty.ty = match declarator.ty.ty {
                CType::Numbers(element, 1) if element != CScalar::Bool => {
                    CType::Numbers(element, lanes)
                }
                ty => return self.fail_with_type(span, "there are no vectors of {}", ty),
            };
        }
        for derivation in derivations {
            declarator.ty = self.derive(declarator.ty, derivation, span)?;
        }
        if specifiers.borrows_space && declarator.ty.space == specifiers.ty.space {
            declarator.ty.space = None;
        }
        Ok(declarator)
    }

    /// Parses the derivations, and returns them in the order in which they apply to the base type.
    fn derivations(&mut self, declarator: &mut Declarator) -> Result<Derivations> {
        let mut derivations = Derivations::new();
        self.attributes(&mut declarator.attributes)?;
        while matches!(self.peek().kind, TokenKind::Star | TokenKind::Caret) {
            let mark = self.advance();
            let mut own = CType::Void.into();
            self.qualifiers(&mut own, &mut declarator.attributes)?;
            derivations.push(if mark.kind == TokenKind::Star {
                Derivation::Pointer(own)
            } else {
                Derivation::Block
            });
        }
        let mut inner = Derivations::new();
        if self.is(TokenKind::Identifier) {
            declarator.name = self.advance();
        } else if self.is(TokenKind::OpenParen)
            && self.ahead(1).kind != TokenKind::CloseParen
            && !self.starts_type(self.ahead(1))
        {
            inner = self.enclosed(TokenKind::OpenParen, NestingKind::Declarations, |this| {
                this.derivations(declarator)
            })?;
        }
        let pointers = derivations.len();
        loop {
            derivations.push(match self.peek().kind {
                TokenKind::OpenBracket => Derivation::Array(self.enclosed(
                    TokenKind::OpenBracket,
                    NestingKind::Declarations,
                    Self::array_length,
                )?),
                TokenKind::OpenParen if self.starts_old_style_definition() => {
                    Derivation::Function(self.old_style_parameters()?)
                }
                TokenKind::OpenParen => Derivation::Function(self.parameters()?),
                _ => break,
            });
        }
        derivations[pointers..].reverse();
        derivations.extend(inner);
        self.attributes(&mut declarator.attributes)?;
        Ok(derivations)
    }

    fn array_length(&mut self) -> Result<Option<u64>> {
        while matches!(
            self.peek().kind,
            TokenKind::Keyword(
                Keyword::Static | Keyword::Const | Keyword::Restrict | Keyword::Volatile
            )
        ) {
            self.advance();
        }
        if self.is(TokenKind::CloseBracket) {
            return Ok(None);
        }
        let length = self.rvalue(Self::assignment)?;
        match self.integer_value(length).map(u64::try_from) {
            Some(Ok(length)) => Ok(Some(length)),
            Some(Err(_)) => {
                self.fail(self.span(length), "the length of an array cannot be negative")
            }
            None => {
                let help =
                    "OpenCL C has no variable-length arrays; define the length with a macro or -D";
                Err(self.cx.error_with_help(
                    self.span(length),
                    "the length of an array must be a constant integer",
                    help,
                ))
            }
        }
    }

    pub(super) fn parameters(&mut self) -> Result<Vec<ParameterDecl>> {
        self.enclosed(TokenKind::OpenParen, NestingKind::Declarations, |this| {
            let mut params = Vec::new();
            while !this.is(TokenKind::CloseParen) {
                if !params.is_empty() {
                    if !this.is(TokenKind::Comma) {
                        break;
                    }
                    this.advance();
                }
                let param = this.parameter()?;
                if param.ty.ty == CType::Void && param.name == SymbolId::NONE && params.is_empty() {
                    break;
                }
                params.push(param);
            }
            Ok(params)
        })
    }

    fn parameter(&mut self) -> Result<ParameterDecl> {
        if self.is(TokenKind::Ellipsis) {
            return self.fail(self.peek().span(), "OpenCL C has no variadic functions");
        }
        let start = self.at;
        let specifiers = self.specifiers()?;
        self.parameter_declarator(&specifiers, start)
    }

    /// Parses a parameter after its specifiers, whose first token has the index `start`.
    pub(super) fn parameter_declarator(
        &mut self,
        specifiers: &Specifiers,
        start: usize,
    ) -> Result<ParameterDecl> {
        let Declarator { name, mut ty, .. } = self.declarator(specifiers)?;
        let span = if name.symbol == SymbolId::NONE { specifiers.span } else { name.span() };
        if let Some((element, _)) = self.program.types.array(ty.ty) {
            ty = self.pointer_to(ty.qualify_part(element)).into();
        }
        let is_restrict = self.tokens[start..self.at]
            .iter()
            .any(|token| token.kind == TokenKind::Keyword(Keyword::Restrict));
        let base = self.program.types.pointee(ty.ty).map_or(ty.ty, |pointee| pointee.ty);
        let spelling = if base == specifiers.ty.ty { specifiers.spelling } else { None };
        let is_global_image = matches!(ty.ty, CType::Image(_)) && ty.space == Some(Space::Global);
        match ty.ty {
            CType::Function(_) => self.fail(span, "OpenCL C has no function pointers"),
            CType::Block(_) => self.fail(span, "a block cannot be a parameter"),
            // Some compilers take `global` on an image, since that is where its pixels are.
            _ if ty.space.is_some_and(|space| space != Space::Private && !is_global_image) => self
                .fail(
                    span,
                    "a parameter is private; only a pointer's target can have another \
                     address space",
                ),
            _ => Ok(ParameterDecl {
                name: name.symbol,
                span,
                ty: ty.in_space(Space::Private),
                spelling,
                is_restrict,
            }),
        }
    }

    pub(super) fn pointer_to(&mut self, pointee: QualifiedType) -> CType {
        let unnamed = if self.cx.options.is_version_2() { Space::Generic } else { Space::Private };
        self.program.types.pointer_to(pointee.in_space(pointee.space.unwrap_or(unnamed)))
    }

    pub fn signature(&mut self, result: CType, params: Vec<ParameterDecl>) -> SignatureId {
        self.program.types.signatures.push(CSignature { result, params });
        SignatureId(self.program.types.signatures.len() as u32 - 1)
    }

    fn derive(
        &mut self,
        base: QualifiedType,
        derivation: Derivation,
        span: SourceSpan,
    ) -> Result<QualifiedType> {
        let derived = match (derivation, base.ty) {
            (Derivation::Block, CType::Function(signature)) => {
                self.require_blocks(span)?;
                CType::Block(signature).into()
            }
            (Derivation::Block, _) => {
                return self.fail(span, "a block type needs parameters, as in `int (^name)(void)`");
            }
            (_, CType::Function(_)) => return self.fail(span, "OpenCL C has no function pointers"),
            (_, CType::Block(_)) => {
                return self
                    .fail(span, "a block cannot be pointed to, returned or put in an array");
            }
            (_, CType::Image(_)) => {
                return self
                    .fail(span, "an image cannot be pointed to, returned or put in an array");
            }
            (_, CType::Pipe(..)) => {
                return self.fail(span, "a pipe cannot be pointed to, returned or put in an array");
            }
            (Derivation::Pointer(own), _) => QualifiedType { ty: self.pointer_to(base), ..own },
            (Derivation::Array(length), _) => {
                let size = self.size_of(base.ty, span)?;
                if !size.is_multiple_of(self.program.types.align(base).into()) {
                    return self.fail_with_type(
                        span,
                        "the size of {} is not a multiple of its alignment, so it cannot be \
                         an array element",
                        base,
                    );
                }
                self.program.types.array_of(base, length)
            }
            (Derivation::Function(_), CType::Array(_)) => {
                return self.fail(span, "a function cannot return an array");
            }
            (Derivation::Function(params), result) => {
                CType::Function(self.signature(result, params)).into()
            }
        };
        self.check_limits(derived.ty, span)?;
        Ok(derived)
    }

    pub(super) fn check_limits(&mut self, ty: CType, span: SourceSpan) -> Result<()> {
        if self.program.types.depth(ty) > MAX_NESTING {
            return Err(self.cx.too_deep(span, "types"));
        }
        if self.program.types.size(ty).is_some_and(|size| size > MAX_OBJECT_BYTES) {
            return Err(self.cx.fatal(
                span,
                format!("this type exceeds the size limit of {MAX_OBJECT_BYTES} bytes"),
            ));
        }
        Ok(())
    }
}
