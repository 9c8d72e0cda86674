//! Parses the bodies of functions, with their parameters, their results and the initializers of
//! constructors.

use rustc_hash::FxHashMap;

use super::CudaParser;
use super::cleanup::Cleanup;
use super::conversion::Style;
use super::declarator::Parameter;
use super::definition::Definition;
use super::entity::{ClassId, CppFunctionId, FunctionEnd, Variable};
use super::function::CppFunction;
use super::layout::{Field, Layout};
use super::operand::{Category, Operand};
use super::skip::is_opener;
use super::types::Type;
use crate::front::c::ast::{ExprId, FunctionId, StmtId, StmtKind, VariableId};
use crate::front::c::context::{Reported, Result};
use crate::front::c::parse::FunctionBody;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::CType;
use crate::front::structurize::LabelId;
use crate::ir::Inlining;

/// The state of a function while its body is parsed.
pub struct Body {
    pub id: FunctionId,
    pub declared: CppFunctionId,
    /// Whether `return` deduces the result's type.
    deduces_result: Option<Type>,
    /// The parameter that points to the result, if that is passed by address.
    pub result_pointer: Option<VariableId>,
    /// The index of the body's `{`.
    pub open: usize,
    /// Whether a variable lives where the result is returned.
    pub has_named_result: bool,
    /// The objects to destroy when their scopes end, in the order of their construction.
    pub cleanups: Vec<Cleanup>,
    /// For each enclosing loop or `switch`: the number of `cleanups` outside it, and whether it
    /// is a loop.
    pub breakables: Vec<(usize, bool)>,
    /// The last of `cleanups` at each label that has been defined or jumped to.
    pub labels: FxHashMap<LabelId, (usize, Option<VariableId>)>,
    /// Whether a statement had an error, and was skipped.
    pub has_error: bool,
}

/// One of the initializers after a constructor's `:`.
struct MemberInitializer {
    /// The member's name, or the type of a base or of the class itself.
    target: InitializedPart,
    /// The index of the `(` or the `{`.
    at: usize,
    pack_index: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum InitializedPart {
    Member(SymbolId),
    Class(ClassId),
}

impl CudaParser<'_> {
    pub(super) fn body(&mut self) -> &mut Body {
        self.context.body.as_mut().expect("statements stand in bodies")
    }

    pub(super) fn function_body(&mut self, id: FunctionId) -> Result<()> {
        let Definition { declared, defined, .. } = self.definitions.all[&id];
        let CppFunction { scope, end, span, result, .. } = self.entities[defined];
        let FunctionEnd::Body(start) = end else {
            return self.refuse(
                span,
                "comparisons that are `= default`",
                "write the operator's body",
            );
        };
        let attributes = [declared, defined].map(|function| self.entities[function].attributes);
        let by_default = if self.is_library(start) { Inlining::Always } else { Inlining::Auto };
        self.c.program[id].inlining =
            attributes[0].inlining.or(attributes[1].inlining).unwrap_or(by_default);
        self.c.program[id].max_group_items =
            attributes[0].max_group_items.or(attributes[1].max_group_items);
        self.parse_at(start, scope, |this| {
            let deduces_result = this.types.is_dependent(result).then_some(result);
            this.context.body = Some(Box::new(Body {
                id,
                declared,
                deduces_result,
                result_pointer: None,
                open: start,
                has_named_result: false,
                cleanups: Vec::new(),
                breakables: Vec::new(),
                labels: FxHashMap::default(),
                has_error: false,
            }));
            this.c.bodies.push(FunctionBody::new(id, None));
            if deduces_result.is_none() {
                this.set_result(result, span)?;
            }
            let statement =
                this.scoped(|this| this.parameters_and_statements(declared, defined))?;
            if this.body().has_error {
                return Err(Reported);
            }
            if this.types.is_dependent(this.entities[declared].result) {
                this.set_result(Type::VOID, span)?;
            }
            this.entities[defined].result = this.entities[declared].result;
            let body = this.c.bodies.pop().expect("it was pushed above");
            this.c.finish_body(&body, statement);
            Ok(())
        })
    }

