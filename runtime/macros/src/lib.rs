//! `block!`, `kernel!`, `#[device]` and `#[derive(Plain)]`. This crate is internal to Petrary: use
//! the macros through the `petrary` crate.
//!
//! The macros know no types. They turn each expression into a call of `petrary-rust-front`, and
//! rustc infers the types of that code. The front end's crate comment follows one block to its IR.

/// Like `quote!`, but errors point at the user's tokens, while names are hygienic and the user's
/// lints do not apply.
macro_rules! emit {
    ($at:expr => $($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site().located_at($at)=> $($tokens)*)
    };
}

mod block;
mod body;
mod device;
mod hygiene;

use proc_macro::TokenStream;

#[proc_macro]
pub fn block(input: TokenStream) -> TokenStream {
    let expected = |error: syn::Error| {
        syn::Error::new(
            error.span(),
            format!("{error}; a block is one closure, such as `|i| y[i] = x[i]`"),
        )
    };
    parse(input)
        .map_err(expected)
        .and_then(block::expand)
        .unwrap_or_else(|error| as_expression(&error))
        .into()
}

#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = syn::parse::<syn::parse::Nothing>(arguments)
        .and_then(|_| device::expand(parse(item.clone())?));
    // On an error, keep the host's item, so that one mistake gives one error.
    expanded.map_or_else(
        |error| TokenStream::from_iter([error.into_compile_error().into(), item]),
        Into::into,
    )
}

#[proc_macro_attribute]
pub fn built_in(argument: TokenStream, item: TokenStream) -> TokenStream {
    parse(item)
        .and_then(|item| device::expand_built_in(argument.into(), item))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

#[proc_macro_derive(Plain)]
pub fn plain(item: TokenStream) -> TokenStream {
    parse(item)
        .and_then(|item| device::derive_plain(&item))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

#[proc_macro]
pub fn kernel(input: TokenStream) -> TokenStream {
    syn::parse(input).map(block::expand_kernel).unwrap_or_else(|error| as_expression(&error)).into()
}

fn parse<T: syn::parse::Parse>(input: TokenStream) -> syn::Result<T> {
    syn::parse2(hygiene::with_parentheses(input.into()))
}

fn as_expression(error: &syn::Error) -> proc_macro2::TokenStream {
    let error = error.to_compile_error();
    quote::quote!({ #error })
}
