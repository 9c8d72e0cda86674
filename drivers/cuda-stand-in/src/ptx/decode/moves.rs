//! Moves, selection and comparison.

use std::cmp::Ordering;

use super::Decoder;
use super::soft_float::Format;
use crate::error::Result;
use crate::ptx::body::Symbol;
use crate::ptx::tokens::ParsedOperand;
use crate::ptx::types::{FundamentalKind, FundamentalType};
use crate::ptx::{CallSlot, Space, check};

const VALUES: &str = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";

/// The type of each part of a packed value.
fn part_type(whole: FundamentalType, parts: usize) -> Result<FundamentalType> {
    check!(
        whole.kind == FundamentalKind::Bits && matches!(parts, 2 | 4),
        "only bits can be packed, in two or four parts"
    );
    check!(whole.bits / parts as u32 >= 8, "a part has at least 8 bits");
    Ok(FundamentalType { kind: FundamentalKind::Bits, bits: whole.bits / parts as u32 })
}

impl Decoder<'_, '_, '_> {
    pub(super) fn mov(&mut self) -> Result<()> {
        let ty = if self.flag("pred") { FundamentalType::PREDICATE } else { self.ty(VALUES)? };
        match self.operands()? {
            [ParsedOperand::Vector(parts), from] => {
                let part = part_type(ty, parts.len())?;
                let from = self.source(&from, ty)?;
                parts.iter().zip(0..).try_for_each(|(to, index)| {
                    self.assign(to, part, &[from], move |[whole, ..]| whole >> (index * part.bits))
                })
            }
            [to, ParsedOperand::Vector(parts)] => {
                let part = part_type(ty, parts.len())?;
                let count = parts.len();
                let parts =
                    parts.iter().map(|from| self.source(from, part)).collect::<Result<Vec<_>>>()?;
                self.assign(&to, ty, &parts, move |parts| {
                    parts[..count].iter().rev().fold(0, |whole, value| whole << part.bits | value)
                })
            }
            [to, from] => {
                if let ParsedOperand::Name(name, offset) = from {
                    let variable = match self.body.symbol(name)? {
                        Symbol::Variable(address, space) => Some((address, space)),
                        Symbol::Parameter(CallSlot { register, .. }) => {
                            Some((register, Space::Local))
                        }
                        _ => None,
                    };
                    if let Some((address, space)) = variable {
                        let bits = if space == Space::Global { 64 } else { 32 };
                        check!(
                            ty.kind != FundamentalKind::Float && ty.bits >= bits,
                            "the address of `{name}` is no {ty}"
                        );
                        return self.assign(&to, ty, &[address], move |[address, ..]| {
                            address.wrapping_add(offset)
                        });
                    }
                }
                let from = self.source(&from, ty)?;
                self.assign(&to, ty, &[from], |[value, ..]| value)
            }
        }
    }

    pub(super) fn select(&mut self) -> Result<()> {
        let ty = self.ty(VALUES)?;
        self.compute(
            ty,
            &[ty, ty, FundamentalType::PREDICATE],
            |[a, b, condition, _]| if condition != 0 { a } else { b },
        )
    }

    pub(super) fn compare(&mut self) -> Result<()> {
        let ty = self.ty(&format!("{VALUES} f16"))?;
        let name = self.required(match ty.kind {
            FundamentalKind::Float => &[
                "eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu",
                "num", "nan",
            ],
            FundamentalKind::Unsigned => {
                &["eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"]
            }
            FundamentalKind::Signed => &["eq", "ne", "lt", "le", "gt", "ge"],
            _ => &["eq", "ne"],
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
        if ty.kind != FundamentalKind::Float {
            let compare =
                move |[a, b, ..]: [u64; 4]| ordered(ty.integer(a).cmp(&ty.integer(b))).into();
            return self.compute(FundamentalType::PREDICATE, &[ty; 2], compare);
        }
        let format = Format { flush: ty.bits < 64 && self.flag("ftz"), ..Format::plain(ty.bits) };
        let unordered = name.ends_with('u') || name == "nan";
        self.compute(FundamentalType::PREDICATE, &[ty; 2], move |[a, b, ..]| {
            format.read(a).partial_cmp(&format.read(b)).map_or(unordered, ordered).into()
        })
    }
}
