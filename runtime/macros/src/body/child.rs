//! The closure that `enqueue` takes, which becomes a child kernel.

use proc_macro2::{Ident, TokenStream};
use syn::{Error, Expr, ExprClosure, Result};

use super::closure::ClosureScope;
use super::names::{BindingKind, as_name, strip_parens};
use super::{BodyTranslator, context_at, nested_pairs};

impl BodyTranslator {
    /// Translates an enqueued closure. `ty` names the token of its type.
    pub(super) fn translate_child(
        &mut self,
        closure: &mut ExprClosure,
        ty: &Ident,
    ) -> Result<TokenStream> {
        let span = closure.or1_token.span;
        if closure.inputs.len() != 1 {
            return Err(Error::new(
                span,
                "an enqueued closure takes one index, of its range's type: `|i|` or `|[x, y]|`",
            ));
        }
        let unit = emit!(span=> __petrary::TypeToken::<()>::default());
        let (code, ClosureScope { captures, dangling, .. }) =
            self.translate_closure_body(closure, vec![emit!(span=> index)], &unit, true)?;
        if let Some(name) = dangling {
            let reason =
                "leads to memory of the work-item or its group, which is gone when the child runs";
            return Err(Error::new(
                name.span(),
                format!("`{name}` {reason}; capture the values, or keep them in a buffer"),
            ));
        }
        let (places, names): (Vec<_>, Vec<_>) = captures.into_iter().unzip();
        let cx = context_at(span);
        let places = nested_pairs(&places);
        Ok(emit! {span=>
            __petrary::child(#ty, &[#(#names),*], #places, #cx, |cx, #places, index| {
                #code
            })
        })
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
