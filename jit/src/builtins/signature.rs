//! The type patterns in the tables, and overload resolution against them.

use petrary_target::image::{ImageAccess, ImageKind, ImageType};
use petrary_target::pipe::PipeAccess;

use super::name::Suffix;
use super::{Builtin, CScalar, Overload, PipeOperand};
use crate::ir::Space;

/// The type of an argument or result, in as much detail as built-in functions need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltinType {
    Void,
    /// A scalar, or a vector with that many lanes.
    Numbers(CScalar, u8),
    /// A pointer. `to` has the element type and lane count, if it points to a scalar or vector.
    Pointer {
        space: Space,
        to: Option<(CScalar, u8)>,
        is_const: bool,
    },
    /// An image, whose values are [`super::image::VALUE_TYPES`].
    Image(ImageType),
    /// A pipe, whose value is a global pointer.
    Pipe(PipeOperand),
    Other,
}

impl BuiltinType {
    pub fn element(self) -> Option<CScalar> {
        self.numbers().map(|(element, _)| element)
    }

    pub fn scalar(self) -> Option<CScalar> {
        self.numbers().filter(|&(_, lanes)| lanes == 1).map(|(scalar, _)| scalar)
    }

    fn numbers(self) -> Option<(CScalar, u8)> {
        match self {
            Self::Numbers(element, lanes) => Some((element, lanes)),
            _ => None,
        }
    }
}

/// The type of a parameter or result, in terms of the row's generic type `T`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypePattern {
    Void,
    /// The generic type itself, which the specification calls `gentype`. A scalar argument is
    /// splatted.
    T,
    /// The element type of `T`.
    Element,
    /// A scalar of the given type.
    ScalarOf(CScalar),
    /// A vector of four lanes of the given type, which a scalar argument does not fit.
    Vector4Of(CScalar),
    /// A vector of 16 lanes of the given type.
    Vector16Of(CScalar),
    /// The given element type, with as many lanes as `T`.
    VectorOf(CScalar),
    /// `T` with unsigned integer elements of the same width.
    Unsigned,
    /// `T` with signed integer elements of the same width.
    Signed,
    /// `T` with integer elements of twice the width.
    DoubleWidth,
    /// `T` with floating-point elements of the same width.
    SameWidthFloat,
    /// The result of comparing two `T`s: `int`, or a vector of signed integers of the same width.
    Comparison,
    /// The condition of `select`: integers of the same width and count as `T`'s lanes, or any
    /// integer if `T` is a scalar.
    SelectMask,
    /// The mask of `shuffle`: any vector of integers.
    ShuffleMask,
    /// The element type of `T`, with as many lanes as the last argument.
    ShuffleResult,
    /// The element type of `T`, with the lane count in the function's name, as in `vload4`.
    NamedLanes,
    /// `float`, with the lane count in the function's name, as in `vload_half4`.
    NamedFloatLanes,
    /// The type in the function's name, which must have as many lanes as `T`.
    Converted,
    /// The type in the function's name, which must be as large as `T`.
    Reinterpreted,
    /// A pointer through which the function reads the given type.
    Reads(&'static TypePattern),
    /// A pointer through which the function writes the given type.
    Writes(&'static TypePattern),
    /// A pointer to a `T` in global, local or generic memory.
    AtomicPointer,
    AnyPointer,
    /// The pointer type of the first argument, moved to the given address space.
    PointerIn(Space),
    /// An `int` that may be left out.
    OptionalInt,
    /// An image, which is always the first parameter.
    Image(ImageSet),
    /// A point of the image: a scalar of the given type, or a vector of two or four.
    CoordinatesOf(CScalar),
    /// A colour of the image: four lanes of the given type, or one `float` in a depth image.
    ColourOf(CScalar),
    /// The result of `get_image_dim`.
    ImageSize,
    /// A pipe with the given access, or with either.
    Pipe(Option<PipeAccess>),
}

/// The types of image that a function takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImageSet {
    Any,
    Readable,
    Writable,
    /// The 2-D images, their arrays, and the 3-D images.
    WithRows,
    Volumes,
    Arrays,
}

impl ImageSet {
    fn contains(self, ty: ImageType) -> bool {
        match self {
            Self::Any => true,
            Self::Readable => ty.access != ImageAccess::WriteOnly,
            Self::Writable => ty.access != ImageAccess::ReadOnly,
            Self::WithRows => ty.kind.dimensions() > 1 + usize::from(ty.kind.is_array()),
            Self::Volumes => ty.kind == ImageKind::Image3D,
            Self::Arrays => ty.kind.is_array(),
        }
    }
}

