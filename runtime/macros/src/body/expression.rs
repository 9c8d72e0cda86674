//! Expressions without control flow: literals, operators, casts and aggregates.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, ExprBinary, ExprStruct, Lit, Result, Type, UnOp};

use super::names::{as_name, strip_parens, strip_parens_mut};
use super::place::{last_segment_name, member_name};
use super::{BodyTranslator, OPERATORS, TranslatedExpr, context_at, infer_type, type_or_new};

pub const NO_TEXT: &str = "device code has no strings: a literal is a number or a `bool`";
const NO_POINTERS: &str = "device code is safe code, without raw pointers";

impl BodyTranslator {
    pub(super) fn translate_value(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        Ok(self.translate_expr(expr, None)?.tokens)
    }

    /// Translates an expression to a value of the type whose token `ty` names.
    pub(super) fn translate_coerced(&mut self, expr: &mut Expr, ty: &Ident) -> Result<TokenStream> {
        let span = expr.span();
        let TranslatedExpr { tokens, diverges } = self.translate_expr(expr, Some(ty))?;
        Ok(if diverges {
            emit!(span=> { let _ = #tokens; #ty.zeros(cx) })
        } else {
            emit!(span=> #ty.same(#tokens))
        })
    }

    /// Translates an expression, and coerces it to the expected type if there is one.
    pub(super) fn translate_expr(
        &mut self,
        expr: &mut Expr,
        expected: Option<&Ident>,
    ) -> Result<TranslatedExpr> {
        let expr = strip_parens_mut(expr);
        let span = expr.span();
        if let Some(code) = self.translate_control(expr, expected)? {
            return Ok(code);
        }
        if let Expr::Macro(call) = expr {
            return self.translate_macro(&mut call.mac);
        }
        if let Expr::Closure(closure) = expr {
            return Ok(self.translate_closure(closure, &type_or_new(span, expected))?.into());
        }
        if let Some(tokens) = self.translate_aggregate(expr, &type_or_new(span, expected))? {
            return Ok(tokens.into());
        }
        let is_literal = is_literal(expr);
        let value = self.translate_uncoerced(expr, expected)?;
        let Some(ty) = expected else { return Ok(value.into()) };
        if is_literal {
            return Ok(value.into());
        }
        Ok(coerce(span, &value, ty).into())
    }

    fn translate_uncoerced(
        &mut self,
        expr: &mut Expr,
        expected: Option<&Ident>,
    ) -> Result<TokenStream> {
        let span = expr.span();
        if let Some(function) = self.translate_associated_function(expr) {
            return Ok(function);
        }
        if let Some(binding) = self.capture(expr, false) {
            *expr = Expr::Verbatim(emit!(span=> __petrary::captured_value(&*#binding)));
            return Ok(emit!(span=> __petrary::CapturedValue::value(#binding, cx)));
        }
        if self.is_place(expr) {
            let place = self.translate_place(expr, false)?;
            return Ok(emit!(span=> { let place = #place; place.get(cx) }));
        }
        Ok(match expr {
            _ if is_literal(expr) => emit!(span=> __petrary::literal(cx, #expr)),
            Expr::Const(_) => emit!(span=> __petrary::constant(cx, &#expr).get(cx)),
            Expr::Cast(cast) if matches!(*cast.ty, Type::Ptr(_)) => {
                return Err(Error::new_spanned(cast, NO_POINTERS));
            }
            // rustc evaluates these casts. A literal takes the type that it is cast to if it can,
            // and a `char` or a variant is a number only after its cast.
            Expr::Cast(cast) if is_literal(&cast.expr) || is_long_path(&cast.expr) => {
                emit!(span=> __petrary::literal(cx, #cast))
            }
            Expr::Cast(cast) => {
                let value = self.translate_value(&mut cast.expr)?;
                let ty = &cast.ty;
                let cx = context_at(cast.as_token.span);
                let type_check =
                    infer_type(span, &emit!(span=> ty), &emit!(span=> value.host() as #ty));
                emit! {span=> {
                    let value = #value;
                    let ty = __petrary::TypeToken::default();
                    #type_check
                    __petrary::cast(ty, value, #cx)
                }}
            }
            Expr::Unary(unary) => {
                let op = unary.op;
                let value = self.translate_value(&mut unary.expr)?;
                let name =
                    Ident::new(if matches!(op, UnOp::Neg(_)) { "Neg" } else { "Not" }, op.span());
                operation(
                    &name,
                    &value,
                    &emit!(span=> __petrary::unit()),
                    &emit!(op.span()=> #op left.host()),
                )
            }
            Expr::Binary(binary) => self.translate_binary(binary)?,
            Expr::Assign(assign) => {
                self.translate_assignment(&mut assign.left, &mut assign.right)?
            }
            Expr::Reference(borrow) => {
                self.translate_borrow(&mut borrow.expr, borrow.mutability.is_some())?
            }
            Expr::While(repeat) => self.translate_while(repeat)?,
            Expr::ForLoop(repeat) => self.translate_for(repeat)?,
            Expr::Try(attempt) => self.translate_try(attempt)?,
            Expr::Call(call) => self.translate_call(call, expected)?,
            Expr::MethodCall(call) => self.translate_method_call(call)?,
            _ => return Err(Error::new_spanned(&*expr, error_message(expr))),
        })
    }

    fn translate_binary(&mut self, binary: &mut ExprBinary) -> Result<TokenStream> {
        let op = binary.op;
        let span = binary.op.span();
        if matches!(op, BinOp::And(_) | BinOp::Or(_)) {
            return self.translate_short_circuit(binary);
        }
        let text = op.to_token_stream().to_string();
        let mut names = OPERATORS.iter().chain(&[
            ("PartialEq", "!="),
            ("Lt", "<"),
            ("Le", "<="),
            ("Gt", ">"),
            ("Ge", ">="),
        ]);
        let (name, _) = names
            .find(|known| known.1 == text)
            .ok_or_else(|| Error::new(span, "device code has no such operator"))?;
        if name.ends_with("Assign") {
            return self.translate_compound_assignment(
                &mut binary.left,
                op,
                &Ident::new(name, span),
                &mut binary.right,
            );
        }
        // A subslice is unsized, so a comparison borrows its operands.
        let is_part = |operand: &Expr| match strip_parens(operand) {
            Expr::Index(part) => matches!(strip_parens(&part.index), Expr::Range(_)),
            _ => false,
        };
        let borrows = ["PartialEq", "Lt", "Le", "Gt", "Ge"].contains(name)
            && (is_part(&binary.left) || is_part(&binary.right));
        let mut operand = |operand| {
            if borrows {
                self.translate_borrow(operand, false)
            } else {
                self.translate_value(operand)
            }
        };
        let left = operand(&mut binary.left)?;
        let right = operand(&mut binary.right)?;
        let result = operation(
            &Ident::new(name, span),
            &left,
            &right,
            &emit!(span=> left.host() #op right.host()),
        );
        Ok(if matches!(op, BinOp::Ne(_)) {
            emit!(span=> __petrary::invert(#result, cx))
        } else {
            result
        })
    }

    /// Translates an array, tuple, range or struct expression, and returns `None` for any
    /// other. `ty` gives the token of its type.
    fn translate_aggregate(
        &mut self,
        expr: &mut Expr,
        ty: &TokenStream,
    ) -> Result<Option<TokenStream>> {
        let span = expr.span();
        let whole = self.fresh_name("ty");
        let statements = match expr {
            Expr::Array(array) => {
                let part = self.fresh_name("ty");
                let mut elements = Vec::new();
                for element in &mut array.elems {
                    elements.push(self.translate_coerced(element, &part)?);
                }
                emit! {span=>
                    let #part = __petrary::element_of(#whole);
                    __petrary::array(#whole, [#(#elements),*], cx)
                }
            }
            Expr::Repeat(repeat) => {
                let part = self.fresh_name("ty");
                let len = &repeat.len;
                let type_check = infer_type(span, &whole, &emit!(span=> [#part.host(); #len]));
                let value = self.translate_coerced(&mut repeat.expr, &part)?;
                emit! {span=>
                    let #part = __petrary::element_of(#whole);
                    #type_check
                    __petrary::repeat(#whole, #value, cx)
                }
            }
            Expr::Tuple(tuple) => {
                let parts = tuple
                    .elems
                    .iter_mut()
                    .enumerate()
                    .map(|(index, part)| (index.to_string(), part));
                self.translate_record(
                    span,
                    &whole,
                    "",
                    parts.collect(),
                    |hosts| emit!(span=> (#(#hosts,)*)),
                )?
            }
            Expr::Range(range) => {
                let limits = range.limits;
                let has_start = range.start.is_some();
                let ends = [("start", &mut range.start), ("end", &mut range.end)];
                let parts = ends
                    .into_iter()
                    .filter_map(|(name, end)| Some((name.into(), end.as_deref_mut()?)));
                self.translate_record(span, &whole, "", parts.collect(), |hosts| {
                    let (start, end) = hosts.split_at(has_start.into());
                    emit!(span=> #(#start)* #limits #(#end)*)
                })?
            }
            Expr::Struct(record) => self.translate_struct(record, &whole)?,
            _ => return Ok(None),
        };
        Ok(Some(emit!(span=> { let #whole = #ty; #statements })))
    }

    fn translate_struct(&mut self, record: &mut ExprStruct, whole: &Ident) -> Result<TokenStream> {
        let span = record.span();
        let path = &record.path;
        let members: Vec<_> = record.fields.iter().map(|field| field.member.clone()).collect();
        // Expand field shorthand, since a capture has another name in the host's copy.
        for field in record.fields.iter_mut().filter(|field| field.colon_token.is_none()) {
            field.colon_token = Some(syn::Token![:](Span::mixed_site().located_at(field.span())));
        }
        let fields =
            record.fields.iter_mut().map(|field| (member_name(&field.member), &mut field.expr));
        let parts =
            fields.chain(record.rest.as_deref_mut().map(|rest| ("..".into(), rest))).collect();
        self.translate_record(span, whole, &last_segment_name(path), parts, |hosts| {
            let (fields, rest) = hosts.split_at(members.len());
            emit!(span=> #path { #(#members: #fields,)* #(..#rest)* })
        })
    }

    /// Returns statements that build a record from its parts, and end with its value. `host` writes
    /// the host's expression for the record, given those of the parts. The record's name matters
    /// only if it is a variant.
    fn translate_record(
        &mut self,
        span: Span,
        whole: &Ident,
        record_name: &str,
        parts: Vec<(String, &mut Expr)>,
        host: impl FnOnce(&[TokenStream]) -> TokenStream,
    ) -> Result<TokenStream> {
        let types = self.fresh_type_names(parts.len());
        let type_check = infer_type(
            span,
            whole,
            &host(&Vec::from_iter(types.iter().map(|ty| emit!(span=> #ty.host())))),
        );
        let mut fields = Vec::new();
        for ((name, expr), ty) in parts.into_iter().zip(&types) {
            let span = expr.span();
            let value = self.translate_coerced(expr, ty)?;
            fields.push(emit!(span=> #value.part(#name)));
        }
        Ok(emit! {span=>
            #(let #types = __petrary::TypeToken::default();)*
            #type_check
            #whole.record(#record_name, &[#(#fields),*], cx)
        })
    }
}

/// Returns the coercion of a value to the type whose token `ty` names.
pub(super) fn coerce(span: Span, value: &TokenStream, ty: &Ident) -> TokenStream {
    let type_check = infer_type(span, ty, &emit!(span=> value.host()));
    let cx = context_at(span);
    emit!(span=> { let value = #value; #type_check #ty.coerce(value, #cx) })
}

/// Returns the call that emits an operator. `host` is the host's expression, which applies the
/// operator to `left` and `right`.
fn operation(
    name: &Ident,
    left: &TokenStream,
    right: &TokenStream,
    host: &TokenStream,
) -> TokenStream {
    let span = name.span();
    let type_check = infer_type(span, &emit!(span=> ty), host);
    let cx = context_at(span);
    emit! {span=> {
        let left = #left;
        let right = #right;
        let ty = __petrary::TypeToken::default();
        #type_check
        __petrary::operate(__petrary::op::#name, ty, left, right, #cx)
    }}
}

fn is_literal(expr: &Expr) -> bool {
    match strip_parens(expr) {
        Expr::Lit(literal) => {
            matches!(
                literal.lit,
                Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_) | Lit::Char(_)
            )
        }
        Expr::Block(block) if let [syn::Stmt::Expr(only, None)] = &block.block.stmts[..] => {
            is_literal(only)
        }
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        _ => false,
    }
}

/// Returns whether the expression is a path such as `a::b`, which cannot be a local name.
fn is_long_path(expr: &Expr) -> bool {
    matches!(strip_parens(expr), Expr::Path(_)) && as_name(expr).is_none()
}

fn error_message(expr: &Expr) -> &'static str {
    match expr {
        Expr::Lit(_) => NO_TEXT,
        Expr::Unsafe(_) | Expr::RawAddr(_) => NO_POINTERS,
        _ => "a device cannot run this kind of expression",
    }
}
