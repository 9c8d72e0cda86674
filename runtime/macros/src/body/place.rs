//! Place expressions, and assignments to them.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Member, Result, UnOp};

use super::names::{as_name, strip_parens, strip_parens_mut};
use super::{BodyTranslator, context_at, dead_code_block, infer_type};

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => syn::ext::IdentExt::unraw(name).to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

pub fn last_segment_name(path: &syn::Path) -> String {
    let last = path.segments.last().expect("a path has a segment");
    syn::ext::IdentExt::unraw(&last.ident).to_string()
}

impl BodyTranslator {
    pub(super) fn is_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)),
            _ => {
                matches!(expr, Expr::Field(_) | Expr::Index(_))
                    || self.is_free_path(expr)
                    || as_name(expr).is_some_and(|name| self.binding(name).is_some())
            }
        }
    }

    /// Translates an expression to a `TypedPlace`. If `is_written` is set, a buffer at the root of
    /// the place is captured mutably.
    pub(super) fn translate_place(
        &mut self,
        expr: &mut Expr,
        is_written: bool,
    ) -> Result<TokenStream> {
        let expr = strip_parens_mut(expr);
        let span = expr.span();
        let cx = context_at(expr.span());
        if self.is_free_path(expr) {
            return Ok(self.translate_free_path(expr, is_written));
        }
        if !self.is_place(expr) {
            let value = self.translate_value(expr)?;
            return Ok(emit!(span=> { let value = #value; value.temporary(cx) }));
        }
        // The base, any index with the lookup of the type that it indexes, the projection as the
        // host writes it, and the call that emits it.
        let base;
        let mut subscript = TokenStream::new();
        let mut lookup = TokenStream::new();
        let host;
        let step;
        match expr {
            Expr::Field(field) => {
                let member = &field.member;
                let name = member_name(member);
                base = self.translate_place(&mut field.base, is_written)?;
                host = emit!(span=> (*base.host()).#member);
                step = emit!(span=> field(ty, #name, #cx));
            }
            Expr::Index(index) => {
                let mut chosen = 0;
                base = match self.capture_element(&index.expr, &index.index, is_written) {
                    Some((binding, position)) => {
                        chosen = position;
                        *index.expr = Expr::Verbatim(emit!(span=> (*#binding)));
                        binding.into_token_stream()
                    }
                    None => self.translate_place(&mut index.expr, is_written)?,
                };
                let value = self.translate_value(&mut index.index)?;
                subscript = emit! {span=>
                    let index = #value;
                    let indexed = __petrary::TypeToken::default();
                };
                lookup =
                    emit!(span=> indexed.is((*base.host()).type_to_index_on_device(index.host())););
                host = emit!(span=> (*base.host())[index.host()]);
                step = emit!(span=> index(ty, indexed, index, #chosen, #cx));
            }
            Expr::Unary(unary) => {
                base = self.translate_place(&mut unary.expr, is_written)?;
                host = emit!(span=> **base.host());
                step = emit!(span=> dereference(ty, #cx));
            }
            _ => {
                return Ok(
                    self.translate_variable(as_name(expr).expect("any other place is a name"))
                );
            }
        }
        let type_check =
            dead_code_block(span, &emit!(span=> ty.is_place(&raw const #host); #lookup));
        Ok(emit! {span=> {
            let base = #base;
            #subscript
            let ty = __petrary::TypeToken::default();
            #type_check
            base.#step
        }})
    }

    pub(super) fn translate_borrow(
        &mut self,
        place: &mut Expr,
        is_mutable: bool,
    ) -> Result<TokenStream> {
        let span = place.span();
        let place = self.translate_place(place, is_mutable)?;
        let method = if is_mutable { emit!(span=> borrow_mut) } else { emit!(span=> borrow) };
        let cx = context_at(span);
        Ok(emit!(span=> { let place = #place; place.#method(#cx) }))
    }

    fn translate_assignee(&mut self, place: &mut Expr) -> Result<TokenStream> {
        if self.is_free_path(place) || self.is_parent_variable(place) {
            let reason = "a captured value or a constant cannot be assigned to, since each \
                 work-item has its own copy; write to a buffer, or declare a variable here with \
                 `let mut`";
            return Err(Error::new_spanned(place, reason));
        }
        self.translate_place(place, true)
    }

    /// Translates `place = right`. As in Rust, the right side is evaluated first.
    pub(super) fn translate_assignment(
        &mut self,
        place: &mut Expr,
        right: &mut Expr,
    ) -> Result<TokenStream> {
        let span = right.span();
        let value = self.translate_value(right)?;
        let store = self.translate_store(place, span)?;
        Ok(emit!(span=> { let value = #value; #store __petrary::unit() }))
    }

    /// Returns the statements that store the expansion's variable `value` into the place. `from` is
    /// the span of the right side.
    fn translate_store(&mut self, place: &mut Expr, from: Span) -> Result<TokenStream> {
        let span = place.span();
        let is_array = matches!(strip_parens(place), Expr::Array(_));
        let parts = match strip_parens_mut(place) {
            Expr::Infer(_) => return Ok(TokenStream::new()),
            Expr::Tuple(tuple) => &mut tuple.elems,
            Expr::Array(array) => &mut array.elems,
            place => {
                let place = self.translate_assignee(place)?;
                let type_check = infer_type(from, &emit!(from=> ty), &emit!(from=> value.host()));
                let cx = context_at(span);
                return Ok(emit! {span=>
                    let place = #place;
                    let ty = place.ty();
                    #type_check
                    place.set(ty.coerce(value, cx), #cx);
                });
            }
        };
        // As in Rust, a destructuring assignment is a `let` of fresh names, and an assignment from
        // each.
        let mut names = Vec::new();
        for part in parts.iter() {
            let is_rest = matches!(part, Expr::Range(_));
            names.push(if is_rest { None } else { Some(self.fresh_name("part")) });
        }
        let written =
            names.iter().map(|name| name.as_ref().map_or(emit!(span=> ..), Ident::to_token_stream));
        let pattern =
            if is_array { emit!(span=> [#(#written),*]) } else { emit!(span=> (#(#written,)*)) };
        let pattern = syn::parse::Parser::parse2(syn::Pat::parse_single, pattern)?;
        let mut statements = self.bind(&pattern, emit!(span=> value))?;
        for (part, name) in parts.iter_mut().zip(names) {
            let Some(name) = name else { continue };
            let store = self.translate_store(part, from)?;
            statements.extend(emit!(span=> { let value = #name.get(cx); #store }));
        }
        Ok(statements)
    }

    /// Translates a compound assignment such as `place += right`. `name` is the operator's trait.
    pub(super) fn translate_compound_assignment(
        &mut self,
        place: &mut Expr,
        op: BinOp,
        name: &Ident,
        right: &mut Expr,
    ) -> Result<TokenStream> {
        let place = self.translate_assignee(place)?;
        let value = self.translate_value(right)?;
        let span = op.span();
        let cx = context_at(span);
        let type_check = dead_code_block(
            span,
            &emit!(span=> let mut left = left.host(); left #op right.host();),
        );
        Ok(emit! {span=> {
            let (left, right) =
                __petrary::assign(__petrary::op::#name, &|| #place, &|| #value, &|| #cx);
            #type_check
            __petrary::unit()
        }})
    }
}
