//! The parser of OpenCL C, which type-checks tokens and builds the typed tree in one pass. After an error it
//! skips to the next statement or declaration.

mod attribute;
mod block;
mod call;
mod convert;
mod declaration;
mod declarator;
mod designator;
mod enqueue;
mod expression;
mod function;
mod initializer;
mod int128;
mod intrinsic;
mod lvalue;
mod old_style;
mod operator;
mod pipe;
mod pointer;
mod print;
mod prototype;
mod record;
mod scope;
mod specifier;
mod statement;

use rustc_hash::FxHashMap;

pub use self::attribute::is_known_attribute;
pub use self::function::FunctionBody;
pub use self::intrinsic::is_compiler_builtin;
pub use self::lvalue::alignment_of;
pub use self::operator::wrapping;
use self::scope::Scopes;
pub use self::statement::{BreakTarget, StatementStart};
use super::ast::{Expr, ExprId, ExprKind, FunctionId, TypedAst, VariableId};
use super::constant::MAX_DATA_BYTES;
use super::context::{FrontContext, MAX_NESTING, Reported, Result};
use super::preprocess::{Pragma, Preprocessed};
use super::source::{SourceSpan, lossy_text};
use super::symbol::SymbolId;
use super::token::{Keyword, Token, TokenKind};
use super::types::{CType, QualifiedType};
use crate::front::stack::with_stack;

/// The maximum length of a chain of operators, such as a long sum.
const MAX_CHAIN: u32 = 250_000;

/// The kinds of nesting, each of which is counted separately against [`MAX_NESTING`].
#[derive(Clone, Copy)]
enum NestingKind {
    Statements,
    Expressions,
    Declarations,
}

/// The parser of OpenCL C. That of CUDA C holds one too, as its cursor and to build the tree.
pub struct CParser<'a> {
    pub cx: &'a mut FrontContext,
    pub tokens: Vec<Token>,
    /// The index of the current token.
    pub at: usize,
    pragmas: std::iter::Peekable<std::vec::IntoIter<(usize, Pragma)>>,
    /// The last pragma on unrolling, with the index of the token that follows it.
    unroll_pragma: (usize, crate::ir::Unrolling),
    /// Whether `a * b + c` may be fused here.
    pub contracts: bool,
    /// The alignment limit of `#pragma pack`.
    pack: Option<u32>,
    nesting: [u32; 3],
    chain: u32,
    /// The bytes of initial data that the program may still add.
    pub data_room: u64,
    /// The values that range designators may still add.
    repeat_room: u64,
    scopes: Scopes,
    /// The variables that `extern` can name, whether or not they are in scope.
    linked_variables: FxHashMap<SymbolId, VariableId>,
    /// The function that is being parsed, and then the open blocks within it.
    pub bodies: Vec<FunctionBody>,
    pub program: TypedAst,
}

/// Parses a file and adds it to the program. The result is complete only if the context has no
/// errors afterwards.
pub fn run(cx: &mut FrontContext, input: Preprocessed, program: TypedAst) -> TypedAst {
    let first_function = program.functions.len() as u32;
    let mut parser = CParser::new(cx, input, program);
    while !parser.is(TokenKind::End) {
        let outcome = parser.with_recovery(CParser::external_declaration);
        if outcome.is_err() {
            break;
        }
    }
    for function in (first_function..parser.program.functions.len() as u32).map(FunctionId) {
        parser.check_if_kernel(function);
        parser.add_builtin_body(function);
    }
    parser.program
}

impl<'a> CParser<'a> {
    pub fn new(
        cx: &'a mut FrontContext,
        Preprocessed { tokens, pragmas }: Preprocessed,
        mut program: TypedAst,
    ) -> Self {
        program.exprs.reserve(tokens.len().min(4096));
        cx.warning_levels = cx.options.warnings;
        Self {
            contracts: cx.options.contracts,
            linked_variables: FxHashMap::default(),
            scopes: Scopes::new(cx.symbols.len()),
            cx,
            at: 0,
            pragmas: pragmas.into_iter().peekable(),
            pack: None,
            unroll_pragma: Default::default(),
            nesting: [0; 3],
            chain: 0,
            data_room: MAX_DATA_BYTES,
            repeat_room: initializer::MAX_REPEATS,
            bodies: Vec::new(),
            program,
            tokens,
        }
    }

    pub fn peek(&self) -> Token {
        self.tokens[self.at]
    }

