//! Patterns, and `let`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, Lit, Local, Pat, PatIdent, RangeLimits, Receiver, Result, Token, UnOp};

use super::expression::NO_TEXT;
use super::names::{Binding, bare, is_variant, spelled};
use super::place::member_name;
use super::{Body, unreached};
use crate::hygiene::is_same_name;

/// A parsed pattern, whose names are not yet in scope.
pub struct Pattern {
    span: Span,
    /// The pattern as the user wrote it.
    written: TokenStream,
    /// An expression that builds the front end's `RustPattern`.
    described: TokenStream,
    /// The names that the pattern binds, each with whether it is `mut`.
    names: Vec<(Ident, bool)>,
    /// Whether the pattern may fail to match. A capitalised name is then taken for a constant, and
    /// a wrong guess fails to compile.
    may_fail: bool,
    pub borrows_mutably: bool,
    /// Whether an or-pattern within it binds names.
    pub has_choice: bool,
}

impl Pattern {
    pub fn of(pattern: &Pat, may_fail: bool) -> Result<Self> {
        let mut this = Self {
            span: pattern.span(),
            written: pattern.to_token_stream(),
            described: TokenStream::new(),
            names: Vec::new(),
            may_fail,
            borrows_mutably: false,
            has_choice: false,
        };
        this.described = this.describe(pattern)?;
        Ok(this)
    }

