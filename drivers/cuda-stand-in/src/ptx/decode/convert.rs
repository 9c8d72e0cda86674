//! `cvt`, with the rules for which modifiers each pair of types needs and which it forbids.

use super::Decoder;
use super::soft_float::{Clamp, Format, INTEGER_ROUNDINGS, ROUNDINGS, rounding};
use crate::error::Result;
use crate::ptx::check;
use crate::ptx::types::FundamentalType;

const TYPES: &str = "u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f32 f64";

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
        let to = self.ty(&format!("{TYPES} f16x2 bf16x2"))?;
        let narrows_single = from == FundamentalType::F32 && to.element().bits == 16;
        let rectify = narrows_single && to.is_float() && self.flag("relu");
        if rectify || to.is_pair() {
            return self.narrow_singles(to, from, rectify);
        }
        let has_brain = from.is_brain_float() || to.is_brain_float();
        let saturate = !has_brain && self.flag("sat");
        let is_single = |ty: FundamentalType| ty == FundamentalType::F32;
        let flush = (is_single(from) || is_single(to)) && self.flag("ftz");
        if has_brain {
            check!(from.bits > 8 && to.bits > 8, "bf16 does not convert to or from 8 bits");
            match (is_single(from), is_single(to) && !flush) {
                (true, _) => self.needs(80, 70)?,
                (_, true) => self.needs(80, 71)?,
                _ => self.needs(90, 78)?,
            }
        }
        let source = Format { flush: flush && is_single(from), ..Format::plain(from) };
        let clamp = if saturate { Clamp::Saturate } else { Clamp::None };
        let mut result = Format { flush: flush && is_single(to), clamp, ..Format::plain(to) };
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
                } else if to.bits == from.bits && to != from {
                    result.round = rounding(self.one_of(&ROUNDINGS).unwrap_or("rn"));
                }
                let integral = if to == from { self.one_of(&INTEGER_ROUNDINGS) } else { None };
                let round = integral.map_or(std::convert::identity as fn(f64) -> f64, to_integral);
                self.compute(to, &[from], move |[a, ..]| result.write(round(source.read(a))))
            }
        }
    }

    /// The conversions of one or two `.f32` to 16 bits that came with `sm_80`.
    fn narrow_singles(
        &mut self,
        to: FundamentalType,
        from: FundamentalType,
        rectify: bool,
    ) -> Result<()> {
        self.needs(80, 70)?;
        check!(from == FundamentalType::F32, "a pair is made from .f32");
        let round = rounding(self.required(&["rn", "rz"])?);
        let clamp = if rectify { Clamp::Rectify } else { Clamp::None };
        let result = Format { round, clamp, ..Format::plain(to.element()) };
        let narrow = move |bits: u64| result.write(f32::from_bits(bits as u32).into());
        if to.is_pair() {
            self.compute(to, &[from; 2], move |[high, low, ..]| narrow(high) << 16 | narrow(low))
        } else {
            self.compute(to, &[from], move |[a, ..]| narrow(a))
        }
    }
}