    fn parameters_and_statements(
        &mut self,
        declared: CppFunctionId,
        defined: CppFunctionId,
    ) -> Result<StmtId> {
        let function = self.entities[declared].clone();
        let start = self.c.statement_start();
        let mut statements = Vec::new();
        if let Some(object) = function.object_type() {
            self.size_of(object, function.span)?;
            let ty = self.types.pointer_to(object);
            self.context.this = Some(self.add_parameter(SymbolId::NONE, function.span, ty, false));
            self.bind_captures(object, &mut statements)?;
        }
        self.scoped(|this| {
            let suffix = this.entities[defined].suffix.clone();
            let variables = if function.flags.is_kernel {
                this.kernel_parameters(&suffix.params, &mut statements)?
            } else {
                this.function_parameters(&suffix.params)?
            };
            this.bind_parameters(&suffix, &variables);
            if this.is_keyword(Keyword::Try) {
                return this.refuse_exceptions();
            }
            match function.class {
                Some(class) if function.name == this.special.constructor => {
                    this.initialize_members(class, &mut statements)?;
                }
                Some(class) if function.name == this.special.destructor => {
                    this.destroy_members_at_end(class, function.span)?;
                }
                _ => {}
            }
            this.body().open = this.c.at;
            statements.push(this.compound_statement()?);
            this.leave_scopes(0, &mut statements)
        })?;
        Ok(self.c.add_statement(StmtKind::Block(statements), start))
    }

    fn function_parameters(&mut self, params: &[Parameter]) -> Result<Vec<Variable>> {
        let variable = |&Parameter { name, ty, .. }: &Parameter| {
            self.size_of(ty, name.span())?;
            let is_indirect = ty.is_reference() || self.is_passed_by_address(ty, name.span())?;
            Ok(self.add_parameter(name.symbol, name.span(), ty, is_indirect))
        };
        params.iter().map(variable).collect()
    }

    fn add_parameter(
        &mut self,
        name: SymbolId,
        span: SourceSpan,
        ty: Type,
        is_indirect: bool,
    ) -> Variable {
        let variable = self.new_local(name, span, ty, is_indirect);
        let id = self.body().id;
        self.c.program[id].params.push(variable.id);
        variable
    }

    /// Gives the current function the type of its result.
    fn set_result(&mut self, ty: Type, span: SourceSpan) -> Result<()> {
        let Body { id, declared, .. } = *self.body();
        self.entities[declared].result = ty;
        if ty.is_void() {
            return Ok(());
        }
        self.size_of(ty, span)?;
        if self.is_passed_by_address(ty, span)? {
            let pointer = self.new_local(SymbolId::NONE, span, ty.unqualified(), true).id;
            self.c.program[id].params.insert(0, pointer);
            self.body().result_pointer = Some(pointer);
        } else {
            let signature = self.c.program[id].signature;
            self.c.program.types.signatures[signature.0 as usize].result = self.c_type(ty);
        }
        Ok(())
    }

    /// Parses what follows `return`, and gives the value to return.
    pub(super) fn return_value(&mut self, keyword: Token) -> Result<Option<ExprId>> {
        let span = keyword.span();
        let value = self.full_expression(|this| {
            let operand = match this.peek().kind {
                TokenKind::Semicolon => this.nothing(span),
                TokenKind::OpenBrace => this.braced_list()?,
                _ => this.expression()?,
            };
            this.result_from(operand, span)
        })?;
        let cleanups = self.cleanups_from(0)?;
        let value = self.keeping(value, &cleanups)?;
        Ok(Some(value))
    }

    fn result_from(&mut self, mut operand: Operand, span: SourceSpan) -> Result<ExprId> {
        if self.body().has_named_result {
            return self.return_named_result(operand, span);
        }
        let Body { declared, deduces_result, .. } = *self.body();
        let mut result = self.entities[declared].result;
        if let Some(pattern) = deduces_result {
            let deduced = self.deduce_auto(pattern, operand)?;
            if self.types.is_dependent(result) {
                result = deduced;
                self.set_result(result, span)?;
            } else if deduced.unqualified() != result.unqualified() {
                return self.fail_with_type(
                    span,
                    "an earlier `return` gave another type, {}",
                    result,
                );
            }
        }
        match (result.is_void(), operand.ty.is_void()) {
            (true, true) => return self.discard(operand),
            (true, false) => {
                return self
                    .fail(span, "this function returns `void`, so it cannot return a value");
            }
            (false, true) => {
                return self.fail_with_type(
                    span,
                    "this function must return a value of type {}",
                    result,
                );
            }
            (false, false) => {}
        }
        if result.class().is_some() && operand.is_local_variable {
            operand.category = Category::Xvalue;
        }
        let converted = self.convert(operand, result, Style::Copy)?;
        let Some(pointer) = self.body().result_pointer else {
            return self.passed_value(converted, result);
        };
        let object = self.variable_operand(
            Variable { id: pointer, ty: result.unqualified(), is_indirect: true },
            span,
        );
        let stored = self.store(object.expr, converted)?;
        Ok(self.c.convert(stored, CType::Void))
    }