    pub fn ahead(&self, count: usize) -> Token {
        self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    pub fn advance(&mut self) -> Token {
        let token = self.peek();
        self.at += usize::from(token.kind != TokenKind::End);
        token
    }

    pub fn is(&self, kind: TokenKind) -> bool {
        self.peek().kind == kind
    }

    /// Consumes the current token if it is of this kind, and returns whether it was.
    pub fn eat(&mut self, kind: TokenKind) -> bool {
        let is_there = self.is(kind);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn eat_keyword(&mut self, keyword: Keyword) -> bool {
        self.eat(TokenKind::Keyword(keyword))
    }

    pub fn expect(&mut self, kind: TokenKind) -> Result<Token> {
        if self.is(kind) {
            return Ok(self.advance());
        }
        if kind == TokenKind::Semicolon
            && !self.is(TokenKind::Stray)
            && self.peek().has(Token::STARTS_LINE)
        {
            return Err(self.cx.error(self.tokens[self.at - 1].span(), "expected `;` after this"));
        }
        Err(self.expected(&kind.punctuation().map_or("a name".into(), |text| format!("`{text}`"))))
    }

    #[cold]
    pub fn expected(&mut self, what: &str) -> Reported {
        let token = self.peek();
        let found = lossy_text(token.spelling(&self.cx.symbols));
        let message = match (token.kind, found.chars().next()) {
            (TokenKind::Stray, Some(quote @ ('"' | '\''))) => {
                format!("this quote ({quote}) is not closed on its line")
            }
            (TokenKind::Stray, Some(stray)) => {
                format!("{} is not allowed in code", describe(stray))
            }
            (TokenKind::End, _) => format!("expected {what}, found the end of the file"),
            _ => format!("expected {what}, found `{found}`"),
        };
        self.cx.error(token.span(), message)
    }

    /// Returns the span from the start of `first` to the end of the last token read, or `first` if
    /// they are out of order.
    pub fn span_from(&self, first: SourceSpan) -> SourceSpan {
        let last = self.tokens[self.at.saturating_sub(1)].span();
        SourceSpan {
            len: (last.start + last.len).saturating_sub(first.start).max(first.len),
            ..first
        }
    }

    /// Parses the bracket `open`, its contents and the matching closing bracket.
    fn enclosed<T>(
        &mut self,
        open: TokenKind,
        nest: NestingKind,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect(open)?;
        let inside = self.nested(nest, read)?;
        self.expect(match open {
            TokenKind::OpenParen => TokenKind::CloseParen,
            TokenKind::OpenBracket => TokenKind::CloseBracket,
            _ => TokenKind::CloseBrace,
        })?;
        Ok(inside)
    }

    fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enclosed(TokenKind::OpenParen, NestingKind::Expressions, read)
    }

    fn nested<T>(
        &mut self,
        nest: NestingKind,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.nesting[nest as usize] > MAX_NESTING {
            return Err(self.cx.too_deep(
                self.peek().span(),
                ["statements", "expressions", "declarations"][nest as usize],
            ));
        }
        self.nesting[nest as usize] += 1;
        let result = with_stack(|| read(self));
        self.nesting[nest as usize] -= 1;
        result
    }

    /// Parses the rest of a chain of right-associative operators.
    fn chained<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_chain(self.chain * 10, self.peek().span())?;
        self.chain += 1;
        let result = with_stack(|| read(self));
        self.chain -= 1;
        result
    }

    pub fn check_chain(&mut self, length: u32, span: SourceSpan) -> Result<()> {
        if length > MAX_CHAIN {
            return Err(self
                .cx
                .fatal(span, "this expression exceeds the limit on chained operators; split it"));
        }
        Ok(())
    }

    /// Parses a statement or a declaration, and skips it if it has an error. Fails only after a
    /// fatal error.
    fn with_recovery(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.at;
        self.apply_pragmas();
        let outcome = read(self);
        if self.cx.is_stopped() {
            return Err(Reported);
        }
        if outcome.is_err() {
            self.skip_from(start);
        }
        Ok(())
    }

    /// Skips the statement or declaration that starts at the token index `start`.
    fn skip_from(&mut self, start: usize) {
        let failed_at = std::mem::replace(&mut self.at, start);
        // Parentheses hide the semicolons of a `for`, but may be what was left open.
        let mut braces = 0usize;
        let mut parentheses = 0usize;
        let is_for = self.is(TokenKind::Keyword(Keyword::For));
        while !(self.is(TokenKind::End)
            || self.is(TokenKind::CloseBrace) && braces == 0 && self.at > start)
        {
            let token = self.advance();
            match token.kind {
                TokenKind::OpenBrace => {
                    braces += 1;
                    parentheses = 0;
                }
                TokenKind::CloseBrace => braces = braces.saturating_sub(1),
                TokenKind::OpenParen if braces == 0 => parentheses += 1,
                TokenKind::CloseParen => parentheses = parentheses.saturating_sub(1),
                TokenKind::Identifier if braces == 0 => self.poison(token.symbol),
                _ => {}
            }
            let ends = match token.kind {
                TokenKind::Semicolon => !is_for || parentheses == 0,
                TokenKind::CloseBrace => {
                    self.peek().has(Token::STARTS_LINE)
                        || self.peek().kind.punctuation().is_none()
                            && !self.is(TokenKind::Identifier)
                }
                _ => false,
            };
            if ends
                && braces == 0
                && self.at >= failed_at
                && !self.is(TokenKind::Keyword(Keyword::Else))
            {
                return;
            }
        }
    }

