//! Expressions that branch, loop or jump.

use proc_macro2::{Ident, Span, TokenStream};
use syn::spanned::Spanned;
use syn::{
    Arm, BinOp, Block, Error, Expr, ExprBinary, ExprForLoop, ExprIf, ExprTry, ExprWhile, Label,
    Lifetime, Result,
};

use super::names::{strip_parens, strip_parens_mut};
use super::pattern::{ParsedPattern, PatternTest};
use super::{BodyTranslator, TranslatedExpr, context_at, type_or_new};
use crate::hygiene::is_same_name;

/// The names, in expanded code, of a `TypedConstruct` and of the token of the type that it yields.
#[derive(Clone)]
pub struct ConstructNames {
    pub name: Ident,
    pub ty: Ident,
}

impl ConstructNames {
    /// Returns the names of the construct around a whole body, which `return` leaves.
    pub fn of_function() -> Self {
        Self {
            name: Ident::new("function", Span::mixed_site()),
            ty: Ident::new("result", Span::mixed_site()),
        }
    }

    /// Returns the statement that declares the type's token. A construct that never gets a value
    /// has no type to infer, so `is_unit` makes it `()`.
    fn declare_type(&self, span: Span, expected: Option<&Ident>, is_unit: bool) -> TokenStream {
        let name = &self.ty;
        let ty = if is_unit {
            emit!(span=> __petrary::TypeToken::<()>::default())
        } else {
            type_or_new(span, expected)
        };
        emit!(span=> let #name = #ty;)
    }

    /// Returns an expression that runs the statements within a block construct.
    fn wrap_in_block(
        &self,
        span: Span,
        expected: Option<&Ident>,
        is_unit: bool,
        statements: &TokenStream,
    ) -> TokenStream {
        let type_declaration = self.declare_type(span, expected, is_unit);
        let Self { name, ty } = self;
        emit! {span=> {
            #type_declaration
            let #name = __petrary::TypedConstruct::begin_block(#ty, cx);
            #statements
            #name.end(cx)
        }}
    }

    fn leave(
        &self,
        TranslatedExpr { tokens, diverges }: TranslatedExpr,
        span: Span,
    ) -> TranslatedExpr {
        let name = &self.name;
        let tokens = if diverges {
            emit!(span=> let _ = #tokens;)
        } else {
            emit!(span=> #name.leave(#tokens, cx);)
        };
        TranslatedExpr { tokens, diverges }
    }
}

/// A loop or a labelled block, which `break` or `continue` may name.
pub struct LoopLabel {
    label: Option<Lifetime>,
    exit: ConstructNames,
    /// The construct around one iteration, which `continue` leaves. A labelled block has none.
    next: Option<ConstructNames>,
    has_break: bool,
}

impl BodyTranslator {
    /// Translates a block, branch, `loop` or jump, and returns `None` for any other expression. The
    /// result has the expected type, unless it diverges.
    pub(super) fn translate_control(
        &mut self,
        expr: &mut Expr,
        expected: Option<&Ident>,
    ) -> Result<Option<TranslatedExpr>> {
        let span = expr.span();
        Ok(Some(match expr {
            Expr::Block(block) if let Some(label) = block.label.clone() => {
                let exit = self.new_construct();
                let (code, has_break) =
                    self.translate_labelled(Some(&label), &exit, None, &mut block.block)?;
                let diverges = code.diverges && !has_break;
                TranslatedExpr {
                    tokens: exit.wrap_in_block(span, expected, diverges, &code.tokens),
                    diverges,
                }
            }
            Expr::Block(block) => self.translate_block(&mut block.block, expected)?,
            Expr::If(branch) => self.translate_if(branch, expected)?,
            Expr::Match(choice) => {
                self.translate_match(&mut choice.expr, &mut choice.arms, expected)?
            }
            Expr::Loop(repeat) => {
                let exit = self.new_construct();
                let (iteration, has_break) =
                    self.translate_loop_body(repeat.label.as_ref(), &exit, &mut repeat.body)?;
                let type_declaration = exit.declare_type(span, expected, !has_break);
                let ConstructNames { name, ty } = &exit;
                let cx = context_at(repeat.loop_token.span);
                let tokens = emit! {span=> {
                    #type_declaration
                    let #name = __petrary::TypedConstruct::begin_loop(#ty, #cx);
                    #iteration
                    #name.end_loop(cx)
                }};
                TranslatedExpr { tokens, diverges: !has_break }
            }
            Expr::Break(jump) => {
                let depth =
                    self.find_jump_target(jump.label.as_ref(), false, jump.break_token.span)?;
                self.targets[depth].has_break = true;
                self.translate_jump(
                    &self.targets[depth].exit.clone(),
                    jump.expr.as_deref_mut(),
                    span,
                )?
            }
            Expr::Continue(jump) => {
                let depth = self.find_jump_target(jump.label.as_ref(), true, span)?;
                self.translate_jump(
                    &self.targets[depth].next.clone().expect("it is a loop"),
                    None,
                    span,
                )?
            }
            Expr::Return(jump) => {
                self.translate_jump(&ConstructNames::of_function(), jump.expr.as_deref_mut(), span)?
            }
            _ => return Ok(None),
        }))
    }

    fn new_construct(&mut self) -> ConstructNames {
        ConstructNames { name: self.fresh_name("exit"), ty: self.fresh_name("ty") }
    }

    /// Returns a statement that leaves a construct with the expression's value.
    pub(super) fn translate_exit(
        &mut self,
        exit: &ConstructNames,
        expr: &mut Expr,
    ) -> Result<TranslatedExpr> {
        Ok(exit.leave(self.translate_expr(expr, Some(&exit.ty))?, expr.span()))
    }

    fn translate_jump(
        &mut self,
        exit: &ConstructNames,
        value: Option<&mut Expr>,
        span: Span,
    ) -> Result<TranslatedExpr> {
        let statement = match value {
            Some(value) => self.translate_exit(exit, value)?.tokens,
            None => exit.leave(unit(span), span).tokens,
        };
        Ok(TranslatedExpr {
            tokens: emit!(span=> { #statement __petrary::unit() }),
            diverges: true,
        })
    }

    /// Returns the index in `targets` of the target of a `break`, or of a `continue` if
    /// `needs_loop` is set.
    fn find_jump_target(
        &self,
        label: Option<&Lifetime>,
        needs_loop: bool,
        span: Span,
    ) -> Result<usize> {
        let is_named = |target: &LoopLabel| {
            label.is_none_or(|label| {
                target.label.as_ref().is_some_and(|own| is_same_name(&own.ident, &label.ident))
            })
        };
        if let Some(depth) = self.targets.iter().rposition(is_named) {
            let is_loop = self.targets[depth].next.is_some();
            if is_loop || (label.is_some() && !needs_loop) {
                return Ok(depth);
            }
        }
        Err(Error::new(span, "there is no such loop to jump to, within the device code"))
    }

    pub(super) fn translate_while(&mut self, repeat: &mut ExprWhile) -> Result<TokenStream> {
        let span = repeat.span();
        let exit = self.new_construct();
        let outer = self.bindings.len();
        let label = repeat.label.clone().map(|label| label.name);
        self.targets.push(LoopLabel { label, exit: exit.clone(), next: None, has_break: false });
        let condition = self.translate_condition(&mut repeat.cond, &exit.name)?;
        self.targets.pop();
        let (iteration, _) =
            self.translate_loop_body(repeat.label.as_ref(), &exit, &mut repeat.body)?;
        self.bindings.truncate(outer);
        let type_declaration = exit.declare_type(span, None, true);
        let ConstructNames { name, ty } = &exit;
        let cx = context_at(repeat.while_token.span);
        Ok(emit! {span=> {
            #type_declaration
            let #name = __petrary::TypedConstruct::begin_loop(#ty, #cx);
            #condition
            #iteration
            #name.end_loop(cx)
        }})
    }

    pub(super) fn translate_for(&mut self, repeat: &mut ExprForLoop) -> Result<TokenStream> {
        let span = repeat.expr.span();
        let exit = self.new_construct();
        let outer = self.bindings.len();
        let items = self.translate_value(&mut repeat.expr)?;
        let counter = self.fresh_name("counter");
        let binding = self.bind(&repeat.pat, emit!(span=> item))?;
        let (iteration, _) =
            self.translate_loop_body(repeat.label.as_ref(), &exit, &mut repeat.body)?;
        self.bindings.truncate(outer);
        let type_declaration = exit.declare_type(span, None, true);
        let name = &exit.name;
        Ok(emit! {span=> {
            let (#counter, item) = __petrary::begin_for(#items, cx);
            #type_declaration
            let #name = &#counter.exit;
            #binding
            #iteration
            #counter.end(cx);
            __petrary::unit()
        }})
    }

    /// Returns the statements of one iteration of a loop, and whether a `break` leaves the loop.
    fn translate_loop_body(
        &mut self,
        label: Option<&Label>,
        exit: &ConstructNames,
        body: &mut Block,
    ) -> Result<(TokenStream, bool)> {
        let next = self.new_construct();
        let (code, has_break) = self.translate_labelled(label, exit, Some(&next), body)?;
        let iteration = next.wrap_in_block(body.span(), None, true, &code.tokens);
        Ok((emit!(body.span()=> let _ = #iteration;), has_break))
    }

    /// Translates the block of a jump target. Returns the statement that leaves `next`, or else
    /// `exit`, with the block's value, and whether a `break` names the target.
    fn translate_labelled(
        &mut self,
        label: Option<&Label>,
        exit: &ConstructNames,
        next: Option<&ConstructNames>,
        block: &mut Block,
    ) -> Result<(TranslatedExpr, bool)> {
        let label = label.map(|label| label.name.clone());
        self.targets.push(LoopLabel {
            label,
            exit: exit.clone(),
            next: next.cloned(),
            has_break: false,
        });
        let end = next.unwrap_or(exit);
        let code = end.leave(self.translate_block(block, Some(&end.ty))?, block.span());
        let target = self.targets.pop().expect("the target was pushed above");
        Ok((code, target.has_break))
    }

    /// Returns statements that leave the construct `exit` unless the condition holds. Puts the
    /// names of any `let` in scope.
    fn translate_condition(&mut self, condition: &mut Expr, exit: &Ident) -> Result<TokenStream> {
        let span = condition.span();
        let binds = has_let(condition);
        match strip_parens_mut(condition) {
            Expr::Binary(both) if binds => {
                let mut statements = self.translate_condition(&mut both.left, exit)?;
                statements.extend(self.translate_condition(&mut both.right, exit)?);
                Ok(statements)
            }
            Expr::Let(test) => {
                let pattern = ParsedPattern::of(&test.pat, true)?;
                let (scrutinee, place) =
                    self.translate_scrutinee(&mut test.expr, pattern.borrows_mutably)?;
                let PatternTest { statements, holds, bindings } =
                    self.translate_pattern_test(&pattern, &place);
                Ok(emit!(span=> #scrutinee #statements #exit.leave_unless(#holds, cx); #bindings))
            }
            condition => {
                let holds = self.translate_value(condition)?;
                Ok(emit!(span=> #exit.leave_unless(#holds, cx);))
            }
        }
    }

    fn translate_if(
        &mut self,
        branch: &mut ExprIf,
        expected: Option<&Ident>,
    ) -> Result<TranslatedExpr> {
        let span = branch.if_token.span;
        let exit = self.new_construct();
        let outer = self.bindings.len();
        let attempt = if has_let(&branch.cond) { Some(self.new_construct()) } else { None };
        let condition = match &attempt {
            Some(attempt) => self.translate_condition(&mut branch.cond, &attempt.name)?,
            None => self.translate_value(&mut branch.cond)?,
        };
        let if_true =
            exit.leave(self.translate_block(&mut branch.then_branch, Some(&exit.ty))?, span);
        self.bindings.truncate(outer);
        let if_false = match &mut branch.else_branch {
            Some((_, other)) => self.translate_exit(&exit, other)?,
            None => exit.leave(unit(span), span),
        };
        let diverges = if_true.diverges && if_false.diverges;
        let if_true = if_true.tokens;
        let if_false = if_false.tokens;
        let tokens = match attempt {
            Some(attempt) => {
                let attempt =
                    attempt.wrap_in_block(span, None, true, &emit!(span=> #condition #if_true));
                exit.wrap_in_block(
                    span,
                    expected,
                    diverges,
                    &emit!(span=> let _ = #attempt; #if_false),
                )
            }
            None => if_else(
                &exit,
                &exit.declare_type(span, expected, diverges),
                &condition,
                [if_true, if_false],
                span,
            ),
        };
        Ok(TranslatedExpr { tokens, diverges })
    }

    /// Translates a `match`. rustc has checked that it is exhaustive, so the last arm needs no
    /// test.
    pub(super) fn translate_match(
        &mut self,
        tested: &mut Expr,
        arms: &mut [Arm],
        expected: Option<&Ident>,
    ) -> Result<TranslatedExpr> {
        let span = tested.span();
        let exit = self.new_construct();
        let count = arms.len();
        let patterns =
            arms.iter().map(|arm| ParsedPattern::of(&arm.pat, true)).collect::<Result<Vec<_>>>()?;
        let (scrutinee, place) = self
            .translate_scrutinee(tested, patterns.iter().any(|pattern| pattern.borrows_mutably))?;
        let mut attempts = TokenStream::new();
        let mut diverges = true;
        for (index, (arm, pattern)) in arms.iter_mut().zip(patterns).enumerate() {
            if pattern.binds_in_alternatives && arm.guard.is_some() {
                let reason = "a device cannot try a guard with each of these alternatives; give \
                     each an arm of its own";
                return Err(Error::new_spanned(&arm.pat, reason));
            }
            let attempt = self.new_construct();
            let outer = self.bindings.len();
            let PatternTest { statements, holds, bindings } =
                self.translate_pattern_test(&pattern, &place);
            let name = &attempt.name;
            let test = (index + 1 < count).then(|| emit!(span=> #name.leave_unless(#holds, cx);));
            let guard = match &mut arm.guard {
                Some((_, guard)) => Some(self.translate_condition(guard, name)?),
                None => None,
            };
            let TranslatedExpr { tokens: body, diverges: ends } =
                self.translate_exit(&exit, &mut arm.body)?;
            self.bindings.truncate(outer);
            diverges &= ends;
            let attempt = attempt.wrap_in_block(
                span,
                None,
                true,
                &emit!(span=> #statements #test #bindings #guard #body),
            );
            attempts.extend(emit!(span=> let _ = #attempt;));
        }
        Ok(TranslatedExpr {
            tokens: exit.wrap_in_block(
                span,
                expected,
                diverges,
                &emit!(span=> #scrutinee #attempts),
            ),
            diverges,
        })
    }

    pub(super) fn translate_short_circuit(
        &mut self,
        binary: &mut ExprBinary,
    ) -> Result<TokenStream> {
        let span = binary.op.span();
        let exit = self.new_construct();
        let is_and = matches!(binary.op, BinOp::And(_));
        let left = self.translate_value(&mut binary.left)?;
        let right = self.translate_exit(&exit, &mut binary.right)?.tokens;
        let known = exit.leave(emit!(span=> __petrary::literal(cx, !#is_and)).into(), span).tokens;
        let ty = &exit.ty;
        let arms = if is_and { [right, known] } else { [known, right] };
        Ok(if_else(
            &exit,
            &emit!(span=> let #ty = __petrary::TypeToken::<bool>::default();),
            &left,
            arms,
            span,
        ))
    }

    /// Translates `value?`.
    pub(super) fn translate_try(&mut self, attempt: &mut ExprTry) -> Result<TokenStream> {
        let span = attempt.question_token.span;
        let function = ConstructNames::of_function().name;
        let value = self.translate_value(&mut attempt.expr)?;
        let cx = context_at(span);
        Ok(emit! {span=> {
            let value = #value;
            __petrary::Tried(value, &#function).device_try(#cx)
        }})
    }
}

pub(super) fn unit(span: Span) -> TranslatedExpr {
    emit!(span=> __petrary::unit()).into()
}

fn has_let(condition: &Expr) -> bool {
    match strip_parens(condition) {
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            has_let(&both.left) || has_let(&both.right)
        }
        condition => matches!(condition, Expr::Let(_)),
    }
}

/// Returns an `if` construct, each of whose arms leaves `exit`.
fn if_else(
    exit: &ConstructNames,
    type_declaration: &TokenStream,
    condition: &TokenStream,
    [if_true, if_false]: [TokenStream; 2],
    span: Span,
) -> TokenStream {
    let ConstructNames { name, ty } = exit;
    let cx = context_at(span);
    emit! {span=> {
        #type_declaration
        let #name = __petrary::TypedConstruct::begin_if(#ty, #condition, #cx);
        #if_true
        #name.begin_else(cx);
        #if_false
        #name.end(cx)
    }}
}
