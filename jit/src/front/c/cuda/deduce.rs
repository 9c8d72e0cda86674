//! Deduces the arguments of templates by matching types against patterns, and orders templates by
//! how specialised they are.

use std::rc::Rc;

use super::CudaParser;
use super::declarator::Parameter;
use super::entity::{ClassId, CppFunctionId, DeclarationId, ScopeId};
use super::operand::{Category, Operand};
use super::template::{Missing, TemplateParameter};
use super::types::{Length, ListId, ParameterId, TemplateArgument, Type, TypeKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::stack::with_stack;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// The types must be the same.
    Exact,
    /// An argument of a call may gain qualifiers, or be of a derived class.
    Call,
    /// The actual types are the patterns of another template.
    Ordering,
}

/// The arguments found so far for the parameters of one template.
#[derive(Clone)]
pub struct Deduction {
    header: u32,
    matching: Matching,
    pub arguments: Vec<Option<TemplateArgument>>,
    parameters: Rc<[TemplateParameter]>,
}

impl Deduction {
    pub fn new(parser: &mut CudaParser<'_>, header: usize, matching: Matching) -> Self {
        let parameters = parser.template_parameters(header);
        Self {
            header: header as u32,
            matching,
            arguments: vec![None; parameters.len()],
            parameters,
        }
    }

    /// Notes a parameter's argument, and returns whether it agrees with any earlier one.
    fn set(&mut self, parameter: ParameterId, argument: TemplateArgument) -> bool {
        // The parameters of an enclosing template are not this one's to deduce.
        if parameter.header != self.header {
            return true;
        }
        match (*self.arguments[parameter.index as usize].get_or_insert(argument), argument) {
            (TemplateArgument::Value(earlier, _), TemplateArgument::Value(bits, _)) => {
                earlier == bits
            }
            (earlier, _) => earlier == argument,
        }
    }
}