/// The set of types that a row's `T` may be.
#[derive(Clone, Copy)]
pub struct TypeSet {
    /// One bit for each allowed [`CScalar`].
    elements: u16,
    fewest_lanes: u8,
    most_lanes: u8,
    /// Whether `half` arguments are converted to `float` before the body sees them.
    pub widens_half: bool,
}

impl TypeSet {
    pub const FLOATS: Self = Self::between(CScalar::Half, CScalar::Double);
    pub const INTEGERS: Self = Self::between(CScalar::Char, CScalar::Ulong);
    pub const NUMBERS: Self = Self::between(CScalar::Char, CScalar::Double);
    /// All numeric types, with `half` left as it is.
    pub const BITS: Self = Self::NUMBERS.keeping_half();
    /// The placeholder for functions that have no `T`.
    pub const NONE: Self = Self::between(CScalar::Int, CScalar::Int);

    /// Returns the types from `first` to `last` in order of rank, with any lane count.
    pub const fn between(first: CScalar, last: CScalar) -> Self {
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

    pub const fn union(self, more: Self) -> Self {
        Self { elements: self.elements | more.elements, ..self }
    }

    pub const fn keeping_half(self) -> Self {
        Self { widens_half: false, ..self }
    }

    fn contains(self, element: CScalar) -> bool {
        self.elements >> element as u16 & 1 != 0
    }

    /// Chooses `T` for scalar arguments. Where other compilers find a call ambiguous, this follows
    /// the usual arithmetic conversions.
    fn common_element(
        self,
        args: impl Iterator<Item = CScalar> + Clone,
        float: CScalar,
    ) -> Option<CScalar> {
        let Some(greatest) = args.clone().max() else { return Some(CScalar::Int) };
        if self.contains(greatest) && args.clone().all(|arg| arg == greatest) {
            return Some(greatest);
        }
        if let Some(promoted) = args.map(CScalar::promoted).filter(|&arg| self.contains(arg)).max()
        {
            return Some(promoted);
        }
        // A float never converts to an integer here, since such a call is nearly always a mistake.
        if greatest.is_float() {
            return self.contains(CScalar::Float).then_some(CScalar::Float);
        }
        let narrowed = if greatest == CScalar::Ulong { CScalar::Uint } else { CScalar::Int };
        [float, narrowed].into_iter().find(|&ty| self.contains(ty))
    }
}

/// Returns the overload of a row for these arguments, if they fit.
pub fn resolve(
    builtin: &'static Builtin,
    suffix: Suffix,
    args: &[BuiltinType],
    float: CScalar,
) -> Option<Overload> {
    if builtin.params.get(args.len()..)?.iter().any(|&pattern| pattern != TypePattern::OptionalInt)
    {
        return None;
    }
    let (element, lanes) = infer(builtin, suffix, args, float)?;
    let choice = Instantiation { element, lanes, suffix, args };
    let params = builtin.params.iter().zip(args).map(|(&pattern, &arg)| choice.param(pattern, arg));
    let params = params.collect::<Option<_>>()?;
    let result = choice.instantiate(builtin.result)?;
    let is_allowed = builtin.types.contains(element)
        && (builtin.types.fewest_lanes..=builtin.types.most_lanes).contains(&lanes);
    is_allowed.then_some(Overload { builtin, suffix, element, params, result })
}

/// Infers the element type and lane count of `T`: from a pointer if there is one, else from a
/// vector, else from all the scalars.
fn infer(
    builtin: &Builtin,
    suffix: Suffix,
    args: &[BuiltinType],
    float: CScalar,
) -> Option<(CScalar, u8)> {
    use TypePattern::*;
    let pairs = builtin.params.iter().copied().zip(args.iter().copied());
    let pointee = pairs.clone().find_map(|pair| match pair {
        (
            AtomicPointer | Reads(T | Element) | Writes(T | Element),
            BuiltinType::Pointer { to, .. },
        ) => to,
        _ => None,
    });
    let generic = pairs
        .filter(|(pattern, _)| matches!(pattern, T | NamedLanes))
        .filter_map(|(_, arg)| arg.numbers());
    let decided = pointee.or(generic.clone().find(|&(_, lanes)| lanes > 1));
    let (element, lanes) = decided.or_else(|| {
        Some((builtin.types.common_element(generic.map(|(element, _)| element), float)?, 1))
    })?;
    Some((element, if builtin.params.contains(&NamedLanes) { suffix.lanes } else { lanes }))
}

/// A row's `T` as chosen for one call.
struct Instantiation<'a> {
    element: CScalar,
    lanes: u8,
    suffix: Suffix,
    args: &'a [BuiltinType],
}

