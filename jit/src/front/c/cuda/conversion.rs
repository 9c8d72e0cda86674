//! Finds and ranks implicit conversions, for overload resolution. `convert` performs them.

use std::cmp::Ordering;

use super::CudaParser;
use super::deduce::{Deduction, Matching};
use super::entity::{ClassId, CppFunctionId, Declaration, DeclarationId};
use super::function::CppFunction;
use super::operand::{Category, Operand};
use super::types::{Arithmetic, Length, Type, TypeKind};
use crate::front::c::context::{Reported, Result};
use crate::front::c::token::TokenKind;
use crate::front::stack::with_stack;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Exact,
    Promotion,
    Standard,
    /// A constructor or a conversion function.
    User,
    /// An argument for C's `...`.
    Ellipsis,
}

/// The distances of conversions that lose to any from a derived class to its base.
const TO_VOID_POINTER: u32 = 1 << 20;
const POINTER_TO_BOOL: u32 = 1 << 21;

#[derive(Clone, Copy)]
pub struct Conversion {
    pub rank: Rank,
    /// The constructor or the conversion function, and the rank of the conversion after it.
    pub user: Option<(CppFunctionId, Rank)>,
    /// Orders conversions of one rank. For classes, it counts the steps to the base.
    distance: u32,
    /// The qualifiers that a pointer's target gains.
    added_qualifiers: u32,
    /// For a reference: the type that it refers to, and whether it is an rvalue reference.
    reference: Option<(Type, bool)>,
}

/// Whether explicit constructors and conversion functions count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `T x = value`, an argument or a result.
    Copy,
    /// `T x(value)` or a cast.
    Direct,
}

impl Conversion {
    pub const EXACT: Self = Self::of_rank(Rank::Exact);

    pub const fn of_rank(rank: Rank) -> Self {
        Self { rank, user: None, distance: 0, added_qualifiers: 0, reference: None }
    }

    fn at_distance(rank: Rank, distance: u32) -> Self {
        Self { distance, ..Self::of_rank(rank) }
    }

    /// Returns [`Ordering::Less`] if this conversion is the better one.
    pub fn compare(self, other: Self) -> Ordering {
        let ranks = match (self.user, other.user) {
            (Some((a, first)), Some((b, second))) if a == b => first.cmp(&second),
            (Some(_), Some(_)) => return Ordering::Equal,
            _ => self.rank.cmp(&other.rank),
        };
        let references = match self.reference.zip(other.reference) {
            Some(((a, a_is_rvalue), (b, b_is_rvalue))) if a.kind == b.kind => b_is_rvalue
                .cmp(&a_is_rvalue)
                .then(a.has_qualifiers_of(b).cmp(&b.has_qualifiers_of(a))),
            Some(((_, a_is_rvalue), (_, b_is_rvalue))) if self.rank != Rank::User => {
                b_is_rvalue.cmp(&a_is_rvalue)
            }
            _ => Ordering::Equal,
        };
        ranks
            .then(self.distance.cmp(&other.distance))
            .then(self.added_qualifiers.cmp(&other.added_qualifiers))
            .then(references)
    }
}

