//! Parses names, with their qualifiers and template arguments, and looks them up.

use super::CudaParser;
use super::entity::{DeclarationId, Entity, ScopeId};
use super::scope::Wanted;
use super::skip::is_type_word;
use super::skip::{is_opener, is_terminator};
use super::types::{ListId, TemplateArgument, Type, TypeKind};
use crate::front::c::context::Result;
use crate::front::c::symbol::{SymbolId, SymbolTable};
use crate::front::c::token::{Keyword, Token, TokenKind};

/// The symbols of names that are no identifiers.
pub struct SpecialNames {
    pub constructor: SymbolId,
    pub destructor: SymbolId,
    /// The name of every conversion function, such as `operator float`.
    pub conversion: SymbolId,
    pub call: SymbolId,
    pub index: SymbolId,
    pub assign: SymbolId,
    pub unnamed_namespace: SymbolId,
}

impl SpecialNames {
    pub fn new(symbols: &mut SymbolTable) -> Self {
        Self {
            constructor: symbols.intern(b"(constructor)"),
            destructor: symbols.intern(b"(destructor)"),
            conversion: symbols.intern(b"(conversion)"),
            call: symbols.intern(b"operator()"),
            index: symbols.intern(b"operator[]"),
            assign: symbols.intern(b"operator="),
            unnamed_namespace: symbols.intern(b"(namespace)"),
        }
    }

    /// Returns whether a function of this name is declared without a type before it.
    pub fn has_no_type(&self, name: SymbolId) -> bool {
        [self.constructor, self.destructor, self.conversion].contains(&name)
    }
}

/// A name that has been parsed and looked up.
#[derive(Clone)]
pub struct Name {
    /// The last part.
    pub token: Token,
    /// The meaning, unless the name is not declared.
    pub entity: Option<Entity>,
    /// The scope that stands before the last `::`.
    pub qualifier: Option<ScopeId>,
    /// The explicit template arguments of functions.
    pub arguments: Option<ListId>,
}

