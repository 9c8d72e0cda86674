//! Overload resolution: chooses the function that fits a call best.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::CudaParser;
use super::class::Class;
use super::conversion::{Conversion, Rank};
use super::declarator::Parameter;
use super::entity::{CppFunctionId, Declaration, DeclarationId, ScopeId};
use super::function::CppFunction;
use super::operand::Operand;

use super::types::{ListId, TemplateArgument, Type, TypeKind};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;

/// The most candidates that an error lists.
const MAX_LISTED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Candidate {
    Declared(DeclarationId),
    /// A member that a class has without declaring it.
    Implicit(CppFunctionId),
}

pub struct Call<'a> {
    pub args: &'a [Operand],
    pub span: SourceSpan,
    pub explicit_arguments: Option<ListId>,
    /// The object before the `.`, or `*this`.
    pub object: Option<Operand>,
    /// Whether a member function takes the first argument as its object.
    pub is_operator: bool,
    pub allows_explicit: bool,
    pub allows_user_conversions: bool,
}

impl<'a> Call<'a> {
    pub fn new(args: &'a [Operand], span: SourceSpan) -> Self {
        Self {
            args,
            span,
            explicit_arguments: None,
            object: None,
            is_operator: false,
            allows_explicit: true,
            allows_user_conversions: true,
        }
    }
}

/// A function that can take a call's arguments.
#[derive(Clone)]
pub struct Viable {
    pub function: CppFunctionId,
    /// The conversion of the object, and then those of the arguments. For an operator, the object
    /// is the first argument.
    pub conversions: SmallVec<[Conversion; 4]>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every choice is the large variant")]
pub enum Choice {
    Best(Viable),
    Ambiguous([CppFunctionId; 2]),
    NoneFits,
}

impl CudaParser<'_> {
    pub(super) fn choose(&mut self, candidates: &[Candidate], call: &Call<'_>) -> Choice {
        let mut viable = Vec::new();
        // A host function is considered only to say why a call fails.
        for wants_device in [true, false] {
            for &candidate in candidates {
                let is_device =
                    !matches!(candidate, Candidate::Declared(id) if !self.runs_on_device(id));
                if is_device == wants_device {
                    viable.extend(self.quietly(|this| this.try_candidate(candidate, call)));
                }
            }
            if !viable.is_empty() {
                break;
            }
        }
        let mut best = 0;
        for index in 1..viable.len() {
            if self.compare_viable(&viable[index], &viable[best], call).is_lt() {
                best = index;
            }
        }
        for (index, other) in viable.iter().enumerate() {
            let is_distinct = index != best && other.function != viable[best].function;
            if is_distinct
                && !self.compare_viable(&viable[best], other, call).is_lt()
                && !self.is_redeclaration(viable[best].function, other.function)
            {
                return Choice::Ambiguous([viable[best].function, other.function]);
            }
        }
        viable.into_iter().nth(best).map_or(Choice::NoneFits, Choice::Best)
    }

    /// Like [`Self::choose`], but reports why there is no best function. `name` describes them.
    pub(super) fn choose_or_fail(
        &mut self,
        candidates: &[Candidate],
        call: &Call<'_>,
        name: impl FnOnce(&Self) -> String,
    ) -> Result<CppFunctionId> {
        match self.choose(candidates, call) {
            Choice::Best(viable) => Ok(viable.function),
            _ if self.c.cx.is_muted => Err(Reported),
            Choice::Ambiguous(functions) => {
                let message =
                    format!("more than one {} fits ({})", name(self), self.list_types(call.args));
                self.c.cx.error_with_help(
                    call.span,
                    message,
                    "cast the arguments to the types of one",
                );
                for function in functions {
                    self.c.cx.note(self.entities[function].span, "this one fits");
                }
                Err(Reported)
            }
            Choice::NoneFits => {
                let message = format!("no {} takes ({})", name(self), self.list_types(call.args));
                Err(self.explain_failure(candidates, call, message))
            }
        }
    }

