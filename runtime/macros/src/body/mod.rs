//! Translates the body of a block or device function into a builder. In the expanded code, `cx` is
//! the front end's `StagingContext`.
//!
//! Translation also rewrites the body's syntax tree, so that it names its captures as the host's
//! copy of a block must.

mod callee;
mod calls;
mod child;
mod closure;
mod control;
mod expression;
mod macros;
mod names;
mod pattern;
mod place;
mod resolution;
mod statement;

pub use callee::{builder_path, value_builder_name};
pub use closure::without_type;
use names::BindingKind;
pub use names::CapturedPath;
pub use place::member_name;
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
pub use resolution::mark;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, Meta, Result};

use crate::hygiene;

/// The state of the translation of one body.
pub struct BodyTranslator {
    /// The names in scope, innermost last.
    bindings: Vec<(Ident, BindingKind)>,
    /// The captures of a block. A device function has `None`, since its free names are constants.
    captures: Option<Vec<CapturedPath>>,
    /// The name of the function, if the body belongs to one.
    pub function_name: Option<Ident>,
    /// Whether the function is free and not generic, so that a call by its bare name is recursion.
    pub is_plain_function: bool,
    /// The type parameters in scope.
    type_names: Vec<Ident>,
    /// The loops and labelled blocks around the current code.
    targets: Vec<control::LoopLabel>,
    /// The closures around the current code.
    closures: Vec<closure::ClosureScope>,
    /// The number of fresh names so far.
    fresh_name_count: usize,
    /// The span of a token of the body that no macro wrote, if there is one.
    user_span: Option<Span>,
}

/// An expression's translation, which evaluates to a `TypedValue`.
pub struct TranslatedExpr {
    pub tokens: TokenStream,
    /// Whether the expression never yields a value, as after `return`. The tokens then yield `()`.
    pub diverges: bool,
}

impl From<TokenStream> for TranslatedExpr {
    fn from(tokens: TokenStream) -> Self {
        Self { tokens, diverges: false }
    }
}

impl BodyTranslator {
    pub fn of_block(source: TokenStream) -> Self {
        Self { captures: Some(Vec::new()), ..Self::of_function(source, Vec::new()) }
    }

    /// Starts the translation of a function. `source` is the whole function, with its signature.
    pub fn of_function(source: TokenStream, type_names: Vec<Ident>) -> Self {
        Self {
            bindings: Vec::new(),
            function_name: None,
            is_plain_function: false,
            captures: None,
            type_names,
            targets: Vec::new(),
            closures: Vec::new(),
            fresh_name_count: 0,
            user_span: hygiene::span_outside_macros(source),
        }
    }

    pub fn into_captures(self) -> Vec<CapturedPath> {
        self.captures.unwrap_or_default()
    }

    /// Translates the whole body, inside the construct that `return` leaves. `result` gives the
    /// token of the body's type.
    pub fn translate_body(
        &mut self,
        body: &mut Expr,
        result: &TokenStream,
    ) -> Result<TranslatedExpr> {
        reject_cfg_attributes(body.to_token_stream())?;
        let exit = control::ConstructNames::of_function();
        let TranslatedExpr { tokens: code, diverges } = self.translate_exit(&exit, body)?;
        let control::ConstructNames { name, ty } = &exit;
        let tokens = emit! {Span::call_site()=>
            let #ty = #result;
            let #name = __petrary::TypedConstruct::begin_block(#ty, cx);
            #code
            #name.end(cx)
        };
        Ok(TranslatedExpr { tokens, diverges })
    }

    /// Returns a unique name, which nested code cannot shadow.
    fn fresh_name(&mut self, prefix: &str) -> Ident {
        self.fresh_name_count += 1;
        format_ident!("{prefix}_{}", self.fresh_name_count, span = Span::mixed_site())
    }

    /// Returns `count` unique names for type tokens.
    pub fn fresh_type_names(&mut self, count: usize) -> Vec<Ident> {
        (0..count).map(|_| self.fresh_name("ty")).collect()
    }
}

