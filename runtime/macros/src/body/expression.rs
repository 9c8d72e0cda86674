//! Expressions that run from left to right.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, ExprCall, ExprMethodCall, ExprRange, Lit, PathArguments, RangeLimits, Result, UnOp};

use super::names::{Binding, as_name, bare, spelled};
use super::{Body, Code, builder_name, context_at, method_builder_name};

const PRIMITIVES: [&str; 13] =
    ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "isize", "usize", "f32", "f64"];

impl Body {
    pub(super) fn value(&mut self, expr: &Expr) -> Result<TokenStream> {
        Ok(self.code(expr)?.tokens)
    }

    pub(super) fn code(&mut self, expr: &Expr) -> Result<Code> {
        let expr = bare(expr);
        if let Some(tokens) = self.outside(expr, false) {
            return Ok(tokens.into());
        }
        if let Some(code) = self.control(expr)? {
            return Ok(code);
        }
        let span = expr.span();
        let tokens = match expr {
            _ if is_literal(expr) => emit!(span=> __petrary::literal(cx, #expr)),
            _ if let Some(name) = as_name(expr) => match (self.binding(name), spelled(name)) {
                (Some(Binding::Variable), variable) => {
                    self.check_assigned(name)?;
                    emit!(span=> #variable.get(cx))
                }
                (_, name) => name.into_token_stream(),
            },
            Expr::Const(_) => emit!(span=> __petrary::literal(cx, #expr)),
            // A literal takes the type that it is cast to, if it can; a `char` or a variant is a number only after its cast.
            Expr::Cast(cast) if is_literal(&cast.expr) || is_long_path(&cast.expr) => {
                emit!(span=> __petrary::literal(cx, #expr))
            }
            Expr::Cast(cast) => {
                let (value, ty, cx) = (self.value(&cast.expr)?, &cast.ty, context_at(cast.as_token.span));
                emit!(span=> __petrary::cast::<_, #ty>(#value, #cx))
            }
            Expr::Unary(unary) => {
                let (value, cx) = (self.value(&unary.expr)?, context_at(unary.op.span()));
                match unary.op {
                    UnOp::Neg(_) => emit!(span=> __petrary::neg(#value, #cx)),
                    UnOp::Not(_) => emit!(span=> __petrary::not(#value, #cx)),
                    _ => value,
                }
            }
            Expr::Binary(binary) => {
                let (operator, cx) = (operator(binary.op)?, context_at(binary.op.span()));
                if operator.to_string().ends_with("_assign") {
                    self.assignment(&binary.left, &binary.right, Some(&operator))?
                } else {
                    let (left, right) = (self.value(&binary.left)?, self.value(&binary.right)?);
                    emit!(span=> __petrary::#operator(#left, #right, #cx))
                }
            }
            Expr::Assign(assign) => self.assignment(&assign.left, &assign.right, None)?,
            Expr::Index(index) if is_whole(&index.index) => self.value(&index.expr)?,
            Expr::Index(index) => {
                let (slice, at, cx) = (self.value(&index.expr)?, self.index(&index.index)?, context_at(span));
                emit!(span=> __petrary::element(#slice, #at, #cx))
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() => {
                let slice = self.written(&borrow.expr)?;
                emit!(span=> __petrary::unique(#slice))
            }
            Expr::Reference(borrow) => {
                let value = self.value(&borrow.expr)?;
                emit!(span=> __petrary::shared(#value))
            }
            Expr::Tuple(tuple) => {
                let parts = tuple.elems.iter().map(|part| self.value(part)).collect::<Result<Vec<_>>>()?;
                emit!(span=> (#(#parts,)*))
            }
            Expr::Field(field) => {
                let (base, member) = (self.value(&field.base)?, &field.member);
                emit!(span=> (#base).#member)
            }
            Expr::Range(range) => {
                let (cx, range) = (context_at(range.limits.span()), self.range(range)?);
                emit!(span=> __petrary::steps(#range, #cx))
            }
            // The method is inherent, so it can be no other. Unlike steps, it is there for floats too.
            Expr::MethodCall(call)
                if call.method == "contains"
                    && call.args.len() == 1
                    && let Expr::Range(range) = bare(&call.receiver) =>
            {
                let (range, item, cx) =
                    (self.range(range)?, self.value(&call.args[0])?, context_at(call.method.span()));
                emit!(span=> __petrary::contains(#range, #item, #cx))
            }
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(call) => self.method_call(call)?,
            _ => return Err(Error::new_spanned(expr, refusal(expr))),
        };
        Ok(tokens.into())
    }

    pub(super) fn index(&mut self, index: &Expr) -> Result<TokenStream> {
        match bare(index) {
            Expr::Range(_) => Err(Error::new_spanned(index, "device code cannot take a part of a buffer; index it")),
            _ => self.value(index),
        }
    }

    /// A slice that is written through.
    pub(super) fn written(&mut self, slice: &Expr) -> Result<TokenStream> {
        match bare(slice) {
            Expr::Index(index) if is_whole(&index.index) => self.written(&index.expr),
            slice => self.outside(slice, true).map_or_else(|| self.value(slice), Ok),
        }
    }

    /// The arguments that describe it: its ends, and whether it holds the last.
    fn range(&mut self, range: &ExprRange) -> Result<TokenStream> {
        let (Some(start), Some(end)) = (&range.start, &range.end) else {
            return Err(Error::new_spanned(range, "a range in device code needs both of its ends"));
        };
        let (start, end) = (self.value(start)?, self.value(end)?);
        let is_inclusive = matches!(range.limits, RangeLimits::Closed(_));
        Ok(emit!(range.span()=> #start, #end, #is_inclusive))
    }

    /// Statements that compute the arguments, and the expressions that pass them. The call's position is set after them.
    fn arguments<'a>(
        &mut self,
        arguments: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<(Vec<TokenStream>, Vec<TokenStream>)> {
        let argument = |(index, argument): (usize, &Expr)| {
            let span = argument.span();
            let name = format_ident!("value_{index}", span = Span::mixed_site().located_at(span));
            let value = self.value(argument)?;
            Ok((emit!(span=> let #name = #value;), emit!(span=> __petrary::coerce(#name))))
        };
        arguments.into_iter().enumerate().map(argument).collect()
    }

    fn method_call(&mut self, call: &ExprMethodCall) -> Result<TokenStream> {
        let receiver = self.value(&call.receiver)?;
        let (statements, arguments) = self.arguments(&call.args)?;
        let (method, turbofish, cx) =
            (method_builder_name(&call.method), &call.turbofish, context_at(call.method.span()));
        Ok(emit! {call.method.span()=> {
            let receiver = #receiver;
            #(#statements)*
            receiver.witness().#method #turbofish(#cx, receiver, #(#arguments),*)
        }})
    }

    fn call(&mut self, call: &ExprCall) -> Result<TokenStream> {
        let Expr::Path(function) = bare(&call.func) else {
            return Err(Error::new_spanned(&call.func, "device code calls functions by their names"));
        };
        if as_name(&call.func).is_some_and(|name| self.binding(name).is_some()) {
            return Err(Error::new_spanned(function, "this is a variable, and device code calls only functions"));
        }
        let mut function = function.clone();
        let has_owner = function.qself.is_some()
            || function.path.segments.iter().nth_back(1).is_some_and(|owner| self.may_be_type(owner));
        let last = function.path.segments.last_mut().expect("a path has a segment");
        if has_owner {
            last.ident = builder_name(&last.ident);
        } else {
            let arguments = std::mem::replace(&mut last.arguments, PathArguments::None);
            let ident = Ident::new("on_device", last.ident.span());
            function.path.segments.push(syn::PathSegment { ident, arguments });
        }
        let ((statements, arguments), cx) = (self.arguments(&call.args)?, context_at(call.func.span()));
        Ok(emit!(call.span()=> { #(#statements)* #function(#cx, #(#arguments),*) }))
    }

    /// `a::f` has a builder beside it whether `a` is a type or the module that defines it, but only a module's leads on
    /// through imports. So this chooses between two names for one function, and a wrong choice fails to compile.
    fn may_be_type(&self, owner: &syn::PathSegment) -> bool {
        let name = owner.ident.to_string();
        !owner.arguments.is_none()
            || self.type_names.contains(&owner.ident)
            || PRIMITIVES.contains(&&*name)
            || name.starts_with(char::is_uppercase)
    }
}

fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_) | Lit::Char(_))
        }
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        _ => false,
    }
}

/// `a::b`, which is no local name.
fn is_long_path(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Path(_)) && as_name(expr).is_none()
}

/// `..`
fn is_whole(index: &Expr) -> bool {
    matches!(bare(index), Expr::Range(ExprRange { start: None, end: None, .. }))
}

/// The function that writes it.
fn operator(op: BinOp) -> Result<Ident> {
    const NAMES: [(&str, &str); 16] = [
        ("==", "eq"),
        ("!=", "ne"),
        ("<", "lt"),
        ("<=", "le"),
        (">", "gt"),
        (">=", "ge"),
        ("+", "add"),
        ("-", "sub"),
        ("*", "mul"),
        ("/", "div"),
        ("%", "rem"),
        ("&", "bitand"),
        ("|", "bitor"),
        ("^", "bitxor"),
        ("<<", "shl"),
        (">>", "shr"),
    ];
    let text = op.to_token_stream().to_string();
    let find = |text: &str| NAMES.iter().find(|(symbol, _)| *symbol == text).map(|(_, name)| name);
    let name =
        find(&text).map(ToString::to_string).or_else(|| Some(format!("{}_assign", find(text.strip_suffix('=')?)?)));
    Ok(Ident::new(&name.ok_or_else(|| Error::new_spanned(op, "device code has no such operator"))?, op.span()))
}

pub(super) const NO_MACROS: &str = "device code cannot use macros";

fn refusal(expr: &Expr) -> &'static str {
    match expr {
        Expr::Lit(_) => "a device has no text: a literal is a number or a `bool`",
        Expr::Macro(_) => NO_MACROS,
        Expr::Match(_) | Expr::Let(_) => "device code cannot match patterns; use `if`",
        Expr::Array(_) | Expr::Repeat(_) => "device code has no arrays; use a buffer or a tuple",
        Expr::Struct(_) => "device code has no structs; use a tuple",
        Expr::Closure(_) => "device code has no closures; use a `#[device]` function",
        Expr::Unsafe(_) | Expr::RawAddr(_) => "device code is safe code, without raw pointers",
        _ => "a device cannot run this kind of expression",
    }
}
