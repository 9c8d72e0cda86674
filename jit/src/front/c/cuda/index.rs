//! Notes the names that a namespace or a class declares, without parsing their declarations.
//!
//! This runs over host code too, whose types and macros may come from headers that were skipped.
//! So it knows no types, and passes over whatever it does not understand.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::CudaParser;
use super::entity::{
    ClassId, Declaration, DeclarationFlags, DeclarationId, DeclarationKind, Entity, FunctionEnd,
    Progress, ScopeId,
};
use super::scope::{Binding, EVERYWHERE, ScopeKind, Target};
use super::skip::{SkippedName, is_type_word};
use super::specialise::TemplateKind;
use crate::front::c::context::{MAX_NESTING, Result};
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};

#[derive(Default)]
pub struct ProgramIndex {
    /// The kernels, and the explicit instances of kernel templates.
    pub kernels: Vec<DeclarationId>,
    /// The `__device__` and `__constant__` variables.
    pub device_variables: Vec<DeclarationId>,
    /// The `static_assert`s in namespaces.
    pub assertions: Vec<(usize, ScopeId)>,
    /// The definitions that stand apart from their declarations, such as `int A::f() {}`, and the
    /// explicit specialisations of functions.
    pub detached: FxHashMap<SymbolId, Vec<DeclarationId>>,
    /// The names that are templates in some scope.
    pub template_names: FxHashSet<SymbolId>,
    /// The indices of the `<` that compare a template's parameter.
    pub comparisons: FxHashSet<usize>,
    pub concepts: FxHashSet<SymbolId>,
    /// The names of the friends that are declared without a body.
    pub declared_friends: FxHashSet<SymbolId>,
    /// Whether the program specialises `std::tuple_size`.
    pub has_tuple_size: bool,
    /// The names of the member templates that are specialised outside their class template.
    pub specialised_members: FxHashSet<SymbolId>,
    /// The class templates that have deduction guides.
    pub guided_templates: FxHashSet<SymbolId>,
    /// The names that have been looked up in the library, and the sections that were read for them.
    pub library_names: FxHashSet<SymbolId>,
    pub library_sections: FxHashSet<u32>,
}

