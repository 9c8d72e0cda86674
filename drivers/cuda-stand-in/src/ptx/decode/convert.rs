//! `cvt`, with the rules for which modifiers each pair of types needs and which it forbids.

use super::Decoder;
use super::soft_float::{Format, INTEGER_ROUNDINGS, ROUNDINGS, rounding};
use crate::error::Result;
use crate::ptx::check;
use crate::ptx::types::FundamentalType;

const TYPES: &str = "u8 u16 u32 u64 s8 s16 s32 s64 f16 f32 f64";

fn to_integral(modifier: &str) -> fn(f64) -> f64 {
    match modifier {
        "rni" => f64::round_ties_even,
        "rzi" => f64::trunc,
        "rmi" => f64::floor,
        _ => f64::ceil,
    }
}

impl Decoder<'_, '_, '_> {
    pub(super) fn convert(&mut self) -> Result<()> {
        let from = self.ty(TYPES)?;
        let to = self.ty(TYPES)?;
        let saturate = self.flag("sat");
        let is_single = |ty: FundamentalType| !ty.is_integer() && ty.bits == 32;
        let flush = (is_single(from) || is_single(to)) && self.flag("ftz");
        let source = Format { flush: flush && is_single(from), ..Format::plain(from.bits) };
        let mut result =
            Format { flush: flush && is_single(to), saturate, ..Format::plain(to.bits) };
        let (least, greatest) = to.range();
        match (from.is_integer(), to.is_integer()) {
            (true, true) if saturate => {
                check!(
                    from.range().0 < least || from.range().1 > greatest,
                    "nothing could saturate"
                );
                self.compute(to, &[from], move |[a, ..]| {
                    from.integer(a).clamp(least, greatest) as u64
                })
            }
            (true, true) => self.compute(to, &[from], move |[a, ..]| from.integer(a) as u64),
            (true, false) => {
                result.round = rounding(self.required(&ROUNDINGS)?);
                self.compute(to, &[from], move |[a, ..]| result.write_integer(from.integer(a)))
            }
            (false, true) => {
                let round = to_integral(self.required(&INTEGER_ROUNDINGS)?);
                let of_nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
                self.compute(to, &[from], move |[a, ..]| match source.read(a) {
                    value if value.is_nan() => of_nan,
                    value => (round(value) as i128).clamp(least, greatest) as u64,
                })
            }
            (false, false) => {
                if to.bits < from.bits {
                    result.round = rounding(self.required(&ROUNDINGS)?);
                }
                let integral = if to == from { self.one_of(&INTEGER_ROUNDINGS) } else { None };
                let round = integral.map_or(std::convert::identity as fn(f64) -> f64, to_integral);
                self.compute(to, &[from], move |[a, ..]| result.write(round(source.read(a))))
            }
        }
    }
}
