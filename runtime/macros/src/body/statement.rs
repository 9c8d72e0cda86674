//! Block expressions and their statements.

use proc_macro2::{Ident, TokenStream};
use syn::spanned::Spanned;
use syn::{Block, Error, Item, Result, Stmt};

use super::control::unit;
use super::names::BindingKind;
use super::{BodyTranslator, TranslatedExpr, allowed_lints};

impl BodyTranslator {
    /// Translates a block, whose value is coerced to the expected type if there is one.
    pub(super) fn translate_block(
        &mut self,
        block: &mut Block,
        expected: Option<&Ident>,
    ) -> Result<TranslatedExpr> {
        let span = block.span();
        let outer = self.bindings.len();
        let count = block.stmts.len();
        for statement in &block.stmts {
            if let Stmt::Item(Item::Const(constant)) = statement {
                self.declare(&constant.ident, BindingKind::Constant);
            }
        }
        let mut statements = TokenStream::new();
        let mut last = None;
        let mut diverges = false;
        for (index, statement) in block.stmts.iter_mut().enumerate() {
            let is_last = index + 1 == count && !diverges;
            let (code, is_value) = match statement {
                Stmt::Local(local) => {
                    let allowed = allowed_lints(&local.attrs);
                    let local = self.translate_let(local)?;
                    statements.extend(with_attributes(&allowed, local));
                    continue;
                }
                Stmt::Item(Item::Const(constant)) => {
                    statements.extend(emit!(constant.span()=> #constant));
                    continue;
                }
                Stmt::Item(item) => {
                    return Err(Error::new_spanned(
                        item,
                        "only `const` items can be declared inside device code",
                    ));
                }
                Stmt::Macro(call) => {
                    (self.translate_macro(&mut call.mac)?, is_last && call.semi_token.is_none())
                }
                Stmt::Expr(expr, None) if is_last => (self.translate_expr(expr, expected)?, true),
                Stmt::Expr(expr, _) => (self.translate_expr(expr, None)?, false),
            };
            diverges |= code.diverges;
            let tokens = code.tokens;
            if is_value {
                last = Some(tokens)
            } else {
                statements.extend(emit!(span=> let _ = #tokens;))
            }
        }
        self.bindings.truncate(outer);
        let last = last.unwrap_or_else(|| unit(span).tokens);
        Ok(TranslatedExpr { tokens: emit!(span=> { #statements #last }), diverges })
    }
}

/// Puts the attributes on each `let` among the statements.
fn with_attributes(attributes: &TokenStream, statements: TokenStream) -> TokenStream {
    let mut result = TokenStream::new();
    for token in statements {
        if matches!(&token, proc_macro2::TokenTree::Ident(word) if word == "let") {
            result.extend(attributes.clone());
        }
        result.extend([token]);
    }
    result
}
