//! Translates the body of a block or device function. In the code that comes out, `cx` is the
//! context.
//!
//! The body itself is changed to name its captures as the host's copy of a block does.

mod calls;
mod child;
mod control;
mod expression;
mod macros;
mod names;
mod pattern;
mod place;
mod resolution;

pub use calls::builder_path;
use names::Binding;
pub use names::Capture;
pub use place::member_name;
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
pub use resolution::mark;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, Meta, Result};

use crate::hygiene;

pub struct Body {
    /// The names in scope, innermost last.
    bindings: Vec<(Ident, Binding)>,
    /// `None` in a device function, whose free names are constants.
    captures: Option<Vec<Capture>>,
    /// Its own name, if it is a function.
    pub function_name: Option<Ident>,
    /// Whether a call by that name alone can only be recursion.
    pub is_plain_function: bool,
    /// The type parameters in scope.
    type_names: Vec<Ident>,
    /// The loops and labelled blocks around the current code.
    targets: Vec<control::Target>,
    /// The enqueued closures around the current code.
    children: Vec<child::Child>,
    /// How many names it has made up.
    own_names: usize,
    /// The span of one of its tokens that no macro wrote, if it has any.
    user_span: Option<Span>,
}

/// An expression's translation, which gives a `Val`.
struct Code {
    tokens: TokenStream,
    /// Whether it never gives a value, as after `return`. The tokens then give one of `()`.
    diverges: bool,
}

impl From<TokenStream> for Code {
    fn from(tokens: TokenStream) -> Self {
        Self { tokens, diverges: false }
    }
}

impl Body {
    pub fn of_block(source: TokenStream) -> Self {
        Self { captures: Some(Vec::new()), ..Self::of_function(source, Vec::new()) }
    }

    /// `source` is the whole function, with its signature.
    pub fn of_function(source: TokenStream, type_names: Vec<Ident>) -> Self {
        Self {
            bindings: Vec::new(),
            function_name: None,
            is_plain_function: false,
            captures: None,
            type_names,
            targets: Vec::new(),
            children: Vec::new(),
            own_names: 0,
            user_span: hygiene::span_outside_macros(source),
        }
    }

    pub fn into_captures(self) -> Vec<Capture> {
        self.captures.unwrap_or_default()
    }

    /// The whole body, inside the construct that `return` leaves.
    pub fn function(&mut self, body: &mut Expr, result: &TokenStream) -> Result<TokenStream> {
        refuse_conditions(body.to_token_stream())?;
        let exit = control::Exit::of_function();
        let code = self.leaving(&exit, body)?.tokens;
        let control::Exit { name, ty } = &exit;
        Ok(emit! {Span::call_site()=>
            let #ty = __petrary::Ty::<#result>::default();
            let #name = __petrary::Exit::of_block(#ty, cx);
            #code
            #name.end(cx)
        })
    }

    /// One that nested code cannot hide.
    fn own_name(&mut self, prefix: &str) -> Ident {
        self.own_names += 1;
        format_ident!("{prefix}_{}", self.own_names, span = Span::mixed_site())
    }
}

/// A statement that never runs, and makes `ty` the type of the host's expression, or coerces that
/// to it.
fn typed(span: Span, ty: &impl ToTokens, host: &TokenStream) -> TokenStream {
    unreached(span, &emit!(span=> #ty.is(#host);))
}

fn unreached(span: Span, statements: &TokenStream) -> TokenStream {
    emit!(span=> if false { __petrary::never(); #statements })
}

/// The type that is expected, or one to infer.
fn type_or_new(span: Span, expected: Option<&Ident>) -> TokenStream {
    expected.map_or_else(|| emit!(span=> __petrary::Ty::default()), ToTokens::to_token_stream)
}

/// Attributes are dropped, which would change the meaning of these.
fn refuse_conditions(tokens: TokenStream) -> Result<()> {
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
                    "`cfg` cannot stand within device code; put it on the whole item",
                ));
            }
            refuse_conditions(group.stream())?;
        }
        follows_hash =
            matches!(&token, TokenTree::Punct(punct) if matches!(punct.as_char(), '#' | '!'));
    }
    Ok(())
}

/// The lints that the user allows or expects there, all as allowed: they need not fire in the code
/// that comes out.
pub fn allowed_lints(attributes: &[Attribute]) -> TokenStream {
    let lists = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("allow") || list.path.is_ident("expect") => {
            Some(&list.tokens)
        }
        _ => None,
    });
    quote::quote!(#(#[allow(#lists)])*)
}

/// For the code that comes out. The user hears of them from the host's copy.
pub fn no_lints() -> TokenStream {
    quote::quote! {
        #[allow(warnings, unused, nonstandard_style, unused_lifetimes, deprecated_in_future)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
    }
}

/// Allows the lint `deprecated` in the code that comes out, if the user's code deprecates or allows
/// anything.
///
/// It cannot always be allowed, since a crate may forbid it.
pub fn allow_deprecated(source: &TokenStream) -> Option<TokenStream> {
    source.to_string().contains("deprecated").then(|| quote::quote!(#[allow(deprecated)]))
}

pub fn imports() -> TokenStream {
    emit! {Span::call_site()=>
        #[allow(unused_imports)]
        use ::petrary::__expansion::{self as __petrary, prelude::*};
    }
}

/// The context, set to the position of the user's token.
fn context_at(span: Span) -> TokenStream {
    let place = span.unwrap();
    let file = place.file();
    let line = place.line() as u32;
    let column = place.column() as u32;
    emit!(span=> cx.at(#file, #line, #column))
}

/// `(a, (b, ()))`: a list of any length that traits can take apart.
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

/// Each trait of the standard library's that `#[device]` takes, with its operator.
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
