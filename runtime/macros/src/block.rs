//! `block!` and `kernel!`. A block's closure expands to its captures, the host's copy of the code
//! for rustc to check, and a builder that emits its IR.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Error, ExprClosure, ExprPath, Pat, Result, ReturnType};

use crate::body::{
    BodyTranslator, allow_deprecated, builder_path, imports, nested_pairs, no_lints,
};

pub fn expand(mut closure: ExprClosure) -> Result<TokenStream> {
    if let Some(span) = closure.asyncness.map(|token| token.span) {
        return Err(Error::new(span, "a block cannot be `async`"));
    }
    if let ReturnType::Type(_, ty) = &closure.output {
        return Err(Error::new_spanned(
            ty,
            "a block returns nothing; write its results to a buffer",
        ));
    }
    let indices = indices(&closure)?;
    let span = closure.or1_token.span();
    let ids: Vec<_> = ["x", "y", "z"].map(|name| syn::Ident::new(name, Span::mixed_site())).into();
    let allowed = allow_deprecated(&closure.to_token_stream());
    let mut body = BodyTranslator::of_block(closure.to_token_stream());
    let mut bindings = Vec::new();
    for (pattern, id) in indices.iter().zip(&ids) {
        bindings.push(body.bind(pattern, emit!(span=> #id))?);
    }
    let code = body.translate_body(&mut closure.body, &emit!(span=> ()))?;

    let captures = body.into_captures();
    let names = captures.iter().map(|capture| &capture.name);
    let patterns = nested_pairs(captures.iter().map(|capture| &capture.binding));
    let values = nested_pairs(captures.iter().map(|capture| {
        let place = &capture.place;
        if capture.is_written {
            emit!(place.span()=> #place.capture_buffer_to_write())
        } else {
            emit! {place.span()=>
                #place.blocks_capture_only_data_and_buffers()
                    .constant_if_closure_is_empty(|| _ = &#place)
            }
        }
    }));
    let file = span.unwrap().file();
    let line = span.unwrap().line() as u32;
    let count = indices.len();
    let imports = imports();
    let no_lints = no_lints();
    let on_host = &closure.body;
    let used_ids = &ids[..count];
    Ok(emit! {span=> {
        #imports
        let list = __petrary::TypeToken::default();
        #no_lints
        let () = if false {
            __petrary::never();
            list.is(#values);
        };
        __petrary::check(
            list,
            #[allow(unused_braces, unused_parens, clippy::all, clippy::pedantic, clippy::nursery)]
            |#patterns, [#(#used_ids,)* ..]| {
                #(let #indices = #used_ids;)*
                #on_host
            },
        );
        ::petrary::Block::new(
            &__petrary::BlockInfo {
                file: #file, line: #line, indices: #count, captures: &[#(#names),*]
            },
            list,
            #no_lints #values,
            #no_lints
            #allowed
            |cx, #patterns, [#(#ids),*]| {
                #(#bindings)*
                #code
            },
        )
    }})
}

/// Returns the pattern for each dimension, from `|x, y|`, `|(x, y)|` or `|[x, y]|`.
fn indices(closure: &ExprClosure) -> Result<Vec<Pat>> {
    let mut patterns: Vec<_> = closure.inputs.iter().collect();
    match patterns[..] {
        [Pat::Tuple(tuple)] => patterns = tuple.elems.iter().collect(),
        [Pat::Slice(array)] => patterns = array.elems.iter().collect(),
        _ => {}
    }
    match patterns.get(3) {
        Some(fourth) => Err(Error::new_spanned(fourth, "a range has at most three dimensions")),
        None => Ok(patterns.into_iter().cloned().collect()),
    }
}

/// Expands `kernel!`.
pub fn expand_kernel(function: ExprPath) -> TokenStream {
    let name = function
        .path
        .segments
        .last()
        .map(|last| syn::ext::IdentExt::unraw(&last.ident).to_string());
    let builder = builder_path(&function, &[]);
    emit!(function.span()=> ::petrary::__expansion::kernel_source(#name, #builder(&())))
}