    /// Parses the initializers after a constructor's `:`, and initialises the bases and members.
    fn initialize_members(&mut self, class: ClassId, into: &mut Vec<StmtId>) -> Result<()> {
        let span = self.peek().span();
        let layout = self.layout(class, span)?;
        let mut given = self.member_initializers(class, &layout)?;
        let whole = Field::unnamed(Type::of_class(class));
        if given.iter().any(|it| it.target == InitializedPart::Class(class)) {
            self.initialize_member(whole, given.pop(), into)?;
        } else {
            self.initialize_parts(class, 0, &mut given, into)?;
        }
        match given.first() {
            Some(extra) => self.fail(
                self.c.tokens[extra.at - 1].span(),
                "this is not a member or a direct base, or is initialised twice",
            ),
            None => Ok(()),
        }
    }

    /// Initialises the parts of the class, or of an anonymous struct or union at `offset` in it.
    fn initialize_parts(
        &mut self,
        class: ClassId,
        offset: u64,
        given: &mut Vec<MemberInitializer>,
        into: &mut Vec<StmtId>,
    ) -> Result<()> {
        let layout = self.layout(class, self.peek().span())?;
        let is_union = self.entities[class].is_union;
        let names_member = |it: &MemberInitializer| matches!(it.target, InitializedPart::Member(name) if layout.members.contains_key(&name));
        let is_chosen = is_union && given.iter().any(names_member);
        for (index, &part) in layout.parts.iter().enumerate() {
            let part = Field { offset: offset + part.offset, ..part };
            let target = match part.ty.class() {
                Some(base) if index < layout.base_count => InitializedPart::Class(base),
                Some(anonymous) if part.name == SymbolId::NONE => {
                    self.initialize_parts(anonymous, part.offset, given, into)?;
                    continue;
                }
                _ => InitializedPart::Member(part.name),
            };
            let own =
                given.iter().position(|it| it.target == target).map(|index| given.remove(index));
            if own.is_some() || !is_union || part.initializer.is_some() && !is_chosen {
                self.initialize_member(part, own, into)?;
            }
        }
        Ok(())
    }

    fn initialize_member(
        &mut self,
        part: Field,
        given: Option<MemberInitializer>,
        into: &mut Vec<StmtId>,
    ) -> Result<()> {
        let start = self.c.statement_start();
        let span = given.as_ref().map_or(self.peek(), |given| self.c.tokens[given.at - 1]).span();
        let step = self.full_expression(|this| {
            let object = this.this_object(span)?;
            let value = match given {
                Some(MemberInitializer { at, pack_index, .. }) => {
                    this.context.pack_index = pack_index;
                    let value = this.splice_from(at, this.context.scope, |this| {
                        this.initializer(part.value_type())
                    });
                    this.context.pack_index = None;
                    value?
                }
                None => this.default_member_value(part, span)?,
            };
            match value {
                Some(value) => this.store_member(object.expr, part, value),
                None => Ok(this.nothing(span).expr),
            }
        })?;
        into.push(self.c.add_statement(StmtKind::Expr(step), start));
        Ok(())
    }

    fn member_initializers(
        &mut self,
        class: ClassId,
        layout: &Layout,
    ) -> Result<Vec<MemberInitializer>> {
        let mut given = Vec::new();
        let read = |this: &mut Self| {
            let token = this.peek();
            let target = if is_opener(this.ahead(1)) && layout.members.contains_key(&token.symbol) {
                InitializedPart::Member(this.advance().symbol)
            } else {
                let ty = this.simple_type()?;
                let Some(part) = ty.class() else {
                    return this.fail_with_type(
                        token.span(),
                        "this is no base of {}",
                        Type::of_class(class),
                    );
                };
                InitializedPart::Class(part)
            };
            let at = this.c.at;
            if !this.skip_group(TokenKind::OpenParen) && !this.skip_group(TokenKind::OpenBrace) {
                return Err(this.c.expected("`(`"));
            }
            Ok(MemberInitializer { target, at, pack_index: this.context.pack_index })
        };
        while self.eat(TokenKind::Colon) || self.eat(TokenKind::Comma) {
            let start = self.c.at;
            self.skip_name();
            let end = self.after(self.c.at);
            self.c.at = start;
            if self.kind_at(end) == TokenKind::Ellipsis {
                given.extend(self.expand(start..end, read)?);
                self.advance();
            } else {
                given.push(read(self)?);
            }
        }
        Ok(given)
    }

    /// Has a destructor destroy the bases and the members, wherever it returns.
    fn destroy_members_at_end(&mut self, class: ClassId, span: SourceSpan) -> Result<()> {
        let this = self.context.this.expect("a destructor has `this`");
        let variable = Variable { id: this.id, ty: Type::of_class(class), is_indirect: true };
        if !self.entities[class].is_union {
            for &part in &self.layout(class, span)?.parts {
                self.destroy_at_end_of_scope(Cleanup { variable, part, flag: None }, span)?;
            }
        }
        Ok(())
    }
}
