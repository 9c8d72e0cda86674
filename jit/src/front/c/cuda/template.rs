//! The parameters and arguments of templates, and the scopes that bind the one to the other.

use std::ops::Range;
use std::rc::Rc;

use super::CudaParser;
use super::conversion::Style;
use super::declarator::Position;
use super::entity::{Entity, ScopeId, Variable};
use super::scope::{EVERYWHERE, ScopeKind};
use super::types::{ParameterId, TemplateArgument, TypeKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, TokenKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterKind {
    Type,
    Value,
    Template,
}

#[derive(Clone, Copy)]
pub struct TemplateParameter {
    pub kind: ParameterKind,
    pub name: SymbolId,
    /// The index of the first token.
    pub start: usize,
    pub default: Option<usize>,
    pub is_pack: bool,
}

/// A scope that binds a template's parameters, with the argument of each.
pub struct BoundArguments {
    pub scope: ScopeId,
    pub arguments: Vec<TemplateArgument>,
}

/// What becomes of a template's parameter that has no argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    TakesDefault,
    IsPlaceholder,
}

impl CudaParser<'_> {
    /// Returns whether the `<` at `header` is that of `template <>`.
    pub(super) fn is_empty_header(&self, header: usize) -> bool {
        self.kind_at(header + 1) == TokenKind::Greater
    }

    /// Returns the parameters that follow the `<` at `header`.
    pub(super) fn template_parameters(&mut self, header: usize) -> Rc<[TemplateParameter]> {
        if let Some(known) = self.caches.template_parameters.get(&header) {
            return known.clone();
        }
        let mut parameters = Vec::new();
        let mut at = header + 1;
        while self.kind_at(at) != TokenKind::Greater {
            let end = self.end_of_item(at, true);
            parameters.push(self.template_parameter(at..end));
            if self.kind_at(end) != TokenKind::Comma {
                break;
            }
            at = end + 1;
        }
        let parameters: Rc<[_]> = parameters.into();
        self.caches.template_parameters.insert(header, parameters.clone());
        parameters
    }

    fn template_parameter(&mut self, Range { start, end }: Range<usize>) -> TemplateParameter {
        use TokenKind::*;
        let mut stop = start;
        while stop < end && self.kind_at(stop) != Assign {
            stop = match self.kind_at(stop) {
                Less => self.after_angles(stop).unwrap_or(stop + 1),
                _ => self.after(stop),
            };
        }
        let tokens = &self.c.tokens[start..stop.min(end)];
        let kinds = Vec::from_iter(tokens.iter().map(|token| token.kind));
        let kind = match kinds[..] {
            [Keyword(self::Keyword::Template), ..] => ParameterKind::Template,
            [Keyword(self::Keyword::Class | self::Keyword::Typename), ref rest @ ..]
                if matches!(rest, [] | [Identifier] | [Ellipsis] | [Ellipsis, Identifier]) =>
            {
                ParameterKind::Type
            }
            _ => ParameterKind::Value,
        };
        let name_at = match kinds[..] {
            [.., ColonColon, Identifier] | [Keyword(self::Keyword::Const), Identifier] => None,
            [_, .., Identifier] => Some(kinds.len() - 1),
            // The name of a pointer to a function is within parentheses.
            _ => kinds
                .windows(3)
                .position(|three| matches!(three, [OpenParen, Star | Amp, Identifier]))
                .map(|at| at + 2),
        };
        let name = name_at.map_or(SymbolId::NONE, |at| tokens[at].symbol);
        if kind == ParameterKind::Template {
            self.index.template_names.insert(name);
        }
        TemplateParameter {
            kind,
            name,
            start,
            default: (stop < end).then_some(stop + 1),
            is_pack: matches!(kinds[..], [.., Ellipsis] | [.., Ellipsis, Identifier]),
        }
    }

    pub(super) fn is_template_parameter(&mut self, parameter: ParameterId) -> bool {
        let parameters = self.template_parameters(parameter.header as usize);
        parameters[parameter.index as usize].kind == ParameterKind::Template
    }

    /// Parses `<...>` after the name of a template. Packs are spliced into the list.
    pub(super) fn template_arguments(&mut self) -> Result<Vec<TemplateArgument>> {
        self.expect(TokenKind::Less)?;
        let in_angles = std::mem::replace(&mut self.context.in_angles, true);
        let arguments = self.nested(|this| {
            let mut arguments = Vec::new();
            while !this.is(TokenKind::Greater) {
                let first = arguments.len();
                let is_expansion = this.ends_with_ellipsis().is_some();
                this.item_or_expansion(&mut arguments, Self::template_argument)?;
                if is_expansion
                    && let [pattern] = arguments[first..]
                    && this.types.is_dependent_argument(pattern)
                {
                    arguments[first] = TemplateArgument::Expansion(this.types.list_of(&[pattern]));
                }
                if !this.eat(TokenKind::Comma) {
                    break;
                }
            }
            Ok(arguments)
        });
        self.context.in_angles = in_angles;
        let arguments = arguments?;
        self.expect(TokenKind::Greater)?;
        Ok(arguments)
    }

    fn template_argument(&mut self) -> Result<TemplateArgument> {
        let start = self.c.at;
        let is_dependent_name = self.scope().has_placeholders
            && !self.is_keyword(Keyword::Typename)
            && !self.is_keyword(Keyword::Decltype)
            && self.peek_type_name()?.is_some_and(|(ty, _)| ty.kind == TypeKind::Dependent);
        if !is_dependent_name && let Some(ty) = self.try_type_id()? {
            return Ok(TemplateArgument::Type(ty));
        }
        if let Some(dependent) = self.dependent_value() {
            return Ok(dependent);
        }
        if self.starts_name() {
            if let Some(Entity::Template(template)) = self.name()?.entity {
                return Ok(TemplateArgument::Template(template));
            }
            self.c.at = start;
        }
        let span = self.peek().span();
        let (bits, ty) = self.constant_expression(None)?;
        match u64::try_from(bits) {
            Ok(bits) => Ok(TemplateArgument::Value(bits, ty)),
            Err(_) => self.fail(span, "a template's argument can have at most 64 bits"),
        }
    }

    /// Skips an expression that depends on placeholders, and returns what stands for it.
    pub(super) fn dependent_value(&mut self) -> Option<TemplateArgument> {
        if !self.scope().has_placeholders {
            return None;
        }
        let start = self.c.at;
        let mut end = self.end_of_item(start, self.context.in_angles);
        end -= usize::from(self.kind_at(end - 1) == TokenKind::Ellipsis);
        let first = self.c.tokens.get(start..end)?.iter().find_map(|token| {
            let (entity, _) = self.local_meaning(token.symbol)?;
            self.is_dependent_entity(entity).then_some(entity)
        })?;
        let first = if let Entity::PlaceholderPack(element) = first { element } else { first };
        let argument = match *first {
            Entity::Placeholder(parameter) if end == start + 1 => {
                TemplateArgument::Placeholder(parameter)
            }
            _ => TemplateArgument::Dependent,
        };
        self.c.at = end;
        Some(argument)
    }

    fn is_dependent_entity(&self, entity: &Entity) -> bool {
        match entity {
            Entity::Placeholder(_) | Entity::Dependent | Entity::PlaceholderPack(_) => true,
            &Entity::Type(ty) | &Entity::Variable(Variable { ty, .. }) => {
                self.types.is_dependent(ty)
            }
            Entity::Pack(elements) => elements.iter().any(|it| self.is_dependent_entity(it)),
            _ => false,
        }
    }

    /// Splices packs into a list of arguments.
    pub(super) fn flatten(&self, arguments: &[TemplateArgument]) -> Vec<TemplateArgument> {
        let mut flat = Vec::with_capacity(arguments.len());
        for &argument in arguments {
            match argument {
                TemplateArgument::Pack(list) => flat.extend_from_slice(&self.types.list(list)),
                _ => flat.push(argument),
            }
        }
        flat
    }

    /// Assigns a list of arguments to the parameters of `header`. A pack takes all that remain.
    pub(super) fn group_arguments(
        &mut self,
        header: usize,
        mut flat: &[TemplateArgument],
        span: SourceSpan,
    ) -> Result<Vec<Option<TemplateArgument>>> {
        let given = flat.len();
        let mut grouped = Vec::new();
        for parameter in self.template_parameters(header).iter() {
            grouped.push(match flat {
                [_, ..] if parameter.is_pack => {
                    Some(TemplateArgument::Pack(self.types.list_of(std::mem::take(&mut flat))))
                }
                _ => flat.split_off_first().copied(),
            });
        }
        if !flat.is_empty() {
            let most = grouped.len();
            return self.fail(span, format!("the template takes {most} argument(s), not {given}"));
        }
        Ok(grouped)
    }

    /// Makes a scope within `parent` that binds the parameters of `header`.
    pub(super) fn bind_arguments(
        &mut self,
        header: usize,
        parent: ScopeId,
        given: &[Option<TemplateArgument>],
        missing: Missing,
        span: SourceSpan,
    ) -> Result<BoundArguments> {
        let scope = self.new_scope(ScopeKind::Template, Some(parent));
        let mut arguments = Vec::with_capacity(given.len());
        for (index, parameter) in self.template_parameters(header).iter().enumerate() {
            let id = ParameterId { header: header as u32, index: index as u32 };
            let argument = match (given.get(index).copied().flatten(), parameter.default) {
                (Some(argument), _) => argument,
                _ if missing == Missing::IsPlaceholder => self.placeholder(id, parameter),
                (None, Some(default)) => self.parse_at(default, scope, |this| {
                    this.context.in_angles = true;
                    this.template_argument()
                })?,
                _ if parameter.is_pack => TemplateArgument::Pack(self.types.list_of(&[])),
                _ => {
                    let name = self.name_text(parameter.name);
                    return self
                        .fail(span, format!("the template's parameter `{name}` has no argument"));
                }
            };
            let argument = self.fit_argument(argument, parameter, scope, span)?;
            self.entities[scope].has_placeholders |= self.types.is_dependent_argument(argument);
            let entity = self.entity_of(argument);
            self.within(scope, |this| this.bind(parameter.name, EVERYWHERE, entity));
            arguments.push(argument);
        }
        Ok(BoundArguments { scope, arguments })
    }

    /// Makes a scope within `parent` that binds the parameters of `header` to placeholders.
    pub(super) fn bind_placeholders(&mut self, header: usize, parent: ScopeId) -> Result<ScopeId> {
        let span = self.c.tokens[header].span();
        Ok(self.bind_arguments(header, parent, &[], Missing::IsPlaceholder, span)?.scope)
    }

    /// Makes a scope within `parent` that binds the parameters of `header` to the arguments that
    /// were bound for an equivalent header.
    pub(super) fn bind_again(
        &mut self,
        header: usize,
        parent: ScopeId,
        arguments: &[TemplateArgument],
    ) -> Result<ScopeId> {
        let span = self.c.tokens[header].span();
        if self.template_parameters(header).len() != arguments.len() {
            return self.fail(span, "the template was declared with other parameters");
        }
        let given = Vec::from_iter(arguments.iter().copied().map(Some));
        Ok(self.bind_arguments(header, parent, &given, Missing::TakesDefault, span)?.scope)
    }

    fn placeholder(&mut self, id: ParameterId, parameter: &TemplateParameter) -> TemplateArgument {
        let one = match parameter.kind {
            ParameterKind::Type => TemplateArgument::Type(TypeKind::Placeholder(id).into()),
            _ => TemplateArgument::Placeholder(id),
        };
        if !parameter.is_pack {
            return one;
        }
        let expansion = TemplateArgument::Expansion(self.types.list_of(&[one]));
        TemplateArgument::Pack(self.types.list_of(&[expansion]))
    }

    /// Checks an argument against its parameter, and converts a value to the parameter's type.
    fn fit_argument(
        &mut self,
        argument: TemplateArgument,
        parameter: &TemplateParameter,
        scope: ScopeId,
        span: SourceSpan,
    ) -> Result<TemplateArgument> {
        match (argument, parameter.kind) {
            (TemplateArgument::Pack(list), _) if parameter.is_pack => {
                let elements = self.types.list(list);
                let one = TemplateParameter { is_pack: false, ..*parameter };
                let fitted = elements.iter().map(|&it| self.fit_argument(it, &one, scope, span));
                let fitted = fitted.collect::<Result<Vec<_>>>()?;
                Ok(TemplateArgument::Pack(self.types.list_of(&fitted)))
            }
            _ if self.types.is_dependent_argument(argument) => Ok(argument),
            (TemplateArgument::Type(_), ParameterKind::Type)
            | (TemplateArgument::Template(_), ParameterKind::Template) => Ok(argument),
            (TemplateArgument::Type(ty), ParameterKind::Template)
                if let Some((template, _)) =
                    ty.class().and_then(|it| self.entities[it].instance) =>
            {
                Ok(TemplateArgument::Template(template))
            }
            (TemplateArgument::Value(bits, ty), ParameterKind::Value) => {
                self.parse_at(parameter.start, scope, |this| {
                    let specifiers = this.specifiers()?;
                    let wanted = this.declarator(&specifiers, Position::Parameter)?.ty;
                    let wanted = this.types.decayed(this.types.referred(wanted));
                    if wanted == ty || this.types.is_dependent(wanted) {
                        return Ok(argument);
                    }
                    let value = this.constant(bits.into(), ty, span);
                    let value = this.convert(value, wanted, Style::Copy)?;
                    Ok(TemplateArgument::Value(this.evaluate_number(value)? as u64, wanted))
                })
            }
            (_, kind) => {
                let name = self.name_text(parameter.name);
                let wanted = ["a type", "a value", "a template"][kind as usize];
                self.fail(span, format!("the template's parameter `{name}` takes {wanted}"))
            }
        }
    }

    fn entity_of(&self, argument: TemplateArgument) -> Entity {
        match argument {
            TemplateArgument::Type(ty) => Entity::Type(ty),
            TemplateArgument::Value(bits, ty) => Entity::Constant(bits.into(), ty),
            TemplateArgument::Template(template) => Entity::Template(template),
            TemplateArgument::Placeholder(parameter) => Entity::Placeholder(parameter),
            TemplateArgument::Dependent | TemplateArgument::Expansion(_) => Entity::Dependent,
            TemplateArgument::Pack(list) => match self.types.list(list)[..] {
                [TemplateArgument::Expansion(pattern)] => {
                    Entity::PlaceholderPack(self.entity_of(self.types.list(pattern)[0]).into())
                }
                ref elements => {
                    Entity::Pack(elements.iter().map(|&it| self.entity_of(it)).collect())
                }
            },
        }
    }
}
