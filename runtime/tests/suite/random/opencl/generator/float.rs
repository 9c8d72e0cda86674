//! Floats, through operations that every device rounds exactly.
//!
//! Variables hold tame values: multiples of 2^-27 (for `double`, 2^-80) below 2^20. Two levels of
//! arithmetic on those neither overflow nor underflow. Such wild values go into integers and
//! comparisons alone.

use super::expression::cast;
use super::{Generator, Kind, Number};

impl Generator {
    pub fn tame(&mut self, ty: Number, depth: u32) -> String {
        let [a, b] = self.two(ty, depth);
        match self.rng.u32(..5) {
            0 => format!("(-{a})"),
            1 => {
                format!("{}({a})", self.pick(&["fabs", "floor", "ceil", "trunc", "rint", "round"]))
            }
            2 => format!("{}({a}, {b})", self.pick(&["fmin", "fmax"])),
            _ => format!("clamp({a} {} {b}, ({ty})(-9000), ({ty})(9000))", self.pick(&["+", "-"])),
        }
    }

    pub fn wild(&mut self, ty: Number, levels: u32) -> String {
        if levels == 0 {
            return self.expression(ty, 0);
        }
        let first = levels.min(2) - 1;
        let second = self.rng.u32(..levels.min(2));
        format!(
            "({} {} {})",
            self.wild(ty, first),
            self.pick(&["+", "-", "*", "*"]),
            self.wild(ty, second)
        )
    }

    pub fn integer_from_float(&mut self, to: Number) -> String {
        let ty = self.float_type(to.width);
        let rounding = self.pick(&["", "", "", "_rte", "_rtz", "_rtp", "_rtn"]);
        let value = match self.rng.u32(..12) {
            0 if ty.width == 1 => format!("fma({})", self.list(3, |this| this.expression(ty, 0))),
            1..4 => {
                let from = if self.one_in(4) {
                    self.float_type(ty.width)
                } else {
                    self.integer_type(ty.width)
                };
                format!("convert_{ty}{rounding}({})", self.expression(from, 0))
            }
            _ => self.wild(ty, if ty.width == 1 { 2 } else { 1 }),
        };
        if self.rng.bool() {
            format!("convert_{to}_sat{rounding}({value})")
        } else {
            cast(to, &size_bits(ty, &value))
        }
    }
}

/// Returns the bits of a float without its sign, as an unsigned integer.
pub fn size_bits(ty: Number, value: &str) -> String {
    format!("as_{}(fabs({value}))", ty.of_kind(Kind::Unsigned))
}
