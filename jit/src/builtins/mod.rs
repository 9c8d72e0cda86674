//! The built-in functions of OpenCL C. Each is Rust code that writes IR, and runs only when a
//! program calls the function.
//!
//! # Adding a function
//!
//! Each group of functions is one file with a table named `BUILTINS`. Add a row to the table of
//! the file that fits; the parser, overload resolution, vectors and `half` follow from the row.
//! For example, this adds `gentype square_plus(gentype x, gentype y)` to `common.rs`:
//!
//! ```text
//! //   name           T may be         parameters  result, and then the implementation
//! row("square_plus", TypeSet::FLOATS, &[T, T],    T,
//!     Inline(|a| square_plus(a[0], a[1]))),
//!
//! fn square_plus<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
//!     x * x + y
//! }
//! ```
//!
//! - The second column is a `TypeSet`: the scalar types and lane counts of the generic type `T`.
//! - The parameters and the result are `TypePattern`s, which describe types in terms of `T`.
//! - The last column is an `Implementation`. Most take `a`, which has one lane of each argument,
//!   and are repeated for each lane. Use `Inline` for a few instructions, and `OutOfLine` for a
//!   longer body. `Whole` takes `c`, the whole `BuiltinCall`.
//! - The code is written with `Num`, an IR value that knows its C type. Rust's operators on it
//!   append the signed, unsigned or floating-point instruction, as that type requires. `bits()`
//!   gives the unsigned value with the same bits, as for a logical shift.
//! - A `half` argument arrives as a `float`, and the body's result is converted to the row's type.
//!   With `keeping_half()` it arrives as a `half`, which has only the IR's own operations.
//!
//! A new file of built-in functions also needs a line in `TABLES`.
//!
//! # Testing it
//!
//! - A unit test in `signature.rs` verifies the IR of every row for every type, with no edit.
//! - To check results, add a line to a kernel in `jit/tests/front/cases/`. Those kernels run on the
//!   interpreter and on every device; `runtime/tests/cases/case.rs` describes their header.
//! - `jit/tests/front/library.rs` lists the specification's functions, and
//!   `runtime/tests/suite/maths/` measures their accuracy.

mod atomic;
pub(crate) mod bits;
mod clang;
mod common;
mod convert;
mod cuda;
mod enqueue;
mod geometric;
mod group;
pub mod image;
mod integer;
mod math;
mod memory;
mod name;
pub(crate) mod narrow;
mod num;
mod pipe;
mod print;
mod relational;
mod scalar;
mod signature;
mod sub_group;
mod work_item;

use smallvec::SmallVec;

pub(crate) use self::cuda::LAST_ERROR;
pub(crate) use self::group::{GroupOperationPlan, write_group_operation};
use self::name::Suffix;
pub(crate) use self::name::parse_numeric_type;
pub(crate) use self::num::{BuiltinDestination, Library};
use self::num::{BuiltinWriter, Num, Nums};
pub(crate) use self::pipe::PipeOperand;
pub(crate) use self::scalar::CScalar;
pub(crate) use self::signature::BuiltinType;
use self::signature::{TypePattern, TypeSet};
use crate::ir::{Builder, FloatFormat, FuncId, Module, Quick, Type, Value, Values};

/// The tables of all built-in functions. Within one name, the first row that fits a call wins.
const TABLES: &[&[Builtin]] = &[
    work_item::BUILTINS,
    integer::BUILTINS,
    common::BUILTINS,
    convert::BUILTINS,
    memory::BUILTINS,
    math::exact::BUILTINS,
    math::exponential::BUILTINS,
    math::power::BUILTINS,
    math::trigonometric::BUILTINS,
    math::inverse::BUILTINS,
    math::special::BUILTINS,
    math::approximate::BUILTINS,
    geometric::BUILTINS,
    bits::BUILTINS,
    relational::BUILTINS,
    atomic::BUILTINS,
    group::BUILTINS,
    sub_group::BUILTINS,
    enqueue::BUILTINS,
    image::BUILTINS,
    pipe::BUILTINS,
    clang::BUILTINS,
    cuda::BUILTINS,
    print::BUILTINS,
];

/// A row of a table: one generic signature of a built-in function, and its implementation.
struct Builtin {
    name: &'static str,
    types: TypeSet,
    params: &'static [TypePattern],
    result: TypePattern,
    body: Implementation,
}

/// How a row's IR is written. In the tables, the closure's parameter is `a` for one lane of each
/// argument, and `c` for the whole call.
#[derive(Clone, Copy)]
enum Implementation {
    /// Inline code, written once for each lane. A `bool` result becomes 1, or -1 in a vector.
    Inline(for<'a> fn(&[Num<'a>]) -> Num<'a>),
    /// A function of the module, written on first use and called for each lane.
    OutOfLine(for<'a> fn(&[Num<'a>]) -> Num<'a>),
    /// Like `OutOfLine`, with a second result that is stored through the last argument.
    TwoResults(for<'a> fn(&[Num<'a>]) -> [Num<'a>; 2]),
    /// Inline code, written once for the whole call.
    Whole(for<'a> fn(&BuiltinCall<'a>) -> Nums<'a>),
}

