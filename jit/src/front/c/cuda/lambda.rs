//! Parses lambdas. Each is a class with a member for each capture, and a call operator whose body
//! is parsed like that of any other function: when it is reached.

use rustc_hash::{FxHashMap, FxHashSet};

use super::CudaParser;
use super::attribute::Attributes;
use super::declarator::FunctionSuffix;
use super::entity::{
    Declaration, DeclarationFlags, DeclarationKind, Entity, FunctionEnd, Progress, Variable,
};
use super::layout::{Field, Part};
use super::operand::Operand;
use super::scope::{EVERYWHERE, ScopeKind};
use super::skip::{SkippedName, is_opener};
use super::template::{ParameterKind, TemplateParameter};
use super::types::{Type, TypeKind};
use crate::front::c::ast::{StmtId, StmtKind, VariableDecl};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};

/// A member of a lambda's class.
#[derive(Clone, Copy)]
pub struct Capture {
    /// The name, or [`SymbolId::NONE`] for `this`.
    name: SymbolId,
    is_in_pack: bool,
    /// Whether the variable is an anonymous union, of which `name` is a member.
    is_union: bool,
    /// What `decltype` gives for the name.
    declared: Type,
}

/// The captures of a lambda that is being parsed.
#[derive(Default)]
struct CaptureList {
    /// The `&` or `=` that captures whatever else the body uses.
    default: Option<TokenKind>,
    /// Each capture, with the type and the value of its member.
    members: Vec<(Capture, Type, Operand)>,
    names: FxHashSet<SymbolId>,
}

