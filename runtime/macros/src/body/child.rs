//! The closure that `enqueue` takes, which becomes a child kernel.

use proc_macro2::{Ident, TokenStream};
use syn::{Error, Expr, ExprClosure, Result};

use super::names::{BindingKind, as_name, strip_parens};
use super::{BodyTranslator, context_at, nested_pairs};
use crate::hygiene::is_same_name;

/// An enqueued closure that is being translated.
pub struct ChildScope {
    /// The number of bindings that were in scope before the closure.
    outer: usize,
    /// The places that the closure captures, each with the user's name for it.
    captures: Vec<(Ident, String)>,
    /// The first capture that points to memory which is gone when the child runs.
    dangling: Option<Ident>,
}

impl BodyTranslator {
    /// Translates an enqueued closure. `ty` names the token of its type.
    pub(super) fn translate_child(
        &mut self,
        closure: &mut ExprClosure,
        ty: &Ident,
    ) -> Result<TokenStream> {
        let span = closure.or1_token.span;
        let outer = self.bindings.len();
        let targets = std::mem::take(&mut self.targets);
        let (Some(pattern), 1) = (closure.inputs.first(), closure.inputs.len()) else {
            return Err(Error::new(
                span,
                "an enqueued closure takes one index, of its range's type: `|i|` or `|[x, y]|`",
            ));
        };
        self.children.push(ChildScope { outer, captures: Vec::new(), dangling: None });
        let binding = self.bind(pattern, emit!(span=> index))?;
        let code = self.translate_body(&mut closure.body, &emit!(span=> ()))?;
        let ChildScope { captures, dangling, .. } = self.children.pop().expect("it was pushed");
        self.bindings.truncate(outer);
        self.targets = targets;
        if let Some(name) = dangling {
            let reason =
                "leads to memory of the work-item or its group, which is gone when the child runs";
            return Err(Error::new(
                name.span(),
                format!("`{name}` {reason}; capture the values, or keep them in a buffer"),
            ));
        }
        let (places, names): (Vec<_>, Vec<_>) = captures.into_iter().unzip();
        let given = nested_pairs(places.iter().map(|place| emit!(span=> #place.duplicate())));
        let cx = context_at(span);
        let places = nested_pairs(&places);
        Ok(emit! {span=>
            __petrary::child(#ty, &[#(#names),*], #given, #cx, |cx, #places, index| {
                #binding
                #code
            })
        })
    }

    /// Records the use of a place, which each enclosing child captures unless it declared the place
    /// itself. `position` is the place's index in `bindings`, or `None` for a capture of the block.
    pub(super) fn note_use(&mut self, place: &Ident, name: &str, position: Option<usize>) {
        let is_dangling = position
            .is_some_and(|position| self.bindings[position].1 == BindingKind::LocalReference);
        for child in &mut self.children {
            if position.is_some_and(|position| position >= child.outer) {
                continue;
            }
            if child.captures.iter().all(|(known, _)| !is_same_name(known, place)) {
                child.captures.push((place.clone(), name.into()));
            }
            if is_dangling && child.dangling.is_none() {
                child.dangling = Some(place.clone());
            }
        }
    }

    /// Returns whether the place is a variable of which the current child has only a copy.
    pub(super) fn is_parent_variable(&self, place: &Expr) -> bool {
        let position = as_name(place).and_then(|name| self.position(name));
        self.children.last().zip(position).is_some_and(|(child, position)| position < child.outer)
    }

    /// Returns the kind of a variable that holds this value. A dangling capture that is not evident
    /// from the source is found at the first launch instead.
    pub(super) fn binding_kind_for(&self, value: &Expr) -> BindingKind {
        let variable = |expr: &Expr| as_name(expr).and_then(|name| self.binding(name));
        match strip_parens(value) {
            Expr::Reference(borrow)
                if variable(&borrow.expr).is_some_and(|kind| kind != BindingKind::Constant) =>
            {
                BindingKind::LocalReference
            }
            Expr::Call(call) if let Expr::Path(function) = strip_parens(&call.func) => {
                let names =
                    function.path.segments.iter().rev().take(2).map(|segment| &segment.ident);
                if names.map(Ident::to_string).eq(["shared", "group"]) {
                    BindingKind::LocalReference
                } else {
                    BindingKind::Variable
                }
            }
            _ => BindingKind::Variable,
        }
    }
}
