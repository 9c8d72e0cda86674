//! `block!`: a closure becomes its captures, and code that writes its IR.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;
use syn::{Error, ExprClosure, Pat, Result, ReturnType};

use crate::body::{Body, nested_pairs};

pub fn expand(closure: ExprClosure) -> Result<TokenStream> {
    if let Some(span) = closure.asyncness.map(|token| token.span) {
        return Err(Error::new(span, "a block cannot be `async`"));
    }
    if let ReturnType::Type(_, ty) = &closure.output {
        return Err(Error::new_spanned(ty, "a block returns nothing; write its results to a buffer"));
    }
    let indices = indices(&closure)?;
    let mut body = Body::of_block();
    let bind = |(dimension, pattern): (usize, &&Pat)| body.bind(pattern, emit!(pattern.span()=> ids[#dimension]));
    let bindings = indices.iter().enumerate().map(bind).collect::<Result<Vec<_>>>()?;
    let span = closure.or1_token.span();
    let code = body.function(&closure.body, &emit!(span=> ()))?;

    let captures = body.into_captures();
    let names = captures.iter().map(|capture| &capture.name);
    let patterns = nested_pairs(captures.iter().map(|capture| &capture.binding));
    let values = nested_pairs(captures.iter().map(|capture| {
        let place = &capture.place;
        if capture.is_written {
            emit!(place.span()=> #place.capture_buffer_to_write())
        } else {
            emit!(place.span()=> #place.capture_number_or_buffer())
        }
    }));
    let (file, line, indices) = (span.unwrap().file(), span.unwrap().line() as u32, indices.len());
    Ok(emit! {span=> {
        #[allow(unused_imports)]
        use ::petrary::__expansion::{self as __petrary, prelude::*};
        ::petrary::Block::new(
            &__petrary::Spec { file: #file, line: #line, indices: #indices, captures: &[#(#names),*] },
            #values,
            |cx, #patterns, ids| {
                #(#bindings)*
                #code
            },
        )
    }})
}

/// The pattern for each dimension, of `|x, y|`, `|(x, y)|` or `|[x, y]|`.
fn indices(closure: &ExprClosure) -> Result<Vec<&Pat>> {
    let mut patterns: Vec<_> = closure.inputs.iter().collect();
    match patterns[..] {
        [Pat::Tuple(tuple)] => patterns = tuple.elems.iter().collect(),
        [Pat::Slice(array)] => patterns = array.elems.iter().collect(),
        _ => {}
    }
    match patterns.get(3) {
        Some(fourth) => Err(Error::new_spanned(fourth, "a range has at most three dimensions")),
        None => Ok(patterns),
    }
}