    /// Returns the expression for the pattern's `RustPattern`, and collects the names that it
    /// binds.
    fn describe(&mut self, pattern: &Pat) -> Result<TokenStream> {
        let span = pattern.span();
        let constant = |path: &dyn ToTokens| {
            let bound = constant(span, path);
            emit!(span=> Equal(#bound))
        };
        let described = match pattern {
            Pat::Paren(inner) => return self.describe(&inner.pat),
            Pat::Wild(_) | Pat::Rest(_) => emit!(span=> Any),
            Pat::Ident(name) if name.ident == "None" => emit!(span=> None),
            Pat::Path(path) if is_variant(&path.path, "None") => emit!(span=> None),
            Pat::Ident(name) if self.may_fail && looks_constant(name) => constant(&name.ident),
            Pat::Path(path) => constant(path),
            Pat::Ident(name) => self.name(name)?,
            Pat::Reference(inner) => {
                let inner = self.describe(&inner.pat)?;
                emit!(span=> Target(&#inner))
            }
            Pat::TupleStruct(some) if is_variant(&some.path, "Some") && some.elems.len() == 1 => {
                let inner = self.describe(&some.elems[0])?;
                emit!(span=> Some(&#inner))
            }
            Pat::TupleStruct(tuple) => self.sequence(&tuple.elems, span)?,
            Pat::Tuple(tuple) => self.sequence(&tuple.elems, span)?,
            Pat::Slice(array) => self.sequence(&array.elems, span)?,
            Pat::Struct(record) => {
                let names = record.fields.iter().map(|field| member_name(&field.member));
                let fields = record
                    .fields
                    .iter()
                    .map(|field| self.describe(&field.pat))
                    .collect::<Result<Vec<_>>>()?;
                emit!(span=> Fields(&[#((#names, #fields)),*]))
            }
            Pat::Lit(literal) => {
                let bound = number(&literal.lit, false)?;
                emit!(span=> Equal(#bound))
            }
            Pat::Range(range) => {
                let end = |end: &Option<Box<Expr>>| match end {
                    Some(end) => {
                        bound(end).map(|end| emit!(span=> ::core::option::Option::Some(#end)))
                    }
                    None => Ok(emit!(span=> ::core::option::Option::None)),
                };
                let low = end(&range.start)?;
                let high = end(&range.end)?;
                let includes_end = matches!(range.limits, RangeLimits::Closed(_));
                emit!(span=> Range(#low, #high, #includes_end))
            }
            Pat::Or(choice) => {
                let before = self.names.len();
                let cases = choice
                    .cases
                    .iter()
                    .map(|case| self.describe(case))
                    .collect::<Result<Vec<_>>>()?;
                self.has_choice |= self.names.len() > before;
                emit!(span=> Or(&[#(#cases),*]))
            }
            _ => {
                return Err(Error::new_spanned(
                    pattern,
                    "a device cannot match this kind of pattern",
                ));
            }
        };
        Ok(emit!(span=> __petrary::Pattern::#described))
    }

    fn name(&mut self, name: &PatIdent) -> Result<TokenStream> {
        let span = name.span();
        let index = self
            .names
            .iter()
            .position(|known| is_same_name(&known.0, &name.ident))
            .unwrap_or_else(|| {
                self.names
                    .push((name.ident.clone(), name.by_ref.is_none() && name.mutability.is_some()));
                self.names.len() - 1
            });
        self.borrows_mutably |= name.by_ref.is_some() && name.mutability.is_some();
        let mode = match (name.by_ref, name.mutability) {
            (None, None) => emit!(span=> None),
            (None, Some(_)) => emit!(span=> Some(__petrary::Mode::Move)),
            (Some(_), None) => emit!(span=> Some(__petrary::Mode::Ref)),
            (Some(_), Some(_)) => emit!(span=> Some(__petrary::Mode::RefMut)),
        };
        let inner = name
            .subpat
            .as_ref()
            .map_or(Ok(emit!(span=> __petrary::Pattern::Any)), |inner| self.describe(&inner.1))?;
        Ok(emit!(span=> Bind(#index, ::core::option::Option::#mode, &#inner)))
    }

    fn sequence(&mut self, parts: &Punctuated<Pat, Token![,]>, span: Span) -> Result<TokenStream> {
        let is_rest = |part: &Pat| match part {
            Pat::Ident(name) => {
                name.subpat.as_ref().is_some_and(|inner| matches!(*inner.1, Pat::Rest(_)))
            }
            _ => matches!(part, Pat::Rest(_)),
        };
        let described = parts.iter().map(|part| self.describe(part)).collect::<Result<Vec<_>>>()?;
        let Some(at) = parts.iter().position(is_rest) else {
            return Ok(
                emit!(span=> Sequence(&[#(#described),*], ::core::option::Option::None, &[])),
            );
        };
        let front = &described[..at];
        let rest = &described[at];
        let back = &described[at + 1..];
        Ok(
            emit!(span=> Sequence(&[#(#front),*], ::core::option::Option::Some(&#rest), &[#(#back),*])),
        )
    }
}

fn looks_constant(name: &PatIdent) -> bool {
    let is_bare = name.by_ref.is_none() && name.mutability.is_none() && name.subpat.is_none();
    is_bare && name.ident.to_string().starts_with(char::is_uppercase)
}

fn constant(span: Span, path: &dyn ToTokens) -> TokenStream {
    emit!(span=> __petrary::Bound::Constant(__petrary::constant(cx, &const { #path }).get(cx).into_item()))
}

fn bound(end: &Expr) -> Result<TokenStream> {
    match bare(end) {
        Expr::Lit(literal) => number(&literal.lit, false),
        Expr::Unary(minus)
            if let (UnOp::Neg(_), Expr::Lit(literal)) = (minus.op, bare(&minus.expr)) =>
        {
            number(&literal.lit, true)
        }
        path => Ok(constant(path.span(), path)),
    }
}

/// Returns the `PatternConstant` of a literal. A float is parsed once for each format, so that it
/// is rounded only once.
fn number(literal: &Lit, is_negated: bool) -> Result<TokenStream> {
    let span = literal.span();
    let float = |digits: &str| {
        let single = digits.parse().unwrap_or(f32::NAN);
        let double = digits.parse().unwrap_or(f64::NAN);
        let (single, double) = if is_negated { (-single, -double) } else { (single, double) };
        let single = single.to_bits();
        let double = double.to_bits();
        emit!(span=> __petrary::Bound::Float(f32::from_bits(#single), f64::from_bits(#double)))
    };
    let int: i128 = match literal {
        Lit::Int(int) if int.suffix().starts_with('f') => return Ok(float(int.base10_digits())),
        Lit::Float(number) => return Ok(float(number.base10_digits())),
        Lit::Int(int) => int.base10_parse()?,
        Lit::Byte(byte) => byte.value().into(),
        Lit::Bool(truth) => truth.value.into(),
        _ => return Err(Error::new(span, NO_TEXT)),
    };
    let int = if is_negated { -int } else { int };
    Ok(emit!(span=> __petrary::Bound::Int(#int)))
}

/// The code that tests a place against a pattern.
pub struct Test {
    pub statements: TokenStream,
    /// A `TypedValue<bool>` that says whether the pattern matches. It is valid after `statements`.
    pub holds: TokenStream,
    /// The statements that bind the pattern's names, for the path on which it matches.
    pub bindings: TokenStream,
}

impl Body {
    /// Translates a pattern's test, and puts its names in scope. The bounds faults of `place` must
    /// have been reported already.
    pub(super) fn test(&mut self, pattern: &Pattern, place: &Ident) -> Test {
        let Pattern { span, written, described, names, .. } = pattern;
        let span = *span;
        let count = names.len();
        let matched = self.own_name("matched");
        let types: Vec<_> = names.iter().map(|_| self.own_name("ty")).collect();
        let (names, are_mutable): (Vec<_>, Vec<_>) = names.iter().cloned().unzip();
        names.iter().for_each(|name| self.declare(name, Binding::Variable));
        let typing = unreached(
            span,
            &emit!(span=> match *#place.host() { #written => { #(#types.is(#names);)* } _ => {} }),
        );
        let indices = 0..count;
        Test {
            statements: emit! {span=>
                #(let #types = __petrary::Ty::default();)*
                #typing
                let #matched = #place.matches(&#described, #count, cx);
            },
            holds: emit!(span=> #matched.holds()),
            bindings: emit!(span=> #(let #names = #matched.bound(#indices, #types).bind(cx, #are_mutable);)*),
        }
    }

    /// Returns a statement that names the place that patterns will test, and that name.
    pub(super) fn scrutinee(
        &mut self,
        expr: &mut Expr,
        is_written: bool,
    ) -> Result<(TokenStream, Ident)> {
        let span = expr.span();
        let place = self.place(expr, is_written)?;
        let name = self.own_name("tested");
        Ok((emit!(span=> let #name = #place.settled(cx);), name))
    }

    /// Returns the statements for `let pattern = value;`.
    pub fn bind(&mut self, pattern: &Pat, value: TokenStream) -> Result<TokenStream> {
        let span = pattern.span();
        if let Pat::Type(typed) = pattern {
            let ty = &typed.ty;
            return self
                .bind(&typed.pat, emit!(span=> __petrary::Ty::<#ty>::default().same(#value)));
        }
        if let Some(name) = plain_name(pattern) {
            return Ok(self.bind_name(&name.ident, name.mutability.is_some(), &value));
        }
        let place = self.own_name("tested");
        let Test { statements, bindings, .. } = self.test(&Pattern::of(pattern, false)?, &place);
        Ok(
            emit!(span=> let #place = #value; let #place = #place.temporary(cx); #statements #bindings),
        )
    }

    pub fn bind_self(&mut self, receiver: &Receiver, value: &TokenStream) -> TokenStream {
        let is_mutable = receiver.reference.is_none() && receiver.mutability.is_some();
        self.bind_name(&Ident::new("self", receiver.self_token.span), is_mutable, value)
    }

    fn bind_name(&mut self, name: &Ident, is_mutable: bool, value: &TokenStream) -> TokenStream {
        self.declare(name, Binding::Variable);
        let name = spelled(name);
        emit!(name.span()=> let value = #value; let #name = value.bind(cx, #is_mutable);)
    }

    pub(super) fn local(&mut self, local: &mut Local) -> Result<TokenStream> {
        let span = local.pat.span();
        let ty = self.own_name("ty");
        let (pattern, written_type) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(&typed.ty)),
            pattern => (pattern, None),
        };
        let argument = written_type.iter();
        let mut statements = emit!(span=> let #ty = __petrary::Ty #(::<#argument>)* ::default(););
        let Some(init) = &mut local.init else {
            let mut pattern = Pattern::of(pattern, false)?;
            pattern.names.iter_mut().for_each(|(_, is_mutable)| *is_mutable = true);
            let place = self.own_name("tested");
            let Test { statements: test, bindings, .. } = self.test(&pattern, &place);
            return Ok(
                emit!(span=> #statements let #place = #ty.zeros(cx).temporary(cx); #test #bindings),
            );
        };
        if let Some(name) = plain_name(pattern).filter(|_| init.diverge.is_none()) {
            // A `mut` reference variable may later be given a reference into a buffer. That does
            // not apply to `Shared`, which is `mut` only so that it can be written through.
            let may_change =
                name.mutability.is_some() && matches!(bare(&init.expr), Expr::Reference(_));
            let kind = if may_change { Binding::Variable } else { self.kind_of(&init.expr) };
            let value = self.coerced(&mut init.expr, &ty)?;
            statements.extend(self.bind(pattern, value)?);
            self.bindings.last_mut().expect("it was bound").1 = kind;
            return Ok(statements);
        }
        let pattern = Pattern::of(pattern, init.diverge.is_some())?;
        let (scrutinee, place) = if written_type.is_some() && !pattern.borrows_mutably {
            let value = self.coerced(&mut init.expr, &ty)?;
            let place = self.own_name("tested");
            (
                emit!(span=> #statements let #place = #value; let #place = #place.temporary(cx);),
                place,
            )
        } else {
            self.scrutinee(&mut init.expr, pattern.borrows_mutably)?
        };
        let otherwise =
            init.diverge.as_mut().map(|(_, otherwise)| self.value(otherwise)).transpose()?;
        let Test { statements, holds, bindings } = self.test(&pattern, &place);
        let otherwise = otherwise.map(|otherwise| {
            emit! {span=> {
                let exit = __petrary::Exit::of_if(__petrary::Ty::<()>::default(), #holds, cx);
                exit.begin_else(cx);
                let _ = #otherwise;
                exit.end(cx);
            }}
        });
        Ok(emit!(span=> #scrutinee #statements #otherwise #bindings))
    }
}

fn plain_name(pattern: &Pat) -> Option<&PatIdent> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(name),
        _ => None,
    }
}
