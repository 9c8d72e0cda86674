//! Has rustc show that device code calls just what the host's code would.
//!
//! Device code finds its callee under another name, which only what has `#[device]` or is built in
//! has. So it cannot see a callee without that attribute which comes first on the host. These
//! checks never run, and fail to compile then.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::nested_pairs;

/// Enough for a receiver behind two references, or one and `group::shared`.
const EARLIER_RECEIVERS: usize = 8;

/// The attribute by which [`expecting_mark`] knows a callee.
///
/// An inherent method hides a trait's that has the same receiver type, and no type tells the two
/// calls apart. An added type parameter would, but the host could then have no `dyn` of the trait.
/// A lint can tell: this one is off by default, and a call fires it if the callee has the
/// attribute. The host's methods of a `#[device]` trait have it. Nothing can hide any other method
/// at its own receiver type, so there the device's version has it.
pub fn mark() -> TokenStream {
    quote!(#[cfg_attr(not(doc), deprecated(since = "TBD", note = "only a mark of `#[device]`; it is not deprecated"))])
}

/// A block with the expression's value, which is refused unless that calls something with the
/// [`mark`].
///
/// rustc keeps silent about an attribute that another crate's macro wrote. So this one passes for
/// the work of whoever wrote `user_span`, or else the callee.
pub fn expecting_mark(
    callee: &Ident,
    user_span: Option<Span>,
    expression: &TokenStream,
) -> TokenStream {
    let reason = format!(
        "the `{callee}` that Rust calls here lacks `#[device]`, and hides a trait's method that \
         has it"
    );
    let mut span = user_span.unwrap_or(callee.span());
    // A callee in another file may be in another crate, where the error would not lead the user to
    // their own code.
    if span.unwrap().file() == callee.span().unwrap().file() {
        span = span.located_at(callee.span());
    }
    let expectation = quote_spanned!(span=> #[expect(deprecated_in_future, reason = #reason)]);
    emit!(callee.span()=> {
        #[deny(unfulfilled_lint_expectations)]
        #expectation
        let marked = #expression;
        marked
    })
}

/// A statement that is refused if a receiver type before that of the device's method, `ty`, has one
/// of this name.
///
/// A method that every type has by value then ties with that one, or loses to it.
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

/// A statement that is refused unless the path names the standard library's macro of this name.
///
/// A macro that a glob brings in cannot hide another from further out: to rustc that is ambiguous.
pub fn standard_macro(path: &Path, name: &Ident) -> TokenStream {
    let alias = format_ident!("__petrary_{name}", span = name.span());
    emit!(path.span()=> { use #path as #alias; { use ::petrary::__expansion::standard_macros::*; use #alias as _; } };)
}
