//! The type patterns in the tables, and overload resolution against them.

use super::name::Suffix;
use super::{Builtin, Overload, Scalar};
use crate::ir::Space;

/// The type of an argument or result, in as much detail as built-in functions need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Void,
    /// A scalar, or a vector with that many lanes.
    Numbers(Scalar, u8),
    /// A pointer. `to` has the element type and lane count, if it points to a scalar or vector.
    Pointer {
        space: Space,
        to: Option<(Scalar, u8)>,
        is_const: bool,
    },
    Other,
}

impl Form {
    pub fn element(self) -> Option<Scalar> {
        self.numbers().map(|(element, _)| element)
    }

    pub fn scalar(self) -> Option<Scalar> {
        self.numbers().filter(|&(_, lanes)| lanes == 1).map(|(scalar, _)| scalar)
    }

    fn numbers(self) -> Option<(Scalar, u8)> {
        match self {
            Self::Numbers(element, lanes) => Some((element, lanes)),
            _ => None,
        }
    }
}

/// The type of a parameter or result, in terms of the row's generic type `T`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Void,
    /// The generic type itself, which the specification calls `gentype`. A scalar argument is
    /// splatted.
    T,
    /// The element type of `T`.
    Element,
    /// A scalar of the given type.
    One(Scalar),
    /// A vector of 16 lanes of the given type.
    Sixteen(Scalar),
    /// The given element type, with as many lanes as `T`.
    Many(Scalar),
    /// `T` with unsigned integer elements of the same width.
    Unsigned,
    /// `T` with integer elements of twice the width.
    Doubled,
    /// `T` with floating-point elements of the same width.
    Floating,
    /// The result of comparing two `T`s: `int`, or a vector of signed integers of the same width.
    Truth,
    /// The condition of `select`: integers of the same width and count as `T`'s lanes, or any
    /// integer if `T` is a scalar.
    Selector,
    /// The mask of `shuffle`: any vector of integers.
    Indices,
    /// The element type of `T`, with as many lanes as the last argument.
    Picked,
    /// The element type of `T`, with the lane count in the function's name, as in `vload4`.
    Counted,
    /// `float`, with the lane count in the function's name, as in `vload_half4`.
    CountedFloats,
    /// The type in the function's name, which must have as many lanes as `T`.
    Converted,
    /// The type in the function's name, which must be as large as `T`.
    Reinterpreted,
    /// A pointer through which the function reads the given type.
    Reads(&'static Shape),
    /// A pointer through which the function writes the given type.
    Writes(&'static Shape),
    /// A pointer to a `T` in global, local or generic memory.
    Shared,
    AnyPointer,
    /// The pointer type of the first argument, moved to the given address space.
    PointerIn(Space),
    /// An `int` that may be left out.
    Optional,
}

/// The set of types that a row's `T` may be.
#[derive(Clone, Copy)]
pub struct Types {
    /// One bit for each allowed [`Scalar`].
    elements: u16,
    fewest_lanes: u8,
    most_lanes: u8,
    /// Whether `half` arguments are converted to `float` before the body sees them.
    pub widens_half: bool,
}

impl Types {
    pub const FLOATS: Self = Self::between(Scalar::Half, Scalar::Double);
    pub const INTEGERS: Self = Self::between(Scalar::Char, Scalar::Ulong);
    pub const NUMBERS: Self = Self::between(Scalar::Char, Scalar::Double);
    /// All numeric types, with `half` left as its bits.
    pub const BITS: Self = Self::NUMBERS.keeping_half();
    /// The placeholder for functions that have no `T`.
    pub const NONE: Self = Self::between(Scalar::Int, Scalar::Int);

    /// Returns the types from `first` to `last` in order of rank, with any lane count.
    pub const fn between(first: Scalar, last: Scalar) -> Self {
        Self {
            elements: (2 << last as u16) - (1 << first as u16),
            fewest_lanes: 1,
            most_lanes: 16,
            widens_half: true,
        }
    }

    pub const fn up_to_lanes(self, most_lanes: u8) -> Self {
        Self { most_lanes, ..self }
    }

    pub const fn at_least_lanes(self, fewest_lanes: u8) -> Self {
        Self { fewest_lanes, ..self }
    }

    pub const fn and(self, more: Self) -> Self {
        Self { elements: self.elements | more.elements, ..self }
    }

    pub const fn keeping_half(self) -> Self {
        Self { widens_half: false, ..self }
    }

    fn has(self, element: Scalar) -> bool {
        self.elements >> element as u16 & 1 != 0
    }

    /// Chooses `T` for scalar arguments. Where other compilers find a call ambiguous, this follows
    /// the usual arithmetic conversions.
    fn common(self, args: impl Iterator<Item = Scalar> + Clone, float: Scalar) -> Option<Scalar> {
        let Some(greatest) = args.clone().max() else { return Some(Scalar::Int) };
        if self.has(greatest) && args.clone().all(|arg| arg == greatest) {
            return Some(greatest);
        }
        if let Some(promoted) = args.map(Scalar::promoted).filter(|&arg| self.has(arg)).max() {
            return Some(promoted);
        }
        // A float never converts to an integer here, since such a call is nearly always a mistake.
        if greatest.is_float() {
            return self.has(Scalar::Float).then_some(Scalar::Float);
        }
        let narrowed = if greatest == Scalar::Ulong { Scalar::Uint } else { Scalar::Int };
        [float, narrowed].into_iter().find(|&ty| self.has(ty))
    }
}

/// Returns the overload of a row for these arguments, if they fit.
pub fn resolve(
    builtin: &'static Builtin,
    suffix: Suffix,
    args: &[Form],
    float: Scalar,
) -> Option<Overload> {
    if builtin.params.get(args.len()..)?.iter().any(|&pattern| pattern != Shape::Optional) {
        return None;
    }
    let (element, lanes) = infer(builtin, suffix, args, float)?;
    let choice = Choice { element, lanes, suffix, args };
    let params = builtin.params.iter().zip(args).map(|(&pattern, &arg)| choice.param(pattern, arg));
    let params = params.collect::<Option<_>>()?;
    let result = choice.form(builtin.result)?;
    let is_allowed = builtin.types.has(element)
        && (builtin.types.fewest_lanes..=builtin.types.most_lanes).contains(&lanes);
    is_allowed.then_some(Overload { builtin, suffix, element, params, result })
}

/// Infers the element type and lane count of `T`: from a pointer if there is one, else from a
/// vector, else from all the scalars.
fn infer(builtin: &Builtin, suffix: Suffix, args: &[Form], float: Scalar) -> Option<(Scalar, u8)> {
    use Shape::*;
    let pairs = builtin.params.iter().copied().zip(args.iter().copied());
    let pointee = pairs.clone().find_map(|pair| match pair {
        (Shared | Reads(T | Element) | Writes(T | Element), Form::Pointer { to, .. }) => to,
        _ => None,
    });
    let generic = pairs
        .filter(|(pattern, _)| matches!(pattern, T | Counted))
        .filter_map(|(_, arg)| arg.numbers());
    let decided = pointee.or(generic.clone().find(|&(_, lanes)| lanes > 1));
    let (element, lanes) = decided
        .or_else(|| Some((builtin.types.common(generic.map(|(element, _)| element), float)?, 1)))?;
    Some((element, if builtin.params.contains(&Counted) { suffix.lanes } else { lanes }))
}

/// A row's `T` as chosen for one call.
struct Choice<'a> {
    element: Scalar,
    lanes: u8,
    suffix: Suffix,
    args: &'a [Form],
}

