//! The approximate instructions. Each errs by about as much as NVIDIA's manuals allow, in a
//! direction that depends on its operands alone.

use std::f64::consts::TAU;

use rustc_apfloat::Round;

use super::Decoder;
use super::soft_float::Format;
use crate::error::Result;
use crate::ptx::types::{FundamentalKind, FundamentalType};
use crate::ptx::{check, invalid};

/// An exact result that is finite and not zero.
#[derive(Clone, Copy)]
struct ExactResult {
    /// The instruction's last operand.
    operand: f64,
    magnitude: f64,
    /// The unit in the last place of the result.
    ulp: f64,
}

#[derive(Clone, Copy)]
struct Approximation {
    exact: fn(f64, f64) -> f64,
    /// The greatest absolute error.
    error: fn(ExactResult) -> f64,
    /// The greatest magnitude of a result.
    ceiling: f64,
    /// Whether the hardware looks an operand up in a table, and so needs no interpolation.
    is_in_table: fn(f64) -> bool,
}

fn is_power_of_two(value: f64) -> bool {
    value.to_bits() << 12 == 0
}

fn wave_error(result: ExactResult) -> f64 {
    (if result.operand.abs() <= TAU { -20.5f64 } else { -14.7 }).exp2()
}

impl Approximation {
    /// Where the CUDA programming guide bounds an instruction more tightly than the PTX manual
    /// does, the tighter bound holds.
    fn of(name: &str, element: &str) -> Option<Self> {
        let ceiling = if matches!(name, "sin" | "cos" | "tanh") { 1.0 } else { f64::INFINITY };
        let exact: fn(f64, f64) -> f64 = match name {
            "div.full" => |a, b| a / b,
            // The reciprocal of a large divisor is flushed.
            "div" => |a, b| if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b },
            "rcp" => |a, _| a.recip(),
            "sqrt" => |a, _| a.sqrt(),
            "rsqrt" => |a, _| a.sqrt().recip(),
            "ex2" => |a, _| a.exp2(),
            "lg2" => |a, _| a.log2(),
            "tanh" => |a, _| a.tanh(),
            "sin" => |a, _| a.sin(),
            "cos" => |a, _| a.cos(),
            _ => return None,
        };
        let error: fn(ExactResult) -> f64 = match (name, element) {
            ("div" | "div.full" | "ex2", ".f32") => |it| 2.0 * it.ulp,
            ("rcp", ".f32") | ("rsqrt", ".f64") => |it| it.ulp,
            ("sqrt", ".f32") => |it| it.magnitude * 2f64.powi(-23),
            ("rsqrt", ".f32") => |it| (it.magnitude * (-22.9f64).exp2()).min(2.0 * it.ulp),
            // The guide allows 2 ulps, but only 3 for `__log10f`, which multiplies the result by a
            // rounded constant.
            ("lg2", ".f32") => |it| if it.magnitude < 1.0 { 2f64.powi(-22) } else { 1.4 * it.ulp },
            ("sin" | "cos", ".f32") => wave_error,
            // A subnormal operand passes through.
            ("tanh", ".f32") => {
                |it| if (it.operand as f32).is_normal() { it.magnitude / 2048.0 } else { 0.0 }
            }
            ("ex2", ".f16") => |it| it.magnitude * (-9.9f64).exp2(),
            ("ex2", ".bf16") => |it| it.magnitude * 2f64.powi(-7),
            ("tanh", ".f16") => |_| (-10.987f64).exp2(),
            ("tanh", ".bf16") => |_| 2f64.powi(-8),
            _ => return None,
        };
        let is_in_table = if name == "ex2" { |a: f64| a.fract() == 0.0 } else { is_power_of_two };
        Some(Self { exact, error, ceiling, is_in_table })
    }

    /// Returns the result for the operands `a` and `b`, which are equal if there is only one.
    fn evaluate(self, format: Format, a: f64, b: f64) -> u64 {
        let exact = (self.exact)(a, b);
        let plain = Format { flush: false, ..format };
        let nearest = plain.write(exact);
        let rounded = plain.read(nearest);
        // The manual fixes the special values. Results such as `rcp(4)` and `ex2(3)` are exact too.
        if !rounded.is_finite() || rounded == 0.0 || (rounded == exact && (self.is_in_table)(b)) {
            return format.write(exact);
        }
        let magnitude = exact.abs();
        let below = Format { round: Round::TowardZero, ..plain }.write(magnitude);
        let ulp = plain.read(below | 1) - plain.read(below & !1);
        let error = (self.error)(ExactResult { operand: b, magnitude, ulp });
        let hash = (a.to_bits() ^ b.to_bits().rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // Rounding goes back towards the exact result, and so stays within the bound.
        let (target, round) = match hash >> 63 {
            0 => (exact + error, Round::TowardNegative),
            _ => (exact - error, Round::TowardPositive),
        };
        let result = plain.read(Format { round, ..plain }.write(target));
        // An error in ulps never changes a sign. A bound below one ulp may admit no other value.
        let flips_subnormal = result * exact <= 0.0 && error <= 2.0 * ulp;
        if flips_subnormal || (result - exact).abs() > error {
            return format.write(exact);
        }
        format.write(result.clamp(-self.ceiling, self.ceiling))
    }
}

impl Decoder<'_, '_, '_> {
    pub(super) fn approximate(&mut self, ty: FundamentalType, is_full: bool) -> Result<()> {
        let element = ty.element();
        let is_brain = element.kind == FundamentalKind::BrainFloat;
        let flush = self.name != "tanh" && element != FundamentalType::F16 && self.flag("ftz");
        check!(flush || !is_brain || self.name != "ex2", "the modifier `.ftz` is required");
        if is_brain {
            self.needs(90, 78)?;
        } else if element.bits == 16 || self.name == "tanh" {
            self.needs(75, 70)?;
        }
        let format = Format { flush, ..Format::plain(element) };
        if element.bits == 64 && flush {
            return self.approximate_upper_word(ty, format);
        }
        let name = if is_full { "div.full" } else { self.name };
        let Some(approximation) = Approximation::of(name, &element.to_string()) else {
            return invalid(format!("there is no such approximation for {ty}"));
        };
        let sources = if self.name == "div" { 2 } else { 1 };
        self.compute_elements(ty, sources, move |operands| {
            let last = format.read(operands[sources - 1]);
            approximation.evaluate(format, format.read(operands[0]), last)
        })
    }

    /// The flushing approximations of a double ignore its lower word, and leave that word zero.
    fn approximate_upper_word(&mut self, ty: FundamentalType, format: Format) -> Result<()> {
        const UPPER_WORD: u64 = u64::MAX << 32;
        let function: fn(f64) -> f64 = match self.name {
            "rcp" => f64::recip,
            "rsqrt" => |a| a.sqrt().recip(),
            _ => return invalid(format!("there is no such approximation for {ty}")),
        };
        self.compute(ty, &[ty], move |[a, ..]| {
            format.write(function(format.read(a & UPPER_WORD))) & UPPER_WORD
        })
    }
}
