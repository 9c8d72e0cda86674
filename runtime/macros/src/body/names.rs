//! Name resolution: which names the body declares, and which it captures.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Lit, UnOp};

use super::callee::is_capitalised;
use super::{BodyTranslator, nested_pairs};
use crate::hygiene::is_same_name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BindingKind {
    /// A variable. In expanded code, its name holds a `TypedPlace`.
    Variable,
    /// A variable that evidently points to private or shared memory.
    LocalReference,
    /// A `const` item.
    Constant,
}

/// A captured name from outside a block, with any field accesses after it.
pub struct CapturedPath {
    pub name: String,
    /// The variable that the path starts from.
    root: Ident,
    place: TokenStream,
    /// The capture's name within the block: a `TypedPlace` in the builder, and a reference in the
    /// host's copy.
    pub binding: Ident,
    is_written: bool,
    /// Whether the name is called, so that it may be a function.
    is_called: bool,
    /// Whether the name may be that of a generic function or variant.
    pub(super) may_be_generic: bool,
    /// If every use indexes the capture by something that the host knows, those indices. Of a list
    /// of buffers, the block then captures only these.
    host_indices: Option<Vec<Expr>>,
}

impl CapturedPath {
    /// Returns the expression that captures the place on the host.
    pub fn expression(&self) -> TokenStream {
        let place = &self.place;
        let span = place.span();
        if self.is_called {
            return emit!(span=> __petrary::HostCallee(&#place).capture_device_callee());
        }
        let mut captured = if self.is_written {
            emit!(span=> #place.capture_buffer_to_write())
        } else {
            // Each mention of a generic item needs its own arguments inferred.
            let mention = if self.may_be_generic {
                emit! {span=>
                    |ty| __petrary::prefer(ty, __petrary::type_of(&#place)).unify_if_possible()
                }
            } else {
                emit!(span=> |_| _ = &#place)
            };
            emit! {span=>
                #place.blocks_capture_only_data_and_buffers().constant_if_closure_is_empty(#mention)
            }
        };
        if let Some(indices) = &self.host_indices {
            let indices = nested_pairs(indices.iter().map(|index| emit!(span=> &#index)));
            captured.extend(emit!(span=> .keep_indexed_buffers(#indices)));
        }
        if self.may_be_generic {
            // With this trait in scope, rustc's error for what cannot be captured is less clear.
            captured = emit!(span=> { use __petrary::CaptureFunction as _; #captured });
        }
        captured
    }
}

/// Removes parentheses and invisible groups from around an expression.
pub fn strip_parens(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => strip_parens(&inner.expr),
        Expr::Group(inner) => strip_parens(&inner.expr),
        _ => expr,
    }
}

pub fn strip_parens_mut(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(inner) => strip_parens_mut(&mut inner.expr),
        Expr::Group(inner) => strip_parens_mut(&mut inner.expr),
        _ => expr,
    }
}

pub fn as_name(expr: &Expr) -> Option<&Ident> {
    match strip_parens(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// Returns the expression that a chain of field accesses and dereferences starts from.
pub fn root(expr: &Expr) -> &Expr {
    match strip_parens(expr) {
        Expr::Field(field) => root(&field.base),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => root(&unary.expr),
        other => other,
    }
}

/// Returns a variable's name in expanded code, which differs only for `self`, since `let` cannot
/// bind that.
pub fn variable_name(name: &Ident) -> Ident {
    if name == "self" {
        Ident::new("this", Span::mixed_site().located_at(name.span()))
    } else {
        name.clone()
    }
}

impl BodyTranslator {
    pub(super) fn binding(&self, name: &Ident) -> Option<BindingKind> {
        self.position(name).map(|position| self.bindings[position].1)
    }

    pub(super) fn position(&self, name: &Ident) -> Option<usize> {
        self.bindings.iter().rposition(|(known, binding)| match binding {
            // Items have no hygiene.
            BindingKind::Constant => known.unraw() == name.unraw(),
            _ => is_same_name(known, name),
        })
    }

    pub(super) fn declare(&mut self, name: &Ident, binding: BindingKind) {
        self.bindings.push((name.clone(), binding));
    }

    /// Returns whether the expression is a free name or a constant, with any field accesses after
    /// it.
    pub(super) fn is_free_path(&self, expr: &Expr) -> bool {
        let binding = as_name(root(expr)).and_then(|root| self.binding(root));
        matches!(root(expr), Expr::Path(_))
            && binding.is_none_or(|binding| binding == BindingKind::Constant)
    }

    /// Returns whether the expression is a capture of a block. No variable can be named `None`.
    pub(super) fn is_capture(&self, expr: &Expr) -> bool {
        let is_outside = |root: &Ident| root != "None" && self.binding(root).is_none();
        self.captures.is_some() && as_name(root(expr)).is_some_and(is_outside)
    }

    pub(super) fn captured_path(&mut self, binding: &Ident) -> &mut CapturedPath {
        let mut captures = self.captures.iter_mut().flatten();
        captures.find(|known| known.binding == *binding).expect("it was captured")
    }

    /// If the expression is a capture of a block, records it and returns its name within the block.
    pub(super) fn capture(&mut self, expr: &Expr, is_written: bool) -> Option<Ident> {
        let binding = self.capture_for_index(expr, is_written)?;
        self.captured_path(&binding).host_indices = None;
        Some(binding)
    }

    /// If `base` is a capture and the host can evaluate the index, records both. Returns the
    /// capture's name within the block, and the position of the index among its others.
    pub(super) fn capture_element(
        &mut self,
        base: &Expr,
        index: &Expr,
        is_written: bool,
    ) -> Option<(Ident, usize)> {
        let is_known = match strip_parens(index) {
            Expr::Lit(literal) => matches!(literal.lit, Lit::Int(_)),
            Expr::Path(_) if as_name(index).is_none() => true,
            _ => self.is_capture(index),
        };
        let binding =
            if is_known { self.capture_for_index(base, is_written)? } else { return None };
        let Some(indices) = &mut self.captured_path(&binding).host_indices else {
            return Some((binding, 0));
        };
        let text = |expr: &Expr| expr.to_token_stream().to_string();
        let is_same = |known: &Expr| {
            let roots = as_name(root(known)).zip(as_name(root(index)));
            text(known) == text(index) && roots.is_none_or(|(a, b)| is_same_name(a, b))
        };
        let position = indices.iter().position(is_same).unwrap_or(indices.len());
        if position == indices.len() {
            indices.push(index.clone());
        }
        Some((binding, position))
    }

    fn capture_for_index(&mut self, expr: &Expr, is_written: bool) -> Option<Ident> {
        if !self.is_capture(expr) {
            return None;
        }
        let root = as_name(root(expr))?;
        let captures = self.captures.as_mut()?;
        // Drop outer dereferences, since the method call that captures the place dereferences it
        // anyway.
        let mut place = strip_parens(expr);
        while let Expr::Unary(dereference) = place {
            place = strip_parens(&dereference.expr);
        }
        let name = place.to_token_stream().to_string().replace(' ', "");
        let is_this =
            |capture: &CapturedPath| capture.name == name && is_same_name(&capture.root, root);
        let index = captures.iter().position(is_this).unwrap_or(captures.len());
        if index == captures.len() {
            let words = name.to_lowercase();
            let words: Vec<_> = words
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect();
            captures.push(CapturedPath {
                name: name.clone(),
                root: root.clone(),
                place: place.to_token_stream(),
                binding: format_ident!("_captured_{index}_{}", words.join("_"), span = root.span()),
                is_written,
                is_called: false,
                may_be_generic: is_capitalised(root),
                host_indices: Some(Vec::new()),
            });
        }
        captures[index].is_written |= is_written;
        let mut binding = captures[index].binding.clone();
        binding.set_span(binding.span().located_at(root.span()));
        self.note_use(&binding, &name, None);
        Some(binding)
    }

    /// If the callee is a capture of a block, records it. Returns its name within the block, and
    /// whether this is its first call.
    pub(super) fn capture_callee(&mut self, callee: &Expr) -> Option<(Ident, bool)> {
        let binding = self.capture(callee, false)?;
        let was_called = std::mem::replace(&mut self.captured_path(&binding).is_called, true);
        Some((binding, !was_called))
    }

    /// Returns the place of a variable.
    pub(super) fn translate_variable(&mut self, name: &Ident) -> TokenStream {
        let variable_name = variable_name(name);
        self.note_use(&variable_name, &name.to_string(), self.position(name));
        emit!(name.span()=> #variable_name)
    }

    /// Returns the place of an expression for which [`BodyTranslator::is_free_path`] holds.
    pub(super) fn translate_free_path(&mut self, expr: &mut Expr, is_written: bool) -> TokenStream {
        let span = expr.span();
        let Some(binding) = self.capture(expr, is_written) else {
            return emit!(span=> __petrary::constant(cx, &#expr));
        };
        *expr = Expr::Verbatim(emit!(span=> (*#binding)));
        emit!(span=> #binding)
    }
}
