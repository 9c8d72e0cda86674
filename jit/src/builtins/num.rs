//! The notation in which built-in functions are written. A [`Num`] is an IR value with a C type,
//! and Rust's operators on it append instructions.

use std::cell::{RefCell, RefMut};
use std::mem::{replace, take};
use std::ops;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::CScalar;
use crate::ir::{
    AccessFlags, Binary, Builder, Compare, Conversion, FuncId, Module, Op, Type, Unary, Value,
    Values,
};

/// The built-in functions that a module already holds, by name.
#[derive(Default)]
pub struct Library(FxHashMap<String, FuncId>);

impl Library {
    /// Finds the built-in functions in a module.
    pub fn of(module: &Module) -> Self {
        let functions =
            module.functions.iter().enumerate().filter(|(_, function)| function.is_builtin());
        Self(
            functions
                .map(|(index, function)| (function.name.clone(), FuncId::new(index)))
                .collect(),
        )
    }

    pub fn find(&self, name: &str) -> Option<FuncId> {
        self.0.get(name).copied()
    }
}

/// The module and the function into which a built-in function is written.
pub struct BuiltinDestination<'a> {
    pub module: &'a mut Module,
    pub library: &'a mut Library,
    pub builder: &'a mut Builder,
}

/// Owns the parts of a [`BuiltinDestination`] during a call, so that every [`Num`] can share them.
pub struct BuiltinWriter {
    module: RefCell<Module>,
    library: RefCell<Library>,
    builder: RefCell<Builder>,
}

/// An IR value with its C type. For a pointer, `ty` only gives the type of offsets.
#[derive(Clone, Copy)]
pub struct Num<'a> {
    pub writer: &'a BuiltinWriter,
    pub value: Value,
    pub ty: CScalar,
}

/// The lanes of a vector, or a list of arguments.
pub type Nums<'a> = SmallVec<[Num<'a>; 4]>;

fn values(nums: &[Num<'_>]) -> Values {
    nums.iter().map(|num| num.value).collect()
}

/// Returns `values` with the C types of `like`.
fn with_types_of<'a, const N: usize>(like: [Num<'a>; N], values: &[Value]) -> [Num<'a>; N] {
    std::array::from_fn(|index| Num { value: values[index], ..like[index] })
}

impl BuiltinWriter {
    /// Runs `write` with a writer for the destination.
    pub fn with<T>(
        BuiltinDestination { module, library, builder }: BuiltinDestination<'_>,
        write: impl FnOnce(&Self) -> T,
    ) -> T {
        let writer = Self {
            module: take(module).into(),
            library: take(library).into(),
            builder: replace(builder, Builder::new("", &[], &[])).into(),
        };
        let result = write(&writer);
        *module = writer.module.into_inner();
        *library = writer.library.into_inner();
        *builder = writer.builder.into_inner();
        result
    }

