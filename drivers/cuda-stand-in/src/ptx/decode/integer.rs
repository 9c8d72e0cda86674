//! Integer arithmetic, logic and shifts.

use super::Decoder;
use crate::error::Result;
use crate::ptx::tokens::ParsedOperand;
use crate::ptx::types::{FundamentalKind, FundamentalType};
use crate::ptx::{check, invalid};

const INTEGERS: &str = "u16 u32 u64 s16 s32 s64";
const BITS: &str = "b16 b32 b64";

/// The lowest `count` bits.
fn low_bits(count: u64) -> u64 {
    ((1u128 << count.min(64)) - 1) as u64
}

impl Decoder<'_, '_, '_> {
    pub(super) fn integer(&mut self) -> Result<()> {
        match self.name {
            "add" => self.binary(|a, b| a + b),
            "sub" => self.binary(|a, b| a - b),
            "min" => self.binary(i128::min),
            "max" => self.binary(i128::max),
            // Division by zero gives an unspecified value.
            "div" => self.binary(|a, b| a.checked_div(b).unwrap_or(-1)),
            "rem" => self.binary(|a, b| a.checked_rem(b).unwrap_or(-1)),
            "mul" | "mad" => self.multiply(),
            "neg" | "abs" => {
                let ty = self.ty("s16 s32 s64")?;
                let negate = self.name == "neg";
                self.compute(ty, &[ty], move |[a, ..]| {
                    if negate || ty.integer(a) < 0 { a.wrapping_neg() } else { a }
                })
            }
            "and" => self.logic(2, |a, b| a & b),
            "or" => self.logic(2, |a, b| a | b),
            "xor" => self.logic(2, |a, b| a ^ b),
            "not" => self.logic(1, |a, _| !a),
            // Shift counts are clamped to the width.
            "shl" => {
                let ty = self.ty(BITS)?;
                self.compute(ty, &[ty, FundamentalType::U32], |[a, count, ..]| {
                    a.unbounded_shl(count as u32)
                })
            }
            "shr" => {
                let ty = self.ty("b16 b32 b64 u16 u32 u64 s16 s32 s64")?;
                self.compute(ty, &[ty, FundamentalType::U32], move |[a, count, ..]| {
                    (ty.integer(a) >> count.min(64)) as u64
                })
            }
            "shf" => self.funnel_shift(),
            "popc" => {
                let ty = self.ty("b32 b64")?;
                self.compute(FundamentalType::U32, &[ty], |[a, ..]| a.count_ones().into())
            }
            "clz" => {
                let ty = self.ty("b32 b64")?;
                self.compute(FundamentalType::U32, &[ty], move |[a, ..]| {
                    (a.leading_zeros() - (64 - ty.bits)).into()
                })
            }
            "brev" => {
                let ty = self.ty("b32 b64")?;
                self.compute(ty, &[ty], move |[a, ..]| a.reverse_bits() >> (64 - ty.bits))
            }
            "bfind" => self.find_bit(),
            "fns" => self.find_nth_bit(),
            "dp4a" | "dp2a" => self.dot_product(),
            "lop3" => self.look_up(),
            "bfe" => self.extract_field(),
            "bfi" => {
                let ty = self.ty("b32 b64")?;
                self.compute(
                    ty,
                    &[ty, ty, FundamentalType::U32, FundamentalType::U32],
                    |[field, base, start, length]| {
                        let start = start as u32 & 0xff;
                        let mask = low_bits(length & 0xff).unbounded_shl(start);
                        base & !mask | field.unbounded_shl(start) & mask
                    },
                )
            }
            "prmt" => {
                let ty = self.ty("b32")?;
                self.compute(ty, &[ty; 3], |[a, b, selectors, _]| {
                    let byte = |index: usize| {
                        let selector = selectors >> (4 * index);
                        let byte = (b << 32 | a).to_le_bytes()[selector as usize & 7];
                        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
                    };
                    u32::from_le_bytes(std::array::from_fn(byte)).into()
                })
            }
            _ => invalid("unknown instruction"),
        }
    }

    fn binary(
        &mut self,
        function: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
    ) -> Result<()> {
        let ty = self.ty(INTEGERS)?;
        self.compute(ty, &[ty; 2], move |[a, b, ..]| function(ty.integer(a), ty.integer(b)) as u64)
    }

    fn logic(
        &mut self,
        sources: usize,
        function: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Result<()> {
        let ty = self.ty("pred b16 b32 b64")?;
        self.compute(ty, &[ty; 2][..sources], move |[a, b, ..]| function(a, b))
    }

    fn multiply(&mut self) -> Result<()> {
        let ty = self.ty(INTEGERS)?;
        let (result, shift) = match self.required(&["lo", "hi", "wide"])? {
            "lo" => (ty, 0),
            "hi" => (ty, ty.bits),
            _ => (FundamentalType { bits: 2 * ty.bits, ..ty }, 0),
        };
        check!(result.bits <= 64, "there is no wider type");
        let product = move |a, b| (ty.integer(a).wrapping_mul(ty.integer(b)) >> shift) as u64;
        if self.name == "mad" {
            self.compute(result, &[ty, ty, result], move |[a, b, c, _]| {
                product(a, b).wrapping_add(c)
            })
        } else {
            self.compute(result, &[ty, ty], move |[a, b, ..]| product(a, b))
        }
    }

    fn funnel_shift(&mut self) -> Result<()> {
        let ty = self.ty("b32")?;
        let left = self.required(&["l", "r"])? == "l";
        let clamp = self.required(&["clamp", "wrap"])? == "clamp";
        self.compute(ty, &[ty, ty, FundamentalType::U32], move |[low, high, count, _]| {
            let both = high << 32 | low;
            let count = if clamp { count.min(32) } else { count & 31 };
            if left { both << count >> 32 } else { both >> count }
        })
    }

    fn find_bit(&mut self) -> Result<()> {
        let ty = self.ty("u32 u64 s32 s64")?;
        let as_shift = self.flag("shiftamt");
        self.compute(FundamentalType::U32, &[ty], move |[a, ..]| {
            let value = ty.integer(a);
            let highest = (if value < 0 { !value } else { value }).checked_ilog2();
            highest.map_or(u32::MAX, |bit| if as_shift { ty.bits - 1 - bit } else { bit }).into()
        })
    }

    fn find_nth_bit(&mut self) -> Result<()> {
        self.needs(30, 60)?;
        let ty = self.ty("b32")?;
        self.compute(ty, &[ty; 3], |[mask, base, offset, _]| {
            let offset = offset as i32;
            let is_set = |&bit: &u64| bit < 32 && mask >> bit & 1 != 0;
            let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
            let found = match offset {
                0 => Some(base).filter(is_set),
                1.. => (base..32).filter(is_set).nth(skipped),
                _ => (0..=base.min(31)).rev().filter(is_set).nth(skipped),
            };
            found.unwrap_or(u64::MAX)
        })
    }

    fn dot_product(&mut self) -> Result<()> {
        self.needs(61, 50)?;
        let right = self.ty("u32 s32")?;
        let left = self.ty("u32 s32")?;
        let count = if self.name == "dp4a" { 4 } else { 2 };
        let first_byte = if count == 2 && self.required(&["lo", "hi"])? == "hi" { 2 } else { 0 };
        let part = FundamentalType { bits: 32 / count, ..left };
        let byte = FundamentalType { bits: 8, ..right };
        self.compute(left, &[left, right, left], move |[a, b, sum, _]| {
            let product = |index: u32| {
                part.integer(a >> (index * part.bits))
                    * byte.integer(b >> ((first_byte + index) * 8))
            };
            sum.wrapping_add((0..count).map(product).sum::<i128>() as u64)
        })
    }

    /// `lop3`: each bit of the result is the entry of a truth table that the sources' bits select.
    fn look_up(&mut self) -> Result<()> {
        self.needs(50, 43)?;
        let ty = self.ty("b32")?;
        let Some(ParsedOperand::Integer(table @ 0..256)) = self.operands.pop() else {
            return invalid("expected a truth table from 0 to 255");
        };
        self.compute(ty, &[ty; 3], move |[a, b, c, _]| {
            let entry = |bit: u32| (a >> bit & 1) << 2 | (b >> bit & 1) << 1 | c >> bit & 1;
            (0..32).map(|bit| (table >> entry(bit) & 1) << bit).sum()
        })
    }

    fn extract_field(&mut self) -> Result<()> {
        let ty = self.ty("u32 u64 s32 s64")?;
        self.compute(
            ty,
            &[ty, FundamentalType::U32, FundamentalType::U32],
            move |[a, start, length, _]| {
                let shifted = (ty.integer(a) >> (start & 0xff).min(64)) as u64;
                let length = (length & 0xff).min(64);
                let negative = ty.kind == FundamentalKind::Signed
                    && length > 0
                    && shifted >> (length - 1) & 1 != 0;
                if negative { shifted | !low_bits(length) } else { shifted & low_bits(length) }
            },
        )
    }
}
