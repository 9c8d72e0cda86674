//! Place expressions, and assignments to them.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Member, Result, UnOp};

use super::names::{as_name, bare, bare_mut};
use super::{Body, context_at, typed, unreached};

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => syn::ext::IdentExt::unraw(name).to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

impl Body {
    pub(super) fn is_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)),
            _ => {
                matches!(expr, Expr::Field(_) | Expr::Index(_))
                    || self.is_outside(expr)
                    || as_name(expr).is_some_and(|name| self.binding(name).is_some())
            }
        }
    }

    /// Translates an expression to a `TypedPlace`. If `is_written` is set, a buffer at the root of
    /// the place is captured mutably.
    pub(super) fn place(&mut self, expr: &mut Expr, is_written: bool) -> Result<TokenStream> {
        let expr = bare_mut(expr);
        let span = expr.span();
        let cx = context_at(expr.span());
        if self.is_outside(expr) {
            return Ok(self.outside(expr, is_written));
        }
        if !self.is_place(expr) {
            let value = self.value(expr)?;
            return Ok(emit!(span=> { let value = #value; value.temporary(cx) }));
        }
        let (base, more, host, step) = match expr {
            Expr::Field(field) => {
                let member = &field.member;
                let name = member_name(&field.member);
                (
                    self.place(&mut field.base, is_written)?,
                    None,
                    emit!(span=> (*base.host()).#member),
                    emit!(span=> field(ty, #name, #cx)),
                )
            }
            Expr::Index(index) => (
                self.place(&mut index.expr, is_written)?,
                Some(self.value(&mut index.index)?),
                emit!(span=> (*base.host())[index.host()]),
                emit!(span=> index(ty, index, #cx)),
            ),
            Expr::Unary(unary) => (
                self.place(&mut unary.expr, is_written)?,
                None,
                emit!(span=> **base.host()),
                emit!(span=> target(ty, #cx)),
            ),
            _ => return Ok(self.variable(as_name(expr).expect("any other place is a name"))),
        };
        let more = more.iter();
        let typing = unreached(span, &emit!(span=> ty.is_place(&raw const #host);));
        Ok(emit! {span=> {
            let base = #base;
            #(let index = #more;)*
            let ty = __petrary::Ty::default();
            #typing
            base.#step
        }})
    }

    pub(super) fn borrow(&mut self, place: &mut Expr, is_mutable: bool) -> Result<TokenStream> {
        let span = place.span();
        let place = self.place(place, is_mutable)?;
        let method = if is_mutable { emit!(span=> borrow_mut) } else { emit!(span=> borrow) };
        let cx = context_at(span);
        Ok(emit!(span=> { let place = #place; place.#method(#cx) }))
    }

    fn assigned(&mut self, place: &mut Expr) -> Result<TokenStream> {
        if self.is_outside(place) || self.is_parents(place) {
            let reason = "a captured value or a constant cannot be assigned to, since each work-item has \
                 its own copy; write to a buffer, or declare a variable here with `let mut`";
            return Err(Error::new_spanned(place, reason));
        }
        self.place(place, true)
    }

    /// Translates `place = right`. As in Rust, the right side is evaluated first.
    pub(super) fn assignment(&mut self, place: &mut Expr, right: &mut Expr) -> Result<TokenStream> {
        let span = right.span();
        let value = self.value(right)?;
        let store = self.store(place, span)?;
        Ok(emit!(span=> { let value = #value; #store __petrary::unit() }))
    }

    /// Returns the statements that store the expansion's variable `value` into the place. `from` is
    /// the span of the right side.
    fn store(&mut self, place: &mut Expr, from: Span) -> Result<TokenStream> {
        let span = place.span();
        let is_array = matches!(bare(place), Expr::Array(_));
        let parts = match bare_mut(place) {
            Expr::Infer(_) => return Ok(TokenStream::new()),
            Expr::Tuple(tuple) => &mut tuple.elems,
            Expr::Array(array) => &mut array.elems,
            place => {
                let place = self.assigned(place)?;
                let typing = typed(from, &emit!(from=> ty), &emit!(from=> value.host()));
                let cx = context_at(span);
                return Ok(
                    emit!(span=> let place = #place; let ty = place.ty(); #typing place.set(ty.coerce(value, cx), #cx);),
                );
            }
        };
        // As in Rust, a destructuring assignment is a `let` of fresh names, and an assignment from
        // each.
        let names: Vec<_> = parts
            .iter()
            .map(|part| (!matches!(part, Expr::Range(_))).then(|| self.own_name("part")))
            .collect();
        let written =
            names.iter().map(|name| name.as_ref().map_or(emit!(span=> ..), Ident::to_token_stream));
        let pattern =
            if is_array { emit!(span=> [#(#written),*]) } else { emit!(span=> (#(#written,)*)) };
        let mut statements = self.bind(
            &syn::parse::Parser::parse2(syn::Pat::parse_single, pattern)?,
            emit!(span=> value),
        )?;
        for (part, name) in parts.iter_mut().zip(names).filter(|(_, name)| name.is_some()) {
            let store = self.store(part, from)?;
            statements.extend(emit!(span=> { let value = #name.get(cx); #store }));
        }
        Ok(statements)
    }

    /// Translates a compound assignment such as `place += right`. `name` is the operator's trait.
    pub(super) fn update(
        &mut self,
        place: &mut Expr,
        op: BinOp,
        name: &Ident,
        right: &mut Expr,
    ) -> Result<TokenStream> {
        let place = self.assigned(place)?;
        let value = self.value(right)?;
        let span = op.span();
        let cx = context_at(span);
        let typing =
            unreached(span, &emit!(span=> let mut left = left.host(); left #op right.host();));
        Ok(emit! {span=> {
            let (left, right) = __petrary::assign(__petrary::op::#name, || #place, || #value, || #cx);
            #typing
            __petrary::unit()
        }})
    }
}
