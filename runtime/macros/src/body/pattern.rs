//! Patterns, and `let`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, Lit, Local, Pat, PatIdent, RangeLimits, Receiver, Result, Token, UnOp};

use super::expression::NO_TEXT;
use super::names::{BindingKind, strip_parens, variable_name};
use super::place::{last_segment_name, member_name};
use super::{BodyTranslator, dead_code_block};
use crate::hygiene::is_same_name;

/// A parsed pattern, whose names are not yet in scope.
pub struct ParsedPattern {
    span: Span,
    /// The pattern as the user wrote it.
    written: Pat,
    /// An expression that builds the front end's `RustPattern`.
    described: TokenStream,
    /// The names that the pattern binds, each with whether it is `mut`.
    names: Vec<(Ident, bool)>,
    /// The constants and unit variants in the pattern, each with the name of its type's token.
    constants: Vec<(Ident, TokenStream)>,
    /// Whether the pattern may fail to match. A capitalised name is then taken for a constant, and
    /// a wrong guess fails to compile.
    is_refutable: bool,
    pub borrows_mutably: bool,
    /// Whether an or-pattern within it binds names.
    pub binds_in_alternatives: bool,
}

impl ParsedPattern {
    pub fn of(pattern: &Pat, is_refutable: bool) -> Result<Self> {
        let mut this = Self {
            span: pattern.span(),
            written: pattern.clone(),
            constants: Vec::new(),
            described: TokenStream::new(),
            names: Vec::new(),
            is_refutable,
            borrows_mutably: false,
            binds_in_alternatives: false,
        };
        this.described = this.describe(pattern)?;
        Ok(this)
    }

