//! Statements, and expressions that branch, loop or jump.

use proc_macro2::{Ident, Span, TokenStream};
use syn::spanned::Spanned;
use syn::{
    Arm, BinOp, Block, Error, Expr, ExprBinary, ExprForLoop, ExprIf, ExprTry, ExprWhile, Item,
    Label, Lifetime, Result, Stmt,
};

use super::names::{Binding, bare, bare_mut};
use super::pattern::{Pattern, Test};
use super::{Body, Code, allowed_lints, context_at, type_or_new};
use crate::hygiene::is_same_name;

/// The names, in expanded code, of an `TypedConstruct` and of the token of the type that it yields.
#[derive(Clone)]
pub struct Exit {
    pub name: Ident,
    pub ty: Ident,
}

impl Exit {
    /// Returns the names of the construct around a whole body, which `return` leaves.
    pub fn of_function() -> Self {
        Self {
            name: Ident::new("function", Span::mixed_site()),
            ty: Ident::new("result", Span::mixed_site()),
        }
    }

    /// Returns the statement that declares the type's token. A construct that never gets a value
    /// has no type to infer, so `is_unit` makes it `()`.
    fn typed(&self, span: Span, expected: Option<&Ident>, is_unit: bool) -> TokenStream {
        let name = &self.ty;
        let ty = if is_unit {
            emit!(span=> __petrary::Ty::<()>::default())
        } else {
            type_or_new(span, expected)
        };
        emit!(span=> let #name = #ty;)
    }

    /// Returns an expression that runs the statements within a block construct.
    fn around(
        &self,
        span: Span,
        expected: Option<&Ident>,
        is_unit: bool,
        statements: &TokenStream,
    ) -> TokenStream {
        let typed = self.typed(span, expected, is_unit);
        let Self { name, ty } = self;
        emit!(span=> { #typed let #name = __petrary::Exit::of_block(#ty, cx); #statements #name.end(cx) })
    }

    fn leave(&self, Code { tokens, diverges }: Code, span: Span) -> Code {
        let name = &self.name;
        let tokens = if diverges {
            emit!(span=> let _ = #tokens;)
        } else {
            emit!(span=> #name.leave(#tokens, cx);)
        };
        Code { tokens, diverges }
    }
}

/// A loop or a labelled block, which `break` or `continue` may name.
pub struct Target {
    label: Option<Lifetime>,
    exit: Exit,
    /// The construct around one iteration, which `continue` leaves. A labelled block has none.
    next: Option<Exit>,
    is_left: bool,
}

impl Body {
    /// Translates a block, branch, `loop` or jump, and returns `None` for any other expression. The
    /// result has the expected type, unless it diverges.
    pub(super) fn control(
        &mut self,
        expr: &mut Expr,
        expected: Option<&Ident>,
    ) -> Result<Option<Code>> {
        let span = expr.span();
        Ok(Some(match expr {
            Expr::Block(block) if let Some(label) = block.label.clone() => {
                let exit = self.exit();
                let (code, is_left) = self.within(Some(&label), &exit, None, &mut block.block)?;
                let diverges = code.diverges && !is_left;
                Code { tokens: exit.around(span, expected, diverges, &code.tokens), diverges }
            }
            Expr::Block(block) => self.block(&mut block.block, expected)?,
            Expr::If(branch) => self.branch(branch, expected)?,
            Expr::Match(choice) => self.choice(&mut choice.expr, &mut choice.arms, expected)?,
            Expr::Loop(repeat) => {
                let exit = self.exit();
                let (round, is_left) =
                    self.round(repeat.label.as_ref(), &exit, &mut repeat.body)?;
                let typed = exit.typed(span, expected, !is_left);
                let Exit { name, ty } = &exit;
                let cx = context_at(repeat.loop_token.span);
                let tokens = emit!(span=> { #typed let #name = __petrary::Exit::of_loop(#ty, #cx); #round #name.end_loop(cx) });
                Code { tokens, diverges: !is_left }
            }
            Expr::Break(jump) => {
                let depth = self.target(jump.label.as_ref(), false, jump.break_token.span)?;
                self.targets[depth].is_left = true;
                self.jump(&self.targets[depth].exit.clone(), jump.expr.as_deref_mut(), span)?
            }
            Expr::Continue(jump) => {
                let depth = self.target(jump.label.as_ref(), true, span)?;
                self.jump(&self.targets[depth].next.clone().expect("it is a loop"), None, span)?
            }
            Expr::Return(jump) => {
                self.jump(&Exit::of_function(), jump.expr.as_deref_mut(), span)?
            }
            _ => return Ok(None),
        }))
    }

    fn exit(&mut self) -> Exit {
        Exit { name: self.own_name("exit"), ty: self.own_name("ty") }
    }

    /// Returns a statement that leaves a construct with the expression's value.
    pub(super) fn leaving(&mut self, exit: &Exit, expr: &mut Expr) -> Result<Code> {
        Ok(exit.leave(self.code(expr, Some(&exit.ty))?, expr.span()))
    }

    fn jump(&mut self, exit: &Exit, value: Option<&mut Expr>, span: Span) -> Result<Code> {
        let statement = match value {
            Some(value) => self.leaving(exit, value)?.tokens,
            None => exit.leave(unit(span), span).tokens,
        };
        Ok(Code { tokens: emit!(span=> { #statement __petrary::unit() }), diverges: true })
    }

    /// Returns the index in `targets` of the target of a `break`, or of a `continue` if
    /// `needs_loop` is set.
    fn target(&self, label: Option<&Lifetime>, needs_loop: bool, span: Span) -> Result<usize> {
        let is_named = |target: &Target| {
            label.is_none_or(|label| {
                target.label.as_ref().is_some_and(|own| is_same_name(&own.ident, &label.ident))
            })
        };
        let found = self.targets.iter().rposition(is_named);
        let found = found.filter(|&depth| {
            self.targets[depth].next.is_some() || (label.is_some() && !needs_loop)
        });
        found.ok_or_else(|| {
            Error::new(span, "there is no such loop to jump to, within the device code")
        })
    }

    pub(super) fn while_loop(&mut self, repeat: &mut ExprWhile) -> Result<TokenStream> {
        let span = repeat.span();
        let exit = self.exit();
        let outer = self.bindings.len();
        let label = repeat.label.clone().map(|label| label.name);
        self.targets.push(Target { label, exit: exit.clone(), next: None, is_left: false });
        let condition = self.condition(&mut repeat.cond, &exit.name)?;
        self.targets.pop();
        let (round, _) = self.round(repeat.label.as_ref(), &exit, &mut repeat.body)?;
        self.bindings.truncate(outer);
        let typed = exit.typed(span, None, true);
        let Exit { name, ty } = &exit;
        let cx = context_at(repeat.while_token.span);
        Ok(
            emit!(span=> { #typed let #name = __petrary::Exit::of_loop(#ty, #cx); #condition #round #name.end_loop(cx) }),
        )
    }

    pub(super) fn for_loop(&mut self, repeat: &mut ExprForLoop) -> Result<TokenStream> {
        let span = repeat.expr.span();
        let exit = self.exit();
        let outer = self.bindings.len();
        let items = self.value(&mut repeat.expr)?;
        let counter = self.own_name("counter");
        let binding = self.bind(&repeat.pat, emit!(span=> item))?;
        let (round, _) = self.round(repeat.label.as_ref(), &exit, &mut repeat.body)?;
        self.bindings.truncate(outer);
        let typed = exit.typed(span, None, true);
        let name = &exit.name;
        Ok(emit! {span=> {
            let (#counter, item) = __petrary::begin_for(#items, cx);
            #typed
            let #name = &#counter.exit;
            #binding
            #round
            #counter.end(cx);
            __petrary::unit()
        }})
    }

    /// Returns the statements of one iteration of a loop, and whether a `break` leaves the loop.
    fn round(
        &mut self,
        label: Option<&Label>,
        exit: &Exit,
        body: &mut Block,
    ) -> Result<(TokenStream, bool)> {
        let next = self.exit();
        let (code, is_left) = self.within(label, exit, Some(&next), body)?;
        let round = next.around(body.span(), None, true, &code.tokens);
        Ok((emit!(body.span()=> let _ = #round;), is_left))
    }

    /// Translates the block of a jump target. Returns the statement that leaves `next`, or else
    /// `exit`, with the block's value, and whether a `break` names the target.
    fn within(
        &mut self,
        label: Option<&Label>,
        exit: &Exit,
        next: Option<&Exit>,
        block: &mut Block,
    ) -> Result<(Code, bool)> {
        let label = label.map(|label| label.name.clone());
        self.targets.push(Target {
            label,
            exit: exit.clone(),
            next: next.cloned(),
            is_left: false,
        });
        let end = next.unwrap_or(exit);
        let code = end.leave(self.block(block, Some(&end.ty))?, block.span());
        Ok((code, self.targets.pop().is_some_and(|target| target.is_left)))
    }

    /// Returns statements that leave the construct `exit` unless the condition holds. Puts the
    /// names of any `let` in scope.
    fn condition(&mut self, condition: &mut Expr, exit: &Ident) -> Result<TokenStream> {
        let span = condition.span();
        let binds = has_let(condition);
        match bare_mut(condition) {
            Expr::Binary(both) if binds => {
                Ok([self.condition(&mut both.left, exit)?, self.condition(&mut both.right, exit)?]
                    .into_iter()
                    .collect())
            }
            Expr::Let(test) => {
                let pattern = Pattern::of(&test.pat, true)?;
                let (scrutinee, place) = self.scrutinee(&mut test.expr, pattern.borrows_mutably)?;
                let Test { statements, holds, bindings } = self.test(&pattern, &place);
                Ok(emit!(span=> #scrutinee #statements #exit.leave_unless(#holds, cx); #bindings))
            }
            condition => {
                let holds = self.value(condition)?;
                Ok(emit!(span=> #exit.leave_unless(#holds, cx);))
            }
        }
    }

    fn branch(&mut self, branch: &mut ExprIf, expected: Option<&Ident>) -> Result<Code> {
        let span = branch.if_token.span;
        let exit = self.exit();
        let outer = self.bindings.len();
        let attempt = has_let(&branch.cond).then(|| self.exit());
        let condition = match &attempt {
            Some(attempt) => self.condition(&mut branch.cond, &attempt.name)?,
            None => self.value(&mut branch.cond)?,
        };
        let if_true = exit.leave(self.block(&mut branch.then_branch, Some(&exit.ty))?, span);
        self.bindings.truncate(outer);
        let if_false = match &mut branch.else_branch {
            Some((_, other)) => self.leaving(&exit, other)?,
            None => exit.leave(unit(span), span),
        };
        let diverges = if_true.diverges && if_false.diverges;
        let if_true = if_true.tokens;
        let if_false = if_false.tokens;
        let tokens = match attempt {
            Some(attempt) => {
                let attempt = attempt.around(span, None, true, &emit!(span=> #condition #if_true));
                exit.around(span, expected, diverges, &emit!(span=> let _ = #attempt; #if_false))
            }
            None => either(
                &exit,
                &exit.typed(span, expected, diverges),
                &condition,
                [if_true, if_false],
                span,
            ),
        };
        Ok(Code { tokens, diverges })
    }

    /// Translates a `match`. rustc has checked that it is exhaustive, so the last arm needs no
    /// test.
    pub(super) fn choice(
        &mut self,
        tested: &mut Expr,
        arms: &mut [Arm],
        expected: Option<&Ident>,
    ) -> Result<Code> {
        let span = tested.span();
        let exit = self.exit();
        let count = arms.len();
        let patterns =
            arms.iter().map(|arm| Pattern::of(&arm.pat, true)).collect::<Result<Vec<_>>>()?;
        let (scrutinee, place) =
            self.scrutinee(tested, patterns.iter().any(|pattern| pattern.borrows_mutably))?;
        let mut attempts = TokenStream::new();
        let mut diverges = true;
        for (index, (arm, pattern)) in arms.iter_mut().zip(patterns).enumerate() {
            if pattern.has_choice && arm.guard.is_some() {
                let reason = "a device cannot try a guard with each of these alternatives; give each an \
                     arm of its own";
                return Err(Error::new_spanned(&arm.pat, reason));
            }
            let attempt = self.exit();
            let outer = self.bindings.len();
            let Test { statements, holds, bindings } = self.test(&pattern, &place);
            let name = &attempt.name;
            let test = (index + 1 < count).then(|| emit!(span=> #name.leave_unless(#holds, cx);));
            let guard =
                arm.guard.as_mut().map(|(_, guard)| self.condition(guard, name)).transpose()?;
            let Code { tokens: body, diverges: ends } = self.leaving(&exit, &mut arm.body)?;
            self.bindings.truncate(outer);
            diverges &= ends;
            let attempt = attempt.around(
                span,
                None,
                true,
                &emit!(span=> #statements #test #bindings #guard #body),
            );
            attempts.extend(emit!(span=> let _ = #attempt;));
        }
        Ok(Code {
            tokens: exit.around(span, expected, diverges, &emit!(span=> #scrutinee #attempts)),
            diverges,
        })
    }

    pub(super) fn short_circuit(&mut self, binary: &mut ExprBinary) -> Result<TokenStream> {
        let span = binary.op.span();
        let exit = self.exit();
        let is_and = matches!(binary.op, BinOp::And(_));
        let left = self.value(&mut binary.left)?;
        let right = self.leaving(&exit, &mut binary.right)?.tokens;
        let known = exit.leave(emit!(span=> __petrary::literal(cx, !#is_and)).into(), span).tokens;
        let ty = &exit.ty;
        let arms = if is_and { [right, known] } else { [known, right] };
        Ok(either(
            &exit,
            &emit!(span=> let #ty = __petrary::Ty::<bool>::default();),
            &left,
            arms,
            span,
        ))
    }

    /// Translates `value?`. A `None` returns zeros from the function, which represent `None`.
    pub(super) fn attempt(&mut self, attempt: &mut ExprTry) -> Result<TokenStream> {
        let span = attempt.question_token.span;
        let outer = self.bindings.len();
        let function = Exit::of_function().name;
        let (scrutinee, place) = self.scrutinee(&mut attempt.expr, false)?;
        let name = self.own_name("some");
        let pattern = Pattern::of(&syn::parse_quote!(::core::option::Option::Some(#name)), true)?;
        let Test { statements, holds, bindings } = self.test(&pattern, &place);
        self.bindings.truncate(outer);
        Ok(
            emit!(span=> { #scrutinee #statements #function.leave_unless(#holds, cx); #bindings #name.get(cx) }),
        )
    }

    fn block(&mut self, block: &mut Block, expected: Option<&Ident>) -> Result<Code> {
        let span = block.span();
        let outer = self.bindings.len();
        let count = block.stmts.len();
        for statement in &block.stmts {
            if let Stmt::Item(Item::Const(constant)) = statement {
                self.declare(&constant.ident, Binding::Constant);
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
                    let local = self.local(local)?;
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
                        "only `const` items can stand within device code",
                    ));
                }
                Stmt::Macro(call) => {
                    (self.call_macro(&mut call.mac)?, is_last && call.semi_token.is_none())
                }
                Stmt::Expr(expr, None) if is_last => (self.code(expr, expected)?, true),
                Stmt::Expr(expr, _) => (self.code(expr, None)?, false),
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
        Ok(Code { tokens: emit!(span=> { #statements #last }), diverges })
    }
}

/// Puts the attributes on each `let` among the statements.
fn with_attributes(attributes: &TokenStream, statements: TokenStream) -> TokenStream {
    let is_let = |token: &proc_macro2::TokenTree| matches!(token, proc_macro2::TokenTree::Ident(word) if word == "let");
    let prefixed =
        |token| is_let(&token).then(|| attributes.clone()).into_iter().flatten().chain([token]);
    statements.into_iter().flat_map(prefixed).collect()
}

fn unit(span: Span) -> Code {
    emit!(span=> __petrary::unit()).into()
}

fn has_let(condition: &Expr) -> bool {
    match bare(condition) {
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            has_let(&both.left) || has_let(&both.right)
        }
        condition => matches!(condition, Expr::Let(_)),
    }
}

/// Returns an `if` construct, each of whose arms leaves `exit`.
fn either(
    exit: &Exit,
    typed: &TokenStream,
    condition: &TokenStream,
    [if_true, if_false]: [TokenStream; 2],
    span: Span,
) -> TokenStream {
    let Exit { name, ty } = exit;
    let cx = context_at(span);
    emit! {span=> {
        #typed
        let #name = __petrary::Exit::of_if(#ty, #condition, #cx);
        #if_true
        #name.begin_else(cx);
        #if_false
        #name.end(cx)
    }}
}
