//! Assignments, and the rule that a variable has a value before it is read.

use proc_macro2::{Ident, Span, TokenStream};
use quote::format_ident;
use syn::spanned::Spanned;
use syn::{Error, Expr, Result};

use super::names::{Binding, as_name, bare, spelled};
use super::{Body, context_at};

impl Body {
    /// `place = right`, or with an operator such as `add_assign`. As in Rust, the right side runs first.
    pub(super) fn assignment(&mut self, place: &Expr, right: &Expr, operator: Option<&Ident>) -> Result<TokenStream> {
        let (value, store) = (self.value(right)?, self.store(place, operator)?);
        Ok(emit!(place.span()=> { let value = #value; #store }))
    }

    /// Statements that put `value` into the place.
    fn store(&mut self, place: &Expr, operator: Option<&Ident>) -> Result<TokenStream> {
        let (span, cx) = (place.span(), context_at(place.span()));
        let changed = |old: TokenStream| match operator {
            Some(operator) => {
                let cx = context_at(operator.span());
                emit!(span=> __petrary::#operator(#old, value, #cx))
            }
            None => emit!(span=> value),
        };
        let new = changed(emit!(span=> old));
        let write =
            if operator.is_some() { emit!(span=> update(#cx, |old| #new)) } else { emit!(span=> set(#cx, #new)) };
        Ok(match bare(place) {
            Expr::Infer(_) if operator.is_none() => emit!(span=> let _ = value;),
            Expr::Tuple(tuple) if operator.is_none() => {
                let name = |index| format_ident!("part_{index}", span = Span::mixed_site().located_at(span));
                let parts: Vec<_> = (0..tuple.elems.len()).map(name).collect();
                let stores = tuple.elems.iter().map(|part| self.store(part, None)).collect::<Result<Vec<_>>>()?;
                emit!(span=> let (#(#parts,)*) = value; #({ let value = #parts; #stores })*)
            }
            Expr::Index(index) => {
                let (slice, at) = (self.written(&index.expr)?, self.index(&index.index)?);
                emit!(span=> __petrary::element_mut(#slice, #at).#write;)
            }
            _ => {
                let (mut whole, mut fields) = (bare(place), TokenStream::new());
                while let Expr::Field(field) = whole {
                    let member = &field.member;
                    (whole, fields) = (bare(&field.base), emit!(span=> .#member #fields));
                }
                let variable = self.variable(whole, operator.is_some() || !fields.is_empty())?;
                let new = changed(emit!(span=> old #fields));
                if fields.is_empty() {
                    emit!(span=> #variable.#write;)
                } else {
                    emit!(span=> #variable.update(#cx, |mut old| { old #fields = #new; old });)
                }
            }
        })
    }

    /// The variable that is assigned to, which has a value from here on.
    fn variable(&mut self, place: &Expr, is_read: bool) -> Result<Ident> {
        let reason = match as_name(place) {
            _ if self.is_outside(place) => {
                "a value from outside device code cannot be assigned to, since each work-item \
                has its own copy; write to a buffer, or declare a variable here with `let mut`"
                    .into()
            }
            Some(name) if self.binding(name) == Some(Binding::Variable) => {
                if is_read {
                    self.check_assigned(name)?;
                }
                let position = self.position(name);
                self.unassigned.retain(|&other| Some(other) != position);
                return Ok(spelled(name));
            }
            Some(name) => format!("cannot assign to `{name}`, which is not declared `mut`"),
            None => "device code assigns to a variable, or to an element of a buffer by its index".into(),
        };
        Err(Error::new_spanned(place, reason))
    }

    /// rustc cannot tell, since it sees no branches in the code that comes out.
    pub(super) fn check_assigned(&self, name: &Ident) -> Result<()> {
        if self.position(name).is_some_and(|position| self.unassigned.contains(&position)) {
            return Err(Error::new_spanned(name, format!("`{name}` is used here, but may not have a value yet")));
        }
        Ok(())
    }
}