    /// Returns the expression for the pattern's `RustPattern`, and collects the names that it
    /// binds.
    fn describe(&mut self, pattern: &Pat) -> Result<TokenStream> {
        let span = pattern.span();
        let described = match pattern {
            Pat::Paren(inner) => return self.describe(&inner.pat),
            Pat::Wild(_) | Pat::Rest(_) => emit!(span=> Wildcard),
            _ if is_constant(pattern, self.is_refutable) => {
                let ty =
                    format_ident!("constant_{}", self.constants.len(), span = Span::mixed_site());
                self.constants.push((ty.clone(), pattern.to_token_stream()));
                emit! {span=>
                    Equal(__petrary::PatternConstant::Constant(
                        #ty.same(__petrary::constant(cx, &const { #pattern }).get(cx)).erased()
                    ))
                }
            }
            Pat::Ident(name) => self.describe_binding(name)?,
            Pat::Reference(inner) => {
                let inner = self.describe(&inner.pat)?;
                emit!(span=> Reference(&#inner))
            }
            Pat::TupleStruct(tuple) => {
                let name = last_segment_name(&tuple.path);
                let fields = self.describe_sequence(&tuple.elems, span)?;
                emit!(span=> Named(#name, &__petrary::RustPattern::#fields))
            }
            Pat::Tuple(tuple) => self.describe_sequence(&tuple.elems, span)?,
            Pat::Slice(array) => self.describe_sequence(&array.elems, span)?,
            Pat::Struct(record) => {
                let names = record.fields.iter().map(|field| member_name(&field.member));
                let fields = self.describe_all(record.fields.iter().map(|field| &*field.pat))?;
                let name = last_segment_name(&record.path);
                let is_complete = record.rest.is_none();
                let fields = emit!(span=> Fields(&[#((#names, #fields)),*], #is_complete));
                emit!(span=> Named(#name, &__petrary::RustPattern::#fields))
            }
            Pat::Lit(literal) => {
                let bound = literal_constant(&literal.lit, false)?;
                emit!(span=> Equal(#bound))
            }
            Pat::Range(range) => {
                let end = |end: &Option<Box<Expr>>| match end {
                    Some(end) => {
                        range_bound(end).map(|end| emit!(span=> ::core::option::Option::Some(#end)))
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
                let cases = self.describe_all(&choice.cases)?;
                self.binds_in_alternatives |= self.names.len() > before;
                emit!(span=> Or(&[#(#cases),*]))
            }
            _ => {
                return Err(Error::new_spanned(
                    pattern,
                    "a device cannot match this kind of pattern",
                ));
            }
        };
        Ok(emit!(span=> __petrary::RustPattern::#described))
    }

    fn describe_all<'a>(
        &mut self,
        patterns: impl IntoIterator<Item = &'a Pat>,
    ) -> Result<Vec<TokenStream>> {
        let mut described = Vec::new();
        for pattern in patterns {
            described.push(self.describe(pattern)?);
        }
        Ok(described)
    }

    fn describe_binding(&mut self, name: &PatIdent) -> Result<TokenStream> {
        let span = name.span();
        let known = self.names.iter().position(|(known, _)| is_same_name(known, &name.ident));
        let index = known.unwrap_or(self.names.len());
        if known.is_none() {
            let is_mutable = name.by_ref.is_none() && name.mutability.is_some();
            self.names.push((name.ident.clone(), is_mutable));
        }
        self.borrows_mutably |= name.by_ref.is_some() && name.mutability.is_some();
        let mode = match (name.by_ref, name.mutability) {
            (None, None) => emit!(span=> None),
            (None, Some(_)) => emit!(span=> Some(__petrary::BindingMode::Move)),
            (Some(_), None) => emit!(span=> Some(__petrary::BindingMode::Ref)),
            (Some(_), Some(_)) => emit!(span=> Some(__petrary::BindingMode::RefMut)),
        };
        let inner = match &name.subpat {
            Some((_, inner)) => self.describe(inner)?,
            None => emit!(span=> __petrary::RustPattern::Wildcard),
        };
        Ok(emit!(span=> Binding(#index, ::core::option::Option::#mode, &#inner)))
    }

    fn describe_sequence(
        &mut self,
        parts: &Punctuated<Pat, Token![,]>,
        span: Span,
    ) -> Result<TokenStream> {
        let is_rest = |part: &Pat| match part {
            Pat::Ident(name) => {
                name.subpat.as_ref().is_some_and(|inner| matches!(*inner.1, Pat::Rest(_)))
            }
            _ => matches!(part, Pat::Rest(_)),
        };
        let described = self.describe_all(parts)?;
        let Some(rest_index) = parts.iter().position(is_rest) else {
            return Ok(
                emit!(span=> Sequence(&[#(#described),*], ::core::option::Option::None, &[])),
            );
        };
        let front = &described[..rest_index];
        let rest = &described[rest_index];
        let back = &described[rest_index + 1..];
        Ok(emit! {span=>
            Sequence(&[#(#front),*], ::core::option::Option::Some(&#rest), &[#(#back),*])
        })
    }
}

fn is_constant(pattern: &Pat, is_refutable: bool) -> bool {
    let Pat::Ident(name) = pattern else { return matches!(pattern, Pat::Path(_)) };
    let is_bare = name.by_ref.is_none() && name.mutability.is_none() && name.subpat.is_none();
    is_refutable && is_bare && name.ident.to_string().starts_with(char::is_uppercase)
}

/// Rewrites a pattern so that it binds `compared` to what one of its constants is compared with.
struct ConstantBinder {
    is_refutable: bool,
    /// The number of constants before that one, which counts down. It is `None` once it is found.
    to_pass: Option<usize>,
}

impl VisitMut for ConstantBinder {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        if let Pat::Or(choice) = pattern {
            // All alternatives must bind the same names, so only one stays.
            for case in std::mem::take(&mut choice.cases) {
                *pattern = case;
                self.visit_pat_mut(pattern);
                if self.to_pass.is_none() {
                    break;
                }
            }
        } else if !is_constant(pattern, self.is_refutable) {
            visit_mut::visit_pat_mut(self, pattern);
        } else if let Some(to_pass) = self.to_pass {
            self.to_pass = to_pass.checked_sub(1);
            if to_pass == 0 {
                *pattern = Pat::Verbatim(emit!(pattern.span()=> compared @ #pattern));
            }
        }
    }
}

fn path_constant(span: Span, path: &dyn ToTokens) -> TokenStream {
    emit! {span=>
        __petrary::PatternConstant::Constant(
            __petrary::constant(cx, &const { #path }).get(cx).erased()
        )
    }
}

fn range_bound(end: &Expr) -> Result<TokenStream> {
    match strip_parens(end) {
        Expr::Lit(literal) => literal_constant(&literal.lit, false),
        Expr::Unary(minus)
            if let (UnOp::Neg(_), Expr::Lit(literal)) = (minus.op, strip_parens(&minus.expr)) =>
        {
            literal_constant(&literal.lit, true)
        }
        path => Ok(path_constant(path.span(), path)),
    }
}

/// Returns the `PatternConstant` of a literal. A float is parsed once for each format, so that it
/// is rounded only once.
fn literal_constant(literal: &Lit, is_negated: bool) -> Result<TokenStream> {
    let span = literal.span();
    let float = |digits: &str| {
        let mut single = digits.parse().unwrap_or(f32::NAN);
        let mut double = digits.parse().unwrap_or(f64::NAN);
        if is_negated {
            single = -single;
            double = -double;
        }
        let single = single.to_bits();
        let double = double.to_bits();
        emit! {span=>
            __petrary::PatternConstant::Float(f32::from_bits(#single), f64::from_bits(#double))
        }
    };
    let int: u128 = match literal {
        Lit::Int(int) if int.suffix().starts_with('f') => return Ok(float(int.base10_digits())),
        Lit::Float(number) => return Ok(float(number.base10_digits())),
        Lit::Int(int) if int.base10_digits().starts_with('-') => {
            int.base10_parse::<i128>()?.cast_unsigned()
        }
        Lit::Int(int) => int.base10_parse()?,
        Lit::Byte(byte) => byte.value().into(),
        Lit::Bool(truth) => truth.value.into(),
        _ => return Err(Error::new(span, NO_TEXT)),
    };
    let int = if is_negated { int.wrapping_neg() } else { int };
    Ok(emit!(span=> __petrary::PatternConstant::Int(#int)))
}

/// The code that tests a place against a pattern.
pub struct PatternTest {
    pub statements: TokenStream,
    /// A `TypedValue<bool>` that says whether the pattern matches. It is valid after `statements`.
    pub holds: TokenStream,
    /// The statements that bind the pattern's names, for the path on which it matches.
    pub bindings: TokenStream,
}

impl BodyTranslator {
    /// Translates a pattern's test, and puts its names in scope. The bounds faults of `place` must
    /// have been reported already.
    pub(super) fn translate_pattern_test(
        &mut self,
        pattern: &ParsedPattern,
        place: &Ident,
    ) -> PatternTest {
        let ParsedPattern { span, written, described, names, .. } = pattern;
        let span = *span;
        let count = names.len();
        let matched = self.fresh_name("matched");
        let types = self.fresh_type_names(count);
        let (names, are_mutable): (Vec<_>, Vec<_>) = names.iter().cloned().unzip();
        for name in &names {
            self.declare(name, BindingKind::Variable);
        }
        let mut host_match = emit! {span=>
            match *#place.host() { #written => { #(#types.is(#names);)* } _ => {} }
        };
        let mut constant_types = Vec::new();
        for (index, (ty, constant)) in pattern.constants.iter().enumerate() {
            let mut binding = written.clone();
            ConstantBinder { is_refutable: pattern.is_refutable, to_pass: Some(index) }
                .visit_pat_mut(&mut binding);
            host_match.extend(emit! {span=>
                #ty.is(#constant);
                if let #binding = *#place.host() {
                    __petrary::ComparedTypes(__petrary::type_of(&compared), #ty).unify();
                }
            });
            constant_types.push(ty);
        }
        let type_check = dead_code_block(span, &host_match);
        let indices = 0..count;
        PatternTest {
            statements: emit! {span=>
                #(let #types = __petrary::TypeToken::default();)*
                #(let #constant_types = __petrary::TypeToken::default();)*
                #type_check
                let #matched = #place.matches(&#described, #count, cx);
            },
            holds: emit!(span=> #matched.holds()),
            bindings: emit! {span=>
                #(let #names = #matched.bound(#indices, #types).bind(cx, #are_mutable);)*
            },
        }
    }

    /// Returns a statement that names the place that patterns will test, and that name.
    pub(super) fn translate_scrutinee(
        &mut self,
        expr: &mut Expr,
        is_written: bool,
    ) -> Result<(TokenStream, Ident)> {
        let span = expr.span();
        let place = self.translate_place(expr, is_written)?;
        let name = self.fresh_name("tested");
        Ok((emit!(span=> let #name = #place.scrutinee(#is_written, cx);), name))
    }

    /// Returns the statements for `let pattern = value;`.
    pub fn bind(&mut self, pattern: &Pat, value: TokenStream) -> Result<TokenStream> {
        let span = pattern.span();
        if let Pat::Type(typed) = pattern {
            let ty = &typed.ty;
            return self.bind(
                &typed.pat,
                emit!(span=> __petrary::TypeToken::<#ty>::default().same(#value)),
            );
        }
        if let Some(name) = plain_name(pattern) {
            return Ok(self.bind_name(&name.ident, name.mutability.is_some(), &value));
        }
        let place = self.fresh_name("tested");
        let PatternTest { statements, bindings, .. } =
            self.translate_pattern_test(&ParsedPattern::of(pattern, false)?, &place);
        Ok(emit! {span=>
            let #place = #value;
            let #place = #place.temporary(cx);
            #statements
            #bindings
        })
    }

    pub fn bind_self(&mut self, receiver: &Receiver, value: &TokenStream) -> TokenStream {
        let is_mutable = receiver.reference.is_none() && receiver.mutability.is_some();
        self.bind_name(&Ident::new("self", receiver.self_token.span), is_mutable, value)
    }

    fn bind_name(&mut self, name: &Ident, is_mutable: bool, value: &TokenStream) -> TokenStream {
        self.declare(name, BindingKind::Variable);
        let name = variable_name(name);
        emit!(name.span()=> let value = #value; let #name = value.bind(cx, #is_mutable);)
    }

    pub(super) fn translate_let(&mut self, local: &mut Local) -> Result<TokenStream> {
        let span = local.pat.span();
        let ty = self.fresh_name("ty");
        let (pattern, written_type) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(&typed.ty)),
            pattern => (pattern, None),
        };
        let argument = written_type.iter();
        let mut statements =
            emit!(span=> let #ty = __petrary::TypeToken #(::<#argument>)* ::default(););
        let Some(init) = &mut local.init else {
            let mut pattern = ParsedPattern::of(pattern, false)?;
            for (_, is_mutable) in &mut pattern.names {
                *is_mutable = true;
            }
            let place = self.fresh_name("tested");
            let PatternTest { statements: test, bindings, .. } =
                self.translate_pattern_test(&pattern, &place);
            return Ok(
                emit!(span=> #statements let #place = #ty.zeros(cx).temporary(cx); #test #bindings),
            );
        };
        if init.diverge.is_none()
            && let Some(name) = plain_name(pattern)
        {
            // A `mut` reference variable may later be given a reference into a buffer. That does
            // not apply to `Shared`, which is `mut` only so that it can be written through.
            let may_change =
                name.mutability.is_some() && matches!(strip_parens(&init.expr), Expr::Reference(_));
            let kind =
                if may_change { BindingKind::Variable } else { self.binding_kind_for(&init.expr) };
            let value = self.translate_coerced(&mut init.expr, &ty)?;
            statements.extend(self.bind(pattern, value)?);
            self.bindings.last_mut().expect("it was bound").1 = kind;
            return Ok(statements);
        }
        let pattern = ParsedPattern::of(pattern, init.diverge.is_some())?;
        let (scrutinee, place) = if written_type.is_some() && !pattern.borrows_mutably {
            let value = self.translate_coerced(&mut init.expr, &ty)?;
            let place = self.fresh_name("tested");
            (
                emit!(span=> #statements let #place = #value; let #place = #place.temporary(cx);),
                place,
            )
        } else {
            self.translate_scrutinee(&mut init.expr, pattern.borrows_mutably)?
        };
        let otherwise = match &mut init.diverge {
            Some((_, otherwise)) => Some(self.translate_value(otherwise)?),
            None => None,
        };
        let PatternTest { statements, holds, bindings } =
            self.translate_pattern_test(&pattern, &place);
        let otherwise = otherwise.map(|otherwise| {
            emit! {span=> {
                let exit = __petrary::TypedConstruct::begin_if(
                    __petrary::TypeToken::<()>::default(), #holds, cx
                );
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
