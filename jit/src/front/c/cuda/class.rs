//! Declares classes, and opens them: finds their bases and indexes their members.

use std::ops::Range;
use std::rc::Rc;

use super::CudaParser;
use super::attribute::Attributes;
use super::entity::{
    ClassId, CppFunctionId, Declaration, DeclarationId, DeclarationKind, Entity, FunctionEnd,
    Progress, ScopeId, TemplateId,
};
use super::lambda::Capture;
use super::layout::Layout;
use super::scope::{Binding, EVERYWHERE, ScopeKind, Target, Wanted};
use super::skip::{SkippedName, is_terminator};
use super::specialise::{ChosenDefinition, TemplateKind};
use super::types::{ListId, TemplateArgument, Type, TypeKind};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::RecordId;
use crate::front::stack::with_stack;

pub struct Class {
    pub name: SymbolId,
    /// The scope that declares the class.
    pub parent: ScopeId,
    pub record: RecordId,
    /// The index of the keyword that starts the definition. An instance has none until it is open.
    pub head: Option<usize>,
    /// The template and its arguments, if the class is an instance.
    pub instance: Option<(TemplateId, ListId)>,
    /// The arguments of the parameters of the template or specialisation that defines an instance.
    pub definition_arguments: Vec<TemplateArgument>,
    /// The scope of the members, once the class is open. That sets the fields up to `layout`.
    pub scope: Progress<ScopeId>,
    /// The tokens between the braces.
    pub members: Range<usize>,
    pub is_union: bool,
    pub attributes: Attributes,
    pub bases: Vec<Base>,
    /// The data members that are not static.
    pub fields: Vec<DeclarationId>,
    /// The friends that are defined in the class, which only argument-dependent lookup finds.
    pub friends: Vec<DeclarationId>,
    pub assertions: Vec<usize>,
    pub first_virtual: Option<usize>,
    pub inherits_constructors: bool,
    pub layout: Progress<Rc<Layout>>,
    /// The alignment that a `typedef` of the class asks for.
    pub least_align: u32,
    /// The constructors and assignment operators that the class has without declaring them.
    pub implicit_members: Option<Rc<[CppFunctionId]>>,
    /// What the class holds, if it is the type of a lambda.
    pub captures: Option<Rc<[Capture]>>,
    /// For a lambda within the expansion of a pack, the element that its body is for.
    pub pack_index: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Base {
    pub class: ClassId,
    /// Whether the base depends on a template's parameter, which hides it from unqualified names.
    pub is_dependent: bool,
}

impl CudaParser<'_> {
    pub(super) fn new_class(&mut self, name: SymbolId, parent: ScopeId) -> ClassId {
        let class = Class {
            name,
            parent,
            record: self.c.program.types.new_record(name, false),
            head: None,
            instance: None,
            definition_arguments: Vec::new(),
            scope: Progress::Pending,
            members: 0..0,
            is_union: false,
            attributes: Attributes::default(),
            bases: Vec::new(),
            fields: Vec::new(),
            friends: Vec::new(),
            assertions: Vec::new(),
            first_virtual: None,
            inherits_constructors: false,
            layout: Progress::Pending,
            least_align: 1,
            implicit_members: None,
            captures: None,
            pack_index: None,
        };
        class.add_to(&mut self.entities)
    }

    /// Skips a class's keyword, name and any definition. Returns the name, and the index of the
    /// definition's `{`.
    fn skip_class(&mut self) -> (SkippedName, Option<usize>) {
        self.advance();
        self.skip_attributes();
        let name = self.skip_name();
        let after_name = self.c.at;
        self.skip_attributes();
        if self.text(self.peek().symbol) == b"final" {
            self.advance();
        }
        if self.is(TokenKind::Colon) {
            while !self.is(TokenKind::OpenBrace) && !is_terminator(self.peek().kind) {
                self.skip();
                self.skip_angles();
            }
        }
        let body = self.c.at;
        if !self.skip_group(TokenKind::OpenBrace) {
            self.c.at = after_name;
            return (name, None);
        }
        while self.is_keyword(Keyword::Attribute) || self.is_keyword(Keyword::Alignas) {
            self.skip_attribute();
        }
        (name, Some(body))
    }