    fn apply_pragmas(&mut self) {
        while let Some((index, pragma)) = self.pragmas.next_if(|&(index, _)| index <= self.at) {
            match pragma {
                Pragma::Contract(contracts) => self.contracts = contracts,
                Pragma::Pack(pack) => self.pack = pack,
                Pragma::Unroll(unrolling) => self.unroll_pragma = (index, unrolling),
                Pragma::Warnings(levels) => self.cx.warning_levels = levels,
            }
        }
    }

    /// Adds an expression to the tree, and computes its cost and depth.
    pub fn add_expr(
        &mut self,
        kind: ExprKind,
        ty: impl Into<QualifiedType>,
        span: SourceSpan,
    ) -> ExprId {
        use ExprKind::*;
        let ty = ty.into();
        let mut cost = match kind {
            Temporary(_)
            | Assign { .. }
            | Update { .. }
            | Call(..)
            | Builtin(..)
            | Statements { .. }
            | Print(_) => Expr::HAS_EFFECTS,
            Enqueue(_) | Launch(..) | ChildGroupItems | ChildSubGroupSize | ChildSubGroups(_) => {
                Expr::HAS_EFFECTS
            }
            _ if ty.is_volatile => Expr::HAS_EFFECTS,
            Deref(_) | Part { .. } => Expr::MAY_FAULT,
            Variable(_) if ty.space != Some(crate::ir::Space::Private) => Expr::MAY_FAULT,
            Apply(..) | Conditional(_) => ty.ty.lanes() as u8,
            _ => 0,
        };
        let mut depth = 0;
        kind.for_each_operand(|operand| {
            let operand = &self.program[operand];
            cost =
                cost.saturating_add(operand.cost).min(Expr::MAY_FAULT).max(cost).max(operand.cost);
            depth = depth.max(operand.depth + 1);
        });
        // If this fails, the parser stops at the end of the statement.
        let _ = self.check_chain(depth, span);
        Expr { kind, ty, span, cost, depth }.add_to(&mut self.program)
    }

    pub fn ty(&self, expr: ExprId) -> CType {
        self.program.ty(expr)
    }

    pub fn span(&self, expr: ExprId) -> SourceSpan {
        self.program[expr].span
    }

    fn type_name(&self, ty: impl Into<QualifiedType>) -> String {
        self.program.types.name(self.cx, ty)
    }

    #[cold]
    fn fail<T>(&mut self, span: SourceSpan, message: impl Into<String>) -> Result<T> {
        Err(self.cx.error(span, message))
    }

    /// Reports an error, with the name of `ty` in place of `{}` in the message.
    #[cold]
    fn fail_with_type<T>(
        &mut self,
        span: SourceSpan,
        message: &str,
        ty: impl Into<QualifiedType>,
    ) -> Result<T> {
        self.fail(span, message.replacen("{}", &format!("`{}`", self.type_name(ty)), 1))
    }

    /// Reports an error at `token`, with its spelling in place of `{}` in the message.
    #[cold]
    pub fn fail_at<T>(&mut self, token: Token, message: &str) -> Result<T> {
        Err(self.error_at(token, message))
    }

    /// Like [`Self::fail_at`], for callers that go on after the error.
    #[cold]
    pub fn error_at(&mut self, token: Token, message: &str) -> Reported {
        let spelling = format!("`{}`", lossy_text(token.spelling(&self.cx.symbols)));
        self.cx.error(token.span(), message.replacen("{}", &spelling, 1))
    }
}

/// Describes a stray character, naming those that editors and web pages put in place of plain ones.
fn describe(character: char) -> String {
    let name = match character {
        '\u{200b}'..='\u{200d}' | '\u{2060}' => "a zero-width space",
        '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => "a curly quote",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash",
        _ if character.is_control() => "a control character",
        _ => return format!("the character `{character}` (U+{:04X})", u32::from(character)),
    };
    format!("{name} (U+{:04X})", u32::from(character))
}