/// Makes a row of a table. The module's documentation explains the columns.
const fn row(
    name: &'static str,
    types: TypeSet,
    params: &'static [TypePattern],
    result: TypePattern,
    body: Implementation,
) -> Builtin {
    Builtin { name, types, params, result, body }
}

/// A built-in function with its types chosen.
pub(crate) struct Overload {
    builtin: &'static Builtin,
    suffix: Suffix,
    /// The element type of `T`.
    element: CScalar,
    /// The types that the arguments must be converted to. Pointers are not converted.
    pub params: SmallVec<[BuiltinType; 4]>,
    pub result: BuiltinType,
}

/// One use of an [`Overload`].
struct BuiltinCall<'a> {
    writer: &'a BuiltinWriter,
    overload: &'a Overload,
    args: SmallVec<[Nums<'a>; 4]>,
}

impl<'a> BuiltinCall<'a> {
    /// Returns a scalar or pointer argument.
    fn arg(&self, index: usize) -> Num<'a> {
        self.args[index][0]
    }

    /// Returns the first `N` arguments, which must be scalars or pointers.
    fn leading_args<const N: usize>(&self) -> [Num<'a>; N] {
        std::array::from_fn(|index| self.arg(index))
    }
}

/// Returns the rows that match a function name, each with the name's decoded suffix.
fn matching_rows(name: &str) -> impl Iterator<Item = (&'static Builtin, Suffix)> {
    let (stem, suffix) = name::split(name);
    TABLES
        .iter()
        .copied()
        .flatten()
        .filter(move |builtin| builtin.name == stem)
        .map(move |builtin| (builtin, suffix))
}

/// Returns whether any built-in function has this name.
pub(crate) fn exists(name: &str) -> bool {
    matching_rows(name).next().is_some()
}

/// Returns the overload of `name` that takes these arguments. If a function of floats is given only
/// integers, `T` becomes `float`, the last parameter here.
pub(crate) fn resolve(name: &str, args: &[BuiltinType], float: CScalar) -> Option<Overload> {
    matching_rows(name)
        .find_map(|(builtin, suffix)| signature::resolve(builtin, suffix, args, float))
}

/// Adds the scalar function of this OpenCL C name and these parameter types to a module, unless it
/// is there already. Integers count as signed.
pub fn import(module: &mut Module, name: &str, types: &[Type]) -> Option<FuncId> {
    let full_name = types.iter().fold(format!("builtin.{name}"), |name, ty| format!("{name}.{ty}"));
    let library = &mut Library::of(module);
    if let Some(id) = library.find(&full_name) {
        return Some(id);
    }
    let arg_types = types
        .iter()
        .map(|&ty| Some(BuiltinType::Numbers(CScalar::from_ir(ty)?, 1)))
        .collect::<Option<Vec<_>>>()?;
    let overload = resolve(name, &arg_types, CScalar::Float)?;
    let is_exact = overload
        .params
        .iter()
        .map(|param_type| param_type.scalar().map(CScalar::ty))
        .eq(types.iter().copied().map(Some));
    if !is_exact {
        return None;
    }
    let result = overload.result.scalar()?;
    let mut builder = Builder::new(full_name, types, &[result.ty()]);
    let args: Vec<Values> =
        (0..types.len()).map(|index| Values::from_slice(&[builder.param(index)])).collect();
    let results =
        overload.write(BuiltinDestination { module, library, builder: &mut builder }, &args);
    builder.ret(&results);
    Some(module.add_function(builder.finish()))
}