    /// Returns the class or the template of this name that `scope` has declared already.
    pub(super) fn earlier_tag(&self, scope: ScopeId, name: SkippedName) -> Option<Entity> {
        let bindings = self.entities[scope].names.get(&name.symbol)?;
        bindings.iter().find_map(|binding| match &binding.target {
            Target::Known(entity)
                if binding.is_tag
                    && self.is_library(binding.position) == self.is_library(name.last) =>
            {
                Some(entity.clone())
            }
            _ => None,
        })
    }

    /// Returns the class of this name in `scope`, which is declared if it is new.
    fn declare_class(&mut self, scope: ScopeId, name: SkippedName) -> ClassId {
        if let Some(Entity::Type(Type { kind: TypeKind::Class(earlier), .. })) =
            self.earlier_tag(scope, name)
        {
            return earlier;
        }
        let class = self.new_class(name.symbol, scope);
        let target = Target::Known(Entity::Type(Type::of_class(class)));
        self.add_binding(scope, name.symbol, Binding { target, position: name.last, is_tag: true });
        class
    }

    /// Skips a class among the specifiers of `declaration`, and declares it. Returns the class if
    /// this defines one that is no template.
    pub(super) fn index_class(&mut self, declaration: &Declaration) -> Result<Option<ClassId>> {
        let head = self.c.at;
        let (name, mut body) = self.skip_class();
        // A class that is only there to be refused needs no body.
        let is_unavailable = |token: &Token| self.text(token.symbol) == b"unavailable";
        if self.c.tokens[head..name.start].iter().any(is_unavailable) {
            body = Some(head);
        }
        let is_declaration = body.is_some() || self.is(TokenKind::Semicolon);
        if !is_declaration || declaration.flags.is_friend {
            return Ok(None);
        }
        if !declaration.headers.is_empty() {
            let end = body.map_or(FunctionEnd::Prototype, FunctionEnd::Body);
            let template = Declaration { specifiers: head..head, name, end, ..declaration.clone() };
            self.index_template(template, TemplateKind::Class);
            return Ok(None);
        }
        let mut scope = declaration.scope;
        if name.is_qualified() {
            let qualifier =
                |this: &mut Self| this.parse_at(name.start, scope, |this| this.qualifier_of(name));
            let Some(Some(outer)) = self.quietly(qualifier) else { return Ok(None) };
            scope = outer;
        }
        if name.arguments.is_some() {
            return Ok(None);
        }
        let class = self.declare_class(scope, name);
        if body.is_none() {
            return Ok(None);
        }
        if self.entities[class].head.replace(head).is_some() {
            return self.fail_at(self.c.tokens[name.last], "{} is already defined");
        }
        let ty = Type::of_class(class);
        self.caches.defined_types.insert((head, declaration.scope), Progress::Done(ty));
        Ok(Some(class))
    }

    /// Parses `struct`, `class` or `union`, with a name or a definition.
    pub(super) fn class_specifier(&mut self) -> Result<Type> {
        let head = self.c.at;
        if let Some(&Progress::Done(ty)) =
            self.caches.defined_types.get(&(head, self.context.scope))
        {
            self.skip_class();
            return Ok(ty);
        }
        if let Some(class) = self.index_class(&self.new_declaration(DeclarationKind::Variable))? {
            return Ok(Type::of_class(class));
        }
        self.c.at = head + 1;
        self.skip_attributes();
        if !matches!(self.ahead(1), TokenKind::ColonColon | TokenKind::Less)
            && self.is(TokenKind::Identifier)
        {
            let name = SkippedName::plain(self.c.at, self.peek().symbol);
            let found = self.look_up(name.symbol, Wanted::Tag)?;
            self.advance();
            if let Some(Entity::Type(ty)) = found {
                return Ok(ty);
            }
            // The first mention of a class declares it in the namespace.
            let namespace =
                self.enclosing_scopes(self.context.scope).find(|&it| self.is_namespace(it));
            return Ok(Type::of_class(
                self.declare_class(namespace.unwrap_or(ScopeId::GLOBAL), name),
            ));
        }
        let name = self.name()?;
        match self.declared(&name)? {
            Entity::Type(ty) => Ok(ty),
            _ => self.fail_at(name.token, "{} is not a class"),
        }
    }

