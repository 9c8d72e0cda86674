//! Comparisons: `setp` and `set`.

use std::cmp::Ordering;

use super::Decoder;
use super::float::FLOATS;
use super::soft_float::Format;
use crate::error::Result;
use crate::ptx::tokens::ParsedOperand;
use crate::ptx::types::{FundamentalKind, FundamentalType};
use crate::ptx::{RegisterIndex, check};

const INTEGERS: &str = "b16 b32 b64 u16 u32 u64 s16 s32 s64";

#[derive(Clone, Copy)]
struct Comparison {
    ty: FundamentalType,
    /// The format of an element, if the type is not an integer.
    format: Option<Format>,
    ordered: fn(Ordering) -> bool,
    /// The result if an operand is a NaN.
    unordered: bool,
}

impl Comparison {
    #[inline]
    fn holds_for_integers(self, a: u64, b: u64) -> bool {
        (self.ordered)(self.ty.integer(a).cmp(&self.ty.integer(b)))
    }

    #[inline]
    fn holds(self, a: u64, b: u64) -> bool {
        let Some(format) = self.format else { return self.holds_for_integers(a, b) };
        format.read(a).partial_cmp(&format.read(b)).map_or(self.unordered, self.ordered)
    }
}

/// How a comparison is combined with a predicate.
type Combine = fn(bool, bool) -> bool;

impl<'a> Decoder<'a, '_, '_> {
    fn comparison(&mut self) -> Result<Comparison> {
        let ty = self.ty(&format!("{INTEGERS} {FLOATS}"))?;
        self.needs_half_arithmetic(ty, [53, 42], [90, 78])?;
        let name = self.required(match ty.kind {
            FundamentalKind::Bits => &["eq", "ne"],
            FundamentalKind::Signed => &["eq", "ne", "lt", "le", "gt", "ge"],
            FundamentalKind::Unsigned => {
                &["eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"]
            }
            _ => &[
                "eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu",
                "num", "nan",
            ],
        })?;
        let ordered: fn(Ordering) -> bool = match &name[..2] {
            "eq" => Ordering::is_eq,
            "ne" => Ordering::is_ne,
            "lt" | "lo" => Ordering::is_lt,
            "le" | "ls" => Ordering::is_le,
            "gt" | "hi" => Ordering::is_gt,
            "ge" | "hs" => Ordering::is_ge,
            "nu" => |_| true,
            _ => |_| false,
        };
        let format = ty.is_float().then(|| self.format(ty));
        Ok(Comparison { ty, format, ordered, unordered: name.ends_with('u') || name == "nan" })
    }

    /// Returns the destination operand, the sources, and what combines the comparison of the first
    /// two sources with the third, if there is a third.
    fn compared_operands(
        &mut self,
        ty: FundamentalType,
    ) -> Result<(ParsedOperand<'a>, Vec<RegisterIndex>, Option<Combine>)> {
        let combine = self.one_of(&["and", "or", "xor"]).map(|name| -> Combine {
            match name {
                "and" => |a, b| a & b,
                "or" => |a, b| a | b,
                _ => |a, b| a ^ b,
            }
        });
        let predicate = if combine.is_some() { self.operands.pop() } else { None };
        let [to, a, b] = self.operands()?;
        let mut sources = vec![self.source(&a, ty)?, self.source(&b, ty)?];
        if let Some(predicate) = predicate {
            sources.push(self.condition(&predicate)?);
        }
        Ok((to, sources, combine))
    }

    pub(super) fn set_predicate(&mut self) -> Result<()> {
        const PREDICATE: FundamentalType = FundamentalType::PREDICATE;
        let comparison = self.comparison()?;
        let ty = comparison.ty;
        let (to, sources, combine) = self.compared_operands(ty)?;
        let has_second = matches!(to, ParsedOperand::Pair(_));
        if combine.is_none() && !has_second {
            // Every loop compares integers, so they get a closure without the floats' code.
            if !ty.is_float() {
                return self.assign(&to, PREDICATE, &sources, move |[a, b, ..]| {
                    comparison.holds_for_integers(a, b).into()
                });
            }
            return self
                .assign(&to, PREDICATE, &sources, move |[a, b, ..]| comparison.holds(a, b).into());
        }
        let is_one_half = ty.is_float() && ty.bits == 16;
        check!(!(has_second && is_one_half), "{ty} gives one predicate");
        let combine = combine.unwrap_or(|holds, _| holds);
        // Both results are computed before either is written, since one may replace a source.
        let both = self.temporary(FundamentalType::U32, &sources, move |[a, b, c, _]| {
            let first = comparison.holds(a, b);
            let second = if ty.is_pair() { comparison.holds(a >> 16, b >> 16) } else { !first };
            u64::from(combine(first, c != 0)) | u64::from(combine(second, c != 0)) << 1
        })?;
        let [first, second] = to.both_destinations();
        self.assign(&first, PREDICATE, &[both], |[both, ..]| both)?;
        self.assign(&second, PREDICATE, &[both], |[both, ..]| both >> 1)
    }

    pub(super) fn set_value(&mut self) -> Result<()> {
        let comparison = self.comparison()?;
        let from = comparison.ty;
        let result = self.ty(match from.to_string().as_str() {
            ".f16" => "u16 s16 u32 s32 f16 bf16",
            ".bf16" => "u16 s16 u32 s32",
            ".f16x2" => "u32 s32 f16x2",
            ".bf16x2" => "u32 s32 bf16x2",
            _ => "u32 s32 f32 f16 bf16",
        })?;
        self.needs_half_arithmetic(result, [53, 42], [90, 78])?;
        if result.is_integer() {
            self.needs_half_arithmetic(from, [53, 65], [90, 78])?;
        }
        let truth = match (result.is_float(), from.is_pair()) {
            (true, _) => Format::plain(result.element()).write(1.0),
            (false, true) => 0xffff,
            (false, false) => result.mask(),
        };
        let (to, sources, combine) = self.compared_operands(from)?;
        let combine = combine.unwrap_or(|holds, _| holds);
        self.assign(&to, result, &sources, move |[a, b, c, _]| {
            let element = |a, b| if combine(comparison.holds(a, b), c != 0) { truth } else { 0 };
            element(a, b) | if from.is_pair() { element(a >> 16, b >> 16) << 16 } else { 0 }
        })
    }
}