impl CudaParser<'_> {
    /// Matches a type against a pattern, and returns whether it may fit.
    pub(super) fn deduce(
        &mut self,
        pattern: Type,
        actual: Type,
        deduction: &mut Deduction,
    ) -> bool {
        use TypeKind::*;
        let is_call = deduction.matching == Matching::Call;
        match (pattern.kind, actual.kind) {
            (Dependent, _) => true,
            (Placeholder(parameter), _) => {
                let rest = Type {
                    is_const: actual.is_const && !pattern.is_const,
                    is_volatile: actual.is_volatile && !pattern.is_volatile,
                    ..actual
                };
                (is_call || actual.has_qualifiers_of(pattern))
                    && deduction.set(parameter, TemplateArgument::Type(rest))
            }
            (Array(_, length), Array(_, actual_length)) => {
                let is_same_length = match (length, actual_length) {
                    (Length::Dependent, _) => true,
                    (Length::Placeholder(parameter), Length::Known(length)) => {
                        deduction.set(parameter, TemplateArgument::Value(length, Type::SIZE))
                    }
                    (Length::Placeholder(parameter), Length::Placeholder(other)) => {
                        deduction.set(parameter, TemplateArgument::Placeholder(other))
                    }
                    _ => length == actual_length,
                };
                let [pattern, actual] = [pattern, actual]
                    .map(|array| self.types.array(array).expect("it is an array").0);
                is_same_length && self.deduce(pattern, actual, deduction)
            }
            _ if !is_call
                && (pattern.is_const, pattern.is_volatile)
                    != (actual.is_const, actual.is_volatile) =>
            {
                false
            }
            (Pointer(a), Pointer(b))
            | (Reference(a), Reference(b))
            | (RvalueReference(a), RvalueReference(b)) => {
                self.deduce(self.types.get(a), self.types.get(b), deduction)
            }
            (Function(a), Function(b)) | (Pattern(a), Pattern(b)) => {
                self.deduce_exactly(&self.types.list(a), &self.types.list(b), deduction)
            }
            (Pattern(list), Class(class)) => self.deduce_from_class(list, class, deduction),
            _ => pattern.kind == actual.kind,
        }
    }

    fn deduce_from_class(
        &mut self,
        pattern: ListId,
        class: ClassId,
        deduction: &mut Deduction,
    ) -> bool {
        if let Some((template, arguments)) = self.entities[class].instance {
            let actual =
                [&[TemplateArgument::Template(template)], &self.types.list(arguments)[..]].concat();
            let mut attempt = deduction.clone();
            if self.deduce_exactly(&self.types.list(pattern), &actual, &mut attempt) {
                *deduction = attempt;
                return true;
            }
        }
        deduction.matching == Matching::Call
            && self
                .bases_of(class)
                .iter()
                .any(|base| self.deduce_from_class(pattern, base.class, deduction))
    }

    /// Matches the arguments of a template, which get none of the allowances of a call.
    fn deduce_exactly(
        &mut self,
        patterns: &[TemplateArgument],
        actual: &[TemplateArgument],
        deduction: &mut Deduction,
    ) -> bool {
        let outer = deduction.matching;
        if outer == Matching::Call {
            deduction.matching = Matching::Exact;
        }
        let fits = with_stack(|| self.deduce_list(patterns, actual, deduction));
        deduction.matching = outer;
        fits
    }

    pub(super) fn deduce_list(
        &mut self,
        patterns: &[TemplateArgument],
        actual: &[TemplateArgument],
        deduction: &mut Deduction,
    ) -> bool {
        if self.spend(patterns.len()).is_err() {
            return false;
        }
        for (index, &pattern) in patterns.iter().enumerate() {
            if let TemplateArgument::Expansion(list) = pattern {
                let pattern = self.types.list(list)[0];
                return self.deduce_pack(
                    &actual[index..],
                    deduction,
                    |this, &element, deduction| {
                        let element = match element {
                            TemplateArgument::Expansion(list) => this.types.list(list)[0],
                            _ => element,
                        };
                        this.deduce_argument(pattern, element, deduction)
                    },
                );
            }
            if !actual.get(index).is_some_and(|&it| self.deduce_argument(pattern, it, deduction)) {
                return false;
            }
        }
        patterns.len() == actual.len()
    }

    fn deduce_argument(
        &mut self,
        pattern: TemplateArgument,
        actual: TemplateArgument,
        deduction: &mut Deduction,
    ) -> bool {
        match (pattern, actual) {
            (_, TemplateArgument::Expansion(_)) => false,
            (TemplateArgument::Type(pattern), TemplateArgument::Type(actual)) => {
                self.deduce(pattern, actual, deduction)
            }
            (TemplateArgument::Placeholder(parameter), _) => deduction.set(parameter, actual),
            (TemplateArgument::Dependent, _) => {
                deduction.matching != Matching::Ordering || pattern == actual
            }
            (TemplateArgument::Value(a, _), TemplateArgument::Value(b, _)) => a == b,
            _ => pattern == actual,
        }
    }

    /// Matches each of `elements` with `fits`, and collects what that gives the template's packs.
    fn deduce_pack<T>(
        &mut self,
        elements: &[T],
        deduction: &mut Deduction,
        mut fits: impl FnMut(&mut Self, &T, &mut Deduction) -> bool,
    ) -> bool {
        let parameters = deduction.parameters.clone();
        let packs =
            Vec::from_iter((0..parameters.len()).filter(|&index| parameters[index].is_pack));
        let earlier = Vec::from_iter(packs.iter().map(|&index| deduction.arguments[index].take()));
        let mut collected = vec![Vec::new(); packs.len()];
        for element in elements {
            if !fits(self, element, deduction) {
                return false;
            }
            for (list, &index) in collected.iter_mut().zip(&packs) {
                list.extend(deduction.arguments[index].take());
            }
        }
        let mut agrees = true;
        for ((list, earlier), index) in collected.iter().zip(earlier).zip(packs) {
            let found =
                (!list.is_empty()).then(|| TemplateArgument::Pack(self.types.list_of(list)));
            agrees &= earlier.zip(found).is_none_or(|(earlier, found)| earlier == found);
            deduction.arguments[index] = earlier.or(found);
        }
        agrees
    }

    /// Matches an argument of a call against its parameter's type.
    pub(super) fn deduce_from_argument(
        &mut self,
        parameter: Type,
        argument: Operand,
        deduction: &mut Deduction,
    ) -> bool {
        if !self.types.is_dependent(parameter) {
            return true;
        }
        let pattern = self.types.referred(parameter);
        let mut actual = argument.ty;
        match actual.kind {
            TypeKind::BracedList(list) => {
                let listed = self.listed_type(pattern).map(|element| (element, Length::Unknown));
                let Some((element, length)) = self.types.array(pattern).or(listed) else {
                    return true;
                };
                let elements = self.braced_lists[list as usize].clone();
                let count = TemplateArgument::Value(elements.len() as u64, Type::SIZE);
                return elements
                    .iter()
                    .all(|it| self.deduce_from_argument(element, it.value, deduction))
                    && !matches!(length, Length::Placeholder(id) if !deduction.set(id, count));
            }
            TypeKind::Overloads(_) => match self.quietly(|this| this.only_function(argument)) {
                Some(function) => actual = self.function_type(function),
                None => return true,
            },
            _ => {}
        }
        let is_forwarding = matches!(parameter.kind, TypeKind::RvalueReference(_))
            && matches!(pattern.kind, TypeKind::Placeholder(_))
            && pattern == pattern.unqualified();
        if is_forwarding && argument.category == Category::Lvalue {
            actual = self.types.reference_to(actual);
        } else if !parameter.is_reference() {
            actual = self.types.decayed(actual);
            return self.deduce(pattern.unqualified(), actual, deduction);
        }
        self.deduce(pattern, actual, deduction)
    }

    /// Returns the type of a variable or a result whose declared type holds `auto`.
    pub(super) fn deduce_auto(&mut self, declared: Type, value: Operand) -> Result<Type> {
        let span = self.span(value);
        let value = match value.ty.kind {
            TypeKind::BracedList(_) => {
                return self.fail(span, "`auto` cannot take this list's type");
            }
            TypeKind::Overloads(_) => self.value(value)?,
            _ => value,
        };
        if declared.kind == TypeKind::DecltypeAuto {
            return self.decltype_of(value);
        }
        let pattern = self.types.referred(declared);
        let actual = if declared.is_reference() { value.ty } else { self.types.decayed(value.ty) };
        let Some(deduced) = self.replace_auto(pattern, actual) else {
            let message =
                format!("`{}` cannot take a value of type {{}}", self.type_name(declared));
            return self.fail_with_type(span, &message, value.ty);
        };
        Ok(match declared.kind {
            TypeKind::RvalueReference(_) if value.category != Category::Lvalue => {
                self.types.rvalue_reference_to(deduced)
            }
            _ if declared.is_reference() => self.types.reference_to(deduced),
            _ => deduced,
        })
    }

    fn replace_auto(&mut self, pattern: Type, actual: Type) -> Option<Type> {
        if pattern.kind == TypeKind::Auto {
            return Some(actual.qualified_like(pattern));
        }
        let pointee =
            self.replace_auto(self.types.pointee(pattern)?, self.types.pointee(actual)?)?;
        Some(self.types.pointer_to(pointee).qualified_like(pattern))
    }

    /// Returns the parameters of a function template, in which the template's parameters that have
    /// no `explicit` argument are placeholders. `parent` is the scope around the template.
    pub(super) fn parameter_patterns(
        &mut self,
        id: DeclarationId,
        parent: ScopeId,
        explicit: &[TemplateArgument],
        span: SourceSpan,
    ) -> Result<Rc<[Parameter]>> {
        let key = (id, parent, self.types.list_of(explicit));
        if let Some(known) = self.caches.patterns.get(&key) {
            return Ok(known.clone());
        }
        let header = self.header_of(id).expect("it is a template");
        let given = self.group_arguments(header, explicit, span)?;
        let scope =
            self.bind_arguments(header, parent, &given, Missing::IsPlaceholder, span)?.scope;
        let params = match self.entities[id].parameters {
            Some(at) => self.parse_at(at, scope, Self::parameters)?.params,
            None => Vec::new(),
        };
        let params: Rc<[_]> = params.into();
        self.caches.patterns.insert(key, params.clone());
        Ok(params)
    }

    /// Deduces a function template's arguments. `fits` matches one of `args` against a parameter's
    /// type.
    pub(super) fn deduce_function<T>(
        &mut self,
        id: DeclarationId,
        explicit: &[TemplateArgument],
        args: &[T],
        span: SourceSpan,
        mut fits: impl FnMut(&mut Self, Type, &T, &mut Deduction) -> bool,
    ) -> Result<Deduction> {
        let header = self.header_of(id).expect("it is a template");
        let patterns = self.parameter_patterns(id, self.entities[id].scope, explicit, span)?;
        let mut deduction = Deduction::new(self, header, Matching::Call);
        deduction.arguments = self.group_arguments(header, explicit, span)?;
        for (index, (pattern, arg)) in patterns.iter().zip(args).enumerate() {
            let is_pack = pattern.is_in_pack && self.types.is_dependent(pattern.ty);
            let is_match = if is_pack {
                self.deduce_pack(&args[index..], &mut deduction, |this, arg, deduction| {
                    fits(this, pattern.ty, arg, deduction)
                })
            } else {
                fits(self, pattern.ty, arg, &mut deduction)
            };
            if !is_match {
                let message =
                    format!("argument {} does not fit the template's parameters", index + 1);
                return self.fail(span, message);
            }
            if is_pack {
                break;
            }
        }
        Ok(deduction)
    }

    /// Returns the instance of a function template whose parameters have exactly these types, and
    /// whose result has any that is given.
    pub(super) fn instance_with_parameters(
        &mut self,
        id: DeclarationId,
        explicit: &[TemplateArgument],
        types: &[Type],
        result: Option<Type>,
        span: SourceSpan,
    ) -> Result<CppFunctionId> {
        let mut deduction =
            self.deduce_function(id, explicit, types, span, |this, pattern, &ty, deduction| {
                deduction.matching = Matching::Exact;
                // A forwarding reference stands for an lvalue reference too.
                let referred = this.types.referred(pattern);
                let forwards = matches!(
                    (pattern.kind, referred.kind, ty.kind),
                    (
                        TypeKind::RvalueReference(_),
                        TypeKind::Placeholder(_),
                        TypeKind::Reference(_)
                    )
                );
                this.deduce(if forwards { referred } else { pattern.unqualified() }, ty, deduction)
            })?;
        let result = result.filter(|&result| !self.types.is_dependent(result));
        if let Some(result) = result
            && deduction.arguments.contains(&None)
        {
            let header = self.header_of(id).expect("it is a template");
            let scope = self.bind_placeholders(header, self.entities[id].scope)?;
            let pattern = self.parse_function(id, scope, None)?;
            deduction.matching = Matching::Exact;
            self.deduce(self.entities[pattern].result, result, &mut deduction);
        }
        let instance = self.instantiate_function(id, &deduction.arguments, span)?;
        let own = &self.entities[instance];
        let has_result =
            result.is_none_or(|it| it == own.result || self.types.is_dependent(own.result));
        if has_result && own.parameter_types().eq(types.iter().copied()) {
            return Ok(instance);
        }
        self.fail(span, "the template has no instance with these parameters")
    }

    /// Returns whether all arguments that fit the parameters `own` of one template fit those of
    /// the template `other` too.
    pub(super) fn fits_patterns(
        &mut self,
        own: &[Parameter],
        other: &[Parameter],
        header: usize,
    ) -> bool {
        let [own, other] = [own, other].map(|params| {
            let argument = |param: &Parameter| {
                let bare = TemplateArgument::Type(self.types.referred(param.ty).unqualified());
                if param.is_in_pack {
                    TemplateArgument::Expansion(self.types.list_of(&[bare]))
                } else {
                    bare
                }
            };
            Vec::from_iter(params.iter().map(argument))
        });
        let mut deduction = Deduction::new(self, header, Matching::Ordering);
        self.deduce_list(&other, &own, &mut deduction)
    }
}
