//! Parses declaration specifiers: the base type, the qualifiers and the storage class.

use petrary_target::image::ImageAccess;

use super::attribute::Attributes;
use super::scope::NameKind;
use super::{CParser, NestingKind};
use crate::builtins::CScalar;
use crate::front::c::context::{Reported, Result};
use crate::front::c::images;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::{CType, QualifiedType};
use crate::front::c::warning::Warning;
use crate::ir::Space;

const INVALID_COMBINATION: &str = "invalid combination of type specifiers";

#[derive(Clone, Copy)]
pub struct Specifiers {
    pub ty: QualifiedType,
    /// The storage class: `typedef`, `static` or `extern`.
    pub storage: Option<Keyword>,
    pub is_kernel: bool,
    pub is_inline: bool,
    /// Whether the type is `__auto_type`, for which `void` stands in.
    pub is_deduced: bool,
    /// The base type as spelled in the source: any `struct`, `union` or `enum`, and then the name.
    pub spelling: Option<[SymbolId; 2]>,
    /// Whether the address space comes only from the operand of `typeof`, in which case a variable
    /// does not inherit it.
    pub borrows_space: bool,
    pub attributes: Attributes,
    pub span: SourceSpan,
}

/// The type specifiers seen so far.
#[derive(Default)]
struct TypeWords {
    base: Option<QualifiedType>,
    is_signed: Option<bool>,
    /// The width that `short`, `long` or `long long` asks for.
    bytes: Option<u32>,
    access: Option<ImageAccess>,
    is_pipe: bool,
}

