//! Indexes the declarators of functions, variables, data members and typedefs.

use super::CudaParser;
use super::entity::{ClassId, Declaration, DeclarationKind, Entity, FunctionEnd};

use super::skip::{is_opener, is_terminator};
use super::specialise::TemplateKind;
use crate::front::c::context::Result;
use crate::front::c::token::{Keyword, Token, TokenKind};

impl CudaParser<'_> {
    /// Indexes specifiers and their declarators. `is_instantiation` says that a bare `template`
    /// came before them.
    pub(super) fn index_simple_declaration(
        &mut self,
        mut common: Declaration,
        is_instantiation: bool,
    ) -> Result<()> {
        let unnamed = self.index_specifiers(&mut common)?;
        if self.eat(TokenKind::Semicolon) {
            if let Some(inner) = unnamed {
                self.index_anonymous_member(inner, common)?;
            }
            return Ok(());
        }
        loop {
            let mut declaration = common.clone();
            self.skip_declarator(&mut declaration);
            let is_function = declaration.kind == DeclarationKind::Function;
            if declaration.flags.is_kernel && !is_function {
                self.c.expected("the name and the parameters of a kernel");
            }
            if is_function {
                self.skip_function_end(&mut declaration);
            } else {
                self.skip_initializer();
            }
            if let Some(class) = unnamed
                && declaration.flags.is_typedef
                && declaration.name.start == declaration.declarator
            {
                self.entities[class].name = declaration.name.symbol;
            }
            let has_body = matches!(declaration.end, FunctionEnd::Body(_));
            self.file_declaration(declaration, is_instantiation);
            if has_body || self.eat(TokenKind::Semicolon) {
                return Ok(());
            }
            if !self.eat(TokenKind::Comma) {
                self.skip_unknown(common.specifiers.start);
                return Ok(());
            }
        }
    }

    /// Skips to where the next declaration seems to start.
    fn skip_unknown(&mut self, start: usize) {
        use Keyword::*;
        while !is_terminator(self.peek().kind) {
            let token = self.peek();
            let starts_another = match token.kind {
                TokenKind::Keyword(Kernel | Device | Constant | Template | Namespace) => true,
                TokenKind::Keyword(_) | TokenKind::Identifier => token.has(Token::STARTS_LINE),
                _ => false,
            };
            if starts_another && self.c.at > start {
                return;
            }
            self.skip();
            if token.kind == TokenKind::OpenBrace {
                return;
            }
        }
    }

    /// Skips a declarator, and notes its name, its parameters and its kind.
    fn skip_declarator(&mut self, declaration: &mut Declaration) {
        use Keyword::*;
        declaration.declarator = self.c.at;
        let mut outermost = None;
        let mut is_pointer_in_parentheses = false;
        loop {
            self.skip_attributes();
            match self.peek().kind {
                TokenKind::Star | TokenKind::Amp | TokenKind::AmpAmp => {
                    is_pointer_in_parentheses = outermost.is_some();
                }
                TokenKind::OpenParen => _ = outermost.get_or_insert(self.c.at),
                TokenKind::Keyword(Const | Volatile | Restrict) => {}
                TokenKind::Keyword(keyword) if declaration.flags.add(keyword) => {}
                _ => break,
            }
            self.advance();
        }
        declaration.name = self.skip_declared_name();
        if outermost.is_some() && !is_pointer_in_parentheses {
            self.eat(TokenKind::CloseParen);
        }
        if declaration.flags.is_typedef {
            declaration.kind = DeclarationKind::Typedef;
        } else if self.is(TokenKind::OpenParen) && !self.starts_arguments(declaration) {
            declaration.kind = DeclarationKind::Function;
            declaration.parameters = Some(self.c.at);
        }
        if let Some(open) = outermost {
            self.c.at = self.c.at.max(self.after(open));
        }
        while self.skip_group(TokenKind::OpenParen) || self.skip_group(TokenKind::OpenBracket) {}
        self.skip_attributes();
    }

    /// Returns whether the current `(` starts the arguments of a variable's constructor, rather
    /// than a function's parameters.
    fn starts_arguments(&self, declaration: &Declaration) -> bool {
        let first = self.c.ahead(1);
        match first.kind {
            TokenKind::Identifier => {
                // The parameters of a template are in no scope yet, and may hide a variable.
                declaration.headers.is_empty()
                    && self.class_of_scope(declaration.scope).is_none()
                    && self.names_value(first.symbol)
            }
            TokenKind::Keyword(keyword) => {
                matches!(keyword, Keyword::True | Keyword::False | Keyword::Sizeof)
            }
            kind => !matches!(
                kind,
                TokenKind::CloseParen
                    | TokenKind::ColonColon
                    | TokenKind::Ellipsis
                    | TokenKind::OpenBracket
            ),
        }
    }

    fn skip_initializer(&mut self) {
        // The colon is that of a bit-field.
        if self.eat(TokenKind::Assign) || self.eat(TokenKind::Colon) {
            self.skip_item();
        }
        self.skip_group(TokenKind::OpenBrace);
    }

    /// Skips what follows a function's parameters, with any body.
    pub(super) fn skip_function_end(&mut self, declaration: &mut Declaration) {
        use Keyword::*;
        loop {
            self.skip_attributes();
            let token = self.peek();
            match token.kind {
                TokenKind::Keyword(Const | Volatile | Restrict | Noexcept | Throw | Asm)
                | TokenKind::Amp
                | TokenKind::AmpAmp
                | TokenKind::OpenParen => self.skip(),
                TokenKind::Keyword(Mutable | Constexpr | Device | Host)
                    if declaration.kind == DeclarationKind::Lambda =>
                {
                    self.skip();
                }
                TokenKind::Identifier
                    if matches!(self.text(token.symbol), b"override" | b"final") =>
                {
                    self.skip();
                }
                TokenKind::Identifier if self.text(token.symbol) == b"requires" => {
                    self.skip_constraint(declaration);
                }
                TokenKind::Arrow => {
                    while !is_terminator(self.peek().kind)
                        && !matches!(self.peek().kind, TokenKind::OpenBrace | TokenKind::Assign)
                        && self.text(self.peek().symbol) != b"requires"
                    {
                        self.skip();
                        self.skip_angles();
                    }
                }
                _ => break,
            }
        }
        let start = self.c.at;
        if self.eat(TokenKind::Assign) {
            declaration.end = match self.peek().kind {
                TokenKind::Keyword(Default) => FunctionEnd::Defaulted,
                TokenKind::Keyword(Delete) => FunctionEnd::Deleted,
                _ => FunctionEnd::Prototype,
            };
            return self.skip_item();
        }
        self.eat_keyword(Try);
        while self.eat(TokenKind::Colon) || self.c.at > start && self.eat(TokenKind::Comma) {
            self.skip_name();
            if is_opener(self.peek().kind) {
                self.skip();
            }
            self.eat(TokenKind::Ellipsis);
        }
        if self.skip_group(TokenKind::OpenBrace) {
            declaration.end = FunctionEnd::Body(start);
        }
        while self.eat_keyword(Catch) {
            self.skip_group(TokenKind::OpenParen);
            self.skip_group(TokenKind::OpenBrace);
        }
    }

    /// Puts a declaration where its uses will look for it.
    fn file_declaration(&mut self, declaration: Declaration, is_instantiation: bool) {
        let Declaration { name, flags, kind, scope, .. } = declaration;
        let class = self.class_of_scope(scope);
        let is_template = !declaration.headers.is_empty();
        match (kind, class) {
            (DeclarationKind::Function, _) => self.file_function(declaration, is_instantiation),
            (DeclarationKind::Variable, Some(class)) if !flags.is_static && !flags.is_friend => {
                self.bind(name.symbol, name.last, Entity::Field(class));
                let id = declaration.add_to(&mut self.entities);
                self.entities[class].fields.push(id);
            }
            _ if is_instantiation || flags.is_friend => {}
            _ if name.is_qualified() => {
                let id = declaration.add_to(&mut self.entities);
                self.index.detached.entry(name.symbol).or_default().push(id);
            }
            (DeclarationKind::Variable, _) if is_template => {
                self.index_template(declaration, TemplateKind::Variable);
            }
            _ => {
                let id = self.bind_declaration(declaration);
                let is_on_device = flags.is_device
                    || flags.is_constant
                    || self.c.cx.options.defaults_to_device && !self.is_library(name.last);
                if kind == DeclarationKind::Variable && is_on_device {
                    self.index.device_variables.push(id);
                }
            }
        }
    }

    fn file_function(&mut self, mut declaration: Declaration, is_instantiation: bool) {
        if let Some(open) = declaration.parameters
            && declaration.headers.is_empty()
            && self.invent_template_parameters(open)
        {
            declaration.headers.push(open);
        }
        let Declaration { name, flags, scope, end, .. } = declaration;
        let header = declaration.headers.last().copied();
        let is_specialisation = header.is_some_and(|header| self.is_empty_header(header));
        let class = self.class_of_scope(scope);
        if header.is_some() && !name.is_qualified() {
            self.index.template_names.insert(name.symbol);
        }
        if let Some(class) = class
            && flags.is_virtual
        {
            self.entities[class].first_virtual.get_or_insert(name.last);
        }
        let id = if is_instantiation || is_specialisation || name.is_qualified() || flags.is_friend
        {
            let id = declaration.add_to(&mut self.entities);
            match class {
                Some(_) if end == FunctionEnd::Prototype && flags.is_friend => {
                    self.index.declared_friends.insert(name.symbol);
                }
                _ if end == FunctionEnd::Prototype => {}
                Some(class) if flags.is_friend => self.entities[class].friends.push(id),
                _ => self.index.detached.entry(name.symbol).or_default().push(id),
            }
            id
        } else {
            self.bind_declaration(declaration)
        };
        let is_instance = is_instantiation || is_specialisation;
        let is_plain = header.is_none() && !name.is_qualified();
        if flags.is_kernel && !flags.is_friend && (is_plain || is_instance) {
            self.index.kernels.push(id);
        }
    }

    /// Makes the members of an anonymous struct or union those of the class around it.
    fn index_anonymous_member(&mut self, inner: ClassId, declaration: Declaration) -> Result<()> {
        let Some(outer) = self.class_of_scope(declaration.scope) else { return Ok(()) };
        let position = declaration.specifiers.start;
        for name in self.field_names(inner)? {
            self.bind(name, position, Entity::Field(outer));
        }
        let declarator = declaration.specifiers.end;
        let id = Declaration { declarator, ..declaration }.add_to(&mut self.entities);
        self.entities[outer].fields.push(id);
        Ok(())
    }
}