    /// Reports that no function fits, with the reason of each as a note.
    #[cold]
    pub(super) fn explain_failure(
        &mut self,
        candidates: &[Candidate],
        call: &Call<'_>,
        message: String,
    ) -> Reported {
        // An argument's class that cannot be used has a better reason to give.
        for class in call.args.iter().filter_map(|arg| arg.ty.class()) {
            if let Err(reported) = self.layout(class, call.span) {
                return reported;
            }
        }
        self.c.cx.error(call.span, message);
        let declared = candidates.iter().filter(|it| matches!(it, Candidate::Declared(_)));
        for &candidate in declared.take(MAX_LISTED) {
            let before = self.c.cx.diagnostics.len();
            _ = self.try_candidate(candidate, call);
            self.c.cx.turn_into_notes(before);
        }
        Reported
    }

    /// Declares a candidate for a call's arguments, and finds their conversions.
    fn try_candidate(&mut self, candidate: Candidate, call: &Call<'_>) -> Result<Viable> {
        self.spend(4)?;
        let (is_member, at) = match candidate {
            Candidate::Declared(id) => {
                if self.runs_on_device(id) {
                    self.refuse_constraint(id)?;
                }
                let Declaration { scope, flags, name, .. } = self.entities[id];
                (
                    self.class_of_scope(scope).is_some() && !flags.is_friend,
                    self.c.tokens[name.last].span(),
                )
            }
            Candidate::Implicit(id) => (true, self.entities[id].span),
        };
        let (object, args) = match call.args {
            [first, rest @ ..] if call.is_operator && is_member => (Some(*first), rest),
            all => (call.object, all),
        };
        let function = match (candidate, call.explicit_arguments) {
            (Candidate::Declared(id), explicit) if self.header_of(id).is_some() => {
                let explicit = explicit.map(|list| self.types.list(list)).unwrap_or_default();
                let deduction = self.deduce_function(
                    id,
                    &explicit,
                    args,
                    at,
                    |this, parameter, &arg, deduction| {
                        this.deduce_from_argument(parameter, arg, deduction)
                    },
                )?;
                self.instantiate_function(id, &deduction.arguments, at)?
            }
            (_, Some(_)) => return self.fail(at, "this function is no template"),
            (Candidate::Declared(id), None) => self.declare_function(id)?,
            (Candidate::Implicit(id), None) => id,
        };
        let CppFunction { ref suffix, flags, .. } = self.entities[function];
        let suffix = suffix.clone();
        let lacks_argument =
            suffix.params.iter().skip(args.len()).any(|param| param.default.is_none());
        if lacks_argument || args.len() > suffix.params.len() && !suffix.is_variadic {
            let most = suffix.params.len();
            let least = suffix.params.iter().take_while(|param| param.default.is_none()).count();
            return self.reject(at, |_| match least == most {
                true => format!("this function takes {most} argument(s)"),
                false => format!("this function takes {least} to {most} arguments"),
            });
        }
        if flags.is_explicit && !call.allows_explicit {
            return self.fail(at, "this constructor is `explicit`");
        }
        let mut conversions = SmallVec::new();
        match object.filter(|_| self.entities[function].object_type().is_some()) {
            Some(object) => match self.object_conversion(object, function) {
                Some(conversion) => conversions.push(conversion),
                None => {
                    return self.reject(at, |this| {
                        format!(
                            "this function cannot be called on a `{}`",
                            this.type_name(object.ty)
                        )
                    });
                }
            },
            None if call.is_operator => {}
            None => conversions.push(Conversion::EXACT),
        }
        for (index, &arg) in args.iter().enumerate() {
            let Some(param) = suffix.params.get(index) else {
                conversions.push(Conversion::of_rank(Rank::Ellipsis));
                continue;
            };
            match self.conversion(arg, param.ty, call.allows_user_conversions) {
                Some(conversion) => conversions.push(conversion),
                None => {
                    return self.reject(at, |this| {
                        let [from, to] = [arg.ty, param.ty].map(|ty| this.type_name(ty));
                        format!(
                            "argument {} cannot be converted from `{from}` to `{to}`",
                            index + 1
                        )
                    });
                }
            }
        }
        Ok(Viable { function, conversions })
    }