    /// Returns the scope of a class's members, and opens the class if this is its first use.
    pub(super) fn open_class(&mut self, class: ClassId, span: SourceSpan) -> Result<ScopeId> {
        let ty = Type::of_class(class);
        match self.entities[class].scope {
            Progress::Done(scope) => return Ok(scope),
            Progress::Failed => return Err(Reported),
            Progress::Started => return self.fail_with_type(span, "{} depends on itself", ty),
            Progress::Pending => self.entities[class].scope = Progress::Started,
        }
        let result = self.read_definition(class, span);
        self.entities[class].scope = self.progress_after(&result);
        if result.is_err() && self.entities[class].head.is_some() {
            self.note_class_use(class, span);
        }
        result
    }

    #[cold]
    pub(super) fn note_class_use(&mut self, class: ClassId, span: SourceSpan) {
        self.note_path(span, |this| {
            let verb =
                if this.entities[class].instance.is_some() { "instantiated" } else { "used" };
            format!("in `{}`, {verb} here", this.type_name(Type::of_class(class)))
        });
    }

    fn read_definition(&mut self, class: ClassId, span: SourceSpan) -> Result<ScopeId> {
        let mut parent = self.entities[class].parent;
        if let Some(instance) = self.entities[class].instance {
            let ChosenDefinition { declaration, bound } = self.choose_definition(instance, span)?;
            self.entities[class].head = Some(self.entities[declaration].specifiers.start);
            self.entities[class].definition_arguments = bound.arguments;
            parent = bound.scope;
        }
        // An explicit specialisation replaces the definition within a template.
        let is_in_instance =
            self.entities[class].instance.is_none() && self.entities[parent].in_template;
        if self.entities[class].head.is_none() || is_in_instance {
            parent = self.detached_class(class).unwrap_or(parent);
        }
        let Some(head) = self.entities[class].head else {
            return self.fail_with_type(
                span,
                "{} is declared, but not defined",
                Type::of_class(class),
            );
        };
        let mut attributes = Attributes::default();
        let scope = self.new_scope(ScopeKind::Class(class), Some(parent));
        let members = self.parse_at(head, parent, |this| {
            let (_, body) = this.skip_class();
            this.c.at = head;
            this.entities[class].is_union =
                this.advance().kind == TokenKind::Keyword(Keyword::Union);
            this.attributes(&mut attributes)?;
            let Some(body) = body else { return Ok(head..head) };
            this.skip_name();
            this.attributes(&mut attributes)?;
            this.eat(TokenKind::Identifier);
            this.entities[class].bases = this.base_list(body)?;
            this.c.at = this.after(body);
            while this.is_keyword(Keyword::Attribute) || this.is_keyword(Keyword::Alignas) {
                this.attributes(&mut attributes)?;
            }
            Ok(body + 1..this.closer_of(body))
        })?;
        if let Some(message) = attributes.unavailable {
            let name = self.type_name(Type::of_class(class));
            self.entities[class].head = self.entities[class].head.filter(|_| self.c.cx.is_muted);
            return self.fail_unavailable(span, &name, message);
        }
        let own = &mut self.entities[class];
        own.attributes = attributes;
        own.members = members.clone();
        own.scope = Progress::Done(scope);
        let name = own.name;
        let target = Target::Known(Entity::Type(Type::of_class(class)));
        self.add_binding(scope, name, Binding { target, position: EVERYWHERE, is_tag: true });
        self.parse_at(members.start, scope, |this| this.index_declarations(members.end))?;
        Ok(scope)
    }