impl CudaParser<'_> {
    pub(super) fn lambda(&mut self) -> Result<Operand> {
        let open = self.c.at;
        let span = self.peek().span();
        let mut captures = self.enclosed(TokenKind::OpenBracket, Self::capture_list)?;
        let class = self.new_class(SymbolId::NONE, self.context.scope);
        let scope = self.new_scope(ScopeKind::Class(class), Some(self.context.scope));
        let declaration = self.within(scope, |this| this.skip_lambda(open))?;
        self.capture_the_rest(&declaration, &mut captures)?;
        self.bind_declaration(declaration);
        let own = &mut self.entities[class];
        own.scope = Progress::Done(scope);
        own.members = open..open;
        own.pack_index = self.context.pack_index;
        own.captures = Some(captures.members.iter().map(|&(capture, ..)| capture).collect());
        // The members are found through the captures, so none has a name that could clash.
        let part = |&(_, ty, _): &(Capture, Type, Operand)| Part {
            field: Field::unnamed(ty),
            span,
            attributes: Attributes::default(),
        };
        let layout = self.lay_out(class, &Vec::from_iter(captures.members.iter().map(part)))?;
        self.entities[class].layout = Progress::Done(layout.clone());
        let ty = Type::of_class(class);
        let mut filling = self.start_filling(ty, span);
        for (&part, (.., value)) in layout.parts.iter().zip(captures.members) {
            self.add_filled(part, value, &mut filling)?;
        }
        self.finish_filling(ty, filling)
    }

    /// Skips a lambda after its captures, and returns the declaration of its call operator.
    fn skip_lambda(&mut self, open: usize) -> Result<Declaration> {
        self.skip_execution_spaces();
        let mut declaration = self.new_declaration(DeclarationKind::Lambda);
        declaration.name = SkippedName::plain(open, self.special.call);
        declaration.headers.extend(self.skip_angles());
        declaration.specifiers = self.c.at..self.c.at;
        if self.is(TokenKind::OpenParen) {
            declaration.parameters = Some(self.c.at);
            if declaration.headers.is_empty() && self.invent_template_parameters(self.c.at) {
                declaration.headers.push(self.c.at);
            }
            self.skip();
        }
        let qualifiers = self.c.at;
        self.skip_function_end(&mut declaration);
        let FunctionEnd::Body(body) = declaration.end else {
            return Err(self.c.expected("the lambda's `{`"));
        };
        let is_mutable = |token: &Token| token.kind == TokenKind::Keyword(Keyword::Mutable);
        declaration.flags.is_mutable = self.c.tokens[qualifiers..body].iter().any(is_mutable);
        Ok(declaration)
    }

    fn skip_execution_spaces(&mut self) {
        while self.eat_keyword(Keyword::Device)
            || self.eat_keyword(Keyword::Host)
            || self.skip_attribute()
        {}
    }

    /// Replaces each `auto` among the parameters after the `(` at `open` with the name of a
    /// template's parameter, and returns whether there are any. The `(` serves as their header.
    pub(super) fn invent_template_parameters(&mut self, open: usize) -> bool {
        if let Some(known) = self.caches.template_parameters.get(&open) {
            return !known.is_empty();
        }
        let mut parameters = Vec::new();
        let mut at = open + 1;
        while at < self.closer_of(open) {
            if self.kind_at(at) == TokenKind::Keyword(Keyword::Auto) {
                let name =
                    self.c.cx.symbols.intern(format!("auto:{}", parameters.len() + 1).as_bytes());
                self.c.tokens[at] =
                    Token { kind: TokenKind::Identifier, symbol: name, ..self.c.tokens[at] };
                let end = self.end_of_item(at, false);
                let is_pack = (at..end).any(|at| self.kind_at(at) == TokenKind::Ellipsis);
                parameters.push(TemplateParameter {
                    kind: ParameterKind::Type,
                    name,
                    start: at,
                    default: None,
                    is_pack,
                });
            }
            at = self.after(at);
        }
        let is_generic = !parameters.is_empty();
        self.caches.template_parameters.insert(open, parameters.into());
        is_generic
    }

    /// Parses a lambda's parameters and any result. Returns the result, the rest, and attributes.
    pub(super) fn lambda_declarator(
        &mut self,
        flags: DeclarationFlags,
    ) -> Result<(Type, FunctionSuffix, Attributes)> {
        let mut attributes = Attributes::default();
        let mut suffix = self.function_suffix(&mut attributes)?;
        suffix.object.is_const = !flags.is_mutable;
        Ok((suffix.trailing_result.unwrap_or(TypeKind::Auto.into()), suffix, attributes))
    }

    fn capture_list(&mut self) -> Result<CaptureList> {
        let mut list = CaptureList::default();
        while !self.is(TokenKind::CloseBracket) {
            match (self.peek().kind, self.ahead(1)) {
                (
                    kind @ (TokenKind::Amp | TokenKind::Assign),
                    TokenKind::Comma | TokenKind::CloseBracket,
                ) => {
                    self.advance();
                    list.default = Some(kind);
                }
                (TokenKind::Keyword(Keyword::This), _)
                | (TokenKind::Star, TokenKind::Keyword(Keyword::This)) => {
                    let by_reference = !self.eat(TokenKind::Star);
                    let span = self.advance().span();
                    self.capture_this(by_reference, span, &mut list)?;
                }
                _ => self.named_capture(&mut list)?,
            }
            if !self.eat(TokenKind::Comma) {
                break;
            }
        }
        Ok(list)
    }

    fn named_capture(&mut self, list: &mut CaptureList) -> Result<()> {
        let by_reference = self.eat(TokenKind::Amp);
        let name = self.expect(TokenKind::Identifier)?;
        if !self.is(TokenKind::Assign) && !is_opener(self.peek().kind) {
            self.eat(TokenKind::Ellipsis);
            return match self.local_meaning(name.symbol) {
                Some(_) => self.capture_variable(name, by_reference, list),
                None => self.fail_at(name, "{} is not a variable of this function"),
            };
        }
        let mut ty = Type::from(TypeKind::Auto);
        if by_reference {
            ty = self.types.reference_to(ty);
        }
        let (ty, value) = self.deducing_initializer(ty)?;
        let capture =
            Capture { name: name.symbol, is_in_pack: false, is_union: false, declared: ty };
        list.names.insert(name.symbol);
        list.members.push((capture, ty, value.expect("`auto` needs an initializer")));
        Ok(())
    }

    fn capture_this(
        &mut self,
        by_reference: bool,
        span: SourceSpan,
        list: &mut CaptureList,
    ) -> Result<()> {
        list.names.insert(SymbolId::NONE);
        let object = self.this_object(span)?;
        let capture = Capture {
            name: SymbolId::NONE,
            is_in_pack: false,
            is_union: false,
            declared: object.ty,
        };
        self.capture_object(capture, object, by_reference, list)
    }

    fn capture_object(
        &mut self,
        capture: Capture,
        object: Operand,
        by_reference: bool,
        list: &mut CaptureList,
    ) -> Result<()> {
        list.members.push(match by_reference {
            true => (capture, self.types.reference_to(object.ty), object),
            false => (capture, object.ty, self.copy_of(object, self.span(object))?),
        });
        Ok(())
    }

    /// Captures what a name stands for, if it is a variable of the current function.
    fn capture_variable(
        &mut self,
        name: Token,
        by_reference: bool,
        list: &mut CaptureList,
    ) -> Result<()> {
        list.names.insert(name.symbol);
        let (entities, is_in_pack) = match self.local_meaning(name.symbol) {
            Some((Entity::Pack(elements), _)) => (elements.to_vec(), true),
            Some((entity, _)) => (vec![entity.clone()], false),
            None => return Ok(()),
        };
        let function = self.context.body.as_ref().map(|body| body.id);
        for entity in entities {
            let (Entity::Variable(variable) | Entity::UnionMember(variable)) = entity else {
                continue;
            };
            // A constant needs no capture, and stays one.
            let VariableDecl { owner, constant, .. } = self.c.program[variable.id];
            if owner.is_some() && owner == function && (constant.is_none() || is_in_pack) {
                let capture = Capture {
                    name: name.symbol,
                    is_in_pack,
                    is_union: matches!(entity, Entity::UnionMember(_)),
                    declared: self.declared_type(variable),
                };
                let object = self.variable_operand(variable, name.span());
                self.capture_object(capture, object, by_reference, list)?;
            }
        }
        Ok(())
    }

    /// Captures, as `[&]` or `[=]` asks, the variables whose names stand in the lambda's body.
    fn capture_the_rest(
        &mut self,
        declaration: &Declaration,
        list: &mut CaptureList,
    ) -> Result<()> {
        let (Some(default), FunctionEnd::Body(body)) = (list.default, declaration.end) else {
            return Ok(());
        };
        let is_parameter = |at: &usize| {
            matches!(
                self.kind_at(at + 1),
                TokenKind::Comma | TokenKind::CloseParen | TokenKind::Assign
            ) && self.kind_at(at - 1) != TokenKind::Assign
        };
        if let Some(open) = declaration.parameters {
            let top_level = std::iter::successors(Some(open + 1), |&at| Some(self.after(at)));
            let names = top_level.take_while(|&at| at < self.closer_of(open)).filter(is_parameter);
            let names =
                names.map(|at| self.c.tokens[at].symbol).filter(|&name| name != SymbolId::NONE);
            list.names.extend(names);
        }
        if self.context.this.is_some() && !list.names.contains(&SymbolId::NONE) {
            self.capture_this(true, self.c.tokens[body].span(), list)?;
        }
        self.spend(self.closer_of(body) - body)?;
        let mut at = body;
        while at < self.closer_of(body) {
            let token = self.c.tokens[at];
            let is_member = matches!(
                self.kind_at(at - 1),
                TokenKind::Dot | TokenKind::Arrow | TokenKind::ColonColon
            );
            if token.kind == TokenKind::Identifier
                && !is_member
                && !list.names.contains(&token.symbol)
            {
                self.capture_variable(token, default == TokenKind::Amp, list)?;
            }
            at = self.after_unevaluated(at);
        }
        Ok(())
    }

    /// Returns the index of the next token that may be evaluated. A variable that only `sizeof` or
    /// `decltype` looks at is not captured, so its copy constructor does not run.
    fn after_unevaluated(&self, at: usize) -> usize {
        use Keyword::{Alignof, Decltype, Sizeof, Typeof};
        match (self.kind_at(at), self.kind_at(at + 1)) {
            (
                TokenKind::Keyword(Sizeof | Alignof | Decltype | Typeof),
                TokenKind::OpenParen | TokenKind::Identifier,
            ) => self.after(at + 1),
            _ => at + 1,
        }
    }

    /// Returns the type that a variable was declared with, also where a lambda has captured it.
    pub(super) fn declared_type(&self, variable: Variable) -> Type {
        self.caches.captured_types.get(&variable.id).copied().unwrap_or(variable.ty)
    }

    /// At the start of a lambda's body, declares a variable for each capture of its `object`.
    pub(super) fn bind_captures(&mut self, object: Type, into: &mut Vec<StmtId>) -> Result<()> {
        let class = object.class().expect("`this` points to a class");
        let Some(captures) = self.entities[class].captures.clone() else { return Ok(()) };
        let span = self.peek().span();
        let mut this = None;
        let mut packs = FxHashMap::<SymbolId, Vec<Entity>>::default();
        for (&capture, &part) in captures.iter().zip(&self.layout(class, span)?.parts) {
            let start = self.c.statement_start();
            let closure = self.this_object(span)?;
            let member = self.member_of(closure, part, span)?;
            let variable = self.new_local(capture.name, span, member.ty, true);
            self.initialize_variable(variable, member)?;
            self.caches.captured_types.insert(variable.id, capture.declared);
            into.push(self.c.add_statement(StmtKind::Declare(variable.id), start));
            match capture {
                Capture { name: SymbolId::NONE, .. } => {
                    this = Some(Variable {
                        id: variable.id,
                        ty: self.types.pointer_to(member.ty),
                        is_indirect: false,
                    });
                }
                Capture { is_in_pack: true, name, .. } => {
                    packs.entry(name).or_default().push(Entity::Variable(variable))
                }
                Capture { is_union: true, name, .. } => {
                    self.bind(name, EVERYWHERE, Entity::UnionMember(variable))
                }
                Capture { name, .. } => self.bind(name, EVERYWHERE, Entity::Variable(variable)),
            }
        }
        for (name, elements) in packs {
            self.bind(name, EVERYWHERE, Entity::Pack(elements.into()));
        }
        self.context.this = this;
        self.context.pack_index = self.entities[class].pack_index;
        Ok(())
    }
}
