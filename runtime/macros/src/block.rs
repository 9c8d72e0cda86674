//! `block!` and `kernel!`. A block's closure expands to its captures, the host's copy of the code
//! for rustc to check, and a builder that emits its IR.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Error, ExprClosure, ExprPath, Pat, Result, ReturnType};

use crate::body::{
    BodyTranslator, allow_deprecated, builder_path, imports, nested_pairs, no_lints, without_type,
};

/// The most indices that a launch has.
const MAX_DIMENSIONS: usize = 3;

pub fn expand(mut closure: ExprClosure) -> Result<TokenStream> {
    if let Some(span) = closure.asyncness.map(|token| token.span) {
        return Err(Error::new(span, "a block cannot be `async`"));
    }
    let span = closure.or1_token.span();
    let allowed = allow_deprecated(&closure.to_token_stream());
    let mut body = BodyTranslator::of_block(closure.to_token_stream());
    let types = body.fresh_type_names(closure.inputs.len());
    let mut bindings = Vec::new();
    for (pattern, ty) in closure.inputs.iter().zip(&types) {
        bindings.push(body.bind(pattern, emit!(span=> arguments.take(#ty)))?);
    }
    let code = body.translate_body(&mut closure.body, &emit!(span=> written.result()))?;
    let inference = infer_signature(&closure, code.diverges);
    let code = code.tokens;

    let captures = body.into_captures();
    let names = captures.iter().map(|capture| &capture.name);
    let patterns = nested_pairs(captures.iter().map(|capture| &capture.binding));
    let values = nested_pairs(captures.iter().map(|capture| capture.expression()));
    let file = span.unwrap().file();
    let line = span.unwrap().line() as u32;
    let parameters = closure.inputs.len();
    let indices = index_parts(&closure).map_or(parameters, |parts| parts.len());
    let types = nested_pairs(&types);
    let imports = imports();
    let no_lints = no_lints();
    let on_host = &closure.body;
    let host_params = closure.inputs.iter().map(without_type);
    Ok(emit! {span=> {
        #imports
        let signature = __petrary::TypeToken::default();
        ::petrary::Block::with_signature(signature, {
            #inference
            let list = __petrary::TypeToken::default();
            #no_lints
            let () = if false {
                __petrary::never();
                list.is(#values);
            };
            __petrary::check(
                list,
                written,
                #[allow(unused_braces, unused_parens)]
                #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
                |#patterns, (#(#host_params,)*)| #on_host,
            );
            ::petrary::Block::new(
                &__petrary::BlockInfo {
                    file: #file,
                    line: #line,
                    parameters: #parameters,
                    indices: #indices,
                    captures: &[#(#names),*],
                },
                written,
                list,
                #no_lints #values,
                #no_lints
                #allowed
                move |cx, #patterns, arguments| {
                    let #types = written.params();
                    #(#bindings)*
                    #code
                },
            )
        })
    }})
}

/// Returns statements that declare `written`, the token of the closure's own signature, and relate
/// it to `signature`, that of the block's type.
///
/// The two are the same, except that a kernel has the type `fn(usize)` whatever its dimensions. If
/// neither the context nor an annotation gives a parameter's type, it is an index.
fn infer_signature(closure: &ExprClosure, diverges: bool) -> TokenStream {
    let span = closure.or1_token.span();
    let token = |ty: TokenStream| emit!(span=> __petrary::TypeToken::<#ty>::default());
    let params = closure.inputs.iter().map(|input| match input {
        Pat::Type(typed) => typed.ty.to_token_stream(),
        _ => emit!(span=> _),
    });
    let result = match &closure.output {
        ReturnType::Type(_, ty) => ty.to_token_stream(),
        ReturnType::Default => emit!(span=> _),
    };
    let written = token(emit!(span=> fn(#(#params),*) -> #result));
    let same = emit!(span=> signature.is(written.host()););
    let parts = index_parts(closure);
    let count = parts.as_ref().map_or(closure.inputs.len(), Vec::len);
    let mut relation = if count > MAX_DIMENSIONS {
        same
    } else if count == 1 && parts.is_none() {
        let index = token(emit!(span=> usize));
        emit!(span=> #same __petrary::prefer(written.params().0, #index).unify_if_possible();)
    } else {
        let indices = vec![emit!(span=> usize); count];
        let indices = match closure.inputs.first().map(without_type) {
            Some(Pat::Tuple(_)) if parts.is_some() => emit!(span=> (#(#indices,)*)),
            Some(Pat::Slice(_)) if parts.is_some() => emit!(span=> [usize; #count]),
            _ => emit!(span=> #(#indices),*),
        };
        let kernel = token(emit!(span=> (fn(usize), fn(#indices))));
        emit! {span=>
            __petrary::prefer(__petrary::both(signature, written), #kernel)
                .unify_or_else(signature, written);
        }
    };
    if diverges && !has_return_value(closure.body.to_token_stream()) {
        let unit = token(emit!(span=> ()));
        relation.extend(emit! {span=>
            __petrary::prefer(written.result(), #unit).unify_if_possible();
        });
    }
    let no_lints = no_lints();
    emit! {span=>
        #no_lints
        let written = #written;
        #no_lints
        let () = if false {
            __petrary::never();
            #relation
        };
    }
}

/// Returns whether the code has a `return` with a value.
fn has_return_value(code: TokenStream) -> bool {
    let mut follows_return = false;
    for token in code {
        let text = match &token {
            proc_macro2::TokenTree::Group(group) if has_return_value(group.stream()) => {
                return true;
            }
            proc_macro2::TokenTree::Group(_) => String::new(),
            other => other.to_string(),
        };
        if follows_return && text != ";" && text != "," {
            return true;
        }
        follows_return = text == "return";
    }
    false
}

/// Returns the parts of the closure's only parameter, if that is `(x, y)` or `[x, y]`.
fn index_parts(closure: &ExprClosure) -> Option<Vec<&Pat>> {
    let only = if closure.inputs.len() == 1 { &closure.inputs[0] } else { return None };
    match without_type(only) {
        Pat::Tuple(tuple) if !tuple.elems.is_empty() => Some(tuple.elems.iter().collect()),
        Pat::Slice(array) if !array.elems.is_empty() => Some(array.elems.iter().collect()),
        _ => None,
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