impl CudaParser<'_> {
    /// Indexes the declarations up to the token `end` into the current scope.
    pub(super) fn index_declarations(&mut self, end: usize) -> Result<()> {
        while self.c.at < end {
            let start = self.c.at;
            self.index_declaration()?;
            if self.c.at == start {
                self.skip();
            }
        }
        Ok(())
    }

    fn index_braces(&mut self, scope: ScopeId) -> Result<()> {
        let end = self.closer_of(self.c.at);
        self.advance();
        self.within(scope, |this| this.nested(|this| this.index_declarations(end)))?;
        self.c.at = end + 1;
        Ok(())
    }

    fn index_declaration(&mut self) -> Result<()> {
        let scope = self.context.scope;
        match (self.peek().kind, self.ahead(1), self.ahead(2)) {
            (TokenKind::Semicolon, ..) => self.skip(),
            (TokenKind::Keyword(Keyword::AccessLabel), TokenKind::Colon, _) => self.c.at += 2,
            (TokenKind::Keyword(Keyword::Namespace), ..)
            | (TokenKind::Keyword(Keyword::Inline), TokenKind::Keyword(Keyword::Namespace), _) => {
                self.index_namespace()?;
            }
            (TokenKind::Keyword(Keyword::Extern), TokenKind::String, TokenKind::OpenBrace) => {
                self.c.at += 2;
                self.index_braces(scope)?;
            }
            (TokenKind::Keyword(Keyword::Extern), TokenKind::String, _) => self.c.at += 2,
            (TokenKind::Keyword(Keyword::Extern), TokenKind::Keyword(Keyword::Template), _) => {
                self.skip_past_semicolon();
            }
            (TokenKind::Keyword(Keyword::StaticAssert), ..) => {
                match self.class_of_scope(scope) {
                    Some(class) => self.entities[class].assertions.push(self.c.at),
                    None => self.index.assertions.push((self.c.at, scope)),
                }
                self.skip_past_semicolon();
            }
            _ => self.index_with_headers()?,
        }
        Ok(())
    }

    fn index_with_headers(&mut self) -> Result<()> {
        let mut headers = SmallVec::new();
        let mut is_instantiation = false;
        if self.is_keyword(Keyword::Template) {
            self.note_comparisons(self.c.at + 1);
        }
        while self.eat_keyword(Keyword::Template) {
            match self.skip_angles() {
                Some(header) => headers.push(header),
                None => is_instantiation = true,
            }
        }
        let mut declaration =
            Declaration { headers, ..self.new_declaration(DeclarationKind::Variable) };
        if let Some(&header) = declaration.headers.first() {
            declaration.constraint = (header..self.c.at)
                .find(|&at| self.index.concepts.contains(&self.c.tokens[at].symbol));
            match self.text(self.peek().symbol) {
                b"concept" => {
                    self.index.concepts.insert(self.c.ahead(1).symbol);
                    self.skip_past_semicolon();
                    return Ok(());
                }
                b"requires" => self.skip_constraint(&mut declaration),
                _ => {}
            }
            declaration.specifiers = self.c.at..self.c.at;
        }
        if self.ahead(1) == TokenKind::OpenParen
            && self.kind_at(self.after(self.c.at + 1)) == TokenKind::Arrow
            && self.is(TokenKind::Identifier)
        {
            self.index.guided_templates.insert(self.peek().symbol);
            self.skip_past_semicolon();
            return Ok(());
        }
        if self.is_keyword(Keyword::Using) {
            self.index_using(declaration);
            return Ok(());
        }
        self.index_simple_declaration(declaration, is_instantiation)
    }

    /// Skips `requires` and its condition.
    pub(super) fn skip_constraint(&mut self, declaration: &mut Declaration) {
        declaration.constraint = Some(self.c.at);
        loop {
            self.advance();
            let is_expression = self.text(self.peek().symbol) == b"requires";
            if is_expression {
                self.advance();
            }
            let is_literal = self.eat_keyword(Keyword::True) || self.eat_keyword(Keyword::False);
            if !is_literal && !self.skip_group(TokenKind::OpenParen) {
                self.skip_name();
            }
            if is_expression {
                self.skip_group(TokenKind::OpenBrace);
            }
            if !self.is(TokenKind::AmpAmp) && !self.is(TokenKind::PipePipe) {
                return;
            }
        }
    }

    /// Reports the use of a declaration with a constraint. That is an error even while an overload is
    /// only being tried, since passing over it could choose the wrong one.
    pub(super) fn refuse_constraint(&mut self, id: DeclarationId) -> Result<()> {
        let Some(at) = self.entities[id].constraint else { return Ok(()) };
        let message = "C++20's concepts are not supported in device code; use `std::enable_if`";
        Err(self.c.cx.fatal(self.c.tokens[at].span(), message))
    }

    /// Returns a declaration in the current scope, all of whose parts start at the current token.
    pub(super) fn new_declaration(&self, kind: DeclarationKind) -> Declaration {
        let at = self.c.at;
        Declaration {
            kind,
            scope: self.context.scope,
            headers: SmallVec::new(),
            specifiers: at..at,
            declarator: at,
            name: SkippedName::plain(at, SymbolId::NONE),
            flags: DeclarationFlags::default(),
            parameters: None,
            end: FunctionEnd::Prototype,
            constraint: None,
            meaning: Progress::Pending,
        }
    }

    /// Adds a declaration to its scope.
    pub(super) fn bind_declaration(&mut self, declaration: Declaration) -> DeclarationId {
        let Declaration { scope, name, kind, .. } = declaration;
        let id = declaration.add_to(&mut self.entities);
        let is_tag = kind == DeclarationKind::Enum;
        let binding = Binding { target: Target::Declared(id), position: name.last, is_tag };
        self.add_binding(scope, name.symbol, binding);
        id
    }

    fn index_namespace(&mut self) -> Result<()> {
        let is_inline = self.eat_keyword(Keyword::Inline);
        self.advance();
        self.skip_attributes();
        if self.ahead(1) == TokenKind::Assign {
            let name = SkippedName::plain(self.c.at, self.peek().symbol);
            self.c.at += 2;
            let alias = self.new_declaration(DeclarationKind::Using);
            self.skip_past_semicolon();
            // The alias is declared only after the name that it stands for, which may be the same.
            self.bind_declaration(Declaration {
                name: SkippedName { last: self.c.at - 1, ..name },
                ..alias
            });
            return Ok(());
        }
        let mut scope = self.context.scope;
        if self.is(TokenKind::OpenBrace) {
            let inner = self.namespace(scope, self.special.unnamed_namespace, true);
            self.entities[inner].kind = ScopeKind::Namespace(SymbolId::NONE);
            return self.index_braces(inner);
        }
        while self.is(TokenKind::Identifier) {
            let name = self.advance();
            scope = self.namespace(scope, name.symbol, is_inline);
            if self.entities[scope].depth > MAX_NESTING {
                return Err(self.c.cx.too_deep(name.span(), "namespaces"));
            }
            self.eat(TokenKind::ColonColon);
        }
        self.skip_attributes();
        if self.is(TokenKind::OpenBrace) { self.index_braces(scope) } else { Ok(()) }
    }

    /// Returns the namespace of this name in `outer`, which is made if it is new.
    fn namespace(&mut self, outer: ScopeId, name: SymbolId, is_inline: bool) -> ScopeId {
        // The library's `cuda::std` is an alias, which a program may still reopen.
        let is_in_cuda = matches!(self.entities[outer].kind, ScopeKind::Namespace(it) if self.text(it) == b"cuda");
        let outer = if is_in_cuda && self.text(name) == b"std" { ScopeId::GLOBAL } else { outer };
        let position = if self.is_library(self.c.at) { self.c.at } else { EVERYWHERE };
        for binding in self.entities[outer].names.get(&name).into_iter().flatten() {
            if let Target::Known(Entity::Namespace(known)) = binding.target {
                return known;
            }
        }
        let scope = self.new_scope(ScopeKind::Namespace(name), Some(outer));
        self.within(outer, |this| this.bind(name, position, Entity::Namespace(scope)));
        if is_inline {
            self.entities[outer].nominated.push((scope, self.c.at));
            self.entities[outer].inline_namespaces.push(scope);
        }
        scope
    }

    /// Indexes any declaration that starts with `using`.
    fn index_using(&mut self, declaration: Declaration) {
        self.advance();
        if self.is_keyword(Keyword::Namespace) {
            // The namespace may be the host's.
            self.quietly(Self::using_directive);
            return self.skip_past_semicolon();
        }
        if self.is(TokenKind::Identifier) && self.ahead(1) == TokenKind::Assign {
            let symbol = self.advance().symbol;
            self.advance();
            let specifiers = self.c.at..self.c.at;
            self.skip_past_semicolon();
            let name = SkippedName::plain(self.c.at - 1, symbol);
            let alias =
                Declaration { kind: DeclarationKind::Alias, specifiers, name, ..declaration };
            if alias.headers.is_empty() {
                self.bind_declaration(alias);
            } else {
                self.index_template(alias, TemplateKind::Alias);
            }
            return;
        }
        let specifiers = self.c.at..self.c.at;
        self.eat_keyword(Keyword::Typename);
        let name = self.skip_name();
        self.skip_past_semicolon();
        match self.class_of_scope(declaration.scope) {
            Some(class) if self.names_constructors(name) => {
                self.entities[class].inherits_constructors = true;
            }
            _ => {
                let name = SkippedName::plain(self.c.at - 1, name.symbol);
                let kind = DeclarationKind::Using;
                self.bind_declaration(Declaration { kind, specifiers, name, ..declaration });
            }
        }
    }

    /// Returns whether a name repeats its qualifier, as `Base<T>::Base` does.
    fn names_constructors(&self, name: SkippedName) -> bool {
        self.c.tokens[name.start..name.last].iter().any(|token| token.symbol == name.symbol)
    }

    /// Parses `namespace name` after `using`.
    pub(super) fn using_directive(&mut self) -> Result<()> {
        self.advance();
        let name = self.name()?;
        let Entity::Namespace(namespace) = self.declared(&name)? else {
            return self.fail_at(name.token, "{} is not a namespace");
        };
        self.entities[self.context.scope].nominated.push((namespace, self.c.at));
        Ok(())
    }

    /// Skips the specifiers of a declaration, and indexes the classes and enums that they define.
    /// Returns any class without a name.
    pub(super) fn index_specifiers(
        &mut self,
        declaration: &mut Declaration,
    ) -> Result<Option<ClassId>> {
        use Keyword::*;
        let mut has_type = false;
        let mut unnamed = None;
        loop {
            self.skip_attributes();
            let start = self.c.at;
            match self.peek().kind {
                TokenKind::Keyword(keyword) if declaration.flags.add(keyword) => {
                    self.advance();
                    self.eat(TokenKind::String);
                    continue;
                }
                TokenKind::Keyword(Const | Volatile | Restrict | Typename) => {
                    self.advance();
                    continue;
                }
                TokenKind::Keyword(keyword) if is_type_word(keyword) => self.skip(),
                TokenKind::Keyword(Decltype | Typeof) => {
                    self.advance();
                    self.skip_group(TokenKind::OpenParen);
                    if self.is(TokenKind::ColonColon) {
                        self.skip_name();
                    }
                }
                TokenKind::Keyword(Class | Struct | Union) => {
                    let class = self.index_class(declaration)?;
                    unnamed = class.filter(|&class| self.entities[class].name == SymbolId::NONE);
                }
                TokenKind::Keyword(Enum) => self.index_enum(),
                TokenKind::Identifier | TokenKind::ColonColon if !has_type => {
                    let name = self.skip_declared_name();
                    if self.special.has_no_type(name.symbol) {
                        self.c.at = start;
                        break;
                    }
                    // A macro from a skipped header is an error only if the declaration is used.
                    let is_macro = self.is(TokenKind::OpenParen)
                        && self.kind_at(self.after(self.c.at)) == TokenKind::Keyword(Kernel);
                    if is_macro && !self.c.tokens[self.after(self.c.at)].has(Token::STARTS_LINE) {
                        self.skip();
                    }
                }
                _ => break,
            }
            has_type = true;
        }
        declaration.specifiers.end = self.c.at;
        Ok(unnamed)
    }

    /// Skips a name, which may be that of the current class's constructor.
    pub(super) fn skip_declared_name(&mut self) -> SkippedName {
        let mut name = self.skip_name();
        if let Some(class) = self.class_of_scope(self.context.scope)
            && name.symbol == self.entities[class].name
            && name.symbol != SymbolId::NONE
            && self.is(TokenKind::OpenParen)
            && !matches!(self.ahead(1), TokenKind::Star | TokenKind::Amp)
        {
            name = SkippedName::plain(name.last, self.special.constructor);
        }
        name
    }
}