    /// Finds the definition of a template's member class that stands outside the template, and
    /// returns the scope around it.
    fn detached_class(&mut self, class: ClassId) -> Option<ScopeId> {
        let Class { name, parent, .. } = self.entities[class];
        let mut detached = self.index.detached.get(&name)?.clone();
        detached.sort_by_key(|&id| !self.is_explicit_specialisation(id));
        detached.into_iter().find_map(|id| {
            let Declaration { kind, ref headers, ref specifiers, end, .. } = self.entities[id];
            let head = specifiers.start;
            let headers = headers.clone();
            let is_class = kind != DeclarationKind::Function && end != FunctionEnd::Prototype;
            let scope = is_class
                .then(|| self.quietly(|this| this.detached_scope(id, &headers, parent)))??;
            self.entities[class].head = Some(head);
            Some(scope)
        })
    }

    /// Parses any bases before the `{` at `body`.
    fn base_list(&mut self, body: usize) -> Result<Vec<Base>> {
        let mut bases = Vec::new();
        while self.eat(TokenKind::Colon) || self.eat(TokenKind::Comma) {
            self.eat_keyword(Keyword::AccessLabel);
            if self.is_keyword(Keyword::Virtual) {
                return self.refuse(self.peek().span(), "virtual bases", "use plain inheritance");
            }
            let start = self.c.at;
            self.eat_keyword(Keyword::Decltype);
            self.skip_group(TokenKind::OpenParen);
            self.skip_name();
            let end = std::mem::replace(&mut self.c.at, start);
            if self.kind_at(end) == TokenKind::Ellipsis {
                bases.extend(self.expand(start..end, Self::base)?);
                self.advance();
            } else {
                bases.push(self.base()?);
            }
        }
        if self.c.at != body {
            return Err(self.c.expected("`{`"));
        }
        Ok(bases)
    }

    fn base(&mut self) -> Result<Base> {
        let start = self.c.at;
        let span = self.peek().span();
        let ty = self.simple_type()?;
        let Some(class) = ty.class() else {
            return self.fail_with_type(span, "{} is not a class, so it cannot be a base", ty);
        };
        self.open_class(class, span)?;
        let is_parameter = |token: &Token| {
            self.local_meaning(token.symbol).is_some_and(|(_, kind)| kind == ScopeKind::Template)
        };
        Ok(Base { class, is_dependent: self.c.tokens[start..self.c.at].iter().any(is_parameter) })
    }

    /// Returns the direct bases of a class, and none if it cannot be opened.
    pub(super) fn bases_of(&mut self, class: ClassId) -> Vec<Base> {
        let span = self.peek().span();
        match self.quietly(|this| this.open_class(class, span)) {
            Some(_) => self.entities[class].bases.clone(),
            None => Vec::new(),
        }
    }

    /// Returns the classes from `derived` to its base `base`, without the first. The path is empty
    /// if they are the same.
    pub(super) fn path_to_base(&mut self, derived: ClassId, base: ClassId) -> Option<Vec<ClassId>> {
        if derived == base {
            return Some(Vec::new());
        }
        self.spend(1).ok()?;
        self.bases_of(derived).into_iter().find_map(|direct| {
            let mut path = with_stack(|| self.path_to_base(direct.class, base))?;
            path.insert(0, direct.class);
            Some(path)
        })
    }

    /// Returns the names of the data members that a class declares.
    pub(super) fn field_names(&mut self, class: ClassId) -> Result<Vec<SymbolId>> {
        let scope = self.open_class(class, self.peek().span())?;
        let is_field =
            |binding: &Binding| matches!(binding.target, Target::Known(Entity::Field(_)));
        let names = self.entities[scope].names.iter();
        Ok(names
            .filter(|(_, bindings)| bindings.iter().any(is_field))
            .map(|(&name, _)| name)
            .collect())
    }
}