/// Writes `body` on operands of one type, for a back end. `body` must not call a function.
fn write_in_place(
    builder: &mut Builder,
    operands: &[Value],
    body: impl for<'a> FnOnce(&[Num<'a>]) -> Num<'a>,
) -> Value {
    let ty = CScalar::from_ir(builder.ty(operands[0])).expect("operands are numbers");
    BuiltinWriter::with(
        BuiltinDestination {
            module: &mut Module::default(),
            library: &mut Library::default(),
            builder,
        },
        |writer| {
            body(&operands.iter().map(|&operand| writer.num(operand, ty)).collect::<Nums<'_>>())
                .value
        },
    )
}

/// Writes an `fma` of three operands without that instruction.
pub fn write_fma(builder: &mut Builder, operands: &[Value]) -> Value {
    write_in_place(builder, operands, |a| math::fused::fma(a[0], a[1], a[2]))
}

/// Writes a correctly rounded quotient of two operands, for devices whose own is not.
pub fn write_exact_quotient(builder: &mut Builder, operands: &[Value]) -> Value {
    write_in_place(builder, operands, |a| math::division::quotient(a[0], a[1]))
}

/// Writes a correctly rounded square root of one operand, for devices whose own is not.
pub fn write_exact_root(builder: &mut Builder, operands: &[Value]) -> Value {
    write_in_place(builder, operands, |a| math::division::square_root(a[0]))
}

/// Writes a full-range division of two f32s, for devices that have only the quick one.
pub(crate) fn write_division(builder: &mut Builder, operands: &[Value]) -> Value {
    write_in_place(builder, operands, |a| math::quick::divide_full_range(a[0], a[1]))
}

/// Writes a full-range inverse root of an f32, for devices that have only the quick one.
pub fn write_inverse_sqrt(builder: &mut Builder, operands: &[Value]) -> Value {
    write_in_place(builder, operands, |a| math::quick::inverse_sqrt_full_range(a[0]))
}

/// Writes a quick operation for devices that lack the instruction.
pub(crate) fn write_quick(builder: &mut Builder, op: Quick, operands: &[Value]) -> Value {
    write_in_place(builder, operands, |a| math::quick::in_software(op, a))
}

/// Converts as a C cast does.
pub(crate) fn cast(
    destination: BuiltinDestination<'_>,
    value: Value,
    from: CScalar,
    to: CScalar,
) -> Value {
    match from.conversion(to) {
        Some(conversion) => destination.builder.convert(conversion, value, to.ty()),
        None => BuiltinWriter::with(destination, |writer| writer.num(value, from).cast(to).value),
    }
}

impl Overload {
    /// Returns whether the function gives an index or a size of the launch.
    pub fn is_launch_query(&self) -> bool {
        self.builtin.name.starts_with("get_")
    }

    /// Returns the overload to use under relaxed maths: the row `relaxed.NAME`, if there is one.
    pub fn relaxed(self) -> Self {
        let may_relax = match self.element.ty().float_format() {
            Some(FloatFormat::F32) => true,
            Some(FloatFormat::F64) => self.builtin.name == "fma",
            Some(FloatFormat::F16 | FloatFormat::BF16) | None => false,
        };
        if !may_relax {
            return self;
        }
        let is_relaxed_row =
            |row: &&Builtin| row.name.strip_prefix("relaxed.") == Some(self.builtin.name);
        let relaxed_row = math::approximate::BUILTINS.iter().find(is_relaxed_row);
        Self { builtin: relaxed_row.unwrap_or(self.builtin), ..self }
    }

    /// Writes a call and returns the result's lanes. Each argument is a pointer, or has the lanes
    /// of its parameter's type.
    pub fn write(&self, destination: BuiltinDestination<'_>, args: &[Values]) -> Values {
        BuiltinWriter::with(destination, |writer| {
            let widens = self.element == CScalar::Half && self.builtin.types.widens_half;
            let nums = |(lanes, param_type): (&Values, &BuiltinType)| {
                let nums = lanes.iter().map(|&value| {
                    writer.num(value, param_type.element().unwrap_or(CScalar::Ulong))
                });
                nums.map(|num| {
                    if widens && num.ty == CScalar::Half { num.cast(CScalar::Float) } else { num }
                })
                .collect()
            };
            let call = BuiltinCall {
                writer,
                overload: self,
                args: args.iter().zip(&self.params).map(nums).collect(),
            };
            let results = match self.builtin.body {
                Implementation::Whole(body) => body(&call),
                _ => (0..call.args[0].len()).map(|lane| self.write_lane(&call, lane)).collect(),
            };
            results.into_iter().map(|result| self.convert_result(result).value).collect()
        })
    }

    fn write_lane<'a>(&self, call: &BuiltinCall<'a>, lane: usize) -> Num<'a> {
        let args: Nums<'a> =
            call.args.iter().map(|lanes| lanes[lane.min(lanes.len() - 1)]).collect();
        match (self.builtin.body, self.params.last()) {
            (Implementation::Inline(body), _) => body(&args),
            (Implementation::OutOfLine(body), _) => {
                call.writer.call(self.builtin.name, &args, |args| [body(args)])[0]
            }
            (
                Implementation::TwoResults(body),
                Some(&BuiltinType::Pointer { to: Some((stored, _)), .. }),
            ) => {
                let inputs = &args[..args.len() - 1];
                let pointer = args[args.len() - 1];
                let [result, second] = call.writer.call(self.builtin.name, inputs, body);
                pointer.advance(lane as i64, stored.bytes()).store(second.cast(stored));
                result
            }
            _ => unreachable!("`{}` has no body for one lane", self.builtin.name),
        }
    }

    /// Converts one lane of a body's result to the declared result type.
    fn convert_result<'a>(&self, result: Num<'a>) -> Num<'a> {
        match self.result {
            BuiltinType::Numbers(ty, 2..) if result.ty == CScalar::Bool => -result.cast(ty),
            BuiltinType::Numbers(ty, _) => result.cast(ty),
            _ => result,
        }
    }
}
