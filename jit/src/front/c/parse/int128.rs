//! Type-checks `long long`, which has 128 bits, where it meets what has at most 64: vectors,
//! built-in functions and `switch`.

use rustc_hash::FxHashSet;

use super::CParser;
use super::operator::wrapping;
use crate::builtins::{BuiltinType, CScalar, Overload};
use crate::front::c::ast::{ExprId, ExprKind, Operation, Switch};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::token::Token;
use crate::front::c::types::CType;
use crate::front::c::warning::Warning;
use crate::ir::{Binary, Compare, Unary};

/// Returns the 64-bit type with the sign of a 128-bit one.
pub(super) fn word_type(is_signed: bool) -> CScalar {
    CScalar::integer(8, is_signed)
}

/// Returns whether the bits of a 128-bit constant are a value of `word`.
fn fits(bits: u128, is_signed: bool, word: CScalar) -> bool {
    let (least, greatest) = word.range();
    let least = if is_signed { least } else { 0 };
    (least..=greatest).contains(&bits.cast_signed())
}

/// What a `__builtin_*ll` function computes.
#[derive(Clone, Copy)]
pub(super) enum Int128Function {
    Count(Unary),
    Parity,
    FirstSet,
    SignBits,
    Magnitude,
}

impl Int128Function {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "clzll" => Self::Count(Unary::LeadingZeros),
            "ctzll" => Self::Count(Unary::TrailingZeros),
            "popcountll" => Self::Count(Unary::CountOnes),
            "parityll" => Self::Parity,
            "ffsll" => Self::FirstSet,
            "clrsbll" => Self::SignBits,
            "llabs" => Self::Magnitude,
            _ => return None,
        })
    }
}

