//! Statements, and expressions that branch, loop or jump.

use std::mem::{replace, take};

use proc_macro2::{Ident, Span, TokenStream};
use quote::format_ident;
use syn::spanned::Spanned;
use syn::{BinOp, Block, Error, Expr, ExprBinary, ExprIf, ExprWhile, Item, Label, Lifetime, Local, Result, Stmt};

use super::expression::NO_MACROS;
use super::names::{Binding, as_name, bare};
use super::{Body, Code, allowed_lints, context_at};

/// A loop or a labelled block.
pub struct Target {
    label: Option<Lifetime>,
    is_loop: bool,
    /// If a `break` leaves it: the variables that may have no value there.
    left_with: Option<Vec<usize>>,
}

fn own_name(prefix: &str, depth: usize) -> Ident {
    format_ident!("{prefix}_{depth}", span = Span::mixed_site())
}

pub fn function_exit() -> Ident {
    own_name("return", 0)
}

impl Body {
    /// `None` for any other kind of expression.
    pub(super) fn control(&mut self, expr: &Expr) -> Result<Option<Code>> {
        let span = expr.span();
        Ok(Some(match expr {
            Expr::Block(block) if block.label.is_some() => self.labelled_block(block.label.as_ref(), &block.block)?,
            Expr::Block(block) => self.block(&block.block)?,
            Expr::If(branch) => self.branch(branch)?,
            Expr::Binary(binary) if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) => self.short_circuit(binary)?,
            Expr::Loop(repeat) => {
                let (exit, round, left_with) = self.round(repeat.label.as_ref(), &repeat.body)?;
                let is_left = left_with.is_some();
                self.unassigned = left_with.unwrap_or_default();
                let (result, cx) = (result_type(!is_left, span), context_at(repeat.loop_token.span));
                let tokens =
                    emit!(span=> { let #exit = __petrary::Exit::<#result>::of_loop(#cx); #round #exit.end_loop(cx) });
                Code { tokens, diverges: !is_left }
            }
            Expr::While(repeat) => {
                self.targets.push(Target {
                    label: repeat.label.clone().map(|label| label.name),
                    is_loop: false,
                    left_with: None,
                });
                let condition = self.value(&repeat.cond);
                self.targets.pop();
                let (condition, cx) = (condition?, context_at(repeat.while_token.span));
                let (exit, round, _) = self.round(repeat.label.as_ref(), &repeat.body)?;
                let begin = if is_counted(repeat) { emit!(span=> of_counted_loop) } else { emit!(span=> of_loop) };
                Code::from(emit! {span=> {
                    let #exit = __petrary::Exit::<()>::#begin(#cx);
                    #exit.leave_unless(cx, #condition);
                    #round
                    #exit.end_loop(cx)
                }})
            }
            Expr::ForLoop(repeat) => {
                let (steps, outer) = (self.value(&repeat.expr)?, self.bindings.len());
                let binding = self.bind(&repeat.pat, emit!(span=> item))?;
                let (exit, round, _) = self.round(repeat.label.as_ref(), &repeat.body)?;
                self.bindings.truncate(outer);
                Code::from(emit! {repeat.expr.span()=> {
                    let (#exit, item, counter) = __petrary::Iterate::begin(#steps, cx);
                    #binding
                    #round
                    counter.end(cx, &#exit);
                }})
            }
            Expr::Break(jump) => {
                let depth = self.target(jump.label.as_ref(), false, jump.break_token.span)?;
                let (code, unassigned) = self.jump(&own_name("break", depth), jump.expr.as_deref(), span)?;
                self.targets[depth].left_with.get_or_insert_default().extend(unassigned);
                code
            }
            Expr::Continue(jump) => {
                let depth = self.target(jump.label.as_ref(), true, span)?;
                self.jump(&own_name("continue", depth), None, span)?.0
            }
            Expr::Return(jump) => self.jump(&function_exit(), jump.expr.as_deref(), span)?.0,
            _ => return Ok(None),
        }))
    }

    /// A statement that leaves a construct with the expression's value.
    pub(super) fn leaving(&mut self, exit: &Ident, expr: &Expr) -> Result<Code> {
        Ok(leave(exit, self.code(expr)?, expr.span()))
    }

    /// Also returns the variables that may have no value where it leads.
    fn jump(&mut self, exit: &Ident, value: Option<&Expr>, span: Span) -> Result<(Code, Vec<usize>)> {
        let value = value.map_or(Ok(emit!(span=> ()).into()), |value| self.code(value))?;
        let statement = leave(exit, value, span).tokens;
        Ok((Code { tokens: emit!(span=> { #statement }), diverges: true }, take(&mut self.unassigned)))
    }

    fn target(&self, label: Option<&Lifetime>, needs_loop: bool, span: Span) -> Result<usize> {
        let is_named = |target: &Target| {
            label.is_none() || target.label.as_ref().map(|own| &own.ident) == label.map(|label| &label.ident)
        };
        let found = self.targets.iter().rposition(is_named);
        let found = found.filter(|&depth| self.targets[depth].is_loop || (label.is_some() && !needs_loop));
        found.ok_or_else(|| Error::new(span, "there is no such loop to jump to, within the device code"))
    }

    /// The exit of a loop, the statements of one round, and what a `break` leaves it with.
    fn round(&mut self, label: Option<&Label>, body: &Block) -> Result<(Ident, TokenStream, Option<Vec<usize>>)> {
        let (depth, span) = (self.targets.len(), body.span());
        // There may be no round at all.
        let before = self.unassigned.clone();
        let (code, left_with) = self.within(label, true, body)?;
        self.unassigned = before;
        let next = own_name("continue", depth);
        let statement = leave(&next, code, span).tokens;
        let round = emit!(span=> let #next = __petrary::Exit::<()>::of_block(cx); #statement #next.end(cx););
        Ok((own_name("break", depth), round, left_with))
    }

    fn labelled_block(&mut self, label: Option<&Label>, block: &Block) -> Result<Code> {
        let (exit, span) = (own_name("break", self.targets.len()), block.span());
        let (code, left_with) = self.within(label, false, block)?;
        let diverges = code.diverges && left_with.is_none();
        self.join(left_with.unwrap_or_default());
        let (result, statement) = (result_type(diverges, span), leave(&exit, code, span).tokens);
        let tokens = emit!(span=> { let #exit = __petrary::Exit::<#result>::of_block(cx); #statement #exit.end(cx) });
        Ok(Code { tokens, diverges })
    }

    fn within(&mut self, label: Option<&Label>, is_loop: bool, block: &Block) -> Result<(Code, Option<Vec<usize>>)> {
        self.targets.push(Target { label: label.map(|label| label.name.clone()), is_loop, left_with: None });
        let code = self.block(block)?;
        Ok((code, self.targets.pop().and_then(|target| target.left_with)))
    }

    /// Another way leads here too, on which these variables may have no value.
    fn join(&mut self, unassigned: Vec<usize>) {
        self.unassigned.retain(|position| !unassigned.contains(position));
        self.unassigned.extend(unassigned);
    }

    fn branch(&mut self, branch: &ExprIf) -> Result<Code> {
        let (condition, span) = (self.value(&branch.cond)?, branch.if_token.span);
        let before = self.unassigned.clone();
        let if_true = self.block(&branch.then_branch)?;
        let after_true = replace(&mut self.unassigned, before);
        let if_false =
            branch.else_branch.as_ref().map_or(Ok(emit!(span=> ()).into()), |(_, other)| self.code(other))?;
        self.join(after_true);
        Ok(choice(&condition, if_true, if_false, span))
    }

    fn short_circuit(&mut self, binary: &ExprBinary) -> Result<Code> {
        let (left, before) = (self.value(&binary.left)?, self.unassigned.clone());
        let (right, span) = (self.code(&binary.right)?, binary.op.span());
        self.unassigned = before;
        let known = |truth: bool| Code::from(emit!(span=> __petrary::literal(cx, #truth)));
        Ok(match binary.op {
            BinOp::And(_) => choice(&left, right, known(false), span),
            _ => choice(&left, known(true), right, span),
        })
    }

    fn block(&mut self, block: &Block) -> Result<Code> {
        let outer = self.bindings.len();
        for statement in &block.stmts {
            if let Stmt::Item(Item::Const(constant)) = statement {
                self.declare(&constant.ident, Binding::Constant);
            }
        }
        let (mut tokens, mut diverges) = (TokenStream::new(), false);
        for (index, statement) in block.stmts.iter().enumerate() {
            tokens.extend(match statement {
                Stmt::Local(local) => TokenStream::from_iter([allowed_lints(&local.attrs), self.local(local)?]),
                Stmt::Item(Item::Const(constant)) => emit!(constant.span()=> #constant),
                Stmt::Item(item) => {
                    return Err(Error::new_spanned(item, "only `const` items can stand within device code"));
                }
                Stmt::Macro(call) => return Err(Error::new_spanned(call, NO_MACROS)),
                Stmt::Expr(expr, semicolon) => {
                    let Code { tokens, diverges: ends } = self.code(expr)?;
                    diverges |= ends;
                    let is_value = semicolon.is_none() && index + 1 == block.stmts.len() && !diverges;
                    if is_value { tokens } else { emit!(expr.span()=> let _ = #tokens;) }
                }
            });
        }
        self.bindings.truncate(outer);
        Ok(Code { tokens: emit!(block.span()=> { #tokens }), diverges })
    }

    fn local(&mut self, local: &Local) -> Result<TokenStream> {
        let Some(init) = &local.init else { return self.bind_later(&local.pat) };
        if let Some((token, _)) = &init.diverge {
            return Err(Error::new(token.span, "device code cannot match patterns; use `if`"));
        }
        let value = self.value(&init.expr)?;
        self.bind(&local.pat, value)
    }
}

/// `while k < n { ...; k += step }`, which ends whatever a fault skips.
fn is_counted(repeat: &ExprWhile) -> bool {
    let (Expr::Binary(test), Some(Stmt::Expr(Expr::Binary(step), _))) = (bare(&repeat.cond), repeat.body.stmts.last())
    else {
        return false;
    };
    matches!(
        (test.op, step.op),
        (BinOp::Lt(_) | BinOp::Le(_), BinOp::AddAssign(_)) | (BinOp::Gt(_), BinOp::SubAssign(_))
    ) && as_name(&test.left).is_some_and(|counter| as_name(&step.left) == Some(counter))
        && matches!(bare(&step.right), Expr::Lit(_) | Expr::Path(_) | Expr::Field(_))
}

/// What nothing gives a value to has no type to infer.
fn result_type(diverges: bool, span: Span) -> TokenStream {
    if diverges { emit!(span=> ()) } else { emit!(span=> _) }
}

fn leave(exit: &Ident, Code { tokens, diverges }: Code, span: Span) -> Code {
    let tokens = if diverges { emit!(span=> let _ = #tokens;) } else { emit!(span=> #exit.leave(cx, #tokens);) };
    Code { tokens, diverges }
}

fn choice(condition: &TokenStream, if_true: Code, if_false: Code, span: Span) -> Code {
    let (exit, diverges) = (own_name("end", 0), if_true.diverges && if_false.diverges);
    let [if_true, if_false] = [if_true, if_false].map(|arm| leave(&exit, arm, span).tokens);
    let (result, cx) = (result_type(diverges, span), context_at(span));
    let tokens = emit! {span=> {
        let #exit = __petrary::Exit::<#result>::of_if(#condition, #cx);
        #if_true
        #exit.begin_else(cx);
        #if_false
        #exit.end(cx)
    }};
    Code { tokens, diverges }
}