impl CudaParser<'_> {
    /// Returns the implicit conversion of an argument to a parameter's type, if there is one.
    pub(super) fn conversion(
        &mut self,
        from: Operand,
        to: Type,
        allows_user: bool,
    ) -> Option<Conversion> {
        if to.is_reference() {
            return self.reference_conversion(from, to, allows_user);
        }
        if let TypeKind::BracedList(list) = from.ty.kind {
            return self.list_conversion(from, list, to);
        }
        self.standard_conversion(from, to).or_else(|| {
            allows_user.then_some(())?;
            let as_pointer =
                self.function_of_lambda(from.ty, to).map(|_| Conversion::of_rank(Rank::User));
            as_pointer.or_else(|| self.user_conversion(from, to, Style::Copy))
        })
    }

    fn list_conversion(&mut self, from: Operand, list: u32, to: Type) -> Option<Conversion> {
        let elements = self.braced_lists[list as usize].clone();
        let listed = self.listed_type(to).map(|element| (element, Length::Unknown));
        match (&elements[..], self.types.array(to).or(listed)) {
            (_, Some((_, Length::Known(length)))) if length < elements.len() as u64 => None,
            (_, Some((element, _))) => elements.iter().try_fold(Conversion::EXACT, |worst, it| {
                let own = self.conversion(it.value, element, true)?;
                Some(if own.rank > worst.rank { own } else { worst })
            }),
            ([], _) if to.is_scalar() => Some(Conversion::EXACT),
            ([only], _) if to.is_scalar() || only.value.ty.kind == to.kind => {
                self.conversion(only.value, to, true)
            }
            _ => {
                self.unevaluated(|this| this.quietly(|this| this.convert(from, to, Style::Copy)))?;
                Some(Conversion::of_rank(Rank::User))
            }
        }
    }

    /// Returns whether an operand is `nullptr` or a literal zero.
    pub(super) fn is_null(&self, operand: Operand) -> bool {
        operand.ty.kind == TypeKind::Null
            || operand.ty.is_integer() && self.literal_zeros.contains(&operand.expr)
    }

    /// Returns how many steps lead from the class `from` to `to`: none if the types are the same
    /// but for their qualifiers.
    pub(super) fn distance_to_base(&mut self, from: Type, to: Type) -> Option<u32> {
        match (from.kind, to.kind) {
            (TypeKind::Class(derived), TypeKind::Class(base)) => {
                Some(self.path_to_base(derived, base)?.len() as u32)
            }
            (TypeKind::Array(a, _), TypeKind::Array(b, Length::Unknown)) if a == b => Some(0),
            (a, b) => (a == b).then_some(0),
        }
    }

    fn base_conversion(&mut self, from: Type, to: Type) -> Option<Conversion> {
        let distance = self.distance_to_base(from, to)?;
        Some(Conversion::at_distance(
            if distance == 0 { Rank::Exact } else { Rank::Standard },
            distance,
        ))
    }

    /// Returns the conversion that needs no function. `to` is no reference.
    pub(super) fn standard_conversion(&mut self, from: Operand, to: Type) -> Option<Conversion> {
        let source = self.types.decayed(from.ty);
        match (source.kind, to.kind) {
            (TypeKind::Overloads(_), _) => {
                self.quietly(|this| this.function_of_type(from, to)).map(|_| Conversion::EXACT)
            }
            (TypeKind::Class(_), TypeKind::Class(_)) => self.base_conversion(source, to),
            (TypeKind::Void, _) => None,
            (a, b) if a == b => Some(Conversion::EXACT),
            (_, TypeKind::Pointer(_) | TypeKind::Null) if self.is_null(from) => {
                Some(Conversion::of_rank(Rank::Standard))
            }
            (TypeKind::Pointer(_), TypeKind::Number(Arithmetic::Bool)) => {
                Some(Conversion::at_distance(Rank::Standard, POINTER_TO_BOOL))
            }
            (TypeKind::Pointer(a), TypeKind::Pointer(b)) => {
                let pointee = self.types.get(a);
                // Old code keeps string literals in pointers to `char`.
                let pointee =
                    if self.is_string_literal(from) { pointee.unqualified() } else { pointee };
                self.pointer_conversion(pointee, self.types.get(b))
            }
            (_, TypeKind::Number(target)) => {
                let own = self.as_arithmetic(source)?;
                let is_underlying = matches!(source.kind, TypeKind::Enum(id)
                    if self.entities[id].underlying == target && target < Arithmetic::Int);
                Some(match (own, target) {
                    _ if is_underlying => Conversion::of_rank(Rank::Promotion),
                    (Arithmetic::Float, Arithmetic::Double) => Conversion::of_rank(Rank::Promotion),
                    _ if own.promoted() == target => Conversion::at_distance(Rank::Promotion, 1),
                    _ => Conversion::of_rank(Rank::Standard),
                })
            }
            _ => None,
        }
    }

    /// Returns the conversion between pointers to these types.
    pub(super) fn pointer_conversion(&mut self, from: Type, to: Type) -> Option<Conversion> {
        if !to.has_qualifiers_of(from) {
            return None;
        }
        let mut conversion = match self.types.pointee(from).zip(self.types.pointee(to)) {
            _ if to.is_void() && !from.is_void() && !from.is_function() => {
                Conversion::at_distance(Rank::Standard, TO_VOID_POINTER)
            }
            // An inner pointer's target may gain qualifiers only if that pointer is `const`.
            Some((a, b)) if a != b && to.is_const => {
                self.pointer_conversion(a, b).filter(|inner| inner.rank == Rank::Exact)?
            }
            _ => self.base_conversion(from, to)?,
        };
        conversion.added_qualifiers += u32::from(to.is_const && !from.is_const)
            + u32::from(to.is_volatile && !from.is_volatile);
        Some(conversion)
    }

    /// Returns how a reference binds to the operand itself, if their types are related.
    pub(super) fn direct_binding(&mut self, from: Operand, to: Type) -> Option<Option<Conversion>> {
        let referred = self.types.referred(to);
        let conversion = self.base_conversion(from.ty, referred)?;
        let is_rvalue_reference = matches!(to.kind, TypeKind::RvalueReference(_));
        let fits = match from.category {
            Category::Lvalue => !is_rvalue_reference || referred.is_function(),
            _ => binds_temporaries(to, referred),
        };
        let reference = Some((referred, is_rvalue_reference));
        Some(
            (fits && referred.has_qualifiers_of(from.ty))
                .then_some(Conversion { reference, ..conversion }),
        )
    }

    fn reference_conversion(
        &mut self,
        from: Operand,
        to: Type,
        allows_user: bool,
    ) -> Option<Conversion> {
        if let Some(direct) = self.direct_binding(from, to) {
            return direct;
        }
        let referred = self.types.referred(to);
        let conversion = if referred.is_function() {
            let pointer = self.types.pointer_to(referred);
            self.standard_conversion(from, pointer).filter(|_| !from.ty.is_pointer())?
        } else if allows_user && let Some(direct) = self.user_conversion(from, to, Style::Copy) {
            direct
        } else if binds_temporaries(to, referred) {
            self.conversion(from, referred, allows_user)?
        } else {
            return None;
        };
        let is_rvalue_reference = matches!(to.kind, TypeKind::RvalueReference(_));
        Some(Conversion { reference: Some((referred, is_rvalue_reference)), ..conversion })
    }

    /// Returns how an object binds to the `this` of a member function.
    pub(super) fn object_conversion(
        &mut self,
        object: Operand,
        function: CppFunctionId,
    ) -> Option<Conversion> {
        let CppFunction { ref suffix, .. } = self.entities[function];
        let marker = suffix.object.reference;
        let wanted = self.entities[function].object_type()?;
        let is_lvalue = object.category == Category::Lvalue;
        let fits = match marker {
            Some(TokenKind::Amp) => is_lvalue || wanted.is_const,
            Some(_) => !is_lvalue,
            None => true,
        };
        // A base's function that `using` brings in counts as a member of the derived class.
        let reference =
            Some((Type { kind: object.ty.kind, ..wanted }, marker == Some(TokenKind::AmpAmp)));
        (fits && wanted.has_qualifiers_of(object.ty))
            .then_some(Conversion { reference, ..Conversion::EXACT })
    }

    /// Returns the conversion functions of a class and its bases. `to` instantiates any templates.
    pub(super) fn conversion_functions(
        &mut self,
        class: ClassId,
        to: Option<Type>,
    ) -> Vec<CppFunctionId> {
        let span = self.peek().span();
        let Some(scope) = self.quietly(|this| this.open_class(class, span)) else {
            return Vec::new();
        };
        let mut declarations = self.functions_in(scope, self.special.conversion);
        declarations.retain(|&id| self.runs_on_device(id));
        let declare = |id: DeclarationId| {
            self.quietly(|this| match this.header_of(id) {
                None => this.declare_function(id),
                Some(header) => this.conversion_instance(id, header, to.ok_or(Reported)?),
            })
        };
        let mut all = Vec::from_iter(declarations.into_iter().filter_map(declare));
        let own = Vec::from_iter(all.iter().map(|&id| self.entities[id].result));
        for base in self.bases_of(class) {
            let inherited = with_stack(|| self.conversion_functions(base.class, to));
            all.extend(
                inherited.into_iter().filter(|&id| !own.contains(&self.entities[id].result)),
            );
        }
        all
    }

    fn conversion_instance(
        &mut self,
        id: DeclarationId,
        header: usize,
        to: Type,
    ) -> Result<CppFunctionId> {
        let Declaration { scope, name, .. } = self.entities[id];
        let scope = self.bind_placeholders(header, scope)?;
        let pattern = self.parse_at(name.last + 1, scope, Self::conversion_type)?;
        let mut deduction = Deduction::new(self, header, Matching::Call);
        let [pattern, to] = [pattern, to].map(|ty| self.types.referred(ty).unqualified());
        if !self.deduce(pattern, to, &mut deduction) {
            return Err(Reported);
        }
        self.instantiate_function(id, &deduction.arguments, self.c.tokens[header].span())
    }

    /// Returns the best constructor or conversion function that gives a `to`. A reference there must
    /// bind to the function's result itself.
    pub(super) fn user_conversion(
        &mut self,
        from: Operand,
        to: Type,
        style: Style,
    ) -> Option<Conversion> {
        let span = self.span(from);
        // Each option has the conversion of the operand, and that of the function's result.
        let mut options = Vec::new();
        if let Some(class) = to.class()
            && let Some(viable) = self.quietly(|this| this.converting_constructor(class, from))
        {
            options.push((viable.function, viable.conversions[1], Conversion::EXACT));
        }
        for function in from
            .ty
            .class()
            .map(|class| self.conversion_functions(class, Some(to)))
            .unwrap_or_default()
        {
            let CppFunction { result, flags, template_arguments, .. } = self.entities[function];
            let result = self.unknown_value(result, span);
            let after = if to.is_reference() {
                self.direct_binding(result, to).flatten()
            } else {
                self.standard_conversion(result, to)
            };
            let is_allowed = |after: &Conversion| {
                !flags.is_explicit || style == Style::Direct && after.rank == Rank::Exact
            };
            if let Some((object, mut after)) =
                self.object_conversion(from, function).zip(after.filter(is_allowed))
            {
                after.added_qualifiers += u32::from(template_arguments.is_some());
                options.push((function, object, after));
            }
        }
        let compare = |a: &(_, Conversion, Conversion), b: &(_, Conversion, Conversion)| {
            a.1.compare(b.1).then(a.2.compare(b.2))
        };
        let best = options.iter().min_by(|a, b| compare(a, b))?;
        let is_unique = options.iter().filter(|other| compare(best, other).is_ge()).count() == 1;
        is_unique.then_some(Conversion {
            user: Some((best.0, best.2.rank)),
            ..Conversion::of_rank(Rank::User)
        })
    }
}

/// Returns whether a reference to `referred` may bind to a temporary.
pub fn binds_temporaries(reference: Type, referred: Type) -> bool {
    matches!(reference.kind, TypeKind::RvalueReference(_))
        || referred.is_const && !referred.is_volatile
}