impl Instantiation<'_> {
    /// Returns the type of the first argument, if that is an image.
    fn image(&self) -> Option<ImageType> {
        if let Some(&BuiltinType::Image(ty)) = self.args.first() { Some(ty) } else { None }
    }

    /// Returns the type that `arg` must be converted to, or `None` if it does not fit the pattern.
    fn param(&self, pattern: TypePattern, arg: BuiltinType) -> Option<BuiltinType> {
        let fits = match (pattern, arg) {
            (TypePattern::AnyPointer, BuiltinType::Pointer { .. }) => true,
            (TypePattern::Reads(&inner), BuiltinType::Pointer { to, .. }) => {
                to == self.instantiate(inner)?.numbers()
            }
            (TypePattern::Writes(&inner), BuiltinType::Pointer { to, space, is_const }) => {
                to == self.instantiate(inner)?.numbers() && !is_const && space != Space::Constant
            }
            (TypePattern::AtomicPointer, BuiltinType::Pointer { to, space, .. }) => {
                to.is_some() && !matches!(space, Space::Constant | Space::Private)
            }
            (TypePattern::Image(set), BuiltinType::Image(ty)) => set.contains(ty),
            (TypePattern::Pipe(access), BuiltinType::Pipe(ty)) => {
                access.is_none_or(|access| access == ty.access)
            }
            (TypePattern::CoordinatesOf(wanted), BuiltinType::Numbers(given, _))
                if wanted.is_float() != given.is_float() =>
            {
                false
            }
            (TypePattern::Vector4Of(scalar), _) => arg == BuiltinType::Numbers(scalar, 4),
            (TypePattern::ShuffleMask, BuiltinType::Numbers(element, lanes)) => {
                !element.is_float() && lanes > 1
            }
            (TypePattern::SelectMask, BuiltinType::Numbers(element, lanes)) => {
                !element.is_float()
                    && lanes == self.lanes
                    && (lanes == 1 || element.bytes() == self.element.bytes())
            }
            (_, BuiltinType::Numbers(_, lanes)) => {
                return self
                    .instantiate(pattern)
                    .filter(|&ty| ty.element().is_some() && (lanes == 1 || ty == arg));
            }
            _ => false,
        };
        fits.then_some(arg)
    }

    /// Returns the concrete type of a pattern that does not depend on an argument of its own.
    fn instantiate(&self, pattern: TypePattern) -> Option<BuiltinType> {
        let Self { element, lanes, suffix, .. } = *self;
        let size =
            |element: CScalar, lanes: u8| element.bytes() * u32::from(lanes).next_power_of_two();
        let (element, lanes) = match pattern {
            TypePattern::Void => return Some(BuiltinType::Void),
            TypePattern::T => (element, lanes),
            TypePattern::Element => (element, 1),
            TypePattern::ScalarOf(scalar) => (scalar, 1),
            TypePattern::Vector4Of(scalar) => (scalar, 4),
            TypePattern::Vector16Of(scalar) => (scalar, 16),
            TypePattern::OptionalInt => (CScalar::Int, 1),
            TypePattern::VectorOf(scalar) => (scalar, lanes),
            TypePattern::Signed => (element.signed(), lanes),
            TypePattern::Unsigned => (element.unsigned(), lanes),
            TypePattern::DoubleWidth if element < CScalar::Long => {
                (CScalar::integer(element.bytes() * 2, element.is_signed()), lanes)
            }
            TypePattern::SameWidthFloat => (element.same_width_float()?, lanes),
            TypePattern::Comparison => {
                (if lanes == 1 { CScalar::Int } else { element.signed() }, lanes)
            }
            TypePattern::ShuffleResult => (element, self.args.last()?.numbers()?.1),
            TypePattern::NamedLanes => (element, suffix.lanes),
            TypePattern::NamedFloatLanes => (CScalar::Float, suffix.lanes),
            TypePattern::Converted if suffix.lanes == lanes || lanes == 1 => {
                (suffix.ty, suffix.lanes)
            }
            TypePattern::Reinterpreted if size(suffix.ty, suffix.lanes) == size(element, lanes) => {
                (suffix.ty, suffix.lanes)
            }
            TypePattern::CoordinatesOf(scalar) => {
                (scalar, self.image()?.kind.dimensions().next_power_of_two() as u8)
            }
            TypePattern::ColourOf(scalar) if !self.image()?.is_depth => (scalar, 4),
            TypePattern::ColourOf(CScalar::Float) => (CScalar::Float, 1),
            TypePattern::ImageSize if self.image()?.kind == ImageKind::Image3D => (CScalar::Int, 4),
            TypePattern::ImageSize => (CScalar::Int, 2),
            TypePattern::PointerIn(space)
                if let Some(&BuiltinType::Pointer { to, is_const, .. }) = self.args.first() =>
            {
                return Some(BuiltinType::Pointer { space, to, is_const });
            }
            _ => return None,
        };
        Some(BuiltinType::Numbers(element, lanes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtins::{BuiltinDestination, LAST_ERROR, Library};
    use crate::ir::{Builder, Module, Op, Type, Values, verify};

    fn example(choice: &Instantiation<'_>, pattern: TypePattern) -> Option<BuiltinType> {
        let pointer = |to: BuiltinType| BuiltinType::Pointer {
            space: Space::Generic,
            to: to.numbers(),
            is_const: false,
        };
        match pattern {
            TypePattern::Reads(&inner) | TypePattern::Writes(&inner) => {
                choice.instantiate(inner).map(pointer)
            }
            TypePattern::AtomicPointer | TypePattern::AnyPointer => {
                choice.instantiate(TypePattern::T).map(pointer)
            }
            TypePattern::SelectMask | TypePattern::ShuffleMask => {
                choice.instantiate(TypePattern::Unsigned)
            }
            TypePattern::Image(_) => choice.args.first().copied(),
            TypePattern::Pipe(access) => {
                let access = access.unwrap_or(PipeAccess::ReadOnly);
                Some(BuiltinType::Pipe(PipeOperand::new(access, 4, 4).checking_size()))
            }
            _ => choice.instantiate(pattern),
        }
    }

    fn lane_types(ty: BuiltinType) -> Vec<Type> {
        match ty {
            BuiltinType::Numbers(element, lanes) => vec![element.ty(); lanes.into()],
            BuiltinType::Pointer { space, .. } => vec![Type::Ptr(space)],
            BuiltinType::Image(_) => crate::builtins::image::VALUE_TYPES.into(),
            BuiltinType::Pipe(_) => vec![Type::Ptr(Space::Global)],
            _ => Vec::new(),
        }
    }

    #[test]
    fn every_row_writes_valid_ir_for_every_type() {
        let types = || {
            CScalar::ALL.into_iter().flat_map(|element| [1, 2, 3, 16].map(|lanes| (element, lanes)))
        };
        for builtin in super::super::TABLES.iter().copied().flatten() {
            let mut module = Module::default();
            let takes_image = matches!(builtin.params.first(), Some(TypePattern::Image(_)));
            let kinds = if takes_image { ImageKind::ALL } else { &[ImageKind::Image1D] };
            let types = types().filter(|&(element, _)| builtin.types.contains(element));
            for ((element, lanes), &kind) in types.flat_map(|ty| std::iter::repeat(ty).zip(kinds)) {
                let image = ImageType { kind, access: ImageAccess::ReadWrite, is_depth: false };
                let suffix =
                    Suffix { ty: element.signed(), lanes, saturates: false, rounding: None };
                let choice =
                    Instantiation { element, lanes, suffix, args: &[BuiltinType::Image(image)] };
                let args: Option<Vec<_>> =
                    builtin.params.iter().map(|&pattern| example(&choice, pattern)).collect();
                let Some(overload) =
                    args.and_then(|args| resolve(builtin, suffix, &args, CScalar::Float))
                else {
                    continue;
                };
                let mut builder = Builder::new(builtin.name, &[], &lane_types(overload.result));
                let params = |&ty: &BuiltinType| {
                    lane_types(ty).into_iter().map(|ty| builder.add_param(ty)).collect()
                };
                let args: Vec<Values> = overload.params.iter().map(params).collect();
                let library = &mut Library::of(&module);
                let results = overload.write(
                    BuiltinDestination { module: &mut module, library, builder: &mut builder },
                    &args,
                );
                builder.ret(&results);
                let mut function = builder.finish();
                // The front end gives the last error a slot.
                function.body.walk_mut(&mut |inst| {
                    if inst.op == Op::Address(LAST_ERROR) {
                        inst.op = Op::Slot { size: 4, align: 4 };
                    }
                });
                module.add_function(function);
            }
            assert!(!module.functions.is_empty(), "`{}` takes nothing", builtin.name);
            verify(&module).unwrap_or_else(|invalid| panic!("{invalid}"));
        }
    }
}