impl CParser<'_> {
    /// Returns whether a token starts a declaration or a type name.
    pub(super) fn starts_type(&mut self, token: Token) -> bool {
        use Keyword::*;
        match token.kind {
            TokenKind::Identifier => {
                matches!(self.look_up(token.symbol), NameKind::Type(_) | NameKind::MissingType(_))
            }
            TokenKind::Keyword(keyword) => !matches!(
                keyword,
                Alignof
                    | Asm
                    | Break
                    | Case
                    | Continue
                    | Default
                    | Do
                    | Else
                    | Extension
                    | False
                    | For
                    | GenericSelection
                    | Goto
                    | If
                    | Label
                    | Return
                    | Sizeof
                    | StaticAssert
                    | Switch
                    | True
                    | VecStep
                    | While
            ),
            _ => false,
        }
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let span = self.peek().span();
        let mut found = Specifiers {
            ty: CType::Void.into(),
            storage: None,
            is_kernel: false,
            is_inline: false,
            is_deduced: false,
            spelling: None,
            borrows_space: false,
            attributes: Attributes::default(),
            span,
        };
        let mut words = TypeWords::default();
        let start = self.at;
        loop {
            self.qualifiers(&mut found.ty, &mut found.attributes)?;
            let token = self.peek();
            match token.kind {
                TokenKind::Keyword(
                    keyword @ (Keyword::Typedef | Keyword::Static | Keyword::Extern),
                ) => {
                    let earlier = found.storage.replace(keyword);
                    if earlier.is_some_and(|earlier| earlier != keyword) {
                        return self.fail_at(token, "{} conflicts with an earlier storage class");
                    }
                }
                TokenKind::Keyword(Keyword::Auto | Keyword::Extension) => {}
                TokenKind::Keyword(Keyword::Access) => {
                    let access = images::named_access(&self.cx.name(token.symbol));
                    if words.access.is_some_and(|earlier| Some(earlier) != access) {
                        return self
                            .fail_at(token, "{} conflicts with an earlier access qualifier");
                    }
                    words.access = access;
                }
                TokenKind::Keyword(Keyword::Inline) => found.is_inline = true,
                TokenKind::Keyword(Keyword::Kernel) => found.is_kernel = true,
                TokenKind::Keyword(Keyword::Pipe) => words.is_pipe = true,
                TokenKind::Keyword(Keyword::Signed) => words.is_signed = Some(true),
                TokenKind::Keyword(Keyword::Unsigned) => words.is_signed = Some(false),
                TokenKind::Keyword(
                    keyword @ (Keyword::Short | Keyword::Long | Keyword::Int128),
                ) => {
                    words.bytes = Some(match (keyword, words.bytes) {
                        (Keyword::Short, None | Some(2)) => 2,
                        (Keyword::Long, None) => 8,
                        (Keyword::Long, Some(8)) | (Keyword::Int128, None) => 16,
                        _ => return self.fail(token.span(), INVALID_COMBINATION),
                    });
                }
                TokenKind::Identifier if words.is_signed.is_some() || words.bytes.is_some() => {
                    break;
                }
                _ if words.base.is_some() => break,
                TokenKind::Keyword(Keyword::AutoType) => {
                    found.is_deduced = true;
                    words.base = Some(CType::Void.into());
                }
                TokenKind::Identifier if self.is_name_without_type(self.at > start) => {
                    self.cx.warn(
                        Warning::ImplicitInt,
                        token.span(),
                        "this declaration names no type, so it is `int`",
                    );
                    words.base = Some(CType::INT.into());
                    break;
                }
                _ => {
                    found.borrows_space = token.kind == TokenKind::Keyword(Keyword::Typeof);
                    found.spelling = match (token.kind, self.ahead(1)) {
                        (TokenKind::Identifier, _) => Some([SymbolId::NONE, token.symbol]),
                        (
                            TokenKind::Keyword(Keyword::Struct | Keyword::Union | Keyword::Enum),
                            tag,
                        ) => (tag.kind == TokenKind::Identifier)
                            .then_some([token.symbol, tag.symbol]),
                        _ => None,
                    };
                    words.base = self.base_type()?;
                    if words.base.is_none() {
                        break;
                    }
                    continue;
                }
            }
            self.advance();
        }
        found.span = self.span_from(span);
        let mut base = self.combine_type_words(&words, found.span)?;
        if words.is_pipe {
            base = self.pipe_of(base, found.span)?.into();
        } else if let CType::Pipe(..) = base.ty {
            // For a pipe, the spelling is that of its packets, which a `typedef` of it hides.
            found.spelling = None;
        }
        if let (CType::Pipe(_, access), Some(qualifier)) = (&mut base.ty, words.access) {
            *access = self.pipe_access(qualifier, found.span)?;
        }
        if let CType::Image(image) = &mut base.ty {
            image.access = words.access.unwrap_or(image.access);
        }
        if found.ty.space.zip(base.space).is_some_and(|(a, b)| a != b) && !found.borrows_space {
            return self.fail(found.span, "a type can have only one address space");
        }
        found.borrows_space &= found.ty.space.is_none();
        found.ty =
            QualifiedType { space: found.ty.space.or(base.space), ..found.ty.qualify_part(base) };
        Ok(found)
    }

    /// Returns whether the current identifier is being declared with C89's implicit `int`, rather
    /// than being a misspelt type.
    fn is_name_without_type(&mut self, follows_specifier: bool) -> bool {
        use TokenKind::*;
        let next = self.ahead(1).kind;
        if !matches!(next, Assign | Semicolon | Comma | OpenParen | CloseParen | OpenBracket)
            || matches!(
                self.look_up(self.peek().symbol),
                NameKind::Type(_) | NameKind::MissingType(_) | NameKind::Poisoned
            )
        {
            return false;
        }
        if follows_specifier {
            return true;
        }
        let start = self.at;
        self.advance();
        self.skip_arguments();
        let is_function_definition = self.is(OpenBrace);
        self.at = start;
        is_function_definition
    }

    /// Parses any qualifiers and attributes at the current position.
    pub(super) fn qualifiers(
        &mut self,
        ty: &mut QualifiedType,
        attributes: &mut Attributes,
    ) -> Result<()> {
        while let token @ Token { kind: TokenKind::Keyword(keyword), .. } = self.peek() {
            let space = match keyword {
                Keyword::Private => Some(Space::Private),
                Keyword::Local => Some(Space::Local),
                Keyword::Global => Some(Space::Global),
                Keyword::Constant => Some(Space::Constant),
                Keyword::Generic => Some(Space::Generic),
                Keyword::Const | Keyword::Volatile | Keyword::Restrict | Keyword::Nullability => {
                    None
                }
                Keyword::Attribute => {
                    self.attributes(attributes)?;
                    continue;
                }
                Keyword::Alignas => {
                    self.advance();
                    let align = self.parenthesized(|this| match this.starts_type(this.peek()) {
                        true => this.abstract_type().map(|ty| this.program.types.align(ty)),
                        false => this.alignment(),
                    })?;
                    attributes.align = attributes.align.max(Some(align));
                    continue;
                }
                _ => break,
            };
            if space.zip(ty.space).is_some_and(|(a, b)| a != b) {
                return self.fail(token.span(), "a type can have only one address space");
            }
            ty.space = ty.space.or(space);
            ty.is_const |= keyword == Keyword::Const;
            ty.is_volatile |= keyword == Keyword::Volatile;
            self.advance();
        }
        Ok(())
    }

    fn base_type(&mut self) -> Result<Option<QualifiedType>> {
        let token = self.peek();
        let ty = match token.kind {
            TokenKind::Keyword(Keyword::Struct | Keyword::Union) => {
                return Ok(Some(self.record()?.into()));
            }
            TokenKind::Keyword(Keyword::Enum) => return Ok(Some(self.enumeration()?.into())),
            TokenKind::Keyword(Keyword::Typeof) => {
                self.advance();
                return self
                    .enclosed(
                        TokenKind::OpenParen,
                        NestingKind::Declarations,
                        Self::type_or_expression,
                    )
                    .map(Some);
            }
            TokenKind::Keyword(Keyword::Void) => CType::Void.into(),
            TokenKind::Keyword(Keyword::Bool) => CType::BOOL.into(),
            TokenKind::Keyword(Keyword::Char) => CType::scalar(CScalar::Char).into(),
            TokenKind::Keyword(Keyword::Int) => CType::INT.into(),
            TokenKind::Keyword(Keyword::Half) => CType::scalar(CScalar::Half).into(),
            TokenKind::Keyword(Keyword::Float) => CType::scalar(CScalar::Float).into(),
            TokenKind::Keyword(Keyword::Double) => CType::scalar(CScalar::Double).into(),
            TokenKind::Identifier => match self.look_up(token.symbol) {
                NameKind::Type(ty) => ty,
                NameKind::MissingType(feature) => {
                    return self.fail_at(
                        token,
                        &format!("{{}} is for {feature}, which Petrary does not support"),
                    );
                }
                NameKind::Poisoned => return Err(Reported),
                _ if self.cx.symbols.text(token.symbol) == b"__block" => {
                    return self.fail(
                        token.span(),
                        "OpenCL C has no `__block` variables: blocks capture copies",
                    );
                }
                _ if super::scope::is_type_of_version_2(&self.cx.name(token.symbol)) => {
                    return self.fail_at(token, "unknown type name {}; it needs -cl-std=CL2.0");
                }
                _ => return self.fail_at(token, "unknown type name {}"),
            },
            _ => return Ok(None),
        };
        self.require_type(ty.ty, token.span())?;
        self.advance();
        Ok(Some(ty))
    }

    /// Reports an error if the target does not support the type.
    pub(super) fn require_type(&mut self, ty: CType, span: SourceSpan) -> Result<()> {
        if matches!(ty, CType::Numbers(CScalar::Double, _)) && !self.cx.options.has_double {
            return self.fail(span, "this device has no `double` (cl_khr_fp64)");
        }
        Ok(())
    }

    fn combine_type_words(&mut self, words: &TypeWords, span: SourceSpan) -> Result<QualifiedType> {
        let bytes = match (words.base.map(|base| base.ty), words.bytes) {
            (_, None) if words.is_signed.is_none() => {
                return words.base.ok_or_else(|| self.expected("a type"));
            }
            (None | Some(CType::INT), bytes) => bytes.unwrap_or(4),
            (Some(CType::Numbers(CScalar::Char, 1)), None) => 1,
            _ => return self.fail(span, INVALID_COMBINATION),
        };
        Ok(CType::integer(bytes, words.is_signed != Some(false)).into())
    }

    pub(super) fn type_or_expression(&mut self) -> Result<QualifiedType> {
        if self.starts_type(self.peek()) {
            return self.abstract_type();
        }
        let expr = self.expression()?;
        let ty = self.program[expr].ty;
        Ok(QualifiedType { space: ty.space.filter(|&space| space != Space::Private), ..ty })
    }
}