impl CParser<'_> {
    /// Returns whether an integer is known to be a value of `word`, which is `long` or `ulong`.
    fn is_known_to_fit(&self, value: ExprId, word: CScalar) -> bool {
        let holds = |scalar: CScalar| {
            !scalar.is_float()
                && word.range().0 <= scalar.range().0
                && scalar.range().1 <= word.range().1
        };
        match (self.ty(value), &self.program[value].kind) {
            (CType::Numbers(scalar, 1), &ExprKind::Constant(bits)) if scalar.is_signed() => {
                word.is_signed() || scalar.ty().signed(bits) >= 0
            }
            (CType::Numbers(scalar, 1), _) => holds(scalar),
            (CType::Int128 { is_signed }, &ExprKind::Convert(inner)) => {
                // A conversion to the unsigned type changes negative numbers.
                matches!(self.ty(inner), CType::Numbers(scalar, 1)
                    if holds(scalar) && (is_signed || !scalar.is_signed()))
            }
            (CType::Int128 { is_signed }, _) => {
                self.program.constant_bits(value).is_some_and(|bits| fits(bits, is_signed, word))
            }
            _ => false,
        }
    }

    pub(super) fn is_known_to_fit_a_word(&self, value: ExprId) -> bool {
        self.is_known_to_fit(value, CScalar::Long) || self.is_known_to_fit(value, CScalar::Ulong)
    }

    /// Converts a `long long` that is known to fit 64 bits to `long` or `ulong`, and keeps any
    /// other expression.
    pub(super) fn narrow_if_known_to_fit(&mut self, value: ExprId) -> ExprId {
        let CType::Int128 { is_signed } = self.ty(value) else { return value };
        let words = [word_type(is_signed), CScalar::Ulong];
        match words.into_iter().find(|&word| self.is_known_to_fit(value, word)) {
            Some(word) => self.convert(value, CType::scalar(word)),
            None => value,
        }
    }

    /// Returns the 64-bit type in which a comparison of 128-bit integers has the same outcome, if
    /// there is one. The passes understand such a comparison, as in a loop's test.
    pub(super) fn narrow_comparison(&self, operands: [ExprId; 2], ty: CType) -> Option<CType> {
        let CType::Int128 { is_signed } = ty else { return None };
        let words = [word_type(is_signed), CScalar::Ulong];
        let suffices = |&word: &CScalar| operands.iter().all(|&it| self.is_known_to_fit(it, word));
        words.into_iter().find(suffices).map(CType::scalar)
    }

    /// Reports an error about a `long long` where only 64 bits can be.
    #[cold]
    pub(super) fn error_too_wide(&mut self, span: SourceSpan, message: String) -> Reported {
        let help = "`long long` and literals with `LL` have 128 bits in OpenCL C; `long` and `L` \
                    have 64";
        self.cx.error_with_help(span, message, help)
    }

    pub(super) fn has_int128(&self, values: &[ExprId]) -> bool {
        values.iter().any(|&value| self.ty(value).is_int128())
    }

    /// Resolves a built-in function that is given a `long long`, for which none has an overload.
    ///
    /// As in clang, such an argument is converted if the other arguments decide its parameter's
    /// type. Otherwise it must be known to fit 64 bits.
    pub(super) fn resolve_with_int128(&self, name: &str, args: &[ExprId]) -> Option<Overload> {
        let overload = self.resolve_narrowed(name, args, 8)?;
        let keeps_value = |(&arg, param): (&ExprId, &BuiltinType)| {
            !self.ty(arg).is_int128()
                || matches!(param.element(), Some(word @ (CScalar::Long | CScalar::Ulong))
                    if self.is_known_to_fit(arg, word))
        };
        let is_safe = self.is_decided_without_int128(name, args)
            || args.iter().zip(&overload.params).all(keeps_value);
        is_safe.then_some(overload)
    }

    /// Resolves a built-in function as if each `long long` had this many bytes.
    fn resolve_narrowed(&self, name: &str, args: &[ExprId], bytes: u32) -> Option<Overload> {
        let mut forms = self.builtin_types(args);
        for (form, &arg) in forms.iter_mut().zip(args) {
            if let CType::Int128 { is_signed } = self.ty(arg) {
                *form = BuiltinType::Numbers(CScalar::integer(bytes, is_signed), 1);
            }
        }
        self.resolve_types(name, &forms)
    }

    /// Returns whether the width of the `long long`s among the arguments has no part in choosing
    /// the overload.
    fn is_decided_without_int128(&self, name: &str, args: &[ExprId]) -> bool {
        let params = |bytes| Some(self.resolve_narrowed(name, args, bytes)?.params);
        params(1) == params(8)
    }

    /// Warns of a call that may drop an argument's high word, and of one such as `clz(1ULL)`, where
    /// only the author knows which width is meant.
    pub(super) fn warn_if_narrowed(&mut self, name: Token, overload: &Overload, args: &[ExprId]) {
        if !self.has_int128(args) {
            return;
        }
        let may_drop_bits = |(&arg, param): (&ExprId, &BuiltinType)| {
            self.ty(arg).is_int128()
                && param.element().is_some_and(|element| !element.is_float())
                && !self.is_known_to_fit_a_word(arg)
        };
        let is_ambiguous = args.iter().all(|&arg| self.ty(arg).is_int128())
            && !self.is_decided_without_int128(&self.cx.name(name.symbol), args);
        if is_ambiguous || args.iter().zip(&overload.params).any(may_drop_bits) {
            let message = "this function has no form for the 128 bits of `long long`, so it \
                           computes with at most 64";
            self.cx.warn(Warning::LongLong, name.span(), message);
        }
    }

    /// Replaces a `long long` with its two words, if it is the argument of an `as_` function for
    /// a type of 16 bytes.
    pub(super) fn prepare_reinterpretation(&mut self, name: &str, args: &mut [ExprId]) {
        if let [value] = args
            && self.ty(*value).is_int128()
            && self.resolve_types(name, &[BuiltinType::Numbers(CScalar::Ulong, 2)]).is_some()
        {
            let ty = CType::Numbers(CScalar::Ulong, 2);
            *value = self.add_expr(ExprKind::Vector([*value].into()), ty, self.span(*value));
        }
    }

    /// Builds a call of one of clang's `__builtin_*ll` functions.
    pub(super) fn int128_function(
        &mut self,
        function: Int128Function,
        argument: ExprId,
        span: SourceSpan,
    ) -> Result<ExprId> {
        let ty = CType::Int128 { is_signed: true };
        let argument = self.coerce(argument, ty)?;
        let [evaluation, x] = self.evaluated_once_unless_constant(argument)?;
        let unary = |this: &mut Self, op, a| this.apply(Operation::Unary(op), &[a], ty, span);
        let binary = |this: &mut Self, op, a, b| this.apply(wrapping(op), &[a, b], ty, span);
        let [zero, one, top] = [0, 1, 127].map(|bits| self.constant(bits, ty, span));
        let sign_bits = binary(self, Binary::SShr, x, top);
        let flipped = binary(self, Binary::Xor, x, sign_bits);
        let result = match function {
            Int128Function::Count(op) => unary(self, op, x),
            Int128Function::Parity => {
                let ones = unary(self, Unary::CountOnes, x);
                binary(self, Binary::And, ones, one)
            }
            Int128Function::FirstSet => {
                let zeros = unary(self, Unary::TrailingZeros, x);
                let position = binary(self, Binary::Add, zeros, one);
                let is_zero = self.compare(Compare::Eq, false, [x, zero], span);
                self.branch([is_zero, zero, position], span)
            }
            Int128Function::SignBits => {
                let zeros = unary(self, Unary::LeadingZeros, flipped);
                binary(self, Binary::Sub, zeros, one)
            }
            Int128Function::Magnitude => binary(self, Binary::Sub, flipped, sign_bits),
        };
        let result = self.after_hint(evaluation, result);
        let is_count = !matches!(function, Int128Function::Magnitude);
        Ok(if is_count { self.convert(result, CType::INT) } else { result })
    }

    fn evaluated_once_unless_constant(&mut self, value: ExprId) -> Result<[ExprId; 2]> {
        match self.program.evaluate_bits(value) {
            Some(bits) => Ok([self.wide_constant(bits, self.ty(value), self.span(value)); 2]),
            None => self.evaluated_once(value),
        }
    }

    /// Gives a `switch` on a `long long` a selector of 64 bits, which the IR needs. `values` has
    /// the whole value of each case, of which `switch` has the low word.
    pub(super) fn narrow_switch(&mut self, switch: &mut Switch, values: &[u128]) -> Result<()> {
        let ty @ CType::Int128 { is_signed } = self.ty(switch.selector) else { return Ok(()) };
        let span = self.span(switch.selector);
        let [evaluation, whole] = self.evaluated_once(switch.selector)?;
        let word = word_type(is_signed);
        let key_type = CType::scalar(word);
        // Each choice gives the selector's key, if the selector equals the first expression.
        let mut choices = Vec::new();
        if values.iter().all(|&bits| fits(bits, is_signed, word)) {
            let low = self.convert(whole, key_type);
            choices.push((self.convert(low, ty), low));
        } else {
            for (key, (case, &bits)) in (0..).zip(switch.cases.iter_mut().zip(values)) {
                case.0 = key;
                let value = self.wide_constant(bits, ty, span);
                choices.push((value, self.constant(key, key_type, span)));
            }
        }
        let keys: FxHashSet<u64> = switch.cases.iter().map(|&(key, _)| key).collect();
        let unused_key = (0..).find(|key| !keys.contains(key)).expect("there are fewer cases");
        let mut selector = self.constant(unused_key, key_type, span);
        for (value, key) in choices {
            let is_equal = self.compare(Compare::Eq, false, [whole, value], span);
            selector = self.apply(Operation::Select, &[is_equal, key, selector], key_type, span);
        }
        switch.selector = self.add_expr(ExprKind::Comma([evaluation, selector]), key_type, span);
        Ok(())
    }
}