impl Choice<'_> {
    /// Returns the type that `arg` must be converted to, or `None` if it does not fit the pattern.
    fn param(&self, pattern: Shape, arg: Form) -> Option<Form> {
        let fits = match (pattern, arg) {
            (Shape::AnyPointer, Form::Pointer { .. }) => true,
            (Shape::Reads(&inner), Form::Pointer { to, .. }) => to == self.form(inner)?.numbers(),
            (Shape::Writes(&inner), Form::Pointer { to, space, is_const }) => {
                to == self.form(inner)?.numbers() && !is_const && space != Space::Constant
            }
            (Shape::Shared, Form::Pointer { to, space, .. }) => {
                to.is_some() && !matches!(space, Space::Constant | Space::Private)
            }
            (Shape::Indices, Form::Numbers(element, lanes)) => !element.is_float() && lanes > 1,
            (Shape::Selector, Form::Numbers(element, lanes)) => {
                !element.is_float()
                    && lanes == self.lanes
                    && (lanes == 1 || element.bytes() == self.element.bytes())
            }
            (_, Form::Numbers(_, lanes)) => {
                return self
                    .form(pattern)
                    .filter(|&ty| ty.element().is_some() && (lanes == 1 || ty == arg));
            }
            _ => false,
        };
        fits.then_some(arg)
    }

    /// Returns the concrete type of a pattern that does not depend on an argument of its own.
    fn form(&self, pattern: Shape) -> Option<Form> {
        let Self { element, lanes, suffix, .. } = *self;
        let size =
            |element: Scalar, lanes: u8| element.bytes() * u32::from(lanes).next_power_of_two();
        let (element, lanes) = match pattern {
            Shape::Void => return Some(Form::Void),
            Shape::T => (element, lanes),
            Shape::Element => (element, 1),
            Shape::One(scalar) => (scalar, 1),
            Shape::Sixteen(scalar) => (scalar, 16),
            Shape::Optional => (Scalar::Int, 1),
            Shape::Many(scalar) => (scalar, lanes),
            Shape::Unsigned => (element.unsigned(), lanes),
            Shape::Doubled if element < Scalar::Long => {
                (Scalar::integer(element.bytes() * 2, element.is_signed()), lanes)
            }
            Shape::Floating => (element.same_width_float()?, lanes),
            Shape::Truth => (if lanes == 1 { Scalar::Int } else { element.signed() }, lanes),
            Shape::Picked => (element, self.args.last()?.numbers()?.1),
            Shape::Counted => (element, suffix.lanes),
            Shape::CountedFloats => (Scalar::Float, suffix.lanes),
            Shape::Converted if suffix.lanes == lanes || lanes == 1 => (suffix.ty, suffix.lanes),
            Shape::Reinterpreted if size(suffix.ty, suffix.lanes) == size(element, lanes) => {
                (suffix.ty, suffix.lanes)
            }
            Shape::PointerIn(space)
                if let Some(&Form::Pointer { to, is_const, .. }) = self.args.first() =>
            {
                return Some(Form::Pointer { space, to, is_const });
            }
            _ => return None,
        };
        Some(Form::Numbers(element, lanes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtins::{Destination, Library};
    use crate::ir::{Builder, Module, Type, Values, verify};

    fn example(choice: &Choice<'_>, pattern: Shape) -> Option<Form> {
        let pointer =
            |to: Form| Form::Pointer { space: Space::Generic, to: to.numbers(), is_const: false };
        match pattern {
            Shape::Reads(&inner) | Shape::Writes(&inner) => choice.form(inner).map(pointer),
            Shape::Shared | Shape::AnyPointer => choice.form(Shape::T).map(pointer),
            Shape::Selector | Shape::Indices => choice.form(Shape::Unsigned),
            _ => choice.form(pattern),
        }
    }

    fn lane_types(ty: Form) -> Vec<Type> {
        match ty {
            Form::Numbers(element, lanes) => vec![element.ty(); lanes.into()],
            Form::Pointer { space, .. } => vec![Type::Ptr(space)],
            _ => Vec::new(),
        }
    }

    #[test]
    fn every_row_writes_valid_ir_for_every_type() {
        let types = || {
            Scalar::ALL.into_iter().flat_map(|element| [1, 2, 3, 16].map(|lanes| (element, lanes)))
        };
        for builtin in super::super::FAMILIES.iter().copied().flatten() {
            let mut module = Module::default();
            for (element, lanes) in types().filter(|&(element, _)| builtin.types.has(element)) {
                let suffix =
                    Suffix { ty: element.signed(), lanes, saturates: false, rounding: None };
                let choice = Choice { element, lanes, suffix, args: &[] };
                let args: Option<Vec<_>> =
                    builtin.params.iter().map(|&pattern| example(&choice, pattern)).collect();
                let Some(overload) =
                    args.and_then(|args| resolve(builtin, suffix, &args, Scalar::Float))
                else {
                    continue;
                };
                let mut builder = Builder::new(builtin.name, &[], &lane_types(overload.result));
                let params = |&ty: &Form| {
                    lane_types(ty).into_iter().map(|ty| builder.add_param(ty)).collect()
                };
                let args: Vec<Values> = overload.params.iter().map(params).collect();
                let library = &mut Library::of(&module);
                let results = overload.write(
                    Destination { module: &mut module, library, builder: &mut builder },
                    &args,
                );
                builder.ret(&results);
                module.add_function(builder.finish());
            }
            assert!(!module.functions.is_empty(), "`{}` takes nothing", builtin.name);
            verify(&module).unwrap_or_else(|invalid| panic!("{invalid}"));
        }
    }
}
