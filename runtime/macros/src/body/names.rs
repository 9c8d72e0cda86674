//! Which names the code declares, and which it takes from around it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Expr, Pat, Receiver, Result, UnOp};

use super::{Body, staged_type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// The name holds what stands for the value.
    Value,
    /// The name holds a `Variable`.
    Variable,
    /// A `const` item.
    Constant,
}

/// A name from outside a block, with any fields after it.
pub struct Capture {
    pub name: String,
    pub place: TokenStream,
    /// What the block calls it.
    pub binding: Ident,
    pub is_written: bool,
}

/// Without parentheses, visible or not.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn as_name(expr: &Expr) -> Option<&Ident> {
    if let Expr::Path(path) = bare(expr) { path.path.get_ident().filter(|_| path.qself.is_none()) } else { None }
}

/// What a chain of fields and dereferences starts from.
fn root(expr: &Expr) -> &Expr {
    match bare(expr) {
        Expr::Field(field) => root(&field.base),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => root(&unary.expr),
        other => other,
    }
}

/// `self` cannot be bound anew.
pub fn spelled(name: &Ident) -> Ident {
    if name == "self" { Ident::new("this", Span::mixed_site().located_at(name.span())) } else { name.clone() }
}

impl Body {
    pub(super) fn binding(&self, name: &Ident) -> Option<Binding> {
        self.position(name).map(|position| self.bindings[position].1)
    }

    pub(super) fn position(&self, name: &Ident) -> Option<usize> {
        let name = name.unraw().to_string();
        self.bindings.iter().rposition(|(known, _)| *known == name)
    }

    pub(super) fn declare(&mut self, name: &Ident, binding: Binding) {
        self.unassigned.retain(|&position| position < self.bindings.len());
        self.bindings.push((name.unraw().to_string(), binding));
    }

    /// What stands for a name from outside, with any fields after it. In a device function that can only be a constant.
    pub(super) fn outside(&mut self, expr: &Expr, is_written: bool) -> Option<TokenStream> {
        if !self.is_outside(expr) {
            return None;
        }
        let free = as_name(root(expr)).filter(|root| self.binding(root).is_none());
        let (Some(root), Some(captures)) = (free, &mut self.captures) else {
            return Some(emit!(expr.span()=> __petrary::constant(cx, #expr)));
        };
        // A method call looks through references by itself.
        let mut place = bare(expr);
        while let Expr::Unary(dereference) = place {
            place = bare(&dereference.expr);
        }
        let name = place.to_token_stream().to_string().replace(' ', "");
        let index = captures.iter().position(|capture| capture.name == name).unwrap_or(captures.len());
        // With the user's hygiene: if a macro brings in another name of this spelling, that is an error and no mix-up.
        let binding = format_ident!("__captured_{index}", span = root.span());
        if index == captures.len() {
            captures.push(Capture { name, place: place.to_token_stream(), binding: binding.clone(), is_written });
        }
        captures[index].is_written |= is_written;
        Some(binding.into_token_stream())
    }

    pub(super) fn is_outside(&self, expr: &Expr) -> bool {
        let binding = as_name(root(expr)).and_then(|root| self.binding(root));
        matches!(root(expr), Expr::Path(_)) && binding.is_none_or(|binding| binding == Binding::Constant)
    }

    /// The statements of `let pattern = value;`.
    pub fn bind(&mut self, pattern: &Pat, value: TokenStream) -> Result<TokenStream> {
        let span = pattern.span();
        let (pattern, ty) = self.split_type(pattern)?;
        let mut variables = Vec::new();
        let pattern = self.pattern(pattern, &mut variables)?;
        Ok(emit! {span=>
            let #pattern: #ty = #value;
            #(let #variables = __petrary::Variable::new(cx, #variables);)*
        })
    }

    /// The statement of `let name;`.
    pub(super) fn bind_later(&mut self, pattern: &Pat) -> Result<TokenStream> {
        let (Pat::Ident(syn::PatIdent { ident, .. }), ty) = self.split_type(pattern)? else {
            return Err(Error::new_spanned(pattern, "this pattern needs its value at once"));
        };
        self.declare(ident, Binding::Variable);
        self.unassigned.extend(self.position(ident));
        Ok(emit!(ident.span()=> let #ident = __petrary::Variable::<#ty>::uninitialised(cx);))
    }

    pub fn bind_self(&mut self, receiver: &Receiver, value: &Ident) -> TokenStream {
        let name = Ident::new("self", receiver.self_token.span);
        let this = spelled(&name);
        if receiver.mutability.is_some() {
            self.declare(&name, Binding::Variable);
            return emit!(name.span()=> let #this = __petrary::Variable::new(cx, #value););
        }
        self.declare(&name, Binding::Value);
        emit!(name.span()=> let #this = #value;)
    }

    /// Declares its names, and returns it without `mut`.
    fn pattern(&mut self, pattern: &Pat, variables: &mut Vec<Ident>) -> Result<TokenStream> {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Ok(pattern.to_token_stream()),
            Pat::Paren(inner) => self.pattern(&inner.pat, variables),
            Pat::Reference(inner) if inner.mutability.is_none() => self.pattern(&inner.pat, variables),
            Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                self.declare(&name.ident, if name.mutability.is_some() { Binding::Variable } else { Binding::Value });
                variables.extend(name.mutability.map(|_| name.ident.clone()));
                Ok(name.ident.to_token_stream())
            }
            Pat::Tuple(tuple) => {
                let parts = tuple.elems.iter().map(|part| self.pattern(part, variables)).collect::<Result<Vec<_>>>()?;
                Ok(emit!(tuple.span()=> (#(#parts,)*)))
            }
            _ => Err(Error::new_spanned(pattern, "a pattern in device code is a name, `_`, or a tuple of them")),
        }
    }

    fn split_type<'a>(&self, pattern: &'a Pat) -> Result<(&'a Pat, TokenStream)> {
        match pattern {
            Pat::Type(typed) => Ok((&typed.pat, staged_type(&typed.ty, &self.type_names, &mut Vec::new())?)),
            _ => Ok((pattern, emit!(pattern.span()=> _))),
        }
    }
}
