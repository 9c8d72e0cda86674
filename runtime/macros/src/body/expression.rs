//! Expressions without control flow: literals, operators, casts and aggregates.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, ExprBinary, ExprStruct, Lit, Result, Type, UnOp};

use super::names::{as_name, bare, bare_mut, is_variant};
use super::place::member_name;
use super::{Body, Code, OPERATORS, context_at, type_or_new, typed};

pub const NO_TEXT: &str = "a device has no text: a literal is a number or a `bool`";
const NO_POINTERS: &str = "device code is safe code, without raw pointers";

impl Body {
    pub(super) fn value(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        Ok(self.code(expr, None)?.tokens)
    }

    /// Translates an expression to a value of the type whose token `ty` names.
    pub(super) fn coerced(&mut self, expr: &mut Expr, ty: &Ident) -> Result<TokenStream> {
        let span = expr.span();
        let Code { tokens, diverges } = self.code(expr, Some(ty))?;
        Ok(if diverges {
            emit!(span=> { let _ = #tokens; #ty.zeros(cx) })
        } else {
            emit!(span=> #ty.same(#tokens))
        })
    }

    /// Translates an expression, and coerces it to the expected type if there is one.
    pub(super) fn code(&mut self, expr: &mut Expr, expected: Option<&Ident>) -> Result<Code> {
        let expr = bare_mut(expr);
        let span = expr.span();
        if let Some(code) = self.control(expr, expected)? {
            return Ok(code);
        }
        if let Expr::Macro(call) = expr {
            return self.call_macro(&mut call.mac);
        }
        if let Some(tokens) = self.aggregate(expr, &type_or_new(span, expected))? {
            return Ok(tokens.into());
        }
        let is_literal = is_literal(expr);
        let value = self.uncoerced(expr)?;
        let Some(ty) = expected.filter(|_| !is_literal) else { return Ok(value.into()) };
        let typing = typed(span, ty, &emit!(span=> value.host()));
        let cx = context_at(span);
        Ok(emit!(span=> { let value = #value; #typing #ty.coerce(value, #cx) }).into())
    }

    fn uncoerced(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        let span = expr.span();
        if let Some(binding) = self.capture(expr, false) {
            *expr = Expr::Verbatim(emit!(span=> __petrary::seen(&*#binding)));
            return Ok(emit!(span=> __petrary::Seen::value(#binding.again(), cx)));
        }
        if self.is_place(expr) {
            let place = self.place(expr, false)?;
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
                let value = self.value(&mut cast.expr)?;
                let ty = &cast.ty;
                let cx = context_at(cast.as_token.span);
                let typing = typed(span, &emit!(span=> ty), &emit!(span=> value.host() as #ty));
                emit!(span=> { let (value, ty) = (#value, __petrary::Ty::default()); #typing __petrary::cast(ty, value, #cx) })
            }
            Expr::Unary(unary) => {
                let op = unary.op;
                let value = self.value(&mut unary.expr)?;
                let name =
                    Ident::new(if matches!(op, UnOp::Neg(_)) { "Neg" } else { "Not" }, op.span());
                operation(
                    &name,
                    &value,
                    &emit!(span=> __petrary::unit()),
                    &emit!(op.span()=> #op left.host()),
                )
            }
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(assign) => self.assignment(&mut assign.left, &mut assign.right)?,
            Expr::Reference(borrow) => {
                self.borrow(&mut borrow.expr, borrow.mutability.is_some())?
            }
            Expr::While(repeat) => self.while_loop(repeat)?,
            Expr::ForLoop(repeat) => self.for_loop(repeat)?,
            Expr::Try(attempt) => self.attempt(attempt)?,
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(call) => self.method_call(call)?,
            _ => return Err(Error::new_spanned(&*expr, refusal(expr))),
        })
    }

    fn binary(&mut self, binary: &mut ExprBinary) -> Result<TokenStream> {
        let op = binary.op;
        let span = binary.op.span();
        if matches!(op, BinOp::And(_) | BinOp::Or(_)) {
            return self.short_circuit(binary);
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
            return self.update(&mut binary.left, op, &Ident::new(name, span), &mut binary.right);
        }
        // A subslice is unsized, so `==` borrows its operands.
        let is_part = |operand: &Expr| matches!(bare(operand), Expr::Index(part) if matches!(bare(&part.index), Expr::Range(_)));
        let borrows = *name == "PartialEq" && (is_part(&binary.left) || is_part(&binary.right));
        let mut operand =
            |operand| if borrows { self.borrow(operand, false) } else { self.value(operand) };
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

    /// Translates an `Option`, array, tuple, range or struct expression, and returns `None` for any
    /// other. `ty` gives the token of its type.
    fn aggregate(&mut self, expr: &mut Expr, ty: &TokenStream) -> Result<Option<TokenStream>> {
        let span = expr.span();
        let whole = self.own_name("ty");
        let statements = match expr {
            Expr::Path(none) if is_variant(&none.path, "None") => {
                let typing = typed(span, &whole, &none.to_token_stream());
                emit!(span=> #typing #whole.none(cx))
            }
            Expr::Call(call)
                if call.args.len() == 1
                    && matches!(bare(&call.func), Expr::Path(some) if is_variant(&some.path, "Some")) =>
            {
                let part = self.own_name("ty");
                let some = &call.func;
                let typing = typed(span, &whole, &emit!(span=> #some(#part.host())));
                let value = self.coerced(&mut call.args[0], &part)?;
                emit!(span=> let #part = __petrary::Ty::default(); #typing #whole.some(#value, cx))
            }
            Expr::Array(array) => {
                let part = self.own_name("ty");
                let elements = array
                    .elems
                    .iter_mut()
                    .map(|element| self.coerced(element, &part))
                    .collect::<Result<Vec<_>>>()?;
                emit!(span=> let #part = __petrary::element_of(#whole); __petrary::array(#whole, [#(#elements),*], cx))
            }
            Expr::Repeat(repeat) => {
                let part = self.own_name("ty");
                let len = &repeat.len;
                let typing = typed(span, &whole, &emit!(span=> [#part.host(); #len]));
                let value = self.coerced(&mut repeat.expr, &part)?;
                emit!(span=> let #part = __petrary::element_of(#whole); #typing __petrary::repeat(#whole, #value, cx))
            }
            Expr::Tuple(tuple) => {
                let parts = tuple
                    .elems
                    .iter_mut()
                    .enumerate()
                    .map(|(index, part)| (index.to_string(), part));
                self.record(span, &whole, parts.collect(), |hosts| emit!(span=> (#(#hosts,)*)))?
            }
            Expr::Range(range) => {
                let limits = range.limits;
                let has_start = range.start.is_some();
                let ends = [("start", &mut range.start), ("end", &mut range.end)];
                let parts = ends
                    .into_iter()
                    .filter_map(|(name, end)| Some((name.into(), end.as_deref_mut()?)));
                self.record(span, &whole, parts.collect(), |hosts| {
                    let (start, end) = hosts.split_at(has_start.into());
                    emit!(span=> #(#start)* #limits #(#end)*)
                })?
            }
            Expr::Struct(record) => self.structure(record, &whole)?,
            _ => return Ok(None),
        };
        Ok(Some(emit!(span=> { let #whole = #ty; #statements })))
    }

    fn structure(&mut self, record: &mut ExprStruct, whole: &Ident) -> Result<TokenStream> {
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
        self.record(span, whole, parts, |hosts| {
            let (fields, rest) = hosts.split_at(members.len());
            emit!(span=> #path { #(#members: #fields,)* #(..#rest)* })
        })
    }

    /// Returns statements that build a record from its parts, and end with its value. `host` writes
    /// the host's expression for the record, given those of the parts.
    fn record(
        &mut self,
        span: Span,
        whole: &Ident,
        parts: Vec<(String, &mut Expr)>,
        host: impl FnOnce(&[TokenStream]) -> TokenStream,
    ) -> Result<TokenStream> {
        let types: Vec<_> = parts.iter().map(|_| self.own_name("ty")).collect();
        let typing = typed(
            span,
            whole,
            &host(&Vec::from_iter(types.iter().map(|ty| emit!(span=> #ty.host())))),
        );
        let part = |((name, expr), ty): ((String, &mut Expr), _)| {
            let span = expr.span();
            let value = self.coerced(expr, ty)?;
            Ok(emit!(span=> (#name, #value.into_item())))
        };
        let parts = parts.into_iter().zip(&types).map(part).collect::<Result<Vec<_>>>()?;
        Ok(
            emit!(span=> #(let #types = __petrary::Ty::default();)* #typing #whole.record(&[#(#parts),*])),
        )
    }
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
    let typing = typed(span, &emit!(span=> ty), host);
    let cx = context_at(span);
    emit! {span=> {
        let (left, right, ty) = (#left, #right, __petrary::Ty::default());
        #typing
        __petrary::operate(__petrary::op::#name, ty, left, right, #cx)
    }}
}

fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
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
    matches!(bare(expr), Expr::Path(_)) && as_name(expr).is_none()
}

fn refusal(expr: &Expr) -> &'static str {
    match expr {
        Expr::Lit(_) => NO_TEXT,
        Expr::Closure(_) => {
            "device code has no closures, but for `enqueue`'s; use a loop, or a `#[device]` \
             function"
        }
        Expr::Unsafe(_) | Expr::RawAddr(_) => NO_POINTERS,
        _ => "a device cannot run this kind of expression",
    }
}
