//! Translates the body of a block or device function. In the code that comes out, `cx` is the context.

mod assignment;
mod control;
mod expression;
mod names;
mod types;

use names::Binding;
pub use names::Capture;
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, Meta, Result};
pub use types::staged_type;

pub struct Body {
    /// The names in scope, innermost last.
    bindings: Vec<(String, Binding)>,
    /// The positions in `bindings` of the variables that may have no value yet, at the current code.
    unassigned: Vec<usize>,
    /// `None` in a device function, whose free names are constants.
    captures: Option<Vec<Capture>>,
    /// The type parameters in scope.
    type_names: Vec<Ident>,
    /// The loops and labelled blocks around the current code.
    targets: Vec<control::Target>,
}

/// An expression's translation.
struct Code {
    tokens: TokenStream,
    /// Whether it never gives a value, as after `return`. The tokens then have the type `()`.
    diverges: bool,
}

impl From<TokenStream> for Code {
    fn from(tokens: TokenStream) -> Self {
        Self { tokens, diverges: false }
    }
}

impl Body {
    pub fn of_block() -> Self {
        Self { captures: Some(Vec::new()), ..Self::of_function(Vec::new()) }
    }

    pub fn of_function(type_names: Vec<Ident>) -> Self {
        Self { bindings: Vec::new(), unassigned: Vec::new(), captures: None, type_names, targets: Vec::new() }
    }

    pub fn into_captures(self) -> Vec<Capture> {
        self.captures.unwrap_or_default()
    }

    /// The whole body, inside the construct that `return` leaves.
    pub fn function(&mut self, body: &Expr, result: &TokenStream) -> Result<TokenStream> {
        refuse_conditions(body.to_token_stream())?;
        let exit = control::function_exit();
        let code = self.leaving(&exit, body)?.tokens;
        Ok(emit! {Span::call_site()=>
            let #exit = __petrary::Exit::<#result>::of_block(cx);
            #code
            #exit.end(cx)
        })
    }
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
        follows_hash = matches!(&token, TokenTree::Punct(punct) if matches!(punct.as_char(), '#' | '!'));
    }
    Ok(())
}

/// The lints that the user allows or expects there, all as allowed: they need not fire in the code that comes out.
pub fn allowed_lints(attributes: &[Attribute]) -> TokenStream {
    let lists = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("allow") || list.path.is_ident("expect") => Some(&list.tokens),
        _ => None,
    });
    quote::quote!(#(#[allow(#lists)])*)
}

/// The context, set to the position of the user's token.
fn context_at(span: Span) -> TokenStream {
    let place = span.unwrap();
    let (file, line, column) = (place.file(), place.line() as u32, place.column() as u32);
    emit!(span=> cx.at(#file, #line, #column))
}

/// `(a, (b, ()))`: a list of any length that traits can take apart.
pub fn nested_pairs(items: impl IntoIterator<Item: ToTokens, IntoIter: DoubleEndedIterator>) -> TokenStream {
    items.into_iter().rfold(quote::quote!(()), |rest, item| quote::quote!((#item, #rest)))
}

pub fn builder_name(function: &Ident) -> Ident {
    format_ident!("{}_on_device", function.unraw(), span = function.span())
}

pub fn method_builder_name(method: &Ident) -> Ident {
    format_ident!("{}_method_on_device", method.unraw(), span = method.span())
}