/// Returns a dead statement that makes rustc infer `ty` from the host's expression, or coerce that
/// expression to `ty`.
fn infer_type(span: Span, ty: &impl ToTokens, host: &TokenStream) -> TokenStream {
    dead_code_block(span, &emit!(span=> #ty.is(#host);))
}

fn dead_code_block(span: Span, statements: &TokenStream) -> TokenStream {
    emit!(span=> if false { __petrary::never(); #statements })
}

/// Returns the token of the expected type, or a new token for rustc to infer.
fn type_or_new(span: Span, expected: Option<&Ident>) -> TokenStream {
    expected
        .map_or_else(|| emit!(span=> __petrary::TypeToken::default()), ToTokens::to_token_stream)
}

/// Rejects `cfg` and `cfg_attr`. Translation drops attributes, which would change the meaning of
/// code that has these.
fn reject_cfg_attributes(tokens: TokenStream) -> Result<()> {
    let mut follows_hash = false;
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            let first = group.stream().into_iter().next().map(|first| first.to_string());
            if follows_hash
                && group.delimiter() == Delimiter::Bracket
                && first.is_some_and(|name| name.starts_with("cfg"))
            {
                return Err(Error::new(
                    group.span(),
                    "`cfg` cannot be used inside device code; put it on the whole item",
                ));
            }
            reject_cfg_attributes(group.stream())?;
        }
        follows_hash =
            matches!(&token, TokenTree::Punct(punct) if matches!(punct.as_char(), '#' | '!'));
    }
    Ok(())
}

/// Returns the user's `allow` and `expect` attributes, all as `allow`, since the expected lints
/// need not fire in expanded code.
pub fn allowed_lints(attributes: &[Attribute]) -> TokenStream {
    let lists = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("allow") || list.path.is_ident("expect") => {
            Some(&list.tokens)
        }
        _ => None,
    });
    quote::quote!(#(#[allow(#lists)])*)
}

/// Returns attributes that silence lints in expanded code. The user gets them from the host's copy.
pub fn no_lints() -> TokenStream {
    quote::quote! {
        #[allow(warnings, unused, nonstandard_style, unused_lifetimes, deprecated_in_future)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
    }
}

/// Allows the lint `deprecated` in expanded code, if the user's code mentions it.
///
/// The lint cannot always be allowed, since a crate may forbid it.
pub fn allow_deprecated(source: &TokenStream) -> Option<TokenStream> {
    source.to_string().contains("deprecated").then(|| quote::quote!(#[allow(deprecated)]))
}

pub fn imports() -> TokenStream {
    emit! {Span::call_site()=>
        #[allow(unused_imports)]
        use ::petrary::__expansion::{self as __petrary, prelude::*};
    }
}

/// Returns an expression for the context, with its position set to that of the user's token.
fn context_at(span: Span) -> TokenStream {
    let place = span.unwrap();
    let file = place.file();
    let line = place.line() as u32;
    let column = place.column() as u32;
    emit!(span=> cx.at(#file, #line, #column))
}

/// Returns `(a, (b, ()))`: a list of any length that traits can take apart.
pub fn nested_pairs(
    items: impl IntoIterator<Item: ToTokens, IntoIter: DoubleEndedIterator>,
) -> TokenStream {
    items.into_iter().rfold(quote::quote!(()), |rest, item| quote::quote!((#item, #rest)))
}

pub fn builder_name(function: &Ident) -> Ident {
    format_ident!("{}_fn_on_device", function.unraw(), span = function.span())
}

pub fn method_builder_name(method: &Ident) -> Ident {
    format_ident!("{}_on_device", method.unraw(), span = method.span())
}

/// The operator traits that `#[device]` supports, each with its symbol. Unary operators have none.
pub const OPERATORS: [(&str, &str); 23] = [
    ("Add", "+"),
    ("Sub", "-"),
    ("Mul", "*"),
    ("Div", "/"),
    ("Rem", "%"),
    ("BitAnd", "&"),
    ("BitOr", "|"),
    ("BitXor", "^"),
    ("Shl", "<<"),
    ("Shr", ">>"),
    ("AddAssign", "+="),
    ("SubAssign", "-="),
    ("MulAssign", "*="),
    ("DivAssign", "/="),
    ("RemAssign", "%="),
    ("BitAndAssign", "&="),
    ("BitOrAssign", "|="),
    ("BitXorAssign", "^="),
    ("ShlAssign", "<<="),
    ("ShrAssign", ">>="),
    ("PartialEq", "=="),
    ("Neg", ""),
    ("Not", ""),
];
