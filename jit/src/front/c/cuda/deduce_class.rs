//! Deduces the arguments of a class template from a constructor's, as in `Pair pair(1, 2.f)`.

use super::CudaParser;
use super::deduce::{Deduction, Matching};
use super::entity::{Declaration, Entity, TemplateId};
use super::operand::Operand;
use super::specialise::{Template, TemplateKind};
use super::types::Type;
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Token, TokenKind};

impl CudaParser<'_> {
    /// Returns whether a template's name without arguments, and then a variable's, come next.
    pub(super) fn starts_with_class_template(&mut self) -> Result<bool> {
        if !self.starts_name() {
            return Ok(false);
        }
        let start = self.c.at;
        let is_template = matches!(self.name()?.entity, Some(Entity::Template(_)));
        let has_variable = self.is(TokenKind::Identifier);
        self.c.at = start;
        Ok(is_template && has_variable)
    }

    /// Returns the instance that the initializer after the current name asks for.
    pub(super) fn deduce_class_from_initializer(
        &mut self,
        template: TemplateId,
        name: Token,
    ) -> Result<Type> {
        let at = self.c.at + 1 + usize::from(self.ahead(1) == TokenKind::Assign);
        self.deduce_class(template, at, name)
    }

    /// Returns the instance for the arguments or the value at the token `at`.
    pub(super) fn deduce_class(
        &mut self,
        template: TemplateId,
        at: usize,
        name: Token,
    ) -> Result<Type> {
        let follows_assign = self.kind_at(at - 1) == TokenKind::Assign;
        let args = self.unevaluated(|this| {
            this.splice_from(at, this.context.scope, |this| match this.peek().kind {
                TokenKind::OpenBrace => {
                    let list = this.braced_list()?;
                    Ok(this.list_values(list))
                }
                _ if follows_assign => Ok(vec![this.assignment()?]),
                TokenKind::OpenParen => this.arguments(),
                _ => Ok(Vec::new()),
            })
        })?;
        if let [only] = args[..]
            && only
                .ty
                .class()
                .and_then(|class| self.entities[class].instance)
                .is_some_and(|(own, _)| own == template)
        {
            return Ok(only.ty.unqualified());
        }
        match self.quietly(|this| this.fitting_instances(template, &args, name.span())).as_deref() {
            Some(&[only]) => Ok(only),
            _ => self.fail_at(
                name,
                "the template {} needs its arguments, since they cannot be deduced here",
            ),
        }
    }

    /// Returns the instances that the template's constructors give for these arguments.
    fn fitting_instances(
        &mut self,
        template: TemplateId,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Vec<Type>> {
        let Template {
            kind: TemplateKind::Class, name, scope, definition: Some(definition), ..
        } = self.entities[template]
        else {
            return Err(Reported);
        };
        // A guide could choose another instance than the constructors do.
        if self.index.guided_templates.contains(&name) {
            return Err(Reported);
        }
        let header = self.header_of(definition).ok_or(Reported)?;
        let placeholders = self.bind_placeholders(header, scope)?;
        let pattern = self.new_class(name, placeholders);
        self.entities[pattern].head = Some(self.entities[definition].specifiers.start);
        let mut instances = Vec::new();
        for id in self.declared_constructors(pattern)? {
            let Declaration { parameters: Some(at), scope, .. } = self.entities[id] else {
                continue;
            };
            let instance = self.quietly(|this| {
                let params = this.parse_at(at, scope, Self::parameters)?.params;
                let mut deduction = Deduction::new(this, header, Matching::Call);
                let fits = args.len() <= params.len()
                    && params[args.len()..].iter().all(|param| param.default.is_some())
                    && params.iter().zip(args).all(|(param, &arg)| {
                        this.deduce_from_argument(param.ty, arg, &mut deduction)
                    });
                let given = deduction.arguments.iter().map_while(|&argument| argument);
                if !fits {
                    return Err(Reported);
                }
                this.instantiate(template, &Vec::from_iter(given), span)
            });
            if let Some(Entity::Type(ty)) = instance
                && !instances.contains(&ty)
            {
                instances.push(ty);
            }
        }
        Ok(instances)
    }
}
