//! Moves and selection.

use super::Decoder;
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
                            !ty.is_float() && ty.bits >= bits,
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
}
