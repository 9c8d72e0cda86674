//! Floating-point arithmetic.

use super::soft_float::{Arithmetic, Clamp, Format, ROUNDINGS, rounding};
use super::{ComputeFn, Decoder};
use crate::error::Result;
use crate::ptx::types::FundamentalType;
use crate::ptx::{check, invalid};

pub const FLOATS: &str = "f16 f16x2 bf16 bf16x2 f32 f64";

/// Applies a function to the lower halves of the operands, and to their upper halves.
pub fn on_halves(function: impl ComputeFn) -> impl ComputeFn {
    move |operands: [u64; 4]| {
        let half = |shift: u32| function(operands.map(|it| it >> shift & 0xffff)) << shift;
        half(0) | half(16)
    }
}

impl Decoder<'_, '_, '_> {
    /// Like `compute`, for sources of one type, and a function of one element of each.
    pub(super) fn compute_elements(
        &mut self,
        ty: FundamentalType,
        sources: usize,
        function: impl ComputeFn,
    ) -> Result<()> {
        let from = &[ty; 3][..sources];
        if ty.is_pair() {
            self.compute(ty, from, on_halves(function))
        } else {
            self.compute(ty, from, function)
        }
    }

    /// Like `needs`, with one target and version for the f16 types and another for the bf16 types.
    /// Other types need nothing.
    pub(super) fn needs_half_arithmetic(
        &self,
        ty: FundamentalType,
        half: [u64; 2],
        brain: [u64; 2],
    ) -> Result<()> {
        if !ty.is_float() || ty.element().bits != 16 {
            return Ok(());
        }
        let [sm, version] = if ty.is_brain_float() { brain } else { half };
        self.needs(sm, version)
    }

    /// Returns the format of a type's elements, and takes `.ftz` if the type allows it.
    pub(super) fn format(&mut self, ty: FundamentalType) -> Format {
        let flush = ty.bits < 64 && !ty.is_brain_float() && self.flag("ftz");
        Format { flush, ..Format::plain(ty.element()) }
    }

    pub(super) fn float(&mut self) -> Result<()> {
        let ty = self.ty(FLOATS)?;
        let is_full = self.name == "div" && self.flag("full");
        if is_full || self.flag("approx") {
            return self.approximate(ty, is_full);
        }
        match self.name {
            "add" | "sub" | "mul" => self.needs_half_arithmetic(ty, [53, 42], [90, 78])?,
            "fma" => self.needs_half_arithmetic(ty, [53, 42], [80, 70])?,
            "neg" => self.needs_half_arithmetic(ty, [53, 60], [80, 70])?,
            "abs" => self.needs_half_arithmetic(ty, [53, 65], [80, 70])?,
            "min" | "max" => self.needs_half_arithmetic(ty, [80, 70], [80, 70])?,
            _ => check!(ty.element().bits > 16, "the type cannot be {ty}"),
        }
        match self.name {
            "copysign" => {
                let sign = Format::plain(ty).sign();
                return self.compute(ty, &[ty; 2], move |[a, b, ..]| a & sign | b & !sign);
            }
            "testp" => return self.test(ty),
            _ => {}
        }
        let format = self.format(ty);
        match self.name {
            "add" => self.arithmetic(ty, format, Arithmetic::Add),
            "sub" => self.arithmetic(ty, format, Arithmetic::Subtract),
            "mul" => self.arithmetic(ty, format, Arithmetic::Multiply),
            "div" => self.arithmetic(ty, format, Arithmetic::Divide),
            "fma" | "mad" => self.arithmetic(ty, format, Arithmetic::MultiplyAdd),
            "sqrt" => {
                let format = Format { round: rounding(self.required(&ROUNDINGS)?), ..format };
                self.compute(ty, &[ty], move |[a, ..]| format.square_root(a))
            }
            "rcp" => {
                let format = Format { round: rounding(self.required(&ROUNDINGS)?), ..format };
                let one = format.write(1.0);
                self.compute(ty, &[ty], move |[a, ..]| {
                    format.arithmetic(Arithmetic::Divide, [one, a, 0])
                })
            }
            // `neg` and `abs` of a NaN give an unspecified NaN.
            "neg" => self.compute_elements(ty, 1, move |[a, ..]| format.write(-format.read(a))),
            "abs" => {
                self.compute_elements(ty, 1, move |[a, ..]| format.write(format.read(a).abs()))
            }
            "min" | "max" => self.extreme(ty, format),
            _ => invalid("unknown instruction"),
        }
    }

    fn extreme(&mut self, ty: FundamentalType, format: Format) -> Result<()> {
        let least = self.name == "min";
        let keeps_nan = ty.bits < 64 && self.flag("NaN");
        if keeps_nan {
            self.needs(80, 70)?;
        }
        self.compute_elements(ty, 2, move |[a, b, ..]| {
            let a = format.read(a);
            let b = format.read(b);
            let is_first = match (a.is_nan(), b.is_nan()) {
                (false, false) => a.total_cmp(&b).is_lt() == least,
                (is_nan, _) => is_nan == keeps_nan,
            };
            format.write(if is_first { a } else { b })
        })
    }

    fn arithmetic(
        &mut self,
        ty: FundamentalType,
        mut format: Format,
        operation: Arithmetic,
    ) -> Result<()> {
        let roundings = if format.bits == 16 { &ROUNDINGS[..1] } else { &ROUNDINGS };
        format.round = rounding(match operation {
            Arithmetic::Divide | Arithmetic::MultiplyAdd => self.required(roundings)?,
            _ => self.one_of(roundings).unwrap_or("rn"),
        });
        if ty.bits < 64 && !format.is_brain && self.name != "div" && self.flag("sat") {
            format.clamp = Clamp::Saturate;
        } else if format.bits == 16 && self.name == "fma" && self.flag("relu") {
            self.needs(80, 70)?;
            format.clamp = Clamp::Rectify;
        }
        let sources = if matches!(operation, Arithmetic::MultiplyAdd) { 3 } else { 2 };
        self.compute_elements(ty, sources, move |[a, b, c, _]| {
            format.arithmetic(operation, [a, b, c])
        })
    }

    fn test(&mut self, ty: FundamentalType) -> Result<()> {
        let format = Format::plain(ty);
        let test: fn(f64) -> bool =
            match self.required(&["finite", "infinite", "number", "notanumber"])? {
                "finite" => f64::is_finite,
                "infinite" => f64::is_infinite,
                "number" => |value| !value.is_nan(),
                _ => f64::is_nan,
            };
        self.compute(FundamentalType::PREDICATE, &[ty], move |[a, ..]| test(format.read(a)).into())
    }
}
