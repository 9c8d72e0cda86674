//! Checks that make rustc prove that device code calls the same function as the host would.
//!
//! Device code finds its callee under another name, which only built-in and `#[device]` functions
//! have. So it cannot see a callee without that attribute which the host would find first. These
//! checks never run, but fail to compile in that case.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::nested_pairs;

/// The number of earlier receiver types that are checked. It is enough for a receiver behind two
/// references, or behind one and `group::shared`.
const EARLIER_RECEIVERS: usize = 8;

/// Returns the attribute by which [`expecting_mark`] recognises a callee with `#[device]`.
///
/// An inherent method hides a trait's method with the same receiver type, and no type tells the two
/// calls apart. An added type parameter would, but the host could then have no `dyn` of the trait.
/// A lint can tell: `deprecated_in_future` is off by default, and a call fires it if the callee has
/// this attribute. In a `#[device]` trait, the host's methods have the mark. No other method can be
/// hidden at its own receiver type, so elsewhere the builder has it.
pub fn mark() -> TokenStream {
    quote! {
        #[cfg_attr(
            not(doc),
            deprecated(since = "TBD", note = "only a mark of `#[device]`; it is not deprecated")
        )]
    }
}

/// Wraps an expression in a block that fails to compile unless the expression calls something with
/// the [`mark`].
pub fn expecting_mark(
    callee: &Ident,
    user_span: Option<Span>,
    expression: &TokenStream,
) -> TokenStream {
    let reason = hiding_reason(callee);
    let span = lint_span(callee, user_span);
    let expectation = quote_spanned!(span=> #[expect(deprecated_in_future, reason = #reason)]);
    emit!(callee.span()=> {
        #[deny(unfulfilled_lint_expectations)]
        #expectation
        let marked = #expression;
        marked
    })
}

/// Returns statements that fail to compile if the device method `ty` is a standard trait's, and
/// the host's call in the same block finds a user's inherent method instead. Those traits cannot
/// have the [`mark`]; the front end's `standard_methods` explains this check.
pub fn no_hidden_standard_method(method: &Ident, user_span: Option<Span>) -> TokenStream {
    let reason = hiding_reason(method);
    let import = quote_spanned! {lint_span(method, user_span)=>
        #[deny(unused_imports, reason = #reason)]
        use ::petrary::__expansion::standard_traits::*;
    };
    emit!(method.span()=> #import ty.cannot_be_hidden();)
}

fn hiding_reason(callee: &Ident) -> String {
    format!(
        "the `{callee}` that Rust calls here lacks `#[device]`, and hides a trait's method that \
         has it"
    )
}

/// Returns the span for a lint that checks a call. rustc suppresses lints in what another crate's
/// macro wrote, so this is `user_span`, or else the callee's.
fn lint_span(callee: &Ident, user_span: Option<Span>) -> Span {
    let span = user_span.unwrap_or(callee.span());
    // A callee in another file may be in another crate, where the error would not lead the user to
    // their own code.
    let is_in_same_file = span.unwrap().file() == callee.span().unwrap().file();
    if is_in_same_file { span.located_at(callee.span()) } else { span }
}

/// Returns a statement that fails to compile if a receiver type that rustc tries before that of the
/// device method, `ty`, has a method of this name.
///
/// The statement gives every type a by-value method of that name, which would tie with such a
/// method, or lose to it.
pub fn no_earlier_method(method: &Ident, receiver: &Ident) -> TokenStream {
    let span = method.span();
    let own_span = Span::mixed_site().located_at(span);
    let earlier = Vec::from_iter(
        (0..EARLIER_RECEIVERS).map(|index| format_ident!("earlier_{index}", span = own_span)),
    );
    let pattern = earlier.iter().rfold(quote!(_), |rest, first| quote!((#first, #rest)));
    let nothing = Ident::new("TheMethodThatRustCallsHereLacksTheDeviceAttribute", own_span);
    let padding = nested_pairs(earlier.iter().map(|_| &nothing));
    emit! {span=> {
        struct #nothing;
        impl #nothing {
            fn #method(self) -> Self { self }
        }
        trait TheOtherCandidateLacksTheDeviceAttribute: ::core::marker::Sized {
            fn #method(self) -> #nothing { #nothing }
        }
        impl<T> TheOtherCandidateLacksTheDeviceAttribute for T {}
        let #pattern = ty.search(&#receiver, #padding).earlier();
        #(let #nothing = #earlier.#method();)*
    }}
}

/// Returns a statement that fails to compile unless the path names the standard library's macro.
///
/// A glob import cannot shadow a different macro from an outer scope: rustc reports an ambiguity.
pub fn standard_macro(path: &Path, name: &Ident) -> TokenStream {
    let alias = format_ident!("__petrary_{name}", span = name.span());
    emit! {path.span()=> {
        use #path as #alias;
        { use ::petrary::__expansion::standard_macros::*; use #alias as _; }
    };}
}