    pub fn builder(&self) -> RefMut<'_, Builder> {
        self.builder.borrow_mut()
    }

    pub fn module(&self) -> RefMut<'_, Module> {
        self.module.borrow_mut()
    }

    pub fn num(&self, value: Value, ty: CScalar) -> Num<'_> {
        Num { writer: self, value, ty }
    }

    pub fn constant(&self, ty: CScalar, bits: u64) -> Num<'_> {
        self.num(self.builder().constant(ty.ty(), bits), ty)
    }

    /// Appends an instruction with a result of type `ty`.
    pub fn apply(&self, op: Op, args: &[Num<'_>], ty: CScalar) -> Num<'_> {
        self.num(self.builder().value(op, &values(args), ty.ty()), ty)
    }

    /// Appends an instruction without a result.
    pub fn effect(&self, op: Op, args: &[Num<'_>]) {
        self.builder().effect(op, &values(args));
    }

    /// Calls the module's function of this name and these argument types. `body` writes the
    /// function on first use. Integer results are taken as signed.
    pub fn call<'a, const N: usize>(
        &'a self,
        name: &str,
        args: &[Num<'a>],
        body: impl FnOnce(&[Num<'a>]) -> [Num<'a>; N],
    ) -> [Num<'a>; N] {
        let name =
            args.iter().fold(format!("builtin.{name}"), |name, arg| name + "." + arg.ty.name());
        let known = self.library.borrow().find(&name);
        let id = known.unwrap_or_else(|| {
            let caller = self.builder.replace(Builder::new(&name, &[], &[]));
            let params: Nums<'a> = args
                .iter()
                .map(|arg| self.num(self.builder().add_param(caller.ty(arg.value)), arg.ty))
                .collect();
            let results = body(&params);
            let mut builder = self.builder.replace(caller);
            builder.function.results = results.iter().map(|result| result.ty.ty()).collect();
            builder.ret(&values(&results));
            let id = self.module().add_function(builder.finish());
            self.library.borrow_mut().0.insert(name, id);
            id
        });
        let types = &self.module()[id].results;
        let results = self.builder().call(id, &values(args), types);
        std::array::from_fn(|index| {
            self.num(results[index], CScalar::from_ir(types[index]).expect("results are scalars"))
        })
    }

    /// Writes a loop that applies `step` to `state` while `test` holds, and returns the final
    /// state.
    pub fn while_loop<'a, const N: usize>(
        &'a self,
        state: [Num<'a>; N],
        test: impl FnOnce([Num<'a>; N]) -> Num<'a>,
        step: impl FnOnce([Num<'a>; N]) -> [Num<'a>; N],
    ) -> [Num<'a>; N] {
        let (label, params) = self.builder().begin_loop(&values(&state));
        let state = with_types_of(state, &params);
        (!test(state)).if_true(|| self.builder().break_to(label, &params));
        let next = step(state);
        with_types_of(state, &self.builder().end_loop(&values(&next)))
    }
}

/// An operand of an operation on a [`Num`]: another `Num`, or a Rust number, which becomes a
/// constant of the `Num`'s type.
pub trait NumOperand<'a>: Copy {
    fn beside(self, other: Num<'a>) -> Num<'a>;
}

impl<'a> NumOperand<'a> for Num<'a> {
    fn beside(self, _: Num<'a>) -> Num<'a> {
        self
    }
}

impl<'a> NumOperand<'a> for f64 {
    fn beside(self, other: Num<'a>) -> Num<'a> {
        other.writer.constant(other.ty, other.ty.encode(self))
    }
}

macro_rules! integer_operands {
    ($($ty:ty)*) => {$(
        impl<'a> NumOperand<'a> for $ty {
            fn beside(self, other: Num<'a>) -> Num<'a> {
                other.writer.constant(other.ty, self as u64)
            }
        }
    )*};
}
integer_operands!(i32 u32 i64 u64 i128);

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<'a, O: NumOperand<'a>> ops::$trait<O> for Num<'a> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}
operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div SDiv, Rem rem SRem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr SShr,
}

impl<'a> ops::Sub<Num<'a>> for f64 {
    type Output = Num<'a>;

    fn sub(self, other: Num<'a>) -> Num<'a> {
        other.like(self) - other
    }
}

impl<'a> ops::Div<Num<'a>> for f64 {
    type Output = Num<'a>;

    fn div(self, other: Num<'a>) -> Num<'a> {
        other.like(self) / other
    }
}

impl ops::Neg for Num<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty.is_float() { self.unary(Unary::FNeg) } else { self.like(0) - self }
    }
}

impl ops::Not for Num<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl<'a> Num<'a> {
    /// Returns `value` as a `Num`. A Rust number takes the type of `self`.
    pub fn like(self, value: impl NumOperand<'a>) -> Self {
        value.beside(self)
    }

    /// Returns the bits of the value, if it is a constant.
    pub fn as_constant(self) -> Option<u64> {
        self.writer.builder().function.as_constant(self.value)
    }

    pub fn unary(self, op: Unary) -> Self {
        self.writer.apply(Op::Unary(op), &[self], self.ty)
    }

    /// Applies the form of `op` that suits the type of `self`. `op` is the form for signed
    /// integers.
    pub fn binary(self, op: Binary, other: impl NumOperand<'a>) -> Self {
        self.writer.apply(Op::binary(self.ty.binary(op)), &[self, self.like(other)], self.ty)
    }

    fn compare(self, op: Compare, other: impl NumOperand<'a>) -> Self {
        self.writer.apply(
            Op::Compare(self.ty.compare(op)),
            &[self, self.like(other)],
            CScalar::Bool,
        )
    }

    pub fn eq(self, other: impl NumOperand<'a>) -> Self {
        self.compare(Compare::Eq, other)
    }

    pub fn ne(self, other: impl NumOperand<'a>) -> Self {
        self.compare(Compare::Ne, other)
    }

    pub fn lt(self, other: impl NumOperand<'a>) -> Self {
        self.compare(Compare::SLt, other)
    }

    pub fn le(self, other: impl NumOperand<'a>) -> Self {
        self.compare(Compare::SLe, other)
    }

    pub fn gt(self, other: impl NumOperand<'a>) -> Self {
        self.like(other).lt(self)
    }

    pub fn ge(self, other: impl NumOperand<'a>) -> Self {
        self.like(other).le(self)
    }

    pub fn min(self, other: impl NumOperand<'a>) -> Self {
        self.binary(Binary::SMin, other)
    }

    pub fn max(self, other: impl NumOperand<'a>) -> Self {
        self.binary(Binary::SMax, other)
    }

    /// Returns the sum of two indices, which must not overflow where it is used.
    pub fn add_without_overflow(self, other: Self) -> Self {
        self.writer.apply(Op::Binary { op: Binary::Add, no_wrap: true }, &[self, other], self.ty)
    }

    /// Returns the product of two indices, which must not overflow where it is used.
    pub fn mul_without_overflow(self, other: Self) -> Self {
        self.writer.apply(Op::Binary { op: Binary::Mul, no_wrap: true }, &[self, other], self.ty)
    }

    /// Returns `self * factor + addend`, which may or may not be fused.
    pub fn mad(self, factor: impl NumOperand<'a>, addend: impl NumOperand<'a>) -> Self {
        self.writer.apply(Op::MulAdd, &[self, self.like(factor), self.like(addend)], self.ty)
    }

    pub fn fma(self, factor: Self, addend: Self) -> Self {
        self.writer.apply(Op::Fma, &[self, factor, addend], self.ty)
    }

    /// Selects `other` where `condition` holds, and `self` elsewhere.
    pub fn replace_if(self, condition: Self, other: impl NumOperand<'a>) -> Self {
        let other = self.like(other);
        Self {
            value: self.writer.builder().select(condition.value, other.value, self.value),
            ..self
        }
    }

    /// Writes an `if` on the condition `self`, around `body`.
    pub fn if_true(self, body: impl FnOnce()) {
        self.compute_if_true([], || {
            body();
            []
        });
    }

    /// Writes an `if` on the condition `self`. Returns the results of `body` where the condition
    /// holds, and `usual` elsewhere.
    pub fn compute_if_true<const N: usize>(
        self,
        usual: [Self; N],
        body: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        self.choose(body, || usual)
    }

    /// Writes an `if` on the condition `self`, and returns the results of the branch that it takes.
    pub fn choose<const N: usize>(
        self,
        if_true: impl FnOnce() -> [Self; N],
        if_false: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        self.writer.builder().begin_if(self.value);
        let first = if_true();
        self.writer.builder().begin_else(&values(&first));
        let second = if_false();
        with_types_of(second, &self.writer.builder().end(&values(&second)))
    }

    /// Writes a `switch` on `self`, and returns its results. Each case is a value with a key, and
    /// `arm` writes the code for each distinct key. Other values take the arm of the last key.
    pub fn switch<K: Copy + PartialEq, const N: usize>(
        self,
        cases: impl IntoIterator<Item = (u64, K)>,
        arm: impl Fn(K) -> [Self; N],
    ) -> [Self; N] {
        let mut arms: Vec<(K, Vec<u64>)> = Vec::new();
        for (value, key) in cases {
            match arms.iter_mut().find(|(known, _)| *known == key) {
                Some((_, values)) => values.push(value),
                None => arms.push((key, vec![value])),
            }
        }
        let values_of = |index: usize| (index + 1 < arms.len()).then(|| &arms[index].1[..]);
        self.writer.builder().begin_switch(self.value, values_of(0));
        let mut results = arm(arms[0].0);
        for (index, &(key, _)) in arms.iter().enumerate().skip(1) {
            self.writer.builder().begin_case(&values(&results), values_of(index));
            results = arm(key);
        }
        with_types_of(results, &self.writer.builder().end(&values(&results)))
    }

    /// Converts as a C cast does.
    pub fn cast(self, ty: CScalar) -> Self {
        match self.ty.conversion(ty) {
            Some(conversion) => {
                self.writer.num(self.writer.builder().convert(conversion, self.value, ty.ty()), ty)
            }
            None if ty == CScalar::Bool => self.ne(0),
            None => self.writer.constant(ty, 0).replace_if(self, 1.0),
        }
    }

    /// Reinterprets the bits as another type of the same size.
    pub fn reinterpret(self, ty: CScalar) -> Self {
        self.writer.num(self.writer.builder().convert(Conversion::Bits, self.value, ty.ty()), ty)
    }

    /// Returns the bits as an unsigned integer.
    pub fn bits(self) -> Self {
        self.reinterpret(self.ty.unsigned())
    }

    /// Returns whether the highest bit is set.
    pub fn has_sign(self) -> Self {
        self.reinterpret(self.ty.signed()).lt(0)
    }

    /// Advances this pointer by `count` elements of `size` bytes.
    pub fn advance(self, count: impl NumOperand<'a>, size: u32) -> Self {
        let count = self.like(count);
        let mut builder = self.writer.builder();
        let value = match builder.function.as_constant(count.value) {
            Some(count) => builder.offset_imm(self.value, (count as i64).wrapping_mul(size.into())),
            None => {
                let size = builder.int(Type::I64, size.into());
                let bytes = builder.value(
                    Op::Binary { op: Binary::Mul, no_wrap: true },
                    &[count.value, size],
                    Type::I64,
                );
                builder.offset(self.value, bytes)
            }
        };
        Self { value, ..self }
    }

    pub fn load(self, ty: CScalar) -> Self {
        self.writer.apply(Op::Load(AccessFlags::aligned(ty.bytes())), &[self], ty)
    }

    pub fn store(self, value: Self) {
        self.writer.builder().store(self.value, value.value);
    }
}
