//! Floating-point arithmetic.

use super::Decoder;
use super::soft_float::{Arithmetic, Format, ROUNDINGS, rounding};
use crate::error::Result;
use crate::ptx::types::FundamentalType;
use crate::ptx::{check, invalid};

/// Rounds to a multiple of 2⁻²¹, for functions whose promised error is absolute.
fn coarse(value: f64) -> f64 {
    const STEPS: f64 = (1 << 21) as f64;
    (value * STEPS).round() / STEPS
}

impl Decoder<'_, '_, '_> {
    pub(super) fn float(&mut self) -> Result<()> {
        let ty = self.ty("f16 f32 f64")?;
        let takes_half =
            matches!(self.name, "add" | "sub" | "mul" | "fma" | "neg" | "abs" | "min" | "max");
        check!(ty.bits > 16 || takes_half, "the type cannot be .f16");
        match self.name {
            "copysign" => {
                let sign = Format::plain(ty.bits).sign();
                return self.compute(ty, &[ty; 2], move |[a, b, ..]| a & sign | b & !sign);
            }
            "testp" => return self.test(ty),
            _ => {}
        }
        let is_full = self.name == "div" && self.flag("full");
        let approximate = is_full || self.flag("approx");
        let format = Format {
            flush: (ty.bits < 64 || approximate) && self.flag("ftz"),
            ..Format::plain(ty.bits)
        };
        if approximate {
            return self.approximate(ty, format, is_full);
        }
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
            "neg" => self.compute(ty, &[ty], move |[a, ..]| format.write(-format.read(a))),
            "abs" => self.compute(ty, &[ty], move |[a, ..]| format.write(format.read(a).abs())),
            "min" | "max" => {
                let least = self.name == "min";
                self.compute(ty, &[ty; 2], move |[a, b, ..]| {
                    let a = format.read(a);
                    let b = format.read(b);
                    format.write(
                        if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_lt() == least) {
                            a
                        } else {
                            b
                        },
                    )
                })
            }
            _ => invalid("unknown instruction"),
        }
    }

    fn arithmetic(
        &mut self,
        ty: FundamentalType,
        mut format: Format,
        operation: Arithmetic,
    ) -> Result<()> {
        let roundings = if ty.bits == 16 { &ROUNDINGS[..1] } else { &ROUNDINGS };
        format.round = rounding(match operation {
            Arithmetic::Divide | Arithmetic::MultiplyAdd => self.required(roundings)?,
            _ => self.one_of(roundings).unwrap_or("rn"),
        });
        format.saturate = ty.bits < 64 && self.name != "div" && self.flag("sat");
        let sources = if matches!(operation, Arithmetic::MultiplyAdd) { 3 } else { 2 };
        self.compute(ty, &[ty; 3][..sources], move |[a, b, c, _]| {
            format.arithmetic(operation, [a, b, c])
        })
    }

    fn approximate(&mut self, ty: FundamentalType, format: Format, is_full: bool) -> Result<()> {
        let takes_double = self.name == "rsqrt" || (self.name == "rcp" && format.flush);
        check!(ty.bits == 32 || takes_double, "there is no such approximation for {ty}");
        let function: fn(f64, f64) -> f64 = match self.name {
            "div" if is_full => |a, b| a / b,
            // The reciprocal of a large divisor is flushed.
            "div" => |a, b| if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b },
            "rcp" => |a, _| a.recip(),
            "sqrt" => |a, _| a.sqrt(),
            "rsqrt" => |a, _| a.sqrt().recip(),
            "ex2" => |a, _| a.exp2(),
            "tanh" => |a, _| a.tanh(),
            "lg2" => |a, _| coarse(2.0 * a.log2()) / 2.0,
            "sin" => |a, _| coarse(a.sin()),
            "cos" => |a, _| coarse(a.cos()),
            _ => return invalid("unknown instruction"),
        };
        // The flushing approximations of a double leave its lower word zero. The others here err by
        // up to one unit.
        let kept = if ty.bits == 64 && format.flush { u64::MAX << 32 } else { u64::MAX };
        let sources = if self.name == "div" { 2 } else { 1 };
        self.compute(ty, &[ty; 2][..sources], move |[a, b, ..]| {
            let exact = function(format.read(a), format.read(b));
            let round = rounding(if exact.abs() > f32::MAX.into() { "rn" } else { "rz" });
            Format { round, ..format }.write(exact) & kept
        })
    }

    fn test(&mut self, ty: FundamentalType) -> Result<()> {
        let format = Format::plain(ty.bits);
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
