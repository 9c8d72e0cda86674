//! Closure expressions. A closure's body becomes a builder of its own, which is given the places
//! that the closure captured.

use proc_macro2::{Ident, TokenStream};
use syn::{Error, Expr, ExprClosure, Pat, Result};

use super::names::{BindingKind, as_name};
use super::{BodyTranslator, dead_code_block, nested_pairs};
use crate::hygiene::is_same_name;

/// A closure that is being translated.
pub struct ClosureScope {
    /// The number of bindings that were in scope before the closure.
    outer: usize,
    /// Whether the closure is the argument of `enqueue`.
    is_child: bool,
    /// The places that the closure captures, each with the user's name for it.
    pub captures: Vec<(Ident, String)>,
    /// The first capture that points to memory which is gone when a child runs.
    pub dangling: Option<Ident>,
}

/// The names of the tokens of a closure's types.
pub struct ClosureTypes {
    /// The type of the closure's stand-in, which is a real closure in dead code.
    pub closure: Ident,
    params: Vec<Ident>,
    result: Ident,
    /// The stand-in. It has the user's annotations, and gives its types to the other tokens.
    pub stand_in: TokenStream,
}

impl ClosureTypes {
    /// Returns a statement for dead code, which gives the token `ty` the closure's type.
    pub fn give_type(&self, ty: &Ident) -> TokenStream {
        let Self { closure, result, .. } = self;
        let params = nested_pairs(&self.params);
        emit!(ty.span()=> __petrary::ClosureOf(#closure, #params, #result).is_device_closure(#ty);)
    }

    pub fn declarations(&self) -> TokenStream {
        let names = self.params.iter().chain([&self.closure, &self.result]);
        emit!(self.closure.span()=> #(let #names = __petrary::TypeToken::default();)*)
    }
}

/// Returns a closure's parameter without its annotation.
pub fn without_type(parameter: &Pat) -> &Pat {
    if let Pat::Type(typed) = parameter { &typed.pat } else { parameter }
}

impl BodyTranslator {
    pub(super) fn closure_types(&mut self, closure: &ExprClosure) -> ClosureTypes {
        let span = closure.or1_token.span;
        let params = self.fresh_type_names(closure.inputs.len());
        let result = self.fresh_name("ty");
        let names = Vec::from_iter(params.iter().map(|_| self.fresh_name("parameter")));
        let annotations = closure.inputs.iter().map(|input| match input {
            Pat::Type(syn::PatType { ty, .. }) => Some(emit!(span=> : #ty)),
            _ => None,
        });
        let output = &closure.output;
        let stand_in = emit! {span=>
            move |#(#names #annotations),*| #output {
                __petrary::never();
                #(#params.is(#names);)*
                #result.host()
            }
        };
        ClosureTypes { closure: self.fresh_name("ty"), params, result, stand_in }
    }

    /// Translates a closure that is not the argument of a function. `ty` gives its type's token.
    pub(super) fn translate_closure(
        &mut self,
        closure: &mut ExprClosure,
        ty: &TokenStream,
    ) -> Result<TokenStream> {
        let span = closure.or1_token.span;
        let types = self.closure_types(closure);
        let declarations = types.declarations();
        let ClosureTypes { closure: own, stand_in, .. } = &types;
        let whole = self.fresh_name("ty");
        let link = types.give_type(&whole);
        let inference = dead_code_block(span, &emit!(span=> #own.is(#stand_in); #link));
        let (captures, body) = self.translate_typed_closure(closure, &whole, &types)?;
        Ok(emit!(span=> { let #whole = #ty; #declarations #inference #captures #body }))
    }

    /// Translates a closure whose types have been declared. `ty` names its type's token. Returns
    /// the expression that captures, and the method call on that which adds the body.
    pub(super) fn translate_typed_closure(
        &mut self,
        closure: &mut ExprClosure,
        ty: &Ident,
        types: &ClosureTypes,
    ) -> Result<(TokenStream, TokenStream)> {
        let span = closure.or1_token.span;
        let arguments = types.params.iter().map(|ty| emit!(span=> arguments.take(#ty))).collect();
        let result = &types.result;
        let (code, scope) =
            self.translate_closure_body(closure, arguments, &emit!(span=> #result), false)?;
        let places = Vec::from_iter(scope.captures.iter().map(|(place, _)| place));
        let places = nested_pairs(places);
        let is_move = closure.capture.is_some();
        let params = nested_pairs(&types.params);
        Ok((
            emit!(span=> __petrary::closure(#is_move, #places, cx)),
            emit!(span=> .with_body(#ty, #params, cx, move |cx, #places, arguments| { #code })),
        ))
    }

    /// Returns the statements of a closure's builder, and what the closure captured. `arguments`
    /// has the value of each parameter, and `result` gives the token of the result's type.
    pub(super) fn translate_closure_body(
        &mut self,
        closure: &mut ExprClosure,
        arguments: Vec<TokenStream>,
        result: &TokenStream,
        is_child: bool,
    ) -> Result<(TokenStream, ClosureScope)> {
        if let Some(token) = closure.asyncness {
            return Err(Error::new(token.span, "a closure in device code cannot be `async`"));
        }
        let outer = self.bindings.len();
        let targets = std::mem::take(&mut self.targets);
        self.closures.push(ClosureScope { outer, is_child, captures: Vec::new(), dangling: None });
        let mut code = TokenStream::new();
        for (pattern, argument) in closure.inputs.iter().zip(arguments) {
            code.extend(self.bind(pattern, argument)?);
        }
        code.extend(self.translate_body(&mut closure.body, result)?.tokens);
        self.bindings.truncate(outer);
        self.targets = targets;
        Ok((code, self.closures.pop().expect("it was pushed")))
    }

    /// Records the use of a place, which each enclosing closure captures unless it declared the
    /// place itself. `position` is the place's index in `bindings`, or `None` for a capture of the
    /// block.
    pub(super) fn note_use(&mut self, place: &Ident, name: &str, position: Option<usize>) {
        let is_dangling = position
            .is_some_and(|position| self.bindings[position].1 == BindingKind::LocalReference);
        for scope in &mut self.closures {
            if position.is_some_and(|position| position >= scope.outer) {
                continue;
            }
            if scope.captures.iter().all(|(known, _)| !is_same_name(known, place)) {
                scope.captures.push((place.clone(), name.into()));
            }
            if is_dangling && scope.dangling.is_none() {
                scope.dangling = Some(place.clone());
            }
        }
    }

    /// Returns whether the current code is within an enqueued closure.
    pub(super) fn is_in_child(&self) -> bool {
        self.closures.iter().any(|scope| scope.is_child)
    }

    /// Returns whether the place is a variable of which the current child has only a copy.
    pub(super) fn is_parent_variable(&self, place: &Expr) -> bool {
        let position = as_name(place).and_then(|name| self.position(name));
        let child = self.closures.iter().rfind(|scope| scope.is_child);
        child.zip(position).is_some_and(|(child, position)| position < child.outer)
    }
}