    /// Fails with a message that is only written if it will be shown, since most candidates fail.
    fn reject<T>(&mut self, span: SourceSpan, message: impl FnOnce(&Self) -> String) -> Result<T> {
        if self.c.cx.is_muted { Err(Reported) } else { self.fail(span, message(self)) }
    }

    /// Returns [`Ordering::Less`] if `a` is the better function.
    fn compare_viable(&mut self, a: &Viable, b: &Viable, call: &Call<'_>) -> Ordering {
        let orders = a.conversions.iter().zip(&b.conversions).map(|(a, &b)| a.compare(b));
        match (orders.clone().any(Ordering::is_lt), orders.clone().any(Ordering::is_gt)) {
            (true, false) => return Ordering::Less,
            (false, true) => return Ordering::Greater,
            (true, true) => return Ordering::Equal,
            (false, false) => {}
        }
        let ids = [a.function, b.function];
        let is_template = ids.map(|id| self.entities[id].template_arguments.is_some());
        let is_library = ids.map(|id| {
            self.entities[id]
                .declaration
                .is_some_and(|it| self.is_library(self.entities[it].declarator))
        });
        let by_templates = match is_template {
            [true, true] => self.compare_templates(ids, call),
            [a, b] => a.cmp(&b),
        };
        // The program's function hides the library's, and a class's hides that of its base.
        by_templates.then(is_library[0].cmp(&is_library[1])).then_with(|| {
            match ids.map(|id| self.entities[id].class) {
                [Some(a), Some(b)] => {
                    self.path_to_base(b, a).is_some().cmp(&self.path_to_base(a, b).is_some())
                }
                _ => Ordering::Equal,
            }
        })
    }

    /// Returns [`Ordering::Less`] if the first instance's template is the more specialised one.
    pub(super) fn compare_templates(
        &mut self,
        ids: [CppFunctionId; 2],
        call: &Call<'_>,
    ) -> Ordering {
        let has_object = ids.map(|id| self.entities[id].object_type().is_some());
        let [Some(a), Some(b)] = [0, 1].map(|side| {
            let id = self.entities[ids[side]].declaration?;
            let all = self.quietly(|this| {
                this.parameter_patterns(id, this.entities[id].scope, &[], call.span)
            })?;
            let count = call.args.len() - usize::from(call.is_operator && has_object[side]);
            let skipped =
                usize::from(call.is_operator && has_object[1 - side] && !has_object[side]);
            let used =
                all.iter().enumerate().filter(|&(index, param)| index < count || param.is_in_pack);
            Some((Vec::from_iter(used.skip(skipped).map(|(_, &param)| param)), self.header_of(id)?))
        }) else {
            return Ordering::Equal;
        };
        let b_fits_a = self.fits_patterns(&b.0, &a.0, a.1);
        let a_fits_b = self.fits_patterns(&a.0, &b.0, b.1);
        if !(a_fits_b && b_fits_a) {
            return b_fits_a.cmp(&a_fits_b);
        }
        // Between equal patterns, `T &` is narrower than `T &&`, and `const T &` than `T &`.
        let narrowness = |param: &Parameter| {
            (
                matches!(param.ty.kind, TypeKind::Reference(_)),
                self.types.referred(param.ty).is_const,
            )
        };
        let references =
            a.0.iter().zip(&b.0).filter(|(a, b)| a.ty.is_reference() && b.ty.is_reference());
        references
            .fold(Ordering::Equal, |order, (a, b)| order.then(narrowness(b).cmp(&narrowness(a))))
    }

    /// Returns whether two functions are declarations of the same one.
    pub(super) fn is_redeclaration(&mut self, a: CppFunctionId, b: CppFunctionId) -> bool {
        let Some((first, second)) = self.entities[a].declaration.zip(self.entities[b].declaration)
        else {
            return false;
        };
        let scope = self.entities[second].scope;
        self.entities[first].scope == scope
            && self.have_same_parameters(a, b)
            && self.entities[a].template_arguments == self.entities[b].template_arguments
            && (self.header_of(first).is_none()
                || self.quietly(|this| this.require_same_template(first, second, scope)).is_some())
    }

