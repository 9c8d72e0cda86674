//! Parses the `__builtin_*` functions of GCC and clang. Names in this file lack that prefix.

use super::convert::space_converts;
use super::int128::Int128Function;
use super::{CParser, NestingKind};
use crate::builtins::{self, CScalar};
use crate::front::c::ast::{ExprId, ExprKind};
use crate::front::c::context::Result;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::types::{CType, QualifiedType};
use crate::ir::Space;

enum Intrinsic<'a> {
    /// A function that the parser implements itself.
    Special,
    /// A function with a type among its arguments.
    WithType,
    /// A row of the built-in functions, with all numeric arguments converted to `operand`.
    Integer { row: &'a str, operand: CScalar, result: CScalar },
    /// A function of a `long long`.
    Int128(Int128Function),
    /// Arithmetic that reports overflow, on the type `operand`, or on any integers if that is
    /// `None`.
    Overflow { row: &'static str, operand: Option<CScalar> },
    /// A function of OpenCL C, for `float` or `double`.
    Float { row: &'a str, operand: CScalar },
    /// A function of OpenCL C, for whatever types its arguments have.
    Elementwise(&'a str),
}

const SPECIAL: &[&str] = &[
    "LINE",
    "assume",
    "assume_aligned",
    "choose_expr",
    "constant_p",
    "expect",
    "expect_with_probability",
    "huge_val",
    "huge_valf",
    "inf",
    "inff",
    "memcpy",
    "memmove",
    "memset",
    "nan",
    "nanf",
    "nontemporal_load",
    "nontemporal_store",
    "prefetch",
    "shufflevector",
    "unpredictable",
    "unreachable",
];

pub fn is_compiler_builtin(name: &str) -> bool {
    name.strip_prefix("__builtin_").and_then(Intrinsic::named).is_some()
}

impl<'a> Intrinsic<'a> {
    fn named(name: &'a str) -> Option<Self> {
        match name {
            "offsetof" | "types_compatible_p" | "astype" | "convertvector" => Some(Self::WithType),
            _ if SPECIAL.contains(&name) => Some(Self::Special),
            _ if let Some(function) = Int128Function::named(name) => Some(Self::Int128(function)),
            _ if let Some(stem) = name.strip_suffix("_overflow") => Self::overflow(stem),
            _ if let Some(stem) = name.strip_prefix("elementwise_") => {
                library_name(stem).map(Self::Elementwise)
            }
            _ => Self::integer(name).or_else(|| Self::float(name)),
        }
    }

    fn integer(name: &str) -> Option<Self> {
        let same = |row, operand| Some(Self::Integer { row, operand, result: operand });
        let counting = |row, operand| Some(Self::Integer { row, operand, result: CScalar::Int });
        let with_suffix = |stem: &str| name.strip_prefix(stem).and_then(unsigned_type);
        match name {
            "abs" => same("abs", CScalar::Int),
            "labs" => same("abs", CScalar::Long),
            _ if let Some(ty) = with_suffix("bswap") => same("clang.bswap", ty),
            _ if let Some(ty) = with_suffix("bitreverse") => same("clang.bitreverse", ty),
            _ if let Some(ty) = with_suffix("rotateleft") => same("rotate", ty),
            _ if let Some(ty) = with_suffix("rotateright") => same("clang.rotate_right", ty),
            _ if let Some(ty) = with_suffix("addc") => same("clang.addc", ty),
            _ if let Some(ty) = with_suffix("subc") => same("clang.subc", ty),
            _ if let Some(ty) = with_suffix("clz") => counting("clz", ty),
            _ if let Some(ty) = with_suffix("ctz") => counting("ctz", ty),
            _ if let Some(ty) = with_suffix("popcount") => counting("popcount", ty),
            _ if let Some(ty) = with_suffix("parity") => counting("clang.parity", ty),
            _ if let Some(ty) = with_suffix("ffs") => counting("clang.ffs", ty),
            _ if let Some(ty) = with_suffix("clrsb") => counting("clang.clrsb", ty.signed()),
            _ => None,
        }
    }

    /// Recognises an overflow check. `stem` is generic, like `add`, or typed, like `uaddl`.
    fn overflow(stem: &str) -> Option<Self> {
        let rows = [
            ("add", "clang.add_overflow"),
            ("sub", "clang.sub_overflow"),
            ("mul", "clang.mul_overflow"),
        ];
        rows.into_iter().find_map(|(operation, row)| {
            let operand = match stem.split_once(operation)? {
                ("", "") => None,
                ("u", size) => Some(unsigned_type(size)?),
                ("s", size) => Some(unsigned_type(size)?.signed()),
                _ => return None,
            };
            Some(Self::Overflow { row, operand })
        })
    }

    fn float(name: &'a str) -> Option<Self> {
        if let Some(row) = library_name(name) {
            return Some(Self::Float { row, operand: CScalar::Double });
        }
        Some(Self::Float { row: library_name(name.strip_suffix('f')?)?, operand: CScalar::Float })
    }
}

/// Returns the unsigned type that a name's suffix stands for.
fn unsigned_type(suffix: &str) -> Option<CScalar> {
    match suffix {
        "8" | "b" => Some(CScalar::Uchar),
        "16" | "s" => Some(CScalar::Ushort),
        "32" | "" => Some(CScalar::Uint),
        "64" | "l" => Some(CScalar::Ulong),
        _ => None,
    }
}

/// Returns OpenCL C's name for a function of the C library.
fn library_name(name: &str) -> Option<&str> {
    match name {
        "nearbyint" | "roundeven" => Some("rint"),
        "powi" => Some("pown"),
        "scalbn" => Some("ldexp"),
        _ => builtins::exists(name).then_some(name),
    }
}

impl CParser<'_> {
    pub(super) fn compiler_builtin(&mut self, token: Token, name: &str) -> Result<ExprId> {
        match Intrinsic::named(name).expect("the caller has asked") {
            Intrinsic::WithType => self.parenthesized(|this| this.builtin_with_type(token, name)),
            Intrinsic::Special => {
                self.arguments().and_then(|args| self.special_builtin(token, name, &args))
            }
            Intrinsic::Integer { row, operand, result } => {
                let args = self.arguments_as(Some(operand))?;
                let value = self.builtin_named(token, row, &args)?;
                Ok(self.convert(value, CType::scalar(result)))
            }
            Intrinsic::Int128(function) => match self.arguments()?[..] {
                [argument] => self.int128_function(function, argument, token.span()),
                ref args => self.fail_arguments(token, args),
            },
            Intrinsic::Overflow { row, operand } => {
                self.arguments_as(operand).and_then(|args| self.overflow(token, row, &args))
            }
            Intrinsic::Float { row, operand } => {
                let args = self.arguments()?;
                self.float_builtin(token, row, operand, args)
            }
            Intrinsic::Elementwise(row) => {
                self.arguments().and_then(|args| self.elementwise(token, row, &args))
            }
        }
    }

    /// Parses arguments, and converts those that are not pointers to `ty`.
    fn arguments_as(&mut self, ty: Option<CScalar>) -> Result<Vec<ExprId>> {
        let args = self.arguments()?;
        let Some(ty) = ty else { return Ok(args) };
        args.into_iter()
            .map(|arg| {
                if self.ty(arg).is_pointer() {
                    Ok(arg)
                } else {
                    self.coerce(arg, CType::scalar(ty))
                }
            })
            .collect()
    }

    fn builtin_named(&mut self, token: Token, name: &str, args: &[ExprId]) -> Result<ExprId> {
        match self.resolve_builtin(name, args) {
            Some(overload) => self.call_builtin(overload, args, self.span_from(token.span())),
            None => self.fail_arguments(token, args),
        }
    }

    fn fail_arguments(&mut self, token: Token, args: &[ExprId]) -> Result<ExprId> {
        self.fail_at(token, &format!("{{}} cannot take ({})", self.list_types(args)))
    }

    fn has_floats(&self, value: ExprId) -> bool {
        self.ty(value).numbers().is_some_and(|(element, _)| element.is_float())
    }

    fn float_builtin(
        &mut self,
        token: Token,
        row: &str,
        operand: CScalar,
        mut args: Vec<ExprId>,
    ) -> Result<ExprId> {
        // Classification functions such as `isnormal` depend on their argument's own type.
        let is_test = row.starts_with("is") || row == "signbit";
        let ty = CType::scalar(if self.cx.options.has_double { operand } else { CScalar::Float });
        for (index, arg) in args.iter_mut().enumerate() {
            let keeps_type = self.ty(*arg).is_vector()
                || if self.has_floats(*arg) { is_test } else { index > 0 };
            if !keeps_type {
                *arg = self.coerce(*arg, ty)?;
            }
        }
        self.builtin_named(token, row, &args)
    }

    fn elementwise(&mut self, token: Token, row: &str, args: &[ExprId]) -> Result<ExprId> {
        let Some(&first) = args.first() else { return self.fail_arguments(token, args) };
        let row = match (row, self.has_floats(first)) {
            ("abs", true) => "fabs",
            ("max", true) => "fmax",
            ("min", true) => "fmin",
            _ => row,
        };
        let result = self.builtin_named(token, row, args)?;
        // OpenCL's `abs` is unsigned, and clang's is not.
        Ok(if row == "abs" { self.convert(result, self.ty(first)) } else { result })
    }

    /// Builds an overflow check. The row takes each operand as its bits and its signedness, so that
    /// the operands' types may differ.
    fn overflow(&mut self, token: Token, row: &str, args: &[ExprId]) -> Result<ExprId> {
        let &[left, right, result] = args else { return self.fail_arguments(token, args) };
        let [left, right] = [left, right].map(|operand| self.narrow_if_known_to_fit(operand));
        let integer = |ty: CType| match ty {
            CType::Numbers(scalar, _) if ty.is_integer() => Some(scalar),
            _ => None,
        };
        let stored = self
            .program
            .types
            .pointee(self.ty(result))
            .filter(|to| !to.is_read_only() && to.ty != CType::BOOL);
        let types =
            [integer(self.ty(left)), integer(self.ty(right)), stored.and_then(|to| integer(to.ty))];
        let [Some(left_type), Some(right_type), Some(stored_type)] = types else {
            return self.fail_arguments(token, args);
        };
        let word = CType::scalar(left_type.max(right_type).max(stored_type).promoted().unsigned());
        let args = [
            self.convert(left, word),
            self.constant(left_type.is_signed().into(), CType::BOOL, token.span()),
            self.convert(right, word),
            self.constant(right_type.is_signed().into(), CType::BOOL, token.span()),
            result,
        ];
        self.builtin_named(token, row, &args)
    }

    fn special_builtin(&mut self, token: Token, name: &str, args: &[ExprId]) -> Result<ExprId> {
        let span = token.span();
        let is_single =
            matches!(name, "inff" | "huge_valf" | "nanf") || !self.cx.options.has_double;
        let float = if is_single { CScalar::Float } else { CScalar::Double };
        Ok(match (name, args) {
            ("LINE", []) => self.constant(
                self.cx.sources.resolve_position(span.start).line.into(),
                CType::scalar(CScalar::Uint),
                span,
            ),
            ("inf" | "inff" | "huge_val" | "huge_valf", []) => {
                self.constant(float.encode(f64::INFINITY), CType::scalar(float), span)
            }
            ("nan" | "nanf", [_]) => {
                self.constant(float.encode(f64::NAN), CType::scalar(float), span)
            }
            ("expect", &[value, hint]) | ("expect_with_probability", &[value, hint, _]) => {
                let value = self.coerce(value, CType::LONG)?;
                self.after_hint(hint, value)
            }
            ("unpredictable", &[value]) => self.coerce(value, CType::LONG)?,
            ("constant_p", &[value]) => {
                self.constant(self.program.constant_bits(value).is_some().into(), CType::INT, span)
            }
            ("choose_expr", &[test, then, otherwise])
                if let Some(test) = self.integer_value(test) =>
            {
                [then, otherwise][usize::from(test == 0)]
            }
            ("assume", [_]) | ("unreachable", []) => {
                let nothing = self.constant(0, CType::INT, span);
                self.convert(nothing, CType::Void)
            }
            ("prefetch", &[address, ..]) => self.convert(address, CType::Void),
            ("assume_aligned", &[pointer, hint] | &[pointer, _, hint])
                if self.ty(pointer).is_pointer() =>
            {
                let pointer = self.as_void_pointer(pointer);
                self.after_hint(hint, pointer)
            }
            ("nontemporal_load", &[pointer]) => {
                self.deref(pointer, span).and_then(|lvalue| self.read(lvalue))?
            }
            ("nontemporal_store", &[value, pointer]) => {
                let stored = self
                    .deref(pointer, span)
                    .and_then(|lvalue| self.assign(lvalue, value, span))?;
                self.convert(stored, CType::Void)
            }
            ("memcpy" | "memset", &[to, from, bytes]) if self.is_writable_pointer(to) => {
                let [to, again] = self.evaluated_once(to)?;
                let row = if name == "memcpy" { "clang.memcpy" } else { "clang.memset" };
                let steps = [
                    self.builtin_named(token, row, &[to, from, bytes])?,
                    self.as_void_pointer(again),
                ];
                self.add_expr(ExprKind::Comma(steps), self.ty(steps[1]), span)
            }
            ("memmove", &[to, from, bytes])
                if self.is_writable_pointer(to) && self.ty(from).is_pointer() =>
            {
                self.move_bytes(token, to, from, bytes)?
            }
            ("shufflevector", &[first, second, ref picks @ ..])
                if self.ty(first).is_vector()
                    && self.ty(first) == self.ty(second)
                    && matches!(picks.len(), 2..=4 | 8 | 16) =>
            {
                self.shuffle_vectors(token, [first, second], picks)?
            }
            _ => return self.fail_arguments(token, args),
        })
    }

    /// Returns `value`, after evaluating `hint` for its side effects.
    pub(super) fn after_hint(&mut self, hint: ExprId, value: ExprId) -> ExprId {
        if self.program.constant_bits(hint).is_some() {
            return value;
        }
        self.add_expr(ExprKind::Comma([hint, value]), self.ty(value), self.span(value))
    }

    fn move_bytes(
        &mut self,
        token: Token,
        to: ExprId,
        from: ExprId,
        bytes: ExprId,
    ) -> Result<ExprId> {
        let [to_space, from_space] =
            [to, from].map(|pointer| self.program.types.pointee(self.ty(pointer))?.space);
        let [to, to_again] = self.evaluated_once(to)?;
        let [from, from_again] = self.evaluated_once(from)?;
        // Objects in different address spaces cannot overlap.
        let is_backwards =
            if space_converts(to_space, from_space) || space_converts(from_space, to_space) {
                let is_above =
                    self.binary(Token { kind: TokenKind::Greater, ..token }, to_again, from_again)?;
                self.convert(is_above, CType::BOOL)
            } else {
                self.constant(0, CType::BOOL, token.span())
            };
        let moved = self.builtin_named(token, "clang.memmove", &[to, from, bytes, is_backwards])?;
        let result = self.as_void_pointer(to_again);
        Ok(self.add_expr(ExprKind::Comma([moved, result]), self.ty(result), token.span()))
    }

    fn is_writable_pointer(&self, value: ExprId) -> bool {
        self.program
            .types
            .pointee(self.ty(value))
            .is_some_and(|to| to.space != Some(Space::Constant))
    }

    fn as_void_pointer(&mut self, pointer: ExprId) -> ExprId {
        let space = self.program.types.pointee(self.ty(pointer)).and_then(|to| to.space);
        let ty = self.pointer_to(QualifiedType { space, ..CType::Void.into() });
        self.convert(pointer, ty)
    }

    fn shuffle_vectors(
        &mut self,
        token: Token,
        [first, second]: [ExprId; 2],
        picks: &[ExprId],
    ) -> Result<ExprId> {
        let span = token.span();
        let (element, count) = self.ty(first).numbers().expect("it is a vector");
        let sources = [self.evaluated_once(first)?, self.evaluated_once(second)?];
        let mut lanes = Vec::new();
        for &pick in picks {
            // -1 leaves a lane undefined.
            let index = self
                .integer_value(pick)
                .filter(|index| (-1..2 * i128::from(count)).contains(index));
            let Some(index) = index.map(|index| index.max(0) as u8) else {
                return self.fail(self.span(pick), "expected the number of a lane, as a constant");
            };
            let lane = self.constant((index % count).into(), CType::INT, span);
            lanes.push(self.index(sources[usize::from(index / count)][1], lane, span)?);
        }
        let ty = CType::Numbers(element, picks.len() as u8);
        let picked = self.vector_literal(ty, &lanes, span)?;
        Ok(sources.iter().rfold(picked, |rest, &[evaluation, _]| {
            self.add_expr(ExprKind::Comma([evaluation, rest]), ty, span)
        }))
    }

    fn builtin_with_type(&mut self, token: Token, name: &str) -> Result<ExprId> {
        if matches!(name, "astype" | "convertvector") {
            let value = self.rvalue(Self::assignment)?;
            self.expect(TokenKind::Comma)?;
            let ty = self.abstract_type()?.ty;
            let function = format!(
                "{}_{}",
                if name == "astype" { "as" } else { "convert" },
                self.type_name(ty)
            );
            let args = &mut [value];
            if name == "astype" {
                self.prepare_reinterpretation(&function, args);
            }
            return self.builtin_named(token, &function, args);
        }
        let ty = self.abstract_type()?.ty;
        let span = token.span();
        self.expect(TokenKind::Comma)?;
        if name == "types_compatible_p" {
            let other = self.abstract_type()?;
            return Ok(self.constant((other.ty == ty).into(), CType::INT, span));
        }
        let pointer = self.pointer_to(QualifiedType::from(ty));
        let null = self.constant(0, pointer, span);
        let mut lvalue = self.deref(null, span).and_then(|whole| self.member(whole))?;
        while !self.is(TokenKind::CloseParen) {
            lvalue = if self.eat(TokenKind::Dot) {
                self.member(lvalue)?
            } else {
                let index =
                    self.enclosed(TokenKind::OpenBracket, NestingKind::Expressions, |this| {
                        this.rvalue(Self::expression)
                    })?;
                self.index(lvalue, index, span)?
            };
        }
        let address = self.address_of(lvalue, span)?;
        Ok(self.convert(address, CType::scalar(CScalar::Ulong)))
    }
}