impl CudaParser<'_> {
    /// Returns the name of the functions that overload an operator.
    pub(super) fn operator_symbol(&mut self, operator: TokenKind) -> SymbolId {
        let name = format!("operator{}", operator.punctuation().unwrap_or(" new"));
        self.c.cx.symbols.intern(name.as_bytes())
    }

    /// Parses `operator` and the operator after it. For a conversion, it stops at the type.
    pub(super) fn operator_name(&mut self) -> SymbolId {
        self.advance();
        let token = self.peek();
        let (symbol, length) = match (token.kind, self.ahead(1)) {
            (TokenKind::OpenParen, TokenKind::CloseParen) => (self.special.call, 2),
            (TokenKind::OpenBracket, TokenKind::CloseBracket) => (self.special.index, 2),
            _ if token.has(Token::STARTS_SHIFT) => (self.operator_symbol(TokenKind::Shr), 2),
            (TokenKind::Keyword(Keyword::New | Keyword::Delete), next) => {
                let length = if next == TokenKind::OpenBracket { 3 } else { 1 };
                (self.operator_symbol(token.kind), length)
            }
            (kind, _) if is_opener(kind) || is_terminator(kind) => (self.special.conversion, 0),
            (TokenKind::ColonColon, _) => (self.special.conversion, 0),
            (kind, _) if kind.punctuation().is_some() => (self.operator_symbol(kind), 1),
            _ => (self.special.conversion, 0),
        };
        self.c.at += length;
        symbol
    }

    pub(super) fn starts_name(&self) -> bool {
        matches!(
            self.peek().kind,
            TokenKind::Identifier
                | TokenKind::ColonColon
                | TokenKind::Keyword(Keyword::Operator | Keyword::Decltype)
        )
    }

    /// Parses a name, which may be `decltype(...)` or start with it.
    pub(super) fn name(&mut self) -> Result<Name> {
        let is_simple = self.is(TokenKind::Identifier)
            && !matches!(self.ahead(1), TokenKind::Less | TokenKind::ColonColon);
        if is_simple {
            return self.name_in(None);
        }
        // The parser looks at a name before it decides what to parse. Without the cache, each
        // level of nested template arguments would double the time.
        let key = (self.c.at, self.context.scope, self.context.pack_index);
        if let Some((name, end)) = self.caches.names.get(&key) {
            self.c.at = *end;
            return Ok(name.clone());
        }
        let is_global = self.eat(TokenKind::ColonColon);
        let name = self.name_in(is_global.then_some(ScopeId::GLOBAL))?;
        self.caches.names.insert(key, (name.clone(), self.c.at));
        Ok(name)
    }

    /// Parses a name whose first part is looked up in `qualifier`, if there is one.
    pub(super) fn name_in(&mut self, mut qualifier: Option<ScopeId>) -> Result<Name> {
        loop {
            let mut name = self.name_part(qualifier)?;
            if !self.is(TokenKind::ColonColon) {
                return Ok(name);
            }
            if self.ahead(1) == TokenKind::Star {
                return self.refuse_member_pointer(name.token.span());
            }
            let entity = self.declared(&name)?;
            if matches!(entity, Entity::Type(ty) if self.types.is_dependent(ty)) {
                self.skip_dependent_members();
                name.entity = Some(Entity::Type(TypeKind::Dependent.into()));
                return Ok(name);
            }
            qualifier = Some(self.scope_of(&entity, name.token)?);
            self.advance();
        }
    }

    fn skip_dependent_members(&mut self) {
        while self.eat(TokenKind::ColonColon) {
            let is_template = self.eat_keyword(Keyword::Template);
            self.eat(TokenKind::Identifier);
            if is_template {
                self.skip_angles();
            }
        }
    }

    /// Returns the scope of the members of something that stands before `::`.
    pub(super) fn scope_of(&mut self, entity: &Entity, name: Token) -> Result<ScopeId> {
        match *entity {
            Entity::Namespace(scope) => Ok(scope),
            Entity::Type(Type { kind: TypeKind::Class(class), .. }) => {
                self.open_class(class, name.span())
            }
            Entity::Type(Type { kind: TypeKind::Enum(id), .. }) => Ok(self.entities[id].scope),
            Entity::Type(ty) => self.fail_with_type(name.span(), "{} has no members", ty),
            Entity::Template(_) => self.fail_at(name, "the template {} needs its arguments"),
            _ => self.fail_at(name, "{} is neither a class nor a namespace"),
        }
    }

    /// Parses one identifier or operator, with any template arguments.
    pub(super) fn name_part(&mut self, qualifier: Option<ScopeId>) -> Result<Name> {
        self.eat_keyword(Keyword::Template);
        let mut token = self.peek();
        let mut name = Name { token, entity: None, qualifier, arguments: None };
        let mut converted = None;
        match token.kind {
            TokenKind::Identifier => {}
            TokenKind::Keyword(Keyword::Decltype) => {
                name.entity = Some(Entity::Type(self.decltype()?));
                return Ok(name);
            }
            TokenKind::Keyword(Keyword::Operator) => {
                token =
                    Token { kind: TokenKind::Identifier, symbol: self.operator_name(), ..token };
                if token.symbol == self.special.conversion {
                    converted = Some(self.conversion_type()?);
                }
                self.c.at -= 1;
            }
            _ => return Err(self.c.expected("a name")),
        }
        // The lookup comes before the step, since it depends on the position.
        let wanted =
            if self.ahead(1) == TokenKind::ColonColon { Wanted::Scope } else { Wanted::Any };
        let found = match qualifier {
            Some(scope) => self.look_up_in(scope, token.symbol, wanted)?,
            None => self.look_up(token.symbol, wanted)?,
        };
        self.advance();
        name.token = token;
        name.entity = match (found, converted) {
            (Some(Entity::Functions(all)), Some(ty)) => Some(self.conversions_to(&all, ty)),
            (Some(entity), _) => Some(self.pack_element(entity, token)?),
            (None, _) => None,
        };
        if self.is(TokenKind::Less) {
            self.apply_template_arguments(&mut name)?;
        }
        Ok(name)
    }

    /// Returns those of the conversion functions that give `ty`.
    fn conversions_to(&mut self, all: &[DeclarationId], ty: Type) -> Entity {
        let gives_type = |&id: &DeclarationId| {
            let function = self.quietly(|this| this.declare_function(id));
            function.is_some_and(|function| self.entities[function].result == ty)
        };
        Entity::Functions(all.iter().copied().filter(gives_type).collect())
    }

    /// Parses the arguments after a name if it is a template's, and leaves the `<` otherwise.
    fn apply_template_arguments(&mut self, name: &mut Name) -> Result<()> {
        let span = name.token.span();
        let template = match &name.entity {
            &Some(Entity::Template(template)) => template,
            // Within a class template, its name stands for the instance and for the template.
            &Some(Entity::Type(Type { kind: TypeKind::Class(class), .. }))
                if let Some((template, _)) = self.entities[class].instance
                    && self.entities[class].name == name.token.symbol =>
            {
                template
            }
            &Some(Entity::Placeholder(parameter)) if self.is_template_parameter(parameter) => {
                let mut pattern = vec![TemplateArgument::Placeholder(parameter)];
                pattern.extend(self.template_arguments()?);
                let pattern = TypeKind::Pattern(self.types.list_of(&pattern));
                name.entity = Some(Entity::Type(pattern.into()));
                return Ok(());
            }
            Some(Entity::Functions(_)) => {
                let arguments = self.template_arguments()?;
                name.arguments = Some(self.types.list_of(&arguments));
                return Ok(());
            }
            // Argument-dependent lookup may yet find a function template of this name.
            None if name.qualifier.is_none()
                && self.index.template_names.contains(&name.token.symbol) =>
            {
                let arguments = self.quietly(Self::template_arguments);
                name.arguments = arguments.map(|arguments| self.types.list_of(&arguments));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let arguments = self.template_arguments()?;
        name.entity = Some(self.instantiate(template, &arguments, span)?);
        Ok(())
    }

    /// Returns a name's meaning, or reports that it has none.
    pub(super) fn declared(&mut self, name: &Name) -> Result<Entity> {
        match &name.entity {
            Some(entity) => Ok(entity.clone()),
            None => self.fail_undeclared(name.token, name.qualifier),
        }
    }

    #[cold]
    pub(super) fn fail_undeclared<T>(&mut self, name: Token, scope: Option<ScopeId>) -> Result<T> {
        let spelling = self.qualified_name(scope.unwrap_or(ScopeId::GLOBAL), name.symbol);
        if let Some(class) = scope.and_then(|scope| self.class_of_scope(scope)) {
            let member = self.name_text(name.symbol);
            let message = format!("{{}} has no member `{member}`");
            return self.fail_with_type(name.span(), &message, Type::of_class(class));
        }
        // Without the trait or the macro, the next best overload would be called in silence.
        let is_needed = self.follows_trait(name) || scope.is_none() && self.follows_macro();
        self.unmuted_if(is_needed, |this| this.fail_unknown_name(name, &spelling))
    }

    /// Returns whether the name before the current token is used as a trait of types is.
    fn follows_trait(&mut self, name: Token) -> bool {
        let Some(end) = self.is(TokenKind::Less).then(|| self.after_angles(self.c.at)).flatten()
        else {
            return false;
        };
        let text = self.text(name.symbol);
        text.starts_with(b"is_")
            || text.ends_with(b"_v")
            || self.kind_at(end) == TokenKind::ColonColon
                && self.text(self.c.tokens[end + 1].symbol) == b"value"
    }

    /// Returns whether the name before the current token stands where only a macro can.
    fn follows_macro(&self) -> bool {
        matches!(self.peek().kind, TokenKind::Keyword(word) if word == Keyword::Device || is_type_word(word))
    }

    fn fail_unknown_name<T>(&mut self, name: Token, spelling: &str) -> Result<T> {
        let message = format!("`{spelling}` is not declared");
        let skipped = &self.c.cx.skipped_headers;
        let own_header = skipped.iter().find(|header| header.starts_with(&format!("{spelling}/")));
        let help = match own_header {
            Some(header) => format!("Petrary has no `{header}`, and skipped it"),
            None if skipped.is_empty() => return self.fail(name.span(), message),
            None => {
                let shown = skipped.iter().rev().take(8).map(String::as_str);
                let shown = Vec::from_iter(shown).join(", ");
                format!("device code cannot use the headers that were skipped, such as {shown}")
            }
        };
        self.fail_with_help(name.span(), message, help)
    }

    /// Parses the name in a `using` declaration or a namespace's alias.
    pub(super) fn used_name(&mut self) -> Result<Entity> {
        self.eat_keyword(Keyword::Typename);
        let name = self.name()?;
        self.declared(&name)
    }

    /// Returns the type that the name at the current token stands for, with the index after it.
    /// The position stays.
    pub(super) fn peek_type_name(&mut self) -> Result<Option<(Type, usize)>> {
        if !self.starts_name() {
            return Ok(None);
        }
        let start = self.c.at;
        let name = self.name()?;
        let end = std::mem::replace(&mut self.c.at, start);
        Ok(if let Some(Entity::Type(ty)) = name.entity { Some((ty, end)) } else { None })
    }
}