    /// Adds the functions that argument-dependent lookup finds: those in the namespaces and among
    /// the friends of the arguments' types. With `sees_later`, the order in the file is ignored.
    pub(super) fn add_associated(
        &mut self,
        name: SymbolId,
        args: &[Operand],
        sees_later: bool,
        into: &mut Vec<Candidate>,
    ) {
        let mut seen = FxHashSet::default();
        let mut types = Vec::from_iter(args.iter().map(|arg| arg.ty));
        let mut scopes = Vec::new();
        let mut found = Vec::new();
        while let Some(ty) = types.pop() {
            match ty.kind {
                TypeKind::Pointer(id) | TypeKind::Reference(id) | TypeKind::Array(id, _) => {
                    types.push(self.types.get(id))
                }
                TypeKind::Enum(id) => scopes.push(self.entities[id].scope),
                TypeKind::Class(class) if seen.insert(class) => {
                    types
                        .extend(self.bases_of(class).iter().map(|base| Type::of_class(base.class)));
                    let Class { parent, instance, ref friends, .. } = self.entities[class];
                    found.extend(
                        friends.iter().filter(|&&id| self.entities[id].name.symbol == name),
                    );
                    scopes.push(parent);
                    for argument in
                        instance.map(|(_, list)| self.types.list(list)).unwrap_or_default().iter()
                    {
                        if let &TemplateArgument::Type(ty) = argument {
                            types.push(ty);
                        }
                    }
                }
                _ => {}
            }
        }
        _ = self.spend(seen.len()).and_then(|()| self.load_library(name));
        let mut namespaces = Vec::new();
        for scope in scopes {
            for outer in self.enclosing_scopes(scope) {
                if let Some(class) = self.class_of_scope(outer) {
                    found.extend(
                        self.entities[class]
                            .friends
                            .iter()
                            .filter(|&&id| self.entities[id].name.symbol == name),
                    );
                } else if self.is_namespace(outer) {
                    let is_inline =
                        |parent: ScopeId| self.entities[parent].inline_namespaces.contains(&outer);
                    if !self.entities[outer].parent.is_some_and(is_inline) {
                        namespaces.extend(self.with_inline_namespaces(outer));
                        break;
                    }
                }
            }
        }
        namespaces.sort();
        namespaces.dedup();
        let sees_later =
            sees_later || self.scope().in_template || self.index.declared_friends.contains(&name);
        for namespace in namespaces {
            let is_visible = |&id: &DeclarationId| {
                sees_later || self.sees(namespace, self.entities[id].declarator)
            };
            found.extend(self.functions_in(namespace, name).into_iter().filter(is_visible));
            found.extend(self.functions_used_in(namespace, name));
        }
        let mut known = FxHashSet::from_iter(into.iter().copied());
        into.extend(found.into_iter().map(Candidate::Declared).filter(|&it| known.insert(it)));
    }

    /// Returns the candidates for an unqualified call or an operator, given those that its name
    /// finds. If none of them fits, those that the file declares later are added: the parser skips
    /// the prototypes of friends and those within functions.
    pub(super) fn choose_unqualified(
        &mut self,
        name: SymbolId,
        candidates: &mut Vec<Candidate>,
        call: &Call<'_>,
    ) -> Choice {
        self.add_associated(name, call.args, false, candidates);
        let choice = self.choose(candidates, call);
        let Choice::NoneFits = choice else { return choice };
        let count = candidates.len();
        self.add_associated(name, call.args, true, candidates);
        if !self.is_library(self.c.at) && !self.c.cx.is_muted {
            let namespaces =
                self.enclosing_scopes(self.context.scope).filter(|&it| self.is_namespace(it));
            let later = Vec::from_iter(
                namespaces.flat_map(|it| self.functions_in(it, name)).map(Candidate::Declared),
            );
            let mut known = FxHashSet::from_iter(candidates.iter().copied());
            candidates.extend(later.into_iter().filter(|&it| known.insert(it)));
        }
        if candidates.len() > count { self.choose(&candidates[count..], call) } else { choice }
    }
}
